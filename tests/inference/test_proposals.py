"""A proposal's stated density must be that of its draws, or every weight is biased."""

import numpy as np
import pytest

import gwlib
from gwlib.binaries.intrinsic import IntrinsicSpace
from gwlib.inference.extrinsic.coherent_score import CoherentScore
from gwlib.inference.extrinsic.scoring import compute_template_series
from gwlib.inference.extrinsic.sky_adaptation import anneal_sky_proposal
from gwlib.inference.likelihood.heterodyne import ArrivalWindow
from gwlib.inference.likelihood.zero_noise import ZeroNoiseLikelihood
from gwlib.inference.proposals.histogram import HistogramProposal
from gwlib.inference.proposals.kde_proposal import KernelDensityProposal
from gwlib.inference.proposals.mixture import StudentMixture
from gwlib.inference.proposals.sliced_laplace import SlicedLaplaceProposal
from gwlib.inference.samplers.template_bank import build_template_bank
from gwlib.inference.sky import SkyFrame, compute_direction
from gwlib.inference.weights import normalise_log_weights

DRAW_COUNT = 40_000
O4_NETWORK = gwlib.Network(noise_curve="o4", f_low=20)
ANGLES = {"iota": 1.1, "psi": 0.7, "ra": 4.0, "dec": 0.2}
HIGH_MASS_PRIOR = gwlib.Prior(mass_range=(25, 45), max_total_mass=90, distance_range=(2000, 9000))


def assert_mean_is(expected, terms):
    """Assert the mean of `DRAW_COUNT` terms, of which those missing from `terms` are zero."""
    terms = np.r_[terms, np.zeros(DRAW_COUNT - len(terms))]
    error = terms.std() / np.sqrt(DRAW_COUNT)
    assert error < 0.02 * expected
    assert terms.mean() == pytest.approx(expected, abs=4 * error)


@pytest.mark.parametrize("model", [gwlib.phenom_a(), gwlib.phenom_d()], ids=["two", "four"])
def test_weighted_kernels_recover_the_prior_near_equal_masses(model):
    space, rng = IntrinsicSpace(HIGH_MASS_PRIOR, model.parameters), np.random.default_rng(0)
    kde = KernelDensityProposal(
        model, O4_NETWORK, space, space.draw_templates(30, rng), snr=2, width_factor=1.3
    )
    drawn = kde.draw_templates(DRAW_COUNT, rng)
    assert_mean_is(1, np.exp(space.compute_log_density(drawn)) / kde.compute_density(drawn))


@pytest.mark.slow
def test_the_laplace_proposal_gives_the_same_evidence_as_prior_draws():
    model, rng = gwlib.phenom_d(), np.random.default_rng(0)
    source = O4_NETWORK.place(model, gwlib.Source(mass_1=38, mass_2=30, chi_1=0.4, snr=9, **ANGLES))
    space = IntrinsicSpace(HIGH_MASS_PRIOR, model.parameters)
    likelihood = ZeroNoiseLikelihood(model, O4_NETWORK, space, source, turning=False)
    expected = np.exp(
        likelihood.compute_log_score(space.draw_templates(5 * DRAW_COUNT, rng))[0]
    ).mean()
    drawn = SlicedLaplaceProposal(likelihood).from_unit_cube(rng.random((4, DRAW_COUNT)))
    log_score, _ = likelihood.compute_log_score(drawn.templates)
    log_target = log_score + space.compute_log_density(drawn.templates)
    assert_mean_is(expected, np.exp(log_target) / drawn.density)


