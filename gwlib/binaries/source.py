"""The parameters of one binary, or of an array of them."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gwlib.binaries.conversions import complete_masses, compute_gmst
from gwlib.binaries.cosmology import DEFAULT_COSMOLOGY, get_distance_relation
from gwlib.binaries.parameters import (
    COMPONENT_PARAMETERS,
    DESCRIPTIONS,
    LIMITS,
    MASSES,
    PARAMETERS,
    SOURCE_FRAME,
    TILTED_SPIN_PARAMETERS,
)
from gwlib.binaries.precession import to_magnitude_and_tilt
from gwlib.binaries.symbols import DERIVED
from gwlib.checks import check_choice, check_condition, check_range
from gwlib.constants import Floats
from gwlib.symbolic.program import Program

# Parameter values by name. Unlike a Source, a Point is not validated, so it can hold a template
# with eta above 0.25.
Point = Mapping[str, Any]

# The members of a group are alternatives, so a new value of any of them replaces the group.
MASS_GROUP = (*MASSES, "mass_ratio", *SOURCE_FRAME)
DISTANCE_GROUP = ("snr", "luminosity_distance", "redshift")
TIME_GROUP = ("gmst", "gps_time")
PHASE_GROUP = ("phi_0", "phase")
INCLINATION_GROUP = ("iota", "theta_jn")
ALIGNED_SPIN_PARAMETERS = ("chi_1", "chi_2")
_EQUIVALENT_PARAMETERS = (*TILTED_SPIN_PARAMETERS, "theta_jn", "phase")
_MIN_IN_PLANE_SPIN = 0.01  # a smaller one may result from rounding a tilt of pi
DISTANCE_TOLERANCE = 0.01  # relative; catalogues round redshifts, and cosmologies differ by more
EXTRA_LIMITS = (-1e30, 1e30)
RESERVED_NAMES = {*PARAMETERS, *MASSES, "snr", "gmst"}  # no extra parameter may have these
_DEFAULTS = {
    name: description.default
    for name, description in DESCRIPTIONS.items()
    if name in PARAMETERS and description.default is not None
}


class Source(Mapping[str, Any]):
    """The validated parameters of a binary, as a read-only mapping. Arrays broadcast.

    A derived quantity, such as ``source["chi_eff"]``, is computed on access.

    Args:
        extra: The values of a custom waveform's own parameters, by name.
        cosmology: An astropy cosmology, or the name of a built-in one.
        **parameters: Numbers or arrays.

            - One pair of masses, in solar masses: `mass_1` and `mass_2`, `total_mass` and
              `chirp_mass`, or one of those four with `eta` or `mass_ratio`. They are in the
              detector frame unless their names end in ``_source``.
            - `luminosity_distance` (Mpc), `redshift` or the network `snr`.
            - The angles `iota`, `psi`, `ra`, `dec` and `phi_0` (rad), and `geocent_time` (s).
            - The aligned spins `chi_1` and `chi_2`, and the tidal deformabilities `lambda_1` and
              `lambda_2`.
            - For tilted spins, in place of `chi_1`, `chi_2` and `iota`: bilby's `a_1`, `a_2`,
              `tilt_1`, `tilt_2`, `phi_12`, `phi_jl` and `theta_jn`. A model with aligned spins then
              uses ``chi_i = a_i cos(tilt_i)`` and ``iota = theta_jn``.
            - The orbital `phase` (rad), which LALSuite's models have in place of `phi_0`. If only
              one of the two is given, the other has the same value.
            - The `reference_frequency` (Hz) of those angles. A model from LALSuite must then have
              the same one.
            - `gmst` (rad) or `gps_time` (s), for the Earth's orientation.

            All but the masses and the distance default to 0.

    Attributes:
        shape: The broadcast shape of the parameters, which is () for one source.

    Example:
        >>> source = gwlib.Source(mass_1=[30, 10], mass_2=10, chi_1=0.4, snr=20)
        >>> source["total_mass"], source["chi_eff"]
        (array([40., 20.]), array([0.3, 0.2]))
    """

    def __init__(
        self,
        *,
        extra: Mapping[str, ArrayLike] | None = None,
        cosmology: Any = DEFAULT_COSMOLOGY,
        **parameters: ArrayLike | None,
    ) -> None:
        arguments = _check_arguments(parameters)
        extra_values = {
            name: check_range(name, value, *EXTRA_LIMITS) for name, value in (extra or {}).items()
        }
        for name in extra_values:
            if name in RESERVED_NAMES or name in arguments:
                raise ValueError(f"{name} is an argument of Source, so it can't be in extra")
        shapes = {name: x.shape for name, x in (arguments | extra_values).items() if x.shape}
        try:
            shape = np.broadcast_shapes(*shapes.values())
        except ValueError:
            raise ValueError(f"the parameters' shapes don't match: {shapes}") from None
        self._set_shape(shape)
        if cosmology != DEFAULT_COSMOLOGY:
            get_distance_relation(cosmology)  # raises now if it is invalid
        self.extra, self.cosmology = tuple(extra_values), cosmology
        self._in_source_frame = not arguments.keys().isdisjoint(SOURCE_FRAME)

        distance = _resolve_distance(arguments, cosmology)
        self._set_values(
            distance
            | _resolve_time(arguments)
            | {name: arguments.get(name, default) for name, default in _DEFAULTS.items()}
            | _resolve_masses(arguments, distance, cosmology)
            | _resolve_components(arguments)
            | _resolve_orientation(arguments)
            | extra_values
        )

    def _set_shape(self, shape: tuple[int, ...]) -> None:
        check_condition(0 not in shape, "the number of sources", 0, "at least 1")
        self.shape = shape

    def _set_values(self, values: Point) -> None:
        self._values: dict[str, Any] = {
            name: np.broadcast_to(value, self.shape) if self.shape else float(value)
            for name, value in values.items()
        }

    def __getitem__(self, name: str) -> Any:
        if name in self._values:
            return self._values[name]
        if name in COMPONENT_PARAMETERS:
            value: Any = np.zeros(self.shape)
        elif name in _EQUIVALENT_PARAMETERS:
            value = add_equivalent_parameters(self._values)[name] + np.zeros(self.shape)
        elif name == "redshift":
            if "snr" in self:
                raise KeyError("a source with an snr has no redshift until Network.place moves it")
            relation = get_distance_relation(self.cosmology)
            value = relation.compute_redshift(self["luminosity_distance"])
        else:
            input_names, program = get_derived_program(name)
            value = program(stack_columns(self, input_names)).reshape(self.shape)
        return value if self.shape else float(value)

    @property
    def has_in_plane_spin(self) -> Any:
        """Whether either spin has a component above 0.01 in the orbit's plane."""
        if not self._is_tilted:
            return np.zeros(self.shape, bool)[()]
        first, second = (self[f"a_{i}"] * np.sin(self[f"tilt_{i}"]) for i in (1, 2))
        return np.maximum(first, second) > _MIN_IN_PLANE_SPIN

    @property
    def _is_tilted(self) -> bool:
        return "theta_jn" in self and "theta_jn" not in self.extra

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        arguments = (f"{name}={value}" for name, value in self._get_arguments("chirp_mass").items())
        return f"Source({', '.join(arguments)})"

    def _get_arguments(self, mass_name: str) -> dict[str, Any]:
        """Return arguments that recreate this source, with `mass_name` and eta as its masses."""
        omitted = {*MASSES, *self.extra, *(["gmst"] if "gps_time" in self else [])}
        if self._is_tilted:
            omitted |= {*ALIGNED_SPIN_PARAMETERS, "iota"}
        arguments = {mass_name: self[mass_name], "eta": self["eta"]}
        arguments |= {name: value for name, value in self.items() if name not in omitted}
        if self.extra:
            arguments["extra"] = {name: self[name] for name in self.extra}
        if self.cosmology != DEFAULT_COSMOLOGY:
            arguments["cosmology"] = self.cosmology
        return arguments

    def replace(self, **changes: Any) -> Source:
        """Return a copy with some parameters changed.

        At a new distance or redshift, the masses stay the same in the frame they were given in. A
        new `chi_1` or `chi_2` makes both spins aligned.

        Args:
            **changes: Any arguments of `Source`. New masses must come as a pair.

        Example:
            >>> source = gwlib.Source(mass_1=30, mass_2=10, snr=20)
            >>> source.replace(total_mass=50, eta=0.25)["mass_1"]
            25.0
        """
        in_source_frame = self._in_source_frame and changes.get("snr") is None
        arguments = self._get_arguments("chirp_mass_source" if in_source_frame else "chirp_mass")
        if "cosmology" in changes and "redshift" in self:
            del arguments["luminosity_distance"]
        if not changes.keys().isdisjoint((*ALIGNED_SPIN_PARAMETERS, *TILTED_SPIN_PARAMETERS)):
            is_aligned = changes.keys().isdisjoint(TILTED_SPIN_PARAMETERS)
            names = (*ALIGNED_SPIN_PARAMETERS, "iota"), (*TILTED_SPIN_PARAMETERS, "theta_jn")
            new_names, old_names = names if is_aligned else names[::-1]
            if self._is_tilted == is_aligned:
                arguments = {name: x for name, x in arguments.items() if name not in old_names}
                arguments |= {name: self[name] for name in new_names}
        if "theta_jn" in arguments and "iota" in changes and "theta_jn" not in changes:
            changes["theta_jn"] = changes.pop("iota")
        for group in (MASS_GROUP, DISTANCE_GROUP, TIME_GROUP, PHASE_GROUP, INCLINATION_GROUP):
            if not changes.keys().isdisjoint(group):
                arguments = {name: value for name, value in arguments.items() if name not in group}
        return Source(**arguments | changes)

    def take(self, index: Any) -> Source:
        """Return the sources of an array that `index`, any NumPy index, selects.

        Example:
            >>> gwlib.Source(mass_1=[10, 20, 30], mass_2=5, snr=20).take([0, 2])["mass_1"]
            array([10., 30.])
        """
        values = {name: value[index] for name, value in self.items()}
        selection = copy.copy(self)
        selection._set_shape(np.shape(values["eta"]))
        selection._set_values(values)
        return selection

    def with_distance(self, distance: ArrayLike) -> Source:
        """Return the source with this unchecked `distance` (Mpc) in place of any `snr`."""
        if "snr" not in self:
            return self
        placed = copy.copy(self)
        values = {name: value for name, value in self.items() if name != "snr"}
        placed._set_values(values | {"luminosity_distance": distance})
        return placed

    def with_redshift(self) -> Source:
        """Return a copy whose batches hold the `redshift`, and dz/dD as `redshift_per_mpc`."""
        distance, redshift = self["luminosity_distance"], self["redshift"]
        log_slope = get_distance_relation(self.cosmology).compute_log_slope(distance)
        source = copy.copy(self)
        source._set_values(
            {**self, "redshift": redshift, "redshift_per_mpc": log_slope * redshift / distance}
        )
        return source

    def each(self) -> list[Source]:
        """Return a list of the single sources in an array, in row-major order.

        Example:
            >>> sources = gwlib.Source(mass_1=[10, 20], mass_2=5, snr=20)
            >>> [source["mass_1"] for source in sources.each()]
            [10.0, 20.0]
        """
        return [self.take(index) for index in np.ndindex(self.shape)] if self.shape else [self]

    def iter_batches(self, batch_size: int) -> Iterator[tuple[slice, dict[str, Floats]]]:
        """Yield slices of the flattened array, each with its values, shape (source,), by name."""
        flat = {name: np.asarray(value).reshape(-1) for name, value in self._values.items()}
        if not self.shape:
            yield slice(0, 1), flat
            return
        for start in range(0, prod(self.shape), batch_size):
            rows = slice(start, start + batch_size)
            yield rows, {name: value[rows] for name, value in flat.items()}


