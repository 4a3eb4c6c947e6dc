"""Propose the inclination, polarisation angle, distance and phase at a given sky position and time.

There the signal is linear in the complex amplitudes A = (A_R, A_L) of its two circular
polarisations. With x = cos^2(iota / 2) and the distance D,

    A = exp(i (phi_0 + 2 psi)) v / D,    v = (x^2, (1 - x)^2 exp(-4 i psi)).

So ln L is quadratic in A, as in the F-statistic (Jaranowski, Krolak & Schutz 1998). The steps are:

1. `AmplitudeLikelihood` is that Gaussian in A, and `AmplitudePeak` its whitened form.
2. `AmplitudePeak.estimate_evidence` integrates it roughly, to rank the sky positions.
3. `propose_orientation` draws the direction v of A, which fixes iota, and psi modulo pi / 2.
   `ExtrinsicSamples.to_parameters` later selects the branch of psi at random.
4. `propose_distance_and_phase` draws the complex factor that multiplies v.

Every array has the shape (template, sample) unless a docstring says otherwise. Amplitudes are in
1/Mpc. A proposal's `weight` is the prior's density over the proposal's.
"""

from typing import NamedTuple

import numpy as np

from gwlib.binaries.prior import Prior
from gwlib.constants import Complexes, Floats
from gwlib.inference.likelihood.relative_binning import Phasors, compute_phasor
from gwlib.inference.proposals.truncated_logistic import TruncatedLogistic

_WIDTH_FACTOR = 1.25  # s: the width of the Gaussian proposal over that of the likelihood
_SHRINKAGE_SIGMAS = 3.0  # standard errors, subtracted in quadrature from each peak amplitude
_CAP_SIGMAS = 2.0  # k: the weaker amplitude at a polar cap's boundary, in standard errors
_CAP_BETA = 0.5  # the inverse temperature at which the two caps' likelihoods are compared
# The caps' total probability, against the deficit in ln L of the best face-on or face-off source.
_CAP_DEFICITS, _CAP_PROBABILITIES = (2.0, 8.0), (0.5, 0.1)


def compute_squared_modulus(z: Phasors) -> Floats:
    """Return |z|^2, without the square root that `abs` takes."""
    return z.real**2 + z.imag**2


class AmplitudeLikelihood(NamedTuple):
    """ln L = Re(A^H b) - A^H M A / 2, with b = (b_R, b_L) and M = [[p_R, c], [conj(c), p_L]].

    A detector has the response R = A_R conj(F_R) + A_L conj(F_L). With short arms, F_R is the
    antenna pattern F+ + i Fx at psi = 0, and F_L its conjugate. The detector's ln L is
    Re[conj(R) z] - |R|^2 P / 2, for the template's overlap z and power P at 1 Mpc. Expanding that,
    and summing over the detectors, gives the attributes.

    Attributes:
        right_overlap: b_R = sum F_R z.
        left_overlap: b_L = sum F_L z.
        right_power: p_R = sum P |F_R|^2.
        left_power: p_L = sum P |F_L|^2, which equals p_R with short arms.
        cross_power: c = sum P F_R conj(F_L).
        ridge: lambda (Mpc^2). M is singular if the network sees only one polarisation, so the
            proposals use N = M + lambda I: a Gaussian prior of variance 1 / lambda on A.
            `CoherentScore.sample_sky` sets its width to a few times the amplitude that gives the
            signal's SNR at |F| = 1, and at most 1 / (the prior's minimum distance).
    """

    right_overlap: Complexes
    left_overlap: Complexes
    right_power: Floats
    left_power: Floats
    cross_power: Complexes
    ridge: Floats

    def find_peak(self) -> AmplitudePeak:
        """Return the Cholesky factor C of N, and y = C^-1 b."""
        diagonal, cross = self.right_power + self.ridge, self.cross_power
        c_11 = np.sqrt(diagonal)
        c_22 = np.sqrt(self.left_power + self.ridge - compute_squared_modulus(cross) / diagonal)
        y_1 = self.right_overlap * (1 / c_11)
        y_2 = (self.left_overlap - cross.conj() * self.right_overlap * (1 / diagonal)) * (1 / c_22)
        return AmplitudePeak(y_1, y_2, c_11, c_22, cross)


