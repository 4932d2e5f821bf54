"""Reduces a formula down the columns of its inputs."""

from collections.abc import Callable
from functools import cache, partial
from math import nan, prod

import numpy as np

from ..._formulas.expressions import Expression, steps
from ..._formulas.language import Formula
from ..protocol import Groups, Params
from ..view import Array, View
from .buckets import bucket_tasks, in_buckets
from .compiling import Kernel, kernel
from .elements import accumulate, bits_of_maxima, fold_adjacent, load, store, weight_at, with_constants
from .formulas import compiled
from .intrinsics import CACHE_LINE, fetch_ahead, prefetch
from .log_sums import LogTerm, log_term_of, total_neg_log
from .pieces import PIECE_CELLS, TASK_CELLS, Rows, piece_reader, readable, split_rows, whole
from .scratch import local_vector, local_vectors
from .small import SMALL_CELLS, as_float64, float_columns, is_small
from .threads import run_tasks
from .wide_sums import fold, room_for_tile, wide_summer

BLOCK = 1920  # rows are added up in blocks, so that rounding errors hardly grow with their number
# A long formula fills the processor's window before its next loads are reached, so that reading and arithmetic take
# turns. Prefetching makes them overlap. It cannot go inside a vector loop, so it goes between strips of rows.
# That slows a short formula by about 7%, so it is only for those of at least `LONG_FORMULA` steps.
STRIP, AHEAD = 128, 2048
LONG_FORMULA = 24
# Such a formula takes at least so many times as long, so threads pay for that many fewer cells.
LONG_FORMULA_COST, TRANSCENDENTAL_COST = 4, 16
TRANSCENDENTALS = {"exp", "log", "log1p", "log_ratio", "positive_log", "positive_log1p", "positive_power", "power"}
MIN_WIDE_COLUMNS = 8  # from here on, vectors along the rows of a matrix in C order beat transposing it
GROUP_BLOCK = 64  # cells whose terms are worked out with vectors, before each is added to its own group
GROUPS_AHEAD = 24  # how many cells ahead a group's totals are prefetched
CACHED_TOTALS = 1 << 15  # so many stay in the L2 cache without that
MAX_COPIED_TOTALS = 1 << 19  # with more, moving the rows to buckets of groups is quicker than a table for each task
MAX_BUCKETS = 1 << 8


@cache
def _is_long(formula: Formula) -> bool:
    return len(steps(formula.results)) >= LONG_FORMULA


@cache
def _cost(formula: Formula) -> int:
    if any(each.operation in TRANSCENDENTALS for each in steps(formula.results)):
        return TRANSCENDENTAL_COST
    return LONG_FORMULA_COST if _is_long(formula) else 1


@cache
def _summer(formula: Formula) -> Kernel:
    log_term = log_term_of(formula)
    rest, factors, place = log_term or LogTerm(formula, Formula(0, (1.0, 1.0)), 0)
    function, log_factors, has_logs = compiled(rest), compiled(factors), log_term is not None
    sums, zeros = 1 + formula.sums, (0.0,) * (1 + formula.terms)
    has_own_weight = log_term is not None and log_term.is_weighted
    prefetches = _is_long(formula)
    strip_rows = STRIP if prefetches else BLOCK

    def sum_cells(inputs: tuple[Array, ...], weights: Array, params: Params, centres: Array, totals: Array) -> None:
        rows = inputs[0].size // len(totals)  # the columns lie one after another
        weighs_logs = has_own_weight or weights is not None
        if has_logs:
            probabilities, log_weights = local_vector(BLOCK, np.float64), local_vector(BLOCK, np.float64)
        for column in range(len(totals)):
            constants = load(centres, column) + params
            for start in range(0, rows, BLOCK):
                block, size = zeros, min(BLOCK, rows - start)
                first = column * rows + start
                for strip in range(0, size, strip_rows):
                    if prefetches:
                        fetch_ahead(inputs, first + strip + AHEAD, STRIP)
                        fetch_ahead((weights,), start + strip + AHEAD, STRIP)
                    for i in range(strip, min(strip + strip_rows, size)):
                        weight = weight_at(weights, start + i)
                        arguments = load(inputs, first + i) + constants
                        block = accumulate(block, (1.0,) + function(arguments), weight, sums)
                        if has_logs:
                            probability, log_weight = log_factors(arguments)
                            store((probabilities,), i, (probability,))
                            if weighs_logs:
                                store((log_weights,), i, (log_weight * weight,))
                fold(totals, column, block, sums)
                if has_logs:
                    totals[column, 1 + place] += total_neg_log(probabilities, log_weights, weighs_logs, size)

    return kernel(sum_cells, compiled(formula))


