"""The noise-free posteriors on which both gwlib and cogwheel are timed."""

from dataclasses import replace
from typing import NamedTuple

from forecast_problems import SOURCE

import gwlib
from gwlib.waveforms import Model

EFFECTIVE_SAMPLES = 1000


class Analysis(NamedTuple):
    """A problem. Both sides get a narrowed chirp mass, and may start from the true waveform."""

    waveform: Model
    network: gwlib.Network
    source: gwlib.Source
    prior: gwlib.Prior
    # cogwheel's prior has a minimum mass ratio where gwlib's limits each mass. This one keeps its
    # prior no larger than gwlib's, and is as far from the posterior.
    min_mass_ratio: float
    # If not 0, both sides run to at least this many effective samples, and are charged pro rata.
    long_run_size: int = 0


def build_inspiral() -> Analysis:
    """Return the problem of nine parameters, in the set-up of Rodriguez et al."""
    network, prior = (
        gwlib.Network(noise_curve="iligo", f_high=512),
        gwlib.Prior(chirp_mass_range=(5.7, 6.5)),
    )
    return Analysis(gwlib.taylorf2(2), network, SOURCE, prior, 0.25)


def build_heavy_black_holes() -> Analysis:
    """Return the problem of eleven parameters, at SNR 24 in O4."""
    network = gwlib.Network(noise_curve="o4", f_low=20, f_high=1024, earth="still")
    bodies = {"mass_1": 36, "mass_2": 24, "chi_1": 0.3, "chi_2": -0.2}
    source = SOURCE.replace(**bodies, luminosity_distance=1000, phi_0=0, ra=4 + SOURCE["gmst"])
    prior = gwlib.Prior(
        mass_range=(8, 108),
        max_total_mass=216,
        chirp_mass_range=(20, 32),
        distance_range=(100, 10_000),
        time_range=(-0.07, 0.07),  # cogwheel's own window
        spin_prior="flat",
        max_spin=1,
    )
    return Analysis(gwlib.phenom_d(), network, source, prior, 0.15)


def build_precessing_black_holes() -> Analysis:
    """Return the problem of fifteen parameters, at SNR 23 in O4."""
    _, _, aligned, prior, min_mass_ratio, _ = build_heavy_black_holes()
    network = gwlib.Network(noise_curve="o4", f_low=20, f_high=512, earth="still")
    spins = {"a_1": 0.4, "a_2": 0.3, "tilt_1": 0.9, "tilt_2": 2.0, "phi_12": 1.3, "phi_jl": 0.4}
    source = aligned.replace(**spins, phase=1.0)
    prior = replace(
        prior, distance_range=(1, 15_000), distance_prior="volume", spin_prior="isotropic"
    )
    waveform = gwlib.named_waveform("IMRPhenomXPHM")
    return Analysis(waveform, network, source, prior, min_mass_ratio, 4000)


ANALYSES = {
    "posterior": build_inspiral,
    "posterior_phenom_d": build_heavy_black_holes,
    "posterior_xphm": build_precessing_black_holes,
}
