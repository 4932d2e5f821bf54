"""Copies of batches, which a stream keeps for the aggregations that need the rows themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from .._backends.protocol import Backend, Groups
from .._backends.view import Array, View, moved_array
from .._inputs.keys import Keys
from .interface import Accumulator, Aggregation, Engine, Move, Setting, Source, merged, of_groups
from .packing import packed, unpacked_codes
from .rows import Rows

SMALL_ROWS = 1 << 16  # neighbouring batches of fewer rows are joined whenever states are merged


class Kept(NamedTuple):
    """Rows that the stream owns. With groups, row i is in the group ``numbers[codes[i]]``."""

    rows: Rows
    codes: Array | None = None
    numbers: Array | None = None  #: on the host; None if the codes are the groups

    def renumbered(self, numbers: Array) -> "Kept":
        """The same rows once the groups have new numbers. The rows themselves are not read."""
        return self._replace(numbers=numbers if self.numbers is None else numbers[self.numbers])

    def group_codes(self) -> Array:
        """Each row's group."""
        if self.numbers is None or np.array_equal(self.numbers, np.arange(len(self.numbers))):
            return self.codes
        return self.rows.backend.from_host(self.numbers)[self.codes]


def _as_one(parts: Sequence[Kept]) -> Kept:
    """Some rows as one batch, which is a copy only if they are several."""
    first, *others = parts
    if not others:
        return first
    codes = None if first.codes is None else first.rows.backend.concatenate([part.group_codes() for part in parts])
    return Kept(first.rows.joined([part.rows for part in others]), codes)


@dataclass(frozen=True)
class KeptRows(Accumulator[tuple[Kept, ...]]):
    """Keeps the rows in their order of arrival."""

    name: str = "rows"

    def summarize(self, rows: Any) -> tuple[Kept, ...]:
        """See `Accumulator`."""
        return (Kept(rows.joined([]), rows.groups.codes.data.copy() if rows.groups else None),)

    def merge(
        self, states: Sequence[tuple[Kept, ...]], numbers: Sequence[Array] | None, backend: Backend
    ) -> tuple[Kept, ...]:
        """See `Accumulator`."""
        if numbers is None:
            parts = list(chain(*states))
        else:
            parts = [part.renumbered(own) for state, own in zip(states, numbers, strict=True) for part in state]
        tidied: list[Kept] = []
        for are_small, run in groupby(parts, lambda part: part.rows.n_rows < SMALL_ROWS):
            neighbours = list(run)
            tidied += [_as_one(neighbours)] if are_small else neighbours
        return tuple(tidied)

    def moved(self, state: tuple[Kept, ...], move: Move) -> tuple[Kept, ...]:
        """See `Accumulator`."""
        return tuple(
            Kept(rows.moved(move.backend), moved_array(codes, move.source, move.backend), numbers)
            for rows, codes, numbers in state
        )

    def saved(self, state: tuple[Kept, ...]) -> dict[str, Any]:
        """See `Accumulator`."""
        kept = _as_one(state)
        return {self.name: kept.rows.saved() | {"groups": packed(kept.group_codes())}}

    def loaded(self, saved: Mapping[str, Any], setting: Setting, groups: int) -> tuple[Kept, ...]:
        """See `Accumulator`."""
        rows, codes = setting.task.loaded_rows(saved[self.name]), None
        if setting.form.has_groups:
            codes = unpacked_codes(saved[self.name]["groups"], rows.n_rows, groups)
        return (Kept(rows, codes),)

    def rows(self, state: tuple[Kept, ...], keys: Keys | None) -> Any:
        """All the kept rows as one batch, in the groups of some keys."""
        kept = _as_one(state)
        if keys is None:
            return kept.rows
        codes = View(kept.group_codes(), "groups", kept.rows.backend)
        return kept.rows.changed(groups=Groups(codes, len(keys)), keys=keys)


KEPT_ROWS = KeptRows()


def keeps_rows(accumulators: Sequence[Accumulator[Any]]) -> bool:
    """Whether any of some accumulators keeps rows."""
    return any(isinstance(each, KeptRows) for each in accumulators)


class OfAllRows(Aggregation):
    """An aggregation that is worked out from the rows themselves, for all the groups at once."""

    def accumulators(self, setting: Setting) -> Sequence[Accumulator[Any]]:
        """See `Aggregation`."""
        return [KEPT_ROWS] if setting.access == "stream" else []

    def spread(self, source: Source, engine: Engine) -> Any:
        """The summary of rows that lie in many batches. By default, those of the batches merge."""
        return engine.reduce(self.of, merged)

    def _for_all_groups(self, source: Source) -> Any:
        engine = source.engine
        assert engine is not None
        return self.spread(source, engine) if engine.whole is None else self.of(engine.whole)

    def over(self, source: Source) -> Any:
        """See `Aggregation`."""
        return of_groups(source.all_groups.cached(self, self._for_all_groups), source.groups)
