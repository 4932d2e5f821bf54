"""Collects small batches of a binary problem, so that their passes and bookkeeping are paid for only now and then."""

from typing import Any

import numpy as np

from ..view import Array, View
from .compiling import kernel
from .elements import as_label, widen
from .intrinsics import choose
from .pieces import readable

ROWS = 1 << 16  # few enough to stay in the L2 cache
MAX_BATCH_ROWS = ROWS // 4


@kernel
def _copy_and_check(
    labels: Array, scores: Array, allowed: Any, start: int, kept_labels: Array, kept_scores: Array
) -> bool:
    positive, negative, low, high = allowed
    is_good = True
    for row in range(labels.size):
        label, score, place = as_label(labels[row]), scores[row], np.uint64(start + row)
        is_good &= ((label == positive) | (label == negative)) & (widen(score) >= low) & (widen(score) <= high)
        kept_labels[place], kept_scores[place] = choose(label == positive, positive, negative), score
    return is_good


class Stage:
    """Rows that are certainly good: each has one of two labels, and a score from `low` to `high`."""

    def __init__(self, labels: View, scores: View, positive: int, negative: int, low: float, high: float) -> None:
        self._allowed, self._dtypes = (positive, negative, low, high), (labels.data.dtype, scores.data.dtype)
        label_dtype = np.int8 if max(abs(positive), abs(negative)) <= 127 else np.int64
        self._views = [labels.holding(np.empty(ROWS, label_dtype)), scores.holding(np.empty(ROWS, scores.data.dtype))]
        self._room = [view.data.view(readable(view, view.data).dtype) for view in self._views]
        self.size = 0

    def take(self, labels: View, scores: View) -> bool:
        """Copy a batch, if it is certainly good, is like the first and fits."""
        shape = labels.data.shape
        is_alike = (labels.data.dtype, scores.data.dtype) == self._dtypes and shape == scores.data.shape
        if not (is_alike and len(shape) == 1 and shape[0] <= ROWS - self.size):
            return False
        arrays = readable(labels, labels.data), readable(scores, scores.data)
        if not _copy_and_check(*arrays, self._allowed, self.size, *self._room):
            return False
        self.size += shape[0]
        return True

    def rows(self) -> list[View]:
        """The labels and the scores so far."""
        return [view.holding(view.data[: self.size]) for view in self._views]
