"""A reader's noise files reach the forecasts, by `gwlib run` and by stock papermill."""

import numpy as np
import pandas as pd
import papermill
import pytest

import gwlib
from gwlib.companion.settings import QUICK_VARIABLE
from gwlib.companion.sources import find_notebook
from gwlib.publish.command import main

pytestmark = pytest.mark.slow

SOURCE = {"mass_1": 10, "mass_2": 5, "luminosity_distance": 400, "iota": 1.1, "ra": 4.0}
SOURCE |= {"dec": 0.2, "psi": 0.7}
COMMON = {"catalogue_file": "sources.csv", "waveform": "phenom_d", "f_low": 20, "workers": 1}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(QUICK_VARIABLE, "")  # `gwlib run` sets it, and this restores it
    pd.DataFrame([SOURCE]).to_csv("sources.csv", index=False)
    frequency = np.geomspace(10, 2000, 2000)
    for name, power in (("aligo", 0.5), ("advirgo", 1)):
        np.savetxt(
            f"{name}.txt", np.c_[frequency, gwlib.NOISE_CURVES[name].psd(frequency) ** power]
        )


def assert_snrs_are_those_of(noise_curve):
    network = gwlib.Network(noise_curve=noise_curve, f_low=COMMON["f_low"])
    actual = pd.read_csv("output/your_catalogue.csv").filter(like="snr_").iloc[0]
    expected = network.snr(gwlib.phenom_d(), gwlib.Source(**SOURCE))
    assert actual.to_numpy() == pytest.approx(expected, rel=1e-3)


def test_gwlib_run_takes_a_file_for_each_site():
    files = {"asd_file": "{H1: aligo.txt, L1: aligo.txt}", "psd_file": "{V1: advirgo.txt}"}
    options = [word for name, value in (COMMON | files).items() for word in ("-p", name, value)]
    main(["run", "your_catalogue", *map(str, options)])
    assert_snrs_are_those_of({"H1": "aligo", "L1": "aligo", "V1": "advirgo"})


def test_papermill_takes_a_file_for_the_network_and_one_for_a_site():
    notebook = find_notebook("your_catalogue").with_suffix(".ipynb")
    files = {"psd_file": "advirgo.txt", "asd_file": {"L1": "aligo.txt"}}
    papermill.execute_notebook(notebook, "out.ipynb", COMMON | files, progress_bar=False)
    assert_snrs_are_those_of({"H1": "advirgo", "L1": "aligo", "V1": "advirgo"})
