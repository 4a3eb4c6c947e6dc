# %% [markdown]
# # Why the posterior beat the bound
#
# {cite:t}`rodriguez2013` left their main result unexplained. {cite:t}`mandel2014` later gave the
# reason, and it lies in the waveform: each template stops dead at a frequency that depends on its
# mass. This chapter shows the effect, switches it off, and measures how much of the puzzle goes
# with it. The puzzle's measure is $\Lambda$, the Fisher error over the posterior's standard
# deviation $\sigma$.

# %%
from dataclasses import replace
from itertools import product
from typing import Optional

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import sympy as sp

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import (
    Amplitude,
    Binary,
    Injections,
    LoudSnr,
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
    distinct_list,
    number,
)
from gwlib.companion.labels import MASS_AXIS, SYMBOLS
from gwlib.companion.rodriguez import (
    FRACTION_AXIS,
    FRACTION_COLUMNS,
    PHASING_PARAMETERS,
    SYSTEMS,
    add_column_prefix,
    build_paper_network,
    compute_bootstrap_error,
    draw_fraction_panels,
    is_clear_of_prior_edges,
)
from gwlib.companion.style import BLUE, GREEN, GREY, ORANGE, VERMILION, WIDTH, plain_ticks
from gwlib.forecast.cutoff import compute_cutoff_rate
from gwlib.studies import random_stream
from gwlib.waveforms import FREQUENCY, ISCO_FREQUENCY, Piece

Snrs, TaperWidth = distinct_list(number(8, 300)), number(0.05, 0.2)

# %% tags=["parameters"]
low_mass: Binary = [1.650, 0.2244, 2.38]  # Light source: chirp mass (solar masses), eta, phi_0
high_mass: Binary = [6.257, 0.169, 5.32]  # Heavy source: chirp mass (solar masses), eta, phi_0
snr: LoudSnr = 50.0  # Network signal-to-noise ratio of both, from 15 to 300
realisations: Realisations = 30  # Noise realisations for each source and ending
taper_width: TaperWidth = 0.15  # Width of the smooth ending, as a share of the ISCO frequency
snrs: Snrs = [10, 14, 20, 28, 40, 56, 80]  # Signal-to-noise ratios for the heavy source
injections: Injections = 200  # Number of simulated sources
least_snr: Positive = 10.0  # SNR from which a simulated source gets posteriors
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
noise: Noise = "gaussian"  # Noise added to each signal: gaussian or zero
seed: Seed = 0  # Seed of the sources and their noise
workers: Optional[Workers] = None  # Local processes; by default one for each core
scheduler: Optional[str] = None  # Address of a Dask scheduler
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter(
    "cutoff", globals(), quick={"injections": 6, "realisations": 4, "snrs": [15, 40]}, staged=True
)

# %% [markdown]
# ## An edge is information
#
# For a total mass $M$, the inspiral template ends at the innermost stable circular orbit (ISCO),
#
# $$
# f_\text{ISCO} = \frac{1}{6^{3/2}\pi M} \approx 220\ \text{Hz}\ \frac{20\,M_\odot}{M} .
# $$
#
# In initial LIGO that is far up in the noise for a light binary, and in the best band for a heavy
# one. A template of slightly wrong mass then either misses a sliver of the signal or adds a sliver
# that is not there. Without noise, both cost half the sliver's share of the squared SNR $\rho^2$.
# For the likelihood $L$, with the Fisher matrix $\Gamma$ and an error $\delta\theta$,
#
# $$
# \ln L \approx -\tfrac12\, \Gamma_{ab}\, \delta\theta^a \delta\theta^b - \kappa\, |\delta \ln M| ,
# \qquad \kappa = \frac12 \left.\frac{d\rho^2}{d\ln f}\right|_{f_\text{ISCO}} .
# $$
#
# The second term has a corner at the truth, so no derivative can describe it. The Fisher matrix
# leaves it out, and the [proof of the bound](cramer_rao.ipynb), which differentiates the
# likelihood, does not apply.
#
# We compare three endings: the paper's **template cut**; a **fixed band**, in which the data and
# all templates stop at the true ISCO; and a **smooth taper** that follows each template's own ISCO.
# The two sources are those of the paper's Table 3.

