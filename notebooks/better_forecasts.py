# %% [markdown]
# # A better forecast, and when to trust the plain one
#
# We now know what the Fisher matrix misses in the masses: [the template's edge and the
# prior's](cutoff.ipynb). Neither depends on the noise, so both can be put back without simulating
# any. That gives a corrected forecast for every parameter, and from it a verdict on each Fisher
# error. This chapter tests both against the posteriors of a population that no other chapter uses.

# %%
from itertools import product
from typing import Optional

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import (
    Amplitude,
    Cutoff,
    Injections,
    NoiseCurveName,
    NoiseFile,
    PNOrder,
    Positive,
    Range,
    Seed,
    Sites,
    Workers,
)
from gwlib.companion.labels import MASS_AXIS, SYMBOLS, WITH_UNITS
from gwlib.companion.rodriguez import MASS_PARAMETERS, add_column_prefix, build_paper_network
from gwlib.companion.style import BLUE, GREY, VERMILION, WIDTH, plain_ticks
from gwlib.companion.text import literal
from gwlib.companion.vitale import describe_network
from gwlib.studies import random_stream
from gwlib.validity.corrected import WEAK_SNR
from gwlib.validity.verdict import FORECAST_TOLERANCE

# %% tags=["parameters"]
injections: Injections = 100  # Number of simulated sources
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
least_snr: Positive = 12.0  # SNR from which a source gets posteriors, and is judged
seed: Seed = 0  # Seed of the sources and their noise
workers: Optional[Workers] = None  # Local processes; by default one for each core
scheduler: Optional[str] = None  # Address of a Dask scheduler
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter("better_forecasts", globals(), quick={"injections": 6}, staged=True)

# %% [markdown]
# ## The corrected forecast
#
# The corrected forecast estimates the posterior without noise. It follows the curved valley of good
# fits, and keeps the template's edge, the prior and every peak on the sky. [Another
# chapter](corrected_method.ipynb) derives it, and [Performance](performance.md) has its cost.
#
# The signal is the same at $(\phi_0 + \pi, \psi + \pi/2)$, so such copies are folded on to one, in
# the forecast and in the posteriors. [Conventions](conventions.md) defines the symbols.
#
# This cell draws a population, keeps its louder sources, and makes both forecasts for each.

# %% tags=["show-input"]
model = gwlib.taylorf2(pn_order, amplitude, cutoff)
curve = noise_curve or (None if psd_file or asd_file else "iligo")
network = gwlib.Network(sites, curve, f_low, psd_file=psd_file, asd_file=asd_file, earth="still")
prior = gwlib.Prior(mass_range, max_total_mass, distance_range)
population = prior.draw(injections, random_stream(seed, "trial population"), model.parameters)
is_loud = np.linalg.norm(network.snr(model, population), axis=-1) >= least_snr
if not is_loud.any():
    raise ValueError(
        f"none of the {injections} sources reaches least_snr={least_snr:g}: lower least_snr"
    )
sources = population.take(is_loud)
verdict = gwlib.fisher_verdict(model, network, sources, prior)
forecasts = {"fisher": verdict.fisher, "corrected": verdict.corrected}

# %% [markdown]
# To test the forecasts, we sample two posteriors for each source, one without noise and one in
# Gaussian noise. Then we divide each forecast error by the posterior's standard deviation.

# %% tags=["show-input"]
study_options = {"seed": seed, "name": "trial", "workers": workers, "scheduler": scheduler}
posteriors = {
    noise: gwlib.injection_study(model, network, sources, prior, noise=noise, **study_options)
    for noise in ("zero", "gaussian")
}
converged = posteriors["zero"].converged & posteriors["gaussian"].converged
parameters = list(verdict.fisher.parameters)
ratios = {
    (noise, method): (pd.DataFrame(forecast.sigma) / table["sigma"]).loc[converged, parameters]
    for noise, table in posteriors.items()
    for method, forecast in forecasts.items()
}
is_accurate = {key: (table - 1).abs() <= 0.15 for key, table in ratios.items()}
accuracy = pd.DataFrame({key: table.mean() for key, table in is_accurate.items()})

