"""The `Chapter`: it validates a notebook's parameters, and publishes its results and claims."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Image, display
from matplotlib.figure import Figure

from gwlib.companion.agreement import (
    Agreement,
    EveryCell,
    SameOrder,
    Statement,
    WithinRange,
    WithinTolerance,
)
from gwlib.companion.columns import (
    COLUMNS_SUFFIX,
    describe_comparison_columns,
    describe_parameter_columns,
    find_description,
    format_column_descriptions,
)
from gwlib.companion.markup import PAGE_KEY, format_directive, format_origin_line, show_markdown
from gwlib.companion.published import (
    add_published_columns,
    build_comparison_grid,
    describe_largest_difference,
    is_within_tolerance,
)
from gwlib.companion.record import Item, Record
from gwlib.companion.scorecard import (
    NOT_APPLICABLE,
    Claim,
    ClaimDetails,
    compute_verdict,
    format_checks_table,
    format_claims_table,
    split_claims_and_checks,
    wrap_scorecard_table,
)
from gwlib.companion.settings import EXECUTION_PARAMETERS, Settings
from gwlib.companion.staging import StagingArea
from gwlib.companion.style import apply_style
from gwlib.companion.text import (
    apply_labels,
    encode_csv,
    format_table,
    get_item_anchor,
    get_item_title,
    has_undefined_number,
    join_prose,
    literal,
    normalise_whitespace,
)
from gwlib.studies.fingerprint import compute_fingerprint


class Chapter:
    """One run of a notebook. Create it in the cell after the `parameters` cell.

    It raises ValueError for a misspelt or invalid parameter, rebinds each parameter in the notebook
    to a value of its declared type, and sets the plot style.

    Args:
        name: The notebook's file name, without its suffix.
        namespace: The notebook's `globals()`.
        quick: Smaller values of its size parameters, for `--quick` and the tests.
        staged: Whether to hold all results back until `finish` is called, so that a failed run
            leaves the previous results intact. Otherwise they are copied after each cell.
        source_names: Whether any column heading that a catalogue may have is a parameter too.
            Those that have a value are then added to the mapping `source_values`.

    Attributes:
        values: The validated parameter values, by name.
        as_published: Whether the parameters and the physics are the paper's, so that comparisons
            apply.
        output_dir: The staging directory, for further result files. Every file in it is copied to
            the directory that the parameter `output_dir` names, and the build publishes it.
    """

    def __init__(
        self,
        name: str,
        namespace: dict[str, Any],
        quick: Mapping[str, Any] | None = None,
        *,
        staged: bool = False,
        source_names: bool = False,
    ) -> None:
        self._settings = settings = Settings.from_namespace(
            name, namespace, quick or {}, source_names
        )
        self.values = settings.values
        self.as_published = settings.as_published
        self._is_physics_unchanged: dict[str, bool] = {}
        self._column_descriptions = describe_parameter_columns()
        namespace.update(self.values)
        output_directory = Path(self.values["output_dir"]).expanduser()
        shell = namespace["get_ipython"]() if "get_ipython" in namespace else None
        self._staging = StagingArea(name, output_directory, settings.inputs, shell, staged)
        self.output_dir = self._staging.directory
        parameters = {
            key: value for key, value in self.values.items() if key not in EXECUTION_PARAMETERS
        }
        self._record = Record(
            chapter=name, parameters=parameters, changed=settings.changed, inputs=settings.inputs
        )
        self._save_record()
        apply_style()
        if settings.reduced:
            _show_notice(f"Reduced sizes: {settings.describe_values(settings.reduced)}.")
        if not self.as_published:
            _show_notice(
                f"This run uses {settings.describe_values(settings.changed)}. These are not the "
                "book's choices, so any comparison with the papers no longer applies."
            )

    def check_physics(self, **pairs: tuple[Any, Any]) -> None:
        """Stop comparing with the papers if the reader has changed the physics in a shown cell.

        Each argument is a pair of what that cell made and what the book uses, such as
        `model=(model, gwlib.phenom_a())`. The two are compared by content.
        """
        for name, pair in pairs.items():
            # A list and a tuple with the same items count as equal.
            contents = [list(value) if isinstance(value, tuple) else value for value in pair]
            self._is_physics_unchanged[name] = len(set(map(compute_fingerprint, contents))) == 1
        is_unchanged = all(self._is_physics_unchanged.values())
        self.as_published = self._settings.as_published and is_unchanged
        if changed := [f"`{name}`" for name in pairs if not self._is_physics_unchanged[name]]:
            _show_notice(
                f"This run's code changes {', '.join(changed)} from the book's choice, so any "
                "comparison with the papers no longer applies."
            )

    def describe_columns(self, descriptions: Mapping[str, str]) -> None:
        """Describe the columns of the CSV files that the chapter writes from here on.

        Each key is a heading or a pattern such as `"ratio_*"`, and each value gives its meaning and
        its unit. A later description replaces an earlier one.
        """
        for pattern, description in descriptions.items():
            self._column_descriptions.pop(pattern, None)
            self._column_descriptions[pattern] = description

    def say(self, markdown: str, *more: str) -> None:
        """Show prose that holds computed numbers. The arguments are joined into one paragraph."""
        if text := join_prose(markdown, *more):
            show_markdown(text)

    def tell(self, text: str) -> None:
        """Have `gwlib run` print plain `text` in the terminal, once the chapter has finished."""
        self._record.told.append(
            "".join(char for char in text if char.isprintable() or char == "\n")
        )
        self._save_record()

    def conclusion(self, text: str, *, holds: bool | None = None, otherwise: str = "") -> str:
        """Return `text` if this run supports it, or else `otherwise`.

        `holds` is the test of this run's numbers. Without it, only a run with the published
        parameters supports `text`. A text that quotes an undefined number is never returned.
        """
        text, otherwise = join_prose(text), join_prose(otherwise)
        if (self.as_published if holds is None else holds) and not has_undefined_number(text):
            return text
        self._record.withheld.append(normalise_whitespace(text))
        self._save_record()
        return "" if has_undefined_number(otherwise) else otherwise

    def keep(self, **values: Any) -> None:
        """Record numbers for the prose pages, which read them as `{{ values.CHAPTER.NAME }}`."""
        self._record.values |= {name: np.asarray(value).tolist() for name, value in values.items()}
        self._save_record()

    def figure(
        self, name: str, figure: Figure, data: pd.DataFrame, *, caption: str, alt: str
    ) -> None:
        """Show a figure, and write NAME.png, NAME.pdf and the plotted `data` as NAME.csv."""
        png_path = self.output_dir / f"{name}.png"
        figure.savefig(png_path)
        figure.savefig(png_path.with_suffix(".pdf"), metadata={"CreationDate": None})
        plt.close(figure)
        caption, alt = _add_title(name, caption), normalise_whitespace(alt)
        display(Image(png_path.read_bytes(), width=700, alt=alt), metadata={PAGE_KEY: ""})
        options = {"alt": json.dumps(alt, ensure_ascii=False), "width": "100%"}
        myst = format_directive(f"{{figure}} results/{png_path.name}", caption, options)
        self._publish_item(name, data, caption, caption, myst, {"Vector (PDF)": f"{name}.pdf"})

    def table(
        self,
        name: str,
        data: pd.DataFrame,
        *,
        caption: str,
        labels: Mapping[Any, str] | None = None,
        shown: pd.DataFrame | None = None,
    ) -> None:
        """Show a table, and write `data` as NAME.csv.

        Its headings and text appear literally, unless `labels` gives Markdown for them. For another
        layout, pass a frame of numbers and Markdown as `shown`.
        """
        grid = format_table(apply_labels(data, labels or {}) if shown is None else shown)
        self._publish_table(name, data, caption, grid)

    def comparison(
        self,
        name: str,
        data: pd.DataFrame,
        cells: pd.DataFrame,
        *,
        caption: str,
        rows: Sequence[str],
        columns: Sequence[str] = ("column",),
        split: str | None = None,
        labels: Mapping[Any, str] | None = None,
        rule: str = "",
    ) -> None:
        """Show a recomputed table beside the paper's, and write both as NAME.csv.

        Args:
            name: The name of the paper's table, such as "rodriguez_table1".
            data: The recomputed table.
            cells: The result of `compare`, with an absolute `tolerance` column added. A cell whose
                tolerance is NaN is not marked as differing.
            caption: The caption, in Markdown.
            rows: The columns of `cells` that label the rows of the grid.
            columns: Those that label its columns.
            split: A column of `cells` with one grid for each of its values.
            labels: Markdown for names and values.
            rule: What the tolerance is and why, for the caption and the scorecard.
        """
        labels = labels or {}
        grids = []
        for title, group in cells.groupby(split, sort=False) if split else [(None, cells)]:
            if split:
                grids.append(f"**{labels.get(title, literal(title))}**")
            grids.append(
                format_table(build_comparison_grid(group, rows, columns, labels, self.as_published))
            )
        if self.as_published:
            data, rule = add_published_columns(data, cells), normalise_whitespace(rule)
            self.describe_columns(describe_comparison_columns(cells.column.unique()))
            legend = "The paper's values are in brackets; a bold entry with † differs."
        else:
            rule = ""
            legend = "The paper's values are left out, because this run is not the paper's."
        self._publish_table(name, data, f"{caption} {legend} {rule}", "\n\n".join(grids))
        self._record.items[name].rule = rule
        self._save_record()

    def data(self, name: str, data: pd.DataFrame, *, caption: str) -> None:
        """Write NAME.csv, such as posterior samples, and link to it without showing it."""
        self._publish_table(name, data, caption, "")

    def claim(
        self,
        item: str,
        claim: str,
        *,
        published: float,
        computed: float,
        tolerance: float,
        **details: Unpack[ClaimDetails],
    ) -> None:
        """Score a number. It is reproduced if `computed` is within the absolute `tolerance`."""
        self._score_claim(item, claim, WithinTolerance(published, computed, tolerance), **details)

    def claim_order(
        self,
        item: str,
        claim: str,
        *,
        published: float,
        computed: float,
        **details: Unpack[ClaimDetails],
    ) -> None:
        """Score a number that the paper gives only roughly, by its order of magnitude."""
        self._score_claim(item, claim, SameOrder(published, computed), **details)

    def claim_range(
        self,
        item: str,
        claim: str,
        *,
        published: float | str,
        computed: float,
        at_least: float = -math.inf,
        at_most: float = math.inf,
        **details: Unpack[ClaimDetails],
    ) -> None:
        """Score a threshold or an interval. `published` is the paper's number or a word or two."""
        if (at_least, at_most) == (-math.inf, math.inf):
            raise ValueError(f"The claim {claim!r} needs a finite at_least or at_most")
        agreement = WithinRange(published, computed, at_least, at_most)
        self._score_claim(item, claim, agreement, **details)

    def claim_cells(
        self, item: str, claim: str, cells: pd.DataFrame, **details: Unpack[ClaimDetails]
    ) -> None:
        """Score the `cells` of a comparison together: each must lie within its own tolerance."""
        tolerances = cells.tolerance / cells.published.abs()
        agreement = EveryCell(
            len(cells), is_within_tolerance(cells).sum(), tolerances.min(), tolerances.max()
        )
        details["note"] = f"{describe_largest_difference(cells)} {details.get('note', '')}"
        self._score_claim(item, claim, agreement, **details)

    def claim_true(
        self, item: str, claim: str, *, holds: bool, **details: Unpack[ClaimDetails]
    ) -> None:
        """Score a statement with no number in it, such as an identity that SymPy has checked."""
        self._score_claim(item, claim, Statement(holds), **details)

    def scorecard(self) -> None:
        """Show this chapter's rows of the scorecard: the papers' claims, then its own checks."""
        claims, checks = split_claims_and_checks(self._record.claims.values())
        if claims:
            table = format_claims_table(claims)
            show_markdown(table, wrap_scorecard_table(table, "claims"))
        if checks:
            table = format_checks_table(checks)
            show_markdown(table, wrap_scorecard_table(table, "checks"))

    def finish(self) -> None:
        """Replace the previous run's results with this run's. Call it in the last code cell."""
        self._staging.commit_results()

    def _score_claim(
        self,
        item: str,
        claim: str,
        agreement: Agreement,
        key: str = "",
        unit: str = "",
        note: str = "",
        misprint: str = "",
        mended: Mapping[str, Any] | None = None,
        last_digit: float | None = None,
        evidence: str = "",
    ) -> None:
        """Add a row to the scorecard. `ClaimDetails` describes the optional arguments."""
        verdict = compute_verdict(agreement, mended)
        if not self.as_published:
            verdict, note = NOT_APPLICABLE, "This run's parameters or physics are not the book's."
        elif verdict == "misprint":
            note = f"{misprint} {note}"
        elif verdict == "differs" and self._settings.reduced:
            note += " Computed at reduced size."
        published, computed, tolerance = (
            np.asarray(cell).item() for cell in agreement.scorecard_cells
        )
        claim, note = normalise_whitespace(claim), normalise_whitespace(note)
        self._record.claims[f"{item}/{key or claim}"] = Claim(
            item, claim, published, computed, tolerance, verdict, note, last_digit, evidence, unit
        )
        self._save_record()

    def _save_record(self) -> None:
        self._record.write_json(self.output_dir)
        self._staging.check_inputs()

    def _write_column_descriptions(self, name: str, data: pd.DataFrame) -> None:
        descriptions = {
            heading: find_description(heading, self._column_descriptions)
            for heading in map(str, data.columns)
        }
        text = format_column_descriptions(f"{name}.csv", descriptions)
        (self.output_dir / f"{name}{COLUMNS_SUFFIX}").write_text(text, encoding="utf-8")
        self._record.undescribed += [
            f"{name}/{heading}" for heading, description in descriptions.items() if not description
        ]

    def _publish_table(self, name: str, data: pd.DataFrame, caption: str, grid: str) -> None:
        caption = _add_title(name, caption)
        myst = f"{format_directive('{div} table-caption', caption)}\n\n{grid}"
        self._publish_item(name, data, caption, f"{caption}\n\n{grid}", myst, {})

    def _publish_item(
        self,
        name: str,
        data: pd.DataFrame,
        caption: str,
        markdown: str,
        myst: str,
        extra_files: dict[str, str],
    ) -> None:
        """Write NAME.csv and its description; show `markdown` in JupyterLab and `myst` in the book.

        `extra_files` maps a link's label to the name of a file that is already written.
        """
        (self.output_dir / f"{name}.csv").write_bytes(encode_csv(data))
        self._write_column_descriptions(name, data)
        files = {"Data (CSV)": f"{name}.csv", "Columns": f"{name}{COLUMNS_SUFFIX}"} | extra_files
        myst += "\n\n" + format_origin_line(self._record.chapter, files, self._settings.command)
        file_list = ", ".join(map(literal, files.values()))
        show_markdown(
            f"{markdown}\n\n*Saved as {file_list}.*", f"({get_item_anchor(name)})=\n{myst}"
        )
        self._record.items[name] = Item(summary=_get_first_sentence(caption), markup=myst)
        self._save_record()


def _show_notice(markdown: str) -> None:
    show_markdown(f"> {markdown}", format_directive("{note}", markdown))


def _add_title(name: str, caption: str) -> str:
    """Return `caption` on one line, after the paper's number for the item if it has one."""
    title = get_item_title(name)
    return (f"**{title}, recomputed.** " if title else "") + normalise_whitespace(caption)


def _get_first_sentence(caption: str) -> str:
    return re.split(r"(?<=\.) (?=[A-Z])", caption.split("recomputed.** ")[-1])[0]
