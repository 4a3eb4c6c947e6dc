"""An output directory holds one whole run of a chapter, and never loses the run's input."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jupytext
import matplotlib.pyplot as plt
import pandas as pd
import papermill
import pytest
from IPython.core.interactiveshell import InteractiveShell

import gwlib
from gwlib.companion import staging
from gwlib.companion.output_directory import read_files, replace_files, replace_run
from gwlib.companion.settings import QUICK_VARIABLE
from gwlib.companion.sources import find_notebook
from gwlib.publish.command import main

NOTEBOOK = """# %%
from typing import Optional
import pandas as pd
from gwlib.companion.chapter import Chapter
from gwlib.companion.kinds import NoiseFile

# %% tags=["parameters"]
size: int = 1  # Size
curve: Optional[NoiseFile] = None  # A file
output_dir: str = "output"  # Output directory

# %%
chapter = Chapter("demo", globals(), staged=True)

# %%
chapter.data("early", pd.DataFrame({"size": [size]}), caption="Early.")
if size == 1:
    chapter.data("example", pd.DataFrame({"size": [size]}), caption="Only sometimes.")

# %%
assert size > 0

# %%
chapter.data("late", pd.DataFrame({"size": [size]}), caption="Late.")

# %%
chapter.finish()
"""
CELLS = [cell.source for cell in jupytext.reads(NOTEBOOK, "py:percent").cells]


def read_output(directory="output"):
    return read_files(Path(directory))


def read_sizes(directory="output"):
    return {file.stem: int(file.read_text().split()[1]) for file in Path(directory).glob("*.csv")}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(QUICK_VARIABLE, "")
    Path("demo.py").write_text(NOTEBOOK)


@pytest.fixture
def run_cells(tmp_path, monkeypatch):
    """Run cells one by one, as in JupyterLab."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = InteractiveShell()

    def run_cells(cells=CELLS[2:], **overrides):
        injected = "# Parameters\n" + "\n".join(f"{k} = {v!r}" for k, v in overrides.items())
        for cell in [*CELLS[:2], injected, *cells] if overrides else cells:
            if error := shell.run_cell(cell, store_history=True).error_in_exec:
                return error
        return None

    with plt.rc_context():
        yield run_cells
    for area in list(staging._OPEN_AREAS.values()):
        area._discard_files()


def test_a_rerun_replaces_the_whole_run_and_no_other_file(run_cells):
    run_cells(size=1)
    assert read_sizes() == {"early": 1, "example": 1, "late": 1}
    Path("output/mine.csv").write_text("size\n9")
    run_cells(size=2)
    assert read_sizes() == {"early": 2, "late": 2, "mine": 9}


@pytest.mark.parametrize("size", [0, "many"])
def test_a_failed_or_refused_rerun_changes_nothing(run_cells, size):
    run_cells(size=1)
    before = read_output()
    assert run_cells(size=size)
    run_cells(["print(size)"])
    assert read_output() == before


def test_a_cell_that_is_run_again_afterwards_is_committed_immediately(run_cells):
    run_cells(size=2)
    run_cells(["size = 3", CELLS[3]])
    assert read_sizes() == {"early": 3, "late": 2}


def test_an_edited_cell_is_not_committed_before_finish(run_cells):
    run_cells([*CELLS[2:-2], CELLS[-2].replace("Late.", "Last.")], size=2)
    assert read_output() == {}
    run_cells(CELLS[-1:])
    assert read_sizes() == {"early": 2, "late": 2}


def test_a_run_that_stops_early_is_saved_separately(run_cells):
    run_cells(size=1)
    run_cells(CELLS[2:4], size=2)
    staging._OPEN_AREAS["demo"]._handle_exit()
    assert (read_sizes()["early"], read_sizes("output/demo.unfinished")) == (1, {"early": 2})


def test_an_unstaged_notebook_commits_after_each_cell_and_never_mixes_two_runs(run_cells):
    unstaged_cell = CELLS[2].replace(", staged=True", "")
    run_cells([unstaged_cell, *CELLS[3:-1]], size=1)
    run_cells([unstaged_cell], size=2)
    assert read_sizes() == {"early": 1, "example": 1, "late": 1}
    run_cells(CELLS[3:4])
    assert read_sizes() == {"early": 2}


@pytest.mark.parametrize(
    "curve", ["output/late.csv", "~/output/../output/late.csv", "soft", "hard", "{H1: soft}"]
)
def test_no_spelling_or_link_lets_a_run_overwrite_its_input(
    run_cells, tmp_path, monkeypatch, curve
):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("output").mkdir()
    Path("output/late.csv").write_text("mine")
    Path("soft").symlink_to("output/late.csv")
    Path("hard").hardlink_to("output/late.csv")
    assert "is an input of this run" in str(run_cells(curve=curve))
    assert read_output() == {"late.csv": b"mine"}


def test_an_earlier_result_stays_if_it_is_the_input_or_was_edited(run_cells):
    run_cells(size=1)
    run_cells(size=2, curve="output/example.csv")
    assert read_sizes() == {"early": 2, "example": 1, "late": 2}
    run_cells(size=1)
    Path("output/example.csv").write_text("size\n9")
    run_cells(size=2)
    assert read_sizes()["example"] == 9


