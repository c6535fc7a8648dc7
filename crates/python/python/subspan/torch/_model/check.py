"""Tries a model on a few examples, and refuses one whose linearisation would be wrong."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from ..._errors import InputError, warn
from .._data.batches import Batch
from .model import MODEL_ERRORS, Module

# A rare dropout may spare a few examples several times over.
REPEATS = 32
HALF_PRECISION = (torch.float16, torch.bfloat16)


def check_finite(outputs: Tensor, batch: Batch, name: str, before: int) -> None:
    """Inputs may hold anything that the model can take, such as a mask of −∞. `before` counts the earlier examples."""
    is_sound = outputs.isfinite().all(1)
    if not is_sound.all():
        example = int((~is_sound).nonzero()[0])
        if not all(value[example].isfinite().all() for value in batch.inputs.values()):
            raise InputError(f"{name}: example {before + example} holds NaN or an infinite value, as its output does")
        raise InputError(f"{name}: the model's output for example {before + example} is NaN or infinite")


class Trial:
    """What the first run shows."""

    def __init__(self, module: Module, few: Batch, name: str) -> None:
        self.module, self.few = module, few
        self.activations = 0
        """The numbers that its layers give."""
        self.rounded = {weight.dtype for weight in module.weights.values()}
        """The dtypes that its gradients pass through."""
        with module.borrowed(), torch.random.fork_rng([module.device] if module.device.type == "cuda" else []):
            module.find_written_buffers(few)
            with ExitStack() as hooks:
                for layer in module.model.modules():
                    if not isinstance(layer, torch.jit.ScriptModule):
                        hooks.enter_context(layer.register_forward_hook(self._watch))
                returned = module.returned(few)
            outputs = module.outputs(few)
            self.outputs = outputs.detach().cpu().double()
            check_finite(self.outputs, few, name, 0)
            self.output_shape, self.last_steps = tuple(returned[0].shape[1:]), _last_steps(outputs)
            self.has_second_output = len(returned) > 1 and getattr(returned[1], "shape", None) == returned[0].shape
            allowed = self._allowed_gap(outputs)
            self._check_repeatable(allowed)
            self._check_each_alone(allowed)
            module.fewest = 1 if self._takes_lone_examples(allowed) else 2

    def _watch(self, _: nn.Module, __: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output.is_floating_point():
            self.activations += output.numel()
            self.module.note_dtype(output.dtype)
            self.rounded |= {output.dtype} if output.requires_grad else set()

    def _gap(self, outputs: Tensor) -> float:
        return float((outputs.detach().cpu().double() - self.outputs).norm())

    def _allowed_gap(self, outputs: Tensor) -> float:
        """A share of how the outputs vary, plus the rounding error of their size and of terms that cancel in them."""
        weights, terms = list(self.module.weights.values()), 0.0
        if outputs.requires_grad:
            gradients = torch.autograd.grad(outputs.sum(), weights, allow_unused=True)
            products = (
                own.to_dense() * at.detach() for own, at in zip(gradients, weights, strict=True) if own is not None
            )
            terms = sum(float(self.module.widened(own).nan_to_num(0, 0, 0).square().sum()) for own in products) ** 0.5
        spread, size = float((self.outputs - self.outputs.mean(0)).norm()), float(self.outputs.norm())
        return self.module.precision * spread + min(64 * self.module.eps, 0.02) * (size + terms)

    def _random_state(self) -> Tensor:
        device = self.module.device
        return torch.get_rng_state() if device.type == "cpu" else torch.get_device_module(device).get_rng_state(device)

    def _check_repeatable(self, allowed: float) -> None:
        for _ in range(REPEATS):
            before = self._random_state()
            gap = self._gap(self.module.outputs(self.few))
            has_drawn = not before.equal(self._random_state())
            if not gap <= (0 if has_drawn else allowed):
                raise InputError(
                    "the model is random even in evaluation mode; pass training=self.training to its dropout"
                )
            if not has_drawn:
                return

    def _check_each_alone(self, allowed: float) -> None:
        alone = [self.module.outputs(self.few[[example]]).detach() for example in range(len(self.few))]
        if not self._gap(torch.cat(alone)) <= allowed:
            raise InputError(
                "the model's output for an example depends on the others in its batch, as under batch normalisation "
                "without running statistics, or in a layer that lacks batch_first=True"
            )

    def _takes_lone_examples(self, allowed: float) -> bool:
        self.module.fewest = 1
        try:
            alone = torch.cat([self.module.returned(self.few[[example]])[0] for example in range(len(self.few))])
        except (InputError, *MODEL_ERRORS):
            return False
        return alone.shape[1:] == self.output_shape and self._gap(alone.reshape(len(alone), -1)) <= allowed

    def check_logits(self) -> None:
        outputs = self.outputs
        sums_to_one = outputs.shape[1] > 1 and (outputs.sum(1) - 1).abs().max() <= self.module.precision
        is_squashed = any(step.startswith(("Sigmoid", "Hardsigmoid", "Reciprocal")) for step in self.last_steps)
        if outputs.min() >= 0 and outputs.max() <= 1 and (sums_to_one or is_squashed):
            raise InputError("the model returns probabilities; give it without its last softmax or sigmoid, for logits")

    def warn_of_rounding(self) -> None:
        for dtype in self.rounded.intersection(HALF_PRECISION):
            warn(
                [
                    f"the model's gradients pass through {str(dtype).removeprefix('torch.')}, which rounds them by "
                    f"about {torch.finfo(dtype).eps:.1%}. Where the data fix the outputs closely, the variances and "
                    "the evidence may be wrong by far more; use model.float()"
                ]
            )


def _last_steps(outputs: Tensor) -> list[str]:
    """The names of the operations since the last layer."""
    names, step = [], outputs.grad_fn
    while step is not None and not step.name().startswith(("Mm", "Addmm", "Convolution")):
        names.append(step.name())
        earlier = [own for own, _ in step.next_functions if own is not None]
        step = earlier[0] if len(earlier) == 1 else None
    return names
