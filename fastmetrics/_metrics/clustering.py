"""Scores of a clustering against the true one. None depends on what the clusters are called."""

from math import inf, sqrt
from typing import Any

import numpy as np

from .._backends.cpu.chance import expected_mutual_information
from .._backends.view import Array
from .._errors import warn
from .._inputs.arrays import ArrayLike, as_view, is_sparse
from .._inputs.checks import FINITE, require, require_same_length
from .._inputs.values import as_labels, as_numbers
from .._rows.reading import read_rows
from .._rows.rows import Rows, merged
from .._summaries.contingency import Contingency, count_contingency
from .._summaries.counts import require_table_fits
from .entry import builtin
from .options import number
from .spec import Declaration

EPSILON = 2.0**-52
_MEANS = {"min": min, "max": max, "arithmetic": lambda a, b: (a + b) / 2, "geometric": lambda a, b: sqrt(a * b)}
_FINITE_BETA = number(lambda x: 0 <= x < inf, "a finite number of at least 0")
_OF_CLUSTERS = Declaration(
    otherwise="it compares whole clusterings, whose names mean nothing from one batch to the next"
)


def _read(labels_true: ArrayLike, labels_pred: ArrayLike, _: None) -> Rows:
    views = as_view(labels_true, "labels_true", empty=True), as_view(labels_pred, "labels_pred", empty=True)
    for view, data in zip(views, (labels_true, labels_pred), strict=True):
        if len(view.shape) != 1 or len(getattr(data, "shape", ())) > 1:
            raise ValueError(f"{view.name} must have one dimension.")
    require_same_length(*views)
    if not views[0].shape[0]:
        return Rows(*views, None)
    predicted = as_labels(views[1], "labels_pred", continuous=True)
    return Rows(as_labels(views[0], "labels_true", predicted.backend, continuous=True), predicted, None)


def _count_rows(rows: Rows) -> Contingency:
    return count_contingency(rows.true, rows.predicted) if rows.n_rows else Contingency(*np.zeros((3, 0), np.int64))


def _count(labels_true: ArrayLike, labels_pred: ArrayLike) -> Contingency:
    table: Contingency = read_rows(_read, labels_true, labels_pred, None).reduce(_count_rows, merged)
    return table


def _clusterings(labels_true: ArrayLike, labels_pred: ArrayLike) -> Contingency:
    table = _count(labels_true, labels_pred)
    if table.continuous:
        warn("The labels have fractions, so they may be continuous values. Each distinct one is taken as a cluster.")
    return table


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


def _ordered_pairs(sizes: Array) -> int:
    """The pairs of different rows that share a group. Python's integers take over before int64 overflows."""
    sizes = sizes.astype(object) if sizes.sum() >= 2**31 else sizes
    return int((sizes * (sizes - 1)).sum())


def _pair_counts(table: Contingency) -> tuple[int, int, int, int]:
    """Ordered pairs that are together in neither clustering, the predicted only, the true only, and both."""
    n, both = int(table.counts.sum()), _ordered_pairs(table.counts)
    predicted, true = _ordered_pairs(table.column_sums), _ordered_pairs(table.row_sums)
    return n * (n - 1) - predicted - true + both, predicted - both, true - both, both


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
    shared, entropies = _mutual_information(table), (_entropy(table.row_sums), _entropy(table.column_sums))
    homogeneity, completeness = (min(1.0, shared / entropy) if entropy else 1.0 for entropy in entropies)
    below = beta * homogeneity + completeness
    return homogeneity, completeness, float((1 + beta) * homogeneity * completeness / below) if below else 0.0


def _mean_entropy(table: Contingency, method: str) -> float:
    return float(_MEANS[method](_entropy(table.row_sums), _entropy(table.column_sums)))  # type: ignore[operator]


@builtin(_OF_CLUSTERS)
def contingency_matrix(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: Any = np.int64,
) -> Any:
    """The rows counted by true cluster (down) and predicted cluster (across), each in sorted order.

    Parameters
    ----------
    eps : float, optional
        A number to add to every cell.
    sparse : bool, default False
        Whether to return a sparse matrix on the host, which needs SciPy.
    dtype : dtype, default int64
        The dtype of the counts.

    Returns
    -------
    array or SciPy CSR matrix

    Examples
    --------
    >>> fm.contingency_matrix([0, 0, 1, 1], [0, 0, 1, 2])
    array([[2, 0, 0],
           [0, 1, 1]])
    """
    if eps is not None and sparse:
        raise ValueError("eps would fill every cell, so it cannot be used with sparse=True.")
    table = _count(labels_true, labels_pred)
    shape = len(table.row_sums), len(table.column_sums)
    if sparse:
        from scipy.sparse import csr_matrix

        return csr_matrix((table.counts, (table.rows, table.columns)), shape, dtype)
    require_table_fits(*shape)
    matrix = np.zeros(shape, dtype)
    matrix[table.rows, table.columns] = table.counts
    return matrix if eps is None else matrix + eps


