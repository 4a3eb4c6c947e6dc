# %% [markdown]
# # The papers, today
#
# Both papers predate the first detection, and their black holes do not spin.
# {cite:t}`rodriguez2013` found posteriors narrower than the Fisher forecast, with a waveform that
# [stops abruptly](cutoff.ipynb). {cite:t}`vitale2010` found [the signal-to-noise ratio
# (SNR)](error_maps.ipynb) from which the forecast needs no correction. Does either finding survive
# in today's detectors, with a waveform that runs on through the ringdown? And what do spins add?
#
# We repeat both experiments in three steps. First the detectors become today's, then the waveform
# becomes IMRPhenomD {cite:p}`husa2016,khan2016`, and last the black holes get spins.

# %%
from typing import Optional

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import (
    Injections,
    Noise,
    NoiseCurveName,
    NoiseFile,
    Positive,
    Range,
    Seed,
    Sites,
    Workers,
    distinct_list,
    number,
    whole_number,
)
from gwlib.companion.labels import MASS_AXIS, SYMBOLS
from gwlib.companion.rodriguez import compute_bootstrap_error
from gwlib.companion.style import BLUE, GREY, VERMILION, WIDTH, plain_ticks
from gwlib.companion.text import significant
from gwlib.companion.today import estimate_proportion
from gwlib.companion.vitale import FREE_PARAMETERS
from gwlib.studies import random_stream, run_study
from gwlib.validity.verdict import is_safe

Snr, Spin, SpinLimit = number(11, 3000), number(-0.99, 0.99), number(0.01, 0.99)
Snrs, Etas, GridSize = distinct_list(Snr), distinct_list(number(0.05, 0.249)), whole_number(4, 2000)

# %% tags=["parameters"]
injections: Injections = 32  # Number of simulated sources, each analysed in three ways
total_mass_range: Range = [5.0, 80.0]  # Their least and greatest total mass, in solar masses
snr: Snr = 20.0  # Their network SNR
louder_snrs: Snrs = [200.0, 1000.0]  # Further SNRs at which their errors are judged
max_spin: SpinLimit = 0.85  # Largest spin, of the sources and of the prior
sites: Sites = ["H1", "L1", "V1"]  # Detectors, from H1, L1, V1, K1 and I1
noise_curve: Optional[NoiseCurveName] = None  # Noise at every site; by default o4
psd_file: Optional[NoiseFile] = None  # Power spectral density to use in its place
asd_file: Optional[NoiseFile] = None  # Amplitude spectral density to use in its place
f_low: Positive = 20.0  # Low cut-off of the network, in Hz
noise: Noise = "gaussian"  # Noise added to each signal: gaussian or zero
etas: Etas = [0.1, 0.16, 0.2222, 0.24]  # Symmetric mass ratios of the threshold's curves
mass_points: GridSize = 40  # Masses on each of those curves
chi_1: Spin = 0.6  # Spin of the heavier body, in the curves for spinning black holes
chi_2: Spin = 0.3  # Spin of the lighter body, likewise
seed: Seed = 0  # Seed of the sources and their noise
workers: Optional[Workers] = None  # Local processes; by default one for each core
scheduler: Optional[str] = None  # Address of a Dask scheduler
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter("papers_today", globals(), quick={"injections": 4, "mass_points": 8}, staged=True)
if total_mass_range[0] >= total_mass_range[1]:
    raise ValueError(f"total_mass_range must be two increasing numbers, not {total_mass_range}")

