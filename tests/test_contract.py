"""The contract of a metric: every engine and back end gives what a direct call gives, or the user is told why not."""

import dataclasses
import pickle
import re
from typing import NamedTuple

import numpy as np
import pytest

from fastmetrics._aggregations import waves
from fastmetrics._aggregations.queries import spread
from fastmetrics._evaluators import evaluator as evaluators
from fastmetrics._metrics.entry import REGISTRY

from .engines import Dealer
from .matrix import (
    METRICS,
    QUERIES,
    ROWS,
    TASKS,
    Task,
    called,
    declaration_of,
    each_array,
    evaluator_of,
    names_for,
    parameters_of,
    rows_of,
    taken,
    with_options,
)
from .metrics.catalogue import make_data
from .metrics.compare import quietly

NOT_NUMBERS = "_curve$|_at_thresholds$|_report$"
EDGES = 1, 1, 4, 61  # the batches are uneven: one is empty, and one has a single row


@pytest.fixture(autouse=True)
def not_for_nvrtc(monkeypatch):
    """A kernel that holds every metric at once may spill registers. Other tests give NVRTC the usual ones."""
    monkeypatch.delenv("FASTMETRICS_KERNEL_SOURCES", raising=False)


def leaves(value):
    """The arrays, numbers and text that a result is made of, in order."""
    if dataclasses.is_dataclass(value):
        value = dataclasses.astuple(value)
    if isinstance(value, tuple | dict):
        value = value.values() if isinstance(value, dict) else value
        return [leaf for part in value for leaf in leaves(part)]
    return [] if value is None else [value]


def on_host(leaf):
    """CuPy's arrays have `get`, and PyTorch's `tolist`."""
    return leaf.get() if hasattr(leaf, "get") else leaf.tolist() if hasattr(leaf, "tolist") else leaf


def numbers(value):
    return np.concatenate([np.ravel(on_host(leaf)) for leaf in leaves(value)])


def is_same(found, expected, floor=1e-13):
    if isinstance(expected, str):
        return found == expected
    found, expected = numbers(found), numbers(expected)
    return found.shape == expected.shape and np.allclose(found, expected, rtol=1e-11, atol=floor, equal_nan=True)


def assert_all_same(found, expected):
    assert expected and list(found) == list(expected)
    assert {name: (found[name], value) for name, value in expected.items() if not is_same(found[name], value)} == {}


def batches_of(rows, place):
    return [each_array(place, taken(rows, index)) for index in np.split(np.arange(len(rows["y_true"])), EDGES)]


def fed(evaluator, batches):
    for batch in batches:
        evaluator.update(**batch)
    return evaluator


def on_dask(array):
    return pytest.importorskip("dask.array").from_array(array, chunks=(50, *array.shape[1:]))


@pytest.fixture(params=["dask", "dealer"])
def engine(request, monkeypatch):
    """An engine of many batches for `evaluate`. Its ranges are so short that these few rows fill several waves."""
    monkeypatch.setattr(waves, "RANGE_ROWS", 16)
    monkeypatch.setattr(waves, "SAMPLES_PER_RANGE", 8)
    monkeypatch.setattr(spread, "BUCKET_ROWS", 40)
    monkeypatch.setattr(pytest.importorskip("fastmetrics._engines.dask.engine"), "LOCAL_ROOM", Dealer.room)
    if request.param == "dealer":
        monkeypatch.setattr(evaluators, "dask_engine", Dealer.of_columns)
    with pytest.importorskip("dask").config.set(scheduler="synchronous"):
        yield


# The ways to an evaluator's state. Each is given a function that builds one, and the batches.


def in_batches(build, batches):
    return fed(build(), batches)


def merged(build, batches):
    return fed(build(), batches[:3]).merge(build()).merge(fed(build(), batches[3:]))


def saved_and_loaded(build, batches):
    resumed = build()
    resumed.load_state_dict(fed(build(), batches[:-1]).state_dict())
    return fed(resumed, batches[-1:])


