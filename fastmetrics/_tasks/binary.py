"""Binary and multilabel tasks: every cell has a score of its own, and is positive or not."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from math import inf, nan, prod
from numbers import Integral
from sys import float_info
from typing import Any

import numpy as np

from .._aggregations import needs
from .._aggregations.areas.problems import Labelled
from .._aggregations.counts.coding import python_values
from .._aggregations.counts.counting import count_classes
from .._aggregations.counts.tally import TallyOfOutcomes
from .._aggregations.interface import Aggregation, Derived, Source, Term
from .._aggregations.sums.checking import CheckingPass, Checks, Fault, Pass
from .._aggregations.sums.needs import OwnPass
from .._aggregations.sums.params import Param, Rounded, resolved
from .._aggregations.sums.passes import CellPass
from .._aggregations.sums.totals import Layout
from .._aggregations.vocabulary import Label
from .._backends.cpu.cuts import logit_of
from .._backends.cpu.staging import SAFE_SIZE, Accepted
from .._backends.protocol import LEADING_SUMS, Backend, Batch
from .._backends.view import Array, View
from .._errors import Unfit
from .._formulas import guards
from .._formulas.expressions import arguments
from .._formulas.labels import EXACT_LIMIT, is_plain
from .._formulas.language import Formula, Terms, Value, formula
from .._formulas.logits import ON_LOGITS, sigmoid
from .._inputs import checks
from .._inputs.arrays import ArrayLike, moved
from .._inputs.shapes import for_each_cell, for_each_position, require_alike, reshaped, without_ones
from .._inputs.values import as_list, numbers_of
from .._metrics.options import ARRAY, LABEL, NONE, number
from .._metrics.targets import shown
from .batch_task import CHECKED_FRAME, BatchTask, refuse_label
from .batches import BatchRows
from .cells import guarded_pass
from .reading import SUM_TOLERANCE, Given, flat_labels, is_text
from .task import AXIS, checked_option

MAX_LABELS = 1 << 24
LABEL_COUNT = number(lambda x: 1 <= x <= MAX_LABELS, f"an integer from 1 to {MAX_LABELS:,}", Integral)
ANY_NUMBER = number(lambda x: x == x, "a number")
PROBABILITY = number(lambda x: 0 <= x <= 1, "a probability, even with from_logits=True")
WHOLE_LABEL = LABEL._replace(holds=lambda x: LABEL.holds(x) and (isinstance(x, str) or bool(is_plain(float(x)))))
SOFT_TARGETS = "For soft targets, pass whether they reach a threshold."
DEFAULT_THRESHOLD = 0.5
CUT_AS_PROBABILITIES = checks.PROBABILITY._replace(
    wording="hold probabilities between 0 and 1, to be cut at the default threshold of 0.5",
    cure=" For logits pass from_logits=True, and for other scores a threshold.",
)
TWO_PROBABILITIES = "hold two probabilities that sum to 1 at each position, unless from_logits=True"
BFLOAT16_NAN = 0x7FC0
DECISIONS = "\0decisions"  # the column of predicted labels, under a name that no user's has
IGNORED_TEXT = -1.0  # strings are recoded as 1, 0 and this


@dataclass(frozen=True)
class _ProbabilitiesAreCut(Term):
    """None. It has the shared pass refuse scores that the default threshold does not suit."""

    def over(self, source: Source) -> None:
        pass


_PROBABILITIES_ARE_CUT = _ProbabilitiesAreCut()


def _first(summary: Any, *checks: None) -> Any:
    return summary


@cache
def _on_probabilities(of_scores: Formula) -> Formula:
    """A user's formula, given the sigmoid of the logit."""
    positive, logit, *params = arguments(of_scores.arity)
    return Formula(of_scores.arity, *of_scores.split(positive, sigmoid(logit), *params))


@formula(sums=4)
def _decided(positive: Value, score: Value, decision: Value) -> Terms:
    """The outcome of a cell whose score has been cut already."""
    return guards.thresholded(positive, decision, DEFAULT_THRESHOLD)


