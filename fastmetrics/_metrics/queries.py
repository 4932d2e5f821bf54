"""Means over queries of how well each one's rows are ranked, by trec_eval's definitions."""

import textwrap
from functools import partial
from typing import Any, Literal, TypeVar

from .._backends.queries import Kind, Measure
from .._backends.view import Array
from .._errors import Unfit
from .._inputs.arrays import ArrayLike
from .._queries.needs import Mean, MeanMeasure
from .._queries.whole import totals_of_input
from .._summaries.needs import TaskInfo
from .entry import builtin
from .options import Allowed, one_of
from .spec import Declaration, Metric

Function = TypeVar("Function")
NoRelevant = Literal["zero", "one", "skip"]

GAINS: dict[str, Kind] = {"linear": "ndcg", "exponential": "exponential_ndcg"}
DENOMINATORS: dict[str, Kind] = {"relevant": "average_precision", "capped": "capped_average_precision"}
NO_RELEVANT: Allowed = one_of("zero", "one", "skip")

_PARAMETERS = """\
Parameters
----------
y_true : array
    The relevance of each row, which is not negative. Above 0 is relevant. Vectors go with `queries`, or else are one
    query. A matrix has a row for each query.
y_score : array
    Scores shaped like `y_true`, of which the highest is ranked first. -inf means "not retrieved", and pads matrices.
    Tied scores give the expected value over all their orders.
k : an integer of at least 1 or None, default None
    How many of each query's first ranks count. None is the whole list.
queries : array, default None
    The key of each row's query, in any order. Several keys come as a dict of columns, or as a table.
no_relevant : 'zero', 'one' or 'skip', default 'zero'
    What a query scores if nothing in it is relevant. If all are skipped, the result is NaN, with a warning.
sample_weight : array, default None
    The weight of each query: one for each row, equal within a query. By default every query counts once.
"""


def _with_shared_parameters(function: Function) -> Function:
    """Add the parameters that all these metrics have to a docstring's own."""
    heading = "Parameters\n----------\n"
    summary, _, rest = (function.__doc__ or "").partition("\n\n")
    body = textwrap.dedent(rest)
    body = (
        body.replace(heading, _PARAMETERS)
        if heading in body
        else body.replace("Returns\n", f"{_PARAMETERS}\nReturns\n")
    )
    function.__doc__ = function.__doc__ and f"{summary}\n\n{body}"
    return function


def _mean(mean: Mean) -> Array:
    return mean.value("No query has a relevant row, and no_relevant='skip' leaves them all out, so the result is NaN.")


def _declare(kind: Kind, task: TaskInfo, *, k: int | None, no_relevant: str, queries: ArrayLike = None) -> Metric:
    if queries is not None:
        raise Unfit("it must not bind queries, since it is given each batch's")
    return Metric((MeanMeasure(Measure(kind, None if k is None else int(k)), no_relevant),), _mean)


def _declare_ndcg(task: TaskInfo, *, gain: str, **options: Any) -> Metric:
    return _declare(GAINS[gain], task, **options)


def _declare_average_precision(task: TaskInfo, *, denominator: str, **options: Any) -> Metric:
    return _declare(DENOMINATORS[denominator], task, **options)


_per_query = partial(Declaration, tasks=("ranking",), otherwise="it ranks the rows within queries")
_NDCG = _per_query(_declare_ndcg)
_AVERAGE_PRECISION = _per_query(_declare_average_precision)
_PRECISION = _per_query(partial(_declare, "precision"))
_RECALL = _per_query(partial(_declare, "recall"))
_HIT_RATE = _per_query(partial(_declare, "hit_rate"))
_RECIPROCAL_RANK = _per_query(partial(_declare, "reciprocal_rank"))


def _score(
    declaration: Declaration,
    y_true: ArrayLike,
    y_score: ArrayLike,
    queries: ArrayLike | None,
    sample_weight: ArrayLike | None,
    **options: Any,
) -> float:
    metric = declaration.declare(TaskInfo("ranking"), **options)
    needs: Any = metric.needs
    return float(
        metric.of(totals_of_input(needs, y_true, y_score, "y_score", queries=queries, sample_weight=sample_weight))
    )


