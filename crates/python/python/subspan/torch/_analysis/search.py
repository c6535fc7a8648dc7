"""Block conjugate gradients that tighten the audit's bounds, at one pass over the training data for each step.

With A the exact precision, τ the prior's, T the examples' rows and any Z, put R = T − ZA and L = ZTᵀ + RZᵀ. Then
L ≤ TA⁻¹Tᵀ ≤ L + RRᵀ/τ. Every matrix of d columns here has a row for each output of each example.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array
from ..._errors import InputError, warn
from .._curvature.passes import Curvature
from .._curvature.principal import beyond
from .._eigen import eigenpairs
from .._model.check import normals
from .._settings import Sds

# Matrices of T's size that are held beside the search space, and the fewest blocks with which that can restart.
WORKING_COPIES = 10
FEWEST_BLOCKS = 3
# The search aims this far within the tolerance, to leave room for the last product's rounding error.
AIM = 0.9
# A rounding error is measured once for each example, and may by chance come out low.
SAFETY = 4.0


def relative_gap(lower: Array, upper: Array, row_weights: Array) -> float:
    """Of the outputs, or of their rows if that is worse. The mean of a classifier's logits would hide the rest."""
    least, most = (
        np.r_[np.einsum("iaa->i", bound), (row_weights @ bound * row_weights).sum((1, 2))] for bound in (lower, upper)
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
        values, mixes = eigenpairs(directions @ images.T + images @ directions.T)
        is_kept = values > 1e-12 * values[0].clamp(min=0)
        mix = (mixes[:, is_kept] / (values[is_kept] / 2).sqrt()).T
        self.directions.append(mix @ directions)
        self.images.append(latest := mix @ images)
        self._energies = _extended(self._energies, torch.cat([block @ latest.T for block in self.directions]))
        self._lengths = _extended(self._lengths, torch.cat([block @ latest.T for block in self.images]))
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
        for mix, block in zip(mixes.split([len(block) for block in blocks]), blocks, strict=True):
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
        self.curvature, self.model, self.row_weights = curvature, curvature.passes.model, row_weights
        self.shape, self.rows = rows.shape, rows.flatten(0, 1)
        self.noise_sd, self.prior_precision = sds.noise_scale, sds.prior**-2

    def _times_precision(self, vectors: Tensor) -> Tensor:
        """It rounds `vectors` in place, so that the product is of exactly those."""
        vectors.copy_(vectors.to(self.model.working_dtype))
        return self.curvature.times(vectors).div_(self.noise_sd**2).add_(vectors, alpha=self.prior_precision)

    def _blocks(self, left: Tensor, right: Tensor) -> Tensor:
        """The symmetric part of each example's block of left·rightᵀ."""
        products = left.view(self.shape) @ right.view(self.shape).mT
        return (products + products.mT) / 2

    def _bounds(self, guess: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
        """L and RRᵀ/τ."""
        residual = self.rows - image
        return self._blocks(guess, self.rows + residual), self._blocks(residual, residual) / self.prior_precision

    def _proven(self, guesses: list[Tensor], images: list[Tensor]) -> tuple[Array, Array]:
        """A fresh product, with a combination of each example's guesses, shows the rounding error of their `images`."""
        count, outputs, _ = self.shape
        mix = normals(2, count, 1, outputs).to(self.rows.device)
        mix += 1.1 * mix.sign()
        fresh = self._times_precision(torch.cat([mix @ guess.view(self.shape) for guess in guesses])[:, 0])
        errors = [
            SAFETY * (check[:, None] - mix @ image.view(self.shape)) / mix.square().mean(2, True).sqrt()
            for check, image in zip(fresh.split(count), images, strict=True)
        ]
        (lower, _), (base, rest) = (self._bounds(*pair) for pair in zip(guesses, images, strict=True))
        # The rows themselves are rounded too.
        slack = 64 * self.model.eps * _traces(base + rest) + torch.maximum(
            *(
                (guess.view(self.shape) @ error.mT).norm(dim=(1, 2))
                for guess, error in zip(guesses, errors, strict=True)
            )
        )
        # (R + E)(R + E)ᵀ is at most (1 + s)·RRᵀ + (1 + 1/s)·EEᵀ, for any s.
        squared = errors[1].square().sum((1, 2)) / self.prior_precision
        share = (outputs * squared / _traces(rest).clamp(min=1e-300)).sqrt().clamp(1e-9, 1)
        identity = torch.eye(outputs, dtype=torch.float64, device=self.rows.device)
        upper = base + (1 + share)[:, None, None] * rest + (slack + (1 + 1 / share) * squared)[:, None, None] * identity
        return (lower - slack[:, None, None] * identity).cpu().numpy(), upper.cpu().numpy()

    def run(
        self, precondition: Callable[[Tensor], Tensor], tolerance: float, most: int, room: int
    ) -> tuple[Array, Array]:
        """Stops within the `tolerance`, or once the curvature has taken the `most` passes."""
        passes, space = self.curvature.passes, SearchSpace(self.rows, self.prior_precision)
        residual, aim, expected = self.rows, AIM * tolerance, np.inf
        guesses = images = [torch.zeros_like(self.rows)] * 2
        while True:
            fresh = self.rows[:0]
            if expected > aim and passes.done < most - 1:
                fresh = beyond(precondition(residual), space.directions, space.images)
            if not passes.ranks.gathered(len(fresh))[0]:
                bounds = self._proven(guesses, images)
                gap = passes.ranks.gathered(relative_gap(*bounds, self.row_weights))[0]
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
            del guesses, images
            guesses, images = (
                [space.combined(mix, held) for mix in mixes] for held in (space.directions, space.images)
            )
            (lower, _), (base, rest) = (self._bounds(*pair) for pair in zip(guesses, images, strict=True))
            apart_now = relative_gap(lower.cpu().numpy(), (base + rest).cpu().numpy(), self.row_weights)
            expected = passes.ranks.gathered(apart_now)[0]
            self.curvature.step = f"the audit, whose bounds are {min(expected, 9.99):.1%} apart"
            residual = self.rows - images[0]
            if len(space.directions) >= room:
                space.restart(below)


def _traces(blocks: Tensor) -> Tensor:
    return blocks.diagonal(dim1=1, dim2=2).sum(1)
