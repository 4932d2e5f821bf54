"""Counts rows by their labels."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from ..._formulas.language import INLINE
from ..view import Array, View
from .compiling import Kernel, kernel
from .elements import as_label, weight_at
from .intrinsics import as_int64, choose, fetch_ahead, read_once
from .maths import ROUNDER, ROUNDER_BITS
from .pieces import PIECE_CELLS, Rows, pieces, split_rows, whole
from .scratch import local_vector
from .small import as_float64, is_small
from .threads import run_tasks

BATCH = 128  # rows are checked with vectors a batch at a time, then counted one by one; fewer than 256
AHEAD = 512  # how many rows ahead the inputs are prefetched
# Rows in turn go to separate copies of a small table, so that increments of a common cell need not wait for each other.
COPIES = 4
MAX_COPIED_CELLS = 1 << 12


def index_of(label: Any, low: int, size: int) -> Any:
    """label - low if that is a whole number in [0, size), and otherwise size."""


@overload(index_of, strict=False, jit_options=INLINE)
def _index_of(label: Any, low: Any, size: Any) -> Any:
    def of_integer(label: Any, low: Any, size: Any) -> Any:
        return np.int64(min(np.uint64(label - low), np.uint64(size)))

    def of_float(label: Any, low: Any, size: Any) -> Any:
        inside = (label >= low) & (label < low + size) & (np.floor(label) == label)
        return np.int64(choose(inside, label - low, size))

    return of_integer if isinstance(label, types.Integer) else of_float


def _offset(label: Any, low: int) -> Any:
    """label - low as uint64 if that is a whole number below 2**32, and otherwise something larger."""


@overload(_offset, strict=False, jit_options=INLINE)
def _offset_of(label: Any, low: Any) -> Any:
    if isinstance(label, types.Integer):
        return lambda label, low: np.uint64(label - low)

    def of_float(label: Any, low: Any) -> Any:  # AVX2 has no vector conversion to int64
        offset = as_int64(label - low + ROUNDER) - ROUNDER_BITS
        return np.uint64(choose(np.floor(label) == label, offset, np.int64(-1)))

    return of_float


@kernel
def _count_pairs(
    first: Array, second: Array, weights: Array, window: tuple[int, int, int, int], counts: Array, sums: Array
) -> None:
    first_low, second_low, height, width = window
    cells, copy_mask = local_vector(BATCH, np.uint32), len(counts) - 1
    for start in range(0, first.size, BATCH):
        fetch_ahead((first, second, weights), start + AHEAD, BATCH)
        size = min(BATCH, first.size - start)
        # Once the high halves are known to be zero, the rest is 32-bit work, which fits twice as many in a vector.
        all_bits, highest_a, highest_b = np.uint64(0), np.uint32(0), np.uint32(0)
        # If the labels turn out to be bits, three bytes of this count the ones in the first, the second and both.
        ones = np.uint32(0)
        for i in range(size):
            wide_a = _offset(as_label(first[np.uint64(start + i)]), first_low)
            wide_b = _offset(as_label(second[np.uint64(start + i)]), second_low)
            all_bits = all_bits | wide_a | wide_b
            a, b = np.uint32(wide_a), np.uint32(wide_b)
            highest_a = choose(a > highest_a, a, highest_a)
            highest_b = choose(b > highest_b, b, highest_b)
            ones = np.uint32(ones + a + (b << 8) + ((a & b) << 16))
            cells[i] = a * np.uint32(width) + b
        if all_bits >> np.uint64(32) or highest_a >= height or highest_b >= width:
            counts[0, -1] = 1
            return
        if weights is None and highest_a == 1 and highest_b == 1:
            in_a, in_b, in_both = np.int64(ones & 0xFF), np.int64(ones >> 8 & 0xFF), np.int64(ones >> 16)
            counts[0, 0] += size - in_a - in_b + in_both
            counts[0, 1] += in_b - in_both
            counts[0, width] += in_a - in_both
            counts[0, width + 1] += in_both
            continue
        highest_cell = np.uint32(0)
        for i in range(size):
            highest_cell = choose(cells[i] > highest_cell, cells[i], highest_cell)
        if highest_cell >= height * width:  # the check above saw another load of a label that was changing
            counts[0, -1] = 1
            return
        for i in range(size):
            counts[np.uint64(i & copy_mask), cells[i]] += 1
            if weights is not None:
                sums[np.uint64(i & copy_mask), cells[i]] += weight_at(weights, start + i)


@kernel
def _count_classes(
    true: Array, predicted: Array, weights: Array, window: tuple[int, int], counts: Array, sums: Array
) -> None:
    low, size = window
    for row in range(true.size):
        a = index_of(as_label(read_once(true, row)), low, size)
        b = index_of(as_label(read_once(predicted, row)), low, size)
        if a == size or b == size:
            counts[0, -1] = 1
            return
        wrong = np.int64(a != b)
        by_true, by_predicted = np.uint64(3 * a + wrong), np.uint64(3 * b + 2)
        counts[0, by_true] += 1
        counts[0, by_predicted] += wrong
        if weights is not None:
            sums[0, by_true] += weight_at(weights, row)
            sums[0, by_predicted] += weight_at(weights, row) * wrong


def _add_up(tables: list[Array]) -> Array:
    total = tables[0]
    with np.errstate(invalid="ignore", over="ignore"):
        for table in tables[1:]:
            total += table
        return total[0] if len(total) == 1 else total.sum(axis=0)


def _count(
    counter: Kernel, views: tuple[View, View, View | None], window: tuple[int, ...], cells: int, copies: int
) -> tuple[Array, Array | None]:
    if views[2] is not None and is_small(views[2]):
        views = views[0], views[1], as_float64(views[2])

    def empty_tables() -> tuple[Array, Array]:
        """The counts and the weights. The last count flags a label outside the window."""
        counts = np.zeros((copies, cells + 1), np.int64)
        return counts, None if views[2] is None else np.zeros(counts.shape)

    if copies == 1 and views[0].shape[0] <= PIECE_CELLS:  # small inputs skip the planning, which would dominate
        counts, sums = empty_tables()
        counter(*whole(*views), window, counts, sums)
        return counts[0], None if sums is None else sums[0]
    missed = False

    def work(rows: Rows) -> tuple[Array, Array]:
        nonlocal missed
        counts, sums = empty_tables()
        for piece in pieces(views, rows):
            if not missed:
                counter(*piece, window, counts, sums)
            if counts[0, -1]:
                missed = True  # spares the other tasks their work
        return counts, sums

    counts, sums = zip(*run_tasks(work, split_rows(views[0].shape, copies * cells)), strict=True)
    return _add_up(list(counts)), None if views[2] is None else _add_up(list(sums))


def count_pairs(
    first: View, second: View, weight: View | None, lows: tuple[int, int], shape: tuple[int, int]
) -> tuple[Array, Array | None]:
    """See `Backend.count_pairs`."""
    cells = shape[0] * shape[1]
    copies = COPIES if cells <= MAX_COPIED_CELLS and first.data.shape[0] > PIECE_CELLS else 1
    return _count(_count_pairs, (first, second, weight), (*lows, *shape), cells, copies)


def count_classes(true: View, predicted: View, weight: View | None, low: int, size: int) -> tuple[Array, Array | None]:
    """See `Backend.count_classes`."""
    return _count(_count_classes, (true, predicted, weight), (low, size), 3 * size, copies=1)
