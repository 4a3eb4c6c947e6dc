"""Simulated detector data in the frequency domain.

A site's data are d_k = h(f_k) + n_k. With its noise spectrum S, a bin of width df_k has the weight
w_k = 4 df_k / S(f_k). The real and the imaginary part of the noise n_k are independent Gaussians of
variance 1 / w_k.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gwlib.binaries.intrinsic import IntrinsicSpace
from gwlib.binaries.prior import Prior
from gwlib.binaries.source import Point, Source
from gwlib.checks import check_condition
from gwlib.constants import Complexes, Floats
from gwlib.detectors.network import Network
from gwlib.forecast.cutoff import compute_cutoff_rate
from gwlib.inference.bins import (
    MAX_FREQUENCY,
    build_even_bins,
    build_uneven_bins,
    compute_record_duration,
)
from gwlib.waveforms import LalWaveform, Model
from gwlib.waveforms.lal_adapter import check_no_distance_term
from gwlib.waveforms.newtonian import compute_chirp_time

MAX_SNR = 3000.0  # the likelihood and the samplers are validated up to this SNR
_MAX_EVEN_BIN_COUNT = 150_000  # enough for the default prior; above it uneven bins are much faster
_MAX_EVEN_BIN_WIDTH = 0.5  # in cusp widths; such bins widen a posterior by half a percent


@dataclass(frozen=True)
class Data:
    """A network's data, from its low cut-off up. `simulate_data` builds them.

    Attributes:
        network: The detectors.
        frequency: The bins ``f_k`` (Hz), shape (bin,). They need not be evenly spaced.
        strain: Signal plus noise, ``d_k`` (1/Hz), shape (site, bin).
        signal: The signal alone, with that shape.
        weight: ``w_k = 4 df_k / S(f_k)``, shape (site, bin), so that
            ``<a|b> = Re sum(weight * a * conj(b))``. It is zero outside a site's band.
        waveform: The model of the signal.
        source: Its source, with a distance.
        site_snr: Its optimal SNR at each site, shape (site,).
        lightest: The smallest chirp mass (solar masses) whose templates the bins resolve.
    """

    network: Network
    frequency: Floats
    strain: Complexes
    signal: Complexes
    weight: Floats
    waveform: Model
    source: Source
    site_snr: Floats
    lightest: float

    @property
    def gmst(self) -> float:
        """The Greenwich mean sidereal time (rad)."""
        return float(self.source["gmst"])

    @cached_property
    def snr(self) -> float:
        """The signal's optimal SNR in the network."""
        return float(np.linalg.norm(self.site_snr))

    @cached_property
    def turning(self) -> bool:
        """Whether the Earth's rotation is modelled, for the signal and for every template."""
        return bool(self.network.turns(self.source))

    @cached_property
    def long_arms(self) -> bool:
        """Whether the arms' length is modelled, for the signal and for every template."""
        return bool(self.network.has_long_arms(self.source))

    @property
    def has_varying_response(self) -> bool:
        """Whether the sites' response depends on frequency, for either of those reasons."""
        return self.turning or self.long_arms

    @property
    def duration(self) -> float:
        """One over the mean spacing of the bins: for even ones, the length of the record (s)."""
        return float((len(self.frequency) - 1) / (self.frequency[-1] - self.frequency[0]))

    def check_chirp_mass_range(self, space: IntrinsicSpace) -> None:
        """Raise ValueError unless the bins resolve every template of the `space`."""
        min_chirp_mass = np.exp(space.bounds[0, 0])
        resolved = min_chirp_mass >= self.lightest * (1 - 1e-9)
        allowed = f"at least {self.lightest:.6g} for these data (simulate them with this prior)"
        check_condition(resolved, "the prior's minimum chirp_mass", min_chirp_mass, allowed)


class Injection(NamedTuple):
    """A signal to add to the data.

    Attributes:
        waveform: Its model.
        source: Its source, with a distance.
        site_snr: Its optimal SNR at each site, shape (site,).
        cutoff_rate: kappa, the network's loss of ln L per unit change in ln(end frequency).
    """

    waveform: Model
    source: Source
    site_snr: Floats
    cutoff_rate: float


def check_max_snr(snr: ArrayLike) -> None:
    """Raise ValueError if any network `snr` exceeds `MAX_SNR`."""
    allowed = f"at most {MAX_SNR:g} for a posterior, a corrected forecast or a verdict"
    check_condition(np.less_equal(snr, MAX_SNR * (1 + 1e-6)), "the source's snr", snr, allowed)


