# %% [markdown]
# # The usual suspects
#
# [Heavy binaries beat the Fisher forecast](population.ipynb). Why? {cite:t}`rodriguez2013` question
# five suspects: the phase, the prior's edges, a signal that is not linear, rounding errors, and
# lucky noise. We do the same, with the sources of the last chapter. As there, $\Lambda$ is the
# Fisher error over the posterior's standard deviation $\sigma$, so a $\Lambda$ above one beats the
# bound.

# %%
from typing import Optional

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gwlib
from gwlib.checks import check_range
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import (
    Amplitude,
    Count,
    Cutoff,
    Injections,
    Noise,
    NoiseCurveName,
    NoiseFile,
    PNOrder,
    Positive,
    Range,
    Realisations,
    Seed,
    Sites,
    Workers,
)
from gwlib.companion.labels import MASS_AXIS, SYMBOLS
from gwlib.companion.published import compare
from gwlib.companion.rodriguez import (
    FRACTION_AXIS,
    FRACTION_COLUMNS,
    MASS_PARAMETERS,
    PHASING_PARAMETERS,
    SAMPLING_RULE,
    SAMPLING_TOLERANCE_FACTOR,
    build_paper_network,
    compute_bootstrap_error,
)
from gwlib.companion.rodriguez_claims import score_condition_numbers, score_edges, score_fig4
from gwlib.companion.style import BLUE, GREEN, GREY, VERMILION, WIDTH
from gwlib.companion.text import significant
from gwlib.studies import random_stream
from gwlib.validity.verdict import is_safe

# %% tags=["parameters"]
injections: Injections = 200  # Number of simulated sources
mass_range: Range = [1.0, 15.0]  # Least and greatest mass of each component, in solar masses
max_total_mass: Positive = 20.0  # Greatest total mass, in solar masses
distance_range: Range = [10.0, 40.0]  # Least and greatest distance, in Mpc
sites: Sites = ["H1", "L1", "V1"]  # Detectors, from H1, L1, V1, K1 and I1
noise_curve: Optional[NoiseCurveName] = None  # Noise at every site; by default iligo
psd_file: Optional[NoiseFile] = None  # Power spectral density to use in its place
asd_file: Optional[NoiseFile] = None  # Amplitude spectral density to use in its place
f_low: Optional[Positive] = None  # Low cut-off in Hz; by default the curve's own
pn_order: PNOrder = 2  # Post-Newtonian order of the phase
amplitude: Amplitude = "energy_flux"  # The paper's amplitude, or newtonian
cutoff: Cutoff = "template"  # Where a template ends: at its own ISCO, or fixed at the signal's
noise: Noise = "gaussian"  # Noise added to each signal: gaussian or zero
phase_prior: Positive = 6.283185307179586  # Width of the Gaussian prior on the phase, in rad
surface_points: Count = 1000  # Points on each 1-sigma surface, for Vallisneri's criterion
repeated_masses: Optional[Range] = None  # Masses of Fig. 4, in solar masses; by default 3.2, 19.7
repeats: Realisations = 5  # Noise realisations for each of them
seed: Seed = 0  # Seed of the sources and their noise
workers: Optional[Workers] = None  # Local processes; by default one for each core
scheduler: Optional[str] = None  # Address of a Dask scheduler
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter("suspects", globals(), quick={"injections": 6, "repeats": 2}, staged=True)
book_prior = gwlib.Prior(mass_range, max_total_mass, distance_range)
if repeated_masses:
    limits = book_prior.compute_total_mass_limits(asymmetry=0)
    check_range("repeated_masses", repeated_masses, *limits, "solar masses")

# %% [markdown]
# This cell repeats the last chapter's experiment, and reuses its posteriors if they are stored.

# %% tags=["show-input"]
model = gwlib.taylorf2(pn_order, amplitude, cutoff)
curve = noise_curve or (None if psd_file or asd_file else "iligo")
network = gwlib.Network(sites, curve, f_low, psd_file=psd_file, asd_file=asd_file, earth="still")
prior = gwlib.Prior(mass_range, max_total_mass, distance_range)
sources = prior.draw(injections, random_stream(seed, "population"), model.parameters)

