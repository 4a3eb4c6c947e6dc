# %% [markdown]
# # Against real events
#
# Elsewhere in this book a forecast is judged by a simulation. LIGO and Virgo have also measured
# real binaries, in real noise. Would a forecast have told us how well? {cite:t}`dupletsa2025` put
# that question to the Fisher code GWFish, and found that priors matter most where the parameters
# are degenerate. Here we put it to the Fisher matrix with no prior, and to [the corrected
# forecast](corrected_method.ipynb), and ask how much of the signal's physics a forecast needs.
#
# The measurements are those of the catalogues GWTC-1, 2.1 and 3 {cite:p}`gwtc1,gwtc21,gwtc3`. We
# take them from the event table of the [Gravitational Wave Open Science Center](https://gwosc.org)
# (GWOSC), a service of the LIGO Scientific Collaboration, the Virgo Collaboration and KAGRA, under
# the [CC BY 4.0 licence](https://creativecommons.org/licenses/by/4.0/).
#
# Our copy is an undated snapshot of three releases: GWTC-1-confident for the first two observing
# runs, and GWTC-2.1-confident and GWTC-3-confident for the two halves of the third. GWOSC has since
# revised some entries. GW170818 and GW170823 pass a signal-to-noise threshold of 12 only by the
# snapshot's values, 12.0 and 12.2, which equal those of the GWTC-2.1 reanalysis. Their later GWTC-1
# entries give 11.3 and 11.5. `gwlib/companion/tables/gwtc.LICENCE.txt` has the details.

# %%
from importlib.resources import files
from typing import Optional

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import Samples, Seed, SpinPrior, Workers, number, whole_number
from gwlib.companion.labels import SYMBOLS, WITH_UNITS
from gwlib.companion.rodriguez import compute_bootstrap_error
from gwlib.companion.style import BLUE, GREEN, GREY, ORANGE, VERMILION, WIDTH, plain_ticks
from gwlib.companion.text import literal, significant
from gwlib.studies import random_stream, run_study

MinSnr, LowCutoff, Factor = number(8, 26.5), number(10, 40), number(1.01, 10)
SmallCount, RealisationCount = whole_number(1, 30), whole_number(2, 1000)
InPlaneSpin, EventCount = number(0, 0.6), whole_number(0, 30)

# %% tags=["parameters"]
least_snr: MinSnr = 12.0  # Least network SNR of an event
orientations: SmallCount = 1  # Sky positions and orientations that are tried for each event
gw190814_orientations: SmallCount = 5  # Those that are tried in the section on GW190814
in_plane_spin: InPlaneSpin = 0.0  # Component of each simulated spin in the orbit's plane
f_low: LowCutoff = 20.0  # Low cut-off, in Hz
spin_prior: SpinPrior = "isotropic"  # isotropic, or flat in each aligned spin
factor: Factor = 1.5  # A forecast agrees if it is within this factor of the measured width
checked_events: EventCount = 1  # Worst forecasts that are checked with posteriors
realisations: RealisationCount = 4  # Posteriors in Gaussian noise for each of those
effective_samples: Samples = 300  # Effective samples of each of those posteriors
seed: Seed = 0  # Seed of the orientations, the noise and the sampler
workers: Optional[Workers] = None  # Local processes; by default one for each core
scheduler: Optional[str] = None  # Address of a Dask scheduler
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter(
    "real_events",
    globals(),
    quick={
        "least_snr": 26.0,
        "gw190814_orientations": 1,
        "realisations": 2,
        "effective_samples": 100,
    },
    staged=True,
)

# %% [markdown]
# ## From a row of the table to a source
#
# The table gives each event's network signal-to-noise ratio (SNR) and redshift $z$. It also gives a
# median and a 90% interval for five quantities: the masses $m_1$ and $m_2$, the chirp mass
# $\mathcal{M}_c$, the effective spin $\chi_\text{eff}$ and the luminosity distance $D$
# ([definitions](conventions.md)). The medians say which source to simulate. The intervals are used
# only to judge the result. The cell below fills in the rest with these assumptions.
#
# - **Masses.** The table's are in the source's frame, marked "src". A detector sees them multiplied
#   by $1 + z$. We convert our errors back, so they include the error of $z$. We leave out events
#   with a likely neutron star, since the table gives no tides.
# - **Spins.** Each spin's component along the orbit's axis equals $\chi_\text{eff}$. The table has
#   no components in the orbit's plane. By default we set them to zero, so that the simulated signal
#   does not precess: {cite:t}`hoy2024` find substantial evidence of precession in only one of these
#   events, GW200129_065458. A precessing analysis must still allow for them.
# - **Detectors.** The table does not say which were observing. We take both LIGO sites, and Virgo
#   from August 2017, each with [a measured noise curve of that run](detectors.md).
# - **Sky position and orientation.** These are not in the table either. We draw them isotropically,
#   place each draw at the event's SNR, and keep the one in a hundred that then lies nearest to the
#   event's distance.

