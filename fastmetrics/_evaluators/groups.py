"""Scalar metrics within each group.

Segmented kernels summarise all the groups at once, and array arithmetic finishes them. The few metrics
and options that have no such form here are computed a group at a time.
"""

from math import nan, prod
from typing import Any

import numpy as np

from .._backends.protocol import Batch, Groups
from .._backends.view import Array, View
from .._errors import OptionError, undefined_as_nan
from .._formulas.labels import row_ratio
from .._inputs.arrays import ArrayLike, any_view, moved
from .._inputs.values import as_labels
from .._metrics import agreement, areas, explained, margins, probabilities, ratios, stacked
from .._metrics.stacked import quotient
from .._summaries.coding import positions
from .._summaries.keys import sorted_groups
from .binding import Bound, scalar_metrics
from .grouped import GroupSummaries
from .one_shot import ranker_of, summaries_with
from .stand_ins import LabelDecisions
from .state import for_ranking
from .tasks.reading import ParsedBatch, for_each_position, reshaped, with_views
from .tasks.task import Task

_NEED_TWO_ROWS = {explained.r2_score, explained.d2_pinball_score, explained.d2_absolute_error_score}
_ONE_AT_A_TIME = {explained.d2_tweedie_score, probabilities.d2_log_loss_score, probabilities.d2_brier_score}


def read_groups(data: ArrayLike, given: ParsedBatch) -> tuple[Groups, Array]:
    """Each position's group, and the sorted keys of the groups."""
    view, rows, size = any_view(data, "groups"), given.shape[0], given.batch.target.shape[0]
    if view.shape[0] != rows or prod(view.shape) not in (rows, size):
        raise ValueError(f"groups must have one key for each of the {rows} rows, but its shape is {view.shape}.")
    codes, keys = sorted_groups(as_labels(reshaped(view, (prod(view.shape),)), "groups"))
    return Groups(for_each_position(moved(codes, given.batch.target.backend), (rows, size // rows)), len(keys)), keys


def _of_ranks(metric: Bound, source: GroupSummaries) -> Array | None:
    average, is_roc = metric.option("average"), metric.function is areas.roc_auc_score
    if metric.option("max_fpr") not in (None, 1) or (
        source.task.NAME == "multiclass" and metric.option("multi_class") == "ovo"
    ):
        return None
    if average == "samples" and source.task.NAME != "binary":
        return None if is_roc else metric(source)
    columns = [None] if average == "micro" else range(source.task.columns)
    positives, negatives, discordance, precision_sum = np.stack([source.area_table(i) for i in columns]).T
    pairs = 2 * positives * negatives
    scores = quotient(np.maximum(pairs - discordance, 0), pairs) if is_roc else quotient(precision_sum, positives)
    if average != "weighted" or len(columns) == 1:
        return scores.mean(axis=1)
    return quotient(np.where(positives != 0, scores * positives, 0).sum(axis=1), positives.sum(axis=1))


def _of_ratio(metric: Bound, ratio: ratios.Ratio, source: GroupSummaries) -> Array:
    average, division, task = metric.option("average"), metric.option("zero_division"), source.task
    if average == "samples":
        total, defined, others, *_ = LabelDecisions(source).row_sums(row_ratio, ratios.mixes(ratio)).terms()
        stand_in = 0.0 if division == "warn" else division
        return (
            quotient(total + stand_in * others, defined + others) if stand_in == stand_in else quotient(total, defined)
        )
    outcomes, labels = source.outcomes, [1] if average == "binary" else metric.options.get("labels")
    if labels is not None:
        absent = outcomes[:, :1].sum(axis=2, keepdims=True) * [1, 0, 0, 0]
        outcomes = np.concatenate([outcomes, absent], axis=1)[:, positions(labels, task.classes)]
    return stacked.averaged_ratio(ratio, outcomes, average, division)


def _of_outputs(metric: Bound, source: GroupSummaries) -> Array | None:
    multioutput = metric.option("multioutput")
    if multioutput == "variance_weighted" or (source.batch.weight is not None and metric.needs_rows):
        return None
    scores = source.by_group(np.broadcast_to(metric(source, multioutput="raw_values"), len(source.totals[0])))
    scores = np.average(scores, axis=1, weights=multioutput if isinstance(multioutput, list) else None)
    return np.where(source.sizes < 2, nan, scores) if metric.function in _NEED_TWO_ROWS else scores


def _all_at_once(metric: Bound, source: GroupSummaries) -> Array | None:
    """A metric's value in every group, or None if it has to be computed a group at a time."""
    function = metric.function
    if function in _ONE_AT_A_TIME or (function is margins.top_k_accuracy_score and source.task.NAME == "binary"):
        return None
    if function in (areas.roc_auc_score, areas.average_precision_score):
        return _of_ranks(metric, source)
    if ratio := stacked.ratio_of(function, metric.options):
        return _of_ratio(metric, ratio, source)
    if function is agreement.matthews_corrcoef:
        return stacked.matthews(source.outcomes)
    if function is agreement.balanced_accuracy_score:
        return stacked.balanced_accuracy(source.outcomes, metric.option("adjusted"))
    if function is agreement.cohen_kappa_score:
        is_plain = metric.option("weights") is None and metric.option("labels") is None
        return stacked.kappa(source.outcomes, metric.option("replace_undefined_by")) if is_plain else None
    return _of_outputs(metric, source) if metric.takes("multioutput") else metric(source)


def _only(batch: Batch, places: Array) -> Batch:
    """Some positions of a batch."""

    def part(view: View) -> View:
        if len(view.shape) < 3:
            return view.holding(view.data[places])
        return view.holding(view.data[places // view.shape[2], :, places % view.shape[2]][:, :, None])

    return with_views(batch, part)


def _one_at_a_time(metrics: list[Bound], source: GroupSummaries) -> Array:
    task, codes, backend = source.task, source.groups.codes, source.backend
    batch = with_views(source.batch, lambda view: view.holding(view.whole()))
    sizes = backend.to_host(backend.count_classes(codes, codes, None, 0, source.groups.size)[0])[:-1:3]
    order, edges = backend.xp.argsort(codes.data, kind="stable"), np.cumsum([0, *sizes]).tolist()
    values = np.full((len(metrics), source.groups.size), nan)
    for group in np.flatnonzero(source.are_weighed).tolist():
        part = _only(batch, order[edges[group] : edges[group + 1]])
        own = summaries_with(task, part, ranker_of(task, part))
        values[:, group] = [metric(own) for metric in metrics]
    return values


def evaluate_by(task: Task, metrics: dict[str, Bound], given: ParsedBatch, data: ArrayLike) -> dict[str, Any]:
    """See `Evaluator.evaluate_by`."""
    metrics = scalar_metrics(metrics)
    for name in metrics.keys() & {"group", "n"}:
        raise OptionError(f"evaluate_by has a column named {name!r} already. Give that metric another name.")
    for_ranking(task, given.batch)  # refuses weights that a metric cannot take
    groups, keys = read_groups(data, given)
    source = GroupSummaries(task, given, groups)
    source.require_weight()
    with undefined_as_nan(), np.errstate(divide="ignore", invalid="ignore"):
        columns: dict[str, Array] = {name: _all_at_once(metric, source) for name, metric in metrics.items()}
        if left := [name for name, column in columns.items() if column is None]:
            columns |= zip(left, _one_at_a_time([metrics[name] for name in left], source), strict=True)
    values = {name: np.where(source.are_weighed, column, nan) for name, column in columns.items()}
    return {"group": keys, "n": source.sizes} | values
