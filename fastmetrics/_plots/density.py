"""Counts residuals in a grid, so that a picture of them does not grow with the rows."""

from math import isfinite

import numpy as np

from .._aggregations.sums.summaries import sum_vectors
from .._backends.view import Array, View
from .._formulas.drawing import residual_cell, residual_reach
from .._tasks.calls.values import Values

CHUNK_ROWS = 1 << 21  # bounds the memory that the rows' cell numbers take
MIN_SPAN = 2.0**-40  # of the values' size: narrower cells would be lost in rounding

Span = tuple[float, float]


def _widened(low: float, high: float) -> Span:
    """A span that is wide enough to cut into cells."""
    if not isfinite(high - low):
        raise ValueError("The predictions or their residuals span more than float64 can hold. Scale them down.")
    size = max(abs(low), abs(high))
    if high - low > MIN_SPAN * size:
        return low, high
    margin = size / 2 or 0.5
    return low - margin, high + margin


def _spans(rows: Values) -> tuple[Span, Span]:
    true, predicted = (float(view.to_numpy(0, 1)[0]) for view in (rows.true, rows.predicted))
    residual = true - predicted
    left, right, down, up = sum_vectors(residual_reach, (rows.true, rows.predicted), None, (predicted, residual))
    return _widened(predicted - left, predicted + right), _widened(residual - down, residual + up)


def residual_counts(rows: Values, cells: int) -> tuple[Array, Span, Span]:
    """A square host table of rows by residual (down) and prediction (across), then the spans across and down."""
    backend = rows.predicted.backend
    (left, right), (bottom, top) = spans = _spans(rows)
    params = left, right - left, bottom, top - bottom, float(cells)
    counts = np.zeros(cells * cells, np.int64)
    for start in range(0, rows.n_rows, CHUNK_ROWS):
        chunk = tuple(view.holding(view.data[start : start + CHUNK_ROWS]) for view in (rows.true, rows.predicted))
        down, across = (View(part, "the cells", backend) for part in backend.select(residual_cell, chunk, params))
        counts += backend.to_host(backend.count_pairs(down, across, None, (0, 0), (cells, cells))[0])[:-1]
    return counts.reshape(cells, cells), *spans
