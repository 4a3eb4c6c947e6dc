"""The jobs on which gwlib is timed. `python workloads.py JOB [ARGUMENT...]` reports one."""

import resource
import sys
import time

import numpy as np
from forecast_problems import (
    GWFAST_BATCH_SIZE,
    GWFISH_CALL_COUNTS,
    PROBLEMS,
    SOURCE,
    draw_light_binaries,
)
from posterior_problems import ANALYSES, EFFECTIVE_SAMPLES
from stopwatch import measure_cpu_time, report_metrics

import gwlib
from gwlib.forecast.harmonic_jacobian import compute_source_derivatives
from gwlib.inference.samplers.template_bank import build_template_bank

NETWORK = gwlib.Network(noise_curve="iligo")


def time_first_forecast(model: str) -> None:
    """Report the CPU time (s) from the start of Python to a forecast for one source."""
    if model in ("taylorf2", "phenom_a"):
        gwlib.fisher_forecast(getattr(gwlib, model)(), NETWORK, SOURCE)
    else:
        (problem,) = (problem for problem in PROBLEMS.values() if problem.model == model)
        problem.build_forecaster()(problem.draw_sources(1))
    report_metrics(seconds=time.process_time())


def time_fisher(key: str, count: int = 0) -> None:
    """Report the CPU time (s) a source, the peak memory, and the first source's SNR."""
    problem = PROBLEMS[key]
    count = count or problem.batch_size
    forecast, sources = problem.build_forecaster(), problem.draw_sources(count)
    repeat_count = 1500 if count == 1 else 3

    def run_forecast() -> None:
        if key in GWFISH_CALL_COUNTS:  # a repeat would otherwise reuse the finite differences
            compute_source_derivatives.cache_clear()
        forecast(sources)

    seconds = measure_cpu_time(run_forecast, repeat_count) / count
    unit = 1 if sys.platform == "darwin" else 1024  # bytes
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    snr = forecast(problem.draw_sources(1)).snr.item()
    report_metrics(seconds=seconds, peak_megabytes=peak / 1e6, first_snr=snr)


def time_lal_calls(key: str) -> None:
    """Report the CPU time (s) a source of as many direct calls of LALSuite as GWFish costs."""
    import lal
    import lalsimulation

    problem, call_count = PROBLEMS[key], GWFISH_CALL_COUNTS[key]
    waveform, sources = (
        gwlib.named_waveform(problem.model),
        problem.draw_sources(problem.batch_size),
    )
    names = "spin_1x", "spin_1y", "chi_1", "spin_2x", "spin_2y", "chi_2"
    points = [waveform.to_orbital_frame(source) for source in sources.each()]
    frequency = lal.CreateREAL8Sequence(1000)
    frequency.data = np.geomspace(20, 512, 1000)

    def run_calls() -> None:
        for point in points:
            lalsimulation.SimInspiralChooseFDWaveformSequence(
                0.0, point["mass_1"] * lal.MSUN_SI, point["mass_2"] * lal.MSUN_SI,
                *(point.get(name, 0.0) for name in names), 20.0, 1e6 * lal.PC_SI, point["iota"],
                None, getattr(lalsimulation, problem.model), frequency,
            )  # fmt: skip

    call_seconds = measure_cpu_time(run_calls, 3) / len(points)
    report_metrics(seconds=call_count * call_seconds, call_count=call_count)


def time_corrected() -> None:
    """Report the CPU time (s) of a call, averaged over a population."""
    waveform, prior, sources = gwlib.taylorf2(), gwlib.Prior(), draw_light_binaries(50).each()

    def run_forecasts() -> list[gwlib.CorrectedForecast]:
        return [gwlib.corrected_forecast(waveform, NETWORK, source, prior) for source in sources]

    report_metrics(seconds=measure_cpu_time(run_forecasts, 5) / len(sources))


