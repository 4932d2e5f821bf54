"""Tweedie deviances, and scores that compare a loss with that of the best constant prediction."""

from math import nan
from typing import Any

import numpy as np

from .._backends.view import Array
from .._errors import UndefinedMetricWarning, warn
from .._formulas import regression
from .._formulas.language import Formula
from .._inputs.arrays import ArrayLike
from .._inputs.checks import NOT_NEGATIVE, POSITIVE
from .._rows.values import Values
from .._summaries.sums import Domain
from .entry import metric
from .errors import combine_outputs, single_output
from .options import NONE, VARIANCE_MULTIOUTPUT


def has_too_few_rows(n_rows: int) -> bool:
    """Whether there is too little to compare with a constant prediction, which is warned of."""
    if n_rows < 2:
        warn("This score needs at least two rows, so it is NaN.", UndefinedMetricWarning)
    return n_rows < 2


def _explained(loss: Array, baseline: Array, multioutput: Any, force_finite: bool = True) -> Any:
    """The share of each output's baseline loss that the predictions remove."""
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = 1 - loss / baseline
        if force_finite:
            scores = np.where(loss == 0, 1.0, np.where(baseline == 0, 0.0, scores))
        if isinstance(multioutput, str) and multioutput == "variance_weighted" and baseline.any():
            return float((scores * baseline).sum() / baseline.sum())
        return combine_outputs(scores, multioutput)


def _deviance(power: float) -> tuple[Formula, tuple[float, ...], Domain]:
    """The formula for a Tweedie power, with its parameters and its domain."""
    if power == 0:
        return regression.squared_error, (), ()
    domain = None if power < 0 else NOT_NEGATIVE if power < 2 else POSITIVE, POSITIVE
    if power in (1, 2):
        return regression.poisson_deviance if power == 1 else regression.gamma_deviance, (), domain
    return regression.tweedie_deviance, (float(power),), domain


def _pinball_score(rows: Values, alpha: float, multioutput: Any) -> Any:
    loss = rows.sums(regression.pinball, (alpha,)).means()
    if has_too_few_rows(rows.n_rows):
        return nan
    baseline = rows.sums(regression.about_centre(regression.pinball), (alpha,), centres=rows.quantiles(alpha)).means()
    return _explained(loss, baseline, multioutput)


@metric("y_pred", multioutput=VARIANCE_MULTIOUTPUT | NONE)
def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """The coefficient of determination: 1 minus the squared error over that of predicting the mean.

    Returns
    -------
    float or array of float64
        NaN, with a warning, for fewer than two rows.

    Examples
    --------
    >>> fm.r2_score([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.9519...
    """
    rows = Values.of(y_true, y_pred, sample_weight)
    moments = rows.moments(regression.target_moments)
    if has_too_few_rows(rows.n_rows):
        return nan
    return _explained(moments.sums.term(2), moments.spread, multioutput, force_finite)


@metric("y_pred", multioutput=VARIANCE_MULTIOUTPUT)
def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """1 minus the variance of the errors over that of the target. Unlike R², it forgives a constant bias.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.explained_variance_score([1, 2, 3], [2, 3, 4])
    1.0
    """
    rows = Values.of(y_true, y_pred, sample_weight)
    errors, target = rows.moments(regression.error_moments, of_error=True), rows.moments(regression.target_moments)
    return _explained(errors.spread, target.spread, multioutput, force_finite)


@metric("y_pred")
def mean_tweedie_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, power: float = 0
) -> float:
    """The mean Tweedie deviance of a single output.

    Unless the power is 0, predictions must be positive. Targets must not be negative from power 1
    up, and must be positive from power 2 up.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.mean_tweedie_deviance([2, 1, 1, 4], [0.5, 0.5, 2, 2], power=1.5)
    1.1923...
    """
    return single_output(Values.of(y_true, y_pred, sample_weight)).sums(*_deviance(power)).mean()


@metric("y_pred")
def mean_poisson_deviance(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The mean Tweedie deviance of power 1, for counts. Predictions must be positive.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.mean_poisson_deviance([2, 1, 1, 4], [0.5, 0.5, 2, 2])
    1.2725...
    """
    return single_output(Values.of(y_true, y_pred, sample_weight)).sums(*_deviance(1)).mean()


@metric("y_pred")
def mean_gamma_deviance(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The mean Tweedie deviance of power 2, which ignores scale. All values must be positive.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.mean_gamma_deviance([2, 1, 1, 4], [0.5, 0.5, 2, 2])
    1.2102...
    """
    return single_output(Values.of(y_true, y_pred, sample_weight)).sums(*_deviance(2)).mean()


@metric("y_pred")
def d2_tweedie_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, power: float = 0
) -> float:
    """1 minus the Tweedie deviance over that of predicting the mean.

    Returns
    -------
    float
        NaN, with a warning, for fewer than two rows.

    Examples
    --------
    >>> fm.d2_tweedie_score([2, 1, 1, 4], [0.5, 0.5, 2, 2], power=1)
    -0.8359...
    """
    rows = single_output(Values.of(y_true, y_pred, sample_weight))
    formula, params, domain = _deviance(power)
    loss = rows.sums(formula, params, domain).mean()
    if has_too_few_rows(rows.n_rows):
        return nan
    target = rows.moments(regression.target_moments)
    if target.spread[0] == 0 and (power == 0 or target.means[0] > 0):
        raise ZeroDivisionError("y_true is constant, so it has no deviance to explain.")
    return 1 - loss / rows.sums(regression.about_centre(formula), params, centres=target.means).mean()


@metric("y_pred")
def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """1 minus the pinball loss over that of predicting the target's alpha-quantile.

    Returns
    -------
    float or array of float64
        NaN, with a warning, for fewer than two rows.

    Examples
    --------
    >>> fm.d2_pinball_score([1, 2, 3], [1, 3, 3], alpha=0.75)
    0.6666...
    """
    return _pinball_score(Values.of(y_true, y_pred, sample_weight), float(alpha), multioutput)


@metric("y_pred")
def d2_absolute_error_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """1 minus the absolute error over that of predicting the target's median.

    Returns
    -------
    float or array of float64
        NaN, with a warning, for fewer than two rows.

    Examples
    --------
    >>> fm.d2_absolute_error_score([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.8125
    """
    return _pinball_score(Values.of(y_true, y_pred, sample_weight), 0.5, multioutput)
