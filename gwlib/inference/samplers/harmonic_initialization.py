"""The first templates for a signal with several harmonics, to which the first proposals are fitted.

Two approximations cover each other's failures. The carrier's posterior follows the masses' long,
curved degeneracy, but knows nothing of the inclination or of precession. The Fisher matrix knows
both, but only near the source.
"""

from dataclasses import replace

import numpy as np

from gwlib.binaries.conversions import compute_asymmetry, compute_eta
from gwlib.binaries.oriented import OrientedSpace
from gwlib.binaries.precession import from_orbital_frame
from gwlib.constants import Floats
from gwlib.forecast.finite_differences import list_coordinates
from gwlib.forecast.harmonic_jacobian import compute_regular_derivatives
from gwlib.inference.data import Data
from gwlib.inference.likelihood.zero_noise import POSTERIOR_EDGE_SNR_SQUARED, ZeroNoiseLikelihood
from gwlib.inference.proposals.sheared_mixture import ShearedMixture
from gwlib.inference.proposals.zero_noise_samples import sample_zero_noise_posterior
from gwlib.inference.weights import compute_kish_size, normalise_log_weights, temper_weights
from gwlib.waveforms import LalWaveform, Model

_TEMPERED_SNR_FRACTION = 0.75  # widens both approximations, for noise and for their own errors
_CARRIER_SAMPLE_SIZE = 60  # effective samples, enough to fit a proposal
_FISHER_DRAW_COUNT = 1500
_MIN_FISHER_TEMPLATE_COUNT = 30  # inside the prior; fewer cannot be fitted
# Templates are adapted to the constraints in rounds of so many, to so many effective samples.
_CONSTRAINT_ROUND_COUNT, _CONSTRAINT_DRAW_COUNT, _CONSTRAINT_SAMPLE_SIZE = 12, 3000, 200
# Gaussian priors about the source, as wide as the real ones. Any other coordinate is a spin, or an
# angle or a logarithmic gain that is integrated out.
_PRIOR_WIDTHS = {"asymmetry": 0.25, "iota": 0.5, "lambda_1": 1500.0, "lambda_2": 1500.0}
_SPIN_WIDTH, _ANGLE_WIDTH, _RELATIVE_CHIRP_MASS_WIDTH = 0.3, 1.0, 0.3


