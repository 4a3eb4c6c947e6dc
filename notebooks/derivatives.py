# %% [markdown]
# # From a formula to its fourth derivative
#
# The [second-order errors](error_tables.ipynb) need every partial derivative of the signal up to
# the fourth. Written by hand they would fill pages, and a slip in one would go unseen. Here a
# signal is one SymPy definition, and the machine does the rest. This chapter first computes one
# Fisher matrix with nothing but SymPy and NumPy. Then it shows how `gwlib` reaches the higher
# derivatives, and why the result can be believed.

# %%
from itertools import combinations
from math import comb

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import sympy as sp

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import Amplitude, Eta, PNOrder, Positive, Seed, whole_number
from gwlib.companion.style import BLUE, GREY, WIDTH, plain_ticks
from gwlib.companion.text import significant
from gwlib.companion.vitale import FREE_PARAMETERS, LABELS, describe_network
from gwlib.studies import random_stream
from gwlib.waveforms import CHIRP_MASS, ETA, FREQUENCY, VELOCITY

Checks = whole_number(1, 100)

# %% tags=["parameters"]
total_mass: Positive = 100.0  # Total mass of the example, in solar masses
eta: Eta = 0.25  # Its symmetric mass ratio
snr: Positive = 10.0  # Its signal-to-noise ratio
pn_order: PNOrder = 3.5  # Order of the inspiral's phase
amplitude: Amplitude = "newtonian"  # The inspiral's amplitude
random_sources: Checks = 2  # Sources at which each model's derivatives are checked
with_spins: bool = True  # Whether to check IMRPhenomD too, at the first of them
seed: Seed = 0  # Seed of those sources
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter(
    "derivatives", globals(), quick={"random_sources": 1, "with_spins": False}, staged=True
)
TOLERANCE = 1e-4  # in units of the bound: far too small to change a printed digit
FISHER_TOLERANCE = 1e-5  # relative; well above the error of the plain cell's trapezoid rule

# %% [markdown]
# ## The definition
#
# A model is an amplitude and a phase, $h(f) = A(f)\, e^{-i\Psi(f)}$. The one that
# {cite:t}`vitale2010` use has a post-Newtonian phase with coefficients fitted to numerical
# relativity, and an amplitude in three pieces:
#
# $$
# A \propto
# \begin{cases}
# f^{-7/6} & \text{inspiral, up to } f_\text{merg}, \\
# f^{-2/3} & \text{merger, up to } f_\text{ring}, \\
# \left[(f - f_\text{ring})^2 + f_\text{width}^2/4\right]^{-1}
# & \text{ringdown, up to } f_\text{cut}.
# \end{cases}
# $$
#
# Each of the four frequencies is a quadratic in the symmetric mass ratio $\eta$, divided by the
# total mass $M$. The paper does not print the coefficients; those of {cite:t}`ajith2008` reproduce
# its tables. Like the paper, we differentiate within each piece and hold its ends still.
#
# ## A Fisher matrix from nothing
#
# The Fisher matrix is $\Gamma_{ab} = 4 \operatorname{Re} \int h_a h_b^* / S \, df$, where $h_a$ is
# the signal's derivative by parameter $a$, and $S$ is the noise's spectral density. The errors are
# the square roots of the diagonal of its inverse. This cell is the whole method: it writes the
# signal, lets SymPy differentiate it, and lets NumPy integrate and invert.

# %% tags=["show-input"]
f, D, t, phi, M, nu = sp.symbols("f D t phi M nu", real=True)  # nu is the symbol for eta
parameters, values = [D, t, phi, M, nu], [1, 0, 0, total_mass, eta]
M_seconds = 4.925490947641267e-6 * M  # G M / c^3, for M in solar masses

