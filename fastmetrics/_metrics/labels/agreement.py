"""How far two sets of labels agree beyond chance."""

from collections.abc import Sequence
from math import inf, nan

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._aggregations import needs
from ..._aggregations.counts.counting import ClassCounts, Confusion, by_outcome
from ..._aggregations.scaling import SMALLEST_SAFE, all_within, correlation, has_no_zero, quotient, unit_scale
from ..._aggregations.vocabulary import Label
from ..._backends.view import Array
from ..._errors import UndefinedMetricWarning, warn
from ..._inputs.arrays import ArrayLike
from ..._inputs.tables import ordered_categories
from ..._tasks.calls.reading import read_classes
from ..entry import builtin
from ..options import NAN, KappaWeights, number
from ..spec import CORRELATION, ONE_LABEL, Declaration, Metric
from ..targets import shown
from .averaging import CLASS_COUNTS
from .confusion import NEEDS_ONE_LABEL, confusion_need, matrix_of, warn_of_one_class, warn_of_one_label

#: A class's four outcomes add up to the rows, and no sum of products passes twice the square of that.
MAX_INT64_COUNT = 1 << 28


def _as_shares(counts: Array) -> Array:
    """Each group's counts as floats whose products stay in range. Weights are scaled to be near to 1."""
    if counts.dtype.kind == "i":
        return counts.astype(np.float64)
    return counts * unit_scale(abs(counts).max(axis=(1, 2), keepdims=True))


def _for_products(outcomes: Array) -> Array:
    """Outcomes whose products do not overflow. Those of a single group's whole counts do not round either."""
    if outcomes.dtype.kind != "i" or len(outcomes) > 1:
        return _as_shares(outcomes)
    return outcomes if outcomes.max(initial=0) < MAX_INT64_COUNT else outcomes.astype(object)


def _matthews(task: needs.TaskInfo) -> Metric:
    def finalize(counts: ClassCounts) -> Array:
        warn_of_one_class(task, counts)
        tn, fp, fn, tp = by_outcome(_for_products(counts.outcomes))
        products = np.array([tp * tn - fp * fn, (tp + fn) * (tn + fp), (tp + fp) * (tn + fn)])
        totals = products.sum(axis=2).astype(np.float64)
        covariance, of_true, of_predicted = totals[0], totals[1], totals[2]
        if all_within(of_true, SMALLEST_SAFE, inf) and all_within(of_predicted, SMALLEST_SAFE, inf):
            return correlation(covariance, of_true, of_predicted)
        sign = np.where(of_true < 0, -1.0, 1.0)  # negative weights can make both variances negative
        is_constant = (of_true == 0) | (of_predicted == 0)
        return np.where(is_constant, 0.0, correlation(covariance, sign * of_true, sign * of_predicted))

    return Metric((CLASS_COUNTS,), finalize)


def _kappa(total: Array, observed: Array, by_chance: Array, stand_in: float) -> Array:
    """Kappa from the observed disagreement, and that expected by chance times the total."""
    if has_no_zero(total) and has_no_zero(by_chance):
        return 1 - observed * total / by_chance
    warn(f"Kappa needs two labels to choose from, so it is set to {stand_in}.", UndefinedMetricWarning)
    return np.where((total == 0) | (by_chance == 0), stand_in, 1 - quotient(observed * total, by_chance))


def _costs(grades: Sequence[int], weights: str | None) -> Array:
    """The cost of each pair of labels, given where each lies on the scale."""
    size, lowest = len(grades), min(grades)
    places = np.array([grade - lowest for grade in grades], np.float64)
    if np.array_equal(places, np.arange(size)):  # the rows are then windows on one vector, which saves a matrix
        return sliding_window_view(_cost(np.arange(1.0 - size, size), weights), size)[::-1]
    return _cost(places[:, None] - places, weights)


def _cost(gaps: Array, weights: str | None) -> Array:
    if weights is None:
        return np.sign(abs(gaps))
    return abs(gaps) if weights == "linear" else gaps * gaps


def _grades(classes: list[Label], orders: Sequence[list[Label]]) -> Sequence[int]:
    """Where each class lies on the scale, given any orders in which the classes have been declared."""
    if len(classes) < 3:
        return range(len(classes))
    places = ({label: place for place, label in enumerate(order)} for order in orders)
    scales = [[each[label] for label in classes] for each in places if each.keys() >= set(classes)]
    distances = {tuple(abs(grade - scale[0]) for grade in scale) for scale in scales}
    if len(distances) == 1:
        return scales[0]
    if scales or isinstance(classes[0], str):
        problem = "y1 and y2 order their categories differently" if scales else "strings have none"
        raise ValueError(
            f"Weighted kappa needs the order of the grades {shown(classes)}, but {problem}. Pass `labels` with every "
            "grade in its order."
        )
    return [int(label) for label in classes]


