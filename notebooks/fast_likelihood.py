# %% [markdown]
# # The fast likelihood
#
# A posterior needs the likelihood of thousands of trial signals, or *templates*. Each is a sum over
# as many as a hundred thousand frequencies at every site. This page shows how a few hundred
# frequencies give the same sum.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.code_links import link_code
from gwlib.companion.kinds import LoudSnr, Seed, number, whole_number
from gwlib.companion.style import BLUE, GREY, VERMILION, WIDTH, plain_ticks
from gwlib.companion.text import significant
from gwlib.inference.likelihood.heterodyne import LOG_LIKELIHOOD_TOLERANCE, ArrivalWindow
from gwlib.inference.likelihood.matched_filter import iter_matched_filters

Mass, Templates = number(2, 100), whole_number(5, 100)

# %% tags=["parameters"]
mass_1: Mass = 10.0  # One mass, in solar masses
mass_2: Mass = 5.0  # The other mass, in solar masses
snr: LoudSnr = 20.0  # Network signal-to-noise ratio
templates: Templates = 40  # Posterior samples at which the two likelihoods are compared
seed: Seed = 0  # Seed of the noise and of the sampler
output_dir: str = "output"  # Directory for the results

# %%
chapter = Chapter("fast_likelihood", globals(), quick={"templates": 10}, staged=True)

# %% [markdown]
# ## The method
#
# Take one site. Its data are $d_k$, in bins of frequency $f_k$ and width $\Delta f_k$. With $S$ the
# noise spectrum, a bin has the weight $w_k = 4 \Delta f_k / S(f_k)$. Up to a constant, a template
# $h$ has the log-likelihood
#
# $$
# \ln L = \operatorname{Re} \sum_k w_k\, d_k\, h^*(f_k) - \frac12 \sum_k w_k\, |h(f_k)|^2 .
# $$
#
# **Take out the chirp.** Write $h = A\, e^{-i\Psi}$, with the arrival time included in the phase
# $\Psi$. That phase runs through many turns, but it is nearly the same for all the templates that
# fit. So we choose one of them, with the phase $\Psi_0$, and move its chirp on to the data
# {cite:p}`cornish2010`:
#
# $$
# w_k\, d_k\, h^*(f_k) = x_k\, g(f_k) , \qquad
# x_k = w_k\, d_k\, e^{i\Psi_0(f_k)} , \qquad g = A\, e^{i(\Psi - \Psi_0)} .
# $$
#
# The noise and the chirp are now in $x$, which all the templates share. Only $g$ differs between
# them, and it is smooth.
#
# **Interpolate what is left.** Cut the band into *panels*, each with $n = 16$ Gauss-Legendre nodes
# $F_j$. Let $\ell_j$ be the polynomial that is 1 at node $j$ and 0 at the panel's other nodes. Then
# $g(f) \approx \sum_j g(F_j)\, \ell_j(f)$, and the two sums can be swapped:
#
# $$
# \sum_k x_k\, g(f_k) \approx \sum_j X_j\, g(F_j) , \qquad X_j = \sum_k x_k\, \ell_j(f_k) .
# $$
#
# One pass over the data gives every $X_j$, the *summary data*. After that, a template is needed
# only at the nodes. The second term of $\ln L$ goes the same way, with $w_k$ for $x_k$ and $A^2$
# for $g$. This is relative binning {cite:p}`zackay2018`, with polynomials in place of straight
# lines.
#
# **Choose the panels.** If the phase of $g$ moves by $s$ radians from a panel's middle to its edge,
# the polynomial's relative error is about $\epsilon = 2\,(s/2)^n / n!$. At a signal-to-noise ratio
# $\rho$, that changes $\ln L$ by up to about $\epsilon \rho^2$. So a tolerance on $\ln L$ fixes
# $s$, and with it each panel's width. Since $s$ goes as $\epsilon^{1/16}$, more accuracy costs few
# more nodes. Further panels follow the joins of a waveform, and templates of very different lengths
# get separate sets.
#
# Three additions make this general.
#
# - A template that ends abruptly is no polynomial. A running sum gives $X_j$ for a panel that is
#   cut short at any bin, which keeps the end exact.
# - A long signal would need millions of even bins. We simulate it on uneven ones, which resolve
#   only the differences between templates: a form of multibanding {cite:p}`vinciguerra2017`.
# - On a turning Earth a site's response varies slowly with frequency, so it is simply part of $g$.
#
# With [higher modes](harmonics.md#the-likelihood), each harmonic has summary data of its own, and
# so has each pair of harmonics for the second term.
#
# ## At work
#
# We simulate a signal in noise, and evaluate $\ln L$ both ways at samples from its posterior.

