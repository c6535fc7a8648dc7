"""Python functions as projections and generators."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from . import _native
from ._arguments import Array, as_json, floats
from ._errors import ConformanceError, InputError, warn
from ._options import OptionError, Options
from ._view import View

Function = TypeVar("Function", bound=Callable[..., Any])

Projection = str | Callable[..., Any] | Mapping[str, Any]
"""A projection's name, its decorated function, or a dict with either as its "kind" and with its options."""

Refusal = tuple[str | None, str]
"""The option at fault, if there is one, and what is wrong."""

READS = ("train_inputs", "labels", "test_inputs", "reference_inputs", "model", "rows")


@dataclass(frozen=True)
class Plugin:
    """A function with its declaration. The engine reads these fields and calls these methods."""

    function: Callable[..., Any]
    name: str
    is_generator: bool
    options: Options
    random: bool
    reads: list[str] = field(default_factory=list)
    nested: bool = False
    made_elsewhere: bool = False
    largest_k: int | None = None
    owner: str = "Python"
    file: str | None = None
    sources: list[tuple[str, bytes]] = field(default_factory=list)
    """The path and the code of `file`, and of each module that it imports from its folder."""
    images: Callable[[int], tuple[Array, Array]] | None = None
    """The training and the test rows times the first k columns, for a basis that is too large to form."""

    @property
    def is_unformed(self) -> bool:
        return self.images is not None

    @property
    def schema(self) -> str:
        summary = (inspect.getdoc(self.function) or "").partition("\n\n")[0]
        return json.dumps(self.options.schema(summary))

    def configure(self, given: str) -> Refusal:
        """Checks the JSON of the `given` options. Returns None and the JSON of all the options, or else a refusal."""
        try:
            return None, json.dumps(self.options.filled(json.loads(given)))
        except OptionError as error:
            return error.args[0], error.args[1]

    def basis(self, view: _native.View, k: int, seed: list[int], options: str) -> tuple[Array | Refusal, bool]:
        """Calls a projection. Returns its basis or a refusal, and whether it drew a random number."""
        rng = np.random.default_rng(seed)
        before = _state(rng)
        returned = self.function(View(view), k, rng, **json.loads(options))
        try:
            basis = floats(returned, "what it returned")
        except InputError as error:
            return (None, str(error)), False
        if basis.ndim != 2:
            return (None, f"it returned the shape {basis.shape}, where d×k is {view.shape[2]}×{k}"), False
        return basis, _state(rng) != before

    def problem(self, seed: list[int], options: str) -> tuple[Array, Array, Array, Array | None, Array] | Refusal:
        returned = self.function(np.random.default_rng(seed), **json.loads(options))
        if not isinstance(returned, tuple | list) or len(returned) not in (3, 4, 5):
            return None, "it must return X, y, X_test, and y_test or None, and may add X_reference"
        X, y, X_test, y_test, X_reference = (*returned, None, None)[:5]
        try:
            labels = None if y_test is None else _part(y_test, "y_test", 1)
            X, y, X_test = _part(X, "X", 2), _part(y, "y", 1), _part(X_test, "X_test", 2)
            reference = X[:0] if X_reference is None else _part(X_reference, "X_reference", 2)
        except InputError as error:
            return None, str(error)
        return X, y, X_test, labels, reference


def _state(rng: np.random.Generator) -> object:
    sequence = getattr(rng.bit_generator, "seed_seq", None)
    return rng.bit_generator.state, getattr(sequence, "n_children_spawned", 0)


def _part(value: object, name: str, dimensions: int) -> Array:
    array = floats(value, f"its {name}")
    if dimensions == 1 and array.shape[1:] == (1,):
        array = array[:, 0]
    if array.ndim != dimensions:
        raise InputError(f"its {name} has the shape {array.shape}, but must be {dimensions}-D")
    return array


REGISTERED: dict[tuple[bool, str], Plugin] = {}


def _register(plugin: Plugin) -> None:
    # A later definition replaces an earlier one, as when a notebook's cell is run again.
    _native.Kinds([plugin])
    REGISTERED[plugin.is_generator, plugin.name] = plugin
    plugin.function.__dict__["__subspan__"] = plugin


