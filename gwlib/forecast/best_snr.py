"""The network's SNR, maximised over the sky position, the polarisation and the orbital phase.

A site records F R + conj(F) L, where R and L are the signal's circular polarisations. The response
factor is F = exp(2 i psi) sum over k of c_k b_k, with the five terms b_k of `rotation.py` and
coefficients c_k that depend only on the site and the sky position. So, at the best psi,

    SNR^2 = Re sum of c_k conj(c_l) A_kl + abs(sum of c_k c_l B_kl),

    A_kl = <b_k R | b_l R> + <b_l L | b_k L>,    B_kl = 2 <b_k R | b_l L>,

where the sums run over the sites too, and the inner products are complex. A and B do not depend on
the sky position, so a fine grid of positions costs one matrix product. The Doppler shift between
two harmonics is omitted: they are orthogonal in any signal that is long enough to have one.

That is for short arms. Long ones change the SNR near its maximum by under 0.5%, and so hardly move
the best direction. They enter as a factor: their effect there on the dominant harmonic, face-on.
"""

import numpy as np

from gwlib.binaries.source import Point, stack_columns
from gwlib.constants import Complexes, Floats
from gwlib.detectors.network import Network
from gwlib.detectors.response import WAVE_PARAMETERS, get_wave_program
from gwlib.detectors.rotation import (
    EARTH_ROTATION_RATE,
    compute_fourier_basis,
    compute_still_weight,
)
from gwlib.waveforms import LalWaveform, Waveform
from gwlib.waveforms.carrier import compute_carrier_time

# Opposite directions have the same SNR for the mirrored binary, so one hemisphere suffices.
_DIRECTION_COUNT = 4000  # 2.3 degrees apart, which loses at most 0.05% of the SNR
_PHASE_COUNT = 64  # loses at most about 0.05% too
_BATCH_SIZE = 256  # sources whose table over the directions takes 8 MB
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))  # rad
_STILL_BASIS = compute_fourier_basis(np.zeros(1))


