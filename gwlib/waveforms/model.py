"""`Waveform`: one SymPy definition, from which values and derivatives are generated.

The rest of gwlib uses this numerical interface, where a `point` maps parameter names to arrays:

- `name`, `parameters`, `distance_names`, `cutoff`, `asymmetric`, `tuned` and `smooth` describe it.
- `compute_amplitude_and_phase`, `compute_time` and `strain` evaluate it.
- `compute_end_frequency`, `ends` and `compute_breakpoints` give its characteristic frequencies.
- `check_source` and `calibrated` give its domain.
- `extrinsic_parameters`, `precessing`, `harmonic_numbers`, `carrier`, `to_orbital_frame` and
  `compute_harmonics` present it as a sum of one harmonic. `lal_adapter.py` has the general case.

The other members are symbolic: `phase`, `pieces`, `amplitude`, `log_amplitude`, `time`,
`inner_joins`, `symbols`, `get_coordinates`, `evaluate_expressions` and `extended`.
"""

import pickle
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from gwlib.binaries.coordinates import (
    Coordinates,
    build_plain_coordinates,
    build_regular_coordinates,
)
from gwlib.binaries.parameters import COMPONENT_PARAMETERS, EXTRINSIC
from gwlib.binaries.source import RESERVED_NAMES, Point, Source, stack_columns
from gwlib.binaries.symbols import ASYMMETRY, CHIRP_MASS, ETA
from gwlib.checks import check_choice, check_condition
from gwlib.constants import Complexes, Floats, Indices
from gwlib.symbolic.functions import check_supported
from gwlib.symbolic.piecewise import (
    differentiate_piecewise,
    find_joins,
    find_sigmoid_transitions,
    rewrite_as_piecewise,
)
from gwlib.symbolic.program import Program
from gwlib.symbolic.steps import FREQUENCY, iter_nodes, list_steps, step

CALIBRATION_TOLERANCE = 1e-12  # keeps a source on the edge of a calibrated range inside it
_DISTANCE_NAMES = ("luminosity_distance", "redshift")


class Piece(NamedTuple):
    """One frequency range of a waveform's amplitude.

    Attributes:
        amplitude: In 1/Hz, for a face-on binary at 1 Mpc.
        end: The upper limit of the range, in Hz.
    """

    amplitude: sp.Expr
    end: sp.Expr


