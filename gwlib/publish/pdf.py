"""Print the built site as one PDF, with Chromium.

The pages' articles are joined in one document, so that the links between them stay internal. It is
printed twice: the first copy gives the page numbers for the table of contents.
"""

import io
import shutil
import sys
import tempfile
from collections.abc import Mapping
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bs4 import BeautifulSoup, Tag

from gwlib.companion.output_directory import Files, write_files
from gwlib.publish.execute import BuildError

PDF_NAME = "gwlib-book.pdf"
_BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome")
_MAC_BROWSER = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
_TIMEOUT_MILLISECONDS = 600_000  # for any one step, on a busy machine
# Folded code, and whatever needs the site's files or scripts.
_OMITTED = ".tag_hide-input, .chapter-links, .origin a, .headerlink, .toctree-wrapper, script"
# Waits for the equations, and scales down whatever is wider than the text.
_FIT_SCRIPT = """async () => {
    await window.MathJax?.startup?.promise;
    await document.fonts.ready;
    const elements = [...document.querySelectorAll("article table, div.math > mjx-container")];
    const scales = elements.map((node) => node.parentElement.clientWidth / node.scrollWidth);
    elements.forEach((node, index) => scales[index] < 1 && (node.style.zoom = scales[index]));
}"""
_NUMBER_SCRIPT = """(pageNumbers) => {
    for (const link of document.querySelectorAll(".print-contents a")) {
        link.dataset.page = pageNumbers[link.hash.slice(1)];
    }
}"""


def find_browser() -> str:
    """Return the path of Chromium or Chrome. Raise BuildError if a PDF cannot be printed."""
    if not (find_spec("playwright") and find_spec("pypdf")):
        raise BuildError(
            '--pdf needs playwright and pypdf: run pip install ".[pdf]" in the source.'
        )
    for name in (*_BROWSER_NAMES, _MAC_BROWSER):
        if path := shutil.which(name):
            return path
    raise BuildError(f"--pdf needs one of {', '.join(_BROWSER_NAMES)} on the PATH.")


def print_book(site: Files, toc: Mapping[str, Any], config: Mapping[str, Any]) -> bytes:
    """Return the PDF of the pages of `site` that `toc` lists. `config` is Jupyter Book's."""
    from playwright.sync_api import Error, sync_playwright
    from pypdf import PdfReader

    print("Printing the PDF", file=sys.stderr)
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        document = Path(directory, "_print.html")
        write_files(
            {**site, document.name: join_pages(site, toc, config).encode()}, document.parent
        )
        try:
            page = playwright.chromium.launch(executable_path=find_browser()).new_page()
            page.set_default_timeout(_TIMEOUT_MILLISECONDS)
            page.emulate_media(media="print")
            page.goto(document.as_uri())
            page.evaluate(_FIT_SCRIPT)
            draft = PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True)))
            page_numbers = {
                name.removeprefix("/"): (draft.get_destination_page_number(destination) or 0) + 1
                for name, destination in draft.named_destinations.items()
            }
            page.evaluate(_NUMBER_SCRIPT, page_numbers)
            return page.pdf(
                prefer_css_page_size=True, print_background=True, outline=True, tagged=True
            )
        except Error as error:
            raise BuildError(f"Chromium could not print the PDF: {error.message}") from None


def join_pages(site: Files, toc: Mapping[str, Any], config: Mapping[str, Any]) -> str:
    """Return one HTML document with a title, a table of contents, and each page's article."""
    parts = {"": [toc["root"]]} | {
        part["caption"]: [entry["file"] for entry in part["chapters"]] for part in toc["parts"]
    }
    names = [name for part_names in parts.values() for name in part_names]
    head: dict[str, None] = {}  # an ordered set
    contents, articles = [], []
    for caption, part_names in parts.items():
        contents.append(f"<p>{escape(caption)}</p>")
        for name in part_names:
            page = BeautifulSoup(site[f"{name}.html"], "html.parser")
            for tag in page.select("head > link[rel=stylesheet], head > script"):
                if tag.name == "link" or "mathjax" in str(tag).lower():
                    head[str(tag)] = None
            article = _convert_article(page.select("article.bd-article")[0], name, names)
            contents.append(f'<a href="#{name}">{escape(article.select("h1")[0].get_text())}</a>')
            articles.append(str(article))
    title, notice = (
        config["title"],
        config["sphinx"]["config"]["html_theme_options"]["announcement"],
    )
    return (
        '<!DOCTYPE html><html lang="en" data-theme="light" class="print-book"><head>'
        f'<meta charset="utf-8"><title>{escape(title)}</title>{"".join(head)}</head><body>'
        f"<header><p>{escape(title)}</p>{escape(config['author'])}<br>{escape(notice)}</header>"
        f'<nav class="print-contents">{"".join(contents)}</nav>{"".join(articles)}</body></html>'
    )


def _convert_article(article: Tag, name: str, page_names: list[str]) -> Tag:
    """Prepare the article of the page `name` for print. Each of its ids becomes "NAME--ID"."""
    for tag in article.select(_OMITTED):
        tag.extract()
    for tag in article.select("noscript"):
        tag.name, tag.string = "em", "This interactive view is only on the book’s website."
    for tag in article.select("details"):
        tag["open"] = ""
    for tag in article.select("[id]"):
        tag["id"] = f"{name}--{tag['id']}"
    article["id"] = name
    for link in article.select("a[href]"):
        url = urlsplit(str(link["href"]))
        target = url.path.removesuffix(".html") or name
        if url.scheme:
            continue
        if target in page_names:
            link["href"] = f"#{target}--{url.fragment}" if url.fragment else f"#{target}"
        else:  # a download, or a page that this build lacks
            link.unwrap()
    return article
