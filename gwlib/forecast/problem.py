"""The set-up that every forecast shares: a model, a network, free parameters and their priors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from gwlib.binaries.constraints import Names, resolve_fixed, resolve_keys
from gwlib.binaries.conversions import compute_eta
from gwlib.binaries.parameters import INTRINSIC
from gwlib.binaries.source import Point, Source
from gwlib.checks import check_choice, check_source_count
from gwlib.constants import Floats
from gwlib.detectors.network import Network
from gwlib.forecast.convergence import solve_with_best_steps
from gwlib.forecast.gaussian_priors import GaussianPriors
from gwlib.forecast.inverse import Inverse
from gwlib.forecast.jacobian import MAX_ETA, MIN_ASYMMETRY, Jacobian, compute_jacobian
from gwlib.waveforms import LalWaveform, Model

# Doubling the asymmetry leaves a value with a finite, nonzero limit unchanged, and changes one that
# diverges or vanishes by a factor of at least 2.
_DIVERGENCE_RATIO = 1.5
_LAL_BATCH_SIZE = 64  # sources, whose derivatives at every step must fit in their cache


def list_parameters(waveform: Model) -> tuple[str, ...]:
    """Return the names of all the parameters of a signal, in the order of every result."""
    return *INTRINSIC, *waveform.extrinsic_parameters, *waveform.parameters[2:]


def resolve_free_parameters(waveform: Model, parameters: Sequence[str] | None) -> tuple[str, ...]:
    """Return the checked names of the free parameters: by default, all of the model's."""
    all_names = list_parameters(waveform)
    if parameters is None:
        return all_names
    if isinstance(parameters, Mapping):
        raise ValueError(
            "parameters must be a list of the free parameters' names, not a mapping: give values "
            "to the Source, and widths as priors"
        )
    names = (parameters,) if isinstance(parameters, str) else tuple(parameters)
    for name in names:
        check_choice("each of parameters", name, (*all_names, "total_mass"))
    if not names or len(set(names)) < len(names) or {"chirp_mass", "total_mass"} <= set(names):
        raise ValueError(
            "parameters must name at least one parameter, each once, and not both chirp_mass "
            f"and total_mass. Got {list(names)}"
        )
    return names


class FisherProblem:
    """The checked arguments of `fisher_forecast`, except the sources.

    The `point` and `turning` that its methods take are a batch from `iter_batches`.

    Attributes:
        uses_check: Whether results are from the check of LALSuite's finite differences.
    """

    def __init__(
        self,
        waveform: Model,
        network: Network,
        parameters: Sequence[str] | None,
        priors: Mapping[str, float] | None,
        wrap: bool,
        fixed: Names = None,
    ) -> None:
        self.waveform, self.network = waveform, network
        self.names = resolve_free_parameters(waveform, parameters)
        if fixed := resolve_fixed(fixed, (*list_parameters(waveform), *self.names)):
            free_names = [name for name in self.names if name not in fixed]
            self.names = resolve_free_parameters(waveform, free_names)
        if isinstance(priors, Mapping):
            priors = resolve_keys("priors", priors, self.names)
        self.priors = GaussianPriors(self.names, priors, wrap, waveform.extrinsic_parameters[0])
        self.uses_check = False

    def iter_batches(self, source: Source) -> Iterator[tuple[Any, dict[str, Floats], bool]]:
        """Yield `Network.iter_batches`, in sizes that suit the model."""
        if isinstance(self.waveform, LalWaveform):
            return self.network.iter_batches(source, _LAL_BATCH_SIZE)
        if "redshift" in self.waveform.distance_names:
            source = source.with_redshift()
        return self.network.iter_batches(source)

    def count_sources(self, source: Source, max_count: int) -> int:
        """Return the number of sources. Raise if it exceeds `max_count`, or a source is invalid."""
        count = prod(getattr(source, "shape", ()))  # check_source rejects any other type
        check_source_count(count, max_count)
        self.network.check_source(self.waveform, source, allow_out_of_band=True)
        return count

    def compute_matrix(self, point: Point, turning: bool) -> Floats:
        """Return the Fisher matrices with the priors, shape (source, parameter, parameter)."""
        if isinstance(self.waveform, LalWaveform):
            solution = solve_with_best_steps(self.waveform, self.network, self.priors, point)
            jacobian = Jacobian._make(factor[: len(point["eta"])] for factor in solution.jacobian)
        else:
            jacobian, *_ = compute_jacobian(self.waveform, self.network, point, turning, self.names)
        jacobian = self.priors.extend_jacobian(jacobian)
        root = np.matmul(*jacobian)
        if (scatter := self.priors.compute_peak_scatter(jacobian)) is not None:
            # A square root of the inverse of covariance + v v^T, by the Sherman-Morrison formula.
            projection = np.vecmat(scatter, root)[:, None]
            norm = np.sqrt(1 + projection @ projection.mT)
            root -= root @ projection.mT @ projection / (norm * (1 + norm))
        return root @ root.mT

    def compute_inverse(self, point: Point, turning: bool) -> tuple[Inverse, Floats, Point]:
        """Return the inverse Fisher matrices, with the SNRs and point of `compute_jacobian`."""
        if isinstance(self.waveform, LalWaveform):
            solution = solve_with_best_steps(self.waveform, self.network, self.priors, point)
            return solution.get_inverse(self.uses_check)
        jacobian, snr, point = compute_jacobian(
            self.waveform, self.network, point, turning, self.names
        )
        return self.priors.invert_jacobian(jacobian), snr, point

    def apply_equal_mass_limit(
        self,
        values: Floats,
        point: Point,
        turning: bool,
        compute: Callable[[Point, bool], Floats],
        vanishing_value: float = np.nan,
    ) -> Floats:
        """Overwrite `values` (source, ...) with their limits where the masses are equal.

        `values` is `compute(point, turning)`, which evaluates such a source at MIN_ASYMMETRY. A
        finite limit is extrapolated linearly from twice that asymmetry. A value that diverges
        becomes ``inf``, and one that tends to 0 becomes `vanishing_value`: by default NaN, since a
        standard deviation of 0 describes no measurement. Returns `values`.
        """
        if not self.waveform.asymmetric:
            return values
        (equal_rows,) = np.nonzero(point["eta"] >= MAX_ETA)
        if len(equal_rows):
            doubled = {name: value[equal_rows] for name, value in point.items()}
            doubled["eta"] = np.full(len(equal_rows), compute_eta(2 * MIN_ASYMMETRY))
            at_minimum, at_double = values[equal_rows], compute(doubled, turning)
            with np.errstate(all="ignore"):
                ratio = abs(at_minimum / at_double)
                values[equal_rows] = np.select(
                    [np.isinf(at_double), ratio > _DIVERGENCE_RATIO, ratio < 1 / _DIVERGENCE_RATIO],
                    [at_minimum, np.inf, vanishing_value],
                    2 * at_minimum - at_double,
                )
        return values
