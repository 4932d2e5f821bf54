"""The aggregations of means over queries. The summary of each is a `Mean`."""

from dataclasses import astuple, dataclass
from typing import Any, cast

import numpy as np

from ..._backends.queries import Measure
from ..._backends.view import View
from ..._formulas.language import Terms, Value, formula, where
from ..interface import Term
from ..sums.summaries import sum_vectors
from .areas import ListAreas
from .terms import LEADING_TERMS, Mean, QueryMean, Ranked, require_sound, sums_of


class _OverQueries(Term):
    def of(self, rows: Any) -> Mean:
        sums = sums_of(rows, (cast(QueryMean, self),))
        require_sound(sums)
        return Mean(*sums[LEADING_TERMS:])


@dataclass(frozen=True)
class MeanMeasure(_OverQueries):
    """The mean of a measure. A query with nothing relevant scores "zero" or "one", or else is skipped."""

    measure: Measure
    no_relevant: str
    min_relevance: float | None = None

    takes_cell_weights = False

    @property
    def name(self) -> str:
        """See `QueryMean`."""
        level = "" if self.min_relevance is None else f", min_relevance={self.min_relevance}"
        return f"{self.measure.kind} at {self.measure.k}, no_relevant={self.no_relevant}{level}"

    @property
    def depth(self) -> int | None:
        """See `Aggregation`."""
        return self.measure.k

    def terms(self, ranked: Ranked) -> Mean:
        """See `QueryMean`."""
        (values, has_relevant), weights = ranked.values(self.measure, self.min_relevance), ranked.weights
        if self.no_relevant == "one":
            values = ranked.xp.where(has_relevant, values, 1.0)
        return Mean(values * weights, weights * has_relevant if self.no_relevant == "skip" else weights)


@formula(sums=2)
def _counted_terms(
    positives: Value, negatives: Value, discordance: Value, per_positive: Value, per_negative: Value, per_query: Value
) -> Terms:
    """`MeanArea.of_areas` for one query's row of `Backend.rank_groups`, without weights."""
    pairs = 2.0 * positives * negatives
    weight = where(pairs > 0.0, per_positive * positives + per_negative * negatives + per_query, 0.0)
    return where(pairs > 0.0, weight * ((pairs - discordance) / pairs), 0.0), weight


@dataclass(frozen=True)
class MeanArea(_OverQueries):
    """The mean ROC AUC of the queries that hold both classes. The fields say what a query weighs."""

    per_positive: float
    per_negative: float
    per_query: float

    measure = min_relevance = None
    takes_cell_weights = True

    @property
    def name(self) -> str:
        """See `QueryMean`."""
        return f"ROC AUC of queries that weigh {tuple(map(float, astuple(self)))}"

    def terms(self, ranked: Ranked) -> Mean:
        """See `QueryMean`."""
        return self.of_areas(ranked.areas, ranked.xp)

    def of_areas(self, areas: ListAreas, xp: Any) -> Mean:
        """Each query's ROC AUC times its weight in the mean, and that weight. Both are 0 if the area is NaN."""
        is_defined = areas.roc >= 0.0
        weights = self.per_positive * areas.positives + self.per_negative * areas.negatives + self.per_query
        return Mean(xp.where(is_defined, weights * areas.roc, 0.0), xp.where(is_defined, weights, 0.0))

    def of_counts(self, columns: tuple[View, ...]) -> Mean:
        """The sums of the terms in one pass, from each query's unweighted positives, negatives and discordance."""
        total, weight = sum_vectors(_counted_terms, columns, None, tuple(map(float, astuple(self))))
        return Mean(np.array([total]), np.array([weight]))
