"""The corrected forecast: the widths of the posterior without noise, by the cheapest valid method.

method           used when                                           samples from
"prior"          the SNR is below 5                                  the prior
"approximation"  its estimated errors are small                      approximate_posterior.py
"sampler"        they are not, or the sky's modes need other masses  `sample_posterior`
"unconverged"    the sampler does not converge either                `sample_posterior`
"unconverged"    the sampler is needed, but the SNR is below 11      approximate_posterior.py

The approximation is for one harmonic. With a model from LALSuite, or with anything known already,
the method is always a short run of the sampler.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from gwlib.binaries.constraints import Constraints, split_ranges
from gwlib.binaries.intrinsic import IntrinsicSpace
from gwlib.binaries.prior import Prior
from gwlib.binaries.source import Source
from gwlib.checks import check_source_count
from gwlib.constants import SQUARE_DEGREES, Floats
from gwlib.detectors.network import Network
from gwlib.forecast.fisher import Forecast, fisher_forecast
from gwlib.forecast.problem import list_parameters
from gwlib.forecast.result_table import SKY_AREA, ResultTable, TabularResult
from gwlib.inference.data import Injection, check_max_snr, simulate_data, simulate_injection
from gwlib.inference.fitting_prior import build_wide_prior, fitting_prior
from gwlib.inference.likelihood.zero_noise import POSTERIOR_EDGE_SNR_SQUARED, ZeroNoiseLikelihood
from gwlib.inference.posterior import ConvergenceError, Posterior
from gwlib.inference.samplers.harmonic_rounds import HarmonicRounds
from gwlib.inference.samplers.importance_sampler import run_rounds, sample_posterior
from gwlib.inference.samplers.search import SINGLE_PEAK_SNR
from gwlib.inference.sky import CREDIBLE_LEVEL, SkyFrame
from gwlib.inference.summary import add_derived_quantities, summarise_samples, unwrap_angles
from gwlib.inference.weights import compute_kish_size, normalise_log_weights
from gwlib.validity.approximate_posterior import WeightedSamples, sample_approximate_posterior
from gwlib.waveforms import LalWaveform, Model, Waveform
from gwlib.waveforms.lal_adapter import check_no_distance_term

WEAK_SNR = 8.0  # below it, peaks far from the source compete with its own, so the prior matters
# Below it the likelihood ratio at the source is under exp(12.5), and its peak fills a far smaller
# fraction of a usual prior. So the posterior has no peak.
_MIN_PEAK_SNR = 5.0
MAX_SOURCE_COUNT = 1_000_000  # a table of their results takes about a gigabyte
_DISTANCE_DIGITS = 10  # significant ones; a prior's edges have a larger tolerance
_SNR_DECIMALS = 6  # so that rounding error cannot put a source that is at a threshold below it
_SAMPLER_SAMPLE_SIZE = 3000  # effective samples, which fix the widths and the sky area to 3%
_MAX_TEMPLATE_COUNT = 50_000  # about half a minute, after which the sampler's best round is used
_MIN_SAMPLER_SAMPLE_SIZE = 200  # fewer effective samples can leave a width 10% in error
# With LALSuite's models: the effective samples, which typically fix a width to 5%, and the fewest
# that count as converged. Below SNR 8 the prior decides the widths, and the budget is less.
_HARMONIC_SAMPLE_SIZE, _MIN_HARMONIC_SAMPLE_SIZE = 200, 50
_MAX_HARMONIC_TEMPLATE_COUNT, _MAX_WEAK_TEMPLATE_COUNT = 20_000, 3000
_ARRIVAL_WINDOW = 0.1  # s; covers the light travel time to and fro across the Earth
# A Gaussian with this weight beyond this part of the time's half-range loses 1% of its width.
_MAX_OUTER_TIME_WEIGHT, _INNER_TIME_FRACTION = 0.015, 0.8
_PRIOR_SAMPLE_COUNT = 2000  # fixes the prior's widths to 2%
_CONSTRAINED_PRIOR_SAMPLE_COUNT = 50_000  # most of them fall outside a narrow prior or range
_MAX_SEPARATE_MODE_AREA = 8000.0  # square degrees; ET alone has twice that on a still Earth


@dataclass(frozen=True, repr=False)
class CorrectedForecast(TabularResult):
    """A summary of the posterior without noise. Every array starts with the shape of the sources.

    Attributes:
        sigma: The standard deviation of each parameter and derived quantity, by name.
        low: The 5% quantile of each, by name.
        high: The 95% quantile of each, by name.
        sky_area_90: The 90% credible area (square degrees).
        covariance: That of the waveform's own parameters: chirp mass, eta, then any others. Its
            last two axes are the parameters.
        fisher: The Fisher forecast.
        prior: The prior of each source: `distance_prior`, `spin_prior`, and the limits of each
            range, such as `chi_1_max` and `lambda_2_max`.
        method: The origin of the widths: "approximation"; "sampler" if that did not converge,
            or the model is from LALSuite;
            "unconverged" if the sampler could not replace it; or "prior" below SNR 5.
    """

    sigma: dict[str, Any]
    low: dict[str, Any]
    high: dict[str, Any]
    sky_area_90: Any
    covariance: Floats
    fisher: Forecast
    prior: dict[str, Any]
    method: Any
    _samples: WeightedSamples | None = field(default=None, compare=False)  # of a single source

    @property
    def set_by_prior(self) -> Any:
        """Whether the SNR is below 8, where a posterior's widths depend on the prior's ranges.

        These widths then describe only the peak at the source. Below SNR 5 they are the prior's.
        """
        return np.round(self.fisher.snr, _SNR_DECIMALS) < WEAK_SNR

    def _get_shape(self) -> tuple[int, ...]:
        return self.fisher._get_shape()

    def _build_table(self) -> ResultTable:
        fisher = self.fisher._build_table()
        has_area = SKY_AREA in fisher.columns["sigma"]  # not if the position is fixed
        sigma = self.sigma | ({SKY_AREA: self.sky_area_90} if has_area else {})
        columns = {"truth": fisher.columns["truth"], "sigma": sigma}
        columns |= {"low": self.low, "high": self.high}
        return ResultTable(
            fisher.title.replace("Fisher", "Corrected", 1),
            columns | {"converged": dict.fromkeys(sigma, self.method != "unconverged")},
            tuple(columns),
            attributes={**fisher.attributes, "method": self.method},
            notes={
                **fisher.notes,
                "Below SNR 8 the prior sets the widths.": self.set_by_prior,
            },
        )


class SourceEstimate(NamedTuple):
    """One source's posterior without noise.

    Attributes:
        samples: Their `draws` (by name, with the derived quantities) and `weight` have the shape
            (sample,). They also hold `sky_area_90` and `method`, as in `CorrectedForecast`.
        space: The prior that they assume, with its intrinsic parameters.
        cutoff_rate: κ, the decrease in ln L per unit of change in ln(end frequency). Zero below
            SNR 5.
    """

    samples: WeightedSamples
    space: IntrinsicSpace
    cutoff_rate: float


def _sample_prior(
    waveform: Model, prior: Prior, constraints: Constraints, rng: np.random.Generator
) -> WeightedSamples:
    """Return draws from the prior, which is the posterior of a signal that has no peak."""
    count = _CONSTRAINED_PRIOR_SAMPLE_COUNT if constraints else _PRIOR_SAMPLE_COUNT
    draws = prior.draw_parameters(count, rng, waveform.parameters)
    draws["phase"] = draws.get("phase", draws["phi_0"])
    weight = np.full(count, 1 / count)
    area, method = CREDIBLE_LEVEL * 4 * np.pi * SQUARE_DEGREES, "prior"
    if constraints:
        draws = {name: draws[name] for name in list_parameters(waveform)}
        draws |= {name: np.full(count, value) for name, value in constraints.fixed.items()}
        log_factor = np.zeros(count) + constraints.compute_log_factor(draws, prior)
        weight, _ = normalise_log_weights(log_factor)
        if compute_kish_size(weight) < _MIN_HARMONIC_SAMPLE_SIZE or log_factor.max() == -np.inf:
            method = "unconverged"
        if min(map(constraints.get_width, ("ra", "dec"))) < np.inf:
            area = 0.0 if "ra" in constraints.fixed else np.nan
    return WeightedSamples(draws, weight, area, method)


def _run_sampler(
    waveform: Waveform, network: Network, source: Source, prior: Prior, rng: np.random.Generator
) -> WeightedSamples:
    """Return samples of the exact posterior without noise."""
    data = simulate_data(waveform, network, source, prior)
    try:
        posterior = sample_posterior(
            waveform, data, prior, rng, _SAMPLER_SAMPLE_SIZE, max_templates=_MAX_TEMPLATE_COUNT
        )
    except ConvergenceError as error:
        assert error.posterior is not None
        posterior = error.posterior
    return _convert_posterior(posterior, _MIN_SAMPLER_SAMPLE_SIZE)


def _run_harmonic_sampler(
    waveform: Model,
    network: Network,
    source: Source,
    prior: Prior,
    constraints: Constraints,
    rng: np.random.Generator,
) -> WeightedSamples:
    """Return a few samples of the exact posterior without noise, near the source."""
    # Without noise the bins are only a quadrature rule, so they need resolve no other template.
    injection = Injection(waveform, source, network.snr(waveform, source), 0.0)
    _, point = next(source.iter_batches(1))
    data = simulate_injection(injection, network, point, _ARRIVAL_WINDOW, None, even=False)
    max_cost = _MAX_WEAK_TEMPLATE_COUNT if data.snr < WEAK_SNR else _MAX_HARMONIC_TEMPLATE_COUNT
    state = HarmonicRounds(waveform, data, prior, constraints, rng)
    posterior = run_rounds(state, waveform, data, _HARMONIC_SAMPLE_SIZE, max_cost, rng)
    return _convert_posterior(posterior, _MIN_HARMONIC_SAMPLE_SIZE)


def _convert_posterior(posterior: Posterior, min_sample_size: int) -> WeightedSamples:
    """Return the sampler's result, which has converged if it has this many effective samples."""
    method = "sampler" if posterior.effective_samples >= min_sample_size else "unconverged"
    table = posterior.weighted
    draws = {name: table[name].to_numpy() for name in list_parameters(posterior.waveform)}
    return WeightedSamples(draws, table.weight.to_numpy(), posterior.sky_area_90, method)


