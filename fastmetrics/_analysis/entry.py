"""The way into the decision functions: check the options, run where the predictions live, and read the rows."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from .._backends.view import View
from .._errors import OptionError
from .._formulas.labels import magnitude
from .._inputs.arrays import ArrayLike
from .._inputs.checks import NOT_NEGATIVE, require
from .._inputs.placement import run_where
from .._metrics.entry import Arguments, Result
from .._metrics.options import RULES, Allowed
from .._metrics.targets import require_one_score
from .._rows.scores import Scores
from .._summaries.sums import sum_cells


def decision(
    predictions: str, module: str = "fastmetrics", **own_rules: Allowed
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Publish a function in a module. `predictions` names the parameter that decides where the work runs."""
    rules = RULES | own_rules

    def publish(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        signature = inspect.signature(function)
        run: Callable[..., Result] = function

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            given = signature.bind(*args, **kwargs).arguments
            for name, value in given.items():
                if name in rules and not rules[name].holds(value):
                    raise OptionError(f"{name} must be {rules[name].wording} in {function.__name__}, not {value!r}.")
            return run_where(given[predictions], predictions, lambda data: run(**(given | {predictions: data})))

        call.__module__ = module  # pickles then refer to the public name, which never moves
        return call

    return publish


def refuse_negative(weight: View | None) -> None:
    """Raise a ValueError for a weight that is negative or not finite."""
    if weight is not None and sum_cells(magnitude, (weight,)).terms()[1]:
        require(NOT_NEGATIVE, weight)


def binary_rows(y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None, name: str) -> Scores:
    """Read a vector of labels and a vector of scores, which is called `name`."""
    rows = Scores.of(y_true, y_score, sample_weight, name)
    require_one_score(rows)
    refuse_negative(rows.weight)
    return rows
