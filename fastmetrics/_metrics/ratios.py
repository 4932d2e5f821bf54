"""Precision, recall and their kin: each is a ratio of two combinations of tn, fp, fn and tp."""

from collections.abc import Collection
from functools import lru_cache, partial
from math import inf
from typing import Any

import numpy as np

from .._backends.protocol import Params
from .._backends.view import Array
from .._formulas.labels import row_ratio
from .._formulas.language import RowFormula
from .._inputs.arrays import ArrayLike
from .._rows.reading import read_labels
from .._summaries.needs import Label, TaskInfo
from .._summaries.scaling import quotient
from .averaging import Division, declare_count_score, declare_count_scores
from .entry import builtin
from .options import ZERO_OR_ONE
from .spec import CLASSIFICATION, MACRO_BY_DEFAULT, Declaration, Metric

Mix = tuple[float, float, float, float]  # how much tn, fp, fn and tp each count


class Ratio:
    """A `CountScore` that divides one mix of the outcomes by another."""

    def __init__(self, name: str, numerator: Mix, denominator: Mix, lacking: str) -> None:
        self.name, self.lacking = name, lacking
        self._mixes = np.array([numerator, denominator], np.float64)

    def of(self, outcomes: Array) -> Array:
        """See `CountScore`."""
        numerator, denominator = self._mixes.dot(outcomes.reshape(-1, 4).T)
        return quotient(numerator, denominator).reshape(outcomes.shape[:-1])

    def of_rows(self) -> tuple[RowFormula, Params]:
        """See `CountScore`."""
        return row_ratio, tuple(self._mixes.ravel().tolist())


_NO_POSITIVES = "nothing is truly positive"
_NO_NEGATIVES = "nothing is truly negative"
_NO_POSITIVES_AT_ALL = "nothing is truly positive or predicted so"

PRECISION = Ratio("precision", (0, 0, 0, 1), (0, 1, 0, 1), "nothing is predicted positive")
RECALL = Ratio("recall", (0, 0, 0, 1), (0, 0, 1, 1), _NO_POSITIVES)


@lru_cache
def f_score(beta: float) -> Ratio:
    """The F-score. It ends in precision at 0 and in recall at infinity, and under that name it never warns."""
    square = float(beta) * float(beta)
    if square in (0, inf):
        return Ratio("limiting f-score", (0, 0, 0, 1), (0, 0, 1, 1) if square else (0, 1, 0, 1), "")
    return Ratio("f-score", (0, 0, 0, 1 + square), (0, 1, square, 1 + square), _NO_POSITIVES_AT_ALL)


def _declared(ratio: Ratio) -> Declaration:
    return Declaration(partial(declare_count_score, ratio), CLASSIFICATION, defaults_for_many=MACRO_BY_DEFAULT)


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
    return metric._replace(axes=(("precision", "recall", "f-score", "support"), *(metric.axes or ())))


_PRECISION = _declared(PRECISION)
_RECALL = _declared(RECALL)
_SPECIFICITY = _declared(Ratio("specificity", (1, 0, 0, 0), (1, 1, 0, 0), _NO_NEGATIVES))
_NPV = _declared(Ratio("negative predictive value", (1, 0, 0, 0), (1, 0, 1, 0), "nothing is predicted negative"))
_FPR = _declared(Ratio("false positive rate", (0, 1, 0, 0), (1, 1, 0, 0), _NO_NEGATIVES))
_FNR = _declared(Ratio("false negative rate", (0, 0, 1, 0), (0, 0, 1, 1), _NO_POSITIVES))
_JACCARD = _declared(Ratio("Jaccard index", (0, 0, 0, 1), (0, 1, 1, 1), _NO_POSITIVES_AT_ALL))
_F1 = _declared(f_score(1))
_F_BETA = Declaration(_f_beta, CLASSIFICATION, defaults_for_many=MACRO_BY_DEFAULT)
_ALL_FOUR = Declaration(_all_four, CLASSIFICATION, defaults_for_many=MACRO_BY_DEFAULT)


@builtin(_PRECISION)
def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """tp / (tp + fp): the share of predicted positives that are right.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.precision_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.5
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _PRECISION.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@builtin(_RECALL)
def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """tp / (tp + fn): the share of true positives that are found.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.recall_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    1.0
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _RECALL.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@builtin(_SPECIFICITY)
def specificity_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """tn / (tn + fp): the share of true negatives that are passed over.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.specificity_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.3333...
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _SPECIFICITY.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@builtin(_NPV)
def negative_predictive_value(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """tn / (tn + fn): the share of predicted negatives that are right.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.negative_predictive_value([0, 0, 0, 1, 1], [0, 0, 0, 0, 1])
    0.75
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _NPV.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@builtin(_FPR)
def false_positive_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """fp / (tn + fp): the share of true negatives that are predicted positive.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.false_positive_rate([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.6666...
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _FPR.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@builtin(_FNR)
def false_negative_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """fn / (tp + fn): the share of true positives that are missed.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.false_negative_rate([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.0
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _FNR.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@builtin(_F1)
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The harmonic mean of precision and recall.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.f1_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.6666...
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _F1.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@builtin(_JACCARD, zero_division=ZERO_OR_ONE)
def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """tp / (tp + fp + fn): intersection over union.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.jaccard_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.5
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _JACCARD.score(rows, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division)


@builtin(_F_BETA)
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The weighted harmonic mean of precision and recall.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.fbeta_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1], beta=2)
    0.8333...
    """
    rows = read_labels(y_true, y_pred, sample_weight)
    return _F_BETA.score(
        rows, beta=beta, labels=labels, pos_label=pos_label, average=average, zero_division=zero_division
    )


@builtin(_ALL_FOUR)
def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F-score and the number of true rows of each class, from one pass.

    Parameters
    ----------
    warn_for : collection of str, default all three
        Which of "precision", "recall" and "f-score" warn when they are undefined.

    Returns
    -------
    tuple
        Four arrays or, with an average, three floats and None.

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
