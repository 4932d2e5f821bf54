"""What every pass over the rows starts with: checking a row, and finding its slot by its cell and its label."""

from typing import Any

import numpy as np

from ...._formulas.language import is_finite, shared
from ...protocol import BinaryLabels
from ...view import Array, View
from ..elements import widen
from ..intrinsics import choose, fetch_ahead
from .keys import CELLS, key_dtype

BATCH = 64  # rows are classified with vectors a batch at a time, then counted or moved one by one
AHEAD = 1024  # how many rows ahead the inputs are prefetched
UNWANTED = CELLS  # the cell of rows with zero weight
INVALID, NEGATIVE_WEIGHT = 1, 2  # flags
SLOTS = 2 * (UNWANTED + 1)


@shared
def row_flags(label: Any, score: Any, weight: float, positive: int, negative: int, strict: bool) -> Any:
    """Whether a row is `INVALID`, and whether it has a `NEGATIVE_WEIGHT`."""
    expected = (label == positive) | (label == negative) | (not strict)
    valid = expected & is_finite(widen(score)) & is_finite(weight)
    return np.int32((not valid) * INVALID | (weight < 0.0) * NEGATIVE_WEIGHT)


@shared
def slot_of(label: Any, cell: Any, weight: float, positive: int) -> Any:
    """Twice the row's cell, plus one for a positive."""
    return np.uint32(2 * choose(weight == 0.0, np.uint32(UNWANTED), cell) + (label == positive))


@shared
def fetch_inputs(labels: Array, scores: Array, weights: Array, start: int) -> None:
    """Prefetch a later batch."""
    fetch_ahead((labels, scores, weights), start + AHEAD, BATCH)


def label_arguments(labels: BinaryLabels) -> tuple[int, int, bool]:
    """The positive label, the negative one, and whether any other is an error."""
    return labels.positive, labels.negative or 0, labels.negative is not None


def clear_counts(counts: Array) -> None:
    """Zero a part's counts, without the GIL. Its own thread does that, and so has them in its cache."""
    np.copyto(counts, 0)


def storage(rows: int, dtype: Any, weight: View | None) -> tuple[Array, Array | None]:
    """Room for keys and weights. NumPy allocates it, because it asks for huge pages."""
    if weight is None:
        return np.empty(rows, dtype), None
    return np.empty(rows, dtype), np.empty(rows, np.float32 if key_dtype(weight) is np.uint32 else np.float64)
