"""The multiclass task: each position has one of the declared classes."""

from functools import cached_property, reduce
from math import prod
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from ..._backends.protocol import Backend, Batch, Groups
from ..._backends.view import Array, View
from ..._formulas import batches
from ..._formulas.labels import EXACT_LIMIT
from ..._formulas.language import RowFormula
from ..._inputs.arrays import ArrayLike, moved
from ..._inputs.checks import require_same_length
from ..._inputs.values import as_list, numbers_of
from ..._metrics.targets import shown
from ..._rows.labels import PredictedLabels
from ..._rows.scores import Scores, epsilon_of
from ..._summaries.coding import Label, python_values, sorted_labels
from ..._summaries.counts import MAX_TABLE_CELLS
from ..plan import Pass
from ..stand_ins import ClassScores, KeptDecisions
from .reading import ParsedBatch, flat_labels, for_each_position, reshaped, without_ones
from .task import LEADING_MAXIMA, LEADING_SUMS, Summary, Task, refuse_label

MAX_CLASSES = MAX_TABLE_CELLS >> 5


def _declared(labels: ArrayLike) -> list[Label]:
    is_count = isinstance(labels, Integral)
    classes: Any = range(labels) if is_count else as_list(labels, "labels")
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(f"labels must give from 2 to {MAX_CLASSES:,} classes, not {len(classes):,}.")
    if not is_count and len(sorted_labels(classes, "labels")) != len(classes):
        raise ValueError(f"labels must be distinct, but they are {shown(classes)}.")
    if not (is_count or all(isinstance(x, str) or (x == x and abs(x) < 2**63 and x == int(x)) for x in classes)):
        raise ValueError(f"labels must be strings or whole numbers that fit int64, but they are {shown(classes)}.")
    return list(classes)


class Multiclass(Task):
    """Predictions are labels, or scores with the class on axis 1."""

    NAME, TARGET_RULE = "multiclass", "hold only the declared labels"
    PREDICTION_RULE = "hold only the declared labels, or finite scores"
    STAND_INS: ClassVar[dict[type, type]] = {PredictedLabels: KeptDecisions, Scores: ClassScores}

    def __init__(self, labels: ArrayLike, from_logits: bool, ignore_index: Label | None) -> None:
        super().__init__(from_logits, ignore_index)
        self.options["labels"] = self.classes = _declared(labels)
        self.columns, first = len(self.classes), self.classes[0]
        numbers = [label for label in (first, self.ignore_index or 0) if not isinstance(label, str)]
        #: Labels that count up are their own codes. Others are recoded to count up from 0.
        self.is_direct = (
            len(numbers) == 2
            and all(abs(number) < EXACT_LIMIT and number == int(number) for number in numbers)
            and self.classes == list(range(int(first), int(first) + self.columns))
        )
        self.first = int(first) if self.is_direct else 0
        if ignore_index is not None:
            self.ignored = float(ignore_index) if self.is_direct else -1.0
        self.undeclared = self.first + self.columns + (self.ignored == self.first + self.columns)
        self._tables: dict[tuple[Backend, bool], tuple[Array, Array]] = {}

    def _planned_passes(self) -> list[Pass]:
        return [Pass(self.plan.sums, LEADING_SUMS, LEADING_MAXIMA)]

    @cached_property
    def _formula(self) -> RowFormula | None:
        def join(a: tuple[RowFormula, int], b: tuple[RowFormula, int]) -> tuple[RowFormula, int]:
            return batches.joined_rows(a[0], b[0], a[1]), a[1] + b[1]

        parts = [(self._formula_of(request), len(request.params)) for request in self.plan.sums]
        return reduce(join, parts)[0] if parts else None

    def _has_labels(self, target: View, predictions: View) -> bool:
        return without_ones(target.shape) == without_ones(predictions.shape)

    def require_shapes(self, target: View, predictions: View) -> None:
        """See `Task`."""
        require_same_length(target, predictions)
        shape, wanted = predictions.shape, (target.shape[0], self.columns, *without_ones(target.shape)[1:])
        if without_ones(shape) == wanted and shape[1] == self.columns:
            return
        if not self._has_labels(target, predictions):
            raise ValueError(
                f"y_pred must hold labels of y_true's shape {target.shape}, or scores of shape {wanted} with the "
                f"classes on axis 1, but its shape is {shape}."
            )
        if (self.plan.sums or self.plan.ranking) and shape[0]:
            raise ValueError(f"These metrics need scores of shape {wanted}, but y_pred is shaped like y_true.")

    def _codes(self, is_target: bool) -> dict[Label, int]:
        codes = {label: code for code, label in enumerate(self.classes, self.first)}
        return codes | ({self.ignore_index: int(self.ignored)} if is_target and self.ignore_index is not None else {})

    def _recoded(self, labels: View, backend: Backend, is_target: bool) -> View:
        if labels.categories is not None:
            codes = self._codes(is_target)
            table = np.array([codes.get(label, self.undeclared) for label in python_values(labels.categories)])
            return moved(labels.backend.look_up(labels, table), backend)
        labels = moved(labels, backend)
        if self.is_direct:
            return labels
        if (backend, is_target) not in self._tables:
            pairs = sorted(pair for pair in self._codes(is_target).items() if not isinstance(pair[0], str))
            pairs.append((np.iinfo(np.int64).max, self.undeclared))  # where a search past the last label ends
            self._tables[backend, is_target] = tuple(map(backend.from_host, np.array(pairs, np.int64).T.copy()))
        (known, found), values = self._tables[backend, is_target], labels.values()
        places = backend.xp.searchsorted(known[:-1], values)
        return View(backend.xp.where(known[places] == values, found[places], self.undeclared), labels.name, backend)

    def read(self, target: View, predictions: View, weight: View | None, backend: Backend) -> ParsedBatch:
        """See `Task`."""
        shape, labels = without_ones(target.shape), flat_labels(target)
        if self._has_labels(target, predictions):
            predicted = flat_labels(predictions)
            coded = self._recoded(predicted, backend, is_target=False)
        else:
            scores = moved(numbers_of(predictions), backend)
            coded = predicted = reshaped(scores, (shape[0], self.columns, prod(shape[1:])))
        codes, weight = self._recoded(labels, backend, is_target=True), weight and for_each_position(weight, shape)
        return ParsedBatch(
            Batch(codes, coded, weight, float(self.first), self.ignored, self.from_logits), shape, labels, predicted
        )

    def summarise(self, batch: Batch, groups: Groups | None = None) -> Summary:
        """See `Task`."""
        backend, params = batch.predictions.backend, self.passes[0].params(epsilon_of(batch.predictions))
        totals, table = backend.classify(
            batch, self.columns, self.plan.pairs and not groups, self._formula, params, groups
        )
        return (totals,), table

    def _demands(self) -> list[str]:
        demands = super()._demands()
        if any(request.formula == batches.row_must_be_one for request in self.plan.sums):
            demands.append("y_pred's scores must sum to 1 over the classes for ROC AUC, unless from_logits=True")
        return demands

    def _explain_labels(self, given: ParsedBatch, counts: Array) -> None:
        rule = f"hold only the declared labels {shown(self.classes)}"
        for labels, codes in zip((given.labels, given.predicted), given.batch[:2], strict=True):
            if len(codes.shape) == 1:
                declared = np.isin(codes.to_numpy(), np.arange(self.first, self.first + self.columns))
                refuse_label(labels, counts & ~declared, given, rule)
