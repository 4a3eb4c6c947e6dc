"""The first cell of a notebook for Colab, without its downloads."""

import subprocess
import sys

import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from gwlib.publish.colab_cell import install_gwlib
from gwlib.publish.downloads import add_install_cell


@pytest.mark.slow
def test_later_cells_run_in_the_second_kernel():
    sources = [
        "value = 6\nprint('CellForwarder' in globals())",
        "1 / 0",
        "value * 7",
        "import os; os._exit(1)",
    ]
    notebook = add_install_cell(new_notebook(cells=list(map(new_code_cell, sources))), "source")
    definitions, _, call = notebook.cells[0].source.rpartition("\n")
    assert call.startswith("forward_cells(install_gwlib('source', '3.")
    notebook.cells[0].source = f"{definitions}\nforward_cells(Path({sys.executable!r}))"
    NotebookClient(notebook, allow_errors=True).execute()

    _, printed, failed, displayed, killed = (cell.outputs[0] for cell in notebook.cells)
    assert printed.text == "False\n"
    assert "ZeroDivisionError" in "".join(failed.traceback)
    assert displayed.data["text/plain"] == "42"
    assert "Run the first cell again" in killed.traceback[0]


def test_failed_install_says_what_to_do(monkeypatch):
    failure = subprocess.CompletedProcess([], 1, "", "No network")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: failure)
    with pytest.raises(RuntimeError, match=r"(?s)under Python 3\.14.*Binder.*No network"):
        install_gwlib("source", "3.14")
