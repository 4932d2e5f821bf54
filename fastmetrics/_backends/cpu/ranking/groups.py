"""Ranks many groups apart: rows move to buckets of neighbouring groups, and each bucket is finished in the cache.

A row's slot is twice its group, plus one for a positive. Rows keep their order within a slot, so
weighted sums do not depend on the number of threads.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._formulas.ranking import precision_at, run_discordance
from ...protocol import BinaryLabels
from ...view import Array, View
from ..compiling import kernel, step
from ..counts import index_of
from ..elements import as_label, weight_at
from ..intrinsics import CACHE_LINE, add_in_any_order, choose, fetch_ahead, prefetch, read_once
from ..pieces import Rows, even_split, pieces
from ..threads import run_tasks
from .keys import key_dtype, key_of
from .partition import parts_of
from .runs import ONE, Runs, make_runs
from .slots import AHEAD, BATCH, INVALID, label_arguments, require_filled, row_flags, storage
from .sorting import SORT_ROWS, make_room
from .sweep import DISCORDANCE, FP, PRECISION_SUM, TP, areas_by_sorting

BUCKET_ROWS = 1 << 14
MAX_BUCKETS = 1 << 12  # the scatter slows down once its cursors' cache lines do not fit the cache
TASK_ROWS = 1 << 17
MAX_TASKS = 64
FEW_POSITIVES = 64  # up to here, comparing each positive with its whole group beats setting up a sort


class _Moved(NamedTuple):
    """Bucket b lies between edges b and b + 1, and holds the groups whose number, shifted right, is b."""

    keys: Array
    weights: Array | None
    slots: Array  #: counted from the bucket's first
    edges: Array


@step
def _fetch(labels: Array, scores: Array, weights: Array, groups: Array, start: int) -> None:
    fetch_ahead((labels, scores, weights, groups), start + AHEAD, BATCH)


@kernel
def _count(groups: Array, n_groups: int, shift: int, counts: Array) -> bool:
    """Count the rows by bucket. False if a group is out of range."""
    for start in range(0, groups.size, BATCH):
        fetch_ahead((groups,), start + AHEAD, BATCH)
        for row in range(np.uint64(start), np.uint64(min(start + BATCH, groups.size))):
            group = index_of(as_label(read_once(groups, row)), 0, n_groups)
            if group == n_groups:
                return False
            counts[np.uint64(group >> shift)] += 1
    return True


@kernel
def _scatter(
    labels: Array, scores: Array, weights: Array, groups: Array, positive: int, negative: int, strict: bool,
    shift: int, cursors: Array, keys: Array, moved_weights: Array, slots: Array,
) -> Any:  # fmt: skip
    buckets, batch_slots, batch_keys = (
        np.empty(BATCH, np.uint32),
        np.empty(BATCH, np.uint32),
        np.empty(BATCH, keys.dtype),
    )
    flags, last, last_bucket = np.int32(0), np.uint64(keys.size - 1), np.uint32(cursors.size - 1)
    for start in range(0, scores.size, BATCH):
        _fetch(labels, scores, weights, groups, start)
        size = min(BATCH, scores.size - start)
        for i in range(size):
            row = np.uint64(start + i)
            label, score, group = as_label(labels[row]), scores[row], np.int64(as_label(groups[row]))
            flags = np.int32(flags | row_flags(label, score, weight_at(weights, row), positive, negative, strict))
            buckets[i] = min(np.uint32(group >> shift), last_bucket)
            batch_slots[i] = 2 * (group & (1 << shift) - 1) + (label == positive)
            batch_keys[i] = key_of(score, keys)
        for i in range(size):
            place = min(cursors[buckets[i]], last)
            cursors[buckets[i]] += ONE
            keys[place], slots[place] = batch_keys[i], batch_slots[i]
            prefetch(keys, place, CACHE_LINE)
            prefetch(slots, place, CACHE_LINE)
            if weights is not None:
                moved_weights[place] = weight_at(weights, start + i)
                prefetch(moved_weights, place, CACHE_LINE)
    return flags


def _move(
    labels: BinaryLabels, scores: View, weight: View | None, groups: View, n_groups: int, shift: int
) -> _Moved | None:
    """Move the rows to their buckets, or return None if any is invalid."""
    rows = scores.shape[0]
    parts = parts_of(rows)
    counts = np.zeros((len(parts), (n_groups - 1 >> shift) + 1), np.int64)

    def count(part: int) -> bool:
        return all(_count(*piece, n_groups, shift, counts[part]) for piece in pieces((groups,), parts[part]))

    if not all(run_tasks(count, range(len(parts)))):
        return None
    ends = np.cumsum(counts.T).reshape(-1, len(parts))
    starts = ends - counts.T
    moved = _Moved(*storage(rows, key_dtype(scores), weight), np.empty(rows, np.uint32), np.append(starts[:, 0], rows))

    def scatter(part: int) -> bool:
        cursors = starts[:, part].astype(np.uint64)
        for piece in pieces((labels.view, scores, weight, groups), parts[part]):
            if _scatter(*piece, *label_arguments(labels), shift, cursors, *moved[:3]) & INVALID:
                return False
        require_filled(cursors, ends[:, part])
        return True

    return moved if all(run_tasks(scatter, range(len(parts)))) else None


@step
def _order_by_slot(moved: _Moved, bucket: int, edges: Array, keys: Array, weights: Array) -> None:
    """Copy a bucket's rows so that slot s lies between edges s and s + 1. The last edge is spare."""
    start, stop = np.uint64(moved.edges[bucket]), np.uint64(moved.edges[bucket + 1])
    for slot in range(edges.size):
        edges[slot] = 0
    for row in range(start, stop):
        edges[np.uint64(moved.slots[row]) + ONE + ONE] += 1
    for slot in range(1, edges.size):
        edges[slot] += edges[slot - 1]
    for row in range(start, stop):
        cursor = np.uint64(moved.slots[row]) + ONE
        place = np.uint64(edges[cursor])
        edges[cursor] += 1
        keys[place] = moved.keys[row]
        if weights is not None:
            weights[place] = moved.weights[row]  # type: ignore[index]


