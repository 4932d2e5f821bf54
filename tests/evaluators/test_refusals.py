"""What an evaluator refuses, when, and what it keeps."""

from functools import partial

import numpy as np
import pytest
import sklearn.metrics

import fastmetrics as fm
from fastmetrics._backends.cpu.backend import CPU
from fastmetrics._engines import state as states

from .setups import SETUPS, assert_report, computed, fed, named

BINARY, THREE, LABELS, VALUES = (
    fm.BinaryEvaluator,
    partial(fm.MulticlassEvaluator, labels=3),
    partial(fm.MultilabelEvaluator, n_labels=2),
    fm.RegressionEvaluator,
)


@pytest.mark.parametrize(
    ("build", "metrics", "options", "message"),
    [
        (BINARY, [fm.f1_score, fm.f1_score], {}, "Two metrics are named"),
        (BINARY, [], {}, "empty"),
        (BINARY, fm.f1_score, {}, "list of functions"),
        (BINARY, [sklearn.metrics.f1_score], {}, "fastmetrics function"),
        (BINARY, ["f1_score"], {}, "fastmetrics function"),
        (BINARY, {1: fm.f1_score}, {}, "must be strings"),
        (BINARY, named("f1_score", pos_label=0), {}, "must not bind pos_label"),
        (BINARY, named("f1_score", sample_weight=[1]), {}, "must not bind sample_weight"),
        (BINARY, named("f1_score", average="mean"), {}, "average must be"),
        (BINARY, [fm.fbeta_score], {}, "beta"),
        (BINARY, [fm.r2_score], {}, "another kind of prediction"),
        (BINARY, [fm.rand_score], {}, "does not fit"),
        (BINARY, [fm.auc], {}, "does not fit"),
        (BINARY, [fm.ndcg_score], {}, "does not fit"),
        (BINARY, named("metric_at_thresholds", metric_func=fm.f1_score), {}, "takes a function"),
        (BINARY, None, {"threshold": np.nan}, "threshold"),
        (BINARY, None, {"threshold": 2, "from_logits": True}, "probability"),
        (BINARY, None, {"pos_label": 0.5}, "pos_label"),
        (BINARY, None, {"ignore_index": 1}, "no row could be positive"),
        (THREE, [fm.roc_curve], {}, "does not fit"),
        (THREE, named("f1_score", average="binary"), {}, "two classes"),
        (THREE, named("log_loss", labels=[2, 1, 0]), {}, "must not bind labels"),
        (THREE, None, {"labels": 1}, "from 2"),
        (THREE, None, {"labels": 10**12}, "from 2"),
        (THREE, None, {"labels": [1, 1, 2]}, "distinct"),
        (THREE, None, {"labels": [0.5, 1]}, "whole numbers"),
        (THREE, [fm.confusion_matrix], {"labels": 10**6}, "limit"),
        (LABELS, [fm.matthews_corrcoef], {}, "one label for each row"),
        (LABELS, [fm.perplexity], {}, "BinaryEvaluator"),
        (LABELS, [fm.coverage_error], {"ignore_index": -1}, "none can be ignored"),
        (LABELS, named("multilabel_confusion_matrix", samplewise=True), {}, "every row at once"),
        (LABELS, None, {"n_labels": 0}, "n_labels"),
        (VALUES, [fm.f1_score], {}, "another kind of prediction"),
    ],
)
def test_refused_when_built(build, metrics, options, message):
    with pytest.raises(ValueError, match=message):
        build(metrics, **options)


