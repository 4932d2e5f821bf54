"""Predicted labels: one class for each row, or an indicator matrix of several."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends.protocol import Params
from .._backends.view import Array, View
from .._formulas import labels as formulas
from .._formulas.language import RowFormula
from .._inputs.arrays import ArrayLike, host_view, is_sparse
from .._inputs.checks import require_same_length, require_same_shape
from .._inputs.values import as_labels, as_weight
from .._summaries.coding import Label
from .._summaries.counts import ClassCounts, Confusion, count_classes, count_confusion
from .._summaries.sums import Sums, checked_sums, sum_cells
from . import StandIn
from .indicators import indicator_values


class Matches(NamedTuple):
    """The weight of the rows that are wholly right, of the others, and of the wrong cells per column."""

    right: float
    wrong: float
    wrong_per_column: float


class PredictedLabels:
    """True and predicted labels of one shape, with optional weights."""

    def __init__(self, true: View, predicted: View, weight: View | None) -> None:
        self.true, self.predicted, self.weight = true, predicted, weight

    @classmethod
    def of(
        cls,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        multilabel: bool = True,
        names: tuple[str, str] = ("y_true", "y_pred"),
    ) -> "PredictedLabels":
        """Read a metric's arguments. Indicator matrices are refused unless `multilabel`."""
        stands_in = isinstance(y_pred, StandIn)
        rows = y_pred.rows(PredictedLabels) if stands_in else _read(y_true, y_pred, sample_weight, multilabel, names)
        if rows.n_columns and not multilabel:
            raise ValueError(f"This metric needs one label for each row, but {names[0]} is a multilabel indicator.")
        return rows

    @property
    def n_columns(self) -> int:
        """The number of labels in an indicator matrix, or 0 for one class in each row."""
        return self.true.shape[1] if len(self.true.shape) == 2 else 0

    @property
    def weight_kind(self) -> str | None:
        """NumPy's letter for the kind of the weights, if there are any."""
        return None if self.weight is None else self.weight.kind

    def _check_indicators(self, has_odd_cells: Any) -> None:
        if has_odd_cells:
            indicator_values(self.true)
            indicator_values(self.predicted)

    def row_sums(self, formula: RowFormula, params: Params = ()) -> Sums:
        """Reduce a row formula over indicator matrices. Its last term flags cells other than 0 and 1."""
        totals = self.true.backend.sum_rows(formula, self.true, self.predicted, self.weight, params)
        sums = checked_sums(formula.row, totals, (self.true, self.predicted), self.weight)
        self._check_indicators(sums.terms()[-1])
        return sums

    def matches(self) -> Matches:
        """How much is right and wrong."""
        if self.n_columns:
            right, wrong, wrong_cells, _ = self.row_sums(formulas.row_matches).terms()
            return Matches(right, wrong, wrong_cells / self.n_columns)
        if self.true.is_numeric and self.predicted.is_numeric:
            formula = formulas.matches if "f" in (self.true.kind, self.predicted.kind) else formulas.integer_matches
            right, wrong, odd = sum_cells(formula, (self.true, self.predicted), self.weight).terms()
            if not odd:
                return Matches(right, wrong, wrong)
        return self._matches_by_class()

    def _matches_by_class(self) -> Matches:
        _, _, wrong, right = self.class_counts().outcomes.sum(axis=0, dtype=np.float64).tolist()
        return Matches(right, wrong, wrong)

    def class_counts(self) -> ClassCounts:
        """Each class that occurs, or each column, against the rest."""
        if not self.n_columns:
            return count_classes(self.true, self.predicted, self.weight)
        sums = sum_cells(formulas.outcomes, (self.true, self.predicted), self.weight)
        self._check_indicators(sums.term(4).any())
        return self._by_column(sums.totals[:, 1:5], sums.weight)

    def _by_column(self, outcomes: Array, total: float) -> ClassCounts:
        return ClassCounts(list(range(self.n_columns)), outcomes if self.weight else outcomes.astype(np.int64), total)

    def confusion(self, labels: Sequence[Label] | None = None) -> Confusion:
        """The confusion matrix of the given labels, or of all that occur."""
        return count_confusion(self.true, self.predicted, self.weight, labels)

    def row_outcomes(self) -> Array:
        """Each row's tn, fp, fn and tp over the columns of indicator matrices, times its weight."""
        self.matches()  # validates
        xp, true, predicted = self.true.backend.xp, self.true.values() != 0, self.predicted.values() != 0
        return self._weighted_rows(*(xp.count_nonzero(cells, axis=1) for cells in (true, predicted, true & predicted)))

    def _weighted_rows(self, true: Array, predicted: Array, tp: Array) -> Array:
        xp = self.true.backend.xp
        outcomes = xp.stack([self.n_columns - true - predicted + tp, predicted - tp, true - tp, tp], axis=1)
        return outcomes if self.weight is None else outcomes * self.weight.values()[:, None]

    def unweighted(self) -> "PredictedLabels":
        """The same rows without their weights."""
        return PredictedLabels(self.true, self.predicted, None)

    def with_weight_digit(self, shift: int, bits: int) -> "PredictedLabels":
        """The same rows, weighted by 1 plus some bits of their integer weights."""
        assert self.weight is not None
        digit = (self.weight.integers() >> shift) & (2**bits - 1)
        return PredictedLabels(self.true, self.predicted, self.weight.holding(digit + 1))

    def only(self, columns: tuple[int, ...]) -> "PredictedLabels":
        """The same rows with only some columns of the indicator matrices."""
        index = self.true.backend.from_host(np.array(columns))
        true, predicted = (view.holding(view.whole()[:, index]) for view in (self.true, self.predicted))
        return PredictedLabels(true, predicted, self.weight)


