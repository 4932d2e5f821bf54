"""Losses of predicted probabilities."""

from collections.abc import Callable
from math import nan
from typing import Any, Literal

import numpy as np

from ..._aggregations import needs
from ..._aggregations.interface import Summarizer
from ..._aggregations.soft_loss import SoftLoss
from ..._aggregations.sums.summaries import Sums
from ..._aggregations.vocabulary import Label, TaskInfo
from ..._backends.view import Array
from ..._errors import OptionError, warn
from ..._formulas import scores as formulas
from ..._formulas.language import Formula, RowFormula
from ..._inputs.arrays import ArrayLike
from ..._inputs.checks import PROBABILITY
from ..._tasks.calls.reading import AnyScores, read_scores
from ..entry import builtin
from ..regression.outputs import unless_too_few, warn_of_too_few_rows
from ..spec import FROM_0, FROM_1, ONE_LABEL, UP_TO_1, Bounds, Declaration, Metric
from ..targets import (
    binary,
    column_classes,
    declared_labels,
    greater_label,
    is_signed_or_bits,
    multiclass,
    multilabel,
    require_binary,
    shown,
)

ROUNDING = 2.0**-51
EPSILON = 2.0**-52
NOT_GIVEN: Any = "deprecated"  # scikit-learn's default for the old name of y_proba
PROBABILITIES = None, PROBABILITY  # the domain of every loss


def _loss(
    task: TaskInfo,
    name: str,
    of_binary: Formula,
    of_rows: RowFormula,
    params: tuple[needs.ByDtype, ...],
    finalize: Callable[..., Array],
    also: tuple[needs.Aggregation, ...] = (),
) -> Metric:
    """A metric of a loss's `Sums`, and of any other needs. It warns of rows of probabilities that do not sum to 1."""
    if task.kind == "binary":
        return Metric((needs.Sums(name, of_binary, params, PROBABILITIES), *also), finalize)
    loss = needs.RowSums(
        name, formulas.ON_INDICATORS[of_rows] if task.kind == "multilabel" else of_rows, params, PROBABILITIES
    )

    def checked(sums: Sums, is_off: Sums, *others: Sums) -> Array:
        if is_off.term().any():
            warn("The rows of y_proba do not sum to 1. Check that they are probabilities.")
        return finalize(sums, *others)

    return Metric((loss, needs.SumsToOne(loss), *also), checked)


def _of_log_loss(task: TaskInfo, finalize: Callable[..., Array], also: tuple[needs.Aggregation, ...] = ()) -> Metric:
    return _loss(
        task, "log loss", formulas.binary_log_loss, formulas.log_loss, (needs.ByDtype.EPSILON,), finalize, also
    )


def _of_brier_loss(task: TaskInfo, finalize: Callable[..., Array], also: tuple[needs.Aggregation, ...] = ()) -> Metric:
    return _loss(task, "brier loss", formulas.binary_brier, formulas.brier, (), finalize, also)


def _of_whole_targets(task: TaskInfo, metric: Metric, clips: bool) -> Metric:
    """A metric of a loss, with that of any soft targets in its place. The labels' loss still checks the scores."""
    if not task.has_soft_targets:
        return metric
    loss, *others = metric.needs
    return Metric((SoftLoss(clips), *others, loss), lambda *summaries: metric.finalize(*summaries[:-1]))


def _log_loss(task: TaskInfo, *, normalize: bool, **read_options: Any) -> Metric:
    metric = _of_log_loss(task, lambda sums: (sums.mean() if normalize else sums.term())[:, 0])
    return _of_whole_targets(task, metric, clips=True)


def _perplexity(task: TaskInfo, **read_options: Any) -> Metric:
    def finalize(sums: Sums) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(sums.mean()[:, 0])

    metric = _loss(task, "surprisal", formulas.binary_surprisal, formulas.surprisal, (), finalize)
    return _of_whole_targets(task, metric, clips=False)


def _brier(task: TaskInfo, *, scale_by_half: bool | str, **read_options: Any) -> Metric:
    is_halved = task.columns <= 2 if scale_by_half == "auto" else scale_by_half
    return _of_brier_loss(task, lambda sums: sums.mean()[:, 0] * (0.5 if is_halved else 1.0))


