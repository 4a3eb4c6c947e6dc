"""Parse the columns that hold quantities: find their frames and units, and convert the cells."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gwlib.binaries.parameters import DESCRIPTIONS, SOLAR_MASSES, SOURCE_FRAME
from gwlib.binaries.source import MASS_GROUP, TIME_GROUP
from gwlib.checks import check_choice
from gwlib.constants import Flags, Floats
from gwlib.io import names
from gwlib.io.conventions import Convention
from gwlib.io.names import DEGREES, MASS_SCALES, UNITS, NameEntry, normalise_heading, split_heading
from gwlib.io.tables import Table
from gwlib.textfiles import parse_number

_ROUNDING_TOLERANCE = 1e-4  # covers single precision, and pi written as 3.1416
# A valid value can equal these limits, so rounding can take it beyond them.
_CLOSED_LIMITS = {name: DESCRIPTIONS[name].limits for name in ("eta", "mass_ratio", "dec")}
_CLOSED_LIMITS |= dict.fromkeys(["iota", "theta_jn"], (0, np.pi))
_FRAME_WORDS = {"source": r"\b(source|src)\b", "detector": r"\b(det(ector)?|redshifted)\b"}
_NON_UNIT_PATTERN = rf"(?i){'|'.join(_FRAME_WORDS.values())}|frame|dimensionless|[,()[\]]"
_ASTROPY_UNITS = {"mpc": "Mpc", "gpc": "Gpc", "hz": "Hz", "radians": "rad", SOLAR_MASSES: "solMass"}


@dataclass(frozen=True)
class Column:
    """A column that holds a quantity. Its arrays have shape (row,).

    Attributes:
        index: Its position in the table, from 0.
        entry: What the table of names says about its heading.
        frame: "source" or "detector" for a mass, and otherwise empty.
        unit: The unit that was converted from; empty if it is gwlib's.
        cells: The unparsed cells, for error messages.
        numbers: In gwlib's units; NaN where the cell is empty or unreadable.
        is_filled: Whether the cell gives this quantity.
    """

    index: int
    heading: str
    entry: NameEntry
    frame: str
    unit: str
    cells: pd.Series
    numbers: Floats
    is_filled: Flags

    @property
    def quantity(self) -> str:
        """The canonical name with its frame, such as "mass_1_source"."""
        return self.entry.quantity + ("_source" if self.frame == "source" else "")

    @property
    def description(self) -> str:
        """How the column is read, for the import report."""
        frame = self.frame and f"in the {self.frame}'s frame"
        unit = self.unit and f"from {self.unit}"
        return ", ".join(filter(None, [self.entry.quantity, frame, unit, self.entry.description]))


def read_columns(table: Table, convention: Convention, mass_frame: str | None) -> list[Column]:
    """Return the columns that hold quantities, in order of preference."""
    check_choice("mass_frame", mass_frame, [*_FRAME_WORDS, None])
    for heading in table.overrides:
        check_choice(f"a key of columns for {table.origin}", heading, table.cells.columns)
    columns = []
    for index, heading in enumerate(table.cells.columns):
        spelling = convention.translate_heading(heading, table)
        annotation = f"{split_heading(heading)[1]} {table.units.get(index, '')}"
        if "pc" in annotation.lower() and heading in table.candidates:  # then dL is unambiguous
            spelling = table.overrides.get(heading, heading)
        entry, frame = names.look_up_heading(spelling or "")
        if spelling and entry:
            # A unit in an override or a convention replaces the table's.
            annotation = (spelling != heading and split_heading(spelling)[1]) or annotation
            columns.append(_read_column(table, index, entry, frame, annotation))

    default_frame = _infer_mass_frame(table.origin, columns, mass_frame or convention.mass_frame)
    is_absolute = convention.has_gps_times and all(c.quantity not in TIME_GROUP for c in columns)
    resolved = []
    for column in sorted(columns, key=_rank_column):
        if column.quantity in MASS_SCALES:
            column = replace(column, frame=column.frame or default_frame)
        is_time = column.quantity == "geocent_time"
        resolved += _split_time(column, is_absolute) if is_time else [column]
    return resolved


def _rank_column(column: Column) -> tuple[int, bool, bool]:
    """Return the sort key: the table of names, then gwlib's own spelling, then its own unit."""
    is_alias = normalise_heading(column.heading) != normalise_heading(column.entry.spellings[0])
    return names.NAME_TABLE.index(column.entry), is_alias, bool(column.unit)


def _split_time(column: Column, is_absolute: bool) -> list[Column]:
    """Split a column of merger times into `gps_time` and the small offsets, `geocent_time`.

    If `is_absolute`, an offset counts from GPS time zero. A column with no filled cell is dropped.
    """
    is_gps = column.numbers > DESCRIPTIONS["geocent_time"].limits[1]
    gps_entry = next(entry for entry in names.NAME_TABLE if entry.quantity == "gps_time")
    gps = replace(column, entry=gps_entry, numbers=np.where(is_gps, column.numbers, 0))
    masks = (gps, column.is_filled & (is_gps | is_absolute)), (column, column.is_filled & ~is_gps)
    return [replace(part, is_filled=mask) for part, mask in masks if mask.any()]


