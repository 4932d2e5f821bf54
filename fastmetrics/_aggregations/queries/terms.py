"""Ranks the rows once, and gives what each query adds to each mean.

The terms are an array on the rows' back end, with a column for each query. Its rows are 1, which counts the queries;
the query's weight; and then the two fields of each need's `Mean`.
"""

from collections.abc import Iterator
from functools import cached_property
from math import nan
from typing import NamedTuple, Protocol

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.protocol import Backend, Groups
from ..._backends.queries import BAD, LEADING_COLUMNS, RELEVANT, Measure
from ..._backends.view import Array, View, on_host
from ..._errors import NoRows, UndefinedMetricWarning, input_changed, warn
from ..._formulas import regression
from ..._inputs.keys import pair_codes
from ..relative_weights import largest_weights
from .areas import ListAreas, areas_of_retrieved
from .rows import WHOLE_QUERIES, QueryRows

COUNT, WEIGHT, LEADING_TERMS = range(3)
FEW_LISTS = 1 << 12  # whose terms are summed sooner as one table than one by one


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

    @property
    def min_relevance(self) -> float | None:
        """The least relevance that counts for that measure, or None if any above 0 does."""

    @property
    def takes_cell_weights(self) -> bool:
        """Whether the weights may vary within a query."""

    @property
    def depth(self) -> int | None:
        """See `Aggregation`."""

    def terms(self, ranked: "Ranked") -> Mean:
        """Each list's terms."""


Needs = tuple[QueryMean, ...]


class Lists(NamedTuple):
    """The sets of rows that are ranked together: the queries, or with groups each query's rows in each group."""

    of_rows: Groups | None  #: None for the rows of a matrix, and for one query
    size: int
    queries: Array | None = None  #: of each list, on the host, unless the lists are the queries
    groups: Array | None = None  #: of each list: on the back end if the layout has whole queries, or else on the host


def lists_of(rows: QueryRows) -> Lists:
    """The lists of some rows, in the order of their keys."""
    backend, groups = rows.backend, rows.groups
    queries = rows.queries.on(backend) if rows.queries else rows.owners
    if groups is None or rows.layout in WHOLE_QUERIES:
        return Lists(queries, rows.query_count, groups=groups and groups.codes.data)
    if queries is None:
        codes, occurring = backend.number_labels(groups.codes)
        return Lists(Groups(codes, len(occurring)), len(occurring), np.zeros(len(occurring), np.intp), occurring)
    # With the query first, the codes of rows that are sorted by query stay nearly in order.
    codes, query_of_list, group_of_list = pair_codes(*queries, *groups)
    return Lists(Groups(codes, len(query_of_list)), len(query_of_list), query_of_list, group_of_list)


def relevance_from(relevance: View, level: float | None) -> View:
    """Relevance with 0 in place of whatever is below a level. Bad values stay, to be found."""
    if level is None:
        return relevance
    values = relevance.values()
    is_too_low = (values >= 0) & (values < level)
    return View(values * ~is_too_low, relevance.name, relevance.backend)


class Measured(NamedTuple):
    """A table of `Backend.rank_queries`, and the measures that it has."""

    table: Array
    measures: tuple[Measure, ...]


