"""Parse text, ECSV, JSON, HDF5 or a DataFrame into a catalogue's headings and cells."""

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from gwlib.binaries.parameters import PARAMETERS
from gwlib.binaries.source import DISTANCE_GROUP, MASS_GROUP, TIME_GROUP
from gwlib.io import names
from gwlib.io.names import HeadingMap, find_quantities, score_header
from gwlib.textfiles import FilePath, detect_decimal_mark, parse_number, read_lines

MAX_ROW_COUNT = 100_000
MIN_GPS_TIME = 6e8  # s, in 1999; under a generic heading, a smaller number is some other time
REQUIRED_COLUMNS = (
    "two masses, such as mass_1 and mass_2, and a luminosity_distance, redshift or snr. Say what "
    "other headings mean as in columns={'D': 'luminosity_distance (Gpc)'}"
)
_MAX_HEADER_LINE = 200  # the header is searched for up to this line
# In gwlib's results, the first of these ends the labels, which may include phi_12 or f_ref.
_RESULT_HEADINGS = ("waveform", *PARAMETERS, *MASS_GROUP, *DISTANCE_GROUP, *TIME_GROUP)
_SUMMARY_LABELS = ("total", "totals", "sum", "mean", "average")


@dataclass(frozen=True)
class Table:
    """A catalogue's cells, not yet interpreted.

    Attributes:
        origin: The file's path or a description, for messages.
        cells: Text or numbers under their headings. The index is the line, or the row from 1.
        overrides: The `columns` argument of `read_catalogue`.
        units: By column index, the unit from a row of units or from ECSV's header.
        problems: By line number, why a line is not among the `cells`.
        decimal_mark: "." or ",".
    """

    origin: str
    cells: pd.DataFrame
    overrides: HeadingMap
    units: dict[int, str] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)
    decimal_mark: str = "."

    @cached_property
    def candidates(self) -> set[str]:
        """The headings that may name a quantity: all but those of known labels."""
        labels = {heading for heading, spelling in self.overrides.items() if spelling is None}
        if {"line", "sigma_chirp_mass"} <= {*self.cells}:  # gwlib's results start with labels
            labels |= {*takewhile(lambda heading: heading not in _RESULT_HEADINGS, self.cells)}
        for heading, cells in self.cells.items():
            if (key := names.normalise_heading(heading)) in names.GENERIC_HEADINGS:
                minimum = MIN_GPS_TIME if key == "time" else -np.inf
                if not any(_parse_cell(cell) > minimum for cell in cells):
                    labels.add(heading)
        return {*self.cells} - labels


def read_table(data: FilePath | pd.DataFrame, overrides: HeadingMap) -> Table:
    """Return the table in a file or a DataFrame, or raise ValueError.

    HDF5 and ECSV are detected by their content, and JSON by its suffix. Any other file is text.
    """
    for heading, spelling in overrides.items():
        if spelling is not None:
            names.check_heading(f"columns[{heading!r}]", spelling)
    units: dict[int, str] = {}
    if isinstance(data, pd.DataFrame):
        has_labels = any(data.index.names) or data.index.dtype.kind not in "iu"
        origin = "the DataFrame"
        frame = data.reset_index(drop=not has_labels, allow_duplicates=True)
    else:
        origin = str(path := Path(data).expanduser())
        lines = [] if h5py.is_hdf5(path) else read_lines(path)
        is_json = path.suffix.lower() == ".json"
        if lines and not is_json and not lines[0].startswith("# %ECSV"):
            return _read_text(origin, lines, overrides)
        try:
            if not lines:
                frame = _read_hdf5(path, overrides)
            else:
                frame, units = (_read_json(lines, overrides), {}) if is_json else _read_ecsv(lines)
        except (OSError, KeyError, ValueError, TypeError, RecursionError) as error:
            raise ValueError(f"{path} can't be read as a table of sources: {error}") from None
    _check_row_count(origin, len(frame))
    frame = frame.rename(columns=str).set_axis(range(1, len(frame) + 1))
    return Table(origin, frame, overrides, units)


