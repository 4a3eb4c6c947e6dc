"""The `gwlib` command."""

import argparse
import ast
import os
import re
import sys
from pathlib import Path

from gwlib.companion.settings import QUICK_VARIABLE
from gwlib.companion.sources import (
    find_chapter_sources,
    find_notebook,
    get_declarations,
    read_notebook,
    sync_notebook,
)
from gwlib.publish.allowed_values import describe_allowed_values
from gwlib.publish.build import build_book
from gwlib.publish.execute import BuildError
from gwlib.publish.single_run import run_notebook


def main(arguments: list[str] | None = None) -> None:
    """Run the command line. An error that the user can correct is reported without a traceback."""
    options = _build_parser().parse_args(arguments)
    try:
        options.action(options)
    except (BuildError, OSError, ValueError) as error:
        sys.exit(f"gwlib: {error}")
    except KeyboardInterrupt:
        sys.exit("gwlib: interrupted. Run the same command again to resume.")


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gwlib", description="Build the book or rerun a chapter.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    quick_option = argparse.ArgumentParser(add_help=False)
    quick_option.add_argument("--quick", action="store_true", help="use small sizes")

    command = commands.add_parser(
        "build", parents=[quick_option], help="execute and build the book"
    )
    command.set_defaults(action=_build_book)
    command.add_argument(
        "--output", type=_expand_path, default="_build", metavar="DIR", help="default: %(default)s"
    )
    command.add_argument(
        "--parameters",
        type=_expand_path,
        metavar="FILE.yaml",
        help="your own values of the parameters",
    )
    command.add_argument(
        "--only", nargs="+", default=[], metavar="NAME", help="preview just these chapters or pages"
    )
    command.add_argument("--pdf", action="store_true", help="also print the book as one PDF")

    commands.add_parser("list", help="list the chapters").set_defaults(action=_list_chapters)

    command = commands.add_parser("run", parents=[quick_option], help="execute one chapter")
    command.set_defaults(action=_run_chapter)
    command.add_argument("notebook", help="a chapter's name, or the path of a notebook")
    command.add_argument(
        "-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="a parameter"
    )
    command.add_argument("--help-notebook", action="store_true", help="describe its parameters")
    # argparse would take the value -1e-3 for an option.
    command._negative_number_matcher = re.compile(r"-\.?\d")

    command = commands.add_parser("sync", help="write the .ipynb of each edited .py chapter")
    command.set_defaults(action=_sync_chapters)
    command.add_argument("notebooks", nargs="*", metavar="NAME", help="default: all")
    return parser


def _expand_path(text: str) -> Path:
    return Path(text).expanduser()


def _build_book(options: argparse.Namespace) -> None:
    build_book(
        options.output,
        quick=options.quick,
        parameter_file=options.parameters,
        only=options.only,
        pdf=options.pdf,
    )


def _list_chapters(options: argparse.Namespace) -> None:
    for name, source in find_chapter_sources().items():
        title = read_notebook(source).cells[0].source.partition("\n")[0].lstrip("# ")
        print(f"{name:24} {title}")


def _run_chapter(options: argparse.Namespace) -> None:
    source, parameters = find_notebook(options.notebook), dict(options.p)
    notebook = read_notebook(source)
    declarations = get_declarations(notebook)
    if options.help_notebook:
        allowed_values = describe_allowed_values(notebook)
        for name, declaration in declarations.items():
            print(f"{name}: {declaration.annotation} = {declaration.default}")
            print(f"    {declaration.description}")
            print(f"    Allowed: {allowed_values[name].replace('`', '')}")
        return
    default = "output"
    if "output_dir" in declarations:
        default = ast.literal_eval(declarations["output_dir"].default)
    output_directory = _expand_path(parameters.get("output_dir", default))
    os.environ[QUICK_VARIABLE] = "1" if options.quick else ""
    executed_path = run_notebook(source, parameters, output_directory)
    print(
        f"The results are in {output_directory}, "
        f"and the notebook with its outputs is {executed_path}"
    )


def _sync_chapters(options: argparse.Namespace) -> None:
    for name in options.notebooks or find_chapter_sources():
        sync_notebook(find_notebook(name).with_suffix(".py"))
