"""The rounds of the importance sampler, for templates that are sums of harmonics.

The loop, the pool and the weights are those of `importance_sampler.py`. Here θ includes the
inclination and any in-plane spins, and has no Laplace approximation that holds across the
posterior. So each round's proposal is a `ShearedMixture`, fitted to the pool. While the pool has
too few effective samples for that, its weights are raised to a power below one.
"""

import numpy as np

from gwlib.binaries.constraints import Constraints
from gwlib.binaries.intrinsic import IntrinsicSpace
from gwlib.binaries.oriented import OrientedSpace
from gwlib.binaries.prior import Prior
from gwlib.constants import Floats
from gwlib.inference.data import Data
from gwlib.inference.extrinsic.harmonic_score import HarmonicScore
from gwlib.inference.extrinsic.sky_adaptation import anneal_sky_proposal, refit_sky_proposal
from gwlib.inference.likelihood.harmonic_filter import HarmonicFilter
from gwlib.inference.proposals.sheared_mixture import ShearedMixture
from gwlib.inference.samplers.harmonic_initialization import draw_initial_templates
from gwlib.inference.samplers.pool import PoolStatistics, RoundProposal, SamplePool
from gwlib.inference.sky import SkyFrame
from gwlib.inference.weights import (
    compute_kish_size,
    normalise_log_weights,
    resample_indices,
    temper_weights,
    tilt_weights,
)
from gwlib.waveforms import Model

_TEMPLATES_PER_COLUMN = 50  # in the first round, and at least that in each later one
# Of the first round: from the carrier, from the Fisher matrix, and from its mirror image.
_INITIAL_FRACTIONS = (0.4, 0.45, 0.15)
_MIN_COLUMN_COUNT = 4  # fewer free columns count as so many in the size of a round or a fit
_SKY_TEMPLATE_COUNT = 4  # from each of those, to which the first sky proposal is fitted
_FIT_SAMPLES_PER_COLUMN = 8  # effective samples, to which the weights are tempered
# This fraction of a proposal is fitted to the posterior at this inverse temperature, so that the
# next round reaches further into the tails than the last.
_WIDE_FRACTION, _WIDE_BETA = 0.3, 0.4
# Each side of the orbit's plane gets a share of the round: its tilted weight to this power, and at
# least this much, unless that weight is negligible.
_SIDE_EXPONENT, _MIN_SIDE_FRACTION, _NEGLIGIBLE_FRACTION = 0.7, 0.05, 1e-9
_MIN_LOG_WEIGHT = -1e30  # keeps the arithmetic on a template of zero weight finite
_MAX_GROWTH = 0.4  # of the pool in one round, so that the proposal is refitted often enough
_INITIAL_EXTRINSIC_SAMPLE_COUNT, _MAX_EXTRINSIC_SAMPLE_COUNT = 32, 1024
_KNOWN_SKY_SAMPLE_COUNT = 8  # the initial count if the sky position is fixed
_MAX_SCORE_VARIANCE = 0.4  # of L̂, relative to its square
_SKY_SAMPLES_PER_TEMPLATE = 4  # which are kept to refit the sky proposal
_BATCH_SIZE = 128  # templates; bounds the memory of their series
_MIN_INSIDE_FRACTION = 0.05  # the draws of a round allow for at most 95% of them outside the prior


