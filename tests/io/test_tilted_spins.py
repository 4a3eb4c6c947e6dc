"""Tilted spins in other codes' forms, checked against LALSuite's own conversion and signal."""

import lal
import lalsimulation
import numpy as np
import pandas as pd
import pytest

import gwlib

PLAIN = {"mass_1": 36, "mass_2": 14, "luminosity_distance": 900}
SKY = {"psi": 0.7, "ra": 4.0, "dec": 0.2, "gmst": 1.0}
SPINS = {"a_1": 0.8, "a_2": 0.5, "tilt_1": 1.1, "tilt_2": 2.3}
ANGLES = SPINS | {"phi_12": 4.1, "phi_jl": 0.9, "theta_jn": 0.8}
PHASE, FREQUENCY = 4.4, 50
BILBY = PLAIN | ANGLES | {"phase": PHASE, "reference_frequency": FREQUENCY}


def read_rows(*rows, **options):
    return gwlib.read_catalogue(pd.DataFrame(rows), **options)


def get_values(source, names):
    return {name: source[name] for name in names}


def convert_with_lal(row, phase):
    """Return LALSuite's inclination and six spin components for a `row` in bilby's angles."""
    names = "theta_jn", "phi_jl", "tilt_1", "tilt_2", "phi_12", "a_1", "a_2"
    masses = row["mass_1"] * lal.MSUN_SI, row["mass_2"] * lal.MSUN_SI
    return lalsimulation.SimInspiralTransformPrecessingNewInitialConditions(
        *(row[name] for name in names), *masses, FREQUENCY, phase
    )


def build_components(headings, phase, row=BILBY):
    return dict(zip(headings.split(), convert_with_lal(row, phase), strict=True))


def build_spherical(headings, phase):
    iota, x_1, y_1, _, x_2, y_2, _ = convert_with_lal(BILBY, phase)
    values = iota, 0.8, 1.1, np.arctan2(y_1, x_1), 0.5, 2.3, np.arctan2(y_2, x_2)
    return dict(zip(headings.split(), values, strict=True))


PYCBC_HEADINGS = "inclination spin1x spin1y spin1z spin2x spin2y spin2z"
FORMS = {
    "bilby": ANGLES | {"phase": PHASE},
    "PESummary": ANGLES
    | build_components("iota spin_1x spin_1y spin_1z spin_2x spin_2y spin_2z", PHASE)
    | {"phase": PHASE, "chi_p": 0.71, "cos_tilt_1": np.cos(1.1)},
    "degrees": {
        name if name.startswith("a_") else f"{name} (deg)": (
            value if name.startswith("a_") else np.rad2deg(value)
        )
        for name, value in (ANGLES | {"phase": PHASE}).items()
    },
    "PyCBC": build_components(PYCBC_HEADINGS, PHASE) | {"coa_phase": PHASE},
    "PyCBC spherical": build_spherical(
        "inclination spin1_a spin1_polar spin1_azimuthal spin2_a spin2_polar spin2_azimuthal", PHASE
    )
    | {"coa_phase": PHASE},
    "Jim": build_spherical("iota s1_mag s1_theta s1_phi s2_mag s2_theta s2_phi", PHASE)
    | {"phase_c": PHASE},
    "cogwheel": build_components("iota s1x_n s1y_n s1z s2x_n s2y_n s2z", 0)
    | {"phi_ref": PHASE, "costheta_jn": np.cos(0.8), "phi12": 4.1, "phi_jl_hat": 0.9},
    "gwfast": build_components("iota chi1x chi1y chi1z chi2x chi2y chi2z", 0) | {"Phicoal": PHASE},
    "gwfast angles": {"chi1": 0.8, "chi2": 0.5, "tilt1": 1.1, "tilt2": 2.3, "Phicoal": PHASE}
    | {"phi12": 4.1, "phiJL": 0.9, "thetaJN": 0.8},
}


@pytest.mark.parametrize("code", FORMS)
def test_every_form_gives_the_same_angles(code):
    row = PLAIN | FORMS[code] | {"f_ref": FREQUENCY}
    catalogue = read_rows(row)
    assert catalogue.drawn == ["psi", "ra", "dec"]
    assert get_values(catalogue.sources.take(0), BILBY) == pytest.approx(BILBY, rel=1e-6)
    row.pop("phi_jl_hat", None)
    assert get_values(gwlib.source_from(row), BILBY) == pytest.approx(BILBY, rel=1e-6)


