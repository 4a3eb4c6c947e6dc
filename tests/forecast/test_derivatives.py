import dataclasses

import numpy as np
import pytest
import sympy as sp

import gwlib
from gwlib import Network, Source, Waveform, strain_derivatives, verify_derivatives
from gwlib.waveforms import ETA, FREQUENCY, VELOCITY

SOURCE = Source(mass_1=10, mass_2=5, snr=20, iota=1.3, psi=0.7, ra=4.0, dec=0.2, phi_0=2.6)


@pytest.mark.parametrize(
    "waveform", [gwlib.taylorf2(2, "energy_flux"), gwlib.taylorf2(3.5), gwlib.phenom_a()]
)
def test_derivatives_satisfy_identities_and_match_mpmath(waveform):
    verification = verify_derivatives(waveform, Network(noise_curve="iligo"), SOURCE)
    assert set(verification.identities) == {"mixed derivatives commute", "mass scaling"}
    assert verification.passed, verification


def test_a_broken_mass_scaling_fails_unless_the_model_has_a_scale_of_its_own():
    model = gwlib.taylorf2(2).extended("slow", sp.Symbol("slow") ** 2 / FREQUENCY)
    arguments = model, Network(noise_curve="iligo"), SOURCE.replace(extra={"slow": 3})
    verification = verify_derivatives(*arguments, order=2)
    assert not all(verification.identities["mass scaling"])
    assert not verification.passed
    assert verify_derivatives(*arguments, order=2, own_scale=True).passed


@pytest.mark.parametrize(("rows", "factor"), [(slice(1, None), 7), (slice(5, None), 1 + 1e-6)])
def test_wrong_derivatives_fail_both_identities_and_the_differences(rows, factor):
    class FaultyWaveform(Waveform):
        def compute_amplitude_and_phase(self, *arguments, **options):
            amplitude, phase = super().compute_amplitude_and_phase(*arguments, **options)
            phase[rows] *= factor
            return amplitude, phase

    model = gwlib.taylorf2(2)
    verification = verify_derivatives(
        FaultyWaveform("", model.phase, model.pieces), Network(noise_curve="iligo"), SOURCE, order=3
    )
    assert not verification.passed
    assert not any(map(all, verification.identities.values()))
    assert verification.errors["phase"][1] > 1e-8


@pytest.mark.slow
def test_spins_and_tides_verify_on_a_turning_earth():
    spins = {"chi_1": 0.2, "chi_2": -0.1, "lambda_1": 300, "lambda_2": 700}
    source = SOURCE.replace(mass_1=1.6, mass_2=1.3, geocent_time=0.3, **spins)
    verification = verify_derivatives(
        gwlib.phenom_d_tidal(), Network("ET", f_low=3), source, order=2
    )
    assert verification.passed, verification


@pytest.mark.slow
def test_spins_verify_to_fourth_order():
    source = SOURCE.replace(mass_1=36, mass_2=24, chi_1=0.7, chi_2=-0.4)
    verification = verify_derivatives(gwlib.phenom_d(), Network(noise_curve="o4"), source)
    assert verification.passed, verification


def test_total_mass_derivatives_of_an_array_match_finite_differences():
    waveform, network = gwlib.phenom_a(), Network(noise_curve="aligo")
    frequency = np.array([20.0, 90, 130, 190, 900])

    def compute_derivatives(mass=0.0, eta=0.0):
        masses = {"total_mass": np.array([80, 100]) + mass, "eta": 0.2 + eta}
        source = SOURCE.replace(**masses, luminosity_distance=500)
        derivatives = strain_derivatives(
            waveform, network, source, frequency, ("total_mass", "eta")
        )
        np.testing.assert_allclose(derivatives[()], network.strain(waveform, source, frequency))
        return derivatives

    derivatives = compute_derivatives()
    difference_quotient = (
        compute_derivatives(mass=1e-4)[()] - compute_derivatives(mass=-1e-4)[()]
    ) / 2e-4
    np.testing.assert_allclose(derivatives[("total_mass",)], difference_quotient, rtol=1e-5)
    key = ("total_mass", "total_mass", "eta")
    difference_quotient = (
        compute_derivatives(eta=1e-7)[key] - compute_derivatives(eta=-1e-7)[key]
    ) / 2e-7
    np.testing.assert_allclose(derivatives[(*key, "eta")], difference_quotient, rtol=1e-5)


def test_a_root_of_the_mass_difference_verifies_and_is_rejected_for_equal_masses():
    model = gwlib.taylorf2(2)
    spin_orbit = sp.Symbol("chi") * sp.sqrt(1 - 4 * ETA) / (ETA * VELOCITY**2)
    model = dataclasses.replace(model, phase=model.phase + spin_orbit)
    source = SOURCE.replace(extra={"chi": 0.3})
    verification = verify_derivatives(model, Network(noise_curve="iligo"), source, order=3)
    assert "mass scaling" in verification.identities
    assert verification.passed, verification
    with pytest.raises(ValueError, match="no finite derivative"):
        gwlib.fisher_forecast(
            model, Network(noise_curve="iligo"), source.replace(mass_1=5, mass_2=5)
        )


def test_custom_kinks_and_steps_verify():
    size = sp.Symbol("size")
    term = size**2.0 * sp.Max(0, VELOCITY - 0.2) * sp.Heaviside(0.3 - VELOCITY)
    model = gwlib.taylorf2(2).extended("kinked", term + sp.Min(ETA, 0.1) + sp.erfc(VELOCITY))
    source = SOURCE.replace(extra={"size": -2})
    verification = verify_derivatives(
        model, Network(noise_curve="iligo", earth="turning"), source, order=2
    )
    assert verification.passed, verification


@pytest.mark.slow
@pytest.mark.parametrize("earth", ["still", "turning"])
def test_long_arms_verify_to_the_fourth_order(earth):
    network = Network("CE1", earth=earth)
    verification = verify_derivatives(gwlib.taylorf2(), network, SOURCE)
    assert network.has_long_arms(SOURCE)
    assert verification.passed, verification