@step
def _areas_by_comparing(keys: Array, weights: Array, start: Any, middle: Any, stop: Any) -> Any:
    """The areas of a group whose negatives end, and whose positives start, at `middle`."""
    positives = negatives = discordance = precision_sum = 0.0
    if weights is None:
        negatives = float(middle - start)
    else:
        for row in range(start, middle):
            negatives = add_in_any_order(negatives, weight_at(weights, row))
    for own in range(middle, stop):
        key, weight = keys[own], weight_at(weights, own)
        tp = above = fp = 0.0
        for row in range(start, stop):
            as_negative = choose(row < middle, weight_at(weights, row), 0.0)
            above = add_in_any_order(above, choose(keys[row] < key, as_negative, 0.0))
            fp = add_in_any_order(fp, choose(keys[row] <= key, as_negative, 0.0))
            tp = add_in_any_order(tp, choose((keys[row] <= key) & (row >= middle), weight_at(weights, row), 0.0))
        positives += weight
        discordance += run_discordance(weight, above, fp)
        precision_sum += weight * precision_at(tp, fp)
    return positives, negatives, discordance, precision_sum


@kernel
def _finish(
    moved: _Moved, buckets: Rows, shift: int, keys: Array, weights: Array, room: Any, runs: Runs, table: Array
) -> None:
    edges = np.empty((2 << shift) + 2, np.int64)
    ticket, tallies, wrapped = np.empty(1, np.int64), np.empty((1, 8)), np.zeros(1, np.int64)
    for bucket in range(*buckets):
        _order_by_slot(moved, bucket, edges, keys, weights)
        for group in range(bucket << shift, min(bucket + 1 << shift, len(table))):
            slot = 2 * (group - (bucket << shift))
            start, middle, stop = np.uint64(edges[slot]), np.uint64(edges[slot + 1]), np.uint64(edges[slot + 2])
            if stop - middle <= FEW_POSITIVES:
                areas = _areas_by_comparing(keys, weights, start, middle, stop)
            else:
                ticket[0] = 0
                tallies.fill(0.0)
                areas_by_sorting(keys, weights, edges[slot:], room, ticket, runs, tallies, wrapped)
                areas = tallies[0, TP], tallies[0, FP], tallies[0, DISCORDANCE], tallies[0, PRECISION_SUM]
            table[group, 0], table[group, 1], table[group, 2], table[group, 3] = areas


def rank_groups(labels: BinaryLabels, scores: View, weight: View | None, groups: View, n_groups: int) -> Array | None:
    """See `Backend.rank_groups`."""
    rows = scores.shape[0]
    wanted_buckets = min(MAX_BUCKETS, 1 + max(rows, n_groups) // BUCKET_ROWS)
    shift = ((n_groups - 1) // wanted_buckets).bit_length()
    moved = _move(labels, scores, weight, groups, n_groups, shift)
    if moved is None:
        return None
    sizes, table = np.diff(moved.edges), np.empty((n_groups, 4))

    def finish(buckets: Rows) -> None:
        most = int(sizes[slice(*buckets)].max())
        runs = make_runs(min(most, SORT_ROWS), moved.keys.dtype, most, weight is not None)
        _finish(moved, buckets, shift, *storage(most, moved.keys.dtype, weight), make_room(most), runs, table)

    run_tasks(finish, even_split(len(sizes), min(len(sizes), MAX_TASKS, 1 + rows // TASK_ROWS)))
    return table