def _skill(ratio: Array) -> Array:
    return np.where(abs(1 - ratio) <= ROUNDING, 0.0, 1 - ratio)  # the two losses are summed in different ways


def _against_baseline(
    baseline_of: Callable[[Array, Array], Array], finish: Callable[[Array], Array] = _skill
) -> tuple[Callable[..., Array], tuple[needs.Aggregation, ...]]:
    """The `finalize` and further needs of a function of loss / baseline, given the baseline's term for each class.

    That is a function of the class's share of the weight, and of the share of the others. The second is not taken as 1
    less the first, which would lose it when one class has nearly all the weight.
    """

    def scores(loss: Sums, classes: Sums) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return finish(loss.mean()[:, 0] / baseline_of(classes.mean(0), classes.mean(1)).sum(axis=1))

    def finalize(loss: Sums, classes: Sums, count: Sums) -> Array:
        return unless_too_few(count, lambda: scores(loss, classes))

    return finalize, (needs.ClassWeights(), needs.RowCount())


def _entropy_terms(share: Array, others: Array) -> Array:
    """Minus each share times its logarithm. Shares are clipped as predicted probabilities are."""
    near_one = np.log1p(-others.clip(EPSILON, 0.5))
    return -share * np.where(share > 0.5, near_one, np.log(share.clip(EPSILON, 0.5)))


def _d2_log_loss(task: TaskInfo, **read_options: Any) -> Metric:
    return _of_log_loss(task, *_against_baseline(_entropy_terms))


def _normalized_entropy(task: TaskInfo, **read_options: Any) -> Metric:
    return _of_log_loss(task, *_against_baseline(_entropy_terms, np.asarray))


def _d2_brier(task: TaskInfo, **read_options: Any) -> Metric:
    return _of_brier_loss(task, *_against_baseline(np.multiply))


def _declared(declare: Callable[..., Metric], higher_is_better: bool, bounds: Bounds) -> Declaration:
    reason = "it takes each row as one distribution, whereas a BinaryEvaluator would take a loss over all the cells"
    return Declaration(
        declare, ONE_LABEL, reason, labels_are_columns=True, higher_is_better=higher_is_better, bounds=bounds
    )


_LOG_LOSS = _declared(_log_loss, higher_is_better=False, bounds=FROM_0)
_PERPLEXITY = _declared(_perplexity, higher_is_better=False, bounds=FROM_1)
_BRIER = _declared(_brier, higher_is_better=False, bounds=FROM_0)
_D2_LOG_LOSS = _declared(_d2_log_loss, higher_is_better=True, bounds=UP_TO_1)
_NORMALIZED_ENTROPY = _declared(_normalized_entropy, higher_is_better=False, bounds=FROM_0)
_D2_BRIER = _declared(_d2_brier, higher_is_better=True, bounds=UP_TO_1)


def _read(
    y_true: ArrayLike, y_proba: ArrayLike, sample_weight: ArrayLike | None, y_pred: ArrayLike = NOT_GIVEN
) -> AnyScores:
    if not (isinstance(y_pred, str) and y_pred == NOT_GIVEN):
        if y_proba is not None:
            raise ValueError("y_pred is the old name of y_proba. Pass only y_proba.")
        warn("y_pred is the old name of y_proba here. Pass y_proba instead.", FutureWarning)
        y_proba = y_pred
    if y_proba is None:
        raise OptionError("y_proba is required.")
    return read_scores(y_true, y_proba, sample_weight, "y_proba")


def _distributions(rows: AnyScores, labels: ArrayLike | None) -> Summarizer:
    """Probabilities whose columns are the classes in sorted order. A vector is for the greater of two."""
    declared = declared_labels(labels)
    if rows.n_labels:
        return multilabel(rows)
    if rows.n_columns > 1:
        return multiclass(rows, declared)
    return binary(rows, lambda present: column_classes(present, declared, 2)[1])


def _with_positive(rows: AnyScores, pos_label: Label | None, labels: ArrayLike | None) -> Summarizer:
    """Like `_distributions`, but a vector is for `pos_label`."""

    def positive(classes: list[Label]) -> Label:
        require_binary(classes)
        if pos_label is None and isinstance(classes[0], str):
            raise ValueError(f"y_true has the labels {shown(classes)}. Pass pos_label to say which is positive.")
        if pos_label is not None:
            return pos_label
        return 1 if is_signed_or_bits(classes) else greater_label(classes)

    return _distributions(rows, labels) if rows.n_columns > 1 or rows.n_labels else binary(rows, positive)


