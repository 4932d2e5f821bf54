"""Areas under the ROC and precision-recall curves."""

from math import nan
from typing import Any

import numpy as np

from .._backends.view import Array
from .._errors import UndefinedMetricWarning, Unfit, undefined, warn
from .._formulas import ranking, row_ranks
from .._inputs.arrays import ArrayLike
from .._rows.reading import read_scores
from .._summaries import needs
from .._summaries.areas import AreaTable
from .._summaries.needs import Label, TaskInfo
from .._summaries.problems import Curves
from .._summaries.ranks import Ranks
from .._summaries.scaling import quotient, unit_scale
from .._summaries.sums import Sums
from .averaging import AT_HAND, LEAVE_OUT_ABSENT, not_ignored
from .entry import builtin
from .options import LABEL, RANKING_AVERAGE
from .spec import CLASSIFICATION, Axes, Declaration, Metric
from .targets import binary, declared_labels, greater_label, multiclass, multilabel, require_binary, shown

_WITHOUT_BOTH_CLASSES = "ROC AUC needs both positive and negative rows, so it is NaN.", UndefinedMetricWarning
_WITHOUT_POSITIVES = "y_true has no positive row, so the average precision is 0.", UserWarning
_NO_WEIGHTS_FOR_PAIRS = "roc_auc_score with multi_class='ovo' takes no sample_weight."
_AREAS = {scope: needs.Areas(scope) for scope in ("columns", "pooled")}


def _scope(task: TaskInfo, average: str | None) -> needs.Scope:
    return "pooled" if average == "micro" and task.kind != "binary" else "columns"


def _axes(task: TaskInfo, average: str | None) -> Axes:
    return (task.classes,) if average is None and task.kind != "binary" else ()


def _over_columns(
    scores: Array,
    positives: Array,
    task: TaskInfo,
    average: str | None,
    warning: tuple[str, type[Warning]],
    stand_in: float,
) -> Array:
    """Combine the problems' areas as `average` says. An area that is NaN is undefined, and becomes the stand-in."""
    is_defined = scores == scores
    if task.kind == "binary" or average == "micro":
        if np.count_nonzero(is_defined) == len(scores):
            return scores[:, 0]
        warn(*warning)
        return np.where(is_defined, scores, undefined(stand_in))[:, 0]
    counted = not_ignored(task, task.classes or range(task.columns))
    counted = counted & is_defined if task.averages_present and average is not None else counted
    if (counted & ~is_defined).any() or not counted.any(axis=1).all():
        is_absent = (counted & (positives == 0)).any(axis=1) & positives.any(axis=1)
        is_advice = average == "macro" and task.classes is not None and bool(is_absent.any())
        warn(f"{warning[0]} {LEAVE_OUT_ABSENT * is_advice}".strip(), warning[1], is_advice=is_advice)
    scores = np.where(is_defined, scores, undefined(stand_in))
    if average is None:
        return scores
    weights = positives * counted if average == "weighted" else np.broadcast_to(counted, scores.shape)
    total = (np.where(weights != 0, scores, 0.0) * weights).sum(axis=1)
    return quotient(total, weights.sum(axis=1), undefined(0.0 if average == "weighted" else stand_in))


def _standardised(area: Any, max_fpr: float) -> Any:
    """McClish's scaling of a partial area, by which guessing scores 0.5 and a perfect ranking 1."""
    chance = max_fpr * max_fpr / 2
    return area if max_fpr == 1 else 0.5 + 0.5 * (area - chance) / (max_fpr - chance)


def _area_under_curve(ranks: Ranks, max_fpr: float) -> tuple[float, float]:
    """The ROC area up to a false positive rate, and the weight of the positives."""
    positives, negatives = ranks.totals()
    if positives <= 0 or negatives <= 0:
        return nan, positives
    scale = float(unit_scale(negatives))
    area, _, falls = ranks.sum_steps(ranking.partial_roc_area, (max_fpr * negatives, scale))
    if falls:
        raise ValueError("The negative weights in sample_weight turn the ROC curve back on itself, so it has no area.")
    return _standardised(area / positives / (negatives * scale), max_fpr), positives


def _areas_under_curves(curves: Curves, max_fpr: float) -> tuple[Array, Array]:
    columns = range(len(curves.problems))
    areas, positives = np.array([[_area_under_curve(ranks, max_fpr) for ranks in curves.each(i)] for i in columns]).T
    return areas, positives


def _roc_by_column(task: TaskInfo, average: str | None, max_fpr: float, checks: tuple[needs.Need, ...]) -> Metric:
    scope = _scope(task, average)

    def of_curves(curves: Curves) -> Array:
        return _over_columns(*_areas_under_curves(curves, max_fpr), task, average, _WITHOUT_BOTH_CLASSES, nan)

    def of_areas(areas: AreaTable, rows: needs.Source | None) -> Array:
        is_undefined = np.isnan(areas.roc)
        if rows is not None and np.count_nonzero(is_undefined) and (np.minimum(*areas[:2]) > 0)[is_undefined].any():
            return of_curves(*rows.summarize([needs.Curves(scope)]))  # negative weights may have turned a curve back
        return _over_columns(areas.roc, areas.positives, task, average, _WITHOUT_BOTH_CLASSES, nan)

    wanted, finalize = ((_AREAS[scope], AT_HAND), of_areas) if max_fpr == 1 else ((needs.Curves(scope),), of_curves)
    return Metric(checks + wanted, lambda *summaries: finalize(*summaries[len(checks) :]), _axes(task, average))