def simulate_data(
    waveform: Model,
    network: Network,
    source: Source,
    prior: Prior,
    rng: np.random.Generator | int | None = None,
    *,
    even: bool | None = None,
) -> Data:
    """Simulate one source's signal in stationary Gaussian noise, or without noise.

    Args:
        waveform: The model of the signal. With a "fixed" cut-off the bins end where it does.
        network: The detectors.
        source: One source inside the prior, with a network SNR of at most 3000.
        prior: The bins resolve every template of this prior.
        rng: The generator or the seed of the noise. With None there is no noise.
        even: Whether the bins are evenly spaced, as in a real record. By default they are, unless
            that would take over 150,000 or would not resolve a loud signal's abrupt end.

    Returns:
        The data, for `log_likelihood` or `sample_posterior`.

    Example:
        >>> model, network = gwlib.taylorf2(2), gwlib.Network(noise_curve="iligo")
        >>> source = gwlib.Source(mass_1=10, mass_2=5, snr=20)
        >>> prior = gwlib.fitting_prior(model, network, source)
        >>> data = gwlib.simulate_data(model, network, source, prior, rng=0)
        >>> round(data.snr), len(data.strain)
        (20, 3)
    """
    check_no_distance_term(waveform, "simulate_data")
    if source.shape:
        raise ValueError(f"source must be one source, not an array of shape {source.shape}")
    source = network.place(waveform, source)
    prior.check_source(source, waveform.parameters)
    network = network.truncate_bands(waveform, source)
    site_snr = network.snr(waveform, source)
    check_max_snr(np.linalg.norm(site_snr))
    cutoff_rate = 0.0  # LALSuite's models end long after the ringdown
    if not isinstance(waveform, LalWaveform):
        cutoff_rate = compute_cutoff_rate(waveform, network, source)[0] @ site_snr**2
    injection = Injection(waveform, source, site_snr, cutoff_rate)
    space = IntrinsicSpace(prior, waveform.carrier.parameters)
    templates = space.to_point(space.build_boundary_templates())
    return simulate_injection(injection, network, templates, np.ptp(prior.time_range), rng, even)


def simulate_injection(
    injection: Injection,
    network: Network,
    templates: Point,
    time_window: float,
    rng: np.random.Generator | int | None,
    even: bool | None,
) -> Data:
    """Return data whose bins resolve the `templates`, if they merge within `time_window` (s).

    `rng` and `even` are as in `simulate_data`, which takes the templates from a prior's boundary.
    """
    waveform, source, site_snr, cutoff_rate = injection
    f_low = network.f_low
    f_high = end_frequency = waveform.compute_end_frequency(source).item()
    if waveform.cutoff == "template":
        f_high = max(end_frequency, 1.01 * waveform.compute_end_frequency(templates).max())
    f_high = min(f_high, MAX_FREQUENCY, network.f_high)

    cusp_width = end_frequency / max(cutoff_rate, 1e-9)
    min_chirp_mass = float(templates["chirp_mass"].min())
    duration = compute_record_duration(min_chirp_mass, f_low)
    if even is None:
        resolves_cusp = 1 / duration <= _MAX_EVEN_BIN_WIDTH * cusp_width
        even = resolves_cusp and (f_high - f_low) * duration <= _MAX_EVEN_BIN_COUNT
    width: Floats | float
    if even:
        frequency, width = build_even_bins(f_low, f_high, duration)
        # The chirp time goes as chirp_mass^(-5/3), and may fill the record.
        min_chirp_mass = float((compute_chirp_time(1.0, f_low) / duration) ** (3 / 5))
    else:
        frequency, width = build_uneven_bins(
            waveform, templates, (f_low, f_high), time_window, end_frequency, cusp_width
        )

    weight = 4 * width / network.compute_psd(frequency)
    strain = signal = np.zeros(weight.shape, complex)
    end_bin = np.searchsorted(frequency, end_frequency, "right")
    signal[:, :end_bin] = network.strain(waveform, source, frequency[:end_bin])[0]
    if rng is not None:
        # The bin is the outer axis of the draw, so a band that ends earlier has the same noise.
        noise = np.random.default_rng(rng).standard_normal((*weight.T.shape, 2)).view(complex)
        strain = signal + noise[..., 0].T / np.sqrt(np.where(weight > 0, weight, np.inf))
    return Data(
        network, frequency, strain, signal, weight, waveform, source, site_snr, min_chirp_mass
    )