# %% [markdown]
# ## Does the posterior still beat the bound?
#
# The measure is again the *uncertainty fraction*, the Fisher error over the posterior's standard
# deviation,
#
# $$
# \Lambda = \sigma_\text{Fisher} / \sigma_\text{posterior} .
# $$
#
# Above one, the posterior beats the bound. We call a Fisher error *safe* if $\Lambda$ is within 20%
# of one, and follow it for the chirp mass $\mathcal{M}_c$ and the symmetric mass ratio $\eta$. The
# first cell draws the binaries, and sets up three analyses of each.
#
# 1. **Abrupt end.** The paper's inspiral stops at the innermost stable circular orbit.
# 2. **Whole signal.** The waveform includes the merger and the ringdown, and both spins are known
#    to be zero.
# 3. **With spins.** The black holes spin, and the components $\chi_1$ and $\chi_2$ of the spins
#    along the orbit's axis must be measured too.

# %% tags=["show-input"]
network = gwlib.Network(sites, noise_curve, f_low, psd_file=psd_file, asd_file=asd_file)
inspiral_model, imr_model = gwlib.taylorf2(2, "energy_flux"), gwlib.phenom_d()

rng = random_stream(seed, "today's population")
draws = gwlib.Prior(max_spin=max_spin).draw(injections, rng, imr_model.parameters)
total_masses = np.geomspace(*total_mass_range, injections)
mass_ratios = rng.uniform(0.25, 1, injections)
spinning = draws.replace(total_mass=total_masses, mass_ratio=mass_ratios, snr=snr)
nonspinning = spinning.replace(chi_1=0, chi_2=0)

# Each analysis is (model, sources, parameters that Fisher holds fixed, the prior's largest spin).
analyses = {
    "abrupt end": (inspiral_model, nonspinning, [], None),
    "whole signal": (imr_model, nonspinning, ["chi_1", "chi_2"], 1e-4),
    "with spins": (imr_model, spinning, [], max_spin),
}

# %%
chapter.check_physics(
    models=([inspiral_model, imr_model], [gwlib.taylorf2(2, "energy_flux"), gwlib.phenom_d()]),
    fixed=([fixed for _, _, fixed, _ in analyses.values()], [[], ["chi_1", "chi_2"], []]),
)

# %% [markdown]
# The next cell simulates each binary's data, samples its posterior, and divides the Fisher errors
# by the posterior's.

# %% tags=["show-input"]
MASSES, parallel = ["chirp_mass", "eta"], {"workers": workers, "scheduler": scheduler}


def sample_mass_sigmas(task, rng):
    model, source, spin_limit = task
    prior = gwlib.fitting_prior(model, network, source, max_spin=spin_limit)
    data = gwlib.simulate_data(model, network, source, prior, rng if noise == "gaussian" else None)
    try:
        posterior = gwlib.sample_posterior(model, data, prior, rng, effective_samples=400)
    except gwlib.ConvergenceError:
        return [np.nan, np.nan]
    return posterior.summary(MASSES).sigma.tolist()


fisher_sigmas, posterior_sigmas, fractions = {}, {}, {}
for name, (model, sources, fixed, spin_limit) in analyses.items():
    tasks = [(model, source, spin_limit) for source in sources.each()]
    rows = run_study(sample_mass_sigmas, tasks, name=f"posteriors, {name}", seed=seed, **parallel)
    posterior_sigmas[name] = pd.DataFrame(rows, columns=MASSES)
    forecast = gwlib.fisher_forecast(model, network, sources, fixed=fixed)
    fisher_sigmas[name] = forecast.to_dataframe()["sigma"]
    fractions[name] = fisher_sigmas[name][MASSES] / posterior_sigmas[name]
print(pd.concat(fractions).groupby(level=0, sort=False).median().round(2))

# %%
converged = np.all([table.eta.notna() for table in posterior_sigmas.values()], axis=0)
binaries = pd.DataFrame({name: spinning[name] for name in ("total_mass", "mass_ratio")})[converged]
fractions = {name: table[converged] for name, table in fractions.items()}
split_mass = np.sqrt(np.prod(total_mass_range))
mass_masks = {"light": binaries.total_mass < split_mass, "heavy": binaries.total_mass >= split_mass}


