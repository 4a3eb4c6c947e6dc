"""The table of names: each quantity's headings in other codes, and the conversion to gwlib's."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from gwlib.binaries.parameters import DESCRIPTIONS, SOURCE_FRAME
from gwlib.binaries.source import DISTANCE_GROUP, MASS_GROUP
from gwlib.checks import check_choice
from gwlib.constants import Floats

# Maps a heading to the spelling under which it is read, or to None if its column is a label.
type HeadingMap = Mapping[str, str | None]

# The masses that scale with 1 + z, and so have a frame, in order of preference.
MASS_SCALES = ("chirp_mass", "total_mass", "mass_1", "mass_2")
UNITS = {name: parameter.unit for name, parameter in DESCRIPTIONS.items()}
UNITS |= dict.fromkeys(["phi_1", "phi_2"], "rad")
GENERIC_HEADINGS = ("q", "z", "time", "phase", "gps")  # labels, unless they hold suitable numbers
UNIT_PATTERN = r"deg(?:ree)?s?|rad(?:ian)?s?|[gmk]pc|m_?sun"
DEGREES = re.compile(r"[°º˚]|(?<![a-z])deg(ree)?s?\b", re.IGNORECASE)
# A stem, then optionally a bracketed text, a unit suffix or a degree sign.
_ANNOTATED_HEADING = re.compile(rf"(?is)(.*?)(?:[(\[](.*)|[\W_]({UNIT_PATTERN})\s*|([°º˚]))?\Z")
# An optional frame prefix, a stem, and an optional frame suffix.
_FRAMED_HEADING = re.compile(r"(src)?(.+?)(?:(source|src|det|detector)(?:frame)?)?")


class NameEntry(NamedTuple):
    """One form in which a table may give a quantity.

    Attributes:
        quantity: The canonical name, such as "iota".
        spellings: The headings of this form, such as ("cos_iota", "cos_inclination").
        description: `convert` in words, for the import report.
        convert: Maps the column's numbers to the quantity.
    """

    quantity: str
    spellings: tuple[str, ...]
    description: str = ""
    convert: Callable[[Floats], Floats] = np.asarray


# The fields of NameEntry, with # for each body. Of two columns for one quantity, the one whose
# entry is earlier is used.
_TEMPLATES: tuple[tuple, ...] = (
    ("mass_#", "mass_# m#"),
    ("total_mass", "total_mass mtotal mtot"),
    ("chirp_mass", "chirp_mass mchirp Mc"),
    ("eta", "eta symmetric_mass_ratio"),
    ("mass_ratio", "mass_ratio"),
    ("mass_ratio", "q inverted_mass_ratio", "inverted if above 1", lambda q: np.fmin(q, 1 / q)),
    ("luminosity_distance", "luminosity_distance distance dist dL d_luminosity"),
    ("redshift", "redshift z z_merge z_merger"),
    ("snr", "snr network_optimal_snr network_matched_filter_snr"),
    ("iota", "iota inclination incl"),
    ("iota", "cos_iota cos_inclination", "from its cosine", np.arccos),
    ("theta_jn", "theta_jn"),
    ("theta_jn", "cos_theta_jn", "from its cosine", np.arccos),
    ("psi", "psi polarization polarisation"),
    ("ra", "ra right_ascension longitude phi"),
    ("dec", "dec declination latitude"),
    ("dec", "sin_dec sin_declination", "from its sine", np.arcsin),
    ("dec", "theta", "from the angle to the pole", lambda theta: np.pi / 2 - theta),
    ("phi_0", "phi_0 Phicoal phic"),
    ("phase", "phase coa_phase phi_ref phase_c"),
    ("gmst", "gmst gmst0"),
    ("gmst", "tcoal", "from a fraction of a day", lambda days: 2 * np.pi * days),
    ("gps_time", "gps_time GPS tGPS geocent_end_time time_geocenter trigger_time time"),
    ("geocent_time", "geocent_time tc t_geocenter H1_time L1_time V1_time K1_time"),
    ("chi_#", "chi_# spin#z s#z chi#z a#z spinz# sz# chiz#"),
    ("a_#", "a_# spin#_a spin# spin#_magnitude s#_mag"),
    ("tilt_#", "tilt_# spin#_polar spin#_polar_angle s#_theta"),
    ("tilt_#", "cos_tilt_#", "from its cosine", np.arccos),
    *((name, name) for name in ("chi_s", "chi_a", "weighted_chi_a", "chi_eff", "chi_p")),
    ("phi_12", "phi_12"),
    ("phi_jl", "phi_jl"),
    ("phi_#", "phi_# spin#_azimuthal spin#_azimuthal_angle s#_phi"),
    ("reference_frequency", "reference_frequency f_ref"),
    ("spin_#x", "spin_#x s#x chi#x a#x"),
    ("spin_#y", "spin_#y s#y chi#y a#y"),
    ("spin_#x_n", "s#x_n"),
    ("spin_#y_n", "s#y_n"),
    ("chi_#_in_plane", "chi_#_in_plane"),
    ("lambda_#", "lambda_#"),
    ("lambda_tilde", "lambda_tilde lambdaT lam_t"),
    ("delta_lambda_tilde", "delta_lambda_tilde delta_lambda dLambdaT delta_lam_t"),
    ("eccentricity", "eccentricity ecc"),
)
NAME_TABLE = [
    NameEntry(quantity.replace("#", body), tuple(spellings.replace("#", body).split()), *conversion)
    for quantity, spellings, *conversion in _TEMPLATES
    for body in ("12" if "#" in quantity else "1")
]
_SPELLINGS = {spelling: entry for entry in NAME_TABLE for spelling in entry.spellings}


def split_heading(heading: str) -> tuple[str, str]:
    """Return the stem and the unit or other annotation: ("dec", "deg") for "dec_deg"."""
    stem, *annotations = _ANNOTATED_HEADING.findall(heading)[0]
    return stem.strip(), "".join(annotations)


def normalise_heading(heading: str) -> str:
    """Return the letters and digits of the heading's stem, in lower case."""
    stem = split_heading(heading)[0].lower().replace("^2", "squared")
    return re.sub(r"[\W_]", "", stem.replace("χ", "chi").replace("λ", "lambda"))


