"""A mixture of Student distributions, in coordinates that straighten a posterior's curved ridges.

The columns are taken from the least to the best measured. From each is subtracted its regression on
those before it: a quadratic if that predicts clearly better, and otherwise a linear function. Such
a *shear* has a unit Jacobian and an explicit inverse. The mixture is fitted to the leave-one-out
residuals, so it allows for the regression's own error.
"""

from collections.abc import Sequence

import numpy as np

from gwlib.constants import Floats
from gwlib.inference.proposals.mixture import StudentMixture
from gwlib.inference.weights import compute_kish_size, compute_mean_and_sigma, thin_samples

_MAX_POINT_COUNT = 4000  # a larger sample is thinned, to bound the cost
_MAX_VARIANCE_RATIO = (
    0.8  # of the quadratic's residuals to the line's, for the quadratic to be used
)
_RIDGE = 1e-9  # keeps the normal equations regular
_MAX_LEVERAGE = 0.8  # bounds the correction of a point that the regression passes through
_MAX_CLUSTER_COUNT = 12
_POINTS_PER_CLUSTER_DIMENSION = 12  # effective points
_DEGREES_OF_FREEDOM = 8
_SOFT_STEP_COUNT = 8
_WEIGHT_EXPONENT = 0.8


def _compute_features(columns: Floats, is_quadratic: bool) -> Floats:
    """Return 1, the `columns` (column, point) and any products of two, shape (feature, point)."""
    terms = np.vstack([np.ones(columns.shape[1]), columns])
    if not is_quadratic:
        return terms
    return np.vstack([term * terms[index:] for index, term in enumerate(terms)])


def _fit_regression(features: Floats, target: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients of a weighted least-squares fit, and its leave-one-out residuals."""
    weighted = features * weight
    solution = np.linalg.inv(weighted @ features.T + _RIDGE * np.eye(len(features))) @ weighted
    coefficients, leverage = solution @ target, (solution * features).sum(axis=0)
    return coefficients, (target - coefficients @ features) / (1 - leverage.clip(0, _MAX_LEVERAGE))


class ShearedMixture:
    """A proposal that is fitted to weighted templates.

    Args:
        templates: Shape (template, column).
        weight: Shape (template,), summing to one.
        order: The indices of the columns, from the least to the best measured. Any other column
            has the same value in every template.
    """

    def __init__(self, templates: Floats, weight: Floats, order: Sequence[int]) -> None:
        indices, weight = thin_samples(weight, _MAX_POINT_COUNT)
        self._order, columns = list(order), templates[indices].T[list(order)]
        self._example = templates[0]
        self._centre, self._scale = (x[:, None] for x in compute_mean_and_sigma(columns, weight))
        columns = (columns - self._centre) / self._scale
        self._fits, residuals = [], []
        for index, target in enumerate(columns):
            linear, quadratic = (
                _fit_regression(_compute_features(columns[:index], is_quadratic), target, weight)
                for is_quadratic in (False, True)
            )
            ratio = (quadratic[1] ** 2 @ weight) / (linear[1] ** 2 @ weight)
            is_quadratic = bool(ratio < _MAX_VARIANCE_RATIO)
            coefficients, residual = quadratic if is_quadratic else linear
            self._fits.append((is_quadratic, coefficients))
            residuals.append(residual)
        cluster_count = compute_kish_size(weight) / (_POINTS_PER_CLUSTER_DIMENSION * len(columns))
        self._mixture = StudentMixture(
            np.transpose(residuals),
            weight,
            int(np.clip(cluster_count + 1, 1, _MAX_CLUSTER_COUNT)),
            _DEGREES_OF_FREEDOM,
            _WEIGHT_EXPONENT,
            _SOFT_STEP_COUNT,
        )

    def _predict_column(self, columns: Floats, index: int) -> Floats:
        is_quadratic, coefficients = self._fits[index]
        return coefficients @ _compute_features(columns[:index], is_quadratic)

    def compute_density(self, templates: Floats) -> Floats:
        """Return the density at `templates` (template, column), shape (template,)."""
        if not len(templates):
            return np.empty(0)
        columns = (templates.T[self._order] - self._centre) / self._scale
        residuals = columns - [self._predict_column(columns, k) for k in range(len(columns))]
        return self._mixture.compute_density(residuals.T) / self._scale.prod()

    def draw_templates(self, count: int, rng: np.random.Generator) -> Floats:
        """Return independent draws, shape (count, column), ignoring the prior."""
        columns = self._mixture.draw_points(count, rng).T.copy()
        for index in range(len(columns)):
            columns[index] += self._predict_column(columns, index)
        templates = np.tile(self._example, (count, 1))
        templates[:, self._order] = (self._centre + self._scale * columns).T
        return templates
