"""Joining the small results of many batches."""

import numpy as np

from .._arguments import Array


class Stack:
    """Each batch adds its rows to several arrays.

    A list of the batches' own arrays would pin the heap between the large blocks that they free. The process could then
    grow by such a block with every batch.
    """

    def __init__(self) -> None:
        self._first: tuple[Array, ...] = ()
        self._contents: list[bytearray] = []

    def __bool__(self) -> bool:
        return bool(self._first)

    def add(self, *arrays: Array) -> None:
        if not self._first:
            self._first, self._contents = arrays, [bytearray() for _ in arrays]
        for content, first, array in zip(self._contents, self._first, arrays, strict=True):
            content += array.astype(first.dtype, copy=False).tobytes()

    def arrays(self) -> list[Array]:
        return [
            np.frombuffer(content, first.dtype).reshape(-1, *first.shape[1:])
            for content, first in zip(self._contents, self._first, strict=True)
        ]
