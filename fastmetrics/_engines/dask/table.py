"""The columns of one call as partitions whose rows are paired by position."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.arrays import any_view, is_dask
from ..._inputs.checks import reading_a_part
from ..._inputs.keys import named_columns
from ..._inputs.pairing import KEY_ARGUMENTS
from .graphs import Graph, Key
from .sources import Name, Source, ordered_by_index, sources_of, unpaired


class Place(NamedTuple):
    """Where a partition is: its number, and its first row if the lengths are known."""

    number: int
    first_row: int | None

    def __str__(self) -> str:
        if self.first_row is None:
            return f"partition {self.number}"
        return f"the block that starts at row {self.first_row}"


class Misaligned(Exception):
    """The blocks of one partition, whose lengths were unknown, differ in length."""


def _length(block: Any) -> int:
    return int(block.shape[0]) if hasattr(block, "shape") else len(block)


def _rows(block: Any, span: slice) -> Any:
    return block.iloc[span] if hasattr(block, "iloc") else block[span]


def _cut(span: slice, length: int, block: Any) -> Any:
    """Some rows of a block. They were chosen by its expected length, so any other length would pair the wrong rows."""
    if _length(block) != length:
        raise ValueError(
            f"A block of a Dask collection has {_length(block)} rows, where {length} were expected. Its chunks must be "
            "stated correctly, and it must give the same rows each time that it is computed."
        )
    return _rows(block, span)


def _cut_at(graph: Graph, edges: list[int], keys: list[Key], lengths: Sequence[int]) -> list[Key]:
    """A column's rows between each edge and the next. Each of its blocks ends at an edge."""
    starts = [0, *accumulate(lengths)]
    parts = []
    for start, stop in pairwise(edges):
        index = bisect_right(starts, start) - 1
        span = slice(start - starts[index], stop - starts[index])
        parts.append(graph.add(partial(_cut, span, lengths[index]), keys[index]))
    return parts


def _lengths(is_joined: bool, block: Any) -> list[int]:
    return [_length(each) for each in (block if is_joined else (block,))]


def _on_partition(work: Callable[..., Any], place: Place, names: Sequence[Name], blocks: list[Any]) -> Any:
    """Call a function with a partition's blocks by name. An empty partition has no result."""
    lengths = set(map(_length, blocks))
    if len(lengths) > 1:
        raise Misaligned
    columns: dict[str, Any] = {}
    for name, block in zip(names, blocks, strict=True):
        if len(name) == 1:
            columns[name[0]] = block
        else:
            columns.setdefault(name[0], {})[name[1]] = block
    return work(place, **columns) if lengths != {0} else None


def _named_columns(columns: dict[str, Any]) -> dict[Name, Any]:
    named: dict[Name, Any] = {}
    for name, data in columns.items():
        if name in KEY_ARGUMENTS and isinstance(data, list | tuple) and (several := named_columns(data)):
            if len(dict(several)) < len(several):
                raise ValueError(f"{name} must have columns with different names.")
            data = dict(several)
        if isinstance(data, Mapping):
            if not data:
                raise ValueError(f"{name} must have one or more columns, but it is an empty dict.")
            named |= {(name, part): column for part, column in data.items()}
        elif data is not None:
            named[name,] = data
    return named


def _require_paired(columns: dict[Name, Any]) -> None:
    named = {name[0] + "".join(f"[{part!r}]" for part in name[1:]): data for name, data in columns.items()}
    frames = {name: data for name, data in named.items() if hasattr(type(data), "to_dask_array") and data.ndim}
    if frames:
        from .pairing import require_paired_frames  # which imports pandas

        require_paired_frames(frames, {name: data for name, data in named.items() if name not in frames})


def merge_present(merge: Callable[[list[Any]], Any], results: list[Any]) -> Any:
    """Merge the results that are not None, as those of empty partitions are. None if that leaves nothing."""
    present = [result for result in results if result is not None]
    return merge(present) if present else None


def _piece(index: int, pieces: list[Any] | None) -> Any:
    return None if pieces is None else pieces[index]


def pieces_at(graph: Graph, lists: list[Key], index: int) -> list[Key]:
    """Tasks that pick one item out of each partition's list, so that only that item has to travel."""
    return [graph.add(partial(_piece, index), key) for key in lists]


