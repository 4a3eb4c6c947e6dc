"""Convert a table's in-plane spins to bilby's magnitudes and angles.

The aligned components are those of `spins.compute_aligned_spins`. The order of preference is that
of "Tilted spins" in book/formats.md. Values have the shape of the rows' index, and bodies are in
the table's order, so `mass_1` may be the lighter.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gwlib.binaries.parameters import LIMITS
from gwlib.binaries.precession import from_orbital_frame, to_magnitude_and_tilt
from gwlib.checks import check_condition, check_range
from gwlib.constants import Floats
from gwlib.io.rows import RowGroup
from gwlib.io.spins import TILT_TOLERANCE

AZIMUTHS = ("phi_12", "phi_jl")
_SPIN_TOLERANCE = 0.01 + 1e-9  # of a magnitude: tables give two decimals
_PROJECTION_TOLERANCE = 1e-6  # a_i cos(tilt_i) equals chi_i to single precision

type _Values = Mapping[str, Any]


def _iter_in_plane_forms(values: _Values, body: int) -> Iterator[tuple[list[str], Floats]]:
    """Yield each set of quantities that gives `body`'s in-plane spin, with that spin's magnitude.

    The preferred set is first.
    """
    a, tilt, chi, in_plane = f"a_{body}", f"tilt_{body}", f"chi_{body}", f"chi_{body}_in_plane"
    if a in values and tilt in values:
        yield [a, tilt], np.abs(values[a] * np.sin(values[tilt]))
    for suffix in "_n", "":
        if names := [name for axis in "xy" if (name := f"spin_{body}{axis}{suffix}") in values]:
            yield names, np.sqrt(sum(np.nan_to_num(values[name]) ** 2 for name in names))
    if in_plane in values:
        yield [in_plane], np.abs(values[in_plane])
    if chi in values and a in values:
        is_larger = values[a] - np.abs(values[chi]) > _SPIN_TOLERANCE
        yield [a], np.sqrt(np.where(is_larger, values[a] ** 2 - values[chi] ** 2, 0))
    if chi in values and tilt in values:
        yield [tilt], np.abs(values[chi] * np.tan(values[tilt]))


def has_tilted_spins(values: _Values) -> bool:
    """Return whether any row has an in-plane spin. `values` are by quantity, and NaN if empty."""
    magnitudes = [spin for body in (1, 2) for _, spin in _iter_in_plane_forms(values, body)]
    return any(np.any(spin > TILT_TOLERANCE) for spin in [*magnitudes, values.get("chi_p", 0)])


def convert_to_tilted(rows: RowGroup, aligned: _Values, masses: _Values, defaults: _Values) -> dict:
    """Return the arguments of `Source` with the rows' in-plane spins added.

    Args:
        rows: The rows.
        aligned: The arguments without in-plane spins, which have `iota` and `phi_0`.
        masses: `mass_1`, `mass_2`, `chirp_mass` and `eta`, in the detector's frame.
        defaults: `phi_12`, `phi_jl` (rad) and `reference_frequency` (Hz), for rows that lack them.
    """
    parameters = {"phase": aligned["phi_0"], **aligned}
    is_swapped = masses["mass_1"] < masses["mass_2"]
    chi = {i: check_range(f"chi_{i}", parameters.pop(f"chi_{i}", 0.0), -1, 1) for i in (1, 2)}
    in_plane = _read_in_plane_spins(rows, chi, is_swapped)
    is_tilted = np.maximum(in_plane[1], in_plane[2]) > 0
    for body in 1, 2:
        parameters |= _compute_magnitude_and_tilt(rows, body, chi[body], in_plane[body])
    frequency = _read_reference_frequency(rows, defaults["reference_frequency"], is_tilted)

    inclination = parameters.pop("iota")
    angles = {name: rows.read_quantity(name) for name in AZIMUTHS if name in rows}
    is_complete = "theta_jn" in rows and len(angles) == len(AZIMUTHS)
    azimuths = None if is_complete else _read_azimuths(rows, parameters["phase"])
    if azimuths:
        angles.setdefault("phi_12", (azimuths[2] - azimuths[1]) % (2 * np.pi))
    if azimuths and "iota" in rows and not ("theta_jn" in rows and "phi_jl" in rows):
        point = {**masses, "iota": check_range("iota", inclination, *LIMITS["iota"])}
        for i, j in (1, 2), (2, 1):  # `from_orbital_frame` needs the heavier body first
            point[f"chi_{i}"] = np.where(is_swapped, chi[j], chi[i])
            own, other = (in_plane[body] * np.exp(1j * azimuths[body]) for body in (i, j))
            spin = np.where(is_swapped, other, own)
            point |= {f"spin_{i}x": spin.real, f"spin_{i}y": spin.imag}
        converted = from_orbital_frame(point, frequency)
        angles["theta_jn"] = np.where(is_tilted, converted["theta_jn"], inclination)
        angles["phi_jl"] = np.where(is_tilted, converted["phi_jl"], 0)
        rows.used.discard("phi_jl")
    elif "theta_jn" in rows:
        angles["theta_jn"] = rows.read_quantity("theta_jn")
        rows.used.discard("iota")
    else:
        angles["theta_jn"] = check_range("iota", inclination, *LIMITS["iota"])
        note = "Beside tilted spins with no azimuths in the orbit's plane, iota is read as theta_jn"
        rows.add_note(note, is_tilted & ("iota" in rows.columns))
    for name in AZIMUTHS:
        if name not in angles:
            angles[name] = np.where(is_tilted, defaults[name], 0)
            rows.add_default(name, is_tilted)
    return parameters | angles | {"reference_frequency": frequency}


def _read_in_plane_spins(rows: RowGroup, chi: dict, is_swapped: Any) -> dict[int, Floats]:
    """Return the magnitude of each body's in-plane spin, given its aligned spin `chi`."""
    limits = {body: np.sqrt(1 - chi[body] ** 2) for body in chi}
    forms = {body: next(_iter_in_plane_forms(rows, body), None) for body in chi}
    if "chi_p" in rows and not any(forms.values()):
        chi_p = rows.read_quantity("chi_p", 0, 1)
        rows.add_note(
            "chi_p is the only in-plane spin given, so the heavier body has it", chi_p > 0
        )
        is_reduced = chi_p > np.where(is_swapped, limits[2], limits[1])
        rows.add_note("chi_p is reduced so that the spin's magnitude is 1", is_reduced)
        return {i: np.minimum(chi_p * (is_swapped == (i == 2)), limits[i]) for i in chi}

    magnitudes = {}
    for body, form in forms.items():
        names, magnitude = form or ([], np.zeros(np.shape(rows.index)))
        for name in names:
            rows.read_quantity(name, *_get_limits(name))
        total = np.hypot(chi[body], magnitude)
        label = f"the magnitude of spin {body}, from chi_{body} and {' and '.join(names)},"
        check_condition(total <= 1 + _SPIN_TOLERANCE, label, total, "at most 1")
        magnitudes[body] = np.minimum(magnitude, limits[body])
    return magnitudes


