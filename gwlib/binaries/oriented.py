"""The space of the parameters that shape a signal with several harmonics, for the sampler.

The harmonics' relative sizes depend on the inclination, so it joins the masses and spins here.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import erf, erfinv

from gwlib.binaries.constraints import Constraints
from gwlib.binaries.intrinsic import IntrinsicSpace
from gwlib.binaries.precession import add_spins, to_magnitude_and_tilt
from gwlib.binaries.source import Point, add_equivalent_parameters
from gwlib.constants import Floats

_MAX_COSINE = 1 - 1e-6  # keeps u finite face-on
_MIN_SPIN_FRACTION = 1e-9  # of the largest spin; keeps the logarithm of a zero spin finite


@dataclass(frozen=True)
class OrientedSpace:
    """Coordinates and prior density for arrays of templates, shape (template, column).

    The columns are those of the `aligned` space, and then unit normal deviates under the prior.
    The first is u, with cos(theta_jn) = erf(u / sqrt(2)). If the model is `precessing`, each body
    has two more, (x, y):

    - Given its aligned part chi, an isotropic spin's magnitude a is uniform in ln a, from |chi| to
      the limit a_max. So a / a_max = (|chi| / a_max)^exp(-r^2 / 2), where r^2 = x^2 + y^2.
    - The angle of (x, y) is the spin's azimuth about L, with the total spin's equal to `phi_jl`.

    No column is periodic, and the signal is smooth in them where an in-plane spin vanishes.

    The `constraints` multiply the density. A fixed mass or inclination keeps its column, at one
    value. A fixed magnitude or angle of a tilted spin replaces what the columns give, which is
    exact because those six are independent under the prior.
    """

    aligned: IntrinsicSpace
    precessing: bool
    constraints: Constraints = field(default_factory=Constraints)

    @cached_property
    def fixed_columns(self) -> list[int]:
        """The indices of the columns of a fixed chirp mass, eta or inclination."""
        column = self.inclination_column
        columns = {"chirp_mass": 0, "eta": 1, "iota": column, "theta_jn": column}
        return [columns[name] for name in columns if name in self.constraints.fixed]

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """A name for each column."""
        deviates = ("x_1", "y_1", "x_2", "y_2") if self.precessing else ()
        return *self.aligned.parameters, "u", *deviates

    @property
    def inclination_column(self) -> int:
        """The index of u, which is also the number of aligned columns."""
        return len(self.aligned.parameters)

    def to_point(self, templates: Floats) -> dict[str, Floats]:
        """Return the parameters by name, each with shape (template,)."""
        point, fixed = self._convert_columns(templates), self.constraints.fixed
        return point | {
            name: np.full(len(templates), fixed[name]) for name in fixed if name in point
        }

    def _convert_columns(self, templates: Floats) -> dict[str, Floats]:
        column = self.inclination_column
        point = self.aligned.to_point(templates[:, :column])
        inclination = np.arccos(erf(templates[:, column] / np.sqrt(2)))
        if not self.precessing:
            return point | {"iota": inclination}
        spins = []
        deviates = np.ascontiguousarray(templates[:, column + 1 :]).view(complex).T
        for body, deviate in enumerate(deviates, 1):
            chi, exponent = point[f"chi_{body}"], np.exp(-(np.abs(deviate) ** 2) / 2)
            in_plane = self.aligned.prior.compute_in_plane_spin(body, chi, exponent)
            point |= to_magnitude_and_tilt(body, chi, in_plane)
            spins.append(in_plane * np.exp(1j * np.angle(deviate)))
        return point | {
            "phi_12": np.angle(deviates[1] * deviates[0].conj()) % (2 * np.pi),
            "phi_jl": np.angle(add_spins(point["eta"], *spins)) % (2 * np.pi),
            "theta_jn": inclination,
        }

    def to_templates(self, point: Point) -> Floats:
        """Return the templates at `point`: the inverse of `to_point`."""
        point = add_equivalent_parameters(point)
        cosine = np.ravel(np.cos(point["theta_jn"])).clip(-_MAX_COSINE, _MAX_COSINE)
        columns = [self.aligned.to_templates(point), np.sqrt(2) * erfinv(cosine)]
        if self.precessing:
            first, second = (point[f"a_{i}"] * np.sin(point[f"tilt_{i}"]) for i in (1, 2))
            total = add_spins(point["eta"], first, second * np.exp(1j * point["phi_12"]))
            azimuth = point["phi_jl"] - np.angle(total)
            for body, angle in (1, azimuth), (2, azimuth + point["phi_12"]):
                sizes = np.abs([point[f"a_{body}"], point.get(f"chi_{body}", 0.0)])
                sizes /= self.aligned.prior.get_max_spin(body)
                log_size, log_aligned = np.log(sizes.clip(_MIN_SPIN_FRACTION, 1 - 1e-9))
                radius = np.sqrt(-2 * np.log(np.minimum(log_size / log_aligned, 1)))
                columns += [np.ravel(radius * np.cos(angle)), np.ravel(radius * np.sin(angle))]
        return np.column_stack(columns)

    def mirror_templates(self, templates: Floats) -> Floats:
        """Return the same binaries seen from the opposite side, which exchanges h_R and h_L."""
        return templates * np.where(np.arange(templates.shape[1]) < self.inclination_column, 1, -1)

    def compute_log_density(self, templates: Floats) -> Floats:
        """Return the log prior density, shape (template,). It is -inf outside the prior."""
        column = self.inclination_column
        log_density = self.aligned.compute_log_density(templates[:, :column])
        if self.constraints:
            is_inside = np.isfinite(log_density)
            point = self.to_point(templates[is_inside])
            log_density[is_inside] += self.constraints.compute_log_factor(point, self.aligned.prior)
        return log_density - (templates[:, column:] ** 2 + np.log(2 * np.pi)).sum(axis=1) / 2

    def add_orientations(self, aligned_templates: Floats, rng: np.random.Generator) -> Floats:
        """Return templates with these aligned columns, and the others drawn from the prior."""
        deviates = rng.standard_normal((len(aligned_templates), 1 + 4 * self.precessing))
        return np.hstack([aligned_templates, deviates])

    def draw_templates(self, template_count: int, rng: np.random.Generator) -> Floats:
        """Return templates drawn from the prior."""
        return self.add_orientations(self.aligned.draw_templates(template_count, rng), rng)
