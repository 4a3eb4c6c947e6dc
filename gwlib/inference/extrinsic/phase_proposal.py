"""Propose the phase, polarisation angle and distance of a signal with several harmonics.

At a given sky position, time and phase, the signal is linear in a = exp(2 i psi) / D, and

    ln L = Re[conj(a) b] - (p |a|^2 + Re[conj(a)^2 c]) / 2.

With each site's antenna pattern F = F+ + i Fx at psi = 0, and z and P of `harmonic_filter.py`,

    b = sum F (z_mR exp(-i m phase) + conj(z_mL) exp(i m phase)),
    p = sum |F|^2 (P_mR,nR + P_mL,nL) exp(i (n - m) phase),
    c = 2 sum F^2 P_mR,nL exp(i (n - m) phase).

With long arms the sums run over each site's snapshots, and a left-handed harmonic has its own
pattern, F_L, in place of conj(F).

So Re b, Im b, p, Re c and Im c are five short Fourier series in the phase. The Gaussian in a has
its peak at (p b - c conj(b)) / (p^2 - |c|^2), of height H. The phase is drawn about the peaks of H,
and then a about its own. A ridge, added to p, stands in for the distance prior, as it does in
`orientation_proposal.py`. The weights are exact whatever these proposals' errors.
"""

import cmath
import math

import numpy as np

from gwlib.compiled import jit, jit_inline
from gwlib.constants import Complexes, Floats
from gwlib.inference.extrinsic.sky_proposal import SIX_POINT_WEIGHTS

_GRID_SIZE = 24  # six phases for each peak of the dominant harmonic
_GRID_STEP = 2 * np.pi / _GRID_SIZE
# A peak is refined unless its height on the grid is further than this below the highest, plus a
# fraction of that height for the grid's own error.
_MAX_DEFICIT, _MAX_RELATIVE_DEFICIT = 12.0, 0.05
_MAX_REFINEMENT_COUNT = 6  # each has a quarter of the step, which is enough for SNR 3000
_PEAK_BETA = 0.8  # tempers the peaks' probabilities, since their heights are approximate
_LOGISTIC_SCALE = 0.7  # in standard deviations of a peak
_DEGREES_OF_FREEDOM = 4.0  # the volume prior gives these tails where one polarisation is unseen
_POWER_FLOOR = 1e-30


@jit_inline
def _add_term(series: Floats, row: int, order: int, coefficient: complex) -> None:
    """Add the real part of coefficient * exp(i order phase) to one row of `series`.

    Its columns multiply 1, 0, cos(phase), sin(phase), cos(2 phase), and so on.
    """
    series[row, 2 * abs(order)] += coefficient.real
    series[row, 2 * abs(order) + 1] -= coefficient.imag if order > 0 else -coefficient.imag


@jit_inline
def _add_complex_term(series: Floats, row: int, order: int, coefficient: complex) -> None:
    """Add the term's real part to `row`, and its imaginary part to the next."""
    _add_term(series, row, order, coefficient)
    _add_term(series, row + 1, order, -1j * coefficient)


@jit_inline
def _evaluate_series(series: Floats, phase: float) -> tuple[complex, float, complex]:
    """Return b, p and c at `phase` (rad)."""
    phasor, term = cmath.rect(1.0, phase), 1 + 0j
    b_x = b_y = p = c_x = c_y = 0.0
    for column in range(0, series.shape[1], 2):
        cos, sin = term.real, term.imag
        b_x += series[0, column] * cos + series[0, column + 1] * sin
        b_y += series[1, column] * cos + series[1, column + 1] * sin
        p += series[2, column] * cos + series[2, column + 1] * sin
        c_x += series[3, column] * cos + series[3, column + 1] * sin
        c_y += series[4, column] * cos + series[4, column + 1] * sin
        term *= phasor
    return complex(b_x, b_y), p, complex(c_x, c_y)


@jit_inline
def _find_amplitude(b: complex, p: float, c: complex) -> tuple[complex, float, float]:
    """Return the best a, H, and p^2 - |c|^2, where `p` includes the ridge."""
    determinant = max(p * p - c.real**2 - c.imag**2, _POWER_FLOOR)
    amplitude = (p * b - c * b.conjugate()) * (1 / determinant)
    return amplitude, (amplitude.real * b.real + amplitude.imag * b.imag) / 2, determinant


@jit_inline
def _compute_height(series: Floats, ridge: float, phase: float) -> float:
    b, p, c = _evaluate_series(series, phase)
    return _find_amplitude(b, p + ridge, c)[1]


@jit_inline
def _fit_parabola(before: float, at: float, after: float, step: float) -> tuple[float, float]:
    """Return the offset of the peak through three points, at most two steps, and its curvature."""
    curvature = max(2 * at - before - after, 1e-4 * step**2)
    return step * min(max((after - before) / (2 * curvature), -2.0), 2.0), curvature / step**2