def get_median(analysis, parameter, mass_group):
    """Return the median Λ of `parameter`, for the `mass_group` "light" or "heavy"."""
    return fractions[analysis][parameter][mass_masks[mass_group]].median()


abrupt_light, abrupt_heavy, whole_light, whole_heavy = (
    get_median(analysis, "chirp_mass", mass_group)
    for analysis in ("abrupt end", "whole signal")
    for mass_group in mass_masks
)
has_cutoff_trend = abrupt_heavy > 1.2 * max(1, abrupt_light, whole_heavy)
is_imr_safe = all(
    is_safe(get_median("whole signal", name, group)) for name in MASSES for group in mass_masks
)
spin_medians = fractions["with spins"].median()
spins_beat_bound = (spin_medians > 1.2).all()
curve_names = " and ".join(dict.fromkeys(curve.name for curve in network.curves))
chapter.say(
    rf"""The {injections} binaries are evenly spaced in the logarithm of total mass, from
    {total_masses[0]:g} to {total_masses[-1]:g} $M_\odot$ in the detector's frame. The paper's total
    masses ended at 20 $M_\odot$. Their positions and orientations are random. The spins point in
    any direction, with magnitudes uniform up to {max_spin:g}, and that is also their prior. [The
    other priors](conventions.md#priors) are wide.""",
    f"""Every binary has an SNR of {snr:g} in {", ".join(network.sites)}, so that no trend comes
    from loudness. The noise curves are [{curve_names}](detectors.md), and the data hold
    {"Gaussian" if noise == "gaussian" else "no"} noise. All three posteriors converged for
    {converged.sum()} binaries, and only those are used below.""",
)

# %%
figure, panels = plt.subplots(2, len(analyses), figsize=(WIDTH, 5), sharex=True, sharey="row")
for row, parameter in zip(panels, MASSES, strict=True):
    for axes, table in zip(row, fractions.values(), strict=True):
        axes.axhspan(0.8, 1.2, color=GREY, alpha=0.25, linewidth=0)
        axes.loglog(binaries.total_mass, table[parameter], "o", color=BLUE, ms=3.5)
        plain_ticks(axes.xaxis)
        plain_ticks(axes.yaxis, (1, 3))
    row[0].set_ylabel(rf"$\Lambda$ of {SYMBOLS[parameter]}")
for axes, name in zip(panels[0], analyses, strict=True):
    axes.set_title(name.capitalize())
figure.supxlabel(MASS_AXIS, size="medium")
long_table = pd.concat(fractions, names=["analysis"]).add_prefix("fisher_over_posterior_")
chapter.describe_columns(
    {
        "analysis": "The waveform and the treatment of the spins, as the chapter names them",
        "fisher_over_posterior_*": "The Fisher error over the posterior's standard deviation",
    }
)
chapter.figure(
    "fractions_today",
    figure,
    long_table.reset_index(level=0).join(binaries),
    caption=rf"""The uncertainty fraction $\Lambda$ of the two mass parameters, for
        {converged.sum()} binaries at SNR {snr:g}, each analysed in three ways. In the grey band the
        Fisher error is safe. Above it, the posterior is narrower.""",
    alt="Six scatter plots against total mass. "
    + chapter.conclusion(
        """With an abrupt end the points climb with mass. With the whole signal they lie around one.
        With spins most lie above the band.""",
        holds=has_cutoff_trend and is_imr_safe and spins_beat_bound,
    ),
)

# %% [markdown]
# A spin cannot exceed one, and the Fisher matrix does not know that. The usual remedy is to add a
# Gaussian prior to it. This cell tries one with the standard deviation of the spins' true prior. It
# also tries [the corrected forecast](better_forecasts.ipynb), which keeps the prior's real shape.


# %% tags=["show-input"]
def correct_mass_sigmas(task):
    model, source, spin_limit = task
    sigma = gwlib.corrected_forecast(model, network, source, max_spin=spin_limit).sigma
    return {name: sigma[name] for name in MASSES}