class _Thresholded(BatchTask):
    first_label = 1.0

    def __init__(self, threshold: Any, from_logits: bool, ignore_index: Label | None, nan_policy: str) -> None:
        super().__init__(from_logits, ignore_index, nan_policy)
        self.options["threshold"] = None if threshold is None else self._checked_threshold(threshold)
        self._cuts_probabilities = threshold is None and not self.from_logits
        self._cut: Any = DEFAULT_THRESHOLD if threshold is None else self.options["threshold"]
        self.ignored = nan if self.ignored_label is None or isinstance(ignore_index, str) else float(self.ignored_label)

    def _checked_threshold(self, threshold: Any) -> Any:
        return float(checked_option("threshold", threshold, (PROBABILITY if self.from_logits else ANY_NUMBER) | NONE))

    @property
    def threshold(self) -> Param:
        """What the formulas compare the scores with."""
        return logit_of(self._cut) if self.from_logits else Rounded(self._cut)

    @cached_property
    def _outcomes(self) -> needs.Sums:
        return needs.Sums(f"outcomes, cut at {self._cut}", guards.thresholded, (self.threshold,))

    def _adapted(self, reduction: Pass) -> Pass:
        """The shared pass, with anything that it must be given besides the batch."""
        return reduction

    def counts(self, paired: bool) -> Aggregation:
        return TallyOfOutcomes(self._outcomes)

    def _formula_of(self, need: needs.CellNeed) -> Any:
        if not self.from_logits:
            return need.formula
        return ON_LOGITS.get(need.formula, need.formula) if need.validates else _on_probabilities(need.formula)

    def shared_pass(self, terms: Sequence[Any]) -> CheckingPass:
        sums = [term for term in terms if term != _PROBABILITIES_ARE_CUT]
        joined = CellPass(sums, CHECKED_FRAME._replace(trailing_maxima=2), self._formula_of)
        of_probabilities = self._cuts_probabilities and (self._outcomes in terms or len(sums) < len(terms))

        def guard(formula: Formula, batch: Batch) -> Formula:
            return guards.guarded_binary(formula, self.may_ignore, of_probabilities)

        reduction = self._adapted(guarded_pass(joined, guard, (self.first_label, self.ignored), self.may_ignore))
        checks = self.checks(sums)
        if of_probabilities:
            wording = f"be finite, and {CUT_AS_PROBABILITIES.wording}.{CUT_AS_PROBABILITIES.cure}".removesuffix(".")
            checks = checks._replace(prediction=wording, demands=[(1, CUT_AS_PROBABILITIES), *checks.demands])
        return CheckingPass(reduction if terms else _skipping_resamples(reduction), checks)

    def formula_inputs(self, batch: Batch) -> tuple[View, View]:
        """See `BatchTask`."""
        backend, scores = batch.target.backend, batch.predictions
        is_positive = View(batch.target.float64() == self.first_label, "y_true", backend)
        with np.errstate(over="ignore"):
            probabilities = (
                backend.xp.full(1, 1.0) / (1.0 + backend.xp.exp(-scores.float64())) if self.from_logits else None
            )
        return is_positive, scores if probabilities is None else View(probabilities, scores.name, backend)

    def confidences(self, batch: Batch) -> Labelled:
        """See `BatchTask`."""
        is_positive, probabilities = self.formula_inputs(batch)
        return self._with_weights(is_positive.data, probabilities.float64(), batch)


def _skipping_resamples(reduction: Pass) -> Pass:
    """A pass without formulas only checks the rows, which a resample does not need. An empty one shows in its areas."""

    def run(rows: BatchRows) -> Any:
        if rows.orders is None or rows.width > 1:
            return reduction.run(rows)
        totals = np.zeros((1, 1, reduction.width))
        totals[..., :LEADING_SUMS] = 1.0
        return totals, None

    return reduction._replace(run=run)


