"""The one table of a binary's parameters, which sources, priors, files and labels all read."""

from dataclasses import dataclass
from math import pi

SOLAR_MASSES = "solar masses"
_MAX_SOURCE_LAMBDA = 1e5  # the tidal deformability of a star of half a solar mass


@dataclass(frozen=True)
class ParameterDescription:
    """The metadata of one parameter.

    Attributes:
        name: As in bilby, where bilby has one.
        label: Its symbol, in LaTeX.
        unit: Empty if it is dimensionless.
        limits: The minimum and maximum that a `Source` accepts.
        default: Its value if it is omitted.
        period: The period of a cyclic angle, in rad.
        partner: The same parameter of the other component, as chi_2 is for chi_1.
        hint: Added to the error message for a value outside `limits`.
    """

    name: str
    label: str
    unit: str
    limits: tuple[float, float]
    default: float | None = None
    period: float | None = None
    partner: str | None = None
    hint: str = ""


def _describe_mass(name: str, label: str) -> list[ParameterDescription]:
    """Return a mass in the detector frame and in the source frame."""
    return [
        ParameterDescription(name + suffix, label + superscript, SOLAR_MASSES, (0.01, 1e5))
        for suffix, superscript in (("", ""), ("_source", r"^\mathrm{src}"))
    ]


def _describe_pair(
    name: str, label: str, limits: tuple[float, float]
) -> list[ParameterDescription]:
    """Return a dimensionless parameter of each of the two components."""
    return [
        ParameterDescription(f"{name}_{i}", f"{label}_{i}", "", limits, 0.0, partner=f"{name}_{j}")
        for i, j in ((1, 2), (2, 1))
    ]


def _describe_angle(name: str, label: str, period: float) -> ParameterDescription:
    return ParameterDescription(name, label, "rad", (-4 * pi, 4 * pi), 0.0, period)


DESCRIPTIONS = {
    description.name: description
    for description in (
        *_describe_mass("mass_1", "m_1"),
        *_describe_mass("mass_2", "m_2"),
        *_describe_mass("total_mass", "M"),
        *_describe_mass("chirp_mass", r"\mathcal{M}_c"),
        ParameterDescription("eta", r"\eta", "", (1e-4, 0.25)),
        ParameterDescription("mass_ratio", "q", "", (1e-4, 1), hint="it is mass_2 / mass_1"),
        *_describe_pair("chi", r"\chi", (-1, 1)),
        *(ParameterDescription(f"a_{i}", f"a_{i}", "", (0, 1)) for i in (1, 2)),
        *(ParameterDescription(f"tilt_{i}", rf"\theta_{i}", "rad", (0, pi)) for i in (1, 2)),
        _describe_angle("phi_12", r"\phi_{12}", 2 * pi),
        _describe_angle("phi_jl", r"\phi_{JL}", 2 * pi),
        ParameterDescription("reference_frequency", r"f_\mathrm{ref}", "Hz", (0.1, 4096)),
        *_describe_pair("lambda", r"\Lambda", (0, _MAX_SOURCE_LAMBDA)),
        ParameterDescription("chi_eff", r"\chi_\mathrm{eff}", "", (-1, 1)),
        ParameterDescription("chi_p", r"\chi_\mathrm{p}", "", (0, 1)),
        ParameterDescription("lambda_tilde", r"\tilde\Lambda", "", (0, _MAX_SOURCE_LAMBDA)),
        ParameterDescription("luminosity_distance", "D", "Mpc", (1e-6, 1e8)),
        ParameterDescription("redshift", "z", "", (1e-9, 5000)),
        ParameterDescription("snr", r"\rho", "", (1e-6, 1e8)),
        ParameterDescription("iota", r"\iota", "rad", (0, pi), 0.0),
        ParameterDescription("theta_jn", r"\theta_{JN}", "rad", (0, pi)),
        ParameterDescription("dec", r"\delta", "rad", (-pi / 2, pi / 2), 0.0),
        _describe_angle("psi", r"\psi", pi),
        _describe_angle("ra", r"\alpha", 2 * pi),
        _describe_angle("phi_0", r"\phi_0", 2 * pi),
        _describe_angle("phase", r"\phi", 2 * pi),
        ParameterDescription(
            "geocent_time", "t_c", "s", (-10, 10), 0.0, hint="give a GPS time as gps_time"
        ),
        ParameterDescription("gmst", r"\mathrm{GMST}", "rad", (-1e6, 1e6), 0.0),
        ParameterDescription("gps_time", r"t_\mathrm{GPS}", "s", (0, 1e10)),
    )
}

# What every signal depends on. A waveform appends its own to INTRINSIC, such as the spins.
INTRINSIC = ("chirp_mass", "eta")
EXTRINSIC = ("phi_0", "geocent_time", "luminosity_distance", "iota", "psi", "ra", "dec")
PARAMETERS = (*INTRINSIC, *EXTRINSIC)
MASSES = ("mass_1", "mass_2", "total_mass", "chirp_mass", "eta")
SOURCE_FRAME = tuple(name for name in DESCRIPTIONS if name.endswith("_source"))
# The spins and tidal deformabilities.
COMPONENT_PARAMETERS = tuple(name for name, entry in DESCRIPTIONS.items() if entry.partner)
# A precessing model has these in place of chi_1 and chi_2. See `precession.py`.
TILTED_SPIN_PARAMETERS = ("a_1", "a_2", "tilt_1", "tilt_2", "phi_12", "phi_jl")
PERIODS = {name: entry.period for name, entry in DESCRIPTIONS.items() if entry.period}
# The arguments of `Source`, each with (low, high, unit) for `check_range`.
LIMITS = {
    name: (*entry.limits, f"{entry.unit} ({entry.hint})".lstrip() if entry.hint else entry.unit)
    for name, entry in DESCRIPTIONS.items()
    if name not in ("chi_eff", "chi_p", "lambda_tilde")
}
