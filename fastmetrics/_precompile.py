"""Fills the cache of CPU kernels, by making the usual calls with the usual dtypes."""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from tempfile import TemporaryFile
from typing import Any

import numpy as np

import fastmetrics as fm

from ._backends.cpu.disk_cache import cache_folders

Call = tuple[str, Callable[[], Any]]

SIZES = (1000, 100_000, 1_200_000)  # one for each route: a single bucket, one task, and several tasks
FLOATS, LABELS = (np.float32, np.float64), (np.int64, np.bool_)
CLASSES, CLASS_ROWS = 10, 20_000
FEW_GROUPS, ROWS_PER_SMALL_GROUP = 20, 10
BAR_WIDTH = 24


def _named(functions: list[Callable[..., Any]], *arrays: Any, **options: Any) -> Iterator[Call]:
    kinds = ", ".join(array.dtype.name for array in arrays)
    return ((f"{function.__name__}({kinds})", partial(function, *arrays, **options)) for function in functions)


def _of_evaluator(evaluator: fm.Evaluator, true: Any, predicted: Any) -> Iterator[Call]:
    def stream(true: Any, predicted: Any) -> None:
        for _ in range(2):  # the second small batch is gathered, which takes another kernel
            evaluator.update(true, predicted)
        evaluator.compute()

    methods: list[Callable[..., Any]] = [evaluator.evaluate, stream]
    yield from _named(methods, true, predicted)
    for count in (FEW_GROUPS, len(true) // ROWS_PER_SMALL_GROUP):
        yield from _named([evaluator.evaluate_by], true, predicted, groups=np.arange(len(true)) % count)


def _binary_calls(rng: np.random.Generator, rows: int) -> Iterator[Call]:
    true, scores = rng.integers(2, size=rows), rng.random(rows)
    of_scores: list[Any] = [fm.roc_auc_score, fm.average_precision_score, fm.roc_curve, fm.precision_recall_curve]
    of_scores += [fm.log_loss, fm.brier_score_loss, fm.calibration_curve, fm.operating_point]
    for label_type, score_type in product(LABELS, FLOATS):
        arrays: tuple[Any, Any] = true.astype(label_type), scores.astype(score_type)
        yield from _named(of_scores, *arrays)
        yield from _of_evaluator(fm.BinaryEvaluator(), *arrays)
    for true_type, predicted_type in product(LABELS, LABELS):
        yield from _named(
            [fm.accuracy_score, fm.f1_score], true.astype(true_type), (scores > 0.5).astype(predicted_type)
        )


def _regression_calls(rng: np.random.Generator, rows: int) -> Iterator[Call]:
    errors: list[Any] = [fm.mean_squared_error, fm.mean_absolute_error, fm.mean_absolute_percentage_error]
    errors += [fm.r2_score, fm.median_absolute_error, fm.root_mean_squared_log_error]
    for true_type, predicted_type in product(FLOATS, FLOATS):
        arrays = rng.random(rows).astype(true_type), rng.random(rows).astype(predicted_type)
        yield from _named(errors, *arrays)
        yield from _of_evaluator(fm.RegressionEvaluator(), *arrays)


def _multiclass_calls(rng: np.random.Generator) -> Iterator[Call]:
    true, predicted = rng.integers(CLASSES, size=(2, CLASS_ROWS))
    yield from _named([fm.confusion_matrix, fm.classification_report], true, predicted)
    for score_type in FLOATS:
        scores = rng.dirichlet(np.ones(CLASSES), CLASS_ROWS).astype(score_type)
        yield from _named([fm.log_loss, fm.top_k_accuracy_score], true, scores)
        yield from _named([fm.roc_auc_score], true, scores, multi_class="ovr")
        yield from _of_evaluator(fm.MulticlassEvaluator(labels=CLASSES), true, scores)


def usual_calls() -> list[Call]:
    """Each call, with its name."""
    rng = np.random.default_rng(0)
    by_size = [call for rows in SIZES for calls in (_binary_calls, _regression_calls) for call in calls(rng, rows)]
    return [*by_size, *_multiclass_calls(rng)]


def _show(done: int, total: int, name: str) -> None:
    """Redraw one line on a terminal. A build log gets a line for each tenth."""
    line = f"[{'#' * (BAR_WIDTH * done // total):<{BAR_WIDTH}}] {done}/{total} {name}"
    if sys.stdout.isatty():
        print(f"\r{line}\x1b[K", end="\n" if done == total else "", flush=True)
    elif 10 * done // total > 10 * (done - 1) // total:
        print(line, flush=True)


def precompile() -> None:
    """Make every usual call once."""
    folder, _ = cache_folders()
    try:  # a metric carries on without its cache, but then this command would have done nothing
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        sys.exit(f"The kernels cannot be saved in {folder}: {error.strerror}. Set NUMBA_CACHE_DIR to another folder.")
    calls = usual_calls()
    with warnings.catch_warnings(action="ignore"):  # small groups lack some classes
        for done, (name, call) in enumerate(calls):
            _show(done, len(calls), name)
            call()
    _show(len(calls), len(calls), f"The kernels are in {folder}")
