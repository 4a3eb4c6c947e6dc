"""The coherent score of a template that is a sum of harmonics (Roulet et al. 2024).

The inclination now belongs to the template, so the integral is over the other six extrinsic
parameters. The sky position and the time are proposed as in `coherent_score.py`. Every good
template resembles the signal once it is shifted in time, so all of them share the signal's timing
proposal. `phase_proposal.py` draws the phase, the polarisation angle and the distance.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from gwlib.binaries.constraints import Constraints
from gwlib.constants import Complexes, Floats
from gwlib.inference.extrinsic.phase_proposal import propose_phase_and_amplitude
from gwlib.inference.extrinsic.sky_integrator import (
    SkyIntegrator,
    compute_circular_patterns,
    resample_tilted,
)
from gwlib.inference.likelihood.harmonic_filter import HarmonicSeries
from gwlib.inference.sky import compute_direction, compute_ra_dec
from gwlib.inference.weights import compute_kish_size, normalise_log_weights

_TIMING_TEMPERATURE = 1.2  # allows for the error of each template's shift in time
# The prior's curvature along an unmeasured polarisation is about this times p / SNR^2.
_RIDGE_FACTOR = 6.0
_MAX_PSI_PRECISION = 1000.0  # relative to p; the proposal of a is then a line


class HarmonicSamples(NamedTuple):
    """Samples of the six extrinsic parameters. Every array's last axes are (template, sample).

    Attributes:
        direction: Earth-fixed unit vectors, shape (3, template, sample).
        time: The arrival time at the geocentre (s).
        phase: The orbital phase (rad).
        amplitude: exp(2 i psi) / D (1/Mpc).
        log_likelihood: ln L on a still Earth, as interpolated from the series.
        log_weight: ln of weights that sum to L_hat for each template.
        tilt: g, from the direction and the distance.
    """

    direction: Floats
    time: Floats
    phase: Floats
    amplitude: Complexes
    log_likelihood: Floats
    log_weight: Floats
    tilt: Floats

    @property
    def relative_variance(self) -> Floats:
        """An estimate of var(L_hat) / L_bar^2, shape (template,)."""
        return 1 / compute_kish_size(normalise_log_weights(self.log_weight)[0])

    def select_samples(self, count: int, rng: np.random.Generator) -> HarmonicSamples:
        """Return `count` samples of each template, whose weights keep their expected sum."""
        index, log_weight = resample_tilted(self.log_weight, self.tilt, count, rng)
        selected = HarmonicSamples._make(values[..., *index] for values in self)
        return selected._replace(log_weight=log_weight)

    def to_parameters(self, gmst: float) -> dict[str, Floats]:
        """Return the six parameters and `log_likelihood` by name, at sidereal time `gmst`."""
        return compute_ra_dec(self.direction, gmst) | {
            "phase": self.phase % (2 * np.pi),
            "phi_0": 2 * self.phase % (2 * np.pi),  # for a SymPy model
            "geocent_time": self.time,
            "luminosity_distance": 1 / np.abs(self.amplitude),
            "psi": np.angle(self.amplitude) / 2 % np.pi,
            "log_likelihood": self.log_likelihood,
        }


def _compute_normal_density(offset: Floats, precision: Floats) -> Floats:
    return np.sqrt(precision / (2 * np.pi)) * np.exp(-precision * offset**2 / 2)


@dataclass(frozen=True)
class HarmonicScore(SkyIntegrator):
    """The importance sampler of the six extrinsic parameters, for one set of data.

    A parameter that the `constraints` fix is drawn all the same, and then replaced by its value.
    The draw is an auxiliary variable: the weight gains a normalised density for it, which
    integrates to one.
    """

    constraints: Constraints = field(default_factory=Constraints)

    def _sample_sky_and_time(
        self, series: HarmonicSeries, sample_count: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """Return `draw_sky_and_time` for each template, with the times of its shifted series."""
        timing, fixed, score = series.timing, self.constraints.fixed, self
        if "ra" in fixed:  # the loudest site alone then proposes the time
            frame = replace(self.frame, timing_sites=self.frame.timing_sites[:1])
            score = replace(self, frame=frame)
        sites, shape = score.frame.timing_sites, (sample_count, len(series.values))
        temperature = _TIMING_TEMPERATURE + self.compute_arm_temperature(timing.bandwidth)[sites]
        overlaps, power = timing.values[:, sites], temperature * timing.power[:, sites]
        # The draws come ordered by their proposal, so each template takes every nth.
        direction, time, weight, time_density = (
            np.ascontiguousarray(values.reshape(*values.shape[:-2], *shape).mT)
            for values in score.draw_sky_and_time(overlaps, power, timing, shape[0] * shape[1], rng)
        )
        if "ra" in fixed:
            known = compute_direction(np.array(fixed["ra"]), np.array(fixed["dec"]), self.data.gmst)
            position = self.data.network.positions[sites[0]]
            time += position @ known - np.tensordot(position, direction, 1)
            direction[:] = known[:, None, None]
        if "geocent_time" in fixed:
            time[:] = fixed["geocent_time"] - series.time_shift[:, None]
            weight *= time_density
        return direction, time, weight

    def _get_psi_precision(self) -> complex:
        """Return the argument `psi_precision` of `propose_phase_and_amplitude`."""
        width = self.constraints.get_width("psi")
        precision = 1 / max(8 * (self.snr * width) ** 2, 1 / _MAX_PSI_PRECISION)
        psi = np.mean(self.constraints.ranges.get("psi", self.data.source["psi"]))
        return complex(precision * np.exp(4j * psi))

    def _fix_amplitude(
        self, amplitude: Complexes, coefficients: Complexes
    ) -> tuple[Complexes, Floats]:
        """Return a with any fixed psi and distance, and the factor that they give the weight."""
        (b, p, c), fixed = coefficients, self.constraints.fixed
        size, direction = np.abs(amplitude), amplitude / np.abs(amplitude)
        factor = np.ones_like(size)
        if "psi" in fixed:  # the part of a across its known direction is auxiliary
            direction = np.full_like(amplitude, np.exp(2j * fixed["psi"]))
            along = amplitude * direction.conj()
            size = np.abs(along.real) + 1e-300
            density = _compute_normal_density(along.imag, 2 * _MAX_PSI_PRECISION * p.real)
            factor *= (along.real > 0) * density * size
        if "luminosity_distance" in fixed:  # the size of a is auxiliary
            precision = np.maximum((p + direction.conj() ** 2 * c).real, 1e-30)
            peak = np.maximum((direction.conj() * b).real / precision, 0)
            positive_mass = ndtr(peak * np.sqrt(precision))
            density = _compute_normal_density(size - peak, precision) / positive_mass
            factor *= density / (size * fixed["luminosity_distance"] ** 2)
            size = np.full_like(size, 1 / fixed["luminosity_distance"])
        return size * direction, factor

    def sample_sky(
        self, series: HarmonicSeries, sample_count: int, rng: np.random.Generator
    ) -> HarmonicSamples:
        """Draw `sample_count` weighted samples for each template."""
        prior, fixed = self.prior, self.constraints.fixed
        direction, time, weight = self._sample_sky_and_time(series, sample_count, rng)
        index, is_valid = self.locate_arrivals(series.timing, direction, time)
        time += series.time_shift[:, None]
        clipped_time = np.clip(time, *prior.time_range)
        index[0, ~(is_valid & (weight > 0) & (time == clipped_time))] = -1

        phase, amplitude, coefficients, density = propose_phase_and_amplitude(
            series.values,
            series.power,
            series.harmonic_numbers[0],
            np.array(compute_circular_patterns(series.snapshots, direction)),
            index,
            rng.random((*time.shape, 4)),
            _RIDGE_FACTOR / self.snr**2,
            prior.distance_power + 2.0,
            self._get_psi_precision(),
            fixed.get("phase", fixed.get("phi_0", np.nan) / 2),
        )
        if fixed.keys() & {"psi", "luminosity_distance"}:
            amplitude, factor = self._fix_amplitude(amplitude, coefficients)
            weight *= factor
        (b, p, c), conjugate = coefficients, amplitude.conj()
        log_likelihood = (conjugate * (b - (p * amplitude + conjugate * c) / 2)).real

        # The prior is flat in the phase and in 2 psi, and d^2 a = d(2 psi) d(ln D) / D^2.
        size = np.abs(amplitude)
        distance = np.clip(1 / size, *prior.distance_range)
        weight *= (distance == 1 / size) * prior.compute_distance_density(distance) * distance**2
        with np.errstate(divide="ignore"):
            log_weight = np.log(weight / ((2 * np.pi) ** 2 * sample_count * density))
        log_weight = np.nan_to_num(log_weight + log_likelihood, nan=-np.inf, neginf=-np.inf)
        amplitude *= 1 / (size * distance)  # a sample outside the prior has no weight
        samples = HarmonicSamples(
            direction, clipped_time, phase, amplitude, log_likelihood, log_weight, log_weight
        )
        if self.constraints:
            point = samples.to_parameters(self.data.gmst)
            log_weight = log_weight + self.constraints.compute_log_factor(point, prior)
        tilt = self.compute_tilt(log_weight, direction, np.zeros_like(distance), distance)
        return samples._replace(log_weight=log_weight, tilt=tilt)
