"""Watches each of PyTorch's functions that a private copy calls, where the model has code of its user's."""

import weakref
from collections import OrderedDict
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.hooks import RemovableHandle

from ..._errors import InputError
from .modes import Interceptor

# Of a large tensor, about this many entries are compared to see whether it has changed.
COMPARED_ENTRIES = 1024
# These read no entry of a tensor.
METADATA = {"__len__", "dim", "element_size", "is_contiguous", "is_floating_point", "numel", "size", "stride"}
EVERY_TENSOR = -1


class WritesToModel(BaseException):
    """The copy was about to write to numbers that it shares with the user's model. No `except Exception` stops it."""


def storage_address(tensor: Tensor) -> int:
    """0 if it has no storage of the usual kind."""
    try:
        return tensor.untyped_storage().data_ptr()
    except RuntimeError:
        return 0


def flat_numbers(tensor: Tensor) -> list[Tensor]:
    """All that it holds, as real vectors."""
    tensor = tensor.detach()
    if tensor.layout != torch.strided:
        entries = tensor.to_sparse_coo().coalesce()
        return [entries.indices().flatten(), *flat_numbers(entries.values())]
    if tensor.is_complex():
        return [torch.view_as_real(tensor.resolve_conj()).flatten()]
    return [(tensor.dequantize() if tensor.is_quantized else tensor).flatten()]


def some_entries(vector: Tensor) -> Tensor:
    return vector[:: len(vector) // COMPARED_ENTRIES | 1]


def _written(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Tensor]:
    """The tensors that a call changes in place."""
    is_in_place = name == "__setitem__" or (name.endswith("_") and not name.endswith(("__", "requires_grad_")))
    targets = (args or tuple(kwargs.values()))[0] if is_in_place or kwargs.get("inplace") else kwargs.get("out", ())
    return [
        target for target in (targets if isinstance(targets, tuple | list) else [targets]) if torch.is_tensor(target)
    ]


class Watch(Interceptor):
    """Keeps a run away from the user's model, and drops the hooks that it would put on its gradients.

    Attention's inference-only path, which has no gradient, stays off under any such mode.
    """

    def __init__(self, originals: Mapping[int, str], shared_storage: Container[int]) -> None:
        """`originals` names the tensors of the user's model, by their `id`."""
        super().__init__()
        self._originals, self._shared_storage = originals, shared_storage

    def intercept(self, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = getattr(func, "__name__", "")
        if name in METADATA:
            return func(*args, **kwargs)
        if func is Tensor.register_hook or func is Tensor.retain_grad:
            return RemovableHandle(OrderedDict())
        if name == "__get__" and not isinstance(attribute := func(*args), Tensor):
            return attribute
        tensors: list[Tensor] = []
        settings: list[object] = [func]
        _sort_arguments((*args, *kwargs.values()), tensors, settings)
        for tensor in tensors:
            if id(tensor) in self._originals:
                raise InputError(
                    f"the model cannot be copied: its code reaches {self._originals[id(tensor)]} through a global "
                    "variable or the like, and not through self; have it use its own layers"
                )
        written = _written(name, args, kwargs)
        if name == "__set__":
            self.rebinds(args[0], args[1])
        # What NumPy does to an array cannot be seen.
        at_risk = tensors if name in ("numpy", "__array__") else written
        if any(storage_address(tensor) in self._shared_storage for tensor in at_risk):
            raise WritesToModel
        result = func(*args, **kwargs)
        self.note(tensors, settings, result, written)
        return result

    def rebinds(self, tensor: Tensor, value: object) -> None:
        """The run is about to set an attribute of a tensor, such as its `data`."""

    def note(self, tensors: list[Tensor], settings: list[object], result: object, written: list[Tensor]) -> None:
        """The run has called a function with these tensors and these other arguments."""


def _sort_arguments(arguments: Iterable[Any], tensors: list[Tensor], settings: list[object]) -> None:
    for argument in arguments:
        if isinstance(argument, Tensor):
            tensors.append(argument)
        elif isinstance(argument, tuple | list):
            _sort_arguments(argument, tensors, settings)
        elif isinstance(argument, slice):
            _sort_arguments((argument.start, argument.stop, argument.step), tensors, settings)
        elif isinstance(argument, np.ndarray):
            settings.append(argument.tobytes())
        elif isinstance(argument, int | float | str | np.generic):
            settings.append(argument)


class Trace(Watch):
    """Also finds which of the model's tensors the outputs use, and sums up everything else that the run did."""

    def __init__(
        self, originals: Mapping[int, str], shared_storage: Container[int], known: Iterable[tuple[Tensor, int]]
    ) -> None:
        """`known` pairs the inputs and the copy's tensors with their sources, a bit for each of the model's."""
        super().__init__(originals, shared_storage)
        self._sources = {id(tensor): (weakref.ref(tensor), sources) for tensor, sources in known}
        self._steps: list[object] = []
        # What has been written in place to each storage, and so reaches every tensor on it.
        self._written: dict[int, int] = {}
        # What has reached a Python number, from where it cannot be followed.
        self._loose = 0

    def note(self, tensors: list[Tensor], settings: list[object], result: object, written: list[Tensor]) -> None:
        self._steps += settings
        sources = 0
        for tensor in tensors:
            sources |= self._sources_of(tensor)
        parts = result if isinstance(result, tuple | list) else (result,)
        results = [part for part in parts if isinstance(part, Tensor)]
        for part in results:
            self._sources[id(part)] = weakref.ref(part), sources
        for address in map(storage_address, written):
            self._written[address] = self._written.get(address, 0) | sources
        if not (results or written):
            self._loose |= sources

    def _sources_of(self, tensor: Tensor) -> int:
        reference, sources = self._sources.get(id(tensor), (None, 0))
        if reference is not None and reference() is tensor:
            return sources | self._written.get(storage_address(tensor), 0) if self._written else sources
        # It is a global variable, or the work of a compiled extension, which may have read anything. One that
        # `torch.func` has wrapped shows no entries.
        with suppress(RuntimeError):
            self._steps += [tuple(some_entries(part).tolist()) for part in flat_numbers(tensor)]
        self._sources[id(tensor)] = weakref.ref(tensor), EVERY_TENSOR
        return EVERY_TENSOR

    def survivors(self) -> list[tuple[Tensor, int]]:
        """The tensors of known sources that still live, as those do that a layer keeps for its next run."""
        pairs = ((reference(), sources) for reference, sources in self._sources.values() if sources != EVERY_TENSOR)
        return [(tensor, sources) for tensor, sources in pairs if tensor is not None]

    def used_by(self, outputs: Iterable[Tensor]) -> int:
        """The sources of these outputs."""
        used = self._loose
        for output in outputs:
            used |= self._sources_of(output)
        return used

    @property
    def summary(self) -> int:
        """Two runs with the same summary called the same functions, with the same constants."""
        # Python gives −1 and −2 one hash, so the numbers go in as text.
        return hash(tuple(repr(step) if isinstance(step, int | float) else step for step in self._steps))
