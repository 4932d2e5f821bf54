"""Gives each value its place among the distinct values, in sorted order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.numbering import number_in_order, renumber
from ..._backends.view import Array, View
from .column import Column, object_array


def number_objects(objects: Iterable[Any]) -> tuple[Array, Array]:
    """Each hashable object's code, and the distinct objects as they first occur."""
    positions: dict[Any, int] = defaultdict(count().__next__)  # a new object gets the next code
    codes = np.fromiter(map(positions.__getitem__, objects), np.int32)
    return codes, object_array(positions)


def number_values(values: Array) -> tuple[Array, Array]:
    """Each of a column's values as a private int32 code, and the sorted distinct values that the codes index."""
    if values.ndim == 2:  # the two ends of intervals
        left_codes, lefts = number_values(values[:, 0])
        right_codes, rights = number_values(values[:, 1])
        codes, first, second = number_pairs(left_codes, right_codes, len(rights))
        return codes, np.stack([lefts[first], rights[second]], axis=1)
    if values.dtype.kind in "mM":
        codes, ticks = number_in_order(values.view(np.int64))
        return codes, ticks.view(values.dtype)
    if values.dtype.kind != "O":
        return number_in_order(values)
    codes, distinct = number_objects(values.tolist())
    items = distinct.tolist()
    order = np.array(sorted(range(len(items)), key=items.__getitem__), np.intp)
    return renumber(codes, _inverse(order)), distinct[order]


def _inverse(order: Array) -> Array:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return places


def _places_in(order: Array, distinct: Array) -> Array:
    """Where each of some distinct values stands in an order that has them all."""
    if order.dtype == object:  # strings take far longer to sort than to look up
        places = dict(zip(order.tolist(), count()))
        return np.fromiter(map(places.__getitem__, distinct.tolist()), np.int32)
    codes, _ = number_values(np.concatenate([order, distinct]))
    return _inverse(codes[: len(order)])[codes[len(order) :]]


def _number_with_nulls(column: Column, present: Array) -> tuple[Array, Column]:
    if not len(present):
        return np.zeros(len(column.values), np.int32), column.take(np.zeros(1, np.intp))
    own, distinct = number_column(column.take(present))
    codes = np.full(len(column.values), len(distinct.values), np.int32)
    codes[present] = own
    return codes, distinct.with_null()


def number_column(column: Column) -> tuple[Array, Column]:
    """Like `number_values`, in the column's own order if it has one. Null comes last."""
    if column.nulls is not None:
        return _number_with_nulls(column, np.flatnonzero(~column.nulls))
    if column.order is None:
        codes, distinct = number_values(column.values)
        return codes, column._replace(values=distinct)
    codes, distinct = number_values(column.values)
    ranks, used = number_in_order(_places_in(column.order, distinct))
    return renumber(codes, ranks), column._replace(values=column.order[used])


def number_pairs(first: Array, second: Array, second_size: int) -> tuple[Array, Array, Array]:
    """`pair_codes` for host arrays."""
    combined = np.multiply(first, second_size, dtype=np.int64)
    combined += second
    codes, pairs = number_in_order(combined)
    return codes, *_parts(pairs, second_size)


def _parts(pairs: Array, second_size: int) -> tuple[Array, Array]:
    first, second = np.divmod(pairs, max(second_size, 1))
    return first.astype(np.int32), second.astype(np.int32)


def pair_codes(first: View, first_size: int, second: View, second_size: int) -> tuple[View, Array, Array]:
    """The int32 code of each row's combination of two codes, and each combination's two parts, on the host.

    Only combinations that occur are numbered, in lexicographic order. On a GPU this waits for the device.
    """
    backend = first.backend
    if backend is CPU:
        codes, of_first, of_second = number_pairs(first.whole(), second.whole(), second_size)
        return View(codes, first.name, CPU), of_first, of_second
    if not first.shape[0]:
        return first, np.empty(0, np.int32), np.empty(0, np.int32)
    dtype = np.int32 if first_size * second_size < 2**31 else np.int64  # narrow keys sort faster
    combined = first.data.astype(dtype) * second_size + second.data.astype(dtype)
    view, pairs = backend.number_labels(View(combined, first.name, backend))  # on a GPU the result is sorted
    return view, *_parts(pairs, second_size)


def combine(coded: Sequence[tuple[View, Column]]) -> tuple[View, list[Column]]:
    """Codes for the combinations of several numbered columns, and each column's value in every combination."""
    codes, first_column = coded[0]
    columns = [first_column]
    for own_codes, column in coded[1:]:
        codes, earlier, own = pair_codes(codes, len(columns[0].values), own_codes, len(column.values))
        columns = [*(known.take(earlier) for known in columns), column.take(own)]
    return codes, columns
