"""Every method of an evaluator that takes rows refuses those that may not correspond."""

import inspect

import dask.dataframe as dd
import pandas as pd
import pytest

import fastmetrics as fm

TABLE = pd.DataFrame({"y": [0, 1, 1, 0], "p": [0.4, 0.9, 0.6, 0.1], "k": [1, 1, 2, 2]}, index=[3, 2, 1, 0])
COLUMNS = {"y_true": "y", "y_pred": "p", "sample_weight": "k", "baseline": "p", "groups": "k", "queries": "k"}
EVALUATORS = [fm.BinaryEvaluator, fm.RegressionEvaluator, fm.RankingEvaluator]


def arguments_of(method, table):
    return {name: table[COLUMNS[name]] for name in inspect.signature(method).parameters if name in COLUMNS}


@pytest.mark.parametrize("name", ["update", "evaluate", "evaluate_by", "bootstrap"])
@pytest.mark.parametrize("evaluator", EVALUATORS)
def test_each_pandas_argument(evaluator, name):
    method = getattr(evaluator(), name)
    arguments = arguments_of(method, TABLE)
    for argument, column in arguments.items():
        with pytest.raises(ValueError, match="same index labels in different orders"):
            method(**arguments | {argument: column.sort_index()})


@pytest.mark.parametrize("name", ["evaluate", "evaluate_by"])
@pytest.mark.parametrize("evaluator", EVALUATORS)
def test_dask_columns(evaluator, name):
    method, frame = getattr(evaluator(), name), dd.from_pandas(TABLE, 2)
    merged = frame[["y", "k"]].merge(frame[["p", "k"]], on="k")
    persisted = {argument: column.persist() for argument, column in arguments_of(method, merged).items()}
    for arguments in (persisted, arguments_of(method, frame) | {"y_true": TABLE.y}):
        with pytest.raises(ValueError, match="cannot be paired"):
            method(**arguments)
