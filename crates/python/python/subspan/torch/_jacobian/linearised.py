"""A model with its likelihood: from a user's examples to outputs, labels and rows."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from ... import _native
from ..._arguments import Array
from ..._errors import InputError, warn
from .._data.batches import Batch, regrouped
from .._data.reading import Expected, read
from .._likelihoods import Likelihood
from .._likelihoods.base import Targets
from .._model.check import ModelCheck, check_finite, normals
from .._model.choice import listed
from .._model.errors import blaming, is_out_of_memory
from .._model.model import Model, Returned
from .._outputs import MOST_OUTPUTS, Layout, Outputs
from .combinations import Combinations
from .forward import Direction, Tangent, checked_way
from .gradients import Differentiator
from .memory import BatchMemory
from .rows import Rows

T = TypeVar("T")

Combine = Callable[[Batch, Outputs], Combinations]
"""Gives the combinations of a batch's outputs whose gradients are its rows."""

RowCount = int | Callable[[Batch], int]
"""r, which may depend on the batch."""

# More rows than this in a batch are no quicker.
STREAMED_ROWS = 1440
# A prediction's rows are gone through several times, which is quicker while they stay in the cache.
PREDICTED_ROWS = 1000
# A row over positions is held with its signs, the probabilities and their roots, and a draw with its sums.
COPIES_OF_OUTPUTS = 5


def _check_few_outputs(size: int) -> None:
    if size > MOST_OUTPUTS:
        raise InputError(
            f"the model has {size:,} outputs an example, and a covariance of them is limited to {MOST_OUTPUTS:,}; "
            "use predict's probabilities, mutual_information or sd, or else sample"
        )


def each_output(batch: Batch, outputs: Outputs) -> Combinations:
    """The `Combine` whose rows are the Jacobian's own."""
    _check_few_outputs(size := outputs.layout.size)
    return Combinations.of(torch.eye(size, dtype=torch.float64, device="cpu").expand(len(batch), -1, -1))


def over_noise(combinations: Tensor, noise_ratios: Array) -> Tensor:
    """With each output in units of its own noise."""
    return (
        combinations
        if (noise_ratios == 1).all()
        else combinations / torch.from_numpy(noise_ratios).to(combinations.device)
    )