def pickled(build, batches):
    # Only cloudpickle takes a function under another name than its own, as `METRICS` has them.
    return fed(pickle.loads(pytest.importorskip("cloudpickle").dumps(fed(build(), batches[:-1]))), batches[-1:])


STREAMS = [in_batches, merged, saved_and_loaded, pickled]


class Case(NamedTuple):
    task: Task
    names: list
    rows: dict

    def evaluator(self):
        return evaluator_of(self.task, self.names)

    def expected(self, index=slice(None)):
        return {name: called(name, self.task, taken(self.rows, index)) for name in self.names}

    def drawn(self, first, second):
        """Two sets of rows together. A query that is in both counts as two queries."""
        rows = taken(self.rows, np.append(first, second))
        if "queries" in rows:
            rows["queries"][len(first) :] += QUERIES
        return self._replace(rows=rows)

    def for_dask(self):
        return self._replace(names=[name for name in self.names if not declaration_of(name).not_on_dask])

    def for_tables(self):
        """Without curves and text, which no table holds."""
        return self._replace(names=[name for name in self.names if not re.search(NOT_NUMBERS, name)])

    def expected_numbers(self, index=slice(None)):
        return {name: numbers(value) for name, value in self.for_tables().expected(index).items()}


@pytest.fixture(params=[(name, weighted) for name in TASKS for weighted in (False, True)], ids=str)
def case(request):
    task, weighted = TASKS[request.param[0]], request.param[1]
    return Case(task, names_for(task, weighted), rows_of(task, weighted))


def by_metric(columns, names):
    """The values of a table or a report whose names were expanded, gathered for each metric."""
    found = {name: [value for key, value in columns.items() if key.split("/")[0] == name] for name in names}
    return {name: values for name, values in found.items() if values}


GROUPS = np.random.default_rng(2).integers(3, size=ROWS) * 10


def assert_table(table, case):
    assert table["group"].tolist() == [0, 10, 20]
    for row, key in enumerate([0, 10, 20]):
        found = {name: tuple(each[row] for each in own) for name, own in by_metric(table, case.names).items()}
        assert_all_same(found, case.expected_numbers(key == GROUPS))


def test_in_one_call(case, device):
    report = quietly(case.evaluator().evaluate, **each_array(device.put, case.rows))
    assert_all_same(report, case.expected())
    flat = {name: tuple(own) for name, own in by_metric(report.flatten(), case.names).items()}
    assert_all_same(flat, case.expected_numbers())


@pytest.mark.parametrize("stream", STREAMS)
def test_in_a_stream(case, stream, device):
    assert_all_same(quietly(stream(case.evaluator, batches_of(case.rows, device.put)).compute), case.expected())


def test_by_group(case, device):
    case, rows = case.for_tables(), each_array(device.put, case.rows | {"groups": GROUPS})
    assert_table(each_array(device.get, quietly(case.evaluator().evaluate_by, **rows, expand=True)), case)


@pytest.mark.parametrize("stream", STREAMS)
def test_by_group_in_a_stream(case, stream, device):
    evaluator, of_numbers = (
        stream(case.evaluator, batches_of(case.rows | {"groups": GROUPS}, device.put)),
        case.for_tables(),
    )
    assert_all_same(quietly(evaluator.compute), case.expected())
    table = quietly(of_numbers.evaluator().merge(evaluator).compute_by, expand=True)
    assert_table(each_array(device.get, table), case)


def test_in_the_bootstrap(case, device):
    """Two groups can be drawn in only three ways, so a wide interval runs from the least of those to the greatest."""
    halves = np.arange(ROWS) % 2
    first, second = np.flatnonzero(halves == 0), np.flatnonzero(halves == 1)
    draws = [case.drawn(*pair).expected_numbers() for pair in [(first, second), (first, first), (second, second)]]
    expected = {}
    for name, estimates in draws[0].items():
        values = [draw[name] for draw in draws]
        expected[name] = np.stack([estimates, np.min(values, axis=0), np.max(values, axis=0)], axis=1)

    rows = each_array(device.put, case.rows | {"groups": halves})
    report = quietly(case.for_tables().evaluator().bootstrap, **rows, n_resamples=24, random_state=0, expand=True)
    intervals = by_metric(report, case.names).items()
    found = {name: tuple((each.estimate, each.low, each.high) for each in own) for name, own in intervals}
    assert_all_same(found, expected)


