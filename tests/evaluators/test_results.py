"""An evaluator's results equal the functions' on all the batches joined."""

from functools import partial

import ml_dtypes
import numpy as np
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

import fastmetrics as fm
from fastmetrics._engines import state as states

from ..metrics.compare import assert_close, quietly
from .setups import AREAS, SETUPS, assert_report, computed, fed, named, weights_for

EACH_SETUP = pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
WEIGHTED = pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
BINARY, MULTICLASS, MULTILABEL = SETUPS["binary"], SETUPS["multiclass"], SETUPS["multilabel"]


@EACH_SETUP
def test_weights_in_some_batches_only(device, setup):
    (true, predicted), weights, evaluator = setup.data(), np.append(np.ones(20), weights_for(40)), setup.evaluator()
    evaluator.update(device.put(true[:20]), device.put(predicted[:20]))
    evaluator.update(device.put(true[20:]), device.put(predicted[20:]), sample_weight=weights[20:])
    assert_report(computed(evaluator), setup.expected(true, predicted, weights), device)


def test_the_default_metrics():
    names = {
        fm.BinaryEvaluator: f"{AREAS} log_loss accuracy_score precision_score recall_score specificity_score f1_score",
        fm.MulticlassEvaluator: "accuracy_score precision_score recall_score f1_score",
        fm.MultilabelEvaluator: "accuracy_score precision_score recall_score f1_score average_precision_score",
        fm.RegressionEvaluator: "root_mean_squared_error mean_absolute_error r2_score",
    }
    for setup in SETUPS.values():
        report = setup.build(**setup.options).evaluate(*setup.data())
        assert_report(report, setup.expected(*setup.data(), metrics=named(names[setup.build])))


@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 3)), min_size=2, max_size=40), st.lists(st.integers(0, 40)))
def test_any_split_gives_the_same_bits(rows, edges):
    true, scores = np.array([(0, 0), (1, 0), *rows]).T
    evaluator = fm.BinaryEvaluator([fm.roc_auc_score, fm.confusion_matrix], threshold=1)
    for batch in zip(np.split(true, sorted(edges)), np.split(scores, sorted(edges)), strict=True):
        evaluator.update(*batch)
    area, matrix = evaluator.compute().values()
    assert area == fm.roc_auc_score(true, scores)
    assert matrix.dtype == np.int64 and (matrix == fm.confusion_matrix(true, scores >= 1)).all()


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, "f4", ">f4", "i8", "u1", "?"], ids=str)
def test_dtypes_of_scores(device, dtype):
    true, scores = BINARY.data()
    scores = np.floor(scores * 8 - 1).clip(0).astype(dtype)
    evaluator = fed(fm.BinaryEvaluator([fm.roc_auc_score], threshold=3), device, true.astype("u1"), scores)
    assert evaluator.compute()["roc_auc_score"] == fm.roc_auc_score(true, scores)


def test_batches_of_different_dtypes(device):
    evaluator, (true, scores) = fm.BinaryEvaluator([fm.roc_auc_score]), BINARY.data()
    for part, dtype in enumerate(["f2", ml_dtypes.bfloat16, "f8", "f4"]):
        evaluator.update(device.put(true[part::4]), device.put(scores[part::4].astype(dtype)))
    assert evaluator.compute()["roc_auc_score"] == fm.roc_auc_score(true, scores)


def test_scores_are_never_guessed_to_be_logits_and_near_ties_stay_apart(device):
    for low, high in [(0.9, 1.5), (2**53, 2**53 + 1), (np.float32(0), np.float32(1e-45))]:
        evaluator = fed(fm.BinaryEvaluator([fm.roc_auc_score]), device, np.arange(2), np.array([low, high]), edges=[1])
        assert evaluator.compute()["roc_auc_score"] == 1


