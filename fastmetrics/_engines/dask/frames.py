"""The partitions of one Dask DataFrame as the batches of an engine."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import dask

from .engine import DaskEngine
from .graphs import Graph
from .table import Place, Table, in_partition


class _Sized:
    """A batch that tells Dask about how large it is, so that a worker which runs short of memory spills it."""

    def __init__(self, batch: Any, size: int) -> None:
        self.batch, self.size = batch, size

    def __sizeof__(self) -> int:
        return self.size


def _read(read: Callable[[Any, Place], Any], place: Place, frame: Any) -> _Sized:
    return _Sized(in_partition(place, partial(read, frame, place)), int(frame.memory_usage().sum()))


def engine_of_frame(frame: Any, read: Callable[[Any, Place], Any], is_kept: bool) -> DaskEngine:
    """The engine of what a function makes of each partition. If that `is_kept`, the frame is computed only once."""
    graph = Graph()
    batches = graph.delayed(Table({"frame": frame}).map(graph, partial(_read, read)))
    return DaskEngine(dask.persist(*batches) if is_kept else batches).mapped(attrgetter("batch"))
