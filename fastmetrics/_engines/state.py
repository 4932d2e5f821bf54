"""What has been collected from some batches. A state is never changed: a new one replaces it once a step succeeds."""

from collections.abc import Sequence
from operator import add
from typing import Any, NamedTuple, cast

import numpy as np

from .._aggregations.interface import Access, Accumulator, Move
from .._aggregations.rows import Rows
from .._aggregations.vocabulary import Form
from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend
from .._backends.view import Array
from .._inputs.keys import Keys, require_compatible, union
from .plan import Plan

# The batches' parts are listed as they come and merged now and then, so that a batch costs little.
MAX_PARTS = 128
MAX_CELLS = 1 << 14  # in the parts that are waiting; with groups, at least as many as in the merged part
MAX_GROUP_CELLS = 1 << 20


class State(NamedTuple):
    """The states of a plan's accumulators, on one back end. It is empty until a batch has a row."""

    access: Access = "stream"
    backend: Backend = CPU
    batches: int = 0
    form: Form | None = None
    #: For each accumulator of the plan, its parts. The first is merged from many, and the others are waiting.
    parts: tuple[tuple[Any, ...], ...] = ()
    keys: tuple[Keys | None, ...] = ()  #: of each part's groups
    cells: tuple[int, ...] = ()  #: the size of each part
    settled: frozenset[str] = frozenset()  #: see `Rows`

    def by_accumulator(self, plan: Plan) -> list[tuple[Accumulator[Any], tuple[Any, ...]]]:
        """Each accumulator with its parts."""
        if self.form is None:
            return []
        return list(zip(plan.accumulators(self.access, self.form), self.parts, strict=True))

    def _require_alike(self, form: Form, keys: Keys | None) -> None:
        if self.form is not None and self.form != form:
            self.form.require_alike(form)
        for earlier in self.keys[:1] + self.keys[1:][-1:] if keys is not None else ():
            require_compatible(cast(Keys, earlier), cast(Keys, keys))

    def added(self, plan: Plan, rows: Rows, batches: int = 1) -> "State":
        """With some rows on the same back end, which came in so many batches. A device checks them in `checked`."""
        form, rows.number = rows.form, self.batches
        self._require_alike(form, rows.keys)
        accumulators, parts, cells = plan.accumulators(self.access, form), [], 0
        for accumulator, own in zip(accumulators, self.parts or [()] * len(accumulators), strict=True):
            parts.append(accumulator.add(own, rows))
            cells += accumulator.cells(parts[-1][-1])
        state = self._replace(
            batches=self.batches + batches,
            form=form,
            parts=tuple(parts),
            keys=(*self.keys, rows.keys),
            cells=(*self.cells, cells),
            settled=self.settled | rows.settled,
        )
        room = MAX_CELLS if rows.keys is None else max(MAX_GROUP_CELLS, state.cells[0])
        is_due = len(state.keys) >= MAX_PARTS or sum(state.cells) - state.cells[0] >= room
        return state.merged(plan) if is_due else state

    def _with_one_part(self, plan: Plan, keys: Keys | None, numbers: Sequence[Array] | None) -> "State":
        parts, cells = [], 0
        for accumulator, own in self.by_accumulator(plan):
            part = own[0] if len(own) == 1 and numbers is None else accumulator.merge(own, numbers, self.backend)
            parts.append((part,))
            cells += accumulator.cells(part)
        return self._replace(parts=tuple(parts), keys=(keys,), cells=(cells,))

    def merged(self, plan: Plan) -> "State":
        """With at most one part. Without groups this never waits for a device."""
        if len(self.keys) <= 1:
            return self
        if self.keys[0] is None:
            return self._with_one_part(plan, None, None)
        return self._with_one_part(plan, *union(cast(Sequence[Keys], self.keys)))

    def regrouped(self, plan: Plan, numbers: Array, keys: Keys | None) -> "State":
        """A checked state whose groups have new numbers, among other keys. Without keys there is one group."""
        return self._with_one_part(plan, keys, [numbers])

    def pooled(self, plan: Plan) -> "State":
        """A checked state with all its groups as one."""
        keys = self.keys[0]
        return self if keys is None else self.regrouped(plan, np.zeros(len(keys), np.int32), None)

    def checked(self, plan: Plan) -> "State":
        """With at most one part. Waits for a device, and raises for any bad batch that was queued there."""
        state = self.merged(plan)
        parts = [(accumulator.checked(own[0], self.backend),) for accumulator, own in state.by_accumulator(plan)]
        return state._replace(parts=tuple(parts))

    def _copied(self, plan: Plan, backend: Backend) -> "State":
        if backend is self.backend:
            return self
        move = Move(self.backend, backend, bool(self.form and self.form.has_groups))
        parts = [tuple(accumulator.moved(part, move) for part in own) for accumulator, own in self.by_accumulator(plan)]
        return self._replace(backend=backend, parts=tuple(parts))

    def moved(self, plan: Plan, backend: Backend) -> "State":
        """On a given back end. It is checked on the host, because it may be leaving a device that has no room."""
        return self if backend is self.backend else self._copied(plan, CPU).checked(plan)._copied(plan, backend)

    def merge(self, plan: Plan, others: "Sequence[State]") -> "State":
        """With the rows of some checked states, on this one's back end."""
        state = self.checked(plan)
        for other in others:
            state = state._followed_by(plan, other.moved(plan, self.backend))
        return state.merged(plan)

    def _followed_by(self, plan: Plan, other: "State") -> "State":
        state = self._replace(batches=self.batches + other.batches, settled=self.settled | other.settled)
        if other.form is None:
            return state
        self._require_alike(other.form, other.keys[0])
        # Moving a part, even to where it is, gives up any room in it, which the other stream may go on to fill.
        move = Move(self.backend, self.backend, False)
        theirs = [
            tuple(accumulator.moved(part, move) for part in own) for accumulator, own in other.by_accumulator(plan)
        ]
        parts = tuple(map(add, self.parts, theirs)) if self.parts else tuple(theirs)
        return state._replace(form=other.form, parts=parts, keys=self.keys + other.keys, cells=self.cells + other.cells)
