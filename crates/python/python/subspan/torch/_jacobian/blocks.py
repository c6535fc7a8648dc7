"""One weight tensor's columns of the rows of some examples, in the smallest form that is known for them.

There are n examples of r rows each. A weight tensor counts as `height` × `width`, where `height` is its first axis.
A product is summed in the dtype of what it multiplies, or else in the one that it is told.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

# The most entries of a temporary. The allocator would get a larger one from the system each time.
CHUNK = 1 << 21
# Writing an entry to memory takes about as long as this many multiplications.
WRITE = 150
ALL = slice(None)


def chunks(count: int, entries_each: int) -> Iterator[slice]:
    """Write each one's result into an array that exists already. Small new arrays would pin the heap between the
    temporaries, and the process would grow by a temporary for each chunk."""
    step = max(1, CHUNK // entries_each)
    return (slice(first, min(first + step, count)) for first in range(0, count, step))


def is_by_columns(matrices: Tensor) -> bool:
    """Whether each column is one run of memory, as each channel of an image usually is."""
    return matrices.shape[-2] > 1 and matrices.stride(-1) > matrices.stride(-2)


class Block:
    """Its methods go through `dense`. A form with a quicker way overrides them."""

    def __init__(self, parts: tuple[Tensor, ...], height: int, width: int) -> None:
        (self.n, self.r), self.height, self.width = parts[0].shape[:2], height, width
        self.parts, self.nbytes = parts, sum(part.nbytes for part in parts)

    def dense(self, examples: slice, units: slice, dtype: torch.dtype = torch.float64) -> Tensor:
        """The rows of some examples, at some of the first axis."""
        raise NotImplementedError

    def at(self, units: Tensor, places: Tensor, dtype: torch.dtype) -> Tensor:
        """k of its columns, by their two indices, as k × r × n."""
        raise NotImplementedError

    def of_row(self, row: int) -> "Block":
        """With that one of each example's rows alone."""
        raise NotImplementedError

    def transposed(self) -> "Block":
        """The block of the weight's transpose."""
        return Explicit(self.dense(ALL, ALL, self.parts[0].dtype).view(self.n, self.r, self.height, self.width).mT)

    def smallest(self) -> "Block":
        """The same rows, in the form that takes least memory and time."""
        return self

    def _pieces(self, dtype: torch.dtype) -> Iterator[tuple[slice, Tensor]]:
        return ((units, self.dense(ALL, units, dtype)) for units in chunks(self.height, self.n * self.r * self.width))

    def times(self, columns: Tensor) -> Tensor:
        """From k × height × width to nr × k."""
        out = columns.new_zeros(self.n * self.r, len(columns))
        for units, rows in self._pieces(columns.dtype):
            out.addmm_(rows, columns[:, units].flatten(1).T)
        return out

    def add_transposed(self, out: Tensor, weights: Tensor) -> None:
        """Adds combinations of the rows, by `weights` of nr × k, to `out` of k × height × width."""
        for units, rows in self._pieces(weights.dtype):
            out[:, units] += (weights.T @ rows).view(len(out), -1, self.width)

    def squares(self, dtype: torch.dtype = torch.float64) -> Tensor:
        """Each column's sum of squares."""
        out = self.parts[0].new_empty(self.height, self.width, dtype=dtype)
        for units, rows in self._pieces(dtype):
            out[units] = rows.square().sum(0).view(-1, self.width)
        return out.flatten()

    def covariances(self, variances: Tensor) -> Tensor:
        """Of each example's rows, n × r × r, if the columns are independent with these height × width variances."""
        out = variances.new_zeros(self.n, self.r, self.r)
        for units, rows in self._pieces(variances.dtype):
            by_example = rows.unflatten(0, (self.n, self.r))
            out += (by_example * variances[units].flatten()) @ by_example.mT
        return out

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

    def dense(self, examples: slice, units: slice, dtype: torch.dtype = torch.float64) -> Tensor:
        return self.values[examples, :, units].to(dtype).flatten(2).flatten(0, 1)

    def at(self, units: Tensor, places: Tensor, dtype: torch.dtype) -> Tensor:
        chosen = self.values.view(self.n * self.r, -1).index_select(1, units * self.width + places)
        return chosen.view(self.n, self.r, -1).permute(2, 1, 0).to(dtype)

    def of_row(self, row: int) -> Block:
        return Explicit(self.values[:, row, None])