def test_on_an_engine(case, engine):
    case = case.for_dask()
    rows = each_array(on_dask, case.rows)
    assert_all_same(quietly(case.evaluator().evaluate, **rows), case.expected())


def test_by_group_on_an_engine(case, engine):
    case, rows = case.for_dask().for_tables(), each_array(on_dask, case.rows | {"groups": GROUPS})
    assert_table(quietly(case.evaluator().evaluate_by, **rows, expand=True), case)


def test_called_on_dask(case):
    case = case.for_dask()
    assert_all_same({name: called(name, case.task, case.rows, on_dask) for name in case.names}, case.expected())


def test_called_on_a_gpu(case, gpu):
    assert_all_same({name: called(name, case.task, case.rows, gpu.put) for name in case.names}, case.expected())


# Values and weights whose squares and products leave float64's range.

SCALES = [1e-170, 1e-150, 1e60, 1e200]


def scaled(case, scale):
    """A case with one group's values at another scale, or else its weights."""
    factors = np.where(GROUPS == 10, 1.0, scale)
    if case.task.kind != "regression":
        exact = 2.0 ** round(np.log2(scale))  # or rounding would decide which points of a curve lie in line
        return case._replace(rows=case.rows | {"sample_weight": case.rows["sample_weight"] * exact})
    values = {name: (case.rows[name].T * factors).T for name in ("y_true", "y_pred")}
    built_in = [name for name in case.names if not name.startswith("own")]
    return Case(case.task, built_in, case.rows | values)


@pytest.fixture(
    params=[(name, scale) for name in TASKS for scale in SCALES[:: 1 if TASKS[name].kind == "regression" else 3]],
    ids=str,
)
def extreme(request):
    task, scale = TASKS[request.param[0]], request.param[1]
    names = [name for name in names_for(task, weighted=True) if "report" not in name and not name.startswith("own")]
    with np.errstate(all="ignore"):
        yield scaled(Case(task, names, rows_of(task, weighted=True)), scale)


def assert_extreme_table(table, case):
    for row, key in enumerate([0, 10, 20]):
        found = {name: tuple(each[row] for each in own) for name, own in by_metric(table, case.names).items()}
        expected = case.expected_numbers(key == GROUPS)
        assert {name: (own, expected[name]) for name, own in found.items() if not is_same(own, expected[name], 0)} == {}


def test_at_extreme_scales(extreme, device):
    rows = each_array(device.put, extreme.rows)
    assert_all_same(quietly(extreme.evaluator().evaluate, **rows), extreme.expected())
    table = quietly(extreme.for_tables().evaluator().evaluate_by, **rows, groups=device.put(GROUPS), expand=True)
    assert_extreme_table(each_array(device.get, table), extreme)


def test_at_extreme_scales_on_an_engine(extreme, engine):
    case = extreme.for_dask().for_tables()
    rows = each_array(on_dask, case.rows | {"groups": GROUPS})
    assert_extreme_table(quietly(case.evaluator().evaluate_by, **rows, expand=True), case)


def test_at_extreme_scales_a_stream_is_right_or_refuses(extreme):
    batches = batches_of(extreme.rows | {"groups": GROUPS}, np.asarray)
    # A stream keeps rows for some metrics, and the others would then gain from that.
    alone = [name for name in extreme.names if re.match("r2|root_mean_squared_e|explained|pearson", name)]
    for names in [extreme.names, *([name] for name in alone)]:
        case = extreme._replace(names=names).for_tables()
        try:
            table = quietly(in_batches(case.evaluator, batches).compute_by, expand=True)
        except ValueError as error:
            assert len(names) == 1 and "too small or too large" in str(error)
        else:
            assert_extreme_table(table, case)


