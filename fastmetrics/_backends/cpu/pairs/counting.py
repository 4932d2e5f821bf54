"""Puts the rows of each group in one order and then in the other, and totals the pairs of each kind."""

from typing import Any

import numpy as np

from ...pairs import DISCORDANT, FIRST_DIFFERS, PAIR_COLUMNS, SECOND_DIFFERS
from ...protocol import Groups
from ...view import Array, View
from ..compiling import kernel
from ..intrinsics import choose
from ..pieces import Rows
from ..threads import run_tasks
from .codes import codes_of, in_order, ranks_of, taken
from .merging import Items, blocks_of, sort_groups, sort_keys, tasks_of

HALF = np.uint64(32)


@kernel
def _total_and_swap(keys: Array, weights: Any, edges: Array, table: Array, column: int) -> None:
    """Of each group's sorted items, total the pairs whose high halves differ, and those of which only the low ones do.

    The halves of each item then change places.
    """
    for group in range(len(table)):
        # The weight of the rows so far: with a lesser high half, with only a lesser low half, and with the same item.
        zero = below = beside = same = high_differs = low_differs = table[group, column]
        previous = np.uint64(0)
        for row in range(np.uint64(edges[group]), np.uint64(edges[group + 1])):
            key, weight = keys[row], 1 if weights is None else weights[row]
            is_new, is_higher = key != previous, key >> HALF != previous >> HALF
            beside, same = beside + choose(is_new, same, zero), choose(is_new, zero, same)
            below, beside = below + choose(is_higher, beside, zero), choose(is_higher, zero, beside)
            high_differs += below * abs(weight)
            low_differs += beside * abs(weight)
            same += max(weight, zero)
            keys[row], previous = key << HALF | key >> HALF, key
        table[group, column], table[group, column + 1] = high_differs, low_differs


def _items(first: View, second: View, weight: View | None, event: View | None) -> Items:
    weights = weight and weight.float64()
    if event is None:
        high = codes_of(first)
    else:
        is_censored = event.values() == 0
        high = 2 * ranks_of(first) + is_censored
        weights = (1.0 if weights is None else weights) * (1.0 - 2.0 * is_censored)
    low, keys = codes_of(second), np.empty(len(high), np.uint64)

    def join(rows: slice) -> None:
        np.bitwise_or(high[rows].astype(np.uint64) << HALF, low[rows], out=keys[rows])

    run_tasks(join, blocks_of(len(keys)))
    return Items(keys, weights)


def _rearranged(items: Items, order: Array) -> Items:
    return Items(taken(items.keys, order), None if items.weights is None else taken(items.weights, order))


def _sorted(items: Items, spare: Items, groups: Groups | None) -> tuple[Items, Items, Array]:
    """The items by group and then by key, room for as many, and the edges between the groups."""
    if groups is not None:
        order, codes = in_order(groups.codes.whole().clip(0, groups.size - 1).astype(np.uint64))
        items, edges = _rearranged(items, order), codes.searchsorted(np.arange(groups.size + 1, dtype=np.uint64))
        sort_groups(items, spare, edges)
        return items, spare, edges
    edges = np.array([0, len(items.keys)])
    if items.weights is not None:
        order, keys = in_order(items.keys)
        return Items(keys, taken(items.weights, order)), spare, edges
    is_in_place = sort_keys(items.keys, spare.keys) is items.keys
    return (items, spare, edges) if is_in_place else (spare, items, edges)


def compare_pairs(first: View, second: View, weight: View | None, event: View | None, groups: Groups | None) -> Array:
    """See `Backend.compare_pairs`."""
    unsorted = _items(first, second, weight, event)
    items, spare, edges = _sorted(unsorted, unsorted.spare(), groups)
    table = items.zeros((len(edges) - 1, PAIR_COLUMNS))

    def total_and_swap(column: int) -> None:
        def of_groups(own: Rows) -> None:
            _total_and_swap(*items, edges[own[0] : own[1] + 1], table[slice(*own)], column)

        run_tasks(of_groups, tasks_of(edges))

    total_and_swap(FIRST_DIFFERS)
    table[:, DISCORDANT] = sort_groups(items, spare, edges)
    total_and_swap(SECOND_DIFFERS)
    return table
