"""Time gwlib beside gwfast and cogwheel, and write how many times faster it is.

Each peer is installed by pip, at the versions pinned in peers/, in an environment of its own
outside the project. That takes a few minutes and about 3.5 GB, once, and needs python3.11.

The ratios fisher_xhm and fisher_xphm are to GWFish's cost, which is taken as a fixed count of
LALSuite calls, timed in the same run. gwfast is timed on the same LALSuite model beside them.
"""

import argparse
import json
import platform
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from forecast_problems import GWFAST_BATCH_SIZE, GWFISH_CALL_COUNTS, PROBLEMS
from peer_runner import add_environments_option, install_peer, run_peer
from posterior_problems import ANALYSES, EFFECTIVE_SAMPLES
from time_gwlib import time_job

import gwlib

# For each key: the peer, the name of the problem, and gwlib's job in workloads.py.
KEYS = {
    **{key: ("gwfast", key, "fisher") for key in PROBLEMS},
    "corrected_phenom_d": ("gwfast", "fisher_phenom_d", "verdicts"),
    **{key: ("cogwheel", key, "posterior") for key in ANALYSES},
}
DURATION, PRECESSING_DURATION = 4, 8  # s of data for cogwheel
GWFAST_LAL_BATCH_SIZE = 2  # gwfast takes seconds for each source with a model from LALSuite


def build_forecast_problem(key: str) -> dict[str, Any]:
    """Return each site's noise table, and the first sources of the batch that gwlib is timed on."""
    problem = PROBLEMS[key]
    count = GWFAST_LAL_BATCH_SIZE if key in GWFISH_CALL_COUNTS else GWFAST_BATCH_SIZE
    network, sources = problem.build_network(), problem.draw_sources(count)
    point = gwlib.named_waveform(problem.model).to_orbital_frame(sources)
    tables = [np.c_[curve.frequency, curve.density] for curve in network.curves]
    return {
        "model": problem.model,
        "f_low": network.f_low,
        "earth": network.earth,
        **dict(zip(network.sites, tables, strict=True)),
        **{name: np.ravel(values) for name, values in point.items()},
    }


def build_posterior_problem(key: str) -> dict[str, Any]:
    """Return the source, the prior's ranges, and noise-free data with the merger at time zero."""
    waveform, network, source, prior, min_mass_ratio, long_run_size = ANALYSES[key]()
    duration = PRECESSING_DURATION if waveform.precessing else DURATION
    frequency = np.arange(duration * network.f_high + 1) / duration
    band = frequency >= network.f_low
    strain, psd = np.zeros((3, len(band)), complex), np.full((3, len(band)), np.inf)
    strain[:, band] = network.strain(waveform, source, frequency[band])[0]
    psd[:, band] = network.compute_psd(frequency[band])
    return {
        **waveform.to_orbital_frame(source),
        "model": waveform.name,
        "frequency": frequency,
        "psd": psd,
        "strain": strain,
        "chirp_mass_range": prior.chirp_mass_range,
        "min_mass_ratio": min_mass_ratio,
        "distance_range": prior.distance_range,
        "effective_samples": long_run_size or EFFECTIVE_SAMPLES,
        # A longer run, charged in proportion, spreads the cost of Nautilus's exploration.
        "run_size": long_run_size or 2 * EFFECTIVE_SAMPLES,
    }


@cache
def time_peer(peer: str, name: str, environments: Path) -> dict[str, Any]:
    """Return the metrics of the peer's script for the problem of that name."""
    problem = {"gwfast": build_forecast_problem, "cogwheel": build_posterior_problem}[peer](name)
    environment = "gwfast_lal" if name in GWFISH_CALL_COUNTS else peer
    return run_peer(install_peer(environment, environments), f"time_{peer}.py", problem)


def main() -> None:
    """Print the ratios, and write them with the metrics behind them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, required=True, help="the file to write")
    add_environments_option(parser)
    parser.add_argument(
        "--keys", nargs="+", choices=KEYS, default=KEYS, help="what to time (default: everything)"
    )
    options = parser.parse_args()
    options.json.parent.mkdir(parents=True, exist_ok=True)
    ratios, details = {}, {}
    for key in options.keys:
        peer, name, job = KEYS[key]
        print(f"Installing and timing {peer} for {key}", flush=True)
        peer_metrics = time_peer(peer, name, options.environments)
        metrics = time_job(f"{job} {name}")
        details[key] = {peer: peer_metrics, "gwlib": metrics}
        peer_seconds, seconds = peer_metrics["seconds"], metrics["seconds"]
        if key in GWFISH_CALL_COUNTS:
            baseline = f"GWFish's cost, taken as {GWFISH_CALL_COUNTS[key]} calls of LALSuite"
            print(f"{key}: gwfast takes {peer_seconds:.3g} s. The ratio is to {baseline}")
            calls = time_job(f"lal_calls {name}")
            details[key] |= {"baseline": baseline, "lal_calls": calls}
            peer_seconds = calls["seconds"]
        ratios[key] = peer_seconds / seconds
        print(f"{key}: {peer_seconds:.3g} s / {seconds:.3g} s = {ratios[key]:.4g}")
    machine = {"platform": platform.platform(), "python": platform.python_version()}
    options.json.write_text(json.dumps(ratios | {"details": details | machine}, indent=2) + "\n")


if __name__ == "__main__":
    main()
