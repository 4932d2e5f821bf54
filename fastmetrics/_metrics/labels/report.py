"""The classification report."""

from typing import Any, Literal, overload

from ..._aggregations.counts.coding import positions
from ..._aggregations.counts.counting import ClassCounts
from ..._aggregations.sums.summaries import Sums
from ..._aggregations.vocabulary import TaskInfo
from ..._backends.view import Array
from ..._errors import warn
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_labels
from ..entry import builtin
from ..options import ZeroDivision
from ..spec import CLASSIFICATION, NUMBERED, Declaration, Metric
from .averaging import CLASS_COUNTS, Division, chosen_labels, occurring, over_classes, over_rows, picked, rows_need
from .ratios import PRECISION, RECALL, f_score

COLUMNS = ("precision", "recall", "f1-score", "support")
RATIOS = (PRECISION, RECALL, f_score(1))
CELL_WIDTH = 9

Line = tuple[Any, ...]  # a name, and a value for each column


def _line_names(classes: list[Any], target_names: ArrayLike | None, labels_given: bool) -> list[Any]:
    if target_names is None:
        return [str(label) for label in classes]
    names = list(target_names)
    if len(names) != len(classes):
        problem = f"target_names has {len(names)} names for {len(classes)} classes."
        if not labels_given:
            raise ValueError(f"{problem} Pass `labels` to say which classes they belong to.")
        warn(problem)
    return names


def _as_text(classes: list[Line], averages: list[Line], digits: int) -> str:
    width = max(digits, *(len(name) for name, *_ in classes + averages))

    def write(name: str, *cells: Any) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>{CELL_WIDTH}}" for cell in cells) + "\n"

    def block(lines: list[Line]) -> str:
        return "".join(
            write(name, *("" if score is None else f"{score:.{digits}f}" for score in scores), support)
            for name, *scores, support in lines
        )

    return "\n".join([write("", *COLUMNS), block(classes), block(averages)])


def _as_dict(lines: list[Line]) -> dict[Any, Any]:
    return {
        name: float(values[2]) if values[0] is None else dict(zip(COLUMNS, map(float, values), strict=True))
        for name, *values in lines
    }


def _report(
    task: TaskInfo,
    *,
    labels: ArrayLike | None,
    target_names: ArrayLike | None,
    digits: int,
    output_dict: bool,
    zero_division: Any,
) -> Metric:
    chosen = chosen_labels(task, labels)
    if target_names is None and task.names:
        target_names = task.names if chosen is None else [task.names[column] for column in chosen]
    division = Division(zero_division)
    is_multilabel = task.kind == "multilabel"
    of_rows = [rows_need(ratio, task, chosen, division) for ratio in RATIOS] if is_multilabel else []

    def finalize(every: ClassCounts, *row_sums: Sums) -> list[Any]:
        counts = picked(every, chosen)
        names = _line_names(counts.classes, target_names, labels is not None or task.classes is not None)
        scores: dict[str | None, list[Array]] = {
            average: [over_classes(ratio, task, counts, average, division) for ratio in RATIOS]
            for average in (None, "micro", "macro", "weighted")
        }
        if is_multilabel:
            scores["samples"] = [over_rows(*each, division) for each in zip(RATIOS, row_sums, strict=True)]
        by_class, supports = scores.pop(None), counts.outcomes[..., 2] + counts.outcomes[..., 3]
        is_left_out = positions(every.classes, counts.classes) == len(counts.classes)
        has_accuracy = ~(occurring(task, every) & is_left_out).any(axis=1) & (not is_multilabel)
        accuracy = over_classes(RECALL, TaskInfo(task.kind), counts, "micro", Division(0.0))

        def of_group(group: int) -> Any:
            support = supports[group]
            if not every.outcomes[group, :, 3].any() and not is_multilabel:
                support = support.astype(float)  # scikit-learn prints it so when no row is right
            classes = list(zip(names, *(each[group] for each in by_class), support, strict=False))
            averages = [(f"{name} avg", *(each[group] for each in own), support.sum()) for name, own in scores.items()]
            if has_accuracy[group]:
                averages[0] = "accuracy", None, None, accuracy[group], support.sum()
            return _as_dict(classes + averages) if output_dict else _as_text(classes, averages, digits)

        return list(map(of_group, range(len(supports))))

    return Metric((CLASS_COUNTS, *of_rows), finalize, NUMBERED if output_dict else None)


_REPORT = Declaration(_report, CLASSIFICATION)


@overload
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = ...,
    target_names: ArrayLike | None = ...,
    sample_weight: ArrayLike | None = ...,
    digits: int = ...,
    output_dict: Literal[False] = ...,
    zero_division: ZeroDivision = ...,
) -> str: ...
@overload
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = ...,
    target_names: ArrayLike | None = ...,
    sample_weight: ArrayLike | None = ...,
    digits: int = ...,
    output_dict: Literal[True],
    zero_division: ZeroDivision = ...,
) -> dict[str, Any]: ...
@overload
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = ...,
    target_names: ArrayLike | None = ...,
    sample_weight: ArrayLike | None = ...,
    digits: int = ...,
    output_dict: bool,
    zero_division: ZeroDivision = ...,
) -> str | dict[str, Any]: ...
@builtin(_REPORT)
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    target_names: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> str | dict[str, Any]:
    """A table of each class's precision, recall, F1 and support, with their averages.

    The averages are "macro avg", "weighted avg" and "accuracy". "micro avg" stands in for the last if `labels` leaves
    out a class, or for an indicator matrix, which has "samples avg" too.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_labels)
        The true label of each row, or a multilabel indicator matrix, which may be sparse.
    y_pred : array of shape (n_rows,) or (n_rows, n_labels)
        The predicted labels, in the same form.
    labels : array of shape (n_classes,), optional
        The classes to score, in order, or an indicator's column numbers. By default all, sorted.
    target_names : sequence of str, optional
        A name to show for each class, in the order of `labels`.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    digits : int, at least 0, default 2
        The decimal places in the text.
    output_dict : bool, default False
        Whether to return unrounded values in a dict, instead of text.
    zero_division : {'warn'}, 0, 1 or NaN, default 'warn'
        The score where the denominator is 0. 'warn' gives 0 with a warning, and NaN is left out of averages.

    Returns
    -------
    str or dict
        The dict maps each line's name to a dict of its columns, and "accuracy" to a float.

    See Also
    --------
    precision_recall_fscore_support : Precision, recall and F-score from one pass.
    confusion_matrix : The rows counted by true and predicted class.

    Examples
    --------
    >>> fm.classification_report([0, 1, 1], [0, 1, 0], output_dict=True)["1"]
    {'precision': 1.0, 'recall': 0.5, 'f1-score': 0.6666..., 'support': 2.0}
    """
    return _REPORT.score(
        read_labels(y_true, y_pred, sample_weight),
        labels=labels,
        target_names=target_names,
        digits=digits,
        output_dict=output_dict,
        zero_division=zero_division,
    )
