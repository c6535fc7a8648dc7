"""Checks plain arguments, and turns settings into what an experiment file could hold."""

import json
import math
import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

Array = NDArray[np.float64]
FilePath = str | os.PathLike[str]

LARGEST_INTEGER = 2**63 - 1
MOST_DEPTH = 16
MOST_IN_A_RANGE = 1_000_000


def whole_number(value: object, name: str, least: int, most: int = LARGEST_INTEGER) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        limits = f"{least} or more" if most == LARGEST_INTEGER else f"from {least} to {most}"
        raise InputError(f"{name} is {value!r}; give a whole number, {limits}")
    return int(value)


def file_path(value: object, name: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} is {value!r:.60}; give a path")
    return os.fsdecode(value)


def plain(value: Any, name: str, depth: int = 0) -> Any:
    """`value` as strings, finite numbers, lists and dicts. A key whose value is None is left out."""
    if depth > MOST_DEPTH:
        raise InputError(f"{name} is nested too deeply")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str | bool):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, numbers.Integral) and abs(int(value)) <= LARGEST_INTEGER:
        return int(value)
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral) and math.isfinite(value):
        return float(value)
    if isinstance(value, Mapping):
        inner = {str(key): item for key, item in value.items() if item is not None}
        return {key: plain(item, f"{name}.{key}".lstrip("."), depth + 1) for key, item in inner.items()}
    if isinstance(value, range) and len(value) > MOST_IN_A_RANGE:
        raise InputError(f"{name} has more than {MOST_IN_A_RANGE} values")
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [plain(item, name, depth + 1) for item in value]
    shown = name.removeprefix("data.").removeprefix("model.")
    raise InputError(f"{shown} cannot be {value!r:.60}; give a finite number, a string or a list of them")


def as_json(keys: Mapping[str, Any]) -> str:
    return json.dumps(plain(keys, ""))


def floats(value: object, name: str) -> Array:
    """`value` as an array of 64-bit floats. It is not copied if it is one already."""
    try:
        if isinstance(value, np.ma.MaskedArray):
            value = np.ma.filled(value.astype(np.float64), np.nan)
        elif hasattr(value, "toarray"):
            value = value.toarray()
        array = np.asarray(value)
        if value is None or array.dtype.kind not in "biufO":
            raise TypeError("it is None" if value is None else f"its dtype is {array.dtype}")
        return np.require(array, np.float64, "A")
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} is not an array of real numbers: {error}") from None


def finite(value: object, name: str, *dimensions: int) -> Array:
    """`value` as a finite array that is not empty, with one of these numbers of `dimensions`."""
    array = floats(value, name)
    if array.ndim not in dimensions or array.size == 0:
        wanted = " or ".join(f"{count}-D" for count in dimensions)
        raise InputError(f"{name} has the shape {array.shape}; give a {wanted} array that is not empty")
    is_finite = np.isfinite(array)
    if not is_finite.all():
        place = np.unravel_index(np.argmin(is_finite), array.shape)
        what = "NaN" if np.isnan(array[place]) else "infinite"
        raise InputError(f"{name}[{', '.join(map(str, place))}] is {what}")
    return array


def columns(value: object, name: str) -> Array:
    """`value` as a finite matrix. A vector becomes a matrix of one column."""
    array = finite(value, name, 1, 2)
    return array.reshape(len(array), -1)
