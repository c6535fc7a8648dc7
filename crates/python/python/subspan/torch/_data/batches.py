"""A batch of examples, and how batches are joined and cut."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Some examples. The inputs are by their keywords, or by their positions."""

    inputs: dict[str | int, Tensor]
    labels: Tensor | None = None
    weights: Tensor | None = None
    """How many times each example counts, if that is not once."""
    positions: Tensor | None = None
    """Where each example stands in the user's data, for messages."""

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _count(self) -> int:
        return next(iter(self.inputs.values())).shape[0]

    def __getitem__(self, examples: slice | list[int]) -> "Batch":
        if isinstance(examples, slice) and examples.indices(len(self)) == (0, len(self), 1):
            return self
        others = (None if part is None else part[examples] for part in (self.labels, self.weights, self.positions))
        return Batch({key: value[examples] for key, value in self.inputs.items()}, *others)

    def name_of(self, example: int) -> str:
        return "an example" if self.positions is None else f"example {int(self.positions[example])}"

    @property
    def form(self) -> list[object]:
        """Equal for batches that can be joined."""
        labels = None if self.labels is None else self.labels.shape[1:]
        inputs = ((key, value.shape[1:], value.dtype) for key, value in self.inputs.items())
        return [labels, self.weights is None, *inputs]

    @cached_property
    def is_traced(self) -> bool:
        """Whether its inputs want gradients, which those that `read` gives never do."""
        return any(value.requires_grad for value in self.inputs.values())

    @property
    def arity(self) -> int:
        """The number of inputs that go by position, or 1 for a dict."""
        return len(self.inputs) if 0 in self.inputs else 1

    @cached_property
    def example_size(self) -> int:
        return max(1, sum(value.shape[1:].numel() for value in self.inputs.values()))

    @property
    def nbytes(self) -> int:
        return sum(value.nbytes for value in self.inputs.values())


def joined(batches: Sequence[Batch]) -> Batch:
    """They have one form."""
    if len(batches) == 1:
        return batches[0]
    inputs = {key: torch.cat([batch.inputs[key] for batch in batches]) for key in batches[0].inputs}
    others = zip(*((batch.labels, batch.weights, batch.positions) for batch in batches), strict=True)
    return Batch(inputs, *(None if parts[0] is None else torch.cat(parts) for parts in others))


def regrouped(batches: Iterable[Batch], size_for: Callable[[Batch], int]) -> Iterator[Batch]:
    """The same examples in order, in batches as large as `size_for` allows."""
    waiting: list[Batch] = []
    count = 0
    for batch in batches:
        if waiting and waiting[0].form != batch.form:
            yield joined(waiting)
            waiting, count = [], 0
        first = 0
        while first < len(batch):
            room = max(size_for(batch) - count, 0)
            waiting.append(batch[first : first + room])
            first, count = first + room, count + len(waiting[-1])
            if len(waiting[-1]) == room:
                yield joined(waiting)
                waiting, count = [], 0
    if waiting:
        yield joined(waiting)


def distinct(batches: Iterable[Batch], count: int) -> Batch:
    """The first `count` examples that differ from each other and have the first one's form, or as many as there are."""
    found: list[Batch] = []
    for batch in batches:
        if found and batch.form != found[0].form:
            continue
        is_new = torch.ones(len(batch), dtype=torch.bool, device="cpu")
        for earlier in found:
            is_new &= _differs(batch, earlier)
        while is_new.any() and len(found) < count:
            found.append(batch[[int(is_new.nonzero()[0])]])
            is_new &= _differs(batch, found[-1])
        if len(found) == count:
            break
    return joined(found)


def _differs(batch: Batch, example: Batch) -> Tensor:
    """Of each of the batch's examples. NaN equals NaN here."""
    unequal = (~torch.isclose(value, example.inputs[key], 0, 0, True) for key, value in batch.inputs.items())
    return torch.cat([part.reshape(len(batch), -1).any(1, keepdim=True).cpu() for part in unequal], 1).any(1)
