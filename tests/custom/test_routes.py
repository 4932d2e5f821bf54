"""Which route a function takes, and that a trace is never used where it could differ from the function."""

import builtins
import logging
import math
import pickle
import queue
import threading
import traceback
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.special

import fastmetrics as fm
from fastmetrics._metrics.own.unchanged import fingerprint

from . import corpus
from .test_formulas import PREDICTED, TRUE, WEIGHTS, close_to

GROUPS = np.arange(len(TRUE)) % 3
HISTORY, CALLS = [], 0


def catching(y, p):
    try:
        return np.sort(y - p)[3]
    except TypeError:
        return np.abs(y - p).mean()


def through_an_alias(y, p):
    alias = y.astype(float, copy=False)
    alias -= p
    return y.sum()


def through_a_view(y, p):
    flat = y.ravel()
    y[p > 1] = 0
    return flat.sum()


def raising_on_zero(y, p):
    try:
        with np.errstate(divide="raise"):
            return (p / y).mean()
    except FloatingPointError:
        return -1.0


def logged(y, p):
    if y.max() > 1e6:
        logging.getLogger(__name__).warning("The values are large.")
    return y.mean()


def halved(y, p):
    total = y.sum()
    while total > 1:
        total = total / 2
    return total


def noticing(y, p):
    return y.sum() if y.__class__ is np.ndarray else p.sum()


#: What the explanation must name.
PLAIN = {
    "np.sort on line": catching,
    "memory may have been changed": through_an_alias,
    "changed through another": through_a_view,
    "NumPy's errors": raising_on_zero,
    "a message that depends on the data": logged,
    "too many conditions": halved,
    "but its trace gives": noticing,
    "the type of a number": lambda y, p: y.sum() if isinstance(y.sum(), float) else 0,
    "np.expit": lambda y, p: scipy.special.expit(p).sum(),
    "uses pandas": lambda y, p: pd.Series(y).corr(pd.Series(p)),
    "the dtype float32": lambda y, p: (y - p).astype(np.float32).sum(),
    "an operand of type ndarray": lambda y, p: (y * WEIGHTS).sum(),
    "arrays of different rows": lambda y, p: (y[y >= 0] - p[p >= 0]).sum(),
    "an index that is not a mask": lambda y, p: p[y.astype(int)].sum(),
    "a quantile with these": lambda y, p: np.quantile(y, 0.3, method="lower"),
    "np.add.reduce": lambda y, p: np.add.reduce(y),
    "other arrays than the inputs": lambda y, p: fm.r2_score(p, y),
    "is not one number": lambda y, p: fm.r2_score(y, p, multioutput="raw_values").sum(),
    "a value as text": lambda y, p: float(f"{y.mean():.2f}"),
    "does not depend on its arrays": lambda y, p: 1.5,
}


@pytest.mark.parametrize("reason", PLAIN)
def test_what_cannot_be_modelled_is_plain_and_says_why(reason, caplog):
    function = PLAIN[reason]
    metric, expected = fm.metric(function), close_to(function(TRUE.copy(), PREDICTED.copy()))
    assert metric.route == "plain" and reason in metric.explain()
    assert metric(TRUE, PREDICTED) == expected
    assert fm.RegressionEvaluator({"own": metric}).evaluate(TRUE, PREDICTED)["own"] == expected
    assert not caplog.records
    with pytest.raises(TypeError, match=f"must be fused.*{reason}"):
        fm.metric(fused=True)(function)


def test_the_explanation_has_the_passes_or_the_line():
    assert fm.metric(corpus.smape).explain() == "It is fused, and takes one pass over the rows."
    assert fm.metric(corpus.nse, fused=True).explain() == "It is fused, and takes 2 passes, so a stream keeps its rows."
    line = catching.__code__.co_firstlineno + 2
    assert f"np.sort on line {line} of test_routes.py: `return np.sort(y - p)[3]`" in fm.metric(catching).explain()
    either = fm.metric(lambda y, p, sort=False: np.sort(y)[0] if sort else y.min(), fused=True)
    assert either.route == "fused" and "np.sort" in either.explain(sort=True)
    with pytest.raises(TypeError, match="must be fused"):
        either(TRUE, PREDICTED, sort=True)