# IMRPhenomA. Each row holds the coefficients of eta^2, eta and 1.
frequency_fits = [
    [0.66389, -0.10321, 0.10979],  # merger
    [1.3278, -0.20642, 0.21957],  # ringdown
    [1.1383, -0.17700, 0.046834],  # width of the ringdown
    [1.7086, -0.26592, 0.28236],  # cut-off
]
phase_fits = {  # by the power of v
    -5: [-0.15829, 0.087016, -0.033382],
    -3: [32.967, -19.000, 2.1345],
    -2: [-308.49, 182.11, -21.727],
    -1: [1152.5, -714.77, 99.692],
    1: [1205.7, -842.33, 180.46],
}
powers = [nu**2, nu, 1]
f_merg, f_ring, f_width, f_cut = np.dot(frequency_fits, powers) / (sp.pi * M_seconds)
v = sp.cbrt(sp.pi * M_seconds * f)
series = sum(np.dot(row, powers) / nu * v**k for k, row in phase_fits.items())
Psi = 2 * sp.pi * f * t - phi - series
inspiral = M ** (5 / 6) * sp.sqrt(nu) * f ** (-7 / 6) / D  # the SNR will fix the constant
merger = inspiral * sp.sqrt(f / f_merg)
ringdown = merger.subs(f, f_ring) / (1 + (2 * (f - f_ring) / f_width) ** 2)

# Inner products of the signal and its five derivatives, summed over the three pieces.
products, f_start = np.zeros((6, 6)), 10.0  # Advanced LIGO starts at 10 Hz
for A, end in [(inspiral, f_merg), (merger, f_ring), (ringdown, f_cut)]:
    h = A * sp.exp(-sp.I * Psi)
    evaluate = sp.lambdify([f, *parameters], [h, *(h.diff(a) for a in parameters)])
    f_end = max(f_start, float(end.subs({M: total_mass, nu: eta})))
    grid = np.geomspace(f_start, f_end, 10_000)
    x = grid / 215
    S = 1e-49 * (x**-4.14 - 5 / x**2 + 111 * (1 - x**2 + x**4 / 2) / (1 + x**2 / 2))  # Eq. 26
    rows = np.array(evaluate(grid, *values))
    products += 4 * np.trapezoid(rows[:, None] * rows.conj() / S, grid).real
    f_start = f_end

fisher = products[1:, 1:] * snr**2 / products[0, 0]  # <h|h> is the squared SNR
plain_errors = np.sqrt(np.diag(np.linalg.inv(fisher)))

# %% [markdown]
# `gwlib` does the same in one call, and shares no code with that cell.

# %% tags=["show-input"]
model = gwlib.phenom_a()
detector = gwlib.Network("H1", "aligo", earth="still")
free_parameters = ["luminosity_distance", "geocent_time", "phi_0", "total_mass", "eta"]
source = detector.place(model, gwlib.Source(total_mass=total_mass, eta=eta, snr=snr))
forecast = gwlib.fisher_forecast(model, detector, source, free_parameters)

# %%
expected_source = gwlib.Source(total_mass=total_mass, eta=eta, snr=snr)
chapter.check_physics(
    model=(model, gwlib.phenom_a()),
    detector=(detector, gwlib.Network("H1", "aligo", earth="still")),
    free_parameters=(free_parameters, FREE_PARAMETERS),
    source=(source, detector.place(gwlib.phenom_a(), expected_source)),
)
library_errors = pd.Series({name: forecast.sigma[name] for name in free_parameters})
library_errors = library_errors.reindex(FREE_PARAMETERS)
library_errors["luminosity_distance"] /= source["luminosity_distance"]  # the first cell has D = 1
fisher_errors = pd.DataFrame({"plain_error": plain_errors, "gwlib_error": library_errors})
fisher_errors["relative_difference"] = abs(fisher_errors.gwlib_error / plain_errors - 1)
chapter.describe_columns(
    {
        "parameter": "The estimated parameter",
        "plain_error": """Its Fisher error from plain SymPy and NumPy: a fraction of the distance,
            and otherwise in s, rad, solar masses or no unit""",
        "gwlib_error": "Its Fisher error from gwlib, in the same unit",
        "relative_difference": "The size of their difference, as a fraction of plain_error",
    }
)
chapter.table(
    "plain_fisher",
    fisher_errors.reset_index(names="parameter"),
    caption=rf"""The Fisher errors from the two cells above, for $M = {total_mass:g}\,M_\odot$ and
        $\eta = {eta:g}$ at SNR {snr:g}.""",
    labels={"parameter": "Error of", "plain_error": "SymPy and NumPy", "gwlib_error": "`gwlib`"}
    | {"relative_difference": "Relative difference", "luminosity_distance": r"$\ln D$"}
    | {"geocent_time": "$t$ (s)", "phi_0": r"$\phi$ (rad)", "eta": r"$\eta$"}
    | {"total_mass": r"$M$ ($M_\odot$)"},
)