def _has_separate_modes(
    likelihood: ZeroNoiseLikelihood, source: Source, samples: WeightedSamples
) -> bool:
    """Return whether only the Earth's rotation, or the arms' length, localises the source.

    Each mode on the sky then has its own masses, and the approximation may miss it altogether.
    """
    network = likelihood.network
    # A template's masses can absorb the part of an arm's phase that is quadratic in frequency.
    cycles = network.geometry.compute_arm_cycles(np.array([likelihood.bandwidth])).ravel()
    arm_snr = np.linalg.norm(likelihood.site_snr * (2 * np.pi * cycles) ** 2)
    by_arms = network.has_long_arms(source) and arm_snr > 1
    by_rotation = network.turns(source) and samples.sky_area_90 < _MAX_SEPARATE_MODE_AREA
    if not (by_arms or by_rotation):
        return False
    return not SkyFrame.from_network(network, likelihood.site_snr).long_baseline_count


def split_options(source: Source, options: dict[str, Any]) -> tuple[dict[str, Any], ...]:
    """Return the options that are fields of `Prior`, and then `fixed`, `priors` and `ranges`."""
    own_ranges, ranges = split_ranges(options.get("ranges"), source.extra)
    known = {"fixed": options.get("fixed"), "priors": options.get("priors"), "ranges": ranges}
    fields = {name: value for name, value in options.items() if name not in known}
    return fields | ({"ranges": own_ranges} if own_ranges else {}), known


