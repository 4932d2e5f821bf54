"""Whether probabilities come true as often as they say."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np

from ..._aggregations import needs
from ..._aggregations.bins import quantile_bins
from ..._aggregations.interface import Summarizer
from ..._aggregations.scaling import quotient
from ..._aggregations.vocabulary import Label, TaskInfo
from ..._backends.view import Array
from ..._formulas import scores as formulas
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import AnyScores, read_scores
from ..entry import builtin
from ..labels.confusion import NEEDS_ONE_LABEL
from ..options import number, one_of
from ..spec import ONE_LABEL, SHARE, Axes, Declaration, Metric
from ..targets import (
    binary,
    column_classes,
    declared_labels,
    multiclass,
    named_positive,
    require_binary,
    require_class_target,
)
from .curves import NEEDS_ONE_SCORE
from .probabilities import PROBABILITIES

Strategy = Literal["uniform", "quantile"]

MAX_BINS = 1 << 24
BIN_RULES = {
    "n_bins": number(lambda x: 1 <= x <= MAX_BINS, f"an integer from 1 to {MAX_BINS:,}", Integral),
    "strategy": one_of(*get_args(Strategy)),
}
#: Needs whose only purpose is to refuse scores that are not probabilities.
_BINARY_CHECK = needs.Sums("probabilities", formulas.binary_check, (), PROBABILITIES)
_CLASS_CHECK = needs.RowSums("probabilities", formulas.class_check, (), PROBABILITIES)


def of_bins(
    task: TaskInfo, n_bins: int, strategy: str, finish: Callable[[Array], Any], axes: Axes | None = ()
) -> Metric:
    """A metric of totals of shape (groups, bins, 3): the weight, that of the positives, and the probabilities' sum."""
    count = int(n_bins)
    is_binary = task.kind == "binary"
    scope: needs.Scope = "columns" if is_binary else "top"
    check = _BINARY_CHECK if is_binary else _CLASS_CHECK
    if strategy == "uniform":
        return Metric((check, needs.Bins(count, scope)), lambda _, bins: finish(bins.totals), axes)
    bins = quantile_bins(count, scope, task.from_logits and is_binary)
    return Metric((check, bins), lambda _, found: finish(found[0][0]), axes)


def calibration_errors(bins: Array) -> Array:
    """Each group's expected calibration error."""
    weight, positives, probabilities = np.moveaxis(bins, -1, 0)
    return quotient(abs(positives - probabilities).sum(axis=1), weight.sum(axis=1))


def curve_of(bins: Array) -> tuple[Array, Array]:
    """The share of positives and the mean probability in those of one group's bins that have weight."""
    weight, positives, probabilities = bins[bins[:, 0] != 0].T
    return positives / weight, probabilities / weight


def _curve(task: TaskInfo, *, n_bins: int, strategy: str, **read_options: Any) -> Metric:
    return of_bins(task, n_bins, strategy, lambda bins: list(map(curve_of, bins)), axes=None)


def _as_table(bins: Array, edges: Array) -> dict[str, Array]:
    weight, positives, probabilities = bins.T
    ends = {"low_edge": edges[:-1].copy(), "high_edge": edges[1:].copy()}
    return ends | {
        "n": weight.copy(),
        "mean_probability": quotient(probabilities, weight),
        "rate": quotient(positives, weight),
    }


def _table(task: TaskInfo, *, n_bins: int, strategy: str, **read_options: Any) -> Metric:
    count = int(n_bins)
    binned = of_bins(task, count, strategy, lambda bins: bins, (range(count),))

    def finalize(check: None, found: Any) -> list[dict[str, Array]]:
        bins = binned.finalize(check, found)
        edges = found[0][1] if strategy == "quantile" else [np.linspace(0, 1, count + 1)] * len(bins)
        return list(map(_as_table, bins, edges))

    return binned._replace(finalize=finalize)


def _error(task: TaskInfo, *, n_bins: int, strategy: str, **read_options: Any) -> Metric:
    return of_bins(task, n_bins, strategy, calibration_errors)


_CURVE = Declaration(_curve, ("binary",), NEEDS_ONE_SCORE)
_TABLE = Declaration(_table, ("binary",), NEEDS_ONE_SCORE)
_ERROR = Declaration(_error, ONE_LABEL, NEEDS_ONE_LABEL, labels_are_columns=True, higher_is_better=False, bounds=SHARE)


def two_classes(rows: AnyScores, pos_label: Label | None, labels: ArrayLike | None = None) -> Summarizer:
    """The probabilities of `pos_label`, or of the greater of two declared labels, in a binary target."""
    declared = declared_labels(labels)

    def positive(classes: list[Label]) -> Label:
        require_binary(classes)
        if declared is not None and pos_label is None:
            return column_classes(classes, declared, 2)[1]
        return named_positive(pos_label)(classes)

    return binary(rows, positive)


