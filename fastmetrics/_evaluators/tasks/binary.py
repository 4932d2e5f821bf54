"""Binary and multilabel tasks: every cell has a score of its own, and is positive or not."""

from functools import cached_property
from math import inf, log, log1p, nan, prod
from numbers import Integral
from sys import float_info
from typing import Any, ClassVar

import numpy as np

from ..._backends.cpu.pieces import is_direct
from ..._backends.cpu.staging import MAX_BATCH_ROWS, Stage
from ..._backends.protocol import Backend, Batch, Groups
from ..._backends.view import Array, View
from ..._formulas import batches
from ..._formulas.labels import EXACT_LIMIT, is_plain
from ..._formulas.language import Formula, RowFormula
from ..._inputs.arrays import moved
from ..._inputs.values import numbers_of
from ..._metrics.options import COUNT, LABEL, number
from ..._rows.labels import PredictedLabels
from ..._rows.scores import Scores, epsilon_of
from ..._summaries.coding import Label, python_values
from ..._summaries.counts import count_classes
from ..plan import Pass
from ..stand_ins import BinaryDecisions, BinaryScores, LabelDecisions, LabelScores
from .reading import ParsedBatch, flat_labels, for_each_cell, for_each_position, is_text, require_alike, reshaped
from .task import LEADING_MAXIMA, LEADING_SUMS, Fault, Summary, Task, checked_option, refuse_label

ANY_NUMBER = number(lambda x: x == x, "a number")
PROBABILITY = number(lambda x: 0 <= x <= 1, "a probability, even with from_logits=True")
WHOLE_LABEL = LABEL._replace(holds=lambda x: LABEL.holds(x) and (isinstance(x, str) or bool(is_plain(float(x)))))
IGNORED_TEXT = -1.0  # strings are recoded as 1, 0 and this


def _logit(probability: float) -> float:
    return -inf if probability == 0 else inf if probability == 1 else log(probability) - log1p(-probability)


class _Thresholded(Task):
    positive = 1.0

    def __init__(self, threshold: float, from_logits: bool, ignore_index: Label | None) -> None:
        super().__init__(from_logits, ignore_index)
        threshold = float(checked_option("threshold", threshold, PROBABILITY if self.from_logits else ANY_NUMBER))
        self.options["threshold"], self.cut = threshold, _logit(threshold) if self.from_logits else threshold
        self.ignored = nan if self.ignore_index is None or isinstance(ignore_index, str) else float(self.ignore_index)

    def _planned_passes(self) -> list[Pass]:
        of_cells = [request for request in self.plan.sums if isinstance(request.formula, Formula)]
        return [Pass(of_cells, LEADING_SUMS, LEADING_MAXIMA, ("highest negative", "lowest negative"))]

    @cached_property
    def _guards(self) -> tuple[Formula, Formula]:
        guard = batches.guarded_binary(self._joined(self.passes[0].requests), self.ignored == self.ignored)
        return guard, batches.unweighted(guard)

    def _sum_cells(self, batch: Batch, groups: Groups | None) -> Array:
        target, scores, weight = batch[:3]
        params = (self.positive, self.ignored, *self.passes[0].params(epsilon_of(scores)))
        inputs = (target, scores) if weight is None else (target, scores, for_each_cell(weight, target.shape))
        return scores.backend.sum_cells(self._guards[weight is None], inputs, None, params, (), groups)

    def require_shapes(self, target: View, predictions: View) -> None:
        require_alike(target, predictions)


