# %% [markdown]
# # Explore the errors
#
# Choose a binary and its signal-to-noise ratio (SNR), and see where the Fisher matrix misleads:
# first as Vitale and Zanolin found it, and then with spins in today's detectors. Move a slider or
# type in its box. The page's address keeps your choices, so you can share them.

# %%
import json
from typing import Optional

import numpy as np
import pandas as pd

import gwlib
from gwlib.checks import check_range
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import (
    Eta,
    InputFile,
    NoiseCurveName,
    PaperWaveform,
    Positive,
    Sites,
    Workers,
    distinct_list,
    number,
    whole_number,
)
from gwlib.companion.markup import show_markdown
from gwlib.companion.text import literal
from gwlib.companion.vitale import (
    COLUMN_DESCRIPTIONS,
    CSV_HEADINGS,
    FREE_PARAMETERS,
    LABELS,
    TERMS,
    build_single_detectors,
    describe_network,
    tabulate_expansion,
)
from gwlib.forecast.second_order import DIVERGENCE_THRESHOLD
from gwlib.validity.corrected import WEAK_SNR

# These limits keep the page's data under 2 MB when compressed.
MassPoints, EtaPoints = whole_number(4, 300), whole_number(2, 31)
Detectors, StartingSNR = distinct_list(NoiseCurveName), number(1, 1000)
# These stay within IMRPhenomD's calibration range, and at or above the verdict's minimum SNR.
Masses, Spins = distinct_list(number(5, 500)), distinct_list(number(-0.85, 0.85))
Snrs, MassRatio = distinct_list(number(WEAK_SNR, 1000)), number(1 / 18, 1)

# %% tags=["parameters"]
min_total_mass: Positive = 4.0  # Lightest binary, in solar masses
max_total_mass: Positive = 300.0  # Heaviest binary, in solar masses
min_eta: Eta = 0.1  # Most unequal mass ratio; the slider runs up to equal masses
mass_points: MassPoints = 150  # Masses in the grid
eta_points: EtaPoints = 16  # Mass ratios in the grid
snr: StartingSNR = 10.0  # Signal-to-noise ratio at which the page opens
detectors: Detectors = ["aligo", "advirgo", "iligo"]  # Noise curves to choose from
psd_file: Optional[InputFile] = None  # Power spectral density to use in their place
asd_file: Optional[InputFile] = None  # Amplitude spectral density to use in their place
f_low: Optional[Positive] = None  # Low cut-off in Hz; by default the curve's own
waveform: PaperWaveform = "phenom_a"  # Signal model
today_masses: Masses = [8, 15, 25, 40, 60, 110, 200]  # Second view's total masses, in solar masses
today_spins: Spins = [-0.75, -0.5, 0, 0.5, 0.75]  # Its spins, the same for both bodies
today_snrs: Snrs = [10, 14, 20, 30, 50, 100]  # Its network SNRs
today_mass_ratio: MassRatio = 0.7  # Its lighter mass over the heavier
today_sites: Sites = ["H1", "L1", "V1"]  # Its detectors
today_noise_curve: NoiseCurveName = "o4"  # Their noise curve or observing run
workers: Optional[Workers] = None  # Local processes; by default one for each core
scheduler: Optional[str] = None  # Address of a Dask scheduler
output_dir: str = "output"  # Folder for the results

# %%
chapter = Chapter(
    "explorer",
    globals(),
    quick={
        "mass_points": 40,
        "eta_points": 6,
        "today_masses": [15, 60, 200],
        "today_spins": [0, 0.5],
        "today_snrs": [10, 20],
    },
    staged=True,
)
check_range("max_total_mass", max_total_mass, min_total_mass, np.inf, "solar masses")


def round_values(values, digits):
    """Return `values` as a list, to `digits` significant digits, with None where not finite."""
    return [float(f"{value:.{digits}g}") if np.isfinite(value) else None for value in values]


def write_view_data(file_name, variable_name, view_data):
    """Write `view_data` as a script, since a page opened from disk cannot fetch JSON."""
    script = f"const {variable_name} = {json.dumps(view_data, separators=(',', ':'))};\n"
    (chapter.output_dir / file_name).write_text(script)


def show_view(element_id, file_name):
    """Add a view's element to the page, with the script of its data."""
    show_markdown(
        "*The sliders are on this chapter's page: `gwlib build --only explorer` makes it.*",
        f"""<div id="{element_id}" class="explorer"><noscript>This needs
JavaScript.</noscript></div> <script src="results/{file_name}"></script>""",
    )