def _check_row_count(origin: str, row_count: int) -> None:
    if row_count > MAX_ROW_COUNT:
        raise ValueError(f"{origin} must have at most {MAX_ROW_COUNT} rows")


def _parse_cell(cell: Any) -> float:
    """Return the cell's number, with either decimal mark and any degree sign, or else NaN."""
    number = parse_number(names.DEGREES.sub("", str(cell)).replace(",", "."), ".")
    return np.nan if number is None else number


def _read_ecsv(lines: list[str]) -> tuple[pd.DataFrame, dict[int, str]]:
    """Return the cells, and the unit of each column index."""
    import astropy.table  # slow to import

    table = astropy.table.Table.read(lines, format="ascii.ecsv")
    table = astropy.table.represent_mixins_as_columns(table)
    return table.to_pandas(), dict(enumerate(str(column.unit or "") for column in table.itercols()))


def _read_json(lines: list[str], overrides: HeadingMap) -> pd.DataFrame:
    """Read columns by name, a list of sources or one source, inside any known wrapper."""
    content = json.loads("\n".join(lines))
    for wrapper in ("injections", "posterior", "content", "events"):  # bilby's three, and GWOSC's
        if isinstance(content, dict) and isinstance(content.get(wrapper), dict | list):
            content = content[wrapper]
    if not isinstance(content, dict):
        return pd.DataFrame(content)
    if not (parameters := find_quantities(content, overrides)):  # sources by name
        return pd.DataFrame.from_dict(content, orient="index").reset_index(names="key")
    # Only the parameters set the number of rows. A label of another length is one cell.
    lengths = {key: len(value) for key, value in content.items() if isinstance(value, list | dict)}
    row_counts = {lengths[name] for name in parameters if name in lengths}
    content |= {name: str(content[name]) for name in lengths if lengths[name] not in row_counts}
    return pd.DataFrame(content if row_counts else [content])


def _read_hdf5(path: Path, overrides: HeadingMap) -> pd.DataFrame:
    """Read the group, or dataset with named fields, that has the best `score_header`."""
    with h5py.File(path) as file:
        nodes = [file]
        file.visititems(lambda _, node: nodes.append(node))
        tables = {node.name: _list_hdf5_columns(node) for node in nodes}
        scores = {name: score_header(columns, overrides) for name, columns in tables.items()}
        best = [name for name in tables if scores[name] == max(scores.values()) > 0]
        if "/posterior" in best:  # a bilby result also has the injection and the nested samples
            best = ["/posterior"]
        if len(best) != 1:
            listed = " and ".join(best) or "none"
            raise ValueError(f"it has {listed}, and needs one with {REQUIRED_COLUMNS}")
        columns = tables[best[0]]
        parameters = [columns[name] for name in find_quantities(columns, overrides)]
        lengths = {array.shape[0] for array, _ in parameters if array.shape} or {1}
        if len(lengths) > 1 or any(array.ndim > 1 and key == () for array, key in parameters):
            raise ValueError("each parameter must have one value for each source")
        _check_row_count("it", length := lengths.pop())
        cells = {
            name: list(map(_decode_cell, np.broadcast_to(array[key], length).tolist()))
            for name, (array, key) in columns.items()
            if array.shape in ((), (length,)) or key != ()
        }
    return pd.DataFrame(cells)


def _decode_cell(cell: Any) -> Any:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else cell


def _list_hdf5_columns(node: Any) -> dict[str, tuple[Any, Any]]:
    """Return for each heading an unread array and a key, such that `array[key]` is the column."""
    if not isinstance(node, h5py.Group):
        return {name: (node, name) for name in node.dtype.names or ()}
    datasets = {
        name: node[name]
        for name in node
        if isinstance(node.get(name, getlink=True), h5py.HardLink)
        and isinstance(node[name], h5py.Dataset)
    }
    if "block0_items" in datasets:
        return dict(_list_pandas_columns(node))
    # PyCBC keeps the values that all injections share as attributes.
    shared = map(_decode_cell, node.attrs.get("static_args", ()))
    datasets |= {name: np.asarray(node.attrs[name]) for name in shared if name in node.attrs}
    return {name: (array, ()) for name, array in datasets.items()}