class CountedDecisions(PredictedLabels, StandIn):
    """Stands in for rows of which only the confusion matrix is known."""

    n_columns = 0
    weight_kind: str | None = None

    def __init__(self, confusion: Confusion, weight_kind: str | None) -> None:
        self._confusion, self.weight_kind = confusion, weight_kind

    def rows(self, kind: type) -> Any:
        """Itself."""
        return self

    def matches(self) -> Matches:
        """How much is right and wrong."""
        return self._matches_by_class()

    def class_counts(self) -> ClassCounts:
        """Each class against the rest."""
        return self._confusion.by_class()

    def confusion(self, labels: Sequence[Label] | None = None) -> Confusion:
        """The confusion matrix of the given labels, or of all."""
        return self._confusion.pick(self._confusion.classes if labels is None else labels)


class _SparseDecisions(PredictedLabels):
    """Two sparse indicator matrices of zeros and ones, which are counted without visiting the zeros."""

    def __init__(self, rows: PredictedLabels, true: Any, predicted: Any) -> None:
        super().__init__(rows.true, rows.predicted, rows.weight)
        self.matrices = true, predicted, true.multiply(predicted).tocsr()

    def _weights(self) -> tuple[Array | None, float]:
        if self.weight is None:
            return None, self.true.shape[0]
        total = sum_cells(formulas.magnitude, (self.weight,), self.weight).weight
        return self.weight.to_numpy().astype(np.float64), total

    def _row_counts(self) -> list[Array]:
        return [np.diff(matrix.indptr).astype(np.int64) for matrix in self.matrices]

    def class_counts(self) -> ClassCounts:
        weights, total = self._weights()
        true, predicted, tp = (
            np.bincount(matrix.indices, None if weights is None else np.repeat(weights, counts), self.n_columns)
            for matrix, counts in zip(self.matrices, self._row_counts(), strict=True)
        )
        return self._by_column(np.stack([total - true - predicted + tp, predicted - tp, true - tp, tp], axis=1), total)

    def row_sums(self, formula: RowFormula, params: Params = ()) -> Sums:
        true, predicted, tp = self._row_counts()
        fp, fn = predicted - tp, true - tp
        reduced = (fp + fn,) if formula is formulas.row_matches else (self.n_columns - true - fp, fp, fn, tp)
        columns = (*reduced, np.zeros(len(tp), np.uint8))  # what the cell formula would have made of each row
        return sum_cells(formula.row, tuple(self.true.holding(column) for column in columns), self.weight, params)

    def row_outcomes(self) -> Array:
        self._weights()  # validates
        return self._weighted_rows(*self._row_counts())

    def only(self, columns: tuple[int, ...]) -> PredictedLabels:
        true, predicted = (matrix[:, list(columns)] for matrix in self.matrices[:2])
        rows = PredictedLabels(host_view(true, self.true.name), host_view(predicted, self.predicted.name), self.weight)
        return _SparseDecisions(rows, true, predicted)


def _only_ones(matrix: Any) -> Any | None:
    """A sparse matrix as CSR with only ones stored, or None if it holds other values."""
    matrix = matrix.tocsr()
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix if (matrix.data == 1).all() else None


def _read(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, sparse: bool, names: tuple[str, str]
) -> PredictedLabels:
    predicted = as_labels(y_pred, names[1], sparse=sparse)
    true = as_labels(y_true, names[0], predicted.backend, sparse=sparse)
    require_same_length(true, predicted)
    if len(true.shape) != len(predicted.shape):
        raise ValueError(
            f"{true.name} and {predicted.name} must both be vectors of labels or both be multilabel indicators, "
            f"but their shapes are {true.shape} and {predicted.shape}."
        )
    require_same_shape(true, predicted)
    rows = PredictedLabels(true, predicted, as_weight(sample_weight, true))
    if len(true.shape) == 1 and (is_sparse(y_true) or is_sparse(y_pred)):
        raise TypeError("A sparse matrix must be a multilabel indicator of several columns. Pass labels as an array.")
    if is_sparse(y_true) and is_sparse(y_pred):
        matrices = _only_ones(y_true), _only_ones(y_pred)
        if all(matrix is not None for matrix in matrices):
            return _SparseDecisions(rows, *matrices)
    return rows
