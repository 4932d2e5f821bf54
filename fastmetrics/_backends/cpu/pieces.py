"""Cuts views into tasks, and tasks into arrays that the kernels can read.

Kernels read contiguous, aligned, read-only arrays of a few dtypes. Anything else is converted a
cache-sized piece at a time. Numba has no 16-bit floats, so their bits travel as integers: to a
kernel, uint16 means float16 and int16 means bfloat16. Real 16-bit integers are widened first.

A piece may be the caller's own memory, which another thread can rewrite at any moment. So no kernel trusts an index
or a count from an earlier read of it: an index is bounded where it is used, or comes from one `read_once`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import log2, prod
from typing import Any

import numpy as np

from ..view import Array, View

TASK_CELLS = 1 << 19  # enough to make the cost of a Python call negligible
PIECE_CELLS = 1 << 15  # converted pieces stay in the L2 cache
MIN_PIECE_ROWS = 64  # so that the columns of a wide matrix are still worth a vector loop
MAX_TASKS = 1024
MIN_TASKS = 16  # large partial results may not cut the parallelism below this
PARTIAL_CELLS = 1 << 19  # the partial results of all tasks together

READ_AS = {np.dtype(name): np.dtype(name) for name in ("f4", "f8", "i1", "i4", "i8", "u1", "u8")}
READ_AS |= {np.dtype(bool): np.dtype("u1"), np.dtype("f2"): np.dtype("u2")}

Rows = tuple[int, int]


def _widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    native = dtype.newbyteorder("=")
    if native in READ_AS:
        return native
    return np.dtype("f8" if dtype.kind == "f" else "i4" if dtype.itemsize == 2 else "i8")


def is_readable_dtype(view: View) -> bool:
    """Whether a view is an array of elements that kernels can read."""
    return type(view.data) is np.ndarray and (view.bfloat16 or view.data.dtype in READ_AS)


def is_direct(view: View) -> bool:
    """Whether kernels can read a view's memory as it is."""
    return is_readable_dtype(view) and (flags := view.data.flags).c_contiguous and flags.aligned


def readable(view: View, data: Array) -> Array:
    """Some of a view's data, as the kernels need it."""
    dtype = data.dtype if view.bfloat16 else READ_AS.get(data.dtype)
    if dtype is None:
        data = data.astype(_widened(data.dtype), order="C")
        dtype = READ_AS[data.dtype]
    elif not ((flags := data.flags).c_contiguous and flags.aligned):
        data = data.copy()
    data = data.view() if dtype is data.dtype else data.view(dtype)
    data.setflags(False)  # to Numba a writable array is another type, compiled again
    return data


def split_rows(shape: tuple[int, ...], partial_cells: int = 1) -> list[Rows]:
    """Cut an array into tasks by its shape alone, so that no sum depends on the number of threads.

    Their number is a power of two, as that of the cores usually is: on 16 cores, 18 tasks take as long as 32.
    """
    if prod(shape) < 2 * TASK_CELLS:
        return [(0, shape[0])]
    most = min(MAX_TASKS, max(MIN_TASKS, PARTIAL_CELLS // partial_cells))
    wanted = max(1, min(prod(shape) // max(TASK_CELLS, 4 * partial_cells), most))
    return even_split(shape[0], min(1 << round(log2(wanted)), shape[0]))


def even_split(rows: int, parts: int) -> list[Rows]:
    """Cut a number of rows into ranges of nearly equal length."""
    return [(rows * part // parts, rows * (part + 1) // parts) for part in range(parts)]


def piece_ranges(rows: Rows, width: int = 1) -> Iterator[Rows]:
    """Cut a range of rows into cache-sized ranges."""
    start, stop = rows
    length = max(1, PIECE_CELLS // width, min(MIN_PIECE_ROWS, TASK_CELLS // width))
    return ((low, min(low + length, stop)) for low in range(start, stop, length))


def piece_reader(
    views: Sequence[View | None], convert: Callable[[View, Array], Array] = readable
) -> Callable[[Rows], Iterable[list[Array]]]:
    """A function that gives matching pieces of the views over a range of rows, in one piece if none needs a copy.

    What all the tasks have in common is done here, once, since each holds the GIL until its kernel starts.
    """
    present = [view for view in views if view is not None]
    if convert is readable and all(map(is_direct, present)):
        arrays = whole(*views)
        return lambda rows: [[None if array is None else array[rows[0] : rows[1]] for array in arrays]]
    width = max(prod(view.shape[1:]) for view in present)

    def converted(rows: Rows) -> Iterator[list[Array]]:
        for start, stop in piece_ranges(rows, width):
            yield [None if view is None else convert(view, view.data[start:stop]) for view in views]

    return converted


def pieces(
    views: Sequence[View | None], rows: Rows, convert: Callable[[View, Array], Array] = readable
) -> Iterable[list[Array]]:
    """What `piece_reader` gives for a single range of rows."""
    return piece_reader(views, convert)(rows)


def whole(*views: View | None) -> list[Array]:
    """Small views, each in one piece."""
    return [None if view is None else readable(view, view.whole()) for view in views]
