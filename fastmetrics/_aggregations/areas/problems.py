"""The binary ranking problems inside some scores, and what can rank them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from ..._backends.protocol import Areas, Backend, BinaryLabels, Bundle, Curve, Groups
from ..._backends.view import Array, View
from ..._errors import input_changed
from ..vocabulary import Scope, TaskInfo
from .group_ranks import AnyRanks, GroupRanks
from .ranks import Ranks
from .totals import NO_AREAS, AreaTable, area_table, area_totals, area_totals_at_any_scale

Result = TypeVar("Result")
#: From the curves of a range of groups to some results, each a number or an array with an entry for each group.
CurveWork = Callable[[AnyRanks, range], Sequence[Array]]


class Problem(NamedTuple):
    """The positives of some columns against their negatives, or those of one column against one other class."""

    columns: tuple[int, ...]
    against: int | None = None


ONLY_COLUMN = Problem((0,))
TOP_CLASS = Problem(())  #: whether the best class is right, with its probability as the score


def problems_of(task: TaskInfo, scope: Scope) -> list[Problem]:
    """The problems in a scope. Pairs of classes include each class with itself, so that they make a square."""
    if scope == "columns":
        return [Problem((column,)) for column in range(task.columns)]
    if scope == "pairs":
        return [Problem((column,), other) for column, other in product(range(task.columns), repeat=2)]
    classes = task.classes or range(task.columns)
    pooled = tuple(column for column in range(task.columns) if classes[column] != task.ignored)
    return [Problem(pooled) if scope == "pooled" else TOP_CLASS]


def ranked_problems(task: TaskInfo, scopes: Collection[Scope]) -> tuple[Problem, ...]:
    """Every problem that `areas_in_scope` or `Curves` may ask a ranker for, in some scopes."""
    wanted: list[Scope] = [*scopes, "columns"] if "pairs" in scopes else [*scopes]
    problems = (problem for scope in wanted for problem in problems_of(task, scope))
    return tuple(dict.fromkeys(problem for problem in problems if problem.against not in problem.columns))


class Ranker(Protocol):
    """Anything that holds the scores of some groups."""

    def areas(self, problem: Problem) -> tuple[Array, ...]:
        """A problem's `area_totals`."""

    def ranks(self, problem: Problem, group: int) -> Ranks:
        """A problem's whole curve in one group."""


class GroupRanker(Ranker, Protocol):
    """A `Ranker` of rows that have groups."""

    def over_groups(self, problem: Problem, work: CurveWork) -> list[Array]:
        """The results of some work on a problem's curve in every group, with no step of Python for each."""


def end_to_end(parts: Sequence[Sequence[Array]]) -> list[Array]:
    """The results of some work on neighbouring ranges of groups, for all of them."""
    return [np.concatenate([np.atleast_1d(part) for part in column]) for column in zip(*parts, strict=True)]


def areas_in_scope(ranker: Ranker, task: TaskInfo, scope: Scope) -> AreaTable:
    """The areas of every problem in a scope. Pairs of classes are ranked only if both occur."""
    if scope == "columns" and task.columns == 1:
        return area_table([ranker.areas(ONLY_COLUMN)])
    if scope != "pairs":
        return area_table([ranker.areas(problem) for problem in problems_of(task, scope)])
    positives = areas_in_scope(ranker, task, "columns").positives
    occurs = positives.any(axis=0)
    absent = np.outer(area_totals(NO_AREAS), np.ones(len(positives)))

    def of_pair(problem: Problem) -> Array:
        is_ranked = problem.against != problem.columns[0] and occurs[problem.against] and occurs[problem.columns[0]]
        return np.reshape(ranker.areas(problem), absent.shape) if is_ranked else absent

    return area_table([of_pair(problem) for problem in problems_of(task, scope)])


class Curves(NamedTuple):
    """The curves of some problems in some groups. Each is made when it is reached, since all may not fit in memory."""

    ranker: Ranker
    problems: Sequence[Problem]
    groups: range = range(1)

    def each(self, column: int = 0) -> Iterator[Ranks]:
        """One problem's curve in each group."""
        return (self.ranker.ranks(self.problems[column], group) for group in self.groups)

    def map(self, function: Callable[[Ranks], Result]) -> list[Result]:
        """A function's result for the only problem's curve in each group."""
        return [function(ranks) for ranks in self.each()]


def unchanged(result: Result | None) -> Result:
    """The result of a primitive on rows that have been checked, which can be None only if they have changed since."""
    if result is None:
        raise input_changed()
    return result


