"""The grouped kernels at the edges of their stretches, levels and tables. These run on real GPUs too."""

import numpy as np
import pytest

from fastmetrics._backends.cuda import groups
from fastmetrics._backends.cuda.programs import GROUP_CELLS
from fastmetrics._backends.protocol import Groups
from fastmetrics._backends.view import View
from fastmetrics._formulas.language import Formula, arguments
from fastmetrics._formulas.regression import largest_error, squared_error
from fastmetrics._inputs.devices import device_of, visiting

pytestmark = pytest.mark.barriers

STRETCH = groups.STRETCH


@pytest.fixture
def cuda(gpu):
    probe = gpu.put(np.zeros(1))
    with visiting(device_of(probe), probe) as backend:
        yield backend


def running_totals(cuda, codes, values):
    totals = cuda.from_host(values)
    groups._accumulate(cuda, groups._program(4), cuda.from_host(codes.astype(np.uint32)), totals)
    return totals.get()


@pytest.mark.parametrize("rows", [1, STRETCH, STRETCH + 1, STRETCH**2, STRETCH**2 + 1, 2 * STRETCH**3 + 77])
def test_running_totals_restart_at_each_group(cuda, rows):
    rng = np.random.default_rng(rows)
    values = rng.integers(-3, 9, (rows, 2)).astype(np.float64)
    for starts in ([], rng.integers(rows, size=4), rng.integers(rows, size=rows // 9), STRETCH ** np.arange(4)):
        codes = np.cumsum(np.isin(np.arange(rows), starts))
        parts = np.split(values, np.flatnonzero(np.diff(codes)) + 1)
        expected = np.concatenate([part.cumsum(axis=0) for part in parts])
        np.testing.assert_array_equal(running_totals(cuda, codes, values), expected)


def test_rounding_never_makes_a_total_fall_or_a_zero_count(cuda):
    rng, shape = np.random.default_rng(0), (2 * STRETCH**3 + 77, 2)
    values = 10 ** rng.uniform(-18, 0, shape) * (rng.random(shape) < 0.5)
    steps = np.diff(running_totals(cuda, np.zeros(len(values)), values), axis=0)
    assert (steps >= 0).all() and not steps[values[1:] == 0].any()


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(
    ("size", "columns"), [(1, 1), (7, 3), (GROUP_CELLS // 2, 1), (GROUP_CELLS // 2 + 1, 1), (900, 3)]
)
def test_sums_and_maxima_of_few_and_many_groups(cuda, size, columns, is_sorted):
    rng, rows = np.random.default_rng(0), 20_003
    codes, weights = rng.integers(size, size=rows, dtype=np.int32), rng.integers(4, size=rows)
    codes = np.sort(codes) if is_sorted else codes
    true, predicted = rng.integers(99, size=(2, rows, columns))
    *inputs, weight, grouping = (View(cuda.from_host(x), "data", cuda) for x in (true, predicted, weights, codes))
    for formula, merge, terms in (
        (squared_error, np.add, (true - predicted) ** 2 * weights[:, None]),
        (largest_error, np.maximum, abs(true - predicted)),
    ):
        expected = np.zeros((size, columns, 2))
        np.add.at(expected[..., 0], codes, weights[:, None])
        merge.at(expected[..., 1], codes, terms)
        totals = cuda.sum_cells(formula, tuple(inputs), weight, groups=Groups(grouping, size))
        np.testing.assert_array_equal(totals.get(), expected.reshape(-1, 2))


@pytest.mark.parametrize("size", [7, GROUP_CELLS])
def test_more_inputs_than_the_registers_hold_packs_of(cuda, size):
    rng, rows, count, columns = np.random.default_rng(0), 1003, 16, 2
    codes, weights = rng.integers(size, size=rows, dtype=np.int32), rng.integers(4, size=rows)
    values = rng.integers(99, size=(count, rows, columns))
    *inputs, weight, grouping = (View(cuda.from_host(x), "data", cuda) for x in (*values, weights, codes))
    expected = np.zeros((size, columns, 1 + count))
    np.add.at(expected, codes, np.dstack([np.ones((rows, columns)), *values]) * weights[:, None, None])
    totals = cuda.sum_cells(Formula(count, arguments(count)), tuple(inputs), weight, groups=Groups(grouping, size))
    np.testing.assert_array_equal(totals.get(), expected.reshape(-1, 1 + count))
