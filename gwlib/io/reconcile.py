"""Build a `Source` from a group of rows, and check the redundant quantities against it.

The order of preference and the tolerances are those of "What is said twice" in book/formats.md.
"""

from itertools import product
from typing import Any

import numpy as np

from gwlib.binaries.conversions import complete_masses
from gwlib.binaries.cosmology import get_distance_relation
from gwlib.binaries.parameters import LIMITS, SOURCE_FRAME
from gwlib.binaries.source import DISTANCE_TOLERANCE, MASS_GROUP, TIME_GROUP, Source
from gwlib.checks import check_condition
from gwlib.constants import Floats
from gwlib.io.names import MASS_SCALES
from gwlib.io.rows import RowGroup
from gwlib.io.spins import compute_aligned_spins, compute_tides
from gwlib.io.tilted_spins import convert_to_tilted

# The quantities that can give each angle. The first that a row has is used.
ANGLE_ALTERNATIVES = {
    "iota": ("iota", "theta_jn"),
    **{name: (name,) for name in ("psi", "ra", "dec")},
    "phi_0": ("phi_0", "phase"),
}
# The pairs that determine both masses, in order of preference; then the same in the source's frame.
_PAIRS: list = [("mass_1", "mass_2"), *product(MASS_SCALES, ["mass_ratio", "eta"]), MASS_SCALES[:2]]
_PAIRS += [tuple(name + "_source" * (name in MASS_SCALES) for name in pair) for pair in _PAIRS]
_COSMOLOGY_TOLERANCE = 0.1  # relative, of a redshift: the Hubble constants in use differ by less
_REDSHIFT_TOLERANCE = 0.005  # absolute: tables of events give two decimals


def build_source(rows: RowGroup, defaults: dict[str, Any], cosmology: Any, tilted: bool) -> Source:
    """Return the rows' sources, with bilby's spin angles if the table has `tilted` spins.

    `defaults` has the angles (rad) and the `reference_frequency` (Hz) for rows that lack them.
    Raises ValueError if any row lacks a value, has an invalid one, or contradicts itself.
    """
    pair = next((pair for pair in _PAIRS if all(name in rows for name in pair)), None)
    if pair is None:
        raise ValueError(
            "give one pair of masses, in one frame: mass_1 and mass_2, total_mass and chirp_mass, "
            "or any of the four with eta or mass_ratio. Got "
            + (", ".join(name for name in MASS_GROUP if name in rows) or "none")
        )
    distance, redshift = _resolve_distance(rows, pair[0] in SOURCE_FRAME, cosmology)
    masses = {
        name.removesuffix("_source"): rows.read_quantity(name, *LIMITS[name])
        * (1 + redshift if name in SOURCE_FRAME else 1)
        for name in pair
    }
    components = complete_masses(masses) | masses  # in the table's order, as the spins are
    parameters: dict = masses | distance | {name: defaults[name] for name in ANGLE_ALTERNATIVES}
    parameters |= _select_angles_and_times(rows)
    parameters |= compute_aligned_spins(rows, components["mass_1"], components["mass_2"])
    parameters |= compute_tides(rows, components["mass_1"], components["mass_2"])
    if tilted:
        parameters = convert_to_tilted(rows, parameters, components, defaults)
    elif "phase" in rows and "reference_frequency" in rows.columns:
        note = "With aligned spins, the phase is taken at the waveform's own reference_frequency"
        rows.add_note(note, rows["reference_frequency"] != defaults["reference_frequency"])
    source = Source(**parameters, cosmology=cosmology)
    _check_redundant_values(rows, source, redshift)
    rows.add_note("An eccentric orbit is taken as circular", rows.get("eccentricity", 0) > 0)
    return source