# %%
max_fisher_difference = fisher_errors.relative_difference.max(skipna=False)
chapter.claim_range(
    "plain_fisher",
    "Plain SymPy and NumPy give the library's Fisher errors: the largest relative difference",
    key="errors_agree",
    published=0,
    computed=max_fisher_difference,
    at_most=FISHER_TOLERANCE,
)
chapter.say(
    chapter.conclusion(
        f"The two agree to a relative difference of {significant(max_fisher_difference, 1)}.",
        holds=max_fisher_difference <= FISHER_TOLERANCE,
        otherwise="The two do not agree in this run, so the cells describe different problems.",
    )
)

# %% [markdown]
# ## Generating the higher derivatives
#
# The second-order errors need three more orders. `gwlib.strain_derivatives` gives them, here for
# the total mass alone.

# %% tags=["show-input"]
ends = model.ends(source)[:, 0]
frequency = np.geomspace(detector.f_low, ends[-1], 1500)
derivatives = gwlib.strain_derivatives(model, detector, source, frequency, ["total_mass"])
one_per_cent = source["total_mass"] / 100
magnitudes = [abs(h_k[0]) * one_per_cent**k for k, h_k in enumerate(derivatives.values())]

# %%
figure, axes = plt.subplots(figsize=(WIDTH, 4.4))
for order, magnitude in enumerate(magnitudes):
    style = {"color": BLUE, "linewidth": 2.4} if order == 0 else {"color": f"C{order}"}
    axes.loglog(frequency, magnitude, label=f"$k = {order}$", **style)
for end in ends[:-1]:
    axes.axvline(end, color=GREY, linestyle=":", linewidth=1)
axes.set(xlabel="Frequency $f$ (Hz)", xmargin=0)
axes.set_ylabel(r"$(M/100)^k \, |\partial^k h / \partial M^k|$ (Hz$^{-1}$)")
plain_ticks(axes.xaxis)
axes.legend(ncols=2)
chapter.describe_columns(
    {
        "frequency": "Frequency, in Hz",
        "derivative_*": """The modulus of the strain's derivative of this order k by the total mass
            M, times (M/100)^k, in 1/Hz""",
    }
)
chapter.figure(
    "signal_derivatives",
    figure,
    pd.DataFrame(
        {"frequency": frequency} | {f"derivative_{k}": x for k, x in enumerate(magnitudes)}
    ),
    caption=rf"""The {model.name} signal ($k = 0$) and its first four derivatives by the total mass,
        scaled to a 1% change of mass, for $M = {source["total_mass"]:g}\,M_\odot$ and
        $\eta = {source["eta"]:g}$ ({describe_network(detector)}). The dotted lines mark where one
        piece of the amplitude gives way to the next.""",
    alt="The size of a signal and of four derivatives against frequency.",
)

# %% [markdown]
# SymPy could write out any of them. Here is a fourth derivative of a simpler phase: that of an
# inspiral, to second post-Newtonian order.

# %% tags=["show-input"]
phase = gwlib.taylorf2(pn_order=2).phase
derivative = phase.diff(CHIRP_MASS, 2, ETA, 2)

