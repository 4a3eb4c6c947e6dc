# %% [markdown]
# # Does the expansion hold?
#
# {cite:t}`vitale2010` compute [two terms of a series](error_tables.ipynb) for the scatter of the
# maximum-likelihood estimate, and close by asking for simulations. Here are the simulations. We add
# noise to a signal, find the best-fitting template, repeat, and set the scatter of the answers
# against the bound and the expansion. The signal and the templates are both IMRPhenomA, the
# paper's [model](derivatives.ipynb) of the inspiral, merger and ringdown of black holes without
# spins.

# %%
from dataclasses import replace
from itertools import product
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
    Positive,
    Seed,
    Workers,
    distinct_list,
    number,
    whole_number,
)
from gwlib.companion.labels import SYMBOLS
from gwlib.companion.published import read_published_table
from gwlib.companion.style import BLUE, GREY, VERMILION, WIDTH, plain_ticks
from gwlib.companion.vitale import (
    FREE_PARAMETERS,
    LABELS,
    build_single_detectors,
    describe_network,
    sum_bias_orders,
    sum_sigma_orders,
)
from gwlib.inference.estimator.maximum_likelihood import MaximumLikelihoodEstimator
from gwlib.inference.estimator.scatter import estimate_second_order_terms, estimate_spread_and_bias
from gwlib.studies import random_stream, run_study
from gwlib.validity.verdict import FORECAST_TOLERANCE

Masses, SNRs = distinct_list(Positive), distinct_list(number(4, 300))
Realisations, Factor, SearchEta = whole_number(50, 20_000), number(1.01, 10), number(0.01, 1)

# %% tags=["parameters"]
total_masses: Masses = [50.0, 100.0, 200.0]  # Total masses, in solar masses
eta: Eta = 0.25  # Symmetric mass ratio
snrs: SNRs = [10.0, 14.0, 20.0, 30.0, 50.0, 100.0]  # Signal-to-noise ratios
realisations: Realisations = 1000  # Noise realisations at each point
check_snrs: SNRs = [50.0, 80.0, 150.0]  # SNRs of the test on a smooth model
check_pairs: Realisations = 4000  # Pairs of opposite noises in that test
mass_factor: Factor = 2.0  # The search covers total masses within this factor of the truth
min_eta: SearchEta = 0.1  # Least mass ratio in the search
max_eta: SearchEta = 0.5  # Largest mass ratio in the search when it is free
window: Positive = 0.03  # The search covers arrivals this close to the truth, in s
noise_curve: NoiseCurveName = "aligo"  # Noise curve
psd_file: Optional[InputFile] = None  # Power spectral density to use in its place
asd_file: Optional[InputFile] = None  # Amplitude spectral density to use in its place
f_low: Optional[Positive] = None  # Low cut-off in Hz; by default the curve's own
seed: Seed = 0  # Seed of the noise and of the template banks
workers: Optional[Workers] = None  # Local processes; by default one for each core
scheduler: Optional[str] = None  # Address of a Dask scheduler
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter(
    "estimator",
    globals(),
    quick={
        "total_masses": [200.0],
        "snrs": [10.0, 20.0, 100.0],
        "realisations": 50,
        "check_snrs": [80.0, 150.0],
        "check_pairs": 100,
    },
    staged=True,
)

# %% [markdown]
# ## The estimator
#
# The best amplitude and phase can be written down. That leaves the total mass $M$, the symmetric
# mass ratio $\eta$ and the time $t_c$. For templates $\hat h$ of unit norm, they maximise the
# matched filter's output for data $d$ in noise of spectral density $S$,
#
# $$
# \ln \mathcal L(M, \eta, t_c)
# = \tfrac12 \left| 4 \int \frac{d(f)\, \hat h^*(f)}{S(f)}\, df \right|^2 .
# $$
#
# This has many peaks, and noise can lift a distant one above the true one. So the search is global.
# In each of several strips of $\eta$, a bank of templates over masses and time gives a start and
# Gauss-Newton steps climb from it. The highest peak wins.
#
# The expansion leaves two choices open, and we try each both ways.
#
# - **The mass ratio.** No binary has $\eta > 0.25$, but the formula for a template carries on. The
#   expansion assumes that $\eta$ is *free* to go there. A real search may stop at 0.25.
# - **The cut-off.** The model ends abruptly, at a frequency that depends on the masses. The
#   expansion holds that end *fixed*. In a real search each *template* ends at its own.
#
# We set up the search's ranges, and compute the expansion at a signal-to-noise ratio (SNR) of 1,
# from which it scales to every other. The model may be any whose only parameters are the masses.

