"""The distinct keys of some groups, and the form in which they are stored.

The stored form holds only dicts, lists, strings, integers, floats and None:

    {"format": 1, "names": [...], "alias": a one-column table's own name or None, "columns": [...]}

Each column is a dict of the fields of `Column`, whose "source" is a list. Its "values", and its "order" unless that
is None, are each {"dtype": ..., "items": [...]}. The dtype is NumPy's name for numbers and times, whose items are
numbers (booleans as 0 and 1, times as ticks), or else "str", "int", "decimal", "uuid" or "bytes" (in hex),
whose items are strings. The items of intervals are both ends of each in turn. "nulls" is a list of places, if any.
"""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.view import Array, View
from .column import KINDS, NUMBER, Column, object_array
from .exporting import exported, written
from .hashing import hashes
from .numbering import combine, number_column

PLAIN_NAME = "group"
FORMAT = 1
_OBJECTS: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "decimal": Decimal,
    "uuid": UUID,
    "bytes": bytes.fromhex,
}


def _saved_array(array: Array) -> dict[str, Any]:
    flat = array.reshape(-1)
    if flat.dtype == object:
        dtype = type(flat[0]).__name__.lower() if len(flat) else "str"
        return {"dtype": dtype, "items": list(map(bytes.hex if dtype == "bytes" else str, flat.tolist()))}
    numbers = flat.astype(np.int64) if flat.dtype.kind in "bmM" else flat
    return {"dtype": flat.dtype.name, "items": numbers.tolist()}


def _loaded_array(saved: dict[str, Any], is_interval: bool) -> Array:
    if saved["dtype"] in _OBJECTS:
        flat = object_array(list(map(_OBJECTS[saved["dtype"]], saved["items"])))
    elif (dtype := np.dtype(saved["dtype"])).kind in "biufmM":
        flat = np.array(saved["items"], dtype)
    else:
        raise ValueError(f"keys cannot have the dtype {dtype}")
    return flat.reshape(-1, 2) if is_interval else flat.reshape(-1)


def _saved_column(column: Column) -> dict[str, Any]:
    order = None if column.order is None else _saved_array(column.order)
    saved = column._asdict() | {"values": _saved_array(column.values), "order": order, "source": list(column.source)}
    del saved["nulls"]
    return saved if column.nulls is None else saved | {"nulls": np.flatnonzero(column.nulls).tolist()}


def _loaded_column(saved: dict[str, Any]) -> Column:
    if saved["kind"] not in KINDS:
        raise ValueError(f"there are no keys of the kind {saved['kind']!r}")
    is_interval = saved["closed"] is not None
    order = None if saved["order"] is None else _loaded_array(saved["order"], is_interval)
    values = _loaded_array(saved["values"], is_interval)
    nulls = np.isin(np.arange(len(values)), saved["nulls"]) if "nulls" in saved else None
    return Column(saved["kind"], values, saved["detail"], saved["closed"], order, tuple(saved["source"]), nulls)


class Keys:
    """Distinct keys in sorted order, on the host. They never change."""

    __slots__ = ("_alias", "_columns", "_names")

    def __init__(self, names: Sequence[str], columns: Sequence[Column], alias: str | None = None) -> None:
        self._names, self._columns, self._alias = tuple(names), tuple(columns), alias

    def __len__(self) -> int:
        return len(self._columns[0].values)

    def __repr__(self) -> str:
        return f"<{len(self)} keys of {', '.join(self._names)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Keys, (self._names, self._columns, self._alias)

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names. An array, and a table of one column, is called "group"."""
        return self._names

    def columns(self) -> dict[str, Any]:
        """Fresh columns for a data frame. The only column of a table comes under its own name as well."""
        columns = {name: exported(column) for name, column in zip(self._names, self._columns, strict=True)}
        return columns if self._alias is None else columns | {self._alias: exported(self._columns[0])}

    def take(self, index: Array) -> "Keys":
        """The keys at some positions."""
        return Keys(self._names, [column.take(index) for column in self._columns], self._alias)

    def rolled_up(self, names: Sequence[str]) -> "tuple[Keys, Array]":
        """The distinct keys of some of the columns, and the int32 place of each of these keys among them."""
        known = dict(zip(self._names, self._columns, strict=True))
        known |= {} if self._alias is None else {self._alias: self._columns[0]}
        for name in set(names) - known.keys():
            raise ValueError(f"There is no key named {name!r}. The groups have the keys {list(known)}.")
        numbered = [number_column(known[name]) for name in names]
        codes, columns = combine([(View(codes, "keys", CPU), column) for codes, column in numbered])
        return Keys(names, columns), codes.data

    def beside(self, name: str, numbers: Array) -> "Keys":
        """These keys with a last column of numbers."""
        return Keys([*self._names, name], [*self._columns, Column(NUMBER, numbers)])

    def values(self, name: str) -> Array:
        """One column as it is held."""
        return self._columns[self._names.index(name)].values

    def nulls(self) -> Array:
        """Whether each key has a null in any column."""
        masks = [column.nulls for column in self._columns if column.nulls is not None]
        return np.any([np.zeros(len(self), bool), *masks], axis=0)

    def texts(self) -> list[str]:
        """Each key for a table, as in "de, phone"."""
        return list(map(", ".join, zip(*map(written, self._columns), strict=True)))

    def hashes(self) -> Array:
        """A uint64 for each key, which is the same in every batch and process."""
        return hashes(self._columns)

    def written(self, index: int) -> str:
        """One key, for a message."""
        values = [next(iter(exported(column.take(np.array([index]))))) for column in self._columns]
        texts = [repr(value) if isinstance(value, str) else str(value) for value in values]
        return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"

    def saved(self) -> dict[str, Any]:
        """The keys in their stored form."""
        columns = list(map(_saved_column, self._columns))
        return {"format": FORMAT, "names": list(self._names), "alias": self._alias, "columns": columns}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> "Keys":
        """The keys that `saved` stored."""
        try:
            if saved["format"] != FORMAT:
                raise ValueError(f"their format is {saved['format']!r}, and this version reads format {FORMAT}")
            columns = list(map(_loaded_column, saved["columns"]))
            if len(columns) != len(saved["names"]) or len({len(column.values) for column in columns}) != 1:
                raise ValueError("their columns do not match")
            return cls(saved["names"], columns, saved["alias"])
        except (ArithmeticError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"The saved keys cannot be read: {error}.") from error
