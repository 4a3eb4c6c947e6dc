"""Export posterior samples under bilby's names, and in LALSuite's conventions for phase and time.

LALSuite's `phase` is the orbital phase at a reference frequency f_ref. A SymPy model has
phi_0 = 2 phase + offset(f_ref), where the offset depends on the model and the intrinsic parameters.
"""

from typing import Any

import numpy as np
import pandas as pd
import sympy as sp

from gwlib.binaries.conversions import compute_gmst
from gwlib.binaries.parameters import COMPONENT_PARAMETERS, TILTED_SPIN_PARAMETERS
from gwlib.binaries.source import Source
from gwlib.checks import check_range
from gwlib.detectors.rotation import EARTH_ROTATION_RATE
from gwlib.inference.posterior import Posterior
from gwlib.waveforms import Waveform, phenom_d, phenom_d_tidal, taylorf2
from gwlib.waveforms.imr_phenom_d import build_phase
from gwlib.waveforms.lal_adapter import LalWaveform, Model
from gwlib.waveforms.nr_tidal import build_quadrupole_terms

_EPOCH = 1_400_000_000.0  # a GPS time in May 2024; a source with no date merges within a day of it
_BILBY_REFERENCE_FREQUENCY = 50.0  # Hz, the default of bilby's source models
# On bilby's even grid, IMRPhenomX interpolates its higher modes and precession angles unless these
# thresholds are zero. On gwlib's lists of frequencies it never does.
_NO_MULTIBANDING = {"PhenomXHMThresholdMband": 0, "PhenomXPHMThresholdMband": 0}


def _find_bilby_model(waveform: Waveform) -> tuple[dict[str, Any], sp.Expr]:
    """Return bilby's waveform arguments, and the offset (rad) as an expression in the frequency."""
    for order in (2, 3.5):
        if waveform == taylorf2(order, cutoff="fixed"):
            arguments = {"waveform_approximant": "TaylorF2", "pn_phase_order": round(2 * order)}
            # LAL keeps the stationary phase's pi/4 at the reference, and has the opposite sign.
            return arguments, waveform.phase + 5 * sp.pi / 4
    if waveform == phenom_d(waveform.cutoff):
        return {"waveform_approximant": "IMRPhenomD"}, waveform.phase
    if waveform == phenom_d_tidal(waveform.cutoff):
        # LAL adds the tides and the 3.5PN spin terms after it has fixed the phase.
        offset = build_phase(build_quadrupole_terms())
        return {"waveform_approximant": "IMRPhenomD_NRTidalv2"}, offset
    raise ValueError(
        f"bilby has no model that equals this {waveform.name}. It has phenom_d, phenom_d_tidal, "
        "and taylorf2 with the Newtonian amplitude and cutoff='fixed' (its templates don't stop "
        "at their own ISCO). posterior.samples(rng) gives the samples under gwlib's names"
    )


def compute_gps_time(source: Source) -> float:
    """Return the GPS time (s) from which the source's `geocent_time` counts."""
    if "gps_time" in source:
        return float(source["gps_time"])
    angle = (source["gmst"] - compute_gmst(np.array(_EPOCH))) % (2 * np.pi)
    return float(_EPOCH + angle / EARTH_ROTATION_RATE)


def _convert_symbolic_phase(
    waveform: Waveform, source: Source, samples: pd.DataFrame, frequency: float | None
) -> tuple[dict[str, Any], pd.Series]:
    """Return bilby's waveform arguments, and each sample's `phase` in [0, pi) at `frequency`."""
    frequency = frequency or _BILBY_REFERENCE_FREQUENCY
    arguments, expression = _find_bilby_model(waveform)
    arguments["reference_frequency"] = frequency
    if waveform.cutoff == "fixed":
        arguments["maximum_frequency"] = waveform.compute_end_frequency(source).item()
    point = samples.to_dict("series")
    offset = waveform.evaluate_expressions((expression,), point, np.array([frequency])).ravel()
    return arguments, (samples.phi_0 - offset) / 2 % np.pi


def _build_lal_arguments(waveform: LalWaveform, frequency: float | None) -> dict[str, Any]:
    """Return bilby's waveform arguments. `frequency` (Hz) must be None or the model's own."""
    own_frequency = waveform.reference_frequency
    if frequency not in (None, own_frequency):
        raise ValueError(
            f"reference_frequency must be that of the posterior's {waveform.name}, "
            f"{own_frequency:g} Hz, not {frequency:g}. For another, sample with "
            f"named_waveform({waveform.name!r}, reference_frequency={frequency:g})"
        )
    arguments = {"waveform_approximant": waveform.name, "reference_frequency": own_frequency}
    has_multibanding = waveform.name.startswith("IMRPhenomX") and waveform.harmonic_numbers != (2,)
    return arguments | _NO_MULTIBANDING if has_multibanding else arguments


