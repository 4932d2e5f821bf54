"""Areas under the ROC and precision-recall curves."""

from functools import partial
from math import nan
from typing import Any, overload

import numpy as np

from ..._aggregations import needs
from ..._aggregations.areas.group_ranks import AnyRanks
from ..._aggregations.areas.totals import AreaTable
from ..._aggregations.scaling import has_nan, quotient, unit_scale
from ..._aggregations.sums.summaries import Sums
from ..._aggregations.vocabulary import Label, TaskInfo
from ..._backends.view import Array
from ..._errors import UndefinedMetricWarning, Unfit, undefined, warn
from ..._formulas import ranking, row_ranks
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_scores
from ..entry import builtin
from ..labels.averaging import LEAVE_OUT_ABSENT, not_ignored
from ..options import AREA_AVERAGE, LABEL, AreaAverage, MultiClass
from ..spec import CLASSIFICATION, SHARE, Axes, Declaration, Metric
from ..targets import binary, declared_labels, greater_label, multiclass, multilabel, require_binary, shown

_WITHOUT_BOTH_CLASSES = "ROC AUC needs both positive and negative rows, so it is NaN.", UndefinedMetricWarning
_WITHOUT_POSITIVES = "y_true has no positive row, so the average precision is 0.", UserWarning
_NO_WEIGHTS_FOR_PAIRS = "roc_auc_score with multi_class='ovo' takes no sample_weight."
_AREAS: dict[needs.Scope, needs.Areas] = {"columns": needs.Areas("columns"), "pooled": needs.Areas("pooled")}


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
    if task.averages_present:
        counted = counted & is_defined
    if (counted & ~is_defined).any() or not counted.any(axis=1).all():
        is_absent = (counted & (positives == 0)).any(axis=1) & positives.any(axis=1)
        is_advice = average == "macro" and task.classes is not None and bool(is_absent.any())
        message, category = warning
        warn(f"{message} {LEAVE_OUT_ABSENT}" if is_advice else message, category, is_advice=is_advice)
    if average is None and task.averages_present:
        return scores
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


def _areas_up_to(max_fpr: float, ranks: AnyRanks) -> tuple[Array, ...]:
    """The ROC area up to a false positive rate, the weight of the positives, and whether the curve turns back."""
    positives, negatives = ranks.totals()
    scale, is_defined = unit_scale(negatives), np.minimum(positives, negatives) > 0
    area, _, falls = ranks.sum_steps(ranking.partial_roc_area, (max_fpr * negatives, scale))
    with np.errstate(all="ignore"):
        share = np.divide(area, positives) / (negatives * scale)
    return np.where(is_defined, _standardised(share, max_fpr), nan), positives, falls * is_defined


def _under_curves(scope: needs.Scope, max_fpr: float) -> needs.OfCurves:
    return needs.OfCurves(scope, work=partial(_areas_up_to, max_fpr))


def _by_column(under_curves: list[list[Array]]) -> tuple[Array, Array]:
    """The areas and the positives, for each group and problem."""
    areas, positives, falls = np.array(under_curves).transpose(1, 2, 0)
    if falls.any():
        raise ValueError("The negative weights in sample_weight turn the ROC curve back on itself, so it has no area.")
    return areas, positives


def _from_curves_if_need_be(scope: needs.Scope, areas: AreaTable) -> AreaTable | needs.Further:
    """With negative weights, only its curve tells whether a problem that has both classes has an area."""
    if not has_nan(areas.roc) or not (np.minimum(areas.positives, areas.negatives) > 0)[np.isnan(areas.roc)].any():
        return areas
    return needs.Further(
        [_under_curves(scope, 1.0)], lambda found: areas._replace(roc=_by_column(found)[0]), lambda: areas
    )


_ROC_AREAS = {
    scope: needs.SecondPass((areas,), partial(_from_curves_if_need_be, scope), is_rare=True)
    for scope, areas in _AREAS.items()
}


def _roc_by_column(
    task: TaskInfo, average: str | None, max_fpr: float, checks: tuple[needs.Aggregation, ...]
) -> Metric:
    scope = _scope(task, average)

    def of_curves(found: list[list[Array]]) -> Array:
        return _over_columns(*_by_column(found), task, average, _WITHOUT_BOTH_CLASSES, nan)

    def of_areas(areas: AreaTable) -> Array:
        if task.kind == "binary" and not has_nan(areas.roc):
            return areas.roc[:, 0]
        return _over_columns(areas.roc, areas.positives, task, average, _WITHOUT_BOTH_CLASSES, nan)

    wanted, finalize = (_ROC_AREAS[scope], of_areas) if max_fpr == 1 else (_under_curves(scope, max_fpr), of_curves)
    return Metric((*checks, wanted), lambda *summaries: finalize(summaries[-1]), _axes(task, average))


def _roc_by_row(task: TaskInfo, max_fpr: float) -> Metric:
    def finalize(sums: Sums) -> Array:
        _, undefined_weight, any_undefined = sums.terms()
        if any_undefined.any():
            warn(*_WITHOUT_BOTH_CLASSES)
        return np.where(undefined_weight != 0, nan, _standardised(sums.mean()[:, 0], max_fpr))

    return Metric(
        (needs.RowSums(f"row areas({max_fpr})", row_ranks.roc_area, (float(task.columns), max_fpr)),), finalize
    )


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
    if multi_class == "ovo":
        return _roc_by_pair(task, average)
    return _roc_by_column(task, average, 1.0, (needs.Distributions(),))


