"""What the rows of a call have in common."""

from typing import Any

import numpy as np

from ..._aggregations.rows import Rows
from ..._aggregations.vocabulary import TaskInfo
from ..._backends.cpu.backend import CPU
from ..._backends.protocol import Backend
from ..._backends.view import View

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


class CallRows(Rows):
    """A target and predictions that are in memory, with optional weights."""

    task = TaskInfo("regression")

    def __init__(self, true: View, predicted: View, weight: View | None) -> None:
        self.true, self.predicted, self.weight = true, predicted, weight

    @property
    def backend(self) -> Backend:
        """See `Rows`."""
        backend: Backend = self.predicted.backend
        return backend

    @property
    def n_rows(self) -> int:
        """See `Rows`."""
        return int(self.true.data.shape[0])
