"""The sums of one pass over the data. They do not depend on the prior, or on the overall size of the noise."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array
from ..._errors import InputError
from .._data.batches import Batch
from .._jacobian.rows import Rows
from .._settings import usable_bytes
from .kronecker import axis_squares, largest, layer_axes
from .passes import Passes, Tally
from .products import WaitingRows, add_lower_gram
from .subspaces import Kronecker, Subspace
from .training_rows import RandomRows

# Up to this many multiplications, the Gram matrix is worth the time that 64 bits take.
QUICK_WORK = 5e10
# Each output's sums are kept apart if they have at most so many entries in all: in memory, and in a file.
MOST_ENTRIES_APART = 1 << 25
MOST_STORED_APART = 1 << 22
APART_SHARE = 1 / 8
FLOAT32_EPS = float(np.finfo(np.float32).eps)


def _mirrored(lower: Array) -> Array:
    """Makes matrices symmetric in place, from their lower triangles."""
    for row in range(lower.shape[-1]):
        lower[..., row, row:] = lower[..., row:, row]
    return lower


def _as_precise_as(values: Array, eps: float) -> Array:
    """In the narrowest dtype that loses no more than products with this rounding error did."""
    is_in_range = eps >= FLOAT32_EPS and 1e-25 < np.abs(values).max() < 1e35
    return values.astype(np.float32) if is_in_range else values


@dataclass(frozen=True)
class Gram:
    """As much of the training rows' Gram matrix G as a posterior keeps. Its arrays may have a first axis of outputs."""

    within: Array
    """G within the subspace, k×k."""
    diagonal: Array
    """G's diagonal along all the axes. Older files with a dense basis have only its sum."""

    def rounded(self, eps: float) -> "Gram":
        """As its file holds it, so that saving changes no prediction."""
        return Gram(_as_precise_as(self.within, eps).astype(float, copy=False), self.diagonal)

    def __add__(self, more: "Gram") -> "Gram":
        return Gram(self.within + more.within, _added(self.diagonal, more.diagonal))

    def over_outputs(self, noise_ratios: Array) -> "Gram":
        weights = np.broadcast_to(noise_ratios**-2.0, len(self.within))
        return Gram(np.tensordot(weights, self.within, 1), weights @ self.diagonal)

    def arrays(self, prefix: str, eps: float) -> dict[str, Any]:
        triangle = self.within[..., np.tri(self.within.shape[-1], dtype=bool)]
        return {f"{prefix}gram_triangle": _as_precise_as(triangle, eps), f"{prefix}squares": self.diagonal}

    @staticmethod
    def stored(arrays: Mapping[str, Any], prefix: str, subspace: Subspace) -> "Gram":
        triangle, diagonal = arrays[f"{prefix}gram_triangle"], np.asarray(arrays[f"{prefix}squares"], float)
        lower = np.zeros((*triangle.shape[:-1], subspace.k, subspace.k))
        lower[..., np.tri(subspace.k, dtype=bool)] = triangle
        sizes = (subspace.axes.model.size,) if isinstance(subspace, Kronecker) else (1, subspace.axes.model.size)
        if diagonal.shape[:-1] != triangle.shape[:-1] or diagonal.shape[-1] not in sizes:
            raise ValueError("its squares do not fit its weights")
        return Gram(_mirrored(lower), diagonal)


def _added(first: Array, second: Array) -> Array:
    """If either is known only by its sum, so is the result."""
    return (
        first + second if first.shape == second.shape else first.sum(-1, keepdims=True) + second.sum(-1, keepdims=True)
    )


