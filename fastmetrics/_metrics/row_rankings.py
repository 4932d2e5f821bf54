"""Scores of how each row ranks its own labels or documents."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._backends.view import Array
from .._formulas import row_ranks
from .._inputs.arrays import ArrayLike
from .._inputs.checks import NOT_NEGATIVE
from .._rows.reading import encoded, read_scores
from .._summaries import needs
from .._summaries.sums import Sums, safe_divide
from .entry import builtin
from .spec import Declaration, Metric
from .targets import binary, greater_label, multilabel, require_matching_columns

GAIN, NORMALIZED_GAIN = range(2)  # the terms of `row_ranks.gain`
MISORDERED, DEEPEST = range(2)  # the terms of `row_ranks.misorder`


def _label_precision(task: needs.TaskInfo) -> Metric:
    def finalize(sums: Sums) -> Array:
        precision_sum, without_labels = sums.term(0), sums.term(1)
        return safe_divide(precision_sum + without_labels, sums.weight)[:, 0]

    return Metric((needs.RowSums(row_ranks.average_precision, (float(task.columns),)),), finalize)


def _misorder(term: int, task: needs.TaskInfo) -> Metric:
    return Metric((needs.RowSums(row_ranks.misorder, (float(task.columns),)),), lambda sums: sums.mean(term)[:, 0])


def _gain(term: int, task: needs.TaskInfo, *, k: int | None, ignore_ties: bool, log_base: float = 2) -> Metric:
    discounts = np.log(log_base) / np.log(np.arange(task.columns) + 2)
    discounts[k or task.columns :] = 0
    domain = (NOT_NEGATIVE,) if term == NORMALIZED_GAIN else ()
    need = needs.RowSums(row_ranks.gain, (), domain, (0.0, *discounts.cumsum().tolist()), bool(ignore_ties))
    return Metric((need,), lambda sums: sums.mean(term)[:, 0])


def _declared(declare: Callable[..., Metric]) -> Declaration:
    return Declaration(declare, ("multilabel",), "it ranks the columns within each row")


_LABEL_PRECISION = _declared(_label_precision)
_RANKING_LOSS = _declared(partial(_misorder, MISORDERED))
_COVERAGE = _declared(partial(_misorder, DEEPEST))
_DCG = _declared(partial(_gain, GAIN))
_NDCG = _declared(partial(_gain, NORMALIZED_GAIN))


def _relevances(y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None) -> needs.Source:
    rows = read_scores(y_true, y_score, sample_weight)
    require_matching_columns(rows)
    return encoded(rows, "relevances")


@builtin(_LABEL_PRECISION)
def label_ranking_average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The mean over rows of the average precision of their labels. A row with no label scores 1.

    Returns
    -------
    float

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
    """The mean share of a row's (true, false) label pairs that are tied or in the wrong order.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.label_ranking_loss([[1, 0, 0], [0, 0, 1]], [[0.75, 0.5, 1], [1, 0.2, 0.1]])
    0.75
    """
    return _RANKING_LOSS.score(multilabel(read_scores(y_true, y_score, sample_weight, sparse=True)))


@builtin(_COVERAGE)
def coverage_error(y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """How far down a row's ranking one must go to cover all its true labels, on average.

    Returns
    -------
    float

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
    """The discounted cumulative gain: each row's relevances, discounted by the logarithm of their position.

    Parameters
    ----------
    log_base : float, default 2
        The base of the logarithm.

    Returns
    -------
    float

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
    """Each row's discounted cumulative gain as a share of the best possible. Relevances must not be negative.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.ndcg_score([[10, 0, 0, 1, 5]], [[0.1, 0.2, 0.3, 4, 70]])
    0.6956...
    """
    return _NDCG.score(_relevances(y_true, y_score, sample_weight), k=k, ignore_ties=ignore_ties)
