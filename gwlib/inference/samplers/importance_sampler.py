"""Posteriors by adaptive importance sampling, as derived in the chapter "The sampler".

Only the intrinsic parameters θ are proposed. Each template is weighted by L̂(θ), an unbiased
estimate of its likelihood integrated over the seven extrinsic parameters ξ, and carries one draw of
ξ. A `_SamplerState` goes through three steps in each round r:

1. `_run_round` draws N_r templates from a density p_r, scores them and adds them to the pool.
2. `_evaluate_pool` computes the weights w_i and the effective sample size N_eff. If that has
   reached its target, the pool is the posterior.
3. `_adapt_state` refits the proposal to the pool, and chooses the next N_r. It restarts with an
   empty pool if the Laplace proposal is inefficient or L̂ is too noisy.

Steps 1 and 3 here are the fast path for a SymPy model, which has one harmonic. Those for any number
of harmonics, and for parameters that are known already, are in `harmonic_rounds.py`, and the tests
compare the two.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from gwlib.binaries.constraints import Constraints, Names, Ranges, Widths, split_ranges
from gwlib.binaries.intrinsic import IntrinsicSpace
from gwlib.binaries.prior import Prior
from gwlib.checks import check_condition, check_integer
from gwlib.forecast.cutoff import compute_cutoff_rate
from gwlib.forecast.problem import list_parameters
from gwlib.inference.data import Data
from gwlib.inference.extrinsic.scoring import score_templates
from gwlib.inference.extrinsic.sky_adaptation import refit_sky_proposal
from gwlib.inference.likelihood.direct import check_against_direct_sum
from gwlib.inference.posterior import MAX_EFFECTIVE_SAMPLES, ConvergenceError, Posterior
from gwlib.inference.proposals.histogram import HistogramProposal
from gwlib.inference.proposals.kde_proposal import KernelDensityProposal
from gwlib.inference.samplers.harmonic_rounds import HarmonicRounds
from gwlib.inference.samplers.initialization import (
    AdaptiveProposal,
    fit_peak_proposal,
    get_best_point,
    initialise_proposal,
)
from gwlib.inference.samplers.pool import PoolStatistics, RoundProposal, SamplePool
from gwlib.inference.samplers.search import SINGLE_PEAK_SNR
from gwlib.inference.sky import compute_direction
from gwlib.inference.summary import unwrap_angles
from gwlib.inference.weights import (
    compute_effective_sample_size,
    compute_mean_and_sigma,
    estimate_sigma_error,
    normalise_log_weights,
    resample_indices,
    tilt_weights,
)
from gwlib.waveforms import LalWaveform, Model, Waveform
from gwlib.waveforms.lal_adapter import check_no_distance_term

MAX_COST_FACTOR = 150  # the budget, in templates scored for each effective sample requested
_MIN_BUDGET_SAMPLE_SIZE = 1000  # a smaller request has the budget of this one
_INITIAL_EXTRINSIC_SAMPLE_COUNT, _MAX_EXTRINSIC_SAMPLE_COUNT = 48, 1536
_MAX_SCORE_VARIANCE = 0.5  # of L̂, relative to its square
_INITIAL_ROUND_SIZE, _MULTIMODAL_INITIAL_SIZE, _MIN_ROUND_SIZE = 400, 1500, 200
# The number of kernels, and their widths relative to the peak's. Much of a multimodal posterior's
# weight is in lower peaks, which are wider.
_KERNEL_COUNT, _KERNEL_WIDTH_FACTOR = 80, 0.55
_MULTIMODAL_KERNEL_COUNT, _MULTIMODAL_KERNEL_WIDTH_FACTOR = 600, 1.3
_KDE_FRACTION, _INEFFICIENT_KDE_FRACTION = 0.1, 0.5  # of a round; the rest is Laplace's
_MULTIMODAL_PRIOR_FRACTION = 0.2  # of a round, for the peaks that no kernel covers
_MIN_EFFICIENCY = 0.12  # N_eff for each template drawn
_MAX_REFINEMENT = 3
# In ln L, over one standard deviation. Ignoring so much changes a width by about 3%.
_NEGLIGIBLE_CUTOFF_COST = 0.1
# N_eff is at most (this / ε)², where ε is a standard deviation's relative error. That allows twice
# the error of N_eff independent Gaussian samples, for heavy tails.
_SIGMA_ERROR_SCALE = 2**0.5
# If the means' N_eff exceeds the widths' by this factor, a minor mode on the sky is undersampled.
_MAX_SAMPLE_SIZE_RATIO = 4.0
_MIN_SKY_REFIT_SAMPLE_SIZE = 400  # a pool with a smaller N_eff cannot improve the sky proposal


@dataclass
class _SamplerState:
    """The sampler between rounds. The first three attributes never change.

    Attributes:
        proposal: What has been fitted so far.
        extrinsic_sample_count: The draws of ξ from which each L̂ is estimated.
        refinement: That of `fit_peak_proposal`.
        is_inefficient: Whether the last round left N_eff below `_MIN_EFFICIENCY` for each draw.
        cost: The work so far, in templates scored with the initial `extrinsic_sample_count`.
        pool: The templates since the last restart.
        round_size: The next N_r.
    """

    waveform: Waveform
    data: Data
    space: IntrinsicSpace
    proposal: AdaptiveProposal
    extrinsic_sample_count: int = _INITIAL_EXTRINSIC_SAMPLE_COUNT
    refinement: int = 1
    is_inefficient: bool = False
    cost: float = 0.0
    pool: SamplePool = field(init=False)
    round_size: int = field(init=False)

    def __post_init__(self) -> None:
        self.reset_pool()

    def reset_pool(self) -> None:
        """Discard all the templates, and return to the initial round size."""
        self.pool = SamplePool(self.space, self.proposal.laplace)
        self.round_size = _INITIAL_ROUND_SIZE if self.proposal.laplace else _MULTIMODAL_INITIAL_SIZE

    def run_round(self, rng: np.random.Generator) -> None:
        """Step 1."""
        _run_round(self, rng)

    def adapt_proposal(
        self, statistics: PoolStatistics, target: int, rng: np.random.Generator
    ) -> None:
        """Step 3."""
        _adapt_state(self, statistics, target, rng)


def _build_round_proposal(state: _SamplerState, rng: np.random.Generator) -> RoundProposal:
    """Return p_r: the KDE mixed with the Laplace proposal, or if multimodal with the prior."""
    proposal, round_size = state.proposal, state.round_size

    def build_kde(kernel_count: int, width_factor: float) -> KernelDensityProposal:
        centres = proposal.templates[resample_indices(proposal.weight, kernel_count, rng)]
        network, snr = state.data.network, proposal.coherent_score.snr
        return KernelDensityProposal(
            state.waveform, network, state.space, centres, snr, width_factor
        )

    if proposal.laplace is None:
        kde = build_kde(_MULTIMODAL_KERNEL_COUNT, _MULTIMODAL_KERNEL_WIDTH_FACTOR)
        prior_count = int(_MULTIMODAL_PRIOR_FRACTION * round_size)
        return RoundProposal(kde, round_size - prior_count, prior_count=prior_count)
    kde, histogram = build_kde(_KERNEL_COUNT, _KERNEL_WIDTH_FACTOR), proposal.initial_histogram
    if state.pool.draw_count:
        histogram = HistogramProposal.from_samples(state.pool.mapped.cube, proposal.weight)
    kde_fraction = _INEFFICIENT_KDE_FRACTION if state.is_inefficient else _KDE_FRACTION
    kde_count = int(kde_fraction * round_size)
    return RoundProposal(kde, kde_count, histogram, round_size - kde_count)


def _run_round(state: _SamplerState, rng: np.random.Generator) -> None:
    """Add N_r templates to the state's pool, each with its L̂ and one draw of ξ."""
    proposal, sample_count = state.proposal, state.extrinsic_sample_count
    point = state.space.to_point(state.pool.draw_round(_build_round_proposal(state, rng), rng))
    scores = score_templates(
        state.waveform, proposal.coherent_score, point, proposal.window, sample_count, rng
    )
    state.pool.record_scores(scores)
    # At the initial count, filtering a template costs about as much as its extrinsic samples.
    state.cost += state.round_size * (1 + sample_count / _INITIAL_EXTRINSIC_SAMPLE_COUNT) / 2