# %% tags=["show-input"]
catalogue = pd.read_csv(files("gwlib") / "companion/tables/gwtc.csv", index_col="event")
events = catalogue[(catalogue.snr >= least_snr) & (catalogue.mass_2_source > 2.2)]
O2_START, VIRGO_START, O3_START = 1_164_556_817, 1_185_580_818, 1_238_166_018  # GPS times


def build_network(event):
    sites = ["H1", "L1", "V1"] if event.gps_time >= VIRGO_START else ["H1", "L1"]
    run = "o3" if event.gps_time >= O3_START else "o2" if event.gps_time >= O2_START else "o1"
    return gwlib.Network(sites, run, f_low)


def draw_sources(event, count):
    parameters = gwlib.named_waveform("IMRPhenomXP").parameters  # to draw the spins' azimuths too
    angles = gwlib.Prior().draw(100 * count, random_stream(seed, event.name), parameters)
    spin, tilt = np.hypot(in_plane_spin, event.chi_eff), np.arctan2(in_plane_spin, event.chi_eff)
    masses = {name: event[f"{name}_source"] * (1 + event.redshift) for name in ("mass_1", "mass_2")}
    draws = angles.replace(**masses, a_1=spin, a_2=spin, tilt_1=tilt, tilt_2=tilt, snr=event.snr)
    distances = build_network(event).place(gwlib.phenom_d(), draws)["luminosity_distance"]
    return draws.take(abs(np.log(distances / event.luminosity_distance)).argsort()[:count])


# %% [markdown]
# ## Forecast and measured widths
#
# The catalogues' analyses all allowed the spins to precess. For black holes, GWTC-2.1 and GWTC-3
# mixed the samples of IMRPhenomXPHM and SEOBNRv4PHM, which also have higher modes. GWTC-1 mixed
# those of IMRPhenomPv2 and SEOBNRv3, which have only the quadrupole. We forecast each event with
# three [models](waveforms.md), of which the last has the same physics as the event's own analysis.
#
# A *width* is the length of a 90% interval, from the 5% to the 95% quantile. For a Fisher error
# $\sigma$ it is $3.29\,\sigma$. The corrected forecast has its own quantiles, under a prior that is
# flat in the detector-frame masses and in Euclidean volume.

# %% tags=["show-input"]
QUANTITIES = ["chirp_mass_source", "mass_1_source", "mass_2_source", "chi_eff"]
QUANTITIES += ["luminosity_distance"]
parallel = {"workers": workers, "scheduler": scheduler}


def select_models(event):
    precessing_name = "IMRPhenomXPHM" if event.gps_time >= O3_START else "IMRPhenomXP"
    return {
        "dominant mode": gwlib.phenom_d(),
        "higher modes": gwlib.named_waveform("IMRPhenomXHM"),
        "precessing": gwlib.named_waveform(precessing_name),
    }


def forecast_widths(task):
    model, network, source = task
    corrected = gwlib.corrected_forecast(model, network, source, spin_prior=spin_prior)
    table, fisher = corrected.to_dataframe(), corrected.fisher.to_dataframe()
    columns = {"fisher_width_90": 3.29 * fisher.sigma, "fisher_converged": fisher.converged}
    columns |= {
        "corrected_width_90": table.high - table.low,
        "corrected_converged": table.converged,
    }
    return pd.DataFrame(columns).loc[QUANTITIES]


# %% [markdown]
# This cell runs those forecasts, and puts the measured widths beside them.


# %% tags=["show-input"]
def compare_widths(events, count):
    tasks = {
        (name, orientation, physics): (model, build_network(event), source)
        for name, event in events.iterrows()
        for orientation, source in enumerate(draw_sources(event, count).each())
        for physics, model in select_models(event).items()
    }
    results = run_study(forecast_widths, tasks.values(), name="events", **parallel)
    levels = ["event", "orientation", "physics", "quantity"]
    table = pd.concat(results, keys=list(tasks), names=levels).reset_index()
    measured = {name: events[f"{name}_upper"] - events[f"{name}_lower"] for name in QUANTITIES}
    table["measured_width_90"] = [measured[row.quantity][row.event] for row in table.itertuples()]
    for method in ("fisher", "corrected"):
        table[f"{method}_over_measured"] = table[f"{method}_width_90"] / table.measured_width_90
    return table, tasks


