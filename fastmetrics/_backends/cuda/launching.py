"""Runs kernels on one device. CuPy checks nothing about their arguments, so `Gpu.launch` does."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ..protocol import Groups
from ..view import Array, View
from . import ALLOCATION_FAILED
from .programs import BLOCK, BRAIN_FLOAT, FLOAT, KIND_STEP, OPTIONS, PACK, SIGNED, UNSIGNED, list_macro, program

# Whole waves, whether a multiprocessor has room for 1, 2, 3, 4 or 6 blocks at once.
BLOCKS_PER_MULTIPROCESSOR = 12
BLOCK_ROWS = 4 * BLOCK * PACK  # fewer rows than this are not worth another block
FIXED_TYPE_CELLS = BLOCK_ROWS  # for each block of a full grid, from which a kernel is compiled for its inputs' dtypes

_KINDS = {"b": UNSIGNED, "u": UNSIGNED, "i": SIGNED, "f": FLOAT}
_INTEGERS = (int, np.integer)
_ABSENT = (0, 0, 0, 0)  # the fields of an `Input`: its address, its two steps and its type


def ceiling_ratio(a: int, b: int) -> int:
    """a / b, rounded up."""
    return -(-a // b)


def power_of_two(at_least: int, limit: int) -> int:
    """The first power of two to reach a number, but no more than the limit."""
    return min(1 << (at_least - 1).bit_length(), limit)


@cache
def _type_code(dtype: np.dtype[Any], bfloat16: bool) -> int:
    return int((BRAIN_FLOAT if bfloat16 else _KINDS[dtype.kind]) + dtype.itemsize)


def type_code(view: View) -> int:
    """How kernels know the type of a view's elements."""
    return _type_code(view.data.dtype, view.bfloat16)


@cache
def _struct(size: int) -> np.dtype[Any]:
    """CuPy passes a NumPy array of one element as a struct. Named fields would be listed anew at every launch."""
    return np.dtype((np.void, size))


def as_struct(fields: Sequence[float], dtype: type = np.int64) -> Array:
    """Some 8-byte numbers, as a kernel's struct."""
    return np.array(fields, dtype).view(_struct(8 * len(fields)))


_NO_INPUT = as_struct(_ABSENT)


def _fixed_types(inputs: list[int]) -> tuple[int, ...]:
    """The fields of a kernel's `Fixed` for each `Input`, given the fields of those."""
    fixed: list[int] = []
    for start in range(0, len(inputs), len(_ABSENT)):
        _, row_step, column_step, code = inputs[start : start + len(_ABSENT)]
        size = code % KIND_STEP
        fixed += code, int(row_step == size), int(column_step == size)
    return tuple(fixed)


@cache
def partials_program() -> str:
    """The source of the kernels that combine blocks' results."""
    return program("partials.cu")


