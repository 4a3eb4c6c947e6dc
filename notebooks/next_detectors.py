# %% [markdown]
# # The next detectors
#
# The Einstein Telescope (ET) and Cosmic Explorer (CE) would hear mergers throughout the Universe,
# too many to simulate a posterior for each. So their science is forecast with Fisher matrices, as
# by {cite:t}`iacovelli2022`. Which of those errors can be trusted? How wrong is a headline, such as
# the share of mergers that are located within 100 square degrees? And does the answer depend on
# whether ET is built as a triangle or as two L-shaped detectors?
#
# We draw a population of black holes and one of neutron stars, give a sample of each [the corrected
# forecast and its verdict](better_forecasts.ipynb), and check a few with full posteriors.

# %%
from itertools import combinations, product
from typing import Optional

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.headlines import (
    describe_difference,
    estimate_stratified_share,
    get_widths,
    publish_estimates,
)
from gwlib.companion.kinds import (
    Count,
    CurveBySite,
    Injections,
    NoiseFile,
    Positive,
    Seed,
    Sites,
    WaveformName,
    Workers,
    number,
    whole_number,
)
from gwlib.companion.labels import SYMBOLS
from gwlib.companion.style import BLUE, GREY, VERMILION, WIDTH, plain_ticks
from gwlib.companion.today import estimate_proportion
from gwlib.studies import populations, random_stream, run_study
from gwlib.validity.verdict import CAUSES, FORECAST_TOLERANCE, is_safe

MergerCount, SourceCount = whole_number(100, 5_000_000), whole_number(0, 10_000)
Threshold, Probability = number(11, 100), number(0, 1)  # a posterior needs an SNR of at least 11

# %% tags=["parameters"]
mergers: MergerCount = 20_000  # Binaries drawn from each population
judged_holes: Injections = 72  # Detected black-hole binaries that get a verdict
judged_stars: Injections = 40  # Detected neutron-star binaries that get a verdict
least_in_band: SourceCount = 10  # Minimum number of verdicts in each band of SNR
fisher_per_design: Injections = 500  # Black-hole binaries with a Fisher matrix in each design
judged_per_design: Count = 20  # Of those within the sky area, how many get a verdict
checked_holes: SourceCount = 4  # Black-hole binaries that also get a posterior
checked_stars: SourceCount = 2  # Neutron-star binaries that also get a posterior
snr_threshold: Threshold = 12.0  # Network SNR from which a merger counts as detected
sky_area: Positive = 100.0  # Area of the headline on the sky, in square degrees
waveform: WaveformName = "IMRPhenomXHM"  # Model of the black holes' errors
sites: Sites = ["ET_Sardinia", "CE1"]  # Detectors of all sections but the one on ET's designs
noise_curve: Optional[CurveBySite] = None  # One or by site; by default each site's own
psd_file: Optional[NoiseFile] = None  # Power spectral density, for the network or for each site
asd_file: Optional[NoiseFile] = None  # Amplitude spectral density, likewise
f_low: Positive = 5.0  # Low cut-off in Hz
duty_cycle: Probability = 0.85  # Probability that an interferometer of a design is observing
seed: Seed = 0  # Seed of the populations
workers: Optional[Workers] = None  # Local processes; by default one for each core
scheduler: Optional[str] = None  # Address of a Dask scheduler
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter("next_detectors", globals(), staged=True, quick={
    "mergers": 1000, "judged_holes": 4, "judged_stars": 4, "least_in_band": 0,
    "fisher_per_design": 20, "judged_per_design": 1, "checked_holes": 1, "checked_stars": 0,
})  # fmt: skip

# %% [markdown]
# ## The populations
#
# Both populations follow the third catalogue of detections {cite:p}`abbott2023`. For the black
# holes, and for the merger rate at redshift $z$, we take the values of {cite:t}`iacovelli2022`.

