"""What the tasks of all the evaluators have in common."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._aggregations.interface import Task
from .._aggregations.rows import Resampler, Rows
from .._aggregations.vocabulary import Form, Kind
from .._backends.protocol import Backend
from .._backends.view import Array
from .._errors import OptionError
from .._inputs.arrays import ArrayLike
from .._metrics.options import NONE, Allowed, number, one_of

NAN_POLICY = one_of("raise", "omit", "propagate")
AXIS = number(lambda x: True, "an integer", Integral) | NONE

#: The arrays that a method was given, by their names. Keys and "columns" may be dicts. Most may be None.
Arguments = Mapping[str, ArrayLike]


class Context(NamedTuple):
    """What a batch is read in the light of."""

    orders_values: bool = False  #: see `Aggregation`
    settled: frozenset[str] = frozenset()  #: by the earlier batches: see `Rows`
    form: Form | None = None  #: of the earlier batches, if this one is to join them
    is_update: bool = False
    depth: int | None = None  #: see `Aggregation`


def checked_option(name: str, value: Any, rule: Allowed) -> Any:
    """An option as a Python builtin."""
    if not rule.holds(value):
        raise OptionError(f"{name} must be {rule.wording}, not {value!r}.")
    return value.item() if isinstance(value, np.generic) else value


class EvaluatorTask(Task):
    """A kind of prediction with its options. `options` are the evaluator's keyword arguments, as builtins."""

    KIND: ClassVar[Kind]
    #: The options that leave no mark on a state, or whose mark is in the names of what it holds.
    FREE_OPTIONS: ClassVar[frozenset[str]] = frozenset(
        ["nan_policy", "average_over", "class_axis", "threshold", "inputs", "targets", "names"]
    )

    def __init__(self, nan_policy: str) -> None:
        self.nan_policy = checked_option("nan_policy", nan_policy, NAN_POLICY)
        self.screens = nan_policy != "raise"
        self.options: dict[str, Any] = {"nan_policy": self.nan_policy}

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self.options), ()

    def read(self, arguments: Arguments, backend: Backend | None, context: Context) -> Rows | None:
        """A batch on a back end, or else on that of its predictions. None if it is empty."""
        raise NotImplementedError

    def without(self, rows: Any, is_bad: Array) -> Rows:
        """Some rows without the cells that a mask marks, which then count as `dropped`."""
        raise NotImplementedError

    def bad_predictions(self, rows: Any) -> Array:
        """Whether each prediction is one that `nan_policy` is about. This never waits."""
        raise NotImplementedError

    def screened(self, rows: Any) -> Any:
        """See `Task`."""
        return self.without(rows, self.bad_predictions(rows)) if self.screens and rows.dropped is None else rows

    def resampler(self, rows: Any) -> Resampler:
        """What draws some checked rows, or their groups if they have any."""
        raise NotImplementedError
