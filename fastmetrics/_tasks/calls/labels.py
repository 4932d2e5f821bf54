"""Predicted labels: one class for each row, or an indicator matrix of several."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._aggregations import needs
from ..._aggregations.counts.counting import ClassCounts, Confusion, count_classes, count_confusion
from ..._aggregations.counts.tally import EXACT_TOTALS, matches, matches_of
from ..._aggregations.sums.summaries import Sums, check_totals, checked_sums, sum_cells
from ..._aggregations.vocabulary import Label
from ..._backends.protocol import Params
from ..._backends.view import Array, View
from ..._formulas import labels as formulas
from ..._formulas.language import RowFormula
from ..._inputs.arrays import ArrayLike, host_view, is_sparse
from ..._inputs.checks import require_same_length, require_same_shape
from ..._inputs.values import as_labels, as_weight
from .indicators import indicator_values
from .rows import CallRows, plain_vectors

DIGIT_BITS = 16

_ONE_LABEL_A_ROW = needs.TaskInfo("multiclass")


class PredictedLabels(CallRows):
    """True and predicted labels of one shape, with optional weights."""

    @staticmethod
    def read(
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        names: tuple[str, str] = ("y_true", "y_pred"),
        sparse: bool = True,
    ) -> "PredictedLabels":
        """Read a metric's arguments."""
        if views := plain_vectors(y_true, y_pred, *names):
            return PredictedLabels(*views, as_weight(sample_weight, views[0]))
        predicted = as_labels(y_pred, names[1], sparse=sparse)
        true = as_labels(y_true, names[0], predicted.backend, sparse=sparse)
        if true.data.shape != predicted.data.shape:
            _refuse_shapes(true, predicted)
        rows = PredictedLabels(true, predicted, as_weight(sample_weight, true))
        return _as_sparse(rows, y_true, y_pred) if is_sparse(y_true) or is_sparse(y_pred) else rows

    @property
    def n_columns(self) -> int:
        """The number of labels in an indicator matrix, or 0 for one class in each row."""
        shape = self.true.data.shape
        return int(shape[1]) if len(shape) == 2 else 0

    @property
    def task(self) -> needs.TaskInfo:  # type: ignore[override]
        """See `Source`. Whether there are only two classes is not known until they have been counted."""
        columns = self.n_columns
        return needs.TaskInfo("multilabel", columns) if columns else _ONE_LABEL_A_ROW

    def _check_indicators(self, has_odd_cells: Any) -> None:
        if has_odd_cells:
            indicator_values(self.true)
            indicator_values(self.predicted)

    def row_sums(self, formula: RowFormula, params: Params = ()) -> Sums:
        """Reduce a row formula over indicator matrices. Its last term flags cells other than 0 and 1."""
        totals = self.true.backend.sum_rows(formula, self.true, self.predicted, self.weight, params)
        sums = checked_sums(formula.row, totals, (self.true, self.predicted), self.weight)
        self._check_indicators(sums.totals[0, 0, -1])
        return sums

    def matches(self) -> Sums:
        """See `needs.Matches`."""
        if self.n_columns:
            right, wrong, wrong_cells, _ = self.row_sums(formulas.row_matches).terms()
            return matches(right, wrong, wrong_cells / self.n_columns)
        true, predicted = self.true, self.predicted
        if true.categories is None and predicted.categories is None:
            formula = formulas.matches if "f" in (true.kind, predicted.kind) else formulas.integer_matches
            totals = true.backend.to_host(true.backend.sum_cells(formula, (true, predicted), self.weight))
            check_totals(totals, (true, predicted), self.weight)
            ((_, right, wrong, has_odd_labels),) = totals.tolist()
            if not has_odd_labels:
                return matches(right, wrong, wrong)
        return matches_of(self.class_counts())

    def class_counts(self) -> ClassCounts:
        """Each class that occurs, or each column, against the rest."""
        if not self.n_columns:
            return count_classes(self.true, self.predicted, self.weight)
        sums = sum_cells(formulas.outcomes, (self.true, self.predicted), self.weight)
        self._check_indicators(sums.term(4).any())
        return self._by_column(sums.totals[0, :, 1:5])

    def _by_column(self, outcomes: Array) -> ClassCounts:
        return ClassCounts(list(range(self.n_columns)), (outcomes if self.weight else outcomes.astype(np.int64))[None])

    def confusion(self, labels: Sequence[Label] | None, whole: bool) -> Confusion:
        """See `needs.Confusion`."""

        def count(weight: View | None) -> Confusion:
            return count_confusion(self.true, self.predicted, weight, labels)

        confusion = count(self.weight)
        if not whole or self.weight is None or self.weight.kind == "f":
            return confusion
        if abs(confusion.matrix).max() < EXACT_TOTALS:
            confusion.matrix = confusion.matrix.astype(np.int64)
            return confusion
        # float64 may have rounded the totals, so the weights are counted again a digit at a time. Each digit has 1
        # added to it, so that they are never all zero.
        ones, confusion.matrix = count(None).matrix, 0
        for shift in range(0, 64, DIGIT_BITS):
            digits = (self.weight.integers() >> shift) & (2**DIGIT_BITS - 1)
            confusion.matrix += (count(self.weight.holding(digits + 1)).matrix.astype(np.int64) - ones) << shift
        return confusion

    def row_outcomes(self) -> Array:
        """Each row's tn, fp, fn and tp over the columns of indicator matrices, times its weight."""
        self.matches()  # validates
        xp, true, predicted = self.true.backend.xp, self.true.values() != 0, self.predicted.values() != 0
        return self._weighted_rows(*(xp.count_nonzero(cells, axis=1) for cells in (true, predicted, true & predicted)))

    def _weighted_rows(self, true: Array, predicted: Array, tp: Array) -> Array:
        xp = self.true.backend.xp
        outcomes = xp.stack([self.n_columns - true - predicted + tp, predicted - tp, true - tp, tp], axis=1)
        return outcomes if self.weight is None else outcomes * self.weight.values()[:, None]

    def only(self, columns: tuple[int, ...] | None) -> "PredictedLabels":
        """The same rows with only some columns of the indicator matrices, or with all."""
        if columns is None:
            return self
        index = self.true.backend.from_host(np.array(columns))
        true, predicted = (view.holding(view.whole()[:, index]) for view in (self.true, self.predicted))
        return PredictedLabels(true, predicted, self.weight)


