"""Precision, recall and their kin: each is a ratio of two combinations of tn, fp, fn and tp."""

from collections.abc import Collection, Sequence
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np

from .._backends.view import Array
from .._errors import UndefinedMetricWarning, undefined, warn
from .._formulas import labels as formulas
from .._inputs.arrays import ArrayLike
from .._rows.labels import PredictedLabels
from .._summaries.coding import Label
from .._summaries.counts import ClassCounts
from .confusion import only_labels, pick_labels
from .entry import metric
from .options import ZERO_OR_ONE

Mix = tuple[float, float, float, float]  # how much tn, fp, fn and tp each count


class Ratio(NamedTuple):
    """A score, and what the data lacks when it is 0 / 0."""

    name: str
    above: Mix
    below: Mix
    lacking: str


PRECISION = Ratio("precision", (0, 0, 0, 1), (0, 1, 0, 1), "nothing is predicted positive")
RECALL = Ratio("recall", (0, 0, 0, 1), (0, 0, 1, 1), "nothing is truly positive")
SPECIFICITY = Ratio("specificity", (1, 0, 0, 0), (1, 1, 0, 0), "nothing is truly negative")
FALSE_POSITIVE_RATE = SPECIFICITY._replace(name="false positive rate", above=(0, 1, 0, 0))
FALSE_NEGATIVE_RATE = RECALL._replace(name="false negative rate", above=(0, 0, 1, 0))
JACCARD = Ratio("Jaccard index", (0, 0, 0, 1), (0, 1, 1, 1), "nothing is truly positive or predicted so")


def f_score(beta: float) -> Ratio:
    """The F-score, which ends in precision at 0 and in recall at infinity."""
    square = float(beta) * float(beta)
    if square in (0, inf):
        return (RECALL if square else PRECISION)._replace(name="limiting f-score")  # which never warns
    return Ratio("f-score", (0, 0, 0, 1 + square), (0, 1, square, 1 + square), JACCARD.lacking)


class Division(NamedTuple):
    """What to make of 0 / 0: the `zero_division` option, and the names of the scores to warn of."""

    option: Any
    warn_for: Collection[str]

    def stand_in(self, ratio: Ratio, where: str) -> float:
        """The value of an undefined ratio."""
        if self.option != "warn":
            return float(self.option)
        if ratio.name in self.warn_for:
            message = f"The {ratio.name} is undefined {where} {ratio.lacking}, and is set to 0."
            warn(f"{message} Choose another value, or silence this, with `zero_division`.", UndefinedMetricWarning)
        return 0.0


def class_ratio(ratio: Ratio, outcomes: Array, average: str | None, division: Division) -> Any:
    """A ratio from each class's outcomes, combined as `average` says."""
    if len(outcomes) == 1 and average is not None:  # plain numbers are quicker than arrays, as small inputs notice
        ((tn, fp, fn, tp),) = outcomes.tolist()
        if total := formulas.weigh_outcomes(tn, fp, fn, tp, ratio.below):
            return formulas.weigh_outcomes(tn, fp, fn, tp, ratio.above) / total
    tn, fp, fn, tp = (outcomes.sum(axis=0, keepdims=True) if average == "micro" else outcomes).T
    above, below = (formulas.weigh_outcomes(tn, fp, fn, tp, mix) for mix in (ratio.above, ratio.below))
    defined = below != 0
    if defined.all():
        scores = above / below
    else:
        stand_in = division.stand_in(ratio, "because" if len(below) == 1 else "for labels where")
        stand_in = undefined(stand_in) if len(below) == 1 and division.option == "warn" else stand_in
        scores = np.where(defined, above / np.where(defined, below, 1), stand_in)
    if average is None:
        return scores
    if len(scores) == 1:
        return float(scores[0])
    counted = ~np.isnan(scores)
    scores, support = scores[counted], (tp + fn)[counted]
    if average == "weighted" and support.sum() != 0:
        return float((scores * support).sum() / support.sum())
    return float(scores.mean()) if len(scores) else nan


def mixes(ratio: Ratio) -> tuple[float, ...]:
    """A ratio as the parameters of `row_ratio`."""
    return tuple(map(float, ratio.above + ratio.below))


def sample_ratio(ratio: Ratio, rows: PredictedLabels, division: Division) -> float:
    """The mean of a ratio over the rows of indicator matrices."""
    total, defined, others, any_defined, any_undefined, _ = rows.row_sums(formulas.row_ratio, mixes(ratio)).terms()
    stand_in = division.stand_in(ratio, "for samples where") if any_undefined else 0.0
    if stand_in == stand_in:
        total, defined = total + stand_in * others, defined + others
    if defined == 0 and any_defined:  # the rows that count have no weight, so each counts once
        return sample_ratio(ratio, rows.unweighted(), Division(stand_in, ()))
    return total / defined if defined else stand_in


