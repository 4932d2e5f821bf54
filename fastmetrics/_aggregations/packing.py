"""Arrays as Python builtins, for saved states."""

from typing import Any

import numpy as np

from .._backends.view import Array

CHUNK_BYTES = 1 << 28  # torch.save cannot write a bytes object of 4 GiB

Saved = dict[str, Any]


def packed(array: Array | None) -> Saved | None:
    """A host array as its dtype, shape and bytes. None stays None."""
    if array is None:
        return None
    flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    chunks = [flat[start : start + CHUNK_BYTES].tobytes() for start in range(0, len(flat), CHUNK_BYTES)]
    return {"dtype": array.dtype.str, "shape": list(array.shape), "data": chunks}


def unpacked(saved: Saved | None) -> Array:
    """The read-only array that was `packed`."""
    return saved and np.frombuffer(b"".join(saved["data"]), saved["dtype"]).reshape(saved["shape"])


def unpacked_as(saved: Saved, *shape: int) -> Array:
    """A float64 array that must have a certain shape, in which -1 stands for any length."""
    array = unpacked(saved)
    fits = array.ndim == len(shape) and all(wanted in (-1, own) for wanted, own in zip(shape, array.shape, strict=True))
    if not fits or array.dtype != np.float64:
        raise ValueError(f"it has {array.dtype} of the shape {array.shape}, where float64 of the shape {shape} belongs")
    return array


def unpacked_codes(saved: Saved, rows: int, size: int) -> Array:
    """A code below `size` for each of some rows. Kernels index with these, so they are checked."""
    codes = unpacked(saved)
    if codes.shape != (rows,) or codes.dtype.kind not in "iu" or (rows and not 0 <= codes.min() <= codes.max() < size):
        raise ValueError("its codes do not match its keys")
    return codes