# %%
chapter.check_physics(
    model=(model, gwlib.taylorf2(pn_order, amplitude, cutoff)),
    network=(network, build_paper_network(sites, noise_curve, f_low, psd_file, asd_file)),
    prior=(prior, gwlib.Prior(mass_range, max_total_mass, distance_range)),
)
chapter.say(f"""
    Of the {injections} sources, {is_loud.sum()} have an SNR of {least_snr:g} or more. Both
    posteriors converged for {converged.sum()} of those, and only they are judged. Weaker sources,
    whose posteriors are the slowest, are not tested.
""")

# %%
NOISE_LABELS = {"zero": "No noise", "gaussian": "Gaussian noise"}
METHOD_LABELS = {"fisher": "Fisher", "corrected": "Corrected"}
judged = pd.DataFrame({"total_mass": sources["total_mass"], "snr": verdict.fisher.snr})[converged]
figure, panels = plt.subplots(2, 2, figsize=(WIDTH, 5.4), sharex=True, sharey="row")
for row, name in zip(panels, MASS_PARAMETERS, strict=True):
    for axes, noise in zip(row, NOISE_LABELS, strict=True):
        axes.axhspan(0.85, 1.15, color=GREY, alpha=0.25, linewidth=0)
        for method, marker, colour in [("fisher", "x", VERMILION), ("corrected", "o", BLUE)]:
            style = {"color": colour, "ms": 3, "label": METHOD_LABELS[method]}
            axes.plot(judged.total_mass, ratios[noise, method][name], marker, **style)
        axes.set_yscale("log")
        plain_ticks(axes.yaxis)
    row[0].set_ylabel(f"Forecast over posterior, {SYMBOLS[name]}")
for column, title in zip(panels.T, NOISE_LABELS.values(), strict=True):
    column[0].set_title(title)
    column[1].set_xlabel(MASS_AXIS)
panels[0, 0].legend(loc="upper left")
mass_accuracy = pd.Series(
    {key: table[MASS_PARAMETERS].all(axis=1).mean() for key, table in is_accurate.items()}
)
is_heavy = judged.total_mass > judged.total_mass.median()
fisher_ratios = ratios["zero", "fisher"].chirp_mass
ratio_table = pd.concat({key: table.join(judged) for key, table in ratios.items()})
chapter.describe_columns(
    {
        "noise": "The noise in the posterior's data: zero or gaussian",
        "forecast": "The forecast that is tested: fisher or corrected",
        "forecast_over_posterior_*": "This parameter's forecast error over its posterior's width",
        "share_within_15_pct_*": """The fraction of the sources for which this parameter's forecast
            error is within 15% of its posterior's standard deviation""",
        "share_within_15_pct_both_masses": "That fraction for the chirp mass and eta together",
        "median_ratio_*": "The median of this parameter's forecast over its posterior's width",
    }
)
chapter.figure(
    "corrected_forecast",
    figure,
    add_column_prefix(ratio_table, "forecast_over_posterior_").reset_index(
        [0, 1], names=["noise", "forecast", "source"]
    ),
    caption=f"""The plain and the corrected forecast over the posterior's width, for the
        {converged.sum()} sources with an SNR of {least_snr:g} or more. The band is ±15%.""",
    alt="Two forecasts over the posterior width, against total mass. "
    + chapter.conclusion(
        "Fisher ratios climb with mass. Corrected ones lie in the band, and scatter with noise.",
        holds=fisher_ratios[is_heavy].median() > 1.5 * fisher_ratios[~is_heavy].median()
        and mass_accuracy["gaussian", "corrected"] < 0.9 < mass_accuracy["zero", "corrected"],
    ),
)

