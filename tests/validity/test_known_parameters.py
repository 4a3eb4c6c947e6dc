"""The arguments `fixed`, `priors` and `ranges`."""

import numpy as np
import pytest

import gwlib

MODEL, NETWORK = gwlib.phenom_d(), gwlib.Network(f_low=20)
LOUD = gwlib.Source(
    mass_1=30, mass_2=12, chi_1=0.3, snr=400, iota=1.1, psi=0.7, ra=4, dec=0.2, phi_0=1
)
SKY = ["ra", "dec"]


def build_data_and_prior(source):
    prior = gwlib.fitting_prior(MODEL, NETWORK, source)
    return gwlib.simulate_data(MODEL, NETWORK, source, prior, even=False), prior


def test_fisher_leaves_out_what_is_fixed_and_warns_of_a_range():
    free = [name for name in (*gwlib.PARAMETERS, "chi_1", "chi_2") if name not in SKY]
    expected = gwlib.fisher_forecast(MODEL, NETWORK, LOUD, free, {"iota": 0.01})
    with pytest.warns(UserWarning, match="cannot use a range.*psi"):
        forecast = gwlib.fisher_forecast(
            MODEL, NETWORK, LOUD, fixed=SKY, priors={"theta_jn": 0.01}, ranges={"psi": (0, 1)}
        )
    assert forecast.covariance == pytest.approx(expected.covariance)


@pytest.mark.slow
@pytest.mark.parametrize(
    "known",
    [
        {"fixed": ["chi_2", *SKY]},
        {"fixed": ["chi_2", "luminosity_distance", "eta"]},
        {"fixed": ["chi_2", "psi", "geocent_time"]},
        {"fixed": ["chi_2", "phi_0", "iota"]},
        {"fixed": ["chi_2"], "priors": {"psi": 1e-3, "luminosity_distance": 0.1, "eta": 1e-4}},
    ],
)
def test_a_loud_posterior_has_the_widths_of_fisher(known):
    data, prior = build_data_and_prior(LOUD)
    posterior = gwlib.sample_posterior(MODEL, data, prior, 0, 1000, **known)
    fisher = gwlib.fisher_forecast(MODEL, NETWORK, LOUD, **known)
    sigma = posterior.summary(fisher.parameters).sigma
    assert sigma.to_dict() == pytest.approx({x: fisher.sigma[x] for x in sigma.index}, rel=0.1)
    for name in known["fixed"]:
        assert posterior.weighted[name].to_numpy() == pytest.approx(data.source[name])


@pytest.mark.slow
def test_a_range_is_flat_and_equals_a_reweighted_posterior():
    data, prior = build_data_and_prior(LOUD.replace(snr=20, iota=0.5))
    free = gwlib.sample_posterior(MODEL, data, prior, 0, 4000).weighted
    weight = free.weight * free.iota.between(0.1, 0.9) / np.sin(free.iota)
    posterior = gwlib.sample_posterior(MODEL, data, prior, 0, 2000, ranges={"theta_jn": (0.1, 0.9)})
    for name, row in posterior.summary(["iota", "luminosity_distance"]).iterrows():
        assert row["mean"] == pytest.approx(
            np.average(free[name], weights=weight), abs=0.12 * row.sigma
        )


@pytest.mark.slow
def test_a_siren_has_the_distance_error_of_a_direct_integral():
    source = gwlib.Source(
        mass_1=1.5, mass_2=1.3, lambda_1=300, lambda_2=600, luminosity_distance=100, iota=0.5,
        psi=0.7, ra=4.0, dec=0.2,
    )  # fmt: skip
    model = gwlib.phenom_d_tidal()
    verdict = gwlib.fisher_verdict(model, NETWORK, source, fixed=SKY)
    # With the sky known, the likelihood depends on the rest through each site's response factor.
    axes = np.linspace(40, 150, 45), np.linspace(0.02, 1.6, 40), *[np.arange(64) * np.pi / 64] * 2
    distance, iota, psi, phase = np.meshgrid(*axes, indexing="ij", sparse=True)
    (factor,), _ = NETWORK.compute_response(source)
    (plus,), (cross,), _ = NETWORK.antenna(source.replace(psi=0))
    log_weight = np.log(distance**2 * np.sin(iota))
    for site, snr in enumerate(NETWORK.snr(model, source)):
        pattern = (plus[site] + 1j * cross[site]) * np.exp(-1j * psi)  # psi here is twice the angle
        response = pattern.real * (1 + np.cos(iota) ** 2) / 2 - 1j * pattern.imag * np.cos(iota)
        ratio = response * np.exp(2j * phase) / distance / factor[site]
        log_weight = log_weight - snr**2 * np.abs(ratio - 1) ** 2 / 2
    weight = np.exp(log_weight).sum(axis=(1, 2, 3))
    expected = np.sqrt(np.cov(axes[0], aweights=weight, bias=True))
    assert verdict.corrected.sigma["luminosity_distance"] == pytest.approx(expected, rel=0.12)
    assert not verdict.safe["luminosity_distance"]
    assert "ra" not in verdict.safe


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"fixed": ["rA", "dec"]}, "Did you mean 'ra'"),
        ({"fixed": ["ra"]}, "only be fixed together"),
        ({"fixed": {"ra": 4}}, "list of names"),
        ({"fixed": ["iota"], "priors": {"iota": 0.1}}, "each of priors"),
        ({"priors": {"iota": 0}}, "the prior on iota"),
        ({"ranges": {"iota": (0.1, 0.2)}}, "iota must be inside its range"),
        ({"ranges": {"iota": (1.2, 1.0)}}, "two increasing numbers"),
        ({"ranges": [0, 1]}, "ranges must map"),
    ],
)
def test_bad_arguments_name_their_cause(known, message):
    with pytest.raises(ValueError, match=message):
        gwlib.corrected_forecast(MODEL, NETWORK, LOUD, **known)


@pytest.mark.slow
def test_an_abrupt_end_is_refused():
    with pytest.raises(ValueError, match="does not end abruptly"):
        gwlib.corrected_forecast(
            gwlib.taylorf2(), NETWORK, LOUD.replace(chi_1=0, snr=20), fixed=SKY
        )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_likelihood_in_noise_matches_the_direct_sum_when_the_band_starts_low(seed):
    network = gwlib.Network(f_low=10)
    source = gwlib.Source(mass_1=36, mass_2=29, snr=24, iota=1.1, ra=4, dec=0.2)
    prior, rng = gwlib.fitting_prior(MODEL, network, source), np.random.default_rng(seed)
    data = gwlib.simulate_data(MODEL, network, source, prior, rng)
    samples = gwlib.sample_posterior(MODEL, data, prior, rng, 200, fixed=SKY).weighted
    point = {name: column.to_numpy() for name, column in samples.nlargest(20, "weight").items()}
    expected = gwlib.direct_log_likelihood(MODEL, data, point)
    assert point["log_likelihood"] == pytest.approx(expected, abs=0.01)
