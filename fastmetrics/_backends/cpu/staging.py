"""Collects small batches, so that their passes and bookkeeping are paid for only now and then."""

from math import inf, nan, prod
from typing import Any, NamedTuple

import numpy as np

from ..view import Array
from .compiling import kernel
from .elements import widen
from .pieces import READ_AS

CELLS = 1 << 16  # of predictions: few enough to stay in the L2 cache
GROUPED_CELLS = 1 << 21  # enough to share among threads, and to make up for the totals of many groups
MIN_BATCHES = 4  # that must fit
SAFE_SIZE = 1e70  # no built-in formula overflows on values up to this


class Accepted(NamedTuple):
    """The rows that are certainly good: a target in a range or of one other value, and scores in a range."""

    lowest_target: float
    highest_target: float
    other_target: float
    lowest_score: float = -SAFE_SIZE
    highest_score: float = SAFE_SIZE


class Arrays(NamedTuple):
    """Targets and scores, which are vectors or matrices, and perhaps a weight and an integer key for each row."""

    targets: Array
    scores: Array
    weights: Array | None
    keys: Array | None


@kernel
def _copy_within(values: Array, low: float, high: float, other: float, start: int, kept: Array) -> bool:
    """Copy some values, and say whether each is in a range or is one other value."""
    is_good = True
    for cell in range(values.size):
        element = values[cell]
        value = widen(element)
        is_good &= ((value >= low) & (value <= high)) | (value == other)
        kept[np.uint64(start + cell)] = element
    return is_good


class _Column:
    """Room for one of the arrays of each batch."""

    def __init__(self, like: Array, rows: int, allowed: tuple[float, ...], dtype: Any = None) -> None:
        self.kept = np.empty((rows, *like.shape[1:]), dtype or like.dtype)
        self._dtype, self._row_shape, self._width = like.dtype, like.shape[1:], prod(like.shape[1:])
        self._allowed = tuple(map(float, allowed))
        self._read_as, self._room = READ_AS[like.dtype], self.kept.view(READ_AS[self.kept.dtype]).ravel()

    def take(self, array: Array, start: int, rows: int) -> bool:
        """Copy an array from a row on, and say whether it is like the first and certainly good."""
        if array.dtype != self._dtype or array.shape != (rows, *self._row_shape) or not array.flags.aligned:
            return False
        cells = array.ravel() if self._read_as is self._dtype else array.ravel().view(self._read_as)
        cells.setflags(False)  # to Numba a writable array is another type, compiled again
        return bool(_copy_within(cells, *self._allowed, start * self._width, self._room))


class Stage:
    """Room for rows like some first ones."""

    def __init__(self, first: Arrays, accepted: Accepted) -> None:
        targets, scores, weights, keys = first
        self._capacity, self.size = _cells(first) // prod(scores.shape[1:]), 0
        has_small_labels = targets.dtype.kind in "iu" and all(abs(label) <= 127 for label in accepted[:3])
        narrow = np.int8 if has_small_labels and scores.ndim == 1 else None
        self._targets = _Column(targets, self._capacity, accepted[:3], narrow)
        self._scores = _Column(scores, self._capacity, (*accepted[3:], nan))
        self._weights = None if weights is None else _Column(weights, self._capacity, (0.0, SAFE_SIZE, nan))
        self._keys = None if keys is None else _Column(keys, self._capacity, (-inf, inf, nan))

    def take(self, targets: Array, scores: Array, weights: Array | None, keys: Array | None) -> bool:
        """Copy a batch, if it is certainly good, is like the first and fits."""
        start, rows = self.size, len(targets)
        is_taken = (
            start + rows <= self._capacity
            and (weights is None, keys is None) == (self._weights is None, self._keys is None)
            and self._targets.take(targets, start, rows)
            and self._scores.take(scores, start, rows)
            and (self._weights is None or self._weights.take(weights, start, rows))
            and (self._keys is None or self._keys.take(keys, start, rows))
        )
        self.size += rows * is_taken
        return is_taken

    def rows(self) -> Arrays:
        """The rows so far."""
        columns = self._targets, self._scores, self._weights, self._keys
        return Arrays(*[column and column.kept[: self.size] for column in columns])


def _cells(arrays: Arrays) -> int:
    return CELLS if arrays.keys is None else GROUPED_CELLS


def stage_for(first: Arrays, accepted: Accepted) -> Stage | None:
    """Room for more batches like a first one, if it is small and kernels can read its dtypes."""
    is_readable = all(array.dtype in READ_AS for array in first if array is not None)
    is_small = MIN_BATCHES * first.scores.size <= _cells(first)
    are_vectors = all(array.shape == first.targets.shape[:1] for array in first[2:] if array is not None)
    has_plain_keys = first.keys is None or first.keys.dtype.kind in "iu"
    return Stage(first, accepted) if is_readable and is_small and are_vectors and has_plain_keys else None
