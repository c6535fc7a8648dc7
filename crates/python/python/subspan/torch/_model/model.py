"""A user's model and its chosen weights, run on private copies as its user would run it."""

import inspect
import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from ..._errors import InputError
from .._data.batches import Batch
from .choice import Parameters, chosen_weights, plain_name
from .copying import unwrapped
from .errors import is_refusal
from .modes import Interceptor
from .placement import Placement
from .private import PrivateCopy
from .watch import EVERY_TENSOR


@dataclass(frozen=True)
class Returned:
    """What the model gave for a batch."""

    tensor: Tensor
    """Its outputs as they came. A lone example may be there twice."""
    second: Tensor | None
    """The second item of a pair, such as a variance."""
    count: int
    """The number of examples."""

    @cached_property
    def outputs(self) -> Tensor:
        """n×C."""
        return self.tensor.reshape(len(self.tensor), -1)[: self.count]


def _check_supported(model: object) -> None:
    if not isinstance(model, nn.Module):
        raise InputError(f"model is {model!r:.60}; give a torch.nn.Module")
    for name, layer in model.named_modules():
        place = f"the model's {name}" if name else "the model"
        if isinstance(layer, torch.jit.ScriptModule):
            raise InputError(f"{place} is TorchScript, whose steps are hidden; give the module that it was made from")
        if getattr(layer, "max_norm", None) is not None and isinstance(layer, nn.Embedding | nn.EmbeddingBag):
            raise InputError(f"{place} changes its weights as it runs; set its max_norm to None")
        if any(kind.__name__ in ("FSDPModule", "FullyShardedDataParallel") for kind in type(layer).__mro__):
            raise InputError(f"{place} is sharded by FSDP; load its full state into a model that is not")
    for name, weight in model.named_parameters():
        if nn.parameter.is_lazy(weight) or weight.is_meta:
            raise InputError(f"the model's {name} holds no numbers; load its weights, and offload none of them")
        if type(weight).__name__ == "DTensor":
            raise InputError(f"the model's {name} is sharded; load its full state into a model that is not")


def has_float64(device: torch.device) -> bool:
    return device.type != "mps"