def _reaches_time_limit(samples: WeightedSamples, prior: Prior) -> bool:
    """Return whether the prior's `time_range` would narrow the posterior of these `samples`."""
    offset = np.abs(samples.draws["geocent_time"] - np.mean(prior.time_range))
    is_outer = offset > _INNER_TIME_FRACTION * np.ptp(prior.time_range) / 2
    return bool(samples.weight @ is_outer > _MAX_OUTER_TIME_WEIGHT)


def estimate_posterior(
    waveform: Model,
    network: Network,
    source: Source,
    snr: float,
    prior: Prior | None,
    **options: Any,
) -> SourceEstimate:
    """Return the weighted samples from which one source's corrected forecast is computed.

    The random numbers are fixed, so a source gets the same result unless its rounding differs.

    Args:
        waveform: The model of the signal and of the templates.
        network: The detectors.
        source: One source with its distance, as from `Network.place`.
        snr: Its network SNR.
        prior: As in `corrected_forecast`.
        options: As in `corrected_forecast`.

    Returns:
        An estimate whose `samples` hold `draws` by name and their `weight`, of shape (sample,).

    Example:
        >>> model, network = gwlib.phenom_d(), gwlib.Network()
        >>> source = network.place(model, gwlib.Source(mass_1=36, mass_2=24, snr=24, iota=1.1))
        >>> samples = estimate_posterior(model, network, source, 24, None).samples
        >>> print(samples.method, round(samples.weight @ samples.draws["total_mass"], -1))
        approximation 60.0
    """
    check_no_distance_term(waveform, "a corrected forecast")
    # Sampling would amplify the rounding error by which `place` differs within an array.
    distance = float(f"{source['luminosity_distance']:.{_DISTANCE_DIGITS}g}")
    source, snr = source.replace(luminosity_distance=distance), round(snr, _SNR_DECIMALS)
    is_early_warning = network.time_before_merger > 0
    if snr > 0:  # otherwise there may be no band, and none is needed
        network = network.truncate_bands(waveform, source)
    rng = np.random.default_rng(0)
    options, known = split_options(source, options)
    if prior and "ranges" in options:
        prior = replace(prior, ranges={**prior.ranges, **options["ranges"]})
    constraints = Constraints.from_arguments(source, list_parameters(waveform), **known)
    source_prior = prior or build_wide_prior(waveform, network, source, snr, **options)
    if options:
        source_prior.check_source(source, waveform.parameters)
        source_prior.check_ranges(waveform.parameters)
    space = IntrinsicSpace(source_prior, waveform.carrier.parameters, constraints.fixed)
    if snr < _MIN_PEAK_SNR:
        samples, cutoff_rate = _sample_prior(waveform, source_prior, constraints, rng), 0.0
    elif isinstance(waveform, LalWaveform) or constraints:
        samples = _run_harmonic_sampler(waveform, network, source, source_prior, constraints, rng)
        cutoff_rate = 0.0
    else:
        turning = bool(network.turns(source))
        likelihood = ZeroNoiseLikelihood(
            waveform, network, space, source, turning, edge_snr_squared=POSTERIOR_EDGE_SNR_SQUARED
        )
        samples = sample_approximate_posterior(likelihood, source, snr < WEAK_SNR, rng)
        cutoff_rate = likelihood.cutoff_rate
        if _has_separate_modes(likelihood, source, samples):
            samples = samples._replace(method="unconverged")
        # The approximation has no limits on the time, but the sampler would cut such a posterior.
        fits_sampler = not (is_early_warning and _reaches_time_limit(samples, source_prior))
        if samples.method == "unconverged" and snr >= SINGLE_PEAK_SNR and fits_sampler:
            # Data for the wide prior would need far more frequency bins.
            fitted_prior = prior or fitting_prior(waveform, network, source, **options)
            samples = _run_sampler(waveform, network, source, fitted_prior, rng)
            space = IntrinsicSpace(fitted_prior, waveform.parameters)
    if (
        is_early_warning
        and samples.method == "sampler"
        and _reaches_time_limit(samples, source_prior)
    ):
        samples = samples._replace(method="unconverged")
    draws = add_derived_quantities(samples.draws, source.cosmology)
    return SourceEstimate(samples._replace(draws=draws), space, cutoff_rate)


