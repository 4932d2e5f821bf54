"""Budgets of work that the emulator can count: each thread's steps, and atomic additions that would queue."""

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._backends.cuda.backend import backend_on
from fastmetrics._backends.protocol import BinaryLabels, Groups
from fastmetrics._backends.view import View
from fastmetrics._formulas.regression import squared_error

from .devices import emulated
from .emulator import cupy

ROWS = 1 << 15
_rng = np.random.default_rng(0)
LABELS, SCORES, WEIGHTS = _rng.integers(2, size=ROWS), _rng.random(ROWS), 1 + _rng.random(ROWS)


def work_of(call):
    """By kernel, the work of its busiest launch. `call` gets the back end, and a function that makes views."""
    with emulated(sanitizer="work") as machine:
        gpu = backend_on(cupy, 0)
        call(gpu, lambda array: View(cupy.asarray(array), "data", gpu))
    return dict(sorted(machine.record.work))


def ranked(codes):
    def call(gpu, view):
        gpu.rank_groups(BinaryLabels(view(LABELS), 1, 0), view(SCORES), view(WEIGHTS), view(codes), codes.max() + 1)

    return work_of(call)


def summed(codes, size=None):
    def call(gpu, view):
        groups = Groups(view(codes.astype(np.int32)), size or int(codes.max()) + 1)
        gpu.sum_cells(squared_error, (view(LABELS), view(SCORES)), view(WEIGHTS), groups=groups)

    return work_of(call)


@pytest.mark.parametrize("grouped", [ranked, summed])
def test_no_threads_work_grows_with_the_size_of_a_group(grouped):
    """The margin is for the branches that rows take at a group's ends."""
    small, whole = (grouped(np.arange(ROWS) // size) for size in (200, ROWS))
    assert small and all(work.steps for work in small.values())
    assert [name for name in whole if whole[name].steps > 2 * small[name].steps] == []


def test_few_groups_are_totalled_in_each_block_first():
    work = summed(_rng.integers(5, size=ROWS))["sum_groups"]
    assert 0 < work.global_atomics < ROWS / 100 and work.shared_queue == 1


def test_runs_of_one_group_are_merged_before_any_global_atomic():
    scattered, runs = (summed(codes, ROWS)["sum_groups"] for codes in (np.arange(ROWS), np.arange(ROWS) // 100))
    assert 0 < runs.global_atomics < scattered.global_atomics / 10


@pytest.mark.parametrize(
    ("kernel", "evaluator", "columns"),
    [
        ("classify", fm.MulticlassEvaluator([fm.log_loss], labels=3, from_logits=True), ()),
        ("sum_rows", fm.MultilabelEvaluator([fm.accuracy_score], n_labels=3), (3,)),
    ],
    ids=["classes", "rows"],
)
def test_few_groups_of_whole_rows_are_totalled_in_each_block_first(kernel, evaluator, columns):
    true, scores, codes = _rng.integers(2, size=(ROWS, *columns)), _rng.random((ROWS, 3)), _rng.integers(5, size=ROWS)
    work = work_of(lambda *_: evaluator.evaluate_by(*map(cupy.asarray, (true, scores)), groups=cupy.asarray(codes)))
    assert 0 < work[kernel].global_atomics < ROWS / 20


@pytest.mark.parametrize(("outlier", "passes"), [(0.5, 1), (1e9, 2)])
def test_moments_read_a_batch_again_only_if_its_first_row_is_far_from_the_rest(outlier, passes):
    true = np.append(outlier, SCORES[1:])
    with emulated(sanitizer="work") as machine:
        evaluator = fm.RegressionEvaluator([fm.r2_score])
        evaluator.update(cupy.asarray(true), cupy.asarray(WEIGHTS))
        steps = [work.steps for name, work in machine.record.work if name == "sum_moments"]
        assert evaluator.compute()["r2_score"] == pytest.approx(fm.r2_score(true, WEIGHTS), rel=1e-13)
    assert sum(each > steps[0] / 2 for each in steps) == passes


def test_the_lanes_of_a_warp_do_not_queue_at_ten_bins():
    def call(gpu, view):
        gpu.sum_bins(BinaryLabels(view(LABELS), 1, 0), view(SCORES), view(WEIGHTS), np.arange(1, 10) / 10)

    assert work_of(call)["sum_bins"].shared_queue == 1


def test_the_lanes_of_a_warp_do_not_queue_at_ten_classes():
    def call(gpu, view):
        true, predicted = map(view, _rng.integers(10, size=(2, ROWS)))
        gpu.count_classes(true, predicted, view(WEIGHTS), 0, 10)

    assert work_of(call)["count_labels"].shared_queue == 1
