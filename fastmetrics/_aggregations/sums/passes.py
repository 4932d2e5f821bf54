"""One pass over the cells of a target and a prediction, which answers several needs at once."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from ..._backends.protocol import Groups
from ..._backends.view import Array, View, on_host
from ..._errors import OptionError
from ..._formulas.expressions import arguments
from ..._formulas.guards import unweighted
from ..._formulas.joining import Places, join_terms, share_out
from ..._formulas.language import Formula, Terms, Value, where
from ..._inputs.checks import may_break
from ..._inputs.shapes import for_each_cell
from ..rows import Column
from ..vocabulary import Domain
from .moments import Reduction, centred_totals
from .params import Param, resolved
from .summaries import MOMENT_LAYOUTS, Moments, Sums
from .totals import Layout


class CellFormula(Protocol):
    """What a pass knows of a `CellNeed`."""

    def __hash__(self) -> int: ...

    @property
    def formula(self) -> Formula:
        """Of a target, a prediction, the `columns` and the `params`."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of any further inputs."""

    @property
    def params(self) -> tuple[Param, ...]:
        """The formula's last arguments."""

    @property
    def centres(self) -> int:
        """How many of the formula's values are taken as moments, about a centre each."""

    @property
    def validates(self) -> bool:
        """Whether NaN reports a bad row."""

    @property
    def is_check(self) -> bool:
        """Whether it only refuses rows outside its `domain`."""

    @property
    def domain(self) -> Domain:
        """What it demands of the target and of the prediction."""


class Frame(NamedTuple):
    """The terms that surround those of the needs, in the totals of a pass."""

    leading_sums: int = 1
    weight: int = 0  #: the place of the total weight
    leading_maxima: int = 0
    trailing_maxima: int = 0


class Selection(NamedTuple):
    """Where a need's terms are in the totals of a pass, and what they are once they have been picked out."""

    places: list[int]
    layout: Layout

    def of(self, totals: Array) -> Sums:
        """The need's summary, from host totals."""
        return (Moments if self.layout.offsets else Sums)(totals.take(self.places, axis=-1), self.layout)


def selection(frame: Frame, joined: Formula, places: Places) -> Selection:
    """The selection of a part of a joined formula."""
    first_maximum = frame.leading_sums + joined.sums + frame.leading_maxima
    sums = [frame.leading_sums + place for place in places.sums]
    return Selection([frame.weight, *sums, *(first_maximum + place for place in places.maxima)], Layout(1 + len(sums)))


class _Shape(NamedTuple):
    """What a need's part of a joined formula depends on. The values of its parameters are not among that."""

    formula: Formula
    columns: tuple[str, ...]
    centres: int
    params: int
    validates: bool


def _terms_of(need: _Shape, row: Terms, centres: Terms, others: Terms) -> tuple[Terms, Terms]:
    true, predicted, weight = row
    sums, maxima = need.formula.split(true, predicted, *others)
    if centres:
        offsets = tuple(value - centre for value, centre in zip(sums, centres, strict=True))
        sums = offsets + tuple(offsets[i] * offsets[j] for _, i, j in MOMENT_LAYOUTS[len(centres)].products)
    if need.validates:
        return sums, maxima

    def masked(term: Value) -> Value:
        """A weight of 0 would not remove a NaN or an infinity."""
        return where(weight != 0.0, term, 0.0)

    return tuple(map(masked, sums)), tuple(map(masked, maxima))


@lru_cache(maxsize=1024)
def _joined(shapes: tuple[_Shape, ...], names: tuple[str, ...]) -> tuple[Formula, list[Places]]:
    counts, inputs = [shape.centres for shape in shapes] + [shape.params for shape in shapes], 3 + len(names)
    values = arguments(inputs + sum(counts))
    columns = dict(zip(names, values[3:inputs], strict=True))
    shares = share_out(values[inputs:], counts)
    parts = [
        _terms_of(shape, values[:3], centres, (*map(columns.__getitem__, shape.columns), *params))
        for shape, centres, params in zip(shapes, shares, shares[len(shapes) :], strict=False)
    ]
    return join_terms(len(values), parts)


