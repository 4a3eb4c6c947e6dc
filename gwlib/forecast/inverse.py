"""Invert the Fisher matrix Gamma = J J^T through its square root J = C R, from `jacobian.py`.

Forming Gamma would square the condition number, and forming C R would round away the small entries
of C. Instead, as in the chapter "The square-root inverse":

1. Gaussian elimination with complete pivoting finds E, for which E C is well conditioned.
2. Modified Gram-Schmidt finds G, for which the rows of G (E C) R are orthonormal.
3. With W = G E, the covariance is W^T W.

A row that vanishes in step 2 is a *null direction*: a change of parameters that changes no signal.
"""

import math
from typing import NamedTuple

import numpy as np

from gwlib.compiled import jit, jit_inline
from gwlib.constants import Flags, Floats
from gwlib.simd import (
    VECTOR_WIDTH,
    broadcast_scalar,
    load_vector,
    pad_to_vector_width,
    store_vector,
    sum_lanes,
)

# A parameter is unconstrained if freeing the others multiplies its variance by more than this,
# which needs a larger condition number still; or if its standard deviation exceeds it.
_MAX_VARIANCE_INFLATION = 1e14
_CANCELLATION_TOLERANCE = 1e-14  # a smaller relative difference is set to zero in step 1
RANK_TOLERANCE = 1e-12  # what rounding leaves of a unit vector that lies in the span of others
NULL_TOLERANCE = 1e-9  # a smaller relative component of a null direction is rounding error
_NULL_ACCURACY = 1e-6  # relative, of a null direction, even where the masses are nearly equal
_MIN_NORM_RATIO = 0.1  # a squared norm that one subtraction shrinks below this is recomputed


class Inverse(NamedTuple):
    """The inverse of the Fisher matrix, for a batch of sources.

    Attributes:
        root: W^T, shape (source, parameter, direction), with zeros for the null directions. Where
            Gamma is singular, the rows of the parameters outside `null_mask` are still right.
        sigma: The norms of those rows, or ``inf`` if unconstrained, shape (source, parameter).
        null_mask: Whether a parameter changes along a null direction, shape (source, parameter).
        null_space: The columns of W^T that `root` omits, with its shape; None if there are none.
    """

    root: Floats
    sigma: Floats
    null_mask: Flags
    null_space: Floats | None = None


@jit_inline
def _multiply_rows(rows: Floats, first: int, second: int, width: int) -> float:
    """Return ``rows[first, :width] @ rows[second, :width]``."""
    sums, stride = broadcast_scalar(0.0), rows.shape[1]
    for k in range(0, width, VECTOR_WIDTH):
        sums = sums + load_vector(rows, first * stride + k) * load_vector(rows, second * stride + k)
    return sum_lanes(sums)


@jit_inline
def _add_row(rows: Floats, row: int, multiple: float, addends: Floats, addend_row: int) -> None:
    """Add ``multiple * addends[addend_row]`` to the start of ``rows[row]``."""
    for k in range(0, addends.shape[1], VECTOR_WIDTH):
        term = broadcast_scalar(multiple) * load_vector(addends, addend_row * addends.shape[1] + k)
        offset = row * rows.shape[1] + k
        store_vector(rows, offset, load_vector(rows, offset) + term)


@jit_inline
def _compute_max_norm(rows: Floats, row: int, width: int) -> float:
    """Return the largest absolute value in ``rows[row, :width]``."""
    norm = 0.0
    for k in range(width):
        norm = max(norm, abs(rows[row, k]))
    return norm


@jit_inline
def _find_pivot(norms: Floats, is_pivot: Flags, threshold: float) -> int:
    """Return the row of largest norm that is not yet a pivot, or -1 if none exceeds `threshold`."""
    pivot = -1
    for row in range(len(is_pivot)):
        if not is_pivot[row] and norms[row] > threshold:
            threshold, pivot = norms[row], row
    return pivot


@jit_inline
def _eliminate_rows(rows: Floats, width: int, is_pivot: Flags, norms: Floats) -> None:
    """Step 1: turn `rows` from [C, I] into [E C, E], where C has `width` columns."""
    for row in range(len(rows)):
        is_pivot[row], norms[row] = False, _compute_max_norm(rows, row, width)
    for _ in range(len(rows)):
        pivot = _find_pivot(norms, is_pivot, 0.0)
        if pivot < 0:
            return
        column = 0
        while abs(rows[pivot, column]) < norms[pivot]:
            column += 1
        is_pivot[pivot], scale = True, 1 / norms[pivot]
        for k in range(rows.shape[1]):
            rows[pivot, k] *= scale
        for row in range(len(rows)):
            if not is_pivot[row] and rows[row, column] != 0:
                multiple = rows[row, column] / rows[pivot, column]
                for k in range(rows.shape[1]):
                    remainder = rows[row, k] - multiple * rows[pivot, k]
                    is_significant = abs(remainder) > _CANCELLATION_TOLERANCE * abs(rows[row, k])
                    rows[row, k] = remainder if is_significant else 0.0
                norms[row] = _compute_max_norm(rows, row, width)