# %% tags=["show-input"]
model, network = gwlib.phenom_d(), gwlib.Network(noise_curve="o4", f_low=20, earth="still")
angles = {"iota": 1.1, "psi": 0.7, "ra": 4.0, "dec": 0.2, "phi_0": 2.6}
source = gwlib.Source(mass_1=mass_1, mass_2=mass_2, snr=snr, **angles)
prior, rng = gwlib.fitting_prior(model, network, source), np.random.default_rng(seed)
data = gwlib.simulate_data(model, network, source, prior, rng)
samples = gwlib.sample_posterior(model, data, prior, rng, 100).samples(rng).head(templates)
point = {name: column.to_numpy() for name, column in samples.items()}

fast_values = gwlib.log_likelihood(model, data, point)
direct_values = [
    gwlib.direct_log_likelihood(model, data, dict(row))[0] for _, row in samples.iterrows()
]
max_error = np.abs(fast_values - direct_values).max()
print(f"The largest difference in ln L is {max_error:.1g}.")

# %%
arrival = network.compute_response({**point, "gmst": data.gmst})[1]
window = ArrivalWindow.from_arrival_times(arrival)
batches = iter_matched_filters(model, data, point, window)
filters = max(batches, key=lambda batch: len(batch.template_indices))
heterodyned, indices = filters.group.heterodyned, filters.template_indices
# Plot the template whose eta differs most from the reference's.
index = indices[np.abs(point["eta"][indices] - heterodyned.reference["eta"]).argmax()]
template, delay = dict(samples.iloc[index]), arrival[index, 0] - window.centre[0]


def compute_cosines(frequency):
    """Return cos(Psi) and cos(Psi - Psi_0) at the first site, a row for each `frequency` (Hz)."""
    phase, reference_phase = (
        model.compute_amplitude_and_phase(parameters, frequency)[1][0, 0]
        for parameters in (template, heterodyned.reference)
    )
    phase = phase + 2 * np.pi * frequency * delay
    return pd.DataFrame(
        {
            "frequency_hz": frequency,
            "cos_phase": np.cos(phase),
            "cos_phase_difference": np.cos(phase - reference_phase),
        }
    )


curve = compute_cosines(np.geomspace(*heterodyned.frequency[[0, -1]], 8000))
nodes = compute_cosines(heterodyned.frequency)
figure, (upper_axes, lower_axes) = plt.subplots(2, figsize=(WIDTH, 3.8), sharex=True, sharey=True)
upper_axes.semilogx(curve.frequency_hz, curve.cos_phase, color=GREY, linewidth=0.6)
lower_axes.plot(curve.frequency_hz, curve.cos_phase_difference, color=BLUE, linewidth=1)
lower_axes.plot(nodes.frequency_hz, nodes.cos_phase_difference, ".", color=VERMILION, ms=4)
upper_axes.set_ylabel(r"$\cos\Psi$")
lower_axes.set(xlabel="Frequency (Hz)", ylabel=r"$\cos(\Psi - \Psi_0)$")
plain_ticks(lower_axes.xaxis)
chapter.describe_columns(
    {
        "frequency_hz": "The frequency, in Hz",
        "cos_phase": "The cosine of the template's phase at the first site",
        "cos_phase_difference": "The cosine of that phase minus the reference template's",
    }
)
chapter.figure(
    "heterodyned_template",
    figure,
    curve,
    caption=rf"""One template from the posterior of {mass_1:g} and {mass_2:g} $M_\odot$ at an SNR of
        {snr:g}, before and after the chirp is taken out. The dots are the nodes. The model is
        {model.name}, in Gaussian noise at {", ".join(network.sites)}.""",
    alt="A rapidly oscillating curve above a slowly varying one, on which the nodes are marked.",
)
chapter.data("heterodyned_nodes", nodes, caption="The same values at the nodes.")
chapter.say(
    f"""These data have {len(data.frequency):,} bins at each site, and {len(nodes)} nodes
    stand for them. Over {len(samples)} posterior samples, the fast $\\ln L$ differs from the sum
    over every bin by at most {significant(max_error, 1)}.""",
    chapter.conclusion(
        f"""That is within the tolerance of {LOG_LIKELIHOOD_TOLERANCE:g} for which the panels were
        chosen.""",
        holds=max_error <= LOG_LIKELIHOOD_TOLERANCE,
    ),
    "[Speed and accuracy](performance.md) has a wider test.",
)

# %% [markdown]
# ## The code

# %% tags=["remove-input"]
link_code(
    chapter,
    {
        "inference/likelihood/relative_binning.py": "the summary data $X_j$",
        "inference/likelihood/heterodyne.py": r"the reference phase $\Psi_0$ and the panels' edges",
        "inference/likelihood/matched_filter.py": "`gwlib.log_likelihood`",
        "inference/likelihood/direct.py": "`gwlib.direct_log_likelihood`, the sum over every bin",
        "inference/bins.py": "even and uneven bins",
    },
)

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - Make the signal longer with `gwlib run fast_likelihood -p mass_1 3 -p mass_2 2`. Do the nodes
#   grow with its length?
# - Make it louder with `-p snr 200`. The tolerance is harder to meet, but the templates are more
#   alike.