@lru_cache(maxsize=1024)
def _zeroed(formula: Formula, places: tuple[int, ...]) -> Formula:
    """A formula with 0 in place of some of its sums."""
    sums = [0.0 if place in places else term for place, term in enumerate(formula.results[: formula.sums])]
    return Formula(formula.arity, sums, formula.results[formula.sums :])


class CellPass:
    """The needs' formulas joined into one of (target, prediction, weight, the columns, the centres, the parameters).

    The needs are taken in a fixed order, so that the order of the metrics does not call for another kernel.
    """

    def __init__(
        self,
        wanted: Sequence[CellFormula],
        frame: Frame,
        formula_of: Callable[[Any], Formula] = attrgetter("formula"),
    ) -> None:
        self.needs = sorted(wanted, key=lambda need: (need.centres, need.formula.digest, need.validates))
        self.params = [param for need in self.needs for param in need.params]
        self.columns = sorted({name for need in self.needs for name in need.columns})
        shapes = [
            _Shape(formula_of(need), need.columns, need.centres, len(need.params), need.validates)
            for need in self.needs
        ]
        self.formula, places = _joined(tuple(shapes), tuple(self.columns))
        checks = [(need, own) for need, own in zip(self.needs, places, strict=True) if need.is_check]
        self._checks = [(side, rule) for need, _ in checks for side, rule in enumerate(need.domain) if rule]
        self._without_checks = _zeroed(self.formula, tuple(place for _, own in checks for place in own.sums))
        self.selections = {
            need: selection(frame, self.formula, own) for need, own in zip(self.needs, places, strict=True)
        }
        self.layout = Layout(frame.leading_sums + self.formula.sums, frame.weight)
        self.width = self.layout.sums + frame.leading_maxima + self.formula.maxima + frame.trailing_maxima
        for need in self.needs:
            if need.centres:
                self._add_centres(need)

    def formula_for(self, target: View, predictions: View) -> Formula:
        """The joined formula, without the cost of any checks that inputs of these dtypes cannot fail."""
        may_fail = self._checks and any(may_break(rule, (target, predictions)[side]) for side, rule in self._checks)
        return self.formula if may_fail else self._without_checks

    def _add_centres(self, need: CellFormula) -> None:
        own, places, first = MOMENT_LAYOUTS[need.formula.sums], self.selections[need].places, len(self.layout.offsets)
        self.layout = self.layout._replace(
            offsets=self.layout.offsets + tuple(places[place] for place in own.offsets),
            products=self.layout.products
            + tuple((places[place], first + i, first + j) for place, i, j in own.products),
        )
        centres = range(self.width, self.width + len(own.offsets))
        self.selections[need], self.width = Selection([*places, *centres], own), centres.stop


@lru_cache(maxsize=1024)
def _unguarded_pass(wanted: tuple[CellFormula, ...]) -> CellPass:
    """A pass that checks nothing, whose totals start with the weight."""
    return CellPass(wanted, Frame())


def named_column(columns: Mapping[str, View], name: str) -> View:
    """One of a batch's further columns."""
    if name not in columns:
        raise OptionError(f"A metric needs the column {name!r}. Pass it as columns={{{name!r}: ...}}.")
    return columns[name]


def unguarded_sums(
    wanted: tuple[CellFormula, ...], column: Column, named: Mapping[str, View], groups: Groups | None = None
) -> tuple[Array, list[Sums]]:
    """The host totals of one pass that checks nothing, and the summary of each of its formulas."""
    (true, predicted, weight), joined = column, _unguarded_pass(wanted)
    params = resolved(joined.params, predicted, true)
    others = tuple([for_each_cell(named_column(named, name), true.shape) for name in joined.columns])
    formula = joined.formula_for(true, predicted)
    if weight is not None and not all(need.validates for need in wanted):
        inputs = true, predicted, for_each_cell(weight, true.shape), *others
        reduction = Reduction(formula, inputs, weight, params, groups)
    else:
        reduction = Reduction(unweighted(formula), (true, predicted, *others), weight, params, groups)
    totals = on_host(centred_totals(reduction, joined.layout), true.backend)
    return totals, [joined.selections[need].of(totals) for need in wanted]
