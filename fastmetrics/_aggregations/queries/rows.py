"""Rows that are to be ranked within queries: their three forms, and how they are checked, joined and saved."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.numbering import number_in_order
from ..._backends.protocol import Backend, Groups
from ..._backends.view import Array, View, moved_array
from ..._inputs.arrays import moved
from ..._inputs.checks import Rule, require_same_shape, require_where_it_lies
from ..._inputs.keys import Keys, union
from ..packing import Saved, packed, unpacked, unpacked_as, unpacked_codes
from ..rows import Rows
from ..vocabulary import Form, TaskInfo

RELEVANCE = Rule(
    lambda x: (x >= 0) & (x < inf), "hold relevance that is finite and not negative", " Give 0 to what is not relevant."
)
SCORE = Rule(lambda x: x < inf, "hold scores that are finite or -inf", " Give -inf to what was not retrieved.")

MATRICES, LONG_FORMAT, ONE_QUERY = "matrices", "vectors with queries", "vectors without queries"


class Keyed(NamedTuple):
    """Each row's int32 position among some keys, all of which occur."""

    codes: Array
    keys: Keys

    def on(self, backend: Backend) -> Groups:
        """The codes as the primitives take them, given the back end that holds them."""
        return Groups(View(self.codes, "the keys", backend), len(self.keys))


@dataclass(eq=False)
class QueryRows(Rows):
    """Matrices with a row for each query, or vectors with `queries`, or vectors that are one query. Never empty."""

    relevance: View
    scores: View
    queries: Keyed | None = None
    weights: Array | None = None  #: a float64 for each query, on the host
    #: Whether each cell is no part of its query. It is then neither relevant nor retrieved, and a query that has no
    #: other cell does not count.
    absent: View | None = None
    #: In a resample, what gives the sums of some means' terms without ranking the rows again.
    drawn: Callable[[Any], Array] | None = None

    task = TaskInfo("ranking")

    @property
    def backend(self) -> Backend:
        """See `Rows`."""
        backend: Backend = self.scores.backend
        return backend

    @property
    def n_rows(self) -> int:
        """See `Rows`."""
        return self.scores.shape[0]

    @property
    def layout(self) -> str:
        """Which of the three forms the rows have."""
        if len(self.scores.shape) == 2:
            return MATRICES
        return LONG_FORMAT if self.queries else ONE_QUERY

    @property
    def form(self) -> Form:
        """See `Rows`."""
        return Form(self.groups is not None, layout=self.layout)

    @property
    def query_count(self) -> int:
        """The number of queries."""
        if self.queries:
            return len(self.queries.keys)
        return self.n_rows if self.layout == MATRICES else 1

    def query_weights(self) -> Array:
        """The weight of each query, whether or not any were given."""
        return np.ones(self.query_count) if self.weights is None else self.weights

    def checked(self) -> Self:
        """The same rows, unless a relevance or a score is bad. This waits for a device."""
        require_where_it_lies(RELEVANCE, self.relevance)
        require_where_it_lies(SCORE, self.scores)
        return self

    def without(self, is_absent: Array) -> Self:
        """The same rows, of which some cells are no part of their queries."""
        backend, where = self.backend, self.backend.xp.where
        is_absent = is_absent if self.absent is None else is_absent | self.absent.data
        return self.changed(
            relevance=View(where(is_absent, 0.0, self.relevance.float64()), self.relevance.name, backend),
            scores=View(where(is_absent, -inf, self.scores.float64()), self.scores.name, backend),
            absent=View(is_absent, "the absent cells", backend),
        )

    def take(self, places: Array) -> Self:
        """A copy of some host rows of vectors, with only the queries that they have."""
        relevance, scores, absent = (
            view and View(view.values()[places], view.name, CPU) for view in (self.relevance, self.scores, self.absent)
        )
        queries, weights, groups = self.queries, self.weights, self.groups
        if queries is not None:
            codes, used = number_in_order(queries.codes[places])
            queries, weights = Keyed(codes, queries.keys.take(used)), None if weights is None else weights[used]
        groups = groups and groups._replace(codes=groups.codes.holding(groups.codes.data[places]))
        arrays = {"relevance": relevance, "scores": scores, "absent": absent}
        return self.changed(**arrays, queries=queries, weights=weights, groups=groups, keys=None, dropped=None)

    def joined(self, others: Sequence["QueryRows"]) -> "QueryRows":
        """See `Rows`. A query's rows may be spread among the batches."""
        parts, backend, absent = [self, *others], self.backend, None
        queries, places = _joined_keys([part.queries for part in parts if part.queries], backend)
        weights = _joined_weights(parts, queries.keys if queries else None, places)
        if any(part.absent for part in parts):
            masks = [part.absent.data if part.absent else backend.xp.zeros(part.n_rows, bool) for part in parts]
            absent = View(backend.xp.concatenate(masks), "the absent cells", backend)
        relevance = _joined_values([part.relevance for part in parts])
        return QueryRows(relevance, _joined_values([part.scores for part in parts]), queries, weights, absent)

    def moved(self, backend: Backend) -> "QueryRows":
        """See `Rows`."""
        queries = self.queries and self.queries._replace(codes=moved_array(self.queries.codes, self.backend, backend))
        absent = self.absent and moved(self.absent, backend)
        return QueryRows(moved(self.relevance, backend), moved(self.scores, backend), queries, self.weights, absent)

    def saved(self) -> Saved:
        """See `Rows`."""
        return {
            "relevance": packed(self.relevance.data),
            "scores": packed(self.scores.data),
            "queries": self.queries and {"codes": packed(self.queries.codes), "keys": self.queries.keys.saved()},
            "weights": packed(self.weights),
            "absent": self.absent and packed(self.absent.data),
        }

    @classmethod
    def loaded(cls, saved: Mapping[str, Any]) -> "QueryRows":
        """Rows from what `saved` gave."""
        relevance, scores = (
            View(unpacked(saved["relevance"]), "y_true", CPU),
            View(unpacked(saved["scores"]), "y_pred", CPU),
        )
        require_same_shape(relevance, scores)
        rows = cls(
            relevance, scores, absent=saved["absent"] and View(unpacked(saved["absent"]), "the absent cells", CPU)
        )
        if saved["queries"]:
            keys = Keys.from_saved(saved["queries"]["keys"])
            rows.queries = Keyed(unpacked_codes(saved["queries"]["codes"], rows.n_rows, len(keys)), keys)
        return rows.changed(weights=saved["weights"] and unpacked_as(saved["weights"], rows.query_count))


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