def by_type(y, p):
    if isinstance(y, pd.Series | list) or not isinstance(y, np.ndarray) or type(p) is not np.ndarray:
        return p.sum()
    return y.mean() if isinstance(y.mean(), float) and np.isscalar(y.sum()) else p.mean()


def importing(y, p):
    from math import log

    import numpy

    return (
        log(numpy.asarray(y).sum(), 2) + int(p.sum()) + round(p.mean()) + sum([y.max() > 1, bool(y.size), len(y) > 3])
    )


def python_truths(y, p):
    return (len(y) > 2) + (float(p.max()) > 0) + ((y.max() > 0) + (p.max() > 0))


def assigned(y, p):
    weights = np.ones_like(y)
    weights[p > 1] = 2.5
    weights[p > 3] *= 2
    return (weights * p).sum()


class Scaled:
    def __init__(self, scale):
        self.scale = scale

    def score(self, y, p):
        return float(np.asarray(y).sum()) * self.scale


WAPE = fm.metric(corpus.guarded_wape)
FUSED = [
    *(by_type, importing, python_truths, assigned, Scaled(2).score, np.errstate(all="ignore")(corpus.nse)),
    lambda y, p: WAPE(np.log1p(y), np.log1p(p)) + partial(fm.mean_pinball_loss, alpha=0.2)(y, p),
    lambda y, p: len(np.where(y > 1)[0]) + np.sum(p, where=y > 1) + np.nanmax(y[y > 1]) + np.linalg.norm(p, np.inf),
    lambda y, p: np.select([y > 2, y > 1], [p, -p], 0.5).sum() + np.allclose(y, p) + np.fmin(y, p).sum(axis=0),
]


@pytest.mark.parametrize("dtype", [float, int])
@pytest.mark.parametrize("function", FUSED)
def test_what_is_modelled(function, dtype):
    metric, true = fm.metric(function, fused=True), TRUE.astype(dtype)
    assert metric(true, PREDICTED) == close_to(function(true.copy(), PREDICTED.copy()))


def test_a_function_with_side_effects_is_called_once_and_leaves_no_stand_in(monkeypatch):
    def recording(y, p):
        HISTORY.append(float(y.sum()))
        return HISTORY[-1]

    def counting(y, p):
        global CALLS
        CALLS += 1
        return y.sum()

    monkeypatch.setitem(globals(), "HISTORY", [])
    monkeypatch.setitem(globals(), "CALLS", 0)
    assert fm.metric(recording)([1, 2], [0, 0]) == fm.metric(counting)([1, 2], [0, 0]) == 3
    assert (HISTORY, CALLS) == ([3], 1)


@pytest.mark.parametrize("kind", ["module", "generator", "method"])
def test_a_trace_draws_no_random_number(kind):
    generator = np.random.default_rng(0)
    draw = generator.random
    function = {
        "module": lambda y, p: y.sum() + np.random.default_rng(0).random(),
        "generator": lambda y, p: y.sum() + generator.random(),
        "method": lambda y, p: y.sum() + draw(),
    }[kind]
    metric = fm.metric(function)
    assert "random numbers" in metric.explain() and metric([1], [1]) == 1 + np.random.default_rng(0).random()


def test_pythons_round_and_a_squeezed_row():
    assert fm.metric(lambda y, p: round(float(y.sum()), 2), fused=True)([0.645], [0]) == round(0.645, 2) == 0.65
    assert fm.metric(lambda y, p: round(y.sum(), 2), fused=True)([0.645], [0]) == round(np.float64(0.645), 2) == 0.64
    assert fm.metric(lambda y, p: y.sum() / len(y.squeeze()))([[1, 2, 3]], [[0, 0, 0]]) == 2


def test_other_threads_see_nothing_change():
    seen = queue.SimpleQueue()

    def look():
        seen.put((np, np.asarray, math.sqrt, builtins.float, builtins.len, globals()["np"]))

    thread_of = {"look": look}.get  # which a trace cannot see through

    def function(y, p):
        thread = threading.Thread(target=thread_of("look"))
        thread.start()
        thread.join()
        return math.sqrt(float(np.asarray(y).sum()) / len(y))

    look()
    before, names = seen.get(), dict(globals())
    assert fm.metric(function, fused=True)(TRUE, PREDICTED) == close_to(math.sqrt(TRUE.mean()))
    during = [seen.get() for _ in range(seen.qsize())]
    assert during and all(a is b for each in during for a, b in zip(each, before, strict=True))
    assert names.keys() == globals().keys() and all(value is globals()[name] for name, value in names.items())


