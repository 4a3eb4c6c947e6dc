"""Each source's default model, and the fallback to phenom_d."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gwlib
from gwlib.waveforms import lal_adapter

pytest.importorskip("lalsimulation")

NETWORK = gwlib.Network(noise_curve="o4", f_low=20)
BLACK_HOLES = {"mass_1": 40, "mass_2": 20, "snr": 20}
TILTED = {"a_1": 0.7, "tilt_1": 1.2}


def select_model(options=None, **parameters):
    source = gwlib.Source(**BLACK_HOLES | parameters)
    return gwlib.ModelSelector(**options or {}).select_model(source)


@pytest.mark.parametrize(
    ("options", "parameters", "expected_name"),
    [
        ({}, {"chi_1": 0.5}, "IMRPhenomXHM"),
        ({}, {"a_1": 0.5, "tilt_1": np.pi}, "IMRPhenomXHM"),
        ({}, TILTED, "IMRPhenomXPHM"),
        ({}, TILTED | {"lambda_2": 300}, "IMRPhenomD_NRTidalv2"),
        ({"pn_order": 2}, {}, "TaylorF2 2PN"),
        ({"waveform": "phenom_d"}, TILTED, "IMRPhenomD"),
        ({"waveform": "IMRPhenomXAS"}, TILTED, "IMRPhenomXAS"),
    ],
)
def test_selected_model(options, parameters, expected_name):
    selection = select_model(options, **parameters)
    assert (selection.model.name, selection.fallback_reason) == (expected_name, "")
    assert selection.has_fallback == expected_name.endswith("HM")


@pytest.mark.parametrize("waveform", [None, "IMRPhenomXPHM"])
def test_a_sources_own_reference_frequency_takes_precedence(waveform):
    options = {"waveform": waveform, "reference_frequency": 11}
    assert select_model(options, **TILTED).model.reference_frequency == 11
    assert select_model(options, **TILTED, reference_frequency=50).model.reference_frequency == 50


@pytest.mark.parametrize(
    ("options", "parameters", "expected_reason"),
    [
        ({}, {"mass_1": 2000, "mass_2": 1500}, "total_mass must be below"),
        ({"cutoff": "fixed"}, {}, "cutoff for IMRPhenomXHM"),
    ],
)
def test_phenom_d_replaces_a_default_that_refuses(options, parameters, expected_reason):
    selection = select_model(options, **parameters)
    assert selection.model == gwlib.phenom_d(options.get("cutoff", "template"))
    assert expected_reason in selection.fallback_reason


def test_without_lalsuite_the_default_falls_back_and_a_named_model_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "lal", None)
    for function in (lal_adapter._import_lal, lal_adapter._probe_approximant):
        function.cache_clear()
    selection = select_model(**TILTED)
    assert selection.model.name == "IMRPhenomD"
    assert selection.fallback_reason.startswith("IMRPhenomXPHM was not used: this waveform needs")
    with pytest.raises(ValueError, match="needs the package lalsuite"):
        gwlib.ModelSelector("IMRPhenomXPHM")


def compute_mock_verdict(waveform, lal_outcome):
    """Call `compute_verdict` where LALSuite's model has this method, or raises this error."""

    def compute(model, source):
        outcome = lal_outcome if isinstance(model, gwlib.LalWaveform) else "approximation"
        if isinstance(outcome, Exception):
            raise outcome
        return SimpleNamespace(corrected=SimpleNamespace(method=outcome))

    source = gwlib.Source(**BLACK_HOLES, iota=1.4)
    selection = gwlib.ModelSelector(waveform).select_model(source)
    return selection.compute_verdict(NETWORK, source, compute)


@pytest.mark.parametrize(
    ("lal_outcome", "expected_reason"),
    [("unconverged", "did not converge"), (KeyError("ra"), "KeyError: 'ra'")],
)
def test_a_failed_default_is_replaced_at_the_same_snr(lal_outcome, expected_reason):
    selection, source, verdict = compute_mock_verdict(None, lal_outcome)
    assert (selection.model.name, verdict.corrected.method) == ("IMRPhenomD", "approximation")
    assert selection.fallback_reason.endswith(expected_reason)
    assert np.linalg.norm(NETWORK.snr(selection.model, source)) == pytest.approx(20)


def test_a_named_model_is_never_replaced():
    selection, _, verdict = compute_mock_verdict("IMRPhenomXHM", "unconverged")
    assert (selection.model.name, verdict.corrected.method) == ("IMRPhenomXHM", "unconverged")
    with pytest.raises(KeyError):
        compute_mock_verdict("IMRPhenomXHM", KeyError("ra"))