def _roc_by_row(task: TaskInfo, max_fpr: float) -> Metric:
    def finalize(sums: Sums) -> Array:
        _, undefined_weight, any_undefined = sums.terms()
        if any_undefined.any():
            warn(*_WITHOUT_BOTH_CLASSES)
        return np.where(undefined_weight != 0, nan, _standardised(sums.mean()[:, 0], max_fpr))

    return Metric((needs.RowSums(row_ranks.roc_area, (float(task.columns), max_fpr)),), finalize)


def _roc_by_pair(task: TaskInfo, average: str | None) -> Metric:
    """Hand and Till's mean over the pairs of classes that occur."""
    if average is None:
        raise NotImplementedError("multi_class='ovo' has no score for each class. Use 'macro' or 'weighted'.")
    if average not in ("macro", "weighted"):
        raise Unfit("multi_class='ovo' takes only average='macro' or 'weighted'.")

    def finalize(_: None, areas: AreaTable) -> Array:
        is_pair = ~np.isnan(areas.roc)
        weights = is_pair * (areas.positives + areas.negatives if average == "weighted" else 1.0)
        if not is_pair.any(axis=1).all():
            warn(*_WITHOUT_BOTH_CLASSES)
        return quotient((np.where(is_pair, areas.roc, 0.0) * weights).sum(axis=1), weights.sum(axis=1))

    return Metric((needs.Distributions(), needs.Areas("pairs")), finalize, no_weights=_NO_WEIGHTS_FOR_PAIRS)


def _roc_auc(
    task: TaskInfo, *, average: str | None, max_fpr: float | None, multi_class: str, **read_options: Any
) -> Metric:
    limit = float(max_fpr or 1)
    if task.kind == "multilabel" and average == "samples":
        return _roc_by_row(task, limit)
    if task.kind != "multiclass":
        return _roc_by_column(task, average, limit, ())
    if limit != 1:
        raise Unfit(f"max_fpr={max_fpr} needs a binary or multilabel target, but the scores are multiclass.")
    if multi_class == "raise":
        raise Unfit("The scores are for more than two classes, so multi_class must be 'ovr' or 'ovo'.")
    if average == "samples":
        raise Unfit("average='samples' needs a multilabel target, but y_true has one label for each row.")
    return (
        _roc_by_pair(task, average)
        if multi_class == "ovo"
        else _roc_by_column(task, average, 1.0, (needs.Distributions(),))
    )


def _average_precision(task: TaskInfo, *, average: str | None, **read_options: Any) -> Metric:
    def of_rows(sums: Sums) -> Array:
        if sums.term(2).any():
            warn(*_WITHOUT_POSITIVES)
        return sums.mean()[:, 0]

    def of_areas(areas: AreaTable) -> Array:
        scores = np.maximum(quotient(areas.precision_sum, areas.positives), 0.0)
        return _over_columns(scores, areas.positives, task, average, _WITHOUT_POSITIVES, 0.0)

    if average == "samples" and task.kind != "binary":
        return Metric((needs.RowSums(row_ranks.average_precision, (float(task.columns),)),), of_rows)
    return Metric((_AREAS[_scope(task, average)],), of_areas, _axes(task, average))


_ROC_AUC = Declaration(_roc_auc, CLASSIFICATION, defaults_for_many={"multi_class": "ovr"}, labels_are_columns=True)
_AVERAGE_PRECISION = Declaration(_average_precision, CLASSIFICATION)


@builtin(_ROC_AUC, average=RANKING_AVERAGE)
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: ArrayLike | None = None,
) -> Any:
    """The area under the ROC curve: the chance that a positive outranks a negative, with ties as half.

    The greater of two labels is the positive one.

    Parameters
    ----------
    max_fpr : float, optional
        Score only the curve up to this false positive rate, scaled so that guessing gives 0.5.
    multi_class : 'raise', 'ovr' or 'ovo', default 'raise'
        Whether several classes are scored one against the rest, or one against one.

    Returns
    -------
    float or array of float64
        NaN, with a warning, if only one class occurs.

    Examples
    --------
    >>> fm.roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    rows = read_scores(y_true, y_score, sample_weight)
    if rows.n_labels:
        source = multilabel(rows, greater_label)
    elif rows.n_columns <= 2:
        source = binary(rows, greater_label)
    else:
        source = multiclass(rows, declared_labels(labels, strict=True))
    metric = _roc_auc(source.task, average=average, max_fpr=max_fpr, multi_class=multi_class)
    if metric.no_weights and sample_weight is not None:
        raise ValueError(metric.no_weights)
    return metric.of(source)


@builtin(_AVERAGE_PRECISION, average=RANKING_AVERAGE, pos_label=LABEL)
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    pos_label: Label = 1,
    sample_weight: ArrayLike | None = None,
) -> Any:
    """The area under the precision-recall steps: the mean, over the positives, of the precision at their score.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.average_precision_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.8333...
    """

    def named(classes: list[Label]) -> Label:
        require_binary(classes)
        if len(classes) == 2 and pos_label not in classes:
            raise ValueError(f"pos_label={pos_label!r} is not one of the labels, which are {shown(classes)}.")
        return pos_label

    rows = read_scores(y_true, y_score, sample_weight)
    if not rows.n_labels and rows.n_columns <= 2:
        return _AVERAGE_PRECISION.score(binary(rows, named), average=average)
    if pos_label != 1:
        raise ValueError(f"pos_label={pos_label!r} applies only to a binary target. Leave it at 1.")
    source = multilabel(rows, lambda values: 1) if rows.n_labels else multiclass(rows, None)
    return _AVERAGE_PRECISION.score(source, average=average)
