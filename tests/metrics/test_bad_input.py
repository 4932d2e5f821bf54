"""Bad input gets an error that names the argument, the cause and the place."""

import inspect

import numpy as np
import pytest

from fastmetrics._metrics.entry import REGISTRY
from fastmetrics._metrics.options import RULES

from .catalogue import BASIC_CASES, LOSSES, make_data
from .compare import quietly, takes_weights

CHECKED = [case for case in BASIC_CASES if case.name != "auc"]  # like scikit-learn's, auc passes NaN through
WEIGHTED = [case for case in BASIC_CASES if takes_weights(case)]
BAD_NUMBERS = {"NaN": np.nan, "infinity": np.inf, "-infinity": -np.inf}


def spoiled(array, value):
    array = array.astype(float)
    array[(17, 1)[: array.ndim]] = array[(40, 0)[: array.ndim]] = value
    return array


def position(array):
    return r"position 17\." if array.ndim == 1 else r"position \(17, 1\)\."


@pytest.mark.parametrize("argument", [0, 1])
@pytest.mark.parametrize("case", CHECKED, ids=str)
def test_nan_and_infinity(fm, case, argument):
    name = list(inspect.signature(REGISTRY[case.name]).parameters)[argument]
    for word, value in BAD_NUMBERS.items():
        data = list(make_data(case.kind))
        data[argument] = spoiled(data[argument], value)
        with pytest.raises(ValueError, match=f"^{name} .* {word} at {position(data[argument])}"):
            quietly(getattr(fm, case.name), *data, **case.options)


@pytest.mark.parametrize("case", WEIGHTED, ids=str)
def test_bad_weights(fm, case):
    problems = {f"sample_weight .* {word} at position 17": spoiled(np.ones(60), x) for word, x in BAD_NUMBERS.items()}
    problems |= {
        "all the weights are zero": np.zeros(60),
        "sample_weight has 59": np.ones(59),
        "shape": np.ones((60, 2)),
    }
    for message, weights in problems.items():
        with pytest.raises(ValueError, match=message):
            quietly(getattr(fm, case.name), *make_data(case.kind), sample_weight=weights, **case.options)


@pytest.mark.parametrize("case", [case for case in WEIGHTED if case.kind not in ("binary", "multiclass")], ids=str)
def test_zero_weight_hides_no_nan(fm, case):
    true, predicted = make_data(case.kind)
    weights = spoiled(np.ones(60), 0)
    with pytest.raises(ValueError, match="NaN"):
        quietly(getattr(fm, case.name), true, spoiled(predicted, np.nan), sample_weight=weights, **case.options)


@pytest.mark.parametrize("case", BASIC_CASES, ids=str)
def test_bad_shapes(fm, case):
    metric, (true, predicted) = getattr(fm, case.name), make_data(case.kind)
    with pytest.raises(ValueError, match=r"same length, but \w+ has 60 rows and \w+ has 59"):
        metric(true, predicted[:-1], **case.options)
    with pytest.raises(ValueError, match="one or two dimensions"):
        metric(true, np.ones((60, 2, 2)), **case.options)
    with pytest.raises(TypeError, match="must be an array"):
        metric(true, 0.5, **case.options)
    if case.kind != "clusters":
        with pytest.raises(ValueError, match="is empty"):
            metric(true[:0], predicted[:0], **case.options)


@pytest.mark.parametrize("case", BASIC_CASES, ids=str)
def test_bad_options(fm, case):
    for option in [*RULES.keys() & inspect.signature(REGISTRY[case.name]).parameters.keys(), "no_such_option"]:
        with pytest.raises(TypeError, match=option) as caught:
            getattr(fm, case.name)(*make_data(case.kind), **(case.options | {option: 1j}))
        assert isinstance(caught.value, ValueError) == (option in RULES)


@pytest.mark.parametrize("value", [-0.001, 1.001])
@pytest.mark.parametrize("case", [case for case in BASIC_CASES if case.name in LOSSES.split()], ids=str)
def test_probabilities_out_of_range(fm, case, value):
    true, scores = make_data(case.kind)
    with pytest.raises(ValueError, match=f"y_proba .* between 0 and 1, but it contains {value} at {position(scores)}"):
        getattr(fm, case.name)(true, spoiled(scores, value))


