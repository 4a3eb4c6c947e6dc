"""Kolmogorov-Smirnov tests of whether samples follow their expected distribution."""

from collections.abc import Mapping
from dataclasses import dataclass

from numpy.typing import ArrayLike
from scipy import stats

from gwlib.checks import check_condition, check_range
from gwlib.forecast.result_table import ResultTable, TabularResult


@dataclass(frozen=True, repr=False)
class Calibration(TabularResult):
    """A family of tests, judged together.

    Attributes:
        distances: Each test's largest gap between the empirical and the uniform distribution.
        p_values: Each test's own p-value.
        adjusted: Holm's adjusted p-values, which allow for the number of tests.
        level: The chance that a correct sampler fails any test of the family.
    """

    distances: dict[str, float]
    p_values: dict[str, float]
    adjusted: dict[str, float]
    level: float
    _INDEX_NAME = "test"

    @property
    def p_value(self) -> float:
        """The family's p-value: the smallest adjusted one."""
        return min(self.adjusted.values())

    @property
    def rejected(self) -> list[str]:
        """The names of the tests that fail."""
        return [name for name, p_value in self.adjusted.items() if p_value <= self.level]

    @property
    def passed(self) -> bool:
        """Whether no test fails."""
        return not self.rejected

    def _build_table(self) -> ResultTable:
        columns = {"distance": self.distances, "p_value": self.p_values, "adjusted": self.adjusted}
        attributes = {"level": self.level, "passed": self.passed}
        return ResultTable("Tests of uniformity", {**columns}, (*columns,), attributes=attributes)


def uniformity_test(quantiles: Mapping[str, ArrayLike], level: float = 0.01) -> Calibration:
    """Test that each set of independent quantiles is uniform between 0 and 1.

    Each set gets a Kolmogorov-Smirnov test. Holm's method then multiplies the k-th smallest of the
    n p-values by n + 1 - k, and makes the results non-decreasing.

    Args:
        quantiles: The sets, by name. For a P-P test they are the posterior's probability below the
            true value, one for each injection. For a sampler they are the exact cumulative
            distribution at each sample.
        level: The probability that uniform sets fail any of the tests.

    Returns:
        A result with `passed`, the names that are `rejected`, and the family's `p_value`. Its
        `distances`, `p_values` and `adjusted` p-values are by name.

    Example:
        >>> uniform = np.linspace(0, 1, 200)
        >>> gwlib.uniformity_test({"eta": uniform, "iota": uniform**2}).rejected
        ['iota']
    """
    check_range("level", level, 0, 1)
    check_condition(len(quantiles) > 0, "the number of sets of quantiles", 0, "at least 1")
    distances, p_values = {}, {}
    for name in quantiles:
        # A sum of weights can round to just outside the interval.
        values = check_range(f"the quantiles of {name}", quantiles[name], -1e-9, 1 + 1e-9).ravel()
        check_condition(values.size > 0, f"the number of quantiles of {name}", 0, "at least 1")
        test = stats.kstest(values, "uniform")
        distances[name], p_values[name] = float(test.statistic), float(test.pvalue)
    adjusted, running_max = p_values.copy(), 0.0
    for rank, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        running_max = max(running_max, p_values[name] * (len(p_values) - rank))
        adjusted[name] = min(running_max, 1.0)
    return Calibration(distances, p_values, adjusted, level)
