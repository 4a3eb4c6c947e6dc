"""Fisher errors, corrected errors and verdicts of many sources, as one table."""

from collections.abc import Callable
from functools import partial
from itertools import batched, compress
from typing import Any

import numpy as np
import pandas as pd

from gwlib.binaries.constraints import Constraints, Widths, resolve_keys
from gwlib.binaries.source import Source
from gwlib.checks import check_integer, check_source_count, describe_error
from gwlib.detectors.network import Network
from gwlib.forecast.fisher import Forecast, fisher_forecast
from gwlib.forecast.linearity import linearity
from gwlib.forecast.problem import list_parameters
from gwlib.forecast.second_order import second_order
from gwlib.inference.fitting_prior import build_prior
from gwlib.studies.model_selection import ModelSelection, ModelSelector
from gwlib.studies.runner import TaskFailure, run_study
from gwlib.studies.seeds import random_stream
from gwlib.validity.corrected import MAX_SOURCE_COUNT, split_options
from gwlib.validity.verdict import Verdict, fisher_verdict
from gwlib.waveforms import LalWaveform, Model, Waveform

type _Columns = dict[str, Any]  # by heading, an array of shape (source,)
type _SiteNames = tuple[str, ...]
type _WaveformArgument = Model | str | ModelSelector | Callable[[Source], Model] | None

# Large enough to hide the cost of sending and storing a task, and small enough to balance the load.
_MAX_BATCH_SIZE, _MIN_BATCH_COUNT = 50, 8
_MAX_SURFACE_POINTS = 100_000  # the linear fraction is then known to 0.2%
# The mean CPU time (s) of one source's row, on the machine in book/performance.md. With LALSuite's
# models it is over twice the median, since a few sources need many more templates.
_SYMPY_SECONDS, _ALIGNED_LAL_SECONDS, _PRECESSING_LAL_SECONDS = 0.2, 1.0, 6.0


def _join_flagged_names(flags: dict[str, Any]) -> list[str]:
    """Return for each source the names whose `flags`, shape (source,), are true, as one string."""
    table = pd.DataFrame(flags)
    return [" ".join(table.columns[row]) for row in table.to_numpy()]


def _draw_observing_sites(network: Network, source_count: int, seed: int) -> list[_SiteNames]:
    """Return the interferometers that observe each source, drawn independently.

    Each has a random stream under its own name, so it observes the same rows in any network.
    """
    is_observing = [
        random_stream(seed, f"duty cycle of {site}").random(source_count) < duty_cycle
        for site, duty_cycle in zip(network.sites, network.duty_cycles, strict=True)
    ]
    return [tuple(compress(network.sites, row)) for row in np.transpose(is_observing).tolist()]


def _tabulate_fisher(
    model: Model, network: Network, observing: Network, sources: Source, fisher: Forecast
) -> _Columns:
    """Return the columns of the parameters, the SNRs and the Fisher errors.

    `fisher` is for the `observing` part of the `network`. The other sites have SNR 0.
    """
    names = *fisher.parameters, *fisher.derived
    parameters = {**sources, **{name: sources[name] for name in names}}
    if isinstance(model, LalWaveform):
        parameters["reference_frequency"] = model.reference_frequency
    if "tilt_1" in sources:  # even if the model drops it
        parameters["chi_p"] = sources["chi_p"]
    if model.precessing:
        parameters.pop("iota")  # a Source's is only a copy of its theta_jn
    if network.time_before_merger:
        parameters["time_before_merger"] = network.time_before_merger
    site_snrs = dict(zip(observing.sites, fisher.detector_snr.T, strict=True))
    return {
        **parameters,
        "snr": fisher.snr,
        **{f"snr_{site}": site_snrs.get(site, 0.0) for site in network.sites},
        "calibrated": fisher.calibrated,
        "drops_in_plane_spin": fisher.drops_in_plane_spin,
        "earth_turns": observing.turns(sources),
        "sky_area_90_deg2": fisher.sky_area_90 if "ra" in names else 0.0,
        **{f"sigma_{name}": fisher.sigma[name] for name in names},
        "unconverged_errors": _join_flagged_names(
            {name: ~flags for name, flags in fisher.converged.items()}
        ),
    }


def _tabulate_verdict(verdict: Verdict) -> _Columns:
    """Return the columns of the corrected forecast, the verdict and the prior."""
    corrected, causes = verdict.corrected, verdict.cause
    return {
        "corrected_sky_area_90_deg2": corrected.sky_area_90,
        **{f"corrected_sigma_{name}": sigma for name, sigma in corrected.sigma.items()},
        **{f"verdict_{name}": [cause or "safe" for cause in causes[name]] for name in causes},
        "corrected_method": corrected.method,
        **{f"prior_{name}": value for name, value in corrected.prior.items()},
    }


