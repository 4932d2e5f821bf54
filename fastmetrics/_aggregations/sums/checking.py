"""The shared pass of an evaluator: one reduction that checks a batch, takes every formula, and may count its classes.

A bad row raises a maximum or makes a sum NaN, so validation costs no second read. On a device those totals are looked
at only later, and can then still name the batch that was to blame.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import chain
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.copying import by_slab
from ..._backends.protocol import BAD_PREDICTION, BAD_TARGET, BAD_WEIGHT, COUNTED, WEIGHT, Backend
from ..._backends.view import Array, on_host
from ..._inputs.checks import Rule
from ..counts.counting import require_table_fits
from ..counts.table import TABLE_NAME, ClassTable, is_paired, merge_tables
from ..interface import Accumulator, Move, Setting, SharedPass, Sizes, Source
from ..packing import packed, unpacked_as
from ..vocabulary import Label
from .needs import HasTinyValues
from .passes import Selection
from .totals import Layout, merge_states

ANY_NAN = 0  # among the terms that can be at fault, the place of the spare sum stands for a NaN in any
ROWS_AT_ONCE = 64

Demand = tuple[int, Rule]  # what a metric needs of the target (0) or of the predictions (1)


class Fault(Exception):
    """Totals show that some row is bad. The batch in which the last of `terms` reached its maximum is to blame."""

    def __init__(self, message: str, *terms: int) -> None:
        super().__init__(message)
        self.terms = terms


class BadBatch(ValueError):
    """A batch of a stream holds a bad value, which breaks a rule of the task or one of the metrics' `demands`."""

    def __init__(self, reason: str, batch: int = 0, demands: Sequence[Demand] = ()) -> None:
        cure = "A GPU finds bad values only after update has returned, so this evaluator needs a reset()."
        super().__init__(f"Bad input in batch {batch} (counting from 0): {reason} {cure}")
        self.reason, self.batch, self.demands = reason, batch, demands


class Pass(NamedTuple):
    """How a task reduces a batch. The totals have the shape (groups, columns, width)."""

    run: Callable[[Any], tuple[Array, ClassTable | None]]
    layout: Layout
    width: int
    selections: dict[Any, Selection]
    #: A quicker `run`, whose moments may have lost their precision.
    run_roughly: Callable[[Any], tuple[Array, ClassTable | None]] | None = None


class Checks(NamedTuple):
    """What a task requires of a batch, in words."""

    target: str  #: what y_true must do
    prediction: str
    demands: list[Demand]
    #: From the largest of each term and the negative label so far, to the negative label. It raises a `Fault`.
    negative_label: Callable[[list[float], Label | None], Label | None]
    #: The message for two negative labels.
    two_negatives: Callable[[Label, Label], str]


class Passed(NamedTuple):
    """What the pass has found in one batch or in several."""

    totals: Array
    table: ClassTable | None
    negative: Label | None  #: of a binary target
    weight_kind: str | None  #: "f" if any weights were floats, or else their kind, or None if there were none
    is_checked: bool = True
    batch: int = 0  #: the number of the first
    #: If it is several unchecked batches, the one in which each term reached its maximum.
    reached: Array | None = None
    host_totals: Array | None = None  #: the copy that was checked, which saves a second wait for a device


def largest_terms(totals: Array) -> Array:
    """The largest of each term in some host totals, or NaN if it ever is."""
    rows = totals.reshape(-1, totals.shape[-1])
    if len(rows) <= ROWS_AT_ONCE:
        return rows[0] if len(rows) == 1 else rows.max(axis=0)
    return reduce(np.maximum, by_slab(_largest_in_rows, rows))


def _largest_in_rows(rows: Array) -> Array:
    # NumPy is slow to reduce many short rows, so they are first reduced as fewer, longer ones.
    whole = len(rows) // ROWS_AT_ONCE * ROWS_AT_ONCE
    blocks = rows[:whole].reshape(-1, ROWS_AT_ONCE * rows.shape[1]).max(axis=0, initial=-np.inf)
    return np.concatenate([blocks.reshape(ROWS_AT_ONCE, -1), rows[whole:]]).max(axis=0)


