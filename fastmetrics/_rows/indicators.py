"""Checks the values of a multilabel indicator matrix."""

import numpy as np

from .._backends.view import View
from .._inputs.checks import FINITE, SCAN_CELLS, WHOLE, require
from .._summaries.coding import Label


def indicator_values(matrix: View) -> list[Label]:
    """The one or two whole numbers that a matrix holds. For the rare one that is not all 0 and 1."""
    require(FINITE, matrix)
    require(WHOLE, matrix)
    seen: set[Label] = set()
    for span in matrix.spans(SCAN_CELLS):
        seen.update(np.unique(matrix.to_numpy(*span)).tolist())
        if len(seen) > 2:
            raise ValueError(
                f"{matrix.name} has several columns, so it must be a multilabel indicator of two values such as "
                f"0 and 1, but it contains {sorted(seen)[:3]}. Score each multiclass output on its own."
            )
    return sorted(seen)
