"""The multiclass task: each position has one of the declared classes."""

from collections.abc import Sequence
from math import nan, prod
from numbers import Integral
from typing import Any

import numpy as np

from .._aggregations import needs
from .._aggregations.areas.problems import Labelled
from .._aggregations.counts.coding import python_values, sorted_labels
from .._aggregations.counts.counting import MAX_TABLE_CELLS, require_table_fits
from .._aggregations.counts.table import ClassTable, entries_by_class, is_paired
from .._aggregations.counts.tally import TallyOfTable
from .._aggregations.interface import Aggregation
from .._aggregations.sums.checking import CheckingPass, Pass
from .._aggregations.sums.params import resolved
from .._aggregations.sums.passes import selection
from .._aggregations.sums.totals import Layout
from .._aggregations.vocabulary import Label
from .._backends.cpu.staging import Accepted
from .._backends.protocol import Backend, Batch, Groups
from .._backends.view import Array, View
from .._errors import Unfit
from .._formulas import guards
from .._formulas.joining import join_class_formulas
from .._formulas.labels import EXACT_LIMIT
from .._formulas.logits import ON_LOGITS
from .._inputs.arrays import ArrayLike, moved
from .._inputs.checks import require_same_length
from .._inputs.shapes import Shape, reshaped, without_ones
from .._inputs.values import as_list, numbers_of
from .._metrics.options import one_of
from .._metrics.targets import shown
from .batch_task import CHECKED_FRAME, BatchTask, refuse_label
from .batches import BatchRows
from .reading import MISSING_TEXT, Given, flat_labels
from .task import AXIS, checked_option

MAX_CLASSES = MAX_TABLE_CELLS >> 5
DENSE_CELLS_PER_POSITION, MIN_SPARSE_CELLS = 4, 1 << 16  # predicted labels go into a larger table of groups one by one

_LABELS, _AXIS_1 = "matrices hold labels", "classes are on axis 1"  # what a batch can settle
_ONE_HOT = "If y_true is one-hot or soft, build the evaluator with targets='soft', or pass its argmax over the classes."


def _declared(labels: ArrayLike) -> list[Label]:
    is_count = isinstance(labels, Integral)
    classes: Any = range(labels) if is_count else as_list(labels, "labels")
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(f"labels must give from 2 to {MAX_CLASSES:,} classes, not {len(classes):,}.")
    if not is_count and len(sorted_labels(classes, "labels")) != len(classes):
        raise ValueError(f"labels must be distinct, but they are {shown(classes)}.")
    if not (is_count or all(isinstance(x, str) or (x == x and abs(x) < 2**63 and x == int(x)) for x in classes)):
        raise ValueError(f"labels must be strings or whole numbers that fit int64, but they are {shown(classes)}.")
    return list(classes)