# %% tags=["show-input"]
model = gwlib.phenom_a()
curve = None if psd_file or asd_file else noise_curve
network = gwlib.Network("H1", curve, f_low, psd_file=psd_file, asd_file=asd_file, earth="still")
search_ranges = {"mass_factor": mass_factor, "eta_range": (min_eta, max_eta), "window": window}
searched_parameters = ["total_mass", "eta", "geocent_time"]  # fixed by the estimator
free_parameters = ["luminosity_distance", "phi_0", *searched_parameters]

total_masses, snrs, check_snrs = sorted(total_masses), sorted(snrs), sorted(check_snrs)
heaviest = total_masses[-1]
sources = {mass: gwlib.Source(total_mass=mass, eta=eta, snr=1) for mass in total_masses}
expansions = {
    mass: gwlib.second_order(model, network, source, free_parameters)
    for mass, source in sources.items()
}

# %%
(expected_network,) = build_single_detectors([noise_curve], f_low, psd_file, asd_file).values()
expected_ranges = {"mass_factor": mass_factor, "eta_range": (min_eta, max_eta), "window": window}
chapter.check_physics(
    model=(model, gwlib.phenom_a()),
    network=(network, expected_network),
    search_ranges=(search_ranges, expected_ranges),
)
if sorted(free_parameters) != sorted(FREE_PARAMETERS) or len(model.parameters) > 2:
    raise ValueError(
        f"the estimator fits exactly {FREE_PARAMETERS}, for a model of the two masses alone, not "
        f"{free_parameters} for a model of {model.parameters}"
    )

# %% [markdown]
# ## First, a test of the simulator
#
# For a smooth model and a loud signal the expansion must be right, so a sound simulator has to
# converge to it. We make a smooth model by keeping the phase and continuing the inspiral's
# amplitude through the merger, in a fixed band.
#
# The second-order terms are tiny there, so we isolate them. Each noise is fitted twice, as $n$ and
# as $-n$, which cancels every odd power of the noise. Subtracting the linear estimate from the same
# noise then removes the bound $\sigma^2[1]$. What remains should be the second-order variance
# $\sigma^2[2]$ and the bias $b$.

# %% tags=["show-input"]
fixed_band_model = replace(model, cutoff="fixed")
extended_inspiral = model.pieces[0]._replace(end=model.pieces[-1].end)
test_models = {
    "smooth": replace(fixed_band_model, pieces=[extended_inspiral]),
    "full": fixed_band_model,
}


def isolate_second_order(model_name, rng):
    """Return rows of simulated and predicted second-order terms, with the SNR scaled out."""
    arguments = test_models[model_name], network, sources[heaviest]
    estimator = MaximumLikelihoodEstimator(*arguments, rng, refinement=2, **search_ranges)
    noise = estimator.draw_noise(check_pairs)
    plus, minus = (estimator.fit_signals(sign * noise, check_snrs) for sign in (1, -1))
    linear = estimator.fit_linearized(noise)  # errors at SNR 1
    expansion, rows = gwlib.second_order(*arguments, free_parameters), []
    for (k, snr), name in product(enumerate(check_snrs), searched_parameters):
        moments = estimate_second_order_terms(
            plus[name][0, k], minus[name][0, k], linear[name] / snr
        )
        terms = expansion.at_snr(snr)
        predicted = {
            "variance": terms.variance_2[name],
            "bias": terms.bias_1[name] + terms.bias_2[name],
        }
        for term, power in [("variance", 2), ("bias", 1)]:
            values = np.array([moments[term], moments[f"{term}_error"], predicted[term]])
            scale = (snr / terms.bound[name]) ** power
            rows.append((model_name, name, term, snr, *values * scale))
    return rows


execution = {"seed": seed, "workers": workers, "scheduler": scheduler}
test_rows = run_study(isolate_second_order, test_models, name="smooth model", **execution)

