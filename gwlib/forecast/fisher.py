"""The Fisher matrix of a network, Gamma_ab = <dh/da | dh/db>, and the errors that it forecasts."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gwlib.binaries.constraints import Names, Ranges, resolve_keys
from gwlib.binaries.source import Point, Source
from gwlib.checks import check_choice
from gwlib.constants import SQUARE_DEGREES, Floats
from gwlib.detectors.network import Network
from gwlib.forecast.convergence import has_converged, solve_with_best_steps
from gwlib.forecast.inverse import Inverse
from gwlib.forecast.problem import FisherProblem, list_parameters
from gwlib.forecast.propagation import FisherSolution, SigmaDict
from gwlib.forecast.result_table import SKY_AREA, ResultTable, TabularResult
from gwlib.waveforms import LalWaveform, Model

MAX_SOURCE_COUNT = 10_000_000
WHOLE_SKY_AREA = 4 * np.pi * SQUARE_DEGREES


@dataclass(frozen=True, repr=False)
class Forecast(TabularResult):
    """The result of `fisher_forecast`. Every array starts with the shape of the sources.

    Attributes:
        parameters: The free parameters, in the order of the matrices.
        sigma: Each parameter's standard deviation in its own unit; ``inf`` if unconstrained, and
            NaN if undefined, as that of eta can be at equal masses. The errors of the `derived`
            quantities, such as ``sigma["chi_eff"]``, follow those of the `parameters`, and are
            computed when they are read.
        detector_snr: The optimal SNR at each site.
        root: A square root of the covariance, ``root @ root.mT``, without the directions that
            change no signal. The row of an undefined error is NaN.
    """

    parameters: tuple[str, ...]
    sigma: dict[str, Any]
    detector_snr: Floats
    root: Floats
    _solution: FisherSolution = field(repr=False)
    _check: Forecast | None = field(default=None, repr=False)
    _is_smooth: Any = field(default=True, repr=False)

    @property
    def snr(self) -> Any:
        """The network's optimal SNR."""
        return np.linalg.norm(self.detector_snr, axis=-1)

    @cached_property
    def source(self) -> Source:
        """The sources, with a distance in place of any `snr` (NaN for one that misses the band)."""
        source, distance = self._solution.source, self._solution.distance
        return source.with_distance(np.where(self.snr > 0, distance.reshape(source.shape), np.nan))

    @property
    def derived(self) -> tuple[str, ...]:
        """The further quantities for which `sigma` has an error."""
        return self._solution.derived_names

    @property
    def calibrated(self) -> Any:
        """Whether the source lies in the range for which the waveform was calibrated."""
        return self._solution.problem.waveform.calibrated(self._solution.source)

    @property
    def drops_in_plane_spin(self) -> Any:
        """Whether the source has a spin in its orbit's plane, which this waveform ignores."""
        waveform, source = self._solution.problem.waveform, self._solution.source
        return source.has_in_plane_spin & (not waveform.precessing)

    @cached_property
    def converged(self) -> dict[str, Any]:
        """For each error and `sky_area_90`, whether it has converged in the finite differences.

        It has if differences of another order give the same value to 3%, and show no jump in the
        model. A SymPy model has exact derivatives, so all its errors have.
        """
        names = [*self.parameters, *self.derived]
        names += ["sky_area_90"] * ({"ra", "dec"} <= set(names))
        if self._check is None:
            return dict.fromkeys(names, np.ones(self._solution.source.shape, bool)[()])
        return {
            name: has_converged(
                self._get_width(name), self._check._get_width(name), self._is_smooth
            )
            for name in names
        }

    def _get_width(self, name: str) -> Any:
        return np.sqrt(self.sky_area_90) if name == "sky_area_90" else self.sigma[name]

    @cached_property
    def sky_area_90(self) -> Any:
        """The 90% credible area (square degrees); ``inf`` if unconstrained.

        It is ``2 pi ln(10) cos(dec) sqrt(det C)``, where C is the covariance of ra and dec; or None
        unless both are free. It can exceed the whole sky, which tables show as unconstrained.
        """
        if not {"ra", "dec"} <= set(self.parameters):
            return None
        rows = [self.parameters.index("ra"), self.parameters.index("dec")]
        # Computed from C itself, the determinant cancels to rounding error for a thin ellipse.
        r_factor = np.linalg.qr(self.root[..., rows, :].mT, mode="r")
        root_determinant = np.abs(r_factor[..., 0, 0] * r_factor[..., 1, 1])
        solid_angle = root_determinant * np.cos(self._solution.source["dec"])
        area = 2 * np.pi * np.log(10) * SQUARE_DEGREES * solid_angle
        is_null = self._solution.inverse.null_mask[:, rows].any(axis=1)
        return np.where(is_null.reshape(area.shape), np.inf, area)[()]

    @property
    def unconstrained(self) -> dict[str, Any]:
        """For each parameter, whether its error is infinite."""
        return {name: np.isinf(self.sigma[name]) for name in self.parameters}

    @property
    def covariance(self) -> Floats:
        """The inverse Fisher matrix. An unconstrained parameter has ``inf`` and zeros.

        A parameter whose error is undefined has NaN in its row and column.
        """
        mask = np.stack(list(self.unconstrained.values()), axis=-1)
        root = np.where(mask[..., None], 0, self.root) if mask.any() else self.root
        covariance = root @ root.mT
        np.einsum("...ii->...i", covariance)[mask] = np.inf  # a writable view of the diagonal
        return covariance

    def correlation(self, first: str, second: str) -> Any:
        """Compute the correlation coefficient of two quantities.

        Args:
            first: One name from `parameters` or `derived`.
            second: Another.

        Returns:
            The coefficient, with the shape of the sources. It is 0 if either quantity is
            unconstrained or known exactly, and NaN if the error of either is undefined.

        Example:
            >>> source = gwlib.Source(mass_1=10, mass_2=5, snr=20, iota=1.1)
            >>> forecast = gwlib.fisher_forecast(gwlib.taylorf2(), gwlib.Network(), source)
            >>> print(forecast.correlation("chirp_mass", "eta").round(2))
            0.95
            >>> print(forecast.correlation("mass_1", "mass_2").round(2))
            -1.0
        """
        covariance = np.vecdot(self._compute_root_row(first), self._compute_root_row(second))
        with np.errstate(invalid="ignore", divide="ignore"):
            first_sigma, second_sigma = self.sigma[first], self.sigma[second]
            coefficient = covariance / (first_sigma * second_sigma)
        return np.where((first_sigma == 0) | (second_sigma == 0), 0.0, coefficient)[()]

    def _compute_root_row(self, name: str) -> Floats:
        """Return the row of `root` for a free or derived quantity, shape (..., direction)."""
        check_choice("parameter", name, (*self.parameters, *self.derived))
        if name in self.parameters:
            return self.root[..., self.parameters.index(name), :]
        return self._solution.compute_root_row(name)

    def _get_shape(self) -> tuple[int, ...]:
        return self._solution.source.shape

    def _take_source(self, index: tuple[int, ...]) -> Forecast:
        solution = self._solution.take_source(index)
        sigma = SigmaDict({name: self.sigma[name][index] for name in self.parameters}, solution)
        return replace(super()._take_source(index), sigma=sigma, _solution=solution)

    def _build_table(self) -> ResultTable:
        sigma = dict(self.sigma)
        truth = {name: self.source[name] for name in sigma}
        if (area := self.sky_area_90) is not None:
            sigma[SKY_AREA] = np.where(area > WHOLE_SKY_AREA, np.inf, area)
        converged = {name: self.converged[name] for name in sigma}
        return ResultTable(
            f"Fisher forecast with {self._solution.problem.waveform.name}",
            {"truth": truth, "sigma": sigma, "converged": converged},
            ("truth", "sigma"),
            attributes={"snr": self.snr},
            notes={
                "A source lies outside the model's calibrated range.": ~self.calibrated,
                "The model ignores a source's in-plane spin.": self.drops_in_plane_spin,
            },
        )


