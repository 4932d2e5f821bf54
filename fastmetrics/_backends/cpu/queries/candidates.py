"""Picks the rows of a query that may be among its top k, by score and by relevance.

They go to the rows of one int64 matrix, the room, which spares the kernels counting references to many arrays.
"""

from typing import Any

import numpy as np

from ...view import Array
from ..compiling import step

# The room's rows. A hit is a relevant row and a miss is any other. Each row of keys that is sorted is followed by
# one that moves with it. The ideal ranking's keys are negated grades. For the first hit of each run, THROUGH
# counts the misses that score at least as high, and TIED those that score the same.
HIT_KEYS, HIT_GRADES, IDEAL_KEYS, THROUGH, TIED, MISS_KEYS, SPARE_KEYS, SPARE_GRADES, ROOM_ROWS = range(9)
LOWEST, HIGHEST = -(2**63), 2**63 - 1
BLOCK = 32  # so many keys are sorted by counting, and longer lists by merging such blocks
ONE = np.uint64(1)


def make_room(rows: int) -> Array:
    """Room for a query of so many rows, and for a block past each list's end."""
    return np.empty((ROOM_ROWS, rows + BLOCK), np.int64)


@step
def _limits(keys: Array, grades: Array, start: Any, stop: Any, depth: Any) -> Any:
    """A key that at least `depth` rows do not exceed, and a grade that as many reach.

    The rows are dealt into `depth` hands, and the limit is the worst of the hands' best. That takes no branch, and
    lets about depth * log(depth) rows through, or just `depth` if they were sorted.
    """
    key_limit, grade_limit = LOWEST, HIGHEST
    for first in range(start, start + depth):
        key, grade, row = HIGHEST, 0, np.uint64(first)
        while row < stop:
            key, grade = min(key, keys[row]), max(grade, grades[row])
            row += depth
        key_limit, grade_limit = max(key_limit, key), min(grade_limit, grade)
    return key_limit, grade_limit


@step
def pick(keys: Array, grades: Array, start: int, stop: int, depth: int, last_key: int, room: Array) -> Any:
    """Put in the room every run that starts in the top `depth`, and the `depth` best grades, with perhaps some more.

    Returns the numbers of hits, misses and grades that were picked, and of relevant and retrieved rows in all.
    """
    first, last = np.uint64(start), np.uint64(stop)
    key_limit, grade_limit = last_key, 0
    if 2 * depth <= stop - start:
        key_limit, grade_limit = _limits(keys, grades, first, last, np.uint64(depth))
        key_limit = min(key_limit, last_key)
    relevant = retrieved = 0
    for row in range(first, last):
        relevant += grades[row] > 0
        retrieved += keys[row] <= last_key
    # Each row is written past the end of its lists, which then grow or not: that takes no branch.
    picked = hits = misses = ideal = np.uint64(0)
    for row in range(first, last):
        key, grade = keys[row], grades[row]
        room[HIT_KEYS, picked], room[HIT_GRADES, picked], room[IDEAL_KEYS, ideal] = key, grade, -grade
        picked += np.uint64(key <= key_limit)
        ideal += np.uint64(grade > grade_limit)
    for row in range(picked):
        key, grade = room[HIT_KEYS, row], room[HIT_GRADES, row]
        room[HIT_KEYS, hits], room[HIT_GRADES, hits], room[MISS_KEYS, misses] = key, grade, key
        hits += np.uint64(grade > 0)
        misses += np.uint64(grade == 0)
    while ideal < np.uint64(min(depth, relevant)):  # many rows may have the limit's own grade, and these are enough
        room[IDEAL_KEYS, ideal] = -grade_limit
        ideal += ONE
    return np.int64(hits), np.int64(misses), np.int64(ideal), relevant, retrieved
