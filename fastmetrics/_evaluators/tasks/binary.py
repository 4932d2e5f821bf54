"""Binary and multilabel tasks: every cell has a score of its own, and is positive or not."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from math import inf, log, log1p, nan, prod
from numbers import Integral
from sys import float_info
from typing import Any

import numpy as np

from ..._backends.cpu.staging import Accepted, Stage, stage_for
from ..._backends.protocol import Backend, Batch, Groups
from ..._backends.view import Array, View
from ..._errors import Unfit
from ..._formulas import guards
from ..._formulas.expressions import arguments
from ..._formulas.labels import EXACT_LIMIT, is_plain, row_matches
from ..._formulas.language import Formula, RowFormula
from ..._formulas.logits import ON_LOGITS, sigmoid
from ..._inputs import checks
from ..._inputs.arrays import moved
from ..._inputs.shapes import for_each_position, require_alike, reshaped
from ..._inputs.values import numbers_of
from ..._metrics.options import LABEL, NONE, number
from ..._summaries import needs
from ..._summaries.coding import python_values
from ..._summaries.counts import count_classes
from ..._summaries.needs import Label
from ..._summaries.passes import CellPass, Selection
from ..._summaries.problems import Labelled
from ..._summaries.totals import Layout
from .cells import guarded_pass
from .reading import ParsedBatch, flat_labels, is_text
from .task import CHECKED_FRAME, Fault, Pass, Task, checked_option, refuse_label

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
IGNORED_TEXT = -1.0  # strings are recoded as 1, 0 and this


def _logit(probability: float) -> float:
    return -inf if probability == 0 else inf if probability == 1 else log(probability) - log1p(-probability)


@cache
def _on_probabilities(of_scores: Formula) -> Formula:
    """A user's formula, parsed the sigmoid of the logit."""
    positive, logit, *params = arguments(of_scores.arity)
    return Formula(of_scores.arity, *of_scores.split(positive, sigmoid(logit), *params))


class _Thresholded(Task):
    first_label = 1.0

    def __init__(self, threshold: float | None, from_logits: bool, ignore_index: Label | None, nan_policy: str) -> None:
        super().__init__(from_logits, ignore_index, nan_policy)
        checked_option("threshold", threshold, (PROBABILITY if self.from_logits else ANY_NUMBER) | NONE)
        self.options["threshold"] = None if threshold is None else float(threshold)
        self._cuts_probabilities = threshold is None and not self.from_logits
        threshold = DEFAULT_THRESHOLD if threshold is None else float(threshold)
        self.threshold: needs.Param = _logit(threshold) if self.from_logits else needs.Rounded(threshold)
        self.ignored = nan if self.ignored_label is None or isinstance(ignore_index, str) else float(self.ignored_label)
        self._outcomes = needs.Sums(guards.thresholded, (self.threshold,))

    def sums_for(self, need: needs.Need) -> needs.Need | None:
        is_of_counts = isinstance(need, needs.ClassCounts | needs.Confusion | needs.Matches | needs.ClassWeights)
        return self._outcomes if is_of_counts else super().sums_for(need)

    def _formula_of(self, need: needs.CellNeed) -> Any:
        if not self.from_logits:
            return need.formula
        return ON_LOGITS.get(need.formula, need.formula) if need.validates else _on_probabilities(need.formula)

    def _must_be_probabilities(self, sums: Sequence[Any]) -> bool:
        """Whether some sums cut the scores at a threshold that the caller did not choose."""
        return self._cuts_probabilities and any(need.params[:1] == (self.threshold,) for need in sums)

    def demands(self, sums: Sequence[Any]) -> list[Any]:
        """See `Task`. A target of zeros and ones meets any demand that is made of relevances."""
        of_cells = super().demands([need for need in sums if isinstance(need, needs.CellNeed)])
        return [(1, CUT_AS_PROBABILITIES), *of_cells] if self._must_be_probabilities(sums) else of_cells

    def passes(self, sums: Sequence[Any], wanted: Iterable[needs.Need]) -> list[Pass]:
        of_cells = [need for need in sums if isinstance(need, needs.CellNeed)]
        joined = CellPass(of_cells, CHECKED_FRAME._replace(trailing_maxima=2), self._formula_of)
        ignoring = self.ignored == self.ignored
        guard = partial(guards.guarded_binary, ignoring=ignoring, of_probabilities=self._must_be_probabilities(sums))
        return [guarded_pass(joined, guard, (self.first_label, self.ignored), ignoring)]


