"""Works on whole groups, a few at a time: each bundle of them fits the cache, and is finished by one thread.

The bundles depend only on the data, and rows keep their order within a group, so no result depends on the threads.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from ..protocol import Bundle, Groups, Segments
from ..view import Array, View
from .buckets import in_buckets
from .compiling import kernel
from .intrinsics import copy_row
from .pieces import whole
from .threads import run_tasks

Result = TypeVar("Result")

BUNDLE_ROWS = 1 << 16  # unless it is a single group
LARGE_GROUP_ROWS = 1 << 18  # from here on, a group is worth all the threads
BUCKET_ROWS = 1 << 15
MAX_BUCKETS = 1 << 10  # moving rows slows down once the cursors' cache lines do not fit the cache


@kernel
def _order_by_group(
    codes: Array, offset: int, columns: tuple[Array, ...], edges: Array, moved: tuple[Array, ...]
) -> None:
    """A counting sort. Edge g + 1 is group g's cursor, so that it ends where the next group starts."""
    for row in range(codes.size):
        edges[np.uint64(codes[row] - offset + 2)] += 1
    for group in range(2, edges.size):
        edges[group] += edges[group - 1]
    for row in range(codes.size):
        cursor = np.uint64(codes[row] - offset + 1)
        copy_row(columns, row, moved, np.uint64(edges[cursor]))
        edges[cursor] += 1


class _Part(NamedTuple):
    """The rows of some groups, the first of which has the code `offset`."""

    groups: range
    views: tuple[View | None, ...]
    codes: View
    offset: int

    @property
    def is_large_group(self) -> bool:
        return len(self.groups) == 1 and self.codes.shape[0] >= LARGE_GROUP_ROWS

    def own_codes(self) -> Groups:
        codes = self.codes.holding(self.codes.data - np.int32(self.offset)) if self.offset else self.codes
        return Groups(codes, len(self.groups))

    def bundle(self) -> Bundle:
        if self.is_large_group:
            return Bundle(self.groups, self.views, None)
        codes, *columns = whole(self.codes, *self.views)
        edges = np.zeros(len(self.groups) + 2, np.int64)
        moved = tuple([None if column is None else np.empty_like(column) for column in columns])
        _order_by_group(codes, self.offset, tuple(columns), edges, moved)
        views = tuple([_rows_of(view, array, slice(None)) for view, array in zip(self.views, moved, strict=True)])
        return Bundle(self.groups, views, Segments(len(self.groups), edges[:-1], None))


def _rows_of(view: View | None, moved: Array, rows: slice) -> View | None:
    """A view of some moved rows. Kernels hold float16 as uint16."""
    return view and view.holding(moved[rows].view(np.float16) if moved.dtype == np.uint16 else moved[rows])


def _cut(part: _Part) -> Iterator[_Part]:
    """Move the rows to buckets of neighbouring groups. Small buckets share a bundle, and a large one is cut again."""
    rows, size = part.codes.shape[0], len(part.groups)
    if rows <= BUNDLE_ROWS or size == 1:
        yield part
        return
    shift = ((size - 1) // min(MAX_BUCKETS, rows // BUCKET_ROWS)).bit_length()
    (((codes, *moved), edges),) = in_buckets(part.own_codes(), part.views, shift, slab_rows=rows)
    first = 0
    while first < len(edges) - 1:
        stop = max(first + 1, int(edges.searchsorted(edges[first] + BUNDLE_ROWS, "right")) - 1)
        own, groups = slice(edges[first], edges[stop]), part.groups[first << shift : stop << shift]
        views = tuple([_rows_of(view, array, own) for view, array in zip(part.views, moved, strict=True)])
        yield from _cut(_Part(groups, views, part.codes.holding(codes[own]), first << shift))
        first = stop


def in_bundles(work: Callable[[Bundle], Result], views: tuple[View | None, ...], groups: Groups) -> list[Result]:
    """See `Backend.in_bundles`."""
    parts = list(_cut(_Part(range(groups.size), views, groups.codes, 0)))
    small = [part for part in parts if not part.is_large_group]
    of_small = iter(run_tasks(lambda part: work(part.bundle()), small))
    return [work(part.bundle()) if part.is_large_group else next(of_small) for part in parts]
