"""The verdict: whether each Fisher error is safe, and the likeliest cause if it is not.

`Verdict.compare_widths` is the one rule. A Fisher error is safe if its ratio to the posterior's
width passes `is_safe`, and none of the vetoes applies. The rest of the module chooses the cause.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from gwlib.binaries.prior import Prior
from gwlib.binaries.source import Source
from gwlib.constants import SQUARE_DEGREES
from gwlib.detectors.network import Network
from gwlib.forecast.fisher import Forecast
from gwlib.forecast.result_table import ResultTable, TabularResult
from gwlib.inference.sky import compute_direction
from gwlib.inference.summary import FOLDED_PERIODS
from gwlib.inference.weights import compute_mean_and_sigma
from gwlib.validity.corrected import CorrectedForecast, SourceEstimate, correct_sources
from gwlib.waveforms import Model

POSTERIOR_TOLERANCE = 0.2  # of a Fisher error, relative to the posterior's width
FORECAST_TOLERANCE = 0.15  # relative to the corrected forecast, with a margin for its own error
CAUSES = {
    "weak signal": "noise can mimic so faint a signal far from the source, so the prior decides",
    "uncalibrated": "the model was never fitted or tested for such a source",
    "in-plane spin": "the model ignores the source's spin in the plane of its orbit",
    "not converged": "the Fisher error changes with the steps of the model's finite differences",
    "unmeasured": (
        "the posterior is almost as wide as a uniform one over the angle's folded range, so Fisher "
        "could agree with it only by chance"
    ),
    "prior edge": "the Fisher ellipse runs past an edge of the prior, such as equal masses",
    "cut-off": (
        "the model's abrupt end measures the mass, and derivatives cannot see it. No real signal "
        "ends so: the gain belongs to the model and not to nature"
    ),
    "degeneracy": "other parameters can make up for a change in it, along a curved valley",
    "second sky mode": "another part of the sky fits the data too",
}
# In order of precedence.
_VETOES = ("in-plane spin", "weak signal", "uncalibrated", "unmeasured", "not converged")
_UNMEASURED_SIGMA_RATIO = 0.8  # to the standard deviation of a uniform angle
_MIN_EDGE_DISTANCE = 1.5  # Fisher errors; a prior edge this near changes a width by 10%
_MAX_CUTOFF_COST = 0.9  # κ σ(δ), which is about one if only the cut-off measures the mass
_MAX_MODE_RADIUS = 5.0  # Fisher errors; a position further from the source is in another mode
_OUTER_WEIGHT_FRACTION = 0.02  # of the posterior, outside the sky radius
_OUTER_VARIANCE_FRACTION = 0.25  # of its variance, which widens it by the FORECAST_TOLERANCE
_MIN_SQUARED_ANGLE = 1e-30  # rad^2; keeps the weights of a fixed position positive
_MIN_MASS_ERROR_RATIO = 0.7  # of a source-frame mass's error; the redshift then contributes less
_SKY_QUANTITIES = ("ra", "dec", "sky_area_90")
_DISTANCE_QUANTITIES = ("luminosity_distance", "iota", "theta_jn", "redshift")


def is_safe(ratio: Any, tolerance: float = POSTERIOR_TOLERANCE) -> Any:
    """Return whether a forecast's width agrees with the posterior's.

    Args:
        ratio: The forecast over the posterior's width: a number, an array or a pandas table.
        tolerance: The largest allowed difference of `ratio` from one.

    Returns:
        Booleans in the shape of `ratio`, which are False for NaN.

    Example:
        >>> is_safe(np.array([0.7, 1.1, np.nan])).tolist()
        [False, True, False]
    """
    return abs(ratio - 1) <= tolerance


def _get_widths(corrected: CorrectedForecast) -> dict[str, Any]:
    if "ra" not in corrected.sigma:  # the position is fixed
        return corrected.sigma
    return corrected.sigma | {"sky_area_90": corrected.sky_area_90}


@dataclass(frozen=True, repr=False)
class Verdict(TabularResult):
    """Whether each Fisher error can be trusted.

    Each dictionary has an array in the sources' shape for each parameter, each derived quantity and
    `sky_area_90`.

    Attributes:
        model: The name of the waveform for which the verdict holds.
        corrected: The estimate of the posterior without noise.
        suspect: The key of `CAUSES` that is likeliest to invalidate the Fisher error, whether or
            not it does.
    """

    model: str
    corrected: CorrectedForecast
    suspect: dict[str, Any]

    @property
    def fisher(self) -> Forecast:
        """The Fisher forecast."""
        return self.corrected.fisher

    @cached_property
    def safe(self) -> dict[str, Any]:
        """Whether the Fisher error should be within 20% of the posterior's width.

        This is `compare_widths` for the corrected forecast, with a tolerance of 15%.
        """
        return self.compare_widths(_get_widths(self.corrected), FORECAST_TOLERANCE)

    @property
    def cause(self) -> dict[str, Any]:
        """The `suspect` where an error is not safe, and an empty string where it is."""
        return {name: np.where(self.safe[name], "", why)[()] for name, why in self.suspect.items()}

    @cached_property
    def vetoed(self) -> dict[str, Any]:
        """Whether the suspect rules out a safe error, since any agreement would be chance.

        Those are "in-plane spin", "weak signal", "uncalibrated", "unmeasured" and "not converged".
        """
        return {name: np.isin(why, _VETOES)[()] for name, why in self.suspect.items()}

    def compare_widths(
        self, widths: Mapping[str, Any], tolerance: float = POSTERIOR_TOLERANCE
    ) -> dict[str, Any]:
        """Return whether each Fisher error is safe, given the widths of an actual posterior.

        Args:
            widths: Standard deviations by name. `sky_area_90` is an area in square degrees, and is
                compared by its radius.
            tolerance: The largest allowed difference of Fisher's error over the width from one.

        Returns:
            For each name, whether the two agree and the error is not `vetoed`.

        Example:
            >>> source = gwlib.Source(mass_1=36, mass_2=24, snr=24, iota=1.1, ra=4, dec=0.2)
            >>> verdict = gwlib.fisher_verdict(gwlib.phenom_d(), gwlib.Network(), source)
            >>> print(verdict.compare_widths({"eta": 1.1 * verdict.fisher.sigma["eta"]})["eta"])
            True
        """
        safe = {}
        for name, width in widths.items():
            with np.errstate(all="ignore"):  # a black hole's tide has no width
                if name == "sky_area_90":
                    ratio = np.sqrt(self.fisher.sky_area_90 / width)
                else:
                    sigma = self.fisher.sigma[name]  # 0 if it follows from fixed parameters
                    ratio = np.where(sigma == 0, 1, sigma / width)[()]
            safe[name] = is_safe(ratio, tolerance) & ~self.vetoed[name]
        return safe

    def _get_shape(self) -> tuple[int, ...]:
        return self.fisher._get_shape()

    def _build_table(self) -> ResultTable:
        fisher, corrected = self.fisher._build_table(), self.corrected._build_table()
        columns = {"truth": fisher.columns["truth"]}
        for prefix, table in ("fisher_", fisher), ("corrected_", corrected):
            columns |= {prefix + key: x for key, x in table.columns.items() if key != "truth"}
        columns["safe"] = self.safe
        columns["verdict"] = {
            name: np.where(self.safe[name], "safe", cause) for name, cause in self.suspect.items()
        }
        return ResultTable(
            f"Verdict with {self.model}",
            columns,
            ("truth", "fisher_sigma", "corrected_sigma", "verdict"),
            "verdict",
            corrected.attributes,
            corrected.notes,
        )


def _compute_diagnostics(
    waveform: Model, estimate: SourceEstimate, source: Source
) -> dict[str, Any]:
    """Return the quantities from which one source's causes are chosen.

    - `cutoff_cost`: κ times the posterior's standard deviation of δ = ln(end frequency).
    - `sky_radius`: the angle (rad) from the source that holds 98% of the posterior and 75% of its
      variance.
    - `edge_distance`: each parameter's distance from the nearer edge of its prior, by name.
    """
    (draws, weight, *_), space, cutoff_rate = estimate
    _, cutoff_sigma = compute_mean_and_sigma(np.log(waveform.compute_end_frequency(draws)), weight)
    true_direction = compute_direction(source["ra"], source["dec"], 0)
    cosines = true_direction @ compute_direction(draws["ra"], draws["dec"], 0)
    angle = np.arccos(np.clip(cosines, -1, 1))
    find_quantile = partial(np.quantile, angle, method="inverted_cdf")
    radius_by_weight = find_quantile(1 - _OUTER_WEIGHT_FRACTION, weights=weight)
    variance = weight * np.maximum(angle**2, _MIN_SQUARED_ANGLE)
    radius_by_variance = find_quantile(1 - _OUTER_VARIANCE_FRACTION, weights=variance)
    edges = space.to_point(space.bounds)
    for body in (1, 2) if waveform.precessing else ():
        edges[f"a_{body}"] = np.array([0, space.prior.get_max_spin(body)])
    edges["luminosity_distance"] = np.array(space.prior.distance_range)
    return {
        "cutoff_cost": cutoff_rate * cutoff_sigma,
        "sky_radius": max(radius_by_weight, radius_by_variance),
        "edge_distance": {name: np.abs(ends - source[name]).min() for name, ends in edges.items()},
    }


def _find_suspects(
    waveform: Model, corrected: CorrectedForecast, diagnostics: dict[str, Any]
) -> dict[str, Any]:
    """Return `Verdict.suspect`: each quantity's likeliest cause, if its Fisher error is wrong."""
    fisher = corrected.fisher
    # A fixed parameter has no error.
    sigma: dict[str, Any] = defaultdict(lambda: np.zeros(np.shape(fisher.snr)))
    sigma |= {name: fisher.sigma[name] for name in corrected.sigma}
    # An undefined error, such as that of eta at equal masses, counts as near the edge.
    is_near_edge = {
        name: ~np.greater_equal(distance, _MIN_EDGE_DISTANCE * sigma[name])
        for name, distance in diagnostics["edge_distance"].items()
    }
    has_cutoff = diagnostics["cutoff_cost"] > _MAX_CUTOFF_COST
    has_intrinsic_edge = np.any(
        [is_near_edge[x] for x in is_near_edge if x in waveform.parameters], axis=0
    )
    mass_cause = np.select(
        [has_cutoff, has_intrinsic_edge], ["cut-off", "prior edge"], "degeneracy"
    )
    # A distance error as large as the distance reaches an edge only because of a degeneracy.
    is_distance_measured = (
        sigma["luminosity_distance"] < corrected.low.get("luminosity_distance", 0) / 2
    )
    has_distance_edge = is_near_edge["luminosity_distance"] & is_distance_measured
    area = fisher.sky_area_90 if "ra" in corrected.sigma else np.inf
    fisher_radius = np.maximum(np.hypot(sigma["ra"], sigma["dec"]), np.sqrt(area / SQUARE_DEGREES))
    has_second_mode = diagnostics["sky_radius"] > _MAX_MODE_RADIUS * fisher_radius

    source_vetoes = [fisher.drops_in_plane_spin, corrected.set_by_prior, ~fisher.calibrated]
    suspects = {}
    for name, width in _get_widths(corrected).items():
        cause: Any = "degeneracy"
        if name in _DISTANCE_QUANTITIES:
            cause = np.where(has_distance_edge, "prior edge", cause)
        elif name.endswith("_source"):
            mass_error = sigma[name.removesuffix("_source")] / (1 + corrected.low["redshift"])
            cause = np.where(mass_error > _MIN_MASS_ERROR_RATIO * sigma[name], mass_cause, cause)
        elif name not in (*_SKY_QUANTITIES, "psi"):
            cause = mass_cause  # the time and the phase are correlated with the masses
        if name in (*waveform.extrinsic_parameters, *_SKY_QUANTITIES, *_DISTANCE_QUANTITIES):
            is_wider = name == "sky_area_90" or width > sigma[name]
            cause = np.where(has_second_mode & is_wider, "second sky mode", cause)
        is_angle = waveform.precessing or name in waveform.extrinsic_parameters
        period = FOLDED_PERIODS.get(name, np.inf) if is_angle else np.inf
        is_uniform = width > _UNMEASURED_SIGMA_RATIO * period / 12**0.5
        vetoes = [*source_vetoes, is_uniform, ~fisher.converged[name]]
        suspects[name] = np.select(vetoes, _VETOES, cause).astype(object)[()]
    return suspects


