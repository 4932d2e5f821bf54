"""Ranks one large group across batches, by ranges of score.

A sample of the scores gives bounds that cut them into ranges of about equal size. Each batch sends its part of a
range to one task, which ranks it and adds the totals of the ranges above. Rows that equal a bound are only counted, and
any score that is common becomes a bound, so ties cannot overfill a range.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._backends.common import counted_discordance
from ..._backends.cpu.backend import CPU
from ..._backends.cpu.ranking.keys import threshold_dtype
from ..._backends.protocol import Curve
from ..._backends.view import Array, View
from ..._formulas.ranking import scaled_step_areas
from ..interface import Engine, Held
from ..scaling import unit_scale
from .problems import Labelled, labelled, leading_ones
from .ranks import Ranks


class Side(NamedTuple):
    """The rows of one class."""

    scores: Array
    weights: Array | None
    groups: Array | None

    def part(self, index: Any) -> "Side":
        """A copy of some rows, by a slice or by their places."""
        return Side(*(None if array is None else array[index].copy() for array in self))

    def where(self, mask: Array) -> "Side":
        """The rows that a mask marks."""
        return Side(*(None if array is None else np.compress(mask, array) for array in self))

    def total(self, start: int, stop: int) -> float:
        """The weight of a range of rows."""
        return float(stop - start if self.weights is None else self.weights[start:stop].sum())

    def of_groups(self, groups: range) -> "Side":
        """The rows of some groups, which are then counted from the first."""
        if self.groups is None:
            return self
        own = self.where((self.groups >= groups.start) & (self.groups < groups.stop))
        return own._replace(groups=None if own.groups is None or len(groups) == 1 else own.groups - groups.start)


Sides = list[Side]  # the positives and the negatives


def sides_of(rows: Labelled, groups: Array | None = None) -> Sides | None:
    """A partition's rows that have weight, or None if any row is invalid."""
    labels = rows.labels
    classes, values = labels.view.values(), rows.scores.values()
    weights = None if rows.weight is None else rows.weight.float64()
    is_positive = classes == labels.positive
    is_expected = labels.negative is None or (is_positive | (classes == labels.negative)).all()
    if not (is_expected and np.isfinite(values).all() and (weights is None or np.isfinite(weights).all())):
        return None
    if values.dtype.itemsize != 8:
        values = values.astype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64, copy=False)
    masks = [mask if weights is None else mask & (weights != 0) for mask in (is_positive, ~is_positive)]
    return [Side(values, weights, groups).where(mask) for mask in masks]


def joined(parts: list[Sides]) -> tuple[Labelled, Array | None]:
    """The rows of several partitions as one problem, and their groups."""
    sides = [positives for positives, _ in parts] + [negatives for _, negatives in parts]
    scores, weights, groups = (
        None if arrays[0] is None else np.concatenate(arrays) for arrays in zip(*sides, strict=True)
    )
    view = View(scores, "the scores", CPU)
    n_positives = sum(len(positives.scores) for positives, _ in parts)
    return labelled(leading_ones(n_positives, view.shape[0], CPU), view, weights), groups


def _sorted_between(side: Side, low: Any, high: Any) -> Side:
    if low is not None or high is not None:
        reaches_low = True if low is None else side.scores >= low
        is_below_high = True if high is None else side.scores < high
        side = side.where(reaches_low & is_below_high)
    return Side(np.sort(side.scores), None, None) if side.weights is None else side.part(np.argsort(side.scores))


def split(bounds: list[Any], sides: Sides) -> list[Any]:
    """A partition's totals, and then its rows that lie strictly inside each range.

    The totals have three axes: the range; the rows inside it, or those that equal its low bound; and the side.
    """
    totals = np.zeros((len(bounds) - 1, 2, 2))
    parts: list[Sides] = [[] for _ in bounds[1:]]
    for index, unsorted in enumerate(sides):
        side = _sorted_between(unsorted, bounds[0], bounds[-1])
        stop = 0
        for place, (low, high) in enumerate(pairwise(bounds)):
            first = stop  # the rows from here to `start` equal the low bound
            start = 0 if low is None else int(side.scores.searchsorted(low, "right"))
            stop = len(side.scores) if high is None else int(side.scores.searchsorted(high))
            totals[place, :, index] = side.total(start, stop), side.total(first, start)
            parts[place].append(side.part(slice(start, stop)))
    return [totals, *parts]