def run_corrected_study(model, sources, spin_limit):
    tasks = [(model, source, spin_limit) for source in sources.each()]
    return pd.DataFrame(run_study(correct_mass_sigmas, tasks, name="corrected", **parallel))


spin_priors = {"chi_1": max_spin / 3, "chi_2": max_spin / 3}
forecast = gwlib.fisher_forecast(imr_model, network, spinning, priors=spin_priors)
remedy_sigmas = {
    "with spins, Gaussian prior": forecast.to_dataframe()["sigma"][MASSES],
    "with spins, corrected": run_corrected_study(imr_model, spinning, max_spin),
}
for name, sigmas in remedy_sigmas.items():
    fractions[name] = (sigmas / posterior_sigmas["with spins"]).loc[fractions["with spins"].index]

# %%
safe = {name: estimate_proportion(is_safe(table).all(axis=1)) for name, table in fractions.items()}
rows, shown_rows = [], []
for name, table in fractions.items():
    row, shown_row = {"analysis": name}, {"Analysis": name[0].upper() + name[1:]}
    for parameter in MASSES:
        for mass_group, mask in mass_masks.items():
            median = get_median(name, parameter, mass_group)
            error = compute_bootstrap_error(table[parameter][mask], np.median)
            column, digits = f"median_fraction_{parameter}_{mass_group}", 2 if error < 0.1 else 1
            row |= {column: median, f"{column}_error": error}
            shown_row[f"{SYMBOLS[parameter]}, {mass_group}"] = (
                f"{median:.{digits}f} ± {error:.{digits}f}" if error >= 0 else "–"
            )
    rows.append(
        row | {"both_safe_pct": safe[name].pct, "both_safe_error_pct": safe[name].error_pct}
    )
    shown_rows.append(shown_row | {"Both safe": str(safe[name])})
chapter.describe_columns(
    {
        "median_fraction_*": f"""The median of the forecast error over the posterior's, for total
            masses below (light) or above (heavy) {split_mass:.3g} solar masses""",
        "median_fraction_*_error": "The standard error of the median in the previous column",
        "both_safe_pct": "The percentage of binaries whose errors of chirp_mass and eta are safe",
        "both_safe_error_pct": "The standard error of both_safe_pct, in percentage points",
    }
)
chapter.table(
    "fractions_today_summary",
    pd.DataFrame(rows),
    caption=rf"""The median $\Lambda$ of the light binaries, below a total mass of {split_mass:.3g}
        $M_\odot$, and of the heavy ones. The last column is the share of all binaries for which
        both errors are safe. In the last two rows a remedy replaces the Fisher error. Each ± is a
        standard error of sampling.""",
    shown=pd.DataFrame(shown_rows),
)

