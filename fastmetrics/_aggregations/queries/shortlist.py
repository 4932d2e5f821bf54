"""The few rows of one long query that decide its top k, so that the query need never be in one place."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from ..._backends.queries import LEADING_COLUMNS, RELEVANT, Measure
from ..._backends.view import Array
from .rows import QueryRows
from .terms import Needs, Ranked, measures_of

OVER_ALL_RELEVANT = "recall", "average_precision"  # the kinds of measure that divide by the number of relevant rows


def depth_of(needs: Needs) -> int | None:
    """The last rank that any need looks at, or None if one takes the whole list."""
    depths = [need.measure.k if need.measure else None for need in needs]
    return None if None in depths else max(filter(None, depths))


def _count_all_relevant(relevant: int, measures: tuple[Measure, ...], table: Array) -> None:
    """Make the measures divide by all the relevant rows, where the table counted only those that were kept."""
    for column, measure in enumerate(measures, LEADING_COLUMNS):
        if relevant and measure.kind in OVER_ALL_RELEVANT:
            table[:, column] *= table[:, RELEVANT] / relevant


class Shortlist(NamedTuple):
    """The best-scored rows with their ties, and the most relevant ones, which make the ideal ranking."""

    rows: QueryRows
    relevant: int  #: among all the rows, kept or not
    depth: int

    def merge(self, others: Sequence["Shortlist"]) -> "Shortlist":
        """The shortlist of several parts of the query."""
        parts = [self, *others]
        merged = shortlist(self.rows.joined([part.rows for part in others]), self.depth)
        return merged._replace(relevant=sum(part.relevant for part in parts))

    def sums(self, needs: Needs) -> Array:
        """The terms of the whole query."""
        ranked = Ranked(self.rows, measures_of(needs))
        _count_all_relevant(self.relevant, measures_of(needs), ranked.table)
        return ranked.terms(needs)


def shortlist(rows: QueryRows, depth: int) -> Shortlist:
    """The shortlist of some checked host rows."""
    relevance, scores = rows.relevance.values(), rows.scores.values()
    below = max(rows.n_rows - depth, 0)  # how many rows lie below the top ones
    lowest_kept = np.partition(scores, below)[below]
    is_kept = (scores >= lowest_kept) & (scores > -inf)
    most_relevant = np.argpartition(relevance, below)[below:]
    is_kept[most_relevant] = True
    if rows.absent is not None:
        is_kept[rows.absent.data.argmin()] = True  # a query counts if any of its cells is present
    return Shortlist(rows.take(np.flatnonzero(is_kept)), int(np.count_nonzero(relevance)), depth)
