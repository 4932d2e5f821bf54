"""What the rows of a call have in common."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.view import View
from .._summaries import needs
from .._summaries.sums import plain_sums

_PLAIN_DTYPES = frozenset(map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]))


def plain_vectors(y_true: Any, y_pred: Any, true_name: str, predicted_name: str) -> tuple[View, View] | None:
    """View two NumPy vectors of real numbers that have the same, non-zero length. None for any other arguments.

    Every reader would accept these as they are, and a small call notices the steps by which it finds that out.
    """
    if type(y_true) is not np.ndarray or type(y_pred) is not np.ndarray:
        return None
    are_vectors = y_true.ndim == y_pred.ndim == 1 and y_true.size == y_pred.size > 0
    if are_vectors and y_true.dtype in _PLAIN_DTYPES and y_pred.dtype in _PLAIN_DTYPES:
        return View(y_true, true_name, CPU), View(y_pred, predicted_name, CPU)
    return None


class Rows:
    """A target and predictions that are in memory, with optional weights."""

    task = needs.TaskInfo("regression")

    def __init__(self, true: View, predicted: View, weight: View | None) -> None:
        self.true, self.predicted, self.weight = true, predicted, weight

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.true.shape[0]

    def summarize(self, wanted: Sequence[needs.Need]) -> list[Any]:
        """See `Source`."""
        return list(map(self._summary, wanted))

    def _summary(self, need: needs.Need) -> Any:
        if isinstance(need, needs.AtHand):
            return self
        if isinstance(need, needs.RowCount):
            return plain_sums(np.array(float(self.true.data.shape[0]), ndmin=3))
        raise NotImplementedError(f"{type(self).__name__} cannot answer {need}.")

    def reduce(self, work: Callable[[Any], Any], merge: Callable[[list[Any]], Any]) -> Any:
        """Apply a function to each part of the rows, and merge the results. Rows in memory are a single part."""
        return work(self)


def merged(summaries: list[Any]) -> Any:
    """The summary of several sets of rows, from that of each. A need that only checks the rows has None."""
    return None if summaries[0] is None else summaries[0].merge(summaries[1:])
