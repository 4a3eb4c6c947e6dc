# %% [markdown]
# # The sampler
#
# A posterior has nine or more parameters, a thin curved valley in the masses, and often several
# peaks on the sky. A Markov chain explores that one step at a time. `gwlib.sample_posterior` draws
# hundreds of independent points at once, and weights them.

# %%
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LogNorm

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.code_links import link_code
from gwlib.companion.kinds import LoudSnr, Samples, Seed, number
from gwlib.companion.labels import WITH_UNITS
from gwlib.companion.style import VERMILION, WIDTH

Mass = number(2, 100)

# %% tags=["parameters"]
mass_1: Mass = 10.0  # One mass, in solar masses
mass_2: Mass = 5.0  # The other mass, in solar masses
snr: LoudSnr = 20.0  # Network signal-to-noise ratio
effective_samples: Samples = 1000  # Effective sample size that the posterior must reach
seed: Seed = 0  # Seed of the noise and of the sampler
output_dir: str = "output"  # Directory for the results

# %%
chapter = Chapter("sampler_method", globals(), quick={"effective_samples": 200}, staged=True)

# %% [markdown]
# ## The method
#
# Split the parameters in two. The *intrinsic* ones, $\theta$, are the masses with any spins and
# tides: they shape the template. The seven *extrinsic* ones, $\xi$, are the sky position, time,
# distance, inclination, polarisation angle and phase: on a still Earth they only give each site a
# complex factor and a delay. Let $L$ be the likelihood and $\pi$ the prior.
#
# **Integrate out the extrinsic parameters.** The posterior of $\theta$ alone is proportional to
# $\pi(\theta)\, \bar L(\theta)$, where
#
# $$
# \bar L(\theta) = \int L(\theta, \xi)\, \pi(\xi)\, d\xi
# $$
#
# is the *coherent score* {cite:p}`olsen2022,roulet2024`. It needs only the template's overlap with
# each site's data as a function of the arrival time, which [the fast
# likelihood](fast_likelihood.ipynb) gives. We estimate it from a few dozen weighted samples of
# $\xi$.
#
# 1. Arrival times are drawn where those overlaps peak. Two sites' times fix a ring on the sky, and
#    a third's two points on it. Other positions come from the *sky proposal*, a mixture that is
#    fitted while the SNR is raised in stages, as in annealing {cite:p}`neal2001`.
# 2. At a given position the signal is linear in the amplitudes of its two polarisations, so $L$ is
#    a Gaussian in them {cite:p}`jaranowski1998`. That Gaussian proposes the inclination and the
#    polarisation angle. It undersamples face-on and face-off sources, so up to half of the draws
#    come from the prior within those two *polar caps*. The distance and the phase follow.
# 3. One sample is kept as this template's $\xi$.
#
# A standard deviation can rest on a distant mode that holds a thousandth of the weight. So each of
# these steps is *tilted towards the variances*: it favours a sample by its weight times
# $g = 1 + z^2 / 2$, and then divides the weight by $g$. Here $z$ is the sample's largest offset
# from the mean in direction, inclination or distance, in standard deviations.
#
# The estimate, $\hat L$, is noisy but unbiased. So it can stand for $\bar L$ in a weight: its noise
# costs samples, but does not shift the posterior.
#
# **Propose the intrinsic parameters.** The proposal for $\theta$ mixes up to three densities.
#
# - The *sliced Laplace proposal* follows the valley. At a fixed mass ratio the phase is nearly
#   linear in the rest of $\theta$. So we cut the mass *asymmetry*, $(m_1 - m_2) / (m_1 + m_2)$,
#   into slices. In each, Gauss-Newton steps find the minimum of $\chi^2$, the squared residual of
#   [the zero-noise likelihood](corrected_method.ipynb) plus a Gaussian penalty that approximates
#   the prior, and the Gaussian around it. A point of the *unit cube* picks a slice, and then one
#   parameter at a time, from the loosest to the *stiffest*, or best measured. Each comes from a
#   logistic distribution, which has heavier tails than that Gaussian, truncated to the prior. For
#   one turning observatory, the chirp mass's is widened to cover the Doppler shift between modes
#   on the sky, up to eight standard deviations. A *histogram* on each axis of the cube adapts to
#   the weights, and so corrects the proposal {cite:p}`lepage1978`.
# - A *kernel density estimate* (KDE), with heavy-tailed kernels centred on earlier draws, covers
#   what that misses.
# - If the highest peak is below SNR 11, the posterior of $\theta$ is *multimodal*, with no single
#   valley. The prior itself then replaces the Laplace proposal.
#
# **Search.** From SNR 15 the first proposal is fitted at the true source. Below that, a *template
# bank* {cite:p}`roulet2019` first searches the whole prior, if the bank is not too large. Further
# templates are drawn around its peaks, with weights $L^\beta$, while the inverse temperature
# $\beta$ rises to one.
#
# **Weight, and repeat.** Round $r$ draws $N_r$ templates from a density $p_r$. They join the
# *pool*, in which template $i$ is weighted against all the rounds together {cite:p}`cornuet2012`:
#
# $$
# w_i = \frac{\pi(\theta_i)\, \hat L(\theta_i)}{\sum_r N_r\, p_r(\theta_i)} .
# $$
#
# So a peak that one round found by chance stops dominating once the next has covered it. The
# weights add up to the evidence, $\int \pi \bar L\, d\theta$.
#
# **Stop.** Scale the weights to sum to one, and let $\delta_i$ be a parameter's offset from its
# weighted mean. That mean has the variance $\sum_i w_i^2 \delta_i^2$, so it is as good as one from
#
# $$
# N_\text{eff} = \frac{\sum_i w_i\, \delta_i^2}{\sum_i w_i^2\, \delta_i^2}
# $$
#
# independent samples. We take the least $N_\text{eff}$ of any parameter, and never more than the
# $1 / \sum_i w_i^2$ of {cite:t}`kish1965`. The width $\sigma$ has a relative error too,
#
# $$
# \epsilon^2 = \frac14 \sum_i w_i^2 \left( \frac{\delta_i^2}{\sigma^2} - 1 \right)^2 ,
# $$
#
# and $N_\text{eff}$ is never more than $2 / \epsilon^2$. So 1000 effective samples fix every width
# to 4.5% or better. The rounds end when $N_\text{eff}$ reaches the number asked for. If the budget
# runs out first, the sampler raises an error.
#
# **Adapt.** After any other round, the kernels and the histograms are refitted to the pool. Three
# faults need more than that.
#
# - If the *efficiency*, $N_\text{eff}$ for each draw, is below 12%, the Laplace and sky proposals
#   are fitted again at the best template, from more samples: a *refinement*. There are at most two,
#   after which half of each round comes from the KDE.
# - If $\hat L$ is too noisy, it gets twice as many samples of $\xi$. After this or a refinement,
#   the sampler restarts with an empty pool.
# - If the widths converge far more slowly than the means, a distant mode on the sky is
#   undersampled. The sky proposal is then refitted to the pool.
#
# **With higher modes** the inclination shapes the template, so it joins $\theta$, and only six
# parameters are integrated out. The rounds and their weights are the same, but the proposals differ
# and there is no search. [Posteriors with higher modes](harmonics.md) describes that path, which
# also serves `fixed`, `priors` and `ranges`.
#
# ## At work
#
# We simulate a signal in Gaussian noise, and sample its posterior. The table `posterior.weighted`
# then has every draw with its weight.

