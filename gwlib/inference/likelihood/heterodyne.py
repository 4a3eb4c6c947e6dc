"""Heterodyne the data with one reference template, and compress them for similar templates.

Write a template as h = A exp(-i Psi), and let Psi_0 be the reference's phase. A bin's term of the
overlap with the data d_k, of weight w_k, factorises (Cornish 2010):

    w_k d_k conj(h(f_k)) = x_k g(f_k),  x_k = w_k d_k exp(i Psi_0),  g = A exp(i (Psi - Psi_0)).

All templates share x_k, and g is smooth, so `relative_binning.py` needs g only at a few nodes F_j.
This module chooses the widest panels that keep the error of ln L within a tolerance.
"""

from typing import Any, NamedTuple

import numpy as np

from gwlib.binaries.source import Point
from gwlib.constants import SPEED_OF_LIGHT, Floats, Indices
from gwlib.detectors.rotation import EARTH_ROTATION_RATE
from gwlib.inference.data import Data
from gwlib.inference.likelihood.relative_binning import (
    Phasors,
    compute_max_phase_change,
    compute_node_frequencies,
    compute_node_terms,
    compute_phasor,
    compute_summary_data,
)
from gwlib.inference.weights import compute_mean_and_sigma
from gwlib.waveforms import Waveform
from gwlib.waveforms.newtonian import compute_chirp_time

LOG_LIKELIHOOD_TOLERANCE = 0.003
_MIN_SNR = 10.0  # noise alone, or a template louder than the signal, can reach about this SNR
_MAX_SINGLE_PRECISION_SNR = 200.0  # below it, rounding to 1e-7 changes ln L by under the tolerance
_MAX_RELATIVE_ERROR = 0.02  # above it an interpolating polynomial soon diverges
_UNTUNED_PANEL_DENSITY = 10.0  # per e-fold, for a user's model, whose features are unknown
_SPECTRUM_GRID_SIZE, _PHASE_GRID_SIZE = 200, 25
_MAX_PHASE_TEMPLATE_COUNT = 400  # of a larger group, only the extreme templates set the panels
_END_FREQUENCY_MARGIN = 1.5  # a template's phase counts up to this multiple of its end frequency
_PHASE_PER_ROTATION_ANGLE = 3.0  # the response's second Fourier term, and the Doppler shift


class ArrivalWindow(NamedTuple):
    """An interval of arrival times at each site.

    Attributes:
        centre: The middle of each site's interval (s), shape (site,).
        half_width: Half of the intervals' common length (s).
    """

    centre: Floats
    half_width: float

    @classmethod
    def from_arrival_times(cls, arrival: Floats) -> ArrivalWindow:
        """Return the narrowest window that contains `arrival` (s), shape (template, site)."""
        earliest, latest = arrival.min(axis=0), arrival.max(axis=0)
        return cls((earliest + latest) / 2, np.max(latest - earliest) / 2)


def _compute_min_panel_density(waveform: Waveform, snr: float) -> float:
    """Return the panels per e-fold of frequency that resolve the joins of a model's pieces.

    The power laws are empirical. A jump in the slope needs more panels than one in the curvature.
    """
    if len(waveform.pieces) > 1 and not waveform.smooth:
        density = 7 * max(snr / 25, 1) ** 0.7
    else:
        density = 3 * max(snr / 100, 1) ** 0.3
    return density if waveform.tuned else max(density, _UNTUNED_PANEL_DENSITY)


