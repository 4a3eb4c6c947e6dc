# %% [markdown]
# # Your own waveform
#
# In general relativity a binary emits no dipole radiation. In many other theories it does, and so
# spirals in faster. How well could one signal bound that, and can the Fisher error of the bound be
# trusted? `gwlib` has no such model. Here we add one in a few lines, with no change to the library,
# and take it through to a verdict and a posterior.

# %%
from pathlib import Path
from typing import Optional

import numpy as np
import pandas as pd
import sympy as sp
from scipy.integrate import quad

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import (
    NoiseCurveName,
    NoiseFile,
    Positive,
    Samples,
    Seed,
    Sites,
    number,
    whole_number,
)
from gwlib.companion.labels import WITH_UNITS
from gwlib.companion.text import significant
from gwlib.constants import SOLAR_MASS_SECONDS
from gwlib.validity.verdict import CAUSES
from gwlib.waveforms import ETA, VELOCITY

Spin, Order = number(-1, 1), whole_number(1, 4)
Dipole, DipoleLimit = number(-0.1, 0.1), number(1e-9, 0.1)

# %% tags=["parameters"]
mass_1: Positive = 10.0  # Mass of one black hole, in solar masses
mass_2: Positive = 5.0  # Mass of the other, in solar masses
chi_1: Spin = 0.1  # Dimensionless spin of the first, along the orbit's axis
chi_2: Spin = -0.05  # The same for the second
dipole: Dipole = 0.0  # Strength B of the signal's dipole radiation; 0 in general relativity
max_dipole: DipoleLimit = 0.01  # The prior of B is flat from minus this to plus this
snr: Positive = 25.0  # Network signal-to-noise ratio
luminosity_distance: Optional[Positive] = None  # Distance in place of snr, in Mpc
iota: float = 1.0  # Inclination, in rad
psi: float = 0.3  # Polarisation angle, in rad
ra: float = 1.2  # Right ascension, in rad
dec: float = 0.4  # Declination, in rad
sites: Sites = ["H1", "L1", "V1"]  # Detectors
noise_curve: NoiseCurveName = "aligo"  # Noise curve of every site that has no file
psd_file: Optional[NoiseFile] = None  # Power spectral density, for all sites or by site
asd_file: Optional[NoiseFile] = None  # Amplitude spectral density, for all sites or by site
f_low: Positive = 20.0  # Low cut-off, in Hz
checked_order: Order = 2  # Highest order of the derivatives that are verified
effective_samples: Samples = 1000  # Effective sample size that the posterior must reach
seed: Seed = 0  # Seed of the checks and of the sampler
output_dir: str = "output"  # Directory for the results

# %%
chapter = Chapter(
    "your_waveform", globals(), quick={"checked_order": 1, "effective_samples": 300}, staged=True
)

# %% [markdown]
# ## The model
#
# Let $M$ be the total mass, $\eta$ the symmetric mass ratio, and $v = (\pi M f)^{1/3}$ the orbital
# speed at the wave's frequency $f$, with $G = c = 1$. Dipole radiation of strength $B$ multiplies
# the energy flux by $1 + B / v^2$ {cite:p}`barausse2016`. The chirp's rate, which at leading order
# is $\dot f = 96\, \eta\, v^{11} / (5 \pi M^2)$, grows by the same factor. The wave's phase
# $\Psi(f)$ obeys $\Psi'' = 2\pi / \dot f$, so to first order in $B$ it gains
#
# $$
# \delta\Psi = -\frac{3}{224}\, \frac{B}{\eta\, v^7} .
# $$
#
# We add that to IMRPhenomD at every frequency, and leave the amplitude as it is. A symbol that
# `gwlib` does not know becomes a parameter under its own name, which a source gives in `extra`.

# %% tags=["show-input"]
term = -3 * sp.Symbol("dipole") / (224 * ETA * VELOCITY**7)
model = gwlib.phenom_d().extended("With dipole radiation", phase=term)
extra = {"dipole": dipole}  # the true value of each new parameter
ranges = {"dipole": (-max_dipole, max_dipole)}  # and the ends of its flat prior

