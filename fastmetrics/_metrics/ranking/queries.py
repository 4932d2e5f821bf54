"""Means over queries of how well each one's rows are ranked, by trec_eval's definitions."""

from functools import partial
from math import inf
from typing import Any, Literal, get_args

from ..._aggregations.queries.needs import MeanMeasure
from ..._aggregations.queries.terms import Mean
from ..._aggregations.vocabulary import TaskInfo
from ..._backends.queries import Kind, Measure
from ..._backends.view import Array
from ..._errors import Unfit
from ..._inputs.arrays import ArrayLike
from ..._tasks.ranking import read_queries
from ..entry import builtin
from ..options import NONE, Allowed, number, one_of
from ..spec import SHARE, Declaration, Metric

Gain = Literal["linear", "exponential"]
Denominator = Literal["relevant", "capped"]
NoRelevant = Literal["zero", "one", "skip"]

GAINS: dict[str, Kind] = {"linear": "ndcg", "exponential": "exponential_ndcg"}
DENOMINATORS: dict[str, Kind] = {"relevant": "average_precision", "capped": "capped_average_precision"}
NO_RELEVANT: Allowed = one_of(*get_args(NoRelevant))
MIN_RELEVANCE = number(lambda x: 0 < x < inf, "a positive number") | NONE


def _mean(mean: Mean) -> Array:
    return mean.value("No query has a relevant row, and no_relevant='skip' leaves them all out, so the result is NaN.")


def _declare(
    kind: Kind,
    task: TaskInfo,
    *,
    no_relevant: str,
    k: int | None = None,
    min_relevance: float | None = None,
    queries: ArrayLike = None,
) -> Metric:
    if queries is not None:
        raise Unfit("it must not bind queries, since it is given each batch's")
    measure = Measure(kind, None if k is None else int(k))
    return Metric((MeanMeasure(measure, no_relevant, None if min_relevance is None else float(min_relevance)),), _mean)


def _declare_ndcg(task: TaskInfo, *, gain: str, **options: Any) -> Metric:
    return _declare(GAINS[gain], task, **options)


def _declare_average_precision(task: TaskInfo, *, denominator: str, **options: Any) -> Metric:
    return _declare(DENOMINATORS[denominator], task, **options)


_per_query = partial(
    Declaration, tasks=("ranking",), otherwise="it ranks the rows within queries", higher_is_better=True, bounds=SHARE
)
_NDCG = _per_query(_declare_ndcg)
_AVERAGE_PRECISION = _per_query(_declare_average_precision)
_PRECISION = _per_query(partial(_declare, "precision"))
_R_PRECISION = _per_query(partial(_declare, "r_precision"))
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
    arguments = {"y_true": y_true, "y_score": y_score, "queries": queries, "sample_weight": sample_weight}
    return float(declaration.score(read_queries(arguments), **options))


