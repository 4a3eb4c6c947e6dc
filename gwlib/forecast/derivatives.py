"""Derivatives of the network's strain to any order, by arithmetic on truncated Taylor series.

With the symbols of `jacobian.py`, the strain at a site is h = F exp(ln A - i Psi - 2 pi i f t). The
SymPy definitions give the series of F, t, ln A and Psi, and the product and chain rules combine
them. A *series* holds a value and its distinct partial derivatives along one axis.
"""

from collections.abc import Callable, Sequence
from math import factorial, prod
from typing import Any

import numpy as np
import sympy as sp

from gwlib.binaries.parameters import EXTRINSIC
from gwlib.binaries.source import Point, Source, stack_columns
from gwlib.checks import check_condition, check_integer, check_range
from gwlib.constants import Complexes, Floats
from gwlib.detectors.arms import compute_arm_transfer
from gwlib.detectors.network import Network
from gwlib.detectors.response import (
    TIME_COMPONENT,
    WAVE_COMPONENT_COUNT,
    WAVE_PARAMETERS,
    get_wave_program,
)
from gwlib.detectors.rotation import EARTH_ROTATION_RATE
from gwlib.forecast.problem import resolve_free_parameters
from gwlib.symbolic.program import Program
from gwlib.symbolic.taylor import get_taylor_algebra
from gwlib.waveforms import Waveform
from gwlib.waveforms.lal_adapter import require_symbolic

_MIN_AMPLITUDE = 1e-70  # 1/Hz; below it, in the tail of a taper, the derivatives of ln A overflow
_MAX_RESULT_SIZE = 2e7  # complex numbers


class StrainExpansion:
    """Series about a batch of sources, in variables x on which the coordinates depend linearly.

    Args:
        waveform: The model.
        point: The sources, with distances.
        directions: The derivatives of the coordinates by x, shape (source, coordinate, variable).
            The seven extrinsic coordinates precede the waveform's.
        order: The highest derivative.
        get_extrinsic_program: Returns the program for the wave, given an order. If that has further
            expressions, the first two are the logarithm and phase of a factor on the wave.
        intrinsic_coordinates: Which of the waveform's coordinates to use.

    Attributes:
        extrinsic: The series of that program's expressions, shape (source, derivative, expression).
    """

    def __init__(
        self,
        waveform: Waveform,
        point: Point,
        directions: Floats,
        order: int,
        get_extrinsic_program: Callable[[int], Program],
        intrinsic_coordinates: str,
    ) -> None:
        self.waveform, self.point = waveform, point
        self.intrinsic_coordinates = intrinsic_coordinates
        self.algebra = get_taylor_algebra(directions.shape[2], order)
        extrinsic_chain, self._intrinsic_chain = map(
            self.algebra.build_chain_rule_matrix, np.hsplit(directions, [len(EXTRINSIC)])
        )
        series = get_extrinsic_program(order)(stack_columns(point, WAVE_PARAMETERS))
        self.extrinsic = extrinsic_chain @ np.ascontiguousarray(series.T)

    def _evaluate_series(
        self, expressions: tuple[sp.Expr, ...], frequency: Floats | None = None
    ) -> Floats:
        """Return series in the waveform's coordinates: (expression, derivative, source, ...)."""
        return self.waveform.evaluate_expressions(
            expressions, self.point, frequency, self.algebra.order, self.intrinsic_coordinates
        )

    def expand_intrinsic(self, expressions: tuple[sp.Expr, ...]) -> Floats:
        """Return functions of the waveform's parameters, shape (source, derivative, expression)."""
        return self._intrinsic_chain @ self._evaluate_series(expressions).T

    def expand_strain(self, network: Network, frequency: Floats, turning: bool) -> Complexes:
        """Return h (1/Hz) at `frequency` (source, node), shape (source, site, derivative, node).

        Large changes of phase cancel in the exponent, before any power of them is formed.
        """
        waveform, algebra = self.waveform, self.algebra
        (amplitude,), _ = waveform.compute_amplitude_and_phase(self.point, frequency)
        expressions = waveform.log_amplitude, waveform.phase
        log_amplitude, phase = self._evaluate_series(expressions, frequency)
        log_amplitude[0] = 0  # A itself may be negative, so it multiplies the exponential
        exponent = np.where(abs(amplitude) > _MIN_AMPLITUDE, log_amplitude - 1j * phase, 0)
        exponent = np.ascontiguousarray(exponent.swapaxes(0, 1))
        exponent = (self._intrinsic_chain @ exponent.view(float)).view(complex)
        wave, further_series = np.dsplit(self.extrinsic, [WAVE_COMPONENT_COUNT])
        if further_series.size:
            exponent += further_series[..., :2] @ [[1], [1j]]
        fourier_basis = self._expand_fourier_basis(frequency) if turning else []

        def sum_fourier_series(coefficients: Complexes) -> Complexes:
            """Return a Fourier series with `coefficients` (term, source, derivative)."""
            constant, *others = coefficients[..., None]
            return sum(map(algebra.multiply, fourier_basis, others, strict=True), constant)

        geometry, wave = network.geometry, np.ascontiguousarray(wave.transpose(2, 0, 1))
        long_arms = network.has_long_arms(self.point).all()
        strain = np.empty((len(frequency), len(network.sites), *exponent.shape[1:]), complex)
        for site, (real, imaginary, arrival) in enumerate(geometry.project_wave(wave, turning)):
            if long_arms:
                cycles = geometry.compute_arm_cycles(frequency)[:, site]
                factor: Any = sum(
                    algebra.multiply(
                        self._expand_arm_transfer(cycles, sum_fourier_series(cosine)),
                        sum_fourier_series(x + 1j * y),
                    )
                    for x, y, cosine in geometry.project_onto_arms(wave, turning)[site]
                )
            else:
                factor = sum_fourier_series(real + 1j * imaginary)
            site_exponent = sum_fourier_series(arrival) * (-2j * np.pi * frequency[:, None])
            site_exponent += exponent
            carrier = algebra.exp(site_exponent, amplitude[:, None])
            strain[:, site] = algebra.multiply(carrier, factor)
        return strain

    def _expand_arm_transfer(self, cycles: Floats, cosine: Any) -> Complexes:
        """Return the series of D from that of mu, `cosine` (source, derivative, node or 1).

        `cycles` is f T, shape (source, 1, node). See `arms.py`.
        """
        value, *derivatives = compute_arm_transfer(cycles, cosine[:, :1].real, self.algebra.order)
        power = offset = np.concatenate([np.zeros_like(cosine[:, :1]), cosine[:, 1:]], axis=1)
        series = derivatives[0] * offset
        series[:, :1] = value
        for order, derivative in enumerate(derivatives[1:], 2):
            power = self.algebra.multiply(power, offset)
            series += derivative / factorial(order) * power
        return series

    def _expand_fourier_basis(self, frequency: Floats) -> list[Any]:
        """Return the four varying terms of `rotation.py`, each (source, derivative, node)."""
        (time,) = self._evaluate_series((self.waveform.time,), frequency)
        time = self._intrinsic_chain @ time.swapaxes(0, 1)
        angle = EARTH_ROTATION_RATE * (time + self.extrinsic[..., TIME_COMPONENT, None])
        first, second = self.algebra.exp(1j * angle), self.algebra.exp(2j * angle)
        return [first.real, first.imag, second.real, second.imag]


