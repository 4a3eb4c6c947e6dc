"""An approximate posterior without noise, as derived in the chapter "The corrected forecast".

Templates θ are sampled from p(θ), the prior times the score of the `ZeroNoiseLikelihood`. A few
dozen of them, the anchors, get the exact coherent score: the integral over the extrinsic parameters
ξ. The ratio R of the exact score to the approximate one corrects the weights of all the templates,
and the anchors' samples of ξ are shared among them. Each round has more anchors and a better sky
proposal, until the estimated errors of the widths and of the sky area are small.
"""

from typing import NamedTuple

import numpy as np

from gwlib.binaries.parameters import EXTRINSIC
from gwlib.binaries.source import Source, stack_columns
from gwlib.constants import Floats, Indices
from gwlib.inference.data import Injection, simulate_injection
from gwlib.inference.extrinsic.coherent_score import CoherentScore
from gwlib.inference.extrinsic.scoring import compute_template_series
from gwlib.inference.extrinsic.sky_adaptation import anneal_sky_proposal, refit_sky_proposal
from gwlib.inference.likelihood.zero_noise import ZeroNoiseLikelihood
from gwlib.inference.proposals.mixture import StudentMixture
from gwlib.inference.proposals.zero_noise_samples import (
    ZeroNoiseSamples,
    sample_zero_noise_posterior,
)
from gwlib.inference.samplers.search import SINGLE_PEAK_SNR
from gwlib.inference.sky import SkyFrame
from gwlib.inference.summary import unwrap_angles
from gwlib.inference.weights import (
    compute_squared_scores,
    compute_standard_error,
    compute_variance_tilt,
    couple_samples,
    estimate_sigma_error,
    normalise_log_weights,
    resample_indices,
    thin_samples,
)
from gwlib.validity.score_correction import interpolate_log_ratio

_INTRINSIC_SAMPLE_SIZE = 200  # effective samples; as a Sobol sequence they fix a width to about 2%
_ANCHOR_COUNTS = (24, 60, 150, 375, 940)  # in each round
# The last round is only for widths that would otherwise need the sampler, at ten times the cost.
_MAX_USUAL_ANCHOR_COUNT = _ANCHOR_COUNTS[-2]
_SAMPLES_PER_ANCHOR = 300  # sky positions, and as many orientations
_THINNED_SAMPLES_PER_ANCHOR = 160  # thinning to this loses little, and halves the summary's cost
# Relative standard errors, at which two independent estimates rarely differ by 10%.
_MAX_SIGMA_ERROR, _MAX_AREA_ERROR = 0.035, 0.03
# The time and the phase differ between anchors by a known shift, which would count as noise.
_CHECKED_PARAMETERS = ("luminosity_distance", "iota", "psi", "ra", "dec")
_MIN_LOG_SCORE = -100.0  # a template below it has no weight; the bound keeps a feature finite


class WeightedSamples(NamedTuple):
    """Samples of one source's posterior.

    Attributes:
        draws: Each parameter by name, shape (sample,).
        weight: Shape (sample,), summing to one.
        sky_area_90: The 90% credible area (square degrees).
        method: As in `CorrectedForecast`.
    """

    draws: dict[str, Floats]
    weight: Floats
    sky_area_90: float
    method: str


class _Anchors(NamedTuple):
    """Indices among the templates, and the expected count of each in the draw, shape (anchor,)."""

    indices: Indices
    expected_count: Floats


class _RoundResult(NamedTuple):
    """The result of integrating over ξ at one round's anchors.

    Attributes:
        coherent_score: The estimator, with the sky proposal that it used.
        template_weight: The templates' weights times R, shape (template,), summing to one.
        extrinsic: The samples of ξ by name, shape (anchor * sample,).
        direction: Their unit vectors, shape (3, anchor * sample).
        weight: Their weights, summing to one.
        tilt: Their factor g from `compute_variance_tilt`.
        sigma_error: The largest relative standard error of a standard deviation.
    """

    coherent_score: CoherentScore
    template_weight: Floats
    extrinsic: dict[str, Floats]
    direction: Floats
    weight: Floats
    tilt: Floats
    sigma_error: float


