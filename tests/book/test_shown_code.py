"""The code that each chapter's page shows runs as a reader copies it."""

import ast
import os
import subprocess
import sys

import pytest

from gwlib.companion.sources import find_chapter_sources, read_notebook
from gwlib.publish.shown_code import list_shown_code

parametrize_chapters = pytest.mark.parametrize(
    "source", find_chapter_sources().values(), ids=find_chapter_sources()
)


def find_calls(source, function_name):
    nodes = ast.walk(ast.parse(source.read_text(encoding="utf-8")))
    calls = (node for node in nodes if isinstance(node, ast.Call))
    return [call for call in calls if ast.unparse(call.func) == function_name]


def get_keywords(call):
    return {keyword.arg: keyword.value for keyword in call.keywords}


@parametrize_chapters
def test_every_conclusion_has_a_condition(source):
    calls = find_calls(source, "chapter.conclusion")
    assert [call.lineno for call in calls if "holds" not in get_keywords(call)] == []


@parametrize_chapters
def test_chapter_shows_its_computation_without_the_books_machinery(source):
    code = "\n".join(list_shown_code(read_notebook(source), {}))
    names = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    assert names
    assert "chapter" not in names
    assert "gwlib.companion" not in code


@pytest.mark.slow
@parametrize_chapters
def test_shown_code_runs_alone(source, tmp_path):
    (call,) = find_calls(source, "Chapter")
    quick = ast.literal_eval(get_keywords(call).get("quick", "{}"))
    code = "\n".join(list_shown_code(read_notebook(source), quick | {"workers": 1}))
    environment = os.environ | {"MPLBACKEND": "agg", "OMP_NUM_THREADS": "1"}
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
