"""Turn an executed notebook into a page that reads as a paper.

The cells that compute a result are shown, and all other code is folded.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from gwlib.companion.markup import PAGE_KEY, format_directive
from gwlib.companion.sources import KERNEL_SPEC, get_tags
from gwlib.publish.parameter_table import format_parameter_table
from gwlib.publish.shown_code import SHOWN_TAG, list_shown_code

_PROSE_CALLS = ("chapter.say(", "chapter.scorecard(", "chapter.finish(")
# What a fold's label calls its code, and a regular expression for the calls of each kind.
_FOLD_CONTENTS = {
    "the set-up": r"\bChapter\(",
    "plotting": r"chapter\.figure\(",
    "tabulating": r"chapter\.(table|data)\(|publish_estimates\(",
    "scoring": r"chapter\.(claim|comparison|check_physics)|score_\w+\(chapter",
}


def build_chapter_page(
    name: str, executed: NotebookNode, values: Mapping[str, Any], links: str
) -> NotebookNode:
    """Return an executed notebook's page, with the Markdown `links` first and parameters last.

    `values` holds the parameters of the run.
    """
    cells: list[NotebookNode] = []
    for cell in _convert_cells(executed, values):
        if cells and _is_folded(cell) and _is_folded(cells[-1]):
            cells[-1].source += f"\n\n{cell.source}"
        else:
            cells.append(cell)
    for cell in filter(_is_folded, cells):
        contents = _describe_fold(cell.source)
        prompts = {"code_prompt_show": f"Show {contents}", "code_prompt_hide": f"Hide {contents}"}
        cell.metadata["mystnb"] = prompts
    cells.append(new_markdown_cell(_format_parameters_section(name, executed)))
    links += ' · <a href="#parameters">Parameters</a>'
    heading, _, introduction = cells[0].source.partition("\n")
    cells[
        0
    ].source = f"{heading}\n\n{format_directive('{div} chapter-links', links)}\n{introduction}"
    for index, cell in enumerate(cells):
        cell.id = f"cell-{index}"
    language = {"name": "python", "pygments_lexer": "ipython3"}
    return new_notebook(
        cells=cells, metadata={"kernelspec": KERNEL_SPEC, "language_info": language}
    )


def _format_parameters_section(name: str, notebook: NotebookNode) -> str:
    instructions = (
        '<a href="rerun.html#install">Install gwlib</a>, and change any of these with '
        f"`gwlib run {name} -p NAME VALUE`."
    )
    table = format_directive("{div} parameters", format_parameter_table(notebook))
    return f"## Parameters\n\n{instructions}\n\n{table}"


def _describe_fold(code: str) -> str:
    """Return what folded `code` is for, such as "the code for plotting and scoring"."""
    kinds = [kind for kind, calls in _FOLD_CONTENTS.items() if re.search(calls, code)]
    if not kinds:
        return "the supporting code"
    return "the code for " + " and ".join(filter(None, [", ".join(kinds[:-1]), kinds[-1]]))


def _convert_cells(executed: NotebookNode, values: Mapping[str, Any]) -> Iterator[NotebookNode]:
    """Yield the page's cells: prose, shown and folded code, and each output as its own cell."""
    shown_code = iter(list_shown_code(executed, values))
    for cell in executed.cells:
        tags = get_tags(cell)
        if cell.cell_type == "markdown":
            yield new_markdown_cell(cell.source)
        if cell.cell_type != "code" or {"injected-parameters", "remove-cell"} & set(tags):
            continue
        if SHOWN_TAG in tags:
            yield new_code_cell(next(shown_code))
        elif not ("remove-input" in tags or _is_prose_only(cell.source)):
            yield new_code_cell(cell.source, metadata={"tags": ["hide-input"]})
        for output in _merge_printed_text(cell.outputs):
            yield from _convert_output(output)


def _merge_printed_text(outputs: list[NotebookNode]) -> Iterator[NotebookNode]:
    """Yield a cell's `outputs` without stderr, and with consecutive prints joined into one.

    Progress bars and warnings appear only in the build's log.
    """
    shown = (output for output in outputs if output.get("name") != "stderr")
    for is_printed, group in groupby(shown, key=lambda output: output.get("name") == "stdout"):
        if is_printed:
            yield new_output("stream", name="stdout", text="".join(part.text for part in group))
        else:
            yield from group


def _convert_output(output: NotebookNode) -> Iterator[NotebookNode]:
    """Yield an output as a cell, unless its page is empty."""
    page = output.get("metadata", {}).get(PAGE_KEY, output.get("data", {}).get("text/markdown"))
    if page:
        yield new_markdown_cell(page)
    elif page is None:
        # MyST-NB skips a cell whose source is empty, together with its outputs.
        yield new_code_cell("# output", outputs=[output], metadata={"tags": ["remove-input"]})


def _is_folded(cell: NotebookNode) -> bool:
    return get_tags(cell) == ["hide-input"]


def _is_prose_only(code: str) -> bool:
    """Return whether a cell makes only _PROSE_CALLS, so that its code is not worth showing."""
    statements = map(ast.unparse, ast.parse(code).body)
    return all(statement.startswith(_PROSE_CALLS) for statement in statements)
