"""Finds the distinct labels by sorting their keys, and turns labels into small integers."""

from functools import cache
from typing import Any

import numpy as np

from ..view import Array, View
from .launching import Gpu, type_code
from .programs import key_type, program


@cache
def _program(key_size: int) -> str:
    return program("labels.cu", generated=key_type(key_size))


def key_dtype(values: Array) -> np.dtype[Any]:
    """The unsigned integer that is as wide as an array's elements."""
    return np.dtype(f"u{values.dtype.itemsize}")


def keys_of(gpu: Gpu, values: View, dtype: np.dtype[Any], marks: View | None = None) -> Array:
    """Keys that rise as the values fall. Cells whose mark is zero get the last key."""
    rows, columns = (*values.shape, 1)[:2]
    keys = gpu.xp.empty(values.shape, dtype)
    gpu.launch(_program(dtype.itemsize), "write_keys", gpu.blocks_for(keys.size), values, marks, rows, columns, keys)
    return keys


def order_keys(gpu: Gpu, values: View) -> Array:
    """Unsigned integers that rise as the values fall, and are equal for equal numbers, 0.0 and -0.0 included.

    Compare these in place of float32 values, whose subnormals CuPy's own kernels take for zero.
    """
    return keys_of(gpu, values, key_dtype(values.data))


def distinct(gpu: Gpu, labels: View) -> Array:
    """See `Backend.distinct`."""
    keys = order_keys(gpu, labels)
    keys.sort()
    found = gpu.xp.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
    source = _program(keys.dtype.itemsize)
    gpu.launch(source, "restore_values", gpu.blocks_for(found.size), found, found.size, type_code(labels))
    return labels.holding(found.view(labels.data.dtype)).to_numpy()[::-1]


def encode(gpu: Gpu, labels: View, classes: Array) -> View:
    """See `Backend.encode`."""
    if labels.bfloat16:  # the host holds these as float32
        classes = (classes.view(np.int32) >> 16).astype(np.int16)
    rows, known = labels.shape[0], labels.holding(gpu.upload(classes))
    codes, source = gpu.xp.empty(rows, np.int32), _program(classes.dtype.itemsize)
    gpu.launch(source, "encode", gpu.blocks_for(rows), labels, rows, known, len(classes), codes)
    return View(codes, labels.name, labels.backend)


def look_up(gpu: Gpu, codes: View, table: Array, low: int = 0) -> View:
    """See `Backend.look_up`."""
    rows, entries = codes.shape[0], gpu.upload(table)
    bits = key_dtype(entries)
    found = gpu.xp.empty(rows, bits)
    gpu.launch(_program(bits.itemsize), "look_up", gpu.blocks_for(rows), codes, rows, low, entries.view(bits), found)
    return View(found.view(entries.dtype), codes.name, codes.backend)
