# %% [markdown]
# # Two hundred posteriors
#
# The Cramér-Rao bound says that no unbiased measurement beats the Fisher error. It is therefore
# common to treat a Fisher forecast as a best case. {cite:t}`rodriguez2013` put that to the test.
# They simulated 200 binaries, measured each with a full Bayesian analysis, and found that the heavy
# ones were measured *better* than the bound allows.
#
# This chapter repeats the experiment. Their sources and noise were not published, so we draw our
# own, and the two studies can agree only statistically.

# %%
from typing import Optional

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import (
    Amplitude,
    Cutoff,
    Injections,
    Noise,
    NoiseCurveName,
    NoiseFile,
    PNOrder,
    Positive,
    Range,
    Samples,
    Seed,
    Sites,
    Workers,
)
from gwlib.companion.labels import SYMBOLS
from gwlib.companion.rodriguez import (
    FRACTION_AXIS,
    FRACTION_COLUMNS,
    GEOMETRY_PARAMETERS,
    MASS_PARAMETERS,
    SAMPLING_RULE,
    add_column_prefix,
    build_paper_network,
    draw_fraction_panels,
)
from gwlib.companion.rodriguez_claims import (
    compute_trend_z_score,
    score_fig1,
    score_fig2,
    score_table2,
)
from gwlib.companion.style import GREY, WIDTH
from gwlib.companion.text import significant
from gwlib.studies import random_stream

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
effective_samples: Samples = 1000  # Effective sample size of each posterior
seed: Seed = 0  # Seed of the sources and their noise
workers: Optional[Workers] = None  # Local processes; by default one for each core
scheduler: Optional[str] = None  # Address of a Dask scheduler
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter("population", globals(), quick={"injections": 6}, staged=True)

# %% [markdown]
# ## The experiment
#
# The paper's signal is an inspiral to second post-Newtonian order, with
# [nine parameters](conventions.md), in three detectors with the noise of initial LIGO. Its prior is
# flat in the two masses and in the logarithm of distance, and isotropic in position and
# orientation. We draw the sources from the same prior that will analyse them.
#
# The forecast for each source is the inverse of the Fisher matrix
# $\Gamma_{ab} = \langle \partial_a h | \partial_b h\rangle$ at its true parameters. Here $h$ is the
# signal, and the brackets are the noise's [inner product](error_tables.ipynb#the-detector), summed
# over the detectors. This cell draws the sources and computes all their Fisher errors.

# %% tags=["show-input"]
model = gwlib.taylorf2(pn_order, amplitude, cutoff)
curve = noise_curve or (None if psd_file or asd_file else "iligo")
network = gwlib.Network(sites, curve, f_low, psd_file=psd_file, asd_file=asd_file, earth="still")
prior = gwlib.Prior(mass_range, max_total_mass, distance_range)

sources = prior.draw(injections, random_stream(seed, "population"), model.parameters)
forecast = gwlib.fisher_forecast(model, network, sources)
# A row for each source, and a column for each free parameter
fisher_sigma = pd.DataFrame(forecast.sigma, columns=forecast.parameters)
print("Free parameters:", *fisher_sigma)

# %%
book_sources = prior.draw(injections, random_stream(seed, "population"), model.parameters)
chapter.check_physics(
    model=(model, gwlib.taylorf2(pn_order, amplitude, cutoff)),
    network=(network, build_paper_network(sites, noise_curve, f_low, psd_file, asd_file)),
    prior=(prior, gwlib.Prior(mass_range, max_total_mass, distance_range)),
    forecast=(forecast.root, gwlib.fisher_forecast(model, network, book_sources).root),
)

# %% [markdown]
# The measurement itself is a posterior. For data $d$ and parameters $\theta$ with the prior
# $p(\theta)$, it is
#
# $$
# p(\theta \,|\, d) \propto p(\theta)\, \exp\!\Big[\langle d | h(\theta)\rangle
# - \tfrac12 \langle h(\theta) | h(\theta)\rangle\Big] .
# $$
#
# The paper compares the two standard deviations $\sigma$ through their ratio, which it calls the
# *uncertainty fraction*:
#
# $$
# \Lambda = \sigma_\text{Fisher} / \sigma_\text{posterior} .
# $$
#
# If $\Lambda < 1$, the Fisher error is optimistic, as a lower bound may be. If $\Lambda > 1$, the
# posterior beats the bound. Here is the whole experiment for the heaviest source: we simulate its
# data, sample its posterior, and divide.