class HeterodynedData:
    """The summary data X_j for a group of templates of similar duration.

    Args:
        waveform: The model of the templates.
        data: The data to compress.
        templates: The waveform's parameters, chirp mass first, shape (template, parameter).
        window: The templates' arrival times. Psi_0 includes a delay to its centre.
        tolerance: The allowed error of ln L.

    Attributes:
        reference: The parameters of the template of median chirp mass, whose phase is Psi_0.
        frequency: The nodes F_j (Hz), shape (node,).
        bandwidth: The standard deviation of the frequency, weighted by the signal's power (Hz).
        top_frequency: The sixth root of the mean of f^6, with the same weights (Hz).
        dtype: The complex type of the overlaps.
    """

    def __init__(
        self,
        waveform: Waveform,
        data: Data,
        templates: Floats,
        window: ArrivalWindow,
        tolerance: float = LOG_LIKELIHOOD_TOLERANCE,
    ) -> None:
        self.waveform, self.data, self.templates, self.window = waveform, data, templates, window
        self.dtype = np.complex64 if data.snr < _MAX_SINGLE_PRECISION_SNR else np.complex128
        self.reference = self._get_point(np.argsort(templates[:, 0])[[len(templates) // 2]])

        end_frequency = waveform.compute_end_frequency(self._get_point(...))
        broadest_template = self._get_point([end_frequency.argmax()])
        if waveform.cutoff == "fixed":
            end_frequency[:] = np.inf
        end_bins = np.searchsorted(data.frequency, end_frequency, "right")
        bin_count = max(int(end_bins.max()), 2)
        first_bins, power = self._compute_spectrum(broadest_template, bin_count)
        grid, spectrum = data.frequency[first_bins], power / power.sum()
        self.bandwidth = float(compute_mean_and_sigma(grid, spectrum)[1])
        self.top_frequency = float((grid**6 @ spectrum) ** (1 / 6))

        # A relative error epsilon in g above some frequency changes ln L by up to epsilon SNR^2
        # times the fraction of the SNR that lies there. Bins where epsilon may be 1 are dropped.
        snr_fraction_above = np.sqrt(power[::-1].cumsum()[::-1] / power.sum())
        allowed_error = tolerance / (snr_fraction_above * max(data.snr, _MIN_SNR) ** 2)
        interval_count = max(int(np.searchsorted(allowed_error, 1)), 2)
        if interval_count < len(first_bins):
            bin_count = first_bins[interval_count]
        frequency, end_bins = data.frequency[:bin_count], np.minimum(end_bins, bin_count)
        edges = self._compute_panel_edges(frequency, end_frequency, grid, allowed_error)
        self.frequency = compute_node_frequencies(edges)

        delay_phase = 2 * np.pi * np.outer(window.centre, frequency)
        reference_phase = self._compute_phase(self.reference, frequency) + delay_phase
        reference_phasor = compute_phasor(reference_phase, self.dtype)
        strain = data.strain[:, :bin_count] * reference_phasor
        distinct_end_bins, self._end_index = np.unique(end_bins, return_inverse=True)
        self._whole_summary, self._truncated_summary = compute_summary_data(
            frequency, strain, data.weight, edges, distinct_end_bins
        )
        self._last_panel = np.searchsorted(edges, np.r_[frequency, np.inf][end_bins], "right") - 1
        self._reference_node_phase = self._compute_phase(self.reference, self.frequency)

    def compute_terms(self, indices: slice) -> tuple[Phasors, Floats]:
        """Return X_j g(F_j) for the templates at `indices`, each of shape (template, site, node).

        Over the nodes, the first sums to the complex overlap for an arrival at the window's centre,
        and the second to <h|h>. Both are for a unit response at 1 Mpc.
        """
        point = self._get_point(indices)
        (amplitude,), (phase,) = self.waveform.compute_amplitude_and_phase(point, self.frequency)
        return compute_node_terms(
            amplitude,
            compute_phasor(phase - self._reference_node_phase, self.dtype),
            self._whole_summary,
            self._truncated_summary[self._end_index[indices]],
            self._last_panel[indices],
        )

    def _get_point(self, indices: Any) -> Point:
        """Return the parameters of the templates at `indices`, by name."""
        return dict(zip(self.waveform.parameters, self.templates[indices].T, strict=True))

    def _compute_phase(self, point: Point, frequency: Floats) -> Floats:
        """Return Psi (rad) without the arrival time, shape (template, frequency)."""
        return self.waveform.compute_amplitude_and_phase(point, frequency)[1][0]

    def _compute_spectrum(self, template: Point, bin_count: int) -> tuple[Indices, Floats]:
        """Group the first `bin_count` bins into logarithmic intervals.

        Returns each interval's first bin and the `template`'s <h|h> in it, shape (interval,).
        """
        frequency = self.data.frequency[:bin_count]
        edges = np.geomspace(frequency[0], frequency[-1], _SPECTRUM_GRID_SIZE)
        first_bins = np.unique(np.searchsorted(frequency, edges[:-1]))
        weight = np.add.reduceat(self.data.weight[:, :bin_count], first_bins, axis=1).sum(axis=0)
        amplitude, _ = self.waveform.compute_amplitude_and_phase(template, frequency[first_bins])
        return first_bins, amplitude[0, 0] ** 2 * weight + 1e-300

    def _compute_panel_edges(
        self, frequency: Floats, end_frequency: Floats, error_grid: Floats, allowed_error: Floats
    ) -> Floats:
        """Return edges (Hz) such that the phase of every g changes by at most 2 s in a panel.

        Args:
            frequency: The bins to cover (Hz), shape (bin,).
            end_frequency: Where each template ends (Hz), shape (template,).
            error_grid: The frequencies (Hz) of `allowed_error`.
            allowed_error: The relative error epsilon, which fixes s.
        """
        grid = np.geomspace(frequency[0], np.nextafter(frequency[-1], np.inf), _PHASE_GRID_SIZE)
        indices = self._select_extreme_templates()
        phase = self._compute_phase(self._get_point(indices), grid)
        dephasing = phase - self._compute_phase(self.reference, grid)
        in_band = grid[:-1] < _END_FREQUENCY_MARGIN * end_frequency[indices, None]
        # In each interval of the grid: from the parameters, the arrival time and the rotation.
        phase_change = np.abs(np.diff(dephasing)).max(axis=0, where=in_band, initial=0)
        phase_change += 2 * np.pi * self.window.half_width * np.diff(grid)
        if self.data.long_arms:  # the light's travel time widens the window
            delay = max(self.data.network.arm_lengths) / SPEED_OF_LIGHT
            phase_change += 2 * np.pi * delay * np.diff(grid)
        if self.data.turning:
            time_to_merger = compute_chirp_time(self.templates[:, 0].min(), grid)
            phase_change -= (
                _PHASE_PER_ROTATION_ANGLE * EARTH_ROTATION_RATE * np.diff(time_to_merger)
            )

        error = np.interp(grid[:-1], error_grid, np.minimum(allowed_error, _MAX_RELATIVE_ERROR))
        panel_count = np.maximum(
            phase_change / (2 * compute_max_phase_change(error)),
            _compute_min_panel_density(self.waveform, self.data.snr) * np.diff(np.log(grid)),
        )
        cumulative_count = np.r_[0, panel_count.cumsum()]
        levels = np.linspace(0, cumulative_count[-1], int(cumulative_count[-1]) + 2)
        edges = np.exp(np.interp(levels, cumulative_count, np.log(grid)))
        edges[[0, -1]] = grid[[0, -1]]
        return edges

    def _select_extreme_templates(self) -> Any:
        """Return an index of the templates whose duration or any parameter is extreme."""
        if len(self.templates) <= _MAX_PHASE_TEMPLATE_COUNT:
            return ...
        # The phase's slope, at the lowest frequency and at three times that, measures the duration.
        frequency = self.data.frequency[0] * np.array([1, 1.1, 3, 3.3])
        slopes = np.diff(self._compute_phase(self._get_point(...), frequency))[:, ::2]
        order = np.argsort(np.column_stack([slopes, self.templates]), axis=0)
        count_per_end = _MAX_PHASE_TEMPLATE_COUNT // (2 * order.shape[1])
        return np.unique([order[:count_per_end], order[-count_per_end:]])
