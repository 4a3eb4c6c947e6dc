# %% [markdown]
# # Misprints in the papers
#
# A few formulas and table entries in the two papers cannot be what their authors computed with.
# None changes a conclusion, but each would stop a reader who tried to reproduce the results. We
# call something a misprint only with evidence, and this page computes that evidence.

# %%
from itertools import combinations, product

import numpy as np
import sympy as sp
from scipy import stats

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import Seed, whole_number
from gwlib.companion.labels import SYMBOLS
from gwlib.companion.published import KEY_COLUMNS, is_within_tolerance, read_published_table
from gwlib.companion.text import apply_labels, format_as_printed, significant
from gwlib.companion.vitale import (
    COLUMN_DESCRIPTIONS,
    FREE_PARAMETERS,
    LABELS,
    MISPRINTED_CELLS,
    NAMES_AND_UNITS,
    compare_with_fig2,
    tabulate_expansion,
)
from gwlib.detectors.noise import FittedCurve
from gwlib.studies import random_stream
from gwlib.waveforms.inspiral import build_energy_slope_and_flux

Realisations = whole_number(2, 5000)

# %% tags=["parameters"]
noise_draws: Realisations = 1000  # Stretches of pure noise that test the matched filter
seed: Seed = 0  # Seed of that noise
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter("misprints", globals(), staged=True)

# %% [markdown]
# ## Rodriguez et al.
#
# ### Eq. 28: the constant in the phase
#
# {cite:t}`rodriguez2013` print $+\pi/4$. The constant comes from the Fourier integral around the
# moment when the chirp passes each frequency, and enters the phase with the opposite sign to that
# integral's argument.

# %% tags=["show-input"]
t = sp.Symbol("t", real=True)
phase_constant = -sp.arg(sp.simplify(sp.integrate(sp.exp(sp.I * t**2), (t, -sp.oo, sp.oo))))

# %%
chapter.claim(
    "rodriguez_equations",
    "Eq. 28: the constant in the inspiral's phase",
    key="eq28",
    evidence="misprints.ipynb#eq-28-the-constant-in-the-phase",
    published=np.pi / 4,
    computed=float(phase_constant),
    tolerance=0,
    unit="rad",
    misprint="The stationary-phase integral has the other sign.",
    mended={"published": -np.pi / 4},
)
chapter.say(rf"""
    SymPy finds $-\arg \int e^{{i t^2}} dt = {sp.latex(phase_constant)}$. The slip only shifts
    $\phi_0$.
""")

# %% [markdown]
# ### Eq. 29: the second post-Newtonian coefficient
#
# The paper has $5249/1008$ in $\alpha_4$. The phase $\Psi$ follows from energy balance:
# $d^2\Psi/df^2$ is proportional to the slope of the orbit's energy over the radiated flux. If at
# the orbital speed $v$ that ratio is $1 + \sum c_k v^k$ times its Newtonian value, then the phase's
# coefficient of $v^k$ is $\alpha_k = 40\, c_k / [(k - 5)(k - 8)]$.

# %% tags=["show-input"]
v, eta = sp.symbols("v eta", positive=True)
energy_slope, flux = build_energy_slope_and_flux(v, eta)
alpha_4 = sp.expand(40 * sp.series(energy_slope / flux, v, 0, 5).coeff(v, 4) / ((4 - 5) * (4 - 8)))

# %%
eta_coefficient = alpha_4.coeff(eta, 1) / 10
chapter.claim(
    "rodriguez_equations",
    "Eq. 29: the numerator over 1008 in the inspiral phase's coefficient α₄",
    key="eq29",
    evidence="misprints.ipynb#eq-29-the-second-post-newtonian-coefficient",
    published=5249,
    computed=int(1008 * eta_coefficient),
    tolerance=0,
    misprint="Energy balance gives the same digits with two exchanged.",
    mended={"published": 5429},
)
chapter.say(rf"""
    This gives $\alpha_4 = 10 \left({sp.latex(alpha_4 / 10)}\right)$: two digits were exchanged.
""")

# %% [markdown]
# ### Eq. 30: a bracket in the noise curve
#
# With $x$ the frequency over 150 Hz, the paper prints $(0.16\,x)^{-4.52}$ where the fit has
# $0.16\,x^{-4.52}$. Its Table 3 tells them apart. A Fisher error falls as 1/SNR, so each entry
# implies an SNR, and with the right curve all the entries for one source must imply the same.

