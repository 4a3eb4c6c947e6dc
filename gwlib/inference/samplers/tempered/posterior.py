"""A binary's posterior by parallel tempering, as a cross-check of `sample_posterior`.

The result shares only the matched filters and the prior with that sampler. The initial templates
come from its zero-noise proposal, but the chains do not depend on them: the points are spread over
the whole sky at a temperature that reduces the SNR to 10, and annealed from there.
"""

from functools import partial

import numpy as np

from gwlib.binaries.intrinsic import ASYMMETRY_COLUMN, LOG_CHIRP_MASS_COLUMN, IntrinsicSpace
from gwlib.binaries.prior import Prior
from gwlib.binaries.source import Source
from gwlib.checks import check_condition, check_integer
from gwlib.constants import Floats
from gwlib.inference.data import Data
from gwlib.inference.likelihood.direct import check_against_direct_sum
from gwlib.inference.likelihood.matched_filter import log_likelihood
from gwlib.inference.likelihood.zero_noise import ZeroNoiseLikelihood
from gwlib.inference.posterior import MAX_EFFECTIVE_SAMPLES, ConvergenceError, Posterior
from gwlib.inference.proposals.sliced_laplace import SlicedLaplaceProposal
from gwlib.inference.samplers.tempered.chains import Chains, Ladders, sample_tempered
from gwlib.inference.samplers.tempered.proposals import Proposal, fit_sheared_proposals
from gwlib.inference.samplers.tempered.sky_proposals import ANGLE_JUMPS, fit_sky_proposals
from gwlib.inference.samplers.tempered.target import (
    ANGLE_HALF_WIDTHS,
    ARRIVAL_TIME,
    EXTRINSIC_COLUMNS,
    INTRINSIC_COLUMNS,
    TargetDensity,
)
from gwlib.inference.sky import SkyFrame, compute_direction
from gwlib.inference.weights import normalise_log_weights, resample_indices
from gwlib.waveforms import Waveform
from gwlib.waveforms.lal_adapter import require_symbolic

_MIN_SNR = 10.0  # the tempered SNR at the highest temperature; below it, chains lose the signal
_LADDER_COUNT = 256  # enough points in each likelihood call to amortise the data's compression
_CANDIDATE_COUNT = 12_000  # random points, from which the initial ones are resampled
_RESAMPLING_SNR = 5.0  # the tempered SNR of that resampling, at which hundreds have weight
_ANNEALED_POINT_COUNT = 1024  # a mode with 1% of the weight keeps ten points
_ANNEALING_RATIO = 1.7  # between successive temperatures; about half the points survive
_BURN_IN_STAGE_COUNT = 2  # extra annealing stages at the first temperature
_TOP_TEMPERATURE_RANGE = (1.2, 4.0)  # it can be low, because annealing has found the modes
_LADDER_RATIO = 2.0  # between temperatures; a quarter of the swaps are accepted in ten dimensions
_THINNING_SPACING = 0.25  # in autocorrelation times; it loses almost no effective samples
_MAX_LOG_LIKELIHOOD_DEFICIT = 10.0  # tempered; the best of 1000 samples has a deficit of about 2


def compute_mirror_weight(posterior: Posterior, data: Data, source: Source) -> float:
    """Return the posterior probability of the side of the sites' plane that `source` is not on.

    Args:
        posterior: From either sampler.
        data: Its data, from three or more sites. The first three define the plane.
        source: The true source.
    """
    samples, positions = posterior.weighted, data.network.positions
    check_condition(len(positions) >= 3, "the number of sites", len(positions), "at least 3")
    normal = np.cross(*(positions[1:3] - positions[0]))
    directions = compute_direction(samples["ra"].to_numpy(), samples["dec"].to_numpy(), data.gmst)
    true_direction = compute_direction(source["ra"], source["dec"], data.gmst)
    return float(samples["weight"][(normal @ directions) * (normal @ true_direction) < 0].sum())


def _fit_proposals(
    target: TargetDensity, history: Floats, rng: np.random.Generator
) -> list[Proposal]:
    """Return the sky proposals and sheared ones for three blocks of columns, in random order."""
    names = target.space.parameters
    other_columns = sorted(range(2, len(names)), key=lambda index: not names[index].endswith("_2"))
    # The shear predicts each column from those before it, so the least constrained come first.
    columns = [ASYMMETRY_COLUMN, *other_columns, LOG_CHIRP_MASS_COLUMN, ARRIVAL_TIME]
    blocks = [INTRINSIC_COLUMNS, EXTRINSIC_COLUMNS, slice(None)]
    sheared_proposals = fit_sheared_proposals(columns, blocks, history, rng)
    proposals = [*fit_sky_proposals(target, history, rng), *sheared_proposals]
    return [proposals[index] for index in rng.permutation(len(proposals))]


def _draw_initial_points(target: TargetDensity, source: Source, rng: np.random.Generator) -> Floats:
    """Return points over the whole sky whose templates would fit `source` at SNR `_MIN_SNR`."""
    data, space = target.data, target.space
    likelihood = ZeroNoiseLikelihood(
        target.waveform, data.network, space, source, data.turning, _MIN_SNR
    )
    unit_cube = rng.random((len(space.parameters), _CANDIDATE_COUNT))
    templates = SlicedLaplaceProposal(likelihood).from_unit_cube(unit_cube).templates
    templates = templates[np.isfinite(space.compute_log_density(templates))]
    arrival_time = data.network.compute_response(source)[1][0, target.frame.timing_sites[0]]
    arrival_time += likelihood.compute_log_score(templates)[1].time
    arrival_time += rng.normal(0, 1 / (2 * np.pi * likelihood.bandwidth * _MIN_SNR), len(templates))
    angles = ANGLE_HALF_WIDTHS * rng.uniform(-1, 1, (len(templates), len(ANGLE_HALF_WIDTHS)))
    candidates = np.column_stack([templates, arrival_time, angles])
    candidates = candidates[np.isfinite(target.compute_log_prior(candidates))]
    beta = (_RESAMPLING_SNR / data.snr) ** 2
    weights, _ = normalise_log_weights(target.compute_log_likelihood(candidates) * beta)
    return candidates[resample_indices(weights, _ANNEALED_POINT_COUNT, rng)]


