"""The runs of equal keys in one piece of a bucket, in rising order of key.

A piece is two ranges: (first negative, end of negatives, first positive, end of positives).
Run r, counted from 1, has ``keys[r]`` as its key, and ``positives[r]`` and ``negatives[2r - 1]``
as its tallies. The areas need only the runs that hold a positive. So when `every_key` is false the
others are left out, and their negatives go to ``negatives[2r - 2]``, the gap before run r.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from ...._formulas.language import INLINE
from ...view import Array
from ..compiling import step
from ..intrinsics import add_in_any_order, choose

Piece = tuple[int, int, int, int]
ONE = np.uint64(1)  # unsigned indices spare Numba's check for negative ones, but turn float beside an int


class Runs(NamedTuple):
    """One thread's room for runs. The tallies are zero between pieces."""

    keys: Array
    positives: Array
    negatives: Array


def make_runs(capacity: int, key_dtype: Any, rows: int, weighted: bool) -> Runs:
    """Allocate for up to `capacity` runs at a time."""
    tally = np.float64 if weighted else np.uint32 if rows < 2**32 else np.int64
    return Runs(np.empty(capacity + 2, key_dtype), np.zeros(capacity + 1, tally), np.zeros(2 * capacity + 1, tally))


def amount(weights: Array, row: Any) -> Any:
    """What a row adds to a tally: its weight, or the integer 1."""


@overload(amount, strict=False, jit_options=INLINE)
def _amount(weights: Any, row: Any) -> Any:
    if weights == types.none:
        return lambda weights, row: 1
    return lambda weights, row: np.float64(weights[row])


def total(weights: Array, start: int, stop: int) -> Any:
    """The number of rows in a range, or their weight."""


@overload(total, strict=False, jit_options=INLINE)
def _total(weights: Any, start: Any, stop: Any) -> Any:
    def add_up(weights: Any, start: Any, stop: Any) -> Any:
        weight = 0.0
        for row in range(np.uint64(start), np.uint64(stop)):
            weight = add_in_any_order(weight, weights[row])
        return weight

    return (lambda weights, start, stop: stop - start) if weights == types.none else add_up


@step
def key_range(keys: Array, piece: Piece) -> Any:
    """The lowest and highest key of a piece that has rows."""
    low = high = keys[piece[0] if piece[0] < piece[1] else piece[2]]
    for side in range(0, 4, 2):
        for row in range(np.uint64(piece[side]), np.uint64(piece[side + 1])):
            low, high = choose(keys[row] < low, keys[row], low), choose(keys[row] > high, keys[row], high)
    return np.uint64(low), np.uint64(high)


@step
def single_run(weights: Array, piece: Piece, key: Any, runs: Runs) -> int:
    """The run of a piece whose keys are all equal."""
    runs.keys[1] = key
    runs.negatives[1] = total(weights, piece[0], piece[1])
    runs.positives[1] = total(weights, piece[2], piece[3])
    return np.int64(1)  # type: ignore[return-value]


@step
def clear(runs: Runs, count: int) -> None:
    """Zero the tallies of `count` runs."""
    for run in range(count + 1):
        runs.positives[run] = 0
    for slot in range(2 * count + 1):
        runs.negatives[slot] = 0
