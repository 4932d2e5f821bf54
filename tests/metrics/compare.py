"""Runs a metric and compares everything that a caller can observe with another's."""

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
    if isinstance(expected, tuple | dict):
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


_RATES = {"specificity_score": _rate(0, 1), "false_positive_rate": _rate(1, 0), "false_negative_rate": _rate(2, 3)}


def reference(name):
    return _RATES.get(name) or getattr(sklearn.metrics, name, None) or getattr(sklearn.metrics.cluster, name)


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