# %%
isolated = pd.DataFrame(
    [row for rows in test_rows for row in rows],
    columns=["model", "parameter", "term", "snr", "simulated", "standard_error", "expansion"],
)
loudest = isolated[isolated.snr == check_snrs[-1]]
gaps = (loudest.simulated - loudest.expansion).abs() / loudest.standard_error
smooth_gap, full_gap = (gaps[loudest.model == name].max() for name in test_models)
PARAMETER_SYMBOLS = {name: SYMBOLS[name] for name in searched_parameters}
MODEL_LABELS = {"smooth": "Smooth model", "full": f"{model.name}, fixed band"}


def format_snr_axes(figure, grid, steps=(1, 2, 5)):
    """Give each panel a logarithmic SNR axis, and add one legend for all panels."""
    for axes in grid.flat:
        axes.set_xscale("log")
        plain_ticks(axes.xaxis, steps)
    figure.supxlabel(r"Signal-to-noise ratio $\rho$", size="medium")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)


figure, grid = plt.subplots(2, 3, figsize=(WIDTH, 4.8), sharex=True)
scaled = {
    "variance": r"$\rho^2\, \sigma^2[2] \,/\, \sigma^2[1]$",
    "bias": r"$\rho\, b \,/\, \sigma[1]$",
}
for axes, (term, parameter) in zip(grid.flat, product(scaled, PARAMETER_SYMBOLS), strict=True):
    for name, colour, marker in zip(test_models, [BLUE, VERMILION], "os", strict=True):
        part = isolated.query("model == @name and term == @term and parameter == @parameter")
        style = {"fmt": marker, "color": colour, "label": MODEL_LABELS[name]}
        axes.errorbar(part.snr, part.simulated, part.standard_error, **style)
        axes.plot(part.snr, part.expansion, color=colour, linewidth=1)
    axes.axhline(0, color=GREY, linestyle=":", linewidth=1)
    axes.set_title(PARAMETER_SYMBOLS[parameter] if term == "variance" else "")
    axes.set_ylabel(scaled[term] if parameter == "total_mass" else "")
format_snr_axes(figure, grid, (1, 1.5, 2, 3, 5, 7))
chapter.describe_columns(
    {
        "model": "smooth has the inspiral's amplitude throughout, and full has all the pieces",
        "parameter": "The estimated parameter",
        "term": """variance is SNR² times the second-order variance over the bound's variance, and
            bias is SNR times the bias over the bound""",
        "simulated": "That term in the simulation (no unit)",
        "standard_error": "The standard error of the simulated term",
        "expansion": "That term in the expansion (no unit)",
    }
)
chapter.figure(
    "estimator_convergence",
    figure,
    isolated,
    caption=rf"""The second-order variance (top) and the bias (bottom) from {check_pairs:,} pairs of
        opposite noises, for $M = {heaviest:g}\,M_\odot$ and $\eta = {eta:g}$. Lines are the
        expansion; the Fisher matrix alone gives zero (dotted). Bars are one standard error. All
        SNRs share the same noises, so neighbouring points err together.""",
    alt="Simulated second-order terms with error bars, and the lines of the expansion. "
    + chapter.conclusion("The smooth model's terms settle on its lines.", holds=smooth_gap <= 3),
)

# %%
chapter.claim_range(
    "estimator_convergence",
    f"""For a smooth model the simulation meets the expansion at SNR {check_snrs[-1]:g}: the largest
        gap among six terms""",
    key="smooth_model",
    published="converges",
    computed=smooth_gap,
    at_most=3,
    unit="standard errors",
)
chapter.say(f"""
    At SNR {check_snrs[-1]:g}, the smooth model's six terms are all within {smooth_gap:.1f} standard
    errors of the expansion. Those of {model.name} itself are within {full_gap:.1f} standard errors,
    although the expansion ignores any kinks where the pieces of its amplitude meet.
""")

# %% [markdown]
# ## The spread
#
# Now we fit the model itself, with both choices of the cut-off and of the range of $\eta$. All the
# SNRs and both ranges share each noise. The spread is the standard deviation of the fits, and the
# bias is their mean error. We divide both by the bound.

# %% tags=["show-input"]
eta_limits = {"free": max_eta, "limited": 0.25}
tasks = list(product(total_masses, ["template", "fixed"]))


