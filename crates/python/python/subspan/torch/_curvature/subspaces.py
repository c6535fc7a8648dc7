"""The two ways in which a subspace is held. Each gives a batch's rows their k coordinates in it."""

import itertools
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array
from .._eigen import array_eigenpairs
from .._jacobian.blocks import Block, Outer, chunks
from .._model.model import Model
from .axes import Axes, Layer
from .kronecker import SIDES

Rotated = list[Block | None]
"""A batch's rows along each layer's axes."""


def _lone_layer(rotated: Rotated) -> Outer | None:
    """The only layer's block, if it has one input for all of an example's rows."""
    block = rotated[0]
    return block if not rotated[1:] and isinstance(block, Outer) and block.positions == 1 else None


class Dense:
    """The span of a d×k matrix."""

    def __init__(self, model: Model, basis: Array) -> None:
        self.axes, self.k, self._basis = Axes(model), basis.shape[1], np.asfortranarray(basis)
        self._on_device: Tensor | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_on_device": None}

    def basis(self) -> Array:
        return self._basis

    @cached_property
    def orthonormalising(self) -> Array:
        """The matrix by which the basis is multiplied to give an orthonormal one of the same span."""
        lengths, axes = array_eigenpairs(self._basis.T @ self._basis)
        is_kept = lengths > 1e-12 * lengths[0]
        return np.asarray(axes[:, is_kept] / np.sqrt(lengths[is_kept]))

    def _columns(self, dtype: torch.dtype) -> Tensor:
        """k×d, on the model's device. They stay there until another dtype is wanted."""
        if (columns := self._on_device) is None or columns.dtype != dtype:
            columns = torch.from_numpy(self._basis.T).to(self.axes.model.accumulation_device, dtype)
            self._on_device = columns
        return columns

    def images(self, rotated: Rotated, r: int, n: int, dtype: torch.dtype) -> Tensor:
        """k × r × n."""
        columns = self._columns(dtype)
        out = columns.new_zeros(n * r, self.k)
        for of_layer, block in zip(self.axes.split(columns), rotated, strict=True):
            if block is not None:
                out = out + block.times(of_layer)
        return out.view(n, r, self.k).permute(2, 1, 0).contiguous()

    def gram_of_head(self, rotated: Rotated, dtype: torch.dtype) -> None:
        """It has no quicker way to a Gram matrix than by its images."""

    def weights(self, coordinates: Tensor) -> Tensor:
        """From c × k to c × d."""
        return coordinates @ torch.from_numpy(self._basis.T).to(coordinates)

    def coordinates(self, weights: Tensor) -> Tensor:
        """The transpose of that."""
        return weights @ torch.from_numpy(self._basis).to(weights)

    def nearest(self, weights: Tensor) -> Tensor:
        """The coordinates of the points in it that are nearest to these c × d weights."""
        mix = torch.from_numpy(self.orthonormalising).to(weights)
        return self.coordinates(weights) @ mix @ mix.T

    def arrays(self) -> dict[str, Any]:
        return {"basis": self._basis}

    def follow_model(self) -> None:
        self._on_device = None


