"""The code that a chapter's page shows unfolded, made to run as a reader copies it."""

import ast
from collections.abc import Mapping
from typing import Any

from nbformat import NotebookNode

from gwlib.companion.sources import get_declarations, get_tags

SHOWN_TAG = "show-input"


def list_shown_code(notebook: NotebookNode, values: Mapping[str, Any]) -> list[str]:
    """Return the source of each shown cell, in order.

    The first starts with the imports and the parameters that any of them uses. A parameter has its
    entry in `values`, or else its default.
    """
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    shown = [cell.source for cell in code_cells if SHOWN_TAG in get_tags(cell)]
    if not shown:
        return []
    nodes = (node for source in shown for node in ast.walk(ast.parse(source)))
    used_names = {node.id for node in nodes if isinstance(node, ast.Name)}
    folded = [cell.source for cell in code_cells if SHOWN_TAG not in get_tags(cell)]
    imports = [line for source in folded for line in _select_imports(source, used_names)]
    assignments = [
        f"{name} = {repr(values[name]) if name in values else declaration.default}"
        + (f"  # {declaration.description}" if declaration.description else "")
        for name, declaration in get_declarations(notebook).items()
        if name in used_names
    ]
    blocks = ["\n".join(imports), "\n".join(assignments), shown[0]]
    return ["\n\n".join(filter(None, blocks)), *shown[1:]]


def _select_imports(source: str, names: set[str]) -> list[str]:
    """Return the import statements in `source`, reduced to those that bind one of `names`."""
    statements = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [
                alias
                for alias in node.names
                if (alias.asname or alias.name.partition(".")[0]) in names
            ]
            if node.names:
                statements.append(ast.unparse(node))
    return statements
