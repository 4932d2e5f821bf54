"""An evaluator's counts of predicted labels, from which every aggregation of counts is made."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..._backends.view import Array
from ..interface import Aggregation, Source, Term
from ..sums.checking import CheckingPass, Passed
from ..sums.summaries import Sums, plain_sums
from ..vocabulary import Label, TaskInfo
from .counting import ClassCounts, Confusion, by_outcome, outcomes_by_class

EXACT_TOTALS = 2.0**53  # float64 adds whole numbers without rounding up to here


def matches(right: Array, wrong: Array, wrong_per_column: Array) -> Sums:
    """The summary of `Matches`, from numbers for one group or arrays for several."""
    terms = np.array([right + wrong, right, wrong, wrong_per_column], np.float64)
    return plain_sums(terms.T.reshape(-1, 1, 4))


def matches_of(counts: ClassCounts) -> Sums:
    """The summary of `Matches` for one label in each row. `sum` is far slower along a short axis."""
    wrong, right = np.einsum("gco->og", counts.outcomes[..., 2:], dtype=np.float64)
    return matches(right, wrong, wrong)


def class_weights(outcomes: Array) -> Sums:
    """The summary of `ClassWeights`, from the outcomes of any predictions."""
    tn, fp, fn, tp = by_outcome(outcomes.astype(np.float64))
    return plain_sums(np.stack([tn + fp + fn + tp, fn + tp, tn + fp], axis=-1))


class Tally:
    """The float64 counts of some groups.

    They have a cell for each pair of classes; three for each class, as in `Backend.count_classes`; or the four outcomes
    of each label.
    """

    def __init__(
        self, task: TaskInfo, cells: Array, layout: Literal["pairs", "classes", "outcomes"], weight_kind: str | None
    ) -> None:
        self._classes, self._cells, self._layout, self._weight_kind = (
            list(task.classes or ()),
            cells,
            layout,
            weight_kind,
        )

    def _typed(self, whole: bool = False) -> Array:
        """Counts of rows as integers. So are those of `whole` weights, unless float64 may have rounded them."""
        is_whole = whole and self._weight_kind != "f" and self._cells.max() < EXACT_TOTALS
        return self._cells.astype(np.int64 if self._weight_kind is None or is_whole else np.float64)

    def confusion(self, labels: Sequence[Label] | None = None, whole: bool = False) -> Confusion:
        """See `needs.Confusion`."""
        size = len(self._classes)
        confusion = Confusion(self._classes, self._typed(whole).reshape(-1, size, size), np.ones(size, bool))
        return confusion if labels is None else confusion.pick(labels)

    @cached_property
    def _outcomes(self) -> Array:
        if self._layout == "pairs":
            return self.confusion().by_class().outcomes
        counts = self._typed()
        return counts if self._layout == "outcomes" else outcomes_by_class(counts.reshape(len(counts), -1, 3))

    def class_counts(self) -> ClassCounts:
        """See `needs.ClassCounts`."""
        return ClassCounts(self._classes, self._outcomes.copy())

    def matches(self) -> Sums:
        """See `needs.Matches`."""
        return matches_of(ClassCounts(self._classes, self._outcomes))

    def class_weights(self) -> Sums:
        """See `needs.ClassWeights`."""
        return class_weights(self._outcomes)


def _passed(source: Source) -> Passed:
    assert isinstance(source.shared_pass, CheckingPass)
    return source.shared_pass.fetched(source)


@dataclass(frozen=True)
class TallyOfOutcomes(Aggregation):
    """The `Tally` of a task whose shared pass sums the four outcomes in each column."""

    outcomes: Aggregation

    @property
    def parts(self) -> Sequence[Aggregation]:
        """See `Aggregation`."""
        return [self.outcomes]

    def _tally(self, source: Source) -> Tally:
        (sums,) = source.summarize(self.parts)
        layout: Literal["pairs", "outcomes"] = "pairs" if source.task.kind == "binary" else "outcomes"
        return Tally(source.task, sums.totals[..., 1:], layout, _passed(source).weight_kind)

    def over(self, source: Source) -> Tally:
        """See `Aggregation`."""
        return source.cached(self, self._tally)


@dataclass(frozen=True)
class TallyOfTable(Term):
    """The `Tally` of a task whose shared pass fills a `ClassTable`. Only the groups that are asked for get dense."""

    paired: bool

    def _tally(self, source: Source) -> Tally:
        passed = _passed(source)
        assert passed.table is not None
        cells = passed.table.of_groups(source.groups)
        return Tally(source.task, cells, "pairs" if passed.table.paired else "classes", passed.weight_kind)

    def over(self, source: Source) -> Tally:
        """See `Aggregation`."""
        return source.cached(TallyOfTable, self._tally)