def _average_precision(task: TaskInfo, *, average: str | None, **read_options: Any) -> Metric:
    def of_rows(sums: Sums) -> Array:
        if sums.term(2).any():
            warn(*_WITHOUT_POSITIVES)
        return sums.mean()[:, 0]

    def of_areas(areas: AreaTable) -> Array:
        scores = np.maximum(quotient(areas.precision_sum, areas.positives), 0.0)
        return _over_columns(scores, areas.positives, task, average, _WITHOUT_POSITIVES, 0.0)

    if average == "samples" and task.kind != "binary":
        return Metric((needs.RowSums("row precisions", row_ranks.average_precision, (float(task.columns),)),), of_rows)
    return Metric((_AREAS[_scope(task, average)],), of_areas, _axes(task, average))


_ROC_AUC = Declaration(
    _roc_auc,
    CLASSIFICATION,
    defaults_for_many={"multi_class": "ovr"},
    labels_are_columns=True,
    higher_is_better=True,
    bounds=SHARE,
)
_AVERAGE_PRECISION = Declaration(_average_precision, CLASSIFICATION, higher_is_better=True, bounds=SHARE)


@overload
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: AreaAverage = ...,
    sample_weight: ArrayLike | None = ...,
    max_fpr: float | None = ...,
    multi_class: MultiClass = ...,
    labels: ArrayLike | None = ...,
) -> float: ...
@overload
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: None,
    sample_weight: ArrayLike | None = ...,
    max_fpr: float | None = ...,
    multi_class: MultiClass = ...,
    labels: ArrayLike | None = ...,
) -> Array: ...
@builtin(_ROC_AUC, average=AREA_AVERAGE)
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: AreaAverage | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: MultiClass = "raise",
    labels: ArrayLike | None = None,
) -> float | Array:
    """The area under the ROC curve: the chance that a positive row outscores a negative one, with a tie as half.

    The greater of two labels is the positive one.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_labels)
        The true label of each row, or a multilabel indicator matrix.
    y_score : array of shape (n_rows,), (n_rows, n_classes) or (n_rows, n_labels)
        For two classes, one score that rises with the chance of the positive one. For more, the probability of each
        class in sorted order, summing to 1. For an indicator matrix, a score for each label.
    average : {'macro', 'weighted', 'micro', 'samples'} or None, default 'macro'
        How the areas of several classes or labels are combined. 'macro' is their mean, and 'weighted' weighs that by
        their true rows. 'micro' ranks all the cells together. 'samples' is the mean area of the rows of an indicator
        matrix. None keeps each area. It has no effect on a binary target.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once. ``multi_class='ovo'`` takes none.
    max_fpr : float above 0 and up to 1, optional
        Score only the curve up to this false positive rate, rescaled so that guessing gives 0.5 and a perfect ranking
        1. It is for a binary or multilabel target.
    multi_class : {'raise', 'ovr', 'ovo'}, default 'raise'
        More than two classes need a choice. 'ovr' scores each class against the rest. 'ovo' scores each pair of
        classes, and takes only the 'macro' and 'weighted' averages.
    labels : array of shape (n_classes,), optional
        The classes of multiclass scores, sorted. It is needed only if some do not occur in `y_true`.

    Returns
    -------
    float or array of shape (n_classes,)
        From 0 to 1, where guessing scores 0.5. An area is NaN, with a warning, unless it has both positive and negative
        rows. It is an array for several classes or labels with ``average=None``.

    See Also
    --------
    roc_curve : The false and true positive rates at each threshold.
    average_precision_score : The area under the precision-recall steps.
    roc_auc_interval : The area with a confidence interval.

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
        source = multiclass(rows, declared_labels(labels))
    if multi_class == "ovo" and sample_weight is not None and source.task.kind == "multiclass":
        _roc_auc(source.task, average=average, max_fpr=max_fpr, multi_class=multi_class)  # other faults come first
        raise ValueError(_NO_WEIGHTS_FOR_PAIRS)
    return _ROC_AUC.score(source, average=average, max_fpr=max_fpr, multi_class=multi_class)


@overload
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: AreaAverage = ...,
    pos_label: Label = ...,
    sample_weight: ArrayLike | None = ...,
) -> float: ...
@overload
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: None,
    pos_label: Label = ...,
    sample_weight: ArrayLike | None = ...,
) -> Array: ...
@builtin(_AVERAGE_PRECISION, average=AREA_AVERAGE, pos_label=LABEL)
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: AreaAverage | None = "macro",
    pos_label: Label = 1,
    sample_weight: ArrayLike | None = None,
) -> float | Array:
    """The area under the precision-recall steps: the mean, over the positive rows, of the precision at their score.

    Nothing is interpolated between thresholds. Guessing scores about the share of the rows that are positive.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_labels)
        The true label of each row, or a multilabel indicator matrix.
    y_score : array of shape (n_rows,), (n_rows, n_classes) or (n_rows, n_labels)
        For two classes, one score that rises with the chance of `pos_label`. For more, a score for each class in sorted
        order, which is ranked against the rest. For an indicator matrix, a score for each label.
    average : {'macro', 'weighted', 'micro', 'samples'} or None, default 'macro'
        How the areas of several classes or labels are combined. 'macro' is their mean, and 'weighted' weighs that by
        their true rows. 'micro' ranks all the cells together. 'samples' ranks within each row, and takes the mean. None
        keeps each area. It has no effect on a binary target.
    pos_label : label, default 1
        The positive class of a binary target. For any other target it must stay 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.

    Returns
    -------
    float or array of shape (n_classes,)
        From 0 to 1. An area is 0, with a warning, if it has no positive row. It is an array for several classes or
        labels with ``average=None``.

    See Also
    --------
    precision_recall_curve : The precision and recall at each threshold.
    roc_auc_score : The area under the ROC curve.
    average_precision_at_k : The mean average precision within queries.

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
