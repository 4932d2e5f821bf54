"""The aggregations of means over queries. The summary of each is a `Mean`."""

from dataclasses import astuple, dataclass
from typing import Any, cast

import numpy as np

from ..._backends.queries import Measure
from ..._backends.view import View
from ..._formulas.expressions import Value
from ..._formulas.language import Terms, formula, where
from ..areas.totals import AreaTable
from ..interface import Term
from ..sums.summaries import sum_vectors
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

    @property
    def name(self) -> str:
        """See `QueryMean`."""
        return f"{self.measure.kind} at {self.measure.k}, no_relevant={self.no_relevant}"

    def terms(self, ranked: Ranked) -> Mean:
        """See `QueryMean`."""
        values, weights = ranked.values(self.measure), ranked.lists.weights
        if self.no_relevant == "one":
            values = np.where(ranked.has_relevant, values, 1.0)
        return Mean(values * weights, weights * ranked.has_relevant if self.no_relevant == "skip" else weights)


@formula(sums=2)
def _area_terms(
    positives: Value, negatives: Value, area: Value, per_positive: Value, per_negative: Value, per_query: Value
) -> Terms:
    """A query's ROC AUC times its weight in the mean, and that weight. Both are 0 if the area is NaN."""
    is_defined = area >= 0.0
    weight = per_positive * positives + per_negative * negatives + per_query
    return where(is_defined, weight * area, 0.0), where(is_defined, weight, 0.0)


@formula(sums=2)
def _counted_area_terms(
    positives: Value, negatives: Value, discordance: Value, per_positive: Value, per_negative: Value, per_query: Value
) -> Terms:
    """`_area_terms` of unweighted rows. A query without both classes has an area of 0 / 0."""
    pairs = 2.0 * positives * negatives
    return _area_terms(positives, negatives, (pairs - discordance) / pairs, per_positive, per_negative, per_query)


@dataclass(frozen=True)
class MeanArea(_OverQueries):
    """The mean ROC AUC of the queries that hold both classes. The fields say what a query weighs."""

    per_positive: float
    per_negative: float
    per_query: float

    measure = None

    @property
    def name(self) -> str:
        """See `QueryMean`."""
        return f"ROC AUC of queries that weigh {self._weights}"

    def terms(self, ranked: Ranked) -> Mean:
        """See `QueryMean`."""
        return self.of_areas(ranked.areas)

    def of_areas(self, areas: AreaTable) -> Mean:
        """Each query's terms."""
        return Mean(*_area_terms(areas.positives, areas.negatives, areas.roc, *self._weights))

    def of_counts(self, columns: tuple[View, ...]) -> Mean:
        """The sums of the terms, taken where each query's positives, negatives and discordance lie."""
        total, weight = sum_vectors(_counted_area_terms, columns, None, self._weights)
        return Mean(np.array([total]), np.array([weight]))

    @property
    def _weights(self) -> tuple[float, ...]:
        return tuple(map(float, astuple(self)))
