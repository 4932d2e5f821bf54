"""Scores of where the true class stands among the others."""

from .._errors import UndefinedMetricWarning, warn
from .._formulas import scores as formulas
from .._inputs.arrays import ArrayLike
from .._inputs.values import as_list
from .._rows.scores import Scores
from .._summaries.coding import Label, sorted_labels
from .._summaries.sums import share
from .entry import metric
from .options import COUNT
from .targets import column_classes, declared_labels, greater_label, require_class_target, require_one_score


def _second_class(classes: list[Label]) -> Label:
    """The greater of two classes. A lone class is the negative one."""
    return greater_label(classes) if len(classes) > 1 else None


@metric("pred_decision")
def hinge_loss(
    y_true: ArrayLike,
    pred_decision: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """How far the true class's margin falls short of 1, on average.

    Parameters
    ----------
    pred_decision : array
        A decision value for the greater of two classes, or a column for each of more, in sorted order.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.hinge_loss([-1, 1, 1], [-2.0, 0.5, 3.0])
    0.1666...
    """
    rows = Scores.of(y_true, pred_decision, sample_weight, "pred_decision")
    require_class_target(rows)
    declared = None if labels is None else sorted_labels(as_list(labels, "labels"), "labels")
    if rows.is_binary and len(declared or []) <= 2:
        require_one_score(rows)
        return rows.binary_sums(formulas.binary_hinge, _second_class).mean()
    return rows.class_sums(formulas.hinge, column_classes(rows.classes(), declared, rows.n_columns)).mean()


@metric("y_score", k=COUNT)
def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The share of rows whose true class is among the k highest scores. A tie goes to the later column.

    With two classes and k=1, scores are cut at 0.5 if they all lie in [0, 1], and otherwise at 0.

    Returns
    -------
    float

    Examples
    --------
    >>> fm.top_k_accuracy_score([0, 1, 2], [[0.5, 0.3, 0.2], [0.5, 0.3, 0.2], [0.5, 0.3, 0.2]])
    0.6666...
    """
    rows = Scores.of(y_true, y_score, sample_weight, "y_score")
    require_class_target(rows)
    declared = declared_labels(labels, strict=True)
    if rows.is_binary:
        require_one_score(rows)
        sums = rows.binary_sums(formulas.binary_top_1, lambda present: column_classes(present, declared, 2)[1])
        as_probability, as_decision, is_decision = sums.terms()[:3]
        hits = sums.weight if k > 1 else as_decision if is_decision else as_probability
    else:
        sums = rows.class_sums(formulas.top_k, column_classes(rows.classes(), declared, rows.n_columns), (float(k),))
        hits = sums.terms()[0]
    if k >= max(2, rows.n_columns):
        warn(f"k={k} covers every class, so every row is a hit.", UndefinedMetricWarning)
    return share(hits, sums.weight) if normalize else hits