def _check_arguments(parameters: Point) -> dict[str, Floats]:
    """Return the `parameters` that are not None as arrays. Raise ValueError for an invalid one."""
    for name in parameters:
        if name in DERIVED and name not in LIMITS:
            input_names, _ = get_derived_program(name)
            required = " and ".join(sorted({*input_names} - {*MASSES}))
            raise ValueError(f"{name} doesn't determine a source: give {required}")
        check_choice("a parameter of Source (a waveform's own go in extra)", name, LIMITS)
    return {
        name: check_range(name, parameters[name], *limits)
        for name, limits in LIMITS.items()
        if parameters.get(name) is not None
    }


def _resolve_distance(arguments: Point, cosmology: Any) -> dict[str, Any]:
    """Return either `snr`, or `luminosity_distance` (Mpc) with any `redshift` in `arguments`."""
    values = {name: arguments[name] for name in DISTANCE_GROUP if name in arguments}
    if not values or ("snr" in values and len(values) > 1):
        raise ValueError(
            "give either snr or luminosity_distance (Mpc) or redshift. "
            f"Got {' and '.join(values) or 'none'}"
        )
    if "redshift" in values:
        expected = get_distance_relation(cosmology).compute_distance(values["redshift"])
        distance = values.setdefault("luminosity_distance", expected)
        check_condition(
            np.abs(distance / expected - 1) <= DISTANCE_TOLERANCE,
            "luminosity_distance",
            distance,
            "within 1% of the redshift's in this cosmology (give only one, or a cosmology)",
        )
    return values