class Outer(Block):
    """Rows Σₜ gₜ ⊗ aₜ over T positions: `gradients` is n × r × T × height, and `inputs` n × T × width."""

    def __init__(self, gradients: Tensor, inputs: Tensor) -> None:
        super().__init__((gradients, inputs), gradients.shape[3], inputs.shape[2])
        self.gradients, self.inputs, self.positions = gradients, inputs, inputs.shape[1]

    def of_row(self, row: int) -> Block:
        return Outer(self.gradients[:, row, None], self.inputs)

    def transposed(self) -> Block:
        return Transposed(self)

    def smallest(self) -> Block:
        """The explicit form is quicker, so it may be somewhat larger."""
        if self.positions == 1 or self.n * self.r * self.height * self.width * self.inputs.itemsize > 2 * self.nbytes:
            return Outer(self.gradients.contiguous(), self.inputs.contiguous())
        return Explicit(self.dense(ALL, ALL, self.inputs.dtype).view(self.n, self.r, self.height, self.width))

    def dense(self, examples: slice, units: slice, dtype: torch.dtype = torch.float64) -> Tensor:
        gradients = self.gradients[examples, :, :, units].to(dtype).transpose(2, 3)
        return (gradients.flatten(1, 2) @ self.inputs[examples].to(dtype)).view(len(gradients) * self.r, -1)

    def at(self, units: Tensor, places: Tensor, dtype: torch.dtype) -> Tensor:
        inputs = self.inputs.permute(2, 1, 0).contiguous()
        return _summed_over_positions(self.gradients, units, lambda some: inputs[places[some]], dtype)

    def _suits_factors(self, k: int) -> bool:
        return self.positions * k < self.r * (self.positions + k + WRITE)

    def times(self, columns: Tensor) -> Tensor:
        if not self._suits_factors(len(columns)):
            return super().times(columns)
        gradients, inputs = self.gradients.to(columns.dtype).flatten(2), self.inputs.to(columns.dtype).flatten(0, 1)
        out = columns.new_empty(self.n, self.r, len(columns))
        for some in chunks(len(columns), len(inputs) * self.height):
            images = (inputs @ columns[some].flatten(0, 1).T).view(self.n, self.positions, -1, self.height)
            out[:, :, some] = gradients @ images.transpose(1, 2).flatten(2).mT
        return out.flatten(0, 1)

    def add_transposed(self, out: Tensor, weights: Tensor) -> None:
        if not self._suits_factors(len(out)):
            return super().add_transposed(out, weights)
        if is_by_columns(self.gradients) and self.positions * (self.r + 1) > len(out) * self.width:
            # Over many positions the factors are larger than their products, and are not worth rearranging.
            gradients, inputs = self.gradients.mT.to(weights.dtype).flatten(2), self.inputs.to(weights.dtype)
            mixed = weights.reshape(self.n, self.r, -1).mT @ gradients
            out += (mixed.view(self.n, -1, self.positions) @ inputs).sum(0).view(out.shape)
            return None
        gradients, inputs = self.gradients.to(weights.dtype).flatten(2), self.inputs.to(weights.dtype).flatten(0, 1)
        for some in chunks(len(out), max(len(inputs), self.width) * self.height):
            mixed = weights[:, some].reshape(self.n, self.r, -1).mT @ gradients
            mixed = mixed.view(self.n, -1, self.positions, self.height).transpose(1, 2).reshape(len(inputs), -1)
            if out.is_contiguous() and out.dtype == inputs.dtype:
                out[some].view(-1, self.width).addmm_(mixed.T, inputs)
            else:
                out[some] += (mixed.T @ inputs).view(-1, self.height, self.width)

    def squares(self, dtype: torch.dtype = torch.float64) -> Tensor:
        if self.positions**2 > self.r * (self.positions + WRITE // 4):
            return super().squares(dtype)
        gradients, inputs = self.gradients.to(dtype), self.inputs.to(dtype)
        out = inputs.new_zeros(self.height, self.width)
        for first in range(self.positions):
            pairs = (gradients[:, :, first, None] * gradients[:, :, first:]).sum(1)
            pairs[:, 1:] *= 2
            out.addmm_(pairs.flatten(0, 1).T, (inputs[:, first, None] * inputs[:, first:]).flatten(0, 1))
        return out.clamp_(min=0).flatten()

    def covariances(self, variances: Tensor) -> Tensor:
        if self.positions > 1:
            return super().covariances(variances)
        gradients = self.gradients[:, :, 0].double()
        return (gradients * (self.inputs.to(variances.dtype).square() @ variances.T)) @ gradients.mT

    def add_gram(self, out: Tensor, other: Block) -> None:
        if isinstance(other, Outer):
            pairs, positions = self.r * other.r, self.positions * other.positions
            forming = (self.positions + WRITE) * (self.r / other.n + other.r / self.n)
            if positions * (self.width + pairs * (self.height + WRITE)) < self.height * self.width * (pairs + forming):
                inputs = self.inputs.double().flatten(0, 1) @ other.inputs.double().flatten(0, 1).T
                return _add_by_factors(out, self.gradients, other.gradients, inputs)
        super().add_gram(out, other)


class Transposed(Block):
    """The rows of a weight whose first axis is that of the layer's inputs. `outer` has those of its transpose."""

    def __init__(self, outer: Outer) -> None:
        super().__init__(outer.parts, outer.width, outer.height)
        self.outer = outer

    def of_row(self, row: int) -> Block:
        return self.outer.of_row(row).transposed()

    def transposed(self) -> Block:
        return self.outer

    def dense(self, examples: slice, units: slice, dtype: torch.dtype = torch.float64) -> Tensor:
        gradients, inputs = self.outer.gradients[examples].to(dtype), self.outer.inputs[examples, :, units].to(dtype)
        return (inputs.mT[:, None] @ gradients).flatten(2).flatten(0, 1)

    def at(self, units: Tensor, places: Tensor, dtype: torch.dtype) -> Tensor:
        return self.outer.at(places, units, dtype)

    def times(self, columns: Tensor) -> Tensor:
        return self.outer.times(columns.mT)

    def add_transposed(self, out: Tensor, weights: Tensor) -> None:
        self.outer.add_transposed(out.mT, weights)

    def squares(self, dtype: torch.dtype = torch.float64) -> Tensor:
        return self.outer.squares(dtype).view(self.width, self.height).T.flatten()

    def covariances(self, variances: Tensor) -> Tensor:
        return self.outer.covariances(variances.T)

    def add_gram(self, out: Tensor, other: Block) -> None:
        if isinstance(other, Transposed):
            return self.outer.add_gram(out, other.outer)
        super().add_gram(out, other)


class Lookup(Block):
    """An embedding's rows: `gradients`, n × r × T × width, lie at the `indices`, n × T."""

    def __init__(self, gradients: Tensor, indices: Tensor, height: int) -> None:
        super().__init__((gradients, indices), height, gradients.shape[3])
        self.gradients, self.indices = gradients, indices

    def of_row(self, row: int) -> Block:
        return Lookup(self.gradients[:, row, None], self.indices, self.height)

    def dense(self, examples: slice, units: slice, dtype: torch.dtype = torch.float64) -> Tensor:
        gradients, (first, end, _) = self.gradients[examples].to(dtype), units.indices(self.height)
        # Indices outside the units go to a spare one on either side.
        places = (self.indices[examples] - first + 1).clamp(0, end - first + 1)[:, None, :, None]
        rows = gradients.new_zeros(len(gradients), self.r, end - first + 2, self.width)
        return rows.scatter_add_(2, places.expand_as(gradients), gradients)[:, :, 1:-1].flatten(2).flatten(0, 1)

    def at(self, units: Tensor, places: Tensor, dtype: torch.dtype) -> Tensor:
        return _summed_over_positions(
            self.gradients, places, lambda some: units[some, None, None] == self.indices.T, dtype
        )

    def _merged(self, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """The gradients, and at each position their sum over the example's positions of the same index."""
        gradients, is_same = self.gradients.to(dtype), self.indices[:, None, :, None] == self.indices[:, None, None, :]
        return gradients, is_same.to(dtype) @ gradients

    def squares(self, dtype: torch.dtype = torch.float64) -> Tensor:
        terms = torch.mul(*self._merged(dtype)).sum(1).flatten(0, 1)
        return terms.new_zeros(self.height, self.width).index_add_(0, self.indices.flatten(), terms).flatten().clamp_(0)

    def covariances(self, variances: Tensor) -> Tensor:
        gradients, merged = self._merged(variances.dtype)
        return (gradients * variances[self.indices][:, None]).flatten(2) @ merged.flatten(2).mT

    def times(self, columns: Tensor) -> Tensor:
        gradients = self.gradients.to(columns.dtype).flatten(2)
        return torch.cat([gradients @ column[self.indices].view(self.n, -1, 1) for column in columns], 2).flatten(0, 1)

    def add_transposed(self, out: Tensor, weights: Tensor) -> None:
        gradients = self.gradients.to(weights.dtype).flatten(2)
        for total, column in zip(out, weights.T, strict=True):
            terms = (column.reshape(self.n, 1, -1) @ gradients).view(-1, self.width)
            total.index_add_(0, self.indices.flatten(), terms.to(out.dtype))

    def add_gram(self, out: Tensor, other: Block) -> None:
        if not isinstance(other, Lookup):
            return super().add_gram(out, other)
        _add_by_factors(out, self.gradients, other.gradients, self.indices.reshape(-1, 1) == other.indices.flatten())


def summed(uses: list[Block]) -> Block:
    """The block of a weight that is used several times."""
    first = uses[0]
    if not uses[1:]:
        return first
    if isinstance(first, Explicit) or any(type(use) is not type(first) for use in uses):
        total = torch.stack([use.dense(ALL, ALL, first.parts[0].dtype) for use in uses]).sum(0)
        return Explicit(total.view(first.n, first.r, first.height, first.width))
    gradients, inputs = (torch.cat([use.parts[part] for use in uses], 2 - part) for part in (0, 1))
    if isinstance(first, Lookup):
        return Lookup(gradients, inputs, first.height)
    return Transposed(Outer(gradients, inputs)) if isinstance(first, Transposed) else Outer(gradients, inputs)


def _summed_over_positions(
    gradients: Tensor, indices: Tensor, factors: Callable[[slice], Tensor], dtype: torch.dtype
) -> Tensor:
    """The gradients at k `indices`, each times its `factors` of T × n, as k × r × n."""
    # With the examples last, each index is one run of memory.
    turned = gradients.permute(3, 2, 1, 0).contiguous()

    def summed(some: slice) -> Tensor:
        terms = turned.index_select(0, indices[some]).to(dtype).mul_(factors(some)[:, :, None])
        return terms[:, 0] if terms.shape[1] == 1 else terms.sum(1)

    if len(indices) * turned[0].numel() <= CHUNK:
        return summed(ALL)
    out = turned.new_empty(len(indices), *turned.shape[2:], dtype=dtype)
    for some in chunks(len(indices), turned[0].numel()):
        out[some] = summed(some)
    return out


def _add_by_factors(out: Tensor, gradients: Tensor, others: Tensor, inputs: Tensor) -> None:
    """Adds (GG'ᵀ) ∘ (AA'ᵀ), summed over the pairs of positions. `inputs` is AA'ᵀ."""
    (n, r, positions, _), (m, other_r, other_positions, _) = gradients.shape, others.shape
    inputs, others = inputs.view(n, 1, positions, m, 1, other_positions), others.double().flatten(0, 2)
    for examples in chunks(n, r * positions * len(others)):
        terms = gradients[examples].double().flatten(0, 2) @ others.T
        terms = terms.view(-1, r, positions, m, other_r, other_positions).mul_(inputs[examples])
        summed = terms if positions == other_positions == 1 else terms.sum((2, 5))
        out[r * examples.start : r * examples.stop] += summed.view(-1, m * other_r)
