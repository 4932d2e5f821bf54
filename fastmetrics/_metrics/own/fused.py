"""The fused route: a program's reductions become aggregations, and the rest of it becomes their `finalize`.

Reductions of the rows alone join the first pass. Those that use an earlier one's value follow in a `SecondPass`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..._aggregations import needs
from ..._aggregations.interface import Engine, Source, merged
from ..._aggregations.kept_rows import OfAllRows
from ..._aggregations.sums.passes import unguarded_sums
from ..._aggregations.sums.summaries import Moments, Sums
from ..._backends.view import Array, View
from ..._formulas import programs
from ..._formulas.dtypes import OfInput, are_exact, integers_are_exact
from ..._formulas.expressions import arguments
from ..._formulas.language import Formula, Terms, Value
from ..._formulas.logits import sigmoid
from ..._formulas.numpy_operations import largest_of_terms, largest_terms
from ..._formulas.programs import REDUCTIONS, Program
from ..._inputs.checks import EXACT_INTEGERS, Rule
from ..._tasks.calls.values import Values
from ..spec import Metric
from .quantiles import Batches, quantiles
from .rows import cells_of

#: A formula of no terms, whose summary has the weight of each group and column.
_WEIGHT_ALONE = needs.Sums("weight", Formula(2, ()), is_check=True)


def _terms(reduction: str, *values: Value) -> tuple[Terms, Terms]:
    if reduction in ("max", "min"):
        return (), largest_terms(values[0] if reduction == "max" else -values[0])
    return values, ()


def _reduced(reduction: str, by_column: Sums) -> Array:
    """A reduction's value in each group, over the cells of all the columns."""
    sums = by_column.pooled()
    if isinstance(sums, Moments):
        spread = sums.spread(0, 1) if reduction == "cov" else np.maximum(sums.spread(), 0.0)
        return (spread / sums.weight)[:, 0]
    if reduction in ("max", "min"):
        largest = largest_of_terms(*sums.terms())
        return largest if reduction == "max" else -largest
    return (sums.term() if reduction == "sum" else sums.mean())[:, 0]


def _with_columns(formula: Formula, places: Sequence[int], from_logits: bool) -> Formula:
    """A formula of the inputs, some of its given steps and then all the others, which thereby become parameters."""
    true, predicted, *rest = arguments(formula.arity)
    order = [*places, *(place for place in range(len(rest)) if place not in places)]
    others = [rest[order.index(place)] for place in range(len(rest))]
    return Formula(formula.arity, *formula.split(true, sigmoid(predicted) if from_logits else predicted, *others))


@dataclass(frozen=True, eq=False)
class Compiled:
    """A program, for predictions that may be logits."""

    program: Program
    from_logits: bool

    @cached_property
    def stages(self) -> list[int]:
        """See `programs.stages_of`."""
        return programs.stages_of(self.program)

    @cached_property
    def _of_rows(self) -> set[int]:
        return programs.places_of_rows(self.program)

    def places(self, operations: Sequence[str], stage: int | None = None) -> list[int]:
        """The places of the steps that have some operations, and perhaps are of one stage."""
        steps = enumerate(self.program)
        return [place for place, step in steps if step[0] in operations and stage in (None, self.stages[place])]

    def _given_to(self, operands: Sequence[int]) -> list[int]:
        """The named columns and the reduced values that some steps are made from."""
        found, seen, waiting = [], set(), list(operands)
        while waiting:
            if (place := waiting.pop()) not in seen:
                seen.add(place)
                if self.program[place][0] == "column" or (self.stages[place] and place not in self._of_rows):
                    found.append(place)
                else:
                    waiting += programs.operands_of(self.program[place])
        return found

    def need(self, place: int) -> tuple[needs.CellNeed, list[int]]:
        """What a reduction needs, with the steps that its formula takes after the inputs."""
        reduction, *operands = self.program[place]
        operands = operands[:1] if reduction == "quantile" else operands
        typed = (0,) if self.from_logits else (0, 1)  # the sigmoid of a logit is float64, whatever the logit is
        given = self._given_to(operands)
        formula, params = programs.row_formula(self.program, operands, 2, partial(_terms, reduction), typed, given)
        name = programs.reduction_name(self.program, place, any(isinstance(param, OfInput) for param in params))
        kind = needs.Moments if reduction in ("var", "cov") else needs.Sums
        columns = tuple(self._name_of_column(each) for each in given)
        return kind(name, formula, params, validates=False, columns=columns), given

    def _name_of_column(self, place: int) -> str:
        step = self.program[place]
        return str(step[1]) if step[0] == "column" else programs.step_name(self.program, place)

    def later_need(self, place: int, known: Mapping[int, Array]) -> tuple[needs.CellNeed, dict[str, Array]]:
        """What a reduction of a later pass needs, and the columns that have a value for each group.

        A value that is the same for all the groups is a parameter instead, which costs no memory.
        """
        need, given = self.need(place)
        by_group: dict[str, Array] = {}
        numbers, arrays = [], []
        for index, (each, name) in enumerate(zip(given, need.columns, strict=True)):
            value = None if each in self._of_rows else programs.values_of(self.program, each, known)[each]
            if value is not None and value.size == 1:
                numbers.append(programs.as_parameter(value.item()))
            else:
                arrays.append(index)
                by_group |= {} if value is None else {name: value}
        formula, columns = _with_columns(need.formula, arrays, self.from_logits), [need.columns[at] for at in arrays]
        return replace(need, formula=formula, params=(*numbers, *need.params), columns=tuple(columns)), by_group

    def outcome(self, known: Mapping[int, Array], groups: int) -> list[Array]:
        """From the values of all the reductions: each group's result, and the text of its "fail" step, if any."""
        values = programs.values_of(self.program, len(self.program) - 1, known)
        return [np.full(groups, each) for each in programs.outcome_of(self.program, values)]


