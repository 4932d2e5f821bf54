"""Statistics of the pairs of rows that a prediction puts in the right order."""

from typing import Any, overload

import numpy as np

from ..._aggregations.interface import Summarizer
from ..._aggregations.pairs import EVENT, PairCounts, Pairs
from ..._aggregations.scaling import correlation, quotient
from ..._aggregations.vocabulary import TaskInfo
from ..._backends.view import Array
from ..._errors import UndefinedMetricWarning, Unfit, warn
from ..._inputs.arrays import ArrayLike, is_dask
from ..._inputs.checks import require_same_length, require_vector
from ..._inputs.values import as_numbers
from ..._tasks.calls.reading import read_rows
from ..._tasks.calls.spread import spread_rows
from ..._tasks.calls.values import Values
from ..entry import builtin
from ..options import OutputMean, RawValues
from ..spec import CORRELATION, REGRESSION, SHARE, Declaration, Metric
from .outputs import combining, require_single_output


def _taus(pairs: Pairs) -> Array:
    taus = correlation(*pairs)
    if np.isnan(taus).any():
        warn("y_true or y_pred is constant, so their correlation is NaN.", UndefinedMetricWarning)
    return taus.clip(-1.0, 1.0)


def _kendall(task: TaskInfo, *, multioutput: Any) -> Metric:
    outputs = combining(task, multioutput)
    return Metric((PairCounts(),), lambda pairs: outputs.combine(_taus(pairs)), outputs.axes)


def _indices(pairs: Pairs) -> Array:
    """A tied pair is half right, so the share that is right follows from the surplus of right pairs over wrong ones."""
    comparable = pairs.ordered_by_target[:, 0]
    if not comparable.all():
        warn("No row outlasts another's event, so the concordance index is NaN.", UndefinedMetricWarning)
    return quotient(comparable + pairs.surplus[:, 0], 2 * comparable).clip(0.0, 1.0)


def _concordance(task: TaskInfo, *, event: ArrayLike | None = None) -> Metric:
    if event is not None:
        raise Unfit(f"it must not bind event. Pass each batch's as columns={{{EVENT!r}: ...}}")
    require_single_output(task)
    return Metric((PairCounts(censored=True),), _indices)


_KENDALL = Declaration(_kendall, REGRESSION, higher_is_better=True, bounds=CORRELATION)
_CONCORDANCE = Declaration(_concordance, REGRESSION, higher_is_better=True, bounds=SHARE)


def _with_events(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, event: ArrayLike | None = None
) -> Values:
    rows = Values.read_ranked(y_true, y_pred, sample_weight)
    if event is not None:
        events = as_numbers(event, EVENT, rows.backend)
        require_vector(events)
        require_same_length(rows.true, events)
        rows.columns = {EVENT: events}
    return rows


@overload
def kendall_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: OutputMean = ...
) -> float: ...
@overload
def kendall_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = ..., multioutput: RawValues
) -> Array: ...
@builtin(_KENDALL)
def kendall_corrcoef(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: OutputMean | RawValues = "uniform_average",
) -> float | Array:
    """Kendall's tau-b: the pairs of rows in the same order less those in opposite orders, as a share of the pairs.

    The denominator is the geometric mean of the pairs whose targets differ and of those whose predictions differ.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_outputs)
        The target values.
    y_pred : array of shape (n_rows,) or (n_rows, n_outputs)
        The predicted values, shaped like `y_true`.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. A row of weight w counts as w rows.
    multioutput : {'uniform_average', 'raw_values'} or array of shape (n_outputs,), default 'uniform_average'
        Whether to return the mean of the outputs' results, each of them, or their mean under these weights.

    Returns
    -------
    float or array of shape (n_outputs,)
        From -1 to 1. NaN, with a warning, if the target or the prediction is constant. It is an array with
        ``multioutput='raw_values'``.

    See Also
    --------
    spearman_corrcoef : The correlation of the ranks.
    concordance_index : The share of the pairs that are in the right order, with censoring.

    Examples
    --------
    >>> fm.kendall_corrcoef([1, 2, 3, 4, 5], [1, 3, 2, 4, 5])
    0.8
    """
    return _KENDALL.score(read_rows(Values.read_ranked, y_true, y_pred, sample_weight), multioutput=multioutput)


@builtin(_CONCORDANCE)
def concordance_index(
    y_true: ArrayLike, y_pred: ArrayLike, *, event: ArrayLike | None = None, sample_weight: ArrayLike | None = None
) -> float:
    """Harrell's C: the share of the comparable pairs of rows in which the longer time has the higher prediction.

    A pair is comparable if one row's event was observed and the other row outlasted it, as a row that was censored at
    the same time did. A pair with equal predictions counts as half right.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The time of each row's event, or of its censoring.
    y_pred : array of shape (n_rows,)
        Predictions that rise with the time. Negate a risk or a hazard.
    event : array of shape (n_rows,), optional
        1 where the event was observed, and 0 where the time is censored. By default all were observed. An evaluator
        takes it as ``columns={"event": ...}``.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. A row of weight w counts as w rows.

    Returns
    -------
    float
        From 0 to 1, where guessing scores 0.5. NaN, with a warning, if no pair is comparable.

    See Also
    --------
    kendall_corrcoef : A correlation from the same pairs.
    roc_auc_score : The same share for two classes.

    Examples
    --------
    >>> fm.concordance_index([2, 4, 6, 8], [1.0, 0.5, 4.0, 3.0], event=[1, 0, 1, 1])
    0.5
    """
    rows: Summarizer
    if is_dask(y_pred):
        rows = spread_rows(_with_events, y_true, y_pred, sample_weight, event=event)
    else:
        rows = _with_events(y_true, y_pred, sample_weight, event)
    return float(_CONCORDANCE.score(rows))