# %%
is_above_band = (fractions["whole signal"] > 1.2).all(axis=1)
chapter.say(
    chapter.conclusion(
        rf"""**The abrupt end.** With {inspiral_model.name}, the median $\Lambda$ of the chirp mass
        is {abrupt_light:.2f} for the light binaries and {abrupt_heavy:.2f} for the heavy ones. With
        {imr_model.name} it is {whole_light:.2f} and {whole_heavy:.2f}. So the paper's trend is
        still there in these detectors, but it belongs to the waveform. The two models differ in
        more than their ends; [an earlier chapter](cutoff.ipynb) isolates the effect of the end.""",
        holds=has_cutoff_trend and is_imr_safe,
    ),
    chapter.conclusion(
        f"""Even with the whole signal, {is_above_band.sum()} binaries lie above the band in both
        mass parameters. Their median $m_2/m_1$ is
        {binaries.mass_ratio[is_above_band].median():.2f}, against
        {binaries.mass_ratio[~is_above_band].median():.2f} for the rest. That is expected if the
        prior's edge at equal masses narrows their posteriors.""",
        holds=is_above_band.sum() >= 3 and binaries.mass_ratio[is_above_band].median() > 0.75,
    ),
)
exceeds_prior = estimate_proportion(fisher_sigmas["with spins"].chi_2[converged] > max_spin)
prior_medians = fractions["with spins, Gaussian prior"].median()
chapter.say(
    chapter.conclusion(
        rf"""**Spins.** With spins the median $\Lambda$ is {spin_medians.chirp_mass:.1f} for the
        chirp mass and {spin_medians.eta:.1f} for $\eta$. For {exceeds_prior} of the binaries, the
        Fisher error of $\chi_2$ exceeds the largest spin that the prior allows. The spins can make
        up for a change in the masses, and the Fisher matrix lets them do so without limit. The
        Gaussian prior lowers the two medians to {prior_medians.chirp_mass:.1f} and
        {prior_medians.eta:.1f}, so this time it is mainly the prior that beats the bound.""",
        holds=spins_beat_bound
        and exceeds_prior.pct > 25
        and (prior_medians**2 < spin_medians).all(),
    ),
    chapter.conclusion(
        f"""With spins, both Fisher errors are safe for {safe["with spins"]} of the binaries. The
        Gaussian prior raises that share to {safe["with spins, Gaussian prior"]}, and the corrected
        forecast to {safe["with spins, corrected"]}.""",
        holds=all(safe[name].pct > safe["with spins"].pct for name in remedy_sigmas),
    ),
    "No forecast can foresee how one realisation of the noise changes a posterior's width.",
)

# %% [markdown]
# ## How loud is loud enough?
#
# Vitale & Zanolin expand the variance of the best fit in powers of $1/\text{SNR}$. The first term
# is the bound. Their *threshold* is the SNR above which [the second term](error_maps.ipynb) changes
# the error by less than 5%. As they did, we take one detector and total masses $M$ from 4 to
# 200 $M_\odot$, and require this of $M$, $\eta$, the time and the phase. The distance is free too.
#
# The cell starts from their model, IMRPhenomA, and their noise curve, and replaces each in turn.
# Then it tries zero and non-zero spins, each either *known* or *measured*, which means free. The
# grid stops short of equal masses, where the signal cannot tell which of two equal spins has
# changed.

# %% tags=["show-input"]
paper_detector = gwlib.Network("H1", "aligo", earth="still")
detector = gwlib.Network(network.sites[0], network.curves[0], earth="still")
paper_model, threshold_model = gwlib.phenom_a(), gwlib.phenom_d()
free = ["luminosity_distance", "geocent_time", "phi_0", "total_mass", "eta"]
spins = {"chi_1": chi_1, "chi_2": chi_2}
settings = {  # each is (model, detector, free parameters, the source's spins)
    "the paper's setting": (paper_model, paper_detector, free, {}),
    "today's noise": (paper_model, detector, free, {}),
    "zero spins, known": (threshold_model, detector, free, {}),
    "zero spins, measured": (threshold_model, detector, [*free, *spins], {}),
    "spinning, known": (threshold_model, detector, free, spins),
    "spinning, measured": (threshold_model, detector, [*free, *spins], spins),
}
mass_grid, eta_grid = np.meshgrid(np.geomspace(4, 200, mass_points), etas)
thresholds = {}
for name, (model, site, free_parameters, source_spins) in settings.items():
    grid = gwlib.Source(total_mass=mass_grid, eta=eta_grid, snr=10, **source_spins)
    snrs = gwlib.second_order(model, site, grid, free_parameters).negligible_snr(0.05)
    thresholds[name] = np.max([snrs[x] for x in ("total_mass", "eta", "geocent_time", "phi_0")], 0)