widths, event_tasks = compare_widths(events, orientations)
print(widths.groupby("physics").corrected_over_measured.median())

# %%
models = select_models(catalogue.loc["GW190814"])
book_models = [gwlib.phenom_d(), *map(gwlib.named_waveform, ["IMRPhenomXHM", "IMRPhenomXPHM"])]
chapter.check_physics(models=(list(models.values()), book_models))
DOMINANT, HIGHER, PRECESSING = "dominant mode", "higher modes", "precessing"
METHOD_LABELS = {"fisher": "Fisher", "corrected": "Corrected"}
# The ratios of forecast to measured widths: a row for each (event, quantity), and a column for each
# (method, physics). Each is the median over the orientations.
ratios = pd.concat(
    {
        method: widths.pivot_table(
            f"{method}_over_measured", ["event", "quantity"], "physics", "median", sort=False
        )
        for method in METHOD_LABELS
    },
    axis=1,
).drop(columns=[("fisher", PRECESSING)])
agrees = np.log(ratios).abs() <= np.log(factor)
median_ratios, shares = ratios.groupby("quantity", sort=False).median(), agrees.mean()
best = "corrected", PRECESSING

# %%
SERIES = {
    ("fisher", DOMINANT): {"marker": "x", "color": VERMILION},
    ("fisher", HIGHER): {"marker": "+", "color": GREEN},
    best: {"marker": "o", "color": BLUE, "ms": 3.5},
}
figure, panels = plt.subplots(2, 3, figsize=(WIDTH, 5.6))
for axes, quantity in zip(panels.flat, QUANTITIES, strict=False):
    measured = events[f"{quantity}_upper"] - events[f"{quantity}_lower"]
    limits = np.array([measured.min() / 1.5, measured.max() * 1.5])
    axes.fill_between(limits, limits / factor, limits * factor, color=GREY, alpha=0.25, linewidth=0)
    for (method, physics), style in SERIES.items():
        forecast = ratios[method, physics].xs(quantity, level="quantity")[events.index] * measured
        axes.loglog(
            measured, forecast, ls="", label=f"{METHOD_LABELS[method]},\n{physics}", **style
        )
        infinite = measured[np.isinf(forecast)]
        top = {"transform": axes.get_xaxis_transform(), "color": style["color"]}
        axes.plot(infinite, np.full(len(infinite), 0.97), "^", **top)
    axes.set(title=WITH_UNITS[quantity], xlim=limits, ymargin=0.12)
    for axis, (low, high) in ((axes.xaxis, limits), (axes.yaxis, axes.get_ylim())):
        plain_ticks(axis, (1,) if high > 100 * low else (1, 3))
panels[-1, -1].axis("off")
panels[-1, -1].legend(*panels[0, 0].get_legend_handles_labels(), loc="center")
figure.supxlabel("Measured 90% width", size="medium")
figure.supylabel("Forecast 90% width", size="medium")
chapter.describe_columns(
    {
        "event": "The event's name in the catalogue",
        "orientation": "The index of the simulated sky position and orientation",
        "physics": "What the model includes: the dominant mode, higher modes, or precession",
        "quantity": "The quantity whose width is given",
        "*_width_90": "That 90% interval's length, in solar masses or Mpc; chi_eff has no unit",
        "fisher_converged": "Whether the Fisher error is independent of the finite-difference step",
        "corrected_converged": "Whether the corrected forecast had enough effective samples",
        "*_over_measured": "That forecast's 90% width over the measured one",
        "method": "fisher, with no prior, or corrected",
        "events_agreeing": f"The number of events forecast to within a factor of {factor:g}",
    }
)
chapter.figure(
    "real_event_widths",
    figure,
    widths,
    caption=f"""Forecast against measured widths, for the {len(events)} events with an SNR of
        {least_snr:g} or more. The band is a factor of {factor:g} either way, and a triangle marks
        an infinite Fisher error. The measured widths are GWOSC's (CC BY 4.0).""",
    alt="Five panels of forecast against measured width. "
    + chapter.conclusion(
        "Most corrected forecasts lie in the band, and most Fisher widths lie above it.",
        holds=shares[best] > 0.5 and (ratios.fisher > factor).mean(axis=None) > 0.5,
    ),
)