def test_runs_that_end_together_do_not_interleave(tmp_path):
    def commit_run(run):
        files = dict.fromkeys([run, *map(str, range(50))], run.encode())
        replace_run(files, tmp_path / "output", "demo", [])

    with ThreadPoolExecutor() as pool:
        list(pool.map(commit_run, "abcdef"))
    assert (len(read_output()), len(set(read_output().values()))) == (51, 1)


def test_a_build_deletes_and_overwrites_only_its_own_files(tmp_path):
    def publish_file(name):
        files = {name: b"built"}
        replace_files(files, Path("output"), tmp_path / "manifest", overwrite_unlisted=False)

    publish_file("old.csv")
    Path("output/mine.csv").write_text("mine")
    publish_file("new.csv")
    with pytest.raises(FileExistsError, match=r"mine\.csv"):
        publish_file("mine.csv")
    assert read_output() == {"mine.csv": b"mine", "new.csv": b"built"}


def test_a_damaged_manifest_deletes_no_file_of_the_users(tmp_path):
    manifest_path = tmp_path / "manifest"
    replace_files({"a.csv": b"built"}, Path("output"), manifest_path)
    Path("output/b.csv").write_text("mine")
    manifest_path.write_text(manifest_path.read_text().replace("a.csv", "b.csv"))
    replace_files({}, Path("output"), manifest_path)
    assert Path("output/b.csv").read_text() == "mine"


def test_a_full_disk_leaves_the_previous_run_intact(monkeypatch):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    previous_files = {"a.csv": b"1", "b.csv": b"1"}
    replace_run(previous_files, Path("output"), "demo", [])
    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        replace_run({"a.csv": b"2"}, Path("output"), "demo", [])
    assert read_output() == previous_files


@pytest.mark.slow
def test_gwlib_run_commits_any_notebook_whole_or_not_at_all():
    directory = "{a} {0} {"

    def run_demo(*arguments):
        main(["run", "demo.py", "-p", "output_dir", directory, *arguments])

    run_demo()
    before = read_output(directory)
    with pytest.raises(SystemExit, match=r"(?s)AssertionError.*demo\.failed\.ipynb"):
        run_demo("-p", "size", "0")
    after = read_output(directory)
    assert b"AssertionError" in after.pop("demo.failed.ipynb")
    assert after == before
    run_demo("-p", "size", "2", "-p", "curve", f"./{directory}/example.csv")
    assert read_sizes(directory) == {"early": 2, "example": 1, "late": 2}
    assert [file.name for file in Path(directory).glob("*.ipynb")] == ["demo.executed.ipynb"]


@pytest.mark.slow
def test_papermill_does_not_overwrite_a_catalogue_with_its_results():
    catalogue = b"mass_1,mass_2,snr\n10,5,20\n"
    Path("output").mkdir()
    Path("output/your_catalogue.csv").write_bytes(catalogue)
    notebook = find_notebook("your_catalogue").with_suffix(".ipynb")
    overrides = {"catalogue_file": "output/your_catalogue.csv", "waveform": "phenom_d"}
    overrides["workers"] = 1
    with pytest.raises(papermill.PapermillExecutionError, match="is an input of this run"):
        papermill.execute_notebook(notebook, "out.ipynb", overrides, progress_bar=False)
    assert read_output() == {"your_catalogue.csv": catalogue}


@pytest.mark.parametrize("obstacle", ["output", "output/.gwlib-runs"])
def test_an_unwritable_output_directory_is_refused_before_any_work(run_cells, obstacle):
    Path(obstacle).parent.mkdir(exist_ok=True)
    Path(obstacle).touch()  # unlike a read-only directory, this stops root too
    error = run_cells([CELLS[2], "open('started', 'w').close()"], size=2)
    assert "must be a writable directory" in str(error)
    assert not Path("started").exists()
    with pytest.raises(SystemExit, match=r"^gwlib: output_dir.* must be a writable directory"):
        main(["run", "demo.py"])


def test_an_existing_read_only_output_directory_is_refused(run_cells, monkeypatch):
    def deny_write(**_):
        raise PermissionError(13, "Permission denied")

    Path("output").mkdir()
    monkeypatch.setattr(tempfile, "TemporaryFile", deny_write)
    assert "not 'output' (Permission denied)" in str(run_cells(CELLS[2:3], size=2))


@pytest.mark.slow
def test_your_catalogue_takes_the_meanings_of_columns():
    Path("sources.csv").write_text("m1,m2,snr,ra,dec,t_merge,Z\n40,30,20,1,0.2,1372000000.5,0.01\n")
    parameters = ["-p", "catalogue_file", "sources.csv", "-p", "workers", "1"]
    parameters += ["-p", "waveform", "phenom_d"]
    main(["run", "your_catalogue", *parameters, "-p", "columns", "{t_merge: gps_time, 'Z': None}"])
    results = pd.read_csv("output/your_catalogue.csv")
    assert (results.gps_time[0], results.Z[0]) == (1372000000.5, 0.01)
    sources = gwlib.read_catalogue("output/your_catalogue.csv").sources
    assert sources["gmst"] == pytest.approx([2.4967], abs=1e-4)
