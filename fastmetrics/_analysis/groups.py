"""ROC AUC within groups, such as the items shown to each user."""

from .._backends.view import Array
from .._errors import Unfit
from .._inputs.arrays import ArrayLike
from .._metrics.entry import builtin
from .._metrics.options import one_of
from .._metrics.spec import Declaration, Metric
from .._metrics.targets import binary, named_positive
from .._queries.needs import Mean, MeanArea
from .._rows.reading import read_scores
from .._summaries import needs
from .._summaries.needs import Label, TaskInfo

WEIGHTINGS = {"size": MeanArea(1, 1, 0), "positives": MeanArea(1, 0, 0), "uniform": MeanArea(0, 0, 1)}


def _mean_area(mean: Mean) -> Array:
    return mean.value("No group has both positive and negative rows, so the group ROC AUC is NaN.")


def _declare(task: TaskInfo, *, weighting: str, pos_label: None = None, groups: ArrayLike | None = None) -> Metric:
    if groups is not None:
        raise Unfit("it must not bind groups, since it is given each batch's queries")
    return Metric((WEIGHTINGS[weighting],), _mean_area)


_GROUP_AREA = Declaration(_declare, ("ranking",), "it needs the query or the group of each row")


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

    A `RankingEvaluator` takes it too, with the queries as its groups.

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
    total, weight = WEIGHTINGS[weighting].terms(areas)
    return float(_mean_area(Mean(total.sum().reshape(1), weight.sum().reshape(1)))[0])
