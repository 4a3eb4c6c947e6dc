"""Corner plots that overlay forecasts and posteriors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement, cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import ndimage, spatial, stats

from gwlib.binaries.parameters import DESCRIPTIONS, PERIODS
from gwlib.binaries.source import Point, Source
from gwlib.checks import check_choice, check_condition
from gwlib.constants import Floats
from gwlib.forecast.fisher import WHOLE_SKY_AREA, Forecast
from gwlib.inference.posterior import Posterior
from gwlib.inference.summary import FOLDED_PERIODS
from gwlib.io.plot_style import BLUE, COLOURS, GREEN, VERMILION, WIDTH, WITH_UNITS
from gwlib.validity.corrected import CorrectedForecast
from gwlib.validity.verdict import Verdict

_CREDIBLE_LEVEL = 0.9
RADIUS_90 = np.sqrt(stats.chi2.ppf(_CREDIBLE_LEVEL, 2))  # standard deviations, for two parameters
_AXIS_TAIL_FRACTION = 0.002  # of the samples, excluded at each end so that no outlier sets a scale
MARGIN_FACTOR = 1.1  # keeps an ellipse clear of its panel's edge
_BIN_COUNT_RANGE = 12, 40  # of a histogram, which has the square root of the sample size between
_DENSITY_HALF_WIDTH, _DENSITY_BIN_COUNT = 6.0, 240  # a contour's grid, in standard deviations
_MIN_VARIANCE_RATIO = 1e-12  # of a pair's principal axes; below it their samples lie on a curve
_MIN_KERNEL_FRACTION = 0.25  # that in a right-angled corner; less would amplify a lone sample
_LEVEL_MARGIN = 1e-6  # relative; far above rounding error, and too small to see
_MIN_PANEL_WIDTH = 1.2  # inches
_DEFAULT_QUANTITIES = (
    *("chirp_mass", "mass_ratio", "chi_eff", "chi_p", "lambda_tilde"),
    *("luminosity_distance", "iota", "theta_jn"),
)


def unwrap_around_source(
    samples: pd.DataFrame, source: Source, periods: Mapping[str, float] = PERIODS
) -> pd.DataFrame:
    """Return `samples` with each periodic angle within half a period of the source's value."""
    return samples.assign(
        **{
            name: (samples[name] - source[name] + period / 2) % period + source[name] - period / 2
            for name, period in periods.items()
            if name in samples
        }
    )


def compute_covariance_root(forecast: Forecast, pair: Sequence[str]) -> Floats | None:
    """Return L, shape (2, 2), where L Lᵀ is the covariance of a `pair` of quantities.

    Return None unless both have finite errors above zero, and for a region larger than the sky.
    """
    if not all(0 < forecast.sigma.get(name, 0) < np.inf for name in pair):
        return None
    if set(pair) == {"ra", "dec"} and forecast.sky_area_90 > WHOLE_SKY_AREA:
        return None
    rows = np.array([forecast._compute_root_row(name) for name in pair])
    rows = np.pad(rows, ((0, 0), (0, 1)))  # one free parameter gives only one direction
    return np.asarray(np.linalg.qr(rows.T, mode="r")).T


def compute_ellipse(forecast: Forecast, source: Source, pair: Sequence[str]) -> Floats:
    """Return the boundary of the `pair`'s 90% region, shape (2, point); empty if it has none."""
    root = compute_covariance_root(forecast, pair)
    if root is None:
        return np.empty((2, 0))
    angle = np.linspace(0, 2 * np.pi, 400)
    centre = np.array([[source[name]] for name in pair])
    return np.asarray(centre + RADIUS_90 * root @ [np.cos(angle), np.sin(angle)])