def _evaluate_pool(pool: SamplePool, names: tuple[str, ...], data: Data) -> PoolStatistics:
    """Return the weights, and the smallest N_eff of the parameters `names`."""
    weight, log_evidence = normalise_log_weights(pool.compute_log_weights())
    values = unwrap_angles(pool.columns, weight, names, data.source)
    mean_sample_size = compute_effective_sample_size(values, weight)
    sigma_sample_size = (_SIGMA_ERROR_SCALE / estimate_sigma_error(values, weight)) ** 2
    sample_size = min(mean_sample_size, sigma_sample_size)
    return PoolStatistics(
        pool.columns, weight, float(log_evidence), values, mean_sample_size, sample_size
    )


def _choose_round_size(draw_count: int, sample_size: float, target: int) -> int:
    """Return the N_r that should raise N_eff from `sample_size` to `target`, with 10% to spare.

    It is capped, because one new peak can lower N_eff sharply and a short round restores it.
    """
    required_count = 1.1 * draw_count * (target / sample_size - 1)
    max_count = min(draw_count + target, 3 * max(target, _MIN_BUDGET_SAMPLE_SIZE))
    return int(np.clip(required_count, _MIN_ROUND_SIZE, max_count))


def _estimate_score_variance(pool: SamplePool) -> float:
    """Return the mean relative variance of L̂, weighted by sqrt(w_i) so that no outlier decides."""
    weight, _ = normalise_log_weights(pool.compute_log_weights() / 2)
    return float(weight @ np.nan_to_num(pool.columns["relative_variance"]))


