"""Means, standard deviations and credible intervals of weighted samples of the parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gwlib.binaries.cosmology import get_distance_relation
from gwlib.binaries.parameters import PERIODS
from gwlib.binaries.source import Point, get_derived_program, list_derived_names, stack_columns
from gwlib.constants import Floats
from gwlib.inference.weights import compute_mean_and_sigma, unwrap_periodic

# (phi_0 + pi, psi + pi/2) is the same signal, so each of the two repeats in half its period. The
# orbital phase is half of phi_0. Higher harmonics make these copies unequal, but seldom remove
# them.
FOLDED_PERIODS = PERIODS | {"phi_0": np.pi, "psi": np.pi / 2, "phase": np.pi / 2}
_INTERVAL_PROBABILITIES = (0.05, 0.95)


def add_derived_quantities(draws: Point, cosmology: Any) -> dict[str, Floats]:
    """Return a copy of `draws` with the redshift, the masses and every other derived quantity."""
    redshift = get_distance_relation(cosmology).compute_redshift(draws["luminosity_distance"])
    columns = {**draws, "redshift": redshift}
    for name in list_derived_names(tuple(columns)):
        arguments, program = get_derived_program(name)
        columns[name] = program(stack_columns(columns, arguments))[0, 0]
    return columns


def unwrap_angles(
    draws: Point, weight: Floats, names: Sequence[str], reference: Point | None
) -> Floats:
    """Return the named draws, shape (name, sample), with each angle unwrapped to minimum variance.

    Args:
        draws: The samples by name, each of shape (sample,).
        weight: Shape (sample,), summing to one.
        names: The rows to return.
        reference: Usually the source. An angle is folded by its `FOLDED_PERIODS`, and its mean is
            the alias nearest the reference's value. With None the exact copies stay separate, and
            the mean is between zero and the period.
    """
    values = np.array([draws[name] for name in names])
    for row, name in enumerate(names):
        period = (PERIODS if reference is None else FOLDED_PERIODS).get(name)
        if period and name not in getattr(reference, "extra", ()):  # a user's own may share a name
            values[row] = unwrap_periodic(values[row], weight, period)
            centre = period / 2 if reference is None else reference[name]
            values[row] -= period * np.rint((values[row] @ weight - centre) / period)
    return values


def summarise_samples(
    draws: Point, weight: Floats, names: Sequence[str], reference: Point | None
) -> dict[str, Floats]:
    """Return `mean`, `sigma`, and the 5% and 95% quantiles `low` and `high`, each of shape (name,).

    The arguments are those of `unwrap_angles`. With no `reference`, the quantiles are those of the
    angles as they were drawn.
    """
    values = unwrap_angles(draws, weight, names, reference)
    mean, sigma = compute_mean_and_sigma(values, weight)
    if reference is None:
        values = np.array([draws[name] for name in names])
    order = values.argsort(axis=1)  # np.quantile with weights takes five times as long
    cdfs = weight[order].cumsum(axis=1)
    ranks = np.array([cdf.searchsorted(_INTERVAL_PROBABILITIES) for cdf in cdfs])
    low, high = np.take_along_axis(values, np.take_along_axis(order, ranks, 1), 1).T
    return {"mean": mean, "sigma": sigma, "low": low, "high": high}