@cache
def _group_summer(formula: Formula) -> Kernel:
    function, sums, terms = compiled(formula), 1 + formula.sums, 1 + formula.terms
    # A term that is the same in every row is not read from the scratch, so the compiler does not write it either.
    known = (1.0, *(nan if isinstance(result, Expression) else float(result) for result in formula.results))

    def sum_groups(
        inputs: tuple[Array, ...],
        weights: Array,
        groups: Array,
        params: Params,
        centres: Array,
        columns: int,
        totals: Array,
    ) -> None:
        """`totals` is flat, and holds the terms of each group and column in turn."""
        rows, scratch = groups.size, local_vectors(terms, GROUP_BLOCK)
        prefetches = totals.size > CACHED_TOTALS
        for column in range(columns):
            constants = load(centres, column) + params
            for start in range(0, rows, GROUP_BLOCK):
                size = min(GROUP_BLOCK, rows - start)
                fetch_ahead(inputs, column * rows + start + AHEAD, GROUP_BLOCK)
                fetch_ahead((groups, weights), start + AHEAD, GROUP_BLOCK)
                maxima = 0  # they mostly flag bad rows, which are rare
                for i in range(size):
                    values = (1.0,) + function(load(inputs, column * rows + start + i) + constants)
                    store(scratch, i, values)
                    maxima |= bits_of_maxima(values, sums)
                for i in range(size):
                    if prefetches:
                        later_row = np.uint64(min(start + i + GROUPS_AHEAD, rows - 1))
                        later = (groups[later_row] * columns + column) * terms
                        prefetch(totals, later, 0)
                        prefetch(totals, later + terms - 1, 0)
                    place = (groups[np.uint64(start + i)] * columns + column) * terms
                    own, weight = with_constants(load(scratch, i), known), weight_at(weights, start + i)
                    if maxima:
                        fold_adjacent(totals, place, own, weight, sums, terms)
                    else:
                        fold_adjacent(totals, place, own, weight, sums, sums)

    return kernel(sum_groups, function)