@pytest.mark.parametrize("has_components", [False, True])
def test_the_lighter_body_first_gives_lalsuites_signal(has_components):
    row = BILBY | {"mass_1": 14, "mass_2": 36}
    iota, *spins = convert_with_lal(row, PHASE)
    frequency = lal.CreateREAL8Sequence(4)
    frequency.data = [25.0, 50.0, 90.0, 200.0]
    plus, cross = lalsimulation.SimInspiralChooseFDWaveformSequence(
        PHASE, 14 * lal.MSUN_SI, 36 * lal.MSUN_SI, *spins, FREQUENCY, 1e6 * lal.PC_SI, iota,
        lal.CreateDict(), lalsimulation.IMRPhenomXPHM, frequency,
    )  # fmt: skip
    if has_components:
        components = build_components(PYCBC_HEADINGS, PHASE, row)
        row = {name: row[name] for name in row if name not in ANGLES} | components
    source = read_rows(row).sources
    model = gwlib.named_waveform("IMRPhenomXPHM", reference_frequency=FREQUENCY)
    harmonics = model.compute_harmonics(model.to_orbital_frame(source), frequency.data)[0, :, 0]
    actual = np.exp(1j * source["phase"] * model.harmonic_numbers) @ harmonics
    expected = (plus.data.data + 1j * cross.data.data) / 2
    assert source["a_1"] == pytest.approx([0.5])
    assert actual == pytest.approx(expected, rel=1e-3, abs=0)


@pytest.mark.parametrize(
    ("spins", "a_1", "a_2", "chi_1"),
    [
        ({"chi_1": 0.3, "chi_1_in_plane": 0.4}, 0.5, 0, 0.3),
        ({"chi_1": 0.3, "a_1": 0.5, "chi_2": -0.2}, 0.5, 0.2, 0.3),
        ({"chi_1": 0.25, "tilt_1": np.pi / 3}, 0.5, 0, 0.25),
        ({"chi_1": 0.31, "a_1": 0.5, "tilt_1": np.arccos(0.6)}, np.hypot(0.31, 0.4), 0, 0.31),
        ({"chi_eff": 0.3, "chi_p": 0.4}, 0.5, 0.3, 0.3),
        ({"chi_eff": 0.8, "chi_p": 0.7}, 1, 0.8, 0.8),
        ({"mass_1": 9, "chi_1": 0.1, "chi_2": -0.3, "chi_p": 0.4}, 0.5, 0.1, -0.3),
        ({"s1x": 0.6, "s1z": 0.805}, 1, 0, 0.805),
        ({"a_1": 0.5, "tilt_1": np.pi / 3, "a_2": -0.3}, 0.5, 0.3, 0.25),
    ],
)
def test_a_partial_form_keeps_the_aligned_spins(spins, a_1, a_2, chi_1):
    expected = {"a_1": a_1, "a_2": a_2, "chi_1": chi_1}
    assert get_values(gwlib.source_from(PLAIN | spins), expected) == pytest.approx(expected)


def test_missing_values_take_reported_defaults():
    row = PLAIN | SPINS | {"iota": 0.8}
    catalogue = read_rows(*[row] * 500)
    sources = catalogue.sources
    assert catalogue.drawn[-2:] == ["phi_12", "phi_jl"]
    assert all(abs(np.exp(1j * sources[name]).mean()) < 0.15 for name in ("phi_12", "phi_jl"))
    assert {*sources["theta_jn"]} == {0.8} and {*sources["reference_frequency"]} == {20}
    assert sources["ra"][0] == read_rows(PLAIN).sources["ra"]
    for note in "phi_12 is drawn", "taken at 20 Hz", "iota is read as theta_jn":
        assert f"{note} (500 of 500 rows)" in catalogue.account
    assert get_values(gwlib.source_from(row), ["phi_12", "phi_jl"]) == {"phi_12": 0, "phi_jl": 0}


