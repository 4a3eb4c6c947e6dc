"""Test the simulated estimator against the expansion and against brute force."""

from dataclasses import replace

import numpy as np
import pytest

import gwlib
from gwlib.inference.estimator.maximum_likelihood import MaximumLikelihoodEstimator
from gwlib.inference.estimator.scatter import estimate_second_order_terms, estimate_spread_and_bias
from gwlib.inference.estimator.stochastic_bank import build_bank, find_best_templates

NETWORK = gwlib.Network("H1", "aligo")
SOURCE = gwlib.Source(total_mass=200, eta=0.25, snr=1)
FREE_PARAMETERS = ("luminosity_distance", "geocent_time", "phi_0", "total_mass", "eta")
FITTED_PARAMETERS = ("total_mass", "eta", "geocent_time")
FIXED_BAND_MODEL = gwlib.phenom_a("fixed")
SMOOTH_MODEL = replace(
    FIXED_BAND_MODEL,
    pieces=(FIXED_BAND_MODEL.pieces[0]._replace(end=FIXED_BAND_MODEL.pieces[-1].end),),
)


def build_estimator(model, source=SOURCE, **options):
    return MaximumLikelihoodEstimator(model, NETWORK, source, np.random.default_rng(0), **options)


@pytest.mark.slow
def test_a_smooth_model_converges_to_the_expansion():
    estimator, snr = build_estimator(SMOOTH_MODEL), 100
    noise = estimator.draw_noise(3000)
    plus, minus, linear = (
        estimator.fit_signals(noise, snr),
        estimator.fit_signals(-noise, snr),
        estimator.fit_linearized(noise),
    )
    terms = gwlib.second_order(SMOOTH_MODEL, NETWORK, SOURCE, FREE_PARAMETERS).at_snr(snr)
    for name in FITTED_PARAMETERS:
        assert linear[name].std() / snr == pytest.approx(terms.bound[name], rel=3 / 6000**0.5)
        moments = estimate_second_order_terms(
            plus[name][0, 0], minus[name][0, 0], linear[name] / snr
        )
        for term, predicted in [("variance", terms.variance_2[name]), ("bias", terms.bias[name])]:
            # The second assertion shows that the first would fail with a prediction of zero.
            assert abs(moments[term] - predicted) < 3 * moments[f"{term}_error"]
            assert abs(predicted) > 4 * moments[f"{term}_error"]


def scan_uniform_grid(estimator, data, max_eta):
    """Return the highest matched SNR for each of `data`, on a uniform grid of masses and lags."""
    masses = np.geomspace(100, 400, 150)
    time_shifts = np.exp(
        1j * np.outer(np.linspace(-0.02, 0.02, 81), estimator.grid.angular_frequency)
    ).astype("c8")
    shifted = (data[:, None].astype("c8") * time_shifts).reshape(-1, data.shape[1])
    best_snr = np.zeros(len(data))
    for eta in np.arange(0.1, max_eta + 1e-9, 0.005):
        coordinates = np.c_[masses, np.full_like(masses, eta), np.zeros_like(masses)]
        (amplitude,), (phase,) = estimator.grid.compute_templates(coordinates)
        matched_snr = abs(shifted @ (amplitude * np.exp(1j * phase)).astype("c8").T)
        best_snr = np.maximum(best_snr, matched_snr.reshape(len(data), -1).max(axis=1))
    return best_snr


@pytest.mark.slow
@pytest.mark.parametrize(("cutoff", "snr"), [("fixed", 8), ("fixed", 20), ("template", 12)])
def test_the_search_is_global(cutoff, snr):
    estimator = build_estimator(gwlib.phenom_a(cutoff), window=0.02)
    noise, limits = estimator.draw_noise(60), [0.5, 0.25]
    fits = estimator.fit_signals(noise, snr, limits)
    for row, limit in enumerate(limits):
        grid_snr = scan_uniform_grid(estimator, noise + snr * estimator.grid.signal, limit)
        deficit = (grid_snr**2 - fits["matched_snr"][row, 0] ** 2) / 2  # in ln L
        assert -0.3 < np.median(deficit) < 0
        assert np.mean(deficit > 0.5) <= 0.05
        assert (SOURCE["eta"] + fits["eta"][row]).max() <= limit


@pytest.mark.parametrize("cutoff", ["fixed", "template"])
def test_without_noise_the_fit_is_the_truth(cutoff):
    source = gwlib.Source(total_mass=150, eta=0.21, snr=20)
    estimator = build_estimator(gwlib.phenom_a(cutoff), source)
    fits = estimator.fit_signals(0 * estimator.draw_noise(1), 20)
    bound = gwlib.fisher_forecast(FIXED_BAND_MODEL, NETWORK, source, FREE_PARAMETERS).sigma
    assert all(abs(fits[name].item()) < 0.1 * bound[name] for name in FITTED_PARAMETERS)
    assert fits["matched_snr"].item() == pytest.approx(20, rel=1e-4)


