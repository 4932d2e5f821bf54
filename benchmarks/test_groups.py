"""Metrics by group, beside the same metrics overall and beside Polars. Answers are checked before anything is timed."""

import tracemalloc
from functools import partial

import data
import numpy as np
import pytest
from test_evaluators import measure
from test_speed import TOLERANCE, agree

import fastmetrics as fm

ROUNDS = 7


def keys(count, rows=data.ROWS):
    return np.random.default_rng(data.KEY_SEED).integers(count, size=rows)


@pytest.mark.parametrize("count", [10, 1000, 1_000_000])
def test_binary_defaults(benchmark, record, count):
    (true, scores), groups, evaluator = data.made(data.scores), keys(count), fm.BinaryEvaluator()
    ours = partial(evaluator.evaluate_by, true, scores, groups=groups)
    expected = fm.group_roc_auc_score(true, scores, groups, weighting="uniform")
    assert agree(np.nanmean(ours()["roc_auc_score"]), expected, TOLERANCE)
    title = f"evaluate_by, eight binary metrics, {count:,} groups"
    measure(benchmark, record, title, ours, "evaluate", partial(evaluator.evaluate, true, scores), ROUNDS)


@pytest.mark.parametrize("count", [1000, 1_000_000])
def test_regression_against_polars(benchmark, record, count):
    pl, (true, predicted), groups = pytest.importorskip("polars"), data.made(data.values), keys(count)
    ours = partial(fm.RegressionEvaluator().evaluate_by, true, predicted, groups=groups)
    frame = pl.DataFrame({"group": groups, "true": true, "predicted": predicted}).lazy()
    target = pl.col("true").cast(pl.Float64)
    error = target - pl.col("predicted")
    metrics = {
        "root_mean_squared_error": (error**2).mean().sqrt(),
        "mean_absolute_error": error.abs().mean(),
        "r2_score": 1 - (error**2).mean() / target.var(ddof=0),
    }
    theirs = frame.group_by("group").agg(n=pl.len(), **metrics).sort("group").collect
    table, expected = ours(), theirs()
    several = table["n"] > 1
    for name in metrics:
        assert agree(table[name][several], expected[name].to_numpy()[several], 1e-6)
    title = f"evaluate_by, three regression metrics, {count:,} groups"
    measure(benchmark, record, title, ours, "Polars group_by", theirs, ROUNDS)


def traced(call):
    """The bytes that a call's result holds, and the most that it held at once."""
    call()
    tracemalloc.start()
    result = call()
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return held, peak


def test_memory_of_groups_by_classes(record):
    inputs, groups = data.labels(200_000, 1000), keys(20_000, 200_000)
    evaluator = fm.MulticlassEvaluator(labels=1000, average_over="present")
    _, peak = traced(partial(evaluator.evaluate_by, *inputs, groups=groups))
    record("memory", {"title": "evaluate_by of 200,000 rows, 20,000 groups and 1,000 classes", "bytes": peak})


def test_memory_of_a_merged_state(record):
    def merged():
        total = fm.BinaryEvaluator()
        for true, scores in zip(*(np.split(array, 5000) for array in data.scores(40_000)), strict=True):
            part = fm.BinaryEvaluator()
            part.update(true, scores)
            total.merge(part)
        return total

    held, _ = traced(merged)
    record("memory", {"title": "The state of 5,000 merged evaluators of 8 rows each", "bytes": held})
