"""A chapter's parameters as a table, read from the comments in its `parameters` cell."""

import re

import pandas as pd
from nbformat import NotebookNode

from gwlib.binaries.parameters import DESCRIPTIONS
from gwlib.companion.parameters import ParameterDeclaration
from gwlib.companion.sources import get_declarations
from gwlib.companion.text import format_table, literal
from gwlib.publish.allowed_values import describe_allowed_values

_UNIT = re.compile(r",? in (solar masses|square degrees|standard deviations|Mpc|Hz|rad|s)\b")
# The description of a default that is None in the code: "...; by default iligo".
_DESCRIBED_DEFAULT = re.compile(r"(?:^|; )(?:by default |(?=with no ))([^;]+)", re.IGNORECASE)


def format_parameter_table(notebook: NotebookNode) -> str:
    """Return each parameter's name, meaning, unit, default and allowed values, in Markdown."""
    rows = map(_format_row, get_declarations(notebook).values())
    table = pd.DataFrame(rows, columns=["Name", "Meaning", "Unit", "Default"])
    table["Allowed values"] = list(describe_allowed_values(notebook).values())
    return format_table(table)


def _format_row(parameter: ParameterDeclaration) -> tuple[str, str, str, str]:
    meaning = parameter.description
    if parameter.default != "None":
        default = "`{}`".format(parameter.default.replace("'", ""))
    elif default_match := _DESCRIBED_DEFAULT.search(meaning):
        default = literal(default_match[1])
        if default_match.start() > 0:
            meaning = meaning.replace(default_match[0], "")
    else:
        default = "not set"
    if unit_match := _UNIT.search(meaning):
        meaning, unit = meaning.replace(unit_match[0], "", 1), unit_match[1]
    else:
        unit = DESCRIPTIONS[parameter.name].unit if parameter.name in DESCRIPTIONS else ""
    return f"`{parameter.name}`", literal(meaning), unit or "–", default
