"""A network's exact posterior at some test examples, and anything else against it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from .. import _native
from .._against import Gaussian, pair
from .._arguments import Array, finite
from .._errors import InputError
from .._plugins import Kinds
from .._regression import Comparison, Scores


def _plain(value: Any) -> Any:
    return value.detach().cpu().double().numpy() if isinstance(value, Tensor) else value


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
        (count, outputs), back = self._outputs.shape, np.linalg.pinv(self._row_weights)
        of_rows = super().full_gaussian()[1].reshape(count, -1, count, back.shape[1])
        covariance = np.einsum("ar,irjs,bs->iajb", back, of_rows, back, optimize=True)
        return self._outputs.copy(), covariance.reshape(count * outputs, -1)

    def score_gaussian(self, mean: ArrayLike, covariance: ArrayLike) -> Scores:
        """What any other method's Gaussian over the outputs loses, such as a Kronecker-factored Laplace's.

        `mean` is m×C. `covariance` leaves out the noise, and is mC×mC, example by example. Each example's own block
        alone, m×C×C, gives no joint score.
        """
        return Scores(**self._ask(self._native.score_gaussian, *self._of_rows((mean, covariance))))

    def _of_rows(self, value: Any) -> Gaussian:
        """From a Gaussian over the outputs."""
        (mean, covariance), (count, outputs), weights = pair(value), self._outputs.shape, self._row_weights
        means, given = finite(_plain(mean), "mean", 1, 2), finite(_plain(covariance), "covariance", 1, 2, 3)
        if means.shape not in ((count, outputs), (count * outputs,)):
            raise InputError(f"mean has the shape {means.shape}; give {count}×{outputs}")
        if given.shape == (count * outputs,) * 2:
            joint = given.reshape(count, outputs, count, outputs)
            of_rows = np.einsum("ra,iajb,sb->irjs", weights, joint, weights, optimize=True)
        elif given.shape == (count, outputs, outputs) or (outputs == 1 and given.shape in ((count,), (count, 1))):
            of_rows = weights @ given.reshape(count, outputs, outputs) @ weights.T
        else:
            wanted = f"{count * outputs}×{count * outputs}, or {count}×{outputs}×{outputs}"
            raise InputError(f"covariance has the shape {given.shape}; give {wanted}")
        # The engine's rows have the network's own output taken off.
        gaps = (means.reshape(count, outputs) - self._outputs) @ weights.T
        return gaps.ravel(), of_rows.reshape(gaps.size, -1)
