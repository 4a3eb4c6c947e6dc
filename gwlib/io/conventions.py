"""Detect the code that wrote a table, for the headings whose meaning differs between codes.

A pattern is a list of regular expressions, separated by spaces. It matches a table if each of them
matches a whole heading without its unit, either as written or in lower case.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from gwlib.io.names import HeadingMap, split_heading
from gwlib.io.tables import Table


class Convention(NamedTuple):
    """How one code's tables are read.

    Attributes:
        code: The code's name for the import report; empty for gwlib.
        signatures: Patterns, any of which identifies the code.
        rules: By pattern, how to read the heading that its first expression matches.
        mass_frame: The frame of masses that state none, if the code fixes it.
        has_gps_times: Whether a merger time near zero is a GPS time too.
    """

    code: str
    signatures: tuple[str, ...]
    rules: HeadingMap = {}  # noqa: RUF012 (never mutated)
    mass_frame: str | None = None
    has_gps_times: bool = False

    def translate_heading(self, heading: str, table: Table) -> str | None:
        """Return the spelling under which a heading of `table` is read, or None for a label."""
        if heading in table.overrides or heading not in table.candidates:
            return table.overrides.get(heading)
        for pattern, spelling in (*self.rules.items(), *_SHARED_RULES.items()):
            if _is_match(pattern.split()[0], [heading]) and _is_match(pattern, table.candidates):
                return spelling
        return heading


# These apply after a code's own rules. The first that matches decides.
_SHARED_RULES: HeadingMap = {
    "d_?l|theta|phi|Z": None,  # Z is usually a metallicity
    # Beside a tilt, chi1 is the spin's magnitude in gwfast and Rapster. bilby's chi_1 never is.
    **{f"chi{body} a_?{body}": f"chi_{body}" for body in "12"},
    **{f"chi{body} (cos_?)?tilt_?{body}|theta{body}": f"a_{body}" for body in "12"},
    **{f"theta{body} chi{body}": f"tilt_{body}" for body in "12"},
    "dPhi chi1 theta1": "phi_12",  # Rapster's
    "chi2 chi_?1z?|s(pin)?_?1_?z|a_?1": "chi_2",
    "chi_?a chi_?s": "chi_a",
    "chi_?a chi_?eff mass1|mchirp": "weighted_chi_a",  # PyCBC's
    "chi_?a|chi2": None,  # a lone chi2 may be a chi-squared
}
_GWFAST = {"d_?l": "luminosity_distance (Gpc)", "theta": "theta", "phi": "ra"}
_DL_IN_MPC = {"d_?l": "luminosity_distance"}
_COGWHEEL = {"l1": "lambda_1", "l2": "lambda_2"}
_CONVENTIONS = (
    Convention("cogwheel", ("d_luminosity|t_geocenter", "l1 l2 m1 s1z"), _COGWHEEL, "detector"),
    Convention("gwfast", ("tcoal|phicoal|tgps", "d_?l theta phi"), _GWFAST, "detector"),
    Convention("gwbench", ("DL phic|lam_t|gmst0", "DL Mc chi1z ra"), _DL_IN_MPC, None, True),
    Convention("Jim", ("phase_c", "M_c d_L|t_c|s1_z|trigger_time"), _DL_IN_MPC, "detector"),
    Convention("LVK injections", ("time_geocenter",)),
    Convention("", ("gmst|phi_0",)),  # gwlib's own names take precedence over shared ones
    Convention("PyCBC", ("mass1|mchirp|coa_phase|spin1z tc|chi_a",), has_gps_times=True),
    Convention("bilby", ("(cos_)?theta_jn|phase|(a|tilt)_[12]|[HLVK]1_time",), has_gps_times=True),
)


def _is_match(pattern: str, headings: Collection[str]) -> bool:
    """Return whether every regular expression of `pattern` matches one of the `headings`."""
    stems = {split_heading(heading)[0] for heading in headings}
    stems |= {stem.lower() for stem in stems}
    return all(any(re.fullmatch(regex, stem) for stem in stems) for regex in pattern.split())


def detect_convention(table: Table) -> Convention:
    """Return the first convention with a signature that matches, or else gwlib's own."""
    for convention in _CONVENTIONS:
        if any(_is_match(pattern, table.candidates) for pattern in convention.signatures):
            return convention
    return Convention("", ())
