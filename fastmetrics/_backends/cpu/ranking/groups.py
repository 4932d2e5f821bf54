"""Ranks many groups apart: rows move to buckets of neighbouring groups, and each bucket is finished in the cache.

A row's slot is twice its group, plus one for a positive. Rows keep their order within a slot, so
weighted sums do not depend on the number of threads. With few groups each slot has a bucket of its own, which saves
putting the bucket in order. A group that is too large for the cache is ranked last, as a problem of its own.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._errors import input_changed
from ...._formulas.ranking import precision_at, run_discordance
from ...protocol import BinaryLabels
from ...view import Array, View
from ..buckets import bucket_tasks, lay_out, parts_of, require_filled
from ..compiling import kernel, step
from ..copying import map_pages
from ..counts import index_of
from ..elements import as_label, weight_at
from ..intrinsics import CACHE_LINE, add_in_any_order, choose, fetch_ahead, prefetch, read_once
from ..pieces import Rows, piece_reader
from ..scratch import local_matrix, local_vector
from ..threads import run_tasks
from .keys import key_dtype, key_of, score_of, threshold_dtype
from .partition import MIN_CHAINED_ROWS
from .runs import ONE, Runs, make_runs
from .slots import AHEAD, BATCH, INVALID, label_arguments, row_flags, storage
from .sorting import SORT_ROWS, make_room
from .sweep import DISCORDANCE, FP, PRECISION_SUM, TP, areas_by_sorting, rank_areas

BUCKET_ROWS = 1 << 14
MAX_BUCKETS = 1 << 12  # the scatter slows down once its cursors' cache lines do not fit the cache
MAX_UNSHARED_GROUPS = 1 << 10  # each has two buckets
MIN_UNSHARED_GROUP_ROWS = 1 << 10  # on average
LARGE_GROUP_ROWS = MIN_CHAINED_ROWS
FEW_POSITIVES = 64  # up to here, comparing each positive with its whole group beats setting up a sort


class _Moved(NamedTuple):
    """Bucket b lies between edges b and b + 1, and holds the slots whose number, shifted right, is b."""

    keys: Array
    weights: Array | None
    slots: Array  #: counted from the bucket's first; or None, if that is the only one
    edges: Array


class _Ordered(NamedTuple):
    """Some groups' rows with slot s between edges s and s + 1, and those groups' rows of the result."""

    keys: Array
    weights: Array | None
    edges: Array
    table: Array


@step
def _fetch(labels: Array, scores: Array, weights: Array, groups: Array, start: int) -> None:
    fetch_ahead((labels, scores, weights, groups), start + AHEAD, BATCH)


@kernel
def _count(labels: Array, groups: Array, positive: int, n_groups: int, shift: int, counts: Array) -> bool:
    """Count the rows by bucket, which needs the labels only with no shift. False if a group is out of range."""
    for start in range(0, groups.size, BATCH):
        fetch_ahead((labels, groups), start + AHEAD, BATCH)
        for row in range(np.uint64(start), np.uint64(min(start + BATCH, groups.size))):
            group = index_of(as_label(read_once(groups, row)), 0, n_groups)
            if group == n_groups:
                return False
            slot = 2 * group
            if labels is not None:
                slot += as_label(labels[row]) == positive
            counts[np.uint64(slot >> shift)] += 1
    return True


@kernel
def _scatter(
    labels: Array, scores: Array, weights: Array, groups: Array, positive: int, negative: int, strict: bool,
    shift: int, cursors: Array, keys: Array, moved_weights: Array, slots: Array,
) -> Any:  # fmt: skip
    buckets, batch_slots, batch_keys = (
        local_vector(BATCH, np.uint32),
        local_vector(BATCH, np.uint32),
        local_vector(BATCH, keys.dtype),
    )
    flags, last, last_bucket = np.int32(0), np.uint64(keys.size - 1), np.uint32(cursors.size - 1)
    for start in range(0, scores.size, BATCH):
        _fetch(labels, scores, weights, groups, start)
        size = min(BATCH, scores.size - start)
        for i in range(size):
            row = np.uint64(start + i)
            label, score, group = as_label(labels[row]), scores[row], np.int64(as_label(groups[row]))
            flags = np.int32(flags | row_flags(label, score, weight_at(weights, row), positive, negative, strict))
            slot = 2 * group + (label == positive)
            buckets[i], batch_slots[i] = min(np.uint32(slot >> shift), last_bucket), slot & (1 << shift) - 1
            batch_keys[i] = key_of(score, keys)
        for i in range(size):
            place = min(cursors[buckets[i]], last)
            cursors[buckets[i]] += ONE
            keys[place] = batch_keys[i]
            prefetch(keys, place, CACHE_LINE)
            if slots is not None:
                slots[place] = batch_slots[i]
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
    counts = np.zeros((len(parts), (2 * n_groups - 1 >> shift) + 1), np.uint32)
    counted_of = piece_reader((None if shift else labels.view, groups))
    pieces_of = piece_reader((labels.view, scores, weight, groups))

    def count(part: int) -> bool:
        own = counts[part].copy()  # neighbours would share cache lines
        is_valid = all(_count(*piece, labels.positive, n_groups, shift, own) for piece in counted_of(parts[part]))
        counts[part] = own
        return is_valid

    if not all(run_tasks(count, range(len(parts)))):
        return None
    places, edges = lay_out(counts)
    slots = np.empty(rows, np.uint32) if shift else None
    moved = _Moved(*storage(rows, key_dtype(scores), weight), slots, edges)
    map_pages(*moved[:3])

    def scatter(part: int) -> bool:
        cursors = places[part].copy()
        for piece in pieces_of(parts[part]):
            if _scatter(*piece, *label_arguments(labels), shift, cursors, *moved[:3]) & INVALID:
                return False
        require_filled(cursors, places[part + 1])
        return True

    return moved if all(run_tasks(scatter, range(len(parts)))) else None


@kernel
def _order_by_slot(moved: _Moved, bucket: int, keys: Array, weights: Array, edges: Array) -> None:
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
def _rank_small_groups(keys: Array, weights: Array, edges: Array, room: Any, runs: Runs, table: Array) -> None:
    """Fill the table's rows, except those of large groups. Slot s lies between edges s and s + 1."""
    ticket, tallies, wrapped = local_vector(1, np.int64), local_matrix(1, 8, np.float64), local_vector(1, np.int64)
    for group in range(len(table)):
        slot = 2 * group
        start, middle, stop = np.uint64(edges[slot]), np.uint64(edges[slot + 1]), np.uint64(edges[slot + 2])
        if stop - start >= LARGE_GROUP_ROWS:
            continue
        if stop - middle <= FEW_POSITIVES:
            areas = _areas_by_comparing(keys, weights, start, middle, stop)
        else:
            ticket[0] = wrapped[0] = 0
            for column in range(8):
                tallies[0, column] = 0.0
            areas_by_sorting(keys, weights, edges[slot:], room, ticket, runs, tallies, wrapped)
            areas = tallies[0, TP], tallies[0, FP], tallies[0, DISCORDANCE], tallies[0, PRECISION_SUM]
        table[group, 0], table[group, 1], table[group, 2], table[group, 3] = areas