def _resolve_distance(rows: RowGroup, in_source_frame: bool, cosmology: Any) -> tuple[dict, Floats]:
    """Return the arguments of `Source` that set the distance, and the redshift of the masses.

    That redshift converts between the two frames. It is NaN if it is neither given nor needed.
    """
    redshift = rows.get("redshift", np.array(np.nan))
    if (name := "luminosity_distance") not in rows:
        if "snr" in rows and not in_source_frame:
            return {"snr": rows.read_quantity("snr")}, redshift
        if "redshift" in rows:
            return {"redshift": rows.read_quantity("redshift", *LIMITS["redshift"])}, redshift
        raise ValueError(f"give a {name} (Mpc), a redshift, or an snr and detector-frame masses")

    distance = rows.read_quantity(name, *LIMITS[name])
    if rows.keys().isdisjoint(["redshift", *SOURCE_FRAME]):
        return {name: distance}, redshift
    relation = get_distance_relation(cosmology)
    expected = relation.compute_redshift(distance)
    if "redshift" not in rows:
        return {name: distance}, expected

    # The rows have both. A moderate disagreement means that the table has another cosmology.
    if in_source_frame:
        rows.read_quantity("redshift", 0, LIMITS["redshift"][1])
    differs = np.abs(redshift - expected) > _COSMOLOGY_TOLERANCE * expected + _REDSHIFT_TOLERANCE
    allowed = f"within {_COSMOLOGY_TOLERANCE:.0%} of the distance's in this cosmology"
    check_condition(~differs | rows.has_medians, "redshift", redshift, allowed)
    ratio = distance / relation.compute_distance(np.maximum(redshift, LIMITS["redshift"][0]))
    is_close = np.abs(ratio - 1) <= DISTANCE_TOLERANCE
    rows.add_note(
        f"The redshift and the distance differ by over {DISTANCE_TOLERANCE:.0%} in this cosmology,"
        " so the results' redshift and source-frame masses follow from the distance",
        ~is_close & ~np.isnan(redshift),
    )
    return {name: distance, "redshift": np.where(is_close, redshift, expected)}, redshift


def _select_angles_and_times(rows: RowGroup) -> dict[str, Floats]:
    """Return the angles (rad) and times (s) that have columns. An empty cell raises ValueError."""
    values = {}
    for names in (*ANGLE_ALTERNATIVES.values(), TIME_GROUP, ("geocent_time",)):
        if name := next((name for name in names if name in rows), None):
            values[name if name in TIME_GROUP else names[0]] = rows.read_quantity(name)
        elif rows.empty & {*names} and not (names == ("geocent_time",) and "gps_time" in rows):
            raise ValueError(f"{min(rows.empty & {*names})} must be a number, not an empty cell")
    if "phase" in rows:
        values["phase"] = rows.read_quantity("phase") % (2 * np.pi)
        if "phi_0" not in rows:
            values["phi_0"] = 2 * rows["phase"] % (2 * np.pi)
            rows.add_note(
                "phi_0 is twice the orbital phase, without an offset that changes no SNR or "
                "Fisher error"
            )
    return values


def _check_redundant_values(rows: RowGroup, source: Source, redshift: Floats) -> None:
    """Raise ValueError if an unused mass, spin or deformability contradicts the `source`."""
    for name in (*MASS_GROUP, "chi_eff", "lambda_tilde"):
        if name not in rows or name in rows.used:
            continue
        stem, in_source_frame = name.removesuffix("_source"), name in SOURCE_FRAME
        stated, expected = rows[name], source[stem] / (1 + redshift if in_source_frame else 1)
        if name == "mass_ratio":
            stated = np.where(stated > 1, 1 / np.maximum(stated, 1), stated)
        first, second = name.replace("2", "1"), name.replace("1", "2")
        if stem in ("mass_1", "mass_2") and first in rows and second in rows:
            # The row may list the lighter body first.
            stated = (np.maximum if name == first else np.minimum)(rows[first], rows[second])
        # A mass in the other frame depends on the cosmology, unless the row gives its redshift.
        in_other_frame = in_source_frame == rows.used.isdisjoint(SOURCE_FRAME)
        needs_cosmology = stem in MASS_SCALES and in_other_frame and "redshift" not in rows
        rtol = _COSMOLOGY_TOLERANCE * redshift / (1 + redshift) if needs_cosmology else 0
        rows.check_close(name, stated, expected, name, np.nan_to_num(rtol))
