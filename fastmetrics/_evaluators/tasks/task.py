"""What the tasks have in common."""

from collections.abc import Iterator
from functools import cached_property
from math import nan, prod
from typing import Any, ClassVar

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.staging import Stage
from ..._backends.protocol import BAD_PREDICTION, BAD_TARGET, BAD_WEIGHT, Backend, Batch, Groups
from ..._backends.view import Array, View
from ..._errors import OptionError
from ..._formulas import batches
from ..._formulas.language import Formula
from ..._inputs.checks import FINITE, NOT_NEGATIVE, require
from ..._metrics.options import BOOLEAN, LABEL, NONE, Allowed
from ..._summaries.coding import Label
from ..._summaries.running_totals import ANY_NAN
from ..plan import Pass, Plan, Request, Unfit
from ..sources import Summaries
from .reading import ParsedBatch

LEADING_SUMS = "weight", "rows"
LEADING_MAXIMA = "bad target", "bad prediction", "bad weight"

Summary = tuple[tuple[Array, ...], Array | None]  # the totals of each pass, and any table


class Fault(Exception):
    """Totals show that some row is bad. The batch in which `terms` peaked last is to blame."""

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

    STAND_INS: ClassVar[dict[type, type]]
    NAME: ClassVar[str]
    TARGET_RULE: ClassVar[str]  #: what y_true must do
    PREDICTION_RULE: ClassVar[str] = "be finite"

    classes: list[Label]
    columns = 1  #: of scores
    cut = nan  #: the score from which a prediction is positive
    ignored = nan  #: the target of an ignored position, once it is recoded

    def __init__(self, from_logits: bool = False, ignore_index: Label | None = None) -> None:
        self.from_logits = checked_option("from_logits", from_logits, BOOLEAN)
        self.ignore_index = checked_option("ignore_index", ignore_index, LABEL | NONE)
        self.options: dict[str, Any] = {"from_logits": self.from_logits, "ignore_index": self.ignore_index}
        self.plan = Plan()

    def stand_in(self, kind: type, source: Summaries) -> Any:
        """What a metric that reads a kind of rows is given."""
        if kind not in self.STAND_INS:
            raise Unfit("it is for another kind of prediction")
        return self.STAND_INS[kind](source)

    @cached_property
    def passes(self) -> list[Pass]:
        """The passes that the plan needs. The first one checks the rows."""
        return self._planned_passes()

    def _planned_passes(self) -> list[Pass]:
        raise NotImplementedError

    def read(self, target: View, predictions: View, weight: View | None, backend: Backend) -> ParsedBatch:
        """Check the shapes of a batch that has positions, and put it in the form of the primitives."""
        raise NotImplementedError

    def require_shapes(self, target: View, predictions: View) -> None:
        """Refuse shapes that do not fit the task."""
        raise NotImplementedError

    def summarise(self, batch: Batch, groups: Groups | None = None) -> Summary:
        """Run the passes. Never waits."""
        raise NotImplementedError

    def stage_after(self, given: ParsedBatch, negative: Label | None) -> Stage | None:
        """Room for more batches like a good one on the host, if this task gains by collecting them."""
        return None

    def _formula_of(self, request: Request) -> Any:
        return batches.ON_LOGITS.get(request.formula, request.formula) if self.from_logits else request.formula

    def _joined(self, requests: list[Request]) -> Formula:
        """The requests' formulas of a target and a prediction as one."""
        formula, arguments = batches.nothing, 2
        for request in requests:
            formula = batches.joined(formula, self._formula_of(request), 2, arguments)
            arguments += len(request.params) + (request in self.plan.moments)
        return formula

    # Bad values.

    def check(self, totals: Array, negative: Label | None) -> Label | None:
        """Raise a `Fault` if the first pass's totals show a bad row. Returns the negative label, where there is one."""
        terms = (totals[0] if len(totals) == 1 else totals.max(axis=0)).tolist()
        first, total = self.passes[0].first_maximum, sum(terms)
        if terms[first] or terms[first + 1] or terms[first + 2] or total != total:
            self._raise_fault(terms, first)
        return self._checked_negative(terms, negative)

    def two_negatives(self, first: Label, second: Label) -> str:
        """The message for a target that is not binary."""
        positive = self.options["pos_label"]
        return f"y_true must be binary, but it has both {first!r} and {second!r} beside pos_label={positive!r}."

    def _checked_negative(self, terms: list[float], negative: Label | None) -> Label | None:
        return None

    def _raise_fault(self, terms: list[float], first: int) -> None:
        causes = {
            BAD_TARGET: f"y_true must {self.TARGET_RULE}",
            BAD_PREDICTION: f"y_pred must {self.PREDICTION_RULE}",
            BAD_WEIGHT: "sample_weight must be finite and not negative",
        }
        for flag, cause in causes.items():
            if terms[first + flag]:
                raise Fault(f"{cause}.", first + flag)
        if any(term != term for term in terms):
            raise Fault(f"{' and '.join(self._demands()) or 'The values are too large for float64'}.", ANY_NAN)

    def _rules(self) -> Iterator[tuple[int, Any]]:
        """What the metrics need of the target (0) and the predictions (1)."""
        for request, domain in self.plan.sums.items():
            if self._formula_of(request) is request.formula:
                yield from ((side, rule) for side, rule in enumerate(domain) if rule is not None)

    def _demands(self) -> list[str]:
        return list(dict.fromkeys(f"{('y_true', 'y_pred')[side]} must {rule.wording}" for side, rule in self._rules()))

    def explain(self, given: ParsedBatch) -> None:
        """Raise a ValueError for the first bad value of a batch, with its position in the caller's shape."""
        counts = given.batch.target.to_numpy() != self.ignored
        self._explain_labels(given, counts)
        sides = [self._shown(view, counts, given) for view in (given.batch.target, given.batch.predictions)]
        weight = given.batch.weight and self._shown(given.batch.weight, counts, given)
        require(FINITE, *sides, weight)
        require(NOT_NEGATIVE, weight)
        for side, rule in self._rules():
            require(rule, sides[side])

    def _explain_labels(self, given: ParsedBatch, counts: Array) -> None:
        """Raise for a label that the task does not allow."""

    def _shown(self, view: View, counts: Array, given: ParsedBatch) -> View:
        """A host copy in the caller's shape, with 1, which every rule allows, where the target is ignored."""
        values = view.to_numpy()
        if values.ndim == 3:
            values = np.where(counts.reshape(len(values), 1, -1), values, 1)
            return View(values.reshape(*values.shape[:2], *given.shape[1:]), view.name, CPU)
        values = np.where(counts if values.ndim == counts.ndim else counts.any(axis=1), values, 1)
        return View(values.reshape(given.shape) if values.size == prod(given.shape) else values, view.name, CPU)


def refuse_label(labels: View, bad: Array, given: ParsedBatch, rule: str) -> None:
    """Raise a ValueError for the first label that is marked as bad."""
    if bad.any():
        place = int(np.argmax(bad))
        value = labels.to_numpy().reshape(-1)[place]
        shown = repr(np.asarray(value if labels.categories is None else labels.categories[value]).item())
        position = tuple(map(int, np.unravel_index(place, given.shape)))
        found = f"{shown.replace('nan', 'NaN') if labels.categories is None else shown} at position"
        raise ValueError(f"{labels.name} must {rule}, but it contains {found} {position if position[1:] else place}.")
