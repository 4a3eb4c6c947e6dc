"""The notebooks' sources, and the examples in the prose."""

import ast
import doctest
import inspect
import subprocess
import sys

import papermill
import pytest
from markdown_it import MarkdownIt

import gwlib
from gwlib.companion.sources import (
    BOOK_ROOT,
    encode_notebook,
    find_chapter_sources,
    get_declarations,
    read_notebook,
)
from gwlib.publish.site import list_page_names, read_toc

parametrize_chapters = pytest.mark.parametrize(
    "source", find_chapter_sources().values(), ids=find_chapter_sources()
)


def find_python_blocks(page):
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    return [token for token in tokens if token.info in ("python", "pycon")]


PAGES = [
    page
    for page in [BOOK_ROOT / "README.md", *sorted(BOOK_ROOT.glob("book/*.md"))]
    if find_python_blocks(page)
]


@parametrize_chapters
def test_ipynb_matches_its_source(source):
    paired = source.with_suffix(".ipynb").read_bytes()
    assert paired == encode_notebook(read_notebook(source)), f"run `gwlib sync {source.stem}`"


@parametrize_chapters
def test_papermill_describes_every_parameter(source):
    declarations = get_declarations(read_notebook(source))
    inspected = papermill.inspect_notebook(source.with_suffix(".ipynb"))
    assert list(inspected) == list(declarations)
    assert [name for name, parameter in inspected.items() if not parameter["help"]] == []
    assert declarations["output_dir"].default == "'output'"


@parametrize_chapters
def test_chapter_stages_its_results_until_its_last_cell(source):
    cells = [cell.source for cell in read_notebook(source).cells if cell.cell_type == "code"]
    assert any("staged=True" in cell for cell in cells)
    assert [cell for cell in cells if "chapter.finish()" in cell] == cells[-1:]


@pytest.mark.parametrize("chapter", ["your_source", "your_catalogue"])
@pytest.mark.parametrize(
    ("function", "names"),
    [
        (gwlib.named_waveform, ["pn_order", "amplitude", "cutoff", "reference_frequency"]),
        (gwlib.Network, ["sites", "noise_curve", "f_low", "f_high", "earth", "arms"]),
        (gwlib.Source, ["cosmology"]),
        (gwlib.Prior, ["spin_prior"]),
    ],
)
def test_user_chapter_declares_the_librarys_defaults(chapter, function, names):
    """papermill's help needs a literal in the parameters cell, so it repeats the signature's."""
    declarations = get_declarations(read_notebook(find_chapter_sources()[chapter]))
    for name in names:
        expected = inspect.signature(function).parameters[name].default
        expected = list(expected) if isinstance(expected, tuple) else expected
        assert ast.literal_eval(declarations[name].default) == expected, name


def test_contents_list_every_chapter_and_page():
    pages = [page.stem for page in BOOK_ROOT.glob("book/*.md")]
    assert sorted(list_page_names(read_toc(BOOK_ROOT))) == sorted([*find_chapter_sources(), *pages])


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for block in find_python_blocks(page):
        line = block.map[0] + 1
        if block.content.startswith(">>>"):
            test = doctest.DocTestParser().get_doctest(
                block.content, {}, page.name, str(page), line
            )
            test.globs = namespace
            assert runner.run(test, clear_globs=False).failed == 0
        else:
            exec(compile("\n" * line + block.content, page, "exec"), namespace)


@pytest.mark.slow
def test_numerical_parts_load_neither_sphinx_nor_jupyter():
    program = (
        "import sys, gwlib, gwlib.studies\n"
        "[getattr(gwlib, name) for name in gwlib.__all__]\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"sphinx", "IPython", "jupyter_client", "nbformat", "gwlib.companion"}.isdisjoint(loaded)
