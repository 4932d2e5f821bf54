"""What the rows of a call have in common."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._backends.view import View
from .._summaries import needs
from .._summaries.sums import plain_sums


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
        return [self._summary(need) for need in wanted]

    def _summary(self, need: needs.Need) -> Any:
        if isinstance(need, needs.AtHand):
            return self
        if isinstance(need, needs.RowCount):
            return plain_sums(np.array([[[float(self.n_rows)]]]))
        raise NotImplementedError(f"{type(self).__name__} cannot answer {need}.")

    def reduce(self, work: Callable[[Any], Any], merge: Callable[[list[Any]], Any]) -> Any:
        """Apply a function to each part of the rows, and merge the results. Rows in memory are a single part."""
        return work(self)


def merged(summaries: list[Any]) -> Any:
    """The summary of several sets of rows, from that of each. A need that only checks the rows has None."""
    return None if summaries[0] is None else summaries[0].merge(summaries[1:])
