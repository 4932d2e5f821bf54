"""The columns of one call as partitions whose rows are paired.

Dask optimises each collection apart when it is turned into tasks, so two columns of one shuffled frame would each get a
shuffle and a row order of their own. The frames of a call are therefore made into a single collection first.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import dask.array
import numpy as np

from .._backends.dask.graphs import Graph, Key
from .._inputs.arrays import any_view, is_dask
from .._inputs.checks import reading_a_part

#: What the tasks of a DataFrame's shuffle are called. The rows that such a task gives come in no fixed order.
_SHUFFLE_TASK = re.compile(r"(disk|task|simple|p2p)shuffle|hashjoin|hash-join|shuffle-transfer")


Name = tuple[Any, ...]  # of an argument and, if that is a dict of columns, of one of them


class Place(NamedTuple):
    """Where a partition is: its number, and its first row if the lengths are known."""

    number: int
    first_row: int | None

    def __str__(self) -> str:
        return (
            f"partition {self.number}" if self.first_row is None else f"the block that starts at row {self.first_row}"
        )


class _Misaligned(Exception):
    """The blocks of one partition differ in length."""


class _Source(NamedTuple):
    """A collection's blocks of whole rows. Each is a column's, or a tuple with those of several columns."""

    collection: Any
    keys: list[Key]
    names: tuple[Name | None, ...]  #: None for a column that another source provides
    lengths: tuple[int, ...] | None
    is_joined: bool = False


def _of_array(name: Name, array: Any) -> _Source:
    if dask.config.get("array.query-planning", None):
        raise ValueError(
            "Dask arrays are not supported with array.query-planning on. Set it to False before importing them."
        )
    if any(len(chunks) > 1 for chunks in array.chunks[1:]):
        array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    keys = [(array.name, index) + (0,) * (array.ndim - 1) for index in range(array.numblocks[0])]
    return _Source(array, keys, (name,), None if np.isnan(array.shape[0]) else array.chunks[0])


def _as_tuple(*blocks: Any) -> tuple[Any, ...]:
    return blocks


def _of_frames(frames: dict[Name, Any]) -> _Source:
    """Frames with equally many partitions as one collection, whose partitions are paired by position."""
    first, *others = frames.values()
    options = {"align_dataframes": False, "enforce_metadata": False, "transform_divisions": False}
    blocks = first.map_partitions(_as_tuple, *others, meta=("blocks", object), **options).to_delayed()
    return _Source(blocks[0], [block.key for block in blocks], tuple(frames), None, is_joined=True)


def _sources(columns: dict[Name, Any]) -> list[_Source]:
    sources, frames = [], dict[int, dict[Name, Any]]()
    for name, data in columns.items():
        if hasattr(data, "to_dask_array"):
            frames.setdefault(data.npartitions, {})[name] = data
        elif hasattr(data, "chunks") and type(data).__module__.startswith("dask"):
            sources.append(_of_array(name, data))
        else:
            raise TypeError(f"{name[0]} must be a Dask array, Series or DataFrame, not {type(data).__name__}.")
    return sources + [_of_frames(alike) for alike in frames.values()]


def _shuffles_of(source: _Source) -> frozenset[Any]:
    names = {key[0] if isinstance(key, tuple) else key for key in source.collection.__dask_graph__()}
    return frozenset(name for name in names if _SHUFFLE_TASK.search(str(name)))


def _length(block: Any) -> int:
    return int(block.shape[0]) if hasattr(block, "shape") else len(block)


def _rows(block: Any, span: slice) -> Any:
    return block.iloc[span] if hasattr(block, "iloc") else block[span]


def _cut(span: slice, is_joined: bool, block: Any) -> Any:
    return tuple(_rows(each, span) for each in block) if is_joined else _rows(block, span)


def _lengths(is_joined: bool, block: Any) -> list[int]:
    return [_length(each) for each in (block if is_joined else (block,))]


def _on_partition(work: Callable[..., Any], place: Place, names: Sequence[Name], blocks: list[Any]) -> Any:
    """Call a function with a partition's blocks by name. An empty partition has no result."""
    lengths = set(map(_length, blocks))
    if len(lengths) > 1:
        raise _Misaligned
    columns: dict[str, Any] = {}
    for name, block in zip(names, blocks, strict=True):
        columns[name[0]] = block if len(name) == 1 else columns.get(name[0], {}) | {name[1]: block}
    return work(place, **columns) if lengths != {0} else None


def _named_columns(columns: dict[str, Any]) -> dict[Name, Any]:
    named: dict[Name, Any] = {}
    for name, data in columns.items():
        if isinstance(data, Mapping):
            named |= {(name, part): column for part, column in data.items()}
        elif data is not None:
            named[name,] = data
    return named


def _merged_results(merge: Callable[[list[Any]], Any], results: list[Any]) -> Any:
    present = [result for result in results if result is not None]
    return merge(present) if present else None


