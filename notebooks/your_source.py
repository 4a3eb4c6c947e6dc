# %% [markdown]
# # Can I trust Fisher for my source?
#
# This page answers for an example. To ask about your own binary, give one pair of masses, and one
# of `snr`, `luminosity_distance` and `redshift`:
#
# ```sh
# gwlib run your_source -p mass_1 36 -p mass_2 29 -p chi_1 0.3 -p snr 24
# ```
#
# [Other codes' names](formats.md#names) work too, as in `-p m1_source 30 -p q 0.8 -p z 0.2`.
# Plain papermill calls them unknown, but passes them on.
#
# For tilted spins, give [bilby's](conventions.md) `a_1`, `a_2`, `tilt_1`, `tilt_2`, `phi_12`,
# `phi_jl` and `theta_jn` in place of `chi_1`, `chi_2` and `iota`.
#
# Unless you name a `waveform`, black holes get IMRPhenomXPHM if their spins are tilted, and
# IMRPhenomXHM if they are aligned. A source with tides gets `phenom_d_tidal`. If the default cannot
# serve your source, `phenom_d` does, and the page says why. That is also the quick choice:
# `-p waveform phenom_d`.

# %%
from contextlib import suppress
from typing import Literal, Optional

import numpy as np
import pandas as pd
from IPython.display import display

import gwlib
from gwlib.binaries.parameters import MASSES
from gwlib.companion import source_report
from gwlib.companion.assumptions import describe_known_parameters, describe_prior, describe_signal
from gwlib.companion.chapter import Chapter
from gwlib.companion.columns import read_documented_columns
from gwlib.companion.corner import compute_sky_ellipse_probability, draw_sky_map
from gwlib.companion.kinds import (
    Amplitude,
    Arms,
    ColumnBySite,
    CurveBySite,
    CustomSites,
    Cutoff,
    DistancePrior,
    Earth,
    FixedNames,
    FlatRanges,
    FrequencyBySite,
    GaussianWidths,
    MassFrame,
    MaxSpin,
    Noise,
    NoiseFile,
    NonNegative,
    PNOrder,
    ReferenceFrequency,
    Samples,
    Seed,
    SpinPrior,
    WaveformName,
    Workers,
    whole_number,
)
from gwlib.companion.labels import SYMBOLS, WITH_UNITS
from gwlib.companion.text import format_caution
from gwlib.studies import random_stream, run_study
from gwlib.validity.verdict import CAUSES

PriorName, RunCount = Literal["fitting", "rodriguez"], whole_number(0, 100_000)
SourceValues = dict[str, float]

