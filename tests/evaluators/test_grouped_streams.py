"""`update` with groups, and `compute_by`: in batches, merged, saved and over ranks."""

import os
import pickle
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics

import fastmetrics as fm
from fastmetrics._backends.cpu import staging
from fastmetrics._engines import source

from .grouped import assert_like_group_by, assert_same_table, clicks, on_host
from .setups import SETUPS, weights_for

ROWS = 120
#: The greatest key is only in the first rows, and the least only in the last.
KEYS = np.concatenate([[9] * 15, np.random.default_rng(0).choice([2, 4, 7], ROWS - 30), [-1] * 15])


def feed(device, evaluator, columns, spans):
    for span in spans:
        true, predicted, keys, *weights = (device.put(column[span]) for column in columns)
        evaluator.update(true, predicted, *weights, groups=keys)
    return evaluator


def macro_f1(true, scores, **options):
    return sklearn.metrics.f1_score(
        true, scores.argmax(1), average="macro", labels=range(4), zero_division=0, **options
    )


@pytest.mark.parametrize(
    ("task", "metric", "reference"),
    [
        ("regression", fm.r2_score, sklearn.metrics.r2_score),
        ("regression", fm.d2_absolute_error_score, sklearn.metrics.d2_absolute_error_score),
        ("outputs", fm.root_mean_squared_error, sklearn.metrics.root_mean_squared_error),
        ("multiclass", fm.f1_score, macro_f1),
        ("multilabel", fm.average_precision_score, sklearn.metrics.average_precision_score),
    ],
)
def test_other_tasks_like_a_group_by(device, task, metric, reference):
    (true, predicted), weights = SETUPS[task].data(ROWS), weights_for(ROWS) + 0.1
    spans = [slice(start, start + 25) for start in range(0, ROWS, 25)]
    evaluator = feed(device, SETUPS[task].evaluator([metric]), (true, predicted, KEYS, weights), spans)
    table = on_host(device, evaluator.compute_by())
    members = pd.Series(KEYS).groupby(KEYS).indices
    assert table["group"].tolist() == list(members) and table["n"].tolist() == list(map(len, members.values()))
    expected = [reference(true[rows], predicted[rows], sample_weight=weights[rows]) for rows in members.values()]
    np.testing.assert_allclose(table[metric.__name__], expected, 1e-11)


def test_more_batches_than_wait_to_be_merged(device):
    frame, places = clicks(300)
    columns = frame.y.to_numpy(), frame.p.to_numpy(), places, frame.w.to_numpy()
    evaluator = feed(device, fm.BinaryEvaluator(), columns, [slice(row, row + 2) for row in range(0, 300, 2)])
    assert_like_group_by(on_host(device, evaluator.compute_by()), frame)


def test_the_caller_may_overwrite_a_batch_and_a_table(device):
    frame, places = clicks()
    evaluator, buffers = fm.BinaryEvaluator(), [device.put(frame[name].to_numpy().copy()) for name in frame]
    evaluator.update(*buffers[:3], groups=buffers[3])
    for array in (*buffers, *evaluator.compute_by().values()):
        array[...] = 0
    table = on_host(device, evaluator.compute_by())
    assert_like_group_by(table, frame)
    assert table["group"].tolist() == sorted(set(places.tolist()))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([np.nan, np.inf], "groups must be finite"),
        (pd.Series([pd.NaT, pd.Timestamp(0)]), "cannot be compared"),
        ([Decimal(1), Decimal("inf")], "groups must be finite.*position 1"),
        ([1, "a"], "groups"),
        ([1, 2, 3], "one key for each of the 2 rows"),
        (["a", "b"], "cannot be compared"),
        (np.array([0, 1], "M8[D]"), "cannot be compared"),
        ({"a": [1, 2], "b": [1, 2]}, "same columns"),
        ({"a": [1, 2], "b": [1]}, "same length"),
        ({}, "one or more columns"),
        (None, "in every batch or in none"),
    ],
    ids=repr,
)
def test_bad_keys_leave_the_state_as_it_was(device, keys, message):
    frame, places = clicks()
    columns = frame.y.to_numpy(), frame.p.to_numpy(), places, frame.w.to_numpy()
    evaluator = feed(device, fm.BinaryEvaluator(), columns, [slice(60)])
    with pytest.raises(ValueError, match=message):
        evaluator.update([0, 1], device.put(np.array([0.9, 0.1])), groups=keys)
    feed(device, evaluator, columns, [slice(60, None)])
    assert_like_group_by(on_host(device, evaluator.compute_by()), frame)


