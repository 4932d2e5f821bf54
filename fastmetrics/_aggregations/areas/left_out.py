"""The areas of the jackknife's replicates, from one ranking of each problem."""

import numpy as np

from ..._backends.protocol import Areas, Groups
from ..._backends.view import Array
from ..interface import Replicates
from ..vocabulary import Scope
from .problems import TOP_CLASS, Problem, areas_in_scope
from .rankers import TracedRows
from .ranks import Ranks
from .totals import AreaTable, area_totals


class _LeftOutRanker:
    """A `Ranker` whose groups are replicates. It has areas, but no curves."""

    def __init__(self, source: Replicates) -> None:
        assert source.cells.engine is not None
        self._source, self._rows = source, source.cells.engine.whole
        self._traced = TracedRows(self._rows.batch)

    def areas(self, problem: Problem) -> tuple[Array, ...]:
        traced = TracedRows(self._rows.top_classes().batch) if problem == TOP_CLASS else self._traced
        source, cells = self._source, self._rows.groups
        rows, codes = traced.with_groups(problem, cells.codes.data)
        if not rows.scores.shape[0]:
            return area_totals(Areas(*np.zeros((4, len(source.left_out)))))
        found = source.backend.rank_left_out(*rows, Groups(cells.codes.holding(codes), cells.size), source.places)
        *areas, scale = (field.reshape(-1)[source.places[source.left_out]] for field in found)
        return area_totals(Areas(*areas), scale)

    def ranks(self, problem: Problem, group: int) -> Ranks:
        raise NotImplementedError


def left_out_areas(scope: Scope, source: Replicates) -> AreaTable:
    """The areas of the problems in a scope, for all the replicates."""
    return areas_in_scope(_LeftOutRanker(source), source.task, scope)
