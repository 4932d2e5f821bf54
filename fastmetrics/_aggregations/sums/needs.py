"""The aggregations of sums."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._backends.protocol import Backend, Groups
from ..._backends.view import Array, View, on_host
from ..._formulas import guards, regression
from ..._formulas.language import Formula, RowFormula
from ..._formulas.scores import ROW_SUM_TOLERANCE
from ..._inputs.checks import Rule
from ..interface import Accumulator, Aggregation, Derived, Move, Setting, Source, Task, Term, of_groups
from ..kept_rows import OfAllRows
from ..packing import packed, unpacked_as
from ..rows import Rows
from ..vocabulary import Domain
from . import summaries
from .params import ByDtype, Param
from .passes import unguarded_sums
from .summaries import largest, plain_sums, side_by_side
from .totals import Layout, merge_states


@dataclass(frozen=True)
class RowCount(Aggregation):
    """The number of rows, as the weight of some `Sums`."""

    def of(self, rows: Rows) -> summaries.Sums:
        """See `Aggregation`."""
        return plain_sums(np.array(float(rows.n_rows), ndmin=3))

    def over(self, source: Source) -> summaries.Sums:
        """See `Aggregation`."""
        return plain_sums(source.shared_pass.sizes(source).rows[..., None])


@dataclass(frozen=True)
class CellNeed(Term):
    """A formula of a target, a prediction, any named `columns`, and its `params`.

    For scores, the target is 1 for a positive and otherwise 0.
    """

    #: What saved states call it, so it never changes. It must differ for other parameters.
    name: str
    formula: Formula
    params: tuple[Param, ...] = ()
    domain: Domain = field(default=(), compare=False)
    #: Whether NaN reports a bad row. If not, it is a result like any other, and rows of weight 0 are left out.
    validates: bool = True
    columns: tuple[str, ...] = ()
    #: Whether it only refuses rows outside its domain. It is then not saved, and is skipped for dtypes that have none.
    is_check: bool = False

    def __hash__(self) -> int:
        return hash((self.formula.digest, self.params))  # a small call would notice hashing every field

    @property
    def centres(self) -> int:
        """See `CellFormula`."""
        return 0

    def of(self, rows: Any) -> summaries.Sums:
        """See `Aggregation`."""
        sums: summaries.Sums = rows.cell_sums((self,))[0]
        return sums


class Sums(CellNeed):
    """The `Sums` of the formula in each column."""


class Moments(CellNeed):
    """The `Moments` of the formula's one or two values in each column."""

    @property
    def centres(self) -> int:
        """See `CellFormula`."""
        return self.formula.sums


TARGET_MOMENTS = Moments("moments of the target", regression.target)
JOINT_MOMENTS = Moments("joint moments", regression.target_and_prediction)


def _as_list(*summaries: Any) -> list[Any]:
    return list(summaries)


@dataclass(frozen=True)
class Joint(Term):
    """A list of the summaries of some formulas, which even a single call takes in one pass."""

    needs: tuple[CellNeed, ...]

    def of(self, rows: Any) -> list[summaries.Sums]:
        """See `Aggregation`."""
        sums: list[summaries.Sums] = rows.cell_sums(self.needs)
        return sums

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`."""
        return Derived(self.needs, _as_list)


@dataclass(frozen=True, eq=False)
class SumsAgain(OfAllRows):
    """Like `Joint`, in a second pass over rows that have been checked.

    Each of the `constants` has a value for each group and column. The formulas take it as a column of its name.
    """

    needs: tuple[CellNeed, ...]
    constants: Mapping[str, Array] = field(default_factory=dict)

    def of(self, rows: Any) -> list[summaries.Sums]:
        """See `Aggregation`."""
        found, first = [], 0
        for column, named in rows.blocks():
            true = column[0]
            own = slice(first, first + (*true.shape, 1)[1])
            constants = {name: _for_each_cell(each[:, own], true, rows.groups) for name, each in self.constants.items()}
            found.append(unguarded_sums(self.needs, column, {**named, **constants}, rows.groups)[1])
            first = own.stop
        return list(map(side_by_side, zip(*found, strict=True)))


def _for_each_cell(constants: Array, cells: View, groups: Groups | None) -> View:
    """A value for each group and column, as one for each of some cells. Without groups this copies nothing."""
    backend = cells.backend
    by_group = backend.from_host(np.ascontiguousarray(constants).reshape(-1, *cells.shape[1:]))
    by_row = backend.xp.broadcast_to(by_group, cells.shape) if groups is None else by_group[groups.codes.data]
    return View(by_row, "the constants", backend)


@dataclass(frozen=True)
class HasTinyValues(Term):
    """Whether each group and column may hold a value or a weight so near to 0 that its square is lost."""

    def of(self, rows: Rows) -> None:
        """A call does not look, since it can read its rows again whenever a sum is suspiciously small."""


@dataclass(frozen=True)
class RowSums(Term):
    """The `Sums` of a formula of whole rows of scores. See `Backend.sum_rows` for the last two fields."""

    name: str  #: as for a `CellNeed`
    formula: RowFormula
    params: tuple[Param, ...] = ()
    domain: Domain = field(default=(), compare=False)
    discounts: tuple[float, ...] | None = None
    break_ties: bool = False

    def of(self, rows: Any) -> summaries.Sums:
        """See `Aggregation`."""
        sums: summaries.Sums = rows.row_sums(self)
        return sums

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`."""
        return task.sums_of_rows(self)


def _nothing(*checks: summaries.Sums) -> None:
    """The summary of an aggregation that only checks the rows."""


def _no_row_is_off() -> summaries.Sums:
    return largest(0.0)


@dataclass(frozen=True)
class SumsToOne(Term):
    """`Sums` whose one maximum says whether any row of probabilities is far from summing to 1.

    The second term of `loss` is the largest such distance, which usually settles the question.
    """

    loss: RowSums

    def of(self, rows: Any) -> summaries.Sums:
        """See `Aggregation`."""
        tolerance = ByDtype.SUM_TOLERANCE.value_for(rows.predicted)
        return largest(rows.row_sums(self.loss).term(1).item() > tolerance and not rows.sum_to_one(tolerance))

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`. A softmax needs no check."""
        if task.info.from_logits:
            return Derived((), _no_row_is_off)
        return RowSums("rows that do not sum to 1", guards.row_is_off, (ByDtype.SUM_TOLERANCE,))