def fisher_verdict(
    waveform: Model, network: Network, source: Source, prior: Prior | None = None, **options: Any
) -> Verdict:
    """Decide whether each Fisher error is safe, by comparing it with the corrected forecast.

    An error is safe if it is within 15% of the corrected one, and so should be within 20% of the
    posterior's width. It is never safe below SNR 8, outside the waveform's calibration, for an
    angle that is not measured, if the waveform drops the source's in-plane spin, or if its finite
    differences have not converged.

    Args:
        waveform: The model of the signal and of the templates.
        network: The detectors.
        source: One source or an array of up to 1,000,000, each with an SNR of at most 3000.
        prior: One prior for all the sources. By default each has its own, as in
            `corrected_forecast`.
        options: Fields of `Prior` that override that default, and exclude a `prior`. They are
            `distance_prior`, `spin_prior`, `max_spin`, `max_lambda`, `ranges`, `mass_range`,
            `chirp_mass_range`, `max_total_mass`, `distance_range` and `time_range`.
            `fixed`, `priors` and `ranges` say what is known already; the Fisher forecast uses the
            first two. `corrected_forecast` gives the unit and the default of each.

    Returns:
        The verdict, which holds both forecasts. Its `cause` is "in-plane spin", "weak signal",
        "uncalibrated", "unmeasured", "not converged", "prior edge", "cut-off", "degeneracy" or
        "second sky mode".

    Example:
        >>> source = gwlib.Source(mass_1=36, mass_2=24, snr=24, iota=1.1, ra=4, dec=0.2)
        >>> verdict = gwlib.fisher_verdict(gwlib.phenom_d(), gwlib.Network(), source)
        >>> print(verdict.safe["chi_1"], verdict.cause["chi_1"])
        False prior edge
    """
    diagnose = partial(_compute_diagnostics, waveform)
    corrected, diagnostics = correct_sources(waveform, network, source, prior, options, diagnose)
    return Verdict(waveform.name, corrected, _find_suspects(waveform, corrected, diagnostics))
