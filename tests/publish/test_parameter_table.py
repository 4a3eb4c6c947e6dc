import pytest
from nbformat.v4 import new_code_cell, new_notebook

from gwlib.publish.allowed_values import describe_allowed_values
from gwlib.publish.parameter_table import format_parameter_table

SETUP = """from typing import Any, Optional
from gwlib.companion.kinds import CurveBySite, Eta, PNOrder, Sites, distinct_list, number
import a_module_that_no_type_needs
MAX_SNR = 300
Snrs, Spin = distinct_list(number(8, MAX_SNR)), number(-1, 1)
"""


def build_notebook(line):
    parameters = new_code_cell(line, metadata={"tags": ["parameters"]})
    return new_notebook(cells=[new_code_cell(SETUP), parameters])


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ("window: float = 0.03  # Reach, in s", "`window` | Reach | s | `0.03`"),
        ("step: int = 2  # Steps in sight", "`step` | Steps in sight | – | `2`"),
        ('sites: Sites = ["H1", "L1"]  # Sites', "`sites` | Sites | – | `[H1, L1]`"),
        ("f: Any = None  # Start in Hz; by default its own", "`f` | Start | Hz | its own"),
        ("file: Any = None  # A file", "`file` | A file | – | not set"),
        (
            "mass_2: Any = None  # The other; with no masses 5",
            "`mass_2` | The other | solar masses | with no masses 5",
        ),
    ],
)
def test_a_line_gives_its_meaning_unit_and_true_default(line, row):
    assert format_parameter_table(build_notebook(line)).splitlines()[-1].startswith(f"| {row} |")


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ("x: Optional[Spin]", "a number from -1 to 1"),
        ("x: Eta", "a number above 0 and no more than 0.25"),
        ("x: PNOrder", "`2` or `3.5`"),
        ("x: bool", "`true` or `false`"),
        ("x: Snrs", "a list of up to 100, each a number from 8 to 300"),
        ("x: Optional[CurveBySite]", "`ce_40km`; or one for each site"),
        ("x: float", "a number"),
        ("snr: Optional[float]", "a number from 1e-6 to 1e8"),  # the limits of a Source
        ("snr: Spin", "a number from -1 to 1"),
    ],
)
def test_allowed_values_follow_from_the_type(declaration, expected):
    (phrase,) = describe_allowed_values(build_notebook(f"{declaration} = None")).values()
    assert phrase.endswith(expected)
