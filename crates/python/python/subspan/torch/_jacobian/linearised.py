"""A model with its likelihood: from a user's examples to outputs, labels and rows."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from ... import _native
from ..._arguments import Array
from ..._errors import InputError, warn
from .._data.batches import Batch, regrouped
from .._data.reading import Expected, read
from .._likelihoods import Likelihood
from .._model.check import ModelCheck, check_finite, normals
from .._model.choice import listed
from .._model.errors import blaming, is_out_of_memory
from .._model.model import Model, Returned
from .._prediction import Outputs
from .gradients import Differentiator
from .memory import BatchMemory
from .rows import Rows

T = TypeVar("T")

Combine = Callable[[Batch, Outputs], Tensor]
"""Gives the n × r × C combinations of a batch's outputs whose gradients are its rows."""

# More rows than this in a batch are no quicker.
STREAMED_ROWS = 1440
MOST_OUTPUTS = 4096


def each_output(batch: Batch, outputs: Outputs) -> Tensor:
    """The `Combine` whose rows are the Jacobian's own."""
    count, width = outputs.values.shape
    return torch.eye(width, dtype=torch.float64, device="cpu").expand(count, -1, -1)


def over_noise(combinations: Tensor, noise_ratios: Array) -> Tensor:
    """With each output in units of its own noise."""
    return combinations if (noise_ratios == 1).all() else combinations / torch.from_numpy(noise_ratios)


