"""Derivatives of a LALSuite model's harmonics by finite differences, with an estimate of the error.

A harmonic's phase changes by thousands of radians per unit of chirp mass. A step small enough to
follow it would amplify LALSuite's rounding noise, about 1e-5, and that noise would pass for
information. So the carrier phase is divided out first. With h_m = g_m exp(-i Phi_m),

    dh_m exp(i Phi_m) = dg_m - i g_m dPhi_m,

and both g_m and Phi_m vary slowly enough for steps of 1e-3 to 1e-2.

Each coordinate is evaluated at three steps from the source. The cubic through them gives the
derivative. The parabola through the two nearest gives a *check*, with other noise and a larger
truncation error. The inclination enters only through exact formulas, so one tiny step is enough.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from gwlib.binaries.conversions import compute_asymmetry, compute_eta
from gwlib.binaries.precession import compute_precession_angle
from gwlib.binaries.source import Point
from gwlib.constants import Complexes, Floats
from gwlib.waveforms.carrier import compute_carrier_phase
from gwlib.waveforms.lal_adapter import IN_PLANE_SPINS, LalWaveform

# That of the chirp mass is relative. Each about minimises the difference between the estimate and
# the check, for random black-hole binaries in O4: noise below it, and truncation above it.
_STEPS = {"chirp_mass": 2e-3, "asymmetry": 1.6e-3, "chi_1": 2.5e-3, "chi_2": 3e-3}
_STEPS |= {"spin_1x": 3.5e-3, "spin_1y": 3.5e-3, "spin_2x": 5e-3, "spin_2y": 5e-3}
_STEPS |= {"lambda_1": 5.0, "lambda_2": 5.0}
_IOTA_STEP = 1e-7  # rad; it balances the truncation and rounding errors of a forward difference
_PRECESSING_STEP_FACTOR = 1.7  # for the masses and aligned spins, whose noise is then larger
_PRECESSION_SCALE = 20.0  # rad; a source that precesses further needs proportionally smaller steps
_CENTRAL, _FORWARD, _BACKWARD = (-1, 1, 2), (1, 2, 3), (-1, -2, -3)  # in steps


def list_coordinates(waveform: LalWaveform) -> tuple[str, ...]:
    """Return the coordinates of the differences, which are regular at any masses and spins."""
    in_plane = IN_PLANE_SPINS if waveform.precessing else ()
    return "chirp_mass", "asymmetry", *waveform.carrier.parameters[2:], *in_plane, "iota"


@cache
def _get_stencil(offsets: tuple[int, ...]) -> Floats:
    """Return the weights of the differences from the source, shape (estimate or error, offset)."""
    weights = np.zeros((2, 3))
    for row, count in enumerate((3, 2)):
        powers = np.vander(offsets[:count], count + 1, increasing=True)[:, 1:]
        weights[row, :count] = np.linalg.inv(powers)[0]
    weights[1] -= weights[0]
    return weights


def _fit_stencil(name: str, values: dict[str, Any], step: float) -> tuple[tuple[int, ...], float]:
    """Return offsets, and a step of at most `step`, that keep `name` in the model's domain."""
    value = values[name]
    if not name.startswith(("chi_", "spin_")):
        # The asymmetry and a tidal deformability cannot be negative.
        return _FORWARD if value < step else _CENTRAL, step
    body = name.partition("_")[2][0]
    others = {f"chi_{body}", f"spin_{body}x", f"spin_{body}y"} - {name}
    limit = math.sqrt(max(1 - math.fsum(values.get(other, 0) ** 2 for other in others), 0))
    if abs(value) + 2 * step < limit:
        return _CENTRAL, step
    return _BACKWARD if value > 0 else _FORWARD, min(step, limit / 4)


def _build_templates(
    waveform: LalWaveform, point: Point, step_factor: float
) -> tuple[dict[str, Floats], Floats]:
    """Return the templates, of which the first is the source, and the weights of the others.

    The weights multiply differences from the source. They have the shape (estimate or error,
    coordinate, template).
    """
    names = list_coordinates(waveform)
    values = {**point, "asymmetry": compute_asymmetry(point["eta"])}
    steps = [step_factor * _STEPS[name] for name in names[:-1]]
    steps[0] *= point["chirp_mass"]
    steps[1] *= 4 * point["eta"]  # the lighter mass then changes by the same fraction at any ratio
    if waveform.precessing:
        angle = compute_precession_angle(point, waveform.reference_frequency)
        scale = _PRECESSING_STEP_FACTOR / (1 + angle / _PRECESSION_SCALE)
        steps[:4] = [scale * step for step in steps[:4]]
    shifts = np.zeros((len(names), 3 * len(steps) + 2))
    weights = np.zeros((2, *shifts.shape))
    for index, max_step in enumerate(steps):
        offsets, step = _fit_stencil(names[index], values, max_step)
        columns = slice(3 * index + 1, 3 * index + 4)
        shifts[index, columns] = [step * offset for offset in offsets]
        weights[:, index, columns] = _get_stencil(offsets) / step
    shifts[-1, -1], weights[0, -1, -1] = _IOTA_STEP, 1 / _IOTA_STEP
    templates = {name: values[name] + shift for name, shift in zip(names, shifts, strict=True)}
    return templates | {"eta": compute_eta(templates["asymmetry"])}, weights[..., 1:]


def differentiate_envelopes(
    waveform: LalWaveform, point: Point, frequency: Floats, step_factor: float
) -> tuple[Complexes, Complexes]:
    """Return g_m and dh_m exp(i Phi_m) for one source, at 1 Mpc and at each `frequency` (Hz).

    `point` is in the orbital frame, and `step_factor` multiplies the steps. The shapes are
    (harmonic, 2, frequency) and (estimate or error, coordinate, harmonic, 2, frequency), where the
    *error* is the check minus the estimate.
    """
    templates, weights = _build_templates(waveform, point, step_factor)
    numbers = waveform.harmonic_numbers
    with_reference = np.append(frequency, waveform.reference_frequency)
    phase = compute_carrier_phase(waveform.carrier, templates, numbers, with_reference)
    # LALSuite fixes the dominant harmonic's phase at the reference frequency, so the carrier does.
    phase_change = phase[1:] - phase[0]
    shift = phase_change[:, numbers.index(2), -1, None] * numbers / 2
    phase_change = (phase_change[..., :-1] - shift[..., None])[:, :, None]
    harmonics = waveform.compute_harmonics(templates, frequency)
    changes = harmonics[1:] * np.exp(1j * phase_change) - harmonics[0] * (1 + 1j * phase_change)
    rotation = np.exp(1j * phase[0, :, None, :-1])
    derivatives = (weights @ changes.reshape(len(changes), -1).view(float)).view(complex)
    return harmonics[0] * rotation, derivatives.reshape(2, -1, *harmonics.shape[1:]) * rotation
