"""Regression errors in the target's own units, or in their square."""

from functools import partial
from typing import Any, overload

import numpy as np

from ..._aggregations import needs
from ..._aggregations.scaling import SMALLEST_SAFE, all_within
from ..._aggregations.sums.summaries import Sums
from ..._backends.view import Array
from ..._formulas import regression
from ..._formulas.regression import LIFT
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_values
from ..entry import builtin
from ..options import OutputMean, RawValues
from ..spec import FROM_0, REGRESSION, Declaration, Metric
from .outputs import combining, require_single_output
from .rescaling import SMALLEST_EXACT, may_be_tiny, require_in_range

SQUARED_ERROR = needs.Sums("squared error", regression.squared_error)


def mean_of(need: needs.Sums, task: needs.TaskInfo, *, multioutput: Any) -> Metric:
    """Declare the mean of a formula in each output."""
    combine, axes = combining(task, multioutput)
    return Metric((need,), lambda sums: combine(sums.mean()), axes)


def _roots_of_scaled(sums: Sums, lost: list[tuple[float, Array]], scaled: list[Sums]) -> Array:
    roots = np.sqrt(sums.mean())
    for (scale, is_lost), own in zip(lost, scaled, strict=True):
        roots = np.where(is_lost & np.isfinite(own.term()), np.sqrt(own.mean()) / scale, roots)
    return roots


def _roots_in_range(sums: Sums, has_tiny: Array | None) -> Array | needs.Further:
    """The root is in range even where the squares are not, so those are taken again of scaled errors."""
    totals = sums.term()
    if all_within(totals, SMALLEST_SAFE, np.inf):
        return np.sqrt(sums.mean())
    is_tiny, is_huge = (totals < SMALLEST_SAFE) & may_be_tiny(has_tiny), totals == np.inf
    lost = [(scale, is_lost) for scale, is_lost in ((LIFT, is_tiny), (1 / LIFT, is_huge)) if is_lost.any()]
    if not lost:
        return np.sqrt(sums.mean())

    def without_rows() -> Array:
        require_in_range(is_huge | (is_tiny & (totals < SMALLEST_EXACT)))
        return np.sqrt(sums.mean())

    scaled = tuple(needs.Sums("scaled squared error", regression.scaled_squared_error, (scale,)) for scale, _ in lost)
    return needs.Further([needs.SumsAgain(scaled)], partial(_roots_of_scaled, sums, lost), without_rows)


_ROOTS = needs.SecondPass((SQUARED_ERROR, needs.HasTinyValues()), _roots_in_range, is_rare=True)


def _root_mean_squared_error(task: needs.TaskInfo, *, multioutput: Any) -> Metric:
    return Metric((_ROOTS,), *combining(task, multioutput))


def pinball_loss(alpha: float) -> needs.Sums:
    """The sums of the loss whose minimiser is the alpha-quantile."""
    return needs.Sums(f"pinball loss({float(alpha)})", regression.pinball, (float(alpha),))


def _pinball_loss(task: needs.TaskInfo, *, alpha: float, multioutput: Any) -> Metric:
    return mean_of(pinball_loss(alpha), task, multioutput=multioutput)


def _median_error(task: needs.TaskInfo, *, multioutput: Any) -> Metric:
    combine, axes = combining(task, multioutput)
    return Metric((needs.Quantiles(0.5, of_error=True),), combine, axes)


def _max_error(task: needs.TaskInfo) -> Metric:
    require_single_output(task)
    return Metric((needs.Sums("largest error", regression.largest_error),), lambda sums: sums.term()[:, 0])


_MSE = Declaration(partial(mean_of, SQUARED_ERROR), REGRESSION, higher_is_better=False, bounds=FROM_0)
_RMSE = Declaration(_root_mean_squared_error, REGRESSION, higher_is_better=False, bounds=FROM_0)
_MAE = Declaration(
    partial(mean_of, needs.Sums("absolute error", regression.absolute_error)),
    REGRESSION,
    higher_is_better=False,
    bounds=FROM_0,
)
_BIAS = Declaration(partial(mean_of, needs.Sums("error", regression.error)), REGRESSION)
_PINBALL = Declaration(_pinball_loss, REGRESSION, higher_is_better=False, bounds=FROM_0)
_MEDIAN = Declaration(_median_error, REGRESSION, higher_is_better=False, bounds=FROM_0)
_MAX = Declaration(_max_error, REGRESSION, higher_is_better=False, bounds=FROM_0, is_maximum=True)


@overload
def mean_squared_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: OutputMean = ...
) -> float: ...
@overload
def mean_squared_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: RawValues
) -> Array: ...
@builtin(_MSE)
def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """The mean squared error (MSE): ``mean((y_true - y_pred) ** 2)``.

    Large errors dominate it, and the best prediction under it is the mean.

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
        At least 0, and lower is better. It is an array with ``multioutput='raw_values'``.

    See Also
    --------
    root_mean_squared_error : The root of the mean squared error, in the target's units.
    mean_absolute_error : The mean size of the errors.
    r2_score : The share of the squared error that is explained.

    Examples
    --------
    >>> fm.mean_squared_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.3125
    """
    return _MSE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@overload
