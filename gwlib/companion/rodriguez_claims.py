"""The claims of Rodriguez et al., each scored against the results of a chapter.

A table of `results` has a row for each converged source. Its columns are `total_mass` in solar
masses, `snr`, and Λ = σ_Fisher / σ_posterior under each parameter's name.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gwlib.binaries.parameters import PARAMETERS
from gwlib.companion.chapter import Chapter
from gwlib.companion.labels import SYMBOLS
from gwlib.companion.published import compare, read_published_table
from gwlib.companion.rodriguez import (
    GEOMETRY_PARAMETERS,
    MASS_PARAMETERS,
    SAMPLING_TOLERANCE_FACTOR,
    compute_bootstrap_error,
    compute_proportion_tolerance,
)
from gwlib.constants import Floats

_PAPER_SOURCE_COUNT = 200
_POINT_DESCRIPTIONS = {"injected": "at the truth", "max_likelihood": "at the best fit"}
_MIN_NOTED_SHARE = 0.1  # of a mean from one source; 20 times that source's equal share
_UNITS = {"chirp_mass": "M☉", "eta": "", "phi_0": "rad"}


def compute_trend_z_score(name: str, results: pd.DataFrame) -> float:
    """Return Spearman's correlation of Λ of `name` with total mass, over its standard error."""
    correlation = results[name].rank().corr(results.total_mass.rank())
    return float(correlation * np.sqrt(max(len(results) - 1, 0)))


def score_fig1(chapter: Chapter, results: pd.DataFrame, heavy_threshold: float) -> None:
    """Score the claims on the masses. A heavy source is above `heavy_threshold` solar masses."""
    loud_rows = results[results.snr >= 10]
    heavy_rows = results[results.total_mass > heavy_threshold]
    chapter.claim_range(
        "rodriguez_fig1",
        "Below SNR 8, Λ of the chirp mass can fall by orders of magnitude (smallest Λ)",
        key="weak_signals",
        published="orders below 1",
        computed=results.chirp_mass[results.snr < 8].min(),
        at_most=0.01,
    )
    for name, factor, mass in zip(MASS_PARAMETERS, (4, 10), (16, 18), strict=True):
        chapter.claim_range(
            "rodriguez_fig1",
            f"Λ of {SYMBOLS[name]} rises with total mass (rank correlation, in standard errors)",
            key=f"{name}_rises",
            published="rises",
            computed=compute_trend_z_score(name, loud_rows),
            at_least=3,
        )
        chapter.claim_range(
            "rodriguez_fig1",
            f"Above 18 solar masses, Λ of {SYMBOLS[name]} can reach {factor} (largest Λ)",
            key=f"{name}_reaches",
            published=factor,
            computed=heavy_rows[name].max(),
            at_least=factor,
        )
        for key, rows, condition in [
            ("all_heavy", heavy_rows, "18 solar masses"),
            ("all_loud", loud_rows[loud_rows.total_mass > mass], f"{mass} solar masses and SNR 10"),
        ]:
            exception_snrs = ", ".join(f"{snr:.1f}" for snr in sorted(rows.snr[rows[name] <= 1]))
            chapter.claim_range(
                "rodriguez_fig1",
                f"Λ of {SYMBOLS[name]} exceeds 1 for every source above {condition} (smallest Λ)",
                key=f"{name}_{key}_above_one",
                published="above 1",
                computed=rows[name].min(),
                at_least=1,
                note=f"Λ exceeds 1 for {(rows[name] > 1).sum()} of our {len(rows)} such sources. "
                + (
                    f"The network SNR of each exception is: {exception_snrs}."
                    if exception_snrs
                    else ""
                ),
            )
    chapter.claim(
        "rodriguez_fig1",
        "Number of the 200 sources that are above 18 solar masses",
        key="heavy_count",
        published=30,
        computed=len(heavy_rows),
        tolerance=_PAPER_SOURCE_COUNT
        * compute_proportion_tolerance(30 / _PAPER_SOURCE_COUNT, _PAPER_SOURCE_COUNT),
    )


