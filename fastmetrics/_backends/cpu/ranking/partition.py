"""Moves the keys into buckets that fit the cache, validating the rows on the way."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from ...protocol import BinaryLabels
from ...view import Array, View
from ..buckets import lay_out, parts_of, require_filled
from ..compiling import Kernel, kernel
from ..copying import map_pages
from ..elements import as_label, weight_at
from ..intrinsics import CACHE_LINE, choose, prefetch, read_once
from ..pieces import Rows, piece_reader, whole
from ..scratch import local_vector
from ..threads import run_tasks
from .chains import MAX_CHAINS, OVERFLOW, USUAL_CHAINS, Chains, empty_chains, fill_chains, unchain
from .keys import CELLS, cell_of, key_dtype, key_of, own_cell_of
from .runs import ONE
from .slots import (
    BATCH,
    INVALID,
    NEGATIVE_WEIGHT,
    SLOTS,
    UNWANTED,
    clear_counts,
    fetch_inputs,
    label_arguments,
    row_flags,
    slot_of,
    storage,
)

SINGLE_BUCKET_ROWS = 1 << 16  # below this a histogram costs more than it saves
BUCKET_ROWS = 1 << 14
MIN_CELL_ROWS = 256  # with fewer rows in the average cell, clearing and counting bitmaps dominates
MIN_CHAINED_ROWS = 1 << 18  # fewer rows seldom fill their cells that well
STRETCH = 128  # slots that are searched for a count together


class Route(NamedTuple):
    """How the rows were moved, so that each can be found again."""

    parts: list[Rows]
    half_of: Array  #: for each slot, its half of a bucket
    places: Array  #: see `lay_out`, whose buckets are the halves


class Histogram(NamedTuple):
    """The result of a first pass over the rows."""

    parts: list[Rows]
    counts: Array  #: for each part and slot
    is_used: Array  #: for each slot of a wanted row, whether any part has a count there
    flags: int

    def cells(self) -> Array:
        """The cells in use, in rising order."""
        return np.flatnonzero(self.is_used.view(np.uint16) != 0)  # a cell is two slots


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


@kernel
def _mark_used(counts: Array, is_used: Array) -> None:
    """The parts share the marks, so only those that are missing are written."""
    for start in range(0, is_used.size, STRETCH):
        slots, any_count = range(np.uint64(start), np.uint64(start + STRETCH)), np.uint32(0)
        for slot in slots:
            any_count = np.uint32(any_count | counts[slot])
        if any_count:
            for slot in slots:
                if counts[slot] and not is_used[slot]:
                    is_used[slot] = True


def _count_parts(parts: list[Rows], count: Callable[[int, Array], int]) -> Histogram:
    """Have each part fill in its counts and return its flags."""
    counts, is_used = np.empty((len(parts), SLOTS), np.uint32), np.zeros(2 * CELLS, bool)

    def work(part: int) -> int:
        flags = count(part, counts[part])
        _mark_used(counts[part], is_used)
        return flags

    return Histogram(parts, counts, is_used, reduce(or_, run_tasks(work, range(len(parts)))))


def histogram(counter: Kernel, labels: BinaryLabels, scores: View, weight: View | None) -> Histogram:
    """Count the rows of each part by slot."""
    parts, pieces_of = parts_of(scores.shape[0]), piece_reader((labels.view, scores, weight))

    def count(part: int, counts: Array) -> int:
        clear_counts(counts)
        flags = 0
        for piece in pieces_of(parts[part]):
            flags |= counter(*piece, *label_arguments(labels), counts)
            if flags & INVALID:
                break
        return flags

    return _count_parts(parts, count)


def _chained(
    labels: BinaryLabels, scores: View, weight: View | None, most_chains: int
) -> tuple[Histogram, list[Chains]]:
    """As `histogram`, and each part's chains."""
    parts, pieces_of = parts_of(scores.shape[0]), piece_reader((labels.view, scores, weight))
    chains = empty_chains(parts, most_chains, weight)
    found = _count_parts(parts, lambda part, counts: fill_chains(labels, pieces_of(parts[part]), chains[part], counts))
    return found, chains


@kernel
def _group_cells(counts: Array, cells: Array, buckets: Array) -> None:
    """Write the bucket of each cell in use. Small neighbours share a bucket, and a large cell has its own."""
    sizes = buckets  # until each is replaced
    for i in range(cells.size):
        sizes[i] = 0
    for part in range(len(counts)):
        for i in range(cells.size):
            sizes[i] += counts[part, 2 * cells[i]] + counts[part, 2 * cells[i] + 1]
    bucket, before, stretch = -1, 0, -1
    for i in range(cells.size):
        size = sizes[i]
        bucket += before // BUCKET_ROWS > stretch or size >= BUCKET_ROWS
        stretch = before // BUCKET_ROWS
        before += size
        buckets[i] = bucket


