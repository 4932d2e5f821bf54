"""Lets each library encode its own column: as a code for each row, and the values that those index."""

import sys
from collections.abc import Callable, Sequence
from datetime import datetime
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.numbering import number_in_order
from ..._backends.view import Array, View
from ..arrays import any_view, is_instance, moved
from ..checks import refuse_missing
from .categories import known_categories, new_categories
from .column import PERIOD, Column, object_array
from .converting import BadKeys, column_of, zone_name
from .exact import EXACT_FLOATS
from .exporting import POLARS_INTEGERS
from .numbering import number_objects, number_values


class Encoded(NamedTuple):
    """Private int32 codes in the input's shape, and values that each occur but may still be bad or repeated."""

    codes: Array
    values: Any
    convert: Callable[[Any], Column] = column_of
    is_sorted: bool = False  #: whether the values are known to be distinct and in order
    traits: dict[str, Any] | None = None  #: the fields of the column that the values alone do not tell


def _of_objects(objects: Array, name: str) -> Encoded:
    items = objects.reshape(-1).tolist()
    if items and isinstance(items[0], datetime) and items[0].tzinfo is not None:
        # When clocks go back, an hour occurs twice. Python compares both instants as equal, and only `fold` differs.
        items = [(item, getattr(item, "fold", 0)) for item in items]
        codes, pairs = _of_hashables(items, objects, name)
        return Encoded(codes, object_array([item for item, _ in pairs]))
    return Encoded(*_of_hashables(items, objects, name))


def _is_hashable(item: Any) -> bool:
    try:
        hash(item)
    except TypeError:
        return False
    return True


def _of_hashables(items: list[Any], objects: Array, name: str) -> tuple[Array, Array]:
    try:
        codes, distinct = number_objects(items)
    except TypeError:
        is_bad = [not _is_hashable(item) for item in items]
        problem = BadKeys(is_bad, "hold one hashable key for each row", objects.flat)
        problem.refuse(name, np.arange(len(items)).reshape(objects.shape))
    return codes.reshape(objects.shape), distinct


def of_array(array: Array, name: str) -> Encoded:
    """Encode a NumPy array."""
    kind = array.dtype.kind
    if kind in "OTS" or not array.size:
        return _of_objects(array, name)
    if kind not in "biufmMU":
        raise ValueError(f"{name} cannot hold keys: its dtype is {array.dtype}.")
    flat = array.reshape(-1).astype(array.dtype.newbyteorder("="), copy=False)
    if kind == "U":
        view = View(flat.copy(), name, CPU)  # a copy, since another thread could change it between the two reads
        distinct = CPU.distinct(view)
        return Encoded(CPU.encode(view, distinct).whole().reshape(array.shape), distinct)
    if kind == "f" and flat.itemsize > 8:
        return _of_objects(array.astype(object), name)
    codes, distinct = number_values(flat)
    return Encoded(codes.reshape(array.shape), distinct, is_sorted=True)


def _of_codes(codes: Array, take: Callable[[Array], Any], **fields: Any) -> Encoded:
    """Encode a library's own codes, of which `take` gives the values."""
    own, used = number_in_order(codes.reshape(-1))
    return Encoded(own.reshape(codes.shape), take(used), **fields)


def _of_ranks(ranks: Array, categories: Column, traits: dict[str, Any] | None = None) -> Encoded:
    """Encode the positions of an ordered categorical's values among its categories."""
    return _of_codes(ranks, np.asarray, convert=categories.take, is_sorted=True, traits=traits)


def of_view(view: View) -> Encoded:
    """Encode a view of any back end on the host."""
    view = moved(view, CPU)
    if view.categories is not None:
        return _of_codes(view.whole(), view.categories.take)
    return of_array(view.values(), view.name)


def _pandas_column(values: Any) -> Column:
    """A pandas Index or extension array with nothing missing."""
    pandas, dtype = sys.modules["pandas"], values.dtype
    if isinstance(dtype, pandas.DatetimeTZDtype):
        instants = column_of(values.tz_convert(None).to_numpy())
        return instants._replace(detail=zone_name(dtype.tz), source=("pandas",))
    if isinstance(dtype, pandas.PeriodDtype):
        return Column(PERIOD, values.asi8, dtype.name)
    if isinstance(dtype, pandas.IntervalDtype):
        left, right = _pandas_column(values.left), _pandas_column(values.right)
        return left._replace(values=np.stack([left.values, right.values], axis=1), closed=values.closed)
    return column_of(values.to_numpy())


