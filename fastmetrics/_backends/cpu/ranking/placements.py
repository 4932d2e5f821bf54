"""Places each row among the rows of the other class: bucket by bucket in the cache, then back in row order."""

from typing import Any

import numpy as np

from ...protocol import BinaryLabels
from ...view import Array, View
from ..compiling import kernel, step
from ..intrinsics import choose, take_ticket
from ..scratch import local_matrix, local_vector
from ..threads import run_tasks
from .bitmap import WORDS, rank_in, run_finder
from .keys import CELLS
from .partition import in_row_order, partition
from .radix import row_of, sort_rows
from .runs import ONE, Piece, Runs, clear, key_range, make_runs
from .sorting import MAX_DEPTH, SORT_ROWS, gather_runs, make_room, split_piece
from .sweep import FP_BEFORE, TP_BEFORE, tallies_for_areas, threads_for

_find_runs = step(run_finder(every_key=False))


@step
def _to_placements(runs: Runs, count: int, tp: Any, fp: Any) -> None:
    """Replace each tally by the placement of its rows, given the positives and negatives before the piece."""
    for run in range(ONE, np.uint64(count + 1)):
        gap, tie = run + run - ONE - ONE, run + run - ONE
        positives, above = np.int64(runs.positives[run]), fp + np.int64(runs.negatives[gap])
        fp = above + np.int64(runs.negatives[tie])
        runs.negatives[gap], runs.negatives[tie], runs.positives[run] = 2 * tp, 2 * tp + positives, above + fp
        tp += positives
    runs.negatives[2 * count] = 2 * tp


@kernel
def _place_by_bitmap(keys: Array, edges: Array, before: Array, ticket: Array, runs: Runs, placed: Array) -> None:
    bitmap, ranks = local_vector(WORDS, np.uint64), local_vector(WORDS, np.uint32)
    while True:
        bucket = take_ticket(ticket)
        if bucket >= len(before):
            return
        piece = edges[2 * bucket], edges[2 * bucket + 1], edges[2 * bucket + 1], edges[2 * bucket + 2]
        count = _find_runs(keys, None, piece, ONE, bitmap, ranks, runs)
        _to_placements(runs, count, before[bucket, 0], before[bucket, 1])
        for row in range(np.uint64(piece[0]), np.uint64(piece[1])):
            run, tied = rank_in(bitmap, ranks, np.uint64(keys[row]))
            placed[row] = -1 - np.int64(runs.negatives[run + run - tied])
        for row in range(np.uint64(piece[2]), np.uint64(piece[3])):
            placed[row] = runs.positives[rank_in(bitmap, ranks, np.uint64(keys[row]))[0]]
        clear(runs, count)


@step
def _place_tied(piece: Piece, tp: int, fp: int, origins: Array, placed: Array) -> None:
    for row in range(piece[0], piece[1]):
        placed[origins[row]] = -1 - (2 * tp + piece[3] - piece[2])
    for row in range(piece[2], piece[3]):
        placed[origins[row]] = 2 * fp + piece[1] - piece[0]


@step
def _place_sorted(piece: Piece, rows: int, items: Array, runs: Runs, origins: Array, placed: Array) -> None:
    run, previous = np.uint64(0), items[1, 0] - ONE
    for i in range(rows):
        row, key = row_of(items[0, i], piece), items[1, i]
        run += np.uint64(key != previous)
        as_positive, as_negative = np.int64(runs.positives[run]), -1 - np.int64(runs.negatives[run + run - ONE])
        placed[origins[row]] = choose(row >= np.uint64(piece[2]), as_positive, as_negative)
        previous = key


@kernel
def _place_by_sorting(
    keys: Array, edges: Array, before: Array, ticket: Array, runs: Runs, placed: Array, room: Any, origins: Array
) -> None:
    """Splitting a large bucket moves its keys, so `origins` moves with them to say where each was."""
    items, counters = room
    stack = local_matrix(MAX_DEPTH, 5, np.int64)
    while True:
        bucket = take_ticket(ticket)
        if bucket >= len(before):
            return
        stack[0, 0], stack[0, 3], stack[0, 4] = edges[2 * bucket], edges[2 * bucket + 2], 0
        stack[0, 1] = stack[0, 2] = edges[2 * bucket + 1]
        for row in range(np.uint64(stack[0, 0]), np.uint64(stack[0, 3])):
            origins[row] = row
        top, tp, fp = np.int64(0), before[bucket, 0], before[bucket, 1]
        while top >= 0:
            piece = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
            negatives, positives = piece[1] - piece[0], piece[3] - piece[2]
            rows = negatives + positives
            if rows > 0:
                low, high = key_range(keys, piece)
                if low == high:
                    _place_tied(piece, tp, fp, origins, placed)
                elif rows > SORT_ROWS:
                    split_piece(keys, origins, piece, low, high, stack, top)
                    top += 1
                    continue
                else:
                    sort_rows(keys, piece, rows, low, high, items, counters)
                    count = gather_runs(None, piece, rows, items, runs)
                    _to_placements(runs, count, tp, fp)
                    _place_sorted(piece, rows, items, runs, origins, placed)
                    clear(runs, count)
            top, tp, fp = top - 1, tp + positives, fp + negatives


def rank_rows(labels: BinaryLabels, scores: View) -> Array | None:
    """See `Backend.rank_rows`."""
    buckets = partition(labels, scores, None)
    if buckets is None:
        return None
    keys, rows = buckets.keys, buckets.keys.size
    before = tallies_for_areas(buckets)[:, [TP_BEFORE, FP_BEFORE]].astype(np.int64, order="C")
    placed = np.empty(rows, np.int32 if 2 * rows < 2**31 else np.int64)
    origins = np.empty_like(placed) if buckets.cells is None else None
    ticket = np.zeros(1, np.int64)

    def work(_: int) -> None:
        if origins is None:
            runs = make_runs(CELLS, np.uint32, 2 * rows, weighted=False)
            _place_by_bitmap(keys, buckets.edges, before, ticket, runs, placed)
        else:
            runs = make_runs(min(rows, SORT_ROWS), keys.dtype, 2 * rows, weighted=False)
            _place_by_sorting(keys, buckets.edges, before, ticket, runs, placed, make_room(rows), origins)

    run_tasks(work, range(threads_for(buckets)))
    return in_row_order(placed, buckets.route, labels, scores)
