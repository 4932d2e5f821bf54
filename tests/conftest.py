"""The `fm` fixture, through which a test runs on the back end named by ``--backend``."""

import functools
import inspect
import types

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import fastmetrics
from fastmetrics._metrics.entry import REGISTRY

BACKENDS = ("cpu", "emulated", "emulated-reversed", "cupy", "torch-cuda")
DATA_PARAMETERS = {
    *("y_true", "y_pred", "y_score", "y_proba", "pred_decision", "sample_weight"),
    *("labels_true", "labels_pred", "y1", "y2", "x", "y"),
}

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--backend", action="append", choices=BACKENDS, help="where `fm` puts its arrays (default: cpu)")


def pytest_configure(config):
    config.addinivalue_line("markers", "large: millions of rows, which the emulator is too slow for")


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        names = metafunc.config.getoption("backend") or ["cpu"]
        if metafunc.definition.get_closest_marker("large"):
            names = [name for name in names if not name.startswith("emulated")]
        metafunc.parametrize("backend", names)


def _on_device(metric, device):
    signature = inspect.signature(metric)

    def put(data):
        try:
            array = np.asarray(data)
        except ValueError:
            return data
        return (
            device.put(array) if array.ndim and (array.dtype.kind in "fiub" or array.dtype.name == "bfloat16") else data
        )

    def get(result):
        return tuple(map(get, result)) if isinstance(result, tuple) else device.get(result)

    @functools.wraps(metric)
    def call(*args, **kwargs):
        given = signature.bind(*args, **kwargs).arguments
        moved = {
            name: put(value) if name in DATA_PARAMETERS else getattr(value, "original", value)
            for name, value in given.items()
        }
        return get(metric(**moved))

    call.original = metric
    return call


@pytest.fixture
def fm(backend):
    """The package, with metrics that move numeric inputs to the back end and bring results back as NumPy."""
    if backend == "cpu":
        yield fastmetrics
        return
    from .cuda.devices import activated

    with activated(backend) as device:
        metrics = {name: _on_device(metric, device) for name, metric in REGISTRY.items()}
        yield types.SimpleNamespace(**(vars(fastmetrics) | metrics))
