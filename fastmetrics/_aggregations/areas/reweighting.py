"""Ranks the same rows under many sets of weights. They are put in order once, and each set then costs one sweep."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._backends.protocol import Areas, Batch, Curve
from ..._backends.view import Array, View
from .problems import Labelled, Problem, Ranker
from .rankers import TracedRows
from .ranks import Ranks
from .totals import NO_AREAS, area_totals, area_totals_at_any_scale

ENDS_RUN = 2


class _Ordered(NamedTuple):
    """A problem's rows from the highest score down: see `Backend.sweep_areas`."""

    order: Array
    marks: Array
    thresholds: Array | None  #: the distinct scores, if a metric needs the curve


def _ordered(rows: Labelled, places: Array, has_curves: bool) -> _Ordered:
    xp, scores = rows.scores.backend.xp, rows.scores.sort_keys()
    order = xp.argsort(scores)[::-1]
    ends = xp.concatenate([scores[order[1:]] != scores[order[:-1]], xp.full(min(1, len(order)), True)])
    index_type = np.uint32 if len(places) < 2**31 else np.int64  # halves what a sweep reads
    marks = rows.labels.view.data[order] + ENDS_RUN * ends.astype(np.uint8)
    return _Ordered(places[order].astype(index_type), marks, scores[order[ends]] if has_curves else None)


def _drawn_points(swept: Curve, thresholds: Array, xp: Any) -> Curve:
    """A swept curve with its scores, and without the scores that were not drawn."""
    drawn = xp.flatnonzero((swept.tp[2:-1] != swept.tp[1:-2]) | (swept.fp[2:-1] != swept.fp[1:-2]))

    def padded(points: Array) -> Array:
        return xp.concatenate([xp.zeros(2, points.dtype), points[drawn], xp.zeros(1, points.dtype)])

    return Curve(padded(thresholds), padded(swept.tp[2:-1]), padded(swept.fp[2:-1]))


class _Reweighted(NamedTuple):
    """A `Ranker` of a resample."""

    ordered: Callable[[Problem], _Ordered]
    weight: View

    def areas(self, problem: Problem) -> tuple[Array, ...]:
        order, marks, _ = self.ordered(problem)
        if not len(order):
            return area_totals(NO_AREAS)

        def sweep(weight: View | None) -> Areas:
            areas: Areas = self.weight.backend.sweep_areas(order, marks, weight)
            return areas

        return area_totals_at_any_scale(sweep, sweep(self.weight), self.weight)

    def ranks(self, problem: Problem, group: int) -> Ranks:
        (order, marks, thresholds), backend = self.ordered(problem), self.weight.backend
        swept = backend.sweep_curve(order, marks, self.weight) if len(order) else Curve(*backend.xp.zeros((3, 3)))
        return Ranks(swept if thresholds is None else _drawn_points(swept, thresholds, backend.xp), backend, False)


class Orders:
    """The order of each problem in a checked batch, which is found when it is first needed."""

    def __init__(self, batch: Batch) -> None:
        self._traced = TracedRows(batch)
        self._orders: dict[tuple[Problem, bool], _Ordered] = {}

    def _ordered(self, has_curves: bool, problem: Problem) -> _Ordered:
        if (problem, has_curves) not in self._orders:
            self._orders[problem, has_curves] = _ordered(*self._traced.unweighted(problem), has_curves)
        return self._orders[problem, has_curves]

    def ranker(self, weight: View, has_curves: bool) -> Ranker:
        """What ranks the batch under other weights, which have the shape of its own."""
        return _Reweighted(partial(self._ordered, has_curves), weight.holding(weight.data.reshape(-1)))
