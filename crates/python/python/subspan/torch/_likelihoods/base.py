"""The type that every likelihood has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array
from ..._errors import InputError
from .._data.batches import Batch
from .._data.ranks import Ranks
from .._model.check import ModelCheck
from .._outputs import MOST_OUTPUTS, Gaussians, Layout, Outputs
from .._prediction import Calibration, Prediction, Readout
from .._settings import SdRule, sd_rule


@dataclass(frozen=True)
class Targets:
    """A batch's labels, for each of the T positions of its n examples."""

    labels: Tensor
    """n × T × the numbers of a label."""
    weights: Tensor
    """n×T: what its label multiplies the Hessian of a position's loss by. It is 0 where a label is left out."""
    copies: Tensor
    """n×1: each example's own weight."""

    @staticmethod
    def of(batch: Batch, labels: Tensor, weights: Tensor | None = None) -> "Targets":
        copies = labels.new_ones(len(batch), 1) if batch.weights is None else batch.weights[:, None]
        return Targets(labels, labels.new_ones(labels.shape[:2]) if weights is None else weights, copies)

    @staticmethod
    def joined(parts: Sequence["Targets"]) -> "Targets":
        return Targets(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(Targets)))

    def to(self, device: torch.device) -> "Targets":
        return Targets(self.labels.to(device), self.weights.to(device), self.copies.to(device))

    @property
    def curvatures(self) -> Tensor:
        return self.weights * self.copies


Labelled = Iterable[tuple[Gaussians, Targets]]
"""Some batches' predictions, each with its labels. They are worked out only as they are asked for."""


def squeezed(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]


def refuse_labels(batch: Batch, name: str, labels: Tensor, is_valid: Tensor, wanted: str) -> None:
    """Names the first that is not valid."""
    if not is_valid.all():
        place = tuple((~is_valid).nonzero()[0])
        example, label = batch.name_of(int(place[0])), float(labels[place])
        found = f"has the label {label:g}" if math.isfinite(label) else "holds NaN or an infinite value"
        raise InputError(f"the labels of {name}: {example} {found}; give {wanted}")


