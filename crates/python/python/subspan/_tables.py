"""Arrays, frames and sparse matrices, as tables that the engine reads."""

import numbers
import os
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import floats
from ._errors import InputError
from ._frames import Column, Field, coded, collected, fields, is_of, of_objects
from ._splits import gives_splits, roles

Columns = str | int | Iterable[str | int] | None
"""Columns by their names, or by their positions from 0."""


@dataclass(frozen=True)
class InputTable:
    """A user's array, frame or sparse matrix, ready for the engine."""

    native: _native.MemoryTable
    shape: tuple[int, ...]
    categorical: Sequence[int] = ()
    """The columns whose dtype says that they are categories."""
    is_borrowed: bool = False
    """Whether the engine may be reading the user's own memory, and not a copy."""


def _is_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        hint = ". Reshape one feature with .reshape(-1, 1), or one row with .reshape(1, -1)" if len(shape) == 1 else ""
        raise InputError(f"{name} has the shape {shape}; give rows × columns{hint}")
    if 0 in shape:
        raise InputError(f"{name} is empty: it has the shape {shape}")


def _dense(array: NDArray[Any], names: list[str] | None = None, copy_below: int = 0) -> InputTable:
    """A table that reads the array in place, whatever its dtype, unless it has fewer bytes than `copy_below`."""
    is_copied = array.nbytes < copy_below
    if array.dtype.itemsize > 8:
        array = array.astype(np.float64)
    if is_copied or not array.flags.forc:
        array = array.copy("A")
    memory = array.reshape(-1, order="A").view(np.uint8)
    shape = (array.shape[0], array.shape[1])
    native = _native.MemoryTable.dense(memory, array.dtype.str, shape, not array.flags.c_contiguous, names)
    return InputTable(native, shape, is_borrowed=not is_copied)


def _of_fields(given: Iterable[Field], shape: tuple[int, ...], is_named: bool, copy_below: int) -> InputTable:
    columns: list[Column] = []
    names, nests, categorical = [], [], []
    for position, (name, leaves, is_category) in enumerate(given):
        if "" not in leaves:
            nests.append((name, len(columns), len(columns) + len(leaves)))
        if is_category:
            categorical.append(position)
        names += [name + ending for ending in leaves]
        columns += leaves.values()
    is_copied = sum(column.values.nbytes for column in columns) < copy_below
    if is_copied:
        columns = [replace(column, values=column.values.copy()) for column in columns]
    native = _native.MemoryTable.frame(columns, shape[0], names if is_named else None, nests)
    return InputTable(native, shape, categorical, not is_copied)


def _of_frame(frame: Any, name: str, copy_below: int) -> InputTable:
    _check_shape(frame.shape, name)
    if is_of(frame, "pandas", "DataFrame"):
        kind, *others = set(frame.dtypes)
        if not others and isinstance(kind, np.dtype) and kind.kind in "iuf":
            return _dense(frame.to_numpy(), [str(label) for label in frame.columns], copy_below)
    return _of_fields(fields(frame, name), frame.shape, True, copy_below)


def _of_sparse(matrix: Any, name: str) -> InputTable:
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    parts = rows.indptr.astype(np.uintp), rows.indices.astype(np.uint32), floats(rows.data, name)
    float_bytes = min(rows.dtype.itemsize, 8) if rows.dtype.kind == "f" else 8
    return InputTable(_native.MemoryTable.sparse(*parts, rows.shape[1], float_bytes, name), rows.shape)


def _with_nan(value: Any, name: str) -> NDArray[Any]:
    """`value` as floats, with NaN for a gap. Narrow floats stay narrow, since `na` and `split` match at that size."""
    is_nullable = is_of(value, "pandas", "Series") and value.dtype.kind in "biuf"
    array = floats(value.to_numpy(np.float64, na_value=np.nan) if is_nullable else value, name)
    kind = np.asarray(value).dtype
    return array.astype(kind) if kind.kind == "f" and kind.itemsize < 8 else array


def of_inputs(value: Any, name: str, copy_below: int = 0) -> InputTable:
    """Inputs of any form as a table. Fewer bytes than `copy_below` are copied, so that a later change is harmless."""
    value = collected(value)
    is_arrow = is_of(value, "pyarrow", "Table", "RecordBatch")
    if is_arrow or is_of(value, "pandas", "DataFrame") or is_of(value, "polars", "DataFrame"):
        return _of_frame(value, name, copy_below)
    if _is_sparse(value):
        _check_shape(value.shape, name)
        return _of_sparse(value, name)
    try:
        array = _with_nan(value, name) if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} is not an array: {error}") from None
    _check_shape(array.shape, name)
    if array.dtype.kind in "OUT":
        # A list that mixes words and numbers would otherwise be all words.
        array = np.asarray(value, dtype=object)
        return _of_fields((("", of_objects(cells, name), False) for cells in array.T), array.shape, False, copy_below)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} has the dtype {array.dtype}; give real numbers")
    return _dense(array, None, copy_below)


