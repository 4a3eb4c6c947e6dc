from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from check_fisher import TOLERANCE, build_hard_cases, compare_with_reference
from check_noise_files import compute_max_error

import gwlib
from gwlib import Network, Source, fisher_forecast, fisher_matrix, taylorf2
from gwlib.constants import SPEED_OF_LIGHT
from gwlib.detectors.sites import Site

GWFAST = pd.read_csv(Path(__file__).parents[1] / "reference/fisher_gwfast.csv", comment="#")
SOURCE = Source(mass_1=10, mass_2=5, luminosity_distance=30, iota=1.1, psi=0.7, ra=4, dec=0.2)
ANGLES = {"phi_0", "luminosity_distance", "iota", "psi"}


def compare_with_gwfast(network):
    forecast = fisher_forecast(taylorf2(), network, Source(**GWFAST.loc[:, :"dec"]))
    computed = pd.DataFrame(forecast.sigma).add_prefix("sigma_")
    computed = computed.assign(snr=forecast.snr, sky_area_90_deg2=forecast.sky_area_90)
    expected = GWFAST.loc[:, "snr":]
    return (computed[expected.columns] / expected - 1).abs().max(skipna=False)


def test_snr_and_errors_match_gwfast():
    assert (compare_with_gwfast(Network(noise_curve="iligo")).drop("sky_area_90_deg2") < 0.01).all()


def test_the_sky_area_matches_gwfast_on_its_spherical_earth(monkeypatch):
    # The area multiplies two errors, so the Earth's true shape moves it by up to 1.04%.
    radius = 6371e3 / SPEED_OF_LIGHT
    monkeypatch.setattr(
        Site, "compute_position", lambda site: radius * site._compute_local_axes()[2]
    )
    assert (compare_with_gwfast(Network(noise_curve="iligo")) < 0.01).all()


@pytest.mark.parametrize(
    ("case", "unconstrained"),
    [
        ("equal masses", set()),
        ("iota 0.1", set()),
        ("iota pi - 0.01", {"phi_0", "psi"}),
        ("iota 0", ANGLES),
        ("1e-06 from the north pole", set()),
        ("0 from the south pole", {"psi", "ra"}),
        ("near the blind spot", set()),
        ("two sites, known sky", set()),
        ("two sites, one nearly blind", ANGLES | {"geocent_time", "ra", "dec"}),
        ("one site, known sky", ANGLES),
        ("one site, priors", set()),
        ("face-on, priors", set()),
    ],
)
def test_errors_match_arbitrary_precision(case, unconstrained):
    error, free = compare_with_reference(build_hard_cases()[case])
    assert error < TOLERANCE
    assert set(free) == unconstrained


@pytest.mark.parametrize("waveform", [taylorf2(2, "energy_flux"), gwlib.phenom_a()])
def test_other_models_match_numerical_derivatives(waveform):
    network = Network(noise_curve={"H1": "aligo", "L1": "aligo", "V1": "advirgo"})
    assert compute_max_error(waveform, network, SOURCE, bins=5000) < 1e-4


def test_a_batch_equals_its_sources_and_survives_singular_ones():
    rng = np.random.default_rng(0)
    iota = rng.choice([0, 1, np.pi], (2, 300))
    sources = SOURCE.replace(total_mass=rng.uniform(2, 90, 300), eta=0.25, iota=iota, snr=12)
    batch = fisher_forecast(taylorf2(), Network(noise_curve="iligo"), sources)
    assert batch.snr == pytest.approx(12)
    assert not np.isnan(batch.covariance).any()
    assert (batch.unconstrained["iota"] == (iota != 1)).all()
    for index in [(0, 0), (0, 7), (1, 299)]:
        single = fisher_forecast(taylorf2(), Network(noise_curve="iligo"), sources.take(index))
        assert single.sigma == pytest.approx({k: v[index] for k, v in batch.sigma.items()})


def test_the_covariance_inverts_the_matrix_with_priors():
    arguments = (
        taylorf2(),
        Network(noise_curve="iligo"),
        SOURCE,
        ("psi", "total_mass", "eta", "phi_0"),
        {"eta": 1e-3},
    )
    forecast = fisher_forecast(*arguments)
    np.testing.assert_allclose(np.linalg.inv(fisher_matrix(*arguments)), forecast.covariance, 1e-6)
    sigma = np.sqrt(np.diag(forecast.covariance))
    expected = forecast.covariance[1, 2] / (sigma[1] * sigma[2])
    assert forecast.correlation("total_mass", "eta") == pytest.approx(expected)
    assert forecast.sky_area_90 is None


def test_total_mass_follows_from_chirp_mass_by_the_chain_rule():
    chirp = fisher_forecast(
        taylorf2(), Network(noise_curve="iligo"), SOURCE, ("chirp_mass", "eta", "phi_0")
    )
    total = fisher_forecast(
        taylorf2(), Network(noise_curve="iligo"), SOURCE, ("total_mass", "eta", "phi_0")
    )
    gradient = 15 * np.array([1 / SOURCE["chirp_mass"], -0.6 / SOURCE["eta"], 0])
    assert total.sigma["total_mass"] ** 2 == pytest.approx(gradient @ chirp.covariance @ gradient)


def test_an_snr_is_the_same_as_its_distance():
    placed = fisher_forecast(taylorf2(), Network(noise_curve="iligo"), SOURCE)
    scaled = fisher_forecast(
        taylorf2(), Network(noise_curve="iligo"), SOURCE.replace(snr=placed.snr)
    )
    assert scaled.sigma == pytest.approx(placed.sigma)


def test_two_sites_leave_the_sky_area_unconstrained():
    forecast = fisher_forecast(taylorf2(), Network(["H1", "L1"], "iligo"), SOURCE)
    assert forecast.sky_area_90 == np.inf
    assert forecast.correlation("ra", "dec") == 0


@pytest.mark.parametrize(
    ("parameters", "priors", "message"),
    [
        ({"eta": 0.2}, None, "not a mapping"),
        (None, ["eta"], "priors must map"),
        (None, {"iota": (0.6, 0.8)}, "one Gaussian width"),
        (None, {"tilt_1": 0.1}, "each of priors"),
        (["chirpmass"], None, "Did you mean 'chirp_mass'"),
        ([], None, "at least one parameter"),
        (["eta", "eta"], None, "each once"),
        (["chirp_mass", "total_mass"], None, "not both"),
        (["eta"], {"iota": 1}, "each of priors"),
        (["eta"], {"eta": 0}, "the prior on eta"),
    ],
)
def test_invalid_choices_are_rejected(parameters, priors, message):
    with pytest.raises(ValueError, match=message):
        fisher_forecast(taylorf2(), Network(noise_curve="iligo"), SOURCE, parameters, priors)


def test_the_biased_bound_is_the_covariance_of_a_linear_estimator():
    # The estimator (x + y, y / 2) of the means of x and y.
    bound = gwlib.biased_bound(np.diag([1.0, 4.0]), [[0, 1], [0, -0.5]])
    assert bound.tolist() == [[5, 2], [2, 1]]
