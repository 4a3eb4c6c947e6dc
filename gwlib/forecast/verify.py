"""Check a waveform's generated derivatives: by identities, and by finite differences in mpmath.

The *reference* functions evaluate the SymPy definitions directly, and use no generated code.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import factorial, prod
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from gwlib.binaries.source import Point, Source
from gwlib.checks import check_integer
from gwlib.constants import Floats
from gwlib.detectors.arms import REFERENCE_COSINE
from gwlib.detectors.network import Network
from gwlib.detectors.response import (
    WAVE_PARAMETERS,
    WAVE_SYMBOLS,
    build_projection_matrices,
    build_wave,
)
from gwlib.detectors.rotation import EARTH_ROTATION_RATE
from gwlib.forecast.derivatives import clip_eta, strain_derivatives
from gwlib.forecast.result_table import ResultTable, TabularResult
from gwlib.symbolic.piecewise import rewrite_as_piecewise
from gwlib.symbolic.steps import FREQUENCY, build_mpmath_function
from gwlib.waveforms import Waveform
from gwlib.waveforms.lal_adapter import require_symbolic

_TOLERANCE = 1e-8  # relative
_DIGIT_COUNT = 30
_LINES_PER_POINT = 2  # every partial derivative contributes along a random line
_MAX_ETA = 0.249  # closer to equal masses, the higher derivatives by eta lose their digits
_MASS_SCALING = "mass scaling"

# Partial derivatives by the names of their parameters, as `strain_derivatives` returns them.
type Derivatives = Mapping[tuple[str, ...], Any]
# A function in mpmath of the source's parameters.
type Reference = Callable[[Point], Any]


@dataclass(frozen=True, repr=False)
class Verification(TabularResult):
    """The result of `verify_derivatives`.

    Attributes:
        identities: For each identity of the phase, whether each generated derivative satisfies it.
        errors: For the log amplitude, the phase and the strain, the largest relative
            difference from numerical differentiation at each order, from the first up.
        own_scale: Whether the model was declared to have a scale, and so to break mass scaling.
    """

    identities: dict[str, list[bool]]
    errors: dict[str, list[float]]
    own_scale: bool = False
    _INDEX_NAME, _INFINITY_TEXT = "check", "inf"

    @property
    def passed(self) -> bool:
        """Whether every identity holds that should, and every difference is below 1e-8."""
        exempt = _MASS_SCALING if self.own_scale else None
        identities_hold = all(all(rows) for name, rows in self.identities.items() if name != exempt)
        return identities_hold and bool(np.max(list(self.errors.values())) < _TOLERANCE)

    def _build_table(self) -> ResultTable:
        errors = {name: np.max(by_order) for name, by_order in self.errors.items()}
        holds = {name: bool(error < _TOLERANCE) for name, error in errors.items()}
        holds |= {name: all(rows) for name, rows in self.identities.items()}
        return ResultTable(
            "Verification of derivatives",
            {"holds": holds, "max_error": errors},
            ("holds", "max_error"),
            attributes={"passed": self.passed},
            notes={"The model has its own scale, so mass scaling need not hold.": self.own_scale},
        )


def _label_series(waveform: Waveform, series: Floats, order: int) -> Derivatives:
    """Return the entries of `series` (derivative, 1, 1), by the names of their parameters."""
    keys = [
        key
        for degree in range(order + 1)
        for key in combinations_with_replacement(waveform.parameters, degree)
    ]
    return dict(zip(keys, series.ravel(), strict=True))


def _check_identities(
    waveform: Waveform, source: Source, frequency: Floats, order: int, phase: Derivatives
) -> dict[str, list[bool]]:
    """Return whether each generated derivative of the `phase` satisfies each identity.

    The other side of each identity is generated from a first derivative that SymPy took.
    """

    def generate_derivatives(expression: sp.Expr) -> Derivatives:
        series = waveform.evaluate_expressions((expression,), source, frequency, order - 1)
        return _label_series(waveform, series, order - 1)

    gradient = {
        symbol.name: generate_derivatives(rewrite_as_piecewise(waveform.phase, symbol).diff(symbol))
        for symbol in waveform.symbols
    }
    time = generate_derivatives(waveform.time)  # dPsi/df / (2 pi)
    scales = {key: prod(abs(source[name]) or 1.0 for name in key) for key in phase}
    largest = max(abs(phase[key]) * scales[key] for key in phase)

    def is_zero_sum(key: tuple[str, ...], *terms: float) -> bool:
        # A derivative that is zero by algebra comes out as the rounding error of the larger ones.
        rounding_scale = 1e-6 * largest / scales[key]
        return bool(abs(sum(terms)) <= _TOLERANCE * max(*map(abs, terms), rounding_scale))

    commute = [is_zero_sum(key, phase[key], -gradient[key[-1]][key[:-1]]) for key in phase if key]
    # Gravity has no scale of its own, so Psi depends on the chirp mass M only through M f. A
    # derivative that is taken k times by M then satisfies M dPsi/dM + k Psi - f dPsi/df = 0.
    scaling = [
        is_zero_sum(
            key,
            source["chirp_mass"] * phase["chirp_mass", *key],
            key.count("chirp_mass") * phase[key],
            -2 * np.pi * frequency[0] * time[key],
        )
        for key in time
    ]
    return {"mixed derivatives commute": commute, _MASS_SCALING: scaling}


def _build_reference(waveform: Waveform, expression: sp.Basic, frequency: Floats) -> Reference:
    """Return the reference for an `expression` of the waveform, at `frequency` (1,) in Hz."""
    function = build_mpmath_function((FREQUENCY, *waveform.symbols), expression)
    return lambda point: function(mpmath.mpf(frequency[0]), *map(point.get, waveform.parameters))


def _compute_arm_transfer(cycles: float, cosine: Any) -> Any:
    """Return D of `arms.py` in closed form, for f T = `cycles` and mu = `cosine`."""
    x = mpmath.pi * cycles
    legs = (mpmath.expj(x * (cosine - k)) * mpmath.sinc(x * (1 + k * cosine)) for k in (1, -1))
    return sum(legs) / 2


def _build_strain_reference(
    waveform: Waveform, network: Network, source: Source, frequency: Floats, site: int
) -> Reference:
    """Return the reference for the strain (1/Hz) at one `site`."""
    turning = bool(network.turns(source))
    expressions = sp.Tuple(waveform.amplitude, waveform.phase, waveform.time if turning else 0)
    compute_intrinsic = _build_reference(waveform, expressions, frequency)
    compute_wave = build_mpmath_function(WAVE_SYMBOLS, sp.Tuple(*build_wave()))
    matrix = build_projection_matrices(network.tensors, network.positions)[site].tolist()
    geometry = network.geometry
    arm_matrices = build_projection_matrices(geometry.arm_tensors[site], geometry.arms[site])
    arms = list(zip(arm_matrices[:, :2].tolist(), geometry.arms[site].tolist(), strict=True))
    cycles = geometry.compute_arm_cycles(frequency)[site].item()

    def compute_strain(point: Point) -> Any:
        amplitude, phase, time = compute_intrinsic(point)
        gmst = point["gmst"] + turning * EARTH_ROTATION_RATE * (time + point["geocent_time"])
        wave = compute_wave(*map({**point, "gmst": gmst}.get, WAVE_PARAMETERS))
        real, imaginary, arrival = (mpmath.fdot(row, wave) for row in matrix)
        delay_phase = 2 * mpmath.pi * float(frequency[0]) * arrival
        factor = mpmath.mpc(real, imaginary)
        if network.has_long_arms(source):
            factor = sum(
                mpmath.mpc(*(mpmath.fdot(row, wave) for row in rows))
                * _compute_arm_transfer(cycles, mpmath.fdot(arm, wave[-3:]))
                for rows, arm in arms
            ) / abs(_compute_arm_transfer(cycles, mpmath.mpf(REFERENCE_COSINE)))
        return factor * amplitude * mpmath.expj(-phase - delay_phase)

    return compute_strain


def _convert_to_mpmath(waveform: Waveform, source: Source) -> Point:
    """Return the parameters that the references take, as mpmath numbers."""
    return {name: mpmath.mpf(source[name]) for name in (*waveform.parameters, *WAVE_PARAMETERS)}


def _compare_along_line(
    generated: Derivatives, reference: Reference, origin: Point, rng: np.random.Generator
) -> Floats:
    """Return the relative error of each Taylor coefficient along a random line, shape (order,).

    The line passes through `origin`, which holds every parameter that `reference` takes.
    """
    order = max(map(len, generated))
    direction = {}
    for name in [key[0] for key in generated if len(key) == 1]:
        # Scale each parameter so that all contribute alike, up to the highest order.
        rate = max(
            abs(generated[(name,) * k] / factorial(k)) ** (1 / k) for k in range(1, order + 1)
        )
        direction[name] = rng.normal() / (1 / (1 + abs(float(origin[name]))) + rate)
    coefficients, largest_terms = np.zeros(order + 1, complex), np.full(order + 1, 1e-20)
    for key, derivative in generated.items():
        powers = Counter(key).items()
        term = derivative * prod(direction[name] ** k / factorial(k) for name, k in powers)
        coefficients[len(key)] += term
        largest_terms[len(key)] = max(largest_terms[len(key)], abs(term))

    def evaluate_on_line(distance: Any) -> Any:
        return reference(
            {name: x + distance * direction.get(name, 0) for name, x in origin.items()}
        )

    expected = np.array(mpmath.taylor(evaluate_on_line, 0, order), complex)
    return (np.abs(coefficients - expected) / largest_terms)[1:]


def _build_strain_case(
    waveform: Waveform, network: Network, source: Source, frequency: Floats, order: int, site: int
) -> tuple[Derivatives, Reference]:
    """Return the generated derivatives of one site's strain and their reference, both over h."""
    derivatives = strain_derivatives(waveform, network, source, frequency, order=order)
    strain = derivatives[()][site, 0]
    reference = _build_strain_reference(waveform, network, source, frequency, site)
    # A long signal's phase is too large to keep its digits, so compare only its changes.
    ratio = strain / reference(_convert_to_mpmath(waveform, source))
    generated = {key: value[site, 0] / strain for key, value in derivatives.items()}
    return generated, lambda point: reference(point) * ratio / abs(ratio) / strain


