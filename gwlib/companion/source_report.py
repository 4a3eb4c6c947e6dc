"""The table, the headline and the cautions of the chapter on a reader's own source."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gwlib.binaries.parameters import LIMITS, PERIODS, TILTED_SPIN_PARAMETERS
from gwlib.binaries.prior import Prior
from gwlib.companion.labels import SYMBOLS
from gwlib.companion.text import normalise_whitespace, significant
from gwlib.detectors.network import Network
from gwlib.forecast.fisher import WHOLE_SKY_AREA
from gwlib.forecast.result_table import SKY_AREA
from gwlib.forecast.second_order import SecondOrder
from gwlib.inference.posterior import Posterior
from gwlib.studies.model_selection import ModelSelection
from gwlib.validity.verdict import Verdict
from gwlib.waveforms import LalWaveform

# Each of these parameters excludes the ones for aligned spins that are listed with it.
_CONFLICTS = {
    **dict.fromkeys(["tilt_1", "tilt_2", "phi_12", "phi_jl"], ("chi_1", "chi_2", "iota")),
    **dict.fromkeys(["a_1", "a_2"], ("chi_1", "chi_2")),
    "theta_jn": ("iota",),
}
_MIN_TIME_RANGE_SIGMAS = 6  # a narrower prior cuts a Gaussian within three standard deviations


def check_spin_convention(names: Collection[str]) -> None:
    """Raise ValueError if `names` mixes the parameters of tilted and of aligned spins."""
    for name, aligned_names in _CONFLICTS.items():
        if name in names and (mixed_names := [x for x in aligned_names if x in names]):
            raise ValueError(
                f"{name} cannot be mixed with {' and '.join(mixed_names)}. Give either chi_1, "
                "chi_2 and iota, or a_1, a_2, tilt_1, tilt_2, phi_12, phi_jl and theta_jn"
            )


def tabulate_errors(
    verdict: Verdict, posterior: Posterior | None, expansion: SecondOrder | None, has_noise: bool
) -> pd.DataFrame:
    """Join the results' tables, with a row for each quantity and the columns of `your_source.csv`.

    The `posterior` decides which errors are safe, or the corrected forecast if that is None.
    """
    forecasts = verdict.to_dataframe()
    expanded, sampled = (x.to_dataframe() if x else pd.DataFrame() for x in (expansion, posterior))
    table = forecasts[
        ["truth", "fisher_sigma", "corrected_sigma", "corrected_low", "corrected_high"]
    ].assign(
        second_order_sigma=expanded.get("sigma", np.nan),
        second_order_bias=expanded.get("bias", np.nan),
        posterior_mean=sampled.get("mean", np.nan),
        posterior_sigma=sampled.get("sigma", np.nan),
        negligible_snr=expanded.get("negligible_snr", np.nan),
    )
    if SKY_AREA in table.index:  # the file keeps an area larger than the sky
        table.loc[SKY_AREA, "fisher_sigma"] = verdict.fisher.sky_area_90
    table["fisher_over_posterior"] = table.fisher_sigma / table.posterior_sigma
    safe = verdict.compare_widths(dict(table.posterior_sigma)) if posterior else verdict.safe
    table["safe"], table["forecast_safe"] = pd.Series(safe), forecasts.safe
    # The forecast is for zero noise, so in Gaussian noise a safe forecast can fail by chance.
    causes = pd.Series(verdict.suspect).mask(table.forecast_safe & has_noise, "noise")
    table["cause"] = causes.mask(table.safe, "")
    table["diverged"] = pd.Series(expansion.diverged) if expansion else None
    table["converged"] = forecasts.fisher_converged
    return table.assign(verdict=table.cause.mask(table.safe, "safe"))


def get_run_settings(
    selection: ModelSelection, network: Network, verdict: Verdict
) -> dict[str, Any]:
    """Return the model, the source and the prior, which each row of `your_source.csv` repeats."""
    model, fisher = selection.model, verdict.fisher
    names = [*fisher.parameters, *fisher.derived]
    if "tilt_1" in fisher.source:
        names += [*TILTED_SPIN_PARAMETERS, "theta_jn", "chi_p"]
    settings = {"waveform": model.name, "sites": " ".join(network.sites), "snr": fisher.snr}
    settings["fallback_reason"] = selection.fallback_reason
    settings["drops_in_plane_spin"] = bool(fisher.drops_in_plane_spin)
    settings |= {name: fisher.source[name] for name in [*names, "gmst"]}
    if isinstance(model, LalWaveform):
        settings["reference_frequency"] = model.reference_frequency
    return settings | {f"prior_{name}": x for name, x in verdict.corrected.prior.items()}


def list_cautions(
    selection: ModelSelection, network: Network, prior: Prior, verdict: Verdict, table: pd.DataFrame
) -> list[str]:
    """Return the cautions that apply, as plain text whose first sentence is a summary.

    `table` is the result of `tabulate_errors`.
    """
    model, fisher, corrected = selection.model, verdict.fisher, verdict.corrected
    end_frequency = model.compute_end_frequency(fisher.source).item()
    time_width = _MIN_TIME_RANGE_SIGMAS * corrected.sigma.get("geocent_time", 0)
    is_time_cut = time_width > np.ptp(prior.time_range) and table.posterior_sigma.notna().any()
    cautions = {
        f"The model is the fallback, {model.name}. {selection.fallback_reason}.": (
            selection.fallback_reason
        ),
        f"""The spin in the orbit's plane was dropped. {model.name} has only the part along the
        orbit's axis, so no error is called safe.""": fisher.drops_in_plane_spin,
        f"""Some Fisher errors did not converge. Those of {", ".join(table.index[~table.converged])}
        depend on the step of the finite differences, so they are never called safe.""": (
            not table.converged.all()
        ),
        "The corrected forecast did not converge. Its widths are only rough.": (
            corrected.method == "unconverged"
        ),
        """The prior narrows the posterior. So early a warning hardly fixes the time of the merger
        within the prior's range, which then constrains the masses too.""": (
            network.time_before_merger and is_time_cut
        ),
        " ".join(["The noise curve was cut.", *network.rolloff_notes]): network.rolloff_notes,
        """This result is the prior's. So weak a signal fits noise far from the source, and other
        ranges would give the posterior other widths. The corrected forecast describes only the peak
        at the source, or below SNR 5 the prior itself.""": corrected.set_by_prior,
        f"""The source lies outside the range for which {model.name} was calibrated. Every number
        here rests on an extrapolation of the model.""": not fisher.calibrated,
        f"""The gain from the cut-off belongs to the model and not to nature. {model.name} ends
        abruptly at {end_frequency:.0f} Hz, which no real signal does.""": (
            (table.cause == "cut-off").any()
        ),
    }
    return [normalise_whitespace(text) for text, applies in cautions.items() if applies]


