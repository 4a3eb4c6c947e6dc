# %% [markdown]
# # One order beyond the bound
#
# The Fisher matrix gives a measurement's error in the limit of a loud signal. How wrong is that
# limit at a signal-to-noise ratio (SNR) of 10, where most detections lie? {cite:t}`vitale2010`
# answer by treating it as the first term of a series, and computing the next one.
#
# This chapter sets out their expansion and recomputes their two tables of errors for merging black
# holes.

# %%
from itertools import cycle
from typing import Optional

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import (
    Eta,
    InputFile,
    NoiseCurveName,
    PaperWaveform,
    Positive,
    distinct_list,
)
from gwlib.companion.published import KEY_COLUMNS, compute_relative_differences, is_within_tolerance
from gwlib.companion.style import BLUE, GREY, VERMILION, plain_ticks
from gwlib.companion.text import significant
from gwlib.companion.vitale import (
    CELL_TOLERANCE,
    COLUMN_DESCRIPTIONS,
    CSV_HEADINGS,
    FREE_PARAMETERS,
    LABELS,
    MISPRINTED_CELLS,
    NAMES_AND_UNITS,
    NEGLIGIBLE_DIFFERENCE,
    build_single_detectors,
    compare_with_fig2,
    correct_misprinted_cell,
    describe_network,
    tabulate_expansion,
)

Masses, Etas, Detectors = distinct_list(Positive), distinct_list(Eta), distinct_list(NoiseCurveName)

# %% tags=["parameters"]
total_masses: Masses = [200.0, 100.0, 20.0]  # Total masses, in solar masses
etas: Etas = [0.25, 0.2222, 0.16]  # Symmetric mass ratios
snr: Positive = 10.0  # Signal-to-noise ratio
detectors: Detectors = ["aligo", "advirgo"]  # Noise curves, with a table for each
psd_file: Optional[InputFile] = None  # Power spectral density to use in their place
asd_file: Optional[InputFile] = None  # Amplitude spectral density to use in their place
f_low: Optional[Positive] = None  # Low cut-off in Hz; by default the curve's own
waveform: PaperWaveform = "phenom_a"  # Signal model
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter("error_tables", globals(), staged=True)
chapter.describe_columns(COLUMN_DESCRIPTIONS)

# %% [markdown]
# ## The detector
#
# One detector records $d = h(\theta) + n$: a signal $h$ with parameters $\theta$ plus Gaussian
# noise $n$ of one-sided spectral density $S$. The noise sets an inner product, and with it the
# SNR $\rho$:
#
# $$
# \langle a | b \rangle = 4 \operatorname{Re} \int \frac{a(f)\, b^*(f)}{S(f)}\, df, \qquad
# \rho^2 = \langle h | h \rangle .
# $$
#
# The paper takes Advanced LIGO and Advanced Virgo one at a time, so each of our networks has one
# site. We build them, and evaluate their noise.

# %% tags=["show-input"]
networks = {name: gwlib.Network("H1", name, f_low, earth="still") for name in detectors}
if psd_file or asd_file:  # a noise file replaces the named curves
    files = {"psd_file": psd_file, "asd_file": asd_file}
    networks = {"file": gwlib.Network("H1", None, f_low, earth="still", **files)}

spectra = {}
for detector, network in networks.items():
    f_high = min(network.f_high, max(4000, 2 * network.f_low))
    frequency = np.geomspace(network.f_low, f_high, 600)  # Hz
    spectra[detector] = frequency, np.sqrt(network.compute_psd(frequency)[0])

# %%
chapter.check_physics(
    networks=(networks, build_single_detectors(detectors, f_low, psd_file, asd_file))
)
labels = LABELS | {detector: describe_network(network) for detector, network in networks.items()}
figure, axes = plt.subplots()
for (detector, spectrum), line_style in zip(spectra.items(), cycle(["-", "--", "-."])):
    axes.loglog(*spectrum, line_style, label=labels[detector])