class Likelihood(ABC):
    """How a network's outputs give its labels. To add one, subclass it and write `loss` and `hessian_root`.

    Both get the outputs of n examples, flattened to n×C, in 64 bits, on the model's device or on the CPU. Its
    predictions then have the outputs' `mean` and `covariance`.
    """

    _prediction_type: type[Prediction] = Prediction
    _has_noise_for_each_output = False
    _has_classes = False

    @abstractmethod
    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Each example's negative log probability of its labels, as n numbers. Autograd must be able to follow it."""

    @abstractmethod
    def hessian_root(self, outputs: Tensor) -> Tensor:
        """For each example an r×C matrix B, for which BᵀB is the expected Hessian of its loss in its outputs: n×r×C."""

    def label_shape(self, output_shape: tuple[int, ...]) -> tuple[int, ...]:
        """That of one example's labels, by default its outputs' own. `loss` gets them flattened, as n rows."""
        return output_shape

    def _settings(self) -> dict[str, Any]:
        """The arguments that make it again, as JSON holds them."""
        return {}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value}' for key, value in self._settings().items())})"

    # Reading the model.

    def _check_model(self, check: ModelCheck, layout: Layout) -> None:  # noqa: B027
        """Before a fit: refuses or warns of outputs that are not what it takes them for."""

    def _has_positions(self, output_shape: tuple[int, ...], labels: Tensor | None) -> bool:
        """Whether the loss is a sum over positions, which may be any number, and are predicted by draws."""
        return False

    def _read(self, values: Tensor, second: Tensor | None, layout: Layout) -> Outputs:
        """`second` is the other item, if the model returned a pair, with a row for each example."""
        return Outputs(values, layout)

    def _by_position(self, flat: Tensor, layout: Layout) -> Tensor:
        """From n × all of an example's outputs to n × T × C, where the loss couples only the C of one position."""
        return flat[:, None]

    def _in_layout(self, by_position: Tensor, layout: Layout) -> Tensor:
        """The reverse, with the outputs' own axes if they have positions. The last axis may have another length."""
        return by_position.flatten(1)

    # Reading the labels.

    def _fits_labels(self, shape: Sequence[int], layout: Layout) -> bool:
        """Labels with several axes must have the very axes that it wants, since they are flattened."""
        given, wanted = squeezed(shape), squeezed(self.label_shape(layout.shape))
        return given == wanted or (math.prod(given) == math.prod(wanted) and min(len(given), len(wanted)) == 1)

    def _wanted_labels(self, shape: Sequence[int], layout: Layout) -> str:
        """What to give in place of labels of this shape, for a message."""
        return "×".join(map(str, self.label_shape(layout.shape) or (1,))) + " for each example"

    def _layout_of_labels(self, shape: Sequence[int], usual: Layout) -> Layout:
        """That of the outputs which labels of this shape belong to, where sequences may differ in length."""
        return usual

    def _targets(self, batch: Batch, labels: Tensor, layout: Layout, name: str) -> Targets:
        """The batch's `labels` have a shape that fits, and are in 64 bits on the CPU."""
        refuse_labels(batch, name, labels, labels.isfinite(), "a number")
        return Targets.of(batch, labels.reshape(len(labels), 1, -1))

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

    def _sized_rows(self, outputs: Outputs) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """The squared lengths of an example's R rows, n×R, and what takes n×r×R signs to r sums of them, n×r×C."""
        root = self._training_rows(outputs)
        return root.square().sum(2), lambda signs: signs @ root

    def _root_product(self, outputs: Outputs) -> Callable[[Tensor], Tensor]:
        """With positions: multiplies n × T × C signs, one for each row of a position's B, by that B."""
        raise NotImplementedError

    def _test_rows(self, outputs: Outputs) -> Tensor:
        """The combinations by which two posteriors are compared at a test example, each beside a noise of σ."""
        return self._training_rows(outputs)

    def _held_out(self, outputs: Outputs, targets: Targets, noise_ratios: Array, seed: int) -> dict[str, Any]:
        """The test labels, as the engine's `Rows` take them to score a comparison."""
        return {}

    # The evidence and the sds.

    def _wanted_noise(self, noise_sd: object) -> Array | SdRule:
        if not sd_rule(noise_sd):
            raise InputError(f"the likelihood {type(self).__name__} has no noise_sd; leave it out")
        return np.ones(1)

    def _reported_noise(self, noise: Array) -> float | Array | None:
        """As a posterior's `noise_sd`."""
        return None

    def _share_of_wide_sds(self, determined_share: float) -> float:
        """Where the default sds lie, from the rule's narrow solution at 0 to its wide one at 1, given γ/N."""
        return 0.5

    def _misfit(self, outputs: Outputs, targets: Targets, r: int) -> Tensor:
        """Sums that are all that `_total_loss` needs of the labels, and below each the number of its rows.

        A position has `r` rows.
        """
        losses = self.loss(outputs.values.clone(), targets.labels[:, 0].clone())
        if not isinstance(losses, Tensor) or losses.shape != (len(outputs.values),):
            raise InputError(f"{self!r}.loss must give a tensor with one number for each example")
        return torch.stack([losses.double() @ targets.copies, r * targets.copies.sum(0)])

    def _total_loss(self, misfit: Tensor, noise: Array) -> Tensor:
        """The labels' negative log probability."""
        return misfit[0].sum()

    # Predictions and their calibration.

    def _drawn_fields(self, gaussians: Gaussians, readout: Readout) -> dict[str, Tensor]:
        """A batch's attributes of a `Prediction`, from draws."""
        raise InputError(f"the likelihood {self!r} has no predictions by draws; leave draws out")

    def _calibrated(self, training: Labelled, ranks: Ranks, is_complete: bool) -> Calibration:
        """From some of the training examples alone.

        The posterior `is_complete` if it shows all that the training has fitted: every trained weight has a variance,
        under a prior that was chosen to suit the network.
        """
        return Calibration()

    def _tuned(self, validation: Labelled, noise: Array, ranks: Ranks) -> Calibration:
        """From held-out examples."""
        raise InputError(f"the likelihood {self!r} has nothing to tune on validation; use with_sds")


class Elementwise(Likelihood):
    """Each output has a label and a loss of its own, and so is a position."""

    def _has_positions(self, output_shape: tuple[int, ...], labels: Tensor | None) -> bool:
        return math.prod(output_shape) > MOST_OUTPUTS

    def _by_position(self, flat: Tensor, layout: Layout) -> Tensor:
        return flat[..., None]

    def _in_layout(self, by_position: Tensor, layout: Layout) -> Tensor:
        return by_position.reshape(len(by_position), *(layout.shape if layout.has_positions else [-1]))

    def _sized_rows(self, outputs: Outputs) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        roots = self._root_product(outputs)(torch.ones_like(outputs.values)[..., None])[..., 0]
        return roots.square(), lambda signs: signs * roots[:, None]

    def _layout_of_labels(self, shape: Sequence[int], usual: Layout) -> Layout:
        is_another_length = 0 < len(shape) <= len(usual.shape) and not self._fits_labels(shape, usual)
        return Layout(tuple(shape), has_positions=True) if is_another_length else usual
