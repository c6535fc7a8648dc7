"""Passes over the training examples. Each is a sum, so its memory does not grow with them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DistributedSampler

from ..._arguments import Array
from ..._calls import Progress
from ..._errors import InputError, warn
from .._data.batches import Batch, count_of, read
from .._data.ranks import Ranks
from .._data.sample import Sample, keys_of
from .._jacobian.gradients import Rows
from .._jacobian.linearised import Linearised

# Of `memory_gb`, for the sample's inputs.
SAMPLE_SHARE = 1 / 16


@dataclass(frozen=True)
class Tally:
    """What tells the examples of one pass from those of another, in any order and however they are padded."""

    sums: Array
    """The number of examples, then each output's sum, and the sum of its sizes."""
    scale: float
    """The root of all the outputs' sum of squares."""

    @property
    def count(self) -> int:
        return int(self.sums[0])

    @property
    def outputs(self) -> int:
        return len(self.sums) // 2

    def __add__(self, more: "Tally") -> "Tally":
        return Tally(self.sums + more.sums, float(np.hypot(self.scale, more.scale)))

    def matches(self, other: "Tally", precision: float) -> bool:
        return self.count == other.count and np.abs(self.sums - other.sums).max() <= precision * self.scale


class Passes:
    def __init__(
        self, linearised: Linearised, train: Any, begun: Iterator[Batch], ranks: Ranks, seed: int, name: str = "train"
    ) -> None:
        """`begun` is the first reading of `train`."""
        self.linearised, self.module, self.ranks, self.seed = linearised, linearised.module, ranks, seed
        self._train, self._begun, self.count = train, [begun], count_of(train)
        self.name = name
        self.r = linearised.block("train")
        """The rows of an example. With fewer than the likelihood has, they are random combinations of those."""
        self.held: list[Batch] | None = None
        """All the examples, if the sample took them all."""
        self.done = 0
        self.used: set[str] = set()
        """The weights that a gradient has reached."""
        sampler = getattr(train, "sampler", None)
        if isinstance(sampler, DistributedSampler) and (extra := sampler.total_size - len(train.dataset)):
            effect = f"repeats {extra}" if extra > 0 else f"leaves out {-extra}"
            advice = "give each rank Subset(data, range(rank, len(data), world_size))"
            warn([f"train's DistributedSampler {effect} of the examples, to make the shares equal; {advice}"])

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.module.store)

    def _read(self) -> Iterable[Batch]:
        if self._begun:
            return self._begun.pop()
        if self.held is None and isinstance(self._train, Iterator):
            raise InputError("train can be read only once, and more passes are needed; give a DataLoader or tensors")
        return self.held or read(self._train, None, "train", self.linearised.arity)

    def sample(self) -> tuple[list[Batch], int]:
        """Reads the examples, and checks their labels. Gives this process's share of the sample, and their number."""
        sample = Sample(self.seed, SAMPLE_SHARE * self.linearised.memory_gb * 1e9)
        with self.ranks.together(), closing(Progress()) as progress:
            for batch in self._read():
                self.linearised.required_labels([batch], "train", sample.seen)
                sample.add(batch)
                progress(sample.seen, self.count or 0, "reading train for a sample")
        keys, mosts, counts = zip(*self.ranks.gathered((sample.keys, sample.most, sample.seen)), strict=True)
        if self.ranks.count > 1 and all(np.array_equal(np.sort(own), np.sort(keys[0])) for own in keys):
            raise InputError("every rank has the same examples; give each its own share, or pass distributed=False")
        sample.thin(np.concatenate(keys), min(mosts))
        self.count, self.held = sample.seen, sample.batches if sum(counts) <= min(mosts) else None
        return sample.batches, sum(counts)

    def _weights(self, batch: Batch, outputs: Tensor, noises: Tensor | None) -> Tensor:
        if self.r == self.linearised.block("train"):
            return self.linearised.weights(outputs, noises, "train")
        # Each output joins a random row with a random sign, so that the products of different ones cancel on average.
        count, mixes = outputs.shape[1], np.zeros((len(outputs), self.r, outputs.shape[1]))
        for own, rng in zip(mixes, map(np.random.default_rng, keys_of(batch, self.seed)), strict=True):
            own[rng.permutation(count) % self.r, range(count)] = rng.choice([-1.0, 1.0], count)
        if not self.linearised.is_classification:
            return torch.from_numpy(mixes) * (1 if noises is None else noises.rsqrt()[:, None])
        shares = outputs.softmax(1)[:, None]
        scaled = torch.from_numpy(mixes) * shares.sqrt()
        return scaled - scaled.sum(2, keepdim=True) * shares

    def over(
        self, batches: Iterable[Batch], step: str, add: Callable[[Rows], None], keeps_factors: bool = False
    ) -> None:
        """Hands `add` the rows of some examples."""
        done, total = 0, sum(map(len, batches)) if isinstance(batches, list) else self.count
        with self.ranks.together(), closing(Progress()) as progress:
            for rows in self.linearised.stream(batches, self.name, self.r, self._weights, keeps_factors):
                add(rows)
                done += len(rows.batch)
                progress(done, total or 0, step)

    def over_all(self, step: str, add: Callable[[Rows], None]) -> Tally:
        """One pass. The caller adds its sums up over the ranks."""
        sums = self.zeros(2 + 2 * self.linearised.outputs)

        def count(rows: Rows) -> None:
            own = rows.outputs
            parts = own.new_tensor([len(own)]), own.sum(0), own.abs().sum(0), own.square().sum()[None]
            sums.add_(torch.cat(parts).to(sums.device))
            self.used.update(rows.blocks)
            add(rows)

        self.done += 1
        self.over(self._read(), f"pass {self.done}, {step}", count)
        if self.ranks.count > 1 and all(own == sums.tolist() for own in self.ranks.gathered(sums.tolist())):
            raise InputError("every rank has the same examples; give each its own share, or pass distributed=False")
        self.ranks.add_up(sums)
        return Tally(sums[:-1].cpu().numpy(), float(sums[-1].sqrt()))


class Curvature:
    """Multiplies by the training rows' Gram matrix G, at one pass a product. Every pass must see the same examples."""

    def __init__(self, passes: Passes, step: str) -> None:
        self.passes, self.step = passes, step
        self.tally: Tally | None = None

    def times(self, vectors: Tensor) -> Tensor:
        """From c × d to c × d."""
        module = self.passes.module
        rounded, out = vectors.to(module.working_dtype), torch.zeros_like(vectors)
        parts = {name: rounded[:, own].contiguous() for name, own in module.columns.items()}

        def add(rows: Rows) -> None:
            images = rounded.new_zeros(len(rows.batch) * rows.r, len(vectors))
            for name, own in rows.blocks.items():
                images += own.times(parts[name].view(-1, own.height, own.width))
            for name, own in rows.blocks.items():
                own.add_transposed(out[:, module.columns[name]].view(-1, own.height, own.width), images)

        tally = self.passes.over_all(self.step, add)
        self.passes.ranks.add_up(out)
        self.tally = self.tally or tally
        if not tally.matches(self.tally, module.precision):
            raise InputError(
                f"train gave other examples in pass {self.passes.done} than before ({tally.count:,} and "
                f"{self.tally.count:,} of them); turn off its augmentation, its drop_last and any sampling"
            )
        return out
