"""Collects small batches, so that their passes and bookkeeping are paid for only now and then."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..view import Array, View
from .compiling import kernel
from .elements import widen
from .pieces import is_direct, readable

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


@kernel
def _copy_and_check(
    targets: Array, scores: Array, accepted: Any, start: int, kept_targets: Array, kept_scores: Array
) -> bool:
    lowest, highest, other, lowest_score, highest_score = accepted
    is_good = True
    for row in range(targets.size):
        target = targets[row]
        value = widen(target)
        is_good &= ((value >= lowest) & (value <= highest)) | (value == other)
        kept_targets[np.uint64(start + row)] = target
    first_cell = start * (kept_scores.size // kept_targets.size)
    for cell in range(scores.size):
        score = scores[cell]
        is_good &= (widen(score) >= lowest_score) & (widen(score) <= highest_score)
        kept_scores[np.uint64(first_cell + cell)] = score
    return is_good


class Stage:
    """Room for rows like some first ones, which have a target each, one score or a row of them, and perhaps a key."""

    def __init__(self, targets: View, scores: View, keys: View | None, accepted: Accepted) -> None:
        self._accepted, self._dtypes = tuple(map(float, accepted)), (targets.data.dtype, scores.data.dtype)
        self._row_shape = scores.shape[1:]
        self._capacity = _cells(keys) // prod(self._row_shape)
        has_small_labels = targets.kind in "iu" and all(abs(label) <= 127 for label in accepted[:3])
        target_dtype = np.int8 if has_small_labels and not self._row_shape else targets.data.dtype
        self._views = [
            targets.holding(np.empty(self._capacity, target_dtype)),
            scores.holding(np.empty((self._capacity, *self._row_shape), scores.data.dtype)),
        ]
        self._room = [view.data.view(readable(view, view.data).dtype).ravel() for view in self._views]
        self._keys = None if keys is None else np.empty(self._capacity, keys.data.dtype)
        self.size = 0

    def _takes_keys(self, keys: View | None, shape: tuple[int, ...]) -> bool:
        if keys is None or self._keys is None:
            return keys is None and self._keys is None
        return bool(keys.data.dtype == self._keys.dtype and keys.data.shape == shape)

    def take(self, targets: View, scores: View, keys: View | None) -> bool:
        """Copy a batch, if it is certainly good, is like the first and fits."""
        shape, dtypes = targets.data.shape, (targets.data.dtype, scores.data.dtype)
        is_alike = dtypes == self._dtypes and shape + self._row_shape == scores.data.shape
        fits = len(shape) == 1 and shape[0] <= self._capacity - self.size
        if not (is_alike and fits and self._takes_keys(keys, shape)):
            return False
        arrays = readable(targets, targets.data), readable(scores, scores.data).ravel()
        if not _copy_and_check(*arrays, self._accepted, self.size, *self._room):
            return False
        if keys is not None and self._keys is not None:
            self._keys[self.size : self.size + shape[0]] = keys.data
        self.size += shape[0]
        return True

    def rows(self) -> list[View]:
        """The targets and the scores so far."""
        return [view.holding(view.data[: self.size]) for view in self._views]

    def keys(self) -> Array | None:
        """The keys so far, if the rows have any."""
        return None if self._keys is None else self._keys[: self.size]


def _cells(keys: View | None) -> int:
    return CELLS if keys is None else GROUPED_CELLS


def stage_for(targets: View, scores: View, accepted: Accepted, keys: View | None) -> Stage | None:
    """Room for more batches like this one, if it is small and lies in plain memory. Any keys must be integers."""
    is_plain_memory = all(is_direct(view) and not view.bfloat16 for view in (targets, scores))
    is_small = len(targets.shape) == 1 and MIN_BATCHES * prod(scores.shape) <= _cells(keys)
    has_plain_keys = keys is None or (keys.kind in "iu" and keys.shape == targets.shape)
    return Stage(targets, scores, keys, accepted) if is_plain_memory and is_small and has_plain_keys else None
