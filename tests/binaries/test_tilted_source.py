"""Sources with tilted spins."""

import pickle

import numpy as np
import pytest
import sympy as sp

import gwlib
from gwlib.waveforms import VELOCITY

SPINS = {"a_1": 0.5, "a_2": 0.8, "tilt_1": 0.3, "tilt_2": 2.0, "phi_12": 1.3, "phi_jl": 0.4}
SOURCE = gwlib.Source(mass_1=30, mass_2=15, theta_jn=0.8, phase=1, snr=20, **SPINS)


def test_derived_spins():
    assert SOURCE["chi_eff"] == pytest.approx((2 * 0.5 * np.cos(0.3) + 0.8 * np.cos(2)) / 3)
    assert SOURCE["chi_p"] == pytest.approx(0.5 * 5 / 5.5 * 0.8 * np.sin(2))
    assert SOURCE.has_in_plane_spin
    assert not SOURCE.replace(tilt_1=0, tilt_2=3.1416 - 1e-4).has_in_plane_spin


def test_spins_stay_with_their_bodies():
    swapped = gwlib.Source(
        mass_1=15, mass_2=30, a_1=0.8, a_2=0.5, tilt_1=2.0, tilt_2=0.3, phi_12=-1.3, phi_jl=0.4,
        theta_jn=0.8, phase=1, snr=20,
    )  # fmt: skip
    assert dict(swapped) == pytest.approx(dict(SOURCE))


def test_replace_changes_between_tilted_and_aligned_spins():
    assert SOURCE.replace(tilt_1=np.pi)["chi_1"] == -0.5
    assert SOURCE.replace(iota=0.2)["theta_jn"] == 0.2
    aligned = SOURCE.replace(chi_1=-0.1)
    assert (aligned["chi_2"], aligned["iota"], aligned["chi_p"]) == pytest.approx(
        (SOURCE["chi_2"], 0.8, 0)
    )
    tilted = aligned.replace(tilt_2=1.0)
    assert (tilted["chi_1"], tilted["a_2"], tilted["theta_jn"]) == pytest.approx(
        (-0.1, -SOURCE["chi_2"], 0.8)
    )


def test_repr_and_pickle_recreate_the_source():
    source = SOURCE.replace(reference_frequency=50)
    assert dict(eval(repr(source), {"Source": gwlib.Source})) == pytest.approx(dict(source))
    assert pickle.loads(pickle.dumps(source)) == source


@pytest.mark.parametrize("name", ["chi_1", "iota"])
def test_aligned_parameters_cannot_accompany_tilted_spins(name):
    with pytest.raises(ValueError, match=f"{name} is for aligned spins"):
        gwlib.Source(mass_1=30, mass_2=15, snr=20, **SPINS, **{name: 0.1})


@pytest.mark.parametrize("name", ["a_1", "tilt_1", "phase", "theta_jn"])
def test_an_extra_parameter_may_have_the_name_of_an_angle_or_spin(name):
    def compute_errors(symbol):
        model = gwlib.taylorf2().extended("Custom", phase=sp.Symbol(symbol) / VELOCITY**7)
        source = gwlib.Source(mass_1=10, mass_2=5, snr=10, iota=1.1, extra={symbol: -1e-3})
        priors = {symbol: 0.01, "phi_0": 1.0}
        forecast = gwlib.fisher_forecast(
            model, gwlib.Network(), source.replace(snr=20), None, priors
        )
        assert not forecast.drops_in_plane_spin
        return [forecast.sigma[key] for key in (*forecast.parameters, *forecast.derived)]

    assert compute_errors(name) == pytest.approx(compute_errors("dipole"))
