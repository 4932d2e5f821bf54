"""Every function of the corpus equals itself undecorated, in every mode that its route has."""

import inspect
import pickle
from functools import cache

import numpy as np
import pytest

import fastmetrics as fm

from .corpus import ENTRIES

ROWS = 240
RNG = np.random.default_rng(5)
VALUES = RNG.gamma(2, size=ROWS).round(1) * (RNG.random(ROWS) < 0.9)
SCORES = RNG.random(ROWS)
DATA = {
    "values": (VALUES, VALUES * RNG.lognormal(0, 0.3, ROWS) + 0.05),
    "scores": ((RNG.random(ROWS) < SCORES).astype(float), SCORES),
}
COLUMNS = {"price": RNG.uniform(1, 9, ROWS), "scale": RNG.uniform(0.5, 2, ROWS)}
WEIGHTS, GROUPS = RNG.integers(4, size=ROWS).astype(float), RNG.integers(3, size=ROWS)
EVERY_ROW = np.arange(ROWS)
BUILD = {"values": fm.RegressionEvaluator, "scores": fm.BinaryEvaluator}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:tests.custom.corpus")


@pytest.fixture(autouse=True)
def not_for_nvrtc(monkeypatch):
    """Dozens of formulas in one kernel spill registers."""
    monkeypatch.delenv("FASTMETRICS_KERNEL_SOURCES", raising=False)


@cache
def metric_of(name):
    return fm.metric(ENTRIES[name].function, columns=ENTRIES[name].columns)


def called(function, name, rows=EVERY_ROW, put=np.copy, **others):
    """A function or its metric, with the arrays in the order of its parameters."""
    entry = ENTRIES[name]
    arrays = DATA[entry.data][:: -1 if name == "kling_gupta" else 1]
    columns = {key: put(COLUMNS[key][rows]) for key in entry.columns}
    return function(*(put(array[rows]) for array in arrays), **columns, **others)


def expected(name, rows=EVERY_ROW, weighted=False):
    function = ENTRIES[name].function
    if weighted and "sample_weight" in inspect.signature(function).parameters:
        return called(function, name, rows, sample_weight=WEIGHTS[rows])
    return called(function, name, rows.repeat(WEIGHTS[rows].astype(int)) if weighted else rows)


def close_to(value):
    return pytest.approx(value, rel=1e-10, abs=1e-14)


def test_at_least_three_quarters_of_forty_kinds_are_fused():
    assert {name: metric_of(name).route for name in ENTRIES} == {name: each.route for name, each in ENTRIES.items()}
    assert len(ENTRIES) >= 40 and sum(each.route == "fused" for each in ENTRIES.values()) >= 0.75 * len(ENTRIES)


@pytest.mark.parametrize("name", ENTRIES)
def test_called(name):
    found = called(metric_of(name), name)
    assert type(found) is float and found == close_to(expected(name))


FUSED = [name for name, each in ENTRIES.items() if each.route == "fused"]
SOME = ["nse", "lost_revenue", "zero_mean_r2", "normalised_rmse", "gini"]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in SOME else pytest.mark.thorough) for name in FUSED]
)
def test_called_with_weights_on_each_back_end_and_on_dask(name, device):
    value, metric = close_to(expected(name, weighted=True)), metric_of(name)
    assert called(metric, name, put=device.put, sample_weight=device.put(WEIGHTS)) == value
    assert called(metric, name, put=on_dask, sample_weight=on_dask(WEIGHTS)) == value


def on_dask(array):
    return pytest.importorskip("dask.array").from_array(array, chunks=100)


class Case:
    """All the functions of one kind of data in one evaluator, which then compiles only a few kernels."""

    def __init__(self, data, weighted, only_fused=False):
        self.data, self.weighted = data, weighted
        self.names = [name for name, each in ENTRIES.items() if each.data == data and self._suits(each, only_fused)]

    def _suits(self, entry, only_fused):
        takes_weights = "sample_weight" in inspect.signature(entry.function).parameters
        return entry.route == "fused" or (not only_fused and (takes_weights or not self.weighted))

    def evaluator(self):
        return BUILD[self.data]({name: metric_of(name) for name in self.names})

    def arguments(self, rows=EVERY_ROW, put=np.copy, **others):
        arrays = dict(zip(("y_true", "y_pred"), DATA[self.data], strict=True)) | others
        arrays |= {"sample_weight": WEIGHTS} if self.weighted else {}
        columns = {name: put(column[rows]) for name, column in COLUMNS.items()}
        return {name: put(array[rows]) for name, array in arrays.items()} | {"columns": columns}

    def expected(self, rows=EVERY_ROW):
        return {name: close_to(expected(name, rows, self.weighted)) for name in self.names}

    def assert_table(self, table, get=np.asarray):
        for group in range(3):
            found = {name: get(table[name])[group] for name in self.names}
            assert found == self.expected(np.flatnonzero(group == GROUPS))


CASES = pytest.mark.parametrize(("data", "weighted"), [(data, weighted) for data in DATA for weighted in (False, True)])


@CASES
def test_streamed_saved_and_by_group(data, weighted):
    case = Case(data, weighted)
    first, second = case.evaluator(), case.evaluator()
    for rows in np.split(EVERY_ROW[:200], [1, 90]):
        first.update(**case.arguments(rows, groups=GROUPS))
    second.load_state_dict(first.state_dict())
    second = pickle.loads(pytest.importorskip("cloudpickle").dumps(second))
    second.update(**case.arguments(EVERY_ROW[200:], groups=GROUPS))
    assert second.compute() == case.expected()
    case.assert_table(second.compute_by())
    case.assert_table(first.evaluate_by(**case.arguments(groups=GROUPS)))


@CASES
def test_in_the_bootstrap(data, weighted):
    """Two groups can be drawn in only three ways, so a wide interval runs from the least of those to the greatest."""
    case, halves = Case(data, weighted), EVERY_ROW % 2
    report = case.evaluator().bootstrap(**case.arguments(groups=halves), n_resamples=24, random_state=0)
    draws = [EVERY_ROW, *(np.flatnonzero(halves == half).repeat(2) for half in (0, 1))]
    for name in case.names:
        values, found = [expected(name, rows, weighted) for rows in draws], report[name]
        assert (name, found.estimate, found.low, found.high) == (
            name,
            *map(close_to, (values[0], min(values), max(values))),
        )


@CASES
def test_on_dask(data, weighted):
    case = Case(data, weighted, only_fused=True)
    with pytest.importorskip("dask").config.set(scheduler="synchronous"):
        assert case.evaluator().evaluate(**case.arguments(put=on_dask)) == case.expected()
        case.assert_table(case.evaluator().evaluate_by(**case.arguments(put=on_dask, groups=GROUPS)))


@pytest.mark.parametrize(("data", "weighted"), [("values", True), ("scores", False)])
def test_on_a_gpu(data, weighted, gpu):
    case = Case(data, weighted, only_fused=True)
    evaluator = case.evaluator()
    for rows in np.split(EVERY_ROW, [100]):
        evaluator.update(**case.arguments(rows, gpu.put, groups=GROUPS))
    assert evaluator.compute() == case.expected()
    case.assert_table(evaluator.compute_by(), gpu.get)