def checking(y, p):
    if (y < 0).any():
        raise KeyError("negative sales")
    return y.mean()


def sorting(y, p):
    return {True: 0.0}[bool(np.sort(y)[0] >= 0)]


@pytest.mark.parametrize(("function", "route"), [(checking, "fused"), (sorting, "plain")])
def test_an_error_has_the_functions_own_traceback(function, route):
    metric = fm.metric(function)
    assert metric.route == route and metric([1, 2], [1, 2]) >= 0
    evaluator = fm.RegressionEvaluator([metric])
    for call in (metric, evaluator.evaluate, partial(evaluator.evaluate_by, groups=[0, 1])):
        with pytest.raises(KeyError) as raised:
            call([1, -2], [1, 2])
        assert traceback.extract_tb(raised.tb)[-1].name == function.__name__
    table = evaluator.evaluate_by([1, -2], [1, 2], groups=[0, 1], sample_weight=[1, 0]) if route == "fused" else None
    assert table is None or table["checking"].tolist() == close_to([1, np.nan])


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda y, p: float(p.sum()) / float(y[y > 5].sum()), ZeroDivisionError),
        (lambda y, p: 1 / len(y[y > 5]), ZeroDivisionError),
        (lambda y, p: math.log(y.min() - 1), ValueError),
        (lambda y, p: math.exp(1000 * y.sum()), OverflowError),
        (lambda y, p: p[y > 5].max(), ValueError),
        (lambda y, p: np.average(p, weights=y > 5), ZeroDivisionError),
    ],
)
def test_it_raises_where_python_or_numpy_would(function, error):
    for call in (function, fm.metric(function, fused=True)):
        with pytest.raises(error):
            call(np.array([1.0, 2]), np.array([1.0, 2]))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, p: y - p, "must reduce"),
        (lambda y, p: np.sort(y), "must reduce"),
        (lambda y, p: (y.sum(), p.sum()), "a tuple.*a metric for each"),
        (lambda y, p: None, "a NoneType"),
    ],
)
def test_a_result_that_is_not_one_number_is_refused(function, message):
    with pytest.raises(TypeError, match=message):
        fm.metric(function)(TRUE, PREDICTED)


def test_a_helper_that_is_defined_later():
    namespace = {"np": np, "fm": fm}
    exec("own = fm.metric(lambda y, p: later(y), fused=True)\ndef later(y): return np.asarray(y).sum()", namespace)
    assert namespace["own"]([1, 2], [0, 0]) == 3 and namespace["own"].route == "fused"


def test_one_pass_with_masks_and_branches_makes_no_array_of_the_inputs_size():
    metric, true = fm.metric(corpus.percent_bias), np.linspace(0, 1, 2_000_000)
    for each in (metric, fm.metric(corpus.nse)):
        each(true, true)
        tracemalloc.start()
        each(true, true)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < true.nbytes / 20


# Matrices.


def columnwise_rmse(y, p):
    return np.mean(np.sqrt(np.mean((y - p) ** 2, axis=0)))


@pytest.mark.parametrize(
    "function",
    [columnwise_rmse, corpus.nse, corpus.robust_spread, lambda y, p: np.abs(y - p).sum() / len(y) + y.ravel().shape[0]],
)
@pytest.mark.parametrize("shape", [(300,), (100, 3)])
def test_a_matrix_means_what_it_does_to_numpy(function, shape):
    true, predicted, metric = TRUE.reshape(shape), PREDICTED.reshape(shape), fm.metric(function)
    evaluator, groups = fm.RegressionEvaluator({"own": metric}), GROUPS[: len(true)]
    for part in (slice(40), slice(40, None)):
        evaluator.update(true[part], predicted[part], groups=groups[part])
    evaluator = pickle.loads(pytest.importorskip("cloudpickle").dumps(evaluator))
    assert metric(true, predicted) == close_to(function(true, predicted)) == evaluator.compute()["own"]
    by_group = [function(true[groups == group], predicted[groups == group]) for group in range(3)]
    assert evaluator.compute_by()["own"].tolist() == close_to(by_group)


