"""Reduces a formula over rows that are in order of group, where vectors can add up each group's."""

from functools import cache

import numpy as np

from ..._formulas.language import Formula
from ..protocol import Params, Segments
from ..view import Array, View
from .compiling import Kernel, kernel
from .elements import accumulate, load, weight_at
from .formulas import compiled
from .pieces import whole
from .sums import BLOCK
from .wide_sums import fold


@cache
def _segment_summer(formula: Formula) -> Kernel:
    function, sums, zeros = compiled(formula), 1 + formula.sums, (0.0,) * (1 + formula.terms)

    def sum_segments(
        inputs: tuple[Array, ...], weights: Array, constants: Array, params: Params, edges: Array, totals: Array
    ) -> None:
        for group in range(len(totals)):
            own = load(constants, group) + params
            for start in range(edges[group], edges[group + 1], BLOCK):
                block = zeros
                for row in range(start, min(start + BLOCK, edges[group + 1])):
                    block = accumulate(block, (1.0,) + function(load(inputs, row) + own), weight_at(weights, row), sums)
                fold(totals, group, block, sums)

    return kernel(sum_segments, function)


def sum_segments(
    formula: Formula,
    inputs: tuple[View, ...],
    weight: View | None,
    constants: tuple[Array, ...],
    params: Params,
    segments: Segments,
) -> Array:
    """See `Backend.sum_segments`."""
    (*arrays, weights), totals = whole(*inputs, weight), np.zeros((segments.size, 1 + formula.terms))
    _segment_summer(formula)(tuple(arrays), weights, constants, params, segments.edges, totals)
    return totals
