"""Each layer's Kronecker eigenbasis: an orthonormal basis of all the weights that is never formed."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from .._jacobian.blocks import ALL, Block, Explicit, Lookup, Outer, is_by_columns
from .._jacobian.rows import Blocks
from .._model.model import Model

# A longer side keeps its own axes. The widest of a ResNet has 4,608.
LONGEST_SIDE = 5000


@dataclass
class Layer:
    """A weight as a `height` × `width` matrix, whose last column is its bias if it has one."""

    weight: str
    bias: str | None
    is_transposed: bool
    """Whether that matrix is the weight's transpose, whose rows then belong to the layer's outputs."""
    height: int
    width: int
    left: Tensor | None = None
    """The axes of its height, as columns, unless it keeps its own."""
    right: Tensor | None = None

    @staticmethod
    def of(model: Model, weight: str, bias: str | None = None, is_transposed: bool = False) -> "Layer":
        tensor = model.weights[weight]
        first = len(tensor) if tensor.ndim else 1
        height, width = (tensor.numel() // first, first) if is_transposed else (first, tensor.numel() // first)
        return Layer(weight, bias, is_transposed, height, width + (bias is not None))

    @property
    def size(self) -> int:
        return self.height * self.width

    def joined(self, blocks: Blocks) -> Block | None:
        """Its weight's and its bias's rows as one block."""
        weight, bias = blocks.get(self.weight), blocks.get(self.bias or "")
        weight = weight.transposed() if weight and self.is_transposed else weight
        if self.bias is None or (known := weight or bias) is None:
            return weight
        like, shape = known.parts[0], (known.n, known.r, self.height)
        of_bias = like.new_zeros(shape) if bias is None else bias.parts[0].view(shape).to(like.dtype)
        if not isinstance(weight, Outer):
            values = like.new_zeros(*shape, self.width - 1) if weight is None else weight.dense(ALL, ALL, like.dtype)
            return Explicit(torch.cat([values.view(*shape, -1), of_bias[..., None]], 3))
        gradients, inputs = weight.gradients, _with_ones(weight.inputs)
        rest = of_bias - gradients.sum(2)
        if rest.norm() > 16 * torch.finfo(like.dtype).eps * of_bias.norm():
            # The bias has another use too, which counts as one more position.
            gradients, inputs = torch.cat([gradients, rest[:, :, None]], 2), functional.pad(inputs, (0, 0, 0, 1))
            inputs[:, -1, -1] = 1
        return Outer(gradients, inputs)

    def rotated(self, blocks: Blocks) -> Block | None:
        """Its rows along its axes."""
        if isinstance(weight := blocks.get(self.weight), Outer) and not self._turns_factors_first(weight):
            blocks = blocks | {self.weight: weight.smallest()}
        block = self.joined(blocks)
        if block is None or (self.left is None and self.right is None):
            return block
        if isinstance(block, Outer):
            return Outer(_turned(block.gradients, self.left), _turned(block.inputs, self.right)).smallest()
        if isinstance(block, Lookup) and self.left is None:
            return Lookup(_turned(block.gradients, self.right), block.indices, block.height)
        values = block.dense(ALL, ALL, block.parts[0].dtype)
        return Explicit(self.turn(values.view(block.n, block.r, self.height, self.width)))

    def _turns_factors_first(self, block: Outer) -> bool:
        """Whether that is less work than turning their product."""
        left, right = (0 if axes is None else len(axes) for axes in (self.left, self.right))
        return block.positions * (block.r * left**2 + right**2) < block.r * self.size * (left + right)

    def turn(self, matrices: Tensor, is_back: bool = False) -> Tensor:
        """Matrices of its shape, from its weights to its axes or back."""
        left, right = (axes.T if axes is not None and is_back else axes for axes in (self.left, self.right))
        turned = _turned(matrices, right)
        if left is None:
            return turned
        if self.height > 4 * self.width:
            return _turned(turned.mT, left).mT
        dtype = torch.promote_types(turned.dtype, left.dtype)
        return (left.T.to(dtype) @ turned.to(dtype)).to(turned.dtype)


def entries_of_axes(model: Model) -> int:
    """At most, before any example has shown which weights are matrices."""
    layers = [Layer.of(model, name) for name, weight in model.weights.items() if weight.ndim > 1]
    return sum(side**2 for layer in layers for side in (layer.height, layer.width + 1) if side <= LONGEST_SIDE)


def _with_ones(inputs: Tensor) -> Tensor:
    """With the bias's input, and laid out in memory as before."""
    if is_by_columns(inputs):
        return functional.pad(inputs.mT, (0, 0, 0, 1), value=1).mT
    return functional.pad(inputs, (0, 1), value=1)


def _turned(values: Tensor, axes: Tensor | None) -> Tensor:
    """The product has the wider of their dtypes, and is then rounded to that of the `values`."""
    if axes is None:
        return values
    dtype = torch.promote_types(values.dtype, axes.dtype)
    # Unless they are contiguous, each example's few rows would read all the axes again.
    return (values.contiguous().to(dtype) @ axes.to(dtype)).to(values.dtype)


class Axes:
    """A vector of d coordinates holds each layer's matrix in turn."""

    def __init__(self, model: Model, layers: Iterable[Layer] = ()) -> None:
        """Every weight that is in none of the `layers` keeps its own axes."""
        given = {layer.weight: layer for layer in layers}
        biases = {layer.bias for layer in given.values()}
        self.model = model
        self.layers = [given.get(name) or Layer.of(model, name) for name in model.weights if name not in biases]

    def rotated(self, blocks: Blocks) -> list[Block | None]:
        return [layer.rotated(blocks) for layer in self.layers]

    def split(self, coordinates: Tensor) -> list[Tensor]:
        """Views of … × d as each layer's … × height × width."""
        parts = coordinates.split([layer.size for layer in self.layers], -1)
        return [part.unflatten(-1, (layer.height, layer.width)) for layer, part in zip(self.layers, parts, strict=True)]

    def add_squares(self, out: Tensor, rotated: Iterable[Block | None]) -> None:
        for of_layer, block in zip(self.split(out), rotated, strict=True):
            if block is not None:
                of_layer += block.squares(self.model.working_dtype).view(of_layer.shape)

    def coordinates(self, weights: Tensor) -> Tensor:
        """Of c × d vectors of weights."""
        out = torch.empty_like(weights)
        for layer, of_layer in zip(self.layers, self.split(out), strict=True):
            of_layer.copy_(layer.turn(torch.cat(self._parts(layer, weights), 2)))
        return out

    def weights(self, coordinates: Tensor) -> Tensor:
        """The reverse."""
        out = torch.empty_like(coordinates)
        for layer, of_layer in zip(self.layers, self.split(coordinates), strict=True):
            parts = self._parts(layer, out)
            turned = layer.turn(of_layer, is_back=True).split([part.shape[2] for part in parts], 2)
            for part, values in zip(parts, turned, strict=True):
                part.copy_(values)
        return out

    def _parts(self, layer: Layer, weights: Tensor) -> list[Tensor]:
        """Views of the layer's weight and bias, each as c × its height × its columns."""
        flat = weights[:, self.model.columns[layer.weight]]
        matrix = (
            flat.unflatten(1, (-1, layer.height)).mT if layer.is_transposed else flat.unflatten(1, (layer.height, -1))
        )
        return [matrix] if layer.bias is None else [matrix, weights[:, self.model.columns[layer.bias], None]]
