"""Real-valued predictions, of one output or several."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from .._backends.protocol import Groups
from .._backends.view import Array, on_host
from .._formulas import regression
from .._formulas.guards import unweighted
from .._inputs.arrays import ArrayLike, any_view, moved
from .._inputs.checks import require_same_shape
from .._inputs.shapes import for_each_cell, require_alike, reshaped, weight_view, without_ones
from .._inputs.values import as_numbers, as_weight, numbers_of, require_distinct_as_floats
from .._summaries import needs
from .._summaries.ordering import midranks
from .._summaries.passes import Reduction, centred_totals, unguarded_pass
from .._summaries.quantiles import Column, are_short, gathered, quantile, quantiles_of_short_columns
from .._summaries.sums import Moments, Sums, check_totals, checked_sums, sum_cells
from .rows import Rows, merged, plain_vectors
from .scores import refuse_negative

TARGET_MOMENTS = needs.Moments(regression.target)
JOINT_MOMENTS = needs.Moments(regression.target_and_prediction)
_AT_HAND = (needs.AtHand(),)
_CHECK = needs.Sums(regression.residual)  # its total is finite if the target and the prediction are


class Values(Rows):
    """Targets and predictions of one shape, with optional weights."""

    @classmethod
    def read(cls, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> "Values":
        """Read a vector, or a matrix with a column for each output."""
        if views := plain_vectors(y_true, y_pred, "y_true", "y_pred"):
            true, predicted = views
        else:
            predicted = as_numbers(y_pred, "y_pred")
            true = as_numbers(y_true, "y_true", predicted.backend)
            require_same_shape(true, predicted)
        return cls(true, predicted, as_weight(sample_weight, true))

    @classmethod
    def read_ranked(cls, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> "Values":
        """Read values of which only the order matters, so that none may be rounded to another."""
        views = any_view(y_true, "y_true"), any_view(y_pred, "y_pred")
        for view in views:
            require_distinct_as_floats(view)
        rows = cls.read(*views, sample_weight)
        refuse_negative(rows.weight)
        return rows

    @classmethod
    def read_cells(cls, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> "Values":
        """Read arrays of any shape, whose cells all count alike. There is a weight for each row, or for each cell."""
        predicted = numbers_of(any_view(y_pred, "y_pred"))
        true = moved(numbers_of(any_view(y_true, "y_true")), predicted.backend)
        require_alike(true, predicted)
        rows, cells = true.shape[0], prod(true.shape)
        if not cells:
            raise ValueError(f"y_true is empty: its shape is {true.shape}.")
        weight = weight_view(sample_weight, true, true.backend)
        if weight is not None and prod(weight.shape) < cells:
            return cls(reshaped(true, (rows, cells // rows)), reshaped(predicted, (rows, cells // rows)), weight)
        is_contiguous = all(
            isinstance(view.data, np.ndarray) and view.data.flags.c_contiguous for view in (true, predicted)
        )
        is_matrix = weight is None and len(without_ones(true.shape)) == 2 and not is_contiguous
        shape = without_ones(true.shape) if is_matrix else (cells,)  # flattening a strided matrix would copy it
        return cls(reshaped(true, shape), reshaped(predicted, shape), weight and reshaped(weight, shape))

    @property
    def task(self) -> needs.TaskInfo:  # type: ignore[override]
        """See `Source`."""
        shape = self.true.data.shape
        return _ONE_OUTPUT if len(shape) == 1 else needs.TaskInfo("regression", shape[1])

    def column(self, index: int) -> Column:
        """The target, prediction and weight of one output."""
        return self.true.column(index), self.predicted.column(index), self.weight

    def summarize(self, wanted: Sequence[needs.Need]) -> list[Any]:
        """See `Source`. All the formulas share one pass."""
        first = wanted[0]
        if type(first) is needs.Sums and first.validates and (len(wanted) == 1 or wanted[1:] == _AT_HAND):
            # A lone formula needs no joining, which small inputs would notice.
            params = needs.resolved(first.params, self.predicted)
            sums = sum_cells(first.formula, (self.true, self.predicted), self.weight, params, first.domain)
            return [sums] if len(wanted) == 1 else [sums, self]
        known = self.cell_sums(tuple([need for need in wanted if isinstance(need, needs.CellNeed)]))
        return [self._summary_given(known, need) for need in wanted]

    def _summary_given(self, known: dict[needs.Need, Any], need: needs.Need) -> Any:
        if isinstance(need, needs.CellNeed):
            return known[need]
        if not isinstance(need, needs.RowsNeed):
            return self._summary(need)
        return self.rank_moments() if isinstance(need, needs.RankMoments) else rows_summary(self, need, known)

    def cell_sums(self, wanted: tuple[needs.CellNeed, ...], groups: Groups | None = None) -> dict[needs.Need, Any]:
        """The summaries of some formulas, from one pass."""
        if not wanted:
            return {}
        is_masked = not all(need.validates for need in wanted)
        joined = unguarded_pass((*wanted, _CHECK) if is_masked else wanted)
        inputs, params = (self.true, self.predicted), needs.resolved(joined.params, self.predicted)
        if is_masked and self.weight is not None:
            weights = for_each_cell(self.weight, self.true.shape)
            reduction = Reduction(joined.formula, (*inputs, weights), self.weight, params, groups)
        else:
            reduction = Reduction(unweighted(joined.formula), inputs, self.weight, params, groups)
        totals = on_host(centred_totals(reduction, joined.layout), self.true.backend)
        if groups is None:
            check_totals(totals, inputs, self.weight, *[need.domain for need in wanted])
        return {need: joined.selections[need].of(totals) for need in wanted}

    def rank_moments(self, groups: Groups | None = None) -> Moments:
        """See `needs.RankMoments`."""
        if groups is None:
            self.summarize([_CHECK])
        columns = []
        for index in range(self.task.columns):
            true, predicted, weight = self.column(index)
            ranks = Values(midranks(true, weight, groups), midranks(predicted, weight, groups), weight)
            columns.append(ranks.cell_sums((JOINT_MOMENTS,), groups)[JOINT_MOMENTS])
        return side_by_side(columns)


_ONE_OUTPUT = needs.TaskInfo("regression")


def side_by_side(columns: Sequence[Any]) -> Any:
    """The summary of several outputs, from the `Sums` or the array of each."""
    if isinstance(columns[0], Sums):
        return type(columns[0])(np.concatenate([each.totals for each in columns], axis=1), columns[0].layout)
    return np.concatenate(columns, axis=1)


def _on_column(work: Callable[[Column], Any], index: int, rows: Values) -> Any:
    return work(rows.column(index))


def _reduce_column(source: Any, index: int, work: Callable[[Column], Any], merge: Callable[[list[Any]], Any]) -> Any:
    return source.reduce(partial(_on_column, work, index), merge)


def _quantiles(source: Any, q: float, of_error: bool) -> Array:
    def of_column(index: int) -> float:
        if not isinstance(source, Values):
            return quantile(partial(_reduce_column, source, index), source.n_rows, q, of_error)
        column = gathered(source.column(index))
        return quantile(lambda work, _: work(column), source.n_rows, q, of_error)

    is_short = isinstance(source, Values) and are_short(source.true, source.weight)
    if is_short or source.task.columns > 1:
        source.summarize([_CHECK])  # names a bad value by its place in the whole matrix
    if is_short:
        return quantiles_of_short_columns(source.true, source.predicted, source.weight, q, of_error)[None]
    return np.array([[of_column(index) for index in range(source.task.columns)]])


def _sums_about(loss: needs.Sums, centres: Array, rows: Values) -> Sums:
    formula, inputs, backend = regression.about_centre(loss.formula), (rows.true, rows.predicted), rows.true.backend
    totals = backend.sum_cells(formula, inputs, rows.weight, loss.params, (backend.from_host(centres),))
    return checked_sums(formula, totals, inputs, rows.weight)


def rows_summary(source: Any, need: needs.Need, known: dict[needs.Need, Any]) -> Any:
    """Answer `needs.Quantiles` or `needs.Baseline`, which take several passes, for `Values` in memory or on Dask."""
    if isinstance(need, needs.Quantiles):
        return _quantiles(source, need.q, need.of_error)
    assert isinstance(need, needs.Baseline)
    if need.q is None:
        centres = (known.get(TARGET_MOMENTS) or source.summarize([TARGET_MOMENTS])[0]).average()
    else:
        centres = _quantiles(source, need.q, of_error=False)
    return source.reduce(partial(_sums_about, need.loss, centres[0]), merged)
