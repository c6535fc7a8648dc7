"""Puts a user's model in the state in which it is differentiated, and back as it was."""

import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules import module as global_tables
from torch.overrides import TorchFunctionMode
from torch.utils.hooks import RemovableHandle

from ..._calls import TURN


class WithoutHooks(TorchFunctionMode):
    """Drops the hooks that a forward pass puts on its tensors. Attention's inference-only path stays off under it."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is Tensor.register_hook or func is Tensor.retain_grad:
            return RemovableHandle(OrderedDict())
        return func(*args, **(kwargs or {}))


def _replace(stack: ExitStack, owner: object, name: str, value: object) -> None:
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def is_stock(layer: nn.Module) -> bool:
    """Whether it runs PyTorch's own code alone, which reads nothing but the layer's attributes."""
    return type(layer).__module__.startswith("torch.nn.modules.") and not (
        layer._forward_hooks or layer._forward_pre_hooks or any(map(callable, vars(layer).values()))
    )


def _set_flags(layers: list[nn.Module], is_training: bool) -> None:
    for layer in layers:
        vars(layer)["training"] = is_training


def _restore_modes(modes: list[tuple[nn.Module, bool]]) -> None:
    """From the top down, since `train` sets a layer's children too."""
    for layer, was_training in modes:
        if layer.training != was_training:
            layer.train(was_training)
            layer.training = was_training


class Loan:
    """A model in evaluation mode, with gradients for the `weights` alone, at full precision and without their hooks."""

    def __init__(self, model: nn.Module, weights: Iterable[nn.Parameter]) -> None:
        self.model, self.weights, self.is_out = model, list(weights), False
        self.is_plain = False
        """Whether, on this loan, it runs none of its user's code and no attention."""
        self.merging: list[nn.Module] = []
        self.merging = self._merging_layers()

    def _merging_layers(self) -> list[nn.Module]:
        """Those whose `eval()` adds an adapter to their weights. That keeps their outputs, but hides the adapter."""
        kept = {
            layer: [
                (own, own.detach().clone()) for part in (layer, *layer.children()) for own in part.parameters(False)
            ]
            for layer in self.model.modules()
            if layer.training and type(layer).train is not nn.Module.train
        }
        with ExitStack() as stack:
            self._evaluate(stack, list(self.model.modules()))
            merging = [layer for layer, pairs in kept.items() if any(not own.equal(copy) for own, copy in pairs)]
        # Taking the adapter out again leaves rounding error.
        for own, copy in (pair for layer in merging for pair in kept[layer]):
            own.data.copy_(copy)
        return [layer for layer in merging if not any(child in merging for child in layer.children())]

    def _evaluate(self, stack: ExitStack, layers: list[nn.Module]) -> None:
        modes = [(layer, layer.training) for layer in layers]
        self.is_plain = all(is_stock(layer) and not isinstance(layer, nn.MultiheadAttention) for layer in layers)
        if self.is_plain:
            # Their `train` only sets this flag, but takes as long as a small model's forward pass.
            training = [layer for layer, is_training in modes if is_training]
            stack.callback(_set_flags, training, True)
            _set_flags(training, False)
        elif any(is_training for _, is_training in modes):
            for layer in self.merging:
                vars(layer)["train"] = partial(nn.Module.train, layer)
                stack.callback(vars(layer).pop, "train")
            stack.callback(_restore_modes, modes)
            self.model.eval()

    def _suspend_training(self, stack: ExitStack, layers: list[nn.Module]) -> None:
        """Hooks that clip or scale gradients would falsify the Jacobian, and observers would move the model."""
        chosen = set(map(id, self.weights))
        tables: list[Any] = [global_tables._global_backward_hooks, global_tables._global_backward_pre_hooks]
        for layer in layers:
            tables += [layer._backward_hooks, layer._backward_pre_hooks]
            if "observer_enabled" in layer._buffers:
                _replace(stack, layer, "observer_enabled", torch.zeros_like(layer.get_buffer("observer_enabled")))
        for weight in (own for layer in layers for own in layer._parameters.values() if own is not None):
            tables.append(weight._backward_hooks)
            if weight.requires_grad != (id(weight) in chosen):
                _replace(stack, weight, "requires_grad", id(weight) in chosen)
        for hooks in filter(None, tables):
            stack.callback(hooks.update, dict(hooks))
            hooks.clear()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with TURN, ExitStack() as stack:
            if not self.is_out:
                _replace(stack, self, "is_out", True)
                stack.enter_context(torch.inference_mode(False))
                stack.enter_context(torch.enable_grad())
                layers = list(self.model.modules())
                self._evaluate(stack, layers)
                self._suspend_training(stack, layers)
                _keep_every_digit(stack, self.weights[0].device.type)
                if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
                    # A compiled graph can be differentiated only once.
                    stack.enter_context(torch.compiler.set_stance("force_eager"))
            yield


def _keep_every_digit(stack: ExitStack, device: str) -> None:
    """Turns off autocast, and whatever else rounds 32-bit products to ten bits or fewer."""
    if torch.is_autocast_enabled(device):
        stack.enter_context(torch.autocast(device, enabled=False))
    if device == "cuda":
        # cuDNN also differentiates recurrent layers only in training mode.
        _replace(stack, torch.backends.cudnn, "enabled", False)
    try:
        usual = torch.get_float32_matmul_precision()
    except RuntimeError:
        # It refuses to answer once the newer settings below are in use.
        usual = "highest"
    if usual != "highest":
        stack.callback(torch.set_float32_matmul_precision, usual)
        torch.set_float32_matmul_precision("highest")
    on_cpu = [getattr(torch.backends.mkldnn, name, None) for name in ("matmul", "conv", "rnn")]
    for backend in (torch.backends, torch.backends.cuda.matmul, *on_cpu):
        if getattr(backend, "fp32_precision", None) in ("tf32", "bf16"):
            _replace(stack, backend, "fp32_precision", "ieee")


@contextmanager
def copied_buffers(places: Iterable[tuple[nn.Module, str]]) -> Iterator[list[tuple[nn.Module, str]]]:
    """Lets the model write to copies of these buffers. Afterwards the list holds those that it wrote to."""
    kept = [(layer, name, own, own.clone()) for layer, name in places if (own := layer._buffers[name]) is not None]
    written: list[tuple[nn.Module, str]] = []
    for layer, name, _, copy in kept:
        layer._buffers[name] = copy
    try:
        yield written
    finally:
        for layer, name, own, copy in kept:
            # A buffer that the model replaced is a cache of its own.
            if layer._buffers.get(name) is copy:
                layer._buffers[name] = own
                written += [(layer, name)] if copy._version else []