# %% tags=["show-input"]
model = gwlib.taylorf2(pn_order, amplitude)
window = (1 - sp.tanh((FREQUENCY / ISCO_FREQUENCY - 1) / taper_width)) / 2
end_frequencies = [(1 + offset * taper_width) * ISCO_FREQUENCY for offset in (-3, 4)]
tapered_pieces = [Piece(model.pieces[0].amplitude * window, end) for end in end_frequencies]
models = {
    "template": model,
    "fixed": replace(model, cutoff="fixed"),
    "taper": gwlib.Waveform(f"Tapered {model.name}", model.phase, tapered_pieces),
}
curve = noise_curve or (None if psd_file or asd_file else "iligo")
network = gwlib.Network(sites, curve, f_low, psd_file=psd_file, asd_file=asd_file, earth="still")
binaries = {
    system: gwlib.Source(chirp_mass=chirp_mass, eta=eta, phi_0=phi_0, snr=snr)
    for system, (chirp_mass, eta, phi_0) in {"low": low_mass, "high": high_mass}.items()
}

# %% [markdown]
# This cell gives the heavy source's template a wrong total mass, along the line on which the chirp
# mass, the mass ratio $\eta$ and the phase make up for it best. It compares the exact
# likelihood there with the formula above.

# %% tags=["show-input"]
reduced_parameters = ["chirp_mass", "eta", "phi_0"]
offsets = np.linspace(-3, 3, 241)  # the error in ln M, in units of its Fisher error
slices = {}
for ending, waveform in models.items():
    source = network.place(waveform, binaries["high"])
    covariance = gwlib.fisher_forecast(waveform, network, source, reduced_parameters).covariance
    gradient = np.array([1 / source["chirp_mass"], -3 / (5 * source["eta"]), 0])  # of ln M
    log_mass_sigma = np.sqrt(gradient @ covariance @ gradient)
    steps = zip(reduced_parameters, covariance @ gradient / log_mass_sigma, strict=True)
    templates = {**source, **{name: source[name] + step * offsets for name, step in steps}}
    source_prior = gwlib.fitting_prior(waveform, network, source)
    data = gwlib.simulate_data(waveform, network, source, source_prior)  # without noise
    peak = gwlib.log_likelihood(waveform, data, source)
    rate = compute_cutoff_rate(waveform, network, source)  # each site's κ over its squared SNR
    kappa = np.sum(rate * network.snr(waveform, source) ** 2)
    table = slices[ending] = pd.DataFrame({"log_mass_error": log_mass_sigma * offsets})
    table["log_likelihood"] = gwlib.log_likelihood(waveform, data, templates) - peak
    table["fisher_parabola"] = -(offsets**2) / 2
    table["parabola_with_edge"] = table.fisher_parabola - kappa * abs(table.log_mass_error)

# %%
chapter.check_physics(
    model=(model, gwlib.taylorf2(pn_order, amplitude)),
    network=(network, build_paper_network(sites, noise_curve, f_low, psd_file, asd_file)),
)
ENDING_LABELS = {"template": "Template cut", "fixed": "Fixed band", "taper": "Smooth taper"}
figure, panels = plt.subplots(1, 3, figsize=(WIDTH, 3.2), sharex=True, sharey=True)
for axes, (ending, label) in zip(panels, ENDING_LABELS.items(), strict=True):
    table = slices[ending]
    error_pct = 100 * table.log_mass_error
    axes.plot(error_pct, table.log_likelihood, color=BLUE, linewidth=3, alpha=0.6, label="Exact")
    axes.plot(error_pct, table.fisher_parabola, "--", color=VERMILION, label="Fisher")
    if ending == "template":
        axes.plot(error_pct, table.parabola_with_edge, ":", color="black", label="Fisher and edge")
    axes.set(title=label, xlabel=r"Error in $M$ (%)", ylim=(-4.5, 0.3))
