"""Exact quantiles by group, and exact ranks, of rows that lie in many batches. See `cells` for the idea.

The engines here have batches that are one output's column, with its groups.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from math import inf, nan
from typing import Any, cast

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.protocol import Groups
from ..._backends.view import Array, View
from ..._formulas import regression
from .. import waves
from ..interface import Engine, reduced
from ..rows import Column
from ..sums.summaries import Moments, Sums
from ..sums.totals import merge_by_group
from .cells import Cuts, Valued, added, joined, sample_of, valued
from .grouped_quantiles import quantiles_by_group
from .midranks import LAYOUT, joint_moments, no_moments, shares_below

ROW_BYTES = 28  # two float64 values, a weight, and an int32 for the group
NEAR = 1e-9  # a cell that ends within this share of a quantile's weight may hold its value

GroupedColumn = tuple[Column, Groups | None]


def _views(rows: Valued, codes: Array, size: int) -> tuple[View, View | None, Groups]:
    """The values and the weights of some rows, and some codes as their groups."""
    weight = None if rows.weights is None else View(rows.weights, "sample_weight", CPU)
    return View(rows.values, "the values", CPU), weight, Groups(View(codes.astype(np.int32), "groups", CPU), size)


def _buckets_by_size(sizes: Array) -> Array:
    """For things in a row, the bucket of about a range's worth of rows in which each starts."""
    return (np.cumsum(sizes) - sizes).astype(np.int64) // waves.RANGE_ROWS


# Quantiles. Of a large group, only the cells around the quantile travel. Each other cell becomes one heavy row.


def _measured(of_error: bool, batch: GroupedColumn) -> Valued:
    (true, predicted, weight), groups = batch
    (values,) = CPU.select(regression.measured_values, (true, predicted), (float(of_error),))
    return valued(values, weight, groups)


def _heavy_rows(cuts: Cuts, weights: Array, q: float, travels: Array) -> Valued:
    """The rows that stand for the cells which stay behind. Those cells are unmarked in `travels`."""
    parts = [Valued(np.empty(0), np.empty(0), np.empty(0, np.int32))]
    for group, bounds in cuts.bounds.items():
        cells = cuts.cells_in(group)
        running, places = np.cumsum(weights[cells]), np.arange(2 * len(bounds) + 1)
        first = running.searchsorted(q * running[-1] * (1 - NEAR), "left")
        last = running.searchsorted(q * running[-1] * (1 + NEAR), "right")
        values = np.where(places < first, -inf, inf)
        values[1::2] = bounds
        travels[cells] = (places >= first) & (places <= last) & (places % 2 == 0)
        stand_ins = Valued(values, weights[cells], np.full(len(values), group, np.int32))
        parts.append(stand_ins.take(np.flatnonzero(~travels[cells] & (weights[cells] != 0))))
    return joined(parts)


def _deal_near(cuts: Cuts, bucket_of_cell: Array, wave: range, rows: Valued) -> list[Any]:
    return waves.pieces_by_bucket(bucket_of_cell[cuts.cells_of(rows)], wave, rows.take)


def _quantiles_of_bucket(q: float, groups: range, heavy: Valued, parts: list[Valued]) -> Array:
    if len(heavy.values):
        parts = [heavy, *(part._replace(weights=part.all_weights()) for part in parts)]
    if not parts:
        return np.full(len(groups), nan)
    rows = joined(parts)
    values, weight, codes = _views(rows, rows.groups - groups.start, len(groups))
    return quantiles_by_group((values, values, weight), codes, q, of_error=False)


def quantiles(columns: Engine, groups: int, q: float, of_error: bool) -> Array:
    """What `quantiles_by_group` gives for all the batches together."""
    engine = columns.mapped(partial(_measured, of_error))
    cuts = Cuts(reduced(engine, sample_of, joined), groups)
    sizes, heads, tails = reduced(engine, cuts.census, added)
    travels = np.ones(len(sizes), bool)
    heavy = _heavy_rows(cuts, heads + tails, q, travels)
    _, firsts, bucket_of_group = np.unique(
        _buckets_by_size(np.add.reduceat(sizes * travels, cuts.starts[:-1])), return_index=True, return_inverse=True
    )
    joins = []
    for first, stop in pairwise([*firsts.tolist(), groups]):
        own = heavy.take(np.flatnonzero((heavy.groups >= first) & (heavy.groups < stop)))
        joins.append(partial(_quantiles_of_bucket, q, range(first, stop), own))
    deal = partial(_deal_near, cuts, np.where(travels, bucket_of_group.repeat(np.diff(cuts.starts)), -1))
    results = waves.exchange_in_waves(engine, deal, joins, waves.ranges_per_wave(engine, ROW_BYTES))
    return np.concatenate(engine.fetch(results))