def _draw_carrier_templates(
    waveform: Model, data: Data, space: OrientedSpace, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return templates from the carrier's posterior without noise, and their weights.

    Their inclinations and in-plane spins are from the prior.
    """
    likelihood = ZeroNoiseLikelihood(
        waveform.carrier,
        data.network,
        space.aligned,
        data.source,
        data.turning,
        _TEMPERED_SNR_FRACTION * data.snr,
        POSTERIOR_EDGE_SNR_SQUARED,
    )
    samples = sample_zero_noise_posterior(likelihood, _CARRIER_SAMPLE_SIZE)
    return space.add_orientations(samples.templates, rng), samples.weight


def _draw_fisher_templates(
    waveform: LalWaveform, data: Data, space: OrientedSpace, rng: np.random.Generator
) -> Floats:
    """Return templates inside the prior, from the Gaussian of the Fisher matrix at the source."""
    (root, _), snr, centre = compute_regular_derivatives(waveform, data.network, dict(data.source))
    root = root * (_TEMPERED_SNR_FRACTION * data.snr / np.linalg.norm(snr))
    names, centre = (
        list_coordinates(waveform),
        centre | {"asymmetry": compute_asymmetry(centre["eta"])},
    )
    widths = _PRIOR_WIDTHS | {"chirp_mass": _RELATIVE_CHIRP_MASS_WIDTH * centre["chirp_mass"]}
    for name, marginal in zip(space.aligned.parameters[2:], space.aligned.marginals, strict=True):
        widths[name] = min(widths.get(name, _SPIN_WIDTH), marginal.sigma)
    widths |= dict.fromkeys(space.aligned.fixed_values, 1e-9)
    for body in (1, 2) if waveform.precessing else ():
        width = _SPIN_WIDTH * space.aligned.prior.get_max_spin(body)
        widths |= {f"spin_{body}x": width, f"spin_{body}y": width}
    sigma = np.r_[[_ANGLE_WIDTH] * (len(root) - len(names)), [widths[name] for name in names]]

    # The last block of the triangular root is that of these coordinates, with the others free.
    r_factor = np.linalg.qr(np.vstack([root.T, np.diag(1 / sigma)]), mode="r")
    white = rng.standard_normal((len(names), _FISHER_DRAW_COUNT))
    offsets = np.linalg.solve(r_factor[-len(names) :, -len(names) :], white)
    point = {name: centre[name] + offset for name, offset in zip(names, offsets, strict=True)}
    point["chirp_mass"] = centre["chirp_mass"] * np.exp(offsets[0] / centre["chirp_mass"])
    point["eta"] = compute_eta(point["asymmetry"].clip(-0.99, 0.99))
    is_valid = point["asymmetry"] >= 0
    if waveform.precessing:
        point |= from_orbital_frame(point, waveform.reference_frequency)
        for body in 1, 2:
            is_valid &= point[f"a_{body}"] < space.aligned.prior.get_max_spin(body)
    templates = space.to_templates(point)
    log_density = space.aligned.compute_log_density(templates[:, : space.inclination_column])
    return templates[is_valid & np.isfinite(log_density)]


def _apply_constraints(
    templates: Floats,
    weight: Floats,
    space: OrientedSpace,
    source_template: Floats,
    order: list[int],
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Return weighted templates from the density of these, times the space's constraints."""
    for column in sorted(set(space.fixed_columns) - set(order)):  # condition, as for a Gaussian
        covariance = np.cov(templates.T, aweights=weight)[column]
        offset = templates[:, column] - source_template[column]
        templates = templates - np.outer(offset, covariance / covariance[column])
        templates[:, column] = source_template[column]
    constraints = space.constraints
    if not (constraints.gaussians or constraints.ranges):
        return templates, weight
    # A range may hold no template at first. So here it is a Gaussian of its width.
    windows = {name: (np.mean(x), np.ptp(x) / 2) for name, x in constraints.ranges.items()}
    smooth = replace(constraints, gaussians=windows | constraints.gaussians, ranges={})
    proposal = initial = ShearedMixture(templates, weight, order)
    for _ in range(_CONSTRAINT_ROUND_COUNT):
        templates = proposal.draw_templates(_CONSTRAINT_DRAW_COUNT, rng)
        aligned = templates[:, : space.inclination_column]
        templates = templates[np.isfinite(space.aligned.compute_log_density(aligned))]
        log_weight = np.log(
            initial.compute_density(templates) / proposal.compute_density(templates)
        )
        log_weight += smooth.compute_log_factor(space.to_point(templates), space.aligned.prior)
        weight = temper_weights(log_weight, _CONSTRAINT_SAMPLE_SIZE)
        if compute_kish_size(normalise_log_weights(log_weight)[0]) >= _CONSTRAINT_SAMPLE_SIZE:
            break
        proposal = ShearedMixture(templates, weight, order)
    return templates, weight


def draw_initial_templates(
    waveform: Model, data: Data, space: OrientedSpace, order: list[int], rng: np.random.Generator
) -> list[tuple[Floats, Floats]]:
    """Return up to three sets of templates (template, column), each with its weights.

    They are from the carrier, from the Fisher matrix, and from the mirror image of that. `order` is
    that of a `ShearedMixture`, and lists the free columns.
    """
    groups = [_draw_carrier_templates(waveform, data, space, rng)]
    if isinstance(waveform, LalWaveform):
        local = _draw_fisher_templates(waveform, data, space, rng)
        if len(local) >= _MIN_FISHER_TEMPLATE_COUNT:
            weight = np.full(len(local), 1 / len(local))
            groups.append((local, weight))
            if min(map(space.constraints.get_width, ("iota", "theta_jn"))) == np.inf:
                groups.append((space.mirror_templates(local), weight))
    (own,) = space.to_templates(data.source)
    return [_apply_constraints(*group, space, own, order, rng) for group in groups]