# %% tags=["parameters"]
mass_1: Optional[float] = None  # A mass in solar masses, detector frame; with no masses given, 10
mass_2: Optional[float] = None  # The other mass; with no masses given, 5
total_mass: Optional[float] = None  # Total mass, to pair with eta, mass_ratio or chirp_mass
chirp_mass: Optional[float] = None  # Chirp mass, to pair with eta, mass_ratio or total_mass
eta: Optional[float] = None  # Symmetric mass ratio, at most 0.25
mass_ratio: Optional[float] = None  # The lighter mass over the heavier, in place of eta
mass_1_source: Optional[float] = None  # mass_1 in the source's frame; needs a distance or redshift
mass_2_source: Optional[float] = None  # mass_2 in the source's frame
total_mass_source: Optional[float] = None  # total_mass in the source's frame
chirp_mass_source: Optional[float] = None  # chirp_mass in the source's frame
chi_1: Optional[float] = None  # Spin of body 1 along the orbit's axis, -1 to 1; by default 0
chi_2: Optional[float] = None  # The same for body 2; by default 0
a_1: Optional[float] = None  # Size of body 1's spin, from 0 to 1, in place of chi_1; by default 0
a_2: Optional[float] = None  # The same for body 2; by default 0
tilt_1: Optional[float] = None  # Angle of spin 1 from the orbit's axis, in rad; by default 0
tilt_2: Optional[float] = None  # The same for body 2; by default 0
phi_12: Optional[float] = None  # Azimuth of spin 2 from spin 1, in rad; by default 0
phi_jl: Optional[float] = None  # Azimuth of the orbit's axis about J, in rad; by default 0
lambda_1: Optional[float] = None  # Tidal deformability of body 1; by default 0, and no tides
lambda_2: Optional[float] = None  # The same for body 2; by default 0
snr: Optional[float] = None  # Network signal-to-noise ratio; with no distance given, 20
luminosity_distance: Optional[float] = None  # Distance in Mpc, in place of snr
redshift: Optional[float] = None  # Redshift, in place of snr or the distance
mass_frame: Optional[MassFrame] = None  # source or detector; by default mass_1 is the detector's
cosmology: str = "Planck15"  # The one of astropy's cosmologies that links redshift and distance
iota: Optional[float] = None  # Inclination in rad, from 0 to pi; by default 1.1
theta_jn: Optional[float] = None  # Inclination of J, the total angular momentum; by default 1.1
psi: Optional[float] = None  # Polarisation angle in rad; by default 0.7
ra: Optional[float] = None  # Right ascension in rad; by default 4
dec: Optional[float] = None  # Declination in rad, from -pi/2 to pi/2; by default 0.2
phi_0: Optional[float] = None  # Phase of the wave in rad; by default 2.6
phase: Optional[float] = None  # Orbital phase in rad, for LALSuite's models; by default phi_0
geocent_time: Optional[float] = None  # Arrival time at the Earth's centre, in s; by default 0
gmst: Optional[float] = None  # Greenwich mean sidereal time in rad; with no time given, 0
gps_time: Optional[float] = None  # GPS time in s, in place of gmst
source_values: SourceValues = {}  # The source's values by name, such as {m1_source: 30, q: 0.8}
waveform: Optional[WaveformName] = None  # Such as phenom_d; by default chosen for the source
reference_frequency: ReferenceFrequency = 20.0  # Where phase and tilted spins are defined, in Hz
pn_order: PNOrder = 3.5  # Post-Newtonian order of taylorf2's phase: 2 or 3.5
amplitude: Amplitude = "newtonian"  # taylorf2's amplitude: newtonian or energy_flux
cutoff: Cutoff = "template"  # Where a template ends: at its own frequency, or fixed at the signal's
sites: CustomSites = ["H1", "L1", "V1"]  # Detectors, such as K1, ET, ET_Sardinia_L, CE1 or your own
noise_curve: Optional[CurveBySite] = None  # One or by site; by default o4, or ET's or CE's own
psd_file: Optional[NoiseFile] = None  # Power spectral density to use in its place
asd_file: Optional[NoiseFile] = None  # Amplitude spectral density to use in its place
noise_column: Optional[ColumnBySite] = None  # Heading or number of the column to use in such a file
f_low: Optional[FrequencyBySite] = None  # Low cut-off in Hz, one or by site; by default the curve's
f_high: Optional[FrequencyBySite] = None  # High cut-off in Hz, likewise
time_before_merger: NonNegative = 0.0  # Time by which the data end before the merger, in s
earth: Earth = "auto"  # turning, still, or auto: turning if the signal is long enough to matter
arms: Arms = "auto"  # long, short, or auto: long where the light's travel time along them matters
noise: Noise = "zero"  # Noise added to the signal: zero or gaussian
prior: PriorName = "fitting"  # fitting, with edges far from the source, or the paper's: rodriguez
distance_prior: Optional[DistancePrior] = None  # volume or log; by default volume, unless rodriguez
spin_prior: SpinPrior = "isotropic"  # isotropic, or flat in each aligned spin
max_spin: Optional[MaxSpin] = None  # Largest spin; by default 0.99, or 0.05 for a slow neutron star
fixed: Optional[FixedNames] = None  # Parameters that are known exactly, such as ra,dec
priors: Optional[GaussianWidths] = None  # Gaussian widths about the truth, such as {iota: 0.07}
ranges: Optional[FlatRanges] = None  # Flat priors, such as {iota: [0.4, 0.6]}; not for Fisher
realisations: RunCount = 0  # Further posteriors in Gaussian noise, to see how far it moves a width
effective_samples: Samples = 2000  # Effective sample size that the posterior must reach
seed: Seed = 0  # Seed of the noise and of the sampler
workers: Optional[Workers] = None  # Local processes for the realisations; by default one a core
scheduler: Optional[str] = None  # Address of a Dask scheduler
output_dir: str = "output"  # Directory for the results

