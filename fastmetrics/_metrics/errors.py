"""Regression errors."""

from math import sqrt
from typing import Any

import numpy as np

from .._backends.view import Array
from .._formulas import regression
from .._inputs.arrays import ArrayLike
from .._inputs.checks import FINITE, Rule, require
from .._inputs.values import as_numbers
from .._rows.values import Values
from .._summaries.sums import Sums, share
from .entry import metric

_ABOVE_MINUS_ONE = (Rule(lambda x: x > -1, "be above -1 for a logarithmic error"),) * 2


def combine_outputs(scores: Array, multioutput: Any) -> Any:
    """Apply the `multioutput` option to each output's score."""
    if multioutput is None or isinstance(multioutput, str):
        return scores if multioutput == "raw_values" else float(scores.sum() / len(scores))
    view = as_numbers(multioutput, "multioutput")
    require(FINITE, view)
    if len(scores) == 1 or view.shape != scores.shape:
        raise ValueError(
            f"multioutput must hold one weight for each of several outputs, but its shape is {view.shape} "
            f"and the number of outputs is {len(scores)}."
        )
    weights = view.to_numpy().astype(np.float64)
    return float(share((scores * weights).sum(), weights.sum()))


def _mean(sums: Sums, multioutput: Any, root: bool = False) -> Any:
    if len(sums.totals) == 1 and isinstance(multioutput, str) and multioutput == "uniform_average":
        mean = sums.mean()  # plain floats are quicker than arrays, which matters for small inputs
        if not root or mean >= 0:
            return sqrt(mean) if root else mean
    return combine_outputs(np.sqrt(sums.means()) if root else sums.means(), multioutput)


def single_output(rows: Values) -> Values:
    """Refuse several outputs."""
    if rows.n_outputs > 1:
        raise ValueError(f"This metric takes a single output, but y_true has {rows.n_outputs} columns.")
    return rows


@metric("y_pred")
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
    rows = Values.of(y_true, y_pred, sample_weight)
    return _mean(rows.sums(regression.squared_error), multioutput)


@metric("y_pred")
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
    rows = Values.of(y_true, y_pred, sample_weight)
    return _mean(rows.sums(regression.squared_error), multioutput, root=True)


@metric("y_pred")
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
    rows = Values.of(y_true, y_pred, sample_weight)
    return _mean(rows.sums(regression.absolute_error), multioutput)


@metric("y_pred")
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
    rows = Values.of(y_true, y_pred, sample_weight)
    return _mean(rows.sums(regression.relative_error), multioutput)


@metric("y_pred")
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
    rows = Values.of(y_true, y_pred, sample_weight)
    return _mean(rows.sums(regression.squared_log_error, domain=_ABOVE_MINUS_ONE), multioutput)


@metric("y_pred")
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
    rows = Values.of(y_true, y_pred, sample_weight)
    return _mean(rows.sums(regression.squared_log_error, domain=_ABOVE_MINUS_ONE), multioutput, root=True)


@metric("y_pred")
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
    rows = Values.of(y_true, y_pred, sample_weight)
    return _mean(rows.sums(regression.pinball, (float(alpha),)), multioutput)


@metric("y_pred")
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
    return combine_outputs(Values.of(y_true, y_pred, sample_weight).quantiles(0.5, of_error=True), multioutput)


@metric("y_pred")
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
    return single_output(Values.of(y_true, y_pred)).sums(regression.largest_error).terms()[0]
