"""Moves rows into buckets with all the threads, so that each bucket can then be finished by one thread, in the cache.

The rows are cut into a part for each thread. Each part counts its rows by bucket, which tells it where to put them.
Within a bucket the rows keep their order, so nothing that follows depends on the number of threads.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..._errors import input_changed
from ..protocol import Groups
from ..view import Array, View
from .compiling import kernel
from .copying import map_pages
from .intrinsics import copy_row, fetch_ahead, read_once
from .pieces import Rows, even_split, piece_reader
from .threads import run_tasks, thread_count

# A part has up to 2 MB of scratch. So only the first few may be short, and beyond them the rows pay for it.
SHORT_PARTS, MIN_SHORT_PART_ROWS, MIN_PART_ROWS = 16, 1 << 17, 1 << 19
MAX_PART_ROWS = 1 << 31  # a part's counts must fit in 32 bits
TASK_ROWS = 1 << 17
TASKS_PER_THREAD = 4  # so that a slow task keeps the other threads waiting only briefly
SLAB_ROWS = 1 << 23  # bounds the memory of a sum, which need not have all of a group's rows at once
PLACES_AHEAD = 16


def parts_of(rows: int) -> list[Rows]:
    """Share some rows between the threads."""
    affordable = max(1, min(SHORT_PARTS, rows // MIN_SHORT_PART_ROWS), rows // MIN_PART_ROWS)
    parts = min(thread_count(), affordable) if affordable > 1 else 1
    return even_split(rows, max(parts, -(-rows // MAX_PART_ROWS)))


@kernel
def _lay_out(counts: Array, places: Array, edges: Array) -> None:
    parts, buckets = counts.shape
    for bucket in range(buckets + 1):
        edges[bucket] = 0
    for part in range(parts):
        for bucket in range(buckets):
            edges[bucket + 1] += counts[part, bucket]
    for bucket in range(buckets):
        places[0, bucket] = edges[bucket]
        edges[bucket + 1] += edges[bucket]
    for part in range(parts):
        for bucket in range(buckets):
            places[part + 1, bucket] = places[part, bucket] + counts[part, bucket]


def lay_out(counts: Array) -> tuple[Array, Array]:
    """From each part's uint32 counts by bucket, the places of its rows, and the edges between the buckets.

    Part p puts its rows of bucket b between ``places[p, b]`` and ``places[p + 1, b]``.
    """
    parts, buckets = counts.shape
    places, edges = np.empty((parts + 1, buckets), np.uint64), np.empty(buckets + 1, np.int64)
    _lay_out(counts, places, edges)
    return places, edges


def require_filled(cursors: Array, ends: Array) -> None:
    """Check that a second pass over the rows put as many in each range as the first pass counted.

    Until then its kernel only keeps each place inside the array, which is cheaper than a limit for each cursor.
    """
    if cursors.tobytes() != ends.tobytes():
        raise input_changed()


def bucket_tasks(edges: Array) -> list[Rows]:
    """Cut the buckets between some edges into runs with about as many rows each. They depend on the threads."""
    if edges[-1] < TASK_ROWS:
        return [(0, len(edges) - 1)]
    count = min(TASKS_PER_THREAD * thread_count(), 1 + edges[-1] // TASK_ROWS)
    cuts = np.searchsorted(edges, np.arange(count) * edges[-1] // count).tolist()
    return list(pairwise(sorted({*cuts, len(edges) - 1})))


@kernel
def _count(codes: Array, shift: int, counts: Array) -> None:
    last = np.uint64(counts.size - 1)
    for row in range(codes.size):
        counts[min(np.uint64(codes[row] >> shift), last)] += 1


@kernel
def _move(columns: tuple[Array, ...], shift: int, cursors: Array, moved: tuple[Array, ...]) -> None:
    """The first column holds the codes."""
    codes, last_bucket, last = columns[0], np.uint64(cursors.size - 1), np.uint64(moved[0].size - 1)
    for row in range(codes.size):
        bucket = min(np.uint64(read_once(codes, row) >> shift), last_bucket)
        place = min(cursors[bucket], last)
        cursors[bucket] += np.uint64(1)
        copy_row(columns, row, moved, place)
        fetch_ahead(moved, place + PLACES_AHEAD, 1)  # too many streams for the hardware to predict


def in_buckets(
    groups: Groups, vectors: tuple[View | None, ...], shift: int, slab_rows: int = SLAB_ROWS
) -> Iterator[tuple[tuple[Array, ...], Array]]:
    """For each slab of rows, yield the codes and vectors by bucket as kernels read them, and the buckets' edges.

    A row's bucket is its code, shifted right. Each slab takes the memory of the one before.
    """
    rows, buckets = groups.codes.shape[0], (groups.size - 1 >> shift) + 1
    slabs = even_split(rows, -(-rows // slab_rows))
    codes_of, columns_of = piece_reader((groups.codes,)), piece_reader((groups.codes, *vectors))
    (samples,) = columns_of((0, 1))
    moved = tuple([None if sample is None else np.empty(-(-rows // len(slabs)), sample.dtype) for sample in samples])
    map_pages(*moved)

    def move_slab(parts: list[Rows]) -> Array:
        counts = np.zeros((len(parts), buckets), np.uint32)

        def count(part: int) -> None:
            own = counts[part].copy()  # neighbours would share cache lines
            for (codes,) in codes_of(parts[part]):
                _count(codes, shift, own)
            counts[part] = own

        def move(part: int) -> None:
            cursors = places[part].copy()
            for piece in columns_of(parts[part]):
                _move(tuple(piece), shift, cursors, moved)
            require_filled(cursors, places[part + 1])

        run_tasks(count, range(len(parts)))
        places, edges = lay_out(counts)
        run_tasks(move, range(len(parts)))
        return edges

    for first, last in slabs:
        edges = move_slab([(first + start, first + stop) for start, stop in parts_of(last - first)])
        yield tuple([None if column is None else _frozen(column) for column in moved]), edges


def _frozen(array: Array) -> Array:
    """To Numba a writable array is another type, compiled again."""
    view = array.view()
    view.setflags(write=False)
    return view
