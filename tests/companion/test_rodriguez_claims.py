"""The rule that scores Table 2 of Rodriguez et al."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from gwlib.companion.rodriguez_claims import score_table2


def score_iota_mean(fractions):
    """Return the arguments of the claim on the mean of `fractions`, whose paper value is 32.79."""
    chapter, table = Mock(), pd.DataFrame({"iota": fractions})
    fractions_at = {"injected": table, "max_likelihood": table}
    statistics = {"mean": table[np.isfinite(table)].mean(), "median": table.median()}
    table2 = pd.DataFrame(
        {f"{name}_{point}": value for name, value in statistics.items() for point in fractions_at}
    )
    score_table2(chapter, table2, fractions_at)
    claims = {call.kwargs["key"]: call.kwargs for call in chapter.claim.call_args_list}
    return claims["iota_mean_injected"]


def test_tolerance_is_three_standard_errors_of_the_difference_of_two_studies():
    claim = score_iota_mean(np.random.default_rng(0).normal(33, 5, 200))
    assert claim["tolerance"] == pytest.approx(3 * np.sqrt(2) * 5 / np.sqrt(200), rel=0.15)
    assert claim["note"] == ""


def test_outlier_does_not_widen_the_tolerance_enough_to_agree():
    claim = score_iota_mean([*np.ones(198), 60_000, np.inf])
    assert claim["computed"] == pytest.approx(60_198 / 199)
    assert claim["tolerance"] == pytest.approx(32.79 / 2)
    assert "supplies 100% of our mean" in claim["note"]
    assert "infinite Λ in 1 of the sources" in claim["note"]
