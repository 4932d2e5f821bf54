"""Rows that are to be ranked within queries: their four forms, and how they are checked, joined and saved."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, nan
from typing import Any, NamedTuple, Self

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.numbering import number_in_order
from ..._backends.protocol import Backend, Groups
from ..._backends.view import Array, View, moved_array
from ..._formulas.language import Terms, Value, formula
from ..._inputs.arrays import moved
from ..._inputs.checks import FINITE, NOT_NEGATIVE, Rule, require, require_same_shape
from ..._inputs.keys import Keys, union
from ..packing import Saved, packed, unpacked, unpacked_as, unpacked_codes
from ..rows import Rows
from ..vocabulary import Form, TaskInfo

RELEVANCE = Rule(
    lambda x: (x >= 0) & (x < inf),
    "hold relevance that is finite and not negative",
    " Give 0 to what is not relevant. If it is padding, pass it as the ignore_index of a RankingEvaluator.",
)
SCORE = Rule(lambda x: x < inf, "hold scores that are finite or -inf", " Give -inf to what was not retrieved.")

MATRICES, ID_LISTS = "matrices", "id lists"
LONG_FORMAT, ONE_QUERY = "vectors with queries", "vectors without queries"
#: The layouts in which each of the caller's rows is a whole query.
WHOLE_QUERIES = MATRICES, ID_LISTS

_ONLY_AREAS = "Only group_roc_auc_score takes weights that vary within a query."


@formula(sums=0, maxima=1)
def _is_bad_cell(relevance: Value, score: Value) -> Terms:
    return (~(RELEVANCE.holds(relevance) & SCORE.holds(score)),)


@formula(sums=0, maxima=1)
def _is_bad_weight(weight: Value) -> Terms:
    return (~((weight >= 0.0) & (weight < inf)),)


class VaryingWeight(ValueError):
    """The rows of one query have different weights."""


class Keyed(NamedTuple):
    """Each row's int32 position among some keys, all of which occur."""

    codes: Array
    keys: Keys

    def on(self, backend: Backend) -> Groups:
        """The codes as the primitives take them, given the back end that holds them."""
        return Groups(View(self.codes, "the keys", backend), len(self.keys))


def _keyed_at(keyed: Keyed, places: Array, backend: Backend) -> tuple[Keyed, Array]:
    """Some rows among only the keys that they have, and the former places of those keys."""
    if backend.is_async:
        numbered, used = backend.number_labels(View(keyed.codes[places], "the keys", backend))
        codes = numbered.integers().astype(np.int32)
    else:
        codes, used = number_in_order(keyed.codes[places])
    return Keyed(codes, keyed.keys.take(used)), used


