"""Plain text on a catalogue's run: how long it will take, and the cautions on its results."""

import joblib
import pandas as pd

from gwlib.binaries.source import Source
from gwlib.companion.text import normalise_whitespace
from gwlib.studies.forecasts import estimate_study_seconds
from gwlib.studies.model_selection import ModelSelector
from gwlib.waveforms import named_waveform

_SECONDS_BY_UNIT = {"days": 86400, "hours": 3600, "minutes": 60}


def _format_duration(seconds: float) -> str:
    """Return "about N UNITS", in the largest unit of which there are at least two."""
    for unit, unit_seconds in _SECONDS_BY_UNIT.items():
        if seconds >= 2 * unit_seconds:
            return f"about {seconds / unit_seconds:.0f} {unit}"
    return "about a minute" if seconds >= _SECONDS_BY_UNIT["minutes"] / 2 else "under a minute"


def describe_run_time(
    selector: ModelSelector, sources: Source, workers: int | None, scheduler: str | None
) -> str:
    """Return plain text on how long `forecast_study` will take with these arguments.

    If `phenom_d` would be quicker, the text says so. A cluster's time is given for one core.
    """
    (source_count,), core_count = sources.shape, joblib.cpu_count()
    core_count = 1 if scheduler else min(workers or core_count, core_count, source_count)
    seconds = estimate_study_seconds(selector, sources)
    quick_seconds = estimate_study_seconds(named_waveform("phenom_d"), sources)
    cores = f"{core_count} cores" if core_count > 1 else "one core"
    text = f"The forecasts will take {_format_duration(seconds / core_count)} on {cores}"
    text += ", and less on the cluster." if scheduler else ", or less if some are stored."
    if seconds > quick_seconds:
        text += (
            f" The quick choice for black holes is phenom_d (-p waveform phenom_d), which takes "
            f"{_format_duration(quick_seconds / core_count)} but has no higher modes or precession."
        )
    return text


def list_catalogue_cautions(results: pd.DataFrame) -> list[str]:
    """Return the cautions on `results`, as plain text whose first sentence is a summary."""
    cautions = []

    def add_caution(is_affected: pd.Series[bool], summary: str, details: str) -> None:
        if is_affected.any():
            first_row = results[is_affected].iloc[0].to_dict()
            summary = f"{summary} {is_affected.sum():,} of the sources."
            cautions.append(f"{summary} {normalise_whitespace(details).format_map(first_row)}")

    add_caution(
        results.problem != "",
        "There is no verdict for",
        """They keep their Fisher errors. The column problem says why, as for line {line}:
        {problem}.""",
    )
    if "observing_sites" in results:
        add_caution(
            results.observing_sites == "",
            "No site was observing for",
            "The duty cycle decides which sites were, and the column observing_sites names them.",
        )
    add_caution(
        results.fallback_reason != "",
        "phenom_d replaces the default model for",
        "The column fallback_reason says why, as for line {line}: {fallback_reason}.",
    )
    add_caution(
        results.drops_in_plane_spin.astype(bool),
        "The model drops the in-plane spin of",
        "None of their errors is called safe, and the column drops_in_plane_spin marks them.",
    )
    add_caution(
        results.unconverged_errors != "",
        "Some Fisher errors did not converge for",
        "The column unconverged_errors names those errors, which are never called safe.",
    )
    add_caution(
        ~results.calibrated.astype(bool),
        "The range for which the model was calibrated leaves out",
        "Their numbers rest on an extrapolation, and the column calibrated marks them.",
    )
    return cautions
