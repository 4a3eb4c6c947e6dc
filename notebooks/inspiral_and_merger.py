# %% [markdown]
# # What the merger adds
#
# A light binary is heard almost entirely during its inspiral. Does it matter, then, whether the
# model includes the merger and ringdown? {cite:t}`vitale2010` compare their full signal with an
# inspiral alone. We ask first about loudness, and then about information.

# %%
from dataclasses import replace
from itertools import cycle
from typing import Optional

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import (
    Amplitude,
    Eta,
    InputFile,
    NoiseCurveName,
    PNOrder,
    Positive,
    whole_number,
)
from gwlib.companion.labels import MASS_AXIS
from gwlib.companion.style import BLUE, VERMILION, WIDTH
from gwlib.companion.text import significant
from gwlib.companion.vitale import (
    COLUMN_DESCRIPTIONS,
    CSV_HEADINGS,
    FREE_PARAMETERS,
    LABELS,
    build_mass_grid,
    build_single_detectors,
    describe_network,
    tabulate_expansion,
)

GridSize = whole_number(4, 5000)

# %% tags=["parameters"]
eta: Eta = 0.25  # Symmetric mass ratio
snr: Positive = 10.0  # Signal-to-noise ratio
min_total_mass: Positive = 2.8  # Lightest binary, in solar masses
max_total_mass: Positive = 200.0  # Heaviest binary, in solar masses
compared_mass: Positive = 20.0  # Total mass at which the models are compared, in solar masses
mass_points: GridSize = 173  # Masses on each curve
pn_order: PNOrder = 3.5  # Order of the phase of the inspiral alone
amplitude: Amplitude = "newtonian"  # Amplitude of the inspiral alone
noise_curve: NoiseCurveName = "aligo"  # Noise curve
psd_file: Optional[InputFile] = None  # Power spectral density to use in its place
asd_file: Optional[InputFile] = None  # Amplitude spectral density to use in its place
f_low: Optional[Positive] = None  # Low cut-off in Hz; by default the curve's own
inspiral_f_low: Positive = 20.0  # The inspiral alone starts here, in Hz, or at f_low if higher
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter("inspiral_and_merger", globals(), staged=True)
chapter.describe_columns(COLUMN_DESCRIPTIONS)
expected_masses = [
    build_mass_grid(min_total_mass, max_total_mass, mass_points, np.linspace),
    build_mass_grid(min_total_mass, compared_mass, mass_points, np.linspace, "compared_mass"),
]

# %% [markdown]
# ## Where the SNR comes from
#
# The three stages of the signal occupy separate bands of frequency, so their contributions to
# the squared signal-to-noise ratio (SNR) add. For a signal $h$ in noise of spectral density $S$,
# the squared SNR is $\rho^2 = 4 \int |h|^2 / S \, df$. Every boundary between the stages scales as
# one over the total mass $M$: a heavier binary moves its merger down into the detector's most
# sensitive band. The other parameter is the symmetric mass ratio $\eta$, which is 0.25 for equal
# masses. Each stage is one piece of the model, and we integrate over each piece.

# %% tags=["show-input"]
full_model = gwlib.phenom_a()
curve = None if psd_file or asd_file else noise_curve
network = gwlib.Network("H1", curve, f_low, psd_file=psd_file, asd_file=asd_file, earth="still")


def compute_stage_shares(total_masses):
    """Return each piece's share of the squared SNR in per cent, shape (piece, mass)."""
    sources = gwlib.Source(total_mass=total_masses, eta=eta, snr=snr)
    snr_squared = network.compute_piece_power(full_model, sources).sum(axis=-1)
    return 100 * snr_squared / snr_squared.sum(axis=0)


masses = np.linspace(min_total_mass, max_total_mass, mass_points)
light_masses = np.linspace(min_total_mass, compared_mass, mass_points)
shares, light_shares = compute_stage_shares(masses), compute_stage_shares(light_masses)

