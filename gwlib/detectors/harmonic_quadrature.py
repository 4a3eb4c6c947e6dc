"""Inner products of signals that are sums of harmonics, on a few dozen nodes.

Write a signal as h = sum over m of A_m exp(-i Phi_m), where the carrier phases Phi_m leave smooth
*envelopes* A_m. Then

    <a|b> = Re sum over nodes j of w_j  sum over m, n of  c_mnj A_m(f_j) conj(B_n(f_j)).

The weights w_j are those of `quadrature.py`. The *beat* exp(-i (Phi_m - Phi_n)) of two harmonics
oscillates far too quickly for those nodes. So c_mnj is the beat's projection on to the polynomials
of its panel, which is all of it that a smooth function can see.
"""

import cmath
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from gwlib.binaries.precession import compute_precession_angle
from gwlib.binaries.source import Point
from gwlib.compiled import jit
from gwlib.constants import Complexes, Floats, Indices
from gwlib.detectors.bands import NoiseBand
from gwlib.detectors.quadrature import NODES_PER_PANEL, build_quadrature_rule
from gwlib.waveforms.carrier import compute_carrier_phase
from gwlib.waveforms.lal_adapter import Model

# Panels end at these fractions of the end frequency: below the dominant harmonic's ringdown, and
# between those of the others.
_RINGDOWN_FRACTIONS = np.array([0.12, 0.22, 0.33, 0.5])
_PRECESSION_PER_PANEL = 15.0  # rad; 99% of errors are then within 1% of those on far more nodes
# Further precession cycles, at the lowest frequencies, are not resolved. Their modulation is small
# there, and it averages out over the nodes.
_MAX_PRECESSION_PANEL_COUNT = 48
_BEAT_POINT_COUNT = 32  # Gauss points in a panel, which integrate a beat of up to about 70 rad
_MAX_BEAT_RATE = 45.0  # rad per e-fold; a faster beat integrates to zero, and is tapered off
_MAX_TAPER_EXPONENT = 25.0  # the taper is then 1e-11

_NODES, _ = legendre.leggauss(NODES_PER_PANEL)
_BEAT_POINTS, _BEAT_WEIGHTS = legendre.leggauss(_BEAT_POINT_COUNT)
# From values at the beat's points to its Legendre series at the nodes, shape (point, node).
_PROJECTION = (
    legendre.legvander(_BEAT_POINTS, NODES_PER_PANEL - 1)
    * np.outer(_BEAT_WEIGHTS, np.arange(NODES_PER_PANEL) + 0.5)
    @ legendre.legvander(_NODES, NODES_PER_PANEL - 1).T
)
# From ln f at a panel's nodes to ln f at the beat's points, shape (node, point).
_INTERPOLATION = 1 / NODES_PER_PANEL + np.outer(_NODES, _BEAT_POINTS) / (_NODES @ _NODES)


class HarmonicRule(NamedTuple):
    """The quadrature rule for one source.

    Attributes:
        frequency: f_j (Hz), shape (node,).
        weight: w_j (Hz^2), shape (band, node).
        beats: c_mnj, shape (node, harmonic, harmonic).
        carrier_phase: Phi_m (rad), shape (harmonic, node).
    """

    frequency: Floats
    weight: Floats
    beats: Complexes
    carrier_phase: Floats

    def compute_gram_matrices(self, envelopes: Complexes, band_indices: Indices) -> Floats:
        """Return <a|b> at each site, shape (..., site, signal, signal).

        `envelopes` has the shape (..., signal, site, harmonic, node), and `band_indices` (site,).
        """
        by_node = np.ascontiguousarray(np.moveaxis(envelopes.mT, -4, -1))
        weighted = (self.weight[band_indices, :, None, None] * self.beats.mT) @ by_node
        shape = *by_node.shape[:-3], -1, by_node.shape[-1]
        return np.asarray((weighted.reshape(shape).mT @ by_node.reshape(shape).conj()).real)


@jit
def _fill_beats(phase: Floats, log_frequency: Floats, beats: Complexes) -> None:
    """Add c_mnj to `beats` (node, harmonic, harmonic), which starts as zeros.

    `phase` is Phi_m (rad), shape (harmonic, point), at the beat's points `log_frequency` (point,).
    """
    for m in range(len(phase)):
        beats[:, m, m] = 1
        for n in range(m):
            difference = phase[m] - phase[n]
            for index in range(len(log_frequency)):
                panel, point = divmod(index, _BEAT_POINT_COUNT)
                left = min(index, len(log_frequency) - 2)
                width = log_frequency[left + 1] - log_frequency[left]
                exponent = ((difference[left + 1] - difference[left]) / width / _MAX_BEAT_RATE) ** 4
                if exponent < _MAX_TAPER_EXPONENT:
                    beat = cmath.exp(-exponent - 1j * difference[index])
                    for node in range(NODES_PER_PANEL):
                        term = beat * _PROJECTION[point, node]
                        beats[panel * NODES_PER_PANEL + node, m, n] += term
            beats[:, n, m] = beats[:, m, n].conjugate()


def build_harmonic_rule(
    waveform: Model,
    bands: tuple[NoiseBand, ...],
    point: Point,
    breakpoints: Floats,
    max_frequencies: Floats | None = None,
) -> HarmonicRule:
    """Return the rule for one source, whose panels also end at these `breakpoints` (Hz).

    Each harmonic is omitted above its entry in `max_frequencies` (Hz), which is ascending.
    """
    end = waveform.compute_end_frequency(point)
    if waveform.precessing:
        # The angle is inversely proportional to f, so equal parts of it end at f_1 / n.
        first = compute_precession_angle(point, end) * end / _PRECESSION_PER_PANEL
        breakpoints = np.r_[breakpoints, first / np.arange(1, _MAX_PRECESSION_PANEL_COUNT + 1)]
    breakpoints = np.concatenate([breakpoints, _RINGDOWN_FRACTIONS * end, end])
    if max_frequencies is not None:
        breakpoints = np.r_[breakpoints, np.minimum(max_frequencies, end)]
    (frequency,), (weight,), _ = build_quadrature_rule(bands, breakpoints[:, None])
    numbers, node_count = waveform.harmonic_numbers, len(frequency)
    log_frequency = (np.log(frequency).reshape(-1, NODES_PER_PANEL) @ _INTERPOLATION).ravel()
    with_points = np.concatenate([frequency, np.exp(log_frequency)])
    (phase,) = compute_carrier_phase(waveform.carrier, point, numbers, with_points)
    beats = np.zeros((node_count, len(numbers), len(numbers)), complex)
    _fill_beats(np.ascontiguousarray(phase[:, node_count:]), log_frequency, beats)
    if max_frequencies is not None:
        is_observed = frequency[:, None] < max_frequencies
        beats *= is_observed[:, :, None] & is_observed[:, None]
    return HarmonicRule(frequency, weight, beats, phase[:, :node_count])
