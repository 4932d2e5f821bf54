"""The area under a curve that is given by its points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._aggregations.interface import Term
from ..._formulas import ranking
from ..._inputs.arrays import ArrayLike
from ..._inputs.checks import require_same_length, require_vector
from ..._inputs.values import as_numbers
from ..._tasks.calls.reading import read_rows
from ..._tasks.calls.rows import CallRows
from ..entry import builtin
from ..spec import Declaration


class _Stretch(NamedTuple):
    """Some consecutive points of a curve."""

    size: int
    totals: Any  #: the signed area under them, and whether x rises or falls anywhere
    ends: Any  #: x and y of the first point, and of the last; only where there may be other stretches

    def merge(self, others: Sequence["_Stretch"]) -> "_Stretch":
        return _joined_stretches([self, *others])


def _read_points(x: ArrayLike, y: ArrayLike, _: None) -> CallRows:
    heights = as_numbers(y, "y")
    places = as_numbers(x, "x", heights.backend)
    require_vector(places)
    require_vector(heights)
    require_same_length(places, heights)
    return CallRows(places, heights, None)


def _stretch(points: CallRows) -> _Stretch:
    backend, views = points.true.backend, (points.true, points.predicted)
    ends = None if backend.is_async else [[view.to_numpy(*span)[0] for view in views] for span in ((0, 1), (-1, None))]
    if points.n_rows < 2:
        return _Stretch(points.n_rows, np.zeros(3), ends)
    segments = tuple(view.holding(view.whole()[span]) for span in (slice(-1), slice(1, None)) for view in views)
    return _Stretch(points.n_rows, backend.to_host(backend.sum_cells(ranking.trapezoid, segments))[0, 1:], ends)


@dataclass(frozen=True)
class _Trapezoids(Term):
    """The `_Stretch` of all the points."""

    def of(self, rows: CallRows) -> _Stretch:
        return _stretch(rows)


def _joined_stretches(parts: list[_Stretch]) -> _Stretch:
    ends = np.array([part.ends for part in parts], np.float64)
    between = np.sum(ranking.trapezoid(*ends[:-1, 1].T, *ends[1:, 0].T), axis=1)
    return _Stretch(
        sum(part.size for part in parts), between + sum(part.totals for part in parts), [ends[0, 0], ends[-1, 1]]
    )


@builtin(Declaration(otherwise="it takes the points of a curve, and not predictions"))
def auc(x: ArrayLike, y: ArrayLike) -> float:
    """The area under a curve, by the trapezoid rule: ``sum(abs(diff(x)) * (y[:-1] + y[1:]) / 2)``.

    Parameters
    ----------
    x : array of shape (n_points,)
        At least two positions, which only rise or only fall.
    y : array of shape (n_points,)
        The height at each position.

    Returns
    -------
    float
        NaN if the points have a NaN, as the ROC curve of a single class does.

    See Also
    --------
    roc_auc_score : The area under the ROC curve.
    average_precision_score : The area under the precision-recall steps.

    Examples
    --------
    >>> fm.auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    curve = read_rows(_read_points, x, y, None).summarize([_Trapezoids()])[0]
    if curve.size < 2:
        raise ValueError("An area needs at least two points, but x has one.")
    area, rises, falls = curve.totals.tolist()
    if rises and falls:
        raise ValueError("x must be sorted, but it both rises and falls.")
    return float(-area if falls else area)
