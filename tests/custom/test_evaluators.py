"""Formulas in evaluators, in saved states and in other processes."""

import io
import os
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import fastmetrics as fm

from ..metrics.catalogue import make_data
from .examples import huber, wape
from .test_formulas import PREDICTED, TRUE, close_to


def calibration_ratio(y_true, y_pred):
    return y_pred.sum() / y_true.sum()


@fm.metric
def bias(y_true, y_pred):
    return (y_pred - y_true).mean()


def scaled(factor):
    return fm.metric(lambda y_true, y_pred: (factor * y_pred).sum())


@pytest.mark.parametrize("from_logits", [False, True])
@pytest.mark.parametrize(
    ("build", "data"),
    [(fm.BinaryEvaluator, "binary_scores"), (partial(fm.MultilabelEvaluator, n_labels=3), "label_scores")],
)
def test_it_is_given_0_or_1_and_the_score(build, data, from_logits, device):
    true, scores = make_data(data)
    counts = np.random.default_rng(0).random(true.shape) < 0.8
    given = np.where(counts, np.log(scores / (1 - scores)) if from_logits else scores, np.nan)
    evaluator = build(metrics=[fm.metric(calibration_ratio)], from_logits=from_logits, ignore_index=-1)
    evaluator.update(device.put(np.where(counts, true, -1)), device.put(given))
    assert evaluator.compute() == {"calibration_ratio": close_to(calibration_ratio(true[counts], scores[counts]))}


@pytest.mark.parametrize(("negative", "positive"), [(7, -2), ("ham", "spam")])
def test_the_positive_label_is_1(negative, positive):
    true, scores = make_data("binary_scores")
    evaluator = fm.BinaryEvaluator([fm.metric(calibration_ratio)], pos_label=positive)
    found = evaluator.evaluate(np.where(true, positive, negative), scores)
    assert found == {"calibration_ratio": close_to(calibration_ratio(true, scores))}


def test_a_nan_in_one_group_stays_there(device):
    metric = fm.metric(lambda y_true, y_pred: np.log(y_true).var() + np.log(y_true).max())
    true, groups = np.array([-1, 1, 1, np.e**2, 0, 1]), np.array([0, 0, 1, 1, 2, 2])
    evaluator = fm.RegressionEvaluator({"own": metric})
    for rows in ([0, 2, 4], [1, 3, 5]):
        evaluator.update(device.put(true[rows]), device.put(true[rows]), groups=groups[rows])
    assert device.get(evaluator.compute_by()["own"]).tolist() == close_to([np.nan, 3, np.nan])


def test_names_never_collide():
    def mean_squared_error(y_true, y_pred):
        return 100 * ((y_true - y_pred) ** 2).mean()

    metrics = {"own": fm.metric(mean_squared_error), "built in": fm.mean_squared_error, "2": scaled(2), "3": scaled(3)}
    evaluator = fm.RegressionEvaluator(metrics)
    evaluator.update([1.0], [4.0])
    expected = {"own": 900, "built in": 9, "2": 8, "3": 12}
    assert evaluator.compute() == pickle.loads(pickle.dumps(evaluator)).compute() == expected
    with pytest.raises(ValueError, match="Pass a dict"):
        fm.RegressionEvaluator([scaled(2), scaled(3)])


def test_a_call_sees_a_changed_closure_and_an_evaluator_keeps_the_formula_that_it_was_built_with():
    power = 2
    metric = fm.metric(lambda y_true, y_pred: (y_pred**power).sum())
    evaluator = fm.RegressionEvaluator({"own": metric})
    evaluator.update([0.0], [3.0])
    assert metric([0.0], [3.0]) == 9
    power = 3
    evaluator.update([0.0], [3.0])
    assert metric([0.0], [3.0]) == 27
    assert evaluator.compute() == pickle.loads(pickle.dumps(evaluator)).compute() == {"own": 18}


SCRIPT = "import fastmetrics as fm\n@fm.metric\ndef own(y, p):\n    return (y %s p).sum()\nprint(own([5.0], [3.0]))"


