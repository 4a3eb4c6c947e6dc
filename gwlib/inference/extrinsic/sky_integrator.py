"""Draw sky positions and times for a coherent score, with one harmonic or with several.

`coherent_score.py` defines the score, and the tilt g.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gwlib.binaries.prior import Prior
from gwlib.constants import SPEED_OF_LIGHT, Complexes, Flags, Floats, Indices
from gwlib.detectors.arms import compute_arm_transfer
from gwlib.inference.data import Data
from gwlib.inference.extrinsic.orientation_proposal import compute_squared_modulus
from gwlib.inference.extrinsic.sky_proposal import propose_sky
from gwlib.inference.likelihood.matched_filter import SERIES_PADDING
from gwlib.inference.likelihood.relative_binning import Phasors, compute_phasor
from gwlib.inference.likelihood.snapshots import Snapshots
from gwlib.inference.proposals.mixture import StudentMixture
from gwlib.inference.sky import SkyFrame, compute_direction
from gwlib.inference.weights import compute_variance_tilt, normalise_log_weights, resample_indices

_MIXTURE_FRACTION = 0.75  # of the sky positions; timing proposes the rest, in case of a missed mode


def resample_tilted(
    log_weight: Floats, tilt: Floats, count: int, rng: np.random.Generator
) -> tuple[tuple[Indices, Indices], Floats]:
    """Select `count` samples of each template, with probability proportional to weight * tilt.

    Returns their index into (template, sample), and their new ln weights, shape (template, count).
    Each template's sum of weights keeps its expectation.
    """
    probability, log_total = normalise_log_weights(log_weight + np.log(tilt))
    index = np.arange(len(tilt))[:, None], resample_indices(probability, count, rng)
    return index, log_total[:, None] - np.log(count * tilt[index])


def compute_antenna_patterns(tensors: Floats, direction: Floats) -> Complexes:
    """Return F = F+ + i Fx at psi = 0, shape (detector, ...).

    F = m^T D m, with the detector tensor D and m = -east + i north at the source. It equals
    `Network.antenna`, but needs no trigonometric functions and takes a snapshot's rotated tensor.

    Args:
        tensors: D, shape (detector, 3, 3).
        direction: Earth-fixed unit vectors towards the sources, shape (3, ...).
    """
    x, y, sin_dec = direction
    cos_dec = np.sqrt(x * x + y * y) + 1e-300
    cos, sin = x / cos_dec, y / cos_dec  # of the longitude
    m = np.array([sin - 1j * (sin_dec * cos), -cos - 1j * (sin_dec * sin), 1j * cos_dec])
    rows, columns = [0, 0, 0, 1, 1, 2], [0, 1, 2, 1, 2, 2]  # the upper triangle
    coefficients = tensors[:, rows, columns] * [1, 2, 2, 1, 2, 1]
    products = (m[rows] * m[columns]).reshape(6, -1).view(float)
    return (coefficients @ products).view(complex).reshape(-1, *x.shape)


def compute_circular_patterns(snapshots: Snapshots, direction: Floats) -> tuple[Complexes, ...]:
    """Return F_R and F_L of `AmplitudeLikelihood`, each of shape (detector, template, sample)."""
    pattern = compute_antenna_patterns(snapshots.tensors.reshape(-1, 3, 3), direction)
    if snapshots.arms is None:
        return pattern, pattern.conj()
    cosine = np.tensordot(snapshots.arms.reshape(-1, 2, 3), direction, 1)
    (transfer,) = compute_arm_transfer(snapshots.arm_cycles.reshape(-1, 1, 1, 1), cosine)
    pattern, transfer = pattern.reshape(cosine.shape), transfer.conj()
    return tuple((x * transfer).sum(axis=1) for x in (pattern, pattern.conj()))


@dataclass(frozen=True)
class SkyIntegrator:
    """The proposal of sky positions and times, which every coherent score shares.

    Attributes:
        data: The data.
        prior: The prior of the distance and the time.
        frame: The sky coordinates of both sky proposals.
        snr: The signal's approximate network SNR, which sets scales in the proposals.
        sky_proposal: A fitted density in the frame's coordinates, or None to use timing alone.
        arm_delay_spread: `compute_arm_delay_spread` of the samples to which that was fitted.
    """

    data: Data
    prior: Prior
    frame: SkyFrame
    snr: float
    sky_proposal: StudentMixture | None = None
    arm_delay_spread: Floats | float = 0.0

    def sample_sky(self, series: Any, sample_count: int, rng: np.random.Generator) -> Any:
        """Return each template's samples, with their `direction`, `log_weight` and `tilt`."""
        raise NotImplementedError

    def compute_tilt(
        self, log_weight: Floats, direction: Floats, cos_iota: Floats, distance: Floats
    ) -> Floats:
        """Return g = 1 + z^2 / 2, shape (template, sample), for fields of `ExtrinsicSamples`.

        The means and standard deviations in z are those of all the templates' samples together.
        """
        values = np.array([*direction, cos_iota, np.log(distance)]).reshape(5, -1)
        # The amplitudes' relative errors are at least 1 / SNR, even if all their estimates agree.
        min_sigma = np.array([1e-9, 1e-9, 1e-9, 1 / self.snr, 1 / self.snr])[:, None]
        weight, _ = normalise_log_weights(log_weight.ravel())
        return compute_variance_tilt(values, weight, min_sigma).reshape(log_weight.shape)

    def compute_arm_delay_spread(self, direction: Floats, weight: Floats) -> Floats | float:
        """Return how far long arms shift each site's arrival time (s) from the source's: (site,).

        An arm responds as if it were at its midpoint. This is the r.m.s. change of that delay,
        for the mean of two independent arms, over `direction` (3, sample) with this `weight`.
        """
        data, geometry = self.data, self.data.network.geometry
        if not data.long_arms:
            return 0.0
        own = compute_direction(
            np.array(data.source["ra"]), np.array(data.source["dec"]), data.gmst
        )
        variance = (geometry.arms @ (direction - own[:, None])) ** 2 @ weight / weight.sum()
        return geometry.arm_lengths / (2 * SPEED_OF_LIGHT) * np.sqrt(variance.sum(axis=1)) / 2

    def compute_arm_temperature(self, bandwidth: float) -> Floats:
        """Return the squared `arm_delay_spread` over each site's timing error, shape (site,).

        The timing proposal assumes the source's own delays, and needs this temperature to cover
        those of the other directions. The signal has this `bandwidth` (Hz).
        """
        site_snr = self.data.site_snr * self.snr / max(self.data.snr, 1e-300)
        return (2 * np.pi * bandwidth * site_snr * self.arm_delay_spread) ** 2

    def draw_sky_and_time(
        self,
        overlaps: Phasors,
        power: Floats,
        series: Any,
        sample_count: int,
        rng: np.random.Generator,
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Draw from the mixture of the timing proposal and the fitted `sky_proposal`.

        `overlaps` (template, site, time) and `power` (template, site) are those of the frame's
        timing sites. The `series` gives their `times`, `centre` and `bandwidth`.

        Returns the directions, shape (3, template, sample); the geocentric times (s); the
        prior's density over the mixture's; and the density of the time alone (1/s). The last three
        have the shape (template, sample).
        """
        sites, template_count = self.frame.timing_sites, len(overlaps)
        overlaps = np.ascontiguousarray(overlaps)
        fitted_count, fitted_points = 0, np.empty(0)
        if self.sky_proposal:
            fitted_count = int(_MIXTURE_FRACTION * sample_count)
            fitted_points = self.sky_proposal.draw_lattice_points(
                template_count * fitted_count, rng
            )
        site_positions = self.data.network.positions[sites]
        samples, time_density, sky_density = propose_sky(
            overlaps,
            compute_squared_modulus(overlaps) / (2 * power[..., None]),
            np.ascontiguousarray(power),
            series.centre[sites, None] + series.times,
            series.bandwidth,
            (site_positions - site_positions[0]) @ self.frame.axes.T,
            rng.random((template_count, sample_count, 5)),
            fitted_points.reshape(template_count, fitted_count, 2),
        )
        height, azimuth, arrival = samples
        if self.sky_proposal:
            fitted_density = self.sky_proposal.compute_density(samples[:2].reshape(2, -1).T)
            relative_density = 4 * np.pi * fitted_density.reshape(height.shape)
            sky_density += fitted_count / sample_count * (relative_density - sky_density)

        # The fitted proposal's tails extend beyond the sphere, where the prior is zero.
        density = time_density * sky_density * np.ptp(self.prior.time_range)
        valid = (density > 0) & (np.abs(height) <= 1) & (np.abs(azimuth) <= np.pi)
        height = np.clip(height, -1, 1)
        x_plus_iy = np.sqrt(1 - height**2) * compute_phasor(azimuth, overlaps.dtype)
        direction = np.tensordot(self.frame.axes.T, [x_plus_iy.real, x_plus_iy.imag, height], 1)
        time = arrival + np.tensordot(site_positions[0], direction, 1)
        return direction, time, valid / (density + 1e-300), time_density

    def locate_arrivals(self, series: Any, direction: Floats, time: Floats) -> tuple[Floats, Flags]:
        """Return each arrival time as an index of the `series`, shape (site, template, sample).

        The second result is whether a sample arrives inside the series at every site.
        """
        arrival = time - np.tensordot(self.data.network.positions, direction, 1)
        step, time_count = series.times[1] - series.times[0], len(series.times)
        index = (arrival - (series.centre + series.times[0])[:, None, None]) / step
        in_series = np.abs(index - (time_count - 1) / 2) <= (time_count + 1) / 2 - SERIES_PADDING
        return index, in_series.all(axis=0)
