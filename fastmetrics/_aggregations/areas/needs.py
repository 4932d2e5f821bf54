"""The aggregations that rank scores. However many there are, each problem is ranked once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from ..._backends.view import Array
from ..interface import Accumulator, Aggregation, Replicates, Setting, Source, of_groups
from ..kept_rows import KEPT_ROWS, Kept, KeptRows
from ..vocabulary import Scope
from . import problems
from .group_ranks import AnyRanks
from .left_out import left_out_areas
from .problems import (
    TOP_CLASS,
    CurveWork,
    GroupRanker,
    Problem,
    areas_in_scope,
    end_to_end,
    problems_of,
    ranked_problems,
)
from .ranks import Ranks
from .spread import SpreadRanker, Surveyed
from .stored_scores import StoredScores
from .totals import AreaTable, area_totals


class _KeptTopClasses(KeptRows):
    """Keeps whether each position's best class is right, and its probability."""

    def summarize(self, rows: Any) -> tuple[Kept, ...]:
        return super().summarize(rows.top_classes())

    def loaded(self, saved: Mapping[str, Any], setting: Setting, groups: int) -> tuple[Kept, ...]:
        (kept,) = super().loaded(saved, setting, groups)
        rows: Any = kept.rows
        return (kept._replace(rows=rows.changed(batch=rows.batch._replace(label=1.0, ignored=nan, from_logits=False))),)


_TOP_CLASSES = _KeptTopClasses("top classes")


@dataclass(frozen=True)
class _OfRanking(Aggregation):
    scope: Scope = "columns"

    orders_values = True

    def accumulators(self, setting: Setting) -> Sequence[Accumulator[Any]]:
        if setting.access == "whole":
            return []
        if setting.access == "spread":
            return [_survey(setting)]
        if self.scope == "top":
            return [_TOP_CLASSES]
        return [KEPT_ROWS if setting.form.has_groups else _stored_scores(setting)]


@dataclass(frozen=True)
class Areas(_OfRanking):
    """The `AreaTable` of some binary problems."""

    def of(self, rows: Any) -> AreaTable:
        """See `Aggregation`."""
        table: AreaTable = rows.area_table(self.scope)
        return table

    def _for_all_groups(self, source: Source) -> AreaTable:
        return areas_in_scope(source.cached(_SharedRanker, _SharedRanker), source.task, self.scope)

    def over(self, source: Source) -> AreaTable:
        """See `Aggregation`."""
        table: AreaTable = of_groups(source.all_groups.cached(self, self._for_all_groups), source.groups)
        return table

    def over_replicates(self, source: Replicates) -> AreaTable:
        """See `Aggregation`."""
        table = source.all_groups.cached(self, lambda _: left_out_areas(self.scope, source))
        own: AreaTable = of_groups(table, source.groups)
        return own


@dataclass(frozen=True)
class Curves(_OfRanking):
    """The `Curves` of some binary problems."""

    works_slab_by_slab = True

    def of(self, rows: Any) -> problems.Curves:
        """See `Aggregation`."""
        return problems.Curves(rows, problems_of(rows.task, self.scope))

    def over(self, source: Source) -> problems.Curves:
        """See `Aggregation`."""
        ranker = source.all_groups.cached(_SharedRanker, _SharedRanker)
        return problems.Curves(ranker, problems_of(source.task, self.scope), source.groups)


@dataclass(frozen=True, kw_only=True)
class OfCurves(_OfRanking):
    """For each of some binary problems, the results of some `work` on its curves, as arrays along the groups.

    The work is given the curves of one group or of several, and those groups' part of the summary of each of `beside`.
    It may run in any thread, so it must leave warnings to the metric.
    """

    work: Callable[..., Sequence[Array]]
    beside: tuple[Aggregation, ...] = ()

    @property
    def parts(self) -> Sequence[Aggregation]:
        """See `Aggregation`."""
        return self.beside

    def of(self, rows: Any) -> list[list[Array]]:
        """See `Aggregation`."""
        beside = rows.summarize(self.beside) if self.beside else ()
        return [
            [np.atleast_1d(each) for each in self.work(rows.ranks(problem, 0), *beside)]
            for problem in problems_of(rows.task, self.scope)
        ]

    def _for_all_groups(self, source: Source) -> list[list[Array]]:
        ranker, beside = source.cached(_SharedRanker, _SharedRanker), source.summarize(self.beside)

        def work(ranks: AnyRanks, groups: range) -> Sequence[Array]:
            return self.work(ranks, *of_groups(beside, groups))

        return [ranker.over_groups(problem, work) for problem in problems_of(source.task, self.scope)]

    def over(self, source: Source) -> list[list[Array]]:
        """See `Aggregation`."""
        found: list[list[Array]] = of_groups(source.all_groups.cached(self, self._for_all_groups), source.groups)
        return found


def _scopes(setting: Setting, *kinds: type[_OfRanking]) -> list[Scope]:
    """The scopes of the aggregations that rank scores, or only of some kinds of them."""
    return [each.scope for each in setting.aggregations if isinstance(each, kinds or _OfRanking)]


def _survey(setting: Setting) -> Surveyed:
    return Surveyed(ranked_problems(setting.task.info, _scopes(setting)))


def _stored_scores(setting: Setting) -> StoredScores:
    return StoredScores(setting.task.info.columns, "pairs" in _scopes(setting))


class _SharedRanker:
    """The `Ranker` of a source. The areas of a single group come from its curve, if that is needed too."""

    def __init__(self, source: Source) -> None:
        scopes = _scopes(source.setting, Curves, OfCurves)
        with_curves = {problem for scope in scopes for problem in problems_of(source.task, scope)}
        self._has_groups = source.keys is not None
        self._with_curves = set() if self._has_groups else with_curves
        self._curves: dict[Problem, Ranks] = {}
        self._of_columns, self._of_top_classes = _rankers(source, bool(scopes))

    def _ranker(self, problem: Problem) -> GroupRanker:
        return self._of_top_classes if problem == TOP_CLASS else self._of_columns

    def areas(self, problem: Problem) -> tuple[Array, ...]:
        if problem in self._with_curves:
            return area_totals(*self.ranks(problem, 0).areas())
        return self._ranker(problem).areas(problem)

    def ranks(self, problem: Problem, group: int) -> Ranks:
        ranks = self._curves.get(problem) or self._ranker(problem).ranks(problem, group)
        if problem in self._with_curves:
            self._curves[problem] = ranks
        return ranks

    def over_groups(self, problem: Problem, work: CurveWork) -> list[Array]:
        if self._has_groups:
            return self._ranker(problem).over_groups(problem, work)
        return end_to_end([work(self.ranks(problem, 0), range(1))])


def _rankers(source: Source, has_curves: bool) -> tuple[Any, Any]:
    """What ranks a source's columns, and what ranks its top classes. One that nothing needs is None."""
    setting, scopes = source.setting, set(_scopes(source.setting))
    if setting.access == "spread":
        samples = source.state(_survey(setting))
        assert source.engine is not None and samples is not None
        return (SpreadRanker(source.engine, samples, len(source.groups)),) * 2
    of_columns = of_top_classes = None
    if "top" in scopes:
        kept = source.state(_TOP_CLASSES)
        of_top_classes = (_TOP_CLASSES.rows(kept, source.keys) if kept else _rows(source).top_classes()).ranker()
    if scopes - {"top"}:
        of_columns = source.state(_stored_scores(setting)) or _rows(source).ranker("pairs" in scopes, has_curves)
    return of_columns, of_top_classes


def _rows(source: Source) -> Any:
    assert source.engine is not None
    return source.engine.whole