# %%
(expected_network,) = build_single_detectors([noise_curve], f_low, psd_file, asd_file).values()
chapter.check_physics(
    full_model=(full_model, gwlib.phenom_a()),
    network=(network, expected_network),
    masses=([masses, light_masses], expected_masses),
)
network.check_source(full_model, gwlib.Source(total_mass=masses[-1], eta=eta, snr=snr))
has_stages = [x.end for x in full_model.pieces] == [x.end for x in gwlib.phenom_a().pieces]
stages = [f"piece {index + 1}" for index in range(len(shares))]
stages = ["inspiral", "merger", "ringdown"] if has_stages else stages


def draw_stage_shares(total_masses, stage_shares, y_scale):
    """Return a figure of `stage_shares` against `total_masses`, and a table of the plotted data."""
    figure, axes = plt.subplots(figsize=(WIDTH, 3.6))
    table = pd.DataFrame({"total_mass": total_masses})
    for stage, share, line_style in zip(stages, stage_shares, cycle(["-", "--", "-."])):
        axes.plot(total_masses, share, line_style, label=stage.capitalize())
        table[f"{stage.replace(' ', '_')}_share_pct"] = share
    axes.set(xlabel=MASS_AXIS, ylabel=r"Share of $\rho^2$ (%)", yscale=y_scale, xmargin=0)
    axes.legend()
    return figure, table


setting_text = rf"for $\eta = {eta:g}$ ({describe_network(network)})"
chapter.describe_columns({"*_share_pct": "That stage's share of the squared SNR, in per cent"})
chapter.figure(
    "vitale_fig6",
    *draw_stage_shares(masses, shares, "linear"),
    caption=f"Each stage's share of the squared SNR against total mass, {setting_text}.",
    alt="The stages' shares against total mass. "
    + chapter.conclusion(
        "The inspiral's share falls, while those of the merger and ringdown rise.",
        holds=has_stages and (shares[1:, -1] > shares[1:, 0]).all(),
    ),
)
chapter.figure(
    "vitale_fig7",
    *draw_stage_shares(light_masses, light_shares, "log"),
    caption=f"Each stage's share of the squared SNR for light binaries, {setting_text}.",
    alt="The stages' shares against total mass, on a logarithmic scale. "
    + chapter.conclusion(
        "The merger and ringdown lie far below the inspiral.",
        holds=has_stages and (light_shares[0] > 90).all(),
    ),
)

# %%
for item, grid, share in [
    ("vitale_fig6", masses, shares[0]),
    ("vitale_fig7", light_masses, light_shares[0]),
]:
    chapter.claim(
        item,
        f"The inspiral's share of the squared SNR at {compared_mass:g} solar masses",
        key="inspiral_share",
        published=99,
        computed=np.interp(compared_mass, grid, share),
        tolerance=1,
        unit="%",
    )
chapter.say(rf"""
    {"The inspiral" if has_stages else "The first piece"} holds {light_shares[0, -1]:.1f}% of
    $\rho^2$ at ${light_masses[-1]:g}\,M_\odot$, and {shares[0, -1]:.1f}% at
    ${masses[-1]:g}\,M_\odot$.
""")

# %% [markdown]
# ## Where the information comes from
#
# The paper compares the full signal with a post-Newtonian inspiral of the same SNR, which ends at
# the innermost stable circular orbit. It takes the inspiral's numbers from earlier work and does
# not restate their band; a start at 20 Hz reproduces them. It credits the differences to the merger
# and ringdown. But the two calculations also differ in their phase formula, and in where the
# inspiral starts and ends. To separate these causes we add two controls: the full signal with only
# its first piece, and the post-Newtonian inspiral in the full signal's detector.