# %%
chapter.say(rf"""
    - **Black holes.** In the source's frame, the heavier mass $m_1$ runs from
      {populations.BLACK_HOLE_MASS_RANGE[0]:g} to {populations.BLACK_HOLE_MASS_RANGE[1]:g} $M_\odot$
      with a density $m_1^{{{populations.MASS_EXPONENT:g}}}$, and a peak at
      {populations.PEAK_MASS:g} $M_\odot$. The mass ratio $q = m_2/m_1$ has a density
      $q^{{{populations.MASS_RATIO_EXPONENT:g}}}$, and both masses taper off at the light end. The
      spins are {populations.SPIN_SHAPE[0] / sum(populations.SPIN_SHAPE):.2f} on average and point
      anywhere, but we keep only their components along the orbit's axis.
    - **Neutron stars.** Each mass $m$ is uniform from {populations.NEUTRON_STAR_MASS_RANGE[0]:g} to
      {populations.NEUTRON_STAR_MASS_RANGE[1]:g} $M_\odot$. We choose spins within
      ±{populations.NEUTRON_STAR_MAX_SPIN:g}, and a tidal deformability that is
      {populations.REFERENCE_LAMBDA:g} at {populations.REFERENCE_MASS:g} $M_\odot$ and scales as
      $m^{{{populations.LAMBDA_EXPONENT:g}}}$.
    - **Redshifts.** For both populations, the rate in a comoving volume rises as
      $(1 + z)^{{{populations.RATE_RISE_EXPONENT:g}}}$, turns over near
      $z = {populations.RATE_TURNOVER_REDSHIFT:g}$, and falls as
      $(1 + z)^{{-{populations.RATE_FALL_EXPONENT:g}}}$. Positions and orientations are random.
""")

# %% [markdown]
# This cell draws them, and computes each signal-to-noise ratio (SNR). The dominant mode decides
# what is detected: IMRPhenomD {cite:p}`khan2016`, with tides for the stars {cite:p}`dietrich2019`.

# %% tags=["show-input"]
HOLES, STARS = "black holes", "neutron stars"
sources = {
    HOLES: populations.draw_black_holes(mergers, random_stream(seed, HOLES)),
    STARS: populations.draw_neutron_stars(mergers, random_stream(seed, STARS)),
}
dominant_models = {HOLES: gwlib.phenom_d(), STARS: gwlib.phenom_d_tidal()}
network = gwlib.Network(sites, noise_curve, f_low, psd_file=psd_file, asd_file=asd_file)
detected_snrs = {}
for kind, model in dominant_models.items():
    snrs = pd.Series(np.linalg.norm(network.snr(model, sources[kind]), axis=-1))
    detected_snrs[kind] = snrs[snrs >= snr_threshold]
    if detected_snrs[kind].empty:
        raise ValueError(f"no {kind} reach {snr_threshold=}: raise mergers, or change the sites")
    print(f"{kind}: {len(detected_snrs[kind])} of {mergers} binaries are detected")

# %% [markdown]
# ## Which errors can be trusted?
#
# This cell computes the Fisher errors, corrected errors and verdicts of a random sample of the
# detections. The black holes now get the model `waveform`, which by default has higher modes. Loud
# signals are rare, so further sources are added until each band of SNR has `least_in_band` of them.

# %% tags=["show-input"]
models = dominant_models | {HOLES: gwlib.named_waveform(waveform, reference_frequency=5)}
study_options = {"workers": workers, "scheduler": scheduler}


def judge_sources(kind, model, network, rows):
    """Return the errors and verdicts of these `rows` of a population, omitting failed ones."""
    table = gwlib.forecast_study(model, network, sources[kind].take(rows), **study_options)
    return table.set_axis(rows).query("problem == ''")


band_edges = snr_threshold * np.array([1, 2, 4, 8])  # the lower edges, in SNR
verdicts, samples = {}, {}
for kind, sample_size in {HOLES: judged_holes, STARS: judged_stars}.items():
    snrs = detected_snrs[kind]  # the draws are independent, so the first rows are a random sample
    bands = pd.Series(band_edges[np.digitize(snrs, band_edges) - 1], snrs.index)
    rows = snrs.index[:sample_size].union(bands.groupby(bands).head(least_in_band).index)
    table = judge_sources(kind, models[kind], network, rows)
    verdicts[kind] = table.assign(snr_band_from=bands)
    samples[kind] = table[table.index.isin(snrs.index[:sample_size])]
    print(f"{kind}: {len(table)} of {len(rows)} selected binaries got a verdict")