@builtin(_NDCG, gain=one_of(*GAINS), no_relevant=NO_RELEVANT)
def ndcg_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    queries: ArrayLike | None = None,
    gain: Gain = "linear",
    no_relevant: NoRelevant = "zero",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean over queries of the discounted cumulative gain of the top k, as a share of the best possible (NDCG).

    A query's gain is ``sum(gain / log2(rank + 1))``. The best possible ranking includes the items that were not
    retrieved.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_queries, n_items)
        The relevance of each item, which must not be negative. Above 0 is relevant. A vector goes with `queries`, or
        else is one query. A matrix has a row for each query.
    y_score : array of shape (n_rows,) or (n_queries, n_items)
        Scores shaped like `y_true`, of which the highest is ranked first. -inf means "not retrieved", and pads a
        matrix. Tied scores give the expected value over all their orders.
    k : int, at least 1, optional
        How many of each query's first ranks count. By default all do.
    queries : array of shape (n_rows,), optional
        The key of each row's query, in any order. Several keys come as a dict of columns, or as a table.
    gain : {'linear', 'exponential'}, default 'linear'
        Whether a relevance y gains y, or ``2**y - 1``.
    no_relevant : {'zero', 'one', 'skip'}, default 'zero'
        What a query scores if nothing in it is relevant. If all are skipped, the result is NaN, with a warning.
    sample_weight : array of shape (n_rows,) or (n_queries,), optional
        The weight of each query. For vectors it is given for each row, and must be equal within a query.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    See Also
    --------
    average_precision_at_k : The mean average precision within queries.
    ndcg_score : NDCG of the rows of a matrix, with scikit-learn's arguments.
    RankingEvaluator : Several of these metrics from one ranking, also in batches.

    Examples
    --------
    >>> fm.ndcg_at_k([2, 0, 1, 0, 1], [0.9, 0.5, 0.1, 0.8, 0.3], k=1, queries=["a", "a", "a", "b", "b"])
    0.5
    """
    return _score(_NDCG, y_true, y_score, queries, sample_weight, k=k, gain=gain, no_relevant=no_relevant)


@builtin(_AVERAGE_PRECISION, denominator=one_of(*DENOMINATORS), min_relevance=MIN_RELEVANCE, no_relevant=NO_RELEVANT)
def average_precision_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    queries: ArrayLike | None = None,
    denominator: Denominator = "relevant",
    min_relevance: float | None = None,
    no_relevant: NoRelevant = "zero",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean over queries of the average precision of the top k (MAP).

    The precisions at the relevant ranks up to k are added up, and divided by the number of relevant items.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_queries, n_items)
        The relevance of each item, which must not be negative. A vector goes with `queries`, or else is one query.
        A matrix has a row for each query.
    y_score : array of shape (n_rows,) or (n_queries, n_items)
        Scores shaped like `y_true`, of which the highest is ranked first. -inf means "not retrieved", and pads a
        matrix. Tied scores give the expected value over all their orders.
    k : int, at least 1, optional
        How many of each query's first ranks count. By default all do.
    queries : array of shape (n_rows,), optional
        The key of each row's query, in any order. Several keys come as a dict of columns, or as a table.
    denominator : {'relevant', 'capped'}, default 'relevant'
        Whether to divide by the number of relevant items, or by k if that is smaller.
    min_relevance : float, above 0, optional
        The least relevance that counts as relevant, like trec_eval's relevance level. By default any above 0 does.
    no_relevant : {'zero', 'one', 'skip'}, default 'zero'
        What a query scores if nothing in it is relevant. If all are skipped, the result is NaN, with a warning.
    sample_weight : array of shape (n_rows,) or (n_queries,), optional
        The weight of each query. For vectors it is given for each row, and must be equal within a query.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    See Also
    --------
    ndcg_at_k : NDCG within queries of any lengths.
    average_precision_score : The area under the precision-recall steps.
    RankingEvaluator : Several of these metrics from one ranking, also in batches.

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
        min_relevance=min_relevance,
        no_relevant=no_relevant,
    )


@builtin(_PRECISION, min_relevance=MIN_RELEVANCE, no_relevant=NO_RELEVANT)
def precision_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    queries: ArrayLike | None = None,
    min_relevance: float | None = None,
    no_relevant: NoRelevant = "zero",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean over queries of the share of the top k that is relevant.

    It divides by k even if the list is shorter, and without a k by the number of items retrieved.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_queries, n_items)
        The relevance of each item, which must not be negative. A vector goes with `queries`, or else is one query.
        A matrix has a row for each query.
    y_score : array of shape (n_rows,) or (n_queries, n_items)
        Scores shaped like `y_true`, of which the highest is ranked first. -inf means "not retrieved", and pads a
        matrix. Tied scores give the expected value over all their orders.
    k : int, at least 1, optional
        How many of each query's first ranks count. By default all do.
    queries : array of shape (n_rows,), optional
        The key of each row's query, in any order. Several keys come as a dict of columns, or as a table.
    min_relevance : float, above 0, optional
        The least relevance that counts as relevant, like trec_eval's relevance level. By default any above 0 does.
    no_relevant : {'zero', 'one', 'skip'}, default 'zero'
        What a query scores if nothing in it is relevant. If all are skipped, the result is NaN, with a warning.
    sample_weight : array of shape (n_rows,) or (n_queries,), optional
        The weight of each query. For vectors it is given for each row, and must be equal within a query.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    See Also
    --------
    recall_at_k : The share of the relevant items that is in the top k.
    average_precision_at_k : The mean average precision within queries.
    RankingEvaluator : Several of these metrics from one ranking, also in batches.

    Examples
    --------
    >>> fm.precision_at_k([1, 0, 0, 1], [0.9, 0.8, 0.2, 0.1], k=2)
    0.5
    """
    options = {"k": k, "min_relevance": min_relevance, "no_relevant": no_relevant}
    return _score(_PRECISION, y_true, y_score, queries, sample_weight, **options)


