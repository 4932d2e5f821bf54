"""Ranks rows within queries: stable sorts order the rows, and each rank's terms are then added up by query."""

from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..._formulas import queries as formulas
from ..protocol import Groups
from ..queries import BAD, KINDS, LEADING_COLUMNS, RELEVANT, Measure
from ..view import Array, View
from .launching import Gpu, type_code
from .programs import BLOCK, key_type, program
from .tracer import trace

FAN = 32  # values that a thread adds up at each level of a scan

_ARITIES: dict[Any, int] = {
    formulas.linear_gain: 2,
    formulas.exponential_gain: 2,
    formulas.discount: 1,
    formulas.precision_term: 5,
    formulas.hits_within: 4,
    formulas.miss_chance: 4,
    formulas.first_hit_term: 7,
    formulas.measure_of: 6,
}


@cache
def _program(key_size: int) -> str:
    traced = "".join(trace(function, function.__name__, arity) for function, arity in _ARITIES.items())
    kinds = {kind.upper(): number for number, kind in enumerate(KINDS)}
    columns = {"RELEVANT_COLUMN": RELEVANT, "BAD_COLUMN": BAD}
    return program("queries.cu", generated=key_type(key_size) + traced, FAN=FAN, **kinds, **columns)


class _Places(NamedTuple):
    """For each ranked row, the first row of its query, and the range of its run. All are int64."""

    query_starts: Array
    run_starts: Array
    run_stops: Array
    hits_through: Array  #: the relevant rows up to and including this one, over all the queries


class _Ranking:
    """The rows in order of query, then of falling score, then of falling relevance."""

    def __init__(self, gpu: Gpu, relevance: View, scores: View, queries: Groups | None) -> None:
        self.gpu, self.source = gpu, _program(scores.data.dtype.itemsize)
        self.rows, self.longest = prod(scores.shape), scores.shape[-1]
        self.size = self.rows // self.longest if queries is None else queries.size
        keys, codes, self.grades, self.ideal = self._sorted(relevance, scores, queries)
        self.edges, self.retrieved = gpu.xp.empty(self.size + 1, np.int64), gpu.xp.empty(self.size, np.int64)
        self._launch(
            "find_queries", self.size + 1, codes, keys, self.rows, type_code(scores), self.edges, self.retrieved
        )
        query_starts, run_starts, run_stops = places = [gpu.xp.empty(self.rows, np.int64) for _ in range(3)]
        self._launch("find_runs", self.rows, codes, keys, self.edges, self.retrieved, *places)
        self.places = _Places(query_starts, run_starts, run_stops, gpu.xp.cumsum((self.grades > 0).astype(np.int64)))
        self._within_runs: dict[int, Array] = {}

    def _launch(self, name: str, items: int, *arguments: object) -> None:
        self.gpu.launch(self.source, name, self.gpu.blocks_for(items, BLOCK), items, *arguments)

    def _sorted(self, relevance: View, scores: View, queries: Groups | None) -> tuple[Array, Array, Array, Array]:
        """The ranked rows' keys, codes and relevance, and then the relevance in the ideal order."""
        xp, rows = self.gpu.xp, self.rows
        keys, codes = xp.empty(rows, f"u{scores.data.dtype.itemsize}"), xp.empty(rows, np.uint32)
        grades, columns = xp.empty(rows, np.float64), scores.shape[1] if len(scores.shape) == 2 else 1
        given = None if queries is None else queries.codes
        self._launch("load_rows", rows, relevance, scores, given, columns, self.size, keys, codes, grades)
        # Ranking ties by relevance makes the order of their additions independent of the order of the rows.
        ideal = xp.argsort(-grades.view(np.int64), kind="stable")
        order = ideal[xp.argsort(keys[ideal], kind="stable")]
        if self.size > 1:
            ideal, order = (own[xp.argsort(codes[own], kind="stable")] for own in (ideal, order))
        return keys[order], codes[order], grades[order], grades[ideal]

    def _scan(self, starts: Array, values: Array, longest: float, is_product: bool = False) -> Array:
        """Prepare values, in place, for the kernels' `total_of` the first `longest` or fewer of any segment."""
        stride = 1
        while stride < min(longest, self.longest):
            self._launch("scan_level", self.rows, starts, stride, is_product, values)
            stride *= FAN
        return values

    def _scanned_runs(self, kind: int) -> Array:
        """The gains or the chances of a miss, scanned within each run."""
        is_product = kind >= formulas.HIT_RATE
        kind = min(kind, formulas.HIT_RATE)
        if kind not in self._within_runs:
            values = self.gpu.xp.empty(self.rows, np.float64)
            self._launch("write_run_values", self.rows, kind, *self.places, self.grades, self.ideal, values)
            self._within_runs[kind] = self._scan(self.places.run_starts, values, self.longest, is_product)
        return self._within_runs[kind]

    def measure(self, measure: Measure, table: Array, column: int) -> None:
        """Fill in one measure's column."""
        (kind, k), xp, starts = measure.numbers, self.gpu.xp, self.places.query_starts
        is_ndcg = kind <= formulas.EXPONENTIAL_NDCG
        terms = xp.empty(self.rows, np.float64)
        # An array that a kind of measure never touches has another as its stand-in.
        ideal_terms = xp.empty(self.rows, np.float64) if is_ndcg else terms
        run_values = self._scanned_runs(kind) if is_ndcg or kind >= formulas.HIT_RATE else terms
        self._launch("write_terms", self.rows, kind, (k,), *self.places, self.ideal, run_values, terms, ideal_terms)
        self._scan(starts, terms, k)
        if is_ndcg:
            self._scan(starts, ideal_terms, k)
        arguments = self.edges, self.retrieved, terms, ideal_terms, table, table.shape[1], column
        self._launch("write_measure", self.size, kind, (k,), *arguments)

    def new_table(self, measures: int) -> Array:
        """The result, with only its leading columns filled in."""
        table = self.gpu.xp.zeros((self.size, LEADING_COLUMNS + measures))
        self._launch("write_leading", self.size, self.edges, self.ideal, table, table.shape[1])
        return table


def rank_queries(
    gpu: Gpu, relevance: View, scores: View, queries: Groups | None, measures: tuple[Measure, ...]
) -> Array:
    """See `Backend.rank_queries`."""
    ranking = _Ranking(gpu, relevance, scores, queries)
    table = ranking.new_table(len(measures))
    for column, measure in enumerate(measures, LEADING_COLUMNS):
        ranking.measure(measure, table, column)
    return table
