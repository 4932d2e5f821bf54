"""Ranks many columns of host scores side by side.

A column of a matrix in C order has a cache line to itself for each row, and one of moderate length is too short to
share among threads. So slabs of neighbouring columns are transposed, and each thread ranks whole slabs.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._backends.cpu.threads import run_tasks, thread_count
from ..._backends.view import View
from ..._config import config_context

MIN_ROWS = 1 << 12  # shorter columns spend their time in Python, where threads only wait for each other
MAX_ROWS = 1 << 18  # longer ones are shared among the threads one at a time, which needs less memory
SLAB_COLUMNS = 16  # a cache line of float32
BLOCK_ROWS = 512  # a slab is transposed so many rows at a time, whose cache lines stay until all have been read


def suit_slabs(true: View, scores: View) -> bool:
    """Whether `map_columns` takes a matrix of scores and its target."""
    are_host_arrays = type(true.data) is np.ndarray and type(scores.data) is np.ndarray
    return are_host_arrays and MIN_ROWS <= scores.shape[0] <= MAX_ROWS


def _columns_of(view: View, slab: range) -> list[View]:
    """Some columns of a matrix, each in contiguous memory. A vector stands for every column."""
    if len(view.shape) == 1:
        return [view] * len(slab)
    cells = view.data[:, slab.start : slab.stop].T
    if cells.strides[1] != cells.itemsize:
        source, cells = cells, np.empty(cells.shape, cells.dtype)
        for start in range(0, view.shape[0], BLOCK_ROWS):
            cells[:, start : start + BLOCK_ROWS] = source[:, start : start + BLOCK_ROWS]
    return [view.holding(column) for column in cells]


def map_columns(work: Callable[[int, View, View], Any], true: View, scores: View) -> list[Any]:
    """What a function makes of each column's number, target and scores."""
    columns = range(scores.shape[1])
    width = max(1, min(SLAB_COLUMNS, len(columns) // thread_count()))

    def of_slab(start: int) -> list[Any]:
        slab = columns[start : start + width]
        with config_context(num_threads=1):
            return list(map(work, slab, _columns_of(true, slab), _columns_of(scores, slab)))

    return [result for results in run_tasks(of_slab, columns[::width]) for result in results]