def test_to_unit_cube_inverts_from_unit_cube():
    model, stars = gwlib.phenom_d_tidal(), {"chi_1": 0.2, "lambda_1": 200, "lambda_2": 700}
    source = O4_NETWORK.place(
        model, gwlib.Source(mass_1=1.6, mass_2=1.3, snr=80, **stars, **ANGLES)
    )
    space = IntrinsicSpace(gwlib.fitting_prior(model, O4_NETWORK, source), model.parameters)
    proposal = SlicedLaplaceProposal(
        ZeroNoiseLikelihood(model, O4_NETWORK, space, source, turning=False)
    )
    drawn = proposal.from_unit_cube(np.random.default_rng(0).uniform(0.01, 0.99, (6, 200)))
    templates = drawn.templates.copy()
    inverted = proposal.to_unit_cube(templates)
    assert inverted.cube == pytest.approx(drawn.cube, abs=1e-5)
    assert inverted.density == pytest.approx(drawn.density, rel=1e-3)
    assert np.array_equal(templates, drawn.templates), "the argument must not be modified"


def test_a_histogram_has_the_density_of_its_draws():
    rng = np.random.default_rng(0)
    histogram = HistogramProposal.from_samples(rng.beta(2, 3, (2, 100)), np.full(100, 0.01))
    drawn = histogram.transform_uniform(rng.random((2, DRAW_COUNT)))
    assert_mean_is(0.25, (drawn < 0.5).all(axis=0) / histogram.compute_density(drawn))


@pytest.mark.parametrize("method", [StudentMixture.draw_points, StudentMixture.draw_lattice_points])
def test_a_mixture_has_the_density_of_its_draws(method):
    rng = np.random.default_rng(0)
    points = rng.normal([[0, 0], [3, 1]], [1, 0.3], (200, 2, 2)).reshape(-1, 2)
    mixture = StudentMixture(points, rng.random(400), 5, 4)
    drawn = method(mixture, DRAW_COUNT, rng)
    inside = (np.abs(drawn - [1, 0.5]) < [2, 0.5]).all(axis=1)
    assert_mean_is(4, inside / mixture.compute_density(drawn))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sites", "distance_prior", "fit_sky"),
    [
        (["H1", "L1", "V1"], "log", False),
        (["H1", "L1", "V1"], "volume", True),
        (["H1"], "volume", True),
    ],
)
def test_the_coherent_score_is_the_likelihood_averaged_over_the_prior(
    sites, distance_prior, fit_sky
):
    # At this SNR the likelihood can be averaged by brute force.
    model, network, rng = gwlib.phenom_a(), gwlib.Network(sites, "o4", 20), np.random.default_rng(0)
    source = network.place(model, gwlib.Source(mass_1=38, mass_2=30, snr=3.5, **ANGLES))
    distances = source["luminosity_distance"] * np.array([0.5, 2])
    prior = gwlib.Prior((25, 45), 90, distances, (-0.01, 0.01), distance_prior=distance_prior)
    data, masses = gwlib.simulate_data(model, network, source, prior), {"chirp_mass", "eta"}
    prior_draws = {**prior.draw(10 * DRAW_COUNT, rng), **{name: source[name] for name in masses}}
    expected = np.exp(gwlib.log_likelihood(model, data, prior_draws)).mean()

    table = np.tile([source["chirp_mass"], source["eta"]], (2000, 1))
    series = compute_template_series(
        model, data, table, ArrivalWindow(np.zeros(len(sites)), 0.032), 10
    )
    score = CoherentScore(data, prior, SkyFrame.from_network(network, data.site_snr), data.snr)
    score = anneal_sky_proposal(score, series, rng) if fit_sky else score
    _, log_total = normalise_log_weights(score.estimate_scores(series, 100, rng).log_score)
    assert np.exp(log_total) / len(table) == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize(
    ("model", "network", "prior"),
    [
        (gwlib.taylorf2(2), gwlib.Network(["H1"], "iligo"), gwlib.Prior()),
        (gwlib.phenom_d(), O4_NETWORK, HIGH_MASS_PRIOR),
    ],
    ids=["paper", "spins"],
)
def test_a_bank_contains_a_template_near_every_signal(model, network, prior):
    templates, log_prior_mass = build_template_bank(model, network, prior)
    assert np.exp(log_prior_mass).sum() == pytest.approx(1, rel=1e-3)
    space = IntrinsicSpace(prior, model.parameters)
    for source in prior.draw(30, 1, model.parameters).each():
        likelihood = ZeroNoiseLikelihood(model, network, space, source, turning=False, snr=10)
        assert (likelihood.compute_residuals(templates) ** 2).sum(axis=1).min() < 0.2 * 10**2