# %% [markdown]
# ## The bound and the second order
#
# See how far the [second order](error_tables.ipynb) moves each error from its Cramér-Rao bound.
# Where the dashed curve rises above the solid one, the Fisher matrix is too hopeful. The symmetric
# mass ratio $\eta = m_1 m_2 / (m_1 + m_2)^2$ is 0.25 for equal masses. The table's last column is
# the SNR from which the second order changes the error by less than 5%.

# %%
show_view("explorer", "explorer_grid.js")

# %% [markdown]
# This cell computes the expansion at SNR 1, for every total mass and mass ratio on the sliders.
# Nothing is interpolated: your browser only scales each of the four terms by its power of the SNR.

# %% tags=["show-input"]
model = gwlib.named_waveform(waveform)
free_parameters = ("luminosity_distance", "geocent_time", "phi_0", "total_mass", "eta")
noise_options = {"f_low": f_low, "psd_file": psd_file, "asd_file": asd_file, "earth": "still"}
curves = [None] if psd_file or asd_file else detectors
networks = {curve or "file": gwlib.Network("H1", curve, **noise_options) for curve in curves}

masses = [float(f"{x:.3g}") for x in np.geomspace(min_total_mass, max_total_mass, mass_points)]
masses = np.union1d(masses, np.clip([20, 100, 200], masses[0], masses[-1]))  # the paper's values
etas = [float(f"{x:.3g}") for x in np.linspace(min_eta, 0.25, eta_points)]
etas = np.union1d(etas, np.clip([0.16, 0.2222], etas[0], 0.25))
grid = gwlib.Source(total_mass=masses, eta=etas[:, None], snr=1)
expansions = {
    name: gwlib.second_order(model, network, grid, free_parameters)
    for name, network in networks.items()
}

# %%
chapter.check_physics(
    model=(model, gwlib.named_waveform(waveform)),
    free_parameters=(free_parameters, FREE_PARAMETERS),
    networks=(networks, build_single_detectors(detectors, f_low, psd_file, asd_file)),
)
errors = pd.concat(
    tabulate_expansion(expansion, grid).assign(detector=name)
    for name, expansion in expansions.items()
)
PARAMETER_TITLES = {
    "total_mass_pct": "Total mass (%)",
    "chirp_mass_pct": "Chirp mass (%)",
    "eta_pct": "Mass ratio (%)",
    "time_ms": "Time (ms)",
    "phase_rad": "Phase (rad)",
}
titles = {name: title for name, title in PARAMETER_TITLES.items() if name in set(errors.parameter)}
grouped_terms = errors.set_index(["detector", "parameter"])[TERMS].groupby(level=[0, 1])
view_data = {
    "model": model.name,
    "masses": masses.tolist(),
    "etas": etas.tolist(),
    "snrs": np.union1d([*range(5, 30), *range(30, 101, 5)], snr).tolist(),
    "snr": snr,
    "diverged": DIVERGENCE_THRESHOLD,
    "parameters": list(titles.values()),
    # This list and each innermost one below is an (eta, mass) array in row-major order.
    "calibrated": np.ravel(model.calibrated(grid)).astype(int).tolist(),
    # Indexed by detector, parameter and term.
    "detectors": {
        LABELS.get(name, name): [
            [round_values(grouped_terms.get_group((name, parameter))[term], 6) for term in TERMS]
            for parameter in titles
        ]
        for name in networks
    },
}
write_view_data("explorer_grid.js", "explorerGrid", view_data)
chapter.describe_columns(COLUMN_DESCRIPTIONS)
chapter.data(
    "explorer",
    errors[["detector", "eta", "total_mass", "parameter", *TERMS]].rename(columns=CSV_HEADINGS),
    caption=f"""The curves are for the {model.name} signal in one detector, with the signs of
        [the paper's tables](#item-vitale-fig2). The expansion has "diverged" if a correction is
        over {DIVERGENCE_THRESHOLD:g} times the bound. The data file has the terms at SNR 1.""",
)

# %% [markdown]
# ## Fisher and the corrected forecast, today
#
# Now the black holes spin, and a network hears them. The
# [corrected forecast](better_forecasts.ipynb) estimates what a full analysis would give without
# noise, prior included. Where the solid curve lies above the dashed one, the Fisher matrix is too
# gloomy. This cell computes both forecasts at every spin, SNR and total mass on the sliders.

