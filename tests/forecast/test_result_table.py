import pickle
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from bs4 import BeautifulSoup

import gwlib
from gwlib.forecast.propagation import FisherSolution
from gwlib.waveforms import VELOCITY

MODEL, NETWORK = gwlib.taylorf2(), gwlib.Network(noise_curve="iligo")
SOURCE = gwlib.Source(mass_1=10, mass_2=5, snr=20, iota=1.1, ra=4, dec=0.2)
GRID = SOURCE.replace(mass_1=[[10], [12]], mass_2=[3, 4, 5])


def parse_rows(result):
    """Return the words of each printed line, by its first word."""
    return {line.split()[0]: line.split()[1:] for line in repr(result).splitlines()}


def test_a_forecast_lists_derived_quantities_with_truths_and_units():
    forecast = gwlib.fisher_forecast(MODEL, NETWORK, SOURCE)
    table = forecast.to_dataframe()
    assert list(table.index) == [*forecast.parameters, *forecast.derived, "sky_area_90"]
    assert table.sigma["mass_1"] == forecast.sigma["mass_1"]
    assert table.truth["redshift"] == pytest.approx(NETWORK.place(MODEL, SOURCE)["redshift"])
    assert table.attrs["snr"] == pytest.approx(20)
    truth, sigma, *unit = parse_rows(forecast)["mass_1"]
    assert (truth, unit) == ("10", ["solar", "masses"])
    assert float(sigma) == pytest.approx(forecast.sigma["mass_1"], rel=5e-3)


def test_every_way_to_copy_sigma_includes_the_derived_quantities():
    forecast = gwlib.fisher_forecast(MODEL, NETWORK, SOURCE)
    sigma = forecast.sigma
    expected = [(name, sigma[name]) for name in (*forecast.parameters, *forecast.derived)]
    copies = (
        pd.Series(sigma),
        {**sigma},
        sigma | {},
        sigma.copy(),
        pickle.loads(pickle.dumps(sigma)),
    )
    assert [list(copy.items()) for copy in copies] == [expected] * len(copies)
    assert len(sigma) == len(expected)
    assert "'mass_1'" in repr(sigma)
    table = pd.DataFrame(gwlib.fisher_forecast(MODEL, NETWORK, SOURCE.replace(snr=[20, 40])).sigma)
    assert table.redshift[0] == pytest.approx(sigma["redshift"])


@pytest.mark.parametrize(
    "compute",
    [
        gwlib.fisher_forecast,
        pytest.param(gwlib.second_order, marks=pytest.mark.slow),
        pytest.param(lambda *case: gwlib.linearity(*case, points=20), marks=pytest.mark.slow),
        pytest.param(gwlib.fisher_verdict, marks=pytest.mark.slow),
    ],
)
def test_an_arrays_table_and_text_agree_with_those_of_its_last_source(compute):
    array, single = (compute(MODEL, NETWORK, source) for source in (GRID, GRID.take((1, 2))))
    table, expected = array.to_dataframe(), single.to_dataframe()
    assert len(table) == 6
    for heading in expected.select_dtypes(float):
        actual = table[heading].iloc[-1]
        assert actual.tolist() == pytest.approx(expected[heading][actual.index].tolist(), rel=1e-3)
    assert repr(array._take_source((1, 2))) == repr(single)
    assert "[1, 2]" in repr(array)


def test_printing_an_array_propagates_errors_only_for_the_printed_sources(monkeypatch):
    forecast = gwlib.fisher_forecast(MODEL, NETWORK, SOURCE.replace(snr=np.arange(10, 1010)))
    shapes, compute_sigma = set(), FisherSolution.compute_sigma

    def record_shape(solution, name):
        shapes.add(solution.source.shape)
        return compute_sigma(solution, name)

    monkeypatch.setattr(FisherSolution, "compute_sigma", record_shape)
    assert parse_rows(forecast)["snr"] == ["10", "11", "12", "1010"]  # to three digits
    assert shapes == {()}


