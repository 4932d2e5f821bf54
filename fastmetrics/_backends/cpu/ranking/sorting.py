"""Finds the runs of a bucket by sorting, after splitting it in place if it is too large for the cache."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...view import Array
from ..compiling import Kernel, kernel, step
from ..intrinsics import bit_length, choose, take_ticket
from ..scratch import local_matrix, local_vector
from .radix import DIGITS, row_of, sort_rows
from .runs import ONE, Piece, Runs, amount, clear, key_range, single_run

SORT_ROWS = 1 << 15  # the most rows that are sorted at once
BATCH = 256
SPARE_INDEX_BITS = 1  # the index of runs has 2 to 4 entries for each run
# Every other split halves the range of keys, so no piece is more than twice 64 splits deep.
MAX_DEPTH = 2 * 64 + 2


@step
def gather_runs(weights: Array, piece: Piece, rows: int, items: Array, runs: Runs) -> Any:
    """Tally sorted rows. The sums stay in registers, and restart at each new key."""
    run, previous = np.uint64(0), items[1, 0] - ONE
    zero = positives = negatives = runs.positives[0] * 0
    for i in range(rows):
        row, key = row_of(items[0, i], piece), items[1, i]
        is_new, is_positive, weight = key != previous, row >= np.uint64(piece[2]), amount(weights, row)
        run += np.uint64(is_new)
        positives = choose(is_new, zero, positives) + weight * is_positive
        negatives = choose(is_new, zero, negatives) + weight * (not is_positive)
        runs.keys[run], runs.positives[run], runs.negatives[run + run - ONE] = key, positives, negatives
        previous = key
    return np.int64(run)


@step
def _place_negatives(
    keys: Array, weights: Array, piece: Piece, low: Any, high: Any, count: int, index: Array, runs: Runs
) -> None:
    """Tally the negatives among the positives' runs, which an index by leading bits finds in a step or two."""
    shift = np.uint64(max(0, bit_length(high - low) - bit_length(count) - SPARE_INDEX_BITS))
    entries = np.int64((high - low) >> shift) + 2
    for entry in range(entries):
        index[entry] = 0
    for run in range(1, count + 1):
        index[((runs.keys[run] - low) >> shift) + ONE] += 1
    below = np.uint64(0)
    for entry in range(entries):
        below += index[entry]
        index[entry] = below
    slots, lasts = local_vector(BATCH, np.uint64), local_vector(BATCH, np.uint64)
    # Short loops keep each chain of dependent loads short, so that many rows are in flight at once.
    for start in range(piece[0], piece[1], BATCH):
        size = min(BATCH, piece[1] - start)
        for i in range(size):
            key = keys[np.uint64(start + i)]
            # The last run at or below the key is between these two.
            found, last = np.uint64(index[(key - low) >> shift]), np.uint64(index[((key - low) >> shift) + ONE])
            slots[i], lasts[i] = found + np.uint64((found < last) & (runs.keys[found + ONE] <= key)), last
        for i in range(size):
            key, found, last = keys[np.uint64(start + i)], slots[i], lasts[i]
            while runs.keys[found + ONE] <= key and found < last:
                middle = (found + last + ONE) >> ONE
                reached = runs.keys[middle] <= key
                found, last = choose(reached, middle, found), choose(reached, last, middle - ONE)
            slots[i] = found + found - np.uint64((found > 0) & (runs.keys[found] == key))
        for i in range(size):
            runs.negatives[slots[i]] += amount(weights, np.uint64(start + i))


@step
def split_piece(keys: Array, weights: Array, piece: Piece, low: Any, high: Any, stack: Array, top: Any) -> None:
    """Replace the piece on top of the stack by its higher keys, and push its lower keys.

    The midpoint suits evenly spread keys and a sampled key suits crowded ones, so they take turns.
    Every row is swapped, whichever side it belongs on, which avoids an unpredictable branch.
    """
    larger = 0 if piece[1] - piece[0] > piece[3] - piece[2] else 2
    sampled = np.uint64(keys[(piece[larger] + piece[larger + 1]) >> 1])
    pivot = low + ((high - low) >> ONE) if stack[top, 4] & 1 == 0 else sampled - np.uint64(sampled == high)
    for side in range(0, 4, 2):
        front = np.uint64(piece[side])
        for row in range(front, np.uint64(piece[side + 1])):
            key = keys[row]
            keys[row], keys[front] = keys[front], key
            if weights is not None:
                weights[row], weights[front] = weights[front], weights[row]
            front += np.uint64(key <= pivot)
        stack[top + 1, side], stack[top + 1, side + 1], stack[top, side] = piece[side], front, front
    stack[top, 4] = stack[top + 1, 4] = stack[top, 4] + 1


def make_room(rows: int) -> tuple[Array, Array]:
    """Allocate one thread's sort items, and its counters for digits or for the index of runs."""
    rows = min(rows, SORT_ROWS)
    return np.empty((2, rows + 1), np.uint64), np.empty(2 * DIGITS + (rows << SPARE_INDEX_BITS + 1), np.uint16)


def sorting_walker(consume: Callable[..., None], every_key: bool) -> Kernel:
    """Build a kernel that hands the runs of each piece of each bucket to `consume`, in order."""

    def walk(
        keys: Array, weights: Array, edges: Array, room: Any, ticket: Array, runs: Runs, tallies: Array, output: Any
    ) -> None:
        items, counters = room
        stack = local_matrix(MAX_DEPTH, 5, np.int64)  # pieces, each with its depth
        while True:
            bucket = take_ticket(ticket)
            if bucket >= len(tallies):
                return
            stack[0, 0], stack[0, 3], stack[0, 4] = edges[2 * bucket], edges[2 * bucket + 2], 0
            stack[0, 1] = stack[0, 2] = edges[2 * bucket + 1]
            top = np.int64(0)
            while top >= 0:
                piece = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
                negatives, positives = piece[1] - piece[0], piece[3] - piece[2]
                to_sort = positives + negatives * every_key
                if negatives + positives > 0:
                    low, high = key_range(keys, piece)
                    if low == high:
                        count = single_run(weights, piece, low, runs)
                    elif to_sort > SORT_ROWS:
                        split_piece(keys, weights, piece, low, high, stack, top)
                        top += 1
                        continue
                    else:
                        sort_rows(keys, piece, to_sort, low, high, items, counters)
                        count = gather_runs(weights, piece, to_sort, items, runs)
                        if not every_key:
                            _place_negatives(keys, weights, piece, low, high, count, counters, runs)
                    consume(runs, count, bucket, tallies, output)
                    clear(runs, count)
                top -= 1

    return kernel(walk, consume)
