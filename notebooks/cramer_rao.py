# %% [markdown]
# # What the Cramér-Rao bound does and does not bound
#
# The inverse of the Fisher information is often quoted as the smallest error that any measurement
# can reach. Yet {cite:t}`rodriguez2013` found posteriors narrower than that. Before looking for the
# cause in the waveform, it pays to know exactly what the theorem promises.
#
# This chapter derives the paper's three appendices in SymPy and checks them by simulation. The
# models have one parameter and no gravitational waves. They show that a sharp edge in the data
# carries information, and that a narrow prior beats the usual bound at the price of a bias.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import sympy as sp
from scipy import stats

from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import Count, Seed, number, whole_number
from gwlib.companion.style import BLUE, GREEN, GREY, VERMILION, WIDTH
from gwlib.companion.text import significant
from gwlib.studies import random_stream

Scale = number(1e-3, 1e3)
Fraction = number(-1, 1)
Realisations = whole_number(100, 1_000_000)

# %% tags=["parameters"]
tail_width: Scale = 0.1  # Width of the Gaussian tails of the top hat
noise_sigma: Scale = 1.0  # Standard deviation of one observation
observations: Count = 10  # Observations in one data set
true_fraction: Fraction = 0.5  # True parameter, as a fraction of the prior's half-width
realisations: Realisations = 20_000  # Simulated data sets at each point
seed: Seed = 0  # Seed of the simulations
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter("cramer_rao", globals(), quick={"realisations": 2000}, staged=True)

# %% [markdown]
# ## The bound
#
# Data $d$ are drawn from $p(d \mid \theta)$. The *score* $s = \partial_\theta \ln p$ says how
# sharply their probability responds to the parameter, and its variance is the *Fisher information*
# $I$. If we may differentiate under the integral sign, then for any estimator $T(d)$ with mean
# $\theta + b(\theta)$,
#
# $$
# \langle s \rangle = 0, \qquad
# \operatorname{cov}(T, s) = \partial_\theta \langle T \rangle = 1 + b'(\theta).
# $$
#
# A covariance cannot exceed the product of the two standard deviations, so
#
# $$
# \operatorname{var} T \;\ge\; \frac{[1 + b'(\theta)]^2}{I(\theta)}.
# $$
#
# The familiar $1/I$ is the case of no bias. Either way the bound concerns the scatter of an
# estimate over repeated experiments, not the width of one posterior. This cell computes both sides
# for one Gaussian measurement of standard deviation $\sigma$, with the deliberately poor estimator
# $T = d^3$.

# %% tags=["show-input"]
d, x, theta = sp.symbols("d x theta", real=True)
sigma = sp.Symbol("sigma", positive=True)
gaussian = sp.exp(-((d - theta) ** 2) / (2 * sigma**2)) / (sp.sqrt(2 * sp.pi) * sigma)
score = sp.simplify(gaussian.diff(theta) / gaussian)
estimator = d**3


def compute_expectation(expression):
    """Return the mean of `expression` over the data d, by integrating over x = d - theta."""
    integrand = (expression * gaussian).subs(d, x + theta)
    return sp.expand(sp.integrate(sp.expand(integrand), (x, -sp.oo, sp.oo)))


information = compute_expectation(score**2)
estimator_mean = compute_expectation(estimator)
estimator_variance = compute_expectation(estimator**2) - estimator_mean**2
excess_variance = sp.factor(estimator_variance - estimator_mean.diff(theta) ** 2 / information)

# %%
chapter.check_physics(estimator=(estimator, d**3))
chapter.claim_true(
    "rodriguez_appendix_a",
    "Eqs. 47 to 54: the score's identities and the biased bound, for a Gaussian and $T = d^3$",
    key="eq47_to_54",
    holds=compute_expectation(score) == 0
    and compute_expectation(estimator * score) == estimator_mean.diff(theta)
    and compute_expectation(-score.diff(theta)) == information
    and excess_variance.is_positive,
)

# %%
chapter.say(
    rf"""SymPy finds $I = {sp.latex(information)}$ and
    $\langle T \rangle = {sp.latex(estimator_mean)}$. The variance of $T$ exceeds its bound by
    ${sp.latex(excess_variance)}$.""",
    chapter.conclusion(
        "That is never negative, as the theorem requires.",
        holds=excess_variance.is_nonnegative is True,
    ),
)

