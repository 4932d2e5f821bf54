"""Ranks the rows once, and gives what each query adds to each mean.

The terms are a host array with a column for each query. Its rows are 1, which counts the queries; the query's weight;
and then the two fields of each need's `Mean`.
"""

from functools import cached_property
from math import inf, nan
from typing import NamedTuple, Protocol

import numpy as np

from ..._backends.protocol import Groups
from ..._backends.queries import BAD, LEADING_COLUMNS, RELEVANT, Measure
from ..._backends.view import Array, View, on_host
from ..._errors import NoRows, UndefinedMetricWarning, input_changed, warn
from ..._formulas import regression
from ..._inputs.keys import pair_codes
from ..areas.problems import GroupedRows, labelled
from ..areas.totals import AreaTable
from .rows import MATRICES, QueryRows

COUNT, WEIGHT, LEADING_TERMS = range(3)


class Mean(NamedTuple):
    """The two sums of a weighted mean, for each query or for each group of queries."""

    total: Array
    weight: Array

    def value(self, why_undefined: str) -> Array:
        """The mean. Where nothing has weight it is NaN, with a warning."""
        is_defined = self.weight > 0
        if not is_defined.all():
            warn(why_undefined, UndefinedMetricWarning)
        return np.divide(self.total, self.weight, out=np.full(len(is_defined), nan), where=is_defined)


class QueryMean(Protocol):
    """A mean over queries."""

    def __hash__(self) -> int: ...

    @property
    def name(self) -> str:
        """What saved states call it."""

    @property
    def measure(self) -> Measure | None:
        """What the back end must measure for it, if anything."""

    def terms(self, ranked: "Ranked") -> Mean:
        """Each list's terms."""


Needs = tuple[QueryMean, ...]


class Lists(NamedTuple):
    """The sets of rows that are ranked together: the queries, or with groups each query's rows in each group."""

    of_rows: Groups | None  #: None for the rows of a matrix, and for one query
    weights: Array  #: of each list, on the host
    groups: Array | None  #: of each list, on the host


def lists_of(rows: QueryRows) -> Lists:
    """The lists of some rows, in the order of their keys."""
    backend = rows.backend
    weights = rows.query_weights()
    queries = rows.queries.on(backend) if rows.queries else None
    if rows.groups is None:
        return Lists(queries, weights, None)
    groups = rows.groups
    if rows.layout == MATRICES:
        return Lists(None, weights, on_host(groups.codes.data, backend))
    if queries is None:
        codes, occurring = backend.number_labels(groups.codes)
        return Lists(Groups(codes, len(occurring)), weights.repeat(len(occurring)), occurring)
    # With the query first, the codes of rows that are sorted by query stay nearly in order.
    codes, query_of_list, group_of_list = pair_codes(*queries, *groups)
    return Lists(Groups(codes, len(query_of_list)), weights[query_of_list], group_of_list)


def measures_of(needs: Needs) -> tuple[Measure, ...]:
    """The distinct measures that some needs ask for."""
    return tuple(dict.fromkeys(need.measure for need in needs if need.measure))


def _measured(rows: QueryRows, lists: Lists, measures: tuple[Measure, ...]) -> Array:
    """The host table of `Backend.rank_queries`. Bad rows are refused."""
    table = rows.backend.to_host(rows.backend.rank_queries(rows.relevance, rows.scores, lists.of_rows, measures))
    if table[:, BAD].any():
        rows.checked()
        raise input_changed()
    return table


def _list_of_each_cell(rows: QueryRows, lists: Lists) -> Array:
    if lists.of_rows is not None:
        return lists.of_rows.codes.data
    xp = rows.backend.xp
    return xp.repeat(xp.arange(len(lists.weights)).astype(np.int32), rows.scores.shape[-1])


