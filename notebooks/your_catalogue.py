# %% [markdown]
# # Forecasts for your catalogue
#
# A study of a future detector usually starts from a list of sources and ends with a histogram of
# Fisher errors. How many of those errors would a full analysis confirm? Give this notebook a
# table with a source in each row. For each, it returns the signal-to-noise ratio (SNR), the Fisher
# errors and sky area, their [corrected forecasts](corrected_method.ipynb), and a verdict on each.
#
# ```bash
# gwlib run your_catalogue -p catalogue_file my_sources.csv -p sites ET,CE1
# ```
#
# The file needs a header, a pair of masses, and a distance, a redshift or an SNR.
# [File formats](formats.md) has the column names, which include those of other codes. For any
# other heading, say what it means or that it is a label, as in
# `-p columns "{t_merge: gps_time, Z: None}"`.
#
# Unless you name a `waveform`, black holes get IMRPhenomXPHM if their spins are tilted, and
# IMRPhenomXHM if they are aligned. Sources with tides get `phenom_d_tidal`. Where the default
# cannot serve a source, `phenom_d` does, and that row says why. For many black holes,
# `-p waveform phenom_d` is the quick choice.

# %%
import glob
import sys
from typing import Optional

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gwlib
from gwlib.binaries.parameters import TILTED_SPIN_PARAMETERS
from gwlib.companion.assumptions import (
    DISTANCE_PRIOR_DESCRIPTIONS,
    SPIN_PRIOR_DESCRIPTIONS,
    describe_bands,
    describe_known_parameters,
)
from gwlib.companion.catalogues import describe_run_time, list_catalogue_cautions
from gwlib.companion.chapter import Chapter
from gwlib.companion.columns import read_documented_columns
from gwlib.companion.kinds import (
    Amplitude,
    Arms,
    ColumnBySite,
    ColumnMeanings,
    Count,
    CurveBySite,
    CustomSites,
    Cutoff,
    DistancePrior,
    DutyCycleBySite,
    Earth,
    FixedNames,
    FlatRanges,
    FrequencyBySite,
    GaussianWidths,
    InputFile,
    MassFrame,
    MaxSpin,
    NoiseFile,
    NonNegative,
    PNOrder,
    ReferenceFrequency,
    Seed,
    SpinPrior,
    WaveformName,
    Workers,
)
from gwlib.companion.labels import SYMBOLS, WITH_UNITS
from gwlib.companion.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    WIDTH,
    plain_ticks,
)
from gwlib.companion.text import format_caution, format_code_block, literal
from gwlib.forecast.fisher import WHOLE_SKY_AREA
from gwlib.studies import random_stream
from gwlib.validity.verdict import CAUSES

