"""Any metric of hard labels, at every threshold of a score."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._backends.view import Array
from .._errors import OptionError
from .._inputs.arrays import ArrayLike
from .._rows.labels import CountedDecisions
from .._rows.scores import Scores
from .._summaries.counts import Confusion
from .._summaries.ranks import Ranks
from . import agreement, confusion, ratios, stacked
from .entry import metric
from .targets import require_one_score

_SHARE_RIGHT = ratios.Ratio("accuracy", (1, 0, 0, 1), (1, 1, 1, 1), "no row has weight")
_SHARE_WRONG = _SHARE_RIGHT._replace(above=(0, 1, 1, 0))
_SHARES: dict[Any, ratios.Ratio] = {
    agreement.accuracy_score: _SHARE_RIGHT,
    agreement.zero_one_loss: _SHARE_WRONG,
    agreement.hamming_loss: _SHARE_WRONG,
}
_OF_COUNTS = {
    *_SHARES,
    *stacked.RATIOS,
    ratios.fbeta_score,
    ratios.precision_recall_fscore_support,
    agreement.balanced_accuracy_score,
    agreement.matthews_corrcoef,
    agreement.cohen_kappa_score,
    confusion.confusion_matrix,
    confusion.multilabel_confusion_matrix,
    confusion.class_likelihood_ratios,
}


def _all_at_once(function: Callable[..., Any], options: dict[str, Any], outcomes: Array) -> Array | None:
    """The commonest metrics at every threshold by array arithmetic, or None for any other."""
    defaults = inspect.signature(function).parameters
    changed = {name for name, value in options.items() if not np.array_equal(value, defaults[name].default)}
    if changed - {"beta", "zero_division"}:
        return None
    if function in (agreement.matthews_corrcoef, agreement.balanced_accuracy_score):
        finish = stacked.matthews if function is agreement.matthews_corrcoef else stacked.balanced_accuracy
        return finish(np.stack([outcomes[:, ::-1], outcomes], axis=1))
    ratio = _SHARES.get(function) or stacked.ratio_of(function, options)
    return ratio and ratios.class_ratio(
        ratio, outcomes, None, ratios.Division(options.get("zero_division", "warn"), [ratio.name])
    )


def _from_counts(function: Callable[..., Any], options: dict[str, Any], rows: Scores, ranks: Ranks) -> Array:
    tp, fp = (ranks.backend.to_host(totals[2:-1]) for totals in (ranks.curve.tp, ranks.curve.fp))
    outcomes = np.stack([fp[-1] - fp, fp, tp[-1] - tp, tp]).T

    def score(counts: Array) -> Any:
        matrix = counts.reshape(2, 2).astype(np.float64 if rows.is_weighted else np.int64)
        counted = CountedDecisions(
            Confusion([0, 1], matrix, np.ones(2, bool)), None if rows.weight is None else rows.weight.kind
        )
        return function(counted, counted, **options)

    first = score(outcomes[0])  # also checks the options
    scores = _all_at_once(function, options, outcomes)
    return np.asarray([first, *map(score, outcomes[1:])]) if scores is None else scores


def _from_rows(function: Callable[..., Any], rows: Scores, thresholds: Array) -> Array:
    if rows.scores.is_lazy:
        raise OptionError("On Dask collections, metric_func must be a fastmetrics score of labels 0 and 1.")
    true, scores, options = rows.true.values(), rows.scores.values(), {}
    if rows.true.categories is not None:
        true = rows.true.categories[rows.true.to_numpy()]
    if rows.weight is not None:
        counted = rows.weight.values() != 0
        true = true[rows.backend.to_host(counted) if rows.true.categories is not None else counted]
        scores, options = scores[counted], {"sample_weight": rows.weight.values()[counted]}
    return np.asarray([function(true, (scores >= cut).astype(np.int32), **options) for cut in thresholds])


@metric("y_score")
def metric_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    metric_func: Callable[..., Any],
    *,
    sample_weight: ArrayLike | None = None,
    metric_params: dict[str, Any] | None = None,
) -> tuple[Any, Any]:
    """A metric of ``y_true`` and ``y_score >= threshold``, for each distinct score as the threshold.

    With labels 0 and 1, this library's metrics of counts all come from one ranking. Any other
    function is called on the rows once for each threshold.

    Parameters
    ----------
    metric_func : callable
        Takes true labels, predicted labels of 0 and 1 and, if there are weights, `sample_weight`.
    metric_params : dict, optional
        More keyword arguments for it.

    Returns
    -------
    values, thresholds : arrays
        Thresholds fall.

    Examples
    --------
    >>> fm.metric_at_thresholds([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], fm.accuracy_score)[0].tolist()
    [0.75, 0.5, 0.75, 0.5]
    """
    rows = Scores.of(y_true, y_score, sample_weight, "y_score")
    require_one_score(rows)
    ranks = rows.ranks(lambda classes: 1)
    bound = partial(metric_func, **(metric_params or {}))  # also unwraps a partial
    is_ours = inspect.isfunction(bound.func) and bound.func in _OF_COUNTS and not bound.args
    if is_ours and "sample_weight" not in bound.keywords and rows.classes() == [0, 1] and min(ranks.totals()) > 0:
        return _from_counts(bound.func, bound.keywords, rows, ranks), ranks.scores
    return _from_rows(bound, rows, ranks.scores), ranks.scores
