"""A posterior's map of the sky, which accompanies the figures of `gwlib.plot_corner`."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from gwlib.binaries.source import Source
from gwlib.constants import Floats
from gwlib.forecast.fisher import Forecast
from gwlib.io.corner import (
    MARGIN_FACTOR,
    RADIUS_90,
    add_legend,
    compute_covariance_root,
    compute_ellipse,
    unwrap_around_source,
)
from gwlib.io.plot_style import BLUE, VERMILION, WIDTH

_MAX_ZOOM_HALF_WIDTH = 30.0  # degrees; more distant samples appear only in the all-sky panel
_ZOOM_TAIL_FRACTION = 0.02  # of the nearby samples: a ring's thin tails may leave the zoomed panel


def compute_sky_ellipse_probability(
    samples: pd.DataFrame, forecast: Forecast, source: Source
) -> float:
    """Return the fraction of `samples` in the Fisher 90% sky region; NaN if that is unbounded."""
    root = compute_covariance_root(forecast, ("ra", "dec"))
    if root is None:
        return np.nan
    offsets = unwrap_around_source(samples, source)[["ra", "dec"]] - [source["ra"], source["dec"]]
    return float((np.linalg.norm(np.linalg.solve(root, offsets.T), axis=0) < RADIUS_90).mean())


def _project_sky(ra: ArrayLike, dec: ArrayLike, source: Source) -> Floats:
    """Return degrees east and north of the source, shape (2, point), for `ra` and `dec` in rad.

    This is Lambert's azimuthal equal-area projection: a point at angular separation θ lies at the
    radius √(2 (1 − cos θ)).
    """
    delta_ra, centre = np.subtract(ra, source["ra"]), source["dec"]
    sin_dec, meridian_component = np.sin(dec), np.cos(dec) * np.cos(delta_ra)
    cos_separation = np.sin(centre) * sin_dec + np.cos(centre) * meridian_component
    east = np.cos(dec) * np.sin(delta_ra)
    north = np.cos(centre) * sin_dec - np.sin(centre) * meridian_component
    bearing = np.arctan2(north, east)
    distance = np.sqrt(2 * np.maximum(1 - cos_separation, 0))
    return np.degrees(distance * np.array([np.cos(bearing), np.sin(bearing)]))


def _compute_zoom_half_width(samples: Floats, ellipse: Floats) -> float:
    """Return the half-width (degrees) that holds the nearby samples, both from `_project_sky`.

    It grows by up to a factor of two to hold the ellipse.
    """
    distances = np.abs(samples).max(axis=0)
    nearby_distances = distances[distances < _MAX_ZOOM_HALF_WIDTH]
    if not nearby_distances.size:
        return _MAX_ZOOM_HALF_WIDTH
    half_width = np.quantile(nearby_distances, 1 - _ZOOM_TAIL_FRACTION)
    return float(
        MARGIN_FACTOR * np.clip(np.abs(ellipse).max(initial=0), half_width, 2 * half_width)
    )


def draw_sky_map(samples: pd.DataFrame, forecast: Forecast, source: Source) -> Figure:
    """Return a figure of the samples and the Fisher 90% region: all-sky, and near the source."""
    figure = plt.figure(figsize=(WIDTH, 3.4))
    grid = figure.add_gridspec(1, 2, width_ratios=(3, 2))
    sky_axes = figure.add_subplot(grid[0], projection="mollweide")
    zoom_axes = figure.add_subplot(grid[1])
    ellipse_ra, ellipse_dec = compute_ellipse(forecast, source, ("ra", "dec"))
    on_sky = (np.abs(ellipse_dec) < np.pi / 2) & (np.abs(ellipse_ra - source["ra"]) < np.pi)
    positions = samples.ra.to_numpy(), samples.dec.to_numpy()
    ellipse = ellipse_ra[on_sky], ellipse_dec[on_sky]
    for (ra, dec), marker, colour, size in [
        (positions, ".", BLUE, 1.5),
        (ellipse, ".", VERMILION, 1.5),
        ((source["ra"], source["dec"]), "+", "black", 7),
    ]:
        sky_axes.plot(ra % (2 * np.pi) - np.pi, dec, marker, color=colour, ms=size)
        zoom_axes.plot(*_project_sky(ra, dec, source), marker, color=colour, ms=size)
    hours = np.arange(6, 24, 6)
    sky_axes.set_xticks(hours * np.pi / 12 - np.pi, [f"{hour} h" for hour in hours])
    sky_axes.set_yticks(np.radians([-60, -30, 0, 30, 60]))
    sky_axes.set(xlabel=r"Right ascension $\alpha$", ylabel=r"Declination $\delta$")
    sky_axes.grid(alpha=0.4)
    half_width = _compute_zoom_half_width(
        _project_sky(*positions, source), _project_sky(*ellipse, source)
    )
    zoom_axes.set(xlim=(-half_width, half_width), ylim=(-half_width, half_width), aspect="equal")
    zoom_axes.set(xlabel="Degrees east of the truth", ylabel="Degrees north of the truth")
    entries = [("Posterior", BLUE, True), ("Fisher, 90%", VERMILION, False)]
    add_legend(figure, entries, loc="outside upper center", ncols=3)
    return figure