def _summarise_estimate(
    waveform: Model, estimate: SourceEstimate, source: Source, names: tuple[str, ...]
) -> dict[str, Any]:
    """Return one source's values of the fields of `CorrectedForecast`, except `fisher`."""
    draws, weight, sky_area, method = estimate.samples
    parameters = waveform.parameters
    summary = summarise_samples(draws, weight, names, source)
    return {
        **{key: dict(zip(names, summary[key], strict=True)) for key in ("sigma", "low", "high")},
        "sky_area_90": sky_area,
        "covariance": np.cov(
            unwrap_angles(draws, weight, parameters, source), aweights=weight, bias=True
        ),
        "prior": estimate.space.prior.get_settings(parameters),
        "method": method,
    }


def _stack_results(results: list[Any], shape: tuple[int, ...]) -> Any:
    """Return each source's value, or nested dictionary of values, as arrays of this `shape`."""
    if isinstance(results[0], dict):
        return {key: _stack_results([row[key] for row in results], shape) for key in results[0]}
    return np.reshape(results, (*shape, *np.shape(results[0])))[()]


@cache
def _get_thread_controller() -> ThreadpoolController:
    """Return the controller of NumPy's BLAS threads, which takes milliseconds to build."""
    return ThreadpoolController()


def correct_sources(
    waveform: Model,
    network: Network,
    source: Source,
    prior: Prior | None,
    options: dict[str, Any],
    compute_diagnostics: Callable[[SourceEstimate, Source], dict] = lambda estimate, source: {},
) -> tuple[CorrectedForecast, dict[str, Any]]:
    """Return the `corrected_forecast`, and each source's `compute_diagnostics` stacked in arrays.

    A callback lets each source's samples be freed before the next source is sampled.
    """
    check_no_distance_term(waveform, "a corrected forecast")
    check_source_count(prod(getattr(source, "shape", ())), MAX_SOURCE_COUNT)
    source = network.place(waveform, source)
    fields, known = split_options(source, options)
    if prior and fields.keys() - {"ranges"}:
        raise ValueError(f"give either a prior or its options, not both a prior and {[*fields]}")
    if prior:
        prior.check_ranges(waveform.parameters)
        prior.check_source(source, waveform.parameters)
    # As in a study. More threads round differently, and sampling amplifies that to a few per cent.
    with _get_thread_controller().limit(limits=1):
        fisher = fisher_forecast(
            waveform, network, source, priors=known["priors"], fixed=known["fixed"]
        )
        check_max_snr(fisher.snr)
        names, results = (*fisher.parameters, *fisher.derived), []
        for single, snr in zip(source.each(), np.ravel(fisher.snr), strict=True):
            estimate = estimate_posterior(waveform, network, single, snr, prior, **options)
            summary = _summarise_estimate(waveform, estimate, single, names)
            results.append(summary | {"diagnostics": compute_diagnostics(estimate, single)})
    stacked = _stack_results(results, source.shape)
    diagnostics = stacked.pop("diagnostics")
    samples = None if source.shape else estimate.samples
    return CorrectedForecast(**stacked, fisher=fisher, _samples=samples), diagnostics