# %%
v = sp.Symbol("v", positive=True)
in_velocity = derivative.subs(FREQUENCY, v**3 * FREQUENCY / VELOCITY**3)
terms = sp.collect(sp.expand(in_velocity * CHIRP_MASS**2 * ETA**3).n(3), v)
lines = r" \\ &+ ".join(sp.latex(term) for term in terms.as_ordered_terms()).replace("+ -", "-")
chapter.say(rf"""
    With the chirp mass $\mathcal M_c = \eta^{{3/5}} M$ and the orbital speed
    $v = (\pi M f)^{{1/3}}$,

    $$ \begin{{aligned}}
    \mathcal M_c^2 \eta^3 \frac{{\partial^4 \Psi}}{{\partial \mathcal M_c^2 \, \partial \eta^2}}
    &= {lines} . \end{{aligned}} $$

    Written out, such formulas swell with each order, and for a model with spins they are too long
    to use. So `gwlib` asks SymPy only for the derivatives of elementary functions, such as the
    logarithm. It walks once through the model's definition, and for each sum, product and function
    writes the instructions that carry a truncated Taylor series through it. This is automatic
    differentiation in Taylor mode: it takes no finite differences, and gives all
    {comb(6, 4) - 1} derivatives in the two masses at once. One compiled loop runs the instructions
    of any model. The detectors' response is a SymPy definition too, and the product and chain rules
    combine the two into the {comb(13, 4) - 1} distinct derivatives of a nine-parameter signal.
""")

# %% [markdown]
# ## Checking them
#
# `gwlib.verify_derivatives` tests any model in two ways. Both work at given sources, at a random
# frequency in each piece of the signal. The first is a set of identities. Mixed derivatives must
# not depend on their order, so SymPy takes one derivative of the phase symbolically, the rest are
# generated from that, and the result must be the same. And since gravity has no scale of its own,
# the phase depends on mass and frequency only through their product, which ties each derivative to
# the one below it:
#
# $$
# \mathcal M_c\, \partial_{\mathcal M_c} \Psi^{(k)} = f\, \partial_f \Psi^{(k)} - k\, \Psi^{(k)},
# $$
#
# where $\Psi^{(k)}$ is any derivative taken $k$ times in $\mathcal M_c$. In the second, mpmath
# evaluates the original definition with at least 30 digits, and differentiates it by finite
# differences along random lines through the source. Every partial derivative has a share in such a
# line, and none of the generated instructions takes part in mpmath's answer.

# %% tags=["show-input"]
rng = random_stream(seed, "derivative checks")
ranges = {"total_mass": (3, 60), "eta": (0.1, 0.25), "iota": (0, np.pi), "dec": (-1.5, 1.5)}
ranges |= dict.fromkeys(["ra", "psi", "phi_0"], (0, 2 * np.pi))
draws = {name: rng.uniform(*limits, random_sources) for name, limits in ranges.items()}
sources = gwlib.Source(**draws, snr=snr)
cases = [(gwlib.taylorf2(pn_order, amplitude), sources), (gwlib.phenom_a(), sources)]
if with_spins:  # mpmath is slow on so long a model, so one source serves
    chi_1, chi_2 = random_stream(seed, "spins").uniform(-0.85, 0.85, 2)
    cases.append((gwlib.phenom_d(), sources.take(0).replace(chi_1=chi_1, chi_2=chi_2)))
network = gwlib.Network(noise_curve="iligo", earth="still")
checks = {
    waveform.name: gwlib.verify_derivatives(waveform, network, case_sources, rng)
    for waveform, case_sources in cases
}

# %%
if not all(check.passed for check in checks.values()):
    raise ArithmeticError(f"the generated derivatives are wrong: {checks}")

differences = pd.DataFrame(
    [(name, part, *row) for name, check in checks.items() for part, row in check.errors.items()],
    columns=["model", "quantity", *(f"difference_order_{order}" for order in range(1, 5))],
)
chapter.describe_columns(
    {
        "model": "The waveform model",
        "quantity": "The part of the signal that is differentiated",
        "difference_order_*": "The largest relative difference from mpmath at this order",
    }
)
chapter.table(
    "derivative_checks",
    differences,
    caption="""The largest relative difference between a generated derivative and mpmath's, at each
        order. The strain is that at one site of a three-detector network, with every parameter
        varied.""",
    labels=dict(
        zip(differences, ["Model", "Quantity", "First", "Second", "Third", "Fourth"], strict=True)
    ),
)
identity_count = sum(len(rows) for check in checks.values() for rows in check.identities.values())
chapter.say(f"""
    All {identity_count} identities hold, and the largest relative difference from mpmath is
    {significant(differences.iloc[:, 2:].max(axis=None), 1)}.
""")

