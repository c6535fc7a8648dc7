"""A batch that has been differentiated."""

from dataclasses import dataclass, field

from torch import Tensor

from .._data.batches import Batch
from .._outputs import Outputs
from .blocks import Block

Blocks = dict[str, Block]
"""By the weights' names. One on which the outputs do not depend is left out."""


@dataclass
class Rows:
    """`r` rows for each example. A row is the gradient, in the chosen weights, of a combination of its outputs."""

    batch: Batch
    mean: Tensor
    """The outputs on the model's device. They carry the inputs' gradients, if those have any, as the blocks then do."""
    outputs: Outputs
    r: int
    blocks: Blocks
    biases: dict[str, str] = field(default_factory=dict)
    """For a matrix, the bias that was added to its product."""

    def smallest_blocks(self) -> Blocks:
        """For several products, or to keep."""
        return {name: block.smallest() for name, block in self.blocks.items()}

    def times(self, vectors: Tensor, columns: dict[str, slice]) -> Tensor:
        """From c × d to nr × c."""
        out = vectors.new_zeros(len(self.batch) * self.r, len(vectors))
        for name, block in self.blocks.items():
            out += block.times(vectors[:, columns[name]].view(-1, block.height, block.width))
        return out