def _refine_proposal(state: _SamplerState, rng: np.random.Generator) -> None:
    """Refit the Laplace and sky proposals at the pool's best template, at the next refinement."""
    state.refinement += 1
    state.is_inefficient = False
    best = get_best_point(state.pool.columns, state.data)
    fitted = fit_peak_proposal(state.waveform, state.data, state.space, best, rng, state.refinement)
    state.proposal = replace(
        fitted, templates=state.proposal.templates, weight=state.proposal.weight
    )


def _refit_sky(state: _SamplerState) -> None:
    """Refit the sky proposal to the pool's own sky positions."""
    proposal, columns = state.proposal, state.pool.columns
    direction = compute_direction(columns["ra"], columns["dec"], state.data.gmst)
    refitted = refit_sky_proposal(proposal.coherent_score, direction, proposal.weight, refinement=2)
    state.proposal = replace(proposal, coherent_score=refitted)


def _adapt_state(
    state: _SamplerState, statistics: PoolStatistics, target: int, rng: np.random.Generator
) -> None:
    """Prepare the `state` for another round, since N_eff is below `target`."""
    pool, sample_size = state.pool, statistics.effective_sample_size
    weight = tilt_weights(statistics.values, statistics.weight)
    state.proposal = replace(state.proposal, templates=pool.mapped.templates, weight=weight)
    state.round_size = _choose_round_size(pool.draw_count, sample_size, target)
    state.is_inefficient = sample_size < _MIN_EFFICIENCY * pool.draw_count

    has_laplace = state.proposal.laplace is not None
    needs_refinement = has_laplace and state.is_inefficient and state.refinement < _MAX_REFINEMENT
    is_noisy = (
        _estimate_score_variance(pool) > _MAX_SCORE_VARIANCE
        and state.extrinsic_sample_count < _MAX_EXTRINSIC_SAMPLE_COUNT
    )
    sky_threshold = max(_MAX_SAMPLE_SIZE_RATIO * sample_size, _MIN_SKY_REFIT_SAMPLE_SIZE)
    if needs_refinement:
        _refine_proposal(state, rng)
    if is_noisy:
        state.extrinsic_sample_count *= 2
    if needs_refinement or is_noisy:
        state.reset_pool()  # its outlying weights would limit N_eff in all later rounds
    elif has_laplace and statistics.mean_sample_size > sky_threshold:
        _refit_sky(state)


def _check_cutoff(waveform: Waveform, data: Data, statistics: PoolStatistics) -> None:
    """Raise ValueError if the templates' abrupt end matters, since `HarmonicRounds` blurs it."""
    rate = compute_cutoff_rate(waveform, data.network, data.source)[0] @ data.site_snr**2
    log_end = np.log(waveform.compute_end_frequency(statistics.columns))
    cost = rate * compute_mean_and_sigma(log_end, statistics.weight)[1]
    if cost > _NEGLIGIBLE_CUTOFF_COST:
        raise ValueError(
            "fixed, priors and ranges need a signal that does not end abruptly in the band, but "
            f"the end of {waveform.name} changes ln L by {cost:.2g} across this posterior (at "
            f"most {_NEGLIGIBLE_CUTOFF_COST:g}). Use phenom_d, or cutoff='fixed'"
        )


def run_rounds(
    state: _SamplerState | HarmonicRounds,
    waveform: Model,
    data: Data,
    target: int,
    max_cost: float,
    rng: np.random.Generator,
) -> Posterior:
    """Run rounds until N_eff reaches `target` or the cost `max_cost`, and return the best one."""
    state.run_round(rng)
    names = (*waveform.parameters, *waveform.extrinsic_parameters)
    free_names = tuple(name for name in names if np.ptp(state.pool.columns[name]))
    best = statistics = _evaluate_pool(state.pool, free_names, data)
    while best.effective_sample_size < target and state.cost < max_cost:
        state.adapt_proposal(statistics, target, rng)
        state.run_round(rng)
        statistics = _evaluate_pool(state.pool, free_names, data)
        if statistics.effective_sample_size > best.effective_sample_size:
            best = statistics
    # The fast path's panels were tuned on the built-in SymPy models, and the others on LALSuite's.
    if isinstance(waveform, Waveform):
        is_general_path = isinstance(state, HarmonicRounds)
        if is_general_path:
            _check_cutoff(waveform, data, best)
        if is_general_path or not waveform.tuned:
            check_against_direct_sum(waveform, data, best.columns, best.weight)
    sample_size = best.effective_sample_size
    return Posterior.of(waveform, data, best.columns, best.weight, sample_size, best.log_evidence)