# %% [markdown]
# ## Data with an edge
#
# Differentiating under the integral fails when the range of the data depends on the parameter, as
# it does for a top hat centred on $\theta$. To approach that case safely, give the top hat Gaussian
# tails of width $\epsilon$:
#
# $$
# p_\epsilon(x) \propto
# \begin{cases}
# 1 & |x| \le \tfrac12, \\
# \exp\left[-(|x| - \tfrac12)^2 / 2\epsilon^2\right] & |x| > \tfrac12,
# \end{cases}
# $$
#
# where $x = d - \theta$. This cell integrates the squared score over the two tails in SymPy, and
# then estimates the same information from random draws.

# %% tags=["show-input"]
epsilon = sp.Symbol("epsilon", positive=True)
tail_density = sp.exp(-(x**2) / (2 * epsilon**2))  # here x is measured from the edge
normalisation = 1 + 2 * sp.integrate(tail_density, (x, 0, sp.oo))
edge_information = sp.simplify(
    2 * sp.integrate(tail_density.diff(x) ** 2 / tail_density, (x, 0, sp.oo)) / normalisation
)

# Each draw comes from the flat part or from one of the two Gaussian tails.
rng = random_stream(seed, "top hat")
flat_samples = rng.uniform(-0.5, 0.5, realisations)
tail_offsets = rng.normal(0, tail_width, realisations)
is_in_flat_part = rng.random(realisations) < 1 / float(normalisation.subs(epsilon, tail_width))
top_hat_samples = np.where(is_in_flat_part, flat_samples, tail_offsets + np.sign(tail_offsets) / 2)
squared_scores = (np.maximum(abs(top_hat_samples) - 0.5, 0) / tail_width**2) ** 2

# %%
chapter.check_physics(tail_density=(tail_density, sp.exp(-(x**2) / (2 * epsilon**2))))
chapter.describe_columns(
    {
        "series": "The exact density, a histogram of the draws, or the limit of a sharp edge",
        "x": "The data minus the parameter, in units of the width of the flat part",
        "density": "The probability density, per unit of x",
    }
)

# %%
top_hat_density = sp.lambdify(
    (x, epsilon), tail_density.subs(x, sp.Max(abs(x) - sp.S.Half, 0)) / normalisation
)
x_limit = 0.5 + 5 * tail_width
exact_density = pd.DataFrame({"x": np.linspace(-x_limit, x_limit, 401)})
exact_density["density"] = [top_hat_density(value, tail_width) for value in exact_density.x]

figure, axes = plt.subplots(figsize=(WIDTH, 3.4))
bin_edges = np.linspace(-x_limit, x_limit, 61)
bin_densities = axes.hist(
    top_hat_samples, bin_edges, density=True, color=BLUE, alpha=0.25, label="Simulated"
)[0]
simulated_density = pd.DataFrame(
    {"x": (bin_edges[1:] + bin_edges[:-1]) / 2, "density": bin_densities}
)
sharp_density = pd.DataFrame({"x": [-0.5, -0.5, 0.5, 0.5], "density": [0, 1, 1, 0]})
series = {"exact": exact_density, "simulated": simulated_density, "sharp limit": sharp_density}
axes.plot(exact_density.x, exact_density.density, color=BLUE, label=rf"$\epsilon = {tail_width:g}$")
axes.plot(sharp_density.x, sharp_density.density, "--", color=GREY, label=r"$\epsilon \to 0$")
axes.set(xlabel=r"$x = d - \theta$", ylabel=r"Probability density $p_\epsilon(x)$")
axes.set_xlim(-x_limit, x_limit)
axes.legend()
chapter.figure(
    "rodriguez_fig5",
    figure,
    pd.concat(series, names=["series"]).reset_index(level=0),
    caption=rf"""A top hat with Gaussian tails of width $\epsilon = {tail_width:g}$, with
        {realisations:,} draws from it and its sharp limit. Only the tails respond to a small shift
        of $\theta$, so they hold all the Fisher information.""",
    alt="A density that is flat between minus and plus one half and falls smoothly outside.",
)

# %%
root_two_pi = sp.sqrt(2 * sp.pi)
printed_information = root_two_pi / epsilon / (1 + root_two_pi * epsilon)

