"""The horizon: the largest redshift at which a binary can reach a given SNR.

The SNR need not fall with the redshift, which can move a light binary's merger into the band. So
the redshifts are scanned, and the last crossing of the threshold is refined. With a model from
LALSuite that alternates with a search for the best orientation at the redshift found.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gwlib.binaries.cosmology import DEFAULT_COSMOLOGY, get_distance_relation
from gwlib.binaries.parameters import COMPONENT_PARAMETERS, LIMITS, TILTED_SPIN_PARAMETERS
from gwlib.binaries.source import Point, Source
from gwlib.checks import check_choice, check_range, check_source_count
from gwlib.constants import SOLAR_MASS_SECONDS, Floats, Indices
from gwlib.detectors.network import Network
from gwlib.forecast.best_snr import SkyMaximiser
from gwlib.waveforms import LalWaveform, Model

MAX_SOURCE_COUNT = 1_000_000
_MIN_REDSHIFT, _MAX_REDSHIFT = LIMITS["redshift"][0], 1000.0
# Below 0.1 the masses hardly change, so the SNR falls. The other redshifts are 20% apart.
_LOG_REDSHIFTS = np.log(np.r_[_MIN_REDSHIFT, np.geomspace(0.1, _MAX_REDSHIFT, 51)])
_TOLERANCES = {"xatol": 1e-5}  # in ln z
_MIN_SNR_RATIO = 1e-30  # to the threshold; it gives a signal below the band a finite logarithm
_BATCH_SIZE = 1024  # sources in one scan
_FIRST_ANGLES = np.array([[0, 0], [np.pi / 3, 0], [np.pi / 2, 0]])  # theta_jn and phi_jl, in rad
# The grid of those two angles. Its spacing is then halved this often, to 0.016 rad in theta_jn.
_INCLINATION_COUNT, _AZIMUTH_COUNT, _HALVING_COUNT = 13, 6, 4
_ORIENTATION_ROUND_COUNT = 2  # the redshift is stationary at the best orientation
# M f at the reference frequency is kept below this, since LALSuite refuses one after the merger.
_MAX_REFERENCE_FREQUENCY = 0.1
_BODY_PARAMETERS = (*COMPONENT_PARAMETERS, *(x for x in TILTED_SPIN_PARAMETERS if x != "phi_jl"))

# Returns the SNRs at 1 Mpc for intrinsic parameters in the detector's frame, of shape (source,).
type _SnrFunction = Callable[[Point], Floats]


def _shift_masses(point: Point, redshift: Any) -> dict[str, Any]:
    """Return the source-frame `point` in the detector's frame."""
    return {**point, "chirp_mass": point["chirp_mass"] * (1 + redshift)}


def _find_last_crossing(
    compute_snr: _SnrFunction, point: Point, snr_threshold: float, cosmology: Any
) -> Floats:
    """Return the largest redshift with that SNR, for a source-frame `point` of shape (source,)."""
    from scipy.optimize.elementwise import find_minimum, find_root  # slow to import

    relation = get_distance_relation(cosmology)

    def compute_excess(log_redshift: Floats, rows: Indices) -> Floats:
        """Return ln(SNR / snr_threshold), with the shape of the broadcast arguments."""
        redshift, rows = np.broadcast_arrays(np.exp(log_redshift), rows)
        selected = {name: value[rows.ravel()] for name, value in point.items()}
        redshift = redshift.ravel()
        distance = relation.compute_distance(redshift)
        selected |= {"redshift": redshift, "luminosity_distance": distance}  # a model may use them
        ratio = compute_snr(_shift_masses(selected, redshift)) / distance / snr_threshold
        return np.log(np.maximum(ratio, _MIN_SNR_RATIO)).reshape(rows.shape)

    rows = np.arange(len(point["chirp_mass"]))
    grid = np.tile(_LOG_REDSHIFTS[:, None], len(rows))
    excess = compute_excess(grid, rows)
    # A maximum may pass the threshold only between two redshifts, so each lower one is refined.
    is_peak = (excess[1:-1] > np.maximum(excess[:-2], excess[2:])) & (excess[1:-1] < 0)
    if is_peak.any():
        index, rows = np.nonzero(is_peak)
        peak = find_minimum(
            lambda log_redshift, rows: -compute_excess(log_redshift, rows),
            tuple(grid[index + offset, rows] for offset in range(3)),
            args=(rows,),
            tolerances=_TOLERANCES,
        )
        grid[index + 1, rows], excess[index + 1, rows] = peak.x, -peak.f_x

    is_detected = excess >= 0
    horizon = np.where(is_detected[-1], np.inf, 0.0)
    rows = np.flatnonzero(is_detected.any(axis=0) & ~is_detected[-1])
    if len(rows):
        last = len(grid) - 1 - is_detected[::-1, rows].argmax(axis=0)
        bracket = grid[last, rows], grid[last + 1, rows]
        root = find_root(compute_excess, bracket, args=(rows,), tolerances=_TOLERANCES)
        horizon[rows] = np.exp(root.x)
    return horizon


def _compute_lal_snrs(
    waveform: LalWaveform, maximiser: SkyMaximiser, point: Point, angles: Floats
) -> Floats:
    """Return `SkyMaximiser.compute_inclined_snrs`, for one source of any mass."""
    if not maximiser.network.is_in_band(waveform, point).all():
        return np.zeros(len(angles))
    total_mass = SOLAR_MASS_SECONDS * point["chirp_mass"] * point["eta"] ** -0.6
    frequency = max(_MAX_REFERENCE_FREQUENCY / total_mass, LIMITS["reference_frequency"][0])
    if frequency < waveform.reference_frequency:
        waveform = replace(waveform, reference_frequency=frequency)
    return maximiser.compute_inclined_snrs(waveform, point, angles)


