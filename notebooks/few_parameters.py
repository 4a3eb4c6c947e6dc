# %% [markdown]
# # Down to three parameters
#
# [None of the usual suspects](suspects.ipynb) fully explains why heavy binaries beat the Fisher
# forecast. So {cite:t}`rodriguez2013` strip the problem bare. They keep one light and one heavy
# source, flatten the priors, and hold every parameter at its true value except two or three. Does
# the puzzle survive?

# %%
from typing import Optional

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import (
    Amplitude,
    Binary,
    Cutoff,
    LoudSnr,
    NoiseCurveName,
    NoiseFile,
    PNOrder,
    Positive,
    Realisations,
    Seed,
    Sites,
    Workers,
)
from gwlib.companion.labels import SYMBOLS, WITH_UNITS
from gwlib.companion.published import compare
from gwlib.companion.rodriguez import (
    SAMPLING_RULE,
    SAMPLING_TOLERANCE_FACTOR,
    SYSTEMS,
    build_paper_network,
    build_reduced_sources,
    compute_bootstrap_error,
    compute_reduced_bounds,
    summarise_reduced_errors,
)
from gwlib.companion.rodriguez_claims import score_table3, score_width_ratios
from gwlib.companion.style import BLUE, GREY, VERMILION, WIDTH
from gwlib.companion.text import significant
from gwlib.studies import random_stream

# %% tags=["parameters"]
low_mass: Binary = [1.650, 0.2244, 2.38]  # Light source: chirp mass (solar masses), eta, phi_0
high_mass: Binary = [6.257, 0.169, 5.32]  # Heavy source: chirp mass (solar masses), eta, phi_0
snr: LoudSnr = 50.0  # Network signal-to-noise ratio of both, from 15 to 300
realisations: Realisations = 50  # Noise realisations behind the paper's tables
more_realisations: Realisations = 250  # Noise realisations in the larger run
sites: Sites = ["H1", "L1", "V1"]  # Detectors, from H1, L1, V1, K1 and I1
noise_curve: Optional[NoiseCurveName] = None  # Noise at every site; by default iligo
psd_file: Optional[NoiseFile] = None  # Power spectral density to use in its place
asd_file: Optional[NoiseFile] = None  # Amplitude spectral density to use in its place
f_low: Optional[Positive] = None  # Low cut-off in Hz; by default the curve's own
pn_order: PNOrder = 2  # Post-Newtonian order of the phase
amplitude: Amplitude = "energy_flux"  # The paper's amplitude, or newtonian
cutoff: Cutoff = "template"  # Where a template ends: at its own ISCO, or fixed at the signal's
seed: Seed = 0  # Seed of the noise
workers: Optional[Workers] = None  # Local processes; by default one for each core
scheduler: Optional[str] = None  # Address of a Dask scheduler
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter(
    "few_parameters", globals(), quick={"realisations": 10, "more_realisations": 20}, staged=True
)

# %% [markdown]
# ## Four small problems
#
# The 2-D problem frees the chirp mass $\mathcal{M}_c$ and the symmetric mass ratio $\eta$, and the
# 3-D problem also frees the phase $\phi_0$. The waveform and the detectors are those of
# [the population](population.ipynb). This cell computes the Fisher errors of both sources in both
# problems. The paper does not give their signal-to-noise ratio (SNR), so we infer it from its
# Fisher errors.

# %% tags=["show-input"]
model = gwlib.taylorf2(pn_order, amplitude, cutoff)
curve = noise_curve or (None if psd_file or asd_file else "iligo")
network = gwlib.Network(sites, curve, f_low, psd_file=psd_file, asd_file=asd_file, earth="still")
sources = {
    system: gwlib.Source(chirp_mass=chirp_mass, eta=eta, phi_0=phi_0, snr=snr)
    for system, (chirp_mass, eta, phi_0) in {"low": low_mass, "high": high_mass}.items()
}
problems = {2: ["chirp_mass", "eta"], 3: ["chirp_mass", "eta", "phi_0"]}

rows = []
for system, source in sources.items():
    for dimensions, free_parameters in problems.items():
        sigma = gwlib.fisher_forecast(model, network, source, free_parameters).sigma
        rows += [(system, dimensions, name, source[name], sigma[name]) for name in free_parameters]
