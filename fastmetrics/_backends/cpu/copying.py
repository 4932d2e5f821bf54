"""NumPy's own work on large arrays, shared among the threads. It releases the GIL."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TypeVar

import numpy as np

from ..view import Array
from .pieces import TASK_CELLS, even_split
from .threads import run_tasks, thread_count

Result = TypeVar("Result")

SLAB_CELLS = 1 << 17  # so that each step of NumPy's finds the last one's result in the cache
PAGE_BYTES, HUGE_PAGE_BYTES = 1 << 12, 1 << 21
MIN_MAPPING_THREADS = 4


def concatenate(arrays: Sequence[Array]) -> Array:
    """See `Backend.concatenate`."""
    if sum([array.size for array in arrays]) < 2 * TASK_CELLS:
        return np.concatenate(arrays)
    starts = list(accumulate(map(len, arrays), initial=0))
    joined = np.empty((starts[-1], *arrays[0].shape[1:]), np.result_type(*{array.dtype for array in arrays}))
    copies = [
        (joined[start + first : start + stop], array[first:stop])
        for start, array in zip(starts, arrays, strict=False)
        for first, stop in even_split(len(array), 1 + array.size // TASK_CELLS)
    ]
    run_tasks(lambda copy: np.copyto(*copy), copies)
    return joined


def _slabs(array: Array) -> list[slice]:
    return [slice(*rows) for rows in even_split(len(array), 1 + array.size // SLAB_CELLS)]


def by_slab(work: Callable[[Array], Result], array: Array) -> list[Result]:
    """The results of some work on each slab of an array's rows."""
    if array.size < SLAB_CELLS:
        return [work(array)]
    return run_tasks(lambda rows: work(array[rows]), _slabs(array))


def side_by_side(arrays: Sequence[Array]) -> Array:
    """Float64 arrays joined along their last axis."""
    if arrays[0].size < SLAB_CELLS:
        return np.concatenate(arrays, -1)
    joined = np.empty((*arrays[0].shape[:-1], sum([array.shape[-1] for array in arrays])))
    run_tasks(lambda rows: np.concatenate([array[rows] for array in arrays], -1, joined[rows]), _slabs(joined))
    return joined


def rows_where(is_wanted: Array, codes: Array) -> Array:
    """The rows whose code is wanted."""
    return np.concatenate(run_tasks(lambda rows: rows.start + np.flatnonzero(is_wanted[codes[rows]]), _slabs(codes)))


def map_pages(*arrays: Array | None) -> None:
    """Have each thread touch some of the pages of fresh vectors, which are about to be scattered into.

    A scatter reaches every page at once, so its threads would all wait for the system to clear the same ones.
    """
    if thread_count() < MIN_MAPPING_THREADS:
        return
    stretches = [
        array[first : stop : PAGE_BYTES // array.itemsize]
        for array in arrays
        if array is not None and array.nbytes >= 2 * HUGE_PAGE_BYTES
        for first, stop in even_split(len(array), array.nbytes // HUGE_PAGE_BYTES)
    ]
    if stretches:
        run_tasks(lambda stretch: np.copyto(stretch, 0), stretches)
