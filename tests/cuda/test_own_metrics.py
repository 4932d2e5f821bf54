"""NVRTC compiles the CUDA source of users' formulas, with every operation that they may use."""

import numpy as np
import pytest

from ..custom import expressions
from . import nvrtc
from .devices import activated

EACH_OPERATION = [
    *((name, "y_true") for name in expressions.UNARY),
    *((name, "y_true", "y_pred") for name in expressions.BINARY if name != "floordiv"),
    ("floordiv", "y_pred", "y_true"),
    *((name, "y_true") for name in expressions.MORE_UNARY),
    *((name, "y_true", "y_pred") for name in expressions.MORE_BINARY),
]


def added(trees):
    return trees[0] if len(trees) == 1 else ("add", trees[0], added(trees[1:]))


def faults_of(tree, reduce, folder, monkeypatch):
    monkeypatch.setenv("FASTMETRICS_KERNEL_SOURCES", str(folder))
    with activated("emulated") as gpu:
        expressions.as_metric(tree, reduce)(gpu.put(np.ones(3)), gpu.put(np.ones(3)))
    (source,) = [text for path in folder.glob("*.cu") if "KERNEL sum_cells" in (text := path.read_text())]
    # CUDA's own tanh widens a float32 estimate of its own. That is no input, whose widening other tests check.
    is_exempt = "tanh" in expressions.names_in(tree)
    return [fault for fault in nvrtc.faults_of(source, "sm_80") if not (is_exempt and "cvt.ftz" in fault)]


@pytest.mark.parametrize("first", range(0, len(EACH_OPERATION), 6))
def test_each_operation(first, tmp_path, monkeypatch):
    assert faults_of(added(EACH_OPERATION[first : first + 6]), np.sum, tmp_path, monkeypatch) == []


@pytest.mark.parametrize("seed", range(3))
def test_a_random_formula(seed, tmp_path, monkeypatch):
    tree = expressions.random_number(np.random.default_rng(seed), 3, expressions.random_input)
    assert faults_of(tree, np.max, tmp_path, monkeypatch) == []
