"""One weight tensor's columns of the rows of some examples, in the smallest form that is known for them.

There are n examples of r rows each. A weight tensor counts as `height` × `width`, where `height` is its first axis.
Every product is summed in 64 bits.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

# The most entries of a temporary. The allocator would get a larger one from the system each time.
CHUNK = 1 << 21
# Writing an entry to memory takes about as long as this many multiplications.
WRITE = 150


def chunks(count: int, entries_each: int) -> Iterator[slice]:
    step = max(1, CHUNK // entries_each)
    return (slice(first, min(first + step, count)) for first in range(0, count, step))


class Block:
    """Its methods go through `dense`. A form with a quicker way overrides them."""

    def __init__(self, parts: tuple[Tensor, ...], height: int, width: int) -> None:
        (self.n, self.r), self.height, self.width = parts[0].shape[:2], height, width
        self.parts, self.nbytes = parts, sum(part.nbytes for part in parts)

    def dense(self, examples: slice, units: slice) -> Tensor:
        """The rows of some examples, at some of the first axis."""
        raise NotImplementedError

    def _pieces(self) -> Iterator[tuple[slice, Tensor]]:
        return ((units, self.dense(slice(None), units)) for units in chunks(self.height, self.n * self.r * self.width))

    def times(self, columns: Tensor) -> Tensor:
        """From k × height × width to nr × k."""
        out = columns.new_zeros(self.n * self.r, len(columns))
        for units, rows in self._pieces():
            out.addmm_(rows, columns[:, units].flatten(1).T)
        return out

    def add_transposed(self, out: Tensor, weights: Tensor) -> None:
        """Adds combinations of the rows, by `weights` of nr × k, to `out` of k × height × width."""
        for units, rows in self._pieces():
            out[:, units] += (weights.T @ rows).view(len(out), -1, self.width)

    def squares(self) -> Tensor:
        """Each column's sum of squares."""
        return torch.cat([rows.square().sum(0) for _, rows in self._pieces()])

    def add_gram(self, out: Tensor, other: "Block") -> None:
        """Adds the products of its rows with those of `other`."""
        for units in chunks(self.height, max(out.shape) * self.width):
            rows = self.dense(slice(None), units)
            out.addmm_(rows, (rows if other is self else other.dense(slice(None), units)).T)


class Explicit(Block):
    """Every row's gradient, n × r × the weight's shape."""

    def __init__(self, values: Tensor) -> None:
        self.values = values.reshape(*values.shape[:2], values.shape[2] if values.ndim > 2 else 1, -1).contiguous()
        super().__init__((self.values,), *self.values.shape[2:])

    def dense(self, examples: slice, units: slice) -> Tensor:
        return self.values[examples, :, units].double().flatten(2).flatten(0, 1)


