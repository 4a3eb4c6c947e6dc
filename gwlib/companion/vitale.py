"""Vitale & Zanolin's conventions, shared by their chapters: one detector, five parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gwlib.binaries.source import Source
from gwlib.checks import check_condition
from gwlib.companion.published import KEY_COLUMNS, compare
from gwlib.constants import Floats
from gwlib.detectors.named_curves import NOISE_CURVE_NAMES
from gwlib.detectors.network import Network
from gwlib.forecast.second_order import SecondOrder, second_order
from gwlib.textfiles import FilePath
from gwlib.waveforms import Waveform

# The distance replaces the paper's amplitude, which leaves the other four unchanged.
FREE_PARAMETERS = ("luminosity_distance", "geocent_time", "phi_0", "total_mass", "eta")
TERMS = ["sigma1", "sigma2", "bias1", "bias2"]
LABELS = {
    **{name: name.upper().replace("_", " ").replace("KM", " km") for name in NOISE_CURVE_NAMES},
    "aligo": "Advanced LIGO",
    "advirgo": "Advanced Virgo",
    "iligo": "Initial LIGO",
    "file": "The noise file",
    "detector": "Detector",
    "parameter": "Error",
    "eta": r"$\eta$",
    "total_mass": r"$M/M_\odot$",
    "time_ms": r"$\Delta t$ (ms)",
    "phase_rad": r"$\Delta\phi$ (rad)",
    "total_mass_pct": r"$\Delta M/M$ (%)",
    "chirp_mass_pct": r"$\Delta\mathcal{M}_c/\mathcal{M}_c$ (%)",
    "eta_pct": r"$\Delta\eta/\eta$ (%)",
    "sigma1": r"$\sigma[1]$",
    "sigma2": r"$\sigma[2]$",
    "bias1": r"$b[1]$",
    "bias2": r"$b[2]$",
}
# The name in prose and the unit of each `parameter` of `tabulate_expansion`.
NAMES_AND_UNITS = {
    "time_ms": ("arrival time", "ms"),
    "phase_rad": ("phase", "rad"),
    "total_mass_pct": ("total mass", "%"),
    "chirp_mass_pct": ("chirp mass", "%"),
    "eta_pct": ("mass ratio", "%"),
}
_IN_ROW_UNIT = "in the unit of the row's parameter"
# The CSV heading and the description of each error column of `tabulate_expansion`.
_ERROR_COLUMNS = {
    "sigma1": ("first_order_error", f"The Cramér-Rao bound σ[1], {_IN_ROW_UNIT}"),
    "sigma2": (
        "second_order_error",
        f"σ[2], the root of the second-order variance with that variance's sign, {_IN_ROW_UNIT}",
    ),
    "bias1": ("first_order_bias", f"The leading bias b[1], {_IN_ROW_UNIT}"),
    "bias2": ("second_order_bias", f"The bias's next term b[2], {_IN_ROW_UNIT}"),
    "sigma": ("total_error", f"The standard deviation from both orders, {_IN_ROW_UNIT}"),
    "bias": ("total_bias", f"b[1] + b[2], {_IN_ROW_UNIT}"),
    "rms": ("rms_error", f"total_error and total_bias added in quadrature, {_IN_ROW_UNIT}"),
    "equal_snr": (
        "snr_of_equal_orders",
        "The SNR at which the two orders of the variance have equal magnitude",
    ),
}
CSV_HEADINGS = {name: heading for name, (heading, _) in _ERROR_COLUMNS.items()}
COLUMN_DESCRIPTIONS = dict(_ERROR_COLUMNS.values()) | {
    "detector": "The name of the noise curve",
    "parameter": "The estimated parameter and its unit: time_ms is the arrival time in ms, "
    "phase_rad the phase in rad, and NAME_pct is NAME in per cent of its true value. Any other "
    "name has the library's unit",
    "quantity": "The term of the expansion: sigma1 is the Cramér-Rao bound σ[1], sigma2 the "
    "second-order error σ[2], and bias1 and bias2 are the bias's two orders",
}
_SNR_DECIMALS = 9  # removes the rounding error of an SNR that is recomputed from a distance


@dataclass(frozen=True)
class MisprintedCell:
    """The likely cause, and the corrected value or else the total mass whose entry is repeated."""

    cause: str
    corrected_value: float | None = None
    repeated_mass: float | None = None


# By the KEY_COLUMNS of Fig. 2.
MISPRINTED_CELLS = {
    ("aligo", 0.25, 100, "eta_pct", "bias2"): MisprintedCell(
        "A zero was dropped.", corrected_value=0.508
    ),
    ("aligo", 0.16, 100, "time_ms", "bias2"): MisprintedCell(
        "The decimal point slipped.", corrected_value=-0.104
    ),
    ("aligo", 0.16, 20, "phase_rad", "bias1"): MisprintedCell(
        "It agrees with the entry for 100 solar masses.", repeated_mass=100
    ),
}
CELL_TOLERANCE = 0.01  # as a fraction of the printed value
NEGLIGIBLE_DIFFERENCE = 2e-4  # as a fraction of the bound: too small to change any error


def build_single_detectors(
    curves: Sequence[str],
    f_low: float | None = None,
    psd_file: FilePath | None = None,
    asd_file: FilePath | None = None,
) -> dict[str, Network]:
    """Return a one-detector network for each of `curves`, or one named "file" for a noise file."""
    if psd_file or asd_file:
        return {
            "file": Network("H1", None, f_low, psd_file=psd_file, asd_file=asd_file, earth="still")
        }
    if not curves:
        raise ValueError(f"detectors must name at least one of {', '.join(NOISE_CURVE_NAMES)}")
    return {name: Network("H1", name, f_low, earth="still") for name in curves}


def describe_network(network: Network) -> str:
    """Return the labels of a network's noise curves, and its sites if it has several."""
    curves = dict.fromkeys(LABELS.get(curve.name, curve.name) for curve in network.curves)
    sites = f" at {', '.join(network.sites)}" if len(network.sites) > 1 else ""
    return " and ".join(curves) + sites


