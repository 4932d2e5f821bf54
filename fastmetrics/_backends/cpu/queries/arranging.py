"""Brings each query's rows together, and shares the queries among the threads.

Queries whose rows are adjacent are ranked where they lie. Otherwise rows move to buckets of neighbouring queries,
and each bucket is put in order in the cache. A code is forced into range wherever it is read, and a cursor never
passes its bucket's end, so codes that change meanwhile cannot lead outside our arrays.
"""

from collections.abc import Callable
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from ...protocol import Groups
from ...queries import LEADING_COLUMNS, Measure
from ...view import Array, View
from ..compiling import kernel, step
from ..intrinsics import CACHE_LINE, prefetch
from ..pieces import Rows, even_split, readable, split_rows
from ..threads import run_tasks
from .candidates import ONE, make_room
from .loading import PIECE_ROWS, Inputs, Loaded, Source, make_space
from .long import Job, rank_long
from .short import rank_short

LONG_ROWS = 1 << 18  # a query or a bucket with more rows is shared among the threads
MIN_BUCKETS, MAX_BUCKETS = 1 << 6, 1 << 10  # the scatter slows down once its cursors' lines do not fit the cache
MAX_TASKS = 64


@step
def _in_range(code: Any, first: int, size: int) -> Any:
    """A code's distance from the first of `size` queries."""
    return min(np.uint64(code - first), np.uint64(size - 1))


@kernel
def _find_starts(codes: Array, start: int, stop: int, size: int, found: Array) -> int:
    """Write the rows at which a query starts, and below them its code. Returns how many, or -1 if they do not fit."""
    count = 0
    for row in range(np.uint64(start), np.uint64(stop)):
        if row == 0 or codes[row] != codes[row - ONE]:
            if count == found.shape[1]:
                return -1
            found[0, count], found[1, count] = row, _in_range(codes[row], 0, size)
            count += 1
    return count


def _adjacent(codes: Array, size: int) -> tuple[Array, Array] | None:
    """The edges between queries and the queries' codes, if no query's rows lie apart."""

    def find(rows: Rows) -> Array | None:
        found = np.empty((2, min(size, rows[1] - rows[0])), np.int64)
        count = _find_starts(codes, *rows, size, found)
        return None if count < 0 else found[:, :count]

    parts: list[Any] = run_tasks(find, split_rows(codes.shape))
    if any(found is None for found in parts) or sum(found.shape[1] for found in parts) > size:
        return None
    edges, owners = np.concatenate([*parts, [[len(codes)], [size]]], axis=1)
    are_distinct = (owners[1:] > owners[:-1]).all() or np.bincount(owners).max() == 1
    return (edges, owners[:-1]) if are_distinct else None


def _share_out(edges: Array, rank_piece: Callable[[int, int, Array, Array], None]) -> list[int]:
    """Call `rank_piece` on cache-sized ranges of the segments between edges. Returns the segments that are too long.

    It is also given space for twice its rows, and room for its longest segment.
    """
    lengths = np.diff(edges)
    long = np.flatnonzero(lengths > LONG_ROWS).tolist()
    cuts = np.searchsorted(edges, np.arange(0, edges[-1], PIECE_ROWS)).tolist()
    cuts = sorted({*cuts, *long, *(segment + 1 for segment in long), len(lengths)})
    pieces = [(first, last) for first, last in pairwise(cuts) if lengths[first] <= LONG_ROWS]

    def work(task: Rows) -> None:
        own = pieces[slice(*task)]
        most = max(int(edges[last] - edges[first]) for first, last in own)
        space, room = make_space(2 * most), make_room(most)  # only the pages that are touched cost anything
        for first, last in own:
            rank_piece(first, last, space, room)

    run_tasks(work, even_split(len(pieces), min(len(pieces), MAX_TASKS)))
    return list(long)


def _rank_adjacent(source: Source, edges: Array, owners: Array, job: Job) -> None:
    def rank_piece(first: int, last: int, space: Array, room: Array) -> None:
        keys, grades = source.load(edges[first], edges[last], space)
        own_edges = edges[first : last + 1] - edges[first]
        rank_short(keys, grades, own_edges, owners[first:last], job.measures, job.depth, job.last_key, room, job.table)

    for segment in _share_out(edges, rank_piece):
        rank_long(source, int(edges[segment]), int(edges[segment + 1]), owners[segment], job)


@kernel
def _count(codes: Array, first: int, size: int, shift: int, counts: Array) -> None:
    for row in range(codes.size):
        counts[_in_range(codes[row], first, size) >> np.uint64(shift)] += 1


