"""Prose descriptions of the signal, the frequency bands and the prior that a forecast assumed."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from gwlib.binaries.constraints import Names, Ranges, Widths
from gwlib.binaries.prior import Prior
from gwlib.companion.text import literal, significant
from gwlib.detectors.bands import MAX_BAND_FREQUENCY
from gwlib.detectors.network import Network
from gwlib.forecast.fisher import Forecast
from gwlib.waveforms import LalWaveform, Model, Waveform

DISTANCE_PRIOR_DESCRIPTIONS = {
    "volume": "flat in Euclidean volume",
    "log": "flat in the logarithm of distance",
}
SPIN_PRIOR_DESCRIPTIONS = {
    "isotropic": "that of isotropic spins with a flat size",
    "flat": "flat in each aligned spin",
}


def describe_bands(network: Network) -> str:
    """Return each site's band, as in "H1, L1 from 10 to 500 Hz and V1 from 20 Hz"."""
    sites_by_band: dict[str, list[str]] = {}
    for site, (curve, low, high) in zip(network.sites, network.bands, strict=True):
        # The upper edge is stated only if f_high or a roll-off puts it below the curve's own.
        end = f" to {high:.5g}" if high < min(curve.frequency_range[1], MAX_BAND_FREQUENCY) else ""
        sites_by_band.setdefault(f"from {low:.4g}{end} Hz", []).append(site)
    text = " and ".join(f"{', '.join(sites)} {band}" for band, sites in sites_by_band.items())
    if network.time_before_merger:
        text += f", until {network.time_before_merger:g} s before the merger"
    return text + (" (a filter's roll-off is excluded)" if network.rolloff_notes else "")


def describe_signal(model: Model, network: Network, forecast: Forecast) -> str:
    """Return Markdown on one source's model, its bands and noise curves, and its SNRs."""
    source, is_symbolic = forecast.source, isinstance(model, Waveform)
    curves = ", ".join(dict.fromkeys(literal(curve.name) for curve in network.curves))
    site_snrs = zip(network.sites, forecast.detector_snr, strict=True)
    sentences = [
        f"""The signal is {model.name}'s, and the verdict holds for that model alone. It ends
        {"at" if is_symbolic else "below"} {model.compute_end_frequency(source).item():.0f} Hz, and
        is observed by {describe_bands(network)}, in the noise of {curves}. The SNRs are
        {", ".join(f"{snr:.1f} in {site}" for site, snr in site_snrs)}."""
    ]
    if network.turns(source):
        sentences.append("The Earth turns during the signal.")
    elif network.has_turning_weight(source):
        sentences.append("""The Earth is held still in the posterior. The Fisher errors are in
            [the transition from a turning to a still Earth](detectors.md#the-earths-rotation).""")
    else:
        sentences.append("The Earth is held still.")
    if network.has_long_arms(source):
        sentences.append("The response includes the light's travel time along the arms.")
    if isinstance(model, LalWaveform):
        subject = "phase and the spins' directions are" if model.precessing else "phase is"
        sentences.append(f"The {subject} defined at {model.reference_frequency:g} Hz.")
    if forecast.calibrated and getattr(model, "calibration", None) is not sp.true:
        sentences.append(f"The source lies within the range for which {model.name} was calibrated.")
    return " ".join(sentences)


def describe_known_parameters(fixed: Names, priors: Widths, ranges: Ranges) -> str:
    """Return a sentence for each of these arguments of `corrected_forecast` that is not empty."""
    widths = [f"{width:g} in {name}" for name, width in (priors or {}).items()]
    bounds = [f"{name} from {low:g} to {high:g}" for name, (low, high) in (ranges or {}).items()]
    sentences = [
        f"These are known exactly: {', '.join(fixed)}." if fixed else "",
        f"Gaussians about the truth multiply the prior, of width {', '.join(widths)}."
        * bool(widths),
        f"The prior is flat in {', '.join(bounds)}, which Fisher ignores." * bool(bounds),
    ]
    return literal(" ".join(filter(None, sentences)))


def describe_prior(prior: Prior, parameters: Sequence[str]) -> str:
    """Return Markdown for the prior of a waveform's `parameters`, to follow "The prior is"."""
    masses = rf"flat in the two masses from {_format_range(prior.mass_range)} $M_\odot$"
    if np.isfinite(prior.max_total_mass):
        masses += f", with a total of at most {prior.max_total_mass:g}"
    if prior.chirp_mass_range != Prior.chirp_mass_range:
        masses += f", with a chirp mass from {_format_range(prior.chirp_mass_range)}"
    clauses = [
        masses,
        f"{DISTANCE_PRIOR_DESCRIPTIONS[prior.distance_prior]} "
        f"from {_format_range(prior.distance_range)} Mpc",
        f"flat in the time from {_format_range(prior.time_range)} s",
    ]
    if "chi_1" in parameters or "a_1" in parameters:
        clauses.append(
            f"{SPIN_PRIOR_DESCRIPTIONS[prior.spin_prior]} up to {_format_limits(prior.max_spin)}"
        )
    if "a_1" in parameters and prior.spin_prior == "flat":
        clauses[-1] += ", with the in-plane part that an isotropic spin would have"
    if "lambda_1" in parameters:
        clauses.append(rf"flat in each $\Lambda$ up to {_format_limits(prior.max_lambda)}")
    return "; ".join(clauses) + "; and isotropic in position and orientation"


def _format_range(bounds: Sequence[float]) -> str:
    """Return "LOW to HIGH", with enough digits to distinguish the bounds of a narrow range."""
    digits = 3 + int(np.log10(max(np.abs(bounds).max() / np.ptp(bounds), 1)))
    return " to ".join(significant(bound, digits) for bound in bounds)


def _format_limits(limits: float | tuple[float, float]) -> str:
    if isinstance(limits, tuple):
        return f"{limits[0]:g} for body 1 and {limits[1]:g} for body 2"
    return f"{limits:g}"
