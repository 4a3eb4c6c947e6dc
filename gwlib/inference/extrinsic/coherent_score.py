"""Integrate a template's likelihood over the seven extrinsic parameters, by importance sampling.

For the intrinsic parameters theta, the extrinsic ones xi and the prior pi, the *coherent score* is

    L_bar(theta) = integral of L(theta, xi) pi(xi) d(xi)

(Olsen et al. 2022; Roulet et al. 2024). Its unbiased estimate L_hat takes three steps.

1. `sample_sky` draws sky positions and times. They come from the sites' timing (`sky_proposal.py`),
   and from a mixture that `sky_adaptation.py` fits for what timing misses, such as ET's sky.
2. `sample_extrinsic` resamples those by their approximate evidence, and draws the orientation,
   distance and phase at each (`orientation_proposal.py`). The weights sum to L_hat.
3. `estimate_scores` keeps one sample as the template's xi.

Each selection is tilted towards the variances: it picks a sample in proportion to its weight times
g = 1 + z^2 / 2, and then divides the weight by g. Here z is the sample's largest offset from the
mean, in standard deviations. So a distant mode of low probability gets many samples of low weight,
and not a rare one of high weight.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwlib.constants import Complexes, Flags, Floats
from gwlib.inference.extrinsic.orientation_proposal import (
    AmplitudeLikelihood,
    compute_squared_modulus,
    propose_distance_and_phase,
    propose_orientation,
)
from gwlib.inference.extrinsic.sky_integrator import (
    SkyIntegrator,
    compute_circular_patterns,
    resample_tilted,
)
from gwlib.inference.extrinsic.sky_proposal import interpolate_overlaps
from gwlib.inference.likelihood.matched_filter import MatchedFilterSeries
from gwlib.inference.likelihood.relative_binning import compute_phasor
from gwlib.inference.sky import compute_ra_dec
from gwlib.inference.weights import (
    compute_kish_size,
    normalise_log_weights,
)

# The timing proposal assumes the source's own Doppler shift, which is wrong elsewhere on the sky.
_TURNING_TEMPERATURE = 6.0
# The width of the ridge's Gaussian prior, in units of the amplitude that gives the SNR overhead.
_RIDGE_WIDTH = 3.0


class SkySamples(NamedTuple):
    """Samples of the sky position and the time. Every array's last axes are (template, sample).

    Attributes:
        direction: Earth-fixed unit vectors, shape (3, template, sample).
        time: The arrival time at the geocentre (s).
        likelihood: The likelihood of the two circular amplitudes at each sample.
        log_evidence: ln of its approximate integral over their prior.
        log_weight: `log_evidence` plus ln of the prior's density over the proposal's.
        tilt: g, from the direction and the estimated inclination and distance.
    """

    direction: Floats
    time: Floats
    likelihood: AmplitudeLikelihood
    log_evidence: Floats
    log_weight: Floats
    tilt: Floats


class ExtrinsicSamples(NamedTuple):
    """Samples of xi. Every array's last axes are (template, sample).

    Attributes:
        direction: Earth-fixed unit vectors, shape (3, template, sample).
        time: The arrival time at the geocentre (s).
        cos_iota: The cosine of the inclination.
        distance: The luminosity distance (Mpc).
        psi_phasor: exp(-4 i psi).
        overlap: The complex overlap at 1 Mpc, whose argument is the best phi_0 + 2 psi.
        phase_offset: phi_0 + 2 psi minus that best value (rad).
        log_likelihood: ln L, as interpolated from the series.
        log_weight: ln of weights that sum to L_hat for each template.
    """

    direction: Floats
    time: Floats
    cos_iota: Floats
    distance: Floats
    psi_phasor: Complexes
    overlap: Complexes
    phase_offset: Floats
    log_likelihood: Floats
    log_weight: Floats

    def to_parameters(self, gmst: float, rng: np.random.Generator) -> dict[str, Floats]:
        """Return the extrinsic parameters and `log_likelihood` by name, at sidereal time `gmst`.

        (phi_0 + pi, psi + pi / 2) is the same signal, so each sample takes either one at random.
        """
        psi_shift = np.pi / 2 * rng.integers(2, size=self.time.shape)
        psi = (psi_shift - np.angle(self.psi_phasor) / 4) % np.pi
        return compute_ra_dec(self.direction, gmst) | {
            "phi_0": (np.angle(self.overlap) + self.phase_offset - 2 * psi) % (2 * np.pi),
            "geocent_time": self.time,
            "luminosity_distance": self.distance,
            "iota": np.arccos(self.cos_iota),
            "psi": psi,
            "log_likelihood": self.log_likelihood,
        }


class Scores(NamedTuple):
    """L_hat and one sample of xi for each template. Every array has the shape (template,).

    Attributes:
        draws: The extrinsic parameters, and `log_likelihood` as interpolated from the series.
        log_score: ln L_hat, the sample's weight.
        relative_variance: An estimate of var(L_hat) / L_bar^2.
        max_log_likelihood: The highest ln L among the template's samples.
    """

    draws: dict[str, Floats]
    log_score: Floats
    relative_variance: Floats
    max_log_likelihood: Floats


@dataclass(frozen=True)
class CoherentScore(SkyIntegrator):
    """The importance sampler of the seven extrinsic parameters, for a model with one harmonic."""

    def sample_sky(
        self, series: MatchedFilterSeries, sample_count: int, rng: np.random.Generator
    ) -> SkySamples:
        """Draw `sample_count` weighted sky positions and times for each template."""
        direction, time, weight = self._propose_sky_and_time(series, sample_count, rng)
        clipped_time = np.clip(time, *self.prior.time_range)
        valid = (weight > 0) & (time == clipped_time)
        overlap, valid = self._interpolate_series(series, direction, time, valid)

        right, left = compute_circular_patterns(series.snapshots, direction)
        power = series.power.reshape(len(time), -1).T[..., None]  # (detector, template, 1)
        ridge = power.sum(axis=0) / (_RIDGE_WIDTH * self.snr) ** 2
        right_power = left_power = (power * compute_squared_modulus(right)).sum(axis=0)
        if self.data.long_arms:
            left_power = (power * compute_squared_modulus(left)).sum(axis=0)
        likelihood = AmplitudeLikelihood(
            right_overlap=(right * overlap).sum(axis=0),
            left_overlap=(left * overlap).sum(axis=0),
            right_power=right_power,
            left_power=left_power,
            cross_power=(power * (right * left.conj())).sum(axis=0),
            # No amplitude exceeds one over the prior's smallest distance.
            ridge=np.maximum(ridge, self.prior.distance_range[0] ** 2).repeat(sample_count, axis=1),
        )
        log_evidence, cos_iota, distance = likelihood.find_peak().estimate_evidence(self.prior)
        log_weight = np.log(weight, out=np.full_like(weight, -np.inf), where=valid) + log_evidence
        tilt = self.compute_tilt(log_weight, direction, cos_iota, distance)
        return SkySamples(direction, clipped_time, likelihood, log_evidence, log_weight, tilt)

    def sample_extrinsic(
        self,
        series: MatchedFilterSeries,
        sky_sample_count: int,
        sample_count: int,
        rng: np.random.Generator,
    ) -> tuple[ExtrinsicSamples, Floats]:
        """Draw `sample_count` samples of xi for each template, from `sky_sample_count` positions.

        Returns the samples and the relative variance of L_hat, shape (template,). That is the sum
        over the two stages of one over Kish's effective sample size.
        """
        sky = self.sample_sky(series, sky_sample_count, rng)
        index, log_weight = resample_tilted(sky.log_weight, sky.tilt, sample_count, rng)
        likelihood = AmplitudeLikelihood._make(values[index] for values in sky.likelihood)
        orientation = propose_orientation(likelihood, rng)
        distance, phase_offset, log_likelihood, distance_weight = propose_distance_and_phase(
            orientation, self.prior, rng
        )
        # Replace the approximate evidence by its one-sample estimate, L * prior / proposal.
        log_weight += log_likelihood - sky.log_evidence[index]
        log_weight += np.log(orientation.weight * distance_weight / sky_sample_count + 1e-300)
        samples = ExtrinsicSamples(
            sky.direction[:, *index],
            sky.time[index],
            2 * orientation.cos2_half_iota - 1,
            distance,
            orientation.psi_phasor,
            orientation.overlap,
            phase_offset,
            log_likelihood,
            log_weight,
        )
        sky_size = compute_kish_size(normalise_log_weights(sky.log_weight)[0])
        return samples, 1 / sky_size + 1 / compute_kish_size(normalise_log_weights(log_weight)[0])

    def estimate_scores(
        self, series: MatchedFilterSeries, sky_sample_count: int, rng: np.random.Generator
    ) -> Scores:
        """Return each template's L_hat from `sky_sample_count` positions, with one sample of xi."""
        samples, relative_variance = self.sample_extrinsic(
            series, sky_sample_count, sky_sample_count // 2, rng
        )
        log_weight = samples.log_weight
        tilt = self.compute_tilt(log_weight, samples.direction, samples.cos_iota, samples.distance)
        index, log_score = resample_tilted(log_weight, tilt, 1, rng)
        selected = ExtrinsicSamples._make(values[..., *index][..., 0] for values in samples)
        draws = selected.to_parameters(self.data.gmst, rng)
        return Scores(draws, log_score[:, 0], relative_variance, samples.log_likelihood.max(axis=1))

    def _propose_sky_and_time(
        self, series: MatchedFilterSeries, sample_count: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """Return `draw_sky_and_time` for each template's own matched filters."""
        sites = self.frame.timing_sites
        # Combine each site's snapshots as the data's own source would.
        response, overlaps = series.snapshots.source_response[sites], series.values[:, sites]
        has_snapshots = self.data.has_varying_response
        overlaps = np.vecmat(response, overlaps) if has_snapshots else overlaps[:, :, 0]
        overlaps = np.ascontiguousarray(overlaps, series.values.dtype)
        power = np.vecdot(series.power[:, sites], compute_squared_modulus(response))
        if has_snapshots:
            power *= _TURNING_TEMPERATURE + self.compute_arm_temperature(series.bandwidth)[sites]
        return self.draw_sky_and_time(overlaps, power, series, sample_count, rng)[:3]

    def _interpolate_series(
        self, series: MatchedFilterSeries, direction: Floats, time: Floats, valid: Flags
    ) -> tuple[Complexes, Flags]:
        """Return the overlap z at each sample's arrival time, shape (detector, template, sample).

        A detector is one snapshot of a site. The second result is `valid` (template, sample)
        without the samples that arrive outside the series. Invalid samples have z = 0.
        """
        template_count, site_count, snapshot_count, time_count = series.values.shape
        index, in_series = self.locate_arrivals(series, direction, time)
        valid = valid & in_series
        overlap = interpolate_overlaps(
            series.values.reshape(template_count, -1, time_count),
            index * valid,
            np.arange(site_count).repeat(snapshot_count),
        )
        overlap *= valid
        if self.data.turning:
            doppler_phase = np.tensordot(series.snapshots.doppler.reshape(-1, 3), direction, 1)
            overlap *= compute_phasor(-doppler_phase, series.values.dtype)
        return overlap, valid
