"""Propose sky positions and arrival times from the peaks of up to three sites' matched filters.

This is the timing step of the coherent score (Olsen et al. 2022; Roulet et al. 2024). Each site
has a histogram q_k(t) of arrival times, proportional to exp(beta |z(t)|^2 / (2 P)), for its overlap
z and power P. In a `SkyFrame`, site 0 is at the origin, site 1 at (0, 0, z_1) and site 2 at
(x_2, 0, z_2), in light seconds. A source at the height h and the azimuth phi arrives at

    t_1 = t_0 - h z_1,    t_2 = t_0 - h z_2 - sqrt(1 - h^2) x_2 cos(phi).

So t_0 is drawn first. Then t_1 fixes h, a ring on the sky, and t_2 fixes |phi|. The two signs of
phi are mirror images in the sites' plane, and are proposed equally often. A coordinate that no site
fixes is drawn from the isotropic prior, which is flat in h and phi.
"""

import numpy as np

from gwlib.compiled import jit
from gwlib.constants import Complexes, Floats, Indices
from gwlib.inference.likelihood.relative_binning import Phasors

_BETA = 0.7  # an inverse temperature that widens q_k, since the sites' peaks need not agree
_MAX_DEFICIT = 30.0  # in ln L below a site's peak; the histogram omits worse times at its two ends
_MAX_CELL_COUNT = 2048
_MIN_COINCIDENCE = 1e-9  # added to the probability of a coincidence, so that no t_0 is excluded
SIX_POINT_WEIGHTS = np.array([-1, 5, -10, 10, -5, 1]) / 120  # barycentric, for even spacing

# The first edge (s), the cell width (s), the cell count, and the unnormalised CDF at each edge.
_Histogram = tuple[float, float, int, Floats]


@jit
def _interpolate_overlap(overlap: Phasors, index: float) -> complex:
    """Return `overlap` (time,) at a fractional `index`, by six-point Lagrange interpolation."""
    first = min(max(int(index) - 2, 0), len(overlap) - 6)
    x = index - first
    real, imag = 0.0, 0.0
    for k in range(6):
        weight = SIX_POINT_WEIGHTS[k]
        for other in range(6):  # the compiler unrolls both loops, and shares the partial products
            if other != k:
                weight *= x - other
        real += weight * overlap[first + k].real
        imag += weight * overlap[first + k].imag
    return complex(real, imag)


@jit
def interpolate_overlaps(overlaps: Phasors, indices: Floats, detector_sites: Indices) -> Complexes:
    """Return the overlaps at the sites' arrival times, shape (detector, template, sample).

    Args:
        overlaps: z(t), shape (template, detector, time). A detector is one snapshot of a site.
        indices: Fractional indices along the time axis, shape (site, template, sample).
        detector_sites: The site of each detector, shape (detector,).
    """
    _, template_count, sample_count = indices.shape
    values = np.empty((len(detector_sites), template_count, sample_count), np.complex128)
    for template in range(template_count):
        for detector, site in enumerate(detector_sites):
            overlap = overlaps[template, detector]
            for sample in range(sample_count):
                index = indices[site, template, sample]
                values[detector, template, sample] = _interpolate_overlap(overlap, index)
    return values


