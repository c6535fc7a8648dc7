"""A seeded sample from the whole of the data, which does not depend on their order or on how they are shared out."""

import hashlib
from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray

from .batches import Batch

Keys = NDArray[np.uint64]

MOST_SAMPLED = 4096


def _key(seed: int, parts: Iterable[bytes | memoryview]) -> int:
    digest = hashlib.blake2b(digest_size=8, key=seed.to_bytes(8, "little"))
    for part in parts:
        digest.update(part)
    return int.from_bytes(digest.digest(), "little")


def keys_of(batch: Batch, seed: int) -> list[int]:
    """A hash of each example's inputs."""
    inputs = [own.cpu().reshape(len(batch), -1).contiguous().view(torch.uint8).numpy() for own in batch.inputs.values()]
    return [_key(seed, (own[example].data for own in inputs)) for example in range(len(batch))]


class Sample:
    """The examples with the lowest keys. They take at most about twice `most_bytes`."""

    def __init__(self, seed: int, most_bytes: float) -> None:
        self.seed, self.most_bytes, self.most, self.seen = seed, most_bytes, MOST_SAMPLED, 0
        self._kept: list[tuple[Batch, Keys]] = []
        self._known: set[int] = set()
        self._limit = np.uint64(2**64 - 1)

    @property
    def keys(self) -> Keys:
        return np.concatenate([keys for _, keys in self._kept] or [np.zeros(0, np.uint64)])

    @property
    def batches(self) -> list[Batch]:
        return [batch for batch, _ in self._kept]

    def add(self, batch: Batch) -> None:
        keys, fresh = keys_of(batch, self.seed), set()
        for example, key in enumerate(keys):
            # Copies of one example would otherwise all be kept together, however many they are.
            if key in fresh or key in self._known:
                keys[example] = _key(self.seed, [str(self.seen + example).encode()])
            fresh.add(key)
        self.seen += len(batch)
        self.most = max(1, min(self.most, int(self.most_bytes * len(batch) / max(batch.nbytes, 1))))
        self._keep(batch, np.array(keys, np.uint64))
        if len(self._known) > 2 * self.most:
            self.thin(self.keys, self.most)

    def _keep(self, batch: Batch, keys: Keys) -> None:
        if kept := np.flatnonzero(keys <= self._limit).tolist():
            self._kept.append((batch[kept], keys[kept]))
            self._known.update(keys[kept].tolist())

    def thin(self, rivals: Keys, most: int) -> None:
        """Keeps those that are among the `most` lowest of `rivals`."""
        self._limit = np.sort(rivals)[:most][-1]
        earlier, self._kept, self._known = self._kept, [], set()
        for batch, keys in earlier:
            self._keep(batch, keys)
