"""Finds the Kronecker subspace on a sample: first each layer's axes, then the k that the data constrain most."""

import torch
from torch import Tensor

from ... import _native
from ..._arguments import Array
from ..._calls import call
from .._data.batches import Batch
from .._jacobian.gradients import Rows
from .axes import Axes, factors, layers_of
from .passes import Passes


def eigenvectors(gram: Array) -> Tensor:
    with call() as how:
        return torch.from_numpy(_native.eigenvectors(how, gram))


def layer_axes(passes: Passes, sample: list[Batch]) -> Axes:
    module = passes.module
    layers, rotates = layers_of(module, is_kronecker=True)
    grams = {
        (at, side): passes.zeros(size, size)
        for at, layer in enumerate(layers)
        for side, size in enumerate((layer.height, layer.width))
        if rotates[at][side]
    }

    def add(rows: Rows) -> None:
        for at, layer in enumerate(layers):
            for side, own in enumerate(factors(layer.joined(rows.blocks)) if any(rotates[at]) else ()):
                if own is not None and (at, side) in grams:
                    add_lower_gram(grams[at, side], own.T.to(module.working_dtype))

    if grams:
        passes.over(sample, "the layers' axes, from a sample", add, keeps_factors=True)
    passes.ranks.add_up(*grams.values())
    for at, side in list(grams):
        axes = eigenvectors(grams.pop((at, side)).cpu().numpy()).to(module.store, module.working_dtype).contiguous()
        setattr(layers[at], ("left", "right")[side], axes)
    return Axes(module, layers)


def axis_squares(passes: Passes, sample: list[Batch], axes: Axes) -> Tensor:
    """The sum of squares of the sample's rows along each axis."""
    squares = passes.zeros(passes.module.size)
    passes.over(sample, "choosing the axes", lambda rows: axes.add_squares(squares, axes.rotated(rows.blocks)))
    passes.ranks.add_up(squares)
    return squares


def largest(squares: Tensor, k: int) -> Tensor:
    """The indices of the k largest, in that order."""
    return squares.argsort(descending=True, stable=True)[:k]


def add_lower_gram(out: Tensor, rows: Tensor) -> None:
    """Adds rows·rowsᵀ to the lower triangle of `out`, for little more than half the work of the whole."""
    side = 256
    for first in range(0, len(rows), side):
        out[first : first + side, : first + side] += rows[first : first + side] @ rows[: first + side].T
