"""Unites the keys of several batches, which may differ in dtype and in library."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.view import Array, View
from .column import DATETIME, DURATION, NUMBER, ONLY_NULLS, Column
from .exact import joined_numbers, joined_times
from .keys import Keys
from .numbering import combine, number_column, number_values


def _split_like(joined: Array, parts: Sequence[Array]) -> list[Array]:
    return np.split(joined, np.cumsum([len(part) for part in parts[:-1]], dtype=np.intp))


def _joined(kind: str, arrays: Sequence[Array]) -> Array:
    flat = [array.reshape(-1) for array in arrays]
    if kind == NUMBER:
        joined = joined_numbers(flat)
    else:
        joined = joined_times(flat) if kind in (DATETIME, DURATION) else np.concatenate(flat)
    return joined.reshape(-1, *arrays[0].shape[1:])


def _in_one_dtype(kind: str, arrays: Sequence[Array]) -> list[Array]:
    """Values of one kind, in a dtype that holds them all exactly."""
    return _split_like(_joined(kind, arrays), arrays)


def _merged_order(values: Array, orders: list[Array]) -> Array | None:
    """An order of all the categories and values that agrees with each given one, or None if they contradict."""
    codes, distinct = number_values(np.concatenate([*orders, values]))
    *chains, _ = _split_like(codes, [*orders, values])
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(len(distinct)), ()))
    for chain in {tuple(dict.fromkeys(chain.tolist())) for chain in chains}:
        for earlier, later in pairwise(chain):
            sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError:
        return None
    order: list[int] = []
    while ready := sorted(sorter.get_ready()):  # what no order decides is decided by value
        order += ready
        sorter.done(*ready)
    return distinct[order]


def _joined_nulls(columns: Sequence[Column]) -> Array | None:
    if all(column.nulls is None for column in columns):
        return None
    return np.concatenate([np.zeros(len(own.values), bool) if own.nulls is None else own.nulls for own in columns])


def _joined_column(columns: Sequence[Column]) -> Column:
    """Compatible columns, end to end."""
    first, nulls = next((own for own in columns if own.kind != ONLY_NULLS), columns[0]), _joined_nulls(columns)
    columns = [first.take(np.zeros(len(own.values), np.intp)) if own.kind == ONLY_NULLS else own for own in columns]
    given = list({id(column.order): column.order for column in columns if column.order is not None}.values())
    arrays = _in_one_dtype(first.kind, [*given, *(column.values for column in columns)])
    orders, values = arrays[: len(given)], np.concatenate(arrays[len(given) :])
    if all(column.order is not None for column in columns) and all(
        np.array_equal(own, orders[0]) for own in orders[1:]
    ):
        # Later batches share the given array, but a view of the joined one would also keep all the values alive.
        order = given[0] if len(given) == 1 else orders[0].copy()
    else:
        order = _merged_order(values, orders) if orders else None
    detail = first.detail if all(column.detail == first.detail for column in columns) else "UTC"
    source = first.source if all(column.source == first.source for column in columns) else ()
    return Column(first.kind, values, detail, first.closed, order, source, nulls)


def _require_same_names(parts: Sequence[Keys]) -> str | None:
    """Refuse parts whose columns differ in name. If any was a table of one column, return that column's name."""
    aliases = sorted({part._alias for part in parts if part._alias is not None})
    if len(aliases) > 1:
        names = [[alias] for alias in aliases]
    else:
        names = [list(own) for own in dict.fromkeys(part.names for part in parts)]
    if len(names) > 1:
        raise ValueError(f"The keys must have the same columns every time, but both {names[0]} and {names[1]} occur.")
    return aliases[0] if aliases else None


def _require_same_kind(name: str, columns: Sequence[Column]) -> None:
    kinds = list(dict.fromkeys(column.description for column in columns if column.kind != ONLY_NULLS))
    if len(kinds) > 1:
        raise ValueError(f"The keys in the column {name!r} cannot be compared: both {kinds[0]} and {kinds[1]} occur.")


def require_compatible(first: Keys, second: Keys) -> None:
    """Raise the ValueError that the union of two sets of keys would."""
    _require_same_names([first, second])
    if not (len(first) and len(second)):
        return
    for name, one, other in zip(first.names, first._columns, second._columns, strict=True):
        _require_same_kind(name, [one, other])
        if one.kind in (DATETIME, DURATION) and one.values.dtype != other.values.dtype:
            _joined_column([one, other])  # there may be no unit that holds both


def _are_equal(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None or first is second:
        return first is second
    if first.dtype != second.dtype or first.shape != second.shape:
        return False
    return type(first.flat[0]) is type(second.flat[0]) and bool((first == second).all())


def _are_same(first: Keys, second: Keys) -> bool:
    return all(
        (one.kind, one.detail, one.closed, one.source) == (other.kind, other.detail, other.closed, other.source)
        and _are_equal(one.values, other.values)
        and _are_equal(one.order, other.order)
        and _are_equal(one.nulls, other.nulls)
        for one, other in zip(first._columns, second._columns, strict=True)
    )


def _numbered_together(name: str, columns: Sequence[Column]) -> tuple[Array, Column]:
    _require_same_kind(name, columns)
    return number_column(_joined_column(columns))


def union(parts: Sequence[Keys]) -> tuple[Keys, list[Array]]:
    """The keys of one or more parts, and for each part the int32 position of each of its keys among them.

    Equal values are one key, whatever their dtypes. Datetimes of different zones are reported in UTC. Ordered
    categoricals keep their order unless the parts contradict each other, and are then sorted by value.
    """
    alias = _require_same_names(parts)
    # A batch mostly repeats the keys of the one before, and then only the first of them is numbered.
    different: list[Keys] = []
    stand_ins = []  # each part's index in `different`, or None if it is empty
    for part in parts:
        if len(part) and not (different and _are_same(different[-1], part)):
            different.append(part)
        stand_ins.append(len(different) - 1 if len(part) else None)
    if not different:
        return Keys(parts[0].names, parts[0]._columns, alias), [np.empty(0, np.int32) for _ in parts]
    by_column = zip(*(part._columns for part in different), strict=True)
    numbered = [_numbered_together(name, own) for name, own in zip(parts[0].names, by_column, strict=True)]
    codes, columns = combine([(View(codes, "keys", CPU), column) for codes, column in numbered])
    places = _split_like(codes.data, different)
    positions = [np.empty(0, np.int32) if index is None else places[index].copy() for index in stand_ins]
    return Keys(parts[0].names, columns, alias), positions
