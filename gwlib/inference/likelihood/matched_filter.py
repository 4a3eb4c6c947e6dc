"""The fast likelihood, from each template's matched filter at each site.

Only the intrinsic parameters theta shape a template h. On a still Earth the extrinsic ones, xi,
give each site a complex factor R and an arrival time t, so

    ln L = sum over sites of  Re[conj(R) z(t)] - |R|^2 P / 2,
    z(t) = sum_k w_k d_k conj(h(f_k)) exp(2 pi i f_k t),    P = sum_k w_k |h(f_k)|^2.

z is the template's *overlap* with the data and P its *power*, both at 1 Mpc. `heterodyne.py` turns
each sum over bins f_k into one over nodes F_j. On a turning Earth, or with long arms, R and t
vary slowly with frequency, and stay inside the sums.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gwlib.binaries.source import Point, stack_columns
from gwlib.constants import Complexes, Floats, Indices
from gwlib.inference.data import Data
from gwlib.inference.likelihood.direct import direct_log_likelihood
from gwlib.inference.likelihood.heterodyne import (
    LOG_LIKELIHOOD_TOLERANCE,
    ArrivalWindow,
    HeterodynedData,
)
from gwlib.inference.likelihood.relative_binning import Phasors, compute_phasor
from gwlib.inference.likelihood.snapshots import Snapshots, build_snapshots
from gwlib.waveforms import LalWaveform, Model, Waveform
from gwlib.waveforms.lal_adapter import check_no_distance_term
from gwlib.waveforms.newtonian import compute_chirp_time

SERIES_PADDING = 3  # time samples beyond each end of the window, for six-point interpolation
_BATCH_TERM_COUNT = 60_000  # templates times nodes that fit the processor's cache
_MIN_BATCH_SIZE = 32
_GROUP_DURATION_RATIO = 1.5  # templates whose durations differ by less share their summary data
_DURATION_OFFSET = 0.5  # s; much shorter templates all need the same panels
_MIN_POWER = 1e-30  # keeps z^2 / P finite for a template outside a site's band


class MatchedFilterSeries(NamedTuple):
    """Templates' overlaps with the data, on an even grid of arrival times.

    Attributes:
        values: z(t), shape (template, site, snapshot, time).
        power: P, shape (template, site, snapshot).
        times: The grid (s), relative to each site's `centre`, shape (time,).
        centre: The centre of the arrival window (s), shape (site,).
        bandwidth: The standard deviation of the signal's frequency (Hz).
        snapshots: The detectors that represent each site.
    """

    values: Phasors
    power: Floats
    times: Floats
    centre: Floats
    bandwidth: float
    snapshots: Snapshots

    def temper_likelihood(self, beta: float) -> MatchedFilterSeries:
        """Return the series of L^beta, for the inverse temperature `beta`."""
        return self._replace(values=float(beta) * self.values, power=beta * self.power)


def compute_interpolation_step(snr: float, top_frequency: float) -> float:
    """Return the time step (s) at which six-point interpolation of z(t) gives ln L to about 0.05.

    Its relative error is 0.005 (2 pi f step)^6, where f is the `top_frequency` (Hz) of
    `HeterodynedData`. The error of ln L is snr^2 times that.
    """
    return (10 / snr**2) ** (1 / 6) / (2 * np.pi * top_frequency)


@dataclass(frozen=True)
class TemplateGroup:
    """What all batches of one group of templates share: summary data and a grid of arrival times.

    The grid, of spacing `time_step` (s), is built only if a series is computed.
    """

    heterodyned: HeterodynedData
    time_step: float

    @cached_property
    def times(self) -> Floats:
        """The padded grid (s), relative to the centre of the window, shape (time,)."""
        half_count = np.ceil(self.heterodyned.window.half_width / self.time_step) + SERIES_PADDING
        return self.time_step * np.arange(-half_count, half_count + 1)

    @cached_property
    def time_shifts(self) -> Phasors:
        """exp(2 pi i F_j t), shape (node, time)."""
        phase = 2 * np.pi * np.outer(self.heterodyned.frequency, self.times)
        return compute_phasor(phase, self.heterodyned.dtype)

    @cached_property
    def snapshots(self) -> Snapshots:
        """The detectors that represent each site."""
        heterodyned, data = self.heterodyned, self.heterodyned.data
        power = np.empty(0)  # is needed only if the response varies
        if data.has_varying_response:
            _, (power,) = heterodyned.compute_terms(slice(1))  # of the first template
        return build_snapshots(
            data, heterodyned.frequency, power, heterodyned if data.turning else None
        )


class MatchedFilters(NamedTuple):
    """The matched filters of one batch of templates.

    Attributes:
        template_indices: The batch's indices among all the templates, shape (template,).
        group: The group that the batch belongs to.
        node_overlap: The terms of z at the centre of the window, shape (template, site, node).
        node_power: The terms of P, with the same shape.
    """

    template_indices: Indices
    group: TemplateGroup
    node_overlap: Phasors
    node_power: Floats

    def compute_series(self) -> MatchedFilterSeries:
        """Return z(t) on the group's grid of arrival times, for each snapshot."""
        heterodyned, snapshots = self.group.heterodyned, self.group.snapshots
        terms = self.node_overlap[:, :, None] * snapshots.basis.astype(self.node_overlap.real.dtype)
        values = terms.reshape(-1, terms.shape[-1]) @ self.group.time_shifts
        return MatchedFilterSeries(
            values.reshape(*terms.shape[:3], -1),
            np.maximum(np.matvec(snapshots.basis, self.node_power), _MIN_POWER),
            self.group.times,
            heterodyned.window.centre,
            heterodyned.bandwidth,
            snapshots,
        )

    def apply_response(self, point: Point) -> tuple[Complexes, Floats]:
        """Return the sums over sites of conj(R) z(t) and of |R|^2 P, each of shape (template,).

        `point` holds every parameter, with one value for each template of the batch.
        """
        heterodyned, data = self.group.heterodyned, self.group.heterodyned.data
        point = {**point, "gmst": data.gmst}
        factor, arrival = data.network.geometry.compute_response_by_frequency(
            heterodyned.waveform, point, heterodyned.frequency, data.turning, data.long_arms
        )
        delay = arrival - heterodyned.window.centre[:, None]
        delay_phase = 2 * np.pi * delay * heterodyned.frequency
        overlap = self.node_overlap * compute_phasor(delay_phase, heterodyned.dtype)
        power = self.node_power
        if not data.has_varying_response:  # R is constant, and comes out of the sums over nodes
            overlap = overlap.sum(axis=-1, dtype=complex, keepdims=True)
            power = np.maximum(power.sum(axis=-1, keepdims=True), _MIN_POWER)
        network_overlap = (factor.conj() * overlap).sum(axis=(1, 2))
        return network_overlap, (np.abs(factor) ** 2 * power).sum(axis=(1, 2))


