"""Precision, recall, and the scores that combine them."""

from collections.abc import Collection
from typing import Any, Unpack, overload

from ..._aggregations.vocabulary import Label, TaskInfo
from ..._backends.view import Array
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_labels
from ..entry import builtin
from ..options import Average, RatioOptions, ZeroDivision
from ..spec import CLASSIFICATION, MACRO_BY_DEFAULT, SHARE, Declaration, Metric
from .averaging import Division, declare_count_score, declare_count_scores
from .ratios import NO_POSITIVES_AT_ALL, PRECISION, RECALL, Ratio, declare_ratio, f_score


def _f_beta(task: TaskInfo, *, beta: float, **options: Any) -> Metric:
    return declare_count_score(f_score(beta), task, warn_for=["f-score"], **options)


def _all_four(
    task: TaskInfo,
    *,
    beta: float,
    labels: ArrayLike | None,
    pos_label: Label,
    average: str | None,
    warn_for: Collection[str],
    zero_division: Any,
) -> Metric:
    ratios, division = [PRECISION, RECALL, f_score(beta)], Division(zero_division, warn_for)
    metric = declare_count_scores(ratios, task, labels, pos_label, average, division)
    parts = "precision", "recall", "f-score", "support" if average is None else None  # an average has no support
    return metric._replace(axes=(parts, *(metric.axes or ())))


_PRECISION = declare_ratio(PRECISION)
_RECALL = declare_ratio(RECALL)
_JACCARD = declare_ratio(Ratio("Jaccard index", (0, 0, 0, 1), (0, 1, 1, 1), NO_POSITIVES_AT_ALL))
_F1 = declare_ratio(f_score(1))
_F_BETA = Declaration(_f_beta, CLASSIFICATION, defaults_for_many=MACRO_BY_DEFAULT, higher_is_better=True, bounds=SHARE)
_ALL_FOUR = Declaration(_all_four, CLASSIFICATION, defaults_for_many=MACRO_BY_DEFAULT)


