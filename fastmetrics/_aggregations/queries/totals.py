"""The shared pass of the ranking task. A query can be ranked only once all of its rows are there.

Matrices and id lists hold whole queries, so those are summed as they come. Vectors are kept, or exchanged by an engine.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import product, takewhile
from math import inf
from typing import Any, NamedTuple

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.protocol import Backend
from ..._backends.view import Array, View, moved_array, on_host
from ..._inputs.keys import require_compatible
from ..interface import Accumulator, Move, NotSaved, Setting, SharedPass, Sizes, Source
from ..kept_rows import KEPT_ROWS, SMALL_ROWS
from ..packing import packed, unpacked_as
from ..rows import Resampler
from ..sums.checking import BadBatch
from .ledger import Ledger
from .rows import ONE_QUERY, RELEVANCE, SCORE, WHOLE_QUERIES, Keyed, QueryRows, require_one_weight
from .spread import Counted, spread_sums
from .terms import (
    COUNT,
    LEADING_TERMS,
    WEIGHT,
    Mean,
    Needs,
    queued_sums,
    require_sound,
    sum_by_group,
    sums_of,
    terms_of,
)


@dataclass(frozen=True)
class _Summed(Accumulator[Array]):
    """Sums the terms of whole queries, with a column for each group. Groups are merged on the host."""

    needs: Needs

    def summarize(self, rows: QueryRows) -> Array:
        return queued_sums(rows, self.needs)

    def cells(self, state: Array) -> int:
        return int(state.size)

    def merge(self, states: Sequence[Array], numbers: Sequence[Array] | None, backend: Backend) -> Array:
        if numbers is None:
            return sum_by_group(backend.xp.concatenate(states, axis=1), None)
        sums = np.concatenate([on_host(state, backend) for state in states], axis=1)
        return sum_by_group(sums, np.concatenate(numbers))

    def moved(self, state: Array, move: Move) -> Array:
        return move.totals(state)

    def _names(self) -> list[str]:
        return ["queries", *(need.name for need in self.needs)]

    def saved(self, state: Array) -> dict[str, Any]:
        return dict(zip(self._names(), map(packed, state.reshape(len(state) // 2, 2, -1)), strict=True))

    def loaded(self, saved: Mapping[str, Any], setting: Setting, groups: int) -> Array:
        return np.concatenate([unpacked_as(saved[name], 2, groups) for name in self._names()])


class _FirstBadBatch(Accumulator[Array | None]):
    """On a device, one value: minus the number of the first bad batch, or -inf. None once the host has looked."""

    def summarize(self, rows: QueryRows) -> Array | None:
        return rows.backend.xp.where(rows.faults() != 0, -float(rows.number), -inf) if rows.backend.is_async else None

    def merge(self, states: Sequence[Array | None], numbers: Sequence[Array] | None, backend: Backend) -> Array | None:
        unchecked = [state for state in states if state is not None]
        return backend.xp.stack(unchecked).max(axis=0) if unchecked else None

    def checked(self, state: Array | None, backend: Backend) -> None:
        first = inf if state is None else -backend.to_host(state)[0]
        if first < inf:
            rules = f"y_true must {RELEVANCE.wording}, y_pred must {SCORE.wording}"
            raise BadBatch(f"{rules}, and no sample_weight may be negative or infinite.{RELEVANCE.cure}", int(first))

    def moved(self, state: Array | None, move: Move) -> Array | None:
        return moved_array(state, move.source, move.backend)

    def saved(self, state: Array | None) -> dict[str, Any]:
        return {}

    def loaded(self, saved: Mapping[str, Any], setting: Setting, groups: int) -> None:
        pass


_FIRST_BAD_BATCH = _FirstBadBatch()


class _Known(NamedTuple):
    """What `_Consistent` knows of some batches."""

    batches: tuple[QueryRows, ...]  #: each with its queries and their weights, but with none of its rows
    is_weighted: bool
    ledger: Ledger | None = None  #: from the first batch that needs it


@dataclass(frozen=True)
class _Consistent(Accumulator[_Known]):
    """Refuses a batch that is bad, whose keys are of another kind, or that gives a query another weight."""

    weights_may_vary: bool

    def _outline(self, rows: QueryRows) -> QueryRows:
        nothing = View(np.empty(0), "no rows", CPU)
        has_weights = not self.weights_may_vary and (rows.weights is not None or rows.cell_weights is not None)
        queries = rows.queries and Keyed(np.empty(0, np.int32), rows.queries.keys)
        return QueryRows(nothing, nothing, queries, rows.query_weights() if has_weights else None)

    def add(self, states: tuple[_Known, ...], rows: QueryRows) -> tuple[_Known, ...]:
        return (self._with(states[-1] if states else _Known((), False), [self._outline(rows.checked())]),)

    def _with(self, known: _Known, outlines: Sequence[QueryRows]) -> _Known:
        for earlier, later in product(known.batches[:1] + known.batches[-1:], outlines):
            if earlier.queries and later.queries:
                require_compatible(earlier.queries.keys, later.queries.keys)
        batches = (*known.batches, *outlines)
        if not (known.is_weighted or any(each.weights is not None for each in outlines)):
            return _Known(_tidied(batches), False)
        ledger = known.ledger.added(outlines) if known.ledger else Ledger().added(batches)
        if ledger.is_in_doubt:
            require_one_weight(batches)
        return _Known(_tidied(batches), True, ledger)

    def merge(self, states: Sequence[_Known], numbers: Sequence[Array] | None, backend: Backend) -> _Known:
        return reduce(lambda known, other: self._with(known, other.batches), states)

    def saved(self, state: _Known) -> dict[str, Any]:
        return {}  # the kept rows have it all

    def loaded(self, saved: Mapping[str, Any], setting: Setting, groups: int) -> _Known:
        rows = QueryRows.loaded(saved[KEPT_ROWS.name])
        if rows.cell_weights is not None and not self.weights_may_vary:
            raise NotSaved("one weight for each query")
        outline = self._outline(rows)
        return _Known((outline,), outline.weights is not None)


MAX_OUTLINES = 128


def _tidied(outlines: tuple[QueryRows, ...]) -> tuple[QueryRows, ...]:
    """The same queries, with a long tail of small batches joined."""
    small = len(list(takewhile(lambda rows: rows.query_count < SMALL_ROWS, reversed(outlines))))
    return outlines if small < MAX_OUTLINES else (*outlines[:-small], outlines[-small].joined(outlines[1 - small :]))


@dataclass(frozen=True)
class QueryPass(SharedPass):
    """Ranks each query once, for all the means."""

    needs: Needs

    def accumulators(self, setting: Setting) -> Sequence[Accumulator[Any]]:
        """See `Aggregation`."""
        if setting.access == "whole":
            return []
        if setting.form.layout in WHOLE_QUERIES:
            return [_FIRST_BAD_BATCH, _Summed(self.needs)]
        if setting.access == "spread":
            return [Counted(self.needs)]
        only_areas = all(need.takes_cell_weights for need in self.needs)
        return [_Consistent(weights_may_vary=only_areas), KEPT_ROWS]

    def _for_all_groups(self, source: Source) -> Array:
        sums = source.state(_Summed(self.needs))
        if sums is not None:
            return on_host(sums, source.backend)
        engine, census = source.engine, source.state(Counted(self.needs))
        assert engine is not None
        return _whole_sums(engine.whole, self.needs) if census is None else spread_sums(engine, census, self.needs)

    def _sums(self, source: Source) -> Array:
        return source.all_groups.cached(self, self._for_all_groups)[:, source.groups.start : source.groups.stop]

    def summary(self, term: Any, source: Source) -> Mean:
        """See `SharedPass`."""
        row = LEADING_TERMS + 2 * self.needs.index(term)
        return Mean(*self._sums(source)[row : row + 2])

    def sizes(self, source: Source) -> Sizes:
        """See `SharedPass`. It is queries that are counted."""
        sums = self._sums(source)
        return Sizes(sums[COUNT, :, None], sums[WEIGHT, :, None])

    def states_from_rows(self, source: Source) -> dict[Accumulator[Any], Any]:
        """See `SharedPass`. No query may have rows in two of the groups that are to merge."""
        return {_Summed(self.needs): self._sums(source)}

    def require_weight(self, source: Source) -> None:
        """See `SharedPass`."""
        require_sound(self._sums(source))


def _whole_sums(rows: QueryRows, needs: Needs) -> Array:
    return rows.drawn(needs) if rows.drawn else sums_of(rows, needs)


def query_resampler(rows: QueryRows) -> Resampler:
    """Draws queries, or else groups. Each query is ranked once, and a resample only weighs the terms."""
    if rows.layout == ONE_QUERY and rows.groups is None:
        raise ValueError("bootstrap draws whole queries, but vectors without queries are only one. Pass queries.")

    @cache
    def terms(needs: Needs) -> Array:
        return sums_of(rows, needs) if rows.groups else terms_of(rows, needs)

    def drawn(counts: Array, needs: Needs) -> Array:
        # Unlike a matrix product, einsum adds in one order, whatever the threads of the BLAS library.
        return np.einsum("tq,q->t", terms(needs), counts.astype(np.float64))[:, None]

    whole = rows.changed(groups=None, keys=None, drawn=lambda needs: sum_by_group(terms(needs), None))
    size = rows.groups.size if rows.groups else rows.query_count
    return Resampler(
        whole, partial(CPU.draw, size), lambda counts: whole.changed(drawn=partial(drawn, counts)), size, False
    )
