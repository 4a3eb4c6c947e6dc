"""Represent a site whose response depends on frequency as several constant ones, its *snapshots*.

On a turning Earth, or with long arms, a site's response R(f) varies slowly with frequency. So it is
a polynomial in some u(f) through its values at a few frequencies: R(f) = sum_s R(f_s) L_s(u), with
L_s the Lagrange polynomials. The f_s are the nodes of the Gaussian quadrature rule whose weight is
the signal's power (Golub & Welsch 1969). That makes the parts L_s h orthogonal, so ln L is a sum
over snapshots as it is over sites, and the coherent score treats both alike.

The Earth's angle falls with f, so with short arms u is proportional to 1 / f. The phase along an
arm rises with f, so with long arms u is linear in f - f_c^2 / f, for a crossover frequency f_c.

Only the proposals use this approximation. `scoring.py` reweights to the full response.
"""

from typing import NamedTuple

import numpy as np

from gwlib.constants import SPEED_OF_LIGHT, Complexes, Floats
from gwlib.detectors.rotation import EARTH_ROTATION_RATE, rotate_sites
from gwlib.inference.data import Data
from gwlib.inference.likelihood.heterodyne import HeterodynedData
from gwlib.waveforms.newtonian import compute_chirp_time

_MIN_TURNING_COUNT, _MIN_LONG_ARM_COUNT, _MAX_SNAPSHOT_COUNT = 4, 2, 10
# A decade is one of the SNR times the r.m.s. of the Earth's angle, or of the squared arm phase.
_SNAPSHOTS_PER_DECADE = 2.5
# f_c is this multiple of the frequency from which a site still moves by the length of its arms.
# That was near the best f_c for neutron stars and for black holes, in ET and in CE.
_CROSSOVER_FACTOR = 6.0
_EQUATORIAL_SPEED = 465.0  # m/s
_MIN_RELATIVE_POWER = 1e-14  # keeps the quadrature rule defined outside a site's band


class Snapshots(NamedTuple):
    """The detectors that represent each site. A constant response has one snapshot per site.

    Attributes:
        basis: L_s at the nodes F_j, shape (site, snapshot, node).
        tensors: The detector tensor when the signal passes f_s, shape (site, snapshot, 3, 3).
            With long arms, each arm's part of it: shape (site, snapshot, arm, 3, 3).
        arms: The unit vectors of long arms then, shape (site, snapshot, arm, 3), or else None.
        arm_cycles: f_s times the light's travel time along an arm, shape (site, snapshot).
        doppler: 2 pi f_s times the site's displacement then, shape (site, snapshot, 3). Its product
            with a sky direction is the phase (rad) that the site's motion adds.
        source_response: R(f_s) for the data's own source, scaled to a largest modulus of 1, shape
            (site, snapshot). It combines the snapshots into one series for the timing proposal.
    """

    basis: Floats
    tensors: Floats
    arms: Floats | None
    arm_cycles: Floats
    doppler: Floats
    source_response: Complexes


def _compute_gauss_rule(u: Floats, weight: Floats, node_count: int) -> tuple[Floats, Floats]:
    """Return the Gaussian quadrature rule for a discrete `weight` at the points 0 <= `u` <= 1.

    The nodes, shape (node_count,), are the eigenvalues of multiplication by u in a basis of
    orthonormal polynomials. The second result is their Lagrange polynomials, (node_count, len(u)).
    """
    relative_weight = np.maximum(weight / max(weight.max(), 1e-300), _MIN_RELATIVE_POWER)
    root_weight = np.sqrt(relative_weight)[:, None]
    legendre = np.polynomial.legendre.legvander(2 * u - 1, node_count - 1)
    orthonormal, _ = np.linalg.qr(root_weight * legendre)
    nodes, eigenvectors = np.linalg.eigh(orthonormal.T * u @ orthonormal)
    eigenfunctions = orthonormal @ eigenvectors
    return nodes, (eigenfunctions * (root_weight.T @ eigenfunctions) / root_weight).T


def _compute_long_arm_rule(
    frequency: Floats, crossover: float, weight: Floats, node_count: int
) -> tuple[Floats, Floats]:
    """Return f_s (Hz) and L_s for one site with long arms, whose f_c is `crossover` (Hz)."""
    x = frequency - crossover**2 / frequency
    u, basis = _compute_gauss_rule((x - x.min()) / np.ptp(x), weight, node_count)
    half_x = (x.min() + u * np.ptp(x)) / 2
    return half_x + np.hypot(half_x, crossover), basis


