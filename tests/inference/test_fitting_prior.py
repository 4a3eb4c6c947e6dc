import numpy as np
import pytest

import gwlib

TIDAL, NETWORK = gwlib.phenom_d_tidal(), gwlib.Network(f_low=25)
MIXED = gwlib.Source(mass_1=3.6, mass_2=1.4, lambda_2=500, snr=25, iota=1.1, ra=4.0, dec=0.2)


@pytest.mark.parametrize(
    ("overrides", "max_spin", "max_lambda"),
    [
        ({}, (0.99, 0.05), (0, 5000)),
        ({"chi_1": 0.7}, (0.99, 0.05), (0, 5000)),
        ({"lambda_1": 20}, 0.05, 5000),
        ({"lambda_1": 20, "chi_1": -0.2}, (0.5, 0.05), 5000),
        ({"lambda_2": 0}, (0.99, 0.05), (0, 5000)),
        ({"lambda_2": 0, "mass_1": 10, "mass_2": 8}, 0.99, 0),
    ],
)
def test_each_body_gets_the_prior_of_its_kind(overrides, max_spin, max_lambda):
    prior = gwlib.fitting_prior(TIDAL, NETWORK, MIXED.replace(**overrides))
    assert prior.max_spin == pytest.approx(max_spin)
    assert prior.max_lambda == max_lambda


@pytest.mark.parametrize("name", ["chi_1", "chi_2"])
def test_widths_are_continuous_at_the_neutron_star_spin_limit(name):
    corrected = gwlib.corrected_forecast(TIDAL, NETWORK, MIXED.replace(**{name: [0.05, 0.0501]}))
    below, above = corrected.sigma["mass_1"]
    assert above == pytest.approx(below, rel=0.05)


@pytest.mark.slow
def test_a_black_hole_has_no_tide_in_the_forecast_or_in_either_sampler():
    corrected = gwlib.corrected_forecast(TIDAL, NETWORK, MIXED)
    assert (corrected.prior["chi_1_max"], corrected.prior["chi_2_max"]) == (0.99, 0.05)
    assert (corrected.prior["lambda_1_max"], corrected.sigma["lambda_1"]) == (0, 0)

    prior = gwlib.fitting_prior(TIDAL, NETWORK, MIXED)
    data = gwlib.simulate_data(TIDAL, NETWORK, MIXED, prior)
    sigma = gwlib.sample_posterior(TIDAL, data, prior, 0).summary().sigma
    assert sigma["lambda_1"] == 0
    for name in ("mass_1", "chi_1", "lambda_2"):
        assert corrected.sigma[name] == pytest.approx(sigma[name], rel=0.15)
    tempered, _ = gwlib.tempered_posterior(TIDAL, data, prior, MIXED, 0, 100)
    assert np.all(tempered.weighted.lambda_1 == 0)


def test_a_study_records_each_sources_prior():
    table = gwlib.forecast_study(TIDAL, NETWORK, MIXED.replace(lambda_1=[0, 20]), workers=1)
    assert table.prior_chi_1_max.tolist() == [0.99, 0.05]
    assert table.prior_lambda_1_max.tolist() == [0, 5000]


@pytest.mark.parametrize("key", ["tilt_1", "nonsense", "lambda_1"])
def test_a_range_that_the_waveform_does_not_use_is_rejected(key):
    model, ranges = gwlib.phenom_d(), {key: (0.65, 0.75)}
    source = gwlib.Source(mass_1=10, mass_2=5, luminosity_distance=30)
    prior = gwlib.Prior(ranges=ranges)
    data = gwlib.simulate_data(model, NETWORK, source, gwlib.Prior())
    for call in (
        lambda: gwlib.fitting_prior(model, NETWORK, source, ranges=ranges),
        lambda: gwlib.corrected_forecast(model, NETWORK, source, ranges=ranges),
        lambda: gwlib.fisher_verdict(model, NETWORK, source, prior),
        lambda: gwlib.forecast_study(model, NETWORK, source.replace(iota=[0, 1]), ranges=ranges),
        lambda: gwlib.sample_posterior(model, data, prior, 0),
        lambda: gwlib.tempered_posterior(model, data, prior, source, 0),
        lambda: gwlib.injection_study(model, NETWORK, source.replace(iota=[0, 1]), prior, seed=0),
        lambda: prior.draw(1, 0, model.parameters),
    ):
        with pytest.raises(ValueError, match=f"ranges.*{key}"):
            call()


def test_an_unknown_option_is_rejected_even_if_it_is_none():
    with pytest.raises(ValueError, match="Did you mean 'max_spin'"):
        gwlib.fitting_prior(TIDAL, NETWORK, MIXED, max_spn=None)
