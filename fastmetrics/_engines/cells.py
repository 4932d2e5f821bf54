"""Summarizes the rows of several models by cell: one bucket of one segment. The bucket is the last key of a group.

A slicing whose keys are among another's is rolled up from that later, so only the others, the roots, are collected.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._aggregations.interface import Access, Engine
from .._aggregations.kept_rows import keeps_rows
from .._aggregations.rows import Rows
from .._backends.left_out import BUCKETS
from .._backends.protocol import Groups
from .._backends.view import View
from .._errors import NoRows
from .._inputs.keys import Keys, pair_codes, union
from .memory import in_memory
from .plan import Plan
from .source import Summaries, as_in_first_pass
from .state import State

BUCKET = "\0bucket"  # the name of the last key
MAX_SEGMENTS = 50_000  # in one slicing; each has a state for every bucket and model
#: Kept batches are joined into pieces of so many rows. Freeing those gives memory back to the system.
PIECE_ROWS = 1 << 24

_NO_ROWS = "No row counts: data is empty."


class Cells(NamedTuple):
    """The cell of each row of a batch."""

    groups: Groups
    keys: Keys


class Batch(NamedTuple):
    """The rows of each model, and their cells in each root."""

    models: Sequence[Rows]
    roots: Sequence[Cells]
    #: Given a model's number, the context in which an error about its rows names their columns and their place.
    naming: Callable[[int], AbstractContextManager[Any]]

    def rows(self, root: int, model: int) -> Rows:
        """A model's rows, grouped by their cells in a root."""
        return self.models[model].changed(**self.roots[root]._asdict())


#: For each root, the state of each model.
States = list[list[State]]


def _require_few(names: Sequence[str], segments: int) -> None:
    if segments > MAX_SEGMENTS:
        raise ValueError(
            f"The slicing by {list(names)} has at least {segments:,} segments, and the limit is {MAX_SEGMENTS:,}. "
            "Use fewer or coarser keys; evaluate_by, which gives no intervals, has no such limit."
        )


def _require_few_segments(state: State) -> State:
    cells = state.keys[0]
    if cells is not None and len(cells) > MAX_SEGMENTS:
        _require_few(cells.names[:-1], len(cells.rolled_up(cells.names[:-1])[0]))
    return state


def cells_of(segments: View | None, keys: Keys | None, buckets: View) -> Cells:
    """The cells of some rows, from their buckets and any segments."""
    if segments is None or keys is None:
        codes, occupied = buckets.backend.number_labels(buckets)
        return Cells(Groups(codes, len(occupied)), Keys((), ()).beside(BUCKET, occupied))
    _require_few(keys.names, len(keys))
    codes, of_segments, of_buckets = pair_codes(segments, len(keys), buckets, BUCKETS)
    return Cells(Groups(codes, len(of_buckets)), keys.take(of_segments).beside(BUCKET, of_buckets))


def _added(plan: Plan, state: State, rows: Rows) -> State:
    """A device is waited for, so that a bad row is named while its batch is at hand."""
    state = state.added(plan, rows)
    state = state.checked(plan) if rows.backend.is_async else state
    return _require_few_segments(state) if len(state.keys) == 1 else state


def _with_batch(plan: Plan, states: States, batch: Batch) -> tuple[States, Batch]:
    """Some states with a batch, and that batch as it counts."""
    states, models = [list(own) for own in states], list(batch.models)
    for root, of_root in enumerate(states):
        for model, state in enumerate(of_root):
            with batch.naming(model):
                rows = batch._replace(models=models).rows(root, model)
                models[model], of_root[model] = plan.task.admit(rows, partial(_added, plan, state))
    return states, batch._replace(models=models)


def _empty_states(access: Access, batch: Batch) -> States:
    return [[State(access, rows.backend) for rows in batch.models] for _ in batch.roots]


def _needs_rows(plan: Plan, batch: Batch) -> bool:
    return keeps_rows(plan.accumulators("stream", batch.rows(0, 0).form))


def _joined_cells(parts: Sequence[Cells], keys: Keys | None = None) -> Cells:
    """The cells of several batches, end to end. If the keys of them all are given, they keep that order."""
    united, places = union([*(part.keys for part in parts), *([keys] if keys else [])])
    order = np.argsort(places[-1]).astype(np.int32) if keys else np.arange(len(united), dtype=np.int32)
    first = parts[0].groups.codes
    codes, start = first.backend.xp.empty(sum(part.groups.codes.shape[0] for part in parts), np.int32), 0
    for part, own in zip(parts, places, strict=False):
        stop = start + part.groups.codes.shape[0]
        codes[start:stop] = first.backend.from_host(order[own])[part.groups.codes.data]
        start = stop
    return Cells(Groups(first.holding(codes), len(united)), keys or united)