index_columns = ["system", "dimensions", "parameter"]
bounds = pd.DataFrame(rows, columns=[*index_columns, "injected", "fisher_sigma"])

# %%
book_bounds = compute_reduced_bounds(
    model, network, build_reduced_sources(low_mass, high_mass, snr)
)
chapter.check_physics(
    model=(model, gwlib.taylorf2(pn_order, amplitude, cutoff)),
    network=(network, build_paper_network(sites, noise_curve, f_low, psd_file, asd_file)),
    bounds=(bounds.to_csv(), book_bounds.to_csv()),
)
UNIT = "in solar masses for chirp_mass, in rad for phi_0, and with no unit for eta"
chapter.describe_columns(
    {
        "system": "The source: low or high mass",
        "dimensions": "The number of free parameters",
        "parameter": "The parameter that the row describes",
        "injected": f"The true value, {UNIT}",
        "fisher_sigma": f"The Fisher error, {UNIT}",
        "std_of_means": f"The standard deviation of the posterior's mean over the noise, {UNIT}",
        "mean_of_stds": f"The mean of the posterior's standard deviation over the noise, {UNIT}",
        "*_error": "The standard error of the column that starts the heading, in the same unit",
        "realisations": "The number of noise realisations",
        "quantity": """The scatter of the posterior's mean (std_of_means), or the Cramér-Rao bound
            without or with the measured bias""",
        "chirp_mass_sigma": "That standard deviation of the chirp mass, in solar masses",
    }
)

# %% [markdown]
# With so few dimensions we need no sampler: `gwlib.reduced_posterior` integrates the posterior of
# these two problems directly. Here it is for the heavy source with the phase free, in one noise
# realisation. The chirp mass is in solar masses, and the phase in radians.

# %% tags=["show-input"]
heavy = sources["high"]
prior = gwlib.fitting_prior(model, network, heavy)  # only sets the data's band and duration
data = gwlib.simulate_data(model, network, heavy, prior, random_stream(seed, "example"))
moments = gwlib.reduced_posterior(model, data, heavy, free_phase=True)
forecast = gwlib.fisher_forecast(model, network, heavy, problems[3])
for name, (mean, width) in moments.items():
    print(f"{name} = {mean:.4f} ± {width:.4f}, and the Fisher error is {forecast.sigma[name]:.4f}")

# %% [markdown]
# ## Two kinds of error
#
# The Fisher matrix holds the source fixed and imagines many noise realisations. A posterior holds
# one realisation fixed and varies the source. To compare like with like, we analyse the same signal
# in many realisations $n$ of the noise. Each gives a parameter $\theta$ a posterior, with a mean
# $\langle\theta\rangle$ and a variance. We record the scatter $\sigma_\text{scatter}$ of those
# means, and the mean width $\bar\sigma$:
#
# $$
# \sigma_\text{scatter}^2 = \operatorname{var}_n \langle\theta\rangle , \qquad
# \bar\sigma = \big\langle \sqrt{\operatorname{var}\theta} \big\rangle_n .
# $$
#
# These correspond to the [two parts of the paper's Eq. 20](cramer_rao.ipynb#what-it-means). The
# Cramér-Rao bound applies to the scatter, and for a linear signal both equal the Fisher error.
# `gwlib.reduced_study` repeats the cell above for both problems in many realisations.

# %% tags=["show-input"]
count = max(realisations, more_realisations)
options = {"seed": seed, "workers": workers, "scheduler": scheduler}
runs = pd.concat(
    gwlib.reduced_study(model, network, source, count, name=system, **options).assign(system=system)
    for system, source in sources.items()
)
groups = runs[runs.realisation < realisations].groupby(index_columns, as_index=False)
table3 = bounds.merge(groups.agg(std_of_means=("mean", "std"), mean_of_stds=("sigma", "mean")))

