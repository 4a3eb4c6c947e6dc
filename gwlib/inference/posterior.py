"""The result of either sampler: weighted samples, and their summaries."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gwlib.binaries.source import Point, Source, list_derived_names
from gwlib.checks import check_choice
from gwlib.constants import Floats
from gwlib.forecast.problem import list_parameters
from gwlib.forecast.result_table import SKY_AREA, ResultTable, TabularResult
from gwlib.inference.data import Data
from gwlib.inference.sky import SkyFrame, compute_direction
from gwlib.inference.summary import add_derived_quantities, summarise_samples
from gwlib.inference.weights import compute_mean_and_sigma, resample_indices
from gwlib.waveforms import Model

MAX_EFFECTIVE_SAMPLES = 1_000_000


class ConvergenceError(RuntimeError):
    """The sampler reached its cost limit before the requested number of effective samples.

    Attributes:
        posterior: From `sample_posterior`, the round with the most effective samples.
    """

    def __init__(self, message: str, posterior: Posterior | None = None) -> None:
        super().__init__(message)
        self.posterior = posterior and replace(posterior, _has_converged=False)


def list_summary_names(waveform: Model) -> tuple[str, ...]:
    """Return the default rows of a summary: parameters, masses, and combined spins or tides."""
    combined = {"chi_eff", "chi_p", "lambda_tilde"}.intersection(
        list_derived_names(waveform.parameters)
    )
    masses = "mass_1", "mass_2", "total_mass"
    return *list_parameters(waveform), *masses, *sorted(combined)


@dataclass(frozen=True, repr=False)
class Posterior(TabularResult):
    """A converged posterior, from `sample_posterior` or `tempered_posterior`.

    Attributes:
        weighted: A row for each sample, with every parameter and derived quantity,
            `log_likelihood`, and a `weight`. The weights sum to one.
        effective_samples: ``N_eff``, the equivalent number of independent, equally weighted
            samples: the minimum over the parameters. They fix each mean to ``sigma / sqrt(N_eff)``,
            and each sigma to a relative error of ``sqrt(2 / N_eff)`` or better.
        log_evidence: ln of the Bayes factor of a signal against noise alone.
        waveform: The model of the templates.
        source: The source of the data's signal.

    Example:
        >>> model, network = gwlib.phenom_d(), gwlib.Network()
        >>> source = gwlib.Source(mass_1=36, mass_2=29, snr=24)
        >>> prior = gwlib.fitting_prior(model, network, source)
        >>> data = gwlib.simulate_data(model, network, source, prior)
        >>> posterior = gwlib.sample_posterior(model, data, prior, 0, 200)
        >>> mass = posterior.summary(["total_mass"]).loc["total_mass"]
        >>> print(mass.low < 65 < mass.high)
        True
        >>> posterior.fraction_below("total_mass", mass.high) > 0.9
        True
        >>> len(posterior.samples(rng=1)) >= 200
        True
    """

    weighted: pd.DataFrame
    effective_samples: float
    log_evidence: float
    waveform: Model = field(repr=False)
    source: Source = field(repr=False)
    _frame: SkyFrame = field(repr=False)
    _has_converged: bool = field(default=True, repr=False)

    @classmethod
    def of(
        cls,
        waveform: Model,
        data: Data,
        draws: Point,
        weight: Floats,
        effective_samples: float,
        log_evidence: float = np.nan,
    ) -> Posterior:
        """Build a posterior from a sampler's output. Samples of zero weight are dropped.

        Args:
            waveform: The model of the templates.
            data: The data that were analysed.
            draws: Every parameter and `log_likelihood` by name, each of shape (sample,).
            weight: Shape (sample,), summing to one.
            effective_samples: The sampler's ``N_eff``.
            log_evidence: ln of the Bayes factor, if the sampler estimates it.

        Returns:
            The posterior, with the derived quantities added to the draws.
        """
        names = (*list_parameters(waveform), "log_likelihood")
        columns = {name: draws[name][weight > 0] for name in names}
        table = pd.DataFrame(
            add_derived_quantities(columns, data.source.cosmology) | {"weight": weight[weight > 0]}
        )
        frame = SkyFrame.from_network(data.network, data.site_snr)
        return cls(table, effective_samples, log_evidence, waveform, data.source, frame)

    def _get_columns(self, *names: str) -> Floats:
        """Return columns of `weighted`, shape (name, sample)."""
        for name in names:
            check_choice("a posterior's column", name, list(self.weighted))
        return np.array([self.weighted[name].to_numpy() for name in names])

    def summary(self, names: Sequence[str] | None = None, *, fold: bool = True) -> pd.DataFrame:
        """Summarise the marginal distribution of each quantity.

        Args:
            names: Columns of `weighted`. By default the parameters, the component and total masses,
                and `chi_eff`, `chi_p` and `lambda_tilde` if the waveform has them.
            fold: Whether to fold the exact copy (phi_0 + pi, psi + pi/2) on to the source's mode.
                LALSuite's `phase` is then folded by pi/2, although higher modes make its four
                copies unequal.

        Returns:
            A row for each name, with the columns `mean`, `sigma`, `plain_sigma`, `max_likelihood`,
            and the 5% and 95% quantiles `low` and `high`. An angle's branch cut is where it
            minimises the variance, except for `plain_sigma`, where it is at zero.
        """
        names = list_summary_names(self.waveform) if names is None else tuple(names)
        values = self._get_columns(*names)
        weight, log_likelihood = self._get_columns("weight", "log_likelihood")
        draws = dict(zip(names, values, strict=True))
        table = summarise_samples(draws, weight, names, self.source if fold else None)
        table["plain_sigma"] = compute_mean_and_sigma(values, weight)[1]
        table["max_likelihood"] = values[:, log_likelihood.argmax()]
        columns = ["mean", "sigma", "plain_sigma", "max_likelihood", "low", "high"]
        return pd.DataFrame(table, pd.Index(names, name="parameter"), columns)

    def _build_table(self) -> ResultTable:
        parameters = list_parameters(self.waveform)
        names = *parameters, *list_derived_names(parameters)
        summary = self.summary(names)
        columns: dict[str, Any] = {"truth": {x: self.source.get(x, np.nan) for x in names}}
        columns |= {key: summary[key].to_dict() for key in ("mean", "sigma", "low", "high")}
        columns["sigma"][SKY_AREA] = self.sky_area_90
        printed_columns = tuple(columns)
        columns["converged"] = dict.fromkeys(columns["sigma"], self._has_converged)
        title = f"Posterior with {self.waveform.name}"
        attributes = {"effective_samples": self.effective_samples}
        return ResultTable(title, columns, printed_columns, attributes=attributes)

    @cached_property
    def sky_area_90(self) -> float:
        """The area (square degrees) of the smallest region that holds 90% of the posterior."""
        ra, dec, weight = self._get_columns("ra", "dec", "weight")
        if not np.ptp(dec):  # the position was fixed
            return 0.0
        return self._frame.estimate_area(compute_direction(ra, dec, self.source["gmst"]), weight)[0]

    def fraction_below(self, name: str, value: Any) -> float:
        """Return the posterior probability that the column `name` is below `value`."""
        values, weight = self._get_columns(name, "weight")
        return float(weight @ (values < value))

    def samples(self, rng: np.random.Generator | int) -> pd.DataFrame:
        """Resample to equal weights.

        Args:
            rng: A random generator or a seed.

        Returns:
            `effective_samples` rows of `weighted`, in random order and without the `weight`.
        """
        rng = np.random.default_rng(rng)
        indices = resample_indices(self._get_columns("weight")[0], int(self.effective_samples), rng)
        rows = self.weighted.iloc[rng.permutation(indices)]
        return rows.drop(columns="weight").reset_index(drop=True)
