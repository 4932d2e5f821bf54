"""Scores of a clustering that measure the information which it shares with the true one."""

from math import inf, sqrt

import numpy as np

from ..._aggregations.counts.contingency import Contingency
from ..._backends.cpu.chance import expected_mutual_information
from ..._backends.view import Array
from ..._inputs.arrays import ArrayLike, is_sparse
from ..._inputs.checks import FINITE, require
from ..._inputs.values import as_numbers
from ..entry import builtin
from ..options import EntropyMean, number
from .contingency import OF_CLUSTERS, read_clusterings

EPSILON = 2.0**-52
_MEANS = {"min": min, "max": max, "arithmetic": lambda a, b: (a + b) / 2, "geometric": lambda a, b: sqrt(a * b)}
_FINITE_BETA = number(lambda x: 0 <= x < inf, "a finite number of at least 0")


def _given_table(contingency: ArrayLike) -> Contingency:
    if is_sparse(contingency):
        cells = contingency.tocsr().tocoo(copy=True)
        cells.sum_duplicates()
        rows, columns, counts = cells.row, cells.col, as_numbers(np.append(cells.data, 0), "contingency")
    else:
        counts = as_numbers(contingency, "contingency")
        rows, columns = np.indices((counts.shape[0], (*counts.shape, 1)[1])).reshape(2, -1)
    require(FINITE, counts)
    whole = counts.to_numpy().astype(np.int64).ravel()
    occupied = np.flatnonzero(whole)
    return Contingency(rows[occupied], columns[occupied], whole[occupied])


def _entropy(sizes: Array) -> float:
    return float((sizes * np.log(sizes.sum() / sizes)).sum() / sizes.sum())


def _mutual_information(table: Contingency) -> float:
    if not len(table.counts):
        return 0.0
    n = float(table.counts.sum())
    by_chance = table.row_sums.astype(np.float64)[table.rows] * table.column_sums[table.columns]
    return max(0.0, float((table.counts * np.log(table.counts * n / by_chance)).sum() / n))


def _v_measure(table: Contingency, beta: float) -> tuple[float, float, float]:
    if not len(table.counts):
        return 1.0, 1.0, 1.0
    shared = _mutual_information(table)
    entropies = _entropy(table.row_sums), _entropy(table.column_sums)
    homogeneity, completeness = (min(1.0, shared / entropy) if entropy else 1.0 for entropy in entropies)
    denominator = beta * homogeneity + completeness
    v_measure = float((1 + beta) * homogeneity * completeness / denominator) if denominator else 0.0
    return homogeneity, completeness, v_measure


def _mean_entropy(table: Contingency, method: str) -> float:
    return float(_MEANS[method](_entropy(table.row_sums), _entropy(table.column_sums)))  # type: ignore[operator]


@builtin(OF_CLUSTERS)
def mutual_info_score(labels_true: ArrayLike, labels_pred: ArrayLike, *, contingency: ArrayLike | None = None) -> float:
    """The mutual information of two clusterings: ``sum(p * log(p / (p_true * p_pred)))`` over the pairs of clusters.

    Here p is the share of the rows that are in both clusters, and the other two are the shares in each.

    Parameters
    ----------
    labels_true : array of shape (n_rows,)
        The true cluster of each row.
    labels_pred : array of shape (n_rows,)
        The predicted cluster of each row. Its names need not match the true ones.
    contingency : array or sparse matrix of shape (n_true_clusters, n_predicted_clusters), optional
        Counts as from `contingency_matrix`. If they are given, the labels are not read, and may be None.

    Returns
    -------
    float
        In nats. At least 0, which means that the clusterings are independent.

    See Also
    --------
    normalized_mutual_info_score : The mutual information, scaled from 0 to 1.
    adjusted_mutual_info_score : The mutual information, corrected for chance.

    Examples
    --------
    >>> fm.mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.6931...
    """
    return _mutual_information(
        read_clusterings(labels_true, labels_pred) if contingency is None else _given_table(contingency)
    )


@builtin(OF_CLUSTERS)
def normalized_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: EntropyMean = "arithmetic"
) -> float:
    """The mutual information as a share of the two clusterings' mean entropy (NMI).

    It is not corrected for chance, so it tends to rise with the number of clusters.

    Parameters
    ----------
    labels_true : array of shape (n_rows,)
        The true cluster of each row.
    labels_pred : array of shape (n_rows,)
        The predicted cluster of each row. Its names need not match the true ones.
    average_method : {'arithmetic', 'geometric', 'min', 'max'}, default 'arithmetic'
        Which mean of the two entropies is taken.

    Returns
    -------
    float
        From 0 to 1, which full agreement scores.

    See Also
    --------
    adjusted_mutual_info_score : The mutual information, corrected for chance.
    v_measure_score : The harmonic mean of homogeneity and completeness.

    Examples
    --------
    >>> fm.normalized_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.8
    """
    table = read_clusterings(labels_true, labels_pred)
    if len(table.counts) <= 1:
        return 1.0
    shared = _mutual_information(table)
    return min(1.0, shared / _mean_entropy(table, average_method)) if shared else 0.0


