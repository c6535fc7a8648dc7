"""The private copy on which all the work is done, so that the user's model is never touched."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from .copying import Copier, unwrapped
from .isolation import plain_autograd
from .modes import Interceptor
from .watch import Trace, Watch, WritesToModel, storage_address

Inputs = dict[Any, Tensor]
"""By their keywords, or by their positions."""

FEWEST_CHANNELS_LAST = 8


def is_stock(model: nn.Module) -> bool:
    """Whether it runs PyTorch's plain layers alone, which read nothing but their own attributes."""
    return all(
        type(layer).__module__.startswith("torch.nn.modules.")
        and not isinstance(layer, nn.MultiheadAttention)
        and not (layer._forward_hooks or layer._forward_pre_hooks or any(map(callable, vars(layer).values())))
        for layer in unwrapped(model).modules()
    )


def _alias(tensor: Tensor, requires_grad: bool, is_owned: bool) -> Tensor:
    """Another tensor without the first one's hooks and gradient. Unless it `is_owned`, it has the same storage."""
    numbers = tensor.detach().clone() if is_owned or tensor.is_inference() else tensor.detach()
    if type(tensor) is nn.Parameter or not issubclass(type(tensor), nn.Parameter):
        alias = nn.Parameter(numbers, requires_grad) if isinstance(tensor, nn.Parameter) else numbers
    else:
        alias = Tensor._make_subclass(type(tensor), numbers, requires_grad)
    vars(alias).update(vars(tensor) | vars(alias))
    return alias


def _put_channels_last(model: nn.Module) -> None:
    """Convolutions and pooling are quicker so on a CPU, unless a backward pass must go through very few channels.

    Only a user's own code could tell, as by a call of `view`.
    """
    weights = [layer.weight for layer in model.modules() if type(layer) is nn.Conv2d and layer.weight.is_cpu]
    if not any(weight.requires_grad and len(weight) < FEWEST_CHANNELS_LAST for weight in weights):
        for weight in weights:
            weight.data = weight.data.to(memory_format=torch.channels_last)


def _drop_gradient(weight: Tensor) -> None:
    weight.grad = None


class _EvaluationWatch(Watch):
    def rebinds(self, tensor: Tensor, value: object) -> None:
        if isinstance(tensor, nn.Parameter) and isinstance(value, Tensor):
            raise WritesToModel