class _Solver:
    """The arrays of a `Forecast`, which are filled one batch of sources at a time."""

    def __init__(self, problem: FisherProblem, source_count: int) -> None:
        self.problem, parameter_count = problem, len(problem.names)
        self.root = np.empty((source_count, parameter_count, parameter_count))
        self.null_mask = np.empty((source_count, parameter_count), bool)
        self.sigma = np.empty((parameter_count, source_count)).T  # contiguous for each parameter
        self.snr = np.empty((source_count, len(problem.network.sites)))
        self.distance = np.empty(source_count)

    def _compute_sigma(self, point: Point, turning: bool) -> Floats:
        return self.problem.compute_inverse(point, turning)[0].sigma

    def store_batch(
        self, rows: Any, point: Point, turning: bool, result: tuple[Inverse, Floats, Point]
    ) -> None:
        """Fill the `rows` of one batch, from the `result` of `FisherProblem.compute_inverse`."""
        inverse, self.snr[rows], placed = result
        self.root[rows], self.null_mask[rows] = inverse.root, inverse.null_mask
        self.distance[rows] = placed["luminosity_distance"]
        self.sigma[rows] = self.problem.apply_equal_mass_limit(
            inverse.sigma, point, turning, self._compute_sigma
        )

    def build_forecast(self, source: Source) -> Forecast:
        """Return the result in the shape of `source`, once every row is filled."""
        names, root, sigma = self.problem.names, self.root, self.sigma
        inverse = Inverse(root, sigma, self.null_mask)
        solution = FisherSolution(self.problem, source, inverse, self.distance)
        free_errors = dict(zip(names, sigma.T.reshape(-1, *source.shape), strict=True))
        if (is_undefined := np.isnan(sigma)).any():
            root = np.where(is_undefined[..., None], np.nan, root)
        root, snr = root.reshape(source.shape + root.shape[1:]), self.snr.reshape(*source.shape, -1)
        return Forecast(names, SigmaDict(free_errors, solution), snr, root, solution)


