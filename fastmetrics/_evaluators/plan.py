"""The union of what an evaluator's metrics need, and the passes over a batch that provide it."""

from collections.abc import Iterable
from functools import partial
from math import isnan
from typing import Any

import numpy as np

from .._backends.protocol import BAD_PREDICTION, BAD_TARGET, BAD_WEIGHT, Batch, Groups
from .._backends.view import Array, View
from .._errors import Unfit
from .._formulas.analysis import reciprocal
from .._formulas.regression import target
from .._inputs.values import require_distinct_as_floats
from .._metrics.spec import Metric
from .._summaries import needs
from .._summaries.bins import sum_bins_by_group, uniform_edges
from .._summaries.counts import require_table_fits
from .._summaries.needs import Label
from .._summaries.passes import Selection
from .._summaries.totals import Layout
from .class_table import ClassTable
from .tasks.reading import ParsedBatch
from .tasks.task import Fault, Pass, Task

ANY_NAN = 0  # among the terms that can be at fault, the place of the spare sum stands for a NaN in any
ROWS_AT_ONCE = 64


def sums_for(task: Task, need: needs.Need) -> needs.Need | None:
    """The sums that an evaluator keeps to answer a need, if it keeps any."""
    return need if isinstance(need, needs.Bins | needs.LightestRow) else task.sums_for(need)


def _sum_bins(task: Task, need: needs.Bins, batch: Batch, groups: Groups | None) -> tuple[Array, None]:
    edges = batch.target.backend.from_host(uniform_edges(need.count))
    return sum_bins_by_group(task.confidences(batch), edges, groups), None


def _find_lightest(task: Task, batch: Batch, groups: Groups | None) -> tuple[Array, None]:
    backend = batch.target.backend
    weight = task.confidences(batch).weight or View(
        backend.xp.full(batch.target.shape[0], 1.0), "sample_weight", backend
    )
    return backend.sum_cells(reciprocal, (weight,), None, (), (), groups).reshape(-1, 1, 2), None


def _calibration_pass(task: Task, need: needs.Bins | needs.LightestRow) -> Pass:
    if isinstance(need, needs.Bins):
        return Pass(partial(_sum_bins, task, need), Layout(3), 3, {need: Selection([0, 1, 2], Layout(3))})
    return Pass(partial(_find_lightest, task), Layout(1), 2, {need: Selection([0, 1], Layout(1))})


