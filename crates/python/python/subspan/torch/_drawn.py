"""Predictions by draws of the weights, whose cost does not grow with the number of outputs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from .._arguments import Array
from .._calls import Progress
from .._errors import InputError
from ._curvature.covariance import Covariance
from ._data.batches import Batch
from ._jacobian.linearised import Linearised
from ._outputs import Gaussians
from ._prediction import CHANGED, Prediction, Readout, Source
from ._settings import check_memory

USUAL_DRAWS = 32


def drawn_gaussians(
    linearised: Linearised, covariance: Covariance, batches: Iterable[Batch], name: str, count: int, seed: int
) -> Iterator[tuple[Batch, Gaussians]]:
    """With the changes at the weights of `sample_weights(count, seed)`."""
    directions, done = covariance.directions(count, seed, linearised.memory_gb), 0

    def each_change(batch: Batch, like: Tensor, visit: Callable[[Tensor], None]) -> None:
        def visit_one(change: Tensor) -> None:
            progress(0, 0, f"drawing the outputs of {name}, after {done:,} examples")
            visit(change.to(like.device).to(like.dtype))

        linearised.each_change(batch, directions(), name, visit_one)

    with closing(Progress()) as progress:
        for batch, outputs in linearised.forwards(batches, name, stays_on_device=True):
            yield batch, Gaussians(outputs, each_change=partial(each_change, batch, outputs.values))
            done += len(batch)


class Padding:
    """Which side some batches' `attention_mask`s show to be padded. Prompts are padded on the left."""

    def __init__(self, batches: Iterable[Batch] = ()) -> None:
        self._has_left = self._has_right = False
        for batch in batches:
            self.add(batch)

    def add(self, batch: Batch) -> None:
        if (mask := batch.inputs.get("attention_mask")) is not None:
            self._has_left |= not mask[..., 0].all()
            self._has_right |= not mask[..., -1].all()

    @property
    def is_on_left(self) -> bool:
        return self._has_left and not self._has_right


def padded(parts: list[Tensor], is_on_left: bool, axis: int = 0) -> Array:
    """Joined along an axis, with 0 where a batch is shorter than the longest."""
    shape, start = np.max([part.shape for part in parts], 0), 0
    shape[axis] = sum(part.shape[axis] for part in parts)
    out = np.zeros(shape, float if parts[0].is_floating_point() else parts[0].numpy().dtype)
    while parts:
        part = parts.pop(0)
        place = [slice(-size, None) if is_on_left else slice(size) for size in part.shape]
        place[axis], start = slice(start, start + part.shape[axis]), start + part.shape[axis]
        out[tuple(place)] = part.numpy()
    return out


class DrawnPrediction(Prediction):
    """All but its covariance is worked out at once, a batch at a time, since the draws are too large to keep."""

    def __init__(
        self, linearised: Linearised, batches: Iterable[tuple[Batch, Gaussians]], readout: Readout, exact: Source
    ) -> None:
        """`exact` predicts the same examples by a backward pass for each output."""
        fields: dict[str, list[Tensor]] = {}
        first_outputs, padding, size = [], Padding(), 0
        for batch, gaussians in batches:
            padding.add(batch)
            first_outputs.append(gaussians.outputs.values[:, 0].cpu().clone())
            for name, values in linearised.likelihood._drawn_fields(gaussians, readout).items():
                fields.setdefault(name, []).append(values.cpu())
                size += values.numel()
            what = "these predictions, without top= or fewer examples at once,"
            check_memory(1.5 * size, what, linearised.memory_gb)
        self._exact, self._first_outputs = exact, torch.cat(first_outputs).double().numpy()
        self._memory_gb = linearised.memory_gb
        vars(self).update({name: padded(parts, padding.is_on_left) for name, parts in fields.items()})

    @cached_property
    def covariance(self) -> Array:
        parts: list[Gaussians] = []

        def add(gaussians: Gaussians) -> None:
            count, size = len(self._first_outputs), gaussians.outputs.layout.size
            check_memory(count * size**2, "the covariances", self._memory_gb)
            if parts and size != parts[0].outputs.layout.size:
                raise InputError("the examples differ in length, so their covariances make no one array; pad them")
            parts.append(gaussians)

        self._exact(add)
        found = torch.cat([part.outputs.values[:, 0] for part in parts]).numpy()
        if found.shape != self._first_outputs.shape or not np.allclose(found, self._first_outputs, 1e-2, 1e-2):
            raise InputError(CHANGED)
        return np.concatenate([part.covariance for part in parts if part.covariance is not None])

    def __repr__(self) -> str:
        return f"<subspan.torch.Prediction: {len(self.mean)} examples, by draws>"
