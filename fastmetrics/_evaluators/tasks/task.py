"""What the tasks have in common."""

from collections.abc import Callable, Iterable, Sequence
from math import nan, prod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.staging import Stage
from ..._backends.protocol import LEADING_MAXIMA, LEADING_SUMS, WEIGHT, Backend, Batch, Groups
from ..._backends.view import Array, View
from ..._errors import OptionError, Unfit
from ..._inputs.arrays import ArrayLike, any_view
from ..._inputs.checks import FINITE, NOT_NEGATIVE, Rule, require
from ..._metrics.options import BOOLEAN, LABEL, NONE, Allowed, one_of
from ..._summaries import needs
from ..._summaries.needs import Kind, Label, TaskInfo
from ..._summaries.passes import Frame, Selection
from ..._summaries.problems import Labelled, labelled
from ..._summaries.totals import Layout
from ..class_table import ClassTable
from .reading import MISSING_NUMBER, MISSING_TEXT, ParsedBatch, as_one_row, with_an_axis, with_missing

#: The first pass of every task starts with the totals of `Backend.classify`.
CHECKED_FRAME = Frame(LEADING_SUMS, WEIGHT, LEADING_MAXIMA)

NAN_POLICY = one_of("raise", "omit", "propagate")

Demand = tuple[int, Rule]  # what a metric needs of the target (0) or of the predictions (1)


class Pass(NamedTuple):
    """One reduction of a batch, which answers some needs. `run` gives totals of shape (groups, columns, width)."""

    run: Callable[[Batch, Groups | None], tuple[Array, ClassTable | None]]
    layout: Layout
    width: int
    selections: dict[Any, Selection]
    #: A quicker `run`, whose moments may have lost their precision.
    run_roughly: Callable[[Batch, Groups | None], tuple[Array, ClassTable | None]] | None = None


class Fault(Exception):
    """Totals show that some row is bad. The batch in which the last of `terms` reached its maximum is to blame."""

    def __init__(self, message: str, *terms: int) -> None:
        super().__init__(message)
        self.terms = terms


def checked_option(name: str, value: Any, rule: Allowed) -> Any:
    """An option as a Python builtin."""
    if not rule.holds(value):
        raise OptionError(f"{name} must be {rule.wording}, not {value!r}.")
    return value.item() if isinstance(value, np.generic) else value


