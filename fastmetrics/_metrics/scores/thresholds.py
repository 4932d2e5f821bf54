"""Any metric of hard labels, at every threshold of a score."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._aggregations import needs
from ..._aggregations.counts.needs import are_of_counts
from ..._aggregations.counts.tally import Tally
from ..._aggregations.rows import Rows
from ..._backends.view import Array
from ..._errors import OptionError
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_scores
from ..._tasks.calls.scores import Scores
from ..entry import builtin, published
from ..own.signatures import takes_prediction_first
from ..spec import Declaration, Metric, value_in_group
from ..targets import binary

THRESHOLDS_AT_ONCE = 1 << 15  # so that the arithmetic on their counts stays in the cache


_TWO_CLASSES = needs.TaskInfo("multiclass")


class _Thresholds(Tally, Rows):
    """Binary predictions, whose groups are some thresholds."""

    task = _TWO_CLASSES

    def __init__(self, matrices: Array) -> None:
        super().__init__(
            self.task._replace(classes=[0, 1]), matrices, "pairs", "f" if matrices.dtype.kind == "f" else None
        )


def metric_of_counts(function: Callable[..., Any]) -> Metric | None:
    """The metric that a function or a partial of one is, if it needs nothing but a binary confusion matrix."""
    bound = partial(function)
    known = published(bound.func)
    if known is None or "binary" not in known.declaration.tasks or bound.args or "sample_weight" in bound.keywords:
        return None
    if hasattr(known.function, "route"):  # a user's function of the rows
        return None
    task = _TWO_CLASSES if "multiclass" in known.declaration.tasks else needs.TaskInfo("binary")
    metric = None if known.declaration.labels_are_columns else known.metric(task, bound.keywords)
    return metric if metric and are_of_counts(metric.needs) else None


def at_thresholds(metric: Metric, counts: Sequence[Array], dtype: Any) -> Array:
    """A `metric_of_counts` at each threshold, given its tp and fp, and the positives and negatives, in some dtype."""
    parts, columns = [], np.broadcast_arrays(*counts)
    for start in range(0, len(counts[0]), THRESHOLDS_AT_ONCE):
        tp, fp, positives, negatives = (column[start : start + THRESHOLDS_AT_ONCE] for column in columns)
        matrices = np.stack([negatives - fp, fp, positives - tp, tp], axis=1).astype(dtype).reshape(-1, 2, 2)
        values = metric.by_group(_Thresholds(matrices))
        is_array = isinstance(values, np.ndarray)
        parts.append(values if is_array else np.asarray([value_in_group(values, i) for i in range(len(matrices))]))
    return np.concatenate(parts)


def _from_rows(function: Callable[..., Any], rows: Any, thresholds: Array) -> Array:
    if not isinstance(rows, Scores):
        raise OptionError("On Dask collections, metric_func must be a fastmetrics score of labels 0 and 1.")
    true, scores, options = rows.true.values(), rows.scores.sort_keys(), {}
    if rows.true.categories is not None:
        true = rows.true.categories[rows.true.to_numpy()]
    if rows.weight is not None:
        counted = rows.weight.float64() != 0
        true = true[rows.scores.backend.to_host(counted) if rows.true.categories is not None else counted]
        scores, options = scores[counted], {"sample_weight": rows.weight.values()[counted]}
    is_reversed = published(partial(function).func) is not None and takes_prediction_first(function)

    def at(threshold: Array) -> Any:
        predicted = (scores >= threshold).astype(np.int32)
        return function(predicted, true, **options) if is_reversed else function(true, predicted, **options)

    return np.asarray(list(map(at, thresholds)))


@builtin(
    Declaration(otherwise="it takes a function, which a saved state could not hold; use confusion_matrix_at_thresholds")
)
def metric_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    metric_func: Callable[..., Any],
    *,
    sample_weight: ArrayLike | None = None,
    metric_params: dict[str, Any] | None = None,
) -> tuple[Array, Array]:
    """A metric of ``y_true`` and ``y_score >= threshold``, with each distinct score as the threshold.

    With the labels 0 and 1, this library's metrics of counts and those under `count_metric` come from one ranking. Any
    other function is called on the rows once for each threshold.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    metric_func : callable
        Takes the true labels, predicted labels of 0 and 1 and, if there are weights, `sample_weight`.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    metric_params : dict, optional
        More keyword arguments for `metric_func`.

    Returns
    -------
    values : array of shape (n_thresholds, ...)
        What the function returns at each threshold.
    thresholds : array of shape (n_thresholds,)
        Falling.

    See Also
    --------
    operating_point : The best threshold of a score.
    confusion_matrix_at_thresholds : The four counts at each threshold of a score.

    Examples
    --------
    >>> fm.metric_at_thresholds([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], fm.accuracy_score)[0].tolist()
    [0.75, 0.5, 0.75, 0.5]
    """
    rows = read_scores(y_true, y_score, sample_weight)
    (curves,) = binary(rows, lambda classes: 1).summarize([needs.Curves()])
    (ranks,) = curves.each()
    function = partial(metric_func, **(metric_params or {}))
    metric = metric_of_counts(function) if rows.classes == [0, 1] and min(ranks.totals()) > 0 else None
    if metric is None:
        return _from_rows(function, rows, ranks.scores), ranks.scores
    tp, fp = (ranks.backend.to_host(totals[2:-1]) for totals in (ranks.curve.tp, ranks.curve.fp))
    return at_thresholds(metric, (tp, fp, *ranks.totals()), np.int64 if ranks.counted else np.float64), ranks.scores