class Binary(_Thresholded):
    """One score for each position."""

    NAME, TARGET_RULE = "binary", "hold whole numbers below 2**52 as labels"
    STAND_INS: ClassVar[dict[type, type]] = {PredictedLabels: BinaryDecisions, Scores: BinaryScores}

    def __init__(self, pos_label: Label, threshold: float, from_logits: bool, ignore_index: Label | None) -> None:
        super().__init__(threshold, from_logits, ignore_index)
        self.options["pos_label"] = self.pos_label = checked_option("pos_label", pos_label, WHOLE_LABEL)
        if self.pos_label == self.ignore_index:
            raise ValueError(f"pos_label and ignore_index are both {pos_label!r}, so no row could be positive.")
        self.classes, self.has_text = [0, 1], isinstance(pos_label, str)
        if self.has_text:
            self.ignored = nan if ignore_index is None else IGNORED_TEXT
        else:
            self.positive = float(pos_label)

    def read(self, target: View, predictions: View, weight: View | None, backend: Backend) -> ParsedBatch:
        """See `Task`."""
        shape, labels, negative = target.data.shape, flat_labels(target), None
        if self.has_text or labels.categories is not None:
            codes, negative = self._recoded(labels)
        else:
            codes = labels
        scores = reshaped(moved(numbers_of(predictions), backend), labels.data.shape)
        weight = weight and for_each_position(weight, shape)
        batch = Batch(moved(codes, backend), scores, weight, self.positive, self.ignored)
        return ParsedBatch(batch, shape, labels, scores, negative)

    def _recoded(self, labels: View) -> tuple[View, Label | None]:
        """Strings as numbers, and the negative one."""
        if not (self.has_text and is_text(labels)):
            kind = "strings" if is_text(labels) else "numbers"
            raise ValueError(f"y_true holds {kind}, but pos_label is {self.pos_label!r}. Name the positive label.")
        present = count_classes(labels, labels, None).classes
        negatives = [label for label in present if label not in (self.pos_label, self.ignore_index)]
        if len(negatives) > 1:
            raise ValueError(self.two_negatives(*negatives[:2]))
        codes = {self.pos_label: 1, self.ignore_index: IGNORED_TEXT}
        table = np.array([codes.get(label, 0) for label in python_values(labels.categories)], np.int8)
        return labels.backend.look_up(labels, table), next(iter(negatives), None)

    def summarise(self, batch: Batch, groups: Groups | None = None) -> Summary:
        """See `Task`."""
        return (self._sum_cells(batch, groups),), None

    def stage_after(self, given: ParsedBatch, negative: Label | None) -> Stage | None:
        """See `Task`. Any metric takes a probability, and one that makes no demand takes any finite score."""
        labels, scores, weight = given.batch[:3]
        is_small = weight is None and len(given.shape) == 1 and given.shape[0] <= MAX_BATCH_ROWS
        is_plain_memory = all(is_direct(view) and not view.bfloat16 for view in (labels, scores))
        if not (is_small and is_plain_memory and isinstance(negative, int)):
            return None
        low, high = (0.0, 1.0) if any(self._rules()) else (-float_info.max, float_info.max)
        return Stage(labels, scores, int(self.positive), negative, low, high)

    def _checked_negative(self, terms: list[float], negative: Label | None) -> Label | None:
        if self.has_text or not terms[-1]:
            return negative
        high, low = int(terms[-2] - EXACT_LIMIT), int(EXACT_LIMIT - terms[-1])
        if high != low or negative not in (None, low):
            pair = (low, high) if high != low else (negative, low)
            raise Fault(self.two_negatives(*pair), len(terms) - 2, len(terms) - 1)
        return low

    def _explain_labels(self, given: ParsedBatch, counts: Array) -> None:
        values = given.batch.target.to_numpy().astype(np.float64)
        refuse_label(given.labels, counts & ~is_plain(values), given, self.TARGET_RULE)


class Multilabel(_Thresholded):
    """A score for each label of each position."""

    NAME, TARGET_RULE = "multilabel", "hold only 0 and 1"
    STAND_INS: ClassVar[dict[type, type]] = {PredictedLabels: LabelDecisions, Scores: LabelScores}

    def __init__(self, n_labels: int, threshold: float, from_logits: bool, ignore_index: Label | None) -> None:
        super().__init__(threshold, from_logits, ignore_index)
        self.options["n_labels"] = self.columns = int(checked_option("n_labels", n_labels, COUNT))
        self.classes = list(range(self.columns))
        if ignore_index is not None and (not isinstance(ignore_index, Integral) or ignore_index in (0, 1)):
            raise ValueError(f"ignore_index must be an integer other than 0 and 1 here, not {ignore_index!r}.")

    def _planned_passes(self) -> list[Pass]:
        of_rows = [Pass([request], ()) for request in self.plan.sums if isinstance(request.formula, RowFormula)]
        for each in of_rows:
            each.weight_place = 0  # these are plain row formulas, whose totals start with the weight
        return super()._planned_passes() + of_rows

    def require_shapes(self, target: View, predictions: View) -> None:
        """See `Task`."""
        require_alike(target, predictions)
        if (*target.shape, 1)[1] != self.columns and target.shape != (0,):
            raise ValueError(f"y_true must have n_labels={self.columns} on axis 1, but its shape is {target.shape}.")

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
            if len(self.passes) > 1:
                raise ValueError("A metric of whole rows, such as accuracy, needs one sample_weight for each row.")
            weight = self._as_matrix(weight)
        elif weight is not None:
            weight = for_each_position(weight, shape)
        return ParsedBatch(Batch(labels, scores, weight, 1.0, self.ignored), (*shape, self.columns), labels, scores)

    def summarise(self, batch: Batch, groups: Groups | None = None) -> Summary:
        """See `Task`."""
        backend, totals = batch.predictions.backend, [self._sum_cells(batch, groups)]
        weight = self._row_weights(batch)
        for each in self.passes[1:]:
            formula: Any
            ((formula, params, discounts, break_ties),) = each.requests
            sums = None if discounts is None else backend.from_host(np.array(discounts))
            totals.append(backend.sum_rows(formula, *batch[:2], weight, params, sums, break_ties, groups))
        return tuple(totals), None

    def _row_weights(self, batch: Batch) -> View | None:
        """The weight of a row that is wholly ignored is unchecked, so it must not reach a sum."""
        if batch.weight is None or self.ignore_index is None:
            return batch.weight
        weights, backend = batch.weight.values(), batch.weight.backend
        return View(backend.xp.where(backend.xp.isfinite(weights), weights, 0), "sample_weight", backend)

    def _checked_negative(self, terms: list[float], negative: Label | None) -> Label | None:
        odd = [place for place in (len(terms) - 2, len(terms) - 1) if terms[place] > EXACT_LIMIT]
        if odd:
            raise Fault(f"y_true must {self.TARGET_RULE}.", odd[0])
        return None

    def _explain_labels(self, given: ParsedBatch, counts: Array) -> None:
        values = given.batch.target.to_numpy()
        refuse_label(given.labels, counts & (values != 0) & (values != 1), given, self.TARGET_RULE)
