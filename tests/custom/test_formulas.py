"""`fm.metric`: what a formula may do, and that it gives NumPy's value."""

import inspect
import math
import tracemalloc
from functools import partial

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._backends.cpu import formulas

from .examples import huber, spread_over_range, wape

RNG = np.random.default_rng(0)
TRUE = RNG.gamma(2, size=300).round(1)
PREDICTED = TRUE * RNG.lognormal(0, 0.3, 300) + 0.05
WEIGHTS = RNG.integers(4, size=300)


def close_to(expected, tolerance=1e-12):
    return pytest.approx(expected, rel=tolerance, abs=0, nan_ok=True)


def log_cosh(y_true, y_pred):
    error = y_pred - y_true
    return np.mean(np.abs(error) + np.log1p(np.exp(-2 * np.abs(error))) - np.log(2))


def quantile_loss(actual, forecast, q=0.9):
    if not 0 < q < 1:
        raise ValueError("q must lie between 0 and 1.")
    error = actual - forecast
    return np.maximum(q * error, (q - 1) * error).mean()


def scaled_error(y_true, y_pred, naive_error=0.7, squared=False):
    if hasattr(y_true, "values"):
        y_true = y_true.values
    return ((y_true - y_pred) ** 2 if squared else abs(y_true - y_pred)).mean() / naive_error


def masked_mape(y_true, y_pred):
    counts = y_true != 0
    return round(100 * np.where(counts, np.abs((y_true - y_pred) / y_true), 0).sum() / counts.sum(), 4)


def concordance(y_true, y_pred):
    covariance = (y_true.var() + y_pred.var() - (y_true - y_pred).var()) / 2
    return 2 * covariance / (np.var(y_true) + np.var(y_pred) + (y_true.mean() - y_pred.mean()) ** 2)


def focal_loss(y_true, y_pred, gamma=2.0, eps=1e-7):
    p = np.clip(y_pred / 10, eps, 1 - eps)
    p = np.where(y_true > 1, p, 1 - p)
    return -np.mean((1 - p) ** gamma * np.log(p))


def within_tolerances(y_true, y_pred):
    return sum((np.abs(y_true - y_pred) <= limit).mean() for limit in np.linspace(0.1, 0.5, 5)) / 5


def in_place(y_true, y_pred):
    error = y_true - y_pred
    alias, before = error, error.sum()
    error *= error > 0
    np.greater(y_pred, y_true, out=y_pred)
    total = alias.sum()
    total += (y_pred + y_pred).sum()
    return total / before


AS_WRITTEN = [
    *(wape, huber, spread_over_range, log_cosh, quantile_loss, scaled_error, masked_mape, concordance, focal_loss),
    *(within_tolerances, in_place),
]


@pytest.mark.parametrize("function", AS_WRITTEN)
def test_a_metric_as_people_write_it(function, device):
    with np.errstate(all="ignore"):
        expected = function(TRUE.copy(), PREDICTED.copy())
    found = fm.metric(function)(device.put(TRUE), device.put(PREDICTED))
    assert type(found) is float and found == close_to(expected)


def test_it_keeps_its_name_and_gains_sample_weight():
    metric = fm.metric(quantile_loss)
    assert metric.__name__ == "quantile_loss"
    assert str(inspect.signature(metric)) == "(actual, forecast, *, sample_weight=None, q=0.9)"
    assert metric(forecast=PREDICTED, actual=TRUE, q=0.2) == close_to(quantile_loss(TRUE, PREDICTED, 0.2))
    assert fm.metric(partial(quantile_loss, q=0.2))(TRUE, PREDICTED) == metric(TRUE, PREDICTED, q=0.2)
    with pytest.raises(ValueError, match="q must lie"):
        metric(TRUE, PREDICTED, q=2)
    with pytest.raises(TypeError, match="options by keyword"):
        metric(TRUE, PREDICTED, 0.2)
    with pytest.raises(TypeError, match="quantile"):
        metric(TRUE, PREDICTED, quantile=0.2)


def test_an_object_that_is_called_and_options_of_any_name():
    class Wape:
        def __call__(self, y_true, y_pred, task=1.0, source=1.0):
            return wape(y_true, y_pred) * task / source

    metric = fm.metric(Wape())
    assert metric.__name__ == "Wape"
    assert metric(TRUE, PREDICTED, task=3, source=2) == close_to(1.5 * wape(TRUE, PREDICTED))