# %%
chapter.check_physics(model=(models[HOLES], gwlib.named_waveform(waveform, reference_frequency=5)))
SKY, DISTANCE = "sky_area_90", "luminosity_distance"
QUANTITIES = ["chirp_mass", "chirp_mass_source", "mass_ratio", "chi_eff", "lambda_tilde", DISTANCE]
QUANTITIES += ["iota", SKY]
quantities = {kind: [q for q in QUANTITIES if f"verdict_{q}" in samples[kind]] for kind in samples}
network_name, model_name = " + ".join(sites).replace("_", " "), models[HOLES].name
POPULATION = {"population": ("Population", "Black holes or neutron stars")}
QUANTITY = {"quantity": ("Error of", "The measured quantity, by its name in gwlib")}
chapter.describe_columns(
    {heading: description for heading, (_, description) in (POPULATION | QUANTITY).items()}
    | {
        "source": "The binary's index in its population",
        "snr_band_from": "The lower edge of the band of the dominant mode's network SNR",
        "in_fair_sample": "Whether the binary is in the random sample, and not added for its band",
        "sky_area_90_deg2": "Fisher's 90% sky area, in square degrees",
        "corrected_sky_area_90_deg2": "The corrected 90% sky area, in square degrees",
        "verdict_sky_area_90": "Whether Fisher's sky area is safe, or else why it is not",
        "corrected_method": "How the corrected errors were computed, or else 'unconverged'",
        "sources": "The number of binaries in the band that got a verdict",
        "safe_pct": "The share of the Fisher errors that are safe, in per cent",
        "safe_error_pct": "The standard error of safe_pct, in per cent",
    }
)
SOURCE_COLUMNS = "^((corrected_)?(sigma_.*|sky_area.*|method)|verdict_.*|snr|snr_band_from|in_fair"
SOURCE_COLUMNS += f"_sample|{'|'.join([*sources[STARS], *QUANTITIES])})$"
tables = {k: t.assign(in_fair_sample=t.index.isin(samples[k].index)) for k, t in verdicts.items()}
all_sources = pd.concat(tables, names=["population", "source"]).filter(regex=SOURCE_COLUMNS)
chapter.say(rf"""
    The network is {network_name}, always observing, with the noise curves
    [{" and ".join(dict.fromkeys(curve.name for curve in network.curves))}](detectors.md) from
    {f_low:g} Hz. The random samples have {len(samples[HOLES])} pairs of black holes, modelled by
    {model_name}, and {len(samples[STARS])} pairs of neutron stars. Each ± below is a standard error
    of the sampling. We follow the chirp mass $\mathcal{{M}}_c$ in the detector's frame and in the
    source's, the mass ratio $q$, the mass-weighted spin $\chi_\text{{eff}}$, the [combined tidal
    deformability](conventions.md) $\tilde\Lambda$, the distance $D$, the inclination $\iota$, and
    the 90% sky area $\Omega_{{90}}$. We compare sky areas by their square roots.
""")
chapter.data(
    "next_detectors_sources",
    all_sources.reset_index(),
    caption="Every source that was judged in this network, with both errors and the verdicts.",
)

