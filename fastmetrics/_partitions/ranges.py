"""Ranks one large group across workers, by ranges of score.

A sample of the scores gives bounds that cut them into ranges of about equal size. Each partition sends its part of a
range to one task, which ranks it and adds the totals of the ranges above. Rows that equal a bound are only counted, and
any score that is common becomes a bound, so ties cannot overfill a range.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import dask.array
import numpy as np

from .._backends.common import counted_discordance
from .._backends.cpu.backend import CPU
from .._backends.cpu.ranking.keys import threshold_dtype
from .._backends.dask.graphs import Graph, Key
from .._backends.protocol import Curve
from .._backends.view import Array, View
from .._formulas.ranking import scaled_step_areas
from .._summaries.problems import Labelled, labelled, leading_ones
from .._summaries.scaling import unit_scale

RANGE_ROWS = 1 << 22
SAMPLES_PER_RANGE = 128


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

    def renumbered(self, places: Array | None) -> "Side":
        """The same rows with other numbers for their groups."""
        return self if places is None else self._replace(groups=places[self.groups])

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


def bounds_of(sample: Array) -> list[Any]:
    """The rising bounds of the ranges, with None at either end."""
    return [None, *np.unique(np.sort(sample)[SAMPLES_PER_RANGE::SAMPLES_PER_RANGE]), None]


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


def _with_running_totals(before: Array, parts: list[Array | None]) -> tuple[Array, Array]:
    """The totals of a wave's ranges, and the weight of each side at or above each of the wave's bounds.

    `before` is the weight of the waves above, which were ranked first.
    """
    totals = np.sum([part for part in parts if part is not None], axis=0)
    from_the_top = totals.sum(axis=1)[::-1]
    return totals, np.cumsum([before, *from_the_top], axis=0)[::-1]


def _range_curve(place: int, low: Any, wave: tuple[Array, Array], parts: list[Sides | None]) -> Curve:
    """One range's part of the curve, which starts from the totals of the ranges above."""
    rows, _ = joined([part for part in parts if part is not None])
    if rows.scores.shape[0]:
        curve = rows.ranks().curve
    else:
        curve = Curve(np.zeros(3, threshold_dtype(rows.scores)), np.zeros(3), np.zeros(3))
    totals, running = wave
    for column, above, through in zip(curve[1:], running[place + 1], running[place], strict=True):
        column += above
        column[-1] = through
        if rows.weight is not None and rows.weight.data.min(initial=0) >= 0:
            # The range's total was added in another order, so rounding could take a running total past it.
            np.minimum(column, through, out=column)
    # The padding at the end becomes the point of the rows that equal the low bound. Adding 0 makes -0.0 into 0.0.
    curve.scores[-1] = 0 if low is None else low + 0
    has_rows_at_low = totals[place, 1].any()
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


class RangeChain:
    """The ranges of one group, which are finished from the highest down, a wave at a time."""

    def __init__(self, weighted: bool, heaviest_negative: float, for_curve: bool) -> None:
        self.weighted = weighted
        self.scale = float(unit_scale(heaviest_negative)) if weighted else 1.0
        self._finish = _range_points if for_curve else partial(_range_areas, weighted, self.scale)
        self._totals = np.zeros(2)
        self.parts: list[Any] = []  #: each range's result, on the workers

    def tasks(self, graph: Graph, bounds: list[Any], pieces: Iterator[list[Key]]) -> list[Key]:
        """The tasks of a wave, which take their pieces of every partition's `split` in turn."""
        wave = graph.add(partial(_with_running_totals, self._totals), next(pieces))
        of_ranges = [
            graph.add(partial(_finished, self._finish, place, low), wave, next(pieces))
            for place, low in enumerate(bounds[:-1])
        ]
        return [wave, *of_ranges]

    def finish_wave(self, results: list[Any]) -> None:
        """Take in the results of `tasks`."""
        wave, *of_ranges = results
        _, running = wave.compute()
        self._totals = running[0]
        self.parts += reversed(of_ranges)

    def areas(self, parts: list[tuple[float, float]]) -> tuple[float, float, float, float]:
        """The first four fields of `Areas`, from the computed `parts`."""
        discordance, precision_sum = (sum(column) for column in zip(*parts, strict=True))
        positives, negatives = self._totals.tolist()
        return positives, negatives, float(discordance) if self.weighted else discordance, precision_sum

    def curve(self, sample: Array) -> Curve:
        """The whole curve, which stays on the workers. A sample of the scores gives their dtype."""
        sizes = dask.compute(*(dask.delayed(len)(part[0]) for part in self.parts))
        dtypes = threshold_dtype(View(sample, "the scores", CPU)), np.float64, np.float64

        def column(index: int, dtype: Any) -> Array:
            pairs = zip(self.parts, sizes, strict=True)
            pieces = (dask.array.from_delayed(part[index], (size,), dtype) for part, size in pairs)
            return dask.array.concatenate([np.zeros(2, dtype), *pieces, np.zeros(1, dtype)])

        return Curve(*map(column, range(3), dtypes))
