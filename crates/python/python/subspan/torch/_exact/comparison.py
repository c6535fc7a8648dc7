"""A network's exact posterior at some test examples, and anything else against it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from ... import _native
from ..._against import Gaussian
from ..._arguments import Array, finite
from ..._errors import InputError
from ..._plugins import Kinds
from ..._regression import Comparison, Scores


def _plain(value: Any) -> Any:
    return value.detach().cpu().double().numpy() if isinstance(value, Tensor) else value


def in_rows(mean: ArrayLike, covariance: ArrayLike, network_outputs: Array, weights: Array) -> Gaussian:
    """A Gaussian over the outputs, as one over the engine's test rows. `weights`, m × r × C, give those rows."""
    count, outputs = network_outputs.shape
    means, given = finite(_plain(mean), "mean", 1, 2), finite(_plain(covariance), "covariance", 1, 2, 3)
    if means.shape not in ((count, outputs), (count * outputs,)):
        raise InputError(f"mean has the shape {means.shape}; give {count}×{outputs}")
    if given.shape == (count * outputs,) * 2:
        of_rows = _mixed(weights, given)
    elif given.shape == (count, outputs, outputs) or (outputs == 1 and given.shape in ((count,), (count, 1))):
        of_rows = weights @ given.reshape(count, outputs, outputs) @ weights.transpose(0, 2, 1)
    else:
        wanted = f"{count * outputs}×{count * outputs}, or {count}×{outputs}×{outputs}"
        raise InputError(f"covariance has the shape {given.shape}; give {wanted}")
    # The engine's rows have the network's own output taken off.
    gaps = weights @ (means.reshape(count, outputs) - network_outputs)[..., None]
    return gaps.ravel(), of_rows.reshape(gaps.size, -1)


def _mixed(weights: Array, joint: Array) -> Array:
    """A joint covariance, once each example's `weights` have multiplied its values."""
    for _ in range(2):
        joint = (weights @ joint.reshape(len(weights), weights.shape[2], -1)).reshape(-1, joint.shape[1]).T
    return joint


class NetworkComparison(Comparison):
    """As `subspan.Comparison`. A basis has a row for each of the chosen weights, flattened in the model's order."""

    def __init__(
        self,
        native: _native.Comparison,
        check: Callable[[], None],
        kinds: Callable[[], Kinds],
        outputs: Array,
        row_weights: Array,
    ) -> None:
        super().__init__(native, check, kinds)
        self._outputs, self._row_weights = outputs, row_weights

    def full_gaussian(self) -> tuple[Array, Array]:
        """The exact mean, m×C, and covariance, mC×mC. A classifier's covariance is that of its centred logits."""
        return self._outputs.copy(), _mixed(np.linalg.pinv(self._row_weights).astype(float), super().full_gaussian()[1])

    def score_gaussian(self, mean: ArrayLike, covariance: ArrayLike) -> Scores:
        """What any other method's Gaussian over the outputs loses, such as a Kronecker-factored Laplace's.

        `mean` is m×C. `covariance` leaves out the noise, and is mC×mC, example by example. Each example's own block
        alone, m×C×C, gives no joint score.
        """
        return Scores(**self._ask(self._native.score_gaussian, *self._of_rows(mean, covariance)))

    def _of_rows(self, mean: ArrayLike, covariance: ArrayLike) -> Gaussian:
        return in_rows(mean, covariance, self._outputs, self._row_weights)
