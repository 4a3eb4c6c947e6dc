# %% [markdown]
# # The corrected forecast
#
# `gwlib.corrected_forecast` estimates the posterior that a source would have with no noise. It
# keeps what the Fisher matrix leaves out: the bend of the valley of good fits, the prior, a
# template's abrupt end, and further peaks on the sky. This page derives it. Other chapters test it
# on [simulated](better_forecasts.ipynb) and [real](real_events.ipynb) events.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import norm

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.code_links import link_code
from gwlib.companion.kinds import LoudSnr, Samples, Seed, number
from gwlib.companion.labels import SYMBOLS, WITH_UNITS
from gwlib.companion.style import BLUE, GREY, VERMILION, WIDTH
from gwlib.companion.text import significant
from gwlib.validity.corrected import estimate_posterior

Mass = number(2, 100)

# %% tags=["parameters"]
mass_1: Mass = 10.0  # One mass, in solar masses
mass_2: Mass = 5.0  # The other mass, in solar masses
snr: LoudSnr = 20.0  # Network signal-to-noise ratio
effective_samples: Samples = 3000  # Effective sample size of the posterior that tests the forecast
seed: Seed = 0  # Seed of the sampler
output_dir: str = "output"  # Directory for the results

# %%
chapter = Chapter("corrected_method", globals(), quick={"effective_samples": 500}, staged=True)

