"""ROC AUC within groups, such as the items shown to each user."""

from math import nan

import numpy as np

from .._errors import UndefinedMetricWarning, warn
from .._inputs.arrays import ArrayLike
from .._metrics.entry import builtin
from .._metrics.options import one_of
from .._metrics.spec import Declaration
from .._metrics.targets import binary, named_positive
from .._rows.reading import read_scores
from .._summaries import needs
from .._summaries.areas import AreaTable
from .._summaries.needs import Label

#: What a group weighs for each positive, for each negative, and for itself.
WEIGHTINGS = {"size": (1.0, 1.0, 0.0), "positives": (1.0, 0.0, 0.0), "uniform": (0.0, 0.0, 1.0)}

_GROUP_AREA = Declaration(otherwise="it takes the groups as an argument of its own")


def _mean_area(areas: AreaTable, weighting: str) -> float:
    per_positive, per_negative, per_group = WEIGHTINGS[weighting]
    is_defined = ~np.isnan(areas.roc)
    weights = (per_positive * areas.positives + per_negative * areas.negatives + per_group)[is_defined]
    if not len(weights):
        warn("No group has both positive and negative rows, so the group ROC AUC is NaN.", UndefinedMetricWarning)
        return nan
    return float((weights * areas.roc[is_defined]).sum() / weights.sum())


@builtin(_GROUP_AREA, weighting=one_of(*WEIGHTINGS))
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
        The key of each row's group, in any order. Several keys come as a dict of columns, or as a table.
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
    if groups is None:
        raise TypeError("groups must be an array or a list, not None.")
    rows = read_scores(y_true, y_score, sample_weight, groups=groups, negative_weights=False)
    (areas,) = binary(rows, named_positive(pos_label)).summarize([needs.Areas()])
    return _mean_area(areas, weighting)