# %% tags=["show-input"]
model, network = gwlib.phenom_d(), gwlib.Network(noise_curve="o4", f_low=20, earth="still")
angles = {"iota": 1.1, "psi": 0.7, "ra": 4.0, "dec": 0.2, "phi_0": 2.6}
source = network.place(model, gwlib.Source(mass_1=mass_1, mass_2=mass_2, snr=snr, **angles))
prior, rng = gwlib.fitting_prior(model, network, source), np.random.default_rng(seed)
data = gwlib.simulate_data(model, network, source, prior, rng)
posterior = gwlib.sample_posterior(model, data, prior, rng, effective_samples)
print(posterior.summary(["chirp_mass", "mass_ratio", "luminosity_distance"])[["mean", "sigma"]])

# %%
PLANES = {"Intrinsic": ["mass_ratio", "chi_eff"], "Extrinsic": ["iota", "luminosity_distance"]}
if "chi_eff" not in posterior.weighted:  # the model has no spins
    PLANES["Intrinsic"][1] = "chirp_mass"
draws = posterior.weighted[[name for pair in PLANES.values() for name in pair]].assign(
    weight_over_mean=posterior.weighted.weight * len(posterior.weighted)
)
draws = draws.sort_values("weight_over_mean")
figure, panels = plt.subplots(1, 2, figsize=(WIDTH, 3.4))
colour_scale = {"norm": LogNorm(0.01, 10, clip=True), "cmap": "viridis_r"}
for axes, (title, (x, y)) in zip(panels, PLANES.items(), strict=True):
    points = axes.scatter(
        draws[x], draws[y], 5, draws.weight_over_mean, linewidths=0, **colour_scale
    )
    axes.plot(source[x], source[y], "+", color=VERMILION, ms=12, mew=2)
    axes.set(title=title, xlabel=WITH_UNITS[x], ylabel=WITH_UNITS[y])
