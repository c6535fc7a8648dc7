"""Eigenvalues and eigenvectors. They all come from the engine, so they do not vary with the device or the threads."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from .. import _native
from .._arguments import Array
from .._calls import call


def eigenpairs_of_each(matrices: Iterable[Array]) -> list[tuple[Array, Array]]:
    """From their lower triangles: the eigenvalues, descending, and the eigenvectors as columns."""
    with call() as how:
        return _native.eigenpairs(how, [np.asarray(matrix, float) for matrix in matrices])


def eigenpairs(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The same of one, on its device."""
    if not len(matrix):
        return matrix.new_zeros(0), matrix
    values, vectors = eigenpairs_of_each([matrix.cpu().numpy()])[0]
    return torch.from_numpy(values).to(matrix.device), torch.from_numpy(vectors).to(matrix.device)


def without_negative_part(matrices: Array) -> Array:
    """The nearest matrices to these symmetric ones, m×C×C, that are covariances."""
    return np.array([(vectors * values.clip(0)) @ vectors.T for values, vectors in eigenpairs_of_each(matrices)])
