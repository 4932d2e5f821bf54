"""The `fm` and `gpu` fixtures, through which a test runs on the back ends named by ``--backend``."""

import functools
import gc
import inspect
import re
import types

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import fastmetrics
from fastmetrics._metrics.entry import REGISTRY

BACKENDS = ("cpu", "emulated", "emulated-reversed", "emulated-torch", "cupy", "torch-cuda")
OPTIONAL_PACKAGES = (
    *("dask", "distributed", "jax", "lightgbm", "lightning", "matplotlib", "pandas", "polars", "pyarrow"),
    *("torch", "torchmetrics", "tqdm", "transformers", "xgboost"),
)
ABSENCE = re.compile(
    rf"No module named '({'|'.join(OPTIONAL_PACKAGES)})'"
    r"|module 'sklearn[\w.]*' has no attribute '\w+'|cannot import name '\w+' from 'sklearn[\w.]*'"
)
DATA_PARAMETERS = {
    *("y_true", "y_pred", "y_score", "y_proba", "pred_decision", "sample_weight", "event"),
    *("labels_true", "labels_pred", "y1", "y2", "x", "y"),
}

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    meaning = "where `fm` and `gpu` put their arrays; tests that use no back end are then left out"
    parser.addoption("--backend", action="append", choices=BACKENDS, help=meaning)
    parser.addoption("--emulate", action="store_true", help="also run on the emulator every test that it can take")
    parser.addoption("--thorough", action="store_true", help="also run the tests that are marked so")
    parser.addoption("--skip-absent", action="store_true", help="skip what imports an absent optional package")


def pytest_configure(config):
    gc.set_threshold(50_000, 20, 20)  # Numba's compiler would otherwise have every library's objects scanned constantly
    config.addinivalue_line("markers", "large: millions of rows, which the emulator is too slow for")
    config.addinivalue_line("markers", "barriers: reaches kernels at many sizes, so `--emulate` also reverses threads")
    config.addinivalue_line("markers", "huge: on a real GPU, needs most of its memory")
    config.addinivalue_line("markers", "thorough: a slow further case of something that another test always checks")
    config.addinivalue_line("markers", "tensors: only for the back ends whose arrays are PyTorch's")


def _skipped_if_absent(report, node, error):
    """Turn a failure into a skip if it is only that an optional package, or a part of scikit-learn, is absent."""
    if report.failed and node.config.getoption("skip_absent") and (absent := ABSENCE.search(str(error))):
        report.outcome, report.longrepr = "skipped", (str(node.path), 0, absent[0])
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    return _skipped_if_absent(report, collector, report.longrepr)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    is_lookup = call.excinfo is not None and call.excinfo.errisinstance((ImportError, AttributeError))
    return _skipped_if_absent(report, item, call.excinfo.value) if is_lookup else report


def _usual_backends(metafunc):
    """The order of threads matters only to barriers, so it is reversed only for tests that are marked for them."""
    emulates = metafunc.config.getoption("emulate")
    if "gpu" in metafunc.fixturenames:
        backends = ["emulated", "emulated-torch"]
    else:
        backends = ["cpu", "emulated"] if emulates else ["cpu"]
    if emulates and metafunc.definition.get_closest_marker("barriers"):
        backends.append("emulated-reversed")
    return backends


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        metafunc.parametrize("backend", metafunc.config.getoption("backend") or _usual_backends(metafunc))


def _is_wanted(item, config):
    if item.get_closest_marker("thorough") and not config.getoption("thorough"):
        return False
    backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
    if backend is None:
        return not config.getoption("backend")
    if item.get_closest_marker("tensors") and "torch" not in backend:
        return False
    if backend == "cpu":
        return "gpu" not in item.fixturenames
    return not (backend.startswith("emulated") and item.get_closest_marker("large"))


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _is_wanted(item, config)])
    items[:] = [item for item in items if _is_wanted(item, config)]


def _on_device(metric, device):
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
        given = inspect.signature(metric).bind(*args, **kwargs).arguments
        moved = {
            name: put(value) if name in DATA_PARAMETERS else getattr(value, "original", value)
            for name, value in given.items()
        }
        result, predictions = metric(**moved), list(moved.values())[1]
        return get(result) if isinstance(predictions, device.array_type) else result  # text stays on the host

    call.original = metric
    return call


@pytest.fixture
def gpu(backend):
    """A real or emulated device, for a test that places its own arrays with `put` and `get`."""
    from .cuda.devices import activated

    with activated(backend) as device:
        yield device


@pytest.fixture
def device(backend):
    """Like `gpu`, for a test that runs on the CPU too."""
    if backend == "cpu":
        yield types.SimpleNamespace(put=lambda array: array, get=lambda result: result)
        return
    from .cuda.devices import activated

    with activated(backend) as device:
        yield device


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
