"""Turns distinct values, as NumPy or Python holds them, into a column, and refuses those that cannot be keys."""

import sys
from datetime import date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from numbers import Integral, Rational
from typing import Any, NoReturn
from uuid import UUID

import numpy as np

from ..._backends.view import Array
from ..arrays import is_instance
from ..checks import refuse_missing
from .column import BYTES, DATETIME, DURATION, NUMBER, PERIOD, TEXT, UUIDS, Column, object_array
from .exact import UNITS, exact_numbers, in_unit, joined_times, unit_of

ALLOWED = "numbers, strings, bytes, UUIDs, dates, datetimes, durations, periods or intervals"
MOST_DAYS = 2**63 // 86_400_000_000  # NumPy would let a longer timedelta wrap round


class BadKeys(Exception):
    """Some distinct values cannot be keys. Only the reader knows in which rows they stand."""

    def __init__(self, bad: Any, rule: str | None = None, values: Any = ()) -> None:
        self.bad = np.asarray(bad, bool)  #: for each distinct value
        self.rule, self.values = rule, values

    def refuse(self, name: str, codes: Array) -> NoReturn:
        """Raise the error that names the first bad row. With no rule, the values are missing."""
        rows = self.bad[codes]
        if self.rule is None:
            refuse_missing(name, rows)
        index = tuple(map(int, np.unravel_index(np.argmax(rows), rows.shape)))
        value = self.values[codes[index]]
        position = index if len(index) > 1 else index[0]
        shown = str(value) if isinstance(value, np.generic | Decimal) else repr(value)
        shown = {"nan": "NaN", "inf": "infinity", "-inf": "-infinity"}.get(shown, shown)
        raise ValueError(f"{name} must {self.rule}, but it contains {shown} at position {position}.") from None


def require_finite(column: Column) -> None:
    """Raise BadKeys for NaN and infinities. An interval may have an infinite end."""
    values = column.values
    if column.closed or not len(values):
        return
    if values.dtype.kind == "f":
        is_finite = np.isfinite(values)
    elif isinstance(values[0], Decimal):
        is_finite = np.array([value.is_finite() for value in values])
    else:
        return
    if not is_finite.all():
        raise BadKeys(~is_finite, "be finite", values)