def _with_group_values(by_group: Mapping[str, Array], cells: Values) -> Values:
    """Some cells with a column for each value of their group."""
    columns, backend = dict(cells.columns), cells.backend
    for name, values in by_group.items():
        assert cells.groups is not None
        columns[name] = View(backend.from_host(np.ascontiguousarray(values))[cells.groups.codes.data], name, backend)
    return cells.changed(columns=columns)


def _sums(wanted: tuple[needs.CellNeed, ...], cells: Values) -> list[Sums]:
    return unguarded_sums(wanted, (cells.true, cells.predicted, cells.weight), cells.columns, cells.groups)[1]


def _has_weights(rows: Any) -> bool:
    return (rows.drawn[1] if rows.drawn else rows.batch.weight) is not None


@dataclass(frozen=True, eq=False)
class _LaterPasses(OfAllRows):
    """The `outcome` of a program, given the values of its first pass by their places, and the width of a row.

    If the rows have weights and there is a `weighted` program, that one is run instead, with those as a column.
    """

    compiled: Compiled
    weighted: Compiled | None
    known: Mapping[int, Array]
    width: float

    def of(self, rows: Any) -> list[Array]:
        return self._run(Batches(None, rows), rows.groups.size if rows.groups else 1)

    def spread(self, source: Source, engine: Engine) -> list[Array]:
        return self._run(Batches(engine), len(source.groups))

    def _run(self, batches: Batches, groups: int) -> list[Array]:
        is_weighted = self.weighted is not None and batches.reduce(_has_weights, any)
        compiled = self.weighted if self.weighted and is_weighted else self.compiled
        cells = batches.mapped(partial(cells_of, weights_are_column=is_weighted))
        known = {**self.known, **dict.fromkeys(compiled.places(["width"]), np.array(self.width))}
        for stage in range(1, compiled.stages[-1] + 1):
            places = [place for place in compiled.places(REDUCTIONS, stage) if place not in known]
            known |= _one_stage(compiled, places, known, cells, groups)
        return compiled.outcome(known, groups)


@np.errstate(all="ignore")
def _one_stage(
    compiled: Compiled, places: Sequence[int], known: Mapping[int, Array], cells: Batches, groups: int
) -> dict[int, Array]:
    """The values of some reductions that do not depend on each other. All but the quantiles share one pass."""
    by_group: dict[str, Array] = {}
    program, need_at, found, ranked = compiled.program, {}, {}, {}
    for place in places:
        need_at[place], own = compiled.later_need(place, known)
        by_group |= own
    cells = cells.mapped(partial(_with_group_values, by_group))
    for place in [place for place in places if program[place][0] == "quantile"]:
        asked = need_at.pop(place), program[program[place][2]][1]
        if asked not in ranked:
            ranked[asked] = quantiles(cells, groups, *asked)
        found[place] = ranked[asked]
    if wanted := tuple(dict.fromkeys(need_at.values())):
        sums = dict(zip(wanted, cells.reduce(partial(_sums, wanted), merged), strict=True))
        found |= {place: _reduced(program[place][0], sums[need]) for place, need in need_at.items()}
    return found


def _any_values(values: Array) -> Array:
    return np.ones(values.shape, bool)