def simulate_fits(task, rng):
    """Return the errors, shape (eta limit, SNR, noise), and the linear errors at SNR 1."""
    mass, cutoff = task
    arguments = replace(model, cutoff=cutoff), network, sources[mass]
    estimator = MaximumLikelihoodEstimator(*arguments, rng, **search_ranges)
    noise = estimator.draw_noise(realisations)
    fits = estimator.fit_signals(noise, snrs, list(eta_limits.values()))
    return fits, estimator.fit_linearized(noise)


outcomes = run_study(simulate_fits, tasks, name="estimator", **execution)
runs = dict(zip(tasks, outcomes, strict=True))
rows = []
for (mass, cutoff), (fits, linear) in runs.items():
    for (j, limit), (k, snr) in product(enumerate(eta_limits), enumerate(snrs)):
        for name in searched_parameters:
            bound = expansions[mass].at_snr(snr).bound[name]
            errors, linear_errors = fits[name][j, k] / bound, linear[name] / (snr * bound)
            row = {"total_mass": mass, "cutoff": cutoff, "eta_range": limit, "snr": snr}
            row |= {"parameter": name, "bound": bound}
            row["edge_fraction"] = fits["at_edge"][j, k].mean()
            rows.append(row | estimate_spread_and_bias(errors, linear_errors))
results = pd.DataFrame(rows)

# %%
for column, sum_orders in [("spread", sum_sigma_orders), ("bias", sum_bias_orders)]:
    results[f"expansion_{column}"] = [
        sum_orders(expansions[row.total_mass].at_snr(row.snr), row.parameter) / row.bound
        for row in results.itertuples()
    ]
SERIES = {
    ("fixed", "free"): (r"Fixed band, $\eta$ free", BLUE, BLUE, "o"),
    ("fixed", "limited"): (r"Fixed band, $\eta \leq 0.25$", BLUE, "white", "o"),
    ("template", "free"): (r"Template cut-off, $\eta$ free", VERMILION, VERMILION, "s"),
    ("template", "limited"): (r"Template cut-off, $\eta \leq 0.25$", VERMILION, "white", "s"),
}


def plot_against_snr(quantity, fisher_value, scale):
    """Return a figure with a row of panels for each parameter, and a column for each mass."""
    figure, grid = plt.subplots(
        3, len(total_masses), figsize=(WIDTH, 7.6), sharex=True, sharey="row", squeeze=False
    )
    dense = np.geomspace(snrs[0], snrs[-1], 100)
    sum_orders = sum_sigma_orders if quantity == "spread" else sum_bias_orders
    for axes, (name, mass) in zip(grid.flat, product(PARAMETER_SYMBOLS, total_masses), strict=True):
        terms = expansions[mass].at_snr(dense)
        predicted = sum_orders(terms, name) / terms.bound[name]
        axes.axhline(fisher_value, color=GREY, linestyle=":", linewidth=1, label="Fisher matrix")
        axes.plot(dense, predicted, color="black", label="Second-order expansion")
        panel = results[(results.parameter == name) & (results.total_mass == mass)]
        for (cutoff, limit), (label, colour, face, marker) in SERIES.items():
            part = panel[(panel.cutoff == cutoff) & (panel.eta_range == limit)]
            line_style = {"color": colour, "mfc": face, "marker": marker, "ms": 3.5, "lw": 0.7}
            axes.errorbar(
                part.snr, part[quantity], part[f"{quantity}_error"], label=label, **line_style
            )
        axes.set_yscale(scale)
        axes.set_title(rf"$M = {mass:g}\,M_\odot$" if name == "total_mass" else "")
    for axes, symbol in zip(grid[:, 0], PARAMETER_SYMBOLS.values(), strict=True):
        axes.set_ylabel(rf"{quantity.capitalize()} of {symbol} over $\sigma[1]$")
        if scale == "log":
            plain_ticks(axes.yaxis)
    format_snr_axes(figure, grid)
    return figure