def _resolve_time(arguments: Point) -> dict[str, Any]:
    """Return `gmst` (rad), with any `gps_time` (s) in `arguments`."""
    if "gps_time" not in arguments:
        return {"gmst": arguments.get("gmst", 0.0)}
    if "gmst" in arguments:
        raise ValueError("give either gmst or gps_time. Got both")
    return {"gmst": compute_gmst(arguments["gps_time"]), "gps_time": arguments["gps_time"]}


def _resolve_masses(arguments: Point, distance: Point, cosmology: Any) -> dict[str, Floats]:
    """Return the five MASSES in the detector frame. `distance` is from `_resolve_distance`."""
    masses = {name: arguments[name] for name in MASS_GROUP if name in arguments}
    if masses.keys().isdisjoint(SOURCE_FRAME):
        return complete_masses(masses)
    if not masses.keys().isdisjoint(MASSES[:4]):
        raise ValueError(f"give one pair of masses, both in one frame. Got {', '.join(masses)}")
    if "snr" in distance:
        raise ValueError("source-frame masses need a redshift or luminosity_distance, not an snr")
    redshift = distance.get("redshift")
    if redshift is None:
        relation = get_distance_relation(cosmology)
        redshift = relation.compute_redshift(distance["luminosity_distance"])
    return complete_masses({
        name.removesuffix("_source"): value * (1 + redshift) if name in SOURCE_FRAME else value
        for name, value in masses.items()
    })  # fmt: skip


