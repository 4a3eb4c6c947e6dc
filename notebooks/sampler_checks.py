# %% [markdown]
# # Can the sampler be trusted?
#
# A posterior that is narrower than the Fisher forecast is interesting only if the sampler is right.
# A chain that stays in one corner gives the same symptom. {cite:t}`rodriguez2013` therefore tested
# theirs on distributions whose answer is known. This chapter rebuilds that kind of sampler and
# repeats the tests. It then uses it to check the faster method behind this book's posteriors.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import Positive, Seed, number, whole_number
from gwlib.companion.labels import WITH_UNITS
from gwlib.companion.style import BLUE, GREY, VERMILION, WIDTH
from gwlib.inference.samplers.tempered.chains import MAX_R_HAT
from gwlib.inference.samplers.tempered.posterior import compute_mirror_weight
from gwlib.studies import random_stream

Dimensions = whole_number(2, 30)
Samples = whole_number(200, 100_000)
Correlation = number(0, 0.99)
Separation = number(0, 20)
Width = number(0.05, 2)

# %% tags=["parameters"]
dimensions: Dimensions = 15  # Number of coordinates of the three test distributions
correlation: Correlation = 0.9  # Correlation of neighbouring coordinates of the Gaussians
separation: Separation = 8.0  # The modes' distance in each coordinate, in standard deviations
valley_width: Width = 0.2  # Width of the Rosenbrock distribution's valley
test_samples: Samples = 4000  # Effective samples of each test distribution
mass_1: Positive = 10.0  # First mass of the source in the cross-check, in solar masses
mass_2: Positive = 5.0  # Its second mass, in solar masses
luminosity_distance: Positive = 30.0  # Its distance, in Mpc
posterior_samples: Samples = 10_000  # Effective samples of each of its two posteriors
seed: Seed = 0  # Seed of the chains and the noise
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter(
    "sampler_checks",
    globals(),
    quick={"dimensions": 3, "test_samples": 500, "posterior_samples": 500},
    staged=True,
)

# %% [markdown]
# ## Parallel tempering
#
# A Metropolis-Hastings chain at $\theta$ proposes a point $\theta'$ from a density $q$, and moves
# there with probability
#
# $$
# \min\left[1,\;
# \frac{L(\theta')^{1/T}\, \pi(\theta')}{L(\theta)^{1/T}\, \pi(\theta)}\,
# \frac{q(\theta \mid \theta')}{q(\theta' \mid \theta)}\right],
# $$
#
# where $L$ is the likelihood and $\pi$ the prior. At temperature $T = 1$ the chain samples the
# posterior. A hotter chain samples a flatter density, so it crosses easily between modes. Chains at
# neighbouring temperatures exchange their points with probability
# $\min[1, (L_\text{hot} / L_\text{cold})^{1/T_\text{cold} - 1/T_\text{hot}}]$, which passes the
# modes that hot chains find to cold ones, without changing the density that any chain samples.
#
# `gwlib.sample_tempered` runs many such ladders of chains at once. It proposes steps along the
# difference of two earlier points, fresh draws from a mixture fitted to earlier points, and any
# jumps that you design for the problem. The ladders are independent, so comparing them measures
# convergence. The run goes on until they have stopped drifting and, by ArviZ's diagnostics, agree
# with each other and hold enough effective samples. If its budget ends first, it raises an error.
#
# ## Three known distributions
#
# The paper names its test distributions but not their constants, so these are our own.
#
# - A **correlated Gaussian**, whose standard deviations span a factor of ten.
# - A **bimodal** mixture of two such Gaussians with weights 0.7 and 0.3. The weights are unequal so
#   that chains which merely stay where they started get them wrong.
# - A **Rosenbrock** distribution. Its first coordinate is Gaussian, and each of the others scatters
#   by $w$ about the square of the first, which makes a thin, curved valley:
#
# $$
# \ln p = -2 (x_1 - \tfrac12)^2 - \sum_{k > 1} \frac{(x_k - x_1^2)^2}{2 w^2} + \text{constant}.
# $$
#
# This cell defines the three log densities, each for an array of shape (point, coordinate).

# %% tags=["show-input"]
sigma = np.geomspace(0.1, 1, dimensions)
lags = np.abs(np.subtract.outer(range(dimensions), range(dimensions)))
gaussian = stats.multivariate_normal(cov=correlation**lags * np.outer(sigma, sigma))
modes = {0.7: separation / 2 * sigma, 0.3: -separation / 2 * sigma}  # each weight, with its mean


def compute_log_gaussian(x):
    return np.atleast_1d(gaussian.logpdf(x))


def compute_log_bimodal(x):
    terms = (np.log(weight) + compute_log_gaussian(x - mean) for weight, mean in modes.items())
    return np.logaddexp(*terms)


