"""A waveform's own terms in the distance and the redshift."""

import numpy as np
import pytest
import sympy as sp

import gwlib
from gwlib.waveforms import DISTANCE, FREQUENCY, REDSHIFT

STRENGTH = sp.Symbol("strength")
MODEL = gwlib.taylorf2(2, cutoff="fixed").extended(
    "Dispersive",
    phase=STRENGTH * DISTANCE / ((1 + REDSHIFT) * FREQUENCY),
    amplitude=(1 + REDSHIFT) ** -STRENGTH,
)
NETWORK = gwlib.Network(noise_curve="aligo", f_low=30)
ANGLES = {"iota": 1.1, "psi": 0.7, "ra": 4.0, "dec": 0.2, "phi_0": 1.0, "geocent_time": 0.0}
VALUES = {"chirp_mass": 12.0, "eta": 0.2, "luminosity_distance": 2000.0, "strength": 0.5} | ANGLES


def build_source(cosmology="Planck15", **changes):
    values = VALUES | changes
    return gwlib.Source(extra={"strength": values.pop("strength")}, cosmology=cosmology, **values)


@pytest.mark.parametrize(("earth", "cosmology"), [("still", "Planck15"), ("turning", "WMAP1")])
def test_the_fisher_matrix_matches_finite_differences_of_the_strain(earth, cosmology):
    network = gwlib.Network(noise_curve="aligo", f_low=30, earth=earth)
    source = build_source(cosmology)
    edges = np.linspace(30, MODEL.ends(source).item(), 4001)
    frequency = (edges[1:] + edges[:-1]) / 2
    weight = np.sqrt(4 * np.diff(edges) / network.compute_psd(frequency))
    forecast = gwlib.fisher_forecast(MODEL, network, source)
    rows = []
    for name in forecast.parameters:
        step = 1e-7 * (VALUES[name] or 1)
        sources = build_source(cosmology, **{name: VALUES[name] + np.array([step, -step])})
        after, before = network.strain(MODEL, sources, frequency)
        rows.append((weight * (after - before) / (2 * step)).ravel())
    expected = (np.conj(rows) @ np.transpose(rows)).real
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    actual = gwlib.fisher_matrix(MODEL, network, source)
    assert actual / scale == pytest.approx(expected / scale, abs=1e-5)
    expected_sigma = np.sqrt(np.diagonal(np.linalg.inv(expected / scale) / scale))
    sigma = [forecast.sigma[name] for name in forecast.parameters]
    assert sigma == pytest.approx(expected_sigma, rel=1e-3)
    assert network.snr(MODEL, source) == pytest.approx(forecast.detector_snr)


def test_a_term_of_zero_strength_changes_no_error():
    source = build_source(strength=0, eta=[0.2, 0.25])
    actual = gwlib.fisher_forecast(MODEL, NETWORK, source, fixed=["strength"]).to_dataframe()
    plain_model = gwlib.taylorf2(2, cutoff="fixed")
    expected = gwlib.fisher_forecast(plain_model, NETWORK, source.replace(extra={})).to_dataframe()
    assert actual["sigma"].to_numpy() == pytest.approx(expected["sigma"].to_numpy(), rel=1e-4)


def test_a_symbol_with_the_distances_name_is_the_distance():
    first, second = (
        gwlib.taylorf2().extended("Delayed", phase=STRENGTH * distance / FREQUENCY)
        for distance in (DISTANCE, sp.Symbol("luminosity_distance"))
    )
    actual, expected = (gwlib.fisher_matrix(x, NETWORK, build_source()) for x in (second, first))
    assert actual == pytest.approx(expected)


def test_a_source_with_an_snr_is_refused():
    with pytest.raises(ValueError, match="not an snr"):
        gwlib.fisher_forecast(MODEL, NETWORK, build_source().replace(snr=20))


@pytest.mark.parametrize(
    "compute",
    [
        gwlib.corrected_forecast,
        gwlib.fisher_verdict,
        gwlib.fitting_prior,
        gwlib.second_order,
        gwlib.linearity,
        lambda *case: gwlib.simulate_data(*case, gwlib.Prior()),
        lambda model, *_: gwlib.sample_posterior(model, None, gwlib.Prior(), 0),
        lambda model, _, source: gwlib.log_likelihood(model, None, source),
    ],
)
def test_methods_that_scale_by_the_distance_refuse_the_model(compute):
    with pytest.raises(ValueError, match="distance only scales the signal"):
        compute(MODEL, NETWORK, build_source())