# %%
medians = pd.DataFrame({key: table[MASS_PARAMETERS].median() for key, table in ratios.items()})
shares = accuracy.T.assign(both_masses=mass_accuracy).add_prefix("share_within_15_pct_")
summary = shares.join(medians.T.add_prefix("median_ratio_"))
row_labels = [SYMBOLS.get(name, name) for name in parameters] + ["Both masses"]
row_labels += [f"Median ratio, {SYMBOLS[name]}" for name in MASS_PARAMETERS]
headings = [
    f"{METHOD_LABELS[method]}, {NOISE_LABELS[noise].replace('No', 'no')}"
    for noise, method in summary.index
]
chapter.table(
    "corrected_accuracy",
    summary.reset_index(names=["noise", "forecast"]),
    caption="""The share of those sources whose forecast is within 15% of the posterior's width, and
        the median ratio of the two for each mass parameter.""",
    shown=pd.DataFrame(summary.T.to_numpy(), row_labels, headings).reset_index(names="Error"),
)

# %%
corrected_share, fisher_share = mass_accuracy["zero", "corrected"], mass_accuracy["zero", "fisher"]
noisy_share = mass_accuracy["gaussian", "corrected"]
noise_ratios = posteriors["zero"]["sigma"] / posteriors["gaussian"]["sigma"]
exact_share = ((noise_ratios.loc[converged, MASS_PARAMETERS] - 1).abs() <= 0.15).all(axis=1).mean()
origin = "drawn from the paper's prior" if chapter.as_published else "simulated here"
finding = chapter.conclusion(
    f"""We tested {converged.sum()} sources {origin}, each with an SNR of {least_snr:g} or more.
    Without noise, the corrected errors of both mass parameters are within 15% of the posterior's
    widths for {corrected_share:.0%} of them, and the Fisher errors for {fisher_share:.0%}.""",
    holds=converged.any(),
)
chapter.keep(corrected=corrected_share, fisher=fisher_share, finding=finding)
chapter.say(
    finding,
    chapter.conclusion(
        f"""In Gaussian noise, the corrected errors are that close for only {noisy_share:.0%} of the
        sources. That is mostly because the noise itself changes the posterior's width: even the
        exact widths without noise are within 15% of the noisy ones for only {exact_share:.0%}.""",
        holds=noisy_share < corrected_share and 1 - exact_share > (1 - noisy_share) / 2,
    ),
)

# %% [markdown]
# ## A verdict on each Fisher error
#
# The verdict compares each Fisher error with the corrected one, and names the likeliest cause of a
# difference. Agreement can be a coincidence, so three kinds of error are never safe: those of a
# weak signal, those of a source outside its model's calibration, and that of an angle whose
# posterior fills its circle.

# %%
chapter.say(f"""
    An error is *called safe* if it is within {FORECAST_TOLERANCE:.0%} of the corrected one and the
    SNR is at least {WEAK_SNR:g}. It is *really safe* if it is within 20% of the posterior's width.
    The next cell counts how often the call is right. It scores [Vallisneri's
    criterion](suspects.ipynb) in the same way, and calls all of a source's errors safe if the
    source passes that criterion.
""")

# %% tags=["show-input"]
passes = gwlib.linearity(model, network, sources, random_stream(seed, "surface")).passes
calls = {"verdict": verdict.safe, "vallisneri": dict.fromkeys(parameters, passes)}
is_safe = {noise: (ratios[noise, "fisher"] - 1).abs() <= 0.2 for noise in posteriors}
counts = {}
for noise, test in product(is_safe, calls):
    safe = is_safe[noise].to_numpy()
    accepted = pd.DataFrame(calls[test]).loc[converged, parameters].to_numpy()
    counts[noise, test] = {
        "safe_accepted": np.sum(safe & accepted),
        "unsafe_accepted": np.sum(~safe & accepted),
        "safe_rejected": np.sum(safe & ~accepted),
        "unsafe_rejected": np.sum(~safe & ~accepted),
    }
