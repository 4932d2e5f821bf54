"""ROC AUC within groups, such as the items shown to each user."""

from typing import Any, Literal

import numpy as np

from ..._aggregations import needs
from ..._aggregations.areas.problems import ONLY_COLUMN
from ..._aggregations.queries.areas import ListAreas, list_areas
from ..._aggregations.queries.needs import MeanArea
from ..._aggregations.queries.terms import Mean
from ..._aggregations.relative_weights import relative_weights
from ..._aggregations.sums.summaries import sum_vectors
from ..._aggregations.vocabulary import Label, TaskInfo
from ..._backends.cpu.backend import CPU
from ..._backends.protocol import Backend, Groups
from ..._backends.view import Array, View
from ..._errors import Unfit
from ..._formulas.labels import EXACT_LIMIT, extent
from ..._inputs.arrays import ArrayLike, device_view, is_dask, moved, plain_view
from ..._inputs.checks import require_same_length, require_some_weight
from ..._tasks.calls.reading import read_scores
from ..._tasks.calls.scores import TargetRule
from ..entry import builtin
from ..options import one_of
from ..spec import SHARE, Declaration, Metric
from ..targets import binary, named_positive

Weighting = Literal["size", "positives", "uniform"]

WEIGHTINGS = {"size": MeanArea(1, 1, 0), "positives": MeanArea(1, 0, 0), "uniform": MeanArea(0, 0, 1)}


def _mean_area(mean: Mean) -> Array:
    return mean.value("No group has both positive and negative rows, so the group ROC AUC is NaN.")


def _declare(task: TaskInfo, *, weighting: str, pos_label: None = None, groups: ArrayLike | None = None) -> Metric:
    if groups is not None:
        raise Unfit("it must not bind groups, since it is given each batch's queries")
    return Metric((WEIGHTINGS[weighting],), _mean_area)


def _numbered_groups(groups: ArrayLike) -> Groups | None:
    """Keys that serve as their own codes: an array of integers from 0 up to the number of rows."""
    view = plain_view(groups, "groups") or device_view(groups, "groups")
    if view is None or view.kind not in "iu" or len(view.shape) != 1 or not view.shape[0]:
        return None
    _, below_limit, largest, _ = sum_vectors(extent, (view,))
    has_negative = below_limit > EXACT_LIMIT  # this is how far the smallest key lies below that limit
    return None if has_negative or largest >= view.shape[0] else Groups(view, int(largest) + 1)


def _is_on_device(scores: ArrayLike) -> bool:
    return isinstance(scores, View) and scores.backend.is_async


def _mean_of(need: MeanArea, areas: ListAreas, backend: Backend) -> Mean:
    terms = backend.xp.stack([own.reshape(-1) for own in need.of_areas(areas, backend.xp)])
    return Mean(*backend.to_host(terms.sum(axis=1, keepdims=True)))


def _mean_in_place(rows: Any, positive: TargetRule, groups: Groups, need: MeanArea) -> Mean:
    """The mean of rows in memory, taken where they lie, so that no table of the groups has to leave a device."""
    source: Any = binary(rows, positive)
    backend = rows.scores.backend
    require_same_length(rows.true, groups.codes)
    groups = groups._replace(codes=moved(groups.codes, backend))
    if rows.weight is None:
        _, table = source.attempt(ONLY_COLUMN, lambda problem: backend.rank_groups(*problem, *groups))
        return need.of_counts(tuple(View(table[:, column], "the groups' totals", backend) for column in range(3)))
    groups = groups._replace(codes=groups.codes.holding(groups.codes.values().astype(np.int32)))
    weight, units = relative_weights(rows.weight, groups)
    _, table = source.attempt(ONLY_COLUMN, lambda problem: backend.rank_groups(*problem[:2], weight, *groups))
    mean = _mean_of(need, list_areas(table, units, backend), backend)
    if not mean.weight[0]:
        require_some_weight(rows.weight)
    return mean


_GROUP_AREA = Declaration(
    _declare, ("ranking",), "it needs the query or the group of each row", higher_is_better=True, bounds=SHARE
)


@builtin(_GROUP_AREA, weighting=one_of(*WEIGHTINGS))
def group_roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    groups: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    weighting: Weighting = "size",
) -> float:
    """The mean ROC AUC of the groups that hold both classes (GAUC).

    Rows are compared only within their group, such as the items that one user saw.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    groups : array of shape (n_rows,)
        The key of each row's group, in any order. Several keys come as a dict of columns, or as a table.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.
    weighting : {'size', 'positives', 'uniform'}, default 'size'
        Whether a group counts by the weight of its rows, by that of its positive rows, or once.

    Returns
    -------
    float
        From 0 to 1, where guessing scores 0.5. NaN, with a warning, if no group holds both classes.

    See Also
    --------
    roc_auc_score : The area over all the rows.
    RankingEvaluator : Takes this metric, with the queries as its groups.
    Evaluator.evaluate_by : Each group's own area.

    Examples
    --------
    >>> users = ["ann", "ann", "bo", "bo", "cy"]
    >>> fm.group_roc_auc_score([0, 1, 0, 1, 0], [0.1, 0.2, 0.7, 0.7, 0.9], users)
    0.75
    """
    if groups is None:
        raise TypeError("groups must be an array or a list, not None.")
    need = WEIGHTINGS[weighting]
    positive = named_positive(pos_label)
    # On the host, weights are scaled only if they must be, which takes a look at the table of the groups.
    stays_in_place = not is_dask(y_score) and (sample_weight is None or _is_on_device(y_score))
    numbered = _numbered_groups(groups) if stays_in_place else None
    rows: Any = read_scores(y_true, y_score, sample_weight, groups=None if numbered else groups, negative_weights=False)
    if stays_in_place:
        mean = _mean_in_place(rows, positive, numbered or Groups(rows.groups.codes, len(rows.groups.keys)), need)
    else:
        (areas,) = binary(rows, positive).summarize([needs.Areas()])
        mean = _mean_of(need, ListAreas(areas.positives, areas.negatives, areas.roc), CPU)
    return float(_mean_area(mean)[0])
