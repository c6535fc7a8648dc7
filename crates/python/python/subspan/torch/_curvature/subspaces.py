"""The two ways in which a subspace is held. Each gives a batch's rows their k coordinates in it."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array
from .._jacobian.blocks import Block, Outer, chunks
from .._jacobian.gradients import Rows
from .._model.model import Module
from .axes import Axes, Layer, layers_of

Rotated = list[Block | None]
"""A batch's rows along each layer's axes."""


def _lone_layer(rotated: Rotated) -> Outer | None:
    """The only layer's block, if it has one input for all of an example's rows."""
    block = rotated[0]
    return block if not rotated[1:] and isinstance(block, Outer) and block.positions == 1 else None


class Dense:
    """The span of a d×k matrix."""

    def __init__(self, module: Module, basis: Array) -> None:
        self.axes, self.k = Axes(module, layers_of(module, is_kronecker=False)[0]), basis.shape[1]
        self._basis = np.asfortranarray(basis)

    def basis(self) -> Array:
        return self._basis

    def images(self, rows: Rows, rotated: Rotated, dtype: torch.dtype) -> Tensor:
        """k × r × n."""
        columns = torch.from_numpy(self._basis.T).to(self.axes.module.store, dtype)
        out = columns.new_zeros(len(rows.batch) * rows.r, self.k)
        for own, block in zip(self.axes.split(columns), rotated, strict=True):
            if block is not None:
                out = out + block.times(own)
        return out.view(-1, rows.r, self.k).permute(2, 1, 0).contiguous()

    def gram_of_head(self, rotated: Rotated, dtype: torch.dtype) -> None:
        """It has no quicker way to a Gram matrix than by its images."""

    def weights(self, coordinates: Tensor) -> Tensor:
        """From c × k to c × d."""
        return coordinates @ torch.from_numpy(self._basis.T).to(coordinates)

    def coordinates(self, weights: Tensor) -> Tensor:
        """The transpose of that."""
        return weights @ torch.from_numpy(self._basis).to(weights)

    def arrays(self) -> dict[str, Any]:
        return {"basis": self._basis}

    def move(self) -> None:
        """It follows the model's device by itself."""


class Kronecker:
    """The span of some of the layers' axes. `chosen` holds their coordinates' indices, ascending."""

    def __init__(self, axes: Axes, chosen: Tensor) -> None:
        self.axes, self.chosen, self.k = axes, chosen, len(chosen)
        self._place()

    def _place(self) -> None:
        """Finds the two indices of each chosen axis within its layer."""
        self._indices, start = [], 0
        for layer in self.axes.layers:
            own = self.chosen[(self.chosen >= start) & (self.chosen < start + layer.size)] - start
            self._indices.append((own // layer.width, own % layer.width))
            start += layer.size

    def basis(self) -> Array:
        size, store = self.axes.module.size, self.axes.module.store
        out = np.empty((size, self.k), order="F")
        for some in chunks(self.k, size):
            units = torch.from_numpy(np.eye(some.stop - some.start, self.k, some.start)).to(store)
            out[:, some] = self.weights(units).cpu().numpy().T
        return out

    def weights(self, coordinates: Tensor) -> Tensor:
        """From c × k to c × d."""
        along = coordinates.new_zeros(len(coordinates), self.axes.module.size)
        return self.axes.weights(along.index_copy_(1, self.chosen, coordinates))

    def coordinates(self, weights: Tensor) -> Tensor:
        """The transpose of that."""
        return self.axes.coordinates(weights)[:, self.chosen]

    def images(self, rows: Rows, rotated: Rotated, dtype: torch.dtype) -> Tensor:
        """k × r × n."""
        parts = [
            units.new_zeros(len(units), rows.r, len(rows.batch), dtype=dtype)
            if block is None
            else block.at(units, places, dtype)
            for (units, places), block in zip(self._indices, rotated, strict=True)
            if len(units)
        ]
        return torch.cat(parts) if parts[1:] else parts[0].contiguous()

    def gram_of_head(self, rotated: Rotated, dtype: torch.dtype) -> Tensor | None:
        """The images' Gram matrix, if they are all of one narrow layer, for which Σ (ggᵀ) ⊗ (aaᵀ) is less work."""
        if (block := _lone_layer(rotated)) is None:
            return None
        height, width = block.height, block.width
        if 2 * (height * width) ** 2 > block.r * self.k**2:
            return None
        gradients, inputs = block.gradients[:, :, 0].to(dtype), block.inputs.to(dtype)
        products = (gradients.mT @ gradients).flatten(1).T @ (inputs.mT * inputs).flatten(1)
        whole = products.view(height, height, width, width).transpose(1, 2).reshape(height * width, -1)
        return whole if self.k == len(whole) else whole[self.chosen][:, self.chosen]

    def head_times(self, rotated: Rotated, root: Tensor) -> Tensor | None:
        """The images times `root`, n × r × k, if they are all of one layer, whose input then meets it only once."""
        if (block := _lone_layer(rotated)) is None or self.k < self.axes.module.size:
            return None
        by_unit = block.inputs[:, 0].to(root.dtype) @ root.view(block.height, block.width, self.k)
        return block.gradients[:, :, 0].double() @ by_unit.transpose(0, 1).double()

    def arrays(self) -> dict[str, Any]:
        layers, names = self.axes.layers, list(self.axes.module.weights)
        sides = ((f"{side}_{at}", getattr(own, side)) for at, own in enumerate(layers) for side in ("left", "right"))
        return {
            **{name: axes.cpu().numpy() for name, axes in sides if axes is not None},
            "layers": [(names.index(own.weight), names.index(own.bias) if own.bias else -1) for own in layers],
            "rotated": [(own.left is not None, own.right is not None) for own in layers],
            "chosen": self.chosen.cpu().numpy(),
        }

    def move(self) -> None:
        """To the model's device."""
        store = self.axes.module.store
        if self.chosen.device != store:
            self.chosen = self.chosen.to(store)
            self._place()
            for layer in self.axes.layers:
                layer.left, layer.right = (None if own is None else own.to(store) for own in (layer.left, layer.right))

    @staticmethod
    def stored(module: Module, arrays: Mapping[str, Any]) -> "Kronecker":
        names, layers = list(module.weights), []
        for at, ((weight, bias), sides) in enumerate(zip(arrays["layers"], arrays["rotated"], strict=True)):
            own = module.weights[names[weight]]
            height = len(own) if own.ndim else 1
            layer = Layer(
                names[weight], names[bias] if bias >= 0 else None, height, own.numel() // height + int(bias >= 0)
            )
            for side, size in itertools.compress((("left", height), ("right", layer.width)), sides):
                axes = torch.from_numpy(arrays[f"{side}_{at}"].reshape(size, size))
                setattr(layer, side, axes.to(module.store, module.working_dtype))
            layers.append(layer)
        chosen = arrays["chosen"].astype(np.int64, casting="same_kind")
        if sum(own.size for own in layers) != module.size or (np.diff([-1, *chosen, module.size]) <= 0).any():
            raise ValueError("its layers do not fit its weights")
        return Kronecker(Axes(module, layers), torch.from_numpy(chosen).to(module.store))


Subspace = Dense | Kronecker
