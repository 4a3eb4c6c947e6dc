"""Finding things in the site, and reading it on a phone, in Chromium and in Firefox."""

from urllib.parse import urlencode

import pytest

pytestmark = pytest.mark.browser

PHONE = {"width": 390, "height": 700}
# Scrolls each table to its end, and says what a reader would then lack.
TABLE_FAULTS = """[...document.querySelectorAll('article table')].flatMap((table, number) => {
    const frame = table.closest('.pst-scrollable-table-container') ?? table.parentElement;
    if (frame.scrollWidth <= frame.clientWidth + 1) return [];
    frame.scrollLeft = frame.scrollWidth;
    const { left, right } = frame.getBoundingClientRect();
    const inView = (cell) => cell.getBoundingClientRect().left >= left - 1
        && cell.getBoundingClientRect().right <= right + 1;
    const rows = [...table.tBodies[0].rows].map((row) => [...row.cells]);
    const distinct = (keep) =>
        new Set(rows.map((cells) => cells.filter(keep).map((cell) => cell.innerHTML).join())).size;
    const faults = {
        unsigned: !getComputedStyle(frame, '::before').content.includes('Scroll'),
        unlabelled: distinct((cell) => cell.matches('.pinned') && inView(cell)) < distinct(Boolean),
    };
    return Object.keys(faults).filter((fault) => faults[fault]).map((fault) => [number, fault]);
})"""
# Says which equations and blocks of code are cut at the screen's edge with no hint.
UNMARKED_OVERFLOWS = """[...document.querySelectorAll('article :is(mjx-math, pre)')]
    .filter((element) => {
        const frame = element.closest('.math, .highlight');
        if (!frame || element.closest('details:not([open]), .scrolls td')) return false;
        const width = element.matches('pre') ? element.scrollWidth : element.offsetWidth;
        const isCut = width > frame.offsetWidth + 2;
        return isCut && !getComputedStyle(frame, '::before').content.includes('Scroll');
    }).map((element) => element.parentElement.textContent.slice(0, 40))"""


def search_site(tab, site, query):
    """The names of the pages that are found, best first."""
    tab.goto(f"{site}search.html?{urlencode({'q': query})}")
    links = "[...document.querySelectorAll('#search-results h2 a')]"
    return tab.evaluate(f"{links}.map(link => link.getAttribute('href').split('.')[0])")


def wait_until_on_screen(tab, selector):
    """Until the element is in the window, with nothing over it."""
    tab.wait_for_function(f"""(() => {{
        const target = document.querySelector('{selector}'), box = target?.getClientRects()[0];
        return box && target.contains(document.elementFromPoint(box.x + 3, box.y + box.height / 2));
    }})()""")


def test_search_puts_the_chapter_on_the_subject_first(tab, site):
    for query, chapter in {
        "cut-off": "cutoff",
        "cutoffs": "cutoff",
        "cramer": "cramer_rao",
        "CRAMÉR–RAO": "cramer_rao",
        "misprint": "misprints",
        "psd_file": "formats",
    }.items():
        assert search_site(tab, site, query)[0] == chapter, query


def test_search_quotes_each_hit(tab, site):
    search_site(tab, site, "cramer")
    marks = tab.evaluate("[...document.querySelectorAll('li > p > mark')].map(e => e.textContent)")
    assert "Cramér" in marks


def test_search_skips_folded_code(tab, site, book):
    assert "show_view" in (book / "html" / "explorer.html").read_text()
    assert search_site(tab, site, "show_view") == []


def test_a_query_stays_text(tab, site):
    for query in ["<img src=missing.png> zzz", "(*[\\ zzz"]:
        assert search_site(tab, site, query) == []
        assert query in tab.evaluate("document.getElementById('search-results').textContent")
    assert search_site(tab, site, " ") == []