def _list_pandas_columns(group: Any) -> Iterator[tuple[str, tuple[Any, Any]]]:
    """Yield each heading with its array and key, for pandas' fixed format, which GWFish uses.

    Text columns are pickled, and are skipped because unpickling can run code.
    """
    for block in range(group.attrs["nblocks"]):
        values = group[f"block{block}_values"]
        for column, name in enumerate(map(_decode_cell, group[f"block{block}_items"])):
            if values.ndim == 2:
                yield name, (values, np.s_[:, column])
            elif names.is_known_heading(name):
                raise ValueError(f"it has {name} pickled: save it as numbers")


def _split_records(
    lines: list[str], start: int, separator: str, width: int = 0
) -> Iterator[tuple[int, list[str] | None]]:
    """Yield each record's line number (from 1) and cells, starting at `lines[start]`.

    A line with an unbalanced quote gives None, and parsing resumes on the next line. `width` is
    the number of columns.
    """
    while start < len(lines):
        remaining = (lines[index].strip(" ") + "\n" for index in range(start, len(lines)))
        reader = csv.reader(remaining, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells = [cell.strip() for cell in next(reader)]
        except csv.Error:
            cells = None
        # A quoted cell may hold line breaks. One with a whole row's separators is an open quote.
        if cells and any("\n" in cell and cell.count(separator) >= width - 1 for cell in cells):
            cells = None
        yield start + 1, cells
        start += 1 if cells is None else reader.line_num


def _is_unit_row(row: list[str], indices: list[int]) -> bool:
    """Return whether the cells at `indices` hold units, such as "Msun" and "deg"."""
    cells = [row[index] for index in indices if index < len(row)]
    if any(cell != "1" and np.isfinite(_parse_cell(cell)) for cell in cells):
        return False  # 1 is a pure number's unit
    return bool(re.search(rf"(?i){names.UNIT_PATTERN}|°|sol|source|^[- ]+$", " ".join(cells)))


def _read_text(origin: str, lines: list[str], overrides: HeadingMap) -> Table:
    """Parse delimited text. The header and separator are the first with the best `score_header`."""
    headers = (
        (number + 1, separator, next(_split_records([line.lstrip("#")], 0, separator))[1] or [])
        for number, line in enumerate(lines[:_MAX_HEADER_LINE])
        for separator in ",;\t| "
    )
    start, separator, headings = max(headers, key=lambda header: score_header(header[2], overrides))
    if not score_header(headings, overrides):
        raise ValueError(f"{origin} needs a header line that names {REQUIRED_COLUMNS}")
    width = max(column for column, heading in enumerate(headings) if heading) + 1
    indices = [headings.index(heading) for heading in find_quantities(headings, overrides)]
    # A row may omit trailing cells, but only those of labels and of generic headings.
    last_required = max(k * (headings[k].lower() not in names.GENERIC_HEADINGS) for k in indices)
    rows: dict[int, list[str]] = {}
    problems: dict[int, str] = {}
    units: dict[int, str] = {}
    for line, cells in _split_records(lines, start, separator, width):
        if cells is None:
            problems[line] = "a quotation mark is unclosed or misplaced"
        elif not any(cells):
            continue
        elif not (rows or problems or units) and _is_unit_row(cells, indices):
            units = dict(enumerate(cells))
        elif any(cells[width:]) or len(cells) <= last_required:
            problems[line] = f"the row has {len(cells)} cells, and the header {width}"
        elif cells[0].lower() in _SUMMARY_LABELS:
            problems[line] = f"{cells[0]!r} marks a summary, not a source"
        else:
            rows[line] = cells[:width] + [""] * (width - len(cells))
        _check_row_count(origin, len(rows) + len(problems))
    mark = detect_decimal_mark(cells[index] for cells in rows.values() for index in indices)
    frame = pd.DataFrame(list(rows.values()), list(rows), headings[:width], dtype=object)
    return Table(origin, frame, overrides, units, problems, mark)
