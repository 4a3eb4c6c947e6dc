"""Measure how often an error of a LALSuite model is marked as converged, and how often wrongly.

Each error is compared with those at four other step sizes, wherever at least two of those converge.
"""

import argparse
from unittest.mock import patch

import numpy as np

import gwlib
from gwlib.forecast import convergence

OTHER_STEP_FACTORS = 0.55, 0.75, 1.5, 3.5  # none of them is one that a forecast tries
NETWORKS = {"O4": (("H1", "L1", "V1"), "o4", 20), "ET + CE": (("ET", "CE1"), None, None)}


def draw_sources(count: int, seed: int) -> gwlib.Source:
    """Draw isotropic black holes: mass_1 of 6 to 100, mass ratios from 0.2, spins up to 0.95."""
    rng = np.random.default_rng(seed)
    values = {name: rng.uniform(0, 0.95, count) for name in ("a_1", "a_2")}
    for name in "phi_12", "phi_jl", "phase", "psi", "ra":
        values[name] = rng.uniform(0, 2 * np.pi, count)
    for name in "tilt_1", "tilt_2", "theta_jn", "dec":
        values[name] = np.arccos(rng.uniform(-1, 1, count)) - (name == "dec") * np.pi / 2
    mass_1 = np.exp(rng.uniform(np.log(6), np.log(100), count))
    return gwlib.Source(mass_1=mass_1, mass_ratio=rng.uniform(0.2, 1, count), snr=30, **values)


def compute_converged_errors(*arguments) -> np.ndarray:
    """Return a forecast's errors, shape (parameter, source), with NaN for those not converged."""
    forecast = gwlib.fisher_forecast(*arguments)
    converged, sigma = forecast.converged, forecast.sigma
    return np.array([np.where(converged[x], sigma[x], np.nan) for x in forecast.parameters])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="sources in each case")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    sources = draw_sources(options.count, options.seed)
    for name in "IMRPhenomXHM", "IMRPhenomXPHM":
        for label, settings in NETWORKS.items():
            arguments = gwlib.named_waveform(name), gwlib.Network(*settings), sources
            errors, others = compute_converged_errors(*arguments), []
            for factor in OTHER_STEP_FACTORS:
                with patch.object(convergence, "_STEP_FACTORS", (factor,)):
                    others.append(compute_converged_errors(*arguments))
            is_converged = np.isfinite(errors)
            is_compared = is_converged & (np.isfinite(others).sum(axis=0) >= 2)
            expected = np.nanmedian(np.array(others)[:, is_compared], axis=0)
            difference = abs(errors[is_compared] / expected - 1)
            print(
                f"{name}, {label}: {is_converged.mean():.1%} of errors converge, and all for "
                f"{is_converged.all(axis=0).mean():.0%} of sources. Of {is_converged.sum()}, "
                f"{len(difference)} compared: {np.mean(difference > 0.03):.2%} differ by over 3%, "
                f"{np.mean(difference > 0.05):.2%} by over 5%, and the most {difference.max():.1%}"
            )


if __name__ == "__main__":
    main()
