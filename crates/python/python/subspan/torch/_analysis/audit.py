"""Bounds on the exact posterior's covariance at a few examples, from further passes over the training data.

With A the exact precision, τ the prior's, T the examples' rows and any Z, put R = T − ZA and L = ZTᵀ + RZᵀ. Then
L ≤ TA⁻¹Tᵀ ≤ L + RRᵀ/τ. Every matrix of d columns here has a row for each output of each example.
"""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ... import _native
from ..._arguments import Array
from ..._errors import InputError, warn
from ..._regression import Scores
from .._curvature.passes import Curvature
from .._curvature.principal import beyond
from .._curvature.sums import Sds
from .._exact.comparison import in_rows
from .._jacobian.gradients import normals

# Matrices of T's size that are held beside the search space, and the fewest blocks with which that can restart.
WORKING_COPIES = 10
FEWEST_BLOCKS = 3
# The search aims this far within the tolerance, to leave room for the last product's rounding error.
AIM = 0.9
# A rounding error is measured once for each example, and may by chance come out low.
SAFETY = 4.0


class Audit:
    """Bounds on the exact posterior at m examples, and how close a posterior is to that. Print it for a summary."""

    lower: Array
    """m×C×C. Each example's exact covariance, less this, has no negative variance in any direction."""
    upper: Array
    """m×C×C. Likewise this, less the exact covariance."""
    passes: int
    """The passes over the training data that it took."""
    gap: float
    """The largest share by which an example's upper variances exceed its lower ones."""
    variance_kept: float
    """The posterior's variances, as a share of the exact ones."""
    kl_pointwise: float
    """The mean over the examples of KL(posterior ‖ exact), in nats."""

    def __init__(
        self, bounds: tuple[Array, Array], passes: int, own: tuple[Array, Array], noise_sd: float, row_weights: Array
    ) -> None:
        """`own` is the posterior's mean and covariance."""
        (self.lower, self.upper), self.passes, self.gap = bounds, passes, _gap(*bounds, row_weights)
        self._outputs, self._noise_sd, self._row_weights = own[0], noise_sd, row_weights
        scores = self.score_gaussian(*own)
        self.kl_pointwise, self.variance_kept = scores.kl_pointwise, scores.variance_kept or 0.0

    def score_gaussian(self, mean: ArrayLike, covariance: ArrayLike) -> Scores:
        """The `kl_pointwise` and `variance_kept` of any other method, as `NetworkComparison.score_gaussian` takes it.

        The lower bound stands for the exact covariance, since it converges long before the upper one.
        """
        values, vectors = np.linalg.eigh(self.lower)
        lower = (vectors * values.clip(0)[:, None]) @ vectors.transpose(0, 2, 1)
        exact = in_rows(self._outputs, lower, self._outputs, self._row_weights)
        own = in_rows(mean, covariance, self._outputs, self._row_weights)
        kl_pointwise, variance_kept = _native.score_by_blocks(*own, exact[1], self._noise_sd)
        return Scores(kl_pointwise, variance_kept=variance_kept)

    def __repr__(self) -> str:
        known = f"known to {self.gap:.2%}" if np.isfinite(self.gap) else "only bounded from above"
        return (
            f"After {self.passes} passes, the exact variances of {len(self.lower)} examples are {known}.\n"
            f"The posterior keeps {self.variance_kept:.1%} of them, and its kl_pointwise is {self.kl_pointwise:.3g}."
        )


def _gap(lower: Array, upper: Array, row_weights: Array) -> float:
    """Of the outputs, or of their rows if that is worse. The mean of a classifier's logits would hide the rest."""
    least, most = (
        np.r_[np.einsum("iaa->i", own), (row_weights @ own * row_weights).sum((1, 2))] for own in (lower, upper)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.where(most > 0, most / least.clip(0) - 1, 0).max())


