"""Correlations between real-valued targets and predictions."""

from typing import Any, overload

import numpy as np

from ..._aggregations import needs
from ..._aggregations.scaling import correlation
from ..._aggregations.sums.needs import JOINT_MOMENTS
from ..._aggregations.sums.summaries import Moments
from ..._backends.view import Array
from ..._errors import UndefinedMetricWarning, warn
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_rows, read_values
from ..._tasks.calls.values import Values
from ..entry import builtin
from ..options import OutputMean, RawValues
from ..spec import CORRELATION, REGRESSION, Declaration, Metric
from .outputs import combining
from .rescaling import in_range

_IN_RANGE = in_range(JOINT_MOMENTS)


def _coefficients(moments: Moments) -> Array:
    coefficients = correlation(moments.spread(0, 1), moments.spread(0, 0), moments.spread(1, 1))
    if np.isnan(coefficients).any():
        warn("y_true or y_pred is constant, so their correlation is NaN.", UndefinedMetricWarning)
    return coefficients.clip(-1.0, 1.0)


def _pearson(task: needs.TaskInfo, *, multioutput: Any) -> Metric:
    outputs = combining(task, multioutput)
    return Metric((_IN_RANGE,), lambda found: outputs.combine(_coefficients(found[0])), outputs.axes)


def _spearman(task: needs.TaskInfo, *, multioutput: Any) -> Metric:
    outputs = combining(task, multioutput)
    return Metric((needs.RankMoments(),), lambda moments: outputs.combine(_coefficients(moments)), outputs.axes)


_PEARSON = Declaration(_pearson, REGRESSION, higher_is_better=True, bounds=CORRELATION)
_SPEARMAN = Declaration(_spearman, REGRESSION, higher_is_better=True, bounds=CORRELATION)


@overload
def pearson_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: OutputMean = ...
) -> float: ...
@overload
def pearson_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: RawValues
) -> Array: ...
@builtin(_PEARSON)
def pearson_corrcoef(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """Pearson's correlation: ``cov(y_true, y_pred) / (std(y_true) * std(y_pred))``.

    It comes from centred moments, so values that lie far from zero lose no digits.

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
        From -1 to 1. NaN, with a warning, if the target or the prediction is constant. It is an array with
        ``multioutput='raw_values'``.

    See Also
    --------
    spearman_corrcoef : The correlation of the ranks.
    r2_score : The share of the squared error that is explained.

    Examples
    --------
    >>> fm.pearson_corrcoef([1, 2, 3, 4], [1, 3, 2, 4])
    0.8
    """
    return _PEARSON.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)


@overload
def spearman_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: OutputMean = ...
) -> float: ...
@overload
def spearman_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: RawValues
) -> Array: ...
@builtin(_SPEARMAN)
def spearman_corrcoef(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """Spearman's correlation: Pearson's correlation of the ranks of the target and of the prediction.

    Tied values share the mean of their ranks. It does not take Dask collections.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_outputs)
        The target values.
    y_pred : array of shape (n_rows,) or (n_rows, n_outputs)
        The predicted values, shaped like `y_true`.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. A row of weight w counts as w rows.
    multioutput : {'uniform_average', 'raw_values'} or array of shape (n_outputs,), default 'uniform_average'
        Whether to return the mean of the outputs' results, each of them, or their mean under these weights.

    Returns
    -------
    float or array of shape (n_outputs,)
        From -1 to 1. NaN, with a warning, if the target or the prediction is constant. It is an array with
        ``multioutput='raw_values'``.

    See Also
    --------
    pearson_corrcoef : The linear correlation.

    Examples
    --------
    >>> fm.spearman_corrcoef([1, 2, 3, 4], [1, 10, 100, 1000])
    1.0
    """
    return _SPEARMAN.score(read_rows(Values.read_ranked, y_true, y_pred, sample_weight), multioutput=multioutput)
