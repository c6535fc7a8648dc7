"""The columns of pandas, polars and Arrow, each in its own type."""

import datetime
import numbers
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import floats

# From this size on, a float no longer tells one integer from the next.
LONG = 2**53


@dataclass(frozen=True)
class Column:
    values: NDArray[Any]
    """Numbers, with NaN for a missing value. With `words`, indices into them, with -1 for a missing value."""
    words: list[str] | None = None
    is_numeric: bool = False
    """Whether the words spell numbers."""
    holds: str | None = None
    """What the words stand for, such as "lists", if they are a category only when the user says so."""

    @property
    def memory(self) -> NDArray[np.uint8]:
        return np.ascontiguousarray(self.values).view(np.uint8)

    @property
    def kind(self) -> str:
        return self.values.dtype.str


Leaves = dict[str, Column]
"""What one of a frame's columns becomes, by the endings of the names: "" alone, or such as "[0]" or ".x"."""

Field = tuple[str, Leaves, bool]
"""A column's name, its leaves, and whether its type says that it is a category."""


def is_of(value: object, package: str, *kinds: str) -> bool:
    """Whether `value` is of one of a package's types. It imports nothing, since such a package is loaded already."""
    module = sys.modules.get(package)
    return module is not None and isinstance(value, tuple(getattr(module, kind) for kind in kinds))


def collected(value: Any) -> Any:
    """The frame that a lazy one stands for, or an Arrow table without pandas' index. Any other value stays as it is."""
    if is_of(value, "pyarrow", "Table", "RecordBatch"):
        row_names = (value.schema.pandas_metadata or {}).get("index_columns", [])
        return value.select([at for at, label in enumerate(value.schema.names) if label not in row_names])
    return value.collect() if is_of(value, "polars", "LazyFrame") else value


def coded(cells: Iterable[Any], is_numeric: bool = False, holds: str | None = None) -> Column:
    codes: dict[str, int] = {}
    values = np.array([-1 if cell is None else codes.setdefault(str(cell), len(codes)) for cell in cells])
    return Column(values, list(codes), is_numeric, holds)


def _of_numbers(values: NDArray[Any]) -> Column:
    if values.dtype.kind == "b":
        return Column(values, ["false", "true"], is_numeric=True)
    return Column(values.astype(np.float64) if values.dtype.itemsize > 8 else values)


def _of_widened(values: NDArray[Any], is_boolean: bool, cells: Callable[[], Iterable[Any]]) -> Column:
    """Integers or booleans that became floats for the sake of their gaps. `cells` gives them as they were."""
    if is_boolean:
        return Column(values, ["false", "true"], is_numeric=True)
    return coded(cells(), is_numeric=True) if (np.abs(values) >= LONG).any() else Column(values)


def of_objects(cells: Iterable[Any], name: str) -> Leaves:
    """A column of Python objects. Their types decide what it becomes, as they would for a Parquet file's writer."""
    pandas = sys.modules.get("pandas")
    na, no_time = getattr(pandas, "NA", None), getattr(pandas, "NaT", None)
    spans = (datetime.timedelta, np.timedelta64, getattr(pandas, "Period", np.timedelta64))
    cells = [
        None if cell is na or cell is no_time or (isinstance(cell, float | np.floating) and cell != cell) else cell
        for cell in cells
    ]
    kinds = {type(cell) for cell in cells} - {type(None)}

    def are(*wanted: type) -> bool:
        return bool(kinds) and all(issubclass(kind, wanted) for kind in kinds)

    if any(issubclass(kind, spans) for kind in kinds):
        return {"": coded(cells, holds="durations or periods")}
    if are(list, np.ndarray):
        return _of_lists(cells)
    if are(dict) and (keys := dict.fromkeys(key for cell in cells for key in cell or ())):
        fields = {key: of_objects(((cell or {}).get(key) for cell in cells), name) for key in keys}
        return {f".{key}{end}": leaf for key, leaves in fields.items() for end, leaf in leaves.items()}
    if kinds and not are(numbers.Number, np.bool_):
        return {"": coded(cells)}
    values = floats(np.array([np.nan if cell is None else cell for cell in cells], dtype=object), name)
    if are(numbers.Integral, np.bool_):
        return {"": _of_widened(values, are(bool, np.bool_), lambda: cells)}
    return {"": Column(values.astype(np.float32) if are(np.float32) else values)}