chapter.claim(
    "rodriguez_fig5",
    "Eq. 55: the density on the flat part of the top hat",
    key="eq55",
    published=1 / (1 + np.sqrt(2 * np.pi) * tail_width),
    computed=np.mean(abs(top_hat_samples) < 0.5),
    tolerance=3 * stats.sem(abs(top_hat_samples) < 0.5),
)
chapter.claim_true(
    "rodriguez_appendix_b",
    r"Eqs. 59 and 60: the Fisher information, and a bound that vanishes as $\epsilon \to 0$",
    key="eq59_and_60",
    holds=sp.simplify(edge_information - printed_information) == 0
    and sp.limit(1 / edge_information, epsilon, 0) == 0,
)
chapter.claim(
    "rodriguez_appendix_b",
    "Eq. 59: the Fisher information of the top hat, against the simulated variance of the score",
    key="eq59_simulated",
    published=float(printed_information.subs(epsilon, tail_width)),
    computed=squared_scores.mean(),
    tolerance=3 * stats.sem(squared_scores),
)

# %%
chapter.say(
    rf"""The integral is

    $$ I = {sp.latex(edge_information)}. $$

    For $\epsilon = {tail_width:g}$ that is {float(edge_information.subs(epsilon, tail_width)):.1f},
    and the simulation gives {squared_scores.mean():.1f} ± {stats.sem(squared_scores):.1f}.""",
    chapter.conclusion(
        "The information grows without limit as the edge sharpens, and the bound falls to zero.",
        holds=sp.limit(1 / edge_information, epsilon, 0) == 0,
    ),
    "A calculation that looked only at the flat part would find no information at all.",
)

# %% [markdown]
# ## A parameter with an edge
#
# Now put the edge in the prior. We take $N$ observations $d_i = \theta + n_i$, with Gaussian noise
# $n_i$ of standard deviation $\sigma$, and know that $|\theta| < \epsilon$. The likelihood depends
# only on the sum $D = \sum d_i$ and has $I = N/\sigma^2$. The posterior is a Gaussian about $D/N$,
# cut off at $\pm\epsilon$, and we use its mean as the estimator $T$. This cell finds $T$ for a
# narrow prior, by expanding the likelihood to second order in $\theta$.

# %% tags=["show-input"]
data_sum, count = sp.Symbol("D", real=True), sp.Symbol("N", positive=True)
likelihood = sp.exp((data_sum * theta - count * theta**2 / 2) / sigma**2)
expansion = likelihood.series(theta, 0, 3).removeO()
moments = [sp.integrate(theta**k * expansion, (theta, -epsilon, epsilon)) for k in range(3)]
posterior_mean = moments[1] / moments[0]
narrow_mean, narrow_posterior_variance = (
    sp.limit(moment / epsilon**2, epsilon, 0) * epsilon**2
    for moment in (posterior_mean, moments[2] / moments[0] - posterior_mean**2)
)

# T is then linear in D, whose mean is N theta and whose variance is N sigma^2.
narrow_bias = narrow_mean.subs(data_sum, count * theta) - theta
narrow_variance = narrow_mean.diff(data_sum) ** 2 * count * sigma**2
narrow_bound = (1 + narrow_bias.diff(theta)) ** 2 / (count * information)

# %%
# In units of σ/√N about D/N, the posterior is a standard normal truncated to [lower, upper].
likelihood_sigma = sigma / sp.sqrt(count)
lower, upper = ((edge - data_sum / count) / likelihood_sigma for edge in (-epsilon, epsilon))
numerator, denominator = (
    antiderivative.subs(x, upper) - antiderivative.subs(x, lower)
    for antiderivative in (sp.integrate(x**power * sp.exp(-(x**2) / 2), x) for power in (1, 0))
)
exact_mean = data_sum / count + likelihood_sigma * numerator / denominator
erf_lower, erf_upper = (
    (data_sum + sign * count * epsilon) / (sp.sqrt(2 * count) * sigma) for sign in (-1, 1)
)
printed_mean = data_sum / count - sp.sqrt(2 / sp.pi) * likelihood_sigma * (
    sp.exp(-(erf_lower**2)) - sp.exp(-(erf_upper**2))
) / (sp.erf(erf_upper) - sp.erf(erf_lower))
chapter.claim_true(
    "rodriguez_appendix_c",
    "Eq. 66: the posterior mean in closed form",
    key="eq66",
    holds=sp.simplify(exact_mean - printed_mean) == 0,
)
for equation, statement, derived, published in [
    (71, "the estimator", narrow_mean, data_sum * epsilon**2 / (3 * sigma**2)),
    (73, "the bias", narrow_bias, theta * (count * epsilon**2 / (3 * sigma**2) - 1)),
    (74, "the estimator's variance", narrow_variance, count * epsilon**4 / (9 * sigma**2)),
    (79, "the biased bound is reached", narrow_bound, narrow_variance),
    (80, "the posterior's variance", narrow_posterior_variance, epsilon**2 / 3),
]:
    chapter.claim_true(
        "rodriguez_appendix_c",
        f"Eq. {equation}: {statement}, for a narrow prior",
        key=f"eq{equation}",
        holds=sp.simplify(derived - published) == 0,
    )

