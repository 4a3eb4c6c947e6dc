"""The fast likelihood of templates that are sums of harmonics, near the data's own signal.

This generalises `matched_filter.py`. Each harmonic m and circular polarisation s has its own
matched filter, and each pair of them its own power:

    z_ms(t) = sum_k w_k d_k conj(h_ms) exp(2 pi i f_k t),    P_ms,nr = sum_k w_k conj(h_ms) h_nr.

Every template is heterodyned with the carrier phases Phi_m of the signal, h_ms = G_ms exp(-i
Phi_m), and relative binning replaces the sums over bins by sums over nodes F_j.

A call of LALSuite costs in proportion to the nodes, so there are few. Two things make that
accurate:

- The data are split into signal and noise. The signal's part of z is interpolated exactly as P is,
  so the two errors cancel at the signal. What remains is relative to the *change* in ln L, and not
  to the squared SNR.
- The time shift stays on a finer set of nodes, and is summed into the summary data once.

With long arms each site is several *detectors*, the snapshots of `snapshots.py`.
"""

from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from gwlib.binaries.precession import compute_precession_angle
from gwlib.binaries.source import Point
from gwlib.constants import SOLAR_MASS_SECONDS, Complexes, Floats
from gwlib.inference.data import Data
from gwlib.inference.extrinsic.sky_proposal import interpolate_overlaps
from gwlib.inference.likelihood.matched_filter import SERIES_PADDING, compute_interpolation_step
from gwlib.inference.likelihood.relative_binning import (
    PANEL_NODE_COUNT,
    compute_node_frequencies,
    compute_phasor,
    compute_summary_data,
)
from gwlib.inference.likelihood.snapshots import Snapshots, build_snapshots
from gwlib.inference.likelihood.zero_noise import compute_arrival_window
from gwlib.inference.weights import compute_mean_and_sigma
from gwlib.waveforms import LalWaveform, Model
from gwlib.waveforms.carrier import compute_carrier_phase

_NODE_COUNT = 12  # in a panel, at Gauss's points in ln f
_UNIT_NODES = legendre.leggauss(_NODE_COUNT)[0]
_TO_LEGENDRE_SERIES = np.linalg.inv(legendre.legvander(_UNIT_NODES, _NODE_COUNT - 1))
# The squared SNR that is dropped at each band edge. Without noise it bounds the error of ln L. With
# noise, that error is its square root, so much less may be dropped.
_ZERO_NOISE_DROPPED_SNR_SQUARED, _NOISE_DROPPED_SNR_SQUARED = 2e-3, 2e-5
_HIGH_FREQUENCY_MARGIN = 1.3  # for templates with stronger higher harmonics than the signal's
# The panels for each e-fold of frequency, the precession angle (rad) in one panel, and the most
# panels that precession may add. Without noise only the products of templates must be integrated.
# With noise each template must be interpolated, which takes about three times the nodes.
_ZERO_NOISE_PANELS, _NOISE_PANELS = (0.6, 40.0, 5), (2.0, 12.0, 30)
# Precession is not resolved at the low frequencies that hold this fraction of the squared SNR.
_UNRESOLVED_FRACTION = 2e-3
# The mergers and ringdowns of the harmonics lie between these fractions of the end frequency, where
# the panels are denser by this fraction.
_RINGDOWN_RANGE, _RINGDOWN_EXCESS = (0.1, 0.6), 1.2
_SYMBOLIC_REFINEMENT = 3  # multiplies the panels of a SymPy model, whose nodes cost little
_GRID_SIZE = 200
_PHASE_PER_FINE_PANEL = 8.0  # rad, of the time shift; 16 nodes then interpolate it to 1e-8
_TIME_STEP_SNR_FACTOR = 3.0  # makes the interpolation's error in ln L 0.005
# A model's origin of time can drift from its carrier's, by up to this many total masses. The search
# for it has this step, in units of 1 / (2 pi bandwidth).
_MAX_TIME_OFFSET, _ALIGNMENT_GRID_STEP = 150.0, 0.7
_ALIGNMENT_STEP_COUNT = 3
_ALIGNMENT_RIDGE = 1e-3  # relative; h_R and h_L are proportional unless the binary precesses


class TimingSeries(NamedTuple):
    """The matched filter of the signal itself, which proposes arrival times for every template.

    Attributes:
        values: z(t), shape (1, site, time).
        power: P, shape (1, site).
        times: The grid (s), relative to each site's `centre`, shape (time,).
        centre: The centre of the arrival window (s), shape (site,).
        bandwidth: The standard deviation of the signal's frequency (Hz).
    """

    values: Complexes
    power: Floats
    times: Floats
    centre: Floats
    bandwidth: float