@jit
def _build_histogram(
    overlap: Phasors, log_likelihood: Floats, power: float, times: Floats, bandwidth: float
) -> _Histogram:
    """Return one site's q(t). The arguments are those of `propose_sky`, for one template and site.

    The cells resolve the timing error 1 / (2 pi bandwidth SNR), which may be below the time step.
    """
    step, peak = times[1] - times[0], log_likelihood.max()
    first, last = 2, len(overlap) - 3
    while log_likelihood[first + 1] < peak - _MAX_DEFICIT and first < last - 1:
        first += 1
    while log_likelihood[last - 1] < peak - _MAX_DEFICIT and last > first + 1:
        last -= 1
    timing_error = 1 / (2 * np.pi * bandwidth * np.sqrt(2 * peak + 1) + 1e-30)
    stride = min(timing_error / step, 1.0)  # the cell width in time steps
    cell_count = min(int((last - first) / stride + 1.5), _MAX_CELL_COUNT)
    stride = max(stride, (last - first) / (cell_count - 1))

    cdf = np.zeros(cell_count + 1)  # holds each cell's ln L until the second loop accumulates it
    for cell in range(cell_count):
        if stride == 1:
            cdf[cell + 1] = log_likelihood[first + cell]
        else:
            z = _interpolate_overlap(overlap, first + cell * stride)
            cdf[cell + 1] = (z.real**2 + z.imag**2) / (2 * power)
        peak = max(peak, cdf[cell + 1])
    for cell in range(cell_count):
        cdf[cell + 1] = cdf[cell] + np.exp(_BETA * max(cdf[cell + 1] - peak, -_MAX_DEFICIT))
    return times[first] - stride * step / 2, stride * step, cell_count, cdf


@jit
def _evaluate_cdf(histogram: _Histogram, time: float) -> float:
    """Return the histogram's unnormalised mass before `time` (s)."""
    start, width, cell_count, cdf = histogram
    position = min(max((time - start) / width, 0.0), cell_count - 1e-9)
    cell = int(position)
    return cdf[cell] + (position - cell) * (cdf[cell + 1] - cdf[cell])


@jit
def _invert_cdf(histogram: _Histogram, low: float, high: float, probability: float) -> float:
    """Return the quantile (s) at `probability` of the histogram truncated to [low, high]."""
    start, width, cell_count, cdf = histogram
    mass_below = _evaluate_cdf(histogram, low)
    level = mass_below + probability * (_evaluate_cdf(histogram, high) - mass_below)
    cell, upper = 0, cell_count
    while upper - cell > 1:
        middle = (cell + upper) // 2
        cell, upper = (middle, upper) if cdf[middle] <= level else (cell, middle)
    time = start + width * (cell + (level - cdf[cell]) / (cdf[cell + 1] - cdf[cell] + 1e-300))
    return min(max(time, low), high)


@jit
def _find_cell(histogram: _Histogram, low: float, high: float, time: float) -> tuple[float, ...]:
    """Return the two edges (s) and the density (1/s) of the cell that contains `time`.

    All three are for the histogram truncated to [low, high].
    """
    start, width, cell_count, cdf = histogram
    mass = _evaluate_cdf(histogram, high) - _evaluate_cdf(histogram, low)
    if mass <= 0 or not start <= time < start + cell_count * width:
        return low, high, 0.0
    cell = min(int((time - start) / width), cell_count - 1)
    left, right = max(low, start + cell * width), min(high, start + (cell + 1) * width)
    return left, right, (cdf[cell + 1] - cdf[cell]) / (mass * width)


@jit
def _reweight_by_coincidence(histogram: _Histogram, other: _Histogram, max_delay: float) -> None:
    """Multiply each cell of `histogram`, in place, by the `other`'s mass within `max_delay` (s)."""
    start, width, cell_count, cdf = histogram
    previous_cdf, min_mass = 0.0, _MIN_COINCIDENCE * other[3][-1]
    for cell in range(cell_count):
        time = start + (cell + 0.5) * width
        earliest, latest = time - max_delay - width, time + max_delay + width
        coincident_mass = _evaluate_cdf(other, latest) - _evaluate_cdf(other, earliest)
        cell_mass, previous_cdf = cdf[cell + 1] - previous_cdf, cdf[cell + 1]
        cdf[cell + 1] = cdf[cell] + cell_mass * (coincident_mass + min_mass)