def _of_labels(value: Any, name: str, may_be_several: bool = False) -> InputTable:
    value = collected(value)
    called, is_frame = getattr(value, "name", None), hasattr(value, "columns")
    if may_be_several and is_frame and value.shape[1] > 1:
        return of_inputs(value, name)
    try:
        array = _with_nan(value, name)
    except InputError:
        word = next((cell for cell in np.asarray(value, dtype=object).flat if isinstance(cell, str)), None)
        if word is None:
            raise
        raise InputError(
            f"{name} does not hold numbers ({str(word)!r:.60}); subspan predicts numbers, and not class names; give a "
            "target of numbers, such as 1 for one class and 0 for the others"
        ) from None
    if array.ndim not in (1, 2) or (array.shape[1:] not in ((), (1,)) and not may_be_several):
        raise InputError(f"{name} has the shape {array.shape}; give one label for each row")
    array = array.reshape(-1, 1) if array.ndim == 1 else array
    _check_shape(array.shape, name)
    return _dense(array.copy(), [called] if isinstance(called, str) and called and array.shape[1] == 1 else None)


def _named(columns: Columns, name: str) -> list[str]:
    """Columns as the engine names them: by name, or as `@0` for the first position."""
    if columns is None:
        return []
    words = []
    for column in [columns] if isinstance(columns, str) or not isinstance(columns, Iterable) else columns:
        if isinstance(column, str):
            words.append(column)
        elif isinstance(column, numbers.Integral) and not isinstance(column, bool) and int(column) >= 0:
            words.append(f"@{column}")
        else:
            raise InputError(f"{name} holds {column!r}; give columns' names, or their positions from 0")
    return words


def are_names(y: Any) -> bool:
    """Whether `y` lists columns rather than labels, which may be numbers written as text."""
    if not (isinstance(y, list | tuple) and y and all(isinstance(name, str) for name in y)):
        return False
    try:
        np.asarray(y, float)
    except ValueError:
        return len(set(y)) == len(y)
    return False


@dataclass
class Data:
    """The `[data]` of an experiment, and the tables that it names."""

    keys: dict[str, Any] = field(default_factory=lambda: {"kind": "files"})
    tables: dict[str, InputTable] = field(default_factory=dict)
    copy_below: int = 0

    def copy(self) -> "Data":
        return Data(dict(self.keys), dict(self.tables), self.copy_below)

    def natives(self) -> dict[str, _native.MemoryTable]:
        return {name: table.native for name, table in self.tables.items()}

    def add_inputs(self, key: str, name: str, value: Any) -> None:
        if isinstance(value, str | os.PathLike):
            self.keys[key] = os.fspath(value)
        elif value is not None or key == "train":
            self.keys[key], self.tables[name] = name, of_inputs(value, name, self.copy_below)

    def add_rows(self, key: str, name: str, table: InputTable, of: str) -> None:
        """Adds a value for each row of the table `of`."""
        if of in self.tables and table.shape[0] != self.tables[of].shape[0]:
            raise InputError(f"{name} has {table.shape[0]} values, but {of} has {self.tables[of].shape[0]} rows")
        self.keys[key], self.tables[name] = name, table

    def add_training(
        self,
        X: Any,
        y: Any,
        categorical: Columns = None,
        drop: Columns = None,
        groups: Any = None,
        several: bool = False,
    ) -> None:
        self.add_inputs("train", "X", X)
        if isinstance(y, str) or (several and are_names(y)):
            self.keys["target"] = y
        elif y is not None or "X" in self.tables:
            self.add_rows("train_labels", "y", _of_labels(y, "y", several), "X")
            if (count := self.tables["y"].shape[1]) > 1:
                self.keys["target"] = _named(range(count), "y")
        if isinstance(groups, str):
            self.keys["groups"] = groups
        elif groups is not None:
            cells = np.asarray(groups, dtype=object)
            if cells.ndim != 1 or not len(cells):
                raise InputError(f"groups has the shape {cells.shape}; give one value for each row")
            codes = coded(unicodedata.normalize("NFC", str(cell)) for cell in cells).values
            self.add_rows("groups", "groups", _dense(codes.reshape(-1, 1)), "X")
        by_dtype = self.tables["X"].categorical if "X" in self.tables else ()
        # A number might be taken for a column's name, but a range never is.
        ranges = [f"{position + 1}..{position + 1}" for position in by_dtype]
        self.keys["categorical"] = _named(categorical, "categorical") + ranges or None
        self.keys["drop"] = _named(drop, "drop") or None

    def add_row_weights(self, weights: Any) -> None:
        if isinstance(weights, str):
            self.keys["weights"] = weights
        elif weights is not None:
            array = _with_nan(collected(weights), "sample_weight")
            if array.ndim != 1 or not len(array):
                raise InputError(f"sample_weight has the shape {array.shape}; give one weight for each row")
            self.add_rows("weights", "sample_weight", _dense(array.reshape(-1, 1).copy()), "X")

    def add_folds(self, cv: Any, ordered: bool, X: Any, y: Any, groups: Any) -> None:
        self.keys |= {"cv": cv, "ordered": ordered or None}
        if gives_splits(cv):
            if "X" not in self.tables:
                raise InputError("cv can give its own splits only if X is in memory; give a number, or read the file")
            table = roles(cv, self.tables["X"].shape[0], collected(X), None if are_names(y) else y, groups)
            self.keys["cv"], self.tables["cv"] = table.shape[1], _dense(table)

    def add_test(self, X_test: Any, y_test: Any, reference: Any) -> None:
        self.add_inputs("test", "X_test", X_test)
        self.add_inputs("reference", "reference", reference)
        if y_test is not None:
            if X_test is None:
                raise InputError("y_test needs X_test")
            self.add_rows("test_labels", "y_test", _of_labels(y_test, "y_test"), "X_test")