def score_fig2(chapter: Chapter, results: pd.DataFrame) -> None:
    """Score the claims on the distance, the orientation and the sky position."""
    sky_fractions = results[["ra", "dec"]]
    chapter.claim_range(
        "rodriguez_fig2",
        "Λ has no trend with total mass (largest of five rank correlations, in standard errors)",
        key="no_trend",
        published="none",
        computed=max(abs(compute_trend_z_score(name, results)) for name in GEOMETRY_PARAMETERS),
        at_most=3,
    )
    chapter.claim_range(
        "rodriguez_fig2",
        "Fisher can overestimate D, ι and ψ by orders of magnitude (least of their largest Λ)",
        key="distance_and_orientation",
        published="orders above 1",
        computed=results[GEOMETRY_PARAMETERS[:3]].max().min(),
        at_least=100,
    )
    chapter.claim_range(
        "rodriguez_fig2",
        "Largest disagreement between a sky angle's Fisher error and its posterior's width",
        key="sky_extremes",
        published=3,
        computed=np.log10(sky_fractions).abs().max().max(),
        at_least=2,
        at_most=4,
        unit="orders of magnitude",
    )
    chapter.claim_range(
        "rodriguez_fig2",
        "Fisher underestimates the sky errors of weak signals (median Λ below SNR 10)",
        key="sky_weak",
        published="well below 1",
        computed=sky_fractions[results.snr < 10].melt().value.median(),
        at_most=0.8,
    )
    chapter.claim_range(
        "rodriguez_fig2",
        "Fisher slightly overestimates the sky errors of loud signals (median Λ above SNR 25)",
        key="sky_loud",
        published="just above 1",
        computed=sky_fractions[results.snr > 25].melt().value.median(),
        at_least=1,
        at_most=1.5,
    )


def _describe_outliers(fractions: pd.Series[float]) -> str:
    """Return a note if one value dominates the mean of the finite `fractions`, or any is not."""
    finite_fractions, sentences = fractions[np.isfinite(fractions)], []
    largest_share = (finite_fractions / finite_fractions.sum()).max()
    if largest_share > _MIN_NOTED_SHARE:
        sentences.append(f"A single source supplies {largest_share:.0%} of our mean.")
    if infinite_count := np.isinf(fractions).sum():
        sentences.append(f"The mean leaves out an infinite Λ in {infinite_count} of the sources.")
    return " ".join(sentences)


