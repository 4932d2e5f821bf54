"""What all the decision functions share: labels, bad input, examples and keeping data on its device."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fastmetrics

from ..cuda.devices import emulated
from . import naive
from .conftest import FUNCTIONS

Y, SCORES = [0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.25]
WEIGHTED = [name for name in FUNCTIONS if not name.startswith("roc_auc")]


def call(fm, name, y=Y, scores=SCORES, **options):
    third = {"roc_auc_test": [SCORES[::-1]], "group_roc_auc_score": [[0, 0, 1, 1, 1]]}.get(name, [])
    return getattr(fm, name)(y, scores, *third, **options)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_other_label_codes(fm, name):
    y, expected = np.array(Y), call(fm, name)
    codes = [(2 * y - 1, None), (y == 1, None), (y + 1, 2), (1 - y, 0), (np.array(["no", "yes"])[y], "yes")]
    for labels, positive in [*codes, (pd.Series(y, dtype="category"), None)]:
        np.testing.assert_equal(call(fm, name, labels, pos_label=positive), expected)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": [0.1, np.nan, 0.3, 0.4, 0.5]}, r"y_\w+ must be finite, but it contains NaN at position 1"),
        ({"scores": [0.1, 0.2, np.inf, 0.4, 0.5]}, "infinity at position 2"),
        ({"scores": SCORES[:4]}, "same length"),
        ({"y": [], "scores": []}, "empty"),
        ({"y": [1, 2, 1, 2, 2]}, "Pass pos_label"),
        ({"y": [0, 1, 0.5, 1, 1]}, "not continuous"),
    ],
)
def test_bad_rows(fm, name, arguments, message):
    with pytest.raises(ValueError, match=message):
        call(fm, name, **arguments)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "expected_calibration_error"])
def test_a_matrix_of_scores(fm, name):
    with pytest.raises(ValueError, match="one score for each row"):
        call(fm, name, scores=np.full((5, 2), 0.5))


@pytest.mark.parametrize("name", WEIGHTED)
@pytest.mark.parametrize(
    ("weight", "message"),
    [([1, 1, -1, 1, 1], "not be negative.* position 2"), ([0] * 5, "all the weights"), ([1, np.nan, 1, 1, 1], "NaN")],
)
def test_bad_weights(fm, name, weight, message):
    with pytest.raises(ValueError, match=f"sample_weight must.*{message}"):
        call(fm, name, sample_weight=np.array(weight, float))


@pytest.mark.parametrize(
    ("name", "third", "message"),
    [
        ("roc_auc_test", [0.1, 0.2, 0.3, np.nan, 0.5], "y_score_b must be finite.* position 3"),
        ("roc_auc_test", [0.1], "y_score_b has 1"),
        ("group_roc_auc_score", [0], "groups has 1"),
        ("group_roc_auc_score", [0, 0, np.nan, 1, 1], "groups must be finite.* position 2"),
        ("group_roc_auc_score", ["a", None, "a", "b", "b"], "groups has 1 null"),
        ("group_roc_auc_score", np.zeros((5, 2)), "groups must have one value for each row"),
    ],
)
def test_a_bad_third_argument(fm, name, third, message):
    with pytest.raises(ValueError, match=message):
        getattr(fm, name)(Y, SCORES, third)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("roc_auc_interval", "confidence_level", 95),
        ("roc_auc_test", "confidence_level", 1),
        ("group_roc_auc_score", "weighting", "rows"),
        ("operating_point", "maximize", "accuracy"),
        ("operating_point", "min_recall", np.nan),
        ("calibration_curve", "n_bins", 0),
        ("expected_calibration_error", "strategy", "equal"),
    ],
)
def test_bad_options(name, option, value):
    with pytest.raises(ValueError, match=f"{option} must be .* in {name}"):
        call(fastmetrics, name, **{option: value})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_pickling(name):
    function = getattr(fastmetrics, name)
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("name", FUNCTIONS)
def test_rows_stay_on_the_device(name):
    y, logits, other = naive.problem(4000)
    arrays = (
        y,
        naive.sigmoid(logits),
        *{"roc_auc_test": [other], "group_roc_auc_score": [np.arange(4000) // 4]}.get(name, []),
    )
    options = {"strategy": "quantile"} if name == "calibration_curve" else {}
    with emulated() as machine, fastmetrics.config_context(fallback="raise"):
        import cupy

        getattr(fastmetrics, name)(*map(cupy.asarray, arrays), **options)
        assert machine.record.launches and machine.record.bytes_to_host < 1000
