"""Compare gwlib's ln L with bilby's own, for LALSuite's waveform, at exported posterior samples.

bilby is installed by pip, at the versions pinned in peers/, in an environment of its own outside
the project. It gets the noisy data, the noise curves and the samples as a CSV file.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peer_runner import add_environments_option, install_peer, run_peer

import gwlib
from gwlib.io.bilby_samples import compute_gps_time
from gwlib.waveforms.lal_adapter import Model

TOLERANCE = 0.05
SNR = 20
_FIXED = {"cutoff": "fixed"}
_SPINS, _TIDES = {"chi_1": 0.3, "chi_2": -0.2}, {"lambda_1": 200, "lambda_2": 700}
_TILTS = {"a_1": 0.7, "a_2": 0.4, "tilt_1": 1.2, "tilt_2": 2.1, "phi_12": 4.0, "phi_jl": 1.0}
_XHM, _XPHM = map(gwlib.named_waveform, ["IMRPhenomXHM", "IMRPhenomXPHM"])
_XPHM_AT_50_HZ = gwlib.named_waveform("IMRPhenomXPHM", reference_frequency=50)
# The waveform, the masses, the low cut-off (Hz), and the rest of the source.
CASES: dict[str, tuple[Model, tuple[float, float], float, dict[str, float]]] = {
    "heavy": (gwlib.phenom_d(), (36, 24), 20, _SPINS | {"gps_time": 1126259462.4}),
    "light": (gwlib.phenom_d(), (12, 6), 20, _SPINS | {"gmst": 5.1}),
    "unequal": (gwlib.phenom_d(), (80, 12), 20, {"chi_1": -0.6, "chi_2": 0.5}),
    "stars": (gwlib.phenom_d_tidal(), (1.6, 1.3), 30, _TIDES | {"chi_1": 0.02, "gmst": -2}),
    "spinning stars": (gwlib.phenom_d_tidal(), (1.6, 1.3), 40, _TIDES | {"chi_1": 0.2}),
    "3.5PN": (gwlib.taylorf2(**_FIXED), (10, 5), 20, {"gps_time": 1e9}),
    "2PN": (gwlib.taylorf2(2, **_FIXED), (5, 1.4), 30, {"gmst": 2}),
    "higher modes": (_XHM, (60, 15), 20, _SPINS | {"gps_time": 1126259462.4}),
    "precession": (_XPHM, (45, 20), 20, _TILTS | {"gmst": 5.1}),
    "light precession": (_XPHM_AT_50_HZ, (20, 6), 20, _TILTS),
}
# LALSuite has two fits of a star's quadrupole, and its default is not NRTidalv2's, which is ours.
# That moves ln L by 0.05 at spins of 0.3, and by more above. In this case it is passed ours.
SAME_QUADRUPOLES = "spinning stars"


def build_bilby_problem(data: gwlib.Data, samples: pd.DataFrame) -> dict[str, Any]:
    """Return the data on a grid from 0 Hz, in a segment that ends at gwlib's time zero."""
    bins = np.rint(data.frequency * data.duration).astype(int)
    frequency_grid = np.arange(np.ceil(data.frequency[-1] + 1) * data.duration + 1) / data.duration
    strain = np.zeros((len(data.strain), len(frequency_grid)), complex)
    strain[:, bins] = data.strain
    return {
        "sites": data.network.sites,
        "frequency": frequency_grid,
        "band": data.frequency[[0, -1]],
        "strain": strain,
        "psd": np.fmin(data.network.compute_psd(frequency_grid), 1),
        "start_time": compute_gps_time(data.source) - data.duration,
        "samples": samples.to_csv(index=False),
        "waveform_arguments": json.dumps(samples.attrs["waveform_arguments"]),
    }


def compute_differences(
    case: str, points: int, python: Path, rng: np.random.Generator
) -> np.ndarray:
    """Return bilby's ln L minus gwlib's, at `points` samples of one noisy posterior."""
    waveform, (mass_1, mass_2), f_low, other_parameters = CASES[case]
    network = gwlib.Network(noise_curve="o4", f_low=f_low, f_high=2048, earth="still")
    random_source = gwlib.Prior().draw(1, rng).take(0)
    source = random_source.replace(mass_1=mass_1, mass_2=mass_2, snr=SNR, **other_parameters)
    prior = gwlib.fitting_prior(waveform, network, source)
    data = gwlib.simulate_data(waveform, network, source, prior, rng, even=True)
    posterior = gwlib.sample_posterior(waveform, data, prior, rng, max(points, 100))
    samples = gwlib.bilby_samples(posterior, rng)[:points]
    problem = build_bilby_problem(data, samples) | {"same_quadrupoles": case == SAME_QUADRUPOLES}
    metrics = run_peer(python, "evaluate_bilby.py", problem)
    return metrics["log_likelihood"] - samples.log_likelihood.to_numpy()


def main() -> None:
    """Print each case's errors, and fail if any exceeds the tolerance."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=100, help="samples of each posterior")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES, help="the cases to run")
    parser.add_argument("--seed", type=int, default=0)
    add_environments_option(parser)
    options = parser.parse_args()
    python, max_errors = install_peer("bilby", options.environments), []
    for case in options.only:
        rng = np.random.default_rng([options.seed, [*CASES].index(case)])
        errors = np.abs(compute_differences(case, options.points, python, rng))
        max_errors.append(errors.max())
        name = CASES[case][0].name
        print(f"{errors.max():.1e} (median {np.median(errors):.1e})  {name}, {case}", flush=True)
    max_error = np.max(max_errors)
    print(f"Largest error of {len(max_errors)} cases: {max_error:.1e} (allowed: {TOLERANCE:g})")
    raise SystemExit(not max_error < TOLERANCE)


if __name__ == "__main__":
    main()
