"""The rows of a set of examples, as the products that the engine asks for."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import torch
from torch import Tensor

from ..._arguments import Array
from ..._calls import Progress
from ..._native import check_interrupted
from .._data.batches import Batch
from .._jacobian.linearised import Combine, Linearised
from .._jacobian.rows import Blocks
from .._model.isolation import isolated
from .._outputs import Outputs

# Of `memory_gb`, for the blocks that are kept of each set of examples.
KEPT_SHARE = 1 / 8
# Smaller batches waste less of a Gram matrix, of which only a triangle is needed.
MOST_ROWS = 768


@dataclass
class Part:
    """One batch. Its blocks are kept if there is room, and else worked out again for each product."""

    linearised: Linearised
    batch: Batch
    combine: Combine
    name: str
    outputs: Outputs
    kept: Blocks | None

    @isolated
    def blocks(self) -> Blocks:
        if self.kept is not None:
            return self.kept
        return self.linearised.rows(self.batch, self.combine, self.name).smallest_blocks()


def parts_of(
    linearised: Linearised, batches: Iterable[Batch], r: int, combine: Combine, name: str, room: float, most_rows: int
) -> Iterator[Part]:
    """Their blocks are kept until they fill so many bytes of `room`."""

    def part(batch: Batch) -> Part:
        nonlocal room
        if not room > 0:
            return Part(linearised, batch, combine, name, linearised.forward(batch, name), None)
        rows = linearised.rows(batch, combine, name)
        blocks = rows.smallest_blocks()
        room -= sum(block.nbytes for block in blocks.values())
        return Part(linearised, batch, combine, name, rows.outputs, blocks)

    return linearised.in_batches(batches, part, r, linearised.outputs, min(most_rows, MOST_ROWS))


class Jacobian:
    """The columns are the `names` of the model's chosen weights, flattened in turn. An example has `block` rows."""

    def __init__(self, parts: Sequence[Part], block: int, names: Sequence[str] | None = None) -> None:
        model = parts[0].linearised.model
        self.parts, self.block, self.device = parts, block, model.accumulation_device
        sizes = {name: model.weights[name].numel() for name in names or model.weights}
        ends = list(itertools.accumulate(sizes.values()))
        self.columns = dict(zip(sizes, map(slice, [0, *ends], ends), strict=False))
        self.starts = [0, *itertools.accumulate(len(part.batch) * block for part in parts)]
        self.shape = self.starts[-1], ends[-1]
        self._latest: tuple[int, Blocks] = -1, {}

    @staticmethod
    def of(linearised: Linearised, batches: list[Batch], combine: Combine, name: str) -> "Jacobian":
        """Of training rows or test rows."""
        room, r, parts, done = KEPT_SHARE * linearised.memory_gb * 1e9, linearised.row_count, [], 0
        with closing(Progress()) as progress:
            for part in parts_of(linearised, batches, r, combine, name, room, MOST_ROWS):
                parts.append(part)
                done += len(part.batch)
                progress(done, sum(map(len, batches)), f"differentiating {name}")
        return Jacobian(parts, r)

    @property
    def outputs(self) -> Outputs:
        return Outputs.joined([part.outputs for part in self.parts])

    def _each(self, first: int, end: int) -> Iterator[tuple[slice, Blocks]]:
        """The parts that hold any of these rows, with all the rows of each."""
        for index in range(bisect.bisect_right(self.starts, first) - 1, bisect.bisect_left(self.starts, end)):
            check_interrupted()
            latest = self._latest
            if latest[0] != index:
                wanted = {name: block for name, block in self.parts[index].blocks().items() if name in self.columns}
                latest = self._latest = index, wanted
            yield slice(self.starts[index], self.starts[index + 1]), latest[1]

    def _zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.device)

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
                    piece = whole[top % self.block :, start % block.width :][: bottom - top, : stop - start]
                    place[:, offset + start - left : offset + stop - left] = piece
        return out.cpu().numpy()

    def times(self, first: int, end: int, columns: Array) -> Array:
        given, images = torch.from_numpy(columns.T).to(self.device), []
        for rows, blocks in self._each(first, end):
            image = self._zeros(rows.stop - rows.start, len(given))
            for name, block in blocks.items():
                image += block.times(given[:, self.columns[name]].view(-1, block.height, block.width))
            images.append(image[max(first - rows.start, 0) : end - rows.start])
        return torch.cat(images).cpu().numpy()

    def transpose_times(self, weights: Array) -> Array:
        given, out = torch.from_numpy(weights).to(self.device), self._zeros(weights.shape[1], self.shape[1])
        for rows, blocks in self._each(0, self.shape[0]):
            for name, block in blocks.items():
                block.add_transposed(out[:, self.columns[name]].view(-1, block.height, block.width), given[rows])
        return out.cpu().numpy().T

    def cross_gram(self, other: "Jacobian") -> Array:
        out = self._zeros(self.shape[0], other.shape[0])
        for rows, blocks in self._each(0, self.shape[0]):
            for columns, others in other._each(0, rows.stop if other is self else other.shape[0]):
                tile = self._zeros(rows.stop - rows.start, columns.stop - columns.start)
                for name in (name for name in blocks if name in others):
                    blocks[name].add_gram(tile, others[name])
                out[rows, columns] = tile
                if other is self:
                    out[columns, rows] = tile.T if rows != columns else (tile + tile.T) / 2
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