def _of_categorical(array: Any, name: str) -> Encoded:
    index = array.categories
    if not array.ordered:
        return _of_codes(array.codes, index.take, convert=_pandas_column)
    known = known_categories(index, type(index).identical)
    return _of_ranks(array.codes, known or new_categories(index, index, _pandas_column, name))


def _of_pandas(data: Any, name: str) -> Encoded:
    pandas = sys.modules["pandas"]
    if isinstance(data.dtype, np.dtype):
        return of_array(data.to_numpy(), name)
    array = getattr(data, "array", data)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        encoded = _of_arrow(array.__arrow_array__(), name)
        has_zone = getattr(getattr(array.dtype, "pyarrow_dtype", None), "tz", None)
        return encoded._replace(traits={"source": ("pandas",)}) if has_zone else encoded
    refuse_missing(name, np.asarray(array.isna()))
    if isinstance(array, pandas.Categorical):
        return _of_categorical(array, name)
    if array.dtype.kind in "biuf":
        return of_array(array.to_numpy(getattr(array.dtype, "numpy_dtype", None)), name)
    codes, distinct = array.factorize()
    return Encoded(codes.astype(np.int32), distinct, _pandas_column)


def _polars_traits(dtype: Any) -> dict[str, Any]:
    polars = sys.modules["polars"]
    if isinstance(dtype, polars.Categorical):
        shared = dtype.categories
        return {"source": ("polars", "Categorical", shared.name(), shared.namespace(), str(shared.physical()))}
    if dtype == polars.Decimal:
        return {"source": ("polars", "Decimal", dtype.precision, dtype.scale)}
    if str(dtype) in POLARS_INTEGERS:
        return {"source": ("polars", str(dtype))}
    if dtype == polars.Datetime and dtype.time_zone:
        return {"source": ("polars",), "detail": dtype.time_zone}
    return {}


def _enum_categories(data: Any, name: str) -> Column | None:
    """The categories of a Series, if it is an Enum. To ask for its dtype takes a step for each of them."""
    empty = data.clear()
    categories = known_categories(empty, lambda known, own: known.equals(own, check_dtypes=True))
    if categories is None and isinstance(dtype := data.dtype, sys.modules["polars"].Enum):
        return new_categories(empty, object_array(dtype.categories.to_list()), column_of, name)
    return categories


def _of_polars(data: Any, name: str) -> Encoded:
    polars = sys.modules["polars"]
    if data.null_count():
        refuse_missing(name, data.is_null().to_numpy())
    if data.is_empty():
        return of_array(np.empty(0), name)
    if categories := _enum_categories(data, name):
        return _of_ranks(data.to_physical().to_numpy(), categories, {"source": ("polars", "Enum")})
    if data.dtype == polars.Decimal or str(data.dtype) in POLARS_INTEGERS:  # NumPy has no such integers
        distinct = data.unique()
        codes = data.to_physical().replace_strict(
            distinct.to_physical(), np.arange(len(distinct)), return_dtype=polars.Int32
        )
        encoded = Encoded(codes.to_numpy().copy(), object_array(distinct.to_list()))
    else:
        encoded = of_view(any_view(data, name))
    return encoded._replace(traits=_polars_traits(data.dtype))


def _arrow_column(values: Any) -> Column:
    """An Arrow array with nothing missing."""
    types, dtype = sys.modules["pyarrow"].types, values.type
    if types.is_decimal(dtype):
        source = "arrow", f"decimal{dtype.bit_width}", dtype.precision, dtype.scale
        return column_of(object_array(values.to_pylist()))._replace(source=source)
    if getattr(dtype, "extension_name", None) == "arrow.uuid":
        return column_of(object_array(values.to_pylist()))
    column = column_of(values.to_numpy(zero_copy_only=False))
    if types.is_date32(dtype):
        return column._replace(source=("date",))
    if types.is_date64(dtype):
        return column._replace(source=("arrow", "date64"))
    if types.is_timestamp(dtype) or types.is_duration(dtype):
        return column._replace(detail=getattr(dtype, "tz", None), source=("arrow",))
    return column


