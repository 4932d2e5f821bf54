"""What an evaluator's metrics ask for, and the passes over a batch that provide it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from .._backends.protocol import WEIGHT, Params
from .._formulas.language import Formula, RowFormula
from .._rows.scores import sum_tolerance
from .._summaries.running_totals import Layout
from .._summaries.sums import Domain


class Unfit(ValueError):
    """A metric asks for something that this evaluator cannot give."""


class ByDtype(Enum):
    """Stands for a parameter that depends on the precision of each batch's scores."""

    EPSILON = "epsilon"
    SUM_TOLERANCE = "tolerance"

    def __str__(self) -> str:
        return self.value


class Request(NamedTuple):
    """A formula to reduce, with its parameters."""

    formula: Formula | RowFormula
    params: tuple[Any, ...] = ()
    discounts: tuple[float, ...] | None = None
    break_ties: bool = False

    @property
    def reduced(self) -> Formula:
        """The formula whose terms the totals hold."""
        return self.formula.row if isinstance(self.formula, RowFormula) else self.formula

    def term_names(self) -> list[str]:
        """What saved states call the terms."""
        name = f"{self.reduced.function.__name__}({', '.join(map(str, self.params))})"
        return [f"{name}[{index}]" for index in range(self.reduced.terms)]


@dataclass
class Plan:
    """Filled in while the metrics are tried, and then left alone."""

    sums: dict[Request, Domain] = field(default_factory=dict)
    moments: dict[Request, bool] = field(default_factory=dict)  #: whether each is of the error
    pairs: bool = False  #: a whole confusion matrix
    ranking: bool = False
    curves: bool = False
    one_against_one: bool = False
    rows: bool = False  #: the rows themselves, for quantiles


class Pass:
    """One reduction of a batch, which serves some requests. Its own terms surround theirs."""

    def __init__(
        self, requests: Iterable[Request], sums: Iterable[str], maxima: Iterable[str] = (), last: Iterable[str] = ()
    ) -> None:
        self.requests = list(requests)
        names = ["spare", *sums]
        own = [(request.term_names(), request.reduced.sums) for request in self.requests]
        names += [name for terms, split in own for name in terms[:split]]
        self.first_maximum = len(names)
        names += [*maxima, *(name for terms, split in own for name in terms[split:]), *last]
        self.layout = Layout(tuple(names), self.first_maximum)
        self.weight_place = WEIGHT
        self._params: dict[float, Params] = {}

    def places(self, request: Request) -> list[int]:
        """Where a request's total weight and terms are."""
        return [self.weight_place, *map(self.layout.names.index, request.term_names())]

    def params(self, epsilon: float) -> Params:
        """The parameters of all the requests, for scores of some precision."""
        if epsilon not in self._params:
            values = {ByDtype.EPSILON: epsilon, ByDtype.SUM_TOLERANCE: sum_tolerance(epsilon)}
            self._params[epsilon] = tuple(values.get(x, x) for request in self.requests for x in request.params)
        return self._params[epsilon]
