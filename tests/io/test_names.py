"""Other codes' names and units, each with a value that was worked out by other means."""

import math
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gwlib
from gwlib.io.names import NAME_TABLE, normalise_heading

PLAIN = {"mass_1": 12, "mass_2": 4, "luminosity_distance": 400}
STARS = {"mass_1": 1.6, "mass_2": 1.2, "luminosity_distance": 100}
HIGH_REDSHIFT = {"mass_1": 10, "mass_2": 8, "redshift": 1.0, "luminosity_distance": 6790}
GWFAST = {"Mc": 8, "eta": 0.22, "dL": 0.4, "theta": 1.0, "phi": 4.0, "tcoal": 0.25}
# From bilby 2.8's conversions, for the STARS with tides of 200 and 900.
COMBINED = {"LambdaTilde": 422.23433, "deltaLambda": 64.84391}


def read_rows(*rows, **options):
    return gwlib.read_catalogue(pd.DataFrame(rows), **options)


def test_the_formats_page_shows_the_table_of_names():
    page = (Path(__file__).parents[2] / "book/formats.md").read_text(encoding="utf-8")
    table = page.partition("### Names")[2].partition("\n- ")[0]
    documented = {
        (quantity.replace("#", body), tuple(headings.replace("#", body).split("`, `")))
        for quantity, headings in re.findall(r"(?m)^\| `(.+?)` \| `(.+?)` \|", table)
        for body in "12"
    }
    assert documented == {(entry.quantity, entry.spellings) for entry in NAME_TABLE}


def test_no_heading_has_two_meanings():
    keys = [normalise_heading(spelling) for entry in NAME_TABLE for spelling in entry.spellings]
    assert len(keys) == len(set(keys))


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (
            {"mass_1_source": 30, "mass_2_source": 25, "z": 0.2, "distance": 1010},
            {"mass_1": 36, "mass_2": 30, "luminosity_distance": 1010, "redshift": 0.2},
        ),
        ({"m1_src": 10, "m2_src": 8, "distance": 6791.8}, {"mass_1": 20, "mass_2": 16}),
        ({"mchirp": 20, "mass_ratio": 0.5, "snr": 9}, {"mass_1": 32.875, "mass_2": 16.4375}),
        ({"srcmchirp": 10, "q": 2, "redshift": 1}, {"mass_1": 32.875, "mass_2": 16.4375}),
        (HIGH_REDSHIFT | {"mass_1_source": 5}, {"mass_1": 10}),
        (HIGH_REDSHIFT | {"mass1_det": 20}, {"mass_1": 20, "mass_2": 16}),
        ({"m1": 3, "m2": 2, "distance (Gpc)": 1.5}, {"luminosity_distance": 1500}),
        ({"m1": 3, "m2": 2, "DL_Mpc": 150}, {"luminosity_distance": 150}),
        (
            GWFAST | {"z": 0.085, "Phicoal": 0.5},
            {"chirp_mass": 8, "luminosity_distance": 400, "ra": 4, "dec": 0.5708, "gmst": 1.5708},
        ),
        (PLAIN | {"longitude": 4.0, "latitude": -0.4}, {"ra": 4, "dec": -0.4}),
        (PLAIN | {"cos_iota": 0.05, "theta_jn": 1.0}, {"iota": 1.5208}),
        (PLAIN | {"cos_theta_jn": -0.5, "coa_phase": 4}, {"iota": 2.0944, "phi_0": 1.7168}),
        (PLAIN | {"geocent_time": 1e9}, {"gmst": 0.3368773, "geocent_time": 0}),
        (PLAIN | {"geocent_time": 0.5, "GPS": 1e9}, {"gmst": 0.3368773, "geocent_time": 0.5}),
        (PLAIN | {"a_1": 0.8, "tilt_1 (deg)": 120, "a_2": -0.3}, {"chi_1": -0.4, "chi_2": -0.3}),
        (PLAIN | {"spin2_a": 0.5, "cos_tilt_2": 0.2}, {"chi_1": 0, "chi_2": 0.1}),
        (GWFAST | {"chi1": 0.8, "tilt1": math.pi / 3}, {"chi_1": 0.4}),
        (PLAIN | {"chi_1": 0.8, "tilt_1": 0.3}, {"chi_1": 0.8}),
        (PLAIN | {"chiS": 0.3, "chiA": 0.1}, {"chi_1": 0.4, "chi_2": 0.2}),
        (PLAIN | {"chi_eff": 0.3, "a_1": 0.9}, {"chi_1": 0.3, "chi_2": 0.3}),
        (STARS | COMBINED, {"lambda_1": 200, "lambda_2": 900}),
        (STARS | COMBINED | {"mass_1": 1.2, "mass_2": 1.6}, {"lambda_1": 200, "lambda_2": 900}),
        (STARS | {"lambda_tilde": 400}, {"lambda_tilde": 400, "lambda_1": 197.5649}),
    ],
)
def test_a_row_or_a_mapping_gives_the_source_that_its_code_means(row, expected):
    for source in read_rows(row).sources.each()[0], gwlib.source_from(row):
        assert {name: source[name] for name in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("frame", "masses"), [("source", (20, 16)), ("detector", (10, 8))])