# %%
chapter.check_physics(
    threshold_models=([paper_model, threshold_model], [gwlib.phenom_a(), gwlib.phenom_d()]),
    paper_detector=(paper_detector, gwlib.Network("H1", "aligo", earth="still")),
    free_parameters=(free, list(FREE_PARAMETERS)),
)
grid_points = pd.DataFrame({"eta": eta_grid.flat, "total_mass": mass_grid.flat})
median_snr = {name: np.median(values) for name, values in thresholds.items()}
max_snr = {name: values.max() for name, values in thresholds.items()}
paper_snr = max_snr["the paper's setting"]
measuring_raises_median = all(
    median_snr[f"{case}, measured"] > 1.2 * median_snr[f"{case}, known"]
    for case in ("zero spins", "spinning")
)

# %%
figure, panels = plt.subplots(3, 2, figsize=(WIDTH, 7), sharex=True, sharey=True)
for axes, name in zip(panels.flat, settings, strict=False):
    for eta, curve in zip(etas, thresholds[name], strict=True):
        axes.loglog(mass_grid[0], curve, linewidth=1.3, label=rf"$\eta = {eta:g}$")
    axes.axhline(paper_snr, color="black", linestyle=":", linewidth=1)
    axes.set(title=name.capitalize(), xmargin=0)
    plain_ticks(axes.xaxis)
    plain_ticks(axes.yaxis, (1, 3))
figure.supxlabel(MASS_AXIS, size="medium")
figure.supylabel("Threshold SNR", size="medium")
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
tables = {name: grid_points.assign(threshold_snr=snrs.flat) for name, snrs in thresholds.items()}
chapter.describe_columns(
    {
        "setting": "The model, noise curve and spins, as the chapter names them",
        "threshold_snr": "The SNR above which the second order changes four errors by under 5%",
        "*_threshold_snr": "That statistic of the threshold SNR, over the grid of binaries",
        "highest_at_total_mass": "The total mass at the highest threshold, in solar masses",
        "highest_at_eta": "The symmetric mass ratio at the highest threshold",
    }
)
chapter.figure(
    "thresholds_today",
    figure,
    pd.concat(tables, names=["setting"]).reset_index(level=0),
    caption=rf"""The threshold SNR in one detector. The top row is for {paper_model.name}, and the
        other rows are for {threshold_model.name}. Every panel but the first has the noise curve
        {detector.curves[0].name}, from {detector.f_low:.0f} Hz. The spinning black holes have
        $\chi_1 = {chi_1:g}$ and $\chi_2 = {chi_2:g}$. The dotted line is the highest threshold in
        the first panel.""",
    alt="Six panels of curves against total mass. "
    + chapter.conclusion(
        "With zero spins they lie mostly below the dotted line if known, and above it if measured.",
        holds=median_snr["zero spins, known"] < paper_snr < median_snr["zero spins, measured"],
    ),
)

# %%
threshold_summary = pd.DataFrame(
    {
        "setting": name,
        "least_threshold_snr": values.min(),
        "median_threshold_snr": median_snr[name],
        "highest_threshold_snr": max_snr[name],
        "highest_at_total_mass": mass_grid.flat[values.argmax()],
        "highest_at_eta": eta_grid.flat[values.argmax()],
    }
    for name, values in thresholds.items()
)
headings = ["Setting", "Least", "Median", "Highest", r"at $M/M_\odot$", r"and $\eta$"]
shown = threshold_summary.assign(setting=threshold_summary.setting.str.capitalize())
for column in shown.filter(like="threshold_snr"):
    shown[column] = [round(value) if np.isfinite(value) else value for value in shown[column]]
chapter.table(
    "thresholds_today_summary",
    threshold_summary,
    caption=f"""The threshold SNR over those {mass_grid.size} binaries, and where it is highest. It
        is infinite if the free parameters are degenerate.""",
    shown=shown.set_axis(headings, axis=1),
)