# %%
rows = [
    (kind, name, edge, len(band), *estimate_proportion(band[f"verdict_{name}"] == "safe"))
    for kind, table in verdicts.items()
    for name, (edge, band) in product(quantities[kind], table.groupby("snr_band_from"))
]
BAND_COLUMNS = ["population", "quantity", "snr_band_from", "sources", "safe_pct", "safe_error_pct"]
band_table = pd.DataFrame(rows, columns=BAND_COLUMNS)
band_labels = [*(f"{edge:g}–{2 * edge:g}" for edge in band_edges[:-1]), f"over {band_edges[-1]:g}"]
figure, panels = plt.subplots(2, 1, figsize=(WIDTH, 6.4))
for axes, (kind, cells) in zip(panels, band_table.groupby("population"), strict=True):
    safe_pct = np.full((len(quantities[kind]), len(band_edges)), np.nan)
    for cell in cells.itertuples():
        y, x = quantities[kind].index(cell.quantity), band_edges.searchsorted(cell.snr_band_from)
        safe_pct[y, x], colour = cell.safe_pct, "white" if cell.safe_pct > 60 else "black"
        text = f"{cell.safe_pct:.0f} ± {cell.safe_error_pct:.0f}"
        axes.text(x, y, text, ha="center", va="center", color=colour, size=11)
    axes.imshow(safe_pct, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    counts = verdicts[kind].snr_band_from.value_counts().reindex(band_edges, fill_value=0)
    axes.set_xticks(range(len(counts)), band_labels + counts.map("\n({})".format))
    axes.set_yticks(range(len(safe_pct)), [SYMBOLS[name] for name in quantities[kind]])
    axes.set_title(f"{kind.capitalize()}: safe Fisher errors (%)")
    axes.tick_params(length=0)
panels[-1].set_xlabel("Network SNR (number of sources)")
chapter.figure(
    "safe_errors_by_snr",
    figure,
    band_table,
    caption=f"""The share of the Fisher errors that are safe in {network_name}, in bands of SNR. A
        safe error is within {FORECAST_TOLERANCE:.0%} of the corrected one.""",
    alt="Two grids of shares, with a row for each quantity and a column for each band of SNR.",
)

# %%
rows, safe_shares = [], {}
for kind, table in samples.items():
    for name in quantities[kind]:
        outcomes = table[f"verdict_{name}"]
        ratio = (get_widths(table, name) / get_widths(table, name, "corrected_")).median()
        safe_shares[kind, name] = estimate_proportion(outcomes == "safe")
        cause = next(iter(outcomes[outcomes != "safe"].mode()), "none")
        rows.append((kind, name, safe_shares[kind, name], ratio, cause))
headings = {
    "safe_pct": ("Safe (%)", "The share of the Fisher errors that are safe, in per cent"),
    "median_fisher_over_corrected": ("Median ratio", "The median ratio of the two errors"),
    "commonest_cause": ("Cause", "The commonest cause of an error that is not safe"),
}
caption = """The errors in the random samples. The columns give the share that is safe, the median
    of the Fisher error over the corrected one, and the commonest cause of a difference."""
publish_estimates(chapter, "trusted_errors", rows, POPULATION | QUANTITY | headings, caption)
causes = sorted({row[-1] for row in rows} & set(CAUSES))
chapter.say("\n".join(f"- **{cause.capitalize()}:** {CAUSES[cause]}." for cause in causes))

# %% [markdown]
# ## How wrong is a headline?
#
# A headline counts the detections whose error is below some goal. It can be right although most of
# the errors are wrong, if they err both ways or lie far from the goal. This cell counts the sky's.

# %% tags=["show-input"]
for kind, table in samples.items():
    areas = table[["sky_area_90_deg2", "corrected_sky_area_90_deg2"]]
    print(kind, (areas <= sky_area).mean().round(2).to_dict())

# %%
GOALS = {  # the maximum of `get_widths`, and its description
    SKY: (np.sqrt(sky_area), f"Sky within {sky_area:g} deg²"),
    DISTANCE: (0.1, "Distance to 10%"),
    "mass_ratio": (0.1, "Mass ratio to 0.1"),
    "chi_eff": (0.05, "Mass-weighted spin to 0.05"),
    "lambda_tilde": (200, "Combined deformability to 200"),
}
rows = []
for (kind, table), (name, (goal, description)) in product(samples.items(), GOALS.items()):
    if name in quantities[kind] and (kind, name) != (STARS, "chi_eff"):  # the prior meets that goal
        before, after = (get_widths(table, name, prefix) <= goal for prefix in ("", "corrected_"))
        # The samples are paired, so only sources that cross the goal add to the change's error.
        change = 100 * (after.astype(float) - before)
        error = max(change.sem(), estimate_proportion(before != after).error_pct)
        shares = estimate_proportion(before), estimate_proportion(after)
        rows.append((kind, description, *shares, (change.mean(), error)))
HEADLINE = {
    "fisher_pct": ("Fisher (%)", "The detections that meet the goal by Fisher, in per cent"),
    "corrected_pct": ("Corrected (%)", "Those that meet it once corrected, in per cent"),
    "change_points": ("Change", "corrected_pct minus fisher_pct, in percentage points"),
}
caption = f"""The share of the detections in {network_name} that meet each goal, before and after
    correction, and the change in percentage points. A goal is for a standard deviation, or on the
    sky for the 90% area."""
goal_heading = {"goal": ("Goal", "The largest error that the headline counts")}
publish_estimates(chapter, "headlines", rows, POPULATION | goal_heading | HEADLINE, caption)

# %% [markdown]
# ## What the dominant mode misses
#
# This cell repeats the random sample of black holes with IMRPhenomD, which has only the dominant
# mode. A ratio above 1 means that the higher modes make an error smaller.

# %% tags=["show-input"]
dominant_sample = judge_sources(HOLES, dominant_models[HOLES], network, samples[HOLES].index)
full_sample = samples[HOLES].loc[dominant_sample.index]
columns = ["snr", "sigma_luminosity_distance", "corrected_sigma_luminosity_distance"]
print((dominant_sample[columns] / full_sample[columns]).quantile([0.05, 0.5, 0.95]).T.round(2))

# %%
heavy_mass = full_sample.total_mass.quantile(2 / 3)  # the heavy binaries are the heaviest third
is_heavy, limit = full_sample.total_mass >= heavy_mass, 1 - FORECAST_TOLERANCE
rows, median_ratios, too_small = [], {}, {}
for name in quantities[HOLES]:
    median_ratios[name] = [
        (get_widths(dominant_sample, name, prefix) / get_widths(full_sample, name, prefix)).median()
        for prefix in ("", "corrected_")
    ]
    too_small[name] = [
        estimate_proportion(get_widths(heavy, name) < limit * get_widths(heavy, name, "corrected_"))
        for heavy in (dominant_sample[is_heavy], full_sample[is_heavy])
    ]
    rows.append((name, *median_ratios[name], *too_small[name]))
RATIO = "The median of the dominant mode's {} error over the full model's"
SHARE = "The heavy binaries whose Fisher error is too small with {}, in per cent"
headings = {
    "fisher_dominant_over_full": ("Fisher ratio", RATIO.format("Fisher")),
    "corrected_dominant_over_full": ("Corrected ratio", RATIO.format("corrected")),
    "too_small_dominant_pct": ("Too small, dominant (%)", SHARE.format("the dominant mode")),
    "too_small_full_pct": ("Too small, full (%)", SHARE.format("the full model")),
}
caption = rf"""The dominant mode against the full model, {model_name}, for the same black holes.
    Each ratio is the median of the dominant mode's error over the full model's. The last two
    columns are for the {is_heavy.sum()} heaviest binaries, whose total mass in the detector's frame
    is at least {heavy_mass:.0f} $M_\odot$. They give the share whose Fisher error is over
    {FORECAST_TOLERANCE:.0%} smaller than the same model's corrected error."""
publish_estimates(chapter, "dominant_mode", rows, QUANTITY | headings, caption)

# %% [markdown]
# ## A triangle, or two L's?
#
# ET may be one triangle of three interferometers with 10 km arms, or two L-shaped interferometers
# with 15 km arms at different sites {cite:p}`branchesi2023`. We turn the two L's by 45° to each
# other, and try each design alone and with a 40 km CE. The designs differ in the length of their
# arms as well as in shape. This cell computes their horizons, and which mergers they detect when
# each interferometer is observing with the probability `duty_cycle`, independently of the others.

# %% tags=["show-input"]
layouts = {"Triangle": ["ET_Sardinia"], "Two L's": ["ET_Sardinia_L", "ET_MeuseRhine_L45"]}
designs = {
    layout + suffix: gwlib.Network(layouts[layout] + partner, f_low=f_low)
    for suffix, partner in {"": [], " + CE": ["CE1"]}.items()
    for layout in layouts
}
masses = np.geomspace(1.4, 1400, 61)  # of each body, in the source's frame
binaries = {"mass_1_source": masses, "mass_2_source": masses, "snr_threshold": snr_threshold}
horizons, is_detected = pd.DataFrame(index=2 * masses), {}
for name, design in designs.items():
    horizons[name] = gwlib.compute_horizon(dominant_models[HOLES], design, **binaries)
    for kind, model in dominant_models.items():
        site_snrs = design.snr(model, sources[kind])  # shape (source, interferometer)
        is_observing = random_stream(seed, name).random(site_snrs.shape) < duty_cycle
        for schedule, mask in {"always": True, "duty": is_observing}.items():
            snrs = np.linalg.norm(mask * site_snrs, axis=-1)
            is_detected[name, kind, schedule] = snrs >= snr_threshold

# %%
figure, axes = plt.subplots(figsize=(WIDTH, 3.8))
colours = dict(zip(layouts, [BLUE, VERMILION, *[GREY] * len(layouts)], strict=False))
for layout, (suffix, style) in product(layouts, {"": "-", " + CE": "--"}.items()):
    axes.loglog(horizons[layout + suffix], style, color=colours[layout], label=layout + suffix)
axes.set(xlabel=r"Total mass in the source's frame ($M_\odot$)", ylabel="Horizon redshift")
for axis in (axes.xaxis, axes.yaxis):
    plain_ticks(axis, (1, 3))
axes.legend()
DESIGN = {"design": ("Design", "ET's design, alone or with one 40 km Cosmic Explorer")}
chapter.describe_columns({"design": DESIGN["design"][1], "horizon_redshift": "The horizon"})
chapter.figure(
    "design_horizons",
    figure,
    horizons.rename_axis(index="total_mass_source", columns="design")
    .unstack()
    .reset_index(name="horizon_redshift"),
    caption=f"""The largest redshift at which each design detects two equal masses without spin, at
        an SNR of {snr_threshold:g}. The orientation is the best one, every interferometer is
        observing, and the signal is the dominant mode from {f_low:g} Hz.""",
    alt="The horizon redshift against total mass, with one curve for each design.",
)

# %%
detected_shares = {key: estimate_proportion(flags) for key, flags in is_detected.items()}
rows = [
    (kind, name, detected_shares[name, kind, "always"], detected_shares[name, kind, "duty"])
    for kind, name in product(sources, designs)
]
headings = {
    "always_on_pct": ("Always on (%)", "The mergers detected with no downtime, in per cent"),
    "duty_cycle_pct": ("With downtime (%)", "Those detected with the duty cycle, in per cent"),
}
caption = f"""The share of all mergers that each design detects, if its interferometers are always
    observing, and if each observes for {duty_cycle:.0%} of the time."""
publish_estimates(chapter, "design_detections", rows, POPULATION | DESIGN | headings, caption)

# %% [markdown]
# Each design's headline is the share of its detected black holes that it locates within `sky_area`,
# with every interferometer observing. This cell computes many Fisher areas, which are cheap. Then
# it corrects a random sample of the *hits*, which meet the goal, and a smaller one of the *near
# misses*, whose area is up to three times the goal. We assume that the other binaries still miss.
# By default *Triangle + CE* is the network of the sections above, so its headline is sampled twice.

# %% tags=["show-input"]
fisher_areas, strata, design_verdicts = {}, {}, {}
for name, design in designs.items():
    rows = np.flatnonzero(is_detected[name, HOLES, "always"])[:fisher_per_design]
    for label, model in {"dominant": dominant_models[HOLES], "full": models[HOLES]}.items():
        forecast = gwlib.fisher_forecast(model, design, sources[HOLES].take(rows))
        fisher_areas[name, label] = pd.Series(forecast.sky_area_90, rows)
    areas = fisher_areas[name, "full"] / sky_area
    hits, near_misses = strata[name] = rows[areas <= 1], rows[(areas > 1) & (areas <= 3)]
    rows = np.r_[hits[:judged_per_design], near_misses[: 1 + judged_per_design // 4]]
    if len(rows):
        design_verdicts[name] = judge_sources(HOLES, models[HOLES], design, rows)
    print(f"{name}: {len(hits)} hits and {len(near_misses)} near misses in {len(areas)} binaries")

# %%
rows, fisher_shares, corrected_shares, dominant_shares = [], {}, {}, {}
for name in designs:
    areas, sizes = fisher_areas[name, "full"], [len(stratum) for stratum in strata[name]]
    corrected = design_verdicts.get(name, samples[HOLES][:0]).corrected_sky_area_90_deg2
    hits, gains = (corrected[corrected.index.isin(stratum)] <= sky_area for stratum in strata[name])
    kept, gained = estimate_proportion(hits), estimate_proportion(gains)
    dominant_shares[name] = estimate_proportion(fisher_areas[name, "dominant"] <= sky_area)
    fisher_shares[name] = estimate_proportion(areas <= sky_area)
    corrected_shares[name] = estimate_stratified_share(sizes, [kept, gained], len(areas))
    change = estimate_stratified_share(sizes, [(kept.pct - 100, kept[1]), gained], len(areas))
    shares = dominant_shares[name], fisher_shares[name], corrected_shares[name]
    rows.append((name, *shares, change, f"{hits.sum()} of {len(hits)}"))
headings = {"dominant_pct": ("Dominant mode (%)", "fisher_pct for the dominant mode, in per cent")}
headings |= HEADLINE | {"confirmed_hits": ("Hits kept", "The sampled hits that stay hits")}
caption = f"""The share of each design's detected black holes that it locates within {sky_area:g}
    square degrees. The first column is Fisher's with the dominant mode, and the others are for
    {model_name}. The last counts the sampled hits that still meet the goal once corrected."""
publish_estimates(chapter, "design_headlines", rows, DESIGN | headings, caption)

# %% [markdown]
# ## A check with posteriors
#
# All of this rests on the corrected forecast. So this cell samples a posterior, without noise and
# with the same priors, for the first few sources of each random sample and of the first design.
# With higher modes the corrected forecast is a shorter run of the same sampler, so the check shows
# only whether that run is long enough.


# %% tags=["show-input"]
def sample_widths(task, rng):
    """Return the posterior's standard deviations and sky area for (model, network, source)."""
    prior = gwlib.fitting_prior(*task)
    data = gwlib.simulate_data(*task, prior)
    return gwlib.sample_posterior(task[0], data, prior, rng, 800).to_dataframe().sigma


groups = {HOLES: (HOLES, network, samples[HOLES].head(checked_holes))}
groups[STARS] = (STARS, network, samples[STARS].head(checked_stars))
for name in list(design_verdicts)[:1]:
    groups[name] = (HOLES, designs[name], design_verdicts[name].head(checked_holes // 2))
posterior_widths = {}
for group, (kind, detectors, table) in groups.items():
    tasks = [(models[kind], detectors, sources[kind].take(row)) for row in table.index]
    options = {"name": f"posteriors: {group}", "seed": seed, "return_failures": True}
    posterior_widths[group] = run_study(sample_widths, tasks, **options, **study_options)

# %%
rows = []
for group, (kind, _, table) in groups.items():
    posteriors = zip(table.index, posterior_widths[group], strict=True)
    for (row, widths), name in product(posteriors, quantities[kind]):
        if isinstance(widths, pd.Series):  # otherwise the sampler failed
            scale = table.loc[row, name] if name == DISTANCE else 1
            width = np.sqrt(widths[name]) if name == SKY else widths[name] / scale
            ratios = (get_widths(table, name, prefix)[row] / width for prefix in ("", "corrected_"))
            rows.append((group, row, table.snr[row], name, *ratios))
RATIOS = ["fisher_over_posterior", "corrected_over_posterior"]
checks = pd.DataFrame(rows, columns=["group", "source", "snr", "quantity", *RATIOS])
figure, panels = plt.subplots(1, len(groups), figsize=(WIDTH, 4), sharey=True, sharex=True)
for axes, group in zip(panels, groups, strict=True):
    points = checks[checks.group == group]
    axes.axvspan(0.8, 1.2, color=GREY, alpha=0.25, linewidth=0)
    for column, marker, colour in zip(RATIOS, "xo", [VERMILION, BLUE], strict=True):
        x, y = points[column].clip(0.1, 10), points.quantity.map(QUANTITIES.index).astype(float)
        y += RATIOS.index(column) / 3 - 1 / 6
        axes.plot(x, y, marker, color=colour, ms=3.5, label=column.split("_")[0].title())
    title = f"{group[0].upper()}{group[1:]} ({points.source.nunique()})"
    axes.set(xscale="log", xlim=(0.08, 12.5), title=title)
    plain_ticks(axes.xaxis, (1,))
panels[0].set_yticks(range(len(QUANTITIES)), [SYMBOLS[name] for name in QUANTITIES])
panels[0].invert_yaxis()
figure.supxlabel("Forecast error over the posterior's", size="medium")
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
chapter.describe_columns(
    {"group": "A population in the main network, or the design that observes a black-hole binary"}
    | {"*_over_posterior": "That forecast's error over the posterior's; for the sky, of sqrt(area)"}
)
chapter.figure(
    "posterior_checks",
    figure,
    checks,
    caption=f"""Each forecast error over the posterior's. Two panels are for {network_name},
        and any third is for black holes in the design that it names. The band is ±20%, and ratios
        beyond a factor of ten are drawn at that factor.""",
    alt="Strip plots of Fisher's and the corrected ratios, with a row for each quantity.",
)

# %%
fisher_count, corrected_count = is_safe(checks[RATIOS]).sum()
methods = pd.concat([*verdicts.values(), *design_verdicts.values()]).corrected_method
chapter.say(f"""
    The posteriors give {len(checks)} widths. The corrected forecast is within 20% of the posterior
    for {corrected_count} of them, and the Fisher error for {fisher_count}. A few posteriors can
    expose a common failure, but not a rare one. The shares above rest on {len(methods)} corrected
    forecasts, including {(methods == "unconverged").sum()} that did not converge.
""")
for (group, name), ratios in checks.groupby(["group", "quantity"]).corrected_over_posterior:
    if is_safe(ratios).mean() <= 0.5:
        chapter.say(f"""
            **The correction is in doubt for {SYMBOLS[name]} in the panel *{group}*.** There, the
            ratios to the posterior are {", ".join(f"{ratio:.2f}" for ratio in ratios)}. The same
            doubt applies to any corrected share above that rests on this error.
        """)

# %% [markdown]
# ## What it means

# %%
loud_counts = {}  # (safe sky areas, sources) in the top two bands of SNR
for name, table in {network_name: verdicts[HOLES], **design_verdicts}.items():
    outcomes = table.verdict_sky_area_90[table.snr >= band_edges[-2]]
    if len(outcomes):
        loud_counts[name] = (outcomes == "safe").sum(), len(outcomes)
safe_fractions = [safe / count for safe, count in loud_counts.values() if count >= 5]
chapter.say(
    chapter.conclusion(
        f"""**Loud signals.** Of the judged black-hole binaries with an SNR of {band_edges[-2]:g} or
        more, Fisher's sky area is safe for
        {"; ".join(f"{k} of {n} in *{name}*" for name, (k, n) in loud_counts.items())}. The counts
        for the designs are of their hits and near misses.""",
        holds=bool(loud_counts),
    ),
    chapter.conclusion(
        "So a high SNR alone does not make the sky area safe: it depends on the network.",
        holds=min(safe_fractions, default=1) < 0.3 and max(safe_fractions) > 0.7,
    ),
)
chapter.say(
    f"""**Higher modes.** In {network_name}, the dominant mode's error of the mass ratio is a median
    {median_ratios["mass_ratio"][0]:.1f} times that of {model_name} by Fisher, and
    {median_ratios["mass_ratio"][1]:.1f} times once both are corrected. With {model_name}, Fisher's
    error of the distance is too small for {too_small[DISTANCE][1]} of the heavy binaries.""",
    chapter.conclusion(
        "So for many heavy binaries, a Fisher matrix promises too much even with this model.",
        holds=too_small[DISTANCE][1].pct > max(20, 2 * too_small[DISTANCE][1].error_pct),
    ),
    chapter.conclusion(
        "Without CE, most of Fisher's headline on the sky comes from the higher modes.",
        holds=all(dominant_shares[name].pct < fisher_shares[name].pct / 2 for name in layouts),
    ),
)
duty_shares = {name: detected_shares[name, HOLES, "duty"] for name in designs}
for suffix, pair in product(["", " + CE"], combinations(layouts, 2)):
    detection_text, fisher_text, corrected_text = (
        describe_difference({layout + suffix: shares[layout + suffix] for layout in pair})
        for shares in (duty_shares, fisher_shares, corrected_shares)
    )
    chapter.say(f"""
        **ET {"with CE" if suffix else "alone"}.** In the share of black holes that are detected
        with downtime, {detection_text}. In Fisher's headline on the sky, {fisher_text}. In the
        corrected headline, {corrected_text}.
    """)
design_texts = [
    f"from {fisher_shares[name].pct:.0f}% to {pct:.0f} ± {error:.0f}% for the design *{name}*"
    for name, (pct, error) in corrected_shares.items()
]
chapter.keep(
    finding=f"In {network_name}, Fisher's error of the distance is safe for "
    f"{safe_shares[HOLES, DISTANCE]} of the detected black-hole binaries. Correction takes the "
    f"share that ET alone locates within {sky_area:g} square degrees "
    f"{', and '.join(design_texts[: len(layouts)])}."
)
chapter.finish()

# %% [markdown]
# These Fisher matrices have no priors, and the corrected errors have [the usual
# ones](conventions.md#priors). Where a corrected error is the smaller, much of the gain can come
# from the prior: a mass ratio is at most one, and we assumed that neutron stars spin slowly.
#
# A triangle has only one site, so a short signal can fit eight directions about equally well.
# Fisher sees one of them, and a short run of the sampler measures their total area only roughly.
#
# These are shares for two assumed populations, without noise or precession, and with every signal
# analysed alone. [Real events](real_events.ipynb) tests the forecasts against measured errors, and
# [the catalogue chapter](your_catalogue.ipynb) judges a population of your own.
#
# ## Try this
#
# - Leave the triangle on its own with `gwlib run next_detectors -p sites ET_Sardinia`. Is the sky
#   area safe in any band of SNR?
# - Lower the duty cycle with `-p duty_cycle 0.5`. Which design loses the larger share of mergers?
# - In `layouts`, make the L's parallel with `"ET_MeuseRhine_L"`. How does their headline change?
