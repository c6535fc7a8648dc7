"""A user's model and its chosen weights, called as its user calls it."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from difflib import get_close_matches
from typing import Any

import torch
from torch import Tensor, nn

from ..._errors import InputError
from .._data.batches import Batch
from .borrowing import Loan, WithoutHooks, copied_buffers

Parameters = str | nn.Module | Iterable[str | nn.Module | nn.Parameter] | None

MODEL_ERRORS = (RuntimeError, TypeError, IndexError, ValueError, AssertionError)
"""What a model raises for inputs that it cannot take."""


def plain_name(name: str) -> str:
    """Without what `torch.compile` and the parallel wrappers put into a parameter's name."""
    return name.replace("_orig_mod.", "").removeprefix("module.")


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
            own = own or [weight for name, weight in names.items() if _is_within(plain_name(name), item, plain_name)]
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


def _is_within(name: str, owner: object, rename: Callable[[str], str] = str) -> bool:
    return isinstance(owner, str) and (name + ".").startswith(rename(owner) + ".")


def _unwrapped(model: nn.Module) -> nn.Module:
    """The wrappers only spread the work, and would hide the model's own signature."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module)
    inner = model._modules.get("_orig_mod")
    return model if inner is None else _unwrapped(inner)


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
        self.size, self.borrowed = ends[-1], Loan(model, self.weights.values())
        self.eps = 0.0
        """The rounding error of its coarsest dtype."""
        for dtype in {weight.dtype for weight in model.parameters() if weight.is_floating_point()}:
            self.note_dtype(dtype)
        names = {id(weight): name for name, weight in self.weights.items()}
        held = {
            layer: {own: names[id(at)] for own, at in layer._parameters.items() if id(at) in names}
            for layer in model.modules()
        }
        self.holders = {layer: own for layer, own in held.items() if own}
        """The layers that hold chosen weights, with their own name for each, and the model's."""
        self.fewest = 2
        """The smallest batch. A lone example is run twice over, unless the model proves not to squeeze its axis."""
        self._written: list[tuple[nn.Module, str]] = []
        self._cast: set[tuple[str | int, torch.dtype]] = set()

    def note_dtype(self, dtype: torch.dtype) -> None:
        # Narrower floats only store weights.
        self.eps = max(self.eps, min(torch.finfo(dtype).eps, torch.finfo(torch.bfloat16).eps))

    @property
    def precision(self) -> float:
        """The relative gap within which two ways to the same gradient agree."""
        return float(self.eps**0.55)

    @property
    def device(self) -> torch.device:
        return next(iter(self.weights.values())).device

    @property
    def store(self) -> torch.device:
        """Where products are summed in 64 bits, which Apple's GPUs lack."""
        return torch.device("cpu") if self.device.type == "mps" else self.device

    @property
    def required_inputs(self) -> int:
        """The number of inputs without which the model cannot be called."""
        if isinstance(_unwrapped(self.model), torch.jit.ScriptModule):
            return 1
        parameters = inspect.signature(_unwrapped(self.model).forward).parameters.values()
        return sum(own.default is own.empty and own.kind <= own.POSITIONAL_OR_KEYWORD for own in parameters)

    @property
    def working_dtype(self) -> torch.dtype:
        """That of a batch's products, where those are summed in 64 bits."""
        return torch.float64 if any(own.dtype == torch.float64 for own in self.weights.values()) else torch.float32

    def widened(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.store).double()

    def flat_weights(self) -> Tensor:
        return torch.cat([self.widened(own.detach()).flatten() for own in self.weights.values()])

    def squared_weights(self) -> float:
        return sum(float(self.widened(own.detach()).square().sum()) for own in self.weights.values())

    @contextmanager
    def standing_in(self, others: Mapping[str, Any]) -> Iterator[None]:
        """While it is borrowed, puts other tensors in the places of some chosen weights."""

        def put(weights: dict[str, Any]) -> None:
            self.weights = weights
            for layer, names in self.holders.items():
                layer._parameters.update({own: weights[name] for own, name in names.items()})

        trained = self.weights
        try:
            put({**trained, **others})
            yield
        finally:
            put(trained)

    def find_written_buffers(self, batch: Batch) -> None:
        """From now on the model gets copies of the buffers that it writes to, such as a counter or an observer's."""
        with copied_buffers((layer, name) for layer in self.model.modules() for name in layer._buffers) as written:
            self.returned(batch)
        self._written = written

    def outputs(self, batch: Batch) -> Tensor:
        """n×C, while it is borrowed."""
        outputs: Tensor = self.returned(batch)[0]
        return outputs.reshape(len(outputs), -1)[: len(batch)]

    def returned(self, batch: Batch) -> Sequence[Any]:
        """The outputs come first."""
        given = batch[[0, 0]] if len(batch) < self.fewest else batch
        returned = self._call_with_any_floats(given)
        if isinstance(returned, Mapping):
            returned = returned.get("logits", returned)
        returned = getattr(returned, "logits", returned)
        returned = returned if isinstance(returned, tuple | list) and returned else [returned]
        if not isinstance(returned[0], Tensor) or not returned[0].is_floating_point():
            raise InputError(f"the model returned a {type(returned[0]).__name__}; return a real tensor, or .logits")
        if returned[0].shape[:1] != (len(given),):
            raise InputError(f"the model returned the shape {tuple(returned[0].shape)} for {len(given)} examples")
        return returned

    def _call_with_any_floats(self, batch: Batch) -> Any:
        """Inputs keep their dtype. Only one that the model refuses so, such as NumPy's float64, gets the weights'."""
        try:
            return self._call(batch, self._cast)
        except MODEL_ERRORS:
            floats = [(key, value.dtype) for key, value in batch.inputs.items() if value.is_floating_point()]
            others = [own for own in floats if own[1] != self._input_dtype and own not in self._cast]
            if not others:
                raise
        cast = self._cast | set(others)
        returned = self._call(batch, cast)
        for own in others if others[1:] else []:
            with suppress(*MODEL_ERRORS):
                returned, cast = self._call(batch, cast - {own}), cast - {own}
        self._cast = cast
        return returned

    @property
    def _input_dtype(self) -> torch.dtype:
        return next(weight.dtype for weight in self.model.parameters() if weight.is_floating_point())

    def _call(self, batch: Batch, cast: set[tuple[str | int, torch.dtype]]) -> Any:
        # A copy, since the model may work in place.
        inputs: dict[Any, Tensor] = {
            key: value.to(self.device, self._input_dtype if (key, value.dtype) in cast else value.dtype, copy=True)
            for key, value in batch.inputs.items()
        }
        model = _unwrapped(self.model)
        with copied_buffers(self._written), nullcontext() if self.borrowed.is_plain else WithoutHooks():
            if 0 in inputs:
                return model(*inputs.values())
            return model(**inputs) if self._takes_keywords(inputs) else model(inputs)

    def _takes_keywords(self, inputs: Mapping[str, Tensor]) -> bool:
        taken = inspect.signature(_unwrapped(self.model).forward).parameters
        return (
            len(taken) != 1 or set(taken) == set(inputs) or any(own.kind is own.VAR_KEYWORD for own in taken.values())
        )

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
