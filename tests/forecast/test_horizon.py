"""Horizons, against a search over all angles with `Network.snr`."""

import numpy as np
import pytest
from scipy.optimize import minimize

import gwlib
from gwlib.waveforms import REDSHIFT

MODEL = gwlib.phenom_d()


def search_max_snr(model, network, draw_count, **parameters):
    """Return the largest SNR from random angles, the best of which are then optimised."""
    names = ["ra", "psi", "phase", "dec", "theta_jn", *(["phi_jl"] if model.precessing else [])]

    def compute_snr(values):
        angles = dict(zip(names, values % (2 * np.pi), strict=True))
        angles["dec"] = np.arcsin(np.sin(angles["dec"]))
        angles["theta_jn"] = np.arccos(np.cos(angles["theta_jn"]))
        return np.linalg.norm(network.snr(model, gwlib.Source(**parameters, **angles)), axis=-1)

    draws = np.random.default_rng(0).uniform(0, 2 * np.pi, (len(names), draw_count))
    starts = draws.T[np.argsort(-compute_snr(draws))[:3]]
    return max(-minimize(lambda x: -compute_snr(x), start, tol=1e-3).fun for start in starts)


@pytest.mark.parametrize(("site", "mass", "expected"), [("H1", 30, 1.144), ("CE1", 1.4, 8.41)])
def test_one_site_matches_a_calculation_with_lalsuite(site, mass, expected):
    masses = {"mass_1_source": mass, "mass_2_source": mass}
    horizon = gwlib.compute_horizon(MODEL, gwlib.Network(site), **masses)
    assert horizon == pytest.approx(expected, rel=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sites", "options", "masses", "bodies"),
    [
        ("phenom_d", ["H1", "V1", "K1"], {}, (30, 10), {"chi_1": 0.7}),
        ("phenom_d_tidal", ["ET"], {"time_before_merger": 3600}, (1.3, 1.5), {"lambda_1": 600}),
        ("IMRPhenomXHM", ["H1", "L1", "V1"], {}, (600, 100), {}),
        ("IMRPhenomXPHM", ["H1"], {}, (150, 30), {"a_1": 0.8, "tilt_1": 1.3}),
    ],
)
def test_the_best_angles_reach_the_threshold_at_the_horizon(name, sites, options, masses, bodies):
    model, network = gwlib.named_waveform(name), gwlib.Network(sites, **options)
    parameters = {"mass_1_source": masses[0], "mass_2_source": masses[1], **bodies}
    redshift = gwlib.compute_horizon(model, network, snr_threshold=10, **parameters)
    snr = search_max_snr(model, network, 200, redshift=redshift, **parameters)
    assert snr == pytest.approx(10, rel=2e-3)


def test_the_horizon_is_the_last_crossing_even_of_a_narrow_peak():
    network, masses = (
        gwlib.Network("V1", "et_d", 20, f_high=22, earth="still"),
        {"mass_1_source": 1, "mass_2_source": 1},
    )
    redshifts = np.geomspace(1, 1000, 3000)
    overhead = {"ra": 0.18333805213, "dec": 0.76151183984}
    snr = network.snr(MODEL, gwlib.Source(redshift=redshifts, **masses, **overhead))[:, 0]
    (*_, peak) = np.flatnonzero((snr[1:-1] > snr[:-2]) & (snr[1:-1] > snr[2:])) + 1
    for threshold in snr[peak] * np.array([0.97, 0.998, 1.01]):
        horizon = gwlib.compute_horizon(MODEL, network, snr_threshold=threshold, **masses)
        assert horizon == pytest.approx(redshifts[snr >= threshold].max(), rel=0.01)


@pytest.mark.slow
def test_a_model_may_depend_on_the_redshift():
    damped, network = MODEL.extended("Damped", amplitude=1 / (1 + REDSHIFT)), gwlib.Network("H1")
    masses = {"mass_1_source": 30, "mass_2_source": 30}
    redshift = gwlib.compute_horizon(damped, network, **masses)
    expected = gwlib.compute_horizon(MODEL, network, snr_threshold=8 * (1 + redshift), **masses)
    assert redshift == pytest.approx(expected, rel=1e-4)


def test_arrays_broadcast_and_limits_are_zero_and_infinity():
    network = gwlib.Network()
    horizon = gwlib.compute_horizon(
        MODEL, network, mass_1_source=[[30], [1e4]], mass_2_source=[9, 30]
    )
    assert horizon.shape == (2, 2)
    assert horizon[1].tolist() == [0, 0]
    single = gwlib.compute_horizon(MODEL, network, mass_1_source=9, mass_2_source=30)
    assert horizon[0, 0] == pytest.approx(single, rel=1e-4)
    light = {"mass_1_source": 0.5, "mass_2_source": 0.5, "snr_threshold": 1e-4}
    assert gwlib.compute_horizon(MODEL, network, **light) == np.inf


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"snr_threshold": 0}, "snr_threshold must be between"),
        ({"snr_threshold": [8, 9]}, "snr_threshold must be one number"),
        ({"iota": 1}, "a spin or tide of compute_horizon"),
        ({"lambda_1": 300}, "lambda_1"),
        ({"mass_2_source": -1}, "mass_2_source must be between"),
    ],
)
def test_invalid_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        gwlib.compute_horizon(
            MODEL, gwlib.Network(), **{"mass_1_source": 10, "mass_2_source": 5} | arguments
        )
