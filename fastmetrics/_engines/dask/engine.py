"""Runs functions over the partitions of some Dask collections, on Dask's default scheduler."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, cast

import dask
import dask.array

from ..._aggregations.interface import Held
from ..._backends.view import Array
from .arrays import DASK
from .graphs import Graph, Key
from .table import Misaligned, Place, Table, in_partition, merge_present, pieces_at

Result = TypeVar("Result")

MEMORY_SHARE = 0.2  # of the workers' memory, that one exchange may take
LOCAL_ROOM = 1 << 29  # bytes, with no cluster, or one without memory limits


def _client() -> Any:
    """The distributed client that is Dask's default scheduler, if one is."""
    return getattr(dask.base.get_scheduler(), "__self__", None)


def _persisted(graph: Graph, keys: list[Key]) -> list[Held]:
    """Some results, computed and left on the workers."""
    results = dask.persist(*graph.delayed(keys))
    if client := _client():
        with client.as_current():
            sys.modules["distributed"].wait(results)  # or the next wave would be in memory beside this one
    return list(results)


def _through(changes: Sequence[Callable[[Any], Any]], batch: Any) -> Any:
    """A batch after each change in turn. None stands for an empty one, and stays so."""
    for change in changes:
        batch = None if batch is None else change(batch)
    return batch


def _on_partition(changes: Sequence[Callable[[Any], Any]], place: Place, **blocks: Any) -> Any:
    return in_partition(place, partial(_through, changes, blocks))


def _joined(join: Callable[[list[Any]], Any], pieces: list[Any]) -> Any:
    return join([piece for piece in pieces if piece is not None])


@dataclass(frozen=True)
class DaskEngine:
    """An `Engine` whose batches are the partitions of a table, as dicts of blocks, or else some held results."""

    origin: Table | Sequence[Held]
    changes: tuple[Callable[[Any], Any], ...] = ()

    whole = None
    arrays = DASK

    @property
    def room(self) -> float:
        """See `Engine`."""
        client = _client()
        workers = client.scheduler_info()["workers"].values() if client else ()
        limit = min((worker["memory_limit"] or 0 for worker in workers), default=0)
        return float(MEMORY_SHARE * limit * len(client.nthreads()) if limit else LOCAL_ROOM)

    def mapped(self, change: Callable[[Any], Any]) -> "DaskEngine":
        """See `Engine`."""
        return DaskEngine(self.origin, (*self.changes, change))

    def _tasks(self, graph: Graph, work: Callable[[Any], Any]) -> list[Key]:
        changes = *self.changes, work
        if isinstance(self.origin, Table):
            return self.origin.map(graph, partial(_on_partition, changes))
        return [graph.add_on(partial(_through, changes), held) for held in self.origin]

    def reduce(self, work: Callable[[Any], Result], merge: Callable[[list[Result]], Result]) -> Result | None:
        """See `Engine`."""
        graph = Graph()
        keys = self._tasks(graph, work)
        try:
            result: Result | None = graph.compute(graph.tree(partial(merge_present, merge), keys)) if keys else None
        except Misaligned:
            cast(Table, self.origin).align()
            return self.reduce(work, merge)
        return result

    def exchange(self, deal: Callable[[Any], list[Any]], joins: Sequence[Callable[[list[Any]], Any]]) -> list[Held]:
        """See `Engine`."""
        graph = Graph()
        dealt = self._tasks(graph, deal)
        keys = [graph.add(partial(_joined, join), pieces_at(graph, dealt, index)) for index, join in enumerate(joins)]
        return _persisted(graph, keys)

    def hold(self, steps: Sequence[tuple[Callable[[Any], Any], Held]]) -> list[Held]:
        """See `Engine`."""
        graph = Graph()
        return _persisted(graph, [graph.add_on(function, held) for function, held in steps])

    def fetch(self, results: Sequence[Held]) -> list[Any]:
        """See `Engine`."""
        return list(dask.compute(*results))

    def over(self, results: Sequence[Held]) -> "DaskEngine":
        """See `Engine`."""
        return DaskEngine(results)

    def array(self, result: Held, index: int, size: int, dtype: Any) -> Array:
        """See `Engine`."""
        return dask.array.from_delayed(result[index], (size,), dtype)


def engine_of(columns: dict[str, Any]) -> DaskEngine:
    """The engine of some named columns, of which at least one is a Dask collection."""
    return DaskEngine(Table(columns))
