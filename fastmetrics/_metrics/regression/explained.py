"""Scores that compare a regression's loss with that of the best constant prediction."""

from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, overload

import numpy as np

from ..._aggregations import needs
from ..._aggregations.scaling import has_no_zero, quotient
from ..._aggregations.sums.needs import TARGET_MOMENTS
from ..._aggregations.sums.summaries import Moments, Sums
from ..._backends.view import Array
from ..._formulas import regression
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_values
from ..entry import builtin
from ..options import NONE, VARIANCE_MULTIOUTPUT, OutputMean, RawValues, VarianceMean
from ..spec import REGRESSION, UP_TO_1, Declaration, Metric
from .errors import SQUARED_ERROR, pinball_loss
from .outputs import Outputs, combining, unless_too_few
from .rescaling import in_range

ROW_COUNT = needs.RowCount()
_TARGET_AND_ERRORS = in_range(TARGET_MOMENTS, SQUARED_ERROR)
_TARGET_AND_RESIDUAL = in_range(TARGET_MOMENTS, needs.Moments("moments of the residual", regression.residual))


@np.errstate(divide="ignore", invalid="ignore")
def share_explained(loss: Array, baseline: Array, force_finite: bool = True) -> Array:
    """The share of each output's baseline loss that the predictions remove."""
    scores = 1.0 - loss / baseline
    if not force_finite or has_no_zero(baseline):
        return scores
    return np.where(loss == 0, 1.0, np.where(baseline == 0, 0.0, scores))


def _by_variance(scores: Array, spread: Array, scale: Array, multioutput: Any, outputs: Outputs) -> Array:
    """Combine the outputs, which may be weighted by their targets' spreads. Those were taken of scaled values."""
    if not (isinstance(multioutput, str) and multioutput == "variance_weighted"):
        return outputs.combine(scores)
    with np.errstate(all="ignore"):
        smallest_scale = np.where(spread != 0, scale, np.inf).min(axis=1, keepdims=True)
        weights = np.where(spread != 0, spread * (smallest_scale / scale) ** 2, 0.0)
        return quotient((scores * weights).sum(axis=1), weights.sum(axis=1), outputs.combine(scores))


def _r2(task: needs.TaskInfo, *, multioutput: Any, force_finite: bool) -> Metric:
    outputs = combining(task, multioutput)

    def scores(target: Moments, errors: Sums, scale: Array) -> Array:
        spread = target.spread()
        return _by_variance(share_explained(errors.term(), spread, force_finite), spread, scale, multioutput, outputs)

    def finalize(count: Sums, in_range: tuple[Any, ...]) -> Array:
        return unless_too_few(count, partial(scores, *in_range))

    return Metric((ROW_COUNT, _TARGET_AND_ERRORS), finalize, outputs.axes)


def _explained_variance(task: needs.TaskInfo, *, multioutput: Any, force_finite: bool) -> Metric:
    outputs = combining(task, multioutput)

    def finalize(in_range: tuple[Moments, Moments, Array]) -> Array:
        target, errors, scale = in_range
        spread, loss = target.spread(), errors.spread()
        loss[np.isnan(loss) & (scale > 1)] = np.inf  # the errors dwarf a tiny target, and their lifted squares overflow
        return _by_variance(share_explained(loss, spread, force_finite), spread, scale, multioutput, outputs)

    return Metric((_TARGET_AND_RESIDUAL,), finalize, outputs.axes)


def loss_about(loss: needs.CellNeed, centres: Array) -> needs.Aggregation:
    """A list of the sums of a loss, when the prediction is a centre for each group and output."""
    return needs.SumsAgain(
        (replace(loss, formula=regression.about_centre(loss.formula), columns=("centre",)),), {"centre": centres}
    )


def _baseline(loss: needs.Sums, centres: Array) -> needs.Further:
    return needs.Further([loss_about(loss, centres)], itemgetter(0))


def _d2_pinball(task: needs.TaskInfo, *, alpha: float, multioutput: Any) -> Metric:
    outputs, need = combining(task, multioutput), pinball_loss(alpha)

    def finalize(count: Sums, loss: Sums, baseline: Sums) -> Array:
        return unless_too_few(count, lambda: outputs.combine(share_explained(loss.mean(), baseline.mean())))

    of_quantile = needs.SecondPass((needs.Quantiles(float(alpha)),), partial(_baseline, need))
    return Metric((ROW_COUNT, need, of_quantile), finalize, outputs.axes)


_R2 = Declaration(_r2, REGRESSION, higher_is_better=True, bounds=UP_TO_1)
_EXPLAINED_VARIANCE = Declaration(_explained_variance, REGRESSION, higher_is_better=True, bounds=UP_TO_1)
_D2_PINBALL = Declaration(_d2_pinball, REGRESSION, higher_is_better=True, bounds=UP_TO_1)
_D2_ABSOLUTE = Declaration(partial(_d2_pinball, alpha=0.5), REGRESSION, higher_is_better=True, bounds=UP_TO_1)


