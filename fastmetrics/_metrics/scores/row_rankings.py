"""Scores of how each row ranks its own labels or documents."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._aggregations import needs
from ..._aggregations.interface import Summarizer
from ..._aggregations.sums.summaries import Sums, safe_divide
from ..._backends.view import Array
from ..._formulas import row_ranks
from ..._inputs.arrays import ArrayLike
from ..._inputs.checks import NOT_NEGATIVE
from ..._tasks.calls.reading import encoded, read_scores
from ..entry import builtin
from ..spec import FROM_0, SHARE, UNBOUNDED, Bounds, Declaration, Metric
from ..targets import binary, greater_label, multilabel, require_matching_columns

GAIN, NORMALIZED_GAIN = range(2)  # the terms of `row_ranks.gain`
MISORDERED, DEEPEST = range(2)  # the terms of `row_ranks.misorder`


def _label_precision(task: needs.TaskInfo) -> Metric:
    def finalize(sums: Sums) -> Array:
        precision_sum, without_labels = sums.term(0), sums.term(1)
        return safe_divide(precision_sum + without_labels, sums.weight)[:, 0]

    return Metric((needs.RowSums("row precisions", row_ranks.average_precision, (float(task.columns),)),), finalize)


def _misorder(term: int, task: needs.TaskInfo) -> Metric:
    return Metric(
        (needs.RowSums("row misorders", row_ranks.misorder, (float(task.columns),)),),
        lambda sums: sums.mean(term)[:, 0],
    )


def _gain(term: int, task: needs.TaskInfo, *, k: int | None, ignore_ties: bool, log_base: float = 2) -> Metric:
    discounts = np.log(log_base) / np.log(np.arange(task.columns) + 2)
    discounts[k or task.columns :] = 0
    domain = (NOT_NEGATIVE,) if term == NORMALIZED_GAIN else ()
    name = f"gains({min(k or task.columns, task.columns)}, {float(log_base)}, {bool(ignore_ties)})"
    need = needs.RowSums(name, row_ranks.gain, (), domain, (0.0, *discounts.cumsum().tolist()), bool(ignore_ties))
    return Metric((need,), lambda sums: sums.mean(term)[:, 0])


def _declared(declare: Callable[..., Metric], higher_is_better: bool, bounds: Bounds) -> Declaration:
    return Declaration(
        declare,
        ("multilabel",),
        "it ranks the columns within each row",
        higher_is_better=higher_is_better,
        bounds=bounds,
    )


_LABEL_PRECISION = _declared(_label_precision, higher_is_better=True, bounds=SHARE)
_RANKING_LOSS = _declared(partial(_misorder, MISORDERED), higher_is_better=False, bounds=SHARE)
_COVERAGE = _declared(partial(_misorder, DEEPEST), higher_is_better=False, bounds=FROM_0)
_DCG = _declared(partial(_gain, GAIN), higher_is_better=True, bounds=UNBOUNDED)
_NDCG = _declared(partial(_gain, NORMALIZED_GAIN), higher_is_better=True, bounds=SHARE)


def _relevances(y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None) -> Summarizer:
    rows = read_scores(y_true, y_score, sample_weight)
    require_matching_columns(rows)
    return encoded(rows, "relevances")


@builtin(_LABEL_PRECISION)
def label_ranking_average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The mean over the rows of the average precision with which each ranks its labels (LRAP).

    A true label's precision is the share of true labels among those that score at least as high. A row with no true
    label scores 1.

    Parameters
    ----------
    y_true : array of shape (n_rows, n_labels)
        A multilabel indicator matrix, which may be sparse.
    y_score : array of shape (n_rows, n_labels)
        The score of each label. The highest in a row is ranked first.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.

    Returns
    -------
    float
        Above 0 and at most 1. Higher is better.

    See Also
    --------
    label_ranking_loss : The share of each row's pairs of labels that are out of order.
    coverage_error : How many of a row's best labels cover all its true ones.

    Examples
    --------
    >>> fm.label_ranking_average_precision_score([[1, 0, 0], [0, 0, 1]], [[0.75, 0.5, 1], [1, 0.2, 0.1]])
    0.4166...
    """
    rows = read_scores(y_true, y_score, sample_weight, sparse=True)
    if not rows.n_labels and rows.n_columns == 1 and all(np.ndim(data) == 2 for data in (y_true, y_score)):
        binary(rows, greater_label).summarize([needs.Areas()])  # validates
        return 1.0  # a single label cannot be out of order
    return _LABEL_PRECISION.score(multilabel(rows))