# %% tags=["parameters"]
catalogue_file: Optional[InputFile] = None  # Text, JSON or HDF5 file; by default an example
columns: Optional[ColumnMeanings] = None  # What headings mean, as in {t_merge: gps_time, Z: None}
mass_frame: Optional[MassFrame] = None  # source or detector, for masses whose headings don't say
cosmology: str = "Planck15"  # The one of astropy's cosmologies that links redshift and distance
waveform: Optional[WaveformName] = None  # Such as phenom_d; by default chosen for each source
reference_frequency: ReferenceFrequency = 20.0  # LALSuite's, in Hz, if a row has none of its own
pn_order: PNOrder = 3.5  # Order of TaylorF2's phase: 2 or 3.5
amplitude: Amplitude = "newtonian"  # TaylorF2's amplitude: newtonian or energy_flux
cutoff: Cutoff = "template"  # Where a template ends: template or fixed
sites: CustomSites = ["H1", "L1", "V1"]  # Detectors, such as K1, ET, ET_Sardinia_L, CE1 or your own
noise_curve: Optional[CurveBySite] = None  # One or by site; by default o4, or ET's or CE's own
psd_file: Optional[NoiseFile] = None  # Power spectral density, for the network or for each site
asd_file: Optional[NoiseFile] = None  # Amplitude spectral density, likewise
noise_column: Optional[ColumnBySite] = None  # Heading or number of the column to use in such a file
f_low: Optional[FrequencyBySite] = None  # Low cut-off in Hz, one or by site; by default the curve's
f_high: Optional[FrequencyBySite] = None  # High cut-off in Hz, likewise
duty_cycle: DutyCycleBySite = 1.0  # Probability that a detector is observing, one or by site
time_before_merger: NonNegative = 0.0  # Time by which the data end before the merger, in s
earth: Earth = "auto"  # turning, still, or auto: turning for signals long enough to matter
arms: Arms = "auto"  # long, short, or auto: long where the light's travel time along them matters
distance_prior: DistancePrior = "volume"  # Flat in volume, or in the log of the distance
spin_prior: SpinPrior = "isotropic"  # isotropic, or flat in each aligned spin
max_spin: Optional[MaxSpin] = None  # Largest spin; by default 0.99, or 0.05 for a slow neutron star
fixed: Optional[FixedNames] = None  # Parameters that are known exactly, such as ra,dec
priors: Optional[GaussianWidths] = None  # Gaussian widths about the truth, such as {iota: 0.07}
ranges: Optional[FlatRanges] = None  # Flat priors, such as {iota: [0.4, 0.6]}; not for Fisher
snr_threshold: NonNegative = 8.0  # Network SNR from which a source counts as detected
surface_points: Optional[Count] = None  # Adds second order and Vallisneri's test, for SymPy models
example_sources: Count = 12  # Number of sources in the example
seed: Seed = 0  # Seed of the example, the observing sites, and the angles that a file leaves out
workers: Optional[Workers] = None  # Local processes; by default one for each core
scheduler: Optional[str] = None  # Address of a Dask scheduler
output_dir: str = "output"  # Directory for the results

# %%
chapter = Chapter("your_catalogue", globals(), quick={"example_sources": 4}, staged=True)
chapter.describe_columns(read_documented_columns("The results"))
DISPLAYED_ROW_COUNT = 10  # rows of a table on the page; its file has them all

# %% [markdown]
# ## The sources
#
# With no `catalogue_file` we use an example: black holes that are spread evenly in mass and volume.
# Only one in six has tilted spins, since IMRPhenomXPHM takes several seconds for each source.

# %% tags=["show-input"]
population = gwlib.Prior((5, 50), 100, (100, 1200), distance_prior="volume")
draws = population.draw(example_sources, random_stream(seed, "example catalogue"))
example = pd.DataFrame({"name": [f"S{index + 1:03}" for index in range(example_sources)]})
for name in "mass_1", "mass_2", "luminosity_distance", "iota", "psi", "ra", "dec":
    example["theta_jn" if name == "iota" else name] = draws[name]
if waveform not in ("taylorf2", "phenom_a"):  # these two have no spins
    uniform = random_stream(seed, "example spins").random((example_sources, 3, 2))
    is_tilted = np.arange(example_sources)[:, None] % 6 == 1
    example[["a_1", "a_2"]] = 0.8 * uniform[:, 0]
    example[["tilt_1", "tilt_2"]] = np.arccos(2 * uniform[:, 1] - 1) * is_tilted
    example[["phi_12", "phi_jl"]] = 2 * np.pi * uniform[:, 2] * is_tilted
faulty_rows = example.iloc[[0, 0]].assign(name=["In degrees", "No distance"])
faulty_rows[["theta_jn", "luminosity_distance"]] = [[45, 500], [0.8, np.nan]]
example = pd.concat([example, faulty_rows]).round(4)

# %% [markdown]
# The selector gives each source its model. It reads the table, and sets aside any faulty row.

# %% tags=["show-input"]
options = {"f_high": f_high, "earth": earth, "arms": arms, "time_before_merger": time_before_merger}
options |= {"psd_file": psd_file, "asd_file": asd_file, "noise_column": noise_column}
network = gwlib.Network(sites, noise_curve, f_low, duty_cycle=duty_cycle, **options)
selector = gwlib.ModelSelector(waveform, pn_order, amplitude, cutoff, reference_frequency)

