"""Gaussian priors in a Fisher forecast: each is one more measurement, of its parameter alone.

A prior on the phase says nothing about whole cycles of it. If the other parameters can compensate
for a whole cycle, the posterior has a copy of the usual peak for each number of cycles n. The peaks
lie on a line, under a Gaussian envelope in n. The covariance is that of one peak plus v v^T, where
the *peak scatter* v is the standard deviation of n times the displacement between two peaks.
"""

from collections.abc import Mapping

import numpy as np

from gwlib.binaries.parameters import PERIODS
from gwlib.checks import check_choice, check_range
from gwlib.constants import Floats
from gwlib.forecast.inverse import Inverse, invert_fisher
from gwlib.forecast.jacobian import Jacobian

# In cycles. A narrower envelope leaves one peak, and in a wider one n is effectively continuous.
_ENVELOPE_WIDTH_RANGE = 0.05, 1.5
_CYCLE_COUNTS = np.arange(-12, 13)


class GaussianPriors:
    """Checked priors for the free parameters `names`. `widths` and `wrap` are a forecast's.

    `phase_name` is the model's name for its phase: "phi_0" or "phase".

    Attributes:
        root: The square root of the priors' information, shape (parameter, prior).
        wrapped_name: The parameter that acts as the signal's phase, if it has a prior that wraps.
    """

    def __init__(
        self,
        names: tuple[str, ...],
        widths: Mapping[str, float] | None,
        wrap: bool,
        phase_name: str,
    ) -> None:
        if widths is not None and not isinstance(widths, Mapping):
            raise ValueError(f"priors must map parameter names to Gaussian widths, not {widths!r}")
        widths = widths or {}
        self.names = names
        self.root = np.zeros((len(names), len(widths)))
        for column, (name, width) in enumerate(widths.items()):
            check_choice("each of priors", name, names)
            if np.ndim(width):
                raise ValueError(f"the prior on {name} must be one Gaussian width, not {width!r}")
            label = f"the prior on {name}"
            self.root[names.index(name), column] = 1 / check_range(label, width, 1e-30, np.inf)
        # Face-on, psi only shifts the phase.
        self._phase_names = phase_name, "psi"
        free_phase = next((name for name in self._phase_names if name in names), None)
        self.wrapped_name = free_phase if wrap and free_phase in widths else None

    def extend_jacobian(self, jacobian: Jacobian) -> Jacobian:
        """Return `jacobian` with one more coordinate and basis vector for each prior."""
        prior_count = self.root.shape[1]
        if not prior_count:
            return jacobian
        chain_matrix, derivatives = jacobian
        derivatives = np.pad(derivatives, ((0, 0), (0, prior_count), (0, prior_count)))
        derivatives[:, -prior_count:, -prior_count:] = np.eye(prior_count)
        prior_columns = np.broadcast_to(self.root, (len(chain_matrix), *self.root.shape))
        return Jacobian(np.concatenate([chain_matrix, prior_columns], axis=2), derivatives)

    def invert_jacobian(self, jacobian: Jacobian) -> Inverse:
        """Return the inverse Fisher matrices, with these priors."""
        jacobian = self.extend_jacobian(jacobian)
        inverse = invert_fisher(*jacobian)
        if (scatter := self.compute_peak_scatter(jacobian)) is not None:
            # A square root of covariance + v v^T.
            root = np.linalg.qr(np.hstack([inverse.root.mT, scatter[:, None]]), mode="r").mT
            inverse = inverse._replace(root=root, sigma=np.hypot(inverse.sigma, scatter))
        return inverse

    def compute_peak_scatter(self, jacobian: Jacobian) -> Floats | None:
        """Return v, shape (source, parameter), for an extended `jacobian`, if a prior wraps."""
        if not self.wrapped_name:
            return None
        # Treat n as one more real parameter, which changes the signal's phase but not the prior.
        chain_matrix, derivatives = jacobian
        phase_index = self.names.index(self.wrapped_name)
        cycle_row = PERIODS[self.wrapped_name] * chain_matrix[:, [phase_index]]
        cycle_row[..., -self.root.shape[1] :] = 0
        root, _, null_mask, _ = invert_fisher(np.hstack([chain_matrix, cycle_row]), derivatives)
        envelope_width = np.linalg.norm(root[:, -1], axis=1)
        # The standard deviation of a whole number n, relative to that of a real one.
        width = envelope_width.clip(*_ENVELOPE_WIDTH_RANGE)
        peak_weights = np.exp(-((_CYCLE_COUNTS / width[:, None]) ** 2) / 2)
        ratio = np.sqrt(peak_weights @ _CYCLE_COUNTS**2 / peak_weights.sum(axis=1)) / width
        # A cycle that changes no signal only repeats the peak, and the phases are periodic.
        scale = np.divide(ratio, envelope_width, out=np.zeros_like(ratio), where=~null_mask[:, -1])
        covariance_with_n = np.matvec(root[:, :-1], root[:, -1])
        return covariance_with_n * scale[:, None] * ~np.isin(self.names, self._phase_names)
