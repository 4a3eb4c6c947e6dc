"""Reading a catalogue for a study, and the estimate of its time."""

import numpy as np
import pandas as pd
import pytest

import gwlib
from gwlib.companion import catalogues
from gwlib.companion.catalogues import describe_run_time
from gwlib.studies.forecasts import estimate_study_seconds

NETWORK, SELECTOR = gwlib.Network(noise_curve="o4", f_low=20), gwlib.ModelSelector()
ROW = {"mass_1": 40, "mass_2": 10, "iota": 1.4}


def test_sources_keep_their_snr_unless_others_have_a_distance():
    rows = [ROW | {"snr": 20}, ROW | {"luminosity_distance": 500}]
    assert SELECTOR.read_catalogue(pd.DataFrame(rows[:1]), NETWORK).sources["snr"] == [20]
    first, second = SELECTOR.read_catalogue(pd.DataFrame(rows), NETWORK).sources.each()
    snr = NETWORK.snr(SELECTOR.select_model(first).model, first)
    assert (np.linalg.norm(snr), second["luminosity_distance"]) == pytest.approx((20, 500))


def test_a_named_model_refuses_a_table_with_tides():
    table = pd.DataFrame([ROW | {"snr": 20, "lambda_2": 300}])
    with pytest.raises(ValueError, match="has tides, which IMRPhenomXHM can't use"):
        gwlib.ModelSelector("IMRPhenomXHM").read_catalogue(table, NETWORK)


def test_the_estimate_follows_each_rows_model():
    def estimate_seconds(waveform, tilts):
        sources = gwlib.Source(mass_1=40, mass_2=10, a_1=0.5, tilt_1=tilts, snr=20)
        return estimate_study_seconds(waveform, sources)

    aligned, tilted = estimate_seconds(None, [0]), estimate_seconds(None, [1])
    assert estimate_seconds("phenom_d", [1]) < aligned < tilted
    assert estimate_seconds(None, [0, 1, 1]) == pytest.approx(aligned + 2 * tilted)


@pytest.mark.parametrize(
    ("waveform", "workers", "scheduler", "expected_phrases"),
    [
        (None, None, None, ["about 30 minutes on 4 cores", "phenom_d), which takes about a min"]),
        (None, 2, None, ["about 60 minutes on 2 cores", "phenom_d), which takes about 2 minutes"]),
        (None, None, "cluster", ["about 2 hours on one core, and less on the cluster"]),
        ("phenom_d", None, None, ["about a minute on 4 cores, or less if some are stored."]),
    ],
)
def test_the_text_divides_the_time_among_cores(
    monkeypatch, waveform, workers, scheduler, expected_phrases
):
    def estimate_seconds(selector, sources):
        return 7200 if selector == SELECTOR else 240

    monkeypatch.setattr(catalogues, "estimate_study_seconds", estimate_seconds)
    monkeypatch.setattr(catalogues.joblib, "cpu_count", lambda: 4)
    sources = gwlib.Source(mass_1=[40] * 10, mass_2=10, snr=20)
    text = describe_run_time(gwlib.ModelSelector(waveform), sources, workers, scheduler)
    assert [phrase for phrase in expected_phrases if phrase not in text] == []
    assert ("quick choice" in text) == (waveform is None)