def test_it_computes_on_float64_copies(device):
    true, predicted = np.array([3, 200, 0], np.uint8), np.array([250.1, 1, 7], np.float32)
    expected = wape(true.astype(float), predicted.astype(float))
    assert fm.metric(wape)(device.put(true), device.put(predicted)) == close_to(expected)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(100, 3), (10, 6, 5), (300, 1)])
def test_reductions_run_over_all_the_cells(shape, order, device):
    arrays = [device.put(array.reshape(shape).copy(order)) for array in (TRUE, PREDICTED)]
    assert fm.metric(spread_over_range)(*arrays) == close_to(spread_over_range(TRUE, PREDICTED))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((TRUE, PREDICTED[:-1], None), "shape|length|rows"),
        ((TRUE.reshape(100, 3), PREDICTED.reshape(3, 100), None), "shape|length|rows"),
        (([], [], None), "empty"),
        (([1.0, np.nan], [1.0, 2.0], None), "y_true.*NaN"),
        (([1.0, 2.0], [1.0, np.inf], None), "y_pred.*inf"),
        (([1.0, 2.0], [1.0, 2.0], [1.0, np.nan]), "sample_weight.*NaN"),
        (([1.0, 2.0], [1.0, 2.0], [0.0, 0.0]), "weight"),
        ((["a", "b"], [1.0, 2.0], None), "y_true"),
    ],
)
def test_bad_input_is_refused_even_if_the_formula_would_hide_it(arguments, message):
    true, predicted, weights = arguments
    with pytest.raises(ValueError, match=message):
        fm.metric(lambda y_true, y_pred: (y_true > y_pred).mean())(true, predicted, sample_weight=weights)


def test_there_is_no_array_of_the_inputs_size():
    metric, true = fm.metric(spread_over_range), np.linspace(0, 1, 2_000_000)
    predicted = true**2
    metric(true, predicted)
    tracemalloc.start()
    metric(true, predicted)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < true.nbytes / 20


def with_many_options(y_true, y_pred, *, scale, power, digits, ddof, bounds):
    error = np.round(np.abs(y_true - y_pred).clip(*bounds) / (2 * scale), digits)
    return (error ** (power - 1) + error / scale).var(ddof=ddof)


@pytest.mark.parametrize(
    ("function", "choices"),
    [
        (huber, [{"delta": delta} for delta in (0.7, 1, 2.0, 0.5, 0, -0.0, np.float32(4), np.int64(3))]),
        (
            with_many_options,
            [
                {"scale": 0.3, "power": 2.7, "digits": 3, "ddof": 1, "bounds": (0.1, 3)},
                {"scale": 1, "power": 3, "digits": 0, "ddof": 0, "bounds": (0, 2.0)},
                {"scale": 0.0625, "power": 1.5, "digits": -1, "ddof": 2, "bounds": [0.5, 8]},
            ],
        ),
    ],
)
def test_a_new_value_of_an_option_compiles_nothing(function, choices):
    metric = fm.metric(function)
    metric(TRUE, PREDICTED, **choices[0])
    compiled = formulas.compiled.cache_info().misses
    for options in choices:
        assert metric(TRUE, PREDICTED, **options) == close_to(function(TRUE, PREDICTED, **options))
    assert formulas.compiled.cache_info().misses == compiled


def test_the_two_zeros_are_different_options(device):
    metric = fm.metric(lambda y_true, y_pred, zero: (y_pred / zero).sum())
    arrays = device.put(TRUE), device.put(PREDICTED)
    assert [metric(*arrays, zero=zero) for zero in (0.0, -0.0, 0.0)] == [np.inf, -np.inf, np.inf]