class Multiclass(BatchTask):
    """Predictions are labels, or scores with a class axis."""

    KIND, TARGET_RULE = "multiclass", "hold only the declared labels, and not be one-hot or soft"
    PREDICTION_RULE = "hold only the declared labels, or finite scores, with y_true not one-hot"

    def __init__(
        self,
        labels: ArrayLike,
        from_logits: bool,
        ignore_index: Label | None,
        class_axis: int | None,
        average_over: str,
        nan_policy: str = "raise",
        targets: str = "labels",
    ) -> None:
        super().__init__(from_logits, ignore_index, nan_policy)
        self._set_average_over(average_over)
        self.options["class_axis"] = self.class_axis = checked_option("class_axis", class_axis, AXIS)
        self.options["targets"] = checked_option("targets", targets, one_of("labels", "soft"))
        self.options["labels"] = self.classes = _declared(labels)
        self.columns, first = len(self.classes), self.classes[0]
        self.has_text = isinstance(first, str)
        numbers = [
            label for label in (first, 0 if self.ignores_missing else ignore_index or 0) if not isinstance(label, str)
        ]
        #: Labels that count up are their own codes. Others are recoded to count up from 0.
        self.is_direct = (
            len(numbers) == 2
            and all(abs(number) < EXACT_LIMIT and number == int(number) for number in numbers)
            and self.classes == list(range(int(first), int(first) + self.columns))
        )
        self.first = int(first) if self.is_direct else 0
        self.first_label = float(self.first)
        if self.ignored_label is not None:
            self.ignored = float(self.ignored_label) if self.is_direct else -1.0
        self.undeclared = self.first + self.columns + (self.ignored == self.first + self.columns)
        self._tables: dict[tuple[Backend, bool], tuple[Array, Array]] = {}

    def optional_view(self, data: ArrayLike, name: str, missing: Label = nan) -> View:
        """See `BatchTask`. Among predicted strings, a null becomes a string too."""
        view = super().optional_view(data, name)
        if not (self.may_ignore and view.kind == "O"):
            return view
        has_strings = any(isinstance(item, str) for item in view.whole().flat)
        return super().optional_view(view, name, MISSING_TEXT) if has_strings else numbers_of(view)

    def _has_labels(self, target: View, predictions: View) -> bool:
        return without_ones(target.shape) == without_ones(predictions.shape)

    def _fits(self, target: Shape, scores: Shape, axis: int) -> bool:
        """Whether scores have the classes on an axis, and the target's shape on the others."""
        if not (len(scores) > 1 and -len(scores) <= axis < len(scores) and scores[axis] == self.columns):
            return False
        return without_ones(scores[:axis] + scores[axis:][1:]) == without_ones(target)

    def fitted(self, target: View, predictions: View) -> View:
        """See `BatchTask`. The class axis becomes axis 1."""
        shape, axis = predictions.shape, 1 if self.class_axis is None else self.class_axis
        if not self._fits(target.shape, shape, axis):
            return self._as_labels(target, predictions, axis)
        axis %= len(shape)
        if axis == 1:
            return predictions
        first, *others = (each for each in range(len(shape)) if each != axis)
        return predictions.holding(predictions.whole().transpose(first, axis, *others))

    def require_unambiguous(self, target: View, predictions: View, settled: frozenset[str]) -> frozenset[str]:
        """See `BatchTask`. Scores may fit with their classes on two axes, and matrices of labels may be one-hot."""
        if len(without_ones(target.shape)) == 1:
            return frozenset()
        if self._has_labels(target, predictions):
            if _LABELS not in settled and self._are_one_hot(target, predictions):
                raise ValueError(
                    f"y_true and y_pred have the shape {target.shape} and look one-hot, but must hold labels. Pass the "
                    "argmax of each over the classes. If they are labels, pass them flattened."
                )
            return frozenset([_LABELS])
        if self.class_axis is None and _AXIS_1 not in settled and self._fits(target.shape, predictions.shape, -1):
            raise ValueError(
                f"y_pred has shape {predictions.shape}, so its classes could be on axis 1 or on the last axis. "
                "Say which with class_axis=1 or class_axis=-1."
            )
        return frozenset([_AXIS_1])

    def _are_one_hot(self, target: View, predictions: View) -> bool:
        """Whether the target has a single 1 along an axis that fits the classes, beside predictions of 0 and 1."""
        axes = [axis for axis, length in enumerate(target.shape) if axis and length == self.columns]
        if not axes or flat_labels(target).categories is not None or flat_labels(predictions).categories is not None:
            return False
        true, predicted = (flat_labels(view).to_numpy().reshape(target.shape) for view in (target, predictions))
        counts = true != self.ignored_label
        if not (counts.any() and np.isin(true[counts], (0, 1)).all() and np.isin(predicted[counts], (0, 1)).all()):
            return False
        ones = true == 1
        return any((ones.sum(axis=axis) == counts.any(axis=axis)).all() for axis in axes)

    def require_rankable(self, target: View, predictions: View) -> None:
        """See `BatchTask`."""
        if self._has_labels(target, predictions):
            raise self._needs_scores()
        super().require_rankable(target, predictions)

    def _needs_scores(self) -> Unfit:
        problem = f"These metrics need scores for each of the {self.columns} classes, but y_pred is shaped like y_true."
        return Unfit(f"{problem} {_ONE_HOT}")

    def bad_predictions(self, rows: BatchRows) -> Array:
        """See `BatchTask`. A score of -inf only masks its class."""
        if len(rows.batch.predictions.shape) == 1:
            return super().bad_predictions(rows)
        return rows.backend.xp.isnan(rows.backend.top_class(rows.batch._replace(from_logits=False))[1])

    def _as_labels(self, target: View, predictions: View, axis: int) -> View:
        if self._has_labels(target, predictions):
            return predictions
        if axis != 0:
            require_same_length(target, predictions)
        cure = _ONE_HOT if len(target.shape) > len(predictions.shape) else ""
        if self._fits(target.shape, predictions.shape, -1):
            cure = "For classes on the last axis, pass class_axis=-1."
        raise ValueError(
            f"y_pred must hold labels of y_true's shape {target.shape}, or scores with the {self.columns} classes "
            f"on axis {axis} and that shape on the others, but its shape is {predictions.shape}. {cure}".strip()
        )

    def _codes(self, is_target: bool) -> dict[Label, float]:
        codes: dict[Label, float] = {label: code for code, label in enumerate(self.classes, self.first)}
        return codes | ({self.ignored_label: int(self.ignored)} if is_target and self.may_ignore else {})

    def _recoded(self, labels: View, backend: Backend, is_target: bool) -> View:
        if labels.categories is not None:
            codes = self._codes(is_target)
            codes |= {} if is_target else {MISSING_TEXT: nan}
            table = np.array([codes.get(label, self.undeclared) for label in python_values(labels.categories)])
            return moved(labels.backend.look_up(labels, table), backend)
        labels = moved(labels, backend)
        if self.is_direct:
            return labels
        if (backend, is_target) not in self._tables:
            pairs = sorted(pair for pair in self._codes(is_target).items() if not isinstance(pair[0], str))
            pairs.append((np.iinfo(np.int64).max, self.undeclared))  # where a search past the last label ends
            self._tables[backend, is_target] = tuple(map(backend.from_host, np.array(pairs, np.int64).T.copy()))
        (known, found), values = self._tables[backend, is_target], labels.values()
        if values.dtype == np.uint64:
            # NumPy would compare it with int64 as floats, and CuPy as unsigned. Whatever wraps is no declared label.
            signed = values.astype(np.int64)
            values = backend.xp.where(signed < 0, known[-1:], signed)
        places = backend.xp.searchsorted(known[:-1], values)
        codes = backend.xp.where(known[places] == values, found[places], self.undeclared)
        if labels.kind == "f" and self.nan_policy != "raise":
            codes = backend.xp.where(backend.xp.isfinite(values), codes, nan)  # for `bad_predictions` to find
        return View(codes, labels.name, backend)

    def rows_of(self, target: View, predictions: View, weight: View | None, backend: Backend) -> BatchRows:
        """See `BatchTask`."""
        shape, labels = without_ones(target.shape), flat_labels(target)
        if self._has_labels(target, predictions):
            predicted = flat_labels(predictions)
            coded = self._recoded(predicted, backend, is_target=False)
        else:
            scores = moved(numbers_of(predictions), backend)
            coded = predicted = reshaped(scores, (shape[0], self.columns, prod(shape[1:])))
        codes = self._recoded(labels, backend, is_target=True)
        return self._rows(self.batch_of(codes, coded, weight), Given(shape, labels, predicted))

    def certainly_good(self, rows: BatchRows, negative: Label | None, has_demands: bool) -> Accepted | None:
        """See `BatchTask`. Labels are collected only if they are integers, and their own codes."""
        labels, predictions = rows.batch[:2]
        if has_demands or not (self.is_direct and labels.kind in "iu"):
            return None
        first, last = self.first, self.first + self.columns - 1
        if len(predictions.shape) == 1:
            return Accepted(first, last, self.ignored, first, last) if predictions.kind in "iu" else None
        return Accepted(first, last, self.ignored) if self.class_axis in (None, 1, -1) else None

    def counts(self, paired: bool) -> Aggregation:
        """See `Task`."""
        if paired:
            require_table_fits(self.columns, self.columns)
        return TallyOfTable(paired)

    def sums_of_rows(self, need: needs.RowSums, of_labels: bool = False) -> Aggregation:
        """See `Task`."""
        return need if need.formula.reads == "class" else super().sums_of_rows(need, of_labels)

    def shared_pass(self, terms: Sequence[Any]) -> CheckingPass:
        """See `Task`. One pass checks the batch, counts it, and takes every sum."""
        needs_pairs = TallyOfTable(paired=True) in terms
        sums = [term for term in terms if term not in (TallyOfTable(paired=True), TallyOfTable(paired=False))]
        sums = sorted(sums, key=lambda need: need.formula.row.digest)  # so that the metrics' order changes no kernel
        formulas: list[Any] = [
            ON_LOGITS.get(need.formula, need.formula) if self.from_logits else need.formula for need in sums
        ]
        joined, places = join_class_formulas(formulas, [len(need.params) for need in sums])
        formula, params = joined if sums else None, [param for need in sums for param in need.params]
        layout = Layout(CHECKED_FRAME.leading_sums + joined.row.sums, CHECKED_FRAME.weight)

        def run(rows: BatchRows) -> tuple[Array, ClassTable]:
            batch, groups, scores = rows.batch, rows.groups, rows.batch.predictions
            if sums and len(scores.shape) == 1:
                raise self._needs_scores()
            paired = is_paired(needs_pairs, self.columns, groups is not None)
            cells = self.columns * (self.columns if paired else 3)
            if groups and groups.size * cells > max(MIN_SPARSE_CELLS, DENSE_CELLS_PER_POSITION * prod(scores.shape)):
                if len(scores.shape) == 1:
                    return self._sparse_counts(batch, groups, paired, cells)
                require_table_fits(groups.size, cells, "groups by totals")
            totals, table = scores.backend.classify(
                batch, self.columns, paired, formula, resolved(params, scores), groups
            )
            return totals[:, None], ClassTable(paired, cells, table)

        selections = {need: selection(CHECKED_FRAME, joined.row, own) for need, own in zip(sums, places, strict=True)}
        width = layout.sums + CHECKED_FRAME.leading_maxima + joined.row.maxima
        return CheckingPass(Pass(run, layout, width, selections), self.checks(sums), needs_pairs)

    def _sparse_counts(self, batch: Batch, groups: Groups, paired: bool, cells: int) -> tuple[Array, ClassTable]:
        """What `Backend.classify` gives for predicted labels, with an entry in the table for each position."""
        (target, predictions, weight), backend = batch[:3], batch.target.backend
        xp, params = backend.xp, (self.first_label, self.first_label + self.columns - 1, self.ignored)
        weight = weight or View(xp.full(target.shape[0], 1.0), "sample_weight", backend)
        totals = backend.sum_cells(guards.guarded_labels(), (target, predictions, weight), None, params, (), groups)
        true, predicted = (view.float64() - self.first_label for view in (target, predictions))
        counts = (true >= 0) & (true < self.columns) & (predicted >= 0) & (predicted < self.columns)
        counts = counts & (true != self.ignored - self.first_label)
        true, predicted = (xp.where(counts, labels, 0.0).astype(np.int64) for labels in (true, predicted))
        starts, weights = groups.codes.integers() * cells, xp.where(counts, weight.float64(), 0.0)
        if paired:
            places = starts + true * self.columns + predicted
        else:
            places, weights = entries_by_class(starts, true, predicted, weights, xp)
        return totals[:, None], ClassTable(paired, cells, weights, places)

    def confidences(self, batch: Batch) -> Labelled:
        """See `BatchTask`. A position is positive if its top class is the true one."""
        best, probabilities = batch.target.backend.top_class(batch)
        return self._with_weights(batch.target.float64() - self.first_label == best, probabilities, batch)

    def _explain_labels(self, batch: Batch, given: Given, counts: Array) -> None:
        rule = f"hold only the declared labels {shown(list(self.classes))}"
        may_be_one_hot = len(batch.predictions.shape) == 1 and self.columns in given.shape[1:]
        for labels, codes in zip((given.labels, given.predicted), batch[:2], strict=True):
            if len(codes.shape) == 1:
                bad = counts & ~np.isin(codes.to_numpy().copy(), np.arange(self.first, self.first + self.columns))
                if may_be_one_hot and bad.any() and given.predicted.kind == "f":
                    raise ValueError(
                        f"y_true has the shape {given.shape} of the scores, but must hold labels. {_ONE_HOT}"
                    )
                refuse_label(labels, bad, given, rule)

    def _unmasked(self, predictions: View) -> View:
        scores = predictions.data
        if len(scores.shape) == 1:
            return predictions
        has_finite = np.isfinite(scores).any(axis=self._shown_axis(scores), keepdims=True)
        return predictions.holding(np.where((scores == -np.inf) & has_finite, 1, scores))

    def _shown(self, view: View, counts: Array, given: Given) -> View:
        """See `BatchTask`. The classes go back to the caller's axis."""
        copy = super()._shown(view, counts, given)
        return copy.holding(np.moveaxis(copy.data, 1, self._shown_axis(copy.data))) if len(view.shape) == 3 else copy

    def _shown_axis(self, scores: Array) -> int:
        """The class axis of shown scores, which have lost any axes of length 1."""
        return 1 if self.class_axis is None else int(np.clip(self.class_axis, -scores.ndim, scores.ndim - 1))