class Outer(Block):
    """Rows Σₜ gₜ ⊗ aₜ over T positions: `gradients` is n × r × T × height, and `inputs` n × T × width."""

    def __init__(self, gradients: Tensor, inputs: Tensor) -> None:
        super().__init__((gradients, inputs), gradients.shape[3], inputs.shape[2])
        self.gradients, self.inputs, self.positions = gradients, inputs, inputs.shape[1]

    def smallest(self) -> Block:
        """The explicit form is quicker, so it may be somewhat larger."""
        if self.positions == 1 or self.n * self.r * self.height * self.width * self.inputs.itemsize > 2 * self.nbytes:
            return Outer(self.gradients.contiguous(), self.inputs.contiguous())
        return Explicit(torch.einsum("nrth,ntw->nrhw", self.gradients, self.inputs))

    def dense(self, examples: slice, units: slice) -> Tensor:
        gradients = self.gradients[examples, :, :, units].double().transpose(2, 3)
        return (gradients.flatten(1, 2) @ self.inputs[examples].double()).view(len(gradients) * self.r, -1)

    def _suits_factors(self, k: int) -> bool:
        return self.positions * k < self.r * (self.positions + k + WRITE)

    def times(self, columns: Tensor) -> Tensor:
        if not self._suits_factors(len(columns)):
            return super().times(columns)
        gradients, inputs = self.gradients.double().flatten(2), self.inputs.double().flatten(0, 1)
        images = ((inputs @ column.T).view(self.n, -1, 1) for column in columns)
        return torch.cat([gradients @ image for image in images], 2).flatten(0, 1)

    def add_transposed(self, out: Tensor, weights: Tensor) -> None:
        if not self._suits_factors(len(out)):
            return super().add_transposed(out, weights)
        gradients, inputs = self.gradients.double().flatten(2), self.inputs.double().flatten(0, 1)
        for own, column in zip(out, weights.T, strict=True):
            own.addmm_((column.reshape(self.n, 1, self.r) @ gradients).view(-1, self.height).T, inputs)

    def add_gram(self, out: Tensor, other: Block) -> None:
        if isinstance(other, Outer):
            pairs, positions = self.r * other.r, self.positions * other.positions
            forming = (self.positions + WRITE) * (self.r / other.n + other.r / self.n)
            if positions * (self.width + pairs * (self.height + WRITE)) < self.height * self.width * (pairs + forming):
                inputs = self.inputs.double().flatten(0, 1) @ other.inputs.double().flatten(0, 1).T
                return _add_by_factors(out, self.gradients, other.gradients, inputs)
        super().add_gram(out, other)


class Lookup(Block):
    """An embedding's rows: `gradients`, n × r × T × width, lie at the `indices`, n × T."""

    def __init__(self, gradients: Tensor, indices: Tensor, height: int) -> None:
        super().__init__((gradients, indices), height, gradients.shape[3])
        self.gradients, self.indices = gradients, indices

    def dense(self, examples: slice, units: slice) -> Tensor:
        gradients, (first, end, _) = self.gradients[examples].double(), units.indices(self.height)
        # Indices outside the units go to a spare one on either side.
        places = (self.indices[examples] - first + 1).clamp(0, end - first + 1)[:, None, :, None]
        rows = gradients.new_zeros(len(gradients), self.r, end - first + 2, self.width)
        return rows.scatter_add_(2, places.expand_as(gradients), gradients)[:, :, 1:-1].flatten(2).flatten(0, 1)

    def times(self, columns: Tensor) -> Tensor:
        gradients = self.gradients.double().flatten(2)
        return torch.cat([gradients @ column[self.indices].view(self.n, -1, 1) for column in columns], 2).flatten(0, 1)

    def add_transposed(self, out: Tensor, weights: Tensor) -> None:
        gradients = self.gradients.double().flatten(2)
        for own, column in zip(out, weights.T, strict=True):
            own.index_add_(0, self.indices.flatten(), (column.reshape(self.n, 1, -1) @ gradients).view(-1, self.width))

    def add_gram(self, out: Tensor, other: Block) -> None:
        if not isinstance(other, Lookup):
            return super().add_gram(out, other)
        _add_by_factors(out, self.gradients, other.gradients, self.indices.reshape(-1, 1) == other.indices.flatten())


def _add_by_factors(out: Tensor, gradients: Tensor, others: Tensor, inputs: Tensor) -> None:
    """Adds (GG'ᵀ) ∘ (AA'ᵀ), summed over the pairs of positions. `inputs` is AA'ᵀ."""
    (n, r, positions, _), (m, other_r, other_positions, _) = gradients.shape, others.shape
    inputs, others = inputs.view(n, 1, positions, m, 1, other_positions), others.double().flatten(0, 2)
    for examples in chunks(n, r * positions * len(others)):
        terms = gradients[examples].double().flatten(0, 2) @ others.T
        terms = terms.view(-1, r, positions, m, other_r, other_positions).mul_(inputs[examples])
        summed = terms if positions == other_positions == 1 else terms.sum((2, 5))
        out[r * examples.start : r * examples.stop] += summed.view(-1, m * other_r)