def _of_ordered_dictionary(data: Any, name: str) -> Encoded:
    """Encode a ChunkedArray. Its chunks' dictionaries may differ, repeat a value, or hold a null."""
    arrow, first = sys.modules["pyarrow"], data.chunks[0].dictionary
    is_shared = all(chunk.dictionary.equals(first) for chunk in data.chunks[1:])
    listed = first if is_shared else arrow.concat_arrays([chunk.dictionary for chunk in data.chunks])
    categories = known_categories(listed, arrow.Array.equals)
    categories = categories or new_categories(listed, listed.drop_null().unique(), _arrow_column, name)
    if is_shared and len(categories.values) == len(listed):
        ranks = arrow.chunked_array([chunk.indices for chunk in data.chunks])
    else:
        ranks = import_module("pyarrow.compute").index_in(data.cast(listed.type), listed.drop_null().unique())
    if ranks.null_count:
        refuse_missing(name, ranks.is_null().to_numpy())
    return _of_ranks(ranks.to_numpy(), categories)


def _of_arrow(data: Any, name: str) -> Encoded:
    arrow = sys.modules["pyarrow"]
    types = arrow.types
    if not len(data) or types.is_integer(data.type) or types.is_floating(data.type) or types.is_nested(data.type):
        return of_view(any_view(data, name))
    data = data if isinstance(data, arrow.ChunkedArray) else arrow.chunked_array([data])
    if types.is_dictionary(data.type) and isinstance(data.type.value_type, arrow.BaseExtensionType):
        data = arrow.chunked_array([chunk.dictionary_decode() for chunk in data.chunks])
    if getattr(data.type, "extension_name", None) == "arrow.uuid":
        encoded = _of_arrow(arrow.chunked_array([chunk.storage for chunk in data.chunks]), name)
        return encoded._replace(values=arrow.ExtensionArray.from_storage(data.type, encoded.values))
    if isinstance(data.type, arrow.BaseExtensionType):  # such as pandas' intervals, which Arrow cannot encode
        return _of_pandas(data.to_pandas(), name)
    if types.is_dictionary(data.type) and data.type.ordered:
        return _of_ordered_dictionary(data, name)
    if types.is_dictionary(data.type) and any(chunk.dictionary.null_count for chunk in data.chunks):
        data = data.cast(data.type.value_type)
    if data.null_count:
        refuse_missing(name, data.is_null().to_numpy())
    if types.is_decimal(data.type) and data.type.bit_width < 128:  # Arrow encodes only the wider ones
        wide = _of_arrow(data.cast(arrow.decimal128(data.type.precision, data.type.scale)), name)
        return wide._replace(values=wide.values.cast(data.type))
    encoded = data.unify_dictionaries() if types.is_dictionary(data.type) else data.dictionary_encode()
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    dictionary = encoded.chunks[-1].dictionary  # the last chunk's has the values of all
    return _of_codes(codes, without_views(dictionary).take, convert=_arrow_column)


def without_views(data: Any) -> Any:
    """An Arrow array in a type that has `take`, which its views of strings and of bytes lack."""
    arrow = sys.modules["pyarrow"]
    plain = {arrow.string_view(): arrow.large_string(), arrow.binary_view(): arrow.large_binary()}
    return next((data.cast(own) for view, own in plain.items() if data.type == view), data)


def of_table_column(data: Any, name: str) -> Encoded | None:
    """Encode a column of pandas, Polars or Arrow. None for anything else."""
    if type(data) is np.ndarray:
        return None
    if is_instance(data, "pandas", "Series", "Index") or is_instance(data, "pandas.api.extensions", "ExtensionArray"):
        return _of_pandas(data, name)
    if is_instance(data, "polars", "Series"):
        return _of_polars(data, name)
    return _of_arrow(data, name) if is_instance(data, "pyarrow", "Array", "ChunkedArray") else None


def view_of_keys(data: Any, name: str) -> View:
    """View an array or a list where it lies. NumPy would round a list's large integers if it has floats too."""
    view = any_view(data, name)
    if isinstance(data, Sequence) and view.kind == "f" and (np.abs(view.data) >= EXACT_FLOATS).any():
        return view.holding(np.array(data, object))
    return view
