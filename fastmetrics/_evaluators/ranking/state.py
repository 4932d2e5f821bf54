"""What a ranking evaluator has collected: the totals of matrices, or else the rows of vectors.

It answers the calls that `Evaluator` makes of a `State`, and like one it is never changed.
"""

from itertools import takewhile
from typing import NamedTuple

from ..._backends.cpu.backend import CPU
from ..._backends.protocol import Backend
from ..._queries.joining import joined, require_one_weight
from ..._queries.needs import Needs
from ..._queries.rows import MATRICES, Outline, QueryRows
from ..._queries.totals import Totals, merged, totals_of
from ..kept_rows import SMALL_ROWS
from ..state import MAX_PARTS
from .ledger import Ledger


def _tidied_totals(parts: tuple[Totals, ...]) -> tuple[Totals, ...]:
    """Totals wait to be merged until they are as large as the first, so that many groups cost a batch little."""
    waiting = sum(len(part.groups) for part in parts[1:])
    return (merged(parts),) if parts and (len(parts) >= MAX_PARTS or waiting >= len(parts[0].groups)) else parts


def _tidied_rows(parts: tuple[QueryRows, ...]) -> tuple[QueryRows, ...]:
    """The same rows, with a long tail of small batches joined."""
    small = len(list(takewhile(lambda rows: rows.size < SMALL_ROWS, reversed(parts))))
    return parts if small < MAX_PARTS else (*parts[:-small], joined(parts[-small:]))


class RankingState(NamedTuple):
    """Checked batches. The rows are on `backend`, and the totals on the host."""

    backend: Backend = CPU
    totals: tuple[Totals, ...] = ()
    rows: tuple[QueryRows, ...] = ()
    is_weighted: bool = False  #: whether any of the rows have weights
    ledger: Ledger | None = None  #: of the rows, from the first update that needs it

    @property
    def outlines(self) -> list[Outline]:
        """Those of the first and the last part, if there are any."""
        if self.totals:
            return [Outline(MATRICES, None, self.totals[end].keys) for end in (0, -1)]
        return [Outline.of(self.rows[end]) for end in (0, -1) if self.rows]

    def added(self, needs: Needs, batch: QueryRows) -> "RankingState":
        """With a batch on the same back end, unless it is bad."""
        for outline in self.outlines:
            outline.require_alike(Outline.of(batch))
        if batch.form == MATRICES:
            return self._replace(totals=_tidied_totals((*self.totals, totals_of(batch, needs))))
        rows = (*self.rows, batch.copied().checked())
        if batch.weights is None and not self.is_weighted:
            return self._replace(rows=_tidied_rows(rows))
        ledger = self.ledger.added(rows[-1:]) if self.ledger else Ledger().added(rows)
        if ledger.is_in_doubt:
            require_one_weight(rows)
        return self._replace(rows=_tidied_rows(rows), is_weighted=True, ledger=ledger)

    def checked(self, needs: Needs) -> "RankingState":
        """The state itself, since every batch was checked as it came."""
        return self

    def moved(self, needs: Needs, backend: Backend) -> "RankingState":
        """On a given back end."""
        if backend is self.backend:
            return self
        return self._replace(backend=backend, rows=tuple(rows.moved(backend) for rows in self.rows))

    def merge(self, needs: Needs, others: "list[RankingState]") -> "RankingState":
        """With the batches of some other states, on this one's back end."""
        states = [self, *(other.moved(needs, self.backend) for other in others)]
        outlines = [outline for state in states for outline in state.outlines]
        for outline in outlines[1:]:
            outlines[0].require_alike(outline)
        totals = tuple(part for state in states for part in state.totals)
        rows = tuple(part for state in states for part in state.rows)
        require_one_weight(rows)
        is_weighted = any(state.is_weighted for state in states)
        return RankingState(self.backend, _tidied_totals(totals), _tidied_rows(rows), is_weighted)

    def finished(self, needs: Needs, by_group: bool) -> Totals:
        """The totals of a state that is not empty. Overall, a query is ranked whole, whatever its rows' groups."""
        if self.totals:
            return merged(self.totals) if by_group else merged(self.totals).pooled()
        return totals_of(joined([rows if by_group else rows._replace(groups=None) for rows in self.rows]), needs)