def corrected_forecast(
    waveform: Model, network: Network, source: Source, prior: Prior | None = None, **options: Any
) -> CorrectedForecast:
    """Estimate the widths, intervals and sky area of the posterior without noise.

    Unlike the Fisher matrix, this includes curved degeneracies, the prior, a waveform's abrupt end
    and further modes on the sky. The result for a source is always the same. A source for which the
    approximation does not converge is passed to `sample_posterior`, for up to half a minute. With a
    model from LALSuite the widths are always from a short run of that sampler, and scatter by about
    5%.

    Args:
        waveform: The model of the signal and of the templates.
        network: The detectors.
        source: One source or an array of up to 1,000,000, each with an SNR of at most 3000.
        prior: One prior for all the sources, which must contain them. By default each has its own,
            of the same form as its `fitting_prior`, with artificial limits far from its posterior.
        options: Fields of `Prior` that override that default. They exclude a `prior`.

    Keyword Args:
        distance_prior: "volume" (the default) is flat in D³, and "log" in ln D.
        spin_prior: "isotropic" (the default), or "flat" in each aligned spin.
        max_spin: The largest spin, or a pair with the heavier body's first. By default 0.99 for a
            black hole and 0.05 for a neutron star, raised if the source's own spin is higher.
        max_lambda: The largest tidal deformability, or a pair. By default 0 for a black hole and
            5000 for a neutron star, raised to twice the source's own if that is higher.
        fixed: The names of parameters that are known to have the source's values. They get no
            width. This, `priors` and `ranges` may accompany a `prior`.
        priors: ``{name: sigma}``, a Gaussian about the source's value that multiplies the prior.
        ranges: ``{name: (low, high)}``, a flat prior for any parameter. One that was added to the
            waveform must have a range, unless it is fixed.
        mass_range: (low, high) for each component mass, in solar masses in the detector's frame.
        chirp_mass_range: (low, high), in the same unit.
        max_total_mass: In the same unit. By default there is no limit.
        distance_range: (low, high) for the luminosity distance (Mpc).
        time_range: (low, high) for `geocent_time` (s).

    Returns:
        The corrected forecast, which also holds the Fisher forecast.

    Example:
        >>> source = gwlib.Source(mass_1=36, mass_2=24, snr=24, iota=1.1, ra=4, dec=0.2)
        >>> model, network = gwlib.phenom_d(), gwlib.Network()
        >>> corrected = gwlib.corrected_forecast(model, network, source, max_spin=0.5)
        >>> print(corrected.sigma["chi_1"] < 0.5 < corrected.fisher.sigma["chi_1"])
        True
    """
    return correct_sources(waveform, network, source, prior, options)[0]