def _of_one_row() -> float:
    """A single row has no skill score, whatever its label."""
    warn_of_too_few_rows()
    return nan


@builtin(_LOG_LOSS, alias="y_pred")
def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike = None,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: ArrayLike = NOT_GIVEN,
) -> float:
    """The cross-entropy: ``mean(-log(p))``, where p is the probability that a row's true class was given.

    Probabilities are clipped to stay one epsilon of their dtype, or of float32 for 16 bits, away from 0 and 1. For
    logits, use an evaluator with ``from_logits=True``.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_classes)
        The true label of each row, or those labels one-hot.
    y_proba : array of shape (n_rows,) or (n_rows, n_classes)
        The probability of the greater of two labels, or of each class in sorted order.
    normalize : bool, default True
        Whether to return the mean of the rows' losses. Otherwise it is their sum.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    labels : array of shape (n_classes,), optional
        All the classes, sorted. It is needed only if some do not occur in `y_true`.
    y_pred : array, optional
        The old name of `y_proba`, which gives a FutureWarning.

    Returns
    -------
    float
        In nats. At least 0, and lower is better.

    See Also
    --------
    brier_score_loss : The squared error of probabilities.
    d2_log_loss_score : The share of the log loss that is explained.
    perplexity : The exponential of the log loss.

    Examples
    --------
    >>> fm.log_loss([1, 1, 0, 0], [0.9, 0.6, 0.1, 0.4])
    0.3080...
    """
    rows = _read(y_true, y_proba, sample_weight, y_pred)
    return _LOG_LOSS.score(_distributions(rows, labels), normalize=normalize)


@builtin(_PERPLEXITY)
def perplexity(
    y_true: ArrayLike, y_proba: ArrayLike, *, sample_weight: ArrayLike | None = None, labels: ArrayLike | None = None
) -> float:
    """``exp(mean(-log(p)))``: the number of equally likely classes that would be as hard to choose among.

    p is the probability that a row's true class was given. Unlike `log_loss` it clips nothing, so a p of 0 makes it
    infinite. For logits, use an evaluator with ``from_logits=True``.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_classes)
        The true label of each row, or those labels one-hot.
    y_proba : array of shape (n_rows,) or (n_rows, n_classes)
        The probability of the greater of two labels, or of each class in sorted order.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    labels : array of shape (n_classes,), optional
        All the classes, sorted. It is needed only if some do not occur in `y_true`.

    Returns
    -------
    float
        At least 1, and lower is better.

    See Also
    --------
    log_loss : The cross-entropy.

    Examples
    --------
    >>> fm.perplexity([0, 1], [[0.5, 0.5], [0.5, 0.5]])
    2.0
    """
    return _PERPLEXITY.score(_distributions(_read(y_true, y_proba, sample_weight), labels))


@builtin(_BRIER)
def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    labels: ArrayLike | None = None,
    scale_by_half: bool | Literal["auto"] = "auto",
) -> float:
    """The Brier score: the squared gaps between a row's probabilities and its one-hot label, summed over the classes.

    The result is the mean over the rows. For two classes it is halved by default, to ``mean((y - p) ** 2)``.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_classes)
        The true label of each row, or those labels one-hot.
    y_proba : array of shape (n_rows,) or (n_rows, n_classes)
        The probability of `pos_label`, or of each class in sorted order.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    pos_label : label, optional
        The class that a vector of probabilities is for. The default is 1 if the labels are 0 and 1 or -1 and 1, and
        else the greater number. Strings have no default.
    labels : array of shape (n_classes,), optional
        The classes of a matrix of probabilities, sorted. It is needed only if some do not occur in `y_true`.
    scale_by_half : bool or {'auto'}, default 'auto'
        Whether to halve the result, so that it is at most 1 instead of 2. 'auto' does so for two classes.

    Returns
    -------
    float
        At least 0, and lower is better.

    See Also
    --------
    log_loss : The cross-entropy.
    d2_brier_score : The share of the Brier score that is explained.
    expected_calibration_error : How far probabilities are from coming true as often as they say.

    Examples
    --------
    >>> fm.brier_score_loss([1, 1, 0, 0], [1, 0.5, 0.25, 0.25])
    0.09375
    """
    rows = _read(y_true, y_proba, sample_weight)
    return _BRIER.score(_with_positive(rows, pos_label, labels), scale_by_half=scale_by_half)