@kernel
def _restore_scores(keys: Array, scores: Array) -> None:
    for row in range(keys.size):
        scores[row] = score_of(keys[row], scores)


def _large_groups(ordered: _Ordered) -> list[_Ordered]:
    """Each of the groups that `_rank_small_groups` leaves out."""
    keys, weights, edges, table = ordered
    large = np.flatnonzero(np.diff(edges[: 2 * len(table) + 1 : 2]) >= LARGE_GROUP_ROWS)
    return [_Ordered(keys, weights, edges[2 * group : 2 * group + 3], table[group : group + 1]) for group in large]


def _rank_large_group(group: _Ordered, like: View) -> None:
    """Rank one group as a problem of its own, which all the threads share."""
    (start, middle, stop), backend = group.edges, like.backend
    scores = np.empty(stop - start, np.float32 if group.keys.dtype == np.uint32 else threshold_dtype(like))
    _restore_scores(group.keys[start:stop], scores)
    is_positive = np.ones(stop - start, np.uint8)
    is_positive[: middle - start] = 0
    weight = None if group.weights is None else View(group.weights[start:stop], "sample_weight", backend)
    areas = rank_areas(
        BinaryLabels(View(is_positive, "y_true", backend), 1, 0), View(scores, like.name, backend), weight
    )
    if areas is None:
        raise input_changed()
    group.table[0] = areas[:4]


