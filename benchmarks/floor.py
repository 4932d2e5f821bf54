"""The physical limit: one threaded pass that only reads the inputs' bytes."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

import fastmetrics as fm

THREADS = fm.get_config()["num_threads"]
STRIPE_WORDS = 64  # the inputs are read side by side, as a metric reads them
_pool = ThreadPoolExecutor(THREADS)


@numba.njit(nogil=True)
def _xor(arrays, lengths):
    total = np.uint64(0)
    for stripe in range(arrays[0].size // lengths[0]):
        for index in range(len(arrays)):
            words, start = arrays[index], stripe * lengths[index]
            for word in range(np.uint64(start), np.uint64(start + lengths[index])):
                total ^= words[word]
    return total


def bare_read(*arrays):
    """A function that reads the arrays once."""
    words = [array.reshape(-1).view(np.uint64) for array in arrays]
    stripes = min(array.size for array in words) // STRIPE_WORDS // THREADS
    lengths = tuple(array.size // THREADS // stripes for array in words)
    parts = [tuple(np.array_split(array, THREADS)[thread] for array in words) for thread in range(THREADS)]

    def read():
        others = [_pool.submit(_xor, part, lengths) for part in parts[1:]]
        return [_xor(parts[0], lengths), *(other.result() for other in others)]

    return read