class Binary(_Thresholded):
    """One score for each position."""

    KIND, TARGET_RULE = "binary", "hold whole numbers below 2**52 as labels"

    def __init__(
        self,
        pos_label: Label,
        threshold: float | None,
        from_logits: bool,
        ignore_index: Label | None,
        nan_policy: str = "raise",
    ) -> None:
        super().__init__(threshold, from_logits, ignore_index, nan_policy)
        self.options["pos_label"] = self.pos_label = checked_option("pos_label", pos_label, WHOLE_LABEL)
        if self.pos_label == self.ignore_index:
            raise ValueError(f"pos_label and ignore_index are both {pos_label!r}, so no row could be positive.")
        self.classes, self.has_text = [0, 1], isinstance(pos_label, str)
        if self.has_text:
            self.ignored = IGNORED_TEXT if self.may_ignore else nan
        else:
            self.first_label = float(pos_label)

    def fitted(self, target: View, predictions: View) -> View:
        """See `Task`."""
        if target.data.shape != predictions.data.shape:
            has_two = [len(view.shape) > 1 and 2 in (view.shape[1], view.shape[-1]) for view in (target, predictions)]
            cure = (
                "For a score of each of two classes, pass the positive class's alone, as in y_pred[:, 1]." * has_two[1]
            )
            require_alike(target, predictions, cure or "If y_true is one-hot, pass y_true[:, 1]." * has_two[0])
        return predictions

    def read(self, target: View, predictions: View, weight: View | None, backend: Backend) -> ParsedBatch:
        """See `Task`."""
        shape, labels, negative = target.data.shape, flat_labels(target), None
        if self.has_text or labels.categories is not None:
            codes, negative = self._recoded(labels)
        else:
            codes = labels
        scores = reshaped(moved(numbers_of(predictions), backend), labels.data.shape)
        weight = weight and for_each_position(weight, shape)
        batch = self.batch_of(moved(codes, backend), scores, weight)
        return ParsedBatch(batch, shape, labels, scores, negative)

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

    def confidences(self, batch: Batch) -> Labelled:
        """See `Task`."""
        scores, xp = batch.predictions.float64(), batch.target.backend.xp
        with np.errstate(over="ignore"):
            probabilities = xp.full(1, 1.0) / (1.0 + xp.exp(-scores)) if self.from_logits else scores
        return self._with_weights(batch.target.float64() == self.first_label, probabilities, batch)

    def stage_after(self, parsed: ParsedBatch, negative: Label | None, has_demands: bool) -> Stage | None:
        """See `Task`. Any metric takes a probability, and one that makes no demand takes any finite score."""
        labels, scores, weight = parsed.batch[:3]
        if weight is not None or len(parsed.shape) > 1 or not isinstance(negative, int):
            return None
        low, high = (0.0, 1.0) if has_demands else (-float_info.max, float_info.max)
        return stage_for(labels, scores, Accepted(self.first_label, self.first_label, negative, low, high))

    def negative_label(self, terms: list[float], negative: Label | None) -> Label | None:
        """See `Task`."""
        if self.has_text or not terms[-1]:
            return negative
        high, low = int(terms[-2] - EXACT_LIMIT), int(EXACT_LIMIT - terms[-1])
        if high != low or negative not in (None, low):
            pair = (low, high) if high != low else (negative, low)
            raise Fault(self.two_negatives(*pair), len(terms) - 2, len(terms) - 1)
        return low

    def _explain_labels(self, parsed: ParsedBatch, counts: Array) -> None:
        values = parsed.batch.target.to_numpy().astype(np.float64)
        refuse_label(parsed.labels, counts & ~is_plain(values), parsed, self.TARGET_RULE, SOFT_TARGETS)


