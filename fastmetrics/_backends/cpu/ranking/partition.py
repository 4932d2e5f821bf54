"""Moves the keys into buckets that fit the cache, validating the rows on the way."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...protocol import BinaryLabels
from ...view import Array, View
from ..compiling import Kernel, kernel
from ..elements import as_label, weight_at
from ..intrinsics import CACHE_LINE, choose, prefetch, read_once
from ..pieces import Rows, even_split, pieces, whole
from ..scratch import local_vector
from ..threads import run_tasks, thread_count
from .chains import MAX_CHAINS, OVERFLOW, Chains, chained, unchain
from .keys import CELLS, cell_of, key_dtype, key_of, own_cell_of
from .runs import ONE
from .slots import (
    BATCH,
    INVALID,
    NEGATIVE_WEIGHT,
    SLOTS,
    UNWANTED,
    fetch_inputs,
    label_arguments,
    require_filled,
    row_flags,
    slot_of,
    storage,
)

SINGLE_BUCKET_ROWS = 1 << 16  # below this a histogram costs more than it saves
BUCKET_ROWS = 1 << 14
MIN_CELL_ROWS = 256  # with fewer rows in the average cell, clearing and counting bitmaps dominates
MIN_CHAINED_ROWS = 1 << 18  # fewer rows seldom fill their cells that well
MIN_PART_ROWS = 1 << 17
MAX_PARTS = 16  # each part has a histogram of its own, so this bounds the memory
MAX_PART_ROWS = 1 << 31  # a part's counts must fit in 32 bits


class Route(NamedTuple):
    """How the rows were moved, so that each can be found again."""

    parts: list[Rows]
    half_of: Array  #: for each slot, its half of a bucket
    starts: Array  #: for each half and part, where its first row went
    ends: Array  #: and the place after its last


class Buckets(NamedTuple):
    """Bucket b has its negatives between edges 2b and 2b + 1, and its positives up to edge 2b + 2."""

    keys: Array
    weights: Array | None
    edges: Array
    cells: Array | None  #: if each bucket is one cell, those cells; the keys are then the low 16 bits
    has_negative_weight: bool
    route: Route | None = None  #: None for a small input, whose positives lie in reverse order


def _counter(cell: Callable[[Any], Any]) -> Kernel:
    def count_slots(
        labels: Array, scores: Array, weights: Array, positive: int, negative: int, strict: bool, counts: Array
    ) -> Any:
        slots = local_vector(BATCH, np.uint32)
        flags = np.int32(0)
        for start in range(0, scores.size, BATCH):
            fetch_inputs(labels, scores, weights, start)
            size = min(BATCH, scores.size - start)
            for i in range(size):
                row = np.uint64(start + i)
                label, score, weight = as_label(labels[row]), scores[row], weight_at(weights, row)
                flags = np.int32(flags | row_flags(label, score, weight, positive, negative, strict))
                slots[i] = slot_of(label, cell(score), weight, positive)
            if flags & INVALID:
                break
            for i in range(size):
                counts[slots[i]] += 1
        return flags

    return kernel(count_slots, cell)


count_by_cell = _counter(cell_of)
count_by_score = _counter(own_cell_of)


@kernel
def _scatter(
    labels: Array, scores: Array, weights: Array, positive: int,
    half_of: Array, cursors: Array, keys: Array, moved_weights: Array,
) -> None:  # fmt: skip
    slots, batch_keys = local_vector(BATCH, np.uint32), local_vector(BATCH, keys.dtype)
    last = np.uint64(keys.size - 1)
    for start in range(0, scores.size, BATCH):
        fetch_inputs(labels, scores, weights, start)
        size = min(BATCH, scores.size - start)
        for i in range(size):
            row = np.uint64(start + i)
            score = scores[row]
            slots[i] = slot_of(as_label(labels[row]), cell_of(score), weight_at(weights, row), positive)
            batch_keys[i] = key_of(score, keys)
        for i in range(size):
            if weights is not None and slots[i] >= 2 * UNWANTED:
                continue
            half = half_of[slots[i]]
            place = min(cursors[half], last)
            cursors[half] += ONE
            keys[place] = batch_keys[i]
            prefetch(keys, place, CACHE_LINE)  # too many streams for the hardware to predict
            if weights is not None:
                moved_weights[place] = weight_at(weights, start + i)
                prefetch(moved_weights, place, CACHE_LINE)


@kernel
def _split(
    labels: Array, scores: Array, weights: Array, positive: int, negative: int, strict: bool,
    keys: Array, moved_weights: Array, edges: Array,
) -> Any:  # fmt: skip
    """Make one bucket of a small input: negatives fill it from the front, positives from the back."""
    marks, batch_keys = local_vector(BATCH, np.int32), local_vector(BATCH, keys.dtype)
    flags = np.int32(0)
    front, back = 0, scores.size - 1
    for start in range(0, scores.size, BATCH):
        size = min(BATCH, scores.size - start)
        for i in range(size):
            row = np.uint64(start + i)
            label, score, weight = as_label(labels[row]), scores[row], weight_at(weights, row)
            flags = np.int32(flags | row_flags(label, score, weight, positive, negative, strict))
            marks[i], batch_keys[i] = label == positive, key_of(score, keys)
        for i in range(size):
            weight, is_positive = weight_at(weights, start + i), marks[i]
            if weight != 0.0:
                place = np.uint64(choose(is_positive != 0, back, front))
                keys[place] = batch_keys[i]
                if weights is not None:
                    moved_weights[place] = weight
                front += 1 - is_positive
                back -= is_positive
    positives = scores.size - 1 - back
    if weights is not None and front <= back:  # rows of zero weight have left a gap
        for i in range(positives):
            keys[front + i], moved_weights[front + i] = keys[back + 1 + i], moved_weights[back + 1 + i]
    edges[0], edges[1], edges[2] = 0, front, front + positives
    return flags


def parts_of(rows: int) -> list[Rows]:
    """Share some rows between the threads."""
    parts = min(thread_count(), MAX_PARTS, max(1, rows // MIN_PART_ROWS))
    return even_split(rows, max(parts, -(-rows // MAX_PART_ROWS)))


def histogram(
    counter: Kernel, labels: BinaryLabels, scores: View, weight: View | None
) -> tuple[list[Rows], Array, int]:
    """Count the rows of each part by slot. Returns the parts, their counts and the flags."""
    parts = parts_of(scores.shape[0])
    counts = np.zeros((len(parts), SLOTS), np.uint32)

    def count(part: int) -> int:
        flags = 0
        for piece in pieces((labels.view, scores, weight), parts[part]):
            flags |= counter(*piece, *label_arguments(labels), counts[part])
            if flags & INVALID:
                break
        return flags

    return parts, counts, int(np.bitwise_or.reduce(run_tasks(count, range(len(parts)))))


def _group_cells(sizes: Array) -> Array:
    """The first cell of each bucket. Small neighbours share a bucket, and a large cell has its own."""
    starts = np.cumsum(sizes) - sizes
    return np.flatnonzero((np.diff(starts // BUCKET_ROWS, prepend=-1) > 0) | (sizes >= BUCKET_ROWS))


def _first_pass(labels: BinaryLabels, scores: View, weight: View | None) -> tuple[list[Rows], Array, int, list[Chains]]:
    """As `histogram`, and the chains of each part if the keys are short and their cells few."""
    if key_dtype(scores) is np.uint32 and scores.shape[0] >= MIN_CHAINED_ROWS:
        parts = parts_of(scores.shape[0])
        counts = np.zeros((len(parts), SLOTS), np.uint32)
        done = run_tasks(lambda part: chained(labels, scores, weight, parts[part], counts[part]), range(len(parts)))
        flags = int(np.bitwise_or.reduce([flags for _, flags in done]))
        # The route must not depend on the parts, so the limit on each one's chains holds for all together.
        if flags & INVALID or not (flags & OVERFLOW or np.count_nonzero(counts.any(axis=0)) > MAX_CHAINS):
            return parts, counts, flags, [chains for chains, _ in done]
        del done
    return *histogram(count_by_cell, labels, scores, weight), []


def partition(labels: BinaryLabels, scores: View, weight: View | None) -> Buckets | None:
    """Partition the rows that have weight, or return None if any row is invalid."""
    if scores.shape[0] <= SINGLE_BUCKET_ROWS:
        return _single_bucket(labels, scores, weight)
    parts, counts, flags, chains = _first_pass(labels, scores, weight)
    if flags & INVALID:
        return None
    counts = counts[:, : 2 * CELLS]
    cells = np.flatnonzero(np.bitwise_or.reduce(counts.view(np.uint64)) != 0)
    if not cells.size:
        return Buckets(*storage(0, key_dtype(scores), weight), np.zeros(3, np.int64), None, False)
    slots = (2 * cells[:, None] + (0, 1)).ravel()
    sizes = counts.take(slots, axis=1).T.astype(np.int64).reshape(len(cells), 2, -1)
    half_of = np.zeros(2 * CELLS, np.uint32)  # a row that changes may turn up in any slot
    by_cell = bool(chains) and scores.shape[0] >= MIN_CELL_ROWS * len(cells)
    if by_cell:
        half_of[slots] = np.arange(len(slots))
    else:
        firsts = _group_cells(sizes.sum(axis=(1, 2)))
        sizes = np.add.reduceat(sizes, firsts)
        half_of[slots] = 2 * np.repeat(np.arange(len(firsts)), 2 * np.diff(firsts, append=len(cells))) + slots % 2
    ends = np.cumsum(sizes).reshape(-1, len(parts))
    starts = ends - sizes.reshape(ends.shape)
    edges = np.append(starts[:, 0], sizes.sum())
    chains = chains if by_cell else []  # frees them
    keys, weights = storage(edges[-1], np.uint16 if by_cell else key_dtype(scores), weight)

    def move(part: int) -> None:
        cursors = starts[:, part].astype(np.uint64)
        if by_cell:
            unchain(chains[part], half_of, cursors, keys, weights)
            return
        for piece in pieces((labels.view, scores, weight), parts[part]):
            _scatter(*piece, labels.positive, half_of, cursors, keys, weights)
        require_filled(cursors, ends[:, part])

    run_tasks(move, range(len(parts)))
    route = Route(parts, half_of, starts, ends)
    return Buckets(keys, weights, edges, cells if by_cell else None, bool(flags & NEGATIVE_WEIGHT), route)


@kernel
def _gather(
    labels: Array, scores: Array, positive: int, half_of: Array, cursors: Array, moved: Array, out: Array
) -> None:
    slots, last = local_vector(BATCH, np.uint32), np.uint64(moved.size - 1)
    for start in range(0, scores.size, BATCH):
        fetch_inputs(labels, scores, None, start)
        size = min(BATCH, scores.size - start)
        for i in range(size):
            row = np.uint64(start + i)
            slots[i] = slot_of(as_label(labels[row]), cell_of(scores[row]), 1.0, positive)
        for i in range(size):
            half = half_of[slots[i]]
            place = min(cursors[half], last)
            cursors[half] += ONE
            out[np.uint64(start + i)] = moved[place]
            prefetch(moved, place, CACHE_LINE)


@kernel
def _unsplit(labels: Array, positive: int, moved: Array, out: Array) -> None:
    front, back = 0, labels.size - 1
    for row in range(labels.size):
        is_positive = as_label(read_once(labels, row)) == positive
        out[row] = moved[choose(is_positive, back, front)]
        front += 1 - is_positive
        back -= is_positive


def in_row_order(moved: Array, route: Route | None, labels: BinaryLabels, scores: View) -> Array:
    """Undo an unweighted partition for values that lie as its keys did, by replaying its cursors."""
    out = np.empty_like(moved)
    if route is None:
        _unsplit(*whole(labels.view), labels.positive, moved, out)
        return out

    def gather(part: int) -> None:
        cursors, start = route.starts[:, part].astype(np.uint64), route.parts[part][0]
        for piece in pieces((labels.view, scores), route.parts[part]):
            _gather(*piece, labels.positive, route.half_of, cursors, moved, out[start:])
            start += len(piece[0])
        require_filled(cursors, route.ends[:, part])

    run_tasks(gather, range(len(route.parts)))
    return out


def _single_bucket(labels: BinaryLabels, scores: View, weight: View | None) -> Buckets | None:
    keys, weights = storage(scores.shape[0], key_dtype(scores), weight)
    edges = np.empty(3, np.int64)
    flags = _split(*whole(labels.view, scores, weight), *label_arguments(labels), keys, weights, edges)
    return None if flags & INVALID else Buckets(keys, weights, edges, None, bool(flags & NEGATIVE_WEIGHT))
