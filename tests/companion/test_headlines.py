"""The shares of a population, and their sampling errors."""

import numpy as np
import pytest

from gwlib.companion.headlines import describe_difference, estimate_stratified_share
from gwlib.companion.today import estimate_proportion


@pytest.mark.parametrize(("source_count", "sample_size"), [(2000, 40), (200, 2000)])
def test_stratified_share_is_unbiased_and_scatters_by_its_error(source_count, sample_size):
    """The samples of the strata dominate the first case's error, and their weights the second's."""
    rng, weights, probabilities = np.random.default_rng(0), [0.3, 0.2, 0.5], [0.7, 0.3]
    estimates = []
    for sizes in rng.multinomial(source_count, weights, size=1000):
        means = [estimate_proportion(rng.random(sample_size) < p) for p in probabilities]
        estimates.append(estimate_stratified_share(sizes[:2], means, source_count))
    shares, errors = np.transpose(estimates)
    assert shares.mean() == pytest.approx(100 * np.dot(weights[:2], probabilities), abs=0.4)
    assert shares.std() == pytest.approx(errors.mean(), rel=0.1)


def test_empty_stratum_is_ignored():
    share = estimate_stratified_share([10, 0], [(50, 5), estimate_proportion([])], 10)
    assert share == pytest.approx((50, 5))


@pytest.mark.parametrize(
    ("share", "expected"),
    [
        (36, "*B* leads by 16 ± 5 percentage points"),
        (4, "*A* leads by 16 ± 5 percentage points"),
        (34, "*A* and *B* differ by under 3 standard errors"),
    ],
)
def test_only_a_significant_difference_is_ranked(share, expected):
    assert describe_difference({"A": (20, 3), "B": (share, 4)}) == expected
