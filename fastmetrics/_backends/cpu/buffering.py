"""Copies a batch's scores to a buffer."""

from itertools import starmap
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from ..._formulas.language import INFINITY, INLINE
from ..protocol import Batch, ScoreBuffer
from ..view import Array, View
from .class_scores import BLOCK, Block, Scores, fill_block, new_block, score_pieces
from .compiling import kernel, step
from .elements import BFLOAT16, FLOAT16, as_label, weight_at, widen
from .intrinsics import add_in_any_order, choose, read_once
from .maths import exp, positive_log1p
from .pieces import PIECE_CELLS, piece_ranges, readable, whole
from .softmax import adjusted

LOWEST_32 = np.finfo(np.float32).min
POWER_CELLS = 1 << 11  # exponentials that are worked out at once, unless one position has more


@kernel
def _append_scores(
    target: Array, scores: Array, weights: Array, positive: int, ignored: float,
    kept: Array, tags: Array, counts: Array,
) -> None:  # fmt: skip
    """The inputs are flat. A target or weights with fewer cells than the scores have one for each row."""
    columns, capacity = kept.shape
    rows = scores.size // columns
    for column in range(columns):
        front, back = counts[column, 0], capacity - 1 - counts[column, 1]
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


def _storable(score: Any, shift: float, log_total: float, kept: Array) -> Any:
    """A class score as a buffer holds it. A masked one is the lowest finite number of the buffer's dtype."""


@overload(_storable, strict=False, jit_options=INLINE)
def _storable_score(score: Any, shift: Any, log_total: Any, kept: Any) -> Any:
    if kept.dtype == types.float64:
        return lambda score, shift, log_total, kept: adjusted(widen(score), shift, log_total)
    if kept.dtype == types.float32:
        return lambda score, shift, log_total, kept: choose(score < LOWEST_32, LOWEST_32, score)
    if kept.dtype in (FLOAT16, BFLOAT16):  # the lowest number's bits are just before those of -inf
        return lambda score, shift, log_total, kept: score - (widen(score) == -INFINITY)
    return lambda score, shift, log_total, kept: score


@step
def _find_log_totals(block: Block, low: int, size: int, scores: Scores, powers: Array) -> None:
    """Set the shifts and log totals of some positions of a block, from position `low` on.

    A stored score must tie with that of an equal row in a saved state, so every bit of this arithmetic is part of the
    saved format. That is why it does not use the quicker sum in `softmax`.
    """
    for row in range(size):
        top, best = -INFINITY, 0
        for column in range(scores.classes):
            score = widen(scores.cells[np.uint64(block.places[low + row] + column * scores.class_step)])
            powers[row, column], top, best = score, choose(score > top, score, top), choose(score > top, column, best)
        for column in range(scores.classes):
            powers[row, column] -= top
        block.shifts[low + row], powers[row, best] = top, -INFINITY  # the best score's 1 stays out of the sum
    flat_powers = powers.reshape(-1)
    for cell in range(size * scores.classes):  # one long loop uses vectors however few the classes are
        flat_powers[cell] = exp(flat_powers[cell])
    for row in range(size):
        rest = 0.0
        for column in range(scores.classes):
            rest = add_in_any_order(rest, powers[row, column])
        block.log_totals[low + row] = positive_log1p(rest)


@kernel
def _append_classes(
    target: Array, scores: Scores, weights: Array, first: int, ignored: float,
    kept: Array, tags: Array, counts: Array, powers: Array,
) -> None:  # fmt: skip
    """`powers` is room for the exponentials of a few positions, or None unless the scores are logits."""
    block, last = new_block(), kept.shape[1] - 1
    for start in range(0, target.size, BLOCK):
        count = fill_block(block, target, scores, (start, min(start + BLOCK, target.size)), first, ignored)
        if powers is not None:
            for low in range(0, count, len(powers)):
                _find_log_totals(block, low, min(len(powers), count - low), scores, powers)
        for column in range(scores.classes):
            front, back = counts[column, 0], last - counts[column, 1]
            for i in range(count):
                score = scores.cells[np.uint64(block.places[i] + column * scores.class_step)]
                is_positive = block.true[i] == column
                place = np.uint64(choose(is_positive, front, back))
                kept[column, place] = _storable(score, block.shifts[i], block.log_totals[i], kept)
                if weights is not None:
                    tags[column, place] = weight_at(weights, block.rows[i])
                front += is_positive
                back -= not is_positive
            counts[column, 0], counts[column, 1] = front, last - back


def _flat(view: View | None, span: slice) -> Array:
    return view and readable(view, view.data[span]).ravel()


def append_scores(batch: Batch, tags: View | None, buffer: ScoreBuffer) -> Array:
    """See `Backend.append_scores`."""
    (target, predictions), shape = batch[:2], batch.predictions.data.shape
    counts, kept = buffer.counts.copy(), buffer.scores.data
    if kept.itemsize == 2:
        kept = kept.view(np.int16 if buffer.scores.bfloat16 else np.uint16)  # as kernels read it
    rest = int(batch.label), batch.ignored, kept, buffer.tags, counts
    if len(shape) == 3:
        powers = np.empty((max(1, POWER_CELLS // shape[1]), shape[1])) if batch.from_logits else None
        for span, scores in score_pieces(predictions, (0, target.shape[0])):
            _append_classes(_flat(target, span), scores, _flat(tags, span), *rest, powers)
    elif len(shape) == 1 and shape[0] <= PIECE_CELLS:  # planning the pieces would dominate
        _append_scores(*whole(target, predictions, tags), *rest)
    else:
        for span in starmap(slice, piece_ranges((0, shape[0]), len(kept))):
            _append_scores(_flat(target, span), _flat(predictions, span), _flat(tags, span), *rest)
    return counts
