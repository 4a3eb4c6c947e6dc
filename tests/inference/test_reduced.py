import numpy as np
import pytest

import gwlib

NETWORK = gwlib.Network(noise_curve="iligo")
SOURCE = gwlib.Source(chirp_mass=6.257, eta=0.169, phi_0=5.32, snr=50)
FREE_PARAMETERS = ("chirp_mass", "eta", "phi_0")


def simulate_source(cutoff, rng):
    model = gwlib.taylorf2(2, "energy_flux", cutoff)
    source = NETWORK.place(model, SOURCE)
    prior = gwlib.fitting_prior(model, NETWORK, source)
    return model, gwlib.simulate_data(model, NETWORK, source, prior, rng), source


@pytest.mark.parametrize("parameter_count", [2, 3])
def test_a_fixed_band_gives_the_fisher_widths(parameter_count):
    model, data, source = simulate_source("fixed", None)
    moments = gwlib.reduced_posterior(model, data, source, parameter_count == 3)
    fisher = gwlib.fisher_forecast(model, NETWORK, source, FREE_PARAMETERS[:parameter_count])
    expected = {name: fisher.sigma[name] for name in fisher.parameters}
    actual = {name: sigma for name, (_, sigma) in moments.items()}
    assert actual == pytest.approx(expected, rel=0.01)


def test_moments_with_noise_and_a_cutoff_match_a_three_dimensional_grid():
    model, data, source = simulate_source("template", 3)
    covariance = gwlib.fisher_forecast(model, NETWORK, source, FREE_PARAMETERS).covariance
    axes = np.linspace(-5, 5, 201), *[np.linspace(-5, 5, 15)] * 2
    offsets = np.linalg.cholesky(covariance) @ np.reshape(np.meshgrid(*axes), (3, -1))
    grid = {name: source[name] + row for name, row in zip(FREE_PARAMETERS, offsets, strict=True)}
    log_likelihood = gwlib.log_likelihood(model, data, {**source, **grid})
    weight = np.exp(log_likelihood - log_likelihood.max())
    for name, (mean, sigma) in gwlib.reduced_posterior(model, data, source, True).items():
        assert sigma == pytest.approx(
            np.sqrt(np.cov(grid[name], aweights=weight, ddof=0)), rel=0.03
        )
        assert mean == pytest.approx(np.average(grid[name], weights=weight), abs=0.05 * sigma)


def test_an_undefined_error_of_eta_is_rejected():
    model, source = gwlib.phenom_d(), gwlib.Source(mass_1=8, mass_2=8, chi_1=0.3, snr=30)
    data = gwlib.simulate_data(model, NETWORK, source, gwlib.fitting_prior(model, NETWORK, source))
    with pytest.raises(ValueError, match="undefined at these equal masses"):
        gwlib.reduced_posterior(model, data, source, free_phase=True)
