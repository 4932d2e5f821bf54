"""Reads an evaluator's batches: counts and reduces multiclass ones, and stores scores."""

from functools import cache
from typing import Any

import numpy as np

from ..._formulas.language import RowFormula
from .. import protocol
from ..protocol import LEADING_MAXIMA, LEADING_SUMS, Batch, Groups, Params, ScoreBuffer
from ..view import Array, View
from .launching import Gpu, ceiling_ratio, power_of_two, type_code
from .programs import BLOCK, WARP, program
from .rows import LANE_CELLS, traced_rows

SHARED_CELLS = 1 << 11
TILE_COLUMNS = 8  # a thread's float32 scores in one tile then fill a 32-byte sector of memory
MAX_UNSHARED_CLASSES = 64  # the softmax of more classes than this is shared by a warp
LAYOUT = ("WEIGHT", "COUNTED", "LEADING_SUMS", "BAD_TARGET", "BAD_PREDICTION", "BAD_WEIGHT", "LEADING_MAXIMA")


@cache
def _classify_program(formula: RowFormula | None, params: int, grouped: bool) -> str:
    functions, constants = (
        traced_rows(formula, params) if formula else ("", {"PARAMS": 0, "ROW_SUMS": 0, "ROW_TERMS": 0})
    )
    constants |= {name: getattr(protocol, name) for name in LAYOUT}
    constants |= {"SHARED_CELLS": SHARED_CELLS, "GROUPED": grouped}
    return program("tables.cuh", "class_scores.cuh", "classify.cu", generated=functions, **constants)


@cache
def _append_program() -> str:
    return program("class_scores.cuh", "append_scores.cu", TILE_COLUMNS=TILE_COLUMNS)


@cache
def _top_class_program() -> str:
    return program("class_scores.cuh", "top_class.cu")


def _operands(batch: Batch, weight: View | None) -> tuple[Any, ...]:
    """A kernel's `Operands`, its ignored target, its positions, and the pixels in an image with their step."""
    target, scores = batch[:2]
    pixels = step = 0
    if len(scores.shape) == 3:
        pixels, step, scores = scores.shape[2], scores.data.strides[2], scores.holding(scores.data[:, :, 0])
    return (
        [target, scores, weight],
        (batch.ignored,),
        target.shape[0],
        pixels,
        step,
        int(batch.label),
        batch.from_logits,
    )


def _lanes_for(predictions: View) -> int:
    """How many threads share a position. Neighbouring threads read neighbours in memory: pixels, or else classes."""
    shape, strides = predictions.shape, predictions.data.strides
    by_class = len(shape) == 3 and (shape[2] == 1 or abs(strides[1]) < abs(strides[2]))
    return power_of_two(ceiling_ratio(shape[1], LANE_CELLS), WARP) if by_class else 1


def classify(
    gpu: Gpu,
    batch: Batch,
    classes: int,
    paired: bool,
    formula: RowFormula | None = None,
    params: Params = (),
    groups: Groups | None = None,
) -> tuple[Array, Array]:
    """See `Backend.classify`."""
    sums, terms = (formula.row.sums, formula.row.terms) if formula else (0, 0)
    lanes = _lanes_for(batch.predictions)
    blocks = gpu.blocks_for(batch.target.shape[0], BLOCK // lanes)
    source, (codes, n_groups) = _classify_program(formula, len(params), groups is not None), groups or (None, 1)
    table = gpu.xp.zeros((n_groups, classes * (classes if paired else 3)), np.float64)
    partials = gpu.partials_for(blocks, groups, LEADING_SUMS + LEADING_MAXIMA + terms)
    arguments = *_operands(batch, batch.weight), codes, n_groups, params, classes, paired, lanes, table, partials
    gpu.launch(source, "classify", blocks, *arguments, cells=batch.predictions.data.size)
    return partials if groups else gpu.merge_partials(partials, LEADING_SUMS + sums), table


def _softmaxes(gpu: Gpu, batch: Batch) -> Array:
    """Each position's `Softmax`, if the batch holds class logits.

    The order of its sum does not depend on the strides, so that equal rows tie in a ranking however they were laid out.
    """
    if not batch.from_logits:
        return gpu.xp.empty(0, np.float64)
    positions, classes = batch.target.shape[0], batch.predictions.shape[1]
    softmaxes, lanes = gpu.xp.empty((positions, 2), np.float64), WARP if classes > MAX_UNSHARED_CLASSES else 1
    blocks = gpu.blocks_for(positions, BLOCK // lanes)
    arguments = *_operands(batch, None), classes, lanes, softmaxes
    gpu.launch(_append_program(), "find_softmax", blocks, *arguments, cells=positions * classes)
    return softmaxes


def append_scores(gpu: Gpu, batch: Batch, tags: View | None, buffer: ScoreBuffer) -> Array:
    """See `Backend.append_scores`."""
    counts, kept_tags = buffer.counts.copy(), gpu.xp.empty(0, np.float64) if buffer.tags is None else buffer.tags
    room = (
        *buffer.scores.shape,
        type_code(buffer.scores),
        buffer.scores.data.view(np.uint8),
        kept_tags,
        counts.view(np.uint64),
    )
    tiles = ceiling_ratio(batch.target.shape[0], BLOCK) * ceiling_ratio(buffer.scores.shape[0], TILE_COLUMNS)
    arguments = *_operands(batch, tags), _softmaxes(gpu, batch), *room
    gpu.launch(
        _append_program(), "append_scores", gpu.blocks_for(tiles, 1), *arguments, cells=batch.predictions.data.size
    )
    return counts


def top_class(gpu: Gpu, batch: Batch) -> tuple[Array, Array]:
    """See `Backend.top_class`."""
    positions, classes = batch.target.shape[0], batch.predictions.shape[1]
    columns, probabilities = gpu.xp.empty(positions, np.int32), gpu.xp.empty(positions, np.float64)
    lanes = _lanes_for(batch.predictions)
    arguments = *_operands(batch, None), classes, lanes, columns, probabilities
    blocks = gpu.blocks_for(positions, BLOCK // lanes)
    gpu.launch(_top_class_program(), "top_class", blocks, *arguments, cells=positions * classes)
    return columns, probabilities