panels[0].set_ylabel(r"$\ln L - \ln L_\mathrm{max}$")
figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
# The largest difference in ln L from the parabola, within one Fisher error of the truth.
differences = {
    ending: (table.log_likelihood - table.fisher_parabola)[abs(offsets) <= 1].abs().max()
    for ending, table in slices.items()
}
chapter.describe_columns(
    {
        "ending": "How a template ends: cut at its own ISCO (template), fixed, or taper",
        "log_mass_error": "The template's ln(total mass) minus the source's, to first order",
        "log_likelihood": "The exact ln L without noise, minus its value at the source",
        "fisher_parabola": "The Fisher matrix's approximation to log_likelihood",
        "parabola_with_edge": "That parabola minus kappa times the size of log_mass_error",
    }
)
chapter.figure(
    "likelihood_slices",
    figure,
    pd.concat(slices, names=["ending"]).reset_index(level=0),
    caption=rf"""The likelihood without noise of the heavy source
        ({binaries["high"]["total_mass"]:.1f} $M_\odot$, SNR {snr:g}) against the error in its total
        mass, for each ending.""",
    alt="The likelihood and the Fisher parabola, for three endings. "
    + chapter.conclusion(
        "The template cut gives a cusp inside the parabola. The other endings follow it.",
        holds=max(differences["fixed"], differences["taper"]) < 0.1
        and differences["template"] > 0.3,
    ),
)

# %% [markdown]
# ## Table 3, three ways
#
# If the edge is the cause, removing it should restore the bound in the
# [two- and three-parameter problems](few_parameters.ipynb). So should smoothing it: the taper's
# frequency still depends on the mass, but now the derivatives see it. This cell computes those
# posteriors in many noise realisations, and divides their mean width by the Fisher error.

# %% tags=["show-input"]
study_options = {"seed": seed, "workers": workers, "scheduler": scheduler}
tables = []
for (ending, waveform), (system, source) in product(models.items(), binaries.items()):
    table = gwlib.reduced_study(
        waveform, network, source, realisations, name=system, **study_options
    )
    for dimensions, rows in table.groupby("dimensions"):
        fisher = gwlib.fisher_forecast(waveform, network, source, reduced_parameters[:dimensions])
        fisher_sigma = rows.parameter.map(fisher.sigma)
        tables.append(rows.assign(ending=ending, system=system, fisher_sigma=fisher_sigma))
problems = pd.concat(tables).groupby(["ending", "system", "dimensions", "parameter"], sort=False)
errors = problems.agg(fisher_sigma=("fisher_sigma", "first"), mean_of_stds=("sigma", "mean"))
errors["width_over_fisher"] = errors.mean_of_stds / errors.fisher_sigma

# %%
scatters = problems["mean"].agg(
    std_of_means="std", std_of_means_error=lambda means: compute_bootstrap_error(means, np.std)
)
endings = errors.join(scatters).assign(mean_of_stds_error=problems.sigma.sem()).reset_index()
cells = endings.assign(
    Problem=endings.system.map(SYSTEMS) + endings.dimensions.map(", {}-D".format),
    Error=endings.parameter.map(SYMBOLS),
    ending=endings.ending.map(ENDING_LABELS),
    text=endings.width_over_fisher.map("{:.2f}".format)
    + (endings.std_of_means / endings.fisher_sigma).map(" ({:.2f})".format),
)
display_table = cells.pivot_table("text", ["Problem", "Error"], "ending", "first", sort=False)
chapter.describe_columns(
    {
        "system": "The source: low or high mass",
        "dimensions": "The number of free parameters: 2 for the masses, and 3 with the phase",
        "parameter": """The parameter that the row is about. The unit of chirp_mass is the solar
            mass, that of phi_0 is the radian, and eta has none""",
        "fisher_sigma": "The Fisher error, in the parameter's unit",
        "mean_of_stds": "The mean of the posteriors' standard deviations, in the parameter's unit",
        "std_of_means": "The standard deviation of the posteriors' means, in the parameter's unit",
        "width_over_fisher": "The ratio of mean_of_stds to fisher_sigma",
        "*_error": "The standard error of the column without this suffix, in the same unit",
    }
)
chapter.table(
    "three_endings",
    endings,
    caption=f"""The posterior's mean width over the Fisher error, for each ending, from
        {realisations} noise realisations at SNR {snr:g}. In brackets is the scatter of the
        posterior's mean over the Fisher error, which is uncertain by about
        {1 / np.sqrt(2 * realisations - 2):.0%}.""",
    shown=display_table.reset_index(),
)

# %%
max_deviation = (errors.width_over_fisher - 1).abs().groupby("ending").max()
heavy_ratios = errors.width_over_fisher.sort_index()["template", "high", :, "chirp_mass"]
chapter.say(
    f"""With the template cut, the posterior's mean width differs from the Fisher error by up to
    {max_deviation["template"]:.0%}. The largest difference is {max_deviation["fixed"]:.1%} in a
    fixed band, and {max_deviation["taper"]:.1%} with the taper.""",
    chapter.conclusion(
        """This also explains why the gap opens only when the phase is free. With the phase known,
        the chirp measures the total mass well, and the edge adds little. Freeing the phase weakens
        the chirp's measurement and leaves the edge's as it was.""",
        holds=heavy_ratios[3] < 0.9 < heavy_ratios[2],
    ),
)