def _first_pass(labels: BinaryLabels, scores: View, weight: View | None) -> tuple[Histogram, list[Chains]]:
    """The histogram, and the chains of each part if the keys are short and their cells few."""
    if key_dtype(scores) is np.uint32 and scores.shape[0] >= MIN_CHAINED_ROWS:
        for most_chains in (USUAL_CHAINS, MAX_CHAINS):  # each needs a spare block, so room is made only on demand
            found, chains = _chained(labels, scores, weight, most_chains)
            if found.flags & INVALID:
                return found, []
            if not found.flags & OVERFLOW:
                # The route must not depend on the parts, so the limit on each one's chains holds for all together.
                return found, chains if np.count_nonzero(found.is_used) <= MAX_CHAINS else []
            del found, chains
    return histogram(count_by_cell, labels, scores, weight), []


@kernel
def _add_by_half(counts: Array, cells: Array, buckets: Array, half_of: Array, sizes: Array) -> None:
    """Given the bucket of each cell in use, note each slot's half, and add up each part's rows by half."""
    for i in range(cells.size):
        half_of[2 * cells[i]], half_of[2 * cells[i] + 1] = 2 * buckets[i], 2 * buckets[i] + 1
    for part in range(len(counts)):
        for i in range(cells.size):
            slot, half = np.uint64(2 * cells[i]), np.uint64(2 * buckets[i])
            sizes[part, half] += counts[part, slot]
            sizes[part, half + ONE] += counts[part, slot + ONE]


def _plan_route(found: Histogram, cells: Array, buckets: Array) -> tuple[Route, Array]:
    """Where the rows go if the cells in use have these buckets, and the edges between the halves."""
    half_of = np.zeros(2 * CELLS, np.uint32)  # a row that changes may turn up in any slot
    sizes = np.zeros((len(found.parts), 2 * buckets[-1] + 2), np.uint32)
    _add_by_half(found.counts, cells, buckets, half_of, sizes)
    places, edges = lay_out(sizes)
    return Route(found.parts, half_of, places), edges


def _move_chains(route: Route, chains: list[Chains], keys: Array, weights: Array | None) -> None:
    def move(part: int) -> None:
        unchain(chains[part], route.half_of, route.places[part].copy(), keys, weights)

    map_pages(keys, weights)
    run_tasks(move, range(len(chains)))


def _move_rows(route: Route, labels: BinaryLabels, scores: View, weight: View | None, *moved: Array | None) -> None:
    pieces_of = piece_reader((labels.view, scores, weight))

    def move(part: int) -> None:
        cursors = route.places[part].copy()
        for piece in pieces_of(route.parts[part]):
            _scatter(*piece, labels.positive, route.half_of, cursors, *moved)
        require_filled(cursors, route.places[part + 1])

    map_pages(*moved)
    run_tasks(move, range(len(route.parts)))


def partition(labels: BinaryLabels, scores: View, weight: View | None) -> Buckets | None:
    """Partition the rows that have weight, or return None if any row is invalid."""
    if scores.shape[0] <= SINGLE_BUCKET_ROWS:
        return _single_bucket(labels, scores, weight)
    found, chains = _first_pass(labels, scores, weight)
    if found.flags & INVALID:
        return None
    cells = found.cells()
    if not cells.size:
        return Buckets(*storage(0, key_dtype(scores), weight), np.zeros(3, np.int64), None, False)
    has_negative_weight = bool(found.flags & NEGATIVE_WEIGHT)
    if chains and scores.shape[0] >= MIN_CELL_ROWS * len(cells):
        route, edges = _plan_route(found, cells, np.arange(len(cells)))
        del found
        keys, weights = storage(edges[-1], np.uint16, weight)
        _move_chains(route, chains, keys, weights)
        return Buckets(keys, weights, edges, cells, has_negative_weight, route)
    buckets = np.empty_like(cells)
    _group_cells(found.counts, cells, buckets)
    route, edges = _plan_route(found, cells, buckets)
    del found, chains
    keys, weights = storage(edges[-1], key_dtype(scores), weight)
    _move_rows(route, labels, scores, weight, keys, weights)
    return Buckets(keys, weights, edges, None, has_negative_weight, route)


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
    pieces_of = piece_reader((labels.view, scores))

    def gather(part: int) -> None:
        cursors, start = route.places[part].copy(), route.parts[part][0]
        for piece in pieces_of(route.parts[part]):
            _gather(*piece, labels.positive, route.half_of, cursors, moved, out[start:])
            start += len(piece[0])
        require_filled(cursors, route.places[part + 1])

    run_tasks(gather, range(len(route.parts)))
    return out


def _single_bucket(labels: BinaryLabels, scores: View, weight: View | None) -> Buckets | None:
    keys, weights = storage(scores.shape[0], key_dtype(scores), weight)
    edges = np.empty(3, np.int64)
    flags = _split(*whole(labels.view, scores, weight), *label_arguments(labels), keys, weights, edges)
    return None if flags & INVALID else Buckets(keys, weights, edges, None, bool(flags & NEGATIVE_WEIGHT))