def room_for(columns: int, weights: int, usable: float) -> int:
    """The blocks that the search space may have."""
    blocks = int(usable / (8 * columns * weights) - WORKING_COPIES) // 2
    if blocks < FEWEST_BLOCKS:
        needed = 8 * columns * weights * (WORKING_COPIES + 2 * FEWEST_BLOCKS) / 1e9
        raise InputError(
            f"an audit of {columns:,} outputs on {weights:,} weights needs about {needed:.3g} GB, but memory_gb and "
            f"this machine allow {usable / 1e9:.3g}; audit fewer examples at once, or raise memory_gb"
        )
    # The small matrices of the search must stay small too.
    return max(FEWEST_BLOCKS, min(blocks, int((usable / 200) ** 0.5 / columns)))


class SearchSpace:
    """The directions V of block conjugate gradients, with their images W = VA. Their blocks are A-orthonormal."""

    def __init__(self, rows: Tensor, prior_precision: float) -> None:
        self.rows, self.prior_precision = rows, prior_precision
        self._clear()

    def _clear(self) -> None:
        self.directions: list[Tensor] = []
        self.images: list[Tensor] = []
        # VWᵀ and WWᵀ, and VTᵀ and WTᵀ.
        self._energies = self._lengths = self.rows.new_zeros(0, 0)
        self._along = self._images_along = self.rows.new_zeros(0, len(self.rows))

    def add(self, directions: Tensor, images: Tensor) -> None:
        values, mixes = torch.linalg.eigh(directions @ images.T + images @ directions.T)
        is_kept = values > 1e-12 * values[-1].clamp(min=0)
        mix = (mixes[:, is_kept] / (values[is_kept] / 2).sqrt()).T
        self.directions.append(mix @ directions)
        self.images.append(latest := mix @ images)
        self._energies = _extended(self._energies, torch.cat([own @ latest.T for own in self.directions]))
        self._lengths = _extended(self._lengths, torch.cat([own @ latest.T for own in self.images]))
        self._along = torch.cat([self._along, self.directions[-1] @ self.rows.T])
        self._images_along = torch.cat([self._images_along, latest @ self.rows.T])

    def best_below(self) -> Tensor:
        """The combinations that give the highest lower bound, which are those of conjugate gradients."""
        mixes: Tensor = torch.linalg.solve(self._energies, self._along)
        return mixes

    def best_above(self, below: Tensor) -> Tensor:
        """Those that give the lowest upper bound. Where the data say nothing, any would do, so they stay at `below`."""
        steepness = self._lengths / self.prior_precision - self._energies
        wanted = self._images_along / self.prior_precision - self._along - steepness @ below
        steepness.diagonal().mul_(1 + 1e-9).add_(1e-6)
        mixes: Tensor = below + torch.linalg.solve(steepness, wanted)
        return mixes

    def combined(self, mixes: Tensor, blocks: list[Tensor]) -> Tensor:
        out = torch.zeros_like(self.rows)
        for mix, block in zip(mixes.split([len(own) for own in blocks]), blocks, strict=True):
            out.addmm_(mix.T, block)
        return out

    def restart(self, below: Tensor) -> None:
        """Keeps the latest block, and what the others add to the solution."""
        latest, earlier = (self.directions.pop(), self.images.pop()), below[: sum(map(len, self.directions))]
        merged = self.combined(earlier, self.directions), self.combined(earlier, self.images)
        self._clear()
        self.add(*merged)
        self.add(*latest)


def _extended(symmetric: Tensor, columns: Tensor) -> Tensor:
    known = len(symmetric)
    return torch.cat([torch.cat([symmetric, columns[:known].T]), columns], 1)


