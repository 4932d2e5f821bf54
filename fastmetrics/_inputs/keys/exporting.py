"""Hands a column back in a form that data frames take, and that joins onto the column it was read from.

That is a NumPy array wherever one will do, and else a list. Polars and Arrow join only equal types, so a type
that neither of those can express is built by the library that it came from.
"""

from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from ..._backends.view import Array
from ..arrays import is_instance
from .column import DATETIME, PERIOD, Column, object_array
from .exact import in_unit, unit_of

POLARS_INTEGERS = ("Int128", "UInt128")
ARROW_DECIMALS = ("decimal32", "decimal64", "decimal128", "decimal256")
POLARS_CODES = ("UInt8", "UInt16", "UInt32")


def _zone(name: str) -> tzinfo | None:
    if name == "UTC":
        return UTC
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)


def _in_pandas(column: Column) -> Any:
    pandas = import_module("pandas")
    values = column.values.copy()
    if column.closed:
        left, right = (_in_pandas(column._replace(values=ends, closed=None)) for ends in values.T)
        return pandas.IntervalIndex.from_arrays(left, right, column.closed)
    if column.kind == PERIOD:
        return pandas.PeriodIndex(pandas.arrays.PeriodArray(values, dtype=pandas.api.types.pandas_dtype(column.detail)))
    index = pandas.Index(values)
    return index.tz_localize("UTC").tz_convert(_zone(column.detail)) if column.detail else index


def _in_polars(column: Column) -> Any:
    polars = import_module("polars")
    _, name, *arguments = column.source
    if name == "Enum" and column.order is not None:
        dtype = polars.Enum(column.order.tolist())
    elif name == "Categorical" and arguments[2] in POLARS_CODES:
        categories_name, namespace, code_type = arguments
        dtype = polars.Categorical(polars.Categories(categories_name, namespace, getattr(polars, code_type)))
    elif name in POLARS_INTEGERS:
        if column.values.dtype != object:
            return column.values.copy()  # Polars widens integers for a join, and pandas takes none of 128 bits
        dtype = getattr(polars, name)
    else:
        dtype = polars.Decimal(*arguments) if name == "Decimal" else polars.String
    return polars.Series(column.values.tolist(), dtype=dtype)


def _in_arrow(column: Column) -> Any:
    arrow = import_module("pyarrow")
    _, name, *arguments = column.source
    if name in ARROW_DECIMALS:
        return arrow.array(column.values.tolist(), getattr(arrow, name)(*arguments))
    return arrow.array(column.values.astype("M8[ms]").view("i8"), arrow.date64())


def _zoned(column: Column, zone: str) -> Any:
    values = column.values.copy()
    unit = unit_of(values)
    if unit == "us" and column.source != ("pandas",):  # every library reads Python's datetimes as microseconds
        own = _zone(zone)
        return [instant.replace(tzinfo=UTC).astimezone(own) for instant in values.tolist()]
    if column.source == ("polars",):
        return import_module("polars").Series(values).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    if column.source == ("arrow",):
        arrow = import_module("pyarrow")
        return arrow.array(values, arrow.timestamp(unit, zone))
    return _in_pandas(column)


def _times(column: Column) -> Any:
    values: Array = column.values
    if unit_of(values) == "D" and column.source == ("date",):
        return values.tolist()  # pandas would make datetimes of an array, which do not merge with dates
    if unit_of(values) != "s":
        return values.copy()
    if column.source == ("arrow",):
        return import_module("pyarrow").array(values.copy())
    finer = in_unit(values, "ms")  # Polars has no unit of seconds
    return values.copy() if finer is None else finer


def _with_nulls(values: Any, nulls: Array) -> Any:
    """Exported values with each library's own null at some places."""
    if is_instance(values, "polars", "Series"):
        return values.gather(import_module("polars").Series(np.arange(len(nulls))).scatter(nulls.nonzero()[0], None))
    if is_instance(values, "pyarrow", "Array"):
        return values.take(import_module("pyarrow").array(np.arange(len(nulls)), mask=nulls))
    if is_instance(values, "pandas", "Index"):
        return values.where(~nulls)
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        return np.where(nulls, np.array("NaT", values.dtype), values)
    items = values.tolist() if isinstance(values, np.ndarray) else values
    return [None if is_null else item for item, is_null in zip(items, nulls, strict=True)]


def written(column: Column) -> list[str]:
    """Each of a column's values as text."""
    if column.kind == DATETIME and not (column.detail or column.closed):
        is_midnight = (column.values == column.values.astype("M8[D]")).all()
        texts = list(map(str, np.datetime_as_string(column.values, unit="D" if is_midnight else "auto")))
    else:
        texts = list(map(str, exported(column._replace(nulls=None))))
    return texts if column.nulls is None else list(np.where(column.nulls, "null", object_array(texts)))


def exported(column: Column) -> Any:
    """A fresh copy of a column's values."""
    if column.nulls is not None:
        return _with_nulls(exported(column._replace(nulls=None)), column.nulls)
    values = column.values
    if column.closed or column.kind == PERIOD:
        return _in_pandas(column)
    if len(column.source) > 1:
        return _in_polars(column) if column.source[0] == "polars" else _in_arrow(column)
    if column.kind == DATETIME and column.detail:
        return _zoned(column, column.detail)
    if values.dtype.kind in "mM":
        return _times(column)
    return values.tolist() if len(values) and isinstance(values[0], Decimal) else values.copy()
