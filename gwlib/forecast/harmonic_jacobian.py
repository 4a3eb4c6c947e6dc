"""The Jacobian J = C R of `jacobian.py`, for a model from LALSuite.

With the harmonics h_mR and h_mL of `lal_adapter.py`, and the factor F of a right-handed wave, a
site records

    h = sum over m of exp(i m phase) [F h_mR + conj(F) h_mL] exp(-2 pi i f t).

On a turning Earth, F and t are those at each harmonic's own time. Equation 3 of `jacobian.py` is
omitted: it changes errors by about 1e-5, even for neutron stars in one third-generation site. With
long arms, F and conj(F) are each the sum of `arms.py`. The regular coordinates are:

- the gain and the phase of the right-handed part, and those of the left-handed part;
- the time, and the angles east and north, as in `extrinsic_coordinates.py`;
- the orbital phase, less the part 2 phase that all harmonics have in common;
- those of `finite_differences.py`, which are the only ones that need further calls of LALSuite.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from gwlib.binaries.conversions import compute_asymmetry, compute_eta
from gwlib.binaries.precession import to_magnitude_and_tilt
from gwlib.binaries.source import Point, add_equivalent_parameters, stack_columns
from gwlib.compiled import jit
from gwlib.constants import Complexes, Floats, Indices
from gwlib.detectors.arms import sum_arms
from gwlib.detectors.network import Network
from gwlib.detectors.response import WAVE_PARAMETERS
from gwlib.detectors.rotation import (
    EARTH_ROTATION_RATE,
    compute_fourier_basis,
)
from gwlib.forecast.extrinsic_coordinates import TIME_COORDINATE, get_fisher_program
from gwlib.forecast.finite_differences import differentiate_envelopes, list_coordinates
from gwlib.forecast.jacobian import MAX_ETA, convert_to_total_mass
from gwlib.simd import pad_to_vector_width
from gwlib.waveforms.carrier import compute_carrier_time
from gwlib.waveforms.lal_adapter import LalWaveform

_ANALYTIC_COUNT = 8  # the coordinates ahead of those of the finite differences
# Some angles are undefined face-on, or for a spin along the orbit's axis. As for the SymPy models,
# the forecast is then a limit. It is evaluated this far away, where IMRPhenomXPHM is still smooth.
_MIN_INCLINATION, _MIN_IN_PLANE_SPIN = 5e-3, 5e-3
# Without odd harmonics, equal bodies are degenerate, which finite differences cannot resolve.
_MIN_DOMINANT_MODE_ASYMMETRY = 5e-3
_SPIN_MARGIN = 2e-4  # below a magnitude of 1, which leaves room for steps across the spin
_CHECK_ROTATION = 2.0  # rad; a check adds this to the azimuths that are undefined
_ANGLE_STEP = 1e-5  # for the derivatives of `to_orbital_frame`, which has no noise
# Sources this close to equal masses share one R, which makes the limit there exact and cheap.
_MIN_ASYMMETRY = 1e-6
_MIN_PIVOT = 1e-14  # of the normalised Gram matrix; a smaller one is rounding error
# Limits, derived errors and checks reuse R. This many take at most about 20 MB.
_CACHE_SIZE = 2048


def _find_singularities(point: Point) -> tuple[Any, Any, Any]:
    """Return whether each source is face-on, and whether each of its two spins is aligned."""
    first, second = (
        point[f"a_{body}"] * np.sin(point[f"tilt_{body}"]) < _MIN_IN_PLANE_SPIN for body in (1, 2)
    )
    return np.sin(point["theta_jn"]) < _MIN_INCLINATION, first, second


def move_off_singularities(
    waveform: LalWaveform, point: Point, is_check: Any = False
) -> dict[str, Any]:
    """Return `point` with the model's own parameters, moved to where they all are defined.

    Where `is_check`, a source moves twice as far and in another direction. So an error that depends
    on the move differs from its check.
    """
    point = add_equivalent_parameters(point) | {"eta": np.minimum(point["eta"], MAX_ETA)}
    (is_face_on, *is_aligned), scale = _find_singularities(point), 1 + is_check
    name = "theta_jn" if waveform.precessing else "iota"
    margin = is_face_on * scale * _MIN_INCLINATION
    point[name] = np.clip(point[name], margin, np.pi - margin)
    if len(waveform.harmonic_numbers) == 1:
        is_equal = point["eta"] > compute_eta(_MIN_DOMINANT_MODE_ASYMMETRY)
        max_eta = compute_eta(scale * _MIN_DOMINANT_MODE_ASYMMETRY)
        point["eta"] = np.where(is_equal, max_eta, point["eta"])
    if not waveform.precessing:
        return point
    rotation = is_check * _CHECK_ROTATION
    point["phi_12"] = point["phi_12"] + rotation * (is_aligned[0] | is_aligned[1])
    point["phi_jl"] = point["phi_jl"] + rotation * (is_aligned[0] & is_aligned[1] | is_face_on)
    for body, mask in enumerate(is_aligned, 1):
        size, tilt = np.minimum(point[f"a_{body}"], 1 - _SPIN_MARGIN), point[f"tilt_{body}"]
        in_plane = np.where(mask, scale * _MIN_IN_PLANE_SPIN, size * np.sin(tilt))
        aligned = size * np.cos(tilt)
        point |= to_magnitude_and_tilt(body, aligned, in_plane) | {f"chi_{body}": aligned}
    return point


def find_undefined_parameters(
    waveform: LalWaveform, point: Point, names: list[str]
) -> dict[str, Any]:
    """Return, for some of the free parameters `names`, whether each source leaves it undefined.

    Those are the angles whose errors grow without bound towards the singularities above, and the
    magnitude of a zero spin, whose derivative depends on a direction that it does not have.
    """
    point = add_equivalent_parameters(point)
    is_face_on, first, second = _find_singularities(point)
    undefined = {}
    if {"phase", "psi"} <= set(names):  # only their sum or their difference is measured
        is_axisymmetric = is_face_on & (first & second | (not waveform.precessing))
        undefined = dict.fromkeys(("phase", "psi"), is_axisymmetric)
    if waveform.precessing:
        undefined |= {"phi_12": first | second, "phi_jl": first & second | is_face_on}
        for body in 1, 2:
            is_zero = point[f"a_{body}"] < _MIN_IN_PLANE_SPIN
            undefined |= {f"a_{body}": is_zero, f"tilt_{body}": is_zero}
    return {name: mask for name, mask in undefined.items() if name in names}


def _compute_site_envelopes(
    waveform: LalWaveform,
    network: Network,
    point: Point,
    frequency: Floats,
    turning: bool,
    envelopes: tuple[Complexes, Complexes],
) -> Complexes:
    """Return the envelopes of h's derivatives, shape (derivative, site, harmonic, node).

    `envelopes` is from `differentiate_envelopes`. The rows are the analytic coordinates, the
    estimates by the other coordinates, and their errors.
    """
    numbers = np.array(waveform.harmonic_numbers)[:, None]
    wave = get_fisher_program()(stack_columns({**point, "iota": 0, "phi_0": 0}, WAVE_PARAMETERS))
    # Arrays broadcast to shape (value or derivative, site, harmonic, node).
    wave, geometry = wave[:, [0, *range(1 + TIME_COORDINATE, 8)], 0], network.geometry
    response = geometry.project_wave(wave, turning).transpose(1, 3, 0, 2)[..., None]
    shift, delay_factor = np.exp(1j * point["phase"] * numbers), -2j * np.pi * frequency
    basis, nodes = np.ones((1, 1)), frequency
    if turning:
        time = compute_carrier_time(waveform.carrier, point, waveform.harmonic_numbers, frequency)
        basis = compute_fourier_basis(EARTH_ROTATION_RATE * (time.ravel() + point["geocent_time"]))
        response = (response[..., 0] @ basis).reshape(*response.shape[:3], *time.shape[1:])
        shift = shift * np.exp(delay_factor * response[2, 0])
        nodes = np.tile(frequency, len(numbers))
    real, imaginary, arrival = response

    factor, (value, derivatives) = real + 1j * imaginary, envelopes
    factors = [factor, factor.conj()]
    if network.has_long_arms(point):
        arms = geometry.project_onto_arms(wave, turning).transpose(2, 4, 0, 1, 3)
        real, imaginary, cosine = (arms @ basis)[:, :, None]  # the new axis is the polarisation
        by_arm = real + np.reshape([1j, -1j], (2, 1, 1, 1)) * imaginary
        summed = sum_arms(by_arm, cosine, geometry.compute_arm_cycles(nodes))
        factors = list(summed.reshape(*summed.shape[:3], -1, len(frequency)).swapaxes(0, 1))
    right_factor, left_factor = (x * shift for x in factors)
    right, left = right_factor * value[:, 0], left_factor * value[:, 1]
    signal = right[0] + left[0]
    by_time_and_sky = right[1:] + left[1:] + arrival[1:] * (delay_factor * signal)
    derivatives = derivatives.reshape(-1, 1, *value.shape)
    by_others = right_factor[0] * derivatives[..., 0, :]
    by_others += left_factor[0] * derivatives[..., 1, :]
    by_amplitudes = [right[0], 1j * right[0], left[0], 1j * left[0]]
    return np.concatenate(
        [by_amplitudes, by_time_and_sky, [1j * (numbers - 2) * signal], by_others]
    )


@jit
def _fill_cholesky_factor(gram: Floats, priority: Indices, factor: Floats) -> None:
    """Fill `factor` (row, basis), so that ``factor @ factor.T`` is `gram`, which is overwritten.

    Rows become pivots by descending `priority`, and then by their relative remaining norm. So a
    degeneracy among rows of high priority leaves no rounding error in the others.
    """
    size, diagonal = len(gram), np.diag(gram).copy()
    for column in range(size):
        pivot, best_score = -1, -1.0
        for row in range(size):
            if gram[row, row] > _MIN_PIVOT * diagonal[row] > 0:
                score = 2 * priority[row] + gram[row, row] / diagonal[row]
                if score > best_score:
                    pivot, best_score = row, score
            else:  # it lies in the span of the pivots
                diagonal[row] = 0
        if pivot < 0:
            return
        norm = math.sqrt(gram[pivot, pivot])
        for row in range(size):
            factor[row, column] = gram[row, pivot] / norm if diagonal[row] else 0.0
        for row in range(size):
            for other in range(size):
                gram[row, other] -= factor[row, column] * factor[other, column]


@lru_cache(maxsize=_CACHE_SIZE)
def compute_source_derivatives(
    waveform: LalWaveform,
    network: Network,
    items: tuple[tuple[str, float], ...],
    step_factor: float,
) -> tuple[Floats, Floats]:
    """Return R at 1 Mpc, shape (estimate or check, coordinate, basis), and the SNRs, shape (site,).

    `items` are one source of `list_orbital_points`. The estimate and the check share their basis.
    """
    point = dict(items) | {"luminosity_distance": 1.0}
    turning = bool(network.has_turning_weight(point))
    rule = network.build_harmonic_quadrature(waveform, point, turning)
    envelopes = differentiate_envelopes(waveform, point, rule.frequency, step_factor)
    if not np.isfinite(envelopes[1].sum()):
        raise ValueError(f"{waveform.name} cannot be evaluated near these masses and spins")
    gram: Any = 0
    for turns, (weight,) in network.get_earth_models(point, turning):
        rows = _compute_site_envelopes(waveform, network, point, rule.frequency, turns, envelopes)
        gram += weight * rule.compute_gram_matrices(rows, network.site_band_indices)
    snr = np.sqrt(np.maximum(gram[:, 0, 0] + 2 * gram[:, 0, 2] + gram[:, 2, 2], 0))

    # The extrinsic coordinates, of which iota is one, are exactly degenerate in a small network.
    count = envelopes[1].shape[1]
    priority = np.array([2] * _ANALYTIC_COUNT + [1] * (count - 1) + [2] + [0] * count)
    factor = np.zeros((len(priority), pad_to_vector_width(len(priority))))
    _fill_cholesky_factor(gram.sum(axis=0), priority, factor)
    derivatives = np.array([factor[:-count]] * 2)
    derivatives[1, _ANALYTIC_COUNT:] += factor[-count:]
    return derivatives, snr


def list_orbital_points(waveform: LalWaveform, point: Point) -> list[tuple[tuple[str, float], ...]]:
    """Return the names and values on which R depends, for each of `move_off_singularities`."""
    eta = np.minimum(point["eta"], compute_eta(_MIN_ASYMMETRY))
    frame = waveform.to_orbital_frame({**point, "eta": eta})
    names = "eta", "phase", "psi", "ra", "dec", "geocent_time", "gmst", "chirp_mass"
    names_and_spins = *names, *list_coordinates(waveform)[2:]
    table = stack_columns(dict.fromkeys(names, 0.0) | frame, names_and_spins)
    return [tuple(zip(names_and_spins, row, strict=True)) for row in table.tolist()]


def compute_regular_derivatives(
    waveform: LalWaveform, network: Network, point: Point, step_factor: float = 1.0
) -> tuple[Floats, Floats, dict[str, float]]:
    """Return `compute_source_derivatives` for one source, and its point in the orbital frame."""
    (items,) = list_orbital_points(waveform, move_off_singularities(waveform, point))
    return *compute_source_derivatives(waveform, network, items, step_factor), dict(items)


def compute_chain_matrix(waveform: LalWaveform, point: Point, names: tuple[str, ...]) -> Floats:
    """Return C, shape (source, parameter, coordinate), for `move_off_singularities` of a batch."""
    point = {name: value[:, None] for name, value in point.items() if np.ndim(value)}
    coordinates = list_coordinates(waveform)
    basis = np.eye(_ANALYTIC_COUNT + len(coordinates))
    right_gain, right_phase, left_gain, left_phase, time, east, north, relative_phase = basis[:8]
    rows = dict(zip(coordinates, basis[_ANALYTIC_COUNT:], strict=True))
    asymmetry = compute_asymmetry(point["eta"])
    if waveform.precessing:  # the orbital frame's spins and iota depend on the masses too
        varied = "chirp_mass", "asymmetry", "theta_jn", *waveform.parameters[2:8]
        values = {**point, "asymmetry": asymmetry + _ANGLE_STEP}
        shifts = _ANGLE_STEP * np.kron(np.eye(len(varied)), [1, -1])
        shifted = {name: values[name] + shift for name, shift in zip(varied, shifts, strict=True)}
        frame = waveform.to_orbital_frame(shifted | {"eta": compute_eta(shifted["asymmetry"])})
        outputs = [name for name in coordinates[2:] if name in frame]
        slopes = -np.diff([frame[name] for name in outputs])[..., ::2].T / (2 * _ANGLE_STEP)
        changes = slopes @ [rows[name] for name in outputs]
        rows |= {name: rows.get(name, 0) + x for name, x in zip(varied, changes, strict=True)}
    by_psi = 2 * (right_phase - left_phase)
    rows |= {
        "eta": -2 / asymmetry * rows["asymmetry"],
        "phase": 2 * (right_phase + left_phase) + relative_phase,
        "geocent_time": time,
        "luminosity_distance": -(right_gain + left_gain) / point["luminosity_distance"],
        "psi": by_psi,
        # Moving east rotates the axes from which psi is measured.
        "ra": np.cos(point["dec"]) * east - np.sin(point["dec"]) * by_psi,
        "dec": north,
    }
    if "total_mass" in names:
        rows |= convert_to_total_mass(rows, point["chirp_mass"], point["eta"])
    chain_matrix = np.empty((len(asymmetry), len(names), len(basis)))
    for index, name in enumerate(names):
        chain_matrix[:, index] = rows[name]
    return chain_matrix