GOOD = {
    "binary": (BINARY, [0, 1], [0.2, 0.7]),
    "text": (partial(BINARY, pos_label="yes"), ["no", "yes"], [0.2, 0.7]),
    "labels": (THREE, [0, 1], [0, 2]),
    "scores": (partial(THREE, named("log_loss roc_auc_score")), [0, 1, 2], np.eye(3) / 2 + 1 / 6),
    "multilabel": (LABELS, [[0, 1], [1, 0]], [[0.2, 0.7], [0.6, 0.1]]),
    "values": (partial(VALUES, named("r2_score mean_squared_log_error")), [1.0, 2], [1.0, 3]),
}
THIRDS = [1 / 3] * 3
BAD_VALUES = [
    ("binary", [0, 1], [0.1, np.nan], None, "y_pred must be finite", "NaN at position 1"),
    ("binary", [0, 1], [0.1, 1.5], None, "between 0 and 1", "1.5 at position 1"),
    ("binary", [np.nan, 1], [0.1, 0.5], None, "y_true must hold whole", "NaN at position 0"),
    ("binary", [2, 1], [0.1, 0.5], None, "both 0 and 2", ""),
    ("binary", [-1, 1], [0.1, 0.5], None, "both .*1 .*beside", ""),
    ("binary", [0, 1], [0.1, 0.5], [1, -1], "sample_weight must", "-1 at position 1"),
    ("binary", [0, 1], [0.1, 0.5], [np.inf, 1], "sample_weight must be finite", "position 0"),
    ("labels", [0, 3], [0, 1], None, "y_true must hold only the declared", "3 at position 1"),
    ("labels", [0, 1], [0.5, 1], None, "y_pred must hold only the declared", "0.5 at position 0"),
    ("labels", [[0, 1]], [[[0, 1], [0, np.inf], [0, 0]]], None, "y_pred must", r"position \(0, 1, 1\)"),
    ("labels", [0, 1], [0, 1], [1, np.nan], "sample_weight must be finite", "position 1"),
    ("scores", [0, 1], [THIRDS, [2, -1, 0]], None, "between 0 and 1", r"position \(1, 0\)"),
    ("scores", [0, 1], [THIRDS, [0.1, 0.1, 0.1]], None, "sum to 1", ""),
    ("multilabel", [[0, 1], [1, 2]], [[0.2, 0.7]] * 2, None, "only 0 and 1", r"2 at position \(1, 1\)"),
    ("multilabel", [[0, -1]], [[0.2, 0.7]], None, "only 0 and 1", r"-1 at position \(0, 1\)"),
    ("values", [1, np.inf], [1, 2], None, "y_true must be finite", "infinity at position 1"),
    ("values", [1, 2], [1, -2], None, "y_pred must be above -1", "position 1"),
]
BAD_FORMS = [
    ("binary", [0, 1], [0.1], None, "same length"),
    ("binary", [0, 1], [[0.1, 0.9]] * 2, None, "same shape"),
    ("binary", [0, 1], [0.1, 0.9], [1], "same length"),
    ("binary", ["a", "b"], [0.1, 0.9], None, "Name the positive label"),
    ("binary", [0, None], [0.1, 0.9], None, "null"),
    ("binary", 1, 0.5, None, "must be an array"),
    ("text", ["maybe", "yes"], [0.1, 0.9], None, "both 'no' and 'maybe'"),
    ("text", ["no", "maybe"], [0.1, 0.9], None, "must be binary"),
    ("labels", [0, 1], [[0.5, 0.5]] * 2, None, "classes on axis 1"),
    ("scores", [0, 1], [0, 1], None, "need scores"),
    ("multilabel", [[0, 1, 1]], [[0, 1, 1]], None, "n_labels=2"),
    ("multilabel", [[0, 1]], [[0, 1]], [[1, 2]], "one sample_weight for each row"),
    ("values", [[1, 2]], [[1, 2]], None, "same number of outputs"),
]


def started(name):
    build, *data = GOOD[name]
    evaluator = build()
    evaluator.update(*data)
    return evaluator, evaluator.state_dict()


@pytest.mark.parametrize(
    ("name", "true", "predicted", "weights", "message"),
    [(*row[:4], f"{row[4]}.*{row[5]}") for row in BAD_VALUES] + BAD_FORMS,
)
def test_a_rejected_batch_loses_nothing(name, true, predicted, weights, message):
    evaluator, before = started(name)
    with pytest.raises(ValueError, match=message):
        evaluator.update(true, predicted, sample_weight=weights)
    assert evaluator.state_dict() == before


@pytest.mark.parametrize(("name", "true", "predicted", "weights", "message"), [row[:5] for row in BAD_VALUES])
def test_a_gpu_names_the_bad_batch_until_reset(gpu, name, true, predicted, weights, message):
    build, *good = GOOD[name]
    evaluator, good, bad = build(), [gpu.put(np.array(array)) for array in good], map(np.array, (true, predicted))
    for batch in (good, good, list(map(gpu.put, bad)), good):
        evaluator.update(*batch, sample_weight=None if batch is good else weights)
    for method in (evaluator.compute, evaluator.state_dict, evaluator.compute):
        with pytest.raises(ValueError, match=f"batch 2 .*{message}"):
            method()
    evaluator.reset()
    evaluator.update(*good)
    assert_report(computed(evaluator), computed(started(name)[0]))


@pytest.mark.parametrize("bad_batch", [0, 5, 9])
def test_the_bad_batch_is_remembered_across_folds(gpu, monkeypatch, bad_batch):
    monkeypatch.setattr(states, "MAX_PARTS", 3)
    evaluator, true = BINARY([fm.f1_score]), gpu.put(np.arange(2))
    for batch in range(12):
        evaluator.update(true, gpu.put(np.array([0.5, np.nan if batch in (bad_batch, 11) else 0.5])))
    with pytest.raises(ValueError, match=f"batch {bad_batch} "):
        evaluator.compute()


