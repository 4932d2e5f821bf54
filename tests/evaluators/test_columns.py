"""Batches and reports in the libraries of tables."""

import json
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

import fastmetrics as fm

from .setups import SETUPS, assert_report, named, weights_for

BINARY = SETUPS["binary"]


@pytest.mark.parametrize(
    "column",
    [list, pd.Series, pd.Categorical, pd.array, pl.Series, pa.array, lambda x: pa.chunked_array([x[:9], x[9:]])],
)
def test_columns_as_batches(column):
    true, scores = BINARY.data()
    for labels, positive in ((true, 1), (np.array(["no", "yes"])[true], "yes")):
        evaluator = fm.BinaryEvaluator(pos_label=positive)
        for part in (slice(0), slice(20), slice(20, None)):
            evaluator.update(column(labels[part]), column(scores[part]), sample_weight=column(weights_for(60)[part]))
        assert_report(evaluator.compute(), fm.BinaryEvaluator().evaluate(true, scores, sample_weight=weights_for(60)))


def test_frames_and_tensors_as_batches():
    true, scores = SETUPS["multiclass"].data()
    evaluator = fm.MulticlassEvaluator([fm.log_loss, fm.confusion_matrix], labels=4)
    expected = evaluator.evaluate(true, scores)
    assert_report(evaluator.evaluate(pl.Series(true), pl.DataFrame(scores)), expected)
    evaluator.update(torch.tensor(true), torch.tensor(scores, dtype=torch.bfloat16, requires_grad=True))
    loss, matrix = evaluator.compute().values()
    assert_report({"log_loss": loss, "confusion_matrix": matrix.numpy()}, expected)


def test_reports_make_a_leaderboard():
    true, scores = BINARY.data()
    reports = {"a": fm.BinaryEvaluator().evaluate(true, scores), "b": fm.BinaryEvaluator().evaluate(true, scores[::-1])}
    assert pd.DataFrame(reports).loc["roc_auc_score", "b"] == fm.roc_auc_score(true, scores[::-1])
    assert pl.DataFrame(list(reports.values()))["log_loss"][0] == reports["a"]["log_loss"]
    assert json.loads(json.dumps(reports)) == reports


def test_a_flat_report_names_each_number(device):
    metrics = {
        "f1": partial(fm.f1_score, average=None),
        "matrix": fm.confusion_matrix,
        "accuracy": fm.accuracy_score,
        "text": fm.classification_report,
    }
    evaluator = fm.MulticlassEvaluator(metrics, labels=["dog", "cat"])
    flat = evaluator.evaluate(["cat", "dog", "dog"], device.put(np.array([[0.0, 1], [0, 1], [1, 0]]))).flatten("val/")
    cells = {"val/matrix/dog/dog": 1, "val/matrix/dog/cat": 1, "val/matrix/cat/dog": 0, "val/matrix/cat/cat": 1}
    assert flat == {"val/f1/dog": 2 / 3, "val/f1/cat": 2 / 3, **cells, "val/accuracy": 2 / 3}
    assert type(flat) is dict and {type(value) for value in flat.values()} == {float}


def test_a_flat_report_has_the_fields_of_results_but_no_curves():
    report = fm.BinaryEvaluator({"auc": fm.roc_auc_interval, **named("roc_curve calibration_curve")}).evaluate(
        *BINARY.data()
    )
    fields = ("estimate", "low", "high", "standard_error")
    assert report.flatten() == {f"auc/{field}": getattr(report["auc"], field) for field in fields}
