"""The kernel of `sum_cells` for a wide matrix in C order, whose columns could only be read in turn after a transpose.

Vectors run along each row instead, and add its cells' terms to running totals for a tile of columns.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..._formulas.language import Formula, shared
from ..protocol import Params
from ..view import Array
from .compiling import Kernel, kernel
from .elements import accumulate, load, store_spaced, weight_at
from .formulas import compiled

#: The columns in a tile. Their totals stay in the cache, and since this is no power of two, those of different terms
#: do not compete for the same lines of it.
TILE = 1056
BLOCK_ROWS = 128  # rows are added up in blocks, so that rounding errors hardly grow with their number


@shared
def fold(totals: Array, column: int, block: tuple[float, ...], sums: int) -> None:
    """Add a block's sums and maxima to a row of totals. NaN counts as the largest value."""
    for term in range(len(block)):
        old, new = totals[column, term], block[term]
        if term < sums:
            totals[column, term] = old + new
        elif new > old or new != new:
            totals[column, term] = new


@intrinsic
def _load_spaced(_: Any, array: Any, index: Any, spacing: Any, like: Any) -> Any:
    """Read what `store_spaced` wrote, as a tuple that is as long as `like`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.make_array(array)(context, builder, arguments[0])
        place, step = arguments[1:3]
        checked, values = context.enable_boundscheck, []
        for _ in like:
            address = cgutils.get_item_pointer(context, builder, array, vector, [place], boundscheck=checked)
            values.append(builder.load(address))
            place = builder.add(place, step)
        return context.make_tuple(builder, like, values)

    return like(array, types.int64, types.int64, like), generate


def room_for_tile(formula: Formula) -> Array:
    """Where the kernel keeps a tile's totals, one term after another. They are zero between calls."""
    return np.zeros(formula.terms * TILE)


@cache
def wide_summer(formula: Formula) -> Kernel:
    """The kernel that adds some flattened rows to the totals of their columns."""
    function, sums, zeros = compiled(formula), formula.sums, (0.0,) * formula.terms

    def sum_wide(
        inputs: tuple[Array, ...], weights: Array, params: Params, centres: Array, tile: Array, totals: Array
    ) -> None:
        columns = len(totals)
        rows = inputs[0].size // columns
        for top in range(0, rows, BLOCK_ROWS):
            for left in range(0, columns, TILE):
                width, block_weight = min(TILE, columns - left), 0.0
                for row in range(top, min(top + BLOCK_ROWS, rows)):
                    weight, first = weight_at(weights, row), row * columns + left
                    block_weight += weight
                    for i in range(width):
                        terms = function(load(inputs, first + i) + load(centres, left + i) + params)
                        so_far = _load_spaced(tile, i, TILE, zeros)
                        store_spaced(tile, i, TILE, accumulate(so_far, terms, weight, sums))
                for i in range(width):
                    fold(totals, left + i, (block_weight,) + _load_spaced(tile, i, TILE, zeros), 1 + sums)
                    store_spaced(tile, i, TILE, zeros)

    return kernel(sum_wide, function)
