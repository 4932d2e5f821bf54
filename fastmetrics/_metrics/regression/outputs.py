"""What the regression metrics share: combining outputs, and too few rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._aggregations import needs
from ..._aggregations.scaling import all_within
from ..._aggregations.sums.summaries import Sums, safe_divide
from ..._backends.view import Array
from ..._errors import UndefinedMetricWarning, Unfit, is_undefined_nan, warn
from ..._inputs.checks import FINITE, require
from ..._inputs.values import as_numbers
from ..spec import NUMBERED, Axes


class Outputs(NamedTuple):
    """How the scores of the outputs, of shape (groups, outputs), become a metric's value."""

    combine: Callable[[Array], Array]
    axes: Axes = ()


_EACH = Outputs(lambda scores: scores, NUMBERED)
_MEAN = Outputs(lambda scores: scores[:, 0] if scores.shape[1] == 1 else scores.mean(axis=1))


def combining(task: needs.TaskInfo, multioutput: Any) -> Outputs:
    """What the `multioutput` option asks for."""
    if multioutput is None or isinstance(multioutput, str):
        return _EACH if multioutput == "raw_values" else _MEAN
    view = as_numbers(multioutput, "multioutput")
    require(FINITE, view)
    if view.shape != (task.columns or view.shape[0],) or view.shape == (1,):
        raise Unfit(
            f"multioutput must hold one weight for each of several outputs, but its shape is {view.shape} "
            f"and the number of outputs is {task.columns or 'not 1'}."
        )
    weights = view.to_numpy().astype(np.float64)
    return Outputs(lambda scores: safe_divide((scores * weights).sum(axis=1), weights.sum(keepdims=True)))


def require_single_output(task: needs.TaskInfo) -> None:
    """Refuse several outputs."""
    if task.columns > 1:
        raise Unfit(f"This metric takes a single output, but y_true has {task.columns} columns.")


def warn_of_too_few_rows() -> None:
    """Warn that there is too little to compare with a constant prediction."""
    warn("This score needs at least two rows, so it is NaN.", UndefinedMetricWarning)


def unless_too_few(rows: Sums, compute: Callable[[], Array]) -> Array:
    """Some scores, with NaN for each group that has fewer than two rows. A lone such group gets a single NaN."""
    if all_within(rows.weight, 2, np.inf):
        return compute()
    too_few = rows.weight.max(axis=1) < 2
    if not np.count_nonzero(too_few):
        return compute()
    warn_of_too_few_rows()
    if not is_undefined_nan():
        return np.full(len(too_few), np.nan)
    scores = compute()
    scores[too_few] = np.nan
    return scores
