"""The rows of the scorecard: what a paper claims, what gwlib computes, and the verdict.

A row whose item belongs to neither paper is a check of the book's own. Checks are shown and counted
separately.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import pandas as pd

from gwlib.companion.agreement import Agreement
from gwlib.companion.markup import format_directive
from gwlib.companion.text import (
    format_as_printed,
    format_table,
    get_item_title,
    get_paper_authors,
    literal,
    significant,
)

NOT_APPLICABLE = "not applicable"
CLAIM_COLUMNS = ["item", "claim", "published", "computed", "tolerance", "verdict", "note", "unit"]
# A check reproduces nothing, so it has its own headings and outcomes.
CHECK_COLUMNS = {"claim": "check", "published": "expected", "verdict": "outcome"}
CHECK_OUTCOMES = {"reproduced": "passes", "differs": "fails"}


@dataclass(frozen=True)
class Claim:
    """One row of the scorecard: its CLAIM_COLUMNS, and two of the `ClaimDetails`."""

    item: str
    claim: str
    published: int | float | str
    computed: int | float | str
    tolerance: int | float | str
    verdict: str
    note: str
    last_digit: float | None = None
    evidence: str = ""
    unit: str = ""


class ClaimDetails(TypedDict, total=False):
    """The optional arguments of every kind of claim.

    Attributes:
        key: Its name among the claims of its item, which survives a change of wording or of size.
            By default, its text.
        unit: The unit of the two values and of the tolerance, such as "ms".
        note: A remark shown under the claim.
        misprint: What was misprinted. It is shown only with that verdict.
        mended: The claim's arguments that change once the misprint is corrected, such as
            `{"published": 5429}` for a value, or `{"computed": ...}` for a formula.
        last_digit: The unit of the paper's last digit, to show a printed 1.00 with its zeros.
        evidence: The target of the link in the list of differences, as `CHAPTER.ipynb#heading`. By
            default, the item's figure or table.
    """

    key: str
    unit: str
    note: str
    misprint: str
    mended: Mapping[str, Any]
    last_digit: float
    evidence: str


def compute_verdict(agreement: Agreement, corrections: Mapping[str, Any] | None) -> str:
    """Return "reproduced", "misprint" or "differs".

    A claim that fails as printed is a misprint only if it holds with the fields in `corrections`.
    """
    if agreement.is_satisfied():
        return "reproduced"
    # A NaN means that the computation failed, which is no evidence about the paper.
    is_defined = not any(map(pd.isna, vars(agreement).values()))
    if corrections and is_defined and replace(agreement, **corrections).is_satisfied():
        return "misprint"
    return "differs"


def split_claims_and_checks(rows: Iterable[Claim]) -> tuple[list[Claim], list[Claim]]:
    """Return the papers' claims, and the book's own checks with their CHECK_OUTCOMES."""
    claims, checks = [], []
    for row in rows:
        if get_paper_authors(row.item):
            claims.append(row)
        else:
            checks.append(replace(row, verdict=CHECK_OUTCOMES.get(row.verdict, row.verdict)))
    return claims, checks


def tabulate_claims(claims: Iterable[Claim]) -> pd.DataFrame:
    """Return a frame with the columns of `scorecard.csv`."""
    return pd.DataFrame(map(vars, claims), columns=CLAIM_COLUMNS, dtype=object)


def format_claims_table(claims: Sequence[Claim], linked: bool = False) -> str:
    """Return a Markdown table. With `linked`, each claim's item title links to its `evidence`."""
    show_authors = linked or len({get_paper_authors(claim.item) for claim in claims}) > 1

    def add_title(claim: Claim) -> Claim:
        title = get_item_title(claim.item)
        if show_authors:
            title = literal(title or get_paper_authors(claim.item))
        else:
            title = literal(title.partition(", ")[2])
        if linked:
            title = f"[{title}]({claim.evidence})"
        return replace(claim, claim=f"**{title}:** {claim.claim}") if title else claim

    return _format_rows(map(add_title, claims), ["Claim", "Paper", "Ours", "Tolerance", "Verdict"])


def format_checks_table(checks: Iterable[Claim]) -> str:
    """Return the book's own checks as a Markdown table."""
    return _format_rows(checks, ["Our own check", "Expected", "Found", "Tolerance", "Outcome"])


def wrap_scorecard_table(table: str, css_class: str) -> str:
    """Return the MyST that styles a `table` as "claims", "checks" or "exceptions"."""
    return format_directive(f"{{div}} scorecard {css_class}", table)


def _format_value(
    value: float | str, unit: str, formatter: Callable[..., str], *arguments: Any
) -> str:
    """Return a cell of the scorecard, with `unit` after it unless it ends in a word."""
    text = value if isinstance(value, str) else formatter(value, *arguments)
    ends_in_number = text[-1:].isdigit() or (not isinstance(value, str) and math.isfinite(value))
    if not (unit and ends_in_number):
        return text
    return text + unit if unit == "%" else f"{text} {unit}"


def _format_rows(claims: Iterable[Claim], headings: Sequence[str]) -> str:
    rows = [
        (
            claim.claim + (f"<br><small>{claim.note}</small>" if claim.note else ""),
            _format_value(claim.published, claim.unit, format_as_printed, claim.last_digit),
            _format_value(claim.computed, claim.unit, significant),
            _format_value(claim.tolerance, claim.unit, format_as_printed),
            f'<span class="verdict {claim.verdict.replace(" ", "-")}">{claim.verdict}</span>',
        )
        for claim in claims
    ]
    return format_table(pd.DataFrame(rows, columns=headings))