@dataclass(frozen=True)
class Sums:
    """What one pass gives."""

    gram: Gram
    noise_ratios: Array
    """What each output's rows were divided by."""
    by_output: Gram | None = None
    """Each output's own share of G, undivided, from which other ratios follow."""
    tally: Tally | None = None
    """None if only G within the subspace is known."""
    misfit: Array | None = None
    """The likelihood's, above the number of rows of each entry, unless some examples had no labels."""
    eps: float = 0.0
    """The rounding error of the products that gave G."""
    random_rows: RandomRows | None = None
    """None if each example had all its own."""

    @staticmethod
    def over(
        passes: Passes, subspace: Subspace, count: int, keeps_apart: bool, known_squares: Tensor | None = None
    ) -> "Sums":
        """Of about `count` examples. With `keeps_apart`, each of an example's rows belongs to one output."""
        model, linearised, parts = passes.model, passes.linearised, passes.r if keeps_apart else 1
        known_squares = None if keeps_apart else known_squares
        within = passes.zeros(parts, subspace.k, subspace.k)
        squares = passes.zeros(parts, model.size) if known_squares is None else known_squares[None]
        dtype = torch.float64 if count * passes.r * subspace.k**2 <= QUICK_WORK else model.working_dtype
        misfit: Tensor | float | None = 0.0
        waiting = WaitingRows(within[0], dtype)

        def add(rows: Rows) -> None:
            nonlocal misfit
            rotated, targets = (
                subspace.axes.rotated(rows.blocks),
                linearised.targets(rows.batch, passes.name, rows.outputs),
            )
            if misfit is not None:
                misfit = None if targets is None else misfit + linearised.misfit(rows.outputs, targets)
            if keeps_apart:
                images = subspace.images(rotated, rows.r, len(rows.batch), dtype)
                for row in range(rows.r):
                    add_lower_gram(within[row], images[:, row])
                    subspace.axes.add_squares(squares[row], [block and block.of_row(row) for block in rotated])
                return
            if (whole := subspace.gram_of_head(rotated, dtype)) is not None:
                within[0].add_(whole)
            else:
                waiting.add(subspace.images(rotated, rows.r, len(rows.batch), dtype).flatten(1))
            if known_squares is None:
                subspace.axes.add_squares(squares[0], rotated)

        tally, eps, ratios = (
            passes.over_all("the posterior", add, subspace.k),
            torch.finfo(dtype).eps,
            passes.noise_ratios,
        )
        waiting.flush()
        passes.ranks.add_up(within, *([squares] if known_squares is None else []))
        misfits = passes.ranks.gathered(None if misfit is None else torch.as_tensor(misfit).cpu().numpy())
        total = None if any(part is None for part in misfits) else np.sum(misfits, 0)  # type: ignore[arg-type]
        if total is not None and not np.isfinite(total).all():
            raise InputError(f"the loss of {passes.name}'s labels is NaN or infinite")
        grams, diagonals = _mirrored(within.cpu().numpy()), squares.cpu().numpy()
        if not keeps_apart:
            return Sums(
                Gram(grams[0], diagonals[0]).rounded(eps), ratios, None, tally, total, eps, passes.random_rows_made
            )
        by_output = Gram(grams * ratios[:, None, None] ** 2, diagonals * ratios[:, None] ** 2).rounded(eps)
        return Sums(
            by_output.over_outputs(ratios).rounded(eps), ratios, by_output, tally, total, eps, passes.random_rows_made
        )

    def with_noise_ratios(self, ratios: Array) -> "Sums":
        if np.allclose(ratios, self.noise_ratios, rtol=1e-9, atol=0):
            return self
        if self.by_output is None:
            raise InputError(
                "this posterior's sums are not kept for each output, so its noises can only be multiplied by one "
                "number, as in noise_sd=2 * posterior.noise_sd; give other noises to fit"
            )
        return replace(self, gram=self.by_output.over_outputs(ratios).rounded(self.eps), noise_ratios=ratios)

    def __add__(self, more: "Sums") -> "Sums":
        """Of two passes with the same ratios."""
        eps = max(self.eps, more.eps)
        return Sums(
            (self.gram + more.gram).rounded(eps),
            self.noise_ratios,
            (self.by_output + more.by_output).rounded(eps) if self.by_output and more.by_output else None,
            self.tally + more.tally if self.tally and more.tally else None,
            None if self.misfit is None or more.misfit is None else _added(self.misfit, more.misfit),
            eps,
            self.random_rows + more.random_rows if self.random_rows and more.random_rows else None,
        )

    def arrays(self) -> dict[str, Any]:
        apart = self.by_output
        is_small = apart is not None and apart.within.size + apart.diagonal.size <= MOST_STORED_APART
        return {
            **self.gram.arrays("", self.eps),
            **(apart.arrays("output_", self.eps) if apart and is_small else {}),
            "gram_eps": self.eps,
            "random_rows": astuple(self.random_rows) if self.random_rows else [],
            "tally": [*self.tally.sums, self.tally.scale] if self.tally else [],
            "misfit": [] if self.misfit is None else self.misfit,
        }

    @staticmethod
    def stored(arrays: Mapping[str, Any], subspace: Subspace, noise_ratios: Array) -> "Sums":
        tally, misfit, random = (np.asarray(arrays[name], float) for name in ("tally", "misfit", "random_rows"))
        return Sums(
            Gram.stored(arrays, "", subspace),
            noise_ratios,
            Gram.stored(arrays, "output_", subspace) if "output_squares" in arrays else None,
            Tally(tally[:-1], float(tally[-1])) if len(tally) else None,
            misfit.reshape(2, -1) if len(misfit) else None,
            float(arrays["gram_eps"]),
            RandomRows(int(random[0]), *random[1:].tolist()) if len(random) else None,
        )


def has_room_apart(passes: Passes, k: int) -> bool:
    """Whether each output's sums are worth keeping apart, where each has a noise of its own."""
    room = min(MOST_ENTRIES_APART, APART_SHARE * usable_bytes(passes.linearised.memory_gb) / 24)
    fits = (
        passes.linearised.separate_outputs > 1
        and passes.has_all_rows
        and passes.r * (k * k + passes.model.size) <= room
    )
    return all(passes.ranks.gathered(fits))


def kronecker_sums(
    passes: Passes, sample: list[Batch], count: int, k: int, keeps_apart: bool = False
) -> tuple[Kronecker, Sums]:
    axes, size = layer_axes(passes, sample), passes.model.size
    if k < size:
        squares = axis_squares(passes, sample, axes)
        subspace = Kronecker(axes, largest(squares, k).sort().values)
    else:
        squares, subspace = None, Kronecker(axes, torch.arange(size, device=passes.model.accumulation_device))
    is_sample_whole = passes.held is not None and passes.has_all_rows and not passes.sample_rows
    return subspace, Sums.over(passes, subspace, count, keeps_apart, squares if is_sample_whole else None)
