"""Runs a metric and compares everything that a caller can observe with another's."""

import dataclasses
import inspect
import warnings
from typing import NamedTuple

import numpy as np
import sklearn.metrics
import sklearn.metrics.cluster

import fastmetrics


class Outcome(NamedTuple):
    result: object
    warnings: set


def observe(metric, *args, **kwargs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = metric(*args, **kwargs)
        except (ValueError, TypeError, NotImplementedError, ZeroDivisionError) as error:
            result = error
    return Outcome(result, {warning.category.__name__ for warning in caught} - {"RuntimeWarning"})


def quietly(metric, *args, **kwargs):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return metric(*args, **kwargs)


def assert_close(ours, expected, tolerance=1e-12):
    if dataclasses.is_dataclass(expected):
        assert type(ours) is type(expected)
        np.testing.assert_allclose(*map(dataclasses.astuple, (ours, expected)), rtol=tolerance, atol=tolerance / 10)
    elif isinstance(expected, tuple | dict):
        assert type(ours) is type(expected) and len(ours) == len(expected)
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_close(ours[key], expected[key], tolerance)
    elif expected is None or isinstance(expected, str):
        assert ours == expected
    else:
        assert type(ours) is (np.ndarray if np.ndim(expected) else float)
        assert np.shape(ours) == np.shape(expected)
        np.testing.assert_allclose(ours, np.asarray(expected, float), rtol=tolerance, atol=tolerance / 10)


def takes_weights(case):
    parameters = inspect.signature(getattr(fastmetrics, case.name)).parameters
    return "sample_weight" in parameters and case.options.get("multi_class") != "ovo"


def _rate(above, other):
    """A rate that scikit-learn lacks, from its confusion matrices. Cells are numbered tn, fp, fn, tp."""

    def rate(y_true, y_pred, *, labels=None, pos_label=1, average="binary", sample_weight=None):
        matrices = sklearn.metrics.multilabel_confusion_matrix(
            y_true,
            y_pred,
            labels=[pos_label] if average == "binary" else labels,
            sample_weight=sample_weight,
            samplewise=average == "samples",
        ).reshape(-1, 4)
        cells = matrices.sum(axis=0, keepdims=True) if average == "micro" else matrices
        below = cells[:, above] + cells[:, other]
        undefined = np.isclose(below, 0)
        if undefined.any():
            warnings.warn("undefined", fastmetrics.UndefinedMetricWarning, stacklevel=1)
        scores = np.where(undefined, 0, cells[:, above] / np.where(undefined, 1, below))
        weights = {"weighted": cells[:, 2:].sum(axis=1), "samples": sample_weight}.get(average)
        return scores if average is None else np.average(scores, weights=weights)

    return rate


def _of_each_output(score):
    """A regression metric that scikit-learn lacks, from its value on one output."""

    def metric(y_true, y_pred, *, sample_weight=None, multioutput="uniform_average"):
        true, predicted = (np.asarray(each, float).reshape(len(each), -1).T for each in (y_true, y_pred))
        weight = np.ones(len(y_true)) if sample_weight is None else np.asarray(sample_weight, float)
        scores = np.array([score(*pair, weight) for pair in zip(true, predicted, strict=True)])
        if np.isnan(scores).any():
            warnings.warn("undefined", fastmetrics.UndefinedMetricWarning, stacklevel=1)
        if isinstance(multioutput, str):
            return scores if multioutput == "raw_values" else scores.mean()
        return np.average(scores, weights=multioutput)

    return metric


def _pearson(a, b, weight):
    if np.ptp(a[weight != 0]) == 0 or np.ptp(b[weight != 0]) == 0:
        return np.nan
    a, b = a - np.average(a, weights=weight), b - np.average(b, weights=weight)
    return weight @ (a * b) / np.sqrt(weight @ a**2 * (weight @ b**2))


def _spearman(a, b, weight):
    if (weight < 0).any():
        raise ValueError("A row cannot count as fewer than no rows.")
    return _pearson(
        *((each[:, None] > each) @ weight + (each[:, None] == each) @ weight / 2 for each in (a, b)), weight
    )


def _pairs(a, b, weight):
    """The weight of each pair of rows, and the signs of its two differences."""
    if (weight < 0).any():
        raise ValueError("A row cannot count as fewer than no rows.")
    return np.outer(weight, weight), *((each[:, None] > each) * 1.0 - (each[:, None] < each) for each in (a, b))


def _kendall(a, b, weight):
    pairs, first, second = _pairs(a, b, weight)
    spreads = np.sum(pairs * first**2) * np.sum(pairs * second**2)
    return np.sum(pairs * first * second) / np.sqrt(spreads) if spreads else np.nan


def _concordance(y_true, y_pred, *, event=None, sample_weight=None):
    observed = np.ones(len(y_true), bool) if event is None else np.asarray(event, bool)

    def index(a, b, weight):
        pairs, first, second = _pairs(a, b, weight)
        pairs = pairs * observed[:, None] * ((first < 0) | ((first == 0) & ~observed))
        return np.sum(pairs * (1 - second) / 2) / pairs.sum() if pairs.any() else np.nan

    if np.shape(y_true)[1:] > (1,):
        raise ValueError("There is one time for each row.")
    return _of_each_output(index)(y_true, y_pred, sample_weight=sample_weight)


def _perplexity(y_true, y_proba, *, sample_weight=None, labels=None):
    return np.exp(sklearn.metrics.log_loss(y_true, y_proba, sample_weight=sample_weight, labels=labels))


_OWN = {
    "specificity_score": _rate(0, 1),
    "negative_predictive_value": _rate(0, 2),
    "false_positive_rate": _rate(1, 0),
    "false_negative_rate": _rate(2, 3),
    "mean_error": _of_each_output(lambda t, p, w: np.average(p - t, weights=w)),
    "weighted_absolute_percentage_error": _of_each_output(lambda t, p, w: w @ abs(t - p) / (w @ abs(t))),
    "symmetric_mean_absolute_percentage_error": _of_each_output(
        lambda t, p, w: np.average(2 * abs(t - p) / (abs(t) + abs(p)), weights=w)
    ),
    "pearson_corrcoef": _of_each_output(_pearson),
    "spearman_corrcoef": _of_each_output(_spearman),
    "kendall_corrcoef": _of_each_output(_kendall),
    "concordance_index": _concordance,
    "normalized_entropy": lambda *args, **options: 1 - sklearn.metrics.d2_log_loss_score(*args, **options),
    "perplexity": _perplexity,
}


def reference(name):
    return _OWN.get(name) or getattr(sklearn.metrics, name, None) or getattr(sklearn.metrics.cluster, name)


def assert_like_sklearn(fm, name, *args, **kwargs):
    """The same result and kinds of warning, or the same kind of exception."""
    ours, theirs = observe(getattr(fm, name), *args, **kwargs), observe(reference(name), *args, **kwargs)
    if isinstance(theirs.result, Exception):
        builtin = next(kind for kind in type(theirs.result).__mro__ if kind.__module__ == "builtins")
        assert isinstance(ours.result, builtin), (ours.result, theirs.result)
        return
    if isinstance(ours.result, Exception):
        raise ours.result
    assert_close(ours.result, theirs.result)
    assert ours.warnings == theirs.warnings