@builtin(_RECALL, min_relevance=MIN_RELEVANCE, no_relevant=NO_RELEVANT)
def recall_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    queries: ArrayLike | None = None,
    min_relevance: float | None = None,
    no_relevant: NoRelevant = "zero",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean over queries of the share of the relevant items that is in the top k.

    The relevant items that were not retrieved count towards the denominator.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_queries, n_items)
        The relevance of each item, which must not be negative. A vector goes with `queries`, or else is one query.
        A matrix has a row for each query.
    y_score : array of shape (n_rows,) or (n_queries, n_items)
        Scores shaped like `y_true`, of which the highest is ranked first. -inf means "not retrieved", and pads a
        matrix. Tied scores give the expected value over all their orders.
    k : int, at least 1, optional
        How many of each query's first ranks count. By default all do.
    queries : array of shape (n_rows,), optional
        The key of each row's query, in any order. Several keys come as a dict of columns, or as a table.
    min_relevance : float, above 0, optional
        The least relevance that counts as relevant, like trec_eval's relevance level. By default any above 0 does.
    no_relevant : {'zero', 'one', 'skip'}, default 'zero'
        What a query scores if nothing in it is relevant. If all are skipped, the result is NaN, with a warning.
    sample_weight : array of shape (n_rows,) or (n_queries,), optional
        The weight of each query. For vectors it is given for each row, and must be equal within a query.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    See Also
    --------
    precision_at_k : The share of the top k that is relevant.
    hit_rate_at_k : The share of the queries with a relevant item in their top k.
    RankingEvaluator : Several of these metrics from one ranking, also in batches.

    Examples
    --------
    >>> fm.recall_at_k([1, 0, 1], [0.9, 0.8, float("-inf")])
    0.5
    """
    options = {"k": k, "min_relevance": min_relevance, "no_relevant": no_relevant}
    return _score(_RECALL, y_true, y_score, queries, sample_weight, **options)


@builtin(_R_PRECISION, min_relevance=MIN_RELEVANCE, no_relevant=NO_RELEVANT)
def r_precision(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    queries: ArrayLike | None = None,
    min_relevance: float | None = None,
    no_relevant: NoRelevant = "zero",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean over queries of the precision of the top R, where R is the query's number of relevant items.

    The relevant items that were not retrieved count towards R. trec_eval calls it Rprec.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_queries, n_items)
        The relevance of each item, which must not be negative. A vector goes with `queries`, or else is one query.
        A matrix has a row for each query.
    y_score : array of shape (n_rows,) or (n_queries, n_items)
        Scores shaped like `y_true`, of which the highest is ranked first. -inf means "not retrieved", and pads a
        matrix. Tied scores give the expected value over all their orders.
    queries : array of shape (n_rows,), optional
        The key of each row's query, in any order. Several keys come as a dict of columns, or as a table.
    min_relevance : float, above 0, optional
        The least relevance that counts as relevant, like trec_eval's relevance level. By default any above 0 does.
    no_relevant : {'zero', 'one', 'skip'}, default 'zero'
        What a query scores if nothing in it is relevant. If all are skipped, the result is NaN, with a warning.
    sample_weight : array of shape (n_rows,) or (n_queries,), optional
        The weight of each query. For vectors it is given for each row, and must be equal within a query.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    See Also
    --------
    precision_at_k : The share of the top k that is relevant.
    RankingEvaluator : Several of these metrics from one ranking, also in batches.

    Examples
    --------
    >>> fm.r_precision([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1])
    0.5
    """
    options = {"k": None, "min_relevance": min_relevance, "no_relevant": no_relevant}
    return _score(_R_PRECISION, y_true, y_score, queries, sample_weight, **options)


