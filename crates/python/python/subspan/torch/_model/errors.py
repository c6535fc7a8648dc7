"""What to make of an exception that a user's model raises."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..._errors import InputError
from .._data.batches import Batch


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has a type for it."""
    says_so = isinstance(error, RuntimeError) and ("out of memory" in str(error) or "allocate memory" in str(error))
    return says_so or isinstance(error, torch.OutOfMemoryError)


def is_refusal(error: BaseException) -> bool:
    """Whether the model may be saying that it cannot take its inputs."""
    kinds = RuntimeError, TypeError, LookupError, ValueError, AssertionError
    return isinstance(error, kinds) and not is_out_of_memory(error)


@contextmanager
def unless_refused() -> Iterator[None]:
    """Around an attempt that has an alternative."""
    try:
        yield
    except Exception as error:
        if not is_refusal(error):
            raise


@contextmanager
def blaming(batch: Batch, name: str) -> Iterator[None]:
    """Names the examples that the model refused. Its own exception stays as the cause."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or not is_refusal(error):
            raise
        shapes = ", ".join(str(tuple(value.shape)) for value in batch.inputs.values())
        raise InputError(f"the model cannot take {name}, in a batch of the shape {shapes}: {error}") from error
