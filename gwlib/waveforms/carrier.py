"""The phase and the time of each harmonic, from a model's carrier. See `lal_adapter.py`."""

from collections.abc import Sequence

import numpy as np

from gwlib.binaries.source import Point
from gwlib.constants import Floats
from gwlib.waveforms.model import Waveform


def _scale_frequency(harmonic_numbers: Sequence[int], frequency: Floats) -> Floats:
    """Return 2 f / m (Hz), shape (harmonic * frequency,)."""
    return np.outer(2 / np.array(harmonic_numbers), frequency).ravel()


def compute_carrier_phase(
    carrier: Waveform, point: Point, harmonic_numbers: Sequence[int], frequency: Floats
) -> Floats:
    """Return Phi_m(f) = (m / 2) Psi(2 f / m) in rad, shape (template, harmonic, frequency)."""
    scaled = _scale_frequency(harmonic_numbers, frequency)
    phase = carrier.evaluate_expressions((carrier.phase,), point, scaled)
    phase = phase.reshape(-1, len(harmonic_numbers), len(frequency))
    return phase * np.array(harmonic_numbers)[:, None] / 2


def compute_carrier_time(
    carrier: Waveform, point: Point, harmonic_numbers: Sequence[int], frequency: Floats
) -> Floats:
    """Return t_m(f) = t(2 f / m) in s from the merger, shape (template, harmonic, frequency)."""
    time = carrier.compute_time(point, _scale_frequency(harmonic_numbers, frequency))
    return time.reshape(-1, len(harmonic_numbers), len(frequency))
