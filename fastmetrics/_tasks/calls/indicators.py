"""Checks the values of a multilabel indicator matrix."""

import numpy as np

from ..._aggregations.vocabulary import Label
from ..._backends.view import View
from ..._inputs.checks import FINITE, SCAN_CELLS, WHOLE, require


def indicator_values(matrix: View) -> list[Label]:
    """The one or two whole numbers that a matrix holds. For the rare one that is not all 0 and 1."""
    require(FINITE, matrix)
    require(WHOLE, matrix)
    seen: set[Label] = set()
    for span in matrix.spans(SCAN_CELLS):
        seen.update(np.unique(matrix.to_numpy(*span)).tolist())
        require_two_values(sorted(seen), matrix.name)
    return sorted(seen)


def require_two_values(values: list[Label], name: str) -> None:
    """Refuse a matrix that holds more than two values."""
    if len(values) > 2:
        raise ValueError(
            f"{name} has several columns, so it must be a multilabel indicator of two values such as 0 and 1, but it "
            f"contains {values[:3]}. Score each multiclass output on its own."
        )