@builtin(_CURVE, alias=None, **BIN_RULES)
def calibration_curve(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    pos_label: Label | None = None,
    n_bins: int = 5,
    strategy: Strategy = "uniform",
    sample_weight: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """The share of positives, and the mean probability, in bins of the predicted probability.

    The two are equal for a model that is calibrated.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row, of at most two classes.
    y_prob : array of shape (n_rows,)
        The probability of the positive class.
    pos_label : label, optional
        The positive class. The default is 1, if the labels are 0 and 1 or -1 and 1.
    n_bins : int from 1 to 2**24, default 5
        The number of bins. A probability on an edge belongs to the bin below it.
    strategy : {'uniform', 'quantile'}, default 'uniform'
        Whether the bins are equally wide, or hold equal weight.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.

    Returns
    -------
    prob_true, prob_pred : arrays of shape (n_bins,) or shorter
        The share of positives and the mean probability in each bin that is not empty.

    See Also
    --------
    expected_calibration_error : The mean gap between the two.
    calibration_table : Every bin, with its edges and its size.
    plot.calibration : Draws the curve.

    Examples
    --------
    >>> prob_true, prob_pred = fm.calibration_curve([0, 1, 1, 1], [0.25, 0.5, 0.75, 1.0], n_bins=2)
    >>> prob_true.tolist(), prob_pred.tolist()
    ([0.5, 1.0], [0.375, 0.875])
    """
    rows = read_scores(y_true, y_prob, sample_weight, "y_prob", negative_weights=False)
    return _CURVE.score(two_classes(rows, pos_label), n_bins=n_bins, strategy=strategy)


@builtin(_TABLE, alias=None, **BIN_RULES)
def calibration_table(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    pos_label: Label | None = None,
    n_bins: int = 5,
    strategy: Strategy = "uniform",
    sample_weight: ArrayLike | None = None,
) -> dict[str, Array]:
    """The bins of `calibration_curve` as a dict of columns, with their edges and sizes, and with the empty ones.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row, of at most two classes.
    y_prob : array of shape (n_rows,)
        The probability of the positive class.
    pos_label : label, optional
        The positive class. The default is 1, if the labels are 0 and 1 or -1 and 1.
    n_bins : int from 1 to 2**24, default 5
        The number of bins. A probability on an edge belongs to the bin below it.
    strategy : {'uniform', 'quantile'}, default 'uniform'
        Whether the bins are equally wide, or hold equal weight.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.

    Returns
    -------
    dict of NumPy arrays of shape (n_bins,)
        "low_edge", "high_edge", "n" (the rows, or their weight), "mean_probability" and "rate" (the share of
        positives). The last two are NaN in an empty bin.

    See Also
    --------
    calibration_curve : The last two columns, for the bins that are not empty.
    lift_table : Bins of equal weight, for any scores.

    Examples
    --------
    >>> table = fm.calibration_table([0, 1, 1, 1], [0.25, 0.25, 0.75, 1.0], n_bins=3)
    >>> table["n"].tolist(), table["rate"].tolist()
    ([2.0, 0.0, 2.0], [0.5, nan, 1.0])
    """
    rows = read_scores(y_true, y_prob, sample_weight, "y_prob", negative_weights=False)
    return _TABLE.score(two_classes(rows, pos_label), n_bins=n_bins, strategy=strategy)


@builtin(_ERROR, alias=None, **BIN_RULES)
def expected_calibration_error(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    pos_label: Label | None = None,
    n_bins: int = 15,
    strategy: Strategy = "uniform",
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The expected calibration error (ECE): ``abs(share of positives - mean probability)``, averaged over bins.

    Each bin counts by its weight. Given a column of probabilities for each class, it judges the confidence of the top
    class: the probability is the highest in each row, and the row is positive if that class is the true one. A tie goes
    to the first column.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_prob : array of shape (n_rows,) or (n_rows, n_classes)
        The probability of the positive class of two, or of each class in sorted order.
    pos_label : label, optional
        The class that a vector of probabilities is for. The default is the greater of `labels`, or else 1, if the
        labels are 0 and 1 or -1 and 1.
    n_bins : int from 1 to 2**24, default 15
        The number of bins. A probability on an edge belongs to the bin below it.
    strategy : {'uniform', 'quantile'}, default 'uniform'
        Whether the bins are equally wide, or hold equal weight.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.
    labels : array of shape (n_classes,), optional
        All the classes, sorted. For a matrix it is needed only if some do not occur in `y_true`.

    Returns
    -------
    float
        From 0 to 1, and lower is better.

    See Also
    --------
    calibration_curve : The bins themselves.
    brier_score_loss : A loss of probabilities that needs no bins.

    Examples
    --------
    >>> fm.expected_calibration_error([0, 1, 1, 1], [0.25, 0.5, 0.75, 1.0], n_bins=2)
    0.125
    """
    rows = read_scores(y_true, y_prob, sample_weight, "y_prob", negative_weights=False)
    require_class_target(rows)
    if rows.n_columns == 1:
        return _ERROR.score(two_classes(rows, pos_label, labels), n_bins=n_bins, strategy=strategy)
    if pos_label is not None:
        raise ValueError(
            "pos_label needs one probability for each row. Pass that class's column alone, as in y_prob[:, 1]."
        )
    return _ERROR.score(multiclass(rows, declared_labels(labels)), n_bins=n_bins, strategy=strategy)