reading = {"columns": columns, "mass_frame": mass_frame, "cosmology": cosmology, "seed": seed}
catalogue = selector.read_catalogue(catalogue_file or example, network, **reading)

# %%
origin = catalogue_file.name if catalogue_file else "the example"
if catalogue_file is None:
    chapter.describe_columns({"name": "The source's name, which is a label"})
    caption = f"The example, to copy: {example_sources} black-hole binaries and two faulty rows."
    chapter.data("example_catalogue", example, caption=caption)
# Printed before the study, which may be long, so that a misread column is noticed early.
import_report = catalogue.account.replace(str(catalogue_file or "the DataFrame"), origin, 1)
run_time = describe_run_time(selector, catalogue.sources, workers, scheduler)
print(import_report, run_time, sep="\n", file=sys.stderr, flush=True)
chapter.say(format_code_block(import_report, "text"))
chapter.say(literal(run_time))

# %% [markdown]
# One call then computes every source's forecasts and verdicts, on all cores. The report joins them
# to the table's own labels.

# %% tags=["show-input"]
assumptions = {"distance_prior": distance_prior, "spin_prior": spin_prior, "max_spin": max_spin}
assumptions |= {"fixed": fixed, "priors": priors, "ranges": ranges}
execution = {"seed": seed, "workers": workers, "scheduler": scheduler}
forecasts = gwlib.forecast_study(
    selector, network, catalogue.sources, surface_points=surface_points, **assumptions, **execution
)
results, problems = catalogue.report(forecasts)

# %%
model_counts = results.waveform.value_counts()
model_names = ", ".join(
    name if len(model_counts) == 1 else f"{name} ({count:,})"
    for name, count in model_counts.items()
)
is_detected = results.snr >= snr_threshold
summary = (
    f"{len(results):,} of {len(results) + len(problems):,} rows were analysed with {model_names}, "
    f"and {is_detected.sum():,} of them have an SNR of {snr_threshold:g} or more."
)
chapter.tell(summary)
chapter.say(
    f"From {literal(origin)}, **{summary}** They are observed by {describe_bands(network)}.",
    "A verdict holds only for its source's model.",
)
spin_limit = f"{max_spin:g}" if max_spin else "the limit for each body's kind"
spin_description = f"{SPIN_PRIOR_DESCRIPTIONS[spin_prior]}, up to {spin_limit}"
chapter.say(
    f"The prior is flat in the two masses, and {DISTANCE_PRIOR_DESCRIPTIONS[distance_prior]}.",
    f"For the spins it is {spin_description}." if "sigma_chi_1" in results else "",
    "Each source has [ranges of its own](conventions.md#priors), which the result file records.",
    describe_known_parameters(fixed, priors, ranges),
)
for caution in list_catalogue_cautions(results):
    chapter.say(format_caution(caution))
    chapter.tell(caution)
if rotating_count := results.earth_turns.astype(bool).sum():
    chapter.say(f"The Earth turns during {rotating_count:,} of the signals.")
chapter.describe_columns({"problem": "Why the row was set aside"})
if len(problems):
    displayed_problems = problems.head(DISPLAYED_ROW_COUNT)
    chapter.table(
        "your_catalogue_problems",
        problems,
        caption=f"Rows that were set aside ({len(displayed_problems)} of {len(problems):,} shown).",
        shown=pd.DataFrame(
            {"Line": displayed_problems.line, "Problem": displayed_problems.problem.map(literal)}
        ),
    )
else:
    chapter.data("your_catalogue_problems", problems, caption="No row was set aside.")

# %% [markdown]
# ## Errors and sky areas
#
# The errors are the square roots of the diagonal of the covariance $\Sigma$, the inverse of the
# Fisher matrix with all the model's parameters free, unless you fix some. The ellipse that holds
# 90% of that Gaussian on the sky has the area
#
# $$
# \Omega_{90} = 2\pi \ln 10 \, \cos\delta \,
# \sqrt{\Sigma_{\alpha\alpha} \Sigma_{\delta\delta} - \Sigma_{\alpha\delta}^2} .
# $$
#
# Here $\alpha$ is the right ascension and $\delta$ the declination; [Conventions](conventions.md)
# has the other symbols. An error of ∞ means that the data leave the parameter unconstrained, as two
# detectors do the sky.

