"""Bootstrap intervals. A resample is the same rows, weighted by how often each was drawn, so scores are ranked once."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from importlib import import_module
from math import nan
from numbers import Integral
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._backends.cpu.threads import run_tasks, thread_count
from .._backends.protocol import Areas, Curve
from .._backends.view import Array, View
from .._config import config_context
from .._errors import UndefinedMetricWarning, undefined_as_nan, warn
from .._inputs.shapes import for_each_position
from .._metrics.options import BOOLEAN, RULES, number
from .._metrics.spec import Metric
from .._results import Interval
from .._summaries.areas import NO_AREAS, area_totals, area_totals_at_any_scale
from .._summaries.needs import Curves
from .._summaries.problems import Labelled, Problem
from .._summaries.ranks import Ranks
from .groups import GroupedSource, columns_of
from .one_shot import summaries_of, unchecked_summaries
from .parts import Part
from .plan import Plan
from .rankers import TracedRows
from .state import Grouping
from .summaries import Summaries
from .tasks.reading import ParsedBatch
from .tasks.task import checked_option

MAX_RESAMPLES = 10**7
RESAMPLES = number(lambda x: 1 <= x <= MAX_RESAMPLES, f"an integer from 1 to {MAX_RESAMPLES:,}", Integral)
MIN_THREAD_ROWS = 1 << 15  # with fewer, threads only take turns at Python's lock
ROUND_ROWS = 1 << 23  # for each thread between reports of progress
MAX_THREADS = 16  # each holds a resample's weights
ENDS_RUN = 2


class _Ordered(NamedTuple):
    """A problem's rows from the highest score down: see `Backend.sweep_areas`."""

    order: Array
    marks: Array
    thresholds: Array | None  #: the distinct scores, if a metric needs the curve


def _ordered(rows: Labelled, places: Array, has_curves: bool) -> _Ordered:
    xp, scores = rows.scores.backend.xp, rows.scores.sort_keys()
    order = xp.argsort(scores)[::-1]
    ends = xp.concatenate([scores[order[1:]] != scores[order[:-1]], xp.full(min(1, len(order)), True)])
    index_type = np.uint32 if len(places) < 2**31 else np.int64  # halves what a sweep reads
    marks = rows.labels.view.data[order] + ENDS_RUN * ends.astype(np.uint8)
    return _Ordered(places[order].astype(index_type), marks, scores[order[ends]] if has_curves else None)


def _drawn_points(swept: Curve, thresholds: Array, xp: Any) -> Curve:
    """A swept curve with its scores, and without the scores that were not drawn."""
    drawn = xp.flatnonzero((swept.tp[2:-1] != swept.tp[1:-2]) | (swept.fp[2:-1] != swept.fp[1:-2]))

    def padded(points: Array) -> Array:
        return xp.concatenate([xp.zeros(2, points.dtype), points[drawn], xp.zeros(1, points.dtype)])

    return Curve(padded(thresholds), padded(swept.tp[2:-1]), padded(swept.fp[2:-1]))


class _Reweighted(NamedTuple):
    """A `Ranker` of a resample."""

    ordered: Callable[[Problem], _Ordered]
    weight: View

    def areas(self, problem: Problem) -> tuple[Array, ...]:
        order, marks, _ = self.ordered(problem)
        if not len(order):
            return area_totals(NO_AREAS)

        def sweep(weight: View | None) -> Areas:
            areas: Areas = self.weight.backend.sweep_areas(order, marks, weight)
            return areas

        return area_totals_at_any_scale(sweep, sweep(self.weight), self.weight)

    def ranks(self, problem: Problem, group: int) -> Ranks:
        (order, marks, thresholds), backend = self.ordered(problem), self.weight.backend
        swept = backend.sweep_curve(order, marks, self.weight) if len(order) else Curve(*backend.xp.zeros((3, 3)))
        return Ranks(swept if thresholds is None else _drawn_points(swept, thresholds, backend.xp), backend, False)


class Model(Protocol):
    """One set of predictions, as a whole and in resamples."""

    @property
    def whole(self) -> GroupedSource:
        """The source of the estimates."""

    def resampled(self, counts: Array) -> GroupedSource:
        """The source of one resample, given what was drawn."""


class Resampling(NamedTuple):
    """The models to compare, and how their rows are drawn."""

    models: Sequence[Model]
    draw: Callable[[int], Array]  #: from a seed to what `Model.resampled` takes
    rows: int  #: that a resample reads
    is_async: bool


class _Model:
    """One set of predictions, ready to be resampled."""

    def __init__(self, plan: Plan, parsed: ParsedBatch) -> None:
        self.plan, self.batch = plan, parsed.batch
        self.whole = summaries_of(plan, parsed)
        self._orders: dict[Problem, _Ordered] = {}
        self._traced = TracedRows(self.batch)

    def _ordered(self, problem: Problem) -> _Ordered:
        if problem not in self._orders:
            has_curves = any(isinstance(need, Curves) for need in self.plan.needs)
            self._orders[problem] = _ordered(*self._traced.unweighted(problem), has_curves)
        return self._orders[problem]

    def resampled(self, counts: Array) -> Summaries:
        """The summaries when each position is taken some number of times."""
        if self.batch.weight is not None:
            own = self.batch.weight.float64()
            counts = own * (counts[:, None] if len(own.shape) > 1 else counts)
        weight = View(counts, "sample_weight", self.batch.target.backend)
        ranker = _Reweighted(self._ordered, weight.holding(counts.reshape(-1)))
        if self.plan.task.KIND == "binary" and not self.plan.sums:
            # The totals are then read only for whether any row has weight, and an empty side shows in the areas.
            return Summaries(
                self.plan, Part((np.ones((1, 1, self.plan.passes[0].width)),)), weight.backend, "f", ranker
            )
        return unchecked_summaries(self.plan, self.batch._replace(weight=weight), ranker)


