"""Rules for matching scores with a target's classes."""

from .._aggregations.counts.coding import sorted_labels
from .._aggregations.interface import Summarizer
from .._aggregations.vocabulary import Label
from .._inputs.arrays import ArrayLike
from .._inputs.values import as_list
from .._tasks.calls.reading import AnyScores, encoded
from .._tasks.calls.scores import TargetRule

SHOWN_LABELS = 10


def shown(labels: list[Label]) -> str:
    """Some labels, for a message."""
    return repr(labels) if len(labels) <= SHOWN_LABELS else f"{labels[:SHOWN_LABELS]!r} and more"


def require_class_target(rows: AnyScores) -> None:
    """Refuse a multilabel target."""
    if rows.n_labels:
        cure = "If it is one-hot or soft, pass y_true.argmax(axis=1)."
        raise ValueError(f"y_true must have one label for each row, but it has {rows.n_labels} columns. {cure}")


def require_one_score(rows: AnyScores) -> None:
    """Refuse anything but a vector of labels and a vector of scores."""
    require_class_target(rows)
    if rows.n_columns > 1:
        raise ValueError(
            f"A binary target needs one score for each row, but there are {rows.n_columns} columns. "
            "Pass the positive class's column alone, as in scores[:, 1]."
        )


def binary(rows: AnyScores, positive: TargetRule) -> Summarizer:
    """A vector of labels and a vector of scores as a source, given the rule that picks the positive class."""
    require_one_score(rows)
    return encoded(rows, "binary", positive)


def multiclass(rows: AnyScores, labels: list[Label] | None) -> Summarizer:
    """Scores with a column for each class as a source. The classes are those that are declared, or else that occur."""
    return encoded(rows, "multiclass", lambda present: column_classes(present, labels, rows.n_columns))


def multilabel(rows: AnyScores, marker: TargetRule = lambda values: None) -> Summarizer:
    """An indicator matrix and its scores as a source. By default, any value but 0 marks a label."""
    require_matching_columns(rows)
    return encoded(rows, "multilabel", marker)


def require_matching_columns(rows: AnyScores) -> None:
    """Refuse scores that are not shaped like the target matrix."""
    if rows.n_columns == 1 and not rows.n_labels:
        raise ValueError(
            "This metric ranks the columns of each row, so y_true and the scores need at least two columns."
        )
    if rows.n_labels != rows.n_columns:
        raise ValueError(
            f"y_true and the scores must be matrices of one shape, but they have {rows.n_labels or 1} "
            f"and {rows.n_columns} columns. If y_true is one-hot and the scores are of one class, pass that class's "
            "column."
        )


def require_binary(classes: list[Label]) -> None:
    """Refuse more than two classes."""
    if len(classes) > 2:
        raise ValueError(f"y_true must be binary here, but it has {len(classes)} classes: {shown(classes)}.")


def greater_label(classes: list[Label]) -> Label:
    """The greater of at most two classes."""
    require_binary(classes)
    return classes[-1]


def is_signed_or_bits(classes: list[Label]) -> bool:
    """Whether 1 is the obvious positive class."""
    return set(classes) <= {0, 1} or set(classes) <= {-1, 1}


def named_positive(pos_label: Label | None) -> TargetRule:
    """`pos_label` against every other class, or 1 where that is obvious."""

    def choose(classes: list[Label]) -> Label:
        if pos_label is None and not is_signed_or_bits(classes):
            raise ValueError(f"y_true has the labels {shown(classes)}. Pass pos_label to say which is positive.")
        return 1 if pos_label is None else pos_label

    return choose


def column_classes(present: list[Label], labels: list[Label] | None, n_classes: int) -> list[Label]:
    """The classes that the scores stand for, given those present and any that were declared."""
    classes = present if labels is None else labels
    if undeclared := sorted(set(present) - set(classes)):
        raise ValueError(f"y_true has labels that are not in `labels`: {shown(undeclared)}.")
    if len(classes) != n_classes:
        source = "y_true" if labels is None else "labels"
        cure = " Pass `labels` if some classes do not occur." if labels is None else ""
        raise ValueError(
            f"The scores are for {n_classes} classes, but {source} has {len(classes)}: {shown(classes)}.{cure}"
        )
    return classes


def declared_labels(labels: ArrayLike | None) -> list[Label] | None:
    """A `labels` option that names the columns of the scores.

    They must be sorted. scikit-learn reads the columns as sorted whatever their order, so either may be meant.
    """
    if labels is None:
        return None
    given = as_list(labels, "labels")
    ordered = sorted_labels(given, "labels")
    if given != ordered:
        raise ValueError(
            f"labels must be distinct and sorted, but they are {shown(given)}, so the scores could be in either order. "
            f"Pass labels={shown(ordered)}, with the columns of the scores in that order. A single column is for the "
            "greater label."
        )
    return ordered
