"""The prior. By default it is that of Rodriguez et al., and so also their population.

It is uniform in the component masses. In the total mass M and the asymmetry
delta = (m1 - m2) / M, the area element is

    dm1 dm2 = (M / 2) dM d(delta) = (M^2 / 2) d(ln chirp mass) d(delta).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gwlib.binaries.conversions import compute_eta
from gwlib.binaries.marginals import IsotropicSpin, Uniform
from gwlib.binaries.parameters import (
    COMPONENT_PARAMETERS,
    DESCRIPTIONS,
    INTRINSIC,
    LIMITS,
    PARAMETERS,
    TILTED_SPIN_PARAMETERS,
)
from gwlib.binaries.precession import to_magnitude_and_tilt
from gwlib.binaries.source import EXTRA_LIMITS, Source
from gwlib.checks import check_choice, check_condition, check_integer, check_range
from gwlib.constants import Floats

MAX_DRAW_COUNT = 10_000_000
MAX_BLACK_HOLE_SPIN, MAX_LAMBDA = 0.99, 5000.0  # the limits of LIGO and Virgo's analyses
DISTANCE_POWERS = {"log": 0, "volume": 3}  # the density in ln D is proportional to D^power
SPIN_PRIORS = {"isotropic": IsotropicSpin, "flat": Uniform}
# A waveform's own parameter may have the name of one of a precessing model's.
_RANGE_NAMES = (*COMPONENT_PARAMETERS, *TILTED_SPIN_PARAMETERS, "theta_jn", "phase")
_RANGE_FIELDS = {
    "mass_range": "mass_1",
    "distance_range": "luminosity_distance",
    "time_range": "geocent_time",
    "chirp_mass_range": "chirp_mass",
}


def check_interval(name: str, interval: Sequence[float], *limits: Any) -> tuple[float, ...]:
    """Return `interval` as two increasing floats. `limits` are the arguments of `check_range`."""
    values = check_range(name, interval, *limits)
    if values.shape != (2,) or values[0] >= values[1]:
        raise ValueError(f"{name} must be two increasing numbers, not {interval}")
    return tuple(values.tolist())


def _check_component_limits(name: str, limits: Any, low: float, high: float) -> Any:
    """Return `limits` as one float if both components share it, and otherwise as a pair."""
    values = check_range(name, limits, low, high)
    if values.shape not in ((), (2,)):
        raise ValueError(
            f"{name} must be one number or one for each of the two bodies, not {limits}"
        )
    first, second = np.broadcast_to(values, 2).tolist()
    return first if first == second else (first, second)


def _list_marginal_names(parameters: Sequence[str]) -> tuple[str, ...]:
    """Return a waveform's non-mass `parameters`, with chi_1 and chi_2 for any tilted spins."""
    if "tilt_1" not in parameters:
        return tuple(parameters[2:])
    return "chi_1", "chi_2", *parameters[2 + len(TILTED_SPIN_PARAMETERS) :]


