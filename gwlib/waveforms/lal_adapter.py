"""LALSuite's frequency-domain models, as sums of harmonics.

With the spins fixed relative to the line of sight, the orbital `phase` enters such a signal only as

    h_+ = sum over m of h_m+ exp(i m phase),

and likewise for h_x (Roulet et al. 2024). The h_m are the *harmonics*. gwlib keeps each as its two
circular polarisations, h_R = (h_+ + i h_x) / 2 and h_L = (h_+ - i h_x) / 2.

Harmonic m passes through f when the dominant one passes through 2 f / m. So it is a smooth function
times exp(-i Phi_m), with Phi_m(f) = (m / 2) Psi(2 f / m). Here Psi is the phase of the *carrier*,
a SymPy model with the same masses, aligned spins and tides. The carrier also gives the harmonics'
times and frequency ranges. It never changes a signal's value.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from gwlib.binaries.conversions import compute_asymmetry
from gwlib.binaries.parameters import EXTRINSIC, INTRINSIC, TILTED_SPIN_PARAMETERS
from gwlib.binaries.precession import to_orbital_frame
from gwlib.binaries.source import Point, Source, add_equivalent_parameters, stack_columns
from gwlib.checks import check_condition, check_range
from gwlib.constants import SOLAR_MASS_SECONDS, Complexes, Floats
from gwlib.waveforms.imr_phenom_d import phenom_d
from gwlib.waveforms.model import CALIBRATION_TOLERANCE, Waveform
from gwlib.waveforms.nr_tidal import phenom_d_tidal

DEFAULT_REFERENCE_FREQUENCY = 20.0  # Hz, as in most of LIGO and Virgo's analyses
# The families that include the merger, and so end where the carrier does.
APPROXIMANT_PREFIXES = ("IMRPhenom", "SEOBNR")
IN_PLANE_SPINS = ("spin_1x", "spin_1y", "spin_2x", "spin_2y")
# The co-precessing modes (l, m) of each harmonic, for the models that can evaluate them separately.
_PHENOM_X_MODES = {1: [(2, 1)], 2: [(2, 2), (3, 2)], 3: [(3, 3)], 4: [(4, 4)]}
_SEPARABLE_APPROXIMANTS = ("IMRPhenomXHM", "IMRPhenomXPHM")
# These models smooth their antisymmetric part over neighbouring entries of the list of frequencies,
# which changes a sparse list's values by up to 20%. A list of this length is the only one that they
# leave unsmoothed, and its values are those of an infinitely dense list.
_SEQUENCE_LENGTHS = {"IMRPhenomXO4a": 81, "IMRPhenomXPNR": 81}
_PROBE_PHASE_COUNT = 12  # resolves the harmonics 1 to 6, and shows any other
_MIN_HARMONIC_AMPLITUDE = 1e-4  # relative; a smaller one is rounding error
_END_FREQUENCY_RATIO = 1.65  # to the carrier's: IMRPhenomX ends by M f = 0.33
_MAX_REFERENCE_FREQUENCY = 0.3  # M f; IMRPhenomX is zero above it
_MAX_MERGER_FREQUENCY = 8192.0  # Hz, for a binary of one solar mass or more
_MAX_MASS_RATIO = 1000.0  # LALSuite refuses a larger one
# Beyond these, LALSuite warns that IMRPhenomX extrapolates.
_CALIBRATED_MASS_RATIO, _CALIBRATED_SPIN = 20.0, 0.99
# At exactly equal masses IMRPhenomXPHM jumps, so its limit from this asymmetry is used.
_MIN_ASYMMETRY = 1e-9
_TO_CIRCULAR = np.array([[1, 1j], [1, -1j]]) / 2  # from (h_+, h_x) to (h_R, h_L)


@cache
def _import_lal() -> tuple[Any, Any]:
    """Return the modules lal and lalsimulation. Raise ValueError if they are not installed."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Wswiglal-redir-stdio")  # see `_silence_lal`
            import lal
            import lalsimulation
    except ImportError as error:
        raise ValueError(
            "this waveform needs the package lalsuite, which has builds for Linux and macOS only "
            f"({error}). The models phenom_d, phenom_d_tidal, phenom_a and taylorf2 do not"
        ) from None
    return lal, lalsimulation


@contextmanager
def _silence_lal() -> Iterator[None]:
    """Suspend LALSuite's messages, and their redirection, which slows every call in Jupyter."""
    lal, _ = _import_lal()
    level, redirects = lal.GetDebugLevel(), lal.swig_redirect_standard_output_error(False)
    lal.ClobberDebugLevel(0)
    try:
        yield
    finally:
        lal.ClobberDebugLevel(level)
        lal.swig_redirect_standard_output_error(redirects)