@kernel
def _scatter(
    keys: Array, grades: Array, codes: Array, first: int, size: int, shift: int, cursors: Array, ends: Array,
    moved_keys: Array, moved_grades: Array, moved_codes: Array,
) -> None:  # fmt: skip
    """Move rows to their buckets. Their codes move too, unless there is no space for any."""
    for row in range(codes.size):
        code = codes[row]
        bucket = _in_range(code, first, size) >> np.uint64(shift)
        place = np.uint64(cursors[bucket])
        if place >= np.uint64(ends[bucket]):
            continue
        cursors[bucket] += 1
        moved_keys[place], moved_grades[place] = keys[row], grades[row]
        if moved_codes.size:
            moved_codes[place] = code
            prefetch(moved_keys, place, CACHE_LINE)
            prefetch(moved_grades, place, CACHE_LINE)
            prefetch(moved_codes, place, CACHE_LINE)


def _frozen(codes: Array) -> Array:
    return readable(View(codes, "queries", None), codes)


def _rank_in_cache(loaded: Loaded, codes: Array, first: int, size: int, space: Array, room: Array, job: Job) -> None:
    """Rank a few rows of the `size` queries from `first` on, in any order. They move to the second half of `space`."""
    edges, half = np.zeros(size + 1, np.int64), space.shape[1] // 2
    _count(codes, first, size, 0, edges[1:])
    edges = edges.cumsum()
    keys, grades = space[0, half:], space[1, half:]
    _scatter(*loaded, codes, first, size, 0, edges[:-1].copy(), edges[1:], keys, grades, np.empty(0, np.int32))
    owners = np.arange(first, first + size)
    rank_short(keys, grades, edges, owners, job.measures, job.depth, job.last_key, room, job.table)


def _move(source: Source, codes: Array, first: int, size: int, shift: int) -> tuple[Loaded, Array, Array]:
    """The rows and their codes by bucket, and the buckets' edges."""
    rows = len(codes)
    parts = even_split(rows, min(MAX_TASKS, -(-rows // LONG_ROWS)))
    counts = np.zeros((len(parts), (size - 1 >> shift) + 1), np.int64)
    run_tasks(lambda part: _count(codes[slice(*parts[part])], first, size, shift, counts[part]), range(len(parts)))
    ends = np.cumsum(counts.T).reshape(-1, len(parts)).T.copy()
    moved, moved_codes = Loaded(*make_space(rows)), np.empty(rows, np.int32)

    def scatter(part: int) -> None:
        space, cursors = make_space(PIECE_ROWS), ends[part] - counts[part]
        for start in range(*parts[part], PIECE_ROWS):
            stop = min(start + PIECE_ROWS, parts[part][1])
            piece = *source.load(start, stop, space), codes[start:stop]
            _scatter(*piece, first, size, shift, cursors, ends[part], *moved, moved_codes)

    run_tasks(scatter, range(len(parts)))
    return moved, _frozen(moved_codes), np.append(0, ends[-1])


def _rank_scattered(source: Source, codes: Array, first: int, size: int, job: Job) -> None:
    """Rank the rows of the `size` queries from `first` on, in any order."""
    rows = len(codes)
    if rows <= PIECE_ROWS:
        space = make_space(2 * rows)
        _rank_in_cache(Loaded(*source.load(0, rows, space)), codes, first, size, space, make_room(rows), job)
        return
    buckets = min(max(MIN_BUCKETS, 2 * rows // PIECE_ROWS), MAX_BUCKETS)
    shift = ((size - 1) // buckets).bit_length()
    moved, codes, edges = _move(source, codes, first, size, shift)
    if not shift:
        _rank_adjacent(moved, edges, np.arange(first, first + size), job)
        return

    def buckets_of(low: int, high: int) -> tuple[Loaded, Array, int, int]:
        own = slice(edges[low], edges[high])
        queries = min(high << shift, size) - (low << shift)
        return Loaded(moved.keys[own], moved.grades[own]), codes[own], first + (low << shift), queries

    def rank_piece(low: int, high: int, space: Array, room: Array) -> None:
        _rank_in_cache(*buckets_of(low, high), space, room, job)

    for bucket in _share_out(edges, rank_piece):
        _rank_scattered(*buckets_of(bucket, bucket + 1), job)


def rank_queries(relevance: View, scores: View, queries: Groups | None, measures: tuple[Measure, ...]) -> Array:
    """See `Backend.rank_queries`."""
    inputs, cells, width = Inputs(relevance, scores), prod(scores.shape), scores.shape[-1]
    size = cells // width if queries is None else queries.size
    numbers = np.array([measure.numbers for measure in measures], np.float64).reshape(-1, 2)
    depth = int(min(numbers[:, 1].max(initial=1), cells))
    job = Job(numbers, depth, inputs.last_key, np.zeros((size, LEADING_COLUMNS + len(measures))))
    if queries is None:
        _rank_adjacent(inputs, np.arange(size + 1) * width, np.arange(size), job)
        return job.table
    codes = _frozen(queries.codes.whole().astype(np.int32, copy=False))
    if adjacent := _adjacent(codes, size):
        _rank_adjacent(inputs, *adjacent, job)
    else:
        _rank_scattered(inputs, codes, 0, size, job)
    return job.table