# %% tags=["show-input"]
heaviest = int(sources["total_mass"].argmax())
rng = random_stream(seed, "injections", heaviest)
noise_rng = rng if noise == "gaussian" else None
data = gwlib.simulate_data(model, network, sources.take(heaviest), prior, noise_rng)
posterior = gwlib.sample_posterior(model, data, prior, rng, effective_samples)

# As in the paper, fold=False keeps the equivalent modes of the phase and the polarisation.
posterior_sigma = posterior.summary(forecast.parameters, fold=False).sigma
errors = pd.DataFrame({"Fisher": fisher_sigma.loc[heaviest], "posterior": posterior_sigma})
print(errors.assign(Lambda=errors.Fisher / errors.posterior).map("{:.3g}".format))

# %% [markdown]
# The masses are in solar masses, the time in seconds, the distance in Mpc and the angles in
# radians. For a weak signal [our sampler](sampler_method.ipynb) first searches the whole prior.
# From a signal-to-noise ratio (SNR) of 15, where no distant peak can compete, it starts at the true
# masses.
#
# `gwlib.injection_study` takes those same steps for every source, on all cores, and stores each
# result for later chapters. At full size it needs a few minutes.

# %% tags=["show-input"]
options = {"seed": seed, "noise": noise, "workers": workers, "scheduler": scheduler}
posteriors = gwlib.injection_study(
    model, network, sources, prior, effective_samples=effective_samples, fold=False, **options
)
converged = posteriors.converged.to_numpy()
fractions = fisher_sigma / posteriors["sigma"][fisher_sigma.columns]  # Lambda

# %%
results = fractions.reindex(columns=list(dict.fromkeys([*gwlib.PARAMETERS, *fractions])))
results = results.assign(total_mass=sources["total_mass"], snr=forecast.snr)[converged]
chapter.say(f"""
    The median network SNR is {np.median(forecast.snr):.0f}, the largest is
    {forecast.snr.max():.0f}, and {(forecast.snr < 8).sum()} of the {len(fractions)} sources are
    below SNR 8. The sampler reached {effective_samples} effective samples in every parameter for
    {converged.sum()} sources, and failed for {(~converged).sum() or "none"}. A failure enters no
    statistic.
""")
UNIT = "the parameter that ends the heading, in the unit of that parameter's own column"
chapter.describe_columns(
    FRACTION_COLUMNS
    | {
        "converged": "Whether the sampler converged. If not, the posterior's columns are empty",
        "fisher_sigma_*": f"The Fisher error of {UNIT}",
        "posterior_mean_*": f"The posterior's mean of {UNIT}",
    }
)
summaries = [posteriors[name].add_prefix(f"posterior_{name}_") for name in ("mean", "sigma")]
chapter.data(
    "injections",
    pd.DataFrame(dict(sources))
    .assign(snr=forecast.snr, converged=converged)
    .join([fisher_sigma.add_prefix("fisher_sigma_"), *summaries]),
    caption="Every source, with its Fisher errors and its posterior's means and widths.",
)

# %% [markdown]
# ## Masses, phase and time

# %%
panel_names = [name for name in fractions if name not in GEOMETRY_PARAMETERS]
weak_rows, loud_rows = results[results.snr < 8], results[results.snr >= 10]
# The paper's heavy sources are those above 18 of at most 20 solar masses.
heavy_threshold = 0.9 * prior.compute_total_mass_limits(asymmetry=0)[1]
heavy_threshold = min(heavy_threshold, np.floor(loud_rows.total_mass.max()))  # for a small study
heavy_loud_rows = loud_rows[loud_rows.total_mass > heavy_threshold]
light_rows = loud_rows[loud_rows.total_mass < heavy_threshold / 2]
heavy_medians, light_medians = heavy_loud_rows.median(), light_rows.median()
# The factor 1.2 is the upper limit of Λ for a safe Fisher error.
has_mass_trend = (heavy_medians > 1.2 * np.maximum(light_medians, 1))[MASS_PARAMETERS].all()
underestimates_weak = weak_rows.chirp_mass.median() < 0.5
chapter.figure(
    "rodriguez_fig1",
    draw_fraction_panels(results, panel_names),
    add_column_prefix(results[["total_mass", "snr", *panel_names]]),
    caption=f"""The Fisher error over the posterior's standard deviation, {FRACTION_AXIS}, for the
        masses, phase and time of {len(results)} simulated binaries. Above the line the posterior is
        narrower than the Fisher forecast.""",
    alt="A scatter plot against total mass for each parameter. "
    + chapter.conclusion("For the two masses the points rise with mass.", holds=has_mass_trend),
)

