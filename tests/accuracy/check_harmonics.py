"""Check posteriors, corrected forecasts and verdicts with LALSuite's models, on fresh sources."""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd

import gwlib
from gwlib.studies import run_study

SCORED_QUANTITIES = ("chirp_mass", "mass_ratio", "chi_eff", "chi_p", "luminosity_distance")
TOLERANCE = 0.2
# Each network's sites, its low cut-off (Hz), and the largest primary mass and SNR of its sources.
NETWORKS = {"o4": (["H1", "L1", "V1"], 20, 80, 60), "et_ce": (["ET", "CE1"], None, 160, 240)}
# In today's detectors, nearly all of this population is above SNR 11.
POPULATION = gwlib.Prior(
    mass_range=(25, 70), max_total_mass=140, distance_range=(450, 900), distance_prior="volume"
)


def build_network(name: str) -> gwlib.Network:
    sites, f_low, _, _ = NETWORKS[name]
    return gwlib.Network(sites, f_low=f_low)


def draw_sources(
    model: gwlib.LalWaveform, network_name: str, count: int, seed: int
) -> gwlib.Source:
    """Return sources with isotropic spins up to 0.9, flat in ln m1 from 8 and in ln SNR from 12."""
    _, _, max_mass, max_snr = NETWORKS[network_name]
    rng = np.random.default_rng([seed, list(NETWORKS).index(network_name)])
    mass, ratio, snr, phase = rng.random((count, 4)).T
    mass_1 = 8 * (max_mass / 8) ** mass
    return (
        gwlib.Prior(max_spin=0.9)
        .draw(count, [seed, max_snr], model.parameters)
        .replace(mass_1=mass_1, mass_ratio=0.3 + 0.7 * ratio, snr=12 * (max_snr / 12) ** snr)
        .replace(phase=2 * np.pi * phase, geocent_time=0)
    )


def compare_source(source, rng, model, network, effective_samples):
    """Return one source's corrected and Fisher errors over its posterior's, and its verdicts."""
    start = time.process_time()
    verdict = gwlib.fisher_verdict(model, network, source)
    seconds = time.process_time() - start
    prior = gwlib.fitting_prior(model, network, source)
    data = gwlib.simulate_data(model, network, source, prior, even=False)
    try:
        posterior = gwlib.sample_posterior(
            model, data, prior, rng, effective_samples, max_templates=40 * effective_samples
        )
    except gwlib.ConvergenceError as error:
        posterior = error.posterior
    names = dict.fromkeys([*posterior.summary().index, "mass_ratio"])
    sigma = posterior.summary(list(names)).sigma
    return pd.DataFrame({
        "corrected": [verdict.corrected.sigma[name] for name in names] / sigma,
        "fisher": [verdict.fisher.sigma[name] for name in names] / sigma,
        "safe": [verdict.safe[name] for name in names],
        "seconds": seconds,
        "effective_samples": posterior.effective_samples,
    })  # fmt: skip


def score_forecasts(model, network_name, count, seed, effective_samples=1000, workers=None):
    """Return the fraction of sources within tolerance for each quantity, and other scores."""
    network, sources = build_network(network_name), draw_sources(model, network_name, count, seed)
    compare = partial(
        compare_source, model=model, network=network, effective_samples=effective_samples
    )
    tables = run_study(compare, sources.each(), name="widths", seed=seed, workers=workers)
    table = pd.concat(tables, keys=range(count))
    is_close = ((table.corrected - 1).abs() <= TOLERANCE).unstack().filter(SCORED_QUANTITIES)
    scores = is_close.mean()
    scores["all of these"] = is_close.all(axis=1).mean()
    scores["called safe"] = table.safe.sum()
    scores["safe is right"] = ((table.fisher[table.safe] - 1).abs() <= TOLERANCE).mean()
    scores["median seconds"], scores["mean seconds"] = table.seconds.median(), table.seconds.mean()
    scores["fewest samples"] = table.effective_samples.min()
    return scores


def compute_truth_quantiles(model, count, seed, effective_samples=100, workers=None):
    """Return the posterior quantiles of the true values in noise, or NaN if unconverged.

    Sources below SNR 11 have no posterior, and are left out.
    """
    network = build_network("o4")
    sources = POPULATION.draw(count, seed, model.parameters)
    sources = sources.take(np.linalg.norm(network.snr(model, sources), axis=1) >= 11)
    table = gwlib.injection_study(
        model,
        network,
        sources,
        POPULATION,
        seed=seed,
        effective_samples=effective_samples,
        workers=workers,
    )
    return table["truth_quantile"][[*model.parameters, *model.extrinsic_parameters]]


def time_posterior(source, rng, model, network):
    """Return the CPU time (s) of a posterior in noise with the defaults, and if it converged."""
    start = time.process_time()
    prior = gwlib.fitting_prior(model, network, source)
    data = gwlib.simulate_data(model, network, source, prior, rng)
    try:
        gwlib.sample_posterior(model, data, prior, rng)
    except gwlib.ConvergenceError:
        return time.process_time() - start, False
    return time.process_time() - start, True


def main() -> None:
    """Print the results of one check."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["corrected", "calibration", "noisy"])
    parser.add_argument("--waveform", default="IMRPhenomXPHM")
    parser.add_argument("--size", type=int, default=20, help="sources, for each network")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    model, size, seed = gwlib.named_waveform(options.waveform), options.size, options.seed
    if options.check == "calibration":
        quantiles = compute_truth_quantiles(model, size, seed, workers=options.workers)
        test = gwlib.uniformity_test(dict(quantiles.dropna().items()))
        print(pd.Series(test.p_values).round(3))
        print(f"{len(quantiles)} above SNR 11, of which {len(quantiles.dropna())} converged")
        print(f"The family's p-value is {test.p_value:.3f}")
        return
    for name in NETWORKS:
        if options.check == "corrected":
            print(name, score_forecasts(model, name, size, seed, workers=options.workers).round(2))
            continue
        task = partial(time_posterior, model=model, network=build_network(name))
        sources = draw_sources(model, name, size, seed).each()
        rows = run_study(task, sources, name="noisy", seed=seed, workers=options.workers)
        print(name, pd.DataFrame(rows, columns=["seconds", "converged"]).astype(float).describe())


if __name__ == "__main__":
    main()