def _is_swapped(arguments: Point) -> Any:
    """Return whether mass_1 < mass_2 in the `arguments`, so that the two bodies change places."""
    mass_1, mass_2 = (arguments.get(name, arguments.get(f"{name}_source")) for name in MASSES[:2])
    return False if mass_1 is None or mass_2 is None else mass_1 < mass_2


def _resolve_orientation(arguments: Point) -> dict[str, Any]:
    """Return any tilted spins, `theta_jn`, `phase` and `reference_frequency`, with equivalents.

    The equivalents are the `chi_1`, `chi_2`, `iota` and `phi_0` that a SymPy model uses.
    """
    is_swapped = _is_swapped(arguments)
    values = {name: arguments[name] for name in ["reference_frequency"] if name in arguments}
    if "phase" in arguments:  # as in LALSuite, it stays the same if the bodies are exchanged
        values["phase"] = arguments["phase"]
        values["phi_0"] = arguments.get("phi_0", values["phase"])
    if "theta_jn" in arguments:
        if "iota" in arguments:
            raise ValueError("give either iota or theta_jn. Got both")
        values["iota"] = arguments["theta_jn"]
    if arguments.keys().isdisjoint(TILTED_SPIN_PARAMETERS):
        return values
    for name in (*ALIGNED_SPIN_PARAMETERS, "iota"):
        if name in arguments:
            raise ValueError(
                f"{name} is for aligned spins. With {', '.join(TILTED_SPIN_PARAMETERS)}, the "
                "inclination is theta_jn, and chi_1 and chi_2 follow from them"
            )
    values |= {name: arguments.get(name, 0.0) for name in ("theta_jn", "phi_jl", "phi_12")}
    values["phi_12"] = np.where(is_swapped, -values["phi_12"] % (2 * np.pi), values["phi_12"])
    for i, j in (1, 2), (2, 1):
        for name in "a", "tilt":
            own, other = (arguments.get(f"{name}_{body}", 0.0) for body in (i, j))
            values[f"{name}_{i}"] = np.where(is_swapped, other, own)
        values[f"chi_{i}"] = values[f"a_{i}"] * np.cos(values[f"tilt_{i}"])
    return values


