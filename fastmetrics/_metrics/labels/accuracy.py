"""How often the predicted labels are right."""

from functools import partial

from ..._aggregations import needs
from ..._aggregations.counts.counting import ClassCounts, by_outcome
from ..._aggregations.scaling import quotient
from ..._backends.view import Array
from ..._errors import warn
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_classes, read_labels
from ..entry import builtin
from ..spec import CLASSIFICATION, CORRELATION, FROM_0, ONE_LABEL, SHARE, Declaration, Metric
from .averaging import CLASS_COUNTS, occurring
from .confusion import NEEDS_ONE_LABEL, warn_of_one_label

RIGHT, WRONG, WRONG_PER_COLUMN = range(3)  # the terms of `needs.Matches`

_MATCHES = (needs.Matches(),)


def _share_of_rows(term: int, task: needs.TaskInfo, *, normalize: bool = True) -> Metric:
    if normalize:
        return Metric(_MATCHES, lambda matches: matches.mean(term)[:, 0])
    return Metric(_MATCHES, lambda matches: matches.term(term)[:, 0], bounds=FROM_0)


def _balanced_accuracy(task: needs.TaskInfo, *, adjusted: bool) -> Metric:
    def finalize(counts: ClassCounts) -> Array:
        _, _, fn, tp = by_outcome(counts.outcomes)
        occurs, is_target = occurring(task, counts), tp + fn != 0
        if (occurs & ~is_target).any():
            warn("y_pred has classes that y_true lacks. They have no recall, and are left out.")
        warn_of_one_label(occurs.sum(axis=1))
        recalls, classes = quotient(tp, tp + fn, 0.0).sum(axis=1), is_target.sum(axis=1)
        return quotient(recalls - 1, classes - 1) if adjusted else quotient(recalls, classes)

    return Metric((CLASS_COUNTS,), finalize, bounds=CORRELATION if adjusted else None)


_ACCURACY = Declaration(partial(_share_of_rows, RIGHT), CLASSIFICATION, higher_is_better=True, bounds=SHARE)
_ZERO_ONE = Declaration(partial(_share_of_rows, WRONG), CLASSIFICATION, higher_is_better=False, bounds=SHARE)
_HAMMING = Declaration(partial(_share_of_rows, WRONG_PER_COLUMN), CLASSIFICATION, higher_is_better=False, bounds=SHARE)
_BALANCED = Declaration(_balanced_accuracy, ONE_LABEL, NEEDS_ONE_LABEL, higher_is_better=True, bounds=SHARE)


@builtin(_ACCURACY)
def accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of the rows that are predicted correctly: ``mean(y_true == y_pred)``.

    A row of an indicator matrix must be right in every column.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_labels)
        The true label of each row, or a multilabel indicator matrix, which may be sparse.
    y_pred : array of shape (n_rows,) or (n_rows, n_labels)
        The predicted labels, in the same form.
    normalize : bool, default True
        Whether to return the share of such rows. Otherwise it is their number, or their weight.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.

    Returns
    -------
    float
        Higher is better.

    See Also
    --------
    balanced_accuracy_score : The mean recall of the classes.
    zero_one_loss : The share of the rows with any error.
    top_k_accuracy_score : How often the true class is among the k best.

    Examples
    --------
    >>> fm.accuracy_score([0, 1, 2, 2], [0, 2, 2, 2])
    0.75
    """
    return _ACCURACY.score(read_labels(y_true, y_pred, sample_weight), normalize=normalize)


@builtin(_ZERO_ONE)
def zero_one_loss(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: bool = True, sample_weight: ArrayLike | None = None
) -> float:
    """The share of the rows that are predicted wrongly: ``mean(y_true != y_pred)``.

    A row of an indicator matrix is wrong if any of its columns is.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_labels)
        The true label of each row, or a multilabel indicator matrix, which may be sparse.
    y_pred : array of shape (n_rows,) or (n_rows, n_labels)
        The predicted labels, in the same form.
    normalize : bool, default True
        Whether to return the share of such rows. Otherwise it is their number, or their weight.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.

    Returns
    -------
    float
        Lower is better.

    See Also
    --------
    accuracy_score : The share of the rows that are right.
    hamming_loss : The share of the single labels that are wrong.

    Examples
    --------
    >>> fm.zero_one_loss([0, 1, 2, 2], [0, 2, 2, 2])
    0.25
    """
    return _ZERO_ONE.score(read_labels(y_true, y_pred, sample_weight), normalize=normalize)


@builtin(_HAMMING)
def hamming_loss(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The share of the single labels that are predicted wrongly: ``mean(y_true != y_pred)`` over all the cells.

    It differs from `zero_one_loss` only for indicator matrices, where a row that is partly right earns part credit.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_labels)
        The true label of each row, or a multilabel indicator matrix, which may be sparse.
    y_pred : array of shape (n_rows,) or (n_rows, n_labels)
        The predicted labels, in the same form.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.

    Returns
    -------
    float
        From 0 to 1, and lower is better.

    See Also
    --------
    zero_one_loss : The share of the rows with any error.
    jaccard_score : Intersection over union.

    Examples
    --------
    >>> fm.hamming_loss([[0, 1], [1, 1]], [[0, 1], [1, 0]])
    0.25
    """
    return _HAMMING.score(read_labels(y_true, y_pred, sample_weight))


@builtin(_BALANCED)
def balanced_accuracy_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes that occur in the target, so that a rare class counts as much as a common one.

    A class that is only ever predicted has no recall. It is left out, with a warning.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_pred : array of shape (n_rows,)
        The predicted label of each row.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    adjusted : bool, default False
        Whether to rescale so that guessing scores 0: ``(score - 1 / n_classes) / (1 - 1 / n_classes)``.

    Returns
    -------
    float
        At most 1, and higher is better.

    See Also
    --------
    accuracy_score : The share of the rows that are right.
    recall_score : The share of the positives that are found.

    Examples
    --------
    >>> fm.balanced_accuracy_score([0, 1, 2, 2], [0, 2, 2, 2])
    0.6666...
    """
    return _BALANCED.score(read_classes(y_true, y_pred, sample_weight), adjusted=adjusted)