def _check_name(name: object, decorator: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
        raise InputError(f'write @subspan.{decorator}("name"), where a name is a letter, then letters, digits, _ or -')


def projection(
    name: str, *, reads: Iterable[str] = (), random: bool = False, nested: bool = False, made_elsewhere: bool = False
) -> Callable[[Function], Function]:
    """Registers `function(view, k, rng, *, options…)`, which returns a d×k basis, as a projection.

    Args:
        name: The projection's name, which an experiment gives as its `kind`.
        reads: What the function may ask of its `View`: any of "train_inputs", "labels", "test_inputs",
            "reference_inputs", "model" and "rows".
        random: Whether the function draws from `rng`. Each trial then gets a new basis.
        nested: Whether the basis for k is the first k columns of any larger one. One call then serves every k.
        made_elsewhere: Whether the basis comes from data that subspan does not see.
    """
    _check_name(name, "projection")
    declared = [reads] if isinstance(reads, str) else list(reads)
    for read in declared:
        if read not in READS:
            raise InputError(f"reads holds {read!r}; the choices are {', '.join(READS)}")

    def register(function: Function) -> Function:
        options = Options.of(function, ("view", "k", "rng"))
        _register(Plugin(function, name, False, options, bool(random), declared, bool(nested), bool(made_elsewhere)))
        return function

    return register


def generator(name: str, *, random: bool = True) -> Callable[[Function], Function]:
    """Registers `function(rng, *, options…)`, which returns X, y, X_test, and y_test or None, as a kind of data.

    A fifth value, X_reference, gives reference rows: unlabelled rows like the test rows. The sizes must follow from the
    options alone. With `random=False`, every trial uses the first trial's problem.
    """
    _check_name(name, "generator")

    def register(function: Function) -> Function:
        _register(Plugin(function, name, True, Options.of(function, ("rng",)), bool(random)))
        return function

    return register


def _plugin_of(function: object) -> Plugin:
    plugin = getattr(function, "__subspan__", None)
    if not isinstance(plugin, Plugin):
        raise InputError(f"{function!r:.60} is neither a name nor a function under @subspan.projection or .generator")
    return plugin


class Kinds:
    """The kinds that one call knows: the built-in ones, the registered functions, and any that it is handed."""

    def __init__(self) -> None:
        self.plugins = dict(REGISTERED)

    def add(self, plugin: Plugin) -> str:
        self.plugins[plugin.is_generator, plugin.name] = plugin
        return plugin.name

    def table(self, given: Projection) -> dict[str, Any]:
        """A projection as a `[[projection]]` table. A function is registered, and its name becomes the kind."""
        keys = dict(given) if isinstance(given, Mapping) else {"kind": given}
        if getattr(keys.get("kind"), "ndim", 0) or isinstance(keys.get("kind"), list):
            raise InputError(
                "an array is no projection; give a name, or a function under @subspan.projection that returns the "
                "array. To score a basis of your own, use the method score of Regression.at or Network.at"
            )
        if "kind" in keys and not isinstance(keys["kind"], str):
            keys["kind"] = self.add(_plugin_of(keys["kind"]))
        return keys

    def tables(self, given: Projection | Iterable[Projection]) -> list[dict[str, Any]]:
        is_one = isinstance(given, str | Mapping) or not isinstance(given, Iterable) or getattr(given, "ndim", 1) != 1
        several: Iterable[Any] = [given] if is_one else given  # type: ignore[assignment]
        return [self.table(projection) for projection in several]

    def native(self) -> _native.Kinds:
        kinds = _native.Kinds(list(self.plugins.values()))
        warn(kinds.notices())
        return kinds


def check(function: Callable[..., Any] | str, /, **options: Any) -> None:
    """Runs the conformance checks on a decorated function, or on the kind of that name, with these options.

    Raises:
        ConformanceError: Some checks failed. The exception's `names` lists them.
    """
    kinds = Kinds()
    if isinstance(function, str):
        name, is_generator = function, (True, function) in REGISTERED and (False, function) not in REGISTERED
    else:
        name, is_generator = kinds.add(_plugin_of(function)), _plugin_of(function).is_generator
    names, reasons = kinds.native().check(name, is_generator, as_json(options))
    if names:
        error = ConformanceError(f"{name}:{reasons}")
        error.names = names
        raise error
