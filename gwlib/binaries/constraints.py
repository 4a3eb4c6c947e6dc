"""What is known about a source already, such as a counterpart's position or a jet's inclination."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gwlib.binaries.parameters import COMPONENT_PARAMETERS, DESCRIPTIONS, PERIODS
from gwlib.binaries.prior import Prior, check_interval
from gwlib.binaries.source import EXTRA_LIMITS, Point, Source
from gwlib.checks import check_choice, check_condition, check_range
from gwlib.constants import Floats

type Names = str | Sequence[str] | None
type Widths = Mapping[str, float] | None
type Ranges = Mapping[str, Sequence[float]] | None

_SYNONYMS = {"iota": "theta_jn", "theta_jn": "iota"}
_POLAR_ANGLES = ("iota", "theta_jn", "tilt_1", "tilt_2")  # their isotropic density is the sine
_MIN_DENSITY = 1e-12


def _resolve_name(argument: str, name: str, names: Collection[str]) -> str:
    """Return the model's own name for a parameter. Raise ValueError if it has none."""
    if name not in names and _SYNONYMS.get(name) in names:
        return _SYNONYMS[name]
    check_choice(f"each of {argument}", name, names)
    return name


def resolve_fixed(fixed: Names, names: Collection[str]) -> tuple[str, ...]:
    """Return the checked names in `fixed`, for a model whose parameters are `names`."""
    if isinstance(fixed, Mapping):
        raise ValueError("fixed must be a list of names: their values are those of the source")
    listed = [fixed] if isinstance(fixed, str) else fixed or ()
    return tuple(dict.fromkeys(_resolve_name("fixed", name, names) for name in listed))


def resolve_keys(argument: str, values: Any, names: Collection[str]) -> dict[str, Any]:
    """Return the mapping `values` of this `argument`, with its keys checked against `names`."""
    if values is not None and not isinstance(values, Mapping):
        raise ValueError(f"{argument} must map parameter names to their values, not {values!r}")
    return {_resolve_name(argument, name, names): x for name, x in (values or {}).items()}


def split_ranges(ranges: Ranges, extra_names: Collection[str]) -> tuple[dict, dict]:
    """Return the `ranges` that a `Prior` holds itself, and the others.

    The first are those of the aligned spins, the tides and a waveform's `extra_names`.
    """
    ranges = resolve_keys("ranges", ranges, [*DESCRIPTIONS, *(ranges or ())])
    own = {
        name: bounds
        for name, bounds in ranges.items()
        if name in (*COMPONENT_PARAMETERS, *extra_names) or name not in DESCRIPTIONS
    }
    return own, {name: bounds for name, bounds in ranges.items() if name not in own}


@dataclass(frozen=True)
class Constraints:
    """The checked `fixed`, `priors` and `ranges` of one source. It is false if there are none.

    Attributes:
        fixed: The value of each fixed parameter.
        gaussians: The mean and the standard deviation of each Gaussian that multiplies the prior.
        ranges: The bounds of each flat prior, except those that a `Prior` holds.
        periods: The period (rad) of each angle that has one.
    """

    fixed: dict[str, float] = field(default_factory=dict)
    gaussians: dict[str, tuple[float, float]] = field(default_factory=dict)
    ranges: dict[str, tuple[float, ...]] = field(default_factory=dict)
    periods: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_arguments(
        cls, source: Source, names: Sequence[str], fixed: Names, priors: Widths, ranges: Ranges
    ) -> Constraints:
        """Return the constraints at one `source`, for a model whose parameters are `names`."""
        fixed = resolve_fixed(fixed, names)
        if ("ra" in fixed) != ("dec" in fixed):
            raise ValueError("ra and dec can only be fixed together: give one a narrow prior")
        free_names = [name for name in names if name not in fixed]
        gaussians = {
            name: (source[name], check_range(f"the prior on {name}", x, 1e-30, np.inf).item())
            for name, x in resolve_keys("priors", priors, free_names).items()
        }
        periods = {name: PERIODS[name] for name in names if name in PERIODS.keys() - source.extra}
        bounds = {}
        for name, interval in resolve_keys("ranges", ranges, free_names).items():
            limits = DESCRIPTIONS[name].limits if name in DESCRIPTIONS else EXTRA_LIMITS
            low, high = bounds[name] = check_interval(f"the range of {name}", interval, *limits)
            value = source[name]
            is_inside = 0 <= (value - low) % periods.get(name, np.inf) <= high - low
            check_condition(is_inside, name, value, f"inside its range, from {low:g} to {high:g}")
        return cls({name: source[name] for name in fixed}, gaussians, bounds, periods)

    def __bool__(self) -> bool:
        return bool(self.fixed or self.gaussians or self.ranges)

    def compute_offset(self, name: str, values: Floats, origin: float) -> Floats:
        """Return `values` - `origin`, within half a period of zero if `name` has one."""
        period = self.periods.get(name)
        return (values - origin + period / 2) % period - period / 2 if period else values - origin

    def compute_log_factor(self, point: Point, prior: Prior) -> Any:
        """Return ln of the factor on the `prior`, from those parameters that `point` has.

        A range divides out its parameter's own density, so that the product is flat. That of a mass
        leaves the prior flat in the two masses.
        """
        log_factor: Any = 0.0
        for name in filter(point.__contains__, self.gaussians):
            mean, sigma = self.gaussians[name]
            log_factor = (
                log_factor - (self.compute_offset(name, point[name], mean) / sigma) ** 2 / 2
            )
        for name in filter(point.__contains__, self.ranges):
            (low, high), values = self.ranges[name], point[name]
            density = np.ones(1)
            if name in _POLAR_ANGLES or name == "dec":
                density = np.sin(values + np.pi / 2 * (name == "dec"))
            elif name == "luminosity_distance":
                density = (values / high) ** (prior.distance_power - 1)
            is_inside = abs(self.compute_offset(name, values, (low + high) / 2)) <= (high - low) / 2
            log_factor = log_factor - np.log(np.maximum(density, _MIN_DENSITY))
            log_factor = np.where(is_inside, log_factor, -np.inf)
        return log_factor

    def get_width(self, name: str) -> float:
        """Return about the standard deviation that the constraints allow `name`: 0 to infinity."""
        low, high = self.ranges.get(name, (0, np.inf))
        sigma = self.gaussians.get(name, (0, np.inf))[1]
        return 0.0 if name in self.fixed else min(sigma, (high - low) / 2)