def zone_name(zone: tzinfo) -> str:
    """A time zone's IANA name, or its fixed offset. Instants in a zone that has neither are reported in UTC."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    offset = zone.utcoffset(None)
    if not offset or offset % timedelta(minutes=1):
        return "UTC"
    return timezone(offset).tzname(None).removeprefix("UTC")


def _of_times(times: Array) -> Column:
    is_datetime = times.dtype.kind == "M"
    unit = unit_of(times)
    if np.isnat(times).any():
        raise BadKeys(np.isnat(times))
    if unit == "generic" or (unit in ("Y", "M") and not is_datetime):
        raise BadKeys(np.ones(len(times)), "have a unit of fixed length", times)
    if unit in ("Y", "M", "W", "D"):
        unit = "D" if is_datetime else "s"
    converted = in_unit(times, unit if unit in UNITS else "s")
    if converted is None:
        raise BadKeys(np.ones(len(times)), "hold times that fit 64 bits of seconds", times)
    return Column(DATETIME if is_datetime else DURATION, converted)


def column_of(values: Array) -> Column:
    """A NumPy vector as a column."""
    kind = values.dtype.kind
    if kind in "biuf":
        return Column(NUMBER, values)
    if kind in "mM":
        return _of_times(values)
    return _of_objects(values.tolist())


def is_null(item: Any) -> bool:
    """Whether a Python object stands for a missing key."""
    if isinstance(item, Decimal):
        return item.is_nan()
    if isinstance(item, float | np.floating | np.datetime64 | np.timedelta64 | datetime):
        return bool(item != item)  # only NaN and NaT differ from themselves
    return item is None or item is getattr(sys.modules.get("pandas"), "NA", None)


def _family_of(item: Any) -> tuple[Any, ...] | None:
    """What two objects must share to be ordered, starting with their kind. None if the object cannot be a key."""
    if isinstance(item, str):
        return (TEXT,)
    if isinstance(item, bytes | UUID):
        return (BYTES if isinstance(item, bytes) else UUIDS,)
    if isinstance(item, timedelta | np.timedelta64):
        return None if type(item) is timedelta and abs(item.days) >= MOST_DAYS else (DURATION,)
    if isinstance(item, Integral | float | Decimal | np.bool_):
        return (NUMBER,)
    if isinstance(item, Rational | np.floating):
        return (NUMBER,) if float(item) == item else None
    if isinstance(item, date | np.datetime64):
        return DATETIME, getattr(item, "tzinfo", None) is None
    if is_instance(item, "pandas", "Period"):
        return PERIOD, item.freqstr
    if is_instance(item, "pandas", "Interval"):
        return "interval", item.closed, _family_of(item.left)
    return None


def _python_number(item: Any) -> Any:
    if isinstance(item, bool | np.bool_):
        return bool(item)
    if isinstance(item, Decimal):
        return Decimal(item)
    return int(item) if isinstance(item, Integral) else float(item)


def _numpy_time(item: Any) -> Any:
    if hasattr(item, "to_numpy"):  # pandas' own times have nanoseconds
        return item.to_numpy()
    if isinstance(item, timedelta):
        return np.timedelta64(item)
    if isinstance(item, datetime) and item.tzinfo is not None:
        return np.datetime64(item.replace(tzinfo=None)) - np.timedelta64(item.utcoffset())
    return np.datetime64(item) if isinstance(item, date) else item


def _of_time_objects(items: list[Any]) -> Column:
    times = list(map(_numpy_time, items))
    if len({time.dtype for time in times}) == 1:
        column = _of_times(np.array(times))
    else:
        columns = [_of_times(np.array([time])) for time in times]
        column = columns[0]._replace(values=joined_times([own.values for own in columns]))
    if getattr(items[0], "tzinfo", None) is not None:
        zones = {zone_name(item.tzinfo) for item in items}
        return column._replace(detail=zones.pop() if len(zones) == 1 else "UTC")
    return column._replace(source=("date",)) if type(items[0]) is date else column


def _common_kind(items: list[Any]) -> str:
    """The kind of some objects. Raises BadKeys unless they are all keys, and can be ordered among each other."""
    missing = list(map(is_null, items))
    if any(missing):
        raise BadKeys(missing)
    families = list(map(_family_of, items))
    first = families[0]
    if first is None or None in families:
        culprit = type(items[families.index(None)]).__name__
        raise BadKeys([family is None for family in families], f"hold {ALLOWED}, and no {culprit} like this one", items)
    if len(set(families)) > 1:
        rule = f"hold keys of one kind that can be ordered, such as only numbers or only strings, like {items[0]!r}"
        raise BadKeys([family != first for family in families], rule, items)
    return first[0]


def _of_objects(items: list[Any]) -> Column:
    types = set(map(type, items))
    if types <= {str}:
        return Column(TEXT, object_array(items))
    if types == {int}:
        return Column(NUMBER, exact_numbers(items))
    kind = _common_kind(items)
    if kind == TEXT:
        return Column(TEXT, object_array(list(map(str.__str__, items))))
    if kind in (BYTES, UUIDS):
        return Column(kind, object_array(list(map(bytes, items)) if kind == BYTES else items))
    if kind == NUMBER:
        return Column(NUMBER, exact_numbers(list(map(_python_number, items))))
    if kind == PERIOD:
        return Column(PERIOD, np.array([item.ordinal for item in items], np.int64), f"period[{items[0].freqstr}]")
    if kind in (DATETIME, DURATION):
        return _of_time_objects(items)
    ends = _of_objects([end for item in items for end in (item.left, item.right)])
    return ends._replace(values=ends.values.reshape(-1, 2), closed=items[0].closed)
