"""The descriptions of a CSV file's columns, which are written beside it as NAME.columns.txt."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from gwlib.binaries.parameters import DESCRIPTIONS
from gwlib.companion.sources import BOOK_ROOT

COLUMNS_SUFFIX = ".columns.txt"
_LINE_WIDTH = 100  # characters
_NO_DESCRIPTION = "The notebook does not describe this column."

_PARAMETER_MEANINGS = {
    "mass_1": "the heavier body's mass in the detector frame",
    "mass_2": "the lighter body's mass in the detector frame",
    "total_mass": "the total mass in the detector frame",
    "chirp_mass": "the chirp mass in the detector frame",
    "mass_1_source": "the heavier body's mass in the source frame",
    "mass_2_source": "the lighter body's mass in the source frame",
    "total_mass_source": "the total mass in the source frame",
    "chirp_mass_source": "the chirp mass in the source frame",
    "eta": "the symmetric mass ratio, mass_1 mass_2 / total_mass^2",
    "mass_ratio": "the mass ratio, mass_2 / mass_1",
    "chi_1": "the heavier body's spin along the orbital angular momentum",
    "chi_2": "the lighter body's spin along the orbital angular momentum",
    "a_1": "the magnitude of the heavier body's spin",
    "a_2": "the magnitude of the lighter body's spin",
    "tilt_1": "the angle between the heavier body's spin and the orbital angular momentum",
    "tilt_2": "the angle between the lighter body's spin and the orbital angular momentum",
    "phi_12": "the azimuth between the two spins",
    "phi_jl": "the azimuth of the orbital angular momentum about the total angular momentum",
    "reference_frequency": "the frequency at which the spins and the phase are defined",
    "lambda_1": "the heavier body's tidal deformability",
    "lambda_2": "the lighter body's tidal deformability",
    "chi_eff": "the effective aligned spin",
    "chi_p": "the effective precessing spin",
    "lambda_tilde": "the combined tidal deformability",
    "luminosity_distance": "the luminosity distance",
    "redshift": "the redshift",
    "snr": "the optimal signal-to-noise ratio",
    "iota": "the angle between the orbital angular momentum and the line of sight",
    "theta_jn": "the angle between the total angular momentum and the line of sight",
    "dec": "the declination",
    "psi": "the polarisation angle",
    "ra": "the right ascension",
    "phi_0": "the phase of the wave's dominant mode",
    "phase": "the orbital phase",
    "geocent_time": "the arrival time at the Earth's centre",
    "gmst": "the Greenwich mean sidereal time",
    "gps_time": "the GPS time",
}
_SIGMA_PREFIXES = {
    "sigma_": "The Fisher error (one standard deviation) of",
    "corrected_sigma_": "The corrected forecast of the standard deviation of",
    "posterior_sigma_": "The posterior's standard deviation of",
}
SCORECARD_DESCRIPTIONS = {
    "item": "The figure or table that the row is about, or else a name for its topic",
    "claim": "What the paper states, in Markdown",
    "check": "What the book checks, in Markdown",
    "published": "The paper's value or words",
    "expected": "The value that the check expects",
    "computed": "The value that this build computed",
    "tolerance": "The largest absolute difference that counts as agreement, or else the rule",
    "verdict": "One of reproduced, misprint, differs and not applicable",
    "outcome": "One of passes, fails and not applicable",
    "note": "A remark on the row, in Markdown",
    "unit": "The unit of the two values and of the tolerance, if they have one",
}


def describe_parameter_columns() -> dict[str, str]:
    """Return the descriptions of each source parameter, of its errors and of its verdict."""
    descriptions = {}
    for name, parameter in DESCRIPTIONS.items():
        meaning = _PARAMETER_MEANINGS[name]
        with_unit = f"{meaning}, in {parameter.unit}" if parameter.unit else f"{meaning} (no unit)"
        descriptions[name] = with_unit[0].upper() + with_unit[1:]
        for prefix, error in _SIGMA_PREFIXES.items():
            descriptions[prefix + name] = f"{error} {with_unit}"
        descriptions[f"verdict_{name}"] = (
            f"Whether the Fisher error of {meaning} is safe, or else the cause of its failure"
        )
    return descriptions


def read_documented_columns(section: str) -> dict[str, str]:
    """Return the descriptions in the tables under the heading `section` of book/formats.md.

    A heading that contains NAME stands for one column for each source parameter.
    """
    page = (BOOK_ROOT / "book" / "formats.md").read_text(encoding="utf-8")
    body = page.split(f"# {section}\n")[1].split("\n#")[0]
    parameter_descriptions, descriptions = describe_parameter_columns(), {}
    for heading, markdown in re.findall(r"^\| `([^`]+)` \| (.*) \|$", body, re.MULTILINE):
        text = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", markdown).replace("`", "")
        if "NAME" not in heading:
            descriptions[heading] = text
            continue
        for name in DESCRIPTIONS:
            definition = f"{name} is t{parameter_descriptions[name][1:]}"
            descriptions[heading.replace("NAME", name)] = f"{text}. {definition}".replace(
                "NAME", name
            )
    return descriptions


def describe_comparison_columns(names: Iterable[str]) -> dict[str, str]:
    """Return the descriptions of the columns that a comparison adds for the columns `names`."""
    return {
        f"{field}_{name}": f"{text}, in the unit of the column {name}"
        for name in names
        for field, text in (
            ("published", "The paper's value as printed"),
            ("tolerance", "The largest difference from the paper's value that counts as agreement"),
        )
    }


def find_description(heading: str, descriptions: Mapping[str, str]) -> str | None:
    """Return the last of `descriptions` whose key is `heading` or a pattern that matches it."""
    for pattern, description in reversed(list(descriptions.items())):
        if heading == pattern or fnmatchcase(heading, pattern):
            return description
    return None


def format_column_descriptions(file_name: str, descriptions: Mapping[str, str | None]) -> str:
    """Return the text of NAME.columns.txt. `descriptions` has each heading, in the file's order."""
    blocks = [f"The columns of {file_name}"]
    for heading, description in descriptions.items():
        sentence = " ".join((description or _NO_DESCRIPTION).split()).removesuffix(".") + "."
        body = textwrap.indent(textwrap.fill(sentence, _LINE_WIDTH - 4), " " * 4)
        blocks.append(f"{heading}\n{body}")
    return "\n\n".join(blocks) + "\n"
