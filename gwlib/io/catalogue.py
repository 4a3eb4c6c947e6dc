"""Read a table of sources. An invalid row is rejected with its line number; the rest are kept."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gwlib.binaries.cosmology import DEFAULT_COSMOLOGY, get_distance_relation
from gwlib.binaries.parameters import COMPONENT_PARAMETERS, DESCRIPTIONS, LIMITS
from gwlib.binaries.source import ALIGNED_SPIN_PARAMETERS, Source
from gwlib.checks import check_integer, check_range, describe_error
from gwlib.constants import Floats
from gwlib.io.columns import Column, read_columns
from gwlib.io.conventions import detect_convention
from gwlib.io.names import HeadingMap, score_header
from gwlib.io.reconcile import ANGLE_ALTERNATIVES, build_source
from gwlib.io.rows import RowGroup
from gwlib.io.spins import ALIGNED_SPINS, TIDES
from gwlib.io.tables import REQUIRED_COLUMNS, Table, read_table
from gwlib.io.tilted_spins import AZIMUTHS, has_tilted_spins
from gwlib.io.unread import check_unread_columns
from gwlib.textfiles import FilePath
from gwlib.waveforms.lal_adapter import DEFAULT_REFERENCE_FREQUENCY, Model

# A failed batch is retried in this many parts: few levels if invalid rows are rare, and few
# additional calls if they are common.
_SPLIT_COUNT = 16
type _Batch = tuple[Source, RowGroup]


@dataclass(frozen=True)
class Catalogue:
    """The usable rows of a table, and the reasons why the others were rejected.

    Attributes:
        sources: A source for each usable row, shape (source,).
        lines: Those rows' line numbers in a text file, or else their row numbers, counted from 1.
        labels: Their cells in the columns that are not parameters or are `overruled`, as text.
        problems: The `line` and the `problem` of each rejected row.
        drawn: The angles that have no column, and were drawn isotropically. `phi_12` and `phi_jl`
            are listed if any row with a tilted spin lacks them.
        defaulted: The other parameters that have no column, and are therefore zero. A spin or
            deformability is listed only if the other body's has a column.
        overruled: The headings of the known columns that some row did not need.
        account: The import report: how the columns were read and what was assumed, as plain text.
    """

    sources: Source
    lines: list[int]
    labels: pd.DataFrame
    problems: pd.DataFrame
    drawn: list[str]
    defaulted: list[str]
    overruled: list[str]
    account: str

    def report(
        self, outcomes: Sequence[Mapping | str] | pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Join each source's results to its line number and labels.

        Args:
            outcomes: For each source, its results by column name, or an error message. Or the
                table from `forecast_study`, in which a row with no `snr` counts as an error.

        Returns:
            The table of results, and `problems` with the error messages added. The last column of
            the results names the `drawn` angles. A label whose heading is taken or `overruled` gets
            the prefix ``input_``, so that the results can be read back as a catalogue.
        """
        if isinstance(outcomes, pd.DataFrame):
            rows = outcomes.to_dict("records")
            outcomes = [row["problem"] if pd.isna(row.get("snr", np.nan)) else row for row in rows]
        by_line: dict[int, Any] = dict(zip(self.lines, outcomes, strict=True))
        errors = {line: by_line.pop(line) for line in self.lines if isinstance(by_line[line], str)}
        problems = dict(self.problems.to_numpy()) | errors
        _check_not_empty("the catalogue", by_line, problems)
        results = pd.DataFrame.from_dict(by_line, orient="index").assign(drawn=" ".join(self.drawn))
        headings: list[str] = []
        for heading in self.labels:
            while heading in ("line", *results, *headings, *self.overruled):
                heading = f"input_{heading}"
            headings.append(heading)
        labels = self.labels.set_axis(self.lines).set_axis(headings, axis=1).loc[results.index]
        table = pd.concat([labels, results], axis=1).reset_index(names="line")
        return table, _tabulate_problems(problems)