# %%
statistics = {
    "median_over_measured": median_ratios,
    "events_agreeing": agrees.groupby("quantity").sum(),
}
summary = pd.DataFrame({name: table.unstack() for name, table in statistics.items()})
summary = summary.rename_axis(["method", "physics", "quantity"])
cells = summary.apply(lambda row: f"{significant(row.iloc[0], 2)} ({row.iloc[1]:.0f})", axis=1)
grid = cells.unstack().loc[list(METHOD_LABELS), QUANTITIES].rename(columns=SYMBOLS)
grid.index = [f"{METHOD_LABELS[method]}, {physics}" for method, physics in grid.index]
chapter.table(
    "real_event_agreement",
    summary.reset_index(),
    caption=f"""The median ratio of each forecast's width to the measured one. In brackets is the
        number of the {len(events)} events for which that ratio is within a factor of {factor:g} of
        one.""",
    shown=grid.reset_index(names="Forecast"),
)

# %%
fisher_ratios = median_ratios.fisher.drop("chi_eff")
is_infinite = np.isinf(ratios["fisher", DOMINANT]).groupby("event").any()
unconstrained = events.loc[is_infinite.index[is_infinite]]
is_converged = widths.groupby("physics").fisher_converged.mean()
finding = chapter.conclusion(
    f"""For {len(events)} observed mergers with an SNR of {least_snr:g} or more, {shares[best]:.0%}
    of the corrected widths in mass, effective spin and distance are within a factor of {factor:g}
    of the published ones. That is with a precessing model, like the published analyses. A Fisher
    matrix with no prior achieves that for {shares["fisher", DOMINANT]:.0%} of the widths with the
    dominant mode alone, and for {shares["fisher", HIGHER]:.0%} with higher modes.""",
    holds=shares[best] > shares["fisher"].max(),
)
chapter.keep(finding=finding)
chapter.say(finding)
chapter.say(
    chapter.conclusion(
        f"""**What the dominant mode misses.** With it alone, the median Fisher widths of the masses
        and the distance are {significant(fisher_ratios[DOMINANT].min(), 2)} to
        {significant(fisher_ratios[DOMINANT].max(), 2)} times the measured ones. The masses trade
        against the spins, and the distance against the inclination. Higher modes depend differently
        on the mass ratio and the inclination, and bring those ratios down to between
        {significant(fisher_ratios[HIGHER].min(), 2)} and
        {significant(fisher_ratios[HIGHER].max(), 2)}.""",
        holds=fisher_ratios[DOMINANT]
        .between(factor * fisher_ratios[HIGHER], np.inf, "neither")
        .all(),
    ),
    chapter.conclusion(
        f"""Higher modes matter far less to the corrected forecast, in which the prior already
        limits the spins and the inclination: {shares["corrected", DOMINANT]:.0%} of its widths
        agree if it has the dominant mode alone, and {shares["corrected", HIGHER]:.0%} if it has
        higher modes.""",
        holds=abs(shares["corrected", HIGHER] - shares["corrected", DOMINANT])
        < (shares["fisher", HIGHER] - shares["fisher", DOMINANT]) / 2,
    ),
    chapter.conclusion(
        """So for a typical event the fuller models do not improve the corrected forecast. They
        narrow its widths, of which the median then lies further below the measured one.""",
        holds=shares["corrected"].idxmax() == DOMINANT
        and ratios[best].median() < ratios["corrected", DOMINANT].median() < 1,
    ),
)
chapter.say(
    chapter.conclusion(
        f"""Before Virgo joined ({len(unconstrained)} of these events), the dominant mode's Fisher
        error of the distance is infinite, and so are those of the source-frame masses. Two sites
        each measure an amplitude, a phase and a time, and those six numbers cannot fix seven
        unknowns: the distance, the time, the phase and four angles.""",
        holds=0 < len(unconstrained) == (events.gps_time < VIRGO_START).sum()
        and (unconstrained.gps_time < VIRGO_START).all(),
    ),
    f"""The table omits the precessing Fisher errors, which [seldom
    converge](waveforms.md#special-sources-and-limits) if the spins are aligned. Here
    {is_converged[PRECESSING]:.0%} of them have converged, against {is_converged[HIGHER]:.0%} of
    those with higher modes alone, and {widths.corrected_converged.mean():.0%} of the corrected
    forecasts.""",
)

