# %% [markdown]
# # Where the bound fails
#
# The [tables](error_tables.ipynb) sample a few binaries. Which binaries are measured worst, and
# how loud must a signal be before the bound can be used for all of them? We follow
# {cite:t}`vitale2010` across the plane of total mass $M$ and symmetric mass ratio $\eta$.

# %%
from typing import Optional

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import BoundaryNorm
from matplotlib.ticker import LogLocator
from scipy.signal import argrelmax, argrelmin

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import (
    Eta,
    InputFile,
    NoiseCurveName,
    PaperWaveform,
    Positive,
    number,
    whole_number,
)
from gwlib.companion.labels import MASS_AXIS
from gwlib.companion.text import significant
from gwlib.companion.vitale import (
    FREE_PARAMETERS,
    LABELS,
    build_mass_grid,
    build_single_detectors,
    describe_network,
)

GridSize, Tolerance = whole_number(4, 400), number(1e-6, 1)

# %% tags=["parameters"]
min_total_mass: Positive = 4.0  # Lightest binary, in solar masses
max_total_mass: Positive = 200.0  # Heaviest binary, in solar masses
min_eta: Eta = 0.1  # Most unequal mass ratio; the maps run up to equal masses
cut_eta: Eta = 0.16  # Mass ratio of the cut that is compared with equal masses
mass_points: GridSize = 197  # Masses in the grid
eta_points: GridSize = 16  # Mass ratios in the grid
snr: Positive = 10.0  # Signal-to-noise ratio
tolerance: Tolerance = 0.05  # Fraction by which the error may exceed the bound
noise_curve: NoiseCurveName = "aligo"  # Noise curve
psd_file: Optional[InputFile] = None  # Power spectral density to use in its place
asd_file: Optional[InputFile] = None  # Amplitude spectral density to use in its place
f_low: Optional[Positive] = None  # Low cut-off in Hz; by default the curve's own
waveform: PaperWaveform = "phenom_a"  # Signal model
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter("error_maps", globals(), quick={"mass_points": 99, "eta_points": 6}, staged=True)
if min_eta == 0.25:
    raise ValueError("min_eta must be below 0.25, where the maps end")
expected_masses = build_mass_grid(min_total_mass, max_total_mass, mass_points, np.linspace)

# %% [markdown]
# ## The error in the total mass
#
# The variance is the bound $\sigma^2[1]$ plus a second-order term $\sigma^2[2]$, and the first map
# shows the square root of their sum for the mass. Every binary is put at the distance that gives it
# the same signal-to-noise ratio (SNR) $\rho$, so the map compares the shapes of signals and not
# their strengths. One call of `gwlib.second_order` covers the whole grid.

# %% tags=["show-input"]
model = gwlib.named_waveform(waveform)
curve = None if psd_file or asd_file else noise_curve
network = gwlib.Network("H1", curve, f_low, psd_file=psd_file, asd_file=asd_file, earth="still")
mass_name = "total_mass"  # or "chirp_mass"
free_parameters = ["luminosity_distance", "geocent_time", "phi_0", mass_name, "eta"]

masses = np.linspace(min_total_mass, max_total_mass, mass_points)
etas = np.linspace(min_eta, 0.25, eta_points)
sources = gwlib.Source(total_mass=masses, eta=np.c_[etas], snr=snr)  # shape (eta, mass)
expansion = gwlib.second_order(model, network, sources, free_parameters)


def compute_mass_error(expansion, sources):
    """Return the mass's error from both orders, in per cent; NaN where there is no answer."""
    variance = expansion.variance_1[mass_name] + expansion.variance_2[mass_name]
    is_valid = np.isfinite(variance) & (variance > 0)
    return 100 * np.sqrt(np.where(is_valid, variance, np.nan)) / sources[mass_name]


mass_error_pct = compute_mass_error(expansion, sources)

# %%
(expected_network,) = build_single_detectors([noise_curve], f_low, psd_file, asd_file).values()
chapter.check_physics(
    model=(model, gwlib.named_waveform(waveform)),
    network=(network, expected_network),
    free_parameters=(free_parameters, FREE_PARAMETERS),
    sources=(sources, gwlib.Source(total_mass=expected_masses, eta=np.c_[etas], snr=snr)),
)
mass_text = mass_name.replace("_", " ")
setting_text = f"at SNR {np.median(expansion.snr):.3g} ({describe_network(network)}, {model.name})"
if np.isnan(mass_error_pct).all():
    raise ValueError(f"the expansion in {free_parameters} has no answer anywhere on the map")