# %%
chapter.say(
    rf"""Well inside a wide prior $T \to D/N$, which is unbiased and reaches the bound $\sigma^2/N$.
    For a narrow one, $\epsilon \ll \sigma/\sqrt N$, SymPy gives

    $$ T \simeq {sp.latex(narrow_mean)}, \qquad b \simeq {sp.latex(narrow_bias)}, \qquad
    \operatorname{{var}} T \simeq {sp.latex(narrow_variance)}. $$
    """,
    chapter.conclusion(
        "This variance is far below $1/I$, and it equals the *biased* bound exactly.",
        holds=sp.simplify(narrow_bound - narrow_variance) == 0,
    ),
)

# %% [markdown]
# A simulation covers the widths between those two limits. For each width of the prior, this cell
# draws many data sets, and computes the posterior's mean, its variance and one random draw from it.

# %% tags=["show-input"]
unit = noise_sigma / np.sqrt(observations)  # the unbiased bound


def simulate_posteriors(half_width, rng):
    """Return a row for each data set. Like `half_width`, it is in units of the unbiased bound."""
    centre = rng.normal(true_fraction * half_width * unit, unit, realisations) / unit  # D / N
    grid = np.linspace(centre.min(), centre.max(), 200)  # on which to interpolate the moments
    grid_moments = stats.truncnorm.stats(-half_width - grid, half_width - grid, grid, moments="mv")
    mean, variance = (np.interp(centre, grid, moment) for moment in grid_moments)
    draw = stats.truncnorm.rvs(-half_width - centre, half_width - centre, centre, random_state=rng)
    return pd.DataFrame({"mean": mean, "variance": variance, "draw": draw})


simulations = {
    half_width: simulate_posteriors(half_width, random_stream(seed, "bounded parameter", index))
    for index, half_width in enumerate(np.geomspace(0.05, 20, 21))
}

# %% [markdown]
# Averages over those data sets give the errors. For this likelihood, $1 + b'$ is $I$ times the
# average variance of the posterior, so the biased bound needs no numerical derivative.

# %% tags=["show-input"]
errors = pd.DataFrame(
    {
        "prior_half_width": half_width,
        "estimator_sigma": table["mean"].std(),
        "biased_bound": table.variance.mean(),
        "posterior_sigma": np.sqrt(table.variance.mean()),
        "draw_sigma": table.draw.std(),
        "rms_error": np.sqrt(np.mean((table["mean"] - true_fraction * half_width) ** 2)),
    }
    for half_width, table in simulations.items()
)

# %%
MEANINGS = {
    "prior_half_width": "The half-width of the uniform prior",
    "estimator_sigma": "The standard deviation of the posterior mean over the data sets",
    "biased_bound": "The Cramér-Rao bound on that standard deviation, with the bias",
    "posterior_sigma": "The square root of the posterior's average variance",
    "draw_sigma": "The standard deviation of one draw from each data set's posterior",
    "rms_error": "The root-mean-square difference of the posterior mean from the truth",
}
chapter.describe_columns(
    {name: f"{text}, in units of sigma / sqrt(N)" for name, text in MEANINGS.items()}
)
figure, axes = plt.subplots()
prior_widths = errors.prior_half_width
axes.axhline(1, color=GREY, linestyle=":", label=r"Unbiased bound, $I^{-1/2}$")
axes.loglog(prior_widths, errors.posterior_sigma, "--", color=GREEN, label="Width of the posterior")
axes.loglog(prior_widths, errors.rms_error, "-.", color=VERMILION, label=r"RMS error of $T$")
axes.loglog(prior_widths, errors.biased_bound, color=BLUE, label="Biased bound")
axes.loglog(prior_widths, errors.estimator_sigma, "o", color=BLUE, label=r"Scatter of $T$")
axes.set(
    xlabel=r"Half-width of the prior, $\epsilon \sqrt{N} / \sigma$",
    ylabel=r"Error, in units of $\sigma / \sqrt{N}$",
)
axes.legend(loc="lower right")
chapter.figure(
    "bounded_parameter",
    figure,
    errors,
    caption=rf"""Errors of the posterior mean $T$ against the width of a uniform prior, from
        {realisations:,} data sets at each point, with the true value at
        ${true_fraction:g}\,\epsilon$. The root-mean-square (RMS) error includes the bias. """
    + chapter.conclusion(
        "The scatter of $T$ follows the biased bound.",
        holds=np.allclose(errors.estimator_sigma, errors.biased_bound, rtol=0.1),
    ),
    alt="Four error measures against prior width on logarithmic axes. "
    + chapter.conclusion(
        "All meet the unbiased bound for wide priors and fall below it for narrow ones.",
        holds=np.allclose(errors.iloc[-1][["estimator_sigma", "posterior_sigma"]], 1, rtol=0.1),
    ),
)

