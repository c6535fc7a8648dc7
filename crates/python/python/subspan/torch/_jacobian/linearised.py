"""A model with its likelihood: from a user's examples to rows and labels."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ... import _native
from ..._arguments import Array
from ..._calls import Progress
from ..._errors import InputError, warn
from .._data.batches import Batch, count_of, joined, read, regrouped
from .._exact.jacobian import Jacobian, Part
from .._model.check import Trial, check_finite
from .._model.model import MODEL_ERRORS, Module
from .gradients import Differentiator, Rows

Role = Literal["train", "test", "outputs"]
"""Training rows, test rows, or one row for each output."""

# Of `memory_gb`, for each set of examples: its inputs, and the blocks that are kept.
INPUTS_SHARE = 1 / 2
KEPT_SHARE = 1 / 8
STREAMED_ROWS = 1440
MOST_OUTPUTS = 4096
PROBED_EXAMPLES = 3
MOST_PEEKED = 64


@contextmanager
def _blaming(batch: Batch, name: str) -> Iterator[None]:
    """The model's own exception stays as the cause."""
    try:
        yield
    except InputError:
        raise
    except MODEL_ERRORS as error:
        shapes = ", ".join(str(tuple(value.shape)) for value in batch.inputs.values())
        raise InputError(f"the model cannot take {name}, in a batch of the shape {shapes}: {error}") from error


