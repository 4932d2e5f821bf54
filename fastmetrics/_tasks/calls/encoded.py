"""Scores whose target has been given a meaning: a positive class, a class for each column, or marks for labels."""

from collections.abc import Callable
from functools import cached_property
from math import isfinite
from typing import Any, TypeVar

import numpy as np

from ..._aggregations import needs
from ..._aggregations.areas.problems import (
    ONLY_COLUMN,
    TOP_CLASS,
    GroupedRows,
    Labelled,
    Problem,
    areas_in_scope,
    labelled,
    members_of,
)
from ..._aggregations.areas.ranges import Sides, sides_of
from ..._aggregations.areas.ranks import Ranks
from ..._aggregations.areas.totals import AreaTable, area_table, area_totals
from ..._aggregations.counts.counting import count_classes
from ..._aggregations.counts.tally import class_weights
from ..._aggregations.sums.params import resolved
from ..._aggregations.sums.summaries import Sums, checked_sums, plain_layout, plain_sums, sum_cells
from ..._aggregations.vocabulary import Scope
from ..._backends.protocol import Areas, Batch, BinaryLabels, Groups
from ..._backends.view import View
from ..._errors import input_changed
from ..._formulas import labels as label_formulas
from ..._formulas.scores import SOFTMAX_16_TOLERANCE, binary_classes, row_total
from ..._inputs.checks import FINITE, require, require_some_weight
from .columns import map_columns, suit_slabs
from .rows import CallRows
from .scores import Reading, Scores, TargetRule, refuse_negative

Summary = TypeVar("Summary")

_BINARY = needs.TaskInfo("binary")
_BINARY_CLASSES = needs.Sums("classes", binary_classes)


def binary_class_weights(positives: Any, negatives: Any) -> Sums:
    """The summary of `needs.ClassWeights` for a binary target, from the weights of its two classes in each group."""
    total = positives + negatives
    return plain_sums(np.array([[total, negatives, positives], [total, positives, negatives]]).transpose(2, 0, 1))


class _EncodedScores(CallRows):
    """Scores that hold some binary problems. They are their own `Ranker`."""

    def problem(self, problem: Problem) -> Labelled:
        """A problem's rows, whose scores and weights are unchecked."""
        raise NotImplementedError

    def attempt(
        self,
        problem: Problem,
        summarize: Callable[[Labelled], Summary | None],
        has_both: Callable[[Summary], bool] = lambda _: True,
    ) -> tuple[Labelled, Summary]:
        """A problem's rows and a summary of them. `summarize` answers None for a bad row, which is then named.

        `has_both` says whether the summary has met a positive and a negative.
        """
        rows = self.problem(problem)
        summary = summarize(rows)
        if summary is None:
            require(FINITE, self.predicted, self.weight)
            raise input_changed()
        if not has_both(summary):
            require_some_weight(self.weight)
        return rows, summary

    def areas(self, problem: Problem) -> tuple[Any, ...]:
        """See `Ranker`."""
        if self.groups is not None:
            return self._areas_by_group(problem, self.groups)
        rank = self.predicted.backend.rank_areas
        rows, areas = self.attempt(problem, lambda rows: rank(*rows), lambda areas: bool(areas[0] and areas[1]))
        return area_totals(areas) if rows.weight is None else rows.areas(problem, areas)

    def _areas_by_group(self, problem: Problem, groups: Groups) -> tuple[Any, ...]:
        backend = self.predicted.backend

        def rank(rows: Labelled) -> Any:
            table = backend.rank_groups(*rows, *groups)
            return None if table is None else backend.to_host(table)

        rows, table = self.attempt(problem, rank, lambda table: table[:, :2].any(axis=0).all())
        return GroupedRows(rows, groups).areas(problem, Areas(*table.T))

    def ranks(self, problem: Problem, group: int = 0) -> Ranks:
        """See `Ranker`."""

        def rank(rows: Labelled) -> Ranks | None:
            curve = rows.scores.backend.rank_curve(*rows)
            return curve and Ranks(curve, rows.scores.backend, counted=rows.weight is None)

        return self.attempt(problem, rank, lambda ranks: all(ranks.totals()))[1]

    def area_table(self, scope: Scope) -> AreaTable:
        """See `needs.Areas`."""
        return areas_in_scope(self, self.task, scope)

    def sides(self, problem: Problem) -> Sides:
        """A problem's positives and negatives, on the host."""
        codes = self.groups and self.groups.codes.data
        return self.attempt(problem, lambda unchecked: sides_of(unchecked, codes))[1]