class Table:
    """Some named columns of equal length. At least one is a Dask collection, and those that are None are left out."""

    def __init__(self, columns: dict[str, Any]) -> None:
        self._columns = _named_columns(columns)
        self._sources = _sources({name: data for name, data in self._columns.items() if is_dask(data)})
        self._in_memory = {name: data for name, data in self._columns.items() if not is_dask(data)}
        self._edges: list[int] | None = None
        has_equal_counts = len({len(source.keys) for source in self._sources}) == 1
        if len(self._sources) + len(self._in_memory) > 1:
            self._require_one_order(by_position=bool(self._in_memory) or not has_equal_counts)
        if self._in_memory or not has_equal_counts or all(source.lengths for source in self._sources):
            self._align_by_lengths()

    def one_row_of(self, name: str) -> Any:
        """A row of ones in a column's shape, from which the code that reads rows can tell the task or refuse the shapes."""
        data = self._columns.get((name,))
        if data is None:
            return None
        if not is_dask(data):
            return np.ones((1, *any_view(data, name).shape[1:]))
        return np.ones((1, len(data.columns)) if hasattr(data, "columns") and data.ndim == 2 else (1, *data.shape[1:]))

    def _require_one_order(self, by_position: bool) -> None:
        """Refuse columns that are not certain to get their rows in the same order."""
        shuffles = {_shuffles_of(source) for source in self._sources}
        if any(shuffles) and (by_position or len(shuffles) > 1):
            raise ValueError(
                "These Dask collections come from a shuffle (a merge, sort_values, set_index or shuffle), which gives its "
                "rows in no fixed order, so they cannot be paired with arrays that were made apart. Pass columns of one "
                "DataFrame, as in frame.y and frame.p, and not frame.y.values; or persist the frame first."
            )

    def _measured(self, sources: list[_Source]) -> list[_Source]:
        """Sources with their lengths, at the cost of a pass. Columns whose partitions differ become sources of their own."""
        graph, unknown = Graph(), [source for source in sources if source.lengths is None]
        for source in unknown:
            graph.depend_on(source.collection)
        keys = [[graph.add(partial(_lengths, source.is_joined), key) for key in source.keys] for source in unknown]
        measured = [source for source in sources if source.lengths is not None]
        for source, lengths in zip(unknown, graph.compute(graph.add(list, keys)) if unknown else (), strict=True):
            for index, own in enumerate(zip(*lengths, strict=True)):
                names = tuple(name if place == index else None for place, name in enumerate(source.names))
                measured.append(source._replace(names=names, lengths=own))
        return measured

    def _align_by_lengths(self) -> None:
        """Pair the rows by their positions. A partition then ends wherever a block of any column does."""
        self._sources = self._measured(self._sources)
        totals = {name: sum(source.lengths or ()) for source in self._sources for name in source.names if name}
        totals |= {name: _length(data) for name, data in self._in_memory.items()}
        if len(set(totals.values())) > 1:
            lengths = " and ".join(f"{name[0]} has {rows} rows" for name, rows in totals.items())
            raise ValueError(f"The inputs must have the same length, but {lengths}.")
        self._edges = sorted({0, *(end for source in self._sources for end in accumulate(source.lengths or ()))})

    def _blocks(self, graph: Graph, source: _Source) -> list[Key]:
        """A source's part of each partition."""
        graph.depend_on(source.collection)
        if self._edges is None:
            return source.keys
        starts, blocks = [0, *accumulate(source.lengths or ())], []
        for start, stop in pairwise(self._edges):
            index = bisect_right(starts, start) - 1
            span = slice(start - starts[index], stop - starts[index])
            blocks.append(graph.add(partial(_cut, span, source.is_joined), source.keys[index]))
        return blocks

    def map(self, graph: Graph, work: Callable[..., Any]) -> list[Key]:
        """Tasks that call a function with each partition's `Place`, and its columns by name."""
        columns: dict[Name, list[Key]] = {}
        for source in self._sources:
            blocks = self._blocks(graph, source)
            for index, name in enumerate(source.names):
                if name:
                    columns[name] = (
                        [graph.add(itemgetter(index), key) for key in blocks] if source.is_joined else blocks
                    )
        for name, data in self._in_memory.items():
            blocks = [_rows(data, slice(*ends)) for ends in pairwise(self._edges or ())]
            columns[name] = [graph.add(partial(_rows, block, slice(None))) for block in blocks]
        partitions = enumerate(zip(*columns.values(), strict=True))
        return [
            graph.add(
                partial(_on_partition, work, Place(number, self._edges and self._edges[number]), list(columns)),
                list(keys),
            )  # type: ignore[arg-type]
            for number, keys in partitions
        ]

    def reduce(self, work: Callable[..., Any], merge: Callable[[list[Any]], Any]) -> Any:
        """Merge the results of `map` in order. None if there are no rows."""
        graph = Graph()
        keys = self.map(graph, work)
        try:
            return graph.compute(graph.tree(partial(_merged_results, merge), keys)) if keys else None
        except _Misaligned:
            self._require_one_order(by_position=True)
            self._align_by_lengths()
        return self.reduce(work, merge)


def in_partition(place: Place, work: Callable[[], Any]) -> Any:
    """Run a function on a partition, so that an error names the position of a bad value in the whole input."""
    try:
        with reading_a_part(place.first_row or 0):
            return work()
    except ValueError as error:
        if place.first_row is not None:
            raise
        raise ValueError(f"In {place}: {error}") from None
