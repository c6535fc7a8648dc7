"""Tries a model on a few examples, and refuses one whose linearisation would be wrong."""

import math

import numpy as np
import torch
from torch import Tensor

from ..._errors import InputError, warn
from .._data.batches import Batch
from .errors import unless_refused
from .model import Model, MovedModel, Returned

# A rare dropout may spare a few examples several times over.
REPEATS = 32
HALF_PRECISION = (torch.float16, torch.bfloat16)
# Each of so many outputs takes a backward pass, to see that a gradient reaches it.
MOST_FOLLOWED_OUTPUTS = 32
# The weights move by about this share of their size, to see whether an output without a gradient follows them.
NUDGE = 0.01


def is_finite(values: Tensor) -> bool:
    """A sum is far quicker than a look at each, which only a sum that overflows then needs."""
    return math.isfinite(values.detach().sum()) or bool(values.isfinite().all())


def check_finite(outputs: Tensor, batch: Batch, name: str) -> None:
    """Inputs may hold anything that the model can take, such as a mask of −∞."""
    if not is_finite(outputs):
        index = int((~outputs.isfinite().all(1)).nonzero()[0])
        example = batch.name_of(index)
        if not all(value[index].isfinite().all() for value in batch.inputs.values()):
            raise InputError(f"{name}: {example} holds NaN or an infinite value, as its output does")
        raise InputError(f"{name}: the model's output for {example} is NaN or infinite")


def normals(seed: int, *shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64, device="cpu")


