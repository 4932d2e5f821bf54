"""Totals of a binary problem in bins of its probabilities, for calibration."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._backends.protocol import Groups
from .._backends.view import Array, View
from .._formulas import analysis
from .areas.group_ranks import AnyRanks, GroupRanks, on_the_host
from .areas.needs import OfCurves
from .areas.problems import Labelled, problems_of
from .areas.ranks import Ranks
from .counts.counting import require_table_fits
from .interface import Aggregation, Task, Term
from .scaling import quotient
from .sums.needs import OwnPass
from .sums.summaries import Sums, largest, plain_sums, sum_cells
from .sums.totals import Layout
from .vocabulary import Scope

LEAST_STEP = 2.0**-45  # of the total weight; the rounding of running totals would decide a smaller step's bin


def uniform_edges(count: int) -> Array:
    """The inner edges of equally wide bins. A probability on an edge belongs to the bin below."""
    return np.linspace(0, 1, count + 1)[1:-1]


def sum_bins_by_group(rows: Labelled, edges: Array, groups: Groups | None) -> Array:
    """What `Backend.sum_bins` gives, for each group, of checked float64 probabilities. This never waits for a device.

    The edges are on the back end, and the labels are 0 and 1.
    """
    backend, count = rows.scores.backend, len(edges) + 1
    cells = backend.xp.searchsorted(edges, rows.scores.data).astype(np.int32)
    if groups is not None:
        cells = cells + groups.codes.data * np.int32(count)
    bins = Groups(View(cells, "the bins", backend), count * (groups.size if groups else 1))
    totals = backend.sum_cells(analysis.binned, (rows.labels.view, rows.scores), rows.weight, (), (), bins)
    return totals.reshape(-1, count, 3)


def _sum_bins(count: int, rows: Any) -> Array:
    if rows.groups is not None:
        require_table_fits(rows.groups.size, 3 * count, "groups by totals")
    return sum_bins_by_group(rows.confidences(), rows.backend.from_host(uniform_edges(count)), rows.groups)


@dataclass(frozen=True)
class Bins(Term):
    """`Sums` with a column for each equally wide bin of probability: the positives, and the probabilities."""

    count: int
    scope: Scope = "columns"

    def of(self, rows: Any) -> Sums:
        """See `Aggregation`."""
        backend, edges, (problem,) = rows.backend, uniform_edges(self.count), problems_of(rows.task, self.scope)
        _, totals = rows.attempt(problem, lambda unchecked: backend.sum_bins(*unchecked, edges))
        return plain_sums(backend.to_host(totals)[None])

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`."""
        return OwnPass(f"{self.count} bins", Layout(3), 3, partial(_sum_bins, self.count))


def _sum_bins_of_labels(count: int, rows: Any) -> Array:
    backend, labels, size = rows.backend, rows.width, rows.groups.size if rows.groups else 1
    require_table_fits(size, 3 * count * labels, "groups by totals")
    firsts = rows.groups.codes.data * np.int32(labels) if rows.groups else backend.xp.zeros(rows.n_rows, np.int32)
    codes = firsts[:, None] + backend.xp.arange(labels).astype(np.int32)
    groups = Groups(View(codes.reshape(-1), "the labels", backend), size * labels)
    return sum_bins_by_group(rows.confidences(), backend.from_host(uniform_edges(count)), groups).reshape(size, -1, 3)