# %%
chapter.say(
    chapter.conclusion(
        f"""Having to measure the spins raises the median threshold SNR, from
        {median_snr["zero spins, known"]:.0f} to {median_snr["zero spins, measured"]:.0f} if they
        are zero, and from {median_snr["spinning, known"]:.0f} to
        {median_snr["spinning, measured"]:.0f} for the spinning black holes.""",
        holds=measuring_raises_median,
    ),
    chapter.conclusion(
        f"""Knowing the spins does not always lower the threshold, though. For the spinning black
        holes the highest threshold SNR is {max_snr["spinning, known"]:.0f} if the spins are known,
        and {max_snr["spinning, measured"]:.0f} if they are measured. The threshold is relative to
        the Fisher error, which is smaller if the spins are known.""",
        holds=max_snr["spinning, known"] > max_snr["spinning, measured"],
    ),
    chapter.conclusion(
        rf"""Unless the spins are known to be zero, the highest threshold is on the curve nearest to
        equal masses, $\eta = {max(etas):g}$. A grid that went closer might find a higher one.
        At $\eta = {min(etas):g}$, the spinning black holes need an SNR of at most
        {thresholds["spinning, known"][np.argmin(etas)].max():.0f} if their spins are known.""",
        holds=len(etas) > 1 and (threshold_summary.highest_at_eta.iloc[-3:] == max(etas)).all(),
    ),
)

# %% [markdown]
# That threshold is about the scatter of the best fit, and uses only derivatives. At what SNR does a
# posterior agree with the Fisher matrix? This cell brings the first experiment's binaries closer,
# and lets the corrected forecast stand in for their posteriors without noise.

# %% tags=["show-input"]
both_safe = {}
for name in ("whole signal", "with spins"):
    model, sources, fixed, spin_limit = analyses[name]
    for network_snr in sorted({snr, *louder_snrs}):
        louder = sources.replace(snr=network_snr)
        fisher = gwlib.fisher_forecast(model, network, louder, fixed=fixed).to_dataframe()["sigma"]
        ratios = fisher[MASSES] / run_corrected_study(model, louder, spin_limit)
        both_safe[name, network_snr] = (abs(ratios - 1) <= 0.2).all(axis=1)

# %%
safe_by_snr = {key: estimate_proportion(flags) for key, flags in both_safe.items()}
snr_sweep = pd.DataFrame(
    [(*key, *proportion) for key, proportion in safe_by_snr.items()],
    columns=["analysis", "snr", "both_safe_pct", "both_safe_error_pct"],
)
figure, axes = plt.subplots(figsize=(WIDTH, 3.4))
for name, style, colour in [("whole signal", "o-", BLUE), ("with spins", "s--", VERMILION)]:
    _, *curve = (column for _, column in snr_sweep[snr_sweep.analysis == name].items())
    axes.errorbar(*curve, fmt=style, color=colour, label=name.capitalize())
axes.set(xscale="log", xlabel="Network SNR", ylabel="Both errors safe (%)", ylim=(-3, 103))
plain_ticks(axes.xaxis)
axes.legend()
shares = snr_sweep.pivot(index="snr", columns="analysis", values="both_safe_pct")
spins_need_more_snr = (shares["with spins"] < shares["whole signal"]).all()
chapter.figure(
    "safe_masses_against_snr",
    figure,
    snr_sweep,
    caption=rf"""The share of the {injections} binaries whose Fisher errors of $\mathcal{{M}}_c$ and
        $\eta$ are both within 20% of the corrected ones, with spins known to be zero and with spins
        measured. The bars are standard errors of sampling.""",
    alt="Two shares against SNR. "
    + chapter.conclusion("That with spins is the lower at every SNR.", holds=spins_need_more_snr),
)