def read_catalogue(
    path: FilePath | pd.DataFrame,
    prepare: Callable[[Source], Source] | None = None,
    cosmology: Any = DEFAULT_COSMOLOGY,
    *,
    columns: HeadingMap | None = None,
    mass_frame: str | None = None,
    seed: int = 0,
    waveform: Model | None = None,
    reference_frequency: float | None = None,
) -> Catalogue:
    """Read the sources in a table whose columns have gwlib's names, or those of another code.

    Args:
        path: A text, ECSV, JSON or HDF5 file, or a DataFrame, with at most 100,000 rows.
        prepare: Maps an array of sources to the same with distances. If it raises an error, the
            rows that cause it are rejected. Pass ``functools.partial(network.place, waveform)``.
        cosmology: One of astropy's cosmologies, or its name.
        columns: What headings mean, such as ``{"t_merge": "gps_time", "Z": None}``. A value is a
            heading that gwlib reads, optionally with a unit, or None for a label.
        mass_frame: "source" or "detector": the frame of masses whose headings state none.
        seed: The seed of the angles that have no column.
        waveform: If given, a table with spins or tides that it lacks is refused as a whole.
        reference_frequency: The frequency (Hz) at which tilted spins are defined, for rows that
            state none. By default it is the other rows' if they all have the same one, or else that
            of `waveform`, or else 20 Hz.

    Returns:
        A `Catalogue` with the `sources` of the usable rows, their `lines` and `labels`, the
        `problems` of the others, and an `account` of how the table was read.

    Raises:
        ValueError: If no row is usable, or the table's meaning is ambiguous.

    Example:
        >>> import pandas as pd
        >>> table = pd.DataFrame({"m1": [30, -1], "m2": 20, "distance (Gpc)": 0.5})
        >>> catalogue = gwlib.read_catalogue(table)
        >>> catalogue.sources["luminosity_distance"].round().tolist()
        [500.0]
        >>> catalogue.problems.line.tolist()
        [2]
    """
    if cosmology != DEFAULT_COSMOLOGY:
        get_distance_relation(cosmology)  # raises once for an unknown one, not in every row
    check_integer("seed", seed, 0, 2**128)

    # Parse the columns, and check the table as a whole.
    table = read_table(path, columns or {})
    _check_not_empty(table.origin, table.cells, table.problems)
    convention = detect_convention(table)
    parsed = read_columns(table, convention, mass_frame)
    check_unread_columns(table, parsed)
    quantities = {column.quantity for column in parsed}
    if score_header(quantities, {}) < 3:  # two masses and a distance
        raise ValueError(f"{table.origin} has {[*table.cells][:30]}, and needs {REQUIRED_COLUMNS}")
    if waveform is not None:
        _check_waveform(table.origin, parsed, waveform)

    # Build the sources, in batches of rows that fill the same columns.
    lines = table.cells.index.to_numpy()
    values = _merge_columns(parsed)
    tilted = has_tilted_spins(values)
    angles = _draw_angles(seed, len(lines))
    frequency = _select_reference_frequency(reference_frequency, values if tilted else {}, waveform)

    def build_batch(index: Any) -> _Batch:
        rows = RowGroup(table, parsed, index)
        defaults = {name: angle[index] for name, angle in angles.items()}
        source = build_source(
            rows, defaults | {"reference_frequency": frequency}, cosmology, tilted
        )
        return prepare(source) if prepare else source, rows

    errors: dict[int, str] = {}  # by row index
    is_filled = pd.DataFrame(dict(enumerate(column.is_filled for column in parsed)))
    groups = is_filled.groupby(list(is_filled)).indices.values()
    batches = [batch for index in groups for batch in _build_batches(build_batch, index, errors)]
    problems = table.problems | {int(lines[row]): error for row, error in errors.items()}
    _check_not_empty(table.origin, batches, problems)
    sources = _join_batches(batches, cosmology)

    # Report how each column was read, and what was assumed.
    valid = np.setdiff1d(np.arange(len(lines)), list(errors))
    used, unused = _classify_columns(parsed, batches, "gps_time" in sources)
    labels = _extract_labels(table, valid, used.keys() - unused.keys())
    overruled = [column.heading for column in unused.values()]
    defaulted = _list_defaulted({name for _, rows in batches for name in rows.used})
    drawn = [name for name, forms in ANGLE_ALTERNATIVES.items() if quantities.isdisjoint(forms)]
    azimuth_counts: Counter[str] = sum((rows.defaulted for _, rows in batches), Counter())
    drawn += [name for name in AZIMUTHS if name in azimuth_counts]
    meanings = {column.heading: column.description for column in used.values()}
    sections = {
        "Read as named": [name for name, meaning in meanings.items() if name == meaning],
        "Conventions": [convention.code] if convention.code else [],
        f"Drawn isotropically, from seed {seed}": drawn,
        "Zero, for want of a column": defaulted,
        "Not used, and kept as labels": overruled,
        "Labels": [name for name in labels if name not in overruled],
    }
    notes: Counter[str] = sum((rows.notes for _, rows in batches), Counter())
    notes.update({f"With no value, {name} is drawn": n for name, n in azimuth_counts.items()})
    if len(frequencies := np.unique(sources.get("reference_frequency", []))) > 1:
        notes[
            f"reference_frequency differs between rows, from {frequencies[0]:g} to "
            f"{frequencies[-1]:g} Hz, and a waveform of LALSuite accepts only rows with its own"
        ] = len(valid)
    report = [f"Read {len(valid):,} of the {len(valid) + len(problems):,} rows of {table.origin}."]
    report += [f"  {name}: {meaning}" for name, meaning in meanings.items() if name != meaning]
    report += [f"{title}: {', '.join(names)}." for title, names in sections.items() if names]
    report += [f"{note} ({count:,} of {len(valid):,} rows)." for note, count in notes.items()]
    # A terminal would interpret a heading's control characters.
    account = "\n".join("".join(c if c.isprintable() else " " for c in line) for line in report)
    valid_lines, rejected = lines[valid].tolist(), _tabulate_problems(problems)
    return Catalogue(sources, valid_lines, labels, rejected, drawn, defaulted, overruled, account)


