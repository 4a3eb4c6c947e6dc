"""The frequency that a signal has reached at a given time before its merger."""

import numpy as np

from gwlib.binaries.source import Point
from gwlib.constants import Floats
from gwlib.waveforms.model import Waveform

# Each round divides the bracket in ln f. Linear interpolation in the last one is good to 1e-6.
_INTERVAL_COUNT, _ROUND_COUNT = 16, 3


def compute_warning_frequency(
    carrier: Waveform, point: Point, time_before_merger: float, min_frequency: float
) -> Floats:
    """Return the lowest f (Hz) with t(f) = -`time_before_merger` (s), shape (source,).

    t(f) is `Waveform.compute_time`, which need not be monotonic near the merger. The result is
    ``inf`` for a signal that ends earlier, and half of `min_frequency` (Hz) for one that is still
    below `min_frequency` at that time.
    """
    high = np.maximum(carrier.compute_end_frequency(point), min_frequency)
    low, rows = np.full_like(high, min_frequency), np.arange(len(high))
    fractions = np.linspace(0, 1, _INTERVAL_COUNT + 1)
    for _ in range(_ROUND_COUNT):
        grid = low[:, None] * (high / low)[:, None] ** fractions
        excess = carrier.compute_time(point, grid)[0] + time_before_merger
        is_late = excess >= 0
        # With no crossing, the bracket keeps the lowest frequency.
        index = np.maximum(is_late.argmax(axis=1), 1)
        low, high = grid[rows, index - 1], grid[rows, index]
    before, after = excess[rows, index - 1], excess[rows, index]
    with np.errstate(divide="ignore", invalid="ignore"):  # where there is no crossing
        frequency = low + (high - low) * before / (before - after)
    return np.select([is_late[:, 0], ~is_late.any(axis=1)], [min_frequency / 2, np.inf], frequency)
