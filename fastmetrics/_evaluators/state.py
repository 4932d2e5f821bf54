"""What an evaluator has collected. A state is never changed: a new one replaces it once a step has succeeded."""

from typing import NamedTuple

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend, Batch
from .._backends.view import Array, View, moved_array
from .._inputs.arrays import moved
from .._summaries.coding import Label
from .._summaries.problems import Ranker
from .._summaries.running_totals import RunningTotals
from .._summaries.score_store import ScoreStore
from .sources import Summaries
from .tasks.reading import ParsedBatch, for_each_cell, with_views
from .tasks.regression import outputs_of
from .tasks.task import Fault, Task

JOINED_BATCHES = 64  # kept batches of fewer than SMALL_BATCH rows are joined so many at a time
SMALL_BATCH = 1 << 16


def check_now(task: Task, given: ParsedBatch, totals: Array, negative: Label | None = None) -> Label | None:
    """Raise a ValueError that points at the bad value, if host totals show one. Returns the negative label."""
    try:
        return task.check(totals, negative)
    except Fault as fault:
        message = str(fault)
    task.explain(given)
    raise ValueError(message)


def for_ranking(task: Task, batch: Batch) -> Batch:
    """One-against-one areas need each row's class, and take no weights, so the one travels as the other."""
    if not task.plan.one_against_one:
        return batch
    if batch.weight is not None:
        raise ValueError("roc_auc_score with multi_class='ovo' takes no sample_weight.")
    return batch._replace(weight=View(batch.target.integers() - int(batch.label), "y_true", batch.target.backend))


def joined_rows(batches: tuple[Batch, ...]) -> Batch:
    """A copy of some regression batches as one."""
    backend = batches[0].target.backend

    def join(views: list[View]) -> View:
        return View(backend.xp.concatenate([view.values() for view in views]), views[0].name, backend)

    target, predictions = join([each.target for each in batches]), join([each.predictions for each in batches])
    if all(each.weight is None for each in batches):
        return Batch(target, predictions, None)
    weights = [
        each.weight or View(backend.xp.full(each.target.shape[0], 1.0), "sample_weight", backend) for each in batches
    ]
    if len({len(weight.shape) for weight in weights}) > 1:
        weights = [for_each_cell(weight, (weight.shape[0], *target.shape[1:])) for weight in weights]
    return Batch(target, predictions, join(weights))


def _with_rows(rows: tuple[Batch, ...], batch: Batch) -> tuple[Batch, ...]:
    tail = rows[-JOINED_BATCHES:]
    if len(tail) == JOINED_BATCHES and all(each.target.shape[0] < SMALL_BATCH for each in tail):
        return (*rows[:-JOINED_BATCHES], joined_rows((*tail, batch)))
    return (*rows, joined_rows((batch,)))


def _either_kind(first: str | None, second: str | None) -> str | None:
    return "f" if "f" in (first, second) else first or second


def _one_negative(task: Task, first: Label | None, second: Label | None) -> Label | None:
    if first is not None and second is not None and first != second:
        raise ValueError(task.two_negatives(first, second))
    return second if first is None else first


def _require_same_outputs(first: Array, second: Array) -> None:
    if len(first) != len(second):
        raise ValueError(f"Every batch must have the same number of outputs, but {len(second)} follow {len(first)}.")


