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
    """A vector gives a vector."""
    result = product(columns(given, "columns"))
    return result[:, 0] if np.ndim(given) == 1 else result


class Shape:
    """The sizes of a problem."""

    def __init__(self, sizes: tuple[int, int, int, int]) -> None:
        self._sizes = sizes

    def train_rows(self) -> int:
        """n."""
        return self._sizes[0]

    def test_rows(self) -> int:
        """m."""
        return self._sizes[1]

    def features(self) -> int:
        """d."""
        return self._sizes[2]

    def largest_k(self) -> int:
        """The largest k that will be asked for. It may size shared work, but must not change a smaller basis."""
        return self._sizes[3]


class Block:
    """Consecutive rows of a problem."""

    def __init__(self, inputs: Array, labels: Callable[[], Array]) -> None:
        self._inputs, self._labels = inputs, labels

    def inputs(self) -> Array:
        """Some rows × d."""
        return self._inputs

    def labels(self) -> Array:
        """A label for each training row. Needs "labels"."""
        return self._labels()


class Spectrum:
    """X = U·S·Vᵀ, without the singular values that are rounding error. V is never formed."""

    def __init__(self, view: _native.View) -> None:
        self._view, self._values = view, view.singular_values()

    def singular_values(self) -> Array:
        """The diagonal of S, descending."""
        return self._values

    def labels(self) -> Array:
        """Uᵀy. Needs "labels"."""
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
        return _times(lambda own: self._view.mode_directions(self._inputs, own), weights)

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
    """A problem as the model sees it, after preprocessing. It can be used only during the call that it is given to.

    Each method names the `reads` that it needs, and fails without them. `inputs` is "train", "test" or "reference".
    """

    def __init__(self, view: _native.View) -> None:
        self._view = view

    def shape(self) -> Shape:
        """The sizes."""
        return Shape(self._view.shape)

    def features(self) -> int:
        """d, the number of rows of a basis."""
        return self._view.shape[2]

    def noise_sd(self) -> float:
        """σ. Needs "model"."""
        return self._view.model()[0]

    def prior_sd(self) -> float:
        """λ. Needs "model"."""
        return self._view.model()[1]

    def keeps_full_mean(self) -> bool:
        """Whether the projected model keeps the full posterior mean. Needs "model"."""
        return self._view.model()[2]

    def gram_times(self, inputs: Inputs, columns: ArrayLike) -> Array:
        """XᵀX times a matrix of d rows, where X is those inputs. Needs them."""
        return _times(lambda own: self._view.gram_times(inputs, own), columns)

    def cross_moment(self) -> Array:
        """Xᵀy. Needs "train_inputs" and "labels"."""
        return self._view.cross_moment()

    def singular_values(self) -> Array:
        """Those of X above rounding error, descending. Needs "train_inputs"."""
        return self._view.singular_values()

    def principal_axes(self, k: int) -> Array:
        """The first k right singular vectors of X, as `pca` gives them. Needs "train_inputs"."""
        return self._view.principal_axes(whole_number(k, "k", 1))

    def principal_labels(self) -> Array:
        """The labels along each of the singular values. Needs "train_inputs" and "labels"."""
        return self._view.principal_labels()

    def spectrum(self) -> Spectrum:
        """All the singular vectors of X, without the cost of forming them. Needs "train_inputs"."""
        return Spectrum(self._view)

    def posterior_mean(self) -> Array:
        """The full posterior mean. Needs "train_inputs", "labels" and "model"."""
        return self._view.posterior_mean()

    def posterior_covariance_times(self, columns: ArrayLike) -> Array:
        """The full posterior covariance times a matrix of d rows. Needs "train_inputs" and "model"."""
        return _times(self._view.posterior_covariance_times, columns)

    def modes(self, inputs: Inputs) -> Modes:
        """The full model's predictive at some inputs. Needs those, "train_inputs" and "model"."""
        return Modes(self._view, inputs)

    def for_each_block(self, inputs: Inputs, visit: Callable[[Block], object]) -> None:
        """Visits all the rows in order, a block at a time. Needs those inputs and "rows"."""
        # They take a pass of their own, since only asking for them counts as reading them.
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
        self._view.for_each_block("train", True, lambda _, own: blocks.append(own))
        return np.concatenate(blocks)

    def once(self, name: str, compute: Callable[[], Value]) -> Value:
        """Work that every k shares, for a projection that is not nested. It must not depend on k, or use `rng`."""
        remembered = self._view.remembered()
        if name not in remembered:
            remembered[name] = compute()
        value: Value = remembered[name]
        return value
