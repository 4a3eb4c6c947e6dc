"""The site and its results are complete, in a quick build or in the one that `--book` names."""

import re
import sys
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from gwlib.companion.published import KEY_COLUMNS, read_published_table
from gwlib.companion.record import Record
from gwlib.companion.sources import BOOK_ROOT, find_chapter_sources, get_declarations, read_notebook
from gwlib.companion.text import PAPERS, get_item_anchor, get_paper_authors

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("book")]

FIGURES = [f"rodriguez_fig{n}" for n in range(1, 6)] + [f"vitale_fig{n}" for n in range(1, 12)]
PAPER_ITEMS = sorted({*FIGURES, *KEY_COLUMNS})


@pytest.fixture(scope="module")
def pages(book):
    files = (book / "html").glob("*.html")
    return {file.name: BeautifulSoup(file.read_bytes(), "html.parser") for file in files}


@pytest.mark.parametrize("name", find_chapter_sources())
def test_chapter_publishes_results_on_its_page(name, book, pages):
    record = Record.read_json(book / "results", name)
    assert record.changed == []
    page = pages[f"{name}.html"]
    for item in record.items:
        assert not pd.read_csv(book / "results" / f"{item}.csv").columns.empty
        assert page.select(f".origin a[href='results/{item}.csv']")


@pytest.mark.parametrize("item", PAPER_ITEMS)
def test_paper_item_is_regenerated_and_indexed(item, book, pages):
    data = pd.read_csv(book / "results" / f"{item}.csv")
    assert len(data) > 0
    if item in KEY_COLUMNS:
        paper = read_published_table(item)
        assert list(data.columns[: paper.columns.size]) == list(paper.columns)
        both = data.merge(
            paper, on=KEY_COLUMNS[item], suffixes=("_ours", ""), validate="one_to_one"
        )
        assert len(both) == len(paper)
        for name in paper.columns.difference([*KEY_COLUMNS[item], "injected"]):
            assert both[f"published_{name}"].tolist() == pytest.approx(both[name].tolist())
    else:
        assert (book / "results" / f"{item}.png").read_bytes().startswith(b"\x89PNG")
    assert pages["paper_index.html"].select(f"a[href$='#item-{item.replace('_', '-')}']")


def test_scorecard_has_the_documented_form(book, pages):
    scorecard = pd.read_csv(book / "results" / "scorecard.csv")
    assert ",".join(scorecard) == "item,claim,published,computed,tolerance,verdict,note,unit"
    assert set(scorecard.verdict) <= {"reproduced", "misprint", "differs"}
    page = pages["scorecard.html"]
    assert len(page.select(".claims tbody tr")) == len(scorecard)
    assert f"papers’ {len(scorecard)} claims" in " ".join(page.get_text().split())


def test_our_own_checks_stand_apart_from_the_papers_claims(book, pages):
    claims, checks = (pd.read_csv(book / "results" / f"{n}.csv") for n in ("scorecard", "checks"))
    assert claims.item.map(get_paper_authors).all()
    assert not checks.item.map(get_paper_authors).any()
    assert set(checks.outcome) <= {"passes", "fails"}
    assert len(pages["scorecard.html"].select(".checks tbody tr")) == len(checks) > 0


def test_each_difference_names_its_paper_and_links_to_its_evidence(book, pages):
    scorecard = pd.read_csv(book / "results" / "scorecard.csv")
    links = pages["scorecard.html"].select(".exceptions tbody strong a")
    assert len(links) == (scorecard.verdict != "reproduced").sum()
    assert all(link.get_text().startswith(tuple(PAPERS.values())) for link in links)
    misprints = [link for link in links if link.find_parent("tr").select(".misprint")]
    assert misprints
    assert all(urlsplit(link["href"]).fragment for link in misprints)


@pytest.mark.parametrize("item", KEY_COLUMNS)
def test_each_of_the_papers_tables_has_its_rule_on_the_scorecard(item, pages):
    assert pages["scorecard.html"].select(f"p > em a[href$='#{get_item_anchor(item)}']")


@pytest.mark.parametrize("name", find_chapter_sources())
def test_chapter_lists_its_parameters(name, pages):
    section = pages[f"{name}.html"].select_one("#parameters")
    listed = [cell.get_text() for cell in section.select("tbody td:first-child")]
    assert listed == list(get_declarations(read_notebook(find_chapter_sources()[name])))
    assert section.select("a[href='rerun.html#install']")


def test_page_shows_what_a_shown_cell_prints(pages):
    printed = [block.get_text() for block in pages["error_tables.html"].select(".cell_output")]
    assert any("Maximum-likelihood errors to second order" in text for text in printed)


def test_vitales_tables_hold(book):
    verdicts = pd.read_csv(book / "results" / "scorecard.csv").groupby("item").verdict
    assert set(verdicts.get_group("vitale_fig2")) == {"reproduced", "misprint"}
    assert Record.read_json(book / "results", "error_tables").values["reproduced"] == 285


def test_no_link_is_broken_and_nothing_loads_from_another_host(book, pages):
    anchors = {name: {tag["id"] for tag in page.select("[id]")} for name, page in pages.items()}
    for name, page in pages.items():
        for tag in page.select("[href], [src]"):
            url = urlsplit(tag.get("href") or tag.get("src") or "")
            if url.scheme or url.netloc:
                assert tag.name == "a" or url.scheme == "data", (name, tag)
                continue
            target = unquote(url.path) or name
            assert not target.startswith("/"), (name, tag)
            assert (book / "html" / target).exists(), (name, tag)
            if url.fragment and target in anchors:
                assert unquote(url.fragment) in anchors[target], (name, tag)


def test_every_work_in_the_bibliography_is_linked(pages):
    works = pages["bibliography.html"].select("article .citation")
    assert works
    assert [work.get_text() for work in works if not work.select("a[href^='https://']")] == []


def test_downloaded_notebooks_need_no_sphinx(book):
    texts = {file.stem: file.read_text() for file in (book / "html" / "notebooks").iterdir()}
    assert "[Rodriguez et al. (2013)](<https://arxiv.org/abs/1308.1397>)" in texts["population"]
    assert [name for name, text in texts.items() if "{cite" in text] == []


def test_figures_have_alt_text(pages):
    images = [image for page in pages.values() for image in page.select("article img")]
    assert images
    assert [image["src"] for image in images if len(image.get("alt", "").split()) < 3] == []


def test_pages_show_no_paths_warnings_or_raw_markup(book, pages):
    paths = [re.escape(f"{path}/") for path in (book, BOOK_ROOT, sys.prefix)]
    forbidden_text = re.compile(
        "|".join([*paths, r"\d+%\|", r"Warning: ", r"np\.float64\(", r"\$|\{\{"])
    )
    for name, page in pages.items():
        article = BeautifulSoup(str(page.article), "html.parser")
        for code in article.select(".cell_input, .math, script, code, :not(.output) > .highlight"):
            code.clear()
        assert forbidden_text.findall(article.get_text()) == [], name
