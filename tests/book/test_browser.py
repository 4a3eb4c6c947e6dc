"""The built site in Chromium."""

import ast
import doctest
import re
import zipfile
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect

from gwlib.detectors.named_curves import NOISE_CURVE_NAMES

pytestmark = pytest.mark.browser

PHONE = {"width": 375, "height": 700}
# These parse a page's HTML, which is much quicker than loading it.
CSV_LINKS = """(html) => [
    ...new DOMParser().parseFromString(html, "text/html").querySelectorAll("a[href$='.csv']"),
].map(({ attributes, nextElementSibling: next }) =>
    [attributes.href.value, next?.textContent, next?.getAttribute("href")])"""
HAS_ANCHOR = """([html, anchor]) =>
    new DOMParser().parseFromString(html, "text/html").getElementById(anchor) !== null"""


def test_every_page_renders_and_fits_a_phone(page, site, book):
    page.set_viewport_size(PHONE)
    equations = 0
    for file in sorted((book / "html").glob("*.html")):
        page.goto(site + file.name)
        page.evaluate("pageSettled.then(() => null)")
        if count := page.locator("article .math").count():
            equations += count
            assert page.locator("article .math:not(:has(mjx-container))").count() == 0, file.name
            # MathJax draws an unknown command in red, and anything worse as an error.
            assert page.locator("mjx-merror, mjx-mtext[style*='red']").count() == 0, file.name
        broken = "[...document.images].filter(i => !i.naturalWidth).map(i => i.src)"
        assert page.evaluate(broken) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], file.name
    assert equations > 0


@pytest.mark.parametrize("site", ["server"], indirect=True)
def test_every_link_stays_in_the_site_and_leads_somewhere(page, site, book):
    links, anchors = set(), {}
    for file in (book / "html").glob("*.html"):
        page.goto(site + file.name)
        links.update(page.evaluate("[...document.links].map(link => link.href)"))
        anchors[file.name] = page.evaluate("[...document.querySelectorAll('[id]')].map(e => e.id)")
    inside = [link for link in links if not link.startswith("https://")]
    assert inside
    for link in inside:
        assert link.startswith(site)
        _, _, path, _, anchor = map(unquote, urlsplit(link.removeprefix(site)))
        assert (book / "html" / path).is_file(), link
        assert not anchor or anchor in anchors[path], link


def test_each_csv_link_has_a_link_to_its_columns_beside_it(page, site, book):
    links = []
    for file in (book / "html").glob("*.html"):
        links += page.evaluate(CSV_LINKS, file.read_text())
    assert links
    for csv_target, label, target in links:
        assert (label, target) == ("Columns", csv_target.replace(".csv", ".columns.txt"))
        description = (book / "html" / target).read_text()
        assert description.startswith(f"The columns of {csv_target.removeprefix('results/')}")


def test_each_difference_on_the_scorecard_links_to_an_anchor(page, site, book):
    page.goto(site + "scorecard.html")
    links = page.eval_on_selector_all(
        ".exceptions tbody strong a", "links => links.map(a => a.href)"
    )
    assert len(links) == page.locator(".exceptions tbody tr").count() > 0
    for link in set(links):
        name, _, anchor = unquote(link.removeprefix(site)).partition("#")
        assert anchor, link
        assert page.evaluate(HAS_ANCHOR, [(book / "html" / name).read_text(), anchor]), link


@pytest.mark.parametrize("site", ["disk", "server"], indirect=True)
def test_search_box_leads_to_results(page, site):
    page.goto(site + "index.html")
    page.locator(".search-button__button:visible").click()
    page.locator("input[name=q]:visible").fill("cramer")
    page.keyboard.press("Enter")
    expect(page.locator("#search-results h2 a[href^='cramer_rao.html']")).to_be_visible()


def test_copy_button_leaves_out_prompts_and_output(page, site):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(site + "api.html")
    block = page.locator(".highlight:has(> pre .gp):has(> pre .go)").first
    examples = doctest.DocTestParser().get_examples(block.locator("pre").inner_text())
    block.hover()
    block.locator(".copybtn").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert ast.dump(ast.parse(copied)) == ast.dump(ast.parse("".join(e.source for e in examples)))


def test_shown_code_fits_a_desktop_and_has_a_copy_button(page, site):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(site + "error_tables.html")
    block = page.locator(".cell_input .highlight:visible").first
    page.evaluate("pageSettled.then(() => null)")
    expect(page.locator(".cell_input .scrolls:visible")).to_have_count(0)
    expect(block.locator(".copybtn")).not_to_have_css("opacity", "0")
    block.locator(".copybtn").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert "import " in copied
    assert copied.strip() == block.locator("pre").inner_text().strip()


def test_library_page_shows_no_raw_markup_or_object_reprs(page, site):
    page.goto(site + "api.html")
    signatures = page.locator("dt.sig").all_text_contents()
    assert len(signatures) > 50
    assert [signature for signature in signatures if "<" in signature] == []
    prose = page.locator("dl.py p").all_text_contents()
    assert [text for text in prose if "`" in text or ">>>" in text] == []
    assert page.locator("article .problematic").count() == 0
    # Napoleon takes the words before a colon in a description's first line for a type.
    assert {"Type:", "Return type:"}.isdisjoint(
        page.locator(".field-list > dt").all_text_contents()
    )


def test_parameter_table_lists_the_allowed_values(page, site):
    page.goto(site + "your_source.html")
    assert page.locator(".parameters th").last.inner_text() == "Allowed values"
    names = page.locator(".parameters td:first-child").all_inner_texts()
    values = dict(
        zip(names, page.locator(".parameters td:last-child").all_inner_texts(), strict=True)
    )
    assert all(name in values["noise_curve"] for name in NOISE_CURVE_NAMES)
    assert values["chi_1"] == "a number from -1 to 1"


def test_install_section_offers_the_source(page, site):
    page.goto(site + "rerun.html")
    (target,) = page.eval_on_selector_all(
        "#install a[download]", "links => links.map(a => a.pathname)"
    )
    with zipfile.ZipFile(unquote(target)) as archive:
        assert any(name.endswith("/pyproject.toml") for name in archive.namelist())


def test_phone_menu_leads_to_a_chapter(page, site):
    page.set_viewport_size(PHONE)
    page.goto(site + "index.html")
    link = page.locator(".bd-docs-nav a[href='cramer_rao.html']")
    expect(link).not_to_be_in_viewport()
    page.locator(".primary-toggle:visible").click()
    link.click()
    expect(page).to_have_url(site + "cramer_rao.html")


def test_computation_is_shown_and_plotting_is_folded_until_asked_for(page, site):
    page.goto(site + "cramer_rao.html")
    visible_code = page.locator(".cell_input:visible")
    expect(visible_code.first).to_contain_text("import ")
    expect(visible_code.filter(has_text="chapter.")).to_have_count(0)
    page.get_by_text(re.compile("Show the code for .*plotting")).first.click()
    expect(visible_code.filter(has_text="chapter.figure")).to_have_count(1)


def test_dark_theme_follows_the_reader(page, site):
    page.emulate_media(color_scheme="dark")
    page.goto(site + "index.html")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
