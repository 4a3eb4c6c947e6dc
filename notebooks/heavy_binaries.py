# %% [markdown]
# # Heavy binaries and the bias
#
# The Fisher matrix predicts no bias at all. A real estimator has a bias $b$ as well as a spread
# $\sigma$, each with [two orders](error_tables.ipynb), and both count towards the root-mean-square
# (RMS) error,
#
# $$
# \text{RMS}^2 = \sigma^2[1] + \sigma^2[2] + \left(b[1] + b[2]\right)^2 .
# $$
#
# {cite:t}`vitale2010` follow each part up to masses so high that the inspiral has nearly left the
# band, and ask whether the bias ever takes over.

# %%
from typing import Optional

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import SymmetricalLogLocator

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import (
    Eta,
    InputFile,
    NoiseCurveName,
    Positive,
    distinct_list,
    whole_number,
)
from gwlib.companion.labels import MASS_AXIS
from gwlib.companion.style import BLUE, GREEN, GREY, VERMILION, WIDTH, plain_ticks
from gwlib.companion.text import significant
from gwlib.companion.vitale import (
    COLUMN_DESCRIPTIONS,
    CSV_HEADINGS,
    FREE_PARAMETERS,
    LABELS,
    NAMES_AND_UNITS,
    build_mass_grid,
    build_single_detectors,
    describe_network,
    tabulate_expansion,
)

Etas, Detectors, GridSize = distinct_list(Eta), distinct_list(NoiseCurveName), whole_number(4, 5000)

# %% tags=["parameters"]
min_total_mass: Positive = 4.0  # Lightest binary, in solar masses
max_total_mass: Positive = 500.0  # Heaviest binary, in solar masses
mass_points: GridSize = 400  # Masses on each curve
etas: Etas = [0.25, 0.2222, 0.16]  # Symmetric mass ratios, with a row of panels for each
bias_eta: Eta = 0.2222  # Mass ratio at which the two orders of the bias are shown
snr: Positive = 10.0  # Signal-to-noise ratio
detectors: Detectors = ["aligo", "advirgo"]  # Noise curves, with a figure for each
psd_file: Optional[InputFile] = None  # Power spectral density to use in their place
asd_file: Optional[InputFile] = None  # Amplitude spectral density to use in their place
f_low: Optional[Positive] = None  # Low cut-off in Hz; by default the curve's own
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter("heavy_binaries", globals(), quick={"mass_points": 100}, staged=True)
chapter.describe_columns(COLUMN_DESCRIPTIONS)
expected_masses = build_mass_grid(min_total_mass, max_total_mass, mass_points, np.geomspace)

# %% [markdown]
# ## Errors against mass
#
# We compute the four terms along a line of total masses $M$, for each symmetric mass ratio $\eta$
# and each detector. Every binary has the same signal-to-noise ratio (SNR).

# %% tags=["show-input"]
model = gwlib.phenom_a()
networks = {name: gwlib.Network("H1", name, f_low, earth="still") for name in detectors}
if psd_file or asd_file:  # a noise file replaces the named curves
    files = {"psd_file": psd_file, "asd_file": asd_file}
    networks = {"file": gwlib.Network("H1", None, f_low, earth="still", **files)}
free_parameters = ["luminosity_distance", "geocent_time", "phi_0", "total_mass", "eta"]

masses = np.geomspace(min_total_mass, max_total_mass, mass_points)
sources = gwlib.Source(total_mass=masses, eta=np.c_[etas], snr=snr)  # shape (eta, mass)
expansions = {
    detector: gwlib.second_order(model, network, sources, free_parameters)
    for detector, network in networks.items()
}

# %%
chapter.check_physics(
    model=(model, gwlib.phenom_a()),
    networks=(networks, build_single_detectors(detectors, f_low, psd_file, asd_file)),
    free_parameters=(free_parameters, FREE_PARAMETERS),
    sources=(sources, gwlib.Source(total_mass=expected_masses, eta=np.c_[etas], snr=snr)),
)
FIGURE_NAMES = {"aligo": "vitale_fig9", "advirgo": "vitale_fig10"}
PLOTTED_PARAMETERS = ["time_ms", "total_mass_pct", "chirp_mass_pct", "eta_pct"]


