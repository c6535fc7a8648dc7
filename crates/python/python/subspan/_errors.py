"""Exceptions and warnings, in Python's words."""

import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the place."""

    _code: str | None = None
    _parts: Sequence[str] = ()


class PluginError(RuntimeError):
    """A projection or a generator broke one of its promises, as by returning the wrong shape."""


class ConformanceError(AssertionError):
    """A function failed some of the checks of `subspan.check`."""

    names: list[str]
    """The names of the checks that failed."""


class SubspanWarning(UserWarning):
    """A warning that the numbers may be wrong, or may not mean what they seem to."""


def _joined(problem: str, remedy: str, context: str) -> str:
    return "; ".join(filter(None, (problem, remedy))) + context


def from_engine(
    kind: str, code: str | None, parts: list[str], key: str | None, cause: BaseException | None
) -> BaseException:
    """The exception for one of the engine's errors. One that a user's function raised is returned as it is."""
    if cause is not None:
        cause.__dict__.setdefault("__notes__", []).append("subspan: " + _joined(*parts))
        return cause
    if key:
        name = re.sub(r"^(data|model)\.|(?<=\.)\d+\.", "", key)
        parts[0] = f"{name}: {parts[0]}"
    error = {"input": InputError, "plugin": PluginError, "system": OSError}[kind](_joined(*parts))
    if isinstance(error, InputError):
        error._code, error._parts = code, parts
    return error


@contextmanager
def taking_data_as_given(remedy: str = "fill it in, or leave out its row") -> Iterator[None]:
    """Gives a missing value's error this `remedy`, for a call that cannot take the engine's advice on `missing`."""
    try:
        yield
    except InputError as error:
        if error._code == "MissingValue":
            problem, _, context = error._parts
            error.args = (_joined(problem, remedy, context),)
        raise


# The others' decorators and modules stand between the user's line and subspan's own.
NOT_THE_USERS = ("subspan", "contextlib", "functools", "torch")


def warn(messages: Iterable[str]) -> None:
    """Issues each message once, as a warning that points at the user's own line."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in NOT_THE_USERS:
        level, frame = level + 1, frame.f_back
    for message in dict.fromkeys(messages):
        warnings.warn(message, SubspanWarning, stacklevel=level)


def pass_on(notices: list[tuple[bool, str]]) -> list[str]:
    """Issues the warnings among the engine's notices, and returns the other notices."""
    warn(text for is_warning, text in notices if is_warning)
    return [text for is_warning, text in notices if not is_warning]