axes.set(xlabel="Frequency $f$ (Hz)", ylabel=r"Noise $\sqrt{S(f)}$ (Hz$^{-1/2}$)", xmargin=0)
axes.legend()
chapter.describe_columns(
    {"frequency": "Frequency, in Hz", "asd": "Amplitude spectral density of the noise, in 1/√Hz"}
)
chapter.figure(
    "vitale_fig1",
    figure,
    pd.concat(
        pd.DataFrame({"detector": detector, "frequency": frequency, "asd": asd})
        for detector, (frequency, asd) in spectra.items()
    ),
    caption="""Amplitude spectral density of the detector noise. Each curve starts at its low
        cut-off, below which the detector is taken to see nothing.""",
    alt="The noise's amplitude spectral density against frequency, on logarithmic axes.",
)

# %% [markdown]
# ## The expansion
#
# The maximum-likelihood estimate $\hat\theta$ is the template closest to the data. Writing $h_a$
# for $\partial h / \partial\theta^a$, it solves
#
# $$
# \langle h_a(\hat\theta) \,|\, d - h(\hat\theta) \rangle = 0 .
# $$
#
# If $h$ were linear in $\theta$, the error would be linear in the noise, with no bias and with the
# inverse of the Fisher matrix $\Gamma_{ab} = \langle h_a | h_b \rangle$ as its covariance. It is
# not linear, so we solve the equation in powers of the noise and average each power. Odd powers
# average to zero. That leaves a series for the variance $\sigma^2$ and one for the bias $b$, whose
# orders are numbered in brackets:
#
# $$
# \begin{aligned}
# \operatorname{var}\hat\theta &= \underbrace{\sigma^2[1]}_{\propto\,\rho^{-2}}
# + \underbrace{\sigma^2[2]}_{\propto\,\rho^{-4}} + \dots, \\
# \langle\hat\theta\rangle - \theta &= \underbrace{b[1]}_{\propto\,\rho^{-2}}
# + \underbrace{b[2]}_{\propto\,\rho^{-4}} + \dots
# \end{aligned}
# $$
#
# The first term, $\sigma^2[1] = \Gamma^{aa}$, is the Cramér-Rao bound; raised indices mark the
# inverse matrix. The leading bias,
#
# $$
# b^a[1] = -\tfrac12\, \Gamma^{ab}\, \Gamma^{cd}\, \langle h_b | h_{cd} \rangle ,
# $$
#
# needs second derivatives of the signal. $\sigma^2[2]$ needs third derivatives, and $b[2]$ fourth.
#
# ## The tables
#
# The paper's [signal](derivatives.ipynb) is IMRPhenomA, which has five parameters: an amplitude,
# for which we use the distance; an arrival time $t$ and phase $\phi$; the total mass $M$; and the
# symmetric mass ratio $\eta = m_1 m_2 / M^2$. `gwlib.second_order` computes all four terms for
# each of them. The cell prints the result for the first binary, where `bound` is $\sigma[1]$,
# `sigma` and `bias` include both orders, and `negligible_snr` is the SNR from which `sigma` is
# within 5% of `bound`.

# %% tags=["show-input"]
model = gwlib.named_waveform(waveform)
free_parameters = ["luminosity_distance", "geocent_time", "phi_0", "total_mass", "eta"]
# A grid of binaries, with a row for each mass ratio and a column for each total mass.
sources = gwlib.Source(total_mass=total_masses, eta=np.c_[etas], snr=snr)

# Each result has variance_1, variance_2, bias_1 and bias_2, by parameter.
expansions = {
    detector: gwlib.second_order(model, network, sources, free_parameters)
    for detector, network in networks.items()
}

first_network, first_source = next(iter(networks.values())), sources.take((0, 0))
first_expansion = gwlib.second_order(model, first_network, first_source, free_parameters)
print(first_expansion)