def iter_matched_filters(
    waveform: Waveform,
    data: Data,
    point: Point,
    window: ArrivalWindow,
    time_step: Callable[[HeterodynedData], float] = lambda heterodyned: np.inf,
    tolerance: float = LOG_LIKELIHOOD_TOLERANCE,
) -> Iterator[MatchedFilters]:
    """Group templates by duration, compress the data for each group, and yield it in batches.

    Args:
        waveform: The model of the templates.
        data: The data to filter.
        point: The intrinsic parameters by name, each of shape (template,).
        window: The arrival times at which the filters are valid.
        time_step: Returns a group's time step (s). Only `compute_series` needs it.
        tolerance: The allowed error of ln L.
    """
    templates = stack_columns(point, waveform.parameters)
    duration = compute_chirp_time(templates[:, 0], data.frequency[0]) + _DURATION_OFFSET
    labels = np.floor(np.log(duration / duration.min()) / np.log(_GROUP_DURATION_RATIO))
    for label in np.unique(labels):
        indices = np.flatnonzero(labels == label)
        heterodyned = HeterodynedData(waveform, data, templates[indices], window, tolerance)
        group = TemplateGroup(heterodyned, time_step(heterodyned))
        batch_size = max(_MIN_BATCH_SIZE, _BATCH_TERM_COUNT // len(heterodyned.frequency))
        for start in range(0, len(indices), batch_size):
            batch = slice(start, start + batch_size)
            yield MatchedFilters(indices[batch], group, *heterodyned.compute_terms(batch))


def compute_overlap_and_power(
    waveform: Waveform, data: Data, point: Point
) -> tuple[Complexes, Floats]:
    """Return the network's complex overlap and <h|h> for each template, shape (template,).

    The overlap's real part is <d|h>. The arguments are those of `log_likelihood`.
    """
    count = max(map(np.size, point.values()))
    point = {name: np.broadcast_to(np.ravel(values), count) for name, values in point.items()}
    _, arrival = data.network.compute_response({**point, "gmst": data.gmst})
    window = ArrivalWindow.from_arrival_times(arrival)
    overlap, power = np.empty(count, complex), np.empty(count)
    for filters in iter_matched_filters(waveform, data, point, window):
        indices = filters.template_indices
        batch = {name: values[indices] for name, values in point.items()}
        overlap[indices], power[indices] = filters.apply_response(batch)
    return overlap, power


def log_likelihood(waveform: Model, data: Data, point: Point) -> Floats:
    """Return ``ln L = <d|h> - <h|h> / 2`` of each template, by relative binning.

    It is within 0.01 of `direct_log_likelihood`. Each call first spends a few ms compressing the
    data, so pass many templates at once. A model from LALSuite gets the direct sum, since its fast
    likelihood holds only for templates that resemble the signal.

    Args:
        waveform: The model of the templates.
        data: The data, from `simulate_data`.
        point: A `Source` with a distance, or a mapping from each parameter's name to one value or
            to one for each template.

    Returns:
        ln of the likelihood over that of noise alone, shape (template,).

    Example:
        Without noise, the source's own ln L is half its squared SNR. The opposite phase fits worst.

        >>> model, network = gwlib.taylorf2(2), gwlib.Network(noise_curve="iligo")
        >>> source = network.place(model, gwlib.Source(mass_1=10, mass_2=5, phi_0=0, snr=10))
        >>> prior = gwlib.fitting_prior(model, network, source)
        >>> data = gwlib.simulate_data(model, network, source, prior)
        >>> gwlib.log_likelihood(model, data, source.replace(phi_0=[0, np.pi])).round()
        array([  50., -150.])
    """
    check_no_distance_term(waveform, "log_likelihood")
    if isinstance(waveform, LalWaveform):
        return direct_log_likelihood(waveform, data, point)
    overlap, power = compute_overlap_and_power(waveform, data, point)
    return overlap.real - power / 2