class Multilabel(_Thresholded):
    """A score for each label of each position."""

    KIND, TARGET_RULE = "multilabel", "hold only 0 and 1"

    def __init__(
        self,
        n_labels: int,
        threshold: float | None,
        from_logits: bool,
        ignore_index: Label | None,
        average_over: str,
        nan_policy: str = "raise",
    ) -> None:
        super().__init__(threshold, from_logits, ignore_index, nan_policy)
        self._set_average_over(average_over)
        self.options["n_labels"] = self.columns = int(checked_option("n_labels", n_labels, LABEL_COUNT))
        self.classes = list(range(self.columns))
        is_integer = isinstance(ignore_index, Integral) and ignore_index not in (0, 1)
        if not (ignore_index is None or is_integer or self.ignores_missing):
            raise ValueError(f"ignore_index must be NaN, or an integer other than 0 and 1 here, not {ignore_index!r}.")

    def fitted(self, target: View, predictions: View) -> View:
        """See `Task`."""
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

    def read(self, target: View, predictions: View, weight: View | None, backend: Backend) -> ParsedBatch:
        """See `Task`."""
        scores = self._as_matrix(moved(numbers_of(predictions), backend))
        labels = self._as_matrix(moved(numbers_of(target), backend))
        shape = target.shape[:1] + target.shape[2:]
        if weight is not None and len(weight.shape) > 1:
            weight = self._as_matrix(weight)
        elif weight is not None:
            weight = for_each_position(weight, shape)
        return ParsedBatch(self.batch_of(labels, scores, weight), (*shape, self.columns), labels, scores)

    def _of_predicted_rows(self, formula: RowFormula, params: tuple[float, ...] = ()) -> needs.RowSums:
        return needs.RowSums(guards.thresholded_rows(formula, len(params)), (self.threshold, self.ignored, *params))

    def sums_for(self, need: needs.Need) -> needs.Need | None:
        """See `Task`."""
        match need:
            case needs.Matches():
                return self._of_predicted_rows(row_matches)
            case needs.LabelRowSums(columns=None):
                return self._of_predicted_rows(need.formula, need.params)
            case needs.RowSums() if self.ignore_index is not None:
                raise Unfit("it ranks the labels of each row, so none can be ignored")
            case needs.RowSums():
                return need
        return super().sums_for(need)

    def passes(self, sums: Sequence[Any], wanted: Iterable[needs.Need]) -> list[Pass]:
        """See `Task`. Each formula of whole rows has a pass of its own."""
        return super().passes(sums, wanted) + [self._row_pass(need) for need in sums if isinstance(need, needs.RowSums)]

    def _row_pass(self, need: Any) -> Pass:
        width, layout = 1 + need.formula.row.terms, Layout(1 + need.formula.row.sums)

        def run(batch: Batch, groups: Groups | None) -> tuple[Array, None]:
            if self.may_ignore and need.formula.reads != "pair":
                batch = self._of_whole_rows(batch)
            backend, weight = batch.target.backend, self._row_weights(batch)
            params = needs.resolved(need.params, batch.predictions)
            discounts = None if need.discounts is None else backend.from_host(np.array(need.discounts))
            totals = backend.sum_rows(need.formula, *batch[:2], weight, params, discounts, need.break_ties, groups)
            return totals.reshape(-1, 1, width), None

        return Pass(run, layout, width, {need: Selection(list(range(width)), layout)})

    def _of_whole_rows(self, batch: Batch) -> Batch:
        """A batch in which a row that has lost a cell has no weight, since its labels cannot be ranked."""
        xp, backend, target = batch.target.backend.xp, batch.target.backend, batch.target.float64()
        counts = self.counts(target)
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
        """See `Task`."""
        odd = [place for place in (len(terms) - 2, len(terms) - 1) if terms[place] > EXACT_LIMIT]
        if odd:
            raise Fault(f"y_true must {self.TARGET_RULE}.", odd[0])
        return None

    def _explain_labels(self, parsed: ParsedBatch, counts: Array) -> None:
        values = parsed.batch.target.to_numpy()
        refuse_label(parsed.labels, counts & (values != 0) & (values != 1), parsed, self.TARGET_RULE, SOFT_TARGETS)
