"""`evaluate_by` equals one evaluation of each group."""

import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._errors import undefined_as_nan

from ..metrics.compare import assert_close, quietly
from .setups import AREAS, SETUPS, named

pytestmark = pytest.mark.barriers


def assert_like_each_group(device, evaluator, true, predicted, groups, weights=None):
    rows = map(device.put, (true, predicted))
    table = quietly(evaluator.evaluate_by, *rows, groups=device.put(groups), sample_weight=weights)
    table = {name: device.get(column) for name, column in table.items()}
    assert table["group"].tolist() == sorted(set(groups.tolist()))
    for place, key in enumerate(table["group"]):
        rows = groups == key
        own = None if weights is None else weights[rows]
        if own is not None and not own.any():
            assert np.isnan([column[place] for column in list(table.values())[2:]]).all()
            continue
        with undefined_as_nan(), np.errstate(all="ignore"):
            report = quietly(evaluator.evaluate, true[rows], predicted[rows], sample_weight=own)
        scalars = {name: value for name, value in report.items() if isinstance(value, float)}
        assert list(table) == ["group", "n", *scalars]
        for name, value in scalars.items():
            np.testing.assert_allclose(table[name][place], value, 1e-11, 1e-13, err_msg=f"{name} in group {key}")
    return table


def test_images_logits_and_ignored_pixels(device):
    rng = np.random.default_rng(0)
    true, logits = rng.integers(4, size=(6, 4, 5)), rng.normal(size=(6, 3, 4, 5))
    metrics = named(f"jaccard_score log_loss {AREAS}") | named("roc_auc_score", multi_class="ovo")
    evaluator = fm.MulticlassEvaluator(metrics, labels=3, from_logits=True, ignore_index=3)
    table = assert_like_each_group(device, evaluator, true, logits, np.array([5, 1, 5, 1, 2, 2]))
    assert table["n"].sum() == (true != 3).sum()


def test_undefined_values_are_nan_unless_a_stand_in_was_chosen():
    metrics = named(f"{AREAS} precision_score recall_score") | named("precision_score", zero_division=1)
    table = fm.BinaryEvaluator(metrics).evaluate_by([0, 0, 0, 1], [0.1, 0.2, 0.1, 0.9], groups=["b", "b", "a", "a"])
    assert table.pop("group").tolist() == ["a", "b"]
    assert_close(np.array(list(table.values())), [[2, 2], *[[1, np.nan]] * 4, [1, 1]])


@pytest.mark.parametrize(
    "keys",
    [
        ["c", "a", "b"],
        [10**15, -7, 3],
        [2**63 + 1, 1, 2**63],
        [9.0, 1.0, 2.0],
        pd.Categorical(["c", "a", "b"], list("zcba")),
    ],
    ids=repr,
)
def test_kinds_of_keys(keys):
    groups = keys[[0, 1, 2, 0]] if isinstance(keys, pd.Categorical) else [*keys, keys[0]]
    table = fm.RegressionEvaluator([fm.mean_absolute_error]).evaluate_by([0] * 4, [2, 1, 2, 4], groups=groups)
    assert table["group"].tolist() == sorted(keys) and table["mean_absolute_error"].tolist() == [1, 2, 3]


def python_calls(function):
    calls = []
    sys.setprofile(lambda frame, event, argument: calls.append(event) if event.endswith("call") else None)
    try:
        function()
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
def test_metrics_take_no_step_of_python_for_each_group(setup):
    data, groups = setup.data(30_000), np.arange(30_000) % 10_000
    metrics = {name: metric for name, metric in setup.metrics.items() if "max_fpr" not in metric.keywords}
    for evaluator in (setup.build(**setup.options), setup.evaluator(metrics)):
        table = quietly(evaluator.evaluate_by, *data, groups=groups)
        assert {len(column) for column in table.values()} == {10_000}
        with fm.config_context(num_threads=1):
            assert python_calls(partial(quietly, evaluator.evaluate_by, *data, groups=groups)) < 10_000


@pytest.mark.parametrize(
    ("metrics", "scores", "groups", "message"),
    [
        (None, [0.1, 0.9], [1], "one key for each"),
        (None, [0.1, 0.9], [1, np.inf], "groups must be finite"),
        (None, [0.1, np.nan], [1, 2], "y_pred must be finite"),
        ({"n": fm.f1_score}, [0.1, 0.9], [1, 2], "another name"),
        ([fm.roc_curve], [0.1, 0.9], [1, 2], "single number"),
    ],
)
def test_bad_input(device, metrics, scores, groups, message):
    with pytest.raises(ValueError, match=message):
        fm.BinaryEvaluator(metrics).evaluate_by([0, 1], device.put(np.array(scores)), groups=groups)