def _tabulate_expansion(
    waveform: Waveform,
    network: Network,
    sources: Source,
    surface_points: int,
    fisher: Forecast,
    priors: Widths,
) -> _Columns:
    """Return the columns of the second-order expansion and of Vallisneri's criterion."""
    expansion = second_order(waveform, network, sources, fisher.parameters, priors)
    # Every source has the seed 0, so that its result doesn't depend on its batch.
    checks = [
        linearity(waveform, network, source, 0, surface_points, fisher.parameters, priors)
        for source in sources.each()
    ]
    return {
        **{f"second_order_sigma_{name}": sigma for name, sigma in expansion.sigma.items()},
        **{f"second_order_bias_{name}": bias for name, bias in expansion.bias.items()},
        "diverged": _join_flagged_names(dict(expansion.diverged)),
        "linear_fraction": [check.fraction for check in checks],
        "linear": [check.passes for check in checks],
    }


def _tabulate_batch(
    batch: tuple[ModelSelection, _SiteNames, Source],
    network: Network,
    prior_options: dict[str, Any],
    with_verdict: bool = True,
    surface_points: int | None = None,
) -> pd.DataFrame:
    """Return a row for each source of a batch. An error in any source fails the whole batch.

    The whole `network` turns a source's `snr` into a distance, whichever sites are observing.
    """
    (selection, sites, sources), priors = batch, prior_options.get("priors")
    observing = network.select_sites(sites) if 0 < len(sites) < len(network.sites) else network
    if with_verdict and sites:
        selection, sources, verdict = selection.compute_verdict(
            network,
            sources,
            lambda model, placed: fisher_verdict(model, observing, placed, **prior_options),
        )
        fisher, verdict_columns = verdict.fisher, _tabulate_verdict(verdict)
    else:
        sources = network.place(selection.model, sources)
        fixed, verdict_columns = prior_options.get("fixed"), {}
        fisher = fisher_forecast(selection.model, observing, sources, priors=priors, fixed=fixed)
    model = selection.model
    columns: _Columns = {"waveform": model.name, "fallback_reason": selection.fallback_reason}
    columns |= _tabulate_fisher(model, network, observing, sources, fisher) | verdict_columns
    if not sites:  # `fisher` is then the whole network's, and gives only the headings
        columns |= {name: 0.0 for name in columns if name.startswith("snr")}
        columns |= {name: np.inf for name in columns if name.startswith(("sigma_", "sky_area_"))}
        columns |= {"earth_turns": False, "unconverged_errors": ""}
    elif surface_points and isinstance(model, Waveform):
        columns |= _tabulate_expansion(model, observing, sources, surface_points, fisher, priors)
    return pd.DataFrame(columns)


def _select_models(
    waveform: _WaveformArgument, sources: Source, problems: dict[int, str]
) -> dict[ModelSelection, list[int]]:
    """Return each selection's row indices. A row whose selection fails goes into `problems`."""
    if isinstance(waveform, Waveform | LalWaveform):
        return {ModelSelection(waveform): list(range(*sources.shape))}
    if waveform is None or isinstance(waveform, str):
        waveform = ModelSelector(waveform)
    rows_by_selection: dict[ModelSelection, list[int]] = {}
    for row in range(*sources.shape):
        try:
            if isinstance(waveform, ModelSelector):
                selection = waveform.select_model(sources.take(row))
            else:
                selection = ModelSelection(waveform(sources.take(row)))
            rows_by_selection.setdefault(selection, []).append(row)
        except Exception as error:
            problems[row] = describe_error(error)
    return rows_by_selection


def _merge_columns(tables: list[pd.DataFrame]) -> list[str]:
    """Return the widest table's headings, with each other heading after its own predecessor."""
    merged: list[str] = []
    for headings in sorted(dict.fromkeys(tuple(table) for table in tables), key=len, reverse=True):
        for index, heading in enumerate(headings):
            if heading not in merged:
                merged.insert(merged.index(headings[index - 1]) + 1 if index else 0, heading)
    return merged


def estimate_study_seconds(waveform: _WaveformArgument, sources: Source) -> float:
    """Return the typical CPU time (s) of `forecast_study`, if no result is stored."""
    seconds = _SYMPY_SECONDS * sources.shape[0]
    for selection, rows in _select_models(waveform, sources, {}).items():
        if isinstance(model := selection.model, LalWaveform):
            row_seconds = _PRECESSING_LAL_SECONDS if model.precessing else _ALIGNED_LAL_SECONDS
            seconds += (row_seconds - _SYMPY_SECONDS) * len(rows)
    return seconds


