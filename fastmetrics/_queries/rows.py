"""Rows that are to be ranked within queries: their three forms, and how they are read and checked."""

from math import inf
from typing import NamedTuple

import numpy as np

from .._backends.protocol import Backend, Groups
from .._backends.view import Array, View, moved_array
from .._errors import NoRows
from .._inputs.arrays import ArrayLike, any_view, moved
from .._inputs.checks import FINITE, NOT_NEGATIVE, Rule, require
from .._inputs.shapes import require_alike, reshaped, without_ones
from .._inputs.values import numbers_of, require_distinct_as_floats
from .._keys import Keys, read_keys, require_compatible

RELEVANCE = Rule(
    lambda x: (x >= 0) & (x < inf), "hold relevance that is finite and not negative", " Give 0 to what is not relevant."
)
SCORE = Rule(lambda x: x < inf, "hold scores that are finite or -inf", " Give -inf to what was not retrieved.")

MATRICES, LONG_FORMAT, ONE_QUERY = "matrices", "vectors with queries", "vectors without queries"

EMPTY = "y_true is empty, so there is no query to score."


class Keyed(NamedTuple):
    """Each row's int32 position among some keys, all of which occur."""

    codes: Array
    keys: Keys

    def on(self, backend: Backend) -> Groups:
        """The codes as the primitives take them, given the back end that holds them."""
        return Groups(View(self.codes, "the keys", backend), len(self.keys))


class QueryRows(NamedTuple):
    """Matrices with a row for each query, or vectors with `queries`, or vectors that are one query. Never empty."""

    relevance: View
    scores: View
    queries: Keyed | None = None
    groups: Keyed | None = None
    weights: Array | None = None  #: a float64 for each query, on the host

    @property
    def backend(self) -> Backend:
        """Where the rows are."""
        backend: Backend = self.scores.backend
        return backend

    @property
    def size(self) -> int:
        """The number of rows."""
        return self.scores.shape[0]

    @property
    def form(self) -> str:
        """Which of the three forms the rows have."""
        if len(self.scores.shape) == 2:
            return MATRICES
        return LONG_FORMAT if self.queries else ONE_QUERY

    @property
    def query_count(self) -> int:
        """The number of queries."""
        if self.queries:
            return len(self.queries.keys)
        return self.size if self.form == MATRICES else 1

    def query_weights(self) -> Array:
        """The weight of each query, whether or not any were given."""
        return np.ones(self.query_count) if self.weights is None else self.weights

    def checked(self) -> "QueryRows":
        """The same rows, unless a relevance or a score is bad. This waits for a device."""
        _require_where_it_lies(RELEVANCE, self.relevance)
        _require_where_it_lies(SCORE, self.scores)
        return self

    def copied(self) -> "QueryRows":
        """The rows in memory that the caller cannot change. The keys and the weights are private already."""
        relevance, scores = (View(view.values().copy(), view.name, view.backend) for view in self[:2])
        return self._replace(relevance=relevance, scores=scores)

    def moved(self, backend: Backend) -> "QueryRows":
        """The rows on a given back end."""
        queries, groups = (
            each and each._replace(codes=moved_array(each.codes, self.backend, backend))
            for each in (self.queries, self.groups)
        )
        return QueryRows(moved(self.relevance, backend), moved(self.scores, backend), queries, groups, self.weights)


def _require_where_it_lies(rule: Rule, view: View) -> None:
    """Like `require`, but only a bad array leaves its device."""
    if not view.backend.is_async or int(view.backend.xp.count_nonzero(~rule.holds(view.float64()))):
        require(rule, view)


def _varying_weight(keys: Keys | None, query: int, first: float, second: float) -> ValueError:
    name = "without queries the rows are one query, which" if keys is None else f"the query {keys.written(query)}"
    return ValueError(
        f"sample_weight weighs queries, so it must be equal within each, but {name} has both {first} and {second}."
    )


def weight_of_each_query(weights: Array, codes: Array, keys: Keys | None, backend: Backend) -> Array:
    """Each query's weight on the host, from some float64 weights with the codes of their queries."""
    chosen = backend.xp.empty(1 if keys is None else len(keys), np.float64)
    chosen[codes] = weights  # each query keeps one of its rows' weights, which all the others must equal
    differs = chosen[codes] != weights
    if int(backend.xp.count_nonzero(differs)):
        query = int(codes[int(differs.argmax())])
        own = backend.to_host(weights)[backend.to_host(codes) == query]
        raise _varying_weight(keys, query, own.min(), own.max())
    return backend.to_host(chosen)


