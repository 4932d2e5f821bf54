"""Exact ranking across blocks, by ranges of score.

A sample of the scores gives pivots that cut them into ranges of about equal size. Each block sends its
part of a range to one task, which ranks it and adds the totals of the ranges above. Rows that equal a
pivot are only counted, and any score that is common becomes a pivot, so ties cannot overfill a range.
The ranges are taken in waves that fit the workers' memory, and the blocks are made anew for each wave.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import dask
import dask.array
import numpy as np

from ..._formulas.ranking import step_areas
from ..common import counted_discordance
from ..cpu.backend import CPU
from ..cpu.ranking.keys import threshold_dtype
from ..protocol import Areas, BinaryLabels, Curve
from ..view import Array, View
from .graphs import Graph, Key

RANGE_ROWS = 1 << 22
SAMPLES_PER_RANGE = 128
MEMORY_SHARE = 0.2  # of the workers' memory, that one wave's rows may take
LOCAL_WAVE_BYTES = 1 << 29  # with no cluster, or one without memory limits


class Side(NamedTuple):
    """The rows of one class."""

    scores: Array
    weights: Array | None

    def part(self, index: Any) -> "Side":
        """A copy of some rows."""
        return Side(self.scores[index].copy(), None if self.weights is None else self.weights[index].copy())

    def total(self, start: int, stop: int) -> float:
        """The weight of a range of rows."""
        return float(stop - start if self.weights is None else self.weights[start:stop].sum())


Sides = list[Side]  # the positives and the negatives


class _Survey(NamedTuple):
    sample: Array
    rows: int
    weighted: bool
    has_negative_weight: bool


def _only(mask: Array, scores: Array, weights: Array | None) -> Side:
    return Side(np.compress(mask, scores), None if weights is None else np.compress(mask, weights))


def sides_of(labels: BinaryLabels, scores: View, weight: View | None) -> Sides | None:
    """A block's rows that have weight, or None if any row is invalid."""
    classes, values = labels.view.values(), scores.values()
    weights = None if weight is None else weight.values().astype(np.float64)
    is_positive = classes == labels.positive
    is_expected = labels.negative is None or (is_positive | (classes == labels.negative)).all()
    if not (is_expected and np.isfinite(values).all() and (weights is None or np.isfinite(weights).all())):
        return None
    if values.dtype.itemsize != 8:
        values = values.astype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64, copy=False)
    masks = [mask if weights is None else mask & (weights != 0) for mask in (is_positive, ~is_positive)]
    return [_only(mask, values, weights) for mask in masks]


def _surveyed(seed: int, sides: Sides | None) -> _Survey | None:
    if sides is None:
        return None
    generator, rate = np.random.default_rng(seed), SAMPLES_PER_RANGE / RANGE_ROWS
    sizes = [len(side.scores) for side in sides]
    picks = [generator.choice(side.scores, generator.poisson(rate * len(side.scores))) for side in sides]
    weights = [side.weights for side in sides if side.weights is not None]
    return _Survey(np.concatenate(picks), sum(sizes), bool(weights), any((part < 0).any() for part in weights))


def _joined_surveys(parts: list[_Survey | None]) -> _Survey | None:
    if any(part is None for part in parts):
        return None
    samples, rows, weighted, negative = zip(*parts, strict=True)
    return _Survey(np.concatenate(samples), sum(rows), any(weighted), any(negative))


def _sorted_between(side: Side, low: Any, high: Any) -> Side:
    inside = (side.scores >= low if low is not None else True) & (side.scores < high if high is not None else True)
    scores, weights = side if inside is True else _only(inside, *side)
    return Side(np.sort(scores), None) if weights is None else Side(scores, weights).part(np.argsort(scores))


def _split(bounds: list[Any], sides: Sides) -> list[Any]:
    """A block's totals as (ranges, inside or at the low end, sides), and then its rows inside each range.

    The ranges lie between rising `bounds`, which are None where there is no end.
    """
    totals, parts = np.zeros((len(bounds) - 1, 2, 2)), list[Sides]([] for _ in bounds[1:])
    for index, side in enumerate(_sorted_between(side, bounds[0], bounds[-1]) for side in sides):
        stop = 0
        for place, (low, high) in enumerate(pairwise(bounds)):
            first, start = stop, 0 if low is None else int(side.scores.searchsorted(low, "right"))
            stop = len(side.scores) if high is None else int(side.scores.searchsorted(high))
            totals[place, :, index] = side.total(start, stop), side.total(first, start)
            parts[place].append(side.part(slice(start, stop)))
    return [totals, *parts]


def _with_running_totals(before: Array, totals: Array) -> tuple[Array, Array]:
    """The totals of the ranges, and what is at or above the low end of each and of the wave above."""
    return totals, np.cumsum([before, *totals.sum(axis=1)[::-1]], axis=0)[::-1]