def _read_column(table: Table, index: int, entry: NameEntry, frame: str, annotation: str) -> Column:
    """Parse a column as `entry`, in the frame and unit that its `annotation` states."""
    cells, heading = table.cells.iloc[:, index], table.cells.columns[index]
    if entry.quantity in MASS_SCALES:
        stated = [key for key, word in _FRAME_WORDS.items() if re.search(word, annotation.lower())]
        if len({frame, *stated} - {""}) > 1:
            raise ValueError(f"{table.origin} marks {heading!r} with both frames: keep one")
        frame = frame or "".join(stated)

    words = re.sub(_NON_UNIT_PATTERN, " ", DEGREES.sub("deg", annotation)).split()
    unit = " ".join(dict.fromkeys(word for word in words if word not in ("-", "1")))
    is_sine = entry.convert in (np.arccos, np.arcsin)
    expected_unit = "" if is_sine or "tcoal" in entry.spellings else UNITS.get(entry.quantity, "")
    if (scale := _compute_scale(unit, expected_unit, entry.quantity) if unit else 1.0) is None:
        remedy = f"convert it to {expected_unit or 'a pure number'}, and name that unit"
        raise ValueError(f"{table.origin} gives {heading!r} in {unit!r}: {remedy}")

    numbers = parse_numbers(cells, table.decimal_mark, scale, expected_unit == "rad")
    limits = (-1, 1) if is_sine else _CLOSED_LIMITS.get(entry.quantity, (None, None))
    clipped = np.clip(numbers, *limits)
    numbers = np.where(np.isclose(numbers, clipped, _ROUNDING_TOLERANCE), clipped, numbers)
    with np.errstate(all="ignore"):
        numbers = entry.convert(numbers)
    if entry.quantity in ("lambda_1", "lambda_2"):  # a black hole's is exactly zero
        numbers = np.where(np.abs(numbers) < _ROUNDING_TOLERANCE, 0, numbers)
    is_filled = np.asarray(cells.notna() & (cells != ""), bool)
    return Column(index, heading, entry, frame, unit * (scale != 1), cells, numbers, is_filled)


def _compute_scale(unit: str, expected_unit: str, quantity: str) -> float | None:
    """Return the factor from `unit` to `expected_unit`, or None if they are not convertible."""
    from astropy.units import Unit, UnrecognizedUnit  # slow to import, and few tables need it

    stated = Unit(_ASTROPY_UNITS.get(unit.lower(), unit), parse_strict="silent")
    if isinstance(stated, UnrecognizedUnit):  # a remark, as in "SNR (network)", or a rare unit
        return 1.0 if quantity in (*MASS_GROUP, "redshift", "snr", "gps_time") else None
    expected = _ASTROPY_UNITS.get(expected_unit, expected_unit)
    return float(stated.to(expected)) if stated.is_equivalent(expected) else None


def parse_numbers(cells: pd.Series, mark: str, scale: float = 1, is_angle: bool = False) -> Floats:
    """Return the cells times `scale`, shape (row,), with NaN for any that is no finite number.

    `mark` is the decimal mark. If `is_angle`, a cell such as "45°" is converted to radians.
    """
    if cells.dtype.kind in "fiu":
        numbers = scale * cells.to_numpy(float, na_value=np.nan)
    else:
        texts = list(map(str, cells.tolist()))
        numbers = scale * np.array([parse_number(text, mark) for text in texts], float)
        for row in np.flatnonzero(np.isnan(numbers) & is_angle):
            degrees = parse_number(DEGREES.sub("", texts[row]), mark)
            numbers[row] = np.nan if degrees is None else np.deg2rad(degrees)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _infer_mass_frame(origin: str, columns: list[Column], mass_frame: str | None) -> str:
    """Return the frame of the masses that state none, by "The masses' frame" in book/formats.md.

    Beside a redshift, public files use either frame, so an undecided table raises ValueError.
    """
    quantities = {column.quantity for column in columns}
    plain = [column for column in columns if column.quantity in MASS_SCALES and not column.frame]
    # The same mass in one frame leaves the other frame for these. Each row is checked later.
    frames = {column.frame for column in columns for mass in plain if column.entry == mass.entry}
    if "source" in frames or not plain:
        return "detector"
    if mass_frame or "redshift" not in quantities:
        return mass_frame or "detector"
    if "detector" in frames:
        return "source"
    has_components = any(column.quantity in ("mass_1", "mass_2") for column in plain)
    has_distance = not quantities.isdisjoint(["luminosity_distance", "snr"])
    if quantities.isdisjoint(SOURCE_FRAME) and (has_components or not has_distance):
        raise ValueError(
            f"{origin} has a redshift beside {' and '.join(column.heading for column in plain)}, "
            "which could be in either frame. Set mass_frame to 'source' or 'detector'"
        )
    return "detector"
