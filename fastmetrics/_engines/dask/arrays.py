"""The `Reductions` of Dask arrays, by which a curve is finished where it lies. Results come back as NumPy's."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask.array
import numpy as np

from ..._backends.common import merge_totals
from ..._backends.cpu import selecting
from ..._backends.cpu.backend import CPU
from ..._backends.protocol import Params, Reductions
from ..._backends.view import Array, View
from ..._formulas.language import Formula
from ..._inputs.placement import computed, require_few
from .graphs import Graph


def _views(blocks: Sequence[Array]) -> tuple[View, ...]:
    return tuple(View(block, "the curve", CPU) for block in blocks)


def _sum_block(formula: Formula, params: Params, start: int, *blocks: Array) -> Array:
    return CPU.sum_cells(formula, _views(blocks), None, params)


def _select_block(formula: Formula, params: Params, start: int, *blocks: Array) -> tuple[Array, ...]:
    return selecting.select(formula, _views(blocks), params, first_position=start)


def _merged_totals(sums: int, parts: list[Array]) -> Array:
    return merge_totals(np.stack(parts), sums, np)


def _joined(parts: list[tuple[Array, ...]]) -> tuple[Array, ...]:
    require_few(sum(len(part[0]) for part in parts))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _reduced(work: Callable[..., Any], inputs: Sequence[View], merge: Callable[[list[Any]], Any]) -> Any:
    """Call a function with each block's first row and its arrays. Blocks end wherever any input's chunks do."""
    arrays = [dask.array.asarray(view.data) for view in inputs]
    edges = sorted({0, *(end for array in arrays for end in accumulate(array.chunks[0]))})
    arrays = [array.rechunk((tuple(stop - start for start, stop in pairwise(edges)),)) for array in arrays]
    graph = Graph()
    for array in arrays:
        graph.depend_on(array)
    blocks = enumerate(edges[:-1])
    keys = [graph.add(partial(work, start), *((array.name, index) for array in arrays)) for index, start in blocks]
    return graph.compute(graph.tree(merge, keys))


class _DaskBackend:
    xp: Any = dask.array
    is_async = False

    def to_host(self, array: Array) -> Array:
        return computed(array)

    def from_host(self, array: Array) -> Array:
        return dask.array.from_array(array)

    def sum_cells(self, formula: Formula, inputs: tuple[View, ...], weight: None = None, params: Params = ()) -> Array:
        return _reduced(partial(_sum_block, formula, params), inputs, partial(_merged_totals, 1 + formula.sums))

    def select(
        self, formula: Formula, inputs: tuple[View, ...], params: Params = (), reverse: bool = False
    ) -> tuple[Array, ...]:
        results = _reduced(partial(_select_block, formula, params), inputs, _joined)
        return tuple(result[::-1].copy() if reverse else result for result in results)


DASK: Reductions = _DaskBackend()