class AmplitudePeak(NamedTuple):
    """The Gaussian in whitened coordinates u = C^H A.

    Factorise N = C C^H, with C = [[c_11, 0], [conj(c) / c_11, c_22]] and c the `cross_power`.
    Completing the square with y = C^-1 b gives

        Re(A^H b) - A^H N A / 2 = H - |u - y|^2 / 2,    H = |y|^2 / 2.

    So the four real components of u - y are independent unit Gaussians. Also det N = (c_11 c_22)^2,
    and each real component of A has the marginal variance 1 / c_22^2, if p_R = p_L.
    """

    y_1: Complexes
    y_2: Complexes
    c_11: Floats
    c_22: Floats
    cross_power: Complexes

    @property
    def f_statistic(self) -> Floats:
        """H, the maximum over A of ln L, regularised by the ridge."""
        return (compute_squared_modulus(self.y_1) + compute_squared_modulus(self.y_2)) / 2

    def compute_amplitudes(self, offset: Complexes) -> tuple[Complexes, Complexes]:
        """Return A_R and A_L at u = y + `offset`, where `offset` has the shape (2, ...)."""
        left, inverse_c_11 = (self.y_2 + offset[1]) * (1 / self.c_22), 1 / self.c_11
        return (self.y_1 + offset[0] - self.cross_power * left * inverse_c_11) * inverse_c_11, left

    def estimate_evidence(self, prior: Prior) -> tuple[Floats, Floats, Floats]:
        """Approximate the likelihood's integral over the prior of A, by Laplace's method.

        The Gaussian integrates to (2 pi)^2 exp(H) / det N. The prior is flat in x and both phases,
        and goes as D^n in ln D. Since |A_R| = x^2 / D and |A_L| = (1 - x)^2 / D,

            d^4A ~ |A_R A_L|^2 dx d(ln D) / (x (1 - x)),    x (1 - x) = D |A_R A_L|^(1/2),

        so its density in A goes as D^(n + 1) / |A_R A_L|^(3/2). That rises steeply towards small
        amplitudes, so a heuristic evaluates it below the peak. Both amplitudes are shrunk by
        `_SHRINKAGE_SIGMAS` standard errors in quadrature, and give iota and D. The factor |A_R A_L|
        uses the shrunk stronger amplitude, but the unshrunk weaker one plus one standard error in
        quadrature, which regularises the divergence at zero.

        The result only guides a selection whose weights divide it out, so its error causes no bias.

        Returns:
            ln of the integral up to a constant, and cos(iota) and D (Mpc) of the shrunk amplitudes.
        """
        f_statistic, variance = self.f_statistic, self.c_22**-2
        peak_amplitudes = self.compute_amplitudes(np.zeros(2, complex))
        right_squared, left_squared = map(compute_squared_modulus, peak_amplitudes)
        shrinkage = _SHRINKAGE_SIGMAS**2 * variance
        weaker_squared = np.minimum(right_squared, left_squared)
        stronger_squared = np.maximum(right_squared, left_squared) - shrinkage
        ratio = np.maximum(weaker_squared - shrinkage, 0) / np.maximum(stronger_squared, 1e-300)
        # The shrunk amplitudes must still give about the observed squared SNR, 2 H. The heuristic
        # + 1 keeps this lower bound positive at H = 0.
        min_squared = (2 * f_statistic + 1) / (self.c_11**2 * (1 + ratio))
        stronger = np.sqrt(np.maximum(stronger_squared, min_squared))

        tan2_half_iota = np.sqrt(np.sqrt(ratio))  # from the nearer of face-on and face-off
        abs_cos_iota = (1 - tan2_half_iota) / (1 + tan2_half_iota)
        distance = np.clip(1 / (stronger * (1 + tan2_half_iota) ** 2), *prior.distance_range)
        log_prior = (prior.distance_power + 1) * np.log(distance)
        log_prior -= 0.75 * np.log(stronger**2 * (weaker_squared + variance))
        log_evidence = f_statistic + log_prior - 2 * np.log(self.c_11 * self.c_22)
        return log_evidence, np.copysign(abs_cos_iota, right_squared - left_squared), distance


class OrientationSamples(NamedTuple):
    """Samples of the direction v of the amplitudes.

    Attributes:
        cos2_half_iota: x.
        psi_phasor: exp(-4 i psi).
        overlap: v^H b, the network's complex overlap at 1 Mpc and phi_0 + 2 psi = 0.
        power: v^H M v, the network's <h|h> at 1 Mpc.
        weight: The prior's density over the proposal's.
    """

    cos2_half_iota: Floats
    psi_phasor: Complexes
    overlap: Complexes
    power: Floats
    weight: Floats