@dataclass(frozen=True)
class Prior:
    """Uniform in the two masses, the time and the phase, and isotropic in sky and orientation.

    The defaults are those of Rodriguez et al. Masses are in solar masses in the detector frame.
    The priors of spins and tides apply only to a waveform that has them.

    Attributes:
        mass_range: The minimum and maximum mass of each component.
        max_total_mass: The maximum of their sum.
        distance_range: The minimum and maximum luminosity distance D, in Mpc.
        time_range: The minimum and maximum `geocent_time`, in s.
        chirp_mass_range: The minimum and maximum chirp mass.
        distance_prior: "log" is uniform in ln D, and "volume" in D^3.
        spin_prior: "isotropic" is the aligned component of an isotropic spin whose magnitude is
            uniform up to `max_spin`. "flat" is uniform in the aligned component itself. With
            either, a tilted spin is distributed as an isotropic one with that aligned component.
        max_spin: One limit for both bodies, or a pair with the heavier body's first.
        max_lambda: Each tidal deformability is uniform from 0 to this, which may also be a pair.
            A body whose limit is 0 has no tide.
        ranges: The bounds of a uniform prior for each of a waveform's extra parameters, by name.
            An entry for a spin or a tidal deformability overrides the three arguments above.

    Example:
        >>> prior = gwlib.Prior(mass_range=(5, 50), max_total_mass=100, distance_prior="volume")
        >>> print(prior.draw(1000, rng=0)["mass_2"].min() >= 5)
        True
    """

    mass_range: tuple[float, float] = (1.0, 15.0)
    max_total_mass: float = 20.0
    distance_range: tuple[float, float] = (10.0, 40.0)
    time_range: tuple[float, float] = (-0.1, 0.1)
    chirp_mass_range: tuple[float, float] = LIMITS["chirp_mass"][:2]
    distance_prior: str = "log"
    spin_prior: str = "isotropic"
    max_spin: float | tuple[float, float] = MAX_BLACK_HOLE_SPIN
    max_lambda: float | tuple[float, float] = MAX_LAMBDA
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        fields = vars(self)  # the dataclass is frozen, so validated values are stored through this
        for name, parameter in _RANGE_FIELDS.items():
            fields[name] = check_interval(name, fields[name], *LIMITS[parameter])
        check_choice("distance_prior", self.distance_prior, DISTANCE_POWERS)
        check_choice("spin_prior", self.spin_prior, SPIN_PRIORS)
        for name, limits in ("max_spin", (1e-4, 1)), ("max_lambda", LIMITS["lambda_1"][:2]):
            fields[name] = _check_component_limits(name, fields[name], *limits)
        for name in self.ranges:
            if name in DESCRIPTIONS and name not in _RANGE_NAMES:
                raise ValueError(
                    f"ranges is for spins, tides and a waveform's extra parameters, not {name}"
                )
        fields["ranges"] = {
            name: check_interval(f"the range of {name}", bounds, *LIMITS.get(name, EXTRA_LIMITS))
            for name, bounds in self.ranges.items()
        }
        self._check_mass_limits()

    def _check_mass_limits(self) -> None:
        check_range("max_total_mass", self.max_total_mass, 0, np.inf, "solar masses")
        low, high = self.compute_total_mass_limits(np.zeros(1))
        if low >= high:
            raise ValueError(
                f"no binary satisfies mass_range {self.mass_range}, max_total_mass "
                f"{self.max_total_mass:g} and chirp_mass_range {self.chirp_mass_range} together"
            )
        min_mass, max_mass = self.mass_range
        required = min_mass + max_mass
        if required > self.max_total_mass and not np.isclose(required, self.max_total_mass):
            raise ValueError(
                f"mass_range reaches {max_mass:g} solar masses, but max_total_mass "
                f"{self.max_total_mass:g} allows no mass above {self.max_total_mass - min_mass:g}. "
                f"Raise max_total_mass to at least {required:g}, or lower the top of mass_range"
            )

    def __getstate__(self) -> dict[str, object]:
        # Omit cached properties, so that equal priors have equal pickles.
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def get_marginal(self, name: str) -> Uniform:
        """Return the prior of a spin, a tidal deformability or an extra parameter."""
        if name in self.ranges:
            return Uniform(*self.ranges[name])
        if name not in COMPONENT_PARAMETERS:
            raise ValueError(
                f"{name} needs a prior: pass ranges={{'{name}': (low, high)}} to fitting_prior or "
                "Prior"
            )
        is_spin, body_index = name.startswith("chi"), int(name[-1]) - 1
        limit = np.broadcast_to(self.max_spin if is_spin else self.max_lambda, 2).item(body_index)
        return SPIN_PRIORS[self.spin_prior](-limit, limit) if is_spin else Uniform(0, limit)

    def get_max_spin(self, body: int) -> float:
        """Return the largest magnitude of the spin of `body` 1 or 2."""
        max_spin = np.broadcast_to(self.max_spin, 2).item(body - 1)
        return float(max(max_spin, *np.abs(self.get_marginal(f"chi_{body}").bounds)))

    def compute_in_plane_spin(self, body: int, aligned: Floats, uniform: Floats) -> Floats:
        """Map `uniform` numbers in [0, 1] to the in-plane spin of `body`, given its `aligned` spin.

        An isotropic spin's magnitude is then uniform in its logarithm, from the limit at 0 to the
        size of the aligned spin at 1.
        """
        max_spin = self.get_max_spin(body)
        size = max_spin * (np.abs(aligned) / max_spin) ** uniform
        return np.sqrt(np.maximum(size**2 - aligned**2, 0))

    def _get_bounds(self, parameters: Sequence[str]) -> dict[str, tuple[float, float]]:
        bodies = (1, 2) if "tilt_1" in parameters else ()
        return {
            "mass_1": self.mass_range,
            "mass_2": self.mass_range,
            "total_mass": (0, self.max_total_mass),
            "chirp_mass": self.chirp_mass_range,
            "luminosity_distance": self.distance_range,
            "geocent_time": self.time_range,
            **{name: self.get_marginal(name).bounds for name in _list_marginal_names(parameters)},
            **{f"a_{body}": (0, self.get_max_spin(body)) for body in bodies},
        }

    def check_ranges(self, parameters: Sequence[str]) -> None:
        """Raise ValueError if `ranges` has a key that is not among a waveform's `parameters`."""
        for name in self.ranges:
            if not parameters[2:]:
                raise ValueError(f"ranges has {name!r}, but the only parameters are {parameters}")
            check_choice(
                "a key of ranges for this waveform", name, _list_marginal_names(parameters)
            )

    def check_source(self, source: Source, parameters: Sequence[str] = INTRINSIC) -> None:
        """Raise ValueError if `source` is outside the prior.

        Args:
            source: One or more sources, with distances.
            parameters: A waveform's `parameters`, to check its spins, tides and extra ones too.
        """
        for name, (low, high) in self._get_bounds(parameters).items():
            value = source[name]
            inside = np.isclose(value, np.clip(value, low, high), rtol=1e-9, atol=0)
            requirement = f"inside the prior, between {low:.6g} and {high:.6g}"
            check_condition(inside, name, value, requirement)

    def get_settings(self, parameters: Sequence[str]) -> dict[str, Any]:
        """Return the prior of a waveform's `parameters` as scalars, for a result file.

        The keys are `distance_prior`, `spin_prior`, and `NAME_min` and `NAME_max` for each range.
        """
        settings: dict[str, Any] = {"distance_prior": self.distance_prior}
        if "chi_1" in _list_marginal_names(parameters):
            is_overridden = self.ranges.keys() >= {"chi_1", "chi_2"}
            settings["spin_prior"] = "flat" if is_overridden else self.spin_prior
        for name, (low, high) in self._get_bounds(parameters).items():
            settings |= {f"{name}_min": float(low), f"{name}_max": float(high)}
        return settings

    @property
    def distance_power(self) -> int:
        """The exponent n of the density in ln D, which is proportional to D^n."""
        return DISTANCE_POWERS[self.distance_prior]

    def compute_distance_density(self, distance: Floats) -> Floats:
        """Return the density in ln D, for a `distance` (Mpc) inside `distance_range`."""
        low, high = self.distance_range
        if power := self.distance_power:
            return power * (distance / high) ** power / (1 - (low / high) ** power)
        return np.asarray(1 / np.log(high / low))

    def _transform_distance(self, uniform: Floats) -> Floats:
        """Return the distance (Mpc) at which the cumulative distribution equals `uniform`."""
        if power := self.distance_power:
            return np.interp(uniform, (0, 1), np.power(self.distance_range, power)) ** (1 / power)
        return np.exp(np.interp(uniform, (0, 1), np.log(self.distance_range)))

    def compute_total_mass_limits(self, asymmetry: Floats) -> tuple[Floats, Floats]:
        """Return the minimum and maximum total mass, in solar masses, at each `asymmetry`.

        The asymmetry is (m1 - m2) / M. Where the prior excludes it, the minimum is the larger.
        """
        low, high = (mass * compute_eta(asymmetry) ** -0.6 for mass in self.chirp_mass_range)
        low = np.maximum(low, 2 * self.mass_range[0] / (1 - asymmetry))
        high = np.minimum(high, 2 * self.mass_range[1] / (1 + asymmetry))
        return low, np.minimum(high, self.max_total_mass)

    @cached_property
    def _cumulative_area(self) -> tuple[Floats, Floats]:
        """A grid of asymmetries, and the prior's area in (m1, m2) up to each."""
        max_asymmetry = np.ptp(self.mass_range) / np.sum(self.mass_range)
        for _ in range(2):  # the second grid ends at the boundary that the first one located
            grid = np.linspace(0, max_asymmetry, 2049)
            low, high = self.compute_total_mass_limits(grid)
            max_asymmetry = grid[high > low][-1]
        integrand = np.maximum(high**2 - low**2, 0) / 4  # the integral of M / 2 over M
        return grid, np.r_[0, np.cumsum(integrand[1:] + integrand[:-1]) * grid[1] / 2]

    @property
    def mass_area(self) -> float:
        """The area in the (m1, m2) plane, in solar masses squared."""
        return float(self._cumulative_area[1][-1])

    @property
    def max_asymmetry(self) -> float:
        """The maximum of (m1 - m2) / M."""
        return float(self._cumulative_area[0][-1])

    def compute_mass_boundary(self) -> dict[str, Floats]:
        """Return `chirp_mass` and `eta` along the lower and then the upper limit of total mass."""
        asymmetry = np.linspace(0, self.max_asymmetry, 64)
        eta = np.tile(compute_eta(asymmetry), 2)
        total_mass = np.concatenate(self.compute_total_mass_limits(asymmetry))
        return {"chirp_mass": total_mass * eta**0.6, "eta": eta}

    def compute_log_mass_density(self, chirp_mass: Floats, asymmetry: Floats) -> Floats:
        """Return the log density in (ln chirp mass, asymmetry), which is -inf outside the prior."""
        inside = asymmetry <= self.max_asymmetry
        asymmetry = np.where(inside, asymmetry, 0)
        total_mass = chirp_mass * compute_eta(asymmetry) ** -0.6
        low, high = self.compute_total_mass_limits(asymmetry)
        inside &= (total_mass >= low * (1 - 1e-12)) & (total_mass <= high * (1 + 1e-12))
        return np.where(inside, self.compute_log_unbounded_density(total_mass), -np.inf)

    def compute_log_unbounded_density(self, total_mass: Floats) -> Floats:
        """Return ln(M^2 / (2 `mass_area`)): the log mass density, ignoring the prior's bounds."""
        return np.log(total_mass**2 / 2 / self.mass_area)

    def transform_masses(self, uniform: Floats) -> tuple[Floats, Floats]:
        """Map the unit square, shape (2, sample), to the prior's chirp masses and asymmetries."""
        grid, area = self._cumulative_area
        asymmetry = np.interp(uniform[0] * area[-1], area, grid)
        low, high = self.compute_total_mass_limits(asymmetry)
        total_mass = np.sqrt(low**2 + uniform[1] * (high**2 - low**2))
        return total_mass * compute_eta(asymmetry) ** 0.6, asymmetry

    def draw(
        self, size: int, rng: np.random.Generator | int, parameters: Sequence[str] = INTRINSIC
    ) -> Source:
        """Draw sources from the prior.

        Args:
            size: The number of sources.
            rng: A seed or a generator. With the same seed, a longer draw begins with a shorter one.
            parameters: A waveform's `parameters`, to draw its spins, tides and extra ones too.

        Returns:
            A `Source` of shape (size,).

        Example:
            >>> sources = gwlib.Prior().draw(3, rng=0, parameters=gwlib.phenom_d().parameters)
            >>> sources.shape, "chi_1" in sources
            ((3,), True)
        """
        values = self.draw_parameters(size, rng, parameters)
        extra_names = [x for x in _list_marginal_names(parameters) if x not in COMPONENT_PARAMETERS]
        extra = {name: values.pop(name) for name in extra_names}
        for name in ("chi_1", "chi_2", "iota") if "tilt_1" in parameters else ():
            del values[name]  # the source derives it
        return Source(**values, extra=extra)

    def draw_parameters(
        self, size: int, rng: np.random.Generator | int, parameters: Sequence[str]
    ) -> dict[str, Any]:
        """Return the values of `draw` by name, shape (size,), without a `Source`'s limits."""
        size = check_integer("the number of sources", size, 1, MAX_DRAW_COUNT)
        self.check_ranges(parameters)
        nonmass_names = _list_marginal_names(parameters)
        uniform = np.random.default_rng(rng).random((size, len(PARAMETERS) + len(parameters) - 2)).T
        chirp_mass, asymmetry = self.transform_masses(uniform[:2])
        values = {
            name: self.get_marginal(name).compute_quantile(probability)
            for name, probability in zip(nonmass_names, uniform[len(PARAMETERS) :], strict=False)
        } | {
            "chirp_mass": chirp_mass,
            "eta": compute_eta(asymmetry),
            "luminosity_distance": self._transform_distance(uniform[2]),
            "geocent_time": np.interp(uniform[3], (0, 1), self.time_range),
            "iota": np.arccos(2 * uniform[4] - 1),
            "dec": np.arcsin(2 * uniform[5] - 1),
            "psi": np.pi * uniform[6],
            "ra": 2 * np.pi * uniform[7],
            "phi_0": 2 * np.pi * uniform[8],
        }
        if "tilt_1" in parameters:  # these take the last four rows
            values |= {"phi_12": 2 * np.pi * uniform[-4], "phi_jl": 2 * np.pi * uniform[-3]}
            values["theta_jn"] = values["iota"]
            for body in 1, 2:
                aligned = values[f"chi_{body}"]
                in_plane = self.compute_in_plane_spin(body, aligned, uniform[-body])
                values |= to_magnitude_and_tilt(body, aligned, in_plane)
        return values
