"""Write a catalogue of black-hole binaries, and time `your_catalogue` on it."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

_REDSHIFT_SHAPE = 4  # of a gamma distribution, which then grows as z^3 nearby


def draw_catalogue(count: int, mean_redshift: float = 2.4, seed: int = 0) -> pd.DataFrame:
    """Draw binaries with mass_1 from 5 to 80 solar masses as mass^-2.3."""
    rng = np.random.default_rng(seed)
    mass_1 = np.interp(rng.random(count), (0, 1), np.power([80.0, 5.0], -1.3)) ** (-1 / 1.3)
    columns = {
        "mass_1_source": mass_1,
        "mass_2_source": rng.uniform(np.maximum(mass_1 / 3, 5), mass_1),
        "redshift": rng.gamma(_REDSHIFT_SHAPE, mean_redshift / _REDSHIFT_SHAPE, count),
        "chi_1": rng.uniform(-0.5, 0.5, count),
        "chi_2": rng.uniform(-0.5, 0.5, count),
    }
    return pd.DataFrame(columns)


def main() -> None:
    """Print the wall time and the peak memory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=10_000)
    parser.add_argument("--mean-redshift", type=float, default=2.4)
    parser.add_argument(
        "-p",
        dest="parameters",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="a parameter of your_catalogue; by default sites is ET,CE1 and waveform is phenom_d",
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "catalogue.csv")
        draw_catalogue(arguments.size, arguments.mean_redshift).to_csv(path, index=False)
        command = [Path(sys.executable).with_name("gwlib"), "run", "your_catalogue"]
        parameters = {"catalogue_file": path, "sites": "ET,CE1", "output_dir": directory}
        parameters |= {"waveform": "phenom_d", **dict(arguments.parameters)}
        command += [word for pair in parameters.items() for word in ("-p", *pair)]
        start = time.perf_counter()
        subprocess.run(command, check=True)
        seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{seconds:.0f} s of wall time; the largest process took {usage.ru_maxrss / 2**20:.2f} GB"
    )


if __name__ == "__main__":
    main()
