"""Shares of a population with their sampling errors: estimating, comparing and tabulating them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gwlib.companion.chapter import Chapter
from gwlib.companion.labels import SYMBOLS
from gwlib.companion.text import significant

type Estimate = tuple[float, float]  # a value and its standard error

# In standard errors. A page makes several comparisons, and one in twenty would pass 2 by chance.
_MIN_SIGNIFICANCE = 3


def get_widths(table: pd.DataFrame, name: str, prefix: str = "") -> pd.Series:
    """Return the errors of `name` in a `forecast_study`: Fisher's, or with "corrected_" those.

    The sky's is the square root of the 90% area (deg), and the distance's is relative.
    """
    if name == "sky_area_90":
        return table[f"{prefix}sky_area_90_deg2"] ** 0.5
    return table[f"{prefix}sigma_{name}"] / (table[name] if name == "luminosity_distance" else 1)


def estimate_stratified_share(
    stratum_sizes: Sequence[int], means: Sequence[Estimate], source_count: int
) -> Estimate:
    """Return Σ w p and its standard error, where each stratum has the weight w and the mean p.

    Args:
        stratum_sizes: How many of the `source_count` random sources fall in each stratum. The
            weights are therefore multinomial. Sources in no stratum count as 0.
        means: Each stratum's p, estimated from a sample of it. That of an empty one is ignored.
        source_count: The number of sources.
    """
    weight = np.array(stratum_sizes) / source_count
    mean, error = np.where(weight > 0, np.transpose(means), 0)
    weight_variance = (weight @ mean**2 - (weight @ mean) ** 2) / source_count
    return weight @ mean, np.sqrt(weight_variance + np.sum((weight * error) ** 2))


def describe_difference(shares: Mapping[str, Estimate]) -> str:
    """Return a clause that ranks two named percentages, unless they could differ by chance."""
    (low_name, low), (high_name, high) = sorted(shares.items(), key=lambda item: item[1])
    difference, error = high[0] - low[0], np.hypot(high[1], low[1])
    if difference > _MIN_SIGNIFICANCE * error:
        return f"*{high_name}* leads by {_format_cell((difference, error))} percentage points"
    return f"*{low_name}* and *{high_name}* differ by under {_MIN_SIGNIFICANCE} standard errors"


def _format_cell(value: str | float | Estimate) -> str:
    """Return Markdown for text, a quantity's name, a number or an estimate."""
    if isinstance(value, tuple):
        digits = int(value[1] < 1)
        return f"{value[0]:z.{digits}f} ± {value[1]:.{digits}f}".replace("-", "−")
    return SYMBOLS.get(value, value) if isinstance(value, str) else significant(value, 2)


def publish_estimates(
    chapter: Chapter,
    name: str,
    rows: Sequence[Sequence[Any]],
    headings: Mapping[str, tuple[str, str]],
    caption: str,
) -> None:
    """Publish a table whose cells may be estimates, and describe its columns.

    `headings` maps each CSV heading to its label on the page and its description. In the CSV file,
    the estimates of a heading NAME_UNIT have their standard errors in NAME_error_UNIT.
    """
    table, data = pd.DataFrame(rows, columns=list(headings)), pd.DataFrame()
    for heading, (_, description) in headings.items():
        chapter.describe_columns({heading: description})
        data[heading] = table[heading]
        if isinstance(table[heading][0], tuple):
            error_heading = "_error_".join(heading.rsplit("_", 1))
            data[[heading, error_heading]] = table[heading].tolist()
            meaning = f"The standard error of {heading}, in the same unit"
            chapter.describe_columns({error_heading: meaning})
    shown = table.map(_format_cell).set_axis([label for label, _ in headings.values()], axis=1)
    chapter.table(name, data, caption=caption, shown=shown)
