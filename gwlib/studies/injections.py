"""Injection studies: the posteriors of many simulated signals, summarised in one table."""

from functools import partial

import numpy as np
import pandas as pd

from gwlib.binaries.prior import Prior
from gwlib.binaries.source import Source
from gwlib.checks import check_choice, check_range
from gwlib.constants import Floats
from gwlib.detectors.network import Network
from gwlib.inference.data import simulate_data
from gwlib.inference.fitting_prior import fitting_prior
from gwlib.inference.posterior import ConvergenceError, list_summary_names
from gwlib.inference.reduced import reduced_posterior
from gwlib.inference.samplers.importance_sampler import sample_posterior
from gwlib.studies.runner import run_study
from gwlib.waveforms import Model, Waveform

_STATISTICS = ["mean", "sigma", "plain_sigma", "max_likelihood", "low", "high", "truth_quantile"]
_BATCH_SIZE = 10  # noise realisations in a task of `reduced_study`; it sets their random streams


def _analyse_injection(
    source: Source | None,
    rng: np.random.Generator,
    waveform: Model,
    network: Network,
    prior: Prior | None,
    has_noise: bool,
    effective_samples: int,
    fold: bool,
) -> Floats | None:
    """Return the posterior's summary, shape (statistic, parameter), or None if unconverged.

    A `source` of None is one that the study skips.
    """
    if source is None:
        return None
    prior = prior or fitting_prior(waveform, network, source)
    data = simulate_data(waveform, network, source, prior, rng if has_noise else None)
    try:
        posterior = sample_posterior(waveform, data, prior, rng, effective_samples)
    except ConvergenceError:
        return None
    summary = posterior.summary(fold=fold)
    summary["truth_quantile"] = [
        posterior.fraction_below(name, source[name]) for name in summary.index
    ]
    return np.transpose(summary[_STATISTICS].to_numpy())


def injection_study(
    waveform: Model,
    network: Network,
    sources: Source,
    prior: Prior | None,
    *,
    seed: int,
    noise: str = "gaussian",
    effective_samples: int = 1000,
    fold: bool = True,
    min_snr: float = 0.0,
    name: str = "injections",
    workers: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Simulate each source's data, sample its posterior, and tabulate the summaries.

    Args:
        waveform: The model of both the signals and the templates.
        network: The detectors.
        sources: The injections, shape (source,).
        prior: The prior of every posterior; with None, each source's `fitting_prior`.
        seed: With `name` and a source's index, it alone determines that source's noise.
        noise: "gaussian" or "zero".
        effective_samples: The target effective sample size of each posterior.
        fold: As in `Posterior.summary`.
        min_snr: A source with a lower network SNR is skipped, and counts as unconverged. The others
            keep their noise, which they would not in a shorter array of `sources`.
        name: The name of the random streams and of the progress bar.
        workers: The number of local processes; by default one for each core.
        scheduler: The address of a Dask scheduler to use instead.

    Returns:
        A row for each source, read as ``table["sigma"]["eta"]``. The first level of the columns has
        those of `Posterior.summary` and `truth_quantile`, the posterior probability below the true
        value; the second has the parameters. If `converged` is False, the row holds NaN.

    Example:
        >>> model, network = gwlib.taylorf2(), gwlib.Network(noise_curve="iligo")
        >>> sources = gwlib.Source(mass_1=[10], mass_2=5, snr=30, iota=1.1, ra=4.0, dec=0.2)
        >>> table = gwlib.injection_study(
        ...     model, network, sources, None, seed=0, effective_samples=100, workers=1
        ... )
        >>> table["mean"]["chirp_mass"].round().tolist()
        [6.0]
    """
    check_choice("noise", noise, ("gaussian", "zero"))
    check_range("min_snr", min_snr, 0, np.inf)
    sources = network.place(waveform, sources)
    if prior:
        prior.check_ranges(waveform.parameters)
        prior.check_source(sources, waveform.parameters)
    analyse = partial(
        _analyse_injection,
        waveform=waveform,
        network=network,
        prior=prior,
        has_noise=noise == "gaussian",
        effective_samples=effective_samples,
        fold=fold,
    )
    snrs = np.ravel(np.linalg.norm(network.snr(waveform, sources), axis=-1))
    tasks = [x if snr >= min_snr else None for x, snr in zip(sources.each(), snrs, strict=True)]
    summaries = run_study(
        analyse, tasks, name=name, seed=seed, workers=workers, scheduler=scheduler
    )
    columns = pd.MultiIndex.from_product([_STATISTICS, list_summary_names(waveform)])
    missing = np.full(len(columns), np.nan)
    rows = [missing if summary is None else summary.ravel() for summary in summaries]
    table = pd.DataFrame(rows, columns=columns)
    table["converged", ""] = [summary is not None for summary in summaries]
    return table


def _analyse_realisations(
    count: int, rng: np.random.Generator, waveform: Waveform, network: Network, source: Source
) -> list[dict[str, object]]:
    """Return the rows of `reduced_study` for `count` noise realisations."""
    prior, rows = fitting_prior(waveform, network, source), []
    for _ in range(count):
        data = simulate_data(waveform, network, source, prior, rng.spawn(1)[0])
        for free_phase in (False, True):
            moments = reduced_posterior(waveform, data, source, free_phase)
            rows += [
                {"dimensions": len(moments), "parameter": name, "mean": mean, "sigma": sigma}
                for name, (mean, sigma) in moments.items()
            ]
    return rows


def reduced_study(
    waveform: Waveform,
    network: Network,
    source: Source,
    realisations: int,
    *,
    seed: int,
    name: str,
    workers: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Compute `reduced_posterior` for one source in many noise realisations.

    Args:
        waveform: The model of both the signal and the templates.
        network: The detectors.
        source: One source.
        realisations: The number of noise realisations.
        seed: The seed of the noise.
        name: The name of the random streams and of the progress bar. A longer study with the same
            `name` and `seed` begins with the shorter one.
        workers: The number of local processes; by default one for each core.
        scheduler: The address of a Dask scheduler to use instead.

    Returns:
        The posterior's `mean` and `sigma` for each `realisation`, `parameter` and number of
        `dimensions`: 2 for the chirp mass and eta, and 3 with a free phase.

    Example:
        >>> model, network = gwlib.taylorf2(), gwlib.Network(noise_curve="iligo")
        >>> source = gwlib.Source(mass_1=10, mass_2=5, snr=50)
        >>> table = gwlib.reduced_study(model, network, source, 1, seed=0, name="a", workers=1)
        >>> table.parameter.tolist()
        ['chirp_mass', 'eta', 'chirp_mass', 'eta', 'phi_0']
    """
    counts = np.diff([*range(0, realisations, _BATCH_SIZE), realisations]).tolist()
    source = network.place(waveform, source)
    analyse = partial(_analyse_realisations, waveform=waveform, network=network, source=source)
    batches = run_study(analyse, counts, name=name, seed=seed, workers=workers, scheduler=scheduler)
    table = pd.DataFrame([row for batch in batches for row in batch])
    return table.assign(realisation=table.groupby(["dimensions", "parameter"]).cumcount())