# %%
chapter = Chapter(
    "your_source", globals(), quick={"effective_samples": 500}, source_names=True, staged=True
)
source_report.check_spin_convention(source_values)
if source_values.keys() & {*MASSES[:4]}:  # unlike another code's m1, this page's mass_1 has a frame
    mass_frame = mass_frame or "detector"
chapter.describe_columns(read_documented_columns("The results"))
chapter.describe_columns(read_documented_columns("Results for one source"))

# %% [markdown]
# ## The computation
#
# First come the detectors and the source. The `example` fills in whatever `source_values` leaves
# out. [The answer](#the-answer) follows the code.

# %% tags=["show-input"]
options = {"f_high": f_high, "earth": earth, "arms": arms, "time_before_merger": time_before_merger}
options |= {"psd_file": psd_file, "asd_file": asd_file, "noise_column": noise_column}
network = gwlib.Network(sites, noise_curve, f_low, **options)

example = {"mass_1": 10, "mass_2": 5, "snr": 20, "iota": 1.1, "psi": 0.7, "ra": 4.0, "dec": 0.2}
example |= {"phi_0": 2.6, "reference_frequency": reference_frequency}
notes = []  # on how other codes' names were converted
source = gwlib.source_from(
    source_values, defaults=example, mass_frame=mass_frame, cosmology=cosmology, say=notes.append
)

# %% [markdown]
# The verdict holds the Fisher forecast and [the corrected one](corrected_method.ipynb). The
# selector picks the model, and replaces a default model with `phenom_d` if it fails.

# %% tags=["show-input"]
known = {"fixed": fixed, "priors": priors, "ranges": ranges}


def build_prior(model, source):
    options = {"spin_prior": spin_prior, "distance_prior": distance_prior, "max_spin": max_spin}
    if prior == "rodriguez":
        return gwlib.Prior(**{name: value for name, value in options.items() if value})
    return gwlib.fitting_prior(model, network, source, **options)


def compute_verdict(model, source):
    return gwlib.fisher_verdict(model, network, source, build_prior(model, source), **known)


selector = gwlib.ModelSelector(waveform, pn_order, amplitude, cutoff, reference_frequency)
selection = selector.select_model(source)
selection, source, verdict = selection.compute_verdict(network, source, compute_verdict)
model, source_prior = selection.model, build_prior(selection.model, source)

# %% [markdown]
# The posterior tests both forecasts. Afterwards `verdict` and `posterior` each [show as a
# table](api.md#reading-a-result), and `gwlib.plot_corner(verdict, posterior)` draws them.


# %% tags=["show-input"]
def sample_posterior(noise_rng, rng):
    data = gwlib.simulate_data(model, network, source, source_prior, noise_rng)
    return gwlib.sample_posterior(model, data, source_prior, rng, effective_samples, **known)


rng = random_stream(seed, "sampler")
try:
    posterior = sample_posterior(random_stream(seed, "noise") if noise == "gaussian" else None, rng)
except (ValueError, gwlib.ConvergenceError) as error:  # the verdict is still valid
    posterior, sampler_error = None, str(error)

# %% [markdown]
# Two further checks are optional. A SymPy model also gets [second-order terms](error_tables.ipynb)
# and [Vallisneri's criterion](suspects.ipynb). Any `realisations` repeat the posterior in noise.