@pytest.mark.parametrize(
    ("true", "score", "message"), [(2, 0.5, "must be binary"), (1, 1.5, "between 0 and 1"), (0, np.nan, "finite")]
)
def test_a_bad_batch_among_many_small_ones(true, score, message):
    evaluator, data = BINARY(), SETUPS["binary"].data(100_000)
    for batch in zip(*(np.split(array, 100) for array in data), strict=True):
        evaluator.update(*batch)
        with pytest.raises(ValueError, match=message):
            evaluator.update(np.array([0, true]), np.array([0.5, score]))
    assert_report(evaluator.compute(), evaluator.evaluate(*data))


@pytest.mark.parametrize(
    ("name", "bad_rows"),
    [
        ("multiclass", [(4, 0.25), (-1, 0.25), (0, np.nan), (0, np.inf), (0, -np.inf)]),
        ("regression", [(np.nan, 1.0), (1.0, np.inf), (1.0, np.nan)]),
    ],
)
def test_a_bad_batch_among_small_ones_of_other_tasks(name, bad_rows):
    setup = SETUPS[name]
    evaluator, (true, predicted) = setup.build(**setup.options, ignore_index=-5), setup.data(70_000)
    true[::9] = -5
    for batch in zip(np.split(true, 70), np.split(predicted, 70), strict=True):
        evaluator.update(*batch)
        for target, score in bad_rows:
            with pytest.raises(ValueError, match="must"):
                evaluator.update(np.full(2, target), np.full((2, *predicted.shape[1:]), score))
    assert_report(evaluator.compute(), evaluator.evaluate(true, predicted))


def test_what_only_the_first_batch_can_show():
    with pytest.raises(ValueError, match="single output"):
        VALUES([fm.max_error]).update([[1, 2]], [[1, 2]])
    with pytest.raises(ValueError, match="takes no sample_weight"):
        THREE(named("roc_auc_score", multi_class="ovo")).update([0], [THIRDS], sample_weight=[1])


def test_nothing_counted(device):
    evaluator = BINARY(ignore_index=-1)
    for true, weights in [([], []), ([-1, -1], [1, 1]), ([0, 1], [0, 0])]:
        evaluator.update(true, device.put(np.full(len(true), 0.5)), sample_weight=weights)
        with pytest.raises(ValueError, match="No row counts"):
            evaluator.compute()
    evaluator.update([0, 1], device.put(np.array([0.1, 0.9])))
    assert evaluator.compute()["roc_auc_score"] == 1


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_a_failure_inside_an_update_leaves_the_evaluator_usable(device, backend, monkeypatch, error):
    if backend != "cpu":
        pytest.skip("on a GPU a failed allocation leads to the CPU instead")
    setup, append_scores = SETUPS["binary"], CPU.append_scores
    evaluator = fed(setup.evaluator(), device, *setup.data())

    def fail_after_writing(*arguments):
        append_scores(*arguments)
        raise error

    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(CPU, "append_scores", fail_after_writing)
        evaluator.update(*setup.data(seed=5), sample_weight=np.ones(60))
    evaluator.update(*setup.data(seed=1))
    both = map(np.concatenate, zip(setup.data(), setup.data(seed=1), strict=True))
    assert_report(computed(evaluator), setup.expected(*both))


def _small_batches(task, rng):
    """An evaluator, 600 rows for it, and for each argument some values that it must refuse."""
    weights, bad_weights = rng.integers(4, size=600) / 2, [-1.0, np.nan, np.inf]
    if task == "labels":
        rows = *rng.integers(1, 4, size=(2, 600)), weights
        return fm.MulticlassEvaluator(labels=[1, 2, 3]), rows, ([0, 4], [0, 4], bad_weights)
    if task == "multilabel":
        rows = rng.integers(2, size=(600, 3)), rng.random((600, 3), "f4").astype("f2"), weights
        return fm.MultilabelEvaluator(n_labels=3), rows, ([-1, 2], [1.5, np.nan], bad_weights)
    if task == "outputs":
        return fm.RegressionEvaluator(), (*rng.random((2, 600, 2)), weights), ([np.nan], [np.inf], bad_weights)
    rows = rng.random(600) < 0.4, rng.random(600), weights
    return fm.BinaryEvaluator(), rows, ([], [-0.5, np.nan], bad_weights)


@pytest.mark.parametrize("task", ["binary", "labels", "multilabel", "outputs"])
def test_bad_batches_among_small_weighted_ones(task):
    evaluator, rows, bad_values = _small_batches(task, np.random.default_rng(0))
    for batch in zip(*(np.split(array, 20) for array in rows), strict=True):
        evaluator.update(*batch)
        for side, value in [(side, value) for side, values in enumerate(bad_values) for value in values]:
            spoiled = [array.copy() for array in batch]
            spoiled[side][7] = value
            with pytest.raises(ValueError, match=("y_true", "y_pred", "sample_weight")[side]):
                evaluator.update(*spoiled)
        assert batch[0].flags.writeable
    assert evaluator._stream._stage._room.size == 570
    assert_report(evaluator.compute(), evaluator.evaluate(*rows))
