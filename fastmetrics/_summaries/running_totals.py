"""The totals of many batches. They are listed as they come and folded now and then, so that a batch costs little."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._backends.common import merge_totals
from .._backends.protocol import WEIGHT, Backend
from .._backends.view import Array, moved_array

MAX_ENTRIES = 128
MAX_CELLS = 1 << 14
ANY_NAN = 0  # in `RunningTotals.reached`, the place of the spare sum stands for a NaN in any term


@dataclass(frozen=True, eq=False)
class Layout:
    """The terms of some totals: sums, then maxima, then a centre for each pair of moments in `centred`."""

    names: tuple[str, ...]
    sums: int
    centred: tuple[int, ...] = ()  #: where each sum of offsets is; the sum of their squares follows it


def shifted_means(centres: Array, offsets: Array, weights: Array, xp: Any) -> Array:
    """The means that offsets from some centres lead to. With no weight, the centres."""
    return centres + offsets / xp.where(weights != 0.0, weights, 1.0)


def _about_joint_means(entries: Array, layout: Layout, xp: Any) -> Array:
    """Move every entry's moments to the mean of them all, so that nothing cancels when they are added."""
    terms = [entries[..., index] for index in range(len(layout.names))]
    weights, total = terms[WEIGHT], terms[WEIGHT].sum(axis=0)
    for centre, place in enumerate(layout.centred, len(terms) - len(layout.centred)):
        means = terms[centre][0]
        for _ in range(3):  # later rounds remove the rounding, so that a constant is exactly its own mean
            means = shifted_means(means, (terms[place] + weights * (terms[centre] - means)).sum(axis=0), total, xp)
        shift = terms[centre] - means
        terms[place + 1] = terms[place + 1] + shift * (2.0 * terms[place] + shift * weights)
        terms[place], terms[centre] = terms[place] + shift * weights, xp.broadcast_to(means, shift.shape)
    return xp.stack(terms, axis=-1)


class RunningTotals(NamedTuple):
    """Totals on one back end, each with the number of its batch."""

    layout: Layout
    entries: tuple[Array, ...] = ()
    batches: tuple[int, ...] = ()
    #: Of unchecked entries, the batch in which each maximum of the first entry was first reached. Bad values
    #: raise a maximum, so this can name their batch long after it, without a wait at the time.
    reached: Array | None = None

    def added(self, totals: Array, batch: int, backend: Backend) -> "RunningTotals":
        """The ledger with one more batch."""
        ledger = RunningTotals(self.layout, (*self.entries, totals), (*self.batches, batch), self.reached)
        is_full = len(ledger.entries) >= MAX_ENTRIES or len(self.entries) * totals.size >= MAX_CELLS
        return ledger.folded(backend, backend.is_async) if is_full else ledger

    def folded(self, backend: Backend, is_unchecked: bool = False) -> "RunningTotals":
        """The ledger as one entry. Never waits."""
        if len(self.entries) < 2:
            return self
        xp, entries = backend.xp, backend.xp.stack(self.entries)
        reached = self._first_reached(entries, backend) if is_unchecked else None
        with np.errstate(invalid="ignore", over="ignore"):
            entries = _about_joint_means(entries, self.layout, xp) if self.layout.centred else entries
        return RunningTotals(self.layout, (merge_totals(entries, self.layout.sums, xp),), self.batches[:1], reached)

    def _first_reached(self, entries: Array, backend: Backend) -> Array:
        xp, has_nan = backend.xp, (entries != entries).max(axis=(1, 2))
        firsts = xp.concatenate([has_nan[:, None], entries[..., 1:].max(axis=1)], axis=1).argmax(axis=0)
        batches = backend.from_host(np.array(self.batches))[firsts]
        return batches if self.reached is None else xp.where(firsts == 0, self.reached, batches)

    def batch_of(self, term: int, backend: Backend) -> int:
        """The batch in which a folded ledger's term reached its maximum."""
        return self.batches[0] if self.reached is None else int(backend.to_host(self.reached)[term])

    def moved(self, source: Backend, backend: Backend) -> "RunningTotals":
        """The ledger on a given back end."""
        reached, *entries = (moved_array(array, source, backend) for array in (self.reached, *self.entries))
        return RunningTotals(self.layout, tuple(entries), self.batches, reached)

    def merge(self, other: "RunningTotals", backend: Backend) -> "RunningTotals":
        """The ledger of both sets of checked batches."""
        return RunningTotals(self.layout, self.entries + other.entries, self.batches + other.batches).folded(backend)
