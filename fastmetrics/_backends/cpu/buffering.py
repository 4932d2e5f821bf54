"""Copies a batch's scores to a buffer."""

from collections.abc import Iterator
from itertools import starmap

import numpy as np

from ..protocol import Batch, ScoreBuffer
from ..view import Array, View
from .class_scores import best_classes, log_softmax, score_pieces
from .compiling import kernel
from .elements import as_label, widen
from .intrinsics import choose, read_once
from .pieces import PIECE_CELLS, piece_ranges, readable, whole


@kernel
def _append_scores(
    target: Array, scores: Array, weights: Array, first: int, by_class: bool, ignored: float,
    kept: Array, tags: Array, counts: Array,
) -> None:  # fmt: skip
    """The inputs are flat. A target or weights with fewer cells than the scores have one for each row."""
    columns, capacity = kept.shape
    rows = scores.size // columns
    for column in range(columns):
        positive, front, back = first + column * by_class, counts[column, 0], capacity - 1 - counts[column, 1]
        for row in range(rows):
            cell = np.uint64(row * columns + column)
            label = as_label(read_once(target, np.uint64(row) if target.size == rows else cell))
            is_kept, is_positive = ignored != ignored or label != ignored, label == positive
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


def _flat_pieces(batch: Batch, weight: View | None, columns: int) -> Iterator[tuple[Array, Array, Array]]:
    target, scores = batch[:2]
    rows = 0, target.shape[0]
    if len(scores.shape) < 3:
        for span in starmap(slice, piece_ranges(rows, columns)):
            yield _flat(target, span), _flat(scores, span), _flat(weight, span)
        return
    for piece in score_pieces(scores, rows):
        cells = log_softmax(piece.as_rows(), best_classes(piece, scores)) if batch.from_logits else piece.as_rows()
        yield _flat(target, piece.positions), cells.ravel(), _flat(weight, piece.positions)


def append_scores(batch: Batch, tags: View | None, buffer: ScoreBuffer) -> Array:
    """See `Backend.append_scores`."""
    counts, kept, shape = buffer.counts.copy(), buffer.scores.data, batch.predictions.data.shape
    if kept.itemsize == 2:
        kept = kept.view(np.int16 if buffer.scores.bfloat16 else np.uint16)  # as kernels read it
    is_small = len(shape) == 1 and shape[0] <= PIECE_CELLS  # then planning the pieces would dominate
    for target, scores, weights in [whole(*batch[:2], tags)] if is_small else _flat_pieces(batch, tags, len(kept)):
        _append_scores(
            target, scores, weights, int(batch.label), len(shape) == 3, batch.ignored, kept, buffer.tags, counts
        )
    return counts