class Gpu:
    """One device, which must be current whenever this is used. Work goes to CuPy's current stream."""

    def __init__(self, cupy: Any, device: int) -> None:
        self.xp, self.device = cupy, device
        self.max_blocks = int(cupy.cuda.Device(device).attributes["MultiProcessorCount"]) * BLOCKS_PER_MULTIPROCESSOR
        self._kernels: dict[tuple[str, str, tuple[int, ...]], Any] = {}

    def kernel(self, source: str, name: str, types: tuple[int, ...] = ()) -> Any:
        """A kernel, which CuPy compiles on first use. With `types` it takes only inputs of those, and is quicker."""
        kernel = self._kernels.get((source, name, types))
        if kernel is None:
            fixed = list_macro("FIXED_TYPES", types) if types else ""
            kernel = self._kernels[source, name, types] = self.xp.RawKernel(fixed + source, name, options=OPTIONS)
        return kernel

    def blocks_for(self, items: int, per_block: int = BLOCK_ROWS) -> int:
        """How many blocks to share some items between."""
        return max(1, min(ceiling_ratio(items, per_block), self.max_blocks))

    def launch(self, source: str, name: str, blocks: int, *arguments: Any, cells: int = 0) -> None:
        """Queue a kernel. Each argument's Python type decides its C++ type.

        - An int or a bool is an `i64`, and a contiguous array is a pointer.
        - A view is an `Input`, None is an absent one, and a list of either is a struct of them.
        - A tuple of floats is `Params`, which has a spare entry because no struct may be empty.

        A kernel that calls `fix_types` says how many `cells` it reads. If they fill the device, it is compiled for
        these dtypes. Fewer take less time than the launch does. Either way the results have the same bits.
        """
        converted: list[Any] = []
        inputs: list[int] = []
        for argument in arguments:  # a small batch's time goes on the host, so this calls little Python
            if isinstance(argument, _INTEGERS):
                converted.append(np.int64(argument))
            elif isinstance(argument, tuple):
                converted.append(as_struct((*argument, 0.0), np.float64))
            elif argument is None:
                converted.append(_NO_INPUT)
                inputs += _ABSENT
            elif isinstance(argument, (View, list)):
                fields = self._fields(argument if isinstance(argument, list) else [argument])
                converted.append(as_struct(fields))
                inputs += fields
            elif self._own(argument).flags.c_contiguous:
                converted.append(argument)
            else:
                raise ValueError("A kernel's buffer must be contiguous.")
        fixed_types = _fixed_types(inputs) if cells > self.max_blocks * FIXED_TYPE_CELLS else ()
        self.kernel(source, name, fixed_types)((blocks,), (BLOCK,), tuple(converted))

    def _fields(self, views: list[View | None]) -> list[int]:
        fields: list[int] = []
        for view in views:
            if view is None:
                fields += _ABSENT
                continue
            data = self._own(view.data)
            row_step, column_step = (*data.strides, 0)[:2]
            fields += data.data.ptr, row_step, column_step, _type_code(data.dtype, view.bfloat16)
        return fields

    def _own(self, array: Array) -> Array:
        if not isinstance(array, self.xp.ndarray) or array.data.device_id != self.device:
            raise TypeError(f"A kernel's arrays must be on CUDA device {self.device}.")
        return array

    def upload(self, array: Array) -> Array:
        """Copy a numeric host array to the device, which has one byte order and no float wider than 64 bits.

        The copy is only queued, and CuPy would read an array that is already pinned in place, after the caller
        may have reused it. So the array is staged in pinned memory of our own, which CuPy keeps until it is done.
        """
        dtype = np.dtype(np.float64) if array.dtype.itemsize > 8 else array.dtype.newbyteorder("=")
        try:
            pinned = self.xp.cuda.alloc_pinned_memory(array.size * dtype.itemsize)
        except self.xp.cuda.runtime.CUDARuntimeError as error:
            if error.status != ALLOCATION_FAILED:
                raise
            return self._upload_unpinned(array, dtype)
        staged = np.frombuffer(pinned, dtype, array.size).reshape(array.shape)
        with np.errstate(over="ignore"):
            staged[...] = array
        return self.xp.asarray(staged)

    def _upload_unpinned(self, array: Array, dtype: np.dtype[Any]) -> Array:
        """For a host that can pin no more. CUDA has read pageable memory by the time that a copy of it returns."""
        with np.errstate(over="ignore"):
            pageable = np.array(array, dtype, order="C")
        uploaded = self.xp.empty(array.shape, dtype)
        uploaded.set(pageable)
        return uploaded

    def partials_for(self, blocks: int, groups: Groups | None, terms: int) -> Array:
        """Room for each block's totals of one column, or zeroed totals for each group."""
        return self.xp.zeros((groups.size, terms)) if groups else self.xp.empty((blocks, 1, terms))

    def merge_partials(self, partials: Array, sums: int, trailing_sums: int = 0) -> Array:
        """Reduce an array of (blocks, columns, terms) over its blocks. The terms between the sums are maxima."""
        parts, columns, terms = partials.shape
        if parts == 1:
            return partials[0]
        totals, entries = self.xp.empty((columns, terms), np.float64), columns * terms
        width = BLOCK // power_of_two(parts, BLOCK)
        blocks = ceiling_ratio(entries, width)
        shape = parts, entries, terms, sums, terms - trailing_sums, width
        self.launch(partials_program(), "merge_partials", blocks, partials, *shape, totals)
        return totals

    def chain_partials(self, partials: Array) -> Array:
        """For each row of a narrow matrix the sum of those before it, and then the sum of all."""
        parts, entries = partials.shape
        bases = self.xp.empty((parts + 1, entries), np.float64)
        self.launch(partials_program(), "chain_partials", 1, partials, parts, entries, bases)
        return bases
