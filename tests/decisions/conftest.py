"""Fixtures that put the decision functions' data on the back end named by ``--backend``."""

import inspect
import types

import numpy as np
import pytest

import fastmetrics
from fastmetrics._inputs.devices import device_of, visiting
from fastmetrics._inputs.values import as_numbers

FUNCTIONS = (
    *("roc_auc_interval", "roc_auc_test", "group_roc_auc_score", "operating_point", "ks_statistic"),
    *("equal_error_rate", "fpr_at_tpr", "tpr_at_fpr"),
    *("calibration_curve", "calibration_table", "expected_calibration_error", "lift_table"),
)


def _on_device(function, device):
    def put(name, data):
        is_data = name.startswith("y_") or name in ("groups", "sample_weight")
        is_plain = is_data and isinstance(data, list | np.ndarray) and np.asarray(data).dtype.kind in "fiubV"
        return device.put(np.asarray(data)) if is_plain else data

    def call(*args, **kwargs):
        given = inspect.signature(function).bind(*args, **kwargs).arguments
        result = function(**{name: put(name, value) for name, value in given.items()})
        return tuple(map(device.get, result)) if isinstance(result, tuple) else result

    return call


@pytest.fixture
def fm(device):
    """The decision functions and plots, which move numeric inputs to the back end and bring results back."""
    plots = {name: _on_device(getattr(fastmetrics.plot, name), device) for name in fastmetrics.plot.__all__}
    functions = {name: _on_device(getattr(fastmetrics, name), device) for name in FUNCTIONS}
    return types.SimpleNamespace(plot=types.SimpleNamespace(**plots), **functions)


@pytest.fixture
def view(device):
    """Makes an array into a view on the back end, for calling its primitives."""
    probe = device.put(np.zeros(1))
    if device_of(probe) is None:
        yield lambda array: as_numbers(array, "data")
        return
    with visiting(device_of(probe), probe):
        yield lambda array: as_numbers(device.put(array), "data")
