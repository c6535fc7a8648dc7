"""The rows that stand for a training example: all of its own, or a few random sums of them.

Each of its own rows joins one sum, with a random sign. The cross products then cancel on average, so G is unbiased.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..._arguments import Array
from .._data.batches import Batch
from .._data.sample import example_keys, scrambled
from .._jacobian.combinations import Combinations
from .._jacobian.linearised import Linearised, over_noise
from .._outputs import Outputs

# Copies of an example are counted in a table of this size. Two examples that share a place only get other signs.
COUNTED_KEYS = 1 << 22


@dataclass(frozen=True)
class RandomRows:
    """How a pass's random rows were made, from which the error of its G follows."""

    each: int
    """How many stood for an example."""
    total_size: float = 0.0
    """The sum of the sizes of the examples' own rows. A size is a squared length among the outputs."""
    cross_products: float = 0.0
    """The sum of the products of the sizes of each two that shared a random row, in both orders."""

    def __add__(self, more: "RandomRows") -> "RandomRows":
        return RandomRows(self.each, self.total_size + more.total_size, self.cross_products + more.cross_products)

    def effective_count(self, examples: int) -> float:
        """So many independent rows of one size would give G the same error. They are never more than there were."""
        count = float(examples * self.each)
        return min(count, self.total_size**2 / self.cross_products) if self.cross_products else count


@dataclass
class TrainingRows:
    """The rows of one pass."""

    linearised: Linearised
    each: int | None
    """How many random rows stand for an example. None for all its own."""
    noise_ratios: Array
    seed: int
    rank: int
    picks_axes: bool = False
    """Such a pass has signs of its own, since the axes that some signs favour by chance must not get those again."""

    def __post_init__(self) -> None:
        self._copies_met = np.zeros(COUNTED_KEYS if self.each else 0, np.uint32)
        self._device = self.linearised.model.accumulation_device
        self._sizes = torch.zeros(2, dtype=torch.float64, device=self._device)

    @property
    def made(self) -> RandomRows | None:
        """The random rows so far."""
        return RandomRows(self.each, *self._sizes.clamp(min=0).tolist()) if self.each else None

    def _uploaded(self, values: NDArray[Any]) -> Tensor:
        return torch.from_numpy(values).to(self._device)

    def count(self, batch: Batch) -> int:
        """r, for the batch's longest example."""
        linearised = self.linearised
        if self.each or not linearised.has_positions:
            return self.each or linearised.row_count
        return linearised.class_count * int((linearised.curvatures(batch) > 0).sum(1).max().clamp(min=1))

    def combine(self, batch: Batch, outputs: Outputs) -> Combinations:
        return replace(self._combinations(batch, outputs), is_rough=self.picks_axes and bool(self.each))

    def _combinations(self, batch: Batch, outputs: Outputs) -> Combinations:
        curvatures = self.linearised.curvatures(batch, outputs.layout)
        if outputs.layout.has_positions:
            return self._over_positions(batch, outputs, curvatures)
        curvatures = curvatures.to(outputs.values.device)
        if self.each:
            combinations = self._random_sums(batch, outputs, curvatures, self.each)
        else:
            combinations = self.linearised.likelihood._training_rows(outputs)
        combinations = over_noise(combinations, self.noise_ratios)
        return Combinations.of(combinations * curvatures.sqrt()[:, None])

    def _seeds(self, batch: Batch) -> list[int]:
        """One for each example. Copies of an example with the same signs would never average out."""
        keys, earlier = example_keys(batch, self.seed, self.linearised.has_positions), []
        for key in keys:
            earlier.append(int(self._copies_met[key % COUNTED_KEYS]))
            self._copies_met[key % COUNTED_KEYS] += 1
        copies = np.array(earlier, np.uint64)
        others = copies + (copies > 0) * np.uint64(self.rank << 32) + np.uint64(self.picks_axes << 56)
        seeds: list[int] = (np.array(keys, np.uint64) ^ scrambled(others)).tolist()
        return seeds

    def _note(self, total_size: Tensor, cross_products: Tensor) -> None:
        self._sizes += torch.stack([total_size, cross_products])

    def _random_sums(self, batch: Batch, outputs: Outputs, curvatures: Tensor, r: int) -> Tensor:
        """n×r×C. A large row stays alone, and the smaller ones are shared out so that the sums are about as large."""
        sizes, product = self.linearised.likelihood._sized_rows(outputs)
        count, seeds = sizes.shape[1], np.array(self._seeds(batch), np.uint64)
        bits = scrambled(seeds[:, None] ^ scrambled(np.arange(count, dtype=np.uint64)))
        # Rows of about one size come in a random order, so that not every example joins the same ones.
        order = (sizes * curvatures * self._uploaded(1 + (bits % np.uint64(1 << 32)) / 2**32)).argsort(1, True)
        sizes = (sizes * curvatures).gather(1, order)
        middles = (sizes.cumsum(1) - sizes / 2) / sizes.sum(1, keepdim=True).clamp(min=1e-300)
        sums = (r * middles).long().clamp(max=r - 1).minimum(self._uploaded(np.arange(count)))
        signs = sizes.new_zeros(len(batch), r * count)
        signs.scatter_(1, sums * count + order, self._uploaded(1.0 - 2.0 * (bits >> np.uint64(63))).gather(1, order))
        sizes_of_sums = sizes.new_zeros(len(batch), r).scatter_add_(1, sums, sizes)
        self._note(sizes.sum(), sizes_of_sums.square().sum() - sizes.square().sum())
        return product(signs.view(len(batch), r, count))

    def _over_positions(self, batch: Batch, outputs: Outputs, curvatures: Tensor) -> Combinations:
        """The positions' own rows are dealt out in turn. No matrix over the classes or the positions is formed."""
        likelihood, classes = self.linearised.likelihood, self.linearised.class_count
        product, is_counted = likelihood._root_product(outputs), (curvatures > 0).numpy()
        r = self.each or classes * max(1, int(is_counted.sum(1).max()))
        first_sums, bits = np.zeros(is_counted.shape, int), np.zeros((*is_counted.shape, classes), np.int8)
        for at, seed in enumerate(self._seeds(batch) if self.each else [0] * len(batch)):
            rng, count = np.random.default_rng(seed), int(is_counted[at].sum())
            first_sums[at, is_counted[at]] = rng.permutation(count) * classes
            bits[at, is_counted[at]] = rng.integers(2, size=(count, classes), dtype=np.int8)
        signs = self._uploaded(2 * bits - 1) * curvatures.sqrt().to(outputs.values)[..., None]
        # Class c of a position goes to that position's first sum plus c, which is the same sum for c and c + r.
        sums = self._uploaded((first_sums[..., None] + np.arange(min(r, classes))) % r)

        def mixed(shares: Tensor) -> Tensor:
            of_classes = shares.to(signs).gather(1, sums.flatten(1)).view(sums.shape)
            repeated = of_classes.repeat(1, 1, -(-classes // r))[..., :classes]
            return likelihood._in_layout(product(signs * repeated), outputs.layout).flatten(1)

        def row(index: int) -> Tensor:
            combination = mixed(torch.from_numpy(np.eye(1, r, index)).expand(len(batch), -1))
            sizes = combination.norm(dim=1).double().square()
            self._note(sizes.sum(), sizes.square().sum())
            return combination

        return Combinations(len(batch), r, row, mixed)