# %% [markdown]
# ## The method
#
# With no noise the data are the signal $h_0$. In [the usual inner product](conventions.md#errors),
# a template $h$ then has $\ln L = -\frac12 \langle h - h_0 | h - h_0 \rangle$. The Fisher matrix
# takes $h - h_0$ to be linear in every parameter. We do not expand in the *intrinsic* ones,
# $\theta$: the masses, with any spins and tides.
#
# **Align.** We divide the template of $\theta$ by its *amplitude scale* $a$, so that it has the
# signal's SNR. We shift its phase and time to fit, over the band in which the two stay coherent.
# What remains is its ratio to the signal, $B(f)\, e^{i\Phi(f)}$, which is smooth. So about fifty
# frequency *nodes* $f_j$ resolve it. If $P_j$ is the squared SNR that the signal has at $f_j$, the
# *residual* is
#
# $$
# r_j = \sqrt{P_j}\, \big[ B(f_j)\, e^{i\Phi(f_j)} - 1 \big] , \qquad \ln L = -\tfrac12 |r|^2 .
# $$
#
# **Project.** A small change $\xi$ of the seven *extrinsic* parameters (distance, orientation, sky
# position, phase and time) could still remove part of $r$. Let the columns of $K$ be the signal's
# derivatives by them, so that the residual becomes $r + K\xi$. Give $\xi$ a Gaussian prior of
# inverse covariance $W$: a radian wide for the inclination, the polarisation angle and the sky
# position, and far wider for the rest. The integral over $\xi$ is then Gaussian, and leaves
#
# $$
# m^2(\theta) = |r|^2 - r^\top K\, (K^\top K + W)^{-1} K^\top r .
# $$
#
# To second order in $\theta$, and for $W = 0$, this *squared mismatch* is the Fisher matrix with
# the extrinsic parameters projected out, like the template metric of {cite:t}`owen1996`.
#
# **Score.** With $\pi$ the prior, the posterior of $\theta$ is about
#
# $$
# p(\theta) \propto \pi(\theta)\; e^{-m^2 / 2}\; e^{-\kappa\, |\delta|}\; \frac{a^n}{c} .
# $$
#
# The factors after $\pi$ are the *score*, an approximation to [the coherent
# score](sampler_method.ipynb).
#
# - If the model ends abruptly, $\delta$ is the change in the logarithm of its end frequency. The
#   *cut-off rate* $\kappa$ is [the rate at which that lowers $\ln L$](cutoff.ipynb)
#   {cite:p}`mandel2014`.
# - A template that is $a$ times louder fits at $a$ times the distance, where the prior may hold
#   more. The power $n$ is 3 for a prior flat in volume, and 0 for one flat in log distance.
# - A template that fits over a narrower band leaves the arrival times freer. Here $c$ is the
#   curvature of its overlap in time, over the signal's own, and we never take it below 0.3.
#
# We draw from $p$ with [the sliced Laplace proposal](sampler_method.ipynb) and a fixed Sobol
# sequence, until the draws fix every width as well as 200 independent Gaussian ones would. That
# proposal minimises $\chi^2$, a least-squares form of $m^2$ in which $r$ is linear in $B$ and
# $\Phi$, plus a Gaussian penalty that approximates the prior. It gives little weight to $\Phi$ at
# a *band edge* that holds little SNR, since no dephasing there can lower $\ln L$ by much.
#
# **Anchor it to the full likelihood.** The extrinsic parameters' own posterior is far from
# Gaussian. For 24 of the templates, the *anchors*, we therefore integrate the full likelihood over
# the whole sky, as the sampler does {cite:p}`roulet2024`. That gives two things.
#
# - The ratio $R$ of each anchor's exact coherent score to its score above. It can be far from one
#   in a long tail, such as that of a faint neutron star's tides. A Gaussian process interpolates
#   $\ln R$ between the anchors, and every template's weight is multiplied by the result.
# - Weighted draws of the extrinsic parameters. The other templates share them, with the distance,
#   phase and time shifted by the difference of their alignments.
#
# Together they are a weighted sample of every parameter, from which come the errors, the 90%
# intervals and the sky area. The anchors and their draws are
# [tilted towards the variances](sampler_method.ipynb). So a distant mode on the sky gets many draws
# of low weight, and counts by its integral even if that is a ten-thousandth of the whole.
#
# **Spend more where it is needed.** The scatter between the anchors gives the sampling error of
# the widths and of the sky area. While one exceeds about 3%, the *round* is repeated with 60, 150
# and then 375 anchors, and with 940 if that may spare the sampler. The random numbers are fixed, so
# a source always gets the same forecast.
#
# A source whose widths have still not converged gets the sampler itself, which takes up to half
# a minute. So does one that only the Earth's rotation or the arms' length localises, such as loud
# neutron stars in the Einstein Telescope alone: each mode on the sky then has its own masses. The
# forecast's `method` says which was used. It is `unconverged` if the sampler could not replace the
# approximation: below SNR 11, or if it reaches fewer than 200 effective samples in that time.
#
# The method knows nothing of the noise, which moves a real posterior and changes its width. Below
# SNR 8 it describes only the peak at the source: it makes one round, and takes $R$ to be one. Below
# SNR 5 that peak is negligible, and the forecast is the prior.
#
# **With higher modes**, precession, or anything [known
# already](conventions.md#what-is-known-already), this approximation is not used. The forecast is
# then [a short run of the sampler](harmonics.md#the-templates) on data without noise.
#
# **The verdict.** `gwlib.fisher_verdict` calls a Fisher error *safe* if it is within 15% of the
# corrected one, so that it should be within 20% of the posterior's. Five causes *veto* that: an SNR
# below 8, a source outside the model's calibration, an in-plane spin that the model lacks, finite
# differences that have not converged, and an angle that is not measured. Every quantity also has a
# *suspect*, the cause that is likeliest to make its Fisher error wrong.
#
# ## At work
#
# `estimate_posterior` returns the weighted draws that `gwlib.corrected_forecast` summarises. We
# compare them with the Fisher forecast, and with the full posterior of data without noise.

# %% tags=["show-input"]
model, network = gwlib.phenom_d(), gwlib.Network(noise_curve="o4", f_low=20, earth="still")
angles = {"iota": 1.1, "psi": 0.7, "ra": 4.0, "dec": 0.2, "phi_0": 2.6}
source = network.place(model, gwlib.Source(mass_1=mass_1, mass_2=mass_2, snr=snr, **angles))
prior = gwlib.fitting_prior(model, network, source)
fisher = gwlib.fisher_forecast(model, network, source)
draws, weight, *_ = estimate_posterior(model, network, source, snr, prior).samples
data = gwlib.simulate_data(model, network, source, prior)
posterior = gwlib.sample_posterior(model, data, prior, seed, effective_samples)