@jit
def propose_sky(
    overlaps: Phasors,
    log_likelihood: Floats,
    power: Floats,
    times: Floats,
    bandwidth: float,
    site_positions: Floats,
    uniform: Floats,
    preset: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Draw sky positions and arrival times, and evaluate the proposal's density at each.

    The site axis runs over a `SkyFrame`'s timing sites.

    Args:
        overlaps: z(t), shape (template, site, time).
        log_likelihood: |z(t)|^2 / (2 P), the best ln L at each time, with the same shape.
        power: P, shape (template, site).
        times: The evenly spaced arrival times (s), shape (site, time).
        bandwidth: The signal's bandwidth (Hz).
        site_positions: In the sky frame (light seconds), shape (site, 3).
        uniform: Random numbers in [0, 1), shape (template, sample, 5).
        preset: (h, phi) from another proposal, shape (template, preset sample, 2). Each template's
            first samples take these positions, and only their t_0 is drawn.

    Returns:
        The samples (h, phi, t_0), shape (3, template, sample); the density of t_0 (1/s); and the
        timing proposal's density of (h, phi) given t_0, over the isotropic one. Both densities have
        the shape (template, sample).
    """
    template_count, sample_count, _ = uniform.shape
    site_count, earliest, latest = len(site_positions), times[0, 0], times[0, -1]
    shape = template_count, sample_count
    samples, time_density, sky_density = np.empty((3, *shape)), np.empty(shape), np.ones(shape)
    for n in range(template_count):
        histograms = [
            _build_histogram(overlaps[n, k], log_likelihood[n, k], power[n, k], times[k], bandwidth)
            for k in range(site_count)
        ]
        for k in range(1, site_count):
            max_delay = np.hypot(site_positions[k, 0], site_positions[k, 2])
            _reweight_by_coincidence(histograms[0], histograms[k], max_delay)
        for sample in range(sample_count):
            u, is_drawn = uniform[n, sample], sample >= preset.shape[1]
            t_0 = _invert_cdf(histograms[0], earliest, latest, u[0])
            time_density[n, sample] = _find_cell(histograms[0], earliest, latest, t_0)[2]
            if is_drawn:
                height, azimuth, sign = 2 * u[1] - 1, np.pi * u[2], u[4] - 0.5
            else:
                height, sign = preset[n, sample]
                azimuth = abs(sign)

            if site_count > 1:
                z_1 = site_positions[1, 2]
                low, high = t_0 - z_1, t_0 + z_1
                if is_drawn:
                    height = (t_0 - _invert_cdf(histograms[1], low, high, u[1])) / z_1
                # The density of h is z_1 q_1(t_1), and the isotropic one is 1 / 2.
                density = _find_cell(histograms[1], low, high, t_0 - height * z_1)[2]
                sky_density[n, sample] *= 2 * z_1 * density

            if site_count > 2:
                middle = t_0 - height * site_positions[2, 2]
                radius = np.sqrt(max(1 - height * height, 1e-20)) * site_positions[2, 0]
                low, high = middle - radius, middle + radius
                if is_drawn:
                    t_2 = _invert_cdf(histograms[2], low, high, u[2])
                else:
                    t_2 = middle - radius * np.cos(azimuth)
                # The cell's probability is spread evenly in |phi|, whose isotropic density is
                # 1 / pi. Spread evenly in t_2, its density would vanish in the sites' plane.
                left, right, density = _find_cell(histograms[2], low, high, t_2)
                min_azimuth = np.arccos(min(max((middle - left) / radius, -1.0), 1.0))
                max_azimuth = np.arccos(min(max((middle - right) / radius, -1.0), 1.0))
                arc = max_azimuth - min_azimuth
                if is_drawn:
                    azimuth = min_azimuth + u[3] * arc
                sky_density[n, sample] *= density * (right - left) * np.pi / (arc + 1e-300)

            samples[0, n, sample], samples[1, n, sample] = height, np.copysign(azimuth, sign)
            samples[2, n, sample] = t_0
    return samples, time_density, sky_density