def _cure_for_two_columns(target: View, predictions: View) -> str:
    def has_two(view: View) -> bool:
        return len(view.shape) > 1 and 2 in (view.shape[1], view.shape[-1])

    if has_two(predictions):
        return "For a score of each of two classes, build the evaluator with class_axis=1, or pass y_pred[:, 1]."
    return "If y_true is one-hot, pass y_true[:, 1]." if has_two(target) else ""


def _with_classes_first(target: View, predictions: View, axis: int) -> View:
    shape = predictions.shape
    if len(shape) > 1 and -len(shape) <= axis < len(shape) and shape[axis] == 2:
        others = [each for each in range(len(shape)) if each != axis % len(shape)]
        if without_ones(tuple(shape[each] for each in others)) == without_ones(target.shape):
            return predictions.holding(predictions.whole().transpose(axis % len(shape), *others))
    if target.shape == shape == (0,):
        return predictions
    raise ValueError(
        f"y_pred must hold 2 scores on axis {axis} and y_true's shape {target.shape} on the others, but its shape is "
        f"{shape}."
    )


class Binary(_Thresholded):
    """One score for each position, or two along a class axis."""

    KIND, TARGET_RULE = "binary", "hold whole numbers below 2**52 as labels"

    def __init__(
        self,
        pos_label: Label,
        threshold: float | None,
        from_logits: bool,
        ignore_index: Label | None,
        nan_policy: str = "raise",
        class_axis: int | None = None,
    ) -> None:
        super().__init__(threshold, from_logits, ignore_index, nan_policy)
        self.options["class_axis"] = self.class_axis = checked_option("class_axis", class_axis, AXIS)
        self.options["pos_label"] = self.pos_label = checked_option("pos_label", pos_label, WHOLE_LABEL)
        if self.pos_label == self.ignore_index:
            raise ValueError(f"pos_label and ignore_index are both {pos_label!r}, so no row could be positive.")
        self.classes, self.has_text = [0, 1], isinstance(pos_label, str)
        if self.has_text:
            self.ignored = IGNORED_TEXT if self.may_ignore else nan
        else:
            self.first_label = float(pos_label)

    def fitted(self, target: View, predictions: View) -> View:
        """See `BatchTask`. Any class axis becomes the first."""
        if self.class_axis is not None:
            return _with_classes_first(target, predictions, self.class_axis)
        if target.data.shape != predictions.data.shape:
            require_alike(target, predictions, _cure_for_two_columns(target, predictions))
        return predictions

    def _of_two_scores(self, pairs: View, codes: View) -> View:
        """The positive class's logit or probability. Its column is 1, unless the label says that it is 0."""
        backend, own = pairs.backend, int(self.pos_label != 0)
        positive, negative = (reshaped(pairs.holding(pairs.whole()[side]), codes.shape) for side in (own, 1 - own))
        with np.errstate(invalid="ignore", over="ignore"):
            if self.from_logits:
                return View(positive.float64() - negative.float64(), pairs.name, backend)
            gaps = abs(positive.float64() + negative.float64() - 1.0)
        if not backend.is_async:
            is_off = (gaps > SUM_TOLERANCE) & (gaps < inf) & self.counts_in(codes.values())
            if is_off.any():
                raise ValueError(f"y_pred must {TWO_PROBABILITIES}, but position {is_off.argmax()} does not.")
        if pairs.bfloat16:  # it keeps its dtype, to which the threshold is rounded
            return positive.holding(backend.xp.where(gaps <= SUM_TOLERANCE, positive.data, np.int16(BFLOAT16_NAN)))
        return positive.holding(backend.xp.where(gaps <= SUM_TOLERANCE, positive.data, nan))

    def checks(self, sums: Sequence[Any]) -> Checks:
        """See `BatchTask`."""
        checks = super().checks(sums)
        return checks if self.class_axis is None or self.from_logits else checks._replace(prediction=TWO_PROBABILITIES)

    def rows_of(self, target: View, predictions: View, weight: View | None, backend: Backend) -> BatchRows:
        """See `BatchTask`."""
        shape, labels, negative = target.data.shape, flat_labels(target), None
        if self.has_text or labels.categories is not None:
            codes, negative = self._recoded(labels)
        else:
            codes = labels
        codes, scores = moved(codes, backend), moved(numbers_of(predictions), backend)
        scores = reshaped(scores, labels.data.shape) if self.class_axis is None else self._of_two_scores(scores, codes)
        return self._rows(self.batch_of(codes, scores, weight), Given(shape, labels, scores), negative)

    def _recoded(self, labels: View) -> tuple[View, Label | None]:
        """Strings as numbers, and the negative one."""
        if not (self.has_text and is_text(labels)):
            kind = "strings" if is_text(labels) else "numbers"
            raise ValueError(f"y_true holds {kind}, but pos_label is {self.pos_label!r}. Name the positive label.")
        present = count_classes(labels, labels, None).classes
        negatives = [label for label in present if label not in (self.pos_label, self.ignored_label)]
        if len(negatives) > 1:
            raise ValueError(self.two_negatives(*negatives[:2]))
        codes = {self.pos_label: 1, self.ignored_label: IGNORED_TEXT}
        table = np.array([codes.get(label, 0) for label in python_values(labels.categories)], np.int8)
        return labels.backend.look_up(labels, table), next(iter(negatives), None)

    def certainly_good(self, rows: BatchRows, negative: Label | None, has_demands: bool) -> Accepted | None:
        """See `BatchTask`. Any metric takes a probability, and one that makes no demand takes any finite score."""
        if not isinstance(negative, int) or self.class_axis is not None:
            return None
        low, high = (0.0, 1.0) if has_demands else (-float_info.max, float_info.max)
        return Accepted(self.first_label, self.first_label, negative, low, high)

    def negative_label(self, terms: list[float], negative: Label | None) -> Label | None:
        """See `BatchTask`."""
        if self.has_text or not terms[-1]:
            return negative
        high, low = int(terms[-2] - EXACT_LIMIT), int(EXACT_LIMIT - terms[-1])
        if high != low or negative not in (None, low):
            pair = (low, high) if high != low else (negative, low)
            raise Fault(self.two_negatives(*pair), len(terms) - 2, len(terms) - 1)
        return low

    def _explain_labels(self, batch: Batch, given: Given, counts: Array) -> None:
        values = batch.target.to_numpy().astype(np.float64)
        refuse_label(given.labels, counts & ~is_plain(values), given, self.TARGET_RULE, SOFT_TARGETS)