class Linearised:
    def __init__(self, module: Module, likelihood: str, first: Batch, name: str, memory_gb: float) -> None:
        self.module, self.likelihood_name, self.memory_gb = module, likelihood, memory_gb
        self.is_classification = likelihood == "classification"
        with _blaming(first, name):
            self.trial = Trial(module, first[:PROBED_EXAMPLES], name)
            self.differentiator = Differentiator(self.trial, likelihood == "heteroscedastic")
        self.outputs, shape, self.arity = self.differentiator.outputs, self.trial.output_shape, first.arity
        if self.outputs > MOST_OUTPUTS:
            raise InputError(f"the model has {self.outputs} outputs an example, and the limit is {MOST_OUTPUTS}")
        if self.is_classification and self.outputs not in (1, *shape):
            raise InputError(f"the model returns {shape} for an example; a classifier must return one vector of logits")
        self.likelihood = _native.Likelihood(likelihood, self.outputs)

    def check_assumptions(self) -> None:
        """Before a fit: that the outputs are what the likelihood takes them for."""
        if self.is_classification:
            self.trial.check_logits()
        elif self.likelihood_name == "regression" and self.trial.has_second_output:
            warn(['the model returns a second tensor like its first. If that is a variance, use "heteroscedastic"'])
        self.trial.warn_of_rounding()

    def check_used(self, used: set[str]) -> None:
        """Of the weights that a gradient has reached."""
        unused = [name for name in self.module.weights if name not in used]
        if not used:
            raise InputError("the model's outputs do not depend on the chosen weights")
        if unused:
            named = ", ".join(unused[:3]) + (f" and {len(unused) - 3} more" if unused[3:] else "")
            warn([f"no gradient reaches {named}, as when a layer is unused or runs under a reentrant checkpoint"])

    def weights(self, outputs: Tensor, noises: Tensor | None, role: Role) -> Tensor:
        if noises is not None and role != "outputs":
            return noises.rsqrt().diag_embed()
        if role == "train":
            stacked = torch.from_numpy(self.likelihood.training_weights(outputs.numpy()))
            return stacked.reshape(len(outputs), -1, self.outputs)
        own = self.likelihood.test_weights() if role == "test" else np.eye(self.outputs)
        return torch.from_numpy(own).expand(len(outputs), -1, -1)

    def misfit(self, outputs: Tensor, noises: Tensor | None, labels: Array) -> Tensor:
        """A regression's sum of squared errors, or else the labels' negative log probability."""
        given = torch.from_numpy(labels)
        if self.is_classification:
            logits = outputs if self.outputs > 1 else functional.pad(outputs, (1, 0))
            return functional.cross_entropy(logits, given[:, 0].long(), reduction="sum")
        squares = (given - outputs).square()
        return squares.sum() if noises is None else (squares / noises + (2 * np.pi * noises).log()).sum() / 2

    def block(self, role: Role) -> int:
        return self.outputs if role == "outputs" else self.likelihood.block()

    def check_batch(self, batch: Batch, outputs: Tensor, name: str, before: int) -> None:
        check_finite(outputs, batch, name, before)
        if not before and batch.labels is not None and not self._has_shape_of_labels(batch.labels):
            shape, advice = tuple(batch.labels.shape[1:]), "give several inputs as ((a, b),), or in a dict"
            warn([f"{name} is taken for inputs and labels, though no labels have the shape {shape}; {advice}"])

    def stream(
        self,
        batches: Iterable[Batch],
        name: str,
        r: int,
        weigh: Callable[[Batch, Tensor, Tensor | None], Tensor],
        keeps_factors: bool = False,
    ) -> Iterator[Rows]:
        """Differentiates one batch at a time. `weigh` takes a batch and its outputs to the weights of its `r` rows."""
        done = 0

        def checked(batch: Batch, outputs: Tensor, noises: Tensor | None) -> Tensor:
            _native.check_interrupted()
            self.check_batch(batch, outputs, name, done)
            return weigh(batch, outputs, noises)

        for batch in regrouped(batches, lambda batch: self.differentiator.batch_size(batch, r, STREAMED_ROWS)):
            with _blaming(batch, name):
                rows = self.differentiator.rows(batch, partial(checked, batch), keeps_factors)
            done += len(batch)
            yield rows

    def stream_as(self, role: Role, batches: Iterable[Batch], name: str) -> Iterator[Rows]:
        return self.stream(
            batches, name, self.block(role), lambda _, outputs, noises: self.weights(outputs, noises, role)
        )

    def parts(self, batches: Iterable[Batch], role: Role, name: str, most: int | None = None) -> Iterator[Part]:
        """None of them has more than `most` examples."""
        done = 0

        def size_for(batch: Batch) -> int:
            size = self.differentiator.batch_size(batch, self.block(role))
            return min(size, most or size)

        for batch in regrouped(batches, size_for):
            with _blaming(batch, name):
                part = Part(self.differentiator, batch, partial(self.weights, role=role))
            self.check_batch(batch, part.outputs, name, done)
            done += len(batch)
            yield part

    def collect(self, batches: Iterable[Batch], name: str, total: int | None) -> list[Batch]:
        """Reads all the examples, unless they prove too many. `total` is their number, if that is known."""
        kept, count, size = [], 0, 0
        for batch in batches:
            kept.append(batch)
            count, size = count + len(batch), size + batch.nbytes
            self._check_square(max(count, total or 0), name, is_all=total is not None)
            if size > INPUTS_SHARE * self.memory_gb * 1e9:
                raise InputError(f"the inputs of {name} take over half of memory_gb; raise it, or use fewer examples")
        return kept

    def _check_square(self, examples: int, name: str, is_all: bool) -> None:
        largest, block, weights = _native.largest_square(self.memory_gb), self.block("train"), self.module.size
        if min(examples * block, weights) <= largest:
            return
        fitting = [own for own, columns in self.module.columns.items() if weights - columns.start <= largest]
        named = f"{fitting}" if len(fitting) <= 4 else f"[{fitting[0]!r}, …, {fitting[-1]!r}]"
        example = f", such as parameters={named}" if fitting else ", by parameters="
        bias = "raises the variances, and may blur the probabilities" if name == "train" else "changes no variance"
        raise InputError(
            f"{name} has {'' if is_all else 'at least '}{examples:,} examples, which give {examples * block:,} rows, "
            f"and the model has {weights:,} weights. The smaller of the two may be at most {largest:,}, within "
            f"memory_gb={self.memory_gb:g} and this machine's memory. Use at most {largest // block:,} examples, which "
            f"{bias}. Or use at most {largest:,} weights{example}, which can only lower the variances. "
            "subspan.torch.fit has no such limit"
        )

    def jacobian(self, batches: list[Batch], role: Role, name: str) -> Jacobian:
        room, parts = KEPT_SHARE * self.memory_gb * 1e9, []
        total, done = sum(map(len, batches)), 0
        with closing(Progress()) as progress:
            for part in self.parts(batches, role, name):
                if room > 0:
                    part.kept = part.blocks()
                    room -= sum(block.nbytes for block in part.kept.values())
                parts.append(part)
                done += len(part.batch)
                progress(done, total, f"differentiating {name}")
        return Jacobian(parts, self.block(role))

    def examples(self, given: Any, labels: Any, name: str) -> list[Batch]:
        return self.collect(read(given, labels, name, self.arity), name, count_of(given))

    def _has_shape_of_labels(self, labels: Tensor) -> bool:
        """Labels with axes of their own must have the outputs' axes, since they are paired as they are flattened."""
        own, wanted = ([size for size in shape if size != 1] for shape in (labels.shape[1:], self.trial.output_shape))
        if self.is_classification:
            return not own
        return own == wanted or (labels[0].numel() == self.outputs and min(len(own), len(wanted)) == 1)

    def required_labels(self, batches: list[Batch], name: str, before: int = 0) -> Array:
        labels = self.labels(batches, name, before)
        if labels is None:
            raise InputError(f"{name} has no labels; give a pair of inputs and labels, or a loader of such pairs")
        return labels

    def labels(self, batches: list[Batch], name: str, before: int = 0) -> Array | None:
        """n×C for a regression, and else one column of classes."""
        given = [batch.labels for batch in batches if batch.labels is not None]
        if len(given) < len(batches):
            return None
        width, classes = 1 if self.is_classification else self.outputs, max(self.outputs, 2)
        for own in given:
            if not self._has_shape_of_labels(own):
                shape = "×".join(map(str, self.trial.output_shape or (1,)))
                wanted = "one class, from 0," if self.is_classification else f"{shape}, as the model does,"
                raise InputError(f"the labels of {name} have the shape {tuple(own.shape)}; give {wanted} an example")
        labels = torch.cat([own.cpu().double().reshape(-1, width) for own in given]).numpy()
        if self.is_classification and not (is_class := np.isin(labels[:, 0], range(classes))).all():
            example = int(is_class.argmin())
            found = f"example {before + example} has the label {labels[example, 0]:g}"
            raise InputError(f"{name}: {found}; give a class from 0 to {classes - 1}")
        return labels


def peeked(given: Any, name: str, arity: int = 1) -> tuple[Batch, Iterator[Batch]]:
    """A few examples to try the model on, and all the batches."""
    batches = read(given, None, name, arity)
    seen = [next(batches)]
    while len(few := joined([own for own in seen if own.form == seen[0].form])) < PROBED_EXAMPLES:
        if len(seen) == MOST_PEEKED or (later := next(batches, None)) is None:
            break
        seen.append(later)
    return few, itertools.chain(seen, batches)
