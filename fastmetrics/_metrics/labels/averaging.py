"""Scores of tn, fp, fn and tp, and how they are averaged over classes or over rows."""

from collections.abc import Collection, Sequence
from functools import partial
from math import isnan
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._aggregations import needs
from ..._aggregations.counts.coding import sorted_labels
from ..._aggregations.counts.counting import ClassCounts, by_outcome
from ..._aggregations.scaling import has_nan, quotient
from ..._aggregations.sums.summaries import Sums
from ..._aggregations.vocabulary import Label, TaskInfo
from ..._backends.protocol import Params
from ..._backends.view import Array
from ..._errors import UndefinedMetricWarning, Unfit, is_undefined_nan, undefined, warn
from ..._formulas.language import RowFormula
from ..._inputs.arrays import ArrayLike
from ..._inputs.values import as_list
from ..spec import Axes, Metric

CLASS_COUNTS = needs.ClassCounts()
LEAVE_OUT_ABSENT = "To average over only the classes that occur, build the evaluator with average_over='present'."


class CountScore(Protocol):
    """A score of tn, fp, fn and tp."""

    @property
    def name(self) -> str:
        """What warnings call it."""

    @property
    def lacking(self) -> str:
        """What the data lacks where it is undefined."""

    def of(self, outcomes: Array) -> Array:
        """The score of counts whose last axis holds the four outcomes. It is NaN where it is undefined."""

    def of_rows(self) -> tuple[str, RowFormula, Params]:
        """The score as a `row_score` formula, between its name in saved states and its parameters."""


class Division(NamedTuple):
    """What to make of 0 / 0: the `zero_division` option, and the names of the scores to warn of, if not all."""

    option: Any
    warn_for: Collection[str] | None = None

    def stand_in(self, score: CountScore, where: str, advice: str = "") -> float:
        """The value of an undefined score."""
        if self.option != "warn":
            return float(self.option)
        if self.warn_for is None or score.name in self.warn_for:
            problem = f"The {score.name} is undefined {where} {score.lacking}, and is set to 0."
            cure = f"Choose another value, or silence this, with `zero_division`. {advice}".strip()
            warn(f"{problem} {cure}", UndefinedMetricWarning, is_advice=bool(advice))
        return 0.0


def chosen_labels(task: TaskInfo, labels: ArrayLike | None) -> list[Label] | None:
    """A `labels` option as a list. Those of an indicator matrix are its column numbers."""
    if labels is None:
        return None
    chosen = as_list(labels, "labels")
    if task.kind != "multilabel":
        sorted_labels([*chosen, *(task.classes or ())[:1]], "labels and y_true")  # refuses strings beside numbers
        return chosen
    for label in chosen:
        if not (isinstance(label, Real) and label in range(task.columns)):
            raise ValueError(f"labels must be column numbers from 0 to {task.columns - 1}, but it contains {label!r}.")
    return list(map(int, chosen))


def picked(counts: ClassCounts, labels: list[Label] | None) -> ClassCounts:
    """The counts of the `chosen_labels`."""
    if labels is None:
        return counts
    sorted_labels(labels + counts.classes[:1], "labels and y_true")
    return counts.pick(labels)


def occurring(task: TaskInfo, counts: ClassCounts) -> Array:
    """Whether each class is a target or a prediction in each group. A call knows only of classes that are."""
    if task.classes is None:
        return np.ones(counts.outcomes.shape[:2], bool)
    _, fp, fn, tp = by_outcome(counts.outcomes != 0)
    return fp | fn | tp


def _absent(task: TaskInfo, counts: ClassCounts) -> Array:
    """Whether each class is missing from each group that has rows, which are then all its true negatives."""
    return ~occurring(task, counts) & (counts.outcomes[..., 0] != 0)


def not_ignored(task: TaskInfo, classes: Sequence[Label]) -> Array:
    """Whether each class is another than the one that an evaluator ignores, as one group."""
    return np.array([[label != task.ignored for label in classes]])


def _averaged_classes(task: TaskInfo, counts: ClassCounts, average: str | None) -> Array | None:
    """Whether each class counts in each group, or None if all do."""
    mask = None if task.ignored is None else not_ignored(task, counts.classes)
    if task.averages_present and average not in (None, "binary"):
        return occurring(task, counts) if mask is None else mask & occurring(task, counts)
    return mask


def _with_stand_ins(
    score: CountScore, task: TaskInfo, counts: ClassCounts, mask: Any, average: Any, division: Division
) -> Array:
    """Each class's score, with what `zero_division` asks for where it is undefined."""
    scores = score.of(counts.outcomes)
    if not has_nan(scores):
        return scores
    is_undefined = np.isnan(scores)
    if task.averages_present and average is None and division.option == "warn":
        is_undefined &= occurring(task, counts)  # an absent class has no value, and that calls for no warning
    matters = is_undefined if mask is None else is_undefined & mask
    is_single = scores.shape[1] == 1
    has_absent = average == "macro" and task.kind != "binary" and (matters & _absent(task, counts)).any()
    if not matters.any():
        division = division._replace(warn_for=())
    stand_in = division.stand_in(
        score, "because" if is_single else "for labels where", LEAVE_OUT_ABSENT if has_absent else ""
    )
    return np.where(is_undefined, undefined(stand_in) if is_single and division.option == "warn" else stand_in, scores)