def test_a_bad_score_adds_no_key():
    evaluator = fm.RegressionEvaluator([fm.mean_absolute_error])
    evaluator.update([0], [2], groups=["a"])
    with pytest.raises(ValueError, match="y_pred must be finite"):
        evaluator.update([0], [np.nan], groups=["b"])
    assert_same_table(evaluator.compute_by(), {"group": ["a"], "n": [1], "mean_absolute_error": [2.0]})


@pytest.mark.parametrize(("keys", "message"), [([1], "cannot be compared"), (None, "in every batch or in none")])
def test_a_refused_merge_changes_nothing(keys, message):
    evaluator, other = (fm.RegressionEvaluator([fm.mean_absolute_error]) for _ in range(2))
    evaluator.update([0], [2], groups=["a"])
    other.update([0], [4], groups=keys)
    with pytest.raises(ValueError, match=message):
        evaluator.merge(other)
    assert_same_table(evaluator.compute_by(), {"group": ["a"], "n": [1], "mean_absolute_error": [2.0]})
    assert other.compute() == {"mean_absolute_error": 4}


def test_compute_by_needs_groups():
    evaluator = fm.BinaryEvaluator()
    for _ in range(2):  # the second batch waits in a buffer
        evaluator.update(np.array([0, 1]), np.array([0.1, 0.9]))
    with pytest.raises(ValueError, match="had no groups"):
        evaluator.compute_by()
    with pytest.raises(ValueError, match="in every batch or in none"):
        evaluator.update([0, 1], [0.1, 0.9], groups=[1, 2])


def test_ranks_that_see_different_keys(tmp_path):
    frame, _ = clicks()
    np.savez(tmp_path / "rows.npz", **frame)
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    commands = [[sys.executable, "-m", "tests.evaluators.group_worker", str(rank), tmp_path] for rank in range(2)]
    processes = [subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment) for command in commands]
    try:
        assert [process.wait(240) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    for rank in range(2):
        outcomes = pickle.loads((tmp_path / str(rank)).read_bytes())
        assert "cannot be compared" in outcomes.pop("kinds differ")
        assert "in every batch or in none" in outcomes.pop("one rank has no groups")
        assert outcomes["several keys"]["day"].astype(int).tolist() == [0, 1, 2]
        for table in outcomes.values():
            assert next(iter(table.values())).tolist() == ["de", "fr", "it"]
            assert_like_group_by(table, frame)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("room", [1 << 10, 1 << 21])
def test_small_batches_with_integer_keys_are_gathered(task, room, monkeypatch):
    """Among them are batches that cannot join the others: bad ones, and ones whose keys have another type."""
    monkeypatch.setattr(staging, "GROUPED_CELLS", room)
    setup = SETUPS[task]
    evaluator, (true, predicted) = setup.build(**setup.options), setup.data(3000)
    keys = (np.arange(3000) // 70 * 7 % 23 - 5).astype(np.int32)
    for number, rows in enumerate(np.split(np.arange(3000), 150)):
        batch = true[rows], predicted[rows], keys[rows]
        evaluator.update(*batch[:2], groups=batch[2].tolist() if number == 70 else batch[2])
        batch[2][:] = 99
        if number % 40 == 3:
            with pytest.raises(ValueError, match="groups"):
                evaluator.update(*batch[:2])
            with pytest.raises(ValueError, match="one key for each"):
                evaluator.update(*batch[:2], groups=batch[2][:-1])
            with pytest.raises(ValueError, match="y_pred"):
                evaluator.update(batch[0], batch[1] * np.nan, groups=batch[2])
    assert evaluator._stream._stage is not None
    assert_same_table(evaluator.compute_by(), evaluator.evaluate_by(true, predicted, groups=keys.astype(np.int64)))


def test_groups_cannot_join_gathered_batches_without_them():
    evaluator, values = fm.RegressionEvaluator(), np.arange(8.0)
    evaluator.update(values, values)
    with pytest.raises(ValueError, match="groups"):
        evaluator.update(values, values, groups=np.arange(8))


@pytest.mark.filterwarnings("ignore:In some groups")
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_threads_finalize_slabs_of_groups_as_one_thread_does(task, monkeypatch):
    """Groups of three rows have undefined values, and a late one has errors that need a second, rescaled look."""
    setup, keys = SETUPS[task], np.arange(900) // 3
    evaluator, (true, predicted) = setup.build(**setup.options), setup.data(900)
    if task == "regression":
        true, predicted = (np.where(keys == 250, 1e-200, 1.0) * values for values in (true, predicted))
    expected = evaluator.evaluate_by(true, predicted, groups=keys)
    monkeypatch.setattr(source, "SLAB_CELLS", 64)
    with fm.config_context(num_threads=7):
        np.testing.assert_equal(evaluator.evaluate_by(true, predicted, groups=keys), expected)