class Linearised:
    """The meaning of the model's inputs and outputs is settled here, once, on a few examples."""

    def __init__(self, model: Model, likelihood: Likelihood, few: Batch, name: str, memory_gb: float) -> None:
        self.model, self.likelihood, self.memory_gb, self.arity = model, likelihood, memory_gb, few.arity
        self.differentiator = Differentiator(model)
        with blaming(few, name):
            self.check = ModelCheck(model, few, name)
            self.outputs = self.check.outputs.shape[1]
            """C, the number of outputs of an example."""
            if self.outputs > MOST_OUTPUTS:
                raise InputError(f"the model has {self.outputs} outputs an example, and the limit is {MOST_OUTPUTS}")
            few, mixes = self.check.few, normals(0, len(self.check.few), 1, self.outputs)
            tried = self.differentiator.rows(few, lambda returned: (self._read(returned), mixes))
            self.memory = BatchMemory(model, tried, memory_gb)
        self._has_named_unreached = False
        self.row_count = likelihood._training_rows(tried.outputs).shape[1]
        """r, the number of rows of a training or a test example."""

    def within(self, memory_gb: float) -> "Linearised":
        """The same, with batches that fit another limit."""
        other = copy.copy(self)
        other.memory_gb, other.memory = memory_gb, self.memory.within(memory_gb)
        return other

    def check_assumptions(self) -> None:
        """Before a fit: that the outputs are what the likelihood takes them for, and have their gradients."""
        self.likelihood._check_model(self.check)
        with blaming(self.check.few, "train"):
            self.check.check_gradients_reach_outputs()
        self.check.warn_of_rounding()

    def check_reached(self, reached: set[str]) -> None:
        """Of the weights that a gradient has reached."""
        if not reached:
            raise InputError("the model's outputs do not depend on the chosen weights")
        others = [name for name in self.model.weights if name not in reached]
        if others and not self._has_named_unreached:
            self._has_named_unreached = True
            warn([f"no gradient reaches {listed(others)}, as in an unused layer or a reentrant checkpoint"])

    def _fits_labels(self, shape: Sequence[int]) -> bool:
        return self.likelihood._fits_labels(shape, self.check.output_shape)

    def read(self, given: Any, name: str, labels: Any = None, is_labelled: bool = False) -> Iterator[Batch]:
        return read(given, name, Expected(self.arity, is_labelled, self._fits_labels), labels)

    def labels(self, batch: Batch, name: str) -> Tensor | None:
        """As the likelihood's loss takes them."""
        if batch.labels is None:
            return None
        if not self._fits_labels(batch.labels.shape[1:]):
            shape, wanted = tuple(batch.labels.shape), self.likelihood._wanted_labels(self.check.output_shape)
            raise InputError(f"the labels of {name} have the shape {shape}; give {wanted} for each example")
        labels = batch.labels.cpu().double().reshape(len(batch), -1)
        if invalid := self.likelihood._invalid_label(labels, self.outputs):
            example, wanted = invalid
            raise InputError(f"{name}: {batch.name_of(example)} has the label {labels[example, 0]:g}; give {wanted}")
        return labels

    def required_labels(self, batch: Batch, name: str) -> Tensor:
        if (labels := self.labels(batch, name)) is None:
            raise InputError(f"{name} has no labels; give a pair of inputs and labels, or a loader of such pairs")
        return labels

    def misfit(self, batch: Batch, outputs: Outputs, labels: Tensor) -> Tensor:
        """The likelihood's, summed over the batch."""
        each = self.likelihood._misfit(outputs, labels)
        return each.sum(0) if batch.weights is None else batch.weights @ each

    def _read(self, returned: Returned) -> Outputs:
        values = returned.outputs.detach().cpu().double()
        if values.shape[1] != self.outputs:
            raise InputError(f"the model gave {self.outputs} outputs an example, and now {values.shape[1]}")
        return self.likelihood._read(values, self.check.second_by_example(returned))

    def _checked_outputs(self, returned: Returned, batch: Batch, name: str) -> Outputs:
        _native.check_interrupted()
        outputs = self._read(returned)
        check_finite(outputs.values, batch, name)
        is_first = batch.positions is not None and batch.positions[0] == 0
        if is_first and batch.labels is not None and not self._fits_labels(batch.labels.shape[1:]):
            shape, advice = tuple(batch.labels.shape[1:]), "give several inputs as ((a, b),), or in a dict"
            warn([f"{name} is taken for inputs and labels, though no labels have the shape {shape}; {advice}"])
        return outputs

    def forward(self, batch: Batch, name: str) -> Outputs:
        with blaming(batch, name), self.model.private_copy() as copy:
            return self._checked_outputs(self.model.run(copy, batch), batch, name)

    def rows(self, batch: Batch, combine: Combine, name: str) -> Rows:
        def weigh(returned: Returned) -> tuple[Outputs, Tensor]:
            outputs = self._checked_outputs(returned, batch, name)
            return outputs, combine(batch, outputs)

        with blaming(batch, name):
            return self.differentiator.rows(batch, weigh)

    def in_batches(
        self, batches: Iterable[Batch], work: Callable[[Batch], T], r: int, row_width: int, most_rows: int
    ) -> Iterator[T]:
        """Does some `work` on as many examples at once as fit.

        Each example has `r` rows, of which the caller makes `row_width` numbers each.
        """

        def size_for(batch: Batch) -> int:
            size = self.memory.examples_at_once(batch, r, row_width, self.differentiator.without_rule)
            return size if self.model.batch_size else max(1, min(size, most_rows // r))

        for whole in regrouped(batches, size_for):
            first = 0
            while first < len(whole):
                batch = whole[first : first + self.memory.most_examples]
                try:
                    result = work(batch)
                except RuntimeError as error:
                    if not is_out_of_memory(error) or len(batch) == 1:
                        raise
                    self.memory.most_examples = len(batch) // 2
                    continue
                first += len(batch)
                yield result
                # A batch's rows must be gone before the next one's are made.
                del result

    def stream(
        self, batches: Iterable[Batch], name: str, r: int, combine: Combine, row_width: int = 0
    ) -> Iterator[Rows]:
        """Differentiates one batch at a time."""
        rows = partial(self.rows, combine=combine, name=name)
        return self.in_batches(batches, rows, r, row_width + self.outputs, STREAMED_ROWS)

    def jacobians(self, batches: Iterable[Batch], name: str, row_width: int = 0) -> Iterator[Rows]:
        """With a row for each output."""
        return self.stream(batches, name, self.outputs, each_output, row_width)

    def forwards(self, batches: Iterable[Batch], name: str) -> Iterator[tuple[Batch, Outputs]]:
        """The outputs alone, a batch at a time."""
        return self.in_batches(batches, lambda batch: (batch, self.forward(batch, name)), 1, 0, STREAMED_ROWS)

    def test_rows(self, outputs: Outputs, noise_ratios: Array) -> Tensor:
        return over_noise(self.likelihood._test_rows(outputs), noise_ratios)

    def test_combine(self, noise_ratios: Array) -> Combine:
        return lambda _, outputs: self.test_rows(outputs, noise_ratios)

    def training_combine(self, noise_ratios: Array) -> Combine:
        return lambda _, outputs: over_noise(self.likelihood._training_rows(outputs), noise_ratios)
