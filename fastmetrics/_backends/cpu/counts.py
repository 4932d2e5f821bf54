"""Counts rows by their labels."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from ..._formulas.language import INLINE
from ..view import Array, View
from .compiling import Kernel, kernel, step
from .elements import as_label, weight_at
from .intrinsics import as_int64, choose, fetch_row, read_once
from .maths import ROUNDER, ROUNDER_BITS
from .pieces import PIECE_CELLS, Rows, piece_reader, split_rows, whole
from .scratch import local_vector
from .small import as_float64, is_small
from .threads import run_tasks

BATCH = 128  # rows are checked with vectors a batch at a time, then counted one by one
STRIP = 8  # rows that are counted for each prefetch, which is a cache line of int64 labels
BIT_BATCH = 1024  # rows that are counted as bits, before it is known whether they are
# Rows in turn go to separate copies of a small table, so that increments of a common cell need not wait for each other.
COPIES = 4
MAX_COPIED_CELLS = 1 << 12

Window = tuple[int, int, int, int]  # the lowest first and second labels, and the table's height and width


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


def _unsigned(label: Any) -> Any:
    """A label of 0 or 1 as that number, and any other as something larger, in the type that suits vectors."""


@overload(_unsigned, strict=False, jit_options=INLINE)
def _unsigned_of(label: Any) -> Any:
    if label in (types.int8, types.uint8, types.int32):
        return lambda label: np.uint32(label)
    return lambda label: _offset(as_label(label), 0)


@step
def _count_bits(first: Array, second: Array, width: int, counts: Array) -> int:
    """Count with vectors for as long as both labels are 0 or 1. Returns the number of rows that were counted."""
    for start in range(0, first.size, BIT_BATCH):
        size = min(BIT_BATCH, first.size - start)
        word, other = type(_unsigned(first[0])), type(_unsigned(second[0]))
        first_bits = in_first = in_both = word(0)
        second_bits = in_second = other(0)
        for row in range(np.uint64(start), np.uint64(start + size)):
            a, b = _unsigned(first[row]), _unsigned(second[row])
            first_bits = word(first_bits | a)
            second_bits = other(second_bits | b)
            in_first = word(in_first + a)
            in_second = other(in_second + b)
            in_both = word(in_both + (a & b))
        if first_bits > 1 or second_bits > 1:
            return start
        only_first, only_second = np.int64(in_first - in_both), np.int64(in_second - in_both)
        counts[0, 0] += size - only_first - np.int64(in_second)
        counts[0, 1] += only_second
        counts[0, width] += only_first
        counts[0, width + 1] += np.int64(in_both)
    return first.size


@step
def _find_cells(first: Array, second: Array, start: int, size: int, window: Window, cells: Array) -> Any:
    """Write the cells of a batch of rows, and say whether all their labels are in the window."""
    first_low, second_low, height, width = window
    # Once the high halves are known to be zero, the rest is 32-bit work, which fits twice as many in a vector.
    all_bits, highest_a, highest_b = np.uint64(0), np.uint32(0), np.uint32(0)
    last_cell = np.uint32(height * width - 1)
    for i in range(size):
        wide_a = _offset(as_label(first[np.uint64(start + i)]), first_low)
        wide_b = _offset(as_label(second[np.uint64(start + i)]), second_low)
        all_bits = all_bits | wide_a | wide_b
        a, b = np.uint32(wide_a), np.uint32(wide_b)
        highest_a = choose(a > highest_a, a, highest_a)
        highest_b = choose(b > highest_b, b, highest_b)
        cell = np.uint32(a * np.uint32(width) + b)
        cells[i] = choose(cell < last_cell, cell, last_cell)  # the check may see another load of a changing label
    return all_bits >> np.uint64(32) == 0 and highest_a < height and highest_b < width


@kernel
def _count_pairs(first: Array, second: Array, weights: Array, window: Window, counts: Array, sums: Array) -> None:
    first_low, second_low, height, width = window
    counted, cells, copy_mask = 0, local_vector(BATCH, np.uint32), len(counts) - 1
    if weights is None and first_low == 0 and second_low == 0 and height > 1 and width > 1:
        counted = _count_bits(first, second, width, counts)
    for start in range(counted, first.size, BATCH):
        size = min(BATCH, first.size - start)
        if not _find_cells(first, second, start, size, window, cells):
            counts[0, -1] = 1
            return
        for strip in range(0, size, STRIP):
            fetch_row((first, second, weights), start + strip)
            for i in range(STRIP):  # a constant, so that the loop is unrolled
                if strip + i < size:
                    copy, cell = np.uint64(i & copy_mask), cells[np.uint64(strip + i)]
                    counts[copy, cell] += 1
                    if weights is not None:
                        sums[copy, cell] += weight_at(weights, start + strip + i)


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
    missed, pieces_of = False, piece_reader(views)

    def work(rows: Rows) -> tuple[Array, Array]:
        nonlocal missed
        counts, sums = empty_tables()
        for piece in pieces_of(rows):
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