def _build_options(modes: list[tuple[int, int]], tides: Sequence[float] = ()) -> Any:
    """Return LALSuite's dictionary for these `modes` (all if none) and two deformabilities."""
    lal, simulation = _import_lal()
    options = lal.CreateDict()
    if modes:
        mode_array = simulation.SimInspiralCreateModeArray()
        for degree, order in modes:
            simulation.SimInspiralModeArrayActivateMode(mode_array, degree, order)
            simulation.SimInspiralModeArrayActivateMode(mode_array, degree, -order)
        simulation.SimInspiralWaveformParamsInsertModeArray(options, mode_array)
    if any(tides):
        simulation.SimInspiralWaveformParamsInsertTidalLambda1(options, tides[0])
        simulation.SimInspiralWaveformParamsInsertTidalLambda2(options, tides[1])
    return options


@cache
def _get_mode_options(harmonic_number: int) -> Any:
    return _build_options(_PHENOM_X_MODES[harmonic_number])


def _list_arguments(point: Point) -> Floats:
    """Return the masses (kg), in-plane spins, aligned spins, iota and tides: (template, 11)."""
    lal, _ = _import_lal()
    asymmetry = np.maximum(compute_asymmetry(point["eta"]), _MIN_ASYMMETRY)
    half_mass = lal.MSUN_SI * point["chirp_mass"] * point["eta"] ** -0.6 / 2
    columns = {"m_1": half_mass * (1 + asymmetry), "m_2": half_mass * (1 - asymmetry)}
    columns |= {name: point.get(name, 0.0) for name in IN_PLANE_SPINS}
    names = [*columns, "chi_1", "chi_2", "iota", "lambda_1", "lambda_2"]
    return stack_columns({**point, **columns}, names)


def _evaluate_approximant(
    name: str, reference_frequency: float, point: Point, frequency: Floats, calls: list[Any]
) -> Complexes:
    """Return h_R and h_L (1/Hz) at 1 Mpc, shape (template, call, 2, frequency).

    `point` is in the orbital frame. Each of the `calls` is a phase (rad) and LALSuite's options, or
    None for the template's own. A template that LALSuite refuses is NaN.
    """
    length = _SEQUENCE_LENGTHS.get(name)
    if length and len(frequency) >= length:
        parts = np.array_split(frequency, math.ceil(len(frequency) / (length - 1)))
        signals = [_evaluate_approximant(name, reference_frequency, point, x, calls) for x in parts]
        return np.concatenate(signals, axis=-1)
    lal, simulation = _import_lal()
    evaluate = simulation.SimInspiralChooseFDWaveformSequence
    approximant, distance = getattr(simulation, name), 1e6 * lal.PC_SI
    # Some models need the reference frequency inside the range of the frequencies.
    start = int(frequency[0] > reference_frequency)
    stop = start + len(frequency)
    # NRTidalv3 moves its origin of time unless the range also reaches the merger.
    top = max(reference_frequency, _MAX_MERGER_FREQUENCY * ("NRTidal" in name))
    length = length or stop + int(frequency[-1] <= top)
    above = max(frequency[-1], top) * 1.01 ** np.arange(1, length - stop + 1)
    sequence = lal.CreateREAL8Sequence(length)
    sequence.data = np.concatenate([[reference_frequency] * start, frequency, above])

    table = _list_arguments(point)
    linear = np.empty((len(table), len(calls), 2, length), complex)
    with _silence_lal():
        for index, (phase, shared_options) in enumerate(calls):
            rows = table.copy()
            if phase:  # LALSuite's x axis follows the bodies, so fixed spins turn backwards in it
                rows[:, 2:6].view(complex)[:] *= np.exp(-1j * phase)
            for output, row in zip(linear[:, index], rows.tolist(), strict=True):
                m_1, m_2, x_1, y_1, x_2, y_2, z_1, z_2, iota, *tides = row
                options = _build_options([], tides) if shared_options is None else shared_options
                try:
                    plus, cross = evaluate(
                        phase, m_1, m_2, x_1, y_1, z_1, x_2, y_2, z_2, reference_frequency,
                        distance, iota, options, approximant, sequence,
                    )  # fmt: skip
                    output[0], output[1] = plus.data.data, cross.data.data
                except RuntimeError:
                    output[:] = np.nan
    return _TO_CIRCULAR @ linear[..., start:stop]


