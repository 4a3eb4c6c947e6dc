"""Statistics of weighted samples.

The sample is the last axis of every array, and the weights w_i sum to one along it. For a quantity
x, delta_i = x_i - mean is a sample's offset, and z_i = delta_i / sigma its standard score.
"""

import numpy as np
from numpy.typing import ArrayLike

from gwlib.constants import Floats, Indices


def normalise_log_weights(log_weight: Floats) -> tuple[Floats, Floats]:
    """Return w_i, shape (..., sample), and ln of the original weights' sum, shape (...).

    If every `log_weight` is -inf, the w_i are equal.
    """
    log_weight = np.maximum(log_weight, -1e300)
    max_log_weight = log_weight.max(axis=-1, keepdims=True)
    weight = np.exp(log_weight - max_log_weight)
    total = weight.sum(axis=-1, keepdims=True)
    return weight / total, (max_log_weight + np.log(total))[..., 0]


def resample_indices(weight: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Draw `count` indices with the probabilities `weight`, shape (sample,) or (row, sample).

    This is systematic resampling: the CDF is inverted at evenly spaced levels with one random
    shift. The result is ascending, and has the shape (count,) or (row, count).
    """
    rows = np.atleast_2d(weight)
    row_count, sample_count = rows.shape
    # Adding its row's index to each CDF lets one search serve all the rows.
    row = np.arange(row_count)[:, None]
    levels = row + (np.arange(count) + rng.random(row.shape)) / count
    cdf = row + np.minimum(rows.cumsum(axis=1), 1)
    indices = np.searchsorted(cdf.ravel(), levels, "right") - row * sample_count
    return np.clip(indices, 0, sample_count - 1).reshape(*weight.shape[:-1], count)


def thin_samples(weight: Floats, count: int, tilt: Floats | float = 1) -> tuple[Indices, Floats]:
    """Return the indices and the new weights of at most `count` samples.

    Sample i is retained with the probability min(1, count w_i g_i / sum(w g)), for the `tilt` g, by
    systematic selection. Its weight is divided by that, so only low weights gain any noise.
    """
    probability = weight * tilt
    probability = np.minimum(probability * (count / probability.sum()), 1)
    indices = np.flatnonzero(np.diff(np.rint(probability.cumsum()), prepend=0))
    new_weight = weight[indices] / probability[indices]
    return indices, new_weight / new_weight.sum()


def couple_samples(
    first_weight: Floats, second_weight: Floats, rng: np.random.Generator
) -> tuple[Indices, Indices, Floats]:
    """Pair two weighted samples at random, so that both keep their exact distributions.

    This is the north-west corner rule, with the first sample shuffled. Returns each pair's index
    in the first sample, its index in the second, and its weight, each of shape (pair,).
    """
    order = rng.permutation(len(first_weight))
    first_cdf, second_cdf = first_weight[order].cumsum(), second_weight.cumsum()
    edges = np.union1d(np.r_[0, first_cdf], second_cdf)
    first, second = (cdf[:-1].searchsorted(edges[1:]) for cdf in (first_cdf, second_cdf))
    return order[first], second, np.diff(edges) / edges[-1]


def compute_mean_and_sigma(values: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the standard deviation of `values` (..., sample), each of shape (...)."""
    mean = values @ weight
    return mean, np.sqrt((values - mean[..., None]) ** 2 @ weight)


def unwrap_periodic(angles: Floats, weight: Floats, period: float) -> Floats:
    """Return the `angles` (sample,), with the branch cut that minimises their variance.

    A cut raises the angles below it by the period T. If their weights sum to W, that changes the
    variance by T (2 sum w_i delta_i + T W (1 - W)), where the sum is over those angles.
    """
    angles = angles % period
    order = angles.argsort()
    weight_below = weight[order].cumsum()
    moment_below = (weight * (angles - angles @ weight))[order].cumsum()
    variance_change = 2 * moment_below + period * weight_below * (1 - weight_below)
    return angles + period * (angles <= angles[order[variance_change.argmin()]])


def compute_squared_scores(values: Floats, weight: Floats, min_sigma: ArrayLike = 1e-30) -> Floats:
    """Return z_i^2 for `values` (quantity, sample), with each sigma at least `min_sigma`."""
    mean, sigma = compute_mean_and_sigma(values, weight)
    return ((values - mean[:, None]) / np.maximum(sigma[:, None], min_sigma)) ** 2


def compute_variance_tilt(values: Floats, weight: Floats, min_sigma: ArrayLike = 1e-30) -> Floats:
    """Return g = 1 + max(z^2) / 2 for `values` (quantity, sample), shape (sample,).

    A proposal proportional to the posterior times g samples each region in proportion to its share
    of the variances as well as of the weight, however small that weight is.
    """
    return 1 + compute_squared_scores(values, weight, min_sigma).max(axis=0) / 2


def tilt_weights(values: Floats, weight: Floats) -> Floats:
    """Return w_i g_i / sum(w g), shape (sample,), with g from `compute_variance_tilt`."""
    tilted = weight * compute_variance_tilt(values, weight)
    return tilted / tilted.sum()


def compute_kish_size(weight: Floats) -> Floats:
    """Return 1 / sum w_i^2, the effective sample size of Kish (1965), shape (...)."""
    return 1 / np.vecdot(weight, weight)


def temper_weights(log_weight: Floats, sample_size: float) -> Floats:
    """Return weights proportional to w^beta, for the largest beta <= 1 with this Kish's size."""
    low, high, beta = 0.0, 1.0, 1.0
    for _ in range(16):  # bisection
        weight, _ = normalise_log_weights(beta * log_weight)
        low, high = (beta, high) if compute_kish_size(weight) >= sample_size else (low, beta)
        if low == 1:
            break
        beta = (low + high) / 2
    return weight


def compute_effective_sample_size(values: Floats, weight: Floats) -> float:
    """Return N_eff, the number of independent samples that would fix every mean as precisely.

    A weighted mean has the variance sum w_i^2 delta_i^2, so

        N_eff = sum(w_i delta_i^2) / sum(w_i^2 delta_i^2).

    The result is the minimum over the rows of `values` (quantity, sample), and at most Kish's size.
    """
    squared_offsets = (values - (values @ weight)[..., None]) ** 2
    sizes = (squared_offsets @ weight) / np.maximum(squared_offsets @ weight**2, 1e-300)
    return float(np.minimum(sizes.min(), compute_kish_size(weight)))


def compute_standard_error(influence: Floats, group_count: int | None) -> Floats:
    """Return the standard error of a statistic from each sample's `influence` (..., sample) on it.

    The samples are independent, or else they form `group_count` consecutive independent groups. The
    error is the root sum of squares of their influences, shape (...).
    """
    if group_count:
        influence = influence.reshape(*influence.shape[:-1], group_count, -1).sum(axis=-1)
    return np.linalg.norm(influence, axis=-1)


def estimate_sigma_error(values: Floats, weight: Floats, group_count: int | None = None) -> float:
    """Return the largest relative error epsilon of the sigmas of `values` (quantity, sample).

    By the delta method, sample i changes ln(sigma) by w_i (z_i^2 - 1) / 2. For independent samples,
    epsilon^2 = sum w_i^2 (z_i^2 - 1)^2 / 4. `group_count` is as in `compute_standard_error`.
    """
    influence = weight * (compute_squared_scores(values, weight) - 1) / 2
    return float(compute_standard_error(influence, group_count).max())
