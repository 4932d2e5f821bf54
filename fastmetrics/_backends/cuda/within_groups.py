"""Sorts each group by falling value, and reads the curves or the ranks off that order."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from ..protocol import Bundle, Groups, Steps
from ..view import Array, View
from .groups import running_totals
from .launching import Gpu

Result = TypeVar("Result")


def in_bundles(
    gpu: Gpu, work: Callable[[Bundle], Result], views: tuple[View | None, ...], groups: Groups
) -> list[Result]:
    """See `Backend.in_bundles`. A device is best used on all the groups at once."""
    return [work(Bundle(range(groups.size), views, groups))]


class _Sorted(NamedTuple):
    """Some rows in order, and their runs of equal values."""

    gpu: Gpu
    rows: Array
    codes: Array
    is_last: Array  #: whether each row ends a run
    ends: Array  #: the places of those that do

    def totals(self, amounts: Array) -> tuple[Array, Array]:
        """A group's running total before and after each run, of an amount for each row."""
        xp, codes = self.gpu.xp, self.codes[self.ends]
        after = running_totals(self.gpu, self.codes, amounts[self.rows])[self.ends]
        return xp.concatenate([xp.zeros(1), xp.where(codes[1:] == codes[:-1], after[:-1], 0.0)]), after

    def edges(self, groups: int) -> Array:
        """Each group's first run, and then the number of runs."""
        return self.gpu.xp.searchsorted(self.codes[self.ends], self.gpu.xp.arange(groups + 1).astype(np.uint32))


def _sorted(gpu: Gpu, values: View, groups: Groups | None) -> _Sorted:
    xp, keys = gpu.xp, values.sort_keys()
    rows, codes = xp.argsort(keys)[::-1], xp.zeros(len(keys), np.uint32)
    if groups is not None:
        rows = rows[xp.argsort(groups.codes.data[rows], kind="stable")]
        codes = groups.codes.data[rows].astype(np.uint32)
    keys = keys[rows]
    is_last = xp.concatenate([(keys[1:] != keys[:-1]) | (codes[1:] != codes[:-1]), xp.full(1, True)])
    return _Sorted(gpu, rows, codes, is_last, xp.flatnonzero(is_last))


def rank_steps(gpu: Gpu, is_positive: Array, scores: View, weights: Array | None, groups: Groups) -> Steps:
    """See `Backend.rank_steps`."""
    ordered, amounts = _sorted(gpu, scores, groups), 1.0 if weights is None else weights
    tp_before, tp = ordered.totals(gpu.xp.where(is_positive, amounts, 0.0))
    fp_before, fp = ordered.totals(gpu.xp.where(is_positive, 0.0, amounts))
    codes, rows = ordered.codes[ordered.ends].astype(np.int32), ordered.rows[ordered.ends]
    return Steps(ordered.edges(groups.size), codes, rows, tp_before, fp_before, tp, fp)


def midranks(gpu: Gpu, values: View, weights: Array | None, groups: Groups | None) -> Array:
    """See `Backend.midranks`."""
    xp, ordered = gpu.xp, _sorted(gpu, values, groups)
    above, through = ordered.totals(xp.full(values.shape[0], 1.0) if weights is None else weights)
    of_runs = above / 2 + through / 2
    if weights is not None:
        last_runs = ordered.edges(groups.size if groups else 1)[1:] - 1
        totals = through[last_runs[ordered.codes[ordered.ends]]]
        of_runs = xp.where(totals != 0, of_runs / xp.where(totals != 0, totals, 1.0), 0.0)
    ranks = xp.empty(values.shape[0], np.float64)
    ranks[ordered.rows] = of_runs[xp.cumsum(ordered.is_last) - ordered.is_last]
    return ranks
