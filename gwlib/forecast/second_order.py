"""The maximum-likelihood estimator's variance and bias, one order beyond the Fisher matrix.

The signal is expanded to fourth order in variables x whose Fisher matrix is the identity.
`moments.py` turns the inner products of those derivatives into the terms of Vitale & Zanolin.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import comb
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gwlib.binaries.coordinates import find_component_pairs
from gwlib.binaries.parameters import EXTRINSIC, LIMITS
from gwlib.binaries.source import Point, Source
from gwlib.binaries.symbols import TOTAL_MASS
from gwlib.checks import check_integer, check_range
from gwlib.constants import Complexes, Floats
from gwlib.detectors.network import Network
from gwlib.forecast.derivatives import StrainExpansion
from gwlib.forecast.extrinsic_coordinates import get_second_order_program
from gwlib.forecast.fisher import fisher_forecast
from gwlib.forecast.gram_schmidt import factorize_functions
from gwlib.forecast.inverse import NULL_TOLERANCE, RANK_TOLERANCE
from gwlib.forecast.jacobian import avoid_singularities
from gwlib.forecast.moments import compute_estimator_moments
from gwlib.forecast.problem import FisherProblem
from gwlib.forecast.result_table import ResultTable, TabularResult
from gwlib.symbolic.taylor import get_taylor_algebra
from gwlib.waveforms import Waveform
from gwlib.waveforms.lal_adapter import require_symbolic

MAX_SOURCE_COUNT = 1_000_000
DIVERGENCE_THRESHOLD = 3.0  # in Fisher errors; an expansion with a larger correction has diverged
_ORDER = 4  # of the highest derivative
_SERIES_PER_BATCH = 4000  # sources x sites x derivatives: enough to hide Python's overhead
# Relative. Where variance_1 differs more from the Fisher variance, the coordinates are singular.
_BOUND_TOLERANCE = 5e-3


@dataclass(frozen=True, repr=False)
class SecondOrder(TabularResult):
    """The result of `second_order`: terms by parameter, in its unit and the shape of the sources.

    ``inf`` means that the expansion has no answer: the parameter is unconstrained, or the
    free parameters are singular at this source. `sigma` and `bias` are also ``inf`` where the
    expansion has `diverged`; the terms themselves stay as they are. NaN means that the Fisher
    error itself is undefined, as that of eta can be at equal masses.

    Attributes:
        parameters: The free parameters.
        snr: The network's optimal SNR.
        variance_1: The Cramer-Rao bound, which falls as 1/SNR^2.
        variance_2: Its correction, of either sign, which falls as 1/SNR^4.
        bias_1: The leading bias, which falls as 1/SNR^2.
        bias_2: Its correction, which falls as 1/SNR^4.
        has_priors: Whether Gaussian priors entered, in which case these scalings do not hold.
    """

    parameters: tuple[str, ...]
    snr: Any
    variance_1: dict[str, Any]
    variance_2: dict[str, Any]
    bias_1: dict[str, Any]
    bias_2: dict[str, Any]
    has_priors: bool = False
    _INFINITY_TEXT = "no answer"

    @property
    def bound(self) -> dict[str, Any]:
        """The Fisher standard deviation."""
        return {name: np.sqrt(variance) for name, variance in self.variance_1.items()}

    @property
    def diverged(self) -> dict[str, Any]:
        """Whether a correction is over three times the Fisher error, and so is meaningless."""
        diverged = {}
        for name, bound in self.bound.items():
            terms = [np.sqrt(abs(self.variance_2[name])), self.bias_1[name], self.bias_2[name]]
            largest = np.abs(terms).max(axis=0)
            diverged[name] = np.isfinite(bound) & (largest > DIVERGENCE_THRESHOLD * bound)
        return diverged

    @property
    def sigma(self) -> dict[str, Any]:
        """The standard deviation from both orders; ``inf`` where their sum is not positive."""
        sigma = {}
        for name, diverged in self.diverged.items():
            variance = self.variance_1[name] + self.variance_2[name]
            sigma[name] = np.sqrt(np.where((variance <= 0) | diverged, np.inf, variance))
        return sigma

    @property
    def bias(self) -> dict[str, Any]:
        """The bias from both orders."""
        return {
            name: np.where(diverged, np.inf, self.bias_1[name] + self.bias_2[name])[()]
            for name, diverged in self.diverged.items()
        }

    def _get_shape(self) -> tuple[int, ...]:
        return np.shape(self.snr)

    def _build_table(self) -> ResultTable:
        columns: dict[str, Any] = {"bound": self.bound, "sigma": self.sigma, "bias": self.bias}
        if not self.has_priors:
            with np.errstate(invalid="ignore"):  # a source that misses the band has SNR 0
                columns["negligible_snr"] = self.negligible_snr()
        printed_columns = tuple(columns)
        columns["converged"] = {name: ~flags for name, flags in self.diverged.items()}
        title = "Maximum-likelihood errors to second order"
        return ResultTable(title, columns, printed_columns, attributes={"snr": self.snr})

    def _check_no_priors(self) -> None:
        if self.has_priors:
            raise ValueError(
                "with priors the terms don't scale with the SNR: call second_order for each snr"
            )

    def negligible_snr(self, tolerance: float = 0.05) -> dict[str, Any]:
        """Compute the SNR above which the second order is negligible.

        Args:
            tolerance: The largest relative difference between `sigma` and `bound` to neglect.

        Returns:
            The network SNR for each parameter, with the shape of the sources.

        Raises:
            ValueError: If the expansion `has_priors`.
        """
        self._check_no_priors()
        check_range("tolerance", tolerance, 1e-9, 1)
        snr = {}
        for name, variance_2 in self.variance_2.items():
            ratio = variance_2 / np.where(np.isinf(variance_2), 1, self.variance_1[name])
            max_ratio = (1 + np.copysign(tolerance, ratio)) ** 2 - 1
            snr[name] = self.snr * np.sqrt(ratio / max_ratio)
        return snr

    def at_snr(self, snr: ArrayLike) -> SecondOrder:
        """Rescale the terms to another SNR, by moving the sources.

        Args:
            snr: The network SNR, which broadcasts against the shape of the sources.

        Returns:
            The expansion for the sources at their new distances.

        Raises:
            ValueError: If the expansion `has_priors`.
        """
        self._check_no_priors()
        ratio = self.snr / check_range("snr", snr, *LIMITS["snr"])

        def rescale_term(term: dict[str, Any], power: int, distance_power: int) -> dict[str, Any]:
            # The terms of the distance scale with the distance too.
            return {
                name: value * ratio ** (distance_power if name == "luminosity_distance" else power)
                for name, value in term.items()
            }

        variances = rescale_term(self.variance_1, 2, 4), rescale_term(self.variance_2, 4, 6)
        biases = rescale_term(self.bias_1, 2, 3), rescale_term(self.bias_2, 4, 5)
        return SecondOrder(self.parameters, self.snr / ratio, *variances, *biases)


def _compute_whitening(jacobian: Floats, names: tuple[str, ...]) -> Floats:
    """Return W (source, parameter, x), for which W^T J J^T W is the identity.

    J is `jacobian` (source, parameter, basis). A null direction gets a column of zeros.
    """
    norms = np.linalg.norm(jacobian, axis=2, keepdims=True)
    norms[norms == 0] = 1
    vectors, singular_values, _ = np.linalg.svd(jacobian / norms, full_matrices=False)
    is_measured = singular_values[:, None] > RANK_TOLERANCE
    whitening = vectors / norms * is_measured / np.maximum(singular_values, RANK_TOLERANCE)[:, None]
    # Add null directions so as to minimise the change of the angles: h is least linear in those.
    angle_rows = [row for row, name in enumerate(names) if name in ("iota", "psi", "ra", "dec")]
    if angle_rows and not is_measured.all():
        null_space = vectors / norms * ~is_measured * (np.abs(vectors) > NULL_TOLERANCE)
        pseudoinverse = np.linalg.pinv(null_space[:, angle_rows], rcond=1e-8)
        whitening -= null_space @ pseudoinverse @ whitening[:, angle_rows]
    return whitening


def _build_free_directions(waveform: Waveform, names: tuple[str, ...]) -> Floats:
    """Return the regular directions that span the parameters `names`: (coordinate, parameter)."""
    all_names = (*EXTRINSIC, *waveform.parameters)
    directions = np.eye(len(all_names))
    for pair in find_component_pairs(all_names):
        # The coordinates are a pair's mean and half-difference. One body's value changes both.
        if not all(all_names[index] in names for index in pair):
            directions[np.ix_(pair, pair)] = [[1, 1], [1, -1]]
    columns = [all_names.index(name.replace("total_mass", "chirp_mass")) for name in names]
    return directions[:, columns]


def _expand_parameters(expansion: StrainExpansion, names: tuple[str, ...]) -> Floats:
    """Return the series of `names`, up to constants, shape (source, parameter, derivative)."""
    waveform = expansion.waveform
    intrinsic = expansion.expand_intrinsic((*waveform.symbols, TOTAL_MASS))
    series = np.dstack([expansion.extrinsic[..., -len(EXTRINSIC) :], intrinsic])
    all_names = (*EXTRINSIC, *waveform.parameters, "total_mass")
    return series.mT[:, list(map(all_names.index, names))]


def _compute_terms(problem: FisherProblem, refine: int, point: Point, turning: bool) -> Floats:
    """Return the four terms, shape (source, parameter, term), for a batch that has distances."""
    waveform = require_symbolic(problem.waveform, "second_order")
    network, names = problem.network, problem.names
    point = avoid_singularities(waveform, point)
    get_program = partial(get_second_order_program, frozenset(names))
    frequency, weight, _ = network.build_quadrature(waveform, point, turning, refine)
    # Each model of the Earth counts as a copy of the sites.
    earth_models = network.get_earth_models(point, turning)
    site_weight = weight[:, network.site_band_indices]
    weight = np.hstack([site_weight * factor[:, None, None] for _, factor in earth_models])
    has_prior = problem.priors.root.any(axis=1)

    def expand_model(directions: Floats, order: int) -> tuple[Complexes, Floats, Floats]:
        """Return the series of the strain, of the parameters, and of what each prior measures."""
        expansion = StrainExpansion(waveform, point, directions, order, get_program, "regular")
        parameter_series = _expand_parameters(expansion, names)
        prior_series = problem.priors.root[has_prior].T @ parameter_series[:, has_prior]
        strains = [expansion.expand_strain(network, frequency, turns) for turns, _ in earth_models]
        strain = np.hstack(strains) if len(strains) > 1 else strains[0]  # hstack would copy
        return strain, parameter_series, prior_series

    # The first order gives the variables x, in which to expand to the full order.
    directions = np.tile(_build_free_directions(waveform, names), (len(frequency), 1, 1))
    strain, _, prior_series = expand_model(directions, order=1)
    strain_jacobian = factorize_functions(strain[:, :, 1:].swapaxes(1, 2), weight)
    whitening = _compute_whitening(np.dstack([strain_jacobian, prior_series[..., 1:].mT]), names)
    strain, parameter_series, prior_series = expand_model(directions @ whitening, _ORDER)

    def compute_inner_products(left: slice, right: slice) -> Floats:
        """Return those between two ranges of derivatives, shape (source, left, right)."""
        weighted = (strain[:, :, left] * weight[:, :, None]).view(float)
        from_data = (weighted @ strain[:, :, right].view(float).mT).sum(axis=1)
        return from_data + prior_series[..., left].mT @ prior_series[..., right]

    algebra = get_taylor_algebra(len(names), _ORDER)
    _, end_1, end_2, end_3, _ = (rows.max() + 1 for rows in algebra.tensor_rows)  # of each order
    tangent = compute_inner_products(slice(1, end_1), slice(None))
    products = compute_inner_products(slice(end_2), slice(end_3))
    return compute_estimator_moments(tangent, products, parameter_series, algebra).T


def second_order(
    waveform: Waveform,
    network: Network,
    source: Source,
    parameters: Sequence[str] | None = None,
    priors: Mapping[str, float] | None = None,
    *,
    wrap: bool = True,
    refine: int = 1,
) -> SecondOrder:
    """Compute the maximum-likelihood estimator's variance and bias to second order in 1/SNR^2.

    These are Eqs. 5-20 of Vitale & Zanolin. The ends of the waveform's pieces are held fixed.

    Args:
        waveform: The model.
        network: The detectors.
        source: One source, or an array of up to 1,000,000.
        parameters: The free parameters, as in `fisher_forecast`.
        priors: Gaussian widths, as in `fisher_forecast`. Each counts as one more noisy measurement.
        wrap: Whether a prior on the phase is periodic.
        refine: A factor on the number of frequency nodes, from 1 to 16.

    Returns:
        The two orders of the variance and of the bias, for each parameter and source.

    Example:
        >>> source = gwlib.Source(total_mass=100, eta=0.25, snr=10)
        >>> free = ["geocent_time", "phi_0", "total_mass", "eta"]
        >>> terms = gwlib.second_order(gwlib.phenom_a(), gwlib.Network("H1", "aligo"), source, free)
        >>> print(terms.bound["total_mass"].round(1), terms.sigma["total_mass"].round(1))
        2.6 3.4
        >>> print(terms.negligible_snr()["total_mass"].round())
        26.0
        >>> print(terms.at_snr(100).sigma["total_mass"].round(2))
        0.26
    """
    require_symbolic(waveform, "second_order")
    problem = FisherProblem(waveform, network, parameters, priors, wrap)
    names, refine = problem.names, check_integer("refine", refine, 1, 16)
    # Higher derivatives need more nodes. A model with spins, or a custom one, has them already.
    if waveform.tuned and not waveform.asymmetric:
        refine *= 2
    source_count = problem.count_sources(source, MAX_SOURCE_COUNT)
    forecast = fisher_forecast(waveform, network, source, names, priors, wrap=wrap)

    terms = np.full((4, len(names), source_count), np.inf)
    (in_band_rows,) = np.nonzero(network.is_in_band(waveform, source))
    if len(in_band_rows):
        in_band = source
        if source_count > 1:
            in_band = source.take(np.unravel_index(in_band_rows, source.shape))
        in_band = network.place(waveform, in_band)
        series_per_source = comb(len(names) + _ORDER, _ORDER) * len(network.sites) * refine
        batch_size = 1 + _SERIES_PER_BATCH // series_per_source
        compute = partial(_compute_terms, problem, refine)
        with np.errstate(all="ignore"):  # an unconstrained angle's series can overflow
            for rows, point, turning in network.iter_batches(in_band, batch_size):
                terms.T[in_band_rows[rows]] = problem.apply_equal_mass_limit(
                    compute(point, turning), point, turning, compute, 0.0
                )

    # Keep the terms only where the first agrees with the Fisher forecast, which stays regular.
    fisher_variance = np.reshape([forecast.sigma[name] for name in names], terms.shape[1:]) ** 2
    is_valid = np.isclose(terms[0], fisher_variance, rtol=_BOUND_TOLERANCE, atol=0)
    is_valid &= np.isfinite(terms).all(axis=0)
    terms[:, ~is_valid] = np.inf
    terms[0, ~is_valid] = fisher_variance[~is_valid]
    terms[:, np.isnan(fisher_variance)] = np.nan
    variance_1, variance_2, bias_1, bias_2 = (
        dict(zip(names, term.reshape(-1, *source.shape), strict=True)) for term in terms
    )
    return SecondOrder(names, forecast.snr, variance_1, variance_2, bias_1, bias_2, bool(priors))