def test_mass_frame_sets_the_frame_of_masses_beside_a_redshift(frame, masses):
    catalogue = read_rows(HIGH_REDSHIFT, mass_frame=frame)
    assert (catalogue.sources["mass_1"], catalogue.sources["mass_2"]) == masses
    assert f"mass_1, in the {frame}'s frame" in catalogue.account
    assert gwlib.source_from(HIGH_REDSHIFT, mass_frame=frame)["mass_1"] == masses[0]
    with pytest.raises(ValueError, match="mass_frame must be one of"):
        read_rows(HIGH_REDSHIFT, mass_frame="lab")


@pytest.mark.parametrize(
    ("name", "consistent", "inconsistent"),
    [
        ("total_mass", 16.1, 17),
        ("q", 3, 0.5),
        ("eta", 0.19, 0.22),
        ("chirp_mass_source", 5.41, 6.5),
        ("m1", 12, 13),
        ("chi_eff", 0.25, 0.4),
        ("ra_deg", -302.7, 1.0),
        ("tc", 1e9 + 0.4, 1e9 + 60),
    ],
)
def test_redundant_values_must_agree(name, consistent, inconsistent):
    row = PLAIN | {"chi_1": 0.4, "chi_2": -0.2, "ra": 1.0, "gps_time": 1e9}
    catalogue = read_rows(row | {name: consistent}, row | {name: inconsistent}, row)
    assert catalogue.lines == [1, 3]
    assert re.search("the other values make it", catalogue.problems.problem[0])
    assert catalogue.overruled == [name]


def test_another_cosmology_changes_no_signal_but_a_wrong_distance_is_rejected():
    row = {"mass_1_source": 10, "mass_2_source": 8, "redshift": 1.0}
    catalogue = read_rows(*(row | {"distance": distance} for distance in (6790, 6600, 6.79)))
    assert catalogue.sources["mass_1"].tolist() == [20, 20]
    assert catalogue.sources["luminosity_distance"].tolist() == [6790, 6600]
    assert "follow from the distance (1 of 2 rows)" in catalogue.account
    assert "redshift must be within 10%" in catalogue.problems.problem[0]


def test_medians_need_not_agree():
    event = {"mass_1_source": 40, "mass_2_source": 20, "chirp_mass": 40, "chirp_mass_source": 22}
    event |= {"redshift": 0.5, "luminosity_distance": 2500, "network_matched_filter_snr": 9}
    assert read_rows(event | {"mass_1_source_lower": -9}).sources["mass_1"] == 60
    with pytest.raises(ValueError, match="no usable row"):
        read_rows(event)


def test_missing_angles_are_isotropic_seeded_and_marked():
    rows = [PLAIN | {"psi": 0.3}] * 2000
    catalogue = read_rows(*rows, seed=1)
    drawn = catalogue.sources
    unit = [np.cos(drawn["iota"]), np.sin(drawn["dec"])]
    unit += [drawn[name] / np.pi - 1 for name in ("ra", "phi_0")]
    assert min(stats.kstest(draws, "uniform", (-1, 2)).pvalue for draws in unit) > 1e-3
    assert np.abs(np.corrcoef(unit) - np.eye(4)).max() < 0.1
    assert set(drawn["psi"]) == {0.3}
    assert catalogue.drawn == ["iota", "ra", "dec", "phi_0"]
    # Neither a bad row nor a shorter file moves the other sources.
    assert read_rows(rows[0] | {"mass_1": -1}, rows[1], seed=1).sources["ra"] == drawn["ra"][1]
    assert read_rows(rows[0], seed=2).sources["ra"] != drawn["ra"][0]


def test_the_import_report_lists_the_unused_values():
    row = PLAIN | {"spin1z": 0.1, "spin1x": 0.0, "ecc": 0.0, "name\x1b[2J": "a"}
    account = read_rows(row, row | {"spin1x": 0.5}, row | {"spin1z": None, "ecc": 0.1}).account
    assert "  spin1z: chi_1\n" in account
    assert "are taken at 20 Hz (1 of 3 rows)" in account
    assert "circular (1 of 3 rows)" in account
    assert "the spins are zero (1 of 3 rows)" in account
    assert "Not used, and kept as labels: ecc.\nLabels: name [2J." in account


