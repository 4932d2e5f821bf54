"""What an evaluator has collected. A state is never changed: a new one replaces it once a step has succeeded."""

from typing import NamedTuple

from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend, Batch, Groups
from .._backends.view import on_host
from .._keys import Keys, require_compatible
from .._summaries.needs import Label
from .._summaries.score_store import ScoreStore
from .kept_rows import joined
from .parts import Part, first_reached, merge_parts, rows_of
from .plan import Plan
from .rankers import tags_of
from .tasks.reading import ParsedBatch
from .tasks.task import Fault

# Parts are listed as they come and merged now and then, so that a batch costs little.
MAX_PARTS = 128
MAX_CELLS = 1 << 14  # in the parts that are waiting; with groups, at least as many as in the merged part
MAX_GROUP_CELLS = 1 << 20


class Grouping(NamedTuple):
    """The group of each position of a batch, and the keys that the groups stand for."""

    groups: Groups
    keys: Keys


def _either_kind(first: str | None, second: str | None) -> str | None:
    return "f" if "f" in (first, second) else first or second


def _one_negative(plan: Plan, first: Label | None, second: Label | None) -> Label | None:
    if first is not None and second is not None and first != second:
        raise ValueError(plan.task.two_negatives(first, second))
    return second if first is None else first


def _require_alike(first: Part, second: Part) -> None:
    outputs, others = first.totals[0].shape[1], second.totals[0].shape[1]
    if outputs != others:
        cure = "To count every cell as a row, build the evaluator with pool=True."
        raise ValueError(f"Every batch must have the same number of outputs, but {others} follow {outputs}. {cure}")
    if (first.keys is None) != (second.keys is None):
        raise ValueError("groups must be given in every batch or in none, but some batches have them and some do not.")
    if first.keys is not None and second.keys is not None:
        require_compatible(first.keys, second.keys)


