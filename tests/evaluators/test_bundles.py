"""Metrics that put each group's rows in order. Groups of every size give what a call on each gives."""

from dataclasses import astuple, is_dataclass
from functools import partial

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._backends.cpu import bundles
from fastmetrics._backends.cpu.ranking.within_groups import MAX_COUNTED_ROWS

from ..metrics.compare import quietly

LARGE = 1024
SIZES = [1, 2, 3, LARGE, 5, MAX_COUNTED_ROWS, MAX_COUNTED_ROWS + 1, LARGE - 1, 300, *[7] * 12, 40, 2 * LARGE, 9]
OF_CURVES = {
    "ks": fm.ks_statistic,
    "partial": partial(fm.roc_auc_score, max_fpr=0.3),
    "eer": fm.equal_error_rate,
    "fpr": partial(fm.fpr_at_tpr, tpr=0.7),
    "tpr": partial(fm.tpr_at_fpr, fpr=0.2),
    "point": fm.operating_point,
    "strict": partial(fm.operating_point, maximize="recall", min_precision=0.8),
    "mcc": partial(fm.operating_point, maximize=fm.matthews_corrcoef),
    "ece": partial(fm.expected_calibration_error, n_bins=4, strategy="quantile"),
}
OF_ORDER = {"median": fm.median_absolute_error, "rho": fm.spearman_corrcoef}
OF_ORDER |= {f"d2 {alpha}": partial(fm.d2_pinball_score, alpha=alpha) for alpha in (0.2, 0.9)}


@pytest.fixture(autouse=True)
def small_bundles(monkeypatch):
    """So that these few rows are cut twice over, and have large groups."""
    monkeypatch.setattr(bundles, "BUNDLE_ROWS", 256)
    monkeypatch.setattr(bundles, "BUCKET_ROWS", 128)
    monkeypatch.setattr(bundles, "MAX_BUCKETS", 4)
    monkeypatch.setattr(bundles, "LARGE_GROUP_ROWS", LARGE)


def rows(weighted, dtype="f4"):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(len(SIZES)).repeat(SIZES))
    y = rng.integers(2, size=len(groups))
    scores = ((rng.random(len(groups)) + 0.4 * y) / 1.4).round(2).astype(dtype)
    weights = rng.integers(4, size=len(groups)) / 2 * (groups != 4)
    return y, scores, {"groups": groups, "sample_weight": weights if weighted else None}


def alone(metric, y, scores, weights, own):
    try:
        value = quietly(metric, y[own], scores[own], **({} if weights is None else {"sample_weight": weights[own]}))
    except ValueError:
        return np.nan
    return astuple(value) if is_dataclass(value) else value


def assert_like_calls(table, metrics, y, scores, groups, sample_weight):
    for name, metric in metrics.items():
        found = np.array([column for key, column in table.items() if key.split("/")[0] == name]).T
        for group, own in zip(table["group"], found, strict=True):
            expected = alone(metric, y, scores, sample_weight, groups == group)
            if name.startswith("d2") and np.ptp(y[groups == group]) == 0:
                continue  # a call gives its stand-in there, and a table NaN
            np.testing.assert_allclose(own, expected, rtol=1e-12, atol=1e-14, err_msg=f"{name}, group {group}")


def table_of(evaluator, device, y, scores, others):
    placed = {name: device.put(array) for name, array in others.items() if array is not None}
    table = evaluator.evaluate_by(device.put(y), device.put(scores), **placed, expand=True)
    return {name: device.get(column) for name, column in table.items()}


@pytest.mark.parametrize(("weighted", "dtype"), [(False, "f4"), (True, "f8"), (False, "f2")])
def test_curves(device, weighted, dtype):
    y, scores, others = rows(weighted, dtype)
    metrics = OF_CURVES if weighted else OF_CURVES | {"interval": fm.roc_auc_interval}
    assert_like_calls(table_of(fm.BinaryEvaluator(metrics), device, y, scores, others), metrics, y, scores, **others)


@pytest.mark.parametrize("weighted", [False, True])
def test_quantiles_and_ranks(device, weighted):
    y, scores, others = rows(weighted, "f8")
    y = y + np.roll(scores, 1)
    table = table_of(fm.RegressionEvaluator(OF_ORDER), device, y, scores, others)
    assert_like_calls(table, OF_ORDER, y, scores, **others)


@pytest.mark.parametrize("factor", [1e306, 1e-300])
def test_medians_beside_a_group_with_odd_weights(factor):
    y, scores, others = rows(True, "f8")
    others["sample_weight"][np.flatnonzero(others["groups"] == 8)[::7]] *= factor
    metrics = {"median": fm.median_absolute_error}
    assert_like_calls(fm.RegressionEvaluator(metrics).evaluate_by(y, scores, **others), metrics, y, scores, **others)


def test_groups_whose_rows_are_all_ignored():
    y, scores, others = rows(False)
    is_ignored = np.isin(others["groups"], [0, 1, 2, 4, 5])
    evaluator = fm.BinaryEvaluator(OF_CURVES, ignore_index=-1)
    table = evaluator.evaluate_by(np.where(is_ignored, -1, y), scores, **others, expand=True)
    assert_like_calls(table, OF_CURVES, y, scores, np.where(is_ignored, -1, others["groups"]), None)


def test_thresholds_on_logits():
    y, scores, others = rows(False, "f8")
    logits = (scores - 0.5) * np.where(others["groups"] % 2, 5, 400)
    evaluator = fm.BinaryEvaluator({"point": fm.operating_point}, from_logits=True)
    table = evaluator.evaluate_by(y, logits, **others, expand=True)

    def in_an_evaluator(y, logits):
        return evaluator.evaluate(y, logits)["point"]

    assert_like_calls(table, {"point": in_an_evaluator}, y, logits, **others)


def test_the_threads_change_no_bit():
    y, scores, others = rows(True, "f8")
    others["sample_weight"] *= np.random.default_rng(1).random(len(y))
    tables = []
    for threads in (1, 2, 7, 64):
        with fm.config_context(num_threads=threads):
            evaluators = fm.BinaryEvaluator(OF_CURVES), fm.RegressionEvaluator(OF_ORDER)
            tables.append([each.evaluate_by(y, scores, **others, expand=True) for each in evaluators])
    for table in tables[1:]:
        np.testing.assert_equal(table, tables[0])