class Model:
    """A user's model and its chosen weights, which are flattened in the model's order."""

    def __init__(self, original: nn.Module, parameters: Parameters, batch_size: int | None = None) -> None:
        _check_supported(original)
        self.original, self.batch_size = original, batch_size
        self.weights = chosen_weights(original, parameters)
        """The user's own tensors, which are only read."""
        ends = list(itertools.accumulate(weight.numel() for weight in self.weights.values()))
        self.columns = dict(zip(self.weights, map(slice, [0, *ends], ends), strict=False))
        self.size = ends[-1]
        self.smallest_batch = 1 if batch_size == 1 else 2
        """A lone example is run twice over, unless the model proves not to squeeze its axis away."""
        self.buffers: dict[str, Tensor] = {}
        """Stand-ins for some of its buffers, by name."""
        self.run_summaries: set[int] = set()
        """Those of the runs that `Identity` has not yet looked at."""
        self.follow_original()

    def follow_original(self) -> None:
        """Takes the user's model as it is now, which may be on another device or in another dtype."""
        self.weights = chosen_weights(self.original, list(self.weights))
        state = self.original.state_dict(keep_vars=True)
        self.state: dict[str, Tensor] = {
            plain_name(name): value
            for name, value in state.items()
            if isinstance(value, Tensor) and not name.endswith("num_batches_tracked")
        }
        self.device = next(iter(self.weights.values())).device
        self.accumulation_device = self.device if has_float64(self.device) else torch.device("cpu")
        """Where products are summed in 64 bits."""
        is_double = any(weight.dtype == torch.float64 for weight in self.weights.values())
        self.working_dtype = torch.float64 if is_double else torch.float32
        """That of a batch's products."""
        self.eps = 0.0
        """The rounding error of its coarsest dtype."""
        for dtype in {weight.dtype for weight in self.original.parameters() if weight.is_floating_point()}:
            self.note_dtype(dtype)
        self._used, self._placement = 0, Placement(self.original)
        first = self.new_copy()
        self._idle, self.sources, self.is_stock = [first], first.sources, first.is_stock

    def __getstate__(self) -> dict[str, Any]:
        """A private copy does not survive pickling, so whoever unpickles it must call `follow_original`."""
        return vars(self) | {"_idle": [], "sources": None}

    def note_dtype(self, dtype: torch.dtype) -> None:
        # Narrower floats only store weights.
        self.eps = max(self.eps, min(torch.finfo(dtype).eps, torch.finfo(torch.bfloat16).eps))

    @property
    def precision(self) -> float:
        """The relative gap within which two ways to the same gradient agree."""
        return float(self.eps**0.55)

    @property
    def required_inputs(self) -> int:
        """The number of inputs without which the model cannot be called."""
        parameters = inspect.signature(unwrapped(self.original).forward).parameters.values()
        return sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)

    @property
    def used_tensors(self) -> set[str]:
        """The chosen weights, and those of `state` that any run's outputs have used."""
        used = {name for place, name in enumerate(self.state) if self._used >> place & 1}
        return used | set(map(plain_name, self.weights))

    @property
    def other_trainable_weights(self) -> int:
        """How many weights require a gradient without being chosen."""
        chosen = set(map(id, self.weights.values()))
        return sum(each.numel() for each in self.original.parameters() if each.requires_grad and id(each) not in chosen)

    def widened(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.accumulation_device).double()

    def flat_weights(self) -> Tensor:
        return torch.cat([self.widened(weight.detach()).flatten() for weight in self.weights.values()])

    def squared_weights(self) -> float:
        return sum(float(self.widened(weight.detach()).square().sum()) for weight in self.weights.values())

    def new_copy(self, owns_weights: bool = False) -> PrivateCopy:
        try:
            return PrivateCopy(self.original, self.weights, self.state, self.buffers, owns_weights)
        except Exception as error:
            if isinstance(error, InputError) or not is_refusal(error):
                raise
            raise InputError(f"the model cannot be copied: {error}") from error

    @contextmanager
    def private_copy(self, needs_second_derivatives: bool = False) -> Iterator[PrivateCopy]:
        """One that no other thread is using. After an exception it is dropped, in whatever state it was left."""
        idle = self._idle
        try:
            copy = idle.pop()
        except IndexError:
            copy = self.new_copy()
        with copy.autograd(needs_second_derivatives):
            yield copy
        idle.append(copy)

    def run(
        self,
        copy: PrivateCopy,
        batch: Batch,
        is_repeat: bool = False,
        smallest_batch: int = 0,
        observer: Interceptor | None = None,
    ) -> Returned:
        """A run that `is_repeat` of an earlier one's examples has nothing new to tell `Identity`."""
        given = batch[[0, 0]] if len(batch) < (smallest_batch or self.smallest_batch) else batch
        returned, trace = self._placement.call(lambda inputs: copy.call(inputs, not is_repeat, observer), given.inputs)
        if isinstance(returned, Mapping):
            returned = returned.get("logits", returned.get("out", returned))
        returned = getattr(returned, "logits", returned)
        tensor, *more = returned if isinstance(returned, tuple | list) and returned else [returned]
        if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
            raise InputError(f"the model returned a {type(tensor).__name__}; return a real tensor, or .logits")
        second = more[0] if len(more) == 1 and isinstance(more[0], Tensor) else None
        if trace:
            self._used |= trace.used_by([tensor] if second is None else [tensor, second])
            self.run_summaries.add(trace.summary)
        elif copy.is_stock:
            self._used = EVERY_TENSOR
        if tensor.shape[:1] != (len(given),):
            if self.batch_size != 1:
                raise InputError(f"the model returned the shape {tuple(tensor.shape)} for {len(given)} examples")
            tensor = tensor[None]
        return Returned(tensor, second, len(batch))

    def outputs(self, batch: Batch) -> Tensor:
        """n×C, on the CPU and in 64 bits."""
        with self.private_copy() as copy:
            return self.run(copy, batch).outputs.detach().cpu().double()

    def last_layer(self, batch: Batch, reached: set[str]) -> list[str]:
        """Those of the `reached` weights that belong to the last submodule to run that has any."""
        copy, order = self.new_copy(), []
        names = {id(weight): name for name, weight in copy.weights.items() if name in reached}
        for layer in copy.root.modules():
            weights = [*layer.parameters(False), *getattr(layer, "parametrizations", nn.Module()).parameters()]
            held = [names[id(weight)] for weight in weights if id(weight) in names]
            if held and not isinstance(layer, nn.utils.parametrize.ParametrizationList):
                layer.register_forward_pre_hook(lambda *_, held=held: order.append(held))
        with copy.autograd():
            self.run(copy, batch, is_repeat=True)
        return order[-1] if order else list(self.weights)[-1:]


class MovedModel:
    """The model with other values for its chosen weights, which have storage of their own."""

    def __init__(self, model: Model) -> None:
        self._model, self._copy = model, model.new_copy(owns_weights=True)
        self.weights = list(self._copy.weights.values())

    @contextmanager
    def at(self, values: Tensor) -> Iterator[None]:
        """With these d values in place. Gradients must be taken within it, since a checkpoint runs the model again."""
        with self._copy.autograd():
            for weight, columns in zip(self.weights, self._model.columns.values(), strict=True):
                weight.data.copy_(values[columns].view(weight.shape).to(weight.dtype))
            yield

    def outputs(self, batch: Batch) -> Tensor:
        """n×C, on the CPU and in 64 bits."""
        return self._model.run(self._copy, batch, is_repeat=True).outputs.cpu().double()
