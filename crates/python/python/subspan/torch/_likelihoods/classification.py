"""Labels that are classes, whose probabilities are the softmax of the outputs."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ... import _native
from ..._arguments import Array
from ..._errors import InputError
from .._data.batches import Batch
from .._model.check import ModelCheck
from .._outputs import MOST_OUTPUTS, Gaussians, Layout, Outputs
from .._prediction import Readout
from .._settings import integer, loss_weights
from .base import Targets, refuse_labels, squeezed
from .logits import Logits, with_zero_logit

# Probabilities that were stored in half precision sum to 1 within this.
SUM_TOLERANCE = 0.02


class Classification(Logits):
    """`"classification"`: the outputs are the logits of an example, or of each of its tokens or pixels.

    A label is a class from 0, or a probability for each class. One logit stands for two classes. The arguments are
    those of `torch.nn.CrossEntropyLoss`.

    Args:
        class_weights: What multiplies the loss of each class's labels.
        class_axis: The axis of a batch's logits that holds the classes. A segmentation's is usually 1.
        ignore_index: A label that is left out, as padding's is.
    """

    _has_classes = True

    def __init__(
        self,
        class_weights: Sequence[float] | Array | Tensor | None = None,
        class_axis: int = -1,
        ignore_index: int = -100,
    ) -> None:
        self.class_weights = None if class_weights is None else loss_weights(class_weights, "class_weights").flatten()
        self.class_axis, self.ignore_index = integer(class_axis, "class_axis"), integer(ignore_index, "ignore_index")

    def _settings(self) -> dict[str, Any]:
        weights = None if self.class_weights is None else self.class_weights.tolist()
        return {"class_weights": weights, "class_axis": self.class_axis, "ignore_index": self.ignore_index}

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        weights = None if self.class_weights is None else self.class_weights.to(outputs)
        if outputs.shape[1] > 1 and labels.shape[1] == 1:
            return functional.cross_entropy(
                outputs, labels[:, 0].long(), weights, None, self.ignore_index, None, "none"
            )
        shares = labels if labels.shape[1] > 1 else torch.cat([1 - labels, labels], 1) * (labels != self.ignore_index)
        return functional.cross_entropy(with_zero_logit(outputs), shares.to(outputs.dtype), weights, reduction="none")

    def hessian_root(self, outputs: Tensor) -> Tensor:
        shares = with_zero_logit(outputs).softmax(1)
        roots = shares.sqrt()
        # diag(√p)·(I − 1pᵀ) is a root with a row for each class. Reflecting √p to the last axis empties the last.
        full = roots.diag_embed() - roots[:, :, None] * shares[:, None]
        reflected = full[:, :-1] - (roots[:, :-1] / (1 + roots[:, -1:]))[:, :, None] * full[:, -1:]
        return reflected[:, :, -outputs.shape[1] :]

    def label_shape(self, output_shape: tuple[int, ...]) -> tuple[int, ...]:
        return self._position_shape(Layout(output_shape, self._has_positions(output_shape, None)))

    def _axis(self, shape: Sequence[int]) -> int:
        """That of the classes, among one example's axes."""
        if not (0 < self.class_axis <= len(shape) or -len(shape) <= self.class_axis < 0):
            raise InputError(f"class_axis is {self.class_axis}, but a batch's logits have the axes 1 to {len(shape)}")
        return self.class_axis - 1 if self.class_axis > 0 else len(shape) + self.class_axis

    def _position_shape(self, layout: Layout) -> tuple[int, ...]:
        axis = self._axis(layout.shape) if layout.has_positions else None
        return () if axis is None else (*layout.shape[:axis], *layout.shape[axis + 1 :])

    def _class_count(self, layout: Layout) -> int:
        """Of the logits, so 1 where one stands for two classes."""
        return layout.shape[self._axis(layout.shape)] if layout.has_positions else layout.size

    def _has_positions(self, output_shape: tuple[int, ...], labels: Tensor | None) -> bool:
        if len(squeezed(output_shape)) > 1 or Layout(output_shape).size > MOST_OUTPUTS:
            return True
        # A column of logits is one example's classes, unless each of them has a label.
        is_column = len(output_shape) > 1 and output_shape[self._axis(output_shape)] == 1
        return is_column and labels is not None and labels[0].numel() > 1

    def _by_position(self, flat: Tensor, layout: Layout) -> Tensor:
        if not layout.has_positions:
            return flat[:, None]
        by_class = flat.reshape(len(flat), *layout.shape).movedim(1 + self._axis(layout.shape), -1)
        return by_class.reshape(len(flat), -1, by_class.shape[-1])

    def _in_layout(self, by_position: Tensor, layout: Layout) -> Tensor:
        arranged = by_position.reshape(len(by_position), *self._position_shape(layout), *by_position.shape[2:])
        return (
            arranged.movedim(-1, 1 + self._axis(layout.shape))
            if layout.has_positions and by_position.ndim > 2
            else arranged
        )

    def _check_model(self, check: ModelCheck, layout: Layout) -> None:
        super()._check_model(check, layout)
        if layout.has_positions and (labels := check.few.labels) is not None:
            for inputs in check.few.inputs.values():
                if inputs.shape == labels.shape and not inputs.is_floating_point() and labels.ndim == 2:
                    self._check_alignment(inputs.cpu(), labels.cpu())

    def _repeats(self, inputs: Tensor, labels: Tensor) -> bool:
        """Whether the labels that count are those very tokens, and are varied enough to rule out chance."""
        is_counted = labels != self.ignore_index
        return len(labels[is_counted].unique()) > 2 and bool((inputs == labels)[is_counted].all())

    def _check_alignment(self, tokens: Tensor, labels: Tensor) -> None:
        if self._repeats(tokens, labels):
            raise InputError(
                "the labels are the input's own tokens, as a causal language model's are before its loss shifts them; "
                'use the likelihood "next-token"'
            )

    def _fits_labels(self, shape: Sequence[int], layout: Layout) -> bool:
        return squeezed(shape) in (squeezed(self._position_shape(layout)), squeezed(layout.shape))

    def _wanted_labels(self, shape: Sequence[int], layout: Layout) -> str:
        if not layout.has_positions:
            return "one class, from 0, or each class's probability for each example"
        for axis in range(len(layout.shape)):
            if squeezed(shape) == squeezed((*layout.shape[:axis], *layout.shape[axis + 1 :])):
                likelihood = f"subspan.torch.Classification(class_axis={axis + 1})"
                return f"{likelihood} as the likelihood, if that axis of the logits holds the classes"
        return f"a class for each position, which is the shape {self._position_shape(layout)} for an example"

    def _layout_of_labels(self, shape: Sequence[int], usual: Layout) -> Layout:
        if not usual.has_positions or self._fits_labels(shape, usual):
            return usual
        axis, classes = self._axis(usual.shape), self._class_count(usual)
        if len(shape) == len(usual.shape) - 1:
            return Layout((*shape[:axis], classes, *shape[axis:]), True)
        return Layout(tuple(shape), True) if len(shape) == len(usual.shape) and shape[axis] == classes else usual

    def _targets(self, batch: Batch, labels: Tensor, layout: Layout, name: str) -> Targets:
        classes, is_ignored = self._class_count(layout), labels == self.ignore_index
        if self.class_weights is not None and (count := len(self.class_weights)) != max(classes, 2):
            raise InputError(f"class_weights has {count} numbers, but there are {max(classes, 2)} classes")
        if classes == 1:
            refuse_labels(
                batch, name, labels, is_ignored | (labels >= 0) & (labels <= 1), "a class or a probability, from 0 to 1"
            )
            labels = labels.reshape(len(labels), -1, 1)
        elif labels[0].numel() == layout.size:
            labels = self._checked_probabilities(batch, labels, layout, name)
        else:
            is_class = (labels >= 0) & (labels < classes) & (labels == labels.round())
            refuse_labels(batch, name, labels, is_class | is_ignored, f"a class from 0 to {classes - 1}")
            labels = labels.reshape(len(labels), -1, 1)
            is_ignored, indices = labels[..., 0] == self.ignore_index, labels[..., 0].long().clamp(0, classes - 1)
            weights = 1.0 if self.class_weights is None else self.class_weights[indices]
            return Targets.of(batch, labels, (~is_ignored).double() * weights)
        return Targets.of(batch, labels, self._weighted_probabilities(labels).sum(2))

    def _checked_probabilities(self, batch: Batch, labels: Tensor, layout: Layout, name: str) -> Tensor:
        refuse_labels(batch, name, labels, (labels >= 0) & (labels <= 1), "probabilities, or one class from 0")
        by_position = self._by_position(labels.reshape(len(labels), -1), layout)

        def sum_to_one(totals: Tensor) -> Tensor:
            """Or to 0, which leaves a position out."""
            return ((totals - 1).abs() <= SUM_TOLERANCE) | (totals == 0)

        if not (is_valid := sum_to_one(by_position.sum(2))).all():
            axes = [
                axis for axis in range(1, labels.ndim) if labels.shape[axis] > 1 and sum_to_one(labels.sum(axis)).all()
            ]
            remedy = (
                f"give subspan.torch.Classification(class_axis={axes[0]})"
                if axes
                else 'for several labels at once, use "multilabel"'
            )
            example = batch.name_of(int((~is_valid).nonzero()[0, 0]))
            raise InputError(f"the labels of {name}: the probabilities of {example} do not sum to 1; {remedy}")
        return by_position

    def _weighted_probabilities(self, labels: Tensor) -> Tensor:
        """Of labels that are probabilities, for all the classes or for the second of two."""
        shares = labels if labels.shape[2] > 1 else torch.cat([1 - labels, labels], 2) * (labels != self.ignore_index)
        return shares if self.class_weights is None else shares * self.class_weights.to(shares.device)

    def _label_probabilities(self, targets: Targets, layout: Layout) -> Tensor:
        if targets.labels.shape[2] < self._class_count(layout):
            return targets.labels
        return self._weighted_probabilities(targets.labels) / targets.weights[..., None]

    def _sized_rows(self, outputs: Outputs) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Row j sets the j-th likeliest class against all the less likely ones. That is near to H's eigenvectors."""
        if outputs.layout.size == 1:
            return super()._sized_rows(outputs)
        shares, order = outputs.values.softmax(1).sort(descending=True, stable=True)
        tails = shares.flip(1).cumsum(1).flip(1).clamp(min=1e-300)
        sizes = shares[:, :-1] * (tails[:, 1:] / tails[:, :-1])

        def product(signs: Tensor) -> Tensor:
            leading = signs * sizes.sqrt()[:, None]
            trailing = functional.pad((leading / tails[:, None, 1:]).cumsum(2), (1, 0)) * shares[:, None]
            in_order = functional.pad(leading, (0, 1)) - trailing
            return torch.empty_like(in_order).scatter_(2, order[:, None].expand_as(in_order), in_order)

        return sizes, product

    def _test_rows(self, outputs: Outputs) -> Tensor:
        """Only differences between logits matter."""
        count, width = outputs.values.shape
        return torch.from_numpy(_native.logit_contrasts(width)).expand(count, -1, -1)

    def _held_out(self, outputs: Outputs, targets: Targets, noise_ratios: Array, seed: int) -> dict[str, Any]:
        labels = targets.labels[:, 0]
        if labels.shape[1] > 1 or not (labels == labels.round()).all() or not (targets.weights > 0).all():
            raise InputError("a comparison scores only test labels that are all classes; give those, or none")
        return {"classes": (outputs.values.numpy(), labels[:, 0].long().tolist(), seed)}

    def _misfit(self, outputs: Outputs, targets: Targets, r: int) -> Tensor:
        is_counted = targets.curvatures > 0
        logits, copies = (
            self._by_position(outputs.values, outputs.layout),
            targets.copies.expand_as(is_counted)[is_counted],
        )
        losses = self.loss(logits[is_counted], targets.labels[is_counted]).double()
        return torch.stack([losses @ copies, max(logits.shape[2] - 1, 1) * copies.sum()])[:, None]

    def _drawn_fields(self, gaussians: Gaussians, readout: Readout) -> dict[str, Tensor]:
        fields = self._fields_by_position(gaussians, readout)
        if readout.top:
            probabilities, classes = fields["probabilities"].topk(min(readout.top, fields["probabilities"].shape[2]))
            logits = with_zero_logit(fields["mean"]).gather(2, classes)
            fields |= {"mean": logits, "probabilities": probabilities, "classes": classes}
        return {name: self._in_layout(values, gaussians.outputs.layout) for name, values in fields.items()}


