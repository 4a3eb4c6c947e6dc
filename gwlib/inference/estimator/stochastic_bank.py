"""A stochastic template bank, and the best of its templates for many noise realisations at once.

`samplers.template_bank` covers a prior on physical binaries for one data set. This bank covers a
box that may extend beyond eta = 0.25, and one matrix product filters all the realisations.
"""

import numpy as np

from gwlib.compiled import jit
from gwlib.constants import Complexes, Floats, Indices
from gwlib.inference.estimator.template_grid import ETA, LAG, MASS, TemplateGrid
from gwlib.inference.likelihood.relative_binning import compute_phasor

MAX_TEMPLATE_COUNT = 1500  # pairs of masses in one bank
_CANDIDATE_COUNT = 256  # random masses in one round of placement
_CONVERGED_COUNT = 2  # placement stops after a round that accepts no more candidates than this
_SCAN_CHUNK_SIZE = 256  # templates in one matrix product with the noise
_MAX_NOISE_OVERLAP = 6.0  # |<n|h>| exceeds it with probability exp(-18) = 1.5e-8


@jit
def _wrap_phases(
    phase: Floats, rows: Indices, lags: Floats, angular_frequency: Floats
) -> np.ndarray:
    """Return phase[rows] + lag * `angular_frequency`, wrapped to [-pi, pi], in single precision."""
    wrapped = np.empty((len(rows), len(angular_frequency)), np.float32)
    for index, row in enumerate(rows):
        for k in range(len(angular_frequency)):
            angle = phase[row, k] + lags[index] * angular_frequency[k]
            wrapped[index, k] = angle - 2 * np.pi * np.rint(angle * (0.5 / np.pi))
    return wrapped


@jit
def _scale_phasors(
    amplitude: Floats, rows: Indices, cosine: np.ndarray, sine: np.ndarray
) -> np.ndarray:
    """Return amplitude[rows] * (cosine + i sine), in single precision."""
    product = np.empty(cosine.shape, np.complex64)
    for index, row in enumerate(rows):
        for k in range(cosine.shape[1]):
            a = np.float32(amplitude[row, k])
            product[index, k] = complex(a * cosine[index, k], a * sine[index, k])
    return product


def build_bank(
    grid: TemplateGrid, bounds: Floats, max_mismatch: float, rng: np.random.Generator
) -> Floats:
    """Return the coordinates, shape (template, 3), of a bank within `bounds`, shape (2, 3).

    Random masses are accepted if their mismatch with every accepted template is at least
    `max_mismatch`. Each is then repeated on a uniform grid of lags, whose largest mismatch,
    (spacing / 2)^2 / (2 time_scale^2), is about the same. The rows are sorted by falling match
    with the signal, which makes `find_best_templates` several times faster.
    """
    masses = np.empty((0, 3))
    templates = np.empty((0, len(grid.frequency)), np.complex64)
    while True:
        candidates = rng.uniform(bounds[0], bounds[1], (_CANDIDATE_COUNT, 3))
        candidates[:, LAG] = 0
        (amplitude,), (phase,) = grid.compute_templates(candidates)
        conjugates = compute_phasor(phase) * amplitude.astype(np.float32)
        accepted = (abs(conjugates @ templates.T) <= 1 - max_mismatch).all(axis=1)
        candidates, conjugates = candidates[accepted], conjugates[accepted]
        accepted = np.zeros(len(candidates), bool)
        for index, matches in enumerate(abs(conjugates @ conjugates.conj().T)):
            accepted[index] = (matches[accepted] <= 1 - max_mismatch).all()
        masses = np.vstack([masses, candidates[accepted]])
        templates = np.vstack([templates, conjugates[accepted].conj()])
        if len(masses) > MAX_TEMPLATE_COUNT:
            raise ValueError(
                f"the number of templates must be at most {MAX_TEMPLATE_COUNT}, not {len(masses)}: "
                "lower mass_factor, or raise total_mass or f_low"
            )
        if accepted.sum() <= _CONVERGED_COUNT:
            break
    lag_spacing = 2 * np.sqrt(2 * max_mismatch) * grid.time_scale
    min_lag, max_lag = bounds[:, LAG]
    lags = np.linspace(min_lag, max_lag, 2 * int(max_lag / lag_spacing) + 3)
    bank = masses[:, None] + lags[:, None] * [0, 0, 1]
    shifted_signals = grid.signal[:, None] * compute_phasor(-np.outer(grid.angular_frequency, lags))
    signal_matches = abs(templates @ shifted_signals)
    return bank.reshape(-1, 3)[np.argsort(-signal_matches, axis=None, kind="stable")]


def find_best_templates(grid: TemplateGrid, bank: Floats, noise: Complexes, snrs: Floats) -> Floats:
    """Return the row of `bank` with the highest matched-filter SNR in snr * signal + noise.

    The filter is linear in the data, so all `snrs` share one product with `noise`, whose shape is
    (realisation, bin). A realisation skips each chunk of templates whose overlaps s with the signal
    are so small that its best SNR already exceeds ``snr * |s| + _MAX_NOISE_OVERLAP``.

    The result has shape (snr, realisation, 3).
    """
    # The waveform is evaluated once for all the templates that differ only in lag.
    _, first_rows, mass_indices = np.unique(
        bank[:, MASS] + 1j * bank[:, ETA], return_index=True, return_inverse=True
    )
    (amplitude,), (phase,) = grid.compute_templates(bank[first_rows] * [1, 1, 0])
    signal, noise = grid.signal.astype(np.float32), noise.astype(np.complex64)
    best_indices = np.zeros((len(snrs), len(noise)), int)
    best_snr = np.zeros(best_indices.shape)
    for start in range(0, len(bank), _SCAN_CHUNK_SIZE):
        chunk = slice(start, start + _SCAN_CHUNK_SIZE)
        indices = mass_indices[chunk]
        angle = _wrap_phases(phase, indices, bank[chunk, LAG].copy(), grid.angular_frequency)
        conjugates = _scale_phasors(amplitude, indices, np.cos(angle), np.sin(angle)).T
        signal_overlap = signal @ conjugates
        can_improve = best_snr < snrs[:, None] * abs(signal_overlap).max() + _MAX_NOISE_OVERLAP
        rows = np.flatnonzero(can_improve.any(axis=0))
        noise_overlap = (noise if len(rows) == len(noise) else noise[rows]) @ conjugates
        for snr_index in np.flatnonzero(can_improve.any(axis=1)):
            matched_snr = abs(noise_overlap + float(snrs[snr_index]) * signal_overlap)
            winners = matched_snr.argmax(axis=1)
            winning_snr = matched_snr[np.arange(len(rows)), winners]
            improved = winning_snr > best_snr[snr_index, rows]
            best_indices[snr_index, rows[improved]] = start + winners[improved]
            best_snr[snr_index, rows[improved]] = winning_snr[improved]
    return bank[best_indices]