@builtin(_NDCG, gain=one_of(*GAINS), no_relevant=NO_RELEVANT)
@_with_shared_parameters
def ndcg_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    queries: ArrayLike | None = None,
    gain: Literal["linear", "exponential"] = "linear",
    no_relevant: NoRelevant = "zero",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean over queries of the discounted cumulative gain of the top k, as a share of the best possible.

    Rank r is discounted by log2(r + 1). The best possible ranking includes the rows that were not retrieved.

    Parameters
    ----------
    gain : 'linear' or 'exponential', default 'linear'
        Whether a relevance y gains y, or 2**y - 1.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.ndcg_at_k([2, 0, 1, 0, 1], [0.9, 0.5, 0.1, 0.8, 0.3], k=1, queries=["a", "a", "a", "b", "b"])
    0.5
    """
    return _score(_NDCG, y_true, y_score, queries, sample_weight, k=k, gain=gain, no_relevant=no_relevant)


@builtin(_AVERAGE_PRECISION, denominator=one_of(*DENOMINATORS), no_relevant=NO_RELEVANT)
@_with_shared_parameters
def average_precision_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    queries: ArrayLike | None = None,
    denominator: Literal["relevant", "capped"] = "relevant",
    no_relevant: NoRelevant = "zero",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean over queries of the average precision of the top k (MAP).

    The precisions at the relevant ranks are added up, and divided by the number of relevant rows.

    Parameters
    ----------
    denominator : 'relevant' or 'capped', default 'relevant'
        Whether to divide by the number of relevant rows, or by k if that is smaller.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.average_precision_at_k([[1, 0, 1, 1], [0, 1, 0, 0]], [[4, 3, 2, 1], [4, 3, 2, 1]], k=2, denominator="capped")
    0.5
    """
    return _score(
        _AVERAGE_PRECISION,
        y_true,
        y_score,
        queries,
        sample_weight,
        k=k,
        denominator=denominator,
        no_relevant=no_relevant,
    )


@builtin(_PRECISION, no_relevant=NO_RELEVANT)
@_with_shared_parameters
def precision_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    queries: ArrayLike | None = None,
    no_relevant: NoRelevant = "zero",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean over queries of the share of the top k that is relevant.

    It divides by k even if the list is shorter, and without a k by the number of rows retrieved.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.precision_at_k([1, 0, 0, 1], [0.9, 0.8, 0.2, 0.1], k=2)
    0.5
    """
    return _score(_PRECISION, y_true, y_score, queries, sample_weight, k=k, no_relevant=no_relevant)


@builtin(_RECALL, no_relevant=NO_RELEVANT)
@_with_shared_parameters
def recall_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    queries: ArrayLike | None = None,
    no_relevant: NoRelevant = "zero",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean over queries of the share of the relevant rows that is in the top k.

    Relevant rows that were not retrieved count too.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.recall_at_k([1, 0, 1], [0.9, 0.8, float("-inf")])
    0.5
    """
    return _score(_RECALL, y_true, y_score, queries, sample_weight, k=k, no_relevant=no_relevant)


@builtin(_HIT_RATE, no_relevant=NO_RELEVANT)
@_with_shared_parameters
def hit_rate_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    queries: ArrayLike | None = None,
    no_relevant: NoRelevant = "zero",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of the queries that have a relevant row in their top k.

    trec_eval calls it success.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.hit_rate_at_k([[0, 1, 0], [0, 0, 1]], [[3, 2, 1], [3, 2, 1]], k=2)
    0.5
    """
    return _score(_HIT_RATE, y_true, y_score, queries, sample_weight, k=k, no_relevant=no_relevant)


@builtin(_RECIPROCAL_RANK, no_relevant=NO_RELEVANT)
@_with_shared_parameters
def reciprocal_rank_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    queries: ArrayLike | None = None,
    no_relevant: NoRelevant = "zero",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean over queries of 1 over the rank of the first relevant row (MRR).

    A query with none in its top k scores 0.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.reciprocal_rank_at_k([[0, 1], [1, 0]], [[0.7, 0.2], [0.7, 0.2]])
    0.75
    """
    return _score(_RECIPROCAL_RANK, y_true, y_score, queries, sample_weight, k=k, no_relevant=no_relevant)