def _estimate_density(points: Floats, weight: Floats) -> tuple[Floats, Floats, float] | None:
    """Estimate the density of `points` (2, sample), with a kernel shaped as their covariance.

    The density is confined to the convex hull of the points, so that no contour crosses a hard edge
    of the prior, such as eta = 0.25 or mass_1 = mass_2. Near the hull it is divided by the fraction
    of the kernel that lies inside.

    Returns:
        A grid (2, bin, bin), the density on it in arbitrary units, and the level above which lie
        90% of the `weight`. None if the points have no spread in some direction.
    """
    points, weight = points[:, weight > 0], weight[weight > 0]
    if not np.ptp(points, axis=1).all():
        return None
    mean, covariance = points @ weight, np.cov(points, aweights=weight, bias=True)
    if not np.linalg.det(covariance) > _MIN_VARIANCE_RATIO * covariance.diagonal().prod():
        return None
    root = np.linalg.cholesky(covariance)
    whitened = np.linalg.solve(root, points - mean[:, None])
    edges = np.linspace(-_DENSITY_HALF_WIDTH, _DENSITY_HALF_WIDTH, _DENSITY_BIN_COUNT + 1)
    centres, bin_width = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    bandwidth = (weight @ weight) ** (1 / 6) / bin_width  # Scott's rule, in bins
    histogram, *_ = np.histogram2d(whitened[0], whitened[1], [edges, edges], weights=weight)
    grid = np.array(np.meshgrid(centres, centres, indexing="ij"))
    # A side is normal @ x + offset = 0. So `hull_radius` is 0 at the mean and 1 on the hull.
    sides = spatial.ConvexHull(whitened.T).equations
    hull_radius = np.tensordot(sides[:, :2] / -sides[:, 2:], grid, 1).max(axis=0)
    is_inside = hull_radius <= 1
    smooth = partial(ndimage.gaussian_filter, sigma=bandwidth, mode="constant")
    kernel_fraction = np.maximum(smooth(is_inside.astype(float)), _MIN_KERNEL_FRACTION)
    density = smooth(histogram)
    interpolate = partial(
        ndimage.map_coordinates, coordinates=(whitened - centres[0]) / bin_width, order=1
    )
    # Without each sample's own kernel, the level also holds for samples that were not drawn.
    sample_density = interpolate(density) - weight / (2 * np.pi * bandwidth**2)
    sample_density /= interpolate(kernel_fraction, cval=1)
    level = np.quantile(sample_density, 1 - _CREDIBLE_LEVEL, weights=weight, method="inverted_cdf")
    level = max(float(level), np.finfo(float).eps)
    # Outer nodes move on to the hull and lie just below the level, so a contour closes along it.
    density = np.where(is_inside, density / kernel_fraction, level * (1 - _LEVEL_MARGIN))
    grid = np.tensordot(root, grid / np.maximum(hull_radius, 1), 1)
    return grid + mean[:, None, None], density, level


@dataclass
class _GaussianLayer:
    """A Fisher forecast in a corner plot: Gaussians and 90% ellipses, centred on `source`."""

    forecast: Forecast
    source: Source
    label: str = "Fisher, 90%"
    colour: str = VERMILION
    shows_points = False

    @property
    def names(self) -> list[str]:
        return [*self.forecast.parameters, *self.forecast.derived]

    def has_spread(self, name: str) -> bool:
        return bool(self.forecast.sigma.get(name, 0) != 0)

    def draw_marginal(self, axes: Axes, name: str, limits: tuple[float, float]) -> None:
        if 0 < (sigma := self.forecast.sigma[name]) < np.inf:
            abscissa = np.linspace(*limits, 300)
            axes.plot(abscissa, stats.norm.pdf(abscissa, self.source[name], sigma), c=self.colour)

    def draw_pair(self, axes: Axes, x: str, y: str) -> None:
        ellipse = compute_ellipse(self.forecast, self.source, (x, y))
        axes.plot(*ellipse, color=self.colour, linewidth=1.2)


@dataclass
class _SampleLayer:
    """Samples in a corner plot: histograms, with points or else 90% contours.

    `weight` has shape (sample,) and sums to one. With `shows_points` the weights are equal.
    """

    samples: pd.DataFrame
    weight: Floats
    source: Source
    label: str = "Posterior"
    colour: str = BLUE
    shows_points: bool = True

    @property
    def names(self) -> list[str]:
        return [name for name in self.samples if name != "log_likelihood"]

    def has_spread(self, name: str) -> bool:
        return name in self.samples and bool(np.ptp(self.samples[name]))

    def compute_range(self, name: str) -> Floats:
        levels = [_AXIS_TAIL_FRACTION, 1 - _AXIS_TAIL_FRACTION]
        return np.quantile(self.samples[name], levels, weights=self.weight, method="inverted_cdf")

    def draw_marginal(self, axes: Axes, name: str, limits: tuple[float, float]) -> None:
        if self.has_spread(name):
            bin_count = int(np.clip((self.weight @ self.weight) ** -0.5, *_BIN_COUNT_RANGE))
            low, high = self.compute_range(name)
            edges = np.linspace(low, high, bin_count + 1)
            probability, _ = np.histogram(self.samples[name], edges, weights=self.weight)
            axes.stairs(probability / np.diff(edges), edges, color=self.colour)

    def draw_pair(self, axes: Axes, x: str, y: str) -> None:
        points = self.samples[[x, y]].to_numpy().T
        if not self.shows_points and (estimate := _estimate_density(points, self.weight)):
            grid, density, level = estimate
            axes.contour(*grid, density, [level], colors=self.colour, linewidths=1.2, zorder=3)
        else:
            axes.plot(*points, ".", color=self.colour, ms=1.5, alpha=0.3, rasterized=True)


