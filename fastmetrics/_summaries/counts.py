"""Counts: how often each label, or each pair of labels, occurs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple

import numpy as np

from .._backends.view import Array, View
from .._errors import input_changed
from .._inputs.checks import FINITE, require, require_some_weight
from .coding import Window, label_type, positions, recoded, sorted_labels, window_of
from .needs import Label
from .scaling import sum_of_others

GUESSED_CLASSES = 32  # numbers are first counted as if they were labels below this, with no look at them
MAX_CACHED_CLASSES = 256  # a square table for more would not stay in the cache
MAX_TABLE_CELLS = 1 << 29  # 4 GiB of counts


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
        """Each class against the rest, by additions alone so that no small weight is lost."""
        size = len(self.classes)
        if size == 2:  # the commonest case, in which small inputs would notice the steps below
            return ClassCounts(self.classes, self.matrix.reshape(-1, 4).take(_BOTH_WAYS, axis=1))
        is_other = ~np.eye(size, dtype=bool)
        by_other_rows = sum_of_others(self.matrix.swapaxes(1, 2)).swapaxes(1, 2)
        tn, fn = ((cells * is_other).sum(axis=2) for cells in (by_other_rows, self.matrix))
        fp, tp = (cells.diagonal(axis1=1, axis2=2) for cells in (by_other_rows, self.matrix))
        return ClassCounts(self.classes, np.stack([tn, fp, fn, tp], axis=-1))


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
        return Table(*[counts[:-1].reshape(shape)] * 2)
    weights = rows.backend.to_host(counted[1])
    with np.errstate(invalid="ignore", over="ignore"):
        total = weights.sum()
    if not isfinite(total):
        require(FINITE, weight)
    if total == 0:
        require_some_weight(weight)
    return Table(counts[:-1].reshape(shape), weights[:-1].reshape(shape))


def _labels_at(window: Window, indices: Array) -> list[Label]:
    if isinstance(window.labels, range):
        return (indices + window.low).astype(label_type(*window.views)).tolist()
    return [window.labels[index] for index in indices.tolist()]


def _pair_table(window: Window, weight: View | None) -> Table | None:
    (true, predicted), size = window.views, len(window.labels)
    counted = true.backend.count_pairs(true, predicted, weight, (window.low, window.low), (size, size))
    return fetch_table(counted, (size, size), true, weight)


def _small_confusion(true: View, predicted: View, weight: View | None) -> Confusion | Window:
    """The confusion matrix if the labels have a small window, and otherwise their window."""
    table = None
    if true.categories is None and predicted.categories is None:
        window = Window((true, predicted), 0, range(GUESSED_CLASSES))
        table = _pair_table(window, weight)
    if table is None:
        window = window_of(true) if true is predicted else window_of(true, predicted)
        window = window._replace(views=(window.views[0], window.views[-1]))
        if len(window.labels) > MAX_CACHED_CLASSES:
            return window
        table = _pair_table(window, weight)
    if table is None:
        raise input_changed()
    in_true = table.rows.any(axis=1)
    (present,) = (in_true | table.rows.any(axis=0)).nonzero()
    matrix = table.weights.take(present, 0).take(present, 1)
    return Confusion(_labels_at(window, present), matrix[None], in_true[present])


def outcomes_by_class(table: Array) -> Array:
    """tn, fp, fn and tp from a table of `Backend.count_classes`, or from a stack of them."""
    tp, fn, fp = np.moveaxis(table, -1, 0)
    return np.stack([sum_of_others(tp + fn) - fp, fp, fn, tp], axis=-1)


def _many_class_counts(window: Window, weight: View | None) -> ClassCounts:
    (true, predicted), size = window.views, len(window.labels)
    table = fetch_table(true.backend.count_classes(true, predicted, weight, window.low, size), (size, 3), true, weight)
    if table is None:
        raise input_changed()
    present = np.flatnonzero(table.rows.any(axis=1))
    return ClassCounts(_labels_at(window, present), outcomes_by_class(table.weights[None, present]))


def count_classes(true: View, predicted: View, weight: View | None) -> ClassCounts:
    """Count every class that occurs against the rest, in memory linear in the classes."""
    small = _small_confusion(true, predicted, weight)
    return small.by_class() if isinstance(small, Confusion) else _many_class_counts(small, weight)


def count_confusion(true: View, predicted: View, weight: View | None, labels: Sequence[Label] | None) -> Confusion:
    """The confusion matrix of the given labels, or of all that occur."""
    small = _small_confusion(true, predicted, weight)
    if isinstance(small, Confusion):
        return small if labels is None else small.pick(labels)
    classes = _many_class_counts(small, None).classes if labels is None else list(labels)
    require_table_fits(len(classes), len(classes))
    views = tuple(recoded(view, small.labels, classes, small.low) for view in small.views)
    table = _pair_table(Window(views, 0, range(len(classes) + 1)), weight)  # one more for every other label
    if table is None:
        raise input_changed()
    return Confusion(classes, table.weights[None, :-1, :-1].copy(), table.rows[:-1].any(axis=1))