def _find_best_angles(compute_snrs: Callable[[Floats], Floats], precessing: bool) -> Floats:
    """Return the theta_jn and phi_jl (rad) that maximise `compute_snrs`, shape (1, 2)."""
    steps = np.array([np.pi / (_INCLINATION_COUNT - 1), 2 * np.pi / _AZIMUTH_COUNT])
    indices = np.ndindex(_INCLINATION_COUNT, _AZIMUTH_COUNT if precessing else 1)
    angles = steps * np.array(list(indices))
    neighbours = np.array(list(np.ndindex(3, 3 if precessing else 1))) - [1, precessing]
    for _ in range(_HALVING_COUNT):
        steps = steps / 2
        angles = angles[compute_snrs(angles).argmax()] + steps * neighbours
        # Past a pole, the same line of sight has the opposite phi_jl.
        is_past_pole = np.sin(angles[:, 0]) < 0
        angles = np.c_[np.arccos(np.cos(angles[:, 0])), angles[:, 1] + np.pi * is_past_pole]
    return angles[[compute_snrs(angles).argmax()]]


def _compute_lal_horizon(
    waveform: LalWaveform,
    maximiser: SkyMaximiser,
    point: Point,
    find_crossing: Callable[[_SnrFunction, Point], Floats],
) -> Floats:
    """Return the horizon of the one source in `point`, with its shape (1,)."""
    compute_snrs, angles = partial(_compute_lal_snrs, waveform, maximiser), _FIRST_ANGLES

    def compute_best_snr(points: Point) -> Floats:
        rows = (dict(zip(points, row, strict=True)) for row in np.broadcast(*points.values()))
        return np.array([compute_snrs(row, angles).max() for row in rows])

    horizon = find_crossing(compute_best_snr, point)
    for _ in range(_ORIENTATION_ROUND_COUNT if 0 < horizon.item() < np.inf else 0):
        shifted = {name: value.item() for name, value in _shift_masses(point, horizon).items()}
        angles = _find_best_angles(partial(compute_snrs, shifted), waveform.precessing)
        horizon = np.maximum(horizon, find_crossing(compute_best_snr, point))
    return horizon


def compute_horizon(
    waveform: Model,
    network: Network,
    *,
    mass_1_source: ArrayLike,
    mass_2_source: ArrayLike,
    snr_threshold: float = 8.0,
    cosmology: Any = DEFAULT_COSMOLOGY,
    **parameters: Any,
) -> Any:
    """Compute the largest redshift at which a binary can be detected.

    The sky position and the orientation are the best ones, and every site is observing.

    Args:
        waveform: The model.
        network: The detectors.
        mass_1_source: One mass in the source's frame (solar masses): a number or an array.
        mass_2_source: The other mass.
        snr_threshold: The network's optimal SNR at the horizon.
        cosmology: An astropy cosmology, or the name of a built-in one.
        **parameters: Spins and tides as in `Source`, each 0 by default, and a custom waveform's
            `extra`. `phi_jl` is part of the orientation, and cannot be given.

    Returns:
        The redshifts, with the broadcast shape of the arguments. A binary that is never detected
        has 0, and one that is still detected at a redshift of 1000 has ``inf``.

    Example:
        >>> model, network = gwlib.phenom_d(), gwlib.Network("H1")
        >>> gwlib.compute_horizon(model, network, mass_1_source=[10, 30], mass_2_source=10).round(1)
        array([0.5, 0.6])
    """
    for name in parameters:
        check_choice("a spin or tide of compute_horizon", name, (*_BODY_PARAMETERS, "extra"))
    threshold = check_range("snr_threshold", snr_threshold, *LIMITS["snr"])
    if threshold.shape:
        raise ValueError(f"snr_threshold must be one number, not {threshold}")
    parameters |= {"mass_1_source": mass_1_source, "mass_2_source": mass_2_source}
    sources = Source(redshift=_MIN_REDSHIFT, cosmology=cosmology, **parameters)
    check_source_count(np.size(sources["eta"]), MAX_SOURCE_COUNT)
    # As an array, so that a source may lie below the band.
    as_array = sources if sources.shape else sources.replace(redshift=[_MIN_REDSHIFT])
    if isinstance(waveform, LalWaveform):  # `_compute_lal_snrs` lowers the frequency as needed
        min_frequency = LIMITS["reference_frequency"][0]
        checked_model: Model = replace(waveform, reference_frequency=min_frequency)
    else:
        checked_model = waveform
    network.check_source(checked_model, as_array, allow_out_of_band=True)

    maximiser = SkyMaximiser(network)
    find_crossing = partial(
        _find_last_crossing, snr_threshold=float(threshold), cosmology=cosmology
    )
    names = {*waveform.parameters, *waveform.carrier.parameters}
    horizons = []
    for _, batch in sources.iter_batches(1 if isinstance(waveform, LalWaveform) else _BATCH_SIZE):
        point = {name: batch[name] for name in names if name in batch}
        if isinstance(waveform, LalWaveform):
            horizons.append(_compute_lal_horizon(waveform, maximiser, point, find_crossing))
        else:
            horizons.append(find_crossing(partial(maximiser.compute_face_on_snr, waveform), point))
    return np.concatenate(horizons).reshape(sources.shape)[()]
