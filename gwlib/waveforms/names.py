"""Select a model by name, as notebooks and the command line do."""

import numpy as np

from gwlib.binaries.source import Source
from gwlib.checks import check_choice
from gwlib.constants import Flags
from gwlib.waveforms.imr_phenom_a import phenom_a
from gwlib.waveforms.imr_phenom_d import phenom_d
from gwlib.waveforms.inspiral import DEFAULT_AMPLITUDE, DEFAULT_PN_ORDER, taylorf2
from gwlib.waveforms.lal_adapter import (
    APPROXIMANT_PREFIXES,
    DEFAULT_REFERENCE_FREQUENCY,
    LalWaveform,
    Model,
)
from gwlib.waveforms.nr_tidal import phenom_d_tidal

_IMR_MODELS = {model.__name__: model for model in (phenom_a, phenom_d, phenom_d_tidal)}
WAVEFORM_NAMES = ("taylorf2", *_IMR_MODELS)


def named_waveform(
    waveform: str,
    pn_order: float = DEFAULT_PN_ORDER,
    amplitude: str = DEFAULT_AMPLITUDE,
    cutoff: str = "template",
    *,
    reference_frequency: float = DEFAULT_REFERENCE_FREQUENCY,
) -> Model:
    """Return the model with a given name.

    Args:
        waveform: "taylorf2", "phenom_a", "phenom_d" or "phenom_d_tidal", which are written in
            SymPy; or one of LALSuite's frequency-domain approximants, such as "IMRPhenomXHM" or
            "IMRPhenomXPHM".
        pn_order: As for `taylorf2`. The other models ignore it.
        amplitude: As for `taylorf2`. The other models ignore it.
        cutoff: Where a template ends: at its own last frequency ("template"), or at that of the
            true signal ("fixed"). LALSuite's models have only the first.
        reference_frequency: Where LALSuite defines `phase` and the directions of the spins, in Hz.
            The SymPy models ignore it.

    Example:
        >>> gwlib.named_waveform("phenom_d").name
        'IMRPhenomD'
    """
    if str(waveform).startswith(APPROXIMANT_PREFIXES):
        check_choice(f"cutoff for {waveform}", cutoff, ["template"])
        return LalWaveform(waveform, reference_frequency)
    check_choice("waveform", waveform, (*WAVEFORM_NAMES, "IMRPhenomXHM", "IMRPhenomXPHM"))
    if waveform == "taylorf2":
        return taylorf2(pn_order, amplitude, cutoff)
    return _IMR_MODELS[waveform](cutoff)


def has_tides(source: Source) -> Flags:
    """Return whether either body of each source has a tidal deformability above zero."""
    return np.greater(source["lambda_1"] + source["lambda_2"], 0)


def select_waveform(
    source: Source, waveform: str | None, pn_order: float, amplitude: str, cutoff: str
) -> Model:
    """Return the model named `waveform`, or the SymPy model for `source` if that is None.

    That is IMRPhenomD, with tides if any source has them. A non-default `pn_order` or `amplitude`
    selects TaylorF2, the only model with those options. `ModelSelector` prefers LALSuite's models.
    """
    if waveform is None and (pn_order, amplitude) != (DEFAULT_PN_ORDER, DEFAULT_AMPLITUDE):
        waveform = "taylorf2"
    default_name = "phenom_d_tidal" if has_tides(source).any() else "phenom_d"
    return named_waveform(waveform or default_name, pn_order, amplitude, cutoff)
