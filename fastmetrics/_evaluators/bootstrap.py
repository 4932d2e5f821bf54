"""Bootstrap intervals. A resample is the same rows, weighted by how often each was drawn, so scores are ranked once."""

from collections.abc import Callable, Mapping
from functools import reduce
from math import nan
from numbers import Integral
from operator import or_
from typing import Any, cast

import numpy as np

from .._aggregations.rows import Rows
from .._backends.cpu.threads import run_tasks, thread_count
from .._backends.view import Array
from .._config import config_context
from .._engines.plan import Plan
from .._engines.source import Summaries, summarize_rows
from .._errors import UndefinedMetricWarning, undefined_as_nan, warn
from .._inputs.checks import refuse_missing
from .._metrics.options import BOOLEAN, RULES, number
from .._metrics.spec import Metric
from .._results import Interval
from .._tasks.task import EvaluatorTask, checked_option
from .progress import progress_bar
from .tables import columns_of
from .values import Finishing

MAX_RESAMPLES = 10**7
RESAMPLES = number(lambda x: 1 <= x <= MAX_RESAMPLES, f"an integer from 1 to {MAX_RESAMPLES:,}", Integral)
MIN_THREAD_ROWS = 1 << 15  # with fewer, threads only take turns at Python's lock
ROUND_ROWS = 1 << 23  # for each thread between reports of progress
MAX_THREADS = 16  # each holds a resample's weights


def _values(metrics: Mapping[str, Metric], source: Summaries, names: list[str]) -> Array:
    columns = columns_of(metrics, source) if source.sizes.weights.any() else {}
    return np.array([columns[name][0] if name in columns else nan for name in names], np.float64)


def _difference(values: list[Array]) -> Array:
    with np.errstate(invalid="ignore"):
        return values[0] - values[1] if len(values) > 1 else values[0]


def _run(resample: Callable[[int], Array], seeds: list[int], rows: int, is_async: bool, progress: bool) -> Array:
    """Resamples run side by side, one thread each, in rounds short enough to report progress."""
    threads = 1 if is_async or rows < MIN_THREAD_ROWS else min(thread_count(), MAX_THREADS)

    def alone(seed: int) -> Array:
        with config_context(num_threads=1), undefined_as_nan():
            return resample(seed)

    results, step = [alone(seeds[0])], threads * max(1, min(ROUND_ROWS // rows, 32))  # the first one ranks
    bar = progress_bar(progress, total=len(seeds), initial=1, desc="bootstrap", unit="resample")
    with bar as advance, config_context(num_threads=threads):
        for start in range(1, len(seeds), step):
            results += run_tasks(alone, seeds[start : start + step])
            advance(len(seeds[start : start + step]))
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


def screened_alike(task: EvaluatorTask, models: list[Rows]) -> list[Rows]:
    """The rows of each model, without any position at which one of them has a bad prediction."""
    if not task.screens:
        return models
    is_bad = reduce(or_, map(task.bad_predictions, models))
    return [task.without(rows, is_bad) for rows in models]


def _require_no_null(rows: Rows) -> None:
    """Nothing says which of the rows that lack a key belong together."""
    if rows.groups is not None and rows.keys is not None and rows.keys.nulls().any():
        refuse_missing("groups", rows.keys.nulls()[rows.groups.codes.to_numpy()])


def bootstrap(
    plan: Plan,
    finishing: Finishing,
    models: list[Rows],
    n_resamples: int,
    confidence_level: float,
    random_state: Any,
    progress: bool,
) -> dict[str, Interval]:
    """See `Evaluator.bootstrap`. With the rows of two models, the intervals are of the first minus the second."""
    checked_option("confidence_level", confidence_level, RULES["confidence_level"])
    checked_option("progress", progress, BOOLEAN)
    seeds = _seeds(random_state, checked_option("n_resamples", n_resamples, RESAMPLES))
    task, metrics = cast(EvaluatorTask, plan.task), finishing.metrics
    _require_no_null(models[0])
    resamplers = [task.resampler(rows) for rows in screened_alike(task, models)]
    sources = [summarize_rows(plan, each.whole) for each in resamplers]
    if finishing.spoiled(sources[0])[0]:
        with undefined_as_nan():
            return dict.fromkeys(columns_of(metrics, sources[0]), Interval(nan, nan, nan, nan))
    sources[0].shared_pass.require_weight(sources[0])
    whole = [columns_of(metrics, source) for source in sources]
    names = [name for name in whole[0] if name in whole[-1]]
    estimates = _difference([np.array([columns[name][0] for name in names]) for columns in whole]).tolist()

    def resample(seed: int) -> Array:
        counts = resamplers[0].draw(seed)
        return _difference(
            [_values(metrics, summarize_rows(plan, each.resampled(counts)), names) for each in resamplers]
        )

    samples = _run(resample, seeds, resamplers[0].size, resamplers[0].is_async, progress).T
    dropped = {name: int(np.isnan(own).sum()) for name, own in zip(names, samples, strict=True)}
    if any(dropped.values()):
        counted = ", ".join(f"{count} for {name}" for name, count in dropped.items() if count)
        warn(f"Of {n_resamples} resamples, the undefined ones were left out: {counted}.", UndefinedMetricWarning)
    columns = zip(names, estimates, samples, strict=True)
    return {name: _interval(estimate, own, confidence_level) for name, estimate, own in columns}