def each_reduction(y_true, y_pred, name):
    values = np.log(y_true) - y_pred
    reduced = {key: getattr(values, key)() for key in ("sum", "mean", "var", "std", "max", "min")}
    reduced["sample variance"] = np.var(values, ddof=1)
    # Choosing by an option makes them all one kernel, and shows that `where` discards the others.
    return sum(np.where(name == key, value, 0.0) for key, value in reduced.items())


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "max", "min", "sample variance"])
def test_a_row_of_weight_w_counts_as_w_rows_and_one_of_weight_0_takes_no_part(name, device):
    true = np.where(WEIGHTS == 0, RNG.choice([-1.0, 0.0, 1e300], 300), TRUE + 1)  # NaN, -inf or the largest
    first = np.argsort(WEIGHTS != 0, kind="stable")
    expected = each_reduction(true.repeat(WEIGHTS), PREDICTED.repeat(WEIGHTS), name)
    metric = partial(fm.metric(each_reduction), name=name)
    for order in (first, first[::-1]):
        *arrays, weights = (device.put(array[order].astype(float)) for array in (true, PREDICTED, WEIGHTS))
        assert metric(*arrays, sample_weight=weights) == close_to(expected)
        assert fm.RegressionEvaluator({"own": metric}).evaluate(*arrays, weights)["own"] == close_to(expected)


@pytest.mark.parametrize("shape", [(100,), (100, 3)])
def test_a_matrix_takes_a_weight_for_each_row_or_for_each_cell(shape, device):
    weights = WEIGHTS[: math.prod(shape)].reshape(shape)
    repeats = np.broadcast_to(weights.reshape(100, -1), (100, 3)).ravel()
    arrays = [device.put(array.reshape(100, 3)) for array in (TRUE, PREDICTED)]
    found = fm.metric(spread_over_range)(*arrays, sample_weight=device.put(weights.astype(float)))
    assert found == close_to(spread_over_range(TRUE.repeat(repeats), PREDICTED.repeat(repeats)))


@pytest.mark.parametrize("mean", [1e9, -1e15])
@pytest.mark.parametrize("first_weight", [1.0, 0.0])
def test_a_variance_keeps_its_digits_beside_a_huge_mean(mean, first_weight, device):
    offsets, weights = np.random.default_rng(1).integers(-40, 40, 300) / 4, np.ones(300)
    true, weights[0] = mean + offsets, first_weight
    true[0] *= first_weight
    metric, expected = fm.metric(lambda y_true, y_pred: y_true.std()), offsets[weights != 0].std()
    assert metric(device.put(true), device.put(PREDICTED), sample_weight=device.put(weights)) == close_to(expected)
    evaluator = fm.RegressionEvaluator([metric])
    for batch in np.split(np.stack([true, PREDICTED, weights]), [1, 7], axis=1):
        evaluator.update(*map(device.put, batch))
    assert evaluator.compute()["<lambda>"] == close_to(expected)
    constant = device.put(np.full(300, mean + 0.1))
    assert metric(constant, constant, sample_weight=device.put(weights)) == 0


@pytest.mark.parametrize(
    ("row", "expected"), [(-1.0, np.nan), (0.0, -np.inf), (1e308, np.inf), (1e-310, np.log(4e-310) + 2 * np.log(4))]
)
def test_outside_a_domain_the_result_is_numpys(row, expected, device):
    metric, true = fm.metric(lambda y_true, y_pred: np.log(4 * y_true).sum()), device.put(np.array([1, row, 1]))
    assert metric(true, true) == close_to(expected)
    evaluator = fm.RegressionEvaluator({"own": metric, "largest": fm.max_error})
    evaluator.update(true, true)
    assert evaluator.compute() == {"own": close_to(expected), "largest": 0}


def test_where_discards_the_side_that_it_does_not_pick(device):
    metric = fm.metric(lambda y_true, y_pred: np.where(y_true > 0, np.log(y_true), y_pred / (y_true <= 0)).sum())
    assert metric(device.put(np.array([-1, 0, np.e])), device.put(np.array([2.0, 3, 4]))) == close_to(6)


def test_a_long_loop_in_a_formula():
    def repeated(y_true, y_pred):
        total = y_true.mean()
        for _ in range(2000):
            total = total * 0.999
        return total

    assert fm.metric(repeated)(TRUE, PREDICTED) == close_to(repeated(TRUE, PREDICTED))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("wape", "takes a function"),
        (lambda y_true: y_true.sum(), "must take y_true and y_pred"),
    ],
)
def test_what_the_decorator_refuses(function, message):
    with pytest.raises(TypeError, match=message):
        fm.metric(function)