@dataclass(frozen=True)
class LabelBins(Aggregation):
    """Like `Bins`, with the columns of each label of a multilabel evaluator in turn."""

    count: int

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`."""
        return OwnPass(f"{self.count} bins of each label", Layout(3), 3, partial(_sum_bins_of_labels, self.count))


def _find_lightest(rows: Any) -> Array:
    backend = rows.backend
    weight = rows.confidences().weight or View(backend.xp.full(rows.n_rows, 1.0), "sample_weight", backend)
    if rows.undrawn is not None and (own := rows.undrawn.confidences().weight):
        # A row that is drawn twice is two rows, each as light as it was.
        weight = own.holding(backend.xp.where(weight.data != 0, own.data, 0.0))
    return backend.sum_cells(analysis.reciprocal, (weight,), None, (), (), rows.groups).reshape(-1, 1, 2)


@dataclass(frozen=True)
class LightestRow(Term):
    """`Sums` whose one maximum is the reciprocal of the smallest weight above 0."""

    def of(self, rows: Any) -> Sums:
        """See `Aggregation`."""
        return largest(1.0) if rows.weight is None else sum_cells(analysis.reciprocal, (rows.weight,))

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`."""
        return OwnPass("lightest row", Layout(1), 2, _find_lightest)


def _quantile_goals(total: Array, count: int, lightest: Array) -> tuple[Array, Array]:
    """For NumPy's linear percentiles, the running totals at the rows below and above each, and the way between them.

    A row of weight w counts as w rows. If some weights are below 1, the smallest counts as one row instead, so that
    their scale does not matter. The totals are numbers, or columns with a row for each group.
    """
    unit = np.maximum(np.minimum(1.0, lightest), total * LEAST_STEP)
    # The trip through per cent is scikit-learn's. Its rounding decides the bin of a score that lies on an edge.
    places = (total / unit - 1) * (uniform_edges(count) * 100 / 100)
    below = np.floor(places)
    # The row with k others below it is the first, from the top, at which the running total reaches all but k.
    return total - unit * np.concatenate([below, below + 1], axis=-1), places - below


def _interpolated(at_goals: Array, fraction: Array) -> Array:
    """The edges of the bins, from the probabilities at the `_quantile_goals`."""
    low, high = np.split(at_goals, 2, axis=-1)
    return np.sort(np.where(fraction < 0.5, low + (high - low) * fraction, high - (high - low) * (1 - fraction)))


def _probabilities(scores: Array, backend: Any, from_logits: bool) -> Array:
    view = View(scores.astype(np.float64), "the curve", backend)
    return backend.select(analysis.probabilities_of_logits, (view,))[0] if from_logits else view.data


def _bins_of_groups(ranks: GroupRanks, count: int, lightest: Array, from_logits: bool) -> list[Array]:
    """The steps of each group's bins are neighbours, with the last bin first. They are found by bisection."""
    steps, (positives, negatives) = ranks.steps, ranks.totals()
    probabilities = _probabilities(ranks.points_at(steps.rows)[0], ranks.backend, from_logits)
    goals, fraction = _quantile_goals((positives + negatives)[:, None], count, lightest[:, None])
    found = ranks.search(steps.tp + steps.fp, lambda running: running < goals, goals.shape[1])
    falling_edges = _interpolated(probabilities[np.minimum(found, ranks.edges[1:, None] - 1)], fraction)[:, ::-1]
    ends = ranks.search(probabilities, lambda probability: probability > falling_edges, count - 1)
    sizes = np.diff(ends, prepend=ranks.edges[:-1, None], append=ranks.edges[1:, None]).ravel()
    cells = np.arange(len(sizes)).repeat(sizes)
    gained = steps.tp - steps.tp_before
    weights = gained + (steps.fp - steps.fp_before)
    totals = [np.bincount(cells, each, len(sizes)) for each in (weights, gained, weights * probabilities)]
    highest, lowest = (probabilities.take(places, mode="clip") for places in (ranks.edges[:-1], ranks.edges[1:] - 1))
    edges = np.where(np.diff(ranks.edges)[:, None], np.column_stack([lowest, falling_edges[:, ::-1], highest]), np.nan)
    return [np.stack(totals, axis=-1).reshape(-1, count, 3)[:, ::-1], edges]


def _quantile_edges(ranks: Ranks, probabilities: Array, count: int, lightest: float) -> Array:
    backend, (goals, fraction) = ranks.backend, _quantile_goals(sum(ranks.totals()), count, lightest)
    running = ranks.curve.tp[2:-1] + ranks.curve.fp[2:-1]
    found = backend.to_host(backend.xp.searchsorted(running, backend.from_host(goals))).clip(0, ranks.size - 1)
    return _interpolated(backend.to_host(probabilities[backend.from_host(found)]), fraction)


def _bins_of_curve(ranks: Ranks, count: int, lightest: float, from_logits: bool) -> list[Array]:
    """A single curve may be too long for the host, so it is searched and added up where it lies."""
    if not ranks.size:
        return [np.zeros((count, 3)), np.full(count + 1, np.nan)]
    backend, xp, (_, tp, fp) = ranks.backend, ranks.backend.xp, ranks.curve
    probabilities = _probabilities(ranks.scores, backend, from_logits)
    edges = _quantile_edges(ranks, probabilities, count, lightest) if count > 1 else np.empty(0)
    rising = probabilities[::-1]
    ends = backend.to_host(xp.searchsorted(rising, backend.from_host(np.append(edges, np.inf)), side="right"))
    positives, negatives = ((side[2:-1] - side[1:-2])[::-1] for side in (tp, fp))
    # These add up from the lowest score, so that small probabilities are not lost in the rounding of large ones.
    running = (xp.cumsum(each) for each in (positives + negatives, positives, (positives + negatives) * rising))
    at_ends = [backend.to_host(each[backend.from_host(np.maximum(ends - 1, 0))]) * (ends > 0) for each in running]
    lowest, highest = backend.to_host(probabilities[backend.from_host(np.array([ranks.size - 1, 0]))])
    return [np.diff(at_ends, prepend=0.0).T, np.array([lowest, *edges, highest])]


def _quantile_bins(count: int, from_logits: bool, ranks: AnyRanks, lightest: Sums) -> list[Array]:
    weights = quotient(np.ones(1), lightest.term()[:, 0], 1.0)
    if isinstance(ranks, GroupRanks):
        return _bins_of_groups(on_the_host(ranks), count, weights, from_logits)
    return [each[None] for each in _bins_of_curve(ranks, count, weights.item(), from_logits)]


def quantile_bins(count: int, scope: Scope, from_logits: bool) -> Aggregation:
    """The need for one problem's bins of equal weight: what `Backend.sum_bins` gives, and all their edges."""
    return OfCurves(scope, work=partial(_quantile_bins, count, from_logits), beside=(LightestRow(),))