def _check_single_peak(waveform: Model, data: Data, prior: Prior) -> None:
    """Raise ValueError unless the posterior is a peak near the data's own source."""
    allowed = (
        f"at least {SINGLE_PEAK_SNR:g} for a posterior with a model from LALSuite, or with fixed, "
        "priors or ranges, since those have no search of the whole prior (use corrected_forecast)"
    )
    check_condition(round(data.snr, 2) >= SINGLE_PEAK_SNR, "the signal's snr", data.snr, allowed)
    prior.check_source(data.source, waveform.parameters)


def sample_posterior(
    waveform: Model,
    data: Data,
    prior: Prior,
    rng: np.random.Generator | int,
    effective_samples: int = 1000,
    *,
    max_templates: int | None = None,
    fixed: Names = None,
    priors: Widths = None,
    ranges: Ranges = None,
) -> Posterior:
    """Sample the posterior of all the parameters, over the whole prior.

    Args:
        waveform: The model of the templates, which may differ from that of the data's signal.
        data: From `simulate_data`.
        prior: Its `time_range` may be at most 1 s wide.
        rng: A seed or a NumPy generator.
        effective_samples: The effective sample size that every parameter must reach, from 100 to
            1,000,000.
        max_templates: The budget, as the approximate number of templates to score. By default 150
            for each effective sample, and at least 150,000.
        fixed: The names of parameters that are known to have the values of the data's source.
        priors: By name, the standard deviation of a Gaussian about that value, which multiplies the
            `prior`.
        ranges: By name, (low, high) for a flat prior on that parameter.

    Returns:
        The weighted samples, with their evidence. That is NaN if anything is known already.

    Raises:
        ConvergenceError: If the budget runs out before `effective_samples` is reached. Its
            `posterior` is the best round.
        ValueError: If the signal needs a search of the whole prior, and the Earth turns or the
            prior needs over 100,000 templates. A signal needs one if its SNR is below 11, if it has
            another waveform, or if it lies outside the prior. With a model from LALSuite, or
            with anything known already, there is no search: those need an SNR of at least 11, and a
            source inside the prior.

    Example:
        >>> model, network = gwlib.phenom_d(), gwlib.Network()
        >>> source = gwlib.Source(mass_1=36, mass_2=24, snr=24, iota=1.1, ra=4, dec=0.2)
        >>> prior = gwlib.fitting_prior(model, network, source)
        >>> data = gwlib.simulate_data(model, network, source, prior)
        >>> posterior = gwlib.sample_posterior(model, data, prior, rng=0, effective_samples=200)
        >>> row = posterior.summary().loc["mass_1"]
        >>> print(row.low < 36 < row.high, posterior.effective_samples >= 200)
        True True
    """
    check_no_distance_term(waveform, "sample_posterior")
    target = check_integer("effective_samples", effective_samples, 100, MAX_EFFECTIVE_SAMPLES)
    if max_templates is None:
        max_cost = MAX_COST_FACTOR * max(target, _MIN_BUDGET_SAMPLE_SIZE)
    else:
        max_cost = check_integer(
            "max_templates", max_templates, 1, MAX_COST_FACTOR * MAX_EFFECTIVE_SAMPLES
        )
    duration = np.ptp(prior.time_range)
    check_condition(duration <= 1, "the width of the prior's time_range", duration, "at most 1 s")
    own_ranges, ranges = split_ranges(ranges, data.source.extra)
    prior = replace(prior, ranges={**prior.ranges, **own_ranges}) if own_ranges else prior
    prior.check_ranges(waveform.parameters)
    names = list_parameters(waveform)
    constraints = Constraints.from_arguments(data.source, names, fixed, priors, ranges)
    space = IntrinsicSpace(prior, waveform.carrier.parameters, constraints.fixed)
    rng = np.random.default_rng(rng)
    data.check_chirp_mass_range(space)

    state: _SamplerState | HarmonicRounds
    if isinstance(waveform, LalWaveform) or constraints:
        _check_single_peak(waveform, data, prior)
        state = HarmonicRounds(waveform, data, prior, constraints, rng)
    else:
        proposal = initialise_proposal(waveform, data, space, rng)
        state = _SamplerState(waveform, data, space, proposal)
    posterior = run_rounds(state, waveform, data, target, max_cost, rng)
    if constraints:  # their factor is not normalised
        posterior = replace(posterior, log_evidence=np.nan)
    sample_size = posterior.effective_samples
    if not sample_size >= target:
        raise ConvergenceError(
            f"the posterior reached {sample_size:.0f} of {target} effective samples within its "
            "budget. Check that the source lies well inside the prior, or use tempered_posterior",
            posterior,
        )
    return posterior
