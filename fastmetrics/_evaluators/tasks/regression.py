"""The regression task."""

from collections.abc import Iterable, Sequence
from functools import partial
from math import nan, prod
from numbers import Real
from typing import Any

from ..._backends.cpu.staging import SAFE_SIZE, Accepted, Stage, stage_for
from ..._backends.protocol import Backend, Batch
from ..._backends.view import Array, View
from ..._formulas.guards import guarded_values
from ..._inputs.arrays import ArrayLike, moved
from ..._inputs.shapes import for_each_position, require_alike, reshaped, without_ones
from ..._inputs.values import numbers_of
from ..._metrics.options import BOOLEAN, NONE, Allowed
from ..._rows.values import Values
from ..._summaries import needs
from ..._summaries.passes import CellPass
from .cells import guarded_pass
from .reading import ParsedBatch, as_one_row
from .task import CHECKED_FRAME, Pass, Task, checked_option

DROPPED = -1.2345678987654321e308  # the target of a dropped cell. No real one is, nor any usual code for a missing one.

_NUMBER = Allowed(lambda value: isinstance(value, Real), "a number") | NONE


class Regression(Task):
    """Targets are a vector, or a matrix with a column for each output. If they are pooled, every cell is a row."""

    KIND, TARGET_RULE = "regression", "be finite"

    def __init__(self, ignore_index: float | None = None, pool: bool = False, nan_policy: str = "raise") -> None:
        super().__init__(False, checked_option("ignore_index", ignore_index, _NUMBER), nan_policy)
        self.pool = checked_option("pool", pool, BOOLEAN)
        self.options = {"ignore_index": self.ignore_index, "pool": self.pool, "nan_policy": self.nan_policy}
        self.columns = int(self.pool)
        self.ignored = float(ignore_index) if ignore_index is not None else DROPPED if self.may_ignore else nan

    @property
    def ignored_label(self) -> float:
        """See `Task`. The pass finds NaN itself, so only nulls are replaced."""
        return self.ignored

    def views(self, y_true: ArrayLike, y_pred: ArrayLike, outputs: int = 0) -> tuple[View, View]:
        """See `Task`. After batches of several outputs, vectors of that length are one row."""
        target, predictions = super().views(y_true, y_pred)
        if outputs > 1 and target.shape == predictions.shape == (outputs,):
            return as_one_row(target), as_one_row(predictions)
        return target, predictions

    def fitted(self, target: View, predictions: View) -> View:
        """See `Task`."""
        require_alike(target, predictions)
        if len(without_ones(target.shape)) > 2 and not self.pool:
            raise ValueError(
                f"y_true must be a vector, or a matrix of outputs, but its shape is {target.shape}. To count every "
                "cell as a row, build the evaluator with pool=True."
            )
        return predictions

    def read(self, target: View, predictions: View, weight: View | None, backend: Backend) -> ParsedBatch:
        """See `Task`."""
        given_shape = without_ones(target.shape)
        shape = (prod(given_shape),) if self.pool else given_shape
        predicted = reshaped(moved(numbers_of(predictions), backend), shape)
        true = reshaped(moved(numbers_of(target), backend), shape)
        if weight is not None and self.pool:
            weight = for_each_position(weight, given_shape)
        elif weight is not None and len(weight.shape) > 1:
            weight = reshaped(weight, shape)
        return ParsedBatch(Batch(true, predicted, weight), given_shape, true, predicted)

    def stage_after(self, parsed: ParsedBatch, negative: needs.Label | None, has_demands: bool) -> Stage | None:
        """See `Task`. Metrics that make no demand take any values of a moderate size."""
        true, predicted, weight = parsed.batch[:3]
        if weight is not None or len(parsed.shape) > 1 or has_demands:
            return None
        return stage_for(true, predicted, Accepted(-SAFE_SIZE, SAFE_SIZE, self.ignored))

    def passes(self, sums: Sequence[Any], wanted: Iterable[needs.Need]) -> list[Pass]:
        """See `Task`."""
        ignoring = self.may_ignore
        guard = partial(guarded_values, ignoring=ignoring)
        return [guarded_pass(CellPass(sums, CHECKED_FRAME), guard, (self.ignored,) * ignoring, ignoring)]

    def counts(self, target: Array) -> Array:
        """See `Task`."""
        return target == target if self.ignores_missing else target != self.ignored

    def output(self, batch: Batch, index: int) -> Values:
        """The checked rows of one output. One that is ignored has no weight, and values that every formula takes."""
        true, predicted, weight = (view and view.column(index) for view in batch[:3])
        assert true is not None and predicted is not None
        if not self.may_ignore:
            return Values(true, predicted, weight)
        where, counts = true.backend.xp.where, self.counts(true.float64())
        weights = where(counts, 1.0 if weight is None else weight.float64(), 0.0)
        true, predicted = (
            View(where(counts, view.float64(), 1.0), view.name, view.backend) for view in (true, predicted)
        )
        return Values(true, predicted, View(weights, "sample_weight", true.backend))