def _compute_polar_caps(
    likelihood: AmplitudeLikelihood, peak: AmplitudePeak
) -> tuple[Floats, Floats]:
    """Return the probability and the width in x of the face-on and face-off caps, shape (2, ...).

    A face-on source has A_L = 0, the best SNR rho = |b_R| / c_11, and |A_R| = rho / c_11. Its cap
    extends to where |A_L| is k = `_CAP_SIGMAS` standard errors of 1 / c_22:

        tan^4(iota / 2) = |A_L / A_R| = k c_11 / (c_22 sqrt(rho^2 + 1)).

    The heuristic + 1 keeps that finite at rho = 0. The width is min(sin^2(iota / 2), 0.5), so the
    caps never overlap. Their total probability is 0.1 to 0.5, divided in proportion to their prior
    mass, which is their width, times their tempered likelihood exp(beta rho^2 / 2).
    """
    overlaps = np.array([likelihood.right_overlap, likelihood.left_overlap])
    left_norm = np.sqrt(likelihood.left_power + likelihood.ridge)  # c_11, for a face-off source
    snr_squared = compute_squared_modulus(overlaps) / np.array([peak.c_11, left_norm]) ** 2
    tan2_half_iota = np.sqrt(_CAP_SIGMAS * peak.c_11 / peak.c_22) / (snr_squared + 1) ** 0.25
    width = np.minimum(tan2_half_iota / (1 + tan2_half_iota), 0.5)
    max_snr_squared = snr_squared.max(axis=0)
    odds = width * np.exp(np.maximum(_CAP_BETA / 2 * (snr_squared - max_snr_squared), -50))
    total = np.interp(peak.f_statistic - max_snr_squared / 2, _CAP_DEFICITS, _CAP_PROBABILITIES)
    return total * odds / odds.sum(axis=0), width


def _compute_direction_density(
    peak: AmplitudePeak, cos2_half_iota: Floats, overlap: Complexes, regularised_power: Floats
) -> Floats:
    """Return the Gaussian proposal's density in (iota, psi) over the prior's, `density_ratio`.

    `overlap` is o = v^H b, and `regularised_power` is Q = v^H N v. Widened by s, the Gaussian is

        q(A) = det N / (2 pi s^2)^2  exp(-[A^H N A - 2 Re(A^H b) + 2 H] / (2 s^2)).

    The density of its direction: write A = alpha v, and r = A_L / A_R. Then
    d^4A = x^8 |alpha|^2 d^2alpha d^2r. At fixed r, alpha is Gaussian with the mean o / Q and the
    variance s^2 / Q in each component, so the integral over it is a second moment:

        q(r) = x^8 det N / (pi Q^2)  (1 + a) exp(a - H / s^2),    a = |o|^2 / (2 s^2 Q).

    The Jacobian: r = ((1 - x) / x)^2 exp(i gamma) with gamma = -4 psi, so
    d^2r = 2 (1 - x)^3 / x^5 dx dgamma. As cos(iota) = 2 x - 1, the prior is dx dgamma / (2 pi).
    The ratio of the two densities is therefore

        density_ratio = 4 det N (x (1 - x))^3 / Q^2  (1 + a) exp(a - H / s^2).
    """
    x = cos2_half_iota
    a = compute_squared_modulus(overlap) / (2 * _WIDTH_FACTOR**2 * regularised_power)
    prefactor = 4 * (peak.c_11 * peak.c_22 / regularised_power) ** 2 * (x * (1 - x)) ** 3
    return (1 + a) * np.exp(a - peak.f_statistic / _WIDTH_FACTOR**2) * prefactor


