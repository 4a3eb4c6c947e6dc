"""Whitened templates for one detector, on a non-uniform grid of a few hundred frequency bins.

A template has the coordinates (total mass in solar masses, eta, lag in s). In bin k it is::

    h_k = a_k exp(-i psi_k),    sum_k a_k^2 = 1,

where a is its amplitude times sqrt(4 df / S), normalised, and psi is its phase minus the source's.
The data are ``d = snr * signal + noise``, where the real and imaginary parts of the noise are
independent unit Gaussians. The matched-filter SNR is ``|sum_k d_k conj(h_k)|``.

The lag is the power-weighted arrival time relative to the source's. Unlike the merger time, it is
almost uncorrelated with the masses.

Independent noise in each bin has the same statistics as on a dense uniform grid, provided that the
bins resolve the difference between any two templates with a significant overlap.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import sympy as sp
from scipy.integrate import cumulative_trapezoid

from gwlib.binaries.source import Point, Source
from gwlib.compiled import jit
from gwlib.constants import Complexes, Floats, Indices
from gwlib.detectors.network import Network
from gwlib.waveforms import FREQUENCY, Piece, Waveform
from gwlib.waveforms.newtonian import compute_chirp_time

MASS, ETA, LAG = range(3)  # columns of a template's coordinates
_CACHED_TEMPLATE_COUNT, _CACHED_BIN_COUNT = 64, 512  # an array shape that fits the CPU's cache
_VALUE_CHUNK_FACTOR = 2  # without derivatives, this many times more templates fit it
_FREQUENCY_ROOT = 6  # post-Newtonian amplitudes and phases are integer powers of f^(1/6)


def to_point(coordinates: Floats) -> Point:
    """Return the waveform's parameters for rows that start with (total mass, eta)."""
    eta = coordinates[:, ETA]
    return {"chirp_mass": coordinates[:, MASS] * eta**0.6, "eta": eta}


@cache
def _substitute_frequency_root(waveform: Waveform) -> Waveform:
    """Return `waveform` as a function of u = f^(1/6) instead of f.

    All templates share one grid, so u is computed once. That removes the logarithms, exponentials
    and square roots of f from each evaluation.
    """
    frequency, exponent = FREQUENCY**_FREQUENCY_ROOT, sp.Rational(1, _FREQUENCY_ROOT)
    pieces = tuple(
        Piece(amplitude.subs(FREQUENCY, frequency), end**exponent)
        for amplitude, end in waveform.pieces
    )
    return replace(waveform, phase=waveform.phase.subs(FREQUENCY, frequency), pieces=pieces)


def _build_bins(
    waveform: Waveform, network: Network, source: Source, f_high: float, window: float
) -> tuple[Floats, Floats]:
    """Return each bin's central frequency (Hz) and the square root of its integral of 4 df / S."""
    *joins, end = waveform.ends(source)[:, 0]
    f_high = end if waveform.cutoff == "fixed" else max(f_high, end)
    frequency = np.geomspace(network.f_low, f_high, 200_000)
    # Bins per Hz: for the lag, the chirp, the noise curve, and the edges that move with the masses.
    chirp_time = compute_chirp_time(source["chirp_mass"], frequency)
    bin_density = 3 * window + 3 * chirp_time + 30 / frequency
    bin_density += sum(5 / (abs(frequency - join) + 5e-3 * join) for join in joins)
    if waveform.cutoff == "template":
        bin_density += 8 / (abs(frequency - end) + 2e-4 * end)
    bin_number = cumulative_trapezoid(bin_density, frequency, initial=0)
    half_steps = np.linspace(0, bin_number[-1], 2 * int(bin_number[-1]) + 1)
    edges_and_centres = np.interp(half_steps, bin_number, frequency)
    # Integrating 4 / S over each bin accounts for spectral lines that are narrower than the bin.
    cumulative_weight = cumulative_trapezoid(
        4 / network.compute_psd(frequency)[0], frequency, initial=0
    )
    weight = np.diff(np.interp(edges_and_centres[::2], frequency, cumulative_weight))
    return edges_and_centres[1::2], np.sqrt(weight)


@jit
def _whiten_amplitudes(amplitude: Floats, root_weight: Floats, bin_counts: Indices) -> None:
    """In place, multiply `amplitude` by `root_weight`, and zero each row from its bin count on."""
    for entry in amplitude:
        for row in range(len(entry)):
            for k in range(bin_counts[row]):
                entry[row, k] *= root_weight[k]
            entry[row, bin_counts[row] :] = 0


