"""Counts: how often each label, or each pair of labels, occurs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple

import numpy as np

from ..._backends.view import Array, View
from ..._errors import input_changed
from ..._inputs.checks import FINITE, require, require_some_weight
from ..scaling import sum_of_others
from ..vocabulary import Label
from .coding import Window, label_type, positions, recoded, sorted_labels, window_of

GUESSED_CLASSES = 32  # numbers are first counted as if they were labels below this, with no look at them
MAX_CACHED_CLASSES = 256  # a square table for more would not stay in the cache
ROWS_PER_CELL = 16  # a square table is quicker to fill than a linear one, but needs so many rows to repay its size
MAX_TABLE_CELLS = 1 << 29  # 4 GiB of counts

_GUESSED_LABELS = range(GUESSED_CLASSES)
_ONES = np.ones(MAX_CACHED_CLASSES, np.int64)


@dataclass(slots=True)
class ClassCounts:
    """Each class against the rest. `outcomes` has shape (groups, classes, 4), and holds tn, fp, fn and tp."""

    classes: list[Label]
    outcomes: Array

    def pick(self, labels: Sequence[Label]) -> "ClassCounts":
        """The counts of the given labels, which may be absent or repeated."""
        if len(labels) == 1 and labels[0] in self.classes:
            return ClassCounts(list(labels), self.outcomes[:, self.classes.index(labels[0]), None])
        absent = np.zeros_like(self.outcomes[:, :1])
        absent[..., 0] = self.outcomes[:, :1].sum(axis=2)
        outcomes = np.concatenate([self.outcomes, absent], axis=1)
        return ClassCounts(list(labels), outcomes[:, positions(labels, self.classes)])

    def merge(self, others: Sequence["ClassCounts"]) -> "ClassCounts":
        """The counts of all the sets of rows, whose classes may differ."""
        classes = _all_classes([self, *others])
        return ClassCounts(classes, sum(each.pick(classes).outcomes for each in (self, *others)))


@dataclass(slots=True)
class Confusion:
    """Rows by group, true class and predicted class. `in_true` marks the classes that some row truly has."""

    classes: list[Label]
    matrix: Array
    in_true: Array

    def pick(self, labels: Sequence[Label]) -> "Confusion":
        """The part of the matrix for the given labels. A label that repeats keeps its last place."""
        size = len(labels)
        require_table_fits(size, size)
        places = positions(self.classes, labels)
        kept = np.flatnonzero(places < size)
        matrix, in_true = np.zeros((len(self.matrix), size, size), self.matrix.dtype), np.zeros(size, bool)
        matrix[:, places[kept, None], places[kept]] = self.matrix[:, kept[:, None], kept]
        in_true[places[kept]] = self.in_true[kept]
        return Confusion(list(labels), matrix, in_true)

    def merge(self, others: Sequence["Confusion"]) -> "Confusion":
        """The matrix of all the sets of rows, whose classes may differ."""
        parts = [self, *others]
        if any(each.classes != self.classes for each in others):
            classes = _all_classes(parts)
            parts = [each.pick(classes) for each in parts]
        in_true = np.any([each.in_true for each in parts], axis=0)
        return Confusion(parts[0].classes, sum(each.matrix for each in parts), in_true)

    def by_class(self) -> ClassCounts:
        """Each class against the rest, with weights by additions alone, so that no small one is lost."""
        size = len(self.classes)
        if size == 2:  # the commonest case, in which small inputs would notice the steps below
            return ClassCounts(self.classes, self.matrix.reshape(-1, 4).take(_BOTH_WAYS, axis=1))
        if self.matrix.dtype.kind == "i":  # integers lose nothing by subtraction
            tp = self.matrix.diagonal(axis1=1, axis2=2)
            return ClassCounts(self.classes, _outcomes(tp, self.matrix.sum(axis=2) - tp, self.matrix.sum(axis=1) - tp))
        is_other = ~np.eye(size, dtype=bool)
        by_other_rows = sum_of_others(self.matrix.swapaxes(1, 2)).swapaxes(1, 2)
        tn, fn = ((cells * is_other).sum(axis=2) for cells in (by_other_rows, self.matrix))
        fp, tp = (cells.diagonal(axis1=1, axis2=2) for cells in (by_other_rows, self.matrix))
        return ClassCounts(self.classes, np.stack([tn, fp, fn, tp], axis=-1))


def by_outcome(outcomes: Array) -> tuple[Array, Array, Array, Array]:
    """tn, fp, fn and tp, from an array that has them along its last axis."""
    return outcomes[..., 0], outcomes[..., 1], outcomes[..., 2], outcomes[..., 3]


_BOTH_WAYS = np.array([[3, 2, 1, 0], [0, 1, 2, 3]])  # the cells of a binary matrix as the outcomes of either class


def _all_classes(parts: Sequence[ClassCounts | Confusion]) -> list[Label]:
    return sorted_labels([label for each in parts for label in each.classes], "y_true and y_pred")


class Table(NamedTuple):
    """A back end's table on the host: numbers of rows, and their weights (the same, if there are none)."""

    rows: Array
    weights: Array