def _check_signal_recovered(
    target: TargetDensity, samples: dict[str, Floats], temperature: float
) -> None:
    """Raise ConvergenceError unless some sample's ln L is near that of the injected signal."""
    true_log_likelihood = log_likelihood(target.waveform, target.data, target.data.source).item()
    deficit = true_log_likelihood - samples["log_likelihood"].max()
    if deficit > (limit := _MAX_LOG_LIKELIHOOD_DEFICIT * temperature):
        raise ConvergenceError(
            f"the chains missed the signal, whose ln L is {deficit:.3g} above their best (limit "
            f"{limit:.3g}). Pass a source nearer to the signal, and check that prior contains it"
        )


def _build_temperatures(lowest: float, highest: float, max_ratio: float) -> Floats:
    """Return the shortest rising geometric sequence whose ratio is at most `max_ratio`."""
    interval_count = int(np.ceil(np.log(highest / lowest) / np.log(max_ratio)))
    return np.geomspace(lowest, highest, interval_count + 1)


def tempered_posterior(
    waveform: Waveform,
    data: Data,
    prior: Prior,
    source: Source,
    rng: np.random.Generator | int,
    effective_samples: int = 1000,
) -> tuple[Posterior, Chains]:
    """Sample a binary's posterior by parallel tempering, for any waveform and network.

    The chains start from templates that resemble `source` and arrive when it does, over the whole
    sky and in every orientation. They do not search for other peaks, so the SNR must be at least
    10.

    The chains can miss a long, thin tail that holds under 1% of the weight. For a dipole term on a
    binary of 1.4 + 1.4 solar masses they never reached eta below 0.075, which holds 0.4%.

    Args:
        waveform: The templates' model.
        data: From `simulate_data`.
        prior: It must contain `source`.
        source: The true source, or one near it.
        rng: A generator or a seed.
        effective_samples: The effective sample size that the chains must reach.

    Returns:
        The posterior, whose weights are equal and whose evidence is NaN; and the chains, with the
        diagnostics that `sample_tempered` lists.

    Raises:
        ConvergenceError: If the chains miss the signal or do not converge.

    Example:
        >>> model, network = gwlib.taylorf2(), gwlib.Network("H1", "iligo")
        >>> source = gwlib.Source(mass_1=10, mass_2=5, snr=12)
        >>> prior = gwlib.fitting_prior(model, network, source)
        >>> data = gwlib.simulate_data(model, network, source, prior)
        >>> posterior, chains = gwlib.tempered_posterior(model, data, prior, source, 0, 100)
        >>> round(posterior.summary(["chirp_mass"])["mean"].item())
        6
    """
    require_symbolic(waveform, "tempered_posterior")
    check_integer("effective_samples", effective_samples, 1, MAX_EFFECTIVE_SAMPLES)
    rng, source = np.random.default_rng(rng), data.network.place(waveform, source)
    space = IntrinsicSpace(prior, waveform.parameters)
    prior.check_ranges(waveform.parameters)
    prior.check_source(source, waveform.parameters)
    data.check_chirp_mass_range(space)
    check_condition(
        round(data.snr) >= _MIN_SNR, "the source's snr", data.snr, f"at least {_MIN_SNR:g}"
    )
    frame = SkyFrame.from_network(data.network, data.site_snr)
    target = TargetDensity(waveform, data, space, frame, source["psi"])
    fit_proposals = partial(_fit_proposals, target)

    # At temperature T, a signal has the posterior of one whose SNR is lower by sqrt(T).
    initial_temperature = max((data.snr / _MIN_SNR) ** 2, _TOP_TEMPERATURE_RANGE[0])
    top_temperature = min(initial_temperature, _TOP_TEMPERATURE_RANGE[1])
    schedule = np.r_[
        [initial_temperature] * _BURN_IN_STAGE_COUNT,
        _build_temperatures(top_temperature, initial_temperature, _ANNEALING_RATIO)[::-1],
    ]
    ladders = Ladders(
        target.compute_log_likelihood, target.compute_log_prior, ANGLE_JUMPS, fit_proposals, rng
    )
    points = ladders.anneal_points(_draw_initial_points(target, source, rng), schedule)
    _check_signal_recovered(target, target.draw_phase_and_distance(points, rng), top_temperature)

    chains = sample_tempered(
        target.compute_log_likelihood,
        rng.permutation(points)[:_LADDER_COUNT],
        rng,
        log_prior=target.compute_log_prior,
        temperatures=_build_temperatures(1, top_temperature, _LADDER_RATIO),
        effective_samples=effective_samples,
        jumps=ANGLE_JUMPS,
        learn=fit_proposals,
    )
    points = chains.thin_draws(_THINNING_SPACING)
    samples = target.draw_phase_and_distance(points, rng)
    _check_signal_recovered(target, samples, temperature=1)
    weights = np.full(len(points), 1 / len(points))
    check_against_direct_sum(waveform, data, samples, weights)
    return Posterior.of(waveform, data, samples, weights, chains.effective_samples), chains