forecast = gwlib.fisher_forecast(model, network, sources)
options = {"seed": seed, "noise": noise, "workers": workers, "scheduler": scheduler}
posteriors = gwlib.injection_study(model, network, sources, prior, fold=False, **options)
fractions = pd.DataFrame(forecast.sigma, columns=forecast.parameters) / posteriors["sigma"]

# In the paper's prior, a heavy source has a total mass of 18 to 20 solar masses.
min_mass, max_mass = prior.compute_total_mass_limits(asymmetry=0)
total_masses, heavy_threshold = sources["total_mass"], 0.9 * max_mass
is_heavy = posteriors.converged & (total_masses > heavy_threshold)
is_loud = posteriors.converged & (forecast.snr >= 10)

# %%
book_sources = prior.draw(injections, random_stream(seed, "population"), model.parameters)
chapter.check_physics(
    model=(model, gwlib.taylorf2(pn_order, amplitude, cutoff)),
    network=(network, build_paper_network(sites, noise_curve, f_low, psd_file, asd_file)),
    prior=(prior, book_prior),
    forecast=(forecast.root, gwlib.fisher_forecast(model, network, book_sources).root),
)
chapter.describe_columns(
    FRACTION_COLUMNS
    | {
        "first": "The mass parameter",
        "second": "The parameter with which it is correlated",
        "mean": "The mean over the sources of the absolute correlation coefficient",
        "median": "The median over the sources of the absolute correlation coefficient",
        "phase_prior": "The Fisher matrix's prior on the phase: none or gaussian",
        "mean_fisher_over_posterior_*": """The mean of Λ, the Fisher error over the posterior's
            standard deviation, for the named parameter, over the sources in the bin (no unit)""",
        "bin_total_mass": "The total mass at the centre of the bin, in solar masses",
        "log_r_90th_percentile": "The 90th percentile of |log r| over the 1-sigma surface",
        "passes": "Whether the source passes Vallisneri's criterion",
        "series": "Whether the row is a noise realisation of one source, or of the population",
    }
)

# %% [markdown]
# ## 1. The phase
#
# The Fisher matrix does not know that the phase $\phi_0$ lies on a circle, and can give it an error
# of many turns. Masses that are correlated with the phase might inherit the excess. This cell
# computes those correlations for every source.

# %% tags=["show-input"]
correlations = {
    (first, second): np.abs(forecast.correlation(first, second))
    for first in ("chirp_mass", "eta")
    for second in ("phi_0", "geocent_time")
}
table1 = pd.DataFrame(
    [(*pair, np.mean(values), np.median(values)) for pair, values in correlations.items()],
    columns=["first", "second", "mean", "median"],
)

# %%
cells = compare("rodriguez_table1", table1)
standard_errors = [
    compute_bootstrap_error(correlations[cell.first, cell.second], getattr(np, cell.column))
    for cell in cells.itertuples()
]
cells["tolerance"] = np.maximum(
    SAMPLING_TOLERANCE_FACTOR * np.array(standard_errors), cells.last_digit
)
chapter.comparison(
    "rodriguez_table1",
    table1,
    cells,
    caption=f"""The absolute correlation of each mass parameter with the phase and the time, in the
        Fisher forecasts of {len(fractions)} sources.""",
    rows=["first", "second"],
    labels=SYMBOLS | {"first": "Mass", "second": "With", "mean": "Mean", "median": "Median"},
    rule=f"""An entry agrees if it is within {SAMPLING_RULE}, since the paper's sources are not
        ours, or within a unit of its last printed digit.""",
)

# %%
chapter.claim_cells(
    "rodriguez_table1", "Correlations of the masses with the phase and time", cells, key="entries"
)

# %% [markdown]
# A Gaussian prior of width $s$ adds $1/s^2$ to the phase's diagonal element of the Fisher matrix.
# That limits the error of the phase, and with it whatever the masses had inherited. Like the paper,
# we treat the phase as a point on a line (`wrap=False`). That is not `gwlib`'s default, since
# phases a whole turn apart give the same signal, and a prior that tells them apart makes the errors
# too small.