curve = None if isinstance(psd_file or asd_file, Path | str) else noise_curve
network = gwlib.Network(sites, curve, f_low, psd_file=psd_file, asd_file=asd_file)
values = {"mass_1": mass_1, "mass_2": mass_2, "chi_1": chi_1, "chi_2": chi_2}
values |= {"iota": iota, "psi": psi, "ra": ra, "dec": dec}
values |= {"luminosity_distance": luminosity_distance} if luminosity_distance else {"snr": snr}
source = network.place(model, gwlib.Source(**values, extra=extra))
verification = gwlib.verify_derivatives(model, network, source, seed, checked_order)

# %%
chapter.check_physics(term=(term, -3 * sp.Symbol("dipole") / (224 * ETA * VELOCITY**7)))
if not verification.passed:
    raise ArithmeticError(
        f"derivatives up to checked_order={checked_order} failed verification: {verification}"
    )


def compute_time_shift_density(frequency):
    """Return the decrease of dt/df per unit of B, in s/Hz, at `frequency` in Hz.

    To first order in B it is v⁻² / (df/dt), with the leading-order chirp rate df/dt.
    """
    mass_seconds = source["total_mass"] * SOLAR_MASS_SECONDS
    velocity = (np.pi * mass_seconds * frequency) ** (1 / 3)
    return velocity**-2 * 5 * np.pi * mass_seconds**2 / (96 * source["eta"] * velocity**11)


time_without_dipole, time_with_unit_dipole = (
    model.compute_time({**source, "dipole": value}, np.array([f_low])).item()
    for value in (0.0, 1.0)
)
expected_time_shift = quad(compute_time_shift_density, f_low, np.inf)[0]
timing_error = abs((time_with_unit_dipole - time_without_dipole) / expected_time_shift - 1)
chapter.say(f"""
    The derivatives pass [the checks](derivatives.ipynb) up to order {checked_order}: all
    {sum(map(len, verification.identities.values()))} identities hold, and the largest relative
    difference from mpmath is {significant(max(map(max, verification.errors.values())), 1)}. That
    shows that they belong to our formula, but not that we typed the right one. For that, we compare
    how much the new term shortens the signal with a numerical integral of the chirp's rate.
""")
chapter.claim_range(
    "your_waveform",
    "The dipole term shortens the signal as its energy flux requires (relative difference)",
    key="duration",
    published="agree",
    computed=timing_error,
    at_most=1e-6,
)
chapter.scorecard()

# %% [markdown]
# ## Forecast, verdict and posterior
#
# Every call takes the new model as it would one of ours. A Fisher matrix needs nothing more. The
# others need a prior for $B$, and `ranges` gives the ends of a flat one. The data here have no
# noise.

# %% tags=["show-input"]
prior = gwlib.fitting_prior(model, network, source, ranges=ranges)
verdict = gwlib.fisher_verdict(model, network, source, prior)
data = gwlib.simulate_data(model, network, source, prior)
posterior = gwlib.sample_posterior(model, data, prior, seed, effective_samples)
without_term = gwlib.fisher_forecast(model, network, source, fixed=list(extra))

# %%
fisher = verdict.fisher
names = [name for name in fisher.sigma if name in (*fisher.parameters, "chi_eff")]
summary = posterior.summary(names)
errors = pd.DataFrame(
    {
        "fisher_sigma_dipole_known": pd.Series(without_term.sigma),
        "fisher_sigma": pd.Series(fisher.sigma),
        "corrected_sigma": verdict.corrected.sigma,
        "posterior_sigma": summary.sigma,
        "verdict": verdict.to_dataframe().verdict,
    },
    index=pd.Index(names, name="parameter"),
)
DISPLAYED_NAMES = [*extra, "chirp_mass", "eta", "chi_eff", "chi_1", "luminosity_distance", "ra"]
COLUMN_LABELS = {"fisher_sigma": "Fisher", "corrected_sigma": "Corrected"}
COLUMN_LABELS |= {"posterior_sigma": "Posterior", "verdict": "Verdict"}
display_table = errors.filter(DISPLAYED_NAMES, axis=0)[list(COLUMN_LABELS)]
display_table = display_table.rename(WITH_UNITS | {"dipole": "$B$"})
chapter.describe_columns(
    {
        "parameter": """The row's quantity. Masses are in solar masses, the distance in Mpc, the
            time in s and angles in rad; dipole is the strength B, which has no unit""",
        "fisher_sigma_dipole_known": "The Fisher error if B is known, in the quantity's unit",
        "fisher_sigma": "The Fisher error (one standard deviation), in the quantity's unit",
        "corrected_sigma": "The corrected forecast of that error, in the quantity's unit",
        "posterior_sigma": "The posterior's standard deviation, in the quantity's unit",
        "verdict": "Whether the Fisher error is safe, or else the cause of its failure",
        "dipole": "The strength B of the dipole radiation (no unit)",
    }
)
chapter.table(
    "your_waveform",
    errors.reset_index(),
    caption=rf"""Standard deviations for {mass_1:g} and {mass_2:g} $M_\odot$ at a network SNR of
        {fisher.snr:.1f}; [Conventions](conventions.md) defines the symbols. The verdict judges
        Fisher's by [the corrected forecast](corrected_method.ipynb), without the posterior. The
        data file has every parameter, and its Fisher error if $B$ is known.""",
    shown=display_table.rename(columns=COLUMN_LABELS).reset_index(names="Quantity"),
)
causes = [cause for cause in CAUSES if cause in display_table.verdict.to_numpy()]
chapter.say("\n".join(f"- **{cause.capitalize()}:** {CAUSES[cause]}." for cause in causes))

