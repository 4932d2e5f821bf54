"""Hashes of keys that are the same in every process, and for equal values of any dtype."""

from collections.abc import Sequence
from decimal import Decimal
from math import floor, inf

import numpy as np

from ..._backends.cpu.hashing import LOW_BITS, digests
from ..._backends.cpu.numbering import HALF_WORD, MIXER
from ..._backends.view import Array
from .column import BYTES, TEXT, UUIDS, Column


def _words_of_numbers(values: Array) -> list[Array]:
    """Each number's nearest float64, and the lowest bits of its floor."""
    if values.dtype.kind == "O":
        nearest = np.array([float(Decimal(value)) for value in values])  # float() of a huge int would raise
        low = np.array([floor(value) % LOW_BITS if abs(value) != inf else 0 for value in values])
    else:
        nearest = values.astype(np.float64)
        # An interval may have an infinite end, which has no low bits.
        whole = np.floor(np.nan_to_num(nearest)) if values.dtype.kind == "f" else values.astype(np.int64)
        low = whole % LOW_BITS
    nearest = nearest + 0.0  # makes -0.0 into 0.0, whose bits differ
    return [nearest.view(np.uint64), low.astype(np.uint64)]


def _words_of_times(values: Array) -> list[Array]:
    seconds = values.astype(f"{values.dtype.kind}8[s]")
    nanoseconds = (values - seconds).astype("m8[ns]")
    return [seconds.view(np.uint64), nanoseconds.view(np.uint64)]


def _words_of_bytes(items: list[bytes]) -> list[Array]:
    edges = np.cumsum([0, *map(len, items)], dtype=np.int64)
    return [digests(np.frombuffer(b"".join(items), np.uint8), edges)]


def _words(kind: str, values: Array) -> list[Array]:
    if values.ndim == 2:
        return _words(kind, values[:, 0]) + _words(kind, values[:, 1])
    if kind == TEXT:
        return _words_of_bytes([text.encode(errors="surrogatepass") for text in values.tolist()])
    if kind in (BYTES, UUIDS):
        return _words_of_bytes([item if kind == BYTES else item.bytes for item in values.tolist()])
    return _words_of_times(values) if values.dtype.kind in "mM" else _words_of_numbers(values)


def mixed_words(words: Sequence[Array]) -> Array:
    """The hashes of keys that some vectors of uint64 spell out."""
    mixed = np.zeros(len(words[0]), np.uint64)
    for word in words:
        mixed ^= word
        for _ in range(2):
            mixed ^= mixed >> HALF_WORD
            mixed *= MIXER
    return mixed ^ (mixed >> HALF_WORD)


def hashes(columns: Sequence[Column]) -> Array:
    """A uint64 for each key of some columns. All its bits are well mixed."""
    return mixed_words([word for column in columns for word in _words(column.kind, column.values)])