# %% [markdown]
# ## Checking the expansion
#
# The paper gives the second-order variance $\sigma^2[2]$, and the two orders $b[1]$ and $b[2]$ of
# the bias, as long sums over inner products of these derivatives.
# `gwlib.second_order` uses a shorter form, which groups the terms by the curvature of
# the surface that the signals trace out. The two must agree, so we evaluate the paper's sums term
# by term, with one index [mended](misprints.ipynb).
#
# In the folded code, `ab,c` stands for $\langle h_{ab} | h_c \rangle$. A group with no comma is the
# paper's $\upsilon$: minus the sum over all ways to part its indices between the two sides.

# %% tags=["show-input"]
expansion = gwlib.second_order(model, detector, source, free_parameters)
print(expansion)

# %%
# Each sum has a factor, the index pairs of its inverse Fisher matrices, and its terms.
# j marks the parameter whose error is computed.
PRINTED_SUMS = {
    "variance_2": [
        (1, "jm jn pq", "1 nmpq + 3 nq,pm + 2 nmp,q + 1 mpq,n"),
        (1, "jm jn pz qt", """1 npm qzt + 2.5 npq mzt + 2 qz,n mtp + 2 qp,z nmt + 6 mqp nt,z
            + 1 pqz nt,m + 2 mq,z pt,n + 2 pt,z mq,n + 1 mz,t nq,p"""),
    ],
    "bias_1": [(1 / 2, "ja bc", "1 abc + 2 ab,c")],
    "bias_2": [
        (1 / 8, "ja bd ce", "1 abcde + 4 ac,bde + 8 de,abc + 4 abce,d"),
        (1 / 4, "ja bc df eg", """2 afed gb,c + 2 bedf ac,g + 4 abed gf,c + 1 afed gcb + 2 abed gcf
            + 2 dbeg acf + 2 aed gb,fc + 4 acf dg,eb + 4 bed ac,gf + 2 fcb ag,ed + 4 afe,g db,c
            + 4 afe,c db,g + 4 dbe,g af,c + 2 abe,g cdf + 4 dbe,g acf + 4 abe,f cdg + 2 dge,b acf
            + 4 ag,fc ed,b + 4 ed,fc ag,b + 4 ag,ed fc,b"""),
        (1 / 8, "ja bc de fg ti", """1 adf ebc gti + 2 adf etc gbi + 4 adf gbe tci + 8 adf gbt eci
            + 2 adf ebc gt,i + 4 adf etc gb,i + 2 adf gti eb,c + 4 adf gtc eb,i + 8 adf gbt ce,i
            + 8 adf gbt ci,e + 8 adf gbe ct,i + 8 adf cte gb,i + 4 adf cti gb,e + 4 adf gt,i eb,c
            + 4 adf eb,i gt,c + 8 adf gt,b ic,e + 8 adf gt,e ic,b + 8 dci bgt ae,f + 4 dci bgf ae,t
            + 8 dci ae,t bg,f + 8 dci ae,f bg,t + 8 dci af,b ge,t"""),
    ],
}  # fmt: skip

(nodes,), (weights,), _ = detector.build_quadrature(model, source, refine=2)
weights = weights[detector.site_band_indices].ravel()
derivatives = gwlib.strain_derivatives(model, detector, source, nodes, free_parameters)
# In parameters whose Fisher matrix is the identity, a pair of indices becomes one index.
root, parameter_count = forecast.root, len(free_parameters)
tensors = {}
for order in range(1, 5):
    entries = [
        derivatives[tuple(free_parameters[k] for k in sorted(index))]
        for index in np.ndindex((parameter_count,) * order)
    ]
    # The real and the imaginary part at each node lie side by side, and share its weight.
    tensor = np.array(entries).view(float).reshape(*(parameter_count,) * order, -1)
    for axis in range(order):
        tensor = np.moveaxis(np.tensordot(root, tensor, (0, axis)), 0, axis)
    tensors[order] = tensor