# Missing values.


@pytest.mark.parametrize("function", [corpus.percent_bias, lambda y, p: np.sort(y[~np.isnan(y + p)])[5]])
def test_nan_is_let_through_to_a_function_that_looks_for_it(function):
    true, predicted = np.where(WEIGHTS == 0, np.nan, TRUE), np.where(GROUPS == 0, np.nan, PREDICTED)
    metric, expected = fm.metric(function), close_to(function(true, predicted))
    evaluator = fm.RegressionEvaluator({"own": metric})
    evaluator.update(true, predicted)
    assert metric(true, predicted) == expected and evaluator.compute()["own"] == expected
    assert metric(pd.Series(true, dtype="Float64"), predicted) == expected
    for other in (fm.median_absolute_error, fm.metric(corpus.smape), fm.metric(corpus.durbin_watson)):
        with pytest.raises(ValueError, match="y_true must be finite"):
            fm.RegressionEvaluator({"own": metric, "other": other}).update(true, predicted)
        with pytest.raises(ValueError, match="y_true must be finite"):
            other(true, predicted)
    with pytest.warns(fm.UndefinedMetricWarning, match="100 predictions"):
        assert fm.RegressionEvaluator({"own": metric}, nan_policy="omit").evaluate(true, predicted)["own"] == expected


def test_integers_beside_nan_and_bad_weights():
    metric, predicted = fm.metric(lambda y, p: np.nanmean(y - p)), np.array([np.nan, 1.0])
    assert metric([5, 3], predicted) == fm.RegressionEvaluator({"own": metric}).evaluate([5, 3], predicted)["own"] == 2
    with pytest.raises(ValueError, match=r"2\*\*53"):
        metric([2**60, 3], predicted)
    with pytest.raises(ValueError, match="sample_weight must be finite"):
        metric([5, 3], predicted, sample_weight=[1, np.nan])


@pytest.mark.parametrize("function", [corpus.nse, corpus.high_flow_bias, corpus.durbin_watson])
def test_ignored_rows_take_no_part(function):
    counts = WEIGHTS != 0
    evaluator = fm.RegressionEvaluator({"own": fm.metric(function)}, ignore_index=-1)
    evaluator.update(np.where(counts, TRUE, -1), np.where(counts, PREDICTED, np.nan))
    assert evaluator.compute()["own"] == close_to(function(TRUE[counts], PREDICTED[counts]))


# Logits, quantiles, columns and weights.


def log_loss(y, p):
    return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))


def test_one_minus_a_probability_keeps_its_digits_under_from_logits(device):
    later = fm.metric(lambda y, p: log_loss(y + 0 * y.mean(), p))
    evaluator = fm.BinaryEvaluator({"first": fm.metric(log_loss), "later": later}, from_logits=True)
    expected = close_to((np.logaddexp(0, 38) + np.logaddexp(0, -1)) / 2)
    assert evaluator.evaluate([0, 1], device.put(np.array([38.0, 1]))) == {"first": expected, "later": expected}


@pytest.mark.parametrize("q", [0, 0.07, 0.5, 0.9, 1])
def test_quantiles_are_numpys_in_groups_of_any_size(q):
    def function(y, p, q=q):
        return np.quantile(np.where(y > 6, np.inf, y - p)[p > 0.5], q)

    groups = np.random.default_rng(0).geometric(0.15, len(TRUE))
    table = fm.RegressionEvaluator({"own": fm.metric(function)}).evaluate_by(TRUE, PREDICTED, groups=groups)
    parts = [(TRUE[groups == key], PREDICTED[groups == key]) for key in table["group"]]
    with np.errstate(invalid="ignore"):
        expected = np.array([function(y, p) if (p > 0.5).any() else np.nan for y, p in parts])
    # Beside an infinity NumPy's interpolation gives NaN even where it adds nothing, though its median does not.
    is_sound = np.array([y.max() <= 6 for y, _ in parts]) | (0 < q < 1 and q != 0.5)
    assert table["own"][is_sound].tolist() == close_to(expected[is_sound].tolist())


