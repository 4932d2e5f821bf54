"""Counts concordant, discordant and tied pairs of rows, by Knight's method. See the CPU's `pairs` for the idea."""

from functools import cache

import numpy as np

from ..._formulas import regression
from ..protocol import Groups
from ..view import Array, View
from .groups import running_totals
from .launching import Gpu
from .programs import BLOCK, program
from .sums import sum_cells

HALF = np.uint64(32)


@cache
def _program() -> str:
    return program("pairs.cu")


def _ranks(gpu: Gpu, view: View) -> Array:
    keys = view.sort_keys()
    return gpu.xp.searchsorted(gpu.xp.sort(keys), keys).astype(np.uint64)


def changes(gpu: Gpu, values: Array) -> Array:
    """Whether each value is the first, or differs from the one before."""
    return gpu.xp.concatenate([gpu.xp.full(1, True), values[1:] != values[:-1]])


def _with_earlier_runs(gpu: Gpu, starts_span: Array, starts_run: Array, weights: Array) -> Array:
    """For each row, the total of its pairs with the rows of the earlier runs of its span."""
    xp = gpu.xp
    spans, runs = (xp.cumsum(starts.astype(np.int64)) for starts in (starts_span, starts_run))
    through = running_totals(gpu, spans.astype(np.uint32), xp.maximum(weights, 0.0))
    firsts = xp.searchsorted(runs, runs)
    return xp.where(starts_span[firsts], 0.0, through[xp.maximum(firsts - 1, 0)]) * abs(weights)


def _differing(gpu: Gpu, starts_group: Array, keys: Array, weights: Array) -> list[Array]:
    """For each sorted row, its pairs in which the keys' high halves differ, and those in which only the low ones do."""
    starts_high, starts_key = (starts_group | changes(gpu, own) for own in (keys >> HALF, keys))
    return [
        _with_earlier_runs(gpu, starts_group, starts_high, weights),
        _with_earlier_runs(gpu, starts_high, starts_key, weights),
    ]


def _merge_sorted(gpu: Gpu, codes: Array, edges: Array, keys: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The keys and the weights in order, and terms that add up to each group's pairs that changed places."""
    rows, passed = len(keys), gpu.xp.zeros(len(keys))
    runs = [keys, weights, abs(weights)]
    merged = [gpu.xp.empty(rows, array.dtype) for array in runs]
    for level in range((rows - 1).bit_length()):
        arguments = rows, 1 << level, codes, edges, *runs, *merged, passed
        gpu.launch(_program(), "merge_runs", gpu.blocks_for(rows, BLOCK), *arguments)
        runs, merged = merged, runs
    return runs[0], runs[1], passed


def _exact_totals(gpu: Gpu, counts: Array, edges: Array) -> Array:
    through = gpu.xp.concatenate([gpu.xp.zeros(1, np.int64), gpu.xp.cumsum(counts.astype(np.int64))])
    return through[edges[1:]] - through[edges[:-1]]


def _weighted_totals(gpu: Gpu, terms: Array, groups: Groups | None) -> Array:
    view = View(terms, "the pairs", gpu)
    return sum_cells(gpu, regression.target, (view, view), None, (), (), groups)[:, 1]


def compare_pairs(
    gpu: Gpu, first: View, second: View, weight: View | None, event: View | None, groups: Groups | None
) -> Array:
    """See `Backend.compare_pairs`."""
    xp, rows = gpu.xp, first.shape[0]
    high, weights = _ranks(gpu, first), weight.float64() if weight else xp.full(rows, 1.0)
    if event is not None:
        is_censored = event.float64() == 0
        high, weights = high + high + is_censored.astype(np.uint64), xp.where(is_censored, -weights, weights)
    keys = high << HALF | _ranks(gpu, second)
    order, codes = xp.argsort(keys), xp.zeros(rows, np.int32)
    if groups is not None:
        order = order[xp.argsort(groups.codes.data[order], kind="stable")]
        codes = groups.codes.data[order]
        groups = groups._replace(codes=groups.codes.holding(codes))
    keys, weights, starts_group = keys[order], weights[order], changes(gpu, codes)
    edges = xp.searchsorted(codes, xp.arange(1 + (groups.size if groups else 1)))
    by_first = _differing(gpu, starts_group, keys, weights)
    keys, weights, passed = _merge_sorted(gpu, codes.astype(np.uint32), edges, keys << HALF | keys >> HALF, weights)
    columns = [passed, *by_first, *_differing(gpu, starts_group, keys, weights)]
    if weight is None and event is None:
        return xp.stack([_exact_totals(gpu, counts, edges) for counts in columns], axis=1)
    return xp.stack([_weighted_totals(gpu, terms, groups) for terms in columns], axis=1)
