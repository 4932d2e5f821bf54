"""The aggregations of counts. A call counts its rows as each one asks, and an evaluator keeps one `Tally` for all."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._backends.protocol import Params
from ..._backends.view import Array
from ..._errors import OptionError, Unfit
from ..._formulas.labels import row_matches
from ..._formulas.language import RowFormula
from ..interface import NEEDS_EVERY_ROW, Aggregation, Derived, Source, Task, Term
from ..kept_rows import OfAllRows
from ..scaling import quotient, unit_scale
from ..sums.needs import RowSums
from ..sums.summaries import Sums
from ..sums.totals import Layout
from ..vocabulary import Label
from . import contingency, counting
from .contingency import count_contingency
from .tally import matches


class _OfCounts(Term):
    """An aggregation that a confusion matrix can answer. The rows of a call and a `Tally` have the same methods."""

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`."""
        return Derived((task.counts(paired=False),), self.of)


def are_of_counts(wanted: Iterable[Aggregation]) -> bool:
    """Whether a confusion matrix can answer all of some aggregations."""
    return all(isinstance(need, _OfCounts) for need in wanted)


@dataclass(frozen=True)
class ClassCounts(_OfCounts):
    """The `ClassCounts` of the classes that occur or are declared, or of the columns of indicator matrices."""

    def of(self, rows: Any) -> counting.ClassCounts:
        """See `Aggregation`."""
        counts: counting.ClassCounts = rows.class_counts()
        return counts


@dataclass(frozen=True)
class Confusion(_OfCounts):
    """The `Confusion` of the given labels or of all. If `whole`, integer weights give exact integer counts."""

    labels: tuple[Label, ...] | None = None
    whole: bool = False

    def of(self, rows: Any) -> counting.Confusion:
        """See `Aggregation`."""
        confusion: counting.Confusion = rows.confusion(self.labels, self.whole)
        return confusion

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`."""
        return Derived((task.counts(paired=True),), self.of)


def _matches_of_rows(sums: Sums) -> Sums:
    cells, rows, right, wrong, wrong_cells, _ = sums.terms()
    scale = unit_scale(cells)  # which keeps a product of two weights in range
    return matches(right, wrong, quotient(wrong_cells * (rows * scale), cells * scale, 0.0))


@dataclass(frozen=True)
class Matches(_OfCounts):
    """`Sums` of the rows that are wholly right, of the others, and of the wrong cells per column."""

    def of(self, rows: Any) -> Sums:
        """See `Aggregation`."""
        sums: Sums = rows.matches()
        return sums

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`."""
        if task.info.kind != "multilabel":
            return super().for_task(task)
        return Derived((task.sums_of_rows(RowSums("matches", row_matches), of_labels=True),), _matches_of_rows)


@dataclass(frozen=True)
class ClassWeights(Term):
    """`Sums` with a column for each class or label: the weight of its positives, and that of its negatives."""

    def of(self, rows: Any) -> Sums:
        """See `Aggregation`."""
        sums: Sums = rows.class_weights()
        return sums

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`."""
        return Derived((task.counts(paired=False),), self.of)


def _over_rows_with_cells(sums: Sums) -> Sums:
    """The third total, of the rows that have any cell that counts, becomes the weight."""
    return Sums(sums.totals[..., 2:], Layout(sums.layout.sums - 2))


@dataclass(frozen=True)
class LabelRowSums(Term):
    """The `Sums` of a formula of whole rows of predicted labels, perhaps of only some columns."""

    name: str  #: as for a `CellNeed`
    formula: RowFormula
    params: Params = ()
    columns: tuple[int, ...] | None = None

    def of(self, rows: Any) -> Sums:
        """See `Aggregation`."""
        sums: Sums = rows.only(self.columns).row_sums(self.formula, self.params)
        return sums

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`."""
        if self.columns is not None:
            raise Unfit(NEEDS_EVERY_ROW)
        of_labels = task.sums_of_rows(RowSums(self.name, self.formula, self.params), of_labels=True)
        return Derived((of_labels,), _over_rows_with_cells)

    def unweighted(self) -> Aggregation:
        """The same sums in a second pass, in which every row counts once."""
        return _Unweighted(self)


@dataclass(frozen=True)
class _Unweighted(OfAllRows):
    need: LabelRowSums

    def of(self, rows: Any) -> Sums:
        return self.need.of(rows.changed(weight=None))


@dataclass(frozen=True)
class RowOutcomes(Aggregation):
    """An array of each row's tn, fp, fn and tp over some columns of indicator matrices, times its weight."""

    columns: tuple[int, ...] | None = None

    def of(self, rows: Any) -> Array:
        """See `Aggregation`."""
        return rows.only(self.columns).row_outcomes()[None]

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`."""
        raise Unfit(NEEDS_EVERY_ROW)

    def over(self, source: Source) -> Array:
        """See `Aggregation`."""
        raise OptionError("samplewise=True gives a result for each row, so it does not take Dask collections.")


@dataclass(frozen=True)
class Contingency(Term):
    """The `Contingency` of two clusterings."""

    def of(self, rows: Any) -> contingency.Contingency:
        """See `Aggregation`."""
        if not rows.n_rows:
            return contingency.Contingency(*np.zeros((3, 0), np.int64))
        return count_contingency(rows.true, rows.predicted)
