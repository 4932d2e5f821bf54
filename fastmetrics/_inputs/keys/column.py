"""One column of keys, in a form that belongs to no table library."""

from typing import Any, NamedTuple

import numpy as np

from ..._backends.view import Array

KINDS = "number", "string", "datetime", "duration", "period", "byte string", "UUID", "null"
NUMBER, TEXT, DATETIME, DURATION, PERIOD, BYTES, UUIDS, ONLY_NULLS = KINDS


class Column(NamedTuple):
    """Values of one kind, and what is needed to sort them and to hand them back.

    Numbers have a NumPy dtype, or else are objects: all Python integers, or all Decimals. Strings, bytes and UUIDs
    are objects. Dates and datetimes are datetime64, in UTC if they have a zone. Periods are pandas' int64 ordinals.
    """

    kind: str
    values: Array  #: a vector, or for intervals a row of both ends for each
    detail: str | None = None  #: a datetime's zone, or a period's dtype
    closed: str | None = None  #: which ends of an interval belong to it; None for anything but intervals
    order: Array | None = None  #: all the categories of an ordered categorical, in the form of `values`
    source: tuple[Any, ...] = ()  #: the library and the type that a join needs, where NumPy has no such type
    nulls: Array | None = None  #: whether each is null, if any is; some other value of the column then stands there

    def take(self, index: Array) -> "Column":
        """Some of the values."""
        nulls = None if self.nulls is None else self.nulls[index]
        return self._replace(values=self.values[index], nulls=nulls if nulls is not None and nulls.any() else None)

    def with_null(self) -> "Column":
        """Values of which none is null, followed by one that is."""
        places = np.arange(len(self.values) + 1)
        return self._replace(values=self.values[places % len(self.values)], nulls=places == len(self.values))

    @property
    def description(self) -> str:
        """What the column holds, for a message. Two columns can be compared if their descriptions are equal."""
        text = f"{self.kind}s"
        if self.kind == DATETIME:
            text += " with a time zone" if self.detail else " with no time zone"
        if self.kind == PERIOD:
            text += f" of dtype {self.detail}"
        return f"intervals of {text} (closed={self.closed!r})" if self.closed else text


#: The distinct keys of a column that has nothing else, and so goes with keys of any kind.
NULL = Column(ONLY_NULLS, np.zeros(1, np.int64), nulls=np.ones(1, bool))


def object_array(items: Any) -> Array:
    """A sized collection as a vector of objects, whatever they are."""
    return np.fromiter(items, object, len(items))