@pytest.mark.parametrize(
    "case",
    [case for case in BASIC_CASES if case.kind not in ("values", "outputs", "clusters", "relevances", "points")],
    ids=str,
)
def test_continuous_targets(fm, case):
    true, predicted = make_data(case.kind)
    with pytest.raises(ValueError, match=f"not continuous values, but it contains 0.5 at {position(true)}"):
        quietly(getattr(fm, case.name), spoiled(true, 0.5), predicted, **case.options)


@pytest.mark.parametrize(
    ("name", "true", "predicted", "options", "message"),
    [
        ("mean_squared_log_error", [1, -1], [1, 1], {}, "y_true must be above -1 .* position 1"),
        ("mean_poisson_deviance", [1, 0], [1, 0], {}, "y_pred must be positive.* position 1"),
        ("mean_gamma_deviance", [0, 1], [1, 1], {}, "y_true must be positive.* position 0"),
        ("mean_tweedie_deviance", [1, -1], [1, 1], {"power": 1.5}, "y_true must not be negative"),
        ("mean_squared_error", [[1, 2]], [[1, 2, 3]], {}, "same number of columns"),
        ("mean_squared_error", [[1, 2]], [[1, 2]], {"multioutput": [1, 2, 3]}, "one weight for each"),
        ("mean_squared_error", [1, 2], [1j, 2], {}, "real numbers"),
        ("mean_squared_error", [1, 2], ["1", "2"], {}, "must hold numbers"),
        ("mean_squared_error", [[1, 2], [3]], [1, 2], {}, "rectangular"),
        ("max_error", [[1, 2]], [[1, 2]], {}, "single output"),
        ("accuracy_score", ["a", "b"], [0, 1], {}, "all numbers or all strings"),
        ("accuracy_score", [[0, 1], [2, 0]], [[0, 1], [1, 0]], {}, "multilabel indicator of two values"),
        ("accuracy_score", [[0, 1], [1, 0]], [0, 1], {}, "both be vectors"),
        ("f1_score", [0, 1, 2], [0, 1, 2], {}, "multiclass, with 3 labels"),
        ("f1_score", ["a", "b"], ["a", "b"], {}, "pos_label=1 is not one of"),
        ("f1_score", [0, 1], [0, 1], {"average": "samples"}, "needs multilabel"),
        ("confusion_matrix", [0, 1], [0, 1], {"labels": [5]}, "None of the given labels"),
        ("log_loss", [1, 1], [0.5, 0.5], {}, "Pass `labels`"),
        ("log_loss", [0, 2], [0.5, 0.5], {"labels": [0, 1]}, r"not in `labels`: \[2\]"),
        ("roc_curve", [1, 2], [0.5, 0.5], {}, "Pass pos_label"),
        ("roc_auc_score", [0, 1], [[0.5, 0.5]] * 2, {}, "positive class's column"),
        ("roc_auc_score", [0, 1, 2], [0.1, 0.2, 0.3], {}, "must be binary"),
        ("roc_auc_score", [0, 1, 2], np.eye(3), {}, "multi_class must be"),
        ("roc_auc_score", [0, 1, 2], np.eye(3) * 1.001, {"multi_class": "ovr"}, "do not sum to 1"),
        ("ndcg_score", [[1, -1]], [[1, 2]], {}, "must not be negative"),
        ("auc", [0, 2, 1], [1, 1, 1], {}, "must be sorted"),
    ],
)
def test_messages(fm, name, true, predicted, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(fm, name)(true, predicted, **options)


@pytest.mark.parametrize("name", ["confusion_matrix", "contingency_matrix"])
def test_a_table_too_large_to_hold_is_refused(fm, name):
    labels = np.arange(30_000)
    with pytest.raises(ValueError, match="30,000 by 30,000 labels is past the limit"):
        getattr(fm, name)(labels, labels)
