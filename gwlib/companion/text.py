"""Format numbers, prose and tables as Markdown and CSV, escaping any text from the user."""

import inspect
import math
import re
import string
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import pandas as pd

PAPERS = {"rodriguez": "Rodriguez et al.", "vitale": "Vitale & Zanolin"}
PAPER_ITEM = re.compile(rf"({'|'.join(PAPERS)})_(fig|table)(\d+)")
# A sign starts a spreadsheet formula too, unless it stands alone or before one plain number.
_SPREADSHEET_FORMULA = re.compile(r"\s*([=@]|[+-](?!((\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?)?\Z))")
# NaN or infinity from a format string, or the dash from `significant`, but not that of a range.
_UNDEFINED_NUMBER = re.compile(r"(?<![A-Za-z_\\])(nan|inf)(?![A-Za-z_])|(?<![\w$%])–(?![\w$])")
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def normalise_whitespace(text: str) -> str:
    """Return `text` on one line, with single spaces."""
    return " ".join(text.split())


def join_prose(*fragments: str) -> str:
    """Return indented Markdown `fragments` as one text, omitting the empty ones."""
    return "\n".join(filter(None, (inspect.cleandoc(text).strip() for text in fragments)))


def has_undefined_number(text: str) -> bool:
    """Return whether `text` quotes a NaN or an infinity."""
    return _UNDEFINED_NUMBER.search(text) is not None


def literal(text: object) -> str:
    r"""Return Markdown that shows `text` verbatim. Use it for a user's file names and labels.

    Example:
        >>> print(literal("my_file"))
        my\_file
    """
    line = normalise_whitespace(str(text))
    return "".join(f"\\{char}" if char in string.punctuation else char for char in line)


def format_caution(text: str) -> str:
    """Return plain `text` of two or more sentences as Markdown, with the first in bold."""
    summary, _, details = text.partition(". ")
    return f"**{literal(summary)}.** {literal(details)}"


def significant(value: float, digits: int = 3) -> str:
    """Return `value` as plain text with `digits` significant digits. An integer keeps them all.

    Example:
        >>> print(significant(0.012), significant(1234.5), significant(8.04e-5))
        0.0120 1230 8.04×10⁻⁵
    """
    if isinstance(value, Integral) or value == 0:
        return str(int(value)).replace("-", "−")
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "−∞"}.get(value, "–")
    mantissa, exponent_text = f"{value:.{digits - 1}e}".split("e")
    exponent = int(exponent_text)
    if -3 <= exponent < 5:
        decimals = digits - 1 - exponent
        text = f"{round(value, decimals):.{max(decimals, 0)}f}"
    else:
        text = f"{mantissa}×10{str(exponent).translate(_SUPERSCRIPTS)}"
    return text.replace("-", "−")


def count_printed_digits(value: float, last_digit: float) -> int:
    """Return the number of significant digits of `value`, given the unit of its last digit."""
    return len(str(round(abs(value) / last_digit)))


def format_as_printed(value: float, last_digit: float | None = None) -> str:
    """Return a paper's number with the digits that the paper prints: 0.58, 1.00, 2×10⁷.

    `last_digit` is the unit of the last one. Without it, no trailing zero is shown.
    """
    if last_digit and value:
        return significant(value, count_printed_digits(value, last_digit))
    exact_digits = (digits for digits in range(1, 5) if float(f"{value:.{digits}g}") == value)
    return significant(value, next(exact_digits, 3))


def get_item_title(name: str) -> str:
    """Return "Rodriguez et al., Fig. 5" for `rodriguez_fig5`, and "" for an item of no paper."""
    match = PAPER_ITEM.fullmatch(name)
    if not match:
        return ""
    paper, item_type, number = match.groups()
    return f"{PAPERS[paper]}, {'Fig.' if item_type == 'fig' else 'Table'} {number}"


def get_paper_authors(item: str) -> str:
    """Return the authors of the paper that `item` belongs to, and "" for an item of no paper."""
    return PAPERS.get(item.partition("_")[0], "")


def get_item_anchor(name: str) -> str:
    """Return the MyST label by which any page links to a figure or table."""
    return f"item-{name.replace('_', '-')}"


def apply_labels(frame: pd.DataFrame, labels: Mapping[Any, str]) -> pd.DataFrame:
    """Return `frame` with each heading and string replaced by its label, or else escaped."""

    def get_label(value: Any) -> Any:
        return labels.get(value, literal(value)) if isinstance(value, str) else value

    return frame.map(get_label).rename(columns=get_label)


def format_table(frame: pd.DataFrame) -> str:
    """Return a frame of numbers and Markdown as a pipe table, without its index."""

    def format_cell(value: Any) -> str:
        if isinstance(value, Real) and not isinstance(value, Integral):
            return significant(float(value))
        return "–" if value is None else re.sub(r"(?<!\\)\|", r"\\|", str(value))

    def format_row(values: Iterable[Any]) -> str:
        return f"| {' | '.join(map(format_cell, values))} |"

    alignments = [
        "--:" if pd.api.types.is_numeric_dtype(dtype) else ":--" for dtype in frame.dtypes
    ]
    return "\n".join(map(format_row, [frame.columns, alignments, *frame.itertuples(index=False)]))


def format_code_block(code: str, language: str) -> str:
    """Return a Markdown code block, with a fence longer than any run of backticks in `code`."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def encode_csv(frame: pd.DataFrame) -> bytes:
    """Return `frame` as CSV without its index. A spreadsheet formula gets a leading apostrophe."""

    def escape_formula(value: Any) -> Any:
        is_formula = isinstance(value, str) and _SPREADSHEET_FORMULA.match(value)
        return f"'{value}" if is_formula else value

    escaped = frame.apply(
        lambda column: (
            column if pd.api.types.is_numeric_dtype(column) else column.map(escape_formula)
        )
    )
    return escaped.rename(columns=escape_formula).to_csv(index=False).encode()
