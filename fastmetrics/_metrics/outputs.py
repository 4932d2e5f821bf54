"""What the regression metrics share: combining outputs, and sums of squares that leave float64's range."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._backends.view import Array
from .._errors import UndefinedMetricWarning, Unfit, is_undefined_nan, warn
from .._formulas import regression
from .._inputs.checks import FINITE, require
from .._inputs.values import as_numbers
from .._summaries import needs
from .._summaries.scaling import SMALLEST_SAFE, all_within
from .._summaries.sums import Moments, Sums, safe_divide
from .spec import NUMBERED, Axes

#: Values whose squares underflow are multiplied by this, and those whose squares overflow are divided by it.
LIFT = 2.0**600
TINY_VALUE = 2.0**-400  # different values that are larger than this have a spread that does not underflow


class Outputs(NamedTuple):
    """How the scores of the outputs, of shape (groups, outputs), become a metric's value."""

    combine: Callable[[Array], Array]
    axes: Axes = ()


_EACH = Outputs(lambda scores: scores, NUMBERED)
_MEAN = Outputs(lambda scores: scores[:, 0] if scores.shape[1] == 1 else scores.mean(axis=1))


def combining(task: needs.TaskInfo, multioutput: Any) -> Outputs:
    """What the `multioutput` option asks for."""
    if multioutput is None or isinstance(multioutput, str):
        return _EACH if multioutput == "raw_values" else _MEAN
    view = as_numbers(multioutput, "multioutput")
    require(FINITE, view)
    if view.shape != (task.columns or view.shape[0],) or view.shape == (1,):
        raise Unfit(
            f"multioutput must hold one weight for each of several outputs, but its shape is {view.shape} "
            f"and the number of outputs is {task.columns or 'not 1'}."
        )
    weights = view.to_numpy().astype(np.float64)
    return Outputs(lambda scores: safe_divide((scores * weights).sum(axis=1), weights.sum(keepdims=True)))


def require_single_output(task: needs.TaskInfo) -> None:
    """Refuse several outputs."""
    if task.columns > 1:
        raise Unfit(f"This metric takes a single output, but y_true has {task.columns} columns.")


def warn_of_too_few_rows() -> None:
    """Warn that there is too little to compare with a constant prediction."""
    warn("This score needs at least two rows, so it is NaN.", UndefinedMetricWarning)


def unless_too_few(rows: Sums, compute: Callable[[], Array]) -> Array:
    """Some scores, with NaN for each group that has fewer than two rows. A lone such group gets a single NaN."""
    if all_within(rows.weight, 2, np.inf):
        return compute()
    too_few = rows.weight.max(axis=1) < 2
    if not np.count_nonzero(too_few):
        return compute()
    warn_of_too_few_rows()
    if not is_undefined_nan():
        return np.full(len(too_few), np.nan)
    scores = compute()
    scores[too_few] = np.nan
    return scores


def range_scale(moments: Moments, index: int = 0) -> Array:
    """For each group and output, a factor for a value that keeps its squares in range. It is nearly always 1."""
    spread = moments.spread(index, index)
    if all_within(spread, SMALLEST_SAFE, np.inf):
        return np.ones(spread.shape)
    is_tiny = (abs(spread) < SMALLEST_SAFE) & (abs(moments.average(index)) < TINY_VALUE)
    is_huge = ~np.isfinite(spread) & (moments.weight != 0)
    return np.where(is_tiny, LIFT, np.where(is_huge, 1 / LIFT, 1.0))


def _rescaled(need: Any, scales: tuple[float, float]) -> Any:
    if isinstance(need, needs.Baseline):
        return replace(need, loss=_rescaled(need.loss, scales))
    return replace(need, formula=regression.rescaled(need.formula), params=(*need.params, *scales))


def rescale(summaries: Sequence[Any], wanted: Sequence[needs.Need], rows: needs.Source | None, *scales: Array) -> None:
    """Take some summaries again, in place, wherever the scales of the target and of the prediction are not both 1.

    The first summary holds the moments of the target, or of both. With one scale, it applies to both.
    """
    if not any(np.count_nonzero(scale != 1) for scale in scales):
        return
    if rows is None:
        _give_up(summaries, scales)
        return
    pairs = np.stack([scales[0], scales[-1]], axis=-1)
    for pair in np.unique(pairs[(pairs != 1).any(axis=-1)], axis=0):
        again = rows.summarize([_rescaled(need, tuple(pair.tolist())) for need in wanted])
        cells = (pairs == pair).all(axis=-1)
        for summary, fresh in zip(summaries, again, strict=True):
            summary.totals[cells] = fresh.totals[cells]


def spread_in_range(
    summaries: Sequence[Any], wanted: Sequence[needs.Need], rows: needs.Source | None
) -> tuple[Array, Array]:
    """The spread of the first summary, and the `range_scale` with which all were taken again if it needed that."""
    spread = summaries[0].spread()
    if all_within(spread, SMALLEST_SAFE, np.inf):
        return spread, 1.0
    scale = range_scale(summaries[0])
    rescale(summaries, wanted, rows, scale)
    return summaries[0].spread(), scale


def _give_up(summaries: Sequence[Any], scales: Sequence[Array]) -> None:
    """Refuse values that need a second look which they cannot get. One that is 0 throughout needs none."""
    is_lost = np.any([(scale != 1) & (summaries[0].average(index) != 0) for index, scale in enumerate(scales)], axis=0)
    if is_lost.any() and not is_undefined_nan():
        raise ValueError(
            "The squares of these values are too small or too large for float64, and a stream cannot be read again. "
            "Scale the values nearer to 1, or pass them all to the metric's function or to evaluate."
        )
    for summary in summaries:
        summary.totals[is_lost, 1:] = np.nan
