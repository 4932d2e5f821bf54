"""Finds the relevant ids among the retrieved ones, through a small hash table for each query."""

from itertools import pairwise
from math import inf
from typing import Any

import numpy as np

from ..queries import IdLists, Matched
from ..view import Array, View
from .compiling import kernel, step
from .intrinsics import CACHE_LINE, bit_length, prefetch, read_once
from .pieces import Rows, readable
from .threads import run_tasks

TASK_ROWS = 1 << 18
SPARE_BITS = 7  # a table is so empty that nearly every miss ends at its first slot
SMALL_TABLE_BITS = 12  # a larger table has only one spare bit, which keeps it in the cache
QUERIES_AHEAD = 4  # the heads of long lists lie too far apart for the processor to fetch them unasked
WHOLE_LIST = -1  # as a depth
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
KEY, ROW = range(2)  # of a table's slot
ONE = np.uint64(1)


@step
def _slot_of(key: Any, table: Array, bits: Any, first_row: Any) -> Any:
    """The slot that holds a key, or else the free one for it. Those of earlier queries' rows are free."""
    slot = np.uint64(key) * GOLDEN >> np.uint64(64 - bits)
    while table[ROW, slot] >= first_row and table[KEY, slot] != key:
        slot = (slot + ONE) & ((ONE << np.uint64(bits)) - ONE)
    return slot


@step
def _table_bits(ids: int) -> Any:
    return max(min(bit_length(ids) + SPARE_BITS, SMALL_TABLE_BITS), bit_length(ids) + 1)


@step
def _add_misses(matched: Any, row: Any, query: int, first_rank: int, last_rank: int) -> Any:
    """Write a row that is not relevant for each of some ranks. Returns the next free row."""
    relevance, scores, queries = matched
    for rank in range(first_rank, last_rank + 1):
        relevance[row], scores[row], queries[row] = 0.0, -rank, query
        row += ONE
    return row


@kernel
def _match(
    relevant: Array, grades: Array, relevant_edges: Array, retrieved: Array, retrieved_edges: Array, depth: int,
    is_ignoring: bool, ignored: int, first: int, stop: int, table: Array, matched: Any,
) -> Any:  # fmt: skip
    """Write the rows of some queries: one for each relevant id, and then one for each rank. Returns their number.

    A hit takes over the relevance of its id's row, so that a repeat finds none. Unless the whole list is wanted, the
    misses after the last hit change no measure, and are left out.
    """
    relevance, scores, queries = matched
    row = np.uint64(0)
    for query in range(first, stop):
        later = retrieved_edges[min(query + QUERIES_AHEAD, stop)]
        prefetch(retrieved, later, 0)
        prefetch(retrieved, later, CACHE_LINE)
        start, bits = np.int64(row), _table_bits(relevant_edges[query + 1] - relevant_edges[query])
        for place in range(np.uint64(relevant_edges[query]), np.uint64(relevant_edges[query + 1])):
            key = np.int64(read_once(relevant, place))
            slot = _slot_of(key, table, bits, start)
            relevance[row], scores[row], queries[row] = 0.0, -inf, query
            if table[ROW, slot] < start and not (is_ignoring and key == ignored):
                table[KEY, slot], table[ROW, slot] = key, row
                relevance[row] = grades[place] if grades.size else 1.0
            row += ONE
        rank = last_hit = 0
        for place in range(np.uint64(retrieved_edges[query]), np.uint64(retrieved_edges[query + 1])):
            key = np.int64(read_once(retrieved, place))
            if is_ignoring and key == ignored:
                continue
            rank += 1
            judged = table[ROW, _slot_of(key, table, bits, start)]
            if judged >= start:
                row, last_hit = _add_misses(matched, row, query, last_hit + 1, rank), rank
                relevance[row - ONE], relevance[judged] = relevance[judged], 0.0
            if rank == depth:
                break
        if depth == WHOLE_LIST:
            row = _add_misses(matched, row, query, last_hit + 1, rank)
    return row


def _readable(array: Array) -> Array:
    return readable(View(array, "the ids", None), array)


def match_ids(relevant: IdLists, retrieved: IdLists, ignored: int | None, depth: int | None) -> Matched:
    """See `Backend.match_ids`."""
    depth = depth and min(depth, len(retrieved.ids) + 1)
    judged, ranks = np.diff(relevant.edges), np.diff(retrieved.edges).clip(max=depth)
    most_rows = np.append(0, np.cumsum(judged + ranks))
    dtypes = np.float32 if relevant.grades is None else np.float64, np.float32 if ranks.max() < 2**24 else np.float64
    grades = _readable(np.empty(0) if relevant.grades is None else relevant.grades)
    lists = _readable(relevant.ids), grades, relevant.edges, _readable(retrieved.ids), retrieved.edges
    options = depth or WHOLE_LIST, ignored is not None, ignored or 0

    def match(queries: Rows) -> list[Array]:
        first, stop = queries
        slots = 1 << max(SMALL_TABLE_BITS, int(judged[first:stop].max()).bit_length() + 1)
        room = tuple(np.empty(most_rows[stop] - most_rows[first], dtype) for dtype in (*dtypes, np.int32))
        rows = _match(*lists, *options, first, stop, np.full((2, slots), -1), room)
        return [array[:rows] for array in room]

    firsts = np.searchsorted(most_rows, np.arange(0, most_rows[-1], TASK_ROWS))
    parts = run_tasks(match, list(pairwise(np.unique(np.append(firsts, len(judged))).tolist())))
    return Matched(*run_tasks(np.concatenate, list(zip(*parts, strict=True))))
