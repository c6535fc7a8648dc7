"""What a projection sees of a problem. These classes have the methods of their Rust namesakes."""

from collections.abc import Callable
from functools import cache
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arguments import Array, columns, whole_number
from ._errors import PluginError

Inputs = Literal["train", "test", "reference"]
Value = TypeVar("Value")


def _times(product: Callable[[Array], Array], given: ArrayLike) -> Array:
    """Applies `product` to a matrix, or to a vector, which then gives a vector."""
    result = product(columns(given, "columns"))
    return result[:, 0] if np.ndim(given) == 1 else result


class Shape:
    """The sizes of a problem."""

    def __init__(self, sizes: tuple[int, int, int, int]) -> None:
        self._sizes = sizes

    def train_rows(self) -> int:
        """n, the number of training rows."""
        return self._sizes[0]

    def test_rows(self) -> int:
        """m, the number of test rows."""
        return self._sizes[1]

    def features(self) -> int:
        """d, the number of features."""
        return self._sizes[2]

    def largest_k(self) -> int:
        """The largest k that will be asked for.

        A projection may size shared work by it, but the basis for a smaller k must not depend on it.
        """
        return self._sizes[3]


class Block:
    """Consecutive rows of a problem, as `View.for_each_block` gives them."""

    def __init__(self, inputs: Array, labels: Callable[[], Array]) -> None:
        self._inputs, self._labels = inputs, labels

    def inputs(self) -> Array:
        """The block's inputs, with a column for each of the d features."""
        return self._inputs

    def labels(self) -> Array:
        """A label for each of the block's rows, which must be training rows. Needs "labels"."""
        return self._labels()


class Spectrum:
    """The SVD X = U·S·Vᵀ of the training inputs, without the singular values that are only rounding error.

    V is as large as X on a wide problem, so it is never formed. `directions` multiplies by it.
    """

    def __init__(self, view: _native.View) -> None:
        self._view, self._values = view, view.singular_values()

    def singular_values(self) -> Array:
        """The diagonal of S, descending."""
        return self._values

    def labels(self) -> Array:
        """Uᵀy: the labels' coordinate along each left singular vector. Needs "labels"."""
        return self._view.spectrum_labels()

    def directions(self, weights: ArrayLike) -> Array:
        """V times `weights`, which has a row for each singular value."""
        return _times(self._view.spectrum_directions, weights)


class Modes:
    """The eigenvectors, or modes, of the full model's joint predictive covariance at some inputs."""

    def __init__(self, view: _native.View, inputs: Inputs) -> None:
        self._view, self._inputs, self._variances = view, inputs, view.mode_variances(inputs)

    def variances(self) -> Array:
        """Each mode's variance beyond the noise, in units of σ², descending."""
        return self._variances

    def directions(self, weights: ArrayLike) -> Array:
        """Combinations of the modes' directions among the features. `weights` has a row for each mode."""
        return _times(lambda matrix: self._view.mode_directions(self._inputs, matrix), weights)

    def posterior_mean(self) -> Array:
        """The full posterior mean. Needs "labels"."""
        return self._view.posterior_mean()

    def mean_cosines(self) -> Array:
        """The cosine between the whitened posterior mean and each mode. Needs "labels"."""
        return self._view.mean_cosines(self._inputs)

    def kl_curve(self, basis: ArrayLike) -> Array:
        """The `kl` at these inputs of the first 1, 2, … columns of a basis. Needs "labels"."""
        return self._view.kl_curve(self._inputs, columns(basis, "basis"))