# %% [markdown]
# ## Figure 1 without the edge
#
# Now we analyse the [population](population.ipynb) again in a fixed band, with the same sources and
# the same noise. We skip the weakest sources, whose posteriors are the slowest to sample.

# %% tags=["show-input"]
prior = gwlib.Prior(mass_range, max_total_mass, distance_range)
sources = prior.draw(injections, random_stream(seed, "population"), model.parameters)
# As in Fig. 1, fold=False lets the degenerate modes of the phase add to its width.
options = {"noise": noise, "fold": False, "min_snr": least_snr} | study_options
posteriors = {
    ending: gwlib.injection_study(models[ending], network, sources, prior, **options)
    for ending in ("template", "fixed")
}
forecast = gwlib.fisher_forecast(models["fixed"], network, sources)
fractions = pd.DataFrame(forecast.sigma) / posteriors["fixed"]["sigma"]  # Λ

# %%
chapter.check_physics(prior=(prior, gwlib.Prior(mass_range, max_total_mass, distance_range)))
converged = posteriors["template"].converged & posteriors["fixed"].converged
fixed_band = fractions[PHASING_PARAMETERS].assign(
    total_mass=sources["total_mass"], snr=forecast.snr
)
chapter.describe_columns(FRACTION_COLUMNS)
chapter.figure(
    "fixed_band",
    draw_fraction_panels(fixed_band, PHASING_PARAMETERS),
    add_column_prefix(fixed_band),
    caption=f"""The uncertainty fraction {FRACTION_AXIS} of [Fig. 1](#item-rodriguez-fig1), in a
        fixed band. Of its {injections} sources, {(forecast.snr >= least_snr).sum()} have an SNR of
        {least_snr:g} or more, and the posteriors of {converged.sum()} of those converged with both
        endings.""",
    alt="The four scatter plots of Figure 1 again: the uncertainty fraction against total mass.",
)

# %% [markdown]
# What remains can be split further. In a fixed band, the [corrected
# forecast](better_forecasts.ipynb) adds two things to the Fisher Gaussian: the prior with its
# edges, and the bend of the likelihood's valley, which is followed out to them. Its width
# $\sigma_\text{prior}$ needs no data. Then, exactly,
#
# $$
# \Lambda = \underbrace{\frac{\sigma_\text{fixed band}}{\sigma_\text{template cut}}}_\text{cut-off}
# \times \underbrace{\frac{\sigma_\text{Fisher}}{\sigma_\text{prior}}}_\text{prior and bend}
# \times \underbrace{\frac{\sigma_\text{prior}}{\sigma_\text{fixed band}}}_\text{the rest} .
# $$
#
# This cell computes the three factors for each source.

# %% tags=["show-input"]
mass_parameters = ["chirp_mass", "eta"]
corrected = gwlib.corrected_forecast(models["fixed"], network, sources, prior)
factors = {}
for name in mass_parameters:
    cut_sigma, fixed_sigma = (table["sigma"][name] for table in posteriors.values())
    factors[name] = pd.DataFrame(
        {
            "cutoff_factor": fixed_sigma / cut_sigma,
            "prior_factor": forecast.sigma[name] / corrected.sigma[name],
            "remaining_factor": corrected.sigma[name] / fixed_sigma,
            "fisher_over_posterior": forecast.sigma[name] / cut_sigma,
        }
    ).dropna()

