"""Eigenvalues and eigenvectors. They all come from here, in 64 bits and on the matrices' own device."""

import numpy as np
import torch
from torch import Tensor

from .._arguments import Array


def eigenpairs(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """From the lower triangles of one or more: the eigenvalues, descending, and the eigenvectors as columns."""
    values, vectors = (each.flip(-1) for each in torch.linalg.eigh(matrices.double()))
    # Rounding decides an eigenvector's sign, and must not decide what a seed draws.
    reference = torch.from_numpy(np.random.default_rng(0).standard_normal(vectors.shape[-1])).to(vectors.device)
    return values, vectors.mul_(1 - 2 * (reference @ vectors < 0).unsqueeze(-2))


def array_eigenpairs(matrices: Array) -> tuple[Array, Array]:
    values, vectors = eigenpairs(torch.from_numpy(np.array(matrices)))
    return values.numpy(), vectors.numpy()


def without_negative_part(matrices: Array) -> Array:
    """The nearest matrices to these symmetric ones, m×C×C, that are covariances."""
    values, vectors = array_eigenpairs(matrices)
    return np.asarray((vectors * values.clip(0)[:, None]) @ vectors.transpose(0, 2, 1))
