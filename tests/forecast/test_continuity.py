"""No internal switch moves a forecast: rotation threshold, node count, equal masses, band edge."""

import numpy as np
import pytest

import gwlib
from gwlib import Network, Source, fisher_forecast, fisher_matrix, linearity, second_order
from gwlib.detectors.rotation import TRANSITION_MASS_RATIO

ANGLES = {"iota": 1.1, "psi": 0.7, "ra": 4.0, "dec": 0.2}
NETWORKS = [["CE1"], ["H1", "L1"], ["ET"], ["ET", "CE1"], ["H1", "L1", "V1"]]
INTRINSIC = ["chirp_mass", "eta", "chi_1", "chi_2", "chi_eff", "mass_ratio"]
MAX_JUMP = 0.02


def build_sources(chirp_mass, **overrides):
    parameters = {"eta": 0.22, "chi_1": 0.3, "chi_2": -0.1, "snr": 30, **ANGLES} | overrides
    return Source(chirp_mass=chirp_mass, **parameters)


@pytest.mark.parametrize("sites", NETWORKS, ids=" ".join)
@pytest.mark.parametrize("mass_ratio", [1, 3.8, TRANSITION_MASS_RATIO])
def test_errors_are_continuous_across_the_rotation_threshold(sites, mass_ratio):
    network = Network(sites)
    sources = build_sources(
        network.heaviest_turning * mass_ratio * np.array([1 - 1e-12, 1 + 1e-12])
    )
    forecast = fisher_forecast(gwlib.phenom_d(), network, sources)
    for name in (*forecast.parameters, *INTRINSIC):
        # An angle that a still Earth leaves unconstrained diverges, so compare the inverses.
        below, above = 1 / forecast.sigma[name]
        assert above == pytest.approx(below, rel=MAX_JUMP, abs=1e-6), name
    np.testing.assert_allclose(*forecast.detector_snr, rtol=1e-5)
    np.testing.assert_allclose(network.snr(gwlib.phenom_d(), sources), forecast.detector_snr, 1e-9)


@pytest.mark.parametrize("site", ["CE1", "H1"])
def test_the_transition_is_gradual_for_one_site(site):
    # With long arms a still Earth has no null direction, and the transition's end is steeper.
    network = Network(site, arms="short")
    sources = build_sources(network.heaviest_turning * 1.002 ** np.arange(-10, 710))
    sigma = fisher_forecast(gwlib.phenom_d(), network, sources).sigma["chirp_mass"]
    assert np.abs(np.diff(np.log(sigma))).max() < MAX_JUMP


def test_the_fisher_matrix_passes_from_the_turning_one_to_the_still_one():
    sources = build_sources(Network("CE1").heaviest_turning * np.array([0.9, 4**0.95, 4.1]))
    sources = sources.replace(luminosity_distance=3000)
    auto, turning, still = (
        fisher_matrix(gwlib.phenom_d(), Network("CE1", earth=earth), sources)
        for earth in ("auto", "turning", "still")
    )
    still_weight = np.array([0, np.exp(-1), 1])[:, None, None]
    scale = np.sqrt(np.linalg.diagonal(auto)[:, None] * np.linalg.diagonal(auto)[..., None])
    expected = (1 - still_weight) * turning + still_weight * still
    np.testing.assert_allclose(auto / scale, expected / scale, rtol=0, atol=1e-9)


@pytest.mark.parametrize("mass_ratio", [1, 3.8, TRANSITION_MASS_RATIO])
def test_second_order_and_linearity_are_continuous_too(mass_ratio):
    model, network, names = gwlib.phenom_d(), Network("CE1"), ["chirp_mass", "eta", "phi_0", "psi"]
    masses = network.heaviest_turning * mass_ratio * np.array([1 - 1e-7, 1 + 1e-7])
    expansion = second_order(model, network, build_sources(masses), names)
    for term in expansion.variance_2.values():
        assert np.isfinite(term).all()
        assert term[1] == pytest.approx(term[0], rel=1e-4)
    log_r = linearity(model, network, build_sources(masses), points=5, parameters=names).log_r
    np.testing.assert_allclose(*log_r, rtol=1e-4)


def test_a_thin_sky_ellipse_keeps_its_area():
    # Towards a still Earth, the area that two sites give grows as 1 / sqrt(1 - w).
    network = Network(["H1", "L1"])
    exponents = 1 - np.array([1e-10, 1e-12])
    sources = build_sources(network.heaviest_turning * TRANSITION_MASS_RATIO**exponents)
    area = fisher_forecast(gwlib.phenom_d(), network, sources).sky_area_90
    assert area[1] / area[0] == pytest.approx(10, rel=1e-3)


