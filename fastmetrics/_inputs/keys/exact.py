"""Finds one dtype for numbers, or for times, in which no digit of any is lost."""

from collections.abc import Sequence
from decimal import Decimal
from functools import reduce
from typing import Any

import numpy as np

from ..._backends.view import Array
from .column import object_array

EXACT_FLOATS = 2**53  # float64 holds every integer up to this
UNITS = ("as", "fs", "ps", "ns", "us", "ms", "s", "D")  # from the finest


def exact_numbers(items: list[Any]) -> Array:
    """Python's booleans, integers, floats and Decimals as the values of a column."""
    types = set(map(type, items))
    if types == {bool}:
        return np.array(items, bool)
    if Decimal not in types:
        if float in types and all(type(item) is float or abs(item) <= EXACT_FLOATS for item in items):
            return np.array(items, np.float64)
        if all(type(item) is not float or item.is_integer() for item in items):
            return _exact_integers(list(map(int, items)))
    return object_array([item if type(item) is Decimal else Decimal.from_float(item) for item in items])


def _integer_dtype(low: int, high: int) -> Any:
    fitting = (dtype for dtype in (np.int64, np.uint64) if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max)
    return next(fitting, object)


def _exact_integers(items: list[int]) -> Array:
    return np.array(items, _integer_dtype(min(items, default=0), max(items, default=0)))


def joined_numbers(arrays: Sequence[Array]) -> Array:
    """Vectors of numbers, end to end."""
    dtype = reduce(np.promote_types, {array.dtype for array in arrays})
    integers = [array for array in arrays if array.dtype.kind in "iu"]
    if dtype.kind in "biu" or (dtype.kind == "f" and not integers):
        return np.concatenate(arrays, dtype=dtype)
    if dtype.kind == "f":
        low = min(int(array.min(initial=0)) for array in integers)
        high = max(int(array.max(initial=0)) for array in integers)
        if all(array.dtype.kind != "f" for array in arrays):  # NumPy would make floats of int64 with uint64
            return np.concatenate(arrays, dtype=_integer_dtype(low, high), casting="unsafe")
        if max(-low, high) <= EXACT_FLOATS:
            return np.concatenate(arrays, dtype=np.float64)
    return exact_numbers([item for array in arrays for item in array.tolist()])


def unit_of(times: Array) -> str:
    """The unit of an array of datetimes or durations."""
    return np.datetime_data(times.dtype)[0]


def in_unit(times: Array, unit: str) -> Array | None:
    """Datetimes or durations in another unit, or None if any would be rounded or would overflow."""
    try:
        converted = times.astype(f"{times.dtype.kind}8[{unit}]")
        return converted if (converted.astype(times.dtype).view(np.int64) == times.view(np.int64)).all() else None
    except OverflowError:
        return None


def joined_times(arrays: Sequence[Array]) -> Array:
    """Vectors of datetimes or of durations, end to end, in the finest of their units that holds them all."""
    units = {unit_of(array) for array in arrays}
    if len(units) == 1:
        return np.concatenate(arrays)
    for unit in sorted(units, key=UNITS.index):
        converted: list[Any] = [in_unit(array, unit) for array in arrays]
        if all(array is not None for array in converted):
            return np.concatenate(converted)
    raise ValueError(f"The keys are times in the units {sorted(units)}, and none of those holds them all exactly.")