def _joined_values(views: list[View]) -> View:
    backend = views[0].backend
    arrays = [view.values() for view in views]
    if backend.is_async and len({array.dtype for array in arrays}) > 1:
        # CuPy's own widening would flush subnormal numbers to zero.
        arrays = [view.float64() if view.kind == "f" else view.values() for view in views]
    return View(backend.xp.concatenate(arrays), views[0].name, backend)


def _joined_keys(parts: list[Keyed], backend: Backend) -> tuple[Keyed | None, list[Array]]:
    """The codes of all the rows, and the new place of each part's keys."""
    if not parts:
        return None, []
    if len(parts) == 1:
        return parts[0], [np.arange(len(parts[0].keys))]
    keys, places = union([part.keys for part in parts])
    codes = [backend.from_host(own)[part.codes] for part, own in zip(parts, places, strict=True)]
    return Keyed(backend.xp.concatenate(codes), keys), places


def _joined_weights(parts: Sequence[QueryRows], keys: Keys | None, places: list[Array]) -> Array | None:
    if all(part.weights is None for part in parts):
        return None
    codes = np.concatenate(places) if places else np.zeros(len(parts), np.int32)
    return weight_of_each_query(np.concatenate([part.query_weights() for part in parts]), codes, keys, CPU)


def require_one_weight(parts: Sequence[QueryRows]) -> None:
    """Refuse batches that give a query different weights. A batch without weights gives its queries 1."""
    if any(part.weights is not None for part in parts):
        of_parts = [part.queries.keys for part in parts if part.queries]
        keys, places = union(of_parts) if of_parts else (None, [])
        _joined_weights(parts, keys, places)
