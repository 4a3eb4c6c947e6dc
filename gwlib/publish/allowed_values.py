"""Describe the values that each of a notebook's parameters accepts, from its annotated type."""

import ast
import math
import re
from typing import Any

from astropy.cosmology import available as cosmology_names
from nbformat import NotebookNode
from pydantic import TypeAdapter

from gwlib.binaries.parameters import LIMITS
from gwlib.companion.sources import get_declarations, get_tags

Schema = dict[str, Any]  # a JSON schema

_NOUNS = {"number": "number", "integer": "integer", "string": "name", "object": "mapping"}
_BOUND_PHRASES = {
    "minimum": "no less than",
    "exclusiveMinimum": "above",
    "maximum": "no more than",
    "exclusiveMaximum": "below",
}
# The library validates these parameters, so their annotations are a plain float or str.
_LIBRARY_SCHEMAS: dict[str, Schema] = {
    **{name: {"minimum": limits[0], "maximum": limits[1]} for name, limits in LIMITS.items()},
    "cosmology": {"enum": cosmology_names},
    "output_dir": {"description": "a directory's path"},
    "scheduler": {"description": "an address such as `tcp://HOST:8786`"},
}


def describe_allowed_values(notebook: NotebookNode) -> dict[str, str]:
    """Return a Markdown phrase for each parameter, such as "a number from 0 to 1"."""
    declarations = get_declarations(notebook)
    namespace = _evaluate_types(notebook, [entry.annotation for entry in declarations.values()])
    phrases = {}
    for name, declaration in declarations.items():
        schema = TypeAdapter(eval(declaration.annotation, namespace)).json_schema()
        for option in schema.get("anyOf", [schema]):
            if option in ({"type": "number"}, {"type": "string"}):
                option.update(_LIBRARY_SCHEMAS.get(name, {}))
        phrases[name] = _describe_schema(schema)
    return phrases


def _evaluate_types(notebook: NotebookNode, annotations: list[str]) -> dict[str, Any]:
    """Return the namespace of just those imports and assignments that `annotations` depend on."""
    statements: list[ast.stmt] = []
    for cell in notebook.cells:
        if "parameters" in get_tags(cell):
            break
        if cell.cell_type == "code":
            statements += ast.parse(cell.source).body
    required_names = _find_names(ast.parse("\n".join(annotations)), ast.Load)
    required_statements: list[ast.stmt] = []
    for statement in reversed(statements):
        if _find_names(statement, ast.Store) & required_names:
            required_names |= _find_names(statement, ast.Load)
            required_statements.insert(0, statement)
    namespace: dict[str, Any] = {}
    exec(compile(ast.Module(required_statements, []), "<parameter types>", "exec"), namespace)
    return namespace


def _find_names(tree: ast.AST, context: type[ast.expr_context]) -> set[str]:
    """Return the names that `tree` reads (`ast.Load`) or binds (`ast.Store`)."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, context):
            names.add(node.id)
        elif isinstance(node, ast.alias) and context is ast.Store:
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.FunctionDef | ast.ClassDef) and context is ast.Store:
            names.add(node.name)
    return names


def _describe_schema(schema: Schema) -> str:
    if "description" in schema:
        return schema["description"]
    if options := schema.get("anyOf"):
        return ", or ".join(_describe_schema(item) for item in options if item != {"type": "null"})
    if options := schema.get("oneOf"):  # `kinds.by_site`, whose first option is the single value
        return f"{_describe_schema(options[0])}; or one for each site"
    if "enum" in schema or "const" in schema:
        *others, last = (f"`{value}`" for value in schema.get("enum") or [schema["const"]])
        return f"{', '.join(others)} or {last}" if others else last
    match schema.get("type"):
        case "boolean":
            return "`true` or `false`"
        case "string" if "path" in schema.get("format", ""):
            return "a file's path"
        case "array":
            return _describe_list(schema)
        case "object" if isinstance(values := schema.get("additionalProperties"), dict):
            return f"a mapping of names, each to {_describe_schema(values)}"
    noun = _NOUNS.get(schema.get("type", ""), "value")
    return f"{'an' if noun == 'integer' else 'a'} {noun}{_describe_bounds(schema)}"


def _describe_list(schema: Schema) -> str:
    min_count, max_count = schema.get("minItems"), schema.get("maxItems")
    if max_count is None:
        count = ""
    else:
        count = f" of {max_count}" if min_count == max_count else f" of up to {max_count}"
    return f"a list{count}, each {_describe_schema(schema.get('items', {}))}"


def _describe_bounds(schema: Schema) -> str:
    """Return " from 0 to 1", " above 0" or the like, or nothing for an unbounded value."""
    bounds = {
        key: _format_bound(schema[key])
        for key in _BOUND_PHRASES
        if math.isfinite(schema.get(key, math.inf))
    }
    if bounds.keys() == {"minimum", "maximum"}:
        return " from {minimum} to {maximum}".format_map(bounds)
    phrases = [f"{_BOUND_PHRASES[key]} {bound}" for key, bound in bounds.items()]
    return f" {' and '.join(phrases)}" if phrases else ""


def _format_bound(bound: float) -> str:
    """Return `bound` as it may be typed, such as 100000 or 1e-6."""
    return re.sub(r"e\+?(-?)0?", r"e\1", f"{bound:g}")