def test_a_quantile_does_not_depend_on_the_scale_of_small_weights():
    metric = fm.metric(lambda y, p: np.percentile(y - p, 90))
    expected = close_to(np.percentile(TRUE - PREDICTED, 90))
    assert metric(TRUE, PREDICTED, sample_weight=np.full(300, 1 / 300)) == expected


@pytest.mark.parametrize("function", [corpus.mase, lambda y, p, scale: np.sort((y > p) * (scale > 1)).mean()])
def test_a_column_is_required_and_checked_and_loses_no_state(function):
    metric, scale = fm.metric(function, columns=["scale"]), PREDICTED + 0.5
    evaluator, expected = fm.RegressionEvaluator({"own": metric}), close_to(function(TRUE, PREDICTED, scale))
    evaluator.update(TRUE, PREDICTED, columns={"scale": scale})
    for columns, message in [(None, "needs the column 'scale'"), ({"scale": scale * np.nan}, "scale must be finite")]:
        with pytest.raises(ValueError, match=message):
            evaluator.update(TRUE, PREDICTED, columns=columns)
    assert evaluator.compute()["own"] == expected and metric(TRUE, PREDICTED, scale) == expected
    for bad, message in [(scale * np.nan, "scale must be finite"), (scale[1:], "scale has 299")]:
        with pytest.raises(ValueError, match=message):
            metric(TRUE, PREDICTED, scale=bad)
    with pytest.raises(TypeError, match="'scale'"):
        metric(TRUE, PREDICTED)


@pytest.mark.parametrize("columns", ["scale", ["price"], ["y_true"], ["scale", "scale"], ["sample_weight"]])
def test_columns_are_parameters_of_the_function(columns):
    with pytest.raises(TypeError, match="columns must be a list"):
        fm.metric(columns=columns)(corpus.mase)


def effective_size(y, p, sample_weight=None):
    return -1.0 if sample_weight is None else sample_weight.sum() ** 2 / (sample_weight**2).sum() + len(y)


def test_a_functions_own_weights_are_not_applied_again():
    metric = fm.metric(effective_size, fused=True)
    for weights in (None, WEIGHTS):
        expected = close_to(effective_size(TRUE, PREDICTED, weights))
        assert metric(TRUE, PREDICTED, weights) == expected
        assert fm.RegressionEvaluator([metric]).evaluate(TRUE, PREDICTED, weights)["effective_size"] == expected
    evaluator = fm.RegressionEvaluator([fm.metric(corpus.weighted_mae)])
    evaluator.update(TRUE, PREDICTED, WEIGHTS)
    assert "rows" not in evaluator.state_dict()["state"]["aggregations"]


GAIN, SETTINGS = 1.0, {"gain": 1.0}


def test_a_trace_is_used_again_only_while_nothing_that_it_read_has_changed(monkeypatch):
    own = 1.0

    def of_constants(y_true, y_pred, gain=1.0):
        return np.sum((y_pred - y_true) * own * gain) / GAIN

    def of_a_dict(y_true, y_pred):
        return np.sum(y_pred - y_true) * SETTINGS["gain"]

    def of_an_import(y_true, y_pred):
        from tests.custom.test_routes import GAIN

        return np.sum(y_pred - y_true) * GAIN

    assert fingerprint(of_constants, {"gain": 0.0}) != fingerprint(of_constants, {"gain": -0.0}) is not None
    assert fingerprint(of_a_dict, {}) is fingerprint(of_an_import, {}) is None
    metrics, rows = list(map(fm.metric, (of_constants, of_a_dict, of_an_import))), ([0.0], [1.0])
    assert [metric(*rows) for metric in metrics] == [1, 1, 1]
    monkeypatch.setitem(globals(), "GAIN", 2.0)
    monkeypatch.setitem(SETTINGS, "gain", 3.0)
    assert [metric(*rows) for metric in metrics] == [0.5, 3, 2]
    own = 10.0
    assert (metrics[0](*rows), metrics[0](*rows, gain=3.0)) == (5, 15)
