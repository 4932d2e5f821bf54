"""Counts: how often each label, or each pair of labels, occurs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple

import numpy as np

from .._backends.view import Array, View
from .._inputs.checks import FINITE, require, require_some_weight
from .coding import Label, Window, label_type, positions, recoded, sorted_labels, window_of

GUESSED_CLASSES = 32  # numbers are first counted as if they were labels below this, with no look at them
MAX_PAIRED_CLASSES = 256  # a square table for more would not stay in the cache
MAX_TABLE_CELLS = 1 << 29  # 4 GiB of counts


@dataclass(slots=True)
class ClassCounts:
    """Each class against the rest. `outcomes` has a row of tn, fp, fn and tp for each class."""

    classes: list[Label]
    outcomes: Array
    total: float

    def pick(self, labels: Sequence[Label]) -> "ClassCounts":
        """The counts of the given labels, which may be absent or repeated."""
        if len(labels) == 1 and labels[0] in self.classes:
            return ClassCounts(list(labels), self.outcomes[self.classes.index(labels[0]), None], self.total)
        absent = np.array([[self.total, 0, 0, 0]], self.outcomes.dtype)
        return ClassCounts(
            list(labels), np.concatenate([self.outcomes, absent])[positions(labels, self.classes)], self.total
        )

    def merge(self, other: "ClassCounts") -> "ClassCounts":
        """The counts of both sets of rows."""
        classes = sorted_labels(self.classes + other.classes, "y_true and y_pred")
        return ClassCounts(
            classes, self.pick(classes).outcomes + other.pick(classes).outcomes, self.total + other.total
        )


@dataclass(slots=True)
class Confusion:
    """Rows by true class and predicted class. `in_true` marks the classes that some row truly has."""

    classes: list[Label]
    matrix: Array
    in_true: Array

    def pick(self, labels: Sequence[Label]) -> "Confusion":
        """The part of the matrix for the given labels. A label that repeats keeps its last place."""
        require_table_fits(len(labels), len(labels))
        places = positions(self.classes, labels)
        kept = np.flatnonzero(places < len(labels))
        matrix, in_true = np.zeros((len(labels), len(labels)), self.matrix.dtype), np.zeros(len(labels), bool)
        matrix[np.ix_(places[kept], places[kept])] = self.matrix[np.ix_(kept, kept)]
        in_true[places[kept]] = self.in_true[kept]
        return Confusion(list(labels), matrix, in_true)

    def merge(self, other: "Confusion") -> "Confusion":
        """The matrix of both sets of rows."""
        classes = sorted_labels(self.classes + other.classes, "y_true and y_pred")
        first, second = self.pick(classes), other.pick(classes)
        return Confusion(classes, first.matrix + second.matrix, first.in_true | second.in_true)

    def by_class(self) -> ClassCounts:
        """Each class against the rest, by additions alone so that no small weight is lost."""
        if len(self.classes) == 2:  # the commonest case, in which small inputs would notice the steps below
            cells = self.matrix.ravel().tolist()
            return ClassCounts(self.classes, np.array([cells[::-1], cells]), sum(cells))
        others = 1 - np.eye(len(self.classes), dtype=self.matrix.dtype)
        by_other_rows = others @ self.matrix
        outcomes = np.empty((len(self.classes), 4), self.matrix.dtype)
        outcomes[:, 0], outcomes[:, 1] = (by_other_rows * others).sum(axis=1), by_other_rows.diagonal()
        outcomes[:, 2], outcomes[:, 3] = (self.matrix * others).sum(axis=1), self.matrix.diagonal()
        return ClassCounts(self.classes, outcomes, self.matrix.sum().item())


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
        if len(window.labels) > MAX_PAIRED_CLASSES:
            return window
        table = _pair_table(window, weight)
    assert table is not None
    in_true = table.rows.any(axis=1)
    (present,) = (in_true | table.rows.any(axis=0)).nonzero()
    return Confusion(_labels_at(window, present), table.weights.take(present, 0).take(present, 1), in_true[present])


def outcomes_by_class(table: Array) -> Array:
    """tn, fp, fn and tp from a table of `Backend.count_classes`, or from a stack of them."""
    tp, fn, fp = np.moveaxis(table, -1, 0)
    return np.stack([(tp + fn).sum(axis=-1, keepdims=True) - (tp + fn) - fp, fp, fn, tp], axis=-1)


def _many_class_counts(window: Window, weight: View | None) -> ClassCounts:
    (true, predicted), size = window.views, len(window.labels)
    table = fetch_table(true.backend.count_classes(true, predicted, weight, window.low, size), (size, 3), true, weight)
    assert table is not None
    present = np.flatnonzero(table.rows.any(axis=1))
    outcomes = outcomes_by_class(table.weights[present])
    return ClassCounts(_labels_at(window, present), outcomes, outcomes[:, 2:].sum().item())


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
    assert table is not None
    return Confusion(classes, table.weights[:-1, :-1].copy(), table.rows[:-1].any(axis=1))
