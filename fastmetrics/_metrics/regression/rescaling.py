"""Sums of squares that leave float64's range are taken again, of values that are scaled by a power of two."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._aggregations import needs
from ..._aggregations.scaling import SMALLEST_SAFE, all_within
from ..._aggregations.sums.summaries import Moments, Sums
from ..._backends.view import Array
from ..._errors import Undefined
from ..._formulas import regression

#: Values whose squares underflow are multiplied by this, and those whose squares overflow are divided by it.
LIFT = 2.0**600
TINY_MEAN = 2.0**-400  # different values that are larger than this have a spread that does not underflow
SMALLEST_EXACT = 2.0**-1000  # a total above this has lost next to nothing by the underflow of its terms

Scales = tuple[float, float]  # of the target and of the prediction


def may_be_tiny(has_tiny: Array | None) -> Array:
    """The summary of `HasTinyValues` as a mask."""
    return np.True_ if has_tiny is None else has_tiny


def range_scale(moments: Moments, has_tiny: Array | None, index: int = 0) -> Array:
    """For each group and output, a factor for a value that keeps its squares in range. It is nearly always 1."""
    spread, mean = abs(moments.spread(index, index)), abs(moments.average(index))
    is_tiny = (spread < SMALLEST_SAFE) & (mean < TINY_MEAN) & (may_be_tiny(has_tiny) | (mean != 0))
    is_huge = ~np.isfinite(spread) & (moments.weight != 0)
    return np.where(is_tiny, LIFT, np.where(is_huge, 1 / LIFT, 1.0))


def require_in_range(is_lost: Array) -> None:
    """Refuse squares that would have to be taken again, in a stream that has not kept its rows."""
    if is_lost.any():
        raise Undefined(
            "The squares of these values are too small or too large for float64, and a stream cannot be read again. "
            "Scale the values nearer to 1, or pass them all to the metric's function or to evaluate."
        )


def scaled(need: needs.CellNeed, scales: Scales) -> Any:
    """A need whose target and prediction are multiplied first."""
    return replace(need, formula=regression.rescaled(need.formula), params=(*need.params, *scales))


def scaled_again(wanted: Sequence[needs.CellNeed], scales: Scales) -> needs.Aggregation:
    """The sums of some formulas of scaled values, in a second pass."""
    return needs.SumsAgain(tuple(scaled(need, scales) for need in wanted))


def rescaled(summaries: list[Any], scales: Sequence[Array], again: Callable[[Scales], needs.Aggregation]) -> Any:
    """Some summaries, followed by the target's scale, once they have been taken `again` wherever a scale is not 1.

    The first summary holds the moments of the target, or of both values. A single scale applies to both.
    """
    pairs = np.stack([scales[0], scales[-1]], axis=-1)
    odd_pairs = pairs[(pairs != 1).any(axis=-1)]
    if not len(odd_pairs):
        return *summaries, np.ones(pairs.shape[:2])
    distinct = np.unique(odd_pairs, axis=0)

    def finish(*fresh: list[Sums]) -> Any:
        for pair, own in zip(distinct, fresh, strict=True):
            cells = (pairs == pair).all(axis=-1)
            for summary, taken_again in zip(summaries, own, strict=True):
                summary.totals[cells] = taken_again.totals[cells]
        return *summaries, scales[0]

    def without_rows() -> Any:
        for index, scale in enumerate(scales):
            require_in_range((scale != 1) & ~_are_exact(summaries[0].spread(index, index)))
        return *summaries, np.ones(pairs.shape[:2])

    return needs.Further([again(tuple(pair.tolist())) for pair in distinct], finish, without_rows)


def _are_exact(totals: Array) -> Array:
    return (totals >= SMALLEST_EXACT) & (totals < np.inf)


def _in_range(wanted: tuple[needs.CellNeed, ...], summaries: list[Any], has_tiny: Array | None) -> Any:
    moments, values = summaries[0], range(wanted[0].centres)
    if all(all_within(moments.spread(index, index), SMALLEST_SAFE, np.inf) for index in values):
        return *summaries, _UNSCALED if moments.weight.size == 1 else np.ones(moments.weight.shape)
    return rescaled(
        summaries, [range_scale(moments, has_tiny, index) for index in values], partial(scaled_again, wanted)
    )


_UNSCALED = np.ones((1, 1))


def in_range(*wanted: needs.CellNeed) -> needs.SecondPass:
    """The need for what `rescaled` gives, of some moments and any other sums, at the scales that suit the moments."""
    return needs.SecondPass((needs.Joint(wanted), needs.HasTinyValues()), partial(_in_range, wanted), is_rare=True)
