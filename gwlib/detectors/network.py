"""A network of detectors, and the strain and SNR of a source in it."""

import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np

from gwlib.binaries.source import Point, Source
from gwlib.checks import check_choice, check_condition, check_range
from gwlib.constants import Complexes, Flags, Floats
from gwlib.detectors.arms import compute_arm_threshold_mass
from gwlib.detectors.bands import (
    NoiseBand,
    describe_rolloffs,
    exclude_rolloffs,
    resolve_bands,
    resolve_duty_cycles,
)
from gwlib.detectors.early_warning import compute_warning_frequency
from gwlib.detectors.geometry import Geometry
from gwlib.detectors.harmonic_quadrature import HarmonicRule, build_harmonic_rule
from gwlib.detectors.named_curves import CURVE_ARM_LENGTHS, get_default_curve_name
from gwlib.detectors.noise import NoiseCurve
from gwlib.detectors.quadrature import QuadratureRule, build_quadrature_rule
from gwlib.detectors.rotation import (
    TRANSITION_MASS_RATIO,
    compute_rotation_breakpoints,
    compute_still_weight,
    compute_threshold_mass,
)
from gwlib.detectors.sites import Site, get_interferometers, parse_site, resize_site
from gwlib.textfiles import FilePath
from gwlib.waveforms.lal_adapter import LalWaveform, Model
from gwlib.waveforms.model import Waveform
from gwlib.waveforms.newtonian import compute_chirp_time

# One value for the network; or one for each site, in their order or by their names.
type BySite[Value] = Value | Sequence[Value] | Mapping[str, Value] | None

EARTH_MODELS = ("auto", "turning", "still")
ARM_MODELS = ("auto", "long", "short")
MAX_DURATION = 10 * 86_400.0  # s; the Earth's orbit is not modelled
_UNTUNED_REFINEMENT = 3  # multiplies the node count of a custom model, which may be less smooth
# Numbers of sources whose work arrays fit the processor's cache.
_CONSTANT_BATCH_SIZE, _VARYING_BATCH_SIZE = 256, 16  # by how the response depends on frequency


def _set_arm_length(site: Site, curve: NoiseCurve, is_custom: bool) -> Site:
    """Return `site` with the arms that its `curve` assumes, unless a custom one has its own."""
    length = CURVE_ARM_LENGTHS.get(curve.name)
    if is_custom:
        return site._replace(arm_length=site.arm_length or length)
    return resize_site(site, length)


