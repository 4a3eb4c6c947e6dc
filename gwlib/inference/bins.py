"""The frequency bins f_k, of widths df_k, on which data are simulated.

Even bins are those of a real record, and must resolve the whole chirp: df = 1 / duration. A
likelihood only compares templates, so its bins need only resolve the spread in the times at which
the prior's templates pass each frequency. For a signal of hours, that takes thousands of uneven
bins in place of millions. This is multibanding (Vinciguerra, Veitch & Mandel 2017), applied to the
differences between templates.
"""

import numpy as np

from gwlib.binaries.source import Point
from gwlib.checks import check_condition
from gwlib.constants import Floats
from gwlib.waveforms import Model
from gwlib.waveforms.carrier import compute_carrier_phase
from gwlib.waveforms.newtonian import compute_chirp_time

MAX_FREQUENCY = 4096.0  # Hz, as for data sampled at 8192 Hz
MAX_BIN_COUNT = 6_000_000  # per site; about 0.3 GB each
_MIN_UNEVEN_BIN_COUNT = 96
_TIME_GRID_SIZE = 48  # frequencies at which the templates' times are compared
_DENSITY_GRID_SIZE = 384  # frequencies at which the density of bins is evaluated
_OVERSAMPLING = 2.0  # separates the aliases of a template from every other template
_TIME_MARGIN = 0.1  # s; enough for a signal to cross the Earth and ring down
_BINS_PER_E_FOLD = 400  # enough to resolve a noise curve's lines
_BINS_PER_CUSP_WIDTH = 12


def compute_record_duration(chirp_mass: float, f_low: float) -> float:
    """Return a duration (s) that contains the chirp from `f_low` (Hz) without wrapping round.

    It is a multiple of 16 s. The minimum of 32 s resolves the frequency at which a template ends.
    """
    padded_duration = 1.1 * compute_chirp_time(chirp_mass, f_low) + 2
    return 16 * max(2, float(np.ceil(padded_duration / 16)))


def _check_bin_count(bin_count: float) -> None:
    name = "the number of frequency bins (set by f_low and the prior's range of masses)"
    allowed = f"between 2 and {MAX_BIN_COUNT}"
    check_condition(2 <= bin_count <= MAX_BIN_COUNT, name, bin_count, allowed)


def build_even_bins(f_low: float, f_high: float, duration: float) -> tuple[Floats, float]:
    """Return f_k (Hz), shape (bin,), and df (Hz) for a record of this `duration` (s)."""
    first, last = np.ceil(f_low * duration), np.floor(f_high * duration)
    _check_bin_count(last - first)
    return np.arange(first, last + 1) / duration, 1 / duration


def _compute_time_spread(
    waveform: Model, templates: Point, f_low: float, f_high: float
) -> tuple[Floats, Floats]:
    """Return frequencies (Hz), and at each the range (s) of the templates' dPsi / df / (2 pi)."""
    edges = np.geomspace(f_low, f_high, _TIME_GRID_SIZE + 1)
    longest = waveform.harmonic_numbers[-1:]
    phase = compute_carrier_phase(waveform.carrier, templates, longest, edges)[:, 0]
    time = np.diff(phase) / (2 * np.pi * np.diff(edges))
    time[edges[:-1] > waveform.compute_end_frequency(templates)[:, None]] = np.nan
    spread = np.nan_to_num(np.fmax.reduce(time) - np.fmin.reduce(time))
    return np.sqrt(edges[1:] * edges[:-1]), spread


def build_uneven_bins(
    waveform: Model,
    templates: Point,
    band: tuple[float, float],
    time_window: float,
    end_frequency: float,
    cusp_width: float,
) -> tuple[Floats, Floats]:
    """Return f_k and df_k (Hz), each of shape (bin,), for bins of a varying density.

    The density 1 / df has three terms. They resolve the templates' spread in time, the noise
    curve's lines, and the cusp that the signal's abrupt end gives the likelihood.

    Args:
        waveform: The model of the templates.
        templates: The intrinsic parameters of the most extreme templates, by name.
        band: The lowest and the highest frequency (Hz).
        time_window: The length (s) of the interval in which the templates merge.
        end_frequency: Where the signal ends (Hz).
        cusp_width: The change (Hz) of a template's end frequency that lowers ln L by 1.
    """
    grid = np.geomspace(*band, _DENSITY_GRID_SIZE)
    if cusp_width < end_frequency:
        offsets = np.geomspace(cusp_width / 10, end_frequency, _DENSITY_GRID_SIZE // 2)
        grid = np.union1d(grid, np.clip(end_frequency + np.r_[-offsets, offsets], *band))
    time_spread = np.interp(grid, *_compute_time_spread(waveform, templates, *band))
    density = _OVERSAMPLING * (time_spread + time_window + _TIME_MARGIN) + _BINS_PER_E_FOLD / grid
    density += _BINS_PER_CUSP_WIDTH / np.hypot(grid - end_frequency, cusp_width)
    cumulative_count = np.r_[0, np.cumsum(np.diff(grid) * (density[1:] + density[:-1]) / 2)]
    bin_count = max(cumulative_count[-1], _MIN_UNEVEN_BIN_COUNT)
    _check_bin_count(bin_count)
    levels = np.linspace(0, cumulative_count[-1], int(bin_count) + 2)
    edges = np.interp(levels, cumulative_count, grid)
    return (edges[1:] + edges[:-1]) / 2, np.diff(edges)