def _of_lists(cells: Sequence[Any]) -> Leaves:
    """Equally long lists of numbers become a column for each item."""
    try:
        given = np.array([cell for cell in cells if cell is not None])
    except ValueError:
        return {"": coded(cells, holds="lists of unequal lengths")}
    if given.ndim != 2 or given.dtype.kind not in "biuf" or not given.size:
        return {"": coded(cells, holds="lists")}
    items = np.full((given.shape[1], len(cells)), np.nan, np.result_type(given, np.float32))
    items[:, [cell is not None for cell in cells]] = given.T
    return {f"[{item}]": _of_numbers(values) for item, values in enumerate(items)}


def _of_arrow(column: Any, name: str) -> Leaves:
    types = sys.modules["pyarrow"].types
    if types.is_dictionary(column.type):
        # Arrow cannot decode a dictionary of views, which is what polars makes of its categories.
        column = sys.modules["pyarrow"].array(column.to_pylist(), column.type.value_type)
    is_boolean = types.is_boolean(column.type)
    if types.is_floating(column.type) or ((is_boolean or types.is_integer(column.type)) and not column.null_count):
        return {"": _of_numbers(np.asarray(column))}
    if is_boolean or types.is_integer(column.type):
        return {"": _of_widened(np.asarray(column.cast("float64", safe=False)), is_boolean, column.to_pylist)}
    if types.is_interval(column.type):
        return {"": coded(column.to_pylist(), holds="durations or periods")}
    is_list = hasattr(column.type, "value_field")
    return of_objects(np.asarray(column) if is_list else column.to_pylist(), name)


def _of_polars(series: Any, name: str) -> Leaves:
    polars = sys.modules["polars"]
    is_boolean = series.dtype == polars.Boolean
    if series.dtype.is_float():
        return {"": _of_numbers(series.to_numpy())}
    if is_boolean or series.dtype.is_integer():
        return {"": _of_widened(series.cast(polars.Float64).to_numpy(), is_boolean, series.to_list)}
    is_list = isinstance(series.dtype, polars.List | polars.Array)
    return of_objects(series.to_numpy() if is_list else series.to_list(), name)


def _of_pandas(series: Any, name: str) -> Leaves:
    kind = series.dtype
    if hasattr(kind, "pyarrow_dtype"):
        return _of_arrow(series.array.__arrow_array__(), name)
    if isinstance(kind, np.dtype) and kind.kind in "biuf":
        return {"": _of_numbers(series.to_numpy())}
    if kind.kind == "f" or (kind.name == "category" and kind.categories.dtype.kind == "f"):
        is_narrow = str(getattr(kind, "categories", series).dtype).lower() == "float32"
        return {"": Column(series.to_numpy(np.float32 if is_narrow else np.float64, na_value=np.nan))}

    def cells() -> list[Any]:
        return [None if gap else cell for cell, gap in zip(series, series.isna(), strict=True)]

    if kind.kind in "biu":
        return {"": _of_widened(series.to_numpy(np.float64, na_value=np.nan), kind.kind == "b", cells)}
    return of_objects(cells(), name)


def fields(frame: Any, name: str) -> Iterator[Field]:
    """The columns of a pandas or polars frame, or of an Arrow table."""
    if is_of(frame, "pandas", "DataFrame"):
        for label, series in frame.items():
            is_dictionary = is_of(getattr(series.dtype, "pyarrow_dtype", None), "pyarrow", "DictionaryType")
            yield str(label), _of_pandas(series, name), is_dictionary or series.dtype.name == "category"
    elif is_of(frame, "polars", "DataFrame"):
        for series in frame.get_columns():
            yield series.name, _of_polars(series, name), is_of(series.dtype, "polars", "Categorical", "Enum")
    else:
        for label, column in zip(frame.schema.names, frame.columns, strict=True):
            yield label, _of_arrow(column, name), is_of(column.type, "pyarrow", "DictionaryType")
