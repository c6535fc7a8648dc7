"""The two matrix products that take most of a large fit's and a large prediction's time."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

BLOCK = 256
TRIANGLE_BLOCK = 128
# A piece of a product with a triangle has about so many entries, so that it stays in the cache.
PIECE_ENTRIES = 1 << 17
FEWEST_WAITING_ROWS = 512
MOST_WAITING_ROWS = 2048
# oneDNN keeps nearly a megabyte of code for each shape that it meets, so rows are padded to a multiple of this.
ROW_STEP = 128
HAS_WIDE_CONVOLUTIONS = (
    torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
)


def _suits_convolution(matrix: Tensor) -> bool:
    """PyTorch multiplies matrices with MKL, and convolves with oneDNN.

    On an AMD processor with AVX-512, oneDNN does the same product over twice as fast. With AVX2 they are level.
    """
    return HAS_WIDE_CONVOLUTIONS and matrix.is_cpu and matrix.dtype == torch.float32 and min(matrix.shape) >= 2 * BLOCK


def _by_convolution(left: Tensor, right: Tensor) -> Tensor:
    """left·rightᵀ, with each row of `left` as a pixel and each row of `right` as a 1 × 1 kernel."""
    pixels, kernels = left.contiguous()[None, None].permute(0, 3, 1, 2), right.contiguous()[:, :, None, None]
    # A dilation means nothing to such a kernel, but without one a single thread would go back to MKL.
    return functional.conv2d(pixels, kernels, dilation=2)[0, :, 0].T


def add_lower_gram(out: Tensor, rows: Tensor, is_shape_usual: bool = False) -> None:
    """Adds rows·rowsᵀ to the lower triangle of `out`, for little more than half the work of the whole.

    `is_shape_usual` says that many calls have this very shape, which is then worth code of its own.
    """
    is_by_convolution = is_shape_usual and _suits_convolution(rows)
    for first in range(0, len(rows), BLOCK):
        below, block = rows[first:], rows[first : first + BLOCK]
        out[first:, first : first + BLOCK] += _by_convolution(below, block) if is_by_convolution else below @ block.T


class WaitingRows:
    """Each product is added to all of a Gram matrix, so the rows of several batches wait here for one product."""

    def __init__(self, lower_gram: Tensor, dtype: torch.dtype) -> None:
        self._lower_gram, self._count = lower_gram, 0
        self._room = min(max(len(lower_gram), FEWEST_WAITING_ROWS), MOST_WAITING_ROWS)
        # One array serves the whole pass, since the system is slow to hand out a fresh one of this size.
        self._images = lower_gram.new_empty(len(lower_gram), self._room, dtype=dtype)

    def add(self, images: Tensor) -> None:
        """k × some rows."""
        while count := min(images.shape[1], self._room - self._count):
            self._images[:, self._count : self._count + count] = images[:, :count]
            self._count, images = self._count + count, images[:, count:]
            if self._count == self._room:
                self.flush()

    def flush(self) -> None:
        """Adds the rows that are waiting to the Gram matrix."""
        if self._count:
            add_lower_gram(self._lower_gram, self._images[:, : self._count], self._count == self._room)
        self._count = 0


def times_triangle(matrix: Tensor, upper: Tensor) -> Iterator[Tensor]:
    """Their product, some columns at a time. A block of the triangle's columns needs the matrix only up to there."""
    if _suits_convolution(matrix):
        padded = functional.pad(matrix, (0, 0, 0, -len(matrix) % ROW_STEP)).contiguous()
        for end in range(BLOCK, len(upper) + BLOCK, BLOCK):
            yield _by_convolution(padded[:, :end], upper[:end, end - BLOCK : end].T)[: len(matrix)]
        return
    ends = range(TRIANGLE_BLOCK, len(upper) + TRIANGLE_BLOCK, TRIANGLE_BLOCK)
    step = max(1, PIECE_ENTRIES // (TRIANGLE_BLOCK * len(matrix)))
    for first in range(0, len(ends), step):
        blocks = [matrix[:, :end] @ upper[:end, end - TRIANGLE_BLOCK : end] for end in ends[first : first + step]]
        yield torch.cat(blocks, 1) if blocks[1:] else blocks[0]
