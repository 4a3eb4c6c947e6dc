import shlex

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from markdown_it.renderer import RendererHTML
from myst_parser.config.main import MdParserConfig
from myst_parser.parsers.mdit import create_md_parser

import gwlib
from gwlib.companion import markup
from gwlib.companion.chapter import Chapter
from gwlib.companion.published import compare, is_within_tolerance, read_published_table
from gwlib.companion.record import Record
from gwlib.companion.settings import QUICK_VARIABLE
from gwlib.companion.text import format_as_printed, significant

CELL = """
size: int = 200  # Size
label: str = "a"  # Label
masses: list[float] = [1.0]  # Masses
seed: int = 0  # Seed
output_dir: str = "output"  # Output directory
"""
MARKUP_TEXT = "<b>x</b> | $y$ {{ z }} `w` *v*"


@pytest.fixture
def page_blocks(monkeypatch):
    """The MyST that the chapter puts on its page."""
    page = []
    monkeypatch.setattr(
        markup, "display", lambda _, raw, metadata: page.append(metadata[markup.PAGE_KEY])
    )
    return page


@pytest.fixture
def start_chapter(tmp_path, monkeypatch, page_blocks):
    """Start a chapter as a kernel would after papermill has injected `overrides`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(QUICK_VARIABLE, raising=False)

    def start_chapter(**overrides):
        injected = "# Parameters\n" + "\n".join(f"{k} = {v!r}" for k, v in overrides.items())
        namespace = {"In": [CELL, injected]}
        exec(CELL + injected, namespace)
        return Chapter("demo", namespace, quick={"size": 4}), namespace

    with plt.rc_context():
        yield start_chapter


def read_claims(chapter):
    return list(Record.read_json(chapter.output_dir, "demo").claims.values())


def render_myst(myst):
    config = MdParserConfig(enable_extensions={"dollarmath", "substitution"})
    return BeautifulSoup(create_md_parser(config, RendererHTML).render(myst), "html.parser")


def test_misspelt_parameter_stops_the_run_with_a_suggestion(start_chapter):
    with pytest.raises(ValueError, match="Did you mean 'masses'"):
        start_chapter(mases="[1]")


def test_quick_sizes_apply_unless_overridden(start_chapter, monkeypatch, page_blocks):
    assert start_chapter()[1]["size"] == 200
    monkeypatch.setenv(QUICK_VARIABLE, "1")
    chapter, namespace = start_chapter()
    assert (namespace["size"], chapter.as_published) == (4, True)
    assert "Reduced sizes" in page_blocks[0]
    assert start_chapter(size="9")[1]["size"] == 9


def test_verdicts_are_computed(start_chapter):
    chapter, _ = start_chapter(seed=5, masses="1", output_dir="elsewhere")
    misprint_details = {"misprint": "b", "mended": {"published": 10}}
    chapter.claim("x", "close", published=1, computed=np.float64(1.05), tolerance=0.1, misprint="a")
    chapter.claim("x", "far", published=1, computed=1.2, tolerance=0.1)
    chapter.claim(
        "x", "far, with evidence", published=1, computed=10, tolerance=0.1, **misprint_details
    )
    chapter.claim("x", "undefined", published=1, computed=np.nan, tolerance=0.1)
    chapter.claim_range("x", "above", published="rises", computed=2, at_least=1)
    chapter.claim_range("x", "below", published="falls", computed=2, at_most=1)
    chapter.claim_true("x", "identity", holds=np.False_)
    assert [(claim.verdict, claim.note) for claim in read_claims(chapter)] == [
        ("reproduced", ""),
        ("differs", ""),
        ("misprint", "b"),
        ("differs", ""),
        ("reproduced", ""),
        ("differs", ""),
        ("differs", ""),
    ]


def test_changed_physics_is_not_scored_until_it_is_restored(start_chapter, page_blocks):
    chapter, _ = start_chapter()
    used_model = gwlib.phenom_a()
    network = gwlib.Network("H1", "aligo")
    gwlib.fisher_forecast(used_model, network, gwlib.Source(total_mass=20, eta=0.2, snr=10))
    for model, expected_verdict in (
        (used_model, "reproduced"),
        (gwlib.phenom_d(), "not applicable"),
        (used_model, "reproduced"),
    ):
        chapter.check_physics(model=(model, gwlib.phenom_a()))
        chapter.check_physics(
            network=(network, gwlib.Network("H1", "aligo")), names=(["eta"], ("eta",))
        )
        chapter.claim_true("x", "identity", holds=True)
        assert read_claims(chapter)[0].verdict == expected_verdict
    assert ["`model`" in block for block in page_blocks] == [True]


def test_each_file_has_descriptions_of_its_columns(start_chapter):
    chapter, _ = start_chapter()
    chapter.describe_columns({"ratio_*": "An early text", "ratio_[b]": "Brackets"})
    chapter.describe_columns({"ratio_*": "Fisher over posterior", "eta": "Overridden"})
    headings = ["sigma_mass_1", "eta", "ratio_b", "unknown"]
    chapter.data("rows", pd.DataFrame(columns=headings), caption="Rows.")
    blocks = (chapter.output_dir / "rows.columns.txt").read_text().split("\n\n")[1:]
    assert [block.split("\n")[0] for block in blocks] == headings
    assert "Fisher error" in blocks[0]
    assert "solar masses" in " ".join(blocks[0].split())
    assert blocks[1:3] == ["eta\n    Overridden.", "ratio_b\n    Fisher over posterior."]
    assert Record.read_json(chapter.output_dir, "demo").undescribed == ["rows/unknown"]


def test_unit_follows_each_number_of_a_claim(start_chapter, page_blocks):
    chapter, _ = start_chapter()
    chapter.claim("vitale_x", "Error", published=2.5, computed=2.0, tolerance=0.1, unit="ms")
    chapter.claim_range("vitale_x", "Bias", published="small", computed=1, at_most=5, unit="%")
    chapter.scorecard()
    assert "| 2.5 ms | 2.00 ms | 0.1 ms |" in page_blocks[-1]
    assert "| small | 1% | ≤ 5% |" in page_blocks[-1]


def test_an_order_of_magnitude_check_says_so(start_chapter):
    chapter, _ = start_chapter()
    chapter.claim_order("x", "rough", published=2e7, computed=5e7)
    (claim,) = read_claims(chapter)
    assert (claim.verdict, claim.tolerance) == ("reproduced", "order of magnitude")


def test_a_claim_keeps_its_key_when_its_words_change(start_chapter):
    chapter, _ = start_chapter()
    chapter.claim_true("x", "First words", holds=True, key="identity")
    chapter.claim_true("x", "Second words", holds=True, key="identity")
    chapter.claim_true("x", "No key", holds=True)
    assert list(Record.read_json(chapter.output_dir, "demo").claims) == ["x/identity", "x/No key"]


@pytest.mark.parametrize(
    ("overrides", "holds", "stated"),
    [
        ({}, None, True),
        ({"size": 3}, None, False),
        ({"size": 3}, np.True_, True),
        ({}, np.False_, False),
    ],
)
def test_a_conclusion_needs_its_numbers_or_the_published_set_up(
    start_chapter, page_blocks, overrides, holds, stated
):
    chapter, _ = start_chapter(**overrides)
    chapter.say("It is 2.", chapter.conclusion("So it rose.", holds=holds, otherwise="Who knows?"))
    assert page_blocks[-1].split("\n") == ["It is 2.", "So it rose." if stated else "Who knows?"]
    assert Record.read_json(chapter.output_dir, "demo").withheld == (
        [] if stated else ["So it rose."]
    )


@pytest.mark.parametrize("number", [f"{np.nan:.0%}", f"${np.nan:.1f}$", significant(np.nan)])
def test_a_conclusion_with_an_undefined_number_is_withheld(start_chapter, page_blocks, number):
    chapter, _ = start_chapter()
    chapter.say(chapter.conclusion(f"It is {number}.", holds=True, otherwise=f"Not {number}."))
    assert page_blocks == []
    assert chapter.conclusion("The determinant is 4–6.") == "The determinant is 4–6."


def test_changed_parameters_void_the_comparison(start_chapter, page_blocks):
    chapter, _ = start_chapter(size=10)
    chapter.claim("x", "close", published=1, computed=1, tolerance=0.1)
    assert read_claims(chapter)[0].verdict == "not applicable"
    assert "no longer applies" in page_blocks[0]


def test_figure_writes_its_files_and_the_command_that_repeats_it(start_chapter, page_blocks):
    chapter, _ = start_chapter(masses="2,3", label=MARKUP_TEXT)
    data = pd.DataFrame({"x": [0.1, 1 / 3]})
    chapter.figure("vitale_fig4", plt.figure(figsize=(1, 1)), data, caption="Empty.", alt="Nothing")
    chapter.finish()
    assert pd.read_csv("output/vitale_fig4.csv").x.tolist() == pytest.approx(data.x, rel=1e-15)
    assert (chapter.output_dir / "vitale_fig4.pdf").read_bytes().startswith(b"%PDF")
    assert "Vitale & Zanolin, Fig. 4" in page_blocks[-1]
    command = shlex.split(render_myst(page_blocks[-1]).select_one(".origin code").get_text())
    assert command == [
        "gwlib",
        "run",
        "demo",
        "-p",
        "label",
        MARKUP_TEXT,
        "-p",
        "masses",
        "[2.0, 3.0]",
    ]


def test_user_text_is_escaped(start_chapter, page_blocks):
    chapter, _ = start_chapter()
    names = [MARKUP_TEXT, "=1+1", "-cmd", "-1.5"]
    chapter.table("sources", pd.DataFrame({"name": names}), caption="Sources.")
    assert [cell.get_text() for cell in render_myst(page_blocks[-1]).select("td")] == names
    chapter.finish()
    assert list(pd.read_csv("output/sources.csv").name) == [MARKUP_TEXT, "'=1+1", "'-cmd", "-1.5"]


def test_only_a_plain_number_may_start_a_cell_with_a_sign(start_chapter):
    formulas, plain = (
        ["-2+3", "+1+1", "-1-1", "+e1", " =1", "-1\n+2"],
        ["-2", "+1.5E-3", "-.5", "-"],
    )
    chapter, _ = start_chapter()
    chapter.data("labels", pd.DataFrame({"+1+1": formulas + plain}), caption="Labels.")
    chapter.finish()
    written = pd.read_csv("output/labels.csv").to_dict("list")
    assert written == {"'+1+1": [f"'{label}" for label in formulas] + plain}


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, ["0.00588 (0.00588)", "0.00707 (0.00707)", "0.00700 (0.00681)†"]),
        ({"size": 3}, ["0.00588", "0.00707", "0.00700"]),
    ],
)
def test_comparison_marks_differences(start_chapter, page_blocks, overrides, expected):
    chapter, _ = start_chapter(**overrides)
    table = read_published_table("rodriguez_table4").replace(6.81e-3, 7e-3)
    cells = compare("rodriguez_table4", table).assign(tolerance=lambda cells: cells.last_digit)
    assert list(cells.last_digit) == pytest.approx([1e-5] * 3)
    assert list(is_within_tolerance(cells)) == [True, True, False]
    chapter.comparison("rodriguez_table4", table, cells, caption="Errors.", rows=["quantity"])
    assert [cell.get_text() for cell in render_myst(page_blocks[-1]).select("td + td")] == expected


def test_a_tables_file_holds_the_papers_values_and_its_row_the_real_tolerance(
    start_chapter, page_blocks
):
    chapter, _ = start_chapter()
    name = "rodriguez_table4"
    table = read_published_table(name).replace(6.81e-3, 7e-3)
    cells = compare(name, table).assign(tolerance=lambda c: c.published * [0.3, 0.1, 0.02])
    chapter.comparison(name, table, cells, caption="Errors.", rule="Why.", rows=["quantity"])
    assert "Why." in page_blocks[-1]
    chapter.finish()
    written = pd.read_csv(f"output/{name}.csv").iloc[-1]
    assert list(written[1:]) == pytest.approx([7e-3, 6.81e-3, 0.02 * 6.81e-3])
    chapter.claim_cells(name, "All", cells)
    chapter.claim_cells(name, "Two", cells[:2])
    assert [(c.published, c.computed, c.tolerance, c.verdict) for c in read_claims(chapter)] == [
        ("all 3 cells", "2 of 3 cells", "2 to 30% a cell", "differs"),
        ("all 2 cells", "2 of 2 cells", "10 to 30% a cell", "reproduced"),
    ]
    assert "2.8%, in a cell that is 0.00700 here and 0.00681 in" in read_claims(chapter)[0].note


def test_our_own_check_is_not_shown_as_a_papers_claim(start_chapter, page_blocks):
    chapter, _ = start_chapter()
    chapter.claim("vitale_fig2", "Theirs", published=0.58, computed=0.58, tolerance=0.01)
    chapter.claim("mine", "Ours", published=1.0, computed=1.0, tolerance=0.1, last_digit=0.01)
    chapter.scorecard()
    claims_table, checks_table = page_blocks[-2:]
    assert "| 0.58 | 0.580 | 0.01 |" in claims_table
    assert "| 1.00 | 1.00 | 0.1 |" in checks_table
    assert "passes" in checks_table
    assert "Paper" not in checks_table


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.58, "0.58"), (2e7, "2×10⁷"), (200.0, "200"), (5249, "5249"), (2 / 3, "0.667")],
)
def test_a_printed_value_is_not_padded(value, text):
    assert format_as_printed(value) == text


def test_rows_that_the_paper_lacks_have_no_published_value():
    table = read_published_table("vitale_fig2").head(2).assign(total_mass=[200.0, 55.5])
    assert list(compare("vitale_fig2", table).published.isna()) == [False, True]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.012, "0.0120"),
        (1234.5, "1230"),
        (9.996, "10.0"),
        (-8.04e-5, "−8.04×10⁻⁵"),
        (12345, "12345"),
        (np.inf, "∞"),
        (np.nan, "–"),
    ],
)
def test_significant_digits(value, text):
    assert significant(value) == text
