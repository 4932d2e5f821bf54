"""The ranking task: relevance and scores within queries."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import inf, nan
from typing import Any, TypeVar

import numpy as np

from .._aggregations.interface import Aggregation, Engine, Summarizer
from .._aggregations.queries.rows import MATRICES, SCORE, Keyed, QueryRows, weight_of_each_query
from .._aggregations.queries.totals import QueryPass, query_resampler
from .._aggregations.rows import Resampler
from .._aggregations.vocabulary import TaskInfo
from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend
from .._backends.view import Array, View
from .._engines.plan import Plan
from .._engines.source import dask_engine, summarize_batches
from .._errors import NoRows
from .._inputs.arrays import ArrayLike, any_view, is_dask, moved
from .._inputs.checks import FINITE, NOT_NEGATIVE, require_where_it_lies
from .._inputs.keys import read_keys
from .._inputs.shapes import Shape, require_alike, reshaped, without_ones
from .._inputs.values import numbers_of, require_distinct_as_floats
from .reading import as_one_row, with_an_axis, with_missing
from .task import Arguments, Context, EvaluatorTask

Result = TypeVar("Result")

EMPTY = "y_true is empty, so there is no query to score."
_WIDE = "matrices are queries"  # what a batch of several columns settles


def _read_weights(data: ArrayLike, rows: QueryRows) -> Array:
    backend = rows.backend
    given = moved(numbers_of(any_view(data, "sample_weight")), backend)
    if without_ones(given.shape) != (rows.n_rows,):
        raise ValueError(
            f"sample_weight must have one value for each of the {rows.n_rows} rows, but its shape is {given.shape}."
        )
    weights = View(given.float64().reshape(-1), given.name, backend)
    require_where_it_lies(FINITE._replace(holds=lambda x: abs(x) < inf), weights)
    require_where_it_lies(NOT_NEGATIVE, weights)
    if rows.layout == MATRICES:
        return backend.to_host(weights.data)
    codes, keys = rows.queries or (backend.xp.zeros(rows.n_rows, np.int32), None)
    return weight_of_each_query(weights.data, codes, keys, backend)


def _read_keys(data: ArrayLike | None, name: str, rows: QueryRows) -> Keyed | None:
    if data is None:
        return None
    codes, keys, shape = read_keys(data, name, rows.backend, may_wait_often=True)
    if without_ones(shape) != (rows.n_rows,):
        raise ValueError(f"{name} must have one key for each of the {rows.n_rows} rows, but its shape is {shape}.")
    return Keyed(codes.data, keys)


def _common_shape(relevance: View, scores: View, has_queries: bool, settled: frozenset[str]) -> Shape:
    require_alike(relevance, scores)
    shape = without_ones(scores.shape)
    if len(shape) > 2:
        raise ValueError(f"{scores.name} must be a vector, or a matrix with a row for each query, not {scores.shape}.")
    if has_queries and len(shape) == 2:
        raise ValueError(
            f"queries goes with vectors, but {scores.name} has shape {scores.shape}. Each row of a matrix is a query "
            f"already, so leave it out."
        )
    if has_queries or len(shape) == 2 or len(relevance.shape) == 1 or len(scores.shape) == 1:
        return shape
    if shape[0] > 1 and _WIDE not in settled:
        raise ValueError(
            f"y_true and {scores.name} have one column, so they may be one query, or {shape[0]} queries of one item. "
            "For one query pass vectors, as in df['y'] and not df[['y']], and for several pass queries."
        )
    return *shape, 1


def _with_batch_axis(relevance: View, scores: View) -> tuple[View, View]:
    """After matrices, a vector is a batch of one query that lost an axis to `squeeze`."""
    if len(relevance.shape) == 1 and scores.shape in (relevance.shape, (1, *relevance.shape)):
        relevance = as_one_row(relevance)
    return relevance, as_one_row(scores) if relevance.shape == (1, *scores.shape) else scores


class Ranking(EvaluatorTask):
    """Reads `QueryRows`."""

    KIND = "ranking"

    def __init__(self, nan_policy: str = "raise") -> None:
        super().__init__(nan_policy)

    @property
    def info(self) -> TaskInfo:
        """See `Task`."""
        return QueryRows.task

    def read(self, arguments: Arguments, backend: Backend | None, context: Context) -> QueryRows | None:
        """See `EvaluatorTask`. The relevance and the scores are checked later, by the ranking, at no further cost."""
        given = {
            name: with_an_axis(data) if context.is_update else data
            for name, data in arguments.items()
            if data is not None
        }
        name = "y_score" if "y_score" in given else "y_pred"
        relevance = any_view(given["y_true"], "y_true")
        scores = with_missing(given[name], name, nan) if self.screens else any_view(given[name], name)
        if context.form and context.form.layout == MATRICES and "queries" not in given and 0 not in scores.shape:
            relevance, scores = _with_batch_axis(relevance, scores)
        shape = _common_shape(relevance, scores, "queries" in given, context.settled)
        if not shape[0]:
            return None
        if 0 in shape:
            raise ValueError(f"{name} has no columns. Give a query with no results one cell, with a score of -inf.")
        require_distinct_as_floats(scores)
        backend = backend or scores.backend
        relevance, scores = (reshaped(moved(numbers_of(view), backend), shape) for view in (relevance, scores))
        rows = QueryRows(relevance, scores)
        rows.settled = frozenset([_WIDE] if len(shape) == 2 and shape[1] > 1 else [])
        rows.queries = _read_keys(given.get("queries"), "queries", rows)
        if groups := _read_keys(given.get("groups"), "groups", rows):
            rows.groups, rows.keys = groups.on(backend), groups.keys
        if "sample_weight" in given:
            rows.weights = _read_weights(given["sample_weight"], rows)
        return rows

    def shared_pass(self, terms: Sequence[Any]) -> QueryPass:
        """See `Task`."""
        return QueryPass(tuple(terms))

    def admit(self, rows: QueryRows, summarize: Callable[[Any], Result]) -> tuple[QueryRows, Result]:
        """See `Task`."""
        rows = self.screened(rows)
        return rows, summarize(rows)

    def bad_predictions(self, rows: QueryRows) -> Array:
        """See `EvaluatorTask`. A score of -inf is that of a row which was not retrieved."""
        return ~SCORE.holds(rows.scores.values())

    def without(self, rows: QueryRows, is_bad: Array) -> QueryRows:
        """See `EvaluatorTask`."""
        if not int(rows.backend.xp.count_nonzero(is_bad)):
            return rows
        return rows.without(is_bad).changed(dropped=View(is_bad, "y_pred", rows.backend))

    def loaded_rows(self, saved: Mapping[str, Any]) -> QueryRows:
        """See `Task`."""
        return QueryRows.loaded(saved)

    def resampler(self, rows: QueryRows) -> Resampler:
        """See `EvaluatorTask`."""
        return query_resampler(rows)


def read_queries(arguments: Arguments) -> Summarizer:
    """The arguments of a call, whose scores are called "y_score", in memory or on Dask."""
    task = Ranking()
    if is_dask(arguments["y_score"]):
        return _SpreadQueries(
            task, dask_engine(dict(arguments)).mapped(partial(task.read, backend=CPU, context=Context()))
        )
    rows = task.read(arguments, None, Context())
    if rows is None:
        raise NoRows(EMPTY)
    return rows


class _SpreadQueries:
    def __init__(self, task: Ranking, engine: Engine) -> None:
        self.task, self._ranking, self._engine = task.info, task, engine

    def summarize(self, wanted: Sequence[Aggregation]) -> list[Any]:
        source = summarize_batches(Plan(self._ranking, wanted), self._engine)
        source.shared_pass.require_weight(source)
        return source.summarize(wanted)
