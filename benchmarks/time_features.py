"""Time sirens, horizons, early warning, duty cycles and result tables, for one source and for many.

The library's times are CPU time on one thread. papermill's are by the clock, with both cores.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from forecast_problems import PROBLEMS
from stopwatch import measure_cpu_time

import gwlib
from gwlib.companion.sources import find_notebook

_SIREN = {"fixed": ["ra", "dec"], "priors": {"iota": 0.07}}
_SOURCE_PARAMETERS = {"mass_1": 36, "mass_2": 29, "snr": 24, "waveform": "phenom_d"}
_FEATURE_PARAMETERS = {
    "plain": {},
    "siren": {"fixed": "ra,dec", "priors": "{iota: 0.07}"},
    "early warning": {"time_before_merger": 0.02},
}


def build_library_calls(source_count: int) -> dict[str, Callable[[], object]]:
    """Return each feature's call for `source_count` black-hole binaries in O4."""
    model, network = gwlib.phenom_d(), gwlib.Network()
    sources = PROBLEMS["fisher_phenom_d"].draw_sources(source_count)
    early_network = gwlib.Network(time_before_merger=0.02)
    masses = {"mass_1_source": sources["mass_1"], "mass_2_source": sources["mass_2"]}
    calls = {
        "Fisher, plain": lambda: gwlib.fisher_forecast(model, network, sources),
        "Fisher, siren": lambda: gwlib.fisher_forecast(model, network, sources, **_SIREN),
        "Fisher, early warning": lambda: gwlib.fisher_forecast(model, early_network, sources),
        "Fisher, to_dataframe": lambda: gwlib.fisher_forecast(
            model, network, sources
        ).to_dataframe(),
        "horizon": lambda: gwlib.compute_horizon(model, network, **masses),
    }
    if source_count == 1:
        calls["verdict, plain"] = lambda: gwlib.fisher_verdict(model, network, sources)
        calls["verdict, siren"] = lambda: gwlib.fisher_verdict(model, network, sources, **_SIREN)
    return calls


def time_your_source(parameters: dict[str, object]) -> float:
    """Return the wall time (s) of the papermill command on `your_source`."""
    with tempfile.TemporaryDirectory() as directory:
        notebook = find_notebook("your_source").with_suffix(".ipynb")
        command = [
            Path(sys.executable).with_name("papermill"),
            notebook,
            Path(directory, "out.ipynb"),
        ]
        for name, value in (parameters | {"output_dir": directory}).items():
            command += ["-p", name, str(value)]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    """Print a line for each feature and interface. time_catalogue.py times papermill on many."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=10_000)
    for source_count in (1, parser.parse_args().size):
        for name, call in build_library_calls(source_count).items():
            seconds = measure_cpu_time(call, 5 if source_count == 1 else 1)
            print(f"library, {source_count} sources, {name}: {seconds:.3g} s", flush=True)
    for name, parameters in _FEATURE_PARAMETERS.items():
        seconds = time_your_source(_SOURCE_PARAMETERS | parameters)
        print(f"papermill, 1 source, {name}: {seconds:.3g} s", flush=True)


if __name__ == "__main__":
    main()