class PrivateCopy:
    """A model's structure in evaluation mode, on its parameters' own storage. Only the chosen weights have gradients.

    It serves one thread at a time.
    """

    def __init__(
        self,
        model: nn.Module,
        weights: Mapping[str, Tensor],
        state: Mapping[str, Tensor],
        buffers: Mapping[str, Tensor],
        owns_weights: bool = False,
    ) -> None:
        """`state` is the model's `state_dict()`, with its very tensors. `buffers` stand in for those of their names.

        With `owns_weights`, the chosen weights get storage of their own, so that they may be changed.
        """
        named, chosen = dict(model.named_parameters()) | dict(model.named_buffers()), set(map(id, weights.values()))
        self._originals = {id(tensor): name for name, tensor in named.items()}
        # The ids above stay those of these tensors only while they live.
        self._kept_alive = list(named.values())
        tensors = {id(tensor): tensor for tensor in (*model.parameters(), *_loose_tensors(model))}
        owned = chosen if owns_weights else set()
        aliases = {key: _alias(tensor, key in chosen, key in owned) for key, tensor in tensors.items()}
        self._shared = [alias for key, alias in aliases.items() if key not in owned]
        self._shared_storage = set(map(storage_address, self._shared)) - {0}
        # Some of PyTorch's functions write to a buffer unseen, so those are never shared.
        self._buffer_values = {id(value): buffers.get(name, value) for name, value in model.named_buffers()}
        self._buffers = {key: value.detach().clone() for key, value in self._buffer_values.items()}
        twins = aliases | self._buffers
        copier = Copier(model, twins)
        self.root: nn.Module = copier.copied(unwrapped(model))
        self.sources, self.is_stock = copier.sources, is_stock(model)
        self._is_recurrent = any(isinstance(layer, nn.RNNBase) for layer in model.modules())
        self.weights = {name: twins[id(weight)] for name, weight in weights.items()}
        bits = dict.fromkeys(twins, 0)
        for place, tensor in enumerate(state.values()):
            bits[id(tensor)] = bits.get(id(tensor), 0) | 1 << place
        self._known = [(twin, bits[key]) for key, twin in twins.items()]
        self._latest: Trace | None = None
        for weight in self.weights.values():
            # A gradient that flows back to the inputs, through `Posterior.module`, passes here too.
            weight.register_post_accumulate_grad_hook(_drop_gradient)
        self._evaluate()
        if self.is_stock:
            _put_channels_last(self.root)
        self._versions = {key: value._version for key, value in self._buffers.items()}
        self._buffer_values |= {key: value.clone() for key, value in self._buffers.items() if value._version}

    def _evaluate(self) -> None:
        layers = list(self.root.modules())
        for layer in layers:
            # Hooks that clip or scale gradients would falsify the Jacobian, and an observer would move the model.
            layer._backward_hooks.clear()
            layer._backward_pre_hooks.clear()
            if "observer_enabled" in layer._buffers:
                layer._buffers["observer_enabled"] = torch.zeros_like(layer.get_buffer("observer_enabled"))
            if type(layer).train is not nn.Module.train or "train" in vars(layer):
                vars(layer)["train"] = partial(_set_mode, layer, layer.train)
        if any(layer.training for layer in layers):
            # An exported module's own `eval` only refuses.
            evaluate = partial(type(self.root).eval, self.root)
            _EvaluationWatch(self._originals, self._shared_storage).during(evaluate)

    def autograd(self, needs_second_derivatives: bool = False) -> AbstractContextManager[None]:
        """Its runs and their backward passes go within this."""
        device = next(iter(self.weights.values())).device
        return plain_autograd(device, self.is_stock, self._is_recurrent, needs_second_derivatives)

    @contextmanager
    def standing_in(self, others: Mapping[str, Tensor]) -> Iterator[None]:
        """Puts other tensors in the places of some chosen weights, as `torch.func` needs."""
        by_id = {id(self.weights[name]): other for name, other in others.items()}
        places = [
            (layer._parameters, key, weight)
            for layer in self.root.modules()
            for key, weight in layer._parameters.items()
            if id(weight) in by_id
        ]
        try:
            for table, key, weight in places:
                table[key] = by_id[id(weight)]  # type: ignore[assignment]
            yield
        finally:
            for table, key, weight in places:
                table[key] = weight

    def call(self, inputs: Inputs, is_traced: bool, observer: Interceptor | None) -> tuple[Any, Trace | None]:
        """What the model returns. It gets copies of the inputs, since it may work in place."""
        copies = {key: value.clone() for key, value in inputs.items()}
        forward = partial(self._forward, copies)
        forward = partial(observer.during, forward) if observer else forward
        if self.is_stock:
            return forward(), None
        self._reset_buffers()
        guarded = self._originals, self._shared_storage
        trace = None
        if is_traced:
            earlier = self._latest.survivors() if self._latest else []
            inputs_known = [(value, 0) for value in copies.values()]
            trace = self._latest = Trace(*guarded, [*earlier, *self._known, *inputs_known])
        try:
            return (trace or Watch(*guarded)).during(forward), trace
        except WritesToModel:
            # As a layer does that masks or clips its weights at each call.
            for alias in self._shared:
                alias.data = alias.data.clone()
            self._shared_storage.clear()
            return self.call(inputs, is_traced, observer)

    def _reset_buffers(self) -> None:
        """A counter or a running maximum must not carry anything from one batch to the next."""
        for key, buffer in self._buffers.items():
            if buffer._version != self._versions[key]:
                buffer.data = self._buffer_values[key].detach().clone()
                self._versions[key] = buffer._version

    def _forward(self, inputs: Inputs) -> Any:
        if 0 in inputs:
            return self.root(*inputs.values())
        taken = self._signature
        takes_keywords = any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values())
        is_one_dict = len(taken) == 1 and set(taken) != set(inputs) and not takes_keywords
        return self.root(inputs) if is_one_dict else self.root(**inputs)

    @cached_property
    def _signature(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.root.forward).parameters


def _loose_tensors(model: nn.Module) -> Iterator[Tensor]:
    """The attributes that are tensors, but neither parameters nor buffers."""
    registered = set(map(id, (*model.parameters(), *model.buffers())))
    for layer in model.modules():
        for value in vars(layer).values():
            if isinstance(value, Tensor) and id(value) not in registered:
                yield value


def _set_mode(layer: nn.Module, train: Any, mode: bool = True) -> nn.Module:
    """Calls a layer's own `train`, unless that would fold an adapter into its weights, and so hide the adapter."""
    attributes = dict(vars(layer))
    try:
        train(mode)
    # An exported module has no modes, and says so by the second of these.
    except (WritesToModel, NotImplementedError):
        vars(layer).update(attributes)
        nn.Module.train(layer, mode)
    return layer