# %%
chapter.check_physics(
    model=(model, gwlib.named_waveform(waveform)),
    free_parameters=(free_parameters, FREE_PARAMETERS),
    sources=(sources, gwlib.Source(total_mass=total_masses, eta=np.c_[etas], snr=snr)),
)
errors = pd.concat(
    tabulate_expansion(expansion, sources).assign(detector=detector)
    for detector, expansion in expansions.items()
)
cells = compare_with_fig2(errors)
key_columns = KEY_COLUMNS["vitale_fig2"]
# Group the cells by source, in the order of `etas` and `total_masses`.
cells = pd.concat(block for _, block in cells.groupby(key_columns[:3], sort=False))
strict_tolerance = np.maximum(cells.last_digit, CELL_TOLERANCE * cells.published.abs())
negligible_cells = cells[
    is_within_tolerance(cells) & ~is_within_tolerance(cells.assign(tolerance=strict_tolerance))
]
chapter.describe_columns({"value": "That term, in the unit of the row's parameter"})
chapter.comparison(
    "vitale_fig2",
    cells[key_columns].assign(value=cells.computed),
    cells,
    caption=rf"""The first two orders of the standard deviation and of the bias, for the
        {model.name} signal at SNR {errors.snr.median():.3g}. The two $\sigma$ add in quadrature,
        and a negative $\sigma[2]$ stands for a negative term in the variance. The signs of the time
        and phase biases follow the paper's $h \propto e^{{+i(2\pi f t + \phi)}}$.""",
    rows=["eta", "total_mass", "parameter"],
    columns=["quantity"],
    split="detector",
    rule=rf"""A cell agrees if it is within a unit of its last printed digit, or
        {CELL_TOLERANCE:.0%}, or {NEGLIGIBLE_DIFFERENCE:g} times the bound $\sigma[1]$. The last
        allowance is for biases so small that a gap which changes no error is a large share of
        their value. It alone admits {len(negligible_cells)} cells, whose gaps are up to
        {compute_relative_differences(negligible_cells).max():.0%} of the printed bias.""",
    labels=labels,
)

# %%
cells["agrees"] = is_within_tolerance(cells)
cells["suspect"] = [key in MISPRINTED_CELLS for key in cells[key_columns].itertuples(index=False)]
for detector, detector_cells in cells[~cells.suspect].groupby("detector", sort=False):
    chapter.claim_cells(
        "vitale_fig2",
        f"The table of errors and biases in {labels[detector]}, apart from any misprints",
        detector_cells,
        key=f"{detector}_cells",
    )
for cell in cells[cells.suspect].itertuples():
    cell_key = tuple(getattr(cell, key) for key in key_columns)
    name, unit = NAMES_AND_UNITS[cell.parameter]
    chapter.claim(
        "vitale_fig2",
        f"""The bias {LABELS[cell.quantity]} of the {name}, for {cell.total_mass:g} solar masses and
            η = {cell.eta:g} at SNR {snr:g} in {labels[cell.detector]}""",
        key="{}_{:g}_{:g}_{}_{}".format(*cell_key),
        published=cell.published,
        computed=cell.computed,
        tolerance=cell.tolerance,
        unit=unit,
        misprint=MISPRINTED_CELLS[cell_key].cause,
        mended=correct_misprinted_cell(cell_key, cells),
        last_digit=cell.last_digit,
        evidence="misprints.ipynb#fig-2-three-cells",
    )
chapter.keep(cells=len(cells), reproduced=cells.agrees.sum())

finite_errors = errors[np.isfinite(errors.sigma)]
error_over_bound = finite_errors.sigma / finite_errors.sigma1
min_phase_error = finite_errors.sigma[finite_errors.parameter == "phase_rad"].min()
chapter.claim_range(
    "vitale_fig2",
    "The bound underestimates every error: the least ratio of the error from both orders to it",
    key="bound_too_small",
    published="above 1",
    computed=error_over_bound.min(),
    at_least=1,
)
chapter.claim_range(
    "vitale_fig2",
    "The phase cannot be measured: its least error in the tables",
    key="phase_unmeasured",
    published="above 2π",
    computed=min_phase_error,
    at_least=2 * np.pi,
    unit="rad",
)

# %%
chapter.say(
    chapter.conclusion(
        f"""Of the paper's {len(cells)} cells, {cells.agrees.sum()} agree with ours. The
        {cells.suspect.sum()} marked in bold are [misprints](misprints.ipynb#fig-2-three-cells).""",
        holds=chapter.as_published and (cells.agrees != cells.suspect).all(),
    ),
    f"""The expansion has no answer in {len(errors) - len(finite_errors)} of the {len(errors)} rows,
    which the rest of this paragraph leaves out. Either the two orders of the variance have a
    negative sum, or the terms are shown as ∞: then a parameter is unconstrained, or the parameters
    are singular, as those of IMRPhenomD are at equal masses."""
    if len(finite_errors) < len(errors)
    else "",
    chapter.conclusion(
        f"""The error from both orders is between {error_over_bound.min():.2f} and
        {error_over_bound.max():.2f} times the bound, and the bias is at most
        {(finite_errors.bias / finite_errors.sigma).abs().max():.0%} of that error.""",
        holds=len(finite_errors) > 0,
    ),
    chapter.conclusion(
        f"""The smallest error of the phase is {significant(min_phase_error)} rad. That exceeds a
        full turn, so the phase is simply unknown.""",
        holds=min_phase_error > 2 * np.pi,
    ),
)