def _compute_error_ratios(table: pd.DataFrame) -> pd.Series[float]:
    """Return each Fisher error over the posterior's width, or else over the corrected forecast."""
    return table.fisher_sigma / table.posterior_sigma.fillna(table.corrected_sigma)


def describe_verdicts(table: pd.DataFrame, reasons: Mapping[str, str]) -> pd.DataFrame:
    """Return `your_source_verdict.csv` for rows of `tabulate_errors`, with `reasons` by cause."""
    reference = "posterior" if table.posterior_sigma.notna().any() else "corrected forecast"
    sentences = []
    for cause, ratio in zip(table.cause, _compute_error_ratios(table), strict=True):
        comparison = f"is {'undefined' if np.isnan(ratio) else 'infinite'}"
        if np.isfinite(ratio):
            comparison = f"is {significant(ratio)} times the {reference}'s width"
        outcome = f"{cause.capitalize()}: {reasons[cause]}" if cause else "Safe"
        sentences.append(f"{outcome}. The Fisher error {comparison}.")
    return table[["negligible_snr"]].assign(verdict=sentences).reset_index(names="parameter")


def describe_failed_errors(verdict: Verdict, table: pd.DataFrame) -> str:
    """Return Markdown on the least accurate Fisher error, and on any that is no possible width.

    `table` is the result of `tabulate_errors`.
    """
    fisher, sentences = verdict.fisher, []
    unsafe = [x for x in fisher.parameters if not (table.safe[x] or verdict.vetoed[x])]
    ratios = _compute_error_ratios(table)[unsafe]
    factors = ratios.combine(1 / ratios, max)
    if len(factors := factors[factors < np.inf]):
        name = str(factors.idxmax())
        sentences.append(f"""The Fisher error of {SYMBOLS[name]} is {significant(factors[name], 2)}
            times too {"large" if ratios[name] > 1 else "small"}.""")
    spans = {x: LIMITS[x][1] - LIMITS[x][0] for x in fisher.parameters} | PERIODS
    if too_wide := [SYMBOLS[x] for x in fisher.parameters if spans[x] < fisher.sigma[x] < np.inf]:
        sentences.append(f"""For {", ".join(too_wide)} the Fisher error is larger than the whole
            range of the parameter, so it cannot be the width of a posterior.""")
    if WHOLE_SKY_AREA < (fisher.sky_area_90 or 0) < np.inf:
        sentences.append("Fisher's sky area exceeds the whole sky, so it counts as unconstrained.")
    if fisher.source["eta"] == 0.25 and np.isinf(fisher.sigma["mass_1"]):
        sentences.append(r"""The masses are equal. There each changes infinitely fast with $\eta$,
            so the Fisher errors of both masses and of their ratio are infinite.""")
    if np.isnan(fisher.sigma.get("eta", 0)):
        sentences.append(r"""The masses are equal. There $\eta$ is at its maximum and does not
            change with them, so its Fisher error is undefined: read that of the mass ratio.""")
    return " ".join(sentences)
