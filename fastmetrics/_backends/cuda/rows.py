"""Reduces a row formula over a matrix."""

from functools import cache

import numpy as np

from ..._formulas.language import RowFormula
from ..protocol import Groups, Params
from ..view import Array, View
from .labels import keys_of
from .launching import Gpu, ceiling_ratio, power_of_two
from .programs import BLOCK, PACK, WARP, program
from .tracer import trace

MAX_UNSORTED_COLUMNS = 32  # a cell of so short a row is ranked by comparing it with all the others
LANE_CELLS = 2 * PACK  # a row is shared between more threads once each would have more cells than this

_CELL_ARGUMENTS = {"pair": 2, "class": 3, "rank": 6, "discount": 3}


def traced_rows(formula: RowFormula, params: int) -> tuple[str, dict[str, int]]:
    """The C++ of a row formula's two functions, and the constants that describe them."""
    own_scores = int(formula.reads == "class")
    cell = trace(formula.cell, "cell_formula", _CELL_ARGUMENTS[formula.reads] + params)
    row = trace(formula.row, "row_formula", own_scores + formula.cell.terms + params)
    return cell + row, {
        "OWN_SCORES": own_scores,
        "PARAMS": params,
        "CELL_SUMS": formula.cell.sums,
        "CELL_TERMS": formula.cell.terms,
        "ROW_SUMS": formula.row.sums,
        "ROW_TERMS": formula.row.terms,
    }


@cache
def _program(formula: RowFormula, params: int, grouped: bool) -> str:
    functions, constants = traced_rows(formula, params)
    generated = f"#define READS_{formula.reads.upper()}\n{functions}"
    return program("tables.cuh", "sum_rows.cu", generated=generated, GROUPED=grouped, **constants)


def _ranking(gpu: Gpu, values: View, marks: View | None = None) -> list[View | None]:
    """The two members of a kernel's `Ranking`."""
    keys = View(keys_of(gpu, values, np.dtype(np.uint64), marks), values.name, values.backend)
    is_short = values.shape[1] <= MAX_UNSORTED_COLUMNS
    return [keys, None if is_short else keys.holding(gpu.xp.argsort(keys.data, axis=1, kind="stable"))]


def _rankings(gpu: Gpu, formula: RowFormula, target: View, scores: View) -> list[View | None]:
    if formula.reads == "rank":
        return _ranking(gpu, scores) + _ranking(gpu, scores, marks=target)
    if formula.reads == "discount":
        return _ranking(gpu, scores) + _ranking(gpu, target)
    return [None] * 4


def sum_rows(
    gpu: Gpu,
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
    rows, columns = scores.shape
    lanes = power_of_two(ceiling_ratio(columns, LANE_CELLS), WARP)
    blocks = gpu.blocks_for(rows, BLOCK // lanes)
    discount_sums = None if discounts is None else View(discounts, "the discounts", scores.backend)
    matrices = [target, scores, *_rankings(gpu, formula, target, scores), discount_sums]
    partials = gpu.partials_for(blocks, groups, 1 + formula.row.terms)
    source, (codes, n_groups) = _program(formula, len(params), groups is not None), groups or (None, 1)
    shape = rows, columns, lanes, bool(break_ties), n_groups
    gpu.launch(source, "sum_rows", blocks, matrices, weight, codes, params, *shape, partials, cells=rows * columns)
    return partials if groups else gpu.merge_partials(partials, 1 + formula.row.sums)
