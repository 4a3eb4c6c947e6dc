"""The papers' tables exactly as printed, misprints included, and comparisons with them.

The files in `tables/` are Tables 1 to 4 of Rodriguez et al. (2013) and the tables in Fig. 2 of
Vitale & Zanolin (2010). They are for comparison, never inputs. `gwtc` has measured events, with
its credit and licence beside it.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from gwlib.companion.text import count_printed_digits, format_as_printed, significant

# The columns that identify a row; the others hold values.
KEY_COLUMNS = {
    "rodriguez_table1": ["first", "second"],
    "rodriguez_table2": ["parameter"],
    "rodriguez_table3": ["system", "dimensions", "parameter"],
    "rodriguez_table4": ["quantity"],
    "vitale_fig2": ["detector", "eta", "total_mass", "parameter", "quantity"],
}


def read_published_table(name: str, dtype: Any = None) -> pd.DataFrame:
    """Return a paper's table, such as "rodriguez_table3". `dtype` is that of `pandas.read_csv`."""
    return pd.read_csv(Path(__file__).with_name("tables") / f"{name}.csv", dtype=dtype)


def compare(name: str, computed: pd.DataFrame) -> pd.DataFrame:
    """Pair each value of a recomputed table with the published one.

    Args:
        name: The name of the paper's table, such as "rodriguez_table4".
        computed: A table with the same columns.

    Returns:
        A row for each cell, with the table's key columns, `column` (the cell's heading),
        `computed`, `published`, and `last_digit`, the unit of the last printed digit. The last two
        are NaN where the paper has no such row.

    Example:
        >>> cells = compare("rodriguez_table4", read_published_table("rodriguez_table4"))
        >>> cells.published.tolist()
        [0.00588, 0.00707, 0.00681]
    """
    keys, published = KEY_COLUMNS[name], read_published_table(name)
    if list(computed) != list(published):
        raise ValueError(f"{name} must have the columns {list(published)}, not {list(computed)}")
    as_text = read_published_table(name, dtype=str).assign(**published[keys])
    published_cells = as_text.melt(keys, var_name="column", value_name="published")
    published_cells["last_digit"] = [
        10.0 ** int(Decimal(text).as_tuple().exponent) for text in published_cells.published
    ]
    float_columns = ["published", *(key for key in keys if computed[key].dtype.kind == "f")]
    published_cells = published_cells.astype(dict.fromkeys(float_columns, float))
    computed_cells = computed.melt(keys, var_name="column", value_name="computed")
    return computed_cells.merge(published_cells, how="left", validate="one_to_one")


def is_within_tolerance(cells: pd.DataFrame) -> pd.Series[bool]:
    """Return which cells from `compare` lie within the absolute `tolerance` added as a column."""
    return (cells.computed - cells.published).abs() <= cells.tolerance


def compute_relative_differences(cells: pd.DataFrame) -> pd.Series[float]:
    """Return ``abs(computed / published - 1)`` for each cell from `compare`."""
    return (cells.computed / cells.published - 1).abs()


def describe_largest_difference(cells: pd.DataFrame) -> str:
    """Return a sentence on the cell from `compare` with the largest relative difference.

    If some cells are outside their `tolerance`, it is one of those.
    """
    compared = cells.dropna(subset=["computed", "published"]).reset_index(drop=True)
    if compared.empty:
        return ""
    differing = compared[~is_within_tolerance(compared)]
    differences = compute_relative_differences(compared if differing.empty else differing).fillna(0)
    cell = compared.loc[differences.idxmax()]
    published = format_as_printed(cell.published, cell.get("last_digit"))
    return (
        f"The largest relative difference is {differences.max():.1%}, in a cell that is "
        f"{significant(cell.computed)} here and {published} in the paper."
    )


def add_published_columns(data: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Return `data` with `published_NAME` and `tolerance_NAME` for each column NAME in `cells`."""
    keys = [name for name in data if name in cells]
    for name, group in cells.groupby("column", sort=False):
        new_names = {field: f"{field}_{name}" for field in ("published", "tolerance")}
        data = data.merge(group[[*keys, *new_names]].rename(columns=new_names), how="left", on=keys)
    return data


def build_comparison_grid(
    cells: pd.DataFrame,
    rows: Sequence[str],
    columns: Sequence[str],
    labels: Mapping[Any, str],
    show_published: bool,
) -> pd.DataFrame:
    """Return a frame of Markdown entries "computed (published)", bold where the two differ.

    `Chapter.comparison` describes the arguments.
    """

    def get_label(value: Any) -> str:
        return labels.get(value, f"{value:g}" if isinstance(value, float) else str(value))

    if cells.duplicated([*rows, *columns]).any():
        raise ValueError(f"rows={rows} and columns={columns} do not identify each cell uniquely")
    grid: dict[tuple[str, ...], dict[str, str]] = {}
    for cell, is_close in zip(cells.to_dict("records"), is_within_tolerance(cells), strict=True):
        text = significant(cell["computed"])
        if show_published and pd.notna(cell["published"]):
            printed = cell["published"], cell["last_digit"]
            digits = max(count_printed_digits(*printed), 3)
            text = f"{significant(cell['computed'], digits)} ({format_as_printed(*printed)})"
            if not is_close and pd.notna(cell["tolerance"]):
                text = f"**{text}**†"
        heading = ", ".join(get_label(cell[key]) for key in columns)
        grid.setdefault(tuple(get_label(cell[key]) for key in rows), {})[heading] = text
    return pd.DataFrame(
        dict(zip(map(get_label, rows), row_labels, strict=True)) | entries
        for row_labels, entries in grid.items()
    )