def time_verdicts(key: str) -> None:
    """Report the CPU time (s) a source for errors and verdicts, in a batch."""
    problem = PROBLEMS[key]
    waveform, network = getattr(gwlib, problem.model)(), problem.build_network()
    sources = problem.draw_sources(
        GWFAST_BATCH_SIZE
    )  # the cost varies, so exactly the peer's sources
    seconds = measure_cpu_time(lambda: gwlib.fisher_verdict(waveform, network, sources), 5)
    snr = np.linalg.norm(network.snr(waveform, sources.take(0)))
    report_metrics(seconds=seconds / GWFAST_BATCH_SIZE, first_snr=snr)


def time_second_order(count: int = 1000) -> None:
    """Report the CPU time (s) a point of a grid of masses, for the set-up of Vitale & Zanolin."""
    total_mass, eta = np.geomspace(4, 200, count // 10)[:, None], np.linspace(0.1, 0.25, 10)
    grid = gwlib.Source(total_mass=total_mass, eta=eta, snr=10)
    free = ("luminosity_distance", "geocent_time", "phi_0", "total_mass", "eta")
    arguments = gwlib.phenom_a(), gwlib.Network("H1", "aligo", earth="still"), grid, free
    report_metrics(
        seconds=measure_cpu_time(lambda: gwlib.second_order(*arguments), 3) / np.prod(grid.shape)
    )


def time_second_order_spins() -> None:
    """Report the CPU time (s) of a call for one source with 11 parameters, as a mean of 20."""
    problem = PROBLEMS["fisher_phenom_d"]
    waveform, network, sources = (
        gwlib.phenom_d(),
        problem.build_network(),
        problem.draw_sources(20).each(),
    )

    def run_expansions() -> list[object]:
        return [gwlib.second_order(waveform, network, source) for source in sources]

    report_metrics(seconds=measure_cpu_time(run_expansions, 5) / len(sources))


def time_posterior(key: str) -> None:
    """Report the CPU time (s) from the source to its noise-free posterior, and two sigmas."""
    waveform, network, source, prior, _, long_run_size = ANALYSES[key]()
    rng, posteriors = np.random.default_rng(0), []

    def run_analysis() -> None:
        build_template_bank.cache_clear()  # a search's bank is for this prior, so it would count
        data = gwlib.simulate_data(waveform, network, source, prior)
        size = long_run_size or EFFECTIVE_SAMPLES
        posteriors.append(gwlib.sample_posterior(waveform, data, prior, rng, size))

    seconds = measure_cpu_time(run_analysis, 3 if long_run_size else 11)
    if long_run_size:
        seconds *= long_run_size / np.median([x.effective_samples for x in posteriors[1:]])
    sigma = sum(posterior.summary().sigma for posterior in posteriors) / len(posteriors)
    report_metrics(
        seconds=seconds, chirp_mass_sigma=sigma.chirp_mass, distance_sigma=sigma.luminosity_distance
    )


def time_injections(count: int = 200, seed: int = 2013) -> None:
    """Report the CPU times (s) of noisy posteriors in the whole prior, with data and search."""
    waveform, prior = gwlib.taylorf2(2, "energy_flux"), gwlib.Prior()

    def time_injection(source: gwlib.Source, rng: np.random.Generator) -> float:
        start = time.process_time()
        data = gwlib.simulate_data(waveform, NETWORK, source, prior, rng)
        gwlib.sample_posterior(waveform, data, prior, rng, EFFECTIVE_SAMPLES)
        return time.process_time() - start

    rng = np.random.default_rng(seed)
    time_injection(SOURCE, *rng.spawn(1))  # loads the compiled code
    durations = list(
        map(time_injection, prior.draw(count, rng).each(), rng.spawn(count), strict=True)
    )
    report_metrics(mean=np.mean(durations), median=np.median(durations), longest=max(durations))


JOBS = {
    "first_forecast": time_first_forecast,
    "fisher": time_fisher,
    "lal_calls": time_lal_calls,
    "corrected": time_corrected,
    "verdicts": time_verdicts,
    "second_order": time_second_order,
    "second_order_spins": time_second_order_spins,
    "posterior": time_posterior,
    "injections": time_injections,
}

if __name__ == "__main__":
    job, *arguments = sys.argv[1:]
    JOBS[job](*(int(argument) if argument.isdigit() else argument for argument in arguments))
