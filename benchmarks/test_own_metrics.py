"""Users' functions beside the bare read, plain NumPy and pandas, and their first call in a new process."""

import inspect
from functools import partial

import data
import numpy as np
import pandas as pd
import pytest
from floor import bare_read
from test_footprint import run
from test_speed import ROUNDS, TOLERANCE, agree, race

import fastmetrics as fm

FIRST_CALL = """
from time import perf_counter
start = perf_counter()
import numpy as np, fastmetrics as fm
@fm.metric
{source}
values = np.linspace(1, 2, 1000, dtype="f4")
{name}(values, values + 1)
print(perf_counter() - start)
"""


def wape(y_true, y_pred):
    return np.abs(y_true - y_pred).sum() / np.abs(y_true).sum()


def huber(y_true, y_pred, delta=1.0):
    error = np.abs(y_true - y_pred)
    return np.where(error <= delta, 0.5 * error**2, delta * (error - 0.5 * delta)).mean()


def shortfall(y_true, y_pred):
    return np.maximum(y_true - y_pred, 0).sum() / y_true.sum()


def masked_mape(y_true, y_pred):
    counts = y_true > 0.5
    return np.mean(np.abs(y_true[counts] - y_pred[counts]) / y_true[counts])


def skill(y_true, y_pred):
    return 1 - np.sum((y_true - y_pred) ** 2) / np.sum((y_true - y_true.mean()) ** 2)


def masked_nse(observed, simulated):
    wet = observed > 0.5
    return 1 - np.sum((observed[wet] - simulated[wet]) ** 2) / np.sum((observed[wet] - observed[wet].mean()) ** 2)


def durbin_watson(y_true, y_pred):
    errors = y_true - y_pred
    return np.sum(np.diff(errors) ** 2) / np.sum(errors**2)


def test_a_plain_function_by_group(benchmark, record):
    true, predicted = data.made(data.values)
    groups = np.random.default_rng(data.KEY_SEED).integers(1000, size=len(true))
    evaluator = fm.RegressionEvaluator([fm.metric(durbin_watson)])
    frame = pd.DataFrame({"true": true, "predicted": predicted, "group": groups})

    def by_pandas():
        grouped = frame.groupby("group")[["true", "predicted"]]
        return grouped.apply(lambda rows: durbin_watson(rows["true"].to_numpy(), rows["predicted"].to_numpy()))

    ours = partial(evaluator.evaluate_by, true, predicted, groups=groups)
    assert np.allclose(ours()["durbin_watson"], by_pandas(), TOLERANCE)
    seconds = race(benchmark, ours, {"pandas": by_pandas}, {}, ROUNDS)
    pair = {"ours": seconds["ours"], "other": seconds["pandas"]}
    record("evaluators", {"title": "a plain function by 1,000 groups", "beside": "groupby.apply", "seconds": pair})


@pytest.mark.parametrize("function", [wape, huber, shortfall, masked_mape, skill, masked_nse])
def test_beside_the_read(benchmark, record, function):
    arrays = data.made(data.values)
    ours = partial(fm.metric(function), *arrays)
    assert agree(ours(), function(*(array.astype(float) for array in arrays)), TOLERANCE)
    rivals = {"read": bare_read(*arrays), "plain NumPy": partial(function, *arrays)}
    seconds = race(benchmark, ours, rivals, {}, ROUNDS)
    for name in rivals:
        pair = {"ours": seconds["ours"], "other": seconds[name]}
        record("evaluators", {"title": f"{function.__name__} under fm.metric", "beside": name, "seconds": pair})


@pytest.mark.parametrize("function", [wape, huber])
def test_first_call(record, tmp_path, function):
    def seconds():
        code = FIRST_CALL.format(source=inspect.getsource(function), name=function.__name__)
        return float(run(code, NUMBA_CACHE_DIR=str(tmp_path), PYTHONDONTWRITEBYTECODE=""))

    title = f"{function.__name__} under fm.metric, 1,000 rows"
    record("start-up", {"title": title, "empty": seconds(), "filled": min(seconds() for _ in range(3))})