@builtin(_RANKING_LOSS)
def label_ranking_loss(y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The mean share of a row's pairs of a true and a false label in which the true one does not score higher.

    A row with no such pair has no loss.

    Parameters
    ----------
    y_true : array of shape (n_rows, n_labels)
        A multilabel indicator matrix, which may be sparse.
    y_score : array of shape (n_rows, n_labels)
        The score of each label. The highest in a row is ranked first.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.

    Returns
    -------
    float
        From 0 to 1, and lower is better.

    See Also
    --------
    label_ranking_average_precision_score : The precision at each row's true labels.
    coverage_error : How many of a row's best labels cover all its true ones.

    Examples
    --------
    >>> fm.label_ranking_loss([[1, 0, 0], [0, 0, 1]], [[0.75, 0.5, 1], [1, 0.2, 0.1]])
    0.75
    """
    return _RANKING_LOSS.score(multilabel(read_scores(y_true, y_score, sample_weight, sparse=True)))


@builtin(_COVERAGE)
def coverage_error(y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """How far down a row's ranking one must go to cover all its true labels, on average.

    Tied labels all take the last of their ranks. A row with no true label counts as 0.

    Parameters
    ----------
    y_true : array of shape (n_rows, n_labels)
        A dense multilabel indicator matrix.
    y_score : array of shape (n_rows, n_labels)
        The score of each label. The highest in a row is ranked first.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.

    Returns
    -------
    float
        Lower is better, and the best is the mean number of true labels in a row.

    See Also
    --------
    label_ranking_loss : The share of each row's pairs of labels that are out of order.
    label_ranking_average_precision_score : The precision at each row's true labels.

    Examples
    --------
    >>> fm.coverage_error([[1, 0, 0], [0, 0, 1]], [[0.75, 0.5, 1], [1, 0.2, 0.1]])
    2.5
    """
    return _COVERAGE.score(multilabel(read_scores(y_true, y_score, sample_weight)))


@builtin(_DCG)
def dcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    log_base: float = 2,
    sample_weight: ArrayLike | None = None,
    ignore_ties: bool = False,
) -> float:
    """The discounted cumulative gain: ``sum(relevance / log(rank + 1, log_base))`` in each row, averaged over the rows.

    Ranks start at 1.

    Parameters
    ----------
    y_true : array of shape (n_rows, n_items)
        The relevance of each item, with a row for each query. There must be at least two items.
    y_score : array of shape (n_rows, n_items)
        The score of each item. The highest in a row is ranked first.
    k : int, at least 1, optional
        How many of each row's first ranks count. By default all do.
    log_base : float, above 0, default 2
        The base of the logarithm, which only scales the result.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    ignore_ties : bool, default False
        Whether the later of two tied columns is ranked first. Otherwise tied items share their ranks' discounts.

    Returns
    -------
    float
        Higher is better.

    See Also
    --------
    ndcg_score : NDCG of the rows of a matrix, with scikit-learn's arguments.
    ndcg_at_k : NDCG within queries of any lengths.

    Examples
    --------
    >>> fm.dcg_score([[10, 0, 0, 1, 5]], [[0.1, 0.2, 0.3, 4, 70]])
    9.4994...
    """
    return _DCG.score(_relevances(y_true, y_score, sample_weight), k=k, log_base=log_base, ignore_ties=ignore_ties)


@builtin(_NDCG)
def ndcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    sample_weight: ArrayLike | None = None,
    ignore_ties: bool = False,
) -> float:
    """Each row's discounted cumulative gain as a share of the best possible, averaged over the rows (NDCG).

    The gain is ``sum(relevance / log2(rank + 1))``, and the best is that of ranking by relevance. A row with nothing
    relevant scores 0.

    Parameters
    ----------
    y_true : array of shape (n_rows, n_items)
        The relevance of each item, which must not be negative, with a row for each query. There must be at least two
        items.
    y_score : array of shape (n_rows, n_items)
        The score of each item. The highest in a row is ranked first.
    k : int, at least 1, optional
        How many of each row's first ranks count. By default all do.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    ignore_ties : bool, default False
        Whether the later of two tied columns is ranked first. Otherwise tied items share their ranks' discounts.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    See Also
    --------
    dcg_score : The gain before it is normalised.
    ndcg_at_k : NDCG within queries of any lengths.

    Examples
    --------
    >>> fm.ndcg_score([[10, 0, 0, 1, 5]], [[0.1, 0.2, 0.3, 4, 70]])
    0.6956...
    """
    return _NDCG.score(_relevances(y_true, y_score, sample_weight), k=k, ignore_ties=ignore_ties)
