"""The tests of whether a computed value agrees with a published one. NaN agrees with nothing.

Each test has `is_satisfied`, and `scorecard_cells`: the published value, the computed value and
the tolerance, as the scorecard shows them.
"""

import math
from dataclasses import dataclass

from gwlib.companion.text import format_as_printed

# Half a decade on each side spans one order of magnitude.
SAME_ORDER_FACTOR = math.sqrt(10)
ORDER_OF_MAGNITUDE = "order of magnitude"

ScorecardCells = tuple[float | str, float | str, float | str]


@dataclass(frozen=True)
class WithinTolerance:
    """Two numbers differ by no more than a finite, absolute tolerance."""

    published: float
    computed: float
    tolerance: float

    def is_satisfied(self) -> bool:
        return abs(self.computed - self.published) <= self.tolerance < math.inf

    @property
    def scorecard_cells(self) -> ScorecardCells:
        return self.published, self.computed, self.tolerance


@dataclass(frozen=True)
class SameOrder:
    """Two numbers have the same sign and order of magnitude."""

    published: float
    computed: float

    def is_satisfied(self) -> bool:
        return 1 / SAME_ORDER_FACTOR <= self.computed / self.published <= SAME_ORDER_FACTOR

    @property
    def scorecard_cells(self) -> ScorecardCells:
        return self.published, self.computed, ORDER_OF_MAGNITUDE


@dataclass(frozen=True)
class WithinRange:
    """A number lies in the closed interval that represents the published number or words."""

    published: float | str
    computed: float
    at_least: float
    at_most: float

    def is_satisfied(self) -> bool:
        return self.at_least <= self.computed <= self.at_most

    @property
    def scorecard_cells(self) -> ScorecardCells:
        tolerance = ", ".join(
            f"{sign} {format_as_printed(float(f'{limit:.4g}'))}"
            for sign, limit in (("≥", self.at_least), ("≤", self.at_most))
            if math.isfinite(limit)
        )
        return self.published, self.computed, tolerance


@dataclass(frozen=True)
class EveryCell:
    """Every cell of a table agrees. The tolerances are fractions of the published values."""

    cell_count: int
    agreeing_count: int
    min_tolerance: float
    max_tolerance: float

    def is_satisfied(self) -> bool:
        return self.agreeing_count == self.cell_count

    @property
    def scorecard_cells(self) -> ScorecardCells:
        counts = f"all {self.cell_count} cells", f"{self.agreeing_count} of {self.cell_count} cells"
        if math.isnan(self.max_tolerance):  # the paper has none of these cells
            return *counts, math.nan
        percentages = (f"{100 * limit:.0f}" for limit in (self.min_tolerance, self.max_tolerance))
        tolerance = f"{' to '.join(dict.fromkeys(percentages))}% a cell"
        return *counts, tolerance


@dataclass(frozen=True)
class Statement:
    """A statement with no number in it is true."""

    holds: bool

    def is_satisfied(self) -> bool:
        return bool(self.holds)

    @property
    def scorecard_cells(self) -> ScorecardCells:
        return "true", "true" if self.holds else "false", "exact"


Agreement = WithinTolerance | SameOrder | WithinRange | EveryCell | Statement