relative_columns = [name for name in results if "spread" in name or "bias" in name]
plotted = results.rename(columns={name: f"{name}_over_bound" for name in relative_columns})
chapter.describe_columns(
    {
        "cutoff": "Where a template ends: at its own last frequency, or fixed at the signal's",
        "eta_range": "Whether the search for eta is free to pass 0.25, or is limited to it",
        "bound": "The parameter's Cramér-Rao bound, in solar masses for a mass and in s for a time",
        "edge_fraction": "The fraction of the fits that lie on the edge of the whole search",
        "spread_over_bound": "The standard deviation of the fits, over the bound",
        "bias_over_bound": "The mean error of the fits, over the bound",
        "*_error_over_bound": "The standard error of the simulated spread or bias, over the bound",
        "expansion_*_over_bound": "The spread or bias that the expansion predicts, over the bound",
    }
)
setting = rf"""from {realisations:,} noise realisations at each point, for {model.name} with
    $\eta = {eta:g}$ ({describe_network(network)}). Bars are one standard error"""
reference_rows = results.query(
    "cutoff == 'fixed' and eta_range == 'free' and parameter == 'total_mass'"
)
weakest = reference_rows[reference_rows.snr == snrs[0]]
loud = results[results.snr == snrs[-1]].set_index(["cutoff", "eta_range", "parameter"]).sort_index()
limited = loud.loc[[("fixed", "limited", "eta")]]
chapter.figure(
    "estimator_spread",
    plot_against_snr("spread", 1, "log"),
    plotted,
    caption=rf"""Standard deviation of the maximum-likelihood estimate over the Cramér-Rao bound,
        {setting}. The expansion (black) should be compared with the filled circles. The search
        covers a factor of {mass_factor:g} in mass either way,
        ${min_eta:g} \le \eta \le {max_eta:g}$ and ±{1e3 * window:g} ms.""",
    alt="Panels of spread over the bound against SNR. "
    + chapter.conclusion(
        """At low SNR the simulations with a free mass ratio lie above the expansion. At high SNR
        the spread of a limited mass ratio falls below the bound.""",
        holds=(weakest.spread > weakest.expansion_spread).all() and (limited.spread < 0.9).all(),
    ),
)


# %%
def find_threshold_snr(part, predicted):
    """Return, as text, the lowest SNR from which the spread stays within 10% of `predicted`."""
    close = ((part.spread / predicted - 1).abs() <= 0.1)[::-1].cummin()[::-1]
    return f"{part.snr[close].min():g}" if close.any() else f"above {snrs[-1]:g}"


thresholds = pd.DataFrame(
    [
        (
            f"{mass:g}",
            find_threshold_snr(part, 1),
            find_threshold_snr(part, part.expansion_spread),
            f"{expansions[mass].negligible_snr(0.1)['total_mass']:.0f}",
        )
        for mass, part in reference_rows.groupby("total_mass")
    ],
    columns=["total_mass", "bound_from_snr", "expansion_from_snr", "expected_from_snr"],
)
chapter.describe_columns(
    {
        "bound_from_snr": "The lowest simulated SNR from which the bound is good to 10%",
        "expansion_from_snr": "The lowest simulated SNR from which the expansion is good to 10%",
        "expected_from_snr": "The SNR from which the expansion is within 10% of the bound",
    }
)
chapter.table(
    "estimator_thresholds",
    thresholds,
    caption=r"""The lowest simulated SNR from which the spread of $M$ stays within 10% of each
        forecast, with $\eta$ free and a fixed band. The last column is the SNR from which the
        bound would be good to 10% if the expansion were exact.""",
    labels=LABELS
    | {"bound_from_snr": "Bound holds from SNR"}
    | {"expansion_from_snr": "Expansion holds from SNR"}
    | {"expected_from_snr": "Bound expected to hold from SNR"},
)