scores = pd.DataFrame(counts).T
scores["precision"] = scores.safe_accepted / (scores.safe_accepted + scores.unsafe_accepted)
scores["recall"] = scores.safe_accepted / (scores.safe_accepted + scores.safe_rejected)

# %%
LABELS = NOISE_LABELS | {name: name.replace("_", ", ").capitalize() for name in scores}
LABELS |= {"noise": "Data", "test": "Test", "verdict": "Verdict", "vallisneri": "Vallisneri"}
chapter.describe_columns(
    {
        "test": "What judges each Fisher error: gwlib's verdict, or Vallisneri's criterion",
        "precision": "The fraction of the accepted errors that are really safe",
        "recall": "The fraction of the really safe errors that are accepted",
    }
    | {
        f"{truth}_{call}": f"""The number of Fisher errors that the test {call}, and that are
            {relation} 20% of the posterior's standard deviation"""
        for truth, relation in {"safe": "within", "unsafe": "not within"}.items()
        for call in ("accepted", "rejected")
    }
)
chapter.table(
    "verdict_confusion",
    scores.reset_index(names=["noise", "test"]),
    caption=f"""The two tests against the posteriors, counting {len(parameters)} errors for each of
        {converged.sum()} sources. Precision is the share of the accepted errors that are really
        safe. Recall is the share of the really safe errors that are accepted.""",
    labels=LABELS,
)

# %%
verdict_score, vallisneri_score, noisy_verdict_score, _ = scores.itertuples()
chapter.say(
    chapter.conclusion(
        f"""Against posteriors without noise, {is_safe["zero"].mean().mean():.0%} of these Fisher
        errors are really safe.""",
        holds=converged.any(),
    ),
    chapter.conclusion(
        f"Of the errors that the verdict accepts, {verdict_score.precision:.1%} are really safe.",
        holds=verdict_score.safe_accepted + verdict_score.unsafe_accepted > 0,
        otherwise="The verdict accepts no error.",
    ),
    chapter.conclusion(
        f"""The verdict accepts {verdict_score.recall:.1%} of the really safe errors, and
        Vallisneri's criterion accepts {vallisneri_score.recall:.1%} of them.""",
        holds=is_safe["zero"].any(axis=None),
    ),
    chapter.conclusion(
        f"""One noise realisation can carry a width across the 20% line, so with noise the
        verdict's precision falls to {noisy_verdict_score.precision:.0%}.""",
        holds=noisy_verdict_score.precision < verdict_score.precision,
    ),
)

# %% [markdown]
# ## A source of today
#
# Nothing above is tied to the papers' model. With spins, the edges that matter are those of equal
# masses and of the largest spin. This example does not follow the chapter's parameters: it
# compares the two forecasts with the posterior for one pair of black holes at three SNRs.

# %% tags=["show-input"]
imr_model, o4_network = gwlib.phenom_d(), gwlib.Network(noise_curve="o4")
angles = {"iota": 1.1, "psi": 0.7, "ra": 4.0, "dec": 0.2, "phi_0": 2.6}
black_holes = gwlib.Source(mass_1=36, mass_2=29, snr=[12, 30, 100], **angles)
sweep_forecast = gwlib.corrected_forecast(imr_model, o4_network, black_holes)
sweep_posterior_sigmas = gwlib.injection_study(
    imr_model, o4_network, black_holes, None, noise="zero", **study_options
)["sigma"]
snr_sweep = pd.DataFrame(
    {
        "snr": black_holes["snr"],
        "fisher_sigma_chirp_mass": sweep_forecast.fisher.sigma["chirp_mass"],
        "corrected_sigma_chirp_mass": sweep_forecast.sigma["chirp_mass"],
        "posterior_sigma_chirp_mass": sweep_posterior_sigmas.chirp_mass,
    }
)