def _draw_anchors(
    templates: Floats, weight: Floats, count: int, rng: np.random.Generator
) -> _Anchors:
    """Return anchors drawn in proportion to `weight` times the tilt g, and stratified in g."""
    tilt = compute_variance_tilt(templates.T, weight)
    order, probability = tilt.argsort(), weight * tilt / (weight @ tilt)
    indices = order[resample_indices(probability[order], count, rng)]
    return _Anchors(indices, count * probability[indices])


def _select_closest_anchors(intrinsic: ZeroNoiseSamples, count: int) -> _Anchors:
    """Return the templates with the smallest residuals.

    Others that fit a weak signal can be shifted by minutes, and their series would be as long.
    """
    residuals = intrinsic.likelihood.compute_residuals(intrinsic.templates)
    return _Anchors(np.vecdot(residuals, residuals).argsort()[:count], np.ones(count))


def _correct_template_weights(
    intrinsic: ZeroNoiseSamples, anchors: _Anchors, log_ratio: Floats, noise_variance: float
) -> tuple[Floats, float]:
    """Return the templates' weights times R, which is interpolated from the anchors' `log_ratio`.

    The second result is the largest relative error that the interpolation leaves in a width.
    """
    columns, indices = intrinsic.templates.T, anchors.indices
    features = np.vstack([columns, np.maximum(intrinsic.log_score, _MIN_LOG_SCORE)])
    prediction, residual = interpolate_log_ratio(features, indices, log_ratio, noise_variance)
    weight, _ = normalise_log_weights(np.log(intrinsic.weight + 1e-300) + prediction)
    # An error in a sample's ln weight changes ln sigma by w (z² - 1) / 2 times as much.
    squared_scores = compute_squared_scores(columns, weight)[:, indices]
    influence = weight[indices] / anchors.expected_count * (squared_scores - 1) / 2
    return weight, float(compute_standard_error(influence * residual, None).max())


def _run_round(
    source: Source,
    intrinsic: ZeroNoiseSamples,
    anchors: _Anchors,
    sky_proposal: StudentMixture | None,
    peak_only: bool,
    rng: np.random.Generator,
) -> _RoundResult:
    """Integrate over ξ at the `anchors`. If `sky_proposal` is None, fit one first."""
    likelihood, indices = intrinsic.likelihood, anchors.indices
    waveform, network, space = likelihood.waveform, likelihood.network, likelihood.space

    # Simulate data that cover only the anchors, and filter them.
    point = space.to_point(intrinsic.templates[indices])
    window = likelihood.compute_arrival_window(intrinsic.alignment.time[indices])
    injection = Injection(waveform, source, likelihood.site_snr, likelihood.cutoff_rate)
    data = simulate_injection(injection, network, point, 2 * window.half_width, None, even=False)
    table = stack_columns(point, waveform.parameters)
    series = compute_template_series(waveform, data, table, window, data.snr)

    frame = SkyFrame.from_network(network, data.site_snr)
    score = CoherentScore(data, space.prior, frame, data.snr, sky_proposal)
    if sky_proposal is None:
        score = anneal_sky_proposal(score, series, rng)
    samples, relative_variance = score.sample_extrinsic(
        series, _SAMPLES_PER_ANCHOR, _SAMPLES_PER_ANCHOR, rng
    )

    # Each anchor's samples sum to one, or unless `peak_only` to the anchor's own weight times R.
    _, log_exact_score = normalise_log_weights(samples.log_weight)
    log_weight = samples.log_weight - log_exact_score[:, None]
    template_weight, intrinsic_error = intrinsic.weight, 0.0
    if not peak_only:
        log_ratio = log_exact_score - intrinsic.log_score[indices]
        log_anchor_weight = log_ratio + np.log(intrinsic.weight[indices] / anchors.expected_count)
        log_weight += log_anchor_weight[:, None]
        template_weight, intrinsic_error = _correct_template_weights(
            intrinsic, anchors, log_ratio, relative_variance.mean()
        )
    weight, _ = normalise_log_weights(log_weight.ravel())

    extrinsic = {name: x.ravel() for name, x in samples.to_parameters(data.gmst, rng).items()}
    checked = unwrap_angles(extrinsic, weight, _CHECKED_PARAMETERS, source)
    error = max(intrinsic_error, estimate_sigma_error(checked, weight, len(indices)))
    tilt = score.compute_tilt(log_weight, samples.direction, samples.cos_iota, samples.distance)
    direction = samples.direction.reshape(3, -1)
    return _RoundResult(score, template_weight, extrinsic, direction, weight, tilt.ravel(), error)


