"""`TabularResult`: one description of a result gives its text, its HTML and its DataFrame.

pandas is imported on first use, so that a forecast starts quickly.
"""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from math import prod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from gwlib.binaries.parameters import DESCRIPTIONS

if TYPE_CHECKING:
    import pandas as pd

SKY_AREA = "sky_area_90"
_UNITS = {name: entry.unit for name, entry in DESCRIPTIONS.items()} | {SKY_AREA: "square degrees"}
_PRINTED_SOURCE_COUNT = 4  # of an array: the first three and the last, which fit in 100 characters
_WIDTH_DIGITS = 3  # significant ones
_VALUE_DIGITS = 6  # enough to separate the quantiles of a well measured chirp mass
_VALUE_COLUMNS = ("truth", "mean", "low", "high")
_UNCONVERGED_MARK = "*"


@dataclass(frozen=True)
class ResultTable:
    """The contents of a result's table. Every value has the shape of the sources.

    Attributes:
        title: What the result is.
        columns: For each heading, the values by the name of their row. The column
            ``PREFIXconverged`` says which values of ``PREFIXsigma`` have converged.
        printed_columns: The headings that are printed for one source.
        array_column: The one heading that is printed for an array of sources.
        attributes: Values that belong to no row, such as the SNR.
        notes: Warnings, each with whether it applies.
    """

    title: str
    columns: dict[str, Mapping[str, Any]]
    printed_columns: tuple[str, ...]
    array_column: str = "sigma"
    attributes: Mapping[str, Any] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def row_names(self) -> list[str]:
        """The names in any column, in order of first appearance."""
        return list(dict.fromkeys(name for values in self.columns.values() for name in values))


class TabularResult:
    """The base of a result's dataclass, which has ``repr=False`` and defines `_build_table`."""

    _INDEX_NAME: ClassVar[str] = "parameter"  # only rows of this kind have units
    _INFINITY_TEXT: ClassVar[str] = "unconstrained"

    def _build_table(self) -> ResultTable:
        raise NotImplementedError

    def _get_shape(self) -> tuple[int, ...]:
        """Return the shape of the sources."""
        return ()

    def _take_source(self, index: tuple[int, ...]) -> Self:
        """Return the result of the one source at `index`, so that printing computes no other."""
        names = [entry.name for entry in fields(self)]  # type: ignore[arg-type]
        values = {name: _take_values(getattr(self, name), index) for name in names}
        return replace(self, **values)  # type: ignore[type-var]

    def to_dataframe(self) -> "pd.DataFrame":  # noqa: UP037 (Sphinx would evaluate the name)
        """Return the result as a pandas table.

        Returns:
            For one source, a row for each quantity, with its ``unit``. Values that belong to no
            row, such as the SNR, are in the table's ``attrs``. For an array, a row for each source
            in row-major order, and two levels of columns: ``table["sigma"]["eta"]`` works for
            both. The units are then in ``attrs["unit"]``.
        """
        import pandas as pd

        table, shape = self._build_table(), self._get_shape()
        units = self._get_units(table)
        if shape:
            columns = {(name, ""): values for name, values in table.attributes.items()}
            for heading, column in table.columns.items():
                columns |= {(heading, name): values for name, values in column.items()}
            frame = pd.DataFrame(
                {key: np.broadcast_to(values, shape).ravel() for key, values in columns.items()}
            ).rename_axis("source")
            frame.attrs = {"unit": units}
            return frame
        frame = pd.DataFrame(
            {
                heading: {name: np.asarray(value).item() for name, value in column.items()}
                for heading, column in (table.columns | ({"unit": units} if units else {})).items()
            },
            pd.Index(table.row_names, name=self._INDEX_NAME),
        )
        frame.attrs = {name: np.asarray(value).item() for name, value in table.attributes.items()}
        return frame

    def _get_units(self, table: ResultTable) -> dict[str, str]:
        names = table.row_names if self._INDEX_NAME == "parameter" else []
        return {name: _UNITS.get(name, "") for name in names}

    def _format_column(self, table: ResultTable, heading: str) -> dict[str, str]:
        """Return the cells of one source's column, with a mark on each unconverged error."""
        digit_count = _VALUE_DIGITS if heading in _VALUE_COLUMNS else _WIDTH_DIGITS
        converged = table.columns.get(heading.removesuffix("sigma") + "converged", {})
        return {
            name: _format_value(value, digit_count, self._INFINITY_TEXT)
            + ("" if converged.get(name, True) else _UNCONVERGED_MARK)
            for name, value in table.columns[heading].items()
        }

    def _format_table(self) -> tuple[str, pd.DataFrame, list[str]]:
        """Return the title, the cells as text, and the notes. Of an array, a few sources appear."""
        import pandas as pd

        shape = self._get_shape()
        if shape:
            source_count = prod(shape)
            rows = [*range(min(source_count, _PRINTED_SOURCE_COUNT) - 1), source_count - 1]
            indices = [tuple(map(int, np.unravel_index(row, shape))) for row in rows]
            tables = [self._take_source(index)._build_table() for index in indices]
            table = tables[0]
            title = (
                f"{table.title}: {table.array_column} for {len(rows)} of {source_count:,} sources"
            )
            row_names = [*table.attributes, *table.row_names]
            cells = {
                str(list(index)): _format_attributes(single)
                | self._format_column(single, single.array_column)
                for index, single in zip(indices, tables, strict=True)
            }
        else:
            tables = [table := self._build_table()]
            attributes = (f"{name} = {text}" for name, text in _format_attributes(table).items())
            title, row_names = ", ".join([table.title, *attributes]), table.row_names
            cells = {name: self._format_column(table, name) for name in table.printed_columns}
        notes = [text for text in table.notes if any(single.notes[text] for single in tables)]
        if any(x.endswith(_UNCONVERGED_MARK) for texts in cells.values() for x in texts.values()):
            notes.insert(0, f"{_UNCONVERGED_MARK} This error has not converged.")
        if units := self._get_units(table):
            cells["unit"] = units
        return title, pd.DataFrame(cells, row_names).fillna(""), notes

    def __repr__(self) -> str:
        title, cells, notes = self._format_table()
        return "\n".join([title, *map(str.rstrip, cells.to_string().splitlines()), *notes])

    def _repr_html_(self) -> str:
        title, cells, notes = self._format_table()
        heading, *footnotes = (f"<p>{html.escape(text)}</p>" for text in (title, *notes))
        # The classes keep MathJax from typesetting a name that contains dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{heading}'
            f"{cells.to_html(escape=True, border=0)}{''.join(footnotes)}</div>"
        )


def _take_values(values: Any, index: tuple[int, ...]) -> Any:
    """Return one source's part of a result's field. What all the sources share is unchanged."""
    if isinstance(values, TabularResult):
        return values._take_source(index)
    if type(values) is dict:
        return {name: _take_values(value, index) for name, value in values.items()}
    return values[index] if isinstance(values, np.ndarray) and values.ndim else values


def _format_value(value: Any, digit_count: int = _WIDTH_DIGITS, infinity_text: str = "inf") -> str:
    value = np.asarray(value).item()
    if not isinstance(value, float):
        return str(value)
    if not np.isfinite(value):
        return "undefined" if np.isnan(value) else infinity_text
    return f"{float(f'{value:.{digit_count}g}'):g}"  # 1230 and not 1.23e+03


def _format_attributes(table: ResultTable) -> dict[str, str]:
    return {name: _format_value(value) for name, value in table.attributes.items()}