@dataclass(frozen=True)
class Waveform:
    """``h(f) = A(f) exp(-i Psi(f))`` for a face-on binary at 1 Mpc that merges at time zero.

    The expressions are in FREQUENCY (Hz), CHIRP_MASS (solar masses), ETA and any other symbols,
    which become parameters under their own names. They may contain a `step` or a `Piecewise`.
    DISTANCE (Mpc) and REDSHIFT are the source's own, and the signal is still divided by DISTANCE.

    Attributes:
        name: The model's name in messages and results.
        phase: Psi(f), in rad.
        pieces: A(f), as a `Piece` for each frequency range. The signal ends with the last.
        cutoff: Where a template ends: at its own last frequency ("template"), or at that of the
            true signal ("fixed").
        calibration: A SymPy condition on the parameters, for the range in which the model is valid.
        landmarks: Frequencies (Hz) near which the signal varies quickly, such as those of the
            ringdown. Integrals are subdivided there.
        tuned: Whether the joins and `landmarks` are known to resolve the signal. If not, integrals
            use three times as many nodes, and are subdivided across any tanh, erf or atan.
        smooth: Whether the `pieces` meet with equal slopes. If not, the fast likelihood of a loud
            signal uses many more nodes.

    Example:
        >>> from gwlib.waveforms import ETA, ISCO_FREQUENCY, NEWTONIAN_AMPLITUDE, VELOCITY, Piece
        >>> phase = 3 / (128 * ETA * VELOCITY**5)
        >>> model = gwlib.Waveform("0PN", phase, [Piece(NEWTONIAN_AMPLITUDE, ISCO_FREQUENCY)])
        >>> model.parameters
        ('chirp_mass', 'eta')
    """

    name: str
    phase: sp.Expr
    pieces: tuple[Piece, ...]
    cutoff: str = "template"
    calibration: Any = sp.true
    landmarks: tuple[sp.Expr, ...] = ()
    tuned: bool = False
    smooth: bool = False
    extrinsic_parameters = EXTRINSIC
    precessing = False
    harmonic_numbers = (2,)

    def __post_init__(self) -> None:
        vars(self).update(  # the dataclass is frozen
            phase=sp.sympify(self.phase),
            pieces=tuple(Piece(*map(sp.sympify, piece)) for piece in self.pieces),
            landmarks=tuple(self.landmarks),
        )
        check_choice("cutoff", self.cutoff, ("template", "fixed"))
        check_condition(len(self.pieces) > 0, "the number of pieces", 0, "at least 1")
        names = [FREQUENCY.name, *self.parameters, *self.distance_names]
        if len(set(names)) < len(names) or RESERVED_NAMES.intersection(self.parameters[2:]):
            raise ValueError(
                f"two different symbols share a name among {names}, or with a parameter of Source: "
                "import FREQUENCY, CHIRP_MASS, ETA, CHI_1 and the others from gwlib.waveforms"
            )
        for node in iter_nodes(self._expressions):
            check_supported(node)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker receives the model with every task, so unpickling its formulas is cached.
        fields = pickle.dumps([getattr(self, name) for name in self.__dataclass_fields__])
        return _load_waveform, (type(self), fields)

    # The numerical interface

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The intrinsic parameters: chirp_mass, eta, then any others in alphabetical order."""
        return tuple(symbol.name for symbol in self.symbols if symbol.name not in _DISTANCE_NAMES)

    @cached_property
    def distance_names(self) -> tuple[str, ...]:
        """Which of luminosity_distance and redshift the formulas contain. A `point` needs those."""
        return tuple(symbol.name for symbol in self.symbols[len(self.parameters) :])

    @cached_property
    def asymmetric(self) -> bool:
        """Whether the model distinguishes the two bodies, through ASYMMETRY."""
        return ASYMMETRY in list_steps(self._expressions)

    def compute_amplitude_and_phase(
        self,
        point: Point,
        frequency: Floats,
        order: int = 0,
        coordinates: str = "chirp_mass",
        *,
        piece: int | None = None,
        frequency_counts: Indices | None = None,
    ) -> tuple[Floats, Floats]:
        """Evaluate A(f), Psi(f) and their derivatives. The last piece continues past its end.

        Args:
            point: The `parameters` by name, each a number or an array over the sources.
            frequency: In Hz, shape (frequency,) or (source, frequency).
            order: The highest order of derivative.
            coordinates: What to differentiate by: the `parameters` with "chirp_mass" or
                "total_mass" as the first, or the "regular" coordinates of `binaries.coordinates`.
            piece: The index of one piece, to use at every frequency.
            frequency_counts: How many leading frequencies each source needs, shape (source,).
                The results are 0 at the others.

        Returns:
            A (1/Hz) and Psi (rad), each with shape (derivative, source, frequency). Row 0 is the
            value, and the derivatives follow in the order of `list_multi_indices`.
        """
        formula = self.amplitude if piece is None else self.pieces[piece].amplitude
        amplitude, phase = self.evaluate_expressions(
            (formula, self.phase), point, frequency, order, coordinates, frequency_counts
        )
        if order and not np.isfinite(phase[:, :, :1]).all():
            raise ValueError(
                f"{self.name} has no finite derivative at one of these sources, as sqrt(1 - 4 eta) "
                "has none for equal masses. Move the source; forecasts can instead use ASYMMETRY"
            )
        # A post-Newtonian amplitude can be undefined beyond its own cutoff.
        if (undefined := np.isnan(amplitude[0])).any():
            amplitude[:, undefined] = 0
        return amplitude, phase

    def compute_time(
        self,
        point: Point,
        frequency: Floats,
        order: int = 0,
        coordinates: str = "chirp_mass",
        frequency_counts: Indices | None = None,
    ) -> Floats:
        """Return t(f) = Psi'(f) / (2 pi), in s from the merger, and its derivatives.

        The arguments are those of `compute_amplitude_and_phase`, and the shape is likewise
        (derivative, source, frequency).
        """
        return self.evaluate_expressions(
            (self.time,), point, frequency, order, coordinates, frequency_counts
        )[0]

    def strain(self, point: Point, frequency: Floats, *, cut: bool = True) -> Complexes:
        """Evaluate h(f) for a face-on binary at 1 Mpc.

        Args:
            point: A `Source`, or the `parameters` by name.
            frequency: In Hz, shape (frequency,) or (source, frequency).
            cut: Whether h is 0 above the signal's end. If not, the last piece continues.

        Returns:
            The complex strain in 1/Hz, shape (source, frequency).

        Example:
            >>> source = gwlib.Source(mass_1=10, mass_2=5, snr=20)
            >>> strain = gwlib.taylorf2().strain(source, np.array([100.0, 1000.0]))
            >>> print(*(f"{abs(h):.1e}" for h in strain[0]))
            1.6e-21 0.0e+00
        """
        if isinstance(point, Source):
            self.check_source(point)
        (amplitude,), (phase,) = self.compute_amplitude_and_phase(point, frequency)
        if cut:
            np.copyto(amplitude, 0, where=frequency > self.compute_end_frequency(point)[:, None])
        return amplitude * np.exp(-1j * phase)

    @property
    def carrier(self) -> Waveform:
        """The model that gives the phase and the time of the one harmonic: this one."""
        return self

    def to_orbital_frame(self, point: Point) -> dict[str, Any]:
        """Return `point` with the orbital `phase`, which for this model is half of `phi_0`."""
        return {**point, "phase": point.get("phi_0", 0.0) / 2}

    def compute_harmonics(self, point: Point, frequency: Floats) -> Complexes:
        """Return the circular polarisations (1/Hz) at 1 Mpc, shape (template, 1, 2, frequency)."""
        half_iota = np.reshape(point["iota"], (-1, 1)) / 2
        amplitudes = np.hstack([np.cos(half_iota), np.sin(half_iota)]) ** 4
        strain = self.strain(point, frequency, cut=self.cutoff == "template")
        return amplitudes[:, None, :, None] * strain[:, None, None]

    def compute_end_frequency(self, point: Point) -> Floats:
        """Return the last frequency (Hz) of each signal at `point`, shape (source,)."""
        return self.evaluate_expressions((self.pieces[-1].end,), point)[0, 0]

    def ends(self, point: Point) -> Floats:
        """Return the last frequency (Hz) of each piece, shape (piece, source).

        Args:
            point: A `Source`, or the `parameters` by name.

        Example:
            >>> gwlib.phenom_a().ends(gwlib.Source(mass_1=30, mass_2=30, snr=20)).ravel().round()
            array([135., 270., 348.])
        """
        ends = self.evaluate_expressions(tuple(piece.end for piece in self.pieces), point)[:, 0]
        return np.minimum(ends, ends[-1])

    def compute_breakpoints(self, point: Point) -> Floats:
        """Return where an integral must be subdivided (Hz), shape (breakpoint, source).

        They are not sorted, but the last is the signal's end.
        """
        return self.evaluate_expressions(self._breakpoints, point)[:, 0]

    def calibrated(self, source: Source) -> Any:
        """Return whether each `source` is in the model's calibrated range, with the same shape.

        Example:
            >>> gwlib.phenom_a().calibrated(gwlib.Source(mass_1=[20, 100], mass_2=10, snr=20))
            array([ True, False])
        """
        indicator = self.evaluate_expressions((self._calibration_indicator,), source)
        return (indicator > 0).reshape(source.shape)[()]

    def check_source(self, source: Source) -> None:
        """Raise ValueError if `source` lacks a parameter of the model, or has one that it lacks."""
        if not isinstance(source, Source):
            raise TypeError(f"source must be a gwlib.Source, not a {type(source).__name__}")
        if self.distance_names and "snr" in source:
            raise ValueError(
                f"{self.name} depends on {' and '.join(self.distance_names)}, so the source needs "
                "a luminosity_distance or a redshift, and not an snr"
            )
        extra_names = [name for name in self.parameters[2:] if name not in COMPONENT_PARAMETERS]
        if set(source.extra).difference(COMPONENT_PARAMETERS) != set(extra_names):
            raise ValueError(
                f"{self.name} takes the extra parameters {extra_names}, but the source has "
                f"{list(source.extra)}"
            )
        for name in COMPONENT_PARAMETERS:
            if name in source and name not in self.parameters:
                requirement = f"zero for {self.name} (phenom_d has spins, phenom_d_tidal tides too)"
                check_condition(source[name] == 0, name, source[name], requirement)

    # The symbolic interface

    def extended(self, name: str, phase: Any = 0, amplitude: Any = 1) -> Waveform:
        """Return this model with a modified phase or amplitude.

        Args:
            name: The new model's name.
            phase: An expression to add to the phase, in rad. New symbols become parameters.
            amplitude: An expression to multiply the amplitude by.

        Example:
            >>> from sympy import Symbol
            >>> from gwlib.waveforms import VELOCITY
            >>> gwlib.taylorf2().extended("Dipole", phase=Symbol("b") / VELOCITY**7).parameters
            ('chirp_mass', 'eta', 'b')
        """
        pieces = tuple(Piece(piece.amplitude * amplitude, piece.end) for piece in self.pieces)
        return replace(self, name=name, phase=self.phase + phase, pieces=pieces, tuned=False)

    @property
    def _expressions(self) -> list[sp.Expr]:
        return [self.phase, *(expression for piece in self.pieces for expression in piece)]

    @cached_property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        """The SymPy symbols of `parameters`, followed by those of `distance_names`."""
        others = sp.Tuple(*self._expressions).free_symbols - {FREQUENCY, CHIRP_MASS, ETA}
        return CHIRP_MASS, ETA, *sorted(others, key=lambda x: (x.name in _DISTANCE_NAMES, x.name))

    @cached_property
    def amplitude(self) -> sp.Expr:
        """A(f) as one expression, in which the last piece continues past its end."""
        *others, last = self.pieces
        if not others:
            return last.amplitude
        branches = [(piece.amplitude, piece.end >= FREQUENCY) for piece in others]
        return sp.Piecewise(*branches, (last.amplitude, True), evaluate=False)

    @cached_property
    def log_amplitude(self) -> sp.Expr:
        """The logarithm of the absolute value of A(f)."""
        return sp.log(sp.Abs(step("A", self.amplitude), evaluate=False), evaluate=False)

    @cached_property
    def time(self) -> sp.Expr:
        """t(f), the time (s from the merger) at which the signal has frequency f."""
        return differentiate_piecewise(rewrite_as_piecewise(self.phase)) / (2 * sp.pi)

    @cached_property
    def inner_joins(self) -> tuple[sp.Expr, ...]:
        """The frequencies (Hz) at which the phase, or the amplitude in a piece, changes formula."""
        return find_joins([self.phase, *(piece.amplitude for piece in self.pieces)])

    @cached_property
    def _calibration_indicator(self) -> sp.Expr:
        return sp.Piecewise((1, self.calibration), (0, True))

    @cached_property
    def _breakpoints(self) -> tuple[sp.Expr, ...]:
        transitions = () if self.tuned else find_sigmoid_transitions(self._expressions)
        ends = (piece.end for piece in self.pieces)
        return *transitions, *self.landmarks, *self.inner_joins, *ends

    def get_coordinates(self, name: str) -> Coordinates:
        """Return the coordinates called "regular", "chirp_mass" or "total_mass"."""
        if name == "regular":
            return build_regular_coordinates(self.symbols, self.asymmetric)
        return build_plain_coordinates(self.symbols, name)

    def evaluate_expressions(
        self,
        expressions: tuple[sp.Expr, ...],
        point: Point,
        frequency: Floats | None = None,
        order: int = 0,
        coordinates: str = "chirp_mass",
        frequency_counts: Indices | None = None,
    ) -> Floats:
        """Evaluate any `expressions` in FREQUENCY and `symbols`, and their derivatives.

        The other arguments are those of `compute_amplitude_and_phase`. The result has shape
        (expression, derivative, source, frequency), without the last axis if `frequency` is None.
        """
        program = _compile_program(self, expressions, order, coordinates if order else None)
        columns = stack_columns(point, self.parameters + self.distance_names)
        return program(columns, frequency, frequency_counts)


@lru_cache(maxsize=16)
def _load_waveform(waveform_class: type[Waveform], pickled_fields: bytes) -> Waveform:
    return waveform_class(*pickle.loads(pickled_fields))


@lru_cache(maxsize=256)
def _compile_program(
    waveform: Waveform, expressions: tuple[sp.Expr, ...], order: int, coordinates: str | None
) -> Program:
    if coordinates is None:
        return Program(expressions, waveform.symbols)
    offsets, substitutions, _ = waveform.get_coordinates(coordinates)
    return Program(expressions, waveform.symbols, offsets, order, substitutions)
