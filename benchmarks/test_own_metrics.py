"""Users' formulas beside the bare read and plain NumPy, and their first call in a new process."""

import inspect
from functools import partial

import data
import numpy as np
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


@pytest.mark.parametrize("function", [wape, huber])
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
