import mpmath
import numpy as np
import pytest
import sympy as sp

from gwlib.symbolic.functions import SMOOTH_REWRITES
from gwlib.symbolic.program import Program
from gwlib.symbolic.steps import FREQUENCY as F
from gwlib.symbolic.steps import build_mpmath_function, step
from gwlib.symbolic.taylor import list_multi_indices

A, B = sp.symbols("a b", positive=True)
SHARED = step("shared", sp.Piecewise((A * F, F < 6), (B**2 / F, True)))
SMALL = A * B / (3 + F)
EXPRESSIONS = [
    sp.S.Zero,
    A / B**3,
    sp.log(A * F) * F ** sp.Rational(-5, 3) + (A + F) ** sp.Rational(7, 12) + F**B + A**1.5,
    sp.exp(-B * F) * sp.cos(A * F) / sp.sqrt(A + F) + sp.atan(SMALL) * sp.tanh(SMALL),
    sp.erfc(SMALL) + sp.atan2(A, F - 6) + sp.acosh(A + F),
    sum(function(SMALL) for function in SMOOTH_REWRITES if function not in (sp.atan2, sp.acosh)),
    sp.Min(A * F, 9, F**2 / B) + sp.Max(A, 3 * B) + sp.Heaviside(F - 2 * A) * A + abs(F - 4 * A),
    sp.Piecewise((SHARED**2, (F > 4) & (A > 2)), (sp.sin(SHARED), (F < 4) | (B > 1)), (A, True)),
    sp.Piecewise((sp.Max(A * F, 7) * B, F < 6), (sp.log(F - 6) * A, True)) + SHARED,
]


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=range(len(EXPRESSIONS)))
def test_values_and_derivatives_equal_finite_differences(expression):
    inputs, grid = np.array([[1.3, 0.3], [2.3, 0.9]]), np.array([[3.0, 8.0, 5.0], [11.0, 4.5, 3.5]])
    (actual,) = Program([expression], (A, B), (A, B), 3)(inputs, grid)
    exact = build_mpmath_function((A, B, F), expression)
    with mpmath.workdps(25):
        for (k, row, column), value in np.ndenumerate(actual):
            index = list_multi_indices(2, 3)[k]
            point, orders = (*inputs[row], grid[row, column]), (index.count(0), index.count(1), 0)
            assert value == pytest.approx(float(mpmath.diff(exact, point, orders)), 1e-11, 1e-12)


def test_many_sources_and_frequencies_each_get_their_own_value():
    rng = np.random.default_rng(0)
    inputs, grid = rng.uniform(1, 2, (601, 2)), np.sort(rng.uniform(1, 9, (601, 577)))
    frequency_counts = rng.integers(578, size=601)
    actual = Program([SHARED, A], (A, B))(inputs, grid, frequency_counts)[:, 0]
    a, b = inputs.T[..., None]
    expected = np.array([np.where(grid < 6, a * grid, b**2 / grid), a + 0 * grid])
    np.testing.assert_allclose(
        actual, expected * (np.arange(577) < frequency_counts[:, None]), rtol=1e-14
    )


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=range(len(EXPRESSIONS)))
def test_sources_that_share_a_grid_get_the_same_values_as_alone(expression):
    rng = np.random.default_rng(0)
    inputs, grid = rng.uniform(0.5, 2.5, (9, 2)), np.linspace(1, 12, 601)
    frequency_counts = np.array([5, 300, 0, 17, 601, 530, 8, 601, 1])
    program = Program([expression], (A, B), (A, B), 1)
    actual = program(inputs, grid, frequency_counts)
    for row, count in enumerate(frequency_counts):
        expected = program(inputs[row, None], grid)[:, :, 0]
        expected[..., count:] = 0
        np.testing.assert_array_equal(actual[:, :, row], expected)


def test_sympy_differentiates_and_substitutes_inside_a_step():
    outer = step("outer", step("inner", A**2 * B) ** 3)
    assert build_mpmath_function((A, B), outer.diff(A, B))(2, 3) == 18 * 2**5 * 3**2
    assert outer.subs({A: 2, B: 3}) == 12**3