def _scratch(rows: int, moved: _Moved) -> tuple[Any, Runs]:
    """One task's room for ranking groups of up to so many rows."""
    return make_room(rows), make_runs(min(rows, SORT_ROWS), moved.keys.dtype, rows, moved.weights is not None)


def _rank_slots(moved: _Moved, table: Array) -> list[_Ordered]:
    """Rank groups whose slots each have a bucket. Returns the large ones, which are still to do."""
    keys, weights, _, edges = moved

    def rank(groups: Rows) -> None:
        own_edges = edges[2 * groups[0] : 2 * groups[1] + 1]
        scratch = _scratch(int(np.diff(own_edges[::2]).max()), moved)
        _rank_small_groups(keys, weights, own_edges, *scratch, table[slice(*groups)])

    run_tasks(rank, bucket_tasks(edges[::2]))
    return _large_groups(_Ordered(keys, weights, edges, table))


def _rank_buckets(moved: _Moved, shift: int, weight: View | None, table: Array) -> list[_Ordered]:
    """As `_rank_slots`, where each bucket must first be put in order of slot."""
    sizes, groups_each = np.diff(moved.edges).tolist(), 1 << shift - 1

    def room_to_order(rows: int) -> tuple[Array, Array | None, Array]:
        return *storage(rows, moved.keys.dtype, weight), np.empty(2 * groups_each + 2, np.int64)

    def rank(buckets: Rows) -> list[_Ordered]:
        most, large = min(max(sizes[slice(*buckets)]), LARGE_GROUP_ROWS), []
        reused, scratch = room_to_order(most), _scratch(most, moved)
        for bucket in range(*buckets):
            is_large = sizes[bucket] >= LARGE_GROUP_ROWS  # then its rows may be needed later
            room = room_to_order(sizes[bucket]) if is_large else reused
            own_table = table[bucket * groups_each : (bucket + 1) * groups_each]
            _order_by_slot(moved, bucket, *room)
            _rank_small_groups(*room, *scratch, own_table)
            large += _large_groups(_Ordered(*room, own_table)) if is_large else []
        return large

    return [group for large in run_tasks(rank, bucket_tasks(moved.edges)) for group in large]


def _bucket_shift(rows: int, n_groups: int) -> int:
    """How many low bits of a slot do not matter to its bucket."""
    if n_groups <= min(MAX_UNSHARED_GROUPS, rows // MIN_UNSHARED_GROUP_ROWS):
        return 0
    wanted_buckets = min(MAX_BUCKETS, 1 + max(rows, n_groups) // BUCKET_ROWS)
    return 1 + ((n_groups - 1) // wanted_buckets).bit_length()


def rank_groups(labels: BinaryLabels, scores: View, weight: View | None, groups: View, n_groups: int) -> Array | None:
    """See `Backend.rank_groups`."""
    shift = _bucket_shift(scores.shape[0], n_groups)
    moved = _move(labels, scores, weight, groups, n_groups, shift)
    if moved is None:
        return None
    table = np.empty((n_groups, 4))
    for group in _rank_buckets(moved, shift, weight, table) if shift else _rank_slots(moved, table):
        _rank_large_group(group, scores)
    return table