class State(NamedTuple):
    """Summaries on one back end. There are no ledgers until a batch has a position."""

    backend: Backend = CPU
    batches: int = 0
    ledgers: tuple[RunningTotals, ...] = ()
    table: Array | None = None
    kept: ScoreStore | None = None
    rows: tuple[Batch, ...] = ()
    negative: Label | None = None
    weight_kind: str | None = None

    def added(self, task: Task, given: ParsedBatch, keeps_rows: bool = True) -> "State":
        """With a batch on the same back end. On a queued one its values are checked later, by `checked`."""
        backend, batch, plan = self.backend, given.batch, task.plan
        negative = _one_negative(task, self.negative, given.negative)
        totals, table = task.summarise(batch)
        if not backend.is_async:
            negative = check_now(task, given, totals[0], negative)
        ledgers, kept = self.ledgers, self.kept
        if ledgers:
            _require_same_outputs(ledgers[0].entries[0], totals[0])
        else:
            ledgers = tuple(RunningTotals(each.layout) for each in task.passes)
        if plan.ranking and keeps_rows:
            kept = (kept or ScoreStore(backend, task.columns, plan.one_against_one)).added(for_ranking(task, batch))
        return State(
            backend,
            self.batches + 1,
            tuple([ledger.added(new, self.batches, backend) for ledger, new in zip(ledgers, totals, strict=True)]),
            table if self.table is None else self.table + table,
            kept,
            _with_rows(self.rows, batch) if plan.rows and keeps_rows else (),
            negative,
            self.weight_kind if batch.weight is None else _either_kind(self.weight_kind, batch.weight.kind),
        )

    def checked(self, task: Task, was_async: bool = False) -> "State":
        """With one entry in each ledger. Waits for a device, and raises for any bad batch that was queued there."""
        backend, negative, is_unchecked = self.backend, self.negative, was_async or self.backend.is_async
        ledgers = tuple(ledger.folded(backend, is_unchecked) for ledger in self.ledgers)
        if not (ledgers and is_unchecked):
            return self._replace(ledgers=ledgers)
        try:
            negative = task.check(backend.to_host(ledgers[0].entries[0]), negative)
        except Fault as fault:
            batch = max(ledgers[0].batch_of(term, backend) for term in fault.terms)
            cure = "A GPU finds bad values only after update has returned, so this evaluator needs a reset()."
            raise ValueError(f"Bad input in batch {batch} (counting from 0): {fault} {cure}") from None
        return self._replace(ledgers=ledgers, negative=negative, kept=self.kept and self.kept.compacted())

    def _copied(self, backend: Backend) -> "State":
        return self._replace(
            backend=backend,
            ledgers=tuple(ledger.moved(self.backend, backend) for ledger in self.ledgers),
            table=moved_array(self.table, self.backend, backend),
            kept=self.kept and self.kept.moved(backend),
            rows=tuple(with_views(batch, lambda view: moved(view, backend)) for batch in self.rows),
        )

    def moved(self, task: Task, backend: Backend) -> "State":
        """On a given back end. It is checked on the host, because it may be leaving a device that has no room."""
        if backend is self.backend:
            return self
        return self._copied(CPU).checked(task, self.backend.is_async)._copied(backend)

    def merge(self, task: Task, other: "State") -> "State":
        """With the rows of another checked state, on this one's back end."""
        own, other = self.checked(task), other.moved(task, self.backend)
        if own.ledgers and other.ledgers:
            _require_same_outputs(own.ledgers[0].entries[0], other.ledgers[0].entries[0])
        ledgers = tuple(a.merge(b, own.backend) for a, b in zip(own.ledgers, other.ledgers, strict=False))
        tables = [table for table in (own.table, other.table) if table is not None]
        kept = other.kept and (own.kept.merge(other.kept) if own.kept else other.kept.moved(own.backend))
        return State(
            own.backend,
            own.batches + other.batches,
            ledgers or own.ledgers or other.ledgers,
            sum(tables[1:], tables[0]) if tables else None,
            kept or own.kept,
            own.rows + other.rows,
            _one_negative(task, own.negative, other.negative),
            _either_kind(own.weight_kind, other.weight_kind),
        )

    def summaries(self, task: Task, ranker: Ranker | None = None, rows: Batch | None = None) -> Summaries:
        """What the metrics need of a checked state. A ranker and rows replace those that were not kept."""
        totals = [np.asarray(self.backend.to_host(ledger.entries[0])) for ledger in self.ledgers]
        table = moved_array(self.table, self.backend, CPU)
        return Summaries(
            task,
            totals,
            table,
            ranker or self.kept,
            lambda: outputs_of(rows or joined_rows(self.rows)),
            self.weight_kind,
        )
