"""What a metric is given in place of its rows. Each answers the requests of its class in `_rows` from a source."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._backends.protocol import Areas, Params
from .._backends.view import Array
from .._formulas import batches, labels
from .._formulas.language import Formula, RowFormula
from .._formulas.scores import ROW_SUM_TOLERANCE
from .._inputs.checks import Rule
from .._rows.labels import Matches, PredictedLabels
from .._rows.scores import Positive, Scores
from .._rows.values import Values
from .._summaries.coding import Label
from .._summaries.counts import ClassCounts, Confusion, outcomes_by_class
from .._summaries.problems import Problem
from .._summaries.ranks import Ranks
from .._summaries.sums import Domain, Moments, Sums
from .plan import ByDtype, Request, Unfit
from .sources import Summaries

EXACT_COUNTS = 2.0**53


class _FromSource:
    def __init__(self, source: Summaries) -> None:
        self.source, self.task = source, source.task

    def __getattr__(self, name: str) -> Any:
        """Reached by the inherited methods, which look for the arrays."""
        raise Unfit("it needs every row at once")


class KeptValues(_FromSource, Values):
    """Regression."""

    n_rows = property(lambda self: self.source.n_rows)
    n_outputs = property(lambda self: self.source.n_outputs)

    def sums(self, formula: Formula, params: Params = (), domain: Domain = (), centres: Array | None = None) -> Sums:
        """See `Values`."""
        if centres is None:
            return self.source.sums(Request(formula, params), domain)
        return self.source.sums_about(formula, params, centres)

    def moments(self, formula: Formula, of_error: bool = False) -> Moments:
        """See `Values`."""
        return self.source.moments(Request(formula), of_error)

    def quantiles(self, share: float, of_error: bool = False) -> Array:
        """See `Values`."""
        return self.source.quantiles(share, of_error)


class KeptDecisions(_FromSource, PredictedLabels):
    """Predicted classes. Like the rows themselves, it knows only of the classes that occur."""

    n_columns = 0

    @property
    def weight_kind(self) -> str | None:
        """See `PredictedLabels`. Totals that float64 may have rounded are not passed off as integers."""
        kind = self.source.weight_kind
        return "f" if kind and self._matrix().max() >= EXACT_COUNTS else kind

    def _typed(self, counts: Array) -> Array:
        return counts.copy() if self.source.weight_kind else counts.astype(np.int64)

    def _matrix(self) -> Array:
        return self._typed(self.source.table(paired=True).reshape(len(self.task.classes), -1))

    def outcomes(self) -> Array:
        """Each declared class's tn, fp, fn and tp."""
        table = self.source.table(paired=False)
        if self.task.plan.pairs:
            return self.confusion().by_class().outcomes
        return self._typed(outcomes_by_class(table.reshape(-1, 3)))

    def matches(self) -> Matches:
        """See `PredictedLabels`."""
        _, _, wrong, right = self.outcomes().sum(axis=0, dtype=np.float64).tolist()
        return Matches(right, wrong, wrong)

    def class_counts(self) -> ClassCounts:
        """See `PredictedLabels`."""
        outcomes = self.outcomes()
        present = np.flatnonzero(outcomes[:, 1:].any(axis=1))
        return ClassCounts([self.task.classes[i] for i in present], outcomes[present], outcomes[:, 2:].sum().item())

    def confusion(self, labels: Sequence[Label] | None = None) -> Confusion:
        """See `PredictedLabels`."""
        whole = Confusion(self.task.classes, self._matrix(), np.ones(len(self.task.classes), bool))
        return whole if labels is None else whole.pick(labels)


def thresholded(source: Summaries) -> Array:
    """The tn, fp, fn and tp of each column of thresholded scores."""
    return source.sums(Request(batches.decided, (source.task.cut,))).totals[:, 1:]


class BinaryDecisions(KeptDecisions):
    """Thresholded scores."""

    def _matrix(self) -> Array:
        return self._typed(thresholded(self.source).reshape(2, 2))

    def outcomes(self) -> Array:
        """See `KeptDecisions`."""
        counts = self._matrix().ravel()
        return np.stack([counts[::-1], counts])


class LabelDecisions(KeptDecisions):
    """Thresholded scores of several labels."""

    n_columns = property(lambda self: self.task.columns)

    def outcomes(self) -> Array:
        """See `KeptDecisions`."""
        return self._typed(thresholded(self.source))

    def class_counts(self) -> ClassCounts:
        """See `PredictedLabels`."""
        outcomes = self.outcomes()
        return ClassCounts(self.task.classes, outcomes, outcomes[0].sum().item())

    def _of_rows(self, formula: RowFormula, params: Params = ()) -> Sums:
        return self.source.sums(Request(batches.decided_rows(formula), (self.task.cut, self.task.ignored, *params)))

    def matches(self) -> Matches:
        """See `PredictedLabels`."""
        cells, rows, right, wrong, wrong_cells, _ = self._of_rows(labels.row_matches).terms()
        return Matches(right, wrong, wrong_cells * rows / (cells + (cells == 0)))

    def row_sums(self, formula: RowFormula, params: Params = ()) -> Sums:
        """See `PredictedLabels`."""
        sums = self._of_rows(formula, params)
        return type(sums)(formula.row, sums.totals[:, 2:])

    def unweighted(self) -> PredictedLabels:
        """Asked for only when no row that has a score has weight. Such rows are absent here, so none has a score."""
        return _WithoutScores(self.source)


