"""Answers the metrics' needs from a checked part."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from .._backends.protocol import COUNTED, WEIGHT, Backend
from .._backends.view import Array, on_host
from .._errors import NoRows
from .._rows.encoded import class_weights
from .._rows.labels import EXACT_TOTALS, matches, matches_of
from .._summaries import needs
from .._summaries.areas import AreaTable, area_totals
from .._summaries.counts import ClassCounts, Confusion, outcomes_by_class
from .._summaries.problems import TOP_CLASS, Curves, Problem, Ranker, areas_in_scope, problems_of
from .._summaries.ranks import Ranks
from .._summaries.scaling import quotient, unit_scale
from .._summaries.sums import Sums, plain_sums
from .._summaries.totals import Layout
from .kept_rows import KeptRows, as_one
from .outputs import outputs_of
from .parts import Part
from .plan import Plan, sums_for
from .rankers import ranker_of

SLAB_CELLS = 1 << 18  # of the totals and the table of the groups that are finalized together


class _SharedRanker:
    """Ranks each problem once for all the metrics.

    A single group's areas come from its curve, if that is needed too.
    """

    def __init__(self, choose: Callable[[bool], Ranker], with_curves: set[Problem]) -> None:
        self._choose, self._with_curves = cache(choose), with_curves
        self._curves: dict[Problem, Ranks] = {}

    def areas(self, problem: Problem) -> tuple[Array, ...]:
        if problem in self._with_curves:
            return area_totals(*self.ranks(problem, 0).areas())
        return self._choose(problem == TOP_CLASS).areas(problem)

    def ranks(self, problem: Problem, group: int) -> Ranks:
        ranks = self._curves.get(problem) or self._choose(problem == TOP_CLASS).ranks(problem, group)
        if problem in self._with_curves:
            self._curves[problem] = ranks
        return ranks


class _OnDemand(NamedTuple):
    """A `Source` that is made only if it is asked for something."""

    task: needs.TaskInfo
    make: Callable[[], needs.Source]

    def summarize(self, wanted: Sequence[needs.Need]) -> list[Any]:
        return self.make().summarize(wanted)


class Summaries:
    """A `Source` for an evaluator's metrics. It speaks of all of a part's groups, or of a slab of them.

    The part's own rows are ranked and read again as needed, unless a `ranker` or a source of `outputs` stands in for
    them.
    """

    def __init__(
        self,
        plan: Plan,
        part: Part,
        backend: Backend,
        weight_kind: str | None,
        ranker: Ranker | None = None,
        outputs: needs.Source | None = None,
    ) -> None:
        self.plan, self.task, self.keys, self._weight_kind = plan, plan.task.info, part.keys, weight_kind
        self._all_totals = self._totals = [on_host(totals, backend) for totals in part.totals]
        self._table = part.table and part.table._replace(weights=on_host(part.table.weights, backend))
        self.groups = range(len(self._totals[0]))
        curves = [need for need in plan.needs if isinstance(need, needs.Curves) and part.keys is None]
        with_curves = {problem for need in curves for problem in problems_of(self.task, need.scope)}
        self._ranker = _SharedRanker(partial(_ranker_of_part, plan, part, ranker), with_curves)
        self._outputs = cache(lambda: outputs or outputs_of(plan.task, *_rows_of(part, part.rows)))
        self._can_read_again = self.task.kind == "regression" and part.keys is None and bool(outputs or part.rows)
        self._of_all_groups: dict[needs.Need, Any] = {}
        self._known: dict[needs.Need, Any] = {}

    def slabs(self) -> Iterator["Summaries"]:
        """The groups a few at a time, so that the arithmetic stays in the cache and no dense table is large."""
        cells = sum(totals[0].size for totals in self._all_totals) + (0 if self._table is None else self._table.cells)
        size = max(1, SLAB_CELLS // cells)
        for start in range(0, len(self.groups), size):
            slab = copy(self)
            slab.groups, slab._known = self.groups[start : start + size], {}
            slab._totals = [totals[start : start + size] for totals in self._all_totals]
            yield slab

    @property
    def sizes(self) -> Array:
        """The positions that count in each group: of its fullest column, if it has several."""
        return self._totals[0][..., COUNTED].max(axis=1).astype(np.int64)

    @property
    def dropped(self) -> Array:
        """The bad predictions in each group."""
        return self._totals[-1][:, 0, 1] if len(self._totals) > len(self.plan.passes) else np.zeros(len(self.groups))

    @property
    def has_weight(self) -> Array:
        """Whether any position counts in each group."""
        return self._totals[0][..., WEIGHT].any(axis=1)

    def require_weight(self) -> None:
        """Refuse rows of which none counts, and an output of which none does."""
        weights = self._totals[0][..., WEIGHT].any(axis=0)
        if not weights.any():
            raise NoRows("No row counts: every one is ignored, or has a sample_weight of zero.")
        if self.task.kind == "regression" and not weights.all():
            raise NoRows(
                f"No row counts for output {weights.argmin()}: every one is ignored, or has a sample_weight of zero."
            )

    def summarize(self, wanted: Sequence[needs.Need]) -> list[Any]:
        """See `Source`."""
        return list(map(self._summary, wanted))

    def _summary(self, need: needs.Need) -> Any:
        match need:
            case needs.CellNeed() | needs.RowSums() | needs.Bins() | needs.LightestRow():
                return self._sums(need)
            case needs.RowCount():
                return plain_sums(self._totals[0][..., COUNTED, None])
            case needs.AtHand():
                return _OnDemand(self.task, self._outputs) if self._can_read_again else None
            case needs.SumsToOne():
                return self._sums(need) if sums_for(self.plan.task, need) else Sums(np.zeros((1, 1, 2)), Layout(1))
            case needs.Distributions():
                return None  # the batches have been checked
            case needs.Curves():
                return Curves(self._ranker, problems_of(self.task, need.scope), self.groups)
            case needs.Areas() | needs.RowsNeed():
                return self._in_slab(need)
        return self._of_counts(need)

    def _sums(self, need: needs.Need) -> Sums:
        index, selection = self.plan.places[sums_for(self.plan.task, need)]
        return selection.of(self._totals[index])

    def _in_slab(self, need: needs.Need) -> Any:
        """A summary that is made for all the groups at once."""
        if need not in self._of_all_groups:
            if isinstance(need, needs.Areas):
                self._of_all_groups[need] = areas_in_scope(self._ranker, self.task, need.scope)
            else:
                (self._of_all_groups[need],) = self._outputs().summarize([need])
        whole, span = self._of_all_groups[need], slice(self.groups.start, self.groups.stop)
        if isinstance(whole, AreaTable):
            return AreaTable(*(column[span] for column in whole))
        return type(whole)(whole.totals[span].copy(), whole.layout) if isinstance(whole, Sums) else whole[span].copy()

    def _of_counts(self, need: needs.Need) -> Any:
        match need:
            case needs.Matches() if self.task.kind == "multilabel":
                cells, rows, right, wrong, wrong_cells, _ = self._sums(need).terms()
                scale = unit_scale(cells)  # which keeps a product of two weights in range
                return matches(right, wrong, quotient(wrong_cells * (rows * scale), cells * scale, 0.0))
            case needs.Matches():
                return matches_of(self._class_counts())
            case needs.LabelRowSums():
                sums = self._sums(need)  # whose third total, of the rows that have a cell, becomes the weight
                return Sums(sums.totals[..., 2:], Layout(sums.layout.sums - 2))
            case needs.ClassWeights():
                return class_weights(self._class_counts().outcomes)
            case needs.Confusion():
                confusion = self._confusion(need.whole)
                return confusion if need.labels is None else confusion.pick(need.labels)
        counts = self._class_counts()
        return ClassCounts(counts.classes, counts.outcomes.copy())

    def _typed(self, counts: Array, whole: bool = False) -> Array:
        """Counts of rows as integers. So are those of `whole` weights, unless float64 may have rounded them."""
        is_whole = whole and self._weight_kind != "f" and counts.max() < EXACT_TOTALS
        return counts.astype(np.int64 if self._weight_kind is None or is_whole else np.float64)

    def _confusion(self, whole: bool = False) -> Confusion:
        classes = list(self.task.classes or ())
        cells = (
            self._sums(needs.ClassCounts()).totals[..., 1:]
            if self._table is None
            else self._table.of_groups(self.groups)
        )
        matrix = self._typed(cells.reshape(-1, len(classes), len(classes)), whole)
        return Confusion(classes, matrix, np.ones(len(classes), bool))

    def _class_counts(self) -> ClassCounts:
        need, classes = needs.ClassCounts(), self.task.classes or ()
        if need not in self._known:
            if self.task.kind == "multilabel":
                self._known[need] = ClassCounts(list(classes), self._typed(self._sums(need).totals[..., 1:]))
            elif self._table is None or self._table.paired:
                self._known[need] = self._confusion().by_class()
            else:
                by_class = self._typed(self._table.of_groups(self.groups)).reshape(len(self.groups), -1, 3)
                self._known[need] = ClassCounts(list(classes), outcomes_by_class(by_class))
        counts: ClassCounts = self._known[need]
        return counts


def _rows_of(part: Part, kept: Sequence[KeptRows]) -> tuple[Any, Any]:
    """Some of a part's kept rows as one batch, and their groups."""
    rows = as_one(kept)
    return rows.batch, None if part.keys is None else rows.groups(len(part.keys))


def _ranker_of_part(plan: Plan, part: Part, ranker: Ranker | None, is_top_class: bool) -> Ranker:
    if is_top_class and part.top_rows:
        return ranker_of(*_rows_of(part, part.top_rows))
    return ranker or ranker_of(*_rows_of(part, part.rows), plan.ranks_pairs)
