"""The loops of `_inputs/keys/hashing.py`, for columns with nearly as many keys as rows."""

import numpy as np

from ..view import Array, View
from .compiling import kernel, step
from .intrinsics import as_int64
from .numbering import HALF_WORD, MIXER
from .pieces import Rows, pieces, split_rows
from .threads import run_tasks

LOW_BITS = 1 << 12  # covers the bits that float64 rounds off a 64-bit integer
LAST_BYTE = np.uint64(56)
DIGEST_COST = 16  # a string takes about so many times as long as adding a cell


@step
def _mixed(word: np.uint64) -> np.uint64:
    word = (word ^ word >> HALF_WORD) * MIXER
    return (word ^ word >> HALF_WORD) * MIXER


@kernel
def _write_leading_bytes(keys: Array, leading: Array) -> None:
    for row in range(leading.size):
        key = keys[row]
        nearest, low = np.uint64(as_int64(np.float64(key))), np.uint64(np.int64(key) & LOW_BITS - 1)
        leading[row] = _mixed(_mixed(nearest) ^ low) >> LAST_BYTE


def leading_bytes(keys: View) -> Array:
    """The highest byte of the hash of each of a vector's integers."""
    leading = np.empty(keys.shape, np.uint8)

    def work(rows: Rows) -> None:
        start = rows[0]
        for (piece,) in pieces((keys,), rows):
            _write_leading_bytes(piece, leading[start : start + len(piece)])
            start += len(piece)

    run_tasks(work, split_rows(keys.shape))
    return leading


@kernel
def _write_digests(text: Array, edges: Array, words: Array) -> None:
    for row in range(words.size):
        word = np.uint64(edges[row + 1] - edges[row]) * MIXER
        for place in range(np.uint64(edges[row]), np.uint64(edges[row + 1])):
            word = (word ^ word >> HALF_WORD ^ np.uint64(text[place])) * MIXER
        words[row] = word


def digests(text: Array, edges: Array) -> Array:
    """A uint64 for the bytes between each int64 edge and the next."""
    words = np.empty(len(edges) - 1, np.uint64)
    tasks = split_rows((len(words), DIGEST_COST))
    run_tasks(lambda rows: _write_digests(text, edges[rows[0] :], words[slice(*rows)]), tasks)
    return words