# %% [markdown]
# ## Does GW190814 agree?
#
# GW190814 has very unequal masses, and its signal has measurable higher modes {cite:p}`hoy2021`.
# Their strength depends on the inclination, so this cell tries several orientations.

# %% tags=["show-input"]
unequal_widths, _ = compare_widths(catalogue.loc[["GW190814"]], gw190814_orientations)
by_model = unequal_widths.groupby(["physics", "quantity"]).corrected_over_measured
unequal_ratios = by_model.agg(["median", "min", "max"])

# %%
cells = unequal_ratios.apply(lambda row: "{:.2f} ({:.1f} to {:.1f})".format(*row), axis=1)
grid = cells.unstack("physics").loc[QUANTITIES].rename(index=SYMBOLS, columns=str.capitalize)
chapter.table(
    "real_event_gw190814",
    unequal_widths,
    caption=f"""The ratio of GW190814's corrected widths to its measured ones. Each entry is the
        median over {gw190814_orientations} orientations, with their range in brackets.""",
    shown=grid.reset_index(names="Quantity"),
)

# %%
unequal_medians = unequal_ratios["median"].unstack("physics")
unequal_agrees = np.log(unequal_medians).abs() <= np.log(factor)
primary, distance = unequal_medians.loc["mass_1_source"], unequal_medians.loc["luminosity_distance"]
chapter.say(
    f"""With {models[DOMINANT].name}, the forecast width of the heavier mass is
    {primary[DOMINANT]:.1f} times the measured one, and that of the distance
    {distance[DOMINANT]:.1f} times. With {models[HIGHER].name} these ratios are
    {primary[HIGHER]:.1f} and {distance[HIGHER]:.1f}, and with {models[PRECESSING].name} they are
    {primary[PRECESSING]:.1f} and {distance[PRECESSING]:.1f}.""",
    chapter.conclusion(
        f"So with the last model all five widths agree, to within a factor of {factor:g}.",
        holds=unequal_agrees[PRECESSING].all(),
        otherwise=f"Even with the last model, some width is off by over a factor of {factor:g}.",
    ),
    chapter.conclusion(
        """Higher modes alone are not enough, although the simulated signal does not precess. The
        absence of precession is itself a measurement: it limits the heavier body's spin in the
        orbit's plane. Under an isotropic prior that also disfavours a large spin along the axis,
        which is what the mass ratio trades against.""",
        holds=in_plane_spin == 0
        and spin_prior == "isotropic"
        and models[PRECESSING].precessing
        and unequal_agrees.loc["mass_1_source", [HIGHER, PRECESSING]].tolist() == [False, True],
    ),
)

# %% [markdown]
# ## Do we promise too much for heavy binaries?
#
# A forecast promises too much if its width is below the measured one. This cell divides the events
# at a total mass of 50 $M_\odot$ in the detector's frame, above which the merger holds much of the
# SNR.

# %% tags=["show-input"]
total_masses = (events.mass_1_source + events.mass_2_source) * (1 + events.redshift)
widths["mass_group"] = np.where(total_masses[widths.event] > 50, "heavy", "light")
by_mass = widths.groupby(["mass_group", "physics", "quantity"]).corrected_over_measured
mass_trend = by_mass.median().to_frame("median_over_measured")

# %%
# One value for each event, since its orientations share the measured width.
mass_trend["standard_error"] = by_mass.apply(
    lambda values: compute_bootstrap_error(values.groupby(widths.event).median(), np.median)
)
cells = mass_trend.apply(lambda row: "{:.2f} ± {:.2f}".format(*row).removesuffix(" ± nan"), axis=1)
grid = cells.unstack()[QUANTITIES].rename(columns=SYMBOLS)
grid.index = [f"{group.capitalize()}, {physics}" for group, physics in grid.index]
chapter.describe_columns(
    {
        "mass_group": "heavy or light: above or below 50 solar masses in the detector's frame",
        "standard_error": "That of the median, from a bootstrap over the events",
    }
)
chapter.table(
    "real_event_mass_trend",
    mass_trend.reset_index(),
    caption=f"""The median ratio of the corrected to the measured width, with its standard error,
        for the {(total_masses > 50).sum()} heavy and the {(total_masses <= 50).sum()} light
        events.""",
    shown=grid.reset_index(names="Events and model"),
)

