"""Passes over the training examples. Each is a sum, so its memory does not grow with them."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array
from ..._calls import Progress
from ..._errors import InputError
from .._data.batches import Batch
from .._data.loaders import warn_if_miscounted
from .._data.ranks import SAME_EXAMPLES, Ranks
from .._data.reading import count_of
from .._data.sample import Sample, example_keys, with_labels
from .._jacobian.linearised import Linearised
from .._jacobian.rows import Rows
from .._outputs import Outputs
from .training_rows import RandomRows, TrainingRows

# Of `memory_gb`, for the inputs of the sample that gives the axes, and of the one whose labels count too.
SAMPLE_SHARE = 1 / 16
LABELLED_SHARE = 1 / 32
# With positions, the axes come from at most so many examples, and from about so many rows if those are random.
SAMPLED_WITH_POSITIONS = 500
# Adding to c × d sums in 64 bits is slow, so the products of this many batches are first added up in their own dtype.
BATCHES_SUMMED_NARROW = 8


@dataclass(frozen=True)
class Tally:
    """What tells the examples of one pass from those of another, in any order and however they are padded."""

    sums: Array
    """The number of examples, then each output's sum, and the sum of its sizes."""
    scale: float
    """The root of all the outputs' sum of squares."""

    @staticmethod
    def terms(of_batch: Outputs) -> Tensor:
        """What some examples add to `sums`, and then to the square of `scale`. Positions count by their mean size."""
        outputs = (
            of_batch.values.abs().mean(1, keepdim=True).double() if of_batch.layout.has_positions else of_batch.values
        )
        parts = outputs.new_full([1], len(outputs)), outputs.sum(0), outputs.abs().sum(0), outputs.square().sum()[None]
        return torch.cat(parts)

    @staticmethod
    def of(terms: Array) -> "Tally":
        """From the sum of all the `terms`."""
        return Tally(terms[:-1], float(np.sqrt(terms[-1])))

    @property
    def count(self) -> int:
        return int(self.sums[0])

    @property
    def outputs(self) -> int:
        return len(self.sums) // 2

    @property
    def mean_sizes(self) -> Array:
        """Of each output."""
        return self.sums[1 + self.outputs :] / self.count

    def __add__(self, more: "Tally") -> "Tally":
        return Tally(self.sums + more.sums, float(np.hypot(self.scale, more.scale)))

    def matches(self, other: "Tally", precision: float) -> bool:
        return self.count == other.count and np.abs(self.sums - other.sums).max() <= precision * self.scale


@dataclass(frozen=True)
class Samples:
    """This process's shares of two samples, and the number of all the ranks' examples."""

    inputs: Sample
    """Of the distinct inputs, whatever their labels."""
    labelled: Sample
    """Of the distinct pairs of inputs and labels."""
    count: int
    positions: int
    """Of all the ranks' examples, that have a label."""
    most_rows: int
    """Of any one example."""


