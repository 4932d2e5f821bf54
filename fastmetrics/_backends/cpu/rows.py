"""Reduces a row formula over a matrix.

The cells of each row are reduced first, a block of rows at a time. The row formula then runs across
the block, where it can use vectors however narrow the matrix is.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..._formulas.language import NAN, Formula, RowFormula, Terms, shared
from ..protocol import Groups, Params
from ..view import Array, View
from .compiling import Kernel, kernel, step
from .counts import index_of
from .elements import accumulate, as_label, load, store, weight_at, widen
from .formulas import compiled
from .pieces import Rows, piece_ranges, pieces, split_rows
from .ranking.keys import key_dtype, key_of
from .small import as_float64, is_small
from .sums import reduce_tasks
from .wide_sums import fold

BLOCK = 256
MAX_COUNTED_CELLS = 48  # rows with more relevant cells than this, on average, are sorted
RANKING_COST = 16  # ranking a cell takes about so many times as long as adding it, so threads pay for fewer cells
FLOAT32_INTEGERS = 1 << 24  # float32 holds every integer up to here

Reducer = Callable[[Array, Array, Any, Params, Any], Terms]


def _pair_reducer(cell: Formula) -> Reducer:
    function, sums, zeros = compiled(cell), cell.sums, (0.0,) * cell.terms

    def reduce_pairs(target: Array, scores: Array, row: Any, params: Params, _: Any) -> Terms:
        totals = zeros
        for column in range(scores.shape[1]):
            terms = function((widen(target[row, column]), widen(scores[row, column])) + params)
            totals = accumulate(totals, terms, 1.0, sums)
        return totals

    return reduce_pairs


def _class_reducer(cell: Formula) -> Reducer:
    function, sums, zeros = compiled(cell), cell.sums, (0.0,) * cell.terms

    def reduce_classes(target: Array, scores: Array, row: Any, params: Params, _: Any) -> Terms:
        columns = scores.shape[1]
        label = index_of(as_label(target[row]), 0, columns)
        own = widen(scores[row, label]) if label < columns else NAN
        totals = zeros
        for column in range(columns):
            offset = np.float64(np.int32(column - label))
            totals = accumulate(totals, function((widen(scores[row, column]), own, offset) + params), 1.0, sums)
        return (own,) + totals

    return reduce_classes


@shared
def _end_of_tie(scores: Array, order: Array, row: Any, start: Any) -> Any:
    """The position after the last score that equals the one at position `start`."""
    key, end = key_of(scores[row, order[row, start]], order), start + 1
    while end < order.shape[1] and key_of(scores[row, order[row, end]], order) == key:
        end += 1
    return end


@shared
def _relevant_tie(target: Array, scores: Array, order: Array, row: Any, start: Any) -> tuple[Any, float]:
    """`_end_of_tie`, and how many of the tie's cells are relevant."""
    end = _end_of_tie(scores, order, row, start)
    relevant = np.int64(widen(target[row, order[row, start]]) != 0.0)
    for position in range(start + 1, end):
        relevant += widen(target[row, order[row, position]]) != 0.0
    return end, float(relevant)


@shared
def _higher_and_equal(keys: Array, size: Any, key: Any) -> tuple[float, float]:
    higher = equal = np.int32(0)
    for i in range(size):
        higher, equal = np.int32(higher + (keys[i] < key)), np.int32(equal + (keys[i] == key))
    return float(higher), float(equal)


def _rank_reducer(cell: Formula) -> Reducer:
    function, sums, zeros = compiled(cell), cell.sums, (0.0,) * cell.terms

    def reduce_ranks(target: Array, scores: Array, row: Any, params: Params, order: Array) -> Terms:
        relevant = relevant_above = 0.0
        for column in range(scores.shape[1]):
            relevant += widen(target[row, column]) != 0.0
        totals, start, end, relevant_tied = zeros, 0, 0, 0.0
        for position in range(scores.shape[1]):
            if position == end:  # the next tie, which is nearly always one cell
                relevant_above += relevant_tied
                start = position
                end, relevant_tied = _relevant_tie(target, scores, order, row, start)
            ranks = float(start), float(end - start), relevant_above, relevant_tied, relevant
            terms = function((widen(target[row, order[row, position]]),) + ranks + params)
            totals = accumulate(totals, terms, 1.0, sums)
        return totals

    return reduce_ranks


