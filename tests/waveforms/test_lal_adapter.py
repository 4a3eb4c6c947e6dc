"""LALSuite's models, against direct calls of LALSuite."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import gwlib
from gwlib.binaries.precession import from_orbital_frame, to_orbital_frame

lal, lalsimulation = map(pytest.importorskip, ("lal", "lalsimulation"))

NETWORK = gwlib.Network(f_low=20, f_high=512, earth="still")
SPIN_ANGLES = "theta_jn", "phi_jl", "tilt_1", "tilt_2", "phi_12", "a_1", "a_2"
COMMON = {"mass_1": 34, "mass_2": 10, "luminosity_distance": 700, "geocent_time": 0.01}
COMMON |= {"phase": 1.0, "psi": 0.7, "ra": 4.0, "dec": 0.2}
TILTED = COMMON | dict(zip(SPIN_ANGLES, (0.8, 0.4, 1.0, 2.0, 1.3, 0.5, 0.3), strict=True))
ALIGNED = COMMON | {"chi_1": 0.3, "chi_2": -0.1, "iota": 0.8}
TIDAL = ALIGNED | {"mass_1": 1.6, "mass_2": 1.3, "lambda_1": 300, "lambda_2": 700}


def transform_spins(values, reference_frequency, phase):
    """Return LALSuite's inclination and six spin components."""
    if "iota" in values:
        return values["iota"], 0, 0, values["chi_1"], 0, 0, values["chi_2"]
    masses = values["mass_1"] * lal.MSUN_SI, values["mass_2"] * lal.MSUN_SI
    return lalsimulation.SimInspiralTransformPrecessingNewInitialConditions(
        *(values[name] for name in SPIN_ANGLES), *masses, reference_frequency, phase
    )


def compute_direct_strain(name, values, frequency, reference_frequency=20.0):
    """Return the strain from one call of LALSuite with all modes, shape (site, frequency)."""
    iota, *spins = transform_spins(values, reference_frequency, values["phase"])
    # NRTidalv3 has its usual origin of time only if the frequencies reach the merger.
    padded = np.r_[frequency, 4096] if "NRTidal" in name else frequency
    options, sequence = lal.CreateDict(), lal.CreateREAL8Sequence(len(padded))
    sequence.data = padded
    lalsimulation.SimInspiralWaveformParamsInsertTidalLambda1(options, values.get("lambda_1", 0))
    lalsimulation.SimInspiralWaveformParamsInsertTidalLambda2(options, values.get("lambda_2", 0))
    plus, cross = lalsimulation.SimInspiralChooseFDWaveformSequence(
        values["phase"], values["mass_1"] * lal.MSUN_SI, values["mass_2"] * lal.MSUN_SI, *spins,
        reference_frequency, values["luminosity_distance"] * 1e6 * lal.PC_SI, iota, options,
        getattr(lalsimulation, name), sequence,
    )  # fmt: skip
    plus_pattern, cross_pattern, delay = (x.T for x in NETWORK.antenna(values | {"gmst": 0}))
    shift = np.exp(-2j * np.pi * frequency * (delay + values["geocent_time"]))
    strain = plus_pattern * plus.data.data + cross_pattern * cross.data.data
    return strain[:, : len(frequency)] * shift


@pytest.mark.parametrize(
    ("name", "values", "reference_frequency"),
    [
        ("IMRPhenomXHM", ALIGNED, 20),
        ("IMRPhenomXHM", ALIGNED | {"mass_1": 10, "mass_2": 34}, 20),
        ("IMRPhenomXPHM", TILTED, 20),
        ("IMRPhenomXPHM", TILTED | {"mass_1": 10, "mass_2": 34}, 50),
        ("IMRPhenomXPHM", TILTED | {"mass_1": 150, "mass_2": 55}, 20),
        ("IMRPhenomXO4a", TILTED | {"mass_1": 150, "mass_2": 55}, 20),
        ("IMRPhenomXAS", ALIGNED, 20),
        ("IMRPhenomXAS_NRTidalv3", TIDAL, 20),
    ],
)
def test_strain_and_snr_match_a_direct_call(name, values, reference_frequency):
    waveform = gwlib.named_waveform(name, reference_frequency=reference_frequency)
    # LALSuite's phase is that of the heavier body, whichever is given first.
    source = gwlib.Source(**values).replace(phase=values["phase"])
    frequency = np.arange(20, 512, 1 / 16)
    expected = compute_direct_strain(name, values, frequency, reference_frequency)
    whitening = np.sqrt(4 / 16 / NETWORK.compute_psd(frequency))
    snr = np.linalg.norm(expected * whitening, axis=1)
    assert NETWORK.snr(waveform, source) == pytest.approx(snr, rel=3e-3)
    # A sparse list of frequencies, in descending order, gives the values of the dense one.
    (strain,) = NETWORK.strain(waveform, source, frequency[::-70])
    assert np.abs(strain - expected[:, ::-70]).max() < 1e-3 * np.abs(expected).max()


