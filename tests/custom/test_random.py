"""Random formulas equal NumPy."""

import numpy as np
import pytest

from . import expressions

ROW_SEEDS, REDUCED_SEEDS, ROW_TREES, REDUCED_TREES = (0, 1), (0, 1), 12, 5


@pytest.fixture(autouse=True)
def not_for_nvrtc(monkeypatch):
    """Dozens of formulas in one kernel spill registers. `tests/cuda/test_own_metrics.py` gives NVRTC fewer."""
    monkeypatch.delenv("FASTMETRICS_KERNEL_SOURCES", raising=False)


def has_every_kind(values):
    zeros = np.signbit(values[values == 0])
    return np.isnan(values).any() and {np.inf, -np.inf} <= set(values) and zeros.any() and not zeros.all()


@pytest.mark.parametrize("seed", ROW_SEEDS)
def test_of_rows(seed, device):
    trees = expressions.row_trees(seed, ROW_TREES)
    compared = expressions.check_rows(trees, device.put, device.get)
    assert has_every_kind(compared) and len(compared) > 0.8 * len(trees) * len(expressions.TRUE)


@pytest.mark.parametrize("seed", REDUCED_SEEDS)
def test_of_reduced_values(seed, device):
    trees = expressions.reduced_trees(seed, REDUCED_TREES)
    assert len(expressions.check_reductions(trees, device.put, seed)) > 3 * len(trees)


@pytest.mark.parametrize(
    ("operations", "arity"),
    [(expressions.UNARY | expressions.MORE_UNARY, 1), (expressions.BINARY | expressions.MORE_BINARY, 2)],
    ids=["unary", "binary"],
)
def test_each_operation_on_nan_infinities_and_zeros(operations, arity, device):
    # These are the values themselves, except that three of them become NaN and the infinities.
    def with_odd_values(name):
        infinite = "where", ("eq", ("abs", name), 750.0), ("mul", name, np.inf), name
        return "where", ("eq", name, 0.3), np.nan, infinite

    operands = [with_odd_values("y_true"), with_odd_values("y_pred")][:arity]
    assert has_every_kind(expressions.check_rows([(name, *operands) for name in operations], device.put, device.get))
