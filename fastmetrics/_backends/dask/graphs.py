"""Builds Dask graphs over the blocks of some views."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any
from uuid import uuid4

import dask
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from ..cpu.backend import CPU
from ..view import Array, View

FAN_IN = 8

Key = tuple[str, int]
Form = tuple[str, bool, Array | None]  # a view without its data and its back end


def _on_views(function: Callable[..., Any], start: int, forms: list[Form | None], *blocks: Array) -> Any:
    views = (form and View(block, form[0], CPU, *form[1:]) for form, block in zip(forms, blocks, strict=True))
    return function(start, *views)


class Graph:
    """Tasks that are added one by one. Dask's `delayed` takes time quadratic in the blocks to do the same."""

    def __init__(self) -> None:
        self._name, self._tasks, self._arrays = f"fastmetrics-{uuid4().hex}", dict[Key, Any](), list[Any]()

    def add(self, function: Callable[..., Any], *arguments: Any) -> Key:
        """A task. Its arguments are keys, lists of keys, arrays or None: bind any other to the function."""
        key = self._name, len(self._tasks)
        self._tasks[key] = (function, *arguments)
        return key

    def _blocks(self, view: View | None, edges: list[int]) -> list[Any]:
        if view is None or not view.is_lazy:
            return [view and view.data[start:stop] for start, stop in pairwise(edges)]
        lengths = tuple(stop - start for start, stop in pairwise(edges))
        array = view.data.rechunk((lengths, *view.shape[1:]))
        self._arrays.append(array)
        return [(array.name, index) + (0,) * (array.ndim - 1) for index in range(len(lengths))]

    def map(self, function: Callable[..., Any], views: Sequence[View | None]) -> list[Key]:
        """Call a function with each block's first row and host views. Blocks end wherever any view's chunks do."""
        lazy = [view for view in views if view is not None and view.is_lazy]
        ends = {end for view in lazy for end in accumulate(view.data.chunks[0])}
        edges = sorted({0, *ends, *(view.shape[0] for view in views if view is not None)})
        forms = [view and (view.name, view.bfloat16, view.categories) for view in views]
        blocks = zip(edges, *(self._blocks(view, edges) for view in views), strict=False)
        return [self.add(partial(_on_views, function, start, forms), *arrays) for start, *arrays in blocks]

    def tree(self, merge: Callable[[list[Any]], Any], keys: list[Key]) -> Key:
        """Merge results in order, a few at a time."""
        while True:
            keys = [self.add(merge, keys[start : start + FAN_IN]) for start in range(0, len(keys), FAN_IN)]
            if len(keys) == 1:
                return keys[0]

    def delayed(self, keys: list[Key]) -> list[Any]:
        """Some results, not yet computed."""
        graph = HighLevelGraph.from_collections(self._name, self._tasks, dependencies=self._arrays)
        return [Delayed(key, graph, layer=self._name) for key in keys]

    def compute(self, key: Key) -> Any:
        """A result, from whichever scheduler is Dask's default."""
        return dask.compute(*self.delayed([key]))[0]
