"""The mutual information that two clusterings with given cluster sizes share by chance.

This finishes a summary on the host whatever the back end. It is here because it needs a compiled loop.
"""

from math import log

import numpy as np

from ..view import Array
from .compiling import kernel, step
from .threads import run_tasks

NEGLIGIBLE = 1e-20  # of the likeliest overlap's probability; the tails beyond fall faster than geometrically


@step
def _expected_term(a: float, b: float, n: float) -> float:
    """The mean of x log(n x / (a b)), for the hypergeometric overlap x of clusters of sizes a and b.

    Probabilities are built by their ratios outwards from the mode and normalised at the end, which
    needs no factorials and skips the far tails.
    """
    mode = np.floor((a + 1) * (b + 1) / (n + 2))
    total = mass = 0.0
    x, chance = mode, 1.0
    while chance > NEGLIGIBLE:
        total += chance * x * log(n * x / (a * b)) if x > 0 else 0.0
        mass += chance
        chance *= (a - x) * (b - x) / ((x + 1) * (n - a - b + x + 1))
        x += 1
    x, chance = mode, 1.0
    while chance > NEGLIGIBLE:
        chance *= x * (n - a - b + x) / ((a - x + 1) * (b - x + 1))
        x -= 1
        total += chance * x * log(n * x / (a * b)) if x > 0 else 0.0
        mass += chance
    return total / mass


@kernel
def _expected_row(a: float, sizes: Array, repeats: Array, n: float) -> float:
    total = 0.0
    for index in range(sizes.size):
        total += repeats[index] * _expected_term(a, float(sizes[index]), n)
    return total


def expected_mutual_information(row_sums: Array, column_sums: Array) -> float:
    """In nats. Clusters of equal size are worked out once."""
    n = float(row_sums.sum())
    (sizes, repeats), columns = np.unique(row_sums, return_counts=True), np.unique(column_sums, return_counts=True)
    return float((repeats * run_tasks(lambda size: _expected_row(float(size), *columns, n), sizes.tolist())).sum() / n)