# %% tags=["show-input"]
initial_ligo_curve = gwlib.NOISE_CURVES["iligo"]


def compute_printed_ligo_psd(frequency):
    """Return the initial LIGO PSD as Eq. 30 prints it, in 1/Hz, at `frequency` in Hz."""
    x = frequency / 150
    return 9e-46 * ((4.49 * x) ** -56 + (0.16 * x) ** -4.52 + 0.52 + 0.32 * x**2)


ligo_curves = {
    "as_printed": FittedCurve("printed", compute_printed_ligo_psd, initial_ligo_curve.f_low),
    "mended": initial_ligo_curve,
}
table_model = gwlib.taylorf2(2, "energy_flux")
table_sources = {  # those of Table 3, at SNR 1
    "low": gwlib.Source(chirp_mass=1.650, eta=0.2244, snr=1),
    "high": gwlib.Source(chirp_mass=6.257, eta=0.169, snr=1),
}
unit_snr_errors = {}
for (name, curve), system, count in product(ligo_curves.items(), table_sources, [2, 3]):
    network, free = (
        gwlib.Network("H1", curve, earth="still"),
        ["chirp_mass", "eta", "phi_0"][:count],
    )
    forecast = gwlib.fisher_forecast(table_model, network, table_sources[system], free)
    unit_snr_errors[name, system, count] = forecast.sigma

# %%
chapter.check_physics(table_model=(table_model, gwlib.taylorf2(2, "energy_flux")))
table3 = read_published_table("rodriguez_table3")
implied_snrs = table3[KEY_COLUMNS["rodriguez_table3"]].copy()
for name in ligo_curves:
    implied_snrs[f"snr_{name}"] = [
        unit_snr_errors[name, row.system, row.dimensions][row.parameter] / row.fisher_sigma
        for row in table3.itertuples()
    ]
chapter.describe_columns(
    {
        "system": "The source of Table 3, by its low or high mass",
        "dimensions": "The number of free parameters",
        "parameter": "The parameter whose Fisher error the table gives",
        "snr_as_printed": "The SNR at which our error equals the table's, with Eq. 30 as printed",
        "snr_mended": "The same SNR with the bracket of Eq. 30 mended",
    }
)
chapter.table(
    "implied_snr",
    implied_snrs,
    caption="The SNR that each Fisher error of Rodriguez et al.'s Table 3 implies, by noise curve.",
    labels={"system": "Mass", "dimensions": "Free parameters", "parameter": "Entry"}
    | SYMBOLS
    | {"snr_as_printed": "As printed", "snr_mended": "Mended"},
)

# %%
snr_spread = implied_snrs.groupby("system")[["snr_as_printed", "snr_mended"]].agg(
    lambda snr: snr.max() / snr.min()
)
chapter.claim(
    "rodriguez_equations",
    "With the noise curve of Eq. 30: the highest over the lowest SNR that Table 3 implies "
    "for one source",
    key="eq30",
    evidence="misprints.ipynb#eq-30-a-bracket-in-the-noise-curve",
    note="One SNR makes it 1. We allow each entry 2%, as in Table 3.",
    published=1,
    computed=snr_spread.snr_as_printed.max(),
    tolerance=0.04,
    misprint=f"With the bracket mended it is {snr_spread.snr_mended.max():.3f}.",
    mended={"computed": snr_spread.snr_mended.max()},
)
chapter.say(f"""
    As printed, the entries imply SNRs from {implied_snrs.snr_as_printed.min():.0f} to
    {implied_snrs.snr_as_printed.max():.0f}. Mended, they all lie between
    {implied_snrs.snr_mended.min():.1f} and {implied_snrs.snr_mended.max():.1f}, which also reveals
    the SNR that the paper does not state.
""")

# %% [markdown]
# ### Eq. 33: the modulus in the matched filter
#
# For data $\tilde s$ and a template $\tilde h$, the paper takes the modulus of their product inside
# the integral. A matched filter works because noise cancels in that integral, and a modulus inside
# it prevents the cancellation. On pure noise the squared SNR, maximised over phase, should
# average 2.

