"""The parameters as SymPy symbols, and the formulas of the derived quantities."""

import sympy as sp

from gwlib.binaries.parameters import COMPONENT_PARAMETERS, EXTRINSIC, INTRINSIC, SOURCE_FRAME
from gwlib.symbolic.steps import step

CHIRP_MASS, ETA = sp.symbols(INTRINSIC, positive=True)
CHI_1, CHI_2, LAMBDA_1, LAMBDA_2 = sp.symbols(COMPONENT_PARAMETERS, real=True)
PHI_0, TIME, DISTANCE, IOTA, PSI, RA, DEC = EXTRINSIC_SYMBOLS = sp.symbols(EXTRINSIC, real=True)
A_1, A_2, TILT_1, TILT_2 = sp.symbols("a_1 a_2 tilt_1 tilt_2", real=True)
GMST, REDSHIFT = sp.symbols("gmst redshift", real=True)

TOTAL_MASS = CHIRP_MASS / ETA ** sp.Rational(3, 5)
ASYMMETRY = step("delta", sp.sqrt(1 - 4 * ETA))  # (m1 - m2) / M
# The mass fractions X_i = m_i / M.
FRACTION_1, FRACTION_2 = step("X_1", (1 + ASYMMETRY) / 2), step("X_2", (1 - ASYMMETRY) / 2)

# chi_p is the larger of these two, each an in-plane spin weighted by its effect on the precession.
_MASS_RATIO = FRACTION_2 / FRACTION_1
_PRECESSION_1 = A_1 * sp.sin(TILT_1)
_PRECESSION_2 = A_2 * sp.sin(TILT_2) * _MASS_RATIO * (4 * _MASS_RATIO + 3) / (4 + 3 * _MASS_RATIO)

# A `Source` gives the values of these, and a `Forecast` their errors.
DERIVED = {
    "mass_1": FRACTION_1 * TOTAL_MASS,
    "mass_2": FRACTION_2 * TOTAL_MASS,
    "total_mass": TOTAL_MASS,
    "chirp_mass": CHIRP_MASS,
    "mass_ratio": _MASS_RATIO,
    "redshift": REDSHIFT,
    "chi_1": A_1 * sp.cos(TILT_1),
    "chi_2": A_2 * sp.cos(TILT_2),
    "chi_p": sp.Piecewise((_PRECESSION_1, _PRECESSION_1 >= _PRECESSION_2), (_PRECESSION_2, True)),
    "chi_eff": FRACTION_1 * CHI_1 + FRACTION_2 * CHI_2,
    "lambda_tilde": sp.Rational(16, 13) * (12 - 11 * FRACTION_1) * FRACTION_1**4 * LAMBDA_1
    + sp.Rational(16, 13) * (12 - 11 * FRACTION_2) * FRACTION_2**4 * LAMBDA_2,
}
DERIVED |= {name: DERIVED[name.removesuffix("_source")] / (1 + REDSHIFT) for name in SOURCE_FRAME}