class Task:
    """A kind of prediction. `options` are the evaluator's keyword arguments, as builtins."""

    KIND: ClassVar[Kind]
    TARGET_RULE: ClassVar[str]  #: what y_true must do
    PREDICTION_RULE: ClassVar[str] = "be finite"

    classes: Sequence[Label] = ()
    columns = 1  #: of scores
    first_label = 0.0  #: see `Batch.label`
    ignored = nan  #: the target of an ignored position, once it is recoded
    has_text = False  #: whether the labels are strings

    def __init__(self, from_logits: bool = False, ignore_index: Label | None = None, nan_policy: str = "raise") -> None:
        self.nan_policy = checked_option("nan_policy", nan_policy, NAN_POLICY)
        self.from_logits = checked_option("from_logits", from_logits, BOOLEAN)
        self.ignore_index = checked_option("ignore_index", ignore_index, LABEL | NONE)
        self.ignores_missing = self.ignore_index != self.ignore_index
        #: Whether a batch may have positions that do not count.
        self.may_ignore = ignore_index is not None or nan_policy != "raise"
        self.options: dict[str, Any] = {"from_logits": self.from_logits, "ignore_index": self.ignore_index}
        self.options["nan_policy"] = self.nan_policy

    def _set_average_over(self, average_over: str) -> None:
        self.options["average_over"] = checked_option("average_over", average_over, one_of("declared", "present"))

    @property
    def ignored_label(self) -> Label | None:
        """The label that an ignored position has, once the target has been read."""
        if not self.may_ignore or not (self.ignores_missing or self.ignore_index is None):
            return self.ignore_index
        return MISSING_TEXT if self.has_text else MISSING_NUMBER

    @property
    def info(self) -> TaskInfo:
        """What the metrics are told."""
        ignored = self.ignore_index if self.KIND == "multiclass" and self.ignore_index in self.classes else None
        is_present = self.options.get("average_over") == "present"
        return TaskInfo(
            self.KIND, self.columns, self.classes, ignored, self.from_logits and self.KIND == "binary", is_present
        )

    # Reading a batch.

    def optional_view(self, data: ArrayLike, name: str, missing: Label = nan) -> View:
        """View an argument that need have no value where the position does not count. A null is then like a NaN."""
        data = with_an_axis(data)
        return with_missing(data, name, missing) if self.may_ignore else any_view(data, name)

    def require_unambiguous(self, target: View, predictions: View, settled: frozenset[str]) -> frozenset[str]:
        """Refuse arguments that can be read in two ways, unless earlier ones have settled it. Returns what these do."""
        return frozenset()

    def views(self, y_true: ArrayLike, y_pred: ArrayLike, outputs: int = 0) -> tuple[View, View]:
        """The target and the predictions, in shapes that fit the task. Earlier batches may have had some `outputs`."""
        y_true, predictions = with_an_axis(y_true), self.optional_view(y_pred, "y_pred")
        target = (
            with_missing(y_true, "y_true", self.ignored_label) if self.ignores_missing else any_view(y_true, "y_true")
        )
        try:
            return target, self.fitted(target, predictions)
        except ValueError:
            restored = self._with_batch_axis(target, predictions)
            if restored is None:
                raise
        return restored

    def _with_batch_axis(self, target: View, predictions: View) -> tuple[View, View] | None:
        """The views of a batch of one row, if they fit once the axis that `squeeze` took from either is put back."""
        one_target, one_prediction = as_one_row(target), as_one_row(predictions)
        for true, predicted in ((target, one_prediction), (one_target, predictions), (one_target, one_prediction)):
            if true.shape[0] == 1:
                try:
                    return true, self.fitted(true, predicted)
                except ValueError:
                    continue
        return None

    def fitted(self, target: View, predictions: View) -> View:
        """The predictions with their axes in the task's order. Shapes that do not fit the task are refused."""
        raise NotImplementedError

    def read(self, target: View, predictions: View, weight: View | None, backend: Backend) -> ParsedBatch:
        """Put a batch that fits and has positions in the form of the primitives."""
        raise NotImplementedError

    def batch_of(self, target: View, predictions: View, weight: View | None) -> Batch:
        """Some arrays in the form of the primitives, as a batch."""
        return Batch(
            target, predictions, weight, self.first_label, self.ignored, self.from_logits and self.KIND == "multiclass"
        )

    def bad_predictions(self, batch: Batch) -> Array:
        """Whether the prediction of each position or cell is one that `nan_policy` is about. This never waits."""
        return ~batch.target.backend.xp.isfinite(batch.predictions.values())

    def screened(self, parsed: ParsedBatch, is_bad: Array | None = None) -> ParsedBatch:
        """A batch in which the positions with bad predictions are ignored. This never waits."""
        batch = parsed.batch
        target, backend = batch.target.float64(), batch.target.backend
        is_dropped = (self.bad_predictions(batch) if is_bad is None else is_bad) & self.counts(target)
        target = View(backend.xp.where(is_dropped, self.ignored, target), "y_true", backend)
        return parsed._replace(batch=batch._replace(target=target), dropped=View(is_dropped, "y_pred", backend))

    def stage_after(self, parsed: ParsedBatch, negative: Label | None, has_demands: bool) -> Stage | None:
        """Room for more batches like a good one on the host, if this task gains by collecting them."""
        return None

    # Summarizing it.

    def sums_for(self, need: needs.Need) -> needs.Need | None:
        """The sums that the passes must take to answer a need, if any. A need that cannot be answered is refused."""
        if isinstance(need, needs.RowOutcomes | needs.LabelRowSums | needs.RowSums):
            raise Unfit("with these options it needs every row at once, which only its function has")
        return need if isinstance(need, needs.CellNeed) else None

    def passes(self, sums: Sequence[Any], wanted: Iterable[needs.Need]) -> list[Pass]:
        """The passes that take some `sums_for` the needs. The first one checks the rows."""
        raise NotImplementedError

    def demands(self, sums: Sequence[Any]) -> list[Demand]:
        """What some sums need of the rows. Those of probabilities make no demand of logits."""
        pairs = (pair for need in sums for pair in enumerate(need.domain))
        return [] if self.from_logits else list(dict.fromkeys((side, rule) for side, rule in pairs if rule is not None))

    def confidences(self, batch: Batch) -> Labelled:
        """A batch as a binary problem of float64 probabilities, in which an ignored position has no weight."""
        raise NotImplementedError

    def _with_weights(self, is_positive: Array, probabilities: Array, batch: Batch) -> Labelled:
        backend, weights = batch.target.backend, batch.weight and batch.weight.float64()
        if self.may_ignore:
            counts = batch.target.float64() != self.ignored
            probabilities = backend.xp.where(counts, probabilities, 0.0)
            weights = backend.xp.where(counts, 1.0 if weights is None else weights, 0.0)
        return labelled(is_positive, View(probabilities, "y_pred", backend), weights)

    # Saying what is wrong with it.

    def negative_label(self, terms: list[float], negative: Label | None) -> Label | None:
        """The negative label, given the largest of each term of the first pass. Raises a `Fault` for odd labels."""
        return None

    def two_negatives(self, first: Label, second: Label) -> str:
        """The message for a target that is not binary."""
        positive = self.options["pos_label"]
        return f"y_true must be binary, but it has both {first!r} and {second!r} beside pos_label={positive!r}."

    def counts(self, target: Array) -> Array:
        """Whether each position or cell of a float64 target is not ignored."""
        return target != self.ignored

    def explain(self, parsed: ParsedBatch, demands: list[Demand]) -> None:
        """Raise a ValueError for the first bad value of a batch, with its position in the caller's shape."""
        counts = self.counts(parsed.batch.target.to_numpy().astype(np.float64))
        self._explain_labels(parsed, counts)
        sides = [self._shown(view, counts, parsed) for view in parsed.batch[:2]]
        weight = parsed.batch.weight and self._shown(parsed.batch.weight, counts, parsed)
        require(FINITE, sides[0], self._unmasked(sides[1]), weight)
        require(NOT_NEGATIVE, weight)
        for side, rule in demands:
            require(rule, sides[side])

    def _explain_labels(self, parsed: ParsedBatch, counts: Array) -> None:
        """Raise for a label that the task does not allow."""

    def _unmasked(self, predictions: View) -> View:
        """Shown predictions, with 1 for any infinity that the task allows."""
        return predictions

    def _shown(self, view: View, counts: Array, parsed: ParsedBatch) -> View:
        """A host copy in the caller's shape, with 1, which every rule allows, where the target is ignored."""
        values = view.to_numpy()
        if values.ndim == 3:
            values = np.where(counts.reshape(len(values), 1, -1), values, 1)
            return View(values.reshape(*values.shape[:2], *parsed.shape[1:]), view.name, CPU)
        values = np.where(counts if values.ndim == counts.ndim else counts.any(axis=1), values, 1)
        return View(values.reshape(parsed.shape) if values.size == prod(parsed.shape) else values, view.name, CPU)


def refuse_label(labels: View, bad: Array, parsed: ParsedBatch, rule: str, cure: str = "") -> None:
    """Raise a ValueError for the first label that is marked as bad."""
    if not bad.any():
        return
    place = int(np.argmax(bad))
    value = labels.to_numpy().reshape(-1)[place]
    shown = (
        repr(value.item()).replace("nan", "NaN")
        if labels.categories is None
        else repr(np.asarray(labels.categories[value]).item())
    )
    position = tuple(map(int, np.unravel_index(place, parsed.shape)))
    found = f"it contains {shown} at position {position if position[1:] else place}"
    raise ValueError(f"{labels.name} must {rule}, but {found}. {cure}".strip())