# %%
mass_rows = reference_rows.assign(excess=reference_rows.spread - 1)
is_closer = (mass_rows.spread - mass_rows.expansion_spread).abs() < mass_rows.excess.abs()
excess_rows = mass_rows[mass_rows.excess > 3 * mass_rows.spread_error]
predicted_share = (excess_rows.expansion_spread - 1) / excess_rows.excess
worst = mass_rows.loc[(mass_rows.spread / mass_rows.expansion_spread).idxmax()]
chapter.say(
    f"""Take the expansion's own assumptions: a fixed band and a free mass ratio. Of the
    {len(mass_rows)} simulated spreads of $M$, {is_closer.sum()} are closer to the expansion than to
    the bound.""",
    chapter.conclusion(
        f"""Where the spread exceeds the bound by more than three standard errors, the expansion
        predicts a median of {predicted_share.median():.0%} of the excess.""",
        holds=len(excess_rows) > 0,
    ),
    chapter.conclusion(
        rf"""It falls furthest short for ${worst.total_mass:g}\,M_\odot$ at SNR {worst.snr:g}, where
        it predicts a spread of {worst.expansion_spread:.2f} times the bound and the simulation
        gives {worst.spread:.2f} ± {worst.spread_error:.2f} times the bound.""",
        holds=worst.spread > worst.expansion_spread,
    ),
)
# The paper's tables give its prediction at SNR 10, in per cent, for some of our binaries.
printed_terms = (
    read_published_table("vitale_fig2")
    .query("detector == 'aligo' and eta == 0.25 and parameter == 'total_mass_pct'")
    .pivot(index="total_mass", columns="quantity", values="value")
)
printed_pct = np.hypot(printed_terms.sigma1, printed_terms.sigma2)
rows_at_10 = mass_rows[mass_rows.snr == 10].set_index("total_mass").reindex(printed_pct.index)
simulated_pct = 100 * rows_at_10.spread * rows_at_10.bound / rows_at_10.index
worst_mass = (simulated_pct / printed_pct).fillna(0).idxmax()
chapter.claim(
    "vitale_text",
    f"""The expansion senses the likelihood's secondary peaks, and gives realistic errors below SNR
        20: the error of the total mass for {worst_mass:g} solar masses and η = 0.25, at SNR 10 in
        Advanced LIGO""",
    key="expansion_is_realistic",
    published=round(printed_pct[worst_mass], 2),
    computed=simulated_pct[worst_mass],
    tolerance=FORECAST_TOLERANCE * printed_pct[worst_mass],
    unit="%",
    note=f"""The paper's value is its two orders in quadrature. Ours is the spread of simulated
        fits, and depends on the range searched. We read "realistic" as within
        {FORECAST_TOLERANCE:.0%}, and score the worst of the paper's binaries that we simulate.""",
    evidence="estimator.ipynb#why-it-falls-short-for-weak-signals",
)

# %% [markdown]
# ## Why it falls short for weak signals
#
# The paper's abstract says that the higher derivatives make the expansion sensitive to secondary
# peaks. But the series is built from derivatives at the true parameters, so it describes only the
# slopes of the true peak. The other peaks lie along a curved ridge of templates that all match the
# signal well. We draw the fits beside the ellipse that the Fisher matrix predicts for them.

# %% tags=["show-input"]
fits, _ = runs[heaviest, "fixed"]
estimates = np.stack([heaviest + fits["total_mass"][0], eta + fits["eta"][0]], axis=1)

forecast = gwlib.fisher_forecast(model, network, sources[heaviest], free_parameters)
indices = [free_parameters.index(name) for name in ("total_mass", "eta")]
root = np.linalg.cholesky(forecast.covariance[np.ix_(indices, indices)])
angle = np.linspace(0, 2 * np.pi, 200)
circle = np.sqrt(-2 * np.log(0.01)) * np.array([np.cos(angle), np.sin(angle)])  # holds 99%
ellipses = [np.c_[[heaviest, eta]] + root @ circle / snr for snr in snrs]

# %%
cloud_indices = np.unique([np.abs(np.log(np.divide(snrs, x))).argmin() for x in (10, 20, 50)])
figure, (row,) = plt.subplots(
    1, len(cloud_indices), figsize=(WIDTH, 3.1), sharey=True, squeeze=False
)
for axes, k in zip(row, cloud_indices, strict=True):
    axes.plot(*estimates[k], ".", color=BLUE, markersize=2.5, alpha=0.5, markeredgewidth=0)
    axes.plot(*ellipses[k], color=VERMILION, linewidth=1.2)
    axes.set(title=rf"$\rho = {snrs[k]:g}$", xlim=(heaviest / mass_factor, heaviest * mass_factor))
    axes.xaxis.set_major_locator(plt.MaxNLocator(4, prune="lower"))
