"""Areas under the ROC and precision-recall curves."""

from collections.abc import Callable
from itertools import combinations
from math import nan
from typing import Any

import numpy as np

from .._backends.protocol import Areas
from .._errors import UndefinedMetricWarning, undefined, warn
from .._formulas import ranking, row_ranks
from .._inputs.arrays import ArrayLike
from .._rows.scores import Positive, Scores
from .._summaries.coding import Label
from .entry import metric
from .options import LABEL, RANKING_AVERAGE
from .targets import (
    column_classes,
    declared_labels,
    greater_label,
    require_binary,
    require_matching_columns,
    require_one_score,
    shown,
)

#: Scores a binary problem, and also returns the weight of its positives.
BinaryArea = Callable[[Scores], tuple[float, float]]


def _one(_: list[Label]) -> Label:
    return 1


def _without_both_classes() -> float:
    warn("ROC AUC needs both positive and negative rows, so it is NaN.", UndefinedMetricWarning)
    return nan


def _warn_of_no_positives() -> None:
    warn("y_true has no positive row, so the average precision is 0.")


def _standardised(area: float, max_fpr: float) -> float:
    """McClish's scaling of a partial area, by which guessing scores 0.5 and a perfect ranking 1."""
    chance = max_fpr * max_fpr / 2
    return area if max_fpr == 1 else 0.5 + 0.5 * (area - chance) / (max_fpr - chance)


def whole_roc_area(areas: Areas) -> float:
    """The area under the whole ROC curve."""
    if isinstance(areas.discordance, int):  # a ratio of exact integers is correctly rounded
        pairs = 2 * int(areas.positives) * int(areas.negatives)
        return (pairs - areas.discordance) / pairs
    return max(0.0, 1 - areas.discordance / areas.positives / areas.negatives / 2)


def _roc_area(rows: Scores, positive: Positive, max_fpr: float) -> tuple[float, float]:
    if max_fpr == 1:
        areas = rows.areas(positive)
        if not areas.has_negative_weight:
            has_both = areas.positives > 0 and areas.negatives > 0
            return whole_roc_area(areas) if has_both else _without_both_classes(), areas.positives
    ranks = rows.ranks(positive)
    positives, negatives = ranks.totals()
    if positives <= 0 or negatives <= 0:
        return _without_both_classes(), positives
    area, _, falls = ranks.sum_steps(ranking.partial_roc_area, (max_fpr * negatives,)).terms()
    if falls:
        raise ValueError("The negative weights in sample_weight turn the ROC curve back on itself, so it has no area.")
    return _standardised(area / positives / negatives, max_fpr), positives


def _precision_area(rows: Scores, positive: Positive) -> tuple[float, float]:
    areas = rows.areas(positive)
    if areas.positives == 0:
        _warn_of_no_positives()
        return undefined(0.0), 0.0
    return max(0.0, areas.precision_sum / areas.positives), areas.positives


def _over_columns(rows: Scores, area: BinaryArea, average: str | None) -> Any:
    """Score the columns of an indicator target, and combine them as `average` says."""
    if average == "micro":
        return area(rows.flattened())[0]
    scores, positives = np.array([area(rows.column(index)) for index in range(rows.n_columns)]).T
    if average == "weighted":
        return (
            float((scores * positives)[positives != 0].sum() / positives.sum()) if positives.sum() else undefined(0.0)
        )
    return scores.copy() if average is None else float(scores.mean())


def _roc_area_by_row(rows: Scores, max_fpr: float) -> float:
    sums = rows.row_sums(row_ranks.roc_area, (float(rows.n_columns), max_fpr))
    _, undefined_weight, any_undefined = sums.terms()
    if any_undefined:
        _without_both_classes()
    return nan if undefined_weight else _standardised(sums.mean(), max_fpr)


def _one_against_one(rows: Scores, classes: list[Label], average: str | None) -> float:
    """Hand and Till's mean over the pairs of classes that occur."""
    if average is None:
        raise NotImplementedError("multi_class='ovo' has no score for each class. Use 'macro' or 'weighted'.")
    if average not in ("macro", "weighted") or rows.is_weighted:
        raise ValueError("multi_class='ovo' takes no sample_weight, and only average='macro' or 'weighted'.")
    sizes = dict(zip(rows.classes(), rows.class_weights().tolist(), strict=True))
    total = weight = 0.0
    for a, b in combinations(filter(sizes.get, sizes), 2):
        both_ways = [rows.pair(classes.index(own), own, other).areas(_one) for own, other in ((a, b), (b, a))]
        pair_weight = sizes[a] + sizes[b] if average == "weighted" else 1
        total += pair_weight * sum(map(whole_roc_area, both_ways)) / 2
        weight += pair_weight
    return total / weight if weight else _without_both_classes()


def _multiclass_roc_area(rows: Scores, average: str | None, multi_class: str, labels: ArrayLike | None) -> Any:
    if multi_class == "raise":
        raise ValueError("The scores are for more than two classes, so multi_class must be 'ovr' or 'ovo'.")
    if average == "samples":
        raise ValueError("average='samples' needs a multilabel target, but y_true has one label for each row.")
    rows.require_distributions()
    classes = column_classes(rows.classes(), declared_labels(labels, strict=True), rows.n_columns)
    if multi_class == "ovo":
        return _one_against_one(rows, classes, average)
    return _over_columns(rows.against_the_rest(classes), lambda column: _roc_area(column, _one, 1.0), average)


@metric("y_score", average=RANKING_AVERAGE)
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
    rows, limit = Scores.of(y_true, y_score, sample_weight, "y_score"), float(max_fpr or 1)
    if rows.n_labels:
        require_matching_columns(rows)
        rows = rows.as_bits(greater_label)
        if average == "samples":
            return _roc_area_by_row(rows, limit)
        return _over_columns(rows, lambda column: _roc_area(column, _one, limit), average)
    if rows.is_binary:
        require_one_score(rows)
        return _roc_area(rows, greater_label, limit)[0]
    if limit != 1:
        raise ValueError(f"max_fpr={max_fpr} needs a binary or multilabel target, but the scores are multiclass.")
    return _multiclass_roc_area(rows, average, multi_class, labels)


@metric("y_score", average=RANKING_AVERAGE, pos_label=LABEL)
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

    rows = Scores.of(y_true, y_score, sample_weight, "y_score")
    if not rows.n_labels and rows.is_binary:
        require_one_score(rows)
        return _precision_area(rows, named)[0]
    if pos_label != 1:
        raise ValueError(f"pos_label={pos_label!r} applies only to a binary target. Leave it at 1.")
    rows = (
        rows.as_bits(_one)
        if rows.n_labels
        else rows.against_the_rest(column_classes(rows.classes(), None, rows.n_columns))
    )
    require_matching_columns(rows)
    if average != "samples":
        return _over_columns(rows, lambda column: _precision_area(column, _one), average)
    sums = rows.row_sums(row_ranks.average_precision, (float(rows.n_columns),))
    if sums.term(2).any():
        _warn_of_no_positives()
    return sums.mean()