type _Layer = _GaussianLayer | _SampleLayer


def add_legend(figure: Figure, entries: Sequence[tuple[str, str, bool]], **placement: Any) -> None:
    """Add a legend of the truth and of `entries`: a label, a colour, and whether it is points."""
    handles = [
        Line2D(
            [],
            [],
            color=colour,
            linestyle="" if is_points else "-",
            marker="." if is_points else "",
        )
        for _, colour, is_points in entries
    ]
    handles.append(Line2D([], [], color="black", linestyle="", marker="+"))
    figure.legend(handles, [*(label for label, *_ in entries), "Truth"], **placement)


def _compute_limits(layers: Sequence[_Layer], name: str) -> tuple[float, float]:
    """Return the range of the axis of `name`, for the `layers` that have it."""
    layers = [layer for layer in layers if name in layer.names]
    ends = [
        end
        for layer in layers
        if isinstance(layer, _SampleLayer) and layer.has_spread(name)
        for end in layer.compute_range(name)
    ]
    # Include each ellipse, unless it would shrink the samples to a dot.
    max_half_width = np.ptp(ends) if ends else np.inf
    for layer in layers:
        half_width = 0.0
        if isinstance(layer, _GaussianLayer):
            half_width = MARGIN_FACTOR * RADIUS_90 * layer.forecast.sigma[name]
            half_width = np.fmin(half_width, max_half_width)
        truth = layer.source.get(name, np.nan)
        ends += [truth, truth - half_width, truth + half_width]
    ends = [end for end in ends if np.isfinite(end)]
    low, high = min(ends, default=0.0), max(ends, default=0.0)
    margin = 0.0 if low < high else abs(low) or 1.0  # it is fixed or unconstrained in every layer
    return low - margin, high + margin


def _draw_layers(layers: Sequence[_Layer], names: Sequence[str]) -> Figure:
    """Return a corner plot of the quantities `names`. A layer is left out of panels it lacks."""
    limits = {name: _compute_limits(layers, name) for name in names}
    labels = {name: WITH_UNITS.get(name, name.replace("$", r"\$")) for name in names}
    width = max(WIDTH, _MIN_PANEL_WIDTH * len(names))
    figure = plt.figure(figsize=(width, width), layout="none")
    margins = {"left": 0.13 * WIDTH / width, "bottom": 0.14 * WIDTH / width}
    grid = figure.add_gridspec(
        len(names), len(names), wspace=0.06, hspace=0.06, right=0.99, top=0.99, **margins
    )
    for column, row in combinations_with_replacement(range(len(names)), 2):
        axes, x, y = figure.add_subplot(grid[row, column]), names[column], names[row]
        panel_layers = [layer for layer in layers if {x, y} <= set(layer.names)]
        if x == y:
            for layer in panel_layers:
                layer.draw_marginal(axes, x, limits[x])
            axes.set(yticks=[], ylim=(0, None))
        else:
            for layer in panel_layers:
                layer.draw_pair(axes, x, y)
            truths = {(layer.source.get(x), layer.source.get(y)) for layer in panel_layers}
            axes.plot(*zip(*truths, strict=True), "+", color="black", markersize=7, zorder=4)
            axes.set(ylim=limits[y], ylabel=labels[y])
            axes.locator_params("y", nbins=4)
        axes.set(xlim=limits[x], xlabel=labels[x])
        axes.locator_params("x", nbins=4)
        axes.ticklabel_format(useOffset=False, style="plain")
        axes.tick_params(labelsize=9)
        axes.tick_params("x", labelrotation=45)
        axes.label_outer()
    figure.align_labels()
    entries = [(layer.label, layer.colour, layer.shows_points) for layer in layers]
    add_legend(figure, entries, loc="upper right")
    return figure