@builtin(OF_CLUSTERS)
def adjusted_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: EntropyMean = "arithmetic"
) -> float:
    """The mutual information, corrected for chance (AMI): ``(MI - expected) / (mean entropy - expected)``.

    The expectation is over all the clusterings that have the same sizes of clusters.

    Parameters
    ----------
    labels_true : array of shape (n_rows,)
        The true cluster of each row.
    labels_pred : array of shape (n_rows,)
        The predicted cluster of each row. Its names need not match the true ones.
    average_method : {'arithmetic', 'geometric', 'min', 'max'}, default 'arithmetic'
        Which mean of the two entropies is taken.

    Returns
    -------
    float
        Full agreement scores 1 and chance 0. It can be negative.

    See Also
    --------
    normalized_mutual_info_score : The mutual information, scaled from 0 to 1.
    adjusted_rand_score : The Rand index, corrected for chance.

    Examples
    --------
    >>> fm.adjusted_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.5714...
    """
    table = read_clusterings(labels_true, labels_pred)
    sizes = table.row_sums, table.column_sums
    if len(table.counts) == len(sizes[0]) == len(sizes[1]):  # the same clusters under other names
        return 1.0
    if 1 in map(len, sizes):
        return 0.0
    by_chance = expected_mutual_information(*sizes)
    room = _mean_entropy(table, average_method) - by_chance
    # With no room, one clustering is all single rows, and every arrangement of the other scores the best.
    return (_mutual_information(table) - by_chance) / room if room > 16 * EPSILON * by_chance else 1.0


@builtin(OF_CLUSTERS, beta=_FINITE_BETA)
def homogeneity_completeness_v_measure(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0
) -> tuple[float, float, float]:
    """Homogeneity, completeness and their weighted harmonic mean, from one pass.

    Parameters
    ----------
    labels_true : array of shape (n_rows,)
        The true cluster of each row.
    labels_pred : array of shape (n_rows,)
        The predicted cluster of each row. Its names need not match the true ones.
    beta : float, finite and at least 0, default 1.0
        The weight of completeness, where homogeneity has a weight of 1.

    Returns
    -------
    homogeneity, completeness, v_measure : float
        Each from 0 to 1, and higher is better.

    See Also
    --------
    homogeneity_score : How nearly each predicted cluster holds a single true one.
    completeness_score : How nearly each true cluster lies in a single predicted one.
    v_measure_score : The harmonic mean of homogeneity and completeness.

    Examples
    --------
    >>> fm.homogeneity_completeness_v_measure([0, 0, 1, 1], [0, 0, 1, 2])
    (1.0, 0.6666..., 0.8)
    """
    return _v_measure(read_clusterings(labels_true, labels_pred), beta)


@builtin(OF_CLUSTERS)
def homogeneity_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """How nearly each predicted cluster holds a single true one: ``mutual information / entropy(labels_true)``.

    Parameters
    ----------
    labels_true : array of shape (n_rows,)
        The true cluster of each row.
    labels_pred : array of shape (n_rows,)
        The predicted cluster of each row. Its names need not match the true ones.

    Returns
    -------
    float
        From 0 to 1, and higher is better. Splitting a cluster never lowers it.

    See Also
    --------
    completeness_score : How nearly each true cluster lies in a single predicted one.
    v_measure_score : The harmonic mean of homogeneity and completeness.

    Examples
    --------
    >>> fm.homogeneity_score([0, 0, 1, 1], [0, 0, 1, 2])
    1.0
    """
    return _v_measure(read_clusterings(labels_true, labels_pred), 1.0)[0]


@builtin(OF_CLUSTERS)
def completeness_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """How nearly each true cluster lies in a single predicted one: ``mutual information / entropy(labels_pred)``.

    Parameters
    ----------
    labels_true : array of shape (n_rows,)
        The true cluster of each row.
    labels_pred : array of shape (n_rows,)
        The predicted cluster of each row. Its names need not match the true ones.

    Returns
    -------
    float
        From 0 to 1, and higher is better. A single predicted cluster scores 1.

    See Also
    --------
    homogeneity_score : How nearly each predicted cluster holds a single true one.
    v_measure_score : The harmonic mean of homogeneity and completeness.

    Examples
    --------
    >>> fm.completeness_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.6666...
    """
    return _v_measure(read_clusterings(labels_true, labels_pred), 1.0)[1]


@builtin(OF_CLUSTERS, beta=_FINITE_BETA)
def v_measure_score(labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0) -> float:
    """The weighted harmonic mean of homogeneity h and completeness c: ``(1 + beta) * h * c / (beta * h + c)``.

    Parameters
    ----------
    labels_true : array of shape (n_rows,)
        The true cluster of each row.
    labels_pred : array of shape (n_rows,)
        The predicted cluster of each row. Its names need not match the true ones.
    beta : float, finite and at least 0, default 1.0
        The weight of completeness, where homogeneity has a weight of 1.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    See Also
    --------
    homogeneity_completeness_v_measure : All three scores from one pass.
    normalized_mutual_info_score : The mutual information, scaled from 0 to 1.

    Examples
    --------
    >>> fm.v_measure_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.8
    """
    return _v_measure(read_clusterings(labels_true, labels_pred), beta)[2]