# %%
CANDIDATES = ["chirp_mass", "eta", "phi_0", "phase", "geocent_time", "luminosity_distance"]
CANDIDATES += ["iota", "theta_jn", "psi", "ra", "dec", "chi_1", "chi_2", *TILTED_SPIN_PARAMETERS]
CANDIDATES += ["lambda_1", "lambda_2", "chi_eff", "chi_p", "lambda_tilde"]
quantities = [*(name for name in CANDIDATES if f"sigma_{name}" in results), "sky_area_90"]


def select_columns(prefix):
    """Return the results with this prefix, by quantity. The sky area counts as an error."""
    names = [f"{prefix}{name}" for name in quantities]
    names[-1] = names[-1].replace("sigma_sky_area_90", "sky_area_90_deg2")
    return results.reindex(columns=names).set_axis(quantities, axis=1)


fisher, corrected, verdicts = map(select_columns, ("sigma_", "corrected_sigma_", "verdict_"))
if "ra" not in fisher:  # the position is fixed, so it has no area
    fisher, corrected, verdicts = (x.iloc[:, :-1] for x in (fisher, corrected, verdicts))
titles = {
    "line": "Line",
    "total_mass": r"$M/M_\odot$",
    "snr": "SNR",
    "sky_area_90_deg2": r"Fisher $\Omega_{90}$ (deg²)",
    "corrected_sky_area_90_deg2": "Corrected",
}
preview = results.head(DISPLAYED_ROW_COUNT).reindex(columns=list(titles)).rename(columns=titles)
fisher_area = preview[titles["sky_area_90_deg2"]]
preview[fisher_area.name] = fisher_area.mask(fisher_area > WHOLE_SKY_AREA, np.inf)
if len(model_counts) > 1:
    preview.insert(1, "Model", results.waveform.head(DISPLAYED_ROW_COUNT).map(literal))
if catalogue.labels.shape[1]:
    preview.insert(1, "Label", results.iloc[:DISPLAYED_ROW_COUNT, 1].str[:30].map(literal))
preview["Safe errors"] = [
    ", ".join(row.index[row == "safe"].map(SYMBOLS)) or ("none" if row.any() else "no verdict")
    for _, row in verdicts.head(DISPLAYED_ROW_COUNT).iterrows()
]
chapter.describe_columns(read_documented_columns("The results"))
labels = map(glob.escape, map(str, results.columns[1 : 1 + catalogue.labels.shape[1]]))
chapter.describe_columns(dict.fromkeys(labels, "A column of the input table, copied as a label"))
chapter.table(
    "your_catalogue",
    results,
    caption=f"""Forecasts for the first {len(preview)} of {len(results):,} sources. ∞ means
        unconstrained, or larger than the sky. The file has every source, with your own columns and
        [all the results](formats.md#the-results).""",
    shown=preview,
)

