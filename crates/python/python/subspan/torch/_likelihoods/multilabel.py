"""Labels that each hold or do not, with a logit for each."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..._arguments import Array
from ..._errors import InputError
from .._data.batches import Batch
from .._outputs import Gaussians, Layout, Outputs
from .._prediction import Moments, Prediction, Readout
from .._settings import loss_weights
from .base import Elementwise, Targets, refuse_labels, squeezed
from .logits import ClassPrediction, Logits


class _LabelPrediction(Prediction):
    @cached_property
    def _each_label(self) -> Prediction:
        """As examples of two classes."""
        moments, logits = self._moments, self.mean.reshape(-1, 1)
        covariance = moments.variances.reshape(-1, 1, 1)
        draws = None if moments.draws is None else moments.draws.reshape(len(moments.draws), -1, 1)
        outputs, variances = (
            Outputs(torch.from_numpy(logits), Layout((1,))),
            ClassPrediction._variances_of(logits, covariance),
        )
        return ClassPrediction(Moments(outputs, variances, covariance, draws=draws), self._readout)

    @cached_property
    def probabilities(self) -> Array:
        return self._each_label.probabilities[:, 1].reshape(self.mean.shape)

    @cached_property
    def entropy(self) -> Array:
        return self._each_label.entropy.reshape(self.mean.shape)

    @cached_property
    def mutual_information(self) -> Array:
        return self._each_label.mutual_information.reshape(self.mean.shape)


class MultiLabel(Elementwise, Logits):
    """`"multilabel"`: each output is the logit of a label of its own, as in `torch.nn.BCEWithLogitsLoss`.

    A label is 0, 1 or a probability, or NaN to leave it out. A prediction has one probability for each.

    Args:
        positive_weights: What multiplies the loss of each label where it holds, as `pos_weight` does.
    """

    _prediction_type = _LabelPrediction

    def __init__(self, positive_weights: float | Sequence[float] | Array | Tensor | None = None) -> None:
        self.positive_weights = None if positive_weights is None else loss_weights(positive_weights, "positive_weights")

    def _settings(self) -> dict[str, Any]:
        return {"positive_weights": None if self.positive_weights is None else self.positive_weights.tolist()}

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        weights = self._weights_of_positives(Layout((outputs.shape[1],))).to(outputs)
        return functional.binary_cross_entropy_with_logits(outputs, labels, reduction="none", pos_weight=weights).sum(1)

    def hessian_root(self, outputs: Tensor) -> Tensor:
        return (outputs.sigmoid() * (-outputs).sigmoid()).sqrt().diag_embed()

    def _has_positions(self, output_shape: tuple[int, ...], labels: Tensor | None) -> bool:
        return len(squeezed(output_shape)) > 1 or super()._has_positions(output_shape, labels)

    def _weights_of_positives(self, layout: Layout) -> Tensor:
        weights = (
            torch.ones((), dtype=torch.float64, device="cpu")
            if self.positive_weights is None
            else self.positive_weights
        )
        try:
            return weights.expand(1, *layout.shape).flatten()
        except RuntimeError:
            shapes = f"the shape {tuple(weights.shape)}, but an example's logits have {layout.shape}"
            raise InputError(f"positive_weights has {shapes}") from None

    def _targets(self, batch: Batch, labels: Tensor, layout: Layout, name: str) -> Targets:
        refuse_labels(
            batch, name, labels, labels.isnan() | (labels >= 0) & (labels <= 1), "0, 1, or NaN to leave it out"
        )
        flat = labels.reshape(len(labels), -1)
        weights = (1 + (self._weights_of_positives(layout) - 1) * flat).nan_to_num()
        return Targets.of(batch, flat.nan_to_num()[..., None], weights)

    def _label_probabilities(self, targets: Targets, layout: Layout) -> Tensor:
        lacking = (1 - targets.labels) / targets.weights[..., None].clamp(min=1e-300)
        return torch.cat([lacking, 1 - lacking], 2)

    def _position_covariances(self, covariance: Array) -> Array:
        return np.asarray(covariance.diagonal(0, 1, 2)[..., None, None])

    def _test_rows(self, outputs: Outputs) -> Tensor:
        """Each label's, as for two classes."""
        return torch.full_like(outputs.values, (torch.pi / 8) ** 0.5).diag_embed()

    def _misfit(self, outputs: Outputs, targets: Targets, r: int) -> Tensor:
        copies, weights = targets.copies * (targets.weights > 0), self._weights_of_positives(outputs.layout)
        logits, labels = outputs.values.double(), targets.labels[..., 0]
        losses = functional.binary_cross_entropy_with_logits(
            logits, labels, reduction="none", pos_weight=weights.to(logits)
        )
        return torch.stack([(copies * losses).sum(), copies.sum()])[:, None]

    def _drawn_fields(self, gaussians: Gaussians, readout: Readout) -> dict[str, Tensor]:
        fields = self._fields_by_position(gaussians, readout)
        fields["probabilities"] = fields["probabilities"][..., 1]
        return {name: self._in_layout(values, gaussians.outputs.layout) for name, values in fields.items()}