def require_table_fits(height: int, width: int, axes: str = "labels") -> None:
    """Refuse a dense table that is too large to hold."""
    if height * width > MAX_TABLE_CELLS:
        raise ValueError(
            f"A dense table of {height:,} by {width:,} {axes} is past the limit of {MAX_TABLE_CELLS:,} cells."
            + (" Check that these are class labels. Scores such as f1_score have no such limit." * (axes == "labels"))
        )


def fetch_table(
    counted: tuple[Array, Array | None], shape: tuple[int, int], rows: View, weight: View | None
) -> Table | None:
    """Bring a table to the host and check the weights. None if a label missed its window."""
    counts = rows.backend.to_host(counted[0])
    if counts[-1]:
        return None
    if weight is None:
        table = counts[:-1].reshape(shape)
        return Table(table, table)
    weights = rows.backend.to_host(counted[1])
    with np.errstate(invalid="ignore", over="ignore"):
        total = weights.sum()
    if not isfinite(total):
        require(FINITE, weight)
    if total == 0:
        require_some_weight(weight)
    return Table(counts[:-1].reshape(shape), weights[:-1].reshape(shape))


def _labels_at(window: Window, indices: Array) -> list[Label]:
    if not isinstance(window.labels, range):
        return list(map(window.labels.__getitem__, indices.tolist()))
    numbers, kind = indices + window.low if window.low else indices, label_type(*window.views)
    return (numbers if kind is int else numbers.astype(kind)).tolist()


def _pair_table(window: Window, weight: View | None) -> Table | None:
    (true, predicted), size = window.views, len(window.labels)
    counted = true.backend.count_pairs(true, predicted, weight, (window.low, window.low), (size, size))
    return fetch_table(counted, (size, size), true, weight)


def _counted(table: Table | None) -> Table:
    """The table of a window that was found by looking at the labels, so that none can miss it unless it changed."""
    if table is None:
        raise input_changed()
    return table


def _confusion_in(window: Window, table: Table) -> Confusion:
    """The part of a square table whose labels occur."""
    ones = _ONES[: len(table.rows)]  # on small tables, products are quicker than sums along an axis
    true_rows, predicted_rows = table.rows.dot(ones), ones.dot(table.rows)
    (present,) = (true_rows + predicted_rows).nonzero()
    size = len(present)
    if size and present[-1] == size - 1:
        matrix, true_rows = table.weights[None, :size, :size].copy(), true_rows[:size]
    else:
        matrix, true_rows = table.weights.take(present, 0).take(present, 1)[None], true_rows[present]
    return Confusion(_labels_at(window, present), matrix, true_rows.astype(bool))


def _guessed_confusion(true: View, predicted: View, weight: View | None) -> Confusion | None:
    """The confusion matrix, if the labels turn out to be small whole numbers."""
    if true.categories is not None or predicted.categories is not None:
        return None
    window = Window((true, predicted), 0, _GUESSED_LABELS)
    table = _pair_table(window, weight)
    return None if table is None else _confusion_in(window, table)


