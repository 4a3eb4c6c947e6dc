"""The model for each of a reader's sources: the named one, or else a default with a fallback.

source                              default           fallback
has a tidal deformability           phenom_d_tidal
has a spin in its orbit's plane     IMRPhenomXPHM     phenom_d
any other                           IMRPhenomXHM      phenom_d

The fallback replaces a default that is not installed, refuses the source, raises an error in the
verdict, or has an unconverged corrected forecast. A named model is never replaced.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gwlib.binaries.parameters import LIMITS
from gwlib.binaries.source import Source
from gwlib.checks import check_range, describe_error
from gwlib.detectors.network import Network
from gwlib.io.catalogue import Catalogue, read_catalogue
from gwlib.textfiles import FilePath
from gwlib.validity.verdict import Verdict
from gwlib.waveforms import Model, named_waveform
from gwlib.waveforms.inspiral import DEFAULT_AMPLITUDE, DEFAULT_PN_ORDER
from gwlib.waveforms.lal_adapter import DEFAULT_REFERENCE_FREQUENCY
from gwlib.waveforms.names import select_waveform

_FALLBACK_NAME = "phenom_d"


@dataclass(frozen=True)
class ModelSelection:
    """The model of a source, from `ModelSelector.select_model`.

    Attributes:
        model: The waveform.
        has_fallback: Whether `model` is a default that `phenom_d` replaces if it fails.
        fallback_reason: Why `model` has replaced the default, or else an empty string.
    """

    model: Model
    has_fallback: bool = False
    fallback_reason: str = ""

    def select_fallback(self, reason: str) -> ModelSelection:
        """Return the selection to use once `model` has failed: this one if it has no fallback."""
        if not self.has_fallback:
            return self
        description = _describe_failure(self.model.name, reason)
        return ModelSelection(named_waveform(_FALLBACK_NAME), False, description)

    def compute_verdict(
        self, network: Network, source: Source, compute: Callable[[Model, Source], Verdict]
    ) -> tuple[ModelSelection, Source, Verdict]:
        """Compute a verdict with `model`, or with the fallback if that fails or is unconverged.

        Args:
            network: The detectors.
            source: One source, or an array. An array shares one model, even after a failure.
            compute: Returns the verdict, given a model and the source with its distance.

        Returns:
            The selection that was used, the source as `Network.place` returns it for that model,
            and the verdict.
        """
        try:
            placed = network.place(self.model, source)
            verdict = compute(self.model, placed)
            if not (self.has_fallback and "unconverged" in np.ravel(verdict.corrected.method)):
                return self, placed, verdict
            reason = "its corrected forecast did not converge"
        except Exception as error:
            # A MemoryError may be temporary, so a study must not store a result that follows one.
            if not self.has_fallback or isinstance(error, MemoryError):
                raise
            reason = describe_error(error)
        return self.select_fallback(reason).compute_verdict(network, source, compute)


def _describe_failure(model_name: str, reason: str) -> str:
    return f"{model_name} was not used: {reason}"


@dataclass(frozen=True)
class ModelSelector:
    """The options that select each source's model. `forecast_study` takes it as its `waveform`.

    With no `waveform`, a source with tides gets `phenom_d_tidal`. Any other gets IMRPhenomXPHM if
    it has a spin in its orbit's plane, and otherwise IMRPhenomXHM. Where either of those two fails,
    or its corrected forecast does not converge, `phenom_d` replaces it.

    Attributes:
        waveform: A name for `named_waveform`, or None for each source's default.
        pn_order: As for `taylorf2`. With no `waveform`, another value selects that model.
        amplitude: Likewise.
        cutoff: As for `named_waveform`. With no `waveform`, "fixed" selects the fallback.
        reference_frequency: That of LALSuite's models (Hz), for a source that has none of its own.

    Example:
        >>> source = gwlib.Source(mass_1=36, mass_2=24, a_1=0.7, tilt_1=1.2, snr=20)
        >>> gwlib.ModelSelector().select_model(source).model
        LalWaveform(name='IMRPhenomXPHM', reference_frequency=20.0)
    """

    waveform: str | None = None
    pn_order: float = DEFAULT_PN_ORDER
    amplitude: str = DEFAULT_AMPLITUDE
    cutoff: str = "template"
    reference_frequency: float = DEFAULT_REFERENCE_FREQUENCY

    def __post_init__(self) -> None:
        # An invalid option raises here, and not once for each source.
        check_range("reference_frequency", self.reference_frequency, *LIMITS["reference_frequency"])
        self.build_named_model()

    def _build_model(self, name: str, reference_frequency: float) -> Model:
        options = self.pn_order, self.amplitude, self.cutoff
        return named_waveform(name, *options, reference_frequency=reference_frequency)

    def build_named_model(self) -> Model | None:
        """Return the model that `waveform` names, or None if each source has its default."""
        if self.waveform is None:
            return None
        return self._build_model(self.waveform, self.reference_frequency)

    def select_model(self, source: Source) -> ModelSelection:
        """Return the model of one `source`, after the checks that need no forecast."""
        frequency = source.get("reference_frequency", self.reference_frequency)
        if self.waveform is not None:
            return ModelSelection(self._build_model(self.waveform, frequency))
        symbolic = select_waveform(source, None, self.pn_order, self.amplitude, self.cutoff)
        if symbolic != self._build_model(_FALLBACK_NAME, frequency):  # tides, or TaylorF2's options
            return ModelSelection(symbolic)
        name = "IMRPhenomXPHM" if source.has_in_plane_spin else "IMRPhenomXHM"
        try:
            model = self._build_model(name, frequency)
            model.check_source(source)
        except ValueError as error:
            return ModelSelection(symbolic, False, _describe_failure(name, str(error)))
        return ModelSelection(model, has_fallback=True)

    def read_catalogue(
        self, path: FilePath | pd.DataFrame, network: Network, **options: Any
    ) -> Catalogue:
        """Read a table of sources for a `forecast_study` with this selector.

        If every row has an `snr`, the sources keep it, so that it holds for whichever model the
        study uses. If only some rows have, each gets the distance that gives it with its own model.

        Args:
            path: A file or a DataFrame, as in `gwlib.read_catalogue`.
            network: The detectors in which an `snr` holds.
            options: `cosmology`, `columns`, `mass_frame` and `seed`, as in that function.

        Returns:
            That function's result.
        """
        options["reference_frequency"] = self.reference_frequency
        read = partial(read_catalogue, path, waveform=self.build_named_model(), **options)
        with suppress(ValueError):  # any error but that of a mixed table is raised again below
            return read()
        return read(prepare=partial(self._place_sources, network))

    def _place_sources(self, network: Network, sources: Source) -> Source:
        """Return `Network.place` of `sources`, each with its own model."""
        if "snr" not in sources:
            return sources
        distances = []
        for source in sources.each():
            selection = self.select_model(source)
            try:
                placed = network.place(selection.model, source)
            except ValueError as error:
                placed = network.place(selection.select_fallback(str(error)).model, source)
            distances.append(placed["luminosity_distance"])
        return sources.replace(luminosity_distance=distances if sources.shape else distances[0])
