"""The summaries of every group at once. To a metric the groups look like so many outputs."""

from functools import cached_property
from typing import Any

import numpy as np

from .._backends.protocol import COUNTED, WEIGHT, Groups, Params
from .._backends.view import Array, View
from .._formulas.language import Formula
from .._rows.labels import Matches, PredictedLabels
from .._summaries.counts import outcomes_by_class, require_table_fits
from .._summaries.problems import Problem
from .._summaries.quantiles import quantiles_by_group
from .._summaries.sums import Domain, Sums, share
from .one_shot import Traced, fetched
from .plan import Request
from .sources import Summaries
from .stand_ins import KeptDecisions, thresholded
from .state import check_now
from .tasks.reading import ParsedBatch
from .tasks.regression import outputs_of
from .tasks.task import Task


class _StackedSums(Sums):
    """Gives an array with an entry for each group where `Sums` gives a number."""

    weight = property(lambda self: self.totals[:, 0])

    def terms(self) -> list[Any]:
        return list(self.totals[:, 1:].T)

    def mean(self, index: int = 0) -> Any:
        return share(self.term(index), self.weight)


class _StackedDecisions(KeptDecisions):
    def matches(self) -> Matches:
        assert isinstance(self.source, GroupSummaries)
        _, _, wrong, right = self.source.outcomes.sum(axis=1).T
        return Matches(right, wrong, wrong)


class GroupSummaries(Summaries):
    """The checked summaries of a batch, with a row for each column of each group."""

    def __init__(self, task: Task, given: ParsedBatch, groups: Groups) -> None:
        self.batch, self.groups, self.backend = given.batch, groups, given.batch.target.backend
        cells = (*self.batch.target.shape, 1)[1] * len(task.passes[0].layout.names) + 3 * task.columns
        require_table_fits(groups.size, cells, "groups by totals")
        totals, table = fetched(task, self.batch, groups)
        check_now(task, given, totals[0])
        super().__init__(task, totals, table, None, lambda: outputs_of(self.batch), "f")
        self._tables: dict[int | None, Array] = {}

    def rows(self, kind: type) -> Any:
        """See `StandIn`."""
        return (
            _StackedDecisions(self)
            if kind is PredictedLabels and self.task.NAME != "multilabel"
            else super().rows(kind)
        )

    n_outputs = property(lambda self: len(self.totals[0]) // self.groups.size)

    def by_group(self, values: Array) -> Array:
        """Values for each column of each group, with the groups as axis 0."""
        return values.reshape(self.groups.size, -1, *values.shape[1:])

    @property
    def sizes(self) -> Array:
        """The positions that count in each group: of its fullest column, if it has several."""
        return self.by_group(self.totals[0][:, COUNTED]).max(axis=1).astype(np.int64)

    @property
    def are_weighed(self) -> Array:
        """Whether each group has any weight."""
        return self.by_group(self.totals[0][:, WEIGHT]).any(axis=1)

    def sums(self, request: Request, domain: Domain = ()) -> Sums:
        """See `Summaries`."""
        return _StackedSums(request.reduced, super().sums(request).totals)

    @cached_property
    def outcomes(self) -> Array:
        """Each group's tn, fp, fn and tp for each declared class."""
        if self.task.NAME == "multiclass":
            return outcomes_by_class(self.table(paired=False).reshape(self.groups.size, -1, 3))
        outcomes = self.by_group(thresholded(self))
        return np.concatenate([outcomes[..., ::-1], outcomes], axis=1) if self.task.NAME == "binary" else outcomes

    @cached_property
    def _traced(self) -> Traced:
        return Traced(self.task, self.batch)

    def area_table(self, column: int | None) -> Array:
        """See `Backend.rank_groups`."""
        if column not in self._tables:
            rows, places = self._traced.rows(Problem(column))
            weight, codes = self.batch.weight, self.groups.codes
            per_position = weight.shape[1] if weight and len(weight.shape) > 1 else 1
            weight = weight and weight.holding(weight.whole().reshape(-1)[places])
            codes = codes.holding(codes.data[places if per_position == 1 else places // per_position])
            table = self.backend.rank_groups(*rows[:2], weight, codes, self.groups.size) if len(places) else None
            self._tables[column] = np.zeros((self.groups.size, 4)) if table is None else self.backend.to_host(table)
        return self._tables[column]

    def quantiles(self, share: float, of_error: bool) -> Array:
        """See `Summaries`. The rows have no weights."""
        columns = []
        for rows in self._kept_outputs:
            values = rows.true.values().astype(np.float64)
            values = abs(values - rows.predicted.values()) if of_error else values
            columns.append(quantiles_by_group(values, self.groups.codes, self.sizes, share))
        return np.stack(columns, axis=1).reshape(-1)

    def sums_about(self, formula: Formula, params: Params, centres: Array) -> Sums:
        """See `Summaries`. The rows have no weights."""
        true, predicted = self.batch[:2]
        by_row = self.backend.from_host(centres.reshape(self.groups.size, *true.shape[1:]))[self.groups.codes.data]
        inputs = true, predicted, View(by_row, "the centres", self.backend)
        return Sums(
            formula, self.backend.to_host(self.backend.sum_cells(formula, inputs, None, params, (), self.groups))
        )
