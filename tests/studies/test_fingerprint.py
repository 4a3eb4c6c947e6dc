import os
import subprocess
import sys

import pytest

from gwlib.studies.fingerprint import compute_fingerprint, compute_library_fingerprint

NOTEBOOK = """
import dataclasses, functools
import numba, numpy as np, sympy

@dataclasses.dataclass(frozen=True)
class Task:
    grid: np.ndarray
    phase: sympy.Expr

    @functools.cached_property
    def doubled(self):
        return 2 * self.grid

    @staticmethod
    def unit():
        return "Mpc"

SCALE = 3.0
SITES = {"H1", "L1", "V1"}
UNUSED = "a"
x = sympy.Symbol("x", positive=True)
shape = sympy.lambdify(x, x**4)

@numba.njit
def kernel(value):
    return value + 10

def countdown(n):
    return countdown(n - 1) if n else [SCALE for _ in SITES]

def shifted(offset):
    def analyse(task, power=5):
        return kernel(countdown(7)[0]) ** power + offset + shape(1)
    return analyse

work = functools.partial(shifted(0.5), power=6), Task(np.arange(8.0), sympy.sin(x) / 9)
"""


def execute_source(source, file="cell"):
    namespace = {"__name__": "__main__"}
    exec(compile(source, file, "exec"), namespace)
    return namespace["work"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 3.0", "SCALE = 3.1"),
        ('"V1"', '"K1"'),
        ("value + 10", "value - 10"),
        ("x**4", "x**3"),
        ("shifted(0.5)", "shifted(0.6)"),
        ("power=5", "power=4"),
        ("power=6", "power=4"),
        ("arange(8.0)", "arange(8)"),
        ("/ 9", "/ 8"),
        ("positive=True", "real=True"),
        ("2 * self.grid", "3 * self.grid"),
        ('"Mpc"', '"Gpc"'),
    ],
)
def test_any_edit_that_could_change_a_result_is_seen(old, new):
    assert compute_fingerprint(execute_source(NOTEBOOK)) != compute_fingerprint(
        execute_source(NOTEBOOK.replace(old, new))
    )


def test_position_unused_globals_and_cached_values_do_not_matter():
    function, task = execute_source(
        "\n\n" + NOTEBOOK.replace('UNUSED = "a"', "UNUSED = 1"), "another cell"
    )
    assert task.doubled[1] == 2
    assert compute_fingerprint((function, task)) == compute_fingerprint(execute_source(NOTEBOOK))


@pytest.mark.slow
def test_another_process_agrees():
    program = (
        f"{NOTEBOOK}\nfrom gwlib.studies.fingerprint import *\nprint(compute_fingerprint(work))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    subprocess_output = subprocess.check_output(
        [sys.executable, "-c", program], env=environment, text=True
    )
    assert subprocess_output.strip() == compute_fingerprint(execute_source(NOTEBOOK))


def test_another_version_of_lalsuite_changes_the_library_fingerprint(tmp_path, monkeypatch):
    before = compute_library_fingerprint()
    (tmp_path / "lalsuite-0.1.dist-info").mkdir()
    (tmp_path / "lalsuite-0.1.dist-info/METADATA").write_text("Name: lalsuite\nVersion: 0.1\n")
    assert compute_library_fingerprint() == before
    monkeypatch.syspath_prepend(tmp_path)
    assert compute_library_fingerprint() != before


def test_shared_and_copied_values_are_equal():
    row = [1.0, "H1"]
    assert compute_fingerprint([row, row]) == compute_fingerprint([row, list(row)])