# %%
heavy, heavy_error = (mass_trend.loc["heavy", name].unstack("physics") for name in mass_trend)
is_too_narrow = heavy[PRECESSING] + 2 * heavy_error[PRECESSING] < 1
chapter.say(
    rf"""For the heavy events, the median ratio for $\chi_\text{{eff}}$ is
    {heavy.loc["chi_eff", DOMINANT]:.2f} with the dominant mode, and
    {heavy.loc["chi_eff", PRECESSING]:.2f} with precession.""",
    chapter.conclusion(
        f"""So we still promise too much. With precession, the median ratio is over two standard
        errors below one for {is_too_narrow.sum()} of the {len(heavy)} quantities, and the lowest is
        {heavy[PRECESSING].min():.2f}.""",
        holds=is_too_narrow.any(),
    ),
    """The published intervals include what we leave out: real noise, uncertain calibration, and the
    differences between two waveform models. Those from the third observing run also have another
    prior on the distance, flat in comoving volume and source-frame time. Nothing here tests which
    of these matters for a typical event.""",
)

# %% [markdown]
# Could noise explain the worst miss that remains? This cell samples posteriors with the precessing
# model for the events whose corrected forecast is furthest off: one without noise, and several in
# Gaussian noise.


# %% tags=["show-input"]
def sample_width(task, rng):
    model, network, source, quantity, has_noise = task
    prior = gwlib.fitting_prior(model, network, source, spin_prior=spin_prior)
    data = gwlib.simulate_data(model, network, source, prior, rng if has_noise else None)
    try:
        posterior = gwlib.sample_posterior(model, data, prior, rng, effective_samples)
    except ValueError, gwlib.ConvergenceError:  # the SNR is below 11, or the sampler failed
        return np.nan
    summary = posterior.summary([quantity])
    return (summary.high - summary.low).item()


ranked = widths[widths.physics == "precessing"]
ranked = ranked.sort_values("corrected_over_measured", key=lambda ratio: -abs(np.log(ratio)))
misses = ranked.drop_duplicates("event").head(checked_events)
tasks = [
    (*event_tasks[row.event, row.orientation, row.physics], row.quantity, has_noise)
    for row in misses.itertuples()
    for has_noise in [False] + [True] * realisations
]
sampled_widths = run_study(sample_width, tasks, name="worst misses", seed=seed, **parallel)

# %%
sampled = pd.DataFrame(np.reshape(sampled_widths, (-1, 1 + realisations)), misses.index)
checks = misses[["event", "quantity", "measured_width_90", "corrected_width_90"]].assign(
    noise_free_width_90=sampled.pop(0),
    least_noisy_width_90=sampled.min(axis=1),
    greatest_noisy_width_90=sampled.max(axis=1),
    noisy_posteriors=sampled.count(axis=1),
)
headings = ["Measured", "Corrected", "No noise", "Noisy, least", "Noisy, greatest"]
grid = checks.filter(like="_width_90").set_axis(headings, axis=1)
grid.index = [f"{literal(row.event)}, {WITH_UNITS[row.quantity]}" for row in checks.itertuples()]
chapter.describe_columns({"noisy_posteriors": "The number of posteriors in noise that converged"})
chapter.table(
    "real_event_misses",
    checks,
    caption=f"""The worst 90% width of each event that was checked. The last three columns are from
        our posteriors: one with no noise, and the extremes of {realisations} in Gaussian noise.""",
    shown=grid.reset_index(names="Width"),
)

# %%
sampler_difference = (grid["Corrected"] / grid["No noise"] - 1).abs().max(skipna=False)
min_noisy_factor = np.maximum(
    grid["Noisy, least"] / grid["Measured"], grid["Measured"] / grid["Noisy, greatest"]
).min(skipna=False)
chapter.say(
    chapter.conclusion(
        f"""The corrected forecast is within {sampler_difference:.0%} of the posterior without
        noise, so its short run of the sampler is not the main cause.""",
        holds=sampler_difference < 0.25,
        otherwise="This run does not confirm the worst forecasts with posteriors without noise.",
    ),
    f"""In noise, every width is still off by a factor of {np.floor(10 * min_noisy_factor) / 10:.1f}
    or more. That points to our assumptions about the event, such as its orientation, its spins or
    its detectors. But {realisations} realisations cannot rule out rare noise, and we chose the
    worst of {len(events)} events."""
    if min_noisy_factor > 1.2
    else "This run does not rule out the noise as the cause.",
)

# %% [markdown]
# ## Noisy derivatives make a Fisher matrix too hopeful
#
# LALSuite's models have no exact derivatives, so a Fisher code takes finite differences. Any error
# in a difference acts as a feature of the signal that no other parameter can imitate. It breaks
# degeneracies, and passes for information. This cell computes a Fisher matrix from plain central
# differences for a source like GW190412, and divides its errors by gwlib's. IMRPhenomXAS is the
# dominant mode of IMRPhenomXHM. The step is relative for a parameter above one, and otherwise
# absolute.

