"""A seeded sample from the whole of the data, which does not depend on their order or on how they are shared out."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .batches import Batch
from .ranks import Ranks

MOST_SAMPLED = 4096


def hashes(tensors: Iterable[Tensor], seed: int) -> list[int]:
    """Of each example's entries in these tensors."""
    parts = [part.cpu().reshape(len(part), -1).contiguous().view(torch.uint8).numpy() for part in tensors]
    keys = []
    for example in zip(*parts, strict=True):
        digest = hashlib.blake2b(digest_size=8, key=seed.to_bytes(8, "little"))
        for entries in example:
            digest.update(entries.data)
        keys.append(int.from_bytes(digest.digest(), "little"))
    return keys


def example_keys(batch: Batch, seed: int, has_positions: bool) -> list[int]:
    """A hash of each example's inputs. With positions, it leaves out the padding that an `attention_mask` shows."""
    mask = batch.inputs.get("attention_mask")
    if mask is None or not has_positions:
        return hashes(batch.inputs.values(), seed)

    def unpadded(part: Tensor, at: int) -> Tensor:
        return (part[at][mask[at] != 0] if part.shape == mask.shape else part[at])[None]

    return [hashes([unpadded(part, at) for part in batch.inputs.values()], seed)[0] for at in range(len(batch))]


def scrambled(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser: a hash of each number, far quicker than another hash of each example."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits


def with_labels(keys: list[int], labels: Tensor, is_counted: Tensor) -> list[int]:
    """Keys that also tell copies of an input apart by their `labels`, n × T × L in 64 bits, at the counted positions.

    An example with none of those keeps its key.
    """
    if not is_counted.any():
        return keys
    flat, given = labels.flatten(1).contiguous().numpy(), np.array(keys, np.uint64)
    columns = scrambled(np.arange(1, flat.shape[1] + 1, dtype=np.uint64))
    terms = scrambled(scrambled(flat.view(np.uint64) ^ columns) ^ given[:, None])
    counted = is_counted[..., None].expand_as(labels).flatten(1).numpy()
    mixed_keys: list[int] = (given + terms.sum(1, dtype=np.uint64, where=counted)).tolist()
    return mixed_keys


class Sample:
    """The examples with the lowest keys. Those of one key are copies: the first is kept, and weighs as much as all.

    They take at most about twice `most_bytes`.
    """

    def __init__(self, most_bytes: float) -> None:
        self._most_bytes, self.most = most_bytes, MOST_SAMPLED
        self._kept: list[tuple[Batch, list[int]]] = []
        self.copies: dict[int, float] = {}
        """The sum of the weights of the examples that have had each of its keys."""
        self._limit = 2**64

    @property
    def batches(self) -> list[Batch]:
        def weights(keys: list[int]) -> Tensor:
            return torch.tensor([self.copies[key] for key in keys], dtype=torch.float64, device="cpu")

        has_copies = any(count != 1 for count in self.copies.values())
        return [replace(batch, weights=weights(keys) if has_copies else None) for batch, keys in self._kept]

    def add(self, batch: Batch, keys: list[int]) -> None:
        self.most = max(1, min(self.most, int(self._most_bytes * len(batch) / max(batch.nbytes, 1))))
        fresh = []
        weights = [1.0] * len(keys) if batch.weights is None else batch.weights.tolist()
        for example, key in enumerate(keys):
            if key <= self._limit and weights[example]:
                fresh += [] if key in self.copies else [example]
                self.copies[key] = self.copies.get(key, 0) + weights[example]
        self._keep(batch, keys, fresh)
        if len(self.copies) > 2 * self.most:
            self.thin(self.most, Ranks())

    def _keep(self, batch: Batch, keys: list[int], examples: list[int]) -> None:
        if examples:
            self._kept.append(
                (batch if len(examples) == len(batch) else batch[examples], [keys[at] for at in examples])
            )

    def thin(self, most: int, ranks: Ranks) -> None:
        """Keeps the examples whose keys are among the `most` lowest of all the ranks."""
        keys, mosts = zip(*ranks.gathered((list(self.copies), min(most, self.most))), strict=True)
        lowest = sorted(set().union(*keys))
        self._limit = lowest[min(mosts) - 1] if len(lowest) > min(mosts) else self._limit
        self.copies = {key: count for key, count in self.copies.items() if key <= self._limit}
        earlier, self._kept = self._kept, []
        for batch, batch_keys in earlier:
            self._keep(batch, batch_keys, [at for at, key in enumerate(batch_keys) if key <= self._limit])
