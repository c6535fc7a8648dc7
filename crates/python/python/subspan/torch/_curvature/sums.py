"""The one pass that a posterior needs, and the evidence that follows from its sums."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ... import _native
from ..._arguments import Array
from ..._calls import call
from .._data.batches import Batch
from .._jacobian.gradients import Rows
from .kronecker import add_lower_gram, axis_squares, largest, layer_axes
from .passes import Passes, Tally
from .subspaces import Dense, Kronecker, Subspace

Sds = tuple[float, float]
"""σ and λ. σ is 1 unless the likelihood is a regression's."""

# Up to this many multiplications, the Gram matrix is worth the time that 64 bits take.
QUICK_WORK = 5e10


@dataclass(frozen=True)
class Sums:
    """They hold no prior."""

    gram: Array
    """G within the subspace, k×k."""
    squares: Array = field(default_factory=lambda: np.zeros(1))
    """G's diagonal along all the layers' axes. Beside a dense basis, only its sum."""
    tally: Tally | None = None
    """None if only `gram` is known."""
    misfit: float | None = None
    """None unless all the examples had labels."""
    eps: float = 0.0
    """The rounding error of the products that gave `gram`."""

    @staticmethod
    def over(passes: Passes, subspace: Subspace, count: int, known_squares: Tensor | None = None) -> "Sums":
        """Of about `count` examples."""
        module, gram, misfit = passes.module, passes.zeros(subspace.k, subspace.k), passes.zeros()
        squares = passes.zeros(module.size) if known_squares is None else known_squares
        dtype = torch.float64 if count * passes.r * subspace.k**2 <= QUICK_WORK else module.working_dtype

        def add(rows: Rows) -> None:
            rotated, labels = subspace.axes.rotated(rows.blocks), passes.linearised.labels([rows.batch], passes.name)
            if (whole := subspace.gram_of_head(rotated, dtype)) is not None:
                gram.add_(whole)
            else:
                add_lower_gram(gram, subspace.images(rows, rotated, dtype).flatten(1))
            misfit.add_(
                np.nan if labels is None else float(passes.linearised.misfit(rows.outputs, rows.noises, labels))
            )
            if known_squares is None:
                subspace.axes.add_squares(squares, rotated)

        tally = passes.over_all("the posterior", add)
        passes.ranks.add_up(gram, misfit, *([squares] if known_squares is None else []))
        whole, squares = gram.tril() + gram.tril(-1).T, squares.sum()[None] if isinstance(subspace, Dense) else squares
        known = None if misfit.isnan() else float(misfit)
        return Sums(whole.cpu().numpy(), squares.cpu().numpy(), tally, known, torch.finfo(dtype).eps)

    def __add__(self, more: "Sums") -> "Sums":
        tally = self.tally + more.tally if self.tally and more.tally else None
        misfit = None if self.misfit is None or more.misfit is None else self.misfit + more.misfit
        return Sums(self.gram + more.gram, self.squares + more.squares, tally, misfit, max(self.eps, more.eps))

    @cached_property
    def spectrum(self) -> Array:
        return _eigenvalues(self.gram)

    def arrays(self) -> dict[str, Any]:
        tally = [*self.tally.sums, self.tally.scale] if self.tally else []
        misfit = [] if self.misfit is None else [self.misfit]
        return {"gram": self.gram, "gram_eps": self.eps, "squares": self.squares, "tally": tally, "misfit": misfit}

    @staticmethod
    def stored(arrays: Mapping[str, Any], subspace: Subspace) -> "Sums":
        gram, squares, tally, misfit = (
            np.asarray(arrays[own], float) for own in ("gram", "squares", "tally", "misfit")
        )
        return Sums(
            gram.reshape(subspace.k, subspace.k),
            squares.reshape(1 if isinstance(subspace, Dense) else subspace.axes.module.size),
            Tally(tally[:-1], float(tally[-1])) if len(tally) else None,
            float(misfit[0]) if len(misfit) else None,
            float(arrays["gram_eps"]),
        )


def kronecker_sums(passes: Passes, sample: list[Batch], count: int, k: int) -> tuple[Kronecker, Sums]:
    axes, size = layer_axes(passes, sample), passes.module.size
    squares = axis_squares(passes, sample, axes) if k < size else None
    chosen = torch.arange(size, device=passes.module.store) if squares is None else largest(squares, k).sort().values
    subspace = Kronecker(axes, chosen)
    return subspace, Sums.over(passes, subspace, count, None if passes.held is None else squares)


def _eigenvalues(gram: Array) -> Array:
    with call() as how:
        return _native.eigenvalues(how, gram)


class Evidence:
    """The exact ln det(λ²A) is at least the subspace's own, and at most that plus the other axes' diagonal's."""

    def __init__(self, sums: Sums, subspace: Subspace, likelihood: str) -> None:
        if sums.tally is None or sums.misfit is None:
            raise AttributeError(
                "this posterior has no evidence: it came from a Network, or has seen examples without their labels"
            )
        self.sums, self.subspace, self.misfit = sums, subspace, sums.misfit
        self.likelihood = _native.Likelihood(likelihood, sums.tally.outputs)
        self.rows = sums.tally.count * self.likelihood.block()

    def _of(self, *values: Array) -> _native.Evidence:
        squared_weights = self.subspace.axes.module.squared_weights()
        return _native.Evidence(np.concatenate(values), self.rows, self.likelihood, self.misfit, squared_weights)

    def own(self, has_remainder: bool) -> _native.Evidence:
        return self.bounds()[0] if has_remainder else self._of(self.sums.spectrum)

    def bounds(self) -> tuple[_native.Evidence, _native.Evidence]:
        subspace, sums = self.subspace, self.sums
        if isinstance(subspace, Kronecker):
            within, outside = sums.spectrum, np.delete(sums.squares, subspace.chosen.cpu().numpy())
        else:
            # This needs an orthonormal basis. What lies outside it is known by its sum, and is worst if it is even.
            lengths, axes = np.linalg.eigh(subspace.basis().T @ subspace.basis())
            is_kept = lengths > 1e-12 * lengths[-1]
            mix = axes[:, is_kept] / np.sqrt(lengths[is_kept])
            within, others = (
                _eigenvalues(mix.T @ sums.gram @ mix),
                min(subspace.axes.module.size - mix.shape[1], self.rows),
            )
            outside = np.full(others, max(sums.squares[0] - within.sum(), 0) / max(others, 1))
        return self._of(within, outside), self._of(within)