class Linearised:
    """The meaning of the model's inputs and outputs is settled here, once, on a few examples."""

    def __init__(
        self,
        model: Model,
        likelihood: Likelihood,
        few: Batch,
        name: str,
        memory_gb: float,
        has_positions: bool | None = None,
    ) -> None:
        """Unless it is told, the likelihood says whether the outputs have positions."""
        self.model, self.likelihood, self.memory_gb, self.arity = model, likelihood, memory_gb, few.arity
        self.differentiator, self._has_named_unreached = Differentiator(model), False
        with blaming(few, name):
            self.check = ModelCheck(model, few, name)
            shape, few = self.check.output_shape, self.check.few
            self.layout = Layout(
                shape, likelihood._has_positions(shape, few.labels) if has_positions is None else has_positions
            )
            """That of the first examples."""
            self.outputs = self.layout.size
            """C, the number of their outputs."""
            if self.outputs > MOST_OUTPUTS and not self.has_positions:
                raise InputError(f"the model has {self.outputs} outputs an example, and the limit is {MOST_OUTPUTS}")
            mixes = Combinations.of(normals(0, len(few), 1, self.outputs))
            tried = self.differentiator.rows(few, lambda returned: (self._read(returned), mixes))
            self.memory = BatchMemory(model, tried, memory_gb)
        self.class_count = likelihood._by_position(tried.outputs.values, self.layout).shape[2]
        """The number of a position's outputs."""
        self.row_count = self.class_count if self.has_positions else likelihood._training_rows(tried.outputs).shape[1]
        """r, the number of rows of a training or a test example, or else of a position."""

    @property
    def has_positions(self) -> bool:
        return self.layout.has_positions

    @property
    def separate_outputs(self) -> int:
        """How many outputs may each have a noise and a tally of their own."""
        return 1 if self.has_positions else self.outputs

    def allow_lengths_to_differ(self) -> None:
        """Once labels of another length have shown that the outputs have positions."""
        self.layout, self.row_count = replace(self.layout, has_positions=True), self.class_count

    def refuse_positions(self, what: str) -> None:
        if self.has_positions:
            raise InputError(f"{what} is not offered for outputs with positions, such as tokens or pixels")

    def within(self, memory_gb: float) -> "Linearised":
        """The same, with batches that fit another limit."""
        other = copy.copy(self)
        other.memory_gb, other.memory = memory_gb, self.memory.within(memory_gb)
        return other

    def check_assumptions(self) -> None:
        """Before a fit: that the outputs are what the likelihood takes them for, and have their gradients."""
        self.required_targets(self.check.few, "train", Outputs(self.check.outputs, self.layout))
        self.likelihood._check_model(self.check, self.layout)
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
        return self.likelihood._fits_labels(shape, self.layout)

    def read(self, given: Any, name: str, labels: Any = None, is_labelled: bool = False) -> Iterator[Batch]:
        return read(given, name, Expected(self.arity, is_labelled, self._fits_labels), labels)

    def layout_of_labels(self, batch: Batch) -> Layout:
        """That of the outputs which the batch's labels belong to, before the model has run."""
        return (
            self.layout
            if batch.labels is None
            else self.likelihood._layout_of_labels(batch.labels.shape[1:], self.layout)
        )

    def _targets(self, batch: Batch, labels: Tensor, name: str, layout: Layout | None) -> Targets:
        layout = layout or (self.layout_of_labels(batch) if self.has_positions else self.layout)
        if not self.likelihood._fits_labels(labels.shape[1:], layout):
            wanted = self.likelihood._wanted_labels(labels.shape[1:], layout)
            found = f"the shape {tuple(labels.shape[1:])}" if labels.ndim > 1 else "one number"
            raise InputError(f"the labels of {name} have {found} for an example; give {wanted}")
        return self.likelihood._targets(batch, labels.cpu().double(), layout, name)

    def targets(self, batch: Batch, name: str, outputs: Outputs | None = None) -> Targets | None:
        """Its labels. If its `outputs` are known, the labels must fit those, and go to their device."""
        if batch.labels is None:
            return None
        targets = self._targets(batch, batch.labels, name, outputs.layout if outputs else None)
        return targets.to(outputs.values.device) if outputs else targets

    def required_targets(self, batch: Batch, name: str, outputs: Outputs | None = None) -> Targets:
        if (targets := self.targets(batch, name, outputs)) is None:
            raise InputError(f"{name} has no labels; give a pair of inputs and labels, or a loader of such pairs")
        return targets

    def curvatures(self, batch: Batch, layout: Layout | None = None) -> Tensor:
        """What multiplies each position's Hessian, n×T. Without labels, all count but an `attention_mask`'s 0s."""
        if batch.labels is not None:
            return self._targets(batch, batch.labels, "the examples", layout).curvatures
        layout, mask = layout or self.layout, batch.inputs.get("attention_mask")
        weights = torch.ones(len(batch), layout.size // self.class_count, dtype=torch.float64, device="cpu")
        if layout.has_positions and mask is not None and mask.shape[1:] == layout.shape[: mask.ndim - 1]:
            weights = (
                weights.view(len(batch), mask[0].numel(), -1) * (mask.cpu() != 0).reshape(len(batch), -1, 1)
            ).flatten(1)
        return weights if batch.weights is None else weights * batch.weights[:, None]

    def misfit(self, outputs: Outputs, targets: Targets) -> Tensor:
        """The likelihood's, summed over a batch."""
        return self.likelihood._misfit(outputs, targets, self.row_count)

    def _read(self, returned: Returned, stays_on_device: bool = False) -> Outputs:
        values = returned.outputs.detach().to(self.model.accumulation_device if stays_on_device else "cpu")
        layout = self.layout
        if self.has_positions:
            layout = replace(layout, shape=tuple(returned.tensor.shape[1:]))
        elif values.shape[1] != self.outputs:
            raise InputError(
                f"the model gave {self.outputs} outputs an example, and now {values.shape[1]}; "
                "give inputs of the fitted size, or fit on examples of several sizes"
            )
        values = values.to(self.model.working_dtype if self.has_positions else torch.float64)
        return self.likelihood._read(values, self.check.second_by_example(returned), layout)

    def _checked_outputs(self, returned: Returned, batch: Batch, name: str, stays_on_device: bool) -> Outputs:
        _native.check_interrupted()
        outputs = self._read(returned, stays_on_device)
        check_finite(outputs.values, batch, name)
        is_first = batch.positions is not None and batch.positions[0] == 0
        if (
            is_first
            and batch.labels is not None
            and not self.likelihood._fits_labels(batch.labels.shape[1:], outputs.layout)
        ):
            shape, advice = tuple(batch.labels.shape[1:]), "give several inputs as ((a, b),), or in a dict"
            warn([f"{name} is taken for inputs and labels, though no labels have the shape {shape}; {advice}"])
        return outputs

    @cached_property
    def _forward_mode(self) -> Callable[[Batch], AbstractContextManager[Tangent]]:
        return checked_way(self.model, self.check.few)

    def each_change(
        self, batch: Batch, directions: Iterable[Direction], name: str, visit: Callable[[Tensor], None]
    ) -> None:
        """Hands `visit` the change in all the batch's outputs along each direction of the weights, n×C."""
        with blaming(batch, name), self._forward_mode(batch) as tangent:
            for direction in directions:
                _native.check_interrupted()
                visit(tangent(direction))

    def forward(self, batch: Batch, name: str, stays_on_device: bool = False) -> Outputs:
        with blaming(batch, name), self.model.private_copy() as copy:
            return self._checked_outputs(self.model.run(copy, batch), batch, name, stays_on_device)

    def rows(self, batch: Batch, combine: Combine, name: str, stays_on_device: bool = False) -> Rows:
        def weigh(returned: Returned) -> tuple[Outputs, Combinations]:
            outputs = self._checked_outputs(returned, batch, name, stays_on_device)
            return outputs, combine(batch, outputs)

        with blaming(batch, name):
            return self.differentiator.rows(batch, weigh)

    def in_batches(
        self, batches: Iterable[Batch], work: Callable[[Batch], T], r: RowCount, row_width: int, most_rows: int
    ) -> Iterator[T]:
        """Does some `work` on as many examples at once as fit.

        Each example has `r` rows, of which the caller makes `row_width` numbers each.
        """

        outputs_held = COPIES_OF_OUTPUTS * self.outputs / self.check.few.example_size if self.has_positions else 0

        def size_for(batch: Batch) -> int:
            rows, without_rule = r if isinstance(r, int) else r(batch), self.differentiator.without_rule
            size = self.memory.examples_at_once(batch, rows, row_width, without_rule, outputs_held)
            return size if self.model.batch_size else max(1, min(size, most_rows // rows))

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
        self,
        batches: Iterable[Batch],
        name: str,
        r: RowCount,
        combine: Combine,
        row_width: int = 0,
        stays_on_device: bool = False,
    ) -> Iterator[Rows]:
        """Differentiates one batch at a time."""
        rows = partial(self.rows, combine=combine, name=name, stays_on_device=stays_on_device)
        return self.in_batches(batches, rows, r, row_width + self.separate_outputs, STREAMED_ROWS)

    def jacobians(self, batches: Iterable[Batch], name: str, row_width: int = 0) -> Iterator[Rows]:
        """With a row for each output."""
        _check_few_outputs(self.outputs)
        rows = partial(self.rows, combine=each_output, name=name)
        return self.in_batches(batches, rows, self.outputs, row_width + self.outputs, PREDICTED_ROWS)

    def forwards(
        self, batches: Iterable[Batch], name: str, stays_on_device: bool = False
    ) -> Iterator[tuple[Batch, Outputs]]:
        """The outputs alone, a batch at a time."""
        return self.in_batches(
            batches, lambda batch: (batch, self.forward(batch, name, stays_on_device)), 1, 0, STREAMED_ROWS
        )

    def test_rows(self, outputs: Outputs, noise_ratios: Array) -> Tensor:
        return over_noise(self.likelihood._test_rows(outputs), noise_ratios)

    def test_combine(self, noise_ratios: Array) -> Combine:
        return lambda _, outputs: Combinations.of(self.test_rows(outputs, noise_ratios))
