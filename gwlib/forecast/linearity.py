"""Vallisneri's criterion: is the signal linear in its parameters out to the 1-sigma surface?

At an offset x from the source, the error of the linearised likelihood is (Rodriguez et al., Eq. 37)

    abs(log r) = <residual | residual> / 2,    residual = h(x) - h(0) - x . dh.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, prod
from typing import Any

import numpy as np

from gwlib.binaries.source import Source
from gwlib.checks import check_condition, check_integer
from gwlib.constants import Floats
from gwlib.detectors.network import Network
from gwlib.forecast.derivatives import clip_eta, strain_derivatives
from gwlib.forecast.fisher import fisher_forecast
from gwlib.forecast.result_table import ResultTable, TabularResult
from gwlib.waveforms import Waveform
from gwlib.waveforms.lal_adapter import require_symbolic

_MAX_LOG_R = 0.1
_MIN_FRACTION = 0.9
_REFINEMENT = 2  # of the quadrature rule, because the residual oscillates
_MAX_ETA = 0.25 - 1e-12  # far closer to equal masses than any 1-sigma offset
_POINTS_PER_BATCH = 1000  # bounds the memory


@dataclass(frozen=True, repr=False)
class Linearity(TabularResult):
    """The result of `linearity`.

    Attributes:
        log_r: Rodriguez et al.'s Eq. 37, with shape ``(*source.shape, point)``. It is ``inf`` where
            the point has no signal (a negative mass, or with spins an eta above 1/4), or where a
            parameter is unconstrained. Values far above 1 are approximate, because the quadrature
            is for smooth integrands.
    """

    log_r: Floats
    _INDEX_NAME, _INFINITY_TEXT = "statistic", "inf"

    @property
    def fraction(self) -> Any:
        """The fraction of the points with `log_r` at most 0.1."""
        return (self.log_r <= _MAX_LOG_R).mean(axis=-1)

    @property
    def passes(self) -> Any:
        """Whether `fraction` is at least 90%."""
        return self.fraction >= _MIN_FRACTION

    def _get_shape(self) -> tuple[int, ...]:
        return self.log_r.shape[:-1]

    def _build_table(self) -> ResultTable:
        median, upper = np.quantile(self.log_r, [0.5, _MIN_FRACTION], -1, method="inverted_cdf")
        values = {"fraction": self.fraction, "log_r_median": median, "log_r_90": upper}
        title, attributes = "Vallisneri's criterion", {"passes": self.passes}
        return ResultTable(title, {"value": values}, ("value",), "value", attributes)


def compute_log_r(
    waveform: Waveform, network: Network, source: Source, names: Sequence[str], offsets: Floats
) -> Floats:
    """Return abs(log r), shape (point,), for one `source` with a distance.

    `offsets` (point, parameter) are in the parameters `names`.
    """
    network = network.truncate_bands(waveform, source)
    templates = {name: np.full(len(offsets), value) for name, value in source.items()}
    templates |= {name: source[name] + x for name, x in zip(names, offsets.T, strict=True)}
    if "total_mass" in names:
        templates["chirp_mass"] = templates["total_mass"] * templates["eta"] ** 0.6
    turning = bool(network.has_turning_weight(source))
    long_arms = bool(network.has_long_arms(source))
    (frequency,), (weight,), _ = network.build_quadrature(waveform, source, turning, _REFINEMENT)
    site_weight = weight[network.site_band_indices]
    norm_squared = np.zeros(len(offsets))
    for turns, model_weight in network.get_earth_models(source, turning):
        signal, *derivatives = strain_derivatives(
            waveform, network, source, frequency, names, order=1, turning=turns
        ).values()
        residual = network.strain(
            waveform, templates, frequency, cut=False, turning=turns, long_arms=long_arms
        )
        residual -= signal + np.tensordot(offsets, derivatives, 1)
        norm_squared += model_weight * np.tensordot(np.abs(residual) ** 2, site_weight, 2)
    if waveform.cutoff == "template":
        # Between the two cut-offs the residual is a whole signal. Add it by the midpoint rule.
        template_end, source_end = (
            waveform.compute_end_frequency(point).clip(network.f_low, network.f_high)
            for point in (templates, source)
        )
        midpoint = (template_end + source_end) / 2
        factor, _ = network.compute_response(templates)
        strain = factor * waveform.strain(templates, midpoint[:, None], cut=False)
        power = np.abs(strain) ** 2 / network.compute_psd(midpoint).T
        norm_squared += 4 * power.sum(axis=1) * np.abs(template_end - source_end)
    return np.where(np.isnan(norm_squared), np.inf, norm_squared / 2)


def linearity(
    waveform: Waveform,
    network: Network,
    source: Source,
    rng: np.random.Generator | int = 0,
    points: int = 1000,
    parameters: Sequence[str] | None = None,
    priors: Mapping[str, float] | None = None,
    *,
    wrap: bool = True,
) -> Linearity:
    """Compare the signal with its linear model at random points of the 1-sigma surface.

    Args:
        waveform: The model.
        network: The detectors.
        source: One source or an array.
        rng: A NumPy generator, or a seed.
        points: The number of points for each source, up to 100,000. They are uniform on the
            surface in coordinates whose Fisher matrix is the identity.
        parameters: The free parameters, as in `fisher_forecast`.
        priors: Gaussian widths, as in `fisher_forecast`.
        wrap: Whether a prior on the phase is periodic.

    Returns:
        The error of the linear model at each point, and whether each source passes.

    Example:
        >>> source = gwlib.Source(mass_1=10, mass_2=5, snr=[10, 10_000], iota=1.1)
        >>> model = gwlib.taylorf2(cutoff="fixed")
        >>> gwlib.linearity(model, gwlib.Network(), source, points=50).passes.tolist()
        [False, True]
    """
    require_symbolic(waveform, "linearity")
    points = check_integer("points", points, 1, 100_000)
    size = points * prod(source.shape)
    check_condition(size <= 1e8, "sources x points", size, "at most 1e8")
    forecast = fisher_forecast(waveform, network, source, parameters, priors, wrap=wrap)
    names = forecast.parameters
    # The sources share their directions, so a result doesn't depend on the rest of the array.
    directions = np.random.default_rng(rng).standard_normal((points, len(names)))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    inverse = forecast._solution.inverse  # unlike forecast.root, its root is finite at equal masses
    has_surface = ~np.isinf(inverse.sigma).any(axis=1) & network.is_in_band(waveform, source)
    log_r = np.full((len(has_surface), points), np.inf)
    with np.errstate(all="ignore"):  # a wide surface has negative masses
        for row, single_source in enumerate(source.each()):
            if has_surface[row]:
                placed = clip_eta(waveform, network.place(waveform, single_source), _MAX_ETA)
                offsets = directions @ inverse.root[row].T
                log_r[row] = np.hstack([
                    compute_log_r(waveform, network, placed, names, batch)
                    for batch in np.array_split(offsets, ceil(points / _POINTS_PER_BATCH))
                ])  # fmt: skip
    return Linearity(log_r.reshape(*source.shape, points))