# %%
figure, axes = plt.subplots(figsize=(WIDTH, 3.4))
axes.loglog(snr_sweep.snr, snr_sweep.fisher_sigma_chirp_mass, "--", color=VERMILION, label="Fisher")
axes.loglog(snr_sweep.snr, snr_sweep.corrected_sigma_chirp_mass, color=BLUE, label="Corrected")
axes.loglog(
    snr_sweep.snr, snr_sweep.posterior_sigma_chirp_mass, "o", color="black", label="Posterior"
)
axes.set(xlabel="Network SNR", ylabel=f"Error of {WITH_UNITS['chirp_mass']}")
axes.legend()
for axis in (axes.xaxis, axes.yaxis):
    plain_ticks(axis)
chapter.describe_columns(
    {"fisher_sigma_chirp_mass": "The Fisher error of the chirp mass, in solar masses"}
)
chapter.figure(
    "error_against_snr",
    figure,
    snr_sweep,
    caption=rf"""The chirp-mass error of black holes of {np.max(black_holes["mass_1"]):g} and
        {np.max(black_holes["mass_2"]):g} $M_\odot$ against SNR, with {imr_model.name} and the
        noise of {literal(describe_network(o4_network))}. The posteriors are without noise.""",
    alt="The Fisher, corrected and posterior errors against SNR, on logarithmic axes.",
)

# %% [markdown]
# This cell makes both forecasts for spinning black holes with the masses and SNR of GW150914.

# %% tags=["show-input"]
spinning = gwlib.Source(mass_1=36, mass_2=29, chi_1=0.3, snr=24, iota=1.1, ra=4.0, dec=0.2)
example_forecast = gwlib.corrected_forecast(gwlib.phenom_d(), o4_network, spinning)

# %%
spin_sigma = example_forecast.fisher.sigma["chi_1"]
finding = chapter.conclusion(
    f"""Take black holes of {spinning["mass_1"]:g} and {spinning["mass_2"]:g} solar masses at SNR
    {example_forecast.fisher.snr:.0f} in today's detectors, and give the heavier a spin of
    {spinning["chi_1"]:g}. Fisher's error on that spin is {spin_sigma:.1f}, although a spin lies
    between −1 and 1. The corrected forecast's error is {example_forecast.sigma["chi_1"]:.1f}.""",
    holds=spin_sigma > 1,
)
chapter.say(finding)
chapter.keep(one_source=finding)

# %% [markdown]
# ## What it means

# %%
non_mass_safe_fraction = is_safe["zero"].drop(columns=MASS_PARAMETERS).mean().mean()
min_accuracy = accuracy["zero", "corrected"].min()
accurate_share = "all" if min_accuracy == 1 else f"at least {np.floor(100 * min_accuracy):.0f}%"
chapter.say(
    chapter.conclusion(
        f"""The corrected forecast is nearly as good as a posterior without noise. For
        each of the {len(parameters)} parameters, it is within 15% of the posterior's width for
        {accurate_share} of these sources.""",
        holds=min_accuracy >= 0.8,
    ),
    chapter.conclusion(
        f"""For the parameters other than the masses, only {non_mass_safe_fraction:.0%} of the
        Fisher errors are really safe.""",
        holds=non_mass_safe_fraction < 0.8,
    ),
    chapter.conclusion(
        "The verdict finds most of the errors that can be trusted, and accepts few others.",
        holds=verdict_score.recall > 0.5 and verdict_score.precision >= 0.8,
    ),
    """The forecast and the verdict both describe a typical observation: one realisation of the
    noise can still surprise you.""",
)

# %%
chapter.finish()

# %% [markdown]
# Apply them to [one source](your_source.ipynb) or to [a catalogue](your_catalogue.ipynb).
#
# ## Try this
#
# - Run `gwlib run better_forecasts -p least_snr 8`. Where does the corrected forecast give out?
# - Test the verdict on another network with `-p sites H1,L1`.
