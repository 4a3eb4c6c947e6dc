"""A mixture of Student distributions fitted to weighted points, as a proposal or a density.

Clusters are found by repeated bisection along their major axes, with
expectation-maximisation (EM) after each level. The fit uses no random numbers, and it resolves
modes whose sizes differ by orders of magnitude.
"""

from math import ceil, lgamma, log2
from typing import NamedTuple

import numpy as np

from gwlib.compiled import jit
from gwlib.constants import Floats, Indices
from gwlib.inference.likelihood.relative_binning import compute_phasor
from gwlib.inference.weights import thin_samples

# EM steps: hard ones after each bisection, which separate modes quickly, and soft ones at the end.
_HARD_STEP_COUNT, _SOFT_STEP_COUNT = 2, 2
_MAX_DEVIANCE = 120.0  # keeps the exponential from underflowing, which is slow
_MIN_CLUSTER_WEIGHT = 1e-9  # of the total; a lighter cluster has no point of its own
# A cluster's previous covariance counts as this many points, which regularises a small cluster.
_PRIOR_POINT_COUNT = 1.5
MIN_SPLIT_POINTS_PER_DIMENSION = 10  # effective points; each half then fixes its covariance
_HALF_NORMAL_MEAN = (2 / np.pi) ** 0.5
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_MIN_VARIANCE = 1e-12  # relative to that of all points, for a cluster of identical points
_POINTS_PER_CLUSTER_DIMENSION = 40  # a larger sample is thinned to so many, to bound the cost
_DENSITY_BLOCK_SIZE = 65_536  # pairs of a cluster and a point; their values fit in the CPU's cache


class _Clusters(NamedTuple):
    """Arrays with the cluster as their first axis. `point_count` is Kish's effective count."""

    weight: Floats
    mean: Floats
    covariance: Floats
    point_count: Floats


@jit
def _sum_inverse_powers(base: Floats, height: Floats, exponent: int) -> Floats:
    """Return the sum over clusters of height / base^exponent, for `base` (cluster, point)."""
    total, power = np.zeros(base.shape[1]), np.empty(base.shape[1])
    for cluster in range(len(base)):
        row, power[:] = base[cluster], 1
        for _ in range(exponent):
            for point in range(len(row)):
                power[point] *= row[point]
        for point in range(len(row)):
            total[point] += height[cluster] / power[point]
    return total


def _compute_monomials(points: Floats) -> Floats:
    """Return each product of two of (1, x, y, ...), shape (product, point)."""
    terms = np.ones((1 + points.shape[1], len(points)))
    terms[1:] = points.T
    return (terms[:, None] * terms).reshape(-1, len(points))


def _compute_quadratic_forms(clusters: _Clusters) -> tuple[Floats, Floats]:
    """Return the monomials' coefficients in each squared Mahalanobis distance, and sqrt(det C)."""
    root = np.linalg.cholesky(clusters.covariance)
    inverse = np.linalg.inv(root)
    whitening = np.concatenate([-inverse @ clusters.mean[..., None], inverse], axis=2)
    return (whitening.mT @ whitening).reshape(len(root), -1), root.diagonal(0, 1, 2).prod(axis=1)


def _run_em_step(clusters: _Clusters, monomials: Floats, weight: Floats, soft: bool) -> _Clusters:
    """Return the clusters after one EM step, without those that are left empty.

    Unless the step is `soft`, each point belongs to its most probable cluster alone.
    """
    forms, volume = _compute_quadratic_forms(clusters)
    forms[:, 0] -= 2 * np.log(clusters.weight / volume)
    deviance = forms @ monomials  # -2 ln(density), shape (cluster, point)
    deviance -= deviance.min(axis=0)
    if soft:
        density = np.exp(-0.5 * np.minimum(deviance, _MAX_DEVIANCE), dtype=np.float32)
        responsibility = density * (weight / density.sum(axis=0))
    else:
        responsibility = (deviance == 0) * weight
    dimension = clusters.mean.shape[1]
    sums = (responsibility @ monomials.T).reshape(-1, dimension + 1, dimension + 1)
    occupied = sums[:, 0, 0] > _MIN_CLUSTER_WEIGHT
    total = sums[occupied, 0, 0]
    point_count = total**2 / (responsibility @ weight)[occupied]
    moments = sums[occupied] / total[:, None, None]
    mean = moments[:, 0, 1:]
    covariance = moments[:, 1:, 1:] - mean[:, None] * mean[..., None]
    prior_fraction = _PRIOR_POINT_COUNT / (_PRIOR_POINT_COUNT + point_count)
    covariance += prior_fraction[:, None, None] * (clusters.covariance[occupied] - covariance)
    return _Clusters(total, mean, covariance + _MIN_VARIANCE * np.eye(dimension), point_count)


def _split_clusters(clusters: _Clusters, max_cluster_count: int, min_points: int) -> _Clusters:
    """Return the clusters with the most populous ones cut in half across their major axes."""
    cluster_count = len(clusters.mean)
    parents = np.argsort(-clusters.point_count)[: max_cluster_count - cluster_count]
    parents = parents[clusters.point_count[parents] >= min_points]
    variance, axes = np.linalg.eigh(clusters.covariance[parents])
    offset = _HALF_NORMAL_MEAN * np.sqrt(variance[:, -1:]) * axes[..., -1]
    parents, offset = np.sort(parents), offset[parents.argsort()]
    weight, mean, covariance, point_count = (
        np.concatenate([values, values[parents]]) for values in clusters
    )
    for children, sign in ((parents, 1), (slice(cluster_count, None), -1)):
        weight[children] /= 2
        mean[children] += sign * offset
        covariance[children] -= offset[:, None] * offset[..., None]
    return _Clusters(weight, mean, covariance, point_count)


