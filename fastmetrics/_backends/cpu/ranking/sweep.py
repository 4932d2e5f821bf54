"""Walks the buckets, and turns their runs into areas or a curve."""

from typing import Any

import numpy as np

from ...._formulas.ranking import precision_at, run_discordance
from ...common import exact_discordance
from ...protocol import Areas, BinaryLabels, Curve
from ...view import Array, View
from ..compiling import Kernel, kernel, step
from ..intrinsics import add_in_any_order, take_ticket
from ..scratch import local_vector
from ..threads import run_tasks, thread_count
from .bitmap import bitmap_walker
from .keys import CELLS, score_of, threshold_dtype
from .partition import Buckets, count_by_score, histogram, partition
from .runs import ONE, Runs, make_runs, total
from .slots import INVALID
from .sorting import SORT_ROWS, make_room, sorting_walker

# A thread has up to 2 MB of scratch. So only the first few may have little to do, and beyond them the rows pay for it.
EAGER_THREADS, MIN_EAGER_THREAD_ROWS, MIN_THREAD_ROWS = 16, 1 << 15, 1 << 18
BLOCK = 256  # runs whose divisions are done together, with vectors
# A bucket's tallies: what precedes it, and what it holds. Floats count exactly up to 2**53.
RUNS_BEFORE, TP_BEFORE, FP_BEFORE, RUNS, TP, FP, DISCORDANCE, PRECISION_SUM = range(8)


@step
def _add_areas(runs: Runs, count: int, bucket: int, tallies: Array, wrapped: Array) -> None:
    """Add runs to a bucket's areas. `wrapped` takes the discordance as an integer, modulo 2**64."""
    positives, negatives, tally = runs.positives, runs.negatives, tallies[bucket]
    kind = type(positives[0] + np.int64(0))  # int64 for counts, float64 for weights
    tp, fp = kind(tally[TP_BEFORE] + tally[TP]), kind(tally[FP_BEFORE] + tally[FP])
    tps, aboves, fps = local_vector(BLOCK, kind), local_vector(BLOCK, kind), local_vector(BLOCK, kind)
    exact, discordance, precision_sum, gained = np.int64(0), 0.0, 0.0, 0.0
    for start in range(1, count + 1, BLOCK):
        size = min(BLOCK, count + 1 - start)
        for i in range(size):
            run = np.uint64(start + i)
            tp += positives[run]
            above = fp + negatives[run + run - ONE - ONE]
            fp = above + negatives[run + run - ONE]
            exact += np.int64(run_discordance(kind(positives[run]), above, fp))
            tps[i], aboves[i], fps[i] = tp, above, fp
        for i in range(size):
            weight, tp_here, fp_here = float(positives[np.uint64(start + i)]), float(tps[i]), float(fps[i])
            discordance = add_in_any_order(discordance, run_discordance(weight, float(aboves[i]), fp_here))
            precision_sum = add_in_any_order(precision_sum, weight * precision_at(tp_here, fp_here))
            gained = add_in_any_order(gained, weight)
    wrapped[bucket] += exact
    tally[TP] += gained
    tally[FP] = fp + negatives[2 * count] - tally[FP_BEFORE]
    tally[DISCORDANCE] += discordance
    tally[PRECISION_SUM] += precision_sum


@step
def _add_points(runs: Runs, count: int, bucket: int, tallies: Array, curve: Curve) -> None:
    """Add runs to a bucket's tallies and, unless it is empty, to the curve.

    A total is what precedes the bucket plus a sum inside it. The next bucket starts from that same
    expression, so rounding cannot make the totals of positive weights fall.
    """
    tally = tallies[bucket]
    tp, fp, tp_before, fp_before = tally[TP], tally[FP], tally[TP_BEFORE], tally[FP_BEFORE]
    first = np.uint64(tally[RUNS_BEFORE] + tally[RUNS] + 1)
    for run in range(ONE, np.uint64(count + 1)):
        tp += runs.positives[run]
        fp += runs.negatives[run + run - ONE]
        if curve.tp.size:
            curve.scores[first + run] = score_of(runs.keys[run], curve.scores)
            curve.tp[first + run] = tp_before + tp
            curve.fp[first + run] = fp_before + fp
    tally[RUNS] += count
    tally[TP], tally[FP] = tp, fp


areas_by_sorting = sorting_walker(_add_areas, every_key=False)
_AREAS = bitmap_walker(_add_areas, every_key=False), areas_by_sorting
_POINTS = bitmap_walker(_add_points, every_key=True), sorting_walker(_add_points, every_key=True)