# %%
samples = posterior.samples(seed)
plotted = [name for name in ("dipole", "chirp_mass", "eta", "chi_1") if name in names]
correlation = samples.dipole.corr(samples.chirp_mass)
figure = gwlib.plot_corner(verdict, posterior, parameters=plotted)
figure.axes[len(plotted) - 1].set_xlabel("$B$")
chapter.figure(
    "your_waveform_corner",
    figure,
    samples[plotted],
    caption="""The posterior of the dipole's strength $B$ and of some of the binary's own
        parameters, with both forecasts. The Fisher forecast is centred on the truth.""",
    alt="A triangle of scatter plots, contours and histograms. "
    + chapter.conclusion(
        "The dipole and the chirp mass lie along a thin ridge.", holds=abs(correlation) > 0.8
    ),
)

# %% [markdown]
# ## What it means

# %%
low, high = summary.loc["dipole", ["low", "high"]]
dipole_errors, chirp_errors = errors.loc["dipole"], errors.loc["chirp_mass"]
fisher_ratio = dipole_errors.fisher_sigma / dipole_errors.posterior_sigma
chirp_error_growth = chirp_errors.fisher_sigma / chirp_errors.fisher_sigma_dipole_known
other_names = [name for name in fisher.parameters if name != "dipole"]
chapter.say(
    f"The posterior puts $B$ between {significant(low, 2)} and {significant(high, 2)}",
    "with 90% probability.",
    chapter.conclusion(
        "That is well inside the prior, so the data set this bound.",
        holds=max(-low, high) + 2 * dipole_errors.posterior_sigma < max_dipole,
        otherwise="That is near an edge of the prior, which may shape it.",
    ),
    chapter.conclusion(
        f"""Fisher's error of $B$ is {significant(fisher_ratio)} times the posterior's width, and
        the corrected error is {dipole_errors.corrected_sigma / dipole_errors.posterior_sigma:.2f}
        times that width.""",
        holds=np.isfinite(fisher_ratio),
    ),
    f"""The verdict {"calls" if dipole_errors.verdict == "safe" else "does not call"} that Fisher
    error safe. Of the other {len(other_names)} Fisher errors, it calls
    {(errors.verdict[other_names] == "safe").sum()} safe.""",
)
chapter.say(
    chapter.conclusion(
        f"""The new parameter has a price. It has a correlation of {significant(correlation)} with
        the chirp mass in the posterior, since both change the phase most at low frequencies. The
        added term multiplies the chirp mass's Fisher error by
        {significant(chirp_error_growth, 2)}.""",
        holds=abs(correlation) > 0.8 and 1.2 < chirp_error_growth < np.inf,
    )
)

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - Run `gwlib run your_waveform -p f_low 40`. How much of the bound came from below 40 Hz?
# - Put dipole radiation in the signal with `-p dipole 0.005`. Does the interval exclude zero?
# - Try a lighter binary with `-p mass_1 1.4 -p mass_2 1.4`. Why is its bound so much tighter?
# - In the notebook, add a term of your own to `term`, with its value in `extra` and its prior in
#   `ranges`. [Waveforms](waveforms.md) lists what a formula may use.
