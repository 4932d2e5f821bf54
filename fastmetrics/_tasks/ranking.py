"""The ranking task: relevance and scores within queries."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import inf, isnan, nan
from numbers import Integral, Real
from typing import Any, TypeVar

from .._aggregations.interface import Aggregation, Engine, Summarizer
from .._aggregations.queries.rows import MATRICES, SCORE, WHOLE_QUERIES, Keyed, QueryRows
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
from .._metrics.options import NONE, Allowed, one_of
from .id_lists import rows_of_ids
from .reading import as_one_row, with_an_axis, with_missing
from .task import Arguments, Context, EvaluatorTask, checked_option

Result = TypeVar("Result")

EMPTY = "y_true is empty, so there is no query to score."
INPUTS = one_of("scores", "ids")
IGNORED_RELEVANCE = Allowed(lambda value: isinstance(value, Real), "a number") | NONE
IGNORED_ID = (
    Allowed(
        lambda value: isinstance(value, str) or (isinstance(value, Integral) and abs(int(value)) < 2**63),
        "an integer, a string",
    )
    | NONE
)
_WIDE = "matrices are queries"  # what a batch of several columns settles


def _read_weights(view: View, rows: QueryRows) -> View:
    """A float64 for each row, or for each cell of a matrix. They are not yet checked."""
    given = moved(numbers_of(view), rows.backend)
    is_for_cells = rows.layout == MATRICES and without_ones(given.shape) == rows.scores.shape
    if not is_for_cells and without_ones(given.shape) != (rows.n_rows,):
        raise ValueError(
            f"sample_weight must have one value for each of the {rows.n_rows} rows, but its shape is {given.shape}."
        )
    return View(given.float64().reshape(rows.scores.shape if is_for_cells else -1), given.name, rows.backend)


def _unless_absent(weights: View, rows: QueryRows) -> View:
    """Weights with 0 for whatever is ignored, which is never checked."""
    if rows.absent is None or rows.owners:
        return weights
    xp, is_absent = rows.backend.xp, rows.absent.data
    if weights.shape != is_absent.shape:
        is_absent = xp.count_nonzero(~is_absent, axis=1) == 0
    return weights.holding(xp.where(is_absent, 0.0, weights.data))


def _weighted(rows: QueryRows, given: View) -> QueryRows:
    """Rows with their weights. A device checks those of whole queries later."""
    weights, are_whole = _unless_absent(_read_weights(given, rows), rows), rows.layout in WHOLE_QUERIES
    if not (are_whole and rows.backend.is_async):
        require_where_it_lies(FINITE._replace(holds=lambda x: abs(x) < inf), weights)
        require_where_it_lies(NOT_NEGATIVE, weights)
    if not are_whole:
        return rows.weighted_by_row(weights)
    return rows.changed(cell_weights=weights) if len(weights.shape) == 2 else rows.changed(weights=weights.data)


def _read_keys(data: ArrayLike | None, name: str, rows: QueryRows, context: Context) -> Keyed | None:
    if data is None:
        return None
    may_wait_often = not (context.is_update and rows.layout in WHOLE_QUERIES)
    codes, keys, shape = read_keys(data, name, rows.backend, may_wait_often=may_wait_often)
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

    def __init__(self, nan_policy: str = "raise", inputs: str = "scores", ignore_index: Any = None) -> None:
        super().__init__(nan_policy)
        self.takes_ids = checked_option("inputs", inputs, INPUTS) == "ids"
        rule = IGNORED_ID if self.takes_ids else IGNORED_RELEVANCE
        self.ignore_index = checked_option("ignore_index", ignore_index, rule)
        self.options |= {"inputs": inputs, "ignore_index": self.ignore_index}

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
        rows = self._read_ids(given, backend, context) if self.takes_ids else self._read_scores(given, backend, context)
        if rows is None:
            return None
        rows.queries = _read_keys(given.get("queries"), "queries", rows, context)
        if groups := _read_keys(given.get("groups"), "groups", rows, context):
            rows.groups, rows.keys = groups.on(rows.backend), groups.keys
        if "sample_weight" not in given:
            return rows
        return _weighted(rows, self._view(given["sample_weight"], "sample_weight"))

    def _view(self, data: ArrayLike, name: str) -> View:
        """View an argument that need have no value where the target is ignored."""
        return any_view(data, name) if self.ignore_index is None else with_missing(data, name, nan)

    def _read_ids(self, given: Arguments, backend: Backend | None, context: Context) -> QueryRows | None:
        if "queries" in given:
            raise ValueError("With inputs='ids' each list is a query already, so leave out queries.")
        return rows_of_ids(given["y_true"], given["y_pred"], backend, self.ignore_index, context.depth)

    def _read_scores(self, given: Arguments, backend: Backend | None, context: Context) -> QueryRows | None:
        name = "y_score" if "y_score" in given else "y_pred"
        relevance = self._view(given["y_true"], "y_true")
        scores = with_missing(given[name], name, nan) if self.screens else self._view(given[name], name)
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
        if self.ignore_index is None:
            return rows
        values = relevance.values()
        return rows.without(backend.xp.isnan(values) if isnan(self.ignore_index) else values == self.ignore_index)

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
        may_wait = not (rows.backend.is_async and rows.layout == MATRICES)
        if self.takes_ids or (may_wait and not int(rows.backend.xp.count_nonzero(is_bad))):  # no id is a bad one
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
