"""Columns and tables of pandas, Polars and Arrow as views. Text and categorical columns become codes."""

import sys
from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Any

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.view import Array, Deferred, View
from .checks import refuse_missing


def _joined(chunks: list[Array]) -> Array:
    """Chunks as one vector. Only a range of rows that straddles two of them is ever copied."""
    if len(chunks) == 1:
        return chunks[0]
    starts = [0, *accumulate(map(len, chunks))]

    def read(start: int, stop: int) -> Array:
        first = min(bisect_right(starts, start), len(chunks)) - 1
        touched = range(first, max(first + 1, bisect_left(starts, stop)))
        parts = [chunks[i][max(0, start - starts[i]) : stop - starts[i]] for i in touched]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    return Deferred((starts[-1],), chunks[0].dtype, read)


def _side_by_side(columns: list[View], rows: int, name: str) -> View:
    """Columns as one matrix, whose rows are put together on demand."""
    if len(columns) == 1 and len(columns[0].shape) == 1:
        return columns[0]
    if not columns:
        return View(np.empty((rows, 0)), name, CPU)
    arrays = [view.data if view.categories is None else CPU.look_up(view, view.categories).data for view in columns]
    dtype = np.result_type(*(array.dtype for array in arrays))

    def read(start: int, stop: int) -> Array:
        return np.stack([array[start:stop] for array in arrays], dtype=dtype).T

    return View(Deferred((rows, len(arrays)), dtype, read, tuple(arrays)), name, CPU)


def from_pandas(data: Any, name: str) -> View:
    """View a Series, an Index, an extension array or a DataFrame."""
    pandas = sys.modules["pandas"]
    if isinstance(data, pandas.DataFrame):
        if data.dtypes.nunique() == 1 and isinstance(data.dtypes.iloc[0], np.dtype):
            return View(data.to_numpy(), name, CPU)
        return _side_by_side([from_pandas(column, name) for _, column in data.items()], len(data), name)
    if isinstance(data.dtype, np.dtype):
        return View(data.to_numpy(), name, CPU)
    array = getattr(data, "array", data)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return from_arrow(array.__arrow_array__(), name)
    if isinstance(array, pandas.Categorical):
        if len(array) and array.codes.min() < 0:
            refuse_missing(name, array.isna())
        return View(array.codes, name, CPU, categories=np.asarray(array.categories))
    refuse_missing(name, np.asarray(array.isna()))
    return View(array.to_numpy(getattr(array.dtype, "numpy_dtype", None)), name, CPU)


def _polars_decimals(data: Any) -> Any:
    """Decimals as integers or as the nearest floats, unless they are so large that whole ones would be rounded."""
    polars = sys.modules["polars"]
    if len(data) and not -(2**53) < data.min() <= data.max() < 2**53:
        return data
    return data.cast(polars.Float64 if data.dtype.scale else polars.Int64)


def from_polars(data: Any, name: str) -> View:
    """View a Series or a DataFrame."""
    polars = sys.modules["polars"]
    if isinstance(data, polars.DataFrame):
        return _side_by_side([from_polars(column, name) for column in data], len(data), name)
    if data.null_count():
        refuse_missing(name, data.is_null().to_numpy())
    if data.dtype.is_nested():
        return View(np.array(data.to_list()) if data.dtype == polars.List else data.to_numpy(), name, CPU)
    categories = None
    if data.dtype == polars.String:
        data = data.cast(polars.Categorical(polars.Categories.random()))  # the default categories are global
    if data.dtype == polars.Decimal:
        data = _polars_decimals(data)
    if len(data) and isinstance(data.dtype, polars.Categorical | polars.Enum):
        used = data.unique()
        codes = used.to_physical().to_numpy()
        categories = np.full(int(codes.max()) + 1, used[0], object)  # the gaps are never referred to
        categories[codes] = used.to_list()
        data = data.to_physical()
    return View(_joined([chunk.to_numpy() for chunk in data.get_chunks()]), name, CPU, categories=categories)


def from_arrow(data: Any, name: str) -> View:
    """View an Array, a ChunkedArray, a RecordBatch or a Table."""
    arrow = sys.modules["pyarrow"]
    if isinstance(data, arrow.Table | arrow.RecordBatch):
        return _side_by_side([from_arrow(column, name) for column in data.columns], len(data), name)
    if not len(data):
        return View(np.empty(0), name, CPU)
    data = data if isinstance(data, arrow.ChunkedArray) else arrow.chunked_array([data])
    if arrow.types.is_dictionary(data.type) and any(chunk.dictionary.null_count for chunk in data.chunks):
        data = data.cast(data.type.value_type)
    if data.null_count:
        refuse_missing(name, data.is_null().to_numpy())
    if arrow.types.is_fixed_size_list(data.type):
        cells = from_arrow(data.combine_chunks().flatten(), name)
        return cells.holding(cells.whole().reshape(len(data), -1))
    if data.type in (arrow.string(), arrow.large_string(), arrow.string_view()):
        data = data.dictionary_encode()
    if not arrow.types.is_dictionary(data.type):
        return View(_joined([chunk.to_numpy(zero_copy_only=False) for chunk in data.chunks]), name, CPU)
    chunks = data.unify_dictionaries().chunks
    categories = np.array(chunks[0].dictionary.to_pylist(), object)
    return View(_joined([chunk.indices.to_numpy() for chunk in chunks]), name, CPU, categories=categories)


def ordered_categories(data: Any) -> list[Any] | None:
    """The categories of an ordered categorical column, in their own order. None for anything else."""
    pandas, polars, arrow = (sys.modules.get(library) for library in ("pandas", "polars", "pyarrow"))
    dtype = getattr(data, "dtype", None)
    if pandas and isinstance(dtype, pandas.CategoricalDtype):
        return dtype.categories.tolist() if dtype.ordered else None
    if polars and isinstance(dtype, polars.Enum):
        return list(dtype.categories)
    if pandas and isinstance(dtype, pandas.ArrowDtype):
        data = getattr(data, "array", data).__arrow_array__()
    if not (arrow and isinstance(data, arrow.Array | arrow.ChunkedArray)):
        return None
    if not (arrow.types.is_dictionary(data.type) and data.type.ordered):
        return None
    chunks = data.chunks if isinstance(data, arrow.ChunkedArray) else [data]
    return list(dict.fromkeys(item for chunk in chunks for item in chunk.dictionary.drop_null().to_pylist()))
