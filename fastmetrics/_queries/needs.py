"""What a metric may need to know about queries. Each need is answered by a `Mean`."""

from dataclasses import astuple, dataclass
from math import nan
from typing import NamedTuple

import numpy as np

from .._backends.queries import Measure
from .._backends.view import Array, View
from .._errors import UndefinedMetricWarning, warn
from .._formulas.language import Terms, Value, formula, where
from .._summaries.areas import AreaTable
from .._summaries.needs import Need
from .._summaries.sums import sum_vectors


class Mean(NamedTuple):
    """The two sums of a weighted mean, for each query or for each group of queries."""

    total: Array
    weight: Array

    def value(self, why_undefined: str) -> Array:
        """The mean. Where nothing has weight it is NaN, with a warning."""
        is_defined = self.weight > 0
        if not is_defined.all():
            warn(why_undefined, UndefinedMetricWarning)
        return np.divide(self.total, self.weight, out=np.full(len(is_defined), nan), where=is_defined)


@dataclass(frozen=True)
class MeanMeasure(Need):
    """The mean of a measure. A query with nothing relevant scores "zero" or "one", or else is skipped."""

    measure: Measure
    no_relevant: str

    def terms(self, values: Array, has_relevant: Array, weights: Array) -> Mean:
        """Each query's terms. The `values` are 0 where nothing is relevant."""
        if self.no_relevant == "one":
            values = np.where(has_relevant, values, 1.0)
        counted = weights * has_relevant if self.no_relevant == "skip" else weights
        return Mean(values * weights, counted)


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
class MeanArea(Need):
    """The mean ROC AUC of the queries that hold both classes. The fields say what a query weighs."""

    per_positive: float
    per_negative: float
    per_query: float

    def terms(self, areas: AreaTable) -> Mean:
        """Each query's terms."""
        return Mean(*_area_terms(areas.positives, areas.negatives, areas.roc, *self._weights))

    def of_counts(self, columns: tuple[View, ...]) -> Mean:
        """The sums of the terms, taken where each query's positives, negatives and discordance lie."""
        total, weight = sum_vectors(_counted_area_terms, columns, None, self._weights)
        return Mean(np.array([total]), np.array([weight]))

    @property
    def _weights(self) -> tuple[float, ...]:
        return tuple(map(float, astuple(self)))


Needs = tuple[MeanMeasure | MeanArea, ...]
