"""Order-preserving integer keys: a higher score has a lower key, and -0.0 has the key of 0.0."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from ...._formulas.language import INLINE, shared
from ...view import Array, View
from ..elements import widen
from ..intrinsics import as_float32, as_float64, as_int32, as_int64, choose

CELL_BITS = 16
CELLS = 1 << CELL_BITS
# The keys of a score of zero. A key is this minus the score's signed magnitude.
ZERO_KEY_32 = 2**31 - 1
ZERO_KEY_64 = np.uint64(2**63 - 1)


def key_dtype(scores: View) -> Any:
    """The narrowest key that keeps all the scores of this dtype apart."""
    size = scores.data.dtype.itemsize
    return np.uint32 if size <= 2 or (size == 4 and scores.kind == "f") else np.uint64


def threshold_dtype(scores: View) -> Any:
    """float64, unless that would round the scores."""
    dtype = scores.data.dtype
    return dtype.newbyteorder("=") if dtype.kind in "iu" and dtype.itemsize == 8 else np.float64


@shared
def _key_32(score: Any) -> Any:
    bits = as_int32(np.float32(score))
    return np.uint32(choose(bits < 0, ZERO_KEY_32 + (bits & 0x7FFFFFFF), ZERO_KEY_32 - bits))


@shared
def _key_64(score: Any) -> Any:
    bits = as_int64(np.float64(score))
    return ZERO_KEY_64 - np.uint64(choose(bits < 0, -(bits & 0x7FFFFFFFFFFFFFFF), bits))


def key_of(score: Any, keys: Array) -> Any:
    """A score's key: 64 bits if `keys` has room for that, and otherwise 32."""


@overload(key_of, strict=False, jit_options=INLINE)
def _key_of(score: Any, keys: Any) -> Any:
    if score == types.uint64:
        return lambda score, keys: ~score
    if score == types.int64:
        return lambda score, keys: ZERO_KEY_64 - np.uint64(score)
    if score == types.float32:
        return lambda score, keys: _key_32(score)
    if keys.dtype.bitwidth < 64:
        return lambda score, keys: _key_32(widen(score))
    return lambda score, keys: _key_64(widen(score))


def score_of(key: Any, thresholds: Array) -> Any:
    """The score that has a key, of the dtype of `thresholds`."""


@overload(score_of, strict=False, jit_options=INLINE)
def _score_of(key: Any, thresholds: Any) -> Any:
    def from_32(key: Any, thresholds: Any) -> Any:
        signed = ZERO_KEY_32 - np.int64(key)
        magnitude = np.float64(as_float32(np.int32(abs(signed))))
        return choose(signed < 0, -magnitude, magnitude)

    def from_64(key: Any, thresholds: Any) -> Any:
        signed = np.int64(ZERO_KEY_64 - key)
        magnitude = as_float64(abs(signed))
        return choose(signed < 0, -magnitude, magnitude)

    if thresholds.dtype == types.uint64:
        return lambda key, thresholds: ~key
    if thresholds.dtype == types.int64:
        return lambda key, thresholds: np.int64(ZERO_KEY_64 - key)
    return from_32 if key == types.uint32 else from_64


@shared
def cell_of(score: Any) -> Any:
    """The leading bits of the score's float32 key.

    Rounding to float32 keeps the order, and spends fewer of the bits on a float64's exponent.
    """
    return np.uint32(_key_32(widen(score)) >> CELL_BITS)


@shared
def own_cell_of(bits: Any) -> Any:
    """The whole key of a 16-bit float, so that different scores never share a cell."""
    magnitude = np.int64(bits) & 0x7FFF
    return np.uint32(choose(bits & 0x8000 != 0, 0x7FFF + magnitude, 0x7FFF - magnitude))
