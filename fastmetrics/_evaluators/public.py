"""The four evaluators."""

from typing import Literal

from .._aggregations.vocabulary import Label
from .._inputs.arrays import ArrayLike
from .._metrics.labels.accuracy import accuracy_score
from .._metrics.labels.precision_recall import f1_score, precision_score, recall_score
from .._metrics.labels.rates import specificity_score
from .._metrics.regression.errors import mean_absolute_error, root_mean_squared_error
from .._metrics.regression.explained import r2_score
from .._metrics.scores.areas import average_precision_score, roc_auc_score
from .._metrics.scores.probabilities import log_loss
from .._tasks.binary import Binary, Multilabel
from .._tasks.regression import Regression
from .._tasks.soft_targets import multiclass_task
from .binding import Metrics
from .evaluator import Evaluator

AverageOver = Literal["declared", "present"]
NanPolicy = Literal["raise", "omit", "propagate"]


class BinaryEvaluator(Evaluator):
    """Exact metrics of one score for each row or pixel, over any number of batches.

    The target and the scores of a batch have one shape, with any number of axes.

    Parameters
    ----------
    metrics : list or dict, optional
        This package's functions or your own (see `metric` and `count_metric`), or ``functools.partial``s of them. A
        dict gives them names. By default: ROC AUC, average precision, log loss, accuracy, precision, recall,
        specificity and F1.
    pos_label : label, default 1
        The positive class. There may be one other.
    threshold : float, optional
        A score at or above this is a positive prediction. It is rounded to the scores' dtype, and stays a probability
        with `from_logits`. By default it is 0.5, and a metric that uses it refuses scores outside [0, 1].
    from_logits : bool, default False
        Whether the scores are logits. They are ranked as they are, and losses are not clipped.
    ignore_index : label, optional
        Positions with this target are dropped unchecked. NaN drops those whose target is NaN or null.
    nan_policy : {"raise", "omit", "propagate"}, default "raise"
        What a prediction that is NaN, null or infinite does. "omit" drops its position, and "propagate" makes every
        value of its group NaN until `reset`. Either way `compute` warns once.
    class_axis : int, optional
        An axis on which the scores have two logits or probabilities for each target, as a head of two classes gives.
        The second is the positive class's, unless `pos_label` is 0.

    See Also
    --------
    MulticlassEvaluator : For one of several classes in each row.
    MultilabelEvaluator : For several labels in each row.

    Examples
    --------
    >>> evaluator = fm.BinaryEvaluator([fm.roc_auc_score, fm.f1_score])
    >>> evaluator.update([0, 0], [0.1, 0.6])
    >>> evaluator.update([1, 1], [0.4, 0.9])
    >>> evaluator.compute()
    roc_auc_score  0.75
    f1_score       0.5
    """

    __module__ = "fastmetrics"
    _TASK = Binary
    _DEFAULTS = (
        *(roc_auc_score, average_precision_score, log_loss),
        *(accuracy_score, precision_score, recall_score, specificity_score, f1_score),
    )

    def __init__(
        self,
        metrics: Metrics | None = None,
        *,
        pos_label: Label = 1,
        threshold: float | None = None,
        from_logits: bool = False,
        ignore_index: Label | None = None,
        nan_policy: NanPolicy = "raise",
        class_axis: int | None = None,
    ) -> None:
        self._set_up(Binary(pos_label, threshold, from_logits, ignore_index, nan_policy, class_axis), metrics)


class MulticlassEvaluator(Evaluator):
    """Exact metrics of predicted labels, or of scores for each class, over any number of batches.

    The target has the shape (n_rows, ...). The predictions are labels of that shape, or scores of the shape
    (n_rows, n_classes, ...).

    Parameters
    ----------
    metrics : list or dict, optional
        As for `BinaryEvaluator`. By default: accuracy, precision, recall and F1. `average` defaults to
        "macro", and ROC AUC to one against the rest.
    labels : int or sequence
        The number of classes, which are then 0, 1 and so on; or the classes, in the order of the columns.
    from_logits : bool, default False
        Whether the scores are logits, which then stand for their float64 log-softmax. A score of -inf
        masks its class, whose probability is then 0.
    ignore_index : label, optional
        Positions with this target are dropped unchecked. NaN drops those whose target is NaN or null. If it is one of
        the classes, that class leaves every average and keeps its place in the results for each class.
    class_axis : int, optional
        The axis of the scores that holds the classes, such as -1 for (batch, tokens, classes). By default it is axis 1,
        and scores that would fit the last axis too are refused, unless an earlier batch has settled it.
    average_over : {"present", "declared"}, default "present"
        Whether averages are over the classes that occur in the targets or the predictions of a group, or over all. For
        areas, "present" means the classes for which the area is defined. An absent class's own value is then NaN.
    nan_policy : {"raise", "omit", "propagate"}, default "raise"
        As for `BinaryEvaluator`. A score of -inf is not bad unless all of its position's are.
    targets : {"labels", "soft"}, default "labels"
        With "soft", the target is shaped like the scores and holds each class's share, as mixup, distillation and
        one-hot labels give. Log loss and perplexity use it whole, and other metrics its argmax. A position is ignored
        if it is filled with `ignore_index`.

    See Also
    --------
    BinaryEvaluator : For one score of two classes.
    MultilabelEvaluator : For several labels in each row.

    Examples
    --------
    >>> evaluator = fm.MulticlassEvaluator({"mIoU": fm.jaccard_score}, labels=2, ignore_index=255)
    >>> evaluator.evaluate([0, 1, 255], [0, 1, 1])
    mIoU  1
    """

    __module__ = "fastmetrics"
    _TASK = staticmethod(multiclass_task)
    _DEFAULTS = (accuracy_score, precision_score, recall_score, f1_score)

    def __init__(
        self,
        metrics: Metrics | None = None,
        *,
        labels: ArrayLike,
        from_logits: bool = False,
        ignore_index: Label | None = None,
        class_axis: int | None = None,
        average_over: AverageOver = "present",
        nan_policy: NanPolicy = "raise",
        targets: Literal["labels", "soft"] = "labels",
    ) -> None:
        options = {"from_logits": from_logits, "ignore_index": ignore_index, "class_axis": class_axis}
        task = multiclass_task(
            labels=labels, average_over=average_over, nan_policy=nan_policy, targets=targets, **options
        )
        self._set_up(task, metrics)