@pytest.mark.parametrize("name", [name for name in METRICS if declaration_of(name).tasks])
def test_some_evaluator_was_tested_with_it(name):
    kinds = {task.kind for task in TASKS.values() if name in names_for(task, weighted=False)}
    assert kinds and kinds <= set(declaration_of(name).tasks)


# The metrics that are only ever called.

ONLY_CALLED = [name for name in METRICS if not declaration_of(name).tasks]


def called_alone(name, place=lambda array: array):
    parameters = parameters_of(name)
    data = {"x": "points", "labels_true": "clusters"}.get(next(iter(parameters)), "binary_scores")
    others = {"groups": GROUPS, "y_score_b": make_data("binary_scores", ROWS, seed=1)[1]}
    arrays = {key: place(array) for key, array in others.items() if key in parameters}
    return with_options(name)(*map(place, make_data(data, ROWS)), **arrays)


@pytest.mark.parametrize("name", [name for name in ONLY_CALLED if not declaration_of(name).not_on_dask])
def test_called_alone_on_dask(name):
    assert is_same(called_alone(name, on_dask), called_alone(name))


@pytest.mark.parametrize("name", ONLY_CALLED)
def test_called_alone_on_a_gpu(name, gpu):
    assert is_same(called_alone(name, gpu.put), called_alone(name))


# The exceptions.

#: A multilabel evaluator takes these in a way that no call does. See `evaluators/test_heads.py`.
FOR_EACH_LABEL = [REGISTRY[name] for name in ("log_loss", "brier_score_loss", "expected_calibration_error")]


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_an_evaluator_says_why_it_refuses_a_metric_and_which_one_takes_it(task):
    for name in METRICS:
        declaration = declaration_of(name)
        if task.kind in declaration.tasks or (task.kind == "multilabel" and METRICS[name] in FOR_EACH_LABEL):
            continue
        with pytest.raises(ValueError, match=re.escape(declaration.otherwise)) as refusal:
            evaluator_of(task, [name])
        advice = str(refusal.value).partition(declaration.otherwise)[2]
        assert repr(name) in str(refusal.value)
        assert re.findall(r"(\w+)Evaluator", advice) == [kind.capitalize() for kind in declaration.tasks]
        assert declaration.tasks or "call it directly" in advice


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_an_evaluator_refuses_the_data_that_the_function_does(task):
    for name in METRICS:
        if task.kind in declaration_of(name).tasks and name in REGISTRY and name not in names_for(task, weighted=False):
            with pytest.raises(ValueError, match=f"{name!r} does not fit"):
                evaluator_of(task, [name]).update(**rows_of(task, weighted=False))


@pytest.mark.parametrize("name", [name for name in METRICS if declaration_of(name).not_on_dask])
def test_a_metric_says_why_it_is_not_for_dask(name):
    reason = re.escape(declaration_of(name).not_on_dask)
    with pytest.raises(ValueError, match=reason):
        called_alone(name, on_dask)
    for task in TASKS.values():
        if name in names_for(task, weighted=False):
            with pytest.raises(ValueError, match=reason):
                evaluator_of(task, [name]).evaluate(**each_array(on_dask, rows_of(task, weighted=False)))


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_metric_without_weights_refuses_them_or_leaves_out_the_rows_that_have_none(task):
    rows = rows_of(task, weighted=True)
    for name in sorted(set(names_for(task, weighted=False)) - set(names_for(task, weighted=True))):
        evaluator = evaluator_of(task, [name])
        if name == "roc_auc_interval":
            with pytest.raises(ValueError, match="takes no sample_weight"):
                evaluator.evaluate(**rows)
        else:
            kept = taken(rows_of(task, weighted=False), rows["sample_weight"] != 0)
            assert is_same(evaluator.evaluate(**rows)[name], called(name, task, kept))