# %% tags=["show-input"]
duration = 8.0  # s
frequency = np.arange(initial_ligo_curve.f_low, 400, 1 / duration)
source = gwlib.Source(mass_1=5, mass_2=5, luminosity_distance=1)
asd = np.sqrt(initial_ligo_curve.psd(frequency))
template = gwlib.taylorf2(2).strain(source, frequency)[0] / asd
template /= np.linalg.norm(template)
rng = random_stream(seed, "matched filter")
white_noise = rng.standard_normal((noise_draws, 2 * len(frequency))).view(complex)
integrand = white_noise * template.conj()
printed_snr_squared = abs(integrand).sum(axis=1) ** 2
correct_snr_squared = abs(integrand.sum(axis=1)) ** 2

# %%
chapter.claim(
    "rodriguez_equations",
    "The mean squared SNR of pure noise, from the matched filter as Eq. 33 prints it",
    key="eq33",
    evidence="misprints.ipynb#eq-33-the-modulus-in-the-matched-filter",
    note="A matched filter must give 2.",
    published=2,
    computed=printed_snr_squared.mean(),
    tolerance=3 * stats.sem(printed_snr_squared),
    misprint=f"With the modulus outside the integral it is {correct_snr_squared.mean():.2f}.",
    mended={
        "computed": correct_snr_squared.mean(),
        "tolerance": 3 * stats.sem(correct_snr_squared),
    },
)
chapter.say(f"""
    In {noise_draws} stretches of noise, each {duration:g} s long, the squared SNR averages
    {significant(printed_snr_squared.mean())} as printed, and {correct_snr_squared.mean():.2f} ±
    {stats.sem(correct_snr_squared):.2f} with the modulus outside.
""")

# %% [markdown]
# ## Vitale & Zanolin
#
# ### Eq. 6: how the bias falls with SNR
#
# For the two orders of the bias $b$ at SNR $\rho$, {cite:t}`vitale2010` write
# $b[1] \propto \rho^{-1}$ and $b[2] \propto \rho^{-2}$, and repeat this in the rule for rescaling
# their tables. But a term linear in the noise averages to zero. We compute one source at two SNRs
# and read off the powers.

# %% tags=["show-input"]
model, aligo_network = gwlib.phenom_a(), gwlib.Network("H1", "aligo", earth="still")
free_parameters = ["luminosity_distance", "geocent_time", "phi_0", "total_mass", "eta"]
source = gwlib.Source(total_mass=100, eta=0.25, snr=[10, 20])
expansion = gwlib.second_order(model, aligo_network, source, free_parameters)
exponents = {}
for term in ["bias_1", "bias_2"]:
    at_snr_10, at_snr_20 = getattr(expansion, term)["geocent_time"]
    exponents[term] = np.log2(at_snr_10 / at_snr_20)

# %%
chapter.check_physics(
    model=(model, gwlib.phenom_a()),
    aligo_network=(aligo_network, gwlib.Network("H1", "aligo", earth="still")),
    free_parameters=(free_parameters, FREE_PARAMETERS),
)
for order, published, corrected in [(1, 1, 2), (2, 2, 4)]:
    chapter.claim(
        "vitale_equations",
        f"Eq. 6: the power of 1/SNR in the bias $b[{order}]$",
        key=f"eq6_bias{order}",
        evidence="misprints.ipynb#eq-6-how-the-bias-falls-with-snr",
        published=published,
        computed=exponents[f"bias_{order}"],
        tolerance=1e-3,
        misprint="The paper's own Eqs. 19 and 20 scale as ours do.",
        mended={"published": corrected},
    )
chapter.say(
    chapter.conclusion(
        rf"""The powers of $1/\rho$ are {exponents["bias_1"]:.2f} for $b[1]$ and
        {exponents["bias_2"]:.2f} for $b[2]$, and our terms
        [equal the paper's own Eqs. 19 and 20](derivatives.ipynb#checking-the-expansion).""",
        holds=np.isfinite(list(exponents.values())).all(),
        otherwise="The expansion has no answer for this source.",
    )
)

# %% [markdown]
# ### Eq. 18: an index
#
# The paper's $\upsilon_{abcde}$ is the mean fifth derivative of the log-likelihood, so it does not
# depend on the order of its indices. It must have one term for each way to part five indices
# between the two sides of an inner product.

# %% tags=["show-input"]
printed_terms = """abcd|e abce|d abde|c acde|b bcde|a abc|de abd|ce acd|be bcd|ae abe|cd ace|bd
    bce|ad ade|bc bce|ac cde|ab"""