def draw_error_panels(errors):
    """Return a figure of `errors` against mass, with a row per eta and a column per parameter."""
    parameters, figure_size = errors.parameter.unique(), (WIDTH, 0.8 + 2 * len(etas))
    figure, panels = plt.subplots(
        len(etas), len(parameters), figsize=figure_size, sharex=True, sharey="col", squeeze=False
    )
    for eta, row in zip(errors.eta.unique(), panels, strict=True):
        row[0].set_ylabel(rf"$\eta = {eta:g}$")
        for parameter, axes in zip(parameters, row, strict=True):
            curve = errors[(errors.eta == eta) & (errors.parameter == parameter)]
            axes.loglog(masses, curve.sigma1, color=BLUE, label="Bound")
            axes.loglog(masses, curve.rms, "-.", color="black", linewidth=1, label="RMS error")
            axes.loglog(masses, curve.sigma, "--", color=VERMILION, label="Both orders of σ")
            axes.loglog(masses, curve.bias.abs(), color=GREEN, linewidth=0.9, label="Size of bias")
            axes.margins(x=0)
            plain_ticks(axes.xaxis, (1, 3))
            axes.minorticks_off()
    for parameter, axes in zip(parameters, panels[0], strict=True):
        axes.set_title(LABELS[parameter])
        axes.set_ylim(bottom=errors.sigma1[errors.parameter == parameter].min() / 30)
    figure.supxlabel(MASS_AXIS, size="medium")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


errors_by_detector = {}
gap_note = "Where the expansion has no answer, only the bound is drawn."
for detector, expansion in expansions.items():
    errors = tabulate_expansion(expansion, sources).query("parameter in @PLOTTED_PARAMETERS")
    finite_errors = errors_by_detector[detector] = errors[np.isfinite(errors.rms)]
    is_biased = finite_errors.bias.abs() > finite_errors.sigma
    chapter.figure(
        FIGURE_NAMES.get(detector, f"errors_against_mass_{detector}"),
        draw_error_panels(errors),
        errors.rename(columns=CSV_HEADINGS),
        caption=f"""Errors against total mass, for {model.name} at SNR {errors.snr.median():.3g}
            ({describe_network(networks[detector])}). The RMS error combines both orders of σ with
            both orders of the bias. The size of the bias dips wherever it changes sign.
            {gap_note if len(finite_errors) < len(errors) else ""}""",
        alt="A grid of error curves against mass. "
        + chapter.conclusion(
            "The bias lies below the spread except at the highest masses.",
            holds=finite_errors.total_mass[is_biased].min() > np.median(masses),
        ),
    )

# %% [markdown]
# ## Where the bias takes over
#
# The paper's abstract says that the bias can become the largest part of an error "for high mass
# systems ($200\,M_\odot$ and above)". We score that statement in two parts: whether the bias
# exceeds the spread anywhere in that range, and the mass at which it first does so.