class NextToken(Classification):
    """`"next-token"`: position t predicts label t + 1, as in a causal language model's own loss.

    Args:
        ignore_index: A label that is left out, as padding's or a prompt's is.
    """

    def __init__(self, ignore_index: int = -100) -> None:
        super().__init__(ignore_index=ignore_index)

    def _settings(self) -> dict[str, Any]:
        return {"ignore_index": self.ignore_index}

    def _has_positions(self, output_shape: tuple[int, ...], labels: Tensor | None) -> bool:
        if len(output_shape) != 2:
            raise InputError(
                f"the model returns {output_shape} for an example, and not the logits of each position's tokens; "
                'use "classification"'
            )
        return True

    def _check_alignment(self, tokens: Tensor, labels: Tensor) -> None:
        if self._repeats(tokens[:, 1:], labels[:, :-1]) and not self._repeats(tokens, labels):
            raise InputError('the labels are already shifted to the next token; use the likelihood "classification"')

    def _fits_labels(self, shape: Sequence[int], layout: Layout) -> bool:
        return tuple(shape) == layout.shape[:1]

    def _wanted_labels(self, shape: Sequence[int], layout: Layout) -> str:
        return f"a token for each of an example's {layout.shape[0]} positions"

    def _targets(self, batch: Batch, labels: Tensor, layout: Layout, name: str) -> Targets:
        return super()._targets(batch, functional.pad(labels[:, 1:], (0, 1), value=self.ignore_index), layout, name)