def score_table2(
    chapter: Chapter, table2: pd.DataFrame, fractions_at: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """Score each cell of Table 2, and return the cells of `compare` with their `tolerance`.

    The tolerance is three standard errors of the difference of two studies. It is limited to half
    of the published value, because an outlier inflates a mean and its standard error alike.

    Args:
        chapter: The chapter that gets the claims.
        table2: The means and medians of Λ, indexed by parameter.
        fractions_at: Λ of each source, at the points "injected" and "max_likelihood".
    """
    cells, tolerances = compare("rodriguez_table2", table2.reset_index(names="parameter")), []
    for cell in cells.to_dict("records"):
        name, (statistic, point) = cell["parameter"], cell["column"].split("_", 1)
        fractions, note = fractions_at[point][name], ""
        if statistic == "mean":
            fractions, note = fractions[np.isfinite(fractions)], _describe_outliers(fractions)
        error = compute_bootstrap_error(fractions, getattr(np, statistic))
        tolerances.append(min(SAMPLING_TOLERANCE_FACTOR * error, cell["published"] / 2))
        if name in PARAMETERS:
            chapter.claim(
                "rodriguez_table2",
                f"""{statistic.title()} Λ of {SYMBOLS[name]} over the sources, with the Fisher
                matrix {_POINT_DESCRIPTIONS[point]}""",
                key=f"{name}_{cell['column']}",
                published=cell["published"],
                computed=cell["computed"],
                tolerance=tolerances[-1],
                last_digit=cell["last_digit"],
                note=note,
            )
    return cells.assign(tolerance=tolerances)


def score_edges(
    chapter: Chapter, physical_share: float, clear_share: float, clear_median: float
) -> None:
    """Score the claims on the prior's edges.

    Args:
        chapter: The chapter that gets the claims.
        physical_share: The share of the sources whose Fisher 1σ range stays below η = 1/4.
        clear_share: The share of the heavy sources whose posterior is clear of the edges.
        clear_median: The median Λ of the chirp mass for those clear ones.
    """
    link = "suspects.ipynb#2-the-priors-edges"
    chapter.claim(
        "rodriguez_edges",
        "Share of the sources whose Fisher 1σ range stays below η = 0.25",
        key="eta_in_range",
        evidence=link,
        published=0.65,
        computed=physical_share,
        tolerance=compute_proportion_tolerance(0.65, _PAPER_SOURCE_COUNT),
    )
    chapter.claim(
        "rodriguez_edges",
        "Share of the posteriors above 18 solar masses that are clear of the prior's edges",
        key="clear_of_edges",
        evidence=link,
        published=0.33,
        computed=clear_share,
        tolerance=compute_proportion_tolerance(0.33, 27),
        note="""The paper does not define clear, and gives this as a lower limit. Its 27 sources
            make this a weak test.""",
    )
    chapter.claim_range(
        "rodriguez_edges",
        "Heavy sources clear of the prior's edges beat the bound (median Λ of the chirp mass)",
        key="clear_ones_beat_bound",
        evidence=link,
        published="above 1",
        computed=clear_median,
        at_least=1,
    )


def score_condition_numbers(chapter: Chapter, numbers: Floats, worst_angle: float) -> None:
    """Score the condition `numbers`. The largest is `worst_angle` degrees from face-on."""
    link = "suspects.ipynb#4-rounding-errors"
    chapter.claim(
        "rodriguez_inversion",
        "Share of the Fisher matrices with a condition number below 10¹⁵",
        key="condition_numbers",
        evidence=link,
        published=0.97,
        computed=(numbers < 1e15).mean(),
        tolerance=compute_proportion_tolerance(0.97, _PAPER_SOURCE_COUNT),
        note="We use solar masses, Mpc, seconds and radians; the paper states no units.",
    )
    chapter.claim_order(
        "rodriguez_inversion",
        "Largest condition number of the 200 sources' nine-parameter Fisher matrices",
        key="largest_condition_number",
        evidence=link,
        published=7.7e15,
        computed=numbers.max(),
        note=f"""It depends on the draw of the sources, and on units that the paper does not state.
            Ours belongs to a source {worst_angle:.1f}° from face-on.""",
    )


def score_fig4(
    chapter: Chapter, light_fractions: pd.Series[float], heavy_fractions: pd.Series[float]
) -> None:
    """Score Λ of the chirp mass in each noise realisation of the light and the heavy source."""
    chapter.claim_range(
        "rodriguez_fig4",
        "Largest Λ of the chirp mass for a binary of 3.2 solar masses, in 5 noise realisations",
        key="light_obeys",
        published="below 1",
        computed=light_fractions.max(),
        at_most=1,
        note="""Where the Fisher error is right, Λ scatters on both sides of 1. A width from 1000
            samples is itself uncertain by 2%.""",
    )
    chapter.claim_range(
        "rodriguez_fig4",
        "Smallest Λ of the chirp mass for a binary of 19.7 solar masses, in 5 noise realisations",
        key="heavy_beats",
        published="above 1",
        computed=heavy_fractions.min(),
        at_least=1,
    )
    chapter.claim_range(
        "rodriguez_fig4",
        "The scatter of the heavy source's Λ with the noise, over the distance of its mean from 1",
        key="small_scatter",
        published="below 1",
        computed=heavy_fractions.std() / abs(heavy_fractions.mean() - 1),
        at_most=1,
    )


def _read_published_width_ratios() -> dict[str, float]:
    """Return the paper's mean width over its Fisher error, for the high-mass source in 3-D."""
    rows = read_published_table("rodriguez_table3").query("system == 'high' and dimensions == 3")
    return dict(zip(rows.parameter, rows.mean_of_stds / rows.fisher_sigma, strict=True))


def score_table3(chapter: Chapter, cells: pd.DataFrame) -> None:
    """Score the `cells` of Table 3, from `compare`, which have a `tolerance` column."""
    ratios = _read_published_width_ratios()
    phase_note = f"""The phase is so closely tied to η that our widths of both shrink alike. The
        paper's shrink to {ratios["phi_0"]:.2f} and {ratios["eta"]:.2f} of the Fisher error, and we
        do not know why they differ."""
    for column, text, note in [
        ("std_of_means", "Scatters of the posterior's mean", ""),
        ("fisher_sigma", "Fisher errors", "The paper gives no SNR. One value, 50, yields all ten."),
    ]:
        chapter.claim_cells(
            "rodriguez_table3",
            f"{text} in the four problems",
            cells[cells.column == column],
            key=f"{column}_entries",
            note=note,
        )
    for cell in cells[cells.column == "mean_of_stds"].to_dict("records"):
        system, dimensions, name = cell["system"], cell["dimensions"], cell["parameter"]
        chapter.claim(
            "rodriguez_table3",
            f"""Mean posterior width of {SYMBOLS[name]} for the {system}-mass source at SNR 50, with
            {dimensions} free parameters""",
            key=f"mean_width_{system}_{dimensions}_{name}",
            published=cell["published"],
            computed=cell["computed"],
            tolerance=cell["tolerance"],
            last_digit=cell["last_digit"],
            unit=_UNITS[name],
            note=phase_note if (system, name) == ("high", "phi_0") else "",
        )


def score_width_ratios(chapter: Chapter, ratios: pd.Series[float]) -> None:
    """Score the high-mass source's mean widths over its Fisher errors in 3-D, by parameter."""
    for name in MASS_PARAMETERS:
        chapter.claim_range(
            "rodriguez_table3",
            f"""For the high-mass source with the phase free, the posterior of {SYMBOLS[name]} is
            about a quarter narrower than the Fisher error (their ratio, in the larger run)""",
            key=f"{name}_narrower",
            evidence="#item-reduced-errors",
            published=_read_published_width_ratios()[name],
            computed=ratios[name],
            at_least=2 / 3,
            at_most=5 / 6,
        )
