"""The response of long arms, beside the independent one of `check_arm_length.py`."""

import numpy as np
import pytest
from check_arm_length import (
    BINARY,
    F_HIGH,
    F_LOW,
    compare_with_gwlib,
    compute_arm_transfer,
    compute_errors,
)

import gwlib
from gwlib import Network
from gwlib.detectors import arms

ANGLES = {"iota": 1, "psi": 0.4, "ra": 1, "dec": 0.3}
CUSTOM = gwlib.Site(0.707, 0.164, 0, (1.571, 0))


@pytest.mark.parametrize("cosine", [-1, -0.7, 0, 0.4])
@pytest.mark.parametrize("cycles", [0.01, 0.3, 1.7])
def test_the_transfer_function_is_the_mean_over_the_round_trip(cycles, cosine):
    time = (np.arange(20_000) + 0.5) / 10_000 - 2  # in units of the arm's light travel time
    distance = 1 - np.abs(time + 1)
    phasor = np.exp(2j * np.pi * cycles * (time + cosine * distance))
    assert compute_arm_transfer(cycles, cosine) == pytest.approx(phasor.mean(), rel=1e-5)
    scale = np.exp(2j * np.pi * cycles) / abs(compute_arm_transfer(cycles, arms.REFERENCE_COSINE))
    expected = [scale * (phasor * (2j * np.pi * cycles * distance) ** k).mean() for k in range(5)]
    computed = arms.compute_arm_transfer(np.array([cycles]), np.array([cosine]), order=4)
    np.testing.assert_allclose(np.ravel(computed), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("sites", "model", "length_factor"),
    [(["ET", "CE1"], "short", 0), (["ET", "CE1"], "auto", 1), (["CE1"], "auto", 1)],
)
def test_errors_match_the_independent_response(sites, model, length_factor):
    network = Network(sites, f_low=F_LOW, f_high=F_HIGH, earth="turning", arms=model)
    source = gwlib.Source(**BINARY, **ANGLES)
    errors = compute_errors(network, source, length_factor)
    assert compare_with_gwlib(network, source, errors) < 1e-3


@pytest.mark.parametrize(
    ("sites", "curve", "expected"),
    [
        (["CE1", "H1", "V1"], None, (4e4, 4e3, 3e3)),
        (["CE1", "H1"], ["ce_20km", "ce_40km"], (2e4, 4e4)),
        (["ET_Saxony", "ET_Sardinia_L"], None, (1e4, 1e4, 1e4, 1.5e4)),
        (CUSTOM, "et_15km", (1.5e4,)),
        (CUSTOM, "aligo", (0,)),
        (CUSTOM._replace(arm_length=3e4), "et_15km", (3e4,)),
        (
            [{"latitude": 0, "longitude": 0, "azimuths": [0, 1], "arm_length": "2e4"}],
            "aligo",
            (2e4,),
        ),
    ],
)
def test_the_arm_length_follows_the_site_and_its_curve(sites, curve, expected):
    assert Network(sites, curve).arm_lengths == expected


@pytest.mark.parametrize("site", ["ET", "ET_Sardinia"])
@pytest.mark.parametrize("curve", ["et_10km", "et_15km"])
def test_each_arm_of_a_triangle_ends_at_a_vertex(site, curve):
    geometry = Network(site, curve).geometry
    vertices = geometry.positions * gwlib.constants.SPEED_OF_LIGHT
    ends = vertices[:, None] + geometry.arms * geometry.arm_lengths[:, None, None]
    assert np.linalg.norm(ends[:, :, None] - vertices, axis=-1).min(axis=2).max() < 100  # m


@pytest.mark.parametrize(
    ("site", "options", "message"),
    [
        ("CE1", {"arms": "medium"}, "arms"),
        (CUSTOM, {"arms": "long"}, "needs the arm_length of X1"),
        (CUSTOM._replace(arm_length=40), {}, "the arm_length of X1"),
        (CUSTOM._replace(arm_length=(1e4, 2e4)), {}, "one number"),
    ],
)
def test_invalid_arms_are_rejected(site, options, message):
    with pytest.raises(ValueError, match=message):
        Network(site, "aligo", **options)


def test_auto_depends_on_the_sites_that_observe():
    network, masses = Network(["ET", "CE1", "H1"]), {"chirp_mass": [1.2, 30]}
    assert network.has_long_arms(masses).tolist() == [True, False]
    for names in (["CE1"], ["E1", "E2", "E3"], ["E1", "CE1", "H1"]):
        assert network.select_sites(names).has_long_arms(masses).all()
    assert not network.select_sites(["H1"]).has_long_arms(masses).any()


def test_each_source_of_an_array_has_its_own_arms():
    model, masses = gwlib.phenom_d(), np.array([30, 2, 12, 7, 100])
    sources = gwlib.Source(chirp_mass=masses, eta=0.2, luminosity_distance=500, **ANGLES)
    networks = [Network(["ET", "CE1"], arms=name) for name in ("auto", "long", "short")]
    for compute in (
        lambda network: gwlib.fisher_forecast(model, network, sources).sky_area_90,
        lambda network: network.snr(model, sources)[:, 3],
        lambda network: network.strain(model, sources, np.array([30.0]))[:, 3, 0],
    ):
        auto, long, short = map(compute, networks)
        np.testing.assert_allclose(auto, np.where(masses < 8, long, short), rtol=1e-8)
        assert (np.abs(long / short - 1) > 1e-6).all()


@pytest.mark.parametrize("earth", ["still", "turning"])
def test_the_fast_likelihood_matches_the_direct_sum_across_the_sky(earth):
    model, network = gwlib.phenom_d(), Network("CE1", f_low=10, earth=earth)
    source = network.place(model, gwlib.Source(mass_1=12, mass_2=8, snr=100, **ANGLES))
    data = gwlib.simulate_data(
        model, network, source, gwlib.fitting_prior(model, network, source), 0
    )
    templates = source.replace(ra=[1, 1.01, 2, 4], iota=[1, 1, 2, 3])
    expected = gwlib.direct_log_likelihood(model, data, templates)
    np.testing.assert_allclose(gwlib.log_likelihood(model, data, templates), expected, atol=0.01)
