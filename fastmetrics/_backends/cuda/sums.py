"""Reduces a formula down the columns of its inputs."""

from functools import cache

import numpy as np

from ..._formulas.language import Formula
from ..protocol import Groups, Params
from ..view import Array, View
from .launching import BLOCK_ROWS, Gpu, ceiling_ratio, power_of_two
from .programs import BLOCK, PACK, program
from .tracer import trace

STRETCH = 4 * PACK  # rows in which a thread looks for runs of one group; their 32-bit codes fill two memory sectors
SHARED_CELLS = 4096  # of float64, in a block's table of groups


@cache
def _program(grouped: bool, formula: Formula, inputs: int, centres: int, params: int) -> str:
    return program(
        *(("tables.cuh", "sum_groups.cu") if grouped else ("sum_cells.cu",)),
        generated=trace(formula, "formula", inputs + centres + params),
        INPUTS=inputs,
        CENTRES=centres,
        PARAMS=params,
        SUMS=formula.sums,
        TERMS=formula.terms,
        STRETCH=STRETCH,
        SHARED_CELLS=SHARED_CELLS,
    )


def _columns_per_block(view: View) -> int:
    """Neighbouring threads go along a row if its cells are neighbours in memory, and otherwise down a column."""
    if len(view.shape) == 1:
        return 1
    row_step, column_step = map(abs, view.data.strides)
    rows, columns = view.shape
    return 1 if row_step < column_step and rows >= BLOCK else power_of_two(columns, BLOCK)


def sum_cells(
    gpu: Gpu,
    formula: Formula,
    inputs: tuple[View, ...],
    weight: View | None = None,
    params: Params = (),
    centres: tuple[Array, ...] = (),
    groups: Groups | None = None,
) -> Array:
    """See `Backend.sum_cells`."""
    first = inputs[0]
    rows, columns = (*first.shape, 1)[:2]
    source = _program(groups is not None, formula, len(inputs), len(centres), len(params))
    operands = [*inputs, *(View(centre, "the centres", first.backend) for centre in centres)]
    if groups is not None:
        totals = gpu.xp.zeros((groups.size * columns, 1 + formula.terms))
        blocks, shape = gpu.blocks_for(ceiling_ratio(rows, STRETCH) * columns, BLOCK), (rows, columns, groups.size)
        gpu.launch(source, "sum_groups", blocks, operands, weight, groups.codes, params, *shape, totals)
        return totals
    width = _columns_per_block(first)
    tiles = ceiling_ratio(columns, width)
    parts = min(ceiling_ratio(rows * width, BLOCK_ROWS), max(1, gpu.max_blocks // tiles))
    partials = gpu.xp.empty((parts, columns, 1 + formula.terms), np.float64)
    gpu.launch(source, "sum_cells", parts * tiles, operands, weight, params, rows, columns, width, partials)
    return gpu.merge_partials(partials, 1 + formula.sums)
