"""Predictions that are NaN or infinite, under each `nan_policy`."""

import pickle
import warnings
from functools import partial

import numpy as np
import pytest

import fastmetrics as fm

from ..matrix import ROWS, TASKS, each_array, names_for, rows_of, taken, with_options
from ..test_contract import GROUPS, assert_all_same, batches_of, fed, not_for_nvrtc, numbers, on_dask  # noqa: F401

BAD_ROWS = np.flatnonzero(GROUPS == 10)[[0, 3, 30]]
GOOD_ROWS = np.setdiff1d(np.arange(ROWS), BAD_ROWS)


@pytest.fixture(params=TASKS)
def task(request):
    return TASKS[request.param]


def evaluator_for(task, **options):
    return task.build(metrics={name: with_options(name) for name in names_for(task, weighted=True)}, **options)


def spoiled(task):
    """Rows of which a few have nothing but bad predictions, and the number of those predictions."""
    rows = rows_of(task, weighted=True)
    predictions = rows["y_pred"] = rows["y_pred"].copy()
    predictions.T[..., BAD_ROWS] = [np.nan, np.inf, np.nan if task.kind == "ranking" else -np.inf]
    return rows, 3 if task.kind == "multiclass" else predictions[BAD_ROWS].size


def with_one_warning(count, compute):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = compute()
    about_them = [str(each.message) for each in caught if "nan_policy" in str(each.message)]
    assert len(about_them) == 1 and about_them[0].startswith(f"{count} predictions")
    return result


