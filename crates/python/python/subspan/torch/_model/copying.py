"""Copies a model's structure, and leaves its numbers where they are.

`copy.deepcopy` would fail on an attribute such as a lock, and would leave a closure pointing at the original.
"""

import copy
import functools
import types
import weakref
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from torch import Tensor, nn

# How far from a layer a reference to the model is looked for, and in how large a container. `Watch` refuses any other.
DEEPEST = 8
LARGEST_CONTAINER = 10_000
PLAIN = (type(None), bool, int, float, str, bytes, type, types.ModuleType)
DICTS = (dict, OrderedDict, defaultdict)


def unwrapped(model: nn.Module) -> nn.Module:
    """Without the wrappers that only spread or compile the work."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    return unwrapped(model._modules["_orig_mod"] or model) if "_orig_mod" in model._modules else model


class Sources:
    """The containers that a copy was made from, and what they held then."""

    def __init__(self) -> None:
        self._containers: list[object] = []
        self._contents: list[object] = []

    def add(self, container: Any) -> None:
        self._containers.append(container)
        self._contents.append(container.copy())

    def are_unchanged(self) -> bool:
        try:
            return self._containers == self._contents
        except (RuntimeError, ValueError, TypeError):
            # An array has taken another's place, and their comparison has no truth value.
            return False


class Copier:
    """Copies the layers, their containers, and whatever else leads to a layer or a tensor. The rest is shared."""

    def __init__(self, model: nn.Module, tensors: Mapping[int, Tensor]) -> None:
        """`tensors` has the stand-in for each of the model's tensors, by its `id`."""
        self.sources = Sources()
        self._layers = set(map(id, model.modules()))
        # A layer may write to a container of its own as it runs, and a hook may hold that same container.
        self._attributes = {id(value) for layer in model.modules() for value in vars(layer).values()}
        self._copies: dict[int, Any] = dict(tensors)

    def copied(self, value: Any, depth: int = 0) -> Any:
        """`depth` counts the steps from the nearest layer."""
        if type(value) in (weakref.ref, *weakref.ProxyTypes):
            return self._weak(value, depth)
        if isinstance(value, PLAIN):
            return value
        if id(value) in self._copies:
            return self._copies[id(value)]
        if id(value) in self._layers:
            return self._layer(value)
        if depth > DEEPEST or isinstance(value, Tensor):
            return value
        # Until it is done it stands for itself, which ends a cycle.
        self._copies[id(value)] = value
        is_container = type(value) in (*DICTS, list, set, tuple) or (
            isinstance(value, tuple) and hasattr(value, "_make")
        )
        self._copies[id(value)] = self._container(value, depth) if is_container else self._object(value, depth)
        return self._copies[id(value)]

    def _layer(self, layer: nn.Module) -> nn.Module:
        if "_orig_mod" in layer._modules:
            inner: nn.Module = self.copied(layer._modules["_orig_mod"])
            return inner
        twin: nn.Module = self._copies.setdefault(id(layer), object.__new__(type(layer)))
        self.sources.add(vars(layer))
        attributes = {name: value for name, value in vars(layer).items() if name != "_compiled_call_impl"}
        vars(twin).update({name: self.copied(value) for name, value in attributes.items()})
        return twin

    def _weak(self, reference: Any, depth: int) -> Any:
        is_proxy = type(reference) is not weakref.ref
        try:
            # A proxy gives its object away only through that object's methods.
            target = reference.__repr__.__self__ if is_proxy else reference()
        except ReferenceError:
            return reference
        twin = self.copied(target, depth + 1)
        return reference if twin is target else weakref.proxy(twin) if is_proxy else weakref.ref(twin)

    def _parts(self, parts: Iterable[Any], depth: int) -> tuple[list[Any], bool]:
        """Their copies, and whether any is new."""
        originals = list(parts)
        copies = [self.copied(part, depth + 1) for part in originals]
        return copies, any(new is not old for new, old in zip(copies, originals, strict=True))

    def _container(self, container: Any, depth: int) -> Any:
        if len(container) > LARGEST_CONTAINER:
            return container
        is_dict = isinstance(container, dict)
        parts, has_new = self._parts([*container, *container.values()] if is_dict else container, depth)
        if isinstance(container, tuple):
            return getattr(container, "_make", tuple)(parts) if has_new else container
        if id(container) not in self._attributes and not has_new:
            return container
        self.sources.add(container)
        if not is_dict:
            return type(container)(parts)
        twin = copy.copy(container)
        twin.clear()
        twin.update(zip(parts[: len(container)], parts[len(container) :], strict=True))
        return twin

    def _object(self, value: Any, depth: int) -> Any:
        if isinstance(value, types.MethodType):
            parts, has_new = self._parts((value.__func__, value.__self__), depth)
            return types.MethodType(*parts) if has_new else value
        if isinstance(value, types.FunctionType):
            return self._function(value, depth)
        if isinstance(value, functools.partial):
            (function, arguments, keywords), has_new = self._parts((value.func, value.args, value.keywords), depth)
            twin: Any = functools.partial(function, *arguments, **keywords)
            vars(twin).update(vars(value))
            return twin if has_new else value
        attributes = getattr(value, "__dict__", None)
        kind: Any = type(value)
        # A second object with a finaliser could close the first one's files.
        if type(attributes) is not dict or hasattr(kind, "__del__") or kind.__new__ not in _BARE:
            return value
        parts, has_new = self._parts(attributes.values(), depth)
        if not has_new:
            return value
        self.sources.add(attributes)
        twin = kind.__new__(kind)
        vars(twin).update(zip(attributes, parts, strict=True))
        return twin

    def _function(self, function: types.FunctionType, depth: int) -> types.FunctionType:
        cells = function.__closure__ or ()
        held = [None if cell == types.CellType() else cell.cell_contents for cell in cells]
        (defaults, keyword_defaults, *copies), has_new = self._parts(
            (function.__defaults__, function.__kwdefaults__, *held), depth
        )
        if not has_new:
            return function
        closure = (
            cell if new is old else types.CellType(new) for cell, new, old in zip(cells, copies, held, strict=True)
        )
        twin = types.FunctionType(function.__code__, function.__globals__, None, defaults, tuple(closure))
        twin.__kwdefaults__ = keyword_defaults
        vars(twin).update(vars(function))
        return twin


# The constructors that make an empty object, whose state is all in its `__dict__`.
_BARE = (object.__new__, types.SimpleNamespace.__new__)
