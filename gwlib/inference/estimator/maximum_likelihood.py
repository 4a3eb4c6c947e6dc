"""The maximum-likelihood estimator of total mass, eta and time in one detector.

Maximising over amplitude and phase leaves ``ln L = |<d|h>|^2 / 2``, for data d and a template h of
unit norm. Its local maxima lie along a ridge that crosses eta, and their values differ by less than
a template bank resolves. The range of eta is therefore split into strips. In each strip:

1. `stochastic_bank` gives the best template for every noise realisation and SNR.
2. `gauss_newton` maximises the likelihood from that template.
3. Each realisation tries the maxima of the others, and restarts from one that fits it better.

The estimate is the highest maximum over the strips.
"""

from itertools import pairwise
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from gwlib.binaries.parameters import LIMITS
from gwlib.binaries.source import Source
from gwlib.checks import check_condition, check_integer, check_range
from gwlib.constants import Complexes, Floats
from gwlib.detectors.network import Network
from gwlib.inference.estimator.gauss_newton import GaussNewtonOptimizer
from gwlib.inference.estimator.stochastic_bank import build_bank, find_best_templates
from gwlib.inference.estimator.template_grid import ETA, MASS, TemplateGrid, to_point
from gwlib.waveforms import Waveform
from gwlib.waveforms.lal_adapter import require_symbolic

_STRIP_COUNT = 8
_MAX_MISMATCH = 0.015  # between neighbouring templates of a bank
_MAX_SHARED_COUNT = 1000  # maxima that every realisation tries; bounds a quadratic cost
_MIN_RESTART_GAIN = 1e-3  # in ln L
_NOISELESS_SNR = 100  # scales the signal, and so the tolerance, in the search for a fitting factor
_LINEAR_SNR = 1e6  # so high that one Gauss-Newton step is exact