def compute_log_rosenbrock(x):
    residuals = (x[:, 1:] - x[:, :1] ** 2) / valley_width
    return -2 * (x[:, 0] - 0.5) ** 2 - (residuals**2).sum(axis=1) / 2


# %% [markdown]
# Straight steps move only slowly along that valley. Like the paper's sampler, ours therefore gets a
# jump that is made for the problem: it shifts $x_1$, and moves the other coordinates along the
# parabola. This cell samples each distribution with 64 ladders of five temperatures.


# %% tags=["show-input"]
def shift_along_parabola(x, rng):
    """Shift x_1 along the parabola. The jump is symmetric and preserves volume."""
    moved = x[:, :1] + rng.normal(0, 1, (len(x), 1))
    return np.c_[moved, x[:, 1:] + moved**2 - x[:, :1] ** 2]


ladder = np.geomspace(1, 8, 5)
targets = {
    "Gaussian": (compute_log_gaussian, []),
    "Bimodal": (compute_log_bimodal, []),
    "Rosenbrock": (compute_log_rosenbrock, [shift_along_parabola]),
}
runs = {}
for name, (log_density, jumps) in targets.items():
    rng = random_stream(seed, name)
    start = rng.uniform(-3, 3, (64, dimensions))
    runs[name] = gwlib.sample_tempered(
        log_density, start, rng, temperatures=ladder, effective_samples=test_samples, jumps=jumps
    )

# %%
chapter.check_physics(
    ladder=(ladder, np.geomspace(1, 8, 5)),
    targets=([len(jumps) for _, jumps in targets.values()], [0, 0, 1]),
)

# %% [markdown]
# Passing a correct sample through its exact cumulative distribution $F$ makes it uniform between 0
# and 1. The Kolmogorov-Smirnov test asks whether the largest deviation from uniformity is more than
# chance allows. It assumes independent samples, so we keep one in every two autocorrelation times.
# With a test for each coordinate, some would fail by luck. We judge them all together at the 1%
# level by Holm's rule, which scales up each $p$-value for the number of tests.


# %% tags=["show-input"]
def compute_rosenbrock_cdf(x):
    """Return each coordinate's marginal CDF, by summing over x_1 for the others."""
    first = stats.norm(0.5, 0.5)
    first_values, grid = np.linspace(-3, 4, 701), np.linspace(-10, 25, 3501)
    weights = first.pdf(first_values) / first.pdf(first_values).sum()
    marginal = stats.norm.cdf((grid[:, None] - first_values**2) / valley_width) @ weights
    return np.c_[first.cdf(x[:, 0]), np.interp(x[:, 1:], grid, marginal)]


draws = {name: chains.thin_draws() for name, chains in runs.items()}
quantiles = {
    "Gaussian": stats.norm.cdf(draws["Gaussian"], 0, sigma),
    "Bimodal": sum(w * stats.norm.cdf(draws["Bimodal"], mean, sigma) for w, mean in modes.items()),
    "Rosenbrock": compute_rosenbrock_cdf(draws["Rosenbrock"]),
}
uniformity = gwlib.uniformity_test(
    {f"{name} {k}": column for name in quantiles for k, column in enumerate(quantiles[name].T)}
)
print(f"{len(uniformity.rejected)} of the {len(uniformity.p_values)} tests fail")

# %%
levels, curves, points = np.linspace(0, 1, 101), [], []
figure, axes = plt.subplots(2, 3, figsize=(WIDTH, 4.8), height_ratios=(1.15, 1))
for name, (top, bottom) in zip(quantiles, axes.T, strict=True):
    differences = (quantiles[name][:, None] <= levels[:, None]).mean(axis=0) - levels[:, None]
    limit = stats.kstwo.isf(uniformity.level / len(uniformity.p_values), len(draws[name]))
    top.plot(*draws[name][:, [0, -1]].T, ".", color=BLUE, markersize=2, alpha=0.5, rasterized=True)
    top.set(title=name, xlabel="$x_1$")
    bottom.axhspan(-limit, limit, color=GREY, alpha=0.15, linewidth=0)
    bottom.plot(levels, differences, color=BLUE, linewidth=0.6, alpha=0.7)
    bottom.set(xlabel="Exact $F(x_k)$", xlim=(0, 1), ylim=(-1.3 * limit, 1.3 * limit))
    columns = {f"cdf_difference_x{k}": column for k, column in enumerate(differences.T, 1)}
    curves.append(pd.DataFrame({"target": name, "exact_cdf": levels, "ks_limit": limit} | columns))
    columns = {"first_coordinate": draws[name][:, 0], "last_coordinate": draws[name][:, -1]}
    points.append(pd.DataFrame({"target": name} | columns))
