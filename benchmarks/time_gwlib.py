"""Print gwlib's CPU time and memory on one core. Each job runs in a process of its own."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

from stopwatch import run_benchmark

JOBS = (
    "first_forecast taylorf2",
    "first_forecast phenom_a",
    "first_forecast phenom_d",
    "first_forecast phenom_d_tidal",
    "fisher fisher_single",
    "fisher fisher_table",
    "fisher fisher_turning",
    "fisher fisher_xhm",
    "fisher fisher_xphm",
    "fisher fisher_phenom_d 100000",
    "fisher fisher_phenom_d 1000000",
    "fisher fisher_table 1000000",
    "corrected",
    "verdicts fisher_phenom_d",
    "second_order 1000",
    "second_order 10000",
    "second_order_spins",
    "posterior posterior",
    "posterior posterior_phenom_d",
    "posterior posterior_xphm",
    "injections 200",
)


def time_job(job: str, **variables: str) -> dict[str, Any]:
    """Return the metrics of a job of workloads.py, run with these environment variables."""
    script = Path(__file__).with_name("workloads.py")
    return run_benchmark(sys.executable, script, *job.split(), variables=variables)


def print_metrics(label: str, metrics: dict[str, Any]) -> None:
    print(f"{label:44}", *(f"{name}={value:.4g}" for name, value in metrics.items()), flush=True)


def main() -> None:
    """Print a line for each job. A first forecast is timed with an empty cache, then a full one."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the jobs with this in their names")
    options = parser.parse_args()
    selected_jobs = [job for job in JOBS if options.only in job]
    if not selected_jobs:
        parser.error(f"no job has {options.only!r} in its name. The jobs: {', '.join(JOBS)}")
    for job in selected_jobs:
        if job.startswith("first_forecast"):
            with tempfile.TemporaryDirectory() as cache_directory:
                caches = {"XDG_CACHE_HOME": cache_directory, "NUMBA_CACHE_DIR": cache_directory}
                print_metrics(f"{job}, empty cache", time_job(job, **caches))
                print_metrics(f"{job}, cold start", time_job(job, **caches))
        else:
            print_metrics(job, time_job(job))


if __name__ == "__main__":
    main()
