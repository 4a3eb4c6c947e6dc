"""Parallel-tempered Metropolis-Hastings for any density, as in Rodriguez et al., Sec. II.2.

A chain at temperature T = 1 / beta samples L^beta pi, for the likelihood L and the prior pi. It
moves from x to a point y, drawn from the proposal q, with probability::

    min(1, (L(y) / L(x))^beta * pi(y) / pi(x) * q(x | y) / q(y | x))

After each move, neighbouring temperatures swap their points with probability::

    min(1, (L_hot / L_cold)^(beta_cold - beta_hot))

A ladder is one chain at each temperature. Many independent ladders advance together, in rounds. The
proposals adapt only between rounds, so that each round is an exact Markov chain.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import ArrayLike

from gwlib.checks import check_condition, check_integer, check_range
from gwlib.constants import Flags, Floats
from gwlib.forecast.result_table import ResultTable, TabularResult
from gwlib.inference.posterior import MAX_EFFECTIVE_SAMPLES, ConvergenceError
from gwlib.inference.samplers.tempered.proposals import (
    Proposal,
    ProposalFitter,
    SymmetricJump,
    fit_default_proposals,
)
from gwlib.inference.weights import normalise_log_weights, resample_indices

# From points, shape (point, coordinate), to one value for each.
LogDensity = Callable[[Floats], Floats]

MAX_R_HAT = 1.05  # for convergence
MAX_DRIFT = 3.5  # in standard errors; a false alarm only lengthens the run
_MIN_LADDER_COUNT = 32  # the diagnostics use the scatter between ladders
_BURN_IN_R_HAT = 1.15  # draws with a larger R-hat are discarded as burn-in
_HISTORY_SIZE = 8000  # points at each temperature, to which the next round's proposals are fitted
_JUMP_INTERVAL = 10  # in steps; the caller's jumps have low acceptance rates
_INITIAL_STEP_COUNT = 30  # in the first round
_MIN_STEP_COUNT = 10  # the diagnostics need this many steps in a round
_BURN_IN_GROWTH = 1.4  # the ratio of the lengths of successive burn-in rounds
_LENGTH_MARGIN = 1.1  # multiplies the predicted chain length, to avoid one more round
_EXTENSION_RANGE = (0.3, 2.0)  # of a further round's length over that of the chains so far
_ANNEALING_STEP_COUNT = 12  # at each temperature: about one for each proposal


@dataclass(frozen=True, repr=False)
class Chains(TabularResult):
    """The converged chains at temperature 1.

    Attributes:
        draws: The points after the burn-in, shape (step, ladder, coordinate).
        effective_samples: The smallest effective sample size of any coordinate's mean or spread.
        r_hat: The largest rank-normalised split R-hat of any coordinate.
        swap_rates: The last round's acceptance rate of swaps between neighbouring temperatures.
        evaluations: The number of proposed points, including the burn-in.
    """

    draws: Floats
    effective_samples: float
    r_hat: float
    swap_rates: Floats
    evaluations: int
    _INDEX_NAME = "coordinate"

    @property
    def autocorrelation_time(self) -> float:
        """The number of steps for each effective sample."""
        return self.draws[..., 0].size / self.effective_samples

    def thin_draws(self, spacing: float = 2.0) -> Floats:
        """Return draws that are `spacing` autocorrelation times apart, as (sample, coordinate)."""
        check_range("spacing", spacing, 1e-3, 1e3)
        stride = int(np.ceil(spacing * self.autocorrelation_time))
        return self.draws[::-stride].reshape(-1, self.draws.shape[-1])

    def _build_table(self) -> ResultTable:
        draws = self.draws.reshape(-1, self.draws.shape[-1])
        columns = {
            heading: {str(index): value for index, value in enumerate(values)}
            for heading, values in (("mean", draws.mean(axis=0)), ("sigma", draws.std(axis=0)))
        }
        attributes = {"effective_samples": self.effective_samples, "r_hat": self.r_hat}
        return ResultTable("Tempered chains", {**columns}, (*columns,), attributes=attributes)


def compute_diagnostics(draws: Floats) -> tuple[float, float, float]:
    """Return the effective sample size, R-hat and drift of `draws` (step, chain, coordinate).

    Each is the worst over the coordinates' means and spreads. The first two are ArviZ's (Vehtari
    et al. 2021). They miss a slow trend that all chains share. The drift detects it: it is the mean
    change from a chain's first half to its second, in standard errors.
    """
    axes = {"draw_axis": 0, "chain_axis": 1}
    sample_size = min(array_stats.ess(draws, method=name, **axes).min() for name in ("mean", "sd"))
    values = np.concatenate([draws, np.abs(draws - draws.mean(axis=(0, 1)))], axis=-1)
    first_mean, second_mean = (half.mean(axis=0) for half in np.array_split(values, 2))
    change = second_mean - first_mean
    drift = np.abs(change.mean(axis=0)) * np.sqrt(len(change) / (change.var(axis=0) + 1e-300))
    return float(sample_size), float(array_stats.rhat(draws, **axes).max()), float(drift.max())


@dataclass
class Ladders:
    """The chains' target, moves and state.

    Attributes:
        log_likelihood: ln L. It is called only where the prior is positive.
        log_prior: ln pi, or None for a flat prior.
        jumps: Symmetric proposals, one of which is used every `_JUMP_INTERVAL` steps.
        fit_proposals: Builds the proposals for all other steps.
        rng: The random number generator.
        betas: The inverse temperatures, shape (temperature, 1).
        points: The chains' positions, shape (temperature, ladder, coordinate).
        log_densities: ln L and ln pi at `points`, shape (temperature, ladder, 2).
    """

    log_likelihood: LogDensity
    log_prior: LogDensity | None
    jumps: Sequence[SymmetricJump]
    fit_proposals: ProposalFitter
    rng: np.random.Generator

    def reset_state(self, start: Floats, temperatures: Floats) -> None:
        """Put the chains of all `temperatures` at `start`, shape (ladder, coordinate)."""
        self.betas = 1 / temperatures[:, None]
        self.points = np.tile(start, (len(temperatures), 1, 1))
        self.log_densities = self._evaluate_densities(self.points)
        log_density = self.log_densities[0].sum(axis=1)
        name = "the log density at each point of start"
        check_condition(np.isfinite(log_density), name, log_density, "finite")

    def _evaluate_densities(self, points: Floats) -> Floats:
        """Return `log_densities` at `points`. Where the prior is zero, ln L is left at 0."""
        rows = points.reshape(-1, points.shape[-1])
        log_densities = np.zeros((len(rows), 2))
        log_densities[:, 1] = self.log_prior(rows) if self.log_prior else 0
        in_prior = log_densities[:, 1] > -np.inf
        if in_prior.any():
            values = self.log_likelihood(rows[in_prior])
            if np.shape(values) != (in_prior.sum(),):
                raise ValueError(
                    f"log_likelihood must return one value for each row: it returned the shape "
                    f"{np.shape(values)} for {in_prior.sum()} rows"
                )
            log_densities[in_prior, 0] = values
        check_condition(log_densities < np.inf, "a log density", log_densities, "a number or -inf")
        return log_densities.reshape(*points.shape[:2], 2)

    def _draw_acceptance(self, log_ratio: Floats) -> Flags:
        """Return true with probability min(1, exp(`log_ratio`))."""
        return log_ratio > -self.rng.standard_exponential(log_ratio.shape)

    def _move_chains(self, proposals: list[Sequence[Proposal]], step: int) -> None:
        """Take one Metropolis-Hastings step. `proposals` has a cycle for each temperature."""
        if self.jumps and (step + 1) % _JUMP_INTERVAL == 0:
            jump = self.jumps[int(self.rng.integers(len(self.jumps)))]
            moves = [(jump(row.copy(), self.rng), np.zeros(len(row))) for row in self.points]
        else:
            pairs = zip(proposals, self.points, strict=True)
            moves = [cycle[step % len(cycle)](row) for cycle, row in pairs]
        points, log_hastings = map(np.array, zip(*moves, strict=True))
        log_densities = self._evaluate_densities(points)
        gain = log_densities - self.log_densities
        accepted = self._draw_acceptance(self.betas * gain[..., 0] + gain[..., 1] + log_hastings)
        self.points[accepted] = points[accepted]
        self.log_densities[accepted] = log_densities[accepted]

    def _swap_chains(self, cold_index: int) -> float:
        """Propose swaps with the next hotter temperature, and return the acceptance rate."""
        pair = slice(cold_index, cold_index + 2)
        log_cold, log_hot = self.log_densities[pair, :, 0]
        cold_beta, hot_beta = self.betas[pair]
        accepted = self._draw_acceptance((cold_beta - hot_beta) * (log_hot - log_cold))
        for state in (self.points[pair], self.log_densities[pair]):
            state[:, accepted] = state[::-1, accepted]
        return float(accepted.mean())

    def run_round(self, history: Floats, step_count: int) -> tuple[Floats, Floats, Floats]:
        """Advance with proposals fitted to `history`, shape (temperature, point, coordinate).

        Returns:
            The draws at the lowest temperature, shape (step, ladder, coordinate); the next round's
            history, from the second half of this one; and the swaps' acceptance rates.
        """
        proposals = [self.fit_proposals(points, self.rng) for points in history]
        draws = np.empty((step_count, *self.points.shape[1:]))
        swap_rate_sums = np.zeros(len(history) - 1)
        history_stride = max(1, step_count * draws.shape[1] // (2 * _HISTORY_SIZE))
        snapshots = []
        for step in range(step_count):
            self._move_chains(proposals, step)
            swap_rate_sums += [self._swap_chains(index) for index in range(len(swap_rate_sums))]
            draws[step] = self.points[0]
            if 2 * step >= step_count and step % history_stride == 0:
                snapshots.append(self.points.copy())
        return draws, np.concatenate(snapshots, axis=1), swap_rate_sums / step_count

    def anneal_points(self, points: Floats, temperatures: Floats) -> Floats:
        """Return `points`, shape (point, coordinate), annealed through falling `temperatures`.

        At each temperature the points move, and are then resampled with the weights
        L^(beta_next - beta). This preserves modes between which a short ladder cannot cross.
        """
        next_temperatures = [*temperatures[1:], temperatures[-1]]
        for temperature, next_temperature in zip(temperatures, next_temperatures, strict=True):
            self.reset_state(points, np.array([temperature]))
            self.run_round(points[None], _ANNEALING_STEP_COUNT)
            beta_step = 1 / next_temperature - 1 / temperature
            weights, _ = normalise_log_weights(beta_step * self.log_densities[0, :, 0])
            points = self.points[0, resample_indices(weights, len(points), self.rng)]
        return points


def sample_tempered(
    log_likelihood: LogDensity,
    start: ArrayLike,
    rng: np.random.Generator | int,
    *,
    log_prior: LogDensity | None = None,
    temperatures: ArrayLike = (1, 2, 4, 8),
    effective_samples: int = 1000,
    jumps: Sequence[SymmetricJump] = (),
    learn: ProposalFitter = fit_default_proposals,
    max_evaluations: int = 20_000_000,
) -> Chains:
    """Sample likelihood times prior by parallel tempering, until the chains converge.

    No diagnostic detects a mode or tail that no chain has visited. So spread `start` widely, and
    make the highest temperature high enough to cross between modes.

    Args:
        log_likelihood: From points, shape (point, coordinate), to one value each. It is tempered.
        start: Each ladder's first point, shape (ladder, coordinate). It needs at least 32 points.
        rng: A generator or a seed.
        log_prior: Like `log_likelihood`, but not tempered, and -inf outside the prior. By default
            the prior is flat.
        temperatures: Rising from 1. The density at T is likelihood^(1/T) times the prior.
        effective_samples: The effective sample size that the chains at temperature 1 must reach.
        jumps: Additional symmetric proposals, each called as ``jump(points, rng) -> points``.
        learn: Called as ``learn(points, rng)`` with the last round's points, to give the next
            round's proposals. Each maps points to new points and the log of the Hastings ratio.
        max_evaluations: The largest number of proposed points.

    Returns:
        The chains at temperature 1. Their ``draws`` have shape (step, ladder, coordinate), and
        ``thin_draws()`` gives nearly independent ones. The diagnostics are ``effective_samples``,
        ``autocorrelation_time``, ``r_hat``, ``swap_rates`` and ``evaluations``.

    Raises:
        ConvergenceError: If the chains have not converged after `max_evaluations`.

    Example:
        >>> start = np.random.default_rng(0).uniform(-3, 3, (64, 2))
        >>> chains = gwlib.sample_tempered(lambda x: -(x**2).sum(axis=1) / 8, start, rng=0)
        >>> chains.thin_draws().std(axis=0).round()
        array([2., 2.])
    """
    target_size = check_integer("effective_samples", effective_samples, 1, MAX_EFFECTIVE_SAMPLES)
    max_evaluations = check_integer("max_evaluations", max_evaluations, 1, 10**9)
    start = check_range("start", start, -1e150, 1e150)
    temperatures = check_range("temperatures", temperatures, 1, 1e9)
    if start.ndim != 2 or len(start) < _MIN_LADDER_COUNT or not np.ptp(start, axis=0).all():
        raise ValueError(
            f"start must have shape (ladder, coordinate), with at least {_MIN_LADDER_COUNT} points "
            f"that differ in every coordinate; its shape is {start.shape}"
        )
    if temperatures.ndim != 1 or list(temperatures[:1]) != [1] or any(np.diff(temperatures) <= 0):
        raise ValueError(f"temperatures must rise from 1, not {temperatures.tolist()}")

    ladders = Ladders(log_likelihood, log_prior, jumps, learn, np.random.default_rng(rng))
    ladders.reset_state(start, temperatures)
    history, chain_count = ladders.points.copy(), len(temperatures) * len(start)
    draws, step_count, evaluations = np.empty((0, *start.shape)), _INITIAL_STEP_COUNT, 0
    sample_size, r_hat, drift = 0.0, np.inf, np.inf
    while True:
        step_count = min(step_count, (max_evaluations - evaluations) // chain_count)
        if step_count < _MIN_STEP_COUNT:
            raise ConvergenceError(
                f"after {evaluations:,} evaluations the chains have {sample_size:.0f} of "
                f"{target_size} effective samples, an R-hat of {r_hat:.3g} (limit {MAX_R_HAT}) and "
                f"a drift of {drift:.2g} (limit {MAX_DRIFT}). Raise max_evaluations, or add "
                "temperatures if the chains stay in different modes"
            )
        is_first_round = evaluations == 0
        new_draws, history, swap_rates = ladders.run_round(history, step_count)
        evaluations += step_count * chain_count
        draws = np.concatenate([draws, new_draws])
        sample_size, r_hat, drift = compute_diagnostics(draws)
        is_stationary = not is_first_round and drift <= MAX_DRIFT and r_hat <= _BURN_IN_R_HAT
        if not is_stationary:
            step_count = max(int(_BURN_IN_GROWTH * step_count), len(draws) // 2)
            draws = draws[:0]
        elif r_hat <= MAX_R_HAT and sample_size >= target_size:
            return Chains(draws, sample_size, r_hat, swap_rates, evaluations)
        else:
            length_factor = max(target_size / sample_size, (r_hat - 1) / (MAX_R_HAT - 1))
            extension = np.clip(_LENGTH_MARGIN * length_factor - 1, *_EXTENSION_RANGE)
            step_count = int(len(draws) * extension)