@pytest.mark.parametrize(("negative", "positive"), [(-1, 1), (2, 1), (1, 0), (False, True), ("no", "yes"), (0.0, 7.0)])
def test_binary_labels(device, negative, positive):
    (true, scores), evaluator = BINARY.data(), BINARY.evaluator(pos_label=positive)
    for part in (slice(30), slice(30, None)):
        evaluator.update(np.array([negative, positive])[true[part]], device.put(scores[part]))
    assert_report(computed(evaluator), BINARY.expected(true, scores), device)


@pytest.mark.parametrize("labels", [[1, 2, 3, 4], [30, -5, 10**12, 7], ["d", "a", "c", "b"]], ids=str)
def test_column_j_belongs_to_label_j(device, labels):
    metrics = named("log_loss confusion_matrix") | named(f"recall_score {AREAS}", average=None)
    (true, scores), names = MULTICLASS.data(), np.array(labels)
    report = fm.MulticlassEvaluator(metrics, labels=labels).evaluate(names[true], device.put(scores))
    assert_report(report, MULTICLASS.expected(true, scores, metrics=metrics), device)
    evaluator = fm.MulticlassEvaluator([fm.confusion_matrix], labels=labels)
    evaluator.update(names[true], device.put(scores))
    evaluator.update(names[true], names[scores.argmax(axis=1)])
    assert_close(
        device.get(evaluator.compute()["confusion_matrix"]), 2 * fm.confusion_matrix(true, scores.argmax(axis=1))
    )


def test_declared_classes_that_never_occur(device):
    metrics = named("f1_score log_loss confusion_matrix balanced_accuracy_score") | named(
        "roc_auc_score", multi_class="ovo"
    )
    true, scores = MULTICLASS.data()
    true, scores = true[true < 3], scores[true < 3]
    evaluator = fed(MULTICLASS.evaluator(metrics), device, true, scores)
    assert_report(computed(evaluator), MULTICLASS.expected(true, scores, metrics=metrics), device)


def test_two_classes_as_two_columns(device):
    true, scores = BINARY.data()
    metrics = named("roc_auc_score log_loss") | named("top_k_accuracy_score", k=1)
    report = fm.MulticlassEvaluator(metrics, labels=2).evaluate(
        true, device.put(np.stack([1 - scores, scores], axis=1))
    )
    assert_close(
        tuple(report.values()),
        (fm.roc_auc_score(true, scores), fm.log_loss(true, scores), np.mean(true == (scores > 0.5))),
    )


def test_one_class(device):
    evaluator = fed(
        fm.BinaryEvaluator(named("roc_auc_score log_loss")), device, np.ones(2), np.array([0.5, 0.5]), edges=[]
    )
    with pytest.warns(fm.UndefinedMetricWarning):
        assert_report(evaluator.compute(), {"roc_auc_score": np.nan, "log_loss": np.log(2)})


@pytest.mark.parametrize("classes", [3, 33, 700])
@pytest.mark.parametrize("pixels", [(), (5,), (3, 100)], ids=str)
def test_images_with_ignored_pixels(device, classes, pixels):
    if classes == 700 and pixels == (3, 100):
        pixels = (200,)  # more than one piece, in little time
    rng = np.random.default_rng(classes)
    true, logits = rng.integers(classes, size=(4, *pixels)), rng.integers(-9, 9, (4, classes, *pixels)).astype("f4")
    weights, ignored = rng.random(true.shape), np.arange(true.size).reshape(true.shape) % 4 == 1
    rows, counted = np.moveaxis(logits, 1, -1)[~ignored].astype(float), true[~ignored]
    true[ignored], weights[ignored], np.moveaxis(logits, 1, -1)[ignored] = -100, np.nan, np.nan
    metrics = named("jaccard_score log_loss") | named("average_precision_score", average="micro")
    evaluator = fm.MulticlassEvaluator(metrics, labels=classes, from_logits=True, ignore_index=-100)
    log_softmax, options = scipy.special.log_softmax(rows, axis=1), {"sample_weight": weights[~ignored]}
    expected = (
        quietly(fm.jaccard_score, counted, rows.argmax(axis=1), average="macro", **options),
        np.average(-log_softmax[np.arange(len(rows)), counted], weights=weights[~ignored]),
    )
    for scores in (logits, np.moveaxis(np.moveaxis(logits, 1, -1).copy(), -1, 1)):  # and with the channels last
        report = quietly(evaluator.evaluate, device.put(true), device.put(scores), sample_weight=device.put(weights))
        assert_close(tuple(report.values())[:2], expected)


