"""The likelihood and the sampler for signals that are sums of harmonics."""

import numpy as np
import pytest
from scipy import stats

import gwlib
from gwlib.binaries.constraints import Constraints
from gwlib.binaries.intrinsic import IntrinsicSpace
from gwlib.binaries.oriented import OrientedSpace
from gwlib.inference.likelihood.harmonic_filter import HarmonicFilter
from gwlib.inference.proposals.sheared_mixture import ShearedMixture
from gwlib.inference.samplers.harmonic_rounds import HarmonicRounds
from gwlib.inference.samplers.importance_sampler import run_rounds

pytest.importorskip("lalsimulation")

XHM, XPHM = map(gwlib.named_waveform, ["IMRPhenomXHM", "IMRPhenomXPHM"])
NETWORK = gwlib.Network(f_low=20, f_high=512)
ANGLES = {"phase": 1.0, "psi": 0.7, "ra": 4.0, "dec": 0.2}
ALIGNED = gwlib.Source(mass_1=34, mass_2=10, chi_1=0.27, chi_2=-0.12, iota=0.73, snr=25, **ANGLES)
TILTED = gwlib.Source(
    mass_1=36, mass_2=24, a_1=0.4, a_2=0.3, tilt_1=0.9, tilt_2=2.0, phi_12=1.3, phi_jl=0.4,
    theta_jn=1.1, snr=20, **ANGLES,
)  # fmt: skip
SPACE = OrientedSpace(IntrinsicSpace(gwlib.Prior(), XPHM.carrier.parameters), precessing=True)


def build_data_and_prior(model, source, network=NETWORK, noise=None):
    prior = gwlib.fitting_prior(model, network, source)
    return gwlib.simulate_data(model, network, source, prior, noise, even=False), prior


@pytest.mark.parametrize("origin", ["sampler", "prior"])
def test_tilted_spins_are_isotropic(origin):
    if origin == "sampler":
        point = SPACE.to_point(SPACE.draw_templates(4000, np.random.default_rng(0)))
    else:
        point = gwlib.Prior().draw(4000, 0, XPHM.parameters)
    uniforms = [point[name] / 0.99 for name in ("a_1", "a_2")]
    uniforms += [(1 + np.cos(point[name])) / 2 for name in ("tilt_1", "tilt_2", "theta_jn")]
    uniforms += [point[name] / (2 * np.pi) for name in ("phi_12", "phi_jl")]
    assert min(stats.kstest(values, "uniform").pvalue for values in uniforms) > 1e-3
    assert np.abs(np.corrcoef(uniforms) - np.eye(7)).max() < 0.06


def test_the_coordinates_invert():
    templates = SPACE.draw_templates(50, np.random.default_rng(0))
    assert SPACE.to_templates(SPACE.to_point(templates)) == pytest.approx(templates, abs=1e-6)


def test_the_sheared_mixture_is_normalised_and_follows_a_parabola():
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, 2000))
    mixture = ShearedMixture(np.c_[x**2 + 0.01 * noise, x], np.full(2000, 1 / 2000), [1, 0])
    y, x = (draws := mixture.draw_templates(4000, rng)).T
    weight = stats.norm.pdf(x) * stats.norm.pdf(y, x**2, 0.01) / mixture.compute_density(draws)
    assert weight.mean() == pytest.approx(1, abs=0.03)
    assert weight.std() < 0.6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signal_model", "model", "source", "network"),
    [
        (XPHM, XPHM, TILTED, NETWORK),
        (XPHM, XHM, TILTED, NETWORK),
        (XHM, XHM, ALIGNED, gwlib.Network(["ET", "CE1"], f_low=4, earth="turning")),
    ],
)
def test_the_likelihood_in_noise_equals_the_direct_sum(signal_model, model, source, network):
    data, prior = build_data_and_prior(signal_model, source, network, noise=1)
    samples = gwlib.sample_posterior(model, data, prior, 0, 100).samples(0)[:10]
    expected = gwlib.direct_log_likelihood(model, data, samples.to_dict("series"))
    assert samples.log_likelihood.to_numpy() == pytest.approx(expected, abs=0.05)
    assert expected.min() > data.snr**2 / 2 - 3 * data.snr - 20


def test_templates_are_aligned_although_the_carrier_drifts_in_time():
    # IMRPhenomD's origin of time moves by milliseconds with chi_2, and IMRPhenomX's does not.
    source = ALIGNED.replace(mass_1=62, mass_2=18)
    data, _ = build_data_and_prior(XHM, source)
    chi_2 = np.linspace(-0.9, 0.9, 7)
    templates = source.replace(chi_1=0.27 - 0.17 * (chi_2 + 0.12), chi_2=chi_2)
    series = HarmonicFilter(XHM, data).compute_series(dict(templates))
    assert np.abs(series.time_shift).max() < 1e-3


@pytest.mark.slow
def test_the_general_path_equals_the_fast_path_for_one_harmonic():
    model, rng = gwlib.phenom_d(), np.random.default_rng(0)
    data, prior = build_data_and_prior(model, ALIGNED, noise=2)
    fast = gwlib.sample_posterior(model, data, prior, rng, 2000)
    state = HarmonicRounds(model, data, prior, Constraints(), rng)
    general = run_rounds(state, model, data, 2000, 40_000, rng)
    expected, summary = fast.summary(), general.summary()
    assert general.log_evidence == pytest.approx(fast.log_evidence, abs=0.1)
    offset = (summary["mean"] - expected["mean"]) / expected.sigma
    assert offset.drop(["phi_0", "psi"]).abs().max() < 0.12  # those two fill their circles
    assert summary.sigma.to_numpy() == pytest.approx(expected.sigma.to_numpy(), rel=0.1)


@pytest.mark.slow
def test_a_precessing_posterior_has_the_widths_of_cogwheel():
    # cogwheel 1.6.0 with IMRPhenomXPHM, for this source at 1000 Mpc. They are good to about 5%.
    expected = {
        "chirp_mass": 0.3811, "mass_ratio": 0.1233, "chi_eff": 0.047, "chi_p": 0.1794,
        "luminosity_distance": 267.8,
    }  # fmt: skip
    corrected = gwlib.corrected_forecast(XPHM, NETWORK, TILTED.replace(snr=23.06))
    assert corrected.method == "sampler"
    assert {name: corrected.sigma[name] for name in expected} == pytest.approx(expected, rel=0.2)


@pytest.mark.slow
def test_nothing_is_safe_if_the_model_drops_a_spin():
    for model in gwlib.phenom_d(), XHM:
        verdict = gwlib.fisher_verdict(model, NETWORK, TILTED.replace(snr=100))
        assert set(verdict.cause.values()) == {"in-plane spin"}


@pytest.mark.slow
def test_equal_masses_without_spins_seen_face_on_have_a_corrected_forecast():
    source = gwlib.Source(mass_1=36, mass_2=36, snr=15)
    corrected = gwlib.corrected_forecast(XPHM, NETWORK, source)
    assert corrected.method == "sampler"
    assert corrected.low["chi_eff"] < 0 < corrected.high["chi_eff"]


def test_a_faint_signal_has_no_posterior():
    data, prior = build_data_and_prior(XHM, ALIGNED.replace(snr=9))
    with pytest.raises(ValueError, match="snr must be at least 11"):
        gwlib.sample_posterior(XHM, data, prior, 0)
    with pytest.raises(ValueError, match="tempered_posterior needs a SymPy model"):
        gwlib.tempered_posterior(XHM, data, prior, data.source, 0)