class View:
    """What a projection sees of a problem, after preprocessing. A view works only during the call that gets it.

    X stands for the training inputs, and y for their labels. "Needs" says what the projection must list in `reads`
    to call a method. The argument `inputs` is "train", "test" or "reference", and needs "train_inputs",
    "test_inputs" or "reference_inputs" to match.
    """

    def __init__(self, view: _native.View) -> None:
        self._view = view

    def shape(self) -> Shape:
        """The numbers of rows and of features, and the largest k."""
        return Shape(self._view.shape)

    def features(self) -> int:
        """d, the number of rows of a basis."""
        return self._view.shape[2]

    def noise_sd(self) -> float:
        """σ, the sd of the labels' noise. Needs "model"."""
        return self._view.model()[0]

    def prior_sd(self) -> float:
        """λ, the sd of the prior on each weight. Needs "model"."""
        return self._view.model()[1]

    def keeps_full_mean(self) -> bool:
        """Whether the projected model keeps the full posterior mean. Needs "model"."""
        return self._view.model()[2]

    def gram_times(self, inputs: Inputs, columns: ArrayLike) -> Array:
        """AᵀA times a matrix of d rows, where A is the chosen `inputs`. Needs those inputs."""
        return _times(lambda matrix: self._view.gram_times(inputs, matrix), columns)

    def cross_moment(self) -> Array:
        """Xᵀy. Needs "train_inputs" and "labels"."""
        return self._view.cross_moment()

    def singular_values(self) -> Array:
        """The singular values of X that are above rounding error, descending. Needs "train_inputs"."""
        return self._view.singular_values()

    def principal_axes(self, k: int) -> Array:
        """The first k right singular vectors of X, as `pca` gives them. Needs "train_inputs"."""
        return self._view.principal_axes(whole_number(k, "k", 1))

    def principal_labels(self) -> Array:
        """Uᵀy, where X = U·S·Vᵀ: an entry for each singular value. Needs "train_inputs" and "labels"."""
        return self._view.principal_labels()

    def spectrum(self) -> Spectrum:
        """The SVD of X, without the cost of forming its singular vectors. Needs "train_inputs"."""
        return Spectrum(self._view)

    def posterior_mean(self) -> Array:
        """The full posterior mean. Needs "train_inputs", "labels" and "model"."""
        return self._view.posterior_mean()

    def posterior_covariance_times(self, columns: ArrayLike) -> Array:
        """The full posterior covariance times a matrix of d rows. Needs "train_inputs" and "model"."""
        return _times(self._view.posterior_covariance_times, columns)

    def modes(self, inputs: Inputs) -> Modes:
        """The modes of the full model's predictive at `inputs`. Needs those inputs, "train_inputs" and "model"."""
        return Modes(self._view, inputs)

    def for_each_block(self, inputs: Inputs, visit: Callable[[Block], object]) -> None:
        """Visits all the rows in order, a block at a time. Needs those inputs and "rows"."""
        # The labels get a pass of their own, so that they count as read only if `visit` asks for them.
        labels, done = cache(self.labels), 0

        def labels_of(rows: slice) -> Array:
            if inputs != "train":
                raise PluginError("no projection may read the test labels")
            return labels()[rows]

        def visit_rows(block: Array, _: object) -> None:
            nonlocal done
            rows, done = slice(done, done + len(block)), done + len(block)
            visit(Block(block, lambda: labels_of(rows)))

        self._view.for_each_block(inputs, False, visit_rows)

    def rows(self, inputs: Inputs = "train") -> Array:
        """All the rows at once. Needs those inputs and "rows"."""
        blocks: list[Array] = []
        self.for_each_block(inputs, lambda block: blocks.append(block.inputs()))
        return np.concatenate(blocks)

    def labels(self) -> Array:
        """All the training labels. Needs "train_inputs", "labels" and "rows"."""
        blocks: list[Array] = []
        self._view.for_each_block("train", True, lambda _, labels: blocks.append(labels))
        return np.concatenate(blocks)

    def once(self, name: str, compute: Callable[[], Value]) -> Value:
        """Calls `compute` the first time, and returns the same value for every later k.

        It saves work for a projection that is not nested. `compute` must not depend on k, or use `rng`.
        """
        remembered = self._view.remembered()
        if name not in remembered:
            remembered[name] = compute()
        value: Value = remembered[name]
        return value