@overload
def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = ...,
    multioutput: VarianceMean | None = ...,
    force_finite: bool = ...,
) -> float: ...
@overload
def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = ...,
    multioutput: RawValues,
    force_finite: bool = ...,
) -> Array: ...
@builtin(_R2, multioutput=VARIANCE_MULTIOUTPUT | NONE)
def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: VarianceMean | RawValues | None = "uniform_average",
    force_finite: bool = True,
) -> float | Array:
    """The coefficient of determination, R²: ``1 - sum((y_true - y_pred) ** 2) / sum((y_true - mean(y_true)) ** 2)``.

    It is the share of the squared error of always predicting the mean that the predictions remove.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_outputs)
        The target values.
    y_pred : array of shape (n_rows,) or (n_rows, n_outputs)
        The predicted values, shaped like `y_true`.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    multioutput : {'uniform_average', 'variance_weighted', 'raw_values'}, array or None, default 'uniform_average'
        Whether to return the mean of the outputs' scores, their mean weighted by the targets' variances, each of them,
        or their mean under these weights. None is the plain mean.
    force_finite : bool, default True
        Whether a constant target scores 1 where the fraction is 0 / 0 and otherwise 0, instead of NaN and -inf.

    Returns
    -------
    float or array of shape (n_outputs,)
        1 is perfect, 0 is as good as the mean, and worse is negative. NaN, with a warning, for fewer than two rows. It
        is an array with ``multioutput='raw_values'``.

    See Also
    --------
    explained_variance_score : Like R², but it forgives a constant bias.
    d2_absolute_error_score : The share of the absolute error that is explained.
    mean_squared_error : The mean of the squared errors.

    Examples
    --------
    >>> fm.r2_score([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.9519...
    """
    return _R2.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput, force_finite=force_finite)


@overload
def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = ...,
    multioutput: VarianceMean = ...,
    force_finite: bool = ...,
) -> float: ...
@overload
def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = ...,
    multioutput: RawValues,
    force_finite: bool = ...,
) -> Array: ...
@builtin(_EXPLAINED_VARIANCE, multioutput=VARIANCE_MULTIOUTPUT)
def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: VarianceMean | RawValues = "uniform_average",
    force_finite: bool = True,
) -> float | Array:
    """The share of the target's variance that is explained: ``1 - var(y_true - y_pred) / var(y_true)``.

    Unlike R², it forgives a constant bias.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_outputs)
        The target values.
    y_pred : array of shape (n_rows,) or (n_rows, n_outputs)
        The predicted values, shaped like `y_true`.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    multioutput : {'uniform_average', 'variance_weighted', 'raw_values'} or array, default 'uniform_average'
        Whether to return the mean of the outputs' scores, their mean weighted by the targets' variances, each of them,
        or their mean under these weights.
    force_finite : bool, default True
        Whether a constant target scores 1 where the fraction is 0 / 0 and otherwise 0, instead of NaN and -inf.

    Returns
    -------
    float or array of shape (n_outputs,)
        At most 1, and higher is better. It is an array with ``multioutput='raw_values'``.

    See Also
    --------
    r2_score : The share of the squared error that is explained.
    mean_error : The bias.

    Examples
    --------
    >>> fm.explained_variance_score([1, 2, 3], [2, 3, 4])
    1.0
    """
    rows = read_values(y_true, y_pred, sample_weight)
    return _EXPLAINED_VARIANCE.score(rows, multioutput=multioutput, force_finite=force_finite)


@overload
def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = ...,
    alpha: float = ...,
    multioutput: OutputMean = ...,
) -> float: ...
@overload
def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = ...,
    alpha: float = ...,
    multioutput: RawValues,
) -> Array: ...
@builtin(_D2_PINBALL)
def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """The share of the pinball loss that is explained: ``1 - loss(y_pred) / loss(quantile(y_true, alpha))``.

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
        1 is perfect, 0 is as good as the best constant, and worse is negative. NaN, with a warning, for fewer than two
        rows. It is an array with ``multioutput='raw_values'``.

    See Also
    --------
    mean_pinball_loss : The loss of a quantile forecast.
    d2_absolute_error_score : The share of the absolute error that is explained.

    Examples
    --------
    >>> fm.d2_pinball_score([1, 2, 3], [1, 3, 3], alpha=0.75)
    0.6666...
    """
    return _D2_PINBALL.score(read_values(y_true, y_pred, sample_weight), alpha=alpha, multioutput=multioutput)


@overload
def d2_absolute_error_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: OutputMean = ...
) -> float: ...
@overload
def d2_absolute_error_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: RawValues
) -> Array: ...
@builtin(_D2_ABSOLUTE)
def d2_absolute_error_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """The share of the absolute error that is explained: ``1 - MAE(y_pred) / MAE(median(y_true))``.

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
        1 is perfect, 0 is as good as the median, and worse is negative. NaN, with a warning, for fewer than two rows.
        It is an array with ``multioutput='raw_values'``.

    See Also
    --------
    mean_absolute_error : The mean size of the errors.
    d2_pinball_score : The share of the pinball loss that is explained.
    r2_score : The share of the squared error that is explained.

    Examples
    --------
    >>> fm.d2_absolute_error_score([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.8125
    """
    return _D2_ABSOLUTE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)
