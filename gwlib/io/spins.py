"""Convert other parametrisations to each body's aligned spin and tidal deformability.

Values and masses have the shape of the rows' index. Bodies are in the table's order, so `mass_1`
may be the lighter. Either function returns only the parameters that the rows determine.
"""

import numpy as np

from gwlib.constants import Floats
from gwlib.io.rows import RowGroup

ALIGNED_SPINS = ("chi_1", "chi_2", "a_1", "a_2", "chi_s", "chi_a", "weighted_chi_a", "chi_eff")
_IN_PLANE_SPINS = tuple(
    name.replace("#", body)
    for name in ("spin_#x", "spin_#y", "spin_#x_n", "spin_#y_n", "chi_#_in_plane")
    for body in "12"
)
TILTED_SPINS = ("tilt_1", "tilt_2", "chi_p", *_IN_PLANE_SPINS)
TIDES = ("lambda_1", "lambda_2", "lambda_tilde", "delta_lambda_tilde")
TILT_TOLERANCE = 0.01  # a smaller in-plane spin may result from rounding a tilt of pi
_LAMBDA_TOLERANCE = 1e-3  # a deformability below this fraction of lambda_tilde is zero


def compute_aligned_spins(rows: RowGroup, mass_1: Floats, mass_2: Floats) -> dict[str, Floats]:
    """Return `chi_1` and `chi_2` from the first of these forms that the rows have.

    1. chi_i itself; or a_i cos(tilt_i); or a_i with no tilt.
    2. chi_s ± chi_a.
    3. (chi_eff ∓ weighted_chi_a) (m_1 + m_2) / (2 m_i), as in PyCBC.
    4. chi_eff, for both bodies.
    """
    spins = {}
    for chi, magnitude, tilt in ("chi_1", "a_1", "tilt_1"), ("chi_2", "a_2", "tilt_2"):
        if chi in rows:
            spins[chi] = rows.read_quantity(chi)
        if magnitude in rows and tilt in rows:
            if chi in spins:
                projection = rows[magnitude] * np.cos(rows[tilt])
                rows.check_close(chi, projection, spins[chi], f"{magnitude} cos({tilt})")
            else:
                angle = rows.read_quantity(tilt, 0, np.pi + TILT_TOLERANCE, "rad")
                spins[chi] = rows.read_quantity(magnitude, -1, 1) * np.cos(angle)
        elif magnitude in rows and chi not in rows and "chi_eff" not in rows:
            spins[chi] = rows.read_quantity(magnitude)
            rows.add_note("A spin with no tilt is taken along the orbit's axis, as in GWFish")
        elif tilt in rows and chi not in rows and "chi_eff" not in rows:
            raise ValueError(f"{tilt} needs the spin's magnitude, {magnitude}")
    if spins:
        return spins

    if "chi_s" in rows and "chi_a" in rows:
        chi_s, chi_a = rows.read_quantity("chi_s"), rows.read_quantity("chi_a")
        return {"chi_1": chi_s + chi_a, "chi_2": chi_s - chi_a}
    if "chi_eff" in rows and "weighted_chi_a" in rows:
        chi_eff, chi_a = rows.read_quantity("chi_eff"), rows.read_quantity("weighted_chi_a")
        chi_1 = (chi_eff - chi_a) * (mass_1 + mass_2) / (2 * mass_1)
        return {"chi_1": chi_1, "chi_2": (chi_eff + chi_a) * (mass_1 + mass_2) / (2 * mass_2)}
    if rows.keys() & {"chi_s", "chi_a", "weighted_chi_a"}:
        raise ValueError("give chi_s and chi_a together, or chi_eff and weighted_chi_a")
    if "chi_eff" in rows:
        rows.add_note("chi_eff is the only aligned spin given, so both bodies have that spin")
        return dict.fromkeys(["chi_1", "chi_2"], rows.read_quantity("chi_eff"))
    in_plane = [rows[name] for name in ("chi_p", *_IN_PLANE_SPINS) if name in rows]
    if np.any(np.abs(in_plane) > TILT_TOLERANCE):
        raise ValueError("a spin in the orbit's plane needs chi_1 and chi_2 beside it")
    if rows.empty.intersection(ALIGNED_SPINS):
        rows.add_note("Where their cells are empty, the spins are zero")
    return {}


def compute_tides(rows: RowGroup, mass_1: Floats, mass_2: Floats) -> dict[str, Floats]:
    """Return `lambda_1` and `lambda_2`, as given or by solving the linear system

        lambda_tilde       = a (lambda_1 + lambda_2) + b (lambda_1 - lambda_2)
        delta_lambda_tilde = c (lambda_1 + lambda_2) + d (lambda_1 - lambda_2).

    The coefficients are those of Wade et al. (2014), arXiv:1402.5156, as bilby codes them. Without
    `delta_lambda_tilde`, the second equation is lambda_1 m_1^5 = lambda_2 m_2^5.
    """
    if names := [name for name in ("lambda_1", "lambda_2") if name in rows]:
        return {name: rows.read_quantity(name) for name in names}
    if "lambda_tilde" not in rows:
        if "delta_lambda_tilde" in rows:
            raise ValueError("delta_lambda_tilde needs lambda_tilde")
        rows.add_note("Where their cells are empty, tides are zero", bool(rows.empty & {*TIDES}))
        return {}

    tilde = rows.read_quantity("lambda_tilde", 0, np.inf)
    eta = mass_1 * mass_2 / (mass_1 + mass_2) ** 2
    asymmetry = (mass_1 - mass_2) / (mass_1 + mass_2)
    a = 8 / 13 * (1 + 7 * eta - 31 * eta**2)
    b = 8 / 13 * asymmetry * (1 + 9 * eta - 11 * eta**2)
    if "delta_lambda_tilde" not in rows:
        rows.add_note("lambda_tilde is the only tide, and is shared as 1 / mass^5, as in bilby")
        ratio = (mass_1 / mass_2) ** 5
        lambda_1 = tilde / (a * (1 + ratio) + b * (1 - ratio))
        return {"lambda_1": lambda_1, "lambda_2": lambda_1 * ratio}

    # delta_lambda_tilde is defined for m_1 >= m_2, and changes sign with the order of the bodies.
    delta = rows.read_quantity("delta_lambda_tilde") * np.copysign(1, asymmetry)
    c = asymmetry * (1319 - 13272 * eta + 8944 * eta**2) / 2638
    d = (1319 - 15910 * eta + 32850 * eta**2 + 3380 * eta**3) / 2638
    total, difference = d * tilde - b * delta, a * delta - c * tilde
    lambdas = np.array([total + difference, total - difference]) / (2 * (a * d - b * c))
    lambda_1, lambda_2 = np.where(np.abs(lambdas) < _LAMBDA_TOLERANCE * tilde, 0, lambdas)
    return {"lambda_1": lambda_1, "lambda_2": lambda_2}