_SUM_TO_ONE = Rule(
    lambda scores: np.ones(scores.shape, bool), "sum to 1 over the classes for ROC AUC, unless from_logits=True"
)


@dataclass(frozen=True)
class Distributions(Term):
    """None. Rows of scores that do not sum to 1 are refused."""

    def of(self, rows: Any) -> None:
        """See `Aggregation`."""
        if not rows.sum_to_one(ROW_SUM_TOLERANCE):
            raise ValueError("y_score must hold probabilities for multiclass ROC AUC, but its rows do not sum to 1.")

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`. A softmax needs no check."""
        check = RowSums("rows sum to 1", guards.row_must_be_one, (ROW_SUM_TOLERANCE,), (None, _SUM_TO_ONE))
        return Derived(() if task.info.from_logits else (check,), _nothing)


@dataclass(frozen=True)
class FiniteValues(Term):
    """None. Targets, predictions and weights that are not finite are refused."""

    def of(self, rows: Any) -> None:
        """See `Aggregation`."""
        rows.require_finite()

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`. An evaluator checks every batch anyway."""
        return Derived((), _nothing)


@dataclass(frozen=True)
class OwnPass(Aggregation, Accumulator[Array]):
    """`Sums` that an evaluator takes in a pass of their own. `run` gives a batch's (groups, columns, terms)."""

    name: str
    layout: Layout
    terms: int
    run: Callable[[Any], Array] = field(compare=False)

    def accumulators(self, setting: Setting) -> Sequence[Accumulator[Any]]:
        """See `Aggregation`."""
        return [self]

    def over(self, source: Source) -> summaries.Sums:
        """See `Aggregation`."""
        totals = source.all_groups.cached(self, lambda whole: on_host(whole.state(self), whole.backend))
        return summaries.Sums(of_groups(totals, source.groups), self.layout)

    def summarize(self, rows: Any) -> Array:
        """See `Accumulator`."""
        return self.run(rows)

    def cells(self, state: Array) -> int:
        """See `Accumulator`."""
        return int(state.size)

    def merge(self, states: Sequence[Array], numbers: Sequence[Array] | None, backend: Backend) -> Array:
        """See `Accumulator`."""
        return merge_states(states, self.layout, numbers, backend)

    def moved(self, state: Array, move: Move) -> Array:
        """See `Accumulator`."""
        return move.totals(state)

    def saved(self, state: Array) -> dict[str, Any]:
        """See `Accumulator`."""
        return {self.name: packed(state)}

    def loaded(self, saved: Mapping[str, Any], setting: Setting, groups: int) -> Array:
        """See `Accumulator`."""
        return unpacked_as(saved[self.name], groups, -1, self.terms)


def _count_dropped(rows: Rows) -> Array:
    size = rows.groups.size if rows.groups else 1
    if rows.dropped is None:
        return rows.backend.xp.zeros((size, 1, 1))
    totals = rows.backend.sum_cells(regression.target, (rows.dropped, rows.dropped), None, (), (), rows.groups)
    return totals.reshape(size, -1, 2)[..., 1:].sum(axis=1, keepdims=True)


class _Dropped(OwnPass):
    def loaded(self, saved: Mapping[str, Any], setting: Setting, groups: int) -> Array:
        return super().loaded(saved, setting, groups) if self.name in saved else np.zeros((groups, 1, 1))


#: `Sums` whose weight is the number of predictions that `nan_policy` has dropped.
DROPPED = _Dropped("dropped predictions", Layout(1), 1, _count_dropped)