class _Features(NamedTuple):
    precessing: bool
    harmonic_numbers: tuple[int, ...]


@cache
def _probe_approximant(name: str) -> _Features:
    """Return what one trial signal shows of a model. Raise ValueError if gwlib cannot use it."""
    _, simulation = _import_lal()
    if not (name.startswith(APPROXIMANT_PREFIXES) and isinstance(vars(simulation).get(name), int)):
        raise ValueError(f"waveform {name!r} is not an approximant of LALSuite that has a merger")
    support = simulation.SimInspiralGetSpinSupportFromApproximant(getattr(simulation, name))
    precessing = support == simulation.SIM_INSPIRAL_PRECESSINGSPIN
    point = {"chirp_mass": 15.0, "eta": 0.2, "chi_1": 0.2, "chi_2": -0.1, "iota": 1.0}
    point |= dict.fromkeys(IN_PLANE_SPINS, 0.2 * precessing)
    phases = 2 * np.pi * np.arange(_PROBE_PHASE_COUNT) / _PROBE_PHASE_COUNT
    frequency = np.array([20.0, 50.0, 150.0])
    signals = _evaluate_approximant(name, 20.0, point, frequency, [(x, None) for x in phases])[0]
    amplitude = np.abs(np.fft.fft(signals, axis=0)).max(axis=(1, 2))
    numbers = np.flatnonzero(amplitude > _MIN_HARMONIC_AMPLITUDE * amplitude.max()).tolist()
    if 2 not in numbers or not 1 <= min(numbers) <= max(numbers) <= _PROBE_PHASE_COUNT / 2:
        raise ValueError(
            f"waveform {name} is not supported: gwlib needs LALSuite to evaluate it for a "
            "black-hole binary with two spins, at any list of frequencies, as a sum of harmonics"
        )
    return _Features(precessing, tuple(range(min(numbers), max(numbers) + 1)))