@jit_inline
def _orthonormalize_rows(rows: Floats, width: int, is_pivot: Flags, squared_norms: Floats) -> None:
    """Step 2: turn the identity in `rows`, [E C R, I], into G. E C R has `width` columns.

    The longest row is taken first. `is_pivot` stays false for the null directions.
    """
    for row in range(len(rows)):
        is_pivot[row], squared_norms[row] = False, _multiply_rows(rows, row, row, width)
    for _ in range(len(rows)):
        pivot = _find_pivot(squared_norms, is_pivot, RANK_TOLERANCE**2)
        if pivot < 0:
            return
        is_pivot[pivot], pivot_squared = True, _multiply_rows(rows, pivot, pivot, width)
        for row in range(len(rows)):
            if not is_pivot[row]:
                coefficient = _multiply_rows(rows, row, pivot, width) / pivot_squared
                _add_row(rows, row, -coefficient, rows, pivot)
                remainder = squared_norms[row] - coefficient**2 * pivot_squared
                if not remainder > _MIN_NORM_RATIO * squared_norms[row]:
                    remainder = _multiply_rows(rows, row, row, width)
                squared_norms[row] = remainder
        scale = 1 / math.sqrt(pivot_squared)
        for k in range(width, rows.shape[1]):
            rows[pivot, k] *= scale


@jit
def _fill_inverse(
    chain_matrix: Floats,
    regular_derivatives: Floats,
    e_rows: Floats,
    g_rows: Floats,
    scratch: Floats,
    is_independent: Flags,
    root: Floats,
    sigma: Floats,
    null_mask: Flags,
) -> None:
    """Fill the last four arguments. `root` gets all of W^T, the null directions included.

    `e_rows` and `g_rows` are the work arrays of steps 1 and 2, in which E and G start at the
    columns `coordinate_count` and `basis_count`.
    """
    source_count, parameter_count, coordinate_count = chain_matrix.shape
    basis_count = regular_derivatives.shape[2]
    derivative_norms, information, row_norms = scratch[0], scratch[1], scratch[2]
    for source in range(source_count):
        derivatives, is_pivot = regular_derivatives[source], is_independent[source]

        # Step 1, in coordinates that are scaled to give each row of R unit norm.
        for k in range(coordinate_count):
            derivative_norms[k] = math.sqrt(_multiply_rows(derivatives, k, k, basis_count))
        for row in range(parameter_count):
            information[row] = 0  # an estimate of Gamma's diagonal
            for k in range(coordinate_count):
                e_rows[row, k] = chain_matrix[source, row, k] * derivative_norms[k]
                information[row] += e_rows[row, k] ** 2
            for k in range(parameter_count):
                e_rows[row, coordinate_count + k] = row == k
        _eliminate_rows(e_rows, coordinate_count, is_pivot, row_norms)

        # Step 2
        for row in range(parameter_count):
            for k in range(g_rows.shape[1]):
                g_rows[row, k] = k == basis_count + row
            for k in range(coordinate_count):
                if e_rows[row, k] != 0:
                    _add_row(g_rows, row, e_rows[row, k] / derivative_norms[k], derivatives, k)
        _orthonormalize_rows(g_rows, basis_count, is_pivot, row_norms)

        # Step 3
        for parameter in range(parameter_count):
            e_column = coordinate_count + parameter
            for k in range(parameter_count):
                e_entry = e_rows[k, e_column]
                if e_entry != 0:  # E is sparse
                    for row in range(parameter_count):
                        root[source, parameter, row] += e_entry * g_rows[row, basis_count + k]
            variance = 0.0
            for row in range(parameter_count):
                if is_pivot[row]:
                    variance += root[source, parameter, row] ** 2
                    continue
                # A null direction: sum its entry again, without the terms that are rounding error.
                entry = magnitude = 0.0
                for k in range(parameter_count):
                    if abs(g_rows[row, basis_count + k]) >= NULL_TOLERANCE:
                        term = g_rows[row, basis_count + k] * e_rows[k, e_column]
                        entry += term
                        magnitude += abs(term)
                is_nonzero = abs(entry) > NULL_TOLERANCE * magnitude
                root[source, parameter, row] = entry if is_nonzero else 0.0
                null_mask[source, parameter] |= is_nonzero
            is_unconstrained = (
                null_mask[source, parameter]
                or variance * information[parameter] > _MAX_VARIANCE_INFLATION
                or variance > _MAX_VARIANCE_INFLATION**2
            )
            sigma[source, parameter] = np.inf if is_unconstrained else math.sqrt(variance)


def invert_fisher(chain_matrix: Floats, regular_derivatives: Floats) -> Inverse:
    """Return the inverse of J J^T, for J = C R.

    Args:
        chain_matrix: C, shape (source, parameter, coordinate).
        regular_derivatives: R, shape (source, coordinate, basis).
    """
    source_count, parameter_count, coordinate_count = chain_matrix.shape
    basis_count = pad_to_vector_width(regular_derivatives.shape[2])
    if padding := basis_count - regular_derivatives.shape[2]:
        regular_derivatives = np.pad(regular_derivatives, ((0, 0), (0, 0), (0, padding)))
    e_rows = np.empty((parameter_count, coordinate_count + parameter_count))
    g_rows = np.empty((parameter_count, basis_count + pad_to_vector_width(parameter_count)))
    work_arrays = e_rows, g_rows, np.empty((3, e_rows.shape[1]))
    root = np.zeros((source_count, parameter_count, parameter_count))
    sigma = np.empty((source_count, parameter_count))
    is_independent, null_mask = np.zeros((2, source_count, parameter_count), bool)
    _fill_inverse(
        chain_matrix, regular_derivatives, *work_arrays, is_independent, root, sigma, null_mask
    )
    if is_independent.all():
        return Inverse(root, sigma, null_mask)
    column_mask = is_independent[:, None]
    return Inverse(root * column_mask, sigma, null_mask, root * ~column_mask)


def has_null_component(gradient: Floats, null_space: Floats) -> Flags:
    """Return whether a quantity with `gradient` (source, parameter) changes along `null_space`."""
    change = np.vecmat(gradient, null_space)
    magnitude = np.vecmat(abs(gradient), abs(null_space))
    return np.asarray((abs(change) > _NULL_ACCURACY * magnitude).any(axis=1))