# %%
FACTOR_STYLES = {
    "cutoff_factor": {"label": "Cut-off", "fmt": "o-", "color": BLUE},
    "prior_factor": {"label": "Prior and bend", "fmt": "s-", "color": ORANGE},
    "remaining_factor": {"label": "The rest", "fmt": "^-", "color": GREEN},
    "fisher_over_posterior": {"label": r"$\Lambda$", "fmt": "D-", "color": "black"},
}
bin_edges = np.linspace(*prior.compute_total_mass_limits(asymmetry=0), 7)
bin_centres = pd.cut(fixed_band.total_mass, bin_edges, labels=(bin_edges[1:] + bin_edges[:-1]) / 2)
figure, panels = plt.subplots(1, 2, figsize=(WIDTH, 3.6), sharey=True)
binned = {}
for axes, name in zip(panels, mass_parameters, strict=True):
    mass_bins = np.log(factors[name]).groupby(bin_centres.astype(float))
    means = np.exp(mass_bins.mean())
    binned[name] = means.join((means * mass_bins.sem()).add_suffix("_error"))
    axes.axhline(1, color=GREY, linewidth=1)
    for factor, style in FACTOR_STYLES.items():
        axes.errorbar(means.index, means[factor], binned[name][f"{factor}_error"], **style)
    axes.set(title=SYMBOLS[name], xlabel=MASS_AXIS)
panels[0].set_ylabel("Factor")
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
chapter.describe_columns(
    {
        "parameter": "The parameter that the row is about. Each ratio is a bin's geometric mean",
        "bin_total_mass": "The centre of the bin of total mass, in solar masses",
        "cutoff_factor": "The posterior's width in a fixed band over that with the template cut",
        "prior_factor": "The Fisher error over the corrected forecast in a fixed band",
        "remaining_factor": "That corrected forecast over the posterior's width in a fixed band",
        "fisher_over_posterior": "Lambda with the template cut: the product of the three factors",
    }
)
chapter.figure(
    "three_factors",
    figure,
    pd.concat(binned, names=["parameter", "bin_total_mass"]).reset_index(),
    caption=rf"""The uncertainty fraction $\Lambda$ and its three factors, as geometric means in
        bins of total mass over those {converged.sum()} sources. Bars are standard errors.""",
    alt="The three factors and their product against total mass, for each mass parameter.",
)

# %%
# The factors in the heaviest bin, or NaN if there is no bin.
chirp_bin, eta_bin = (binned[name].tail(1).max() for name in mass_parameters)
chapter.say(
    chapter.conclusion(
        rf"""In the heaviest bin, $\Lambda$ of the chirp mass is
        {chirp_bin.fisher_over_posterior:.2f}. The cut-off gives a factor of
        {chirp_bin.cutoff_factor:.2f}, the prior and the bend give {chirp_bin.prior_factor:.2f}, and
        {chirp_bin.remaining_factor:.2f} is left over. For $\eta$, $\Lambda$ is
        {eta_bin.fisher_over_posterior:.2f}, and the same factors are {eta_bin.cutoff_factor:.2f},
        {eta_bin.prior_factor:.2f} and {eta_bin.remaining_factor:.2f}. Either edge can remove the
        same tail of a posterior, and this split credits such a tail to the prior.""",
        holds=converged.any(),
        otherwise=f"This run has no posterior for a source of SNR {least_snr:g} or more.",
    )
)
is_heavy = fixed_band.total_mass > 0.9 * bin_edges[-1]
is_clear = is_clear_of_prior_edges(posteriors["template"], prior)
clear, near_edge = (
    np.exp(np.log(factors["chirp_mass"].where(is_heavy & mask)).mean())
    for mask in (is_clear, ~is_clear)
)
chapter.say(
    chapter.conclusion(
        rf"""This is why heavy sources that are [clear of the prior's edges](suspects.ipynb) beat
        the bound no less than those near an edge. Above {0.9 * bin_edges[-1]:g} $M_\odot$, the
        geometric mean of the chirp mass's $\Lambda$ is {clear.fisher_over_posterior:.1f} for the
        clear sources and {near_edge.fisher_over_posterior:.1f} for the others. The prior's factor
        is smaller for the clear sources, at {clear.prior_factor:.1f} against
        {near_edge.prior_factor:.1f}. But their cut-off factor, which grows with the SNR, is
        {clear.cutoff_factor:.1f} against {near_edge.cutoff_factor:.1f}.""",
        holds=clear.fisher_over_posterior >= near_edge.fisher_over_posterior
        and clear.prior_factor < near_edge.prior_factor
        and clear.cutoff_factor > near_edge.cutoff_factor,
    )
)

# %% [markdown]
# ## Louder is worse
#
# One expects the Fisher matrix to become exact for loud signals. But its errors fall as $1/\rho$,
# while the edge pins the mass to $1/\kappa \propto 1/\rho^2$. The louder the signal, the more the
# edge wins. This cell gives the heavy source several SNRs, and frees all its parameters.

