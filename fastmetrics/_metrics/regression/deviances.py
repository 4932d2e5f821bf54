"""Tweedie deviances, and the share of one that the predictions explain."""

from functools import partial
from operator import add
from typing import Any

import numpy as np

from ..._aggregations import needs
from ..._aggregations.scaling import SMALLEST_SAFE, all_within, unit_scale
from ..._aggregations.sums.needs import TARGET_MOMENTS
from ..._aggregations.sums.summaries import Moments, Sums
from ..._backends.view import Array
from ..._errors import is_undefined_nan
from ..._formulas import regression
from ..._inputs.arrays import ArrayLike
from ..._inputs.checks import NOT_NEGATIVE, POSITIVE
from ..._tasks.calls.reading import read_values
from ..entry import builtin
from ..spec import FROM_0, REGRESSION, UP_TO_1, Declaration, Metric
from .errors import SQUARED_ERROR
from .explained import ROW_COUNT, loss_about, share_explained
from .outputs import require_single_output, unless_too_few
from .rescaling import Scales, range_scale, rescaled, scaled, scaled_again

MAX_DEVIANCE_EXPONENT = 800  # of two; a deviance that is larger or smaller than this is taken of scaled values


def _deviance(power: float) -> needs.Sums:
    """The deviance of a Tweedie power, with its domain."""
    if power == 0:
        return SQUARED_ERROR
    of_target = NOT_NEGATIVE if power < 2 else POSITIVE
    name = f"deviance({float(power)})"
    domain = (None if power < 0 else of_target, POSITIVE)
    if power in (1, 2):
        return needs.Sums(name, regression.poisson_deviance if power == 1 else regression.gamma_deviance, (), domain)
    return needs.Sums(name, regression.tweedie_deviance, (float(power),), domain)


def _mean_deviance(task: needs.TaskInfo, *, power: float) -> Metric:
    require_single_output(task)
    return Metric((_deviance(power),), lambda sums: sums.mean()[:, 0])


def _deviance_scale(target: Moments, has_tiny: Array | None, power: float) -> Array:
    """A factor for the values that keeps their squares in range, and the deviances, which go as their 2 - power."""
    means = target.average()
    is_extreme = abs(np.frexp(means)[1]) * max(2, abs(2 - power)) > MAX_DEVIANCE_EXPONENT
    return np.where(is_extreme, unit_scale(means), range_scale(target, has_tiny))


def _is_ordinary(target: Moments, power: float) -> bool:
    """Whether the target certainly varies in every group, and has a `_deviance_scale` of 1."""
    limit = 2.0 ** (MAX_DEVIANCE_EXPONENT / max(2, abs(2 - power)) - 1)
    return all_within(target.spread(), SMALLEST_SAFE, np.inf) and all_within(abs(target.average()), 1 / limit, limit)


def _about_mean(power: float, summaries: list[Any], has_tiny: Array | None) -> needs.Further:
    """The target's moments, the deviance, that of the target's mean, and the scale that all were taken at."""
    target, deviance = summaries[0], _deviance(power)
    means = target.average()
    scale = np.ones(means.shape) if _is_ordinary(target, power) else _deviance_scale(target, has_tiny, power)

    def again(scales: Scales) -> needs.Aggregation:
        earlier = scaled_again((TARGET_MOMENTS, deviance), scales), loss_about(scaled(deviance, scales), means)
        return needs.SecondPass(earlier, add)

    return needs.Further([loss_about(deviance, means)], lambda baseline: rescaled(summaries + baseline, [scale], again))


def _d2_tweedie(task: needs.TaskInfo, *, power: float) -> Metric:
    require_single_output(task)
    deviance = _deviance(power)

    def scores(target: Moments, loss: Sums, baseline: Sums, scale: Array) -> Array:
        explained = share_explained(loss.mean(), baseline.mean(), force_finite=False)
        is_constant = (target.spread() == 0) & ((power == 0) | (target.average() > 0))
        if is_constant.any() and not is_undefined_nan():
            raise ZeroDivisionError("y_true is constant, so it has no deviance to explain.")
        return np.where(is_constant, np.nan, explained)[:, 0]

    def finalize(count: Sums, in_range: tuple[Any, ...]) -> Array:
        return unless_too_few(count, partial(scores, *in_range))

    earlier = needs.Joint((TARGET_MOMENTS, deviance)), needs.HasTinyValues()
    return Metric((ROW_COUNT, needs.SecondPass(earlier, partial(_about_mean, power))), finalize)


