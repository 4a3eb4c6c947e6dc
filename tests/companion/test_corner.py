import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import gwlib
from gwlib.companion.corner import (
    compute_sky_ellipse_probability,
    draw_sky_map,
)

SOURCE = gwlib.Source(mass_1=10, mass_2=5, snr=100, iota=1.1, ra=0.0, dec=0.2, gmst=2.0)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def draw_gaussian_samples(forecast):
    offsets = np.random.default_rng(0).standard_normal((20_000, 9)) @ forecast.root.T
    centre = [SOURCE.get(name, 0) for name in forecast.parameters]
    samples = pd.DataFrame(centre + offsets, columns=forecast.parameters)
    return samples.assign(ra=samples.ra % (2 * np.pi))


def test_the_fisher_region_holds_nine_tenths_of_its_own_gaussian_across_the_wrap():
    forecast = gwlib.fisher_forecast(gwlib.taylorf2(), gwlib.Network(noise_curve="iligo"), SOURCE)
    probability = compute_sky_ellipse_probability(draw_gaussian_samples(forecast), forecast, SOURCE)
    assert probability == pytest.approx(0.9, abs=0.01)


def test_an_unconstrained_pair_gets_no_ellipse():
    three, one = (
        gwlib.fisher_forecast(gwlib.taylorf2(), gwlib.Network(sites, "iligo"), SOURCE)
        for sites in (["H1", "L1", "V1"], ["H1"])
    )
    samples = draw_gaussian_samples(three)[:200]
    assert np.isnan(compute_sky_ellipse_probability(samples, one, SOURCE))
    assert (
        gwlib.plot_corner(one, parameters=["chirp_mass", "ra"]).axes[1].lines[0].get_xdata().size
        == 0
    )
    assert draw_sky_map(samples, one, SOURCE).axes[0].lines[1].get_xdata().size == 0


@pytest.mark.parametrize("dec", [0.2, 1.2])
def test_the_skys_zoomed_panel_is_filled_by_the_fisher_region_and_keeps_its_area(dec):
    source = gwlib.Source(mass_1=10, mass_2=5, snr=100, iota=1.1, ra=0.0, dec=dec, gmst=2.0)
    forecast = gwlib.fisher_forecast(gwlib.taylorf2(), gwlib.Network(noise_curve="iligo"), source)
    samples = draw_gaussian_samples(forecast)[:1000]
    samples["dec"] += dec - SOURCE["dec"]
    samples.loc[:200, "dec"] -= 1.5  # a second, distant mode
    zoom_axes = draw_sky_map(samples, forecast, source).axes[1]
    east, north = zoom_axes.lines[1].get_data()
    assert abs(np.trapezoid(north, east)) == pytest.approx(forecast.sky_area_90, rel=0.01)
    assert 0.5 < np.abs([east, north]).max() / zoom_axes.get_xlim()[1] < 1