class Multilabel(_Thresholded):
    """A score for each label of each position."""

    KIND, TARGET_RULE = "multilabel", "hold only 0 and 1"

    def __init__(
        self,
        n_labels: int,
        threshold: ArrayLike | None,
        from_logits: bool,
        ignore_index: Label | None,
        average_over: str,
        nan_policy: str = "raise",
        names: ArrayLike | None = None,
    ) -> None:
        self.columns = int(checked_option("n_labels", n_labels, LABEL_COUNT))
        super().__init__(threshold, from_logits, ignore_index, nan_policy)
        self._set_average_over(average_over)
        self.options |= {"n_labels": self.columns, "names": None if names is None else self._checked_names(names)}
        self._has_own_cuts = isinstance(self._cut, list)
        self._rounded_cuts: dict[tuple[Any, bool], Array] = {}
        self.classes = list(range(self.columns))
        is_integer = isinstance(ignore_index, Integral) and ignore_index not in (0, 1)
        if not (ignore_index is None or is_integer or self.ignores_missing):
            raise ValueError(f"ignore_index must be NaN, or an integer other than 0 and 1 here, not {ignore_index!r}.")

    def _for_each_label(self, name: str, values: ArrayLike) -> list[Any]:
        listed = as_list(values, name)
        if len(listed) != self.columns:
            raise ValueError(f"{name} must have one entry for each of the {self.columns} labels, not {len(listed)}.")
        return listed

    def _checked_names(self, names: ArrayLike) -> list[str]:
        listed = self._for_each_label("names", names)
        if not all(isinstance(name, str) for name in listed) or len(set(listed)) < len(listed):
            raise ValueError(f"names must be distinct strings, but they are {shown(listed)}.")
        return listed

    def _checked_threshold(self, threshold: Any) -> float | list[float]:
        checked = super()._checked_threshold
        return (
            list(map(checked, self._for_each_label("threshold", threshold)))
            if ARRAY.holds(threshold)
            else float(checked(threshold))
        )

    # With a threshold for each label, the scores are cut beforehand, and the formulas are given those decisions.

    @property
    def threshold(self) -> Param:
        """See `_Thresholded`."""
        return DEFAULT_THRESHOLD if self._has_own_cuts else super().threshold

    def _decisions(self, scores: View) -> View:
        backend, dtype = scores.backend, (scores.data.dtype, scores.bfloat16)
        if dtype not in self._rounded_cuts:
            cuts = [logit_of(cut) if self.from_logits else Rounded(cut).value_for(scores) for cut in self._cut]
            self._rounded_cuts[dtype] = np.array(cuts)
        values = scores.float64() if backend.is_async else scores.values()
        return View(values >= backend.from_host(self._rounded_cuts[dtype]), scores.name, backend)

    @cached_property
    def _outcomes(self) -> needs.Sums:
        if not self._has_own_cuts:
            return super()._outcomes
        return needs.Sums(f"outcomes, cut at {self._cut}", _decided, columns=(DECISIONS,))

    def _adapted(self, reduction: Pass) -> Pass:
        if not (self._has_own_cuts and self._outcomes in reduction.selections):
            return reduction

        def with_decisions(run: Any, rows: BatchRows) -> Any:
            return run(rows.changed(columns={**rows.columns, DECISIONS: self._decisions(rows.batch.predictions)}))

        run, roughly = partial(with_decisions, reduction.run), partial(with_decisions, reduction.run_roughly)
        return reduction._replace(run=run, run_roughly=roughly)

    def confidences(self, batch: Batch) -> Labelled:
        """See `BatchTask`. Each cell is a position."""
        cells, weight = (prod(batch.target.shape),), batch.weight and for_each_cell(batch.weight, batch.target.shape)
        target, scores = reshaped(batch.target, cells), reshaped(batch.predictions, cells)
        return super().confidences(self.batch_of(target, scores, weight and reshaped(weight, cells)))

    def fitted(self, target: View, predictions: View) -> View:
        """See `BatchTask`."""
        require_alike(target, predictions)
        if (*target.shape, 1)[1] != self.columns and target.shape != (0,):
            raise ValueError(f"y_true must have n_labels={self.columns} on axis 1, but its shape is {target.shape}.")
        return predictions

    def _as_matrix(self, view: View) -> View:
        """A row for each position. Only images need a copy."""
        images, pixels = view.shape[0], prod(view.shape) // view.shape[0] // self.columns
        if pixels == 1:
            return reshaped(view, (images, self.columns))
        cells = view.whole().reshape(images, self.columns, pixels)
        return view.holding(cells.transpose(0, 2, 1).reshape(-1, self.columns))

    def rows_of(self, target: View, predictions: View, weight: View | None, backend: Backend) -> BatchRows:
        """See `BatchTask`."""
        scores = self._as_matrix(moved(numbers_of(predictions), backend))
        labels = self._as_matrix(moved(numbers_of(target), backend))
        shape = *target.shape[:1], *target.shape[2:], self.columns
        return self._rows(self.batch_of(labels, scores, weight), Given(shape, labels, scores))

    def laid_out(self, column: View, target: View) -> View:
        """See `BatchTask`."""
        if len(column.shape) > 1:
            return self._as_matrix(column)
        return for_each_position(column, target.shape[:1] + target.shape[2:])

    def certainly_good(self, rows: BatchRows, negative: Label | None, has_demands: bool) -> Accepted | None:
        """See `BatchTask`. Between 0 and 1 there is no other integer."""
        if rows.batch.target.kind not in "iub":
            return None
        return Accepted(0, 1, self.ignored, *((0.0, 1.0) if has_demands else (-SAFE_SIZE, SAFE_SIZE)))

    def sums_of_rows(self, need: needs.RowSums, of_labels: bool = False) -> Aggregation:
        """See `Task`. Each formula of whole rows has a pass of its own."""
        if not of_labels:
            if self.ignore_index is not None:
                raise Unfit("it ranks the labels of each row, so none can be ignored")
            return self._own_pass(need)
        formula = guards.thresholded_rows(need.formula, len(need.params))
        own = self._own_pass(
            needs.RowSums(f"{need.name}, cut at {self._cut}", formula, (self.threshold, self.ignored, *need.params))
        )
        return Derived((own, _PROBABILITIES_ARE_CUT), _first) if self._cuts_probabilities else own

    def _own_pass(self, need: needs.RowSums) -> OwnPass:
        row = need.formula.row
        return OwnPass(need.name, Layout(1 + row.sums), 1 + row.terms, partial(self._sum_rows, need))

    def _sum_rows(self, need: needs.RowSums, rows: BatchRows) -> Array:
        batch, backend = rows.batch, rows.backend
        if batch.weight is not None and len(batch.weight.shape) > 1:
            raise ValueError("A metric of whole rows, such as accuracy, needs one sample_weight for each row.")
        if self._has_own_cuts and need.formula.reads == "pair":
            batch = batch._replace(predictions=self._decisions(batch.predictions))
        if self.may_ignore and need.formula.reads != "pair":
            batch = self._of_whole_rows(batch)
        params, weight = resolved(need.params, batch.predictions), self._row_weights(batch)
        discounts = None if need.discounts is None else backend.from_host(np.array(need.discounts))
        totals = backend.sum_rows(need.formula, *batch[:2], weight, params, discounts, need.break_ties, rows.groups)
        return totals.reshape(-1, 1, 1 + need.formula.row.terms)

    def _of_whole_rows(self, batch: Batch) -> Batch:
        """A batch in which a row that has lost a cell has no weight, since its labels cannot be ranked."""
        xp, backend, target = batch.target.backend.xp, batch.target.backend, batch.target.float64()
        counts = self.counts_in(target)
        is_whole = xp.count_nonzero(counts, axis=1) == self.columns
        weights = xp.where(is_whole, 1.0 if batch.weight is None else batch.weight.float64(), 0.0)
        arrays = xp.where(counts, target, 0.0), xp.where(counts, batch.predictions.float64(), 0.0), weights
        return self.batch_of(*(View(array, "the whole rows", backend) for array in arrays))

    def _row_weights(self, batch: Batch) -> View | None:
        """The weight of a row that is wholly ignored is unchecked, so it must not reach a sum."""
        if batch.weight is None or not self.may_ignore:
            return batch.weight
        weights, backend = batch.weight.values(), batch.weight.backend
        return View(backend.xp.where(backend.xp.isfinite(weights), weights, 0), "sample_weight", backend)

    def negative_label(self, terms: list[float], negative: Label | None) -> Label | None:
        """See `BatchTask`."""
        odd = [place for place in (len(terms) - 2, len(terms) - 1) if terms[place] > EXACT_LIMIT]
        if odd:
            raise Fault(f"y_true must {self.TARGET_RULE}.", odd[0])
        return None

    def _explain_labels(self, batch: Batch, given: Given, counts: Array) -> None:
        values = batch.target.to_numpy()
        refuse_label(given.labels, counts & (values != 0) & (values != 1), given, self.TARGET_RULE, SOFT_TARGETS)
