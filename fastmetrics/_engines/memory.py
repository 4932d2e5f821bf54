"""The engine of rows that are all in one memory."""

from collections.abc import Callable
from functools import cached_property
from typing import cast

from .._aggregations.interface import Engine
from .._aggregations.rows import Rows


class InMemory:
    """An engine of one batch, which is made when it is first needed."""

    def __init__(self, make: Callable[[], Rows]) -> None:
        self._make = make

    @cached_property
    def whole(self) -> Rows:
        """See `Engine`."""
        return self._make()

    def mapped(self, change: Callable[[Rows], Rows]) -> "InMemory":
        """See `Engine`."""
        return InMemory(lambda: change(self.whole))


def in_memory(make: Callable[[], Rows]) -> Engine:
    """The engine of the rows that a function makes. Aggregations ask it for nothing but its `whole`."""
    return cast(Engine, InMemory(make))