def _read_weights(data: ArrayLike, rows: QueryRows) -> Array:
    backend = rows.backend
    given = moved(numbers_of(any_view(data, "sample_weight")), backend)
    if without_ones(given.shape) != (rows.size,):
        raise ValueError(
            f"sample_weight must have one value for each of the {rows.size} rows, but its shape is {given.shape}."
        )
    weights = View(given.float64().reshape(-1), given.name, backend)
    _require_where_it_lies(FINITE._replace(holds=lambda x: abs(x) < inf), weights)
    _require_where_it_lies(NOT_NEGATIVE, weights)
    if rows.form == MATRICES:
        return backend.to_host(weights.data)
    codes, keys = rows.queries or (backend.xp.zeros(rows.size, np.int32), None)
    return weight_of_each_query(weights.data, codes, keys, backend)


def _read_keys(data: ArrayLike | None, name: str, rows: QueryRows) -> Keyed | None:
    if data is None:
        return None
    codes, keys, shape = read_keys(data, name, rows.backend, may_wait_often=True)
    if without_ones(shape) != (rows.size,):
        raise ValueError(f"{name} must have one key for each of the {rows.size} rows, but its shape is {shape}.")
    return Keyed(codes.data, keys)


def _common_shape(relevance: View, scores: View, has_queries: bool) -> tuple[int, ...]:
    require_alike(relevance, scores)
    shape = without_ones(scores.shape)
    if len(shape) > 2:
        raise ValueError(f"{scores.name} must be a vector, or a matrix with a row for each query, not {scores.shape}.")
    if has_queries and len(shape) == 2:
        raise ValueError(
            f"queries goes with vectors, but {scores.name} has shape {scores.shape}. Each row of a matrix is a query "
            f"already, so leave it out."
        )
    # Two matrices of one column are many queries of one item, and not one long query.
    are_columns = len(shape) == 1 and len(relevance.shape) > 1 and len(scores.shape) > 1
    return (*shape, 1) if are_columns and not has_queries else shape


def read_rows(
    y_true: ArrayLike,
    scores: View,
    sample_weight: ArrayLike | None = None,
    queries: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    backend: Backend | None = None,
) -> QueryRows | None:
    """Rows on a back end, or else on that of the scores. None if there are none.

    The relevance and the scores are not yet checked, since the ranking checks them at no further cost.
    """
    relevance = any_view(y_true, "y_true")
    backend = backend or scores.backend
    shape = _common_shape(relevance, scores, queries is not None)
    if not shape[0]:
        return None
    if 0 in shape:
        raise ValueError(f"{scores.name} has no columns. Give a query with no results one cell, with a score of -inf.")
    require_distinct_as_floats(scores)
    relevance, scores = (reshaped(moved(numbers_of(view), backend), shape) for view in (relevance, scores))
    rows = QueryRows(relevance, scores)
    rows = rows._replace(queries=_read_keys(queries, "queries", rows), groups=_read_keys(groups, "groups", rows))
    return rows if sample_weight is None else rows._replace(weights=_read_weights(sample_weight, rows))


def with_scores(rows: QueryRows, scores: View) -> QueryRows:
    """The same rows as another model scores them."""
    require_alike(rows.relevance, scores)
    require_distinct_as_floats(scores)
    return rows._replace(scores=reshaped(moved(numbers_of(scores), rows.backend), rows.scores.shape))


class Outline(NamedTuple):
    """What must agree between batches: their form, and the kinds of their keys."""

    form: str
    queries: Keys | None
    groups: Keys | None

    @classmethod
    def of(cls, rows: QueryRows) -> "Outline":
        """The outline of some rows."""
        return cls(rows.form, *(each.keys if each else None for each in (rows.queries, rows.groups)))

    def require_alike(self, other: "Outline") -> None:
        """Refuse a batch that does not go with this one."""
        if self.form != other.form:
            raise ValueError(f"Every batch must have the same form, but {other.form} follow {self.form}.")
        if (self.groups is None) != (other.groups is None):
            raise ValueError("groups must be given in every batch or in none, but only some batches have them.")
        for own, theirs in ((self.queries, other.queries), (self.groups, other.groups)):
            if own is not None and theirs is not None:
                require_compatible(own, theirs)


def not_empty(rows: QueryRows | None) -> QueryRows:
    """Some rows that were read, unless there were none."""
    if rows is None:
        raise NoRows(EMPTY)
    return rows