# %%
MEASURES = {
    "chirp_mass_error_pct": ("chirp_mass", "Chirp-mass error (%)", 100 / results.chirp_mass),
    "distance_error_pct": (
        "luminosity_distance",
        "Distance error (%)",
        100 / results.luminosity_distance,
    ),
    "sky_area_90_deg2": ("sky_area_90", r"$\Omega_{90}$ (deg$^2$)", 1),
}
SAFE_COLUMNS = {
    "chirp_mass": "chirp_mass_safe",
    "luminosity_distance": "distance_safe",
    "sky_area_90": "sky_safe",
}
measures = results[["line", "total_mass", "snr"]].assign(passes=is_detected)
is_compared = is_detected & verdicts.notna().any(axis=1)
figure, axes = plt.subplots(2, 2, figsize=(WIDTH, 5.6))
axes[0, 0].ecdf(measures.snr, complementary=True, color=GREY)
axes[0, 0].axvline(snr_threshold, color="black", linestyle=":", linewidth=1)
axes[0, 0].set(xlabel="Network SNR", ylabel="Share that are louder")
for panel, (column, (name, title, scale)) in zip(axes.flat[1:], MEASURES.items(), strict=True):
    if name not in fisher:  # it is fixed
        panel.set_visible(False)
        continue
    measures[column] = scale * fisher[name]
    measures[f"corrected_{column}"] = scale * corrected[name]
    measures[SAFE_COLUMNS[name]] = verdicts[name] == "safe"
    for prefix, label, style in [("", "Fisher", "--"), ("corrected_", "Corrected", "-")]:
        errors = np.sort(measures[prefix + column][is_compared])
        cdf = np.arange(1, len(errors) + 1) / max(len(errors), 1)
        colour = BLUE if prefix else VERMILION
        errors, cdf = np.r_[errors[:1], errors], np.r_[cdf[:1] * 0, cdf]  # start at zero
        panel.step(errors, cdf, style, where="post", color=colour, label=label)
    panel.set(xlabel=title, ylabel="Share that do better", ylim=(0, 1.02))
for panel in axes.flat if is_compared.any() else axes.flat[:1]:
    panel.set_xscale("log")
    panel.xaxis.set_major_formatter("{x:g}")
    low, high = panel.get_xlim()
    if high < 100 * low:
        plain_ticks(panel.xaxis)
handles = [handle for panel in axes.flat for handle in panel.get_legend_handles_labels()[0]]
figure.legend(handles=handles[:2], loc="outside upper center", ncols=2)
chapter.describe_columns(
    {
        "passes": f"Whether the network SNR is at least {snr_threshold:g}",
        "*_error_pct": "The Fisher error, as a percentage of the true value",
        "corrected_*_error_pct": "The corrected error, as a percentage of the true value",
        "*_safe": "Whether the verdict calls that Fisher error, or Fisher's sky area, safe",
    }
)
chapter.figure(
    "your_catalogue_errors",
    figure,
    measures,
    caption=f"""The SNRs of {len(results):,} sources, with the threshold dotted. The other panels
        show the errors in chirp mass and distance and the sky areas, before and after correction,
        for the {is_compared.sum():,} sources that reach the threshold and have a verdict. A Fisher
        curve ends below one if some sources are unconstrained.""",
    alt="Four cumulative curves: of the SNR, and of three errors as Fisher's and as corrected.",
)

# %%
ratios = (fisher / corrected)[is_compared]
changes = pd.DataFrame(
    {
        "median_fisher": fisher[is_compared].median(),
        "median_corrected": corrected[is_compared].median(),
        "median_ratio": ratios.median(),
        "safe_pct": 100 * (verdicts == "safe")[is_compared].sum() / verdicts[is_compared].count(),
    }
)
HEADINGS = ["Median Fisher", "Median corrected", "Median ratio", "Safe (%)"]
chapter.describe_columns(
    {
        "parameter": """The row's quantity, whose unit is that of its column in your_catalogue.csv;
            sky_area_90 is a 90% area in square degrees""",
        "median_fisher": "The median Fisher error of the detected sources, in the quantity's unit",
        "median_corrected": "Their median corrected error, in the quantity's unit",
        "median_ratio": "The median of each detected source's Fisher error over its corrected one",
        "safe_pct": "The percentage of the detected sources whose Fisher error is safe",
        "share_*": "The fraction of all the sources that have this verdict on the quantity",
    }
)
chapter.table(
    "your_catalogue_changes",
    changes.reset_index(names="parameter"),
    caption=f"""How the errors of those {is_compared.sum():,} sources change once corrected. The
        ratio is each source's Fisher error over its corrected one. Each row counts the sources
        whose model has that quantity.""",
    shown=changes.set_axis(HEADINGS, axis=1).rename(index=WITH_UNITS).reset_index(names="Quantity"),
)
if is_compared.any():
    chapter.tell(changes.to_string(header=HEADINGS, float_format="{:.3g}".format, na_rep="-"))