# %% tags=["show-input"]
phase_prior_forecast = gwlib.fisher_forecast(
    model, network, sources, forecast.parameters, priors={"phi_0": phase_prior}, wrap=False
)
phase_prior_fractions = pd.DataFrame(phase_prior_forecast.sigma) / posteriors["sigma"]

# %%
bin_width = max_mass / 20  # one solar mass for the paper's range
bin_centres = (np.floor(total_masses / bin_width) + 0.5) * bin_width
by_prior = pd.concat({"none": fractions, "gaussian": phase_prior_fractions}, axis=1)
by_prior = by_prior.replace(np.inf, np.nan).loc[:, (slice(None), PHASING_PARAMETERS)]
binned = by_prior[is_loud].groupby(bin_centres[is_loud]).mean()
heavy_means = by_prior[is_heavy & is_loud].mean().unstack(0).loc[MASS_PARAMETERS]
# The prior removes less than half of each mass's excess over Λ = 1.
remaining_excess = (heavy_means.gaussian - 1) / (heavy_means.none - 1)
phase_matters_little = (remaining_excess.between(0.5, 1) & (heavy_means.gaussian > 1.2)).all()

figure, panels = plt.subplots(2, 2, figsize=(WIDTH, 5), sharex=True)
for axes, name in zip(panels.flat, PHASING_PARAMETERS, strict=True):
    axes.axhline(1, color=VERMILION, linewidth=1)
    axes.plot(binned["none", name], "o-", color=BLUE, markersize=3, label="No prior")
    label = rf"Prior of {phase_prior:.3g} rad on $\phi_0$"
    axes.plot(binned["gaussian", name], "s--", color=GREEN, markersize=3, label=label)
    axes.set_ylabel(rf"Mean $\Lambda$ of {SYMBOLS[name]}")
panels[1, 0].set(yscale="log", xlabel=MASS_AXIS)
panels[1, 1].set(xlabel=MASS_AXIS)
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
chapter.figure(
    "rodriguez_fig3",
    figure,
    pd.concat({name: binned[name] for name in ("none", "gaussian")})
    .add_prefix("mean_fisher_over_posterior_")
    .reset_index(names=["phase_prior", "bin_total_mass"]),
    caption=rf"""The uncertainty fraction {FRACTION_AXIS}, averaged in bins of {bin_width:.3g}
        $M_\odot$ over the {is_loud.sum()} sources with a signal-to-noise ratio (SNR) of 10 or more,
        with and without a Gaussian prior on the phase in the Fisher matrix.""",
    alt="Four line plots against total mass. "
    + chapter.conclusion(
        "The prior lowers the masses' curves a little, and they still end above one.",
        holds=phase_matters_little,
    ),
)

# %%
for name, means in heavy_means.iterrows():
    chapter.claim_range(
        "rodriguez_fig3",
        f"""Above 18 solar masses, a prior on the phase lowers Λ of {SYMBOLS[name]}, but not to 1
        (mean Λ with the prior)""",
        key=f"{name}_lowered",
        published="lower, above 1",
        computed=means.gaussian,
        at_least=1,
        at_most=means.none,
    )

# %%
chapter.say(
    chapter.conclusion(
        rf"""Above a total mass of {heavy_threshold:g} $M_\odot$, the prior takes the mean $\Lambda$
        of the chirp mass from {significant(heavy_means.none.chirp_mass)} to
        {significant(heavy_means.gaussian.chirp_mass)}, and that of the symmetric mass ratio $\eta$
        from {significant(heavy_means.none.eta)} to {significant(heavy_means.gaussian.eta)}.""",
        holds=(is_heavy & is_loud).any(),
        otherwise=rf"This run has no source of SNR 10 or more above {heavy_threshold:g} $M_\odot$.",
    ),
    """Such a prior is hard to justify. Extending the phase over several turns only repeats the
    likelihood, so it would leave the posterior of the masses as it is.""",
)