# %% tags=["show-input"]
free, expansion, linear = list(verdict.fisher.parameters), None, None
if isinstance(model, gwlib.Waveform):
    expansion = gwlib.second_order(model, network, source, free, priors)
    surface_rng = random_stream(seed, "surface")
    linear = gwlib.linearity(model, network, source, surface_rng, parameters=free, priors=priors)


def compute_noisy_widths(_, rng):
    with suppress(gwlib.ConvergenceError):
        return sample_posterior(rng, rng).to_dataframe().sigma.to_dict()
    return {}


execution = {"seed": seed, "workers": workers, "scheduler": scheduler}
tasks = range(realisations if posterior else 0)
noisy_widths = run_study(compute_noisy_widths, tasks, name="noise realisations", **execution)

# %% [markdown]
# ## The answer

# %%
fisher, corrected = verdict.fisher, verdict.corrected
table = source_report.tabulate_errors(verdict, posterior, expansion, noise == "gaussian")
noisy_table = pd.DataFrame(noisy_widths, columns=table.index, dtype=float)
NOISY_QUANTILES = {"noisy_sigma_low": 0.05, "noisy_sigma_median": 0.5, "noisy_sigma_high": 0.95}
table[list(NOISY_QUANTILES)] = noisy_table.quantile(list(NOISY_QUANTILES.values())).T

trusted = [SYMBOLS[name] for name in free if table.safe[name]]
headline = f"{len(trusted)} of the {len(free)} Fisher errors can be trusted"
chapter.say(
    rf"""For masses of {source["mass_1"]:.4g} and {source["mass_2"]:.4g} $M_\odot$ at an SNR of
    {fisher.snr:.1f}, and with the {model.name} waveform, **{headline}**"""
    + (f": {', '.join(trusted)}." if trusted else "."),
    source_report.describe_failed_errors(verdict, table),
)
cautions = [f"The parameters were converted. {text}" for text in notes]
cautions += source_report.list_cautions(selection, network, source_prior, verdict, table)
if not posterior:
    cautions.append(
        "There is no posterior, so the verdict rests on the corrected forecast. The sampler said: "
        f"{sampler_error}.{'' if expansion else ' To try another model, use -p waveform phenom_d.'}"
    )
chapter.say("\n\n".join(map(format_caution, cautions)))

COLUMNS = {"verdict": "Verdict", "truth": "Truth", "fisher_sigma": "Fisher"}
COLUMNS |= {"corrected_sigma": "Corrected", "posterior_sigma": "Posterior"}
errors = table.assign(fisher_sigma=fisher.to_dataframe().sigma)[list(COLUMNS)]
errors = errors.dropna(axis=1, how="all").rename(columns=COLUMNS)
chapter.table(
    "your_source",
    table.reset_index().assign(**source_report.get_run_settings(selection, network, verdict)),
    caption=f"""The standard deviation of each quantity by each method.
        {f"The posterior is for {noise.replace('gauss', 'Gauss')} noise." if posterior else ""}
        A Fisher error is safe if it {"is" if posterior else "is expected to be"} within 20% of the
        posterior's, unless it is marked unmeasured, weak signal, uncalibrated, in-plane spin or not
        converged: any agreement would then be chance. The quantities from
        {SYMBOLS[fisher.derived[0]]} on follow from the free parameters. Any 90% sky area is judged
        by its radius, and ∞ means unconstrained. [Conventions](conventions.md) defines the symbols,
        and [File formats](formats.md#results-for-one-source) the columns of the file.""",
    shown=errors.replace("safe", "**safe**").rename(index=WITH_UNITS).reset_index(names="Quantity"),
)
REASONS = CAUSES | {"noise": "this realisation is unusual, and the forecast suits a typical one"}
reasons = {cause: why for cause, why in REASONS.items() if cause in table.cause.to_numpy()}
chapter.say("\n".join(f"- **{cause.capitalize()}:** {why}." for cause, why in reasons.items()))

