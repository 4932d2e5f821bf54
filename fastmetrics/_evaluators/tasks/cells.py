"""The first pass of the tasks that have a prediction for each cell of the target."""

from collections.abc import Callable
from functools import partial

from ..._backends.protocol import Batch, Groups, Params
from ..._backends.view import Array
from ..._formulas.guards import unweighted
from ..._formulas.language import Formula
from ..._inputs.shapes import for_each_cell
from ..._summaries import needs
from ..._summaries.passes import CellPass, Reduction, centred_totals
from .task import Pass

# Moments about one of n equally weighted rows lose at most a factor of n, so these need no second look.
MAX_UNCHECKED_ROWS = 1 << 13


def guarded_pass(joined: CellPass, guard: Callable[[Formula], Formula], guard_params: Params, ignoring: bool) -> Pass:
    """A pass that checks and weighs each cell. The guard's own parameters follow those of the needs."""
    with_weights = guard(joined.formula)
    without_weights = unweighted(with_weights)

    def run(batch: Batch, groups: Groups | None, is_rough: bool = False) -> tuple[Array, None]:
        target, predictions, weight = batch[:3]
        params = needs.resolved(joined.params, predictions) + guard_params
        if weight is None:
            reduction = Reduction(without_weights, (target, predictions), None, params, groups)
        else:
            inputs = target, predictions, for_each_cell(weight, target.shape)
            reduction = Reduction(with_weights, inputs, None, params, groups)
        is_safe = weight is None and groups is None and not ignoring and target.shape[0] <= MAX_UNCHECKED_ROWS
        return centred_totals(reduction, joined.layout, may_wait=False, may_cancel=not (is_safe or is_rough)), None

    return Pass(run, joined.layout, joined.width, joined.selections, partial(run, is_rough=True))
