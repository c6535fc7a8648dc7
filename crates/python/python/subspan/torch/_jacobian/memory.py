"""How many examples can be differentiated at once within `memory_gb`."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from ..._errors import InputError
from .._data.batches import Batch
from .._model.errors import unless_refused
from .._model.model import Model
from .._model.modes import Interceptor
from .._settings import usable_bytes
from .blocks import Explicit
from .rows import Rows

# The share of `memory_gb` for a batch, but within these bytes: less is not worth counting, and more is no quicker.
BATCH_SHARE = 1 / 3
FEWEST_BYTES = 1 << 24
MOST_BYTES = 3 << 29
MOST_EXAMPLES = 256
ENOUGH_EXAMPLES = 128
# A block is also held with its bias, along the layer's axes, and rearranged for a product.
BLOCK_COPIES = 4
# The activations are measured again for an example that is this many times larger.
REMEASURED_GROWTH = 1.25
# Just under the largest block that moves glibc's thresholds, and the least `memory_gb` that can spare two of them.
REUSED_BYTES = 31 << 20
FEWEST_GB_FOR_REUSE = 1


def _let_batches_reuse_memory() -> None:
    """glibc keeps as much free memory as twice the largest block that it has yet given back to the system.

    With less, it gives each batch's memory back, and a fifth of a pass goes on getting that again.
    """
    np.empty(REUSED_BYTES, np.uint8)


class _Activations(Interceptor):
    """Counts the bytes of the tensors that a run makes from its inputs."""

    def __init__(self, constants: list[Tensor]) -> None:
        super().__init__()
        self._constants = {id(tensor): tensor for tensor in constants}
        self.kept = 0
        """Those that have a gradient, and so may stay until the backward pass."""
        self.largest = 0

    def intercept(self, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        tensors = [id(value) for value in args if isinstance(value, Tensor)]
        for part in result if isinstance(result, tuple | list) else [result]:
            if isinstance(part, Tensor) and tensors and all(key in self._constants for key in tensors):
                self._constants[id(part)] = part
            elif isinstance(part, Tensor) and not part._is_view():
                size = part.numel() * part.element_size()
                self.kept, self.largest = self.kept + size * part.requires_grad, max(self.largest, size)
        return result


class BatchMemory:
    """The bytes that an example takes, as measured on a few, and again on any that are much larger."""

    def __init__(self, model: Model, few: Rows, memory_gb: float) -> None:
        """`few` has one row for each example."""
        self._model, self._memory_gb, self._usable = model, memory_gb, usable_bytes(memory_gb)
        self.most_examples = model.batch_size or MOST_EXAMPLES
        """It halves when the device is full."""
        factored = [block for block in few.blocks.values() if not isinstance(block, Explicit)]
        entries = len(few.batch) * few.batch.example_size
        self._factors = BLOCK_COPIES * sum(block.parts[1].nbytes for block in factored) / entries
        self._gradients = (BLOCK_COPIES - 1) * sum(block.parts[0].nbytes for block in factored) / entries
        self._explicit = {name for name, block in few.blocks.items() if isinstance(block, Explicit)}
        self._measure(few.batch)
        if memory_gb >= FEWEST_GB_FOR_REUSE:
            _let_batches_reuse_memory()

    def _measure(self, batch: Batch) -> None:
        """The bytes of the activations, for each entry of an example's inputs."""
        model = self._model
        with model.private_copy() as private:
            seen = _Activations([*private.root.parameters(), *private.root.buffers()])
            model.run(private, batch, is_repeat=True, observer=seen)
        entries = max(len(batch), model.smallest_batch) * batch.example_size
        self._measured_size, self._kept, self._largest = batch.example_size, seen.kept / entries, seen.largest / entries

    def within(self, memory_gb: float) -> "BatchMemory":
        other = copy.copy(self)
        other._memory_gb, other._usable = memory_gb, usable_bytes(memory_gb)
        return other

    def examples_at_once(self, like: Batch, r: int, row_width: int, without_rule: set[str], more: float) -> int:
        """With `r` rows each. The caller makes `row_width` 64-bit numbers of every row, and `more` for each input."""
        model = self._model
        if model.batch_size:
            return self.most_examples
        whole = (
            sum(model.weights[name].numel() for name in self._explicit | without_rule) * model.working_dtype.itemsize
        )
        if like.example_size > REMEASURED_GROWTH * self._measured_size:
            # Attention grows faster than its inputs. If the model refuses these, the batch itself will say so.
            with unless_refused():
                self._measure(like[:1])
        # A backward pass holds about as much again as the forward one: for one row at a time, or under vmap for all.
        activations = self._kept * (2 + (r if without_rule else 0)) + 4 * self._largest
        needed = like.example_size * (activations + 8 * more + self._factors + r * self._gradients)
        needed += r * ((BLOCK_COPIES - 1) * whole + 8 * BLOCK_COPIES * row_width)
        if needed > max(2 * self._usable, FEWEST_BYTES):
            raise InputError(
                f"the {r:,} rows of one example need about {needed / 1e9:.3g} GB, but memory_gb={self._memory_gb:g} "
                f"and this machine allow {self._usable / 1e9:.3g}; raise it, or choose fewer weights with parameters="
            )
        room = min(max(BATCH_SHARE * self._usable, FEWEST_BYTES), MOST_BYTES)
        if model.device.type == "cpu":
            # A batch is quickest if it can reuse the last one's memory, unless that makes it small.
            room = min(room, max(2 * REUSED_BYTES, ENOUGH_EXAMPLES * needed))
        return max(1, min(int(room / needed), self.most_examples))