def threads_for(buckets: Buckets) -> int:
    """How many threads should share some buckets."""
    rows = buckets.keys.size
    affordable = max(min(EAGER_THREADS, 1 + rows // MIN_EAGER_THREAD_ROWS), rows // MIN_THREAD_ROWS)
    useful = min(affordable, len(buckets.edges) // 2)
    return min(useful, thread_count()) if useful > 1 else 1  # reading the setting is a tenth of a small call


def _walk(walkers: tuple[Kernel, Kernel], buckets: Buckets, tallies: Array, output: Any) -> None:
    keys, weights, edges, cells, *_ = buckets
    by_bitmap, by_sorting = walkers
    rows, ticket = keys.size, np.zeros(1, np.int64)

    def work(_: int) -> None:
        if cells is not None:
            runs = make_runs(CELLS, np.uint32, rows, weights is not None)
            by_bitmap(keys, weights, edges, cells, ticket, runs, tallies, output)
        else:
            runs = make_runs(min(rows, SORT_ROWS), keys.dtype, rows, weights is not None)
            by_sorting(keys, weights, edges, make_room(rows), ticket, runs, tallies, output)

    run_tasks(work, range(threads_for(buckets)))


@kernel
def _weigh(weights: Array, edges: Array, ticket: Array, totals: Array) -> None:
    while True:
        half = take_ticket(ticket)
        if half >= totals.size:
            return
        totals[half] = total(weights, edges[half], edges[half + 1])


def tallies_for_areas(buckets: Buckets) -> Array:
    """Fresh tallies that know the positives and negatives before each bucket."""
    tallies = np.zeros((len(buckets.edges) // 2, 8))
    if len(tallies) > 1:
        totals = np.diff(buckets.edges).astype(np.float64)
        if buckets.weights is not None:
            ticket = np.zeros(1, np.int64)
            threads = threads_for(buckets)
            run_tasks(lambda _: _weigh(buckets.weights, buckets.edges, ticket, totals), range(threads))
        tallies[1:, [FP_BEFORE, TP_BEFORE]] = totals.reshape(-1, 2)[:-1].cumsum(axis=0)
    return tallies


@kernel
def _areas_of_cells(counts: Array, cells: Array, runs: Runs, tallies: Array, wrapped: Array) -> None:
    """With 16-bit scores each cell in use is a run."""
    for part in range(len(counts)):
        for i in range(cells.size):
            runs.negatives[2 * i + 1] += counts[part, 2 * cells[i]]
            runs.positives[i + 1] += counts[part, 2 * cells[i] + 1]
    _add_areas(runs, cells.size, 0, tallies, wrapped)


def _areas(tallies: Array, wrapped: Array | None, has_negative_weight: bool = False) -> Areas:
    totals = (tallies[0] if len(tallies) == 1 else tallies.sum(axis=0)).tolist()
    discordance = totals[DISCORDANCE]
    if wrapped is not None:
        discordance = exact_discordance(sum(wrapped.tolist()), discordance)
    return Areas(totals[TP], totals[FP], discordance, totals[PRECISION_SUM], has_negative_weight)


def rank_areas(labels: BinaryLabels, scores: View, weight: View | None) -> Areas | None:
    """See `Backend.rank_areas`."""
    rows = scores.shape[0]
    if rows > CELLS and weight is None and scores.kind == "f" and scores.data.dtype.itemsize == 2:
        found = histogram(count_by_score, labels, scores, None)
        if found.flags & INVALID:
            return None
        cells, tallies, wrapped = found.cells(), np.zeros((1, 8)), np.zeros(1, np.int64)
        _areas_of_cells(found.counts, cells, make_runs(len(cells), np.uint32, rows, weighted=False), tallies, wrapped)
        return _areas(tallies, wrapped)
    buckets = partition(labels, scores, weight)
    if buckets is None:
        return None
    tallies = tallies_for_areas(buckets)
    wrapped = np.zeros(len(tallies), np.int64)
    _walk(_AREAS, buckets, tallies, wrapped)
    return _areas(tallies, wrapped if weight is None else None, buckets.has_negative_weight)


def rank_curve(labels: BinaryLabels, scores: View, weight: View | None) -> Curve | None:
    """See `Backend.rank_curve`. The buckets are walked twice: to size the curve, and to fill it."""
    buckets = partition(labels, scores, weight)
    if buckets is None:
        return None

    def empty_curve(size: int) -> Curve:
        return Curve(np.empty(size, threshold_dtype(scores)), np.empty(size), np.empty(size))

    sizes = np.zeros((len(buckets.edges) // 2, 8))
    _walk(_POINTS, buckets, sizes, empty_curve(0))
    running = sizes[:, [RUNS, TP, FP]].cumsum(axis=0)
    tallies = np.zeros_like(sizes)
    tallies[1:, [RUNS_BEFORE, TP_BEFORE, FP_BEFORE]] = running[:-1]
    curve = empty_curve(int(running[-1, 0]) + 3)
    for column in curve:
        column[:2] = column[-1] = 0
    _walk(_POINTS, buckets, tallies, curve)
    return curve