# %% [markdown]
# ## 2. The prior's edges
#
# A posterior stops at $\eta = 1/4$ and at the prior's largest masses, while a Fisher ellipse
# extends beyond them. This cell finds the sources whose Fisher range stays below $\eta = 1/4$, and
# those whose posterior is *clear of the edges*: its mean is two standard deviations from each.

# %% tags=["show-input"]
is_eta_physical = sources["eta"] + forecast.sigma["eta"] <= 0.25
upper = posteriors["mean"] + 2 * posteriors["sigma"]
is_clear = (upper.eta < 0.25) & (upper.total_mass < max_mass) & (upper.mass_1 < prior.mass_range[1])

mass_fractions = fractions[["chirp_mass", "eta"]].assign(snr=forecast.snr)
clear_medians = mass_fractions[is_heavy & is_clear].median()
edge_medians = mass_fractions[is_heavy & ~is_clear].median()

# %%
chapter.say(
    rf"""The Fisher $1\sigma$ range of $\eta$ stays below $1/4$ for {is_eta_physical.mean():.0%} of
    the sources.""",
    chapter.conclusion(
        rf"""Of the {is_heavy.sum()} posteriors above {heavy_threshold:g} $M_\odot$,
        {is_clear[is_heavy].sum()} are clear of the edges. Their median $\Lambda$ of the chirp mass
        is {significant(clear_medians.chirp_mass, 2)}, against
        {significant(edge_medians.chirp_mass, 2)} for the others.""",
        holds=(is_heavy & is_clear).any() and (is_heavy & ~is_clear).any(),
    ),
    chapter.conclusion(
        "So the bound is beaten without the edges.", holds=clear_medians.chirp_mass > 1.2
    ),
    chapter.conclusion(
        f"""That does not show that the edges do nothing, because the two groups are not alike: the
        clear ones are louder, with a median SNR of {clear_medians.snr:.0f} against
        {edge_medians.snr:.0f}. [A later chapter](cutoff.ipynb) separates the two effects.""",
        holds=clear_medians.snr > 1.2 * edge_medians.snr,
    ),
)

# %%
score_edges(chapter, is_eta_physical.mean(), is_clear[is_heavy].mean(), clear_medians.chirp_mass)

# %% [markdown]
# ## 3. A signal that is not linear
#
# The Fisher matrix replaces the signal by its tangent. {cite:t}`vallisneri2008` proposed a check:
# step by $\Delta\theta$ to the $1\sigma$ surface, and measure how far the true change $\Delta h$ is
# from the linear one,
#
# $$
# |\log r| = \tfrac12 \big\langle \Delta h - \Delta\theta^a \partial_a h \,\big|\,
# \Delta h - \Delta\theta^b \partial_b h \big\rangle .
# $$
#
# Here $r$ is a ratio of the linear signal's likelihood and the exact one's. A source passes if
# $|\log r| \le 0.1$ at 90% of the points. This cell tests every source.

# %% tags=["show-input"]
rng = random_stream(seed, "surface")
linearity = gwlib.linearity(model, network, sources, rng, surface_points, forecast.parameters)
log_r_90 = np.quantile(linearity.log_r, 0.9, axis=-1, method="higher")
print(linearity.passes.sum(), "of", linearity.passes.size, "sources pass")

# %%
figure, axes = plt.subplots(figsize=(WIDTH, 3.6))
axes.axhline(0.1, color=VERMILION, linewidth=1)
scatter = axes.scatter(forecast.snr, np.minimum(log_r_90, 1e6), c=total_masses, s=12)
axes.set(xscale="log", yscale="log", xlabel="Network SNR", ylabel=r"90th percentile of $|\log r|$")
axes.xaxis.set_major_formatter("{x:g}")
figure.colorbar(scatter, label=MASS_AXIS)
chapter.figure(
    "linearity",
    figure,
    pd.DataFrame(
        {"total_mass": total_masses, "snr": forecast.snr, "log_r_90th_percentile": log_r_90}
    ).assign(passes=linearity.passes),
    caption=f"""Vallisneri's criterion, from {surface_points} points on each source's $1\\sigma$
        surface. A source passes below the line. Values above $10^6$ are drawn at $10^6$.""",
    alt="A cloud of points against SNR, and a line at the threshold. "
    + chapter.conclusion("They lie almost wholly above it.", holds=linearity.passes.mean() < 0.1),
)

