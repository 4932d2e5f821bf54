"""A user's function of one query's relevance and scores, as a mean over the queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import nan
from typing import Any

import numpy as np

from ..._aggregations.interface import Accumulator, Setting, Term
from ..._aggregations.queries.terms import Mean, Ranked
from ..._backends.view import Array
from ..._errors import undefined_as_nan
from ..._formulas.expressions import digest_of
from ..._formulas.verifying import SOME_ROWS
from ..spec import Metric
from .plain import Arrays, Plain


@dataclass(frozen=True, eq=False)
class _MeanOfFunction(Term):
    """See `QueryMean`. A query for which the function gives NaN is left out."""

    plain: Plain
    name: str

    measure, min_relevance, takes_cell_weights = None, None, False

    def accumulators(self, setting: Setting) -> Sequence[Accumulator[Any]]:
        if setting.access == "spread":
            raise self.plain.not_on_dask()
        return []

    def terms(self, ranked: Ranked) -> Mean:
        rows = ranked.rows
        self.plain.require_on_host(rows.backend)
        arrays = Arrays(rows.relevance.values().reshape(-1), rows.scores.values().reshape(-1), {})
        codes = ranked.list_of_each_cell.codes.data
        order = np.argsort(codes, kind="stable")
        order = order if rows.absent is None else order[~rows.absent.data.reshape(-1)[order]]
        arrays, edges = arrays.take(order), np.cumsum([0, *np.bincount(codes[order], minlength=ranked.lists.size)])
        parts = zip(pairwise(edges.tolist()), ranked.weights, strict=True)
        values = np.array([self.plain.value(arrays.take(slice(*ends))) if weight else nan for ends, weight in parts])
        is_defined = ~np.isnan(values)
        return Mean(np.where(is_defined, values, 0.0) * ranked.weights, is_defined * ranked.weights)


def _on_sample(plain: Plain, sample: Array) -> str:
    try:
        with undefined_as_nan(), np.errstate(all="ignore"):
            return f"{plain.value(Arrays(sample[0].astype(np.int64), sample[1], {})):.9g}"
    except Exception as error:  # a real fault shows again on the real rows
        return type(error).__name__


def _value(mean: Mean) -> Array:
    return mean.value("The function gave NaN for every query, so its mean is NaN.")


def mean_over_queries(plain: Plain, description: str) -> Metric:
    """The metric of a function. A saved state knows it by a description, and by what it gives on some sample rows."""
    digest = digest_of(description, *(_on_sample(plain, sample) for sample in SOME_ROWS[:2]))
    return Metric((_MeanOfFunction(plain, f"mean of function {digest}"),), _value, identity={"plain": digest})
