"""What the chapters on Rodriguez et al. share: the network, Λ, its plot, and sampling errors."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from numpy.typing import ArrayLike

from gwlib.binaries.parameters import PARAMETERS
from gwlib.binaries.prior import Prior
from gwlib.binaries.source import Source
from gwlib.companion.labels import MASS_AXIS, SYMBOLS
from gwlib.companion.style import VERMILION, WIDTH
from gwlib.detectors.network import BySite, Network
from gwlib.forecast.fisher import fisher_forecast
from gwlib.forecast.propagation import SigmaDict
from gwlib.textfiles import FilePath
from gwlib.waveforms import Waveform

# The paper calls these two groups intrinsic and extrinsic.
PHASING_PARAMETERS = list(PARAMETERS[:4])  # the masses, the phase and the time
GEOMETRY_PARAMETERS = list(PARAMETERS[4:])  # the distance, the orientation and the sky position
MASS_PARAMETERS = PHASING_PARAMETERS[:2]
# Three standard errors of the difference of two studies of the same size, in units of one study's.
SAMPLING_TOLERANCE_FACTOR = 3 * np.sqrt(2)
SAMPLING_RULE = "three standard errors of the difference between two studies of this size"
FRACTION_AXIS = r"$\Lambda = \sigma_\mathrm{Fisher} / \sigma_\mathrm{posterior}$"
FRACTION_COLUMNS = {  # for `Chapter.describe_columns`
    "fisher_over_posterior_*": """Λ, the Fisher error over the posterior's standard deviation, of
        the parameter that ends the heading (no unit)""",
    "parameter": "The name of a source parameter, as on the Conventions page",
}
SYSTEMS = {"low": "Low mass", "high": "High mass"}
REDUCED_PARAMETERS = PARAMETERS[:3]  # of Table 3; its 2-D problem frees the first two


def build_paper_network(
    sites: Sequence[str],
    noise_curve: str | None,
    f_low: float | None,
    psd_file: BySite[FilePath],
    asd_file: BySite[FilePath],
) -> Network:
    """Return a `Network` without Earth rotation, by default with the paper's initial-LIGO curve.

    `f_low` is in Hz.
    """
    curve = noise_curve or (None if psd_file or asd_file else "iligo")
    return Network(sites, curve, f_low, psd_file=psd_file, asd_file=asd_file, earth="still")


def compute_uncertainty_fractions(
    forecast: Mapping[str, Any], widths: pd.DataFrame
) -> pd.DataFrame:
    """Return Λ = σ_Fisher / σ_posterior, with a row per source and a column per parameter.

    `forecast` maps each parameter to its Fisher errors, and `widths` holds the posteriors'. Of a
    `Forecast.sigma`, only the free parameters are used.
    """
    if isinstance(forecast, SigmaDict):
        forecast = {name: forecast[name] for name in forecast.solution.problem.names}
    return pd.DataFrame(dict(forecast), index=widths.index) / widths[list(forecast)]


def add_column_prefix(table: pd.DataFrame, prefix: str = "fisher_over_posterior_") -> pd.DataFrame:
    """Return `table` with `prefix` before each heading that is the name of a source parameter."""
    return table.rename(columns={name: prefix + name for name in PARAMETERS})


def is_clear_of_prior_edges(posteriors: pd.DataFrame, prior: Prior) -> pd.Series[bool]:
    """Return which posterior means lie 2σ below η = 1/4 and the prior's upper mass limits."""
    upper_bounds = posteriors["mean"] + 2 * posteriors["sigma"]
    return (
        (upper_bounds.eta < 0.25)
        & (upper_bounds.total_mass < prior.max_total_mass)
        & (upper_bounds.mass_1 < prior.mass_range[1])
    )


def draw_fraction_panels(table: pd.DataFrame, names: Sequence[str]) -> Figure:
    """Return a figure of Λ against the column `total_mass`, coloured by the column `snr`.

    Each of `names` is a column of Λ in `table`, and gets one panel.
    """
    row_count = (len(names) + 1) // 2
    figure, grid = plt.subplots(
        row_count, 2, figsize=(WIDTH, 0.7 + 2.3 * row_count), sharex=True, squeeze=False
    )
    table = table.sort_values("snr")
    snr_norm = LogNorm(table.snr.min() / 1.01, table.snr.max() * 1.01)
    for axes, name in zip(grid.flat, names, strict=False):
        axes.axhline(1, color=VERMILION, linewidth=1, zorder=0)
        points = axes.scatter(table.total_mass, table[name], c=table.snr, s=11, norm=snr_norm)
        axes.set(yscale="log", ylabel=rf"$\Lambda$ of {SYMBOLS.get(name, name)}")
        axes.yaxis.set_minor_formatter(NullFormatter())
    for axes in grid.flat[len(names) - 2 : len(names)]:
        axes.set_xlabel(MASS_AXIS)
        axes.tick_params(labelbottom=True)
    for axes in grid.flat[len(names) :]:
        axes.set_visible(False)
    colour_bar = figure.colorbar(
        points, ax=grid, label="Network SNR", aspect=15 * row_count, format="%g"
    )
    colour_bar.set_ticks(
        [snr for snr in (2, 4, 8, 16, 32, 64, 128, 256) if 0 <= snr_norm(snr) <= 1]
    )
    colour_bar.minorticks_off()
    return figure


