import numpy as np
import pytest

import gwlib
from gwlib import Network, Source, fisher_forecast, fisher_matrix

ANGLES = {"iota": 1.1, "psi": 0.7, "ra": 4.0, "dec": 0.2}
HEAVY = (
    gwlib.phenom_a(),
    Network(noise_curve="aligo", f_low=20),
    Source(mass_1=40, mass_2=15, snr=25, **ANGLES),
)


def test_a_broad_prior_on_the_phase_does_not_constrain_the_masses():
    plain = fisher_forecast(*HEAVY).sigma
    sigma = fisher_forecast(*HEAVY, priors={"phi_0": 3}).sigma
    assert sigma["eta"] == pytest.approx(plain["eta"], rel=1e-6)
    assert fisher_forecast(*HEAVY, priors={"phi_0": 3}, wrap=False).sigma["eta"] < plain["eta"] / 8


@pytest.mark.parametrize("snr", [100, 250, 400, 3000])
@pytest.mark.parametrize("width", [0.1, 1.5])
def test_the_errors_are_those_of_the_likelihood_times_a_wrapped_prior(snr, width):
    case = *HEAVY[:2], HEAVY[2].replace(snr=snr)
    plain = fisher_forecast(*case)
    phase_sigma = plain.sigma["phi_0"]
    phase = np.linspace(-9 * phase_sigma, 9 * phase_sigma, 20_001)
    copies = phase - 2 * np.pi * np.arange(-30, 31)[:, None]
    density = np.exp(-((phase / phase_sigma) ** 2) / 2) * np.exp(-((copies / width) ** 2) / 2).sum(
        axis=0
    )
    variance_ratio = 1 - plain.correlation("eta", "phi_0") ** 2 * (
        1 - density @ phase**2 / density.sum() / phase_sigma**2
    )
    forecast = fisher_forecast(*case, priors={"phi_0": width})
    assert forecast.sigma["eta"] == pytest.approx(
        plain.sigma["eta"] * np.sqrt(variance_ratio), rel=1e-5
    )
    assert forecast.sigma["phi_0"] <= width
    matrix = fisher_matrix(*case, priors={"phi_0": width})
    np.testing.assert_allclose(np.diag(np.linalg.inv(matrix)), np.diag(forecast.covariance), 1e-4)


def test_face_on_the_polarisation_angle_wraps_like_the_phase():
    case = *HEAVY[:2], HEAVY[2].replace(iota=0), ("chirp_mass", "eta", "geocent_time", "psi")
    sigma = fisher_forecast(*case, priors={"psi": 1}).sigma["eta"]
    assert sigma == pytest.approx(fisher_forecast(*case).sigma["eta"], rel=1e-6)


def test_priors_shrink_vallisneris_surface():
    source = HEAVY[2].replace(chi_1=0.3, snr=60)
    case = gwlib.phenom_d(), HEAVY[1], source, 0, 200
    loose = gwlib.linearity(*case)
    tight = gwlib.linearity(*case, priors={"chi_1": 1e-3, "chi_2": 1e-3, "eta": 1e-4})
    assert np.median(tight.log_r) < np.median(loose.log_r) / 10


@pytest.mark.parametrize("iota", [0, 1e-6, 0.1, 1.1])
@pytest.mark.parametrize("width", [1e-9, 0.3, 30])
@pytest.mark.parametrize("sites", ["H1", ("H1", "L1", "V1")])
def test_a_wrapped_prior_lies_between_none_and_an_unwrapped_one(iota, width, sites):
    sources = HEAVY[2].replace(iota=iota, snr=[25, 300, 1e4])
    case, priors = (HEAVY[0], Network(sites, "aligo", 20), sources), {"phi_0": width}
    none, wrapped, unwrapped = (
        np.array([*fisher_forecast(*case, **options).sigma.values()])
        for options in ({}, {"priors": priors}, {"priors": priors, "wrap": False})
    )
    assert (unwrapped <= wrapped * (1 + 1e-12)).all()  # a derived error has its own rounding
    assert (wrapped <= none * (1 + 1e-6)).all()