def _get_limits(name: str) -> tuple[Any, ...]:
    """Return the arguments of `check_range` for a tilt, or a spin's magnitude or component."""
    return (0, np.pi + TILT_TOLERANCE, "rad") if name.startswith("tilt") else (-1, 1)


def _compute_magnitude_and_tilt(rows: RowGroup, body: int, chi: Any, in_plane: Any) -> dict:
    """Return `a_i` and `tilt_i`: the rows' own where they are valid and give `chi`."""
    a, tilt = f"a_{body}", f"tilt_{body}"
    values = to_magnitude_and_tilt(body, chi, in_plane)
    values[a] = np.minimum(values[a], 1)
    if a not in rows or tilt not in rows:
        return values
    is_exact = np.abs(rows[a] * np.cos(rows[tilt]) - chi) <= _PROJECTION_TOLERANCE
    is_exact &= (rows[a] >= 0) & (rows[tilt] <= np.pi)
    return {name: np.where(is_exact, rows[name], value) for name, value in values.items()}


def _read_azimuths(rows: RowGroup, phase: Any) -> dict[int, Any] | None:
    """Return each spin's azimuth (rad) in the orbital frame, or None if the rows lack one.

    LALSuite's x axis is at the azimuth `phase` (rad). A table with `phi_0` and no `phase`, such as
    gwfast's, has its components at LALSuite's phase 0.
    """
    offset = 0 if "phi_0" in rows.columns and "phase" not in rows else phase
    azimuths = {}
    for body in 1, 2:
        x, y, name = f"spin_{body}x", f"spin_{body}y", f"phi_{body}"
        suffix = "_n" if rows.keys() & {f"{x}_n", f"{y}_n"} else ""
        x, y = x + suffix, y + suffix
        if x in rows or y in rows:
            first, second = (rows.read_quantity(key) if key in rows else 0.0 for key in (x, y))
            azimuths[body] = np.arctan2(second, first) + (0 if suffix else offset)
        elif name in rows:
            azimuths[body] = rows.read_quantity(name, *LIMITS["phi_12"]) + offset
        elif any(_iter_in_plane_forms(rows, body)):
            return None
    return {1: 0.0, 2: 0.0} | azimuths if azimuths else None


def _read_reference_frequency(rows: RowGroup, default: float, is_tilted: Any) -> Floats:
    """Return the reference frequency (Hz). LALSuite's 0, for the lowest frequency, is no value."""
    name = "reference_frequency"
    stated = rows.read_quantity(name) if name in rows else np.zeros(())
    note = f"With no {name}, the spins and the phase are taken at {default:g} Hz"
    rows.add_note(note, is_tilted & (stated == 0))
    return check_range(name, np.where(stated == 0, default, stated), *LIMITS[name])