# %%
QUANTITIES = ["chirp_mass", "mass_ratio", "chi_eff" if "chi_eff" in draws else "iota"]
QUANTITIES.append("luminosity_distance")
figure, panels = plt.subplots(2, 2, figsize=(WIDTH, 4.6))
samples, densities = posterior.weighted, {}
for axes, name in zip(panels.flat, QUANTITIES, strict=True):
    span = np.quantile(samples[name], [0.001, 0.999], weights=samples.weight, method="inverted_cdf")
    edges, step = np.linspace(*span, 21, retstep=True)
    probabilities = {
        "posterior": np.histogram(samples[name], edges, weights=samples.weight)[0],
        "corrected": np.histogram(draws[name], edges, weights=weight)[0],
        "fisher": np.diff(norm.cdf(edges, source[name], fisher.sigma[name])),
    }
    density, bin_centre = pd.DataFrame(probabilities) / step, edges[:-1] + step / 2
    axes.stairs(density.posterior, edges, fill=True, color=GREY, alpha=0.3, label="Posterior")
    axes.stairs(density.corrected, edges, color=BLUE, linewidth=1.6, label="Corrected")
    axes.plot(bin_centre, density.fisher, "--", color=VERMILION, label="Fisher")
    axes.set(xlabel=WITH_UNITS[name], ylabel="Density")
    densities[name] = density.add_suffix("_density").set_axis(bin_centre)
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
chapter.describe_columns(
    {
        "quantity": "The parameter that the row's histogram is of",
        "bin_centre": "The bin's centre: chirp_mass in solar masses, luminosity_distance in Mpc",
        "posterior_density": "The posterior's probability density, per unit of the quantity",
        "corrected_density": "The corrected forecast's density, per unit of the quantity",
        "fisher_density": "The Fisher Gaussian's mean density in the bin, per unit of the quantity",
    }
)
chapter.figure(
    "corrected_densities",
    figure,
    pd.concat(densities, names=["quantity", "bin_centre"]).reset_index(),
    caption=rf"""The two forecasts and the posterior without noise, for {mass_1:g} and {mass_2:g}
        $M_\odot$ at an SNR of {snr:g}. The model is {model.name}, in {", ".join(network.sites)}.
        [Conventions](conventions.md) defines the symbols.""",
    alt="Four histograms of the posterior, each with the corrected forecast and Fisher's Gaussian.",
)
widths = posterior.summary(QUANTITIES).sigma
corrected_ratio = (
    pd.Series({name: np.cov(draws[name], aweights=weight, bias=True) ** 0.5 for name in QUANTITIES})
    / widths
)
fisher_ratio = pd.Series({name: fisher.sigma[name] for name in QUANTITIES}) / widths
worst_name = np.log(fisher_ratio).abs().idxmax()
chapter.say(
    f"""The four corrected errors are {corrected_ratio.min():.2f} to {corrected_ratio.max():.2f}
    times the posterior's standard deviations.""",
    chapter.conclusion(
        f"""The least accurate Fisher error is that of {SYMBOLS[worst_name]}, which is
        {significant(fisher_ratio[worst_name], 2)} times the posterior's.""",
        holds=np.isfinite(fisher_ratio).all(),
        otherwise="At least one of the four Fisher errors is infinite or undefined.",
    ),
    "`gwlib.fisher_verdict` rests on this comparison of Fisher's errors with the corrected ones.",
)

# %% [markdown]
# ## The code

# %% tags=["remove-input"]
link_code(
    chapter,
    {
        "inference/likelihood/zero_noise.py": r"""`ZeroNoiseLikelihood`. `_align_templates` gives
            $B$, $\Phi$ and $\delta$, and $a$ as `amplitude_scale`. $P_j$ is `power`, $\kappa$ is
            `cutoff_rate` and $c$ is `time_curvature`. $K$ comes from `_differentiate_response`,
            the score from `compute_log_score`, and $\chi^2$ from `compute_residuals`""",
        "inference/proposals/zero_noise_samples.py": r"""the draws from $p(\theta)$, by
            `sample_zero_noise_posterior`""",
        "validity/approximate_posterior.py": r"""the anchors from `_draw_anchors`, their $\ln R$ as
            `log_ratio` in `_run_round`, and the shared draws from `_combine_samples`""",
        "validity/score_correction.py": "the Gaussian process, `interpolate_log_ratio`",
        "validity/corrected.py": "`corrected_forecast`, and its `method` from `estimate_posterior`",
        "validity/verdict.py": """`fisher_verdict`, its rule `compare_widths`, and the causes from
            `_find_suspects`""",
    },
)

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - Raise the SNR with `gwlib run corrected_method -p snr 200`. Which Fisher errors come right?
# - Try a heavy binary with `-p mass_1 36 -p mass_2 29`.