class Table:
    """Some named columns of equal length. At least one is a Dask collection, and those that are None are left out."""

    def __init__(self, columns: dict[str, Any]) -> None:
        self._columns = _named_columns(columns)
        _require_paired(self._columns)
        self._sources = sources_of({name: data for name, data in self._columns.items() if is_dask(data)})
        self._in_memory = {name: data for name, data in self._columns.items() if not is_dask(data)}
        self._edges: list[int] | None = None  #: the first row of each partition and the end, once the lengths are known
        self._checks_index = False
        if self._in_memory or len({len(source.keys) for source in self._sources}) > 1:
            self.align()
            return
        if len(self._sources) > 1 and len({source.shuffles for source in self._sources}) > 1:
            self._require_fixed_order()
        if all(source.lengths for source in self._sources):
            self._align_by_lengths()

    def one_row_of(self, name: str) -> Any:
        """A row of ones in a column's shape, from which a reader can tell the task or refuse the shapes."""
        data = self._columns.get((name,))
        if data is None:
            return None
        if not is_dask(data):
            return np.ones((1, *any_view(data, name).shape[1:]))
        is_frame = hasattr(data, "columns") and data.ndim == 2
        return np.ones((1, len(data.columns)) if is_frame else (1, *data.shape[1:]))

    def _require_fixed_order(self) -> None:
        """Refuse shuffled columns, unless an index sorts them. Each block is later checked for ties in that index."""
        shuffled = [source for source in self._sources if source.shuffles]
        if not all(source.is_divided_by_index for source in shuffled):
            raise unpaired()
        self._checks_index = True

    def _measured(self, sources: list[Source]) -> list[Source]:
        """Sources with their lengths, at the cost of a pass. Each column of a joined one becomes a source."""
        graph = Graph()
        unknown = [source for source in sources if source.lengths is None]
        for source in unknown:
            graph.depend_on(source.collection)
        keys = [[graph.add(partial(_lengths, source.is_joined), key) for key in source.keys] for source in unknown]
        measured = [source for source in sources if source.lengths is not None]
        found = graph.compute(graph.add(list, keys)) if unknown else ()
        for source, lengths in zip(unknown, found, strict=True):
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

    def _blocks(self, graph: Graph, source: Source) -> dict[Name, list[Key]]:
        """For each of a source's columns, its part of each partition."""
        graph.depend_on(source.collection)
        keys, columns = source.keys, {}
        if self._checks_index and source.shuffles:
            keys = [graph.add(ordered_by_index, key) for key in keys]
        for index, name in enumerate(source.names):
            if name:
                own = [graph.add(itemgetter(index), key) for key in keys] if source.is_joined else keys
                columns[name] = own if self._edges is None else _cut_at(graph, self._edges, own, source.lengths or ())
        return columns

    def map(self, graph: Graph, work: Callable[..., Any]) -> list[Key]:
        """Tasks that call a function with each partition's `Place`, and its columns by name."""
        columns: dict[Name, list[Key]] = {}
        for source in self._sources:
            columns |= self._blocks(graph, source)
        for name, data in self._in_memory.items():
            blocks = [_rows(data, slice(*ends)) for ends in pairwise(self._edges or ())]
            columns[name] = [graph.add(partial(_rows, block, slice(None))) for block in blocks]
        columns = {name: columns[name] for name in self._columns}  # several keys sort in the order that they were given
        tasks = []
        for number, keys in enumerate(zip(*columns.values(), strict=True)):
            place = Place(number, self._edges[number] if self._edges else None)
            tasks.append(graph.add(partial(_on_partition, work, place, list(columns)), list(keys)))
        return tasks

    def align(self) -> None:
        """Pair the rows by their positions, where it is not known that their partitions correspond."""
        self._align_by_lengths()
        self._require_fixed_order()


def in_partition(place: Place, work: Callable[[], Any]) -> Any:
    """Run a function on a partition, so that an error names the position of a bad value in the whole input."""
    try:
        with reading_a_part(place.first_row or 0):
            return work()
    except ValueError as error:
        if place.first_row is not None:
            raise
        raise ValueError(f"In {place}: {error}") from None
