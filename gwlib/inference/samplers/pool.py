"""The templates of all rounds, with their adaptive multiple importance sampling weights.

Round r draws N_r templates from the density p_r. Template i has the weight (Cornuet et al. 2012)

    w_i = π(θ_i) L̂(θ_i) / Σ_r N_r p_r(θ_i),

where π is the prior and L̂ the estimate of the coherent score. The sum includes later rounds, so a
large weight in an undersampled peak decreases once a later round covers that peak.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwlib.binaries.intrinsic import IntrinsicSpace
from gwlib.binaries.oriented import OrientedSpace
from gwlib.constants import Floats
from gwlib.inference.proposals.histogram import HistogramProposal
from gwlib.inference.proposals.kde_proposal import KernelDensityProposal
from gwlib.inference.proposals.sheared_mixture import ShearedMixture
from gwlib.inference.proposals.sliced_laplace import MappedTemplates, SlicedLaplaceProposal


class PoolStatistics(NamedTuple):
    """The pool after one round: its samples, their weights, and their convergence.

    Attributes:
        columns: The pool's samples by name, each of shape (template,).
        weight: w_i, normalised to sum to one, shape (template,).
        log_evidence: ln Σ w_i before that.
        values: The samples of θ and ξ with the angles unwrapped, shape (parameter, template).
        mean_sample_size: N_eff of the means alone.
        effective_sample_size: N_eff of the means and the standard deviations.
    """

    columns: dict[str, Floats]
    weight: Floats
    log_evidence: float
    values: Floats
    mean_sample_size: float
    effective_sample_size: float


@dataclass(frozen=True)
class RoundProposal:
    """p_r, a mixture of up to three components, whose counts of draws add up to N_r.

    Attributes:
        kde: The kernel density proposal or the sheared mixture, which gives `kde_count` draws.
        histogram: A density on the unit cube of the pool's sliced Laplace proposal. Together they
            give `laplace_count` draws.
        prior_count: The number of draws from the prior.
    """

    kde: KernelDensityProposal | ShearedMixture
    kde_count: int
    histogram: HistogramProposal | None = None
    laplace_count: int = 0
    prior_count: int = 0

    def compute_draw_density(self, mapped: MappedTemplates, log_prior: Floats) -> Floats:
        """Return N_r p_r(θ), shape (template,), at templates where ln π(θ) is `log_prior`."""
        density = self.kde_count * self.kde.compute_density(mapped.templates)
        if self.histogram:
            cube_density = self.histogram.compute_density(mapped.cube)
            density += self.laplace_count * mapped.density * cube_density
        return density + self.prior_count * np.exp(log_prior)


def _concatenate_templates(first: MappedTemplates, second: MappedTemplates) -> MappedTemplates:
    return MappedTemplates(
        np.vstack([first.templates, second.templates]),
        np.hstack([first.cube, second.cube]),
        np.hstack([first.density, second.density]),
    )


class SamplePool:
    """The templates drawn so far. Each round calls `draw_round` and then `record_scores`.

    Attributes:
        mapped: The templates, with their images under the `laplace` proposal if there is one.
        columns: Their results from `score_templates` by name, each of shape (template,).
        draw_count: Σ_r N_r, which includes the draws that fell outside the prior.
    """

    def __init__(
        self, space: IntrinsicSpace | OrientedSpace, laplace: SlicedLaplaceProposal | None
    ) -> None:
        self.space, self._laplace, self.draw_count = space, laplace, 0
        self.mapped = self._map_templates(np.empty((0, len(space.parameters))))
        self.columns: dict[str, Floats] = {}
        self._log_prior, self._draw_density = np.empty((2, 0))
        self._proposals: list[RoundProposal] = []

    def _map_templates(self, templates: Floats) -> MappedTemplates:
        if self._laplace and len(templates):
            return self._laplace.to_unit_cube(templates)
        return MappedTemplates(templates, np.zeros(templates.T.shape), np.zeros(len(templates)))

    def _draw_templates(self, proposal: RoundProposal, rng: np.random.Generator) -> MappedTemplates:
        """Return the `proposal`'s draws that lie inside the prior."""
        from_kde = proposal.kde.draw_templates(proposal.kde_count, rng)
        templates = np.vstack([from_kde, self.space.draw_templates(proposal.prior_count, rng)])
        in_prior = np.isfinite(self.space.compute_log_density(templates))
        mapped = self._map_templates(templates[in_prior])
        if not (self._laplace and proposal.histogram):
            return mapped
        uniform = rng.random((len(self.space.parameters), proposal.laplace_count))
        cube = proposal.histogram.transform_uniform(uniform)
        templates, _, density = self._laplace.from_unit_cube(cube)
        in_prior = np.isfinite(self.space.compute_log_density(templates))
        from_laplace = MappedTemplates(templates[in_prior], cube[:, in_prior], density[in_prior])
        return _concatenate_templates(mapped, from_laplace)

    def draw_round(self, proposal: RoundProposal, rng: np.random.Generator) -> Floats:
        """Add a round's templates, and return them, shape (template, column)."""
        new = self._draw_templates(proposal, rng)
        log_prior = self.space.compute_log_density(new.templates)
        self._proposals.append(proposal)
        # The old templates gain one term of Σ_r N_r p_r, and the new ones need all the terms.
        self._draw_density = np.r_[
            self._draw_density + proposal.compute_draw_density(self.mapped, self._log_prior),
            sum(term.compute_draw_density(new, log_prior) for term in self._proposals),
        ]
        self.mapped = _concatenate_templates(self.mapped, new)
        self._log_prior = np.r_[self._log_prior, log_prior]
        self.draw_count += proposal.kde_count + proposal.laplace_count + proposal.prior_count
        return new.templates

    def record_scores(self, scores: dict[str, Floats]) -> None:
        """Append the last round's columns, in which `log_score` is ln L̂."""
        self.columns = {
            name: np.concatenate([self.columns.get(name, []), column])
            for name, column in scores.items()
        }

    def compute_log_weights(self) -> Floats:
        """Return ln w_i, shape (template,). The weights sum to the evidence."""
        return self.columns["log_score"] + self._log_prior - np.log(self._draw_density + 1e-300)