class HarmonicRounds:
    """The sampler between rounds.

    Attributes:
        pool: The templates so far.
        cost: The work so far, in templates.
    """

    def __init__(
        self,
        waveform: Model,
        data: Data,
        prior: Prior,
        constraints: Constraints,
        rng: np.random.Generator,
    ) -> None:
        self._data, self._is_sky_free = data, "ra" not in constraints.fixed
        aligned = IntrinsicSpace(prior, waveform.carrier.parameters, constraints.fixed)
        self._space = space = OrientedSpace(aligned, waveform.precessing, constraints)
        self._filter = HarmonicFilter(waveform, data)
        self.pool, self.cost = SamplePool(space, None), 0.0
        self._sample_count = _INITIAL_EXTRINSIC_SAMPLE_COUNT
        if not self._is_sky_free:
            self._sample_count = _KNOWN_SKY_SAMPLE_COUNT
        self._directions = np.empty((3, 0, _SKY_SAMPLES_PER_TEMPLATE))
        self._sky_weight = np.empty((0, _SKY_SAMPLES_PER_TEMPLATE))

        # The order in which the columns are sheared: the spin and the chirp mass are the stiffest.
        names = space.parameters
        stiff = [names.index(name) for name in ("eta", "chi_1", "chirp_mass") if name in names]
        order = [column for column in reversed(range(len(names))) if column not in stiff] + stiff
        self._order = [column for column in order if column not in space.fixed_columns]
        self._order = self._order or [space.inclination_column]  # `to_point` then overrides it
        self._min_round_size = _TEMPLATES_PER_COLUMN * max(len(self._order), _MIN_COLUMN_COUNT)
        self._fit_size = _FIT_SAMPLES_PER_COLUMN * max(len(self._order), _MIN_COLUMN_COUNT)

        groups = draw_initial_templates(waveform, data, space, self._order, rng)
        fractions = _INITIAL_FRACTIONS[: len(groups)]
        self._proposals = [
            self._fit_proposal(*group, fraction / sum(fractions) * self._min_round_size, rng)
            for group, fraction in zip(groups, fractions, strict=True)
        ]
        frame = SkyFrame.from_network(data.network, data.site_snr)
        self._score = HarmonicScore(data, prior, frame, data.snr, constraints=constraints)
        if self._is_sky_free:
            own = space.to_templates(data.source)
            drawn = [x[resample_indices(weight, _SKY_TEMPLATE_COUNT, rng)] for x, weight in groups]
            point = space.to_point(np.vstack([*drawn, own, own, space.mirror_templates(own)]))
            self._score = anneal_sky_proposal(self._score, self._filter.compute_series(point), rng)

    def _fit_proposal(
        self, templates: Floats, weight: Floats, count: float, rng: np.random.Generator
    ) -> RoundProposal:
        """Return a proposal that gives about `count` templates inside the prior."""
        mixture = ShearedMixture(templates, weight, self._order)
        trial = self._space.compute_log_density(mixture.draw_templates(200, rng))
        return RoundProposal(
            mixture, int(count / max(np.isfinite(trial).mean(), _MIN_INSIDE_FRACTION))
        )

    def _score_batch(self, templates: Floats, rng: np.random.Generator) -> dict[str, Floats]:
        """Return the columns of `score_templates`, and keep some sky positions of each template."""
        point = self._space.to_point(templates)
        series = self._filter.compute_series(point)
        samples = self._score.sample_sky(series, self._sample_count, rng)
        sky = samples.select_samples(_SKY_SAMPLES_PER_TEMPLATE, rng)
        self._directions = np.hstack([self._directions, sky.direction])
        sky_weight, _ = normalise_log_weights(sky.log_weight + np.log(sky.tilt))
        self._sky_weight = np.vstack([self._sky_weight, sky_weight])

        selected = samples.select_samples(1, rng)
        draws = {name: x[:, 0] for name, x in selected.to_parameters(self._data.gmst).items()}
        known = self._space.constraints.fixed
        draws |= point | {name: np.full(len(templates), value) for name, value in known.items()}
        log_ratio = selected.log_weight[:, 0] - draws["log_likelihood"]
        if self._data.has_varying_response:
            draws["log_likelihood"] = self._filter.compute_log_likelihood(series, draws)
        draws["log_likelihood"] += self._filter.log_likelihood_offset
        log_score = np.nan_to_num(log_ratio + draws["log_likelihood"], nan=-np.inf)
        return draws | {"log_score": log_score, "relative_variance": samples.relative_variance}

    def run_round(self, rng: np.random.Generator) -> None:
        """Add a round's templates to the pool, each with its L̂ and one draw of the rest."""
        templates = np.vstack([self.pool.draw_round(term, rng) for term in self._proposals])
        batches = [
            self._score_batch(templates[start : start + _BATCH_SIZE], rng)
            for start in range(0, len(templates), _BATCH_SIZE)
        ]
        self.pool.record_scores(
            {name: np.hstack([x[name] for x in batches]) for name in batches[0]}
        )
        self.cost += len(templates) * (3 + self._sample_count / _INITIAL_EXTRINSIC_SAMPLE_COUNT) / 4

    def adapt_proposal(
        self, statistics: PoolStatistics, target: int, rng: np.random.Generator
    ) -> None:
        """Refit the proposals to the pool, and choose the next round's size."""
        templates, count = self.pool.mapped.templates, len(statistics.weight)
        log_weight = np.maximum(self.pool.compute_log_weights(), _MIN_LOG_WEIGHT)
        log_score = np.maximum(self.pool.columns["log_score"], _MIN_LOG_WEIGHT)
        fit_size = self._fit_size
        required = count * (target / statistics.effective_sample_size - 1)
        round_size = max(min(required / 2, _MAX_GROWTH * count), self._min_round_size / 2)
        if compute_kish_size(statistics.weight) < fit_size:
            round_size = self._min_round_size

        weight = tilt_weights(statistics.values, temper_weights(log_weight, fit_size))
        if self._is_sky_free:
            sky_weight = weight[:, None] * self._sky_weight
            self._score = refit_sky_proposal(self._score, self._directions, sky_weight, 1)
        # A mode's mirror image is often a second mode, so each side has a proposal of its own.
        self._proposals = []
        is_face_on = templates[:, self._space.inclination_column] > 0
        for side in is_face_on, ~is_face_on:
            fraction = weight[side].sum()
            if side.sum() < 2 * fit_size / 3 or fraction < _NEGLIGIBLE_FRACTION:
                continue
            size = min(fit_size, side.sum() / 3)
            wide = temper_weights(log_weight[side] - (1 - _WIDE_BETA) * log_score[side], size)
            side_weight = temper_weights(log_weight[side], size)
            side_weight += _WIDE_FRACTION * (wide - side_weight)
            side_size = round_size * max(fraction**_SIDE_EXPONENT, _MIN_SIDE_FRACTION)
            self._proposals.append(self._fit_proposal(templates[side], side_weight, side_size, rng))
        if not self._proposals:
            self._proposals = [self._fit_proposal(templates, weight, round_size, rng)]

        recent = slice(-self._min_round_size // 2, None)
        variance = self.pool.columns["relative_variance"][recent]
        if np.average(variance, weights=weight[recent] + 1e-300) > _MAX_SCORE_VARIANCE:
            self._sample_count = min(2 * self._sample_count, _MAX_EXTRINSIC_SAMPLE_COUNT)
