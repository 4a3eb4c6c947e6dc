"""Time gwfast's Fisher matrices, compiled and without their inverse, on a saved problem."""

import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
from gwfast.gwfastGlobals import detectors
from gwfast.network import DetNet
from gwfast.signal import GWSignal
from gwfast.waveforms import LAL_WF, IMRPhenomD, IMRPhenomD_NRTidalv2, TaylorF2_RestrictedPN
from stopwatch import measure_cpu_time, report_metrics

FREQUENCY_COUNT = 200  # a fifth of gwfast's default, since its cost grows as the square
MODELS = {
    "taylorf2": TaylorF2_RestrictedPN,
    "phenom_d": IMRPhenomD,
    "phenom_d_tidal": IMRPhenomD_NRTidalv2,
    "IMRPhenomXHM": partial(LAL_WF, "IMRPhenomXHM", is_HigherModes=True, fRef=20.0),
    "IMRPhenomXPHM": partial(
        LAL_WF, "IMRPhenomXPHM", is_HigherModes=True, is_Precessing=True, fRef=20.0
    ),
}
# gwfast takes a triangle as one detector, so E1 stands for all three. Ours is at Virgo's site.
SITES = {
    "H1": detectors["H1"],
    "L1": detectors["L1"],
    "V1": detectors["Virgo"],
    "E1": detectors["Virgo"] | {"shape": "T"},
    "CE1": detectors["CE1Id"],
}


def uses_lal(problem: Mapping[str, np.ndarray]) -> bool:
    """Return whether the model is LALSuite's, which gwfast differentiates by finite differences."""
    return problem["model"].item().startswith("IMRPhenomX")


def build_network(problem: Mapping[str, np.ndarray], directory: Path) -> DetNet:
    """Return the network of the sites for which the problem has a noise table."""
    signals = {}
    for name, site in SITES.items():
        if name in problem:
            np.savetxt(psd_file := directory / f"{name}.txt", problem[name])
            signals[name] = GWSignal(
                MODELS[problem["model"].item()](),
                psd_path=str(psd_file),
                is_ASD=False,
                detector_shape=site["shape"],
                det_lat=site["lat"],
                det_long=site["long"],
                det_xax=site["xax"],
                fmin=problem["f_low"].item(),
                useEarthMotion=problem["earth"].item() == "turning",
                jitCompileDerivs=not uses_lal(problem),
                verbose=False,
            )
    return DetNet(signals, verbose=False)


def build_events(problem: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the sources under gwfast's names and units."""
    optional = {"chi1z": "chi_1", "chi2z": "chi_2", "Lambda1": "lambda_1", "Lambda2": "lambda_2"}
    if "spin_1x" in problem:
        optional |= {f"chi{name}": f"spin_{name}" for name in ("1x", "1y", "2x", "2y")}
    zeros = np.zeros_like(problem["eta"])
    return {
        **{name: problem[name] for name in ("eta", "iota", "psi")},
        **{gwfast_name: problem.get(name, zeros) for gwfast_name, name in optional.items()},
        "Mc": problem["chirp_mass"],
        "dL": problem["luminosity_distance"] / 1000,
        "theta": np.pi / 2 - problem["dec"],
        "phi": problem["ra"],
        "Phicoal": problem["phi_0"],
        "tcoal": problem["gmst"] / (2 * np.pi),
    }


def main(path: Path) -> None:
    """Report the CPU time (s) a source, and the first one's SNR to show that it is the same."""
    problem = dict(np.load(path))
    network = build_network(problem, path.parent)
    events = build_events(problem)
    # gwfast adds to the dictionary that it is given.
    seconds = measure_cpu_time(
        lambda: network.FisherMatr(dict(events), res=FREQUENCY_COUNT),
        1 if uses_lal(problem) else 5,
    )
    report_metrics(
        seconds=seconds / len(events["eta"]), first_snr=float(network.SNR(dict(events))[0])
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
