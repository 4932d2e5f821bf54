"""Finds the nulls in a column of keys, and fills them so that the column can be read like any other."""

import sys
from typing import Any

import numpy as np

from ..._backends.view import Array
from ..arrays import host_view, is_instance
from .column import object_array
from .converting import is_null
from .encoding import without_views


def _of_arrow(data: Any) -> tuple[Any, Array]:
    arrow = sys.modules["pyarrow"]
    plain = data.cast(data.type.value_type) if arrow.types.is_dictionary(data.type) else data
    return without_views(data), np.asarray(plain.is_null(nan_is_null=True))


def _of_array(array: Array) -> tuple[Array, Array]:
    values, is_masked = np.ma.getdata(array), np.ma.getmaskarray(array)
    if values.dtype.kind in "OT":
        return values, is_masked | np.array(list(map(is_null, values.flat)), bool).reshape(values.shape)
    return values, is_masked | (values != values)  # only NaN and NaT differ from themselves


def find_nulls(data: Any, name: str) -> tuple[Any, Array]:
    """A column in a form that `filled` takes, and whether each key is null, masked or NaN."""
    if is_instance(data, "pandas", "Series", "Index") or is_instance(data, "pandas.api.extensions", "ExtensionArray"):
        return data, np.asarray(data.isna())
    if is_instance(data, "polars", "Series"):
        return data, (data.fill_nan(None) if data.dtype.is_float() else data).is_null().to_numpy()
    if is_instance(data, "pyarrow", "Array", "ChunkedArray"):
        return _of_arrow(data)
    if isinstance(data, list | tuple):  # NumPy would round large integers beside a NaN
        return _of_array(object_array(data))
    return _of_array(data if isinstance(data, np.ndarray) else host_view(data, name).values())


def filled(data: Any, nulls: Array) -> Any:
    """A column with its first real key in place of each null."""
    places = np.where(nulls, nulls.argmin(), np.arange(nulls.size).reshape(nulls.shape))
    return data.gather(places) if is_instance(data, "polars", "Series") else data.take(places)