# %%
fails = pd.Series(~linearity.passes)
has_safe_masses = is_safe(fractions[MASS_PARAMETERS]).all(axis=1)
is_light_and_safe = has_safe_masses & (total_masses < heavy_threshold / 2)
for key, group, rows in [
    ("most_fail", "sources", fails),
    ("light_ones_fail", "light sources with accurate Fisher mass errors", fails[is_light_and_safe]),
]:
    chapter.claim_range(
        "rodriguez_linearity",
        f"Most {group} fail Vallisneri's criterion (share)",
        key=key,
        published="most",
        computed=rows.mean(),
        at_least=0.5,
        evidence="#item-linearity",
    )

# %%
chapter.say(
    "The criterion judges all the parameters at once, so one nonlinear direction fails a source.",
    chapter.conclusion(
        rf"""For {is_light_and_safe.sum()} sources below {heavy_threshold / 2:g} $M_\odot$, the
        Fisher errors of both masses are within 20% of the posterior's widths. Of those,
        {fails[is_light_and_safe].sum()} fail it.""",
        holds=is_light_and_safe.any(),
    ),
    chapter.conclusion(
        """It rejects light and heavy sources alike, so it does not single out the ones that
        beat the bound.""",
        holds=fails[is_light_and_safe].mean() > 0.5 and fails[is_heavy].mean() > 0.5,
    ),
)

# %% [markdown]
# ## 4. Rounding errors
#
# A matrix whose condition number nears $10^{16}$ cannot be inverted in double precision. That
# number depends on the units, so this cell also scales each matrix to a unit diagonal. `gwlib` does
# not invert the matrix itself: it works with [a square root](square_root_inverse.ipynb), which
# loses half as many digits.

# %% tags=["show-input"]
matrices = gwlib.fisher_matrix(model, network, sources, forecast.parameters)
scales = np.sqrt(np.diagonal(matrices, axis1=1, axis2=2))
# The covariance is root @ root.T, so the condition number is that of the root, squared.
raw_conditions = np.linalg.cond(forecast.root) ** 2
scaled_conditions = np.linalg.cond(scales[..., None] * forecast.root) ** 2

# %%
worst_angle = np.degrees(np.arccos(abs(np.cos(sources["iota"][raw_conditions.argmax()]))))
score_condition_numbers(chapter, raw_conditions, worst_angle)

# %%
chapter.say(
    chapter.conclusion(
        f"""In solar masses, Mpc, seconds and radians, the median condition number is
        {significant(np.median(raw_conditions), 2)}, and {(raw_conditions < 1e15).mean():.0%} of the
        matrices are below $10^{{15}}$. The largest is {significant(raw_conditions.max(), 2)}, for a
        source that is {worst_angle:.1f}° from face-on. After scaling, the median is
        {significant(np.median(scaled_conditions), 2)} and the largest is
        {significant(scaled_conditions.max(), 2)}.""",
        holds=np.isfinite(raw_conditions).all(),
        otherwise="In this run some of the matrices are singular.",
    )
)

# %% [markdown]
# ## 5. Lucky noise
#
# Each posterior saw one noise realisation. To see how much that matters, we analyse a light and a
# heavy source repeatedly. The paper gives their total masses, 3.2 and 19.7 $M_\odot$, and says that
# both lie at least one Fisher error from every edge of the prior. This function finds such a source
# for a given total mass.


# %% tags=["show-input"]
def draw_interior_source(total_mass, rng):
    """Return the first draw that is a Fisher error from every prior edge, or else the best one."""
    candidates = prior.draw(2000, rng, model.parameters)
    candidates = candidates.replace(total_mass=total_mass, eta=candidates["eta"])
    sigma = gwlib.fisher_forecast(model, network, candidates).sigma
    min_mass_fraction = max(prior.mass_range[0], total_mass - prior.mass_range[1]) / total_mass
    limits = {
        "total_mass": (0, prior.max_total_mass),
        "eta": (min_mass_fraction * (1 - min_mass_fraction), 0.25),
        "luminosity_distance": prior.distance_range,
    }
    margins = [
        np.minimum(candidates[name] - low, high - candidates[name]) / sigma[name]
        for name, (low, high) in limits.items()
    ]
    return candidates.take(np.minimum(np.min(margins, axis=0), 1).argmax())


