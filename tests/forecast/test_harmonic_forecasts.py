"""Fisher forecasts with LALSuite's models."""

import pickle

import numpy as np
import pytest

import gwlib
from gwlib.forecast import convergence
from gwlib.forecast.harmonic_jacobian import compute_source_derivatives
from gwlib.waveforms import LalWaveform

pytest.importorskip("lalsimulation")

XHM, XPHM = map(gwlib.named_waveform, ("IMRPhenomXHM", "IMRPhenomXPHM"))
NETWORK = gwlib.Network(noise_curve="o4", f_low=20, f_high=512)
ANGLES = {"phase": 1.0, "psi": 0.7, "ra": 4.0, "dec": 0.2}
SPINS = {"a_2": 0.3, "tilt_2": 2.0, "phi_12": 1.3, "phi_jl": 0.4}
HEAVY = gwlib.Source(
    mass_1=36, mass_2=24, a_1=0.4, tilt_1=0.9, theta_jn=1.1, luminosity_distance=1000,
    **SPINS, **ANGLES,
)  # fmt: skip
UNEQUAL = HEAVY.replace(
    mass_1=34, mass_2=10, a_1=0.5, tilt_1=1.0, theta_jn=0.8, luminosity_distance=700
)
ALIGNED = UNEQUAL.replace(chi_1=0.2702, chi_2=-0.1248, iota=0.7299)
# From a separate implementation with LALSuite 8.0.2: five-point differences of the whole signal,
# summed on logarithmic bins. These are its results that were stable to 1% in the step.
REFERENCE_CASES = {
    "heavy": (XPHM, HEAVY, 23.062, 13.76, {
        "chirp_mass": 0.3844, "tilt_2": 1.707, "phi_12": 1.854, "phi_jl": 1.426,
        "theta_jn": 0.2376, "phase": 0.2483, "ra": 0.01465, "dec": 0.02349, "psi": 0.2392,
        "luminosity_distance": 276.3,
    }),
    "unequal": (XPHM, UNEQUAL, 26.293, 16.45, {
        "chirp_mass": 0.07278, "eta": 0.01481, "a_1": 0.08164, "a_2": 0.4891, "tilt_1": 0.2673,
        "tilt_2": 1.663, "phi_12": 2.084, "phi_jl": 0.4644, "theta_jn": 0.1245, "phase": 0.2203,
        "ra": 0.01503, "dec": 0.02688, "psi": 0.219, "luminosity_distance": 73.47,
    }),
    "aligned": (XHM, ALIGNED, 30.049, 7.673, {
        "chirp_mass": 0.07357, "eta": 0.01143, "chi_1": 0.1786, "chi_2": 0.8813, "iota": 0.1485,
        "phase": 0.186, "ra": 0.01079, "dec": 0.01848, "psi": 0.1752, "luminosity_distance": 76.78,
    }),
}  # fmt: skip


@pytest.fixture
def empty_cache():
    """Keep derivatives that a test computes with patched code apart from all others."""
    compute_source_derivatives.cache_clear()
    yield
    compute_source_derivatives.cache_clear()


def get_errors(forecast, names=None):
    return np.array([forecast.sigma[name] for name in names or forecast.parameters])


@pytest.mark.parametrize("case", REFERENCE_CASES)
def test_errors_match_a_separate_implementation(case):
    waveform, source, snr, sky_area, errors = REFERENCE_CASES[case]
    forecast = gwlib.fisher_forecast(waveform, NETWORK, source)
    assert {name: forecast.sigma[name] for name in errors} == pytest.approx(errors, rel=0.03)
    assert forecast.snr == pytest.approx(snr, rel=1e-3)
    assert forecast.sky_area_90 == pytest.approx(sky_area, rel=0.03)
    assert all(forecast.converged.values())


@pytest.mark.parametrize(
    ("sites", "earth", "mass"),
    [("H1", "still", 12), (("H1", "L1", "V1"), "still", 40), ("ET", "auto", 2), ("CE1", "auto", 2)],
)
def test_lal_phenom_d_matches_the_exact_derivatives(sites, earth, mass):
    network = gwlib.Network(sites, earth=earth)
    source = ALIGNED.replace(mass_1=mass, mass_2=0.6 * mass, snr=40)
    expected = gwlib.fisher_forecast(gwlib.phenom_d(), network, source)
    forecast = gwlib.fisher_forecast(gwlib.named_waveform("IMRPhenomD"), network, source)
    names = [name for name in expected.parameters if name != "phi_0"] + ["chi_eff", "mass_1"]
    assert get_errors(forecast, names) == pytest.approx(get_errors(expected, names), rel=3e-3)
    assert all(forecast.converged[name] for name in names)


