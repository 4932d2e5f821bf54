"""One column of keys, in a form that belongs to no table library."""

from typing import Any, NamedTuple

import numpy as np

from ..._backends.view import Array

KINDS = "number", "string", "datetime", "duration", "period"
NUMBER, TEXT, DATETIME, DURATION, PERIOD = KINDS


class Column(NamedTuple):
    """Values of one kind, and what is needed to sort them and to hand them back.

    Numbers have a NumPy dtype, or else are objects: all Python integers, or all Decimals. Strings are objects.
    Dates and datetimes are datetime64, in UTC if they have a zone. Periods are pandas' int64 ordinals.
    """

    kind: str
    values: Array  #: a vector, or for intervals a row of both ends for each
    detail: str | None = None  #: a datetime's zone, or a period's dtype
    closed: str | None = None  #: which ends of an interval belong to it; None for anything but intervals
    order: Array | None = None  #: all the categories of an ordered categorical, in the form of `values`
    source: tuple[Any, ...] = ()  #: the library and the type that a join needs, where NumPy has no such type

    def take(self, index: Array) -> "Column":
        """Some of the values."""
        return self._replace(values=self.values[index])

    @property
    def description(self) -> str:
        """What the column holds, for a message. Two columns can be compared if their descriptions are equal."""
        text = f"{self.kind}s"
        if self.kind == DATETIME:
            text += " with a time zone" if self.detail else " with no time zone"
        if self.kind == PERIOD:
            text += f" of dtype {self.detail}"
        return f"intervals of {text} (closed={self.closed!r})" if self.closed else text


def object_array(items: Any) -> Array:
    """A sized collection as a vector of objects, whatever they are."""
    return np.fromiter(items, object, len(items))
