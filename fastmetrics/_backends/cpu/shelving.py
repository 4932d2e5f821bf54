"""Copies a batch's scores to a shelf."""

from typing import Any

import numpy as np

from ..protocol import Batch, Shelf
from ..view import Array, View
from .class_scores import best_classes, log_softmax, score_pieces
from .compiling import kernel
from .elements import as_label, widen
from .intrinsics import choose
from .pieces import PIECE_CELLS, piece_ranges, readable


@kernel
def _shelve(
    target: Array, scores: Array, weights: Array, setting: Any, kept: Array, tags: Array, counts: Array
) -> None:
    """The inputs are flat. A target or weights with fewer cells than the scores have one for each row."""
    first, label_step, ignored = setting
    columns, capacity = kept.shape
    rows = scores.size // columns
    for column in range(columns):
        positive, front, back = first + column * label_step, counts[column, 0], capacity - 1 - counts[column, 1]
        for row in range(rows):
            cell = np.uint64(row * columns + column)
            label = as_label(target[np.uint64(row) if target.size == rows else cell])
            is_kept, is_positive = label != ignored, label == positive
            # An ignored score is written too, where the next will replace it, which avoids a branch.
            place = np.uint64(choose(is_positive, front, back))
            kept[column, place] = scores[cell]
            if weights is not None:
                tags[column, place] = widen(weights[np.uint64(row) if weights.size == rows else cell])
            front += is_kept & is_positive
            back -= is_kept & (not is_positive)
        counts[column, 0], counts[column, 1] = front, capacity - 1 - back


def _flat(view: View | None, span: slice) -> Array:
    return view and readable(view, view.data[span]).ravel()


def shelve(batch: Batch, shelf: Shelf) -> Array:
    """See `Backend.shelve`."""
    target, scores, weight = batch[:3]
    counts, kept, rows = shelf.counts.copy(), shelf.scores.data, target.data.shape[0]
    if kept.dtype == np.float16:
        kept = kept.view(np.uint16)  # as kernels read it
    has_classes = len(scores.data.shape) == 3
    setting = int(batch.label), int(has_classes), batch.ignored
    if has_classes:
        for piece in score_pieces(scores, (0, rows)):
            cells = log_softmax(piece.as_rows(), best_classes(piece, scores)) if batch.from_logits else piece.as_rows()
            labels, weights = _flat(target, piece.positions), _flat(weight, piece.positions)
            _shelve(labels, cells.ravel(), weights, setting, kept, shelf.tags, counts)
        return counts
    for start, stop in [(0, rows)] if rows * len(kept) <= PIECE_CELLS else piece_ranges((0, rows), len(kept)):
        span = slice(start, stop)
        _shelve(_flat(target, span), _flat(scores, span), _flat(weight, span), setting, kept, shelf.tags, counts)
    return counts