@pytest.mark.parametrize(
    ("column", "waveform", "message"),
    [("spin2z", "taylorf2", "has spins.*phenom_d,"), ("lambdaT", "phenom_d", "has tides.*tidal")],
)
def test_spins_or_tides_that_the_waveform_lacks_refuse_the_table(column, waveform, message):
    model = gwlib.named_waveform(waveform)
    assert read_rows(STARS | {column: 0}, waveform=model).lines == [1]
    with pytest.raises(ValueError, match=message):
        read_rows(STARS | {column: 0}, STARS | {column: 0.5}, waveform=model)


def test_a_generic_heading_with_other_content_is_a_label():
    words = {"phase": "O3", "z": "far", "time (ms)": "12", "theta": "7", "q": "good"}
    catalogue = read_rows(PLAIN | {"ra": 1, "dec": 0, "iota": 1} | words)
    assert catalogue.labels.to_dict("records") == [words]


def test_only_the_invalid_rows_of_a_large_batch_are_rejected():
    masses = np.linspace(3, 9, 600)
    masses[[0, 37, 38, 599]] = -1, 2e5, np.nan, 0
    table = pd.DataFrame({"m1": masses, "m2": 2.0, "distance": 50})
    catalogue = gwlib.read_catalogue(
        table, partial(gwlib.Network(noise_curve="iligo").place, gwlib.taylorf2())
    )
    assert catalogue.problems.line.tolist() == [1, 38, 39, 600]
    assert catalogue.sources["mass_1"].tolist() == np.delete(masses, [0, 37, 38, 599]).tolist()


def test_a_row_that_ends_below_the_band_is_kept_and_has_snr_zero():
    model, network = gwlib.taylorf2(), gwlib.Network(noise_curve="iligo")
    table = pd.DataFrame({"m1": [3, 900, -1], "m2": 2.0, "distance": 50})
    catalogue = gwlib.read_catalogue(table, partial(network.place, model))
    results = gwlib.forecast_study(model, network, catalogue.sources, workers=1)
    assert results.snr[0] > 0 == results.snr[1]
    assert results.verdict_chirp_mass[1] == "weak signal"


def test_results_are_read_back_as_the_same_sources(tmp_path):
    row = {"name": "a", "m1_src": 1.2, "m2_src": 1.6, "z": 0.5, "distance": 2800, "snr": 3}
    row |= {"tc": 1e9, "spin1z": 0.1, "a_1": 0.2, "cos_tilt_1": 0.5, "lambda1": 700, "lambda2": 9}
    catalogue = first = read_rows(row)
    for _ in range(3):
        (source,) = catalogue.sources.each()
        names = (*source, "mass_ratio", "redshift", "chirp_mass_source", "chi_eff", "lambda_tilde")
        outcome = {name: source[name] for name in names} | {"snr": 50, "snr_H1": 30}
        for kind in ("sigma", "corrected_sigma", "verdict", "second_order_bias"):
            outcome |= {f"{kind}_{name}": "safe" if kind == "verdict" else 9 for name in names}
        catalogue.report([outcome])[0].to_csv(tmp_path / "results.csv", index=False)
        catalogue = gwlib.read_catalogue(tmp_path / "results.csv", mass_frame="source", seed=5)
        for name in first.sources.keys() - {"gps_time"}:
            assert catalogue.sources[name] == pytest.approx(first.sources[name])
        assert catalogue.labels.columns.is_unique
        assert not catalogue.drawn


def test_any_form_of_a_quantity_replaces_its_default():
    defaults = {"mass_1": 10, "mass_2": 5, "snr": 20, "iota": 1.1, "ra": 4.0}
    assert gwlib.source_from({"q": None}, defaults=defaults)["mass_1"] == 10
    messages = []
    values = {"mtot": 9, "q": 2, "dist": 90, "cos_theta_jn": 0, "chi_eff": 0.2, "chi_p": 0.5}
    source = gwlib.source_from(values, defaults=defaults, say=messages.append)
    actual = [source[name] for name in ("mass_1", "luminosity_distance", "iota", "ra", "psi")]
    assert actual == pytest.approx([6, 90, math.pi / 2, 4, 0])
    assert "the heavier body has it" in messages[0] and "phi_jl is zero" in messages[0]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"inclinaton": 1}, "Did you mean 'inclination'"),
        ({"snr": 9}, "either snr or a distance"),
        ({"cos_iota": 2}, "between -1 and 1"),
        ({"ra": "east"}, "ra must be a number"),
        ({"a_1": 3, "tilt_1": 1.5}, "a_1 must be between"),
        ({"chi_s": 0.1}, "together"),
        ({"redshift": 0.085}, "mass_frame"),
    ],
)
def test_an_ambiguous_or_invalid_mapping_is_refused(extra, message):
    with pytest.raises(ValueError, match=message):
        gwlib.source_from(PLAIN | extra)