# Ranks. One exchange ranks the target and a second the prediction, while each row carries its other value along.


class _Ranking:
    """Replaces values by their midranks, as shares of their group's weight."""

    def __init__(self, cuts: Cuts, census: Array) -> None:
        self._cuts, self._sizes = cuts, census[0].astype(np.int64)
        self._first_rows = np.cumsum(self._sizes) - self._sizes
        self._are_ties = cuts.are_ties()
        #: Each cell's share of its group, and that of the cells before it.
        self._shares, self._before = np.ones(len(self._sizes)), np.zeros(len(self._sizes))
        for group in cuts.bounds:
            cells = cuts.cells_in(group)
            weights = census[1:, cells].sum(axis=0)
            self._shares[cells] = weights / weights.sum()
            self._before[cells] = np.cumsum(self._shares[cells]) - self._shares[cells]
        self.buckets = int(self._sizes.sum()) // waves.RANGE_ROWS + 1

    def deal(self, wave: range, rows: Valued) -> list[Any]:
        """A cell goes to one bucket, but tied rows, whose rank is known, are spread over as many as they fill."""
        cells = self._cuts.cells_of(rows)
        offsets = np.random.default_rng(len(cells)).integers(self._sizes[cells]) * self._are_ties[cells]
        return waves.pieces_by_bucket((self._first_rows[cells] + offsets) // waves.RANGE_ROWS, wave, rows.take)

    def ranked(self, rows: Valued) -> Valued:
        """Some whole cells with their ranks carried, and with what they carried as their values."""
        cells = self._cuts.cells_of(rows)
        first = cells.min()
        values, weight, codes = _views(
            rows._replace(weights=rows.all_weights()), cells - first, cells.max() - first + 1
        )
        within = np.where(self._are_ties[cells], 0.5, shares_below(values, cast(View, weight), codes))
        return rows._replace(values=self._before[cells] + within * self._shares[cells]).swapped()


def _both_values(batch: GroupedColumn) -> Valued:
    (true, predicted, weight), groups = batch
    return valued(true.sort_keys(), weight, groups, predicted.sort_keys())


def _both_censuses(of_true: Cuts, of_predicted: Cuts, rows: Valued) -> Array:
    return np.concatenate([of_true.census(rows), of_predicted.census(rows.swapped())], axis=1)


def _ranked(rankings: Sequence[_Ranking], parts: list[Valued]) -> Valued | None:
    rows = joined(parts) if parts else None
    for ranking in rankings:
        rows = rows and ranking.ranked(rows)
    return rows


def _moments_of_bucket(rankings: Sequence[_Ranking], parts: list[Valued]) -> tuple[Array, Array] | None:
    """The groups that occur in a bucket, and the totals of their moments."""
    rows = _ranked(rankings, parts)
    if rows is None:
        return None
    groups, codes = np.unique(rows.groups, return_inverse=True)
    true, weight, own = _views(rows, codes, len(groups))
    return groups, joint_moments((true, true.holding(rows.carried), weight), own).totals


def rank_moments(columns: Engine, groups: int) -> Sums:
    """What `midranks.rank_moments` gives for all the batches together."""
    engine = columns.mapped(_both_values)
    sample = reduced(engine, sample_of, joined)
    cuts = Cuts(sample, groups), Cuts(sample.swapped(), groups)
    censuses = np.split(reduced(engine, partial(_both_censuses, *cuts), added), [cuts[0].starts[-1]], axis=1)
    rankings, per_wave = list(map(_Ranking, cuts, censuses)), waves.ranges_per_wave(engine, ROW_BYTES)
    if cuts[0].bounds:  # without large groups, a bucket has all that both rankings need
        first = rankings.pop(0)
        joins = [partial(_ranked, [first])] * first.buckets
        engine = engine.over(waves.exchange_in_waves(engine, first.deal, joins, per_wave))
    finish = [partial(_moments_of_bucket, rankings)] * rankings[0].buckets
    found = [each for each in engine.fetch(waves.exchange_in_waves(engine, rankings[0].deal, finish, per_wave)) if each]
    found.append((np.arange(groups), no_moments(groups)))  # for any group without weight
    numbers, totals = map(np.concatenate, zip(*found, strict=True))
    return Moments(merge_by_group(totals, LAYOUT, numbers), LAYOUT)