errors = errors[[*errors.columns[1:], "Verdict"]].rename_axis(None)
chapter.tell(f"{model.name} in {', '.join(network.sites)} at SNR {fisher.snr:.1f}: {headline}.")
chapter.tell(errors.to_string(float_format="{:.3g}".format, na_rep="-"))
chapter.tell("\n".join([*(f"{cause}: {why}." for cause, why in reasons.items()), *cautions]))

# %% [markdown]
# ## What it assumes

# %%
chapter.say(
    describe_signal(model, network, fisher),
    "Masses are in the detector's frame unless they are marked src, and body 1 is the heavier.",
)
chapter.say(
    f"The prior is {describe_prior(source_prior, model.parameters)}.",
    describe_known_parameters(**known),
    r"The signal is the same at $(\phi_0 + \pi, \psi + \pi/2)$."
    if expansion
    else r"Apart from any higher modes, the signal is the same at $(\phi + \pi/2, \psi + \pi/2)$.",
    r"The table folds such copies on to one, so the range of $\psi$ is only $\pi/2$ rad.",
)

# %% [markdown]
# ## The posterior

# %%
AZIMUTHS, extrinsic = ["phi_12", "phi_jl"], model.extrinsic_parameters
bodies = [name for name in model.parameters[2:] if name not in AZIMUTHS]
CORNERS = {
    "": ("masses, phase and time", [*model.parameters[:2], *extrinsic[:2]]),
    "_bodies": ("symmetric mass ratio with the spins and any tides", bodies and ["eta", *bodies]),
    "_precession": ("effective spins and azimuths", ["chi_eff", "chi_p", *AZIMUTHS]),
    "_extrinsic": ("distance, orientation and sky position", extrinsic[2:]),
}
if not model.precessing:
    del CORNERS["_precession"]
sky_probability = np.nan
if posterior:
    samples = posterior.samples(rng)
    for suffix, (subject, names) in CORNERS.items():
        if plotted := [name for name in names if name in fisher.sigma]:  # the others are fixed
            chapter.figure(
                f"your_source_corner{suffix}",
                gwlib.plot_corner(verdict, posterior, parameters=plotted),
                samples[plotted],
                caption=f"""The posterior of the {subject}. The Fisher forecast is centred on the
                    truth, and where it is right, its ellipse holds nine points in ten. So should
                    the corrected forecast's contour. Angles are folded as in the table.""",
                alt=f"A triangle of scatter plots, contours and histograms of the {subject}.",
            )
    if "ra" in free:
        sky_probability = compute_sky_ellipse_probability(samples, fisher, source)
        coverage = f"The outlined Fisher 90% region holds {sky_probability:.0%} of it."
        coverage = chapter.conclusion(coverage, holds=np.isfinite(sky_probability))
        chapter.figure(
            "your_source_sky",
            draw_sky_map(samples, fisher, source),
            samples[["ra", "dec"]],
            caption=f"The posterior on the sky. {coverage}",
            alt="A map of the sky with the posterior samples and the true position.",
        )
else:
    chapter.say("This source has no posterior, for the reason given above.")

# %% [markdown]
# ## How far noise moves the widths

# %%
if converged_count := len(noisy_table.dropna(how="all")):
    noisy_ratios = table[list(NOISY_QUANTILES)].div(table.corrected_sigma, axis=0)
    noisy_ratios = noisy_ratios.set_axis(["5%", "Median", "95%"], axis=1).rename(index=SYMBOLS)
    chapter.describe_columns({"realisation": "The index of the realisation of noise"})
    chapter.table(
        "your_source_realisations",
        noisy_table.add_prefix("posterior_sigma_")
        .rename(columns={"posterior_sigma_sky_area_90": "posterior_sky_area_90"})
        .reset_index(names="realisation"),
        caption=f"""The posterior's width over the corrected forecast, in the {converged_count}
            of {realisations} realisations of Gaussian noise for which the sampler succeeded: its
            median, and its 5% and 95% quantiles. The file has the widths themselves.""",
        shown=noisy_ratios.reset_index(names="Quantity"),
    )