def test_ignored_pixels_of_the_textbook_case(device):
    evaluator = fm.MulticlassEvaluator([fm.jaccard_score], labels=2, ignore_index=255)
    assert (
        evaluator.evaluate(device.put(np.array([0, 1, 255], "u1")), device.put(np.array([0, 1, 1])))["jaccard_score"]
        == 1
    )


def test_class_logits_stand_for_their_softmax(device):
    true, scores = MULTICLASS.data()
    logits = np.log(scores) + np.random.default_rng(0).normal(size=scores.shape)
    metrics = {name: metric for name, metric in MULTICLASS.metrics.items() if name != "hinge_loss"}
    evaluator = fed(MULTICLASS.evaluator(metrics, from_logits=True), device, true, logits)
    assert_report(
        computed(evaluator), MULTICLASS.expected(true, scipy.special.softmax(logits, axis=1), metrics=metrics), device
    )


def test_binary_logits(device):
    true, scores = BINARY.data()
    metrics = {name: metric for name, metric in BINARY.metrics.items() if name != "hinge_loss"}
    evaluator = fed(BINARY.evaluator(metrics, from_logits=True), device, true, scipy.special.logit(scores))
    assert_report(computed(evaluator), BINARY.expected(true, scores, metrics=metrics), device)
    shifted = fm.BinaryEvaluator([fm.recall_score], from_logits=True, threshold=0.9)
    assert shifted.evaluate([1, 1], device.put(np.array([2.1, 2.2])))["recall_score"] == 0.5


def test_large_logits_are_neither_clipped_nor_tied(device):
    metrics, true = [fm.roc_auc_score, fm.log_loss], np.array([0, 1])
    report = fm.BinaryEvaluator(metrics, from_logits=True).evaluate(true, device.put(np.array([800.0, 900.0])))
    assert dict(report) == {"roc_auc_score": 1, "log_loss": 400}
    evaluator = fm.MulticlassEvaluator(metrics, labels=2, from_logits=True)
    assert dict(evaluator.evaluate(true, device.put(np.array([[0, 60.0], [0, 70]])))) == {
        "roc_auc_score": 1,
        "log_loss": 30,
    }


