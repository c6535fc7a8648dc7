"""Arrays, frames and sparse matrices, as tables that the engine reads."""

import numbers
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import floats
from ._errors import InputError

Column = tuple[NDArray[Any], list[str] | None]
"""Numbers, or else codes with the word that each stands for. NaN is missing."""

Columns = str | int | Iterable[str | int] | None
"""Columns by their names, or by their positions from 0."""


@dataclass(frozen=True)
class Table:
    native: _native.Table
    shape: tuple[int, ...]
    categorical: Sequence[int] = ()
    """The columns whose dtype says that they are categories."""
    is_borrowed: bool = False
    """Whether it may be the user's own memory."""


def _is(value: object, package: str, kind: str) -> bool:
    """It imports nothing: a value cannot be of a package that is not loaded."""
    module = sys.modules.get(package)
    return module is not None and isinstance(value, getattr(module, kind))


def _is_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        hint = ". Reshape one feature with .reshape(-1, 1), or one row with .reshape(1, -1)" if len(shape) == 1 else ""
        raise InputError(f"{name} has the shape {shape}; give rows × columns{hint}")
    if 0 in shape:
        raise InputError(f"{name} is empty: it has the shape {shape}")


def _dense(array: NDArray[Any], names: list[str] | None = None, words: dict[int, list[str]] | None = None) -> Table:
    """The engine reads the array where it lies, whatever its real dtype."""
    if array.dtype.itemsize > 8:
        array = array.astype(np.float64)
    if not array.flags.forc:
        array = np.ascontiguousarray(array)
    memory = array.reshape(-1, order="A").view(np.uint8)
    shape = (array.shape[0], array.shape[1])
    return Table(
        _native.Table.dense(memory, array.dtype.str, shape, not array.flags.c_contiguous, names, words or {}), shape
    )


def _is_missing(cell: object) -> bool:
    return (
        cell is None
        or cell is getattr(sys.modules.get("pandas"), "NA", None)
        or (isinstance(cell, float | np.floating) and bool(np.isnan(cell)))
    )


def _check_distinct(words: Iterable[str], name: str) -> None:
    """The engine takes a decimal for its value, so that a level is the same in every format."""
    by_value: dict[float, str] = {}
    for word in words:
        if re.fullmatch(r"[+-]?(0|[1-9]\d{0,14})(\.\d*)?", word) and by_value.setdefault(float(word), word) != word:
            first = by_value[float(word)]
            raise InputError(f"{name} has the levels {first!r} and {word!r}, which are one number; prefix a letter")


def _of_objects(cells: Sequence[Any], name: str, is_category: bool = False) -> Column:
    given = [cell for cell in cells if cell is not None]
    is_long_code = any(isinstance(cell, numbers.Integral) and abs(int(cell)) > 2**53 for cell in given)
    if all(isinstance(cell, numbers.Number | np.bool_) for cell in given) and not (is_category and is_long_code):
        return floats(np.array([np.nan if cell is None else cell for cell in cells], dtype=object), name), None
    codes: dict[str, int] = {}
    coded = [np.nan if _is_missing(cell) else codes.setdefault(str(cell), len(codes)) for cell in cells]
    _check_distinct(codes, name)
    return np.array(coded, dtype=np.float64), list(codes)


def _of_columns(columns: Iterable[Column], shape: tuple[int, ...], names: list[str] | None) -> Table:
    values, words = np.empty(shape), {}
    for position, (column, own) in enumerate(columns):
        values[:, position] = column
        if own is not None:
            words[position] = own
    return _dense(values, names, words)


def _pandas_column(series: Any, name: str) -> Column:
    if series.dtype.kind in "biuf":
        return series.to_numpy(np.float64, na_value=np.nan), None
    cells = [None if gap else cell for cell, gap in zip(series, series.isna(), strict=True)]
    return _of_objects(cells, name, series.dtype.name == "category")


def _of_pandas(frame: Any, name: str) -> Table:
    is_unnamed = list(frame.columns) == list(range(frame.shape[1]))
    names, kinds = None if is_unnamed else [str(column) for column in frame.columns], set(frame.dtypes)
    if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
        return _dense(frame.to_numpy(None if len(kinds) == 1 else np.float64), names)
    table = _of_columns((_pandas_column(series, name) for _, series in frame.items()), frame.shape, names)
    return Table(table.native, table.shape, [at for at, kind in enumerate(frame.dtypes) if kind.name == "category"])


def _of_polars(frame: Any, name: str) -> Table:
    polars = sys.modules["polars"]

    def column(series: Any) -> Column:
        if series.dtype.is_numeric() or series.dtype == polars.Boolean:
            return series.cast(polars.Float64).to_numpy(), None
        return _of_objects(series.to_list(), name)

    table = _of_columns(map(column, frame.get_columns()), frame.shape, frame.columns)
    named = [at for at, kind in enumerate(frame.dtypes) if isinstance(kind, polars.Categorical | polars.Enum)]
    return Table(table.native, table.shape, named)


