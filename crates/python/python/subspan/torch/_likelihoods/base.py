"""The type that every likelihood has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array
from ..._errors import InputError
from .._data.ranks import Ranks
from .._model.check import ModelCheck
from .._prediction import Calibration, Gaussians, Outputs, Prediction
from .._settings import SdRule, sd_rule

Labelled = Iterable[tuple[Gaussians, Tensor]]
"""Some batches' predictions, each with its labels. They are worked out only as they are asked for."""


class Likelihood(ABC):
    """How a network's outputs give its labels. To add one, subclass it and write `loss` and `hessian_root`.

    Both get the outputs of n examples, flattened to n×C, in 64 bits and on the CPU. Its predictions then have the
    outputs' `mean` and `covariance`.
    """

    _prediction_type: type[Prediction] = Prediction
    _has_noise_for_each_output = False

    @abstractmethod
    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Each example's negative log probability of its labels, as n numbers. Autograd must be able to follow it."""

    @abstractmethod
    def hessian_root(self, outputs: Tensor) -> Tensor:
        """For each example an r×C matrix B, for which BᵀB is the expected Hessian of its loss in its outputs: n×r×C."""

    def label_shape(self, output_shape: tuple[int, ...]) -> tuple[int, ...]:
        """That of one example's labels, by default its outputs' own. `loss` gets them flattened, as n rows."""
        return output_shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    # Reading the model and the labels.

    def _check_model(self, check: ModelCheck) -> None:  # noqa: B027
        """Before a fit: refuses or warns of outputs that are not what it takes them for."""

    def _read(self, values: Tensor, second: Tensor | None) -> Outputs:
        """`second` is the other item, if the model returned a pair, with a row for each example."""
        return Outputs(values)

    def _fits_labels(self, shape: Sequence[int], output_shape: tuple[int, ...]) -> bool:
        """Labels with several axes must have the very axes that it wants, since they are flattened."""
        given, wanted = ([size for size in sizes if size != 1] for sizes in (shape, self.label_shape(output_shape)))
        return given == wanted or (math.prod(given) == math.prod(wanted) and min(len(given), len(wanted)) == 1)

    def _wanted_labels(self, output_shape: tuple[int, ...]) -> str:
        """For a message."""
        return "×".join(map(str, self.label_shape(output_shape) or (1,)))

    def _invalid_label(self, labels: Tensor, outputs: int) -> tuple[int, str] | None:
        """The first example whose label is not possible, and what to give instead."""
        return None

    # The rows.

    def _training_rows(self, outputs: Outputs) -> Tensor:
        """n×r×C: the combinations of a training example's outputs whose gradients are its rows."""
        root, (count, width) = self.hessian_root(outputs.values.clone()), outputs.values.shape
        if not isinstance(root, Tensor) or root.ndim != 3 or root.shape[::2] != (count, width) or not root.shape[1]:
            found = tuple(root.shape) if isinstance(root, Tensor) else type(root).__name__
            raise InputError(f"{self!r}.hessian_root gave {found}; give a tensor of the shape ({count}, r, {width})")
        if not root.isfinite().all():
            raise InputError(f"{self!r}.hessian_root gave NaN or an infinite value")
        return root.detach().double()

    def _mixed_rows(self, outputs: Outputs, signs: Tensor) -> Tensor:
        """Fewer rows, whose Gram matrix is right on average. `signs` has a column for each row and for each output."""
        root = self._training_rows(outputs)
        return signs[:, :, : root.shape[1]] @ root

    def _test_rows(self, outputs: Outputs) -> Tensor:
        """The combinations by which two posteriors are compared at a test example, each beside a noise of σ."""
        return self._training_rows(outputs)

    def _held_out(self, outputs: Outputs, labels: Tensor, noise_ratios: Array, seed: int) -> dict[str, Any]:
        """The test labels, as the engine's `Rows` take them to score a comparison."""
        return {}

    # The evidence and the sds.

    def _wanted_noise(self, noise_sd: object) -> Array | SdRule:
        if not sd_rule(noise_sd):
            raise InputError(f"the likelihood {self!r} has no noise_sd; leave it out")
        return np.ones(1)

    def _reported_noise(self, noise: Array) -> float | Array | None:
        """As a posterior's `noise_sd`."""
        return None

    def _share_of_wide_sds(self, determined_share: float) -> float:
        """Where the default sds lie, from the rule's narrow solution at 0 to its wide one at 1, given γ/N."""
        return 0.5

    def _misfit(self, outputs: Outputs, labels: Tensor) -> Tensor:
        """A row for each example. Their sum is all that `_total_loss` needs of the labels."""
        losses = self.loss(outputs.values.clone(), labels.clone())
        if not isinstance(losses, Tensor) or losses.shape != (len(labels),):
            raise InputError(f"{self!r}.loss must give a tensor with one number for each example")
        return losses[:, None]

    def _total_loss(self, misfit: Tensor, count: int, outputs: int, noise: Array) -> Tensor:
        """The negative log probability of the labels of `count` examples."""
        return torch.sum(misfit)

    # Calibration.

    def _calibrated(self, training: Labelled, ranks: Ranks) -> Calibration:
        """From some of the training examples alone."""
        return Calibration()

    def _tuned(self, validation: Labelled, noise: Array, ranks: Ranks) -> Calibration:
        """From held-out examples."""
        raise InputError(f"the likelihood {self!r} has nothing to tune on validation; use with_sds")
