"""`time_before_merger`, against plain networks that end at an independently found frequency."""

import numpy as np
import pytest
from scipy.optimize import brentq

import gwlib
from gwlib.waveforms.newtonian import compute_chirp_time

MODEL = gwlib.phenom_d()
ANGLES = {"iota": 1.1, "psi": 0.7, "ra": 4, "dec": 0.2}
SITES = ["H1", "L1", "V1"]


def find_frequency(source, time_before_merger):
    """Return the frequency (Hz) at that time, from differences of the phase."""

    def compute_excess(frequency):
        _, phase = MODEL.compute_amplitude_and_phase(source, frequency + np.array([-1e-4, 1e-4]))
        return np.diff(phase).item() / (4e-4 * np.pi) + time_before_merger

    return brentq(compute_excess, 1, 100)


def test_the_frequency_is_near_that_of_a_leading_order_chirp():
    source = gwlib.Source(mass_1=1.4, mass_2=1.4, snr=20)
    network = gwlib.Network("ET", time_before_merger=3600)
    (frequency,) = network.compute_warning_frequency(MODEL, source)
    assert frequency == pytest.approx(find_frequency(source, 3600), rel=1e-5)
    # The next order is 4 v^2 = 1.6% here.
    assert compute_chirp_time(source["chirp_mass"], frequency) == pytest.approx(3600, rel=0.016)


@pytest.mark.parametrize("earth", ["still", "turning"])
def test_each_source_has_its_own_upper_frequency(earth):
    sources = gwlib.Source(
        mass_1=[1.6, 8, 90], mass_2=[1.3, 2, 60], luminosity_distance=50, **ANGLES
    )
    network = gwlib.Network(SITES, earth=earth, time_before_merger=5)
    forecast = gwlib.fisher_forecast(MODEL, network, sources)
    for row in 0, 1:
        source = sources.take(row)
        plain = gwlib.Network(SITES, earth=earth, f_high=find_frequency(source, 5))
        expected = gwlib.fisher_forecast(MODEL, plain, source)
        assert forecast.detector_snr[row] == pytest.approx(expected.detector_snr, rel=1e-4)
        for name, sigma in expected.sigma.items():
            assert forecast.sigma[name][row] == pytest.approx(sigma, rel=2e-3)
    assert forecast.snr[2] == 0
    assert forecast.sigma["chirp_mass"][2] == np.inf
    with pytest.raises(ValueError, match=r"has not reached f_low = .* time_before_merger = 5 s"):
        gwlib.fisher_forecast(MODEL, network, sources.take(2))


def test_a_site_with_no_band_drops_out():
    source = gwlib.Source(mass_1=1.6, mass_2=1.3, luminosity_distance=50, **ANGLES)
    both, alone = (
        gwlib.fisher_forecast(MODEL, gwlib.Network(sites, time_before_merger=1e4), source)
        for sites in (["ET", "CE1"], ["ET"])
    )
    assert both.detector_snr[3] == 0
    assert both.sky_area_90 == pytest.approx(alone.sky_area_90, rel=1e-6)


def test_each_harmonic_ends_at_its_own_frequency():
    model = gwlib.named_waveform("IMRPhenomXHM")
    source = gwlib.Source(mass_1=30, mass_2=5, luminosity_distance=50, **ANGLES)
    network, plain = gwlib.Network(SITES, time_before_merger=5), gwlib.Network(SITES)
    ends = find_frequency(source, 5) * np.array(model.harmonic_numbers)[:, None] / 2
    frequency = np.arange(10, ends.max(), 0.002)
    harmonics, _ = plain.geometry.project_harmonics(model, source, frequency, False, False)
    signal = (harmonics[0] * (frequency < ends)).sum(axis=1)
    expected = np.sqrt((4 * 0.002 * np.abs(signal) ** 2 / plain.compute_psd(frequency)).sum(axis=1))
    assert network.snr(model, source) == pytest.approx(expected, rel=2e-3)
    assert gwlib.fisher_forecast(model, network, source).detector_snr == pytest.approx(
        expected, rel=2e-3
    )
    with pytest.raises(ValueError, match="higher modes has only SNRs and Fisher forecasts"):
        gwlib.corrected_forecast(model, network, source.replace(snr=20))


def test_a_corrected_forecast_and_its_data_end_there_too():
    source = gwlib.Source(mass_1=10, mass_2=5, snr=20, **ANGLES)
    network, f_high = gwlib.Network(SITES, time_before_merger=1), find_frequency(source, 1)
    corrected = gwlib.corrected_forecast(MODEL, network, source)
    expected = gwlib.corrected_forecast(MODEL, gwlib.Network(SITES, f_high=f_high), source)
    for name in "chirp_mass", "eta", "luminosity_distance":
        assert corrected.sigma[name] == pytest.approx(expected.sigma[name], rel=0.05)
    data = gwlib.simulate_data(MODEL, network, source, gwlib.fitting_prior(MODEL, network, source))
    assert data.frequency[-1] == pytest.approx(f_high, abs=0.1)
    assert (data.weight * np.abs(data.signal) ** 2).sum() == pytest.approx(400, rel=0.01)


@pytest.mark.parametrize("time", [-1, np.nan, [1, 2], "soon"])
def test_an_invalid_time_is_rejected(time):
    with pytest.raises(ValueError, match="time_before_merger must be"):
        gwlib.Network(time_before_merger=time)


def test_a_sum_over_bins_cannot_ignore_the_time():
    with pytest.raises(ValueError, match="does not support time_before_merger"):
        gwlib.Network(time_before_merger=1).compute_psd(np.array([100.0]))


@pytest.mark.slow
def test_a_posterior_that_the_time_range_would_cut_is_unconverged(monkeypatch):
    # No round meets this tolerance, so the forecast needs the sampler.
    monkeypatch.setattr("gwlib.validity.approximate_posterior._MAX_SIGMA_ERROR", 0)
    source = gwlib.Source(mass_1=20, mass_2=15, snr=20, **ANGLES)
    network = gwlib.Network(["ET", "CE1"], time_before_merger=60)
    assert gwlib.corrected_forecast(MODEL, network, source).method == "unconverged"
