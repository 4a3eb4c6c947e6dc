import os
import signal

import numpy as np
import pandas as pd
import pytest

import gwlib
from gwlib.studies import forecasts

MODEL, NETWORK = gwlib.phenom_d(), gwlib.Network(noise_curve="o4", f_low=20)
ANGLES = {"iota": 1.1, "ra": 4, "dec": 0.2}


def run_forecasts(sources, **options):
    return gwlib.forecast_study(MODEL, NETWORK, sources, workers=1, **options)


@pytest.fixture(autouse=True)
def one_batch(monkeypatch):
    monkeypatch.setattr(forecasts, "_MIN_BATCH_COUNT", 1)


def test_a_row_is_its_sources_own_verdict():
    sources = gwlib.Source(mass_1=[40, 60], mass_2=30, snr=[15, 30], **ANGLES)
    row = run_forecasts(sources, max_spin=0.5).iloc[1]
    verdict = gwlib.fisher_verdict(MODEL, NETWORK, sources.take(1), max_spin=0.5)
    for name, sigma in verdict.corrected.sigma.items():
        assert row[f"sigma_{name}"] == pytest.approx(verdict.fisher.sigma[name], rel=1e-6)
        assert row[f"corrected_sigma_{name}"] == pytest.approx(sigma, rel=1e-3)
        assert row[f"verdict_{name}"] == (verdict.cause[name] or "safe")
    assert row.corrected_sky_area_90_deg2 == pytest.approx(verdict.corrected.sky_area_90, rel=1e-3)


def test_no_source_stops_the_others_of_its_batch():
    sources = gwlib.Source(mass_1=[40, 9000, 40, 60], mass_2=30, snr=[4000, 20, 20, 20], **ANGLES)
    table = run_forecasts(sources)
    assert "at most 3000" in table.problem[0]
    assert "last frequency" in table.problem[1]
    assert table.sigma_eta.notna().tolist() == [True, False, True, True]
    assert table.corrected_sigma_eta.notna().tolist() == [False, False, True, True]
    clean = run_forecasts(sources.take([2, 3])).set_axis([2, 3])
    pd.testing.assert_frame_equal(table[2:], clean, check_dtype=False, rtol=1e-3)


def test_the_checks_from_derivatives_come_on_request():
    sources = gwlib.Source(mass_1=[40, 60], mass_2=30, snr=20, **ANGLES)
    table, expansion = (
        run_forecasts(sources, surface_points=20),
        gwlib.second_order(MODEL, NETWORK, sources),
    )
    assert np.allclose(table.second_order_sigma_ra, expansion.sigma["ra"])
    assert table.diverged.str.contains("chi_1").tolist() == expansion.diverged["chi_1"].tolist()
    assert table.linear_fraction.between(0, 1).all()


def test_an_invalid_option_is_refused_before_any_work():
    with pytest.raises(ValueError, match="spin_prior"):
        run_forecasts(gwlib.Source(mass_1=[40], mass_2=30, snr=20), spin_prior="aligned")


def fail_at_mass(monkeypatch, function_name, mass_1, error):
    """Make one step of the study raise `error` for any batch that holds this `mass_1`."""
    original = getattr(forecasts, function_name)

    def fail_or_call(waveform, network, sources, *arguments, **options):
        if np.isclose(sources["mass_1"], mass_1).any():
            raise error
        return original(waveform, network, sources, *arguments, **options)

    monkeypatch.setattr(forecasts, function_name, fail_or_call)


@pytest.mark.parametrize(
    ("error", "problem"), [(MemoryError(), "MemoryError"), (KeyError("ra"), "KeyError: 'ra'")]
)
def test_any_error_is_recorded_in_its_row_and_not_stored(monkeypatch, error, problem):
    sources = gwlib.Source(mass_1=[40, 50, 60], mass_2=30, snr=20, **ANGLES)
    with monkeypatch.context() as patch:
        fail_at_mass(patch, "fisher_verdict", 50, error)
        table = run_forecasts(sources)
    assert table.problem.tolist() == ["", problem, ""]
    assert table.sigma_eta.notna().all()
    assert table.corrected_sigma_eta.notna().tolist() == [True, False, True]
    assert run_forecasts(sources).problem.tolist() == ["", "", ""]


def test_a_failed_expansion_keeps_the_verdict(monkeypatch):
    fail_at_mass(monkeypatch, "second_order", 40, ZeroDivisionError("singular"))
    table = run_forecasts(
        gwlib.Source(mass_1=[40, 60], mass_2=30, snr=20, **ANGLES), surface_points=5
    )
    assert table.problem.tolist() == ["ZeroDivisionError: singular", ""]
    assert table.verdict_eta.notna().all()
    assert table.linear_fraction.notna().tolist() == [False, True]


def test_a_failed_model_selection_stops_no_other_row():
    sources = gwlib.Source(mass_1=[40, 60], mass_2=30, snr=20, **ANGLES)
    models = {40: MODEL}
    table = gwlib.forecast_study(lambda x: models[round(x["mass_1"])], NETWORK, sources, workers=1)
    assert table.problem.tolist() == ["", "KeyError: 60"]
    assert table.snr[0] == pytest.approx(20)


