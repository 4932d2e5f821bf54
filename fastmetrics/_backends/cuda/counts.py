"""Counts rows by their labels."""

from functools import cache

import numpy as np

from ..view import Array, View
from .launching import Gpu, ceiling_ratio
from .programs import program

SHARED_BYTES = 36 << 10  # a block's table: 1,024 classes with weights fit, and so do 4 blocks at once on sm_80
MAX_BLOCK_ROWS = 1 << 31  # a block counts in 32 bits


@cache
def _program(by_class: bool, weighted: bool) -> str:
    cell_bytes = 4 + 8 * weighted
    cells = SHARED_BYTES // cell_bytes
    return program("tables.cuh", "counts.cu", BY_CLASS=by_class, WEIGHTED=weighted, SHARED_CELLS=cells)


def _count(
    gpu: Gpu, views: tuple[View, View, View | None], window: tuple[int, int, int, int], cells: int, by_class: bool
) -> tuple[Array, Array | None]:
    rows, weighted = views[0].shape[0], views[2] is not None
    blocks = max(gpu.blocks_for(rows), ceiling_ratio(rows, MAX_BLOCK_ROWS))
    counts = gpu.xp.zeros(cells + 1, np.uint64)  # CUDA has no signed 64-bit atomic addition
    weights = gpu.xp.zeros(cells + 1, np.float64) if weighted else gpu.xp.empty(0, np.float64)
    gpu.launch(_program(by_class, weighted), "count_labels", blocks, *views, rows, *window, counts, weights, cells=rows)
    return counts.view(np.int64), weights if weighted else None


def count_pairs(
    gpu: Gpu, first: View, second: View, weight: View | None, lows: tuple[int, int], shape: tuple[int, int]
) -> tuple[Array, Array | None]:
    """See `Backend.count_pairs`."""
    return _count(gpu, (first, second, weight), (*lows, *shape), shape[0] * shape[1], by_class=False)


def count_classes(
    gpu: Gpu, true: View, predicted: View, weight: View | None, low: int, size: int
) -> tuple[Array, Array | None]:
    """See `Backend.count_classes`."""
    return _count(gpu, (true, predicted, weight), (low, low, size, size), 3 * size, by_class=True)