# %% tags=["show-input"]
inspiral_model = gwlib.taylorf2(pn_order, amplitude)
inspiral_start = max(inspiral_f_low, network.f_low)  # Hz
inspiral_network = gwlib.Network(network.sites, network.curves, inspiral_start, earth="still")
free_parameters = ["luminosity_distance", "geocent_time", "phi_0", "total_mass", "eta"]
source = gwlib.Source(total_mass=compared_mass, eta=eta, snr=snr)

signals = {
    "full": (full_model, network),
    "first_piece": (replace(full_model, pieces=full_model.pieces[:1]), network),
    "inspiral": (inspiral_model, inspiral_network),
    "inspiral_full_band": (inspiral_model, network),
}
expansions = {
    name: gwlib.second_order(model, signal_network, source, free_parameters)
    for name, (model, signal_network) in signals.items()
}
# The earlier work used the chirp mass in place of the total mass.
chirp_parameters = [name.replace("total_mass", "chirp_mass") for name in free_parameters]
chirp_expansion = gwlib.second_order(inspiral_model, inspiral_network, source, chirp_parameters)

# %%
chapter.check_physics(
    inspiral_model=(inspiral_model, gwlib.taylorf2(pn_order, amplitude)),
    inspiral_start=(inspiral_network.f_low, max(inspiral_f_low, network.f_low)),
    free_parameters=(free_parameters, FREE_PARAMETERS),
    source=(source, gwlib.Source(total_mass=compared_mass, eta=eta, snr=snr)),
)
errors = pd.concat(
    tabulate_expansion(expansion, source).assign(signal=name)
    for name, expansion in expansions.items()
)
# Each has a row for each signal and a column for each parameter.
bound, sigma, equal_snr = (
    errors.pivot(index="signal", columns="parameter", values=column).loc[
        list(signals), errors.parameter.unique()
    ]
    for column in ("sigma1", "sigma", "equal_snr")
)
signal_labels = [
    f"""{model.name}{", first piece" * (name == "first_piece")}, {signal_network.f_low:g} to """
    f"{model.ends(source).max():.0f} Hz"
    for name, (model, signal_network) in signals.items()
]
shown = sigma.rename(columns=LABELS)
shown.insert(0, "Signal", signal_labels)
shown["SNR of Eq. 28"] = [
    f"{significant(row.min())} to {significant(row.max())}" if row.max() < np.inf else "No answer"
    for _, row in equal_snr.iterrows()
]
chapter.describe_columns(
    {
        "signal": """full is the full signal, first_piece is its first piece alone, inspiral is the
            post-Newtonian inspiral, and inspiral_full_band is that from the full signal's start"""
    }
)
chapter.table(
    "inspiral_against_full",
    errors.rename(columns=CSV_HEADINGS),
    caption=rf"""Errors from both orders for the four signals, at
        $M = {source["total_mass"]:g}\,M_\odot$ and SNR {errors.snr.median():.3g}, {setting_text}.
        The last column is the range, over the parameters, of the SNR at which the two orders of the
        variance are equal.""",
    shown=shown,
)

# %%
# A parameter that the reader has fixed gets NaN.
PAPER_PARAMETERS = ["time_ms", "phase_rad", "total_mass_pct", "eta_pct"]
bound, sigma = (table.reindex(columns=PAPER_PARAMETERS) for table in (bound, sigma))
quoted_snrs = tabulate_expansion(chirp_expansion, source).equal_snr
full_snrs = equal_snr.loc["full"]
chirp_mass_note = "Like the work that the paper quotes, this uses the chirp mass."
for key, claim_text, published, computed, tolerance in [
    ("full_phase", "Phase error of the full signal", 14.8, sigma.phase_rad.full, 0.1),
    ("full_phase_bound", "Bound on the full signal's phase", 9.98, bound.phase_rad.full, 0.01),
    ("inspiral_phase_bound", "Bound on the inspiral's phase", 1.16, bound.phase_rad.inspiral, 0.01),
    ("full_lowest_snr", "Lowest SNR of Eq. 28 for the full signal", 9, full_snrs.min(), 1),
    ("full_highest_snr", "Highest SNR of Eq. 28 for the full signal", 11, full_snrs.max(), 1),
    ("inspiral_lowest_snr", "Lowest SNR of Eq. 28 for the inspiral", 4, quoted_snrs.min(), 1),
    ("inspiral_highest_snr", "Highest SNR of Eq. 28 for the inspiral", 7, quoted_snrs.max(), 1),
]:
    chapter.claim(
        "vitale_text",
        f"{claim_text}, at {compared_mass:g} solar masses",
        key=key,
        published=published,
        computed=computed,
        tolerance=tolerance,
        unit="rad" if "phase" in key else "",
        note=chirp_mass_note if key in ("inspiral_lowest_snr", "inspiral_highest_snr") else "",
    )
