"""The command and the build, on a book of two tiny chapters."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pandas as pd
import pytest
from pypdf import PdfReader

from gwlib.companion.sources import BOOK_ROOT, sync_notebook
from gwlib.publish import build as build_module
from gwlib.publish.build import build_book
from gwlib.publish.command import main
from gwlib.publish.execute import BuildError

CHAPTER = """# %% [markdown]
# # Chapter NAME

# %%
import sys
from typing import Optional

import pandas as pd

from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import Count, InputFile

# %% tags=["parameters"]
size: Count = 100  # Size
divisor: int = 1  # Divisor
curve: Optional[InputFile] = None  # A file
output_dir: str = "output"  # Output directory

# %%
chapter = Chapter("NAME", globals(), quick={"size": 2})
row = {"size": size // divisor, "curve": curve and curve.read_text(), "python": sys.prefix}
chapter.data("NAME", pd.DataFrame([row]), caption="A row.")
chapter.claim("vitale_fig1", "Size of NAME", published=100, computed=size, tolerance=1)
chapter.keep(size=size)
print("a progress bar", file=sys.stderr)
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path / "sources"
    (root / "notebooks").mkdir(parents=True)
    (root / "book").mkdir()
    for name in ("first", "second"):
        (root / "notebooks" / f"{name}.py").write_text(CHAPTER.replace("NAME", name))
    (root / "book" / "index.md").write_text("# Front\n\nThe size is {{ values.first.size }}.\n")
    (root / "book" / "references.bib").touch()
    shutil.copy(BOOK_ROOT / "_config.yml", root)
    (root / "MANIFEST.txt").write_text("book/index.md")
    parts = [{"caption": "All", "chapters": [{"file": "first"}, {"file": "second"}]}]
    (root / "_toc.yml").write_text(
        json.dumps({"format": "jb-book", "root": "index", "parts": parts})
    )
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        yield root


@pytest.mark.slow
def test_quick_build_says_so_and_a_sphinx_warning_fails_it(root, tmp_path, capsys):
    output = tmp_path / "out"
    (output / "html").mkdir(parents=True)
    (output / "html" / "mine.txt").write_text("mine")
    build_book(output, quick=True, root=root)
    front, chapter = ((output / "html" / f"{name}.html").read_text() for name in ("index", "first"))
    assert "The size is 2." in front
    assert "Quick build" in front
    assert chapter.count("a progress bar") == 1  # in the folded code, and not as output
    assert list(pd.read_csv(output / "results" / "scorecard.csv").verdict) == ["differs"] * 2
    assert (output / "html" / "mine.txt").read_text() == "mine"

    capsys.readouterr()
    build_book(output, quick=True, root=root)
    assert capsys.readouterr().err == "0 of 2 chapters to execute\n"

    (cached_site,) = output.glob(".gwlib/studies/*/*/*.val")  # too large for the database
    cached_site.write_bytes(cached_site.read_bytes().replace(b"size is 2.", b"size is 9."))
    build_book(output, quick=True, root=root)
    assert "The size is 2." in (output / "html" / "index.html").read_text()

    (root / "book" / "index.md").write_text("# Front\n\n[Nowhere](absent.md)\n")
    with pytest.raises(BuildError, match=r"index\.md.*absent"):
        build_book(output, quick=True, root=root)


@pytest.mark.slow
def test_only_what_changed_is_executed_again(root, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(build_module, "build_site", lambda *_, **__: {})
    library, curve = tmp_path / "gwlib", tmp_path / "curve.txt"
    parameter_file = tmp_path / "mine.yaml"
    library.mkdir()
    monkeypatch.setattr(build_module, "PACKAGE_DIRECTORY", library)

    def list_executed():
        build_book(tmp_path / "out", parameter_file=parameter_file, root=root)
        lines = capsys.readouterr().err.splitlines()
        return sorted(line.split(":")[0] for line in lines if line.endswith("started"))

    curve.write_text("old")
    parameter_file.write_text("size: 1e1\nfirst: {curve: curve.txt}\nsecond: {divisor: 0}")
    with pytest.raises(BuildError, match="second failed with ZeroDivisionError"):
        list_executed()
    capsys.readouterr()
    parameter_file.write_text("size: 1e1\nfirst: {curve: curve.txt}")
    assert list_executed() == ["second"]
    curve.write_text("new")
    assert list_executed() == ["first"]
    assert list(pd.read_csv(tmp_path / "out/results/first.csv").iloc[0])[:2] == [10, "new"]
    (library / "module.py").touch()
    assert list_executed() == ["first", "second"]


@pytest.mark.slow
def test_damaged_files_of_an_earlier_build_are_made_again(root, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(build_module, "build_site", lambda *_, **__: {})
    output = tmp_path / "{out}"
    result_path, database_path = output / "results/first.csv", output / ".gwlib/studies/cache.db"

    def count_executions():
        build_book(output, root=root, only=["first"])
        return capsys.readouterr().err.count("first: started")

    assert count_executions() == 1
    expected = result_path.read_bytes()

    for path in (result_path, output / ".gwlib/full/first/results/first.csv"):
        path.write_bytes(expected.replace(b"100", b"900"))
    (output / ".gwlib/results.json").write_text('{"first.cs')
    assert (count_executions(), result_path.read_bytes()) == (0, expected)

    for corrupt in (lambda data: data.replace(b"\n100,", b"\n900,"), lambda data: data[:200]):
        content = database_path.read_bytes()
        assert corrupt(content) != content
        database_path.write_bytes(corrupt(content))
        assert (count_executions(), result_path.read_bytes()) == (1, expected)
    assert count_executions() == 0


@pytest.mark.slow
def test_a_build_does_not_overwrite_its_input(root, tmp_path, monkeypatch):
    monkeypatch.setattr(build_module, "build_site", lambda *_, **__: {})
    build_book(tmp_path / "out", root=root, only=["first"])
    (tmp_path / "out/results/first.csv").write_text("edited")
    (tmp_path / "mine.yaml").write_text("curve: out/results/first.csv")
    with pytest.raises(FileExistsError, match="is an input"):
        build_book(
            tmp_path / "out", parameter_file=tmp_path / "mine.yaml", root=root, only=["first"]
        )
    assert (tmp_path / "out/results/first.csv").read_text() == "edited"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sise: 3", "Did you mean 'size'"),
        ("frist: {size: 3}", "Did you mean 'first'"),
        ("first: {sise: 3}", "Did you mean 'size'"),
        ("size: -3", "size = .* greater than or equal to 1"),
        ("size: 0", "A section `first:` can give"),
        ("output_dir: x", "--output"),
        ("- size", "name: value"),
        ("size: [", "not valid YAML"),
    ],
)
def test_bad_parameter_file_stops_before_any_work(root, tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(ValueError, match=message):
        build_book(tmp_path / "out", parameter_file=tmp_path / "mine.yaml", root=root)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_run_uses_its_own_python_whatever_kernels_are_registered(root, tmp_path, monkeypatch):
    kernel = tmp_path / "jupyter" / "kernels" / "python3"
    kernel.mkdir(parents=True)
    (kernel / "kernel.json").write_text('{"argv": ["false"], "display_name": "", "language": ""}')
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    main(["run", str(root / "notebooks" / "first.py"), "-p", "size", "7", "-p", "divisor", "-1e0"])
    row = pd.read_csv("output/first.csv").iloc[0]
    assert (row["size"], row["python"]) == (-7, sys.prefix)


@pytest.mark.slow
def test_stock_papermill_stops_at_a_misspelt_name(root):
    sync_notebook(root / "notebooks" / "first.py")
    command = [sys.executable, "-m", "papermill", root / "notebooks" / "first.ipynb", "out.ipynb"]
    process = subprocess.run([*command, "-p", "sise", "3"], capture_output=True, text=True)
    assert process.returncode != 0
    assert "Did you mean 'size'" in process.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "cramer_roa"], "Did you mean 'cramer_rao'"),
        (["run", "cramer_rao", "-p", "sead", "1"], "Did you mean 'seed'"),
        (["build", "--parameters", "absent.yaml"], "absent.yaml"),
    ],
)
def test_command_reports_mistakes_without_a_traceback(root, arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(arguments)


def test_list_and_help_describe_the_chapters(capsys):
    main(["list"])
    main(["run", "cramer_rao", "--help-notebook"])
    printed = capsys.readouterr().out
    assert "Cramér-Rao" in printed
    assert "Width of the Gaussian tails" in printed
    assert "Allowed: an integer no less than 0" in printed


def test_pdf_without_a_browser_stops_before_any_work(root, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(BuildError, match="--pdf needs one of chromium"):
        build_book(tmp_path / "out", pdf=True, root=root)
    assert not (tmp_path / "out").exists()


@pytest.mark.browser
def test_pdf_has_contents_equations_shown_code_links_and_whole_tables(root, tmp_path):
    shutil.copytree(BOOK_ROOT / "book" / "_static", root / "book" / "_static")
    headings = [f"heading{index}" for index in range(20)]
    wide_table = "\n".join(f"|{'|'.join(row)}|" for row in (headings, "-" * 20, "1" * 20))
    (root / "book" / "index.md").write_text(
        f"# Front\n\n[A link](first.ipynb#shown)\n\n$$\\alpha^2$$\n\n{wide_table}\n"
    )
    with (root / "notebooks" / "first.py").open("a") as notebook:
        notebook.write('# %% [markdown]\n# ## Shown\n\n# %% tags=["show-input"]\nshown = size\n')
    with ThreadPoolExecutor() as pool:  # the other tests' Playwright holds this thread's event loop
        pool.submit(build_book, tmp_path / "out", only=["first"], pdf=True, root=root).result()

    assert "gwlib-book.pdf" in (tmp_path / "out/html/first.html").read_text()
    pdf = PdfReader(tmp_path / "out/html/gwlib-book.pdf")
    contents, front, chapter = (" ".join(page.extract_text().split()) for page in pdf.pages)
    assert "Front 2" in contents
    assert "Chapter first 3" in contents
    assert "α" in front
    assert "alpha" not in front
    assert "heading19" in front  # Chromium prints nothing beyond the page's edge
    assert "shown = size" in chapter
    assert "chapter.claim" not in chapter
    (link,) = pdf.pages[1].annotations
    destination = pdf.named_destinations[link.get_object()["/Dest"]]
    assert pdf.get_destination_page_number(destination) == 2
    assert b"(file:" not in (tmp_path / "out/html/gwlib-book.pdf").read_bytes()
