"""Builds Dask graphs a task at a time."""

from collections.abc import Callable
from typing import Any
from uuid import uuid4

import dask
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

FAN_IN = 8

Key = tuple[Any, ...]


class Graph:
    """Tasks that are added one by one. Dask's `delayed` takes time quadratic in the blocks to do the same."""

    def __init__(self) -> None:
        self._name, self._tasks, self._collections = f"fastmetrics-{uuid4().hex}", dict[Key, Any](), list[Any]()

    def depend_on(self, collection: Any) -> None:
        """Let tasks use the keys in a collection's graph."""
        self._collections.append(collection)

    def add(self, function: Callable[..., Any], *arguments: Any) -> Key:
        """A task. Its arguments are keys, lists of keys, arrays or None: bind any other to the function."""
        key = self._name, len(self._tasks)
        self._tasks[key] = (function, *arguments)
        return key

    def add_on(self, function: Callable[[Any], Any], held: Any) -> Key:
        """A task whose argument is a persisted result."""
        self.depend_on(held)
        return self.add(function, held.key)

    def tree(self, merge: Callable[[list[Any]], Any], keys: list[Key]) -> Key:
        """Merge results in order, a few at a time."""
        while True:
            keys = [self.add(merge, keys[start : start + FAN_IN]) for start in range(0, len(keys), FAN_IN)]
            if len(keys) == 1:
                return keys[0]

    def delayed(self, keys: list[Key]) -> list[Any]:
        """Some results, not yet computed."""
        graph = HighLevelGraph.from_collections(self._name, self._tasks, dependencies=self._collections)
        return [Delayed(key, graph, layer=self._name) for key in keys]

    def compute(self, key: Key) -> Any:
        """A result, from whichever scheduler is Dask's default."""
        return dask.compute(*self.delayed([key]))[0]
