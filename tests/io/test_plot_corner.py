import matplotlib.pyplot as plt
import numpy as np
import pytest

import gwlib
from gwlib.io.corner import _estimate_density

SOURCE = gwlib.Source(mass_1=10, mass_2=5, snr=100, iota=1.1, ra=0.0, dec=0.2, gmst=2.0)
RADIUS_90 = np.sqrt(2 * np.log(10))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def compute_contour(points):
    grid, density, level = _estimate_density(points, np.full(points.shape[1], 1 / points.shape[1]))
    return plt.figure().add_subplot().contour(*grid, density, [level]).get_paths()[0]


def test_spins_tides_and_derived_quantities_are_shown():
    source = gwlib.Source(mass_1=1.6, mass_2=1.3, chi_1=0.02, lambda_1=200, lambda_2=700, snr=30)
    network = gwlib.Network(noise_curve="iligo")
    forecast = gwlib.fisher_forecast(gwlib.phenom_d_tidal(), network, source)
    figure = gwlib.plot_corner(forecast, parameters=["chi_1", "lambda_1", "chi_eff"])
    _, with_tide, with_derived, *_ = figure.axes
    assert with_tide.get_ylabel() == r"$\Lambda_1$"
    assert with_derived.lines[0].get_xdata().size > 0


def test_an_undefined_error_draws_no_ellipse():
    source = gwlib.Source(mass_1=20, mass_2=20, chi_1=0.3, snr=30)
    forecast = gwlib.fisher_forecast(gwlib.phenom_d(), gwlib.Network(), source)
    pair_axes = gwlib.plot_corner(forecast, parameters=["eta", "chi_1"]).axes[1]
    assert [len(line.get_xdata()) for line in pair_axes.lines] == [0, 1]
    assert np.isfinite(pair_axes.get_xlim()).all()


@pytest.mark.parametrize("normal", [(1, 0), (0.6, -0.8)])
def test_the_contour_of_half_a_gaussian_is_a_semicircle_closed_along_the_edge(normal):
    points = np.random.default_rng(0).standard_normal((2, 40_000))
    points *= np.sign(normal @ points)
    contour = compute_contour(points[:, :20_000])
    edge_distance, radius = contour.vertices @ normal, np.linalg.norm(contour.vertices, axis=1)
    assert edge_distance.min() >= 0
    assert radius[edge_distance > 0.05] == pytest.approx(RADIUS_90, rel=0.07)
    assert contour.contains_points(points[:, 20_000:].T).mean() == pytest.approx(0.9, abs=0.015)


@pytest.mark.slow
def test_a_corrected_contour_stops_at_equal_masses_and_at_the_spin_limit():
    source = gwlib.Source(mass_1=36, mass_2=33, snr=20, iota=1.1)
    corrected = gwlib.corrected_forecast(gwlib.phenom_d(), gwlib.Network(), source, max_spin=0.1)
    vertices = {}
    for pair in ("eta", "chi_1"), ("mass_1", "mass_2"):
        pair_axes = gwlib.plot_corner(corrected, parameters=pair).axes[1]
        vertices |= zip(pair, pair_axes.collections[0].get_paths()[0].vertices.T, strict=True)
    assert 0.2499 < vertices["eta"].max() <= 0.25
    assert np.abs(vertices["chi_1"]).max() <= 0.1
    assert (vertices["mass_2"] <= vertices["mass_1"]).all()


def test_a_contour_encloses_the_ellipse_of_a_weighted_thin_gaussian():
    root = np.array([[1, 0], [100, 1]])
    normal = np.random.default_rng(0).normal(0, 2, (2, 40_000))
    weight = np.exp(-3 / 8 * (normal**2).sum(axis=0))  # from a variance of 4 to one of 1
    grid, density, level = _estimate_density(root @ normal, weight / weight.sum())
    (contour,) = plt.figure().add_subplot().contour(*grid, density, [level]).get_paths()
    radius = np.linalg.norm(np.linalg.solve(root, contour.vertices.T), axis=0)
    assert radius == pytest.approx(RADIUS_90, rel=0.05)


def test_two_forecasts_get_their_own_colours_labels_and_ellipses_of_derived_quantities():
    loud, weak = (
        gwlib.fisher_forecast(gwlib.taylorf2(), gwlib.Network(), SOURCE.replace(snr=snr))
        for snr in (100, 20)
    )
    figure = gwlib.plot_corner(loud, weak, parameters=["mass_1", "ra"], labels=["Loud", "Weak"])
    first, second, _ = figure.axes[1].lines
    assert first.get_color() != second.get_color()
    assert np.ptp(second.get_xdata()) / 2 == pytest.approx(2.146 * weak.sigma["mass_1"], rel=1e-3)
    assert figure.legends[0].texts[1].get_text() == "Weak (Fisher, 90%)"


def test_the_default_omits_known_quantities_and_draws_unconstrained_ones():
    case = gwlib.taylorf2(), gwlib.Network("H1"), SOURCE
    figure = gwlib.plot_corner(gwlib.fisher_forecast(*case, ["chirp_mass", "eta"]))
    assert len(figure.axes) == 3
    figure = gwlib.plot_corner(gwlib.fisher_forecast(*case))
    assert len(figure.axes) == 10
    assert all(np.isfinite(axes.get_xlim()).all() for axes in figure.axes)


def test_invalid_arguments_are_named():
    case = gwlib.taylorf2(), gwlib.Network()
    forecast = gwlib.fisher_forecast(*case, SOURCE)
    with pytest.raises(ValueError, match="one source"):
        gwlib.plot_corner(gwlib.fisher_forecast(*case, SOURCE.replace(snr=[10, 20])))
    with pytest.raises(TypeError, match="parameters="):
        gwlib.plot_corner(forecast, ["eta"])
    with pytest.raises(ValueError, match="chi_p"):
        gwlib.plot_corner(forecast, parameters=["chi_p"])
    with pytest.raises(ValueError, match="labels"):
        gwlib.plot_corner(forecast, labels=["A", "B"])