class _WithoutScores(LabelDecisions):
    def row_sums(self, formula: RowFormula, params: Params = ()) -> Sums:
        return Sums(formula.row, np.zeros((1, 1 + formula.row.terms)))


class ColumnScores(_FromSource, Scores):
    """One binary problem among the scores."""

    n_rows = property(lambda self: self.source.n_rows)
    n_columns, n_labels = 1, 0
    is_weighted = False  # a batch's weights are refused if a metric cannot take them
    epsilon: Any = ByDtype.EPSILON

    def __init__(self, source: Summaries, problem: Problem = Problem(0)) -> None:  # noqa: B008
        super().__init__(source)
        self.problem = problem

    def areas(self, positive: Positive) -> Areas:
        """See `Scores`."""
        return self.source.areas(self.problem)

    def ranks(self, positive: Positive) -> Ranks:
        """See `Scores`."""
        return self.source.ranks(self.problem)


class BinaryScores(ColumnScores):
    """A binary task's scores, whose labels are 0 and 1."""

    def class_weights(self) -> Array:
        """See `Scores`."""
        return thresholded(self.source).reshape(2, 2).sum(axis=1)

    def classes(self) -> list[Label]:
        """See `Scores`."""
        return np.flatnonzero(self.class_weights()).tolist()

    def ranks(self, positive: Positive) -> Ranks:
        """See `Scores`."""
        thresholded(self.source)  # a trial ends at the curve, and some curves go on to ask for the classes
        return super().ranks(positive)

    def binary_sums(self, formula: Formula, positive: Positive, params: Params = (), rule: Rule | None = None) -> Sums:
        """See `Scores`."""
        return self.source.sums(Request(formula, params), (None, rule))


class _Columns(ColumnScores):
    n_columns = property(lambda self: self.task.columns)
    is_binary = False

    def column(self, index: int) -> Scores:
        return ColumnScores(self.source, Problem(index))

    def flattened(self) -> Scores:
        return ColumnScores(self.source, Problem(None))


class ClassScores(_Columns):
    """A multiclass task's scores, whose labels are their columns."""

    def classes(self) -> list[Label]:
        """See `Scores`."""
        return list(range(self.n_columns))

    def class_weights(self) -> Array:
        """See `Scores`."""
        return KeptDecisions(self.source).outcomes()[:, 2:].sum(axis=1)

    def class_sums(
        self, formula: RowFormula, labels: Sequence[Label], params: Params = (), rule: Rule | None = None
    ) -> Sums:
        """See `Scores`."""
        return self.source.sums(Request(formula, params), (None, rule))

    def sums_to_one(self, losses: Sums) -> bool:
        """See `Scores`."""
        request = Request(batches.row_is_off, (ByDtype.SUM_TOLERANCE,))
        return self.task.from_logits or not self.source.sums(request).term().any()

    def require_distributions(self) -> None:
        """See `Scores`. The batches have been checked."""
        if not self.task.from_logits:
            self.source.sums(Request(batches.row_must_be_one, (ROW_SUM_TOLERANCE,)))

    def against_the_rest(self, labels: Sequence[Label]) -> Scores:
        """See `Scores`."""
        return _Indicators(self.source)

    def pair(self, column: int, positive: Label, negative: Label) -> Scores:
        """See `Scores`."""
        return ColumnScores(self.source, Problem(column, negative))


class _Indicators(_Columns):
    n_labels = property(lambda self: self.task.columns)


class LabelScores(_Indicators):
    """A multilabel task's scores."""

    def as_bits(self, positive: Positive | None) -> Scores:
        """See `Scores`. The batches have been checked."""
        return self

    def require_relevances(self) -> None:
        """See `Scores`. The batches have been checked."""

    def row_sums(
        self, formula: RowFormula, params: Params = (), discounts: Array | None = None, break_ties: bool = False
    ) -> Sums:
        """See `Scores`."""
        if self.task.ignore_index is not None:
            raise Unfit("it ranks the labels of each row, so none can be ignored")
        return self.source.sums(Request(formula, params, None if discounts is None else tuple(discounts), break_ties))

    def cell_sums(self, formula: RowFormula, params: Params = (), rule: Rule | None = None) -> Sums:
        """See `Scores`."""
        raise Unfit("it takes each row as one distribution; for a loss over all the cells, use a BinaryEvaluator")
