"""Ranks many groups apart: two stable sorts order the rows, and sums then restart at each group."""

from functools import cache

import numpy as np

from ..._formulas.ranking import step_areas
from ..protocol import BinaryLabels
from ..view import Array, View
from .downloading import download
from .launching import Gpu
from .placements import marked_keys
from .programs import BLOCK, key_type, program
from .tracer import trace

STRETCH = 32  # rows, or totals of the level below, that a thread adds up at a time


@cache
def _program(key_size: int) -> str:
    generated = key_type(key_size) + trace(step_areas, "step_areas", 4)
    return program("groups.cu", generated=generated, STRETCH=STRETCH)


def _accumulate(gpu: Gpu, source: str, codes: Array, values: Array) -> None:
    """Replace a pair of values for each row by their running totals within its group."""
    rows = codes.size
    gpu.launch(source, "scan_stretches", gpu.blocks_for(rows, BLOCK * STRETCH), codes, 1, rows, 1, values, values)
    carries = gpu.xp.empty((rows // (STRETCH - 1), 2), np.float64)  # the levels' sizes are a geometric series
    below, span, start = values, STRETCH, 0
    while span < rows:
        units = rows // span
        sums, blocks = carries[start : start + units], gpu.blocks_for(units, BLOCK * STRETCH)
        gpu.launch(source, "scan_stretches", blocks, codes, span, units, STRETCH, below, sums)
        below, span, start = sums, span * STRETCH, start + units
    gpu.launch(source, "add_carries", gpu.blocks_for(rows), codes, rows, carries, values)


def running_totals(gpu: Gpu, codes: Array, values: Array) -> Array:
    """The running totals of some float64 values, which restart wherever their sorted uint32 codes change."""
    totals = gpu.xp.stack([values, values], axis=1)
    _accumulate(gpu, _program(4), codes, totals)
    return totals[:, 0]


def _ranked(
    gpu: Gpu, labels: BinaryLabels, scores: View, weight: View | None, groups: View, n_groups: int
) -> tuple[Array, Array]:
    """The table of `Backend.rank_groups`, and a count that is 0 unless some row is invalid."""
    xp, rows, source = gpu.xp, scores.shape[0], _program(scores.data.dtype.itemsize)
    (keys, is_positive, invalid), codes = marked_keys(gpu, labels, scores), xp.empty(rows, np.uint32)
    gpu.launch(source, "check_groups", gpu.blocks_for(rows), groups, weight, rows, n_groups, codes, invalid)
    order = xp.argsort(keys, kind="stable")
    order = order[xp.argsort(codes[order], kind="stable")]
    keys, codes, blocks = keys[order], codes[order], gpu.blocks_for(rows)
    totals, areas, table = xp.empty((rows, 2), np.float64), xp.empty((rows, 2), np.float64), xp.zeros((n_groups, 4))
    gpu.launch(source, "gather_weights", blocks, order, rows, is_positive, weight, totals)
    _accumulate(gpu, source, codes, totals)
    gpu.launch(source, "write_steps", blocks, codes, keys, rows, totals, areas)
    _accumulate(gpu, source, codes, areas)
    gpu.launch(source, "write_groups", blocks, codes, rows, totals, areas, table)
    return table, invalid


def rank_groups(
    gpu: Gpu, labels: BinaryLabels, scores: View, weight: View | None, groups: View, n_groups: int
) -> Array | None:
    """See `Backend.rank_groups`."""
    table, invalid = _ranked(gpu, labels, scores, weight, groups, n_groups)
    return None if download(invalid)[0] else table


def rank_groups_unchecked(
    gpu: Gpu, labels: BinaryLabels, scores: View, weight: View | None, groups: View, n_groups: int
) -> Array:
    """See `DeviceBackend.rank_groups_unchecked`."""
    return _ranked(gpu, labels, scores, weight, groups, n_groups)[0]