figure.colorbar(points, ax=panels, label="Weight over the mean weight", extend="both")
chapter.describe_columns({"weight_over_mean": "The draw's weight, divided by the mean weight"})
chapter.figure(
    "weighted_draws",
    figure,
    draws,
    caption=rf"""The sampler's draws for {mass_1:g} and {mass_2:g} $M_\odot$ at an SNR of {snr:g},
        coloured by weight. One panel shows two intrinsic parameters, and the other the inclination
        and the distance. The cross is the source. The model is {model.name}, in Gaussian noise at
        {", ".join(network.sites)}.""",
    alt="Two scatter plots of weighted draws, with the true source marked.",
)
efficiency = posterior.effective_samples / len(draws)
chapter.say(
    f"""These {len(draws)} draws give {posterior.effective_samples:.0f} effective samples, an
    efficiency of {efficiency:.0%}.""",
    f"""Of those draws, {(draws.weight_over_mean > 0.1).mean():.0%} have more than a tenth of the
    mean weight.""",
)

# %% [markdown]
# No weight can reveal a peak that was never proposed. So the sampler is also [checked from
# outside](sampler_checks.ipynb), and [compared with parallel tempering](performance.md).
#
# ## The code

# %% tags=["remove-input"]
link_code(
    chapter,
    {
        "inference/samplers/importance_sampler.py": r"""`sample_posterior`, and its steps
            `_run_round`, `_evaluate_pool` and `_adapt_state`. $N_r$ is `round_size`""",
        "inference/samplers/pool.py": """the pool, `SamplePool`. $p_r$ is a `RoundProposal`, and
            $w_i$ comes from `compute_log_weights`""",
        "inference/weights.py": r"""$N_\text{eff}$ from `compute_effective_sample_size`,
            $\epsilon$ from `estimate_sigma_error`, and $g$ from `compute_variance_tilt`""",
        "inference/extrinsic/coherent_score.py": r"""`CoherentScore`, whose `estimate_scores` gives
            $\ln \hat L$ as `log_score`, with a draw of $\xi$""",
        "inference/extrinsic/sky_proposal.py": "step 1, the arrival times",
        "inference/extrinsic/sky_adaptation.py": "the sky proposal, from `anneal_sky_proposal`",
        "inference/extrinsic/orientation_proposal.py": "step 2, the other four parameters",
        "inference/likelihood/snapshots.py": "a turning site as several still ones, for both steps",
        "inference/proposals/sliced_laplace.py": r"""`SlicedLaplaceProposal`, which draws $\theta$
            with `from_unit_cube`""",
        "inference/proposals/histogram.py": "the histograms, `HistogramProposal`",
        "inference/proposals/kde_proposal.py": "the KDE, `KernelDensityProposal`",
        "inference/samplers/initialization.py": """whether to search, in `initialise_proposal`, and
            each `refinement`, in `fit_peak_proposal`""",
        "inference/samplers/template_bank.py": "the bank, from `build_template_bank`",
        "inference/samplers/search.py": r"`search_prior`, in which $\beta$ is `beta`",
    },
)

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - Shorten the valley with `gwlib run sampler_method -p snr 100`. Are more draws wasted?
# - Draw other noise with `-p seed 1`. How far does the valley move from the source?