def _build_sample_layer(
    draws: Point, weight: Floats | None, source: Source, **style: Any
) -> _SampleLayer:
    """Return the layer of `draws`, with their angles folded as in a table."""
    samples = unwrap_around_source(pd.DataFrame(draws), source, FOLDED_PERIODS)
    weight = np.ones(len(samples)) if weight is None else weight
    return _SampleLayer(samples, weight / weight.sum(), source, **style)


def _build_layers(result: Any) -> Iterator[_Layer]:
    """Yield the layers of one argument of `plot_corner`: two for a verdict, and otherwise one."""
    if not isinstance(result, Forecast | CorrectedForecast | Verdict | Posterior):
        raise TypeError(
            "each result must be a Forecast, CorrectedForecast, Verdict or Posterior, not a "
            f"{type(result).__name__}. Give the quantities' names as parameters=[...]"
        )
    if shape := result._get_shape():
        raise ValueError(f"each result must be for one source, not for an array of shape {shape}")
    if isinstance(result, Verdict):
        yield from (*_build_layers(result.fisher), *_build_layers(result.corrected))
    elif isinstance(result, Forecast):
        yield _GaussianLayer(result, result.source)
    elif isinstance(result, Posterior):
        yield _build_sample_layer(result.samples(rng=0), None, result.source)
    else:
        assert result._samples is not None
        draws, weight, *_ = result._samples
        style = {"label": "Corrected, 90%", "colour": GREEN, "shows_points": False}
        draws = {name: draws[name] for name in result.sigma}
        yield _build_sample_layer(draws, weight, result.fisher.source, **style)


def _select_quantities(layers: Sequence[_Layer], parameters: Sequence[str] | None) -> list[str]:
    """Return the checked `parameters`, or else the default quantities that vary in any layer."""
    known_names = list(dict.fromkeys(name for layer in layers for name in layer.names))
    if parameters is None:
        varying = [x for x in known_names if any(layer.has_spread(x) for layer in layers)]
        names = [name for name in _DEFAULT_QUANTITIES if name in varying]
        return [*names, *(name for name in varying if name not in DESCRIPTIONS)] or varying
    names = [parameters] if isinstance(parameters, str) else list(dict.fromkeys(parameters))
    check_condition(len(names) > 0, "the number of parameters", 0, "at least 1")
    for name in names:
        check_choice("each of parameters", name, known_names)
    return names


def plot_corner(
    *results: Forecast | CorrectedForecast | Verdict | Posterior,
    parameters: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
) -> Figure:
    """Overlay forecasts and posteriors in a corner plot.

    A Fisher forecast appears as 90% ellipses, a corrected forecast as 90% contours, and a posterior
    as points. A verdict shows both of its forecasts. The phase and the polarisation angle are
    folded as in `Posterior.summary`. An unconstrained Fisher error draws nothing. A contour stops
    at the edges of the prior, and an ellipse does not.

    Args:
        results: Any number of results, each for one source.
        parameters: The parameters or derived quantities to show. By default they are the chirp
            mass, the mass ratio, any of `chi_eff`, `chi_p` and `lambda_tilde`, the distance, the
            inclination, and any parameter that was added to the waveform, unless they are fixed.
        labels: A name in the legend for each result, in Matplotlib's notation.

    Returns:
        The Matplotlib figure.

    Example:
        >>> source = gwlib.Source(mass_1=10, mass_2=5, snr=20, iota=1.1)
        >>> forecast = gwlib.fisher_forecast(gwlib.taylorf2(), gwlib.Network(), source)
        >>> len(gwlib.plot_corner(forecast, parameters=["mass_1", "redshift"]).axes)
        3
    """
    check_condition(len(results) > 0, "the number of results", 0, "at least 1")
    if labels is not None and (isinstance(labels, str) or len(labels) != len(results)):
        raise ValueError(f"labels must list one name for each of {len(results)} results: {labels}")
    layers: list[_Layer] = []
    fallback_colours = cycle(COLOURS[3:] + COLOURS[:3])  # for a second result of the same kind
    for index, result in enumerate(results):
        for layer in _build_layers(result):
            if any(layer.colour == other.colour for other in layers):
                layer.colour = next(fallback_colours)
            if labels is not None:
                layer.label = f"{labels[index]} ({layer.label})"
            layers.append(layer)
    layers.sort(key=lambda layer: not layer.shows_points)  # lines are drawn over points
    return _draw_layers(layers, _select_quantities(layers, parameters))