def _positive_class(rows: PredictedLabels, pos_label: Label) -> ClassCounts:
    counts = rows.class_counts()
    if rows.n_columns or len(counts.classes) > 2:
        kind = "a multilabel indicator" if rows.n_columns else f"multiclass, with {len(counts.classes)} labels"
        raise ValueError(f"average='binary' needs two classes, but the target is {kind}. Choose another average.")
    if pos_label not in counts.classes and len(counts.classes) == 2:
        raise ValueError(f"pos_label={pos_label!r} is not one of the labels, which are {counts.classes}.")
    return counts.pick([pos_label])


def _ratios(
    ratios: Sequence[Ratio],
    rows: PredictedLabels,
    labels: ArrayLike | None,
    pos_label: Label,
    average: str | None,
    division: Division,
) -> list[Any]:
    """Each ratio, and then the classes' support if they are not averaged."""
    if average != "binary" and pos_label not in (None, 1):
        warn(f"pos_label={pos_label!r} has no effect with average={average!r}. Choose classes with `labels`.")
    if average == "samples":
        rows = only_labels(rows, labels)
        return [*(sample_ratio(ratio, rows, division) for ratio in ratios), None]
    counts = _positive_class(rows, pos_label) if average == "binary" else pick_labels(rows, rows.class_counts(), labels)
    support = counts.outcomes[:, 2] + counts.outcomes[:, 3] if average is None else None
    return [*(class_ratio(ratio, counts.outcomes, average, division) for ratio in ratios), support]


def _ratio(
    ratio: Ratio,
    rows: PredictedLabels,
    labels: ArrayLike | None,
    pos_label: Label,
    average: str | None,
    zero_division: Any,
) -> Any:
    return _ratios([ratio], rows, labels, pos_label, average, Division(zero_division, [ratio.name]))[0]


@metric("y_pred")
def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """tp / (tp + fp): the share of predicted positives that are right.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.precision_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.5
    """
    return _ratio(
        PRECISION, PredictedLabels.of(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division
    )


@metric("y_pred")
def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """tp / (tp + fn): the share of true positives that are found.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.recall_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    1.0
    """
    return _ratio(RECALL, PredictedLabels.of(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division)


@metric("y_pred")
def specificity_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """tn / (tn + fp): the share of true negatives that are passed over.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.specificity_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.3333...
    """
    return _ratio(
        SPECIFICITY, PredictedLabels.of(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division
    )


@metric("y_pred")
def false_positive_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """fp / (tn + fp): the share of true negatives that are predicted positive.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.false_positive_rate([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.6666...
    """
    return _ratio(
        FALSE_POSITIVE_RATE,
        PredictedLabels.of(y_true, y_pred, sample_weight),
        labels,
        pos_label,
        average,
        zero_division,
    )


@metric("y_pred")
def false_negative_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """fn / (tp + fn): the share of true positives that are missed.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.false_negative_rate([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.0
    """
    return _ratio(
        FALSE_NEGATIVE_RATE,
        PredictedLabels.of(y_true, y_pred, sample_weight),
        labels,
        pos_label,
        average,
        zero_division,
    )


@metric("y_pred")
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The harmonic mean of precision and recall.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.f1_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.6666...
    """
    return _ratio(
        f_score(1), PredictedLabels.of(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division
    )


@metric("y_pred", zero_division=ZERO_OR_ONE)
def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """tp / (tp + fp + fn): intersection over union.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.jaccard_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    0.5
    """
    return _ratio(JACCARD, PredictedLabels.of(y_true, y_pred, sample_weight), labels, pos_label, average, zero_division)


@metric("y_pred")
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The weighted harmonic mean of precision and recall.

    Returns
    -------
    float or array of float64

    Examples
    --------
    >>> fm.fbeta_score([0, 0, 0, 1, 1], [0, 1, 1, 1, 1], beta=2)
    0.8333...
    """
    rows = PredictedLabels.of(y_true, y_pred, sample_weight)
    return _ratios([f_score(beta)], rows, labels, pos_label, average, Division(zero_division, ["f-score"]))[0]


@metric("y_pred")
def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Label = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F-score and the number of true rows of each class, from one pass.

    Parameters
    ----------
    warn_for : collection of str, default all three
        Which of "precision", "recall" and "f-score" warn when they are undefined.

    Returns
    -------
    tuple
        Four arrays or, with an average, three floats and None.

    Examples
    --------
    >>> fm.precision_recall_fscore_support([0, 0, 0, 1, 1], [0, 1, 1, 1, 1], average="macro")
    (0.75, 0.6666..., 0.5833..., None)
    """
    rows = PredictedLabels.of(y_true, y_pred, sample_weight)
    division = Division(zero_division, warn_for)
    precision, recall, f, support = _ratios(
        [PRECISION, RECALL, f_score(beta)], rows, labels, pos_label, average, division
    )
    return precision, recall, f, support
