"""The radix sort under the areas of the replicates."""

import numpy as np
import pytest

from fastmetrics._backends.cpu import ordering

SHAPES = {
    "any": lambda rng, n: rng.integers(2**64, size=n, dtype="u8"),
    "few": lambda rng, n: rng.integers(3, size=n, dtype="u4"),
    "equal": lambda rng, n: np.full(n, 7, "u4"),
    "crowded": lambda rng, n: np.append(rng.integers(10**6, size=n - 1, dtype="u8"), np.uint64(2**42)),
    "all sizes": lambda rng, n: (2 ** rng.uniform(0, 63, n)).astype("u8"),
}


@pytest.mark.parametrize("rows", [ordering.MIN_RADIX_ROWS - 1, ordering.MIN_RADIX_ROWS, ordering.MAX_SLOT_ROWS + 2])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_order_is_that_of_a_stable_sort(shape, rows):
    keys = SHAPES[shape](np.random.default_rng(0), rows)
    assert np.array_equal(ordering.order_of(keys), np.argsort(keys, kind="stable"))
