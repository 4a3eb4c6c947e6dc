"""Assemble the pages and results for Jupyter Book, and run it if any of them has changed."""

import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat
import yaml

from gwlib.companion.output_directory import Files, read_files, write_files
from gwlib.companion.sources import encode_notebook, find_chapter_sources, read_notebook
from gwlib.publish.archive import ARCHIVE_NAME, build_source_archive
from gwlib.publish.cache import load_product, save_product
from gwlib.publish.downloads import add_install_cell, make_standalone
from gwlib.publish.execute import BuildError
from gwlib.publish.pages import build_chapter_page
from gwlib.publish.pdf import PDF_NAME
from gwlib.publish.provenance import COLAB_BRANCH, Provenance
from gwlib.publish.runs import ChapterRun
from gwlib.publish.search import write_index
from gwlib.publish.summaries import build_substitutions
from gwlib.studies.fingerprint import compute_fingerprint

# Sources below these paths are downloads, and are published unchanged.
_DOWNLOAD_PREFIXES = ("results/", "notebooks/", f"{COLAB_BRANCH}/", ARCHIVE_NAME)


def read_toc(root: Path) -> dict[str, Any]:
    """Return the table of contents of the book in `root`."""
    return yaml.safe_load((root / "_toc.yml").read_bytes())


def list_page_names(toc: Mapping[str, Any]) -> list[str]:
    """Return the chapters and pages in a table of contents, in order."""
    return [toc["root"], *(entry["file"] for part in toc["parts"] for entry in part["chapters"])]


def collect_site_sources(
    root: Path,
    provenance: Provenance,
    runs: Sequence[ChapterRun],
    results: Files,
    *,
    quick: bool,
    only: Sequence[str],
    pdf: bool,
) -> Files:
    """Return the files of Jupyter Book's source directory. `build_book` describes the options."""
    chapter_sources = find_chapter_sources(root)
    files = read_files(root / "book")
    files[ARCHIVE_NAME] = build_source_archive(root)
    files |= {f"results/{name}": content for name, content in results.items()}
    for run in runs:
        executed = nbformat.reads(run.executed_notebook, 4)
        links = provenance.format_links(run.name)
        page = build_chapter_page(run.name, executed, run.record.parameters, links)
        download = read_notebook(chapter_sources[run.name])
        make_standalone(download, root / "book" / "references.bib")
        files[f"{run.name}.ipynb"] = encode_notebook(page)
        files[f"notebooks/{run.name}.ipynb"] = encode_notebook(download)
        if provenance.github_repository:
            colab_notebook = add_install_cell(download, provenance.requirement)
            files[f"{COLAB_BRANCH}/{run.name}.ipynb"] = encode_notebook(colab_notebook)

    toc = read_toc(root)
    if only:
        bibliography = {"bibliography"}.intersection(list_page_names(toc)).difference(only)
        chapters = [{"file": name} for name in [*only, *bibliography] if name != toc["root"]]
        toc["parts"] = [{"caption": "Preview", "chapters": chapters}]
    files["_toc.yml"] = yaml.safe_dump(toc).encode()

    notices = ["Quick build: the sizes are smaller than the papers'."] if quick else []
    if any(run.record.changed for run in runs):
        notices.append("Built with changed parameters.")
    config = yaml.safe_load((root / "_config.yml").read_bytes())
    config["parse"]["myst_substitutions"] = build_substitutions(runs, provenance)
    config["sphinx"]["config"]["html_theme_options"] |= {
        "announcement": " ".join(notices),
        "extra_footer": _format_footer(provenance.repository_url, pdf),
    }
    files["_config.yml"] = yaml.safe_dump(config).encode()
    return files


def _format_footer(repository_url: str, has_pdf: bool) -> str:
    """Return the HTML, for every page, of the links to the source and the PDF."""
    links = [f'<a href="{ARCHIVE_NAME}" download>Download the source</a>']
    if repository_url:
        links.append(f'<a href="{repository_url}">Repository</a>')
    if has_pdf:
        links.append(f'<a href="{PDF_NAME}">The book as a PDF</a>')
    return f"<p>{' · '.join(links)}</p>"


def build_site(
    sources: Files, code_fingerprint: str, work_directory: Path, is_strict: bool
) -> Files:
    """Return the files of the site. If `is_strict`, a warning from Sphinx raises BuildError."""
    # The names are encoded, or the fingerprint would take them for paths in the current directory.
    fingerprint = compute_fingerprint(
        [(name.encode(), content) for name, content in sources.items()], code_fingerprint
    )
    pages = load_product("site", fingerprint)
    if pages is None:
        pages = _run_jupyter_book(sources, work_directory / "sphinx", is_strict)
        save_product("site", fingerprint, pages)
    return pages | {name: sources[name] for name in sources if name.startswith(_DOWNLOAD_PREFIXES)}


def _run_jupyter_book(sources: Files, directory: Path, is_strict: bool) -> Files:
    print("Building the site", file=sys.stderr)
    # Sphinx starts from nothing, because a page that it reuses repeats none of its warnings.
    shutil.rmtree(directory, ignore_errors=True)
    source_directory, html_directory = directory / "pages", directory / "_build" / "html"
    write_files(sources, source_directory)
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    command += [str(source_directory), "--path-output", str(directory), "--quiet"]
    if is_strict:
        command += ["--warningiserror", "--keep-going"]
    process = subprocess.run(command, capture_output=True, text=True)
    warnings = process.stderr.replace(f"{source_directory}/", "")
    if process.returncode:
        raise BuildError(f"Sphinx failed, and its warnings count as errors:\n{warnings}")
    sys.stderr.write(warnings)
    write_index(html_directory)
    return read_files(html_directory)