def test_an_edited_file_is_not_served_a_stale_kernel(tmp_path):
    script, printed = tmp_path / "script.py", []
    for operator in "+-":
        script.write_text(SCRIPT % operator)
        os.utime(script, (0, 0))  # so that the file's date and size show nothing
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        printed.append(float(subprocess.check_output([sys.executable, script], env=environment)))
    assert printed == [8, 2]


def from_a_cell(body):
    """A function with no file, as in a notebook."""
    namespace = {"__name__": "__main__", "fm": fm, "np": np}
    exec(body, namespace)
    return namespace["own"]


def test_a_cell_that_is_run_again():
    cell = "@fm.metric\ndef own(y, p):\n    return (y %s p).sum()"
    assert [from_a_cell(cell % operator)([5.0], [3.0]) for operator in "+-+"] == [8, 2, 8]


def test_lambdas_closures_and_cells_on_dask_workers():
    distributed, da = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
    true, scores = make_data("binary_scores")
    cell = from_a_cell("@fm.metric\ndef own(y, p):\n    return np.abs(y - p).sum() / np.abs(y).sum()")
    profit = from_a_cell("own = fm.count_metric(lambda tp, fp, fn, tn, gain=1: gain * tp - fp)")
    best = partial(fm.operating_point, maximize=partial(profit, gain=2))
    evaluator = fm.BinaryEvaluator({"cell": cell, "closure": scaled(2), "profit": profit, "best": best})
    arrays = [da.from_array(array, chunks=25) for array in (true, scores)]
    with distributed.Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        assert cell(*arrays) == close_to(wape(true, scores))
        assert profit(arrays[0], arrays[0], gain=3) == 3 * true.sum()
        assert evaluator.evaluate(*arrays) == evaluator.evaluate(true, scores)


def test_a_decorated_function_pickles_by_name():
    assert pickle.loads(pickle.dumps(bias)) is bias


def test_a_metric_is_a_scorer_in_scikit_learn():
    from sklearn.linear_model import LinearRegression
    from sklearn.metrics import make_scorer

    model = LinearRegression().fit(PREDICTED[:, None], TRUE)
    found = make_scorer(fm.metric(huber), delta=2)(model, PREDICTED[:, None], TRUE)
    assert found == close_to(huber(TRUE, model.predict(PREDICTED[:, None]), delta=2))


def fed_with(metric):
    evaluator = fm.RegressionEvaluator({"own": metric})
    evaluator.update(TRUE, PREDICTED)
    return evaluator


def test_a_state_loads_into_the_same_formula_under_any_name():
    saved = fed_with(partial(fm.metric(huber), delta=1)).state_dict()
    evaluator = fm.RegressionEvaluator({"own": fm.metric(lambda a, b: huber(a, b, 1.0))})
    evaluator.load_state_dict(saved)
    assert evaluator.compute() == {"own": close_to(huber(TRUE, PREDICTED, 1.0))}


@pytest.mark.parametrize(
    "other",
    [
        partial(fm.metric(huber), delta=0.6),
        fm.metric(lambda y_true, y_pred: huber(y_pred, y_true) + 1),
        fm.metric(wape),
        fm.mean_absolute_error,
    ],
)
def test_a_state_is_refused_by_another_formula(other):
    saved, evaluator = fed_with(fm.metric(huber)), fm.RegressionEvaluator({"own": other})
    with pytest.raises(ValueError, match="cannot answer 'own'"):
        evaluator.load_state_dict(saved.state_dict())
    with pytest.raises(ValueError, match="cannot answer 'own'"):
        evaluator.merge(saved)


def test_a_saved_state_holds_no_code():
    class OnlyData(pickle.Unpickler):
        def find_class(self, module, name):
            raise AssertionError(f"The state refers to {module}.{name}.")

    evaluator = fed_with(partial(fm.metric(huber), delta=np.float32(-0.0)))
    saved = OnlyData(io.BytesIO(pickle.dumps(evaluator.state_dict()))).load()
    assert saved == evaluator.state_dict()


def test_a_pickled_evaluator_needs_no_function_and_still_merges_with_one():
    metric = scaled(2)
    restored = pickle.loads(pickle.dumps(fed_with(metric)))
    restored.update(TRUE, PREDICTED)
    assert restored.merge(fed_with(metric)).compute() == {"own": close_to(6 * PREDICTED.sum())}