class BinaryScores(_EncodedScores):
    """One score for each row, and a rule that picks the positive class."""

    task = _BINARY

    def __init__(self, scores: Scores, positive: TargetRule) -> None:
        self.true, self.predicted, self.weight = scores.true, scores.scores, scores.weight
        self._scores, self._positive = scores, positive
        if scores.groups is not None:
            self.groups, self.keys = Groups(scores.groups.codes, len(scores.groups.keys)), scores.groups.keys

    def problem(self, problem: Problem = ONLY_COLUMN) -> Labelled:
        """The rows, once the labels have been looked at."""
        return Labelled(self._scores.split(self._positive(self._scores.classes)), self.predicted, self.weight)

    def _guessed_positive(self) -> int | None:
        """The positive label if the labels are 0 and 1, or None if that cannot be so."""
        if self.true.categories is not None:
            return None
        try:
            positive = self._positive([0, 1])
        except ValueError:
            return None
        return int(positive) if positive in (0, 1) else None

    def attempt(
        self,
        problem: Problem,
        summarize: Callable[[Labelled], Summary | None],
        has_both: Callable[[Summary], bool] = lambda _: True,
    ) -> tuple[Labelled, Summary]:
        """Summarize on the guess that the labels are 0 and 1, and look at them only if that fails."""
        positive = self._guessed_positive()
        if positive is not None:
            rows = Labelled(BinaryLabels(self.true, positive, 1 - positive), self.predicted, self.weight)
            summary = summarize(rows)  # a primitive answers None to any other label
            if summary is not None and has_both(summary):
                return rows, summary
        return super().attempt(problem, summarize, has_both)

    def _negative_label(self, labels: BinaryLabels) -> int:
        others = [label for label in self._scores.classes if label != labels.positive]
        # A recoded target has 0 for its positives and 1 for the rest.
        return int(others[0]) if others and labels.view is self.true else 1 - labels.positive

    def _sums(self, need: needs.CellNeed) -> Sums:
        """Like `attempt`, add up on the guess that the labels are 0 and 1, and look at them only if that fails."""
        formula = label_formulas.on_labels(need.formula)
        params = resolved(need.params, self.predicted)
        positive = self._guessed_positive()
        if positive is not None:
            backend, guessed = self.predicted.backend, (1.0 - positive, float(positive), *params)
            totals = backend.to_host(backend.sum_cells(formula, (self.true, self.predicted), self.weight, guessed))
            (terms,) = totals.tolist()
            weight, has_negatives, has_positives = terms[0], terms[-2], terms[-1]
            if weight and has_negatives and has_positives and all(map(isfinite, terms)):
                return Sums(totals[None], plain_layout(1 + formula.sums))
        labels = self.problem().labels
        found = float(self._negative_label(labels)), float(labels.positive), *params
        return sum_cells(formula, (labels.view, self.predicted), self.weight, found, need.domain)

    def cell_sums(self, wanted: tuple[needs.CellNeed, ...]) -> list[Sums]:
        """The summaries of some formulas."""
        return list(map(self._sums, wanted))

    def class_weights(self) -> Sums:
        """See `needs.ClassWeights`."""
        return binary_class_weights(*self._sums(_BINARY_CLASSES).terms()[:2])


class _ScoreMatrix(_EncodedScores):
    """A column of scores for each class or label."""

    def __init__(self, true: View, scores: Scores, kind: needs.Kind) -> None:
        super().__init__(true, scores.scores, scores.weight)
        self.task = needs.TaskInfo(kind, scores.n_columns)
        self._row_sums: dict[needs.RowSums, Sums] = {}

    def _indicator(self) -> View:
        return self.true

    def _pooled(self) -> Labelled:
        """Every cell as a row of its own."""
        true, scores = (view.holding(view.whole().reshape(-1)) for view in (self._indicator(), self.predicted))
        xp = scores.backend.xp
        weight = self.weight and self.weight.holding(xp.repeat(self.weight.whole(), self.task.columns))
        return Labelled(BinaryLabels(true, 1, None), scores, weight)

    def _column_areas(self, column: int, true: View, scores: View) -> tuple[Any, ...]:
        """A column's `areas`, given its own target and scores."""
        positive = column if self.task.kind == "multiclass" else 1
        rows = Labelled(BinaryLabels(true, positive, None), scores, self.weight)
        areas = scores.backend.rank_areas(*rows)
        if areas is None or not (areas.positives or areas.negatives):
            return self.areas(Problem((column,)))  # which names any bad value by its place in the matrix
        return rows.areas(ranked=areas)

    def _sum_rows(self, need: needs.RowSums) -> Sums:
        formula, backend, params = need.formula, self.predicted.backend, resolved(need.params, self.predicted)
        if formula.reads in ("class", "pair"):
            totals = backend.sum_rows(formula, self.true, self.predicted, self.weight, params)
            return checked_sums(formula.row, totals, (self.predicted,), self.weight, need.domain[1:])
        sum_cells(label_formulas.magnitude, (self.predicted,))  # formulas of ranks do not validate the scores
        if need.domain:
            refuse_negative(self.true)
        discounts = None if need.discounts is None else backend.from_host(np.array(need.discounts))
        totals = backend.sum_rows(
            formula, self._indicator(), self.predicted, self.weight, params, discounts, need.break_ties
        )
        return checked_sums(formula.row, totals, (self.true,), self.weight)

    def row_sums(self, need: needs.RowSums) -> Sums:
        """The summary of a formula of whole rows, which is worked out once."""
        if need not in self._row_sums:
            self._row_sums[need] = self._sum_rows(need)
        return self._row_sums[need]

    def sum_to_one(self, tolerance: float) -> bool:
        """Whether every row of scores sums to 1, within a tolerance or the rounding of a 16-bit softmax."""
        scores = self.predicted
        sums = checked_sums(row_total.row, scores.backend.sum_rows(row_total, scores, scores), (scores,), None)
        worst, is_wider_than_16_bits = sums.terms()[:, 0]
        return bool(worst <= (tolerance if is_wider_than_16_bits else SOFTMAX_16_TOLERANCE))

    def area_table(self, scope: Scope) -> AreaTable:
        if scope == "columns" and suit_slabs(self.true, self.predicted):
            return area_table(map_columns(self._column_areas, self.true, self.predicted))
        return super().area_table(scope)


