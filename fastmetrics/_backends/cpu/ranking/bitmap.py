"""Finds the runs of a cell by marking its keys in a bitmap, where a population count ranks any key."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...._formulas.language import shared
from ...view import Array
from ..compiling import Kernel, kernel, step
from ..intrinsics import count_ones, take_ticket
from ..scratch import local_vector
from .keys import CELL_BITS, CELLS
from .runs import ONE, Piece, Runs, amount, clear, key_range, single_run

WORDS = CELLS // 64
WORD_SHIFT, BIT_MASK = np.uint64(6), np.uint64(63)


@shared
def rank_in(bitmap: Array, ranks: Array, key: Any) -> Any:
    """How many marked keys are at or below this one, and whether it is marked itself."""
    at_or_below = bitmap[key >> WORD_SHIFT] << (~key & BIT_MASK)
    return np.uint64(ranks[key >> WORD_SHIFT]) + count_ones(at_or_below), at_or_below >> BIT_MASK


def run_finder(every_key: bool) -> Callable[..., Any]:
    """Build a function that tallies the runs of a cell and counts them. Its bitmap then serves `rank_in`."""

    def find_runs(keys: Array, weights: Array, piece: Piece, base: Any, bitmap: Array, ranks: Array, runs: Runs) -> Any:
        for word in range(WORDS):
            bitmap[word] = 0
        for row in range(np.uint64(piece[0] if every_key else piece[2]), np.uint64(piece[3])):
            key = np.uint64(keys[row])
            bitmap[key >> WORD_SHIFT] |= ONE << (key & BIT_MASK)
        count = np.uint64(0)
        for word in range(WORDS):
            ranks[word] = count
            count += count_ones(bitmap[word])
        for row in range(np.uint64(piece[2]), np.uint64(piece[3])):
            run, _ = rank_in(bitmap, ranks, np.uint64(keys[row]))
            runs.positives[run] += amount(weights, row)
            if every_key:
                runs.keys[run] = base + keys[row]
        for row in range(np.uint64(piece[0]), np.uint64(piece[1])):
            run, tied = rank_in(bitmap, ranks, np.uint64(keys[row]))
            runs.negatives[run + run - tied] += amount(weights, row)
            if every_key:
                runs.keys[run] = base + keys[row]
        return np.int64(count)

    return find_runs


def bitmap_walker(consume: Callable[..., None], every_key: bool) -> Kernel:
    """Build a kernel that hands the runs of each bucket to `consume`."""
    find_runs = run_finder(every_key)

    def walk(
        keys: Array, weights: Array, edges: Array, cells: Array, ticket: Array, runs: Runs, tallies: Array, output: Any
    ) -> None:
        bitmap, ranks = local_vector(WORDS, np.uint64), local_vector(WORDS, np.uint32)
        while True:
            bucket = take_ticket(ticket)
            if bucket >= len(tallies):
                return
            piece = edges[2 * bucket], edges[2 * bucket + 1], edges[2 * bucket + 1], edges[2 * bucket + 2]
            base = np.uint64(cells[bucket] << CELL_BITS)
            low, high = key_range(keys, piece)
            if low == high:
                count = single_run(weights, piece, base + low, runs)
            else:
                count = find_runs(keys, weights, piece, base, bitmap, ranks, runs)
            consume(runs, count, bucket, tallies, output)
            clear(runs, count)

    step(find_runs, consume)
    return kernel(walk, consume)
