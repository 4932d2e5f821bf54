"""Regression errors that are relative to the size of the target: percentages and logarithms."""

from functools import partial
from typing import Any, overload

import numpy as np

from ..._aggregations import needs
from ..._aggregations.sums.summaries import Sums
from ..._backends.view import Array
from ..._errors import UndefinedMetricWarning, undefined, warn
from ..._formulas import regression
from ..._inputs.arrays import ArrayLike
from ..._inputs.checks import Rule
from ..._tasks.calls.reading import read_values
from ..entry import builtin
from ..options import OutputMean, RawValues
from ..spec import FROM_0, REGRESSION, Declaration, Metric
from .errors import mean_of
from .outputs import combining

_ABOVE_MINUS_ONE = Rule(lambda x: x > -1, "be above -1 for a logarithmic error")
_SQUARED_LOG_ERROR = needs.Sums(
    "squared log error", regression.squared_log_error, domain=(_ABOVE_MINUS_ONE, _ABOVE_MINUS_ONE)
)


def _root_mean_squared_log_error(task: needs.TaskInfo, *, multioutput: Any) -> Metric:
    combine, axes = combining(task, multioutput)
    return Metric((_SQUARED_LOG_ERROR,), lambda sums: combine(np.sqrt(sums.mean())), axes)


def _weighted_percentage_error(task: needs.TaskInfo, *, multioutput: Any) -> Metric:
    combine, axes = combining(task, multioutput)

    def finalize(sums: Sums) -> Array:
        errors, sizes = sums.term(0), sums.term(1)
        if not sizes.all():
            warn("y_true is zero throughout, so no error is a share of it.", UndefinedMetricWarning)
        with np.errstate(divide="ignore", invalid="ignore"):
            return combine(np.where(sizes == 0, errors * undefined(np.inf), errors / sizes))

    return Metric((needs.Sums("absolute error and target", regression.absolute_error_and_target),), finalize, axes)


_MAPE = Declaration(
    partial(mean_of, needs.Sums("relative error", regression.relative_error)),
    REGRESSION,
    higher_is_better=False,
    bounds=FROM_0,
)
_SMAPE = Declaration(
    partial(mean_of, needs.Sums("symmetric relative error", regression.symmetric_relative_error)),
    REGRESSION,
    higher_is_better=False,
    bounds=(0.0, 2.0),
)
_WAPE = Declaration(_weighted_percentage_error, REGRESSION, higher_is_better=False, bounds=FROM_0)
_MSLE = Declaration(partial(mean_of, _SQUARED_LOG_ERROR), REGRESSION, higher_is_better=False, bounds=FROM_0)
_RMSLE = Declaration(_root_mean_squared_log_error, REGRESSION, higher_is_better=False, bounds=FROM_0)


@overload
def mean_absolute_percentage_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: OutputMean = ...
) -> float: ...
@overload
def mean_absolute_percentage_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: RawValues
) -> Array: ...
@builtin(_MAPE)
def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """The mean absolute percentage error (MAPE): ``mean(abs(y_true - y_pred) / abs(y_true))``.

    No divisor is less than 2**-52, so an error where the target is zero gives a huge value.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_outputs)
        The target values.
    y_pred : array of shape (n_rows,) or (n_rows, n_outputs)
        The predicted values, shaped like `y_true`.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    multioutput : {'uniform_average', 'raw_values'} or array of shape (n_outputs,), default 'uniform_average'
        Whether to return the mean of the outputs' results, each of them, or their mean under these weights.

    Returns
    -------
    float or array of shape (n_outputs,)
        A fraction, so 0.05 means 5%. Lower is better. It is an array with ``multioutput='raw_values'``.

    See Also
    --------
    weighted_absolute_percentage_error : The total error as a share of the total target, which bears zero targets.
    symmetric_mean_absolute_percentage_error : Each error as a share of the mean size of its target and prediction.

    Examples
    --------
    >>> fm.mean_absolute_percentage_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.0773...
    """
    return _MAPE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@overload
