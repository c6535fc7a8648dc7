"""The weights' covariance: that within a subspace, and perhaps a variance for each axis outside it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ... import _native
from ..._arguments import Array
from ..._calls import call
from ..._errors import warn
from .._jacobian.blocks import ALL, chunks
from .._jacobian.gradients import Rows
from .kronecker import eigenvectors
from .subspaces import Dense, Kronecker, Rotated, Subspace
from .sums import Sds, Sums

TRIANGLE_BLOCK = 256
DOUBTFUL_ERROR = 0.01
# The most entries of the draws of weights that are held at once.
DRAWN_ENTRIES = 1 << 25


class Covariance:
    def __init__(self, subspace: Subspace, source: Sums | Array, sds: Sds, has_remainder: bool = False) -> None:
        """`source` is the sums of a pass, or else the `root` itself."""
        self.subspace, self.module, self.sds, self.has_remainder = subspace, subspace.axes.module, sds, has_remainder
        self._source = source
        if isinstance(source, Sums):
            with call() as how:
                source = _native.covariance_root(how, source.gram, sds)
        self.root = source
        """The upper triangular S for which the covariance within the subspace is SSᵀ."""

    @property
    def is_from_sums(self) -> bool:
        return isinstance(self._source, Sums)

    @cached_property
    def sums(self) -> Sums:
        """A root gives back the Gram matrix, but none of the other sums."""
        if isinstance(self._source, Sums):
            return self._source
        factor = np.linalg.inv(self.root)
        values, vectors = np.linalg.eigh(factor.T @ factor)
        return Sums(self.sds[0] ** 2 * (vectors * (values - self.sds[1] ** -2).clip(0)) @ vectors.T)

    def warn_of_rounding(self) -> None:
        variances = np.einsum("ij,ij->i", self.root, self.root)
        error = self.sums.eps * (self.sums.gram.diagonal() * variances).max() / self.sds[0] ** 2
        if error > DOUBTFUL_ERROR:
            warn([f"rounding may change the variances by about {error:.0e} of themselves; use model.double()"])

    def variances(self, sds: Sds) -> Tensor:
        """The remainder: the variance along each axis, or 0 within the subspace."""
        assert isinstance(self.subspace, Kronecker)
        squares = torch.from_numpy(self.sums.squares).to(self.module.store)
        return (squares / sds[0] ** 2 + sds[1] ** -2).reciprocal_().index_fill_(0, self.subspace.chosen, 0)

    @property
    def _dtype(self) -> torch.dtype:
        return torch.float64 if isinstance(self.subspace, Dense) else self.module.working_dtype

    def _layer_variances(self, sds: Sds) -> list[Tensor]:
        if not self.has_remainder or self.subspace.k == self.module.size:
            return []
        return self.subspace.axes.split(self.variances(sds).to(self._dtype))

    @cached_property
    def _tensors(self) -> tuple[Tensor, list[Tensor]]:
        # They outlive the call, which may be in inference mode.
        with torch.inference_mode(False):
            root = torch.from_numpy(self.root).to(self.module.store, self._dtype).contiguous()
            return root, self._layer_variances(self.sds)

    def follow_model(self) -> None:
        """To its device, if it has moved."""
        self.subspace.move()
        if "_tensors" in vars(self) and self._tensors[0].device != self.module.store:
            del self._tensors

    def _images(self, rows: Rows, rotated: Rotated) -> Tensor:
        """The rows' coordinates in the subspace, rn × k."""
        return self.subspace.images(rows, rotated, self._dtype).flatten(1).T

    def _whitened(self, rows: Rows) -> tuple[Tensor, Rotated]:
        """A root of the outputs' covariance within the subspace, n × C × k, and the rows along the layers' axes.

        It has 64 bits, or the variance that a classifier's logits share could swamp that of their differences.
        """
        rotated, root, k = self.subspace.axes.rotated(rows.blocks), self._tensors[0], self.subspace.k
        if isinstance(self.subspace, Kronecker) and (whole := self.subspace.head_times(rotated, root)) is not None:
            return whole, rotated
        # A block of the root's columns needs only the images up to there.
        images, ends = self._images(rows, rotated), range(TRIANGLE_BLOCK, k + TRIANGLE_BLOCK, TRIANGLE_BLOCK)
        whitened = torch.cat([images[:, :end] @ root[:end, end - TRIANGLE_BLOCK : end] for end in ends], 1)
        return whitened.double().view(rows.r, -1, k).transpose(0, 1), rotated

    def of_examples(self, rows: Rows) -> Tensor:
        """Each example's covariance, n × C × C."""
        whitened, rotated = self._whitened(rows)
        return _with_remainder(whitened @ whitened.mT, rotated, self._tensors[1])

    def joint(self, batches: Sequence[Rows]) -> Tensor:
        """That of all the examples' outputs, mC × mC."""
        roots, rotated = zip(*map(self._whitened, batches), strict=True)
        root = torch.cat(roots).flatten(0, 1)
        joint = root @ root.T
        for variances, blocks in zip(self._tensors[1], zip(*rotated, strict=True), strict=False):
            for units in chunks(len(variances), len(root) * variances.shape[1] // 4 + 1):
                sds = variances[units].flatten().double().sqrt()
                parts = [
                    sds.new_zeros(rows.outputs.numel(), len(sds)) if block is None else block.dense(ALL, units)
                    for rows, block in zip(batches, blocks, strict=True)
                ]
                scaled = torch.cat(parts) * sds
                joint.addmm_(scaled, scaled.T)
        return (joint + joint.T) / 2

    @cached_property
    def _eigenvectors(self) -> Tensor:
        return eigenvectors(self.sums.gram)

    def under_priors(self, prior_sds: Sequence[float]) -> Callable[[Rows], Iterator[Tensor]]:
        """As `of_examples`, for σ = 1 and each of these λ."""
        values = torch.from_numpy(self.sums.spectrum)
        remainders = [self._layer_variances((1.0, sd)) for sd in prior_sds]

        def of_examples(rows: Rows) -> Iterator[Tensor]:
            rotated = self.subspace.axes.rotated(rows.blocks)
            images = self._images(rows, rotated)
            along = (images @ self._eigenvectors.to(images)).double().view(rows.r, -1, len(values)).transpose(0, 1)
            for prior_sd, variances in zip(prior_sds, remainders, strict=True):
                yield _with_remainder((along / (values + prior_sd**-2).to(along)) @ along.mT, rotated, variances)

        return of_examples

    def times(self, vectors: Tensor) -> Tensor:
        """Of c × d, for a Kronecker subspace and with its remainder."""
        assert isinstance(self.subspace, Kronecker)
        axes, chosen, root = self.subspace.axes, self.subspace.chosen, torch.from_numpy(self.root).to(vectors)
        coordinates = axes.coordinates(vectors)
        within = coordinates[:, chosen] @ root @ root.T
        return axes.weights(coordinates.mul_(self.variances(self.sds)).index_copy_(1, chosen, within))

    def draws(self, count: int, seed: int) -> Iterator[Tensor]:
        """Changes to the weights, some at a time. Each has a stream of its own, so more draws start with the same."""
        size, k, step = self.module.size, self.subspace.k, max(1, DRAWN_ENTRIES // self.module.size)
        for first in range(0, count, step):
            streams = [np.random.default_rng([seed, draw]) for draw in range(first, min(first + step, count))]
            within = np.array([rng.standard_normal(k) for rng in streams]) @ self.root.T
            drawn = self.subspace.weights(torch.from_numpy(within).to(self.module.store))
            if self.has_remainder:
                outside = torch.from_numpy(np.array([rng.standard_normal(size) for rng in streams])).to(drawn)
                drawn += self.subspace.axes.weights(outside * self.variances(self.sds).sqrt())
            yield drawn


def _with_remainder(within: Tensor, rotated: Rotated, variances: list[Tensor]) -> Tensor:
    for block, own in zip(rotated, variances, strict=False):
        if block is not None:
            within = within + block.covariances(own)
    return (within + within.mT) / 2
