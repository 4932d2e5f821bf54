"""What a call launches, how often it waits for the device, and how much crosses to and from the host."""

import re
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._aggregations.order.selection import SAMPLE_ROWS

from ..metrics.catalogue import BASIC_CASES, make_data
from ..metrics.compare import quietly, takes_weights
from .devices import activated
from .emulator.machine import MACHINE

QUANTILES = ("median_absolute_error", "d2_absolute_error_score", "d2_pinball_score")
# metric_at_thresholds calls the user's function, and waits, once for each threshold.
# Spearman's correlation ranks each input of each output in turn, and has a test of its own.
SUMMARISED = [
    case for case in BASIC_CASES if case.name not in (*QUANTILES, "metric_at_thresholds", "spearman_corrcoef")
]
MOST_WAITS = 6
MOST_BYTES = 33 << 10  # four guessed tables of 32 by 32 labels
BY_GROUP = [
    (fm.RegressionEvaluator, fm.spearman_corrcoef, "values"),
    (fm.RegressionEvaluator, fm.median_absolute_error, "values"),
    (fm.BinaryEvaluator, fm.ks_statistic, "binary_scores"),
    (fm.BinaryEvaluator, fm.roc_auc_interval, "binary_scores"),
]


def traffic(name, kind, rows, weighted, **options):
    with activated("emulated") as device:
        data = [device.put(array) for array in make_data(kind, rows)]
        weights = {"sample_weight": device.put(np.ones(rows))} if weighted else {}
        record = MACHINE.new_record()
        quietly(getattr(fm, name), *data, **options, **weights)
    return record.waits, record.bytes_to_host, record.bytes_to_device


@pytest.mark.parametrize("case", SUMMARISED, ids=str)
def test_traffic_does_not_grow_with_the_rows(case):
    for weighted in {False, takes_weights(case)}:
        few, many = (traffic(case.name, case.kind, rows, weighted, **case.options) for rows in (300, 900))
        assert few == many
        assert few[0] <= MOST_WAITS and few[1] + few[2] <= MOST_BYTES


@pytest.mark.parametrize("weighted", [False, True])
def test_ranks_stay_on_the_device(weighted):
    few, many = (traffic("spearman_corrcoef", "values", rows, weighted) for rows in (300, 900))
    assert few == many and few[0] <= 9 and few[1] + few[2] <= MOST_BYTES


@pytest.mark.parametrize(("make", "metric", "kind"), BY_GROUP)
def test_groups_cost_no_launches_or_waits_of_their_own(make, metric, kind):
    def work(rows, groups):
        with activated("emulated") as device:
            *data, keys = map(device.put, (*make_data(kind, rows), np.arange(rows) % groups))
            record = MACHINE.new_record()
            make([metric]).evaluate_by(*data, groups=keys, expand=True)
        return len(record.launches), record.waits, record.bytes_to_host

    few, many, long = work(300, 3), work(300, 30), work(900, 3)
    assert few[:2] == many[:2] and few[2] == long[2]


@pytest.mark.parametrize(
    ("name", "kind", "waits", "weighted_waits"),
    [
        ("mean_squared_error", "values", 1, 1),
        ("root_mean_squared_log_error", "outputs", 1, 1),
        ("r2_score", "values", 1, 1),
        ("accuracy_score", "multiclass", 1, 1),
        ("f1_score", "binary", 1, 2),
        ("confusion_matrix", "multiclass", 1, 2),
        ("log_loss", "binary_scores", 1, 1),
        ("log_loss", "class_scores", 2, 2),
        ("roc_auc_score", "binary_scores", 2, 3),
        ("average_precision_score", "binary_scores", 2, 3),
    ],
)
def test_waits_of_the_core_metrics(name, kind, waits, weighted_waits):
    assert traffic(name, kind, 9000, weighted=False)[0] <= waits
    assert traffic(name, kind, 9000, weighted=True)[0] <= weighted_waits


HEADLINE = {
    "MSE": (fm.mean_squared_error, "values"),
    "R²": (fm.r2_score, "values"),
    "accuracy": (fm.accuracy_score, "binary"),
    "F1": (fm.f1_score, "binary"),
    "confusion matrix": (fm.confusion_matrix, "multiclass"),
    "binary log loss": (fm.log_loss, "binary_scores"),
    "ROC AUC, average precision": (fm.roc_auc_score, "binary_scores"),
    "Log loss from logits": (
        fm.MulticlassEvaluator([fm.log_loss], labels=4, from_logits=True).evaluate,
        "class_scores",
    ),
}


@pytest.mark.parametrize("title", HEADLINE)
def test_the_manual_lists_the_launches_and_waits_of_each_headline_workload(title):
    manual = (Path(__file__).parents[2] / "docs/contributing.md").read_text(encoding="utf-8").split("| Workload |")[1]
    row = next(line for line in manual.splitlines() if title in line)
    kernels, waits = row.split("|")[2:4]
    metric, kind = HEADLINE[title]
    with activated("emulated") as device:
        data = [device.put(array) for array in make_data(kind, 9000)]
        record = MACHINE.new_record()
        metric(*data)
    assert [name for name, _, _ in record.launches] == re.findall(r"`(\w+)`", kernels)
    assert record.waits == int(waits)


@pytest.mark.parametrize(("spacing", "passes"), [(0, 1), (1e6, 2)])
def test_moments_by_group_are_taken_again_only_if_they_cancel(spacing, passes):
    groups = np.arange(900) % 5
    with activated("emulated") as device:
        data = [device.put(values + spacing * groups) for values in make_data("values", 900)]
        record = MACHINE.new_record()
        fm.RegressionEvaluator([fm.r2_score]).evaluate_by(*data, groups=device.put(groups))
    assert [name for name, _, _ in record.launches].count("sum_groups") == passes


def test_a_quantile_fetches_only_a_sample_and_a_bracket():
    rows = 12 * SAMPLE_ROWS
    with activated("emulated") as device:
        errors, zeros = device.put(np.random.default_rng(0).random(rows)), device.put(np.zeros(rows))
        record = MACHINE.new_record()
        fm.median_absolute_error(zeros, errors)
    assert record.waits <= MOST_WAITS and record.bytes_to_host <= 8 * (SAMPLE_ROWS + 0.04 * rows)
