"""Sorts each group of a bundle by falling value, and reads the curves or the ranks off that order."""

from typing import Any, NamedTuple

import numpy as np

from ...protocol import Segments, Steps
from ...view import Array, View
from ..compiling import kernel, step
from ..elements import weight_at
from ..intrinsics import LANES, choose, count_below
from ..ordering import order_of
from ..pieces import whole
from ..scratch import local_vector
from .keys import key_dtype, key_of
from .radix import DIGITS, row_of, sort_rows
from .runs import ONE, key_range

MAX_COUNTED_ROWS = 192  # up to here, counting the keys before each one with vectors beats setting up a radix sort
PADDED_ROWS = MAX_COUNTED_ROWS + LANES


class _Sorted(NamedTuple):
    """Group g lies between edges g and g + 1. Each key has the row that it came from."""

    edges: Array
    keys: Array
    rows: Array


@kernel
def _write_keys(values: Array, keys: Array) -> None:
    for row in range(values.size):
        keys[row] = key_of(values[row], keys)


@step
def _sort_by_counting(given: Array, first: Any, size: Any, keys: Array, rows: Array) -> None:
    """A key's place is the number of lower keys, plus that of the equal ones which have been placed already."""
    own, placed = local_vector(PADDED_ROWS, given.dtype), local_vector(MAX_COUNTED_ROWS, np.uint8)
    for i in range(size):
        own[i], placed[i] = given[first + i], 0
    for i in range(np.uint64(LANES)):
        own[size + i] = ~np.uint64(0)  # no key is above the padding
    for i in range(size):
        lower = np.uint64(0)
        for start in range(np.uint64(0), size, np.uint64(LANES)):
            lower += count_below(own, start, own[i])
        place = first + lower + np.uint64(placed[lower])
        placed[lower] += 1
        keys[place], rows[place] = own[i], first + i


@kernel
def _sort_groups(given: Array, edges: Array, items: Array, digits: Array, keys: Array, rows: Array) -> None:
    """Write each group's keys in order, with their rows. Rows that tie keep their order."""
    for group in range(edges.size - 1):
        start, stop = edges[group], edges[group + 1]
        first, size = np.uint64(start), np.uint64(stop - start)
        if size <= MAX_COUNTED_ROWS:
            _sort_by_counting(given, first, size, keys, rows)
        else:
            piece = stop, stop, start, stop
            low, high = key_range(given, piece)
            sort_rows(given, piece, stop - start, low, high, items, digits)
            for i in range(size):
                keys[first + i], rows[first + i] = items[1, i], row_of(items[0, i], piece)


def _sorted(values: View, segments: Segments | None) -> _Sorted:
    size = values.shape[0]
    given = np.empty(size, key_dtype(values))
    _write_keys(*whole(values), given)
    if segments is None:
        order = order_of(given)
        return _Sorted(np.array([0, size]), given[order], order)
    ordered = _Sorted(segments.edges, np.empty_like(given), np.empty(size, np.int64))
    items, digits = np.empty((2, np.diff(segments.edges).max() + 1), np.uint64), np.empty(2 * DIGITS, np.uint32)
    _sort_groups(given, segments.edges, items, digits, ordered.keys, ordered.rows)
    return ordered


@kernel
def _write_steps(ordered: _Sorted, is_positive: Array, weights: Array, step_edges: Array, totals: Array) -> None:
    """Every row writes the current step, and the last row of a tie moves on to the next. That takes no branch.

    The `totals` are the last four fields of `Steps`. The steps' rows take the place of the ordered ones.
    """
    edges, keys, rows = ordered
    count = np.uint64(0)
    for group in range(edges.size - 1):
        step_edges[group] = count
        stop = np.uint64(edges[group + 1])
        tp = fp = tp_before = fp_before = 0.0
        for place in range(np.uint64(edges[group]), stop):
            row = np.uint64(rows[place])
            gain = weight_at(weights, row) * is_positive[row]
            tp, fp = tp + gain, fp + (weight_at(weights, row) - gain)
            rows[count] = row
            totals[0, count], totals[1, count], totals[2, count], totals[3, count] = tp_before, fp_before, tp, fp
            is_last = (place + ONE == stop) | (keys[min(place + ONE, stop - ONE)] != keys[place])
            tp_before, fp_before = choose(is_last, tp, tp_before), choose(is_last, fp, fp_before)
            count += np.uint64(is_last)
    step_edges[edges.size - 1] = count


def rank_steps(is_positive: View, scores: View, weight: View | None, segments: Segments) -> Steps:
    """See `Backend.rank_steps`."""
    ordered, edges = _sorted(scores, segments), np.empty(segments.size + 1, np.int64)
    totals = np.empty((4, scores.shape[0]))
    _write_steps(ordered, *whole(is_positive, weight), edges, totals)
    return Steps(Segments(segments.size, edges, None), ordered.rows[: edges[-1]], *totals[:, : edges[-1]])


@kernel
def _write_midranks(ordered: _Sorted, weights: Array, ranks: Array) -> None:
    edges, keys, rows = ordered
    for group in range(edges.size - 1):
        first, stop = np.uint64(edges[group]), np.uint64(edges[group + 1])
        total = float(stop - first)
        if weights is not None:
            total = 0.0  # added in the same order as below, so that a constant's rank is exactly 0
            for place in range(first, stop):
                total += weight_at(weights, rows[place])
        above = through = 0.0
        for place in range(first, stop):
            through += weight_at(weights, rows[place])
            if place + ONE == stop or keys[place + ONE] != keys[place]:
                rank = (total - through) - above
                if weights is not None:
                    rank = choose(total != 0.0, rank / total, 0.0)
                ranks[np.uint64(rows[place])] = rank
                while first < place:
                    ranks[np.uint64(rows[first])] = rank
                    first += ONE
                first, above = place + ONE, through


def midranks(values: View, weight: View | None, segments: Segments | None) -> Array:
    """See `Backend.midranks`."""
    ranks = np.empty(values.shape[0])
    _write_midranks(_sorted(values, segments), *whole(weight), ranks)
    return ranks
