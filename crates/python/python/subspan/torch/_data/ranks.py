"""The processes of a `torch.distributed` job, each of which reads its own share of the examples."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch import distributed as group

from ..._arguments import Array
from ..._errors import InputError

T = TypeVar("T")

SAME_EXAMPLES = "every rank has the same examples; give each its own share, or pass distributed=False"


class Ranks:
    """Without such a job there is one, and nothing is sent."""

    def __init__(self, is_wanted: bool = False, model: object = None) -> None:
        is_shared = is_wanted and group.is_available() and group.is_initialized()
        self.count, self.index = (group.get_world_size(), group.get_rank()) if is_shared else (1, 0)
        weights = model.parameters() if is_shared and isinstance(model, nn.Module) else ()
        self._gpu = next((weight.device for weight in weights if weight.device.type == "cuda"), None)

    def gathered(self, value: T) -> list[T]:
        """Each rank's value, in their order."""
        values: list[Any] = [value] * self.count
        if self.count > 1:
            # NCCL sends from the current GPU, which is the first one in every process that never chose another.
            with nullcontext() if self._gpu is None else torch.cuda.device(self._gpu):
                group.all_gather_object(values, value)
        return values

    def total(self, values: Array) -> Array:
        """Over the ranks. One that had no examples may give a lone 0."""
        return np.asarray(sum(self.gathered(values)))

    def agree(self, value: object) -> bool:
        return all(other == value for other in self.gathered(value))

    def add_up(self, *sums: Tensor) -> None:
        for total in sums if self.count > 1 else ():
            group.all_reduce(total)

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