@jit
def _shift_phases(phase: Floats, delays: Floats, angular_frequency: Floats) -> None:
    """In place, add delay * `angular_frequency` to each row of `phase`."""
    for row in range(len(phase)):
        for k in range(len(angular_frequency)):
            phase[row, k] += delays[row] * angular_frequency[k]


@jit
def _pack_templates(
    amplitude: Floats,
    phase: Floats,
    bin_counts: Indices,
    lags: Floats,
    root_weight: Floats,
    true_phase: Floats,
    delay_weights: Floats,
    angular_frequency: Floats,
) -> tuple[Floats, np.ndarray]:
    """Return a and psi in the first `bin_counts` bins of each template, with the rows concatenated.

    This is `compute_templates` as one pass over the waveform's `amplitude` and `phase`, which it
    overwrites. psi is in single precision. To minimise its rounding error near a peak, it is
    relative to its power-weighted mean, and wrapped to [-pi, pi].
    """
    packed_amplitude = np.empty(bin_counts.sum())
    packed_phase = np.empty(len(packed_amplitude), np.float32)
    start = 0
    for row, count in enumerate(bin_counts):
        a, wrapped = packed_amplitude[start : start + count], packed_phase[start : start + count]
        power, psi = amplitude[row, :count], phase[row]
        for k in range(len(psi)):
            psi[k] -= true_phase[k]
        delay = lags[row] - np.dot(psi, delay_weights)
        for k in range(count):
            a[k] = power[k] * root_weight[k]
            psi[k] += delay * angular_frequency[k]
        scale = (np.dot(a, a) + 1e-300) ** -0.5
        for k in range(count):
            a[k] *= scale
            power[k] = a[k] * a[k]
        mean_phase = np.dot(power, psi[:count])
        for k in range(count):
            angle = psi[k] - mean_phase
            wrapped[k] = angle - 2 * np.pi * np.rint(angle * (0.5 / np.pi))
        start += count
    return packed_amplitude, packed_phase


@jit
def _sum_overlaps(
    data: Complexes,
    data_indices: Indices,
    bin_counts: Indices,
    amplitude: Floats,
    cosine: np.ndarray,
    sine: np.ndarray,
) -> Complexes:
    """Return the sum of data[data_indices] * amplitude * (cosine + i sine) for each packed row."""
    overlaps, conjugate = np.empty(len(bin_counts), np.complex128), np.empty_like(data[0])
    start = 0
    for row, count in enumerate(bin_counts):
        a, real, imag = amplitude[start:], cosine[start:], sine[start:]
        for k in range(count):
            conjugate[k] = complex(a[k] * real[k], a[k] * imag[k])
        overlaps[row] = np.dot(data[data_indices[row], :count], conjugate[:count])
        start += count
    return overlaps


