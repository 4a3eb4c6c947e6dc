"""What the prose pages can quote from the chapters, as MyST substitutions."""

import platform
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import requires, version
from typing import Any

import pandas as pd

from gwlib.companion.agreement import ORDER_OF_MAGNITUDE
from gwlib.companion.scorecard import (
    NOT_APPLICABLE,
    Claim,
    format_checks_table,
    format_claims_table,
    split_claims_and_checks,
    wrap_scorecard_table,
)
from gwlib.companion.text import PAPER_ITEM, PAPERS, format_table, get_item_anchor, get_item_title
from gwlib.publish.provenance import Provenance
from gwlib.publish.runs import ChapterRun


def build_substitutions(runs: Sequence[ChapterRun], provenance: Provenance) -> dict[str, Any]:
    """Return everything that a page can write as `{{ name }}`."""
    claims = [claim for run in runs for claim in _get_claims(run)]
    counts = Counter(claim.verdict for claim in claims)
    rough_verdicts = [claim.verdict for claim in claims if claim.tolerance == ORDER_OF_MAGNITUDE]
    verdicts = ("reproduced", "misprint", "differs", NOT_APPLICABLE)
    return {
        "items": {name: item.markup for run in runs for name, item in run.record.items.items()},
        "values": {run.name: run.record.values for run in runs},
        "verdicts": {name.replace(" ", "_"): counts[name] for name in verdicts}
        | {"total": len(claims), "order_of_magnitude": rough_verdicts.count("reproduced")},
        "scorecard": _format_scorecard(runs),
        "checks": _format_checks(runs),
        "exceptions": _format_exceptions(runs),
        "paper_items": {paper: _format_paper_index(runs, paper) for paper in PAPERS},
        "commit": str(provenance),
        "repository_url": provenance.repository_url,
        "chapter_runs": _format_run_table(runs),
        "packages": _format_package_table(),
    }


def _format_link(run: ChapterRun) -> str:
    """Return a link to a chapter, which Sphinx labels with its title."""
    return f"[]({run.name}.ipynb)"


def _get_claims(run: ChapterRun) -> list[Claim]:
    """Return a chapter's claims of the papers, without its own checks."""
    return split_claims_and_checks(run.record.claims.values())[0]


def _format_scorecard(runs: Sequence[ChapterRun]) -> str:
    """Return each chapter's claims, under the tolerance rules of its tables."""
    blocks = []
    for run in filter(_get_claims, runs):
        blocks.append(f"**{_format_link(run)}**")
        blocks += [
            f"*The rule for [{get_item_title(name) or name}](#{get_item_anchor(name)}).* "
            f"{item.rule}"
            for name, item in run.record.items.items()
            if item.rule
        ]
        blocks.append(wrap_scorecard_table(format_claims_table(_get_claims(run)), "claims"))
    return "\n\n".join(blocks)


def _format_checks(runs: Sequence[ChapterRun]) -> str:
    checks = [
        replace(check, claim=f"**{_format_link(run)}:** {check.claim}")
        for run in runs
        for check in split_claims_and_checks(run.record.claims.values())[1]
    ]
    return wrap_scorecard_table(format_checks_table(checks), "checks")


def _format_exceptions(runs: Sequence[ChapterRun]) -> str:
    """Return the claims that differ and then the misprints, each linked to its evidence."""

    def get_default_evidence(claim: Claim, run: ChapterRun) -> str:
        is_shown = claim.item in run.record.items
        return f"#{get_item_anchor(claim.item)}" if is_shown else f"{run.name}.ipynb"

    claims = [
        replace(claim, evidence=claim.evidence or get_default_evidence(claim, run))
        for verdict in ("differs", "misprint")
        for run in runs
        for claim in _get_claims(run)
        if claim.verdict == verdict
    ]
    if not claims:
        return "There are none in this build."
    return wrap_scorecard_table(format_claims_table(claims, linked=True), "exceptions")


def _format_paper_index(runs: Sequence[ChapterRun], paper: str) -> str:
    """Return a table of a paper's figures and then its tables, each in numerical order."""
    rows = {}
    for run in runs:
        for name, item in run.record.items.items():
            match = PAPER_ITEM.fullmatch(name)
            if match and match[1] == paper:
                title = get_item_title(name).partition(", ")[2].replace(" ", "\N{NO-BREAK SPACE}")
                link = f"[{title}](#{get_item_anchor(name)})"
                rows[match[2], int(match[3])] = link, item.summary, _format_link(run)
    sorted_rows = [rows[key] for key in sorted(rows)]
    return format_table(pd.DataFrame(sorted_rows, columns=["Item", "What it shows", "Chapter"]))


def _format_run_table(runs: Sequence[ChapterRun]) -> str:
    rows = [
        (
            f"[`{run.name}`]({run.name}.ipynb)",
            str(run.record.parameters.get("seed", "–")),
            ", ".join(f"`{name}`" for name in run.record.changed) or "–",
            round(run.seconds),
        )
        for run in runs
    ]
    return format_table(pd.DataFrame(rows, columns=["Notebook", "Seed", "Changed", "Seconds"]))


def _format_package_table() -> str:
    """Return the installed versions of Python, gwlib and its unconditional requirements."""
    requirements = (line for line in requires("gwlib") or [] if ";" not in line)
    names = ["gwlib", *(re.split(r"[^\w.-]", line)[0] for line in requirements)]
    rows = [("Python", platform.python_version()), *((name, version(name)) for name in names)]
    return format_table(pd.DataFrame(rows, columns=["Package", "Version"]))
