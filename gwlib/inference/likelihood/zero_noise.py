"""The likelihood of the intrinsic parameters θ without noise, on about fifty frequency nodes f_j.

The steps and the symbols are those of the chapter "The corrected forecast".

1. Align. The template is divided by its amplitude scale a, and shifted in phase and time. Its
   ratio to the signal is then B(f) exp(iΦ(f)). With P_j the signal's SNR² at node j, the residual
   is r_j = sqrt(P_j) [B(f_j) exp(iΦ(f_j)) - 1], and ln L = -|r|² / 2.
2. Project. K holds the signal's derivatives by the seven extrinsic parameters ξ, whose prior is
   taken as a Gaussian of inverse covariance W. The integral over ξ leaves the squared mismatch
   m² = |r|² - rᵀ K (KᵀK + W)⁻¹ Kᵀ r (Owen 1996).
3. Score. The approximate coherent score is exp(-m² / 2) exp(-κ |δ|) aⁿ / c. Here δ is the change
   in ln(end frequency), κ the cut-off rate, n the power of the distance prior, and c the curvature
   in time of the template's overlap, relative to the signal's. The factor 1 / c is a heuristic:
   it assumes two free arrival times, whatever the network. In the corrected forecast, the anchors'
   exact scores correct it.

Unlike in the Fisher matrix, nothing is expanded in θ, so its degeneracies stay curved.
"""

from typing import NamedTuple

import numpy as np

from gwlib.binaries.intrinsic import IntrinsicSpace
from gwlib.binaries.source import Point
from gwlib.constants import Complexes, Floats
from gwlib.detectors.network import Network
from gwlib.forecast.cutoff import compute_cutoff_rate
from gwlib.inference.likelihood.heterodyne import ArrivalWindow
from gwlib.inference.likelihood.relative_binning import compute_phasor
from gwlib.inference.weights import compute_mean_and_sigma
from gwlib.waveforms import Waveform

# The `edge_snr_squared` for a posterior. Templates in its tails dephase from the signal over a band
# edge that holds this SNR², and noise there can even increase their likelihood.
POSTERIOR_EDGE_SNR_SQUARED = 10.0
# Strong tides dephase by tens of radians at a band edge. With an exponent of one, that edge would
# still bias the Gauss-Newton minimum away from the posterior's tail.
_EDGE_WEIGHT_EXPONENT = 3
_ANGLES = ("iota", "psi", "ra", "dec")
_ANGLE_STEP = 1e-6  # rad, for finite differences
_MIN_NODE_COUNT = 44  # merging to about this count changes a posterior standard deviation by 2%
_NEGLIGIBLE_SNR_SQUARED = 0.02  # dropped at each band edge; a smaller κ is ignored too
_MIN_TIMING_SNR = 8.0  # a site with this SNR measures its own arrival time
_WINDOW_MARGIN = 1.5  # a factor, for noise and for templates beyond those that were sampled
_MIN_TIME_CURVATURE = 0.3  # of c; below it the overlap's peak in time is not Gaussian
_REALIGNMENT_STEP_COUNT = 3  # doubling it changes a posterior standard deviation by at most 3%
_INVALID_RESIDUAL = 1e6  # for a template at which the waveform is not finite
_CHUNK_SIZE = 256  # templates whose arrays fit the processor's cache


class Alignment(NamedTuple):
    """The changes of the extrinsic parameters that fit each template, each of shape (template,).

    Attributes:
        amplitude_scale: a, which multiplies the distance.
        phase: Added to phi_0 (rad).
        time: Added to the arrival time (s).
    """

    amplitude_scale: Floats
    phase: Floats
    time: Floats