def _combine_samples(
    intrinsic: ZeroNoiseSamples, anchors: _Anchors, result: _RoundResult, rng: np.random.Generator
) -> tuple[dict[str, Floats], Floats]:
    """Pair each template with samples of ξ, shifted from their anchor's alignment to its own.

    Returns every parameter by name, and the weights, each of shape (sample,).
    """
    thinned_count = _THINNED_SAMPLES_PER_ANCHOR * len(anchors.indices)
    thinned, thinned_weight = thin_samples(result.weight, thinned_count, result.tilt)
    template_indices, pairs, weight = couple_samples(result.template_weight, thinned_weight, rng)
    sample_indices = thinned[pairs]
    anchor_indices = anchors.indices[sample_indices // _SAMPLES_PER_ANCHOR]
    draws = intrinsic.likelihood.space.to_point(intrinsic.templates[template_indices])
    draws |= {name: result.extrinsic[name][sample_indices] for name in EXTRINSIC}
    scale, phase, time = intrinsic.alignment
    draws["luminosity_distance"] *= scale[template_indices] / scale[anchor_indices]
    draws["phi_0"] += phase[template_indices] - phase[anchor_indices]
    draws["geocent_time"] += time[template_indices] - time[anchor_indices]
    return draws, weight


def sample_approximate_posterior(
    likelihood: ZeroNoiseLikelihood, source: Source, peak_only: bool, rng: np.random.Generator
) -> WeightedSamples:
    """Return samples of the posterior of one `source`, which is the `likelihood`'s reference.

    A weak signal's exact scores are dominated by distances at which it is undetectable. With
    `peak_only`, R is taken to be one, and a single round describes the peak at the source.
    """
    intrinsic = sample_zero_noise_posterior(likelihood, _INTRINSIC_SAMPLE_SIZE)
    template_weight, sky_proposal = intrinsic.weight, None
    has_sampler = np.linalg.norm(likelihood.site_snr) >= SINGLE_PEAK_SNR
    for anchor_count in _ANCHOR_COUNTS:
        if peak_only:
            anchors = _select_closest_anchors(intrinsic, anchor_count)
        else:
            anchors = _draw_anchors(intrinsic.templates, template_weight, anchor_count, rng)
        result = _run_round(source, intrinsic, anchors, sky_proposal, peak_only, rng)
        score, direction = result.coherent_score, result.direction
        has_converged = peak_only or result.sigma_error <= _MAX_SIGMA_ERROR
        # The area is slow to estimate, so it waits for the widths or for the last round.
        needs_sampler = has_sampler and not has_converged
        last_count = _ANCHOR_COUNTS[-1] if needs_sampler else _MAX_USUAL_ANCHOR_COUNT
        is_last_round = peak_only or anchor_count >= last_count
        if has_converged or is_last_round:
            area, area_error = score.frame.estimate_area(direction, result.weight, anchor_count)
            if is_last_round or area_error <= _MAX_AREA_ERROR:
                break
        refitted = refit_sky_proposal(score, direction, result.weight * result.tilt, refinement=2)
        template_weight, sky_proposal = result.template_weight, refitted.sky_proposal
    method = "approximation" if has_converged else "unconverged"
    return WeightedSamples(*_combine_samples(intrinsic, anchors, result, rng), area, method)
