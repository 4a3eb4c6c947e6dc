"""Widths that depend on a minor mode or a long tail must not vary with the random numbers."""

import numpy as np
import pytest
import sympy as sp
from check_stability import measure_stability

import gwlib
from gwlib.waveforms import ETA, VELOCITY

MODEL, ET_CE = gwlib.phenom_d(), gwlib.Network(["ET", "CE1"])
FIVE_SITES = gwlib.Network(["H1", "L1", "V1", "K1", "I1"], "o5")
NAMES = ("mass_1", "mass_2", "chi_1", "chi_2", "iota", "psi", "ra", "dec", "phi_0")


def make_source(*values, **parameters):
    return gwlib.Source(**dict(zip(NAMES, values, strict=True)), **parameters)


def run_sampler(model, network, source, seed, effective_samples=1000, **options):
    prior = gwlib.fitting_prior(model, network, source, **options)
    data = gwlib.simulate_data(model, network, source, prior)
    return gwlib.sample_posterior(model, data, prior, seed, effective_samples)


MINOR_MODE_SOURCE = make_source(19.4, 18.3, 0.252, -0.0951, 1.14, 0.96, 3.91, -0.78, 2.58, snr=15)


@pytest.mark.slow
def test_the_area_of_many_small_modes_is_stable_and_matches_the_posterior():
    source = make_source(11.8, 8.6, -0.355, 0.158, 1.58, 2.7, 0.14, 1.3, 2.21, snr=32.5)
    verdict = gwlib.fisher_verdict(MODEL, ET_CE, source.replace(snr=32.5 + 0.001 * np.arange(5)))
    areas = verdict.corrected.sky_area_90
    assert areas == pytest.approx(np.median(areas), rel=0.1)
    assert areas == pytest.approx(run_sampler(MODEL, ET_CE, source, 0).sky_area_90, rel=0.2)
    assert not verdict.safe["sky_area_90"].any()


@pytest.mark.slow
def test_a_faint_edge_on_source_converges_without_the_sampler():
    angles = 1.471, 2.247, 1.055, -0.858, 4.915
    source = make_source(22.182, 14.522, -0.175, -0.154, *angles, luminosity_distance=14242.46)
    corrected = gwlib.corrected_forecast(MODEL, ET_CE, source)
    expected = run_sampler(MODEL, ET_CE, source, 0, 500).summary().sigma
    assert corrected.method == "approximation"
    for name in ("chirp_mass", "luminosity_distance", "iota", "dec"):
        assert corrected.sigma[name] == pytest.approx(expected[name], rel=0.15)


def test_a_mode_with_a_thousandth_of_the_weight_sets_the_width():
    verdict = gwlib.fisher_verdict(
        MODEL, FIVE_SITES, MINOR_MODE_SOURCE.replace(snr=[14.999, 15, 15.001])
    )
    expected = run_sampler(MODEL, FIVE_SITES, MINOR_MODE_SOURCE, 0).summary().sigma["ra"]
    assert expected > 4 * verdict.fisher.sigma["ra"].max()
    assert verdict.corrected.sigma["ra"] == pytest.approx(expected, rel=0.15)
    assert list(verdict.cause["ra"]) == ["second sky mode"] * 3


@pytest.mark.slow
def test_the_posteriors_width_from_that_mode_is_the_same_for_every_seed():
    sigmas = [
        run_sampler(MODEL, FIVE_SITES, MINOR_MODE_SOURCE, seed).summary().sigma for seed in range(4)
    ]
    for sigma in sigmas:  # 1000 effective samples guarantee 4.5%
        assert dict(sigma) == pytest.approx(dict(sum(sigmas) / 4), rel=3 * 0.045)


@pytest.mark.slow
def test_the_inclination_from_et_alone_includes_the_nearly_face_on_modes():
    network = gwlib.Network("ET")
    source = make_source(41, 23.3, -0.27, -0.175, 2.56, 2.42, 2.16, 0.24, 5.75, snr=332)
    corrected = gwlib.corrected_forecast(MODEL, network, source)
    expected = run_sampler(MODEL, network, source, 0).summary().loc["iota"]
    assert corrected.low["iota"] < source["iota"] < corrected.high["iota"]
    assert corrected.sigma["iota"] == pytest.approx(expected.sigma, rel=0.1)


@pytest.mark.slow
def test_the_long_tail_of_a_weak_signals_tides_is_included():
    model, tides = gwlib.phenom_d_tidal(), {"lambda_1": 100, "lambda_2": 400}
    source = make_source(4.5, 3.6, 0.02, -0.01, 2.4, 1.4, 4.2, -0.5, 1, snr=13, **tides)
    corrected = gwlib.corrected_forecast(model, ET_CE, source)
    expected = run_sampler(model, ET_CE, source, 0, 500).summary().sigma["lambda_tilde"]
    assert corrected.method == "approximation"
    assert corrected.sigma["lambda_tilde"] == pytest.approx(expected, rel=0.12)


@pytest.mark.slow
def test_the_long_tail_of_a_dipole_term_is_not_overweighted():
    model = MODEL.extended("dipole", phase=-3 * sp.Symbol("dipole") / (224 * ETA * VELOCITY**7))
    network, ranges = gwlib.Network(noise_curve="aligo", f_low=20), {"dipole": (-0.01, 0.01)}
    source = make_source(1.4, 1.4, 0.1, -0.05, 1, 0.3, 1.2, 0.4, 0, snr=25, extra={"dipole": 0})
    prior = gwlib.fitting_prior(model, network, source, ranges=ranges)
    sigma = gwlib.corrected_forecast(model, network, source, prior).sigma["dipole"]
    expected = run_sampler(model, network, source, 1, ranges=ranges).summary().sigma["dipole"]
    assert sigma == pytest.approx(expected, rel=0.15)


@pytest.mark.slow
def test_a_source_that_only_the_earths_rotation_localises_uses_the_sampler():
    source = make_source(1.7, 1.35, 0, 0, 1, 0.4, 1.2, 0.5, 1, snr=200)
    assert gwlib.corrected_forecast(MODEL, gwlib.Network("ET"), source).method == "sampler"


@pytest.mark.slow
@pytest.mark.parametrize("network_name", ["HL", "HLV", "five_sites", "ET_CE"])
def test_random_sources_are_stable_under_a_small_change_of_snr(network_name):
    assert measure_stability(network_name, source_count=10, seed=0)["stable"] >= 0.9