# %%
PUBLISHED_CROSSOVER_MASS = 200  # solar masses
crossover_masses = {}
for detector, errors in errors_by_detector.items():
    label, item = describe_network(networks[detector]), FIGURE_NAMES.get(detector, "vitale_text")
    bias_over_sigma = errors.bias.abs() / errors.sigma
    crossover_mass = crossover_masses[detector] = errors.total_mass[bias_over_sigma > 1].min()
    is_heavy = errors.total_mass >= PUBLISHED_CROSSOVER_MASS
    light_errors = errors[errors.total_mass <= 100]
    rms_excess_pct = 100 * (light_errors.rms / light_errors.sigma - 1).max()
    light_bias_text = chapter.conclusion(
        f"""Up to {PUBLISHED_CROSSOVER_MASS} solar masses the bias is at most
        {bias_over_sigma[~is_heavy].max():.0%} of the spread.""",
        holds=is_heavy.any() and not is_heavy.all(),
    )
    chapter.say(
        f"**{label}.**",
        light_bias_text,
        chapter.conclusion(
            f"""The bias first exceeds the spread at a total mass of {crossover_mass:.0f} solar
            masses.""",
            holds=np.isfinite(crossover_mass),
            otherwise="The bias exceeds the spread nowhere in these panels.",
        ),
        chapter.conclusion(
            f"""The RMS error reaches {significant((errors.rms / errors.sigma1).max(), 2)} times
            the bound.""",
            holds=len(errors) > 0,
        ),
    )
    chapter.claim_range(
        item,
        "The bias matters little up to 100 solar masses: the most that it adds to an RMS error",
        key="bias_small_when_light",
        published="little",
        computed=rms_excess_pct,
        at_most=10,
        unit="%",
    )
    chapter.claim_range(
        item,
        f"""The bias exceeds the spread somewhere between 200 and {masses[-1]:.0f} solar masses: its
            largest ratio to the spread""",
        key="bias_leads_when_heavy",
        published="above 1",
        computed=bias_over_sigma[is_heavy].max(),
        at_least=1,
    )
    chapter.claim(
        item,
        f"""The lowest total mass at which the bias of the time, the mass or η exceeds its spread,
            at SNR {snr:g} in {label}""",
        key="bias_crossover_mass",
        published=PUBLISHED_CROSSOVER_MASS,
        computed=crossover_mass,
        tolerance=PUBLISHED_CROSSOVER_MASS / 10,
        unit="solar masses",
        note=f"The paper gives a round number for its curves, so we allow 10%. {light_bias_text}",
        evidence="heavy_binaries.ipynb#where-the-bias-takes-over",
    )

detector, errors = next(iter(errors_by_detector.items()))
mass_errors = errors.query("parameter == 'total_mass_pct' and total_mass <= 200")
mass_errors = mass_errors[mass_errors.eta == etas[0]]
bound_dip_pct, rms_dip_pct = (
    100 * (1 - curve / curve.cummax()).max() for curve in (mass_errors.sigma1, mass_errors.rms)
)
chapter.claim_range(
    "vitale_fig9",
    "The higher orders deepen the mass error's dip near 100 solar masses: the depth of the dip",
    key="deeper_dip",
    published="deeper than the bound's",
    computed=rms_dip_pct,
    at_least=np.nan_to_num(bound_dip_pct),
    unit="%",
)
threshold_snrs = expansions[detector].negligible_snr(0.05)
unplotted_names = ["luminosity_distance", "phi_0"]
safe_snr = np.max([value for name, value in threshold_snrs.items() if name not in unplotted_names])
chapter.say(
    chapter.conclusion(
        f"""In {describe_network(networks[detector])}, keeping the spread within 5% of the bound for
        all of these binaries, in each parameter but the distance and the phase, takes an SNR of
        {safe_snr:.0f}.""",
        holds=np.isfinite(safe_snr),
    )
)
chapter.keep(
    finding=chapter.conclusion(
        f"""For binaries of up to {masses[-1]:.0f} solar masses it takes an SNR of {safe_snr:.0f}.
        The paper's main point is that the bias, which the Fisher matrix ignores, can exceed the
        spread from 200 solar masses up. At SNR {snr:g}, we find that the bias first exceeds the
        spread at {crossover_masses[detector]:.0f} solar masses.""",
        holds=np.isfinite([safe_snr, crossover_masses[detector]]).all(),
    )
)

# %% [markdown]
# ## The two orders of the bias
#
# The dips in the size of the bias are changes of sign. To see which order causes them, we follow
# one mass ratio in the first detector.

# %% tags=["show-input"]
network = next(iter(networks.values()))
bias_sources = sources.take(0).replace(total_mass=masses, eta=bias_eta)
bias_expansion = gwlib.second_order(model, network, bias_sources, free_parameters)

# %%
bias = tabulate_expansion(bias_expansion, bias_sources)
bias = bias[bias.parameter.str.endswith("mass_pct")]
if bias.empty:
    raise ValueError("free_parameters must include total_mass or chirp_mass, for this figure")