@builtin(_D2_LOG_LOSS, alias="y_pred")
def d2_log_loss_score(
    y_true: ArrayLike,
    y_proba: ArrayLike = None,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: ArrayLike = NOT_GIVEN,
) -> float:
    """The share of the log loss that is explained: ``1 - log_loss(y_proba) / log_loss(class frequencies)``.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_classes)
        The true label of each row, or those labels one-hot.
    y_proba : array of shape (n_rows,) or (n_rows, n_classes)
        The probability of the greater of two labels, or of each class in sorted order.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    labels : array of shape (n_classes,), optional
        All the classes, sorted. It is needed only if some do not occur in `y_true`.
    y_pred : array, optional
        The old name of `y_proba`, which gives a FutureWarning.

    Returns
    -------
    float
        1 is perfect, 0 is as good as the frequencies, and worse is negative. NaN, with a warning, for fewer than two
        rows.

    See Also
    --------
    log_loss : The cross-entropy.
    d2_brier_score : The share of the Brier score that is explained.

    Examples
    --------
    >>> fm.d2_log_loss_score([1, 1, 0, 0], [0.9, 0.6, 0.1, 0.4])
    0.5555...
    """
    rows = _read(y_true, y_proba, sample_weight, y_pred)
    return _of_one_row() if rows.is_one_row else _D2_LOG_LOSS.score(_distributions(rows, labels))


@builtin(_NORMALIZED_ENTROPY, alias="y_pred")
def normalized_entropy(
    y_true: ArrayLike,
    y_proba: ArrayLike = None,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: ArrayLike = NOT_GIVEN,
) -> float:
    """The log loss over that of always predicting the base rate: ``log_loss(y_proba) / log_loss(class frequencies)``.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_classes)
        The true label of each row, or those labels one-hot.
    y_proba : array of shape (n_rows,) or (n_rows, n_classes)
        The probability of the greater of two labels, or of each class in sorted order.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    labels : array of shape (n_classes,), optional
        All the classes, sorted. It is needed only if some do not occur in `y_true`.
    y_pred : array, optional
        The old name of `y_proba`, which gives a FutureWarning.

    Returns
    -------
    float
        0 is perfect, 1 is as good as the base rate, and worse is above 1. NaN, with a warning, for fewer than two rows.

    See Also
    --------
    log_loss : The cross-entropy.
    d2_log_loss_score : 1 less this.

    Examples
    --------
    >>> fm.normalized_entropy([1, 1, 0, 0], [0.9, 0.6, 0.1, 0.4])
    0.4444...
    """
    rows = _read(y_true, y_proba, sample_weight, y_pred)
    return _of_one_row() if rows.is_one_row else _NORMALIZED_ENTROPY.score(_distributions(rows, labels))


@builtin(_D2_BRIER)
def d2_brier_score(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The Brier skill score: ``1 - brier(y_proba) / brier(class frequencies)``.

    Parameters
    ----------
    y_true : array of shape (n_rows,) or (n_rows, n_classes)
        The true label of each row, or those labels one-hot.
    y_proba : array of shape (n_rows,) or (n_rows, n_classes)
        The probability of `pos_label`, or of each class in sorted order.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row. By default every row counts once.
    pos_label : label, optional
        The class that a vector of probabilities is for. The default is 1 if the labels are 0 and 1 or -1 and 1, and
        else the greater number. Strings have no default.
    labels : array of shape (n_classes,), optional
        The classes of a matrix of probabilities, sorted. It is needed only if some do not occur in `y_true`.

    Returns
    -------
    float
        1 is perfect, 0 is as good as the frequencies, and worse is negative. NaN, with a warning, for fewer than two
        rows.

    See Also
    --------
    brier_score_loss : The squared error of probabilities.
    d2_log_loss_score : The share of the log loss that is explained.

    Examples
    --------
    >>> fm.d2_brier_score([1, 1, 0, 0], [1, 0.5, 0.25, 0.25])
    0.625
    """
    rows = _read(y_true, y_proba, sample_weight)
    return _of_one_row() if rows.is_one_row else _D2_BRIER.score(_with_positive(rows, pos_label, labels))