@pytest.mark.slow
def test_a_row_that_kills_its_worker_stops_no_other_row():
    class FatalNetwork(gwlib.Network):
        def place(self, waveform, source):
            if np.isclose(source["mass_1"], 50).any():
                os.kill(os.getpid(), signal.SIGKILL)
            return super().place(waveform, source)

    sources = gwlib.Source(mass_1=[50, 60], mass_2=30, snr=20, **ANGLES)
    table = gwlib.forecast_study(MODEL, FatalNetwork(f_low=20), sources, workers=2)
    assert "worker process died" in table.problem[0]
    assert (table.problem[1], table.snr[1]) == ("", pytest.approx(20))


def test_too_many_sources_are_refused_before_any_work():
    selected = []
    sources = gwlib.Source(mass_1=np.full(1_000_001, 40), mass_2=30, snr=20)
    with pytest.raises(ValueError, match="at most 1000000, not 1000001"):
        gwlib.forecast_study(selected.append, NETWORK, sources, workers=1)
    assert not selected


def fail_with_lal(monkeypatch, error):
    """Make the verdict raise `error` for any of LALSuite's models."""

    def fail_or_call(waveform, *arguments, **options):
        if isinstance(waveform, gwlib.LalWaveform):
            raise error
        return gwlib.fisher_verdict(waveform, *arguments, **options)

    monkeypatch.setattr(forecasts, "fisher_verdict", fail_or_call)


@pytest.mark.parametrize("error", [ValueError("no template"), MemoryError("no template")])
def test_a_row_whose_default_fails_has_the_results_of_phenom_d(monkeypatch, error):
    sources = gwlib.Source(mass_1=[40], mass_2=30, snr=20, **ANGLES)
    fail_with_lal(monkeypatch, error)
    table = gwlib.forecast_study(None, NETWORK, sources, workers=1)
    assert table.fallback_reason.str.fullmatch("IMRPhenomXHM was not used: .*no template").all()
    pd.testing.assert_frame_equal(table.assign(fallback_reason=""), run_forecasts(sources))


def test_a_named_model_that_fails_keeps_its_own_fisher_errors(monkeypatch):
    sources = gwlib.Source(mass_1=[40], mass_2=30, snr=20, **ANGLES)
    fail_with_lal(monkeypatch, ValueError("no template"))
    selector = gwlib.ModelSelector("IMRPhenomXHM", reference_frequency=30)
    row = gwlib.forecast_study(selector, NETWORK, sources, workers=1).iloc[0]
    assert (row.waveform, row.fallback_reason, row.problem) == ("IMRPhenomXHM", "", "no template")
    assert row.reference_frequency == 30
    fisher = gwlib.fisher_forecast(selector.build_named_model(), NETWORK, sources)
    assert row.sigma_eta == pytest.approx(fisher.sigma["eta"][0], rel=0.01)


def test_a_row_names_its_unconverged_errors(monkeypatch):
    flags = {"eta": np.array([True, False]), "ra": np.array([True, False]), "dec": np.ones(2, bool)}
    monkeypatch.setattr(gwlib.Forecast, "converged", flags)
    sources = gwlib.Source(mass_1=[40, 60], mass_2=30, snr=4000, **ANGLES)
    batch = gwlib.ModelSelection(MODEL), NETWORK.sites, sources
    table = forecasts._tabulate_batch(batch, NETWORK, {}, with_verdict=False)
    assert table.unconverged_errors.tolist() == ["", "eta ra"]


def test_no_error_is_safe_if_the_model_drops_an_in_plane_spin():
    angles = {"theta_jn": 1.1, "ra": 4, "dec": 0.2}
    sources = gwlib.Source(mass_1=40, mass_2=30, a_1=0.5, tilt_1=[0, 1.2], snr=40, **angles)
    table = gwlib.forecast_study("phenom_d", NETWORK, sources, workers=1)
    assert table.drops_in_plane_spin.tolist() == [False, True]
    verdicts = table.filter(like="verdict_")
    assert "safe" in set(verdicts.iloc[0])
    assert set(verdicts.iloc[1]) == {"in-plane spin"}


@pytest.mark.slow
def test_a_table_of_three_default_models_reads_back(tmp_path):
    sources = gwlib.Source(
        **{"mass_1": [60, 60, 1.5], "mass_2": [30, 30, 1.3], "lambda_2": [0, 0, 500], "snr": 25},
        **{"a_1": [0.5, 0.5, 0.02], "tilt_1": [1.2, np.pi, 0], "phi_jl": [2, 0, 0], "phase": 1},
        **{"theta_jn": 1.1, "ra": 4, "dec": 0.2, "reference_frequency": [30, 20, 20]},
    )
    table = gwlib.forecast_study(None, NETWORK, sources, surface_points=5, workers=1)
    assert table.waveform.tolist() == ["IMRPhenomXPHM", "IMRPhenomXHM", "IMRPhenomD_NRTidalv2"]
    assert set(table.problem) == set(table.fallback_reason) == {""}
    assert table.corrected_sigma_chi_p.notna().tolist() == [True, False, False]
    assert table.linear.notna().tolist() == [False, False, True]
    for prefix in ("sigma_", "corrected_sigma_", "verdict_"):  # each kind of column is contiguous
        assert set(np.diff(np.flatnonzero(table.columns.str.startswith(prefix)))) == {1}
    table.to_csv(tmp_path / "results.csv", index=False)
    actual = gwlib.read_catalogue(tmp_path / "results.csv").sources
    for name in sources.keys() - {"snr"}:
        assert actual[name] == pytest.approx(sources[name]), name
