"""The regression task."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..._backends.protocol import WEIGHT, Backend, Batch, Groups
from ..._backends.view import Array, View
from ..._formulas import batches
from ..._formulas.language import Formula
from ..._inputs.arrays import moved
from ..._inputs.values import numbers_of
from ..._rows.values import Values
from ..._summaries.running_totals import shifted_means
from ..._summaries.sums import MAX_CANCELLATION, MAX_RECENTRINGS
from ..plan import Pass
from ..stand_ins import KeptValues
from .reading import ParsedBatch, for_each_cell, for_each_position, require_alike, reshaped, without_ones
from .task import LEADING_MAXIMA, LEADING_SUMS, Summary, Task

# Moments about one of n equally weighted rows lose at most a factor of n, so these need no second look.
MAX_UNCHECKED_ROWS = 1 << 13


class Regression(Task):
    """Targets are a vector, or a matrix with a column for each output."""

    NAME, TARGET_RULE = "regression", "be finite"
    STAND_INS: ClassVar[dict[type, type]] = {Values: KeptValues}

    def __init__(self) -> None:
        super().__init__()
        self.options, self.classes = {}, []

    def _planned_passes(self) -> list[Pass]:
        moments = list(self.plan.moments)
        centres = [f"centre of {request.term_names()[0]}" for request in moments]
        only = Pass([*moments, *self.plan.sums], LEADING_SUMS, LEADING_MAXIMA, centres)
        only.layout = replace(only.layout, centred=tuple(only.places(request)[1] for request in moments))
        return [only]

    @cached_property
    def _guards(self) -> tuple[Formula, Formula]:
        guard = batches.guarded_values(self._joined(self.passes[0].requests))
        return guard, batches.unweighted(guard)

    def require_shapes(self, target: View, predictions: View) -> None:
        """See `Task`."""
        require_alike(target, predictions)
        if len(without_ones(target.shape)) > 2:
            raise ValueError(f"y_true must be a vector, or a matrix of outputs, but its shape is {target.shape}.")

    def read(self, target: View, predictions: View, weight: View | None, backend: Backend) -> ParsedBatch:
        """See `Task`."""
        shape = without_ones(target.shape)
        predicted = reshaped(moved(numbers_of(predictions), backend), shape)
        true = reshaped(moved(numbers_of(target), backend), shape)
        if weight is not None:
            weight = reshaped(weight, shape) if len(weight.shape) > 1 else for_each_position(weight, shape[:1])
        return ParsedBatch(Batch(true, predicted, weight), shape, true, predicted)

    def _first_row(self, batch: Batch, of_error: bool) -> Array:
        true, predicted = (view.holding(view.data[:1]).values().astype(np.float64).reshape(-1) for view in batch[:2])
        return true - predicted if of_error else true

    def _about(self, batch: Batch, centres: list[Array], groups: Groups | None) -> Array:
        """The totals about centres for each output, or for each output of each group."""
        true, predicted, weight = batch[:3]
        inputs = [true, predicted] if weight is None else [true, predicted, for_each_cell(weight, true.shape)]
        if groups is not None:
            by_row = (each.reshape(groups.size, *true.shape[1:])[groups.codes.data] for each in centres)
            inputs, centres = inputs + [View(each, "the centres", true.backend) for each in by_row], []
        params = self.passes[0].params(0.0)
        return true.backend.sum_cells(self._guards[weight is None], tuple(inputs), None, params, tuple(centres), groups)

    def _may_cancel(self, totals: Array, batch: Batch, groups: Groups | None) -> bool:
        if batch.weight is None and groups is None and batch.target.shape[0] <= MAX_UNCHECKED_ROWS:
            return False
        if batch.target.backend.is_async:
            return True  # looking would mean a wait
        offsets, squares = (totals[:, [place + i for place in self.passes[0].layout.centred]] for i in range(2))
        return bool((squares > MAX_CANCELLATION * (squares - offsets * offsets / totals[:, WEIGHT, None])).any())

    def summarise(self, batch: Batch, groups: Groups | None = None) -> Summary:
        """See `Task`."""
        if not self.plan.moments:
            return (self._about(batch, [], groups),), None
        xp, places = batch.target.backend.xp, self.passes[0].layout.centred
        with np.errstate(all="ignore"):
            centres = [self._first_row(batch, of_error) for of_error in self.plan.moments.values()]
            if groups is not None:
                centres = [xp.broadcast_to(row, (groups.size, len(row))).reshape(-1) for row in centres]
            totals = self._about(batch, centres, groups)
            for _ in range(MAX_RECENTRINGS):
                if not self._may_cancel(totals, batch, groups):
                    break
                pairs = zip(centres, places, strict=True)
                centres = [shifted_means(old, totals[:, place], totals[:, WEIGHT], xp) for old, place in pairs]
                totals = self._about(batch, centres, groups)
        return (xp.concatenate([totals, *(centre[:, None] for centre in centres)], axis=1),), None


def outputs_of(batch: Batch) -> list[Values]:
    """The rows of each output."""
    columns = range((*batch.target.shape, 1)[1])
    return [
        Values(batch.target.column(i), batch.predictions.column(i), batch.weight and batch.weight.column(i))
        for i in columns
    ]
