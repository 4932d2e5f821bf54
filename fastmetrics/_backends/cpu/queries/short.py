"""Ranks queries that fit the cache, one after another. Only hits are sorted; misses are counted between them."""

from typing import Any

import numpy as np

from ...._formulas.queries import cutoff, measure_of
from ...queries import BAD, LEADING_COLUMNS, RELEVANT
from ...view import Array
from ..compiling import kernel, step
from ..intrinsics import choose, trailing_zeros
from .candidates import BLOCK, HIGHEST, HIT_KEYS, IDEAL_KEYS, MISS_KEYS, ONE, SPARE_KEYS, THROUGH, TIED, pick
from .loading import INFINITE
from .totals import ideal_total, ranked_total

STRIDE = np.uint64(16)  # keys that one turn of a vector loop compares; padding to this leaves no slow remainder


@step
def _sort_block(room: Array, source: Any, target: Any, start: Any, stop: Any) -> None:
    """Copy a block to other rows in order. A key's place is the number of keys before it, which takes no branch."""
    taken, padded_stop = np.uint64(0), (stop + STRIDE - ONE) // STRIDE * STRIDE
    for index in range(start, stop):
        key, place = room[source, index], np.uint64(0)
        for other in range(start, padded_stop):
            place += np.uint64(room[source, other] < key)
        place += np.uint64(trailing_zeros(~(taken >> place)))  # equal keys follow each other
        taken |= ONE << place
        room[target, start + place], room[target + ONE, start + place] = key, room[source + ONE, index]


@step
def _merge(room: Array, source: Any, target: Any, start: Any, middle: Any, stop: Any) -> None:
    left, right = start, middle
    for place in range(start, stop):
        is_left = (right == stop) | ((left < middle) & (room[source, left] <= room[source, right]))
        index = choose(is_left, left, right)
        room[target, place], room[target + ONE, place] = room[source, index], room[source + ONE, index]
        left += np.uint64(is_left)
        right += np.uint64(not is_left)


@kernel
def _sort(room: Array, row: int, size: int) -> None:
    """Sort the start of a row of keys, and the next row along with it."""
    home, count, width = np.uint64(row), np.uint64(size), np.uint64(BLOCK)
    source, target = np.uint64(SPARE_KEYS), home
    if size == 1:
        return
    for index in range(BLOCK):
        room[home, count + np.uint64(index)] = HIGHEST  # pads the last block with keys that come before none
    for start in range(np.uint64(0), count, width):
        _sort_block(room, home, source, start, min(start + width, count))
    while width < count:
        for start in range(np.uint64(0), count, width + width):
            _merge(room, source, target, start, min(start + width, count), min(start + width + width, count))
        source, target, width = target, source, width + width
    if source != home:
        for index in range(count):
            room[home, index], room[home + ONE, index] = room[source, index], room[source + ONE, index]


@step
def _count_misses(room: Array, hits: int, misses: int) -> None:
    """Fill in THROUGH and TIED, by a binary search for each miss that takes no branch."""
    for hit in range(hits + 1):
        room[THROUGH, hit] = room[TIED, hit] = 0
    for miss in range(misses):
        key, place, left = room[MISS_KEYS, miss], np.uint64(0), np.uint64(hits)
        while left > ONE:
            half = left >> ONE
            place = choose(room[HIT_KEYS, place + half - ONE] < key, place + half, place)
            left -= half
        place += np.uint64(room[HIT_KEYS, place] < key)
        room[THROUGH, place] += 1
        if room[HIT_KEYS, place] == key:
            room[TIED, place] += 1
    for hit in range(1, hits):
        room[THROUGH, hit] += room[THROUGH, hit - 1]


@kernel
def rank_short(
    keys: Array, grades: Array, edges: Array, owners: Array,
    measures: Array, depth: int, last_key: int, room: Array, table: Array,
) -> None:  # fmt: skip
    """Fill in the table's row ``owners[i]`` from the rows between edges i and i + 1."""
    for index in range(owners.size):
        query = owners[index]
        hits, misses, ideal, relevant, retrieved = pick(
            keys, grades, edges[index], edges[index + 1], depth, last_key, room
        )
        if not relevant:
            continue
        _sort(room, np.int64(IDEAL_KEYS), ideal)
        if room[IDEAL_KEYS, 0] == -INFINITE:
            table[query, BAD] = 1.0
            continue
        table[query, RELEVANT] = relevant
        if not hits:
            continue
        _sort(room, np.int64(HIT_KEYS), hits)
        _count_misses(room, hits, misses)
        for column in range(len(measures)):
            kind, first = int(measures[column, 0]), np.int64(0)
            k = cutoff(kind, measures[column, 1], float(relevant))
            total, best = ranked_total(kind, k, room, first, hits), ideal_total(kind, k, room, first, ideal)
            table[query, LEADING_COLUMNS + column] = measure_of(kind, k, total, best, float(relevant), float(retrieved))