def build_mass_grid(
    min_mass: float,
    max_mass: float,
    point_count: int,
    spacing: Callable[..., Floats],
    name: str = "max_total_mass",
) -> Floats:
    """Return increasing total masses (solar masses), from `spacing`, such as `numpy.geomspace`.

    `name` is the notebook parameter that gave `max_mass`, for the error message.
    """
    check_condition(max_mass > min_mass, name, max_mass, f"above min_total_mass = {min_mass:g}")
    return spacing(min_mass, max_mass, point_count)


def sum_sigma_orders(terms: SecondOrder, name: str) -> Floats:
    """Return √(σ²[1] + σ²[2]) as the paper does, even where the expansion has diverged.

    It is infinite where the sum is not positive.
    """
    variance = terms.variance_1[name] + terms.variance_2[name]
    return np.sqrt(np.where(variance > 0, variance, np.inf))


def sum_bias_orders(terms: SecondOrder, name: str) -> Any:
    """Return b[1] + b[2] as the paper does, even where the expansion has diverged."""
    return terms.bias_1[name] + terms.bias_2[name]


def tabulate_expansion(expansion: SecondOrder, source: Source) -> pd.DataFrame:
    """Return the `expansion` of `source` in the paper's units and signs.

    There is a row for each source and each free parameter but the distance. A parameter that the
    paper lacks keeps the library's name and unit. Besides TERMS, the columns are `sigma` and `bias`
    from both orders, their quadrature sum `rms`, and `equal_snr`, at which the two orders of the
    variance have equal magnitude. A negative second-order variance gives a negative `sigma2`.
    """
    paper_units = {
        "geocent_time": ("time_ms", -1e3),  # the paper's t_a runs backwards
        "phi_0": ("phase_rad", 1),
    } | {name: (f"{name}_pct", 100 / source[name]) for name in ("total_mass", "chirp_mass", "eta")}
    frames = []
    for name in dict.fromkeys([*paper_units, *expansion.parameters]):
        if name == "luminosity_distance" or name not in expansion.parameters:
            continue
        label, unit = paper_units.get(name, (name, 1))
        variance_2 = expansion.variance_2[name]
        columns = {
            "eta": source["eta"],
            "total_mass": source["total_mass"],
            "snr": np.round(expansion.snr, _SNR_DECIMALS),
            "sigma1": expansion.bound[name] * abs(unit),
            "sigma2": np.sign(variance_2) * np.sqrt(abs(variance_2)) * abs(unit),
            "bias1": expansion.bias_1[name] * unit,
            "bias2": expansion.bias_2[name] * unit,
            "sigma": sum_sigma_orders(expansion, name) * abs(unit),
            "bias": sum_bias_orders(expansion, name) * unit,
        }
        values = map(np.ravel, np.broadcast_arrays(*columns.values()))
        frames.append(pd.DataFrame({"parameter": label} | dict(zip(columns, values, strict=True))))
    errors = pd.concat(frames, ignore_index=True)
    return errors.assign(
        rms=np.hypot(errors.sigma, errors.bias),
        equal_snr=errors.snr * errors.sigma2.abs() / errors.sigma1,
    )


def compute_paper_errors(
    waveform: Waveform, network: Network, total_mass: ArrayLike, eta: ArrayLike, snr: ArrayLike
) -> pd.DataFrame:
    """Return `tabulate_expansion` for FREE_PARAMETERS.

    `total_mass` (solar masses), `eta` and `snr` broadcast.
    """
    source = Source(total_mass=total_mass, eta=eta, snr=snr)
    return tabulate_expansion(second_order(waveform, network, source, FREE_PARAMETERS), source)


def compare_with_fig2(errors: pd.DataFrame) -> pd.DataFrame:
    """Return the result of `compare` with Fig. 2, with each cell's `tolerance`.

    `errors` is from `tabulate_expansion`, with a `detector` column added.
    """
    keys = ["detector", "eta", "total_mass", "parameter"]
    cells = compare("vitale_fig2", errors.melt(keys, TERMS, "quantity"))
    cells = cells.merge(errors[[*keys, "sigma1"]])
    tolerances = [
        cells.last_digit,
        CELL_TOLERANCE * cells.published.abs(),
        NEGLIGIBLE_DIFFERENCE * cells.sigma1,
    ]
    return cells.assign(tolerance=np.max(tolerances, axis=0))


def correct_misprinted_cell(
    key: tuple[str, float, int, str, str], cells: pd.DataFrame
) -> dict[str, float]:
    """Return the `mended` argument of the claim on one of the MISPRINTED_CELLS.

    `cells` is from `compare_with_fig2`.
    """
    misprint = MISPRINTED_CELLS[key]
    if misprint.corrected_value is not None:
        return {
            "published": misprint.corrected_value,
            "tolerance": CELL_TOLERANCE * abs(misprint.corrected_value),
        }
    detector, eta, _, parameter, quantity = key
    computed = cells.set_index(KEY_COLUMNS["vitale_fig2"]).computed
    repeated_key = detector, eta, misprint.repeated_mass, parameter, quantity
    return {"computed": computed.get(repeated_key, np.nan)}