class MultilabelEvaluator(Evaluator):
    """Exact metrics of a score for each of several labels, over any number of batches.

    The target, which holds 0 and 1, and the scores both have the shape (n_rows, n_labels, ...).

    Parameters
    ----------
    metrics : list or dict, optional
        As for `BinaryEvaluator`. By default: accuracy, precision, recall, F1 and average precision.
        `average` defaults to "macro". Here log loss, the Brier score and calibration error take one too.
    n_labels : int
        The number of labels.
    threshold : float or array of shape (n_labels,), optional
        A score at or above this predicts its label, as for `BinaryEvaluator`. Each label may have its own.
    from_logits : bool, default False
        Whether the scores are logits, each of which stands for its own sigmoid.
    ignore_index : int or NaN, optional
        Cells with this target are dropped unchecked. A row is judged by its other cells.
    average_over : {"declared", "present"}, default "declared"
        Whether averages are over all the labels, or over those that occur in the targets or the predictions of a
        group. For areas, "present" means the labels for which the area is defined.
    nan_policy : {"raise", "omit", "propagate"}, default "raise"
        As for `BinaryEvaluator`. "omit" drops single cells, or their row from a metric that ranks each row's labels.
    names : sequence of str, optional
        What `Report.flatten` and a classification report call the labels. By default they are numbered.

    See Also
    --------
    BinaryEvaluator : Scores all the cells together.
    MulticlassEvaluator : For exactly one class in each row.

    Examples
    --------
    >>> evaluator = fm.MultilabelEvaluator([fm.accuracy_score, fm.recall_score], n_labels=2)
    >>> evaluator.evaluate([[1, 0], [1, 1]], [[0.9, 0.2], [0.3, 0.8]])
    accuracy_score  0.5
    recall_score    0.75
    """

    __module__ = "fastmetrics"
    _TASK = Multilabel
    _DEFAULTS = (accuracy_score, precision_score, recall_score, f1_score, average_precision_score)

    def __init__(
        self,
        metrics: Metrics | None = None,
        *,
        n_labels: int,
        threshold: float | ArrayLike | None = None,
        from_logits: bool = False,
        ignore_index: float | None = None,
        average_over: AverageOver = "declared",
        nan_policy: NanPolicy = "raise",
        names: ArrayLike | None = None,
    ) -> None:
        task = Multilabel(n_labels, threshold, from_logits, ignore_index, average_over, nan_policy, names)
        self._set_up(task, metrics)


class RegressionEvaluator(Evaluator):
    """Exact metrics of real-valued predictions, of one output or several, over any number of batches.

    The target and the predictions both have the shape (n_rows,) or (n_rows, n_outputs).

    Parameters
    ----------
    metrics : list or dict, optional
        As for `BinaryEvaluator`. By default: RMSE, MAE and R².
    ignore_index : number, optional
        Cells with this target are dropped unchecked. NaN drops those whose target is NaN or null.
    pool : bool, default False
        Whether every cell is a row. The arrays may then have any number of axes, and change shape between batches.
    nan_policy : {"raise", "omit", "propagate"}, default "raise"
        As for `BinaryEvaluator`. "omit" drops single cells.

    See Also
    --------
    metric : Your own formula, which shares the pass of the built-in ones.

    Examples
    --------
    >>> evaluator = fm.RegressionEvaluator([fm.mean_absolute_error])
    >>> evaluator.update([1.0, 2.0], [1.5, 2.0])
    >>> evaluator.compute()["mean_absolute_error"]
    0.25
    """

    __module__ = "fastmetrics"
    _TASK = Regression
    _DEFAULTS = (root_mean_squared_error, mean_absolute_error, r2_score)

    def __init__(
        self,
        metrics: Metrics | None = None,
        *,
        ignore_index: float | None = None,
        pool: bool = False,
        nan_policy: NanPolicy = "raise",
    ) -> None:
        self._set_up(Regression(ignore_index, pool, nan_policy), metrics)
