"""The weights' covariance: that within a subspace, and perhaps a variance for each axis outside it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ... import _native
from ..._arguments import Array
from ..._calls import call
from ..._errors import warn
from .._jacobian.blocks import ALL, Outer, chunks
from .._jacobian.forward import Direction, as_direction
from .._jacobian.rows import Rows
from .._settings import Sds, usable_bytes
from .products import times_triangle
from .subspaces import Dense, Kronecker, Rotated, Subspace
from .sums import FLOAT32_EPS, Sums

DOUBTFUL_ERROR = 0.01
# A prediction's products get 64 bits if 32 might change a variance by more than this share.
NEGLIGIBLE_ERROR = 1e-4
# The most entries of the draws of weights that are held at once.
DRAWN_ENTRIES = 1 << 25
# Of `memory_gb`, for the draws that predictions with positions keep.
KEPT_SHARE = 1 / 4
# What is worked out once for predictions, on the model's device.
CACHED = ("_tensors", "_lone_layer_root", "_directions")


def covariance_root(gram: Array, sds: Sds) -> Array:
    """The upper triangular S for which SSᵀ is the inverse of `gram`/σ² + I/λ²."""
    with call() as how:
        return _native.covariance_root(how, gram, sds.pair)


def cancellations(gram: Array, root: Array, sds: Sds) -> Array:
    """For each axis, how many times a relative error in `gram` is magnified in its variance."""
    return np.asarray(gram.diagonal() * np.einsum("ij,ij->i", root, root) / sds.noise_scale**2)


class Covariance:
    """It follows from the sums of a pass and the sds."""

    def __init__(
        self, subspace: Subspace, sums: Sums, sds: Sds, has_remainder: bool = False, root: Array | None = None
    ) -> None:
        self.subspace, self.model, self.sds, self.has_remainder = subspace, subspace.axes.model, sds, has_remainder
        self.sums = sums.with_noise_ratios(sds.noise_ratios)
        self.root = covariance_root(self.sums.gram.within, sds) if root is None else root
        """The upper triangular S for which the covariance within the subspace is SSᵀ."""
        self._cancellation = float(cancellations(self.sums.gram.within, self.root, sds).max())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in CACHED}

    def warn_of_rounding(self) -> None:
        if (error := self.sums.eps * self._cancellation) > DOUBTFUL_ERROR:
            advice = (
                "use model.double()" if self.sums.eps >= FLOAT32_EPS else "standardise the inputs, or lower prior_sd"
            )
            warn([f"rounding may change the variances by about {error:.0e} of themselves; {advice}"])

    def remainder(self) -> Tensor:
        """The variance along each axis, or 0 within the subspace."""
        assert isinstance(self.subspace, Kronecker)
        squares = torch.from_numpy(self.sums.gram.diagonal).to(self.model.accumulation_device)
        variances = (squares / self.sds.noise_scale**2 + self.sds.prior**-2).reciprocal_()
        return variances.index_fill_(0, self.subspace.chosen, 0)

    @cached_property
    def _tensors(self) -> tuple[Tensor, list[Tensor]]:
        """The root and each layer's remainder, where predictions are made and in their dtype."""
        is_delicate = FLOAT32_EPS * self._cancellation**0.5 > NEGLIGIBLE_ERROR or not 1e-15 < self.sds.prior < 1e15
        dtype = torch.float64 if is_delicate or isinstance(self.subspace, Dense) else self.model.working_dtype
        root = torch.from_numpy(self.root).to(self.model.accumulation_device, dtype).contiguous()
        has_others = self.has_remainder and self.subspace.k < self.model.size
        return root, self.subspace.axes.split(self.remainder().to(dtype)) if has_others else []

    @cached_property
    def _lone_layer_root(self) -> Tensor | None:
        """The root in the weights themselves, width × height·k, if the subspace is all of one layer, such as a head."""
        (layer, *others), root = self.subspace.axes.layers, self._tensors[0]
        if others or not isinstance(self.subspace, Kronecker) or self.subspace.k < self.model.size:
            return None
        turned = layer.turn(root.T.double().reshape(-1, layer.height, layer.width), is_back=True)
        return turned.permute(2, 1, 0).flatten(1).to(root.dtype)

    def follow_model(self) -> None:
        """To its device and its dtype."""
        self.subspace.follow_model()
        for name in CACHED:
            vars(self).pop(name, None)

    def _whitened(self, rows: Rows) -> tuple[Iterator[Tensor], Rotated]:
        """A root of the outputs' covariance within the subspace, and the rows along the layers' axes.

        The root is n × C × k, in pieces along k. It has 64 bits, or the variance that a classifier's logits share could
        swamp that of their differences.
        """
        rotated, root = self.subspace.axes.rotated(rows.blocks), self._tensors[0]
        images = self.subspace.images(rotated, rows.r, len(rows.batch), root.dtype).flatten(1).T
        pieces = times_triangle(images, root)
        return (piece.double().view(rows.r, len(rows.batch), -1).transpose(0, 1) for piece in pieces), rotated

    def _through_lone_layer(self, rows: Rows) -> Tensor | None:
        """Each example's covariance, if the layer's input can meet the root just once for all the example's rows."""
        if (root := self._lone_layer_root) is None:
            return None
        block = self.subspace.axes.layers[0].joined(rows.blocks)
        if not (isinstance(block, Outer) and block.positions == 1):
            return None
        by_unit = (block.inputs[:, 0].to(root.dtype) @ root).view(block.n, block.height, -1).double()
        gradients = block.gradients[:, :, 0].double()
        if block.height <= block.r:
            return gradients @ (by_unit @ by_unit.mT) @ gradients.mT
        whitened = gradients @ by_unit
        return whitened @ whitened.mT

    def of_examples(self, rows: Rows) -> Tensor:
        """Each example's covariance, n × C × C."""
        if (total := self._through_lone_layer(rows)) is None:
            pieces, rotated = self._whitened(rows)
            total = reduce(torch.add, (piece @ piece.mT for piece in pieces))
            for block, variances in zip(rotated, self._tensors[1], strict=False):
                if block is not None:
                    total = total + block.covariances(variances)
        return (total + total.mT) / 2

    def joint(self, batches: Sequence[Rows]) -> Tensor:
        """That of all the examples' outputs, mC × mC."""
        roots, rotated = zip(*map(self._whitened, batches), strict=True)
        root = torch.cat([torch.cat(list(pieces), 2) for pieces in roots]).flatten(0, 1)
        joint = root @ root.T
        for variances, blocks in zip(self._tensors[1], zip(*rotated, strict=True), strict=False):
            for units in chunks(len(variances), len(root) * variances.shape[1] // 4 + 1):
                sds = variances[units].flatten().double().sqrt()
                parts = [
                    sds.new_zeros(len(rows.batch) * rows.r, len(sds)) if block is None else block.dense(ALL, units)
                    for rows, block in zip(batches, blocks, strict=True)
                ]
                scaled = torch.cat(parts) * sds
                joint.addmm_(scaled, scaled.T)
        return (joint + joint.T) / 2

    def times(self, vectors: Tensor) -> Tensor:
        """Of c × d, for a Kronecker subspace and with its remainder."""
        assert isinstance(self.subspace, Kronecker)
        axes, chosen, root = self.subspace.axes, self.subspace.chosen, torch.from_numpy(self.root).to(vectors)
        coordinates = axes.coordinates(vectors)
        within = coordinates[:, chosen] @ root @ root.T
        return axes.weights(coordinates.mul_(self.remainder()).index_copy_(1, chosen, within))

    def directions(self, count: int, seed: int, memory_gb: float) -> Callable[[], Iterator[Direction]]:
        """Gives the `draws` as often as it is called. The latest are kept if there is room, since they take long."""

        def fresh() -> Iterator[Direction]:
            return (as_direction(self.model, draw) for some in self.draws(count, seed) for draw in some)

        if count * self.model.size * self.model.working_dtype.itemsize > KEPT_SHARE * usable_bytes(memory_gb):
            return fresh
        kept = vars(self).get("_directions")
        if kept is None or kept[0] != (count, seed):
            kept = vars(self)["_directions"] = (count, seed), list(fresh())
        return partial(iter, kept[1])

    def draws(self, count: int, seed: int) -> Iterator[Tensor]:
        """Changes to the weights, some at a time. Each has a stream of its own, so more draws start with the same."""
        size, k, step = self.model.size, self.subspace.k, max(1, DRAWN_ENTRIES // self.model.size)
        for first in range(0, count, step):
            streams = [np.random.default_rng([seed, draw]) for draw in range(first, min(first + step, count))]
            within = np.array([rng.standard_normal(k) for rng in streams]) @ self.root.T
            drawn = self.subspace.weights(torch.from_numpy(within).to(self.model.accumulation_device))
            if self.has_remainder:
                outside = torch.from_numpy(np.array([rng.standard_normal(size) for rng in streams])).to(drawn)
                drawn += self.subspace.axes.weights(outside * self.remainder().sqrt())
            yield drawn