class Ranked:
    """Some lists, ranked once for each level of relevance. On a device this neither waits nor checks the rows."""

    def __init__(self, rows: QueryRows, needs: Needs) -> None:
        self.rows, self.lists, self.xp, self._needs = rows, lists_of(rows), rows.backend.xp, needs
        by_level: dict[float | None, dict[Measure, None]] = {}
        for need in needs:
            if need.measure:
                by_level.setdefault(need.min_relevance, {})[need.measure] = None
        self.measured = {level: self._measured(level, tuple(measures)) for level, measures in by_level.items()}
        if not (self.measured or rows.backend.is_async):
            rows.checked()

    def _measured(self, level: float | None, measures: tuple[Measure, ...]) -> Measured:
        rows = self.rows
        table = rows.backend.rank_queries(
            relevance_from(rows.relevance, level), rows.scores, self.lists.of_rows, measures
        )
        if not rows.backend.is_async and table[:, BAD].any():
            rows.checked()
            raise input_changed()
        return Measured(table, measures)

    @cached_property
    def list_of_each_cell(self) -> Groups:
        """For the cells in C order."""
        if self.lists.of_rows is not None:
            return self.lists.of_rows
        codes = self.xp.repeat(self.xp.arange(self.lists.size).astype(np.int32), self.rows.scores.shape[-1])
        return Groups(View(codes, "queries", self.rows.backend), self.lists.size)

    @cached_property
    def counts(self) -> Array:
        """1 for each list that has a cell which is not absent, and otherwise 0."""
        absent, backend = self.rows.absent, self.rows.backend
        if absent is None:
            return self.xp.full(self.lists.size, 1.0)
        if len(absent.shape) == 2:
            present = self.xp.count_nonzero(~absent.data, axis=1)
        else:
            cells = View(~absent.data, "the cells", backend)
            present = backend.sum_cells(regression.target, (cells, cells), None, (), (), self.list_of_each_cell)[:, 1]
        return (present > 0).astype(np.float64)

    @cached_property
    def weights(self) -> Array:
        """The weight of each list, or for areas alone the largest of its cells' weights."""
        rows, of_cells = self.rows, self.rows.cell_weights
        if of_cells is not None and all(need.takes_cell_weights for need in self._needs):
            return largest_weights(of_cells.holding(of_cells.data.reshape(-1)), self.list_of_each_cell) * self.counts
        if rows.weights is None and of_cells is None:
            return self.counts
        weights = rows.query_weights()
        if rows.layout not in WHOLE_QUERIES:
            weights = rows.backend.from_host(weights if self.lists.queries is None else weights[self.lists.queries])
        return self.xp.where(self.counts > 0, weights, 0.0)

    def values(self, measure: Measure, level: float | None) -> tuple[Array, Array]:
        """Each list's value of a measure, and whether it has a relevant row. The value is 0 if it has none."""
        table, measures = self.measured[level]
        return table[:, LEADING_COLUMNS + measures.index(measure)], table[:, RELEVANT] > 0

    @cached_property
    def areas(self) -> ListAreas:
        """The areas of each list's retrieved rows, each of which has its own weight or else that of its query."""
        areas = areas_of_retrieved(self.rows, self.list_of_each_cell)
        if self.rows.weights is None:
            return areas
        weights = self.weights
        return ListAreas(
            areas.positives * weights, areas.negatives * weights, self.xp.where(weights > 0, areas.roc, nan)
        )

    def _each_term(self) -> Iterator[Array]:
        yield from (self.counts, self.weights)
        for need in self._needs:
            yield from need.terms(self)

    def terms(self) -> Array:
        """The terms of each list."""
        return self.xp.concatenate(list(self._each_term())).reshape(-1, self.lists.size)

    def sums(self) -> Array:
        """The terms summed over the lists, as one column. The host is spared a large table of them all."""
        if self.rows.backend.is_async or self.lists.size <= FEW_LISTS:
            return sum_by_group(self.terms(), None)
        with np.errstate(over="ignore"):
            return np.array([[term.sum()] for term in self._each_term()])


def sum_by_group(terms: Array, groups: Array | None, size: int = 1, backend: Backend = CPU) -> Array:
    """Terms with a column for each query, as sums with a column for each of so many groups. This never waits."""
    if groups is None:
        with np.errstate(over="ignore"):
            return terms.sum(axis=1, keepdims=True)
    if backend.is_async:
        by_query, codes = View(terms.T, "the terms", backend), Groups(View(groups, "groups", backend), size)
        return backend.sum_cells(regression.target, (by_query, by_query), None, (), (), codes)[:, 1].reshape(size, -1).T
    places = groups.astype(np.intp)
    return np.array([np.bincount(places, own, size) for own in terms])


def queued_sums(rows: QueryRows, needs: Needs) -> Array:
    """Like `sums_of`, for a layout of whole queries. On a device the sums stay there, and nothing is checked."""
    ranked = Ranked(rows, needs)
    if rows.groups is None:
        return ranked.sums()
    return sum_by_group(ranked.terms(), ranked.lists.groups, rows.groups.size, rows.backend)


def _checked(rows: QueryRows, needs: Needs) -> Ranked:
    return Ranked(rows.checked() if rows.backend.is_async else rows, needs)


def terms_of(rows: QueryRows, needs: Needs) -> Array:
    """The terms of each list, on the host."""
    return rows.backend.to_host(_checked(rows, needs).terms())


def sums_of(rows: QueryRows, needs: Needs) -> Array:
    """The host sums of the terms in each group, of rows that hold whole queries."""
    backend, ranked = rows.backend, _checked(rows, needs)
    if rows.groups is None:
        return backend.to_host(ranked.sums())
    # A device adds by group in no fixed order, and the last bit would then depend on more than the rows.
    return sum_by_group(backend.to_host(ranked.terms()), on_host(ranked.lists.groups, backend), rows.groups.size)


def require_sound(sums: Array) -> None:
    """Refuse the sums of queries whose weights are all zero, or have overflowed."""
    if not sums[WEIGHT].any():
        raise NoRows("No query counts: every one is dropped, or has a sample_weight of zero.")
    if not np.isfinite(sums).all():
        raise ValueError("The sum of sample_weight is too large for float64. Scale the weights down.")
