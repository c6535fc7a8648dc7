"""The Laplace approximation of the log marginal likelihood, with the weights held where they are."""

from dataclasses import dataclass

import numpy as np
import torch

from ..._arguments import Array
from .._likelihoods import Likelihood
from .._model.model import Model
from .._settings import Sds
from .covariance import Covariance, cancellations, covariance_root
from .passes import Tally
from .subspaces import Kronecker, Subspace
from .sums import Sums

# The bounds are not widened by a rounding error of fewer nats than this.
NEGLIGIBLE_NATS = 1e-6
# Errors of independent signs exceed their usual size this many times only rarely.
SAFETY = 4.0


@dataclass(frozen=True)
class Fit:
    """How well a network fits its training labels. That is all that the evidence needs, beside G."""

    model: Model
    likelihood: Likelihood
    tally: Tally
    misfit: Array

    @staticmethod
    def of(sums: Sums, model: Model, likelihood: Likelihood) -> "Fit":
        if sums.tally is None or sums.misfit is None:
            raise AttributeError(
                "this posterior has no evidence: it has seen examples without their labels, or its file is of format 1"
            )
        return Fit(model, likelihood, sums.tally, sums.misfit)

    @property
    def rows(self) -> float:
        """N, the number of training rows, each by its example's weight."""
        return float(self.misfit[1].sum())

    @property
    def most_rank(self) -> int:
        """G has no more than this, unless weights below 1 make its rows count for less. They may then be any number."""
        return int(self.rows) if self.rows >= self.tally.count and self.rows.is_integer() else self.model.size

    def log_evidence(self, sds: Sds, log_determinant: float) -> float:
        """ln p(labels | θ̂) − ‖θ̂‖²/(2λ²) − ½ ln det(λ²A), given that last logarithm."""
        loss = self.likelihood._total_loss(torch.from_numpy(self.misfit), sds.noise)
        return -float(loss) - (self.model.squared_weights() / sds.prior**2 + log_determinant) / 2


def log_determinant_of_spectrum(eigenvalues: Array, sds: Sds) -> float:
    return float(np.log1p(eigenvalues * (sds.prior / sds.noise_scale) ** 2).sum())


def _log_determinant_of_root(root: Array, sds: Sds) -> float:
    """Unlike eigenvalues, a triangular root keeps the small scales beside the large ones."""
    return float(-2 * np.log(root.diagonal() / sds.prior).sum())


def outside_squares(subspace: Kronecker, sums: Sums) -> Array:
    """G's diagonal along the axes that are not in the subspace."""
    return np.delete(sums.gram.diagonal, subspace.chosen.cpu().numpy())


def orthonormal_gram(subspace: Subspace, sums: Sums) -> Array:
    """G within the subspace, along orthonormal axes."""
    if isinstance(subspace, Kronecker):
        return sums.gram.within
    return np.asarray(subspace.orthonormalising.T @ sums.gram.within @ subspace.orthonormalising)


def log_evidence(covariance: Covariance, fit: Fit) -> float:
    """With the posterior's own curvature."""
    subspace, sds = covariance.subspace, covariance.sds
    log_determinant = _log_determinant_of_root(covariance.root, sds)
    if covariance.has_remainder and isinstance(subspace, Kronecker):
        log_determinant += log_determinant_of_spectrum(outside_squares(subspace, covariance.sums), sds)
    return fit.log_evidence(sds, log_determinant)


def log_evidence_bounds(covariance: Covariance, fit: Fit) -> tuple[float, float]:
    """The exact ln det(λ²A) is at least the subspace's own, and at most that plus the other axes' diagonal's."""
    subspace, sums, sds = covariance.subspace, covariance.sums, covariance.sds
    gram = orthonormal_gram(subspace, sums)
    if isinstance(subspace, Kronecker):
        root, outside = covariance.root, outside_squares(subspace, sums)
    else:
        # What lies outside a dense basis is known by its sum, and is worst if it is even.
        root, others = covariance_root(gram, sds), min(fit.model.size - len(gram), fit.most_rank)
        outside = np.full(others, max(sums.gram.diagonal.sum() - gram.trace(), 0) / max(others, 1))
    within = _log_determinant_of_root(root, sds)
    rounding = SAFETY * sums.eps * float(cancellations(gram, root, sds).sum())
    rounding *= rounding > NEGLIGIBLE_NATS
    least, most = within, within + log_determinant_of_spectrum(outside, sds)
    if sums.random_rows:
        shortfall, spread = _errors_of_random_rows(
            sums.random_rows.effective_count(fit.tally.count), root, outside, sds
        )
        # No matrix has a larger determinant than its diagonal, which random rows hardly bias.
        shortfall = min(shortfall, log_determinant_of_spectrum(gram.diagonal(), sds) - within)
        least, most = max(least - spread, 0), most + shortfall + spread
    return fit.log_evidence(sds, most + rounding), fit.log_evidence(sds, least - rounding)


def _errors_of_random_rows(count: float, root: Array, outside: Array, sds: Sds) -> tuple[float, float]:
    """How far ln det(λ²A) may fall short on average, and stray from that, if G is from `count` random rows.

    For γ axes that the data determine, a Wishart matrix's falls short by γ²/2n, and has an sd of γ·√(2/n) at most.
    """
    within = max(len(root) - float(np.einsum("ij,ij->", root, root)) / sds.prior**2, 0)
    determined = within + float((1 - 1 / (1 + outside * (sds.prior / sds.noise_scale) ** 2)).sum())
    spare = count - SAFETY * within
    return SAFETY * within**2 / (2 * spare) if spare > 0 else np.inf, SAFETY * determined * (2 / count) ** 0.5
