"""Runs a plan on an engine, and answers the needs from what it has collected."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from functools import partial
from operator import methodcaller
from threading import RLock
from typing import Any, TypeVar

import numpy as np

from .._aggregations.interface import Access, Accumulator, Aggregation, Engine, Sizes, Source, Task
from .._aggregations.kept_rows import KEPT_ROWS
from .._aggregations.rows import Rows
from .._backends.view import Array
from .._errors import NoRows
from .._inputs.keys import Keys, union
from .memory import in_memory
from .plan import Plan
from .state import State

Result = TypeVar("Result")

_NOT_YET = object()
SLAB_CELLS = 1 << 18  # of the state of the groups that are finalized together


class Summaries:
    """A `Source` over a checked state that is not empty. Without an engine, it has whatever rows the state kept."""

    def __init__(self, plan: Plan, state: State, engine: Engine | None = None) -> None:
        assert state.form is not None
        self._plan, self._state = plan, state
        self._states = {accumulator: own[0] for accumulator, own in state.by_accumulator(plan)}
        self.task, self.setting, self.shared_pass = (
            plan.task.info,
            plan.setting(state.access, state.form),
            plan.shared_pass,
        )
        self.backend, self.keys = state.backend, state.keys[0]
        self.groups = range(1 if self.keys is None else len(self.keys))
        self._parent: Summaries | None = None
        self._cache: dict[Hashable, Any] = {}
        self._lock = RLock()  # threads that finalize slabs share the cache of all the groups
        if engine is None and KEPT_ROWS in self._states:
            engine = in_memory(partial(KEPT_ROWS.rows, self._states[KEPT_ROWS], self.keys))
        self.engine = engine

    @property
    def all_groups(self) -> "Summaries":
        """See `Source`."""
        return self._parent or self

    def state(self, accumulator: Accumulator[Result]) -> Result | None:
        """See `Source`."""
        return self._states.get(accumulator)

    def cached(self, key: Hashable, compute: Callable[[Source], Result]) -> Result:
        """See `Source`."""
        result: Result = self._cache.get(key, _NOT_YET)
        if result is _NOT_YET:
            with self._lock:
                result = self._cache[key] = self._cache[key] if key in self._cache else compute(self)
        return result

    def summarize(self, wanted: Sequence[Aggregation]) -> list[Any]:
        """See `Source`."""
        return [self._plan.resolved(need).over(self) for need in wanted]

    @property
    def sizes(self) -> Sizes:
        """The rows that count, and their weight."""
        return self.cached(Sizes, self.shared_pass.sizes)

    def regrouped(self, numbers: Array, keys: Keys | None) -> "Summaries":
        """The same rows once the groups have new numbers, among other keys. Without keys there is one group."""
        engine = self.engine and self.engine.mapped(methodcaller("renumbered", numbers, keys))
        return Summaries(self._plan, self._state.regrouped(self._plan, numbers, keys), engine)

    def part(self, groups: range) -> "Summaries":
        """The same source for some of its groups."""
        part = copy(self)
        part.groups, part._parent = groups, self.all_groups
        part._cache, part._lock = {}, RLock()
        return part

    def slabs(self) -> list[range]:
        """The groups a few at a time, so that the arithmetic stays in the cache and no dense table is large."""
        size = max(1, SLAB_CELLS // self.shared_pass.cells_per_group(self))
        return [self.groups[start : start + size] for start in range(0, len(self.groups), size)]


def _summarized(plan: Plan, access: Access, rows: Rows) -> tuple[Rows, State]:
    """A batch as it counts, and its checked state."""
    return plan.task.admit(rows, lambda rows: State(access, rows.backend).added(plan, rows).checked(plan))


def _first_pass(plan: Plan, rows: Rows) -> State:
    return _summarized(plan, "spread", rows)[1]


def _merged(plan: Plan, states: list[State]) -> State:
    return states[0].merge(plan, states[1:])


def as_in_first_pass(task: Task, keys: Keys | None, rows: Rows) -> Rows:
    """A batch as it counted, with its groups numbered among the keys of all."""
    rows = task.screened(rows)
    if keys is None or rows.keys is None:
        return rows
    # The union may order categoricals in another way than `keys` has them.
    united, (of_all, of_own) = union([keys, rows.keys])
    if len(united) != len(keys):
        raise ValueError("The keys of a Dask collection changed. It must give the same rows each time it is computed.")
    return rows.renumbered(np.argsort(of_all).astype(np.int32)[of_own], keys)


def summarize_rows(plan: Plan, rows: Rows) -> Summaries:
    """The summaries of rows that are all in one memory, and so need not be copied."""
    counted, state = _summarized(plan, "whole", rows)
    return Summaries(plan, state, in_memory(lambda: counted))


def summarize_batches(plan: Plan, engine: Engine) -> Summaries:
    """The summaries of an engine's batches: each has a state of its own, and those merge in a tree."""
    state = engine.reduce(partial(_first_pass, plan), partial(_merged, plan))
    if state is None:
        raise NoRows("No row counts: the input is empty.")
    return Summaries(plan, state, engine.mapped(partial(as_in_first_pass, plan.task, state.keys[0])))


def dask_engine(columns: dict[str, Any]) -> Any:
    """The engine whose batches are the partitions of some named columns, as dicts of blocks."""
    from .dask.engine import engine_of  # which imports Dask

    return engine_of(columns)