class Plan:
    """What a task must do with each batch for some metrics. It never changes."""

    def __init__(self, task: Task, metrics: Iterable[Metric]) -> None:
        self.task, metrics = task, list(metrics)
        self.needs = list(dict.fromkeys(need for metric in metrics for need in metric.needs))
        #: The sums that the passes take, in the order in which the metrics first need them. Saved states rely on it.
        self.sums: list[Any] = list(dict.fromkeys(filter(None, (sums_for(task, need) for need in self.needs))))
        for_calibration = [need for need in self.sums if isinstance(need, needs.Bins | needs.LightestRow)]
        of_formulas = [need for need in self.sums if need not in for_calibration]
        self.passes = task.passes(of_formulas, self.needs) + [_calibration_pass(task, need) for need in for_calibration]
        self.screens = task.nan_policy != "raise"
        self.places = {
            need: (index, own) for index, each in enumerate(self.passes) for need, own in each.selections.items()
        }

        scopes = [need.scope for need in self.needs if isinstance(need, needs.Areas | needs.Curves)]
        self.ranks_scores = any(scope != "top" for scope in scopes)
        self.ranks_top_class = "top" in scopes
        self.ranks_pairs = "pairs" in scopes
        self.keeps_rows = any(isinstance(need, needs.RowsNeed) for need in self.needs)
        self._orders_values = bool(scopes) or needs.RankMoments() in self.needs
        self._has_row_sums = any(isinstance(need, needs.RowSums) for need in self.sums)
        self._no_weights = next((metric.no_weights for metric in metrics if metric.no_weights), None)

        self.demands = task.demands(of_formulas)
        #: Of the totals of each pass, and then of the numbers that `nan_policy` has dropped.
        self.layouts = [each.layout for each in self.passes] + [Layout(2)] * self.screens
        first = self.passes[0]
        unchecked = {
            place
            for need, own in first.selections.items()
            if not getattr(need, "validates", True)
            for place in own.places[1:]
        }
        #: The terms of the first pass in which NaN reports a bad row.
        self.checked_terms = [
            place for place in range(first.width - len(first.layout.offsets)) if place not in unchecked
        ]

    def require_exact(self, predictions: View) -> None:
        """Refuse predictions that would tie only because they are read as float64, if their order matters."""
        if self._orders_values:
            require_distinct_as_floats(predictions)

    def require_fit(self, parsed: ParsedBatch, groups: int = 0) -> None:
        """Refuse a batch that the task takes but the metrics do not."""
        target, predictions, weight = parsed.batch[:3]
        if weight is not None and self._no_weights:
            raise ValueError(self._no_weights)
        if self.task.KIND == "multiclass" and len(predictions.shape) == 1 and (self.sums or self.ranks_scores):
            raise Unfit(
                f"These metrics need scores for each of the {self.task.columns} classes, but y_pred is shaped like "
                "y_true. If y_true is one-hot or soft, pass its argmax over the classes."
            )
        if weight is not None and len(weight.shape) > 1 and self._has_row_sums:
            raise ValueError("A metric of whole rows, such as accuracy, needs one sample_weight for each row.")
        if groups:
            bins = sum(need.count for need in self.sums if isinstance(need, needs.Bins))
            require_table_fits(groups, (*target.shape, 1)[1] * self.passes[0].width + 3 * bins, "groups by totals")

    def summarize(self, batch: Batch, groups: Groups | None = None) -> tuple[tuple[Array, ...], ClassTable | None]:
        """The totals of each pass, and any table of classes, on the batch's back end. This never waits."""
        totals, table = self.passes[0].run(batch, groups)
        return (totals, *[each.run(batch, groups)[0] for each in self.passes[1:]]), table

    def summarize_screened(
        self, parsed: ParsedBatch, groups: Groups | None = None
    ) -> tuple[ParsedBatch, tuple[Array, ...], ClassTable | None, Array | None]:
        """A batch after `nan_policy`, what `summarize` makes of it, and the number that each group has lost."""
        backend = parsed.batch.target.backend
        if not (self.screens and (backend.is_async or parsed.dropped)):
            totals, table = self.summarize(parsed.batch, groups)
            if not (self.screens and totals[0][..., self.passes[0].layout.sums + BAD_PREDICTION].any()):
                return parsed, totals, table, backend.xp.zeros((len(totals[0]), 1, 2)) if self.screens else None
        parsed = parsed if parsed.dropped else self.task.screened(parsed)
        assert parsed.dropped is not None
        dropped = backend.sum_cells(target, (parsed.dropped, parsed.dropped), None, (), (), groups)
        dropped = dropped.reshape(groups.size if groups else 1, -1, 2).sum(axis=1, keepdims=True)
        return parsed, *self.summarize(parsed.batch, groups), dropped

    def checks_by_group(self, batch: Batch, groups: Groups) -> Array:
        """The first pass's totals for each group, which are good only for finding bad rows. This never waits."""
        first = self.passes[0]
        return (first.run_roughly or first.run)(batch, groups)[0]

    def check(self, totals: Array, negative: Label | None) -> Label | None:
        """Raise a `Fault` if the first pass's host totals show a bad row.

        Returns the negative label, if there is one.
        """
        terms = largest_terms(totals).tolist()
        first = self.passes[0].layout.sums
        if terms[first + BAD_TARGET]:
            raise Fault(f"y_true must {self.task.TARGET_RULE}.", first + BAD_TARGET)
        if terms[first + BAD_PREDICTION]:
            also = "".join(f", and {rule.wording}.{rule.cure}" for side, rule in self.demands[:1] if side)
            raise Fault(f"y_pred must {self.task.PREDICTION_RULE}{also or '.'}", first + BAD_PREDICTION)
        if terms[first + BAD_WEIGHT]:
            raise Fault("sample_weight must be finite and not negative.", first + BAD_WEIGHT)
        for place in self.checked_terms:
            if isnan(terms[place]):
                demands = [f"{('y_true', 'y_pred')[side]} must {rule.wording}" for side, rule in self.demands]
                raise Fault(f"{' and '.join(demands) or 'The values are too large for float64'}.", ANY_NAN)
        return self.task.negative_label(terms[: len(terms) - len(self.passes[0].layout.offsets)], negative)

    def check_now(self, parsed: ParsedBatch, totals: Array, negative: Label | None = None) -> Label | None:
        """Like `check`, but raises a ValueError that points at the bad value in the batch."""
        try:
            return self.check(totals, negative)
        except Fault as fault:
            message = str(fault)
        self.task.explain(parsed, self.demands)
        raise ValueError(message)


def largest_terms(totals: Array) -> Array:
    """The largest of each term in some host totals, or NaN if it ever is."""
    rows = totals.reshape(-1, totals.shape[-1])
    if len(rows) == 1:
        return rows[0]
    # NumPy is slow to reduce many short rows, so they are first reduced as fewer, longer ones.
    whole = len(rows) // ROWS_AT_ONCE * ROWS_AT_ONCE
    blocks = rows[:whole].reshape(-1, ROWS_AT_ONCE * rows.shape[1]).max(axis=0, initial=-np.inf)
    return np.concatenate([blocks.reshape(ROWS_AT_ONCE, -1), rows[whole:]]).max(axis=0)
