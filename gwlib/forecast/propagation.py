"""Fisher errors of derived quantities, such as each mass or chi_eff.

A quantity with the gradient g by the free parameters has the variance g^T covariance g.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gwlib.binaries.cosmology import get_distance_relation
from gwlib.binaries.parameters import COMPONENT_PARAMETERS, TILTED_SPIN_PARAMETERS
from gwlib.binaries.source import (
    Point,
    Source,
    get_derived_program,
    list_derived_names,
    stack_columns,
)
from gwlib.binaries.symbols import DERIVED, FRACTION_1, FRACTION_2
from gwlib.constants import Floats
from gwlib.forecast.harmonic_jacobian import move_off_singularities
from gwlib.forecast.inverse import Inverse, has_null_component
from gwlib.forecast.jacobian import MAX_ETA, avoid_singularities, convert_to_total_mass
from gwlib.forecast.problem import FisherProblem
from gwlib.waveforms import LalWaveform


@dataclass(frozen=True)
class FisherSolution:
    """A solved problem, with a row of `inverse` and a `distance` (Mpc) for each flattened source.

    To save memory, `inverse` has no `null_space`.
    """

    problem: FisherProblem
    source: Source
    inverse: Inverse
    distance: Floats

    @property
    def derived_names(self) -> tuple[str, ...]:
        """The quantities that have an error, without being free parameters."""
        return list_derived_names((*self.problem.names, *self.problem.waveform.parameters[2:]))

    def take_source(self, index: tuple[int, ...]) -> FisherSolution:
        """Return the solution for the one source at `index` of an array."""
        rows = [np.ravel_multi_index(index, self.source.shape)]
        root, sigma, null_mask, _ = self.inverse
        inverse, source = Inverse(root[rows], sigma[rows], null_mask[rows]), self.source.take(index)
        return replace(self, source=source, inverse=inverse, distance=self.distance[rows])

    def _get_evaluation_point(self, rows: Any, point: Point) -> Point:
        """Return the point at which the `rows` of a batch were solved, with their distances."""
        waveform = self.problem.waveform
        if isinstance(waveform, LalWaveform):
            placed = move_off_singularities(waveform, point, self.problem.uses_check)
        else:
            placed = avoid_singularities(waveform, point)
        return placed | {"luminosity_distance": self.distance[rows]}

    def compute_root_row(self, name: str) -> Floats:
        """Return g^T root for the derived quantity `name`, shape (*source.shape, direction)."""
        root_row = np.empty(self.inverse.sigma.shape)
        for rows, point, _ in self.problem.iter_batches(self.source):
            gradient = self._compute_gradient(name, self._get_evaluation_point(rows, point))
            root_row[rows] = np.vecmat(gradient, self.inverse.root[rows])
        return root_row.reshape(*self.source.shape, -1)

    def _compute_gradient(self, name: str, point: Point) -> Floats:
        """Return g for the quantity `name`, shape (source, parameter)."""
        arguments, program = get_derived_program(name, order=1)
        point = {**point, "eta": np.minimum(point["eta"], MAX_ETA)}
        distance = point["luminosity_distance"]
        if "redshift" in arguments:
            relation = get_distance_relation(self.source.cosmology)
            point.setdefault("redshift", relation.compute_redshift(distance))
        gradient: dict[str, Floats] = defaultdict(lambda: np.zeros(len(distance)))
        gradient.update(
            zip(arguments, program(stack_columns(point, arguments))[0, 1:], strict=True)
        )
        if "redshift" in arguments:
            redshift_per_mpc = relation.compute_log_slope(distance) * point["redshift"] / distance
            gradient["luminosity_distance"] = gradient["redshift"] * redshift_per_mpc
        for body in (1, 2) if self.problem.waveform.precessing else ():  # chi = a cos(tilt)
            size, tilt = point[f"a_{body}"], point[f"tilt_{body}"]
            gradient[f"a_{body}"] += gradient[f"chi_{body}"] * np.cos(tilt)
            gradient[f"tilt_{body}"] -= gradient[f"chi_{body}"] * size * np.sin(tilt)
        if "total_mass" in self.problem.names:
            gradient |= convert_to_total_mass(gradient, point["chirp_mass"], point["eta"])
        return np.stack([gradient[parameter] for parameter in self.problem.names], axis=1)

    def _propagate_errors(self, name: str, inverse: Inverse, point: Point) -> Floats:
        """Return the error of the quantity `name`, or ``inf`` if unconstrained, shape (source,)."""
        gradient = self._compute_gradient(name, point)
        sigma = np.linalg.norm(np.vecmat(gradient, inverse.root), axis=1)
        # Depending on an unconstrained parameter makes a quantity unconstrained. Spins and tides
        # are exempt: two that are degenerate still have a measured combination.
        is_unconstrained = np.isinf(inverse.sigma)
        is_unconstrained &= ~np.isin(
            self.problem.names, COMPONENT_PARAMETERS + TILTED_SPIN_PARAMETERS
        )
        sigma[(is_unconstrained & (gradient != 0)).any(axis=1)] = np.inf
        if inverse.null_space is not None:
            sigma[has_null_component(gradient, inverse.null_space)] = np.inf
        if not self.problem.waveform.asymmetric and "eta" in self.problem.names:
            # Each mass has an infinite derivative by eta where the two are equal.
            sigma[(point["eta"] == 0.25) & DERIVED[name].has(FRACTION_1, FRACTION_2)] = np.inf
        return sigma

    def compute_sigma(self, name: str) -> Any:
        """Return the error of the derived quantity `name`, with the shape of the sources."""
        problem = self.problem

        def recompute_sigma(point: Point, turning: bool) -> Floats:
            inverse, _, point = problem.compute_inverse(point, turning)
            return self._propagate_errors(name, inverse, point)

        sigma = np.empty(len(self.distance))
        for rows, point, turning in problem.iter_batches(self.source):
            root, free_sigma, null_mask = (array[rows] for array in self.inverse[:3])
            if null_mask.any():  # this needs the null space
                batch_sigma = recompute_sigma(point, turning)
            else:
                placed = self._get_evaluation_point(rows, point)
                inverse = Inverse(root, free_sigma, null_mask)
                batch_sigma = self._propagate_errors(name, inverse, placed)
            sigma[rows] = problem.apply_equal_mass_limit(
                batch_sigma, point, turning, recompute_sigma
            )
        return sigma.reshape(self.source.shape)[()]


class SigmaDict(dict[str, Any]):
    """The errors by name: first the free parameters', then the derived quantities'.

    Only the first are stored. The others are computed on each look-up, so that a forecast pays only
    for those that are read. It is a `dict`, because `pd.DataFrame` accepts no other mapping.
    """

    # Unlike those of `dict`, these methods go through `__iter__` and `__getitem__`.
    keys, values, items = Mapping.keys, Mapping.values, Mapping.items  # type: ignore[assignment]
    get, __eq__ = Mapping.get, Mapping.__eq__  # type: ignore[assignment]

    def __init__(self, free_errors: dict[str, Any], solution: FisherSolution) -> None:
        super().__init__(free_errors)
        self.solution = solution

    def __reduce__(self) -> tuple[Any, ...]:
        return SigmaDict, (dict(super().items()), self.solution)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*super().keys(), *self.solution.derived_names]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self.solution.derived_names

    def __getitem__(self, name: str) -> Any:
        if super().__contains__(name):
            return super().__getitem__(name)
        if name not in self:
            raise KeyError(f"{name} is none of {', '.join(self)}")
        return self.solution.compute_sigma(name)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return repr({name: x if np.ndim(x) else float(x) for name, x in self.items()})
