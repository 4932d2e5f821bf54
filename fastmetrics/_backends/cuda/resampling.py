"""The two steps of a bootstrap resample: drawing its rows, and sweeping an existing ranking with their counts."""

from functools import cache

import numpy as np

from ..common import STRATUM, first_draws
from ..protocol import Areas, Curve
from ..view import Array, View
from .launching import Gpu, ceiling_ratio
from .programs import program
from .ranking import Swept, areas_of, curve_program, sweep_sorted


@cache
def _program() -> str:
    return program("draw.cu", STRATUM=STRATUM)


def draw(gpu: Gpu, size: int, seed: int) -> Array:
    """See `Backend.draw`."""
    words = gpu.xp.zeros(ceiling_ratio(size, 4), np.uint32)
    gpu.launch(_program(), "draw", gpu.blocks_for(size), size, seed, gpu.upload(first_draws(size, seed)), words)
    return words.view(np.uint8)[:size]


def _swept(gpu: Gpu, order: Array, marks: Array, weight: View) -> Swept:
    ends = (marks >> 1).astype(np.uint64)
    runs, is_positive = (
        View(array, "the ranking", weight.backend) for array in (gpu.xp.cumsum(ends) - ends, marks & 1)
    )
    rows: list[View | None] = [runs, is_positive, weight.holding(weight.data[order])]
    return sweep_sorted(gpu, curve_program(8), runs, rows, len(order), has_negative_weight=False)


def sweep_areas(gpu: Gpu, order: Array, marks: Array, weight: View) -> Areas:
    """See `Backend.sweep_areas`."""
    return areas_of(gpu, _swept(gpu, order, marks, weight), weight)


def sweep_curve(gpu: Gpu, order: Array, marks: Array, weight: View) -> Curve:
    """See `Backend.sweep_curve`."""
    return _swept(gpu, order, marks, weight).curve