@pytest.mark.parametrize(
    "name, query", [("api", "corrected_forecast"), ("explorer", "exceeds its bound")]
)
def test_a_result_opens_at_its_highlighted_hit(tab, site, name, query):
    search_site(tab, site, query)
    tab.click(f"#search-results h2 a[href^='{name}.html']")
    wait_until_on_screen(tab, "#search-hit")
    hit = tab.evaluate("document.getElementById('search-hit').textContent")
    assert hit.lower().replace(" ", "_") == query.replace(" ", "_")
    assert tab.evaluate("document.querySelectorAll('.cell details mark').length") == 0


def test_a_hit_in_a_table_of_cards_is_on_a_phones_screen(tab, site):
    tab.set_viewport_size(PHONE)
    tab.goto(f"{site}your_source.html?find=psd_file#parameters")
    tab.evaluate("pageSettled.then(() => null)")
    assert tab.evaluate("document.querySelector('.restacked #search-hit') !== null")
    top = tab.evaluate("document.getElementById('search-hit').getBoundingClientRect().top")
    assert 0 < top < tab.evaluate("innerHeight")


@pytest.mark.parametrize("size", [PHONE, {"width": 1280, "height": 700}], ids=["phone", "desktop"])
def test_a_tall_tables_header_stays_in_view(tab, site, size):
    tab.set_viewport_size(size)
    tab.goto(site + "error_tables.html")
    tab.evaluate("pageSettled.then(() => null)")
    selector = "#item-vitale-fig2 ~ div table"
    table = f"document.querySelector('{selector}')"
    tab.evaluate(f"{table}.rows[30].scrollIntoView({{block: 'center', behavior: 'instant'}})")
    assert tab.evaluate(f"{table}.getBoundingClientRect().top") < 0
    wait_until_on_screen(tab, f"{selector} th")


def test_no_table_equation_or_code_is_silently_cut_off_on_a_phone(tab, site, book):
    tab.set_viewport_size(PHONE)
    faults, scrolling = {}, 0
    for file in sorted((book / "html").glob("*.html")):
        tab.goto(site + file.name)
        tab.evaluate("pageSettled.then(() => null)")
        scrolling += tab.evaluate("document.querySelectorAll('.scrolls').length")
        faults[file.name] = tab.evaluate(TABLE_FAULTS) + tab.evaluate(UNMARKED_OVERFLOWS)
    assert {name: errors for name, errors in faults.items() if errors} == {}
    assert scrolling


def test_the_answer_for_a_source_is_whole_on_a_desktop(tab, site):
    tab.goto(site + "your_source.html")
    tab.evaluate("pageSettled.then(() => null)")
    frame = "document.querySelector('.pst-scrollable-table-container')"
    assert tab.evaluate(f"{frame}.scrollWidth - {frame}.clientWidth") <= 1
    assert not tab.evaluate(f"{frame}.querySelector('.restacked') !== null")


def test_a_difference_on_the_scorecard_opens_at_its_evidence(tab, site):
    link = ".exceptions tr:has(.misprint) strong a"
    tab.goto(site + "scorecard.html")
    tab.evaluate("pageSettled.then(() => null)")
    anchor = tab.evaluate(f"document.querySelector('{link}').hash")
    tab.click(link)
    tab.wait_for_function(f"location.hash === '{anchor}' && document.readyState === 'complete'")
    tab.evaluate("pageSettled.then(() => null)")
    top = f"document.querySelector('{anchor}').getBoundingClientRect().top"
    tab.wait_for_function(f"{top} >= 0 && {top} < innerHeight / 2")
    assert tab.evaluate("scrollY") > 0


def test_the_contents_drawer_closes_on_the_chosen_section(tab, site):
    tab.set_viewport_size(PHONE)
    tab.goto(site + "cramer_rao.html")
    tab.click(".bd-header-article .secondary-toggle")
    wait_until_on_screen(tab, 'dialog[open] a[href="#try-this"]')
    tab.wait_for_function("document.getAnimations().every(each => each.playState !== 'running')")
    tab.click('dialog[open] a[href="#try-this"]')
    wait_until_on_screen(tab, "#try-this h2")
    assert tab.evaluate("document.querySelectorAll('dialog[open]').length") == 0
