"""Turns the Dask collections of a call into blocks of whole rows, in which each shuffle runs only once.

`pairing.py` has already refused the frames that may hold their rows in different orders. What is left is
a shuffle that is still to be run, and arrays have no plan but the names of their tasks to show one.

A shuffle (a merge, `sort_values`, `set_index` or `shuffle`) gives its rows in no fixed order. Dask optimises each
collection apart when it is turned into tasks, so two columns of one shuffled frame would each get a shuffle, and so an
order, of their own. The frames of a call are therefore made into a single collection first.
"""

import re
from collections.abc import Iterable
from itertools import combinations
from typing import Any, NamedTuple

import dask
import numpy as np

from ..._inputs.pairing import is_reordering
from .graphs import Key

#: What the tasks of a DataFrame's shuffles are called. An array's own "shuffle" is indexing, which has a fixed order.
_SHUFFLE_TASK = re.compile(r"(disk|task|simple|p2p)shuffle|shuffle-transfer|hash-?join|broadcastjoin")
#: The inner tasks of a shuffle that is still to be run. Persisted blocks may keep a shuffle's name, but they have none
#: of these tasks, and their order is fixed.
_EXCHANGE_TASK = re.compile(r"shuffle-partition|group-\w+shuffle|(shuffle|hash-join)-transfer|inter-broadcastjoin")

Name = tuple[Any, ...]  # of an argument and, if that is a dict of columns, of one of them


class Source(NamedTuple):
    """A collection's blocks of whole rows. Those of frames are tuples, with a block for each column."""

    collection: Any
    keys: list[Key]
    names: tuple[Name | None, ...]  #: None for a column that another source provides
    lengths: tuple[int, ...] | None = None
    is_joined: bool = False
    is_divided_by_index: bool = False

    @property
    def shuffles(self) -> frozenset[str]:
        """The names of the shuffles that the blocks come from."""
        return _shuffles_of(self.collection)


def unpaired() -> ValueError:
    """The error for columns that are not certain to get their rows in the same order."""
    return ValueError(
        "These Dask collections cannot be paired row by row: they were made apart, and a shuffle (a merge, "
        "sort_values, set_index or shuffle) gives its rows in no fixed order. Pass columns of one DataFrame, as in "
        "frame.y and frame.p and not frame.y.values, or persist the whole frame first."
    )


def ordered_by_index(blocks: tuple[Any, ...]) -> tuple[Any, ...]:
    """Some columns' blocks, unless their index leaves the order of any rows open."""
    for block in blocks:
        index = getattr(block, "index", block)
        if not (index.is_monotonic_increasing and index.is_unique):
            raise unpaired()
    return blocks


def _shuffles_of(collection: Any) -> frozenset[str]:
    names = {str(key[0] if isinstance(key, tuple) else key) for key in collection.__dask_graph__()}
    is_pending = any(map(_EXCHANGE_TASK.search, names))
    return frozenset(filter(_SHUFFLE_TASK.search, names) if is_pending else ())


def _of_array(name: Name, array: Any) -> Source:
    if dask.config.get("array.query-planning", None):
        raise ValueError(
            "Dask arrays are not supported with array.query-planning on. Set it to False before importing them."
        )
    if any(len(chunks) > 1 for chunks in array.chunks[1:]):
        array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    keys = [(array.name, index) + (0,) * (array.ndim - 1) for index in range(array.numblocks[0])]
    return Source(array, keys, (name,), None if np.isnan(array.shape[0]) else array.chunks[0])


def _side_by_side(*blocks: Any) -> tuple[Any, ...]:
    """A partition of each column. The index shows if a function of the user's has reordered the rows of one."""
    indexes = [block.index for block in blocks if hasattr(block, "index")]
    if any(is_reordering(first, second) for first, second in combinations(indexes, 2)):
        raise ValueError(
            "These Dask collections have the same index labels in different orders. Reorder the whole frame, and take "
            "the columns from the result. To pair them by position, pass arrays, with to_dask_array()."
        )
    return blocks


def _are_in_step(columns: Iterable[Any]) -> bool:
    """Whether some expressions have equally many partitions, which come from the same shuffles."""
    return len({(column.npartitions, _shuffles_of(column)) for column in columns}) == 1


def _is_divided_by_index(column: Any) -> bool:
    """Whether an expression has known divisions that are no mere row numbers, given to an array after its shuffle."""
    inputs = [step for step in column.walk() if not step.dependencies()]
    return column.known_divisions and not any(map(_shuffles_of, inputs))


def _of_frames(frames: dict[Name, Any]) -> list[Source]:
    """Frames as one source, or as one each if they cannot be kept in step.

    Only planned expressions are asked for their partitions. A frame that is sorted would compute its input to answer.
    """
    first, *others = frames.values()
    options = {"enforce_metadata": False, "transform_divisions": False, "clear_divisions": True}
    joined = first.map_partitions(_side_by_side, *others, meta=("blocks", object), **options)
    columns = joined.optimize(fuse=False).expr.dependencies()
    # Even within one collection, the optimiser may give a column a shuffle of its own, or fuse its files otherwise.
    may_optimize = _are_in_step(columns)
    if not may_optimize and any(map(_shuffles_of, columns)):
        columns = joined.expr.lower_completely().dependencies()
    if not (may_optimize or _are_in_step(columns)):
        return [source for name, frame in frames.items() for source in _of_frames({name: frame})]
    blocks = joined.to_delayed(optimize_graph=may_optimize)
    keys = [block.key for block in blocks]
    is_divided = all(map(_is_divided_by_index, columns))
    return [Source(blocks[0], keys, tuple(frames), is_joined=True, is_divided_by_index=is_divided)]


def sources_of(columns: dict[Name, Any]) -> list[Source]:
    """The sources of some named Dask collections."""
    sources, frames = [], {}
    for name, data in columns.items():
        if hasattr(data, "to_dask_array") and data.ndim:
            frames[name] = data
        elif hasattr(data, "chunks") and type(data).__module__.startswith("dask") and data.ndim:
            sources.append(_of_array(name, data))
        else:
            raise TypeError(f"{name[0]} must be a Dask array, Series or DataFrame of rows, not {type(data).__name__}.")
    return sources + (_of_frames(frames) if frames else [])
