"""Each layer's Kronecker eigenbasis: an orthonormal basis of all the weights that is never formed."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .._jacobian.blocks import ALL, Block, Explicit, Lookup, Outer
from .._jacobian.gradients import Blocks
from .._jacobian.rules import rule_for
from .._model.model import Module

# A longer side keeps its own axes. The widest of a ResNet has 4,608.
LONGEST_SIDE = 5000


@dataclass
class Layer:
    """A weight as a `height` × `width` matrix, whose last column is its bias if it has one."""

    weight: str
    bias: str | None
    height: int
    width: int
    left: Tensor | None = None
    """The axes of its height, as columns, unless it keeps its own."""
    right: Tensor | None = None

    @property
    def size(self) -> int:
        return self.height * self.width

    def joined(self, blocks: Blocks) -> Block | None:
        """Its weight's and its bias's rows as one block."""
        weight, bias = blocks.get(self.weight), blocks.get(self.bias or "")
        if self.bias is None or (known := weight or bias) is None:
            return weight
        like, shape = known.parts[0], (known.n, known.r, self.height)
        of_bias = like.new_zeros(shape) if bias is None else bias.parts[0].view(shape).to(like.dtype)
        if not isinstance(weight, Outer):
            own = like.new_zeros(*shape, self.width - 1) if weight is None else weight.dense(ALL, ALL, like.dtype)
            return Explicit(torch.cat([own.view(*shape, -1), of_bias[..., None]], 3))
        gradients, inputs = weight.gradients, nn.functional.pad(weight.inputs, (0, 1), value=1)
        rest = of_bias - gradients.sum(2)
        if rest.norm() > 16 * torch.finfo(like.dtype).eps * of_bias.norm():
            # The bias has another use too, which counts as one more position.
            gradients, inputs = torch.cat([gradients, rest[:, :, None]], 2), nn.functional.pad(inputs, (0, 0, 0, 1))
            inputs[:, -1, -1] = 1
        return Outer(gradients, inputs)

    def rotated(self, blocks: Blocks) -> Block | None:
        """Its rows along its axes."""
        block = self.joined(blocks)
        if block is None or (self.left is None and self.right is None):
            return block
        if isinstance(block, Outer):
            return Outer(_turned(block.gradients, self.left), _turned(block.inputs, self.right))
        if isinstance(block, Lookup):
            return Lookup(_turned(block.gradients, self.right), block.indices, block.height)
        return Explicit(self.turn(block.parts[0]))

    def turn(self, matrices: Tensor, is_back: bool = False) -> Tensor:
        """Matrices of its shape, from its weights to its axes or back."""
        left, right = (own.T if own is not None and is_back else own for own in (self.left, self.right))
        turned = _turned(matrices, right)
        return turned if left is None else left.T @ turned.to(left.dtype)


def _turned(values: Tensor, axes: Tensor | None) -> Tensor:
    return values if axes is None else values.to(axes.dtype) @ axes


def factors(block: Block | None) -> tuple[Tensor | None, Tensor | None]:
    """The rows whose Gram matrices give a layer's left and right axes."""
    if isinstance(block, Outer):
        return block.gradients.flatten(0, 2), block.inputs.flatten(0, 1)
    return None, block.gradients.flatten(0, 2) if isinstance(block, Lookup) else None


def layers_of(module: Module, is_kronecker: bool) -> tuple[list[Layer], list[tuple[bool, bool]]]:
    """With their own axes, and whether each side may get others. It depends on no data, so all processes agree."""
    names = {id(weight): name for name, weight in module.weights.items()}
    uses = Counter(id(weight) for _, weight in module.model.named_parameters(remove_duplicate=False))
    owners: dict[str, tuple[nn.Module, str | None]] = {}
    for layer in module.model.modules():
        if is_kronecker and isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Embedding) and rule_for(layer):
            weight, bias = (id(layer._parameters.get(own)) for own in ("weight", "bias"))
            if weight in names and uses[weight] == 1:
                owners[names[weight]] = layer, names.get(bias) if uses[bias] == 1 else None
    biases, layers, sides = {bias for _, bias in owners.values()}, [], []
    for name, own in module.weights.items():
        if name not in biases:
            owner, bias_name = owners.get(name, (None, None))
            height = len(own) if own.ndim else 1
            layers.append(Layer(name, bias_name, height, own.numel() // height + (bias_name is not None)))
            has_left = owner is not None and not isinstance(owner, nn.Embedding)
            sides.append((has_left and height <= LONGEST_SIDE, owner is not None and layers[-1].width <= LONGEST_SIDE))
    return layers, sides


class Axes:
    """A vector of d coordinates holds each layer's matrix in turn."""

    def __init__(self, module: Module, layers: list[Layer]) -> None:
        self.module, self.layers = module, layers

    def rotated(self, blocks: Blocks) -> list[Block | None]:
        return [layer.rotated(blocks) for layer in self.layers]

    def split(self, coordinates: Tensor) -> list[Tensor]:
        """Views of … × d as each layer's … × height × width."""
        parts = coordinates.split([layer.size for layer in self.layers], -1)
        return [own.unflatten(-1, (layer.height, layer.width)) for layer, own in zip(self.layers, parts, strict=True)]

    def add_squares(self, out: Tensor, rotated: Iterable[Block | None]) -> None:
        for own, block in zip(self.split(out), rotated, strict=True):
            if block is not None:
                own += block.squares(self.module.working_dtype).view(own.shape)

    def coordinates(self, weights: Tensor) -> Tensor:
        """Of c × d vectors of weights."""
        out = torch.empty_like(weights)
        for layer, own in zip(self.layers, self.split(out), strict=True):
            own.copy_(layer.turn(torch.cat(self._parts(layer, weights), 2)))
        return out

    def weights(self, coordinates: Tensor) -> Tensor:
        """The reverse."""
        out = torch.empty_like(coordinates)
        for layer, own in zip(self.layers, self.split(coordinates), strict=True):
            parts = self._parts(layer, out)
            for part, values in zip(
                parts, layer.turn(own, True).split([part.shape[2] for part in parts], 2), strict=True
            ):
                part.copy_(values)
        return out

    def _parts(self, layer: Layer, weights: Tensor) -> list[Tensor]:
        names = filter(None, (layer.weight, layer.bias))
        return [weights[:, self.module.columns[name]].unflatten(1, (layer.height, -1)) for name in names]