if np.isnan(mass_error_pct).any():
    setting_text += ". The map is blank where the expansion has no answer"


def draw_contour_map(column_name, values, label, levels=10, norm=None):
    """Return a contour plot of `values`, shape (eta, mass), and a table of the plotted data."""
    figure, axes = plt.subplots(figsize=(7, 4.6))
    contours = axes.contourf(etas, masses, values.T, levels, norm=norm)
    axes.contour(contours, colors="white", linewidths=0.4)
    figure.colorbar(contours, label=label, ticks=contours.levels, format="%g")
    axes.set(xlabel=r"Symmetric mass ratio $\eta$", ylabel=MASS_AXIS)
    eta_grid, mass_grid = np.meshgrid(etas, masses, indexing="ij")
    return figure, pd.DataFrame(
        {"eta": eta_grid.flat, "total_mass": mass_grid.flat, column_name: values.flat}
    )


max_error = np.nanmax(mass_error_pct)
locator = LogLocator(subs=(1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8), numticks=99)
levels = locator.tick_values(max_error / 30, max_error)
levels = np.r_[0, levels[levels.searchsorted(max_error / 12) : levels.searchsorted(max_error) + 1]]
label, norm = LABELS[f"{mass_name}_pct"], BoundaryNorm(levels, 256)
chapter.describe_columns(
    {
        "mass_error_pct": f"The {mass_text}'s error from both orders, in per cent of that mass",
        "error_over_bound": f"The {mass_text}'s error from both orders over its Cramér-Rao bound",
    }
)
chapter.figure(
    "vitale_fig4",
    *draw_contour_map("mass_error_pct", mass_error_pct, label, levels, norm),
    caption=f"""Error of the {mass_text}, from the first two orders of the variance, {setting_text}.
        The contours are unevenly spaced.""",
    alt="A contour map of the mass error over mass ratio and total mass.",
)

# %% [markdown]
# The paper describes two cuts through this map: one at equal masses, and one at unequal masses. It
# also notes that the arrival time and phase multiply the signal and all its derivatives by one
# factor of unit modulus, which cancels in every inner product. So we compute the cuts with another
# time and phase, and check that the cut at equal masses is still the edge of the map.

# %% tags=["show-input"]
cuts = sources.take(-1).replace(
    total_mass=masses, eta=np.c_[[0.25, cut_eta]], geocent_time=0.37, phi_0=1.9
)
cut_expansion = gwlib.second_order(model, network, cuts, free_parameters)
equal_mass_error, unequal_mass_error = compute_mass_error(cut_expansion, cuts)

# %%
(peak_indices,), (dip_indices,) = argrelmax(equal_mass_error), argrelmin(equal_mass_error)
has_local_maximum = (
    len(peak_indices) > 0 and len(dip_indices) > 0 and peak_indices[0] < dip_indices[-1]
)
peak_index, dip_index = (peak_indices[0], dip_indices[-1]) if has_local_maximum else (0, 0)
equal_mass_drop, unequal_mass_drop = (
    100 * (1 - errors / np.maximum.accumulate(errors)).max()
    for errors in (equal_mass_error, unequal_mass_error)
)
evidence = "error_maps.ipynb#the-error-in-the-total-mass"
chapter.claim_order(
    "vitale_fig4",
    "Error of the total mass for the lightest binary of equal masses",
    key="lightest_error",
    published=1,
    computed=equal_mass_error[0],
    unit="%",
)
dip_note = f"""The valley is flat: the error is {np.interp(100, masses, equal_mass_error):.2f}% at
    100 solar masses, against {equal_mass_error[dip_index]:.2f}% at its bottom."""
for key, claim_text, published, computed, unit, note in [
    ("island_mass", "Total mass at the local peak of", 55, masses[peak_index], "solar masses", ""),
    ("island_error", "Height of the local peak of", 5, equal_mass_error[peak_index], "%", ""),
    ("valley_mass", "Total mass at the dip in", 100, masses[dip_index], "solar masses", dip_note),
]:
    chapter.claim(
        "vitale_fig4",
        f"{claim_text} the mass error, for equal masses {setting_text}",
        key=key,
        published=published,
        computed=computed,
        tolerance=max(1, published / 10),
        unit=unit,
        note=f"The paper reads this off its map, so we allow a unit or 10%. {note}",
        evidence=evidence,
    )
