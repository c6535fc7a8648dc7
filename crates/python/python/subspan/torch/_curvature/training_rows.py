"""Which rows stand for a training example: all of them, or a few random ones that are right on average."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array
from .._data.batches import Batch
from .._data.sample import hashes
from .._jacobian.combinations import Combinations
from .._jacobian.linearised import Linearised, over_noise
from .._outputs import Outputs
from .axes import entries_of_axes

# Copies of an example are counted in a table of this size. Two examples that share a place only get other signs.
COUNTED_KEYS = 1 << 22
# With more rows an example, and more multiplications in a pass than this, random ones stand in for the rows.
MOST_EXACT_ROWS = 16
MOST_WORK = 2e12
FEWEST_COMBINATIONS = 8
# The inverse of a random G is too large unless its rows outnumber k by about this many times.
ROWS_FOR_EACH_AXIS = 8
# With positions, an example gets more than `FEWEST_COMBINATIONS` only within so many multiplications, and rows.
QUICK_WORK = 1e11
MOST_QUICK_ROWS = 512


def example_keys(batch: Batch, seed: int, has_positions: bool) -> list[int]:
    """A hash of each example's inputs. With positions, it leaves out the padding that an `attention_mask` shows."""
    mask = batch.inputs.get("attention_mask")
    if mask is None or not has_positions:
        return hashes(batch.inputs.values(), seed)
    return [
        hashes(
            [
                (part[at][mask[at] != 0] if part.shape == mask.shape else part[at])[None]
                for part in batch.inputs.values()
            ],
            seed,
        )[0]
        for at in range(len(batch))
    ]


def random_rows_without_positions(linearised: Linearised, count: int, k: int) -> int | None:
    """For `rows="auto"`. None means all."""
    affordable = int(MOST_WORK / (count * (4 * linearised.model.size + k * k / 2)))
    return max(affordable, FEWEST_COMBINATIONS) if linearised.row_count > max(affordable, MOST_EXACT_ROWS) else None


def random_rows_with_positions(linearised: Linearised, count: int, most: int, k: int, is_k_given: bool) -> int | None:
    """For `rows="auto"`, where no example has more than `most` rows. None means all."""
    parameters = sum(weight.numel() for weight in linearised.model.original.parameters())
    work_of_row = count * ((parameters + entries_of_axes(linearised.model)) * most / linearised.class_count + k * k / 2)
    quick, needed = min(int(QUICK_WORK / work_of_row), MOST_QUICK_ROWS), math.ceil(ROWS_FOR_EACH_AXIS * k / count)
    rows = max(2, needed if is_k_given else min(needed, max(quick, FEWEST_COMBINATIONS)))
    return None if most <= max(rows, quick) else rows


@dataclass
class TrainingRows:
    """The rows of one pass."""

    linearised: Linearised
    random_count: int | None
    """None for all of them."""
    noise_ratios: Array
    seed: int
    rank: int
    stream: int = 0
    """Passes with another get other signs."""

    def __post_init__(self) -> None:
        self._copies_met = np.zeros(0 if self.random_count is None else COUNTED_KEYS, np.uint32)

    def count(self, batch: Batch) -> int:
        """r, for the batch's longest example."""
        linearised = self.linearised
        if self.random_count or not linearised.has_positions:
            return self.random_count or linearised.row_count
        return linearised.class_count * int((linearised.curvatures(batch) > 0).sum(1).max().clamp(min=1))

    def combine(self, batch: Batch, outputs: Outputs) -> Combinations:
        likelihood, roots = self.linearised.likelihood, self.linearised.curvatures(batch, outputs).sqrt()
        if outputs.layout.has_positions:
            return self._over_positions(batch, outputs, roots)
        if self.random_count is None:
            combinations = likelihood._training_rows(outputs)
        else:
            signs, product = self._dealt_signs(batch, self.random_count), likelihood._root_product(outputs)
            rows = (product(likelihood._by_position(each, outputs.layout)).flatten(1) for each in signs.unbind(1))
            combinations = torch.stack(list(rows), 1)
        combinations = over_noise(combinations, self.noise_ratios)
        return Combinations.of(combinations if (roots == 1).all() else combinations * roots[:, None])

    def _seeds(self, batch: Batch) -> list[list[int]]:
        """Copies of an example with the same signs would never average out."""
        seeds = []
        for key in example_keys(batch, self.seed, self.linearised.has_positions):
            earlier = int(self._copies_met[key % COUNTED_KEYS])
            self._copies_met[key % COUNTED_KEYS] += 1
            seeds.append([key, earlier, self.rank if earlier else 0])
        return seeds

    def _dealt_signs(self, batch: Batch, count: int) -> Tensor:
        """Each output joins a random row with a random sign, so that their cross products cancel on average."""
        width = max(self.linearised.outputs, self.linearised.row_count)
        signs = np.zeros((len(batch), count, width))
        for of_example, seed in zip(signs, self._seeds(batch), strict=True):
            rng = np.random.default_rng(seed if seed[1] else seed[0])
            of_example[rng.permutation(width) % count, range(width)] = rng.choice([-1.0, 1.0], width)
        return torch.from_numpy(signs)

    def _over_positions(self, batch: Batch, outputs: Outputs, roots: Tensor) -> Combinations:
        """No matrix over the classes or the positions is formed."""
        likelihood, classes = self.linearised.likelihood, self.linearised.class_count
        product, roots = likelihood._root_product(outputs), roots.to(outputs.values.dtype)
        places = [of_example.nonzero()[:, 0] for of_example in roots]
        r = self.random_count or classes * max(1, *map(len, places))
        seeds = self._seeds(batch) if self.random_count else [[0]] * len(batch)
        orders = (
            np.random.default_rng([*seed, self.stream]).permutation(len(each))
            for seed, each in zip(seeds, places, strict=True)
        )
        places = [counted[order] for counted, order in zip(places, orders, strict=True)]

        def row(index: int) -> Tensor:
            """The positions' own rows are dealt out in turn, so with as many random rows as those, they are exact."""
            signs = roots.new_zeros(*roots.shape, classes)
            for of_example, of_roots, counted, seed in zip(signs, roots, places, seeds, strict=True):
                dealt = torch.from_numpy(np.arange(index, len(counted) * classes, r))
                bits = np.random.default_rng([*seed, self.stream, 1 + index]).integers(
                    2, size=len(dealt), dtype=np.int8
                )
                at = counted[dealt // classes]
                of_example[at, dealt % classes] = of_roots[at] * torch.from_numpy(2 * bits - 1)
            return likelihood._in_layout(product(signs), outputs.layout).flatten(1)

        return Combinations(len(batch), r, row)
