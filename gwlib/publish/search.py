"""The text that the site's search reads: each page's prose by section, without its folded code.

Sphinx's own index holds only word stems, so it can quote no excerpt on a page opened from disk.
`book/_static/search.js` ranks, quotes and highlights this text.
"""

import json
import re
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from IPython.core.latex_symbols import latex_symbols

# search.js leaves the same parts of a page without highlights.
_UNSEARCHED = ".cell details, .chapter-links, .origin, .headerlink, script, noscript, div.math"
_BLOCKS = "p, li, dt, dd, td, th, pre, br"
_DEFINED_TERMS = (
    "td:first-child code:not(.parameters *)"  # the names that a reference table explains
)
_FONT_OR_SPACE = re.compile(r"\\(math[a-z]+|text|rm ?|[,;! ()])")
_SYMBOLS = latex_symbols | {r"\odot": "☉", r"\times": "×", r"\%": "%"}


def write_index(html_directory: Path) -> None:
    """Replace Sphinx's search index of the site in `html_directory`."""
    files = sorted(set(html_directory.glob("*.html")) - {html_directory / "search.html"})
    pages = [{"name": file.stem, "sections": extract_sections(file.read_bytes())} for file in files]
    # A script, because a page that is opened from disk may not fetch a data file.
    (html_directory / "searchindex.js").write_text(f"const searchIndex = {json.dumps(pages)};\n")


def extract_sections(page: bytes) -> list[dict[str, Any]]:
    """Return the anchor, heading, own text and terms of each section and documented object."""
    article = BeautifulSoup(page, "html.parser").select_one("article.bd-article")
    if article is None:
        return []
    for tag in article.select(_UNSEARCHED):
        tag.extract()
    for tag in article.select("span.math"):
        tag.string = _convert_tex(tag.get_text())
    for tag in article.select(_BLOCKS):
        tag.append(" ")
    parts = article.select("section[id], dl.py:has(> dt[id])")
    # Backwards, so that each part has gone from its parent before the parent is read.
    return [_parse_section(part.extract()) for part in reversed(parts)][::-1]


def _parse_section(part: Tag) -> dict[str, Any]:
    title = part.select("h1, h2, h3, h4, h5, h6, .sig-name")[0]
    if part.name == "section":  # a signature reads badly without its name
        title.extract()
    return {
        "anchor": part.get("id") or part.select("dt")[0]["id"],
        "heading": " ".join(title.get_text().split()),
        "text": " ".join(part.get_text().split()),
        "terms": " ".join(term.get_text() for term in part.select(_DEFINED_TERMS)),
    }


def _convert_tex(tex: str) -> str:
    """Return a formula as plain text if it has only symbols, or else an ellipsis."""
    text = re.sub(
        r"\\([A-Za-z]+|%)",
        lambda command: _SYMBOLS.get(command[0], command[0]),
        _FONT_OR_SPACE.sub("", tex),
    )
    return "…" if "\\" in text else re.sub(r"[{}]", "", text).replace("_☉", "☉")
