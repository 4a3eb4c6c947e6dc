"""Noise curves by name: the papers' fits, and the public tables in `curves/` with their credit."""

import csv
from functools import cache
from pathlib import Path

import numpy as np

from gwlib.checks import check_choice
from gwlib.detectors.noise import NOISE_CURVES, NoiseCurve, TabulatedCurve
from gwlib.detectors.sites import ET_CANDIDATES, ET_L_AZIMUTHS, OBSERVATORIES, Site

_CURVE_DIRECTORY = Path(__file__).with_name("curves")
# A row with no `site` serves every site.
BUNDLED_CURVES = list(
    csv.DictReader((_CURVE_DIRECTORY / "index.csv").read_text("utf-8").splitlines())
)
NOISE_CURVE_NAMES = (*NOISE_CURVES, *dict.fromkeys(row["name"] for row in BUNDLED_CURVES))
DESIGN_CURVE_NAMES = {
    **dict.fromkeys(("ET", "E1", "E2", "E3"), "et_d"),
    **dict.fromkeys(("CE1", "CE2"), "ce_40km"),
    # The arm lengths of the two reference designs in arXiv:2303.15923.
    **{name: "et_10km" for site in ET_CANDIDATES for name in (site, *OBSERVATORIES[site])},
    **{site + suffix: "et_15km" for site in ET_CANDIDATES for suffix in ET_L_AZIMUTHS},
}
CURVE_ARM_LENGTHS = {"et_d": 1e4, "et_10km": 1e4, "et_15km": 1.5e4, "ce_20km": 2e4, "ce_40km": 4e4}
_DEFAULT_CURVE_NAMES = {
    **dict.fromkeys(("H1", "L1", "V1", "K1"), "o4"),
    "I1": "o5",  # LIGO-India has no earlier curve
    **DESIGN_CURVE_NAMES,
}


@cache
def _load_bundled_curve(name: str, file: str, f_low: str) -> TabulatedCurve:
    """Return the curve in a bundled file of frequency (Hz) and amplitude spectral density."""
    frequency, amplitude = np.loadtxt(_CURVE_DIRECTORY / file, encoding="utf-8").T
    return TabulatedCurve(frequency, amplitude**2, float(f_low), name)


def get_named_curve(name: str, site: str) -> NoiseCurve:
    """Return the curve called `name` for `site`. In an observing run each site has its own."""
    check_choice("noise_curve", name, NOISE_CURVE_NAMES)
    if name in NOISE_CURVES:
        return NOISE_CURVES[name]
    rows = {row["site"]: row for row in BUNDLED_CURVES if row["name"] == name}
    if not (row := rows.get(site, rows.get(""))):
        raise ValueError(
            f"{name} has curves for {', '.join(rows)}, and none for {site}: leave that site out, "
            "or give a noise_curve for each site"
        )
    return _load_bundled_curve(name, row["file"], row["f_low"])


def get_default_curve_name(site: str | Site) -> str:
    """Return the curve that a built-in site has by default. Raise ValueError for a custom site."""
    if isinstance(site, Site):
        raise ValueError(
            f"the custom site {site.name} has no default noise curve: give noise_curve, psd_file "
            "or asd_file"
        )
    return _DEFAULT_CURVE_NAMES[site]
