"""Finds the Kronecker subspace on a sample: first each layer's axes, then the k that the data constrain most."""

from collections import Counter

import torch
from torch import Tensor

from ... import _native
from ..._errors import warn
from .._data.batches import Batch
from .._eigen import eigenpairs
from .._jacobian.blocks import Lookup, Outer, Transposed, is_by_columns
from .._jacobian.rows import Rows
from .._model.choice import listed
from .axes import LONGEST_SIDE, Axes, Layer
from .passes import Passes
from .products import add_lower_gram

# If the squares of a side's columns differ by more than this, 32 bits would lose the small ones beside the large.
WIDEST_SCALES = 1e6
WIDE_LAYER = 512
# `fit` says so if more than this share of the weights, and more than so many, have no fast rule.
NOTABLE_SHARE = 0.25
NOTABLE_COUNT = 256
SIDES = ("left", "right")


def _spans_many_scales(squares: Tensor) -> bool:
    """As inputs in raw units do, such as a year beside a latitude."""
    ascending = squares[squares > 0].sort().values
    # A wide layer nearly always has a few units that hardly ever fire, and those say nothing of its inputs' units.
    spared = len(ascending) // 4 if len(squares) > WIDE_LAYER else 0
    return bool(len(ascending) and ascending[-1] > WIDEST_SCALES * ascending[spared])


def _axes_of(gram: Tensor) -> Tensor:
    """Its eigenvectors. A column of zeros, as of a kernel's edge that only ever meets padding, keeps its own axis."""
    is_used = gram.diagonal() > 0
    used, unused = is_used.nonzero()[:, 0], (~is_used).nonzero()[:, 0]
    axes = torch.zeros_like(gram)
    axes[used, : len(used)] = eigenpairs(gram[used[:, None], used])[1]
    axes[unused, len(used) + torch.arange(len(unused), device=gram.device)] = 1
    return axes


class _Factors:
    """For each weight that multiplies an input, the Gram matrices of its inputs and of its outputs' gradients."""

    def __init__(self, passes: Passes) -> None:
        self._passes, self._model = passes, passes.model
        names = Counter(id(weight) for _, weight in self._model.original.named_parameters(remove_duplicate=False))
        # A tied weight serves layers that need not have anything in common.
        self._untied = {name for name, weight in self._model.weights.items() if names[id(weight)] == 1}
        self.layers: dict[str, Layer] = {}
        self.grams: dict[tuple[str, str], Tensor] = {}

    def _layer(self, name: str, bias: str | None, is_transposed: bool) -> Layer:
        if name not in self.layers:
            is_free = bias in self._untied and all(layer.bias != bias for layer in self.layers.values())
            self.layers[name] = Layer.of(self._model, name, bias if is_free else None, is_transposed)
        return self.layers[name]

    def _gram(self, layer: Layer, side: str) -> Tensor:
        if (layer.weight, side) not in self.grams:
            size = layer.height if side == "left" else layer.width
            self.grams[layer.weight, side] = self._passes.zeros(size, size)
        return self.grams[layer.weight, side]

    def add(self, rows: Rows) -> None:
        for name, block in rows.blocks.items():
            if name in self._untied and isinstance(block, Outer | Transposed | Lookup):
                layer = self._layer(name, rows.biases.get(name), isinstance(block, Transposed))
                joined = layer.joined(rows.blocks)
                if isinstance(joined, Lookup):
                    self._add(layer, "right", joined.gradients)
                elif isinstance(joined, Outer):
                    # The gradients have the examples' weights already.
                    copies = rows.batch.weights
                    roots = None if copies is None else copies.sqrt().to(joined.inputs.dtype).to(joined.inputs.device)
                    self._add(layer, "left", joined.gradients)
                    inputs = joined.inputs if roots is None else joined.inputs * roots[:, None, None]
                    if rows.outputs.layout.has_positions and self._model.weights[name].ndim == 2:
                        # No gradient reaches padding, and its inputs must not shape the axes.
                        inputs = inputs * joined.gradients.any(3).any(1)[..., None]
                    self._add(layer, "right", inputs)

    def _add(self, layer: Layer, side: str, vectors: Tensor) -> None:
        if vectors.shape[-1] <= LONGEST_SIDE:
            factor = vectors.movedim(-1, 0).flatten(1) if is_by_columns(vectors) else vectors.flatten(0, -2).T
            is_wide = factor.dtype != torch.float64 and _spans_many_scales(factor.norm(dim=1).square())
            add_lower_gram(self._gram(layer, side), factor.double() if is_wide else factor)

    def with_axes(self) -> list[Layer]:
        """The layers, from the sums of all the ranks."""
        ranks, model = self._passes.ranks, self._model
        seen = ranks.gathered((self.layers, list(self.grams), self._passes.linearised.differentiator.without_rule))
        # Which batches a rule held for is chance, and must not decide the axes.
        without_rule = set().union(*(names for _, _, names in seen))
        layers = {name: layer for found, _, _ in seen for name, layer in found.items() if name not in without_rule}
        sides = sorted({key for _, keys, _ in seen for key in keys if key[0] in layers})
        ranks.add_up(*(self._gram(layers[name], side) for name, side in sides))
        is_wide = {key: _spans_many_scales(self.grams[key].diagonal()) for key in sides}
        # One rank finds each side's axes for all, since those of equal eigenvalues may vary with the processor.
        for at, key in enumerate(sides):
            _native.check_interrupted()
            self.grams[key] = _axes_of(self.grams[key]) if at % ranks.count == ranks.index else 0 * self.grams[key]
        for name, side in sides:
            axes = self.grams.pop((name, side)).contiguous()
            ranks.add_up(axes)
            setattr(layers[name], side, axes if is_wide[name, side] else axes.to(model.working_dtype))
        return list(layers.values())


def layer_axes(passes: Passes, sample: list[Batch]) -> Axes:
    factors = _Factors(passes)
    passes.over_sample(sample, "the layers' axes, from a sample", factors.add)
    return Axes(passes.model, factors.with_axes())


def axis_squares(passes: Passes, sample: list[Batch], axes: Axes) -> Tensor:
    """The sum of squares of the sample's rows along each axis."""
    squares = passes.zeros(passes.model.size)
    passes.over_sample(sample, "choosing the axes", lambda rows: axes.add_squares(squares, axes.rotated(rows.blocks)))
    passes.ranks.add_up(squares)
    return squares


def warn_of_weights_without_rule(passes: Passes) -> None:
    model, without_rule = passes.model, passes.linearised.differentiator.without_rule
    names = [name for name in model.weights if name in without_rule]
    count = sum(model.weights[name].numel() for name in names)
    if count > max(NOTABLE_COUNT, NOTABLE_SHARE * model.size):
        warn(
            [
                f"{count / model.size:.0%} of the weights ({listed(names)}) have no fast rule, and so no Kronecker "
                "axes. The fit is slower for it, and needs a larger k to be as close to exact"
            ]
        )


def largest(squares: Tensor, k: int) -> Tensor:
    """The indices of the k largest, in that order."""
    return squares.argsort(descending=True, stable=True)[:k]