class ModelCheck:
    """What running a model on a few examples shows of it. They should differ from each other."""

    def __init__(self, model: Model, few: Batch, name: str) -> None:
        self.model, self.few = model, few[: model.batch_size]
        self.gradient_dtypes = {weight.dtype for weight in model.weights.values()}
        """The dtypes that its gradients pass through."""
        with torch.random.fork_rng([model.device] if model.device.type == "cuda" else []):
            self._first_run(name)
            self._check_repeatable()
            self._check_each_alone()
            model.smallest_batch = 1 if self._takes_lone_examples() else 2
            self.has_second_per_example = self._has_second and self._second_grows_with_batch()
            """Whether the second item that it returns has an axis for the examples."""

    def _first_run(self, name: str) -> None:
        model, copy = self.model, self.model.new_copy()
        for layer in copy.root.modules():
            layer.register_forward_hook(lambda _, __, output: self._note_dtype(output))
        with copy.autograd():
            returned = model.run(copy, self.few)
            self.outputs = returned.outputs.detach().cpu().double()
            check_finite(self.outputs, self.few, name)
            self.output_shape, self.last_steps = tuple(returned.tensor.shape[1:]), _last_steps(returned.tensor)
            self._has_second = returned.second is not None
            self.has_second_like_first = returned.second is not None and returned.second.shape == returned.tensor.shape
            self._allowed_gap = self._rounding_gap(returned, list(copy.weights.values()))

    def _note_dtype(self, output: object) -> None:
        if isinstance(output, Tensor) and output.is_floating_point():
            self.model.note_dtype(output.dtype)
            self.gradient_dtypes |= {output.dtype} if output.requires_grad else set()

    def _rounding_gap(self, returned: Returned, weights: list[Tensor]) -> float:
        """A share of how the outputs vary, plus the rounding error of their size and of terms that cancel in them."""
        squared_terms = 0.0
        if returned.tensor.requires_grad:
            gradients = torch.autograd.grad(returned.outputs.sum(), weights, allow_unused=True)
            for gradient, weight in zip(gradients, weights, strict=True):
                if gradient is not None:
                    terms = self.model.widened(gradient.to_dense() * weight.detach())
                    squared_terms += float(terms.nan_to_num(0, 0, 0).square().sum())
        spread, size = float((self.outputs - self.outputs.mean(0)).norm()), float(self.outputs.norm())
        return float(self.model.precision * spread + min(64 * self.model.eps, 0.02) * (size + squared_terms**0.5))

    def _gap(self, outputs: Tensor) -> float:
        return float((outputs - self.outputs).norm())

    def _random_state(self) -> Tensor:
        device = self.model.device
        return torch.get_rng_state() if device.type == "cpu" else torch.get_device_module(device).get_rng_state(device)

    def _check_repeatable(self) -> None:
        for _ in range(REPEATS):
            before = self._random_state()
            gap = self._gap(self.model.outputs(self.few))
            has_drawn = not before.equal(self._random_state())
            if not gap <= (0 if has_drawn else self._allowed_gap):
                raise InputError(
                    "the model is random even in evaluation mode; pass training=self.training to its dropout"
                )
            if not has_drawn:
                return

    def _check_each_alone(self) -> None:
        alone = [self.model.outputs(self.few[[example]]) for example in range(len(self.few))]
        if not self._gap(torch.cat(alone)) <= self._allowed_gap:
            raise InputError(DEPENDS_ON_BATCH)

    def _takes_lone_examples(self) -> bool:
        model = self.model
        if model.smallest_batch == 1:
            return True
        with unless_refused(), model.private_copy() as copy:
            runs = (model.run(copy, self.few[[example]], smallest_batch=1) for example in range(len(self.few)))
            alone = torch.cat([run.tensor.detach() for run in runs]).cpu().double()
            is_right = alone.shape[1:] == self.output_shape
            return is_right and self._gap(alone.reshape(len(alone), -1)) <= self._allowed_gap
        return False

    def _second_grows_with_batch(self) -> bool:
        if self.model.batch_size == 1:
            return False
        with self.model.private_copy() as copy:
            seconds = [
                self.model.run(copy, self.few[[0] * (self.model.smallest_batch + more)]).second for more in (0, 1)
            ]
        return len({0 if second is None else second.numel() for second in seconds}) > 1

    def second_by_example(self, returned: Returned) -> Tensor | None:
        """The second item that the model returned, with a row for each example."""
        if returned.second is None:
            return None
        second, count = returned.second.detach(), len(returned.tensor)
        if not self.has_second_per_example:
            return second.reshape(1, -1).expand(returned.count, -1)
        return second.reshape(count, -1)[: returned.count] if count == 1 or second.shape[:1] == (count,) else None

    def check_gradients_reach_outputs(self) -> None:
        """Refuses an output that follows the weights without having a gradient, since its variance would be 0."""
        if self.model.is_stock or not (cut_off := self._outputs_without_gradient()):
            return
        moved, trained = MovedModel(self.model), self.model.flat_weights()
        step = NUDGE * (trained.abs() + trained.abs().mean()) * normals(3, len(trained)).to(trained.device)
        with moved.at(trained):
            before = moved.outputs(self.few).detach()
        with moved.at(trained + step):
            changes = (moved.outputs(self.few).detach() - before).abs()
        # A unit that is off, or an output that is rounded, may jump for one example. A true dependence moves them all.
        follows = (changes > 16 * self.model.eps * before.abs()).all(0)
        for output in (output for output in cut_off if follows[output]):
            raise InputError(
                f"no gradient reaches the model's output {output}, though it depends on the weights; compute it "
                "without detach or no_grad, and give autograd.grad create_graph=True in evaluation mode too"
            )

    def _outputs_without_gradient(self) -> list[int]:
        count = self.outputs.shape[1]
        followed = np.unique(np.linspace(0, count - 1, MOST_FOLLOWED_OUTPUTS).round().astype(int)).tolist()
        with self.model.private_copy() as copy:
            outputs, weights = self.model.run(copy, self.few).outputs, list(copy.weights.values())
            if not outputs.requires_grad:
                return list(followed)
            mix = normals(4, len(outputs)).to(outputs.dtype).to(outputs.device)

            def has_gradient(output: int) -> bool:
                gradients = torch.autograd.grad(outputs[:, output], weights, mix, retain_graph=True, allow_unused=True)
                return any(gradient is not None and bool(gradient.to_dense().any()) for gradient in gradients)

            return [output for output in followed if not has_gradient(output)]

    def warn_of_rounding(self) -> None:
        for dtype in self.gradient_dtypes.intersection(HALF_PRECISION):
            warn(
                [
                    f"the model's gradients pass through {str(dtype).removeprefix('torch.')}, which rounds them by "
                    f"about {torch.finfo(dtype).eps:.1%}. Where the data fix the outputs closely, the variances and "
                    "the evidence may be wrong by far more; use model.float(), without an autocast of its own"
                ]
            )


DEPENDS_ON_BATCH = (
    "the model's output for an example depends on the others in its batch, as under batch normalisation "
    "without running statistics, or in a layer that lacks batch_first=True"
)


def _last_steps(outputs: Tensor) -> list[str]:
    """The names of the operations since the last layer."""
    names, step = [], outputs.grad_fn
    while step is not None and not step.name().startswith(("Mm", "Addmm", "Convolution")):
        names.append(step.name())
        earlier = [function for function, _ in step.next_functions if function is not None]
        step = earlier[0] if len(earlier) == 1 else None
    return names
