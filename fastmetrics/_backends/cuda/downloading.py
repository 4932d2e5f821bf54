"""Copies CuPy's arrays to the host. Use this in place of their `get`."""

import sys

from ..view import Array


def download(array: Array) -> Array:
    """An array on the host, once the work that is queued on its own device's current stream is done.

    By itself, `get` waits for the current device's stream, wherever the array is. And to copy a strided array it
    enters ``with stream``, on leaving which CuPy forgets the stream that the caller chose with `use`.
    """
    with array.device:
        stream = sys.modules["cupy"].cuda.get_current_stream()
        try:
            return array.get()
        finally:
            stream.use()