class StudentMixture:
    """One Student distribution for each cluster of weighted points.

    A cluster of mean μ and scale matrix C has a density proportional to
    (1 + (x - μ)ᵀ C⁻¹ (x - μ) / ν)^(-(ν + dimension) / 2), for ν degrees of freedom.

    Args:
        points: Shape (point, dimension).
        weight: Shape (point,), in any normalisation.
        max_cluster_count: Fewer clusters are used if the points are too few.
        degrees_of_freedom: Fewer give heavier tails. They are rounded up by one if that makes the
            density's exponent an integer.
        weight_exponent: Each cluster's weight is raised to this power. Below one, a minor mode
            is oversampled.
        soft_step_count: The final EM steps. Clusters that overlap need more.
        min_split_points: The effective points, for each dimension, from which a cluster is split.
    """

    def __init__(
        self,
        points: Floats,
        weight: Floats,
        max_cluster_count: int,
        degrees_of_freedom: int,
        weight_exponent: float = 0.5,
        soft_step_count: int = _SOFT_STEP_COUNT,
        min_split_points: int = MIN_SPLIT_POINTS_PER_DIMENSION,
    ) -> None:
        dimension = points.shape[1]
        max_point_count = _POINTS_PER_CLUSTER_DIMENSION * max_cluster_count * dimension
        indices, weight = thin_samples(weight / weight.sum(), max_point_count)
        self._centre, self._scale = points[indices].mean(axis=0), points[indices].std(axis=0)
        self._scale[self._scale == 0] = 1
        monomials = _compute_monomials((points[indices] - self._centre) / self._scale)

        root = _Clusters(np.ones(1), np.zeros((1, dimension)), np.eye(dimension)[None], np.ones(1))
        clusters = _run_em_step(root, monomials, weight, soft=False)
        for _ in range(ceil(log2(max_cluster_count))):
            clusters = _split_clusters(clusters, max_cluster_count, min_split_points * dimension)
            for _ in range(_HARD_STEP_COUNT):
                clusters = _run_em_step(clusters, monomials, weight, soft=False)
        for _ in range(soft_step_count):
            clusters = _run_em_step(clusters, monomials, weight, soft=True)

        self._exponent = ceil((degrees_of_freedom + dimension) / 2)
        self._degrees_of_freedom = degrees = 2 * self._exponent - dimension
        self._weight = clusters.weight**weight_exponent / np.sum(clusters.weight**weight_exponent)
        self._mean, self._root = clusters.mean, np.linalg.cholesky(clusters.covariance)
        self._forms, volume = _compute_quadratic_forms(clusters)
        self._forms /= degrees
        self._forms[:, 0] += 1
        volume *= (np.pi * degrees) ** (dimension / 2) * self._scale.prod()
        log_norm = lgamma(self._exponent) - lgamma(degrees / 2)
        self._height = self._weight * np.exp(log_norm) / volume

    def compute_density(self, points: Floats) -> Floats:
        """Return the density at `points` (point, dimension), shape (point,)."""
        scaled, density = (points - self._centre) / self._scale, np.empty(len(points))
        block_size = _DENSITY_BLOCK_SIZE // len(self._forms)
        for start in range(0, len(points), block_size):
            block = slice(start, start + block_size)
            base = self._forms @ _compute_monomials(scaled[block])
            density[block] = _sum_inverse_powers(base, self._height, self._exponent)
        return density

    def draw_points(self, count: int, rng: np.random.Generator) -> Floats:
        """Return independent draws, shape (count, dimension)."""
        whitened, degrees = (
            rng.standard_normal((count, len(self._centre))),
            self._degrees_of_freedom,
        )
        whitened /= np.sqrt(rng.chisquare(degrees, (count, 1)) / degrees)
        return self._transform_whitened(
            rng.choice(len(self._weight), count, p=self._weight), whitened
        )

    def draw_lattice_points(self, count: int, rng: np.random.Generator) -> Floats:
        """Return evenly spread draws from a two-dimensional mixture, in random order.

        Each cluster gets a randomly shifted Fibonacci spiral. The shape is (count, 2).
        """
        index, (radial_shift, angular_shift) = rng.permutation(count), rng.random(2)
        edges = np.r_[0, self._weight.cumsum()]
        position = np.interp((index + radial_shift) / count, edges, np.arange(len(edges)))
        cluster = np.minimum(position.astype(int), len(self._weight) - 1)
        survival = np.maximum(1 - (position - cluster), 1e-16)
        degrees = self._degrees_of_freedom
        radius = np.sqrt(degrees * (survival ** (-2 / degrees) - 1))
        whitened = radius * compute_phasor(2 * np.pi * (index * _GOLDEN_RATIO + angular_shift))
        return self._transform_whitened(cluster, whitened.view(float).reshape(count, 2))

    def _transform_whitened(self, cluster: Indices, whitened: Floats) -> Floats:
        """Return the points at the offsets `whitened` (point, dimension) in these clusters."""
        offset = np.einsum("pij,pj->pi", self._root.take(cluster, axis=0), whitened)
        return self._centre + self._scale * (self._mean.take(cluster, axis=0) + offset)