def _areas(rows: QueryRows, lists: Lists) -> AreaTable:
    """The areas of each list's retrieved rows, as if each row had the weight of its query. The rows are checked."""
    backend = rows.backend
    codes = _list_of_each_cell(rows, lists)
    # CuPy would take a subnormal float32 for zero.
    relevance = rows.relevance.float64() if backend.is_async else rows.relevance.values()
    is_relevant = relevance.reshape(-1) > 0
    scores = rows.scores.values().reshape(-1)
    is_retrieved = scores > -inf
    if int(backend.xp.count_nonzero(is_retrieved)) < len(scores):
        retrieved = backend.xp.flatnonzero(is_retrieved)
        is_relevant, scores, codes = is_relevant[retrieved], scores[retrieved], codes[retrieved]
    problem = labelled(is_relevant, View(scores, rows.scores.name, backend), None)
    groups = Groups(View(codes, "queries", backend), len(lists.weights))
    areas = AreaTable(*GroupedRows(problem, groups).areas())
    return areas._replace(
        positives=areas.positives * lists.weights,
        negatives=areas.negatives * lists.weights,
        roc=np.where(lists.weights > 0, areas.roc, nan),
    )


def _has_cells(rows: QueryRows, lists: Lists) -> Array:
    """Whether each list has a cell that is not absent."""
    if rows.absent is None:
        return np.ones(len(lists.weights))
    backend = rows.backend
    is_present = View(~rows.absent.data.reshape(-1), "the cells", backend)
    codes = Groups(View(_list_of_each_cell(rows, lists), "queries", backend), len(lists.weights))
    return (
        backend.to_host(backend.sum_cells(regression.target, (is_present, is_present), None, (), (), codes))[:, 1] > 0
    )


class Ranked:
    """Some lists, ranked once for all the measures."""

    def __init__(self, rows: QueryRows, measures: tuple[Measure, ...]) -> None:
        lists = lists_of(rows)
        self.counts = _has_cells(rows, lists)
        self._rows, self.lists, self._measures = rows, lists._replace(weights=lists.weights * self.counts), measures
        #: The table of `Backend.rank_queries`.
        self.table = _measured(rows, lists, measures) if measures else None

    def values(self, measure: Measure) -> Array:
        """Each list's value of a measure, which is 0 where nothing is relevant."""
        assert self.table is not None
        return self.table[:, LEADING_COLUMNS + self._measures.index(measure)]

    @cached_property
    def has_relevant(self) -> Array:
        """Whether each list has a relevant row."""
        assert self.table is not None
        return self.table[:, RELEVANT] > 0

    @cached_property
    def areas(self) -> AreaTable:
        """The areas of each list. Taking the measures has checked the rows, if there were any to take."""
        return _areas(self._rows if self._measures else self._rows.checked(), self.lists)

    def terms(self, needs: Needs) -> Array:
        """The terms of each list."""
        terms = np.empty((LEADING_TERMS + 2 * len(needs), len(self.counts)))
        terms[COUNT], terms[WEIGHT] = self.counts, self.lists.weights
        for row, need in zip(range(LEADING_TERMS, len(terms), 2), needs, strict=True):
            terms[row], terms[row + 1] = need.terms(self)
        return terms


def sum_by_group(terms: Array, groups: Array | None, size: int = 1) -> Array:
    """Terms with a column for each query, as sums with a column for each of so many groups."""
    if groups is None:
        with np.errstate(over="ignore"):
            return terms.sum(axis=1, keepdims=True)
    places = groups.astype(np.intp)
    return np.array([np.bincount(places, own, size) for own in terms])


def sums_of(rows: QueryRows, needs: Needs) -> Array:
    """The sums of the terms in each group, of rows that hold whole queries."""
    ranked = Ranked(rows, measures_of(needs))
    return sum_by_group(ranked.terms(needs), ranked.lists.groups, rows.groups.size if rows.groups else 1)


def require_sound(sums: Array) -> None:
    """Refuse the sums of queries whose weights are all zero, or have overflowed."""
    if not sums[WEIGHT].any():
        raise NoRows("No query counts: every one is dropped, or has a sample_weight of zero.")
    if not np.isfinite(sums).all():
        raise ValueError("The sum of sample_weight is too large for float64. Scale the weights down.")
