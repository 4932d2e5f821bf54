"""Reduces a formula down the columns of its inputs."""

from collections.abc import Callable
from functools import cache
from math import prod

import numpy as np

from ..._formulas.language import Formula, shared
from ..common import merge_totals
from ..protocol import Groups, Params
from ..view import Array, View
from .compiling import Kernel, kernel
from .elements import accumulate, load, weight_at
from .intrinsics import fetch_ahead, prefetch
from .pieces import PIECE_CELLS, Rows, pieces, readable, split_rows, whole
from .terms import set_aside, settled, total_neg_log
from .threads import run_tasks

BLOCK = 1920  # rows are added up in blocks, so that rounding errors hardly grow with their number
# A long formula fills the processor's window before its next loads are reached, so that reading and arithmetic take
# turns. Prefetching makes them overlap. It cannot go inside a vector loop, so it goes between strips of rows.
# That slows a short formula by about 7%, so it is only for those made from others, such as a loss on labels.
STRIP, AHEAD = 128, 2048
GROUPS_AHEAD = 16  # how many rows ahead a group's totals are prefetched


@shared
def fold(totals: Array, column: int, block: tuple[float, ...], sums: int) -> None:
    """Add a block's sums and maxima to a row of totals."""
    for term in range(len(block)):
        old, new = totals[column, term], block[term]
        totals[column, term] = old + new if term < sums else new if new > old or new != new else old


@cache
def _summer(formula: Formula) -> Kernel:
    function, sums, zeros = formula.function, 1 + formula.sums, (0.0,) * (1 + formula.terms)
    prefetches = formula.made_from is not None
    strip_rows = STRIP if prefetches else BLOCK

    def sum_cells(inputs: tuple[Array, ...], weights: Array, params: Params, centres: Array, totals: Array) -> None:
        rows = inputs[0].size // len(totals)  # the columns lie one after another
        aside, place = np.empty((2, BLOCK)), -1
        for column in range(len(totals)):
            constants = load(centres, column) + params
            for start in range(0, rows, BLOCK):
                block, size = zeros, min(BLOCK, rows - start)
                for strip in range(0, size, strip_rows):
                    if prefetches:
                        fetch_ahead(inputs, column * rows + start + strip + AHEAD, STRIP)
                        fetch_ahead((weights,), start + strip + AHEAD, STRIP)
                    for i in range(strip, min(strip + strip_rows, size)):
                        weight = weight_at(weights, start + i)
                        results = function(*(load(inputs, column * rows + start + i) + constants))
                        terms, place = set_aside((1.0,) + results, weight, aside, i)
                        block = accumulate(block, terms, weight, sums)
                fold(totals, column, block, sums)
                if place >= 0:
                    totals[column, place] += total_neg_log(aside, size)

    return kernel(sum_cells, function)


@cache
def _group_summer(formula: Formula) -> Kernel:
    function, sums, zeros = formula.function, 1 + formula.sums, (0.0,) * (1 + formula.terms)

    def sum_groups(
        inputs: tuple[Array, ...], weights: Array, groups: Array,
        params: Params, centres: Array, columns: int, totals: Array,
    ) -> None:  # fmt: skip
        for row in range(groups.size):
            prefetch(totals, groups[min(row + GROUPS_AHEAD, groups.size - 1)] * columns * len(zeros), 0)
            for column in range(columns):
                terms = function(*(load(inputs, row * columns + column) + load(centres, column) + params))
                cell = accumulate(zeros, (1.0,) + settled(terms), weight_at(weights, row), sums)
                fold(totals, groups[row] * columns + column, cell, sums)

    return kernel(sum_groups, function)


def _by_column(view: View, data: Array) -> Array:
    return readable(view, data.T).reshape(-1)


def reduce_tasks(work: Callable[[Rows], Array], tasks: list[Rows], formula: Formula) -> Array:
    """Run tasks that each return a formula's totals, and merge those in order."""
    if len(tasks) == 1:
        return work(tasks[0])
    return merge_totals(np.array(run_tasks(work, tasks)), 1 + formula.sums, np)


def _sum_by_group(
    formula: Formula, inputs: tuple[View, ...], weight: View | None, params: Params, centres: Array, groups: Groups
) -> Array:
    """One task does it all, because each would need totals of its own for every group."""
    columns = prod(inputs[0].shape[1:])
    totals = np.zeros((groups.size * columns, 1 + formula.terms))
    for *arrays, weights, codes in pieces((*inputs, weight, groups.codes), (0, inputs[0].shape[0])):
        cells = tuple(array.reshape(-1) for array in arrays)
        _group_summer(formula)(cells, weights, codes, params, centres, columns, totals)
    return totals


def sum_cells(
    formula: Formula,
    inputs: tuple[View, ...],
    weight: View | None = None,
    params: Params = (),
    centres: tuple[Array, ...] = (),
    groups: Groups | None = None,
) -> Array:
    """See `Backend.sum_cells`."""
    if groups is not None:
        return _sum_by_group(formula, inputs, weight, params, centres, groups)
    summer, shape, terms = _summer(formula), inputs[0].data.shape, 1 + formula.terms
    if len(shape) == 1 and shape[0] <= PIECE_CELLS:  # small inputs skip the planning, which would dominate
        totals = np.zeros((1, terms))
        *arrays, weights = whole(*inputs, weight)
        summer(tuple(arrays), weights, params, centres, totals)
        return totals
    columns, convert = (1, readable) if len(shape) == 1 else (shape[1], _by_column)

    def work(rows: Rows) -> Array:
        totals = np.zeros((columns, terms))
        for *arrays, weights in pieces((*inputs, weight), rows, convert):
            summer(tuple(arrays), weights, params, centres, totals)
        return totals

    return reduce_tasks(work, split_rows(shape, columns * terms), formula)