class CheckingPass(SharedPass, Accumulator[Passed]):
    """Runs a task's `Pass` over each batch. If the task counts classes in a table, `paired` says in which kind."""

    def __init__(self, reduction: Pass, checks: Checks, paired: bool | None = None, finds_tiny: bool = False) -> None:
        self._pass, self.checks, self._paired = reduction, checks, paired
        #: The place of the term that answers `HasTinyValues`, which is the last before any centres.
        self._tiny = reduction.width - len(reduction.layout.offsets) - 1 if finds_tiny else None
        of_domains = [own.places[1:] for need, own in reduction.selections.items() if need.domain]
        #: The terms in which NaN reports a row outside a formula's domain. Elsewhere it may come from an overflow.
        self._nan_terms = sorted({ANY_NAN, *chain(*of_domains)})

    # As an aggregation.

    def accumulators(self, setting: Setting) -> Sequence[Accumulator[Any]]:
        """See `Aggregation`."""
        return [self]

    def _fetch(self, source: Source) -> Passed:
        state = source.state(self)
        assert state is not None
        table = state.table and state.table.on_host(source.backend)
        totals = state.totals if state.host_totals is None else state.host_totals
        return state._replace(totals=on_host(totals, source.backend), table=table)

    def fetched(self, source: Source) -> Passed:
        """A source's state on the host, for all of its groups."""
        return source.all_groups.cached(self, self._fetch)

    def _own_totals(self, source: Source) -> Array:
        return self.fetched(source).totals[source.groups.start : source.groups.stop]

    def _totals(self, source: Source) -> Array:
        return source.cached(CheckingPass, self._own_totals)

    def summary(self, term: Any, source: Source) -> Any:
        """See `SharedPass`."""
        if isinstance(term, HasTinyValues):
            return self._totals(source)[..., self._tiny] != 0
        return self._pass.selections[term].of(self._totals(source))

    def sizes(self, source: Source) -> Sizes:
        """See `SharedPass`."""
        totals = self._totals(source)
        return Sizes(totals[..., COUNTED], totals[..., WEIGHT])

    def cells_per_group(self, source: Source) -> int:
        """See `SharedPass`."""
        state = self.fetched(source)
        return int(state.totals[0].size + (0 if state.table is None else state.table.cells))

    # As an accumulator.

    def add(self, states: tuple[Passed, ...], rows: Any) -> tuple[Passed, ...]:
        """See `Accumulator`. On the host a batch is checked at once."""
        backend, weight = rows.backend, rows.batch.weight
        if rows.groups is not None:
            require_table_fits(rows.groups.size, rows.width * self._pass.width, "groups by totals")
        negative = self._one_negative(states[-1].negative if states else None, rows.negative)
        totals, table = self._pass.run(rows)
        state = Passed(totals, table, negative, weight and weight.kind, False, rows.number, self._reached_in(rows))
        return *states, state if backend.is_async else self.checked(state, backend)

    def _reached_in(self, rows: Any) -> Array | None:
        """See `Passed.reached`, for rows that may be several batches end to end."""
        if rows.batches is None or rows.batches.size == 1:
            return None
        by_batch, _ = (self._pass.run_roughly or self._pass.run)(rows.changed(groups=rows.batches))
        return rows.number + self._first_reached(by_batch.max(axis=1), rows.backend)

    def _first_reached(self, largest: Array, backend: Backend) -> Array:
        """For each term, the first row in which it is largest. For `ANY_NAN`, that of the first NaN."""
        has_nan = backend.xp.isnan(largest[:, backend.from_host(np.array(self._nan_terms))]).max(axis=1)
        return backend.xp.concatenate([has_nan[:, None], largest[:, 1:]], axis=1).argmax(axis=0)

    def _reached_among(self, states: Sequence[Passed], is_grouped: bool, backend: Backend) -> Array:
        """See `Passed.reached`, for several states."""
        if is_grouped:
            largest = np.array([largest_terms(on_host(state.totals, backend)) for state in states])
            backend = CPU
        else:
            largest = backend.xp.concatenate([state.totals for state in states]).max(axis=1)
        firsts = self._first_reached(largest, backend)
        batches = backend.from_host(np.array([state.batch for state in states]))[firsts]
        for place, state in enumerate(states):
            if state.reached is not None:
                batches = backend.xp.where(firsts == place, state.reached, batches)
        return batches

    def _one_negative(self, first: Label | None, second: Label | None) -> Label | None:
        if first is not None and second is not None and first != second:
            raise ValueError(self.checks.two_negatives(first, second))
        return second if first is None else first

    def cells(self, state: Passed) -> int:
        """See `Accumulator`."""
        return int(state.totals.size + (0 if state.table is None else state.table.weights.size))

    def merge(self, states: Sequence[Passed], numbers: Sequence[Array] | None, backend: Backend) -> Passed:
        """See `Accumulator`. Without groups this never waits for a device."""
        if numbers is not None:
            states = [state._replace(totals=on_host(state.totals, backend)) for state in states]
        is_checked = all(state.is_checked for state in states)
        kinds = [state.weight_kind for state in states if state.weight_kind]
        tables = [state.table for state in states if state.table]
        return Passed(
            totals=merge_states([state.totals for state in states], self._pass.layout, numbers, backend),
            table=merge_tables(tables, numbers, backend) if tables else None,
            negative=reduce(self._one_negative, [state.negative for state in states]),
            weight_kind="f" if "f" in kinds else next(iter(kinds), None),
            is_checked=is_checked,
            batch=states[0].batch,
            reached=None if is_checked else self._reached_among(states, numbers is not None, backend),
        )

    def _negative_of(self, totals: Array, negative: Label | None) -> Label | None:
        """The negative label, if there is one. Raises a `Fault` if some host totals show a bad row."""
        terms, first, checks = largest_terms(totals).tolist(), self._pass.layout.sums, self.checks
        if terms[first + BAD_TARGET]:
            raise Fault(f"y_true must {checks.target}.", first + BAD_TARGET)
        if terms[first + BAD_PREDICTION]:
            raise Fault(f"y_pred must {checks.prediction}.", first + BAD_PREDICTION)
        if terms[first + BAD_WEIGHT]:
            raise Fault("sample_weight must be finite and not negative.", first + BAD_WEIGHT)
        if any(isnan(terms[place]) for place in self._nan_terms):
            demands = [f"{('y_true', 'y_pred')[side]} must {rule.wording}" for side, rule in checks.demands]
            raise Fault(f"{' and '.join(demands) or 'The values are too large for float64'}.", ANY_NAN)
        return checks.negative_label(terms[: len(terms) - len(self._pass.layout.offsets)], negative)

    def checked(self, state: Passed, backend: Backend) -> Passed:
        """See `Accumulator`."""
        if state.is_checked:
            return state
        totals = on_host(state.totals, backend)
        try:
            negative = self._negative_of(totals, state.negative)
        except Fault as fault:
            batch = state.batch if state.reached is None else on_host(state.reached, backend)[list(fault.terms)].max()
            raise BadBatch(str(fault), batch, self.checks.demands) from None
        return Passed(state.totals, state.table, negative, state.weight_kind, True, state.batch, host_totals=totals)

    def moved(self, state: Passed, move: Move) -> Passed:
        """See `Accumulator`."""
        table = state.table
        table = table and table._replace(weights=move.totals(table.weights), places=move.totals(table.places))
        return state._replace(totals=move.totals(state.totals), table=table, reached=move.totals(state.reached))

    def _stored(self) -> dict[Any, Selection]:
        """The sums of a check say nothing."""
        return {need: own for need, own in self._pass.selections.items() if not getattr(need, "is_check", False)}

    def saved(self, state: Passed) -> dict[str, Any]:
        """See `Accumulator`. Each formula is stored by itself, so that any pass can pick out those that it has."""
        totals = state.totals
        saved = {need.name: packed(totals[..., own.places]) for need, own in self._stored().items()}
        saved["sizes"] = {
            "totals": packed(totals[..., [WEIGHT, COUNTED]]),
            "negative": state.negative,
            "weight_kind": state.weight_kind,
        }
        if self._tiny is not None:
            saved[_TINY_VALUES] = packed(totals[..., self._tiny])
        if state.table is not None:
            saved[TABLE_NAME] = state.table.on_host(CPU).saved()
        return saved

    def loaded(self, saved: Mapping[str, Any], setting: Setting, groups: int) -> Passed:
        """See `Accumulator`."""
        info = setting.task.info
        columns = info.columns if info.kind == "multilabel" else setting.form.outputs
        totals, table = np.zeros((groups, columns, self._pass.width)), None
        totals[..., [WEIGHT, COUNTED]] = unpacked_as(saved["sizes"]["totals"], groups, columns, 2)
        for need, own in self._stored().items():
            totals[..., own.places] = unpacked_as(saved[need.name], groups, columns, len(own.places))
        if self._tiny is not None and _TINY_VALUES in saved:
            totals[..., self._tiny] = unpacked_as(saved[_TINY_VALUES], groups, columns)
        if self._paired is not None:
            paired = is_paired(self._paired, info.columns, setting.form.has_groups)
            table = ClassTable.loaded(saved[TABLE_NAME], info.columns, groups, paired)
        return Passed(totals, table, saved["sizes"]["negative"], saved["sizes"]["weight_kind"])


_TINY_VALUES = "tiny values"
