"""What the tasks have in common whose batches have a prediction for each position: all but ranking."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import isnan, nan, prod
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from .._aggregations.areas.problems import Labelled, labelled
from .._aggregations.rows import Column, Resampler
from .._aggregations.sums.checking import BadBatch, Checks, Demand
from .._aggregations.sums.passes import Frame
from .._aggregations.vocabulary import Form, Label, TaskInfo
from .._backends.cpu.backend import CPU
from .._backends.cpu.staging import Accepted
from .._backends.protocol import LEADING_MAXIMA, LEADING_SUMS, WEIGHT, Backend, Batch
from .._backends.view import Array, View
from .._inputs.arrays import ArrayLike, any_view
from .._inputs.checks import FINITE, NOT_NEGATIVE, first_position, require
from .._inputs.shapes import for_each_position
from .._inputs.values import require_distinct_as_floats
from .._metrics.options import BOOLEAN, LABEL, NONE, one_of
from .batches import BatchRows, batch_resampler
from .reading import (
    MISSING_NUMBER,
    MISSING_TEXT,
    Given,
    as_one_row,
    batch_weights,
    read_groups,
    with_an_axis,
    with_missing,
)
from .task import Arguments, Context, EvaluatorTask, checked_option

Result = TypeVar("Result")

#: The shared pass of every task starts with the totals of `Backend.classify`.
CHECKED_FRAME = Frame(LEADING_SUMS, WEIGHT, LEADING_MAXIMA)


class BatchTask(EvaluatorTask):
    """Reads `BatchRows`, says which formulas their shared pass takes, and says what is wrong with a bad one."""

    TARGET_RULE: ClassVar[str]  #: what y_true must do
    PREDICTION_RULE: ClassVar[str] = "be finite"

    classes: Sequence[Label] = ()
    columns = 1  #: of scores
    first_label = 0.0  #: see `Batch.label`
    ignored = nan  #: the target of an ignored position, once it is recoded
    has_text = False  #: whether the labels are strings

    def __init__(self, from_logits: bool, ignore_index: Label | None, nan_policy: str) -> None:
        super().__init__(nan_policy)
        self.from_logits = checked_option("from_logits", from_logits, BOOLEAN)
        self.ignore_index = checked_option("ignore_index", ignore_index, LABEL | NONE)
        self.ignores_missing = isinstance(self.ignore_index, float) and isnan(self.ignore_index)
        #: Whether a batch may have positions that do not count.
        self.may_ignore = ignore_index is not None or self.screens
        self.options |= {"from_logits": self.from_logits, "ignore_index": self.ignore_index}

    def _set_average_over(self, average_over: str) -> None:
        self.options["average_over"] = checked_option("average_over", average_over, one_of("declared", "present"))

    @property
    def ignored_label(self) -> Label | None:
        """The label that an ignored position has, once the target has been read."""
        if not self.may_ignore or not (self.ignores_missing or self.ignore_index is None):
            return self.ignore_index
        return MISSING_TEXT if self.has_text else MISSING_NUMBER

    @cached_property
    def info(self) -> TaskInfo:
        """See `Task`."""
        ignored = self.ignore_index if self.KIND == "multiclass" and self.ignore_index in self.classes else None
        is_present = self.options.get("average_over") == "present"
        is_soft, names = self.options.get("targets") == "soft", self.options.get("names")
        return TaskInfo(self.KIND, self.columns, self.classes, ignored, self.from_logits, is_present, is_soft, names)

    # Reading a batch.

    def read(self, arguments: Arguments, backend: Backend | None, context: Context) -> BatchRows | None:
        """See `EvaluatorTask`."""
        target, predictions = self.views(arguments["y_true"], arguments["y_pred"], context.form)
        backend, weight, columns = backend or predictions.backend, None, {}
        if arguments.get("sample_weight") is not None:
            weight = batch_weights(self.optional_view(arguments["sample_weight"], "sample_weight"), target, backend)
        for name, data in (arguments.get("columns") or {}).items():
            columns[name] = batch_weights(self.optional_view(data, name), target, backend)
        if 0 in target.data.shape:
            return None
        if context.orders_values:
            self.require_rankable(target, predictions)
        settled = self.require_unambiguous(target, predictions, context.settled)
        rows = self.rows_of(target, predictions, weight and self.laid_out(weight, target), backend)
        rows.settled, rows.columns = settled, {name: self.laid_out(view, target) for name, view in columns.items()}
        if arguments.get("groups") is not None:
            rows.is_update = context.is_update
            shape, may_wait_often = cast(Given, rows.given).shape, not context.is_update
            rows.groups, rows.keys = read_groups(arguments["groups"], shape, rows.batch.target, may_wait_often)
        return rows

    def require_rankable(self, target: View, predictions: View) -> None:
        """Refuse predictions that would tie only because they are read as float64."""
        require_distinct_as_floats(predictions)

    def optional_view(self, data: ArrayLike, name: str, missing: Label = nan) -> View:
        """View an argument that need have no value where the position does not count. A null is then like a NaN."""
        data = with_an_axis(data)
        return with_missing(data, name, missing) if self.may_ignore else any_view(data, name)

    def require_unambiguous(self, target: View, predictions: View, settled: frozenset[str]) -> frozenset[str]:
        """Refuse arguments that can be read in two ways, unless earlier ones have settled it. Returns what these do."""
        return frozenset()

    def views(self, y_true: ArrayLike, y_pred: ArrayLike, form: Form | None) -> tuple[View, View]:
        """The target and the predictions, in shapes that fit the task. Earlier batches may have had a `form`."""
        y_true, predictions = with_an_axis(y_true), self.optional_view(y_pred, "y_pred")
        target = (
            with_missing(y_true, "y_true", self.ignored_label) if self.ignores_missing else any_view(y_true, "y_true")
        )
        try:
            return target, self.fitted(target, predictions)
        except ValueError:
            restored = self._with_batch_axis(target, predictions)
            if restored is None:
                raise
        return restored

    def _with_batch_axis(self, target: View, predictions: View) -> tuple[View, View] | None:
        """The views of a batch of one row, if they fit once the axis that `squeeze` took from either is put back."""
        one_target, one_prediction = as_one_row(target), as_one_row(predictions)
        for true, predicted in ((target, one_prediction), (one_target, predictions), (one_target, one_prediction)):
            if true.shape[0] == 1:
                try:
                    return true, self.fitted(true, predicted)
                except ValueError:
                    continue
        return None

    def fitted(self, target: View, predictions: View) -> View:
        """The predictions with their axes in the task's order. Shapes that do not fit the task are refused."""
        raise NotImplementedError

    def laid_out(self, column: View, target: View) -> View:
        """A value for each row of a target, or for each of its cells, in the form of the primitives."""
        return for_each_position(column, target.shape)

    def rows_of(self, target: View, predictions: View, weight: View | None, backend: Backend) -> BatchRows:
        """Put a batch that fits and has positions in the form of the primitives. The weights are `laid_out`."""
        raise NotImplementedError

    def batch_of(self, target: View, predictions: View, weight: View | None) -> Batch:
        """Some arrays in the form of the primitives, as a batch."""
        return Batch(
            target, predictions, weight, self.first_label, self.ignored, self.from_logits and self.KIND == "multiclass"
        )

    def _rows(self, batch: Batch, given: Given, negative: Label | None = None) -> BatchRows:
        rows = BatchRows(self, batch)
        rows.given, rows.negative = given, negative
        return rows

    def loaded_rows(self, saved: Mapping[str, Any]) -> BatchRows:
        """See `Task`."""
        return BatchRows.loaded(self, saved)

    def resampler(self, rows: BatchRows) -> Resampler:
        """See `EvaluatorTask`."""
        return batch_resampler(rows)

    def certainly_good(self, rows: BatchRows, negative: Label | None, has_demands: bool) -> Accepted | None:
        """The rows that may join a good host batch unread, if this task gains by collecting batches."""
        return None

    # Dropping bad predictions.

    def counts_in(self, target: Array) -> Array:
        """Whether each position or cell of a float64 target is not ignored."""
        return target != self.ignored

    def bad_predictions(self, rows: BatchRows) -> Array:
        """See `EvaluatorTask`."""
        return ~rows.backend.xp.isfinite(rows.batch.predictions.values())

    def without(self, rows: BatchRows, is_bad: Array) -> BatchRows:
        """See `EvaluatorTask`. The cells become ignored ones."""
        target, backend = rows.batch.target.float64(), rows.backend
        is_dropped = is_bad & self.counts_in(target)
        like_target = rows.batch.like_target or rows.batch.target.holding(np.empty(0, rows.batch.target.data.dtype))
        marked = View(backend.xp.where(is_dropped, self.ignored, target), "y_true", backend)
        batch = rows.batch._replace(target=marked, like_target=like_target)
        return rows.changed(batch=batch, dropped=View(is_dropped, "y_pred", backend))

    def admit(self, rows: BatchRows, summarize: Callable[[Any], Result]) -> tuple[BatchRows, Result]:
        """See `Task`. The host looks for bad predictions only once the pass has met one, but a device cannot wait."""
        rows = self.screened(rows) if rows.backend.is_async else rows
        try:
            return rows, summarize(rows)
        except BadBatch as bad:
            if bad.batch != rows.number:  # an earlier batch on a device
                raise
            reason, demands = bad.reason, bad.demands
        if self.screens and rows.dropped is None:
            return self.admit(self.screened(rows), summarize)
        self._explain(rows, demands)
        raise ValueError(reason)

    # Summarizing it.

    def demands(self, sums: Sequence[Any]) -> list[Demand]:
        """What some sums need of the rows. Those of probabilities make no demand of logits."""
        pairs = (pair for need in sums for pair in enumerate(need.domain))
        return [] if self.from_logits else list(dict.fromkeys((side, rule) for side, rule in pairs if rule is not None))

    def checks(self, sums: Sequence[Any]) -> Checks:
        """What a pass that takes some sums requires of a batch."""
        return Checks(
            self.TARGET_RULE, self.PREDICTION_RULE, self.demands(sums), self.negative_label, self.two_negatives
        )

    def formula_inputs(self, batch: Batch) -> tuple[View, View]:
        """A batch's target and predictions as a user's formula takes them."""
        return batch.target, batch.predictions

    def blocks(self, rows: BatchRows) -> list[tuple[Column, Mapping[str, View]]]:
        """See `BatchRows`. An ignored cell has no weight, and values that every formula takes."""
        (true, predicted), weight, backend = self.formula_inputs(rows.batch), rows.batch.weight, rows.backend
        if not self.may_ignore and (weight is None or len(weight.shape) == 1):
            return [((true, predicted, weight), rows.columns)]

        def block(index: int) -> tuple[Column, Mapping[str, View]]:
            counts = self.counts_in(rows.batch.target.column(index).float64())

            def counted(view: View | None, otherwise: float) -> View:
                values = 1.0 if view is None else view.column(index).float64()
                return View(
                    backend.xp.where(counts, values, otherwise), view.name if view else "sample_weight", backend
                )

            named = {name: counted(view, 1.0) for name, view in rows.columns.items()}
            return (counted(true, 1.0), counted(predicted, 1.0), counted(weight, 0.0)), named

        return list(map(block, range(rows.width)))

    def confidences(self, batch: Batch) -> Labelled:
        """A batch as a binary problem of float64 probabilities, in which an ignored position has no weight."""
        raise NotImplementedError

    def _with_weights(self, is_positive: Array, probabilities: Array, batch: Batch) -> Labelled:
        backend, weights = batch.target.backend, batch.weight and batch.weight.float64()
        if self.may_ignore:
            counts = batch.target.float64() != self.ignored
            probabilities = backend.xp.where(counts, probabilities, 0.0)
            weights = backend.xp.where(counts, 1.0 if weights is None else weights, 0.0)
        return labelled(is_positive, View(probabilities, "y_pred", backend), weights)

    # Saying what is wrong with it.

    def negative_label(self, terms: list[float], negative: Label | None) -> Label | None:
        """The negative label, given the largest of each term of the first pass. Raises a `Fault` for odd labels."""
        return None

    def two_negatives(self, first: Label, second: Label) -> str:
        """The message for a target that is not binary."""
        positive = self.options["pos_label"]
        return f"y_true must be binary, but it has both {first!r} and {second!r} beside pos_label={positive!r}."

    def _explain(self, rows: BatchRows, demands: Sequence[Demand]) -> None:
        """Raise a ValueError for the first bad value of a batch, with its position in the caller's shape."""
        given = cast(Given, rows.given)
        counts = self.counts_in(rows.batch.target.to_numpy().astype(np.float64))
        self._explain_labels(rows.batch, given, counts)
        sides = [self._shown(view, counts, given) for view in rows.batch[:2]]
        weight = rows.batch.weight and self._shown(rows.batch.weight, counts, given)
        require(FINITE, sides[0], self._unmasked(sides[1]), weight)
        require(NOT_NEGATIVE, weight)
        for side, rule in demands:
            require(rule, sides[side])
        require(FINITE, *(self._shown(view, counts, given) for view in rows.columns.values()))

    def _explain_labels(self, batch: Batch, given: Given, counts: Array) -> None:
        """Raise for a label that the task does not allow."""

    def _unmasked(self, predictions: View) -> View:
        """Shown predictions, with 1 for any infinity that the task allows."""
        return predictions

    def _shown(self, view: View, counts: Array, given: Given) -> View:
        """A host copy in the caller's shape, with 1, which every rule allows, where the target is ignored."""
        values = view.to_numpy()
        if values.ndim == 3:
            values = np.where(counts.reshape(len(values), 1, -1), values, 1)
            return View(values.reshape(*values.shape[:2], *given.shape[1:]), view.name, CPU)
        values = np.where(counts if values.ndim == counts.ndim else counts.any(axis=1), values, 1)
        return View(values.reshape(given.shape) if values.size == prod(given.shape) else values, view.name, CPU)


def refuse_label(labels: View, bad: Array, given: Given, rule: str, cure: str = "") -> None:
    """Raise a ValueError for the first label that is marked as bad."""
    if not bad.any():
        return
    place = int(np.argmax(bad))
    value = labels.to_numpy().reshape(-1)[place]
    shown = (
        repr(value.item()).replace("nan", "NaN")
        if labels.categories is None
        else repr(np.asarray(labels.categories[value]).item())
    )
    found = f"it contains {shown} at position {first_position(bad.reshape(given.shape))[1]}"
    raise ValueError(f"{labels.name} must {rule}, but {found}. {cure}".strip())