class Kronecker:
    """The span of some of the layers' axes. `chosen` holds their coordinates' indices, ascending."""

    def __init__(self, axes: Axes, chosen: Tensor) -> None:
        self.axes, self.chosen, self.k = axes, chosen, len(chosen)
        self._place()

    def _place(self) -> None:
        """Finds the two indices of each chosen axis within its layer."""
        self._indices, start = [], 0
        for layer in self.axes.layers:
            within = self.chosen[(self.chosen >= start) & (self.chosen < start + layer.size)] - start
            self._indices.append((within // layer.width, within % layer.width))
            start += layer.size

    def basis(self) -> Array:
        size, device = self.axes.model.size, self.axes.model.accumulation_device
        out = np.empty((size, self.k), order="F")
        for some in chunks(self.k, size):
            units = torch.from_numpy(np.eye(some.stop - some.start, self.k, some.start)).to(device)
            out[:, some] = self.weights(units).cpu().numpy().T
        return out

    def weights(self, coordinates: Tensor) -> Tensor:
        """From c × k to c × d."""
        along = coordinates.new_zeros(len(coordinates), self.axes.model.size)
        return self.axes.weights(along.index_copy_(1, self.chosen, coordinates))

    def coordinates(self, weights: Tensor) -> Tensor:
        """The transpose of that."""
        return self.axes.coordinates(weights)[:, self.chosen]

    nearest = coordinates

    def images(self, rotated: Rotated, r: int, n: int, dtype: torch.dtype) -> Tensor:
        """k × r × n."""
        parts = [
            units.new_zeros(len(units), r, n, dtype=dtype) if block is None else block.at(units, places, dtype)
            for (units, places), block in zip(self._indices, rotated, strict=True)
            if len(units)
        ]
        return torch.cat(parts) if parts[1:] else parts[0].contiguous()

    def gram_of_head(self, rotated: Rotated, dtype: torch.dtype) -> Tensor | None:
        """The images' Gram matrix, if they are all of one narrow layer, for which Σ (ggᵀ) ⊗ (aaᵀ) is less work."""
        if (block := _lone_layer(rotated)) is None:
            return None
        height, width = block.height, block.width
        if 2 * (height * width) ** 2 > block.r * self.k**2 or height * width > 2 * self.k:
            return None
        gradients, inputs = block.gradients[:, :, 0].to(dtype), block.inputs.to(dtype)
        whole = gradients.new_zeros(height * height, width * width)
        for some in chunks(block.n, max(height, width) ** 2):
            of_gradients, of_inputs = gradients[some].mT @ gradients[some], inputs[some].mT * inputs[some]
            whole.addmm_(of_gradients.flatten(1).T, of_inputs.flatten(1))
        whole = whole.view(height, height, width, width).transpose(1, 2).reshape(height * width, -1)
        return whole if self.k == len(whole) else whole[self.chosen][:, self.chosen]

    def arrays(self) -> dict[str, Any]:
        layers, names = self.axes.layers, list(self.axes.model.weights)
        sides = ((f"{side}_{at}", getattr(layer, side)) for at, layer in enumerate(layers) for side in SIDES)
        return {
            **{name: axes.cpu().numpy() for name, axes in sides if axes is not None},
            "layers": [(names.index(each.weight), names.index(each.bias) if each.bias else -1) for each in layers],
            "rotated": [(layer.left is not None, layer.right is not None) for layer in layers],
            "transposed": [layer.is_transposed for layer in layers],
            "chosen": self.chosen.cpu().numpy(),
        }

    def follow_model(self) -> None:
        """To its device."""

        def moved(tensor: Tensor) -> Tensor:
            # One that was unpickled in inference mode would let no gradient through.
            return tensor.to(self.axes.model.accumulation_device, copy=tensor.is_inference())

        self.chosen = moved(self.chosen)
        self._place()
        for layer in self.axes.layers:
            layer.left, layer.right = (None if axes is None else moved(axes) for axes in (layer.left, layer.right))

    @staticmethod
    def stored(model: Model, arrays: Mapping[str, Any]) -> "Kronecker":
        names, layers = list(model.weights), []
        described = zip(arrays["layers"], arrays["rotated"], arrays["transposed"], strict=True)
        for at, ((weight, bias), is_rotated, is_transposed) in enumerate(described):
            layer = Layer.of(model, names[weight], names[bias] if bias >= 0 else None, bool(is_transposed))
            for side, size in itertools.compress(zip(SIDES, (layer.height, layer.width), strict=True), is_rotated):
                axes = torch.from_numpy(arrays[f"{side}_{at}"].reshape(size, size))
                setattr(layer, side, axes.to(model.accumulation_device))
            layers.append(layer)
        chosen = arrays["chosen"].astype(np.int64, casting="same_kind")
        if sum(layer.size for layer in layers) != model.size or (np.diff([-1, *chosen, model.size]) <= 0).any():
            raise ValueError("its layers do not fit its weights")
        return Kronecker(Axes(model, layers), torch.from_numpy(chosen).to(model.accumulation_device))


Subspace = Dense | Kronecker