# %% tags=["show-input"]
event = catalogue.loc["GW190412"]
network, frequency = build_network(event), np.arange(f_low, 1024, 0.25)  # Hz
whitening = np.sqrt([4 * 0.25 / curve.psd(frequency) for curve in network.curves])
step_tables, is_reference_converged = {}, {}
for model in map(gwlib.named_waveform, ["IMRPhenomXHM", "IMRPhenomXAS"]):
    source = network.place(model, draw_sources(event, 1).take(0))
    reference = gwlib.fisher_forecast(model, network, source)
    is_reference_converged[model.name] = all(reference.converged.values())
    truth = {name: source[name] for name in reference.parameters}
    for step in np.logspace(-9, -2, 15):
        derivatives = []
        for name, value in truth.items():
            shift = step * max(1, abs(value))
            pair = gwlib.Source(**truth | {name: [value + shift, value - shift]})
            above, below = network.strain(model, pair, frequency) * whitening
            derivatives.append((above - below).ravel() / (2 * shift))
        fisher = np.real(np.conj(derivatives) @ np.transpose(derivatives))
        sigma = pd.Series(np.sqrt(np.diag(np.linalg.inv(fisher))), list(truth))
        step_tables[model.name, step] = sigma / pd.Series(reference.sigma)
print(is_reference_converged)

# %%
COLOURS = {"chirp_mass": BLUE, "eta": VERMILION, "chi_1": GREEN, "luminosity_distance": ORANGE}
step_ratios = pd.DataFrame(step_tables).T[list(COLOURS)].rename_axis(["waveform", "step"])
figure, panels = plt.subplots(1, 2, figsize=(WIDTH, 3.4), sharey=True)
for axes, name in zip(panels, is_reference_converged, strict=False):
    axes.axhline(1, color="black", linestyle=":", linewidth=1)
    for parameter, colour in COLOURS.items():
        axes.semilogx(
            step_ratios.loc[name, parameter], ".-", color=colour, label=SYMBOLS[parameter]
        )
    axes.set(title=name, xlabel="Finite-difference step")
panels[0].set(ylabel="Error over gwlib's", ylim=(0, None))
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
chapter.describe_columns(
    {
        "waveform": "The model",
        "step": "The step of the central differences, times the parameter if that exceeds one",
        "sigma_over_gwlib_*": "That parameter's Fisher error at this step, over gwlib's",
    }
)
chapter.figure(
    "real_event_steps",
    figure,
    step_ratios.add_prefix("sigma_over_gwlib_").reset_index(),
    caption="""Fisher errors from plain central differences, over those from gwlib, for a source
        like GW190412. Below the dotted line, the forecast is more hopeful than gwlib's.""",
    alt="Two panels, each with the ratios of four parameters against the step.",
)

# %%
noisy_name, smooth_name = list(is_reference_converged)[:2]
noisy_ratios, smooth_ratios = step_ratios.loc[noisy_name], step_ratios.loc[smooth_name]
good_steps = noisy_ratios.index[(abs(noisy_ratios - 1) < 0.05).all(axis=1)]
small_step_ratios = noisy_ratios[noisy_ratios.index < good_steps.min()]
chapter.say(
    chapter.conclusion(
        f"""With {noisy_name}, all four errors are within 5% of gwlib's at only {len(good_steps)} of
        the {len(noisy_ratios)} steps. At smaller steps the model's numerical noise takes over, and
        an error falls as low as {small_step_ratios.min(axis=None):.2f} times gwlib's.
        {smooth_name} is smooth enough for the smallest step. At the largest step the differences
        are no longer derivatives, and both models give errors that are mostly too small.""",
        holds=all(is_reference_converged.values())
        and small_step_ratios.min(axis=None) < 0.8
        and (abs(smooth_ratios.iloc[0] - 1) < 0.05).all()
        and max(noisy_ratios.iloc[-1].median(), smooth_ratios.iloc[-1].median()) < 0.8,
    ),
    """Nothing in a single Fisher matrix reveals a bad step. gwlib divides the fast phase out of
    each harmonic, so that it can take large steps, and [computes each error
    twice](waveforms.md#convergence). `Forecast.converged` says whether the two agree.""",
)