def fisher_forecast(
    waveform: Model,
    network: Network,
    source: Source,
    parameters: Sequence[str] | None = None,
    priors: Mapping[str, float] | None = None,
    *,
    wrap: bool = True,
    fixed: Names = None,
    ranges: Ranges = None,
) -> Forecast:
    """Forecast errors and correlations from the inverse of the Fisher matrix.

    Args:
        waveform: The model.
        network: The detectors.
        source: One source, or an array of up to 10,000,000. In an array, a source that ends below
            the band has SNR 0, and infinite errors except where it has `priors`.
        parameters: The names of the free parameters; the rest are known. By default all are free.
            "total_mass" may take the place of "chirp_mass".
        priors: The standard deviation of a Gaussian prior, for any of the free parameters.
        wrap: Whether a prior on the phase is periodic, and so says nothing about whole cycles.
        fixed: The names of parameters that are known, and so are left out of `parameters`.
        ranges: Flat priors, as in `corrected_forecast`. A Fisher matrix cannot use them, so they
            only give a warning.

    Returns:
        The errors, covariance, SNR and sky area of each source.

    Example:
        >>> source = gwlib.Source(mass_1=10, mass_2=5, snr=[20, 40], iota=1.1)
        >>> forecast = gwlib.fisher_forecast(gwlib.taylorf2(), gwlib.Network(), source)
        >>> print(forecast.sigma["mass_1"].round(2))
        [0.23 0.12]
    """
    problem = FisherProblem(waveform, network, parameters, priors, wrap, fixed)
    if unused := resolve_keys("ranges", ranges, (*list_parameters(waveform), "chi_1", "chi_2")):
        warnings.warn(
            f"a Fisher forecast cannot use a range, so it ignores those of {', '.join(unused)}: "
            "use corrected_forecast, or give a Gaussian width in priors",
            stacklevel=2,
        )
    source_count = problem.count_sources(source, MAX_SOURCE_COUNT)
    if not isinstance(waveform, LalWaveform):
        solver = _Solver(problem, source_count)
        for rows, point, turning in problem.iter_batches(source):
            solver.store_batch(rows, point, turning, problem.compute_inverse(point, turning))
        return solver.build_forecast(source)
    check_problem = copy.copy(problem)
    check_problem.uses_check = True
    solver, check_solver = _Solver(problem, source_count), _Solver(check_problem, source_count)
    is_smooth = np.empty(source_count, bool)
    for rows, point, turning in problem.iter_batches(source):
        solution = solve_with_best_steps(waveform, network, problem.priors, point)
        solver.store_batch(rows, point, turning, solution.get_inverse(is_check=False))
        check_solver.store_batch(rows, point, turning, solution.get_inverse(is_check=True))
        is_smooth[rows] = solution.is_smooth
    forecast, check = solver.build_forecast(source), check_solver.build_forecast(source)
    return replace(forecast, _check=check, _is_smooth=is_smooth.reshape(source.shape))