def _counting_rank_reducer(cell: Formula) -> Reducer:
    """Ranks each relevant cell by comparing it with the whole row, which vectors do faster than a sort if few are."""
    function, sums, zeros = compiled(cell), cell.sums, (0.0,) * cell.terms

    def count_ranks(target: Array, scores: Array, row: Any, params: Params, room: Any) -> Terms:
        keys, relevant_columns, relevant_keys = room
        relevant = np.uint64(0)
        for column in range(scores.shape[1]):
            keys[column] = relevant_keys[relevant] = key_of(scores[row, column], keys)
            relevant_columns[relevant] = column
            relevant += np.uint64(widen(target[row, column]) != 0.0)
        totals = zeros
        for i in range(relevant):
            ranks = _higher_and_equal(keys, np.uint64(keys.size), relevant_keys[i])
            ranks_among_relevant = _higher_and_equal(relevant_keys, relevant, relevant_keys[i])
            others = ranks + ranks_among_relevant + (float(relevant),) + params
            totals = accumulate(totals, function((widen(target[row, relevant_columns[i]]),) + others), 1.0, sums)
        return totals

    return count_ranks


def _discount_reducer(cell: Formula) -> Reducer:
    function, sums, zeros = compiled(cell), cell.sums, (0.0,) * cell.terms

    def reduce_discounts(target: Array, scores: Array, row: Any, params: Params, extra: Any) -> Terms:
        order, ideal_order, discounts, ideal, break_ties = extra
        for position in range(scores.shape[1]):
            ideal[ideal_order[row, position]] = discounts[position + 1] - discounts[position]
        totals, start = zeros, np.int64(0)
        while start < scores.shape[1]:
            end = start + 1 if break_ties else _end_of_tie(scores, order, row, start)
            discount = (discounts[end] - discounts[start]) / (end - start)
            for position in range(start, end):
                column = order[row, position]
                terms = function((widen(target[row, column]), discount, ideal[column]) + params)
                totals = accumulate(totals, terms, 1.0, sums)
            start = end
        return totals

    return reduce_discounts


_REDUCERS = {"pair": _pair_reducer, "class": _class_reducer, "rank": _rank_reducer, "discount": _discount_reducer}


@cache
def row_summer(formula: RowFormula, by_counting: bool = False) -> Kernel:
    """The kernel that adds a piece of rows to some totals."""
    make_reducer = _counting_rank_reducer if by_counting else _REDUCERS[formula.reads]
    reduce_row = step(make_reducer(formula.cell), compiled(formula.cell))
    function, sums, zeros = compiled(formula.row), 1 + formula.row.sums, (0.0,) * (1 + formula.row.terms)

    def sum_rows(
        target: Array, scores: Array, weights: Array, groups: Array,
        params: Params, extra: Any, reduced: Any, totals: Array,
    ) -> None:  # fmt: skip
        for start in range(0, len(scores), BLOCK):
            size = min(BLOCK, len(scores) - start)
            for i in range(size):
                store(reduced, i, reduce_row(target, scores, np.uint64(start + i), params, extra))
            block = zeros
            for i in range(size):
                terms = function(load(reduced, i) + params)
                block = accumulate(block, (1.0,) + terms, weight_at(weights, start + i), sums)
                if groups is not None:
                    fold(totals, groups[start + i], block, sums)
                    block = zeros
            fold(totals, 0, block, sums)

    return kernel(sum_rows, reduce_row, function)


