"""Studies in which each source is observed by a random part of the network."""

import numpy as np
import pytest

import gwlib
from gwlib.studies.forecasts import _draw_observing_sites

MODEL = gwlib.phenom_d()


def test_interferometers_are_drawn_independently_from_the_seed():
    network = gwlib.Network(["ET", "CE1", "CE2"], duty_cycle={"ET": 0.8, "CE1": 0})
    rows = _draw_observing_sites(network, 10_000, 0)
    is_observing = np.array([[site in row for site in network.sites] for row in rows])
    # Four standard errors.
    assert is_observing.mean(axis=0) == pytest.approx([0.8, 0.8, 0.8, 0, 1], abs=0.016)
    assert is_observing[:, :3].all(axis=1).mean() == pytest.approx(0.8**3, abs=0.02)
    assert _draw_observing_sites(network, 100, 1) != rows[:100]
    alone = _draw_observing_sites(gwlib.Network("ET", duty_cycle=0.8), 100, 0)
    assert alone == [row[:-1] for row in rows[:100]]


@pytest.mark.slow
def test_each_row_has_the_forecast_of_its_observing_sites():
    network = gwlib.Network(["H1", "V1"], duty_cycle=0.5)
    sources = gwlib.Source(mass_1=np.arange(30, 46), mass_2=20, snr=20, iota=1.1, ra=4, dec=0.2)
    table = gwlib.forecast_study(MODEL, network, sources, workers=1)
    assert set(table.observing_sites) == {"", "H1", "V1", "H1 V1"}
    assert (table.problem == "").all()
    placed = network.place(MODEL, sources)
    assert table.luminosity_distance.to_numpy() == pytest.approx(placed["luminosity_distance"])
    for sites, rows in table.groupby("observing_sites"):
        if not sites:
            assert (rows[["snr", "snr_H1", "snr_V1"]] == 0).all(axis=None)
            assert np.isinf(rows[["sigma_eta", "sky_area_90_deg2"]]).all(axis=None)
            assert rows.verdict_eta.isna().all()
            continue
        expected = gwlib.fisher_forecast(
            MODEL, gwlib.Network(sites.split()), placed.take(rows.index)
        )
        assert rows.snr.to_numpy() == pytest.approx(expected.snr)
        assert rows.sigma_eta.to_numpy() == pytest.approx(expected.sigma["eta"])
        assert (rows.snr_V1 > 0).all() == ("V1" in sites)
        assert rows.verdict_eta.notna().all()


@pytest.mark.parametrize("duty_cycle", [80, -0.1, [0.8, 0.8], {"K1": 0.5}, {"H1": [0.1, 0.2]}])
def test_an_invalid_duty_cycle_is_rejected(duty_cycle):
    with pytest.raises(ValueError, match="duty_cycle"):
        gwlib.Network(duty_cycle=duty_cycle)
