"""Folds that the user makes, with a scikit-learn splitter or as a list."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

TRAINS, IS_HELD_OUT = 1, 2


def gives_splits(cv: Any) -> bool:
    return not isinstance(cv, str | bytes) and (hasattr(cv, "split") or isinstance(cv, Iterable))


def _rows(given: Any, count: int, place: str) -> NDArray[np.intp]:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (count,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= count)):
        raise InputError(f"{place} must list positions from 0 to {count - 1}, or be a mask of the {count} rows")
    return rows.astype(np.intp)


def _cells(value: Any, X: Any) -> Any:
    """The column of `X` that `value` names, since a splitter takes no names. Anything else is returned as it is.

    A name that `X` lacks gives None, and is left for the engine to refuse.
    """
    if not isinstance(value, str):
        return value
    names = list(getattr(X, "column_names", getattr(X, "columns", ())))
    folded = [" ".join(str(name).split()).casefold() for name in (*names, value)]
    alike = [name for name, key in zip(names, folded, strict=False) if key == folded[-1]]
    return np.asarray(X[value if value in alike else alike[0]]) if alike else None


def roles(cv: Any, count: int, X: Any, y: Any, groups: Any) -> NDArray[np.uint8]:
    """A table of rows × splits, which holds TRAINS, IS_HELD_OUT, or 0 for a row that the split leaves out."""
    values = [_cells(value, X) for value in (y, groups)]
    try:
        splits = [(train, test) for train, test in (cv.split(X, *values) if hasattr(cv, "split") else cv)]
    except (TypeError, ValueError) as error:
        raise InputError(f"cv gives no pairs of training rows and test rows: {error}") from None
    if not splits:
        raise InputError("cv gives no splits; an iterator can be used only once, so give a list or a splitter")
    table = np.zeros((count, len(splits)), np.uint8)
    for column, split in enumerate(splits):
        place = f"split {column + 1} of cv"
        train, test = (_rows(side, count, place) for side in split)
        table[train, column], table[test, column] = TRAINS, IS_HELD_OUT
        if np.count_nonzero(table[:, column]) < len(train) + len(test):
            raise InputError(f"{place} has a row twice; a row may train or be held out, once")
    return table
