"""Exceptions and warnings, in Python's words."""

import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the place."""


class PluginError(RuntimeError):
    """A projection or a generator broke one of its promises, as by returning the wrong shape."""


class ConformanceError(AssertionError):
    """A function failed some of the checks of `subspan.check`."""

    names: list[str]
    """The names of those checks."""


class SubspanWarning(UserWarning):
    """The numbers may be wrong, or may not mean what they seem to."""


ARRAYS = ("X", "X_test", "y", "y_test", "reference")

# The engine's phrases that are about files or Rust, and what they are here.
PHRASES = [
    (r"add `\.reads_(\w+)\(\)` to its declaration", r'add "\1" to its `reads`'),
    (r"add `\.random\(\)` to its declaration", "give it random=True"),
    (r"`reads_(\w+)`", r'"\1" in `reads`'),
    (r"draw only from `random`", "draw only from `rng`"),
    (r"\btraining file", "training data"),
    (r"unless both files name them", "unless both are frames with names"),
    (r"give a file of them as", "give them as"),
    (r', or pass header="no" if that row is data', ""),
    (r"the (value|label) is missing", r"the \1 is missing (NaN)"),
]


def worded(message: str) -> str:
    for pattern, replacement in PHRASES:
        message = re.sub(pattern, replacement, message)
    return message


def from_engine(
    kind: str,
    message: str,
    key: str | None,
    file: str | None,
    row: int | None,
    column: str | None,
    cause: BaseException | None,
) -> BaseException:
    """The exception for one of the engine's errors. That of a user's own function is raised again as it is."""
    message = worded(message)
    if cause is not None:
        cause.__dict__.setdefault("__notes__", []).append("subspan: " + message.partition(": it raised")[0])
        return cause
    if key:
        name = re.sub(r"^(data|model)\.|(?<=\.)\d+\.", "", key)
        message = f"{name}: {message}"
    if file in ARRAYS and row:
        # The engine counts from 1, as people do in a file.
        position = f", {int(column) - 1}" if column and column.isdigit() and not file.startswith("y") else ""
        if position or file.startswith("y"):
            message = message.replace(": ", f" ({file}[{row - 1}{position}]): ", 1)
        else:
            message = message.replace(": ", f" (the row at position {row - 1}): ", 1)
    return {"input": InputError, "plugin": PluginError, "system": OSError}[kind](message)


@contextmanager
def taking_data_as_given() -> Iterator[None]:
    """For a call that has no `missing` argument, which the engine's advice on a gap names."""
    try:
        yield
    except InputError as error:
        error.args = (re.sub(r"pass missing=.*", "fill it in, or leave out its row", str(error)),)
        raise


def warn(messages: Iterable[str]) -> None:
    """Each warning points at the user's own line."""
    level, frame = 1, sys._getframe()
    while frame.f_back and os.path.dirname(frame.f_code.co_filename).startswith(os.path.dirname(__file__)):
        level, frame = level + 1, frame.f_back
    for message in dict.fromkeys(messages):
        warnings.warn(worded(message), SubspanWarning, stacklevel=level)


def pass_on(notices: list[tuple[bool, str]]) -> list[str]:
    """Gives the warnings among the engine's notices, and returns the notes."""
    warn(text for is_warning, text in notices if is_warning)
    return [worded(text) for is_warning, text in notices if not is_warning]
