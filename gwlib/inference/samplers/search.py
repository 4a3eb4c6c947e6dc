"""A matched-filter search of the whole prior, which uses the data and never the true source.

The statistic is incoherent: Σ_site |z|² / 2, where z is a site's complex SNR at its own best time.
It is an upper bound on ln L. The first round filters a template bank. Each later round draws
templates around the previous ones, weighted by exp(β ln L), and the inverse temperature β rises
to one.
"""

from dataclasses import dataclass

import numpy as np

from gwlib.binaries.intrinsic import IntrinsicSpace
from gwlib.binaries.source import Point
from gwlib.compiled import jit
from gwlib.constants import Floats
from gwlib.inference.data import Data
from gwlib.inference.likelihood.heterodyne import (
    LOG_LIKELIHOOD_TOLERANCE,
    ArrivalWindow,
    HeterodynedData,
)
from gwlib.inference.likelihood.matched_filter import iter_matched_filters
from gwlib.inference.likelihood.relative_binning import Phasors
from gwlib.inference.proposals.kde_proposal import KernelDensityProposal
from gwlib.inference.weights import normalise_log_weights, resample_indices
from gwlib.waveforms import Waveform

EARTH_RADIUS = 0.0213  # light seconds; no site is further from the geocentre
# Above this SNR, noise elsewhere in the prior has under 1e-12 of the signal's weight.
SINGLE_PEAK_SNR = 11.0
_INITIAL_SNR_SQUARED = 40.0  # to which the first round tempers the highest peak
_SNR_SQUARED_RATIO = 4.0  # between rounds, so each halves the peak's width
_SNR_SQUARED_MARGIN = 1.3  # a later round may raise the highest SNR² by this factor
_INITIAL_TOLERANCE = 1.0  # in ln L, at the initial temperature
_BLOCK_DURATION = 0.003  # s of geocentric time
_PHASE_STEP = 0.6  # 2π bandwidth times the time step; a parabola then gives a peak's ln L to 0.5
# Times whose tempered ln L is this far below the maximum are excluded, at β = 0 and at β = 1.
_MAX_LOG_LIKELIHOOD_DROPS = (8.0, 30.0)
_ROUND_SIZE, _MULTIMODAL_ROUND_SIZE, _DRAWS_PER_KERNEL = 400, 1200, 4

type _TimeRange = tuple[float, float]  # of the geocentric time (s)


@dataclass(frozen=True)
class SearchResult:
    """Templates whose weights approximate the posterior.

    Attributes:
        templates: Shape (template, column).
        log_weight: Shape (template,), not normalised.
        statistic: Each template's bound on ln L, maximised over time, shape (template,).
        window: The arrival times that were not excluded.
        site_snr: Those of the highest peak, shape (site,).
    """

    templates: Floats
    log_weight: Floats
    statistic: Floats
    window: ArrivalWindow
    site_snr: Floats


@jit
def _find_peaks(
    overlaps: Phasors, power: Floats, times: Floats, start_time: float, block_count: int
) -> Floats:
    """Return the highest peak of |z|² / 2 within `EARTH_RADIUS` of each block of geocentric time.

    z is `overlaps` (template, site, time) over the root of `power` (template, site). `times` and
    `start_time`, that of the first block, are in s. The result's shape is (template, site, block).
    """
    peaks = np.zeros((len(overlaps), overlaps.shape[1], block_count))
    height = np.empty(len(times))
    for template in range(len(overlaps)):
        for site in range(overlaps.shape[1]):
            for t in range(len(times)):
                overlap = overlaps[template, site, t]
                height[t] = (overlap.real**2 + overlap.imag**2) / (2 * power[template, site])
            best = peaks[template, site]
            for t in range(1, len(times) - 1):
                before, peak, after = height[t - 1], height[t], height[t + 1]
                if peak > before and peak >= after:
                    peak += (after - before) ** 2 / (8 * (2 * peak - before - after))  # a parabola
                    first = int((times[t] - EARTH_RADIUS - start_time) / _BLOCK_DURATION)
                    last = int((times[t] + EARTH_RADIUS - start_time) / _BLOCK_DURATION)
                    for block in range(max(first, 0), min(last + 1, block_count)):
                        best[block] = max(best[block], peak)
    return peaks


def _compute_arrival_window(data: Data, time_range: _TimeRange) -> ArrivalWindow:
    """Return the arrival times at the sites that a geocentric `time_range` allows."""
    centre = np.full(len(data.strain), np.mean(time_range))
    return ArrivalWindow(centre, np.ptp(time_range) / 2 + EARTH_RADIUS)