class HarmonicSeries(NamedTuple):
    """The matched filters of a batch of templates, each shifted in time to match the signal.

    Attributes:
        values: z_ms(t), shape (template, harmonic, 2, detector, time).
        power: P_mR,nR + P_mL,nL, then P_mR,nL, and with long arms P_mL,nL: shape (template, 2 or 3,
            m, n, detector).
        envelopes: G_ms, shape (template, harmonic, 2, node).
        time_shift: What must be added to a time of the series (s), shape (template,).
        harmonic_numbers: Each m.
        timing: The grid of times, and the signal's own series.
        snapshots: The detectors that represent each site.
    """

    values: Complexes
    power: Complexes
    envelopes: Complexes
    time_shift: Floats
    harmonic_numbers: tuple[int, ...]
    timing: TimingSeries
    snapshots: Snapshots

    def temper_likelihood(self, beta: float) -> HarmonicSeries:
        """Return the series of L^beta, for the inverse temperature `beta`."""
        timing = self.timing._replace(
            values=beta * self.timing.values, power=beta * self.timing.power
        )
        return self._replace(values=beta * self.values, power=beta * self.power, timing=timing)


def _choose_panel_edges(waveform: Model, data: Data, bin_power: Floats, has_noise: bool) -> Floats:
    """Return the edges (Hz) of the panels, for a signal with this SNR^2 in each bin."""
    cumulative = bin_power.cumsum()
    dropped = _NOISE_DROPPED_SNR_SQUARED if has_noise else _ZERO_NOISE_DROPPED_SNR_SQUARED
    levels = dropped, cumulative[-1] - dropped
    low, high = data.frequency[cumulative.searchsorted(levels)]
    high = min(_HIGH_FREQUENCY_MARGIN * high, data.frequency[-1])
    grid = np.geomspace(low, np.nextafter(high, np.inf), _GRID_SIZE)
    density, angle_per_panel, max_count = _NOISE_PANELS if has_noise else _ZERO_NOISE_PANELS
    ringdown = np.multiply(_RINGDOWN_RANGE, data.waveform.compute_end_frequency(data.source))
    count = density * np.log(grid * grid.clip(*ringdown) ** _RINGDOWN_EXCESS)
    count = (count - count[0]) * (1 if isinstance(waveform, LalWaveform) else _SYMBOLIC_REFINEMENT)
    if waveform.precessing or data.waveform.precessing:
        resolved = data.frequency[cumulative.searchsorted(_UNRESOLVED_FRACTION * cumulative[-1])]
        angle = compute_precession_angle(data.source, np.maximum(grid, resolved))
        remaining = np.minimum((angle - angle[-1]) / angle_per_panel, max_count)
        count += remaining[0] - remaining
    edges = np.interp(np.linspace(0, count[-1], max(ceil(count[-1]), 2) + 1), count, grid)
    edges[-1] = grid[-1]
    return edges


def _summarise_data(data: Data, rows: Complexes, edges: Floats) -> Complexes:
    """Return the summaries of w_k times `rows` (row, site or 1, bin), shape (row, site, node)."""
    start = data.frequency.searchsorted(edges[0])
    weight = np.tile(data.weight[:, start:], (len(rows), 1))
    strain = np.broadcast_to(rows[..., start:], (len(rows), len(data.weight), weight.shape[1]))
    summary, _ = compute_summary_data(
        data.frequency[start:],
        strain.reshape(weight.shape).copy(),
        weight,
        edges,
        np.empty(0, np.intp),
    )
    complex_summary = np.asarray(summary[:, :, 0] + 1j * summary[:, :, 1], complex)
    return complex_summary.swapaxes(0, 1).reshape(*strain.shape[:2], -1)