@builtin(_HIT_RATE, min_relevance=MIN_RELEVANCE, no_relevant=NO_RELEVANT)
def hit_rate_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    queries: ArrayLike | None = None,
    min_relevance: float | None = None,
    no_relevant: NoRelevant = "zero",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of the queries that have a relevant item in their top k.

    trec_eval calls it success.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_queries, n_items)
        The relevance of each item, which must not be negative. A vector goes with `queries`, or else is one query.
        A matrix has a row for each query.
    y_score : array of shape (n_rows,) or (n_queries, n_items)
        Scores shaped like `y_true`, of which the highest is ranked first. -inf means "not retrieved", and pads a
        matrix. Tied scores give the expected value over all their orders.
    k : int, at least 1, optional
        How many of each query's first ranks count. By default all do.
    queries : array of shape (n_rows,), optional
        The key of each row's query, in any order. Several keys come as a dict of columns, or as a table.
    min_relevance : float, above 0, optional
        The least relevance that counts as relevant, like trec_eval's relevance level. By default any above 0 does.
    no_relevant : {'zero', 'one', 'skip'}, default 'zero'
        What a query scores if nothing in it is relevant. If all are skipped, the result is NaN, with a warning.
    sample_weight : array of shape (n_rows,) or (n_queries,), optional
        The weight of each query. For vectors it is given for each row, and must be equal within a query.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    See Also
    --------
    recall_at_k : The share of the relevant items that is in the top k.
    reciprocal_rank_at_k : How early the first relevant item comes.
    RankingEvaluator : Several of these metrics from one ranking, also in batches.

    Examples
    --------
    >>> fm.hit_rate_at_k([[0, 1, 0], [0, 0, 1]], [[3, 2, 1], [3, 2, 1]], k=2)
    0.5
    """
    options = {"k": k, "min_relevance": min_relevance, "no_relevant": no_relevant}
    return _score(_HIT_RATE, y_true, y_score, queries, sample_weight, **options)


@builtin(_RECIPROCAL_RANK, min_relevance=MIN_RELEVANCE, no_relevant=NO_RELEVANT)
def reciprocal_rank_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    queries: ArrayLike | None = None,
    min_relevance: float | None = None,
    no_relevant: NoRelevant = "zero",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean over queries of ``1 / rank`` of the first relevant item (MRR).

    A query whose relevant items are all outside its top k scores 0.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_queries, n_items)
        The relevance of each item, which must not be negative. A vector goes with `queries`, or else is one query.
        A matrix has a row for each query.
    y_score : array of shape (n_rows,) or (n_queries, n_items)
        Scores shaped like `y_true`, of which the highest is ranked first. -inf means "not retrieved", and pads a
        matrix. Tied scores give the expected value over all their orders.
    k : int, at least 1, optional
        How many of each query's first ranks count. By default all do.
    queries : array of shape (n_rows,), optional
        The key of each row's query, in any order. Several keys come as a dict of columns, or as a table.
    min_relevance : float, above 0, optional
        The least relevance that counts as relevant, like trec_eval's relevance level. By default any above 0 does.
    no_relevant : {'zero', 'one', 'skip'}, default 'zero'
        What a query scores if nothing in it is relevant. If all are skipped, the result is NaN, with a warning.
    sample_weight : array of shape (n_rows,) or (n_queries,), optional
        The weight of each query. For vectors it is given for each row, and must be equal within a query.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    See Also
    --------
    hit_rate_at_k : The share of the queries with a relevant item in their top k.
    ndcg_at_k : NDCG within queries of any lengths.
    RankingEvaluator : Several of these metrics from one ranking, also in batches.

    Examples
    --------
    >>> fm.reciprocal_rank_at_k([[0, 1], [1, 0]], [[0.7, 0.2], [0.7, 0.2]])
    0.75
    """
    options = {"k": k, "min_relevance": min_relevance, "no_relevant": no_relevant}
    return _score(_RECIPROCAL_RANK, y_true, y_score, queries, sample_weight, **options)
