"""The few rows of one long query that decide its top k, so that the query need never be in one place."""

from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from ..._backends.queries import LEADING_COLUMNS, RELEVANT
from ..._backends.view import Array
from ..interface import Aggregation
from .rows import QueryRows
from .terms import Measured, Needs, QueryMean, Ranked, relevance_from

OVER_ALL_RELEVANT = "recall", "average_precision"  # the kinds of measure that divide by the number of relevant rows


def depth_of(needs: Sequence[Aggregation | QueryMean]) -> int | None:
    """The last rank that any need looks at, or None if one takes the whole list."""
    depths = [need.depth for need in needs]
    return None if None in depths else max(filter(None, depths))


def _count_all_relevant(relevant: int, measured: Measured) -> None:
    """Make the measures divide by all the relevant rows, where the table counted only those that were kept."""
    table, measures = measured
    for column, measure in enumerate(measures, LEADING_COLUMNS):
        if relevant and measure.kind in OVER_ALL_RELEVANT:
            table[:, column] *= table[:, RELEVANT] / relevant


class Shortlist(NamedTuple):
    """The best-scored rows with their ties, and the most relevant ones, which make the ideal ranking."""

    rows: QueryRows
    relevant: dict[float | None, int]  #: at each level of relevance, among all the rows, kept or not
    depth: int

    def merge(self, others: Sequence["Shortlist"]) -> "Shortlist":
        """The shortlist of several parts of the query."""
        parts = [self, *others]
        merged = shortlist(self.rows.joined([part.rows for part in others]), self.depth, ())
        return merged._replace(relevant={level: sum(part.relevant[level] for part in parts) for level in self.relevant})

    def sums(self, needs: Needs) -> Array:
        """The terms of the whole query."""
        ranked = Ranked(self.rows, needs)
        for level, measured in ranked.measured.items():
            _count_all_relevant(self.relevant[level], measured)
        return ranked.terms()


def shortlist(rows: QueryRows, depth: int, levels: Iterable[float | None]) -> Shortlist:
    """The shortlist of some checked host rows."""
    relevance, scores = rows.relevance.values(), rows.scores.values()
    below = max(rows.n_rows - depth, 0)  # how many rows lie below the top ones
    lowest_kept = np.partition(scores, below)[below]
    is_kept = (scores >= lowest_kept) & (scores > -inf)
    most_relevant = np.argpartition(relevance, below)[below:]
    is_kept[most_relevant] = True
    if rows.absent is not None:
        is_kept[rows.absent.data.argmin()] = True  # a query counts if any of its cells is present
    relevant = {level: int(np.count_nonzero(relevance_from(rows.relevance, level).values())) for level in levels}
    return Shortlist(rows.take(np.flatnonzero(is_kept)), relevant, depth)
