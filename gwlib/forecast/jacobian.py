"""The Jacobian J of a network's signal, whitened so that the Fisher matrix is J J^T.

With the waveform's amplitude A(f) and phase Psi(f), and the response factor F and arrival time t
of `response.py`, a site records

    h = F A u,    u = exp(-i [Psi + 2 pi f t]).

Its derivatives (d) by an extrinsic and by an intrinsic coordinate are

    dh = A (dF - 2 pi i f F dt) u,                                (1)
    dh = F (dA - i A dPsi) u.                                     (2)

On a turning Earth F and t also depend on the angle theta of `rotation.py`, which changes with the
time of the merger and with the intrinsic coordinates. That adds

    A (dF/dtheta - 2 pi i f F dt/dtheta) dtheta u.                (3)

With long arms F and dF are the sums over the arms of `arms.py`.

The factor u cancels in every inner product, so it is never computed.

J is kept as two factors, J = C R. R holds the derivatives by *regular* coordinates, which are
linearly independent even face-on: the seven of `extrinsic_coordinates.py`, then the waveform's
own. The chain-rule matrix C holds the derivatives of those coordinates by the parameters. Its
entries can span many orders of magnitude, so `inverse.py` never multiplies the two out.

`derivatives.py` gives the same derivatives to any order, and the tests compare the two. Writing the
first order out, as here, is over twice as fast, and the formulas for a constant F are three times
faster again.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from gwlib.binaries.conversions import compute_eta
from gwlib.binaries.parameters import EXTRINSIC
from gwlib.binaries.source import Point, stack_columns
from gwlib.binaries.symbols import CHIRP_MASS, ETA, EXTRINSIC_SYMBOLS
from gwlib.checks import check_condition
from gwlib.compiled import jit
from gwlib.constants import Complexes, Floats, Indices
from gwlib.detectors.arms import sum_arms
from gwlib.detectors.network import Network
from gwlib.detectors.response import WAVE_PARAMETERS
from gwlib.detectors.rotation import (
    EARTH_ROTATION_RATE,
    compute_fourier_basis,
    differentiate_fourier_basis,
)
from gwlib.forecast.extrinsic_coordinates import (
    EXTRINSIC_COUNT,
    TIME_COORDINATE,
    differentiate_fisher_coordinates,
    get_fisher_program,
)
from gwlib.forecast.gram_schmidt import factorize_amplitude_and_phase, factorize_functions
from gwlib.simd import pad_to_vector_width
from gwlib.symbolic.program import Program
from gwlib.waveforms import Waveform

# The Fisher matrix is discontinuous exactly face-on and at exactly equal masses. Its limit is
# evaluated at these values instead.
_MIN_INCLINATION = 1e-16  # rad
MIN_ASYMMETRY = 2.0**-26  # the smallest power of two that eta represents without rounding
MAX_ETA = compute_eta(MIN_ASYMMETRY)


class Jacobian(NamedTuple):
    """The two factors of J = C R, for a batch of sources.

    Attributes:
        chain_matrix: C, shape (source, parameter, coordinate).
        regular_derivatives: R in an orthonormal basis, shape (source, coordinate, basis).
    """

    chain_matrix: Floats
    regular_derivatives: Floats


def avoid_singularities(waveform: Waveform, point: Point) -> dict[str, Any]:
    """Return `point`, with iota moved off 0 and, if the model needs it, eta off 1/4."""
    point = {**point, "iota": np.maximum(point["iota"], _MIN_INCLINATION)}
    if waveform.asymmetric:
        point["eta"] = np.minimum(point["eta"], MAX_ETA)
    return point


@jit
def _fill_still_derivatives(
    response: Floats,
    in_phase: Floats,
    quadrature_phase: Floats,
    band_indices: Indices,
    derivatives: Floats,
    snr: Floats,
) -> None:
    """Fill R, `derivatives` (source, coordinate, basis), and `snr` (source, site).

    Multiplied by the phase factor conj(F) / abs(F), Eqs. 1 and 2 become

        Re dh = A Re dF,       -Im dh = 2 pi f A abs(F) dt - A Im dF,
        Re dh = abs(F) dA,     -Im dh = abs(F) A dPsi.

    Each site has a block of the basis for its real parts, followed by one for its imaginary parts.
    `in_phase` and `quadrature_phase` are from `factorize_amplitude_and_phase`. `response` has
    shape (site, 3, 1, value or derivative, source).
    """
    real_count = in_phase.shape[2]
    for source in range(len(derivatives)):
        for site in range(len(band_indices)):
            band = band_indices[site]
            real_start = site * (2 * real_count + 1)
            imaginary_start = real_start + real_count
            amplitude_norm, phase_rows = (
                in_phase[source, band, 0, 0],
                quadrature_phase[source, band],
            )
            x, y = response[site, 0, 0, 0, source], response[site, 1, 0, 0, source]
            gain = math.sqrt(x * x + y * y)  # abs(F)
            cos, sin = (x / gain, y / gain) if gain > 0 else (1.0, 0.0)
            snr[source, site] = gain * amplitude_norm
            for row in range(EXTRINSIC_COUNT):
                dx, dy = (
                    response[site, 0, 0, 1 + row, source],
                    response[site, 1, 0, 1 + row, source],
                )
                delay = response[site, 2, 0, 1 + row, source] * gain
                derivatives[source, row, real_start] = (dx * cos + dy * sin) * amplitude_norm
                derivatives[source, row, imaginary_start] = (
                    delay * phase_rows[1, 0] - (dy * cos - dx * sin) * amplitude_norm
                )
                derivatives[source, row, imaginary_start + 1] = delay * phase_rows[1, 1]
            for index in range(1, real_count):
                row = EXTRINSIC_COUNT + index - 1
                for k in range(real_count):
                    derivatives[source, row, real_start + k] = (
                        gain * in_phase[source, band, index, k]
                    )
                for k in range(real_count + 1):
                    derivatives[source, row, imaginary_start + k] = gain * phase_rows[index + 1, k]


def _sum_long_arms(
    network: Network, wave: Floats, frequency: Floats, basis: Floats, basis_rates: Floats
) -> Complexes:
    """Return F, its derivatives by the extrinsic coordinates, and dF/dtheta per second.

    The shape is (source, value or derivative, site, node). The Fourier `basis` and its rates (1/s)
    have the shape (source, 1, term, node), with one term and one node on a still Earth.
    """
    arms = network.geometry.project_onto_arms(wave, turning=basis.shape[2] > 1)
    arms = arms.transpose(2, 4, 5, 0, 1, 3)  # (3, value or derivative, source, site, arm, term)
    real, imaginary, cosine = np.concatenate([arms @ basis, arms[:, :1] @ basis_rates], axis=1)
    cycles = network.geometry.compute_arm_cycles(frequency)
    return sum_arms(real + 1j * imaginary, cosine, cycles).swapaxes(0, 1)


def compute_regular_derivatives(
    waveform: Waveform, network: Network, point: Point, turning: bool
) -> tuple[Floats, Floats]:
    """Return R, shape (source, coordinate, basis), and the SNRs, shape (source, site)."""
    frequency, weight, node_counts = network.build_quadrature(waveform, point, turning)
    amplitude, phase = waveform.compute_amplitude_and_phase(
        point, frequency, 1, "regular", frequency_counts=node_counts
    )
    wave = get_fisher_program()(stack_columns(point, WAVE_PARAMETERS))
    response = network.geometry.project_wave(wave, turning)
    long_arms = network.has_long_arms(point).all()
    source_count, site_count = len(frequency), len(network.sites)
    coordinate_count = EXTRINSIC_COUNT + len(waveform.symbols)

    if not (turning or long_arms):
        # F and t are constants, so a few functions of f span the derivatives at every site.
        basis_count = pad_to_vector_width(site_count * (2 * len(amplitude) + 1))
        derivatives = np.zeros((source_count, coordinate_count, basis_count))
        snr = np.empty((source_count, site_count))
        factors = factorize_amplitude_and_phase(amplitude, phase, frequency, weight, node_counts)
        _fill_still_derivatives(response, *factors, network.site_band_indices, derivatives, snr)
        return derivatives, snr

    # Arrays broadcast to shape (source, value or derivative, site, node).
    fourier_basis = np.ones((source_count, 1, 1, 1))
    basis_rates = np.zeros_like(fourier_basis)
    if turning:
        time = waveform.compute_time(point, frequency, 1, "regular", node_counts)
        angle = EARTH_ROTATION_RATE * (time[0] + point["geocent_time"][:, None])
        fourier_basis = compute_fourier_basis(angle)[:, None]
        basis_rates = EARTH_ROTATION_RATE * differentiate_fourier_basis(fourier_basis)
    amplitude, phase = (x.swapaxes(0, 1)[:, :, None] for x in (amplitude, phase))
    real, imaginary, arrival_coefficients = response.transpose(1, 4, 3, 0, 2)
    if long_arms:
        factor = _sum_long_arms(network, wave, frequency, fourier_basis, basis_rates)
        factor, factor_rate = factor[:, :-1], factor[:, -1:]
    else:
        coefficients = real + 1j * imaginary
        factor, factor_rate = coefficients @ fourier_basis, coefficients[:, :1] @ basis_rates
    signal = amplitude[:, :1] * factor[:, :1]
    signal_per_delay = -2j * np.pi * frequency[:, None, None] * signal

    samples = np.empty((source_count, coordinate_count, *signal.shape[2:]), complex)
    extrinsic, intrinsic = samples[:, :EXTRINSIC_COUNT], samples[:, EXTRINSIC_COUNT:]
    # Eq. 1
    np.multiply(signal_per_delay, arrival_coefficients[:, 1:] @ fourier_basis, out=extrinsic)
    extrinsic += amplitude[:, :1] * factor[:, 1:]
    # Eq. 2
    waveform_derivatives = amplitude[:, 1:] - 1j * amplitude[:, :1] * phase[:, 1:]
    np.multiply(factor[:, :1], waveform_derivatives, out=intrinsic)
    if turning:  # Eq. 3, for each second by which the frequency arrives later
        signal_rate = amplitude[:, :1] * factor_rate
        signal_rate += signal_per_delay * (arrival_coefficients[:, :1] @ basis_rates)
        extrinsic[:, TIME_COORDINATE] += signal_rate[:, 0]
        intrinsic += signal_rate * time[1:].swapaxes(0, 1)[:, :, None]

    site_weight = weight[:, network.site_band_indices]
    snr = np.sqrt(np.maximum(np.vecdot(site_weight, np.abs(signal[:, 0]) ** 2), 0))
    return factorize_functions(samples, site_weight), snr


def _combine_earth_models(
    waveform: Waveform, network: Network, point: Point, turning: bool
) -> tuple[Floats, Floats]:
    """Return `compute_regular_derivatives` in the inner product of `Network.get_earth_models`."""
    if not turning or network.turns(point).all():
        return compute_regular_derivatives(waveform, network, point, turning)
    blocks, snr_squared = [], np.zeros(())
    for turns, weight in network.get_earth_models(point, turning):
        derivatives, snr = compute_regular_derivatives(waveform, network, point, turns)
        blocks.append(np.sqrt(weight)[:, None, None] * derivatives)
        snr_squared = snr_squared + weight[:, None] * snr**2
    return np.concatenate(blocks, axis=2), np.sqrt(snr_squared)


def convert_to_total_mass(gradient: dict[str, Any], chirp_mass: Any, eta: Any) -> dict[str, Any]:
    """Return the derivatives by total_mass, and by eta at a fixed total mass.

    `gradient` has those by chirp_mass = total_mass * eta^0.6, and by eta at a fixed chirp mass.
    The values may be arrays or SymPy expressions.
    """
    by_chirp_mass = gradient["chirp_mass"]
    return {
        "total_mass": by_chirp_mass * eta**0.6,
        "eta": gradient["eta"] + by_chirp_mass * 0.6 * chirp_mass / eta,
    }


@lru_cache(maxsize=256)
def _get_chain_program(waveform: Waveform, names: tuple[str, ...]) -> Program:
    """Return the program for the entries of C, with a row for each parameter in `names`."""
    symbols = *EXTRINSIC_SYMBOLS, *waveform.symbols[: len(waveform.parameters)]
    intrinsic = waveform.get_coordinates("regular").values[: len(waveform.parameters)]
    rows = {
        symbol.name: sp.Matrix([
            *differentiate_fisher_coordinates(symbol),
            *(coordinate.diff(symbol) for coordinate in intrinsic),
        ])
        for symbol in symbols
    }  # fmt: skip
    if "total_mass" in names:
        rows |= convert_to_total_mass(rows, CHIRP_MASS, ETA)
    return Program([entry for name in names for entry in rows[name]], symbols)


def _compute_distance_columns(waveform: Waveform, point: Point, names: tuple[str, ...]) -> Floats:
    """Return the columns of C for the `distance_names`, shape (source, parameter, coordinate).

    A distance or redshift inside the waveform's formulas is one more of its coordinates, which
    changes only with the parameter luminosity_distance.
    """
    columns = np.zeros((len(point["eta"]), len(names), len(waveform.distance_names)))
    if "luminosity_distance" in names:
        for column, name in enumerate(waveform.distance_names):
            slope = point["redshift_per_mpc"] if name == "redshift" else 1
            columns[:, names.index("luminosity_distance"), column] = slope
    return columns


def compute_jacobian(
    waveform: Waveform, network: Network, point: Point, turning: bool, names: tuple[str, ...]
) -> tuple[Jacobian, Floats, Point]:
    """Compute the Jacobian by the parameters in `names`.

    `point` and `turning` are a batch from `Network.iter_batches`.

    Returns:
        The Jacobian; the SNRs, shape (source, site); and the point at which it was evaluated,
        which has a luminosity_distance and is `avoid_singularities` of `point`.
    """
    point = {"luminosity_distance": 1.0} | avoid_singularities(waveform, point)
    derivatives, snr = _combine_earth_models(waveform, network, point, turning)
    if "snr" in point:  # rescale from 1 Mpc
        distance = np.sqrt(np.vecdot(snr, snr)) / point["snr"]
        if not (distance > 0).all():
            distance[~network.is_in_band(waveform, point)] = 1  # the SNR is 0 at any distance
            allowed = "above zero to reach an snr"
            check_condition(distance > 0, "the network's response", distance, allowed)
        point["luminosity_distance"] = distance
        snr /= distance[:, None]
        # The derivatives by a_R and a_L do not depend on the distance.
        derivatives[:, TIME_COORDINATE:] /= distance[:, None, None]
    if not np.isfinite(derivatives.sum()):
        raise ValueError(
            f"the amplitude of {waveform.name} has no finite derivative somewhere in the band, for "
            "one of these sources"
        )
    table = stack_columns(point, (*EXTRINSIC, *waveform.parameters))
    entries = _get_chain_program(waveform, names)(table)[:, 0]
    chain_matrix = np.ascontiguousarray(entries.T).reshape(len(snr), len(names), -1)
    if waveform.distance_names:
        columns = _compute_distance_columns(waveform, point, names)
        chain_matrix = np.concatenate([chain_matrix, columns], axis=2)
    return Jacobian(chain_matrix, derivatives), snr, point