@overload
def precision_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@overload
def precision_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@builtin(_PRECISION)
def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The share of the predicted positives that are right: ``tp / (tp + fp)``.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_labels)
        The true label of each row, or a multilabel indicator matrix, which may be sparse.
    y_pred : array of shape (n_rows,) or (n_rows, n_labels)
        The predicted labels, in the same form.
    labels : array of shape (n_classes,), optional
        The classes to score, in order, or an indicator's column numbers. By default all, sorted. It has no effect with
        ``average='binary'``.
    pos_label : label, default 1
        The class that ``average='binary'`` scores.
    average : {'binary', 'micro', 'macro', 'weighted', 'samples'} or None, default 'binary'
        Each class is scored against the rest. 'binary' keeps only `pos_label`, of at most two classes. 'micro' adds up
        the classes' counts first. 'macro' is the mean of their scores, and 'weighted' weighs that mean by their true
        rows. 'samples' is the mean score of the rows of an indicator matrix. None keeps each class's score.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    zero_division : {'warn'}, 0, 1 or NaN, default 'warn'
        The score where the denominator is 0. 'warn' gives 0 with a warning, and NaN is left out of averages.

    Returns
    -------
    float or array of shape (n_classes,)
        From 0 to 1, and higher is better. It is an array with ``average=None``.

    See Also
    --------
    recall_score : The share of the positives that are found.
    precision_recall_fscore_support : Precision, recall and F-score from one pass.
    precision_recall_curve : The precision and recall at each threshold.

    Examples
    --------
    >>> fm.precision_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.5
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _PRECISION.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@overload
def recall_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@overload
def recall_score(y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]) -> Array: ...
@builtin(_RECALL)
def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The share of the positives that are found, also called sensitivity: ``tp / (tp + fn)``.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_labels)
        The true label of each row, or a multilabel indicator matrix, which may be sparse.
    y_pred : array of shape (n_rows,) or (n_rows, n_labels)
        The predicted labels, in the same form.
    labels : array of shape (n_classes,), optional
        The classes to score, in order, or an indicator's column numbers. By default all, sorted. It has no effect with
        ``average='binary'``.
    pos_label : label, default 1
        The class that ``average='binary'`` scores.
    average : {'binary', 'micro', 'macro', 'weighted', 'samples'} or None, default 'binary'
        Each class is scored against the rest. 'binary' keeps only `pos_label`, of at most two classes. 'micro' adds up
        the classes' counts first. 'macro' is the mean of their scores, and 'weighted' weighs that mean by their true
        rows. 'samples' is the mean score of the rows of an indicator matrix. None keeps each class's score.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    zero_division : {'warn'}, 0, 1 or NaN, default 'warn'
        The score where the denominator is 0. 'warn' gives 0 with a warning, and NaN is left out of averages.

    Returns
    -------
    float or array of shape (n_classes,)
        From 0 to 1, and higher is better. It is an array with ``average=None``.

    See Also
    --------
    precision_score : The share of the predicted positives that are right.
    specificity_score : The share of the negatives that are predicted negative.
    balanced_accuracy_score : The mean recall of the classes.

    Examples
    --------
    >>> fm.recall_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    1.0
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _RECALL.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@overload
def f1_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@overload
def f1_score(y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]) -> Array: ...
@builtin(_F1)
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The harmonic mean of precision and recall: ``2 * tp / (2 * tp + fp + fn)``.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_labels)
        The true label of each row, or a multilabel indicator matrix, which may be sparse.
    y_pred : array of shape (n_rows,) or (n_rows, n_labels)
        The predicted labels, in the same form.
    labels : array of shape (n_classes,), optional
        The classes to score, in order, or an indicator's column numbers. By default all, sorted. It has no effect with
        ``average='binary'``.
    pos_label : label, default 1
        The class that ``average='binary'`` scores.
    average : {'binary', 'micro', 'macro', 'weighted', 'samples'} or None, default 'binary'
        Each class is scored against the rest. 'binary' keeps only `pos_label`, of at most two classes. 'micro' adds up
        the classes' counts first. 'macro' is the mean of their scores, and 'weighted' weighs that mean by their true
        rows. 'samples' is the mean score of the rows of an indicator matrix. None keeps each class's score.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    zero_division : {'warn'}, 0, 1 or NaN, default 'warn'
        The score where the denominator is 0. 'warn' gives 0 with a warning, and NaN is left out of averages.

    Returns
    -------
    float or array of shape (n_classes,)
        From 0 to 1, and higher is better. It is an array with ``average=None``.

    See Also
    --------
    fbeta_score : The F-score with another balance of precision and recall.
    precision_recall_fscore_support : Precision, recall and F-score from one pass.
    operating_point : The best threshold of a score.

    Examples
    --------
    >>> fm.f1_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.6666...
    >>> fm.f1_score([0, 1, 2, 2], [0, 1, 1, 2], average=None).round(2).tolist()
    [1.0, 0.67, 0.67]
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _F1.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@overload
def jaccard_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@overload
def jaccard_score(y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]) -> Array: ...
@builtin(_JACCARD)
def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The intersection over the union (IoU) of the true and the predicted positives: ``tp / (tp + fp + fn)``.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_labels)
        The true label of each row, or a multilabel indicator matrix, which may be sparse.
    y_pred : array of shape (n_rows,) or (n_rows, n_labels)
        The predicted labels, in the same form.
    labels : array of shape (n_classes,), optional
        The classes to score, in order, or an indicator's column numbers. By default all, sorted. It has no effect with
        ``average='binary'``.
    pos_label : label, default 1
        The class that ``average='binary'`` scores.
    average : {'binary', 'micro', 'macro', 'weighted', 'samples'} or None, default 'binary'
        Each class is scored against the rest. 'binary' keeps only `pos_label`, of at most two classes. 'micro' adds up
        the classes' counts first. 'macro' is the mean of their scores, and 'weighted' weighs that mean by their true
        rows. 'samples' is the mean score of the rows of an indicator matrix. None keeps each class's score.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    zero_division : {'warn'}, 0, 1 or NaN, default 'warn'
        The score where the union is empty. 'warn' gives 0 with a warning, and NaN is left out of averages.

    Returns
    -------
    float or array of shape (n_classes,)
        From 0 to 1, and higher is better. It is an array with ``average=None``.

    See Also
    --------
    f1_score : The harmonic mean of precision and recall.
    hamming_loss : The share of the single labels that are wrong.

    Examples
    --------
    >>> fm.jaccard_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.5
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _JACCARD.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@overload
def fbeta_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, beta: float, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@overload
def fbeta_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, beta: float, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@builtin(_F_BETA)
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The weighted harmonic mean of precision and recall.

    It is ``(1 + beta**2) * tp / ((1 + beta**2) * tp + fp + beta**2 * fn)``.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_labels)
        The true label of each row, or a multilabel indicator matrix, which may be sparse.
    y_pred : array of shape (n_rows,) or (n_rows, n_labels)
        The predicted labels, in the same form.
    beta : float, at least 0
        How many times as much recall matters as precision. 0 gives the precision, and infinity the recall.
    labels : array of shape (n_classes,), optional
        The classes to score, in order, or an indicator's column numbers. By default all, sorted. It has no effect with
        ``average='binary'``.
    pos_label : label, default 1
        The class that ``average='binary'`` scores.
    average : {'binary', 'micro', 'macro', 'weighted', 'samples'} or None, default 'binary'
        Each class is scored against the rest. 'binary' keeps only `pos_label`, of at most two classes. 'micro' adds up
        the classes' counts first. 'macro' is the mean of their scores, and 'weighted' weighs that mean by their true
        rows. 'samples' is the mean score of the rows of an indicator matrix. None keeps each class's score.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    zero_division : {'warn'}, 0, 1 or NaN, default 'warn'
        The score where the denominator is 0. 'warn' gives 0 with a warning, and NaN is left out of averages.

    Returns
    -------
    float or array of shape (n_classes,)
        From 0 to 1, and higher is better. It is an array with ``average=None``.

    See Also
    --------
    f1_score : The harmonic mean of precision and recall.
    precision_recall_fscore_support : Precision, recall and F-score from one pass.

    Examples
    --------
    >>> fm.fbeta_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1], beta=2)
    0.8333...
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _F_BETA.score(
        rows, beta=beta, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division
    )


