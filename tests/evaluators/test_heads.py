"""Soft targets, heads of two scores, and what a multilabel evaluator gives for each label."""

import pickle
from functools import partial

import numpy as np
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose

import fastmetrics as fm

from ..metrics.catalogue import make_data, softmax

RNG = np.random.default_rng(0)
LOGITS, SHARES = RNG.normal(size=(30, 4, 3)) * 3, softmax(RNG.normal(size=(30, 4, 3)))
WEIGHTS, GROUPS = RNG.random(30), np.arange(30) % 2
OF_WHOLE_TARGETS, OF_LABELS = [fm.log_loss, fm.perplexity], [fm.accuracy_score, fm.normalized_entropy]


def streamed(evaluator, put, *arrays, **named):
    """Enough batches for a stage to be tried, with a pickle half way."""
    for batch, rows in enumerate(np.split(np.arange(30), 6)):
        evaluator.update(*(put(each[rows]) for each in arrays), **{name: own[rows] for name, own in named.items()})
        evaluator = pickle.loads(pickle.dumps(evaluator)) if batch == 1 else evaluator
    return evaluator


def close(expected):
    return pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("from_logits", "axis"), [(True, None), (True, -1), (False, None)])
def test_soft_targets(device, from_logits, axis):
    options = {"labels": list("abcd"), "from_logits": from_logits, "class_axis": axis}
    scores, is_padding = LOGITS if from_logits else softmax(LOGITS), np.arange(90).reshape(30, 1, 3) % 7 == 0
    arrays = [np.moveaxis(each, 1, axis or 1) for each in (np.where(is_padding, -100, SHARES), scores)]
    evaluator = fm.MulticlassEvaluator(OF_WHOLE_TARGETS + OF_LABELS, targets="soft", ignore_index=-100, **options)
    evaluator = streamed(evaluator, device.put, *arrays, WEIGHTS, groups=GROUPS)
    losses, weights = -(SHARES * np.log(softmax(LOGITS))).sum(axis=1), WEIGHTS[:, None] * ~is_padding[:, 0]
    loss, labels = np.average(losses, weights=weights), np.array(list("abcd"))[SHARES.argmax(axis=1)]
    of_labels = fm.MulticlassEvaluator(OF_LABELS, **options).evaluate(labels, arrays[1], weights)
    assert evaluator.compute() == close({"log_loss": loss, "perplexity": np.exp(loss), **of_labels})
    assert evaluator.compute_by()["log_loss"].tolist()[1] == close(np.average(losses[1::2], weights=weights[1::2]))


def test_one_hot_targets_are_their_labels(device):
    labels, logits = SHARES[..., 0].argmax(axis=1), LOGITS[..., 0].copy()
    logits[np.arange(30), (labels + 1) % 4], logits[3] = -np.inf, np.nan
    build = partial(fm.MulticlassEvaluator, OF_WHOLE_TARGETS, labels=4, from_logits=True, nan_policy="omit")
    with pytest.warns(fm.UndefinedMetricWarning, match="1 prediction"):
        found = streamed(build(targets="soft"), device.put, np.eye(4, dtype=bool)[labels], logits).compute()
        assert found == close(build().evaluate(labels, logits))


@pytest.mark.parametrize("shares", [[0, 0], [1.5, -0.5], [1, 1], [np.nan, 1]], ids=str)
def test_targets_that_are_no_distribution_are_refused(device, shares):
    evaluator = fm.MulticlassEvaluator(labels=2, targets="soft")
    with pytest.raises(ValueError, match="sum to 1 over the classes"):
        evaluator.update(np.array([[1.0, 0], shares]), device.put(np.full((2, 2), 0.5)))
        evaluator.compute()
    with pytest.raises(ValueError, match="a share for each class"):
        evaluator.update([0, 1], device.put(np.full((2, 2), 0.5)))


