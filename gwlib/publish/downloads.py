"""Make a chapter's notebook readable without Sphinx, for download and for Colab."""

import copy
import re
import sys
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from pybtex.database import Entry, parse_file
from pybtex.richtext import Text

# The braces are doubled in an f-string.
_CITATION = re.compile(r"\{\{?cite(?::(\w+))?\}\}?`([^`]+)`")
_BOOK_LINK = re.compile(r"\[([^\[\]]+)\]\((?:#[\w.-]+|\w+\.md(?:#[\w.-]+)?)\)")


def make_standalone(notebook: NotebookNode, bibliography: Path) -> None:
    """Expand the citations in `notebook`, and remove links that need the site, in place."""

    def expand_citation(citation: re.Match[str]) -> str:
        entries = parse_file(bibliography, encoding="utf-8").entries
        is_textual = (citation[1] or "p").startswith("t")
        # Sphinx reports an unknown key.
        keys = [key.strip() for key in citation[2].split(",")]
        works = "; ".join(
            _format_citation(entries[key], is_textual) if key in entries else key for key in keys
        )
        return works if is_textual else f"({works})"

    for cell in notebook.cells:
        cell.source = _CITATION.sub(expand_citation, cell.source)
        if cell.cell_type == "markdown":
            cell.source = _BOOK_LINK.sub(r"\1", cell.source)


def add_install_cell(notebook: NotebookNode, requirement: str) -> NotebookNode:
    """Return a copy of `notebook` for Colab, whose first cell installs the pip `requirement`."""
    python_version = f"{sys.version_info.major}.{sys.version_info.minor}"
    lines = [
        "# @title Run this cell first: it installs gwlib",
        Path(__file__).with_name("colab_cell.py").read_text(encoding="utf-8"),
        f"forward_cells(install_gwlib({requirement!r}, {python_version!r}))",
    ]
    notebook = copy.deepcopy(notebook)
    # Colab shows a form's title in place of its code.
    cell = new_code_cell("\n".join(lines), id="install", metadata={"cellView": "form"})
    notebook.cells.insert(0, cell)
    return notebook


def _format_citation(entry: Entry, is_textual: bool) -> str:
    """Return "Owen (1996)" or "Owen 1996" as Markdown, linked to the work if it has a URL."""
    names = [
        # A straight apostrophe could end a string in a code cell.
        str(Text.from_latex(" ".join(person.prelast_names + person.last_names))).replace("'", "’")
        for person in entry.persons["author"]
    ]
    authors = f"{names[0]} et al." if len(names) > 2 or "others" in names else " and ".join(names)
    year = entry.fields["year"]
    text = f"{authors} ({year})" if is_textual else f"{authors} {year}"
    for field, url_prefix in {
        "eprint": "https://arxiv.org/abs/",
        "doi": "https://doi.org/",
        "url": "",
    }.items():
        if field in entry.fields:
            return f"[{text}](<{url_prefix}{entry.fields[field]}>)"
    return text