@dataclass(eq=False)
class QueryRows(Rows):
    """Matrices with a row for each query; or vectors with `queries`, with `owners`, or of one query. Never empty."""

    relevance: View
    scores: View
    queries: Keyed | None = None
    #: A float64 for each query. Those of vectors are on the host, and are NaN for a query whose rows are all absent.
    weights: Array | None = None
    #: Whether each cell is no part of its query. It is then neither relevant nor retrieved, and a query that has no
    #: other cell does not count.
    absent: View | None = None
    #: In a resample, what gives the sums of some means' terms without ranking the rows again.
    drawn: Callable[[Any], Array] | None = None
    #: In place of `weights`, a float64 for each cell. Only areas take weights that vary within a query.
    cell_weights: View | None = None
    #: For rows that were made from id lists, the list of each. Those lists are the caller's rows.
    owners: Groups | None = None

    task = TaskInfo("ranking")

    @property
    def backend(self) -> Backend:
        """See `Rows`."""
        backend: Backend = self.scores.backend
        return backend

    @property
    def n_rows(self) -> int:
        """See `Rows`."""
        return self.owners.size if self.owners else self.scores.shape[0]

    @property
    def layout(self) -> str:
        """Which of the four forms the rows have."""
        if self.owners:
            return ID_LISTS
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
        return self.n_rows if self.layout in WHOLE_QUERIES else 1

    def _query_of_each_row(self) -> tuple[Array, Keys | None]:
        return self.queries or (self.backend.xp.zeros(self.n_rows, np.int32), None)

    def query_weights(self) -> Array:
        """The weight of each query, whether or not any were given. Those that vary within a query are refused."""
        if self.cell_weights is not None and self.layout == MATRICES:
            raise VaryingWeight(
                f"sample_weight must have one value for each of the {self.n_rows} rows, but its shape is "
                f"{self.cell_weights.shape}. {_ONLY_AREAS}"
            )
        if self.cell_weights is not None:
            weights = self.cell_weights.data
            weights = weights if self.absent is None else self.backend.xp.where(self.absent.data, nan, weights)
            return weight_of_each_query(weights, *self._query_of_each_row(), self.backend)
        xp = self.backend.xp if self.layout in WHOLE_QUERIES else np
        return xp.full(self.query_count, 1.0) if self.weights is None else self.weights

    def weighted_by_row(self, weights: View) -> Self:
        """The same vectors with a float64 weight for each row, of which one for each query is kept if that will do."""
        rows = self.changed(cell_weights=weights)
        try:
            return self.changed(weights=rows.query_weights())
        except VaryingWeight:
            return rows

    def _row_weights(self) -> View:
        if self.cell_weights is not None:
            return self.cell_weights
        weights = self.backend.from_host(np.nan_to_num(self.query_weights()))[self._query_of_each_row()[0]]
        return View(weights, "sample_weight", self.backend)

    def _unchecked_weights(self) -> View | None:
        """Those of vectors are checked as they are read."""
        if self.layout not in WHOLE_QUERIES:
            return None
        return self.cell_weights if self.weights is None else View(self.weights, "sample_weight", self.backend)

    def faults(self) -> Array:
        """A vector on the back end, whose one value is 0 unless something is bad. This never waits."""
        backend, weights = self.backend, self._unchecked_weights()
        totals = [backend.sum_cells(_is_bad_cell, (self.relevance, self.scores))]
        totals += [backend.sum_cells(_is_bad_weight, (weights,))] if weights else []
        return backend.xp.concatenate(totals)[:, 1:].max(axis=0)

    def checked(self) -> Self:
        """The same rows, unless a value is bad. This waits for a device, but only bad arrays leave it."""
        if not self.backend.is_async or self.backend.to_host(self.faults())[0]:
            require(RELEVANCE, self.relevance)
            require(SCORE, self.scores)
            require(FINITE, self._unchecked_weights())
            require(NOT_NEGATIVE, self._unchecked_weights())
        return self

    def without(self, is_absent: Array) -> Self:
        """The same rows, of which some cells are no part of their queries."""
        backend, where = self.backend, self.backend.xp.where
        is_absent = is_absent if self.absent is None else is_absent | self.absent.data
        relevance = self.relevance.values()
        scores = self.scores.values() if self.scores.kind == "f" else self.scores.float64()
        return self.changed(
            relevance=View(where(is_absent, relevance.dtype.type(0), relevance), self.relevance.name, backend),
            scores=View(where(is_absent, scores.dtype.type(-inf), scores), self.scores.name, backend),
            absent=View(is_absent, "the absent cells", backend),
        )

    def take(self, places: Array) -> Self:
        """A copy of the rows at some places, with only the queries that occur among them. It is not for id lists."""
        backend, queries, weights, groups = self.backend, self.queries, self.weights, self.groups
        arrays = {name: getattr(self, name) for name in ("relevance", "scores", "absent", "cell_weights")}
        arrays = {name: view and View(view.values()[places], view.name, backend) for name, view in arrays.items()}
        if queries is not None:
            queries, used = _keyed_at(queries, places, backend)
            weights = None if weights is None else weights[used]
        elif weights is not None and self.layout == MATRICES:
            weights = weights[places]
        groups = groups and groups._replace(codes=groups.codes.holding(groups.codes.data[places]))
        return self.changed(**arrays, queries=queries, weights=weights, groups=groups, keys=None, dropped=None)

    def joined(self, others: Sequence["QueryRows"]) -> "QueryRows":
        """See `Rows`. A query's rows may be spread among the batches."""
        parts, backend = [self, *others], self.backend
        queries, places = _joined_keys([part.queries for part in parts if part.queries], backend)
        relevance = _joined_values([part.relevance for part in parts])
        rows = QueryRows(relevance, _joined_values([part.scores for part in parts]), queries)
        if any(part.absent for part in parts):
            masks = [part.absent.data if part.absent else backend.xp.zeros(part.n_rows, bool) for part in parts]
            rows.absent = View(backend.xp.concatenate(masks), "the absent cells", backend)
        try:
            rows.weights = _joined_weights(parts, queries.keys if queries else None, places)
        except VaryingWeight:
            rows.cell_weights = _joined_values([part._row_weights() for part in parts])
        return rows

    def moved(self, backend: Backend) -> "QueryRows":
        """See `Rows`."""
        queries = self.queries and self.queries._replace(codes=moved_array(self.queries.codes, self.backend, backend))
        absent, cell_weights = (view and moved(view, backend) for view in (self.absent, self.cell_weights))
        relevance, scores = moved(self.relevance, backend), moved(self.scores, backend)
        return QueryRows(relevance, scores, queries, self.weights, absent, cell_weights=cell_weights)

    def saved(self) -> Saved:
        """See `Rows`."""
        return {
            "relevance": packed(self.relevance.data),
            "scores": packed(self.scores.data),
            "queries": self.queries and {"codes": packed(self.queries.codes), "keys": self.queries.keys.saved()},
            "weights": packed(self.weights),
            "absent": self.absent and packed(self.absent.data),
            "cell weights": self.cell_weights and packed(self.cell_weights.data),
        }

    @classmethod
    def loaded(cls, saved: Mapping[str, Any]) -> "QueryRows":
        """Rows from what `saved` gave."""
        rows = cls(View(unpacked(saved["relevance"]), "y_true", CPU), View(unpacked(saved["scores"]), "y_pred", CPU))
        require_same_shape(rows.relevance, rows.scores)
        if saved["absent"]:
            rows.absent = View(unpacked(saved["absent"]), "the absent cells", CPU)
        if saved.get("cell weights"):
            rows.cell_weights = View(unpacked_as(saved["cell weights"], rows.n_rows), "sample_weight", CPU)
        if saved["queries"]:
            keys = Keys.from_saved(saved["queries"]["keys"])
            rows.queries = Keyed(unpacked_codes(saved["queries"]["codes"], rows.n_rows, len(keys)), keys)
        return rows.changed(weights=saved["weights"] and unpacked_as(saved["weights"], rows.query_count))


