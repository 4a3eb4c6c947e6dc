"""Conversions between bilby's angles for tilted spins and LALSuite's orbital frame.

All directions are those at a reference frequency. Bilby's parameters are

    a_i, tilt_i   each spin's magnitude, and its angle from the orbital angular momentum L
    phi_12        the azimuth of spin 2 about L, from spin 1
    theta_jn      the angle from the total angular momentum J to the line of sight N
    phi_jl        the azimuth of L about J

In the *orbital frame* L is along z, and N = (0, sin iota, cos iota). The spins there are
(spin_ix, spin_iy, chi_i). That is LALSuite's frame at `phase` 0. Another phase turns the two bodies
about L, and leaves L, N and the spins where they are.

Below, an in-plane vector is the complex number x + i y, and angular momenta are in units of M^2.
"""

from typing import Any

import numpy as np

from gwlib.binaries.conversions import compute_asymmetry
from gwlib.constants import SOLAR_MASS_SECONDS

type _Values = dict[str, Any]


def compute_velocity(point: Any, frequency: Any) -> Any:
    """Return v = (pi M f)^(1/3), in units of c, at the dominant harmonic's `frequency` (Hz)."""
    total_mass = point["chirp_mass"] * point["eta"] ** -0.6
    return np.cbrt(np.pi * SOLAR_MASS_SECONDS * total_mass * frequency)


def add_spins(eta: Any, spin_1: Any, spin_2: Any) -> Any:
    """Return one component of S_1 + S_2, from that component of each dimensionless spin."""
    asymmetry = compute_asymmetry(eta)
    return ((1 + asymmetry) ** 2 * spin_1 + (1 - asymmetry) ** 2 * spin_2) / 4


def _compute_opening_angle(point: Any, spins: _Values, in_plane: Any, frequency: Any) -> Any:
    """Return the angle beta (rad) between L and J, with L to 1PN order as in LALSuite."""
    eta, velocity = point["eta"], compute_velocity(point, frequency)
    orbital = eta / velocity * (1 + velocity**2 * (1.5 + eta / 6))
    return np.arctan2(np.abs(in_plane), orbital + add_spins(eta, spins["chi_1"], spins["chi_2"]))


def _rotate_about_y(in_plane: Any, z: Any, angle: Any) -> tuple[Any, Any]:
    """Return x + i y and z of a vector that is rotated by `angle` (rad), from z towards x."""
    x, cos, sin = in_plane.real, np.cos(angle), np.sin(angle)
    return x * cos + z * sin + 1j * in_plane.imag, z * cos - x * sin


def to_orbital_frame(point: Any, reference_frequency: Any) -> _Values:
    """Return `iota`, `chi_i`, `spin_ix` and `spin_iy` by name, for a `point` in bilby's angles."""
    spins = {f"chi_{i}": point[f"a_{i}"] * np.cos(point[f"tilt_{i}"]) for i in (1, 2)}
    first = point["a_1"] * np.sin(point["tilt_1"]) + 0j
    second = point["a_2"] * np.sin(point["tilt_2"]) * np.exp(1j * point["phi_12"])
    total = add_spins(point["eta"], first, second)
    beta = _compute_opening_angle(point, spins, total, reference_frequency)
    # N in axes that have J along z, and then in axes that have L along z and J in the x-z plane.
    theta = point["theta_jn"]
    sight = -1j * np.sin(theta) * np.exp(-1j * point["phi_jl"])
    sight, sight_z = _rotate_about_y(sight, np.cos(theta), beta)
    rotation = 1j * np.exp(-1j * (np.angle(total) + np.angle(sight)))
    for i, spin in (1, first * rotation), (2, second * rotation):
        spins |= {f"spin_{i}x": spin.real, f"spin_{i}y": spin.imag}
    return spins | {"iota": np.arctan2(np.abs(sight), sight_z)}


def from_orbital_frame(point: Any, reference_frequency: Any) -> _Values:
    """Return bilby's seven parameters by name: the inverse of `to_orbital_frame`."""
    first, second = (point[f"spin_{i}x"] + 1j * point[f"spin_{i}y"] for i in (1, 2))
    total = add_spins(point["eta"], first, second)
    beta = _compute_opening_angle(point, point, total, reference_frequency)
    sight = 1j * np.sin(point["iota"]) * np.exp(-1j * np.angle(total))
    sight, sight_z = _rotate_about_y(sight, np.cos(point["iota"]), -beta)
    angles = {
        "phi_12": (np.angle(second) - np.angle(first)) % (2 * np.pi),
        "phi_jl": -np.angle(1j * sight) % (2 * np.pi),
        "theta_jn": np.arctan2(np.abs(sight), sight_z),
    }
    for i, spin in (1, first), (2, second):
        angles |= to_magnitude_and_tilt(i, point[f"chi_{i}"], np.abs(spin))
    return angles


def to_magnitude_and_tilt(body: int, aligned: Any, in_plane: Any) -> _Values:
    """Return `a_i` and `tilt_i` of `body` 1 or 2, from its spin along L and across it."""
    return {
        f"a_{body}": np.hypot(aligned, in_plane),
        f"tilt_{body}": np.arctan2(in_plane, aligned + 0.0),  # adding 0.0 turns -0.0 into 0.0
    }


def compute_precession_angle(point: Any, frequency: Any) -> Any:
    """Return about the angle (rad) by which L turns about J, from `frequency` (Hz) to the merger.

    At leading order it is (5 / 96) (2 + 3 q / 2) / v^3, which is inversely proportional to the
    frequency. The factor J / L allows for the largest spins.
    """
    eta, velocity = point["eta"], compute_velocity(point, frequency)
    asymmetry = compute_asymmetry(eta)
    mass_ratio = (1 - asymmetry) / (1 + asymmetry)
    momentum_ratio = 1 + add_spins(eta, 1, 1) * velocity / eta
    return 5 / 96 * (2 + 1.5 * mass_ratio) * momentum_ratio / velocity**3
