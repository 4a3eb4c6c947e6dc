"""The Fisher forecasts on which both gwlib and gwfast are timed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import gwlib
from gwlib.detectors.noise import NOISE_CURVES, TabulatedCurve

SOURCE = gwlib.Source(
    mass_1=10,
    mass_2=5,
    luminosity_distance=30,
    iota=1.1,
    psi=0.7,
    phi_0=2.6,
    ra=4.0,
    dec=0.2,
    gmst=0.33687734,  # at GPS time 1e9
)


class Problem(NamedTuple):
    """A model's name, with factories of the network and of any number of sources."""

    model: str
    build_network: Callable[[], gwlib.Network]
    draw_sources: Callable[[int], gwlib.Source]
    batch_size: int  # gwlib's. gwfast, whose cost is the same for any source, gets the first few

    def build_forecaster(self) -> Callable[[gwlib.Source], gwlib.Forecast]:
        """Return a function from sources to their Fisher forecast."""
        waveform, network = gwlib.named_waveform(self.model), self.build_network()
        return lambda sources: gwlib.fisher_forecast(waveform, network, sources)


def draw_uniform_sources(count: int, **ranges: tuple[float, float]) -> gwlib.Source:
    """Draw isotropic sources, uniform in these ranges. A longer draw extends a shorter one."""
    ranges |= dict.fromkeys(("psi", "phi_0", "ra", "gmst"), (0, 2 * np.pi))
    ranges |= {"iota": (-1, 1), "dec": (-1, 1), "luminosity_distance": (100, 2000)}
    draws = np.random.default_rng(0).uniform(
        *np.transpose([*ranges.values()]), (count, len(ranges))
    )
    values = dict(zip(ranges, draws.T, strict=True))
    values |= {"iota": np.arccos(values["iota"]), "dec": np.arcsin(values["dec"])}
    return gwlib.Source(**values)


def draw_light_binaries(count: int) -> gwlib.Source:
    """Draw sources from the prior of Rodriguez et al."""
    return gwlib.Prior().draw(count, 0)


def draw_black_holes(count: int) -> gwlib.Source:
    """Draw spinning black holes."""
    spins = dict.fromkeys(("chi_1", "chi_2"), (-0.8, 0.8))
    return draw_uniform_sources(count, chirp_mass=(5, 40), eta=(0.15, 0.25), **spins)


def draw_precessing_black_holes(count: int) -> gwlib.Source:
    """Draw the masses of `draw_black_holes`, with isotropic spins of up to 0.8."""
    aligned, rng = draw_black_holes(count), np.random.default_rng(1)
    first, second, azimuths = rng.random((count, 3, 2)).transpose(1, 2, 0)
    spins = {"phi_12": 2 * np.pi * azimuths[0], "phi_jl": 2 * np.pi * azimuths[1]}
    for body, (magnitude, cosine) in enumerate((first, second), 1):
        spins |= {f"a_{body}": 0.8 * magnitude, f"tilt_{body}": np.arccos(2 * cosine - 1)}
    return aligned.replace(**spins)


def draw_neutron_stars(count: int) -> gwlib.Source:
    """Draw neutron stars with tides and slow spins."""
    spins = dict.fromkeys(("chi_1", "chi_2"), (-0.05, 0.05))
    tides = dict.fromkeys(("lambda_1", "lambda_2"), (100, 900))
    return draw_uniform_sources(count, chirp_mass=(1.1, 1.6), eta=(0.2, 0.25), **spins, **tides)


def build_initial_ligo() -> gwlib.Network:
    """Return the network of Rodriguez et al., with its fitted curve as a table."""
    frequency = np.geomspace(39, 4096, 20_000)
    table = TabulatedCurve(frequency, NOISE_CURVES["iligo"].psd(frequency))
    return gwlib.Network(noise_curve=table, f_low=40, earth="still")


def build_run_network(name: str) -> gwlib.Network:
    """Return Hanford, Livingston and Virgo from 20 Hz, in the named observing run."""
    return gwlib.Network(noise_curve=name, f_low=20, earth="still")


def build_et_ce() -> gwlib.Network:
    """Return the Einstein Telescope and one Cosmic Explorer from 5 Hz, on a turning Earth.

    The arms are short, as in gwfast.
    """
    curves = {"ET": "et_d", "CE1": "ce_40km"}
    return gwlib.Network(list(curves), curves, f_low=5, earth="turning", arms="short")


GWFAST_BATCH_SIZE = 20
PROBLEMS = {
    "fisher_table": Problem(
        "taylorf2", lambda: build_run_network("o3"), draw_light_binaries, 50_000
    ),
    "fisher_phenom_d": Problem(
        "phenom_d", lambda: build_run_network("o4"), draw_black_holes, 50_000
    ),
    "fisher_turning": Problem("phenom_d_tidal", build_et_ce, draw_neutron_stars, 2000),
    "fisher_single": Problem("taylorf2", build_initial_ligo, lambda _: SOURCE, 1),
    "fisher_xhm": Problem("IMRPhenomXHM", lambda: build_run_network("o4"), draw_black_holes, 200),
    "fisher_xphm": Problem(
        "IMRPhenomXPHM", lambda: build_run_network("o4"), draw_precessing_black_holes, 100
    ),
}
# PyPI has no current GWFish. One forecast of GWFish 1.0.0, for three sites and 1000 frequencies,
# was measured to cost as much as this many calls of the same LALSuite model on those frequencies.
GWFISH_CALL_COUNTS = {"fisher_xhm": 250, "fisher_xphm": 120}
