"""Tweedie deviances, and scores that compare a loss with that of the best constant prediction."""

from functools import partial
from typing import Any

import numpy as np

from .._backends.view import Array
from .._errors import is_undefined_nan
from .._formulas import regression
from .._inputs.arrays import ArrayLike
from .._inputs.checks import NOT_NEGATIVE, POSITIVE
from .._rows.reading import read_values
from .._rows.values import TARGET_MOMENTS
from .._summaries import needs
from .._summaries.scaling import quotient, unit_scale
from .._summaries.sums import Moments, Sums
from .entry import builtin
from .errors import SQUARED_ERROR
from .options import NONE, VARIANCE_MULTIOUTPUT
from .outputs import Outputs, combining, range_scale, require_single_output, rescale, unless_too_few
from .spec import REGRESSION, Declaration, Metric

MAX_DEVIANCE_EXPONENT = 800  # of two; a deviance that is larger or smaller than this is taken of scaled values

_RESIDUAL_MOMENTS = needs.Moments(regression.residual)
_ROWS, _AT_HAND = needs.RowCount(), needs.AtHand()


def _explained(loss: Array, baseline: Array, force_finite: bool = True) -> Array:
    """The share of each output's baseline loss that the predictions remove."""
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = 1 - loss / baseline
    if not force_finite or baseline.all():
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
    outputs, wanted = combining(task, multioutput), (TARGET_MOMENTS, SQUARED_ERROR)

    def scores(target: Moments, errors: Sums, rows: needs.Source | None) -> Array:
        scale = range_scale(target)
        rescale((target, errors), wanted, rows, scale)
        spread = target.spread()
        return _by_variance(_explained(errors.term(), spread, force_finite), spread, scale, multioutput, outputs)

    return Metric(
        (_ROWS, *wanted, _AT_HAND), lambda count, *rest: unless_too_few(count, partial(scores, *rest)), outputs.axes
    )


def _explained_variance(task: needs.TaskInfo, *, multioutput: Any, force_finite: bool) -> Metric:
    outputs, wanted = combining(task, multioutput), (TARGET_MOMENTS, _RESIDUAL_MOMENTS)

    def finalize(target: Moments, errors: Moments, rows: needs.Source | None) -> Array:
        scale = range_scale(target)
        rescale((target, errors), wanted, rows, scale)
        spread, loss = target.spread(), errors.spread()
        loss[np.isnan(loss) & (scale > 1)] = np.inf  # the errors dwarf a tiny target, and their lifted squares overflow
        return _by_variance(_explained(loss, spread, force_finite), spread, scale, multioutput, outputs)

    return Metric((*wanted, _AT_HAND), finalize, outputs.axes)


def _deviance(power: float) -> needs.Sums:
    """The deviance of a Tweedie power, with its domain."""
    if power == 0:
        return SQUARED_ERROR
    domain = None if power < 0 else NOT_NEGATIVE if power < 2 else POSITIVE, POSITIVE
    if power in (1, 2):
        return needs.Sums(regression.poisson_deviance if power == 1 else regression.gamma_deviance, (), domain)
    return needs.Sums(regression.tweedie_deviance, (float(power),), domain)


def _mean_deviance(task: needs.TaskInfo, *, power: float) -> Metric:
    require_single_output(task)
    return Metric((_deviance(power),), lambda sums: sums.mean()[:, 0])


def _deviance_scale(target: Moments, power: float) -> Array:
    """A factor for the values that keeps their squares in range, and the deviances, which go as their 2 - power."""
    means = target.average()
    is_extreme = abs(np.frexp(means)[1]) * max(2, abs(2 - power)) > MAX_DEVIANCE_EXPONENT
    return np.where(is_extreme, unit_scale(means), range_scale(target))


def _d2_tweedie(task: needs.TaskInfo, *, power: float) -> Metric:
    require_single_output(task)
    wanted = TARGET_MOMENTS, _deviance(power), needs.Baseline(_deviance(power))

    def scores(target: Moments, loss: Sums, baseline: Sums, rows: needs.Source | None) -> Array:
        rescale((target, loss, baseline), wanted, rows, _deviance_scale(target, power))
        is_constant = (target.spread() == 0) & ((power == 0) | (target.average() > 0))
        if is_constant.any() and not is_undefined_nan():
            raise ZeroDivisionError("y_true is constant, so it has no deviance to explain.")
        return np.where(is_constant, np.nan, _explained(loss.mean(), baseline.mean(), force_finite=False))[:, 0]

    return Metric((_ROWS, *wanted, _AT_HAND), lambda count, *rest: unless_too_few(count, partial(scores, *rest)))


def _d2_pinball(task: needs.TaskInfo, *, alpha: float, multioutput: Any) -> Metric:
    outputs, need = combining(task, multioutput), needs.Sums(regression.pinball, (float(alpha),))

    def finalize(count: Sums, loss: Sums, baseline: Sums) -> Array:
        return unless_too_few(count, lambda: outputs.combine(_explained(loss.mean(), baseline.mean())))

    return Metric((_ROWS, need, needs.Baseline(need, float(alpha))), finalize, outputs.axes)


_R2 = Declaration(_r2, REGRESSION)
_EXPLAINED_VARIANCE = Declaration(_explained_variance, REGRESSION)
_TWEEDIE = Declaration(_mean_deviance, REGRESSION)
_POISSON = Declaration(partial(_mean_deviance, power=1), REGRESSION)
_GAMMA = Declaration(partial(_mean_deviance, power=2), REGRESSION)
_D2_TWEEDIE = Declaration(_d2_tweedie, REGRESSION)
_D2_PINBALL = Declaration(_d2_pinball, REGRESSION)
_D2_ABSOLUTE = Declaration(partial(_d2_pinball, alpha=0.5), REGRESSION)


@builtin(_R2, multioutput=VARIANCE_MULTIOUTPUT | NONE)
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
    return _R2.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput, force_finite=force_finite)


@builtin(_EXPLAINED_VARIANCE, multioutput=VARIANCE_MULTIOUTPUT)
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
    rows = read_values(y_true, y_pred, sample_weight)
    return _EXPLAINED_VARIANCE.score(rows, multioutput=multioutput, force_finite=force_finite)


@builtin(_TWEEDIE)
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
    return _TWEEDIE.score(read_values(y_true, y_pred, sample_weight), power=power)


@builtin(_POISSON)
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
    return _POISSON.score(read_values(y_true, y_pred, sample_weight))


@builtin(_GAMMA)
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
    return _GAMMA.score(read_values(y_true, y_pred, sample_weight))


@builtin(_D2_TWEEDIE)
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
    return _D2_TWEEDIE.score(read_values(y_true, y_pred, sample_weight), power=power)


@builtin(_D2_PINBALL)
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
    return _D2_PINBALL.score(read_values(y_true, y_pred, sample_weight), alpha=alpha, multioutput=multioutput)


@builtin(_D2_ABSOLUTE)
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
    return _D2_ABSOLUTE.score(read_values(y_true, y_pred, sample_weight), multioutput=multioutput)
