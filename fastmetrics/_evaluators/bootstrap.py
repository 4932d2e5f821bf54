"""Bootstrap intervals. A resample is the same rows, weighted by how often each was drawn, so scores are ranked once."""

from collections.abc import Callable
from contextlib import nullcontext
from importlib import import_module
from math import nan
from typing import Any, NamedTuple

import numpy as np

from .._backends.cpu.threads import run_tasks, thread_count
from .._backends.protocol import Areas, Batch, Curve
from .._backends.view import Array, View
from .._config import config_context
from .._errors import UndefinedMetricWarning, undefined_as_nan, warn
from .._inputs.arrays import ArrayLike
from .._metrics.options import BOOLEAN, COUNT, RULES
from .._results import Interval
from .._summaries.problems import NO_AREAS, Labelled, Problem
from .._summaries.ranks import Ranks
from .binding import Bound, scalar_metrics
from .groups import read_groups
from .one_shot import Traced, summaries_of, summaries_with
from .sources import Summaries
from .state import for_ranking
from .tasks.reading import ParsedBatch, for_each_position
from .tasks.task import Task, checked_option

MIN_THREAD_ROWS = 1 << 15  # with fewer, threads only take turns at Python's lock
ROUND_ROWS = 1 << 23  # for each thread between reports of progress
MAX_THREADS = 16  # each holds a resample's weights
ENDS_RUN = 2


class _Ordered(NamedTuple):
    """A problem's rows from the highest score down: see `Backend.sweep_areas`."""

    order: Array
    marks: Array


def _ordered(rows: Labelled, places: Array) -> _Ordered:
    xp, scores = rows.scores.backend.xp, rows.scores.values()
    order = xp.argsort(scores.astype(np.float64) if scores.dtype.itemsize < 8 else scores)[::-1]
    ends = xp.concatenate([scores[order[1:]] != scores[order[:-1]], xp.full(min(1, len(order)), True)])
    index_type = np.uint32 if len(places) < 2**31 else np.int64  # halves what a sweep reads
    return _Ordered(places[order].astype(index_type), rows.labels.view.data[order] + ENDS_RUN * ends.astype(np.uint8))


class _Reweighted(NamedTuple):
    """A `Ranker` of a resample."""

    ordered: Callable[[Problem], _Ordered]
    weight: View

    def areas(self, problem: Problem) -> Areas:
        order, marks = self.ordered(problem)
        return self.weight.backend.sweep_areas(order, marks, self.weight) if len(order) else NO_AREAS

    def ranks(self, problem: Problem) -> Ranks:
        (order, marks), backend = self.ordered(problem), self.weight.backend
        curve = backend.sweep_curve(order, marks, self.weight) if len(order) else Curve(*backend.xp.zeros((3, 3)))
        return Ranks(curve, backend, counted=False)


class _Model:
    """One set of predictions, ready to be resampled."""

    def __init__(self, task: Task, given: ParsedBatch) -> None:
        self.task, self.batch = task, given.batch
        self.whole = summaries_of(task, given)
        self._orders: dict[Problem, _Ordered] = {}
        self._only_ranks = task.NAME == "binary" and not task.plan.sums
        self._traced = Traced(task, self.batch) if task.plan.ranking else None

    def _ordered(self, problem: Problem) -> _Ordered:
        if problem not in self._orders:
            assert self._traced is not None
            self._orders[problem] = _ordered(*self._traced.rows(problem))
        return self._orders[problem]

    def resampled(self, counts: Array) -> Summaries:
        """The summaries when each position is taken some number of times."""
        if self.batch.weight is not None:
            own = self.batch.weight.values()
            counts = own.astype(np.float64) * (counts[:, None] if len(own.shape) > 1 else counts)
        weight = View(counts, "sample_weight", self.batch.target.backend)
        ranker = _Reweighted(self._ordered, weight.holding(counts.reshape(-1)))
        if self._only_ranks:  # the totals are then never read, and an empty side shows in the areas
            return Summaries(self.task, self.whole.totals, None, ranker, list, "f")
        return summaries_with(self.task, self.batch._replace(weight=weight), ranker)


def _values(metrics: dict[str, Bound], source: Summaries) -> Array:
    return np.array([metric(source) if source.has_weight else nan for metric in metrics.values()], np.float64)


def _difference(values: list[Array]) -> Array:
    with np.errstate(invalid="ignore"):
        return values[0] - values[1] if len(values) > 1 else values[0]


def _drawer(given: ParsedBatch, groups: ArrayLike | None) -> Callable[[int], Array]:
    """A function from a seed to how often each position is drawn. An image's pixels are drawn together."""
    backend, positions, rows = given.batch.target.backend, given.batch.target.shape[0], given.shape[0]
    if groups is not None:
        units, _ = read_groups(groups, given)
        return lambda seed: backend.draw(units.size, seed)[units.codes.data]
    shape = rows, positions // rows
    return lambda seed: for_each_position(View(backend.draw(rows, seed), "the draws", backend), shape).data


def _progress_bar(total: int) -> Any:
    try:
        return import_module("tqdm.auto").tqdm(total=total, desc="bootstrap", unit="resample")
    except ImportError as error:
        raise ImportError("progress=True needs tqdm: pip install tqdm") from error


def _run(resample: Callable[[int], Array], seeds: list[int], batch: Batch, progress: bool) -> Array:
    """Resamples run side by side, one thread each, in rounds short enough to report progress."""
    rows = batch.target.shape[0]
    threads = 1 if batch.target.backend.is_async or rows < MIN_THREAD_ROWS else min(thread_count(), MAX_THREADS)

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


def bootstrap(
    task: Task,
    metrics: dict[str, Bound],
    givens: list[ParsedBatch],
    groups: ArrayLike | None,
    n_resamples: int,
    confidence_level: float,
    random_state: Any,
    progress: bool,
) -> dict[str, Interval]:
    """See `Evaluator.bootstrap`. With two sets of predictions, the intervals are of the first minus the second."""
    checked_option("confidence_level", confidence_level, RULES["confidence_level"])
    checked_option("progress", progress, BOOLEAN)
    seeds = _seeds(random_state, checked_option("n_resamples", n_resamples, COUNT))
    batch, metrics = givens[0].batch, scalar_metrics(metrics)
    for_ranking(task, batch)  # refuses weights that a metric cannot take
    models, draw = [_Model(task, given) for given in givens], _drawer(givens[0], groups)
    models[0].whole.require_weight()
    estimates = _difference([_values(metrics, model.whole) for model in models]).tolist()

    def resample(seed: int) -> Array:
        counts = draw(seed)
        return _difference([_values(metrics, model.resampled(counts)) for model in models])

    samples = _run(resample, seeds, batch, progress).T
    dropped = {name: int(np.isnan(own).sum()) for name, own in zip(metrics, samples, strict=True)}
    if any(dropped.values()):
        counted = ", ".join(f"{count} for {name}" for name, count in dropped.items() if count)
        warn(f"Of {n_resamples} resamples, the undefined ones were left out: {counted}.", UndefinedMetricWarning)
    columns = zip(metrics, estimates, samples, strict=True)
    return {name: _interval(estimate, own, confidence_level) for name, estimate, own in columns}