class ClassScores(_ScoreMatrix):
    """A column of scores for each class. The target holds the number of each row's column."""

    def _indicator(self) -> View:
        marks = self.true.integers()[:, None] == self.true.backend.xp.arange(self.task.columns)
        return View(marks, self.true.name, self.true.backend)

    @cached_property
    def _members(self) -> Callable[[int], Any]:
        codes = self.true.integers().astype(np.uint16 if self.task.columns < 2**16 else np.uint32)
        return members_of(Groups(View(codes, self.true.name, self.true.backend), self.task.columns + 1))

    @cached_property
    def _top_class(self) -> Labelled:
        scores, backend = self.predicted, self.predicted.backend
        best, probabilities = backend.top_class(Batch(self.true, scores.holding(scores.whole()[:, :, None]), None))
        rows = labelled(best == self.true.integers(), View(probabilities, scores.name, backend), None)
        return rows._replace(weight=self.weight)

    def problem(self, problem: Problem) -> Labelled:
        """See `_EncodedScores`."""
        if problem == TOP_CLASS:
            return self._top_class
        if len(problem.columns) > 1:
            return self._pooled()
        (column,) = problem.columns
        rows = Labelled(BinaryLabels(self.true, column, None), self.predicted.column(column), self.weight)
        if problem.against is None:
            return rows
        return rows.take(self.true.backend.xp.concatenate([self._members(column), self._members(problem.against)]))

    def class_weights(self) -> Sums:
        """See `needs.ClassWeights`."""
        counts = count_classes(self.true, self.true, self.weight)
        return class_weights(counts.pick(range(self.task.columns)).outcomes)


class LabelScores(_ScoreMatrix):
    """A column of scores for each label. The target is a matrix of zeros and ones, or of relevances."""

    def problem(self, problem: Problem) -> Labelled:
        """See `_EncodedScores`."""
        if len(problem.columns) > 1:
            return self._pooled()
        (column,) = problem.columns
        return Labelled(BinaryLabels(self.true.column(column), 1, None), self.predicted.column(column), self.weight)

    def class_weights(self) -> Sums:
        """See `needs.ClassWeights`."""
        return class_weights(sum_cells(label_formulas.outcomes, (self.true, self.true), self.weight).totals[..., 1:5])


def with_meaning(scores: Scores, reading: Reading, meaning: Any) -> CallRows:
    """Scores whose target is read in some way, given what its `TargetRule` returned."""
    if reading == "binary":
        return BinaryScores(scores, lambda _: meaning)
    if reading == "multiclass":
        return ClassScores(scores.codes(meaning), scores, "multiclass")
    return LabelScores(scores.true if reading == "relevances" else scores.bits(meaning), scores, "multilabel")


def meaning_of(classes: list[Any], reading: Reading, rule: TargetRule) -> Any:
    """What a rule makes of the values in a target. A matrix of zeros and ones needs no rule."""
    return 1 if reading == "multilabel" and set(classes) <= {0, 1} else rule(classes)


def encode(scores: Scores, reading: Reading, rule: TargetRule) -> CallRows:
    """Scores in memory, whose target is read in some way."""
    if reading == "binary":
        return BinaryScores(scores, rule)
    return with_meaning(scores, reading, None if reading == "relevances" else meaning_of(scores.classes, reading, rule))
