"""The top eigenvectors of the training rows' Gram matrix, by a pass for each product."""

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array
from ..._errors import warn
from .._eigen import eigenpairs
from .._model.check import normals
from .passes import Curvature, Passes

# More columns than are wanted make the last of those converge as quickly as the first.
SPARE = 10
MOST_PASSES = 40
HELD_BLOCKS = 5
# How many vectors of d numbers it holds for each that it finds.
COPIES = 4 * HELD_BLOCKS


def orthonormal(vectors: Tensor, least: float) -> Tensor:
    """Rows that span the same space, without the directions in which `vectors` are shorter than `least`."""
    values, mixes = eigenpairs(vectors @ vectors.T)
    is_kept = values > least**2
    spanning: Tensor = (mixes[:, is_kept] / values[is_kept].sqrt()).T @ vectors
    return spanning


def beyond(vectors: Tensor, held: list[Tensor], duals: list[Tensor]) -> Tensor:
    """Orthonormal rows for what `vectors` add to the span of the `held` rows. They are orthogonal to the `duals`."""
    vectors = vectors / vectors.norm(dim=1, keepdim=True).clamp(min=1e-300)
    # The second round takes out what the first one's rounding error put back.
    for least in (1e-6, 0.5):
        for block, dual in zip(held, duals, strict=True):
            vectors = vectors.addmm_(vectors @ dual.T, block, alpha=-1)
        vectors = orthonormal(vectors, least)
    return vectors


def principal_axes(passes: Passes, k: int) -> Array:
    """By block Lanczos, which restarts from its best vectors. It ends once the k eigenvalues have settled."""
    model, curvature = passes.model, Curvature(passes, "the principal axes")
    block = min(k + SPARE, model.size)
    fresh = orthonormal(normals(passes.seed, block, model.size).to(model.accumulation_device), 0)
    span = images = fresh[:0]
    before = None
    while True:
        span, images = torch.cat([span, fresh]), torch.cat([images, curvature.times(fresh)])
        values, mixes = eigenpairs(span @ images.T)
        kept = mixes[:, : (HELD_BLOCKS - 1) * block].T
        span, images, top = kept @ span, kept @ images, values[:k]
        fresh = beyond(images[:block] - values[:block, None] * span[:block], [span], [span])
        rounding = 16 * model.eps * top[0]
        has_settled = before is not None and bool((top - before <= model.precision * top + rounding).all())
        if passes.ranks.gathered(has_settled or not len(fresh))[0]:
            break
        if passes.done >= MOST_PASSES:
            warn([f"the principal axes had not settled after {MOST_PASSES} passes, so the basis is only near PCA's"])
            break
        before = top
    return np.asarray(span[:k].T.cpu())