class Search:
    """Tightens the bounds on the covariance of m examples' `rows`, m × C × d."""

    def __init__(self, curvature: Curvature, rows: Tensor, sds: Sds, row_weights: Array) -> None:
        self.curvature, self.module, self.row_weights = curvature, curvature.passes.module, row_weights
        self.shape, self.rows = rows.shape, rows.flatten(0, 1)
        self.noise_sd, self.prior_precision = sds[0], sds[1] ** -2

    def _times_precision(self, vectors: Tensor) -> Tensor:
        """It rounds `vectors` in place, so that the product is of exactly those."""
        vectors.copy_(vectors.to(self.module.working_dtype))
        return self.curvature.times(vectors).div_(self.noise_sd**2).add_(vectors, alpha=self.prior_precision)

    def _blocks(self, left: Tensor, right: Tensor) -> Tensor:
        """The symmetric part of each example's block of left·rightᵀ."""
        own = left.view(self.shape) @ right.view(self.shape).mT
        return (own + own.mT) / 2

    def _bounds(self, guess: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
        """L and RRᵀ/τ."""
        residual = self.rows - image
        return self._blocks(guess, self.rows + residual), self._blocks(residual, residual) / self.prior_precision

    def _proven(self, below: Tensor, above: Tensor) -> tuple[Array, Array]:
        """From a fresh product. That of a combination of each example's rows shows its rounding error."""
        count, outputs, _ = self.shape
        guesses = [own.to(self.module.working_dtype).double() for own in (below, above)]
        mix = normals(2, count, 1, outputs).to(below.device)
        mix += 1.1 * mix.sign()
        combined = (mix @ guesses[1].view(self.shape))[:, 0]
        *images, check = self._times_precision(torch.cat([*guesses, combined])).split([len(below), len(below), count])
        error = SAFETY * (check[:, None] - mix @ images[1].view(self.shape)) / mix.square().mean(2, True).sqrt()
        (lower, _), (base, rest) = (self._bounds(*pair) for pair in zip(guesses, images, strict=True))
        # The rows themselves are rounded too.
        slack = (guesses[1].view(self.shape) @ error.mT).norm(dim=(1, 2)) + 64 * self.module.eps * _traces(base + rest)
        # (R + E)(R + E)ᵀ is at most (1 + s)·RRᵀ + (1 + 1/s)·EEᵀ, for any s.
        squared = error.square().sum((1, 2)) / self.prior_precision
        share = (outputs * squared / _traces(rest).clamp(min=1e-300)).sqrt().clamp(1e-9, 1)
        identity = torch.eye(outputs, dtype=torch.float64, device=below.device)
        upper = base + (1 + share)[:, None, None] * rest + (slack + (1 + 1 / share) * squared)[:, None, None] * identity
        return (lower - slack[:, None, None] * identity).cpu().numpy(), upper.cpu().numpy()

    def run(
        self, precondition: Callable[[Tensor], Tensor], tolerance: float, most: int, room: int
    ) -> tuple[Array, Array]:
        """Stops within the `tolerance`, or once the curvature has taken the `most` passes."""
        passes, space = self.curvature.passes, SearchSpace(self.rows, self.prior_precision)
        residual, guesses, aim, expected = self.rows, [torch.zeros_like(self.rows)] * 2, AIM * tolerance, np.inf
        while True:
            fresh = self.rows[:0]
            if expected > aim and passes.done < most - 1:
                fresh = beyond(precondition(residual), space.directions, space.images)
            if not passes.ranks.gathered(len(fresh))[0]:
                bounds = self._proven(*guesses)
                gap = passes.ranks.gathered(_gap(*bounds, self.row_weights))[0]
                # What the search did not expect is rounding error, which more passes cannot take away.
                was_stuck, aim = expected > aim, AIM * (tolerance - (gap - expected))
                if gap <= tolerance:
                    return bounds
                if was_stuck or not aim > 0 or passes.done >= most - 1:
                    advice = "raise max_passes, or fit a larger k" if passes.done >= most - 1 else "use model.double()"
                    apart = f"up to {gap:.2%} apart" if np.isfinite(gap) else "far apart"
                    warn([f"the audit's bounds hold, but are {apart}, which is short of the tolerance; {advice}"])
                    return bounds
                continue
            space.add(fresh, self._times_precision(fresh))
            below = space.best_below()
            mixes = below, space.best_above(below)
            guesses, images = ([space.combined(mix, own) for mix in mixes] for own in (space.directions, space.images))
            (lower, _), (base, rest) = (self._bounds(*pair) for pair in zip(guesses, images, strict=True))
            expected = passes.ranks.gathered(_gap(lower.cpu().numpy(), (base + rest).cpu().numpy(), self.row_weights))[
                0
            ]
            self.curvature.step = f"the audit, whose bounds are {min(expected, 9.99):.1%} apart"
            residual = self.rows - images[0]
            del images
            if len(space.directions) >= room:
                space.restart(below)


def _traces(blocks: Tensor) -> Tensor:
    return blocks.diagonal(dim1=1, dim2=2).sum(1)