def _range_curve(place: int, low: Any, wave: tuple[Array, Array], blocks: list[Sides]) -> Curve:
    """One range's part of the curve, which starts from the totals of the ranges above."""
    sides = [block[index] for index in range(2) for block in blocks]
    scores = View(np.concatenate([side.scores for side in sides]), "", CPU)
    is_positive = np.zeros(scores.shape, np.uint8)
    is_positive[: sum(len(block[0].scores) for block in blocks)] = 1
    weight = None if sides[0].weights is None else scores.holding(np.concatenate([side.weights for side in sides]))
    curve = Curve(np.zeros(3, threshold_dtype(scores)), *np.zeros((2, 3)))
    if len(is_positive):
        curve = CPU.rank_curve(BinaryLabels(scores.holding(is_positive), 1, 0), scores, weight) or curve
    totals, running = wave
    for column, above, through in zip(curve[1:], running[place + 1], running[place], strict=True):
        column += above
        column[-1] = through
        if weight is not None and weight.data.min(initial=0) >= 0:
            np.minimum(column, through, out=column)  # added in another order, they might pass it by a rounding
    curve.scores[-1] = 0 if low is None else low + 0  # the padding becomes the point of the rows at the low end
    return Curve(*(column[1:] if totals[place, 1].any() else column[1:-1] for column in curve))


def _range_areas(counted: bool, curve: Curve) -> tuple[float, float]:
    _, tp, fp = curve
    if len(tp) == 1:
        return 0, 0.0
    steps = tuple(View(column, "", CPU) for column in (tp[:-1], fp[:-1], tp[1:], fp[1:]))
    _, discordance, precision_sum = CPU.sum_cells(step_areas, steps)[0].tolist()
    return counted_discordance(tp, fp, discordance, CPU) if counted else discordance, precision_sum


def _range_points(curve: Curve) -> tuple[Array, ...]:
    return tuple(column[1:] for column in curve)


def _finished(finish: Callable[[Curve], Any], *arguments: Any) -> Any:
    return finish(_range_curve(*arguments))


def _client() -> Any:
    """The distributed client that is Dask's default scheduler, if one is."""
    return getattr(dask.base.get_scheduler(), "__self__", None)


def _wave_bytes(client: Any) -> float:
    workers = client.scheduler_info()["workers"].values() if client else ()
    limit = min((worker["memory_limit"] or 0 for worker in workers), default=0)
    return MEMORY_SHARE * limit * len(client.nthreads()) if limit else LOCAL_WAVE_BYTES


class RangeRanker:
    """Ranks the rows of the `Sides` that `blocks` adds to a graph."""

    def __init__(self, blocks: Callable[[Graph], list[Key]]) -> None:
        self.blocks, graph = blocks, Graph()
        surveys = [graph.add(partial(_surveyed, seed), key) for seed, key in enumerate(blocks(graph))]
        self.survey: _Survey | None = graph.compute(graph.tree(_joined_surveys, surveys))
        self.totals = np.zeros(2)

    def _waves(self, survey: _Survey, finish: Callable[[Curve], Any]) -> Iterator[Any]:
        """The finished ranges, from the highest down, left on the workers. Also adds up `totals`."""
        bounds = [None, *np.unique(np.sort(survey.sample)[SAMPLES_PER_RANGE::SAMPLES_PER_RANGE]), None]
        client = _client()
        width = max(1, int(_wave_bytes(client) / RANGE_ROWS / (survey.sample.itemsize + 8 * survey.weighted)))
        for stop in range(len(bounds), 1, -width):
            own, graph = bounds[max(0, stop - width - 1) : stop], Graph()
            splits = [graph.add(partial(_split, own), key) for key in self.blocks(graph)]
            totals, *parts = ([graph.add(itemgetter(i), key) for key in splits] for i in range(len(own)))
            wave = graph.add(partial(_with_running_totals, self.totals), graph.tree(sum, totals))
            ranges = [graph.add(partial(_finished, finish, i, own[i]), wave, part) for i, part in enumerate(parts)]
            running, *finished = dask.persist(*graph.delayed([wave, *ranges]))
            self.totals = running.compute()[1][0]
            if client:
                sys.modules["distributed"].wait(finished)  # or the next wave's rows would join this one's
            yield from finished[::-1]

    def areas(self) -> Areas | None:
        """See `Backend.rank_areas`."""
        if self.survey is None:
            return None
        parts = dask.compute(*self._waves(self.survey, partial(_range_areas, not self.survey.weighted)))
        (positives, negatives), discordance = self.totals.tolist(), sum(part[0] for part in parts)
        discordance, precision_sum = (
            float(discordance) if self.survey.weighted else discordance,
            sum(part[1] for part in parts),
        )
        return Areas(positives, negatives, discordance, precision_sum, self.survey.has_negative_weight)

    def curve(self) -> Curve | None:
        """See `Backend.rank_curve`. The curve stays on the workers."""
        if self.survey is None:
            return None
        parts = list(self._waves(self.survey, _range_points))
        sizes = dask.compute(*(dask.delayed(len)(part[0]) for part in parts))
        dtypes = threshold_dtype(View(self.survey.sample, "", CPU)), np.float64, np.float64

        def column(index: int, dtype: Any) -> Array:
            pieces = (
                dask.array.from_delayed(part[index], (size,), dtype) for part, size in zip(parts, sizes, strict=True)
            )
            return dask.array.concatenate([np.zeros(2, dtype), *pieces, np.zeros(1, dtype)])

        return Curve(*map(column, range(3), dtypes))
