"""What a model gives for a batch, and how uncertain that is."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .._arguments import Array

# The most outputs of an example whose covariance is formed.
MOST_OUTPUTS = 4096


@dataclass(frozen=True)
class Layout:
    """How one example's outputs are arranged."""

    shape: tuple[int, ...]
    has_positions: bool = False
    """Whether they belong to tokens or pixels, of which the next example may have another number."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Outputs:
    """A row for each example. It has 64 bits, unless it has positions, and may then be large.

    In a pass and for draws it stays on the model's device. Otherwise it is on the CPU.
    """

    values: Tensor
    layout: Layout
    noise_variances: Tensor | None = None
    """If the model gives those too."""

    @staticmethod
    def joined(parts: Sequence["Outputs"]) -> "Outputs":
        variances = [part.noise_variances for part in parts if part.noise_variances is not None]
        values = torch.cat([part.values for part in parts])
        return Outputs(values, parts[0].layout, torch.cat(variances) if variances else None)


@dataclass(frozen=True)
class Gaussians:
    """A batch's outputs, with each example's covariance of them or else with draws."""

    outputs: Outputs
    covariance: Array | None = None
    each_change: Callable[[Callable[[Tensor], None]], None] = lambda visit: None
    """Hands a function each draw's change in all the outputs, in turn."""
