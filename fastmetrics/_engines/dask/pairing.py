"""Refuses the columns of Dask DataFrames unless their rows provably correspond to the other arguments' rows.

Dask reorders rows freely, and what it has persisted shows no trace of that. So a column is traced back through the
steps that are known to keep its order. Any other step, known or not, counts as the origin of a new order.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._inputs.arrays import is_dask
from .graphs import Graph

Frame = Any  # a Dask Series, Index or DataFrame
Expression = Any  # a step of a frame's plan

# Dask's classes of expressions are private, so they go by name. One that is renamed can only cause a refusal.
_KEEPS_ORDER = {
    *("Elemwise", "Filter", "Query", "DropnaFrame", "DropnaSeries", "Repartition"),
    *("MapPartitions", "MapOverlap", "CumulativeAggregations", "FFill", "FillnaCheck", "Shift", "Diff", "Categorize"),
}
_READS_IN_ORDER = {"FromPandas", "FromArray", "FromMap", "ReadParquet"}

_CURE = (
    "Pass columns of one DataFrame, as in frame.y and frame.p: merge the tables first, and persist the whole frame, "
    "not each column. If you know that their positions correspond, pass arrays, with to_dask_array() or to_numpy()."
)


def _is_one_of(expression: Expression, classes: set[str]) -> bool:
    return any(each.__name__ in classes for each in type(expression).__mro__)


def _origin(frame: Frame) -> Expression:
    """The last step that decided the order of a frame's rows."""
    expression = frame.expr
    while _is_one_of(expression, _KEEPS_ORDER):
        inputs = [each for each in expression.dependencies() if each.ndim]
        if not inputs:
            break
        expression = inputs[0]
    return expression


def _is_as_stored(origin: Expression) -> bool:
    """Whether the rows come in the order of the files or the table that they were read from."""
    if _is_one_of(origin, {"FromPandas"}) and origin.sort:
        return bool(origin.operand("frame").index.is_monotonic_increasing)
    return _is_one_of(origin, _READS_IN_ORDER)


def _is_made_from(array: object, origin: Expression) -> bool:
    """Whether an array is a Dask array that reads the very blocks of an origin, such as a persisted frame."""
    return is_dask(array) and (origin._name, 0) in array.__dask_graph__()  # type: ignore[attr-defined]


class _Labels(NamedTuple):
    """A digest of an index, which can be put together from those of its parts however it is partitioned."""

    rows: int
    hashes: int  #: the sum of the labels' hashes
    placed_hashes: int  #: the same, with each multiplied by its position
    is_increasing: bool  #: strictly, within each partition

    @classmethod
    def of(cls, block: pd.Series | pd.DataFrame | pd.Index) -> "_Labels":
        index = getattr(block, "index", block)
        hashes = pd.util.hash_pandas_object(index, index=False).to_numpy()
        placed = hashes * np.arange(len(index), dtype=np.uint64)
        return cls(len(index), int(hashes.sum()), int(placed.sum()), index.is_monotonic_increasing and index.is_unique)

    @classmethod
    def joined(cls, parts: list["_Labels"]) -> "_Labels":
        rows = hashes = placed = 0
        for part in parts:
            placed += part.placed_hashes + rows * part.hashes
            hashes += part.hashes
            rows += part.rows
        return cls(rows, hashes % 2**64, placed % 2**64, all(part.is_increasing for part in parts))


def _labels_of(frame: Frame) -> _Labels:
    """The digest of a frame's index, at the cost of a pass."""
    graph = Graph()
    blocks = frame.to_delayed()
    graph.depend_on(blocks[0])
    labels: _Labels = graph.compute(graph.tree(_Labels.joined, [graph.add(_Labels.of, each.key) for each in blocks]))
    return labels


def _require_proof_by_index(frames: Mapping[str, Frame], tables: Mapping[str, pd.Series | pd.DataFrame]) -> None:
    """Refuse columns unless their indexes are equal, and identify the rows of those that Dask may have reordered.

    A merge numbers the rows of each partition anew, so equal indexes alone prove nothing. Known divisions show that
    Dask has kept the labels with their rows.
    """
    together = " and ".join([*tables, *frames])
    reordered = [name for name, frame in frames.items() if not _is_as_stored(_origin(frame))]
    unidentified = ValueError(
        f"{together} cannot be paired row by row: they do not come from one Dask DataFrame, and no sorted index "
        f"without duplicates identifies their rows, which Dask may have reordered. {_CURE}"
    )
    if not all(frames[name].optimize().known_divisions for name in reordered):
        raise unidentified
    labels = {name: _labels_of(frame) for name, frame in frames.items()}
    labels |= {name: _Labels.of(table) for name, table in tables.items()}
    if len({each.rows for each in labels.values()}) > 1:
        lengths = " and ".join(f"{name} has {each.rows} rows" for name, each in labels.items())
        raise ValueError(f"The inputs must have the same length, but {lengths}.")
    if len({(each.hashes, each.placed_hashes) for each in labels.values()}) > 1:
        raise ValueError(
            f"{together} cannot be paired row by row: they do not come from one Dask DataFrame, and their indexes "
            f"differ in their labels or their order. Note that from_pandas sorts the rows by their index. {_CURE}"
        )
    if not all(labels[name].is_increasing for name in reordered):
        raise unidentified


def require_paired_frames(frames: Mapping[str, Frame], others: Mapping[str, object]) -> None:
    """Refuse Dask frames whose rows may not correspond to each other's, or to those of the other arguments."""
    origins = {name: _origin(frame) for name, frame in frames.items()}
    tables = {name: data for name, data in others.items() if isinstance(data, pd.Series | pd.DataFrame)}
    arrays = {name: data for name, data in others.items() if name not in tables}
    for name, origin in origins.items():
        for other, array in arrays.items():
            if not (_is_as_stored(origin) or _is_made_from(array, origin)):
                raise ValueError(
                    f"{other} and {name} cannot be paired row by row: Dask may have reordered the rows of {name}, as "
                    f"a merge, a sort and from_pandas do, and {other} has no index that would show it. {_CURE}"
                )
    if tables or len({origin._name for origin in origins.values()}) > 1:
        _require_proof_by_index(frames, tables)
