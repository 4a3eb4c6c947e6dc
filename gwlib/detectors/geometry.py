"""The interferometers of a network as arrays, and their response to a source.

The response is that of `response.py`. It depends on frequency if the Earth turns (`rotation.py`),
or if the arms are long (`arms.py`). The caller selects both, with `turning` and `long_arms`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gwlib.binaries.source import Point, Source, stack_columns
from gwlib.constants import SPEED_OF_LIGHT, Complexes, Floats
from gwlib.detectors.arms import compute_arm_transfer
from gwlib.detectors.response import (
    TIME_COMPONENT,
    WAVE_PARAMETERS,
    build_projection_matrices,
    get_wave_program,
)
from gwlib.detectors.rotation import (
    EARTH_ROTATION_RATE,
    build_fourier_matrices,
    compute_fourier_basis,
)
from gwlib.detectors.sites import Site
from gwlib.waveforms.carrier import compute_carrier_time
from gwlib.waveforms.lal_adapter import LalWaveform, Model
from gwlib.waveforms.model import Waveform


def _build_matrices(tensors: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """Return the projection matrices of a still and a turning Earth: (row, 3, term, component)."""
    still = build_projection_matrices(tensors, vectors)[:, :, None]
    return still, build_fourier_matrices(tensors, vectors)


def _apply_matrices(matrices: Floats, wave: Floats) -> Floats:
    """Return the product of `matrices` (..., component) and `wave` (component, ...)."""
    projected = matrices.reshape(-1, len(wave)) @ wave.reshape(len(wave), -1)
    return projected.reshape(*matrices.shape[:-1], *wave.shape[1:])


def _compute_wave(point: Point) -> Floats:
    """Return the sources' own waves, shape (component, source)."""
    return get_wave_program()(stack_columns(point, WAVE_PARAMETERS))[:, 0]