row[0].set(ylabel=r"Estimated $\eta$", ylim=(min_eta, max_eta))
figure.supxlabel(r"Estimated total mass ($M_\odot$)", size="medium")
estimate_table, ellipse_table = (
    pd.concat(
        pd.DataFrame({"snr": snrs[k], "total_mass": points[k][0], "eta": points[k][1]})
        for k in cloud_indices
    )
    for points in (estimates, ellipses)
)
first_offsets = np.linalg.solve(root, estimates[cloud_indices[0]] - np.c_[[heaviest, eta]])
outside_fraction = np.mean(snrs[cloud_indices[0]] * np.hypot(*first_offsets) > circle[0, 0])
chapter.describe_columns(
    {
        "total_mass": "The total mass of the point, in solar masses",
        "eta": "The symmetric mass ratio of the point",
    }
)
chapter.figure(
    "estimator_clouds",
    figure,
    estimate_table,
    caption=rf"""The {realisations:,} estimates for $M = {heaviest:g}\,M_\odot$ and
        $\eta = {eta:g}$, with $\eta$ free and a fixed band. The frame is the range of the search.
        By the Fisher matrix, the ellipse should hold 99% of them.""",
    alt="Estimates of mass and mass ratio, and the Fisher ellipse. "
    + chapter.conclusion("At low SNR many lie outside it.", holds=outside_fraction > 0.1),
)
chapter.data("estimator_ellipses", ellipse_table, caption="Points on the ellipses of that figure.")

