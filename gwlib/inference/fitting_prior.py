"""The default prior of a source: that of current analyses, with edges far from its posterior."""

from dataclasses import replace
from typing import Any

import numpy as np

from gwlib.binaries.conversions import compute_masses
from gwlib.binaries.intrinsic import IntrinsicSpace
from gwlib.binaries.parameters import LIMITS
from gwlib.binaries.prior import MAX_BLACK_HOLE_SPIN, MAX_LAMBDA, Prior
from gwlib.binaries.source import Source
from gwlib.checks import check_choice
from gwlib.constants import Floats
from gwlib.detectors.network import Network
from gwlib.inference.likelihood.zero_noise import ZeroNoiseLikelihood
from gwlib.inference.proposals.sliced_laplace import SlicedLaplaceProposal
from gwlib.waveforms import Model
from gwlib.waveforms.lal_adapter import check_no_distance_term

LOW_SPIN = 0.05  # the usual limit for neutron stars, which covers the known merging binaries
# Above LOW_SPIN the limit rises this much faster than the star's own spin, so that it is continuous
# and soon far from the source.
_SPIN_LIMIT_SLOPE = 3.0
_MAX_NEUTRON_STAR_MASS = 3.0  # solar masses in the source's frame; the usual bound
# The mass range extends by these factors below the lighter body and above the heavier one.
_MIN_MASS_FACTOR, _MAX_MASS_FACTOR = 3.0, 10.0
_MIN_DISTANCE_FACTOR = 1 / 30  # times the source's distance
_MAX_DISTANCE_FACTOR = 4.0  # times the distance that gives the same SNR overhead and face-on
_MIN_TIME_HALF_WIDTH, _MAX_TIME_HALF_WIDTH = 0.1, 0.499  # s
# The edges enclose the templates whose residual has a chi^2 below the limit at this SNR.
_EDGE_SNR, _MAX_CHI_SQUARED = 10.0, 40.0
_EDGE_TEMPLATE_COUNT = 600
_EDGE_MARGIN = 1.5  # multiplies those templates' largest offsets in ln(mass) and in time


def _clip_range(name: str, low: float, high: float) -> tuple[float, float]:
    """Return the part of (low, high) within the supported range of the parameter `name`."""
    return max(low, LIMITS[name][0]), min(high, LIMITS[name][1])


def _get_body_limits(waveform: Model, source: Source, body: int) -> tuple[float, float]:
    """Return the maximum spin and tidal deformability in the prior of body 1 or 2.

    A body with a tide is a neutron star, and one without is a black hole. If a tidal waveform is
    given no tide at all, the body's mass decides.
    """
    spin = abs(source[f"a_{body}" if waveform.precessing else f"chi_{body}"])
    tide = source[f"lambda_{body}"]
    max_tide, max_spin = max(source["lambda_1"], source["lambda_2"]), max(MAX_BLACK_HOLE_SPIN, spin)
    if "lambda_1" not in waveform.parameters:
        return max_spin, MAX_LAMBDA
    is_neutron_star = tide if max_tide else source[f"mass_{body}_source"] < _MAX_NEUTRON_STAR_MASS
    if not is_neutron_star:
        return max_spin, 0
    max_spin = min(LOW_SPIN + _SPIN_LIMIT_SLOPE * max(spin - LOW_SPIN, 0), max_spin)
    return max_spin, np.clip(2 * max_tide, MAX_LAMBDA, LIMITS["lambda_1"][1])


def build_prior(defaults: dict[str, Any], options: dict[str, Any]) -> Prior:
    """Return `Prior(**defaults)`, overridden by the `options` that are not None."""
    for name in options:
        check_choice("an option of the prior", name, Prior.__dataclass_fields__)
    return Prior(**defaults | {name: value for name, value in options.items() if value is not None})


def build_wide_prior(
    waveform: Model, network: Network, source: Source, snr: float, **options: Any
) -> Prior:
    """Return a prior so wide that only its physical edges are near the `source`.

    The source has a distance, and the network `snr`. `options` are as in `fitting_prior`.
    """
    limits = [_get_body_limits(waveform, source, body) for body in (1, 2)]
    max_spin, max_lambda = zip(*limits, strict=True)
    distance, time = source["luminosity_distance"], source["geocent_time"]
    optimal_snr_at_1_mpc = np.sqrt(network.compute_piece_power(waveform.carrier, source).sum())
    max_distance = _MAX_DISTANCE_FACTOR * (optimal_snr_at_1_mpc / snr if snr else distance)
    defaults = {
        "mass_range": _clip_range(
            "mass_1", source["mass_2"] / _MAX_MASS_FACTOR, source["mass_1"] * _MAX_MASS_FACTOR
        ),
        "max_total_mass": np.inf,
        "distance_range": _clip_range(
            "luminosity_distance", _MIN_DISTANCE_FACTOR * distance, max_distance
        ),
        "time_range": _clip_range(
            "geocent_time", time - _MAX_TIME_HALF_WIDTH, time + _MAX_TIME_HALF_WIDTH
        ),
        "distance_prior": "volume",
        "max_spin": max_spin,
        "max_lambda": max_lambda,
    }
    prior = build_prior(defaults, options)
    prior.check_ranges(waveform.parameters)
    return prior


