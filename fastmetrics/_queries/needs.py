"""What a metric may need to know about queries. Each need is answered by a `Mean`."""

from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np

from .._backends.queries import Measure
from .._backends.view import Array
from .._errors import UndefinedMetricWarning, warn
from .._summaries.areas import AreaTable
from .._summaries.needs import Need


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
        return Mean(values * weights, weights * has_relevant if self.no_relevant == "skip" else weights)


@dataclass(frozen=True)
class MeanArea(Need):
    """The mean ROC AUC of the queries that hold both classes. The fields say what a query weighs."""

    per_positive: float
    per_negative: float
    per_query: float

    def terms(self, areas: AreaTable) -> Mean:
        """Each query's terms."""
        is_defined = ~np.isnan(areas.roc)
        weights = self.per_positive * areas.positives + self.per_negative * areas.negatives + self.per_query
        return Mean(np.where(is_defined, weights * areas.roc, 0.0), np.where(is_defined, weights, 0.0))


Needs = tuple[MeanMeasure | MeanArea, ...]