def _iter_test_frequencies(
    waveform: Waveform, network: Network, source: Source, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield a random frequency (Hz), shape (1,), between each two changes of formula."""
    expressions = *waveform.inner_joins, *(piece.end for piece in waveform.pieces)
    joins = waveform.evaluate_expressions(expressions, source).ravel()
    start = min(network.f_low, joins[joins > 0].min() / 2)
    edges = np.unique(np.r_[start, joins[(joins > 0) & (joins <= joins[-1])]])
    frequencies = edges[:-1] * (edges[1:] / edges[:-1]) ** rng.uniform(0.1, 0.9, len(edges) - 1)
    for frequency in frequencies[:, None]:
        if waveform.strain(source, frequency).any():  # otherwise ln A has no derivative
            yield frequency


def verify_derivatives(
    waveform: Waveform,
    network: Network,
    source: Source,
    rng: np.random.Generator | int = 0,
    order: int = 4,
    *,
    own_scale: bool = False,
) -> Verification:
    """Test a model's derivatives, at each source and a random frequency in each piece.

    A model takes a few seconds.

    Args:
        waveform: The model.
        network: The detectors, of which each test takes a random one.
        source: Up to 1000 sources, spread over the range that you mean to use. Equal masses are
            moved apart a little, if the model has no derivative by eta there.
        rng: A NumPy generator, or a seed.
        order: The highest derivative to test, from 1 to 4.
        own_scale: Whether the model has a scale of its own, such as a graviton's mass. If not, its
            phase must depend on the total mass only through mass times frequency.

    Returns:
        The identities that hold, the differences from mpmath, and whether the model `passed`.

    Example:
        >>> source = gwlib.Source(mass_1=10, mass_2=5, snr=20, iota=1.1)
        >>> gwlib.verify_derivatives(gwlib.taylorf2(2), gwlib.Network(), source, order=1).passed
        True
    """
    require_symbolic(waveform, "verify_derivatives")
    order, rng = check_integer("order", order, 1, 4), np.random.default_rng(rng)
    check_integer("the number of sources", prod(source.shape), 1, 1000)
    errors, identities = np.zeros((3, order)), []
    for single in clip_eta(waveform, network.place(waveform, source), _MAX_ETA).each():
        origin = _convert_to_mpmath(waveform, single)
        for frequency in _iter_test_frequencies(waveform, network, single, rng):
            series = waveform.evaluate_expressions(
                (waveform.log_amplitude,), single, frequency, order
            )
            log_amplitude = _label_series(waveform, series, order)
            _, series = waveform.compute_amplitude_and_phase(single, frequency, order)
            phase = _label_series(waveform, series, order)
            identities.append(_check_identities(waveform, single, frequency, order, phase))
            site = int(rng.integers(len(network.sites)))
            with mpmath.workdps(_DIGIT_COUNT):
                cases = (
                    (log_amplitude, _build_reference(waveform, waveform.log_amplitude, frequency)),
                    (phase, _build_reference(waveform, waveform.phase, frequency)),
                    _build_strain_case(waveform, network, single, frequency, order, site),
                )
                for _ in range(_LINES_PER_POINT):
                    line_errors = [_compare_along_line(*case, origin, rng) for case in cases]
                    errors = np.maximum(errors, line_errors)
    return Verification(
        {
            name: np.all([at_point[name] for at_point in identities], axis=0).tolist()
            for name in identities[0]
        },
        dict(zip(("log amplitude", "phase", "strain"), errors.tolist(), strict=True)),
        own_scale,
    )