@pytest.mark.parametrize(
    "model", [FIXED_BAND_MODEL, gwlib.phenom_a(), gwlib.taylorf2(), gwlib.phenom_d()]
)
def test_the_templates_are_the_waveform_whitened(model):
    grid = build_estimator(
        model, gwlib.Source(total_mass=80, eta=0.2, snr=1), eta_range=(0.1, 0.25)
    ).grid
    masses = [{"chirp_mass": mass * eta**0.6, "eta": eta} for mass, eta in [(80, 0.2), (75, 0.23)]]
    signal, strain = (model.strain(point, grid.frequency, cut=False)[0] for point in masses)
    coordinates = np.array([[75, 0.23, 0.002]])
    amplitude, phase = (values[0, 0] for values in grid.compute_templates(coordinates))
    delay = np.exp(-2j * np.pi * grid.frequency * grid.compute_merger_time(coordinates))
    in_band = (grid.signal != 0) & (amplitude != 0)
    ratio = (amplitude * np.exp(-1j * phase) * signal)[in_band]
    ratio /= (grid.signal * strain * delay)[in_band]
    assert ratio == pytest.approx(ratio[0], rel=1e-9)
    assert amplitude @ amplitude == pytest.approx(1)


@pytest.mark.parametrize("cutoff", ["fixed", "template"])
def test_the_matched_snr_is_the_overlap_with_the_template(cutoff):
    estimator, rng = build_estimator(gwlib.phenom_a(cutoff)), np.random.default_rng(0)
    grid, data = estimator.grid, estimator.draw_noise(7)
    coordinates = rng.uniform([100, 0.1, -0.05], [400, 0.5, 0.05], (300, 3))
    data_indices = rng.integers(7, size=300)
    (amplitude,), (phase,) = grid.compute_templates(coordinates)
    expected = abs((data[data_indices] * amplitude * np.exp(1j * phase)).sum(axis=1))
    actual = grid.compute_matched_snr(coordinates, data, data_indices)
    assert actual == pytest.approx(expected, abs=1e-6)


def test_skipping_templates_does_not_change_the_best_one():
    estimator, snrs = build_estimator(FIXED_BAND_MODEL), np.array([4.0, 8.0, 30.0])
    grid, noise = estimator.grid, estimator.draw_noise(200)
    bounds = np.array([[100, 0.1, -0.05], [400, 0.3, 0.05]])
    bank = build_bank(grid, bounds, 0.015, np.random.default_rng(0))
    (amplitude,), (phase,) = grid.compute_templates(bank)
    conjugates = (amplitude * np.exp(1j * phase)).T
    for snr, best in zip(snrs, find_best_templates(grid, bank, noise, snrs), strict=True):
        data = noise + snr * grid.signal
        matched_snr = grid.compute_matched_snr(best, data, np.arange(len(data)))
        assert matched_snr == pytest.approx(abs(data @ conjugates).max(axis=1), rel=1e-5)


def test_a_limit_at_the_truth_leaves_half_a_gaussian():
    estimator, snr = build_estimator(FIXED_BAND_MODEL), 1000
    noise = estimator.draw_noise(2000)
    bound = gwlib.fisher_forecast(FIXED_BAND_MODEL, NETWORK, SOURCE, FREE_PARAMETERS).sigma["eta"]
    errors = estimator.fit_signals(noise, snr, 0.25)["eta"][0, 0] * snr / bound
    moments = estimate_spread_and_bias(errors, estimator.fit_linearized(noise)["eta"] / bound)
    assert abs(moments["spread"] - np.sqrt(0.5 - 0.5 / np.pi)) < 3 * moments["spread_error"]
    assert abs(moments["bias"] + 1 / np.sqrt(2 * np.pi)) < 3 * moments["bias_error"]


def test_the_standard_errors_match_the_scatter_of_repeats():
    linear, other = np.random.default_rng(0).normal(size=(2, 400, 1000))
    errors = linear + 0.2 * linear**2 + 0.5 * other
    repeats = [estimate_spread_and_bias(*pair) for pair in zip(errors, linear, strict=True)]
    for name, exact in [("spread", np.sqrt(1 + 0.08 + 0.25)), ("bias", 0.2)]:
        values, standard_errors = np.transpose(
            [(repeat[name], repeat[f"{name}_error"]) for repeat in repeats]
        )
        assert values.mean() == pytest.approx(exact, abs=0.005)
        assert values.std() == pytest.approx(standard_errors.mean(), rel=0.15)


def test_invalid_search_ranges_and_networks_are_rejected():
    with pytest.raises(ValueError, match="end of eta_range"):
        build_estimator(FIXED_BAND_MODEL, eta_range=(0.1, 0.2))
    with pytest.raises(ValueError, match="max_etas"):
        build_estimator(FIXED_BAND_MODEL).fit_signals(np.zeros((1, 1)), 10, 0.2)
    with pytest.raises(ValueError, match="one site"):
        MaximumLikelihoodEstimator(
            FIXED_BAND_MODEL, gwlib.Network(noise_curve="iligo"), SOURCE, np.random.default_rng(0)
        )