def root_mean_squared_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: OutputMean = ...
) -> float: ...
@overload
def root_mean_squared_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: RawValues
) -> Array: ...
@builtin(_RMSE)
def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """The root mean squared error (RMSE): ``sqrt(mean((y_true - y_pred) ** 2))``.

    It is in the target's units. With several outputs, each root is taken before they are averaged.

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
        At least 0, and lower is better. It is an array with ``multioutput='raw_values'``.

    See Also
    --------
    mean_squared_error : The mean of the squared errors.
    root_mean_squared_log_error : The root mean squared error of the logarithms.

    Examples
    --------
    >>> fm.root_mean_squared_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.5590...
    """
    return _RMSE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@overload
def mean_absolute_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: OutputMean = ...
) -> float: ...
@overload
def mean_absolute_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: RawValues
) -> Array: ...
@builtin(_MAE)
def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """The mean absolute error (MAE): ``mean(abs(y_true - y_pred))``.

    It is in the target's units, and the best prediction under it is the median.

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
        At least 0, and lower is better. It is an array with ``multioutput='raw_values'``.

    See Also
    --------
    median_absolute_error : The typical size of an error, whatever the outliers.
    mean_squared_error : The mean of the squared errors.
    d2_absolute_error_score : The share of the absolute error that is explained.

    Examples
    --------
    >>> fm.mean_absolute_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.375
    """
    return _MAE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@overload
def mean_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: OutputMean = ...
) -> float: ...
@overload
def mean_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: RawValues
) -> Array: ...
@builtin(_BIAS)
def mean_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """The bias: ``mean(y_pred - y_true)``.

    Errors in opposite directions cancel, so it says nothing of their size.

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
        Positive if the predictions are too high on the whole, and negative if they are too low. It is an array with
        ``multioutput='raw_values'``.

    See Also
    --------
    mean_absolute_error : The mean size of the errors.

    Examples
    --------
    >>> fm.mean_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.125
    """
    return _BIAS.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@overload
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = ...,
    alpha: float = ...,
    multioutput: OutputMean = ...,
) -> float: ...
@overload
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = ...,
    alpha: float = ...,
    multioutput: RawValues,
) -> Array: ...
@builtin(_PINBALL)
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """The loss of a quantile forecast: ``mean(maximum(alpha * gap, (alpha - 1) * gap))`` for ``gap = y_true - y_pred``.

    Each unit too low costs `alpha`, and each unit too high costs ``1 - alpha``.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_outputs)
        The target values.
    y_pred : array of shape (n_rows,) or (n_rows, n_outputs)
        The predicted values, shaped like `y_true`.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    alpha : float from 0 to 1, default 0.5
        The quantile that the predictions aim for. 0.5 is the median.
    multioutput : {'uniform_average', 'raw_values'} or array of shape (n_outputs,), default 'uniform_average'
        Whether to return the mean of the outputs' results, each of them, or their mean under these weights.

    Returns
    -------
    float or array of shape (n_outputs,)
        At least 0, and lower is better. At ``alpha=0.5`` it is half the mean absolute error. It is an array with
        ``multioutput='raw_values'``.

    See Also
    --------
    d2_pinball_score : The share of the pinball loss that is explained.
    mean_absolute_error : The mean size of the errors.

    Examples
    --------
    >>> fm.mean_pinball_loss([1, 2, 3], [0, 2, 3], alpha=0.75)
    0.25
    """
    return _PINBALL.score(read_values(y_true, y_pred, sample_weight), alpha=alpha, multioutput=multioutput)


@overload
def median_absolute_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: OutputMean = ..., sample_weight: ArrayLike | None = ...
) -> float: ...
@overload
def median_absolute_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, multioutput: RawValues, sample_weight: ArrayLike | None = ...
) -> Array: ...
@builtin(_MEDIAN)
def median_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: OutputMean | RawValues = "uniform_average",
    sample_weight: ArrayLike | None = None,
) -> float | Array:
    """The median absolute error: ``median(abs(y_true - y_pred))``.

    Outliers do not move it. Where the middle falls between two errors, it is their mean.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_outputs)
        The target values.
    y_pred : array of shape (n_rows,) or (n_rows, n_outputs)
        The predicted values, shaped like `y_true`.
    multioutput : {'uniform_average', 'raw_values'} or array of shape (n_outputs,), default 'uniform_average'
        Whether to return the mean of the outputs' results, each of them, or their mean under these weights.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.

    Returns
    -------
    float or array of shape (n_outputs,)
        At least 0, and lower is better. It is an array with ``multioutput='raw_values'``.

    See Also
    --------
    mean_absolute_error : The mean size of the errors.
    max_error : The worst error.

    Examples
    --------
    >>> fm.median_absolute_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.25
    """
    return _MEDIAN.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@builtin(_MAX)
def max_error(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The worst error of a single output: ``max(abs(y_true - y_pred))``.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The target values.
    y_pred : array of shape (n_rows,)
        The predicted values.

    Returns
    -------
    float
        At least 0, and lower is better.

    See Also
    --------
    median_absolute_error : The typical size of an error, whatever the outliers.
    mean_absolute_error : The mean size of the errors.

    Examples
    --------
    >>> fm.max_error([3, 0, 2, 7], [2.5, 0, 2, 8])
    1.0
    """
    return _MAX.score(read_values(y_true, y_pred))
