"""Single rates that are read off the ROC curve."""

from functools import partial
from math import nan
from typing import Any

import numpy as np

from ..._aggregations import needs
from ..._aggregations.areas.group_ranks import AnyRanks
from ..._aggregations.interface import Summarizer
from ..._aggregations.scaling import has_no_zero
from ..._aggregations.vocabulary import Label, TaskInfo
from ..._backends.view import Array
from ..._errors import UndefinedMetricWarning, warn
from ..._formulas import analysis
from ..._formulas.language import Formula
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_scores
from ..entry import builtin
from ..options import number
from ..spec import SHARE, Declaration, Metric
from ..targets import binary, named_positive
from .curves import NEEDS_ONE_SCORE

RATE = number(lambda x: 0 <= x <= 1, "a number from 0 to 1")


def _over_steps(formula: Formula, params: tuple[float, ...], ranks: AnyRanks) -> list[Array]:
    totals = ranks.totals()
    return [*ranks.sum_steps(formula, (*totals, *params)), *totals]


def _rate(title: str, formula: Formula, wanted: tuple[str, ...], task: TaskInfo, **options: Any) -> Metric:
    """The total of a formula of each step of the curve, the positives, the negatives, and the `wanted` options."""

    def finalize(found: list[list[Array]]) -> Array:
        ((rates, positives, negatives),) = found
        if has_no_zero(positives) and has_no_zero(negatives):
            return rates
        warn(f"{title} needs both positive and negative rows, so it is NaN.", UndefinedMetricWarning)
        return np.where((positives != 0) & (negatives != 0), rates, nan)

    params = tuple(float(options[name]) for name in wanted)
    return Metric((needs.OfCurves(work=partial(_over_steps, formula, params)),), finalize)


def _declared(title: str, formula: Formula, *wanted: str, higher_is_better: bool) -> Declaration:
    declare = partial(_rate, title, formula, wanted)
    return Declaration(declare, ("binary",), NEEDS_ONE_SCORE, higher_is_better=higher_is_better, bounds=SHARE)


_KS = _declared("The KS statistic", analysis.rate_gap, higher_is_better=True)
_FPR_AT_TPR = _declared("fpr_at_tpr", analysis.fpr_on_reaching, "tpr", higher_is_better=False)
_TPR_AT_FPR = _declared("tpr_at_fpr", analysis.tpr_within, "fpr", higher_is_better=True)
_EQUAL_ERROR_RATE = _declared("The equal error rate", analysis.equal_rates, higher_is_better=False)


def _read(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Label | None, sample_weight: ArrayLike | None
) -> Summarizer:
    return binary(read_scores(y_true, y_score, sample_weight, negative_weights=False), named_positive(pos_label))


@builtin(_KS)
def ks_statistic(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Label | None = None, sample_weight: ArrayLike | None = None
) -> float:
    """The Kolmogorov-Smirnov statistic: ``max(abs(tpr - fpr))`` over all the thresholds.

    It is the widest gap between the two classes' distributions of scores.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        The score of each row. Reversing their order changes nothing.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.

    Returns
    -------
    float
        From 0 to 1, where the classes do not overlap. NaN, with a warning, if a class has no rows.

    See Also
    --------
    roc_curve : The two rates at each threshold.
    operating_point : The threshold at which Youden's index, ``tpr - fpr``, is highest.

    Examples
    --------
    >>> fm.ks_statistic([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.5
    """
    return _KS.score(_read(y_true, y_score, pos_label, sample_weight))


@builtin(_FPR_AT_TPR, tpr=RATE)
def fpr_at_tpr(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    tpr: float = 0.95,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The lowest false positive rate of any threshold that reaches a true positive rate.

    Nothing is interpolated between the points of the ROC curve, which include (0, 0) and (1, 1).

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    tpr : float from 0 to 1, default 0.95
        The least share of the positives to find.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.

    Returns
    -------
    float
        From 0 to 1, where lower is better. NaN, with a warning, if a class has no rows.

    See Also
    --------
    tpr_at_fpr : The other way round.
    operating_point : The threshold itself, with its counts.

    Examples
    --------
    >>> fm.fpr_at_tpr([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.5
    """
    return _FPR_AT_TPR.score(_read(y_true, y_score, pos_label, sample_weight), tpr=tpr)


@builtin(_TPR_AT_FPR, fpr=RATE)
def tpr_at_fpr(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    fpr: float = 0.01,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The highest true positive rate of any threshold that stays within a false positive rate.

    Nothing is interpolated between the points of the ROC curve, which include (0, 0) and (1, 1).

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    fpr : float from 0 to 1, default 0.01
        The greatest share of the negatives to take for positive.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.

    Returns
    -------
    float
        From 0 to 1, where higher is better. NaN, with a warning, if a class has no rows.

    See Also
    --------
    fpr_at_tpr : The other way round.
    operating_point : The threshold itself, with its counts.

    Examples
    --------
    >>> fm.tpr_at_fpr([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.5
    """
    return _TPR_AT_FPR.score(_read(y_true, y_score, pos_label, sample_weight), fpr=fpr)


@builtin(_EQUAL_ERROR_RATE)
def equal_error_rate(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Label | None = None, sample_weight: ArrayLike | None = None
) -> float:
    """The rate at which the straight segments of the ROC curve have as many false positives as false negatives.

    Each is counted as a share of its class.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.

    Returns
    -------
    float
        From 0 to 1, where lower is better and guessing scores 0.5. NaN, with a warning, if a class has no rows.

    See Also
    --------
    det_curve : The two error rates at each threshold.
    roc_auc_score : The area under the ROC curve.

    Examples
    --------
    >>> fm.equal_error_rate([0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.6, 0.5, 0.7, 0.9])
    0.3333...
    """
    return _EQUAL_ERROR_RATE.score(_read(y_true, y_score, pos_label, sample_weight))