def weighted_absolute_percentage_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: OutputMean = ...
) -> float: ...
@overload
def weighted_absolute_percentage_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: RawValues
) -> Array: ...
@builtin(_WAPE)
def weighted_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """The weighted absolute percentage error (WAPE): ``sum(abs(y_true - y_pred)) / sum(abs(y_true))``.

    If every target is zero it is infinite, or NaN if every error is zero too, with a warning.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_outputs)
        The target values.
    y_pred : array of shape (n_rows,) or (n_rows, n_outputs)
        The predicted values, shaped like `y_true`.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    multioutput : {'uniform_average', 'raw_values'} or array of shape (n_outputs,), default 'uniform_average'
        Whether to return the mean of the outputs' results, each of them, or their mean under these weights.

    Returns
    -------
    float or array of shape (n_outputs,)
        A fraction, so 0.05 means 5%. Lower is better. It is an array with ``multioutput='raw_values'``.

    See Also
    --------
    mean_absolute_percentage_error : Each error as a share of its own target.
    mean_absolute_error : The mean size of the errors.

    Examples
    --------
    >>> fm.weighted_absolute_percentage_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.125
    """
    return _WAPE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@overload
def symmetric_mean_absolute_percentage_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: OutputMean = ...
) -> float: ...
@overload
def symmetric_mean_absolute_percentage_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: RawValues
) -> Array: ...
@builtin(_SMAPE)
def symmetric_mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """The symmetric percentage error (sMAPE): ``mean(2 * abs(y_true - y_pred) / (abs(y_true) + abs(y_pred)))``.

    A row whose target and prediction are both zero has no error.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_outputs)
        The target values.
    y_pred : array of shape (n_rows,) or (n_rows, n_outputs)
        The predicted values, shaped like `y_true`.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    multioutput : {'uniform_average', 'raw_values'} or array of shape (n_outputs,), default 'uniform_average'
        Whether to return the mean of the outputs' results, each of them, or their mean under these weights.

    Returns
    -------
    float or array of shape (n_outputs,)
        A fraction from 0 to 2, and lower is better. It is an array with ``multioutput='raw_values'``.

    See Also
    --------
    mean_absolute_percentage_error : Each error as a share of its own target.
    weighted_absolute_percentage_error : The total error as a share of the total target, which bears zero targets.

    Examples
    --------
    >>> fm.symmetric_mean_absolute_percentage_error([3, 0], [1, 0])
    0.5
    """
    return _SMAPE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@overload
def mean_squared_log_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: OutputMean = ...
) -> float: ...
@overload
def mean_squared_log_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: RawValues
) -> Array: ...
@builtin(_MSLE)
def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """The mean squared logarithmic error (MSLE): ``mean((log1p(y_true) - log1p(y_pred)) ** 2)``.

    It judges ratios rather than differences, which suits a target that spans orders of magnitude.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_outputs)
        The target values, which must be above -1.
    y_pred : array of shape (n_rows,) or (n_rows, n_outputs)
        The predicted values, shaped like `y_true`, which must be above -1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    multioutput : {'uniform_average', 'raw_values'} or array of shape (n_outputs,), default 'uniform_average'
        Whether to return the mean of the outputs' results, each of them, or their mean under these weights.

    Returns
    -------
    float or array of shape (n_outputs,)
        At least 0, and lower is better. It is an array with ``multioutput='raw_values'``.

    See Also
    --------
    root_mean_squared_log_error : The root mean squared error of the logarithms.
    mean_squared_error : The mean of the squared errors.

    Examples
    --------
    >>> fm.mean_squared_log_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.0079...
    """
    return _MSLE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@overload
def root_mean_squared_log_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: OutputMean = ...
) -> float: ...
@overload
def root_mean_squared_log_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: RawValues
) -> Array: ...
@builtin(_RMSLE)
def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """The root mean squared logarithmic error (RMSLE): ``sqrt(mean((log1p(y_true) - log1p(y_pred)) ** 2))``.

    With several outputs, each root is taken before they are averaged.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_outputs)
        The target values, which must be above -1.
    y_pred : array of shape (n_rows,) or (n_rows, n_outputs)
        The predicted values, shaped like `y_true`, which must be above -1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    multioutput : {'uniform_average', 'raw_values'} or array of shape (n_outputs,), default 'uniform_average'
        Whether to return the mean of the outputs' results, each of them, or their mean under these weights.

    Returns
    -------
    float or array of shape (n_outputs,)
        At least 0, and lower is better. It is an array with ``multioutput='raw_values'``.

    See Also
    --------
    mean_squared_log_error : The mean squared error of the logarithms.
    root_mean_squared_error : The root of the mean squared error, in the target's units.

    Examples
    --------
    >>> fm.root_mean_squared_log_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.0890...
    """
    return _RMSLE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)
