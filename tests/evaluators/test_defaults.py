"""With default settings an evaluator gives the right number, or says why it cannot tell."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics

import fastmetrics as fm

NAN = float("nan")


def streamed(evaluator, device, *batches, **columns):
    for true, predicted in batches:
        evaluator.update(device.put(np.asarray(true)), device.put(np.asarray(predicted)), **columns)
    return evaluator


def test_an_absent_class_leaves_the_averages(device):
    each = {name: partial(getattr(fm, name), average=None) for name in ("f1_score", "average_precision_score")}
    metrics = {
        **{name: getattr(fm, name) for name in ("jaccard_score", "roc_auc_score", "recall_score")},
        **each,
        "bound": partial(fm.f1_score, average=None, zero_division=1),
        "nan": partial(fm.jaccard_score, zero_division=NAN),
    }
    evaluator = fm.MulticlassEvaluator(metrics, labels=3)
    report = streamed(evaluator, device, ([0, 1], [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]])).compute()
    assert [report[name] for name in ("jaccard_score", "roc_auc_score", "recall_score", "nan")] == [1, 1, 1, 1]
    for name in each:
        np.testing.assert_array_equal(device.get(report[name]), [1, 1, NAN])
    assert device.get(report["bound"]).tolist() == [1, 1, 1]


def test_a_class_that_is_only_predicted_counts_as_in_scikit_learn():
    true, predicted = [0, 0, 1, 1], [0, 3, 1, 1]
    found = fm.MulticlassEvaluator([fm.f1_score], labels=5).evaluate(true, predicted)["f1_score"]
    assert found == pytest.approx(sklearn.metrics.f1_score(true, predicted, average="macro"), rel=1e-15)


CUT = [
    (partial(fm.BinaryEvaluator, [fm.accuracy_score]), (3,)),
    (partial(fm.MultilabelEvaluator, [fm.accuracy_score], n_labels=3), (1, 3)),
    (partial(fm.MultilabelEvaluator, [fm.recall_score], n_labels=3), (1, 3)),
]


@pytest.mark.parametrize(("build", "shape"), CUT)
def test_logits_are_not_cut_as_probabilities(device, build, shape):
    true, logits = np.reshape([0, 1, 1], shape), np.reshape([-2, 0.3, 3], shape)
    good = [(true, np.full(shape, 0.5))] * 3  # so that the bad batch meets a stage
    with pytest.raises(ValueError, match=r"from_logits=True.*threshold"):
        streamed(build(), device, *good, (true, logits)).compute()
    for options in ({"from_logits": True}, {"threshold": 0}):
        evaluator = build(**options, **({"average_over": "present"} if len(shape) > 1 else {}))
        assert list(streamed(evaluator, device, (true, logits)).compute().values()) == [1]


def test_metrics_without_a_threshold_take_any_scores(device):
    assert streamed(fm.BinaryEvaluator([fm.roc_auc_score]), device, ([0, 1], [-2, 3])).compute()["roc_auc_score"] == 1


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, "f4", "f8"], ids=str)
@pytest.mark.parametrize("threshold", [0.7, 0.1, 0.3, -0.7])
def test_a_score_on_the_threshold_is_positive(device, dtype, threshold):
    score = np.array([threshold], dtype)
    below = (score.view(f"i{score.itemsize}") - int(np.sign(threshold))).view(dtype)
    true, scores = np.array([1, 0]), np.concatenate([score, below])
    binary = fm.BinaryEvaluator([fm.accuracy_score], threshold=threshold)
    assert streamed(binary, device, *[(true, scores)] * 3).compute()["accuracy_score"] == 1
    multilabel = fm.MultilabelEvaluator([fm.accuracy_score, fm.hamming_loss], n_labels=2, threshold=threshold)
    assert list(streamed(multilabel, device, (true[None], scores[None])).compute().values()) == [1, 0]


@pytest.mark.parametrize("from_logits", [False, True])
def test_top_1_is_accuracy_even_with_ties(device, from_logits):
    metrics = {"accuracy": fm.accuracy_score, "top": partial(fm.top_k_accuracy_score, k=1)}
    logits = np.array([[10.03, 10.0, 1], [2, 5, 5]], ml_dtypes.bfloat16)
    evaluator = fm.MulticlassEvaluator(metrics, labels=3, from_logits=from_logits)
    assert streamed(evaluator, device, ([0, 1], logits)).compute() == {"accuracy": 1, "top": 1}
    evaluator, tie = fm.BinaryEvaluator(metrics, from_logits=from_logits), 0.0 if from_logits else 0.5
    assert streamed(evaluator, device, ([1], [tie])).compute() == {"accuracy": 1, "top": 1}
    assert fm.top_k_accuracy_score([0], logits[:1], k=1, labels=[0, 1, 2]) == 0  # scikit-learn's rule


@pytest.mark.parametrize("dtype", ["i8", "f4", bool])
def test_one_hot_against_one_hot(device, dtype):
    true, predicted = np.eye(5, dtype=dtype)[[0, 1]], np.eye(5, dtype=dtype)[[2, 3]]
    evaluator = fm.MulticlassEvaluator([fm.accuracy_score], labels=5)
    for arrays in ((true, predicted), (true.T[None], predicted.T[None])):
        with pytest.raises(ValueError, match="argmax"):
            streamed(evaluator, device, arrays)
    tokens = np.arange(10).reshape(2, 5) % 5
    assert streamed(evaluator, device, (tokens, tokens), (true, predicted)).compute()["accuracy_score"] == 0.8


def test_an_ambiguous_class_axis(device):
    true, scores = np.array([[1, 2, 0]]), np.eye(3)[[1, 2, 0]].T[None]
    build = partial(fm.MulticlassEvaluator, [fm.accuracy_score], labels=3)
    with pytest.raises(ValueError, match="class_axis=1 or class_axis=-1"):
        streamed(build(), device, (true, scores))
    assert streamed(build(class_axis=-1), device, (true, scores)).compute()["accuracy_score"] == 0
    settled = streamed(build(), device, (true[:, :2], scores[..., :2]))
    assert streamed(settled, device, (true, scores)).compute()["accuracy_score"] == 1


def test_unsigned_labels_beside_negative_classes(device):
    evaluator = fm.MulticlassEvaluator([fm.accuracy_score], labels=[-5, 3, 2**60 + 1])
    true = np.array([3, 2**60 + 1], "u8")
    assert streamed(evaluator, device, (true, true)).compute()["accuracy_score"] == 1
    for undeclared in (2**64 - 5, 2**60):
        with pytest.raises(ValueError, match="declared labels"):
            streamed(pickle.loads(pickle.dumps(evaluator)), device, (np.array([undeclared], "u8"), true[:1])).compute()


NULLABLE = [
    pl.Series,
    partial(pd.Series, dtype="Float64"),
    list,
    lambda values: np.ma.masked_invalid(np.array(values, float)),
]


@pytest.mark.parametrize("column", NULLABLE)
def test_a_null_prediction_or_weight_where_the_target_is_ignored(column):
    true, predicted, weights = [0, 9, 1], column([0.0, None, 1.0]), column([1.0, None, 2.0])
    for build in (fm.BinaryEvaluator, partial(fm.MulticlassEvaluator, labels=2)):
        evaluator = build([fm.accuracy_score], ignore_index=9)
        evaluator.update(true, predicted, weights)
        assert evaluator.compute() == evaluator.evaluate(true, predicted) == {"accuracy_score": 1}
        with pytest.raises(ValueError, match="position 1"):
            evaluator.update([0, 1, 1], predicted)
    assert fm.RegressionEvaluator([fm.max_error], ignore_index=9).evaluate(true, predicted) == {"max_error": 0}


@pytest.mark.parametrize("column", [pl.Series, pd.Series, list])
def test_a_null_among_predicted_strings(column):
    evaluator = fm.MulticlassEvaluator([fm.accuracy_score], labels=["a", "b"], ignore_index="pad")
    assert evaluator.evaluate(["a", "pad", "b"], column(["a", None, "a"])) == {"accuracy_score": 0.5}


@pytest.mark.parametrize("groups", [None, np.arange(50) % 3], ids=["whole", "by group"])
def test_threads_share_an_evaluator(groups):
    rng, evaluator = np.random.default_rng(0), fm.BinaryEvaluator([fm.roc_auc_score, fm.confusion_matrix])
    true, scores = rng.integers(2, size=(4, 300, 50)), rng.random((4, 300, 50))

    def feed(thread):
        for step, batch in enumerate(zip(true[thread], scores[thread], strict=True)):
            evaluator.update(*batch, groups=groups)
            if step % 100 == 99:
                evaluator.compute()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(feed, range(4)))
    finally:
        sys.setswitchinterval(interval)
    report = evaluator.compute()
    assert report["confusion_matrix"].sum() == true.size
    assert report["roc_auc_score"] == fm.roc_auc_score(true.ravel(), scores.ravel())


def test_reordered_pandas_arguments_are_refused():
    frame = pd.DataFrame({"y": [0, 1, 1], "p": [0.9, 0.5, 0.1]})
    with pytest.raises(ValueError, match="reindex"):
        fm.BinaryEvaluator().update(frame.y, frame.sort_values("p").p)


@pytest.mark.parametrize(
    "metric", [fm.mean_absolute_error, fm.median_absolute_error, fm.r2_score, fm.spearman_corrcoef]
)
def test_an_output_without_rows_is_nan_alone(device, metric):
    true, predicted = np.array([[1, NAN], [2, NAN], [4, NAN]]), np.array([[1, 0], [3, 0], [2.0, 0]])
    evaluator = fm.RegressionEvaluator({"each": partial(metric, multioutput="raw_values")}, ignore_index=NAN)
    with pytest.warns(fm.UndefinedMetricWarning, match="output 1"):
        found = streamed(evaluator, device, (true, predicted)).compute()["each"]
    np.testing.assert_allclose(device.get(found), [metric(true[:, 0], predicted[:, 0]), NAN], 1e-14)


def test_a_table_past_the_limit_is_refused_before_it_is_made():
    labels, evaluator = np.arange(30_000) % 1000, fm.MulticlassEvaluator([fm.confusion_matrix], labels=1000)
    with pytest.raises(ValueError, match="past the limit of 536,870,912 cells"):
        evaluator.evaluate_by(labels, labels, groups=np.arange(30_000), expand=True)


@pytest.mark.parametrize("size", [1e200, 1e-170])
def test_a_streamed_root_whose_square_is_out_of_range(device, size):
    evaluator = fm.RegressionEvaluator([fm.root_mean_squared_error])
    assert streamed(evaluator, device, ([0.0, 1.0], [0.0, 1.0])).compute() == {"root_mean_squared_error": 0}
    with pytest.raises(ValueError, match="too small or too large"):
        streamed(evaluator, device, ([0.0], [size])).compute()