# %%
chapter.say(
    "**Weak signals.**",
    chapter.conclusion(
        rf"""Below SNR 8 the median $\Lambda$ of the chirp mass is
        {significant(weak_rows.chirp_mass.median(), 2)}, and the smallest is
        {significant(weak_rows.chirp_mass.min(), 2)}.""",
        holds=len(weak_rows) > 0,
        otherwise="This run has no posterior below SNR 8.",
    ),
    chapter.conclusion(
        """Noise can mimic so faint a signal almost anywhere in the prior, so the posterior has
        distant peaks that the Fisher matrix cannot see. That breaks no bound.""",
        holds=underestimates_weak,
    ),
)
chapter.say(
    "**Heavy binaries.**",
    chapter.conclusion(
        rf"""Among the sources of SNR 10 or more, the median $\Lambda$ of the chirp mass is
        {significant(light_medians.chirp_mass, 2)} below a total mass of {heavy_threshold / 2:g}
        $M_\odot$, and {significant(heavy_medians.chirp_mass, 2)} above {heavy_threshold:g}
        $M_\odot$. For the symmetric mass ratio $\eta$ those medians are
        {significant(light_medians.eta, 2)} and {significant(heavy_medians.eta, 2)}.""",
        holds=len(light_rows) > 0 and len(heavy_loud_rows) > 0,
        otherwise="This run has too few sources of SNR 10 or more to compare heavy with light.",
    ),
    chapter.conclusion("That rise with mass is the paper's puzzle.", holds=has_mass_trend),
)

# %%
score_fig1(chapter, results, heavy_threshold)
chapter.keep(
    injections=injections,
    heavy_chirp_mass=heavy_medians.chirp_mass,
    finding=chapter.conclusion(
        f"""So do we. Of our {injections} sources, {len(heavy_loud_rows)} are above
        {heavy_threshold:g} solar masses and SNR 10. For those, the Fisher error of the chirp mass
        is a median {heavy_medians.chirp_mass:.1f} times the posterior's width.""",
        holds=has_mass_trend,
        otherwise="The sources of this build do not show that.",
    ),
)

# %% [markdown]
# ## Distance, orientation and sky position

# %%
max_trend = max(abs(compute_trend_z_score(name, results)) for name in GEOMETRY_PARAMETERS)
is_face_on = np.abs(np.cos(sources["iota"])) > 0.9
max_face_on_fraction = loud_rows.luminosity_distance[is_face_on[loud_rows.index]].max()
overestimates_distance = 10 < max_face_on_fraction < np.inf
has_wide_sky_posterior = (results[["ra", "dec"]] < 0.5).any(axis=1)
chapter.figure(
    "rodriguez_fig2",
    draw_fraction_panels(results, GEOMETRY_PARAMETERS),
    add_column_prefix(results[["total_mass", "snr", *GEOMETRY_PARAMETERS]]),
    caption=f"""The uncertainty fraction {FRACTION_AXIS} of the distance, inclination, polarisation
        angle, right ascension and declination, for the same {len(results)} binaries.""",
    alt="Five scatter plots against total mass. "
    + chapter.conclusion(
        "None has a trend, and some points of the distance lie far above one.",
        holds=max_trend < 3 and overestimates_distance,
    ),
)

# %%
chapter.say(
    chapter.conclusion(
        rf"""A binary seen nearly face-on looks the same if it tilts a little and comes closer,
        or if its phase and polarisation turn together. The Fisher matrix is then nearly
        singular, and $\Lambda$ of the distance reaches {significant(max_face_on_fraction, 2)}. The
        posterior stays finite because the signal is not linear, and because the prior is
        bounded.""",
        holds=overestimates_distance,
    ),
)
chapter.say(
    chapter.conclusion(
        f"""For {has_wide_sky_posterior.mean():.0%} of the sources, the posterior of a sky angle is
        more than twice as wide as the Fisher error.""",
        holds=has_wide_sky_posterior.any(),
    ),
    chapter.conclusion(
        """Three detectors record the same arrival times from a source and from its mirror image in
        their plane, and the Fisher matrix describes only one of the two positions.""",
        holds=len(network.sites) == 3 and has_wide_sky_posterior[loud_rows.index].any(),
    ),
)

# %%
score_fig2(chapter, results)

# %% [markdown]
# ## Is it the point where the matrix is computed?
#
# Noise moves the posterior's peak away from the truth, so perhaps the Fisher matrix should be
# computed at the peak. This cell recomputes it at each posterior's best-fitting sample, and takes
# the mean and the median of $\Lambda$ at both points.