# %% [markdown]
# ## How loud is loud enough?
#
# Each term falls as a known power of the SNR, so `at_snr` rescales one calculation to every SNR.
# The paper's Eq. 28 asks that the variance's second term be smaller than its first, which holds
# above $\rho = \rho_0\, |\sigma[2]| / \sigma[1]$ for terms that are computed at SNR $\rho_0$.

# %% tags=["show-input"]
snrs = np.geomspace(snr / 2, 10 * snr, 60)
rescaled_expansion = first_expansion.at_snr(snrs)

for name, variance_1 in first_expansion.variance_1.items():
    if np.isfinite(variance_2 := first_expansion.variance_2[name]):
        equal_order_snr = first_expansion.snr * np.sqrt(abs(variance_2) / variance_1)
        print(f"{name}: the two orders are equal at SNR {equal_order_snr:.1f}")

# %%
curve = tabulate_expansion(rescaled_expansion, first_source)
parameter = curve.parameter[0]  # the arrival time, if it is free
curve = curve[curve.parameter == parameter]
parameter_name, _ = NAMES_AND_UNITS.get(parameter, (parameter, ""))
figure, axes = plt.subplots()
axes.loglog(snrs, curve.sigma1, color=BLUE, label=r"Bound, $\sigma[1]$")
axes.loglog(snrs, curve.sigma, "--", color=VERMILION, label="With the second order")
axes.loglog(snrs, curve.bias.abs(), ":", color=GREY, label=r"Bias, $|b[1] + b[2]|$")
axes.set(xlabel=r"Signal-to-noise ratio $\rho$", xmargin=0)
axes.set_ylabel(f"Error {LABELS.get(parameter, parameter)}")
plain_ticks(axes.xaxis)
axes.legend()
chapter.figure(
    "vitale_fig3",
    figure,
    curve.rename(columns=CSV_HEADINGS),
    caption=rf"""Error of the {parameter_name} against SNR, for
        $M = {first_source["total_mass"]:g}\,M_\odot$ and $\eta = {first_source["eta"]:g}$
        ({describe_network(first_network)}). We add the bias, which the paper leaves out."""
    + (
        ""
        if np.isfinite(curve.sigma).all()
        else " The expansion is omitted where it has no answer."
    ),
    alt=f"The error of the {parameter_name} against SNR. "
    + chapter.conclusion(
        "It falls, and the error from both orders joins the bound from above.",
        holds=curve.sigma2.between(0, np.inf, inclusive="neither").all(),
    ),
)

# %%
chapter.claim_range(
    "vitale_fig3",
    f"The bias is negligible: the most that it adds to the RMS timing error from SNR {snr:g} up",
    key="bias_negligible",
    published="negligible",
    computed=100 * (curve.rms / curve.sigma - 1)[curve.snr >= snr].max(),
    at_most=5,
    unit="%",
)
chapter.say(
    chapter.conclusion(
        f"""Over the tables' binaries and parameters, the SNR that Eq. 28 asks for lies between
        {finite_errors.equal_snr.min():.1f} and {finite_errors.equal_snr.max():.1f}.""",
        holds=len(finite_errors) > 0,
    )
)

# %% [markdown]
# ## What it means
#
# Where two successive terms of a series are alike in size, their sum is not to be trusted either.
# A large second order is therefore a warning about the bound more than a better forecast. The
# paper does not test how much better it is; [we do](estimator.ipynb).
#
# ## Against the paper

# %%
chapter.scorecard()

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - Run `gwlib run error_tables -p snr 30`. By what factor does each of the four columns fall?
# - Drop the merger and ringdown with `-p waveform taylorf2 -p total_masses "[20, 10]"`. Which
#   error suffers most, and which improves?
# - Give your own detector with `-p asd_file FILE`.
# - In the notebook, set `etas = [0.2]` and `model = gwlib.phenom_d()`. Then add `"chi_1"` to
#   `free_parameters`. What does one unknown spin cost the masses?