def _choose_snapshot_count(
    data: Data, frequency: Floats, node_power: Floats, rotation: Floats | None
) -> int:
    """Return the number of snapshots for each site, given the Earth's angle (rad) at the nodes."""

    def compute_count(min_count: int, angle: Floats) -> float:
        rms_angle = np.sqrt(np.abs(np.vecdot(node_power, angle**2).sum() / node_power.sum()))
        return min_count + _SNAPSHOTS_PER_DECADE * np.log10(1 + 2 * data.snr * rms_angle)

    arm_phase = 2 * np.pi * data.network.geometry.compute_arm_cycles(frequency)[:, 0]
    count = data.long_arms * compute_count(_MIN_LONG_ARM_COUNT, arm_phase**2 / 2)
    if rotation is not None:
        count = max(count, compute_count(_MIN_TURNING_COUNT, rotation))
    return int(min(count, _MAX_SNAPSHOT_COUNT))


def _choose_frequencies(
    data: Data, frequency: Floats, node_power: Floats, chirp_mass: float | None, extra_count: int
) -> list[Floats]:
    """Return f_s (Hz), shape (site, snapshot), and L_s. A still Earth has no `chirp_mass`."""
    rotation, distance = None, np.zeros(())
    if chirp_mass is not None:
        rotation = EARTH_ROTATION_RATE * compute_chirp_time(chirp_mass, frequency)
        distance = _EQUATORIAL_SPEED * compute_chirp_time(chirp_mass, 1.0)  # falls as f^(-8/3)
    count = _choose_snapshot_count(data, frequency, node_power, rotation) + extra_count
    if data.long_arms:
        lengths = data.network.arm_lengths  # an unknown one counts as the shortest
        ratios = distance / np.maximum(lengths, min(filter(None, lengths)))
        rules = [
            _compute_long_arm_rule(frequency, _CROSSOVER_FACTOR * ratio ** (3 / 8), power, count)
            for ratio, power in zip(ratios, node_power, strict=True)
        ]
    else:
        rules = [_compute_gauss_rule(frequency[0] / frequency, x, count) for x in node_power]
        rules = [(frequency[0] / u, basis) for u, basis in rules]
    return [np.array(part) for part in zip(*rules, strict=True)]


def build_snapshots(
    data: Data,
    node_frequency: Floats,
    node_power: Floats,
    heterodyned: HeterodynedData | None,
    extra_count: int = 0,
) -> Snapshots:
    """Return the snapshots for templates with this `node_power`, shape (site, node).

    Args:
        data: The data, whose source decides whether the arms are long.
        node_frequency: F_j (Hz), shape (node,).
        node_power: The terms of a template's <h|h>.
        heterodyned: Has the templates that time the Earth's rotation. With None it is still.
        extra_count: Is added to the number of snapshots, unless one suffices.
    """
    network, site_count = data.network, len(data.strain)
    turning = heterodyned is not None
    if not (turning or data.long_arms):
        return Snapshots(
            np.ones((site_count, 1, len(node_frequency))),
            network.tensors[:, None],
            None,
            np.zeros((site_count, 1)),
            np.zeros((site_count, 1, 3)),
            np.ones((site_count, 1), complex),
        )

    chirp_mass = heterodyned.templates[0, 0] if heterodyned else None
    frequency, basis = _choose_frequencies(
        data, node_frequency, node_power, chirp_mass, extra_count
    )
    waveform, angle = data.waveform.carrier, np.zeros_like(frequency)
    if heterodyned:
        waveform = heterodyned.waveform
        time = waveform.compute_time(heterodyned.reference, frequency.ravel()).reshape(angle.shape)
        angle = EARTH_ROTATION_RATE * (time + data.source["geocent_time"])
    tensors, positions = rotate_sites(network.tensors[:, None], network.positions[:, None], angle)
    doppler = 2 * np.pi * frequency[..., None] * (positions - network.positions[:, None])
    geometry, arms = network.geometry, None
    if data.long_arms:
        tensors, arms = rotate_sites(
            geometry.arm_tensors[:, None], geometry.arms[:, None], angle[..., None]
        )
    arm_cycles = frequency * geometry.arm_lengths[:, None] / SPEED_OF_LIGHT

    # Every site is evaluated at every site's frequencies, and the diagonal keeps its own.
    response = geometry.compute_response_by_frequency(
        waveform, data.source, frequency.ravel(), turning, data.long_arms
    )
    factor, arrival = (
        np.einsum("ssj->sj", part.reshape(-1, *frequency.shape))
        for part in np.broadcast_arrays(*response)
    )
    delay = arrival - network.compute_response(data.source)[1].T
    source_response = factor * np.exp(-2j * np.pi * frequency * delay)
    return Snapshots(
        basis, tensors, arms, arm_cycles, doppler, source_response / np.abs(source_response).max()
    )