chapter.claim_order(
    "vitale_text",
    "The full signal's lowest SNR of Eq. 28 over the inspiral's",
    key="snr_ratio",
    published=2,
    computed=full_snrs.min() / quoted_snrs.min(),
)
inspiral_over_full = sigma.loc["inspiral"] / sigma.loc["full"]
chapter.claim_range(
    "vitale_text",
    "The full signal gives the time, mass and η better than the inspiral: the least factor",
    key="full_signal_better",
    published="above 1",
    computed=inspiral_over_full.drop("phase_rad").min(),
    at_least=1,
)
merger_factor = sigma.loc["full"] / sigma.loc["first_piece"]
merger_snr_factor = (full_snrs / equal_snr.loc["first_piece"]).max()
condition_text = f"""at {compared_mass:g} solar masses and SNR {snr:g} in
    {describe_network(network)}"""
evidence = "inspiral_and_merger.ipynb#where-the-information-comes-from"
chapter.claim_range(
    "vitale_text",
    f"""Adding the merger and ringdown lowers the timing error: that error with them,
        {condition_text}""",
    key="merger_improves_timing",
    published=f"below {sigma.time_ms.first_piece:.3f}",
    computed=sigma.time_ms.full,
    at_most=np.nan_to_num(sigma.time_ms.first_piece),
    unit="ms",
    note=f"""The limit is our error for the same model without them. The paper compares with another
        model of the inspiral, whose error is {sigma.time_ms.inspiral:.2f} ms.""",
    evidence=evidence,
)
chapter.claim_range(
    "vitale_text",
    f"""Adding the merger and ringdown raises the phase error: that error with them,
        {condition_text}""",
    key="merger_degrades_phase",
    published=f"above {sigma.phase_rad.first_piece:.1f}",
    computed=sigma.phase_rad.full,
    at_least=np.nan_to_num(sigma.phase_rad.first_piece),
    unit="rad",
    note=f"""The limit is our error for the same model without them. The paper compares with another
        model of the inspiral, whose error is {sigma.phase_rad.inspiral:.2f} rad.""",
    evidence=evidence,
)
chapter.claim_range(
    "vitale_text",
    f"""The largest factor by which adding the merger and ringdown raises the SNR that Eq. 28 asks
        for, at {compared_mass:g} solar masses in {describe_network(network)}""",
    key="merger_raises_snr",
    published="up to 2",
    computed=merger_snr_factor,
    at_least=2,
    note="The paper's factor is against another model of the inspiral, in a narrower band.",
    evidence=evidence,
)