class Passes:
    """Reads one set of examples as often as is needed."""

    def __init__(
        self, linearised: Linearised, given: Any, begun: Iterator[Batch], ranks: Ranks, seed: int, name: str = "train"
    ) -> None:
        """`begun` is the first reading of the examples that were `given`."""
        self.linearised, self.model, self.ranks, self.seed, self.name = linearised, linearised.model, ranks, seed, name
        self._given, self._begun, self.count = given, [begun], count_of(given)
        self.random_rows: int | None = None
        """How many random rows stand for an example, unless it has all its own."""
        self.sample_rows: int | None = None
        """The same for the sample that gives the axes."""
        self.noise_ratios: Array = np.ones(1)
        """What each output's rows are divided by."""
        self.held: list[Batch] | None = None
        """All the examples, if they were no more than a sample."""
        self.done = 0
        self.random_rows_made: RandomRows | None = None
        """Those of the latest pass over all the ranks' examples."""
        self.reached: set[str] = set()
        """The weights that a gradient has reached."""
        self._most_rows = linearised.row_count

    @property
    def has_all_rows(self) -> bool:
        return self.random_rows is None

    @property
    def r(self) -> int:
        """The most rows of an example, as far as that is known."""
        return self.random_rows or self._most_rows

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.model.accumulation_device)

    def _read(self) -> Iterable[Batch]:
        if self._begun:
            return self._begun.pop()
        if self.held is None and isinstance(self._given, Iterator):
            raise InputError("train can be read only once, and more passes are needed; give a DataLoader or tensors")
        return self.held or self.linearised.read(self._given, self.name, is_labelled=True)

    def sample(self) -> Samples:
        """Reads the examples, and checks their labels."""
        linearised, seen, positions, longest, held = self.linearised, 0, 0, 0, list[Batch]()
        inputs, labelled = (Sample(share * linearised.memory_gb * 1e9) for share in (SAMPLE_SHARE, LABELLED_SHARE))
        with self.ranks.together(), closing(Progress()) as progress:
            for batch in self._read():
                if linearised.layout_of_labels(batch).has_positions:
                    linearised.allow_lengths_to_differ()
                targets = linearised.required_targets(batch, self.name)
                keys = example_keys(batch, self.seed, linearised.has_positions)
                # Copies of an input have the same rows only if their labels weigh them alike.
                is_usual = targets.weights == (0 if linearised.has_positions else 1)
                inputs.add(batch, with_labels(keys, targets.weights[..., None], ~is_usual))
                labelled.add(batch, with_labels(keys, targets.labels, targets.weights > 0))
                counts = (targets.curvatures > 0).sum(1)
                seen, positions, longest = (
                    seen + len(batch),
                    positions + int(counts.sum()),
                    max(longest, int(counts.max())),
                )
                held = [*held, batch] if seen <= inputs.most else []
                progress(seen, self.count or 0, "reading train for a sample")
        if self.ranks.count > 1 and self.ranks.agree(labelled.copies):
            raise InputError(SAME_EXAMPLES)
        found = np.array(self.ranks.gathered((seen, positions, longest, inputs.most, linearised.has_positions)))
        (count, positions), longest = found[:, :2].sum(0).tolist(), int(found[:, 2].max())
        if not positions:
            raise InputError(f"the labels of {self.name} are all left out, or have a weight of 0")
        if found[:, 4].any():
            linearised.allow_lengths_to_differ()
        warn_if_miscounted(self._given, self.name, seen, count)
        most = int(min(found[:, 3].min(), SAMPLED_WITH_POSITIONS if linearised.has_positions else count))
        inputs.thin(most, self.ranks)
        labelled.thin(labelled.most, self.ranks)
        self.count, self.held = seen, held if count <= most else None
        self._most_rows = linearised.row_count * (longest if linearised.has_positions else 1)
        return Samples(inputs, labelled, count, positions, self._most_rows)

    def _training_rows(self, each: int | None, picks_axes: bool = False) -> TrainingRows:
        return TrainingRows(self.linearised, each, self.noise_ratios, self.seed, self.ranks.index, picks_axes)

    def over_sample(self, sample: list[Batch], step: str, add: Callable[[Rows], None]) -> None:
        """Hands `add` its rows."""
        self._over(sample, step, add, self._training_rows(self.sample_rows, picks_axes=True))

    def _over(
        self, batches: Iterable[Batch], step: str, add: Callable[[Rows], None], wanted: TrainingRows, row_width: int = 0
    ) -> None:
        """`add` makes `row_width` numbers of each row."""
        done, total = 0, sum(map(len, batches)) if isinstance(batches, list) else self.count
        with self.ranks.together(), closing(Progress()) as progress:
            for rows in self.linearised.stream(
                batches, self.name, wanted.count, wanted.combine, row_width, stays_on_device=True
            ):
                add(rows)
                done += len(rows.batch)
                progress(done, total or 0, step)
                del rows

    def over_all(self, step: str, add: Callable[[Rows], None], row_width: int = 0) -> Tally:
        """One pass. The caller adds its sums up over the ranks."""
        terms, label_sum = self.zeros(2 + 2 * self.linearised.separate_outputs), self.zeros()

        def count(rows: Rows) -> None:
            terms.add_(Tally.terms(rows.outputs))
            if rows.batch.labels is not None and self.ranks.count > 1:
                labels = rows.batch.labels.cpu().double().reshape(len(rows.batch), -1)
                label_sum.add_(labels.nansum(1).to(label_sum.device) @ rows.outputs.values.sum(1).double())
            self.reached.update(rows.blocks)
            add(rows)

        self.done += 1
        wanted = self._training_rows(self.random_rows)
        self._over(self._read(), f"pass {self.done}, {step}", count, wanted, row_width)
        if made := wanted.made:
            self.random_rows_made = sum(self.ranks.gathered(made), RandomRows(made.each))
        if self.ranks.count > 1 and self.ranks.agree((terms.tolist(), float(label_sum))):
            raise InputError(SAME_EXAMPLES)
        return Tally.of(self.ranks.total(terms.cpu().numpy()))


def misfit_over(linearised: Linearised, batches: list[Batch], ranks: Ranks) -> tuple[Array, Tally]:
    """The likelihood's misfit of some training examples, and their tally, without any gradient."""
    misfit, terms = np.zeros(()), np.zeros(())
    with ranks.together():
        for batch, outputs in linearised.forwards(batches, "train"):
            misfit = misfit + linearised.misfit(outputs, linearised.required_targets(batch, "train", outputs)).numpy()
            terms = terms + Tally.terms(outputs).numpy()
    return ranks.total(misfit), Tally.of(ranks.total(terms))


class Curvature:
    """Multiplies by the training rows' Gram matrix G, at one pass a product. Every pass must see the same examples."""

    def __init__(self, passes: Passes, step: str) -> None:
        self.passes, self.step = passes, step
        self.tally: Tally | None = None

    def times(self, vectors: Tensor) -> Tensor:
        """From c × d to c × d."""
        model = self.passes.model
        out, batches_done = torch.zeros_like(vectors), itertools.count(1)
        parts = {name: vectors[:, at].to(model.working_dtype).contiguous() for name, at in model.columns.items()}
        recent = {name: torch.zeros_like(part) for name, part in parts.items()}

        def widen_recent() -> None:
            for name, part in recent.items():
                out[:, model.columns[name]] += part
                part.zero_()

        def add(rows: Rows) -> None:
            images = vectors.new_zeros(len(rows.batch) * rows.r, len(vectors), dtype=model.working_dtype)
            blocks = rows.smallest_blocks()
            for name, block in blocks.items():
                images += block.times(parts[name].view(-1, block.height, block.width))
            for name, block in blocks.items():
                block.add_transposed(recent[name].view(-1, block.height, block.width), images)
            if next(batches_done) % BATCHES_SUMMED_NARROW == 0:
                widen_recent()

        tally = self.passes.over_all(self.step, add, len(vectors))
        widen_recent()
        self.passes.ranks.add_up(out)
        self.tally = self.tally or tally
        if not tally.matches(self.tally, model.precision):
            raise InputError(
                f"train gave other examples in pass {self.passes.done} than before ({tally.count:,} and "
                f"{self.tally.count:,} of them); turn off its augmentation and any sampling"
            )
        return out
