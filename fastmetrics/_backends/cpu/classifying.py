"""Checks and counts a multiclass batch, and reduces a formula over its scores while they are in the cache."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..._formulas.language import INFINITY, NAN, Formula, RowFormula, shared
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
from .class_scores import (
    BLOCK,
    Block,
    Scores,
    dense_rows,
    fill_block,
    is_in_place,
    is_wide,
    new_block,
    score_pieces,
    scores_in_place,
    spans_of,
)
from .compiling import Kernel, kernel, step
from .counts import index_of
from .elements import accumulate, as_label, load, store, weight_at, widen
from .formulas import compiled
from .intrinsics import choose, read_once
from .maths import exp
from .pieces import PIECE_CELLS, Rows, readable, split_rows, whole
from .scratch import local_vector, local_vectors
from .softmax import INVALID, adjusted, best_in_planes, survey_narrow, survey_wide
from .sums import fold
from .threads import run_tasks

BLOCK_CELLS = 1 << 13  # a block of wide rows is shorter, so that the formula finds their scores still in the cache
MIN_PLANE_PIXELS = 32  # fewer are not worth a vector loop for each image
NO_FORMULA = RowFormula("class", Formula(0, ()), Formula(0, ()))
# What a position adds to the leading sums, before it is weighed, and to the leading maxima.
ONLY_WEIGHT = tuple(float(term == WEIGHT) for term in range(LEADING_SUMS))
NOTHING_BAD = (0.0,) * LEADING_MAXIMA


@shared
def _cause(true: int, predicted: int, classes: int) -> int:
    """Which leading maximum a bad position raises."""
    return BAD_TARGET if true == classes else BAD_PREDICTION if not 0 <= predicted < classes else BAD_WEIGHT


@shared
def _add_to_table(
    table: Array, group: Any, true: int, predicted: int, weight: float, classes: int, paired: bool
) -> None:
    if paired:
        table[group, np.uint64(true * classes + predicted)] += weight
    else:
        table[group, np.uint64(3 * true + (true != predicted))] += weight
        table[group, np.uint64(3 * predicted + 2)] += weight * (true != predicted)


@kernel
def _tally_labels(
    target: Array, weights: Array, groups: Array, predicted: Array, first_predicted: int, setting: Any,
    totals: Array, table: Array,
) -> None:  # fmt: skip
    """Count the positions that are not ignored, up to the first bad one."""
    first, ignored, classes, paired, first_maximum = setting
    count, total = 0, 0.0
    for row in range(target.size):
        label, weight = as_label(read_once(target, row)), weight_at(weights, row)
        if label == ignored:
            continue
        a, b = index_of(label, first, classes), index_of(as_label(read_once(predicted, row)), first_predicted, classes)
        if a == classes or b == classes or not 0.0 <= weight < INFINITY:
            totals[0, first_maximum + _cause(a, b, classes)] = 1.0
            return
        group = np.uint64(0)
        if groups is not None:
            group = np.uint64(groups[row])
            totals[group, WEIGHT] += weight
            totals[group, COUNTED] += 1.0
        _add_to_table(table, group, a, b, weight, classes, paired)
        count, total = count + 1, total + weight
    if groups is None:
        totals[0, WEIGHT] += total
        totals[0, COUNTED] += count


@step
def _tally_block(
    block: Block, count: int, weights: Array, groups: Array, setting: Any,
    kept_weights: Array, totals: Array, table: Array,
) -> bool:  # fmt: skip
    """Count a surveyed block, and keep its weights. False at the first bad position."""
    _, _, classes, paired, first_maximum = setting
    for i in range(count):
        true, best, weight = block.true[i], block.best[i], weight_at(weights, block.rows[i])
        if true == classes or best == INVALID or not 0.0 <= weight < INFINITY:
            totals[0, first_maximum + _cause(true, best, classes)] = 1.0
            return False
        group, kept_weights[i] = np.uint64(0), weight
        if groups is not None:
            group = np.uint64(groups[block.rows[i]])
            totals[group, COUNTED] += 1.0
        _add_to_table(table, group, true, best, weight, classes, paired)
    if groups is None:
        totals[0, COUNTED] += count
    return True


@step
def _find_own_scores(block: Block, count: int, scores: Scores, from_logits: bool, weights: Array, owns: Array) -> None:
    """A masked true class keeps its log-softmax of -inf, unless a weight of zero would turn that into NaN."""
    for i in range(count):
        score = widen(scores.cells[np.uint64(block.places[i] + block.true[i] * scores.class_step)])
        keeps_mask = from_logits & (score == -INFINITY) & (weights[i] != 0.0)
        owns[i] = choose(keeps_mask, score, adjusted(score, block.shifts[i], block.log_totals[i]))


def _cell_reducer(cell: Formula, wide: bool) -> Callable[..., None]:
    """Build the step that reduces a cell formula over the classes of each position of a block."""
    function, sums, zeros = compiled(cell), cell.sums, (0.0,) * cell.terms

    def reduce_nothing(block: Block, count: int, scores: Scores, params: Params, owns: Array, reduced: Any) -> None:
        pass

    def reduce_wide(block: Block, count: int, scores: Scores, params: Params, owns: Array, reduced: Any) -> None:
        for i in range(count):
            start, true, own, totals = block.places[i], block.true[i], owns[i], zeros
            shift, log_total = block.shifts[i], block.log_totals[i]
            for column in range(scores.classes):
                score = adjusted(widen(scores.cells[np.uint64(start + column)]), shift, log_total)
                offset = np.float64(np.int32(column - true))
                totals = accumulate(totals, function((score, own, offset) + params), 1.0, sums)
            store(reduced, i, totals)

    def reduce_narrow(block: Block, count: int, scores: Scores, params: Params, owns: Array, reduced: Any) -> None:
        for i in range(count):
            store(reduced, i, zeros)
        for column in range(scores.classes):
            for i in range(count):
                score = adjusted(block.tile[column, i], block.shifts[i], block.log_totals[i])
                offset = np.float64(np.int32(column - block.true[i]))
                store(reduced, i, accumulate(load(reduced, i), function((score, owns[i], offset) + params), 1.0, sums))

    return step(reduce_nothing if not cell.terms else reduce_wide if wide else reduce_narrow, function)


@cache
def _classifier(formula: RowFormula, wide: bool) -> Kernel:
    """The kernel that adds a piece of class scores to the totals and the table."""
    survey, reduce_cells = survey_wide if wide else survey_narrow, _cell_reducer(formula.cell, wide)
    function, row_sums, has_terms = compiled(formula.row), formula.row.sums, formula.row.terms > 0
    cell_terms = formula.cell.terms
    sums, zeros = LEADING_SUMS + row_sums, (0.0,) * (LEADING_SUMS + LEADING_MAXIMA + formula.row.terms)

    def classify_scores(
        target: Array, weights: Array, groups: Array, scores: Scores, from_logits: bool, setting: Any,
        params: Params, totals: Array, table: Array,
    ) -> None:  # fmt: skip
        block, kept_weights, owns = new_block(), local_vector(BLOCK, np.float64), local_vector(BLOCK, np.float64)
        reduced = local_vectors(cell_terms, BLOCK)
        block_rows = max(1, min(BLOCK, BLOCK_CELLS // scores.classes))
        for start in range(0, target.size, block_rows):
            rows = start, min(start + block_rows, target.size)
            count = fill_block(block, target, scores, rows, setting[0], setting[1])
            survey(block, count, scores, from_logits and has_terms)
            if not _tally_block(block, count, weights, groups, setting, kept_weights, totals, table):
                return
            if has_terms:
                _find_own_scores(block, count, scores, from_logits, kept_weights, owns)
                reduce_cells(block, count, scores, params, owns, reduced)
            subtotals = zeros
            for i in range(count):
                own_terms = function((owns[i],) + load(reduced, i) + params)
                terms = ONLY_WEIGHT + own_terms[:row_sums] + NOTHING_BAD + own_terms[row_sums:]
                subtotals = accumulate(subtotals, terms, kept_weights[i], sums)
                if groups is not None:
                    fold(totals, groups[block.rows[i]], subtotals, sums)
                    subtotals = zeros
            fold(totals, 0, subtotals, sums)

    return kernel(classify_scores, survey, reduce_cells, function)


def _has_planes(scores: View) -> bool:
    data = scores.data
    return data.shape[2] >= MIN_PLANE_PIXELS and data.strides[2] == data.itemsize and is_in_place(scores)


def _predicted(view: View, span: slice) -> Array:
    """Some predicted labels, or the best columns of planes of scores."""
    if len(view.shape) == 1:
        return readable(view, view.data[span])
    best = np.empty(span.stop - span.start, np.int32)
    best_in_planes(scores_in_place(view, span.start), best)
    best.setflags(write=False)  # so that it has the type of predicted labels, and the tally is compiled once
    return best


def classify(
    batch: Batch,
    classes: int,
    paired: bool,
    formula: RowFormula | None = None,
    params: Params = (),
    groups: Groups | None = None,
) -> tuple[Array, Array]:
    """See `Backend.classify`."""
    target, predictions, weight, first, ignored, from_logits = batch[:6]
    formula, shape = formula or NO_FORMULA, predictions.data.shape
    size, codes = (groups.size, groups.codes) if groups else (1, None)
    sums, terms = LEADING_SUMS + formula.row.sums, LEADING_SUMS + LEADING_MAXIMA + formula.row.terms
    cells, has_scores = classes * (classes if paired else 3), len(shape) > 1
    setting = int(first), ignored, classes, paired, sums

    if shape[2:] == (1,) and shape[0] * classes <= PIECE_CELLS:  # planning a small batch's pieces would dominate
        totals, table = np.zeros((size, terms)), np.zeros((size, cells))
        inputs = *whole(target, weight, codes), dense_rows(readable(predictions, predictions.data), classes)
        _classifier(formula, is_wide(classes))(*inputs, from_logits, setting, params, totals, table)
        return totals, table

    def columns(span: slice) -> list[Array]:
        return [view and readable(view, view.data[span]) for view in (target, weight, codes)]

    def work(rows: Rows) -> tuple[Array, Array]:
        totals, table = np.zeros((size, terms)), np.zeros((size, cells))
        if has_scores and (formula.row.terms or not _has_planes(predictions)):
            add = _classifier(formula, is_wide(classes))
            for span, scores in score_pieces(predictions, rows):
                add(*columns(span), scores, from_logits, setting, params, totals, table)
        else:
            for span in spans_of(rows):
                predicted = _predicted(predictions, span)
                _tally_labels(*columns(span), predicted, 0 if has_scores else int(first), setting, totals, table)
        return totals, table

    tasks = split_rows((target.shape[0], classes if has_scores else 1), size * (cells + terms))
    if len(tasks) == 1:
        return work(tasks[0])
    parts, (table, *others) = zip(*run_tasks(work, tasks), strict=True)
    for other in others:
        table += other
    return merge_totals(np.stack(parts), sums, np), table


@cache
def _top_finder(wide: bool) -> Kernel:
    survey = survey_wide if wide else survey_narrow

    def find_tops(
        target: Array, scores: Scores, from_logits: bool, ignored: float, columns: Array, probabilities: Array
    ) -> None:
        block = new_block()
        for start in range(0, target.size, BLOCK):
            count = fill_block(block, target, scores, (start, min(start + BLOCK, target.size)), 0, ignored)
            survey(block, count, scores, from_logits)
            for i in range(count):
                row, best = block.rows[i], max(0, block.best[i])
                top = widen(scores.cells[block.places[i] + best * scores.class_step])
                probability = exp(-block.log_totals[i]) if from_logits else top
                columns[row], probabilities[row] = best, choose(block.best[i] == INVALID, NAN, probability)

    return kernel(find_tops, survey)


def top_class(batch: Batch) -> tuple[Array, Array]:
    """See `Backend.top_class`. An ignored position gets zeros."""
    target, predictions, positions = batch.target, batch.predictions, batch.target.shape[0]
    columns, probabilities = np.zeros(positions, np.int32), np.zeros(positions)
    find_tops = _top_finder(is_wide(predictions.shape[1]))

    def work(rows: Rows) -> None:
        for span, scores in score_pieces(predictions, rows):
            labels = readable(target, target.data[span])
            find_tops(labels, scores, batch.from_logits, batch.ignored, columns[span], probabilities[span])

    run_tasks(work, split_rows((positions, predictions.shape[1])))
    return columns, probabilities
