"""pandas arguments that hold the same labels in different orders are refused. Any others are paired by position."""

import inspect

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._inputs.pairing import require_paired
from fastmetrics._metrics.entry import REGISTRY

REORDERED = r"same index labels in different orders.*\.reindex\(.*\.to_numpy\(\)"
TABLE = pd.DataFrame({"y": [0, 1, 1, 0], "p": [0.4, 0.9, 0.6, 0.1], "w": [1.0, 2, 3, 4], "k": list("aabb")})
SORTED = TABLE.sort_values("p")
PLOTS = {f"plot.{name}": getattr(fm.plot, name) for name in fm.plot.__all__ if name != "comparison"}
FUNCTIONS = REGISTRY | PLOTS | {"own": fm.metric(lambda true, predicted: (true - predicted).mean())}

INDEXES = {
    "range": pd.RangeIndex(4),
    "integers": pd.Index([7, -3, 2**62, 0]),
    "text": pd.Index(list("abcd")),
    "duplicates": pd.Index([0, 1, 0, 1]),
    "missing": pd.Index([0.5, np.nan, 2, 3]),
    "mixed": pd.Index(["a", 1, None, 2.5]),
    "times": pd.date_range("2020", periods=4, tz="UTC"),
    "categories": pd.CategoricalIndex(list("abcc")),
    "levels": pd.MultiIndex.from_product([["a", "b"], [1, 2]]),
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_every_argument_of_every_function(function):
    parameters = inspect.signature(function).parameters
    first, second = list(parameters)[:2]
    with pytest.raises(ValueError, match=f"{first} and {second} have the {REORDERED}"):
        function(TABLE.y, SORTED.p)
    for name in {second, "y_score_b", "sample_weight", "groups", "queries"} & set(parameters):
        with pytest.raises(ValueError, match=f"{first} and {name} have the {REORDERED}"):
            function(**{first: TABLE.y, second: TABLE.p.to_numpy()} | {name: SORTED.w})


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_any_kind_of_index(index):
    values = pd.Series([1.0, 2, 3, 4], index)
    with pytest.raises(ValueError, match=REORDERED):
        fm.mean_absolute_error(values, values.iloc[::-1])
    assert fm.mean_absolute_error(values, values.iloc[[0, 1, 2, 3]]) == 0
    assert fm.mean_absolute_error(values, values.iloc[::-1].to_numpy()) == 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([9, 2, 0], pd.RangeIndex(3)),
        ([1, 0, 0], [0, 1, 1]),
        ([2, 1, 0], [3, 2, 1]),
        (list("cab"), pd.RangeIndex(3)),
        (INDEXES["levels"][:3], pd.RangeIndex(3)),
        (INDEXES["times"][[2, 0, 1]], INDEXES["times"][[2, 0, 1]].tz_convert("Asia/Tokyo")),
    ],
)
def test_other_labels_are_paired_by_position(first, second):
    assert fm.mean_absolute_error(pd.Series([1, 2, 3], first), pd.Series([1, 2, 3], second)) == 0


def test_two_rows_swapped_among_many():
    order = np.arange(10_000)
    order[[4001, 4002]] = 4002, 4001
    values = pd.Series(np.arange(10_000.0))
    with pytest.raises(ValueError, match=REORDERED):
        fm.max_error(values, values.iloc[order])
    assert fm.max_error(values, values.iloc[order].reindex(values.index)) == 0


@pytest.mark.parametrize("keys", [SORTED.k, SORTED[["k", "y"]], {"k": TABLE.k, "y": SORTED.y}])
def test_keys_in_any_form(keys):
    with pytest.raises(ValueError, match=REORDERED):
        fm.group_roc_auc_score(TABLE.y, TABLE.p.to_numpy(), keys)


def test_two_later_arguments_are_compared_with_each_other():
    with pytest.raises(ValueError, match="y_pred and baseline"):
        require_paired(y_true=TABLE.y.set_axis(list("abcd")), y_pred=TABLE.p, baseline=SORTED.p)


def test_columns_in_another_order():
    true, predicted = TABLE[["p", "w"]], TABLE[["w", "p"]]
    with pytest.raises(ValueError, match=r"same column labels in different orders.*reindex\(columns="):
        fm.mean_absolute_error(true, predicted)
    assert fm.mean_absolute_error(true, predicted.reindex(columns=true.columns)) == 0
    assert fm.mean_absolute_error(true, true.add_prefix("predicted_")) == 0
    require_paired(y_true=true, groups=predicted)


def test_an_option_holds_no_rows():
    classes = pd.Series([0, 1, 2])
    assert fm.confusion_matrix(classes, classes, labels=classes[::-1]).tolist() == np.eye(3).tolist()