def _values(metrics: Mapping[str, Metric], source: GroupedSource, names: list[str]) -> Array:
    columns = columns_of(metrics, source) if source.has_weight.all() else {}
    return np.array([columns[name][0] if name in columns else nan for name in names], np.float64)


def _difference(values: list[Array]) -> Array:
    with np.errstate(invalid="ignore"):
        return values[0] - values[1] if len(values) > 1 else values[0]


def _drawer(parsed: ParsedBatch, grouping: Grouping | None) -> Callable[[int], Array]:
    """A function from a seed to how often each position is drawn. An image's pixels are drawn together."""
    backend, positions, rows = parsed.batch.target.backend, parsed.batch.target.shape[0], parsed.shape[0]
    if grouping is not None:
        units = grouping.groups
        return lambda seed: backend.draw(units.size, seed)[units.codes.data]
    shape = rows, positions // rows
    return lambda seed: for_each_position(View(backend.draw(rows, seed), "the draws", backend), shape).data


def _progress_bar(total: int) -> Any:
    try:
        return import_module("tqdm.auto").tqdm(total=total, desc="bootstrap", unit="resample")
    except ImportError as error:
        raise ImportError("progress=True needs tqdm: pip install tqdm") from error


def _run(resample: Callable[[int], Array], seeds: list[int], rows: int, is_async: bool, progress: bool) -> Array:
    """Resamples run side by side, one thread each, in rounds short enough to report progress."""
    threads = 1 if is_async or rows < MIN_THREAD_ROWS else min(thread_count(), MAX_THREADS)

    def alone(seed: int) -> Array:
        with config_context(num_threads=1), undefined_as_nan():
            return resample(seed)

    results, step = [alone(seeds[0])], threads * max(1, min(ROUND_ROWS // rows, 32))  # the first one ranks
    with _progress_bar(len(seeds)) if progress else nullcontext() as bar, config_context(num_threads=threads):
        for start in range(1, len(seeds) + 1, step):
            results += run_tasks(alone, seeds[start : start + step])
            if bar is not None:
                bar.update(len(results) - bar.n)
    return np.array(results)


def _interval(estimate: float, samples: Array, confidence_level: float) -> Interval:
    samples = samples[~np.isnan(samples)]
    if not len(samples):
        return Interval(estimate, nan, nan, nan)
    with np.errstate(invalid="ignore"):
        low, high = np.quantile(samples, [(1 - confidence_level) / 2, (1 + confidence_level) / 2]).tolist()
        return Interval(estimate, low, high, float(samples.std(ddof=1)) if len(samples) > 1 else nan)


def _seeds(random_state: Any, count: int) -> list[int]:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**32, size=4, dtype=np.uint32)
    seeds: list[int] = np.random.default_rng(random_state).integers(2**63, size=count).tolist()
    return seeds


def resampling_of(plan: Plan, batches: list[ParsedBatch], grouping: Grouping | None) -> Resampling:
    """The resampling of one or two sets of predictions for the same rows."""
    target, models = batches[0].batch.target, [_Model(plan, each) for each in batches]
    return Resampling(models, _drawer(batches[0], grouping), target.shape[0], target.backend.is_async)


def bootstrap(
    metrics: Mapping[str, Metric],
    resampling: Resampling,
    n_resamples: int,
    confidence_level: float,
    random_state: Any,
    progress: bool,
) -> dict[str, Interval]:
    """See `Evaluator.bootstrap`. With two sets of predictions, the intervals are of the first minus the second."""
    checked_option("confidence_level", confidence_level, RULES["confidence_level"])
    checked_option("progress", progress, BOOLEAN)
    seeds = _seeds(random_state, checked_option("n_resamples", n_resamples, RESAMPLES))
    models, draw, rows, is_async = resampling
    models[0].whole.require_weight()
    whole = [columns_of(metrics, model.whole) for model in models]
    names = [name for name in whole[0] if name in whole[-1]]
    estimates = _difference([np.array([columns[name][0] for name in names]) for columns in whole]).tolist()

    def resample(seed: int) -> Array:
        counts = draw(seed)
        return _difference([_values(metrics, model.resampled(counts), names) for model in models])

    samples = _run(resample, seeds, rows, is_async, progress).T
    dropped = {name: int(np.isnan(own).sum()) for name, own in zip(names, samples, strict=True)}
    if any(dropped.values()):
        counted = ", ".join(f"{count} for {name}" for name, count in dropped.items() if count)
        warn(f"Of {n_resamples} resamples, the undefined ones were left out: {counted}.", UndefinedMetricWarning)
    columns = zip(names, estimates, samples, strict=True)
    return {name: _interval(estimate, own, confidence_level) for name, estimate, own in columns}
