"""The response of an arm that is not much shorter than the wavelength.

Light leaves the vertex along the unit vector u, and returns after 2 T. If the wave comes from the
direction n, and mu = n . u, the mean of its phase factor over that round trip is

    D(y, mu) = integral from 0 to 1 of cos(y (1 - s)) exp(i y mu s) ds,    y = 2 pi f T,

apart from a delay T that is the same for every direction. That is LALSuite's
`XLALComputeDetArmTransferFunction`, which cites Rakhmanov, LIGO-T060237. The response factor of
`response.py` becomes a sum over a site's two arms, each with the tensor +-u u / 2:

    F = sum over arms of F_arm D(y, mu_arm) / abs(D(y, sin 15 degrees)).

The denominator is already in a noise curve. pygwinc's `dhdl` converts displacement to strain for a
wave 15 degrees from overhead, which keeps the curve finite at y = pi, where D(y, 0) vanishes.
"""

from math import factorial

import numpy as np

from gwlib.compiled import jit, jit_inline
from gwlib.constants import Complexes, Floats

REFERENCE_COSINE = np.sin(np.radians(15))
# The series below loses 7 digits at this y, which is 24 kHz in a 40 km arm. D is constant above it.
_MAX_PHASE = 20.0
_SERIES_TOLERANCE = 1e-17
_MAX_TERM_COUNT = 100  # enough for _MAX_PHASE
_RECIPROCALS = 1 / np.arange(1, _MAX_TERM_COUNT + 4)

_MAX_SHORT_LENGTH = 5e3  # m; today's detectors are shorter
# Three long interferometers measure every extrinsic parameter by their timing and polarisation, if
# they are not all within this distance (light seconds). The arms then add little.
_MIN_LONG_BASELINE = 1e-2
# Above this chirp mass (solar masses), nine in ten sources have no error that moves by over 5% in
# such a network. `tests/accuracy/check_arm_length.py` measures that.
_LOCALISING_THRESHOLD_MASS = 8.0


def compute_arm_threshold_mass(lengths: Floats, positions: Floats) -> float:
    """Return the chirp mass (solar masses) below which the arms' length is not negligible.

    `lengths` (site,) are in m, and `positions` (site, 3) in light seconds.
    """
    positions = positions[lengths > _MAX_SHORT_LENGTH]
    if not len(positions):
        return 0.0
    baseline = np.linalg.norm(positions[:, None] - positions, axis=2).max()
    is_localising = len(positions) > 2 and baseline > _MIN_LONG_BASELINE
    return _LOCALISING_THRESHOLD_MASS if is_localising else np.inf


@jit_inline
def _sum_series(y: float, mu: float, order: int) -> complex:
    """Return the derivative of D by mu of this `order`, over order! (i y)^order.

    D is the sum over m of (i y)^m / (m + 1)! times (mu^m + mu^(m - 2) + ...). Each pass of the loop
    adds one real and one imaginary term, for k = m - order and the next.
    """
    coefficient = 1.0  # +-y^k / (m + 1)!
    for m in range(order + 1):
        coefficient *= _RECIPROCALS[m]
    tolerance = _SERIES_TOLERANCE * coefficient
    monomial = 1.0  # binomial(m, order) mu^k
    real = imaginary = even_sum = odd_sum = 0.0
    for k in range(0, _MAX_TERM_COUNT - order, 2):
        even_sum += monomial
        real += coefficient * even_sum
        monomial *= mu * (k + order + 1) * _RECIPROCALS[k]
        coefficient *= y * _RECIPROCALS[k + order + 1]
        odd_sum += monomial
        imaginary += coefficient * odd_sum
        monomial *= mu * (k + order + 2) * _RECIPROCALS[k + 1]
        coefficient *= -y * _RECIPROCALS[k + order + 2]
        if abs(coefficient) < tolerance:
            break
    return complex(real, imaginary)


@jit
def _fill_series(y: Floats, mu: Floats, order: int, values: Complexes) -> None:
    for index in range(len(values)):
        values[index] = _sum_series(y[index], mu[index], order)


def _evaluate_series(y: Floats, mu: Floats | float, order: int) -> Complexes:
    """Return `_sum_series` for arrays that broadcast."""
    values = np.empty(np.broadcast_shapes(y.shape, np.shape(mu)), complex)
    flat_y, flat_mu = (np.broadcast_to(x, values.shape).astype(float, "C").ravel() for x in (y, mu))
    _fill_series(flat_y, flat_mu, order, values.ravel())
    return values


def compute_arm_transfer(cycles: Floats, cosine: Floats, order: int = 0) -> list[Complexes]:
    """Return the normalised D and its derivatives by mu, up to `order`.

    `cycles` is f T, and `cosine` is mu. They broadcast to the shape of each result.
    """
    y = np.minimum(2 * np.pi * cycles, _MAX_PHASE)
    scale = 1 / np.abs(_evaluate_series(y, REFERENCE_COSINE, 0))
    return [
        _evaluate_series(y, cosine, k) * (factorial(k) * 1j**k * y**k * scale)
        for k in range(order + 1)
    ]


def sum_arms(factor: Complexes, cosine: Floats, cycles: Floats) -> Complexes:
    """Return F and its first derivatives, shape (value or derivative, ..., site, node).

    `factor` is F_arm and `cosine` is mu, with their derivatives: shape (value or derivative, ...,
    site, arm, node or 1). `cycles` is f T, and broadcasts to (..., site, 1, node).
    """
    transfer, slope = compute_arm_transfer(cycles, cosine[0], order=1)
    terms = factor * transfer
    terms[1:] += factor[0] * slope * cosine[1:]
    return terms[..., 0, :] + terms[..., 1, :]