def room_for_block(formula: RowFormula) -> tuple[Array, ...]:
    """Where the kernel keeps a block's reduced cells."""
    return tuple(np.empty((formula.cell.terms + (formula.reads == "class"), BLOCK)))


@kernel
def _pack(values: Array, packed: Array) -> None:
    """Write each float32's key above its column, counted from the right. Sorting these orders the columns too."""
    last = values.shape[1] - 1
    for row in range(len(values)):
        for column in range(values.shape[1]):
            key = np.uint64(key_of(values[row, column], packed))
            packed[row, column] = key << np.uint64(32) | np.uint64(last - column)


def _exact_float32(values: Array) -> Array | None:
    """A copy of some values in float32, unless that would round any."""
    if (
        values.dtype.kind in "iu"
        and not -FLOAT32_INTEGERS <= int(values.min()) <= int(values.max()) <= FLOAT32_INTEGERS
    ):
        return None
    with np.errstate(all="ignore"):
        narrow = values.astype(np.float32, order="C")
    is_exact = values.dtype.kind != "f" or values.dtype.itemsize <= 4 or np.array_equal(narrow, values)
    return narrow if is_exact else None


def _falling_order(view: View, rows: Rows, stable: bool = False) -> Array:
    """The columns of each row by falling value. If `stable`, the later of two equal ones comes first."""
    values = view.to_numpy(*rows)
    narrow = _exact_float32(values)
    if narrow is None:
        # NumPy's sort can leave its array if the values change under it, so it gets a copy.
        return np.argsort(values.copy(), axis=1, stable=stable)[:, ::-1].copy()
    packed = np.empty(values.shape, np.uint64)
    _pack(narrow, packed)
    packed.sort()  # several times as fast as an argsort
    return values.shape[1] - 1 - (packed.view(np.int64) & 0xFFFFFFFF)


def _has_few_relevant(target: View, rows: Rows) -> bool:
    start, stop = rows
    return int(np.count_nonzero(target.to_numpy(start, stop))) <= MAX_COUNTED_CELLS * (stop - start)


def sum_rows(
    formula: RowFormula,
    target: View,
    scores: View,
    weight: View | None = None,
    params: Params = (),
    discounts: Array | None = None,
    break_ties: bool = False,
    groups: Groups | None = None,
) -> Array:
    """See `Backend.sum_rows`."""
    columns, is_ranked = scores.shape[1], formula.reads in ("rank", "discount")
    if is_small(scores):
        target, weight = as_float64(target), weight and as_float64(weight)
        scores = scores if is_ranked else as_float64(scores)  # large integers that differ might tie as floats

    def route(rows: Rows) -> tuple[Kernel, Any]:
        """The kernel for some rows, and what else it needs."""
        if not is_ranked:
            return row_summer(formula), None
        if formula.reads == "rank" and _has_few_relevant(target, rows):
            keys, relevant_keys = np.empty((2, columns), key_dtype(scores))
            return row_summer(formula, True), (keys, np.empty(columns, np.uint32), relevant_keys)
        order = _falling_order(scores, rows, stable=break_ties)
        if formula.reads == "rank":
            return row_summer(formula), order
        return row_summer(formula), (order, _falling_order(target, rows), discounts, np.empty(columns), break_ties)

    def work(rows: Rows) -> Array:
        totals, reduced = np.zeros((groups.size if groups else 1, 1 + formula.row.terms)), room_for_block(formula)
        for span in piece_ranges(rows, columns) if is_ranked else [rows]:
            summer, extra = route(span)
            for piece in pieces((target, scores, weight, groups and groups.codes), span):
                summer(*piece, params, extra, reduced, totals)
        return totals

    partial_cells = (groups.size if groups else 1) * (1 + formula.row.terms)
    tasks = split_rows((*scores.shape, RANKING_COST if is_ranked else 1), partial_cells)
    return reduce_tasks(work, tasks, formula.row)