# %%
narrow_errors, wide_errors = errors.iloc[0], errors.iloc[-1]
sampling_error = 1 / np.sqrt(2 * (realisations - 1))  # relative, for a standard deviation
chapter.claim(
    "rodriguez_appendix_c",
    r"Eq. 77: simulated scatter over $\sigma/\sqrt N$, for a wide prior",
    key="eq77_simulated",
    published=1.0,
    computed=wide_errors.estimator_sigma,
    tolerance=3 * sampling_error,
)
chapter.claim(
    "rodriguez_appendix_c",
    "Eq. 74: simulated scatter over the predicted one, for a narrow prior",
    key="eq74_simulated",
    published=1.0,
    computed=narrow_errors.estimator_sigma / (narrow_errors.prior_half_width**2 / 3),
    tolerance=3 * sampling_error,
)
chapter.claim_range(
    "rodriguez_appendix_c",
    "Eq. 82: a correct prior lowers the RMS error (largest ratio to that of the sample mean)",
    key="eq82",
    published="≤ 1",
    computed=errors.rms_error.max(),
    at_most=1 + 3 * sampling_error,
)

# %%
chapter.say(
    f"""With the narrowest prior, the scatter of the estimate is
    {significant(narrow_errors.estimator_sigma, 2)} times the unbiased bound, and the width of the
    posterior is {significant(narrow_errors.posterior_sigma, 2)} times that bound.""",
    chapter.conclusion(
        "The estimate scatters so little because it hardly depends on the data.",
        holds=narrow_errors.biased_bound < 0.1,
    ),
)

# %% [markdown]
# ## What it means
#
# A posterior's width and an estimator's scatter are different things. They meet when the estimator
# is one random draw $\hat\theta$ from the posterior. Its variance over the noise $n$ has two parts
# (the paper's Eq. 20):
#
# $$
# \operatorname{var}_n \hat\theta
# = \underbrace{\operatorname{var}_n \langle\theta\rangle}_{\text{the peak moves}}
# + \underbrace{\langle \operatorname{var} \theta \rangle_n}_{\text{the peak has width}} .
# $$

# %%
z_scores = []
for table in simulations.values():
    deviations = (table - table.mean()) ** 2
    residuals = deviations.draw - deviations["mean"] - table.variance
    z_scores.append(residuals.mean() / residuals.sem())
# Bonferroni correction: the family of prior widths has the false-alarm rate of one 3σ test.
family_wise_limit = stats.norm.isf(stats.norm.sf(3) / len(errors))
chapter.claim_range(
    "rodriguez_eq20",
    "Eq. 20: a draw's variance is the sum of its two parts (largest difference)",
    key="variance_parts",
    published=0,
    computed=np.abs(z_scores).max(),
    at_most=family_wise_limit,
    unit="standard errors",
    note=f"The limit is as strict for the largest of {len(errors)} differences as 3 is for one.",
)

# %%
chapter.say(f"""
    With the widest prior the two parts are {wide_errors.estimator_sigma**2:.2f} and
    {wide_errors.posterior_sigma**2:.2f} times $1/I$, and the simulated draws have a variance of
    {wide_errors.draw_sigma**2:.2f} times $1/I$.
""")

# %% [markdown]
# So a posterior narrower than $I^{-1/2}$ breaks no theorem, but it does call for a reason. These
# models offer two: a prior that cuts into the likelihood, and an edge in the data that a smooth
# calculation of $I$ leaves out.
#
# ## Against the paper

# %%
chapter.scorecard()

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - Sharpen the edge with `gwlib run cramer_rao -p tail_width 0.01`. Few draws now land in the
#   tails. What happens to the error of the simulated information?
# - Put the truth on the prior's edge with `-p true_fraction 1`. Does a wide prior still give an
#   unbiased estimate?