# %% tags=["show-input"]
today_model, today_network = gwlib.phenom_d(), gwlib.Network(today_sites, today_noise_curve)
axes = {"spins": sorted(today_spins), "snrs": sorted(today_snrs), "masses": sorted(today_masses)}
spin, network_snr, total_mass = (x.ravel() for x in np.meshgrid(*axes.values(), indexing="ij"))
intrinsic = {"total_mass": total_mass, "mass_ratio": today_mass_ratio, "chi_1": spin, "chi_2": spin}
angles = {"iota": 1.1, "psi": 0.7, "ra": 4.0, "dec": 0.2, "gmst": 0.0}
sources = gwlib.Source(**intrinsic, **angles, snr=network_snr)
forecasts = gwlib.forecast_study(
    today_model, today_network, sources, workers=workers, scheduler=scheduler
)

# %%
chapter.check_physics(
    today_model=(today_model, gwlib.phenom_d()),
    today_network=(today_network, gwlib.Network(today_sites, today_noise_curve)),
)
if problems := set(forecasts.problem) - {""}:
    raise ValueError(f"a source of the second view has no forecast: {min(problems)}")
# Each quantity's title, its column of Fisher errors, and the factor that converts to its unit.
QUANTITIES = {
    "chirp_mass_pct": ("Chirp mass (%)", "sigma_chirp_mass", 100 / forecasts.chirp_mass),
    "mass_ratio": ("Mass ratio m₂/m₁", "sigma_mass_ratio", 1),
    "chi_eff": ("Effective spin", "sigma_chi_eff", 1),
    "distance_pct": (
        "Distance (%)",
        "sigma_luminosity_distance",
        100 / forecasts.luminosity_distance,
    ),
    "iota_rad": ("Inclination (rad)", "sigma_iota", 1),
    "sky_area_90_deg2": ("90% sky area (deg²)", "sky_area_90_deg2", 1),
}
grid_points = pd.DataFrame({"spin": spin, "snr": network_snr, "total_mass": total_mass})
grid_shape = [len(values) for values in axes.values()]
tables, errors_by_title = [], {}
for name, (title, column, factor) in QUANTITIES.items():
    if column in forecasts:
        fisher, corrected = factor * forecasts[column], factor * forecasts[f"corrected_{column}"]
        columns = {"quantity": name, "fisher_error": fisher, "corrected_error": corrected}
        tables.append(grid_points.assign(**columns))
        # Nested lists of shape (forecast, spin, SNR, mass).
        errors_by_title[title] = [
            np.reshape(round_values(values, 4), grid_shape).tolist()
            for values in (fisher, corrected)
        ]
write_view_data("explorer_today.js", "explorerToday", axes | {"errors": errors_by_title})
show_view("explorer-today", "explorer_today.js")
chapter.describe_columns(
    {
        "spin": "The dimensionless spin of each body, along the orbit's axis",
        "quantity": """What the errors are of. Its name ends in their unit, if they have one: pct is
            per cent of the true value, and deg2 is square degrees""",
        "fisher_error": "The Fisher matrix's standard deviation, or its 90% sky area",
        "corrected_error": "The corrected forecast's standard deviation, or its 90% sky area",
    }
)
chapter.data(
    "explorer_today",
    pd.concat(tables).sort_index(kind="stable"),
    caption=f"""The curves are standard deviations, and the sky area, for the {today_model.name}
        signal, with the noise of {literal(describe_network(today_network))}. Masses are in the
        detectors' frame, and their ratio is {today_mass_ratio:g}.
        Both bodies have the spin χ along the orbit's axis. Every source has
        the same position on the sky, and an inclination of {angles["iota"]:g} rad. The lines join
        the {len(today_masses)} masses that were computed; small wiggles come from the corrected
        forecast's sampling. For another source, see
        [Can I trust Fisher for my source?](your_source.ipynb)""",
)

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - In the first view, keep the SNR at 10 and move the mass ratio away from 0.25. Watch the
#   [island](error_maps.ipynb) in the mass error sink.
# - Find a binary whose bias exceeds its bound. How much louder must it be for that to stop?
# - Remember that a large second order is only [a warning](estimator.ipynb): the true error can be
#   larger still.
# - In the second view, raise the SNR. Which errors come to agree first? For which does Fisher give
#   more than the whole range that the quantity can have?
