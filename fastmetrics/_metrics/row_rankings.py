"""Scores of how each row ranks its own labels or documents."""

import numpy as np

from .._formulas import row_ranks
from .._formulas.language import RowFormula
from .._inputs.arrays import ArrayLike
from .._rows.scores import Scores
from .._summaries.sums import Sums, share
from .entry import metric
from .targets import require_binary, require_matching_columns


def _label_ranks(rows: Scores, formula: RowFormula) -> Sums:
    require_matching_columns(rows)
    return rows.as_bits(None).row_sums(formula, (float(rows.n_columns),))


def _gains(rows: Scores, k: int | None, log_base: float, ignore_ties: bool) -> Sums:
    require_matching_columns(rows)
    discounts = np.log(log_base) / np.log(np.arange(rows.n_columns) + 2)
    discounts[k or rows.n_columns :] = 0
    return rows.row_sums(row_ranks.gain, (), np.append(0.0, discounts.cumsum()), bool(ignore_ties))


@metric("y_score")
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
    rows = Scores.of(y_true, y_score, sample_weight, "y_score", sparse=True)
    if not rows.n_labels and rows.n_columns == 1 and all(np.ndim(data) == 2 for data in (y_true, y_score)):
        require_binary(rows.classes())
        rows.areas(max)  # validates
        return 1.0  # a single label cannot be out of order
    sums = _label_ranks(rows, row_ranks.average_precision)
    precision_sum, without_labels, _ = sums.terms()
    return share(precision_sum + without_labels, sums.weight)


@metric("y_score")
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
    return _label_ranks(Scores.of(y_true, y_score, sample_weight, "y_score", sparse=True), row_ranks.misorder).mean(0)


@metric("y_score")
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
    return _label_ranks(Scores.of(y_true, y_score, sample_weight, "y_score"), row_ranks.misorder).mean(1)


@metric("y_score")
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
    return _gains(Scores.of(y_true, y_score, sample_weight, "y_score"), k, log_base, ignore_ties).mean(0)


@metric("y_score")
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
    rows = Scores.of(y_true, y_score, sample_weight, "y_score")
    require_matching_columns(rows)
    rows.require_relevances()
    return _gains(rows, k, 2, ignore_ties).mean(1)