def _of_sparse(matrix: Any, name: str) -> Table:
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    parts = rows.indptr.astype(np.uintp), rows.indices.astype(np.uint32), floats(rows.data, name)
    return Table(_native.Table.sparse(*parts, rows.shape[1], name), rows.shape)


def of_inputs(value: Any, name: str, copy_below: int = 0) -> Table:
    """An array of fewer bytes than `copy_below` is copied, so that a later change to it does not matter."""
    for package, convert in (("pandas", _of_pandas), ("polars", _of_polars)):
        if _is(value, package, "DataFrame"):
            _check_shape(value.shape, name)
            is_copied = package == "pandas" and 8 * value.size < copy_below
            table = convert(value.copy() if is_copied else value, name)
            return replace(table, is_borrowed=package == "pandas" and not is_copied)
    if _is_sparse(value):
        _check_shape(value.shape, name)
        return _of_sparse(value, name)
    try:
        array = floats(value, name) if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} is not an array: {error}") from None
    _check_shape(array.shape, name)
    if array.dtype.kind in "OUT":
        # A list that mixes words and numbers would otherwise be all words.
        array = np.asarray(value, dtype=object)
        return _of_columns((_of_objects(list(column), name) for column in array.T), array.shape, None)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} has the dtype {array.dtype}; give real numbers")
    is_copied = array.nbytes < copy_below
    return replace(_dense(array.copy("K") if is_copied else array), is_borrowed=not is_copied)


def _of_labels(value: Any, name: str) -> Table:
    called = getattr(value, "name", None)
    if _is(value, "pandas", "Series") and value.dtype.kind in "biuf":
        value = value.to_numpy(np.float64, na_value=np.nan)
    array = floats(value, name)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} has the shape {array.shape}; give one label for each row")
    _check_shape((len(array), 1), name)
    return _dense(array.reshape(-1, 1).copy(), [called] if isinstance(called, str) and called else None)


def _named(columns: Columns, name: str) -> list[str]:
    """In the engine's words, in which a range of numbers counts from 1."""
    if columns is None:
        return []
    words = []
    for column in [columns] if isinstance(columns, str) or not isinstance(columns, Iterable) else columns:
        if isinstance(column, str):
            words.append(column)
        elif isinstance(column, numbers.Integral) and not isinstance(column, bool) and int(column) >= 0:
            words.append(f"{int(column) + 1}..{int(column) + 1}")
        else:
            raise InputError(f"{name} holds {column!r}; give columns' names, or their positions from 0")
    return words


@dataclass
class Data:
    """The `[data]` of an experiment, and the tables that it names."""

    keys: dict[str, Any] = field(default_factory=lambda: {"kind": "files"})
    tables: dict[str, Table] = field(default_factory=dict)
    copy_below: int = 0

    def copy(self) -> "Data":
        return Data(dict(self.keys), dict(self.tables), self.copy_below)

    def natives(self) -> dict[str, _native.Table]:
        return {name: table.native for name, table in self.tables.items()}

    def add_inputs(self, key: str, name: str, value: Any) -> None:
        if isinstance(value, str | os.PathLike):
            self.keys[key] = os.fspath(value)
        elif value is not None or key == "train":
            self.keys[key], self.tables[name] = name, of_inputs(value, name, self.copy_below)

    def add_rows(self, key: str, name: str, table: Table, of: str) -> None:
        """Adds a value for each row of the table `of`."""
        if of in self.tables and table.shape[0] != self.tables[of].shape[0]:
            raise InputError(f"{name} has {table.shape[0]} values, but {of} has {self.tables[of].shape[0]} rows")
        self.keys[key], self.tables[name] = name, table

    def add_training(
        self, X: Any, y: Any, categorical: Columns = None, drop: Columns = None, groups: Any = None
    ) -> None:
        self.add_inputs("train", "X", X)
        if isinstance(y, str):
            self.keys["target"] = y
        elif y is not None or "X" in self.tables:
            self.add_rows("train_labels", "y", _of_labels(y, "y"), "X")
        if isinstance(groups, str):
            self.keys["groups"] = groups
        elif groups is not None:
            cells = np.asarray(groups, dtype=object)
            if cells.ndim != 1 or not len(cells):
                raise InputError(f"groups has the shape {cells.shape}; give one value for each row")
            codes, _ = _of_objects([f"={cell}" for cell in cells], "groups")
            self.add_rows("groups", "groups", _dense(codes.reshape(-1, 1)), "X")
        by_dtype = self.tables["X"].categorical if "X" in self.tables else ()
        self.keys["categorical"] = _named(categorical, "categorical") + _named(by_dtype, "X") or None
        self.keys["drop"] = _named(drop, "drop") or None

    def add_test(self, X_test: Any, y_test: Any, reference: Any) -> None:
        self.add_inputs("test", "X_test", X_test)
        self.add_inputs("reference", "reference", reference)
        if y_test is not None:
            if X_test is None:
                raise InputError("y_test needs X_test")
            self.add_rows("test_labels", "y_test", _of_labels(y_test, "y_test"), "X_test")
