"""Converts the categories of an ordered categorical once, for all the batches that have them.

There may be far more categories than rows in a batch. Batches that share one array of them cost no more time or memory
than unordered keys do, and `uniting.py` can tell by identity that their orders agree.
"""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..._backends.view import Array
from .column import Column
from .converting import BadKeys


@dataclass(frozen=True, eq=False)
class _Known:
    """What is kept beside an array of categories."""

    sample: object  #: the library's own object, by which they are recognised
    traits: Column  #: with no values, so that it does not keep the array alive


_lock = Lock()
#: An entry goes with the last keys that have its order.
_orders: WeakValueDictionary[_Known, Array] = WeakValueDictionary()


def known_categories(sample: object, are_same: Callable[[Any, Any], bool]) -> Column | None:
    """The column of all the categories that a sample stands for, if any keys still have them."""
    with _lock:
        entries = list(_orders.items())
    for known, order in entries:
        if type(known.sample) is type(sample) and are_same(known.sample, sample):
            return known.traits._replace(values=order, order=order)
    return None


def new_categories(sample: object, values: Any, convert: Callable[[Any], Column], name: str) -> Column:
    """Convert some distinct categories to a column that is in its own order, and remember it."""
    try:
        column = convert(values)
    except BadKeys as problem:
        problem.refuse(f"The list of categories of {name}", np.arange(len(values)))
    order = column.values.copy()  # which may have been the library's own memory
    with _lock:
        _orders[_Known(sample, column.take(np.empty(0, np.intp)))] = order
    return column._replace(values=order, order=order)