@jit_inline
def _find_peaks(
    series: Floats, ridge: float, prior_power: float, heights: Floats, peaks: Floats
) -> int:
    """Fill the rows of `peaks` from H on the grid, and return their number.

    A row has the peak's phase, its standard deviation, the phases of the minima on either side,
    and ln of its approximate integral. The prior's density goes as |a|^-prior_power.
    """
    highest, lowest_index = heights[0], 0
    for k in range(_GRID_SIZE):
        highest = max(highest, heights[k])
        lowest_index = k if heights[k] < heights[lowest_index] else lowest_index
    count, k, end = 0, lowest_index, lowest_index + _GRID_SIZE
    while k < end:  # `heights` holds two periods
        start = k
        while k < end and heights[k + 1] >= heights[k]:
            k += 1
        top = k
        while k < end and not heights[k + 1] >= heights[k]:
            k += 1
        before, at = heights[(top - 1) % _GRID_SIZE], heights[top]
        if at < highest * (1 - _MAX_RELATIVE_DEFICIT) - _MAX_DEFICIT:
            continue
        step = _GRID_STEP
        offset, curvature = _fit_parabola(before, at, heights[top + 1], step)
        phase = top * step + offset
        for _ in range(_MAX_REFINEMENT_COUNT):
            if curvature * step**2 < 16 or (step < _GRID_STEP and curvature * offset**2 < 1):
                break
            step /= 4
            before = _compute_height(series, ridge, phase - step)
            after = _compute_height(series, ridge, phase + step)
            offset, curvature = _fit_parabola(
                before, _compute_height(series, ridge, phase), after, step
            )
            phase += offset
        low, high, sigma = start * _GRID_STEP, k * _GRID_STEP, 1 / math.sqrt(curvature)
        phase = min(max(phase, low), high)
        b, p, c = _evaluate_series(series, phase)
        amplitude, height, determinant = _find_amplitude(b, p + ridge, c)
        size = amplitude.real**2 + amplitude.imag**2 + 1e-300
        width = min(math.sqrt(2 * np.pi) * sigma, high - low)
        peaks[count, 0], peaks[count, 1], peaks[count, 2], peaks[count, 3] = phase, sigma, low, high
        peaks[count, 4] = height + ridge * size / 2 - prior_power / 2 * math.log(size)
        peaks[count, 4] += math.log(width / math.sqrt(determinant))
        count += 1
    return count


@jit_inline
def _draw_phase(peaks: Floats, count: int, u_peak: float, u_phase: float) -> tuple[float, float]:
    """Return a phase (rad) and its density, from a truncated logistic at one of the `peaks`."""
    highest, total = peaks[0, 4], 0.0
    for k in range(count):
        highest = max(highest, peaks[k, 4])
    for k in range(count):
        peaks[k, 4] = math.exp(_PEAK_BETA * max(peaks[k, 4] - highest, -50))
        total += peaks[k, 4]
    k, level = 0, u_peak * total
    while k < count - 1 and level > peaks[k, 4]:
        level -= peaks[k, 4]
        k += 1
    centre, scale = peaks[k, 0], _LOGISTIC_SCALE * peaks[k, 1]
    low = 1 / (1 + math.exp(min((centre - peaks[k, 2]) / scale, 30.0)))
    high = 1 / (1 + math.exp(max((centre - peaks[k, 3]) / scale, -30.0)))
    cdf = low + u_phase * (high - low)
    density = peaks[k, 4] / total * cdf * (1 - cdf) / (scale * (high - low))
    return centre + scale * math.log(cdf / (1 - cdf)), density


@jit_inline
def _draw_amplitude(
    b: complex, p: float, c: complex, u_radius: float, u_angle: float
) -> tuple[complex, float]:
    """Return a from a Student distribution at its peak, and its density. `p` includes the ridge."""
    peak, _, determinant = _find_amplitude(b, p, c)
    base = (1 - u_radius) ** (-2 / _DEGREES_OF_FREEDOM)  # 1 + r^2 / (degrees of freedom)
    white = cmath.rect(math.sqrt(_DEGREES_OF_FREEDOM * (base - 1)), 2 * np.pi * u_angle)
    # The precision matrix is [[p + Re c, Im c], [Im c, p - Re c]]. This solves its Cholesky factor.
    root, first = math.sqrt(determinant), math.sqrt(max(p + c.real, _POWER_FLOOR))
    y = white.imag * first / root
    offset = complex((white.real - c.imag * y / first) / first, y)
    return peak + offset, root / (2 * np.pi) * (1 - u_radius) / base


