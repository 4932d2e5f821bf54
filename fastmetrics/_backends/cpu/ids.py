"""Finds the relevant ids among the retrieved ones, through a small hash table for each query."""

from itertools import pairwise
from math import inf
from typing import Any

import numpy as np

from ..queries import IdLists, Matched
from ..view import Array, View
from .compiling import kernel, step
from .intrinsics import bit_length, read_once
from .pieces import Rows, readable
from .threads import run_tasks

TASK_ROWS = 1 << 18
SPARE_BITS = 4  # a table is so empty that nearly every miss ends at its first slot
SMALL_TABLE_BITS = 12  # a larger table has only one spare bit, which keeps it in the cache
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
KEY, ROW = range(2)  # of a table's slot
ONE = np.uint64(1)


@step
def _slot_of(key: Any, table: Array, bits: Any, first_row: Any) -> Any:
    """The slot that holds a key, or else the free one for it. Those of earlier queries' rows are free."""
    mixed = np.uint64(key) * GOLDEN
    slot = (mixed ^ mixed >> np.uint64(32)) * GOLDEN >> np.uint64(64 - bits)
    while table[ROW, slot] >= first_row and table[KEY, slot] != key:
        slot = (slot + ONE) & ((ONE << np.uint64(bits)) - ONE)
    return slot


@step
def _table_bits(ids: int) -> Any:
    return max(min(bit_length(ids) + SPARE_BITS, SMALL_TABLE_BITS), bit_length(ids) + 1)


@kernel
def _match(
    relevant: Array, grades: Array, relevant_edges: Array, retrieved: Array, retrieved_edges: Array, edges: Array,
    first: int, stop: int, is_ignoring: bool, ignored: int, table: Array, relevance: Array, scores: Array,
    queries: Array,
) -> None:  # fmt: skip
    """Write the rows of some queries: one for each relevant id, and then one for each rank.

    A hit takes over the relevance of its id's row, so that a repeat finds none.
    """
    for query in range(first, stop):
        start, end = edges[query], np.uint64(edges[query + 1])
        row, bits = np.uint64(start), _table_bits(relevant_edges[query + 1] - relevant_edges[query])
        for own in range(row, end):
            relevance[own], scores[own], queries[own] = 0.0, -inf, query
        for place in range(np.uint64(relevant_edges[query]), np.uint64(relevant_edges[query + 1])):
            key = np.int64(read_once(relevant, place))
            slot = _slot_of(key, table, bits, start)
            if table[ROW, slot] < start and not (is_ignoring and key == ignored):
                table[KEY, slot], table[ROW, slot] = key, row
                relevance[row] = grades[place] if grades.size else 1.0
            row += ONE
        for place in range(np.uint64(retrieved_edges[query]), np.uint64(retrieved_edges[query + 1])):
            if row == end:
                break
            key = np.int64(read_once(retrieved, place))
            if is_ignoring and key == ignored:
                continue
            judged = table[ROW, _slot_of(key, table, bits, start)]
            if judged >= start:
                relevance[row], relevance[judged] = relevance[judged], 0.0
            scores[row] = np.int64(end - row)
            row += ONE


def _readable(array: Array) -> Array:
    return readable(View(array, "the ids", None), array)


def match_ids(relevant: IdLists, retrieved: IdLists, ignored: int | None, depth: int | None) -> Matched:
    """See `Backend.match_ids`."""
    judged, ranks = np.diff(relevant.edges), np.diff(retrieved.edges).clip(max=depth)
    edges = np.append(0, np.cumsum(judged + ranks))
    score_type = np.float32 if ranks.max() < 2**24 else np.float64
    relevance_type = np.float32 if relevant.grades is None else np.float64
    matched = Matched(*(np.empty(edges[-1], dtype) for dtype in (relevance_type, score_type, np.int32)))
    grades = _readable(np.empty(0) if relevant.grades is None else relevant.grades)
    lists = _readable(relevant.ids), grades, relevant.edges, _readable(retrieved.ids), retrieved.edges, edges

    def match(queries: Rows) -> None:
        slots = 1 << max(SMALL_TABLE_BITS, int(judged[slice(*queries)].max()).bit_length() + 1)
        _match(*lists, *queries, ignored is not None, ignored or 0, np.full((2, slots), -1), *matched)

    firsts = np.searchsorted(edges, np.arange(0, edges[-1], TASK_ROWS))
    run_tasks(match, list(pairwise(np.unique(np.append(firsts, len(judged))).tolist())))
    return matched