@overload
def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = ...,
    average: None = ...,
    warn_for: Collection[str] = ...,
    **options: Unpack[RatioOptions],
) -> tuple[Array, Array, Array, Array]: ...
@overload
def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = ...,
    average: Average,
    warn_for: Collection[str] = ...,
    **options: Unpack[RatioOptions],
) -> tuple[float, float, float, None]: ...
@builtin(_ALL_FOUR)
def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: Average | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[Array, Array, Array, Array] | tuple[float, float, float, None]:
    """Each class's precision, recall, F-score and number of true rows, from one pass.

    The scores are those of `precision_score`, `recall_score` and `fbeta_score`.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_labels)
        The true label of each row, or a multilabel indicator matrix, which may be sparse.
    y_pred : array of shape (n_rows,) or (n_rows, n_labels)
        The predicted labels, in the same form.
    beta : float, at least 0, default 1.0
        How many times as much recall matters as precision. 0 gives the precision, and infinity the recall.
    labels : array of shape (n_classes,), optional
        The classes to score, in order, or an indicator's column numbers. By default all, sorted. It has no effect with
        ``average='binary'``.
    pos_label : label, default 1
        The class that ``average='binary'`` scores.
    average : {'binary', 'micro', 'macro', 'weighted', 'samples'} or None, default None
        Each class is scored against the rest. 'binary' keeps only `pos_label`, of at most two classes. 'micro' adds up
        the classes' counts first. 'macro' is the mean of their scores, and 'weighted' weighs that mean by their true
        rows. 'samples' is the mean score of the rows of an indicator matrix. None keeps each class's score.
    warn_for : list, tuple or set of str, default ('precision', 'recall', 'f-score')
        The scores that warn when they are undefined, under ``zero_division='warn'``.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    zero_division : {'warn'}, 0, 1 or NaN, default 'warn'
        The score where the denominator is 0. 'warn' gives 0 with a warning, and NaN is left out of averages.

    Returns
    -------
    precision, recall, fscore : float or array of shape (n_classes,)
        Arrays with ``average=None``.
    support : array of shape (n_classes,) or None
        The number or the weight of each class's true rows. None with an average.

    See Also
    --------
    classification_report : A table of each class's scores.
    fbeta_score : The F-score with another balance of precision and recall.

    Examples
    --------
    >>> fm.precision_recall_fscore_support([0, 0, 0, 1, 1], [0, 1, 1, 1, 1], average="macro")
    (0.75, 0.6666..., 0.5833..., None)
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _ALL_FOUR.score(
        rows,
        beta=beta,
        warn_for=warn_for,
        labels=labels,
        pos_label=pos_label,
        average=average,
        zero_division=zero_division,
    )