expected_terms = {
    "".join(left) + "|" + "".join(index for index in "abcde" if index not in left)
    for size in (3, 4)
    for left in combinations("abcde", size)
}
(extra_term,) = set(printed_terms.split()) - expected_terms
(missing_term,) = expected_terms - set(printed_terms.split())

# %%
chapter.claim(
    "vitale_equations",
    "Eq. 18: the terms of the fifth derivative that use each of its five indices once",
    key="eq18",
    evidence="misprints.ipynb#eq-18-an-index",
    published=len(expected_terms.intersection(printed_terms.split())),
    computed=len(expected_terms),
    unit="terms",
    tolerance=0,
    misprint=f"⟨{extra_term}⟩ stands where symmetry needs ⟨{missing_term}⟩.",
    mended={
        "published": len(expected_terms & set(printed_terms.replace("bce|ac", "bde|ac").split()))
    },
)
chapter.say(rf"""
    There are {len(expected_terms)} such ways. The paper lacks $\langle {missing_term} \rangle$, and
    has $\langle {extra_term} \rangle$ in its place.
""")

# %% [markdown]
# ### Eq. 27: a repeated term
#
# The Advanced Virgo curve is printed with its term $0.68\, e^{-0.73 (\ln x)^2} x^{5.34}$ twice,
# where $x$ is the frequency over 720 Hz. We recompute the paper's Virgo table both ways.

# %% tags=["show-input"]
virgo_curve = gwlib.NOISE_CURVES["advirgo"]


def compute_printed_virgo_psd(frequency):
    """Return the Advanced Virgo PSD with Eq. 27's repeated term, in 1/Hz, at `frequency` in Hz."""
    x = frequency / 720
    return virgo_curve.psd(frequency) + 1e-47 * 0.68 * np.exp(-0.73 * np.log(x) ** 2) * x**5.34


printed_curve = FittedCurve("printed", compute_printed_virgo_psd, virgo_curve.f_low)
sources = gwlib.Source(total_mass=[200, 100, 20], eta=np.c_[[0.25, 0.2222, 0.16]], snr=10)
printed_expansion, mended_expansion = (
    gwlib.second_order(model, gwlib.Network("H1", curve, earth="still"), sources, free_parameters)
    for curve in (printed_curve, virgo_curve)
)

# %%
printed_cells, mended_cells = (
    compare_with_fig2(tabulate_expansion(expansion, sources).assign(detector="advirgo"))
    for expansion in (printed_expansion, mended_expansion)
)
agreement_count = is_within_tolerance(mended_cells).sum()
mismatched_cells = printed_cells[~is_within_tolerance(printed_cells)]
gaps = (printed_cells.computed - printed_cells.published).abs() / printed_cells.tolerance
worst_cell = printed_cells.loc[gaps.fillna(0).idxmax()]
mended_value = mended_cells.computed[worst_cell.name]
name, unit = NAMES_AND_UNITS.get(worst_cell.parameter, (worst_cell.parameter, ""))
chapter.claim(
    "vitale_equations",
    f"""With Advanced Virgo's noise as Eq. 27 prints it: {LABELS[worst_cell.quantity]} of the
        {name}, for {worst_cell.total_mass:g} solar masses and η = {worst_cell.eta:g} at SNR 10""",
    key="eq27",
    evidence="misprints.ipynb#eq-27-a-repeated-term",
    published=worst_cell.published,
    computed=worst_cell.computed,
    tolerance=worst_cell.tolerance,
    unit=unit,
    note=f"This is the worst of {len(mismatched_cells)} cells of the table that miss.",
    misprint=f"A term is repeated. Taken once, it gives {significant(mended_value)} {unit}.",
    mended={"computed": mended_value},
)
chapter.say(
    chapter.conclusion(
        rf"""With the term taken once, {agreement_count} of the table's {len(mended_cells)} cells
        agree with ours. With it taken twice, {len(mismatched_cells)} cells miss, none of them for a
        total mass above ${mismatched_cells.total_mass.max():g}\,M_\odot$: only light binaries reach
        the frequencies at which the term matters.""",
        holds=chapter.as_published and mismatched_cells.total_mass.max() < 200,
    )
)

# %% [markdown]
# ### Fig. 2: three cells
#
# Each of these cells shares all its derivatives with the other cells of its source, and those
# agree. The [tables](error_tables.ipynb) score them.

