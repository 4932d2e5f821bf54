"""The rows that a metric is computed on, as objects that answer requests for summaries.

There is one kind for each kind of prediction: `values`, `decisions` and `scores`. A metric talks
only to these. So anything else that can answer the same requests can stand in for a pair of arrays,
and the metric's code serves it unchanged.
"""

from typing import Any


class StandIn:
    """Passed to a metric in place of its arrays."""

    def rows(self, kind: type) -> Any:
        """The object that answers for `Values`, `PredictedLabels` or `Scores`."""
        raise NotImplementedError