def fisher_matrix(
    waveform: Model,
    network: Network,
    source: Source,
    parameters: Sequence[str] | None = None,
    priors: Mapping[str, float] | None = None,
    *,
    wrap: bool = True,
) -> Floats:
    """Compute the Fisher matrix itself. For errors use `fisher_forecast`, which loses fewer digits.

    Args:
        waveform: The model.
        network: The detectors.
        source: One source or an array.
        parameters: The free parameters, as in `fisher_forecast`, in the order of the matrix.
        priors: Gaussian widths, as in `fisher_forecast`. Their information is included.
        wrap: Whether a prior on the phase is periodic.

    Returns:
        The matrix in the parameters' own units, with shape ``(*source.shape, parameter,
        parameter)``. A parameter whose information diverges at equal masses has NaN in its row
        and column.

    Example:
        The information on the phase is the squared SNR.

        >>> source = gwlib.Source(mass_1=10, mass_2=5, snr=20)
        >>> print(gwlib.fisher_matrix(gwlib.taylorf2(), gwlib.Network(), source, ["phi_0"]).round())
        [[400.]]
    """
    problem = FisherProblem(waveform, network, parameters, priors, wrap)
    matrix_shape = (len(problem.names),) * 2

    def compute_diagonal(point: Point, turning: bool) -> Floats:
        return np.linalg.diagonal(problem.compute_matrix(point, turning))

    matrices = np.empty((problem.count_sources(source, MAX_SOURCE_COUNT), *matrix_shape))
    for rows, point, turning in problem.iter_batches(source):
        matrix = problem.compute_matrix(point, turning)
        diagonal = np.linalg.diagonal(matrix).copy()
        problem.apply_equal_mass_limit(diagonal, point, turning, compute_diagonal, 0.0)
        is_undefined = np.isinf(diagonal)
        matrix[is_undefined[:, None] | is_undefined[..., None]] = np.nan
        matrices[rows] = matrix
    return matrices.reshape(source.shape + matrix_shape)


def biased_bound(covariance: ArrayLike, bias_gradient: ArrayLike) -> Floats:
    """Compute the Cramer-Rao bound for an estimator with the bias b.

    Args:
        covariance: The bound C without bias, with shape (..., parameter, parameter).
        bias_gradient: B, of the same shape. ``B[i, j]`` is the derivative of the bias of parameter
            i by parameter j.

    Returns:
        The smallest covariance that such an estimator can have, ``(I + B) C (I + B)^T``.

    Example:
        >>> gwlib.biased_bound([[4.0]], [[-0.5]]).tolist()
        [[1.0]]
    """
    gradient = np.asarray(bias_gradient, dtype=float)
    mean_gradient = np.eye(gradient.shape[-1]) + gradient
    return mean_gradient @ covariance @ mean_gradient.mT
