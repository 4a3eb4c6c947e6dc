"""Choose the steps of a LALSuite model's finite differences, and test whether errors converge.

Each source is solved twice: with the estimates of its derivatives, and with their checks from
`finite_differences.py`. An error has converged if both of these tests pass:

1. It agrees with its check.
2. The *roughness* is small. That is the norm of the difference between the two Jacobians, in the
   parameter directions that the estimate whitens.

The first alone misses a jump of the model. A jump gives one direction a huge derivative in both
Jacobians, and the other errors then agree, but as if that direction were known.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gwlib.binaries.source import Point
from gwlib.constants import Flags, Floats
from gwlib.detectors.network import Network
from gwlib.forecast.gaussian_priors import GaussianPriors
from gwlib.forecast.harmonic_jacobian import (
    compute_chain_matrix,
    compute_source_derivatives,
    find_undefined_parameters,
    list_orbital_points,
    move_off_singularities,
)
from gwlib.forecast.inverse import Inverse
from gwlib.forecast.jacobian import Jacobian
from gwlib.waveforms import LalWaveform

STEP_TOLERANCE = 0.03  # the relative difference between a converged error and its check
_MAX_ROUGHNESS = 0.2  # above it, errors that pass the first test are often wrong by over 5%
# Times the default steps, tried until all errors converge. Below 0.4, noise can pass both tests.
_STEP_FACTORS = (1.0, 0.4, 2.5)


def has_converged(sigma: Floats, check: Floats, is_smooth: Flags) -> Any:
    """Return whether each error `sigma` agrees with its `check`, and is smooth or not finite."""
    with np.errstate(invalid="ignore"):
        agrees = abs(sigma - check) <= STEP_TOLERANCE * sigma
    is_finite = np.isfinite(sigma)
    return is_finite & agrees & is_smooth | ~is_finite & ~np.isfinite(check)


class CheckedSolution(NamedTuple):
    """The solution of a batch. Its arrays have rows for the estimates, and then for the checks.

    Attributes:
        jacobian: Without the priors.
        inverse: With the priors.
        snr: Shape (row, site).
        point: Where each row was evaluated, with its luminosity_distance.
        roughness: The larger of a source's two rows, shape (source,).
    """

    jacobian: Jacobian
    inverse: Inverse
    snr: Floats
    point: dict[str, Floats]
    roughness: Floats

    @property
    def is_smooth(self) -> Flags:
        """Whether each source passes the test of its roughness."""
        return self.roughness <= _MAX_ROUGHNESS

    def get_inverse(self, is_check: bool) -> tuple[Inverse, Floats, Point]:
        """Return the `inverse`, `snr` and `point` of the estimates, or else of the checks."""
        count = len(self.roughness)
        rows = slice(count, None) if is_check else slice(count)
        inverse = Inverse._make(x if x is None else x[rows] for x in self.inverse)
        point = {name: x[rows] if np.ndim(x) else x for name, x in self.point.items()}
        return inverse, self.snr[rows], point


def _build_solver(
    waveform: LalWaveform, network: Network, priors: GaussianPriors, point: Point
) -> Callable[[Floats], CheckedSolution]:
    """Return a function that solves the batch `point`, given each source's step factor."""
    names, count = priors.names, len(point["eta"])
    point = {name: np.concatenate([value, value]) for name, value in point.items()}
    is_check = np.arange(2 * count) >= count
    moved = move_off_singularities(waveform, point, is_check)
    orbital_points = list_orbital_points(waveform, moved)
    names_without_prior = [x for x, row in zip(names, priors.root, strict=True) if not row.any()]
    undefined = find_undefined_parameters(waveform, point, names_without_prior)

    def solve_batch(step_factors: Floats) -> CheckedSolution:
        results = [
            compute_source_derivatives(waveform, network, items, step_factor)
            for items, step_factor in zip(orbital_points, 2 * step_factors.tolist(), strict=True)
        ]
        derivatives, snr = map(np.array, zip(*results, strict=True))
        placed = dict(moved)
        if "snr" in point:  # a source below the band has SNR 0 at any distance
            network_snr = np.linalg.norm(snr, axis=1)
            placed["luminosity_distance"] = np.where(network_snr > 0, network_snr / point["snr"], 1)
        distance = placed["luminosity_distance"][:, None]
        estimate, check = derivatives.swapaxes(0, 1) / distance[..., None]
        chain_matrix = compute_chain_matrix(waveform, placed, names)
        jacobian = Jacobian(chain_matrix, np.concatenate([estimate[:count], check[count:]]))
        inverse = priors.invert_jacobian(jacobian)
        for name, mask in undefined.items():
            np.copyto(inverse.sigma[:, names.index(name)], np.inf, where=mask)
        roughness = np.linalg.norm(inverse.root.mT @ chain_matrix @ (check - estimate), axis=(1, 2))
        roughness = roughness.reshape(2, count).max(axis=0)
        return CheckedSolution(jacobian, inverse, snr / distance, placed, roughness)

    return solve_batch


def solve_with_best_steps(
    waveform: LalWaveform, network: Network, priors: GaussianPriors, point: Point
) -> CheckedSolution:
    """Solve a batch, with the first steps at which all of a source's errors converge.

    If there are none, a source gets the steps at which most do, and then the least roughness.
    """
    solve_batch, count = _build_solver(waveform, network, priors, point), len(point["eta"])
    best_factors, best_scores = np.ones(count), np.full(count, np.inf)
    for step_factor in _STEP_FACTORS:
        factors = np.where(best_scores < 1, best_factors, step_factor)
        solution = solve_batch(factors)
        sigma, check = solution.inverse.sigma.reshape(2, count, -1)
        failure_count = np.sum(~has_converged(sigma, check, solution.is_smooth[:, None]), axis=1)
        scores = failure_count + solution.roughness / (1 + solution.roughness)
        if (scores < 1).all():
            return solution
        best_factors = np.where(scores < best_scores, factors, best_factors)
        best_scores = np.fmin(scores, best_scores)
    return solve_batch(best_factors)
