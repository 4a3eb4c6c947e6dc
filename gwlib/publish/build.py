"""The whole build: execute the chapters, collect their results, and make the site."""

import os
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path

import yaml
from filelock import FileLock

from gwlib.checks import check_choice
from gwlib.companion.columns import (
    COLUMNS_SUFFIX,
    SCORECARD_DESCRIPTIONS,
    format_column_descriptions,
)
from gwlib.companion.output_directory import Files, replace_files
from gwlib.companion.scorecard import CHECK_COLUMNS, split_claims_and_checks, tabulate_claims
from gwlib.companion.settings import QUICK_VARIABLE
from gwlib.companion.sources import BOOK_ROOT, find_chapter_sources
from gwlib.companion.text import encode_csv
from gwlib.publish.execute import BuildError
from gwlib.publish.parameter_file import read_parameter_file
from gwlib.publish.pdf import PDF_NAME, find_browser, print_book
from gwlib.publish.provenance import Provenance
from gwlib.publish.runs import ChapterJob, ChapterRun, run_chapters
from gwlib.publish.site import build_site, collect_site_sources, list_page_names, read_toc
from gwlib.studies.fingerprint import PACKAGE_DIRECTORY, compute_fingerprint, hash_directory
from gwlib.studies.store import STORE_VARIABLE


def build_book(
    output_directory: Path,
    *,
    quick: bool = False,
    parameter_file: Path | None = None,
    only: Sequence[str] = (),
    pdf: bool = False,
    root: Path = BOOK_ROOT,
) -> None:
    """Write the site to `output_directory/html`, and its numbers to `output_directory/results`.

    Args:
        output_directory: The destination. Its `.gwlib` holds the logs, and the cache that the next
            build reuses.
        quick: Whether to use each chapter's small sizes.
        parameter_file: A YAML file of the user's own parameter values.
        only: The chapters or pages to preview, if not all. Sphinx's warnings are then not errors.
        pdf: Whether to add the whole book to the site as one PDF.
        root: The directory of the book's sources.
    """
    sources = find_chapter_sources(root)
    overrides = read_parameter_file(parameter_file, sources) if parameter_file else {}
    page_names = [*sources, *(page.stem for page in root.glob("book/*.md"))]
    for name in only:
        check_choice("A name after --only", name, page_names)
    provenance = Provenance.from_root(root)
    if pdf:
        find_browser()  # fails before any chapter runs
    work_directory = output_directory.resolve() / ".gwlib"
    work_directory.mkdir(parents=True, exist_ok=True)
    # The kernels inherit these. Chapters run in parallel, so each uses one BLAS thread.
    os.environ.update(
        {QUICK_VARIABLE: "1" if quick else "", STORE_VARIABLE: str(work_directory / "studies")},
        OMP_NUM_THREADS="1",
    )
    code_fingerprint = compute_fingerprint(
        hash_directory(PACKAGE_DIRECTORY, skip=["_book"]),
        sorted({(package.name, package.version) for package in distributions()}),
    )
    jobs_directory = work_directory / ("quick" if quick else "full")
    jobs = [
        ChapterJob(sources[name], overrides.get(name, {}), code_fingerprint, jobs_directory / name)
        for name in only or list_page_names(read_toc(root))
        if name in sources
    ]
    with FileLock(work_directory / "lock"):
        runs = run_chapters(jobs)
        inputs = [path for run in runs for path in run.record.inputs]

        def publish_files(files: Files, name: str) -> None:
            manifest_path = work_directory / f"{name}.json"
            replace_files(
                files, output_directory / name, manifest_path, inputs, overwrite_unlisted=False
            )

        results = _collect_results(runs)
        publish_files(results, "results")
        site_sources = collect_site_sources(
            root, provenance, runs, results, quick=quick, only=only, pdf=pdf
        )
        site = build_site(site_sources, code_fingerprint, work_directory, is_strict=not only)
        if pdf:
            toc, config = (
                yaml.safe_load(site_sources[name]) for name in ("_toc.yml", "_config.yml")
            )
            site = {**site, PDF_NAME: print_book(site, toc, config)}
        publish_files(site, "html")
    print(f"The book is {output_directory / 'html' / 'index.html'}")
    if pdf:
        print(f"Its PDF is {output_directory / 'html' / PDF_NAME}")


def _collect_results(runs: Sequence[ChapterRun]) -> Files:
    """Return every chapter's result files, with the merged scorecard and checks."""
    claims, checks = split_claims_and_checks(
        row for run in runs for row in run.record.claims.values()
    )
    tables = {
        "scorecard": tabulate_claims(claims),
        "checks": tabulate_claims(checks).rename(columns=CHECK_COLUMNS),
    }
    results: dict[str, bytes] = {}
    for name, table in tables.items():
        descriptions = {heading: SCORECARD_DESCRIPTIONS[heading] for heading in table.columns}
        text = format_column_descriptions(f"{name}.csv", descriptions)
        results |= {f"{name}.csv": encode_csv(table), f"{name}{COLUMNS_SUFFIX}": text.encode()}
    for run in runs:
        if clashes := sorted(run.results.keys() & results.keys()):
            raise BuildError(f"{run.name} writes {', '.join(clashes)}, and so does another chapter")
        results |= run.results
    return results