def _varying_weight(keys: Keys | None, query: int, first: float, second: float) -> ValueError:
    name = "without queries the rows are one query, which" if keys is None else f"the query {keys.written(query)}"
    return VaryingWeight(
        f"sample_weight weighs queries, so it must be equal within each, but {name} has both {first} and {second}. "
        f"{_ONLY_AREAS}"
    )


def weight_of_each_query(weights: Array, codes: Array, keys: Keys | None, backend: Backend) -> Array:
    """Each query's weight on the host, from some float64 weights with the codes of their queries. NaN says nothing."""
    chosen, is_given = backend.xp.full(1 if keys is None else len(keys), nan), ~backend.xp.isnan(weights)
    if int(backend.xp.count_nonzero(is_given)) < len(weights):
        weights, codes = weights[is_given], codes[is_given]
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
    if all(part.weights is None and part.cell_weights is None for part in parts):
        return None
    codes = np.concatenate(places) if places else np.zeros(len(parts), np.int32)
    return weight_of_each_query(np.concatenate([part.query_weights() for part in parts]), codes, keys, CPU)


def require_one_weight(parts: Sequence[QueryRows]) -> None:
    """Refuse batches that give a query different weights. A batch without weights gives its queries 1."""
    if any(part.weights is not None for part in parts):
        of_parts = [part.queries.keys for part in parts if part.queries]
        keys, places = union(of_parts) if of_parts else (None, [])
        _joined_weights(parts, keys, places)
