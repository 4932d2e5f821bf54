"""Sorts each group by falling value, and reads the curves or the ranks off that order."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from ..._formulas.language import Formula
from ..protocol import Bundle, Groups, Params, Segments, Steps
from ..view import Array, View
from .groups import running_totals
from .launching import Gpu
from .sums import sum_cells

Result = TypeVar("Result")


def in_bundles(
    gpu: Gpu, work: Callable[[Bundle], Result], views: tuple[View | None, ...], groups: Groups
) -> list[Result]:
    """See `Backend.in_bundles`. A device is best used on all the groups at once."""
    return [work(Bundle(range(groups.size), views, Segments(groups.size, None, groups.codes.data)))]


def sum_segments(
    gpu: Gpu,
    formula: Formula,
    inputs: tuple[View, ...],
    weight: View | None,
    constants: tuple[Array, ...],
    params: Params,
    segments: Segments,
) -> Array:
    """See `Backend.sum_segments`."""
    backend = inputs[0].backend
    by_row = [View(gpu.upload(each)[segments.codes], "the constants", backend) for each in constants]
    groups = Groups(View(segments.codes, "groups", backend), segments.size)
    return sum_cells(gpu, formula, (*inputs, *by_row), weight, params, (), groups)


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


def _sorted(gpu: Gpu, values: View, segments: Segments | None) -> _Sorted:
    xp, keys = gpu.xp, values.sort_keys()
    rows, codes = xp.argsort(keys)[::-1], xp.zeros(len(keys), np.uint32)
    if segments is not None:
        rows = rows[xp.argsort(segments.codes[rows], kind="stable")]
        codes = segments.codes[rows].astype(np.uint32)
    keys = keys[rows]
    is_last = xp.concatenate([(keys[1:] != keys[:-1]) | (codes[1:] != codes[:-1]), xp.full(1, True)])
    return _Sorted(gpu, rows, codes, is_last, xp.flatnonzero(is_last))


def rank_steps(gpu: Gpu, is_positive: View, scores: View, weight: View | None, segments: Segments) -> Steps:
    """See `Backend.rank_steps`."""
    ordered, amounts = _sorted(gpu, scores, segments), 1.0 if weight is None else weight.float64()
    tp_before, tp = ordered.totals(gpu.xp.where(is_positive.data, amounts, 0.0))
    fp_before, fp = ordered.totals(gpu.xp.where(is_positive.data, 0.0, amounts))
    of_steps = Segments(segments.size, ordered.edges(segments.size), ordered.codes[ordered.ends].astype(np.int32))
    return Steps(of_steps, ordered.rows[ordered.ends], tp_before, fp_before, tp, fp)


def midranks(gpu: Gpu, values: View, weight: View | None, segments: Segments | None) -> Array:
    """See `Backend.midranks`."""
    xp, ordered = gpu.xp, _sorted(gpu, values, segments)
    above, through = ordered.totals(xp.full(values.shape[0], 1.0) if weight is None else weight.float64())
    last_runs = ordered.edges(segments.size if segments else 1)[1:] - 1
    totals = through[last_runs[ordered.codes[ordered.ends]]]
    of_runs = (totals - through) - above
    if weight is not None:
        of_runs = of_runs / xp.where(totals != 0, totals, 1.0)
    ranks = xp.empty(values.shape[0], np.float64)
    ranks[ordered.rows] = of_runs[xp.cumsum(ordered.is_last) - ordered.is_last]
    return ranks