def forecast_study(
    waveform: Model | str | ModelSelector | Callable[[Source], Model] | None,
    network: Network,
    sources: Source,
    *,
    seed: int = 0,
    surface_points: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Compute the Fisher errors, corrected errors and verdicts of many sources, on all cores.

    Args:
        waveform: The model or its name; None for each source's default, as `ModelSelector`
            describes; a `ModelSelector`, which also sets the `reference_frequency`; or a function
            that returns the model for a single source.
        network: The detectors.
        sources: Shape (source,), with at most a million.
        seed: The seed from which the observing sites are drawn, if the network has a `duty_cycle`.
        surface_points: If given, the second-order terms are added, and Vallisneri's criterion on
            this many points, at most 100,000. Rows with a model from LALSuite have neither.
        workers: The number of local processes; by default one for each core.
        scheduler: The address of a Dask scheduler to use instead.
        options: Those of `corrected_forecast`, such as `max_spin`, `fixed`, `priors` and `ranges`.
            A source outside a range keeps only its Fisher errors.

    Returns:
        A row for each source, with the columns of `your_catalogue.csv`, which include `sigma_NAME`,
        `corrected_sigma_NAME` and `verdict_NAME`. A source that fails has the reason in `problem`,
        which is otherwise empty, and keeps the columns that can be computed: one whose SNR is too
        high for a verdict keeps its Fisher errors. `waveform` names the row's model, and
        `fallback_reason` says why that is not the default. `drops_in_plane_spin` is
        `Forecast.drops_in_plane_spin`, and `unconverged_errors` names the Fisher errors that are
        not `Forecast.converged`. With a `duty_cycle`, `observing_sites` names the interferometers
        that the row's results are for. A row with none has SNR 0, infinite errors and no verdict.

    Example:
        >>> sources = gwlib.Source(mass_1=40, mass_2=30, snr=[20, 4000], iota=1.1, ra=4, dec=0.2)
        >>> network = gwlib.Network(noise_curve="o4", f_low=20)
        >>> table = gwlib.forecast_study(gwlib.phenom_d(), network, sources, workers=1)
        >>> table.snr.round().tolist(), (table.problem == "").tolist()
        ([20.0, 4000.0], [True, False])
    """
    # An invalid option raises here, and not once for each source.
    fields, known = split_options(sources, options)
    prior = build_prior({"max_total_mass": np.inf}, fields)
    if surface_points is not None:
        check_integer("surface_points", surface_points, 1, _MAX_SURFACE_POINTS)
    if len(sources.shape) != 1:
        raise ValueError(f"sources must have one axis, not the shape {sources.shape}")
    (source_count,) = sources.shape
    check_source_count(source_count, MAX_SOURCE_COUNT)

    problems: dict[int, str] = {}
    rows_by_selection = _select_models(waveform, sources, problems)
    batch_size = int(np.clip(source_count // _MIN_BATCH_COUNT, 1, _MAX_BATCH_SIZE))
    observing_sites = _draw_observing_sites(network, source_count, seed)
    batches = []
    for selection, rows in rows_by_selection.items():
        prior.check_ranges(selection.model.parameters)
        Constraints.from_arguments(
            sources.take(rows[0]),
            list_parameters(selection.model),
            known["fixed"],
            known["priors"],
            None,
        )
        resolve_keys("ranges", known["ranges"], list_parameters(selection.model))
        # With a model from LALSuite one source is a long task, and may need its own fallback.
        size = 1 if isinstance(selection.model, LalWaveform) else batch_size
        rows_by_sites: dict[_SiteNames, list[int]] = {}
        for row in rows:
            rows_by_sites.setdefault(observing_sites[row], []).append(row)
        for site_rows in rows_by_sites.values():
            batches += [
                (selection, list(batch)) for batch in batched(site_rows, size, strict=False)
            ]

    # The rows of a failed batch are retried singly in the next stage, which computes less, and with
    # their fallback if they have one.
    compute = partial(_tabulate_batch, network=network, prior_options=options)
    compute_all = partial(compute, surface_points=surface_points)
    max_batch_size = max((len(rows) for _, rows in batches), default=1)
    stages = {f"verdicts, in batches of up to {max_batch_size}": compute_all}
    has_retry_stage = max_batch_size > 1 or any(x.has_fallback for x in rows_by_selection)
    if has_retry_stage:
        stages["verdicts of failed batches"] = compute_all
    if surface_points:
        stages["verdicts without second order"] = compute
    stages["Fisher errors alone"] = partial(compute, with_verdict=False)
    tables = []
    for stage_index, (name, function) in enumerate(stages.items()):
        tasks = [
            (selection, observing_sites[rows[0]], sources.take(rows)) for selection, rows in batches
        ]
        outcomes = run_study(
            function, tasks, name=name, workers=workers, scheduler=scheduler, return_failures=True
        )
        retries = []
        for (selection, rows), outcome in zip(batches, outcomes, strict=True):
            if isinstance(outcome, TaskFailure):
                retries += [(selection.select_fallback(outcome.reason), [row]) for row in rows]
                if stage_index > 0 or not has_retry_stage:  # only then is the row that failed known
                    problems.setdefault(rows[0], outcome.reason)
            else:
                tables.append(outcome.set_axis(rows))
        batches = retries

    failures = [(selection.model.name, selection.fallback_reason) for selection, _ in batches]
    failed_rows = [rows[0] for _, rows in batches]
    tables.append(pd.DataFrame(failures, failed_rows, ["waveform", "fallback_reason"], dtype=str))
    table = pd.concat(tables).reindex(range(source_count), columns=_merge_columns(tables))
    if min(network.duty_cycles) < 1:
        table.insert(0, "observing_sites", [" ".join(sites) for sites in observing_sites])
    reasons = pd.Series([problems.get(row, "") for row in range(source_count)], name="problem")
    return pd.concat([table, reasons], axis=1)