def add_equivalent_parameters(point: Point) -> dict[str, Any]:
    """Return a copy of `point` that has bilby's spin angles, `theta_jn` and `phase`.

    Those that it lacks are taken from its aligned spins, `iota` and `phi_0`.
    """
    values = {"phi_12": 0.0, "phi_jl": 0.0}
    values |= {"theta_jn": point.get("iota", 0.0), "phase": point.get("phi_0", 0.0)}
    for body in 1, 2:
        values |= to_magnitude_and_tilt(body, point.get(f"chi_{body}", 0.0), 0.0)
    return {**values, **point}


def _resolve_components(arguments: Point) -> dict[str, Any]:
    """Return the aligned spins and tidal deformabilities, swapped wherever mass_1 < mass_2."""
    is_swapped = _is_swapped(arguments)
    return {
        name: np.where(is_swapped, arguments.get(partner, 0.0), arguments.get(name, 0.0))
        for name in COMPONENT_PARAMETERS
        if (partner := str(DESCRIPTIONS[name].partner)) in arguments or name in arguments
    }


@cache
def get_derived_program(name: str, order: int = 0) -> tuple[tuple[str, ...], Program]:
    """Return the input names of a DERIVED quantity, and its program with derivatives by them."""
    symbols = sorted(DERIVED[name].free_symbols, key=str)
    return tuple(map(str, symbols)), Program([DERIVED[name]], symbols, symbols, order)


@cache
def list_derived_names(parameters: tuple[str, ...]) -> tuple[str, ...]:
    """Return the DERIVED quantities outside `parameters` that need no other spin or tide."""
    missing = {*COMPONENT_PARAMETERS, *TILTED_SPIN_PARAMETERS}.difference(parameters)
    if missing.isdisjoint(TILTED_SPIN_PARAMETERS):  # the aligned spins are then derived
        missing -= {*ALIGNED_SPIN_PARAMETERS}
    else:  # a parameter with such a name is a waveform's own
        missing |= {*TILTED_SPIN_PARAMETERS}
    return tuple(
        name
        for name, formula in DERIVED.items()
        if name not in parameters and missing.isdisjoint(map(str, formula.free_symbols))
    )


def stack_columns(point: Point, names: Sequence[str]) -> Floats:
    """Return the named parameters with shape (source, name). A missing spin or tide is 0."""
    columns = [
        np.asarray(point.get(name, 0.0) if name in COMPONENT_PARAMETERS else point[name]).ravel()
        for name in names
    ]
    table = np.empty((max(map(len, columns)), len(names)))
    for index, column in enumerate(columns):
        table[:, index] = column
    return table