class _Kept:
    """Copies of the rows of some batches. All the models share the cells."""

    def __init__(self, batch: Batch) -> None:
        self._models: list[list[Rows]] = [[] for _ in batch.models]
        self._roots: list[list[Cells]] = [[] for _ in batch.roots]
        self._pieces = self._waiting_rows = 0

    def add(self, batch: Batch) -> None:
        for kept, rows in zip(self._models, batch.models, strict=True):
            kept.append(rows.joined([]))
        for of_root, cells in zip(self._roots, batch.roots, strict=True):
            of_root.append(cells)
        self._waiting_rows += batch.models[0].n_rows
        if self._waiting_rows >= PIECE_ROWS:
            self._join(self._pieces, [None] * len(self._roots))
            self._pieces, self._waiting_rows = self._pieces + 1, 0

    def _join(self, first: int, keys: Sequence[Keys | None]) -> None:
        """Each list lets go of its parts before the next is joined."""
        for kept in self._models:
            kept[first:] = [kept[first].joined(kept[first + 1 :])]
        for of_root, own in zip(self._roots, keys, strict=True):
            of_root[first:] = [_joined_cells(of_root[first:], own)]

    def whole(self, keys: Sequence[Keys | None], last: Batch) -> Batch:
        """All the rows, given each root's keys."""
        self._join(0, keys)
        return last._replace(models=[kept[0] for kept in self._models], roots=[own[0] for own in self._roots])


def _sources(plan: Plan, states: States, engine_of: Callable[[int, int], Engine | None]) -> list[list[Summaries]]:
    return [
        [Summaries(plan, state, engine_of(root, model)) for model, state in enumerate(of_root)]
        for root, of_root in enumerate(states)
    ]


def of_table(plan: Plan, batch: Batch | None) -> list[list[Summaries]]:
    """For each root and model, the summaries by cell of one batch, which is not copied."""
    if batch is None:
        raise NoRows(_NO_ROWS)
    states, counted = _with_batch(plan, _empty_states("whole", batch), batch)
    return _sources(plan, _checked(plan, states), lambda root, model: in_memory(partial(counted.rows, root, model)))


def _checked(plan: Plan, states: States) -> States:
    return [[_require_few_segments(state.checked(plan)) for state in of_root] for of_root in states]


def of_stream(plan: Plan, batches: Iterable[Batch]) -> list[list[Summaries]]:
    """`of_table` for batches that come once. They are kept only if an aggregation needs the rows."""
    states: States = []
    kept = None
    for batch in batches:
        if not states:
            kept = _Kept(batch) if _needs_rows(plan, batch) else None
            states = _empty_states("whole" if kept else "stream", batch)
        states, batch = _with_batch(plan, states, batch)
        if kept:
            kept.add(batch)
    if not states:
        raise NoRows(_NO_ROWS)
    states = _checked(plan, states)
    whole = kept and kept.whole([of_root[0].keys[0] for of_root in states], batch)
    return _sources(plan, states, lambda root, model: in_memory(partial(whole.rows, root, model)) if whole else None)


def _first_pass(plan: Plan, batch: Batch) -> States:
    return _checked(plan, _with_batch(plan, _empty_states("spread", batch), batch)[0])


def _merged(plan: Plan, parts: list[States]) -> States:
    return [
        [_require_few_segments(first.merge(plan, others)) for first, *others in zip(*of_root, strict=True)]
        for of_root in zip(*parts, strict=True)
    ]


def _again(plan: Plan, root: int, model: int, keys: Keys | None, batch: Batch) -> Rows:
    return as_in_first_pass(plan.task, keys, batch.rows(root, model))


def of_engine(plan: Plan, engine: Engine) -> list[list[Summaries]]:
    """`of_table` for the batches of an engine."""
    states = engine.reduce(partial(_first_pass, plan), partial(_merged, plan))
    if states is None:
        raise NoRows(_NO_ROWS)
    keys = [of_root[0].keys[0] for of_root in states]
    return _sources(plan, states, lambda root, model: engine.mapped(partial(_again, plan, root, model, keys[root])))
