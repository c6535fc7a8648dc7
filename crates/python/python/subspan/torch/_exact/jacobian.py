"""The rows of a set of examples, as the products that the engine asks for."""

import bisect
import itertools
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ..._arguments import Array
from ..._native import check_interrupted
from .._data.batches import Batch
from .._jacobian.gradients import Blocks, Differentiator, Weigh


class Part:
    """One batch. Its blocks are kept if there is room, and else worked out again for each product."""

    def __init__(self, differentiator: Differentiator, batch: Batch, weigh: Weigh) -> None:
        self.differentiator, self.batch, self.weigh = differentiator, batch, weigh
        self.outputs, self.noises = differentiator.forward(batch)
        self.kept: Blocks | None = None

    def blocks(self) -> Blocks:
        return (
            self.differentiator.blocks(self.batch, self.weigh(self.outputs, self.noises))
            if self.kept is None
            else self.kept
        )


class Jacobian:
    """The columns are the `names` of the model's chosen weights, flattened in turn."""

    def __init__(self, parts: Sequence[Part], block: int, names: Sequence[str] | None = None) -> None:
        module = parts[0].differentiator.module
        self.parts, self.block, self.store = parts, block, module.store
        sizes = {name: module.weights[name].numel() for name in names or module.weights}
        ends = list(itertools.accumulate(sizes.values()))
        self.columns = dict(zip(sizes, map(slice, [0, *ends], ends), strict=False))
        self.starts = [0, *itertools.accumulate(len(part.batch) * block for part in parts)]
        self.shape = self.starts[-1], ends[-1]
        self._latest: tuple[int, Blocks] = -1, {}

    @property
    def outputs(self) -> Array:
        return torch.cat([part.outputs for part in self.parts]).numpy()

    @property
    def noises(self) -> Tensor | None:
        own = [part.noises for part in self.parts if part.noises is not None]
        return torch.cat(own) if own else None

    def _each(self, first: int, end: int) -> Iterator[tuple[slice, Blocks]]:
        """The parts that hold any of these rows, with all the rows of each."""
        for index in range(bisect.bisect_right(self.starts, first) - 1, bisect.bisect_left(self.starts, end)):
            check_interrupted()
            latest = self._latest
            if latest[0] != index:
                own = {name: block for name, block in self.parts[index].blocks().items() if name in self.columns}
                latest = self._latest = index, own
            yield slice(self.starts[index], self.starts[index + 1]), latest[1]

    def _zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.store)

    def tile(self, first: int, end: int, left: int, right: int) -> Array:
        out = self._zeros(end - first, right - left)
        for rows, blocks in self._each(first, end):
            top, bottom = max(first, rows.start) - rows.start, min(end, rows.stop) - rows.start
            place = out[rows.start + top - first : rows.start + bottom - first]
            for name, block in blocks.items():
                offset = self.columns[name].start
                start, stop = max(left, offset) - offset, min(right, self.columns[name].stop) - offset
                if start < stop:
                    whole = block.dense(_covering(top, bottom, self.block), _covering(start, stop, block.width))
                    own = whole[top % self.block :, start % block.width :][: bottom - top, : stop - start]
                    place[:, offset + start - left : offset + stop - left] = own
        return out.cpu().numpy()

    def times(self, first: int, end: int, columns: Array) -> Array:
        given, images = torch.from_numpy(columns.T).to(self.store), []
        for rows, blocks in self._each(first, end):
            image = self._zeros(rows.stop - rows.start, len(given))
            for name, block in blocks.items():
                image += block.times(given[:, self.columns[name]].view(-1, block.height, block.width))
            images.append(image[max(first - rows.start, 0) : end - rows.start])
        return torch.cat(images).cpu().numpy()

    def transpose_times(self, weights: Array) -> Array:
        given, out = torch.from_numpy(weights).to(self.store), self._zeros(weights.shape[1], self.shape[1])
        for rows, blocks in self._each(0, self.shape[0]):
            for name, block in blocks.items():
                block.add_transposed(out[:, self.columns[name]].view(-1, block.height, block.width), given[rows])
        return out.cpu().numpy().T

    def cross_gram(self, other: "Jacobian") -> Array:
        out = self._zeros(self.shape[0], other.shape[0])
        for rows, blocks in self._each(0, self.shape[0]):
            for columns, others in other._each(0, rows.stop if other is self else other.shape[0]):
                own = self._zeros(rows.stop - rows.start, columns.stop - columns.start)
                for name in (name for name in blocks if name in others):
                    blocks[name].add_gram(own, others[name])
                out[rows, columns] = own
                if other is self:
                    out[columns, rows] = own.T if rows != columns else (own + own.T) / 2
        return out.cpu().numpy()

    def squares(self) -> Array:
        """The diagonal of the columns' Gram matrix."""
        out = self._zeros(self.shape[1])
        for _, blocks in self._each(0, self.shape[0]):
            for name, block in blocks.items():
                out[self.columns[name]] += block.squares()
        return out.cpu().numpy()


def _covering(start: int, stop: int, size: int) -> slice:
    """The runs of this size that hold `start` to `stop`."""
    return slice(start // size, -(-stop // size))
