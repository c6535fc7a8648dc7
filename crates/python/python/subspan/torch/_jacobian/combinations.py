"""The combinations of a batch's outputs whose gradients are its rows."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Combinations:
    """r for each of n examples. Over a large vocabulary, only one of each is held at a time."""

    n: int
    r: int
    row: Callable[[int], Tensor]
    """Gives that one of each example's, as n × all of an example's outputs."""
    held: Tensor | None = None

    @staticmethod
    def of(values: Tensor) -> "Combinations":
        """From n × r × all of an example's outputs."""
        return Combinations(len(values), values.shape[1], lambda row: values[:, row], values)

    def stacked(self) -> Tensor:
        return torch.stack([self.row(row) for row in range(self.r)], 1) if self.held is None else self.held

    def mixed(self, shares: Tensor) -> Tensor:
        """Each example's sum of them, with these n×r `shares`."""
        if self.held is not None:
            return (shares[:, None] @ self.held)[:, 0]
        total = self.row(0)
        total *= shares[:, :1].to(total.dtype)
        for row in range(1, self.r):
            total.addcmul_(self.row(row), shares[:, row, None].to(total.dtype))
        return total