elif realisations:
    chapter.say("No posterior in noise could be found for this source.")
else:
    chapter.say("""No forecast can know the width that one stretch of noise will give. To see how
        much it varies, run this chapter with `-p realisations 20`.""")

# %% [markdown]
# ## What derivatives alone tell

# %%
if linear:
    chapter.say(f"""The source **{"passes" if linear.passes else "fails"}** Vallisneri's criterion:
        the signal is linear at {linear.fraction:.0%} of the points on its $1\\sigma$ surface, and
        90% are needed. The table below has the Fisher error (`bound`), the error and the bias to
        second order, and the SNR from which that order changes the error by less than 5%. An
        asterisk marks an expansion that has diverged. No SNR cures a cut-off, or a source that lies
        on an edge of the prior.""")
    display(expansion)
else:
    chapter.say(f"""Second-order terms and Vallisneri's criterion need a SymPy model, such as
        `phenom_d`, so they are left out for {model.name}.""")

# %% [markdown]
# ## The files

# %%
summary = {"snr": fisher.snr}
summary |= {f"snr_{site}": x for site, x in zip(network.sites, fisher.detector_snr, strict=True)}
summary |= {
    "sky_area_90": fisher.sky_area_90,
    "corrected_sky_area_90": corrected.sky_area_90,
    "posterior_sky_area_90": table.posterior_sigma.get("sky_area_90"),
    "posterior_in_sky_area": sky_probability,
    "linear_fraction": linear and linear.fraction,
    "linear": linear and linear.passes,
    "effective_samples": posterior and posterior.effective_samples,
    "calibrated": fisher.calibrated,
    "earth_turns": bool(network.turns(source)),
    "set_by_prior": corrected.set_by_prior,
}
chapter.data("your_source_summary", pd.DataFrame([summary]), caption="The SNRs and the sky areas.")

sentences = source_report.describe_verdicts(table.loc[free], REASONS)
chapter.describe_columns({"verdict": "Whether the Fisher error is safe, and if not, why"})
chapter.data("your_source_verdict", sentences, caption="Each verdict in words.")
if posterior:
    caption = f"The {len(samples)} equally weighted posterior samples."
    chapter.data("your_source_samples", samples, caption=caption)
    with suppress(ValueError):  # bilby lacks some of the models
        exported = gwlib.bilby_samples(posterior, rng)
        argument = "An argument of bilby's WaveformGenerator"
        chapter.describe_columns(dict.fromkeys(exported.attrs["waveform_arguments"], argument))
        chapter.describe_columns({"geocent_time": "The GPS time at the Earth's centre, in s"})
        caption = (
            "Such samples under bilby's names and [conventions](formats.md#samples-for-bilby)."
        )
        chapter.data("your_source_bilby_samples", exported, caption=caption)

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - Leave out the higher modes with `-p waveform phenom_d`. What becomes of the distance's error?
# - Tilt a spin with `-p mass_1 36 -p mass_2 18 -p a_1 0.7 -p tilt_1 1.2`.
# - See how far noise moves each width with `-p waveform phenom_d -p realisations 20`.
# - Assume slow spins with `-p waveform phenom_d -p max_spin 0.1`. Which errors shrink, and does
#   Fisher know?
# - Turn the binary face-on with `-p iota 0.1`, or keep two detectors with `-p sites H1,L1`.
# - Try neutron stars with
#   `gwlib run your_source -p mass_1 1.5 -p mass_2 1.3 -p lambda_1 250 -p lambda_2 600 -p f_low 23`.
# - Give the source a counterpart with `-p waveform phenom_d -p fixed ra,dec`. Does the distance
#   gain?
# - Meet the papers' cut-off with `-p waveform taylorf2 -p mass_1 36 -p mass_2 29`.