@builtin(_OF_CLUSTERS)
def pair_confusion_matrix(labels_true: ArrayLike, labels_pred: ArrayLike) -> Any:
    """Ordered pairs of rows, by whether they share a true cluster (down) and a predicted one (across).

    Returns
    -------
    int64 array of shape (2, 2)

    Examples
    --------
    >>> fm.pair_confusion_matrix([0, 0, 1, 1], [0, 0, 1, 2])
    array([[8, 0],
           [2, 2]])
    """
    return np.array(_pair_counts(_clusterings(labels_true, labels_pred)), np.int64).reshape(2, 2)


@builtin(_OF_CLUSTERS)
def rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The share of pairs of rows on which the clusterings agree.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.rand_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.8333...
    """
    tn, fp, fn, tp = _pair_counts(_clusterings(labels_true, labels_pred))
    return (tn + tp) / (tn + fp + fn + tp) if fp or fn else 1.0


@builtin(_OF_CLUSTERS)
def adjusted_rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The Rand index, scaled so that chance scores 0 and full agreement 1.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.adjusted_rand_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.5714...
    """
    tn, fp, fn, tp = _pair_counts(_clusterings(labels_true, labels_pred))
    return 2 * (tp * tn - fp * fn) / ((tp + fn) * (tn + fn) + (tp + fp) * (tn + fp)) if fp or fn else 1.0


@builtin(_OF_CLUSTERS)
def fowlkes_mallows_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """The geometric mean of the precision and recall of putting pairs of rows together.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.fowlkes_mallows_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.7071...
    """
    _, fp, fn, tp = _pair_counts(_clusterings(labels_true, labels_pred))
    return sqrt(tp * tp / ((tp + fp) * (tp + fn))) if tp else 0.0


@builtin(_OF_CLUSTERS)
def mutual_info_score(labels_true: ArrayLike, labels_pred: ArrayLike, *, contingency: ArrayLike | None = None) -> float:
    """The mutual information of the clusterings, in nats.

    Parameters
    ----------
    contingency : matrix, optional
        Counts as from `contingency_matrix`, to use instead of the labels.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.6931...
    """
    return _mutual_information(
        _clusterings(labels_true, labels_pred) if contingency is None else _given_table(contingency)
    )


@builtin(_OF_CLUSTERS)
def normalized_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: str = "arithmetic"
) -> float:
    """The mutual information as a share of the clusterings' mean entropy.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.normalized_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.8
    """
    table = _clusterings(labels_true, labels_pred)
    if len(table.counts) <= 1:
        return 1.0
    shared = _mutual_information(table)
    return shared and min(1.0, shared / _mean_entropy(table, average_method))


@builtin(_OF_CLUSTERS)
def adjusted_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: str = "arithmetic"
) -> float:
    """The mutual information, scaled so that chance scores 0 and full agreement 1.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.adjusted_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.5714...
    """
    table = _clusterings(labels_true, labels_pred)
    sizes = table.row_sums, table.column_sums
    if len(table.counts) == len(sizes[0]) == len(sizes[1]):  # the same clusters under other names
        return 1.0
    if 1 in map(len, sizes):
        return 0.0
    by_chance = expected_mutual_information(*sizes)
    room = _mean_entropy(table, average_method) - by_chance
    # With no room, one clustering is all single rows, and every arrangement of the other scores the best.
    return (_mutual_information(table) - by_chance) / room if room > 16 * EPSILON * by_chance else 1.0


@builtin(_OF_CLUSTERS, beta=_FINITE_BETA)
def homogeneity_completeness_v_measure(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0
) -> tuple[float, float, float]:
    """Homogeneity, completeness and their weighted harmonic mean, from one pass.

    Returns
    -------
    (float, float, float)

    Examples
    --------
    >>> fm.homogeneity_completeness_v_measure([0, 0, 1, 1], [0, 0, 1, 2])
    (1.0, 0.6666..., 0.8)
    """
    return _v_measure(_clusterings(labels_true, labels_pred), beta)


@builtin(_OF_CLUSTERS)
def homogeneity_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """How nearly each predicted cluster holds a single true one, from 0 to 1.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.homogeneity_score([0, 0, 1, 1], [0, 0, 1, 2])
    1.0
    """
    return _v_measure(_clusterings(labels_true, labels_pred), 1.0)[0]


@builtin(_OF_CLUSTERS)
def completeness_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """How nearly each true cluster lies in a single predicted one, from 0 to 1.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.completeness_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.6666...
    """
    return _v_measure(_clusterings(labels_true, labels_pred), 1.0)[1]


@builtin(_OF_CLUSTERS, beta=_FINITE_BETA)
def v_measure_score(labels_true: ArrayLike, labels_pred: ArrayLike, *, beta: float = 1.0) -> float:
    """The weighted harmonic mean of homogeneity and completeness.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.v_measure_score([0, 0, 1, 1], [0, 0, 1, 2])
    0.8
    """
    return _v_measure(_clusterings(labels_true, labels_pred), beta)[2]