def test_the_reference_frequency_has_an_order_of_preference():
    def read_frequencies(*frequencies, **options):
        rows = (BILBY | {"reference_frequency": frequency} for frequency in frequencies)
        return read_rows(*rows, **options).sources["reference_frequency"].tolist()

    model = gwlib.named_waveform("IMRPhenomXPHM", reference_frequency=11)
    assert read_frequencies(50, None, reference_frequency=30) == [50, 30]
    assert read_frequencies(50, None, 0, waveform=model) == [50, 50, 50]
    assert read_frequencies(50, 40, None, waveform=model) == [50, 40, 11]
    account = read_rows(BILBY, BILBY | {"reference_frequency": 10}).account
    assert "reference_frequency differs between rows, from 10 to 50 Hz" in account
    with pytest.raises(ValueError, match="reference_frequency must be"):
        read_frequencies(50, reference_frequency=-1)


def test_aligned_and_tilted_rows_share_a_table():
    aligned = PLAIN | {"chi_1": -0.4, "iota": 2.0, "phase": 1.0}
    nearly_aligned = BILBY | {"a_1": 0.004, "a_2": 0.0}
    catalogue = read_rows(aligned, BILBY, nearly_aligned, BILBY | {"phi_jl": None})
    sources = catalogue.sources
    assert sources.has_in_plane_spin.tolist() == [False, True, False, True]
    assert get_values(sources.take(0), aligned) == aligned
    assert get_values(sources.take(2), BILBY) == nearly_aligned
    assert "phi_jl is drawn (1 of 4 rows)" in catalogue.account
    assert "Hz" not in catalogue.account


def test_an_aligned_table_has_no_spin_angles():
    row = BILBY | {"tilt_1": 0, "tilt_2": 3.14}
    catalogue = read_rows(row)
    assert catalogue.sources.keys().isdisjoint([*ANGLES, "reference_frequency"])
    expected = {"chi_1": 0.8, "iota": 0.8, "phase": PHASE, "phi_0": 2 * PHASE - 2 * np.pi}
    assert get_values(catalogue.sources.take(0), expected) == pytest.approx(expected)
    assert "at the waveform's own reference_frequency" in catalogue.account


def test_phenom_d_uses_the_aligned_components():
    network, model = gwlib.Network(noise_curve="o4", f_low=20), gwlib.phenom_d()
    spins = {"chi_1": 0.8 * np.cos(1.1), "chi_2": 0.5 * np.cos(2.3)}
    expected = network.snr(model, gwlib.Source(**PLAIN, **SKY, **spins, iota=0.8))
    sources = read_rows(BILBY | SKY, waveform=model).sources
    assert network.snr(model, sources.take(0)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tilt_1": 63}, "tilt_1 must be between"),
        ({"phi_12": 235}, "phi_12 must be between"),
        ({"phi_jl": "n/a"}, "phi_jl must be a number"),
        ({"theta_jn": None}, "theta_jn must be a number, not an empty cell"),
        ({"reference_frequency": -5}, "reference_frequency must be between"),
        ({"a_1": None, "tilt_1": None, "s1x": 0.9, "s1z": 0.9}, "magnitude of spin 1.* at most 1"),
    ],
)
def test_an_invalid_row_is_rejected_alone(changes, message):
    catalogue = read_rows(BILBY, BILBY | changes)
    assert catalogue.lines == [1]
    assert catalogue.problems.problem.str.contains(message).all()


def test_results_with_tilted_spins_are_read_back(tmp_path):
    rows = BILBY | {"mass_1": 9}, PLAIN | FORMS["PyCBC"], PLAIN | {"iota": 2.0, "phi_0": 1.0}
    catalogue = read_rows(*rows)
    outcomes = [
        {"waveform": "IMRPhenomXPHM", **source, "chi_p": source["chi_p"], "sigma_chirp_mass": 1}
        for source in catalogue.sources.each()
    ]
    catalogue.report(outcomes)[0].to_csv(tmp_path / "results.csv", index=False)
    sources = gwlib.read_catalogue(tmp_path / "results.csv", seed=5).sources
    assert sources.keys() == catalogue.sources.keys()
    for name in sources:
        assert sources[name] == pytest.approx(catalogue.sources[name], rel=1e-12)


def test_spin_angles_among_the_labels_of_stored_results_stay_labels():
    labels = {"line": 2, "phi_12": 4.1, "reference_frequency": 50, "input_tilt_1": 1.1, "L_1": 7}
    labels |= {"spin_model": 3}
    results = {"waveform": "IMRPhenomD", **PLAIN, "iota": 0.8, "sigma_chirp_mass": 1}
    catalogue = read_rows(labels | results)
    assert "tilt_1" not in catalogue.sources
    assert not catalogue.overruled