def convert_to_bilby(
    waveform: Model, source: Source, samples: pd.DataFrame, reference_frequency: float | None
) -> pd.DataFrame:
    """Return the `samples` as `bilby_samples` does, but with a SymPy model's `phase` below pi."""
    if reference_frequency is not None:
        if np.ndim(reference_frequency):
            raise ValueError(f"reference_frequency must be one number, not {reference_frequency}")
        frequency = check_range("reference_frequency", reference_frequency, 1, 4096, "Hz")
        reference_frequency = frequency.item()
    if isinstance(waveform, LalWaveform):
        arguments = _build_lal_arguments(waveform, reference_frequency)
        phase = samples.phase % (2 * np.pi)
    else:
        arguments, phase = _convert_symbolic_phase(waveform, source, samples, reference_frequency)
    # bilby needs spins for every model. Given chi_i it would overwrite tilt_i, and given
    # lambda_tilde both lambda_i.
    is_tilted = "tilt_1" in waveform.parameters
    required = waveform.parameters if is_tilted else ("chi_1", "chi_2", *waveform.parameters)
    names = [name for name in (*TILTED_SPIN_PARAMETERS, *COMPONENT_PARAMETERS) if name in required]
    table = samples[["mass_1", "mass_2", "chirp_mass"]].assign(
        mass_ratio=samples.mass_2 / samples.mass_1,
        **{name: samples.get(name, 0.0) for name in names},
        **samples[["luminosity_distance", "ra", "dec", "psi"]],
        theta_jn=samples["theta_jn" if is_tilted else "iota"],
        phase=phase,
        geocent_time=compute_gps_time(source) + samples.geocent_time,
        log_likelihood=samples.log_likelihood,
        **arguments,
    )
    table.attrs["waveform_arguments"] = arguments
    return table


def bilby_samples(
    posterior: Posterior, rng: np.random.Generator | int, reference_frequency: float | None = None
) -> pd.DataFrame:
    """Draw equally weighted samples that bilby reads without conversion.

    Args:
        posterior: The result of `sample_posterior`.
        rng: A generator or a seed, for the resampling.
        reference_frequency: The frequency (Hz) at which `phase` is defined. For a SymPy model it
            is by default bilby's, 50 Hz. For a model from LALSuite it can only be the model's own.

    Returns:
        A row for each sample, with masses in the detector's frame. `phase` is LALSuite's.
        The spins are `chi_1` and `chi_2`, or for a precessing model only bilby's six magnitudes
        and angles.
        `geocent_time` is a GPS time (s): for a source with no `gps_time`, one in May 2024 that has
        its `gmst`. `log_likelihood` is bilby's `log_likelihood_ratio`, unless the Earth turned
        during the signal, which bilby ignores. For stars with spins of 0.3 or more it can differ by
        0.05 to 0.1 at SNR 20, since LALSuite has another fit of their quadrupoles.

        ``attrs["waveform_arguments"]`` holds the approximant and the other arguments of bilby's
        `WaveformGenerator`. They are columns too, so that a saved file keeps them. For IMRPhenomX
        with higher modes they turn off LALSuite's multibanding, which gwlib does not use.

    Raises:
        ValueError: If bilby has no model that equals the posterior's, or if a model from
            LALSuite has another `reference_frequency`.

    Example:
        >>> model, network = gwlib.phenom_d(), gwlib.Network(noise_curve="o4", f_low=20)
        >>> source = gwlib.Source(mass_1=36, mass_2=24, snr=20, iota=1.1, ra=4.0, dec=0.2)
        >>> prior = gwlib.fitting_prior(model, network, source)
        >>> data = gwlib.simulate_data(model, network, source, prior)
        >>> posterior = gwlib.sample_posterior(model, data, prior, 0, effective_samples=100)
        >>> gwlib.bilby_samples(posterior, 0).attrs["waveform_arguments"]
        {'waveform_approximant': 'IMRPhenomD', 'reference_frequency': 50.0}
    """
    if not isinstance(posterior, Posterior):
        raise TypeError(f"posterior must be a gwlib.Posterior, not a {type(posterior).__name__}")
    rng = np.random.default_rng(rng)
    samples = posterior.samples(rng)
    table = convert_to_bilby(posterior.waveform, posterior.source, samples, reference_frequency)
    if not isinstance(posterior.waveform, LalWaveform):
        # phi_0 determines the phase only modulo pi, and bilby's prior covers [0, 2 pi).
        table["phase"] += np.pi * rng.integers(2, size=len(table))
    return table