# %%
MEASURES = {"std_of_means": "Scatter of the posterior's mean", "mean_of_stds": "Mean width"}
LABELS = SYSTEMS | WITH_UNITS
LABELS |= {"dimensions": "Free", "parameter": "Parameter", "quantity": "Error"}
LABELS |= {"std_of_means": r"$\sigma_\text{scatter}$", "mean_of_stds": r"$\bar\sigma$"}
LABELS |= {"fisher_sigma": "Fisher", "chirp_mass_sigma": WITH_UNITS["chirp_mass"]}
LABELS |= {"fisher_unbiased": "Unbiased bound", "fisher_biased": "Biased bound"}
FISHER_TOLERANCE = 0.02
run_sizes = [realisations, more_realisations]
run_tables = [  # with standard errors
    bounds.merge(summarise_reduced_errors(runs[runs.realisation < size], ["system"]))
    for size in run_sizes
]

table3 = table3[[*index_columns, "injected", *MEASURES, "fisher_sigma"]]
tolerances = table3[index_columns].assign(
    **{name: SAMPLING_TOLERANCE_FACTOR * run_tables[0][f"{name}_error"] for name in MEASURES},
    fisher_sigma=FISHER_TOLERANCE * table3.fisher_sigma,
)
cells = compare("rodriguez_table3", table3).merge(
    tolerances.melt(index_columns, var_name="column", value_name="tolerance")
)
chapter.comparison(
    "rodriguez_table3",
    table3,
    cells,
    caption=rf"""The scatter of the posterior's mean and its mean width in {realisations} noise
        realisations, beside the Fisher error, at SNR {forecast.snr:.3g}. The total masses are
        {sources["low"]["total_mass"]:.2f} and {heavy["total_mass"]:.2f} $M_\odot$.""",
    rows=["dimensions", "parameter"],
    split="system",
    rule=rf"""The scatter $\sigma_\text{{scatter}}$ and the mean width $\bar\sigma$ agree if they
        are within {SAMPLING_RULE}, since the paper's noise is not ours. With {realisations}
        realisations that is a wide allowance for a scatter. A Fisher error must be within
        {FISHER_TOLERANCE:.0%}, since we know the paper's SNR only from these entries.""",
    labels=LABELS,
)

# %%
score_table3(chapter, cells)

# %% [markdown]
# ## Rounding errors
#
# The paper says that rounding cannot matter for these four matrices. This cell prints their
# condition numbers, with the chirp mass in solar masses and the phase in radians.

# %% tags=["show-input"]
condition_numbers = {
    f"{system} mass, {dimensions}-D": np.linalg.cond(
        gwlib.fisher_matrix(model, network, source, free_parameters)
    )
    for system, source in sources.items()
    for dimensions, free_parameters in problems.items()
}
print(*(f"{name}: {number:.2g}" for name, number in condition_numbers.items()), sep="\n")

# %%
chapter.claim_order(
    "rodriguez_table3",
    "Smallest condition number of the four Fisher matrices with two or three parameters",
    key="condition_number",
    evidence="few_parameters.ipynb#rounding-errors",
    published=2e7,
    computed=min(condition_numbers.values()),
    note=f"""The paper states no units; ours are solar masses and radians. Our largest is
        {significant(max(condition_numbers.values()), 2)}, so the paper may mean the largest.""",
)

# %% [markdown]
# ## How much of Table 3 is chance?

# %%
indexed_errors = run_tables[1].set_index(index_columns).sort_index()
width_ratios = indexed_errors.mean_of_stds / indexed_errors.fisher_sigma
ratio_errors = indexed_errors.mean_of_stds_error / indexed_errors.fisher_sigma
heavy_ratios, other_ratios = width_ratios["high", 3], width_ratios.drop(("high", 3))
is_heavy_narrower = (heavy_ratios + 3 * ratio_errors["high", 3] < 0.9).all()
only_heavy_is_narrower = is_heavy_narrower and (abs(other_ratios - 1) < 0.1).all()

STYLES = [{"color": VERMILION, "fmt": "s", "markerfacecolor": "white"}, {"color": BLUE, "fmt": "o"}]
figure, panels = plt.subplots(1, 2, figsize=(WIDTH, 3.8), sharey=True)
for axes, (measure, title) in zip(panels, MEASURES.items(), strict=True):
    axes.axhline(1, color=GREY, linewidth=1)
    for table, size, side, style in zip(run_tables, run_sizes, (-1, 1), STYLES, strict=True):
        ratio, error = (table[name] / table.fisher_sigma for name in (measure, f"{measure}_error"))
        axes.errorbar(table.index + side / 7, ratio, error, label=f"{size} realisations", **style)
    axes.set_xticks(table3.index, [SYMBOLS[name] for name in table3.parameter])
    axes.set_title(title)
    problem_axis = axes.secondary_xaxis(-0.09)
    problem_axis.set_xticks([0.5, 3, 5.5, 8], ["Low\n2-D", "Low\n3-D", "High\n2-D", "High\n3-D"])
    problem_axis.tick_params(length=0)
    problem_axis.spines["bottom"].set_visible(False)
    for separator_x in (1.5, 4.5, 6.5):
        axes.axvline(separator_x, color=GREY, linewidth=0.4)
