"""What tells a function from an edited one, so that saved work is not resumed by other code."""

import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType

import numpy as np

from ._plugins import Plugin


def code_by_name(plugins: Iterable[Plugin]) -> dict[str, bytes]:
    """Each one's declaration and code. The values that it reads are left out, since counters and caches change."""
    found: dict[str, bytes] = {}
    for plugin in plugins:
        # NumPy's version counts, since its random streams may change.
        declared = np.__version__, plugin.random, plugin.reads, plugin.nested
        code = repr([declared, *_reached(plugin.function, plugin.function.__module__, set())])
        found[plugin.name] = found.get(plugin.name, b"") + code.encode()
    return found


def _reached(value: object, module: str, seen: set[int]) -> Iterator[object]:
    """The code of a function or a class, and of those that it names, as far as they are from the same module."""
    if not isinstance(value, FunctionType | type) or id(value) in seen or value.__module__ != module:
        return
    seen.add(id(value))
    named: list[object] = list(vars(value).values())
    if isinstance(value, FunctionType):
        for code in _with_inner(value.__code__):
            # A set's order differs from one process to the next.
            constants = [sorted(map(repr, own)) if isinstance(own, frozenset) else own for own in code.co_consts]
            yield code.co_code, code.co_names, [own for own in constants if not inspect.iscode(own)]
            named += map(value.__globals__.get, code.co_names)
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # It is not bound yet.
                named.append(cell.cell_contents)
    for own in named:
        yield from _reached(own, module, seen)


def _with_inner(code: CodeType) -> list[CodeType]:
    return [code, *(own for inner in code.co_consts if inspect.iscode(inner) for own in _with_inner(inner))]
