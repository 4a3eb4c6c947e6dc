"""Fit the coherent score's sky proposal, by annealing (Neal 2001).

The likelihood is first tempered to a low SNR, at which the sites' timing alone finds every mode.
Each stage fits a mixture to its samples, which is the proposal of the next stage at a higher SNR.
The weights are multiplied by the tilt g, so a distant mode stays in the proposal for as long as it
affects a standard deviation.
"""

from dataclasses import replace

import numpy as np

from gwlib.constants import Floats
from gwlib.inference.extrinsic.sky_integrator import SkyIntegrator
from gwlib.inference.likelihood.harmonic_filter import HarmonicSeries
from gwlib.inference.likelihood.matched_filter import MatchedFilterSeries
from gwlib.inference.proposals.mixture import StudentMixture
from gwlib.inference.weights import compute_kish_size, normalise_log_weights

_MAX_FIRST_SNR = 18.0  # up to about this, timing alone finds every mode on the sky
_SNR_RATIO = 2.0  # between stages; each then has a quarter of the previous one's sky area
_STAGE_SAMPLE_COUNT = 3000  # times the refinement
_MIN_SAMPLES_PER_TEMPLATE = 120  # with fewer, a template would not find its own peak
_MIN_EFFECTIVE_SAMPLES = 150  # a stage with fewer may have missed a mode, and is repeated
_MAX_STAGE_REPEATS = 3
_CLUSTER_COUNT = 16  # times the squared refinement
_DEGREES_OF_FREEDOM = 2  # the tails then cover a mode that has moved between stages


def _get_network_refinement(score: SkyIntegrator, refinement: int) -> int:
    """Return `refinement`, plus one for a network without a long baseline.

    ET alone sees any source as face-on from eight directions. The prior makes each of them a cusp
    in the posterior, which takes several clusters to follow.
    """
    return refinement + (not score.frame.long_baseline_count)


def refit_sky_proposal[Score: SkyIntegrator](
    score: Score, direction: Floats, weight: Floats, refinement: int
) -> Score:
    """Return a copy of `score` whose sky proposal is fitted to weighted samples.

    Args:
        score: The integrator.
        direction: Earth-fixed unit vectors, shape (3, ...).
        weight: Their weights, shape (...), summing to one.
        refinement: The number of clusters grows as its square.
    """
    coordinates = score.frame.to_coordinates(direction.reshape(3, -1))
    cluster_count = _get_network_refinement(score, refinement) ** 2 * _CLUSTER_COUNT
    mixture = StudentMixture(coordinates, weight.ravel(), cluster_count, _DEGREES_OF_FREEDOM)
    spread = score.compute_arm_delay_spread(direction.reshape(3, -1), weight.ravel())
    return replace(score, sky_proposal=mixture, arm_delay_spread=spread)


def anneal_sky_proposal[Score: SkyIntegrator](
    score: Score,
    series: MatchedFilterSeries | HarmonicSeries,
    rng: np.random.Generator,
    refinement: int = 1,
) -> Score:
    """Return a copy of `score` with a new sky proposal, fitted in stages of rising SNR.

    Args:
        score: The integrator. Its own sky proposal is ignored.
        series: The matched filters of templates that fit the data well.
        rng: The random generator.
        refinement: Multiplies each stage's samples, and the number of stages at the full SNR.
    """
    tempered_count = max(int(np.ceil(np.log(score.snr / _MAX_FIRST_SNR) / np.log(_SNR_RATIO))), 0)
    factor, template_count = _get_network_refinement(score, refinement), len(series.values)
    sample_count = max(factor * _STAGE_SAMPLE_COUNT // template_count, _MIN_SAMPLES_PER_TEMPLATE)
    stage = replace(score, sky_proposal=None, arm_delay_spread=0.0)
    for snr_fraction in _SNR_RATIO ** np.r_[-tempered_count:0, [0] * factor]:
        stage = replace(stage, snr=snr_fraction * score.snr)
        tempered_series = series.temper_likelihood(snr_fraction**2)
        for _ in range(1 + _MAX_STAGE_REPEATS):
            sky = stage.sample_sky(tempered_series, sample_count, rng)
            # Each template counts equally: on a turning Earth, some modes fit only a few of them.
            weight = normalise_log_weights(sky.log_weight + np.log(sky.tilt))[0] / template_count
            stage = refit_sky_proposal(stage, sky.direction, weight, refinement)
            if compute_kish_size(weight.ravel()) >= _MIN_EFFECTIVE_SAMPLES:
                break
    return stage