def over_classes(
    score: CountScore, task: TaskInfo, counts: ClassCounts, average: str | None, division: Division
) -> Array:
    """A score of each class in each group, combined as `average` says. Classes whose score is NaN are left out."""
    mask = _averaged_classes(task, counts, average)
    if average == "micro":
        outcomes = counts.outcomes if mask is None else counts.outcomes * mask[..., None]
        counts, mask = ClassCounts([None], outcomes.sum(axis=1, keepdims=True)), None
    scores = _with_stand_ins(score, task, counts, mask, average, division)
    if average is None:
        return scores
    if scores.shape[1] == 1 and mask is None:
        return scores[:, 0]
    counted = ~np.isnan(scores) if mask is None else ~np.isnan(scores) & mask
    plain = quotient(np.where(counted, scores, 0.0).sum(axis=1), counted.sum(axis=1))
    if average != "weighted":
        return plain
    support = (counts.outcomes[..., 2] + counts.outcomes[..., 3]) * counted
    return quotient((np.where(support != 0, scores, 0.0) * support).sum(axis=1), support.sum(axis=1), plain)


def require_multilabel(task: TaskInfo) -> None:
    """Refuse to score each row unless it has several labels."""
    if task.kind != "multilabel":
        raise Unfit("Scoring each sample needs multilabel indicators, but y_true has one label for each row.")


def _unweighted_if_need_be(need: needs.LabelRowSums, sums: Sums) -> Sums | needs.Further:
    """If the rows whose score is defined have no weight between them, scikit-learn counts each of them once."""
    _, defined, _, any_defined, _, _ = sums.terms()
    return needs.Further([need.unweighted()], lambda again: again) if defined[0] == 0 and any_defined[0] else sums


def rows_need(score: CountScore, task: TaskInfo, labels: list[Label] | None, division: Division) -> needs.Aggregation:
    """What `over_rows` needs."""
    require_multilabel(task)
    need = needs.LabelRowSums(*score.of_rows(), None if labels is None else tuple(labels))
    # An evaluator leaves out the rows that have no weight.
    if task.classes is not None or division.option == "warn" or not isnan(division.option):
        return need
    return needs.SecondPass((need,), partial(_unweighted_if_need_be, need), is_rare=True)


def over_rows(score: CountScore, sums: Sums, division: Division) -> Array:
    """The mean of a score over the rows of indicator matrices, in each group."""
    total, defined, others, _, any_undefined, _ = sums.terms()
    stand_in = division.stand_in(score, "for samples where") if any_undefined.any() else 0.0
    if not isnan(stand_in):
        total, defined = total + stand_in * others, defined + others
    return quotient(total, defined, np.nan if is_undefined_nan() else stand_in)


def _require_two_classes(task: TaskInfo, classes: Sequence[Label], pos_label: Label) -> None:
    if task.kind == "multilabel" or len(classes) > 2:
        kind = "a multilabel indicator" if task.kind == "multilabel" else f"multiclass, with {len(classes)} labels"
        raise Unfit(f"average='binary' needs two classes, but the target is {kind}. Choose another average.")
    if pos_label not in classes and len(classes) == 2:
        raise Unfit(f"pos_label={pos_label!r} is not one of the labels, which are {list(classes)}.")


def declare_count_scores(
    scores: Sequence[CountScore],
    task: TaskInfo,
    labels: ArrayLike | None,
    pos_label: Label,
    average: str | None,
    division: Division,
) -> Metric:
    """A metric whose value is a tuple of some scores, and then the classes' support if they are not averaged."""
    caution = None
    if average != "binary" and pos_label not in (None, 1):
        caution = f"pos_label={pos_label!r} has no effect with average={average!r}. Choose classes with `labels`."
    chosen = None if average == "binary" else chosen_labels(task, labels)
    if average == "binary" and task.classes is not None:
        _require_two_classes(task, task.classes, pos_label)
    if average == "samples":

        def of_rows(*sums: Sums) -> tuple[Any, ...]:
            return *(over_rows(*each, division) for each in zip(scores, sums, strict=True)), None

        return Metric(tuple(rows_need(score, task, chosen, division) for score in scores), of_rows, caution=caution)

    def of_classes(counts: ClassCounts) -> tuple[Any, ...]:
        if average == "binary":
            _require_two_classes(task, counts.classes, pos_label)
        counts = counts.pick([pos_label]) if average == "binary" else picked(counts, chosen)
        support = counts.outcomes[..., 2] + counts.outcomes[..., 3] if average is None else None
        return *[over_classes(score, task, counts, average, division) for score in scores], support

    axes: Axes = () if average is not None else (task.classes if chosen is None else chosen,)
    return Metric((CLASS_COUNTS,), of_classes, axes, caution=caution)


def declare_count_score(
    score: CountScore,
    task: TaskInfo,
    *,
    labels: ArrayLike | None,
    pos_label: Label,
    average: str | None,
    zero_division: Any,
    warn_for: Collection[str] | None = None,
) -> Metric:
    """A metric with the options of `recall_score`."""
    metric = declare_count_scores([score], task, labels, pos_label, average, Division(zero_division, warn_for))
    return metric._replace(finalize=lambda *summaries: metric.finalize(*summaries)[0])