@pytest.mark.parametrize(
    ("name", "source", "network"),
    [
        ("IMRPhenomXAS", ALIGNED, NETWORK),
        pytest.param("IMRPhenomXO4a", UNEQUAL, NETWORK, marks=pytest.mark.slow),
        ("IMRPhenomXHM", ALIGNED, gwlib.Network("ET", f_low=10, f_high=512, earth="turning")),
        (
            "IMRPhenomXAS_NRTidalv3",
            ALIGNED.replace(mass_1=1.6, mass_2=1.3, lambda_1=300, lambda_2=700),
            NETWORK,
        ),
    ],
)
def test_fisher_matrix_matches_differences_of_the_strain(name, source, network):
    waveform = gwlib.named_waveform(name)
    names = gwlib.fisher_forecast(waveform, network, source).parameters
    matrix = gwlib.fisher_matrix(waveform, network, source)
    norm = np.sqrt(np.diag(matrix))
    # The harmonics beat fastest at low frequencies.
    edges = np.geomspace(network.f_low, network.f_high, 5001 if network.f_low < 20 else 1201)
    frequency = np.sqrt(edges[1:] * edges[:-1])
    # Each step changes the whitened signal by 1%, or is 0.01 for a parameter that matters little.
    steps = 0.01 * np.linalg.norm(network.snr(waveform, source)) / norm
    steps = np.minimum(steps, [0.01 * max(source[name], 1) for name in names])
    shifts = np.kron(np.diag(steps), [1, -1])
    point = dict(source) | {x: source[x] + shift for x, shift in zip(names, shifts, strict=True)}
    whitening = np.sqrt(4 * np.diff(edges) / network.compute_psd(frequency))
    strain = (network.strain(waveform, point, frequency) * whitening).reshape(len(names), 2, -1)
    rows = (strain[:, 0] - strain[:, 1]) / (2 * steps * norm)[:, None]
    assert (rows @ rows.conj().T).real == pytest.approx(matrix / np.outer(norm, norm), abs=0.01)


def test_equal_bodies_without_higher_modes_converge_only_where_the_exact_limit_is_finite():
    source = ALIGNED.replace(mass_1=30, mass_2=30, chi_1=0, chi_2=0)
    expected = gwlib.fisher_forecast(gwlib.phenom_d(), NETWORK, source)
    forecast = gwlib.fisher_forecast(gwlib.named_waveform("IMRPhenomD"), NETWORK, source)
    names = "chirp_mass", "eta", "chi_eff", "luminosity_distance", "dec"
    assert get_errors(forecast, names) == pytest.approx(get_errors(expected, names), rel=0.03)
    for name in *names, "chi_1", "mass_ratio":
        assert forecast.converged[name] == np.isfinite(expected.sigma[name])


def test_derived_errors_follow_from_the_covariance():
    forecast = gwlib.fisher_forecast(XPHM, NETWORK, UNEQUAL)
    free = {name: UNEQUAL[name] for name in forecast.parameters}
    shifted = gwlib.Source(**{
        name: value + shift
        for (name, value), shift in zip(free.items(), 1e-7 * np.eye(len(free)), strict=True)
    })  # fmt: skip
    for name in "chi_eff", "chi_p", "chi_1", "chi_2", "mass_1", "mass_ratio", "mass_2_source":
        gradient = (shifted[name] - UNEQUAL[name]) / 1e-7
        expected = np.sqrt(gradient @ forecast.covariance @ gradient)
        assert forecast.sigma[name] == pytest.approx(expected, rel=1e-3)


def test_subsets_priors_and_total_mass_agree_with_the_matrix():
    full = gwlib.fisher_forecast(XHM, NETWORK, ALIGNED)
    names = [name for name in full.parameters if name not in ("ra", "chi_2")]
    indices = list(map(full.parameters.index, names))
    matrix = gwlib.fisher_matrix(XHM, NETWORK, ALIGNED)[np.ix_(indices, indices)]
    matrix[names.index("iota"), names.index("iota")] += 0.07**-2
    forecast = gwlib.fisher_forecast(XHM, NETWORK, ALIGNED, names, {"iota": 0.07})
    assert get_errors(forecast) == pytest.approx(np.diag(np.linalg.inv(matrix)) ** 0.5, rel=1e-5)

    by_total_mass = gwlib.fisher_forecast(
        XHM, NETWORK, ALIGNED, ["total_mass", *full.parameters[1:]]
    )
    names = "total_mass", "chirp_mass", "eta", "chi_eff"
    assert get_errors(by_total_mass, names) == pytest.approx(get_errors(full, names), rel=1e-6)


@pytest.mark.parametrize("waveform", [XHM, XPHM])
def test_an_array_matches_its_sources_and_may_miss_the_band(waveform):
    network = gwlib.Network(f_low=50, f_high=512)
    sources = UNEQUAL.replace(total_mass=[[40, 2500, 70]], eta=0.2, snr=[[20], [40]])
    forecast = pickle.loads(pickle.dumps(gwlib.fisher_forecast(waveform, network, sources)))
    assert forecast.snr == pytest.approx(np.array([[20, 0, 20], [40, 0, 40]]))
    assert np.isinf(get_errors(forecast, ["eta", "ra", "chi_eff"])[..., 1]).all()
    single = gwlib.fisher_forecast(waveform, network, network.place(waveform, sources.take((1, 2))))
    assert get_errors(forecast)[:, 1, 2] == pytest.approx(get_errors(single), rel=0.01)
    assert {name: flag[1, 2] for name, flag in forecast.converged.items()} == single.converged


