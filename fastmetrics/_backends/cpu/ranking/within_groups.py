"""Sorts each group of a bundle by falling value, and reads the curves or the ranks off that order."""

from typing import NamedTuple

import numpy as np

from ...protocol import Groups, Steps
from ...view import Array, View
from ..bundles import in_group_order
from ..compiling import kernel
from ..elements import weight_at
from ..intrinsics import choose
from ..ordering import order_of
from ..pieces import whole
from .keys import key_dtype, key_of
from .radix import DIGITS, row_of, sort_rows
from .runs import ONE, key_range, total

MAX_COUNTED_ROWS = 128  # up to here, counting the keys before each one with vectors beats setting up a radix sort


class _Sorted(NamedTuple):
    """Group g lies between edges g and g + 1. Each key has the row that it came from."""

    edges: Array
    keys: Array
    rows: Array


@kernel
def _write_keys(values: Array, keys: Array) -> None:
    for row in range(values.size):
        keys[row] = key_of(values[row], keys)


@kernel
def _sort_groups(given: _Sorted, items: Array, digits: Array, keys: Array, rows: Array) -> None:
    """Write each group's keys and rows in order. Rows that tie keep their order."""
    for group in range(given.edges.size - 1):
        start, stop = given.edges[group], given.edges[group + 1]
        first, size = np.uint64(start), np.uint64(stop - start)
        if size <= MAX_COUNTED_ROWS:
            for i in range(size):
                items[0, i] = 0  # how many rows with this key have been placed
            for i in range(size):
                key, before = given.keys[first + i], np.uint32(0)
                for other in range(size):
                    before = np.uint32(before + np.uint32(given.keys[first + other] < key))
                place = first + np.uint64(before) + items[0, before]
                items[0, before] += ONE
                keys[place], rows[place] = key, given.rows[first + i]
        else:
            piece = stop, stop, start, stop
            low, high = key_range(given.keys, piece)
            sort_rows(given.keys, piece, stop - start, low, high, items, digits)
            for i in range(size):
                keys[first + i], rows[first + i] = items[1, i], given.rows[row_of(items[0, i], piece)]


def _sorted(values: View, groups: Groups | None) -> _Sorted:
    size = values.shape[0]
    keys = np.empty(size, key_dtype(values))
    _write_keys(*whole(values), keys)
    if groups is None:
        order = order_of(keys)
        return _Sorted(np.array([0, size]), keys[order], order)
    rows = np.arange(size)
    edges, unsorted = in_group_order(groups, keys, rows)
    items, digits = np.empty((2, np.diff(edges).max() + 1), np.uint64), np.empty(2 * DIGITS, np.uint32)
    _sort_groups(_Sorted(edges, *unsorted), items, digits, keys, rows)
    return _Sorted(edges, keys, rows)


@kernel
def _write_steps(ordered: _Sorted, is_positive: Array, weights: Array, steps: Steps) -> None:
    """Every row writes the current step, and the last row of a tie moves on to the next. That takes no branch."""
    edges, keys, rows = ordered
    step = np.uint64(0)
    for group in range(edges.size - 1):
        steps.edges[group] = step
        stop = np.uint64(edges[group + 1])
        tp = fp = tp_before = fp_before = 0.0
        for place in range(np.uint64(edges[group]), stop):
            row = np.uint64(rows[place])
            tp += choose(is_positive[row], weight_at(weights, row), 0.0)
            fp += choose(is_positive[row], 0.0, weight_at(weights, row))
            steps.groups[step], steps.rows[step] = group, row
            steps.tp_before[step], steps.fp_before[step], steps.tp[step], steps.fp[step] = tp_before, fp_before, tp, fp
            is_last = (place + ONE == stop) | (keys[min(place + ONE, stop - ONE)] != keys[place])
            tp_before, fp_before = choose(is_last, tp, tp_before), choose(is_last, fp, fp_before)
            step += np.uint64(is_last)
    steps.edges[edges.size - 1] = step


def rank_steps(is_positive: Array, scores: View, weights: Array | None, groups: Groups) -> Steps:
    """See `Backend.rank_steps`."""
    size = scores.shape[0]
    edges = np.empty(groups.size + 1, np.int64)
    steps = Steps(edges, np.empty(size, np.int32), np.empty(size, np.int64), *np.empty((4, size)))
    _write_steps(_sorted(scores, groups), is_positive, weights, steps)
    return Steps(edges, *(column[: edges[-1]] for column in steps[1:]))


@kernel
def _write_midranks(ordered: _Sorted, weights: Array, ranks: Array) -> None:
    """The weights are in the order of the keys."""
    edges, keys, rows = ordered
    for group in range(edges.size - 1):
        first, stop = np.uint64(edges[group]), np.uint64(edges[group + 1])
        whole_group = 1.0 if weights is None else total(weights, edges[group], edges[group + 1])
        above = through = 0.0
        for place in range(first, stop):
            through += weight_at(weights, place)
            if place + ONE == stop or keys[place + ONE] != keys[place]:
                rank = above / 2 + through / 2
                if weights is not None:
                    rank = choose(whole_group != 0.0, rank / whole_group, 0.0)
                for tied in range(first, place + ONE):
                    ranks[np.uint64(rows[tied])] = rank
                first, above = place + ONE, through


def midranks(values: View, weights: Array | None, groups: Groups | None) -> Array:
    """See `Backend.midranks`."""
    ordered, ranks = _sorted(values, groups), np.empty(values.shape[0])
    _write_midranks(ordered, None if weights is None else weights[ordered.rows], ranks)
    return ranks