@pytest.mark.parametrize(("from_logits", "axis", "pos_label"), [(True, 1, 1), (True, -1, 0), (False, 1, 1)])
def test_two_scores_for_each_target(device, from_logits, axis, pos_label):
    labels, logits = SHARES.argmax(axis=1) % 2, LOGITS[:, :2]
    evaluator = fm.BinaryEvaluator(class_axis=axis, from_logits=from_logits, pos_label=pos_label)
    scores = np.moveaxis(logits if from_logits else softmax(logits), 1, axis)
    expected = fm.BinaryEvaluator(pos_label=pos_label).evaluate(labels, softmax(logits)[:, pos_label])
    assert streamed(evaluator, device.put, labels, scores).compute() == pytest.approx(expected, rel=1e-9)


def test_two_logits_are_not_taken_for_probabilities(device):
    evaluator = fm.BinaryEvaluator([fm.roc_auc_score], class_axis=1)
    with pytest.raises(ValueError, match="from_logits=True"):
        evaluator.update([0, 1], device.put(np.array([[0.2, 0.1], [0.9, 0.3]])))
        evaluator.compute()
    with pytest.raises(ValueError, match="2 scores on axis 1"):
        evaluator.update([0, 1], device.put(np.array([0.2, 0.1])))


@pytest.mark.parametrize("from_logits", [False, True])
def test_a_threshold_and_a_name_for_each_label(device, from_logits):
    (true, scores), cuts = make_data("label_scores", 30), [0.25, 0.5, 0.7]
    scores = scores.astype(np.float32) + np.float32(from_logits / 999)
    scores[0, 2] = 0.7 + from_logits / 999  # which float32 rounds down, as it must the threshold
    metrics = {"f1": partial(fm.f1_score, average=None, labels=[2, 0]), "exact": fm.accuracy_score}
    metrics["report"] = partial(fm.classification_report, output_dict=True, zero_division=0)
    evaluator = fm.MultilabelEvaluator(metrics, n_labels=3, threshold=cuts, from_logits=from_logits, names=list("xyz"))
    given = np.log(scores / (1 - scores)) if from_logits else scores
    found, predicted = (
        streamed(evaluator._blank(), device.put, true, given).compute().flatten(),
        scores >= np.float32(cuts),
    )
    f1 = sklearn.metrics.f1_score(true, predicted, average=None)
    assert [found["f1/z"], found["f1/x"], found["report/y/f1-score"]] == close(f1[[2, 0, 1]])
    table = {"true": true, "model": device.put(given)}
    assert evaluator.compare(table, target="true", predictions=["model"])["estimate"][0] == close(found["exact"])
    assert found["exact"] == close(sklearn.metrics.accuracy_score(true, predicted))


@pytest.mark.parametrize(
    "options", [{"threshold": [0.5]}, {"threshold": [0.5, np.nan]}, {"names": ["a"]}, {"names": ["a", "a"]}], ids=str
)
def test_bad_options_for_each_label(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fm.MultilabelEvaluator(n_labels=2, **options)


@pytest.mark.parametrize("from_logits", [False, True])
@pytest.mark.parametrize("metric", [fm.log_loss, fm.brier_score_loss, fm.expected_calibration_error])
def test_losses_for_each_label(device, metric, from_logits):
    true, scores = make_data("label_scores", 30)
    scores, counts = scores + 0.001, np.arange(90).reshape(30, 3) % 7 != 0
    weights = WEIGHTS[:, None] * counts
    metrics = {str(each): partial(metric, average=each) for each in (None, "micro", "weighted")} | {"macro": metric}
    evaluator = fm.MultilabelEvaluator(metrics, n_labels=3, from_logits=from_logits, ignore_index=-1)
    arrays = np.where(counts, true, -1), np.log(scores / (1 - scores)) if from_logits else scores, WEIGHTS
    evaluator = streamed(evaluator, device.put, *arrays, groups=GROUPS)

    def of_labels(rows):
        return [metric(true[rows, own], scores[rows, own], sample_weight=weights[rows, own]) for own in range(3)]

    each, micro = of_labels(slice(None)), metric(true.ravel(), scores.ravel(), sample_weight=weights.ravel())
    expected = [*each, micro, np.average(each, weights=(true * weights).sum(axis=0)), np.mean(each)]
    assert_allclose(list(evaluator.compute().flatten().values()), expected, 1e-11)
    assert evaluator.compute_by()["macro"].tolist()[1] == close(np.mean(of_labels(GROUPS == 1)))
