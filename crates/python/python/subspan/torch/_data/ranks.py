"""The processes of a `torch.distributed` job, each of which reads its own share of the examples."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from torch import Tensor
from torch import distributed as group

from ..._errors import InputError

T = TypeVar("T")


class Ranks:
    """Without such a job there is one, and nothing is sent."""

    def __init__(self, is_wanted: bool) -> None:
        self.count = group.get_world_size() if is_wanted and group.is_available() and group.is_initialized() else 1

    def gathered(self, value: T) -> list[T]:
        values: list[Any] = [value] * self.count
        if self.count > 1:
            group.all_gather_object(values, value)
        return values

    def add_up(self, *sums: Tensor) -> None:
        for own in sums if self.count > 1 else ():
            group.all_reduce(own)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Around work that may fail in one process alone. The others then fail too, and do not wait for it."""
        try:
            yield
        except Exception as error:
            self.gathered(str(error))
            raise
        for rank, failure in enumerate(self.gathered(None)):
            if failure is not None:
                raise InputError(f"rank {rank} failed: {failure}")