@jit
def propose_phase_and_amplitude(
    overlaps: Complexes,
    power: Complexes,
    first_number: int,
    pattern: Complexes,
    index: Floats,
    uniform: Floats,
    ridge_fraction: float,
    prior_power: float,
    psi_precision: complex,
    fixed_phase: float,
) -> tuple[Floats, Complexes, Complexes, Floats]:
    """Draw one phase and one a for each template and sky position.

    Args:
        overlaps: `HarmonicSeries.values`.
        power: `HarmonicSeries.power`.
        first_number: The lowest m.
        pattern: F and F_L, shape (2, detector, template, sample). A detector is one snapshot.
        index: The arrival times as fractional indices of the series: (site, template, sample). One
            with a negative index at the first site is skipped.
        uniform: Random numbers in [0, 1), shape (template, sample, 4).
        ridge_fraction: The ridge over the mean of p.
        prior_power: The prior's density in a goes as |a| to minus this power.
        psi_precision: Concentrates the proposal at a known psi. Times the mean of p, its modulus is
            added to p, and its negative to c. Its argument is 4 psi.
        fixed_phase: The phase (rad) if that is known, and otherwise NaN.

    Returns:
        The phase (rad), a (1/Mpc), and the density of the proposal in (phase, a), each of shape
        (template, sample); and third, (b, p, c) of shape (3, template, sample). A skipped sample
        has an infinite density.
    """
    template_count, harmonic_count, _, detector_count, time_count = overlaps.shape
    snapshot_count, power_count = detector_count // len(index), power.shape[1]
    shape = uniform.shape[:2]
    phase, amplitude = np.zeros(shape), np.ones(shape, np.complex128)
    coefficients = np.zeros((3, shape[0], shape[1]), np.complex128)
    density = np.full(shape, np.inf)
    series = np.empty((5, 2 * (first_number + harmonic_count)))
    basis = np.empty((series.shape[1], _GRID_SIZE))
    for column in range(series.shape[1]):
        for k in range(_GRID_SIZE):
            angle = column // 2 * k * _GRID_STEP
            basis[column, k] = math.sin(angle) if column % 2 else math.cos(angle)
    grid, heights = np.empty((5, _GRID_SIZE)), np.empty(2 * _GRID_SIZE + 1)
    peaks, taps = np.empty((_GRID_SIZE, 5)), np.empty(6)
    by_order = np.empty((detector_count, power_count, 2 * harmonic_count - 1), np.complex128)
    for n in range(template_count):
        by_order[:] = 0  # the powers, summed for each n - m
        for detector in range(detector_count):
            for first in range(harmonic_count):
                for second in range(harmonic_count):
                    column = second - first + harmonic_count - 1
                    for row in range(power_count):
                        by_order[detector, row, column] += power[n, row, first, second, detector]
        for sample in range(shape[1]):
            if index[0, n, sample] < 0:
                continue
            series[:] = 0
            for detector in range(detector_count):
                position = index[detector // snapshot_count, n, sample]
                start = min(max(int(position) - 2, 0), time_count - 6)
                x, product = position - start + 1e-12, 1.0
                for k in range(6):
                    taps[k] = SIX_POINT_WEIGHTS[k] / (x - k)
                    product *= x - k
                factor = pattern[0, detector, n, sample]
                left_factor = pattern[1, detector, n, sample].conjugate()
                for row in range(harmonic_count):
                    right = left = 0j
                    for k in range(6):
                        z_right = overlaps[n, row, 0, detector, start + k]
                        z_left = overlaps[n, row, 1, detector, start + k]
                        right += complex(z_right.real * taps[k], z_right.imag * taps[k])
                        left += complex(z_left.real * taps[k], -z_left.imag * taps[k])
                    _add_complex_term(series, 0, -first_number - row, product * factor * right)
                    _add_complex_term(series, 0, first_number + row, product * left_factor * left)
                gain, cross = factor.real**2 + factor.imag**2, 2 * (factor * left_factor)
                left_excess = left_factor.real**2 + left_factor.imag**2 - gain
                for column in range(by_order.shape[2]):
                    order = column - harmonic_count + 1
                    _add_term(series, 2, order, gain * by_order[detector, 0, column])
                    _add_complex_term(series, 3, order, cross * by_order[detector, 1, column])
                    if power_count > 2:
                        _add_term(series, 2, order, left_excess * by_order[detector, 2, column])
            if not series[2, 0] > 0:
                continue

            ridge, added = ridge_fraction * series[2, 0], psi_precision * series[2, 0]
            series[2, 0] += abs(added)
            _add_complex_term(series, 3, 0, -added)
            grid[:] = 0
            for row in range(5):
                for column in range(series.shape[1]):
                    coefficient = series[row, column]
                    for k in range(_GRID_SIZE):
                        grid[row, k] += coefficient * basis[column, k]
            for k in range(_GRID_SIZE):
                b, c = complex(grid[0, k], grid[1, k]), complex(grid[3, k], grid[4, k])
                heights[k] = heights[_GRID_SIZE + k] = _find_amplitude(b, grid[2, k] + ridge, c)[1]
            heights[-1] = heights[0]
            peak_count = _find_peaks(series, ridge, prior_power, heights, peaks)

            u = uniform[n, sample]
            phase[n, sample], phase_density = _draw_phase(peaks, peak_count, u[0], u[1])
            if not math.isnan(fixed_phase):  # the density then equals the prior's
                phase[n, sample], phase_density = fixed_phase, 1 / (2 * np.pi)
            b, p, c = _evaluate_series(series, phase[n, sample])
            a, amplitude_density = _draw_amplitude(b, p + ridge, c, u[2], u[3])
            amplitude[n, sample], density[n, sample] = a, phase_density * amplitude_density
            coefficients[0, n, sample], coefficients[1, n, sample] = b, p - abs(added)
            coefficients[2, n, sample] = c + added
    return phase, amplitude, coefficients, density