@pytest.mark.parametrize("width", [1e-3, 0.1])
def test_the_area_of_a_ring_is_accurate(width):
    frame, rng = (
        SkyFrame.from_network(O4_NETWORK, np.array([3.0, 2.0, 0.0])),
        np.random.default_rng(0),
    )
    height, azimuth = rng.normal(0.3, width, 4000), rng.uniform(-np.pi, np.pi, 4000)
    direction = frame.axes.T @ compute_direction(azimuth, np.arcsin(height), 0)
    area, _ = frame.estimate_area(direction, np.full(4000, 1 / 4000))
    assert area == pytest.approx(2 * 1.645 * width * 360 * np.degrees(1), rel=0.05)


def test_the_area_of_eight_small_distant_modes_is_accurate():
    frame, rng = (
        SkyFrame.from_network(O4_NETWORK, np.array([3.0, 2.0, 0.0])),
        np.random.default_rng(0),
    )
    width, mode = 1e-3, rng.integers(8, size=8000)
    height, azimuth = rng.normal(rng.uniform([-0.9, -3], [0.9, 3], (8, 2))[mode], width).T
    direction = frame.axes.T @ compute_direction(azimuth, np.arcsin(height), 0)
    area, _ = frame.estimate_area(direction, np.full(8000, 1 / 8000))
    expected = 8 * 2 * np.pi * np.log(10) * np.degrees(width) ** 2
    assert area == pytest.approx(expected, rel=0.05)


def test_eight_modes_of_one_triangle_are_resolved_by_a_few_hundred_samples():
    frame = SkyFrame.from_network(gwlib.Network("ET"), np.ones(3))
    rng, width, areas = np.random.default_rng(0), 0.02, []
    centres = np.array([(h, phi) for h in (-0.6, 0.6) for phi in (-2.4, -0.8, 0.8, 2.4)])
    for _ in range(10):
        height, azimuth = rng.normal(centres[rng.integers(8, size=200)], width).T
        direction = frame.axes.T @ compute_direction(azimuth, np.arcsin(height), 0)
        areas.append(frame.estimate_area(direction, np.full(200, 1 / 200))[0])
    expected = 8 * 2 * np.pi * np.log(10) * np.degrees(width) ** 2
    assert np.abs(np.log(np.divide(areas, expected))).max() < np.log(2)


def test_strong_tides_do_not_bias_the_alignment_away_from_the_best_overlap():
    model, network = gwlib.phenom_d_tidal(), gwlib.Network(["ET", "CE1"], f_low=5, earth="still")
    source = network.place(
        model, gwlib.Source(mass_1=5.2, mass_2=4, lambda_1=50, lambda_2=350, snr=13, iota=0.6)
    )
    space = IntrinsicSpace(gwlib.fitting_prior(model, network, source), model.parameters)
    template = source.replace(lambda_1=2500, lambda_2=2500)
    likelihood = ZeroNoiseLikelihood(model, network, space, source, turning=False)
    _, alignment = likelihood.compute_log_score(space.to_templates(template))

    frequency, delays = np.arange(5, 800, 0.25), np.linspace(-0.02, 0.02, 801)
    signal, other = (network.strain(model, point, frequency)[0] for point in (source, template))
    product = (signal * other.conj() / network.compute_psd(frequency)).sum(axis=0)
    overlap = np.abs(np.exp(2j * np.pi * np.outer(delays, frequency)) @ product)
    # Unweighted least squares reaches 0.5.
    assert np.interp(alignment.time[0], delays, overlap) > 0.95 * overlap.max()
