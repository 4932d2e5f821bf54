"""How many of the positives the highest scores find."""

from functools import partial
from typing import Any

import numpy as np

from ..._aggregations import needs
from ..._aggregations.areas.group_ranks import AnyRanks, GroupRanks, on_the_host
from ..._aggregations.areas.ranks import Ranks
from ..._aggregations.scaling import quotient
from ..._aggregations.vocabulary import Label, TaskInfo
from ..._backends.view import Array
from ..._errors import UndefinedMetricWarning, warn
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_scores
from ..entry import builtin
from ..spec import Declaration, Metric
from ..targets import binary, named_positive
from .calibration import BIN_RULES
from .curves import NEEDS_ONE_SCORE

ROUNDING = 1e-13  # a score whose running weight is this near to a bin's end closes that bin


def _steps_of_curve(ranks: Ranks, goals: Array) -> list[Array]:
    """A single curve may be too long for the host, so it is searched where it lies."""
    backend, tp, fp = ranks.backend, ranks.curve.tp[1:-1], ranks.curve.fp[1:-1]
    found = backend.to_host(backend.xp.searchsorted(tp + fp, backend.from_host(goals[0])))
    places = backend.from_host(found.clip(1, ranks.size) - 1)
    return [backend.to_host(column[places])[None] for column in (ranks.scores, tp[:-1], fp[:-1], tp[1:], fp[1:])]


def _steps_of_groups(ranks: GroupRanks, goals: Array) -> list[Array]:
    steps = ranks.steps
    found = ranks.search(steps.tp + steps.fp, lambda running: running < goals, goals.shape[1])
    places = np.minimum(found, ranks.edges[1:, None] - 1)
    return [column[places] for column in (ranks.points_at(steps.rows)[0], *steps[-4:])]


def _cut(count: int, ranks: AnyRanks) -> list[Array]:
    """For each group and bin: its weight, the positives up to its end, and the score there."""
    sizes = np.reshape(sum(ranks.totals()), (-1, 1)).repeat(count, axis=1) / count
    ends = sizes * np.arange(1, count + 1)
    if isinstance(ranks, GroupRanks):
        steps = _steps_of_groups(on_the_host(ranks), ends * (1 - ROUNDING))
    else:
        steps = _steps_of_curve(ranks, ends * (1 - ROUNDING)) if ranks.size else [np.zeros(ends.shape)] * 5
    scores, tp_before, fp_before, tp, fp = steps
    # The rows of a step are tied, so those that lie past the end are a fair share of them.
    share_past_end = quotient(tp + fp - ends, (tp - tp_before) + (fp - fp_before), 0.0).clip(0, 1)
    found = np.where(sizes > 0, tp - (tp - tp_before) * share_past_end, 0.0)
    return [sizes, found, np.where(sizes > 0, scores.astype(np.float64), np.nan)]


def _tables(problems: list[list[Array]]) -> list[dict[str, Array]]:
    ((sizes, found, scores),) = problems
    if not found[:, -1].all():
        warn("y_true has no positive row, so the lifts and gains are NaN.", UndefinedMetricWarning)
    count, positives, gains = found.shape[1], np.diff(found, prepend=0.0), quotient(found, found[:, -1:])
    columns = {
        "n": sizes,
        "positives": positives,
        "rate": quotient(positives, sizes),
        "lift": quotient(positives, found[:, -1:]) * count,
        "cumulative_gain": gains,
        "cumulative_lift": gains * count / np.arange(1, count + 1),
        "lowest_score": scores,
    }
    return [dict(zip(columns, own, strict=True)) for own in zip(*columns.values(), strict=True)]


def _declare(task: TaskInfo, *, n_bins: int, **read_options: Any) -> Metric:
    return Metric((needs.OfCurves(work=partial(_cut, int(n_bins))),), _tables, (range(int(n_bins)),))


_LIFT = Declaration(_declare, ("binary",), NEEDS_ONE_SCORE)


@builtin(_LIFT, n_bins=BIN_RULES["n_bins"])
def lift_table(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    n_bins: int = 10,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> dict[str, Array]:
    """The positives in bins of equal weight, from the highest scores down, as a dict of columns.

    Rows of one score that straddle an edge are shared between the bins in proportion, so their order does not matter.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    n_bins : int from 1 to 2**24, default 10
        The number of bins.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.

    Returns
    -------
    dict of NumPy arrays of shape (n_bins,)
        "n" (the rows, or their weight), "positives", their "rate", and the "lift" of that over the rate of all the
        rows; "cumulative_gain" (the share of all the positives that is in this bin or a better one) and
        "cumulative_lift"; and the bin's "lowest_score".

    See Also
    --------
    plot.gains : Draws the cumulative gain.
    calibration_table : Bins of probabilities.

    Examples
    --------
    >>> table = fm.lift_table([1, 1, 0, 0], [0.9, 0.5, 0.5, 0.1], n_bins=2)
    >>> table["positives"].tolist(), table["lift"].tolist()
    ([1.5, 0.5], [1.5, 0.5])
    """
    rows = read_scores(y_true, y_score, sample_weight, negative_weights=False)
    return _LIFT.score(binary(rows, named_positive(pos_label)), n_bins=n_bins)
