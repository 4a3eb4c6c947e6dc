"""The likelihood as a sum over every frequency bin, which is the reference for the fast one."""

import numpy as np

from gwlib.binaries.source import Point, stack_columns
from gwlib.constants import Floats
from gwlib.inference.data import Data
from gwlib.inference.weights import resample_indices, tilt_weights
from gwlib.waveforms import Model, Waveform

_CHECKED_SAMPLE_COUNT = 8  # with three, all could lie where a rough term happens to be small
_MAX_LOG_LIKELIHOOD_ERROR = 0.1  # it would change a weight by a tenth


def direct_log_likelihood(waveform: Model, data: Data, point: Point) -> Floats:
    """Return ``ln L = <d|h> - <h|h> / 2`` of each template, from every frequency bin.

    With the data ``d_k`` and the weights ``w_k``, this is the sum over sites and bins of
    ``w_k Re[(d_k - h(f_k) / 2) conj(h(f_k))]``. `log_likelihood` is much faster for many templates.

    Args:
        waveform: The model of the templates.
        data: The data, from `simulate_data`.
        point: A `Source` with a distance, or a mapping from each parameter's name to its values.

    Returns:
        ln of the likelihood over that of noise alone, shape (template,).

    Example:
        Without noise, the source's own ln L is half its squared SNR.

        >>> model, network = gwlib.taylorf2(2), gwlib.Network(noise_curve="iligo")
        >>> source = network.place(model, gwlib.Source(mass_1=10, mass_2=5, snr=20))
        >>> prior = gwlib.fitting_prior(model, network, source)
        >>> data = gwlib.simulate_data(model, network, source, prior)
        >>> gwlib.direct_log_likelihood(model, data, source).round()
        array([200.])
    """
    cut = waveform.cutoff == "template"
    point, turning, long_arms = {**point, "gmst": data.gmst}, data.turning, data.long_arms
    h = data.network.strain(
        waveform, point, data.frequency, cut=cut, turning=turning, long_arms=long_arms
    )
    return (data.weight * ((data.strain - h / 2) * h.conj()).real).sum(axis=(1, 2))


def check_against_direct_sum(waveform: Waveform, data: Data, draws: Point, weight: Floats) -> None:
    """Raise ValueError if a model is not smooth enough for the fast likelihood.

    The `log_likelihood` column of `draws` across the posterior must match the direct sum, up to
    a constant.
    """
    tilted_weight = tilt_weights(stack_columns(draws, waveform.parameters).T, weight)
    indices = resample_indices(tilted_weight, _CHECKED_SAMPLE_COUNT, np.random.default_rng(0))
    point = {name: column[indices] for name, column in draws.items()}
    error = np.ptp(direct_log_likelihood(waveform, data, point) - point["log_likelihood"])
    if not error <= _MAX_LOG_LIKELIHOOD_ERROR:
        raise ValueError(
            f"waveform {waveform.name} changes too abruptly with frequency for the fast "
            f"likelihood: the error of ln L is {error:.2g}, above {_MAX_LOG_LIKELIHOOD_ERROR:g}. "
            "Smooth the model, or use direct_log_likelihood"
        )
