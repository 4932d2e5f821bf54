"""A regression evaluator's rows as a `Source`, for the needs that take them all.

Each output may have its own weights.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._backends.protocol import Batch, Groups
from .._backends.view import View
from .._formulas import regression
from .._rows.values import TARGET_MOMENTS, Values, side_by_side
from .._summaries import needs
from .._summaries.quantiles import quantiles_by_group
from .._summaries.sums import plain_sums
from .tasks.regression import Regression
from .tasks.task import Task


class Outputs:
    """The sources of single outputs, side by side."""

    def __init__(self, columns: Sequence[needs.Source]) -> None:
        self.columns, self.task = columns, needs.TaskInfo("regression", len(columns))

    def summarize(self, wanted: Sequence[needs.Need]) -> list[Any]:
        """See `Source`."""
        return list(map(side_by_side, zip(*(column.summarize(wanted) for column in self.columns), strict=True)))


class _GroupedValues:
    """The rows of one output, each in a group."""

    task = needs.TaskInfo("regression")

    def __init__(self, rows: Values, groups: Groups) -> None:
        self.rows, self.groups = rows, groups

    def summarize(self, wanted: Sequence[needs.Need]) -> list[Any]:
        return list(map(self._summary, wanted))

    def _summary(self, need: needs.Need) -> Any:
        if isinstance(need, needs.Quantiles):
            return quantiles_by_group(self.rows.column(0), self.groups, need.q, need.of_error)[:, None]
        if isinstance(need, needs.RankMoments):
            return self.rows.rank_moments(self.groups)
        assert isinstance(need, needs.Baseline)
        if need.q is None:
            centres = self.rows.cell_sums((TARGET_MOMENTS,), self.groups)[TARGET_MOMENTS].average()
        else:
            centres = self._summary(needs.Quantiles(need.q))
        (true, predicted, weight), backend = self.rows.column(0), self.rows.true.backend
        by_row = View(
            backend.from_host(np.ascontiguousarray(centres[:, 0]))[self.groups.codes.data], "the centres", backend
        )
        formula = regression.about_centre(need.loss.formula)
        totals = backend.sum_cells(formula, (true, predicted, by_row), weight, need.loss.params, (), self.groups)
        return plain_sums(backend.to_host(totals)[:, None])


def outputs_of(task: Task, batch: Batch, groups: Groups | None) -> Outputs:
    """The outputs of a checked batch, by group or as a whole."""
    assert isinstance(task, Regression)
    columns = [task.output(batch, index) for index in range((*batch.target.shape, 1)[1])]
    return Outputs(columns if groups is None else [_GroupedValues(rows, groups) for rows in columns])
