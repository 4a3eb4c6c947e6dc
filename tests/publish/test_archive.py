"""The archive of the source, and the manifest that decides its content."""

import io
import subprocess
import tomllib
import zipfile

import pytest

import gwlib
from gwlib.companion.sources import BOOK_ROOT
from gwlib.publish.archive import MANIFEST_NAME, build_source_archive

MANIFEST = (BOOK_ROOT / MANIFEST_NAME).read_text().splitlines()


@pytest.mark.skipif(not (BOOK_ROOT / ".git").exists(), reason="the source is not a git checkout")
def test_manifest_lists_the_tracked_files():
    tracked = subprocess.check_output(["git", "ls-files"], cwd=BOOK_ROOT, text=True).splitlines()
    assert set(MANIFEST) == set(tracked), f"run `git ls-files > {MANIFEST_NAME}`"


def test_wheel_holds_everything_that_the_manifest_lists():
    project = tomllib.loads((BOOK_ROOT / "pyproject.toml").read_text())
    included = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    top_level_names = {name.partition("/")[0] for name in MANIFEST} - {"gwlib"}
    assert included == {name: f"gwlib/_book/{name}" for name in top_level_names}


def test_archive_holds_no_file_or_output_of_the_user(tmp_path):
    listed = ["run", "notebooks/first.ipynb", "notebooks/first.py", "gwlib/checks.py"]
    (tmp_path / MANIFEST_NAME).write_text("\n".join([*listed, "deleted.md"]))
    (tmp_path / "run").write_text("#!/bin/sh")
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks/first.py").write_text("# %%\nprint(1)\n")
    for name in ("first.ipynb", "mine.py", "catalogue.csv"):
        (tmp_path / "notebooks" / name).write_text("private")

    archive = zipfile.ZipFile(io.BytesIO(build_source_archive(tmp_path)))
    assert archive.namelist() == [f"gwlib-{gwlib.__version__}/{name}" for name in listed]
    script, notebook, *_ = archive.infolist()
    assert script.external_attr >> 16 & 0o100
    assert b"print(1)" in archive.read(notebook)
    assert b"private" not in archive.read(notebook)
