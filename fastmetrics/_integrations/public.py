"""The functions of `fastmetrics.integrations`."""

from collections.abc import Callable, Sized
from typing import TYPE_CHECKING, Literal

from .._errors import OptionError
from .._evaluators.evaluator import Evaluator
from .._metrics.options import BOOLEAN, one_of
from .._tasks.task import checked_option
from .trainer import TrainerMetrics

if TYPE_CHECKING:
    from torch.utils.data import Sampler
    from torchmetrics import Metric, MetricCollection


def _blank_copy(evaluator: Evaluator) -> Evaluator:
    """A copy, so that one evaluator can configure both training and validation without mixing their batches."""
    if not isinstance(evaluator, Evaluator):
        raise OptionError(f"evaluator must be one such as fm.BinaryEvaluator(), not {evaluator!r}.")
    return evaluator._for_training_loop()


def metric_collection(
    evaluator: Evaluator, *, prefix: str = "", reduce_groups: Literal["mean"] | None = None
) -> "MetricCollection":
    """Return a ``torchmetrics.MetricCollection`` of an evaluator's numbers, which share one state.

    As in torchmetrics, the predictions come first in ``update(preds, target)``, a call adds the batch and returns its
    own values, `compute` includes every rank, and ``clone(prefix=...)`` is independent. `update` and a call pass any
    keywords, such as `sample_weight`, to the evaluator. Lightning's ``self.log_dict(collection)`` syncs and resets it.

    No prediction that is NaN or infinite ends a run: ``nan_policy="raise"`` is read as ``"propagate"``. A metric that
    is undefined is NaN, with a warning.

    Parameters
    ----------
    evaluator : Evaluator
        The metrics and their options. Its batches are not taken over, and it is never changed.
    prefix : str, default ""
        Text to put before each name, which is otherwise that of `Report.flatten`.
    reduce_groups : {"mean"}, optional
        With "mean", every batch needs ``groups=``, and each number is its mean over the groups in which it is defined,
        as for the Dice of each image. By default it is that of all the rows together.

    Returns
    -------
    torchmetrics.MetricCollection
        With a member for each number in the evaluator's report.

    See Also
    --------
    integrations.compute_metrics : The same for the Hugging Face Trainer.
    Report.flatten : How the members are named.

    Examples
    --------
    >>> import torch
    >>> from fastmetrics.integrations import metric_collection
    >>> metrics = metric_collection(fm.BinaryEvaluator({"auc": fm.roc_auc_score}), prefix="val/")
    >>> metrics.update(torch.tensor([0.1, 0.6, 0.4, 0.9]), torch.tensor([0, 0, 1, 1]))
    >>> metrics.compute()
    {'val/auc': tensor(0.7500, dtype=torch.float64)}
    """
    from .collection import EvaluatorCollection  # which imports torchmetrics

    takes_means = checked_option("reduce_groups", reduce_groups, one_of("mean", None)) is not None
    return EvaluatorCollection(_blank_copy(evaluator), prefix, takes_means)


def as_metric(evaluator: Evaluator) -> "Metric":
    """Return a ``torchmetrics.Metric`` from an evaluator of one metric that is a single number.

    It goes into Lightning's ``self.log``, torchmetrics' wrappers, and a collection of other metrics. Otherwise it
    behaves as `metric_collection` does.

    Parameters
    ----------
    evaluator : Evaluator
        The metric and its options. Its batches are not taken over, and it is never changed.

    Returns
    -------
    torchmetrics.Metric
        Whose ``higher_is_better`` is that of the metric.

    See Also
    --------
    integrations.metric_collection : Several numbers from one pass and one state.

    Examples
    --------
    >>> import torch
    >>> from fastmetrics.integrations import as_metric
    >>> auc = as_metric(fm.BinaryEvaluator([fm.roc_auc_score]))
    >>> auc(torch.tensor([0.1, 0.6, 0.4, 0.9]), torch.tensor([0, 0, 1, 1])), auc.higher_is_better
    (tensor(0.7500, dtype=torch.float64), True)
    """
    from .collection import EvaluatorMetric  # which imports torchmetrics

    return EvaluatorMetric(_blank_copy(evaluator))


def unpadded_sampler(dataset: Sized) -> "Sampler[int]":
    """Return a sampler of this rank's share of the rows, in order, so that over all the ranks each counts once.

    ``DistributedSampler`` repeats some rows to give the ranks equally many. Here their numbers of batches may differ by
    one, so it suits evaluation, but not steps that wait for each other, as those of training do.

    Parameters
    ----------
    dataset : Dataset
        Anything that has a length.

    Returns
    -------
    torch.utils.data.Sampler
        For ``DataLoader(sampler=...)``. It may be built before the process group is, and without one gives every row.

    See Also
    --------
    Evaluator.compute : Includes every rank, with ``sync=True``.

    Examples
    --------
    >>> from fastmetrics.integrations import unpadded_sampler
    >>> list(unpadded_sampler(["a", "b", "c"]))
    [0, 1, 2]
    """
    from .samplers import UnpaddedSampler  # which imports torch

    return UnpaddedSampler(dataset)


def compute_metrics(evaluator: Evaluator, *, shift_labels: bool = False) -> Callable[..., dict[str, float]]:
    """Return a function for ``transformers.Trainer(compute_metrics=...)``, with or without `batch_eval_metrics`.

    Its values are named as by `Report.flatten`. If a model has several outputs, the first is scored. As in
    `metric_collection`, a prediction that is NaN or a metric that is undefined gives NaN and a warning.

    Parameters
    ----------
    evaluator : Evaluator
        The metrics and their options. Its batches are not taken over, and it is never changed. For a model that
        scores tokens it needs ``from_logits=True, ignore_index=-100, class_axis=-1``.
    shift_labels : bool, default False
        Whether each token's prediction is scored against the next token's label, as a causal language model's is.

    Returns
    -------
    callable
        Takes an ``EvalPrediction``, and returns a dict of floats.

    See Also
    --------
    integrations.metric_collection : The same for Lightning and torchmetrics.

    Examples
    --------
    >>> import numpy as np
    >>> from fastmetrics.integrations import compute_metrics
    >>> score = compute_metrics(fm.MulticlassEvaluator([fm.accuracy_score], labels=3), shift_labels=True)
    >>> score((np.array([[1, 2, 0]]), np.array([[0, 1, 2]])))
    {'accuracy_score': 1.0}
    """
    return TrainerMetrics(_blank_copy(evaluator), checked_option("shift_labels", shift_labels, BOOLEAN))


for _function in (as_metric, compute_metrics, metric_collection, unpadded_sampler):
    _function.__module__ = "fastmetrics.integrations"