def _tabulate_problems(problems: Mapping[int, str]) -> pd.DataFrame:
    return pd.DataFrame(sorted(problems.items()), columns=["line", "problem"])


def _check_not_empty(origin: str, rows: Sized, problems: Mapping[int, str]) -> None:
    """Raise ValueError, quoting the first three `problems`, if there are no `rows`."""
    if not len(rows):
        reasons = [f" Line {line}: {problem}." for line, problem in sorted(problems.items())]
        raise ValueError(f"{origin} has no usable row.{''.join(reasons[:3])}")


def _check_waveform(origin: str, columns: list[Column], waveform: Model) -> None:
    """Raise ValueError if the table has spins or tides that `waveform` lacks.

    Rejecting only those rows would bias a population.
    """
    nonzero = {column.quantity for column in columns if np.nan_to_num(column.numbers).any()}
    effects = ("tides", TIDES, "phenom_d_tidal"), ("spins", ALIGNED_SPINS, "phenom_d")
    for effect, names, model in effects:
        if nonzero.intersection(names) and set(names).isdisjoint(waveform.parameters):
            raise ValueError(
                f"{origin} has {effect}, which {waveform.name} can't use. Choose the waveform "
                f"{model}, or mark those columns as labels with columns={{HEADING: None}}"
            )


def _merge_columns(columns: list[Column]) -> dict[str, Floats]:
    """Return by quantity each row's preferred value, shape (row,), or NaN where it has none."""
    values: dict[str, Floats] = {}
    for column in reversed(columns):
        fallback = values.get(column.quantity, np.nan)
        values[column.quantity] = np.where(column.is_filled, column.numbers, fallback)
    return values


def _select_reference_frequency(
    frequency: float | None, values: Mapping[str, Floats], waveform: Model | None
) -> float:
    """Return the reference frequency (Hz) of the rows that state none, as in `read_catalogue`."""
    low, high, unit = LIMITS[name := "reference_frequency"]
    if frequency is not None:
        if np.ndim(frequency):
            raise ValueError(f"{name} must be one number, not {frequency}")
        return check_range(name, frequency, low, high, unit).item()
    stated = [value for value in np.unique(values.get(name, [])) if low <= value <= high]
    return stated[0] if len(stated) == 1 else getattr(waveform, name, DEFAULT_REFERENCE_FREQUENCY)


