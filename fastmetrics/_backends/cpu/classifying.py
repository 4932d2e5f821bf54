"""Checks and counts a multiclass batch, and reduces a formula over its scores while they are in the cache."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._formulas.language import INFINITY, RowFormula
from ..common import merge_totals
from ..protocol import (
    BAD_PREDICTION,
    BAD_TARGET,
    BAD_WEIGHT,
    COUNTED,
    LEADING_MAXIMA,
    LEADING_SUMS,
    WEIGHT,
    Batch,
    Groups,
    Params,
)
from ..view import Array, View
from .class_scores import Piece, best_classes, best_probabilities, frozen, log_softmax, score_pieces
from .compiling import kernel
from .counts import index_of
from .elements import as_label, weight_at
from .intrinsics import read_once
from .pieces import Rows, piece_ranges, readable, split_rows
from .rows import room_for_block, row_summer
from .threads import run_tasks


@kernel
def _tally(
    target: Array, predicted: Array, weights: Array, groups: Array, setting: Any,
    table: Array, leading: Array, kept: Array,
) -> int:  # fmt: skip
    """Count the positions that are valid and not ignored. `kept` gets their places and true classes."""
    first, first_predicted, ignored, classes, paired = setting
    count, total = 0, 0.0
    for row in range(target.size):
        label, weight = as_label(read_once(target, row)), weight_at(weights, row)
        if label == ignored:
            continue
        a, b = index_of(label, first, classes), index_of(as_label(read_once(predicted, row)), first_predicted, classes)
        if a == classes or b == classes or not 0.0 <= weight < INFINITY:
            cause = BAD_TARGET if a == classes else BAD_PREDICTION if b == classes else BAD_WEIGHT
            leading[0, LEADING_SUMS + cause] = 1.0
            break
        group = np.uint64(0)
        if groups is not None:
            group = np.uint64(groups[row])
            leading[group, WEIGHT] += weight
            leading[group, COUNTED] += 1.0
        if paired:
            table[group, np.uint64(a * classes + b)] += weight
        else:
            table[group, np.uint64(3 * a + (a != b))] += weight
            table[group, np.uint64(3 * b + 2)] += weight * (a != b)
        if kept is not None:
            kept[0, count], kept[1, count] = row, a
        count, total = count + 1, total + weight
    if groups is None:
        leading[0, WEIGHT] += total
        leading[0, COUNTED] += count
    return count


def _predictions(view: View, positions: Rows) -> Iterator[tuple[slice, Array, Piece | None]]:
    """Each piece's positions, its predicted labels or best columns, and any scores."""
    if len(view.shape) == 1:
        for start, stop in piece_ranges(positions):
            yield slice(start, stop), readable(view, view.data[start:stop]), None
    else:
        for piece in score_pieces(view, positions):
            yield piece.positions, best_classes(piece, view), piece


def _only(places: Array, *arrays: Array) -> list[Array]:
    """Some rows of each array that is present."""
    return [array if array is None or len(array) == len(places) else frozen(array[places]) for array in arrays]


def classify(
    batch: Batch,
    classes: int,
    paired: bool,
    formula: RowFormula | None = None,
    params: Params = (),
    groups: Groups | None = None,
) -> tuple[Array, Array]:
    """See `Backend.classify`."""
    positions, cells, size = batch.target.shape[0], classes * (classes if paired else 3), groups.size if groups else 1
    sums, terms = (formula.row.sums, formula.row.terms) if formula else (0, 0)
    has_scores, views = len(batch.predictions.shape) > 1, (batch.target, batch.weight, groups and groups.codes)
    setting = int(batch.label), 0 if has_scores else int(batch.label), batch.ignored, classes, paired

    def work(rows: Rows) -> tuple[Array, Array]:
        table, leading = np.zeros((size, cells)), np.zeros((size, LEADING_SUMS + LEADING_MAXIMA))
        own = np.zeros((size, 1 + terms))
        for span, predicted, piece in _predictions(batch.predictions, rows):
            target, weights, codes = (view and readable(view, view.data[span]) for view in views)
            kept: Array = np.empty((2, len(predicted)), np.int32) if formula else None
            count = _tally(target, predicted, weights, codes, setting, table, leading, kept)
            if formula and piece and count:
                scores, best, weights, codes = _only(kept[0, :count], piece.as_rows(), predicted, weights, codes)
                scores, true = log_softmax(scores, best) if batch.from_logits else scores, frozen(kept[1, :count])
                row_summer(formula)(true, scores, weights, codes, params, None, room_for_block(formula), own)
        parts = leading[:, :LEADING_SUMS], own[:, 1 : 1 + sums], leading[:, LEADING_SUMS:], own[:, 1 + sums :]
        return np.concatenate(parts, axis=1), table

    tasks = [(0, positions)] if groups else split_rows((positions, classes if has_scores else 1), cells)
    if len(tasks) == 1:
        return work(tasks[0])
    totals, tables = zip(*run_tasks(work, tasks), strict=True)
    return merge_totals(np.stack(totals), LEADING_SUMS + sums, np), sum(tables[1:], tables[0])


def top_class(batch: Batch) -> tuple[Array, Array]:
    """See `Backend.top_class`."""
    scores, positions = batch.predictions, batch.target.shape[0]
    columns, probabilities = np.empty(positions, np.int32), np.empty(positions)

    def work(rows: Rows) -> None:
        for piece in score_pieces(scores, rows):
            best = best_classes(piece, scores)
            columns[piece.positions] = best
            probabilities[piece.positions] = best_probabilities(piece.as_rows(), best, batch.from_logits)

    run_tasks(work, split_rows((positions, scores.shape[1])))
    return columns, probabilities