class Labelled(NamedTuple):
    """The checked rows of a binary problem, of which there may be none. It is its own `Ranker`."""

    labels: BinaryLabels
    scores: View
    weight: View | None

    def _areas(self, weight: View | None) -> Areas:
        return unchanged(self.scores.backend.rank_areas(self.labels, self.scores, weight))

    def areas(self, problem: Problem = ONLY_COLUMN, ranked: Areas | None = None) -> tuple[Array, ...]:
        """See `Ranker`. The caller may have `ranked` the rows already."""
        if not self.scores.shape[0]:
            return area_totals(NO_AREAS)
        return area_totals_at_any_scale(self._areas, ranked or self._areas(self.weight), self.weight)

    def ranks(self, problem: Problem = ONLY_COLUMN, group: int = 0) -> Ranks:
        """See `Ranker`."""
        backend = self.scores.backend
        curve = unchanged(backend.rank_curve(*self)) if self.scores.shape[0] else Curve(*backend.xp.zeros((3, 3)))
        return Ranks(curve, backend, counted=self.weight is None)

    def take(self, rows: Any) -> "Labelled":
        """Some of the rows."""
        labels, scores, weight = (view and view.holding(view.whole()[rows]) for view in (self.labels.view, *self[1:]))
        assert labels is not None and scores is not None
        return Labelled(self.labels._replace(view=labels), scores, weight)


class GroupedRows:
    """The checked rows of a binary problem, each in a group. It is its own `GroupRanker`."""

    def __init__(self, rows: Labelled, groups: Groups) -> None:
        self.rows, self.groups, self.backend = rows, groups, rows.scores.backend

    def _areas(self, weight: View | None) -> Areas:
        if not self.rows.scores.shape[0]:
            return Areas(*np.zeros((4, self.groups.size)))
        table = self.backend.rank_groups(self.rows.labels, self.rows.scores, weight, *self.groups)
        return Areas(*self.backend.to_host(unchanged(table)).T)

    def areas(self, problem: Problem = ONLY_COLUMN, ranked: Areas | None = None) -> tuple[Array, ...]:
        """See `Ranker`. The caller may have `ranked` the rows already."""
        weight = self.rows.weight
        return area_totals_at_any_scale(self._areas, ranked or self._areas(weight), weight, self.groups.codes)

    @cached_property
    def _members(self) -> Callable[[int], Array]:
        return members_of(self.groups)

    def ranks(self, problem: Problem, group: int) -> Ranks:
        """See `Ranker`."""
        return self.rows.take(self._members(group)).ranks()

    def over_groups(self, problem: Problem, work: CurveWork) -> list[Array]:
        """See `GroupRanker`."""
        rows, groups = self.rows, self.groups
        if rows.weight is not None:
            counted = self.backend.xp.flatnonzero(rows.weight.float64() != 0)
            if len(counted) < rows.weight.shape[0]:
                rows, groups = (
                    rows.take(counted),
                    groups._replace(codes=groups.codes.holding(groups.codes.data[counted])),
                )
        is_positive = View(rows.labels.view.values() == rows.labels.positive, "y_true", self.backend)
        views = is_positive, rows.scores, rows.weight
        return end_to_end(self.backend.in_bundles(partial(_on_curves, work), views, groups))


def _on_curves(work: CurveWork, bundle: Bundle) -> Sequence[Array]:
    groups, (is_positive, scores, weight), segments = bundle
    if segments is not None and scores.shape[0]:
        steps = scores.backend.rank_steps(is_positive, scores, weight, segments)
        return work(GroupRanks(steps, scores, counted=weight is None), groups)
    # This is one large group, or else any number of empty ones, which all have the same results.
    results = work(Labelled(BinaryLabels(is_positive, 1, None), scores, weight).ranks(), groups[:1])
    return [np.repeat(np.atleast_1d(each), len(groups), axis=0) for each in results]


def group_sizes(groups: Groups) -> Array:
    """The number of rows in each group, on the host."""
    codes, backend = groups.codes, groups.codes.backend
    if not codes.shape[0]:
        return np.zeros(groups.size, np.int64)
    return backend.to_host(backend.count_classes(codes, codes, None, 0, groups.size)[0])[:-1:3]


def members_of(groups: Groups) -> Callable[[int], Array]:
    """A function from a group to the places of its rows."""
    order = groups.codes.backend.xp.argsort(groups.codes.data, kind="stable")
    edges = np.cumsum([0, *group_sizes(groups)]).tolist()
    return lambda group: order[edges[group] : edges[group + 1]]


def labelled(is_positive: Array, scores: View, weight: Array | None) -> Labelled:
    """A problem from arrays on the scores' back end."""
    backend = scores.backend
    weights = None if weight is None else View(weight, "sample_weight", backend)
    return Labelled(BinaryLabels(View(is_positive, "y_true", backend), 1, None), scores, weights)


def leading_ones(ones: int, size: int, backend: Backend) -> Array:
    """The labels of rows whose positives come first."""
    marks = backend.xp.zeros(size, np.uint8)
    marks[:ones].fill(1)
    return marks