def _find_extreme_templates(likelihood: ZeroNoiseLikelihood) -> Floats:
    """Return the source's template, and others that barely fit, shape (template, parameter)."""
    space = likelihood.space
    # This beta distribution favours the unit cube's corners, which map to the proposal's tails.
    cube = np.random.default_rng(0).beta(0.3, 0.3, (len(space.parameters), _EDGE_TEMPLATE_COUNT))
    templates = SlicedLaplaceProposal(likelihood).from_unit_cube(cube).templates
    templates = np.clip(templates, *space.bounds)
    chi_squared = (likelihood.compute_residuals(templates) ** 2).sum(axis=1)
    return np.vstack([templates[chi_squared < _MAX_CHI_SQUARED], likelihood.reference_template])


def fitting_prior(waveform: Model, network: Network, source: Source, **options: Any) -> Prior:
    """Build the default prior for one source: flat in volume, with isotropic spins.

    A black hole's spin reaches 0.99, and it has no tide. A neutron star's spin reaches 0.05, or
    further if its own does, and its tide 5000. The masses and the time extend well beyond any
    template that would fit at SNR 10, but no further, which keeps long signals fast.

    Args:
        waveform: The model of the templates.
        network: The detectors.
        source: One source.
        **options: Arguments of `Prior` that replace the defaults, unless they are None:
            `mass_range`, `max_total_mass`, `chirp_mass_range`, `distance_range`, `time_range`,
            `distance_prior`, `spin_prior`, `max_spin`, `max_lambda`, and the `ranges` of a
            waveform's own parameters.

    Returns:
        A prior that contains the source.

    Example:
        >>> source = gwlib.Source(mass_1=36, mass_2=29, snr=24)
        >>> prior = gwlib.fitting_prior(gwlib.phenom_d(), gwlib.Network(), source, max_spin=0.5)
        >>> prior.distance_prior, prior.max_spin
        ('volume', 0.5)
    """
    check_no_distance_term(waveform, "a posterior")
    if getattr(source, "shape", ()):
        raise ValueError(f"source must be one source, not an array of shape {source.shape}")
    source = network.place(waveform, source)
    network = network.truncate_bands(waveform, source)
    snr = float(np.linalg.norm(network.snr(waveform, source)))
    prior = build_wide_prior(waveform, network, source, snr, **options)
    prior.check_source(source, waveform.parameters)
    carrier, turning = waveform.carrier, bool(network.turns(source))
    space = IntrinsicSpace(prior, carrier.parameters)
    likelihood = ZeroNoiseLikelihood(carrier, network, space, source, turning, snr=_EDGE_SNR)
    templates = _find_extreme_templates(likelihood)
    point = space.to_point(templates)
    masses = compute_masses(point["chirp_mass"] * point["eta"] ** -0.6, point["eta"])

    def compute_mass_range(name: str, min_factor: float) -> tuple[float, float]:
        ratios = np.array([masses[name].min(), masses[name].max()]) / source[name]
        low, high = ratios**_EDGE_MARGIN
        return source[name] * min(low, 1 / min_factor), source[name] * max(high, min_factor)

    min_mass, _ = compute_mass_range("mass_2", _MIN_MASS_FACTOR)
    _, max_mass = compute_mass_range("mass_1", _MIN_MASS_FACTOR)
    _, alignment = likelihood.compute_log_score(templates)
    half_width = _EDGE_MARGIN * np.abs(alignment.time).max() + _MIN_TIME_HALF_WIDTH / 2
    half_width = np.clip(half_width, _MIN_TIME_HALF_WIDTH, _MAX_TIME_HALF_WIDTH)
    time = source["geocent_time"]
    ranges: dict[str, Any] = {
        "mass_range": np.clip([min_mass, max_mass], *prior.mass_range),
        "chirp_mass_range": _clip_range("chirp_mass", *compute_mass_range("chirp_mass", 1 + 1e-6)),
        "time_range": _clip_range("geocent_time", time - half_width, time + half_width),
    }
    return replace(prior, **{name: ends for name, ends in ranges.items() if not options.get(name)})
