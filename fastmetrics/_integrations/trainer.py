"""An evaluator as the `compute_metrics` of a Hugging Face Trainer."""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from .._evaluators.evaluator import Evaluator
from .._inputs.arrays import ArrayLike
from .names import numbers_of


def _batches(predictions: Any, labels: Any) -> Iterator[tuple[ArrayLike, ArrayLike]]:
    """The labels and the model's first output. Under ``eval_do_concat_batches=False`` both are lists of batches."""
    pairs = zip(labels, predictions, strict=True) if isinstance(labels, list) else [(labels, predictions)]
    for target, outputs in pairs:
        if isinstance(target, tuple):
            raise ValueError(
                f"compute_metrics scores one array of labels, but the Trainer has {len(target)}. Choose one with "
                f"TrainingArguments(label_names=...), or call this from a function of your own that picks the pair."
            )
        yield target, outputs[0] if isinstance(outputs, tuple | list) else outputs


def _shifted(labels: ArrayLike, predictions: ArrayLike) -> tuple[ArrayLike, ArrayLike]:
    """Views in which each token's prediction lies beside the next token's label."""
    if labels.ndim != 2 or predictions.shape[:2] != labels.shape:
        raise ValueError(
            f"shift_labels needs labels of shape (batch, tokens) and predictions that start with those axes, but their "
            f"shapes are {tuple(labels.shape)} and {tuple(predictions.shape)}."
        )
    return labels[:, 1:], predictions[:, :-1]


def _evaluation_under_way() -> object | None:
    """An object that stands for the Trainer's evaluation which is calling us, or None if none is.

    The Trainer says which batch is the last, but tells nobody when an evaluation starts or is interrupted. Its loop
    does make new containers each time, so the first caller leaves a token on one.
    """
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "evaluation_loop":
            variables = frame.f_locals
            container = variables.get("all_preds")
            if isinstance(variables, dict):
                variables.clear()  # before Python 3.13 this is a copy, which would keep the batch's logits alive
            if hasattr(container, "__dict__"):
                token: object = vars(container).setdefault("_fastmetrics_token", object())
                return token
        frame = frame.f_back
    return None


class TrainerMetrics:
    """Scores what a Trainer hands over: all the rows at once, or a batch at a time."""

    _evaluation: object | None = None  #: the one that the evaluator's batches belong to

    def __init__(self, evaluator: Evaluator, shift_labels: bool) -> None:
        self._evaluator, self._shift_labels = evaluator, shift_labels

    def __call__(self, eval_pred: Any, compute_result: bool = True) -> dict[str, float]:
        """Add the rows of an ``EvalPrediction``. The Trainer looks for `compute_result` by name, and sets it last."""
        evaluation = _evaluation_under_way()
        evaluator = self._evaluator if evaluation is self._evaluation else self._evaluator._blank()
        # A blank evaluator stands in until this batch has succeeded, so that after an error the next evaluation does
        # not inherit this one's rows.
        self._evaluator, self._evaluation = evaluator._blank(), evaluation
        for batch in _batches(eval_pred[0], eval_pred[1]):
            evaluator.update(*(_shifted(*batch) if self._shift_labels else batch))
        if compute_result:
            # The Trainer has gathered every rank's rows, so there is no sync.
            return numbers_of(evaluator.compute(), evaluator)
        self._evaluator = evaluator
        return {}