# %% [markdown]
# ## A standard siren
#
# A signal measures its source's distance, and the host galaxy gives the redshift. For a nearby
# source the Hubble constant is then $H_0 = cz/D$, so its relative error is at least that of $D$.
# This cell forecasts the distance of neutron stars like GW170817. It takes their masses and
# distance from the table, and assumes the tides and the orientation. A counterpart fixes the sky
# position. A jet constrains the inclination, which we try as a Gaussian prior and as a flat range.

# %% tags=["show-input"]
event = catalogue.loc["GW170817"]
siren = gwlib.Source(
    **event[["mass_1_source", "mass_2_source", "luminosity_distance", "gps_time"]],
    **{"lambda_1": 300, "lambda_2": 600, "iota": 2.6, "psi": 0.7, "ra": 3.446, "dec": -0.408},
)
knowledge = {
    "sky position": {"fixed": ["ra", "dec"]},
    "sky, and ι to 0.07 rad": {"fixed": ["ra", "dec"], "priors": {"iota": 0.07}},
    "sky, and ι in a range": {"fixed": ["ra", "dec"], "ranges": {"iota": (2.4, 2.8)}},
}
siren_forecasts = {
    name: gwlib.corrected_forecast(gwlib.phenom_d_tidal(), build_network(event), siren, **options)
    for name, options in knowledge.items()
}

# %%
DISTANCE = "luminosity_distance"
sirens = pd.DataFrame(
    {
        "known": name,
        "sigma_luminosity_distance": forecast.fisher.sigma[DISTANCE],
        "corrected_sigma_luminosity_distance": forecast.sigma[DISTANCE],
        "corrected_width_90": forecast.high[DISTANCE] - forecast.low[DISTANCE],
    }
    for name, forecast in siren_forecasts.items()
)
siren_snr = next(iter(siren_forecasts.values())).fisher.snr
headings = ["Known already", r"Fisher $\sigma$", r"Corrected $\sigma$", "Corrected 90% width"]
chapter.describe_columns({"known": "What is known about the source apart from the signal"})
chapter.table(
    "standard_siren",
    sirens,
    caption=f"""The error of the distance, in Mpc, for neutron stars at {siren[DISTANCE]:.0f} Mpc
        with an SNR of {siren_snr:.0f}. A Fisher matrix cannot use a range, and ignores it.""",
    shown=sirens.set_axis(headings, axis=1),
)

# %%
located, with_jet = (sirens.iloc[index, 1:3] / siren[DISTANCE] for index in (0, 1))
chapter.say(
    f"""GW170817 itself had an SNR of {event.snr:.0f}, and its measured 90% width is
    {event.luminosity_distance_upper - event.luminosity_distance_lower:.0f} Mpc.""",
    chapter.conclusion(
        f"""With only the sky position known, the corrected error of the distance is
        {located.iloc[1]:.0%}, where the Fisher matrix says {located.iloc[0]:.0%}. The Gaussian
        prior breaks the degeneracy of the distance with the inclination, and the two errors become
        {with_jet.iloc[1]:.1%} and {with_jet.iloc[0]:.1%}. That prior is centred on the true
        inclination, so the forecast omits any bias from a wrong model of the jet.""",
        holds=located.iloc[0] > located.iloc[1] > factor * with_jet.max(),
    ),
)

# %% [markdown]
# ## What it means

# %%
chapter.say(
    chapter.conclusion(
        f"""At the SNRs of these events, {events.snr.min():.0f} to {events.snr.max():.0f}, a Fisher
        matrix with no prior predicts at most {shares["fisher"].max():.0%} of the published widths,
        even with higher modes. The corrected forecast with precession does better: for each of the
        five quantities, its median ratio to the published width lies between
        {median_ratios[best].min():.2f} and {median_ratios[best].max():.2f}.""",
        holds=shares["fisher"].max() < shares[best]
        and np.log(median_ratios[best]).abs().max() < np.log(factor),
    ),
    """This is a coarse test. The table rounds some intervals to one digit, a median is not the true
    source, and our orientation is not the event's. Each event had its own noise curves and, in some
    cases, fewer detectors than we assume. The test says nothing about sky areas, or about future
    detectors' louder signals.""",
)

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - Make the simulated signals precess, for the loudest events, with
#   `gwlib run real_events -p least_snr 17 -p in_plane_spin 0.3`. Does GW190814 still agree, and do
#   more of the precessing Fisher errors converge?
# - Assume a prior that the real analyses did not, with `-p spin_prior flat`. Which widths move?
