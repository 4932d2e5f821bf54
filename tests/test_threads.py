"""Work is cut differently for each number of threads, and the results keep their bits."""

import pickle
import threading
from functools import cache

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._backends.cpu import buckets, numbering, sums
from fastmetrics._backends.cpu.threads import run_tasks

ROWS = 2_500_000
MANY_GROUPS = sums.MAX_COPIED_TOTALS // 2 + 1  # every formula has at least two totals


@cache
def inputs():
    rng = np.random.default_rng(0)
    true, logits = rng.integers(2, size=ROWS), rng.normal(size=ROWS)
    return true, 1 / (1 + np.exp(-logits - true)), rng.random(ROWS), rng.integers(MANY_GROUPS, size=ROWS)


def columns(table):
    return [np.asarray(column) for column in table.values()]


def single(array):
    return array.astype("f4")


CALLS = {
    "AUC": lambda true, p, w, keys: fm.roc_auc_score(true, single(p), sample_weight=w),
    "AUC of float64": lambda true, p, w, keys: fm.roc_auc_score(true, p, sample_weight=w),
    "AP of float16": lambda true, p, w, keys: fm.average_precision_score(true, p.astype("f2")),
    "AP of many cells": lambda true, p, w, keys: fm.average_precision_score(true, single(p**30), sample_weight=w),
    "DeLong": lambda true, p, w, keys: fm.roc_auc_interval(true, single(p)),
    "Spearman": lambda true, p, w, keys: fm.spearman_corrcoef(p, w),
    "NDCG": lambda true, p, w, keys: fm.ndcg_at_k(true, p, k=3, queries=np.sort(keys)),
    "by few groups": lambda true, p, w, keys: columns(
        fm.BinaryEvaluator().evaluate_by(true, p, sample_weight=w, groups=keys % 100)
    ),
    "by many groups": lambda true, p, w, keys: columns(
        fm.BinaryEvaluator().evaluate_by(true, p, sample_weight=w, groups=keys)
    ),
    "by keys that lie far apart": lambda true, p, w, keys: columns(
        fm.RegressionEvaluator([fm.mean_squared_error]).evaluate_by(p, w, groups=keys % 50_000 * 10**10)
    ),
}


@pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
@pytest.mark.parametrize("name", CALLS)
def test_the_same_bits(name):
    results = set()
    for threads in (1, 2, 7, 64):
        with fm.config_context(num_threads=threads):
            results.add(pickle.dumps(CALLS[name](*inputs())))
    assert len(results) == 1


def test_more_parts_than_sixteen():
    rows = 20 * buckets.MIN_PART_ROWS
    true, scores = np.arange(rows) % 3 == 0, np.random.default_rng(0).random(rows, "f4")
    with fm.config_context(num_threads=1):
        expected = fm.average_precision_score(true, scores)
    with fm.config_context(num_threads=64):
        assert len(buckets.parts_of(rows)) == 20
        assert fm.average_precision_score(true, scores) == expected


@pytest.mark.parametrize("step", [1, -1], ids=["in place", "in pieces"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_sums_by_many_groups_add_each_groups_rows_in_order(monkeypatch, step, is_weighted):
    monkeypatch.setattr(buckets, "SLAB_ROWS", ROWS // 3)
    _, true, predicted, keys = (array[::step] for array in inputs())
    keys = np.where(true < 0.3, 7, keys)  # one group is far larger than a task
    weights = true if is_weighted else np.ones(ROWS)
    evaluator = fm.RegressionEvaluator([fm.mean_absolute_error, fm.max_error])
    with fm.config_context(num_threads=7):
        table = evaluator.evaluate_by(true, predicted, groups=keys, sample_weight=weights if is_weighted else None)
    distinct, codes = np.unique(keys, return_inverse=True)
    errors, largest = abs(true - predicted), np.zeros(len(distinct))
    np.maximum.at(largest, codes, errors)
    np.testing.assert_array_equal(table["group"], distinct)
    np.testing.assert_array_equal(table["max_error"], largest)
    means = np.bincount(codes, errors * weights) / np.bincount(codes, weights)
    np.testing.assert_array_equal(table["mean_absolute_error"], means)


def test_tasks_run_side_by_side_and_may_have_tasks_of_their_own():
    all_started = threading.Barrier(7, timeout=60)

    def work(task):
        all_started.wait()
        with fm.config_context(num_threads=3):
            return run_tasks(lambda inner: 10 * task + inner, range(3))

    with fm.config_context(num_threads=7):
        for _ in range(20):
            assert run_tasks(work, range(7)) == [[10 * task + inner for inner in range(3)] for task in range(7)]


def test_an_error_in_another_thread_reaches_the_caller():
    both_started, caller = threading.Barrier(2, timeout=60), threading.current_thread()

    def work(_):
        both_started.wait()
        if threading.current_thread() is not caller:
            raise KeyError("from a helper")

    with fm.config_context(num_threads=2), pytest.raises(KeyError, match="from a helper"):
        run_tasks(work, range(2))


@pytest.mark.parametrize("dtype", ["i8", "f8"])
def test_keys_that_are_new_after_many_known_ones(dtype):
    rng, rows = np.random.default_rng(0), 6 * numbering.MIN_SHARED_ROWS
    keys = np.where(np.arange(rows) < rows // 2, rng.integers(-9, 9, rows), rng.integers(200_000, size=rows)) * 10**10
    with fm.config_context(num_threads=7):
        codes, distinct = numbering.number_in_order(keys.astype(dtype))
    np.testing.assert_array_equal(distinct, np.unique(keys))
    np.testing.assert_array_equal(distinct[codes], keys)