def propose_orientation(
    likelihood: AmplitudeLikelihood, rng: np.random.Generator
) -> OrientationSamples:
    """Draw one inclination and polarisation angle for each element of the `likelihood`.

    The direction of a Gaussian draw of A has a density that vanishes as (x (1 - x))^3 at face-on
    (x = 1) and face-off (x = 0), where the posterior does not. So the proposal is a mixture. With
    the probabilities p_on and p_off it draws from the prior within a polar cap, of width w_on or
    w_off in x. With `density_ratio` from `_compute_direction_density`, the mixture's density over
    the prior's is

        (1 - p_on - p_off) density_ratio + [x >= 1 - w_on] p_on / w_on + [x <= w_off] p_off / w_off.
    """
    peak = likelihood.find_peak()
    noise = _WIDTH_FACTOR * rng.standard_normal((2, *peak.c_11.shape, 2)).view(complex)[..., 0]
    right, left = peak.compute_amplitudes(noise)
    ratio = left / right
    tan4_half_iota = np.sqrt(compute_squared_modulus(ratio))

    (p_on, p_off), (width_on, width_off) = _compute_polar_caps(likelihood, peak)
    u_component, u_iota, u_psi = rng.random((3, *ratio.shape))
    from_cap = u_component < p_on + p_off
    cap_x = np.where(u_component < p_on, 1 - width_on * u_iota, width_off * u_iota)
    x = np.where(from_cap, cap_x, 1 / (1 + np.sqrt(tan4_half_iota)))
    cap_psi_phasor = compute_phasor(2 * np.pi * u_psi, complex)
    psi_phasor = np.where(from_cap, cap_psi_phasor, ratio * (1 / tan4_half_iota))

    v_right, v_left = x**2, (1 - x) ** 2 * psi_phasor
    left_squared = compute_squared_modulus(v_left)
    v_squared = v_right**2 + left_squared
    overlap = v_right * likelihood.right_overlap + v_left.conj() * likelihood.left_overlap
    power = (
        likelihood.right_power * v_squared + 2 * v_right * (likelihood.cross_power * v_left).real
    )
    power += (likelihood.left_power - likelihood.right_power) * left_squared
    density = _compute_direction_density(peak, x, overlap, power + likelihood.ridge * v_squared)
    density *= 1 - p_on - p_off
    density += p_on / width_on * (x >= 1 - width_on) + p_off / width_off * (x <= width_off)
    weight = 1 / (density + 1e-300)
    return OrientationSamples(x, psi_phasor, overlap, np.maximum(power, 1e-60), weight)


def propose_distance_and_phase(
    orientation: OrientationSamples, prior: Prior, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats, Floats]:
    """Draw one distance and phase for each sample of the `orientation`.

    Let rho = sqrt(power) / D be the template's optimal SNR, rho_m = |overlap| / sqrt(power) its
    matched-filter SNR, and delta = phi_0 + 2 psi - arg(overlap). Then

        ln L = rho rho_m cos(delta) - rho^2 / 2
             ~ rho_m^2 / 2 - (rho - rho_m)^2 / 2 - rho rho_m delta^2 / 2.

    So rho is drawn about rho_m with unit width, within the prior's distances, and then delta about
    0 with the width 1 / sqrt(rho rho_m). Both proposals q are truncated logistics, whose tails are
    heavier than a Gaussian's. With p(ln D) the distance prior's density per unit ln D, the prior is
    p(ln D) d(rho) / rho times d(delta) / (2 pi), so

        weight = p(ln D) / (2 pi rho q(rho) q(delta | rho)).

    Returns:
        D (Mpc), delta (rad), ln L and the weight.
    """
    snr_at_1_mpc = np.sqrt(orientation.power)
    u_snr, u_phase = rng.random((2, *snr_at_1_mpc.shape))
    matched_snr = np.sqrt(compute_squared_modulus(orientation.overlap)) / snr_at_1_mpc
    max_snr, min_snr = (snr_at_1_mpc / distance for distance in prior.distance_range)
    snr_proposal = TruncatedLogistic(matched_snr, np.ones(1), min_snr, max_snr)
    snr, snr_density = snr_proposal.inverse_cdf(u_snr)
    snr = np.clip(snr, min_snr, max_snr)

    phase_sigma, max_offset = (snr * matched_snr + 1e-6) ** -0.5, np.array(np.pi)
    phase_proposal = TruncatedLogistic(np.zeros(1), phase_sigma, -max_offset, max_offset)
    phase_offset, phase_density = phase_proposal.inverse_cdf(u_phase)

    # The half-angle form keeps 1 - cos(delta) accurate with a single-precision sine.
    cos_offset = 1 - 2 * compute_phasor(phase_offset / 2).imag.astype(float) ** 2
    log_likelihood = snr * matched_snr * cos_offset - snr**2 / 2
    distance = snr_at_1_mpc / snr
    density = snr * snr_density * 2 * np.pi * phase_density
    weight = prior.compute_distance_density(distance) / density
    return distance, phase_offset, log_likelihood, weight
