"""A group of rows that fill the same columns, which become one array of sources."""

from collections import Counter
from typing import Any

import numpy as np

from gwlib.binaries.parameters import PERIODS
from gwlib.checks import check_range
from gwlib.constants import Floats
from gwlib.io.columns import Column
from gwlib.io.names import UNITS
from gwlib.io.tables import Table

_TOLERANCE = 0.02  # relative or in rad; covers a value computed from three-digit values
_TIME_TOLERANCE = 1.0  # s; tables drop the fraction
_SPIN_TOLERANCE = 0.01  # tables give two decimals


class RowGroup(dict[str, Floats]):
    """The values of some rows by quantity, in gwlib's units, each with the shape of `index`.

    Read a value that goes into the source with `read_quantity`, and any other by its key.

    Attributes:
        index: The rows' positions in the table: an integer, or an array of shape (row,).
        has_medians: Whether each value is a posterior's median, so that they need not agree.
        columns: By quantity, the first column that gives it. Any other must agree with it.
        empty: The quantities that have a column, but an empty cell in these rows.
        used: The quantities that `read_quantity` has returned.
        defaulted: For each angle that took its default, the number of rows in which it did.
        notes: For each assumption, the number of rows that it concerns.
    """

    def __init__(self, table: Table, columns: list[Column], index: Any) -> None:
        self.index, self._mark = index, table.decimal_mark
        self.has_medians = any("mass" in name and name.endswith("_lower") for name in table.cells)
        self.columns: dict[str, Column] = {}
        self.used: set[str] = set()
        self.defaulted: Counter[str] = Counter()
        self.notes: Counter[str] = Counter()
        self.add_note("The values are medians, which need not agree", self.has_medians)
        for column in columns:
            if column.is_filled[index].any():
                name, numbers = column.quantity, column.numbers[index]
                if name not in self:
                    self[name], self.columns[name] = numbers, column
                elif name != "snr":  # optimal and matched-filter SNRs differ
                    label = f"{column.heading}, which repeats {self.columns[name].heading},"
                    self.check_close(name, numbers, self[name], label)
        self.empty = {column.quantity for column in columns} - self.keys()

    def read_quantity(self, name: str, *limits: Any) -> Floats:
        """Return a quantity and mark it as used.

        Raises ValueError for an unreadable cell, or a value outside the `limits`, which are
        (low, high) or (low, high, unit).
        """
        self.used.add(name)
        if name in self.columns and (is_unreadable := np.ravel(np.isnan(self[name]))).any():
            column, row = self.columns[name], np.ravel(self.index)[is_unreadable.argmax()]
            is_sine = column.entry.convert in (np.arccos, np.arcsin)
            allowed = "between -1 and 1" if is_sine else f"a number such as 1200{self._mark}5"
            cell = str(column.cells.iloc[row])
            raise ValueError(f"{column.heading} must be {allowed}, not {cell!r}")
        return check_range(name, self[name], *limits) if limits else self[name]

    def add_note(self, text: str, mask: Any = True) -> None:
        """Record an assumption for the import report, and count the rows where `mask` is true."""
        self.notes[text] = self._count_rows(mask)

    def add_default(self, name: str, mask: Any) -> None:
        """Record that the angle `name` took its default in the rows where `mask` is true."""
        self.defaulted[name] = self._count_rows(mask)

    def _count_rows(self, mask: Any) -> int:
        return int(np.broadcast_to(mask, np.shape(self.index)).sum())

    def check_close(self, name: str, value: Any, expected: Any, label: str, rtol: Any = 0) -> None:
        """Raise ValueError if a redundant `value` of `name` differs by more than rounding explains.

        `label` names the value in the message. `rtol` is added to the relative tolerance.
        """
        difference = np.abs(value - expected)
        tolerance = (_TOLERANCE + rtol) * np.abs(expected)
        if UNITS.get(name) == "rad":
            period = PERIODS.get(name, 2 * np.pi)
            difference = np.abs((difference + period / 2) % period - period / 2)
            tolerance = _TOLERANCE
        elif name.endswith("time"):
            tolerance = _TIME_TOLERANCE
        elif "chi_" in name:
            tolerance += _SPIN_TOLERANCE
        last_digit = np.select([np.round(value, k) == value for k in (1, 2)], [0.1, 0.01])
        differs = np.ravel(difference > tolerance + last_digit / 2)
        if differs.any() and not self.has_medians:
            first, second = (np.ravel(values)[differs.argmax()] for values in (value, expected))
            raise ValueError(f"{label} is {first:.10g}, but the other values make it {second:.10g}")