def _cohen_kappa(
    task: needs.TaskInfo,
    *,
    labels: ArrayLike | None,
    weights: str | None,
    replace_undefined_by: float,
    orders: Sequence[list[Label]] | None = None,
) -> Metric:
    # An evaluator's labels are in the order of its columns. That says nothing of the distances between numbers, but it
    # is the only order that strings have.
    if task.classes is not None and isinstance(task.classes[0], str):
        orders = [list(task.classes)]

    def of_counts(counts: ClassCounts) -> Array:
        tn, _, fn, tp = by_outcome(_as_shares(counts.outcomes))
        warn_of_one_class(task, counts)
        support = tp + fn
        by_chance = (support * (tn + fn)).sum(axis=1)
        return _kappa(support.sum(axis=1), fn.sum(axis=1), by_chance, replace_undefined_by)

    def of_matrix(confusion: Confusion) -> Array:
        matrix = _as_shares(matrix_of(confusion))
        warn_of_one_label(len(confusion.classes))
        grades = _grades(confusion.classes, orders or ()) if labels is None else range(len(confusion.classes))
        costs = _costs(grades, weights)
        of_first, of_second = matrix.sum(axis=2), matrix.sum(axis=1)
        by_chance = (np.einsum("gj,ij->gi", of_second, costs) * of_first).sum(axis=1)
        observed = np.einsum("gij,ij->gi", matrix, costs).sum(axis=1)
        return _kappa(of_first.sum(axis=1), observed, by_chance, replace_undefined_by)

    if labels is None and weights is None:  # this needs no matrix, so any number of classes will do
        return Metric((CLASS_COUNTS,), of_counts)
    return Metric((confusion_need(labels),), of_matrix)


_MATTHEWS = Declaration(_matthews, ONE_LABEL, NEEDS_ONE_LABEL, higher_is_better=True, bounds=CORRELATION)
_KAPPA = Declaration(_cohen_kappa, ONE_LABEL, NEEDS_ONE_LABEL, higher_is_better=True, bounds=CORRELATION)


@builtin(_MATTHEWS)
def matthews_corrcoef(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Matthews' correlation (MCC) between the true and the predicted classes.

    For two classes it is ``(tp * tn - fp * fn) / sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))``. For more, it is
    the correlation of the one-hot labels.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_pred : array of shape (n_rows,)
        The predicted label of each row.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.

    Returns
    -------
    float
        From -1 to 1, where guessing scores 0. It is 0 if either side has only one class.

    See Also
    --------
    cohen_kappa_score : Agreement beyond chance.
    balanced_accuracy_score : The mean recall of the classes.

    Examples
    --------
    >>> fm.matthews_corrcoef([0, 1, 2, 2], [0, 2, 2, 2])
    0.6454...
    """
    return _MATTHEWS.score(read_classes(y_true, y_pred, sample_weight))


@builtin(_KAPPA, replace_undefined_by=number(lambda x: -1 <= x <= 1, "a number from -1 to 1") | NAN)
def cohen_kappa_score(
    y1: ArrayLike,
    y2: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    weights: KappaWeights | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float = nan,
) -> float:
    """Cohen's kappa, the agreement of two labellings beyond chance: ``1 - disagreement / disagreement_by_chance``.

    Chance means that each side draws its labels independently, with its own frequencies.

    Parameters
    ----------
    y1 : array of shape (n_rows,)
        One label for each row.
    y2 : array of shape (n_rows,)
        Another label for each row. Swapping the two changes nothing.
    labels : array of shape (n_classes,), optional
        The classes, in order. Rows with any other label are left out. By default, those that occur, sorted. With
        `weights`, distances are taken between places in this list.
    weights : {'linear', 'quadratic'} or None, default None
        Whether a disagreement costs the distance between the two labels, or its square. With None, each costs 1.
        Without `labels`, whole numbers lie at their own distances, and ordered categoricals at their places among the
        categories. Three or more strings need `labels`.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    replace_undefined_by : float from -1 to 1, or NaN, default NaN
        The result, with a warning, if chance leaves no room to disagree, as when there is only one label.

    Returns
    -------
    float
        1 is full agreement, 0 is that of chance, and less is negative.

    See Also
    --------
    matthews_corrcoef : The correlation between true and predicted classes.
    confusion_matrix : The rows counted by true and predicted class.

    Examples
    --------
    >>> fm.cohen_kappa_score([0, 1, 2, 2], [0, 2, 2, 2])
    0.5555...
    """
    rows = read_classes(y1, y2, sample_weight, names=("y1", "y2"))
    orders = [order for side in (y1, y2) if weights is not None and (order := ordered_categories(side))]
    options = {"labels": labels, "weights": weights, "replace_undefined_by": replace_undefined_by}
    return _KAPPA.score(rows, orders=orders or None, **options)