# %%
spin_threshold = max(median_snr["zero spins, measured"], median_snr["spinning, measured"])
low_snr, high_snr = shares.index[[0, -1]]
next_snr = next((value for value in shares.index if value > spin_threshold), high_snr)
chapter.say(
    chapter.conclusion(
        f"""At SNR {low_snr:g} both errors are safe for {safe_by_snr["whole signal", low_snr]} of
        the binaries without spins, but for only {safe_by_snr["with spins", low_snr]} of those with
        spins. At SNR {high_snr:g} the shares are {safe_by_snr["whole signal", high_snr]} and
        {safe_by_snr["with spins", high_snr]}.""",
        holds=high_snr > low_snr and spins_need_more_snr,
    ),
    chapter.conclusion(
        f"""With spins the share is only {safe_by_snr["with spins", next_snr]} at SNR {next_snr:g},
        although that exceeds both median thresholds for measured spins. So those medians, which are
        for other binaries and one detector, are no guide to when these Fisher errors are safe.""",
        holds=next_snr > spin_threshold and safe_by_snr["with spins", next_snr].pct < 50,
    ),
)

# %% [markdown]
# ## What it means

# %%
finding = chapter.conclusion(
    f"""With a waveform that has no abrupt end, the Fisher errors of the masses no longer drift
    above the posterior's with mass. Spins bring an excess back: at SNR {snr:g} the Fisher
    error of the symmetric mass ratio is typically {significant(spin_medians.eta, 2)} times the
    posterior's.""",
    holds=has_cutoff_trend and is_imr_safe and spins_beat_bound,
    otherwise="This run does not separate the effect of the abrupt end from that of the spins.",
)
chapter.say(
    "**Rodriguez et al.**",
    finding,
    chapter.conclusion(
        "Their warning stands, for another reason: a Fisher forecast is not a best case.",
        holds=is_imr_safe and spins_beat_bound,
    ),
)
threshold_survives = 2 / 3 * paper_snr < max_snr["zero spins, known"] < 3 / 2 * paper_snr
spin_settings = "zero spins, measured", "spinning, known", "spinning, measured"
spins_raise_maximum = min(max_snr[name] for name in spin_settings) > 3 / 2 * paper_snr
chapter.say(
    "**Vitale & Zanolin.**",
    chapter.conclusion(
        f"""Their threshold survives if the spins are known to be zero. The SNR that is enough for
        every binary of our grid is {paper_snr:.0f} in their setting, and
        {max_snr["zero spins, known"]:.0f} with today's noise and {threshold_model.name}.""",
        holds=threshold_survives,
        otherwise="This run does not show that their threshold carries over to today.",
    ),
    chapter.conclusion(
        f"""It fails in the other three cases that we tried. If those zero spins must be measured,
        the SNR must be {max_snr["zero spins, measured"]:.0f}. With spins of {chi_1:g} and
        {chi_2:g} it must be {max_snr["spinning, known"]:.0f} if they are known, and
        {max_snr["spinning, measured"]:.0f} if they are measured.""",
        holds=threshold_survives and spins_raise_maximum,
    ),
)
chapter.keep(
    finding=finding,
    threshold=chapter.conclusion(
        f"""Vitale & Zanolin's threshold SNR is {max_snr["zero spins, known"]:.0f} on our grid of
        masses if the spins are known to be zero, but {max_snr["spinning, known"]:.0f} if they are
        known to be {chi_1:g} and {chi_2:g}.""",
        holds=max_snr["spinning, known"] > 3 / 2 * max_snr["zero spins, known"],
    ),
)

# %%
chapter.finish()

# %% [markdown]
# IMRPhenomD has neither higher modes nor precession. Both can break degeneracies among the masses
# and spins, as they do for some [real events](real_events.ipynb). Loud signals will be common in
# [the next detectors](next_detectors.ipynb).
#
# ## Try this
#
# - Run `gwlib run papers_today -p noise zero`. How much of the scatter was the noise's, and how
#   often is the corrected forecast safe now?
# - Allow only slow spins with `-p max_spin 0.1`. Does the plain Fisher error get better or worse?
# - Turn both spins against the orbit with `-p chi_1 -0.6 -p chi_2 -0.3`. Does the threshold rise?