@dataclass(frozen=True)
class LalWaveform:
    """One of LALSuite's frequency-domain approximants. `named_waveform` returns it.

    Attributes:
        name: LALSuite's name, such as "IMRPhenomXPHM".
        reference_frequency: The frequency (Hz) of the dominant harmonic at which `phase` and the
            directions of tilted spins are defined.

    Example:
        >>> model = gwlib.named_waveform("IMRPhenomXPHM", reference_frequency=20)
        >>> model.parameters
        ('chirp_mass', 'eta', 'a_1', 'a_2', 'tilt_1', 'tilt_2', 'phi_12', 'phi_jl')
        >>> model.harmonic_numbers
        (1, 2, 3, 4)
    """

    name: str
    reference_frequency: float = DEFAULT_REFERENCE_FREQUENCY
    cutoff = "template"
    distance_names = ()
    asymmetric = True

    def __post_init__(self) -> None:
        frequency = check_range("reference_frequency", self.reference_frequency, 0.1, 4096, "Hz")
        if frequency.shape:
            raise ValueError(f"reference_frequency must be one number, not {frequency}")
        vars(self)["reference_frequency"] = frequency.item()  # the dataclass is frozen
        _probe_approximant(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.reference_frequency)  # without the cached properties

    @property
    def precessing(self) -> bool:
        """Whether the model has tilted spins."""
        return _probe_approximant(self.name).precessing

    @property
    def harmonic_numbers(self) -> tuple[int, ...]:
        """The m of each harmonic, as consecutive integers."""
        return _probe_approximant(self.name).harmonic_numbers

    @property
    def carrier(self) -> Waveform:
        """The SymPy model whose phase and time the dominant harmonic nearly has."""
        return phenom_d_tidal() if "NRTidal" in self.name else phenom_d()

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The intrinsic parameters, which are chirp_mass, eta, the spins and any tides."""
        names = self.carrier.parameters
        return (*INTRINSIC, *TILTED_SPIN_PARAMETERS, *names[4:]) if self.precessing else names

    @cached_property
    def extrinsic_parameters(self) -> tuple[str, ...]:
        """The other seven parameters, with `phase` for `phi_0`, and if need be `theta_jn`."""
        renamed = {"phi_0": "phase", "iota": "theta_jn" if self.precessing else "iota"}
        return tuple(renamed.get(name, name) for name in EXTRINSIC)

    def to_orbital_frame(self, point: Point) -> dict[str, Any]:
        """Return `point` with its `phase`, and its spins and `iota` in the orbital frame."""
        point = add_equivalent_parameters(point)
        return (
            point | to_orbital_frame(point, self.reference_frequency) if self.precessing else point
        )

    def compute_harmonics(self, point: Point, frequency: Floats) -> Complexes:
        """Evaluate the harmonics at 1 Mpc. Those of a template that LALSuite refuses are NaN.

        Args:
            point: From `to_orbital_frame`, with a number or an array over the templates for each
                parameter.
            frequency: In Hz and ascending, shape (frequency,).

        Returns:
            h_R and h_L (1/Hz), shape (template, harmonic, 2, frequency).
        """
        numbers = self.harmonic_numbers
        arguments = self.name, self.reference_frequency, point, frequency
        if self.name in _SEPARABLE_APPROXIMANTS:
            return _evaluate_approximant(*arguments, [(0.0, _get_mode_options(m)) for m in numbers])
        # A discrete Fourier transform over as many phases as harmonics separates them.
        phases = 2 * np.pi * np.arange(len(numbers)) / len(numbers)
        signals = _evaluate_approximant(*arguments, [(phase, None) for phase in phases])
        transform = np.exp(-1j * np.outer(numbers, phases)) / len(numbers)
        return np.einsum("mp,tp...->tm...", transform, signals)

    def compute_end_frequency(self, point: Point) -> Floats:
        """Return a frequency (Hz) above which every harmonic is zero, shape (source,)."""
        return _END_FREQUENCY_RATIO * self.carrier.compute_end_frequency(point)

    def calibrated(self, source: Source) -> Any:
        """Return whether each `source` is in the model's calibrated range, with the same shape.

        For IMRPhenomX without tides that is m1 / m2 up to 20 and spins up to 0.99. Any other model
        has the range of `phenom_d` or `phenom_d_tidal`.
        """
        if "lambda_1" in self.parameters or not self.name.startswith("IMRPhenomX"):
            return self.carrier.calibrated(source)
        spin = np.maximum(source["a_1"], source["a_2"]) / _CALIBRATED_SPIN
        ratio = source["mass_1"] / source["mass_2"] / _CALIBRATED_MASS_RATIO
        return np.less_equal(np.maximum(spin, ratio), 1 + CALIBRATION_TOLERANCE)

    def check_source(self, source: Source) -> None:
        """Raise ValueError if the model lacks a parameter of `source`, or cannot describe it."""
        if not isinstance(source, Source):
            raise TypeError(f"source must be a gwlib.Source, not a {type(source).__name__}")
        if source.extra:
            raise ValueError(f"{self.name} takes no extra parameters, but got {list(source.extra)}")
        for name in {"lambda_1", "lambda_2"}.difference(self.parameters):
            requirement = f"zero for {self.name} (IMRPhenomXAS_NRTidalv3 has tides)"
            check_condition(source[name] == 0, name, source[name], requirement)
        ratio = source["mass_1"] / source["mass_2"]
        requirement = f"at most {_MAX_MASS_RATIO:g} for {self.name}"
        check_condition(ratio <= _MAX_MASS_RATIO, "mass_1 / mass_2", ratio, requirement)
        frequency = source.get("reference_frequency", self.reference_frequency)
        requirement = f"that of the waveform, {self.reference_frequency:g} Hz (see named_waveform)"
        is_equal = np.isclose(frequency, self.reference_frequency)
        check_condition(is_equal, "the source's reference_frequency", frequency, requirement)
        max_mass = _MAX_REFERENCE_FREQUENCY / (SOLAR_MASS_SECONDS * self.reference_frequency)
        requirement = (
            f"below {max_mass:.5g} solar masses, or else the signal ends before the "
            f"reference_frequency of {self.name}, {self.reference_frequency:g} Hz"
        )
        total_mass = source["total_mass"]
        check_condition(total_mass < max_mass, "total_mass", total_mass, requirement)


type Model = Waveform | LalWaveform


def check_no_distance_term(waveform: Model, feature: str) -> None:
    """Raise ValueError if `waveform` contains the distance, which `feature` takes as a scale."""
    if waveform.distance_names:
        raise ValueError(
            f"{waveform.name} depends on {' and '.join(waveform.distance_names)}, but {feature} "
            "assumes that the distance only scales the signal. Use fisher_forecast, or make the "
            "term's whole coefficient one parameter"
        )


def require_symbolic(waveform: Model, feature: str) -> Waveform:
    """Return a SymPy `waveform` with no distance term, or raise ValueError for this `feature`."""
    check_no_distance_term(waveform, feature)
    if isinstance(waveform, LalWaveform):
        raise ValueError(
            f"{feature} needs a SymPy model, such as phenom_d, and not LALSuite's {waveform.name}"
        )
    return waveform
