"""Predicted scores or probabilities, against one class for each row or an indicator matrix."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import sqrt
from typing import TypeVar

import numpy as np

from .._backends.protocol import Areas, BinaryLabels, Params
from .._backends.view import Array, View
from .._formulas import labels as label_formulas
from .._formulas.language import Formula, RowFormula
from .._formulas.scores import ROW_SUM_TOLERANCE, SOFTMAX_16_TOLERANCE, row_total
from .._inputs.arrays import ArrayLike
from .._inputs.checks import FINITE, NOT_NEGATIVE, Rule, require, require_same_length, require_some_weight
from .._inputs.values import as_labels, as_numbers, as_weight
from .._summaries.coding import Label, recoded, window_of
from .._summaries.counts import ClassCounts, count_classes
from .._summaries.ranks import Ranks
from .._summaries.sums import Sums, checked_sums, sum_cells
from . import StandIn
from .indicators import indicator_values

Summary = TypeVar("Summary")
#: Given the sorted classes of the target, returns the positive one or raises a ValueError.
Positive = Callable[[list[Label]], Label]


def epsilon_of(scores: View) -> float:
    """float32's precision for floats of up to 32 bits, and otherwise float64's."""
    return 2.0**-23 if scores.data.dtype.itemsize <= 4 and scores.kind == "f" else 2.0**-52


def sum_tolerance(epsilon: float) -> float:
    """How far from 1 a loss lets probabilities of some precision sum before it warns."""
    return sqrt(epsilon) + 1e-8


class Scores:
    """Targets and scores of one length, with optional weights."""

    def __init__(self, true: View, scores: View, weight: View | None) -> None:
        self.true, self.scores, self.weight, self.backend = true, scores, weight, scores.backend

    @classmethod
    def of(
        cls, y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None, name: str, *, sparse: bool = False
    ) -> "Scores":
        """Read a metric's arguments, of which the scores are called `name`."""
        if isinstance(y_score, StandIn):
            return y_score.rows(Scores)
        scores = as_numbers(y_score, name)
        true = as_labels(y_true, "y_true", scores.backend, sparse=sparse)
        require_same_length(true, scores)
        return cls(true, scores, as_weight(sample_weight, true))

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.true.shape[0]

    @property
    def n_columns(self) -> int:
        """The number of scores in each row."""
        shape = self.scores.data.shape
        return 1 if len(shape) == 1 else int(shape[1])

    @property
    def n_labels(self) -> int:
        """The number of columns of an indicator target, or 0 for one class in each row."""
        shape = self.true.data.shape
        return 0 if len(shape) == 1 else int(shape[1])

    @property
    def is_binary(self) -> bool:
        """Whether the scores are for two classes at most, which ranking metrics take as one score a row."""
        return self.n_columns <= 2

    @property
    def is_weighted(self) -> bool:
        """Whether the rows have weights."""
        return self.weight is not None

    @property
    def epsilon(self) -> float:
        """The precision of the scores."""
        return epsilon_of(self.scores)

    # One class for each row.

    @cached_property
    def _class_counts(self) -> ClassCounts:
        return count_classes(self.true, self.true, None)

    def classes(self) -> list[Label]:
        """The sorted labels that occur in the target."""
        return self._class_counts.classes

    def class_weights(self) -> Array:
        """The weight of each of `classes`, or of each column of an indicator target."""
        if self.n_labels:
            return sum_cells(label_formulas.outcomes, (self.true, self.true), self.weight).term(3)
        counts = self._class_counts if self.weight is None else count_classes(self.true, self.true, self.weight)
        return counts.outcomes[:, 3]

    def _codes(self, labels: Sequence[Label]) -> View:
        """Each row's position among the labels, or one past their end."""
        if self.true.is_numeric and list(labels) == list(range(len(labels))) and set(self.classes()) <= set(labels):
            return self.true
        window = window_of(self.true)
        return recoded(window.views[0], window.labels, labels, window.low)

    def _split(self, label: Label) -> BinaryLabels:
        """One label against all the others."""
        whole_numbers = self.true.is_numeric and all(abs(x) < label_formulas.EXACT_LIMIT for x in self.classes())
        if whole_numbers and label in self.classes():
            return BinaryLabels(self.true, int(label), None)
        return BinaryLabels(self._codes([label]), 0, None)

    def _binary(
        self,
        positive: Positive,
        summarise: Callable[[BinaryLabels], Summary | None],
        has_both: Callable[[Summary], bool],
    ) -> Summary:
        """Summarise on the guess that the labels are 0 and 1, and look at them only if that fails."""
        try:
            guess = positive([0, 1]) if self.true.is_numeric else None
        except ValueError:
            guess = None
        summary = summarise(BinaryLabels(self.true, int(guess), 1 - int(guess))) if guess in (0, 1) else None
        if summary is None or not has_both(summary):
            summary = summarise(self._split(positive(self.classes())))
            if summary is None:
                require(FINITE, self.scores, self.weight)
            require_some_weight(self.weight)
        assert summary is not None
        return summary

    def summary(self, positive: Positive, summarise: Callable[[BinaryLabels], Summary | None]) -> Summary:
        """Any other summary of a vector of scores. `summarise` answers None for a bad row."""
        return self._binary(positive, summarise, lambda _: True)

    def areas(self, positive: Positive) -> Areas:
        """The areas under the curves of a vector of scores."""
        return self._binary(
            positive,
            lambda labels: self.backend.rank_areas(labels, self.scores, self.weight),
            lambda areas: bool(areas.positives and areas.negatives),
        )

    def ranks(self, positive: Positive) -> Ranks:
        """The whole curve of a vector of scores."""

        def rank(labels: BinaryLabels) -> Ranks | None:
            curve = self.backend.rank_curve(labels, self.scores, self.weight)
            return None if curve is None else Ranks(curve, self.backend, counted=self.weight is None)

        return self._binary(positive, rank, lambda ranks: all(ranks.totals()))

    def binary_sums(self, formula: Formula, positive: Positive, params: Params = (), rule: Rule | None = None) -> Sums:
        """Reduce a formula of whether the row is positive, and its score."""
        labelled = label_formulas.on_labels(formula)

        def add_up(labels: BinaryLabels) -> Sums | None:
            others = [label for label in self.classes() if label != labels.positive] if labels.negative is None else []
            # A recoded target has 0 for its positives and 1 for the rest.
            negative = labels.negative if labels.negative is not None else 1 - labels.positive
            negative = others[0] if others and labels.view is self.true else negative
            inputs = labels.view, self.scores
            totals = self.backend.sum_cells(
                labelled, inputs, self.weight, (float(negative), float(labels.positive), *params)
            )
            if labels.negative is None:
                return checked_sums(labelled, totals, inputs, self.weight, (None, rule))
            sums = Sums(labelled, self.backend.to_host(totals))
            return sums if sums.is_finite and sums.weight else None

        return self._binary(positive, add_up, lambda sums: all(sums.terms()[-2:]))

    def class_sums(
        self, formula: RowFormula, labels: Sequence[Label], params: Params = (), rule: Rule | None = None
    ) -> Sums:
        """Reduce a "class" formula over scores whose columns stand for `labels`."""
        totals = self.backend.sum_rows(formula, self._codes(labels), self.scores, self.weight, params)
        return checked_sums(formula.row, totals, (self.scores,), self.weight, (rule,))

    def pair(self, column: int, positive: Label, negative: Label) -> "Scores":
        """One column's scores on the rows of two classes, with the first class as 1."""
        if self.scores.is_lazy:  # its rows cannot be gathered, only filtered
            codes = self._codes([positive, negative]).values()
            true, scores = (array[codes < 2] for array in (codes == 0, self.scores.column(column).values()))
            return Scores.of(true, scores, None, self.scores.name)
        groups, xp = self._rows_by_class, self.backend.xp
        rows = xp.concatenate([groups[positive], groups[negative]])
        is_positive = View(xp.arange(len(rows)) < len(groups[positive]), self.true.name, self.backend)
        return Scores(is_positive, self.scores.holding(self.scores.column(column).whole()[rows]), None)

    @cached_property
    def _rows_by_class(self) -> dict[Label, Array]:
        classes = self.classes()
        codes = self._codes(classes).integers().astype(np.uint16 if len(classes) < 2**16 else np.uint32)
        order, edges = self.backend.xp.argsort(codes, kind="stable"), np.cumsum([0, *self._class_counts.outcomes[:, 3]])
        return {label: order[edges[i] : edges[i + 1]] for i, label in enumerate(classes)}

    def against_the_rest(self, labels: Sequence[Label]) -> "Scores":
        """The same rows with an indicator target, in which column j marks ``labels[j]``."""
        return _OneAgainstTheRest(self._codes(labels), self.scores, self.weight)

    # Indicator targets.

    def as_bits(self, positive: Positive | None) -> "Scores":
        """The same rows with a checked indicator target of 0 and 1. By default, 1 is whatever is not 0."""
        if not sum_cells(label_formulas.not_a_bit, (self.true,)).term().any():
            return self
        values = indicator_values(self.true)
        marked = self.true.values() != 0 if positive is None else self.true.values() == positive(values)
        return Scores(View(marked, self.true.name, self.backend), self.scores, self.weight)

    def column(self, index: int) -> "Scores":
        """One column of an indicator target, with its scores."""
        return _Column(BinaryLabels(self.true.column(index), 1, None), self.scores.column(index), self)

    def _indicator(self) -> View:
        return self.true

    def flattened(self) -> "Scores":
        """Every cell of an indicator target as a row of its own."""
        true, scores = (view.holding(view.whole().reshape(-1)) for view in (self._indicator(), self.scores))
        weight = self.weight and self.weight.holding(self.backend.xp.repeat(self.weight.whole(), self.n_columns))
        return _Column(BinaryLabels(true, 1, None), scores, self, weight)

    def row_sums(
        self, formula: RowFormula, params: Params = (), discounts: Array | None = None, break_ties: bool = False
    ) -> Sums:
        """Reduce a "rank" or "discount" formula over a target matrix. `discounts` is a host array."""
        sum_cells(label_formulas.magnitude, (self.scores,))  # validates
        on_backend = None if discounts is None else self.backend.from_host(discounts)
        totals = self.backend.sum_rows(
            formula, self._indicator(), self.scores, self.weight, params, on_backend, break_ties
        )
        return checked_sums(formula.row, totals, (self.true,), self.weight)

    def cell_sums(self, formula: RowFormula, params: Params = (), rule: Rule | None = None) -> Sums:
        """Reduce a "pair" formula over a target matrix."""
        totals = self.backend.sum_rows(formula, self.true, self.scores, self.weight, params)
        return checked_sums(formula.row, totals, (self.scores,), self.weight, (rule,))

    def _is_near_one(self, tolerance: float) -> bool:
        """Whether every row of scores sums to 1, within a tolerance or the rounding of a 16-bit softmax."""
        worst, is_wider_than_16_bits = Scores(self.scores, self.scores, None).cell_sums(row_total).terms()
        return worst <= (tolerance if is_wider_than_16_bits else SOFTMAX_16_TOLERANCE)

    def sums_to_one(self, losses: Sums) -> bool:
        """Whether the rows of scores sum to 1, given a loss whose second term is their largest distance from it."""
        tolerance = sum_tolerance(self.epsilon)
        return losses.terms()[1] <= tolerance or self._is_near_one(tolerance)

    def require_distributions(self) -> None:
        """Refuse rows of scores that do not sum to 1."""
        if not self._is_near_one(ROW_SUM_TOLERANCE):
            raise ValueError("y_score must hold probabilities for multiclass ROC AUC, but its rows do not sum to 1.")

    def require_relevances(self) -> None:
        """Refuse a negative cell in the target."""
        if sum_cells(label_formulas.magnitude, (self.true,)).term(1).any():
            require(NOT_NEGATIVE, self.true)


class _Column(Scores):
    """A binary problem cut from a matrix, whose labels are checked already."""

    def __init__(self, labels: BinaryLabels, scores: View, source: Scores, weight: View | None = None) -> None:
        super().__init__(labels.view, scores, weight or source.weight)
        self.labels, self.source = labels, source

    def _binary(
        self,
        positive: Positive,
        summarise: Callable[[BinaryLabels], Summary | None],
        has_both: Callable[[Summary], bool],
    ) -> Summary:
        summary = summarise(self.labels)
        if summary is None:
            require(FINITE, self.source.scores, self.source.weight)
        assert summary is not None
        if not has_both(summary):
            require_some_weight(self.weight)
        return summary


class _OneAgainstTheRest(Scores):
    """Column numbers that stand for an indicator matrix, which is built only if a metric needs all of it."""

    @property
    def n_labels(self) -> int:
        return self.n_columns

    def column(self, index: int) -> Scores:
        return _Column(BinaryLabels(self.true, index, None), self.scores.column(index), self)

    def _indicator(self) -> View:
        return View(
            self.true.integers()[:, None] == self.backend.xp.arange(self.n_columns), self.true.name, self.backend
        )
