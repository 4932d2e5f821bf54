"""Metrics of probabilities that a `MultilabelEvaluator` takes for each label, under an `average` that only it has.

The functions themselves read a matrix as one distribution in each row, as scikit-learn's do.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..._aggregations import needs
from ..._aggregations.bins import LabelBins
from ..._aggregations.scaling import quotient
from ..._aggregations.sums.summaries import Sums
from ..._aggregations.vocabulary import TaskInfo
from ..._backends.view import Array
from ..._errors import UndefinedMetricWarning, Unfit, warn
from ..._formulas import scores as formulas
from ..entry import Published
from ..options import one_of
from ..spec import Metric
from .probabilities import PROBABILITIES

AVERAGE = one_of("micro", "macro", "weighted", None)
#: Each label's weight and that of its positives. It also refuses scores that are not probabilities.
_SIZES = needs.Joint(
    (
        needs.Sums("positives and negatives", formulas.binary_classes),
        needs.Sums("probabilities", formulas.binary_check, (), PROBABILITIES),
    )
)


def _averaged(task: TaskInfo, average: str | None, need: needs.Aggregation, score: Callable[[Array], Array]) -> Metric:
    """A metric from a function of a need's totals, whose first two axes are the groups and the labels."""

    def finalize(sums: Sums, sizes: list[Sums]) -> Array:
        totals = sums.totals.reshape(len(sums.totals), task.columns, -1)
        if average == "micro":
            return score(totals.sum(axis=1, keepdims=True))[:, 0]
        has_cells = sizes[0].weight != 0
        values = np.where(has_cells, score(totals), np.nan)
        if average == "weighted":
            weights = sizes[0].term()
        else:
            weights = has_cells if task.averages_present else np.ones(values.shape)
        if average is not None:
            values = quotient(np.where(weights != 0, values * weights, 0.0).sum(axis=1), weights.sum(axis=1))
        if np.isnan(values).any():
            lacking = "No label has a positive" if average == "weighted" else "Some label has no cell that counts"
            warn(f"{lacking}, so the result is NaN.", UndefinedMetricWarning)
        return values

    return Metric((need, _SIZES), finalize, (task.classes,) if average is None else ())


def _mean(totals: Array) -> Array:
    return quotient(totals[..., 1], totals[..., 0])


def _log_loss(average: str | None, task: TaskInfo, *, normalize: bool, **read_options: Any) -> Metric:
    need = needs.Sums("log loss", formulas.binary_log_loss, (needs.ByDtype.EPSILON,), PROBABILITIES)
    return _averaged(task, average, need, _mean if normalize else lambda totals: totals[..., 1])


def _brier(average: str | None, task: TaskInfo, *, scale_by_half: bool | str, **read_options: Any) -> Metric:
    need = needs.Sums("brier loss", formulas.binary_brier, (), PROBABILITIES)
    return _averaged(task, average, need, lambda totals: _mean(totals) * (0.5 if scale_by_half else 1.0))


def _calibration_error(
    average: str | None, task: TaskInfo, *, n_bins: int, strategy: str, **read_options: Any
) -> Metric:
    if strategy != "uniform":
        raise Unfit("the labels share their bins, so the strategy must be 'uniform'")

    def errors(totals: Array) -> Array:
        weight, positives, probabilities = np.moveaxis(totals.reshape(*totals.shape[:2], -1, 3), -1, 0)
        return quotient(abs(positives - probabilities).sum(axis=2), weight.sum(axis=2))

    return _averaged(task, average, LabelBins(int(n_bins)), errors)


_DECLARE: dict[str, Callable[..., Metric]] = {
    "log_loss": _log_loss,
    "brier_score_loss": _brier,
    "expected_calibration_error": _calibration_error,
}


class _ForEachLabel(Published):
    def metric(self, task: TaskInfo, options: Mapping[str, Any]) -> Metric:
        others = dict(options)
        average = others.pop("average", "macro")
        self.check("average", average)
        declaration = self.declaration._replace(declare=partial(_DECLARE[self.function.__name__], average))
        return Published(self.function, self.rules, declaration).metric(task, others)


def for_each_label(known: Published) -> Published:
    """A built-in metric as a multilabel evaluator takes it."""
    if known.function.__name__ not in _DECLARE:
        return known
    declaration = known.declaration._replace(tasks=(*known.declaration.tasks, "multilabel"))
    return _ForEachLabel(known.function, {**known.rules, "average": AVERAGE}, declaration)
