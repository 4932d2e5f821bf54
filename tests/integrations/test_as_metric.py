"""One evaluator as a torchmetrics Metric, among that library's own; directions; and means over groups."""

import pickle
from functools import partial

import pytest
import torch
from torchmetrics import MetricCollection, wrappers
from torchmetrics.classification import BinaryAccuracy, BinaryAUROC
from torchmetrics.retrieval import RetrievalMRR

import fastmetrics as fm
from fastmetrics.integrations import as_metric, metric_collection

SCORES = torch.rand(3, 40, generator=torch.Generator().manual_seed(0))
LABELS = (SCORES + SCORES.roll(1, 1) > 1).long()


def make_auc():
    return as_metric(fm.BinaryEvaluator([fm.roc_auc_score]))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda metric: MetricCollection({"auc": metric, "twin": metric.clone(), "accuracy": BinaryAccuracy()}),
        lambda metric: wrappers.BootStrapper(metric, 4),
        wrappers.MinMaxMetric,
        lambda metric: MetricCollection({"gini": 2 * metric - 1}),
    ],
    ids=["collection", "bootstrap", "extremes", "arithmetic"],
)
def test_it_stands_in_for_their_own(wrap):
    def results(metric):
        torch.manual_seed(0)
        wrapped = wrap(metric)
        wrapped.update(SCORES[2], LABELS[2])
        wrapped.reset()
        steps = [wrapped(SCORES[0], LABELS[0])]
        wrapped.update(SCORES[1], LABELS[1])
        return [float(value) for step in [*steps, wrapped.compute()] for value in step.values()]

    assert results(make_auc()) == pytest.approx(results(BinaryAUROC()), 1e-5)


def test_it_is_given_only_its_own_keywords():
    metrics = MetricCollection({"auc": make_auc(), "mrr": RetrievalMRR()})
    weights = torch.arange(40.0)
    found = metrics(SCORES[0], LABELS[0], indexes=torch.arange(40) % 3, sample_weight=weights)
    assert found["auc"] == fm.roc_auc_score(LABELS[0], SCORES[0], sample_weight=weights)


def test_a_tracker_knows_the_direction():
    tracker = wrappers.MetricTracker(as_metric(fm.BinaryEvaluator([fm.log_loss])))
    for scores, labels in zip(SCORES, LABELS, strict=True):
        tracker.increment()
        tracker.update(scores, labels)
    assert tracker.best_metric() == pytest.approx(min(map(fm.log_loss, LABELS, SCORES)))
    metrics = {"a": fm.log_loss, "a/b": partial(fm.recall_score, average=None), "c": fm.confusion_matrix}
    collection = metric_collection(fm.BinaryEvaluator(metrics))
    assert [collection[name].higher_is_better for name in ("a", "a/b/1", "c/0/1")] == [False, True, None]


def test_saving():
    auc, loaded = make_auc(), make_auc()
    auc.update(SCORES[0], LABELS[0])
    assert not auc.state_dict()
    auc.persistent(True)
    loaded.load_state_dict(auc.state_dict())
    restored = pickle.loads(pickle.dumps(auc))
    assert loaded.compute() == restored.compute() == fm.roc_auc_score(LABELS[0], SCORES[0])
    assert restored.higher_is_better


@pytest.mark.parametrize("metrics", [None, [fm.roc_curve], [fm.confusion_matrix]])
def test_only_a_single_number_is_taken(metrics):
    with pytest.raises(ValueError, match="use metric_collection"):
        as_metric(fm.BinaryEvaluator(metrics))


def test_a_call_takes_groups():
    collection = metric_collection(fm.BinaryEvaluator([fm.roc_auc_score]))
    assert collection(SCORES, LABELS, groups=[0, 1, 1]) == {
        "roc_auc_score": fm.roc_auc_score(LABELS.ravel(), SCORES.ravel())
    }


def test_a_mean_leaves_out_an_undefined_group_but_not_a_bad_prediction():
    collection = metric_collection(fm.BinaryEvaluator({"dice": fm.f1_score, "roc": fm.roc_curve}), reduce_groups="mean")
    with pytest.raises(ValueError, match="needs groups="):
        collection.update(SCORES, LABELS)
    masks, truth = torch.tensor([[1.0, 1], [0, 0], [1, 0]]), torch.tensor([[1, 0], [0, 0], [1, 0]])
    with pytest.warns(fm.UndefinedMetricWarning):
        assert collection(masks, truth, groups=["a", "b", "c"])["dice"].item() == pytest.approx((2 / 3 + 1) / 2)
        collection.update(masks[2:], 1 - truth[2:], groups=["c"])
        assert collection.compute()["dice"].item() == pytest.approx((2 / 3 + 1 / 2) / 2)
        collection.update(masks[2:] * torch.nan, truth[2:], groups=["d"])
        assert collection.compute()["dice"].isnan()
        collection.reset()
        assert collection.compute()["dice"].isnan()
