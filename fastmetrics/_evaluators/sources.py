"""Where stand-ins get their answers: `Summaries` of real rows, or a `Trial` that fills in a plan."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .._backends.protocol import COUNTED, WEIGHT, Areas, Params
from .._backends.view import Array
from .._formulas.language import Formula
from .._rows import StandIn
from .._rows.values import Values
from .._summaries.counts import require_table_fits
from .._summaries.problems import Problem, Ranker
from .._summaries.ranks import Ranks
from .._summaries.sums import Domain, Moments, Sums
from .plan import Request, Unfit

if TYPE_CHECKING:
    from .tasks.task import Task

MAX_PAIRED_CLASSES = 32  # more are counted in linear memory, unless a metric needs their confusion matrix


class Planned(Exception):
    """Ends the trial of a metric that has asked for all that it needs."""


class Summaries(StandIn):
    """The checked summaries of some rows. The totals and the table are on the host."""

    def __init__(
        self,
        task: "Task",
        totals: list[Array],
        table: Array | None,
        ranker: Ranker | None,
        outputs: Callable[[], list[Values]],
        weight_kind: str | None,
    ) -> None:
        self.task, self.totals, self._table, self.ranker = task, totals, table, ranker
        self._outputs, self.weight_kind = outputs, weight_kind
        self._areas: dict[Problem, Areas] = {}
        self._ranks: dict[Problem, Ranks] = {}

    def rows(self, kind: type) -> Any:
        """See `StandIn`."""
        return self.task.stand_in(kind, self)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        """Reached by a function that reads its arguments for itself."""
        raise Unfit("it does not score predictions against targets")

    @property
    def n_rows(self) -> int:
        """The number of positions that count."""
        return int(self.totals[0][:, COUNTED].max())

    @property
    def n_outputs(self) -> int:
        """The number of columns."""
        return len(self.totals[0])

    @property
    def has_weight(self) -> bool:
        """Whether any position counts."""
        return bool(self.totals[0][:, WEIGHT].any())

    def require_weight(self) -> None:
        """Refuse rows of which none counts."""
        if not self.has_weight:
            raise ValueError("No row counts: every one is ignored, or has a sample_weight of zero.")

    def sums(self, request: Request, domain: Domain = ()) -> Sums:
        """A planned request's totals."""
        index, found = next(pair for pair in enumerate(self.task.passes) if request in pair[1].requests)
        return Sums(request.reduced, self.totals[index][:, found.places(request)])

    def moments(self, request: Request, of_error: bool) -> Moments:
        """A planned request's moments."""
        centres = self.totals[0][:, -len(self.task.plan.moments) :]
        return Moments(centres[:, list(self.task.plan.moments).index(request)], self.sums(request))

    def table(self, paired: bool) -> Array:
        """The table of `Backend.classify`, which is of pairs at least if that is asked for."""
        return self._table

    def ranks(self, problem: Problem) -> Ranks:
        """A problem's curve, ranked once."""
        assert self.ranker is not None
        if problem not in self._ranks:
            self._ranks[problem] = self.ranker.ranks(problem)
        return self._ranks[problem]

    def areas(self, problem: Problem) -> Areas:
        """A problem's areas, from the ranking that any curve needs anyway."""
        assert self.ranker is not None
        if problem not in self._areas:
            self._areas[problem] = self.ranks(problem).areas() if self.task.plan.curves else self.ranker.areas(problem)
        return self._areas[problem]

    @cached_property
    def _kept_outputs(self) -> list[Values]:
        return self._outputs()

    def quantiles(self, share: float, of_error: bool) -> Array:
        """A quantile of each output."""
        return np.concatenate([output.quantiles(share, of_error) for output in self._kept_outputs])

    def sums_about(self, formula: Formula, params: Params, centres: Array) -> Sums:
        """Totals about centres that are known only at the end."""
        outputs = zip(self._kept_outputs, centres[:, None], strict=True)
        return Sums(formula, np.concatenate([rows.sums(formula, params, centres=own).totals for rows, own in outputs]))


class Trial(Summaries):
    """Notes each request in the task's plan, and answers with numbers that no metric objects to."""

    n_rows = 2
    n_outputs = 1
    needs_rows = False

    def __init__(self, task: "Task", n_outputs: int) -> None:
        self.task, self.plan, self.n_outputs, self.weight_kind = task, task.plan, n_outputs, None

    def _ones(self, formula: Formula, columns: int) -> Sums:
        return Sums(formula, np.tile([4.0] + [1.0] * formula.sums + [0.0] * formula.maxima, (columns, 1)))

    def sums(self, request: Request, domain: Domain = ()) -> Sums:
        """See `Summaries`."""
        self.plan.sums[request] = domain
        return self._ones(request.reduced, self.n_outputs if isinstance(request.formula, Formula) else 1)

    def moments(self, request: Request, of_error: bool) -> Moments:
        """See `Summaries`."""
        self.plan.moments[request] = of_error
        return Moments(np.ones(self.n_outputs), self._ones(request.reduced, self.n_outputs))

    def table(self, paired: bool) -> Array:
        """See `Summaries`."""
        classes = len(self.task.classes)
        self.plan.pairs |= paired or classes <= MAX_PAIRED_CLASSES
        if self.plan.pairs:
            require_table_fits(classes, classes)
        return np.ones((1, classes * (classes if self.plan.pairs else 3)))

    def ranks(self, problem: Problem) -> Ranks:
        """See `Summaries`."""
        self.plan.ranking = self.plan.curves = True
        raise Planned

    def areas(self, problem: Problem) -> Areas:
        """See `Summaries`."""
        self.plan.ranking = True
        if problem.against is not None:
            self.plan.one_against_one = True
            raise Planned
        return Areas(1.0, 1.0, 1, 1.0)

    def quantiles(self, share: float, of_error: bool) -> Array:
        """See `Summaries`."""
        self.plan.rows = self.needs_rows = True
        return np.ones(self.n_outputs)

    def sums_about(self, formula: Formula, params: Params, centres: Array) -> Sums:
        """See `Summaries`."""
        self.plan.rows = self.needs_rows = True
        return self._ones(formula, self.n_outputs)