# %% tags=["show-input"]
loud_sources = binaries["high"].replace(snr=sorted(snrs), iota=1.0)
sweeps = {}
for ending in ("template", "fixed"):
    posterior_sigmas = gwlib.injection_study(
        models[ending], network, loud_sources, None, noise="zero", name="louder", **study_options
    )["sigma"]
    corrected = gwlib.corrected_forecast(models[ending], network, loud_sources)
    table = sweeps[ending] = pd.DataFrame({"snr": loud_sources["snr"]})
    for name in mass_parameters:
        fisher_sigma = corrected.fisher.sigma[name]
        table[f"fisher_over_posterior_{name}"] = fisher_sigma / posterior_sigmas[name]
        table[f"fisher_over_corrected_{name}"] = fisher_sigma / corrected.sigma[name]

# %%
figure, panels = plt.subplots(1, 2, figsize=(WIDTH, 3.6), sharey=True)
for axes, name in zip(panels, mass_parameters, strict=True):
    for ending, colour, marker in [("template", BLUE, "o"), ("fixed", VERMILION, "s")]:
        table, label = sweeps[ending], ENDING_LABELS[ending]
        axes.loglog(table.snr, table[f"fisher_over_corrected_{name}"], color=colour)
        axes.plot(table.snr, table[f"fisher_over_posterior_{name}"], marker, c=colour, label=label)
    axes.set(title=SYMBOLS[name], xlabel="Network SNR")
    for axis in (axes.xaxis, axes.yaxis):
        plain_ticks(axis)
panels[0].set_ylabel(FRACTION_AXIS)
panels[0].legend(loc="upper left")
cut_fractions, fixed_fractions = (table.fisher_over_posterior_eta for table in sweeps.values())
chapter.describe_columns(
    {"fisher_over_corrected_*": "This parameter's Fisher error over its corrected forecast"}
)
chapter.figure(
    "louder_is_worse",
    figure,
    pd.concat(sweeps, names=["ending"]).reset_index(level=0),
    caption="""The uncertainty fraction of the heavy source against SNR. Points are posteriors
        without noise. Lines join the corrected forecasts, which have the edge's term from the top
        of this page.""",
    alt="The fraction against SNR, for two endings. "
    + chapter.conclusion(
        "With the template cut it climbs. In a fixed band it stays near one.",
        holds=cut_fractions.iloc[-1] > 1.5 * cut_fractions.iloc[0]
        and fixed_fractions.between(0.75, 1.25).all(),
    ),
)

# %%
chapter.say(
    chapter.conclusion(
        rf"""With the template cut, $\Lambda$ of $\eta$ is {cut_fractions.iloc[0]:.1f} at SNR
        {min(snrs):g} and {cut_fractions.iloc[-1]:.1f} at SNR {max(snrs):g}.""",
        holds=len(snrs) > 1,
    ),
    r"""$\Lambda$ of the chirp mass cannot grow for ever: once the total mass is pinned, the
    chirp measures what is left in the ordinary way.""",
)

# %% [markdown]
# ## What it means

# %%
chapter.say(
    chapter.conclusion(
        """Two edges explain the rise with mass in the paper's Fig. 1: the template's, and the
        prior's at the largest total mass.""",
        holds=chapter.as_published
        and all(
            min(row.cutoff_factor, row.prior_factor) > 1.2 and abs(row.remaining_factor - 1) < 0.2
            for row in (chirp_bin, eta_bin)
        ),
    ),
    chapter.conclusion(
        "The template's edge alone explains the paper's Table 3.",
        holds=chapter.as_published
        and max_deviation["template"] > 0.1
        and max_deviation["fixed"] < 0.05,
    ),
)

# %%
chapter.finish()

# %% [markdown]
# The paper's posterior was right about its model, and its Fisher matrix was a correct bound for
# another. Neither describes nature: a real binary does not fall silent at the ISCO, so the extra
# precision is an artefact. When a signal ends in the sensitive band, use a waveform that includes
# the merger, or taper it. If you keep the abrupt end, [the forecast can be
# corrected](better_forecasts.ipynb).
#
# ## Try this
#
# - Sharpen the taper with `gwlib run cutoff -p taper_width 0.05`. What happens to its Fisher
#   errors?
# - Use `-p noise_curve aligo -p f_low 20 -p distance_range "[100, 400]"`. At what mass does the
#   edge begin to matter?
