"""Tensors, dicts and loaders, as batches that are read once."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..._errors import InputError

LABEL_KEYS = ("labels", "label")
PIECE = 256


@dataclass(frozen=True)
class Batch:
    """Some examples. The inputs are by their keywords, or by their positions."""

    inputs: dict[str | int, Tensor]
    labels: Tensor | None = None

    def __len__(self) -> int:
        return len(next(iter(self.inputs.values())))

    def __getitem__(self, examples: slice | list[int]) -> "Batch":
        labels = None if self.labels is None else self.labels[examples]
        return Batch({key: value[examples] for key, value in self.inputs.items()}, labels)

    @property
    def form(self) -> list[object]:
        """Equal for batches that can be joined."""
        labels = None if self.labels is None else self.labels.shape[1:]
        return [labels, *((key, value.shape[1:], value.dtype) for key, value in self.inputs.items())]

    @property
    def is_traced(self) -> bool:
        """Whether its inputs want gradients, which those that `read` gives never do."""
        return any(value.requires_grad for value in self.inputs.values())

    @property
    def arity(self) -> int:
        """The number of inputs that go by position, or 1 for a dict."""
        return len(self.inputs) if 0 in self.inputs else 1

    @property
    def example_size(self) -> int:
        return max(1, sum(value[0].numel() for value in self.inputs.values()))

    @property
    def nbytes(self) -> int:
        return sum(value.nbytes for value in self.inputs.values())


def _array(value: Any, name: str) -> Tensor | NDArray[Any]:
    """No copy, unless it is sparse or a list."""
    try:
        array = value.detach().to_dense() if isinstance(value, Tensor) else np.asarray(value)
        if array.ndim == 0:
            raise ValueError("it has no axis for the examples")
        _copy(array[:0])
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not a tensor of numbers: {error}") from None
    return array


def _copy(array: Tensor | NDArray[Any]) -> Tensor:
    return array.clone() if isinstance(array, Tensor) else torch.from_numpy(np.array(array))


def _batches(inputs: Any, labels: Any, name: str, first: int) -> Iterator[Batch]:
    """Copies, a piece at a time. The first example has the position `first` among them all."""
    named: dict[Any, Any] = dict(inputs) if isinstance(inputs, Mapping) else {0: inputs}
    kinds = Tensor | np.ndarray if isinstance(inputs, tuple) else Tensor
    if isinstance(inputs, tuple | list) and inputs and all(isinstance(own, kinds) for own in inputs):
        named = dict(enumerate(inputs))
    for own in [named.pop(key) for key in LABEL_KEYS if key in named]:
        labels = own if labels is None else labels
    arrays = {key: _array(value, f"{name}[{key!r}]" if key else name) for key, value in named.items()}
    labels = None if labels is None else _array(labels, f"the labels of {name}")
    counts = [len(part) for part in (*arrays.values(), labels) if part is not None]
    if not arrays or len(set(counts)) > 1:
        raise InputError(f"the inputs and labels of {name} have {counts} examples; give each one entry an example")
    for start in range(0, counts[0], PIECE):
        some = slice(start, start + PIECE)
        batch = Batch(
            {key: _copy(own[some]) for key, own in arrays.items()}, None if labels is None else _copy(labels[some])
        )
        if batch.labels is not None and not batch.labels.isfinite().all():
            example = first + start + int((~batch.labels.isfinite()).nonzero()[0, 0])
            raise InputError(f"the labels of {name}: example {example} holds NaN or an infinite value")
        yield batch


def _is_loader(given: object) -> bool:
    is_data = isinstance(given, Mapping | tuple | str) or hasattr(given, "shape")
    if isinstance(given, list):
        first = given
        while isinstance(first, list) and first:
            first = first[0]
        return isinstance(first, tuple | Mapping | Tensor)
    return isinstance(given, Iterable) and not is_data


def count_of(given: object) -> int | None:
    """The number of examples, if it is known beforehand."""
    while isinstance(given, tuple | Mapping) and given:
        given = next(iter(given.values() if isinstance(given, Mapping) else given))
    if getattr(given, "shape", ()):
        return len(given)  # type: ignore[arg-type]
    source = getattr(given, "sampler", None)
    return len(source) if hasattr(source, "__len__") and getattr(given, "batch_size", None) else None  # type: ignore[arg-type]


def _inputs_and_labels(parts: Sequence[Any], name: str, arity: int) -> tuple[Any, Any]:
    if arity > 1 and len(parts) in (arity, arity + 1) and hasattr(parts[0], "shape"):
        parts = [tuple(parts[:arity]), *parts[arity:]]
    if len(parts) not in (1, 2):
        raise InputError(f"{name} gives {len(parts)} things at once; give inputs and labels, with inputs in a dict")
    return parts[0], parts[1] if parts[1:] else None


def read(given: Any, labels: Any, name: str, arity: int = 1) -> Iterator[Batch]:
    """One pass over inputs, a pair of inputs and labels, a data set, a loader, or batches that were read before.

    `arity` is the number of inputs that the model is known to take by position. So many tensors are no pair.
    """
    if isinstance(given, list) and given and isinstance(given[0], Batch):
        yield from given
        return
    if isinstance(given, torch.utils.data.Dataset):
        given = torch.utils.data.DataLoader(given, batch_size=256)
    if isinstance(given, list) and given and hasattr(given[-1], "shape"):
        is_several = arity > 1 and len(given) in (arity, arity + 1)
        if is_several or (len(given) == 2 and (name == "train" or not hasattr(given[0], "shape"))):
            given = tuple(given)
    items = given if _is_loader(given) else [given]
    if items is given and labels is not None:
        raise InputError(f"{name} is a loader, which may shuffle; have it give the labels too")
    first = 0
    for item in items:
        parts = item if isinstance(item, tuple) or (isinstance(item, list) and items is given) else [item]
        inputs, own_labels = _inputs_and_labels(parts, name, arity)
        if own_labels is not None and labels is not None:
            raise InputError(
                f"{name} is a pair of inputs and labels, so leave y_test out; put several inputs in a dict"
            )
        for batch in _batches(inputs, labels if own_labels is None else own_labels, name, first):
            first += len(batch)
            yield batch
    if not first:
        raise InputError(f"{name} has no examples")


def evenly(batches: list[Batch], most: int) -> list[Batch]:
    """At most so many of their examples, from all along them."""
    step, starts = -(-sum(map(len, batches)) // most), itertools.accumulate(map(len, batches), initial=0)
    some = (batch[-start % step :: step] for batch, start in zip(batches, starts, strict=False))
    return [batch for batch in some if len(batch)]


def joined(batches: Sequence[Batch]) -> Batch:
    labels = [batch.labels for batch in batches if batch.labels is not None]
    inputs = {key: torch.cat([batch.inputs[key] for batch in batches]) for key in batches[0].inputs}
    return Batch(inputs, torch.cat(labels) if labels else None)


def regrouped(batches: Iterable[Batch], size_for: Callable[[Batch], int]) -> Iterator[Batch]:
    """The same examples in order, in batches as large as `size_for` allows."""
    waiting: list[Batch] = []
    count = 0
    for batch in batches:
        if waiting and waiting[0].form != batch.form:
            yield joined(waiting)
            waiting, count = [], 0
        size = size_for(batch)
        while len(batch):
            waiting.append(batch[: size - count])
            batch, count = batch[size - count :], count + len(waiting[-1])
            if count == size:
                yield joined(waiting)
                waiting, count = [], 0
    if waiting:
        yield joined(waiting)