# %%
gain_is_from_inspiral = (
    has_stages and 2 < inspiral_over_full.time_ms < np.inf and merger_factor.time_ms > 1 / 1.2
)
chapter.say(
    chapter.conclusion(
        f"""The timing error of the post-Newtonian inspiral is {inspiral_over_full.time_ms:.1f}
        times that of the full signal.""",
        holds=0 < inspiral_over_full.time_ms < np.inf,
    ),
    chapter.conclusion(
        f"""Within one model, adding the merger and ringdown multiplies the timing error by
        {merger_factor.time_ms:.2f}, and each of the errors by between {merger_factor.min():.2f} and
        {merger_factor.max():.2f}.""",
        holds=has_stages and np.isfinite(sigma).all(axis=None),
    ),
    chapter.conclusion(
        f"""The full signal also needs a higher SNR before the first order leads. More than half of
        that gap closes when the post-Newtonian inspiral starts at {network.f_low:g} Hz too.""",
        holds=np.inf > full_snrs.max() > equal_snr.loc["inspiral"].max()
        and equal_snr.loc["inspiral_full_band"].max()
        > (full_snrs.max() + equal_snr.loc["inspiral"].max()) / 2,
    ),
)

# %% [markdown]
# ## A best mass for timing
#
# The paper also notes that the second order can give an error a minimum against mass, even
# for a signal with no merger. We follow the post-Newtonian inspiral over the light binaries.

# %% tags=["show-input"]
light_sources = source.replace(total_mass=light_masses, eta=eta)
light_expansion = gwlib.second_order(
    inspiral_model, inspiral_network, light_sources, free_parameters
)

# %%
if "geocent_time" not in free_parameters:
    raise ValueError("free_parameters must include geocent_time, whose error this figure shows")
timing_errors = tabulate_expansion(light_expansion, light_sources).query("parameter == 'time_ms'")
figure, axes = plt.subplots()
axes.plot(light_masses, timing_errors.sigma1, color=BLUE, label=r"Bound, $\sigma[1]$")
axes.plot(light_masses, timing_errors.sigma, "--", color=VERMILION, label="With the second order")
axes.set(xlabel=MASS_AXIS, ylabel=r"Timing error $\Delta t$ (ms)", xmargin=0, ylim=(0, None))
axes.legend()
chapter.figure(
    "vitale_fig8",
    figure,
    timing_errors.rename(columns=CSV_HEADINGS),
    caption=f"""Timing error of the {inspiral_model.name} signal from {inspiral_network.f_low:g}
        Hz, at SNR {timing_errors.snr.median():.3g}, {setting_text}.""",
    alt="Timing error against total mass, for the bound and with the second order.",
)

# %%
best_index = np.argmin(timing_errors.sigma.to_numpy())
has_best_mass = (
    0 < best_index < len(light_masses) - 1
    and timing_errors.sigma1.is_monotonic_increasing
    and np.isfinite(timing_errors.sigma).all()
)
chapter.claim_true(
    "vitale_fig8",
    "The inspiral's timing error has a minimum against mass only with the second order",
    key="timing_minimum",
    holds=has_best_mass,
)
chapter.say(
    chapter.conclusion(
        rf"""The bound on the arrival time improves steadily towards light binaries, whose signals
        reach higher frequencies. For the lightest, the second-order term goes the other way. With
        both orders the error is {timing_errors.sigma.iloc[0]:.2f} ms at
        ${light_masses[0]:g}\,M_\odot$, and has its minimum of {timing_errors.sigma.min():.2f} ms at
        ${light_masses[best_index]:.1f}\,M_\odot$.""",
        holds=has_best_mass,
    )
)

# %% [markdown]
# ## What it means

# %%
chapter.say(
    chapter.conclusion(
        rf"""At ${source["total_mass"]:g}\,M_\odot$ the full signal's better timing comes from how
        it models the inspiral, and not from its merger.""",
        holds=gain_is_from_inspiral,
    ),
    chapter.conclusion(
        """A feature in an error curve need not mark a feature of the signal: the smooth
        inspiral gets its minimum from the second order alone.""",
        holds=has_best_mass,
        otherwise="In this run the second order gives the timing error no minimum of its own.",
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
# - Run `gwlib run inspiral_and_merger -p inspiral_f_low 10`. Does the best mass for timing move?
# - Use `-p pn_order 2`. How much of the inspiral's phase error belongs to the phase formula?
