"""Sky coordinates in which a network's rings of equal delay are straight, and credible areas."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gwlib.constants import SQUARE_DEGREES, Flags, Floats, Indices
from gwlib.detectors.network import Network
from gwlib.inference.proposals.mixture import MIN_SPLIT_POINTS_PER_DIMENSION, StudentMixture
from gwlib.inference.weights import compute_standard_error

CREDIBLE_LEVEL = 0.9
# Baselines, in light seconds.
_MIN_BASELINE = 1e-8  # three metres; closer sites coincide
_MIN_LONG_BASELINE = 3e-4  # ninety kilometres, far more than within one observatory
_SATURATION_BASELINE = 3e-3  # above it, sites are ranked by their SNR alone
# The most clusters, and the points per dimension from which one is split. The first pair follows
# the arcs of a ring. Without a long baseline there can be eight small modes with a dozen samples
# each, and a cluster that spans two of them would multiply the area.
_RING_CLUSTERS, _SINGLE_SITE_CLUSTERS = (32, MIN_SPLIT_POINTS_PER_DIMENSION), (64, 4)
_AREA_DEGREES_OF_FREEDOM = 6  # tails this heavy smooth over the gaps between clusters
_AREA_DRAW_COUNT = 2000  # from each mixture; evenly spread, they measure an area to better than 1%
_AREA_BLOCK_SIZE = 50  # neighbouring samples may be copies, so they are split in blocks


def compute_direction(ra: Floats, dec: Floats, gmst: float) -> Floats:
    """Return Earth-fixed unit vectors towards the sources, shape (3, ...). Angles are in rad."""
    longitude = ra - gmst
    return np.array([np.cos(dec) * np.cos(longitude), np.cos(dec) * np.sin(longitude), np.sin(dec)])


def compute_ra_dec(direction: Floats, gmst: float) -> dict[str, Floats]:
    """Return `ra` and `dec` (rad) by name: the inverse of `compute_direction`."""
    x, y, z = direction
    return {"ra": (np.arctan2(y, x) + gmst) % (2 * np.pi), "dec": np.arcsin(np.clip(z, -1, 1))}


def _measure_areas(
    coordinates: Floats,
    weight: Floats,
    training: Flags,
    group_count: int | None,
    clusters: tuple[int, int],
) -> Floats:
    """Return the areas (sr) at the credible level minus its error, at it, and plus its error.

    A mixture q is fitted to the `training` rows of `coordinates` (sample, 2). The region is
    q >= c, where the contour c encloses that level of the `weight`. Its area is the mean of
    [q >= c] / q over draws from q. `clusters` is `_RING_CLUSTERS` or `_SINGLE_SITE_CLUSTERS`.
    """
    cluster_count, min_split_points = clusters
    mixture = StudentMixture(
        coordinates[training],
        weight[training],
        cluster_count,
        _AREA_DEGREES_OF_FREEDOM,
        weight_exponent=1,
        min_split_points=min_split_points,
    )
    sample_density = mixture.compute_density(coordinates)
    order = np.argsort(-sample_density)
    find_contour = partial(np.interp, xp=weight[order].cumsum(), fp=sample_density[order])
    inside = sample_density >= find_contour(CREDIBLE_LEVEL)
    level_error = compute_standard_error(weight * (inside - CREDIBLE_LEVEL), group_count)
    contours = find_contour(CREDIBLE_LEVEL + level_error * np.array([[-1], [0], [1]]))

    points = mixture.draw_lattice_points(_AREA_DRAW_COUNT, np.random.default_rng(0))
    density = mixture.compute_density(points)
    on_sphere = (np.abs(points) <= [1, np.pi]).all(axis=1)
    return (density >= contours) @ (on_sphere / density) / len(points)


@dataclass(frozen=True)
class SkyFrame:
    """Equal-area sky coordinates: a height along z in [-1, 1], and an azimuth in [-pi, pi].

    The z axis is the baseline between two sites, so the delay between them fixes the height.

    Attributes:
        timing_sites: The index of the loudest site, and of up to two that triangulate best with it.
        axes: Rows x, y, z in Earth-fixed coordinates, shape (3, 3). From the first of those sites,
            the second lies along +z, and the third in the x-z plane with x > 0.
        long_baseline_count: How many of the two coordinates those sites' timing constrains.
    """

    timing_sites: Indices
    axes: Floats
    long_baseline_count: int

    @classmethod
    def from_network(cls, network: Network, site_snr: Floats) -> SkyFrame:
        """Return the frame for a signal with the SNRs `site_snr`, shape (site,)."""
        sites = [int(site_snr.argmax())]
        baselines = network.positions - network.positions[sites[0]]
        # Gram-Schmidt with pivoting: each baseline's part orthogonal to those already selected.
        residuals = baselines.copy()
        while len(sites) < 3:
            length = np.linalg.norm(residuals, axis=1)
            if length.max() <= _MIN_BASELINE:
                break
            merit = (1 + site_snr) * np.minimum(length, _SATURATION_BASELINE)
            site = int(np.argmax(merit * (length > _MIN_BASELINE)))
            sites.append(site)
            unit_vector = residuals[site] / length[site]
            residuals -= np.outer(residuals @ unit_vector, unit_vector)
        # The identity completes the axes if there are fewer than two baselines.
        q, r = np.linalg.qr(np.vstack([baselines[sites[1:]], np.eye(3)]).T)
        axes = (q * np.where(np.diag(r) < 0, -1, 1)).T[[1, 2, 0]]
        lengths = np.abs(np.diag(r)[: len(sites) - 1])
        return cls(np.array(sites), axes, int((lengths > _MIN_LONG_BASELINE).sum()))

    def to_coordinates(self, direction: Floats) -> Floats:
        """Return (height, azimuth), shape (sample, 2), for Earth-fixed unit vectors (3, sample)."""
        x, y, height = self.axes @ direction
        return np.column_stack([height, np.arctan2(y, x)])

    def estimate_area(
        self, direction: Floats, weight: Floats, group_count: int | None = None
    ) -> tuple[float, float]:
        """Return the 90% credible area (square degrees), and its relative standard error.

        A mixture fitted to half of the samples ranks the sky, and all the samples set its contour.
        Its own samples make the area too small and the others too large, so the two biases cancel
        to first order. The result is the mean over the two halves.

        Args:
            direction: Earth-fixed unit vectors, shape (3, sample).
            weight: Shape (sample,), summing to one.
            group_count: As in `compute_standard_error`.
        """
        coordinates = self.to_coordinates(direction)
        even = np.arange(len(weight)) // _AREA_BLOCK_SIZE % 2 == 0
        clusters = _RING_CLUSTERS if self.long_baseline_count else _SINGLE_SITE_CLUSTERS
        areas = [
            _measure_areas(coordinates, weight, half, group_count, clusters)
            for half in (even, ~even)
        ]
        low, area, high = np.mean(areas, axis=0)
        return SQUARE_DEGREES * min(area, 4 * np.pi * CREDIBLE_LEVEL), (high - low) / (2 * area)