mass_text, _ = NAMES_AND_UNITS[bias.parameter.iloc[0]]
finite_bias = bias[np.isfinite(bias.rms)]
sign_change_counts = (np.sign(finite_bias[["bias1", "bias2", "bias"]]).diff().abs() > 0).sum()
figure, axes = plt.subplots()
axes.axhline(0, color=GREY, linewidth=0.5)
axes.semilogx(masses, bias.bias1, "--", color=VERMILION, label="$b[1]$")
axes.semilogx(masses, bias.bias2, ":", color=GREEN, label="$b[2]$")
axes.semilogx(masses, bias.bias, color=BLUE, label="$b[1] + b[2]$")
axes.set_yscale("asinh", linear_width=0.1)
axes.yaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=0.1))
axes.minorticks_off()
plain_ticks(axes.xaxis)
axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "−"))
axes.set(xlabel=MASS_AXIS, ylabel=f"Bias of the {mass_text} (%)", xmargin=0)
axes.legend()
chapter.figure(
    "vitale_fig11",
    figure,
    bias.rename(columns=CSV_HEADINGS),
    caption=rf"""The bias of the {mass_text} and its two orders, for $\eta = {bias_eta:g}$ at SNR
        {bias.snr.median():.3g} ({describe_network(network)}). The scale is linear near zero and
        logarithmic beyond ±0.1%.""",
    alt="The two orders of the bias against mass. "
    + chapter.conclusion(
        "They swing between positive and negative.", holds=sign_change_counts.min() >= 2
    ),
)

# %%
chapter.claim_range(
    "vitale_fig11",
    "The total mass's bias oscillates against mass: its changes of sign",
    key="bias_oscillates",
    published="oscillates",
    computed=sign_change_counts.bias,
    at_least=2,
)
total_variation = bias[["bias1", "bias2"]].diff().abs().sum()
chapter.claim_range(
    "vitale_fig11",
    "That oscillation comes mainly from $b[2]$: its total variation over that of $b[1]$",
    key="second_order_leads",
    published="above 1",
    computed=total_variation.bias2 / total_variation.bias1,
    at_least=1,
)

# %% [markdown]
# ## What it means

# %%
for row in finite_bias.sort_values("bias2", key=abs).tail(1).itertuples():
    bias_order_ratio, sigma_order_ratio = abs(row.bias2 / row.bias1), abs(row.sigma2 / row.sigma1)
    chapter.say(
        rf"""In the last figure $b[2]$ is largest at ${row.total_mass:.0f}\,M_\odot$. There it is
        {significant(bias_order_ratio, 2)} times the size of $b[1]$, and $\sigma[2]$ is
        {significant(sigma_order_ratio, 2)} times $\sigma[1]$.""",
        chapter.conclusion(
            """That calls for caution about a bias that dominates. Where the terms grow, the series
            shows that the bound has failed, and no longer says by how much.""",
            holds=max(bias_order_ratio, sigma_order_ratio) > 1,
        ),
    )

# %% [markdown]
# The paper adds that nearby mergers are loud enough for none of this to matter, but rare. It makes
# the point with a rate of 0.4 mergers per million years in each galaxy like ours, which predates
# any detection. The rate estimates that it cites count 0.0116 such galaxies per cubic megaparsec,
# and shrink the horizon distance by 2.26 to average over sky position and orientation.

# %% tags=["show-input"]
# Each binary of equal masses, overhead and face-on. The power is its squared SNR at 1 Mpc.
nearby_sources = sources.take(0).replace(total_mass=masses, eta=0.25)
power = network.compute_piece_power(model, nearby_sources).sum(axis=0)
max_snr = np.sqrt(power.max()) / 100
mergers_per_year = 0.4e-6 * 0.0116 * 4 / 3 * np.pi * (1000 / 2.26) ** 3
print(f"At 100 Mpc, the loudest of these binaries has an SNR of {max_snr:.0f}.")
print(f"A horizon of 1000 Mpc holds {mergers_per_year:.1f} mergers a year.")

# %%
chapter.claim_range(
    "vitale_text",
    "A merger at 100 Mpc can reach SNR 100: the SNR of the loudest, overhead and face-on",
    key="loudest_merger",
    published=100,
    computed=max_snr,
    at_least=100,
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
# - Run `gwlib run heavy_binaries -p snr 30`. Does the bias still overtake the spread anywhere?
# - Raise the low cut-off with `-p f_low 20`. At what mass does the inspiral leave the band, and
#   what happens to the errors there?