def _filter_templates(
    waveform: Waveform, data: Data, point: Point, time_range: _TimeRange, snr_squared: float
) -> Floats:
    """Return `_find_peaks` for the templates `point`, to about 0.5 for peaks of `snr_squared`."""

    def compute_time_step(heterodyned: HeterodynedData) -> float:
        phase_step = _PHASE_STEP * (_INITIAL_SNR_SQUARED / snr_squared) ** 0.25
        return phase_step / (2 * np.pi * heterodyned.bandwidth + 10)

    block_count = int(np.ptp(time_range) / _BLOCK_DURATION) + 1
    peaks = np.empty((len(point["eta"]), len(data.strain), block_count))
    window = _compute_arrival_window(data, time_range)
    is_initial = snr_squared <= _INITIAL_SNR_SQUARED
    tolerance = _INITIAL_TOLERANCE if is_initial else 10 * LOG_LIKELIHOOD_TOLERANCE
    for filters in iter_matched_filters(
        waveform, data, point, window, compute_time_step, tolerance
    ):
        series = filters.compute_series()
        times = series.times + window.centre[0]
        overlaps, power = series.values[:, :, 0], series.power[..., 0]
        if data.long_arms:  # the snapshots sum to a constant response, which suffices for a search
            overlaps, power = series.values.sum(axis=2), series.power.sum(axis=2)
        peaks[filters.template_indices] = _find_peaks(
            overlaps, power, times, time_range[0], block_count
        )
    return peaks


def _trim_time_range(time_range: _TimeRange, block_statistic: Floats, beta: float) -> _TimeRange:
    """Return the part of `time_range` that the best statistic in each block does not exclude.

    A round with a smaller `beta` may have missed more of a peak's height, so it excludes less.
    """
    start, end = time_range
    drop = beta * (block_statistic.max() - block_statistic)
    max_drop = np.interp(beta, (0, 1), _MAX_LOG_LIKELIHOOD_DROPS)
    times = start + _BLOCK_DURATION * np.flatnonzero(drop < max_drop)
    return max(start, times[0] - _BLOCK_DURATION), min(end, times[-1] + 2 * _BLOCK_DURATION)


def search_prior(
    waveform: Waveform,
    data: Data,
    space: IntrinsicSpace,
    bank: tuple[Floats, Floats],
    rng: np.random.Generator,
) -> SearchResult:
    """Return the peaks of the `data`, starting from a `bank` from `build_template_bank`."""
    templates, log_prior_mass = bank
    time_range, tempered_snr_squared = space.prior.time_range, _INITIAL_SNR_SQUARED
    max_snr_squared, site_snr, rounds = 1.0, np.ones(len(data.strain)), []
    while True:
        point = space.to_point(templates)
        peaks = _filter_templates(waveform, data, point, time_range, tempered_snr_squared)
        network_peaks = peaks.sum(axis=1)  # shape (template, block)
        statistic = network_peaks.max(axis=1)
        rounds.append((templates, log_prior_mass + statistic, statistic))
        if 2 * statistic.max() > max_snr_squared:
            max_snr_squared, best = 2 * statistic.max(), statistic.argmax()
            site_snr = np.sqrt(2 * peaks[best, :, network_peaks[best].argmax()])
        is_multimodal = max_snr_squared < SINGLE_PEAK_SNR**2
        beta = min(1.0, tempered_snr_squared / max_snr_squared)
        time_range = _trim_time_range(time_range, network_peaks.max(axis=0), beta)
        if beta == 1 and len(rounds) > 1:
            break

        # Draw the next templates from kernels as wide as the tempered peaks.
        round_size = _MULTIMODAL_ROUND_SIZE if is_multimodal else _ROUND_SIZE
        weight, _ = normalise_log_weights(log_prior_mass + beta * statistic)
        centres = templates[resample_indices(weight, round_size // _DRAWS_PER_KERNEL, rng)]
        kernel_snr = np.sqrt(beta * max_snr_squared)
        kde = KernelDensityProposal(waveform, data.network, space, centres, kernel_snr)
        templates = kde.draw_templates(round_size, rng)
        log_prior = space.compute_log_density(templates)
        in_prior = np.isfinite(log_prior)
        templates = templates[in_prior]
        log_prior_mass = log_prior[in_prior] - np.log(round_size * kde.compute_density(templates))
        tempered_snr_squared = max(
            min(_SNR_SQUARED_RATIO * tempered_snr_squared, _SNR_SQUARED_MARGIN * max_snr_squared),
            _INITIAL_SNR_SQUARED,
        )
    # A multimodal posterior includes the bank, since later rounds lose the minor peaks.
    selected = [rounds[-1], rounds[0]] if is_multimodal else rounds[-1:]
    templates, log_weight, statistic = map(np.concatenate, zip(*selected, strict=True))
    window = _compute_arrival_window(data, time_range)
    return SearchResult(templates, log_weight, statistic, window, site_snr)