_ENTRIES = {normalise_heading(spelling): entry for spelling, entry in _SPELLINGS.items()}


def look_up_heading(heading: str) -> tuple[NameEntry | None, str]:
    """Return a heading's entry, or None, and its stated frame: "source", "detector" or ""."""
    key = normalise_heading(heading)
    if key in _ENTRIES or not (match := _FRAMED_HEADING.fullmatch(key)):
        return _ENTRIES.get(key), ""
    prefix, stem, suffix = match.groups()
    if stem not in _ENTRIES or _ENTRIES[stem].quantity not in MASS_SCALES:
        return None, ""
    return _ENTRIES[stem], "source" if (prefix or suffix).startswith("s") else "detector"


def is_known_heading(heading: str) -> bool:
    """Return whether `heading` is a spelling of a source's quantity, such as "m1_source"."""
    return look_up_heading(heading)[0] is not None


def check_heading(argument_name: str, heading: str) -> None:
    """Raise ValueError, naming `argument_name`, unless `heading` is in the table of names."""
    if not isinstance(heading, str) or not is_known_heading(heading):
        check_choice(argument_name, heading, [*_SPELLINGS, *SOURCE_FRAME])


def find_quantities(headings: Iterable[str], overrides: HeadingMap) -> dict[str, str]:
    """Return the quantity of each heading that names one, by itself or through `overrides`."""
    entries = {name: look_up_heading(overrides.get(name, name) or "")[0] for name in headings}
    return {heading: entry.quantity for heading, entry in entries.items() if entry}


def score_header(headings: Iterable[str], overrides: HeadingMap) -> int:
    """Return 0 to 3: one for each of up to two masses, and one for a distance, redshift or SNR."""
    quantities = find_quantities(headings, overrides).values()
    mass_count = sum(quantity in MASS_GROUP for quantity in quantities)
    return min(mass_count, 2) + any(quantity in DISTANCE_GROUP for quantity in quantities)