def _build_coarse_nodes(
    waveform: Waveform, network: Network, reference: Point, turning: bool
) -> tuple[Floats, Floats]:
    """Merge adjacent nodes of the network's quadrature.

    Returns the frequencies f_j (Hz), shape (node,), and the SNR² of each node for a response of one
    at 1 Mpc, shape (site, node).
    """
    frequency, weight, _ = network.build_quadrature(waveform, reference, turning)
    (amplitude,), _ = waveform.compute_amplitude_and_phase(reference, frequency)
    # Next to a line in the noise curve, a quadrature weight can be negative.
    power = np.maximum(weight[0, network.site_band_indices], 0) * amplitude**2
    total = power.sum(axis=0) + 1e-300
    starts = np.arange(0, total.size, max(total.size // _MIN_NODE_COUNT, 1))
    centroid = np.add.reduceat(total * frequency[0], starts) / np.add.reduceat(total, starts)
    return centroid, np.add.reduceat(power, starts, axis=1)


def _differentiate_response(
    waveform: Waveform, network: Network, reference: Point, frequency: Floats, turning: bool
) -> tuple[Complexes, Complexes, Floats]:
    """Return the factor that multiplies the waveform, its derivatives by ξ, and the arrival times.

    The shapes are (site, node), (7, site, node) and (site,). Each derivative is per standard
    deviation of its parameter's prior, so that W is the identity. The arrival times (s) are the
    `reference`'s at the highest node; they depend on the node only if `turning`.
    """
    # Column 0 is undisplaced, and each other column displaces one angle.
    steps = _ANGLE_STEP * np.eye(len(_ANGLES) + 1)[1:]
    displaced = {name: reference[name] + step for name, step in zip(_ANGLES, steps, strict=True)}
    # The chirp mass is unchanged: this broadcasts the intrinsic parameters to the same columns.
    displaced["chirp_mass"] = np.full(steps.shape[1], reference["chirp_mass"])
    factor, arrival_time = network.geometry.compute_response_by_frequency(
        waveform, {**reference, **displaced}, frequency, turning, network.has_long_arms(reference)
    )
    response = factor * np.exp(-2j * np.pi * frequency * (arrival_time - arrival_time[0]))
    # Each angle's prior is 1 rad wide.
    by_angle = (response[1:] - response[0]) / _ANGLE_STEP
    # The other priors are nearly flat: 1e3 in ln(amplitude), 1e3 rad, and 10 / (2π) = 1.6 s.
    factors = 1e3 * np.array([np.ones_like(frequency), 1j + 0 * frequency, 0.01j * frequency])
    return (
        response[0],
        np.array([*by_angle, *factors[:, None] * response[0]]),
        arrival_time[0, :, -1],
    )


def _build_projection(
    signal: Complexes, derivatives: Complexes, power: Floats
) -> tuple[Floats, Floats]:
    """Diagonalise K (KᵀK + W)⁻¹ Kᵀ, for residuals that are common to all sites.

    Args:
        signal: The whitened signal, shape (site, node).
        derivatives: K, shape (7, site, node).
        power: P_j, shape (node,).

    Returns:
        The eigenvectors, shape (7, 2 * node), with the real parts before the imaginary ones, and
        the fraction by which r shrinks along each so that its squared norm is m², shape (7,).
    """
    real_rows = np.ascontiguousarray(derivatives).reshape(len(derivatives), -1).view(float)
    r_factor = np.linalg.qr(np.hstack([real_rows, np.eye(len(real_rows))]).T, mode="r")
    overlap = (derivatives * signal.conj()).sum(axis=1) / np.sqrt(power)
    whitened = np.linalg.solve(r_factor.T, np.hstack([overlap.real, overlap.imag]))
    _, singular_values, basis = np.linalg.svd(whitened, full_matrices=False)
    return basis, 1 - np.sqrt(np.maximum(1 - singular_values**2, 0))


def compute_arrival_window(
    network: Network, site_snr: Floats, arrival_time: Floats, bandwidth: float, max_shift: float
) -> ArrivalWindow:
    """Return the window for templates that are shifted by up to `max_shift` (s) from a signal.

    That has the `site_snr` and the `arrival_time` (s), of shape (site,), and the `bandwidth` (Hz).
    """
    loudest_site, is_timed = site_snr.argmax(), site_snr >= _MIN_TIMING_SNR
    half_width = _WINDOW_MARGIN * max_shift
    # Up to SNR 8 at the loudest site, add eight standard deviations of the arrival time, each
    # 1 / (2π bandwidth SNR). Above SNR 8, the term stays at 1 / (2π bandwidth).
    timing_snr = min(site_snr[loudest_site], _MIN_TIMING_SNR)
    half_width += _MIN_TIMING_SNR / timing_snr / (2 * np.pi * bandwidth)
    # At a site that is not timed, the signal arrives within a light travel time of the loudest.
    baselines = network.positions - network.positions[loudest_site]
    half_width += np.linalg.norm(baselines, axis=1).max(where=~is_timed, initial=0)
    centre = np.where(is_timed, arrival_time, arrival_time[loudest_site])
    return ArrivalWindow(centre, float(half_width))


class ZeroNoiseLikelihood:
    """The likelihood of templates, given data that hold one signal and no noise.

    Templates are rows of the `space`, shape (template, column).

    Args:
        reference: The parameters of the signal, with its distance.
        turning: Whether to include the Earth's rotation.
        snr: If given, the signal is rescaled to this network SNR.
        edge_snr_squared: Sets each node's edge weight, 1 / (1 + (edge_snr_squared / s)³), where s
            is the cumulative SNR² from the nearer band edge. It multiplies Φ² in the least-squares
            alignment and in `compute_residuals`. This is a heuristic: dephasing there lowers the
            exact ln L by only about s, whereas Φ² is unbounded. The corrected forecast passes
            `POSTERIOR_EDGE_SNR_SQUARED`, and the sampler that times its `refinement`. The default
            serves `fitting_prior`, the template bank and parallel tempering's initial points.

    Attributes:
        reference_template: The signal's θ, shape (column,).
        snr: Its network SNR.
        site_snr: Its SNR at each site, shape (site,).
        cutoff_rate: κ, the decrease in ln L per unit of change in ln(end frequency).
        bandwidth: The standard deviation of its frequency (Hz).
    """

    def __init__(
        self,
        waveform: Waveform,
        network: Network,
        space: IntrinsicSpace,
        reference: Point,
        turning: bool,
        snr: float | None = None,
        edge_snr_squared: float = 1.5,
    ) -> None:
        self.waveform, self.network, self.space = waveform, network, space
        self.reference_template = space.to_templates(reference)[0]
        frequency, unit_response_power = _build_coarse_nodes(waveform, network, reference, turning)
        (amplitude,), (phase,) = waveform.compute_amplitude_and_phase(reference, frequency[None])
        response, derivatives, self._arrival_time = _differentiate_response(
            waveform, network, reference, frequency, turning
        )
        if snr:
            unit_response_power *= snr**2 / (unit_response_power * np.abs(response) ** 2).sum()
        site_power = unit_response_power * np.abs(response) ** 2
        power, self.site_snr = site_power.sum(axis=0), np.sqrt(site_power.sum(axis=1))
        self.snr = float(np.sqrt(power.sum()))
        site_rate = compute_cutoff_rate(waveform, network, reference)[0]
        self.cutoff_rate = float(site_rate @ self.site_snr**2)
        self._end_frequency = waveform.compute_end_frequency(reference)

        # The nodes f_j and their P_j, without the negligible band edges.
        edge_power = np.minimum(power.cumsum(), power[::-1].cumsum()[::-1])
        in_band = (edge_power > min(_NEGLIGIBLE_SNR_SQUARED, edge_power.max() / 1000)) & (power > 0)
        self._frequency, self._power = frequency[in_band], power[in_band]
        self._amplitude, self._phase = amplitude[0, in_band], phase[0, in_band]
        edge_ratio = edge_snr_squared / edge_power[in_band]
        self._phase_weight = self._power / (1 + edge_ratio**_EDGE_WEIGHT_EXPONENT)

        # The alignment is a weighted least-squares fit of 1 and 2πf to the phase difference.
        self._design = np.array([np.ones_like(self._frequency), 2 * np.pi * self._frequency])
        weighted_design = self._design * self._phase_weight
        self._pseudoinverse = np.linalg.solve(weighted_design @ self._design.T, weighted_design).T

        whitening = np.sqrt(unit_response_power[:, in_band])
        self._basis, self._shrinkage = _build_projection(
            whitening * response[:, in_band], derivatives[..., in_band] * whitening, self._power
        )

        # c is the sum over the nodes of this weight times B cos Φ.
        spectrum = self._power / self._power.sum()
        centroid, self.bandwidth = map(float, compute_mean_and_sigma(self._frequency, spectrum))
        self._curvature_weight = spectrum * ((self._frequency - centroid) / self.bandwidth) ** 2

    def _align_templates(self, templates: Floats) -> tuple[Floats, Floats, Floats, Alignment]:
        """Return B and Φ (rad), shape (template, node); δ, shape (template,); and the alignment.

        B is not truncated at the template's end frequency: the term in δ accounts for that.
        """
        point = self.space.to_point(templates)
        (amplitude,), (phase,) = self.waveform.compute_amplitude_and_phase(point, self._frequency)
        amplitude *= 1 / self._amplitude
        amplitude_scale = np.sqrt(amplitude**2 @ self._power / self._power.sum()) + 1e-300
        amplitude *= 1 / amplitude_scale[:, None]
        phase -= self._phase
        coefficients = phase @ self._pseudoinverse
        np.subtract(coefficients @ self._design, phase, out=phase)
        cutoff_shift = np.zeros(len(templates))
        if self.cutoff_rate > _NEGLIGIBLE_SNR_SQUARED:
            cutoff_shift = np.log(self.waveform.compute_end_frequency(point) / self._end_frequency)
        alignment = Alignment(amplitude_scale, coefficients[:, 0], -coefficients[:, 1])
        return amplitude, phase, cutoff_shift, alignment

    def _refine_alignment(self, phase: Floats, alignment: Alignment) -> tuple[Floats, Alignment]:
        """Return Φ and the alignment, refitted for each template with |Φ| > π at any node.

        Strong tides dephase at high frequencies, which biases a least-squares fit. Iteratively
        reweighted least squares approximately maximises the overlap instead, and so fits only the
        band in which the template stays coherent.
        """
        dephased = np.flatnonzero(np.abs(phase).max(axis=1) > np.pi)
        if not dephased.size:
            return phase, alignment
        phase, alignment = phase.copy(), Alignment(*np.array(alignment))
        residual, design = phase[dephased], self._design
        for _ in range(_REALIGNMENT_STEP_COUNT):
            # The weight sin(Φ) / Φ would maximise the overlap. exp(-Φ² / 6) matches it only for
            # small Φ, and stays positive.
            weight = self._power * np.exp(-np.minimum(residual**2, 100) / 6)
            normal = (weight @ (design[:, None] * design).reshape(4, -1).T).reshape(-1, 2, 2)
            step = np.linalg.solve(normal, ((weight * residual) @ design.T)[..., None])[..., 0]
            residual -= step @ design
            alignment.phase[dephased] -= step[:, 0]
            alignment.time[dephased] += step[:, 1]
        phase[dephased] = residual
        return phase, alignment

    def compute_residuals(self, templates: Floats) -> Floats:
        """Return the projected residuals for least squares, shape (template, 2 * node + 1).

        A row holds B - 1, Φ and δ, weighted and projected. Its squared norm χ² is not -2 ln L: it
        approximates m² + κ² δ² / 2 near the signal, where the edge weight is near 1. Φ is not
        wrapped, so the rows are nearly linear in θ, and unbounded.
        """
        amplitude, phase, cutoff_shift, _ = self._align_templates(templates)
        residuals = np.hstack([amplitude - 1, phase, cutoff_shift[:, None]])
        # exp(-κ |δ|) is replaced by the Gaussian with the same variance, 2 / κ².
        residuals *= np.sqrt(np.r_[self._power, self._phase_weight, self.cutoff_rate**2 / 2])
        residuals[:, :-1] -= (residuals[:, :-1] @ self._basis.T * self._shrinkage) @ self._basis
        residuals[~np.isfinite(residuals[:, 0])] = _INVALID_RESIDUAL
        return residuals

    def compute_log_score(self, templates: Floats) -> tuple[Floats, Alignment]:
        """Return -m² / 2 - κ |δ| + n ln a - ln c, shape (template,), and the alignment.

        That is ln of the approximate coherent score, relative to the signal's own. It is -inf where
        the waveform is not finite.
        """
        chunks = np.split(templates, range(_CHUNK_SIZE, len(templates), _CHUNK_SIZE))
        log_score, *alignment = np.hstack([self._score_chunk(chunk) for chunk in chunks])
        return np.nan_to_num(log_score, nan=-np.inf), Alignment(*np.nan_to_num(alignment))

    def _score_chunk(self, templates: Floats) -> Floats:
        """Return ln(score) in row 0 and the `Alignment` in rows 1 to 3, shape (4, template)."""
        amplitude, phase, cutoff_shift, alignment = self._align_templates(templates)
        phase, alignment = self._refine_alignment(phase, alignment)
        phasor = compute_phasor(phase)
        in_phase = amplitude * phasor.real
        residuals = np.hstack([in_phase - 1, amplitude * phasor.imag])
        residuals *= np.tile(np.sqrt(self._power), 2)
        projected = (residuals @ self._basis.T) ** 2 @ (1 - (1 - self._shrinkage) ** 2)
        squared_mismatch = np.vecdot(residuals, residuals) - projected
        log_score = -squared_mismatch / 2 - self.cutoff_rate * np.abs(cutoff_shift)
        # Heuristic, for any network: two free arrival times, each wider by 1 / sqrt(c).
        time_curvature = np.maximum(in_phase @ self._curvature_weight, _MIN_TIME_CURVATURE)
        log_score -= np.log(time_curvature)
        log_score += self.space.prior.distance_power * np.log(alignment.amplitude_scale)
        return np.array([log_score, *alignment])

    def compute_arrival_window(self, time_shifts: Floats) -> ArrivalWindow:
        """Return the window of arrival times that covers these values of `Alignment.time` (s)."""
        return compute_arrival_window(
            self.network,
            self.site_snr,
            self._arrival_time,
            self.bandwidth,
            np.abs(time_shifts).max(),
        )