def _refuse_shapes(true: View, predicted: View) -> None:
    require_same_length(true, predicted)
    if len(true.shape) != len(predicted.shape):
        matrix = true if len(true.shape) == 2 else predicted
        raise ValueError(
            f"{true.name} and {predicted.name} must both be vectors of labels or both be multilabel indicators, but "
            f"their shapes are {true.shape} and {predicted.shape}. If {matrix.name} is one-hot or holds a probability "
            f"for each class, pass {matrix.name}.argmax(axis=1)."
        )
    require_same_shape(true, predicted)


class _SparseLabels(PredictedLabels):
    """Two sparse indicator matrices of zeros and ones, which are counted without visiting the zeros."""

    def __init__(self, rows: PredictedLabels, true: Any, predicted: Any) -> None:
        super().__init__(rows.true, rows.predicted, rows.weight)
        self.matrices = true, predicted, true.multiply(predicted).tocsr()

    def _weights(self) -> tuple[Array | None, float]:
        if self.weight is None:
            return None, self.n_rows
        total = sum_cells(formulas.magnitude, (self.weight,), self.weight).weight.item()
        return self.weight.float64(), total

    def _row_counts(self) -> list[Array]:
        return [np.diff(matrix.indptr).astype(np.int64) for matrix in self.matrices]

    def class_counts(self) -> ClassCounts:
        weights, total = self._weights()
        true, predicted, tp = (
            np.bincount(matrix.indices, None if weights is None else np.repeat(weights, counts), self.n_columns)
            for matrix, counts in zip(self.matrices, self._row_counts(), strict=True)
        )
        return self._by_column(np.stack([total - true - predicted + tp, predicted - tp, true - tp, tp], axis=1))

    def row_sums(self, formula: RowFormula, params: Params = ()) -> Sums:
        true, predicted, tp = self._row_counts()
        fp, fn = predicted - tp, true - tp
        reduced = (self.n_columns - true - fp, fp, fn, tp) if formula.cell == formulas.outcomes else (fp + fn,)
        columns = (*reduced, np.zeros(len(tp), np.uint8))  # what the cell formula would have made of each row
        return sum_cells(formula.row, tuple(self.true.holding(column) for column in columns), self.weight, params)

    def row_outcomes(self) -> Array:
        self._weights()  # validates
        return self._weighted_rows(*self._row_counts())

    def only(self, columns: tuple[int, ...] | None) -> PredictedLabels:
        if columns is None:
            return self
        true, predicted = (matrix[:, list(columns)] for matrix in self.matrices[:2])
        rows = PredictedLabels(host_view(true, self.true.name), host_view(predicted, self.predicted.name), self.weight)
        return _SparseLabels(rows, true, predicted)


def _only_ones(matrix: Any) -> Any | None:
    """A sparse matrix as CSR with only ones stored, or None if it holds other values."""
    matrix = matrix.tocsr()
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix if (matrix.data == 1).all() else None


def _as_sparse(rows: PredictedLabels, y_true: ArrayLike, y_pred: ArrayLike) -> PredictedLabels:
    """The same rows, of which at least one side came as a sparse matrix, counted as sparse ones if both allow it."""
    if not rows.n_columns:
        raise TypeError("A sparse matrix must be a multilabel indicator of several columns. Pass labels as an array.")
    matrices = [_only_ones(data) if is_sparse(data) else None for data in (y_true, y_pred)]
    return rows if any(matrix is None for matrix in matrices) else _SparseLabels(rows, *matrices)