class TemplateGrid:
    """The frequency bins for data that contain `source`, and the templates on them.

    Args:
        waveform: The model of the signal and of the templates.
        network: One detector.
        source: The true source.
        f_high: The highest end frequency of any template, in Hz.
        window: The largest lag that the bins must resolve, in s.

    Attributes:
        true_coordinates: The source's (total mass, eta, lag).
        frequency: The bin centres in Hz, shape (bin,).
        signal: The whitened signal at SNR 1, shape (bin,). It is real, by the phase convention.
        angular_frequency: d psi / d lag = 2 pi (f - mean f) in rad/s, shape (bin,).
        time_scale: The inverse of the signal's rms `angular_frequency`, in s.
    """

    def __init__(
        self, waveform: Waveform, network: Network, source: Source, f_high: float, window: float
    ) -> None:
        self.waveform = waveform
        self.true_coordinates = np.array([source["total_mass"], source["eta"], 0])
        self.frequency, self._root_weight = _build_bins(waveform, network, source, f_high, window)
        self._root_waveform = _substitute_frequency_root(waveform)
        self._root_frequency = self.frequency ** (1 / _FREQUENCY_ROOT)
        self._signal_bin_count = self._count_bins(source)

        self.signal = self._whiten_waveform(self.true_coordinates[None], 0)[0][0, 0]
        self._true_phase = waveform.compute_amplitude_and_phase(source, self.frequency)[1][0, 0]
        power = self.signal**2
        self.angular_frequency = 2 * np.pi * (self.frequency - power @ self.frequency)
        self.time_scale = float(power @ self.angular_frequency**2) ** -0.5
        # phase @ _delay_weights is the least-squares slope of a phase against angular_frequency.
        self._delay_weights = power * self.angular_frequency * self.time_scale**2

    def split_rows(self, template_count: int, factor: int = 1) -> Iterator[slice]:
        """Yield consecutive slices of templates, each small enough for the CPU's cache.

        `factor` multiplies the size of a slice. The optimiser draws its random jumps for one slice
        at a time, so seeded results depend on the default size.
        """
        factor *= max(1, _CACHED_BIN_COUNT // len(self.frequency))
        chunk_size = factor * _CACHED_TEMPLATE_COUNT
        return (slice(start, start + chunk_size) for start in range(0, template_count, chunk_size))

    def _count_bins(self, point: Point) -> Indices:
        """Return the number of bins in which each template is non-zero."""
        if self.waveform.cutoff == "fixed":
            return np.full(np.size(point["eta"]), len(self.frequency))
        return self.frequency.searchsorted(self.waveform.compute_end_frequency(point), "right")

    def _evaluate_waveform(
        self, coordinates: Floats, bin_counts: Indices, order: int = 0
    ) -> tuple[Floats, Floats]:
        """Return the waveform's own amplitudes and phases, in at least `bin_counts` bins."""
        # The lag depends on the phase over the signal's whole band, even if a template ends sooner.
        return self._root_waveform.compute_amplitude_and_phase(
            to_point(coordinates),
            self._root_frequency,
            order,
            "total_mass",
            frequency_counts=np.maximum(bin_counts, self._signal_bin_count),
        )

    def _whiten_waveform(self, coordinates: Floats, order: int) -> tuple[Floats, Floats]:
        """Return the amplitudes of `compute_templates`, and the waveform's own phases."""
        bin_counts = self._count_bins(to_point(coordinates))
        amplitude, phase = self._evaluate_waveform(coordinates, bin_counts, order)
        _whiten_amplitudes(amplitude, self._root_weight, bin_counts)
        amplitude *= (np.vecdot(amplitude[0], amplitude[0])[:, None] + 1e-300) ** -0.5
        return amplitude, phase

    def compute_templates(self, coordinates: Floats, order: int = 0) -> tuple[Floats, Floats]:
        """Return the amplitudes a and the phases psi (rad) at `coordinates`, shape (template, 3).

        Both have shape (1, template, bin). With ``order=1`` the first axis has two more entries:
        the derivatives by total mass and by eta, at constant normalisation and end frequency.
        Phases are arbitrary in bins where a is zero.
        """
        amplitude, phase = self._whiten_waveform(coordinates, order)
        phase[0] -= self._true_phase
        delays = -(phase @ self._delay_weights)
        delays[0] += coordinates[:, LAG]
        _shift_phases(phase.reshape(delays.size, -1), delays.ravel(), self.angular_frequency)
        return amplitude, phase

    def compute_matched_snr(
        self, coordinates: Floats, data: Complexes, data_indices: Indices
    ) -> Floats:
        """Return the matched-filter SNR of each template in its row `data_indices` of `data`."""
        matched_snr = np.empty(len(coordinates))
        bin_counts, lags = self._count_bins(to_point(coordinates)), coordinates[:, LAG].copy()
        for rows in self.split_rows(len(coordinates), _VALUE_CHUNK_FACTOR):
            (amplitude,), (phase,) = self._evaluate_waveform(coordinates[rows], bin_counts[rows])
            amplitude, phase = _pack_templates(
                amplitude,
                phase,
                bin_counts[rows],
                lags[rows],
                self._root_weight,
                self._true_phase,
                self._delay_weights,
                self.angular_frequency,
            )
            overlaps = _sum_overlaps(
                data, data_indices[rows], bin_counts[rows], amplitude, np.cos(phase), np.sin(phase)
            )
            matched_snr[rows] = abs(overlaps)
        return matched_snr

    def compute_merger_time(self, coordinates: Floats) -> Floats:
        """Return each template's `geocent_time` minus the source's, in s."""
        phase = self._whiten_waveform(coordinates, 0)[1][0]
        return np.asarray(coordinates[:, LAG] - (phase - self._true_phase) @ self._delay_weights)
