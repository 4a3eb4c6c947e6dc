"""With long arms, both coherent scores give their samples the likelihood of the direct sum."""

import numpy as np
import pytest

import gwlib
from gwlib.binaries.source import stack_columns
from gwlib.inference.extrinsic.coherent_score import CoherentScore
from gwlib.inference.extrinsic.harmonic_score import HarmonicScore
from gwlib.inference.extrinsic.scoring import compute_template_series
from gwlib.inference.extrinsic.sky_adaptation import anneal_sky_proposal
from gwlib.inference.likelihood.harmonic_filter import HarmonicFilter
from gwlib.inference.likelihood.heterodyne import ArrivalWindow
from gwlib.inference.sky import SkyFrame

SOURCE = gwlib.Source(mass_1=20, mass_2=9, snr=200, iota=1.1, psi=0.7, ra=4, dec=0.2)
SAMPLE_COUNT = 6
TOLERANCE = 0.3  # in ln L, whose peak is 20,000


def simulate(model, earth):
    network = gwlib.Network("CE1", f_low=12, earth=earth)
    prior = gwlib.fitting_prior(model, network, SOURCE)
    data = gwlib.simulate_data(model, network, SOURCE, prior, rng=0)
    return data, (data, prior, SkyFrame.from_network(network, data.site_snr), data.snr)


def check_best_samples(model, data, draws, log_weight, offset=0.0):
    best = log_weight[0].argsort()[-SAMPLE_COUNT:]
    point = {name: values[0, best] for name, values in draws.items()}
    computed = point.pop("log_likelihood") + offset
    templates = {name: np.full(SAMPLE_COUNT, value) for name, value in data.source.items()} | point
    expected = gwlib.direct_log_likelihood(model, data, templates)
    np.testing.assert_allclose(computed, expected, rtol=0, atol=TOLERANCE)
    assert expected.min() > data.snr**2 / 2 - 4 * data.snr


@pytest.mark.slow
@pytest.mark.parametrize("earth", ["still", "turning"])
def test_one_harmonic(earth):
    model, rng = gwlib.phenom_d(), np.random.default_rng(0)
    data, arguments = simulate(model, earth)
    window = ArrivalWindow(data.network.compute_response(data.source)[1][0], 0.003)
    templates = stack_columns(data.source, model.parameters)
    series = compute_template_series(model, data, templates, window, data.snr)
    score = anneal_sky_proposal(CoherentScore(*arguments), series, rng)
    samples, _ = score.sample_extrinsic(series, 200, 200, rng)
    check_best_samples(model, data, samples.to_parameters(data.gmst, rng), samples.log_weight)


@pytest.mark.slow
def test_several_harmonics():
    pytest.importorskip("lalsimulation")
    model, rng = gwlib.named_waveform("IMRPhenomXHM"), np.random.default_rng(0)
    data, arguments = simulate(model, "still")
    filters = HarmonicFilter(model, data)
    series = filters.compute_series(next(data.source.iter_batches(1))[1])
    samples = anneal_sky_proposal(HarmonicScore(*arguments), series, rng).sample_sky(
        series, 200, rng
    )
    draws = samples.to_parameters(data.gmst)
    check_best_samples(model, data, draws, samples.log_weight, filters.log_likelihood_offset)


@pytest.mark.slow
def test_a_source_that_only_the_arms_locate_goes_to_the_sampler():
    # The approximation's few templates fit only some directions, and give under half of this area.
    source = SOURCE.replace(mass_1=30, mass_2=20, phi_0=2.6, snr=2000)
    arguments = gwlib.phenom_d(), gwlib.Network("CE1", f_low=8), source
    corrected = gwlib.corrected_forecast(*arguments)
    harmonic = gwlib.corrected_forecast(*arguments, priors={"eta": 10})  # the other sampler
    assert corrected.method == "sampler"
    assert corrected.sky_area_90 == pytest.approx(harmonic.sky_area_90, rel=0.3)