class State(NamedTuple):
    """Summaries on one back end. There are no parts until a batch has a position."""

    backend: Backend = CPU
    batches: int = 0
    parts: tuple[Part, ...] = ()
    waiting_cells: int = 0  #: in the parts after the first
    scores: ScoreStore | None = None  #: those that are to be ranked, unless there are groups
    negative: Label | None = None
    weight_kind: str | None = None
    settled: frozenset[str] = frozenset()  #: see `ParsedBatch`

    @property
    def outputs(self) -> int:
        """The number of columns in every batch so far, or 0 before the first."""
        return int(self.parts[0].totals[0].shape[1]) if self.parts else 0

    def added(
        self, plan: Plan, parsed: ParsedBatch, grouping: Grouping | None = None, keeps_rows: bool = True
    ) -> "State":
        """With a batch on the same back end. On a device its values are checked later, by `checked`."""
        groups, keys = grouping or (None, None)
        negative = _one_negative(plan, self.negative, parsed.negative)
        parsed, totals, table, dropped = plan.summarize_screened(parsed, groups)
        batch, totals = parsed.batch, totals if dropped is None else (*totals, dropped)
        if not self.backend.is_async:
            negative = plan.check_now(parsed, totals[0], negative)
        part = Part(totals, table, keys, batch=self.batches)
        return self._with_part(plan, part, batch, groups, keeps_rows)._replace(
            negative=negative, settled=self.settled | parsed.settled
        )

    def added_together(self, plan: Plan, batch: Batch, numbers: Groups) -> "State":
        """With some unchecked batches from a device, which lie end to end. `numbers` says which each position is of."""
        parsed, totals, table, dropped = plan.summarize_screened(ParsedBatch(batch, (), *batch[:2]))
        batch, totals = parsed.batch, totals if dropped is None else (*totals, dropped)
        part, negative = Part(totals, table, batch=self.batches), self.negative
        if numbers.size > 1:
            largest = plan.checks_by_group(batch, numbers).max(axis=1)
            part = part._replace(reached=self.batches + first_reached(largest, plan, self.backend))
        if not self.backend.is_async:  # the device ran out of memory, and no later step checks what is on the host
            negative = self._replace(parts=(part,), scores=None).checked(plan, was_async=True).negative
        return self._with_part(plan, part, batch)._replace(batches=self.batches + numbers.size, negative=negative)

    def _with_part(
        self, plan: Plan, part: Part, batch: Batch, groups: Groups | None = None, keeps_rows: bool = True
    ) -> "State":
        """With a batch's summaries, and whatever must be kept of its rows."""
        scores = self.scores
        for earlier in self.parts[:1] + self.parts[1:][-1:]:
            _require_alike(earlier, part)
        if keeps_rows and (plan.keeps_rows or plan.ranks_top_class or (plan.ranks_scores and groups)):
            rows, top_rows = rows_of(plan, batch, groups)
            is_kept = plan.keeps_rows or (plan.ranks_scores and groups)
            part = part._replace(rows=(joined([rows]),) if is_kept else (), top_rows=(top_rows,) if top_rows else ())
        if keeps_rows and plan.ranks_scores and not groups:
            scores = scores or ScoreStore(self.backend, plan.task.columns, plan.ranks_pairs)
            scores = scores.added(batch, tags_of(batch, plan.ranks_pairs))
        weight_kind = self.weight_kind if batch.weight is None else _either_kind(self.weight_kind, batch.weight.kind)
        waiting = self.waiting_cells + part.cells if self.parts else 0
        state = State(
            self.backend,
            self.batches + 1,
            (*self.parts, part),
            waiting,
            scores,
            self.negative,
            weight_kind,
            self.settled,
        )
        room = MAX_CELLS if part.keys is None else max(MAX_GROUP_CELLS, state.parts[0].cells)
        is_due = len(state.parts) >= MAX_PARTS or waiting >= room
        return state._with_one_part(plan, self.backend.is_async) if is_due else state

    def _with_one_part(self, plan: Plan, is_unchecked: bool) -> "State":
        parts = (merge_parts(self.parts, plan, self.backend, is_unchecked),) if self.parts else ()
        return self._replace(parts=parts, waiting_cells=0)

    def checked(self, plan: Plan, was_async: bool = False) -> "State":
        """With at most one part. Waits for a device, and raises for any bad batch that was queued there."""
        is_unchecked = was_async or self.backend.is_async
        state = self._with_one_part(plan, is_unchecked)
        if not (state.parts and is_unchecked):
            return state
        (part,) = state.parts
        try:
            negative = plan.check(on_host(part.totals[0], self.backend), self.negative)
        except Fault as fault:
            batch = part.batch if part.reached is None else on_host(part.reached, self.backend)[list(fault.terms)].max()
            cure = "A GPU finds bad values only after update has returned, so this evaluator needs a reset()."
            raise ValueError(f"Bad input in batch {batch} (counting from 0): {fault} {cure}") from None
        return state._replace(negative=negative, scores=self.scores and self.scores.compacted())

    def _copied(self, backend: Backend) -> "State":
        parts = tuple(part.moved(self.backend, backend) for part in self.parts)
        return self._replace(backend=backend, parts=parts, scores=self.scores and self.scores.moved(backend))

    def moved(self, plan: Plan, backend: Backend) -> "State":
        """On a given back end. It is checked on the host, because it may be leaving a device that has no room."""
        if backend is self.backend:
            return self
        return self._copied(CPU).checked(plan, self.backend.is_async)._copied(backend)

    def merge(self, plan: Plan, others: "list[State]") -> "State":
        """With the rows of some checked states, on this one's back end."""
        state = self.checked(plan)
        for other in (each.moved(plan, self.backend) for each in others):
            if state.parts and other.parts:
                _require_alike(state.parts[0], other.parts[0])
            theirs = other.scores
            scores = theirs and (state.scores.merge(theirs) if state.scores else theirs.moved(state.backend))
            state = state._replace(
                batches=state.batches + other.batches,
                parts=state.parts + other.parts,
                scores=scores or state.scores,
                negative=_one_negative(plan, state.negative, other.negative),
                weight_kind=_either_kind(state.weight_kind, other.weight_kind),
                settled=state.settled | other.settled,
            )
        return state._with_one_part(plan, is_unchecked=False)