# %% tags=["show-input"]
best_samples = posteriors["max_likelihood"].loc[converged, fisher_sigma.columns]
best_fits = sources.take(converged).replace(**best_samples)
best_fit_forecast = gwlib.fisher_forecast(model, network, best_fits, forecast.parameters)
best_fit_sigma = pd.DataFrame(best_fit_forecast.sigma, best_samples.index, forecast.parameters)
fractions_at = {
    "injected": fractions[converged],
    "max_likelihood": best_fit_sigma / posteriors["sigma"].loc[converged, fisher_sigma.columns],
}
# An unconstrained parameter has an infinite Fisher error, which the mean leaves out.
table2 = pd.DataFrame(
    {f"mean_{point}": ratios[np.isfinite(ratios)].mean() for point, ratios in fractions_at.items()}
    | {f"median_{point}": ratios.median() for point, ratios in fractions_at.items()}
)

# %%
cells = score_table2(chapter, table2, fractions_at)
heavy_at_best_fit = fractions_at["max_likelihood"].reindex(heavy_loud_rows.index).median()
heavy_at_best_fit = heavy_at_best_fit.reindex(MASS_PARAMETERS)
chapter.claim_range(
    "rodriguez_table2",
    """With the Fisher matrix at the best fit, sources above 18 solar masses and SNR 10 still beat
    the bound in both masses (smaller median Λ)""",
    key="trend_at_best_fit",
    published="above 1",
    computed=heavy_at_best_fit.min(),
    at_least=1,
)

# %%
LABELS = SYMBOLS | {"parameter": "Parameter"}
for statistic in ("mean", "median"):
    for point, text in {"injected": "at the truth", "max_likelihood": "at the best fit"}.items():
        LABELS[f"{statistic}_{point}"] = f"{statistic.title()}, {text}"
        description = f"The {statistic} of Λ over the sources, with the Fisher matrix {text}"
        chapter.describe_columns({f"{statistic}_{point}": description})
chapter.comparison(
    "rodriguez_table2",
    table2.reset_index(names="parameter"),
    cells,
    caption=rf"""The mean and the median of $\Lambda$ over {len(results)} sources, with the Fisher
        matrix at the true parameters and at the best fit.""",
    rule=f"""The paper's sources are not ours, so an entry agrees if it is within {SAMPLING_RULE}.
        The tolerance is at most half of the paper's value, because one outlier can make the
        standard error of a mean as large as the mean itself.""",
    rows=["parameter"],
    labels=LABELS,
)
median_changes = table2.median_max_likelihood / table2.median_injected - 1
max_median_change = median_changes.reindex(MASS_PARAMETERS).abs().max(skipna=False)
iota_fractions = results.iota.replace(np.inf, np.nan).fillna(0)
outlier_share = iota_fractions.nlargest(1).div(iota_fractions.sum()).max()
outlier_angle = np.degrees(np.arccos(abs(np.cos(sources["iota"][iota_fractions.idxmax()]))))

# %%
chapter.say(
    chapter.conclusion(
        rf"""Moving the matrix to the best fit changes the median $\Lambda$ of the chirp mass and of
        $\eta$ by at most {max_median_change:.1%}.""",
        holds=np.isfinite(max_median_change),
    ),
    chapter.conclusion(
        "The heavy binaries still beat the bound, so the choice of point is not the explanation.",
        holds=has_mass_trend and (heavy_at_best_fit > 1.2).all(),
    ),
)
chapter.say(
    chapter.conclusion(
        rf"""The large means describe outliers, and not the population. One source, which is
        {outlier_angle:.1f}° from face-on, supplies {outlier_share:.0%} of the mean $\Lambda$ of the
        inclination at the truth. Another draw of the sources would give another mean, so agreement
        in these entries tells as little as disagreement.""",
        holds=overestimates_distance and outlier_share > 0.5 and outlier_angle < 10,
    )
)

# %% [markdown]
# An angle that wraps round a circle has no unique standard deviation. We cut the circle where that
# makes the spread least, so that a sharp peak at zero stays sharp. The paper does not say what it
# did, so this cell also cuts the circle at zero.

# %% tags=["show-input"]
angles = fisher_sigma.columns.intersection(["phi_0", "psi", "ra"])
cut_medians = pd.DataFrame(
    {
        "least_spread": (fisher_sigma / posteriors["sigma"])[angles].median(),
        "at_zero": (fisher_sigma / posteriors["plain_sigma"])[angles].median(),
    }
)

