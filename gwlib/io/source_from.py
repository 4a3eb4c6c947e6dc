"""Build one source from values under any of the headings that a catalogue may have."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gwlib.binaries.cosmology import DEFAULT_COSMOLOGY
from gwlib.binaries.source import DISTANCE_GROUP, MASS_GROUP, TIME_GROUP, Source
from gwlib.io.columns import read_columns
from gwlib.io.conventions import detect_convention
from gwlib.io.names import check_heading
from gwlib.io.reconcile import ANGLE_ALTERNATIVES, build_source
from gwlib.io.rows import RowGroup
from gwlib.io.spins import ALIGNED_SPINS, TIDES
from gwlib.io.tables import Table
from gwlib.io.tilted_spins import AZIMUTHS, has_tilted_spins
from gwlib.waveforms.lal_adapter import DEFAULT_REFERENCE_FREQUENCY

# A value for any member of a group replaces the defaults of the whole group.
_GROUPS = MASS_GROUP, DISTANCE_GROUP, TIME_GROUP, ALIGNED_SPINS, TIDES, *ANGLE_ALTERNATIVES.values()


def source_from(
    given: Mapping[str, Any],
    *,
    defaults: Mapping[str, float] | None = None,
    mass_frame: str | None = None,
    cosmology: Any = DEFAULT_COSMOLOGY,
    say: Callable[[str], object] | None = None,
) -> Source:
    """Build the source that a catalogue's row with these headings and values would give.

    Args:
        given: Values by heading, as in `read_catalogue`. A value of None is ignored.
        defaults: Values under gwlib's own names. Each is used only if `given` has no form of that
            quantity: `cos_iota` replaces `iota`, and any mass replaces every mass.
        mass_frame: "source" or "detector": the frame of masses whose headings state none.
        cosmology: One of astropy's cosmologies, or its name.
        say: Called with a text that lists the assumptions and the unused headings, if any.

    Returns:
        One `Source`. An angle that is in neither `given` nor `defaults` is zero. Tilted spins with
        no `reference_frequency` in either are taken at 20 Hz.

    Raises:
        ValueError: If a heading is unknown or ambiguous, or the values are invalid or disagree.

    Example:
        >>> source = gwlib.source_from({"mtot": 30, "q": 2, "distance (Gpc)": 0.4})
        >>> round(source["mass_1"]), round(source["luminosity_distance"])
        (20, 400)
    """
    values = {name: value for name, value in given.items() if value is not None}
    table = Table("the source", pd.DataFrame([values], dtype=object), {})
    columns = read_columns(table, detect_convention(table), mass_frame)
    for name in values.keys() - {column.heading for column in columns}:
        check_heading("a source's parameter", name)
        raise ValueError(f"{name}={values[name]!r} has no clear meaning here: use gwlib's own name")

    row = RowGroup(table, columns, 0)
    stated = set(row).union(*(group for group in _GROUPS if row.keys() & group))
    row |= {key: np.asarray(value) for key, value in (defaults or {}).items() if key not in stated}
    fallbacks = dict.fromkeys([*ANGLE_ALTERNATIVES, *AZIMUTHS], 0.0)
    fallbacks["reference_frequency"] = DEFAULT_REFERENCE_FREQUENCY
    source = build_source(row, fallbacks, cosmology, has_tilted_spins(row))
    for name, other in ("snr", "a distance or source-frame masses"), ("gps_time", "gmst"):
        if name in row and name not in row.used:
            raise ValueError(f"give either {name} or {other}. Got both")

    used_headings = {column.heading for name, column in row.columns.items() if name in row.used}
    notes = [f"{note}." for note, row_count in row.notes.items() if row_count]
    notes += [f"With no value, {name} is zero." for name in +row.defaulted]
    if unused_headings := [name for name in values if name not in used_headings]:
        notes.append(f"Not used: {', '.join(unused_headings)}.")
    if say and notes:
        say(" ".join(notes))
    return source