def expected(method, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return method(*arguments, **options)


def test_omit_gives_what_the_other_rows_give(task, device):
    (rows, count), evaluator = spoiled(task), evaluator_for(task, nan_policy="omit")
    good = taken(rows, GOOD_ROWS)
    report = expected(evaluator_for(task).evaluate, **good)
    table = expected(evaluator_for(task).evaluate_by, **good, groups=GROUPS[GOOD_ROWS])
    assert_all_same(with_one_warning(count, partial(evaluator.evaluate, **each_array(device.put, rows))), report)
    assert_all_same(with_one_warning(count, fed(evaluator, batches_of(rows, device.put)).compute), report)
    evaluator.reset()
    fed(evaluator, batches_of(rows | {"groups": GROUPS}, device.put))
    restored = evaluator_for(task, nan_policy="omit")
    restored.load_state_dict(evaluator.state_dict())
    assert_all_same(with_one_warning(count, restored.compute_by), table)


def test_omit_on_dask(task):
    (rows, count), evaluator = spoiled(task), evaluator_for(task, nan_policy="omit")
    table = expected(evaluator_for(task).evaluate_by, **taken(rows, GOOD_ROWS), groups=GROUPS[GOOD_ROWS])
    lazy = each_array(on_dask, rows | {"groups": GROUPS})
    assert_all_same(with_one_warning(count, partial(evaluator.evaluate_by, **lazy)), table)


def test_propagate_spoils_only_their_group_until_reset(task, device):
    (rows, count), evaluator = spoiled(task), evaluator_for(task, nan_policy="propagate")
    fed(evaluator, batches_of(rows | {"groups": GROUPS}, device.put))
    report = with_one_warning(count, evaluator.compute)
    assert np.isnan(numbers(tuple(report.values()))).all() and np.isnan(list(report.flatten().values())).all()
    table = each_array(device.get, with_one_warning(count, evaluator.compute_by))
    clean = expected(evaluator_for(task).evaluate_by, **taken(rows, GOOD_ROWS), groups=GROUPS[GOOD_ROWS])
    for name in list(clean)[2:]:
        clean[name][1] = np.nan
    assert_all_same(table, clean)
    evaluator.reset()
    good = taken(rows, GOOD_ROWS)
    assert_all_same(expected(fed(evaluator, [good]).compute), expected(evaluator.evaluate, **good))


def test_a_bad_prediction_among_many_small_batches(device):
    evaluator, true = fm.BinaryEvaluator([fm.roc_auc_score, fm.accuracy_score], nan_policy="omit"), np.arange(8) % 2
    for step in range(40):
        evaluator.update(device.put(true), device.put(np.where((true == 1) & (step == 25), np.nan, true * 1.0)))
    assert with_one_warning(4, evaluator.compute) == {"roc_auc_score": 1, "accuracy_score": 1}


def test_other_faults_are_still_refused(device):
    evaluator = fm.BinaryEvaluator([fm.log_loss], nan_policy="omit")
    for true, scores, message in (
        ([0, 0.5, 1], [np.nan, 0.1, 0.2], "y_true"),
        ([0, 1], [np.nan, 7], "between 0 and 1"),
    ):
        with pytest.raises(ValueError, match=message):
            evaluator.evaluate(true, device.put(np.array(scores)))
    with pytest.raises(ValueError, match="y_true must be finite"):
        fm.RegressionEvaluator(nan_policy="omit").evaluate([np.nan, 1], device.put(np.ones(2)))
    with pytest.raises(ValueError, match="nan_policy must be"):
        fm.RankingEvaluator(nan_policy="drop")


def test_ignored_positions_and_masked_classes_are_not_bad(device):
    evaluator = fm.MulticlassEvaluator([fm.accuracy_score], labels=2, ignore_index=9, nan_policy="propagate")
    assert evaluator.evaluate([0, 9], device.put(np.array([[1, -np.inf], [np.nan, 0]]))) == {"accuracy_score": 1}


@pytest.mark.parametrize(("labels", "predicted"), [([5, 9], [5, np.nan, np.inf]), (["a", "b"], ["a", None, np.nan])])
def test_predicted_labels(labels, predicted):
    evaluator = fm.MulticlassEvaluator([fm.accuracy_score], labels=labels, nan_policy="omit")
    assert with_one_warning(2, partial(evaluator.evaluate, [*labels, labels[0]], predicted)) == {"accuracy_score": 1}


def test_single_cells_are_dropped():
    true, predicted = [[1, 0], [1, 1], [0, 1]], [[1, np.nan], [np.nan, 0], [0, 1]]
    evaluator = fm.RegressionEvaluator([partial(fm.mean_absolute_error, multioutput="raw_values")], nan_policy="omit")
    assert with_one_warning(2, partial(evaluator.evaluate, true, predicted))["mean_absolute_error"].tolist() == [0, 0.5]
    evaluator = fm.MultilabelEvaluator([fm.hamming_loss, fm.coverage_error], n_labels=2, nan_policy="omit")
    assert with_one_warning(2, partial(evaluator.evaluate, true, predicted)) == {
        "hamming_loss": 0.25,
        "coverage_error": 1,
    }


def test_the_bootstrap_drops_a_position_for_both_models():
    true, first, second = np.zeros(4), np.array([np.nan, 9, 1, 1]), np.array([7, np.nan, 1, 1])
    intervals = partial(
        fm.RegressionEvaluator([fm.max_error], nan_policy="omit").bootstrap, n_resamples=9, random_state=0
    )
    assert with_one_warning(2, partial(intervals, true, first, baseline=second))["max_error"].high == 0
    propagating = fm.RegressionEvaluator([fm.max_error], nan_policy="propagate")
    assert np.isnan(with_one_warning(2, partial(propagating.bootstrap, true, first, baseline=second))["max_error"].low)


def test_a_state_that_has_dropped_some_needs_a_policy_for_them():
    evaluator = fm.RegressionEvaluator([fm.median_absolute_error], nan_policy="propagate")
    evaluator.update([1, 2], [1, 3])
    assert fm.RegressionEvaluator([fm.median_absolute_error]).merge(evaluator).compute()["median_absolute_error"] == 0.5
    evaluator.update([1, 2], [np.nan, np.nan])
    with pytest.raises(ValueError, match="nan_policy='raise'"):
        fm.RegressionEvaluator([fm.median_absolute_error]).merge(evaluator)
    assert np.isnan(with_one_warning(2, pickle.loads(pickle.dumps(evaluator)).compute)["median_absolute_error"])
