"""The multiclass task with a distribution for each target, as mixup, distillation and one-hot labels give."""

from math import prod
from typing import Any

from .._aggregations.soft_loss import by_position
from .._aggregations.vocabulary import Label
from .._backends.cpu.staging import Accepted
from .._backends.protocol import Backend, Batch
from .._backends.view import Array, View
from .._inputs.arrays import moved
from .._inputs.checks import first_position
from .._inputs.shapes import require_alike
from .._inputs.values import numbers_of
from .batches import BatchRows
from .multiclass import Multiclass
from .reading import SUM_TOLERANCE, Given, as_one_row
from .task import Arguments, Context


class SoftMulticlass(Multiclass):
    """The label of a position is its most likely class. The rows also carry the whole `soft_targets`."""

    TARGET_RULE = "hold shares that are not negative and sum to 1 over the classes"
    PREDICTION_RULE = "hold finite scores"

    def read(self, arguments: Arguments, backend: Backend | None, context: Context) -> BatchRows | None:
        """See `EvaluatorTask`."""
        target, scores = (self.optional_view(arguments[name], name) for name in ("y_true", "y_pred"))
        if 0 in target.shape and 0 in scores.shape:
            return None
        if target.shape == (self.columns,) == (prod(scores.shape),):  # `squeeze` took the first axis of a batch of one
            target, scores = as_one_row(target), scores if len(scores.shape) > 1 else as_one_row(scores)
        require_alike(target, scores, "With targets='soft', y_true has a share for each class, as y_pred has a score.")
        backend = backend or scores.backend
        shares, positions = self._by_position(moved(numbers_of(target), backend))
        labels = View(self._labels(shares.values(), backend).reshape(positions), "y_true", backend)
        rows = super().read({**arguments, "y_true": labels, "y_pred": scores}, backend, context)
        return rows and rows.changed(soft_targets=shares)

    def _by_position(self, target: View) -> tuple[View, tuple[int, ...]]:
        """The target with a row for each position, and the shape of those positions."""
        shape, axis = target.shape, 1 if self.class_axis is None else self.class_axis
        if not (len(shape) > 1 and -len(shape) <= axis < len(shape) and shape[axis] == self.columns):
            cure = " For classes on the last axis, pass class_axis=-1." if shape[-1] == self.columns else ""
            raise ValueError(
                f"y_true must have the {self.columns} classes on axis {axis}, not the shape {shape}.{cure}"
            )
        first, *others = (each for each in range(len(shape)) if each != axis % len(shape))
        images = target.whole().transpose(first, axis % len(shape), *others)
        positions = images.shape[0], *images.shape[2:]
        return target.holding(by_position(images.reshape(positions[0], self.columns, prod(positions[1:])))), positions

    def _labels(self, shares: Array, backend: Backend) -> Array:
        """Each position's code. One whose shares are no distribution is undeclared, so the shared pass refuses it."""
        xp, best, lowest = backend.xp, shares.argmax(axis=1), shares.min(axis=1)
        is_good = (lowest >= 0) & (abs(shares.sum(axis=1, dtype=float) - 1.0) <= SUM_TOLERANCE)
        codes = xp.where(is_good, best + self.first, self.undeclared)
        if self.ignore_index is None or (isinstance(self.ignore_index, str) and self.info.ignored is None):
            return codes
        if self.info.ignored is not None:
            is_ignored = is_good & (best == self.classes.index(self.ignore_index))
        else:
            is_ignored = xp.isnan(lowest) if self.ignores_missing else shares.max(axis=1) == self.ignore_index
        return xp.where(is_ignored, int(self.ignored), codes)

    def _recoded(self, labels: View, backend: Backend, is_target: bool) -> View:
        return labels

    def certainly_good(self, rows: BatchRows, negative: Label | None, has_demands: bool) -> Accepted | None:
        """See `BatchTask`. A stage holds labels, not shares."""
        return None

    def _explain_labels(self, batch: Batch, given: Given, counts: Array) -> None:
        is_bad = batch.target.to_numpy() == self.undeclared
        if is_bad.any():
            position = first_position(is_bad.reshape(given.shape))[1]
            raise ValueError(
                f"y_true must {self.TARGET_RULE}, but those at position {position} do not. For a teacher's logits, "
                "pass their softmax. To drop a position, fill it with the ignore_index."
            )


def multiclass_task(**options: Any) -> Multiclass:
    """The task for some options of `MulticlassEvaluator`."""
    return (SoftMulticlass if options.get("targets") == "soft" else Multiclass)(**options)