class Geometry:
    """Where the interferometers are, and how their arms lie. All vectors are in Earth-fixed axes.

    Attributes:
        sites: The interferometers.
        tensors: The detector tensors, shape (site, 3, 3).
        positions: The vertices, in light seconds, shape (site, 3).
        arms: The arms' unit vectors, shape (site, arm, 3).
        arm_tensors: Each arm's part of the detector tensor, shape (site, arm, 3, 3).
        arm_lengths: In m, shape (site,). An unknown length is 0.
    """

    def __init__(self, sites: Sequence[Site]) -> None:
        self.sites = tuple(sites)
        self.tensors = np.array([site.compute_tensor() for site in sites])
        self.positions = np.array([site.compute_position() for site in sites])
        self.arms = np.array([site.compute_arms() for site in sites])
        self.arm_tensors = np.einsum("a,sai,saj->saij", [0.5, -0.5], self.arms, self.arms)
        self.arm_lengths = np.array([site.arm_length or 0 for site in sites], float)
        self._site_matrices = _build_matrices(self.tensors, self.positions)
        # With -u as its position, and without t_c, an arm's arrival time is mu = n . u.
        rows = _build_matrices(self.arm_tensors.reshape(-1, 3, 3), -self.arms.reshape(-1, 3))
        self._arm_matrices = [x.reshape(len(sites), 2, *x.shape[1:]) for x in rows]
        for matrices in self._arm_matrices:
            matrices[..., TIME_COMPONENT] = 0

    def project_wave(self, wave: Floats, turning: bool) -> Floats:
        """Return (Re F, Im F, t) for `wave` (component, ...), shape (site, 3, term, ...).

        This F is that of short arms. A still Earth has only the constant term.
        """
        return _apply_matrices(self._site_matrices[int(turning)], wave)

    def project_onto_arms(self, wave: Floats, turning: bool) -> Floats:
        """Return (Re F_arm, Im F_arm, mu) likewise, shape (site, arm, 3, term, ...)."""
        return _apply_matrices(self._arm_matrices[int(turning)], wave)

    def compute_arm_cycles(self, frequency: Floats) -> Floats:
        """Return f T for `frequency` (..., node) in Hz, shape (..., site, 1, node)."""
        delays = self.arm_lengths[:, None, None] / SPEED_OF_LIGHT
        return delays * np.atleast_1d(frequency)[..., None, None, :]

    def compute_response(self, point: Point) -> tuple[Complexes, Floats]:
        """Return short arms' F (1/Mpc) and t (s) at the merger, each of shape (source, site)."""
        projected = self.project_wave(_compute_wave(point), turning=False)
        real, imaginary, arrival = projected[:, :, 0].transpose(1, 2, 0)
        return np.ascontiguousarray(real + 1j * imaginary), np.ascontiguousarray(arrival)

    def _evaluate_response(
        self, point: Point, frequency: Floats, angle: Floats | None, long_arms: Any
    ) -> tuple[Complexes, Complexes | None, Floats]:
        """Return the factors of F, and t, as each `frequency` (Hz) arrives.

        The Earth has then turned by `angle` (source, node) in rad, or is still if that is None.
        `long_arms` is one flag, or one for each source.

        Returns:
            F_arm and D, shape (source, site, arm, node or 1), or with short arms F and None; and t,
            shape (source, site, node or 1).
        """
        turning = angle is not None
        basis = np.ones((1, 1, 1)) if angle is None else compute_fourier_basis(angle)
        wave = _compute_wave(point)
        real, imaginary, arrival = self.project_wave(wave, turning).transpose(1, 3, 0, 2) @ basis
        if not np.any(long_arms):
            return real + 1j * imaginary, None, arrival
        coefficients = self.project_onto_arms(wave, turning).transpose(2, 4, 0, 1, 3)
        real, imaginary, cosine = coefficients @ basis[:, None]
        frequency = frequency if np.all(long_arms) else frequency * np.reshape(long_arms, (-1, 1))
        (transfer,) = compute_arm_transfer(self.compute_arm_cycles(frequency), cosine)
        return real + 1j * imaginary, transfer, arrival

    def compute_response_by_frequency(
        self, waveform: Waveform, point: Point, frequency: Floats, turning: Any, long_arms: Any
    ) -> tuple[Complexes, Floats]:
        """Return F (1/Mpc) and t (s) as each `frequency` (Hz) arrives.

        Both have shape (source, site, frequency), but a constant has a last axis of length 1.
        `turning` and `long_arms` are each one flag, or one for each source.
        """
        angle = None
        if np.any(turning):
            time = waveform.compute_time(point, frequency)[0]
            time = time + stack_columns(point, ["geocent_time"])
            angle = EARTH_ROTATION_RATE * time * np.reshape(turning, (-1, 1))
        elif not np.any(long_arms):
            factor, arrival = self.compute_response(point)
            return factor[..., None], arrival[..., None]
        factor, transfer, arrival = self._evaluate_response(point, frequency, angle, long_arms)
        return factor if transfer is None else (factor * transfer).sum(axis=2), arrival

    def compute_harmonic_response(
        self, waveform: Model, point: Point, frequency: Floats, turning: bool, long_arms: bool
    ) -> tuple[Complexes, Floats]:
        """Return the factors (1/Mpc) of each harmonic's h_R and h_L, and the arrival times (s).

        `point` is in the orbital frame. The shapes are (source, site, harmonic, 2, frequency) and
        (source, site). The factors include the phase, and on a turning Earth each harmonic's
        Doppler shift. If they are constant, their frequency axis has length 1.
        """
        right_handed, numbers = {**point, "iota": 0, "phi_0": 0}, waveform.harmonic_numbers
        right, arrival = self.compute_response(right_handed)
        left, shift, angle = right.conj(), np.ones(1), None
        if turning:  # each harmonic meets the Earth at its own time
            time = compute_carrier_time(waveform.carrier, point, numbers, frequency)
            time = time + np.reshape(point["geocent_time"], (-1, 1, 1))
            angle = EARTH_ROTATION_RATE * time.reshape(len(time), -1)
        shape = *arrival.shape, len(numbers) if turning else 1, -1
        if turning or long_arms:
            nodes = np.tile(frequency, shape[2])
            right, transfer, delay = self._evaluate_response(right_handed, nodes, angle, long_arms)
            left = right.conj()
            if transfer is not None:
                right, left = (right * transfer).sum(axis=2), (left * transfer).sum(axis=2)
        if turning:
            delay = delay.reshape(shape) - arrival[..., None, None]
            shift = np.exp(-2j * np.pi * frequency * delay)
        shift = shift * np.exp(1j * np.outer(point["phase"], numbers))[:, None, :, None]
        return np.stack([x.reshape(shape) * shift for x in (right, left)], axis=3), arrival

    def project_harmonics(
        self, waveform: Model, point: Point, frequency: Floats, turning: bool, long_arms: bool
    ) -> tuple[Complexes, Floats]:
        """Return each harmonic at each site (1/Hz), and the arrival times (s) that it omits.

        The shapes are (source, site, harmonic, frequency) and (source, site). Raises ValueError if
        LALSuite cannot evaluate a source.
        """
        point = waveform.to_orbital_frame(point)
        harmonics = waveform.compute_harmonics(point, frequency)
        if not np.isfinite(harmonics).all():
            raise ValueError(f"{waveform.name} cannot be evaluated at these masses and spins")
        factor, arrival = self.compute_harmonic_response(
            waveform, point, frequency, turning, long_arms
        )
        return (factor * harmonics[:, None]).sum(axis=3), arrival

    def sum_harmonics(
        self, waveform: LalWaveform, point: Point, frequency: Floats, turning: Any, long_arms: Any
    ) -> Complexes:
        """Return `Network.strain`, one source at a time. Each flag may be one for each source."""
        if isinstance(point, Source):
            waveform.check_source(point)
        if np.ndim(frequency) != 1 or np.min(frequency) <= 0:
            raise ValueError(f"frequency must be positive, and have one axis for {waveform.name}")
        ascending, indices = np.unique(frequency, return_inverse=True)
        strains = []
        for turns, is_long, *values in np.broadcast(turning, long_arms, *point.values()):
            single = dict(zip(point, values, strict=True))
            harmonics, arrival = self.project_harmonics(
                waveform, single, ascending, bool(turns), bool(is_long)
            )
            strains.append(harmonics[0].sum(axis=1) * np.exp(-2j * np.pi * arrival.T * ascending))
        return np.array(strains)[..., indices]