axes[0, 0].set_ylabel(f"$x_{{{dimensions}}}$")
axes[1, 0].set_ylabel("Sampled $-$ exact $F$")
chapter.describe_columns(
    {
        "target": "The test distribution",
        "exact_cdf": "The exact cumulative probability of the coordinate",
        "ks_limit": "The absolute difference of the two CDFs above which the tests fail",
        "cdf_difference_x*": "The sampled minus the exact CDF, for the coordinate of that number",
        "*_coordinate": "That coordinate of one thinned sample (no unit)",
        "samples": "The number of thinned samples",
        "autocorrelation_time": "The number of steps of a chain for each effective sample",
        "r_hat": "The overall spread over that within half a chain, by ranks",
        "max_ks_distance": "The largest Kolmogorov-Smirnov distance among the coordinates",
        "min_p_value": "The smallest Kolmogorov-Smirnov p-value among the coordinates",
        "adjusted_p": "That p-value after Holm's adjustment for the number of tests",
    }
)
chapter.figure(
    "sampler_targets",
    figure,
    pd.concat(curves),
    caption=f"""Samples of three {dimensions}-dimensional distributions. The top row shows the first
        and last coordinates. The bottom row shows the sampled minus the exact cumulative
        distribution of each coordinate. A curve that left the grey band would fail the tests.""",
    alt="Three scatter plots, each above a bundle of curves and a grey band. "
    + chapter.conclusion("Every curve stays inside its band.", holds=uniformity.passed),
)
chapter.data("sampler_target_samples", pd.concat(points), caption="The points of the top row.")

# %%
rows = []
for name in quantiles:
    tests = [f"{name} {k}" for k in range(dimensions)]
    rows.append(
        {
            "target": name,
            "samples": len(draws[name]),
            "autocorrelation_time": runs[name].autocorrelation_time,
            "r_hat": f"{runs[name].r_hat:.3f}",
            "max_ks_distance": max(uniformity.distances[test] for test in tests),
            "min_p_value": min(uniformity.p_values[test] for test in tests),
            "adjusted_p": min(uniformity.adjusted[test] for test in tests),
        }
    )
HEADINGS = ["Target", "Thinned samples", "Steps per effective sample", r"$\hat R$"]
HEADINGS += ["Largest deviation", "Smallest $p$", "Holm's $p$"]
chapter.table(
    "sampler_tests",
    pd.DataFrame(rows),
    caption=rf"""Convergence and Kolmogorov-Smirnov tests. $\hat R$ compares the spread of all the
        samples with that within half a chain, and must fall below {MAX_R_HAT}. The deviations and
        $p$-values are the worst of the {dimensions} coordinates.""",
    labels=dict(zip(rows[0], HEADINGS, strict=True)),
)

# %%
for row in rows:
    chapter.claim_range(
        "rodriguez_sampler",
        f"""Sec. II.2: samples of the {row["target"]} distribution pass Kolmogorov-Smirnov tests
        (Holm's $p$-value)""",
        key=f"{row['target'].lower()}_target",
        evidence="#item-sampler-tests",
        published="passes",
        computed=row["adjusted_p"],
        at_least=uniformity.level,
        note="The paper gives neither its distributions' constants nor its p-values.",
    )

# %%
chapter.say(f"""
    The chains put {(draws["Bimodal"] @ (1 / sigma) > 0).mean():.1%} of the bimodal samples on the
    side of the first mode, whose weight is {next(iter(modes)):.0%}.
""")

# %% [markdown]
# ## Two samplers, one source
#
# The book's posteriors come from `gwlib.sample_posterior`, which
# [weights independent draws](sampler_method.ipynb). It runs no chain, so it and tempering have few
# ways to fail in common. We give both the same noisy data from three initial-LIGO detectors, and
# the paper's prior. Tempering starts near the true masses, and so does the other sampler from a
# signal-to-noise ratio (SNR) of 15, so this does not test the search for distant peaks.
#
# Three detectors record the same arrival times from either side of their plane. The sky position
# can therefore have a mirror image, and a sampler must find it and give it the right weight. The
# tempered chains get a jump across that plane, and others that move round the sky while keeping the
# arrival times at one or two sites. This cell runs both samplers on a source with such an image.

# %% tags=["show-input"]
model = gwlib.taylorf2(pn_order=2, amplitude="energy_flux")
network = gwlib.Network(["H1", "L1", "V1"], "iligo", earth="still")
prior = gwlib.Prior()
angles = {"iota": 1.1, "psi": 0.7, "phi_0": 2.6, "ra": 4.6, "dec": -0.1}
masses = {"mass_1": mass_1, "mass_2": mass_2}
source = gwlib.Source(**masses, **angles, luminosity_distance=luminosity_distance)
prior.check_source(source)