class HarmonicFilter:
    """The summary data for templates of `waveform` that resemble the signal in `data`.

    Attributes:
        frequency: The nodes F_j (Hz), shape (node,).
        timing: The grid of arrival times, and the signal's own series.
        log_likelihood_offset: Added to ln L from the nodes, to make it exact at the signal.
    """

    def __init__(self, waveform: Model, data: Data) -> None:
        self.waveform, self.data = waveform, data
        signal_model, source = data.waveform, dict(data.source)
        both = *waveform.harmonic_numbers, *signal_model.harmonic_numbers
        self._numbers = tuple(range(min(both), max(both) + 1))
        noise = data.strain - data.signal
        bin_power = (data.weight * np.abs(data.signal) ** 2).sum(axis=0)

        self._edges = _choose_panel_edges(waveform, data, bin_power, bool(noise.any()))
        low, high = np.log([self._edges[:-1], self._edges[1:]])[..., None]
        self.frequency = np.exp((low + high + (high - low) * _UNIT_NODES) / 2).ravel()
        self._carrier_phase = self._compute_carrier_phase(self.frequency)
        signal, arrival = self._compute_signal_envelopes(source, data.turning)

        spectrum = bin_power / bin_power.sum()
        bandwidth = float(compute_mean_and_sigma(data.frequency, spectrum)[1])
        window = compute_arrival_window(data.network, data.site_snr, arrival, bandwidth, 0.0)
        top_frequency = float((data.frequency**6 @ spectrum) ** (1 / 6))
        step = compute_interpolation_step(_TIME_STEP_SNR_FACTOR * data.snr, top_frequency)
        half_count = ceil(window.half_width / step) + SERIES_PADDING
        times = step * np.arange(-half_count, half_count + 1, dtype=np.float64)
        self._delays = (window.centre - arrival)[:, None] + times  # from the signal's arrival

        self._summarise_fine_panels(noise, arrival)
        self._beats = np.einsum("mnkf,fj->mnjk", self._fine_beats, self._upsampling, optimize=True)
        self._filters, at_signal = self._build_filters(signal)
        exact = (data.weight * (noise * data.signal.conj()).real).sum() + bin_power.sum() / 2
        overlap = np.einsum("kmj,mjk->", signal.conj(), at_signal).real
        self.log_likelihood_offset = exact - overlap + self._compute_site_power(signal).sum() / 2

        # On a turning Earth the series are for a still one. `compute_log_likelihood` corrects that.
        self._exact_filters = self._filters
        if data.turning:
            signal, _ = self._compute_signal_envelopes(source, turning=False)
            self._filters, _ = self._build_filters(signal)
        values = np.einsum("kmj,mjkt->kt", signal.conj(), self._filters)
        power = np.maximum(self._compute_site_power(signal), 1e-30)
        self.timing = TimingSeries(values[None], power[None], times, window.centre, bandwidth)
        self._split_into_snapshots(signal)

        dominant, loudest = self._numbers.index(2), data.site_snr.argmax()
        self._dominant_signal = signal[loudest, dominant]
        self._dominant_weight = np.maximum(self._beats[dominant, dominant, :, loudest].real, 0)

    def _split_into_snapshots(self, signal: Complexes) -> None:
        """Give the series' filters and beats an axis of detectors in place of that of sites."""
        data, self._series_beats = self.data, self._beats
        node_power = np.einsum("kmj,mmjk->kj", np.abs(signal) ** 2, self._beats.real)
        # Each harmonic has its own spectrum, for which the snapshots are not quite orthogonal.
        extra_count = len(self._numbers) > 1
        self._snapshots = build_snapshots(data, self.frequency, node_power, None, extra_count)
        if data.long_arms:
            basis = self._snapshots.basis.transpose(2, 0, 1)  # shape (node, site, snapshot)
            filters = self._filters[:, :, :, None] * basis[..., None]
            self._filters = filters.reshape(*filters.shape[:2], -1, filters.shape[-1])
            self._series_beats = (self._beats[..., None] * basis).reshape(
                *self._beats.shape[:3], -1
            )

    def _get_rows(self, waveform: Model) -> slice:
        """Return the rows of a model's harmonics among those of the signal and the templates."""
        start = self._numbers.index(waveform.harmonic_numbers[0])
        return slice(start, start + len(waveform.harmonic_numbers))

    def _compute_carrier_phase(self, frequency: Floats) -> Floats:
        """Return the signal's Phi_m (rad), shape (harmonic, frequency)."""
        carrier = self.data.waveform.carrier
        return compute_carrier_phase(carrier, self.data.source, self._numbers, frequency)[0]

    def _compute_signal_envelopes(self, source: Point, turning: bool) -> tuple[Complexes, Floats]:
        """Return the signal's G_m, shape (site, harmonic, node), and its arrival times (s)."""
        model = self.data.waveform
        harmonics, (arrival,) = self.data.network.geometry.project_harmonics(
            model, source, self.frequency, turning, self.data.long_arms
        )
        envelopes = np.zeros((len(arrival), *self._carrier_phase.shape), complex)
        envelopes[:, self._get_rows(model)] = harmonics[0]
        return envelopes * np.exp(1j * self._carrier_phase), arrival

    def _summarise_fine_panels(self, noise: Complexes, arrival: Floats) -> None:
        """Divide the panels to resolve the time shifts, and summarise the noise and the beats."""
        max_phase = 2 * np.pi * np.abs(self._delays).max() * np.diff(self._edges)
        counts = np.maximum(np.ceil(max_phase / _PHASE_PER_FINE_PANEL).astype(int), 2)
        parts = [
            np.linspace(low, high, count + 1)[1:]
            for (low, high), count in zip(pairwise(self._edges), counts, strict=True)
        ]
        edges = np.concatenate([self._edges[:1], *parts])
        self._fine_frequency = compute_node_frequencies(edges)
        self._fine_starts = PANEL_NODE_COUNT * np.r_[0, counts.cumsum()]

        # The Lagrange polynomials of the nodes at the fine nodes, shape (fine node, node).
        self._upsampling = np.zeros((len(self._fine_frequency), len(self.frequency)))
        for (low, high), (fine, nodes) in zip(
            pairwise(self._edges), self._list_panels(), strict=True
        ):
            position = 2 * np.log(self._fine_frequency[fine] / low) / np.log(high / low) - 1
            basis = legendre.legvander(position, _NODE_COUNT - 1)
            self._upsampling[fine, nodes] = basis @ _TO_LEGENDRE_SERIES

        frequency = self.data.frequency
        phasor = compute_phasor(self._compute_carrier_phase(frequency), complex)[:, None]
        noise = noise * compute_phasor(2 * np.pi * np.outer(arrival, frequency), complex)
        self._fine_noise = _summarise_data(self.data, phasor * noise, edges)
        beats = (row * phasor.conj() for row in phasor)
        self._fine_beats = np.array([_summarise_data(self.data, rows, edges) for rows in beats])

    def _list_panels(self) -> list[tuple[slice, slice]]:
        """Return each panel's fine nodes and its nodes."""
        return [
            (slice(*fine), slice(panel * _NODE_COUNT, (panel + 1) * _NODE_COUNT))
            for panel, fine in enumerate(pairwise(self._fine_starts))
        ]

    def _build_filters(self, signal: Complexes) -> tuple[Complexes, Complexes]:
        """Return the summary data that multiply conj(G_m) in z, if the signal's G_m are `signal`.

        They have the shape (harmonic, node, site, time). The second result is at the signal's own
        arrival times, and has no time axis.
        """
        delays = np.pad(self._delays, ((0, 0), (0, 1)))
        filters = np.empty((len(self._numbers), len(self.frequency), *delays.shape), complex)
        for fine, nodes in self._list_panels():
            # Shape (site, harmonic, node, fine node).
            terms = np.einsum("mnkf,knj->kmjf", self._fine_beats[..., fine], signal[..., nodes])
            terms += self._fine_noise[..., fine].swapaxes(0, 1)[:, :, None]
            terms *= self._upsampling[fine, nodes].T
            phase = 2 * np.pi * self._fine_frequency[fine, None] * delays[:, None, None]
            filters[:, nodes] = (terms @ compute_phasor(phase, complex)).transpose(1, 2, 0, 3)
        return np.ascontiguousarray(filters[..., :-1]), filters[..., -1]

    def _compute_site_power(self, envelopes: Complexes, rows: slice = slice(None)) -> Floats:
        """Return <h|h>, shape (..., site), for G_m at each site, (..., site, harmonic, node)."""
        beats = self._beats[rows, rows]
        return np.einsum("...kmj,mnjk,...knj->...k", envelopes.conj(), beats, envelopes).real

    def _find_time_shifts(self, point: Point, dominant: Complexes) -> Floats:
        """Return the delay (s) at which each template best matches the signal, shape (template,).

        `dominant` is G_2s, shape (template, 2, node). A least-squares fit of the carrier phases
        comes first. A search on a grid, and then Gauss-Newton steps, fit the harmonic m = 2 at the
        loudest site, with a free complex factor for each polarisation.
        """
        weight, signal = self._dominant_weight, self._dominant_signal
        power = weight * np.abs(signal) ** 2
        slope = 2 * np.pi * (self.frequency - self.frequency @ power / power.sum())
        time_scale = np.sqrt(power.sum() / (slope**2 @ power))  # 1 / (2 pi bandwidth)
        slope /= slope**2 @ power
        phase = compute_carrier_phase(self.waveform.carrier, point, (2,), self.frequency)[:, 0]
        delay = (self._carrier_phase[self._numbers.index(2)] - phase) @ (slope * power)
        weighted = dominant.conj() * weight
        gram = weighted @ dominant.mT
        ridge = _ALIGNMENT_RIDGE * np.linalg.trace(gram).real + 1e-300
        inverse = np.linalg.inv(gram + ridge[:, None, None] * np.eye(2))
        pseudoinverse = inverse @ weighted

        max_offset = _MAX_TIME_OFFSET * SOLAR_MASS_SECONDS * self.data.source["total_mass"]
        half_count = ceil(max_offset / (_ALIGNMENT_GRID_STEP * time_scale))
        offsets = _ALIGNMENT_GRID_STEP * time_scale * np.arange(-half_count, half_count + 1)
        target = signal * compute_phasor(2 * np.pi * np.outer(delay, self.frequency))
        shifts = compute_phasor(2 * np.pi * np.outer(self.frequency, offsets), complex)
        overlaps = (weighted * target[:, None]).reshape(-1, len(shifts)) @ shifts
        overlaps = overlaps.reshape(len(delay), 2, -1)
        match = (overlaps.conj() * (inverse @ overlaps)).real.sum(axis=1)
        delay += offsets[match.argmax(axis=1)]
        for _ in range(_ALIGNMENT_STEP_COUNT):
            target = signal * compute_phasor(2 * np.pi * np.outer(delay, self.frequency))
            fit = (np.matvec(pseudoinverse, target)[:, None] @ dominant)[:, 0]
            delay -= (fit.conj() * target).imag @ (slope * weight)
        return delay

    def compute_series(self, point: Point) -> HarmonicSeries:
        """Return the series of the templates at `point`. One that LALSuite refuses is zero."""
        rows, numbers = self._get_rows(self.waveform), self.waveform.harmonic_numbers
        frame = self.waveform.to_orbital_frame(point)
        envelopes = self.waveform.compute_harmonics(frame, self.frequency)
        envelopes[~np.isfinite(envelopes.sum(axis=(1, 2, 3)))] = 0
        envelopes *= np.exp(1j * self._carrier_phase[rows, None])
        delay = self._find_time_shifts(frame, envelopes[:, numbers.index(2)])
        envelopes *= compute_phasor(-2 * np.pi * np.outer(delay, self.frequency), complex)[
            :, None, None
        ]

        filters, beats, count = self._filters[rows], self._series_beats[rows, rows], len(envelopes)
        by_harmonic = np.ascontiguousarray(envelopes.transpose(1, 2, 0, 3))
        conjugate = by_harmonic.conj()
        values = conjugate.reshape(len(numbers), 2 * count, -1) @ filters.reshape(
            *filters.shape[:2], -1
        )
        values = values.reshape(len(numbers), 2, count, *filters.shape[2:]).transpose(2, 0, 1, 3, 4)
        (right, left), (conj_right, conj_left) = (
            by_harmonic.swapaxes(0, 1),
            conjugate.swapaxes(0, 1),
        )
        left_squared = conj_left[:, None] * left
        products = [conj_right[:, None] * right + left_squared, conj_right[:, None] * left]
        products += [left_squared] * self.data.long_arms
        power = np.ascontiguousarray(
            np.array([x @ beats for x in products]).transpose(3, 0, 1, 2, 4)
        )
        return HarmonicSeries(
            values, power, envelopes, delay, numbers, self.timing, self._snapshots
        )

    def compute_log_likelihood(self, series: HarmonicSeries, point: Point) -> Floats:
        """Return ln L with the full response, shape (template,), without `log_likelihood_offset`.

        `point` has every parameter of the `series`' templates. Their arrival times must be in the
        window.
        """
        rows, data, timing = self._get_rows(self.waveform), self.data, self.timing
        frame = self.waveform.to_orbital_frame({**point, "gmst": data.gmst})
        factor, arrival = data.network.geometry.compute_harmonic_response(
            self.waveform, frame, self.frequency, data.turning, data.long_arms
        )
        envelopes = (factor * series.envelopes[:, None]).sum(axis=3)
        index = arrival - series.time_shift[:, None] - timing.centre - timing.times[0]
        index /= timing.times[1] - timing.times[0]
        filters = self._exact_filters[rows]
        sites = np.resize(np.arange(len(timing.centre)), filters[..., 0].size)
        at_arrival = interpolate_overlaps(
            filters.reshape(1, len(sites), -1), np.ascontiguousarray(index.T[:, None]), sites
        ).reshape(*filters.shape[:3], -1)
        overlap = np.einsum("tkmj,mjkt->t", envelopes.conj(), at_arrival).real
        return overlap - self._compute_site_power(envelopes, rows).sum(axis=1) / 2