# %% tags=["show-input"]
aligo_expansion = gwlib.second_order(model, aligo_network, sources, free_parameters)

# %%
cells = compare_with_fig2(tabulate_expansion(aligo_expansion, sources).assign(detector="aligo"))
cells = cells.dropna(subset="published")
cells["agreeing_cell_count"] = (
    is_within_tolerance(cells).groupby([cells.eta, cells.total_mass]).transform("sum")
)
misprinted_cells = cells[~is_within_tolerance(cells) & chapter.as_published]
key_columns = KEY_COLUMNS["vitale_fig2"]
printed_values = list(
    map(format_as_printed, misprinted_cells.published, misprinted_cells.last_digit, strict=True)
)
misprinted_cells = misprinted_cells[
    [*key_columns[1:], "published", "computed", "agreeing_cell_count"]
].assign(
    likely_cause=[
        MISPRINTED_CELLS[key].cause if key in MISPRINTED_CELLS else "Unexplained."
        for key in misprinted_cells[key_columns].itertuples(index=False)
    ]
)
labels = LABELS | {"quantity": "Term", "published": "Printed", "computed": "Ours"}
labels |= {"agreeing_cell_count": "Agreeing cells", "likely_cause": "Likely cause"}
formatted_columns = {key: misprinted_cells[key].map("{:g}".format) for key in ("eta", "total_mass")}
chapter.describe_columns(
    COLUMN_DESCRIPTIONS
    | {
        "published": "The term as the paper prints it, in the unit of the row's parameter",
        "computed": "The term as we compute it, in the same unit",
        "agreeing_cell_count": "How many of the same source's cells agree with the paper",
        "likely_cause": "The slip that would explain the difference",
    }
)
chapter.table(
    "misprinted_cells",
    misprinted_cells,
    caption="""The cells of the Advanced LIGO table that we do not reproduce, and how many of the
        same source's 16 cells we do."""
    + ("" if chapter.as_published else " This run is not the book's, so no cell is listed."),
    shown=apply_labels(
        misprinted_cells.assign(published=printed_values, **formatted_columns), labels
    ),
)

# %% [markdown]
# ### Fig. 8: the horizontal axis
#
# The axis is labelled $\rho$, although the caption holds the SNR fixed and speaks of a minimum in
# the mass. No minimum against SNR is possible where both orders of the variance are positive.

# %% tags=["show-input"]
inspiral_model, inspiral_network = gwlib.taylorf2(), gwlib.Network("H1", "aligo", 20, earth="still")
by_snr = gwlib.Source(total_mass=2.8, eta=0.25, snr=np.geomspace(1, 100, 50))
by_mass = gwlib.Source(total_mass=np.linspace(2.8, 20, 50), eta=0.25, snr=10)
minimum_depths = []  # per cent by which the timing error at both ends exceeds its least value
for line in (by_snr, by_mass):
    terms = gwlib.second_order(inspiral_model, inspiral_network, line, free_parameters)
    error = np.sqrt(terms.variance_1["geocent_time"] + terms.variance_2["geocent_time"])
    minimum_depths.append(100 * (min(error[0], error[-1]) / error.min() - 1))

# %%
chapter.check_physics(inspiral_model=(inspiral_model, gwlib.taylorf2()))
snr_depth, mass_depth = minimum_depths
chapter.claim_range(
    "vitale_fig8",
    "An inspiral's timing error has a minimum against the SNR, as the axis says: its depth",
    key="axis",
    evidence="misprints.ipynb#fig-8-the-horizontal-axis",
    published="visible",
    computed=snr_depth,
    at_least=1,
    unit="%",
    misprint=f"The axis is the total mass, against which the minimum is {mass_depth:.0f}% deep.",
    mended={"computed": mass_depth},
)
chapter.say(
    chapter.conclusion(
        rf"""For the paper's pair of $1.4\,M_\odot$ stars, the timing error has no minimum between
        SNRs of 1 and 100. Against total mass it
        [has one](inspiral_and_merger.ipynb#a-best-mass-for-timing), which is {mass_depth:.0f}%
        deep.""",
        holds=snr_depth == 0 and mass_depth > 0,
    )
)

# %% [markdown]
# ## Summary

# %%
chapter.scorecard()

# %%
chapter.finish()
