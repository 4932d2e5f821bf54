"""The rates of a diagnostic test that scikit-learn lacks: specificity, NPV and the two error rates."""

from typing import Unpack, overload

from ..._aggregations.vocabulary import Label
from ..._backends.view import Array
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_labels
from ..entry import builtin
from ..options import Average, RatioOptions, ZeroDivision
from .ratios import NO_POSITIVES, Ratio, declare_ratio

_NO_NEGATIVES = "nothing is truly negative"
_SPECIFICITY = declare_ratio(Ratio("specificity", (1, 0, 0, 0), (1, 1, 0, 0), _NO_NEGATIVES))
_NPV = declare_ratio(Ratio("negative predictive value", (1, 0, 0, 0), (1, 0, 1, 0), "nothing is predicted negative"))
_FPR = declare_ratio(Ratio("false positive rate", (0, 1, 0, 0), (1, 1, 0, 0), _NO_NEGATIVES), higher_is_better=False)
_FNR = declare_ratio(Ratio("false negative rate", (0, 0, 1, 0), (0, 0, 1, 1), NO_POSITIVES), higher_is_better=False)


@overload
def specificity_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@overload
def specificity_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@builtin(_SPECIFICITY)
def specificity_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The share of the negatives that are predicted negative: ``tn / (tn + fp)``.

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
    false_positive_rate : The share of the negatives that are predicted positive.

    Examples
    --------
    >>> fm.specificity_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.3333...
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _SPECIFICITY.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@overload
def negative_predictive_value(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@overload
def negative_predictive_value(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@builtin(_NPV)
def negative_predictive_value(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The share of the predicted negatives that are right: ``tn / (tn + fn)``.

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

    Examples
    --------
    >>> fm.negative_predictive_value([0, 0, 0, 1, 1], [0, 0, 0, 0, 1])
    0.75
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _NPV.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@overload
def false_positive_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@overload
def false_positive_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@builtin(_FPR)
def false_positive_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The share of the negatives that are predicted positive: ``fp / (tn + fp)``.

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
        From 0 to 1, and lower is better. It is an array with ``average=None``.

    See Also
    --------
    specificity_score : The share of the negatives that are predicted negative.
    false_negative_rate : The share of the positives that are missed.
    roc_curve : The false and true positive rates at each threshold.

    Examples
    --------
    >>> fm.false_positive_rate([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.6666...
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _FPR.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@overload
def false_negative_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Unpack[RatioOptions]
) -> float: ...
@overload
def false_negative_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[RatioOptions]
) -> Array: ...
@builtin(_FNR)
def false_negative_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """The share of the positives that are missed: ``fn / (tp + fn)``.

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
        From 0 to 1, and lower is better. It is an array with ``average=None``.

    See Also
    --------
    recall_score : The share of the positives that are found.
    false_positive_rate : The share of the negatives that are predicted positive.
    det_curve : The two error rates at each threshold.

    Examples
    --------
    >>> fm.false_negative_rate([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.0
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _FNR.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)