# %%
CUTS = {"least_spread": "where the spread is least", "at_zero": "at zero"}
CUTS = {f"median_ratio_cut_{name}": text for name, text in CUTS.items()}
chapter.describe_columns(
    {name: f"Median Λ of the angle, with its circle cut {text}" for name, text in CUTS.items()}
)
chapter.table(
    "wrapped_angles",
    cut_medians.add_prefix("median_ratio_cut_").reset_index(names="parameter"),
    caption=r"The median $\Lambda$ of the angles that wrap, under two definitions of their width.",
    labels=LABELS | {name: f"Cut {text}" for name, text in CUTS.items()},
)

# %% [markdown]
# ## Are the posteriors right?
#
# A sampler that explores too little would also give narrow posteriors. But the sources were drawn
# from the prior, so in noise a correct posterior must put the truth below its 10th percentile one
# time in ten, and so on for every percentile. This cell tests whether the posterior probability
# below the truth is uniform between 0 and 1, for each parameter.

# %% tags=["show-input"]
quantiles = posteriors["truth_quantile"].loc[converged, fisher_sigma.columns]
calibration = gwlib.uniformity_test(dict(quantiles))  # Kolmogorov-Smirnov tests, judged together
print(f"p = {calibration.p_value:.2f}")

# %%
probabilities = np.linspace(0, 1, 201)
figure, axes = plt.subplots(figsize=(WIDTH, 4.6))
for coverage in (0.68, 0.95, 0.997):
    band = np.array(stats.binom.interval(coverage, len(quantiles), probabilities)) / len(quantiles)
    axes.fill_between(probabilities, *band, color=GREY, alpha=0.13, linewidth=0)
for index, name in enumerate(quantiles):
    label = f"{SYMBOLS.get(name, name)}: {calibration.p_values[name]:.2f}"
    axes.ecdf(quantiles[name], label=label, linewidth=1.1, linestyle="-" if index < 7 else "--")
axes.set(xlim=(0, 1), ylim=(0, 1), aspect=1, xlabel="Posterior probability below the truth")
axes.set_ylabel("Share of the sources")
axes.legend(title="$p$-value", loc="center left", bbox_to_anchor=(1, 0.5))
chapter.describe_columns(
    {"truth_quantile_*": "The posterior probability below the true value of the named parameter"}
)
chapter.figure(
    "pp_plot",
    figure,
    quantiles.add_prefix("truth_quantile_"),
    caption=f"""Where the truth falls in each of {len(quantiles)} posteriors. Calibrated posteriors
        follow the diagonal, and the bands hold 68%, 95% and 99.7% of such curves at each point. The
        legend gives each parameter's Kolmogorov-Smirnov $p$-value.""",
    alt="A cumulative curve for each parameter, and grey bands along the diagonal. "
    + chapter.conclusion("The curves pass the test of following it.", holds=calibration.passed),
)

# %%
chapter.claim_range(
    "rodriguez_sampler",
    "The posteriors are calibrated (p-value of the nine parameters together, by Holm's method)",
    key="pp_test",
    published="passes",
    computed=calibration.p_value,
    at_least=calibration.level,
    evidence="#item-pp-plot",
)

# %% [markdown]
# ## What it means

# %%
chapter.say(
    chapter.conclusion(
        "The posteriors pass the test of calibration at the 1% level.",
        holds=noise == "gaussian" and calibration.passed,
        otherwise="The posteriors fail the test of calibration at the 1% level."
        if noise == "gaussian"
        else "The test of calibration needs noise, so it does not apply to this run.",
    ),
    chapter.conclusion(
        "For weak signals the Fisher error is far too small, as was known.",
        holds=underestimates_weak,
    ),
    chapter.conclusion(
        """For some loud sources the Fisher error of the distance is far too large, so it is not a
        safe lower bound on a posterior's width.""",
        holds=overestimates_distance,
    ),
    chapter.conclusion(
        r"""The surprise is that $\Lambda$ of both masses rises with the total mass, and
        [the next chapter](suspects.ipynb) looks for the cause.""",
        holds=has_mass_trend,
        otherwise=r"""This run does not show the paper's rise of $\Lambda$ with mass, whose cause
        [the next chapter](suspects.ipynb) looks for.""",
    ),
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
# - Draw another population with `gwlib run population -p seed 1`. Which means in Table 2 survive?
# - Add two detectors with `-p sites H1,L1,V1,K1,I1`, and watch the sky angles.
# - Tighten the calibration test with `-p injections 1000`.
# - In the first shown cell, set `model = gwlib.phenom_d()`, which adds the merger and frees two
#   spins. Do the heavy binaries still beat the bound?