def compute_group_tensor(group):
    """Return the tensor that a group of indices stands for, with its axes in the group's order."""
    if "," in group:
        left, right = group.split(",")
        return np.inner(tensors[len(left)] * weights.repeat(2), tensors[len(right)])
    total = 0
    for size in range(1, len(group)):
        for left in map("".join, combinations(group, size)):
            right = "".join(index for index in group if index not in left)
            total -= (
                np.einsum(f"{left}{right}->{group}", compute_group_tensor(f"{left},{right}")) / 2
            )
    return total


def compute_printed_sum(factor, pairs, terms):
    """Return one of the paper's sums, for each parameter."""
    outer = [pair for pair in pairs.split() if pair[0] == "j"]
    merged = str.maketrans({b: a for a, b in pairs.split() if a != "j"} | {",": ""})
    total = 0
    for term in terms.split("+"):
        coefficient, *groups = term.split()
        indices = ",".join([*outer, *(group.translate(merged) for group in groups)])
        operands = [root] * len(outer) + [compute_group_tensor(group) for group in groups]
        total += factor * float(coefficient) * np.einsum(f"{indices}->j", *operands, optimize=True)
    return total


bound = np.array(list(expansion.bound.values()))
shown_index = free_parameters.index("total_mass") if "total_mass" in free_parameters else 0
rows = []
for term, equation, power in [("variance_2", 7, 2), ("bias_1", 19, 1), ("bias_2", 20, 1)]:
    printed = sum(compute_printed_sum(*part) for part in PRINTED_SUMS[term]) / bound**power
    computed = np.array(list(getattr(expansion, term).values())) / bound**power
    rows.append((term, computed[shown_index], printed[shown_index], abs(printed - computed).max()))
    chapter.claim(
        "vitale_equations",
        f"Eq. {equation} against our own derivation: the largest gap, in units of the bound",
        key=f"eq{equation}",
        published=0,
        computed=rows[-1][-1],
        tolerance=TOLERANCE,
    )
chapter.describe_columns(
    {
        "term": "The second-order variance, or the bias's first or second order",
        "gwlib_value": "That term from gwlib, over the bound (over its square for the variance)",
        "paper_sum": "That term from the paper's sum, in the same unit",
        "max_gap": "The largest difference between the two among the parameters, in the same unit",
    }
)
chapter.table(
    "expansion_check",
    pd.DataFrame(rows, columns=["term", "gwlib_value", "paper_sum", "max_gap"]),
    caption=f"""The terms for `{free_parameters[shown_index]}` by both routes, and the largest gap
        among the {parameter_count} parameters, for the signal in the figure above. Biases are in
        units of {LABELS["sigma1"]}, and the variance is in units of its square.""",
    labels={"variance_2": r"$\sigma^2[2]$", "bias_1": "$b[1]$", "bias_2": "$b[2]$", "term": "Term"}
    | {"gwlib_value": "`gwlib`", "paper_sum": "The paper's sum", "max_gap": "Largest gap"},
)

# %% [markdown]
# ## What it means
#
# The numbers in this part of the book rest on formulas that fit on a page, and on machinery that is
# checked at every build.

# %%
chapter.say(
    chapter.conclusion(
        """The checks say that we compute the expansion correctly. Whether the expansion
        describes a real estimator is [another question](estimator.ipynb).""",
        holds=all(difference <= TOLERANCE for *_, difference in rows),
        otherwise="For this source, though, our terms and the paper's sums do not agree."
        if np.isfinite([difference for *_, difference in rows]).all()
        else "The expansion has no answer for some parameter, so this run cannot check it.",
    )
)

# %% [markdown]
# ## Against the paper, and our own check

# %%
chapter.scorecard()

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - Check other points with `gwlib run derivatives -p seed 1 -p amplitude energy_flux`.
# - In the plain Fisher matrix, drop the ringdown from the loop. Which error changes most?
# - Write [a model of your own](your_waveform.ipynb), and put it through the same checks.
