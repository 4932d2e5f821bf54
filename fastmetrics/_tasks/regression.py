"""The regression task."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan, prod
from numbers import Real
from typing import Any

from .._aggregations import needs
from .._aggregations.interface import Source, Term
from .._aggregations.sums.checking import CheckingPass
from .._aggregations.sums.passes import CellPass
from .._aggregations.vocabulary import Form
from .._backends.cpu.staging import SAFE_SIZE, Accepted
from .._backends.protocol import Backend, Batch
from .._backends.view import Array, View
from .._formulas.guards import guarded_values
from .._formulas.language import Formula
from .._inputs.arrays import ArrayLike, moved
from .._inputs.shapes import for_each_position, require_alike, reshaped, without_ones
from .._inputs.values import numbers_of
from .._metrics.options import BOOLEAN, NONE, Allowed
from .batch_task import CHECKED_FRAME, BatchTask
from .batches import BatchRows
from .cells import guarded_pass
from .reading import Given, as_one_row
from .task import checked_option

DROPPED_TARGET = (
    -1.2345678987654321e308
)  # the target of a dropped cell. No real one is, nor any usual code for a missing one.

_NUMBER = Allowed(lambda value: isinstance(value, Real), "a number") | NONE


@dataclass(frozen=True)
class TakesNan(Term):
    """None. It has the shared pass let through values that are not finite, unless `nan_policy` is to drop them."""

    def over(self, source: Source) -> None:
        """See `Aggregation`."""


class Regression(BatchTask):
    """Targets are a vector, or a matrix with a column for each output. If they are pooled, every cell is a row."""

    KIND, TARGET_RULE = "regression", "be finite"

    def __init__(self, ignore_index: float | None = None, pool: bool = False, nan_policy: str = "raise") -> None:
        super().__init__(False, checked_option("ignore_index", ignore_index, _NUMBER), nan_policy)
        self.pool = checked_option("pool", pool, BOOLEAN)
        self.options = {"ignore_index": self.ignore_index, "pool": self.pool, "nan_policy": self.nan_policy}
        self.columns = int(self.pool)
        self.ignored = float(ignore_index) if ignore_index is not None else DROPPED_TARGET if self.may_ignore else nan

    @property
    def ignored_label(self) -> float:
        """See `BatchTask`. The pass finds NaN itself, so only nulls are replaced."""
        return self.ignored

    def views(self, y_true: ArrayLike, y_pred: ArrayLike, form: Form | None) -> tuple[View, View]:
        """See `BatchTask`. After batches of several outputs, vectors of that length are one row."""
        target, predictions = super().views(y_true, y_pred, form)
        if form and form.outputs > 1 and target.shape == predictions.shape == (form.outputs,):
            return as_one_row(target), as_one_row(predictions)
        return target, predictions

    def fitted(self, target: View, predictions: View) -> View:
        """See `BatchTask`."""
        require_alike(target, predictions)
        if len(without_ones(target.shape)) > 2 and not self.pool:
            raise ValueError(
                f"y_true must be a vector, or a matrix of outputs, but its shape is {target.shape}. To count every "
                "cell as a row, build the evaluator with pool=True."
            )
        return predictions

    def rows_of(self, target: View, predictions: View, weight: View | None, backend: Backend) -> BatchRows:
        """See `BatchTask`."""
        given_shape = without_ones(target.shape)
        shape = (prod(given_shape),) if self.pool else given_shape
        predicted = reshaped(moved(numbers_of(predictions), backend), shape)
        true = reshaped(moved(numbers_of(target), backend), shape)
        return self._rows(Batch(true, predicted, weight), Given(given_shape, true, predicted))

    def laid_out(self, column: View, target: View) -> View:
        """See `BatchTask`."""
        if self.pool:
            return for_each_position(column, target.shape)
        return reshaped(column, without_ones(column.shape))

    def certainly_good(self, rows: BatchRows, negative: needs.Label | None, has_demands: bool) -> Accepted | None:
        """See `BatchTask`. Metrics that make no demand take any values of a moderate size."""
        return None if has_demands else Accepted(-SAFE_SIZE, SAFE_SIZE, self.ignored)

    def shared_pass(self, terms: Sequence[Any]) -> CheckingPass:
        """See `Task`."""
        sums = [term for term in terms if term not in (needs.HasTinyValues(), TakesNan())]
        joined, finds_tiny = CellPass(sums, CHECKED_FRAME._replace(trailing_maxima=1)), needs.HasTinyValues() in terms
        finite = (0, 1) if TakesNan() not in terms else (1,) if self.screens else ()

        def guard(formula: Formula, batch: Batch) -> Formula:
            may_be_tiny = finds_tiny and any(view.data.dtype.char in "dg" for view in batch[:3] if view)
            return guarded_values(formula, self.may_ignore, may_be_tiny, finite)

        reduction = guarded_pass(joined, guard, (self.ignored,) if self.may_ignore else (), self.may_ignore)
        return CheckingPass(reduction, self.checks(sums), finds_tiny=finds_tiny)

    def counts_in(self, target: Array) -> Array:
        """See `BatchTask`."""
        return target == target if self.ignores_missing else target != self.ignored