def compute_bootstrap_error(values: ArrayLike, statistic: Callable[..., Any]) -> float:
    """Return the standard error of `statistic(values, axis=)` from 1000 resamples, without NaN."""
    defined_values = pd.Series(np.ravel(values)).dropna().to_numpy()
    if len(defined_values) < 2:
        return np.nan
    resampled = np.random.default_rng(0).choice(defined_values, (1000, len(defined_values)))
    with np.errstate(invalid="ignore"):  # an unconstrained parameter has an infinite Λ
        return float(np.std(statistic(resampled, axis=1)))


def compute_proportion_tolerance(proportion: float, source_count: int) -> float:
    """Return 3 √(2 p (1 − p) / n), for a published `proportion` p of n sources."""
    variance = proportion * (1 - proportion) / max(source_count, 1)
    return float(SAMPLING_TOLERANCE_FACTOR * np.sqrt(variance))


def build_wide_prior(waveform: Waveform, network: Network, sources: Source) -> Prior:
    """Return a prior of the paper's form, for one binary at one distance or several.

    Each mass lies between a third of the lighter and three times the heavier, and the distance
    within a factor of ten. The chirp mass lies within 30 Fisher errors at SNR 10, but at most a
    factor of two, which keeps long signals quick. The time lies within 8 errors: 0.1 to 0.5 s.
    """
    sources = network.place(waveform, sources)
    distance = np.ravel(sources["luminosity_distance"])
    farthest_source = sources.each()[distance.argmax()]
    forecast = fisher_forecast(waveform, network, farthest_source, PARAMETERS[:5])
    chirp_mass, time = farthest_source["chirp_mass"], farthest_source["geocent_time"]
    chirp_mass_factor = np.exp(
        min(3 * forecast.snr * forecast.sigma["chirp_mass"] / chirp_mass, np.log(2))
    )
    time_half_width = np.clip(8 * forecast.sigma["geocent_time"], 0.1, 0.499)
    return Prior(
        mass_range=(farthest_source["mass_2"] / 3, farthest_source["mass_1"] * 3),
        max_total_mass=np.inf,
        distance_range=(distance.min() / 10, distance.max() * 10),
        time_range=(time - time_half_width, time + time_half_width),
        chirp_mass_range=(chirp_mass / chirp_mass_factor, chirp_mass * chirp_mass_factor),
    )


def build_reduced_sources(
    low: Sequence[float], high: Sequence[float], snr: float
) -> dict[str, Source]:
    """Return the two SYSTEMS of Table 3, from each one's values of the REDUCED_PARAMETERS."""
    return {
        system: Source(chirp_mass=chirp_mass, eta=eta, phi_0=phi_0, snr=snr)
        for system, (chirp_mass, eta, phi_0) in zip(SYSTEMS, (low, high), strict=True)
    }


def compute_reduced_bounds(
    waveform: Waveform, network: Network, sources: Mapping[str, Source]
) -> pd.DataFrame:
    """Return Table 3's true values and Fisher errors, for each system in 2 and 3 dimensions."""
    rows = [
        (system, dimensions, name, source[name], sigma)
        for system, source in sources.items()
        for dimensions in (2, 3)
        for name, sigma in fisher_forecast(
            waveform, network, source, REDUCED_PARAMETERS[:dimensions]
        ).sigma.items()
        if name in REDUCED_PARAMETERS[:dimensions]
    ]
    columns = ["system", "dimensions", "parameter", "injected", "fisher_sigma"]
    return pd.DataFrame(rows, columns=columns)


def summarise_reduced_errors(runs: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Return Table 3's two measures of error, with their standard errors.

    `runs` holds rows of `reduced_study`, and `keys` names further columns to group them by.
    """
    groups = runs.groupby([*keys, "dimensions", "parameter"], sort=False)
    return groups.agg(
        std_of_means=("mean", "std"),
        std_of_means_error=("mean", lambda means: compute_bootstrap_error(means, np.std)),
        mean_of_stds=("sigma", "mean"),
        mean_of_stds_error=("sigma", "sem"),
    ).reset_index()
