"""The space of a waveform's intrinsic parameters, in the samplers' coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gwlib.binaries.conversions import compute_asymmetry, compute_eta
from gwlib.binaries.marginals import Uniform
from gwlib.binaries.prior import Prior
from gwlib.binaries.source import Point, stack_columns
from gwlib.constants import Floats

LOG_CHIRP_MASS_COLUMN, ASYMMETRY_COLUMN = 0, 1
_MAX_LOG_CHIRP_MASS = 50.0  # prevents overflow in the far tail of a proposal


@dataclass(frozen=True)
class IntrinsicSpace:
    """Coordinates and prior density for arrays of templates, shape (template, column).

    The columns are ln(chirp mass / solar mass), the asymmetry (m1 - m2) / M, and then the free
    non-mass parameters: spins, tidal deformabilities and extra parameters. Unlike in eta, the
    density in these columns is finite at equal masses.

    Attributes:
        prior: Gives the density and the bounds.
        waveform_parameters: `Waveform.parameters`, which begin with chirp_mass and eta.
        known_values: Parameters that are fixed, by name. The non-mass ones have no column.
    """

    prior: Prior
    waveform_parameters: Sequence[str]
    known_values: dict[str, float] = field(default_factory=dict, hash=False)

    @cached_property
    def fixed_values(self) -> dict[str, float]:
        """The parameters whose prior allows one value, such as a black hole's deformability."""
        names = self.waveform_parameters[2:]
        known = {name: self.known_values[name] for name in names if name in self.known_values}
        bounds = {name: self.prior.get_marginal(name).bounds for name in names if name not in known}
        return known | {name: low for name, (low, high) in bounds.items() if low == high}

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The names of the free parameters, one for each column."""
        return tuple(name for name in self.waveform_parameters if name not in self.fixed_values)

    @cached_property
    def marginals(self) -> list[Uniform]:
        """The prior of each non-mass column."""
        return [self.prior.get_marginal(name) for name in self.parameters[2:]]

    @cached_property
    def bounds(self) -> Floats:
        """The bounding box of the prior, shape (low or high, column)."""
        log_mass = np.log(self.prior.compute_mass_boundary()["chirp_mass"])
        mass_bounds = (log_mass.min(), log_mass.max()), (0, self.prior.max_asymmetry)
        return np.array([*mass_bounds, *(marginal.bounds for marginal in self.marginals)]).T

    def to_point(self, templates: Floats) -> dict[str, Floats]:
        """Return the waveform's parameters by name, each with shape (template,)."""
        log_mass, asymmetry, *nonmass = templates.T
        values = np.exp(log_mass), compute_eta(asymmetry), *nonmass
        fixed = {name: np.full(len(templates), value) for name, value in self.fixed_values.items()}
        return dict(zip(self.parameters, values, strict=True)) | fixed

    def to_templates(self, point: Point) -> Floats:
        """Return the templates at `point`: the inverse of `to_point`."""
        chirp_mass, eta, *nonmass = stack_columns(point, self.parameters).T
        return np.column_stack([np.log(chirp_mass), compute_asymmetry(eta), *nonmass])

    def compute_log_nonmass_density(self, templates: Floats) -> Floats:
        """Return the log prior density of the non-mass columns, shape (template,)."""
        log_density = np.zeros(len(templates))
        for marginal, values in zip(self.marginals, templates.T[2:], strict=True):
            log_density += marginal.compute_log_density(values)
        return log_density

    def compute_log_density(self, templates: Floats) -> Floats:
        """Return the log prior density, shape (template,). It is -inf outside the prior."""
        log_mass, asymmetry = templates.T[:2]
        chirp_mass = np.exp(np.minimum(log_mass, _MAX_LOG_CHIRP_MASS))
        log_density = self.prior.compute_log_mass_density(chirp_mass, np.abs(asymmetry))
        log_density[asymmetry < 0] = -np.inf
        return log_density + self.compute_log_nonmass_density(templates)

    def draw_templates(self, template_count: int, rng: np.random.Generator) -> Floats:
        """Return templates drawn from the prior."""
        uniform = rng.random((len(self.parameters), template_count))
        chirp_mass, asymmetry = self.prior.transform_masses(uniform[:2])
        nonmass = (
            marginal.compute_quantile(probability)
            for marginal, probability in zip(self.marginals, uniform[2:], strict=True)
        )
        return np.column_stack([np.log(chirp_mass), asymmetry, *nonmass])

    def build_boundary_templates(self) -> Floats:
        """Return templates along the boundary of the mass prior, at corners of the other columns.

        The corners are all-low, all-high, and those two with each single column reversed.
        """
        boundary = self.prior.compute_mass_boundary()
        masses = np.log(boundary["chirp_mass"]), compute_asymmetry(boundary["eta"])
        bounds = self.bounds[:, 2:]
        mixed = [np.where(reverse, bounds[::-1], bounds) for reverse in np.eye(bounds.shape[1])]
        corners = np.vstack([bounds, *mixed]) if self.marginals else bounds[:1]
        return np.vstack(
            [np.column_stack(np.broadcast_arrays(*masses, *corner)) for corner in corners]
        )
