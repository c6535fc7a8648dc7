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
    mixed: Callable[[Tensor], Tensor]
    """Gives each example's sum of them, with n×r shares."""
    held: Tensor | None = None
    is_rough: bool = False
    """Whether their rows only pick axes. Any axes give a sound posterior, so the fast rules need no check then."""

    @staticmethod
    def of(values: Tensor) -> "Combinations":
        """From n × r × all of an example's outputs."""
        n, r, _ = values.shape
        return Combinations(
            n, r, lambda row: values[:, row], lambda shares: (shares.to(values.device)[:, None] @ values)[:, 0], values
        )

    def stacked(self) -> Tensor:
        return torch.stack([self.row(row) for row in range(self.r)], 1) if self.held is None else self.held
