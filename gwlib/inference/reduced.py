"""The posterior of the two masses, and optionally the phase, when all other parameters are known.

The masses are integrated by quasi-Monte Carlo importance sampling from a widened Fisher Gaussian.
The phase is integrated in closed form. If z is the complex overlap at the source's phase and delta
the offset from it, ln L = |z| cos(delta - arg z) - <h|h> / 2. So delta has a von Mises distribution
about arg z, of variance 1 / |z| for large |z|, and L averages to I_0(|z|) exp(-<h|h> / 2).
"""

from functools import cache

import numpy as np
from scipy import special, stats

from gwlib.binaries.source import Source
from gwlib.checks import check_condition
from gwlib.constants import Floats
from gwlib.forecast.fisher import fisher_forecast
from gwlib.inference.data import Data
from gwlib.inference.likelihood.matched_filter import compute_overlap_and_power
from gwlib.inference.weights import compute_kish_size, compute_mean_and_sigma, normalise_log_weights
from gwlib.waveforms import Waveform
from gwlib.waveforms.lal_adapter import require_symbolic

MIN_SNR = 15.0  # below it the posterior has side lobes outside the proposal
_PROPOSAL_WIDTH = 2.2  # in Fisher errors, to cover a peak that noise has moved
_MIN_EFFECTIVE_SAMPLES = 100
_LOG2_POINT_COUNTS = range(10, 18)


@cache
def _build_gaussian_points(log2_count: int) -> Floats:
    """Return Sobol points of a Gaussian with sigma = `_PROPOSAL_WIDTH`, shape (2, 2^log2_count)."""
    unit_square = stats.qmc.Sobol(2, scramble=False).random_base2(log2_count)
    return _PROPOSAL_WIDTH * special.ndtri(unit_square + 0.5 ** (log2_count + 1)).T


def reduced_posterior(
    waveform: Waveform, data: Data, source: Source, free_phase: bool
) -> dict[str, tuple[float, float]]:
    """Integrate the posterior of the chirp mass, eta and optionally the phase, with the rest known.

    The priors are flat, with eta <= 1/4.

    Args:
        waveform: The model of the templates.
        data: The data, from `simulate_data`.
        source: The source of the signal, with an SNR of at least 15. It fixes the other parameters.
        free_phase: Whether ``phi_0`` is unknown too.

    Returns:
        The mean and the standard deviation of each free parameter, by name.

    Example:
        >>> model, network = gwlib.taylorf2(2), gwlib.Network(noise_curve="iligo")
        >>> source = gwlib.Source(mass_1=10, mass_2=5, snr=20)
        >>> prior = gwlib.fitting_prior(model, network, source)
        >>> data = gwlib.simulate_data(model, network, source, prior)
        >>> mean, sigma = gwlib.reduced_posterior(model, data, source, free_phase=False)["eta"]
        >>> round(mean, 3)
        0.222
    """
    require_symbolic(waveform, "reduced_posterior")
    source = data.network.place(waveform, source)
    names = ("chirp_mass", "eta", "phi_0")[: 2 + free_phase]
    forecast = fisher_forecast(waveform, data.network, source, names)
    check_condition(forecast.snr > 0.999 * MIN_SNR, "snr", forecast.snr, f"at least {MIN_SNR:g}")
    if np.isnan(forecast.sigma["eta"]):
        raise ValueError(
            f"reduced_posterior needs the Fisher error of eta, which {waveform.name} leaves "
            "undefined at these equal masses: use sample_posterior"
        )
    cholesky_factor = np.linalg.cholesky(forecast.covariance[:2, :2])
    for log2_count in _LOG2_POINT_COUNTS:
        offsets = _build_gaussian_points(log2_count)
        masses = np.array([[source["chirp_mass"]], [source["eta"]]]) + cholesky_factor @ offsets
        physical = (masses > 0).all(axis=0) & (masses[1] <= 0.25)
        offsets, masses = offsets[:, physical], masses[:, physical]
        point = {**source, "chirp_mass": masses[0], "eta": masses[1]}
        overlap, power = compute_overlap_and_power(waveform, data, point)
        modulus = np.abs(overlap)
        data_term = modulus + np.log(special.i0e(modulus)) if free_phase else overlap.real
        log_proposal = -(offsets**2).sum(axis=0) / (2 * _PROPOSAL_WIDTH**2)
        weight, _ = normalise_log_weights(data_term - power / 2 - log_proposal)
        if compute_kish_size(weight) >= _MIN_EFFECTIVE_SAMPLES:
            break
    else:
        raise ValueError(
            f"the posterior at snr={forecast.snr:.4g} is too narrow to integrate: {2**log2_count} "
            f"points give fewer than {_MIN_EFFECTIVE_SAMPLES} effective samples. Lower the snr"
        )
    best_phase = source["phi_0"] + np.angle(overlap)
    mean, sigma = compute_mean_and_sigma(np.vstack([masses, best_phase]), weight)
    sigma[2] = np.sqrt(sigma[2] ** 2 + weight @ (1 / modulus))  # the law of total variance
    return {name: (float(mean[row]), float(sigma[row])) for row, name in enumerate(names)}