rng = random_stream(seed, "source")
data = gwlib.simulate_data(model, network, source, prior, rng)
posteriors = {
    "importance": gwlib.sample_posterior(model, data, prior, rng, posterior_samples),
    "tempering": gwlib.tempered_posterior(model, data, prior, source, rng, posterior_samples)[0],
}
widths = pd.DataFrame()
for method, posterior in posteriors.items():
    widths[f"{method}_sigma"] = posterior.summary(gwlib.PARAMETERS, fold=False).sigma
widths["importance_over_tempering"] = widths.importance_sigma / widths.tempering_sigma

# %%
chapter.check_physics(
    model=(model, gwlib.taylorf2(2, "energy_flux")),
    network=(network, gwlib.Network(noise_curve="iligo", earth="still")),
    prior=(prior, gwlib.Prior()),
)
UNIT = "in solar masses, s, Mpc or rad as the row's parameter requires"
chapter.describe_columns(
    {
        "parameter": "The parameter that the row describes",
        "bin_start": f"The lower edge of the histogram's bin, {UNIT}",
        "bin_end": f"The upper edge of the histogram's bin, {UNIT}",
        "true_value": f"The parameter's true value, {UNIT}",
        "*_density": "That sampler's posterior density in the bin, per unit of the parameter",
        "*_sigma": f"That sampler's posterior standard deviation, {UNIT}",
        "importance_over_tempering": "The ratio of the two standard deviations",
    }
)

# %%
figure, axes = plt.subplots(3, 3, figsize=(WIDTH, 5.6))
histograms = []
for name, panel in zip(gwlib.PARAMETERS, axes.flat, strict=True):
    edges = np.linspace(*posteriors["tempering"].weighted[name].quantile([0.001, 0.999]), 41)
    importance, tempering = (
        np.histogram(
            posterior.weighted[name], edges, weights=posterior.weighted.weight, density=True
        )[0]
        for posterior in posteriors.values()
    )
    panel.stairs(importance, edges, fill=True, color=BLUE, alpha=0.35, label="Importance sampling")
    panel.stairs(tempering, edges, color=VERMILION, linewidth=1.2, label="Parallel tempering")
    panel.axvline(source[name], color="black", linestyle=":", linewidth=1, label="True value")
    panel.set(xlabel=WITH_UNITS[name], yticks=[])
    panel.locator_params(axis="x", nbins=3)
    columns = {"parameter": name, "bin_start": edges[:-1], "bin_end": edges[1:]}
    columns |= {"importance_density": importance, "tempering_density": tempering}
    histograms.append(pd.DataFrame(columns).assign(true_value=source[name]))
figure.supylabel("Posterior density", fontsize=12)
figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=3)
chapter.figure(
    "sampler_cross_check",
    figure,
    pd.concat(histograms),
    caption=rf"""Nine marginal posteriors of a {mass_1:g} + {mass_2:g} $M_\odot$ binary at a
        network SNR of {np.linalg.norm(network.snr(model, source)):.1f}, by two samplers with at
        least {posterior_samples:,} effective samples each.""",
    alt="Nine panels, each with a filled histogram from one sampler and an outline from the other.",
)
chapter.data("sampler_widths", widths.reset_index(), caption="Standard deviations by each sampler.")

# %%
max_difference = (widths.importance_over_tempering - 1).abs().max()
chapter.claim_range(
    "sampler_cross_check",
    "The two samplers' nine posterior widths agree (largest relative difference)",
    key="widths_agree",
    published="agree",
    computed=max_difference,
    # 5% is meant for 10,000 effective samples a side; fewer scatter more.
    at_most=0.05 * max(1, np.sqrt(10_000 / posterior_samples)),
)
mirror_weights = [
    compute_mirror_weight(posterior, data, source) if len(network.sites) == 3 else np.nan
    for posterior in posteriors.values()
]

# %%
chapter.say(
    f"The two samplers' nine standard deviations differ by at most {max_difference:.1%}.",
    chapter.conclusion(
        f"""The far side of the detectors' plane holds {mirror_weights[0]:.1%} of the probability by
        importance sampling, and {mirror_weights[1]:.1%} by tempering.""",
        holds=len(network.sites) == 3,
    ),
    "The [performance page](performance.md) repeats this comparison over mass and SNR.",
)

# %% [markdown]
# ## What it means
#
# Tests on known distributions check the sampling rule, and a second sampler checks the application
# to a binary. Neither proves that some other posterior has no hidden mode: a diagnostic can only
# compare the regions that chains have visited. That is why the book's own sampler searches the
# whole prior for a weak signal, and why we also
# [test the calibration](population.ipynb#are-the-posteriors-right) of a whole population.
#
# ## Against the paper, and our own check

# %%
chapter.scorecard()

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - Remove `shift_along_parabola` from the Rosenbrock target. How many more steps does an effective
#   sample take, and do the chains still reach the valley's far end?
# - Set `ladder` to `[1]` and move the modes apart with `-p separation 16`. What did the hot chains
#   contribute?