def clip_eta(waveform: Waveform, source: Source, max_eta: float) -> Source:
    """Return `source` with eta at most `max_eta`, if the model has no derivative at eta = 1/4."""
    if not waveform.asymmetric:
        return source
    return source.replace(chirp_mass=source["chirp_mass"], eta=np.minimum(source["eta"], max_eta))


def strain_derivatives(
    waveform: Waveform,
    network: Network,
    source: Source,
    frequency: Floats,
    parameters: Sequence[str] | None = None,
    order: int = 4,
    *,
    turning: bool | None = None,
) -> dict[tuple[str, ...], Complexes]:
    """Compute the strain at each site, and each of its distinct partial derivatives.

    The ends of the waveform's pieces are held fixed.

    Args:
        waveform: The model.
        network: The detectors.
        source: One source or an array.
        frequency: In Hz, with shape (frequency,).
        parameters: The names to differentiate by, as in `fisher_forecast`. By default, all.
        order: The highest derivative, from 1 to 4.
        turning: Whether the Earth turns. By default `Network.turns` decides.

    Returns:
        A mapping from the names differentiated by, in the order of `parameters`, to an array with
        shape ``(*source.shape, site, frequency)``. The key ``()`` has the strain itself (1/Hz).

    Example:
        >>> source = gwlib.Source(mass_1=10, mass_2=5, snr=20)
        >>> model, network, frequency = gwlib.taylorf2(), gwlib.Network(), np.array([30.0, 60.0])
        >>> h = gwlib.strain_derivatives(model, network, source, frequency, ["eta", "ra"], order=2)
        >>> list(h)
        [(), ('eta',), ('ra',), ('eta', 'eta'), ('eta', 'ra'), ('ra', 'ra')]
        >>> h["eta", "ra"].shape
        (3, 2)
    """
    require_symbolic(waveform, "strain_derivatives")
    names = resolve_free_parameters(waveform, parameters)
    order = check_integer("order", order, 1, 4)
    frequency = check_range("frequency", frequency, 1e-6, 1e9, "Hz").ravel()
    multi_indices = get_taylor_algebra(len(names), order).indices
    shape = prod(source.shape), len(network.sites), len(multi_indices), len(frequency)
    label, size = "sources x sites x derivatives x frequencies", prod(shape)
    check_condition(size <= _MAX_RESULT_SIZE, label, size, f"at most {_MAX_RESULT_SIZE:g}")

    mass_name = "total_mass" if "total_mass" in names else "chirp_mass"
    selection = np.equal.outer([*EXTRINSIC, mass_name, *waveform.parameters[1:]], names)
    series = np.empty(shape, complex)
    for rows, point, _ in network.iter_batches(network.place(waveform, source)):
        turns = bool(network.turns(point).all()) if turning is None else turning
        end = waveform.compute_end_frequency(point)[:, None]
        waveform.compute_amplitude_and_phase(point, end, 1, mass_name)  # raises if not finite
        directions = np.tile(selection.astype(float), (len(end), 1, 1))
        expansion = StrainExpansion(waveform, point, directions, order, get_wave_program, mass_name)
        strain = expansion.expand_strain(network, np.minimum(frequency, end), turns)
        series[rows] = strain * (frequency <= end)[:, None, None]
    series = series.reshape(*source.shape, *shape[1:])
    return {
        tuple(names[k] for k in multi_index): series[..., row, :]
        for row, multi_index in enumerate(multi_indices)
    }