def _range_curve(low: Any, has_rows_at_low: bool, running: Array, parts: list[Sides]) -> Curve:
    """One range's part of the curve. `running` has each side's weight from its low bound up, and that above it."""
    rows, _ = joined(parts)
    if rows.scores.shape[0]:
        curve = rows.ranks().curve
    else:
        curve = Curve(np.zeros(3, threshold_dtype(rows.scores)), np.zeros(3), np.zeros(3))
    for column, through, above in zip(curve[1:], *running, strict=True):
        column += above
        column[-1] = through
        if rows.weight is not None and rows.weight.data.min(initial=0) >= 0:
            # The range's total was added in another order, so rounding could take a running total past it.
            np.minimum(column, through, out=column)
    # The padding at the end becomes the point of the rows that equal the low bound. Adding 0 makes -0.0 into 0.0.
    curve.scores[-1] = 0 if low is None else low + 0
    return Curve(*(column[1:] if has_rows_at_low else column[1:-1] for column in curve))


def _range_areas(weighted: bool, scale: float, curve: Curve) -> tuple[float, float]:
    _, tp, fp = curve
    if len(tp) == 1:
        return 0, 0.0
    steps = tuple(View(column, "the curve", CPU) for column in (tp[:-1], fp[:-1], tp[1:], fp[1:]))
    _, discordance, precision_sum = CPU.sum_cells(scaled_step_areas, steps, None, (scale,))[0].tolist()
    return discordance if weighted else counted_discordance(tp, fp, discordance, CPU), precision_sum


def _range_points(curve: Curve) -> tuple[Array, ...]:
    return tuple(column[1:] for column in curve)


def _finished(finish: Callable[[Curve], Any], *arguments: Any) -> Any:
    return finish(_range_curve(*arguments))


def _length(points: tuple[Array, ...]) -> int:
    return len(points[0])


class RangeChain:
    """The ranges of one group, which are finished from the highest down, a wave at a time."""

    def __init__(self, engine: Engine, weighted: bool, heaviest_negative: float, for_curve: bool) -> None:
        self._engine, self._weighted = engine, weighted
        self.scale = float(unit_scale(heaviest_negative)) if weighted else 1.0
        self._finish = _range_points if for_curve else partial(_range_areas, weighted, self.scale)
        self._totals = np.zeros(2)  #: of each side, in the ranges that have been finished
        self._parts: list[Held] = []  #: the result of each of those

    @staticmethod
    def joins(bounds: list[Any]) -> list[Callable[[list[Any]], Any]]:
        """What gathers each of the items that `split` gives."""
        return [partial(np.sum, axis=0), *[list] * (len(bounds) - 1)]

    def finish_wave(self, bounds: list[Any], gathered: list[Held]) -> None:
        """Rank the ranges that `joins` have gathered, which lie next below those that have been finished."""
        (totals,) = self._engine.fetch(gathered[:1])
        running = np.cumsum([self._totals, *totals.sum(axis=1)[::-1]], axis=0)[::-1]
        steps = [
            (partial(_finished, self._finish, low, totals[place, 1].any(), running[place : place + 2]), rows)
            for place, (low, rows) in enumerate(zip(bounds, gathered[1:], strict=False))
        ]
        self._totals = running[0]
        self._parts += reversed(self._engine.hold(steps))

    def areas(self) -> tuple[float, float, float, float]:
        """The first four fields of `Areas`."""
        discordance, precision_sum = (sum(column) for column in zip(*self._engine.fetch(self._parts), strict=True))
        positives, negatives = self._totals.tolist()
        return positives, negatives, float(discordance) if self._weighted else discordance, precision_sum

    def ranks(self, sample: Array) -> Ranks:
        """The whole curve, which stays where the engine holds it. A sample of the scores gives their dtype."""
        engine = self._engine
        sizes = engine.fetch(engine.hold([(_length, part) for part in self._parts]))
        dtypes = threshold_dtype(View(sample, "the scores", CPU)), np.float64, np.float64

        def column(index: int, dtype: Any) -> Array:
            pieces = (engine.array(part, index, size, dtype) for part, size in zip(self._parts, sizes, strict=True))
            return engine.arrays.xp.concatenate([np.zeros(2, dtype), *pieces, np.zeros(1, dtype)])

        return Ranks(Curve(*map(column, range(3), dtypes)), engine.arrays, counted=not self._weighted)
