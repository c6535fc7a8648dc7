"""A user's model, borrowed for one pass at a time and left as it was."""

import hashlib
import inspect
import itertools
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._errors import InputError
from ._examples import Batch

Parameters = str | nn.Module | Iterable[str | nn.Module | nn.Parameter] | None

# The engine's threads take turns, since a pass sets the model's flags and hooks.
TURN = threading.RLock()


def _chosen(model: nn.Module, wanted: Parameters) -> dict[str, nn.Parameter]:
    """In the model's own order. A tied weight counts once, and any of its names finds it."""
    names = dict(model.named_parameters(remove_duplicate=False))
    if wanted is None:
        found = [weight for weight in names.values() if weight.requires_grad]
    else:
        found = []
        is_one = isinstance(wanted, str | Tensor | nn.Module) or not isinstance(wanted, Iterable)
        items: Iterable[Any] = [wanted] if is_one else wanted  # type: ignore[assignment]
        for item in items:
            held = set(map(id, item.parameters() if isinstance(item, nn.Module) else [item]))
            own = [weight for name, weight in names.items() if id(weight) in held or _is_within(name, item)]
            if not own:
                nearest = "".join(f"; did you mean {near!r}?" for near in get_close_matches(str(item), names, 1))
                raise InputError(f"parameters: the model has no parameter or submodule {item!r:.60}{nearest}")
            found += own
    identities = set(map(id, found))
    chosen = {name: weight for name, weight in model.named_parameters() if id(weight) in identities and weight.numel()}
    if not chosen:
        raise InputError("the model has no weights that require a gradient; name some with parameters=")
    for name, weight in chosen.items():
        if not weight.is_floating_point() or not weight.isfinite().all():
            raise InputError(f"the model's {name} must hold finite real numbers")
    return chosen


def _is_within(name: str, owner: object) -> bool:
    return isinstance(owner, str) and (name == owner or name.startswith(owner + "."))


def _suspend(hooks: dict[Any, Any] | None, stack: ExitStack) -> None:
    """Hooks that clip or scale gradients are for training, and would falsify the Jacobian."""
    if hooks:
        stack.callback(hooks.update, dict(hooks))
        hooks.clear()


class Module:
    """A model and its chosen weights, which are flattened in this order."""

    def __init__(self, model: nn.Module, parameters: Parameters) -> None:
        if not isinstance(model, nn.Module):
            raise InputError(f"model is {model!r:.60}; give a torch.nn.Module")
        if any(getattr(layer, "max_norm", None) is not None for layer in model.modules()):
            raise InputError("an embedding with max_norm changes its weights as it runs; set its max_norm to None")
        self.model, self.weights = model, _chosen(model, parameters)
        ends = list(itertools.accumulate(weight.numel() for weight in self.weights.values()))
        self.columns = dict(zip(self.weights, map(slice, [0, *ends], ends), strict=False))
        self.size, self.checksum = ends[-1], self._checksum()

    def _checksum(self) -> str:
        """Of the values in its `state_dict()`, whatever their dtype and device."""
        digest = hashlib.sha256()
        for name, value in sorted(self.model.state_dict().items()):
            if isinstance(value, Tensor) and not (value.is_complex() or name.endswith("num_batches_tracked")):
                digest.update(f"{name} {list(value.shape)}\n".encode())
                digest.update(np.ascontiguousarray(value.detach().cpu().double().numpy(), "<f8").data)
        return digest.hexdigest()

    def check_unchanged(self) -> None:
        if self._checksum() != self.checksum:
            raise InputError("the model's weights have changed since it was linearised; make a new Network")

    @property
    def precision(self) -> float:
        """The relative gap within which two ways to the same gradient agree."""
        return float(max(torch.finfo(weight.dtype).eps for weight in self.weights.values()) ** 0.55)

    @property
    def store(self) -> torch.device:
        """Where products are summed in 64 bits, which Apple's GPUs lack."""
        device = next(iter(self.weights.values())).device
        return torch.device("cpu") if device.type == "mps" else device

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """In evaluation mode, with gradients for the chosen weights."""
        with TURN, ExitStack() as stack, torch.inference_mode(False), torch.enable_grad():
            # Not `eval()`, which some layers override to merge their weights.
            for layer in self.model.modules():
                stack.callback(setattr, layer, "training", layer.training)
                layer.training = False
                _suspend(layer._backward_hooks, stack)
            for weight in self.weights.values():
                stack.callback(weight.requires_grad_, weight.requires_grad)
                weight.requires_grad_(True)
                _suspend(weight._backward_hooks, stack)
            stack.enter_context(torch.autocast(self.store.type, enabled=False))
            if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
                # A compiled graph can be differentiated only once.
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            if self.store.type == "cuda":
                # cuDNN rounds convolutions to ten bits, and differentiates recurrent layers only in training mode.
                stack.enter_context(torch.backends.cudnn.flags(enabled=False))
            yield

    def outputs(self, batch: Batch) -> Tensor:
        """n×C, while it is borrowed. A lone example is run twice over, since some models squeeze its axis away."""
        count, like = len(batch), next(iter(self.weights.values()))
        given = batch[[0, 0]] if count == 1 else batch
        inputs: dict[Any, Tensor] = {
            key: value.to(like.device, like.dtype if value.is_floating_point() else value.dtype, copy=True)
            for key, value in given.inputs.items()
        }
        if 0 in inputs:
            returned = self.model(*inputs.values())
        else:
            returned = self.model(**inputs) if self._takes_keywords(inputs) else self.model(inputs)
        if isinstance(returned, Mapping):
            returned = returned.get("logits", returned)
        returned = getattr(returned, "logits", returned)
        outputs = returned[0] if isinstance(returned, tuple | list) and returned else returned
        if not isinstance(outputs, Tensor) or not outputs.is_floating_point():
            raise InputError(f"the model returned a {type(outputs).__name__}; return a real tensor, or .logits")
        if outputs.shape[:1] != (len(given),):
            raise InputError(f"the model returned the shape {tuple(outputs.shape)} for {len(given)} examples")
        self.output_shape = tuple(outputs.shape[1:])
        return outputs.reshape(len(given), -1)[:count]

    def _takes_keywords(self, inputs: Mapping[str, Tensor]) -> bool:
        signature = inspect.signature(self.model.forward)
        return len(signature.parameters) != 1 or set(signature.parameters) == set(inputs) or "**" in str(signature)

    def last_layer(self, batch: Batch, used: Iterable[str]) -> list[str]:
        """Those of the `used` weights that belong to the last submodule to run that has any."""
        names, order = {id(self.weights[name]): name for name in used}, []
        with self.borrowed(), ExitStack() as hooks:
            for layer in self.model.modules():
                weights = [*layer.parameters(False), *getattr(layer, "parametrizations", nn.Module()).parameters()]
                own = [names[id(weight)] for weight in weights if id(weight) in names]
                if own and not isinstance(layer, nn.utils.parametrize.ParametrizationList):
                    hook = layer.register_forward_pre_hook(lambda *_, own=own: order.append(own))
                    hooks.enter_context(hook)
            self.outputs(batch)
        return order[-1] if order else list(self.weights)[-1:]