def _draw_angles(seed: int, row_count: int) -> dict[str, Floats]:
    """Draw isotropic angles (rad), shape (row,). A row's angles don't depend on `row_count`."""
    iota, psi, ra, dec, phi_0 = np.random.default_rng(seed).random((row_count, 5)).T
    # A stream of their own leaves the other angles the same in tilted and aligned tables.
    phi_12, phi_jl = np.random.default_rng(seed).spawn(1)[0].random((row_count, 2)).T
    return {
        "iota": np.arccos(2 * iota - 1),
        "psi": np.pi * psi,
        "ra": 2 * np.pi * ra,
        "dec": np.arcsin(2 * dec - 1),
        "phi_0": 2 * np.pi * phi_0,
        "phi_12": 2 * np.pi * phi_12,
        "phi_jl": 2 * np.pi * phi_jl,
    }


def _build_batches(build: Callable[[Any], _Batch], index: Any, errors: dict) -> Iterator[_Batch]:
    """Yield `build(index)`, or if that fails, the batches of its parts, recursively.

    A single row that fails has its message added to `errors`, under its index.
    """
    try:
        yield build(index)
    except Exception as error:
        if len(index) == 1:
            errors[int(index[0])] = describe_error(error)
            return
        for part in np.array_split(index, min(_SPLIT_COUNT, len(index))):
            yield from _build_batches(build, part, errors)


def _join_batches(batches: list[_Batch], cosmology: Any) -> Source:
    """Return all the batches' sources in the table's order, with one parametrisation."""
    sources = [source for source, _ in batches]
    names = {name for source in sources for name in source} - {"total_mass", "chirp_mass", "eta"}
    if "snr" in names and "luminosity_distance" in names:
        raise ValueError("some rows have an snr and others a distance, so pass `prepare`")
    if "theta_jn" in names:
        names -= {*ALIGNED_SPIN_PARAMETERS, "iota"}
    names.discard("gmst" if all("gps_time" in source for source in sources) else "gps_time")
    order = np.argsort(np.hstack([rows.index for _, rows in batches]))
    values: dict = {name: np.hstack([source[name] for source in sources])[order] for name in names}
    return Source(**values, cosmology=cosmology)


def _classify_columns(columns: list[Column], batches: list[_Batch], has_gps: bool) -> list[dict]:
    """Return two mappings from index to column: `used` by some row, and `unused` by some row.

    A column can be in both. Unless the joined sources have a `gps_time` (`has_gps`), that column
    is unused too, so that it is kept as a label.
    """
    used, unused = {}, {}
    for column, (_, rows) in product(sorted(columns, key=lambda column: column.index), batches):
        if is_used := column.quantity in rows.used and rows.columns[column.quantity] is column:
            used[column.index] = column
        is_in_sources = is_used and (has_gps or column.quantity != "gps_time")
        if column.is_filled[rows.index].any() and not is_in_sources:
            unused[column.index] = column
    return [used, unused]


def _extract_labels(table: Table, row_indices: Any, excluded: Collection[int]) -> pd.DataFrame:
    """Return those rows' cells as text, without the columns whose indices are `excluded`."""
    indices = [index for index in range(table.cells.shape[1]) if index not in excluded]
    cells = table.cells.iloc[row_indices, indices].reset_index(drop=True)
    headings = [table.cells.columns[index] or f"column_{index + 1}" for index in indices]
    return cells.astype(str).where(cells.notna(), "").set_axis(headings, axis=1)


def _list_defaulted(used: Collection[str]) -> list[str]:
    """Return `Catalogue.defaulted`, given the quantities that any row used."""
    known = {{"a_1": "chi_1", "a_2": "chi_2"}.get(name, name) for name in used}
    names = [] if "gps_time" in known else ["geocent_time", "gmst"]
    names += [name for name in COMPONENT_PARAMETERS if DESCRIPTIONS[name].partner in known]
    return [name for name in names if name not in known]