@pytest.mark.parametrize(
    ("waveform", "exact", "nearby"),
    [
        (XHM, {"mass_1": 30, "mass_2": 30}, {"mass_1": 30.03, "mass_2": 29.97}),
        (XHM, {"iota": 0}, {"iota": 0.015}),
        (XHM, {"chi_1": 0, "chi_2": 0}, {"chi_1": 0.002, "chi_2": 0.002}),
        (XPHM, {"a_2": 0}, {"a_2": 0.02}),
        (XPHM, {"a_1": 1}, {"a_1": 0.997}),
        (XPHM, {"theta_jn": np.pi}, {"theta_jn": np.pi - 0.01}),
    ],
)
def test_errors_on_a_singularity_are_those_nearby(waveform, exact, nearby):
    source = (HEAVY if waveform.precessing else ALIGNED).replace(snr=30)
    forecast, expected = (
        gwlib.fisher_forecast(waveform, NETWORK, source.replace(**x)) for x in (exact, nearby)
    )
    names = "chirp_mass", "mass_ratio", "luminosity_distance", "dec"
    assert get_errors(forecast, names) == pytest.approx(get_errors(expected, names), rel=0.05)
    assert forecast.converged["dec"]


@pytest.mark.parametrize(
    "changes", [{"chi_1": 0, "chi_2": 0}, {"chi_1": 0.4}, {"chi_1": 1, "chi_2": -1, "iota": 0}]
)
def test_xphm_reports_no_converged_spin_error_for_aligned_spins(changes):
    forecast = gwlib.fisher_forecast(XPHM, NETWORK, ALIGNED.replace(**changes))
    for name in *XPHM.parameters[2:], "chi_p":
        assert np.isinf(forecast.sigma[name]) or not forecast.converged[name]
    assert np.isfinite(get_errors(forecast, ["chirp_mass", "luminosity_distance", "ra"])).all()


def test_face_on_phase_is_unconstrained_only_with_psi():
    source = ALIGNED.replace(iota=0)
    both = gwlib.fisher_forecast(XHM, NETWORK, source, ["phase", "psi"])
    assert np.isinf(get_errors(both)).all()
    alone = gwlib.fisher_forecast(XHM, NETWORK, source, ["phase"])
    assert alone.sigma["phase"] == pytest.approx(1 / (2 * alone.snr), rel=0.01)


@pytest.mark.usefixtures("empty_cache")
def test_steps_inside_the_noise_are_not_converged(monkeypatch):
    expected = gwlib.fisher_forecast(XHM, NETWORK, ALIGNED).sigma["chi_2"]
    monkeypatch.setattr(convergence, "_STEP_FACTORS", (1e-4,))
    forecast = gwlib.fisher_forecast(XHM, NETWORK, ALIGNED)
    assert forecast.sigma["chi_2"] < 0.8 * expected
    assert not any(forecast.converged.values())


@pytest.mark.usefixtures("empty_cache")
def test_a_jump_in_the_model_leaves_no_error_converged(monkeypatch):
    expected = gwlib.fisher_forecast(XHM, NETWORK, ALIGNED).sigma["chi_1"]
    compute_harmonics = LalWaveform.compute_harmonics

    def compute_with_jump(self, point, frequency):
        jump = np.outer(point["chi_2"] > ALIGNED["chi_2"] + 1e-4, np.sin(3 * np.log(frequency)))
        return compute_harmonics(self, point, frequency) * (1 + 0.1 * jump[:, None, None])

    monkeypatch.setattr(LalWaveform, "compute_harmonics", compute_with_jump)
    compute_source_derivatives.cache_clear()
    forecast = gwlib.fisher_forecast(XHM, NETWORK, ALIGNED)
    assert forecast.sigma["chi_1"] < 0.8 * expected  # as if chi_2 were known
    assert not any(forecast.converged.values())


@pytest.mark.parametrize(
    "function", [gwlib.second_order, gwlib.linearity, gwlib.verify_derivatives]
)
def test_exact_derivatives_need_a_symbolic_model(function):
    with pytest.raises(ValueError, match=f"{function.__name__} needs a SymPy model"):
        function(XHM, NETWORK, ALIGNED)


def test_strain_derivatives_need_a_symbolic_model():
    with pytest.raises(ValueError, match="strain_derivatives needs a SymPy model"):
        gwlib.strain_derivatives(XHM, NETWORK, ALIGNED, np.array([50.0]))


def test_an_aligned_model_records_that_it_drops_in_plane_spin():
    for waveform, source, expected in (
        (XHM, HEAVY, True),
        (XPHM, HEAVY, False),
        (XHM, ALIGNED, False),
    ):
        assert gwlib.fisher_forecast(waveform, NETWORK, source).drops_in_plane_spin == expected
