"""The classification report."""

from typing import Any

from .._errors import warn
from .._inputs.arrays import ArrayLike
from .._inputs.values import as_list
from .._rows.labels import PredictedLabels
from .confusion import only_labels, pick_labels
from .entry import metric
from .ratios import PRECISION, RECALL, Division, class_ratio, f_score, sample_ratio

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
        name: values[2] if values[0] is None else dict(zip(COLUMNS, map(float, values), strict=True))
        for name, *values in lines
    }


@metric("y_pred")
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    target_names: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: str | float = "warn",
) -> Any:
    """Precision, recall, F1 and support for each class, with their averages.

    Parameters
    ----------
    target_names : sequence of str, optional
        A name to show for each class.
    digits : int, default 2
        The decimal places in the text.
    output_dict : bool, default False
        Whether to return unrounded values in a dict instead of text.

    Returns
    -------
    str or dict

    Examples
    --------
    >>> fm.classification_report([0, 1, 1], [0, 1, 0], output_dict=True)["1"]
    {'precision': 1.0, 'recall': 0.5, 'f1-score': 0.6666..., 'support': 2.0}
    """
    rows = PredictedLabels.of(y_true, y_pred, sample_weight)
    present = rows.class_counts()
    outcomes = pick_labels(rows, present, labels).outcomes
    chosen = present.classes if labels is None else as_list(labels, "labels")
    names = _line_names(chosen, target_names, labels is not None)
    division, support = Division(zero_division, [ratio.name for ratio in RATIOS]), outcomes[:, 2] + outcomes[:, 3]
    if not present.outcomes[:, 3].any() and not rows.n_columns:
        support = support.astype(float)  # scikit-learn prints it so when no row is right

    def scores(average: str | None) -> list[Any]:
        return [class_ratio(ratio, outcomes, average, division) for ratio in RATIOS]

    classes = list(zip(names, *scores(None), support, strict=False))
    averages = [(f"{average} avg", *scores(average), support.sum()) for average in ("micro", "macro", "weighted")]
    if rows.n_columns:
        picked = only_labels(rows, labels)
        averages.append(("samples avg", *(sample_ratio(ratio, picked, division) for ratio in RATIOS), support.sum()))
    elif set(chosen) >= set(present.classes):
        averages[0] = "accuracy", None, None, *averages[0][3:]
    return _as_dict(classes + averages) if output_dict else _as_text(classes, averages, digits)
