"""Regression errors."""

from functools import partial
from typing import Any

import numpy as np

from .._backends.view import Array
from .._errors import UndefinedMetricWarning, undefined, warn
from .._formulas import regression
from .._inputs.arrays import ArrayLike
from .._inputs.checks import Rule
from .._rows.reading import read_values
from .._summaries import needs
from .._summaries.scaling import SMALLEST_SAFE
from .._summaries.sums import Sums
from .entry import builtin
from .outputs import LIFT, combining, require_single_output
from .spec import REGRESSION, Declaration, Metric

_ABOVE_MINUS_ONE = Rule(lambda x: x > -1, "be above -1 for a logarithmic error")

SQUARED_ERROR = needs.Sums(regression.squared_error)
_SQUARED_LOG_ERROR = needs.Sums(regression.squared_log_error, domain=(_ABOVE_MINUS_ONE, _ABOVE_MINUS_ONE))


def _mean_of(need: needs.Sums, task: needs.TaskInfo, *, multioutput: Any) -> Metric:
    combine, axes = combining(task, multioutput)
    return Metric((need,), lambda sums: combine(sums.mean()), axes)


def _root_mean_squared_log_error(task: needs.TaskInfo, *, multioutput: Any) -> Metric:
    combine, axes = combining(task, multioutput)
    return Metric((_SQUARED_LOG_ERROR,), lambda sums: combine(np.sqrt(sums.mean())), axes)


def _root_mean_squared_error(task: needs.TaskInfo, *, multioutput: Any) -> Metric:
    combine, axes = combining(task, multioutput)

    def finalize(sums: Sums, rows: needs.Source | None) -> Array:
        roots = np.sqrt(sums.mean())
        if rows is None or all(SMALLEST_SAFE <= total < np.inf for total in sums.term().ravel().tolist()):
            return combine(roots)
        # The root is in range even where the squares are not, so those are taken again of scaled errors.
        for scale, is_lost in ((LIFT, sums.term() < SMALLEST_SAFE), (1 / LIFT, sums.term() == np.inf)):
            if is_lost.any():
                (scaled,) = rows.summarize([needs.Sums(regression.scaled_squared_error, (scale,))])
                roots = np.where(is_lost & np.isfinite(scaled.term()), np.sqrt(scaled.mean()) / scale, roots)
        return combine(roots)

    return Metric((SQUARED_ERROR, needs.AtHand()), finalize, axes)


def _pinball_loss(task: needs.TaskInfo, *, alpha: float, multioutput: Any) -> Metric:
    return _mean_of(needs.Sums(regression.pinball, (float(alpha),)), task, multioutput=multioutput)


def _weighted_percentage_error(task: needs.TaskInfo, *, multioutput: Any) -> Metric:
    combine, axes = combining(task, multioutput)

    def finalize(sums: Sums) -> Array:
        errors, sizes = sums.term(0), sums.term(1)
        if not sizes.all():
            warn("y_true is zero throughout, so no error is a share of it.", UndefinedMetricWarning)
        with np.errstate(divide="ignore", invalid="ignore"):
            return combine(np.where(sizes == 0, errors * undefined(np.inf), errors / sizes))

    return Metric((needs.Sums(regression.absolute_error_and_target),), finalize, axes)


def _median_error(task: needs.TaskInfo, *, multioutput: Any) -> Metric:
    combine, axes = combining(task, multioutput)
    return Metric((needs.Quantiles(0.5, of_error=True),), combine, axes)


def _max_error(task: needs.TaskInfo) -> Metric:
    require_single_output(task)
    return Metric((needs.Sums(regression.largest_error),), lambda sums: sums.term()[:, 0])


_MSE = Declaration(partial(_mean_of, SQUARED_ERROR), REGRESSION)
_RMSE = Declaration(_root_mean_squared_error, REGRESSION)
_MAE = Declaration(partial(_mean_of, needs.Sums(regression.absolute_error)), REGRESSION)
_BIAS = Declaration(partial(_mean_of, needs.Sums(regression.error)), REGRESSION)
_MAPE = Declaration(partial(_mean_of, needs.Sums(regression.relative_error)), REGRESSION)
_SMAPE = Declaration(partial(_mean_of, needs.Sums(regression.symmetric_relative_error)), REGRESSION)
_WAPE = Declaration(_weighted_percentage_error, REGRESSION)
_MSLE = Declaration(partial(_mean_of, _SQUARED_LOG_ERROR), REGRESSION)
_RMSLE = Declaration(_root_mean_squared_log_error, REGRESSION)
_PINBALL = Declaration(_pinball_loss, REGRESSION)
_MEDIAN = Declaration(_median_error, REGRESSION)
_MAX = Declaration(_max_error, REGRESSION)


@builtin(_MSE)
def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of the squared errors.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.mean_squared_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.3125
    """
    return _MSE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@builtin(_RMSE)
def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The square root of the mean squared error, taken for each output.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.root_mean_squared_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.5590...
    """
    return _RMSE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@builtin(_MAE)
def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of the absolute errors.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.mean_absolute_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.375
    """
    return _MAE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@builtin(_BIAS)
def mean_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The bias: the mean of ``y_pred - y_true``, which is positive if the predictions are too high on the whole.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.mean_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.125
    """
    return _BIAS.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@builtin(_MAPE)
def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean absolute error relative to the target, as a fraction. A zero target gives a huge value.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.mean_absolute_percentage_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.0773...
    """
    return _MAPE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@builtin(_WAPE)
def weighted_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """WAPE: the sum of the absolute errors over the sum of the absolute targets, as a fraction.

    If every target is zero it is infinite, or NaN if every error is zero too, with a warning.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.weighted_absolute_percentage_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.125
    """
    return _WAPE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@builtin(_SMAPE)
def symmetric_mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """sMAPE: the mean of ``2 |y_true - y_pred| / (|y_true| + |y_pred|)``, as a fraction from 0 to 2.

    A row whose target and prediction are both zero has no error.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.symmetric_mean_absolute_percentage_error([3, 0], [1, 0])
    0.5
    """
    return _SMAPE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@builtin(_MSLE)
def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean squared error of log(1 + value). Values must be above -1.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.mean_squared_log_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.0079...
    """
    return _MSLE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@builtin(_RMSLE)
def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The square root of the mean squared logarithmic error, taken for each output.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.root_mean_squared_log_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.0890...
    """
    return _RMSLE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@builtin(_PINBALL)
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean loss of a quantile forecast: alpha for each unit too low, and 1 - alpha for each too high.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.mean_pinball_loss([1, 2, 3], [0, 2, 3], alpha=0.75)
    0.25
    """
    return _PINBALL.score(read_values(y_true, y_pred, sample_weight), alpha=alpha, multioutput=multioutput)


@builtin(_MEDIAN)
def median_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: ArrayLike = "uniform_average",
    sample_weight: ArrayLike | None = None,
) -> Any:
    """The median of the absolute errors.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.median_absolute_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.25
    """
    return _MEDIAN.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@builtin(_MAX)
def max_error(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The largest absolute error of a single output.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.max_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    1.0
    """
    return _MAX.score(read_values(y_true, y_pred))