panels[0].set_ylabel("Error over the Fisher error")
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
chapter.figure(
    "reduced_errors",
    figure,
    pd.concat(run_tables, keys=run_sizes, names=["realisations"]).reset_index(level=0),
    caption="""The errors of Table 3 over the Fisher error, for the low-mass and the high-mass
        source. Bars are one standard error.""",
    alt="Ratios to the Fisher error, for four problems. "
    + chapter.conclusion(
        "They are near one for all but the high-mass, three-parameter one, which is lower.",
        holds=only_heavy_is_narrower,
    ),
)

# %%
chapter.say(
    rf"""A standard deviation from {realisations} numbers is uncertain by
    {1 / np.sqrt(2 * realisations - 2):.0%}, so the figure also shows {more_realisations}
    realisations. For the heavy source with the phase free, the posterior's mean width is then
    {heavy_ratios.chirp_mass:.2f} times the Fisher error for $\mathcal{{M}}_c$,
    {heavy_ratios.eta:.2f} times for $\eta$ and {heavy_ratios.phi_0:.2f} times for $\phi_0$. In the
    other three problems that ratio lies between {other_ratios.min():.2f} and
    {other_ratios.max():.2f}.""",
    chapter.conclusion("The difference stands clear of the noise.", holds=only_heavy_is_narrower),
)

# %%
score_width_ratios(chapter, heavy_ratios)

# %% [markdown]
# ## Is the estimator biased?
#
# A [biased estimator](cramer_rao.ipynb) obeys another bound. If the bias $b$ of the chirp mass
# depends on the true phase alone, the paper's Eq. 41 gives
#
# $$
# \sigma^2_\text{biased} = \Sigma_{\mathcal{M}\mathcal{M}} + 2\, b'\, \Sigma_{\mathcal{M}\phi}
# + b'^2\, \Sigma_{\phi\phi}, \qquad
# b' \approx \frac{b(\phi_0) - b(\phi_0 - \sigma_\phi)}{\sigma_\phi} ,
# $$
#
# where $\Sigma$ is the inverse Fisher matrix. This cell measures $b'$ as the paper does, from a
# second set of realisations with the true phase moved by its Fisher error $\sigma_\phi$.

# %% tags=["show-input"]
phase_step = forecast.sigma["phi_0"]
displaced = heavy.replace(phi_0=(heavy["phi_0"] - phase_step) % (2 * np.pi))
displaced_runs = gwlib.reduced_study(model, network, displaced, count, name="displaced", **options)
means, displaced_means = (
    table.query("dimensions == 3 and parameter == 'chirp_mass'")["mean"].to_numpy()
    for table in (runs[runs.system == "high"], displaced_runs)
)
bias_slopes = (means - displaced_means) / phase_step  # an estimate of b' from each realisation


def compute_biased_bound(slopes, axis=0):
    """Return the biased bound on the chirp mass, in solar masses, from the mean of `slopes`."""
    slope, covariance = np.mean(slopes, axis), forecast.covariance
    mass, phase = (forecast.parameters.index(name) for name in ("chirp_mass", "phi_0"))
    change = 2 * slope * covariance[mass, phase] + slope**2 * covariance[phase, phase]
    return np.sqrt(covariance[mass, mass] + change)


print(f"Biased bound: {compute_biased_bound(bias_slopes[:realisations]):.5f} solar masses")


# %%
def build_table4(size):
    """Return Table 4 from the first `size` realisations, with standard errors."""
    slopes = bias_slopes[:size]
    biased_error = compute_bootstrap_error(slopes, compute_biased_bound)
    rows = [
        ("std_of_means", means[:size].std(ddof=1), compute_bootstrap_error(means[:size], np.std)),
        ("fisher_unbiased", forecast.sigma["chirp_mass"], 0.0),
        ("fisher_biased", compute_biased_bound(slopes), biased_error),
    ]
    return pd.DataFrame(rows, columns=["quantity", "chirp_mass_sigma", "error"])