def test_an_area_larger_than_the_sky_is_unconstrained_only_in_tables():
    forecast = gwlib.fisher_forecast(MODEL, NETWORK, SOURCE.replace(snr=0.1))
    assert 41_253 < forecast.sky_area_90 < np.inf
    assert forecast.to_dataframe().sigma["sky_area_90"] == np.inf
    assert parse_rows(forecast)["sky_area_90"][0] == "unconstrained"


@pytest.mark.slow
def test_a_verdict_has_no_row_for_a_fixed_position():
    model = gwlib.taylorf2(cutoff="fixed")
    table = gwlib.fisher_verdict(model, NETWORK, SOURCE, fixed=["ra", "dec"]).to_dataframe()
    assert {"ra", "dec", "sky_area_90"}.isdisjoint(table.index)
    assert table.notna().all(axis=None)


def test_only_an_unconverged_error_is_marked():
    forecast = gwlib.fisher_forecast(MODEL, NETWORK, SOURCE)
    assert "*" not in repr(forecast)
    check = gwlib.fisher_forecast(MODEL, NETWORK, SOURCE, priors={"ra": 1e-3})
    rows = parse_rows(replace(forecast, _check=check))
    assert rows["ra"][1].endswith("*")
    assert not rows["eta"][1].endswith("*")
    assert " ".join(rows["*"]) == "This error has not converged."


def test_a_users_names_stay_text_in_html():
    name = "<i>b</i>"
    model = MODEL.extended("<b>A & B</b>", phase=sp.Symbol(name) / VELOCITY**7)
    forecast = gwlib.fisher_forecast(model, NETWORK, SOURCE.replace(extra={name: 0}))
    page = BeautifulSoup(forecast._repr_html_(), "html.parser")
    assert page.find(["b", "i"]) is None
    assert "<b>A & B</b>" in page.p.text
    assert name in [cell.text for cell in page.find_all("th")]


def test_checks_print_which_of_their_rows_fail():
    verification = gwlib.Verification({"scaling": [True, False]}, {"phase": [1e-12, 1e-10]})
    rows = parse_rows(verification)
    assert (rows["scaling"], rows["phase"]) == (["False"], ["True", "1e-10"])
    calibration = gwlib.uniformity_test({"eta": np.linspace(0, 0.1, 50)})
    assert "passed = False" in repr(calibration)
    assert calibration.to_dataframe().distance["eta"] == pytest.approx(0.9)


@pytest.mark.parametrize("model", [MODEL, gwlib.phenom_d()], ids=lambda model: model.name)
def test_correlations_of_derived_quantities_give_the_variance_of_their_sum(model):
    forecast = gwlib.fisher_forecast(model, NETWORK, GRID)
    first, second = forecast.sigma["mass_1"], forecast.sigma["mass_2"]
    variance = first**2 + second**2 + 2 * first * second * forecast.correlation("mass_1", "mass_2")
    assert variance == pytest.approx(forecast.sigma["total_mass"] ** 2)


def test_a_correlation_with_an_unconstrained_or_known_quantity_is_zero():
    one_site = gwlib.fisher_forecast(MODEL, gwlib.Network("H1", "iligo"), SOURCE)
    assert one_site.correlation("redshift", "mass_1") == 0
    known_distance = gwlib.fisher_forecast(MODEL, NETWORK, SOURCE, ["chirp_mass", "eta"])
    assert known_distance.correlation("redshift", "mass_1") == 0


def test_the_version_is_the_distributions():
    assert gwlib.__version__ == version("gwlib")


@pytest.mark.slow
def test_a_first_forecast_imports_neither_pandas_nor_matplotlib():
    code = """import sys, gwlib
gwlib.fisher_forecast(gwlib.taylorf2(), gwlib.Network(), gwlib.Source(mass_1=9, mass_2=5, snr=9))
print(sorted({"pandas", "matplotlib"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
