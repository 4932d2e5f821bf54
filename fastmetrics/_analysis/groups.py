"""ROC AUC within groups, such as the items shown to each user."""

from math import nan

from .._backends.view import View
from .._errors import UndefinedMetricWarning, warn
from .._formulas.analysis import group_area
from .._inputs.arrays import ArrayLike
from .._inputs.checks import require_same_length, require_some_weight, require_vector
from .._inputs.values import as_labels
from .._metrics.options import one_of
from .._metrics.targets import named_positive
from .._summaries.coding import Label
from .._summaries.keys import group_codes
from .._summaries.sums import sum_cells
from .entry import binary_rows, decision

#: What a group weighs for each positive, for each negative, and for itself.
WEIGHTINGS = {"size": (1.0, 1.0, 0.0), "positives": (1.0, 0.0, 0.0), "uniform": (0.0, 0.0, 1.0)}


@decision("y_score", weighting=one_of(*WEIGHTINGS))
def group_roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    groups: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    weighting: str = "size",
) -> float:
    """The mean ROC AUC of the groups that hold both classes.

    Parameters
    ----------
    y_true : array
        The true label of each row.
    y_score : array
        Scores that rise with the chance of the positive class.
    groups : array
        The group of each row, in any order: integers, strings or categoricals.
    pos_label : a label or None, default None
        The positive class. None means 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array, default None
        The weight of each row, which must not be negative. By default every row counts once.
    weighting : 'size', 'positives' or 'uniform', default 'size'
        Whether a group counts by the weight of its rows, by that of its positive rows, or once.

    Returns
    -------
    float
        NaN, with a warning, if no group holds both classes.

    Examples
    --------
    >>> users = ["ann", "ann", "bo", "bo", "cy"]
    >>> fm.group_roc_auc_score([0, 1, 0, 1, 0], [0.1, 0.2, 0.7, 0.7, 0.9], users)
    0.75
    """
    rows = binary_rows(y_true, y_score, sample_weight, "y_score")
    keys = as_labels(groups, "groups", rows.backend)
    require_vector(keys)
    require_same_length(rows.true, keys)
    codes, known = group_codes(keys)
    arguments = rows.scores, rows.weight, codes, len(known)
    table = rows.summary(named_positive(pos_label), lambda labels: rows.backend.rank_groups(labels, *arguments))
    columns = tuple(View(table[:, column], "the groups' totals", rows.backend) for column in range(3))
    weight, total, has_rows = sum_cells(group_area, columns, None, WEIGHTINGS[weighting]).terms()
    if not has_rows:
        require_some_weight(rows.weight)
    if not weight:
        warn("No group has both positive and negative rows, so the group ROC AUC is NaN.", UndefinedMetricWarning)
        return nan
    return total / weight
