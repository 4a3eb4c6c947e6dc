"""The parameter values of one run of a notebook, and how they differ from the book's."""

import json
import os
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from gwlib.checks import check_choice
from gwlib.companion.parameters import ParameterDeclaration, parse_history
from gwlib.companion.sources import find_chapter_sources, get_declarations, read_notebook
from gwlib.companion.text import literal
from gwlib.io.names import is_known_heading
from gwlib.studies.fingerprint import find_named_file

QUICK_VARIABLE = "GWLIB_QUICK"
# These say where and how a run executes, and change no result.
EXECUTION_PARAMETERS = ("output_dir", "workers", "scheduler")


@dataclass(frozen=True)
class Settings:
    """Validated parameter values, with the names that the user `changed` or `--quick` `reduced`."""

    chapter: str
    values: dict[str, Any]
    changed: list[str]
    reduced: list[str]

    @classmethod
    def from_namespace(
        cls, chapter: str, namespace: dict[str, Any], quick: Mapping[str, Any], source_names: bool
    ) -> Settings:
        """Validate the parameters of a running notebook. `Chapter` describes the arguments."""
        declarations, injected_names = parse_history(namespace["In"])
        for name in injected_names:
            if source_names and name not in declarations and is_known_heading(name):
                declarations[name] = ParameterDeclaration(
                    name, "float | None", "None", "A source's parameter"
                )
        for name in [*injected_names, *quick]:
            check_choice("A parameter's name", name, declarations)
        is_quick = os.environ.get(QUICK_VARIABLE)
        reduced = [name for name in quick if is_quick and name not in injected_names]
        # The running cell may have been edited, so the book's own copy sets the defaults.
        source = find_chapter_sources().get(chapter)
        book_declarations = get_declarations(read_notebook(source)) if source else {}
        values, changed = {}, []
        for name, declaration in declarations.items():
            raw_value = quick[name] if name in reduced else namespace[name]
            values[name] = declaration.convert_value(raw_value, namespace)
            if name not in (*EXECUTION_PARAMETERS, *reduced):
                default = eval(book_declarations.get(name, declaration).default, namespace)
                if values[name] != declaration.convert_value(default, namespace):
                    changed.append(name)
        if source_names:
            values["source_values"] = _collect_source_values(values)
        return cls(chapter, values, changed, reduced)

    @property
    def as_published(self) -> bool:
        """Whether this is the paper's experiment. Another seed does not change that."""
        return set(self.changed) <= {"seed"}

    @property
    def inputs(self) -> list[Path]:
        """The files that the parameters name."""
        return list(_find_files(self.values))

    @property
    def command(self) -> str:
        """The shell command that repeats this run."""
        arguments = ["gwlib", "run", self.chapter]
        for name in [*self.changed, *self.reduced]:
            arguments += ["-p", name, self._format_value(name)]
        return shlex.join(arguments)

    def describe_values(self, names: list[str]) -> str:
        """Return "name = value" for each of `names`, as Markdown."""
        return ", ".join(literal(f"{name} = {self._format_value(name)}") for name in names)

    def _format_value(self, name: str) -> str:
        value = to_jsonable_python(self.values[name])
        return value if isinstance(value, str) else json.dumps(value)


def _collect_source_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameter `source_values`, with the other parameters that describe the source."""
    named = {
        name: value
        for name, value in values.items()
        if is_known_heading(name) and value is not None and name != "reference_frequency"
    }
    return dict(values.get("source_values") or {}) | named


def _find_files(value: Any) -> Iterator[Path]:
    """Yield the existing files that `value` names, at any depth."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _find_files(item)
    elif path := find_named_file(value):
        yield path
