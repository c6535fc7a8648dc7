"""What tells a function from an edited one, so that saved work is not resumed by other code."""

import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType

import numpy as np

from ._plugins import Plugin


def code_by_name(plugins: Iterable[Plugin]) -> dict[str, bytes]:
    """Each plugin's declaration and code, by its name.

    The values that a plugin reads are left out, since counters and caches change while it runs.
    """
    found: dict[str, bytes] = {}
    for plugin in plugins:
        # NumPy's version counts, since its random streams may change.
        declared = np.__version__, plugin.random, plugin.reads, plugin.nested
        code = repr([declared, *_reached(plugin.function, plugin.function.__module__, set())])
        found[plugin.name] = found.get(plugin.name, b"") + code.encode()
    return found


def _reached(value: object, module: str, seen: set[int]) -> Iterator[object]:
    """The code of a function or a class, and of every other from the same module that it names."""
    if not isinstance(value, FunctionType | type) or id(value) in seen or value.__module__ != module:
        return
    seen.add(id(value))
    named: list[object] = list(vars(value).values())
    if isinstance(value, FunctionType):
        for code in _with_inner(value.__code__):
            # A set's order differs from one process to the next.
            constants = [sorted(map(repr, item)) if isinstance(item, frozenset) else item for item in code.co_consts]
            yield code.co_code, code.co_names, [item for item in constants if not inspect.iscode(item)]
            named += map(value.__globals__.get, code.co_names)
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # The cell's variable is not bound yet.
                named.append(cell.cell_contents)
    for other in named:
        yield from _reached(other, module, seen)


def _with_inner(code: CodeType) -> list[CodeType]:
    return [code, *(nested for inner in code.co_consts if inspect.iscode(inner) for nested in _with_inner(inner))]