def _joint_window(true: View, predicted: View) -> Window:
    if true is not predicted:
        return window_of(true, predicted)
    (codes,), low, labels = window_of(true)
    return Window((codes, codes), low, labels)


def _small_confusion(window: Window, weight: View | None) -> Confusion:
    return _confusion_in(window, _counted(_pair_table(window, weight)))


def _outcomes(tp: Array, fn: Array, fp: Array) -> Array:
    """tn, fp, fn and tp along a last axis, from three of them for each class."""
    support = tp + fn
    others = support.sum(axis=-1, keepdims=True) - support if support.dtype.kind == "i" else sum_of_others(support)
    outcomes = np.empty((*support.shape, 4), support.dtype)
    outcomes[..., 0] = others - fp
    outcomes[..., 1] = fp
    outcomes[..., 2] = fn
    outcomes[..., 3] = tp
    return outcomes


def outcomes_by_class(table: Array) -> Array:
    """tn, fp, fn and tp from a table of `Backend.count_classes`, or from a stack of them."""
    return _outcomes(table[..., 0], table[..., 1], table[..., 2])


def _many_class_counts(window: Window, weight: View | None) -> ClassCounts:
    (true, predicted), size = window.views, len(window.labels)
    counted = true.backend.count_classes(true, predicted, weight, window.low, size)
    table = _counted(fetch_table(counted, (size, 3), true, weight))
    (present,) = (table.rows[:, 0] + table.rows[:, 1] + table.rows[:, 2]).nonzero()
    return ClassCounts(_labels_at(window, present), outcomes_by_class(table.weights.take(present, 0)[None]))


def count_classes(true: View, predicted: View, weight: View | None) -> ClassCounts:
    """Count every class that occurs against the rest, in memory linear in the classes."""
    if confusion := _guessed_confusion(true, predicted, weight):
        return confusion.by_class()
    window = _joint_window(true, predicted)
    size = len(window.labels)
    if size > MAX_CACHED_CLASSES:
        return _many_class_counts(window, weight)
    if size > GUESSED_CLASSES and size * size * ROWS_PER_CELL > true.shape[0]:
        counts = _many_class_counts(window, weight)
        # There tn is a difference, which loses the digits of its weights if it is small beside fp.
        if weight is None or (abs(counts.outcomes[..., 0]) >= abs(counts.outcomes[..., 1])).all():
            return counts
    return _small_confusion(window, weight).by_class()


def _large_confusion(window: Window, weight: View | None, labels: Sequence[Label] | None) -> Confusion:
    """Find the classes that occur, and then count in a table of only those, or of only the given labels."""
    occurring = _many_class_counts(window, None)
    classes = occurring.classes if labels is None else list(labels)
    size = len(classes)
    require_table_fits(size, size)
    if labels is not None or size < len(window.labels):
        views = tuple(recoded(view, window.labels, classes, window.low) for view in window.views)
        window = Window(views, 0, range(size if labels is None else size + 1))  # one more for every other label
    table = _counted(_pair_table(window, weight))
    if labels is None:
        return Confusion(classes, table.weights[None], occurring.outcomes[0, :, 2] + occurring.outcomes[0, :, 3] > 0)
    return Confusion(classes, table.weights[None, :-1, :-1].copy(), table.rows[:-1].any(axis=1))


def count_confusion(true: View, predicted: View, weight: View | None, labels: Sequence[Label] | None) -> Confusion:
    """The confusion matrix of the given labels, or of all that occur."""
    confusion = _guessed_confusion(true, predicted, weight)
    if confusion is None:
        window = _joint_window(true, predicted)
        if len(window.labels) > MAX_CACHED_CLASSES:
            return _large_confusion(window, weight, labels)
        confusion = _small_confusion(window, weight)
    return confusion if labels is None else confusion.pick(labels)
