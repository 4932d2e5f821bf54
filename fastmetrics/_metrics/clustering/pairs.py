"""Scores of a clustering that count the pairs of rows which it puts together."""

from math import sqrt
from typing import overload

import numpy as np
from numpy.typing import NDArray

from ..._aggregations.counts.contingency import Contingency
from ..._backends.view import Array
from ..._inputs.arrays import ArrayLike
from ..entry import builtin
from ..options import HostArray
from .contingency import OF_CLUSTERS, read_clusterings


def _ordered_pairs(sizes: Array) -> int:
    """The pairs of different rows that share a group. Python's integers take over before int64 overflows."""
    sizes = sizes.astype(object) if sizes.sum() >= 2**31 else sizes
    return int((sizes * (sizes - 1)).sum())


def _pair_counts(table: Contingency) -> tuple[int, int, int, int]:
    """Ordered pairs that are together in neither clustering, the predicted only, the true only, and both."""
    n, both = int(table.counts.sum()), _ordered_pairs(table.counts)
    predicted, true = _ordered_pairs(table.column_sums), _ordered_pairs(table.row_sums)
    return n * (n - 1) - predicted - true + both, predicted - both, true - both, both


@overload
def pair_confusion_matrix(labels_true: ArrayLike, labels_pred: HostArray) -> NDArray[np.int64]: ...
@overload
def pair_confusion_matrix(labels_true: ArrayLike, labels_pred: ArrayLike) -> Array: ...
@builtin(OF_CLUSTERS)
def pair_confusion_matrix(labels_true: ArrayLike, labels_pred: ArrayLike) -> Array:
    """The ordered pairs of different rows, by whether they share a true cluster (down) and a predicted one (across).

    Each pair counts in both orders, so the cells add up to ``n_rows * (n_rows - 1)``.

    Parameters
    ----------
    labels_true : array of shape (n_rows,)
        The true cluster of each row.
    labels_pred : array of shape (n_rows,)
        The predicted cluster of each row. Its names need not match the true ones.

    Returns
    -------
    array of shape (2, 2)
        ``[[in neither, only predicted], [only true, in both]]``, as int64.

    See Also
    --------
    rand_score : The share of the pairs of rows on which two clusterings agree.
    contingency_matrix : The rows counted by true and predicted cluster.

    Examples
    --------
    >>> fm.pair_confusion_matrix([0, 0, 1, 1], [0, 0, 1, 2])
    array([[8, 0],
           [2, 2]])
    """
    return np.array(_pair_counts(read_clusterings(labels_true, labels_pred)), np.int64).reshape(2, 2)


@builtin(OF_CLUSTERS)
def rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The Rand index: the share of the pairs of rows that both clusterings put together, or both apart.

    Parameters
    ----------
    labels_true : array of shape (n_rows,)
        The true cluster of each row.
    labels_pred : array of shape (n_rows,)
        The predicted cluster of each row. Its names need not match the true ones.

    Returns
    -------
    float
        From 0 to 1, which is full agreement. Random clusterings can score close to 1.

    See Also
    --------
    adjusted_rand_score : The Rand index, corrected for chance.
    pair_confusion_matrix : The pairs of rows, by whether each clustering joins them.

    Examples
    --------
    >>> fm.rand_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.8333...
    """
    tn, fp, fn, tp = _pair_counts(read_clusterings(labels_true, labels_pred))
    return (tn + tp) / (tn + fp + fn + tp) if fp or fn else 1.0


@builtin(OF_CLUSTERS)
def adjusted_rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The Rand index, corrected for chance (ARI): ``(rand - expected) / (1 - expected)``.

    The expectation is over all the clusterings that have the same sizes of clusters.

    Parameters
    ----------
    labels_true : array of shape (n_rows,)
        The true cluster of each row.
    labels_pred : array of shape (n_rows,)
        The predicted cluster of each row. Its names need not match the true ones.

    Returns
    -------
    float
        From -0.5 to 1, which is full agreement. Chance scores 0.

    See Also
    --------
    rand_score : The share of the pairs of rows on which two clusterings agree.
    adjusted_mutual_info_score : The mutual information, corrected for chance.

    Examples
    --------
    >>> fm.adjusted_rand_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.5714...
    """
    tn, fp, fn, tp = _pair_counts(read_clusterings(labels_true, labels_pred))
    return 2 * (tp * tn - fp * fn) / ((tp + fn) * (tn + fn) + (tp + fp) * (tn + fp)) if fp or fn else 1.0


@builtin(OF_CLUSTERS)
def fowlkes_mallows_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The Fowlkes-Mallows index: the geometric mean of the precision and the recall of putting two rows together.

    With the counts of pairs, that is ``tp / sqrt((tp + fp) * (tp + fn))``.

    Parameters
    ----------
    labels_true : array of shape (n_rows,)
        The true cluster of each row.
    labels_pred : array of shape (n_rows,)
        The predicted cluster of each row. Its names need not match the true ones.

    Returns
    -------
    float
        From 0 to 1, and higher is better. It is 0 if no pair is together in both clusterings.

    See Also
    --------
    adjusted_rand_score : The Rand index, corrected for chance.
    pair_confusion_matrix : The pairs of rows, by whether each clustering joins them.

    Examples
    --------
    >>> fm.fowlkes_mallows_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.7071...
    """
    _, fp, fn, tp = _pair_counts(read_clusterings(labels_true, labels_pred))
    return sqrt(tp * tp / ((tp + fp) * (tp + fn))) if tp else 0.0