table4, large_table4 = map(build_table4, run_sizes)
cells = compare("rodriguez_table4", table4.drop(columns="error"))
cells["tolerance"] = np.maximum(
    SAMPLING_TOLERANCE_FACTOR * table4.error, FISHER_TOLERANCE * cells.computed
)
chapter.comparison(
    "rodriguez_table4",
    table4.drop(columns="error"),
    cells,
    caption=f"""The error of the heavy source's chirp mass with the phase free, from {realisations}
        realisations, against the two bounds.""",
    rows=["quantity"],
    rule=f"""An entry agrees if it is within {SAMPLING_RULE}, or within the
        {FISHER_TOLERANCE:.0%} that Table 3 allows a Fisher error.""",
    labels=LABELS,
)

# %%
for cell in cells.itertuples():
    chapter.claim(
        "rodriguez_table4",
        f"{(LABELS | MEASURES)[cell.quantity]}, for the high-mass source's chirp mass in 3-D",
        key=cell.quantity,
        published=cell.published,
        computed=cell.computed,
        tolerance=cell.tolerance,
        last_digit=cell.last_digit,
        unit="M☉",
    )
# The scatter and the biased bound in the larger run, in units of the unbiased bound
ratios = large_table4[["chirp_mass_sigma", "error"]] / forecast.sigma["chirp_mass"]
(scatter, scatter_error), _, (biased, biased_error) = ratios.to_numpy()
chapter.claim(
    "rodriguez_table4",
    "The phase does not bias the chirp mass (biased over unbiased bound, in the larger run)",
    key="no_phase_bias",
    published=1.0,
    computed=biased,
    tolerance=3 * biased_error,
    note="No bias would make the ratio 1. The paper's two bounds are in the rows above.",
)
chapter.claim_range(
    "rodriguez_table4",
    "The chirp mass scatters by less than even the biased bound (their ratio, in the larger run)",
    key="beats_biased_bound",
    published="below 1",
    computed=scatter / biased,
    at_most=1,
)

# %%
chapter.say(
    f"""With {realisations} realisations the biased bound is uncertain by
    {table4.error[2] / forecast.sigma["chirp_mass"]:.0%} of the unbiased one.""",
    chapter.conclusion(
        "The difference between the two bounds is therefore not significant.",
        holds=abs(table4.chirp_mass_sigma[2] - table4.chirp_mass_sigma[1]) < 3 * table4.error[2],
    ),
    f"""With {more_realisations} realisations the biased bound is {biased:.2f} ± {biased_error:.2f}
    times the unbiased one, while the scatter is {scatter:.2f} ± {scatter_error:.2f} times it.""",
)

# %% [markdown]
# The exact answer needs no simulation. Changing the true phase multiplies the whole signal by one
# complex factor. Gaussian noise has the same distribution after that rotation, and so does a prior
# that is flat round the circle. The bias of the chirp mass therefore cannot depend on the phase:
# $b' = 0$, and the two bounds are equal.
#
# ## What it means

# %%
chapter.say(
    chapter.conclusion(
        """A loud signal, flat priors and three parameters are enough for the posterior's mean
        to beat the Cramér-Rao bound, and no bias from the phase explains it.""",
        holds=scatter + 3 * scatter_error < min(biased, 1) and set(problems[3]) == set(moments),
        otherwise="""This run does not show the scatter of the chirp mass clearly below the
        Cramér-Rao bound for the same three parameters. The paper's does.""",
    ),
    """The paper ends there, without an explanation. A theorem cannot fail, so one of its
    assumptions must. [We find which](cutoff.ipynb).""",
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
# - Run `gwlib run few_parameters -p snr 150`. Does a louder signal restore the bound?
# - Change the noise with `-p seed 1`. How far do the entries of Table 3 move?
# - Use `-p cutoff fixed`, and then read why that matters.
# - In the first shown cell, set `model = gwlib.phenom_d()`, whose signal fades after a merger in
#   place of ending abruptly. Is the heavy source's posterior still narrower than the Fisher error?