chapter.claim(
    "vitale_fig4",
    f"""The mass error has no local maximum along η = {cut_eta:g} {setting_text}: its largest
        relative fall as the total mass rises""",
    key="no_island_unequal",
    published=0,
    computed=unequal_mass_drop,
    tolerance=0,
    unit="%",
    note=f"""For equal masses it falls by {equal_mass_drop:.0f}%. So small a fall is easily lost
        between contours.""",
    evidence=evidence,
)
chapter.claim_range(
    "vitale_fig4",
    "Eq. 29: the map does not depend on the arrival time or phase: its largest relative change",
    key="eq29",
    published=0,
    computed=np.abs(equal_mass_error / mass_error_pct[-1] - 1).max(),
    at_most=1e-6,
)

# %%
chapter.say(
    chapter.conclusion(
        """A heavier binary spends fewer cycles in the band, so on the whole its mass is
        measured worse.""",
        holds=equal_mass_error[-1] > equal_mass_error[0],
    ),
    chapter.conclusion(
        rf"""For equal masses the error does not change steadily. It goes from
        {equal_mass_error[0]:.2f}% at ${masses[0]:g}\,M_\odot$ to a peak of
        {equal_mass_error[peak_index]:.1f}% at ${masses[peak_index]:.0f}\,M_\odot$, falls back to
        {equal_mass_error[dip_index]:.1f}% at ${masses[dip_index]:.0f}\,M_\odot$, and ends at
        {equal_mass_error[-1]:.1f}% at ${masses[-1]:g}\,M_\odot$.""",
        holds=has_local_maximum,
        otherwise=rf"""For equal masses the error goes from {equal_mass_error[0]:.2f}% at
        ${masses[0]:g}\,M_\odot$ to {equal_mass_error[-1]:.2f}% at ${masses[-1]:g}\,M_\odot$.""",
    ),
    chapter.conclusion(
        """The peak is the paper's "island". Beyond it the error falls, as the
        [merger and ringdown](inspiral_and_merger.ipynb) move into the band.""",
        holds=chapter.as_published and has_local_maximum,
    ),
    chapter.conclusion(
        rf"""Along $\eta = {cut_eta:g}$, where the paper sees no local maximum, the error falls at
        most {unequal_mass_drop:.0f}% below an earlier peak.""",
        holds=chapter.as_published and unequal_mass_drop > 0,
    ),
)

# %% [markdown]
# ## The error over the bound
#
# Dividing that error by the bound $\sigma[1]$ shows how much the Fisher matrix alone misses.

# %% tags=["show-input"]
bound_pct = 100 * expansion.bound[mass_name] / sources[mass_name]
error_over_bound = mass_error_pct / bound_pct
print(f"From {np.nanmin(error_over_bound):.2f} to {np.nanmax(error_over_bound):.2f}")

# %%
chapter.figure(
    "vitale_fig5",
    *draw_contour_map("error_over_bound", error_over_bound, "Error of the mass over its bound"),
    caption=f"""The {mass_text}'s error from both orders, divided by the Cramér-Rao bound,
        {setting_text}. At 1 the bound would be reached.""",
    alt="A contour map of the corrected error over the bound, by mass ratio and total mass.",
)

# %%
chapter.claim(
    "vitale_fig5",
    "The bound is nearly half the error for the heaviest binary of equal masses: their ratio",
    key="heavy_ratio",
    published=0.5,
    computed=1 / error_over_bound[-1, -1],
    tolerance=0.1,
)
max_index = np.unravel_index(np.nanargmax(error_over_bound), sources.shape)
chapter.say(
    chapter.conclusion(
        f"""For the heaviest binary of equal masses, the error is {error_over_bound[-1, -1]:.2f}
        times the bound.""",
        holds=np.isfinite(error_over_bound[-1, -1]),
    ),
    rf"""The ratio is largest, {error_over_bound[max_index]:.2f}, at
    $M = {masses[max_index[1]]:.3g}\,M_\odot$ and $\eta = {etas[max_index[0]]:.3g}$, where the mass
    is measured to {significant(mass_error_pct[max_index], 2)}%.""",
    chapter.conclusion(
        "So a small error need not be one that the Fisher matrix predicts well.",
        holds=mass_error_pct[max_index] < np.nanmedian(mass_error_pct),
    ),
)

