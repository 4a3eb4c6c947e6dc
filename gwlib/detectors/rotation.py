"""The Earth's rotation during a signal.

The frequency f arrives at the time t_c + t(f), when the Earth has turned by the angle
theta = EARTH_ROTATION_RATE * (t_c + t(f)). A detector tensor is quadratic in the arms, so the
response is a Fourier series in theta with five *terms*:

    1, cos theta, sin theta, cos 2 theta, sin 2 theta
"""

import numpy as np

from gwlib.constants import SIDEREAL_DAY, SPEED_OF_LIGHT, Floats
from gwlib.detectors.bands import NoiseBand
from gwlib.detectors.quadrature import build_quadrature_rule
from gwlib.detectors.response import build_projection_matrices
from gwlib.waveforms.newtonian import compute_chirp_time

EARTH_ROTATION_RATE = 2 * np.pi / SIDEREAL_DAY  # rad/s
_MAX_ANGLE_PER_PANEL = 0.5  # rad; the phase of |F|^2 then changes by 2 rad, which 8 nodes resolve
_NEGLIGIBLE_ANGLE = 0.003  # rad; ignoring a smaller rotation changes a typical error by under 1%
# The transition to a still Earth ends at this multiple of the threshold mass. The Earth's angle is
# 10 times smaller there, so networks that localise a source no longer depend on it.
TRANSITION_MASS_RATIO = 4.0
# For one site, a still weight of 1e-7 can already halve a mass's error. So the weight rises
# exponentially, from exp(-20) = 2e-9, which bounds d ln(sigma) / d ln(mass) at about 7.
_WEIGHT_EXPONENT = 20.0
_EARTH_RADIUS = 6.371e6 / SPEED_OF_LIGHT  # s


def compute_threshold_mass(
    bands: tuple[NoiseBand, ...], positions: Floats, time_before_merger: float = 0.0
) -> float:
    """Return the chirp mass (solar masses) below which the Earth's rotation is not negligible.

    At that mass the Earth turns by _NEGLIGIBLE_ANGLE in the root-mean-square time to merger. The
    mean is weighted by SNR^2, in the band where it is longest, and the time scales as
    chirp_mass^(-5/3). `time_before_merger` (s) is added to it. `positions` has shape (site, 3), in
    light seconds.
    """
    (frequency,), (weight,), _ = build_quadrature_rule(bands, np.array([[np.inf]]))
    power = weight * frequency ** (-7 / 3)
    rms_time = np.sqrt(power @ compute_chirp_time(1.0, frequency) ** 2 / power.sum(axis=1)).max()
    angle = _NEGLIGIBLE_ANGLE
    if len(positions) > 2:  # a compact network, such as ET, soon moves further than its own size
        baseline = np.linalg.norm(positions[:, None] - positions, axis=2).max()
        angle *= min(baseline / _EARTH_RADIUS, 1)
    angle = max(angle - EARTH_ROTATION_RATE * time_before_merger, 0)
    return float((rms_time * EARTH_ROTATION_RATE / angle) ** (3 / 5)) if angle else np.inf


def compute_still_weight(chirp_mass: Floats, threshold_mass: float) -> Floats:
    """Return the weight w of the still Earth in a forecast, for chirp masses in solar masses.

    A forecast's inner product is (1 - w) <a|b>_turning + w <a|b>_still. w is 0 up to
    `threshold_mass`, and 1 from TRANSITION_MASS_RATIO times that mass.

    No threshold alone can be continuous. With one or two sites, an arbitrarily small rotation
    makes the angles that a still Earth leaves unconstrained correlate with the masses, so the
    errors on a turning Earth do not tend to those on a still one. Those of the weighted sum do.
    """
    position = np.clip(np.log(chirp_mass / threshold_mass) / np.log(TRANSITION_MASS_RATIO), 0, 1)
    return np.expm1(_WEIGHT_EXPONENT * position) / np.expm1(_WEIGHT_EXPONENT)


def compute_fourier_basis(angle: Floats) -> Floats:
    """Return the five terms at `angle` (..., frequency) in rad, shape (..., term, frequency)."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([np.ones_like(cos), cos, sin, cos * cos - sin * sin, 2 * cos * sin], axis=-2)


def differentiate_fourier_basis(basis: Floats) -> Floats:
    """Return the derivatives by theta of the `basis` (..., term, frequency)."""
    return basis[..., [0, 2, 1, 4, 3], :] * np.array([0, -1, 1, -2, 2])[:, None]


def rotate_sites(tensors: Floats, positions: Floats, angle: Floats) -> tuple[Floats, Floats]:
    """Return `tensors` (..., 3, 3) and `positions` (..., 3), rotated about the Earth's axis.

    `angle` (rad) broadcasts against their leading axes.
    """
    cos, sin, zero = np.cos(angle), np.sin(angle), np.zeros_like(angle)
    rows = [[cos, -sin, zero], [sin, cos, zero], [zero, zero, zero + 1]]
    rotation = np.moveaxis(np.array(rows), (0, 1), (-2, -1))
    return rotation @ tensors @ rotation.mT, np.matvec(rotation, positions)


def build_fourier_matrices(tensors: Floats, positions: Floats) -> Floats:
    """Return the projection matrices' Fourier coefficients, shape (site, 3, term, component).

    The matrices at five equally spaced angles determine them exactly.
    """
    angles = np.arange(5) * 2 * np.pi / 5
    samples = [
        build_projection_matrices(*rotate_sites(tensors, positions, angle)) for angle in angles
    ]
    return np.linalg.inv(compute_fourier_basis(angles).T) @ np.stack(samples, axis=2)


def compute_rotation_breakpoints(duration: Floats, f_low: float) -> Floats:
    """Return frequencies (Hz) that are _MAX_ANGLE_PER_PANEL apart, shape (breakpoint, source).

    `duration` (source,) is the time to merger (s) from `f_low` (Hz). It scales as f^(-8/3).
    """
    panel_count = duration * EARTH_ROTATION_RATE / _MAX_ANGLE_PER_PANEL
    return f_low * (panel_count / np.arange(1, panel_count.max())[:, None]) ** (3 / 8)