def test_each_harmonic_meets_the_turning_earth_at_its_own_time():
    waveform, frequency = gwlib.named_waveform("IMRPhenomXHM"), np.array([4.0])
    network = gwlib.Network("ET", earth="turning")
    source = gwlib.Source(**ALIGNED | {"mass_1": 5, "mass_2": 2})
    harmonics, _ = network.geometry.project_harmonics(waveform, source, frequency, True, False)
    for index, number in enumerate(waveform.harmonic_numbers):
        time = gwlib.phenom_d().compute_time(source, 2 * frequency / number).item()
        earlier = source.replace(gmst=2 * np.pi * time / lal.DAYSID_SI)
        expected, _ = network.geometry.project_harmonics(waveform, earlier, frequency, False, False)
        ratio = abs(harmonics[0, :, index] / expected[0, :, index])
        assert ratio == pytest.approx(1, rel=1e-4)


def test_spin_conversions_match_lal():
    rng = np.random.default_rng(0)
    for angles in rng.random((10, 7)) * [np.pi, 2 * np.pi, np.pi, np.pi, 2 * np.pi, 1, 1]:
        values = TILTED | dict(zip(SPIN_ANGLES, angles, strict=True))
        source = gwlib.Source(**values)
        frame = to_orbital_frame(source, 30.0)
        names = "iota", "spin_1x", "spin_1y", "chi_1", "spin_2x", "spin_2y", "chi_2"
        assert [frame[name] for name in names] == pytest.approx(transform_spins(values, 30.0, 0.0))
        inverse = from_orbital_frame({**source, **frame}, 30.0)
        assert [inverse[name] for name in SPIN_ANGLES] == pytest.approx(angles)


@pytest.mark.parametrize("name", ["IMRPhenomNSBH", "IMRPhenomTPHM", "IMRPhenomMissing"])
def test_an_unsupported_approximant_is_refused_by_name(name):
    with pytest.raises(ValueError, match=name):
        gwlib.named_waveform(name)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reference_frequency": 50}, "reference_frequency must be that of the waveform, 20 Hz"),
        ({"lambda_2": 300}, "lambda_2 must be zero for IMRPhenomXPHM"),
        ({"mass_1": 400, "mass_2": 0.3}, "mass_1 / mass_2 must be at most 1000"),
        ({"mass_1": 3000, "mass_2": 1000}, "ends before the reference_frequency"),
        ({"extra": {"dipole": 0}}, "takes no extra parameters"),
    ],
)
def test_a_source_outside_the_model_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        NETWORK.snr(gwlib.named_waveform("IMRPhenomXPHM"), gwlib.Source(**TILTED | changes))


def test_a_model_survives_pickling_and_accepts_its_reference_frequency():
    waveform = gwlib.named_waveform("IMRPhenomXPHM", reference_frequency=50)
    source = gwlib.Source(**TILTED)
    snr = NETWORK.snr(pickle.loads(pickle.dumps(waveform)), source.replace(reference_frequency=50))
    assert snr.tolist() == NETWORK.snr(waveform, source).tolist()


@pytest.mark.slow
def test_symbolic_models_never_import_lal_and_its_absence_is_a_clear_error():
    script = """if True:
        import sys
        import gwlib
        source = gwlib.Source(mass_1=30, mass_2=20, a_1=0.5, tilt_1=1, theta_jn=1, snr=20)
        assert gwlib.fisher_forecast(gwlib.phenom_d(), gwlib.Network(), source).sigma["eta"] > 0
        assert not {"lal", "lalsimulation"} & set(sys.modules)
        sys.modules["lal"] = None  # importing it now raises ImportError
        gwlib.named_waveform("IMRPhenomXHM")
    """
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    last_line = process.stderr.splitlines()[-1]
    assert last_line.startswith("ValueError: this waveform needs the package lalsuite")
