"""Compare the export with recorded values. benchmarks/check_bilby.py runs bilby itself."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gwlib
from gwlib.io.bilby_samples import convert_to_bilby
from gwlib.waveforms import FREQUENCY

EXTRINSIC = {
    "luminosity_distance": 100,
    "iota": 1.1,
    "psi": 0.7,
    "phi_0": 2.6,
    "ra": 4,
    "dec": 0.2,
    "geocent_time": 0.03,
}
SPINS = {"chi_1": 0.3, "chi_2": -0.2}
NETWORK = gwlib.Network(noise_curve="o4", f_low=20, earth="still")
# For this phase at 20 Hz and this geocent_time, bilby 2.8.2 with LALSuite 8.0.2 gave Hanford this
# strain (1e-24 / Hz) at 30 and 200 Hz, in a record that starts 0.03 s before the merger.
RECORDED = [
    (
        gwlib.phenom_d(),
        dict(mass_1=36, mass_2=24, **SPINS, gps_time=1126259462.4),
        (1.38462, 1126259462.43, [56.267 + 35.767j, 4.8959 - 6.6334j]),
    ),
    (
        gwlib.phenom_d_tidal(),
        dict(mass_1=1.6, mass_2=1.3, **SPINS, lambda_1=200, lambda_2=700, gmst=5.1),
        (2.81550, 1400039030.07104, [3.9885 + 1.4426j, 0.39044 + 0.22288j]),
    ),
    (
        gwlib.taylorf2(2, cutoff="fixed"),
        {"mass_1": 10, "mass_2": 5},
        (0.52866, 1400055255.61285, [19.282 + 25.356j, -1.8215 + 2.9687j]),
    ),
]
TILTS = {"a_1": 0.7, "a_2": 0.4, "tilt_1": 1.2, "tilt_2": 2.1, "phi_12": 4.0, "phi_jl": 1.0}
BILBY_POINT = {"mass_1": 45, "mass_2": 15, "luminosity_distance": 100, "theta_jn": 1.1, "psi": 0.7}
BILBY_POINT |= {"phase": 4.4, "ra": 4, "dec": 0.2}
# The same at BILBY_POINT, with these approximants, reference frequencies and spins.
RECORDED_LAL = [
    ("IMRPhenomXHM", 20, SPINS, [49.9876 + 16.3795j, 1.8519 - 7.4875j]),
    ("IMRPhenomXPHM", 50, TILTS, [28.3028 - 32.5609j, 1.5315 - 4.643j]),
]


def export_source(waveform, source, frequency=20):
    samples = pd.DataFrame([{**source, "log_likelihood": 0}])
    return convert_to_bilby(waveform, source, samples, frequency)


@pytest.fixture(scope="module")
def posterior():
    waveform, source = gwlib.phenom_d(), gwlib.Source(**RECORDED[0][1], **EXTRINSIC).replace(snr=20)
    prior = gwlib.fitting_prior(waveform, NETWORK, source)
    data = gwlib.simulate_data(waveform, NETWORK, source, prior)
    return gwlib.sample_posterior(waveform, data, prior, 0, 200)


@pytest.mark.parametrize(("waveform", "binary", "recorded"), RECORDED)
def test_bilby_makes_our_signal_from_the_exported_phase_and_time(waveform, binary, recorded):
    source, (phase, time, strain) = gwlib.Source(**binary, **EXTRINSIC), recorded
    row = export_source(waveform, source).iloc[0]
    assert [row.phase, row.geocent_time] == pytest.approx([phase, time], abs=1e-5, rel=0)
    actual = NETWORK.strain(waveform, source, np.array([30.0, 200.0]))[0, 0]
    assert 1e24 * actual == pytest.approx(strain, rel=5e-3)


@pytest.mark.parametrize(("name", "frequency", "spins", "strain"), RECORDED_LAL)
def test_a_lalsuite_model_is_exported_with_bilbys_parameters(name, frequency, spins, strain):
    waveform = gwlib.named_waveform(name, reference_frequency=frequency)
    source = gwlib.Source(**BILBY_POINT, **spins, gps_time=1126259462.4, geocent_time=0.03)
    actual = NETWORK.strain(waveform, source, np.array([30.0, 200.0]))[0, 0]
    assert 1e24 * actual == pytest.approx(strain, rel=1e-3)

    table = export_source(waveform, source, None)
    arguments = {"waveform_approximant": name, "reference_frequency": frequency}
    arguments |= {"PhenomXHMThresholdMband": 0, "PhenomXPHMThresholdMband": 0}
    assert table.attrs["waveform_arguments"] == arguments
    expected = BILBY_POINT | spins | arguments | {"geocent_time": 1126259462.4 + 0.03}
    row = table.drop(columns=["chirp_mass", "mass_ratio", "log_likelihood"]).iloc[0]
    assert row.to_dict() == expected  # with no chi_1 beside tilts

    imported = gwlib.read_catalogue(table, waveform=waveform).sources.take(0)
    assert {key: imported[key] for key in BILBY_POINT | spins} == pytest.approx(BILBY_POINT | spins)


def test_a_lalsuite_model_keeps_its_phase_and_reference_frequency(posterior):
    weighted = posterior.weighted.assign(phase=4.4)
    posterior = replace(posterior, weighted=weighted, waveform=gwlib.named_waveform("IMRPhenomXHM"))
    assert {*gwlib.bilby_samples(posterior, 0, 20).phase} == {4.4}
    with pytest.raises(ValueError, match=r"reference_frequency must be .* 20 Hz, not 50"):
        gwlib.bilby_samples(posterior, 0, 50)


def test_the_table_holds_the_samples_and_names_their_model(posterior):
    table, samples = gwlib.bilby_samples(posterior, 1), posterior.samples(1)
    shared_names = ["mass_1", "mass_2", "chi_1", "chi_2", "luminosity_distance", "ra", "dec", "psi"]
    assert table[[*shared_names, "log_likelihood"]].equals(
        samples[[*shared_names, "log_likelihood"]]
    )
    assert table.theta_jn.equals(samples.iota)
    assert 0.35 < (table.phase > np.pi).mean() < 0.65
    assert table.phase.between(0, 2 * np.pi).all()
    arguments = {"waveform_approximant": "IMRPhenomD", "reference_frequency": 50}
    assert table.attrs["waveform_arguments"] == arguments
    assert table[[*arguments]].drop_duplicates().to_dict("records") == [arguments]


@pytest.mark.parametrize(
    "waveform",
    [
        gwlib.phenom_a(),
        gwlib.taylorf2(),
        gwlib.taylorf2(2, "energy_flux", "fixed"),
        gwlib.phenom_d().extended("IMRPhenomD", phase=1 / FREQUENCY),
    ],
    ids=lambda waveform: waveform.name,
)
def test_a_model_that_bilby_lacks_is_refused(waveform):
    with pytest.raises(ValueError, match="bilby has no model"):
        export_source(waveform, gwlib.Source(mass_1=10, mass_2=5, **EXTRINSIC))


@pytest.mark.parametrize("frequency", [0, np.nan, [20, 50]])
def test_a_bad_reference_frequency_is_named(posterior, frequency):
    with pytest.raises(ValueError, match="reference_frequency"):
        gwlib.bilby_samples(posterior, 0, frequency)