# %% [markdown]
# ## An SNR that is safe on the whole map
#
# The ratio of the variance's two orders falls as $\rho^{-2}$. From their values at any SNR
# $\rho_0$, the error is within a fraction $\epsilon$ of the bound once
#
# $$
# \rho \ge \rho_0 \, \frac{\sigma[2] / \sigma[1]}{\sqrt{(1 + \epsilon)^2 - 1}} .
# $$
#
# `negligible_snr` evaluates this for every binary, and we take each parameter's largest value.

# %% tags=["show-input"]
threshold_snrs = pd.DataFrame(
    {name: values.ravel() for name, values in expansion.negligible_snr(tolerance).items()}
).drop(columns="luminosity_distance", errors="ignore")  # the paper leaves out the amplitude
threshold_snrs = threshold_snrs.fillna(np.inf)  # no SNR is safe where there is no answer
safe_snrs, worst_indices = threshold_snrs.max(), threshold_snrs.idxmax()

# %%
PARAMETER_LABELS = {"geocent_time": "Arrival time", "phi_0": "Phase", "eta": "Mass ratio"}
PARAMETER_LABELS[mass_name] = mass_text.capitalize()
chapter.describe_columns(
    {
        "parameter": "The estimated parameter",
        "safe_snr": "The SNR from which its error is within the tolerance of the bound everywhere",
        "worst_total_mass": "The total mass of the binary that needs that SNR, in solar masses",
        "worst_eta": "That binary's symmetric mass ratio",
    }
)
chapter.table(
    "safe_snr",
    pd.DataFrame(
        {"parameter": safe_snrs.index, "safe_snr": safe_snrs}
        | {f"worst_{name}": sources[name].ravel()[worst_indices] for name in ("total_mass", "eta")}
    ),
    caption=f"""The SNR from which the error is within {100 * tolerance:g}% of the bound over the
        whole map, and the binary that sets it.""",
    labels=PARAMETER_LABELS
    | {"parameter": "Parameter", "safe_snr": "SNR"}
    | {"worst_total_mass": LABELS["total_mass"], "worst_eta": LABELS["eta"]},
)

# %%
for name, text, published in [("total_mass", "total mass", 56.4), ("geocent_time", "time", 61.6)]:
    chapter.claim(
        "vitale_fig5",
        f"SNR from which the bound on the {text} is good to {100 * tolerance:g}% on the whole map",
        key=f"safe_snr_{name}",
        published=published,
        computed=safe_snrs.get(name, np.nan),
        tolerance=0.1,
    )
chapter.claim_true(
    "vitale_fig5",
    "The arrival time needs the highest SNR",
    key="time_needs_most",
    holds=safe_snrs.idxmax() == "geocent_time",
)
chapter.keep(
    safe_snr=safe_snrs.max(),
    finding=chapter.conclusion(
        f"""For merging black holes of {masses[0]:g} to {masses[-1]:g} solar masses in
        {describe_network(network)}, keeping that correction below {100 * tolerance:g}% takes a
        signal-to-noise ratio (SNR) of {safe_snrs.max():.0f}.""",
        holds=np.isfinite(safe_snrs).all(),
    ),
)

# %% [markdown]
# ## What it means

# %%
chapter.say(
    chapter.conclusion(
        f"""By this measure, an SNR of {safe_snrs.max():.1f} makes the bound good for every binary
        on the map, and an SNR of {threshold_snrs.max(axis=1).median():.0f} does so for half of
        them.""",
        holds=np.isfinite(safe_snrs).all(),
        otherwise="""The expansion has no answer for some of these binaries, so it names no SNR
        that is safe for all of them.""",
    ),
    "[Heavier binaries](heavy_binaries.ipynb) than the map's can need a higher SNR.",
    """The condition is necessary but not sufficient: it sees only the signal's derivatives at
    the true parameters. [Simulations](estimator.ipynb#the-spread) test it.""",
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
# - Run `gwlib run error_maps -p noise_curve advirgo`. Where does the island go?
# - Raise the low cut-off with `-p f_low 20`. Do the light binaries still set the safe SNR?
# - Move through the same plane by hand in the [explorer](explorer.ipynb).
