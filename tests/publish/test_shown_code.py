import jupytext
from nbformat.v4 import new_output

from gwlib.publish.pages import build_chapter_page
from gwlib.publish.shown_code import list_shown_code

SOURCE = """
# %% [markdown]
# # Title

# %%
import os.path
import numpy as np
from math import cos, sin

# %% tags=["parameters"]
size: int = 200  # Number of points
label: str = "a"  # Label
unused: int = 1  # Unused

# %%
chapter = Chapter("demo", globals())

# %% tags=["show-input"]
x = np.ones(size)

# %%
chapter.figure("x", figure, x)

# %%
chapter.claim("x", "y")

# %% tags=["show-input"]
y = sin(len(label))

# %%
z = 1
"""


def test_first_shown_cell_gets_only_the_imports_and_parameters_in_use():
    first, second = list_shown_code(jupytext.reads(SOURCE, "py:percent"), {"size": 4})
    assert first.splitlines() == [
        "import numpy as np",
        "from math import sin",
        "",
        "size = 4  # Number of points",
        "label = 'a'  # Label",
        "",
        "x = np.ones(size)",
    ]
    assert second == "y = sin(len(label))"


def test_folds_are_labelled_by_their_content():
    page = build_chapter_page("demo", jupytext.reads(SOURCE, "py:percent"), {}, "")
    options = [cell.metadata.mystnb for cell in page.cells if "mystnb" in cell.metadata]
    assert [option["code_prompt_show"] for option in options] == [
        "Show the code for the set-up",
        "Show the code for plotting and scoring",
        "Show the supporting code",
    ]


def test_consecutive_prints_share_a_box_without_the_progress_between_them():
    notebook = jupytext.reads(SOURCE, "py:percent")
    streams = [("stdout", "a\n"), ("stderr", "50%"), ("stdout", "b\n")]
    notebook.cells[4].outputs = [new_output("stream", name=n, text=text) for n, text in streams]
    page = build_chapter_page("demo", notebook, {}, "")
    assert [output.text for cell in page.cells for output in cell.get("outputs", [])] == ["a\nb\n"]