@pytest.mark.parametrize("weight_shape", [(4,), (4, 3, 5)], ids=str)
def test_binary_images(device, weight_shape):
    (true, scores), weights = BINARY.data(), weights_for(60)[: np.prod(weight_shape)] + 1
    kept = np.arange(60) % 7 != 0
    images = np.where(kept, true, 255).reshape(4, 3, 5), np.where(kept, scores, np.nan).reshape(4, 1, 3, 5)
    evaluator = BINARY.evaluator(ignore_index=255)
    evaluator.update(*map(device.put, images), sample_weight=device.put(weights.reshape(weight_shape)))
    expected = BINARY.expected(true[kept], scores[kept], weights.repeat(60 // len(weights))[kept])
    assert_report(computed(evaluator), expected, device)


def test_multilabel_cells_ignored_and_weighted_one_by_one(device):
    (true, scores), weights = MULTILABEL.data(), weights_for(180).reshape(60, 3)
    kept = np.random.default_rng(0).random((60, 3)) < 0.6
    data = device.put(np.where(kept, true, -1)), device.put(np.where(kept, scores, np.nan))
    evaluator = MULTILABEL.evaluator(named("f1_score roc_auc_score", average=None), ignore_index=-1)
    columns = [(t[k], s[k], w[k]) for t, s, w, k in zip(true.T, scores.T, weights.T, kept.T, strict=True)]
    expected = {
        "f1_score None": [fm.f1_score(t, s >= 0.5, sample_weight=w) for t, s, w in columns],
        "roc_auc_score None": [fm.roc_auc_score(t, s, sample_weight=w) for t, s, w in columns],
    }
    assert_report(evaluator.evaluate(*data, sample_weight=weights), expected, device)
    right = (true == (scores >= 0.5)) | ~kept
    expected = {"accuracy_score": right.all(axis=1)[kept.any(axis=1)].mean(), "hamming_loss": 1 - right[kept].mean()}
    evaluator = MULTILABEL.evaluator(named("accuracy_score hamming_loss"), ignore_index=-1)
    assert_report(evaluator.evaluate(*data, sample_weight=np.where(kept.any(axis=1), 1, np.nan)), expected)


def test_multilabel_images(device):
    true, scores = MULTILABEL.data()
    images = (device.put(array.reshape(4, 15, 3).transpose(0, 2, 1).reshape(4, 3, 5, 3)) for array in (true, scores))
    assert_report(quietly(MULTILABEL.evaluator().evaluate, *images), MULTILABEL.expected(true, scores), device)


def test_a_weight_for_each_output(device):
    (true, predicted), weights = SETUPS["outputs"].data(), weights_for(180).reshape(60, 3)
    metrics = named("mean_absolute_error r2_score median_absolute_error", multioutput="raw_values")
    columns = list(zip(true.T, predicted.T, weights.T, strict=True))
    expected = {name: [metric(t, p, sample_weight=w)[0] for t, p, w in columns] for name, metric in metrics.items()}
    assert_report(fed(fm.RegressionEvaluator(metrics), device, true, predicted, weights).compute(), expected, device)


@WEIGHTED
def test_moments_far_from_zero_over_many_batches(device, weighted):
    n = 2 * (states.MAX_PARTS + 9)
    (true, predicted), weights = (
        (values + 1e9 for values in SETUPS["regression"].data(n)),
        weights_for(n) if weighted else None,
    )
    if weighted:
        true[weights == 0] = 0  # padding, which must not drag the centres
    metrics = named("r2_score explained_variance_score median_absolute_error")
    evaluator = fed(fm.RegressionEvaluator(metrics), device, true, predicted, weights, edges=range(2, n, 2))
    assert_report(evaluator.compute(), SETUPS["regression"].expected(true, predicted, weights, metrics))


def test_a_constant_target_stays_constant(device):
    evaluator = fed(
        fm.RegressionEvaluator([fm.r2_score]), device, np.full(60, 0.1), np.full(60, 0.2), weights_for(60) / 3
    )
    assert evaluator.compute()["r2_score"] == 0


def test_many_classes_in_linear_memory(device):
    true = np.random.default_rng(0).integers(50_000, size=3000)
    predicted, f1 = np.where(true % 3, true, 7), partial(fm.f1_score, zero_division=0)
    evaluator = fed(fm.MulticlassEvaluator([f1, fm.cohen_kappa_score], labels=50_000), device, true, predicted)
    expected = f1(true, predicted, average="macro"), fm.cohen_kappa_score(true, predicted)
    assert_close(tuple(evaluator.compute().values()), expected)


@pytest.mark.large
@pytest.mark.parametrize("name", ["binary", "multiclass", "outputs"])
def test_batches_of_several_tasks(device, name):
    setup, n = SETUPS[name], 1_100_003
    data, weights = setup.data(n), weights_for(n)
    evaluator = fed(setup.evaluator(), device, *data, weights, edges=[5])
    assert_report(computed(evaluator), setup.expected(*data, weights), device, 1e-11)