class SkyMaximiser:
    """Maximises SNRs in one network, on a Fibonacci grid of directions."""

    def __init__(self, network: Network) -> None:
        self.network = network
        index = np.arange(_DIRECTION_COUNT)
        point = dict.fromkeys(WAVE_PARAMETERS, 0.0) | {"luminosity_distance": 1.0}
        sky = {"ra": _GOLDEN_ANGLE * index, "dec": np.arcsin((index + 0.5) / _DIRECTION_COUNT)}
        self._sky, self._origin = sky, point
        wave = get_wave_program()(stack_columns({**point, **sky}, WAVE_PARAMETERS))[:, 0]
        projected = network.geometry.project_wave(wave, turning=True)
        coefficients = projected[:, 0] + 1j * projected[:, 1]  # shape (site, term, direction)

        def sum_by_band(second_factor: Complexes) -> Complexes:
            products = coefficients[:, :, None] * second_factor[:, None]
            bands = network.site_band_indices
            sums = [products[bands == band].sum(axis=0) for band in range(bands.max() + 1)]
            return np.reshape(sums, (-1, _DIRECTION_COUNT))

        # c_k conj(c_l) and c_k c_l, each with the shape (band * term * term, direction).
        self._hermitian, self._symmetric = map(sum_by_band, (coefficients.conj(), coefficients))
        self._real_hermitian = np.ascontiguousarray(self._hermitian.real)

    def _get_still_weight(self, point: Point) -> Floats:
        with np.errstate(divide="ignore"):  # the threshold mass may be 0 or inf
            return compute_still_weight(
                np.ravel(point["chirp_mass"]), self.network.heaviest_turning
            )

    def compute_face_on_snr(self, waveform: Waveform, point: Point) -> Floats:
        """Return the largest SNR at 1 Mpc, shape (source,), for intrinsic parameters of that shape.

        With one harmonic that is face-on, where L = 0.
        """
        snr = np.empty(len(point["chirp_mass"]))
        for start in range(0, len(snr), _BATCH_SIZE):
            rows = slice(start, start + _BATCH_SIZE)
            batch = {name: value[rows] for name, value in point.items()}
            snr[rows] = np.multiply(*self._maximise_face_on(waveform, batch))
        return snr

    def _maximise_face_on(self, waveform: Waveform, point: Point) -> tuple[Floats, Floats]:
        """Return the largest SNR at 1 Mpc with short arms, and the arms' factor: each (source,)."""
        network, still_weight = self.network, self._get_still_weight(point)[:, None, None]
        turning = bool(network.has_turning_weight(point).any())
        frequency, weight, node_counts = network.build_quadrature(waveform, point, turning)
        (amplitude,), _ = waveform.compute_amplitude_and_phase(
            point, frequency, frequency_counts=node_counts
        )
        power = weight * amplitude[:, None] ** 2  # shape (source, band, node)
        a_matrix = power.sum(axis=2)[..., None, None] * (_STILL_BASIS @ _STILL_BASIS.T)
        if turning:
            (time,) = waveform.compute_time(point, frequency, frequency_counts=node_counts)
            basis = compute_fourier_basis(EARTH_ROTATION_RATE * time)[:, None]
            change = (power[:, :, None] * basis) @ basis.mT - a_matrix
            a_matrix += (1 - still_weight[..., None]) * change
        by_direction = a_matrix.reshape(len(power), -1) @ self._real_hermitian
        snr_squared = np.maximum(by_direction.max(axis=1), 0)
        gain = np.ones(len(power))
        if len(rows := np.flatnonzero(network.has_long_arms(point) & (snr_squared > 0))):
            best = {name: np.broadcast_to(x, len(power))[rows] for name, x in point.items()}
            best |= {name: x[by_direction[rows].argmax(axis=1)] for name, x in self._sky.items()}
            site_power = power[rows][:, network.site_band_indices]
            gain[rows] = self._compute_arm_gain(waveform, best, frequency[rows], site_power)
        return np.sqrt(snr_squared), gain

    def _compute_arm_gain(
        self, waveform: Waveform, point: Point, frequency: Floats, power: Floats
    ) -> Floats:
        """Return the face-on SNR with long arms over that with short ones, shape (source,).

        `power` (source, site, node) is the SNR^2 at each `frequency` (Hz) for a response of one.
        """
        turning = self.network.turns(point)

        def compute_snr_squared(iota: float, long_arms: bool) -> Floats:
            factor, _ = self.network.geometry.compute_response_by_frequency(
                waveform, {**self._origin, **point, "iota": iota}, frequency, turning, long_arms
            )
            return (np.abs(factor) ** 2 * power).sum(axis=(1, 2))

        # Long arms tell the two handednesses apart.
        best = np.maximum(compute_snr_squared(0, True), compute_snr_squared(np.pi, True))
        return np.sqrt(best / compute_snr_squared(0, False))

    def compute_inclined_snrs(self, waveform: LalWaveform, point: Point, angles: Floats) -> Floats:
        """Return the largest SNR at 1 Mpc of one source, for each orientation.

        `point` has the intrinsic parameters. `angles` (orientation, 2) are theta_jn and phi_jl, in
        rad. Raises ValueError if LALSuite cannot evaluate the source.
        """
        turning = bool(self.network.has_turning_weight(point))
        rule = self.network.build_harmonic_quadrature(waveform, point, turning)
        numbers, (still_weight,) = waveform.harmonic_numbers, self._get_still_weight(point)
        # Each model of the Earth has a weight, and b_k with the shape (harmonic, term, node).
        models = [(still_weight, _STILL_BASIS[None])]
        if turning:
            (time,) = compute_carrier_time(waveform.carrier, point, numbers, rule.frequency)
            models.append((1 - still_weight, compute_fourier_basis(EARTH_ROTATION_RATE * time)))
        orientations = {"iota": angles[:, 0], "theta_jn": angles[:, 0], "phi_jl": angles[:, 1]}
        templates = waveform.to_orbital_frame({**point, **orientations})
        harmonics = waveform.compute_harmonics(templates, rule.frequency)
        if not np.isfinite(harmonics).all():
            raise ValueError(f"{waveform.name} cannot be evaluated at these masses and spins")
        beat_weight = np.einsum("bj,jmn->bmnj", rule.weight, rule.beats)[..., None, :]
        snrs = []
        for envelopes in harmonics * np.exp(1j * rule.carrier_phase[:, None]):
            a_matrix = b_matrix = np.zeros((), complex)  # shape (band, harmonic, harmonic, k, l)
            for model_weight, basis in models:
                right, left = (envelopes[:, index, None] * basis for index in (0, 1))
                weighted_right, weighted_left = (
                    model_weight * beat_weight * x[:, None] for x in (right, left)
                )
                a_matrix = a_matrix + weighted_right @ right.conj().mT
                a_matrix += (weighted_left @ left.conj().mT).mT
                b_matrix = b_matrix + 2 * weighted_right @ left.conj().mT
            snrs.append(self._maximise_over_phase(a_matrix, b_matrix, numbers))
        if self.network.has_long_arms(point):
            return np.array(snrs) * self._maximise_face_on(waveform.carrier, point)[1]
        return np.array(snrs)

    def _maximise_over_phase(
        self, a_matrix: Complexes, b_matrix: Complexes, harmonic_numbers: tuple[int, ...]
    ) -> float:
        """Return the largest SNR, from A and B with the shape (band, harmonic, harmonic, k, l).

        The phase hardly moves the best direction, so the two are maximised in turn.
        """
        phases = 2 * np.pi * np.arange(_PHASE_COUNT) / _PHASE_COUNT
        differences = np.subtract.outer(harmonic_numbers, harmonic_numbers).ravel()
        rotation = np.exp(1j * np.outer(phases, differences))
        a_rows, b_rows = (
            rotation @ np.moveaxis(matrix, 0, 2).reshape(len(differences), -1)
            for matrix in (a_matrix, b_matrix)
        )

        def compute_snr_squared(phase: int | slice, direction: int | slice) -> Floats:
            mean = a_rows[phase] @ self._hermitian[:, direction]
            return mean.real + np.abs(b_rows[phase] @ self._symmetric[:, direction])

        direction = int(compute_snr_squared(0, slice(None)).argmax())
        phase = int(compute_snr_squared(slice(None), direction).argmax())
        return float(np.sqrt(max(compute_snr_squared(phase, slice(None)).max(), 0)))
