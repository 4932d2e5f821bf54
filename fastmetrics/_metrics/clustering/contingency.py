"""The contingency table of two clusterings, from which all their scores come."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..._aggregations import needs
from ..._aggregations.counts.contingency import Contingency
from ..._aggregations.counts.counting import require_table_fits
from ..._backends.view import Array
from ..._errors import warn
from ..._inputs.arrays import ArrayLike, as_view
from ..._inputs.checks import require_same_length
from ..._inputs.values import as_labels
from ..._tasks.calls.reading import read_rows
from ..._tasks.calls.rows import CallRows
from ..entry import builtin
from ..options import HostArray
from ..spec import Declaration

OF_CLUSTERS = Declaration(
    otherwise="it compares whole clusterings, whose names mean nothing from one batch to the next"
)


def _read(labels_true: ArrayLike, labels_pred: ArrayLike, _: None) -> CallRows:
    views = as_view(labels_true, "labels_true", empty=True), as_view(labels_pred, "labels_pred", empty=True)
    for view, data in zip(views, (labels_true, labels_pred), strict=True):
        if len(view.shape) != 1 or len(getattr(data, "shape", ())) > 1:
            raise ValueError(f"{view.name} must have one dimension.")
    require_same_length(*views)
    if not views[0].shape[0]:
        return CallRows(*views, None)
    predicted = as_labels(views[1], "labels_pred", continuous=True)
    return CallRows(as_labels(views[0], "labels_true", predicted.backend, continuous=True), predicted, None)


def _count(labels_true: ArrayLike, labels_pred: ArrayLike) -> Contingency:
    table: Contingency = read_rows(_read, labels_true, labels_pred, None).summarize([needs.Contingency()])[0]
    return table


def read_clusterings(labels_true: ArrayLike, labels_pred: ArrayLike) -> Contingency:
    """The table of two clusterings, with a warning if their labels look like continuous values."""
    table = _count(labels_true, labels_pred)
    if table.continuous:
        warn("The labels have fractions, so they may be continuous values. Each distinct one is taken as a cluster.")
    return table


@overload
def contingency_matrix(
    labels_true: ArrayLike,
    labels_pred: HostArray,
    *,
    eps: float | None = ...,
    sparse: Literal[False] = ...,
    dtype: DTypeLike = ...,
) -> NDArray[Any]: ...
@overload
def contingency_matrix(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    eps: float | None = ...,
    sparse: bool = ...,
    dtype: DTypeLike = ...,
) -> Array: ...
@builtin(OF_CLUSTERS)
def contingency_matrix(
    labels_true: ArrayLike,
    labels_pred: ArrayLike,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: DTypeLike = np.int64,
) -> Array:
    """The rows counted by true cluster (down) and predicted cluster (across), each in sorted order.

    Parameters
    ----------
    labels_true : array of shape (n_rows,)
        The true cluster of each row.
    labels_pred : array of shape (n_rows,)
        The predicted cluster of each row. Its names need not match the true ones.
    eps : float, finite and at least 0, optional
        A number to add to every cell. It cannot be used with `sparse`.
    sparse : bool, default False
        Whether to return a sparse matrix on the host, which needs SciPy.
    dtype : dtype, default int64
        The dtype of the counts, before `eps` is added.

    Returns
    -------
    array or SciPy CSR matrix of shape (n_true_clusters, n_predicted_clusters)
        The number of rows in each pair of clusters.

    See Also
    --------
    pair_confusion_matrix : The pairs of rows, by whether each clustering joins them.
    confusion_matrix : The rows counted by true and predicted class.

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