# %% [markdown]
# A study of copies of one source then gives each copy its own noise.

# %% tags=["show-input"]
# By default these are the paper's masses, mapped linearly on to the prior's range of total mass.
masses = repeated_masses or np.interp([3.2, 19.7], [2, 20], [min_mass, max_mass])
repeated = []
for index, mass in enumerate(masses):
    source = draw_interior_source(mass, random_stream(seed, "repeated", index))
    copies = source.replace(gmst=np.full(repeats, source["gmst"]))
    study = gwlib.injection_study(
        model, network, copies, prior, fold=False, name=f"repeats {index}", **options
    )
    fisher = gwlib.fisher_forecast(model, network, source, forecast.parameters)
    table = fisher.sigma["chirp_mass"] / study["sigma"][["chirp_mass"]]  # Lambda
    repeated.append(table.assign(total_mass=mass, eta=source["eta"], snr=fisher.snr))

# %%
light_fractions, heavy_fractions = (table.chirp_mass for table in repeated)
population = mass_fractions.assign(total_mass=total_masses, eta=sources["eta"])[is_loud]
figure, axes = plt.subplots(figsize=(WIDTH, 3.6))
axes.axhline(1, color=VERMILION, linewidth=1)
axes.plot(
    "total_mass", "chirp_mass", ".", data=population, color=GREY, alpha=0.3, label="Population"
)
for table, marker, colour in zip(repeated, "os", (BLUE, GREEN), strict=True):
    style = {"color": colour, "fillstyle": "none", "markersize": 7}
    label = rf"$\eta = {table.eta[0]:.3f}$, SNR {table.snr[0]:.0f}"
    axes.plot(table.total_mass, table.chirp_mass, marker, label=label, **style)
axes.set(xlabel=MASS_AXIS, ylabel=rf"$\Lambda$ of {SYMBOLS['chirp_mass']}")
axes.legend(loc="upper left")
series = {"first source": repeated[0], "second source": repeated[1], "population": population}
chapter.figure(
    "rodriguez_fig4",
    figure,
    pd.concat(series, names=["series"])
    .reset_index(level=0)
    .rename(columns={"chirp_mass": "fisher_over_posterior_chirp_mass"}),
    caption=f"""The uncertainty fraction {FRACTION_AXIS} of the chirp mass, for two sources in
        {repeats} noise realisations each. The faint points are the population above SNR 10.""",
    alt="Two columns of points, one for each source. "
    + chapter.conclusion(
        "The light source's lie near or below one, and the heavy source's well above.",
        holds=light_fractions.max() < 1.2 < heavy_fractions.min(),
    ),
)

# %%
score_fig4(chapter, light_fractions, heavy_fractions)

# %% [markdown]
# ## What it means

# %%
chapter.say(
    chapter.conclusion(
        rf"""At {masses[1]:.3g} $M_\odot$, $\Lambda$ of the chirp mass lies between
        {heavy_fractions.min():.2f} and {heavy_fractions.max():.2f} in all {repeats} noise
        realisations, so one lucky realisation does not explain it.""",
        holds=(heavy_fractions > 1.2).all(),
    ),
    chapter.conclusion(
        """The phase accounts for a small part of the gap, and sources that are clear of the prior's
        edges beat the bound too. No suspect accounts for all of it.""",
        holds=phase_matters_little and clear_medians.chirp_mass > 1.2,
    ),
    "To remove all the suspects at once, the paper [shrinks the problem](few_parameters.ipynb).",
)

# %% [markdown]
# ## Against the paper

# %%
chapter.scorecard()

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - Tighten the prior with `gwlib run suspects -p phase_prior 1`. Can one width put both the light
#   and the heavy sources at $\Lambda = 1$?
# - Run `-p repeats 50` to see the whole distribution over the noise.
