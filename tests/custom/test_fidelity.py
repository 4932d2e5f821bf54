"""A user's metric gives what the function itself does."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest

import fastmetrics as fm

from .examples import wape
from .test_formulas import PREDICTED, TRUE, close_to

LABELS, SCORES = np.array([0, 1, 1, 0, 1]), np.array([0.6, 0.9, 0.7, 0.2, 0.1])
GAIN = 1


def wape_with(first, second, prediction):
    target = first if prediction == second else second
    return eval(f"lambda {first}, {second}: wape({target}, {prediction})")


@pytest.mark.parametrize(
    ("target", "prediction"),
    [
        *(("y_true", "y_pred"), ("target", "preds"), ("y", "y_hat"), ("y", "p"), ("target", "input")),
        *(("obs", "sim"), ("labels", "logits"), ("true_scores", "pred_labels"), ("yTrue", "yPred"), ("gt", "x")),
    ],
)
def test_the_names_say_which_array_is_the_prediction(target, prediction, device):
    true, predicted, expected = device.put(TRUE), device.put(PREDICTED), close_to(wape(TRUE, PREDICTED))
    usual, turned = (fm.metric(wape_with(*names, prediction)) for names in [(target, prediction), (prediction, target)])
    evaluator = fm.RegressionEvaluator({"usual": usual, "turned": turned})
    assert pickle.loads(pickle.dumps(evaluator)).evaluate(true, predicted) == {"usual": expected, "turned": expected}
    assert usual(true, predicted) == turned(predicted, true) == expected
    assert turned(**{target: true, prediction: predicted}) == expected


@pytest.mark.parametrize("names", [("a", "b"), ("x", "y"), ("p", "q"), ("scores", "predictions")])
def test_otherwise_the_target_comes_first(names):
    evaluator = fm.RegressionEvaluator({"own": fm.metric(wape_with(*names, names[1]))})
    assert evaluator.evaluate(TRUE, PREDICTED) == {"own": close_to(wape(TRUE, PREDICTED))}


def test_a_prediction_that_comes_first_in_messages_and_at_thresholds():
    metric = fm.metric(lambda preds, target: preds.sum() / target.sum())
    with pytest.raises(ValueError, match="y_pred must be finite"):
        metric([np.nan], [1.0])
    assert fm.metric_at_thresholds(LABELS, SCORES, metric)[0].tolist() == close_to([1 / 3, 2 / 3, 1, 4 / 3, 5 / 3])


def test_a_count_metric_whose_trace_disagrees_runs_as_it_is():
    metric = fm.count_metric(lambda tp, fp, fn, tn: tp if isinstance(tp, np.ndarray) else fp)
    assert metric(LABELS, SCORES > 0.5) == 2
    with pytest.raises(TypeError, match="but its trace gives"):
        metric([LABELS], [SCORES > 0.5], average="samples")


def test_groups_never_mix():
    ones, groups = np.ones(5, int), list("abbbb")
    mixing = fm.count_metric(lambda tp, fp, fn, tn: tp / np.max([tp + fp, tp + fn]))
    with pytest.raises(TypeError, match=r"depends on the others.*np\.maximum"):
        fm.BinaryEvaluator({"own": mixing}).evaluate_by(ones, ones, groups=groups)
    mended = fm.count_metric(lambda tp, fp, fn, tn: tp / np.maximum(tp + fp, tp + fn))
    assert fm.BinaryEvaluator({"own": mended}).evaluate_by(ones, ones, groups=groups)["own"].tolist() == [1, 1]


@pytest.mark.parametrize("convert", [lambda x: x, np.asarray], ids=["traced", "plain"])
def test_count_metrics_that_are_built_in_a_loop_keep_their_constants(convert):
    evaluators = []
    for cost in (0.25, 3):
        own = fm.count_metric(lambda tp, fp, fn, tn: convert(tp) - cost * fp)  # noqa: B023
        evaluators.append(fm.BinaryEvaluator({"own": own, "best": partial(fm.operating_point, maximize=own)}))
    for each in (evaluators, copy.deepcopy(evaluators)):
        reports = [evaluator.evaluate(LABELS, SCORES) for evaluator in each]
        assert [(report["own"], report["best"].threshold) for report in reports] == [(1.75, 0.1), (-1, 0.7)]


@fm.count_metric
def plain_gain(tp, fp, fn, tn):
    return GAIN * np.asarray(tp)


def test_a_pickled_evaluator_keeps_the_constants_of_its_count_metrics(monkeypatch):
    evaluator = fm.BinaryEvaluator({"traced": fm.count_metric(lambda tp, fp, fn, tn: GAIN * tp), "plain": plain_gain})
    monkeypatch.setitem(globals(), "GAIN", 10)
    assert pickle.loads(pickle.dumps(evaluator)).evaluate(LABELS, SCORES) == {"traced": 2, "plain": 2}
    assert plain_gain(LABELS, SCORES > 0.5) == 20


def test_a_change_that_an_evaluator_cannot_keep_out_is_refused():
    prices = {"gain": 1}
    evaluator = fm.BinaryEvaluator([fm.count_metric(lambda tp, fp, fn, tn: prices["gain"] * np.asarray(tp))])
    prices["gain"] = 2
    with pytest.raises(ValueError, match="has changed since the evaluator was built"):
        evaluator.evaluate(LABELS, SCORES)