# %% [markdown]
# ## Which errors can be trusted?
#
# The Fisher matrix sees only the curvature of the likelihood at the true parameters.
# [The verdict](better_forecasts.ipynb) calls an error safe if it agrees with the corrected one.
# Otherwise it names the cause.

# %%
colours = {"safe": BLUE, "weak signal": GREY, "uncalibrated": PURPLE, "unmeasured": SKY}
colours |= {"prior edge": ORANGE, "cut-off": VERMILION, "degeneracy": "#DDDDDD"}
colours |= {"second sky mode": GREEN, "in-plane spin": "#F0E442", "not converged": "black"}
fractions = pd.DataFrame({cause: (verdicts == cause).sum() / verdicts.count() for cause in colours})
observed_causes = [cause for cause in colours if fractions[cause].any()]
chapter.say(
    "\n".join(
        f"- **{cause.capitalize()}:** {CAUSES[cause]}."
        for cause in observed_causes
        if cause != "safe"
    )
)
if observed_causes:
    figure, axes = plt.subplots(figsize=(WIDTH, 1.3 + 0.24 * len(fractions)))
    starts = fractions.cumsum(axis=1) - fractions
    for cause in observed_causes:
        bars = fractions.index.map(SYMBOLS), 100 * fractions[cause]
        axes.barh(*bars, left=100 * starts[cause], color=colours[cause], label=cause.capitalize())
    axes.set(xlabel="Share of the sources (%)", xlim=(0, 100), ylim=(len(fractions) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0)
    figure.legend(loc="outside upper center", ncols=4)
    chapter.figure(
        "your_catalogue_verdicts",
        figure,
        fractions.rename(
            columns=lambda cause: f"share_{cause}".replace(" ", "_").replace("-", "_")
        ).reset_index(names="parameter"),
        caption=f"""The verdicts on the Fisher errors of {verdicts.count().max():,} sources, at any
            SNR: for each quantity, the share that is safe, and the causes for the rest. Each bar
            counts the sources whose model has that quantity.""",
        alt="A horizontal bar for each quantity, divided among the verdicts.",
    )

# %%
if "linear" in results:
    checked = results.dropna(subset="linear")
    chapter.say(f"""
        [Vallisneri's criterion](suspects.ipynb) of linearity passes {checked.linear.sum():,} of
        {len(checked):,} sources. The [second-order expansion](error_tables.ipynb) has diverged for
        {(checked.diverged != "").sum():,}, in the parameters that the column `diverged` names.
    """)
if surface_points and (lal_count := results.get("sigma_phase", pd.Series()).notna().sum()):
    chapter.say(f"""Second-order terms and Vallisneri's criterion need a SymPy model, such as
        `phenom_d`, so they are left out for the {lal_count:,} sources with one of LALSuite's.""")

# %%
chapter.finish()

# %% [markdown]
# ## What it means
#
# An error that is not safe can be too large or too small, and dropping those sources
# would bias a population towards the loud and well oriented. Use the corrected errors in their
# place. They are estimates for data without noise. For a weak signal they describe only the peak at
# the source, and a full analysis would depend on the prior's ranges.
#
# ## Try this
#
# - Leave out higher modes and precession with `-p waveform phenom_d`. How do the distance errors
#   change, and what becomes of the verdicts on tilted spins?
# - Add KAGRA and LIGO-India to a larger example with
#   `-p waveform phenom_d -p example_sources 150 -p sites H1,L1,V1,K1,I1`. Is there a second sky
#   mode?
# - Hold the spins at zero with `-p waveform phenom_a`. Is the chirp mass safe more often?
# - Keep two detectors with `-p waveform phenom_d -p sites H1,L1`. Fisher's sky area is then
#   unconstrained, but the corrected one is finite.
# - Add the checks that need only derivatives with `-p waveform phenom_d -p surface_points 200`.