def _aligned_zeros(size: int) -> Array:
    """Zeros that start at a cache line, so that fewer of the vectors that are added to them straddle two."""
    room = np.zeros(size + CACHE_LINE // 8)
    start = -room.__array_interface__["data"][0] % CACHE_LINE // 8
    return room[start : start + size]


def _by_column(view: View, data: Array) -> Array:
    return readable(view, data.T).reshape(-1)


@kernel
def _merge(totals: Array, other: Array, sums: int) -> None:
    for row in range(len(totals)):
        fold(totals, row, other[row], sums)


def reduce_tasks(work: Callable[[Rows], Array], tasks: list[Rows], formula: Formula) -> Array:
    """Run tasks that each return a matrix of a formula's totals, and merge those in order."""
    totals, *others = run_tasks(work, tasks)
    for other in others:
        _merge(totals, other, 1 + formula.sums)
    return totals


def _sum_by_bucket(
    formula: Formula, inputs: tuple[View, ...], weight: View | None, params: Params, centres: Array, groups: Groups
) -> Array:
    """Reduce vectors by very many groups. The threads share one table, in which each has some groups to itself."""
    summer, terms = _group_summer(formula), 1 + formula.terms
    totals = _aligned_zeros(groups.size * terms)

    def work(columns: tuple[Array, ...], edges: Array, buckets: Rows) -> None:
        own = slice(edges[buckets[0]], edges[buckets[1]])
        codes, weights, *arrays = [None if column is None else column[own] for column in columns]
        summer(tuple(arrays), weights, codes, params, centres, 1, totals)

    shift = ((groups.size - 1) // MAX_BUCKETS).bit_length()
    for columns, edges in in_buckets(groups, (weight, *inputs), shift):
        run_tasks(partial(work, columns, edges), bucket_tasks(edges))
    return totals.reshape(-1, terms)


def _sum_by_group(
    formula: Formula, inputs: tuple[View, ...], weight: View | None, params: Params, centres: Array, groups: Groups
) -> Array:
    if is_small(inputs[0]):
        inputs, weight = tuple(map(as_float64, inputs)), weight and as_float64(weight)
    summer, shape, terms = _group_summer(formula), inputs[0].shape, 1 + formula.terms
    if len(shape) == 1 and shape[0] >= 2 * TASK_CELLS and groups.size * terms > MAX_COPIED_TOTALS:
        return _sum_by_bucket(formula, inputs, weight, params, centres, groups)
    columns, convert = (1, readable) if len(shape) == 1 else (shape[1], _by_column)
    pieces_of = piece_reader((*inputs, weight, groups.codes), convert)

    def work(rows: Rows) -> Array:
        totals = _aligned_zeros(groups.size * columns * terms)
        for *arrays, weights, codes in pieces_of(rows):
            summer(tuple(arrays), weights, codes, params, centres, columns, totals)
        return totals.reshape(-1, terms)

    return reduce_tasks(work, split_rows(shape, groups.size * columns * terms), formula)


def _tasks(formula: Formula, shape: tuple[int, ...], partial_cells: int = 1) -> list[Rows]:
    """Ranges along the first axis. What would be a single task is still shared out if the formula is costly."""
    tasks = split_rows(shape, partial_cells)
    return tasks if len(tasks) > 1 else split_rows((*shape, _cost(formula)), partial_cells)


def _sum_pieces(
    formula: Formula, inputs: tuple[View, ...], weight: View | None, params: Params, centres: tuple[Array, ...]
) -> Array:
    """Reduce vectors, or any matrices by transposing them a piece at a time."""
    summer, shape, terms = _summer(formula), inputs[0].shape, 1 + formula.terms
    columns, convert = (1, readable) if len(shape) == 1 else (shape[1], _by_column)
    pieces_of = piece_reader((*inputs, weight), convert)

    def work(rows: Rows) -> Array:
        totals = np.zeros((columns, terms))
        for *arrays, weights in pieces_of(rows):
            summer(tuple(arrays), weights, params, centres, totals)
        return totals

    return reduce_tasks(work, _tasks(formula, shape, columns * terms), formula)


def _sum_along_rows(
    formula: Formula, inputs: tuple[View, ...], weight: View | None, params: Params, centres: tuple[Array, ...]
) -> Array:
    """Reduce wide matrices in C order."""
    summer, shape, terms = wide_summer(formula), inputs[0].shape, 1 + formula.terms
    pieces_of = piece_reader((*inputs, weight))

    def work(rows: Rows) -> Array:
        totals, tile = np.zeros((shape[1], terms)), room_for_tile(formula)
        for *arrays, weights in pieces_of(rows):
            summer(tuple([array.reshape(-1) for array in arrays]), weights, params, centres, tile, totals)
        return totals

    return reduce_tasks(work, _tasks(formula, shape, shape[1] * terms), formula)


def _sum_whole_columns(
    formula: Formula, inputs: tuple[View, ...], weight: View | None, params: Params, centres: tuple[Array, ...]
) -> Array:
    """Reduce matrices in Fortran order where they lie. Each task has some of the columns to itself."""
    summer, (rows, columns) = _summer(formula), inputs[0].shape
    totals, weights = np.zeros((columns, 1 + formula.terms)), weight and readable(weight, weight.whole())

    def work(task: Rows) -> None:
        own = slice(*task)
        arrays = tuple([_by_column(view, view.data[:, own]) for view in inputs])
        summer(arrays, weights, params, tuple([each[own] for each in centres]), totals[own])

    run_tasks(work, _tasks(formula, (columns, rows)))
    return totals


def _sum_long_columns(
    formula: Formula, inputs: tuple[View, ...], weight: View | None, params: Params, centres: tuple[Array, ...]
) -> Array:
    """Reduce matrices in Fortran order a column at a time, which all the threads share."""

    def of_column(index: int) -> Array:
        vectors = tuple([view.column(index) for view in inputs])
        return _sum_pieces(formula, vectors, weight, params, tuple([each[index : index + 1] for each in centres]))

    return np.concatenate([of_column(index) for index in range(inputs[0].shape[1])])


def _sum_short_vectors(
    formula: Formula, inputs: tuple[View, ...], weight: View | None, params: Params, centres: tuple[Array, ...]
) -> Array:
    """Reduce vectors that are a single piece, which would notice the planning of tasks."""
    totals = np.zeros((1, 1 + formula.terms))
    *arrays, weights = whole(*inputs, weight)
    _summer(formula)(tuple(arrays), weights, params, centres, totals)
    return totals


def _route(inputs: tuple[View, ...]) -> Callable[..., Array]:
    """The way to reduce some inputs that follows the first one's order in memory."""
    first = inputs[0].data
    if len(first.shape) == 1:
        return _sum_short_vectors if first.shape[0] <= PIECE_CELLS else _sum_pieces
    if any(type(view.data) is not np.ndarray for view in inputs):
        return _sum_pieces
    rows, columns = first.shape
    row_step, column_step = map(abs, first.strides)
    if column_step <= row_step:
        return _sum_along_rows if columns >= MIN_WIDE_COLUMNS else _sum_pieces
    return _sum_whole_columns if rows < 2 * TASK_CELLS else _sum_long_columns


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
    shape = inputs[0].data.shape
    if prod(shape) > SMALL_CELLS:
        return _route(inputs)(formula, inputs, weight, params, centres)
    totals = np.zeros((shape[1] if len(shape) == 2 else 1, 1 + formula.terms))
    weights = None if weight is None else float_columns(weight)
    _summer(formula)(tuple(map(float_columns, inputs)), weights, params, centres, totals)
    return totals
