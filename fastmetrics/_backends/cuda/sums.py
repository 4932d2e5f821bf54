"""Reduces a formula down the columns of its inputs."""

from functools import cache

import numpy as np

from ..._formulas.language import Formula
from ..protocol import Centring, Groups, Params
from ..view import Array, View
from .launching import BLOCK_ROWS, Gpu, ceiling_ratio, power_of_two
from .programs import BLOCK, PACK, list_macro, program
from .tracer import trace

STRETCH = 4 * PACK  # rows in which a thread looks for runs of one group; their 32-bit codes fill two memory sectors


def _program(files: tuple[str, ...], formula: Formula, counts: tuple[int, int, int], macros: str = "") -> str:
    inputs, centres, params = counts
    generated = macros + trace(formula, "formula", inputs + centres + params)
    sizes = {"INPUTS": inputs, "CENTRES": centres, "PARAMS": params, "SUMS": formula.sums, "TERMS": formula.terms}
    return program(*files, generated=generated, STRETCH=STRETCH, **sizes)


@cache
def _sums_program(grouped: bool, formula: Formula, inputs: int, centres: int, params: int) -> str:
    files = ("cells.cuh", "tables.cuh", "sum_groups.cu") if grouped else ("cells.cuh", "sum_cells.cu")
    return _program(files, formula, (inputs, centres, params))


@cache
def _moments_program(formula: Formula, inputs: int, centring: Centring, params: int) -> str:
    macros = (
        list_macro("WEIGHT_PLACE", [centring.weight])
        + list_macro("OFFSET_PLACES", centring.offsets)
        + list_macro("SQUARE_PLACES", centring.squares)
        + list_macro("MAX_CANCELLATION", [centring.max_cancellation])
    )
    return _program(("cells.cuh", "sum_moments.cu"), formula, (inputs, len(centring.offsets), params), macros)


def _columns_per_block(view: View) -> int:
    """Neighbouring threads go along a row if its cells are neighbours in memory, and otherwise down a column."""
    if len(view.shape) == 1:
        return 1
    row_step, column_step = map(abs, view.data.strides)
    rows, columns = view.shape
    return 1 if row_step < column_step and rows >= BLOCK else power_of_two(columns, BLOCK)


def _grid(gpu: Gpu, view: View, rows: int, columns: int) -> tuple[int, int, int]:
    """The columns that a block takes, the parts into which the rows are shared, and the number of blocks."""
    width = _columns_per_block(view)
    tiles = ceiling_ratio(columns, width)
    parts = min(ceiling_ratio(rows * width, BLOCK_ROWS), max(1, gpu.max_blocks // tiles))
    return width, parts, parts * tiles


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
    source = _sums_program(groups is not None, formula, len(inputs), len(centres), len(params))
    operands = [*inputs, *(View(centre, "the centres", first.backend) for centre in centres)]
    if groups is not None:
        totals = gpu.xp.zeros((groups.size * columns, 1 + formula.terms))
        blocks, shape = gpu.blocks_for(ceiling_ratio(rows, STRETCH) * columns, BLOCK), (rows, columns, groups.size)
        arguments = operands, weight, groups.codes, params, *shape, totals
        gpu.launch(source, "sum_groups", blocks, *arguments, cells=rows * columns)
        return totals
    width, parts, blocks = _grid(gpu, first, rows, columns)
    partials = gpu.xp.empty((parts, columns, 1 + formula.terms), np.float64)
    shape = rows, columns, width
    gpu.launch(source, "sum_cells", blocks, operands, weight, params, *shape, partials, cells=rows * columns)
    return gpu.merge_partials(partials, 1 + formula.sums)


def sum_moments(
    gpu: Gpu,
    formula: Formula,
    inputs: tuple[View, ...],
    weight: View | None,
    params: Params,
    centring: Centring,
    earlier: Array | None = None,
) -> Array:
    """See `DeviceBackend.sum_moments`."""
    first, centres = inputs[0], len(centring.offsets)
    rows, columns = (*first.shape, 1)[:2]
    source = _moments_program(formula, len(inputs), centring, len(params))
    width, parts, blocks = _grid(gpu, first, rows, columns)
    partials = gpu.xp.empty((parts, columns, 1 + formula.terms + centres), np.float64)
    known = None if earlier is None else View(earlier, "the totals", first.backend)
    arguments = list(inputs), weight, known, params, rows, columns, width, partials
    gpu.launch(source, "sum_moments", blocks, *arguments, cells=rows * columns)
    return gpu.merge_partials(partials, 1 + formula.sums, trailing_sums=centres)