def _check_of_column(name: str, takes_nan: bool) -> needs.Sums:
    """It asks for a column in the first pass, so that a batch without it, or with a bad value, is refused at once."""
    _, _, column = arguments(3)
    if takes_nan:
        return needs.Sums(f"column {name}", Formula(3, ()), columns=(name,), is_check=True)
    rule = Rule(_any_values, f"come with finite values in the column {name!r}")
    return needs.Sums(f"finite column {name}", Formula(3, (column * 0.0,)), (), (rule,), columns=(name,))


def _checks(task: needs.TaskInfo, columns: Sequence[str], takes_nan: bool) -> list[needs.Sums]:
    """Integers that float64 would round are refused. A class's label is 0 or 1, and a sigmoid is no integer."""
    checks = [_check_of_column(name, takes_nan) for name in columns]
    if task.from_logits:
        return checks
    scales = OfInput(0, "overflow_scale"), OfInput(1, "overflow_scale")
    domain = (EXACT_INTEGERS if task.kind == "regression" else None), EXACT_INTEGERS
    formula = integers_are_exact if takes_nan else are_exact
    return [*checks, needs.Sums("exact integers", formula, scales, domain, is_check=True)]


def _values(errors: Mapping[str, Exception], outcome: list[Array]) -> Array:
    """The results of some groups, unless the function raises an error for one that has weight."""
    values, failures, has_weight = outcome
    for text in failures[has_weight & failures.astype(bool)][:1]:
        raise errors.get(text) or ValueError(text)
    return values


@dataclass(frozen=True, eq=False)
class Fused:
    """A user's function as programs, for a task."""

    task: needs.TaskInfo
    program: Program
    weighted: Program | None = None  #: for rows with weights, if the function applies those itself
    columns: Sequence[str] = ()
    takes_nan: bool = False
    inner: Mapping[int, Metric] | None = None  #: the built-in metrics that it calls, by their places
    cells_in_row: int | None = None  #: of a call, whose reader may have flattened them

    @cached_property
    def _compiled(self) -> Compiled:
        return Compiled(self.program, self.task.from_logits)

    @cached_property
    def _need_at(self) -> dict[int, needs.CellNeed]:
        """The first pass. It does not know whether there are weights, so it has no reduction that depends on that."""
        places = [] if self.weighted else self._compiled.places(REDUCTIONS, stage=1)
        return {place: self._compiled.need(place)[0] for place in places}

    @cached_property
    def _first(self) -> tuple[needs.CellNeed, ...]:
        checks = _checks(self.task, self.columns, self.takes_nan)
        return _WEIGHT_ALONE, *dict.fromkeys(self._need_at.values()), *checks

    @np.errstate(all="ignore")
    def _after_first_pass(self, summaries: list[Sums], *of_inner: Any) -> Any:
        """The `outcome` and the weight of each group, or the way to them."""
        found, remaining = dict(zip(self._first, summaries, strict=True)), iter(of_inner)
        known = {place: _reduced(self.program[place][0], found[need]) for place, need in self._need_at.items()}
        for place, metric in (self.inner or {}).items():
            known[place] = np.asarray(metric.finalize(*[next(remaining) for _ in metric.needs]), np.float64)
        weights = found[_WEIGHT_ALONE].weight
        width, has_weight = float(self.cells_in_row or weights.shape[1]), weights.any(axis=1)
        if self._is_one_pass:
            known |= dict.fromkeys(self._compiled.places(["width"]), np.array(width))
            return [*self._compiled.outcome(known, len(weights)), has_weight]
        weighted = Compiled(self.weighted, self.task.from_logits) if self.weighted else None
        return needs.Further([_LaterPasses(self._compiled, weighted, known, width)], lambda own: [*own, has_weight])

    @property
    def _is_one_pass(self) -> bool:
        return not self.weighted and self._compiled.stages[-1] <= 1

    def without_rows(self, errors: Mapping[str, Exception]) -> float:
        """The value of a program that has no reductions."""
        return float(_values(errors, [*self._compiled.outcome({}, 1), np.True_])[0])

    def metric(self, errors: Mapping[str, Exception]) -> Metric:
        """The metric. `errors` has what the function raised on the way to each "fail" step, if that is known."""
        inner = list((self.inner or {}).values())
        first = needs.Joint(self._first), *[need for metric in inner for need in metric.needs]
        no_weights = next(filter(None, (metric.no_weights for metric in inner)), None)

        finalize = partial(_values, errors)
        if self._is_one_pass:
            return Metric(first, lambda *summaries: finalize(self._after_first_pass(*summaries)), (), no_weights)
        return Metric((needs.SecondPass(first, self._after_first_pass),), finalize, (), no_weights)