class Network:
    """Detectors, each with a noise curve and a band of its own.

    All arguments but `sites`, `earth`, `arms` and `time_before_merger` take one value, a list with
    one for each site, or a mapping from a site's name.

    Args:
        sites: From H1, L1, V1, K1, I1, ET (three interferometers), CE1 and CE2; or a `Site`, or a
            mapping of its fields. ET_Sardinia, ET_MeuseRhine and ET_Saxony are triangles too. Each
            has an L with arms to the east and north, such as ET_Saxony_L, and one at 45 degrees to
            that, such as ET_Saxony_L45.
        noise_curve: A name from `NOISE_CURVE_NAMES`. By default H1, L1, V1 and K1 have "o4", I1
            "o5", ET "et_d" and CE "ce_40km". At a candidate site a triangle has "et_10km", and an
            L "et_15km". A custom `Site` has no default.
        f_low: The low cut-off (Hz). By default each curve's own; no site starts below its table.
        f_high: The high cut-off (Hz). By default each curve's end.
        earth: "turning", "still", or "auto": turning for the sources where that matters.
        arms: "long" for a response that includes the light's travel time along the arms, "short"
            for one that omits it, or "auto": long for the sources where that matters.
        psd_file: A table of the power spectral density, in place of a `noise_curve`.
        asd_file: The same for the amplitude spectral density.
        noise_column: The column of such a file to use: its heading, or its number, the frequency
            being 1. By default the one that combines the others.
        duty_cycle: The probability that an interferometer is observing, by default 1. Only
            `forecast_study` draws from it: every other calculation has all the sites observing.
        time_before_merger: For early warning, the time (s) before each source's merger at which
            its data end. With None or 0 they include the whole signal.

    Attributes:
        sites: The name of each interferometer, in the order of every site axis.
        bands: Each site's noise `curve`, and its `low` and `high` cut-off (Hz).
        duty_cycles: Each site's duty cycle.
        rolloff_notes: A sentence for each band edge that was moved to exclude a filter's roll-off
            in the noise curve. Each is also issued as a warning.
        heaviest_turning: The chirp mass (solar masses) below which the Earth turns. Above it,
            SNRs and Fisher matrices pass continuously to a still Earth.
        heaviest_long_arms: The chirp mass (solar masses) below which the arms are long.
        arm_lengths: Each site's arms (m), or 0 if a custom site's are unknown.

    Example:
        >>> network = gwlib.Network(["H1", "V1"], ["aligo", "advirgo"], f_low={"V1": 20})
        >>> [band.low for band in network.bands]
        [10.0, 20.0]
    """

    def __init__(
        self,
        sites: str | Site | Sequence[str | Site | Mapping[str, Any]] = ("H1", "L1", "V1"),
        noise_curve: BySite[str | NoiseCurve] = None,
        f_low: BySite[float] = None,
        *,
        f_high: BySite[float] = None,
        earth: str = "auto",
        arms: str = "auto",
        psd_file: BySite[FilePath] = None,
        asd_file: BySite[FilePath] = None,
        noise_column: BySite[int | str] = None,
        duty_cycle: BySite[float] = None,
        time_before_merger: float | None = None,
    ) -> None:
        if isinstance(sites, Mapping):
            raise ValueError(
                "sites must be a list: give a mapping from site to curve as noise_curve"
            )
        entries = [sites] if isinstance(sites, str | Site) else list(sites)
        parsed_sites = [parse_site(x) if isinstance(x, Mapping) else x for x in entries]
        groups, interferometers = {}, list[Site]()
        for site in parsed_sites:
            members = get_interferometers(site)
            groups[site.name if isinstance(site, Site) else site] = [
                member.name for member in members
            ]
            interferometers += members
        self.sites = tuple(site.name for site in interferometers)
        if not self.sites or len(set(self.sites)) < len(self.sites):
            raise ValueError(f"sites must name at least one detector, each once, not {self.sites}")
        check_choice("earth", earth, EARTH_MODELS)
        check_choice("arms", arms, ARM_MODELS)
        self.earth, self.arms = earth, arms
        self.duty_cycles = resolve_duty_cycles(groups, duty_cycle)
        time = 0 if time_before_merger is None else time_before_merger
        if (seconds := check_range("time_before_merger", time, 0, MAX_DURATION, "s")).shape:
            raise ValueError(f"time_before_merger must be one number, not {time}")
        self.time_before_merger = seconds.item()

        if noise_curve is None and psd_file is None and asd_file is None:
            noise_curve = list(map(get_default_curve_name, parsed_sites))
        noise_settings = {"noise_curve": noise_curve, "psd_file": psd_file, "asd_file": asd_file}
        requested_bands = resolve_bands(groups, noise_settings, f_low, f_high, noise_column)
        self.bands = tuple(map(exclude_rolloffs, requested_bands))
        self.rolloff_notes = describe_rolloffs(self.sites, requested_bands, self.bands)
        for note in self.rolloff_notes:
            warnings.warn(note, stacklevel=2)
        custom_names = {site.name for site in parsed_sites if isinstance(site, Site)}
        self.geometry = Geometry([
            _set_arm_length(site, band.curve, site.name in custom_names)
            for site, band in zip(interferometers, self.bands, strict=True)
        ])  # fmt: skip
        if arms == "long" and not (lengths := self.geometry.arm_lengths).all():
            raise ValueError(f'arms="long" needs the arm_length of {self.sites[lengths.argmin()]}')
        self._set_derived_attributes()

    def _set_derived_attributes(self) -> None:
        """Set what follows from the bands, the geometry, and the models of the Earth and arms."""
        self.tensors, self.positions = self.geometry.tensors, self.geometry.positions
        self.arm_lengths = tuple(self.geometry.arm_lengths.tolist())
        self.curves = tuple(band.curve for band in self.bands)
        self.f_low = min(band.low for band in self.bands)
        self.f_high = max(band.high for band in self.bands)
        # Sites with equal bands share their quadrature weights.
        self._distinct_bands = tuple(dict.fromkeys(self.bands))
        self.site_band_indices = np.array(list(map(self._distinct_bands.index, self.bands)))

        self.heaviest_long_arms = np.inf if self.arms == "long" else 0.0
        if self.arms == "auto":
            self.heaviest_long_arms = compute_arm_threshold_mass(
                self.geometry.arm_lengths, self.positions
            )
        self.heaviest_turning = np.inf if self.earth == "turning" else 0.0
        if self.earth == "auto":
            self.heaviest_turning = compute_threshold_mass(
                self._distinct_bands, self.positions, self.time_before_merger
            )

    def _copy_sites(self, bands: Mapping[int, NoiseBand], time_before_merger: float) -> Network:
        """Return the network of the sites whose indices are the keys of `bands`."""
        network, indices = copy.copy(self), list(bands)
        network.sites = tuple(self.sites[index] for index in indices)
        network.duty_cycles = tuple(self.duty_cycles[index] for index in indices)
        network.geometry = Geometry([self.geometry.sites[index] for index in indices])
        network.bands, network.time_before_merger = tuple(bands.values()), time_before_merger
        network._set_derived_attributes()
        return network

    def select_sites(self, names: Sequence[str]) -> Network:
        """Return the network of some of these interferometers.

        Args:
            names: At least one of `sites`.

        Example:
            >>> gwlib.Network(["ET", "CE1"]).select_sites(["CE1", "E2"]).sites
            ('E2', 'CE1')
        """
        check_condition(len(names) > 0, "the number of sites", 0, "at least 1")
        for name in names:
            check_choice("each of names", name, self.sites)
        bands = {index: self.bands[index] for index in sorted(map(self.sites.index, names))}
        return self._copy_sites(bands, self.time_before_merger)

    def compute_warning_frequency(self, waveform: Model, point: Point) -> Floats:
        """Compute the frequency of the dominant harmonic at `time_before_merger`.

        Args:
            waveform: The model. One from LALSuite has the times of its `carrier`.
            point: A `Source`, or a mapping of its masses, aligned spins and tides.

        Returns:
            The frequency (Hz), shape (source,). It is ``inf`` if the whole signal is observed. If
            no harmonic has reached `f_low` by then, it is only some frequency below the band.

        Example:
            >>> network = gwlib.Network("CE1", time_before_merger=60)
            >>> source = gwlib.Source(mass_1=1.4, mass_2=1.4, snr=20)
            >>> print(network.compute_warning_frequency(gwlib.phenom_d(), source).round())
            [29.]
        """
        if not self.time_before_merger:
            return np.full(np.size(point["chirp_mass"]), np.inf)
        lowest = 2 * self.f_low / max(waveform.harmonic_numbers)
        return compute_warning_frequency(waveform.carrier, point, self.time_before_merger, lowest)

    def _compute_end_frequency(self, waveform: Model, point: Point) -> Floats:
        """Return the frequency (Hz) above which no harmonic is observed, shape (source,)."""
        end = waveform.compute_end_frequency(point)
        if not self.time_before_merger:
            return end
        dominant = self.compute_warning_frequency(waveform, point)
        return np.minimum(end, dominant * max(waveform.harmonic_numbers) / 2)

    def truncate_bands(self, waveform: Model, source: Source) -> Network:
        """Return the network for one source, with an `f_high` in place of `time_before_merger`.

        A site that has no band left is omitted.

        Args:
            waveform: The model. One with higher modes raises ValueError, since each of its
                harmonics has its own frequency at that time.
            source: One source.

        Example:
            >>> network = gwlib.Network(["ET", "CE1"], time_before_merger=10_000)
            >>> source = gwlib.Source(mass_1=1.4, mass_2=1.4, snr=20)
            >>> network.truncate_bands(gwlib.phenom_d(), source).sites
            ('E1', 'E2', 'E3')
        """
        if not self.time_before_merger:
            return self
        if len(waveform.harmonic_numbers) > 1:
            raise ValueError(
                "with time_before_merger, a model with higher modes has only SNRs and Fisher "
                f"forecasts, because each harmonic of {waveform.name} ends at its own frequency. "
                "For a corrected forecast, a verdict or a posterior, use one such as phenom_d"
            )
        if source.shape:
            raise ValueError(f"source must be one source, not an array of shape {source.shape}")
        self.check_source(waveform, source)
        f_high = self.compute_warning_frequency(waveform, source).item()
        bands = {
            index: band._replace(high=min(band.high, f_high))
            for index, band in enumerate(self.bands)
            if band.low < f_high
        }
        network = self._copy_sites(bands, 0.0)
        # The response stays that of the source's Fisher forecast.
        network.heaviest_turning = self.heaviest_turning
        network.heaviest_long_arms = self.heaviest_long_arms
        return network

    def __repr__(self) -> str:
        return f"Network({self.sites}, {[curve.name for curve in self.curves]}, {self.f_low:g} Hz)"

    def _get_key(self) -> tuple[Any, ...]:
        geometry = self.tensors.tobytes(), self.positions.tobytes()
        timing = self.earth, self.heaviest_turning, self.duty_cycles, self.time_before_merger
        arms = self.arms, self.heaviest_long_arms, self.arm_lengths
        return self.sites, self.bands, geometry, timing, arms

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self._get_key() == other._get_key()

    def __hash__(self) -> int:
        return hash(self._get_key())

    def compute_psd(self, frequency: Floats) -> Floats:
        """Return S (1/Hz), shape ``(site, *frequency.shape)``: ``inf`` outside a site's band."""
        if self.time_before_merger:  # so that no sum over frequency bins can ignore it
            raise ValueError(
                "this calculation does not support time_before_merger, which gives each source its "
                "own band: use network.truncate_bands(waveform, source) as the network"
            )
        psd = np.array([band.compute_psd(frequency) for band in self._distinct_bands])
        return psd[self.site_band_indices]

    def turns(self, point: Point) -> Flags:
        """Return whether the Earth turns in each source's strain and likelihood.

        Args:
            point: A `Source`, or a mapping with its "chirp_mass". The result has its shape.

        Example:
            >>> gwlib.Network(["ET", "CE1"]).turns({"chirp_mass": [1.2, 30]}).tolist()
            [True, False]
        """
        return np.less(point["chirp_mass"], self.heaviest_turning)

    def has_long_arms(self, point: Point) -> Flags:
        """Return whether each source's response includes the light's travel time along the arms.

        Args:
            point: A `Source`, or a mapping with its "chirp_mass". The result has its shape.

        Example:
            >>> gwlib.Network(["ET", "CE1"]).has_long_arms({"chirp_mass": [1.2, 30]}).tolist()
            [True, False]
        """
        return np.less(point["chirp_mass"], self.heaviest_long_arms)

    def has_turning_weight(self, point: Point) -> Flags:
        """Return whether the turning Earth enters each source's SNR and Fisher matrix."""
        return np.less(point["chirp_mass"], TRANSITION_MASS_RATIO * self.heaviest_turning)

    def get_earth_models(self, point: Point, turning: bool) -> list[tuple[bool, Floats]]:
        """Return the terms of a forecast's inner product, for a batch from `iter_batches`.

        Each is whether the Earth turns, and its weight with shape (source,). The weights sum to 1.
        """
        chirp_mass = np.ravel(point["chirp_mass"])
        if not turning or self.turns(point).all():
            return [(turning, np.ones(len(chirp_mass)))]
        still_weight = compute_still_weight(chirp_mass, self.heaviest_turning)
        return [(True, 1 - still_weight), (False, still_weight)]

    def iter_batches(
        self, source: Source, batch_size: int = _CONSTANT_BATCH_SIZE
    ) -> Iterator[tuple[Any, dict[str, Floats], bool]]:
        """Yield each batch's rows in the flattened sources, parameters, and `has_turning_weight`.

        The sources of a batch agree in `has_turning_weight`, `turns` and `has_long_arms`.
        """
        for rows, point in source.iter_batches(batch_size):
            turning, long_arms = self.has_turning_weight(point), self.has_long_arms(point)
            if not (turning.any() or long_arms.any()):
                yield rows, point, False
                continue
            labels = turning + 2 * self.turns(point) + 4 * long_arms
            for label in np.unique(labels):
                members = np.flatnonzero(labels == label)
                batch_count = ceil(len(members) / _VARYING_BATCH_SIZE) if label else 1
                for indices in np.array_split(members, batch_count):
                    batch_point = {name: value[indices] for name, value in point.items()}
                    yield rows.start + indices, batch_point, bool(turning[indices[0]])

    def build_quadrature(
        self, waveform: Waveform, point: Point, turning: bool = False, refine: int = 1
    ) -> QuadratureRule:
        """Return the rule for inner products of these signals, with `refine` times the nodes.

        The sites' weights are ``rule.weight[:, site_band_indices]``.
        """
        breakpoints = waveform.compute_breakpoints(point)
        if self.time_before_merger:
            breakpoints = np.vstack([breakpoints, self._compute_end_frequency(waveform, point)])
        if turning:
            duration = compute_chirp_time(np.ravel(point["chirp_mass"]), self.f_low)
            rotation_breakpoints = compute_rotation_breakpoints(duration, self.f_low)
            breakpoints = np.vstack([rotation_breakpoints, breakpoints])
        if not waveform.tuned:
            refine *= _UNTUNED_REFINEMENT
        return build_quadrature_rule(self._distinct_bands, breakpoints, refine)

    def build_harmonic_quadrature(
        self, waveform: Model, point: Point, turning: bool
    ) -> HarmonicRule:
        """Return the rule for inner products of one signal that is a sum of harmonics."""
        breakpoints = np.empty(0)
        if turning:  # the highest harmonic is the longest
            lowest = 2 * self.f_low / max(waveform.harmonic_numbers)
            duration = compute_chirp_time(np.ravel(point["chirp_mass"]), lowest)
            breakpoints = compute_rotation_breakpoints(duration, self.f_low).ravel()
        ends = None
        if self.time_before_merger:  # harmonic m is at m / 2 times the dominant one's frequency
            ends = self.compute_warning_frequency(waveform, point) * waveform.harmonic_numbers / 2
        return build_harmonic_rule(waveform, self._distinct_bands, point, breakpoints, ends)

    def compute_response(self, point: Point) -> tuple[Complexes, Floats]:
        """Return the response factor F (1/Mpc) of short arms and arrival time t (s) at the merger.

        Both have shape (source, site).
        """
        return self.geometry.compute_response(point)

    def antenna(self, point: Point) -> tuple[Floats, Floats, Floats]:
        """Compute the antenna patterns, in the limit of low frequency.

        Args:
            point: A `Source`, or a mapping with its "ra", "dec", "psi" and "gmst" (rad).

        Returns:
            The plus pattern, the cross pattern, and the delay (s) from the Earth's centre. Each
            has shape (source, site).

        Example:
            >>> direction = {"ra": 4, "dec": 0.2, "psi": 0.7, "gmst": 0}
            >>> plus, cross, delay = gwlib.Network("H1").antenna(direction)
            >>> print(plus.round(2), cross.round(2), delay.round(3))
            [[0.78]] [[0.22]] [[-0.017]]
        """
        # A left-handed wave of unit amplitude has F = F_+ + i F_x.
        left_handed = {"phi_0": 0, "geocent_time": 0, "luminosity_distance": 1, "iota": np.pi}
        pattern, delay = self.compute_response({**point, **left_handed})
        return pattern.real, pattern.imag, delay

    def strain(
        self,
        waveform: Model,
        point: Point,
        frequency: Floats,
        *,
        cut: bool = True,
        turning: bool | None = None,
        long_arms: bool | None = None,
    ) -> Complexes:
        """Compute the signal at each site, ``F h(f) exp(-2 pi i f t)``.

        Args:
            waveform: The model of h.
            point: A `Source` with a distance, or a mapping of its parameters.
            frequency: In Hz, with shape (frequency,) or (source, frequency). For a model from
                LALSuite it has the first shape.
            cut: Whether the signal is zero above its last frequency, as LALSuite's always are.
            turning: Whether the Earth turns. By default `turns` decides.
            long_arms: Whether the arms are long. By default `has_long_arms` decides.

        Returns:
            The strain (1/Hz), with shape (source, site, frequency).

        Example:
            >>> source = gwlib.Source(mass_1=10, mass_2=5, luminosity_distance=400)
            >>> gwlib.Network().strain(gwlib.taylorf2(), source, np.array([30.0, 60.0])).shape
            (1, 3, 2)
        """
        turns = self.turns(point) if turning is None else turning
        is_long = self.has_long_arms(point) if long_arms is None else long_arms
        if isinstance(waveform, LalWaveform):
            return self.geometry.sum_harmonics(waveform, point, frequency, turns, is_long)
        factor, arrival = self.geometry.compute_response_by_frequency(
            waveform, point, frequency, turns, is_long
        )
        time_shift = np.exp(-2j * np.pi * arrival * frequency)
        return factor * time_shift * waveform.strain(point, frequency, cut=cut)[:, None]

    def _compute_power(self, waveform: Model, point: Point, turning: bool) -> Floats:
        """Return SNR^2 for a batch from `iter_batches`, shape (source, site)."""
        models, geometry = self.get_earth_models(point, turning), self.geometry
        long_arms = bool(self.has_long_arms(point).all())
        if isinstance(waveform, LalWaveform):
            power = np.zeros((len(point["eta"]), len(self.sites)))
            for row, values in enumerate(np.broadcast(*point.values())):
                single = dict(zip(point, values, strict=True))
                rule = self.build_harmonic_quadrature(waveform, single, turning)
                for turns, model_weight in models:
                    signal, _ = geometry.project_harmonics(
                        waveform, single, rule.frequency, turns, long_arms
                    )
                    envelopes = signal * np.exp(1j * rule.carrier_phase)
                    gram = rule.compute_gram_matrices(envelopes, self.site_band_indices)
                    power[row] += model_weight[row] * gram[:, 0, 0]
            return power
        frequency, weight, node_counts = self.build_quadrature(waveform, point, turning)
        (amplitude,), _ = waveform.compute_amplitude_and_phase(
            point, frequency, frequency_counts=node_counts
        )
        factor_squared: Any = 0
        for turns, model_weight in models:
            factor, _ = geometry.compute_response_by_frequency(
                waveform, point, frequency, turns, long_arms
            )
            factor_squared += model_weight[:, None, None] * np.abs(factor) ** 2
        return np.vecdot(
            weight[:, self.site_band_indices], factor_squared * amplitude[:, None] ** 2
        )

    def compute_piece_power(self, waveform: Waveform, point: Point) -> Floats:
        """Return each piece's SNR^2 overhead and face-on at 1 Mpc, shape (piece, source, site)."""
        frequency, weight, node_counts = self.build_quadrature(waveform, point)
        amplitude = waveform.evaluate_expressions(
            (waveform.amplitude,), point, frequency, frequency_counts=node_counts
        )[0, 0]
        is_below_end = frequency <= np.maximum.accumulate(waveform.ends(point))[..., None]
        is_in_piece = np.diff(is_below_end, axis=0, prepend=False)
        return np.matvec(weight, is_in_piece * amplitude**2)[..., self.site_band_indices]

    def is_in_band(self, waveform: Model, point: Point) -> Flags:
        """Return whether each signal ends above `f_low`, with shape (source,)."""
        return self._compute_end_frequency(waveform, point) > self.f_low

    def check_source(
        self, waveform: Model, source: Source, *, allow_out_of_band: bool = False
    ) -> None:
        """Raise ValueError if a source doesn't fit the waveform, misses the band or is too long.

        With `allow_out_of_band`, the sources of an array may miss the band.
        """
        waveform.check_source(source)
        if not (allow_out_of_band and source.shape):
            end = waveform.compute_end_frequency(source)
            name = "the signal's last frequency (lower total_mass or f_low)"
            check_condition(end > self.f_low, name, end, f"above f_low = {self.f_low:g} Hz")
            if self.time_before_merger and not self.is_in_band(waveform, source).all():
                raise ValueError(
                    f"the signal has not reached f_low = {self.f_low:g} Hz at time_before_merger = "
                    f"{self.time_before_merger:g} s: lower one of those, or the masses"
                )
        duration = compute_chirp_time(np.ravel(source["chirp_mass"]), self.f_low)
        name = "the signal's duration (raise f_low or chirp_mass)"
        allowed = f"at most {MAX_DURATION:g} s, since the Earth's orbit is not modelled"
        check_condition(duration <= MAX_DURATION, name, duration, allowed)

    def snr(self, waveform: Model, source: Source) -> Floats:
        """Compute the optimal signal-to-noise ratio at each site, ``sqrt(<h|h>)``.

        Args:
            waveform: The model.
            source: One source or an array. In an array, a source that ends below the band has
                SNR 0, even if it was given an `snr`.

        Returns:
            The SNRs, with shape ``(*source.shape, site)``. The network's SNR is their norm.

        Example:
            >>> source = gwlib.Source(mass_1=10, mass_2=5, luminosity_distance=400)
            >>> print(gwlib.Network().snr(gwlib.taylorf2(), source).round())
            [16. 13. 15.]
        """
        self.check_source(waveform, source, allow_out_of_band=True)
        if "redshift" in waveform.distance_names:
            source = source.with_redshift()
        snr = np.empty((*source.shape, len(self.sites)))
        for rows, point, turning in self.iter_batches(source):
            point.setdefault("luminosity_distance", np.ones(1))
            site_snr = np.sqrt(np.maximum(self._compute_power(waveform, point, turning), 0))
            if "snr" in point:
                network_snr = np.linalg.norm(site_snr, axis=1)
                site_snr *= (point["snr"] / np.where(network_snr > 0, network_snr, 1))[:, None]
            snr.reshape(-1, len(self.sites))[rows] = site_snr
        return snr

    def place(self, waveform: Model, source: Source) -> Source:
        """Replace a source's `snr` by the distance at which this network gives it that SNR.

        Args:
            waveform: The model.
            source: One source or an array. One that has a distance is returned unchanged.

        Returns:
            The source with a `luminosity_distance` (Mpc).

        Raises:
            ValueError: If a source with an `snr` ends below the band, where no distance gives it.

        Example:
            >>> source = gwlib.Source(mass_1=10, mass_2=5, snr=20)
            >>> round(gwlib.Network().place(gwlib.taylorf2(), source)["luminosity_distance"], -1)
            510.0
        """
        self.check_source(waveform, source, allow_out_of_band="snr" not in source)
        if "snr" not in source:
            return source
        snr_at_1_mpc = self.snr(waveform, source.replace(luminosity_distance=1))
        distance = np.linalg.norm(snr_at_1_mpc, axis=-1) / source["snr"]
        return source.replace(luminosity_distance=distance)