@pytest.mark.parametrize("sites", NETWORKS, ids=" ".join)
def test_errors_do_not_depend_on_the_node_count(sites, monkeypatch):
    def compute_errors():
        sources = build_sources(np.geomspace(1, 200, 30))
        return list(fisher_forecast(gwlib.phenom_d(), Network(sites), sources).sigma.values())

    errors, build_nodes = compute_errors(), Network.build_quadrature
    monkeypatch.setattr(
        Network, "build_quadrature", lambda *arguments: build_nodes(*arguments, refine=4)
    )
    np.testing.assert_allclose(errors, compute_errors(), rtol=1e-3)


@pytest.mark.parametrize(
    ("model", "overrides"),
    [
        (gwlib.phenom_d(), {"chirp_mass": 20}),
        (gwlib.phenom_d_tidal(), {"chirp_mass": 1.2, "lambda_1": 400, "lambda_2": 400}),
    ],
    ids=["unequal spins", "tides"],
)
def test_only_the_error_of_eta_is_undefined_at_equal_masses(model, overrides):
    case = model, Network(), build_sources(eta=[0.25, 0.25 - 1e-12], **overrides)
    forecast = fisher_forecast(*case)
    is_eta = np.equal(forecast.parameters, "eta")
    expected = [is_eta[:, None] | is_eta, np.zeros((len(is_eta),) * 2, bool)]
    assert np.array_equal(np.isnan(forecast.covariance), expected)
    assert np.array_equal(np.isnan(fisher_matrix(*case)), expected)
    assert np.isnan(forecast.sigma["eta"]).tolist() == [True, False]
    assert np.isnan(forecast.correlation("ra", "eta")).tolist() == [True, False]
    assert not forecast.unconstrained["eta"].any()
    for name in {*forecast.parameters, *forecast.derived} - {"eta"}:
        assert forecast.sigma[name][0] == pytest.approx(forecast.sigma[name][1], rel=MAX_JUMP), name


def test_an_undefined_error_has_undefined_second_order_terms():
    case = gwlib.phenom_d(), Network(), build_sources(20, eta=0.25, snr=1e4)
    expansion = second_order(*case)
    for values in (expansion.bound, expansion.sigma, expansion.bias, expansion.negligible_snr()):
        assert [name for name, value in values.items() if np.isnan(value)] == ["eta"]
    assert not expansion.diverged["eta"]
    assert np.isfinite(linearity(*case, points=20, parameters=["eta", "phi_0"]).log_r).any()


@pytest.mark.parametrize("model", [gwlib.taylorf2(2, "energy_flux"), gwlib.phenom_d_tidal()])
@pytest.mark.parametrize("earth", ["auto", "turning"])
@pytest.mark.parametrize("distance", [{"snr": 20}, {"redshift": 0.1}])
def test_an_out_of_band_source_in_an_array_has_snr_zero(model, earth, distance):
    network = Network(earth=earth)
    sources = Source(total_mass=[[10, 9e4], [2e4, 3]], eta=0.2, **ANGLES, **distance)
    in_band = np.eye(2, dtype=bool)
    forecast, snr = fisher_forecast(model, network, sources), network.snr(model, sources)
    expected = fisher_forecast(model, network, sources.take(in_band))
    assert not snr[~in_band].any()
    assert not forecast.snr[~in_band].any()
    assert np.isposinf(forecast.sky_area_90[~in_band]).all()
    np.testing.assert_allclose(snr[in_band], expected.detector_snr, rtol=1e-9)
    for name in (*forecast.parameters, *forecast.derived):
        assert np.isposinf(forecast.sigma[name][~in_band]).all(), name
        np.testing.assert_allclose(forecast.sigma[name][in_band], expected.sigma[name], rtol=1e-7)


@pytest.mark.parametrize("total_mass", [[9e4, 10], [9e4]])
def test_an_out_of_band_source_has_no_expansion_and_is_not_linear(total_mass):
    sources = Source(total_mass=total_mass, eta=0.2, snr=1e4, **ANGLES)
    case = gwlib.taylorf2(cutoff="fixed"), Network(), sources
    expected = [mass == 10 for mass in total_mass]
    assert np.isfinite(second_order(*case).sigma["eta"]).tolist() == expected
    assert linearity(*case, points=20).passes.tolist() == expected