_TWEEDIE = Declaration(_mean_deviance, REGRESSION, higher_is_better=False, bounds=FROM_0)
_POISSON = Declaration(partial(_mean_deviance, power=1), REGRESSION, higher_is_better=False, bounds=FROM_0)
_GAMMA = Declaration(partial(_mean_deviance, power=2), REGRESSION, higher_is_better=False, bounds=FROM_0)
_D2_TWEEDIE = Declaration(_d2_tweedie, REGRESSION, higher_is_better=True, bounds=UP_TO_1)


@builtin(_TWEEDIE)
def mean_tweedie_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, power: float = 0
) -> float:
    """The mean Tweedie deviance, a loss for a target whose variance grows as a power of its mean.

    With target y, prediction m and power p, a row's deviance is::

        2 * (max(y, 0) ** (2 - p) / ((1 - p) * (2 - p)) - y * m ** (1 - p) / (1 - p) + m ** (2 - p) / (2 - p))

    At power 0 it is the squared error instead, and at 1 and 2 the limits: the Poisson and gamma deviances.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The target values. They must not be negative from power 1 up, and must be positive from power 2 up.
    y_pred : array of shape (n_rows,)
        The predicted means. They must be positive, unless the power is 0.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    power : float, at most 0 or at least 1, default 0
        The power of the mean with which the variance grows: 0 is the normal distribution, 1 Poisson, 2 gamma and 3
        inverse Gaussian. Powers between 1 and 2 suit amounts that are often exactly zero.

    Returns
    -------
    float
        At least 0, and lower is better.

    See Also
    --------
    mean_poisson_deviance : The deviance of power 1, for counts.
    mean_gamma_deviance : The deviance of power 2, for positive amounts.
    d2_tweedie_score : The share of a deviance that is explained.

    Examples
    --------
    >>> fm.mean_tweedie_deviance([2, 1, 1, 4], [0.5, 0.5, 2, 2], power=1.5)
    1.1923...
    """
    return _TWEEDIE.score(read_values(y_true, y_pred, sample_weight), power=power)


@builtin(_POISSON)
def mean_poisson_deviance(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The mean Poisson deviance, a loss for counts: ``mean(2 * (y_true * log(y_true / y_pred) - y_true + y_pred))``.

    Where the target is zero, so is the term with the logarithm.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The counts or rates, which must not be negative.
    y_pred : array of shape (n_rows,)
        The predicted means, which must be positive.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.

    Returns
    -------
    float
        At least 0, and lower is better.

    See Also
    --------
    mean_tweedie_deviance : The deviance of any Tweedie power.
    d2_tweedie_score : The share of a deviance that is explained.

    Examples
    --------
    >>> fm.mean_poisson_deviance([2, 1, 1, 4], [0.5, 0.5, 2, 2])
    1.2725...
    """
    return _POISSON.score(read_values(y_true, y_pred, sample_weight))


@builtin(_GAMMA)
def mean_gamma_deviance(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The mean gamma deviance: ``mean(2 * (log(y_pred / y_true) + y_true / y_pred - 1))``.

    It depends only on the ratio of the target to the prediction, and so not on their units.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The target values, which must be positive.
    y_pred : array of shape (n_rows,)
        The predicted means, which must be positive.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.

    Returns
    -------
    float
        At least 0, and lower is better.

    See Also
    --------
    mean_tweedie_deviance : The deviance of any Tweedie power.
    d2_tweedie_score : The share of a deviance that is explained.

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
    """The share of the Tweedie deviance that is explained: ``1 - deviance(y_pred) / deviance(mean(y_true))``.

    At power 0 it is R².

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The target values. They must not be negative from power 1 up, and must be positive from power 2 up.
    y_pred : array of shape (n_rows,)
        The predicted means. They must be positive, unless the power is 0.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    power : float, at most 0 or at least 1, default 0
        The power of the mean with which the variance grows: 0 is the normal distribution, 1 Poisson, 2 gamma and 3
        inverse Gaussian. Powers between 1 and 2 suit amounts that are often exactly zero.

    Returns
    -------
    float
        1 is perfect, 0 is as good as the mean, and worse is negative. NaN, with a warning, for fewer than two rows.

    Raises
    ------
    ZeroDivisionError
        If the target is constant, so that it has no deviance to explain.

    See Also
    --------
    mean_tweedie_deviance : The deviance of any Tweedie power.
    r2_score : The share of the squared error that is explained.

    Examples
    --------
    >>> fm.d2_tweedie_score([2, 1, 1, 4], [0.5, 0.5, 2, 2], power=1)
    -0.8359...
    """
    return _D2_TWEEDIE.score(read_values(y_true, y_pred, sample_weight), power=power)