class MaximumLikelihoodEstimator:
    """A global search for one source in many realisations of one detector's noise.

    Args:
        waveform: The model of the signal and of the templates.
        network: One detector.
        source: One source, with no extra parameters. Only its masses are used.
        rng: Draws the noise, the template banks and the random steps of the search.
        mass_factor: The search covers total masses within this factor of the source's.
        eta_range: The range of eta in the search, which may extend beyond 0.25.
        window: The search covers arrival times within this many seconds of the source's.
        refinement: Multiplies the number of strips, the density of their banks and the number of
            iterations, to check that the search has converged.

    Example:
        >>> source = gwlib.Source(total_mass=200, eta=0.25, snr=1)
        >>> network, rng = gwlib.Network("H1", "aligo"), np.random.default_rng(0)
        >>> estimator = MaximumLikelihoodEstimator(gwlib.phenom_a("fixed"), network, source, rng)
        >>> errors = estimator.fit_signals(estimator.draw_noise(20), snrs=[30, 100])
        >>> errors["total_mass"].shape
        (1, 2, 20)
    """

    def __init__(
        self,
        waveform: Waveform,
        network: Network,
        source: Source,
        rng: np.random.Generator,
        *,
        mass_factor: float = 2.0,
        eta_range: tuple[float, float] = (0.1, 0.5),
        window: float = 0.05,
        refinement: int = 1,
    ) -> None:
        require_symbolic(waveform, "MaximumLikelihoodEstimator")
        network.check_source(waveform, source)
        if len(network.sites) > 1 or source.shape or source.extra:
            raise ValueError(
                "the estimator takes one site and one source with no extra parameters, not "
                f"{len(network.sites)} sites and a source of shape {source.shape} with the extra "
                f"parameters {list(source.extra)}"
            )
        min_eta, max_eta = eta_range
        check_range("mass_factor", mass_factor, 1.001, 10)
        check_range("window", window, 1e-4, 1, "s")
        check_range("the start of eta_range", min_eta, 0.01, source["eta"])
        check_range("the end of eta_range", max_eta, source["eta"], 1)
        check_condition(
            max_eta > min_eta, "the end of eta_range", max_eta, f"above its start, {min_eta:g}"
        )
        self._rng, self._refinement = rng, check_integer("refinement", refinement, 1, 10)
        min_mass, max_mass = source["total_mass"] / mass_factor, source["total_mass"] * mass_factor
        self._bounds = np.array([[min_mass, min_eta, -window], [max_mass, max_eta, window]])
        lightest = to_point(np.array([[min_mass, min_eta], [min_mass, max_eta]]))
        f_high = waveform.compute_end_frequency(lightest).max()
        self.grid = TemplateGrid(waveform, network, source, f_high, window)
        self._optimizer = GaussNewtonOptimizer(
            self.grid, np.ptp(self._bounds, axis=0), self._refinement, rng
        )

    def draw_noise(self, realisation_count: int) -> Complexes:
        """Return whitened Gaussian noise, shape (`realisation_count`, bin)."""
        realisation_count = check_integer("realisation_count", realisation_count, 1, 20_000)
        shape = realisation_count, 2 * len(self.grid.frequency)
        return self._rng.standard_normal(shape).view(complex)

    def fit_signals(
        self, noise: Complexes, snrs: ArrayLike, max_etas: ArrayLike = 1.0
    ) -> dict[str, Floats]:
        """Find the global maximum of the likelihood for the signal plus each row of `noise`.

        Args:
            noise: From `draw_noise`.
            snrs: The signal's optimal SNRs. Each is used with every realisation.
            max_etas: Upper limits on eta, in addition to `eta_range`. Each gets its own estimates.

        Returns:
            Arrays of shape (max_eta, snr, realisation). "total_mass" (solar masses), "eta" and
            "geocent_time" (s) are the estimate minus the true value. "matched_snr" is the
            matched-filter SNR there, and "at_edge" is true on the boundary of the whole search.
        """
        snrs = check_range("snrs", snrs, *LIMITS["snr"][:2]).ravel()
        max_etas = check_range("max_etas", max_etas, self.grid.true_coordinates[ETA], 1).ravel()
        min_eta = self._bounds[0, ETA]
        check_condition(
            max_etas > min_eta, "max_etas", max_etas, f"above the start of eta_range, {min_eta:g}"
        )
        estimates = np.zeros((len(max_etas), len(snrs), len(noise), 3))
        best_snr = np.zeros(estimates.shape[:-1])
        strips = [self._prepare_strip(bounds) for bounds in self._split_bounds(max_etas)]
        # The best strips come first, so that their maxima let the others stop early.
        for fitting_factor, bounds, bank in sorted(strips, key=lambda strip: -strip[0]):
            # The noise needs a fluctuation of this many standard deviations to favour the strip.
            significance = snrs * np.sqrt((1 - fitting_factor) / 2)
            snr_indices = np.flatnonzero(significance < 4 + self._refinement)
            if not snr_indices.size:
                continue
            limit_indices = np.flatnonzero(bounds[1, ETA] <= max_etas)
            starts = find_best_templates(self.grid, bank, noise, snrs[snr_indices])
            for snr_index, start in zip(snr_indices, starts, strict=True):
                competing_snr = best_snr[limit_indices, snr_index].min(axis=0)
                maxima, matched_snr = self._find_maxima(
                    start, noise, snrs[snr_index], bounds, competing_snr
                )
                for limit_index in limit_indices:
                    improved = matched_snr > best_snr[limit_index, snr_index]
                    estimates[limit_index, snr_index, improved] = maxima[improved]
                    best_snr[limit_index, snr_index, improved] = matched_snr[improved]
        at_edge = (estimates[..., None, :] == self._bounds).any(axis=(-2, -1))
        return self._compute_errors(estimates) | {"matched_snr": best_snr, "at_edge": at_edge}

    def fit_linearized(self, noise: Complexes) -> dict[str, Floats]:
        """Return SNR times the errors of `fit_signals`, in the limit of high SNR.

        The templates' end frequency is constant and eta has no limit. The errors are then linear
        in `noise`, and Gaussian with the Fisher covariance at SNR 1. The keys are "total_mass",
        "eta" and "geocent_time", and each array has shape (realisation,).
        """
        estimates = np.tile(self.grid.true_coordinates, (len(noise), 1))
        data = noise + _LINEAR_SNR * self.grid.signal
        for rows in self.grid.split_rows(len(noise)):
            estimates[rows] += self._optimizer.compute_step(estimates[rows], data[rows])[0]
        errors = self._compute_errors(estimates)
        return {name: _LINEAR_SNR * error for name, error in errors.items()}

    def _split_bounds(self, max_etas: Floats) -> Floats:
        """Return the strips' bounds, shape (strip, 2, 3), with an edge at each of `max_etas`."""
        low, high = self._bounds[:, ETA]
        # The offset prevents rounding from adding a strip where the width divides an interval.
        max_width = (high - low) / (_STRIP_COUNT * self._refinement - 1e-9)
        eta_ranges: list[tuple[float, float]] = []
        for start, end in pairwise(np.unique([low, *max_etas.clip(low, high)])):
            eta_ranges += pairwise(np.linspace(start, end, ceil((end - start) / max_width) + 1))
        bounds = np.tile(self._bounds, (len(eta_ranges), 1, 1))
        bounds[:, :, ETA] = eta_ranges
        return bounds

    def _prepare_strip(self, bounds: Floats) -> tuple[float, Floats, Floats]:
        """Return a strip's fitting factor (its best match to the signal), `bounds` and bank.

        The bank includes the template that attains the fitting factor.
        """
        bank = build_bank(self.grid, bounds, _MAX_MISMATCH / self._refinement, self._rng)
        data = _NOISELESS_SNR * self.grid.signal[None].astype(complex)
        candidates = np.array([bank[0], self.grid.true_coordinates.clip(*bounds)])
        best_index = self.grid.compute_matched_snr(candidates, data, np.zeros(2, int)).argmax()
        start = candidates[best_index, None]
        best_fit, (matched_snr,) = self._optimizer.maximize_snr(start, data, bounds, np.zeros(1))
        return min(matched_snr / _NOISELESS_SNR, 1), bounds, np.vstack([best_fit, bank])

    def _find_maxima(
        self, start: Floats, noise: Complexes, snr: float, bounds: Floats, competing_snr: Floats
    ) -> tuple[Floats, Floats]:
        """Run steps 2 and 3 in one strip. Return the maxima and their matched-filter SNRs.

        The other realisations' maxima form a bank that is dense where maxima are probable.
        """
        data = noise + snr * self.grid.signal
        maxima, matched_snr = self._optimizer.maximize_snr(start, data, bounds, competing_snr)
        shared_maxima = maxima[:_MAX_SHARED_COUNT]
        (restarts,) = find_best_templates(self.grid, shared_maxima, noise, np.array([snr]))
        rows = np.flatnonzero((restarts != maxima).any(axis=1))
        snr_gain = self.grid.compute_matched_snr(restarts[rows], data, rows) - matched_snr[rows]
        rows = rows[snr_gain * matched_snr[rows] > _MIN_RESTART_GAIN]
        maxima[rows], matched_snr[rows] = self._optimizer.maximize_snr(
            restarts[rows], data[rows], bounds, competing_snr[rows]
        )
        return maxima, matched_snr

    def _compute_errors(self, estimates: Floats) -> dict[str, Floats]:
        """Return each parameter's estimate minus its true value, for coordinates (..., 3)."""
        coordinates = estimates.reshape(-1, 3)
        merger_times = [
            self.grid.compute_merger_time(coordinates[rows])
            for rows in self.grid.split_rows(len(coordinates))
        ]
        errors = estimates - self.grid.true_coordinates
        return {
            "total_mass": errors[..., MASS],
            "eta": errors[..., ETA],
            "geocent_time": np.hstack(merger_times).reshape(estimates.shape[:-1]),
        }
