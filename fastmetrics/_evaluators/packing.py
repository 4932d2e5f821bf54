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
