"""The shared pass of the tasks that have a prediction for each cell of the target."""

from collections.abc import Callable
from functools import partial

from .._aggregations.sums.checking import Pass
from .._aggregations.sums.moments import Reduction, centred_totals
from .._aggregations.sums.params import resolved
from .._aggregations.sums.passes import CellPass, named_column
from .._backends.protocol import Batch, Params
from .._backends.view import Array
from .._formulas.guards import unweighted
from .._formulas.language import Formula
from .._inputs.shapes import for_each_cell
from .batches import BatchRows

# Moments about one of n equally weighted rows lose at most a factor of n, so these need no second look.
MAX_UNCHECKED_ROWS = 1 << 13


def guarded_pass(
    joined: CellPass, guard: Callable[[Formula, Batch], Formula], guard_params: Params, ignoring: bool
) -> Pass:
    """A pass that checks and weighs each cell. `guard` wraps a formula for a batch, and its parameters come last."""

    def run(rows: BatchRows, is_rough: bool = False) -> tuple[Array, None]:
        target, predictions, weight = rows.batch[:3]
        given_target = rows.batch.like_target or target
        formula = guard(joined.formula_for(given_target, predictions), rows.batch)
        params = resolved(joined.params, predictions, given_target) + guard_params
        beside = [weight] if weight else []
        beside += [named_column(rows.columns, name) for name in joined.columns]
        inputs = target, predictions, *[for_each_cell(view, target.shape) for view in beside]
        reduction = Reduction(formula if weight else unweighted(formula), inputs, None, params, rows.groups)
        is_safe = weight is None and rows.groups is None and not ignoring and rows.n_rows <= MAX_UNCHECKED_ROWS
        may_wait = rows.groups is not None and not rows.is_update
        return centred_totals(reduction, joined.layout, may_wait, may_cancel=not (is_safe or is_rough)), None

    return Pass(run, joined.layout, joined.width, joined.selections, partial(run, is_rough=True))
