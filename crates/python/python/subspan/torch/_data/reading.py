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
from .._settings import loss_weights
from .batches import Batch, distinct

LABEL_KEYS = ("labels", "label")
WEIGHT_KEY = "sample_weight"
PIECE = 256
CHECKED_EXAMPLES = 3
MOST_PEEKED = 64


@dataclass(frozen=True)
class Expected:
    """What is known of the model's examples, which settles what a tuple or a list of tensors means."""

    arity: int = 1
    """The number of inputs that the model takes by position. So many tensors are no pair of inputs and labels."""
    is_labelled: bool = False
    """Whether the examples must have labels."""
    fits_labels: Callable[[Sequence[int]], bool] = lambda shape: False
    """Whether an example's label may have this shape."""


@dataclass(frozen=True)
class Weighted:
    """Examples that are all at hand, with a weight for each."""

    examples: Any
    weights: Tensor


def with_weights(given: Any, sample_weight: Any, name: str) -> Any:
    """Something that `read` takes."""
    if sample_weight is None:
        return given
    given, weights = (
        tuple(given) if isinstance(given, list) and len(given) == 2 else given,
        loss_weights(sample_weight, WEIGHT_KEY),
    )
    if _is_loader(given) or isinstance(given, torch.utils.data.Dataset):
        raise InputError(f"{name} is a loader, which may shuffle; give the weights in its dicts, as {WEIGHT_KEY!r}")
    return Weighted(given, weights)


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


def _batches(inputs: Any, labels: Any, weights: Any, name: str, first: int) -> Iterator[Batch]:
    """Copies, a piece at a time. The first example has the position `first` among them all."""
    named: dict[Any, Any] = dict(inputs) if isinstance(inputs, Mapping) else {0: inputs}
    kinds = Tensor | np.ndarray if isinstance(inputs, tuple) else Tensor
    if isinstance(inputs, tuple | list) and inputs and all(isinstance(part, kinds) for part in inputs):
        named = dict(enumerate(inputs))
    for held_labels in [named.pop(key) for key in LABEL_KEYS if key in named]:
        labels = held_labels if labels is None else labels
    weights = named.pop(WEIGHT_KEY, weights)
    arrays = {key: _array(value, f"{name}[{key!r}]" if key else name) for key, value in named.items()}
    labels = None if labels is None else _array(labels, f"the labels of {name}")
    counts = [len(part) for part in (*arrays.values(), labels) if part is not None]
    if not arrays or len(set(counts)) > 1:
        raise InputError(f"the inputs and labels of {name} have {counts} examples; give each one entry an example")
    weights = None if weights is None else loss_weights(weights, WEIGHT_KEY)
    if weights is not None and (weights.shape[:1], weights.numel()) != ((counts[0],), counts[0]):
        raise InputError(
            f"{WEIGHT_KEY} has the shape {tuple(weights.shape)}; give one number for each of {counts[0]} examples"
        )
    for start in range(0, counts[0], PIECE):
        some = slice(start, start + PIECE)
        yield Batch(
            {key: _copy(array[some]) for key, array in arrays.items()},
            None if labels is None else _copy(labels[some]),
            None if weights is None else weights.flatten()[some],
            torch.arange(first + start, first + min(start + PIECE, counts[0]), device="cpu"),
        )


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
    given = given.examples if isinstance(given, Weighted) else given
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


def _is_one_batch(items: list[Any], name: str, expected: Expected) -> bool:
    """Whether a list that ends in a tensor is one batch's parts, as a loader gives them, and not a list of batches."""
    if expected.arity > 1 and len(items) in (expected.arity, expected.arity + 1):
        return True
    if len(items) != 2:
        return False
    first, second = items
    if expected.is_labelled or not hasattr(first, "shape"):
        return True
    is_pair = first.shape[:1] == second.shape[:1] and expected.fits_labels(second.shape[1:])
    if is_pair and (first.shape, first.dtype) == (second.shape, second.dtype):
        raise InputError(
            f"{name} is a list of two tensors, which may be inputs and labels or two batches; "
            "give a tuple for the first, or torch.cat them for the second"
        )
    return bool(is_pair)


def read(given: Any, name: str, expected: Expected, labels: Any = None) -> Iterator[Batch]:
    """One pass over inputs, a pair of inputs and labels, a data set, a loader, or batches that were read before."""
    if isinstance(given, list) and given and isinstance(given[0], Batch):
        yield from given
        return
    given, weights = (given.examples, given.weights) if isinstance(given, Weighted) else (given, None)
    if isinstance(given, torch.utils.data.Dataset):
        given = torch.utils.data.DataLoader(given, batch_size=PIECE)
    if isinstance(given, list) and given and hasattr(given[-1], "shape") and _is_one_batch(given, name, expected):
        given = tuple(given)
    items = given if _is_loader(given) else [given]
    if items is given and labels is not None:
        raise InputError(f"{name} is a loader, which may shuffle; have it give the labels too")
    first = 0
    for item in items:
        parts = item if isinstance(item, tuple) or (isinstance(item, list) and items is given) else [item]
        inputs, item_labels = _inputs_and_labels(parts, name, expected.arity)
        if item_labels is not None and labels is not None:
            raise InputError(
                f"{name} is a pair of inputs and labels, so leave y_test out; put several inputs in a dict"
            )
        for batch in _batches(inputs, labels if item_labels is None else item_labels, weights, name, first):
            first += len(batch)
            yield batch
    if not first:
        raise InputError(f"{name} has no examples")


def peeked(batches: Iterator[Batch]) -> tuple[Batch, Iterator[Batch]]:
    """A few of the first examples that differ, to try the model on, and all the batches."""
    seen = [next(batches)]
    while sum(len(batch) for batch in seen if batch.form == seen[0].form) < CHECKED_EXAMPLES:
        if len(seen) == MOST_PEEKED or (later := next(batches, None)) is None:
            break
        seen.append(later)
    return distinct(seen, CHECKED_EXAMPLES), itertools.chain(seen, batches)