# %%
middle_index = cloud_indices[len(cloud_indices) // 2]
(middle,) = mass_rows[mass_rows.total_mass == heaviest].iloc[[middle_index]].itertuples()
core_width = np.ptp(np.percentile(estimates[middle_index, 0], [15.87, 84.13])) / 2 / middle.bound
outliers_dominate = middle.spread > 1.2 * max(core_width, middle.expansion_spread)
chapter.say(
    f"""At SNR {middle.snr:g}, half the width of the central 68% of these masses is {core_width:.2f}
    times the bound, and the expansion predicts a spread of {middle.expansion_spread:.2f} times the
    bound. The standard deviation of all the masses is {middle.spread:.2f} times the bound.""",
    chapter.conclusion(
        r"""The distant fits therefore set the spread. The chance of such a fit falls exponentially
        with $\rho^2$, so no power series in $1/\rho$ contains it, however many terms are kept.""",
        holds=outliers_dominate,
    ),
    chapter.conclusion(
        f"""The spread of a weak signal also depends on the range searched. At some masses and SNRs,
        up to {results.edge_fraction.max():.0%} of the fits lie on the edge of our search, and there
        a wider search would find a wider spread.""",
        holds=results.edge_fraction.max() >= 0.01,
    ),
)

# %% [markdown]
# A search that missed the highest peak would distort the spread too. To test ours, we repeat a
# quarter of this binary's fits, in the same noise, with a search that is twice as fine.


# %%
def repeat_fits(cutoff):
    """Return the finer search's fits to the first quarter of the heaviest binary's noises."""
    rng = random_stream(seed, "estimator", tasks.index((heaviest, cutoff)))
    arguments = replace(model, cutoff=cutoff), network, sources[heaviest]
    estimator = MaximumLikelihoodEstimator(*arguments, rng, refinement=2, **search_ranges)
    return estimator.fit_signals(estimator.draw_noise(realisations // 4), snrs)


cutoffs = ["template", "fixed"]
all_refits = run_study(repeat_fits, cutoffs, name="refits", workers=workers, scheduler=scheduler)
gains, changes = [], []
for cutoff, refits in zip(cutoffs, all_refits, strict=True):
    first = {name: x[:1, :, : realisations // 4] for name, x in runs[heaviest, cutoff][0].items()}
    gains.append((refits["matched_snr"] ** 2 - first["matched_snr"] ** 2) / 2)
    changes.append(abs(refits["total_mass"].std(axis=2) / first["total_mass"].std(axis=2) - 1))
chapter.say(rf"""
    The finer search raised $\ln \mathcal L$ by more than 0.5 in
    {np.mean(np.array(gains) > 0.5):.1%} of these {np.size(gains):,} fits. It changed the spread of
    $M$ by a median of {np.median(changes):.1%}, and by at most {np.max(changes):.0%}.
""")

# %% [markdown]
# ## The bias, and how the bound is beaten
#
# The same fits give the bias.

# %%
chapter.describe_columns({"total_mass": "The true total mass, in solar masses"})
chapter.figure(
    "estimator_bias",
    plot_against_snr("bias", 0, "linear"),
    plotted,
    caption=f"""Mean error of the maximum-likelihood estimate over the Cramér-Rao bound, {setting}.
        The time is the merger time, whose sign is opposite to the paper's.""",
    alt="Panels of bias over the bound against SNR. "
    + chapter.conclusion(
        "With the mass ratio limited, its bias remains at the highest SNR.",
        holds=(limited.bias.abs() > 3 * limited.bias_error).all(),
    ),
)


# %%
def format_range(values):
    """Return the range of `values` as text, to two decimals."""
    low, high = (f"{value:.2f}".replace("-", "−") for value in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"


mass_spreads = {cutoff: loud.loc[[(cutoff, "free", "total_mass")]].spread for cutoff in cutoffs}
free = results.query("cutoff == 'fixed' and eta_range == 'free'")
missed = free[(free.bias - free.expansion_bias).abs() > 3 * free.bias_error]
wrong_sign_count = (missed.bias * missed.expansion_bias < 0).sum()
chapter.say(
    rf"""With $\eta$ free and a fixed band, {len(missed)} of the {len(free)} simulated biases are
    more than three standard errors from the expansion's.""",
    chapter.conclusion(
        f"""These misses occur at SNRs of up to {missed.snr.max():g}, and in {wrong_sign_count} of
        them the expansion has the wrong sign.""",
        holds=len(missed) > 0,
    ),
)
chapter.say(rf"""
    **The limit on $\eta$.** For equal masses, half of the free estimates lie above 0.25 however
    loud the signal. The limit moves them back to the edge, which narrows the spread and leaves a
    bias. If half of a Gaussian is moved to its centre, the spread is
    $\sqrt{{1/2 - 1/2\pi}} = {np.sqrt(0.5 - 0.5 / np.pi):.2f}$ times the bound and the bias is
    $-1/\sqrt{{2\pi}} = {-1 / np.sqrt(2 * np.pi):.2f}$ times the bound. For $\eta = {eta:g}$ at SNR
    {snrs[-1]:g} in a fixed band, the simulated spread of $\eta$ is {format_range(limited.spread)}
    times the bound, and its bias is {format_range(limited.bias)} times the bound. A
    [biased estimator](cramer_rao.ipynb) may beat the bound.

    **The cut-off.** When each template ends at its own frequency, the place where the signal stops
    measures the masses too, and no derivative sees it. At SNR {snrs[-1]:g}, with $\eta$ free, the
    spread of $M$ is {format_range(mass_spreads["template"])} times the bound,
    against {format_range(mass_spreads["fixed"])} in a fixed band.
""")

# %% [markdown]
# ## What it means

# %%
loudest_rows = mass_rows[mass_rows.snr == snrs[-1]]
chapter.say(
    chapter.conclusion(
        """The expansion is a correct description of a loud signal in a fixed band with a free
        mass ratio.""",
        holds=smooth_gap <= 3
        and ((loudest_rows.spread / loudest_rows.expansion_spread - 1).abs() <= 0.1).all(),
    ),
    chapter.conclusion(
        "For weaker signals it moves the spread the right way, though not always the bias.",
        holds=(predicted_share > 0).all() and len(predicted_share) > 0 and wrong_sign_count > 0,
    ),
    chapter.conclusion(
        """The expansion adds little to the range of SNR over which a forecast is good: where its
        correction is large, distant fits have already taken over.""",
        holds=(thresholds.bound_from_snr == thresholds.expansion_from_snr).mean() > 0.5
        and outliers_dominate,
    ),
    chapter.conclusion(
        "Read a large second-order term as a warning that the true error may be larger still.",
        holds=predicted_share.median() < 1,
    ),
)

# %% [markdown]
# Loudness does not cure an edge in the parameters or in the signal. An edge changes the error at
# leading order, and the expansion has no term for it.
#
# ## Against the paper, and our own check

# %%
chapter.scorecard()

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - Move the source away from the edge with `gwlib run estimator -p eta 0.2 -p total_masses 200`.
#   From what SNR does the limit on $\eta$ stop mattering?
# - Narrow the search with `-p mass_factor 1.2 -p max_eta 0.3`. Which points move?
